"""A dataset's bag, of ROS 2 or ROS 1: each sensor's messages, their places on the body, and the true path."""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Usd

from ..core.beams import Floats
from ..core.cloud import Cloud
from ..core.errors import LidarError, suggest
from ..core.poses import inverse, places_of, quaternion_of, rotation_vector_of
from ..formats import ros_messages as ros
from ..formats.bag_writer import MCAP_FILE, require_bag_libraries, write_bag, write_ros1_bag
from ..formats.images import read_image
from ..formats.ros_layouts import LAYOUTS
from ..formats.ros_messages import Published
from ..prims.ros_names import checked_frame, checked_topic, read_ros_names
from ..robot.tf import StaticTransform, merged_transforms
from ..robot.topics import camera_topic, own_topic
from .checksums import Checksum, ChecksummedFile
from .ground_truth import TRUTH_RATE_HZ
from .imu import GRAVITY_M_S2, tick_count, ticks
from .options import Options
from .outputs import Finished, Output
from .records import Frame
from .rig import CaptureRig, RigLidar, Sensor
from .slam_configs import Reach, SlamSensors, config_note, write_configs

_BEFORE_STEP_S = 1e-6


class Bag(Output):
    """The bag's folder, which also holds the configurations of odometry programs."""

    def __init__(self, rig: CaptureRig, layouts: Mapping[str, str], options: Options, is_ros1: bool = False) -> None:
        require_bag_libraries()
        self.names = ("ros1" if is_ros1 else "bag",)
        self._rig, self._has_true_tf, self.is_ros1 = rig, options.true_tf, is_ros1
        frame_ids, topics = _usual_names(rig, layouts)
        self.frame_ids = _chosen("frame id", frame_ids, options.frame_ids, checked_frame)
        self.topics = _chosen("topic", topics, options.topics, checked_topic)
        self._layouts = {
            lidar.name: LAYOUTS[layouts[lidar.name]](lidar.profile, self.frame_ids[lidar.name]) for lidar in rig.lidars
        }
        self._loose = [sensor for sensor in rig.sensors if sensor.fixed_pose is None]
        self._types, self._fixed = self._message_types(), self._static_transforms()
        self._slam_lidar = next((lidar for lidar in rig.lidars if layouts[lidar.name] != "laserscan"), None)
        self._slam = self._slam_lidar and self._slam_sensors(self._slam_lidar, layouts, options, is_ros1)
        self.notes = [config_note(self.names[0], self._slam)] if self._slam and rig.imu else []

    def write(self, root: Path, finished: Finished) -> dict[Path, Checksum]:
        reach = self.new_reach(finished.count)
        sweeps = [self._finished_sweeps(number, finished, reach) for number in range(len(self._rig.lidars))]
        return self.write_sweeps(root, finished.count, sweeps, reach)

    def write_sweeps(
        self, root: Path, frames: int, sweeps: list[Iterator[Published]], reach: Reach, draft: Path | None = None
    ) -> dict[Path, Checksum]:
        """`sweeps` has each lidar's messages, which fill `reach`. A ROS 2 bag grows in the file `draft`, if given."""
        duration_s = self._rig.duration_s(frames)
        streams = [self._static_tf(), self._tf(duration_s), self._odometry(duration_s), self._imu(frames), *sweeps]
        messages, checksums = heapq.merge(*streams, key=attrgetter("stamp_ns")), {}
        (folder := root / self.names[0]).mkdir()
        if self.is_ros1:
            write_ros1_bag(folder, self._types, messages)
        else:
            write_bag(folder, self._types, messages, file := ChecksummedFile(draft or folder / MCAP_FILE))
            checksums[folder / MCAP_FILE] = file.checksum
            if draft:
                draft.replace(folder / MCAP_FILE)
        if self._slam:
            write_configs(folder, self._slam, reach)
        return checksums

    def new_reach(self, frames: int) -> Reach:
        number = self._rig.lidars.index(self._slam_lidar) if self._slam_lidar else 0
        return Reach(number, self._rig.frame_counts(frames)[number] if self._slam_lidar else 0)

    def sweep(self, number: int, cloud: Cloud, own: Sequence[int], reach: Reach) -> Published:
        """The message of one lidar's cloud. `own` has the ids of its vehicle's parts."""
        if reach.wants(number, cloud.index):
            reach.add(cloud, own)
        layout = self._layouts[self._rig.lidars[number].name]
        return self.logged(number, cloud.index, layout.publish(cloud, self._rig.stamp_ns(cloud.start_s)).message)

    def logged(self, number: int, frame: int, message: Any) -> Published:
        """A cloud is logged when its sweep ends, as a driver cannot publish it sooner. Its header has the start."""
        end_s = (frame + 1) / self._rig.lidars[number].profile.rate_hz
        return Published(self.topic_of(number), self._rig.stamp_ns(end_s), message)

    def topic_of(self, number: int) -> str:
        return self.topics[self._rig.lidars[number].name]

    def serialised(self, published: Published) -> Any:
        return ros.serialised(published.message, self._types[published.topic])

    def _slam_sensors(
        self, lidar: RigLidar, layouts: Mapping[str, str], options: Options, is_ros1: bool
    ) -> SlamSensors:
        imu = self._rig.imu
        on_imu = lidar.mounted.fixed_pose_on(imu.mounted) if imu else None
        return SlamSensors(
            is_ros1=is_ros1,
            profile=lidar.profile,
            layout=layouts[lidar.name],
            is_skewed=options.motion != "off" and not lidar.scanner.is_instant,
            topic=self.topics[lidar.name],
            frame_id=self.frame_ids[lidar.name],
            base_frame_id=self.frame_ids["base_link"],
            imu=imu.model if imu and on_imu is not None else None,
            imu_topic=self.topics.get("imu", ""),
            lidar_to_imu=np.eye(4) if on_imu is None else on_imu @ self._to_sensor(lidar),
        )

    def _message_types(self) -> dict[str, str]:
        rig, topics = self._rig, self.topics
        types = [(topics[name], layout.message_type) for name, layout in self._layouts.items()]
        for camera in rig.cameras:
            types += [(topics[camera.name], ros.IMAGE), (_info_topic(topics[camera.name]), ros.CAMERA_INFO)]
        types += [(topics["imu"], ros.IMU)] if rig.imu else []
        types += [(topics["ground_truth"], ros.ODOMETRY), (ros.STATIC_TF_TOPIC, ros.TF)]
        types += [(ros.TF_TOPIC, ros.TF)] if self._has_true_tf or self._loose else []
        _require_distinct("topic", [topic for topic, _ in types])
        return dict(types)

    def _to_sensor(self, sensor: Sensor) -> Floats:
        """From the frame of its messages."""
        return self._layouts[sensor.name].frame_pose if sensor.name in self._layouts else np.eye(4)

    def _static_transforms(self) -> list[StaticTransform]:
        """A sensor may have the frame of the base link, or of another sensor, if it is fixed in that very place."""
        ids = self.frame_ids
        fixed = merged_transforms(
            StaticTransform(ids["base_link"], ids[sensor.name], sensor.fixed_pose @ self._to_sensor(sensor))
            for sensor in self._rig.sensors
            if sensor.fixed_pose is not None
        )
        others = ("world", "base_link", *(sensor.name for sensor in self._loose))
        _require_distinct("frame id", [*(ids[name] for name in others), *(each.child for each in fixed)])
        return fixed

    def _static_tf(self) -> Iterator[Published]:
        children = [(each.child, places_of(each.pose).tolist()) for each in self._fixed]
        start_ns = self._rig.start_ns
        yield Published(ros.STATIC_TF_TOPIC, start_ns, ros.transforms(start_ns, self.frame_ids["base_link"], children))

    def _tf(self, duration_s: float) -> Iterator[Published]:
        """What moves on the body and, only if asked, the body itself: a SLAM node gives base_link its own parent."""
        rig, ids = self._rig, self.frame_ids
        for times_s in self._tf_times_s(duration_s) if ros.TF_TOPIC in self._types else ():
            base = rig.base.poses(times_s)
            links = [(ids["world"], ids["base_link"], places_of(base))] if self._has_true_tf else []
            for sensor in self._loose:
                poses = inverse(base) @ sensor.mounted.poses(times_s) @ self._to_sensor(sensor)
                links.append((ids["base_link"], ids[sensor.name], places_of(poses)))
            for row, stamp_ns in enumerate(rig.stamps_ns(times_s).tolist()):
                for parent, child, places in links:
                    yield Published(ros.TF_TOPIC, stamp_ns, ros.transforms(stamp_ns, parent, [(child, places[row])]))

    def _tf_times_s(self, duration_s: float) -> Iterator[Floats]:
        """tf interpolates linearly, so the animation's keys are among them; a held key has a time for each side."""
        frames = [self._rig.base, *(sensor.mounted for sensor in self._loose)]
        keys_s = np.unique([key_s for frame in frames for key_s in frame.key_times_s])
        if self._rig.scene.stage.GetInterpolationType() == Usd.InterpolationTypeHeld:
            keys_s = np.concatenate([keys_s, keys_s - _BEFORE_STEP_S])
        for times_s, _ in ticks(TRUTH_RATE_HZ, duration_s):
            is_within = (keys_s > max(times_s[0] - 1 / TRUTH_RATE_HZ + 1e-9, 0)) & (keys_s < times_s[-1])
            times_s = np.concatenate([keys_s[is_within], times_s])
            yield times_s[np.unique(self._rig.stamps_ns(times_s), return_index=True)[1]]

    def _odometry(self, duration_s: float) -> Iterator[Published]:
        rig, frames = self._rig, (self.frame_ids["world"], self.frame_ids["base_link"])
        last = tick_count(TRUTH_RATE_HZ, duration_s) - 1
        for times_s, first in ticks(TRUTH_RATE_HZ, duration_s):
            around = np.arange(first - 1, first + len(times_s) + 1).clip(0, last) / TRUTH_RATE_HZ
            poses, span_s = rig.base.poses(around), (around[2:] - around[:-2])[:, None]
            before, at, after = poses[:-2], poses[1:-1], poses[2:]
            linear_m_s = np.einsum("nij,ni->nj", at[:, :3, :3], (after - before)[:, :3, 3]) / span_s
            twists = np.hstack([linear_m_s, rotation_vector_of(inverse(before) @ after) / span_s])
            rows = zip(rig.stamps_ns(times_s).tolist(), places_of(at).tolist(), twists.tolist(), strict=True)
            for stamp_ns, place, twist in rows:
                yield Published(self.topics["ground_truth"], stamp_ns, ros.odometry(stamp_ns, *frames, place, twist))

    def _imu(self, frames: int) -> Iterator[Published]:
        if not (imu := self._rig.imu):
            return
        model, frame_id = imu.model, self.frame_ids["imu"]
        unit_m_s2 = GRAVITY_M_S2 if model.unit == "g" else 1
        densities = [model.gyroscope_noise_density, model.accelerometer_noise_density / unit_m_s2]
        covariances = np.outer(np.square(densities) * model.rate_hz, np.eye(3))
        for times_s, angular_rad_s, force_m_s2 in self._rig.imu_readings(frames):
            orientation = [quaternion_of(imu.mounted.poses(times_s))] if model.orientation else []
            rows = np.hstack([angular_rad_s, force_m_s2 / unit_m_s2, *orientation]).tolist()
            for stamp_ns, row in zip(self._rig.stamps_ns(times_s).tolist(), rows, strict=True):
                yield Published(self.topics["imu"], stamp_ns, ros.imu(stamp_ns, frame_id, row, covariances))

    def _finished_sweeps(self, number: int, finished: Finished, reach: Reach) -> Iterator[Published]:
        for frame in finished.frames(number):
            if number == 0:
                yield from self._images(frame, self._rig.stamp_ns(frame.record["time_s"]))
            cloud = frame.data(self._rig.lidars[number].profile).cloud
            yield self.sweep(number, cloud, frame.record["own"]["instances"], reach)

    def _images(self, frame: Frame, stamp_ns: int) -> Iterator[Published]:
        for camera in self._rig.cameras:
            about, topic = frame.camera(camera.name), self.topics[camera.name]
            frame_id, intrinsics = self.frame_ids[camera.name], np.array(about["intrinsics"])
            info = ros.camera_info(stamp_ns, frame_id, about["width"], about["height"], intrinsics)
            yield Published(_info_topic(topic), stamp_ns, info)
            yield Published(topic, stamp_ns, ros.image(stamp_ns, frame_id, read_image(frame.folder / about["image"])))


def _info_topic(image_topic: str) -> str:
    """Where image_transport looks for it."""
    return f"{image_topic.rpartition('/')[0]}/camera_info"


def _usual_names(rig: CaptureRig, layouts: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The frames and the topics, by the dataset's names. They are the robot's, as in live output.

    A name that the user gave a sensor for this dataset stands in for the names that its prim does not keep.
    """
    robot = rig.robot
    frames = {"world": "world", "base_link": robot.base_frame if robot.prim else "base_link"}
    topics = {"ground_truth": "/ground_truth"}
    for lidar in rig.lidars:
        name, prim = lidar.name, robot.stage.GetPrimAtPath(lidar.mounted.path)
        sensor, kept, is_renamed = robot.sensor(prim, layouts[name]), read_ros_names(prim), name in rig.given_names
        if sensor.topic is None:
            raise LidarError(sensor.problem)
        frames[name], topics[name] = name if is_renamed and not kept.frame else sensor.frame, sensor.topic
        if is_renamed and not kept.topic:
            driver_topic = LAYOUTS[layouts[name]].topic
            topics[name] = own_topic(name, driver_topic) if len(rig.lidars) > 1 else driver_topic
    prims = [robot.stage.GetPrimAtPath(camera.mounted.path) for camera in rig.cameras]
    for camera, prim in zip(rig.cameras, prims, strict=True):
        frames[camera.name], topics[camera.name] = f"{camera.name}_optical", camera_topic(camera.name)
        is_unique = sum(other.GetName() == prim.GetName() for other in prims) == 1
        is_own = prim.GetTypeName() == "Camera" and is_unique and camera.name not in rig.given_names
        if is_own and (sensor := robot.sensor(prim)).topic:
            frames[camera.name], topics[camera.name] = f"{sensor.frame}_optical", sensor.topic
    if rig.imu:
        frames["imu"], topics["imu"] = "imu", rig.imu.topic
    return frames, topics


def _chosen(
    what: str, usual: dict[str, str], asked: Mapping[str, str], checked: Callable[[str], str]
) -> dict[str, str]:
    for name in asked.keys() - usual.keys():
        raise LidarError(f"A {what} is given for {name!r}, which this capture lacks. {suggest(name, usual)}")
    return usual | {name: checked(value) for name, value in asked.items()}


def _require_distinct(what: str, values: list[str]) -> None:
    if twice := [value for value in values if values.count(value) > 1]:
        raise LidarError(f"The {what} {twice[0]} would be used twice; give each sensor its own.")
