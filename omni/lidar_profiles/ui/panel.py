"""The window: the stage's lidars, the tabs, and below them the message and the main buttons."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import omni.ui as ui

from ..core.steps import Steps, finish
from .finder import find_widget
from .footer import Footer
from .header import Header
from .host import Host
from .section import View
from .sections import TABS
from .state import State
from .style import SPACING, STYLE
from .tab import Page
from .viewport_field import ViewportField

WINDOW_TITLE = "Lidar Profiles"
_MOST_TRIES = 8
_OVER = object()


class Panel:
    """Opens visible. `on_visibility_changed` also hears the window's own close button; `header` goes on top."""

    def __init__(
        self,
        host: Host,
        on_visibility_changed: Callable[[bool], None] | None = None,
        header: Callable[[State], View] | None = None,
    ) -> None:
        self._on_visibility_changed = on_visibility_changed
        self._tries = 0  # to show the last change
        self.state = State(host, self._refresh_in_time)
        self.state.tab = TABS[0].title
        self._viewport_field = ViewportField(self.state)
        self.window = ui.Window(WINDOW_TITLE, width=460, height=900, flags=ui.WINDOW_FLAGS_NO_SCROLLBAR)
        self.window.set_visibility_changed_fn(self._visibility_changed)
        self.window.set_width_changed_fn(lambda _: self.state.changed())
        self.window.frame.set_style(STYLE)
        self._views: list[View] = []
        with self.window.frame, ui.VStack(spacing=SPACING):
            if header:
                self._views.append(header(self.state))
            self._views.append(Header(self.state, TABS))
            with ui.ZStack():
                self._pages = {tab.title: Page(self.state, tab) for tab in TABS}
            self._views.append(Footer(self.state, ui.Frame(height=0)))
        finish(self._refresh_steps())

    @property
    def visible(self) -> bool:
        return bool(self.window.visible)

    @visible.setter
    def visible(self, visible: bool) -> None:
        self.window.visible = visible

    @property
    def is_busy(self) -> bool:
        """Whether an edit has yet to be made, or a change to be shown."""
        return self.state.editor.is_busy or self.state.has_changed

    def find(self, identifier: str) -> ui.Widget:
        """The widget with this identifier. Its tab is shown, and the next frames scroll it into view.

        KeyError lists the identifiers of the tab on show; docs/panel.md names the main ones.
        """
        try:
            return find_widget(self.window.frame, identifier)
        except KeyError:
            if widget := self._find_on_another_tab(identifier):
                return widget
            raise

    def _find_on_another_tab(self, identifier: str) -> ui.Widget | None:
        shown, host = self.state.tab, self.state.host
        if not self.visible:
            return None
        self.state.catch_up()
        for title, page in self._pages.items():
            if title == shown:
                continue
            finish(page.refresh_steps(self.window.width))
            with suppress(KeyError):
                widget = find_widget(page.root, identifier, scroll=False)
                self.state.tab = title
                finish(self._refresh_steps())
                host.next_frame(lambda: host.next_frame(lambda: self._scroll_to(identifier)))  # once it is laid out
                return widget
        return None

    def _scroll_to(self, identifier: str) -> None:
        if not self.state.is_destroyed:
            with suppress(KeyError):
                find_widget(self.window.frame, identifier)

    def _all_views(self) -> list[View]:
        return [*self._views, *(view for page in self._pages.values() for view in page.views)]

    def destroy(self) -> None:
        self._viewport_field.follow(is_shown=False)
        self.state.destroy()
        for view in self._all_views():
            view.release()
        self._views.clear()
        self._pages.clear()
        self._on_visibility_changed = None
        self.window.set_visibility_changed_fn(None)
        self.window.set_width_changed_fn(None)
        self.window.destroy()

    def _visibility_changed(self, visible: bool) -> None:
        self.state.changed()
        if self._on_visibility_changed:
            self._on_visibility_changed(visible)

    def _refresh_in_time(self) -> None:
        """After a large lidar has been read, the rest waits for the next frame. What is done is quick to do again."""
        steps = self._refresh_steps()
        if self._tries < _MOST_TRIES and not self.state.is_dragging:
            has_tried = False
            for _ in self.state.frame_time.steps_for(self):
                has_tried = True
                if next(steps, _OVER) is _OVER:
                    break
            else:
                self._tries += has_tried
                self.state.changed()
                return
        finish(steps)
        self._tries = 0

    def _refresh_steps(self) -> Steps[None]:
        if not self.visible:
            self._viewport_field.follow(is_shown=False)
            self.state.watch.follow(None)  # a closed panel costs nothing and keeps no stage alive
            return
        self.state.window_width = self.window.width
        self.state.catch_up()
        yield
        for view in self._all_views():
            view.follow()
        self._viewport_field.follow(is_shown=True)
        yield
        for title, page in self._pages.items():
            page.root.visible = title == self.state.tab
        yield from self._pages[self.state.tab].refresh_steps(self.window.width)
        for view in self._views:
            view.refresh()
