"""The figures by which people choose a lidar, and the catalog filtered and sorted by them."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..core.beams import Floats
from ..core.errors import LidarError, suggest
from ..core.parameter import Parameter
from ..core.profile import Profile
from ..core.rays import covering_arc_deg
from ..core.response import rated_range_m
from .build import build_profile
from .library import catalog_spec, user_specs
from .spec import Spec

TYPES = {
    "1D": "One beam, which measures one distance.",
    "2D": "One plane, for navigation and safety fields.",
    "spinning": "Rings of points all round.",
    "dome": "All round, and up to straight overhead.",
    "solid-state": "A window ahead, with the same pattern in each scan.",
    "non-repeating": "Each scan has new directions, so the view fills in over time.",
}
TYPE = Parameter("type", "Type", str, choices=tuple(TYPES))
_SORT_FIELDS = {
    "name": "name",
    "vendor": "vendor",
    "type": "type",
    "range": "far_m",
    "near": "near_m",
    "hfov": "horizontal_fov_deg",
    "vfov": "vertical_fov_deg",
    "points": "points_per_s",
}
SORT = Parameter("sort", "Sort by", str, choices=tuple(_SORT_FIELDS))
HEADINGS = ("Type", "Range", "At 10%", "Field of view", "Points/s")
RATINGS = {
    "near_m": "near range",
    "far_m": "far range",
    "dark_range_m": "range on a 10% target",
    "range_noise_m": "range noise",
    "range_resolution_m": "range step",
}
ESTIMATE_MARK = "*"
ESTIMATE_NOTE = f"{ESTIMATE_MARK} marks an estimate: no source gives that figure."
# Reading and generating every bundled sensor takes five times as long as the rest of `list`.
BUNDLED_FIGURES = Path(__file__).with_name("figures.json")  # written by scripts/catalog_page.py

_SPEC_TEXTS = ("id", "vendor", "model", "kind", "table", "summary")
_DARK_REFLECTANCE = 0.1
_DOME_FROM_DEG = 80
_FILLING_SCANS = 4  # one scan of a non-repeating pattern may leave gaps
_LEAST_GAP_DEG = 10  # a narrower gap lies between two rays, and is no edge of the field


@dataclass(frozen=True, eq=False)
class Figures:
    """The figures by which people choose a sensor, with its default parameters.

    If its spec gives no pattern, the type is empty and the numbers are NaN.
    """

    id: str
    vendor: str
    model: str
    kind: str
    table: str
    summary: str
    name: str
    type: str = ""  # a key of TYPES
    near_m: float = math.nan
    far_m: float = math.nan
    horizontal_fov_deg: float = math.nan
    vertical_fov_deg: float = math.nan
    points_per_s: float = math.nan  # with one return a ray
    rate_hz: float = math.nan
    dark_range_m: float = math.nan  # on a 10% target, with the channels that see furthest
    range_noise_m: float = math.nan
    range_resolution_m: float = math.nan
    estimated: tuple[str, ...] = ()  # the RATINGS that no source gives

    @property
    def spec(self) -> Spec:
        return catalog_spec(self.id)

    @property
    def cells(self) -> tuple[str, ...]:
        """The text under each of HEADINGS."""
        if not self.type:
            return ("unknown",) * len(HEADINGS)
        width = f"{self.horizontal_fov_deg:.0f}°"
        field = {"1D": "one beam", "2D": width}.get(self.type, f"{width} × {self.vertical_fov_deg:.0f}°")
        reach = f"{self.marked('near_m')} to {self.marked('far_m')} m"
        points = f"{float(f'{self.points_per_s:.3g}'):,.0f}"
        return self.type, reach, f"{self.marked('dark_range_m')} m", field, points

    def marked(self, rating: str, scale: float = 1) -> str:
        """One of RATINGS as text, with a mark if it is an estimate."""
        return f"{getattr(self, rating) * scale:g}{ESTIMATE_MARK * (rating in self.estimated)}"

    def as_json(self) -> dict[str, Any]:
        texts = {key: getattr(self, key) for key in _SPEC_TEXTS}
        figures = {key: value for key, value in vars(self).items() if key not in (*_SPEC_TEXTS, "name")}
        return texts | (figures if self.type else dict.fromkeys(figures))


def catalog_figures() -> list[Figures]:
    """The type, range, field of view and points a second of every sensor in the catalog."""
    return [*_bundled_figures(), *map(figures_of, user_specs().values())]


@cache
def _bundled_figures() -> list[Figures]:
    rows = json.loads(BUNDLED_FIGURES.read_text(encoding="utf-8"))
    return [Figures(**row | {"estimated": tuple(row["estimated"])}) for row in rows]


@lru_cache(maxsize=4096)
def figures_of(spec: Spec) -> Figures:
    texts = {key: getattr(spec, key) for key in (*_SPEC_TEXTS, "name")}
    try:
        profile = build_profile(spec)
    except LidarError:
        return Figures(**texts)
    elevation_deg = np.concatenate([state.elevation_deg for state in profile.states])
    first_deg, last_deg = azimuth_field_deg(profile)
    rays_per_scan = float(len(profile.states[0]))
    if rotation := profile.rotation:
        ticks_in_window = math.floor((last_deg - first_deg) / abs(rotation.step_deg) + 1e-3) + 1
        rays_per_scan *= min(ticks_in_window, rotation.points_per_turn)
    detector = profile.detector
    return Figures(
        **texts,
        type=_type(profile, last_deg - first_deg == 360, float(np.abs(elevation_deg).max())),
        near_m=detector.blind_m,
        far_m=detector.far_m,
        horizontal_fov_deg=round(last_deg - first_deg, 1),
        vertical_fov_deg=round(float(np.ptp(elevation_deg)), 1),
        points_per_s=round(rays_per_scan * profile.rate_hz),
        rate_hz=profile.rate_hz,
        dark_range_m=round(min(rated_range_m(detector, _DARK_REFLECTANCE), detector.far_m), 1),
        range_noise_m=detector.range_noise_m,
        range_resolution_m=detector.range_resolution_m,
        estimated=_estimated(profile),
    )


def _estimated(profile: Profile) -> tuple[str, ...]:
    near_limit = "echo_gap_m" if profile.detector.echo_gap_m > profile.detector.near_m else "near_m"
    is_sourced = {"near_m": profile.has_source(near_limit), "dark_range_m": profile.has_sourced_dark_range}
    return tuple(name for name in RATINGS if not is_sourced.get(name, profile.has_source(name)))


def filter_figures(
    sensors: Iterable[Figures],
    *,
    words: str = "",
    vendors: Iterable[str] = (),
    types: Iterable[str] = (),
    min_range_m: float | str | None = None,
    max_near_m: float | str | None = None,
    min_hfov_deg: float | str | None = None,
    min_vfov_deg: float | str | None = None,
    min_points_per_s: float | str | None = None,
) -> list[Figures]:
    """The sensors that pass every filter. Each of `words` must be in the id, name, type or summary, in any case."""
    kept = list(sensors)
    known_vendors = {sensor.vendor.lower() for sensor in kept} - {""}
    if wanted_vendors := {vendor.strip().lower() for vendor in vendors}:
        if unknown := wanted_vendors - known_vendors:
            raise LidarError(f"No sensor has the vendor {min(unknown)!r}. {suggest(min(unknown), known_vendors)}")
        kept = [sensor for sensor in kept if sensor.vendor.lower() in wanted_vendors]
    if wanted_types := {TYPE.parse(name) for name in types}:
        kept = [sensor for sensor in kept if sensor.type in wanted_types]
    for word in map(_folded, words.split()):
        kept = [sensor for sensor in kept if word in _searched_text(sensor)]
    minimums = (
        ("min_range_m", "far_m", min_range_m),
        ("min_hfov_deg", "horizontal_fov_deg", min_hfov_deg),
        ("min_vfov_deg", "vertical_fov_deg", min_vfov_deg),
        ("min_points_per_s", "points_per_s", min_points_per_s),
    )
    for name, field, given in minimums:
        if given is not None:
            least = _limit(name, given)
            kept = [sensor for sensor in kept if getattr(sensor, field) >= least]
    if max_near_m is not None:
        most_m = _limit("max_near_m", max_near_m)
        kept = [sensor for sensor in kept if sensor.near_m <= most_m]
    return kept


def sort_figures(sensors: Iterable[Figures], by: str = "name", *, reverse: bool = False) -> list[Figures]:
    """The sensors with the best first: the shortest near range, or the largest other number. Words run A to Z."""
    field, sensors = _SORT_FIELDS[SORT.parse(by)], list(sensors)
    if field in ("name", "vendor", "type"):
        return sorted(sensors, key=lambda sensor: getattr(sensor, field).lower(), reverse=reverse)
    known, unknown = [sensor for sensor in sensors if sensor.type], [sensor for sensor in sensors if not sensor.type]
    largest_first = reverse if field == "near_m" else not reverse
    return sorted(known, key=lambda sensor: getattr(sensor, field), reverse=largest_first) + unknown


def azimuth_field_deg(profile: Profile) -> tuple[float, float]:
    """Where the horizontal field starts in the sensor frame, and where it ends counter-clockwise from there."""
    if profile.rotation:
        first_deg, last_deg = profile.rotation.window_deg or (-180.0, 180.0)
        return first_deg, last_deg
    states = (
        [profile.shots(scan * profile.state_step) for scan in range(_FILLING_SCANS)]
        if profile.model
        else profile.states
    )
    return azimuth_span_deg(np.concatenate([state.azimuth_deg for state in states]))


def azimuth_span_deg(azimuth_deg: Floats) -> tuple[float, float]:
    """The shortest arc that holds these azimuths, or the whole turn if they leave only small gaps."""
    first_deg, last_deg = covering_arc_deg(azimuth_deg)
    return (first_deg, last_deg) if 360 - (last_deg - first_deg) >= _LEAST_GAP_DEG else (-180.0, 180.0)


def _type(profile: Profile, is_all_round: bool, steepest_deg: float) -> str:
    if len(profile.states[0]) == 1 and (not profile.rotation or profile.rotation.points_per_turn == 1):
        return "1D"
    if profile.is_planar:
        return "2D"
    if profile.model:
        return "non-repeating"
    if is_all_round and steepest_deg >= _DOME_FROM_DEG:
        return "dome"
    return "spinning" if is_all_round or profile.rotation else "solid-state"


def _limit(name: str, given: float | str) -> float:
    return Parameter(name, "", float, minimum=0).parse(given)


def _searched_text(sensor: Figures) -> str:
    return " ".join(map(_folded, (sensor.id, sensor.name, sensor.type, sensor.summary)))


def _folded(text: str) -> str:
    """So that VLP-16 finds vlp16."""
    return text.lower().replace("-", "").replace("_", "")
