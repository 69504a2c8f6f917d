"""The sensor's motion during a sweep: measuring it, recording it, and undoing it."""

import math
from collections.abc import Mapping
from functools import cache
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.beams import Floats
from ..core.errors import LidarError
from ..core.poses import Velocity, inverse
from ..core.trajectory import Trajectory
from ..scan import Scanner
from .motion_rows import from_rows, tabulate

# A step from one frame to the next is a teleport if it exceeds the steps around it by this much, or is past belief.
_JUMP_M, _JUMP_DEG = 1.0, 20.0
_MOST_SPEED_M_S, _MOST_TURN_DEG = 200.0, 90.0
_COMPARED_STEPS = 5  # the median of five survives a teleport that is spread over two


class SweepMotion:
    def __init__(self, scanner: Scanner, mode: str) -> None:
        self._scanner, self._mode, self._period_s = scanner, mode, 1 / scanner.profile.rate_hz
        key_times_s = scanner.key_times_s
        self.is_animated = bool(key_times_s)
        # From the stage's start until the sensor stops for good; None if it has no keys.
        self.moves_until_s = key_times_s[-1] if key_times_s else None

    def of(self, index: int, with_path: bool = True) -> tuple[Velocity | None, dict[str, Any]]:
        """The velocity to scan a frame with, if any, and the frame's record of its motion.

        Tabulating the path takes longer than a small scan, so leave it out of a record that no file will hold.
        """
        if self._mode == "off":
            return None, {"mode": "off", "applied": False}
        if self._mode == "stage":
            if self._scanner.is_instant:
                return self._refused("instant", "The prim is an instant lidar, which fires all its rays at once.")
            if not with_path:
                return None, {"mode": self._mode, "applied": True}
            start = self._scanner.pose(index / self._scanner.profile.rate_hz)
            rows, mean = tabulate(self._scanner.trajectory(index).placed(inverse(start)), self._period_s)
            return None, self._applied(mean[:3], mean[3:]) | {"trajectory": rows}
        if index == 0:
            return self._refused("first-frame", "The first frame has no previous frame to measure a velocity from.")
        pose = cache(lambda frame: self._scanner.pose(frame * self._period_s))
        if teleport := self._teleport(index, pose):
            return self._refused("cut", teleport)
        velocity = Velocity.between(pose(index - 1), pose(index), self._period_s)
        return velocity, self._applied(velocity.linear_m_s, velocity.angular_rad_s)

    def _refused(self, cause: str, reason: str) -> tuple[None, dict[str, Any]]:
        return None, {"mode": self._mode, "applied": False, "refused": cause, "reason": reason}

    def _applied(self, linear: Any, angular: Any) -> dict[str, Any]:
        return {"mode": self._mode, "applied": True, "linear_m_s": list(linear), "angular_rad_s": list(angular)}

    def _teleport(self, index: int, pose: Any) -> str | None:
        def step(frame: int) -> tuple[float, float]:
            moved = Velocity.between(pose(frame - 1), pose(frame), 1)
            return math.hypot(*moved.linear_m_s), math.degrees(math.hypot(*moved.angular_rad_s))

        # Steps after the animation's end say nothing about how fast the sensor usually goes.
        last = max(index, math.ceil((self.moves_until_s or 0) / self._period_s - 1e-6))
        first = max(1, min(index - _COMPARED_STEPS // 2, last - _COMPARED_STEPS + 1))
        steps = [step(frame) for frame in range(first, min(first + _COMPARED_STEPS, last + 1))]
        distance_m, turn_deg = steps[index - first]
        usual_m, usual_deg = map(median_low, zip(*steps, strict=True))
        most_m = min(usual_m + _JUMP_M, _MOST_SPEED_M_S * self._period_s)
        most_deg = min(usual_deg + _JUMP_DEG, _MOST_TURN_DEG)
        if distance_m <= most_m and turn_deg <= most_deg:
            return None
        return (
            f"A teleport: the sensor moved {distance_m:.2f} m and turned {turn_deg:.1f} degrees since the previous "
            f"frame, where motion could explain {most_m:.2f} m and {most_deg:.1f} degrees."
        )


def deskew(
    xyz: ArrayLike,
    time_us: ArrayLike,
    motion: Velocity | Trajectory | Mapping[str, Any] | None,
    instance: ArrayLike | None = None,
) -> Floats:
    """The points as seen from the sensor's pose at the sweep's start.

    `motion` is the sensor's from that pose on, or a frame's record, which holds it. With a record and the points'
    `instance` ids, the points of the lidar's own vehicle stay on it. Other objects' motion is not undone. A sweep
    without motion comes back as it is.
    """
    points, time_us = np.array(xyz, float), np.asarray(time_us, float)
    if time_us.ndim != 1 or points.shape != (len(time_us), 3):
        raise LidarError(f"The points have shape {points.shape} and the times {time_us.shape}; give N × 3 and N.")
    own = motion.get("own", {}) if isinstance(motion, Mapping) and instance is not None else {}
    if own and np.shape(instance) != time_us.shape:  # type: ignore[arg-type]
        raise LidarError(f"There are {len(points):,} points; give one instance id for each.")
    if not isinstance(motion, Velocity | Trajectory | None):
        motion = _recorded_motion(motion)
    if motion is None:
        return points
    time_s = time_us.astype(np.float32).astype(float) * 1e-6  # the times as the scanner had them
    if isinstance(motion, Velocity):
        speeds = np.array([*motion.linear_m_s, *motion.angular_rad_s])
        motion = from_rows([[end_s * 1e6, *speeds * end_s] for end_s in (time_s.min(initial=0), time_s.max(initial=0))])
    poses = motion.poses(time_s)
    if own:
        is_own = np.isin(np.asarray(instance), own["instances"])
        vehicle = from_rows(own["trajectory"]).poses(time_s[is_own]) if "trajectory" in own else None
        poses[is_own] = np.eye(4) if vehicle is None else inverse(vehicle) @ poses[is_own]
    return np.einsum("nij,nj->ni", poses[:, :3, :3], points) + poses[:, :3, 3]


def follows_stage(motion: Mapping[str, Any]) -> bool:
    """From a frame's record of its motion: whether everything kept to the stage's animation during the sweep."""
    return bool(motion.get("mode") == "stage" and motion["applied"])


def missing_motion_key(record: Any) -> str | None:
    """The first key that deskewing needs and a frame's record lacks."""
    motion = record.get("motion") if isinstance(record, Mapping) else None
    if not isinstance(motion, Mapping):
        return "motion"
    velocity = ("linear_m_s", "angular_rad_s") if motion.get("applied") and "trajectory" not in motion else ()
    return next((f"motion.{key}" for key in ("applied", *velocity) if key not in motion), None)


def _recorded_motion(record: Mapping[str, Any]) -> Velocity | Trajectory | None:
    if key := missing_motion_key(record):
        raise LidarError(f"The record has no `{key}`; give the frame's lidar.json, parsed, or a Velocity.")
    if not (motion := record["motion"])["applied"]:
        return None
    if "trajectory" in motion:
        return from_rows(motion["trajectory"])
    return Velocity(motion["linear_m_s"], motion["angular_rad_s"])
