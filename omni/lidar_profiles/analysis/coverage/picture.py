"""A coverage, or the best trials of a ranking, on one sheet."""

from collections.abc import Callable, Sequence
from typing import Any

from ...core.wording import percent
from ...plots.caption import fitted
from .figures import DistanceFigures, RigMaps, Trial
from .statements import DISCLAIMER, verdict_text
from .tables import (
    TRIAL_VERDICTS,
    best_of_each_sensor,
    lidar_distances,
    object_text,
    part_name,
    seen_text,
    site_text,
    trial_distances,
    trial_text,
)

_WIDTH_IN, _MARGIN_IN, _DPI = 16, 0.3, 100
_LONG_TITLE = 110  # letters
_MOST_TRIALS = 4  # that get maps of their own
_LIDAR_ROW_IN, _DISTANCES_IN = 2.5, 4.0


class Sheet:
    """Places are in inches from the top left. Fixed places save a layout engine's second drawing."""

    def __init__(self, height_in: float, title: str, caption: str) -> None:
        from matplotlib.figure import Figure

        self.figure, self._height_in = Figure((_WIDTH_IN, height_in), _DPI), height_in
        self.text(_MARGIN_IN, 0.2, _WIDTH_IN - 2 * _MARGIN_IN, title, 17 if len(title) < _LONG_TITLE else 12.5)
        self.text(_MARGIN_IN, 0.6, _WIDTH_IN - 2 * _MARGIN_IN, caption, 11, lines=2)

    def text(self, left: float, top: float, width: float, text: str, size: float, lines: int = 1, **style: Any) -> None:
        place = left / _WIDTH_IN, 1 - top / self._height_in
        self.figure.text(*place, fitted(text, width, size, lines), size=size, va="top", parse_math=False, **style)

    def axes(self, left: float, top: float, width: float, height: float, title: str = "", note: str = "") -> Any:
        """The title and the note stand above `top`."""
        self.text(left, top - (0.5 if note else 0.28), width, title, 11, weight="bold")
        self.text(left, top - 0.27, width, note, 10, color="0.25")
        bottom = 1 - (top + height) / self._height_in
        axes = self.figure.add_axes((left / _WIDTH_IN, bottom, width / _WIDTH_IN, height / self._height_in))
        axes.set_anchor("NW")
        axes.tick_params(which="both", labelsize=9)
        return axes

    def legend(self, left: float, top: float, handles: Sequence[Any], columns: int = 4) -> None:
        place = left / _WIDTH_IN, 1 - top / self._height_in
        options = {"frameon": False, "fontsize": 9, "ncols": columns, "columnspacing": 1, "handlelength": 1.2}
        legend = self.figure.legend(handles=handles, loc="upper left", bbox_to_anchor=place, borderaxespad=0, **options)
        for text in legend.get_texts():
            text.set_parse_math(False)

    def colour_bar(self, left: float, top: float, width: float, image: Any) -> None:
        bar = self.figure.colorbar(image, cax=self.axes(left, top, width, 0.11), orientation="horizontal")
        bar.set_label("Typical points on the object; orange places are blind", size=9)


def coverage_sheet(coverage: RigMaps) -> Sheet:
    from . import charts, drawing

    names = ", ".join(dict.fromkeys(lidar.sight.lidar.profile.name for lidar in coverage.lidars))
    title = verdict_text(coverage.verdict) if coverage.verdict else f"Coverage of {names}"
    sights = [] if coverage.is_planar else [lidar.sight for lidar in coverage.lidars]
    maps_in = 11.0 + 0.2 * (len(coverage.lidars) // 2) if coverage.is_planar else 7.4
    rows_in = maps_in + _LIDAR_ROW_IN * len(sights)
    sheet = Sheet(rows_in + _DISTANCES_IN * bool(coverage.need.distances_m), title, _caption(coverage))
    if coverage.is_planar:
        plane = sheet.axes(0.9, 1.7, 8.4, 8.4, "The scan planes from above", "Rays end at the rated range")
        sheet.legend(0.8, 10.6, drawing.draw_planes(plane, coverage), columns=3)
        objects_at, chart_at = (10.7, 1.7, 4.4, 4.4), (10.7, 8.05, 4.9, 2.05)
    else:
        floor = sheet.axes(0.8, 1.7, 4.4, 4.4, "The floor, and its points", _ground_note(coverage))
        sheet.legend(0.7, 6.65, drawing.draw_ground(floor, coverage))
        side = sheet.axes(11.3, 1.7, 4.4, 1.9, "From the side", "The box is the object. Heights have their own scale.")
        drawing.draw_side(side, coverage)
        objects_at, chart_at = (6.0, 1.7, 4.4, 4.4), (11.3, 4.75, 4.4, 1.95)
    objects = sheet.axes(*objects_at, _object_title(coverage), object_text(coverage.summary))
    sheet.colour_bar(objects_at[0] + 0.4, 6.7, 3.6, drawing.draw_objects(objects, coverage))
    charts.draw_points_by_distance(sheet.axes(*chart_at, "Points on the object, at sampled places", " "), coverage)
    for row, sight in enumerate(sights):
        share = percent(sight.blocked_share) if sight.blocked_share else "none"
        name = f"{part_name(coverage.site, sight.lidar.path)} ({sight.lidar.profile.name})"
        place = 0.8, maps_in + 0.25 + _LIDAR_ROW_IN * row, 11.4, 1.65
        charts.draw_blocked(sheet.axes(*place, f"The robot blocks {share} of the rays of {name}"), sight)
    _draw_distances(sheet, rows_in, lidar_distances(coverage), coverage)
    return sheet


def pictured_trials(trials: Sequence[Trial]) -> list[Trial]:
    """Of ranked trials, those whose maps are drawn: each sensor's best mount, and then the next best of any."""
    return sorted(list(dict.fromkeys([*best_of_each_sensor(trials), *trials]))[:_MOST_TRIALS], key=trials.index)


def ranking_sheet(trials: Sequence[Trial], maps_with: Callable[[Trial], RigMaps]) -> Sheet:
    from . import drawing

    shown = pictured_trials(trials)
    coverages, title = list(map(maps_with, shown)), f"The best of {len(trials):,} is {trial_text(trials[0])}"
    floors = [coverage for coverage in coverages if not coverage.is_planar]
    maps_in = 13.6 if floors else 11.2
    sheet = Sheet(maps_in + _DISTANCES_IN * bool(trials[0].distances), title, _caption(coverages[0]))
    for column, (trial, coverage) in enumerate(zip(shown, coverages, strict=True)):
        left, verdict = 0.8 + 3.9 * column, TRIAL_VERDICTS[trial.passed]
        sheet.text(left, 1.2, 3.3, f"{trials.index(trial) + 1}. {trial_text(trial)}{verdict}", 12, lines=2)
        if coverage.is_planar:
            drawing.draw_planes(sheet.axes(left, 2.2, 3.15, 3.15, "The scan plane", "Red places are blind"), coverage)
        else:
            floor = sheet.axes(left, 2.2, 3.15, 3.15, "The floor", _ground_note(coverage))
            legend = drawing.draw_ground(floor, coverage)
            if coverage is floors[0]:
                sheet.legend(left - 0.1, 5.85, legend)
            drawing.draw_side(sheet.axes(left, 11.6, 3.15, 1.4, "From the side"), coverage)
        objects = sheet.axes(left, 6.7, 3.15, 3.15, _object_title(coverage), object_text(trial.summary))
        image = drawing.draw_objects(objects, coverage)
    sheet.colour_bar(0.8, 10.5, 3.6, image)
    _draw_distances(sheet, maps_in, trial_distances(trials), coverages[0])
    return sheet


def _draw_distances(
    sheet: Sheet, top: float, named: Sequence[tuple[str, Sequence[DistanceFigures]]], coverage: RigMaps
) -> None:
    from . import charts

    if coverage.need.distances_m:
        note = "Bars: sure points, by the rated range. Outlines: by geometry alone. Hatched: the range has no source."
        axes = sheet.axes(0.8, top + 0.7, 11.4, 2.7, "Points on the object at the distances", note)
        sheet.legend(12.3, top + 0.7, charts.draw_distances(axes, named, coverage.need.points), columns=1)


def _caption(coverage: RigMaps) -> str:
    return f"The need is {coverage.need}. {site_text(coverage.site)} {DISCLAIMER}"


def _ground_note(coverage: RigMaps) -> str:
    ground = coverage.ground
    return f"{seen_text(ground.seen_share)} in view; {ground.blind_area_m2:,.1f} m² blind"


def _object_title(coverage: RigMaps) -> str:
    return f"The {coverage.need.obstacle.name} at each place"
