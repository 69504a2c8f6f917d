"""The one place where a profile becomes rays."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .beams import COLUMNS, Beams, Floats, Ints
from .errors import LidarError
from .profile import Profile, Rotation
from .wording import brief

# Above the rounding of 32-bit angles near 360° and below the 0.0001° by which authored windows are widened.
ANGLE_TOLERANCE_DEG = 4e-5


@dataclass(frozen=True, eq=False)
class Rays:
    """One scan in firing order, in the sensor frame. Every array has one entry a ray."""

    profile: Profile
    exact_time_ns: Floats  # from the start of the scan
    unwrapped_azimuth_deg: Floats  # counter-clockwise from +X; it runs on past ±180° with the sweep
    tick: Ints  # from 0 in each scan; always 0 in solid state
    state: Ints
    emitter: Ints  # the beam's index in its state
    shots: Beams | None = None  # a solid-state scan's shots

    def __len__(self) -> int:
        return len(self.emitter)

    def column(self, name: str) -> Any:
        """A column of `Beams`, looked up for each ray."""
        states = self.profile.states
        if self.shots or len(states) == 1:
            return getattr(self.shots or states[0], name)[self.emitter]
        return np.stack([getattr(state, name) for state in states])[self.state, self.emitter]

    def columns(self) -> dict[str, Any]:
        """The scan as the columns of one explicit solid-state frame."""
        placed = {"azimuth_deg": self.unwrapped_azimuth_deg, "time_ns": self.exact_time_ns}
        return {name: placed[name] if name in placed else self.column(name) for name in COLUMNS}

    @cached_property
    def time_ns(self) -> Ints:
        return np.rint(self.exact_time_ns).astype(np.int64)

    @cached_property
    def azimuth_deg(self) -> Floats:
        """Counter-clockwise from +X, in (-180, 180]."""
        return wrap_deg(self.unwrapped_azimuth_deg)

    @cached_property
    def elevation_deg(self) -> Floats:
        return self.column("elevation_deg")

    @cached_property
    def channel(self) -> Ints:
        return self.column("channel")

    @cached_property
    def direction(self) -> Floats:
        """Unit vectors, N × 3."""
        return directions_at(self.azimuth_deg, self.elevation_deg)

    @cached_property
    def origin_m(self) -> Floats:
        """N × 3. A point is `origin_m + (range - distance_correction_m) * direction`."""
        origin_m = np.zeros((len(self), 3))
        origin_m[:, 2] = self.column("vertical_offset_m")
        if (left_m := self.column("horizontal_offset_m")).any():
            azimuth = np.radians(self.azimuth_deg)
            origin_m[:, 0], origin_m[:, 1] = -left_m * np.sin(azimuth), left_m * np.cos(azimuth)
        return origin_m


class Aims(NamedTuple):
    """The same scan as `Rays`, with only what a ray tracer needs."""

    direction: NDArray[np.float32]  # 3 × N unit vectors
    time_ns: NDArray[Any]  # whole numbers
    beam: NDArray[Any]  # each ray's place among `beams`, counted through them all
    beams: tuple[Beams, ...]  # their angles and times do not apply


def directions_at(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Floats:
    """Unit vectors, … × 3, for angles that broadcast together."""
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    level = np.cos(elevation)
    return np.stack(np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)), axis=-1)


def angles_of(directions: NDArray[Any]) -> tuple[Any, Any]:
    """The azimuths and the elevations of … × 3 vectors of any length, in degrees."""
    x, y, z = (directions[..., axis].copy() for axis in range(3))
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)))


def wrap_deg(angle_deg: Any) -> Any:
    """The same direction, in (-180, 180]."""
    return angle_deg - 360 * np.ceil((angle_deg - 180) / 360)


def covering_arc_deg(azimuth_deg: Floats) -> tuple[float, float]:
    """The start and the end of the shortest counter-clockwise arc that holds every azimuth."""
    ordered = np.sort(wrap_deg(azimuth_deg))
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    widest = gaps.argmax()
    return float(ordered[widest]), float(ordered[widest] + 360 - gaps[widest])


def checked_scan_number(scan: Any) -> int:
    if not isinstance(scan, Integral) or not 0 <= int(scan) < 2**31:
        raise LidarError(f"The scan number is {scan!r}; give a whole number from 0 to {2**31 - 1:,}.")
    return int(scan)


def rays(profile: Profile, scan: int = 0) -> Rays:
    """The rays of the scan that starts at `scan / profile.rate_hz` seconds, in firing order and in the sensor frame."""
    if not isinstance(profile, Profile):
        raise LidarError(f"The profile is {brief(repr(profile))}; give a Profile, from load_profile.")
    scan = checked_scan_number(scan)
    if profile.rotation:
        return _turn(profile, profile.rotation, scan)
    state = scan // profile.state_step % len(profile.states)
    beams = profile.shots(scan)
    zeros = np.zeros(len(beams), np.int64)
    return Rays(profile, beams.time_ns, beams.azimuth_deg, zeros, zeros + state, np.arange(len(beams)), beams)


def aims(profile: Profile, scan: int = 0) -> Aims:
    """One scan's rays for a ray tracer. A model may give them itself, through a method `aims`, without any angles."""
    if (turn := scan // profile.state_step) and (from_model := getattr(profile.model, "aims", None)):
        return from_model(turn, profile.rate_hz)
    fired = rays(profile, scan)
    # In 32 bits these take a fifth of the time. The absolute value keeps a vertical ray's azimuth.
    azimuth, elevation = ((angle * (math.pi / 180)).astype("f4") for angle in (fired.azimuth_deg, fired.elevation_deg))
    level = np.abs(np.cos(elevation))
    direction = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    if fired.shots:
        return Aims(direction, fired.time_ns, fired.emitter, (fired.shots,))
    return Aims(direction, fired.time_ns, fired.emitter + fired.state * len(profile.states[0]), profile.states)


def _turn(profile: Profile, rotation: Rotation, scan: int) -> Rays:
    # Ticks keep one cadence for ever, so with a fractional count a turn starts part of a tick late.
    start = scan * rotation.points_per_turn
    phase = math.ceil(start - 1e-9) - start
    tick = np.arange(math.ceil(rotation.points_per_turn - phase - 1e-9))
    # The state counter restarts with each turn, as reported from Isaac Sim 6.0.1.
    state = tick // profile.state_step % len(profile.states)
    position = (tick + max(phase, 0))[:, None]
    time_ns = position * profile.tick_ns + np.stack([beams.time_ns for beams in profile.states])[state]
    azimuth_deg = position * rotation.step_deg + rotation.start_azimuth_deg
    azimuth_deg = azimuth_deg + np.stack([beams.azimuth_deg for beams in profile.states])[state]
    fired = np.full(azimuth_deg.shape, True)
    if rotation.window_deg:
        first_deg, last_deg = rotation.window_deg
        past_first_deg = (azimuth_deg - first_deg + ANGLE_TOLERANCE_DEG) % 360
        fired = past_first_deg <= last_deg - first_deg + 2 * ANGLE_TOLERANCE_DEG
    ticks, emitters = np.nonzero(fired)
    return Rays(profile, time_ns[fired], azimuth_deg[fired], ticks, state[ticks], emitters)
