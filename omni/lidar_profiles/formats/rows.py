"""A cloud as rows with named fields, which is how files hold it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.beams import Floats, Ints
from ..core.cloud import Cloud
from ..core.errors import LidarError
from ..core.profile import Profile

MAX_SCAN_POINTS = 10_000_000

Rows = NDArray[np.void]
POINT = np.dtype(
    [(name, "<f4") for name in ("x", "y", "z", "intensity", "time_us")] + [("channel", "<i4"), ("instance", "<i4")]
)
POINT_FIELDS = POINT.names or ()

_BLOCK = 8192  # points interleaved at a time, so that the rows stay in the processor's cache


def rows_of(cloud: Cloud) -> Rows:
    """Rows of POINT."""
    return interleaved(cloud.xyz, cloud.intensity, time_us(cloud), cloud.channel, cloud.instance).ravel().view(POINT)


def cloud_of(rows: Rows, profile: Profile, index: int, ray_count: int, pose: Floats) -> Cloud:
    """From rows of POINT in the sensor frame. They hold no ranges, so those count from the frame's origin."""
    return Cloud(
        xyz=np.column_stack([rows[axis] for axis in "xyz"]),
        intensity=rows["intensity"],
        time_ns=_time_ns(rows["time_us"]),
        channel=rows["channel"],
        instance=rows["instance"],
        range_m=np.sqrt(np.square(rows["x"]) + np.square(rows["y"]) + np.square(rows["z"])),
        profile=profile,
        index=index,
        ray_count=ray_count,
        pose=pose,
        frame="sensor",
        compensated=False,
    )


def as_stored(cloud: Cloud) -> Cloud:
    """With its times rounded as rows of POINT hold them."""
    return replace(cloud, time_ns=_time_ns(time_us(cloud)))


def _time_ns(stored_us: NDArray[np.float32]) -> Ints:
    return np.rint(np.multiply(stored_us, 1e3, dtype=float)).astype(np.int64)


def reported_ranges_m(xyz: NDArray[Any], beams: Mapping[str, Any], beam: NDArray[Any]) -> Floats:
    """The ranges that give these points in the sensor frame, by the columns of their beams."""

    def of_beams(name: str) -> Any:
        column = beams[name]
        return column[0] if column.min() == column.max() else column.take(beam)  # most lidars have one for all

    x, y, z = xyz.T.astype(float, order="C")
    squared = x * x + y * y - of_beams("horizontal_offset_m") ** 2 + (z - of_beams("vertical_offset_m")) ** 2
    return np.maximum(np.sqrt(np.maximum(squared, 0)) + of_beams("distance_correction_m"), 0)


def time_us(cloud: Cloud) -> NDArray[np.float32]:
    return np.multiply(cloud.time_ns, 1e-3, out=np.empty(len(cloud), np.float32), casting="unsafe")


def interleaved(xyz: NDArray[Any], *others: NDArray[Any]) -> NDArray[np.uint32]:
    """Columns of 32-bit numbers side by side, bit for bit."""
    columns = [column.view(np.uint32) for column in (*xyz.astype(np.float32, copy=False).T, *others)]
    rows = np.empty((len(xyz), len(columns)), np.uint32)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        for number, column in enumerate(columns):
            block[:, number] = column[start : start + _BLOCK]
    return rows


def check_point_count(count: int, limit: int = MAX_SCAN_POINTS) -> None:
    if not 0 <= count <= limit:
        raise LidarError(f"A scan has {count:,} points; the limit is {limit:,}. Give single scans, not a map.")


def whole(rows: Rows, count: int) -> Rows:
    """Raises EOFError if the file had fewer rows than its header's `count`."""
    if len(rows) < count:
        raise EOFError(f"it ends after {len(rows):,} of its {count:,} points")
    return rows
