"""The static transforms that place the frames of lidars' messages in a tf tree."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pxr import Usd

from ..core.beams import Floats
from ..core.errors import LidarError
from ..core.poses import inverse, is_same_pose
from ..prims.ros_names import frame_name
from .links import rigid_root
from .poses import link_pose
from .robot import Robot


class StaticTransform(NamedTuple):
    parent: str
    child: str
    pose: Floats  # from the child's frame to the parent's


def lidar_transform(robot: Robot, lidar: Usd.Prim, frame: str, pose: Floats) -> StaticTransform | None:
    """The transform to a frame that is fixed to the lidar. `pose` leads from that frame to the base link.

    It starts at the base link or, behind a joint that moves, at the first link after that joint. It is None if that
    link is the frame itself, which the lidar must then lie in, or if the lidar moves by its own keys.
    """
    stage = robot.stage
    top = stage.GetPrimAtPath(robot.prim or "/")
    root = rigid_root(lidar, top)
    if root in (top, rigid_root(stage.GetPrimAtPath(robot.base_body or "/"), top)):
        return StaticTransform(robot.base_frame, frame, pose)
    if root == lidar:
        return None
    parent, on_link = robot.namespace + frame_name(root), inverse(link_pose(root)) @ robot.pose @ pose
    if parent != frame:
        return StaticTransform(parent, frame, on_link)
    if not is_same_pose(on_link, np.eye(4)):
        raise LidarError(
            f"{lidar.GetPath()} has the frame of the moving link {frame}, but does not lie in that frame, so its "
            "points would be in the wrong place. Give it a frame of its own, as `lidar-profiles update --frame` does."
        )
    return None


def merged_transforms(transforms: Iterable[StaticTransform]) -> list[StaticTransform]:
    """Each frame once, and none from itself. Sensors may share a frame only if they are in the same place."""
    merged: dict[str, StaticTransform] = {}
    for each in transforms:
        is_own_parent = each.child == each.parent
        known = each._replace(pose=np.eye(4)) if is_own_parent else merged.setdefault(each.child, each)
        if known.parent != each.parent or not is_same_pose(known.pose, each.pose):
            raise LidarError(
                f"The frame id {each.child} would be used twice, for two different places; give each sensor its own."
            )
    return list(merged.values())
