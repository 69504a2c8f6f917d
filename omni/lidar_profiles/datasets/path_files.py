"""The path that users give to follow: a trajectory with times, or waypoints."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from ..core.beams import Floats, Ints
from ..core.errors import LidarError
from ..core.files import local_file
from ..core.parameter import Parameter
from ..core.poses import inverse, pose_from, poses_from_quaternions, quaternion_of, rotation_from
from ..core.units import METRES_PER, NS_PER
from ..core.wording import brief
from ..formats.table import Table, read_table
from ..formats.table_rows import plain, split_rows
from .path_columns import ANGLES, MATRIX, QUATERNION, read_columns

MOST_FILE_BYTES = 256 * 2**20
MOST_DISTANCE_M = 1e8
LAST_START_S = 2_100_000_000  # a ROS stamp's seconds have 32 bits, and end a year and a half later
_KITTI_RATE_HZ = 10
_RADIANS = {"deg": math.pi / 180, "rad": 1}
_SMALL_UNITS = {"cm", "mm", "ms", "us", "ns"}  # in which 3,000 is as likely as 3.0
_FROM_CAMERA_AXES = pose_from([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], np.zeros(3))
_FROM_X_UP_AXES = pose_from([[0, 0, 1], [0, -1, 0], [1, 0, 0]], np.zeros(3))
_FROM_Y_UP_AXES = pose_from([[0, 0, 1], [1, 0, 0], [0, 1, 0]], np.zeros(3))
_FROM_Z_DOWN_AXES = np.diag([1.0, -1, -1, 1])
_FROM_NORTH_EAST_DOWN = pose_from([[0, 1, 0], [1, 0, 0], [0, 0, -1]], np.zeros(3))
# By `path_axes`: the turns from the file's world to one with Z up, and from its poses' axes to a body's.
_TURNS = {
    "camera": (_FROM_CAMERA_AXES, _FROM_CAMERA_AXES),
    "camera-z-up": (np.eye(4), _FROM_CAMERA_AXES),
    "x-up": (np.eye(4), _FROM_X_UP_AXES),
    "y-up": (np.eye(4), _FROM_Y_UP_AXES),
    "ned": (_FROM_NORTH_EAST_DOWN, _FROM_Z_DOWN_AXES),
}
_AXES = Parameter("path_axes", "Axes", str, choices=("body", *_TURNS))
_MEANT_FOR = {
    "camera": "for KITTI and visual odometry",
    "camera-z-up": "for a camera in a world with Z up, as in TUM's RGB-D set",
    "x-up": "if its Z is forward and its X is up, as in EuRoC's flights",
    "y-up": "if its Z is forward and its Y is up",
    "ned": "if its Z and its world's Z point down",
}
_LIKELY_CLIMB_M, _AT_ORIGIN_M = 20, 0.1
_LEAST_UPRIGHT = math.cos(math.radians(45))
_MOST_REPEATED_SHARE = 0.05  # of the times; with more, they have lost digits


@dataclass(frozen=True, eq=False)
class GivenPath:
    """A path as its rows give it: in metres, in a world with Z up."""

    positions_m: Floats  # N × 3, or N × 2 without the height
    quaternions: Floats | None = None  # x, y, z, w; without them the body faces where it goes
    stamps_ns: Ints | None = None  # None for waypoints
    notes: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return "waypoints" if self.stamps_ns is None else "trajectory"

    def summary(self) -> dict[str, Any]:
        """What tells it from any other path, wherever its file lies."""
        arrays = (self.positions_m, self.quaternions, self.stamps_ns)
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays if array is not None))
        return {"kind": self.kind, "points": len(self.positions_m), "sha256": digest.hexdigest()}


def read_path(given: Any, columns: str | Sequence[str] | None = None, axes: str | None = None) -> GivenPath:
    """From a file, from waypoints such as "0,0,1; 4,0,1", or from an array with the columns of one of the files."""
    if isinstance(given, GivenPath):
        return given
    name, file = brief(given, 200) if isinstance(given, str | Path) else "The path", None
    axes = axes and _AXES.parse(axes)
    try:
        if not isinstance(given, str | Path):
            text = "\n".join(" ".join(map(str, np.ravel(row).tolist())) for row in given)
        elif ";" in str(given) and re.fullmatch(r"[-+\d.,;\seE]+", str(given)):
            text = str(given).replace(",", " ").replace(";", "\n")
        else:
            text, file = _text(local_file(given)), local_file(given)
        table = read_columns(text, columns)
        if axes == "ned" and "cw" in table.units.get("yaw", ()):
            raise LidarError("with Z down, a yaw turns from north towards east already; take cw out of its heading.")
        has_angles = "yaw" in table.index and "qw" not in table.index  # their names say how the axes lie
        return _with_axes(_without_repeats(_path_of(table, file)), axes or ("body" if has_angles else None))
    except (OSError, TypeError, LidarError) as error:
        raise LidarError(f"{name} cannot be followed: {getattr(error, 'strerror', None) or error}") from error


def _text(file: Path) -> str:
    if not file.is_file():
        raise LidarError('there is no such file. Give one, or waypoints such as "0,0,1; 4,0,1".')
    if file.stat().st_size > MOST_FILE_BYTES:
        raise LidarError(f"it has over {MOST_FILE_BYTES:,} bytes; check that it is the right file.")
    if "\0" in (text := file.read_text("utf-8-sig", "replace")):
        raise LidarError("it is not text in UTF-8; save it with that encoding.")
    return text


def _path_of(table: Table, file: Path | None) -> GivenPath:
    if len(table.rows) < 2:
        raise LidarError("it has 1 row of numbers, and needs two or more.")
    if _has(table, MATRIX):
        return _kitti(table, file)
    for name, position in table.index.items():
        if table.units[name] & _SMALL_UNITS:
            table.require_ungrouped(position)
    if not _has(table, ("x", "y")):
        raise LidarError("it has no columns x and y. Name them with `columns=`.")
    axes = [axis for axis in "xyz" if axis in table.index]
    if len({bool(table.units[axis]) for axis in axes}) > 1 and any(table.units[axis] - {"m"} for axis in axes):
        raise LidarError("only some of x, y and z have a unit. Give each its own, in the header or with `columns=`.")
    positions_m = _checked_positions(table, np.column_stack([table.scaled(axis, METRES_PER, "m") for axis in axes]))
    stamps_ns = _stamps_ns(table) if "t" in table.index else None
    quaternions, notes = _quaternions(table), list(table.notes)
    if quaternions is None and stamps_ns is not None:
        notes.append("The path has no orientations, so the body stays level and faces where it goes.")
    if "yaw" in table.index and "qw" not in table.index and not table.units["yaw"] & {"cw", "ccw"}:
        title = table.title(table.index["yaw"])
        if "heading" in title.lower() and _turns_clockwise(table.scaled("yaw", _RADIANS), positions_m):
            raise LidarError(
                f"its column '{title}' fits the way that it goes only if it turns clockwise, as a compass does. Add cw "
                "or ccw to that heading if it counts from +X, or else pass over it with `columns=`."
            )
        notes.append(f"The column '{title}' is read as a turn from +X towards +Y.")
    return GivenPath(positions_m, quaternions, stamps_ns, tuple(notes))


def _turns_clockwise(headings_rad: Floats, positions_m: Floats) -> bool:
    """Whether the headings point along the path if they count clockwise, from +X or +Y, and otherwise do not."""
    steps_m = np.diff(positions_m[:, 0] + 1j * positions_m[:, 1])

    def fits(angles_rad: Floats) -> bool:
        return bool((steps_m * np.exp(-1j * angles_rad[:-1])).real.sum() > 0.9 * np.abs(steps_m).sum())

    return not fits(headings_rad) and (fits(-headings_rad) or fits(math.pi / 2 - headings_rad))


def _has(table: Table, names: Sequence[str]) -> bool:
    """These columns make sense only together."""
    lacking = [name for name in names if name not in table.index]
    if 0 < len(lacking) < len(names):
        raise LidarError(f"it has no column {lacking[0]}, which {' '.join(names)} needs. Name them with `columns=`.")
    return not lacking


def _quaternions(table: Table) -> Floats | None:
    if _has(table, QUATERNION):
        quaternions = np.column_stack([table.column(name) for name in QUATERNION])
        if (is_off := np.abs(np.linalg.norm(quaternions, axis=1) - 1) > 0.02).any():
            raise LidarError(
                f"line {table.rows[is_off.argmax()][0]} has no unit quaternion. If the columns are others than "
                f"{' '.join(table.header)}, name them with `columns=`."
            )
        return quaternions
    if not table.index.keys() & set(ANGLES):
        return None
    _has(table, ANGLES if table.index.keys() & {"roll", "pitch"} else ANGLES[2:])
    rotations = np.eye(3)
    for name, axis in zip(ANGLES, np.eye(3), strict=True):  # about the fixed X, Y and Z, as in ROS
        if name in table.index:
            angles_rad = table.scaled(name, _RADIANS) * (-1 if "cw" in table.units[name] else 1)
            rotations = rotation_from(np.outer(angles_rad, axis)) @ rotations
    return quaternion_of(rotations)


def _checked_positions(table: Table, positions_m: Floats) -> Floats:
    if (is_far := (np.abs(positions_m) > MOST_DISTANCE_M).any(axis=1)).any():
        raise LidarError(f"line {table.rows[is_far.argmax()][0]} lies over {MOST_DISTANCE_M:g} m away; check its unit.")
    return positions_m


def _stamps_ns(table: Table) -> Ints:
    """Through Decimal, as a float holds an epoch time only to a quarter of a microsecond."""
    position, times = table.index["t"], table.column("t")
    # rostopic writes nanoseconds with no unit, and no other unit gives so large a time.
    is_ros = table.header[position].strip() != "t" and times[0] > 1e17
    unit = min(table.units["t"], default="ns" if is_ros else "s")
    if unit not in NS_PER:
        raise LidarError(f"its time is in {unit}; give one of {', '.join(NS_PER)}.")
    spelt = [plain(cells[position]).replace(",", ".") for _, cells in table.rows]
    stamps_ns = [round(Decimal(text) * int(NS_PER[unit])) for text in spelt]
    if min(stamps_ns) < 0 or max(stamps_ns) > LAST_START_S * 10**9:
        raise LidarError(
            f"its times run from {brief(spelt[0])} to {brief(spelt[-1])} {unit}. Give seconds from 0 to "
            f"{LAST_START_S:,}, or state the unit as in 't [ns]', in the header or with `columns=`."
        )
    if (is_late := np.diff(stamps_ns) < 0).any():
        line = table.rows[is_late.argmax() + 1][0]
        raise LidarError(f"the time on line {line} is earlier than the one above it; sort the rows.")
    if (is_repeat := np.diff(stamps_ns) == 0).mean() > _MOST_REPEATED_SHARE:
        raise LidarError(
            f"line {table.rows[is_repeat.argmax() + 1][0]} has the same time as the one above it, as "
            f"{is_repeat.sum():,} of its {len(stamps_ns):,} rows do. Give each row its own time, with all its digits."
        )
    return np.array(stamps_ns, np.int64)


def _without_repeats(path: GivenPath) -> GivenPath:
    """Recorded trajectories, the public sets' too, now and then have two rows for one time."""
    if path.stamps_ns is None or (is_new := np.diff(path.stamps_ns, prepend=-1) > 0).all():
        return path
    note = f"Where rows of the path have the same time, the first is used. That leaves out {(~is_new).sum():,} of them."
    quaternions = None if path.quaternions is None else path.quaternions[is_new]
    return GivenPath(path.positions_m[is_new], quaternions, path.stamps_ns[is_new], (*path.notes, note))


def _kitti(table: Table, file: Path | None) -> GivenPath:
    matrices = np.column_stack([table.column(name) for name in MATRIX]).reshape(-1, 3, 4)
    axes, notes = matrices[..., :3], list(table.notes)
    is_rotation = (np.abs(axes @ axes.swapaxes(1, 2) - np.eye(3)) < 0.01).all(axis=(1, 2)) & (np.linalg.det(axes) > 0)
    if not is_rotation.all():
        raise LidarError(
            f"line {table.rows[is_rotation.argmin()][0]} is not a pose of 3 × 4 numbers, row by row, as KITTI's are. "
            "Name other columns with `columns=`."
        )
    if "t" in table.index:
        stamps_ns = _stamps_ns(table)
    elif file and (times_file := file.with_name("times.txt")).is_file():
        times = read_table([(0, ["t"]), *split_rows(_text(times_file))], {"t": ["t"]})
        if len(stamps_ns := _stamps_ns(times)) != len(matrices):
            raise LidarError(f"{times_file} does not hold one time for each of its {len(matrices):,} poses.")
    else:
        stamps_ns = np.arange(len(matrices)) * (10**9 // _KITTI_RATE_HZ)
        notes.append(f"The path has no times.txt beside it, so its poses are taken at {_KITTI_RATE_HZ} Hz.")
    return GivenPath(_checked_positions(table, matrices[..., 3]), quaternion_of(axes), stamps_ns, tuple(notes))


def _with_axes(path: GivenPath, axes: str | None) -> GivenPath:
    """A camera has Z forward and Y down. KITTI's world is the first camera's, and a motion capture's has Z up."""
    if path.quaternions is None or path.positions_m.shape[1] < 3:
        if axes == "ned" and path.positions_m.shape[1] == 3:
            return replace(path, positions_m=path.positions_m @ _FROM_NORTH_EAST_DOWN[:3, :3].T)
        if axes not in (None, "body"):
            raise LidarError("`path_axes=` is for whole poses, and it has no orientation or no z.")
        return path
    poses = poses_from_quaternions(path.positions_m, path.quaternions, "xyzw")
    if axes in _TURNS:
        turned = _turned(poses, axes)
        tilt = f"With these axes, the body is tilted by over 45° on average. If that is wrong: {_say_axes(poses)}"
        notes = path.notes if _is_upright(turned) else (*path.notes, tilt)
        return replace(path, positions_m=turned[:, :3, 3], quaternions=quaternion_of(turned), notes=notes)
    if axes:
        return path
    if not _is_upright(poses):
        raise LidarError(f"the Z of its poses does not point up, so the body would not be upright. {_say_axes(poses)}")
    if np.abs((inverse(poses[:-1]) @ poses[1:])[:, :3, 3]).sum(axis=0).argmax() != 2:
        return path
    # A camera's world begins at its first pose. A short climb that begins elsewhere is no camera's.
    if np.linalg.norm(path.positions_m[0]) < _AT_ORIGIN_M or np.ptp(path.positions_m[:, 2]) > _LIKELY_CLIMB_M:
        raise LidarError(f"it travels mostly along its own Z, so it either climbs or is a camera's. {_say_axes(poses)}")
    note = "The path mostly climbs. If it is a part of a camera's path, such as KITTI's, give `path_axes=\"camera\"`."
    return replace(path, notes=(*path.notes, note))


def _turned(poses: Floats, axes: str) -> Floats:
    return _TURNS[axes][0] @ poses @ _TURNS[axes][1].T


def _is_upright(poses: Floats) -> bool:
    return bool(poses[:, 2, 2].mean() >= _LEAST_UPRIGHT)


def _say_axes(poses: Floats) -> str:
    """Only the choices that make the body upright."""
    fitting = [f'`path_axes="{axes}"` {_MEANT_FOR[axes]}, or ' for axes in _TURNS if _is_upright(_turned(poses, axes))]
    return f'Give {"".join(fitting)}`path_axes="body"` to follow the poses as they are.'
