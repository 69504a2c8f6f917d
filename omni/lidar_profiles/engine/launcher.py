"""Scans of any number of lidars of one profile, each in one launch."""

import hashlib
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.beams import Floats, Ints
from ..core.cloud import Cloud
from ..core.errors import LidarError
from ..core.poses import inverse, pose_from
from ..core.profile import Profile
from ..core.trajectory import Trajectory
from . import backend
from .launch import LaunchShape, LaunchTables
from .motion import MovingBodies, SweptBounds, piece_table
from .pattern import SPARE_RAYS, Patterns, RayTable
from .sensor import Features, origin_error_m, pointing_error_rad, sensor_table
from .tables import LIDAR, OUTPUT
from .world import World

MOST_SLOTS = 200_000_000  # in one launch: 2.4 GB of results
_SWAY_MARGIN = 1e-4


@dataclass(frozen=True, eq=False)
class ScanStep:
    """Some lidars and their world during one scan."""

    world: World
    moving: MovingBodies | None
    index: int | Ints  # the scan's number, for all lidars or for each
    poses: Floats  # lidars × 4 × 4, at the scan's start
    paths: Trajectory  # from the sensor frame to the world, with time from the scan's start
    noise_name: str  # with the index and its place among the lidars, this decides a lidar's noise
    environments: Ints | int = 0  # from 1; a lidar of environment 0 sees them all
    skewed: bool = False  # whether each ray is cast at its own time
    first_lidar: int = 0  # the place of the first lidar, where these are some of a batch
    noise_scale: Floats | float = 1.0  # of the range noise
    dropout: Floats | float = 0.0  # the share of the rays that return nothing

    @property
    def indices(self) -> Ints:
        return np.full(len(self.poses), self.index)


class OutputFrame(NamedTuple):
    """What points are relative to; see `Scanner`."""

    frame: str = "sensor"
    compensated: bool = False
    to_custom: Floats | None = None  # 4 × 4 from the sensor frame, for the frame "custom"


@dataclass(frozen=True, eq=False)
class BatchEchoes:
    """The echoes of a step's lidars, left on the device. A miss is inf, 0, 0."""

    step: ScanStep
    patterns: list[RayTable]  # the different ones that the lidars fired
    pattern_of: Ints  # for each lidar, the place of its pattern
    joined: RayTable  # all of them, as the kernel had them
    shape: tuple[int, int, int]  # lidars, rays and slots
    columns: dict[str, Any]  # those of `shots.Echoes`

    def numpy(self, name: str) -> NDArray[Any]:
        """On the CPU this is no copy."""
        with backend.using(self.step.world.device):
            return self.columns[name].numpy()[: math.prod(self.shape)].reshape(self.shape)

    def on_device(self, name: str) -> Any:
        """The first echoes, as lidars × rays of a type that has DLPack's interface."""
        if self.step.world.device == "cpu":
            return self.numpy(name)[..., 0]
        with backend.using(self.step.world.device):
            from .arrays import first_of_each

            return first_of_each(self.columns[name], self.shape)


class Launcher:
    """Runs the kernel for any number of lidars of one profile, and turns its output into clouds."""

    def __init__(self, profile: Profile, noise: bool, subset: Ints | None = None, lidars: int = 1) -> None:
        """`subset` names the only rays to fire, by their places in firing order."""
        self.profile, self.patterns, self._subset = profile, Patterns(profile, subset, lidars), subset
        self._features = Features.of(profile.detector, noise)
        self._uploads: Any = None

    def scan(self, step: ScanStep, output: OutputFrame) -> Cloud:
        """One lidar's points."""
        with backend.using(step.world.device):
            from . import replay

            pattern = self.patterns.of(int(step.index))
            columns = self._launch(replay.both_stages, step, pattern, output)
            return self._cloud(replay.downloaded(columns), step, pattern, output)

    def echoes(self, step: ScanStep) -> BatchEchoes:
        with backend.using(step.world.device):
            from . import replay

            patterns, pattern_of = self.patterns.of_each(step.indices)
            joined = RayTable.joined(patterns)
            columns = self._launch(replay.echoes_stage, step, joined, OutputFrame(), pattern_of=pattern_of)
            shape = (len(step.poses), self.patterns.ray_count, self._slots)
            return BatchEchoes(step, patterns, pattern_of, joined, shape, replay.Echoes(*columns)._asdict())

    def first_points(self, echoes: BatchEchoes) -> NDArray[np.float32]:
        """Each ray's first echo in its sensor frame, as lidars × rays × 3."""
        step, (lidars, rays, _) = replace(echoes.step, moving=None), echoes.shape
        with backend.using(step.world.device):
            from . import replay

            stage, range_m = replay.first_points_stage, echoes.columns["range_m"]
            (xyz,) = self._launch(stage, step, echoes.joined, OutputFrame(), range_m, pattern_of=echoes.pattern_of)
            return xyz.numpy()[: 3 * lidars * rays].reshape(lidars, rays, 3)

    def cloud(self, echoes: BatchEchoes, lidar: int, output: OutputFrame) -> Cloud:
        """The points of one of a batch's lidars."""
        step, pattern = echoes.step, echoes.patterns[echoes.pattern_of[lidar]]
        poses, paths = step.poses[lidar, None], step.paths.chosen(np.array([lidar]))
        alone = ScanStep(step.world, None, int(step.indices[lidar]), poses, paths, step.noise_name, first_lidar=lidar)
        with backend.using(step.world.device):
            from . import arrays, replay

            size = max(echoes.shape[1], 1) * echoes.shape[2]
            own = [arrays.run_of(column, lidar * size, size + SPARE_RAYS) for column in echoes.columns.values()]
            columns = self._launch(replay.points_stage, alone, pattern, output, *own)
            return self._cloud(replay.downloaded(columns), replace(alone, skewed=step.skewed), pattern, output)

    def _launch(
        self, stage: Any, step: ScanStep, pattern: RayTable, output: OutputFrame, *echoes: Any, pattern_of: Any = 0
    ) -> Any:
        from . import replay
        from .kernel import Kernel

        world, detector, rays = step.world, self.profile.detector, max(self.patterns.ray_count, 1)
        if self._features not in world.kernels:
            kernel = Kernel(world.tracer, self._features)
            world.kernels[self._features] = (kernel.slots, replay.frozen(kernel, replays=world.device == "cpu"))
        self._slots, self._frozen = world.kernels[self._features]
        check_slot_count(len(step.poses), rays, self._slots)
        if self._uploads is None:
            encoding = np.array(detector.intensity_encoding, np.float32) if self._features.encodes else None
            self._uploads = replay.Uploads(sensor_table(self.profile, rays, pattern.tile_count), encoding)
        layout = LaunchShape(
            lidars=len(step.poses),
            rays=rays,
            slots=self._slots,
            scans_differ=pattern.scans > 1,
            lidars_move=step.paths.moves,
            bodies_move=bool(step.moving and step.moving.moves),
            packet_rad=self.patterns.packet_rad,
            through_pose=output.compensated,
            in_doubles=output.frame == "world",
        )
        pieces, lidars = piece_table(step.paths, world.origin_m), self._lidar_table(step, pattern)
        lidars["first_tile"] = pattern_of * pattern.tile_count
        job = LaunchTables(pattern, lidars, pieces, step.moving, _output_table(step, output))
        return replay.run(self._frozen, stage, layout, self._uploads.of(job), *echoes)

    def _lidar_table(self, step: ScanStep, pattern: RayTable) -> Any:
        lidars, first, detector = np.zeros(len(step.poses), LIDAR), step.paths.first, self.profile.detector
        lidars["noise_offset"], lidars["noise_stride"] = np.divmod(_noise_keys(step), 2**32)
        lidars["noise_scale"], lidars["dropout"] = step.noise_scale, step.dropout
        lidars["unit_key"] = _unit_keys(step)
        lidars["first_piece"], lidars["last_piece"] = first[:-1], first[1:] - 1
        if step.moving:
            sweep = SweptBounds(step.paths, step.world.origin_m)
            axes, sway = sweep.heading()
            lidars["environment"], lidars["centre_m"], lidars["axes"] = step.environments, sweep.centre_m.T, axes.T
            lidars["spread_m"] = sweep.radius_m + pattern.reach_m + origin_error_m(detector)
            lidars["sway"] = sway + pointing_error_rad(detector) + _SWAY_MARGIN
        return lidars

    def _cloud(self, columns: dict[str, Any], step: ScanStep, pattern: RayTable, output: OutputFrame) -> Cloud:
        if self._subset is not None:
            ray, echo = np.divmod(columns["slot"], self._slots)
            columns["slot"] = (self._subset[ray] * self._slots + echo).astype(np.int32)
        return Cloud(
            **columns,
            profile=self.profile,
            index=int(step.index),
            ray_count=pattern.fired,
            pose=step.poses[0],
            frame=output.frame,
            compensated=output.compensated,
            slots_per_ray=self._slots,
            skewed=step.skewed,
        )


def check_slot_count(lidars: int, rays: int, slots: int) -> None:
    if lidars * rays * slots > MOST_SLOTS:
        raise LidarError(
            f"{lidars:,} lidars of {rays:,} rays may have {lidars * rays * slots:,} echoes; the limit for one launch "
            f"is {MOST_SLOTS:,}. Scan fewer lidars at a time, or fire fewer rays."
        )


def _noise_keys(step: ScanStep) -> NDArray[np.uint64]:
    """A random number for each lidar, which depends on nothing but the noise's name, its index and its place."""
    indices = step.indices.tolist()
    digests = {index: hashlib.shake_128(f"{step.noise_name} {index}".encode()).digest(8) for index in set(indices)}
    places = np.arange(step.first_lidar, step.first_lidar + len(indices), dtype=np.uint64)
    return np.frombuffer(b"".join(map(digests.__getitem__, indices)), "<u8") * (2 * places + 1)


def _unit_keys(step: ScanStep) -> NDArray[np.uint32]:
    """Like `_noise_keys`, but the same in every scan."""
    digest = hashlib.shake_128(step.noise_name.encode()).digest(4 * (step.first_lidar + len(step.poses)))
    return np.frombuffer(digest, "<u4")[step.first_lidar :]


def _output_table(step: ScanStep, output: OutputFrame) -> Any:
    """From the sensor frame or, for compensated points, from around the world's origin."""
    matrix = output.to_custom
    if output.compensated:
        to_world = pose_from(np.eye(3), step.world.origin_m)
        to_start = to_world if output.frame == "world" else inverse(step.poses[0]) @ to_world
        matrix = to_start if matrix is None else matrix @ to_start
    if matrix is None:
        return None
    table = np.zeros(1, OUTPUT)
    table["matrix"] = matrix[:3].T
    table["remainder_m"] = matrix[:3, 3] - table["matrix"][0, 3]
    return table
