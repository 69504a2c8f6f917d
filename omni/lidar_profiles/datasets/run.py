"""Capturing a whole dataset."""

import shutil
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from pxr import Usd

from ..api.mount import Triple
from ..api.placing import with_sensor
from ..api.resolve import SensorArgument
from ..core.errors import LidarError, require
from ..core.parameter import Parameter
from ..core.wording import counted, some_named
from ..formats.writer import FrameData
from ..prims.stage_copy import require_at_rest
from ..usd.lookup import PrimArgument, find_lidars
from ..usd.mesh_files import mesh_notes
from ..usd.stages import StageArgument, as_stage, open_stage
from .bag import Bag
from .captured import Captured
from .description import describe
from .direct_bag import DirectBag, lone_bag
from .fingerprint import watching
from .folder import Folder, read_refusals
from .frame_maker import EncodedFrame, FrameMaker, Order, Sweep
from .ground_truth import GroundTruth
from .layouts.kitti_object import KittiObject
from .layouts.nuscenes import NuScenes
from .layouts.semantic_kitti import SemanticKitti
from .notes import Notes
from .options import FRAMES, Named, Options
from .outputs import Finished, Output
from .overlap import overlapped
from .packets import Pcaps
from .plan import ResumePlan
from .records import Frame
from .rig import CaptureRig
from .scenes import Progress, Stages, capture_stages

_WORKERS = Parameter("workers", "Workers", int, "", 1, 256)
_OUTPUT_COST = 2 / 3  # of putting a frame into an output such as the bag, beside scanning it; for the progress
_LAYOUTS = {"semantickitti": SemanticKitti, "kitti-object": KittiObject, "nuscenes": NuScenes}


def capture(
    stage: Stages,
    folder: str | Path,
    frames: int | None = None,
    *,
    lidar: Named | None = None,
    sensor: SensorArgument | None = None,
    position_m: Triple | None = None,
    units: str | None = None,
    up: str | None = None,
    motion: str | None = None,
    noise: bool = True,
    as_rtx: bool = False,
    seed: int = 0,
    camera: Named | None = None,
    resolution: Sequence[int] = (1280, 720),
    gate: bool = False,
    gate_pixels: int = 1,
    body: PrimArgument | None = None,
    follow: Any = None,
    columns: str | Sequence[str] | None = None,
    path_axes: str | None = None,
    speed_m_s: float | None = None,
    gait: str = "level",
    start_time_s: float | None = None,
    relative: bool = False,
    imu: bool = False,
    imu_at: PrimArgument | None = None,
    imu_settings: Named | None = None,
    formats: Sequence[str] = (),
    frame_files: bool = True,
    classes: Named | None = None,
    forward: Named | None = None,
    layout: Named = "auto",
    topics: Named | None = None,
    frame_ids: Named | None = None,
    true_tf: bool = False,
    allow_missing: bool = False,
    keep_edits: bool = False,
    workers: int = 1,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Captured:
    """Write a dataset of a stage's scans: frames 0 to `frames` - 1, or those of them that the folder lacks.

    Several stages, in a list or by name, are the scenes of one dataset, and a later call can add more.
    By default that is one frame, or all of a path to follow. `sensor` is a lidar that is not in the stage: it
    follows that path, or stands at `position_m`. `units` and `up` say how to read a mesh file.
    `progress` is called with the share that is done; raise from it to cancel. The other options are those of
    `lidar-profiles scan`, and `Options` describes each.
    """
    given = locals()
    chosen = Options(**{option.name: given[option.name] for option in fields(Options) if option.name != "scene"})
    workers = _WORKERS.parse(workers)
    if not isinstance(folder, str | PathLike):
        raise LidarError(f"The folder is {folder!r}; give the path of the dataset's folder.")
    frames = None if frames is None else FRAMES.parse(frames)
    if chosen.motion == "measured" and (frames or 1) < 2:
        raise LidarError("Measured motion takes its velocity from the previous frame; ask for 2 frames or more.")
    if scheduler is not None and workers > 1:
        raise LidarError("A scheduler brings its own workers; give either `workers=` or `scheduler=`.")
    if scheduler:
        require("distributed", "datasets")

    def capture_one(stage: StageArgument, folder: Path, options: Options, progress: Progress) -> Captured:
        stage, options, about_mesh = open_scene(stage, options, sensor, position_m, units, up, allow_missing)
        maker = FrameMaker(stage, options)
        if not allow_missing:
            maker.rig.scene.require_assets("give `allow_missing=True`")
        captured = _write(maker, folder, frames_asked(frames, maker.rig), keep_edits, workers, scheduler, progress)
        return replace(captured, notes=(*about_mesh, *captured.notes))

    return capture_stages(stage, Path(folder), chosen, capture_one, keep_edits, progress)


def _write(
    maker: FrameMaker,
    folder: Path,
    frames: int,
    keep_edits: bool,
    workers: int,
    scheduler: str | None,
    progress: Progress,
) -> Captured:
    """The dataset of one stage."""
    outputs = _outputs(maker)
    maker.rig.scene.require_backend()  # if it is missing, say so before the folder is made
    description = describe(maker)
    dataset, notes = Folder(folder, description, maker, outputs, keep_edits), Notes(maker)
    watched = watching(maker.stage, maker.rig.camera_paths, description["stage"]["sha256"])

    with dataset.claimed(frames, lambda: progress(0)) as plan, watched as require_unchanged:
        if plan.has_work:
            for sweep in () if scheduler else plan.probes:  # a cluster's processors may differ from this one
                dataset.require_same_build(maker.encode(sweep, maker.scan(sweep)))
            dataset.begin()
            meter = _Meter(plan, progress, require_unchanged)

            def count(encoded: EncodedFrame | None, cost: float) -> None:
                if encoded:
                    notes.add(encoded)
                meter.advance(cost)

            if bag := lone_bag(maker, plan) if workers == 1 and not scheduler else None:
                direct = DirectBag(bag, maker, dataset, partial(count, cost=1 + _OUTPUT_COST))
                dataset.add_output(partial(direct.write, frames=plan.frames))
            else:
                with closing(_written(maker, plan.missing, dataset, workers, scheduler)) as written:
                    for encoded in written:
                        count(encoded, 1 if encoded else 0)
            _write_outputs(maker, [output for output in plan.outputs if output is not bag], plan.frames, dataset, meter)
            require_unchanged()
            dataset.finish()
        refusals = read_refusals(dataset.path)
    losses = notes.losses()
    lines = (*notes.lines(plan.frames, losses), *_about_files(dataset, plan))
    first_losses = next(iter(losses.values()), None)
    return Captured(folder, plan.frames, notes.new_frames, refusals, lines, first_losses, len(maker.rig.lidars))


class _Meter:
    """Reports the progress, which may cancel, and stops at an edit of the stage, which the scanner would follow."""

    def __init__(
        self, plan: ResumePlan, progress: Callable[[float], None], require_unchanged: Callable[[], None]
    ) -> None:
        readers = sum(output.reads_frames for output in plan.outputs)
        self._done, self._total = float(plan.done), (plan.done + len(plan.missing)) * (1 + _OUTPUT_COST * readers)
        self._progress, self._require_unchanged = progress, require_unchanged

    def advance(self, frames: float) -> None:
        self._done += frames
        self._progress(min(round(self._done / self._total, 9), 1))
        self._require_unchanged()


def open_scene(
    stage: StageArgument,
    chosen: Options,
    sensor: SensorArgument | None,
    position_m: Triple | None,
    units: str | None,
    up: str | None,
    allow_missing: bool,
) -> tuple[Usd.Stage, Options, Sequence[str]]:
    """The stage to scan, the options for its rig, and notes on what a mesh file lacks."""
    is_open = not isinstance(stage, str | PathLike)
    if is_open and (units or up):
        raise LidarError("`units=` and `up=` are for mesh files, and this stage is open; give them to open_stage.")
    stage = as_stage(stage) if is_open else open_stage(Path(stage), units=units, up=up)
    if (about_mesh := mesh_notes(stage)) and not allow_missing:
        raise LidarError(f"{about_mesh[0]} Put it beside the mesh, or give `allow_missing=True`.")
    if sensor is None and not chosen.lidar and not find_lidars(stage):
        raise LidarError("The stage has 0 lidars. Add one, or give `sensor=` with `position_m=` or `follow=`.")
    if sensor is not None or position_m is not None:
        stage, chosen = _with_sensor(stage, sensor, position_m, chosen, copy=is_open)
    require_at_rest(stage)
    return stage, chosen, about_mesh


def _with_sensor(
    stage: Usd.Stage, sensor: SensorArgument | None, position_m: Triple | None, options: Options, *, copy: bool
) -> tuple[Usd.Stage, Options]:
    """A stage of our own, with the sensor on a new body."""
    if sensor is None:
        raise LidarError("`position_m=` places a lidar that is not in the stage; give `sensor=` too.")
    if not (options.follow or position_m is not None) or options.lidar or options.body:
        raise LidarError(
            "A sensor that is not in the stage needs `follow=` or `position_m=`, and is its own lidar and body."
        )
    is_placed_by_path = options.follow and not options.relative and options.follow.positions_m.shape[1] == 3
    if position_m is None and not is_placed_by_path:
        raise LidarError("This path takes its height from the body, and the sensor has none; give `position_m=` too.")
    if position_m is not None and is_placed_by_path:
        raise LidarError(
            "The path says where the sensor is. Leave out `position_m=`, or give `relative=True` to start it there."
        )
    prim = with_sensor(stage, sensor, (0, 0, 0) if position_m is None else position_m, copy=copy)
    return prim.GetStage(), replace(options, body=str(prim.GetParent().GetPath()), lidar=str(prim.GetPath()))


def frames_asked(asked: int | None, rig: CaptureRig) -> int:
    if (most := rig.frames_on_route()) is None:
        return asked or 1
    if (asked or 1) > most:
        raise LidarError(f"The path lasts for {counted(most, 'frame')}; ask for no more, or give a longer path.")
    return FRAMES.parse(asked or most)


def _outputs(maker: FrameMaker) -> list[Output]:
    bags = [Bag(maker.rig, maker.layouts, maker.options)] if "mcap" in maker.formats else []
    bags += [Bag(maker.rig, maker.ros1_layouts, maker.options, is_ros1=True)] if "ros1" in maker.formats else []
    maker.notes += [note for bag in bags for note in bag.notes]
    layouts = [layout(maker) for name, layout in _LAYOUTS.items() if name in maker.formats]
    layouts += [Pcaps(maker.rig, maker.options, maker.notes)] if "pcap" in maker.formats else []
    return [GroundTruth(maker.rig, bags[0].topics.get("imu") if bags else None), *layouts, *bags]


def _write_outputs(maker: FrameMaker, outputs: list[Output], frames: int, dataset: Folder, meter: _Meter) -> None:
    indices = [range(count) for count in maker.rig.frame_counts(frames)]
    refused = read_refusals(dataset.path)
    accepted = [[frame for frame in indices[0] if frame not in refused], *indices[1:]]

    def keep(_: Frame) -> None:
        meter.advance(_OUTPUT_COST)

    def use_up(frame: Frame) -> None:
        shutil.rmtree(frame.folder)  # so that the frames and the output are never both on the disk
        meter.advance(_OUTPUT_COST)

    for output in outputs:
        is_last_use = output is outputs[-1] and not maker.options.frame_files
        finished = Finished(frames, accepted, dataset.frame, use_up if is_last_use else keep)
        dataset.add_output(partial(output.write, finished=finished))


def _about_files(dataset: Folder, plan: ResumePlan) -> Iterator[str]:
    yield from dataset.notes
    if dataset.restored:
        yield f"These files were missing or cut off, and are restored: {some_named(sorted(dataset.restored))}."
    if plan.edited:
        yield f"These files are not as they were written, and are left so: {some_named(sorted(plan.edited))}."


def _written(
    maker: FrameMaker, sweeps: list[Sweep], dataset: Folder, workers: int, scheduler: str | None
) -> Generator[EncodedFrame | None]:
    """Each frame once it is in the folder, and None now and then while waiting for workers."""
    if scheduler and sweeps:
        from .cluster import encoded_by_cluster

        elsewhere = encoded_by_cluster(Order.of(maker), sweeps, scheduler)
    elif (workers := min(workers, len(sweeps))) > 1:
        from .pool import encoded_by_pool

        elsewhere = encoded_by_pool(Order.of(maker), sweeps, workers, dataset.drafts)
    else:
        yield from _written_here(maker, sweeps, dataset)
        return
    with closing(elsewhere):
        yield from (encoded and dataset.add(encoded) for encoded in elsewhere)


def _written_here(maker: FrameMaker, sweeps: list[Sweep], dataset: Folder) -> Iterator[EncodedFrame]:
    def write(sweep: Sweep, frame: FrameData) -> EncodedFrame:
        return dataset.add(maker.encode(sweep, frame))

    return overlapped(partial(write, sweep, maker.scan(sweep)) for sweep in sweeps)
