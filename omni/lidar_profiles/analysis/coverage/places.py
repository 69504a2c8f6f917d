"""Cells of the places and orientations that the object can have on the floor."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.beams import Floats

_WIDEST_TURN_SINE = 0.7  # just under that of 45°, the spread that holds every orientation of a square


class CellPatches(NamedTuple):
    """Cells as rectangles on the floor, in single precision. Each is aligned with its bearing."""

    x_m: Any
    y_m: Any
    out_x: Any  # the unit vector away from the robot's centre
    out_y: Any
    half_length_m: Any  # along that vector
    half_width_m: Any
    axis_x: Any  # the unit vector along the object's length
    axis_y: Any
    turn_sine: Any  # of the most by which the object is turned away from that
    turn_cosine: Any

    @property
    def has_every_turn(self) -> bool:
        """Whether the cells have not yet been cut by the object's orientation."""
        return bool(self.turn_sine.max(initial=0) > _WIDEST_TURN_SINE)

    def only(self, chosen: Any) -> "CellPatches":
        return CellPatches._make([column[chosen] for column in self])

    def extents_m(self, x: Any, y: Any) -> tuple[Any, Any]:
        """How far each reaches from its middle along a unit vector, and across it."""
        along, across = np.abs(self.out_x * x + self.out_y * y), np.abs(self.out_x * y - self.out_y * x)
        length_m, width_m = self.half_length_m, self.half_width_m
        return length_m * along + width_m * across, length_m * across + width_m * along

    def swept_m(self, half_m: float, other_half_m: float) -> Any:
        """The most by which the turn moves one side of a rectangle, which is `half_m` from its middle."""
        return other_half_m * self.turn_sine + half_m * (1 - self.turn_cosine)


class PoseCells(NamedTuple):
    """Each cell holds every pose of the object within the spreads of its middle. Angles are in radians."""

    bearing: Floats
    radius_m: Floats  # from the robot's centre to the object's middle
    turn: Floats  # of the object's length, from straight ahead
    bearing_spread: Floats
    radius_spread_m: Floats
    turn_spread: Floats
    group: Any  # the index of the result that the cell belongs to

    @classmethod
    def of(cls, bearing: Any, radius_m: Any, turn: Any, spreads: Sequence[Any] = (0, 0, 0)) -> "PoseCells":
        """The arguments are broadcast and flattened, and each cell is a group of its own."""
        columns = [column.astype(float).ravel() for column in np.broadcast_arrays(bearing, radius_m, turn, *spreads)]
        return cls._make([*columns, np.arange(len(columns[0]))])

    @classmethod
    def in_squares(cls, x_m: Floats, y_m: Floats, half_m: float, period: float) -> "PoseCells":
        """Cells that hold these squares of the floor, with the object in every orientation."""
        bearing, radius_m = np.arctan2(y_m, x_m), np.hypot(x_m, y_m)
        extent_m = half_m * (np.abs(np.cos(bearing)) + np.abs(np.sin(bearing)))
        near_m, far_m = np.maximum(radius_m - extent_m, 0), np.hypot(radius_m + extent_m, extent_m)
        spread = np.where(near_m > 0, np.arctan2(extent_m, near_m), math.pi)
        return cls.of(bearing, (near_m + far_m) / 2, bearing, (spread, (far_m - near_m) / 2, period / 2))

    @property
    def size(self) -> int:
        return len(self.group)

    @property
    def position_m(self) -> Floats:
        """N × 2: the middles, ahead and to the left."""
        return self.radius_m[:, None] * np.column_stack([np.cos(self.bearing), np.sin(self.bearing)])

    def patches(self) -> CellPatches:
        bearing, radius_m, turn, spread, radius_spread_m, turn_spread = np.array(self[:6], "f4")
        out_x, out_y, outer_m = np.cos(bearing), np.sin(bearing), radius_m + radius_spread_m
        half_length_m = radius_spread_m + outer_m * 2 * np.sin(spread / 2) ** 2  # an arc bends inwards from its tangent
        half_width_m = outer_m * np.sin(np.minimum(spread, math.pi / 2))
        turns = np.cos(turn), np.sin(turn), np.sin(turn_spread), np.cos(turn_spread)
        return CellPatches(radius_m * out_x, radius_m * out_y, out_x, out_y, half_length_m, half_width_m, *turns)

    def middles(self) -> "PoseCells":
        """The one pose in the middle of each cell."""
        none = np.zeros(self.size)
        return self._replace(bearing_spread=none, radius_spread_m=none, turn_spread=none)

    def only(self, chosen: Any) -> "PoseCells":
        """The cells that a mask, a slice or indices choose."""
        chosen = np.flatnonzero(chosen) if getattr(chosen, "dtype", None) == np.bool_ else chosen  # which is faster
        return PoseCells._make(column[chosen] for column in self)

    @classmethod
    def joined(cls, parts: Sequence["PoseCells"]) -> "PoseCells":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def parts(self, counts: Floats, indices: Floats) -> "PoseCells":
        """One of so many equal parts of each cell. The three rows are for its bearings, distances and turns."""
        spreads = self[3:6] / counts
        return PoseCells._make([*(self[:3] + (2 * indices + 1 - counts) * spreads), *spreads, self.group])

    def halves(self, side: Any) -> "PoseCells":
        """Each cell cut in two: 0 halves its bearings, 1 its distances and 2 its turns."""
        middles, spreads = [], []
        for index, (middle, spread) in enumerate(zip(self[:3], self[3:6], strict=True)):
            shift = np.where(side == index, spread / 2, 0)
            middles.append(np.column_stack([middle - shift, middle + shift]).ravel())
            spreads.append(np.repeat(spread - shift, 2))
        return PoseCells._make([*middles, *spreads, np.repeat(self.group, 2)])
