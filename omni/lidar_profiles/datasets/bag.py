"""Finished frames as a ROS 2 bag: rosbags serialises the messages, and mcap stores them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Gf

from ..core.beams import Floats
from ..core.errors import require
from ..core.profile import Profile
from ..scan import Velocity
from .folder import Frame
from .frames import json_bytes
from .ros_messages import LASER_SCAN, POINT_CLOUD, TOPICS, PointClouds, laser_scan
from .skew import displacement

START_NS = 10**9  # to tf, time 0 means "the latest"
_TF = "tf2_msgs/msg/TFMessage"
_FILE, _METADATA = BAG_FILES = ("bag_0.mcap", "metadata.yaml")
_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])


def write_bag(folder: Path, frames: Iterable[Frame], profile: Profile, layout: str, up_axis: str) -> None:
    """`frames` are read one at a time."""
    typesys, mcap = require("rosbags.typesys", "datasets"), require("mcap.writer", "datasets")
    store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
    messages = _Messages(store.types, profile, layout, up_axis)
    kinds = {TOPICS[layout]: LASER_SCAN if layout == "laserscan" else POINT_CLOUD, "/tf": _TF}
    counts: Counter[str] = Counter()
    first_ns, last_ns = None, START_NS
    with (folder / _FILE).open("wb") as file:
        writer = mcap.Writer(file, compression=mcap.CompressionType.NONE)
        writer.start("ros2", "omni.lidar_profiles")
        channels = {}
        for topic, kind in kinds.items():
            schema = writer.register_schema(kind, "ros2msg", store.generate_msgdef(kind, ros_version=2)[0].encode())
            channels[topic] = writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})
        for topic, last_ns, message in messages.of(frames):
            data = bytes(store.serialize_cdr(message, kinds[topic]))
            writer.add_message(channels[topic], last_ns, data, last_ns, counts[topic])
            counts[topic] += 1
            first_ns = first_ns or last_ns
        writer.finish()
    (folder / _METADATA).write_bytes(json_bytes(_metadata(kinds, counts, first_ns or last_ns, last_ns)))


def _metadata(kinds: dict[str, str], counts: Counter[str], first_ns: int, last_ns: int) -> dict[str, Any]:
    """Version 5, which Humble writes and later releases read. JSON is valid YAML."""
    span = {
        "starting_time": {"nanoseconds_since_epoch": first_ns},
        "duration": {"nanoseconds": last_ns - first_ns},
        "message_count": counts.total(),
    }
    topics = [
        {
            "topic_metadata": {"name": topic, "type": kind, "serialization_format": "cdr", "offered_qos_profiles": ""},
            "message_count": counts[topic],
        }
        for topic, kind in kinds.items()
    ]
    storage = {"version": 5, "storage_identifier": "mcap", "compression_format": "", "compression_mode": ""}
    files = {"relative_file_paths": [_FILE], "files": [{"path": _FILE, **span}]}
    return {"rosbag2_bagfile_information": {**storage, **span, "topics_with_message_count": topics, **files}}


class _Messages:
    def __init__(self, types: Any, profile: Profile, layout: str, up_axis: str) -> None:
        self._types, self._profile, self._topic = types, profile, TOPICS[layout]
        self._clouds = None if layout == "laserscan" else PointClouds(profile, layout, types)
        self._to_ros = _Y_UP_TO_Z_UP if up_axis == "Y" else np.eye(4)
        front_rad = 0 if self._clouds else np.radians(profile.front_azimuth_deg)
        self._to_sensor = Velocity(angular_rad_s=(0, 0, front_rad)).poses(1)

    def of(self, frames: Iterable[Frame]) -> Iterator[tuple[str, int, Any]]:
        """Topic, time and message, in the order of time."""
        period_us, frame = self._profile.period_ns / 1e3, None
        for frame in frames:
            # A measured velocity is a guess at the sweep's motion, and does not lead to the next frame's pose.
            rows_us = [row[0] for row in frame.record["motion"].get("trajectory", [[0]]) if row[0] < period_us - 1]
            # tf keeps one pose for each stamp, so the first of a step's two rows goes a little earlier.
            times_us = {*rows_us, *(each - 0.002 for each, later in pairwise(rows_us) if each == later > 0)}
            messages = [*(self._transform(frame, each) for each in times_us), self._scan(frame)]
            yield from sorted(messages, key=lambda each: each[1])
        if frame:
            yield self._transform(frame, period_us)  # so that the last sweep's points have poses too

    def _scan(self, frame: Frame) -> tuple[str, int, Any]:
        stamp_ns = _start_ns(frame)
        if self._clouds:
            return self._topic, stamp_ns, self._clouds.message(frame.points, self._header(stamp_ns, "lidar"), stamp_ns)
        first_ns, fields = laser_scan(self._profile, frame.record["frame"], frame.points)
        stamp_ns += first_ns
        return self._topic, stamp_ns, self._types[LASER_SCAN](header=self._header(stamp_ns, "lidar"), **fields)

    def _transform(self, frame: Frame, time_us: float) -> tuple[str, int, Any]:
        pose: Floats = self._to_ros @ frame.record["pose"]
        if frame.record["motion"]["applied"]:
            (moved_m,), (turned,) = displacement(frame.record["motion"], np.array([time_us]))
            pose = pose @ Velocity(moved_m, turned).poses(1)
        pose = pose @ self._to_sensor
        turn = Gf.Matrix4d(np.ascontiguousarray(pose.T)).ExtractRotationQuat()
        stamp_ns, types = _start_ns(frame) + round(time_us * 1e3), self._types
        transform = types["geometry_msgs/msg/Transform"](
            types["geometry_msgs/msg/Vector3"](*pose[:3, 3]),
            types["geometry_msgs/msg/Quaternion"](*turn.imaginary, turn.real),
        )
        stamped = types["geometry_msgs/msg/TransformStamped"](self._header(stamp_ns, "world"), "lidar", transform)
        return "/tf", stamp_ns, types[_TF]([stamped])

    def _header(self, stamp_ns: int, frame_id: str) -> Any:
        stamp = self._types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
        return self._types["std_msgs/msg/Header"](stamp, frame_id)


def _start_ns(frame: Frame) -> int:
    return START_NS + round(frame.record["time_s"] * 1e9)
