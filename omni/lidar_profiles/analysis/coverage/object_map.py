"""The places near the robot at which the object is sure to be seen, as a map of square cells."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.beams import Floats, Ints
from ..blockage import Mask
from .need import Need
from .outline import Sector
from .places import PoseCells
from .proof import Prover

FINEST = 1 / 32  # of half of the object's width
_FEWEST_CELLS, _MOST_CELLS = 80, 200  # along the map
_CELLS_AN_OBJECT = 4  # along its width, where the two limits allow it


@dataclass(frozen=True, eq=False)
class ObjectMap:
    """Arrays are `ahead_m` × `left_m`, which hold the middles of the cells.

    A cell is blind unless the object gets its points with its middle anywhere in the cell, and in any orientation.
    """

    ahead_m: Floats
    left_m: Floats
    is_judged: Mask  # the object can stand there, within the distance and the sector
    is_blind: Mask
    missed: PoseCells  # for each cell in turn, the poses that made it blind

    @property
    def cell_m(self) -> float:
        return float(self.ahead_m[1] - self.ahead_m[0])

    @property
    def extent_m(self) -> tuple[float, ...]:
        """The map's back, front, right and left edge."""
        half_m = self.cell_m / 2
        return tuple(
            float(end) for axis in (self.ahead_m, self.left_m) for end in (axis[0] - half_m, axis[-1] + half_m)
        )

    @cached_property
    def places_m(self) -> Floats:
        """The middles of the cells in turn, N × 2."""
        return np.stack(np.meshgrid(self.ahead_m, self.left_m, indexing="ij"), axis=-1).reshape(-1, 2)

    @property
    def share(self) -> float:
        """Of the judged cells, those that are seen."""
        return float((self.is_judged & ~self.is_blind).sum() / max(self.is_judged.sum(), 1))

    @property
    def blind_area_m2(self) -> float:
        return float(self.is_blind.sum() * self.cell_m**2)

    def proves(self, cells: PoseCells) -> Mask:
        """Which of these cells lie on the map, and on no blind cell of it."""
        patches, ends = cells.patches(), []
        for middle_m, half_m, low_m in zip(patches[:2], patches.extents_m(1, 0), self.extent_m[::2], strict=True):
            ends.append(np.floor((np.array([middle_m - half_m, middle_m + half_m]) - low_m) / self.cell_m).astype(int))
        (back, front), (right, left) = (
            end.clip(-1, size) + 1 for end, size in zip(ends, self.is_blind.shape, strict=True)
        )
        before = self._blind_before
        return (
            before[front + 1, left + 1] - before[back, left + 1] - before[front + 1, right] + before[back, right] == 0
        )

    @cached_property
    def _blind_before(self) -> Ints:
        """The summed-area table of the blind cells, with a blind frame around the map."""
        return np.pad(np.pad(self.is_blind, 1, constant_values=True).cumsum(axis=0).cumsum(axis=1), (1, 0))

    def cell_of(self, ahead_m: Floats, left_m: Floats) -> tuple[Ints, ...]:
        """The indices of the cells that hold these places, which must be on the map."""
        axes = (ahead_m, self.ahead_m), (left_m, self.left_m)
        return tuple(np.rint((np.asarray(at_m) - axis_m[0]) / self.cell_m).astype(int) for at_m, axis_m in axes)


def map_object(prover: Prover, need: Need, within_m: float, among: Mask | None = None) -> ObjectMap:
    """Judge every place within this distance of the robot's outline. Only the cells `among` can be blind."""
    outline, sector, obstacle = prover.room.site.outline, Sector.of(need.sector_deg), need.obstacle
    low_m, high_m = outline.corners_m.min(axis=0) - within_m, outline.corners_m.max(axis=0) + within_m
    side_m = (high_m - low_m).max()
    cell_m = np.clip(2 * obstacle.inner_radius_m / _CELLS_AN_OBJECT, side_m / _MOST_CELLS, side_m / _FEWEST_CELLS)
    ahead_m, left_m = (
        (low + high) / 2 + cell_m * (np.arange(count := math.floor((high - low) / cell_m) + 1) - (count - 1) / 2)
        for low, high in zip(low_m, high_m, strict=True)
    )
    x_m, y_m = (axis_m.ravel() for axis_m in np.meshgrid(ahead_m, left_m, indexing="ij"))
    cells = PoseCells.in_squares(x_m, y_m, cell_m / 2, obstacle.period)
    is_blind, missed_poses = np.full(cells.size, False), PoseCells._make(column.copy() for column in cells)
    reaches_beyond = outline.span_m(cells)[1] > within_m

    def needed(parts: PoseCells) -> Ints:
        # A cell of bearings and distances reaches beyond its square.
        patches, group = parts.patches(), parts.group
        is_open = ~is_blind[group] & sector.meets(parts)
        at_edge = np.flatnonzero(reaches_beyond[group])
        is_open[at_edge] &= outline.span_m(parts.only(at_edge))[0] <= within_m
        for middle_m, half_m, square_m in zip(patches[:2], patches.extents_m(1, 0), (x_m, y_m), strict=True):
            is_open &= np.abs(middle_m - square_m[group]) <= cell_m / 2 + half_m
        return is_open * need.points

    def missed(parts: PoseCells, _: Ints) -> None:
        is_blind[parts.group] = True
        for column, values in zip(missed_poses, parts, strict=True):
            column[parts.group] = values

    middles = cells.middles()
    poses = [middles._replace(turn=middles.turn + turn) for turn in {0, obstacle.period / 2}]
    wanted, is_doubted = needed(middles), np.full(cells.size, True) if among is None else among.ravel()
    is_judged = (wanted > 0) & ~np.all([prover.room.touches(each) for each in poses], axis=0)
    prover.try_poses(middles, wanted * is_doubted, missed)
    prover.prove(cells.only(is_doubted & ~is_blind), needed, missed, FINEST)
    shape = len(ahead_m), len(left_m)
    return ObjectMap(ahead_m, left_m, (is_judged | is_blind).reshape(shape), is_blind.reshape(shape), missed_poses)
