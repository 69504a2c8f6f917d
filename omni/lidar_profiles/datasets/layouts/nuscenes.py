"""nuScenes: one scene, in which each frame of the first lidar is a sample with its annotations."""

import hashlib
import json
import shutil
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from ...core.beams import Floats
from ...core.errors import require
from ...core.poses import inverse, quaternion_of
from ...formats.writer import Box
from ..boxes import BOXES_FILE, pose_of_box
from ..frame_maker import FrameMaker
from ..mounted import to_z_up
from ..outputs import Finished, Output
from ..records import Frame, read_json
from ..rig import Sensor
from .semantic_kitti import velodyne_rows

VERSION = "v1.0-mini"  # the devkit's default
_SCENE = "scene-0061"  # tools choose scenes by name, and this one is in the official split mini_train
TABLES = (
    "attribute", "calibrated_sensor", "category", "ego_pose", "instance", "log", "map", "sample", "sample_annotation",
    "sample_data", "scene", "sensor", "visibility",
)  # fmt: skip
# By the start of a category's name: its attribute while it moves, and while it stands.
_ATTRIBUTES = {
    "vehicle.bicycle": ("cycle.with_rider", "cycle.without_rider"),
    "vehicle.motorcycle": ("cycle.with_rider", "cycle.without_rider"),
    "vehicle.": ("vehicle.moving", "vehicle.parked"),
    "human.": ("pedestrian.moving", "pedestrian.standing"),
}
_VISIBILITIES = ("v0-40", "v40-60", "v60-80", "v80-100")


class NuScenes(Output):
    names = ("nuscenes",)

    def __init__(self, maker: FrameMaker) -> None:
        self._maker = maker
        require("PIL.Image", "scan")

    def write(self, root: Path, finished: Finished) -> None:
        (top := root / self.names[0]).mkdir()
        with ExitStack() as stack:
            tables = {name: JsonList(top / VERSION / f"{name}.json", stack) for name in TABLES}
            _SceneWriter(self._maker, top, tables, finished).write()


class JsonList:
    """A JSON list that is written row by row."""

    def __init__(self, file: Path, stack: ExitStack) -> None:
        file.parent.mkdir(exist_ok=True)
        self._file, self._separator = stack.enter_context(file.open("w", encoding="utf-8", newline="\n")), ""
        self._file.write("[")
        stack.callback(self._file.write, "\n]\n")

    def add(self, token: str, **row: Any) -> None:
        self._file.write(f"{self._separator}\n{json.dumps({'token': token, **row})}")
        self._separator = ","


class _SceneWriter:
    def __init__(self, maker: FrameMaker, top: Path, tables: dict[str, JsonList], finished: Finished) -> None:
        self._maker, self._rig, self._top, self._tables, self._finished = maker, maker.rig, top, tables, finished
        rig, self._samples = maker.rig, finished.indices[0]
        # Tools look for these two channels.
        self._channels = {rig.lidars[0].name: "LIDAR_TOP"} | {camera.name: "CAM_FRONT" for camera in rig.cameras[:1]}
        for prefix, sensors in (("LIDAR_", rig.lidars[1:]), ("CAM_", rig.cameras[1:])):
            for sensor in sensors:
                channel = prefix + sensor.name.upper().removeprefix(prefix)
                while channel in self._channels.values():
                    channel += "_2"
                self._channels[sensor.name] = channel
        self._tracks: dict[int, array[int]] = defaultdict(lambda: array("i"))  # the samples that have each
        for index in self._samples:
            for box in read_json(finished.folder_of(0, index) / BOXES_FILE)["boxes"]:
                self._tracks[box["track"]].append(index)

    def write(self) -> None:
        self._write_fixed_tables()
        for frame in self._finished.frames(0):
            self._write_sample(frame)
            self._write_sweep(0, frame, frame.record["frame"], is_key=True)
        for number in range(1, len(self._rig.lidars)) if self._samples else ():
            ratio = self._rig.lidars[number].profile.rate_hz / self._rig.lidars[0].profile.rate_hz
            last = len(self._finished.indices[number]) - 1
            nearest = {min(round(sample * ratio), last): sample for sample in reversed(self._samples)}
            nearest |= {index: sample for sample in self._samples if (index := round(sample * ratio)) == sample * ratio}
            for frame in self._finished.frames(number):
                index = frame.record["frame"]
                following = self._samples[min(bisect_left(self._samples, index / ratio), len(self._samples) - 1)]
                self._write_sweep(number, frame, nearest.get(index, following), is_key=index in nearest)

    def _write_fixed_tables(self) -> None:
        rig, tables, classes = self._rig, self._tables, self._maker.classes
        day = datetime.fromtimestamp(rig.start_ns // 10**9, UTC).date().isoformat()
        tables["log"].add(
            self._token("log"),
            logfile=f"{self._maker.options.scene:04d}",
            vehicle=rig.base.path,
            date_captured=day,
            location="simulation",
        )
        (self._top / "maps").mkdir()
        require("PIL.Image", "scan").new("L", (1, 1)).save(self._top / "maps/empty.png")  # the devkit needs one
        tables["map"].add(
            _token("map"), log_tokens=[self._token("log")], category="semantic_prior", filename="maps/empty.png"
        )
        first, last = (self._token("sample", self._samples[end]) if self._samples else "" for end in (0, -1))
        ends = {"nbr_samples": len(self._samples), "first_sample_token": first, "last_sample_token": last}
        tables["scene"].add(
            self._token("scene"), log_token=self._token("log"), name=_SCENE, description="Simulated", **ends
        )
        for number, level in enumerate(_VISIBILITIES, 1):
            tables["visibility"].add(str(number), level=level, description="")
        for name in sorted({name for pair in _ATTRIBUTES.values() for name in pair}):
            tables["attribute"].add(_token("attribute", name), name=name, description="")
        for name in sorted({known.nuscenes for known in classes.values() if known.kitti}):
            tables["category"].add(_token("category", name), name=name, description="")
        for modality, sensors in (("lidar", rig.lidars), ("camera", rig.cameras)):
            for sensor in sensors:
                tables["sensor"].add(
                    _token("sensor", self._channels[sensor.name]),
                    channel=self._channels[sensor.name],
                    modality=modality,
                )
        for track, samples in sorted(self._tracks.items()):
            tables["instance"].add(
                self._token("instance", track),
                category_token=_token("category", classes[self._maker.labels[track - 1] or ""].nuscenes),
                nbr_annotations=len(samples),
                first_annotation_token=self._token(f"annotation {track}", samples[0]),
                last_annotation_token=self._token(f"annotation {track}", samples[-1]),
            )

    def _write_sample(self, frame: Frame) -> None:
        index = frame.record["frame"]
        links = self._links("sample", self._samples, index)
        self._tables["sample"].add(
            self._token("sample", index), timestamp=self._stamp_us(frame), scene_token=self._token("scene"), **links
        )
        to_world = to_z_up(self._rig.scene) @ frame.record["pose"]
        for box in frame.boxes or ():
            track, (length, width, height) = box["track"], box["size_m"]
            self._tables["sample_annotation"].add(
                self._token(f"annotation {track}", index),
                sample_token=self._token("sample", index),
                instance_token=self._token("instance", track),
                visibility_token="",
                attribute_tokens=[_token("attribute", name) for name in self._attributes(box)],
                **_placed(to_world @ pose_of_box(box)),
                size=[width, length, height],
                num_lidar_pts=box["points"],
                num_radar_pts=0,
                **self._links(f"annotation {track}", self._tracks[track], index),
            )
        for camera in self._rig.cameras:
            about = frame.camera(camera.name)
            size = {"width": about["width"], "height": about["height"]}
            file = self._add_data(camera, frame, self._samples, index, True, "png", about["intrinsics"], size)
            shutil.copyfile(frame.folder / about["image"], file)

    def _attributes(self, box: Box) -> list[str]:
        known = self._maker.classes[box["label"]]
        pairs = [pair for start, pair in _ATTRIBUTES.items() if known.nuscenes.startswith(start)]
        return [pair[0] if box["moving"] or known.name.endswith("cyclist") else pair[1] for pair in pairs[:1]]

    def _write_sweep(self, number: int, frame: Frame, sample: int, is_key: bool) -> None:
        lidar, indices = self._rig.lidars[number], self._finished.indices[number]
        rows = np.column_stack([velodyne_rows(frame, lidar, objects=True), frame.points["channel"].astype("<f4")])
        rows[:, 3] *= 255
        rows.tofile(self._add_data(lidar, frame, indices, sample, is_key, "pcd.bin", [], {"width": 0, "height": 0}))

    def _add_data(
        self,
        sensor: Sensor,
        frame: Frame,
        indices: Sequence[int],
        sample: int,
        is_key: bool,
        suffix: str,
        intrinsics: Any,
        size: dict[str, int],
    ) -> Path:
        """The rows for one file of a sensor. Returns where that file goes."""
        index, time_s, stamp_us = frame.record["frame"], frame.record["time_s"], self._stamp_us(frame)
        token, channel, ego = (
            self._token(f"data {sensor.name}", index),
            self._channels[sensor.name],
            self._rig.base.pose(time_s),
        )
        self._tables["ego_pose"].add(token, timestamp=stamp_us, **_placed(ego))
        is_fixed = sensor.fixed_pose is not None and not intrinsics  # a lens may zoom
        calibration = self._token(f"calibration {sensor.name}", indices[0] if is_fixed else index)
        if not is_fixed or index == indices[0]:
            placed = _placed(inverse(ego) @ sensor.mounted.pose(time_s))
            self._tables["calibrated_sensor"].add(
                calibration,
                sensor_token=_token("sensor", self._channels[sensor.name]),
                **placed,
                camera_intrinsic=intrinsics,
            )
        stem = f"{self._maker.options.scene:04d}-{index:06d}__{channel}__{stamp_us}"
        name = f"{'samples' if is_key else 'sweeps'}/{channel}/{stem}.{suffix}"
        self._tables["sample_data"].add(
            token,
            sample_token=self._token("sample", sample),
            ego_pose_token=token,
            calibrated_sensor_token=calibration,
            timestamp=stamp_us,
            fileformat=suffix.partition(".")[0],
            is_key_frame=is_key,
            **size,
            filename=name,
            **self._links(f"data {sensor.name}", indices, index),
        )
        (file := self._top / name).parent.mkdir(parents=True, exist_ok=True)
        return file

    def _token(self, kind: str, key: object = "") -> str:
        """Of a row that is this scene's own. Sensors, categories and attributes are the same in all scenes."""
        return _token(f"scene {self._maker.options.scene} {kind}", key)

    def _links(self, kind: str, indices: Sequence[int], index: int) -> dict[str, str]:
        place = bisect_left(indices, index)
        return {
            "prev": self._token(kind, indices[place - 1]) if place else "",
            "next": self._token(kind, indices[place + 1]) if place + 1 < len(indices) else "",
        }

    def _stamp_us(self, frame: Frame) -> int:
        return self._rig.stamp_ns(frame.record["time_s"]) // 1000


def _token(kind: str, key: object = "") -> str:
    return hashlib.blake2b(f"{kind} {key}".encode(), digest_size=16).hexdigest()


def _placed(pose: Floats) -> dict[str, list[float]]:
    """The rotation is w, x, y, z."""
    return {"translation": pose[:3, 3].tolist(), "rotation": np.roll(quaternion_of(pose), 1).tolist()}
