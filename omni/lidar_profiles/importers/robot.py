"""The lidars of a robot description, URDF or SDF: what each one is, where it sits, and what it publishes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from ..core.beams import Floats
from ..core.errors import LidarError, blaming
from ..core.poses import is_same_pose
from ..core.wording import counted
from ..formats.laser_scan import scan_slots
from ..prims.ros_names import RosNames, checked_frame, checked_topic
from ..robot.body import BASE_NAMES
from ..sensors import Spec, build_profile
from .described import DescribedLink, DescribedSensor, blaming_sensor
from .description_files import DescriptionFiles
from .gazebo import gazebo_spec, is_lidar, unread_notes
from .gazebo_real import real_sensor
from .gazebo_ros import ros_output
from .sdf import SdfReader
from .source import brief
from .urdf import urdf_sensors


@dataclass(frozen=True, eq=False)
class RobotLidar:
    """A lidar of a robot description."""

    name: str
    spec: Spec
    parameters: Mapping[str, Any]  # for a sensor of the catalog
    notes: tuple[str, ...]  # on the sensor
    pose: Floats  # of the frame of its messages, in the robot's frame
    links: tuple[DescribedLink, ...]  # its own, and then each one's parent
    robot: str
    robot_pose: Floats  # in the description's world
    ros_names: RosNames
    ros_notes: tuple[str, ...]


def read_robot_lidars(
    file: str | Path, xacro_args: Mapping[str, object] | None = None, packages: Sequence[str | Path] | str | Path = ()
) -> tuple[list[RobotLidar], list[str]]:
    """A description's lidars, of which it must have at least one, and notes on the parts that were not read."""
    files = DescriptionFiles(file, xacro_args or {}, [packages] if isinstance(packages, str | Path) else packages)
    with blaming(file):
        root = files.read(files.file)
        reader = SdfReader(files, root)
        sensors = list(urdf_sensors(root) if root.tag == "robot" else reader.sensors())
        notes = _other_sensors_notes(reader.roots.values(), {sensor.element for sensor in sensors})
        if reader.unread:
            uris = brief(", ".join(dict.fromkeys(reader.unread)), 200)
            notes.append(
                f"Models that it includes were not read: {uris}. Give a folder that holds them as `packages=`."
            )
        if not sensors:
            if names := brief(", ".join(files.argument_names), 400):
                notes.append(f"One of its arguments may turn a lidar on: {names}. Set them with `xacro_args=`.")
            raise LidarError(" ".join(["It has no sensor of type ray, gpu_ray, lidar or gpu_lidar.", *notes]))
        return _with_names_apart(list(map(_lidar, sensors))), notes


def _other_sensors_notes(roots: Iterable[Element], read: set[Element]) -> list[str]:
    """A plugin's settings may have a <sensor> too, which has no type."""
    others = [each for root in roots for each in root.iter("sensor") if each not in read and each.get("type")]
    kinds = Counter(f"{brief(each.get('type'))} {'on no link' * is_lidar(each)}".strip() for each in others)
    listed = ", ".join(f"{counted(count, 'sensor')} of type {kind}" for kind, count in kinds.items())
    return [f"Not carried over from the description: {listed}."] if others else []


def _lidar(sensor: DescribedSensor) -> RobotLidar:
    element, link, notes = sensor.element, sensor.links[0].name, list[str]()
    name = element.get("name") or "lidar"
    with blaming_sensor(element):
        notes += unread_notes(element)
        spec, parameters = real_sensor(element, notes) or (gazebo_spec(element, link, notes), {})
        is_planar = scan_slots(build_profile(spec, parameters)) is not None
        output = ros_output(element, link, is_planar)
        ros_notes = list(output.notes)
        topic = _if_valid(checked_topic, output.topic, ros_notes)
        frame = _frame(sensor, _if_valid(checked_frame, output.frame, ros_notes), name, ros_notes)
    names = RosNames(frame, topic, "PointCloud2" if output.is_cloud and is_planar else "", name)
    return RobotLidar(
        name=name,
        spec=spec,
        parameters=parameters,
        notes=tuple(notes),
        pose=sensor.pose,
        links=sensor.links,
        robot=sensor.robot,
        robot_pose=sensor.robot_pose,
        ros_names=names,
        ros_notes=tuple(ros_notes),
    )


def _if_valid(checked: Callable[[str], str], name: str, notes: list[str]) -> str:
    try:
        return name and checked(re.sub("//+", "/", name))
    except LidarError as error:
        notes.append(f"Not carried over: {error}")
        return ""


def _frame(sensor: DescribedSensor, named: str, sensor_name: str, notes: list[str]) -> str:
    """The frame that the description names, unless that would put the points, or the robot, in the wrong place."""
    link = sensor.link_named(named) if named else sensor.links[0]
    if link is None:
        return named
    if is_same_pose(link.pose, sensor.pose) or is_same_pose(link.joint_pose, sensor.pose):
        return named or _as_frame(link.name)
    own = _as_frame(sensor_name if sensor.link_named(sensor_name) is None else f"{sensor_name}_lidar")
    if not named:
        return own
    distance_mm = 1000 * min(np.linalg.norm((pose - sensor.pose)[:3, 3]) for pose in (link.pose, link.joint_pose))
    apart = f"lies {distance_mm:.0f} mm from the sensor" if distance_mm >= 0.5 else "is turned against the sensor"
    carriers = [*(each.name for each in sensor.links[1:]), sensor.links[-1].name, *BASE_NAMES]
    if link.name in carriers:
        notes.append(f"Not carried over: its frame {named}. That link carries the robot, and {apart}.")
        return own
    notes.append(f"The link {named} {apart}. The published transform of that frame has the sensor's true place.")
    return named


def _as_frame(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _with_names_apart(lidars: list[RobotLidar]) -> list[RobotLidar]:
    """Lidars in different places on one robot cannot share a frame. `robot.topics` keeps the rest apart."""
    result: list[RobotLidar] = []
    topics = Counter(lidar.ros_names.topic for lidar in lidars)
    for lidar in lidars:
        frame, topic, notes = lidar.ros_names.frame, lidar.ros_names.topic, list(lidar.ros_notes)
        elsewhere = [each for each in lidars if each.robot == lidar.robot and not is_same_pose(each.pose, lidar.pose)]
        if any(other.ros_names.frame == frame for other in elsewhere):
            notes.append(f"Not carried over: its frame {frame}, which a lidar in another place has too.")
            models = list(map(_as_frame, lidar.links[0].models))
            frame = "/".join([*models, frame]) if models else _as_frame(f"{lidar.links[0].name}_{lidar.name}")
        if topic and topics[topic] > 1:
            notes.append(
                f"Another lidar has the topic {topic} too, so each gets a prefix. `lidar-profiles robot` shows it."
            )
        result.append(replace(lidar, ros_names=lidar.ros_names._replace(frame=frame), ros_notes=tuple(notes)))
    return result
