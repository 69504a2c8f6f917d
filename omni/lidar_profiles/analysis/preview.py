"""One scan of a stage, ready to be looked at."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.beams import Floats
from ..core.parameter import Parameter
from ..core.poses import turn_about_z
from ..plots.cloud import Shading, distinct_shading, ramp_shading
from ..plots.cloud_figure import save_cloud
from ..robot import read_robot
from ..robot.poses import level_axes
from ..scan import Cloud, Scanner, Skipped
from ..usd.guard import protect_assets
from ..usd.lookup import PrimArgument, choose_lidar
from ..usd.stages import StageArgument, as_stage
from ..usd.transforms import unstated_units, up_axis
from .blockage import Blockage, lidar_stops
from .losses import Losses, SceneView, has_few_points, losses_in
from .overlay import is_overlay

COLOURING = Parameter("color", "Colour by", str, choices=("range", "intensity", "channel", "time", "instance"))


@dataclass(frozen=True, eq=False)
class Preview:
    """One scan of a lidar in its place, with what blocks its view and where its lost rays went."""

    path: str  # of the lidar
    cloud: Cloud  # in the world frame
    level_m: Floats  # the same points around the sensor: its front along +X, and the stage's up along +Z
    blockage: Blockage  # the share of the rays that the robot stops, and its parts that do so
    losses: Losses | None  # where the rays went, if there are few points or none
    skipped: tuple[Skipped, ...]  # the prims that were left out or simplified
    root_layer: str = ""  # the stage's identifier; a picture replaces none of its textures

    @classmethod
    def of(cls, path: str, cloud: Cloud, view: SceneView, up: Floats, skipped: tuple[Skipped, ...]) -> "Preview":
        """`cloud` is in the world frame, whose up axis is `up`."""
        fired, detector = cloud.rays, cloud.profile.detector
        stops = lidar_stops(
            view.snapshot, detector, cloud.pose, fired.origin_m, fired.direction, detector.far_m, lambda met, _: met > 0
        )
        losses = losses_in(view, cloud) if has_few_points(cloud) else None
        front = (cloud.pose @ turn_about_z(cloud.profile.front_azimuth_deg))[:3, 0]
        level_m = (cloud.xyz - cloud.pose[:3, 3]) @ level_axes(front, up)
        return cls(path, cloud, level_m, Blockage.of(view.body, stops, view.instances, view.question), losses, skipped)

    @property
    def summary(self) -> str:
        """The number of points and their ranges, as a sentence."""
        cloud = self.cloud
        reach = f", from {cloud.range_m.min():.3g} to {cloud.range_m.max():.3g} m" if len(cloud) else ""
        return f"{len(cloud):,} points from {cloud.ray_count:,} rays{reach}."

    def shading(self, colouring: str) -> Shading:
        return cloud_shading(self.cloud, colouring)

    def save(self, file: str | Path, colouring: str = "range") -> None:
        """Draw the cloud. `colouring` takes the values of the command's `--color`."""
        protect_assets(file, self.root_layer)
        caption = f"{self.summary} {self.losses or self.blockage}"
        save_cloud(self.level_m, self.shading(colouring), self.cloud.profile.name, caption, file)


def cloud_shading(cloud: Cloud, colouring: str) -> Shading:
    colouring = COLOURING.parse(colouring)
    if colouring == "instance":
        return distinct_shading(cloud.instance, "One colour an object")
    values, label = {
        "range": (cloud.range_m, "Range (m)"),
        "intensity": (cloud.intensity, "Intensity"),
        "channel": (cloud.channel, "Channel"),
        "time": (cloud.time_ns / 1e6, "Time in the scan (ms)"),
    }[colouring]
    return ramp_shading(values, label)


def read_preview(
    stage: StageArgument,
    path: PrimArgument | None = None,
    *,
    scan: int = 0,
    body: PrimArgument | None = None,
    noise: bool = True,
    as_rtx: bool = False,
    between_prims: Callable[[], None] = lambda: None,
) -> Callable[[], Preview]:
    """Read the stage for one lidar's `Preview`, and return the function that makes it without the stage."""
    stage = as_stage(stage)
    carried = read_robot(stage, body=body).lidar_prims if path is None and body is not None else []
    prim = carried[0] if len(carried) == 1 else choose_lidar(stage, path)
    robot, up = read_robot(stage, prim, body=body), up_axis(stage)
    scanner = Scanner(stage, prim.GetPath(), noise=noise, frame="world", as_rtx=as_rtx, between_prims=between_prims)
    prepared = scanner.prepare(scan)
    at_start = scanner.scene.at(prepared.index / scanner.profile.rate_hz)
    view = SceneView(at_start, prepared.instances, robot.prim, robot.question, unstated_units(stage))
    skipped = tuple(note for note in scanner.skipped if not is_overlay(note.path))
    root_layer = stage.GetRootLayer().identifier
    return lambda: replace(Preview.of(scanner.path, prepared.trace(), view, up, skipped), root_layer=root_layer)
