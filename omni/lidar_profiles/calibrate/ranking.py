"""Which of the catalog's sensors made a recording."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import LidarError, blaming
from ..core.profile import Profile
from ..core.wording import some_named
from ..formats.recordings.scans import Progress
from ..sensors import Spec, Value, build_profile, catalog
from . import limits
from .compare import compare_pattern, outside_field
from .excerpt import Excerpt, open_with_catalog, read_excerpt
from .likeness import Likeness, ring_likeness, ring_table, spinning_likeness
from .no_fit import AS_GIVEN, NoFit
from .spinning import MeasuredLidar, measure_spinning

RANKING_FORMAT = 1


@dataclass(frozen=True)
class Candidate:
    sensor: str  # its catalog id
    name: str
    parameters: dict[str, Any]  # the mode or rate that fits best, where that is not the default
    stray_deg: float | None  # the elevations' root mean square, where rings were paired
    objection: str  # why it is not this sensor; empty if it may be

    @property
    def label(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.parameters.items())
        return f"{self.sensor} ({settings})" if settings else self.sensor


@dataclass(frozen=True)
class SensorRanking:
    recording: str
    candidates: tuple[Candidate, ...]  # every sensor, the best first
    doubt: str = ""  # why none is named
    notes: list[str] = field(default_factory=list)

    @property
    def named(self) -> tuple[Candidate, ...]:
        """One sensor, several that the recording cannot tell apart, or none."""
        return tuple(candidate for candidate in self.candidates if not candidate.objection)

    @property
    def verdict(self) -> str:
        if not (named := self.named):
            return f"Cannot tell which lidar this is: {self.doubt}."
        if len(named) == 1:
            return f"Of the catalog's sensors, this is the {named[0].name}: {named[0].label}."
        labels = some_named([candidate.label for candidate in named], 8)
        return f"The recording cannot tell {len(named)} of the catalog's sensors apart: {labels}."

    def as_json(self) -> dict[str, Any]:
        return {
            "format": RANKING_FORMAT,
            "recording": self.recording,
            "named": [candidate.sensor for candidate in self.named],
            "verdict": self.verdict,
            "candidates": [asdict(candidate) for candidate in self.candidates],
            "notes": self.notes,
        }


def rank_recording(
    path: str | Path,
    *,
    topic: str | None = None,
    calibration: str | Path | None = None,
    front_deg: float | None = None,
    progress: Progress = lambda share: None,
) -> SensorRanking:
    """Rank the catalog's sensors by how well each explains a recording, and name those that fit."""
    recording = open_with_catalog(path, topic=topic, calibration=calibration, front_deg=front_deg, progress=progress)
    excerpt = read_excerpt(recording)
    with blaming(path):
        return rank_excerpt(excerpt)


def rank_excerpt(excerpt: Excerpt) -> SensorRanking:
    specs = [spec for spec in catalog().values() if spec.id != "custom"]  # which is no product
    with np.errstate(all="ignore"):
        try:
            lidar, doubt = measure_spinning(excerpt), "none in the catalog has its rings and its pace; fit it instead"
        except (NoFit, np.linalg.LinAlgError) as error:
            lidar, doubt = None, f"no solid-state pattern is seen to fit, and as for a spinning lidar, {error}"
            doubt += f". {AS_GIVEN.removesuffix('.')}"
        best = {spec: _best_mode(list(_likenesses(excerpt, lidar, spec))) for spec in specs}
    ranked = sorted(specs, key=lambda spec: _order(best[spec]))
    rings = int(lidar.is_seen.sum()) if lidar else 0
    tie_cost = best[ranked[0]].cost + max(limits.TIE_COST, limits.TIE_COST_A_RING * rings)
    candidates = []
    for spec in ranked:
        likeness = best[spec]
        objection = likeness.objection or ("its beams fit less well" if likeness.cost > tie_cost else "")
        candidates.append(Candidate(spec.id, spec.name, likeness.parameters, likeness.stray_deg, objection))
    notes = [*excerpt.notes, *(lidar.notes if lidar else ())]
    if table := excerpt.facts.decoded_with:
        notes.append(f"The packets name their model and were decoded with {table}, so the angles are that table's.")
    return SensorRanking(excerpt.source, tuple(candidates), doubt if candidates[0].objection else "", notes)


def _order(likeness: Likeness) -> tuple[bool, float]:
    return bool(likeness.objection), round(likeness.cost + likeness.unusual, 2)


def _best_mode(modes: list[Likeness]) -> Likeness:
    """Which of two other units' tables lies nearer is chance, so then the more usual pace decides."""
    best = min(modes, key=_order)
    if best.objection or (best.stray_deg or 0) <= limits.TOLERANCE_DEG:
        return best
    usual = min((mode for mode in modes if not mode.objection), key=lambda mode: (round(mode.unusual, 2), mode.cost))
    return replace(usual, cost=best.cost)


def _likenesses(excerpt: Excerpt, lidar: MeasuredLidar | None, spec: Spec) -> Iterator[Likeness]:
    for mode, profile in _profiles(spec).items():
        rate = {**spec.values, **spec.modes.get(mode, {})}["rate_hz"]
        if not profile.rotation:
            likeness = _solid_state_likeness(excerpt, lidar, profile, rate)
        elif lidar:
            likeness = spinning_likeness(lidar, excerpt, profile, rate)
        else:
            likeness = Likeness("the recording shows no spinning lidar")
        if mode and mode != next(iter(spec.modes)):
            likeness.parameters["mode"] = mode
        yield likeness


@lru_cache(maxsize=1024)
def _profiles(spec: Spec) -> dict[str, Profile]:
    return {mode: build_profile(spec, {"mode": mode or None}) for mode in spec.modes or [""]}


def _solid_state_likeness(excerpt: Excerpt, lidar: MeasuredLidar | None, profile: Profile, rate: Value) -> Likeness:
    if objection := outside_field(excerpt, profile):
        return Likeness(objection)
    if lidar:  # a polygon mirror draws rings too, and one sweep of it looks like a part of a turn
        table = ring_table(profile)
        return ring_likeness(lidar, table) if table else Likeness("it draws no rings")
    try:
        result = compare_pattern(excerpt, profile, rate, limits.TOLERANCE_DEG)
    except LidarError as error:
        return Likeness(f"it could not be compared: {error.__cause__}")
    if failed := [check for check in result.checks if check.passed is False and check.cause != "wrong rate"]:
        return Likeness(f"{failed[0].name}: {failed[0].recorded}, not {failed[0].expected}", cost=len(failed))
    return Likeness("", cost=0)
