"""Rigid poses: 4 × 4 matrices for column vectors, in metres. Every function takes any leading dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .beams import Floats
from .errors import LidarError

_ROUNDING = 2e-6  # of 32-bit poses
_RIGID_TOLERANCE = 1e-3  # above the rounding of typed numbers, and below any scale that is meant
_IDENTITY = np.eye(3)
# A vector times this is the matrix of its cross product, row by row.
_CROSS = np.cross(_IDENTITY[:, None], _IDENTITY).transpose(0, 2, 1).reshape(3, 9)


@dataclass(frozen=True)
class Velocity:
    """A constant motion, in the axes that the sensor has at the start of the scan.

    After t seconds the sensor has moved `linear_m_s` × t in a straight line, and has turned about its own origin by
    the rotation vector `angular_rad_s` × t.
    """

    linear_m_s: Sequence[float] = (0.0, 0.0, 0.0)  # x, y and z
    angular_rad_s: Sequence[float] = (0.0, 0.0, 0.0)  # a rotation vector

    def __post_init__(self) -> None:
        for name in ("linear_m_s", "angular_rad_s"):
            object.__setattr__(self, name, _checked_vector(name, getattr(self, name)))

    @classmethod
    def between(cls, earlier: Floats, later: Floats, interval_s: float) -> "Velocity":
        """What took the sensor from one pose to the next, in the axes of the later one."""
        backwards = inverse(later) @ earlier
        return cls(tuple(-backwards[:3, 3] / interval_s), tuple(-rotation_vector_of(backwards) / interval_s))

    def poses(self, time_s: ArrayLike) -> Floats:
        """… × 4 × 4: from the sensor at each time to the sensor at time 0, for column vectors."""
        times_s = np.asarray(time_s, float)[..., None]
        return pose_from(rotation_from(times_s * self.angular_rad_s), times_s * self.linear_m_s)


def pose_from(axes: ArrayLike, position_m: ArrayLike) -> Floats:
    """Poses from … × 3 × 3 matrices and … × 3 positions."""
    poses = np.zeros((*np.broadcast_shapes(np.shape(axes)[:-2], np.shape(position_m)[:-1]), 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = axes, position_m, 1
    return poses


def poses_from_quaternions(position_m: ArrayLike, quaternion: ArrayLike, order: str) -> Floats:
    """Poses from … × 3 positions and … × 4 quaternions, whose `order` is "wxyz" or "xyzw"."""
    if order not in ("wxyz", "xyzw"):
        raise LidarError(f'The order is {order!r}; give "wxyz" or "xyzw".')
    positions, quaternions = np.asarray(on_host(position_m), float), np.asarray(on_host(quaternion), float)
    if positions.shape[-1:] != (3,) or quaternions.shape != (*positions.shape[:-1], 4):
        raise LidarError(f"The shapes are {positions.shape} and {quaternions.shape}; give … × 3 and … × 4.")
    if not quaternions.any(axis=-1).all():
        raise LidarError("A quaternion is (0, 0, 0, 0); for no rotation, give 1 as its w.")
    xyzw = quaternions if order == "xyzw" else np.roll(quaternions, -1, axis=-1)
    return pose_from(rotation_from(rotation_vector_from(xyzw)), positions)


def inverse(poses: Floats) -> Floats:
    axes = poses[..., :3, :3].swapaxes(-1, -2)
    return pose_from(axes, -(axes @ poses[..., :3, 3:])[..., 0])


def is_same_pose(pose: Floats, other: Floats, tolerance: float = 1e-4) -> bool:
    """Whether they differ by less than `tolerance` metres, and by about as many radians."""
    return bool(np.abs(pose - other).max() < tolerance)


def rotation_from(vector_rad: Floats) -> Floats:
    """3 × 3 matrices from rotation vectors, whose direction is the axis and whose length is the angle."""
    angle = np.sqrt(np.einsum("...i,...i", vector_rad, vector_rad))[..., None]
    axis = vector_rad / np.maximum(angle, 1e-300)
    cosine = np.cos(angle)
    matrices = ((1 - cosine) * axis)[..., None] * axis[..., None, :]
    entries = matrices.reshape(*angle.shape[:-1], 9)
    entries += (np.sin(angle) * axis) @ _CROSS
    entries[..., ::4] += cosine
    return matrices


def rotation_from_rpy(rpy_rad: ArrayLike) -> Floats:
    """A 3 × 3 matrix from a roll, a pitch and a yaw about the fixed X, Y and Z axes, in that order."""
    roll, pitch, yaw = rotation_from(np.diag(np.asarray(rpy_rad, float)))
    return yaw @ pitch @ roll


def turn_about_z(angle_deg: float) -> Floats:
    return pose_from(rotation_from(np.radians([0, 0, angle_deg])).round(15), np.zeros(3))


def quaternion_of(matrices: Floats) -> Floats:
    """The rotation of 3 × 3 or 4 × 4 matrices as x, y, z, w, with w at least 0."""
    axes = matrices[..., :3, :3]
    trace = np.einsum("...ii", axes)
    # Row i is the quaternion times four times its entry i. The longest row has the least rounding.
    products = np.empty((*trace.shape, 4, 4))
    products[..., :3, :3] = axes + axes.swapaxes(-1, -2) + (1 - trace)[..., None, None] * _IDENTITY
    products[..., 3, :3] = products[..., :3, 3] = axes.reshape(*trace.shape, 9) @ _CROSS.T
    products[..., 3, 3] = 1 + trace
    longest = np.einsum("...ii->...i", products).argmax(axis=-1)
    row = np.take_along_axis(products, longest[..., None, None], axis=-2)[..., 0, :]
    return row / np.copysign(np.sqrt(np.einsum("...i,...i", row, row))[..., None], row[..., 3:])


def places_of(poses: Floats) -> Floats:
    """x, y, z, and a quaternion's x, y, z, w."""
    return np.concatenate([poses[..., :3, 3], quaternion_of(poses)], axis=-1)


def rotation_vector_of(matrices: Floats) -> Floats:
    """The rotation vectors of 3 × 3 or 4 × 4 matrices. Each is at most π long."""
    return rotation_vector_from(quaternion_of(matrices))


def rotation_vector_from(quaternion: Floats) -> Floats:
    """The rotation vectors of quaternions x, y, z, w of any length."""
    sine = np.sqrt(np.einsum("...i,...i", quaternion[..., :3], quaternion[..., :3]))[..., None]
    return quaternion[..., :3] / np.maximum(sine, 1e-300) * 2 * np.arctan2(sine, quaternion[..., 3:])


def without_scale(matrices: Floats) -> Floats:
    """The nearest rigid poses to finite matrices that may scale, shear or mirror."""
    left, _, right = np.linalg.svd(matrices[..., :3, :3])
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return pose_from(left @ right, matrices[..., :3, 3])


def on_host(given: Any) -> Any:
    """A PyTorch tensor as NumPy can read it, wherever it is and even if it has a gradient. Anything else stays."""
    return given.detach().cpu() if hasattr(given, "detach") else given


def checked_poses(name: str, given: Any, count: int, allow_nan: bool = False) -> Floats:
    """A copy of `count` rigid poses that a user gave as `name`. `allow_nan` lets those pass that are not finite."""
    try:
        poses = np.array(np.asarray(on_host(given)), float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise LidarError(f"{name} cannot be read as numbers ({error}); give a {count} × 4 × 4 array.") from error
    if poses.shape != (count, 4, 4):
        raise LidarError(f"{name} has the shape {poses.shape}; give {count} × 4 × 4, one matrix for each.")
    if allow_nan and not (is_finite := np.isfinite(poses).all(axis=(1, 2), keepdims=True)).all():
        return np.where(is_finite, checked_poses(name, np.where(is_finite, poses, np.eye(4)), count), np.nan)
    entries = poses.reshape(count, 16).T.copy()  # NumPy is many times quicker along the long axis
    x, y, z = entries[0:12:4], entries[1:12:4], entries[2:12:4]
    _require(np.isfinite(entries), name, "is not finite; give finite numbers")
    last_row_error = np.abs(entries[12:] - [[0], [0], [0], [1]])
    _require(last_row_error < _RIGID_TOLERANCE, name, "does not end in the row 0, 0, 0, 1; transpose USD's matrices")
    errors = [(x * x).sum(axis=0) - 1, (y * y).sum(axis=0) - 1, (x * y).sum(axis=0), *(np.cross(x, y, axis=0) - z)]
    _require(np.abs(errors) < _RIGID_TOLERANCE, name, "scales, shears or mirrors; give a rotation and a position")
    return without_scale(poses) if np.abs(errors).max(initial=0) > _ROUNDING else poses


def _require(passed: Any, name: str, problem: str) -> None:
    if not passed.all():
        raise LidarError(f"{name}[{passed.all(axis=0).argmin()}] {problem}.")


def _checked_vector(name: str, given: Any) -> tuple[float, ...]:
    try:
        vector = np.array(given, float).reshape(3)
    except (TypeError, ValueError):
        vector = np.full(3, np.nan)
    if not (np.abs(vector) < 1e9).all():
        raise LidarError(f"{name} is {given!r}; give three finite numbers, for x, y and z.")
    return tuple(vector.tolist())
