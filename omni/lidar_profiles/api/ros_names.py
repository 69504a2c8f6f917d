"""The frame and the topic that a lidar keeps on its prim."""

from dataclasses import replace

import numpy as np
from pxr import Usd

from ..core.errors import LidarError
from ..core.poses import is_same_pose
from ..core.wording import rounded
from ..formats.laser_scan import scan_plane_m
from ..prims.raw import RawLidar
from ..prims.read import read_profile
from ..prims.ros_names import RosNames, checked_frame, checked_topic, frame_name, read_ros_names, write_ros_names
from ..usd.edits import Edit, KeepUndo, Plan, reversible
from ..usd.lookup import PrimArgument
from ..usd.stages import StageArgument, as_lidar
from .mount import read_mount


def set_ros_names(
    prim: PrimArgument, *, frame: str | None = None, topic: str | None = None, stage: StageArgument | None = None
) -> Edit:
    """Give a lidar the frame and the topic that it has in live output and in bags.

    A name that is left out stays as it is, and an empty one goes back to its default.
    """
    lidar = as_lidar(prim, stage)
    names = with_names(read_ros_names(lidar), frame, topic)
    notes = _link_frame_notes(lidar) if frame and names.frame == frame_name(lidar.GetParent()) else []
    return replace(plan_ros_names(lidar, names), notes=notes).apply()


def _link_frame_notes(lidar: Usd.Prim) -> list[str]:
    """The robot publishes its link's frame too, so a lidar that takes that frame should lie in it."""
    try:
        height_m, mount = scan_plane_m(read_profile(RawLidar(lidar))), read_mount(lidar)
    except LidarError:  # a lidar whose values are unknown can still be named
        return []
    if is_same_pose(mount.lowered(-height_m).pose, np.eye(4)):
        return []
    return [
        f"It has the frame of its link, but lies elsewhere, so the frame {frame_name(lidar.GetParent())} would have "
        f"two places. Move the lidar to 0, 0, {rounded(-height_m, 4)} with no rotation, or choose another frame."
    ]


def with_names(names: RosNames, frame: str | None, topic: str | None) -> RosNames:
    """`names` with a user's frame and topic, each checked."""
    return names._replace(
        frame=names.frame if frame is None else frame and checked_frame(frame),
        topic=names.topic if topic is None else topic and checked_topic(topic),
    )


def plan_ros_names(lidar: Usd.Prim, names: RosNames) -> Plan:
    stage, path = lidar.GetStage(), lidar.GetPath()

    def write(keep_undo: KeepUndo) -> list[str]:
        with reversible(stage, [path]) as undo:
            write_ros_names(stage.GetPrimAtPath(path), names)
        keep_undo(undo)
        return []

    return Plan(stage, path, write=write)
