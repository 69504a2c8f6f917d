"""One cloud as PLY, KITTI and PCD."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import require
from ..core.profile import Profile
from ..scan import Cloud

# By name, a file's parts. They stay apart so that no large array is copied to join them.
Files = dict[str, list[Any]]

POINT = np.dtype(
    [(name, "<f4") for name in ("x", "y", "z", "intensity", "time_us")] + [("channel", "<i4"), ("instance", "<i4")]
)
_NAMES = POINT.names or ()
_PLY_FIELDS = {f"{'float' if POINT[name].kind == 'f' else 'int'} {name}": (name, POINT[name]) for name in _NAMES}
_PLY_PROPERTIES = "".join(f"property {each}\n" for each in _PLY_FIELDS)
_END_OF_HEADER = b"end_header\n"
_BLOCK = 8192  # points interleaved at a time, so that the rows stay in the processor's cache


def cloud_files(cloud: Cloud, formats: Any) -> Files:
    time_us = np.multiply(cloud.time_ns, 1e-3, out=np.empty(len(cloud), np.float32), casting="unsafe")
    points = _interleaved(cloud.xyz, cloud.intensity, time_us, cloud.channel, cloud.instance)
    header = (
        "ply\nformat binary_little_endian 1.0\ncomment metres, sensor frame; time_us from the start of the sweep\n"
        f"element vertex {len(cloud)}\n{_PLY_PROPERTIES}"
    )
    files: Files = {"lidar.ply": [header.encode() + _END_OF_HEADER, points]}
    if "kitti" in formats:
        files["lidar.bin"] = [_interleaved(cloud.xyz, unit_intensity(cloud.intensity, cloud.profile))]
        files["lidar.times.bin"] = [time_us]
    if "pcd" in formats:
        files["lidar.pcd"] = [_pcd(points.reshape(-1).view(POINT))]
    return files


def unit_intensity(intensity: NDArray[np.float32], profile: Profile) -> NDArray[np.float32]:
    """From 0 to 1."""
    return intensity / np.float32(profile.detector.intensity_scale_percent / 100 or 1)


def read_ply(file: Path) -> NDArray[np.void]:
    """Rows of POINT. Another tool may have changed the fields' order; any other layout is a ValueError."""
    content = file.read_bytes()
    if not (end := re.search(rb"\nend_header\r?\n", content)):
        raise ValueError("it has no PLY header")
    header = content[: end.start()].decode("ascii", "replace")
    if (encoding := "".join(re.findall(r"(?m)^format (\w+)", header))) != "binary_little_endian":
        raise ValueError(f"its format is '{encoding}', not binary_little_endian")
    fields = [" ".join(each) for each in re.findall(r"(?m)^property (\S+?)(?:32)? (\S+)", header)]
    if lacking := [each for each in _PLY_FIELDS if each not in fields]:
        raise ValueError(f"it lacks {', '.join(lacking)}")
    if len(fields) > len(_PLY_FIELDS):
        raise ValueError(f"it has {len(fields)} properties, not {len(_PLY_FIELDS)}")
    points = np.frombuffer(content, np.dtype([_PLY_FIELDS[each] for each in fields]), offset=end.end())
    return points if points.dtype == POINT else points[list(_NAMES)].astype(POINT)


def _interleaved(xyz: NDArray[Any], *others: NDArray[Any]) -> NDArray[np.uint32]:
    columns = [each.view(np.uint32) for each in (*xyz.T, *others)]
    rows = np.empty((len(xyz), len(columns)), np.uint32)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK]
        for number, column in enumerate(columns):
            block[:, number] = column[start : start + _BLOCK]
    return rows


def _pcd(points: NDArray[np.void]) -> bytes:
    pypcd4 = require("pypcd4", "datasets")
    cloud = pypcd4.PointCloud.from_points([points[name] for name in _NAMES], _NAMES, [POINT[each] for each in _NAMES])
    cloud.save(file := io.BytesIO(), pypcd4.Encoding.BINARY)
    return file.getvalue()
