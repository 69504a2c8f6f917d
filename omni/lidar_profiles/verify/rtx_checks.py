"""The judgement of the scans that RTX gave on the self-check's stages."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import unit_length
from ..core.beams import Floats
from ..core.cloud import Cloud
from ..core.response import rtx_range_noise_m
from ..prims.versions import NOISE_GROWS_WITH_RANGE
from .expected import ExpectedShots
from .measuring import TracedRays
from .pattern_checks import next_scan_check
from .report import FAIL, PASS, Check, judged, not_applicable
from .rtx_stages import DomeStage, ExactLidar
from .scenes import dome_radius_m

NOISE_SAMPLES = 1000
_WALL_TOLERANCE = 0.002  # in dome radii
_TIME_TOLERANCE_NS = 1000
_NOISE_TOLERANCE = 0.2  # the published figures lie within 8% of the law


def axes_check(dome: DomeStage) -> Check:
    """The dome is off centre, so its points fit only under the true axes."""
    points_m = _sample(dome.scans[0].cloud.xyz)

    def misfit(axes: Floats) -> float:
        return float(np.abs(dome_radius_m(points_m @ axes - dome.centre_m) / dome.radius_m - 1).max())

    expected = "+X forward, +Y left, +Z up"
    if (error := misfit(np.eye(3))) < _WALL_TOLERANCE:
        return judged(
            "Axes", True, expected, f"the points lie on the dome within {1000 * error * dome.radius_m:.1f} mm"
        )
    signs = itertools.product((1, -1), repeat=3)
    turns = [np.diag(sign) @ np.eye(3)[list(order)] for sign in signs for order in itertools.permutations(range(3))]
    if not (fitting := sorted((axes for axes in turns if misfit(axes) < _WALL_TOLERANCE), key=lambda a: -a.trace())):
        return judged("Axes", False, expected, f"the points are up to {error * dome.radius_m:.3g} m off the dome")
    named = ", ".join(f"{'+-'[int(row.sum() < 0)]}{'XYZ'[np.abs(row).argmax()]}" for row in fitting[0])
    fault = "mirrored" if np.linalg.det(fitting[0]) < 0 else "turned"
    return judged("Axes", False, expected, f"{fault}: the points' x, y and z are the stage's {named}")


def pattern_check(lidar: ExactLidar, cloud: Cloud) -> tuple[int, Check]:
    """A scan that has the emitter state which the cloud shows, and whether its rays are that state's."""
    states = range(len(lidar.profile.states) if not lidar.profile.rotation else 1)
    step = lidar.profile.state_step
    for state in sorted(states, key=lambda state: state != cloud.index // step % len(states)):
        shots = lidar.expected(state * step)
        if (check := next_scan_check(shots, _traced(cloud, shots), False)).outcome == PASS:
            return state * step, replace(check, name="Azimuth sign and pattern", expected=f"{len(shots):,} rays")
    shots = lidar.expected(cloud.index // step % len(states) * step)
    check = next_scan_check(shots, _traced(cloud, shots), False)
    mirrored = replace(cloud, xyz=cloud.xyz * (1, -1, 1))
    if next_scan_check(shots, _traced(mirrored, shots), False).outcome == PASS:
        check = replace(check, measured="mirrored: every azimuth has the other sign")
    return 0, replace(check, name="Azimuth sign and pattern", expected=f"{len(shots):,} rays")


def timing_check(dome: DomeStage, shots: ExpectedShots) -> Check:
    profile, time_ns = dome.lidar.profile, dome.scans[0].cloud.time_ns
    period_ns = 1e9 / dome.lidar.figures.rate_hz
    expected = f"a scan every {period_ns / 1e6:.5g} ms, each ray at its time"
    if len(time_ns) != len(shots):
        return judged("Timing", False, expected, "other rays than the spec's")
    # RTX anchors a turn to the rendered frame, so the whole scan may be up to a tick off.
    slack_ns = profile.tick_ns if profile.rotation else _TIME_TOLERANCE_NS
    spread_ns, apart_ns = np.ptp(time_ns - shots.time_ns), np.diff([scan.start_ns for scan in dome.scans]).min()
    holds = spread_ns <= _TIME_TOLERANCE_NS + shots.greatest_delay_ns and abs(apart_ns - period_ns) <= slack_ns
    return judged("Timing", holds, expected, f"every {apart_ns / 1e6:.5g} ms; rays within {spread_ns:,.0f} ns")


def states_check(dome: DomeStage) -> Check:
    name, lidar, pair = "States advance", dome.lidar, dome.neighbours()
    if lidar.profile.rotation or (count := len(lidar.profile.states)) == 1 or lidar.profile.state_step > 1:
        return not_applicable(name, "Its pattern does not change from one scan to the next.")
    assert pair
    (first_scan, first), second = pattern_check(lidar, pair[0].cloud), pair[1].cloud
    if first.outcome != PASS:
        return not_applicable(name, "The first scan is none of its states.")
    later = round((pair[1].start_ns - pair[0].start_ns) / lidar.profile.period_ns)
    same, following = lidar.expected(first_scan), lidar.expected((first_scan + later) % count)
    check = replace(next_scan_check(following, _traced(second, following), True), name=name)
    if check.outcome == FAIL and next_scan_check(same, _traced(second, same), False).outcome == PASS:
        return replace(check, measured=f"stuck: two scans in a row fire state {first_scan + 1} of {count}")
    return check


def near_limit_check(beyond: DomeStage, inside: DomeStage | None) -> Check:
    """One dome lies just beyond the near limit, and one inside it if there is room."""
    wanted = ({inside: 0} if inside else {}) | {beyond: len(beyond.lidar.expected(0))}
    counts = {dome: max((len(scan.cloud) for scan in dome.scans), default=0) for dome in wanted}

    def listed(points: dict[DomeStage, int]) -> str:
        return ", ".join(f"{count:,} points at {dome.radius_m:.3g} m" for dome, count in points.items())

    return judged("Near limit", counts == wanted, listed(wanted), listed(counts))


def skew_check(dome: DomeStage, motion_bvh: bool) -> Check:
    name = "Motion BVH skews"
    if not np.ptp(dome.lidar.expected(0).time_ns):
        return not_applicable(name, "All its rays fire at once, so no motion can skew a scan.")
    if not dome.scans:
        return judged(name, False, "a scan from the moving lidar", "none")
    # The median, because the lidar may be on its way back in one scan.
    share = np.median([_speed_m_s(scan.cloud, dome.radius_m) for scan in dome.scans]) / dome.lidar_m_s
    measured = f"the points show {share:.0%} of the lidar's motion"
    if not motion_bvh:
        return not_applicable(name, f"Motion BVH is off, and {measured}.")
    measured = f"unskewed: {measured}" if abs(share) < 0.2 else measured
    return judged(name, abs(share - 1) < 0.2, "each ray leaves from where the lidar is at its time", measured)


def window_check(dome: DomeStage) -> Check:
    """One user got no returns from a rotary window whose bounds were both positive."""
    name, lidar = "Windowed lidar", dome.lidar
    expected = f"the {len(lidar.expected(0)):,} rays of the catalog's {lidar.profile.name}"
    if not dome.scans:
        return judged(name, False, expected, "no points")
    return replace(pattern_check(lidar, dome.scans[0].cloud)[1], name=name, expected=expected)


def noise_check(domes: Sequence[DomeStage]) -> Check:
    name, lidar = "Range noise", domes[0].lidar
    accuracy_m, far_m = lidar.range_accuracy_m, lidar.profile.detector.far_m
    expected, measured, holds = [], [], True
    for dome in domes:
        law_m = rtx_range_noise_m(accuracy_m, dome.radius_m / far_m)
        expected.append(f"{1000 * law_m:.3g} mm at {dome.radius_m:.3g} m")
        if not dome.scans:
            holds = False
            measured.append(f"no points at {dome.radius_m:.3g} m")
            continue
        points_m = _sample(np.concatenate([scan.cloud.xyz for scan in dome.scans]), NOISE_SAMPLES)
        errors_m = dome_radius_m(points_m) - dome.radius_m
        holds &= abs(errors_m.std() / law_m - 1) < _NOISE_TOLERANCE + 3 / math.sqrt(2 * len(errors_m))
        measured.append(f"{1000 * errors_m.mean():+.1f} ± {1000 * errors_m.std():.3g} mm at {dome.radius_m:.3g} m")
    settings = f"with rangeAccuracyM {accuracy_m:g} and farRangeM {far_m:g}"
    if lidar.figures.runtime.id not in NOISE_GROWS_WITH_RANGE.runtimes:
        return not_applicable(name, f"No law is known for this runtime. It gave {'; '.join(measured)}, {settings}.")
    return judged(name, holds, f"{'; '.join(expected)}, {settings}", "; ".join(measured))


def intensity_check(domes: Sequence[DomeStage]) -> Check:
    """RTX's radiometry is not published, so the figures are reported, and only have to be numbers above 0."""
    seen = {dome: np.concatenate([scan.cloud.intensity for scan in dome.scans]) for dome in domes if dome.scans}
    measured = (
        f"{np.median(values):.3g} ± {values.std():.2g} on {dome.reflectance:.0%} at {dome.radius_m:.3g} m"
        for dome, values in seen.items()
    )
    holds = all(np.isfinite(values).all() and np.median(values) > 0 for values in seen.values())
    detector = domes[0].lidar.profile.detector
    expected = f"above 0, with {detector.intensity_processing} and a scale of {detector.intensity_scale_percent:g}%"
    return judged("Intensity", holds, expected, "; ".join(measured))


def _speed_m_s(cloud: Cloud, radius_m: float) -> float:
    """The speed at which the lidar must move within a scan for its points to lie on the dome."""
    points_m, time_s = _sample(cloud.xyz), _sample(cloud.time_ns) * 1e-9
    terms, motion = np.column_stack([np.ones(len(time_s)), time_s]), np.zeros(2)
    for _ in range(8):  # Gauss-Newton, on the lidar's place and its speed
        placed_m = points_m + np.outer(terms @ motion, (1, 0, 0))
        slope = placed_m[:, :1] / np.linalg.norm(placed_m, axis=1, keepdims=True)
        motion += np.linalg.lstsq(slope * terms, radius_m - dome_radius_m(placed_m), rcond=None)[0]
    return float(motion[1])


def _sample(values: np.ndarray, count: int = 300) -> Floats:
    return values[np.random.default_rng(0).permutation(len(values))[:count]].astype(float)


def _traced(cloud: Cloud, shots: ExpectedShots) -> TracedRays:
    """One dome gives one point a ray, so directions are taken from where the spec puts each lens."""
    point_m = cloud.xyz.astype(float)
    direction = point_m - (shots.lens_m if len(shots) == len(cloud) else 0)
    direction = unit_length(direction)
    ray = np.arange(len(cloud))
    stamps = (cloud.time_ns, cloud.channel, ray)
    return TracedRays(cloud.ray_count, ray, point_m, cloud.range_m.astype(float), direction, *stamps)
