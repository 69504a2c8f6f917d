"""The sensor's path during one sweep, as rows to interpolate linearly. Two rows with one time are a step."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from ..core.beams import Floats
from ..core.rays import rays
from ..scan import Scanner, Velocity
from ..scan.motion import START

# Interpolating the rows misplaces a point at 100 m by about 0.1 mm at most.
_TOLERANCE_M, _LEVER_M = 1e-4, 100
_MOST_HALVINGS = 8
_INSTANT_S = 1e-10  # no motion covers the tolerance within it

Sample = tuple[float, Floats]  # microseconds into the sweep, and the place: a position and a rotation vector


class Trajectory:
    def __init__(self, scanner: Scanner, index: int, keys: Sequence[float]) -> None:
        self._scanner, self._index, self._period_s = scanner, index, 1 / scanner.profile.rate_hz
        self._start_s = index * self._period_s
        self._start = scanner.pose(self._start_s)
        self._places: dict[float, Floats] = {}
        self._wraps: list[tuple[float, Floats]] = []  # when the rotation vector flips, and by how much

        span_s = self._period_s + (scanner.profile.tick_ns * 1e-9 if scanner.profile.rotation else 0)
        breaks_s = scanner.scene.clock.breaks_s(keys, self._start_s, span_s)
        samples = [self._sample(0.0), *(each for pair in pairwise(breaks_s) for each in self._up_to(*pair, 0))]
        times_us, places = zip(*samples, strict=True)
        # A step may have been put a little after its key, whose row then follows it.
        rows = np.column_stack([np.maximum.accumulate(times_us), np.round(places, 9) + 0]).tolist()
        self.rows: list[list[float]] = [row for row, _ in groupby(rows)]

    def mean_velocity(self) -> list[float]:
        """Linear, then angular, with whole turns counted."""
        wrapped = sum(change for time_s, change in self._wraps if time_s <= self._period_s)
        return ((self._place(self._period_s) - wrapped) / self._period_s).tolist()

    def _place(self, time_s: float) -> Floats:
        if time_s not in self._places:
            start, pose = self._start, self._scanner.pose(self._start_s + time_s)
            turned = Velocity.between(start, pose, 1).angular_rad_s  # a turn's axis is the same before and after it
            self._places[time_s] = np.array([*(pose[:3, 3] - start[:3, 3]) @ start[:3, :3], *turned])
        return self._places[time_s]

    def _sample(self, time_s: float) -> Sample:
        return round(time_s * 1e6, 3), self._place(time_s)

    def _up_to(self, first_s: float, last_s: float, halvings: int) -> list[Sample]:
        change = self._place(last_s) - self._place(first_s)

        def strays(share: float) -> bool:
            place = self._place(first_s + share * (last_s - first_s))
            return _size_m(place - self._place(first_s) - share * change) > _TOLERANCE_M

        if not (strays(0.5) or strays(0.25)):
            return [self._sample(last_s)]
        if halvings == _MOST_HALVINGS:
            return [*self._step(first_s, last_s), self._sample(last_s)]
        middle_s = first_s + 0.5 * (last_s - first_s)
        return self._up_to(first_s, middle_s, halvings + 1) + self._up_to(middle_s, last_s, halvings + 1)

    def _step(self, first_s: float, last_s: float) -> list[Sample]:
        """Both sides of a jump, if there is one: a held value changes at a key, and a rotation vector flips at 180°."""

        def distance_m(span_s: tuple[float, float]) -> float:
            return _size_m(self._place(span_s[1]) - self._place(span_s[0]))

        while last_s - first_s > _INSTANT_S:
            middle_s = first_s + 0.5 * (last_s - first_s)
            first_s, last_s = max((first_s, middle_s), (middle_s, last_s), key=distance_m)
            if distance_m((first_s, last_s)) <= _TOLERANCE_M:
                return []
        before, after = self._place(first_s), self._place(last_s)
        if np.linalg.norm(after[3:] - before[3:]) > 2 * np.pi - 1e-3:
            self._wraps.append((last_s, after - before))
        time_us = self._between_rays_us(last_s)
        return [(time_us, before), (time_us, after)]

    def _between_rays_us(self, step_s: float) -> float:
        """Rounding decides on which side of a step the scanner puts a ray that fires right on it, so follow that."""
        starts_s, time_ns = self._as_scanned
        start_s, time_us = starts_s[np.abs(starts_s - step_s).argmin()], round(step_s * 1e6, 3)
        if abs(start_s - step_s) > 1e-7:  # the scanner's path has no step here
            return time_us
        is_after = time_ns.astype(np.float32) * np.float32(1e-9) >= start_s
        written_us = (time_ns * 1e-3).astype(np.float32).astype(float)
        earliest_us = written_us[~is_after].max(initial=-1) + 1e-3
        return float(np.clip(time_us, earliest_us, written_us[is_after].min(initial=np.inf)))

    @cached_property
    def _as_scanned(self) -> tuple[np.ndarray, np.ndarray]:
        """When each piece of the scanner's path starts, in seconds, and each ray fires, in nanoseconds."""
        return self._scanner.prepare(self._index).track[:, START], rays(self._scanner.profile, self._index).time_ns


def _size_m(change: Floats) -> float:
    return max(np.abs(change[:3]).max(), np.abs(change[3:]).max() * _LEVER_M)
