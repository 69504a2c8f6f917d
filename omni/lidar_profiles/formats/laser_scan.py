"""A planar lidar's rays as the slots of a LaserScan."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.beams import PLANAR_SPREAD_DEG, Floats, Ints
from ..core.profile import Profile
from ..core.rays import rays, wrap_deg

_FLAT_M = 1e-3  # beams whose heights differ by more share no scan plane
_SAME_DEG = 1e-3


class ScanSlots(NamedTuple):
    """Evenly spaced directions in the device frame. Their angles rise, whichever way the lidar turns."""

    first_deg: float
    step_deg: float
    first_ns: int  # when the scan's first ray is fired
    step_ns: float  # 0 if the slots do not follow one sweep
    is_fired: NDArray[np.bool_]

    @property
    def last_deg(self) -> float:
        return self.first_deg + self.step_deg * (len(self.is_fired) - 1)

    def nearest(self, azimuth_deg: Floats) -> Ints:
        half_deg = (self.last_deg - self.first_deg) / 2
        past_first_deg = wrap_deg(azimuth_deg - self.first_deg - half_deg) + half_deg
        return np.rint(past_first_deg / (self.step_deg or 360)).clip(0, len(self.is_fired) - 1).astype(int)


def scan_slots(profile: Profile, scan: int = 0, *, from_behind: bool = False) -> ScanSlots | None:
    """None unless the scan's rays are one level, evenly spaced fan.

    With `from_behind`, the slots of a whole turn begin at -180°, wherever the scan does.
    """
    beams = profile.states[0]
    if not profile.is_planar or abs(beams.elevation_deg[0]) > PLANAR_SPREAD_DEG:
        return None
    if np.ptp(beams.vertical_offset_m) > _FLAT_M or not len(fired := rays(profile, scan)):
        return None
    azimuth_deg, first_ns = fired.unwrapped_azimuth_deg - profile.front_azimuth_deg, int(fired.time_ns[0])
    if len(fired) == 1:
        return ScanSlots(float(wrap_deg(azimuth_deg[0])), 0, first_ns, 0, np.array([True]))
    if not (steps := _steps(azimuth_deg)):
        return None
    step_deg, step_ns = float(np.ptp(azimuth_deg)) / steps, (int(fired.time_ns[-1]) - first_ns) / steps
    rising_deg = np.sort(azimuth_deg)
    gaps_deg = np.diff(rising_deg, append=rising_deg[0] + 360)
    if gaps_deg.max() < 1.5 * step_deg:
        first_deg, count = _whole_turn(azimuth_deg, step_deg)
        if from_behind:
            first_deg -= step_deg * int((first_deg + 180) / step_deg + _SAME_DEG)
    else:
        if gaps_deg.max() > gaps_deg[-1] + step_deg / 2:  # the scan starts inside the window, which stays in one piece
            rising_deg[gaps_deg.argmax() + 1 :] -= 360
            step_ns = 0
        half_deg = float(np.ptp(rising_deg)) / 2
        first_deg, count = wrap_deg(rising_deg.min() + half_deg) - half_deg, round(2 * half_deg / step_deg) + 1
    slots = ScanSlots(float(first_deg), step_deg, first_ns, step_ns, np.zeros(count, bool))
    slots.is_fired[slots.nearest(azimuth_deg)] = True
    return slots


def scan_plane_m(profile: Profile) -> float:
    """How far a planar lidar's scan plane lies above its prim. It is 0 for any other lidar."""
    height_m = float(profile.states[0].vertical_offset_m.mean())
    return height_m if height_m and scan_slots(profile) else 0.0


def _steps(azimuth_deg: Floats) -> int:
    """How many even steps lead from the first ray to the last. It is 0 if the rays are not evenly spaced."""
    swept_deg = azimuth_deg - azimuth_deg[0]
    if abs(step_deg := np.median(np.diff(swept_deg))) < 1e-4 or not 0 < abs(swept_deg[-1]) <= 360 + _SAME_DEG:
        return 0
    steps = np.cumsum([0, *np.rint(np.diff(swept_deg) / step_deg).astype(int)])
    is_even = (np.diff(steps) > 0).all() and np.abs(swept_deg / swept_deg[-1] * steps[-1] - steps).max() <= 0.05
    return int(steps[-1]) if is_even else 0


def _whole_turn(azimuth_deg: Floats, step_deg: float) -> tuple[float, int]:
    """The first angle and the number of slots. They begin where the scan does, as in the drivers' messages.

    Where a turn has a fraction of a step, every scan gets the larger count, because SLAM nodes refuse another.
    """
    per_turn = 360 / step_deg
    is_closed = abs(per_turn - round(per_turn)) * step_deg < _SAME_DEG
    first_deg = azimuth_deg[0] if is_closed else azimuth_deg.min()
    count = max(round(per_turn) if is_closed else math.ceil(per_turn), len(azimuth_deg))
    return first_deg - 360 * math.ceil((first_deg - 90 - _SAME_DEG) / 360), count
