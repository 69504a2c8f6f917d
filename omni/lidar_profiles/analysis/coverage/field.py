"""The rays that a lidar fires in a given time, and the field of view that they fill."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...core.beams import Floats
from ...core.errors import LidarError
from ...core.profile import Profile
from ...core.rays import Rays, directions_at, rays
from ...sensors.figures import azimuth_field_deg
from ..blockage import range_limits_m

MOST_RAYS = 5_000_000
_OUTLINE_RAYS = 100_000  # of a non-repeating pattern
_SLICES = 72  # of the horizontal field


@dataclass(frozen=True, eq=False)
class RayPattern:
    """In the sensor frame, with an entry for each ray."""

    origin_m: Floats
    direction: Floats
    near_m: Floats
    far_m: Floats
    power: Floats  # as a share of the detector's peak power
    region: NDArray[np.int64]

    @classmethod
    def of(cls, profile: Profile, time_s: float | None) -> "RayPattern":
        """A pattern that repeats counts once, however long the time: its later points fall on its earlier ones."""
        parts = []
        for scan in _scans(profile, time_s):
            fired = rays(profile, scan)
            columns = [fired.origin_m, fired.direction, *range_limits_m(fired), _power(fired), fired.column("region")]
            if time_s is not None:
                in_time = scan * profile.period_ns + fired.exact_time_ns < time_s * 1e9 - 0.5
                columns = [column[in_time] for column in columns]
            parts.append(columns)
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """In the sensor frame: the lowest and the highest elevation at each of some azimuths, which rise."""

    azimuth_deg: Floats
    low_deg: Floats
    high_deg: Floats

    def holds(self, *ends: Floats) -> NDArray[np.bool_]:
        """Which of N × 3 unit vectors are inside. With two such arrays: which lines between them pass through it."""
        directions, first_deg = np.array(ends), self.azimuth_deg[0]
        azimuth_deg = (np.degrees(np.arctan2(directions[..., 1], directions[..., 0])) - first_deg) % 360 + first_deg
        elevation_deg = np.degrees(np.arcsin(directions[..., 2].clip(-1, 1)))
        low_deg, high_deg = (np.interp(azimuth_deg, self.azimuth_deg, end) for end in (self.low_deg, self.high_deg))
        sides = azimuth_deg <= self.azimuth_deg[-1], low_deg <= elevation_deg, elevation_deg <= high_deg
        return np.any(sides, axis=1).all(axis=0)

    @property
    def edges(self) -> Floats:
        """Unit vectors, 2 × N × 3: the lower edge and the upper edge."""
        return directions_at(self.azimuth_deg, [self.low_deg, self.high_deg])


@lru_cache(maxsize=8)
def field_of_view(profile: Profile) -> FieldOfView:
    first_deg, last_deg = azimuth_field_deg(profile)
    edges_deg = np.linspace(first_deg, last_deg, _SLICES + 1)
    beams = list(profile.states)
    if profile.model:
        beams += [profile.shots(scan) for scan in range(1, min(_OUTLINE_RAYS // len(beams[0]), 50))]
    elevation_deg = np.concatenate([state.elevation_deg for state in beams])
    if profile.rotation or first_deg == last_deg:
        return FieldOfView(
            edges_deg, *(np.full(len(edges_deg), end) for end in (min(elevation_deg), max(elevation_deg)))
        )
    azimuth_deg = np.concatenate([state.azimuth_deg for state in beams])
    from_middle_deg = (azimuth_deg - (first_deg + last_deg) / 2 + 180) % 360 - 180
    nearest = np.rint((from_middle_deg / (last_deg - first_deg) + 0.5) * _SLICES).astype(int).clip(0, _SLICES)
    low_deg, high_deg = np.full(_SLICES + 1, np.inf), np.full(_SLICES + 1, -np.inf)
    np.minimum.at(low_deg, nearest, elevation_deg)
    np.maximum.at(high_deg, nearest, elevation_deg)
    has_rays = np.isfinite(low_deg)
    return FieldOfView(edges_deg[has_rays], low_deg[has_rays], high_deg[has_rays])


def _scans(profile: Profile, time_s: float | None) -> range:
    """The first scans that differ."""
    if time_s is None or profile.rotation:
        return range(1)
    scans = range(0, math.ceil(time_s * profile.rate_hz - 1e-9), profile.state_step)
    scans = scans if profile.model else scans[: len(profile.states)]
    if (count := len(scans) * len(profile.states[0])) > MOST_RAYS and len(scans) > 1:
        raise LidarError(
            f"{profile.name} fires {count:,} rays in {time_s:g} s, and the limit is {MOST_RAYS:,}. Give a shorter time."
        )
    return scans


def _power(fired: Rays) -> Floats:
    power_w = fired.column("emitter_power_w")
    return np.where(power_w > 0, power_w / (fired.profile.detector.peak_power_w or 1), 1)
