"""The poses of a body that goes through waypoints, from rest to rest."""

import math
from typing import Any

import numpy as np

from ..core.arrays import unit_length
from ..core.beams import Floats
from ..core.errors import LidarError
from ..core.poses import pose_from, poses_from_quaternions, rotation_from
from .path_spline import interpolate, without_flips

REST_S = 1.0  # before and after waypoints; inertial odometry finds gravity while it stands still
_ACCELERATION_M_S2 = 2.0
_SAMPLE_S = 0.05
_MOST_DURATION_S = 86_400
_MOST_TURN_DEG = 150
_BEND_S, _LEAST_BEND_M = 3.0, 3.0  # how far from a waypoint the bend reaches, if the next one is no nearer
_STEPS_A_LEG = 200


def along_waypoints(
    waypoints_m: Floats, quaternions: Floats | None, speed_m_s: float, first_heading_rad: float
) -> tuple[Floats, Floats]:
    """Times and poses. Without the waypoints' own orientations, the body is level and faces where it goes."""
    legs_m = np.linalg.norm(np.diff(waypoints_m, axis=0, prepend=np.inf), axis=1)
    if (is_new := legs_m > 1e-3).sum() < 2:
        raise LidarError("The waypoints all lie in one place; give two or more that differ.")
    curve, shares = _curve(waypoints_m[is_new], max(_BEND_S * speed_m_s, _LEAST_BEND_M))
    speeds = np.linalg.norm(curve(shares, 1), axis=1)
    along_m = np.concatenate([[0], np.cumsum(np.diff(shares) * (speeds[1:] + speeds[:-1]) / 2)])
    times_s, travelled_m = _timetable(along_m[-1], speed_m_s)
    passed = interpolate().CubicHermiteSpline(along_m, shares, 1 / speeds)(travelled_m)
    if quaternions is None:
        return times_s, pose_from(facing(curve(passed, 1), first_heading_rad), curve(passed))
    quaternions = without_flips(quaternions)
    if (is_spin := ~is_new[1:] & (np.abs(np.diff(quaternions, axis=0)).max(axis=1) > 1e-6)).any():
        raise LidarError(f"The body would turn on the spot at {waypoints_m[is_spin.argmax()].tolist()}; give times.")
    at_waypoints = np.cumsum([0, *np.linalg.norm(np.diff(waypoints_m[is_new], axis=0), axis=1)])
    turned = interpolate().PchipInterpolator(at_waypoints, quaternions[is_new])(passed)
    return times_s, poses_from_quaternions(curve(passed), unit_length(turned), "xyzw")


def facing(directions: Floats, fallback_rad: float) -> Floats:
    """Level rotations whose X points along the directions.

    A steep climb or a halt has no heading of its own, so the body turns meanwhile from the one before to the one after.
    """
    level = np.flatnonzero(np.hypot(*directions[:, :2].T) > np.linalg.norm(directions, axis=1) / 2)
    known_rad = np.unwrap(np.arctan2(directions[level, 1], directions[level, 0]))
    rows = np.arange(len(directions))
    headings_rad = np.interp(rows, level, known_rad) if len(level) else np.full(len(rows), fallback_rad)
    return rotation_from(np.outer(headings_rad, [0, 0, 1]))


def _curve(waypoints_m: Floats, bend_m: float) -> tuple[Any, Floats]:
    """A curve through the waypoints that keeps near the straight legs, and closely spaced values of its parameter.

    The parameter is the distance along those legs.
    """
    legs_m = np.diff(waypoints_m, axis=0)
    lengths_m, ahead = np.linalg.norm(legs_m, axis=1), unit_length(legs_m)
    turns_deg = np.degrees(np.arccos(np.einsum("ni,ni->n", ahead[1:], ahead[:-1]).clip(-1, 1)))
    if (turns_deg > _MOST_TURN_DEG).any():
        raise LidarError(
            f"The path turns by {turns_deg.max():.0f}° at {waypoints_m[turns_deg.argmax() + 1].tolist()}; the limit "
            f"is {_MOST_TURN_DEG}°. Add a waypoint to the side, to turn round in two steps."
        )
    tangents = unit_length(np.vstack([ahead[:1], ahead[1:] + ahead[:-1], ahead[-1:]]))
    # A long leg is straight in its middle: the curve is back on it, and along it, `bend_m` from each end.
    along_m, points, corners = [0.0], [(waypoints_m[0], tangents[0], np.zeros(3))], []
    for leg, length_m in enumerate(lengths_m):
        inner_m = [bend_m, length_m - bend_m] if length_m > 2.1 * bend_m else []
        points += [(waypoints_m[leg] + step_m * ahead[leg], ahead[leg], np.zeros(3)) for step_m in inner_m]
        corners.append(len(points))
        points.append((waypoints_m[leg + 1], tangents[leg + 1], np.zeros(3)))
        along_m += [along_m[-1] + step_m for step_m in (*inner_m, length_m)]
    derivatives, spans_m = np.array(points), np.diff(along_m)
    cubic = interpolate().CubicHermiteSpline(along_m, derivatives[:, 0], derivatives[:, 1])
    # Each waypoint takes the mean curvature of its two sides, so that the rate of turn does not jump there.
    curvature = (cubic(np.add(along_m, 1e-6), 2) + cubic(np.subtract(along_m, 1e-6), 2)) / 2
    derivatives[corners[:-1], 2] = curvature[corners[:-1]]
    curve = interpolate().BPoly.from_derivatives(along_m, derivatives)
    shares = np.array(along_m[:-1])[:, None] + spans_m[:, None] * np.arange(_STEPS_A_LEG) / _STEPS_A_LEG
    return curve, np.append(shares, along_m[-1])


def _timetable(length_m: float, speed_m_s: float) -> tuple[Floats, Floats]:
    """Times, and the distance travelled at each. The speed rises and falls along half a cosine."""
    speed_m_s = min(speed_m_s, math.sqrt(length_m * _ACCELERATION_M_S2), length_m)  # or it would never be reached
    ramp_s = max(speed_m_s / _ACCELERATION_M_S2, 1)
    if (duration_s := 2 * REST_S + ramp_s + length_m / speed_m_s) > _MOST_DURATION_S:
        raise LidarError(f"{length_m:,.0f} m at {speed_m_s:g} m/s take over a day; raise the speed.")
    times_s: Floats = np.arange(0.0, math.ceil(duration_s / _SAMPLE_S) + 1) * _SAMPLE_S

    def since(start_s: float) -> Floats:
        rising_s = (times_s - start_s).clip(0, ramp_s)
        steady_s = (times_s - start_s - ramp_s).clip(0)
        return speed_m_s * (rising_s / 2 - ramp_s / math.tau * np.sin(math.pi * rising_s / ramp_s) + steady_s)

    return times_s, (since(REST_S) - since(REST_S + length_m / speed_m_s)).clip(0, length_m)
