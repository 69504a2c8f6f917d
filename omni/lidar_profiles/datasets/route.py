"""A given path as a smooth curve, so that an IMU can be derived from it."""

import math

import numpy as np

from ..core.arrays import unit_length
from ..core.beams import Floats
from ..core.poses import pose_from, quaternion_of, rotation_from, rotation_vector_from
from .gaits import with_gait
from .path_files import GivenPath
from .path_spline import path_spline, without_flips
from .waypoints import along_waypoints, facing

_NOTABLE_M, _NOTABLE_DEG = 0.005, 0.5
_LEAST_STEP_M = 0.05  # a shorter step may be jitter, which has no heading


class Route:
    """The poses of base_link in a world with Z up, by the seconds since the path's start."""

    def __init__(
        self, given: GivenPath, speed_m_s: float, start_pose: Floats, is_relative: bool, gait: str = "level"
    ) -> None:
        """`start_pose` is where the stage has the body. A relative path is turned and shifted to start there."""
        positions_m, quaternions = given.positions_m, given.quaternions
        if positions_m.shape[1] == 2:
            positions_m = np.column_stack([positions_m, np.full(len(positions_m), start_pose[2, 3])])
        if given.stamps_ns is None:
            times_s, poses = along_waypoints(positions_m, quaternions, speed_m_s, _heading_rad(start_pose))
            poses = with_gait(times_s, poses, gait)
            positions_m, quaternions = poses[:, :3, 3], quaternion_of(poses)
        else:
            times_s = (given.stamps_ns - given.stamps_ns[0]) / 1e9
        if quaternions is None:
            quaternions = quaternion_of(facing(_directions(positions_m), _heading_rad(start_pose)))
        self.duration_s = float(times_s[-1])
        self._spline = path_spline(times_s, np.hstack([positions_m, without_flips(quaternions)]))
        self._placing = np.eye(4)
        self.notes = [*given.notes, *self._strays(times_s, positions_m, quaternions)]
        if is_relative:
            self._placing = _level(start_pose) @ np.linalg.inv(_level(self.poses(np.zeros(1))[0]))

    def poses(self, times_s: Floats) -> Floats:
        values = self._spline(times_s)
        return self._placing @ pose_from(rotation_from(rotation_vector_from(values[..., 3:])), values[..., :3])

    def _strays(self, times_s: Floats, positions_m: Floats, quaternions: Floats) -> list[str]:
        values = self._spline(times_s)
        off_m = np.linalg.norm(values[:, :3] - positions_m, axis=1).max()
        cosines = np.abs(np.einsum("ni,ni->n", unit_length(values[:, 3:]), unit_length(quaternions)))
        off_deg = 2 * math.degrees(math.acos(min(cosines.min(), 1)))
        if off_m < _NOTABLE_M and off_deg < _NOTABLE_DEG:
            return []
        return [f"The path is smoothed, and passes up to {off_m:.3f} m and {off_deg:.1f}° from the poses given."]


def _directions(positions_m: Floats) -> Floats:
    """Where the body goes at each row that is a whole step from the last such row. The others have zeros."""
    places, stepped = positions_m.tolist(), [0]
    for row, place in enumerate(places):
        if math.dist(place, places[stepped[-1]]) >= _LEAST_STEP_M:
            stepped.append(row)
    directions = np.zeros_like(positions_m)
    if len(stepped) > 1:
        directions[stepped] = np.gradient(positions_m[stepped], axis=0)
    return directions


def _heading_rad(pose: Floats) -> float:
    return math.atan2(pose[1, 0], pose[0, 0])


def _level(pose: Floats) -> Floats:
    """Without its tilt, so that a path keeps its own direction of gravity."""
    return pose_from(rotation_from(np.array([0, 0, _heading_rad(pose)])), pose[:3, 3])
