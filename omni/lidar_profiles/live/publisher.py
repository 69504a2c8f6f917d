"""Publishing through the application's own rclpy, with the encoders that write our bags."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
from pxr import Usd

from ..api.resolve import SensorArgument, load_profile
from ..core.cloud import Cloud
from ..core.errors import LidarError
from ..core.parameter import Parameter
from ..core.poses import inverse
from ..formats.ros_layouts import LAYOUTS, choose_layout
from ..formats.ros_messages import serialised
from ..prims.ros_names import checked_frame, checked_topic
from ..robot.robot import Robot, robot_of
from ..robot.topics import lidar_layout
from ..sensors.library import spec_with_id
from ..sensors.spec import vendor_of
from .clock import SimulationClock
from .played import WARM_UP_SCANS, PlayedScans
from .ros import close_node, message_class, open_node

_LAYOUT = Parameter("layout", "Layout", str, choices=("auto", *LAYOUTS))
_QUEUE_DEPTH = 10
_MANY_POINTS = 50_000  # fewer are encoded in about a millisecond

_log = logging.getLogger("omni.lidar_profiles")


class LidarPublisher:
    """Publishes one lidar's scans on a ROS 2 topic. Without `node` it makes its own, which `close` removes.

    `layout` names the driver. By default it is the sensor's own, or else a generic one, and so is the topic.
    """

    def __init__(
        self,
        profile: SensorArgument,
        *,
        layout: str = "auto",
        topic: str | None = None,
        frame_id: str = "lidar",
        node: Any = None,
        vendor: str | None = None,
    ) -> None:
        profile = load_profile(profile)
        if vendor is None:
            spec = spec_with_id(profile.recipe.sensor) if profile.recipe else None
            vendor = vendor_of(spec) if spec else ""
        self._layout = LAYOUTS[choose_layout(profile, _LAYOUT.parse(layout), vendor)](profile, checked_frame(frame_id))
        self.topic = checked_topic(topic or self._layout.topic)
        self.frame_id = self._layout.frame_id
        published_class = message_class(self._layout.message_type)
        self._owns_node = node is None
        self._node = node or open_node()
        self._publisher = self._node.create_publisher(published_class, self.topic, _QUEUE_DEPTH)
        self._thread = ThreadPoolExecutor(1, "lidar-profiles publisher")
        self._sending: Future[None] | None = None

    def publish(self, cloud: Cloud, start_ns: int | None = None) -> None:
        """`start_ns` is the scan's start in simulation time; by default it follows from the scan's number.

        Points get times of their own only if the cloud is skewed. Otherwise a SLAM node would undo a skew that is not
        there. A large cloud is sent by another thread, and an error in that is raised by the next call or by `close`.
        """
        cloud = _in_sensor_frame(cloud)
        self._finish_sending()
        if len(cloud) < _MANY_POINTS:
            self._send(cloud, start_ns)
        else:
            self._sending = self._thread.submit(self._send, _with_own_points(cloud), start_ns)

    def encode(self, cloud: Cloud, start_ns: int | None = None) -> bytes:
        """The message in CDR, as a bag holds it."""
        start_ns = round(cloud.index * cloud.profile.period_ns) if start_ns is None else start_ns
        cloud = _in_sensor_frame(cloud)
        message = self._layout.publish(cloud, start_ns, timed=cloud.skewed and not cloud.compensated).message
        content = serialised(message, self._layout.message_type)
        del message  # so that only two copies of the points exist at a time
        return bytes(content)

    def close(self) -> None:
        """Send the last cloud, and remove the publisher."""
        try:
            self._finish_sending()
        finally:
            self._thread.shutdown()
            self._node.destroy_publisher(self._publisher)
            if self._owns_node:
                close_node(self._node)

    def _send(self, cloud: Cloud, start_ns: int | None) -> None:
        self._publisher.publish(self.encode(cloud, start_ns))

    def _finish_sending(self) -> None:
        sending, self._sending = self._sending, None
        if sending:
            sending.result()


class BufferPublisher:
    """Publishes the whole scans among a lidar prim's RTX buffers, under the names that its robot gives it.

    With a `clock`, the stamps agree with /clock. The other options are `LidarPublisher`'s.
    """

    def __init__(
        self,
        prim: Usd.Prim,
        *,
        motion_bvh: bool,
        warm_up_scans: int = WARM_UP_SCANS,
        clock: SimulationClock | None = None,
        robot: Robot | None = None,
        **options: Any,
    ) -> None:
        self._scans = PlayedScans(prim, motion_bvh, warm_up_scans)
        layout = lidar_layout(prim, self._scans.profile, _LAYOUT.parse(options.get("layout", "auto")))
        sensor = self.sensor = (robot or robot_of(prim)).sensor(prim, layout)
        options = {"frame_id": sensor.frame, "topic": sensor.topic, **options, "layout": layout}
        self.publisher = LidarPublisher(self._scans.profile, **options)
        self.published, self._clock = 0, clock

    def add(self, buffer: Any) -> None:
        for scan in self._scans.add(buffer):
            # Without Motion BVH, every ray leaves from where the sensor is at the frame's end.
            stamp_ns = scan.start_ns if scan.cloud.skewed else scan.rendered_ns
            offset_ns = self._clock.offset_ns(scan.rendered_ns) if self._clock else 0
            self.publisher.publish(scan.cloud, max(stamp_ns + offset_ns, 0))
            self.published += 1

    def close(self) -> None:
        self.publisher.close()
        for note in self._scans.notes:
            _log.warning("%s: %s", self.publisher.topic, note)


def _with_own_points(cloud: Cloud) -> Cloud:
    """With copies of what a message is made from, because the caller may go on to change the arrays."""
    return replace(cloud, **{name: getattr(cloud, name).copy() for name in ("xyz", "intensity", "time_ns", "channel")})


def _in_sensor_frame(cloud: Cloud) -> Cloud:
    if cloud.frame == "custom":
        raise LidarError("The cloud is in a custom frame, which no driver has. Scan it with frame='sensor'.")
    if cloud.frame == "sensor":
        return cloud
    to_sensor = inverse(cloud.pose)
    xyz = (cloud.xyz @ to_sensor[:3, :3].T + to_sensor[:3, 3]).astype(np.float32)
    return replace(cloud, xyz=xyz, frame="sensor", compensated=True)
