"""Distances from the robot's outline, and the zones of the floor that they bound."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.beams import Floats
from ...robot.outline import convex_hull
from ..blockage import Mask
from .places import PoseCells

TOLERANCE_M = 0.001  # by which the robot may reach beyond the outline, which saves most corners of a round one
_LINE_POINTS = 361


@dataclass(frozen=True, eq=False)
class RobotOutline:
    """The convex polygon around the robot, in the floor frame. It holds the robot's centre."""

    corners_m: Floats  # N × 2, counter-clockwise

    @classmethod
    def around(cls, points_m: Floats) -> "RobotOutline":
        """Without any points, it is the centre alone."""
        return cls(convex_hull(points_m, TOLERANCE_M) if len(points_m) else np.zeros((1, 2)))

    @cached_property
    def radius_m(self) -> float:
        return float(np.linalg.norm(self.corners_m, axis=1).max())

    def distance_m(self, x_m: Any, y_m: Any) -> Any:
        """It is 0 inside the outline."""
        squared, is_inside = np.inf, np.full(np.shape(x_m), len(self.corners_m) > 2)
        for (start_x, start_y), (edge_x, edge_y) in self._edges_m:
            x, y = x_m - start_x, y_m - start_y
            share = ((x * edge_x + y * edge_y) / max(edge_x**2 + edge_y**2, 1e-12)).clip(0, 1)
            squared = np.minimum(squared, (x - share * edge_x) ** 2 + (y - share * edge_y) ** 2)
            is_inside &= y * edge_x >= x * edge_y
        return np.where(is_inside, 0, np.sqrt(squared))

    def span_m(self, cells: PoseCells) -> tuple[Any, Any]:
        """The least and the most distance that a place in each cell can have."""
        patches = cells.patches()
        distance_m = self.distance_m(patches.x_m, patches.y_m)
        extent_m = np.sqrt(patches.half_length_m**2 + patches.half_width_m**2)
        return distance_m - extent_m - TOLERANCE_M, distance_m + extent_m

    def around_at(self, distance_m: float) -> Floats:
        """N × 2: the closed line at this distance."""
        bearing = np.linspace(-math.pi, math.pi, _LINE_POINTS)
        return PoseCells.of(bearing, self.radius_at(bearing, distance_m), 0).position_m

    def radius_at(self, bearing: Any, distance_m: Any) -> Floats:
        """How far from the centre the place is that has this bearing, in radians, and this distance."""
        # The line at that distance has an arc round each corner, and a straight piece beside each edge.
        x, y, distance_m = np.cos(bearing), np.sin(bearing), np.asarray(distance_m, float)
        radius_m = np.zeros(np.broadcast(x, distance_m).shape)
        for (start_x, start_y), (edge_x, edge_y) in self._edges_m:
            chord = distance_m**2 - (start_x * y - start_y * x) ** 2
            on_arc_m = (start_x * x + start_y * y + np.sqrt(chord.clip(min=0))) * (chord >= 0)
            length_m, outwards = math.hypot(edge_x, edge_y), np.maximum(x * edge_y - y * edge_x, 1e-12)
            on_line_m = (start_x * edge_y - start_y * edge_x + distance_m * length_m) / outwards
            along = (on_line_m * x - start_x) * edge_x + (on_line_m * y - start_y) * edge_y
            is_beside = (np.abs(along - length_m**2 / 2) <= length_m**2 / 2 + 1e-12) & (outwards > 1e-12)
            radius_m = np.maximum(radius_m, np.maximum(on_arc_m, on_line_m * is_beside))
        return radius_m

    @cached_property
    def _edges_m(self) -> list[list[list[float]]]:
        """Each edge's start, and the step to its end."""
        return np.stack([self.corners_m, np.roll(self.corners_m, -1, axis=0) - self.corners_m], axis=1).tolist()


@dataclass(frozen=True)
class Sector:
    """The bearings that matter, in radians."""

    middle: float
    spread: float

    @classmethod
    def of(cls, ends_deg: tuple[float, ...] | None) -> "Sector":
        first, last = map(math.radians, ends_deg or (-180, 180))
        return cls((first + last) / 2, (last - first) / 2)

    def bearings(self, count: int) -> Floats:
        """The middles of that many equal parts."""
        return self.middle + self.spread * ((2 * np.arange(count) + 1) / count - 1)

    def meets(self, cells: PoseCells) -> Mask:
        if self.spread >= math.pi:
            return np.full(cells.size, True)
        off_middle = np.abs((cells.bearing - self.middle + math.pi) % math.tau - math.pi)
        return off_middle <= self.spread + cells.bearing_spread + 1e-9
