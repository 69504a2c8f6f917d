"""What Isaac Sim's scan buffers and ROS publishers need. Read in its source at 5.1.0, 6.0.1 and 6.2."""

import math
from collections.abc import Iterator

import numpy as np

from ...core.rays import rays, wrap_deg
from ...prims.attributes import FIRST_STATE
from ...prims.encode import by_attribute, clear_of_ticks, laser_scan_bins
from ...prims.read import points_per_turn
from ...prims.versions import BINS_LASER_SCANS, LASER_SCAN_SNAPS_WINDOW, NEEDS_FULL_BUFFERS, PARTIAL_BY_DEFAULT
from ...usd.transforms import height_m
from ..findings import Evidence
from ..rule import NOTE, WARNING, Problem, change, rule
from ..subject import Subject

_LEVEL_DEG = 0.001  # Isaac Sim 5.1's flat scan refuses more


@rule("partial-scans", WARNING, evidence=Evidence.SOURCE)
def partial_scans(lidar: Subject) -> Iterator[Problem]:
    """Each output is a part of a scan, as by default on kit110 and ovrtx 0.4. If that was asked for, a note."""
    if not lidar.context.has(PARTIAL_BY_DEFAULT):
        return
    attribute, is_chosen = lidar.attribute("whole_scans"), lidar.is_authored("whole_scans")
    if not (is_chosen and lidar["whole_scans"]):
        partial, whole = ("true", "false") if attribute.inverted else ("false", "true")
        yield Problem(
            attribute,
            f"{lidar.describe('whole_scans')} is {partial}, so each output holds part of a scan, and LaserScan breaks.",
            f"Set it to {whole}.",
            change(by_attribute({"whole_scans": True}, lidar.runtime)),
            NOTE if is_chosen and not lidar.is_planar else WARNING,
        )


@rule("invalid-points", WARNING, evidence=Evidence.SOURCE)
def invalid_points(lidar: Subject) -> Iterator[Problem]:
    """Isaac Sim 5.1 needs misses kept, or it never emits a scan. The LaserScan of 6.0 needs them dropped."""
    attribute = lidar.attribute("keep_misses")
    if lidar.context.has(NEEDS_FULL_BUFFERS) and not lidar["keep_misses"]:
        message = f"{lidar.describe('keep_misses')} is false; Isaac Sim 5.1 waits for a full buffer and emits no scan."
        yield Problem(attribute, message, "Set it to true.", change({attribute: True}))
    elif lidar.context.has(BINS_LASER_SCANS) and lidar["keep_misses"]:
        message = "skipDroppingInvalidPoints is true; Isaac Sim 6.0's LaserScan publishes the misses as ranges."
        yield Problem(
            attribute, message, "Set it to false.", change({attribute: False}), None if lidar.is_planar else NOTE
        )


@rule("coordinates", WARNING, evidence=Evidence.REPORTED)
def coordinates(lidar: Subject) -> Iterator[Problem]:
    """Isaac Sim 5.1 decodes every buffer as SPHERICAL. An unauthored type is a note: x, y and z hold angles."""
    attribute = lidar.attribute("coordinates")
    spherical = change({attribute: "SPHERICAL"})
    if lidar.context.has(NEEDS_FULL_BUFFERS) and lidar["coordinates"] == "CARTESIAN":
        message = (
            "elementsCoordsType is CARTESIAN; Isaac Sim 5.1's scan buffer garbles that, and its flat scan refuses it."
        )
        yield Problem(attribute, message, "Set it to SPHERICAL.", spherical)
    elif not lidar.is_authored("coordinates"):
        message = (
            "elementsCoordsType is unauthored, so x, y and z hold azimuth, elevation and range: a thin band if plotted."
        )
        yield Problem(attribute, message, "Author SPHERICAL or CARTESIAN, and decode to match.", spherical, NOTE)


@rule("tilted-plane", WARNING, evidence=Evidence.REPORTED)
def tilted_plane(lidar: Subject) -> Iterator[Problem]:
    """A planar lidar's beam is not level. Pointing down, it draws a false arc on the floor. The flat scan of Isaac
    Sim 5.1 refuses any tilt."""
    if not lidar.is_planar or lidar.is_declared():
        return
    elevation_deg = float(lidar.column("elevation_deg", lidar.states[0])[:1].sum())
    if _LEVEL_DEG < abs(elevation_deg) < 90:
        above_m = height_m(lidar.prim) + float(lidar.column("vertical_offset_m", lidar.states[0])[:1].sum())
        reach = 1 / math.tan(math.radians(abs(elevation_deg)))
        where = f"{above_m * reach:.3g} m away" if above_m > 0 else f"at {reach:.3g} times its height"
        effect = (
            f"meets a floor at height 0 {where}, as a false obstacle" if elevation_deg < 0 else "rises over obstacles"
        )
        message = f"elevationDeg is {elevation_deg:g}, so the beam {effect}."
        yield Problem(
            lidar.attribute("elevation_deg", lidar.states[0]), message, "Set it to 0, unless the tilt is meant."
        )


@rule("bin-edges", WARNING, evidence=Evidence.REPORTED)
def bin_edges(lidar: Subject) -> Iterator[Problem]:
    """A planar lidar's rays lie on LaserScan's bin edges, and azimuth noise picks the side: on Isaac Sim 6.1, half of
    them landed a bin off. It is a note if the noise is the default or comes from a spec."""
    if not (
        lidar.context.has(BINS_LASER_SCANS) and lidar.is_rotary and lidar.is_planar and lidar["azimuth_noise_deg"] > 0
    ):
        return
    step_deg = 360 / (points_per_turn(lidar) or np.nan)
    offset_deg = lidar["start_offset_deg"] + lidar.column("azimuth_deg", FIRST_STATE)[:1].sum()
    if abs((offset_deg + 180 + step_deg / 2) % step_deg - step_deg / 2) < min(lidar["azimuth_noise_deg"], step_deg / 4):
        is_default = lidar["azimuth_noise_deg"] == lidar.attribute("azimuth_noise_deg").default
        chosen = not (is_default or lidar.is_declared("azimuth_noise_deg"))
        yield Problem(
            lidar.attribute("azimuth_noise_deg"),
            f"Rays lie on LaserScan's bin edges with {lidar['azimuth_noise_deg']:g}° of noise; half land a bin off.",
            f"Remove the noise, or add {step_deg / 2:g} to startAzimuthOffsetDeg, which leaves a steady half-bin bias.",
            severity=WARNING if chosen else NOTE,
        )


@rule("laser-scan-bins", WARNING, evidence=Evidence.SOURCE)
def laser_scan_bins_short(lidar: Subject) -> Iterator[Problem]:
    """A planar lidar's window is too tight for the LaserScan of Isaac Sim 6.2, which then has a bin fewer than there
    are rays. It is a note if the version is unknown."""
    if not (lidar.context.may_have(LASER_SCAN_SNAPS_WINDOW) and lidar.is_rotary and lidar["emitters"] == 1):
        return
    if not ((profile := lidar.profile) and profile.rotation and profile.rotation.window_deg):
        return
    keys, points = ("window_start_deg", "window_end_deg"), points_per_turn(lidar)
    window = lidar[keys[0]], lidar[keys[1]]
    if np.isfinite(window).all() and (bins := laser_scan_bins(*window, points)) + 1 == len(rays(profile)):
        step_deg, azimuth_deg = 360 / points, float(lidar.column("azimuth_deg", FIRST_STATE)[0])
        first_deg, last_deg = (round((bound - azimuth_deg) / step_deg) * step_deg + azimuth_deg for bound in window)
        widened = clear_of_ticks(first_deg, last_deg, points, [azimuth_deg], clockwise=profile.rotation.clockwise)
        is_snapped = np.allclose(widened, window, atol=step_deg / 100)
        yield Problem(
            lidar.attribute(keys[0]),
            f"As a LaserScan on Isaac Sim 6.2, its {bins + 1} rays get {bins} bins.",
            "Widen the window by a hundredth of a step.",
            change(dict(zip(map(lidar.attribute, keys), widened, strict=True))) if is_snapped else None,
            WARNING if lidar.context.has(LASER_SCAN_SNAPS_WINDOW) else NOTE,
        )


@rule("lopsided-laser-scan", NOTE, evidence=Evidence.SOURCE)
def lopsided_laser_scan(lidar: Subject) -> Iterator[Problem]:
    """Isaac Sim 6.0 takes a solid-state LaserScan's bounds from the authored clockwise azimuths but bins the delivered
    counter-clockwise ones, so only a field centred on 0 fills its bins."""
    if (lost := misbinned_rays(lidar)) > 0:
        message = f"As a LaserScan on Isaac Sim 6.0, {lost} of {lidar['emitters']} rays would fall outside the bins."
        yield Problem(lidar.attribute("azimuth_deg", FIRST_STATE), message, "For LaserScan, use the rotary form.")


def misbinned_rays(lidar: Subject) -> int:
    authored_deg = lidar.column("azimuth_deg", FIRST_STATE)
    if not lidar.context.has(BINS_LASER_SCANS) or lidar.is_rotary or not lidar.is_planar or not authored_deg.size:
        return 0
    delivered_deg = wrap_deg(-authored_deg)
    return int(((delivered_deg < authored_deg.min() - 0.01) | (delivered_deg > authored_deg.max() + 0.01)).sum())
