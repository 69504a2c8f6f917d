"""A robot as every feature sees it: its prim, its links and its sensors, at the stage's start."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pxr import Sdf, Usd

from ..core.arrays import rounded_list
from ..core.beams import Floats
from ..core.errors import LidarError
from ..core.poses import inverse, pose_from, turn_about_z
from ..formats.ros_layouts import LAYOUTS
from ..prims.raw import RawLidar, unread_error
from ..prims.read import read_profile
from ..prims.ros_names import NAME_OVERRIDE, frame_name
from ..usd.lookup import LIDAR_TYPE, PrimArgument, choose_lidar, find_lidars, nearest_prim, prim_at
from ..usd.missing import ancestors, missing_for, stage_prims
from ..usd.stages import StageArgument, as_stage
from ..usd.transforms import world_transform
from .body import (
    BASE_NAMES,
    BodyFinder,
    Linkage,
    is_marked_robot,
    is_named_link,
    is_rigid_body,
    is_unread,
    named_base_link,
)
from .links import is_dynamic
from .mount import Mount
from .outline import read_bounds_m, read_outline_m
from .poses import CAMERA_DEVICE_FRAME, front_azimuth_deg, link_pose, rigid_pose, sensor_pose
from .topics import IMU_TOPIC, StageNames, camera_topic, lidar_layout

_CAMERA_TYPE, _IMU_TYPE = "Camera", "IsaacImuSensor"
_names_by_finder: WeakKeyDictionary[BodyFinder, StageNames] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class RobotSensor:
    """A lidar, a camera or an IMU on its robot."""

    prim: str  # the sensor's path
    link: str | None  # its parent; None at the top of the stage
    frame: str  # its frame in ROS
    topic: str | None  # None if it is unknown, and so may the pose be
    pose: Floats | None  # 4 × 4, from the device frame to the base link, or without a robot to the levelled world
    problem: str = ""  # why those are unknown
    message_type: str | None = None  # a lidar's, such as sensor_msgs/msg/LaserScan
    frame_pose: Floats | None = None  # as `pose`, for the frame of a lidar's messages: a LaserScan's is in its plane

    def as_json(self) -> dict[str, Any]:
        place = {"position_m": None, "rpy_deg": None} if self.pose is None else vars(Mount.of(self.pose))
        names = {"prim": self.prim, "link": self.link, "frame": self.frame, "topic": self.topic}
        names |= {"message_type": self.message_type} if self.message_type else {}
        return names | place | ({"problem": self.problem} if self.problem else {})


class Robot:
    """A robot and its sensors. Each part is read when it is first used, so read the robot again after an edit.

    Lidars that no robot carries have a `Robot` too, whose `prim` is None. So have those whose robot the stage leaves
    open, and then `question` says why.
    """

    def __init__(self, finder: BodyFinder, path: Sdf.Path | None, question: str = "") -> None:
        self.stage: Usd.Stage = finder.stage
        self.prim: str | None = None if path is None else str(path)
        self.question = question
        self._finder, self._path = finder, path

    def __repr__(self) -> str:
        return f"Robot({self.prim!r})"

    def holds(self, path: str | Sdf.Path) -> bool:
        """Whether the prim at this path is a part of the robot."""
        return self._path is not None and Sdf.Path(path).HasPrefix(self._path)

    def require_settled(self) -> None:
        """Raise if the stage leaves it open which prim the robot is."""
        if self.question:
            raise LidarError(self.question)

    @cached_property
    def base_link(self) -> str | None:
        """The link from which the sensors' poses are measured."""
        if self._path is None or self._path.name == BASE_NAMES[0]:
            return self.prim
        prim = self.stage.GetPrimAtPath(self._path)
        if is_rigid_body(prim):
            return self.prim
        roots = [each.links[0] for each in self._linkages if self.stage.GetPrimAtPath(each.links[0])]
        roots = list(filter(self.holds, roots))
        named = named_base_link(prim)
        return str(named.GetPath() if named else roots[0] if roots else self._path)

    @cached_property
    def base_body(self) -> str | None:
        """The prim that carries the base link along. It is another one only if physics does not move the base link."""
        is_beside = self.base_link != self.prim and self._linkages and self.is_moved_by_physics
        base = self.stage.GetPrimAtPath(self.base_link or "/")
        if is_beside and not any(map(is_rigid_body, (base, *ancestors(base)))):
            return str(self._linkages[0].links[0])
        return self.base_link

    @property
    def namespace(self) -> str:
        """What stands in front of its frames and topics, such as "left/", if the stage has several robots."""
        return self._names.namespace(self._path)

    @property
    def base_frame(self) -> str:
        """The base link's name in ROS. It is `base_link` for a robot without links, and `world` without a robot."""
        if self.base_link is None:
            return "world"
        base = self.stage.GetPrimAtPath(self.base_link)
        is_named = self.base_link != self.prim or base.GetName() in BASE_NAMES or base.GetAttribute(NAME_OVERRIDE).Get()
        return self.namespace + (frame_name(base) if is_named else BASE_NAMES[0])

    @cached_property
    def links(self) -> tuple[str, ...]:
        """The base link first, then the rigid bodies, the frames that are named as links, and the sensors' parents."""
        links = [prim for prim in self._prims if is_rigid_body(prim) or is_named_link(prim)]
        parents = [_parent_link(sensor) for sensor in self._prims if _is_sensor(sensor)]
        paths = [self.base_link, *(str(link.GetPath()) for link in links), *parents]
        return tuple(path for path in dict.fromkeys(paths) if path and self.holds(path))

    @cached_property
    def is_moved_by_physics(self) -> bool | None:
        """Whether physics can move the base link. It cannot if that is kinematic, or fixed to the world.

        None if that is unknown, because an asset of the robot could not be read.
        """
        base = self.stage.GetPrimAtPath(self.base_link or "/")
        path = self._linkages[0].links[0] if self._linkages else base.GetPath()
        if self._path and is_unread(root := nearest_prim(self.stage, path), path):
            return None
        return bool(self._linkages) and not self._linkages[0].is_anchored and is_dynamic(root)

    @property
    def is_anchored(self) -> bool:
        """Whether a joint fixes it to the world."""
        return bool(self._linkages) and self._linkages[0].is_anchored

    @cached_property
    def pose(self) -> Floats:
        """4 × 4, from the base link's forward, left and up to the world, in metres."""
        return link_pose(self.stage.GetPrimAtPath(self.base_link or "/"))

    @cached_property
    def level_pose(self) -> Floats:
        """As `pose`, with the same place and heading, but level."""
        return link_pose(self.stage.GetPrimAtPath(self.base_link or "/"), upright=True)

    @property
    def forward(self) -> Floats:
        """The base link's +X in the world, as a unit vector."""
        return self.pose[:3, 0]

    @cached_property
    def bounds_m(self) -> Floats | None:
        """The lowest and the highest corner of a box around the robot, in the frame of `level_pose`."""
        return read_bounds_m(self._prims[0], inverse(self.level_pose)) if self._prims else None

    @cached_property
    def outline_m(self) -> Floats:
        """N × 2, metres ahead and left in the frame of `level_pose`: the convex polygon around the robot."""
        return read_outline_m(self._prims[0], inverse(self.level_pose)) if self._prims else np.empty((0, 2))

    @cached_property
    def lidar_prims(self) -> list[Usd.Prim]:
        if self._path is not None:
            return find_lidars(self.stage, self._path)
        key = (None, self.question)
        return [lidar for lidar in find_lidars(self.stage) if _identity(self._finder, lidar.GetPath()) == key]

    @cached_property
    def lidars(self) -> tuple[RobotSensor, ...]:
        """Each lidar's place, frame and topic."""
        return tuple(map(self.sensor, self.lidar_prims))

    @cached_property
    def cameras(self) -> tuple[RobotSensor, ...]:
        """Each camera's place, frame and topic."""
        return tuple(self.sensor(prim) for prim in self._prims if prim.GetTypeName() == _CAMERA_TYPE)

    @cached_property
    def imus(self) -> tuple[RobotSensor, ...]:
        """Each IMU's place, frame and topic."""
        return tuple(self.sensor(prim) for prim in self._prims if prim.GetTypeName() == _IMU_TYPE)

    def sensor(self, prim: Usd.Prim, layout: str = "auto") -> RobotSensor:
        """One of its lidars, cameras or IMUs. A lidar in another `layout` has that driver's default topic."""
        sensor = RobotSensor(str(prim.GetPath()), _parent_link(prim), self.namespace + frame_name(prim), None, None)
        try:
            if prim.GetTypeName() != LIDAR_TYPE:
                return replace(sensor, pose=self._pose_of(prim), topic=self._topic(prim))
            sensor = replace(sensor, frame=self._names.frame(prim.GetPath()))
            sensor = replace(sensor, pose=(pose := self._pose_of(prim)))
            profile = read_profile(RawLidar(prim))
            driver = LAYOUTS[lidar_layout(prim, profile, layout)](profile, sensor.frame)
            frame_pose = pose @ pose_from(np.eye(3), (0, 0, driver.frame_height_m))
            topic = self._names.topic(prim.GetPath(), driver.topic)
            return replace(sensor, topic=topic, message_type=driver.message_type, frame_pose=frame_pose)
        except LidarError as error:
            return replace(sensor, problem=str(error))

    def as_json(self) -> dict[str, Any]:
        return {
            "prim": self.prim,
            "base_link": self.base_link,
            "base_frame": self.base_frame,
            "links": list(self.links),
            "moved_by_physics": self.is_moved_by_physics,
            "forward": rounded_list(self.forward),
            "outline_m": rounded_list(self.outline_m, 6),
            **{kind: [each.as_json() for each in getattr(self, kind)] for kind in ("lidars", "cameras", "imus")},
            **({"question": self.question} if self.question else {}),
        }

    @cached_property
    def _names(self) -> StageNames:
        finder = self._finder
        if finder not in _names_by_finder:
            robot_paths = {lidar: _identity(finder, lidar.GetPath())[0] for lidar in find_lidars(self.stage)}
            _names_by_finder[finder] = StageNames(robot_paths)
        return _names_by_finder[finder]

    @cached_property
    def _prims(self) -> list[Usd.Prim]:
        return [] if self._path is None else list(stage_prims(self.stage.GetPrimAtPath(self._path)))

    @cached_property
    def _linkages(self) -> list[Linkage]:
        """The largest first, because a loose box may lie on the robot."""
        linkages = self._finder.linkages(self._path) if any(map(is_rigid_body, self._prims)) else []
        return sorted(linkages, key=lambda linkage: -len(linkage.links))

    def _pose_of(self, sensor: Usd.Prim) -> Floats:
        base = self.stage.GetPrimAtPath(self.base_link or "/")
        shared = sensor.GetPath().GetCommonPrefix(base.GetPath())
        for link in (*ancestors(sensor), base, *ancestors(base)):
            if not shared.HasPrefix(link.GetPath()) and is_unread(link):
                raise unread_error(link.GetPath(), missing_for(link)[0])
        return inverse(self.pose) @ _device_pose(sensor)

    def _topic(self, prim: Usd.Prim) -> str:
        if prim.GetTypeName() == _CAMERA_TYPE:
            topic = camera_topic(prim.GetName())
        else:
            imus = [each for each in self._prims if each.GetTypeName() == _IMU_TYPE]
            topic = IMU_TOPIC if prim == imus[0] else f"/imu_{imus.index(prim) + 1}/data"
        return f"/{self.namespace}{topic[1:]}"


def read_robot(
    stage: StageArgument, lidars: PrimArgument | Sequence[PrimArgument] = (), *, body: PrimArgument | None = None
) -> Robot:
    """The robot that carries these lidars or, without any, the stage's only robot.

    `body` names the robot's prim, where the stage has several robots or leaves it open which prim is one. Naming a
    lidar says that no robot carries it.
    """
    stage = as_stage(stage)
    finder, named = BodyFinder(stage), choose_lidars(stage, lidars)
    if body is not None:
        prim = prim_at(stage, body, "the robot")
        if prim.GetTypeName() != LIDAR_TYPE:
            return Robot(finder, prim.GetPath())
        robot = Robot(finder, None)
        robot.lidar_prims = [prim]
        return robot
    robots = _robots_of(finder, named or find_lidars(stage)) or read_robots(stage)
    if len(robots) > 1:
        names = ", ".join(robot.prim or "none" for robot in robots[:5])
        raise LidarError(f"There are {len(robots)} robots: {names}. Choose with `body=` or `lidars=`.")
    if not robots:
        raise LidarError("The stage has no lidar, and nothing in it is plainly a robot. Name the robot with `body=`.")
    return robots[0]


def read_robots(stage: StageArgument) -> list[Robot]:
    """All robots of a stage: those that carry a lidar, and those that physics or a base link marks as robots."""
    stage = as_stage(stage)
    finder, prims = BodyFinder(stage), list(stage_prims(stage.GetPseudoRoot()))
    robots = _robots_of(finder, [prim for prim in prims if prim.GetTypeName() == LIDAR_TYPE])
    # Importers make an articulation of every shelf too, so a robot must have a joint between two links.
    marked = (prim for prim in prims if is_marked_robot(prim))
    marks = [prim for prim in marked if any(each.links[1:] for each in finder.linkages(prim.GetPath()))]
    marks += [prim for prim in prims if prim.GetName() in BASE_NAMES]
    if not (robots or marks):  # an asset, or a scene with a robot's asset in it
        marks = [prim for prim in prims if prim == stage.GetDefaultPrim() or prim.GetName().lower() == "robot"]
    bodies = dict.fromkeys(finder.around(prim.GetPath()) for prim in marks)
    known = {robot.prim for robot in robots}
    return robots + [
        Robot(finder, body.path) for body in bodies if body and not body.doubt and str(body.path) not in known
    ]


def robot_of(sensor: Usd.Prim, finder: BodyFinder | None = None) -> Robot:
    """The robot that carries this prim. Share a finder to ask about many prims of one stage."""
    finder = finder or BodyFinder(sensor.GetStage())
    return Robot(finder, *_identity(finder, sensor.GetPath()))


def choose_lidars(stage: Usd.Stage, lidars: PrimArgument | Sequence[PrimArgument]) -> list[Usd.Prim]:
    """The lidars that a user named, each once."""
    named = lidars if isinstance(lidars, list | tuple) else [lidars]
    return list(dict.fromkeys(choose_lidar(stage, lidar) for lidar in named))


def _robots_of(finder: BodyFinder, sensors: Iterable[Usd.Prim]) -> list[Robot]:
    return [Robot(finder, *each) for each in dict.fromkeys(_identity(finder, prim.GetPath()) for prim in sensors)]


def _identity(finder: BodyFinder, sensor: Sdf.Path) -> tuple[Sdf.Path | None, str]:
    """A robot's path and its question."""
    body = finder.above(sensor)
    if body and body.doubt:
        return None, f"{body.doubt}. Name the robot with `body=`, or name the lidar there if no robot carries it."
    return body and body.path, ""


def _device_pose(prim: Usd.Prim) -> Floats:
    if prim.GetTypeName() == LIDAR_TYPE:
        RawLidar(prim).require_known()
        return sensor_pose(prim) @ turn_about_z(front_azimuth_deg(prim))
    pose = rigid_pose(world_transform(prim), prim.GetPath())
    return pose @ CAMERA_DEVICE_FRAME if prim.GetTypeName() == _CAMERA_TYPE else pose


def _parent_link(sensor: Usd.Prim) -> str | None:
    link = next(prim for prim in ancestors(sensor) if prim.GetTypeName() != "Scope")
    return None if link.IsPseudoRoot() else str(link.GetPath())


def _is_sensor(prim: Usd.Prim) -> bool:
    return prim.GetTypeName() in (LIDAR_TYPE, _CAMERA_TYPE, _IMU_TYPE)
