"""The vehicle that carries a lidar: which objects are its own, and how it moves against the lidar."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from pxr import Sdf

from ..core.arrays import rounded_list
from ..core.classes import ObjectClass
from ..core.cloud import Cloud
from ..core.poses import inverse, rotation_vector_of
from ..formats.writer import OwnRecord
from ..robot.robot import robot_of
from .gate import class_of
from .mounted import Mounted
from .rig import CaptureRig, RigLidar

_ROWS = 11  # of the vehicle's path during a sweep


class OwnVehicle:
    """That is the lidar's robot, and any car or the like that the stage labels at or above the lidar."""

    def __init__(self, rig: CaptureRig, lidar: RigLidar, classes: Mapping[str, ObjectClass]) -> None:
        stage, path, self._lidar = rig.scene.stage, Sdf.Path(lidar.scanner.path), lidar
        robot = rig.robot if lidar is rig.lidars[0] or rig.robot.holds(path) else robot_of(stage.GetPrimAtPath(path))
        holds, above = cache(robot.holds), set(map(str, path.GetPrefixes()))
        self.instances, carrier = set[int](), robot.base_link
        for number, thing in rig.scene.instances.items():
            is_around = thing.path in above and bool((label := class_of(thing)) and classes[label].kitti)
            if holds(thing.path) or is_around:
                self.instances.add(number)
                carrier = carrier or thing.path
        frame = Mounted(rig.scene, stage.GetPrimAtPath(carrier), np.eye(4)) if self.instances else None
        self._turns_on = frame if frame and lidar.mounted.fixed_pose_on(frame) is None else None

    def record(self, cloud: Cloud, follows_stage: bool) -> OwnRecord:
        """`follows_stage` says whether the lidar and the vehicle each kept to their own animation during the sweep."""
        hit = (
            self.instances.intersection(np.flatnonzero(np.bincount(cloud.instance)).tolist()) if self.instances else ()
        )
        if not (hit and follows_stage and self._turns_on):
            return {"instances": sorted(hit)}
        times_s = np.linspace(0, 1 / cloud.profile.rate_hz, _ROWS)
        vehicle = inverse(self._lidar.mounted.pose(cloud.start_s)) @ self._turns_on.poses(cloud.start_s + times_s)
        moved = vehicle @ inverse(vehicle[0])
        rows = np.column_stack([times_s * 1e6, moved[:, :3, 3], rotation_vector_of(moved)])
        return {"instances": sorted(hit), "trajectory": rounded_list(rows)}
