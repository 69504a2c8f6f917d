"""What to show of a scan, whichever way it is drawn."""

from dataclasses import dataclass

import numpy as np

from ..core.beams import Floats
from ..core.rays import Rays, wrap_deg

# From early to late in the scan. Every stop is bright enough for a dark background and dark enough for a white one.
TIME_COLORS = ((66, 133, 244), (38, 184, 190), (118, 185, 0), (240, 190, 50), (240, 110, 60))
_STOPS = np.linspace(0, 255, len(TIME_COLORS))
RAMP = np.transpose([np.interp(range(256), _STOPS, primary) for primary in np.transpose(TIME_COLORS)]).astype(
    np.uint8, "C"
)

_MOST_LASERS = 512
_SPOKES = 72
_DOTS_PER_SPOKE = 100


@dataclass(frozen=True, eq=False)
class Axis:
    label: str
    values: Floats
    reversed: bool = False


@dataclass(frozen=True, eq=False)
class Chart:
    """A scatter plot, one colour a point."""

    title: str
    x: Axis
    y: Axis
    phase: Floats  # when each point's ray fires: 0 as the scan starts, 1 as it ends
    same_scale: bool = False


def describe(scan: Rays) -> str:
    rate_hz = scan.profile.rate_hz
    return f"{len(scan):,} rays a scan at {rate_hz:.4g} Hz, {len(scan) * rate_hz:,.0f} a second"


def pattern_chart(scan: Rays) -> Chart:
    """Where the rays go: the view from the sensor or, as that is one line for a planar scanner, from above."""
    if scan.profile.is_planar or not len(scan):
        return _fan(scan)
    return Chart("Pattern, from the sensor", _azimuth(scan, reverse=True), _elevation(scan), _phase(scan))


def timing_chart(scan: Rays) -> Chart:
    """When the rays fire."""
    if scan.profile.is_planar or not len(scan):
        return Chart("Timing", Axis("Time (ms)", scan.exact_time_ns / 1e6), _azimuth(scan), _phase(scan))
    if not (lasers := _lasers_in_sequence(scan)):
        return Chart("Timing", Axis("Time (ms)", scan.exact_time_ns / 1e6), _elevation(scan), _phase(scan))
    # Over a whole turn a spinning lidar's lasers blur into lines; the order in which they fire shows only close up.
    shown = slice(2 * lasers)
    time, elevation = Axis("Time (µs)", scan.exact_time_ns[shown] / 1e3), _elevation(scan, shown)
    return Chart("Timing, first two sequences", time, elevation, _phase(scan, shown))


def _lasers_in_sequence(scan: Rays) -> int:
    """The length of a firing sequence that repeats, in either form; 0 if there is none."""
    if scan.profile.rotation:
        return len(scan.profile.states[0])
    start = scan.elevation_deg[: 4 * _MOST_LASERS]
    repeats = np.flatnonzero(start[1 : _MOST_LASERS + 1] == start[0]) + 1
    return next((int(count) for count in repeats if count > 1 and np.array_equal(start[count:], start[:-count])), 0)


def _phase(scan: Rays, shown: slice = slice(None)) -> Floats:
    return scan.exact_time_ns[shown] / scan.profile.period_ns


def _elevation(scan: Rays, shown: slice = slice(None)) -> Axis:
    return Axis("Elevation (°)", scan.elevation_deg[shown])


def _azimuth(scan: Rays, reverse: bool = False) -> Axis:
    # Centred on the device's front, so that the seam falls behind it. Reversed, the sensor's left is on the left.
    front_deg = scan.profile.front_azimuth_deg
    return Axis("Azimuth (°)", wrap_deg(scan.unwrapped_azimuth_deg - front_deg) + front_deg, reverse)


def _fan(scan: Rays) -> Chart:
    """Every ray's end at full range, and some of the rays as spokes."""
    detector, count = scan.profile.detector, len(scan)
    spokes = np.linspace(0, count - 1, min(count, _SPOKES)).round().astype(int)
    along_m = np.linspace(detector.near_m, detector.far_m, _DOTS_PER_SPOKE)
    ray = np.concatenate([np.repeat(spokes, len(along_m)), np.arange(count)])
    range_m = np.concatenate([np.tile(along_m, len(spokes)), np.full(count, detector.far_m)])
    x, y = (scan.direction[ray, :2] * range_m[:, None]).T
    return Chart("Pattern, from above", Axis("X (m)", x), Axis("Y (m)", y), _phase(scan)[ray], same_scale=True)
