"""One frame's files, from nothing but the stage, the options and the frame's number."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from pxr import Usd

from ..api import endless_profile
from ..core.errors import LidarError, require
from ..scan import Cloud, Scanner
from .camera import Camera, Picture
from .cloud_files import Files, cloud_files
from .labels import MOST_INSTANCES, class_of, label_table
from .options import DEFAULT_FORMATS, FORMAT, Options
from .ros_messages import choose_layout
from .skew import SweepMotion

_FILE_NAMES = {
    "ply": ("lidar.ply", "lidar.json"),
    "kitti": ("lidar.bin", "lidar.times.bin"),
    "labels": ("lidar.label",),
    "pcd": ("lidar.pcd",),
}


@dataclass(frozen=True)
class Made:
    index: int
    record: dict[str, Any]  # lidar.json or, for a frame that the gate refused, the reason
    files: Files | None  # None if it was refused


class FrameMaker:
    """Its `options` have every choice made, so that two ways of asking for one capture compare equal."""

    def __init__(self, stage: Usd.Stage, options: Options) -> None:
        settings: Any = {"motion": "stage" if options.motion == "stage" else "off", "noise": options.noise}
        settings |= {"seed": options.seed, "frame": "sensor", "compensated": False}
        scanner = Scanner(stage, options.lidar, **settings)
        self.notes = [str(each) for each in scanner.skipped]
        if not scanner.profile.rotation:
            profile = endless_profile(stage.GetPrimAtPath(scanner.path))
            scanner = Scanner(scanner.scene, scanner.path, profile=profile, **settings)
        self.scanner, self.motion = scanner, SweepMotion(scanner, options.motion)
        self._camera = None if options.camera is None else Camera(scanner.scene, options.camera, options.resolution)
        formats = self._formats(set(options.formats))
        self.options = replace(
            options,
            lidar=scanner.path,
            camera=self._camera.path if self._camera else None,
            formats=formats,
            layout=choose_layout(scanner.profile, options.layout) if "mcap" in formats else options.layout,
        )
        self._labels = label_table(scanner.instances) if "labels" in formats else None

    @property
    def file_names(self) -> set[str]:
        """What each frame's folder holds."""
        names = {name for each in self.options.formats for name in _FILE_NAMES.get(each, ())}
        return names | {"camera.json", *self._camera.file_names.values()} if self._camera else names

    def _formats(self, named: set[str]) -> tuple[str, ...]:
        chosen = named | ({"ply"} if named.intersection(DEFAULT_FORMATS) else set(DEFAULT_FORMATS))
        if "labels" in chosen and (count := len(self.scanner.instances)) > MOST_INSTANCES:
            problem = f"The stage has {count:,} objects, and SemanticKITTI labels hold ids up to {MOST_INSTANCES:,}"
            if "labels" in named:
                raise LidarError(f"{problem}. Leave out the format labels; lidar.ply holds every id.")
            self.notes.insert(0, f"{problem}, so no lidar.label is written; lidar.ply holds every id.")
            chosen.remove("labels")
        for name, library in (("pcd", "pypcd4"), ("mcap", "mcap"), ("mcap", "rosbags")):
            if name in chosen:
                require(library, "datasets")
        return tuple(each for each in FORMAT.choices if each in chosen)

    def scan(self, index: int) -> Callable[[], Made]:
        """Trace a frame. What comes back encodes it, on any thread."""
        velocity, motion = self.motion.of(index)
        cloud = self.scanner.scan(index, velocity=velocity)
        picture = self._camera.picture(cloud.start_s, cloud.pose) if self._camera else None
        return partial(self._encode, cloud, motion, picture)

    def _encode(self, cloud: Cloud, motion: dict[str, Any], picture: Picture | None) -> Made:
        record: dict[str, Any] = {"frame": cloud.index, "time_s": cloud.start_s}
        if picture and self.options.gate and (missed := self._missed(picture, cloud)):
            names = ", ".join(f"{each['prim']} (instance {each['instance']})" for each in missed[:5])
            more = f" and {len(missed) - 5:,} more" * (len(missed) > 5)
            record |= {"reason": f"In the image but without a return: {names}{more}.", "objects": missed}
            return Made(cloud.index, record, None)
        record |= {"points": len(cloud), "rays": cloud.ray_count, "pose": cloud.pose.tolist(), "motion": motion}
        files = cloud_files(cloud, self.options.formats) | {"lidar.json": [json_bytes(record)]}
        if self._labels is not None:
            files["lidar.label"] = [self._labels.take(cloud.instance)]
        if picture:
            files |= picture.files() | {"camera.json": [json_bytes(picture.calibration)]}
        return Made(cloud.index, record, files)

    def _missed(self, picture: Picture, cloud: Cloud) -> list[dict[str, Any]]:
        pixels = np.bincount(picture.mask.ravel(), minlength=len(self.scanner.instances) + 1)
        pixels[0] = pixels[cloud.instance] = 0
        missed = {
            each: self.scanner.instances[each] for each in np.flatnonzero(pixels >= self.options.gate_pixels).tolist()
        }
        return [
            {"instance": number, "prim": each.path, "label": class_of(each), "pixels": int(pixels[number])}
            for number, each in missed.items()
        ]


def json_bytes(document: Any) -> bytes:
    return json.dumps(document, indent=1, ensure_ascii=False).encode() + b"\n"
