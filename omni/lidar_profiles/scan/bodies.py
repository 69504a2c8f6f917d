"""Moving bodies, made ready for the kernel.

Mitsuba has no motion, so rays are moved instead. Each body is shrunk into a cell of its own in one scene that never
changes, the atlas. A ray is taken into a body's cell with that body's pose at the ray's own time.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, compress, pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import Sdf

from ..core.beams import Floats
from .frames import Clock, Frame
from .motion import Draft, Sampler, Tolerance, drafted, fit, held, refined, swept_spheres
from .movers import Mover
from .reader import Part

SECTORS = 128  # around the up axis; a ray looks only at the bodies in its own
BODY_FLOATS = 16  # sphere (4), half extent (3), first piece, cell (3), last piece, and padding
_CELL_PITCH = 2.5  # a body spans -1..1
_MARGIN = 1e-3

_Kind = tuple[tuple[float, ...], Tolerance]  # movers that share these times and this tolerance are fitted together


class Moving(NamedTuple):
    """The bodies during one scan, around the scene's origin."""

    pieces: NDArray[np.float32]  # rows of motion.PIECE_FLOATS, from a cell's own axes to the world
    bodies: NDArray[np.float32]  # rows of BODY_FLOATS
    shown: NDArray[np.bool_]

    def sectors(self, centre_m: Floats, spread_m: float, far_m: float, up: int) -> NDArray[np.uint32]:
        """SECTORS + 1 offsets into this same array, then each sector's bodies, for rays that start near a centre."""
        offset_m, radius_m = self.bodies[:, :3] - centre_m, self.bodies[:, 3] + spread_m
        near = np.flatnonzero(self.shown & (np.linalg.norm(offset_m, axis=1) < far_m + radius_m))
        x, y, radius_m = offset_m[near, (up + 1) % 3], offset_m[near, (up + 2) % 3], radius_m[near]
        distance_m = np.hypot(x, y)
        half = np.where(distance_m > radius_m, np.arcsin(radius_m / np.maximum(distance_m, radius_m)), np.pi) + 1e-3
        first, last = np.floor((np.arctan2(y, x) + np.pi + [-half, half]) * SECTORS / math.tau).astype(int)
        counts = np.minimum(last - first + 1, SECTORS)
        sector = (np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())) % SECTORS
        ends = np.cumsum([SECTORS + 1, *np.bincount(sector, minlength=SECTORS).tolist()])
        return np.concatenate([ends, np.repeat(near, counts)[np.argsort(sector, kind="stable")]]).astype(np.uint32)


class Bodies:
    def __init__(self, movers: Sequence[Mover], parts: Sequence[Part], clock: Clock, origin_m: Floats) -> None:
        self._movers, self._clock, self._origin_m = movers, clock, origin_m
        self._own, count = _slices(movers), sum(each.count for each in movers)
        self._by_keys: dict[_Kind, list[Mover]] = {}
        for mover in movers:
            self._by_keys.setdefault((tuple(mover.keys), Tolerance(rounding=mover.rounding)), []).append(mover)
        low, high = np.full((count, 3), np.inf), np.full((count, 3), -np.inf)
        corners_of = cache(lambda geometry: _corners(geometry.points))
        for part in parts:
            corners = corners_of(part.geometry) @ part.matrices[:, :3, :3] + part.matrices[:, 3:, :3]
            np.minimum.at(low, part.body, corners.min(axis=1))
            np.maximum.at(high, part.body, corners.max(axis=1))
        self._filled = low[:, 0] <= high[:, 0]
        low[~self._filled], high[~self._filled] = 0, 0
        size = np.maximum((high - low).max(axis=1) / 2, 1e-12)
        self._from_cell = _scaled_and_moved(size, (low + high) / 2)

        side = math.ceil(count ** (1 / 3))
        cell = (np.column_stack(np.unravel_index(np.arange(count), (side,) * 3)) - side // 2) * _CELL_PITCH
        to_atlas = _scaled_and_moved(1 / size, cell - (low + high) / 2 / size[:, None])
        self.atlas = [part._replace(matrices=part.matrices @ to_atlas[part.body]) for part in parts]
        self._rows = np.zeros((count, BODY_FLOATS), np.float32)
        self._rows[:, 4:7], self._rows[:, 8:11] = (high - low) / 2 / size[:, None] + _MARGIN, cell

    def during(self, start_s: float, span_s: float, ride: "Ride | None" = None) -> Moving:
        """Without a span, bodies stand where they are at the start, unless they ride along."""
        tracks = self._followed(start_s, span_s) if span_s else self._held(start_s, ride)
        pieces = np.concatenate([each.reshape(-1, each.shape[2]) for each in tracks])
        counts = np.repeat([each.shape[1] for each in tracks], [each.count for each in self._movers])
        last = np.cumsum(counts) - 1
        rows = self._rows.copy()
        rows.view(np.uint32)[:, 7], rows.view(np.uint32)[:, 11] = last - counts + 1, last
        rows[:, :3], rows[:, 3] = swept_spheres(pieces, last - counts + 1, rows[:, 4:7])
        rows[:, 3] += _MARGIN
        time_code, shown = self._clock.code(start_s), self._filled.copy()
        for mover, own in self._own.items():
            if mover.blinks or mover.points:
                shown[own] &= mover.shown(time_code)
        return Moving(pieces, rows, shown)

    def _followed(self, start_s: float, span_s: float) -> list[NDArray[np.float32]]:
        groups: dict[_Kind, list[Mover]] = {}
        for (keys, tolerance), movers in self._by_keys.items():
            groups.setdefault((tuple(self._clock.breaks_s(keys, start_s, span_s)), tolerance), []).extend(movers)
        tracks: dict[Mover, NDArray[np.float32]] = {}
        for (breaks_s, tolerance), movers in groups.items():
            draft = drafted(partial(self._sample, movers, start_s), list(pairwise(breaks_s)), tolerance)
            for alike, bodies in _by_halvings(movers, draft):
                chosen = Draft(draft.spans_s, draft.pieces[bodies], draft.excess[bodies])
                pieces = refined(partial(self._sample, alike, start_s), chosen, tolerance)
                tracks.update((mover, pieces[own]) for mover, own in _slices(alike).items())
        return [tracks[each] for each in self._movers]

    def _held(self, start_s: float, ride: "Ride | None") -> list[NDArray[np.float32]]:
        matrices = self._sample(self._movers, start_s, [0])[0]
        pieces = held(matrices)
        return [
            ride.track(matrices[own]) if ride and mover.frame and mover.frame.carrier == ride.carrier else pieces[own]
            for mover, own in self._own.items()
        ]

    def _sample(self, movers: Sequence[Mover], start_s: float, times_s: list[float]) -> Floats:
        time_codes = [self._clock.code(start_s + each) for each in times_s]
        from_cell = np.concatenate([self._from_cell[self._own[each]] for each in movers])
        known: dict[Frame, Floats] = {}
        matrices = from_cell @ np.concatenate([each.at(time_codes, known) for each in movers], axis=1)
        matrices[..., 3, :3] -= self._origin_m
        return matrices


class Ride(NamedTuple):
    """A motion given to the sensor, which the vehicle that carries it has to share or it would be run into."""

    carrier: Sdf.Path | None
    carry: Sampler  # one matrix a time, around the scene's origin
    span_s: float

    def track(self, matrices: Floats) -> NDArray[np.float32]:
        return fit(lambda times_s: matrices @ self.carry(times_s), [0, self.span_s], Tolerance())


def _by_halvings(movers: Sequence[Mover], draft: Draft) -> Iterator[tuple[list[Mover], NDArray[np.bool_]]]:
    """Movers that need about equally fine pieces, and their bodies: a fan must not set the pace for every car."""
    counts = np.array([each.count for each in movers])
    excess = np.fmax.reduceat(draft.excess.max(axis=1), np.cumsum(counts) - counts)
    halvings = np.ceil(np.log2(np.fmax(excess, 1)) / 3)
    for each in set(halvings.tolist()):
        yield list(compress(movers, halvings == each)), np.repeat(halvings == each, counts)


def _slices(movers: Sequence[Mover]) -> dict[Mover, slice]:
    """Each mover's bodies among those of all."""
    ends = accumulate(each.count for each in movers)
    return {mover: slice(end - mover.count, end) for mover, end in zip(movers, ends, strict=True)}


def _corners(points: Floats) -> Floats:
    return np.array(list(product(*zip(points.min(axis=0), points.max(axis=0), strict=True))), float)


def _scaled_and_moved(scale: Floats, offset: Floats) -> Floats:
    matrices = scale[:, None, None] * np.eye(4)
    matrices[:, 3, :3], matrices[:, 3, 3] = offset, 1
    return matrices
