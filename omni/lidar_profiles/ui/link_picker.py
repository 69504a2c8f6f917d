"""A row that names a link, and opens the list of the robots' links."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import omni.ui as ui

from . import widgets
from .placement import link_choices
from .section import View
from .state import State
from .style import ROW_HEIGHT

_VISIBLE_ROWS = 6


class LinkPicker(View):
    """It shows the link `chosen()`. The stage's links are read when the list is opened, which may take a while."""

    def __init__(
        self,
        state: State,
        identifier: str,
        tooltip: str,
        chosen: Callable[[], str],
        on_choose: Callable[[str], None],
    ) -> None:
        super().__init__(state, ui.Frame(height=0))
        self._identifier, self._tooltip = identifier, tooltip
        self._chosen, self._on_choose = chosen, on_choose
        self._links: dict[str, str] | None = None  # while the list is open
        self._stage_number = state.watch.stage_number

    def key(self) -> object:
        if self._stage_number != self.state.watch.stage_number:
            self._stage_number, self._links = self.state.watch.stage_number, None
        return self._links, self._chosen()

    def build(self) -> None:
        link = self._chosen() or "/"
        with widgets.row("Link", self._tooltip):
            widgets.label(link.rpartition("/")[2] or "The stage", identifier=self._identifier, tooltip=link)
            text, tooltip = "Choose..." if self._links is None else "Close", "List the robots' links."
            widgets.button(text, f"{self._identifier}:choose", self._toggle, tooltip, width=70)
        if self._links:
            self._build_list(self._links, link)
        elif self._links is not None:
            text = "Nothing in the stage is plainly a robot. Type a path instead."
            widgets.paragraph(text, "dim", identifier=f"{self._identifier}:empty")

    def _build_list(self, links: dict[str, str], chosen: str) -> None:
        with widgets.list_box(min(len(links), _VISIBLE_ROWS), scrolls=len(links) > _VISIBLE_ROWS):
            for path, text in links.items():
                with ui.ZStack(height=ROW_HEIGHT):
                    ui.Rectangle(name="selected" if path == chosen else "")
                    choose, identifier = partial(self._choose, path), f"{self._identifier}:{path}"
                    ui.Button(" ", identifier=identifier, name="row", clicked_fn=choose, tooltip=path)
                    with ui.HStack():
                        ui.Spacer(width=6)
                        widgets.label(text)

    def _toggle(self) -> None:
        def toggle() -> None:
            self._links = link_choices(self.state.require_stage()) if self._links is None else None

        self.state.attempt(toggle)

    def _choose(self, path: str) -> None:
        self._links = None
        self._on_choose(path)
        self.state.changed()
