"""What stands above every tab: the stage's lidars, the selected sensor with its form, and the tabs' buttons."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import omni.ui as ui

from ..core.profile import ROTARY, SOLID_STATE
from ..core.wording import counted, short_path
from ..preflight import Finding, Severity
from . import widgets
from .section import SubView, View
from .sections import PreflightSection
from .state import State
from .style import LETTER_WIDTH, ROW_HEIGHT, SPACING
from .tab import Tab

_VISIBLE_ROWS = 3
_STATUS_WIDTH, _TITLE_WIDTH, _FORM_WIDTH, _MARGINS = 76, 60, 150, 28
_MOST_FINDINGS_IN_A_TOOLTIP = 3
_FORMS = {
    ROTARY: ("Rotary", "One firing sequence, which the runtime repeats as the lidar spins. The rays stay the same."),
    SOLID_STATE: ("Solid State", "Every ray of the scan, listed with its direction and time. The rays stay the same."),
}


class Header(View):
    def __init__(self, state: State, tabs: Sequence[Tab]) -> None:
        super().__init__(state, ui.Frame(height=0))
        self._tabs = tabs

    def build(self) -> None:
        state = self.state
        self._parts = [
            _LidarList(state, ui.Frame(height=0)),
            SubView(state, self._selection_key, self._build_selection),
        ]
        with ui.HStack(height=ROW_HEIGHT + 4, spacing=1):
            self._buttons = {tab.title: self._build_tab_button(tab) for tab in self._tabs}

    def _build_tab_button(self, tab: Tab) -> ui.Button:
        show = partial(self.state.show_tab, tab.title)
        return ui.Button(tab.title, identifier=f"tab:{tab.title}", clicked_fn=show, tooltip=tab.tooltip)

    def update(self) -> None:
        for part in self._parts:
            part.refresh()
        for title, button in self._buttons.items():
            widgets.rename(button, "chosen" if title == self.state.tab else "")

    def _selection_key(self) -> object:
        return self.state.selection, self.state.window_width

    def _build_selection(self) -> None:
        selection = self.state.selection
        if selection.profile is None or selection.spec is None:
            with widgets.notice("error"):
                widgets.paragraph(self.state.shortened(selection.problem), identifier="selection:problem")
            return
        with ui.HStack(height=ROW_HEIGHT, spacing=SPACING):
            ui.Spacer(width=2)
            widgets.label("Editing" if selection.path else "New lidar", "dim", width=_TITLE_WIDTH)
            room = _letters_in(self.state.window_width - _TITLE_WIDTH - _FORM_WIDTH - _MARGINS)
            text = short_path(selection.path, room) if selection.path else selection.profile.name
            tooltip = widgets.tip(selection.path or selection.profile.name, selection.spec.summary)
            widgets.label(text, identifier="selection", tooltip=tooltip)
            with ui.HStack(width=_FORM_WIDTH):
                widgets.toggle("form", _FORMS, selection.profile.form, self._set_form)

    def _set_form(self, form: str) -> None:
        state, path = self.state, self.state.selection.path
        if path is None:
            state.set_parameters({"form": form})
        else:
            state.edit("SetLidarRepresentation", f"{path} is now {form}.", path=path, form=form)


class _LidarList(View):
    def key(self) -> object:
        return bool(self.state.watch.stage), self.state.watch.lidar_paths(), self.state.window_width

    def build(self) -> None:
        paths = self.state.watch.lidar_paths()
        self._backgrounds: dict[str, ui.Rectangle] = {}
        self._rows: dict[str, tuple[ui.Button, ui.Label]] = {}
        self._described: object = None
        with widgets.list_box(min(len(paths), _VISIBLE_ROWS) or 1, scrolls=len(paths) > _VISIBLE_ROWS):
            for path in paths:
                self._build_row(path)
            if not paths:
                has_stage = self.state.watch.stage
                text = "No OmniLidar yet. Choose a sensor and press Create." if has_stage else "No stage is open."
                with ui.HStack(height=ROW_HEIGHT):
                    ui.Spacer(width=6)
                    widgets.label(text, "dim", identifier="lidars:empty")

    def _build_row(self, path: str) -> None:
        with ui.ZStack(height=ROW_HEIGHT):
            self._backgrounds[path] = ui.Rectangle()
            button = widgets.button(" ", f"lidar:{path}", partial(self.state.choose_lidar, path), "", name="row")
            with ui.HStack(spacing=SPACING):
                ui.Spacer(width=2)
                widgets.label(short_path(path, _letters_in(self.state.window_width - _STATUS_WIDTH - _MARGINS)))
                self._rows[path] = button, ui.Label("", identifier=f"status:{path}", width=0)
                ui.Spacer(width=2)

    def update(self) -> None:
        state = self.state
        widgets.highlight(self._backgrounds, state.selection.path)
        preflight = state.section(PreflightSection)
        report = preflight.report if preflight.is_current else None
        if self._described == (id(report),):
            return
        self._described, self._report = (id(report),), report  # kept, so that no other takes its id
        findings: dict[str, list[Finding]] = {}
        for finding in report.findings if report else ():
            findings.setdefault(finding.prim, []).append(finding)
        for path, (button, status) in self._rows.items():
            own = findings.get(path, [])
            status.text, tone = _status(own) if report and path in report.lidars else ("not checked", "small")
            widgets.rename(status, tone)
            button.set_tooltip(widgets.tip(path, *(finding.message for finding in own[:_MOST_FINDINGS_IN_A_TOOLTIP])))


def _status(findings: Sequence[Finding]) -> tuple[str, str]:
    """The count of the worst kind, and its tone."""
    for severity in Severity:
        if count := sum(finding.severity is severity for finding in findings):
            return counted(count, severity), severity
    return "no problems", "success"


def _letters_in(width: float) -> int:
    return max(int(width / LETTER_WIDTH), 12)
