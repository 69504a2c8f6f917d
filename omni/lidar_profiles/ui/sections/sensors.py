"""The catalog, to search, filter and sort."""

from __future__ import annotations

import re
from functools import partial

import omni.ui as ui

from ...sensors import catalog_problems
from ...sensors.figures import (
    ESTIMATE_MARK,
    ESTIMATE_NOTE,
    TYPES,
    Figures,
    catalog_figures,
    filter_figures,
    sort_figures,
)
from .. import widgets
from ..section import Section, View
from ..state import State
from ..style import ROW_HEIGHT, SPACING

_VISIBLE_ROWS, _ITEM_HEIGHT = 6, 38
_SORTS = {
    "name": "By name",
    "vendor": "By vendor",
    "type": "By type",
    "range": "Furthest",
    "near": "Nearest",
    "hfov": "Widest",
    "vfov": "Tallest",
    "points": "Most points",
}
# Each filter's hint and tooltip.
_MINIMUMS = {
    "min_range_m": ("Range, m", "The least far range, in metres."),
    "min_hfov_deg": ("Wide, °", "The least horizontal field of view, in degrees."),
    "min_vfov_deg": ("Tall, °", "The least vertical field of view, in degrees."),
    "min_points_per_s": ("Points/s", "The least points a second, with one return a ray."),
}


class SensorsSection(Section):
    title = "Sensors"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._choices = dict.fromkeys(("words", "vendor", "type", *_MINIMUMS), "") | {"sort": "name"}

    def build(self) -> None:
        self._search = widgets.HintedField("search", partial(self._set, "words"), "Search by vendor, model or type.")
        vendors = sorted({sensor.vendor for sensor in catalog_figures()} - {""}, key=str.casefold)
        with ui.HStack(height=ROW_HEIGHT, spacing=SPACING):
            self._menu("vendor", {"": "Any vendor"} | {vendor: vendor for vendor in vendors}, "Show one vendor.")
            meanings = "\n".join(f"{name}: {meaning}" for name, meaning in TYPES.items())
            self._menu("type", {"": "Any type"} | {name: name for name in TYPES}, meanings)
            self._menu("sort", _SORTS, "The order of the list. The best comes first.")
        with ui.HStack(height=ROW_HEIGHT, spacing=SPACING):
            ui.Label("At least", name="dim", width=0)
            self._minimums = {
                name: widgets.HintedField(f"filter:{name}", partial(self._set, name), tooltip)
                for name, (_, tooltip) in _MINIMUMS.items()
            }
        self._results = _Results(self.state, self._choices)

    def _menu(self, name: str, options: dict[str, str], tooltip: str) -> None:
        widgets.menu(f"filter:{name}", options, self._choices[name], partial(self._set, name), tooltip)

    def update(self) -> None:
        self._search.show(self._choices["words"], "Search")
        for name, field in self._minimums.items():
            field.show(self._choices[name], _MINIMUMS[name][0])
        self._results.refresh()

    def _set(self, name: str, value: str) -> None:
        self._choices[name] = value
        self.state.changed()


class _Results(View):
    def __init__(self, state: State, choices: dict[str, str]) -> None:
        super().__init__(state, ui.Frame(height=0))
        self._choices = choices

    def key(self) -> object:
        return dict(self._choices)

    def _found(self) -> list[Figures]:
        choices = self._choices
        found = filter_figures(
            catalog_figures(),
            words=re.sub(r"\W", " ", choices["words"]),
            vendors=filter(None, [choices["vendor"]]),
            types=filter(None, [choices["type"]]),
            **{name: choices[name].strip() or None for name in _MINIMUMS},
        )
        by_name = sort_figures(found)
        return sorted(sort_figures(by_name, choices["sort"]), key=lambda sensor: sensor.id == "custom")

    def build(self) -> None:
        found = self._found()
        self._backgrounds: dict[str, ui.Rectangle] = {}
        with widgets.list_box(_VISIBLE_ROWS, scrolls=len(found) > _VISIBLE_ROWS, row_height=_ITEM_HEIGHT):
            for sensor in found:
                self._build_item(sensor)
            if not found:
                text = "No sensor matches. Search for custom to describe your own."
                widgets.paragraph(text, "dim", identifier="search:empty", style={"margin": 6})
        for problem in catalog_problems():
            widgets.paragraph(problem, "warning", identifier="catalog:problem")

    def _build_item(self, sensor: Figures) -> None:
        spec, (kind, reach, dark_reach, field, points) = sensor.spec, sensor.cells
        note = ESTIMATE_NOTE if ESTIMATE_MARK in reach + dark_reach else None
        with ui.ZStack(height=_ITEM_HEIGHT):
            self._backgrounds[spec.id] = ui.Rectangle()
            choose, tooltip = partial(self.state.choose_sensor, spec), widgets.tip(spec.summary, TYPES.get(kind), note)
            ui.Button(" ", identifier=f"sensor:{spec.id}", name="row", clicked_fn=choose, tooltip=tooltip)
            with ui.VStack(name="item"):
                with ui.HStack():
                    widgets.label(spec.name)
                    ui.Label(f"{dark_reach} at 10%, {kind}" if sensor.type else kind, name="small", width=0)
                with ui.HStack():
                    ui.Label(reach, name="small")
                    ui.Label(field, name="small", width=ui.Fraction(0.8))
                    ui.Label(f"{points} points/s", name="small", width=112, alignment=ui.Alignment.RIGHT_CENTER)

    def update(self) -> None:
        selection = self.state.selection
        widgets.highlight(self._backgrounds, selection.spec.id if selection.spec and selection.path is None else None)
