"""A device's place on a link, as a URDF joint states it."""

import math
from dataclasses import dataclass

import numpy as np
from pxr import Usd

from ..core.arrays import rounded_list
from ..core.beams import Floats
from ..core.poses import inverse, pose_from, rotation_from_rpy, without_scale
from ..prims.runtimes import Runtime
from ..usd.transforms import world_transform
from .poses import device_frame, is_placeable, link_pose, unit_axes


@dataclass(frozen=True)
class Mount:
    """The position and the angles of a device on a link."""

    position_m: tuple[float, ...]  # along the link's forward, left and up
    rpy_deg: tuple[float, ...]  # about those fixed axes, in that order; at zero the device's front points forward

    @classmethod
    def of(cls, pose: Floats) -> "Mount":
        """From a pose that leads from the device frame to the link."""
        forward, left, up = pose[:3, :3].T
        level = math.hypot(forward[0], forward[1])
        if level < 1e-7:  # looking straight up or down, roll and yaw turn about one axis
            roll, yaw = 0.0, math.atan2(-left[0], left[1])
        else:
            roll, yaw = math.atan2(left[2], up[2]), math.atan2(forward[1], forward[0])
        rpy_deg = np.degrees([roll, math.atan2(-forward[2], level), yaw]).round(6)
        rpy_deg[rpy_deg == -180] = 180
        return cls(tuple(rounded_list(pose[:3, 3])), tuple((rpy_deg + 0.0).tolist()))

    @property
    def pose(self) -> Floats:
        """4 × 4, from the device frame to the link."""
        return pose_from(rotation_from_rpy(np.radians(self.rpy_deg)), self.position_m)

    def lowered(self, depth_m: float) -> "Mount":
        """The mount of a device that is this much further down its own Z."""
        return Mount.of(self.pose @ pose_from(np.eye(3), (0, 0, -depth_m))) if depth_m else self


def mounted_transform(
    link: Usd.Prim, mount: Mount, runtime: Runtime, front_deg: float, *, upright: bool = False
) -> Floats:
    """The local transform of an unscaled lidar with this mount. `upright` measures it from the levelled link."""
    in_world = link_pose(link, upright=upright) @ mount.pose @ inverse(device_frame(runtime, front_deg))
    return np.linalg.inv(world_transform(link)) @ in_world


def mount_of(lidar: Usd.Prim, runtime: Runtime, front_deg: float, *, upright: bool = False) -> Mount:
    """The inverse of `mounted_transform`."""
    to_link = inverse(link_pose(lidar.GetParent(), upright=upright))
    transform = world_transform(lidar)
    # A mirrored lidar has no rigid pose, but it can be shown and moved.
    pose = without_scale(transform) if is_placeable(transform) else pose_from(unit_axes(transform), transform[:3, 3])
    return Mount.of(to_link @ pose @ device_frame(runtime, front_deg))
