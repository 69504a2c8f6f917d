"""The names that a prim has in ROS. docs/reference/ros.md describes how a lidar keeps its own."""

import re
from typing import NamedTuple

from pxr import Usd

from ..core.errors import LidarError
from ..usd.edits import prim_spec, set_value

NAME_OVERRIDE = "isaac:nameOverride"
_PREFIX = "lidarProfiles:ros:"
_TOPIC = re.compile(r"(/[A-Za-z_]\w*)+", re.ASCII)
_FRAME = re.compile(r"\w[\w/.:-]*", re.ASCII)


class RosNames(NamedTuple):
    """What a lidar keeps on its prim. An empty text leaves that choice to the defaults."""

    frame: str = ""
    topic: str = ""
    message: str = ""  # "PointCloud2" makes a planar lidar publish a cloud
    source: str = ""  # the sensor of a robot description that the lidar was made from


def frame_name(prim: Usd.Prim) -> str:
    """As Isaac Sim publishes it in the tf tree."""
    return str(prim.GetAttribute(NAME_OVERRIDE).Get() or prim.GetName())


def checked_topic(topic: str) -> str:
    """The topic as an absolute name."""
    if not _TOPIC.fullmatch(absolute := "/" + str(topic).removeprefix("/")):
        raise LidarError(
            f"ROS does not take the topic {topic!r}; give letters, digits, _ and /, such as /lidar/points."
        )
    return absolute


def checked_frame(frame: str) -> str:
    """The frame without the slash that ROS 1 allowed in front of it, and that tf2 refuses."""
    if not _FRAME.fullmatch(bare := str(frame).removeprefix("/")):
        raise LidarError(f"ROS does not take the frame id {frame!r}; give one such as front_lidar.")
    return bare


def read_ros_names(lidar: Usd.Prim) -> RosNames:
    return RosNames(*(str(lidar.GetAttribute(_PREFIX + name).Get() or "") for name in RosNames._fields))


def write_ros_names(lidar: Usd.Prim, names: RosNames) -> None:
    """Call this inside `edits.reversible`."""
    stage, path = lidar.GetStage(), lidar.GetPath()
    for field, old, new in zip(RosNames._fields, read_ros_names(lidar), names, strict=True):
        if new != old:
            spec = prim_spec(stage, path)
            set_value(spec, _PREFIX + field, "string", new)
            spec.attributes[_PREFIX + field].custom = True
    if read_ros_names(stage.GetPrimAtPath(path)) != names:
        raise LidarError(f"The ROS names of {path} are set in a stronger layer. Author in that layer.")
