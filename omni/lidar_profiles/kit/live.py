"""Lidars' RTX scans on ROS 2 topics during Play, with their static transforms and the clock."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import carb.eventdispatcher
import omni.kit.app
from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..prims.attributes import KIT107
from ..prims.graphs import clock_nodes, graph_publishers
from ..robot.body import BodyFinder
from ..usd.lookup import find_lidars
from . import settings
from .rtx import watch_buffers

_ROS_EXTENSION = "isaacsim.ros2.bridge"  # it puts rclpy on the path


class _Session:
    """The node that all running lidars share, and the time that it gets in each frame."""

    def __init__(self) -> None:
        from ..live import RobotPublisher

        manager = omni.kit.app.get_app().get_extension_manager()
        if any(extension["name"] == _ROS_EXTENSION for extension in manager.get_extensions()):
            manager.set_extension_enabled_immediate(_ROS_EXTENSION, True)
        try:
            self._timeline = import_module("omni.timeline").get_timeline_interface()
        except ImportError as error:
            raise LidarError("Publishing during Play needs the extension omni.timeline; enable it.") from error
        self.robot = RobotPublisher()
        self.stop_watching: dict[Sdf.Path, Callable[[], None]] = {}
        self._time_s = self._timeline_s = 0.0
        self._observer = carb.eventdispatcher.get_eventdispatcher().observe_event(
            observer_name="omni.lidar_profiles.clock",
            event_name=omni.kit.app.GLOBAL_EVENT_UPDATE,
            on_event=lambda _: self._update(),
        )

    def close(self) -> None:
        self._observer = None
        self.robot.close()

    def _update(self) -> None:
        """The time runs on where the timeline loops. After Stop it does what Isaac Sim's own does by default."""
        if self._timeline.is_stopped():
            self._timeline_s = 0.0
            self._time_s = self._time_s if settings.target() == KIT107 else 0.0
            return
        timeline_s = self._timeline.get_current_time()
        self._time_s += timeline_s - self._timeline_s if timeline_s >= self._timeline_s else timeline_s
        self._timeline_s = timeline_s
        self.robot.clock.tick(round(self._time_s * 1e9))


_session: _Session | None = None


def start_publishing(lidar: Usd.Prim, *, motion_bvh: bool | None = None, **options: Any) -> str:
    """Publish the lidar as its driver would, and its static transform, until `stop_publishing`. Returns the topic.

    The options are `live.LidarPublisher`'s, and `tf=False` leaves out the transform. `motion_bvh` says whether the
    application was launched with it, which by default the extension finds out.
    """
    global _session
    stop_publishing(path := lidar.GetPath())
    if motion_bvh is None:
        motion_bvh = settings.motion_bvh().enabled_at_launch
    session = _session = _session or _Session()
    try:
        publisher = session.robot.add(lidar, motion_bvh=motion_bvh, **options)
        session.stop_watching[path] = watch_buffers(lidar, publisher.add)
    except BaseException:
        stop_publishing(path)
        raise
    return publisher.publisher.topic


def start_robot(stage: Usd.Stage, *, clock: bool = True, tf: bool = True, motion_bvh: bool | None = None) -> list[str]:
    """Publish all lidars of the stage, their static transforms and the clock, or nothing. Returns the lidars' topics.

    If the stage or another program publishes the clock already, the stamps follow that one.
    """
    if not (lidars := find_lidars(stage)):
        raise LidarError("The stage has no lidar to publish; add one first.")
    stop_publishing()
    finder, graphs = BodyFinder(stage), graph_publishers(stage)
    try:
        topics = [
            start_publishing(lidar, motion_bvh=motion_bvh, tf=tf, finder=finder, graphs=graphs) for lidar in lidars
        ]
    except BaseException:
        stop_publishing()
        raise
    if _session and clock and not clock_nodes(stage):
        _session.robot.clock.start_publishing()
    return topics


def published_topics() -> dict[str, str]:
    """By the lidar's path."""
    return {str(path): each.publisher.topic for path, each in _session.robot.lidars.items()} if _session else {}


def published_topic(path: str | Sdf.Path) -> str | None:
    return published_topics().get(str(path))


def stop_publishing(path: str | Sdf.Path | None = None) -> None:
    """That lidar, or without a path all of them. The clock ends with the last one."""
    global _session
    if _session is None:
        return
    for stopped in [running for running in _session.robot.lidars if path is None or running == Sdf.Path(path)]:
        _session.stop_watching.pop(stopped, lambda: None)()
        _session.robot.remove(stopped)
    if not _session.robot.lidars:
        _session.close()
        _session = None
