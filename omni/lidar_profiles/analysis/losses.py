"""Why a cloud has few points or none: where its rays went."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.cloud import Cloud, Hits
from ..core.rays import rays
from ..core.rtx_noise import scanned_noise_m
from ..core.trajectory import Trajectory
from ..core.wording import counted, percent
from ..engine.launcher import Launcher, OutputFrame, ScanStep
from ..robot.housing import REACH_M, REACH_ON_ROBOT_M, SEALED_SHARE
from ..robot.robot import robot_of
from ..scan import Instance, Scanner, Snapshot
from ..usd.transforms import unstated_units
from .blockage import Mask, counts_by_prim, is_below, range_limits_m

HOUSING, NEAR_RANGE, BEYOND_RANGE, TOO_DARK = "housing", "near range", "beyond range", "too dark"
WINDOW, NOTHING_THERE, MOTION_OR_NOISE = "window", "nothing there", "motion or noise"

FEW_POINTS_SHARE = 0.1  # of the rays
NARROW_WINDOW_DEG = 5

_NOISE_SIGMAS = 5  # noise carries an echo this far over a range limit
_STRAY_SHARE = 0.05  # of the points; fewer rays than that explain nothing, and are mostly noise at edges


class SceneView(NamedTuple):
    """The scene at a scan's start. It does not touch the stage."""

    snapshot: Snapshot
    instances: Mapping[int, Instance]
    body: str | None  # the robot that carries the lidar
    question: str = ""  # why the stage leaves that open, if it does
    unstated_units: str = ""  # what USD took for granted, if anything


@dataclass(frozen=True)
class Losses:
    fired: int
    returned: int  # the rays that gave a point
    # By cause, how many rays gave none. WINDOW counts rays that were not fired; the others add up to the rest.
    rays: Mapping[str, int]
    reasons: tuple[str, ...]  # a sentence or two for each cause that matters, the largest first

    def __str__(self) -> str:
        return " ".join(self.reasons)


def has_few_points(cloud: Cloud) -> bool:
    return len(cloud) <= FEW_POINTS_SHARE * cloud.ray_count or _window_width_deg(cloud) < NARROW_WINDOW_DEG


def find_losses(scanner: Scanner, cloud: Cloud) -> Losses:
    """Where the rays of one of the scanner's clouds went, judged by the scene at the scan's start."""
    robot = robot_of(scanner.scene.stage.GetPrimAtPath(scanner.path))
    snapshot, unstated = scanner.scene.at(cloud.start_s), unstated_units(scanner.scene.stage)
    return losses_in(SceneView(snapshot, scanner.instances, robot.prim, unstated_units=unstated), cloud)


def losses_in(view: SceneView, cloud: Cloud) -> Losses:
    first = view.snapshot.first_hits(cloud.rays, cloud.pose)
    is_lost = np.full(cloud.ray_count, True)
    is_lost[cloud.ray] = False
    returned = cloud.ray_count - int(is_lost.sum())
    near_m, far_m = range_limits_m(cloud.rays)
    detector = cloud.profile.detector
    slack_m = _NOISE_SIGMAS * scanned_noise_m(detector, detector.near_m)
    far_slack_m = _NOISE_SIGMAS * scanned_noise_m(detector, detector.far_m, reflectance=0)
    is_hit, is_near = first.instance > 0, first.distance_m < near_m + slack_m
    is_far = is_hit & ~is_near & (first.distance_m > far_m - far_slack_m)
    is_housing = _is_housing(view, first)
    is_faint = is_lost & ~is_housing & is_hit & ~is_near & ~is_far
    is_seen = _seen_at_rest(view, cloud) if is_faint.any() else is_faint
    causes = {
        HOUSING: is_lost & is_housing,
        NEAR_RANGE: is_lost & ~is_housing & is_near,
        BEYOND_RANGE: is_lost & ~is_housing & is_far,
        TOO_DARK: is_faint & ~is_seen,
        MOTION_OR_NOISE: is_faint & is_seen,
        NOTHING_THERE: is_lost & ~is_hit,
    }
    counts = {cause: int(has_cause.sum()) for cause, has_cause in causes.items()}
    reasons = [
        _reason(cause, causes[cause], view, first, cloud)
        for cause in sorted(counts, key=lambda cause: (cause == NOTHING_THERE, -counts[cause]))
        if counts[cause] > _STRAY_SHARE * returned
    ]
    counts[WINDOW], window_reasons = _outside_window(view, cloud, int((is_hit & ~is_far).sum()))
    if view.unstated_units and counts[NOTHING_THERE] + counts[BEYOND_RANGE] + counts[NEAR_RANGE] > returned:
        reasons.append(f"{view.unstated_units} Set that in the stage, if it is wrong.")
    return Losses(cloud.ray_count, returned, counts, (*window_reasons, *reasons))


def _seen_at_rest(view: SceneView, cloud: Cloud) -> Mask:
    """The rays that give a point in the same scan without motion and without noise."""
    poses, is_seen = cloud.pose[None], np.full(cloud.ray_count, False)
    step = ScanStep(view.snapshot.world, view.snapshot.moving, cloud.index, poses, Trajectory.standing(poses), "")
    is_seen[Launcher(cloud.profile, noise=False).scan(step, OutputFrame()).ray] = True
    return is_seen


def _is_housing(view: SceneView, first: Hits) -> Mask:
    """Close surfaces are a housing only if they go all the way round, as a nearby wall or floor does not."""
    is_close = first.distance_m < np.where(
        is_below(view.body, first.instance, view.instances), REACH_ON_ROBOT_M, REACH_M
    )
    return is_close if is_close.sum() >= SEALED_SHARE * len(is_close) else np.zeros_like(is_close)


def _reason(cause: str, has_cause: Mask, view: SceneView, first: Hits, cloud: Cloud) -> str:
    some_rays = "All rays" if has_cause.all() else f"{percent(has_cause.mean()).capitalize()} of the rays"
    if cause == NOTHING_THERE:
        reason = f"{some_rays} meet nothing: no visible surface lies in their direction."
        return f"{reason} {_where_the_scene_is(view, cloud)}".strip() if has_cause.all() else reason
    detector, distance_m = cloud.profile.detector, first.distance_m[has_cause]
    (prim, _), *others = counts_by_prim(first.instance[has_cause], view.instances)
    met = f"{prim} and {counted(len(others), 'more prim')}" if others else prim
    where = f"{met}, {_span_m(distance_m)} away"
    near_m, far_m = (_span_m(limit_m[has_cause]) for limit_m in range_limits_m(cloud.rays))
    near_limit = "minDistBetweenEchosM" if detector.echo_gap_m > detector.near_m else "nearRangeM"
    return {
        HOUSING: f"{some_rays} end in the housing: {where}. Raise rangeOffsetM to clear it, as preflight offers. "
        "If that is no housing, but a floor or a wall, move the lidar out of it.",
        NEAR_RANGE: f"{some_rays} end inside the near range of {near_m}: {where}. Lower {near_limit}, or move away.",
        BEYOND_RANGE: f"{some_rays} end beyond the range of {far_m}: {where}. Move nearer, or check metersPerUnit.",
        TOO_DARK: f"{some_rays} meet surfaces that are too dark, or too slanted, to be seen: {where}. The lidar needs "
        f"{detector.min_reflectance:.0%} reflectance at {detector.min_reflectance_range_m:g} m.",
        MOTION_OR_NOISE: f"{some_rays} are lost to noise, or to motion during the scan. They would see {where}.",
    }[cause]


def _where_the_scene_is(view: SceneView, cloud: Cloud) -> str:
    """For a scene that the lidar does not see at all. Its size tells of wrong units, and its place of a wrong path."""
    if not view.snapshot.world.triangle_count:
        return "The scene has no visible geometry."
    if (bounds_m := view.snapshot.world.still_bounds_m()) is None:
        return ""
    size = " × ".join(f"{side_m:,.3g}" for side_m in bounds_m[1] - bounds_m[0])
    away_m = np.linalg.norm(cloud.pose[:3, 3] - cloud.pose[:3, 3].clip(*bounds_m))
    return f"The scene measures {size} m" + (f", and the lidar is {away_m:,.3g} m outside it." if away_m else ".")


def _outside_window(view: SceneView, cloud: Cloud, hits_inside: int) -> tuple[int, list[str]]:
    """How many rays the window keeps from being fired. It is a reason if it is narrow, or faces away from the scene."""
    profile = cloud.profile
    if not (profile.rotation and profile.rotation.window_deg):
        return 0, []
    whole_turn = rays(replace(profile, rotation=replace(profile.rotation, window_deg=None)), cloud.index)
    unfired = len(whole_turn) - cloud.ray_count
    hits_outside = (
        int((view.snapshot.first_hits(whole_turn, cloud.pose).distance_m <= profile.detector.far_m).sum()) - hits_inside
    )
    width_deg = _window_width_deg(cloud)
    if width_deg >= NARROW_WINDOW_DEG and hits_outside <= hits_inside:
        return unfired, []
    reason = f"The window is {round(width_deg, 2):g}° wide, so {unfired:,} of {len(whole_turn):,} rays are not fired"
    if hits_outside > 0:
        reason += f", and {hits_outside:,} of those would meet a surface"
    return unfired, [f"{reason}. Check validStartAzimuthDeg and validEndAzimuthDeg, or turn the lidar."]


def _window_width_deg(cloud: Cloud) -> float:
    rotation = cloud.profile.rotation
    return rotation.window_deg[1] - rotation.window_deg[0] if rotation and rotation.window_deg else 360


def _span_m(distance_m: NDArray[np.floating]) -> str:
    low, high = (f"{float(f'{end_m:.3g}'):,g}" for end_m in (distance_m.min(), distance_m.max()))
    return f"{low} m" if low == high else f"{low} to {high} m"
