"""Named columns as a scan, in the layouts of the common drivers, of RTX and of our datasets."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from ...core.errors import LidarError
from ...core.units import NS_PER
from ...core.wording import brief
from ..gmo import VALID
from ..rows import check_point_count
from ..table import heading
from .scans import MISS_M, ReadingNotes, RecordingFacts, Scan, from_angles

# Spelt as `heading` folds them, the preferred name first.
HEADINGS = {
    "x": ("x",),
    "y": ("y",),
    "z": ("z",),
    "azimuth": ("azimuth", "az", "horizontalangle"),
    "elevation": ("elevation", "el", "verticalangle"),
    "range": ("range", "distance"),
    "time": ("time", "t", "timeoffset", "offsettime", "timestamp", "pointtimeoffset", "timestampoffset"),
    "channel": ("ring", "channel", "channelid", "laserid", "laser", "line", "lineid", "scanline", "scanlineid"),
    "intensity": ("reflectivity", "intensity", "scalar", "rssi", "i"),  # an Ouster's intensity counts photons
    "flags": ("flags",),
}

_SHORTEST_SCAN_NS = 2e6  # and the longest is a thousand times that, so one unit fits
_LONGEST_SCAN_S = 2


def scan_from_fields(notes: ReadingNotes, fields: Mapping[str, Any], stamp_s: float | None) -> Scan:
    found = _recognise(tuple(fields))
    columns = {name: np.ravel(fields[key]) for name, key in found.items()}
    if len(sizes := {len(column) for column in columns.values()}) > 1:
        raise LidarError(f"Its columns have {min(sizes):,} to {max(sizes):,} entries; give each one a point.")
    check_point_count(max(sizes, default=0))
    others: dict[str, Any] = {
        "time_ns": columns.get("time"),
        "channel": columns.get("channel"),
        "intensity": columns.get("intensity"),
    }
    is_rtx = heading(found.get("time", ""))[0] == "timeoffset"
    with np.errstate(all="ignore"):  # drivers mark a miss with NaN
        if "x" in columns and "y" in columns:
            scan = Scan(columns["x"], columns["y"], columns.get("z", np.zeros(len(columns["x"]))), **others)
            if is_rtx and _is_spherical(scan):
                notes.add("The coordinates were read as RTX's spherical ones: azimuth, elevation and range.")
                scan = from_angles(scan.x, scan.y, scan.z, **others)
        elif "azimuth" in columns and "range" in columns:
            scan = from_angles(columns["azimuth"], columns.get("elevation", 0), columns["range"], **others)
        else:
            raise LidarError(f"Its fields are {brief(', '.join(fields), 200)}; it needs x and y, or azimuth and range.")
        level_m = np.abs(scan.x) + np.abs(scan.y)
        usable = (level_m > 0) & (level_m + np.abs(scan.z) < MISS_M / 2)
    if is_rtx and "flags" in columns:
        usable &= columns["flags"].astype(np.int64) & VALID > 0
    if scan.time_ns is not None:
        usable &= np.isfinite(scan.time_ns)
        usable &= _is_timely(scan.time_ns, usable)
    scan = scan if usable.all() else scan[usable]
    time_ns, stamp_s = timed(scan.time_ns, _unit_ns(found.get("time", ""), scan.time_ns), stamp_s)
    channel, facts = channel_numbers(scan.channel), RecordingFacts(in_profile_frame=is_rtx)
    return Scan(scan.x, scan.y, scan.z, time_ns, channel, scan.intensity, stamp_s, facts=facts)


def _is_timely(time: Any, usable: Any) -> Any:
    """A damaged packet's time may lie far from the scan, and would then decide the unit and the stamp."""
    some = np.sort(time[:: len(time) // 1000 + 1][usable[:: len(time) // 1000 + 1]]).astype(np.float64)
    if not len(some) or (early := some[len(some) // 10]) == (late := some[-1 - len(some) // 10]):
        return True
    return np.abs(time - (early + late) / 2) < 20 * (late - early)


def timed(time: Any, unit_ns: float, stamp_s: float | None) -> tuple[Any, float | None]:
    """Times from the scan's start, and the stamp of that start. Times that are all the same are none."""
    if time is None or not len(time) or (first := time.min()) == time.max():
        return None, stamp_s
    first_s, span_s = float(first) * unit_ns / 1e9, (float(time.max()) - float(first)) * unit_ns / 1e9
    if stamp_s and -1e-6 < first_s - stamp_s < span_s:  # on the stamp's own clock
        return np.maximum(np.multiply(time, unit_ns, dtype=np.float64) - stamp_s * 1e9, 0), stamp_s
    if 0 <= first_s < (span_s if stamp_s is None else _LONGEST_SCAN_S):
        return np.multiply(time, unit_ns, dtype=np.float64), stamp_s
    stamp_s = first_s if first_s > 0 else stamp_s and stamp_s + first_s
    return np.multiply(time - first, unit_ns, dtype=np.float64), stamp_s


def unit_for(duration: float, shortest_ns: float) -> float:
    """The nanoseconds in a unit that puts `duration` between `shortest_ns` and a thousand times that."""
    return next((unit for unit in sorted(NS_PER.values()) if duration * unit >= shortest_ns), 1e9)


def channel_numbers(channel: Any) -> Any:
    if channel is None or not len(channel):
        return None
    if not 0 <= channel.min() <= channel.max() < 2**32:
        raise LidarError(f"Its channels run from {channel.min():g} to {channel.max():g}; they must count from 0 or 1.")
    return channel if channel.dtype.kind in "iu" else channel.astype(np.int64)


@lru_cache(maxsize=64)
def _recognise(names: tuple[str, ...]) -> dict[str, str]:
    spelt = {heading(name)[0]: name for name in reversed(names)}
    return {
        column: matches[0]
        for column, spellings in HEADINGS.items()
        if (matches := [spelt[spelling] for spelling in spellings if spelling in spelt])
    }


def _unit_ns(name: str, time: Any) -> float:
    """Drivers reuse names with other units (`timestamp` is Hesai's seconds and Livox's ns), so the span decides."""
    if units := heading(name)[1] & NS_PER.keys():
        return NS_PER[units.pop()]
    if time is None or not len(time):
        return 1
    early, late = np.quantile(time[:: len(time) // 1000 + 1].astype(np.float64), [0.25, 0.75])
    span = float(time.max()) - float(time.min())
    return unit_for(min(span, 4 * (late - early) or span), _SHORTEST_SCAN_NS)  # a damaged time stretches the span


def _is_spherical(scan: Scan) -> bool:
    """RTX calls both kinds of coordinates x, y and z. A lidar steps evenly in azimuth, so that tells them apart."""
    if len(scan) < 16 or not (scan.z.min() >= 0 and np.abs(scan.y).max() <= 90 and np.abs(scan.x).max() <= 360):
        return False
    order = np.flatnonzero(scan.z > 0)
    order = order[np.argsort(scan.time_ns[order], kind="stable")]
    if len(order) < 16 or np.median(scan.z[order]) < 0.2:  # a level scan plane, on its housing
        return False
    if scan.channel is not None and len(ring := order[scan.channel[order] == scan.channel[order[0]]]) > 16:
        order = ring
    return _unevenness(scan.x[order]) < _unevenness(scan[order].polar()[0])


def _unevenness(angle_deg: Any) -> float:
    low, middle, high = np.percentile(np.abs(np.diff(angle_deg)), [20, 50, 80])
    return float((high - low) / (middle + 1e-12))
