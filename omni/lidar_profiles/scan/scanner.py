"""A lidar prim in a scene."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pxr import Sdf, Usd

from ..api.resolve import SensorArgument, load_profile
from ..core.beams import Floats
from ..core.cloud import Cloud, Hits
from ..core.errors import LidarError
from ..core.poses import Velocity, inverse
from ..core.profile import Profile
from ..core.rays import checked_scan_number, rays
from ..core.trajectory import Trajectory
from ..engine.launcher import Launcher, OutputFrame, ScanStep
from ..engine.motion import MovingBodies
from ..engine.pattern import scan_duration_s
from ..usd.lookup import PrimArgument, choose_lidar
from ..usd.physics import require_true_poses
from ..usd.stages import StageArgument, as_stage
from .arguments import MOTION, SEED, checked_noise, checked_time
from .instances import Instance
from .lidar_prim import read_lidar_prim
from .motion import CarrierMotion
from .scene import Scene, Snapshot
from .skipped import Skipped, worst_first
from .track import PrimTrack


class Scanner:
    """One lidar prim of a stage, scanned without RTX.

    Scan n starts n / rate seconds after the stage's start, and shows the stage as it is when `scan` is called.

    `motion` is "stage" (each ray at its own time) or "off" (everything as it is at the scan's start). `frame` and
    `compensated` override the prim's output settings:

    - "sensor", not compensated: each point is relative to the sensor as it was when that ray was fired.
    - "sensor", compensated: each point is relative to the sensor at the scan's start, `cloud.pose`.
    - "world": each point is where it was hit, in the stage's axes and in metres. Compensation changes nothing.
    - "custom": as "sensor", but relative to the prim's custom frame, whose pose is given in the sensor frame.

    With `as_rtx`, the lidar has the noise and the detector that RTX should give it, and not the real sensor's. A prim
    that we did not write is always scanned that way.
    """

    def __init__(
        self,
        stage: StageArgument | Scene,
        path: PrimArgument | None = None,
        motion: str = "stage",
        noise: bool = True,
        seed: int = 0,
        *,
        profile: SensorArgument | None = None,
        frame: str | None = None,
        compensated: bool | None = None,
        as_rtx: bool = False,
        between_prims: Callable[[], None] | None = None,
    ) -> None:
        """Give a `Scene` for a stage to share it. `path`, or its end, names the lidar if the stage has several."""
        scene = stage if isinstance(stage, Scene) else None
        stage = stage.stage if isinstance(stage, Scene) else as_stage(stage)
        prim = choose_lidar(stage, path)
        self._prim_path: Sdf.Path = prim.GetPath()
        self.path: str = str(self._prim_path)
        self.motion: str = MOTION.parse(motion)
        self.noise: bool = checked_noise(noise)
        self.seed: int = SEED.parse(seed)
        self._overrides = (None if profile is None else load_profile(profile), frame, compensated, bool(as_rtx))
        self._read(prim)
        self.scene: Scene = scene or Scene(stage, origin_m=self._prim_path, between_prims=between_prims)
        self.scene.update()
        self._lidar_revision = self.scene.source.lidar_revisions.setdefault(self._prim_path, 0)
        self._revision: int | None = None
        self.pose()  # a mirrored lidar is refused here

    @property
    def profile(self) -> Profile:
        return self._lidar.profile

    @property
    def frame(self) -> str:
        return self._lidar.output.frame

    @property
    def compensated(self) -> bool:
        return self._lidar.output.compensated

    @property
    def is_instant(self) -> bool:
        """Whether the prim fires all its rays at once."""
        return self._lidar.is_instant

    @property
    def instances(self) -> Mapping[int, Instance]:
        return self.scene.instances

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return worst_first((*self._lidar.notes, *self.scene.skipped))

    @property
    def key_times_s(self) -> list[float]:
        """The key times of the animation that moves the sensor."""
        return self._track.key_times_s

    def update(self) -> None:
        """Takes in the edits of the stage now, and not only at the next scan."""
        self.scene.update()
        source = self.scene.source
        if self._revision == source.revision:
            return
        prim = choose_lidar(source.stage, self._prim_path)
        if self._lidar_revision != source.lidar_revisions[self._prim_path]:
            self._read(prim)
            self._lidar_revision = source.lidar_revisions[self._prim_path]
        self._track: PrimTrack = PrimTrack(prim, source.links, self._lidar.sensor_frame)
        self._revision = source.revision

    def _read(self, prim: Usd.Prim) -> None:
        self._lidar = read_lidar_prim(prim, *self._overrides)
        self._launcher = Launcher(self._lidar.profile, self.noise)

    def pose(self, time_s: float = 0.0) -> Floats:
        """4 × 4, rigid, from the sensor frame to the world in metres: world = pose @ (x, y, z, 1)."""
        self.update()
        return self._track.pose(self.scene.interval(checked_time(time_s)))

    def trajectory(self, index: int = 0) -> Trajectory:
        """The path along which `scan(index)` fires its rays: to the world, with time from that scan's start."""
        self.update()
        return self._track.path(self.scene.interval(*self._times_s(checked_scan_number(index))))

    def scan(self, index: int = 0, *, velocity: Velocity | None = None) -> Cloud:
        """The points of scan number `index`.

        With a velocity, whatever `motion` is, the sensor leaves its pose at the scan's start with that velocity.
        The animated prim that carries it goes along; everything else stands as it is at the start.
        """
        return self.prepare(index, velocity=velocity).trace()

    def prepare(self, index: int = 0, *, velocity: Velocity | None = None) -> "PreparedScan":
        """The quick part of `scan`, which reads the stage."""
        index = checked_scan_number(index)
        if not isinstance(velocity, Velocity | None):
            raise LidarError(f"The velocity is {velocity!r}; give Velocity(linear_m_s, angular_rad_s).")
        if not self.scene.body_count:  # with bodies, the caller gives the poses
            require_true_poses(self.scene.stage)
        self.update()
        scene, track, (start_s, span_s) = self.scene, self._track, self._times_s(index)
        interval = scene.interval(start_s, 0 if velocity else span_s)
        pose, carrier_motion = track.pose(interval), None
        if velocity:
            path = Trajectory.at_velocity(velocity, scan_duration_s(self.profile)).placed(pose)
            if carrier := track.placement.carrier:
                carrier_motion = CarrierMotion(carrier, path.carrying(inverse(pose)[None]))
        else:
            path = track.path(interval)
        during = scene.during(interval, carrier_motion)
        noise_name, skewed = f"{self.seed} {self.path}", velocity is not None or span_s > 0
        step = ScanStep(during.world, during.moving, index, pose[None], path, noise_name, skewed=skewed)
        return PreparedScan(self._launcher, step, self._lidar.output, scene.instances)

    def _times_s(self, index: int) -> tuple[float, float]:
        """When a scan starts, and for how long things move in it."""
        follows = self.motion == "stage" and not self.is_instant
        return index / self.profile.rate_hz, scan_duration_s(self.profile) if follows else 0


@dataclass(frozen=True, eq=False)
class PreparedScan:
    """All that a scan needs from the stage. Its methods may run on any thread, while the stage is edited."""

    _launcher: Launcher
    _step: ScanStep
    _output: OutputFrame
    instances: Mapping[int, Instance]  # what its ids stand for, whatever is edited later

    @property
    def index(self) -> int:
        return int(self._step.index)

    @property
    def pose(self) -> Floats:
        return self._step.poses[0]

    @property
    def moving(self) -> MovingBodies | None:
        return self._step.moving

    @property
    def snapshot(self) -> Snapshot:
        """The scene at the scan's start."""
        return Snapshot(self._step.world, self.moving)

    def trace(self) -> Cloud:
        return self._launcher.scan(self._step, self._output)

    def first_hits(self, far_m: float | None = None) -> Hits:
        """What each ray meets first at the scan's start, however near or faint: this shows what blocks the view.

        Rays end at `far_m`, by default the sensor's far range.
        """
        profile = self._launcher.profile
        far_m = profile.detector.far_m if far_m is None else far_m
        return self.snapshot.first_hits(rays(profile, self.index), self.pose, far_m)
