"""Where the object cannot stand, because it would touch the robot."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from ...core.beams import Floats
from ...core.poses import inverse
from ..blockage import Mask
from .obstacle import LYING, UPRIGHT, Obstacle
from .places import CellPatches, PoseCells
from .rig import PlacedLidar
from .site import Site

LIDAR_RADIUS_M = 0.04  # a lidar takes up this much room, whether or not the stage shows its housing
_NODES_A_STEP = 1024
_EDGE_PLACES = [place for place in product((-1, 0, 1), repeat=2) if any(place)]


@dataclass(frozen=True, eq=False)
class Room:
    """It knows points of the robot, and no more. So it may call a place free that is not, but never the reverse."""

    site: Site
    obstacle: Obstacle
    nearest: Floats | None  # 4 × the site's grid: the x, y, low and high end of the nearest column that is in the way
    lidars_m: Floats = field(default_factory=lambda: np.empty((0, 3)))

    @classmethod
    def of(cls, site: Site, obstacle: Obstacle) -> "Room":
        is_low = site.below(obstacle.size_m[2]).is_robot
        if site.columns is None or not is_low.any():
            return cls(site, obstacle, None)
        padded = np.pad(is_low, 1)
        is_edge = is_low & ~(padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:])
        columns = np.dstack(site.columns).astype("f4")
        edge, free = columns[is_edge], columns[~is_low]
        for start in range(0, len(free), _NODES_A_STEP):
            some = free[start : start + _NODES_A_STEP]
            some[:] = edge[((edge[:, :2] ** 2).sum(axis=1) - 2 * some[:, :2] @ edge[:, :2].T).argmin(axis=1)]
        columns[~is_low] = free
        return cls(site, obstacle, np.moveaxis(columns, -1, 0).copy())

    def carrying(self, lidars: Sequence[PlacedLidar]) -> "Room":
        to_floor = inverse(self.site.floor_pose)
        return replace(self, lidars_m=np.array([(to_floor @ lidar.pose)[:3, 3] for lidar in lidars]))

    @property
    def radius_m(self) -> float:
        """Of the circle around the robot and its lidars."""
        return max(self.site.outline.radius_m, float(np.linalg.norm(self.lidars_m[:, :2], axis=1).max()))

    def touches(self, cells: PoseCells) -> Mask:
        """Whether the object touches the robot in every pose of each cell."""
        is_touching = cells.radius_m <= self.radius_m + LIDAR_RADIUS_M + self.obstacle.outer_radius_m
        if not is_touching.any():
            return is_touching
        near = cells.only(is_touching).patches()
        x_m, y_m, z_m = self.lidars_m.T[..., None].astype("f4")
        found = self._holds(near, x_m, y_m, z_m - LIDAR_RADIUS_M, z_m + LIDAR_RADIUS_M, LIDAR_RADIUS_M).any(axis=0)
        if self.nearest is not None:
            # The column that is nearest to the object's middle decides most cells, and those round its edge the rest.
            found |= self._holds_nearest(near, [(0, 0)])
            if self.obstacle.shape != UPRIGHT and len(rest := np.flatnonzero(~found)):
                found[rest] = self._holds_nearest(near.only(rest), _EDGE_PLACES)
        is_touching[is_touching] = found
        return is_touching

    def _holds_nearest(self, cells: CellPatches, places: Sequence[Sequence[int]]) -> Mask:
        """Whether the object touches the column that is nearest to any of these places, given in its half sizes."""
        assert self.nearest is not None
        along_m, across_m = np.multiply(places, self.obstacle.half_size_m[:2]).T[..., None].astype("f4")
        x_m = cells.x_m + along_m * cells.axis_x - across_m * cells.axis_y
        y_m = cells.y_m + along_m * cells.axis_y + across_m * cells.axis_x
        index = np.ravel_multi_index(self.site.from_above.nearest_cell(x_m, y_m), self.nearest.shape[1:])
        x_m, y_m, low_m, high_m = self.nearest.reshape(4, -1).take(index, axis=1)
        return np.logical_or.reduce(self._holds(cells, x_m, y_m, low_m, high_m, radius_m=0))

    def _holds(self, cells: CellPatches, x_m: Any, y_m: Any, low_m: Any, high_m: Any, radius_m: float) -> Mask:
        """Whether the object is sure to touch an upright column with this radius."""
        length_m, width_m, half_height_m = self.obstacle.half_size_m
        x_m, y_m = x_m - cells.x_m, y_m - cells.y_m
        off_middle_m = np.maximum(np.maximum(low_m - half_height_m, half_height_m - high_m), 0)
        is_level = off_middle_m <= half_height_m
        if self.obstacle.shape == UPRIGHT:
            extent_m = np.hypot(cells.half_length_m, cells.half_width_m)
            return is_level & (np.hypot(x_m, y_m) + extent_m <= width_m + radius_m)
        along_m, across_m = cells.extents_m(cells.axis_x, cells.axis_y)
        length_margin_m = along_m + cells.swept_m(length_m, width_m)
        width_margin_m = across_m + cells.swept_m(width_m, length_m)
        there_m = np.sqrt(np.maximum(width_m**2 - off_middle_m**2, 0)) if self.obstacle.shape == LYING else width_m
        beyond_end_m = np.abs(x_m * cells.axis_x + y_m * cells.axis_y) + length_margin_m - length_m
        beyond_side_m = np.abs(y_m * cells.axis_x - x_m * cells.axis_y) + width_margin_m - there_m
        is_near = np.maximum(beyond_end_m, 0) ** 2 + np.maximum(beyond_side_m, 0) ** 2 <= radius_m**2
        return is_level & is_near & (length_margin_m < length_m) & (width_margin_m < there_m)
