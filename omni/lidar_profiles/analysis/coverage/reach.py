"""How far from the robot's outline the object is sure to be seen, and with how many points."""

import math
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ...core.beams import Floats, Ints
from ..blockage import Mask
from .need import MOST_DISTANCE_M
from .outline import Sector
from .places import PoseCells
from .proof import Prover

_FINEST = 1 / 16  # of half of the object's width
# Steps of 1 cm up to 1 m, and then of 1%, rounded to the three digits that are shown.
_GROWING_M = np.geomspace(1, MOST_DISTANCE_M, 695)
_RINGS_M = np.unique([*np.arange(100) / 100, *(float(f"{edge_m:.3g}") for edge_m in _GROWING_M)])
_SAMPLED_BEARINGS, _FEW_BEARINGS, _TYPICAL_BEARINGS = 23, 5, 97  # primes, which no lidar's steps keep time with
_EXACT_POINTS, _PROVED_SHARE = 8, 0.7  # beyond so many points, proving the last of them would take too long
_DISTANCE_TOLERANCE = 0.002


class SeenStretch(NamedTuple):
    """The object gets enough points at every place between these distances, in every orientation."""

    from_m: float
    to_m: float

    def __str__(self) -> str:
        return f"{self.from_m:g} to {self.to_m:g} m"


class PointsAtDistance(NamedTuple):
    """The points on the object at one distance from the outline, over the bearings of the sector."""

    least: int  # no place or orientation has fewer
    typical: int  # the median


def find_reach(
    prover: Prover,
    points: int,
    sector: Sector,
    furthest_m: float,
    is_proved: Callable[[PoseCells, Floats, Floats], Mask],
) -> SeenStretch | None:
    """Rings leave gaps, so there may be several stretches. This is the one with the largest ratio of its ends.

    `is_proved` says which cells, between which distances from the outline, are already known to be seen.
    """
    outline, obstacle = prover.room.site.outline, prover.obstacle
    far_m = max(counter.sight.detector.far_m for counter in prover.counters) + prover.room.radius_m
    middles_m = (_RINGS_M[:-1] + _RINGS_M[1:]) / 2
    is_missed = _RINGS_M[:-1] >= min(far_m + obstacle.outer_radius_m, furthest_m)
    is_asked = np.full(len(middles_m), True)

    def rings_of(span_m: tuple[Floats, Floats]) -> tuple[Ints, Ints]:
        """The first ring of each span, and the one after its last."""
        first, last = (np.searchsorted(_RINGS_M, end_m, side="right") for end_m in span_m)
        return (first - 1).clip(0, len(middles_m)), last.clip(0, len(middles_m))

    def needed(cells: PoseCells) -> Ints:
        nearest_m, most_m = outline.span_m(cells)
        open_before, (first, last) = np.append(0, (is_asked & ~is_missed).cumsum()), rings_of((nearest_m, most_m))
        is_open = (open_before[last] > open_before[first]) & (nearest_m <= furthest_m)
        return points * (is_open & ~is_proved(cells, nearest_m, np.minimum(most_m, furthest_m)))

    def missed(cells: PoseCells, _: Ints) -> None:
        first, last = (np.bincount(end, minlength=len(_RINGS_M)) for end in rings_of(outline.span_m(cells)))
        is_missed[:] |= (first - last).cumsum()[:-1] > 0

    for count in (_FEW_BEARINGS, _SAMPLED_BEARINGS) if sector.spread else (1,):
        rings = np.flatnonzero(~is_missed)
        poses = poses_at(prover, sector.bearings(count), middles_m[rings])
        prover.try_poses(poses, needed(poses), missed)
    has_room = np.full(len(middles_m), False)
    has_room[rings[poses.group[~prover.room.touches(poses)]]] = True
    edges_m, size_m = np.minimum(_RINGS_M, furthest_m).tolist(), outline.radius_m + obstacle.inner_radius_m

    def stretches() -> list[slice]:
        """The runs of rings that are not missed, the longest first."""
        ends = np.flatnonzero(np.diff(~is_missed, prepend=False, append=False)).reshape(-1, 2).tolist()
        ends.sort(key=lambda pair: (edges_m[pair[0]] + size_m) / (edges_m[pair[1]] + size_m))
        # Nearer than its own radius, the object has room only in the outline's pockets, and those make no reach.
        ends = [pair for pair in ends if edges_m[pair[1]] > obstacle.inner_radius_m]
        return [slice(*pair) for pair in ends if has_room[slice(*pair)].any()]

    def longest() -> list[slice]:
        return [rings for rings in stretches() if is_asked[rings].any()][:1]

    def rivals() -> list[slice]:
        return list(takewhile(lambda rings: not is_done[rings].all(), stretches()))

    def keep_to(choice: Callable[[], list[slice]]) -> None:
        is_chosen = np.full(len(middles_m), False)
        for rings in choice():
            is_chosen[rings] = True
        is_asked[:] &= is_chosen

    def missed_among(choice: Callable[[], list[slice]], cells: PoseCells, points: Ints) -> None:
        if cells.size:
            missed(cells, points)
            keep_to(choice)

    # A proof can only shorten a stretch. So the longest is proved first, and then those that may still beat it.
    # Rings that drop out of the race are left unproved, since it takes long to show of each that it is missed.
    is_done = np.full(len(middles_m), False)
    for choice in (longest, rivals):
        is_asked[:] = ~is_done
        keep_to(choice)
        if len(asked := np.flatnonzero(is_asked)):
            cells = _all_round(prover, sector, edges_m[asked[0]], edges_m[asked[-1] + 1])
            prover.prove(cells, needed, partial(missed_among, choice), _FINEST)
            is_done |= is_asked
    is_missed |= ~is_done
    return next((SeenStretch(edges_m[rings.start], edges_m[rings.stop]) for rings in stretches()), None)


def count_at_distance(prover: Prover, distance_m: float, sector: Sector) -> PointsAtDistance:
    poses = poses_at(prover, sector.bearings(_TYPICAL_BEARINGS), np.array([distance_m]))
    sampled = prover.count(poses.only(~prover.room.touches(poses)))
    if not len(sampled):
        return PointsAtDistance(0, 0)
    least = min(int(sampled.min()), math.ceil(_EXACT_POINTS + _PROVED_SHARE * (sampled.min() - _EXACT_POINTS)))
    low_m, high_m = distance_m * (1 - _DISTANCE_TOLERANCE), distance_m * (1 + _DISTANCE_TOLERANCE)

    def needed(cells: PoseCells) -> Ints:
        nearest_m, furthest_m = prover.room.site.outline.span_m(cells)
        return least * ((nearest_m <= high_m) & (low_m <= furthest_m))

    def missed(_: PoseCells, points: Ints) -> None:
        nonlocal least
        least = int(points.min(initial=least))

    prover.prove(_all_round(prover, sector, low_m, high_m), needed, missed, _FINEST)
    return PointsAtDistance(least, int(np.median(sampled)))


def poses_at(prover: Prover, bearings: Floats, distances_m: Floats) -> PoseCells:
    """Distances × bearings × turns: the object faces the robot, and stands across. Its group is its distance."""
    radius_m = prover.room.site.outline.radius_at(bearings, distances_m[:, None])
    turns = np.unique([0, prover.obstacle.period / 2])
    poses = PoseCells.of(bearings[:, None], radius_m[..., None], bearings[:, None] + turns)
    return poses._replace(group=poses.group // (len(bearings) * len(turns)))


def _all_round(prover: Prover, sector: Sector, from_m: float, to_m: float) -> PoseCells:
    """Cells that hold every pose in the sector between these distances from the outline."""
    # Cells that grow with their distance are cut into parts of about the same coarseness.
    edges_m = np.geomspace(max(from_m, 0.01), to_m + prover.room.site.outline.radius_m + 0.01, 12)
    edges_m[0] = from_m
    count = _SAMPLED_BEARINGS if sector.spread else 1
    bearings, half_m = sector.bearings(count)[:, None], np.diff(edges_m) / 2
    spreads = sector.spread / count, half_m, prover.obstacle.period / 2
    return PoseCells.of(bearings, edges_m[:-1] + half_m, bearings, spreads)
