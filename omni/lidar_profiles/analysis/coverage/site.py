"""The robot on its floor, measured by rays. Nothing here touches the stage."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.beams import Floats
from ...core.detector import Detector
from ...core.poses import pose_from
from ...scan import Instance, Snapshot
from ..blockage import Mask, Stops, find_stops, is_below, lidar_stops
from .outline import RobotOutline

FLOOR_TOLERANCE_M = 0.02  # a surface this close to the floor's height is the floor
_MARGIN_M, _SKIN_M = 0.01, 1e-4
_SILHOUETTE_CELLS, _FLOOR_PROBES = 160, 5  # each way
_FLOOR_PROBE_REACH_M = 1.0  # round a lidar that no robot carries


class Silhouette(NamedTuple):
    is_robot: Mask  # the first axis × the second
    extent_m: tuple[float, ...]  # the low and high end of the first axis, then those of the second

    def nearest_cell(self, first_m: Any, second_m: Any) -> tuple[Any, ...]:
        """The indices of the cell that holds each point, or else of the nearest one."""
        axes = zip((first_m, second_m), self.extent_m[::2], self.extent_m[1::2], self.is_robot.shape, strict=True)
        return tuple(((at - low) * (size / (high - low))).clip(0, size - 1).astype(int) for at, low, high, size in axes)

    def holds(self, points_m: Floats) -> Mask:
        is_inside = ((self.extent_m[::2] <= points_m) & (points_m < self.extent_m[1::2])).all(axis=-1)
        return is_inside & self.is_robot[self.nearest_cell(points_m[..., 0], points_m[..., 1])]


class RobotColumns(NamedTuple):
    """The robot's lowest part over each node of a square grid, in the floor frame. Heights are infinite beside it."""

    place_m: Floats  # rows × columns × 2
    low_m: Floats
    high_m: Floats


_NO_SILHOUETTE = Silhouette(np.full((1, 1), False), (0.0, 1.0, 0.0, 1.0))


@dataclass(frozen=True, eq=False)
class Site:
    """It holds while lidars are moved or changed, and until the stage's geometry is edited."""

    snapshot: Snapshot
    instances: Mapping[int, Instance]
    body: str | None  # the robot
    question: str  # why the stage leaves it open which prim is the robot, if it does
    level_pose: Floats  # the floor frame, but at the height of the world's origin
    bounds_m: Floats | None  # the robot's lowest and highest corner in that frame; None if it has no geometry
    outline: RobotOutline  # without geometry, it is the first lidar's place
    body_height_m: float  # of the robot's origin; like the next two, it is above the world's origin
    lidar_height_m: float  # of the lowest lidar
    given_floor_m: float | None
    has_surroundings: bool  # whether the rest of the stage blocks rays too
    root_layer: str = ""  # the stage's identifier; a picture replaces none of its textures

    @cached_property
    def floor(self) -> tuple[float, str]:
        """Its height above the world's origin, and where that comes from: "given", "stage" or "implied"."""
        if self.given_floor_m is not None:
            return self.given_floor_m, "given"
        if (found_m := self._stage_floor_m()) is not None:
            return found_m, "stage"
        # A model often lacks its wheels, and then its origin is on the floor. A humanoid's origin is in its hips.
        # The box round a turned wheel reaches lower than the wheel, so rays feel for the lowest point.
        lowest_m = np.inf if self.bounds_m is None else float(self._underside_m.min())
        implied_m = min(lowest_m, self.body_height_m)
        return (implied_m if implied_m < self.lidar_height_m - _MARGIN_M else min(implied_m, 0.0)), "implied"

    @cached_property
    def floor_pose(self) -> Floats:
        """4 × 4, from the floor frame to the world."""
        return self.level_pose @ pose_from(np.eye(3), (0, 0, self.floor[0]))

    @cached_property
    def from_above(self) -> Silhouette:
        return self.below(sys.float_info.max)

    @cached_property
    def columns(self) -> RobotColumns | None:
        """None if the robot has no geometry."""
        if self.bounds_m is None:
            return None
        low_m = self._underside_m - self.floor[0]
        place_m = _grid(self._box_m[0, :2], self._box_m[1, :2], _SILHOUETTE_CELLS).reshape(*low_m.shape, 2)
        is_robot, high_m = np.isfinite(low_m), low_m.copy()
        starts_m = np.column_stack([place_m[is_robot], low_m[is_robot] + _SKIN_M])
        up, height_m = np.eye(3)[2], np.ptp(self._box_m[:, 2])
        stops = find_stops(self.snapshot, self.floor_pose, starts_m, up, height_m, lambda met, _: self.is_robot(met))
        high_m[is_robot] += np.where(np.isfinite(stops.distance_m), stops.distance_m, 0)
        return RobotColumns(place_m, low_m, high_m)

    def below(self, height_m: float) -> Silhouette:
        """From above, the parts of the robot that come lower than this above the floor."""
        if self.bounds_m is None:
            return _NO_SILHOUETTE
        return Silhouette(self._underside_m - self.floor[0] <= height_m, tuple(self._box_m[:, :2].T.ravel().tolist()))

    @cached_property
    def from_side(self) -> Silhouette:
        if self.bounds_m is None:
            return _NO_SILHOUETTE
        extent_m = (self._box_m - (0, 0, self.floor[0]))[:, ::2].T.ravel().tolist()
        return Silhouette(np.isfinite(self._across_robot(0, 2, along=1)), tuple(extent_m))

    def height_of(self, pose: Floats) -> float:
        """Above the floor, of a pose in the world."""
        return float(pose[:3, 3] @ self.level_pose[:3, 2]) - self.floor[0]

    def is_robot(self, instance: NDArray[np.int32]) -> Mask:
        return is_below(self.body, instance, self.instances)

    def stops(self, origins_m: Floats, directions: Floats, far_m: Floats, detector: Detector) -> Stops:
        """What blocks a lidar's rays, which are in the floor frame and end at `far_m`. The floor does not."""

        def counts(instance: NDArray[np.int32], height_m: Floats) -> Mask:
            return self.is_robot(instance) | (self.has_surroundings & (height_m > FLOOR_TOLERANCE_M))

        # The box saves looking through a whole warehouse. It does not end rays, because authored extents may be stale.
        ignore_to_m = np.inf if self.has_surroundings else self._leaving_m(origins_m, directions)
        return lidar_stops(self.snapshot, detector, self.floor_pose, origins_m, directions, far_m, counts, ignore_to_m)

    def _leaving_m(self, origins_m: Floats, directions: Floats) -> Floats:
        """Where rays leave the box round the robot."""
        low_m, high_m = self._box_m - (0, 0, self.floor[0])
        with np.errstate(divide="ignore"):
            return ((np.where(np.signbit(directions), low_m, high_m) - origins_m) / directions).min(axis=1)

    @property
    def _box_m(self) -> Floats:
        assert self.bounds_m is not None
        return self.bounds_m + np.array([[-_MARGIN_M], [_MARGIN_M]])

    def _stage_floor_m(self) -> float | None:
        """The usual height of what lies under the robot. A lidar on a pole has the floor round it."""
        if self.bounds_m is None:
            low_m, high_m = np.full(2, -_FLOOR_PROBE_REACH_M), np.full(2, _FLOOR_PROBE_REACH_M)
        else:
            low_m, high_m = self.bounds_m[:, :2]
        origins_m = np.insert(_grid(low_m, high_m, _FLOOR_PROBES), 2, self.lidar_height_m, axis=1)
        down = np.array([0, 0, -1.0])
        drop_m = find_stops(
            self.snapshot, self.level_pose, origins_m, down, np.inf, lambda met, _: ~self.is_robot(met)
        ).distance_m
        drop_m = np.sort(drop_m[np.isfinite(drop_m)])
        return self.lidar_height_m - float(drop_m[len(drop_m) // 2]) if 2 * len(drop_m) > len(origins_m) else None

    @cached_property
    def _underside_m(self) -> Floats:
        """The robot's lowest height above the world's origin, over each node of a grid."""
        return self._box_m[0, 2] + self._across_robot(0, 1, along=2)

    def _across_robot(self, first: int, second: int, along: int) -> Floats:
        """The distances to the robot, on a grid of parallel rays from one face of its box."""
        low_m, high_m = self._box_m
        across_m = _grid(low_m[[first, second]], high_m[[first, second]], _SILHOUETTE_CELLS)
        origins_m, depth_m = np.insert(across_m, along, low_m[along], axis=1), high_m[along] - low_m[along]
        stops = find_stops(
            self.snapshot, self.level_pose, origins_m, np.eye(3)[along], depth_m, lambda met, _: self.is_robot(met)
        )
        return stops.distance_m.reshape(_SILHOUETTE_CELLS, _SILHOUETTE_CELLS)


def _grid(low_m: Floats, high_m: Floats, cells: int) -> Floats:
    """The middles of cells × cells cells, as rows of two numbers."""
    return low_m + (np.indices((cells, cells)).reshape(2, -1).T + 0.5) * (high_m - low_m) / cells
