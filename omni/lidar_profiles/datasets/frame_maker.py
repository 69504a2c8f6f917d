"""One frame's files, from nothing but the stage, the options, the lidar and the frame's number."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pxr import Usd

from ..analysis.losses import has_few_points
from ..core.classes import classes_of
from ..core.errors import LidarError, suggest
from ..formats.gmo import GmoWriter
from ..formats.images import ImageWriter
from ..formats.kitti import MOST_INSTANCES, KittiWriter, LabelWriter
from ..formats.pcd import PcdWriter
from ..formats.ply import PlyWriter
from ..formats.writer import Files, FrameData, Writer
from ..prims.raw import RawLidar
from ..prims.stage_copy import StageCopy
from ..robot.topics import lidar_layout
from .boxes import BoxMaker, BoxWriter
from .gate import Refusal, class_of, refusal_of
from .options import DEFAULT_FORMATS, FOLDER_FORMATS, FORMAT, LABELLED_LAYOUTS, Options, named
from .own_vehicle import OwnVehicle
from .records import FrameRecord, RecordWriter, record_of
from .rig import CaptureRig
from .skew import follows_stage

_ROS1_DEFAULTS = {"livox": "livox-custom"}  # the only one of Livox's messages that FAST-LIO reads


class Sweep(NamedTuple):
    lidar: int  # its place in the rig
    frame: int


@dataclass(frozen=True)
class EncodedFrame:
    sweep: Sweep
    record: FrameRecord
    has_few_points: bool
    files: Files  # none if the gate refused it
    refusal: Refusal | None


class FrameMaker:
    def __init__(self, stage: Usd.Stage, options: Options) -> None:
        self.stage, self.options, self.rig = stage, options, CaptureRig(stage, options)
        rig, self.notes = self.rig, list[str]()
        self._instances = rig.scene.instances
        self.labels = [class_of(instance) for instance in self._instances.values()]  # of the instances from 1 on
        self.classes = classes_of(self.labels, options.classes)
        self.formats = self._formats(set(options.formats))
        self.layouts = self._layouts({}) if options.has_bag else {}
        self.ros1_layouts = self._layouts(_ROS1_DEFAULTS) if "ros1" in self.formats else {}
        self.vehicles = [OwnVehicle(rig, lidar, self.classes) for lidar in rig.lidars]
        self.box_maker = BoxMaker(rig.scene, self.classes, options.forward) if "boxes" in self.formats else None
        frame_formats = [name for name in self.formats if name not in FOLDER_FORMATS]
        self.writers = [
            [RecordWriter(), *(self._writer(name, lidar) for name in frame_formats)] for lidar in range(len(rig.lidars))
        ]
        if rig.cameras:
            self.writers[0].append(ImageWriter([camera.camera.files for camera in rig.cameras]))

    def scan(self, sweep: Sweep, with_path: bool = True) -> FrameData:
        """`with_path` is that of `SweepMotion.of`."""
        rig, lidar = self.rig, self.rig.lidars[sweep.lidar]
        velocity, motion = lidar.motion.of(sweep.frame, with_path)
        cloud = lidar.scanner.scan(sweep.frame, velocity=velocity)
        pictures = [camera.camera.picture(cloud.start_s, cloud.pose) for camera in rig.cameras if sweep.lidar == 0]
        own = self.vehicles[sweep.lidar].record(cloud, follows_stage(motion))
        boxes = self.box_maker.boxes(cloud, {"motion": motion, "own": own}) if self.box_maker else []
        return FrameData(cloud, motion, pictures, boxes, rig.stamp_ns(cloud.start_s), own)

    def class_ids(self, lidar: int) -> list[int]:
        """SemanticKITTI's, for the instances from 1 on. As in that set, the lidar's own vehicle is unlabelled."""
        own = self.vehicles[lidar].instances
        return [self.classes[label].id if label and at not in own else 0 for at, label in enumerate(self.labels, 1)]

    def encode(self, sweep: Sweep, frame: FrameData) -> EncodedFrame:
        """It may run on any thread."""
        is_gated = self.options.gate and frame.pictures
        refusal = refusal_of(frame, self._instances, self.options.gate_pixels) if is_gated else None
        files: Files = {}
        if refusal is None:
            for writer in self.writers[sweep.lidar]:
                files |= writer.encode(frame)
        return EncodedFrame(sweep, record_of(frame), has_few_points(frame.cloud), files, refusal)

    def _writer(self, format_name: str, lidar: int) -> Writer:
        raw = RawLidar(self.stage.GetPrimAtPath(self.rig.lidars[lidar].scanner.path))
        makers: dict[str, Callable[[], Writer]] = {
            "ply": PlyWriter,
            "kitti": KittiWriter,
            "labels": lambda: LabelWriter(self.class_ids(lidar)),
            "pcd": PcdWriter,
            "gmo": lambda: GmoWriter(raw["coordinates"], bool(raw["keep_misses"])),
            "boxes": BoxWriter,
        }
        return makers[format_name]()

    def _formats(self, asked: set[str]) -> tuple[str, ...]:
        has_no_defaults = asked.intersection(DEFAULT_FORMATS) or not self.options.frame_files
        chosen = asked | ({"ply"} if has_no_defaults else set(DEFAULT_FORMATS))
        if asked.intersection(LABELLED_LAYOUTS):
            chosen.add("boxes")
        if (labelled := chosen & {"labels", "semantickitti"}) and (count := len(self._instances)) > MOST_INSTANCES:
            problem = f"The stage has {count:,} objects, and SemanticKITTI labels hold ids up to {MOST_INSTANCES:,}"
            if labelled & asked:
                raise LidarError(f"{problem}. Leave out the format {min(labelled & asked)}; lidar.ply holds every id.")
            self.notes.append(f"{problem}, so no lidar.label is written; lidar.ply holds every id.")
            chosen.remove("labels")
        return tuple(name for name in FORMAT.choices if name in chosen)

    def _layouts(self, defaults: Mapping[str, str]) -> dict[str, str]:
        """By the lidar's name. `defaults` has others to take in place of the lidars' usual ones."""
        given, lidars = named(self.options.layout), {lidar.name: lidar for lidar in self.rig.lidars}
        if len(wanted := dict(given)) < len(set(given)):
            raise LidarError("A lidar is given two layouts; write NAME=LAYOUT, once for each lidar.")
        if unknown := wanted.keys() - {"", *lidars}:
            raise LidarError(
                f"A layout is given for {min(unknown)!r}, which is no lidar. {suggest(min(unknown), lidars)}"
            )
        layouts = {}
        for name, lidar in lidars.items():
            asked = wanted.get(name, wanted.get("", "auto"))
            layout = lidar_layout(self.stage.GetPrimAtPath(lidar.mounted.path), lidar.profile, asked)
            layouts[name] = defaults.get(layout, layout) if asked == "auto" else layout
        return layouts


class Order(NamedTuple):
    """What a worker needs to make the same frames."""

    stage: StageCopy
    options: Options
    texture_digest: str

    @classmethod
    def of(cls, maker: FrameMaker) -> "Order":
        return cls(StageCopy.of(maker.stage, asks_for_missing=False), maker.options, maker.rig.scene.texture_digest)

    def maker(self) -> FrameMaker:
        maker = FrameMaker(self.stage.open(), self.options)
        if maker.rig.scene.texture_digest != self.texture_digest:
            raise LidarError(
                "A worker cannot read the stage's textures as they are here; give it them at the same paths."
            )
        return maker
