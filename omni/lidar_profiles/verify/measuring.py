"""Measuring a lidar's rays from its points alone: two domes give two points on each ray, and so its line.

The inner dome grows at a known speed, so a ray's range also gives its firing time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pxr import Usd

from ..core.beams import Floats
from ..core.detector import RATED, REGULAR
from ..core.profile import Profile
from ..core.rays import angles_of
from ..core.response import rated_range_m, region_range_ratios
from ..scan import Cloud, Scanner, Scene
from .expected import ExpectedShots
from .figures import ExpectedFigures
from .scenes import LIDAR, Plate, dome_radius_m, with_dome, with_plates

CLOCK_S = 3.0
_USUAL_RANGE_M = 10.0
_NARROW_DEG = 0.1
_NOISE_SAMPLES, _MOST_NOISE_SCANS = 4000, 12


@dataclass(frozen=True, eq=False)
class TracedRays:
    """The rays that both domes returned, in firing order."""

    fired: int
    ray: np.ndarray
    point_m: Floats  # on the outer dome
    range_m: Floats
    direction: Floats
    time_ns: np.ndarray
    channel: np.ndarray
    emitter: np.ndarray

    def __len__(self) -> int:
        return len(self.ray)

    @cached_property
    def azimuth_deg(self) -> Floats:
        return angles_of(self.direction)[0]

    @cached_property
    def elevation_deg(self) -> Floats:
        return angles_of(self.direction)[1]


@dataclass(frozen=True)
class MeasuredEcho:
    range_m: float
    intensity: float


class TestRange:
    """Two domes and flat targets around one lidar, which measure its rays from its points alone.

    The inner dome grows steadily, so that a point on it also tells the stage's time.
    """

    def __init__(self, stage: Usd.Stage, profile: Profile, figures: ExpectedFigures, shots: ExpectedShots) -> None:
        self._stage, self._profile = stage, profile
        near_m = float((shots.near_m + np.linalg.norm(shots.lens_m, axis=1) - shots.range_at_lens_m).max())
        far_m = float((shots.far_m - shots.range_at_lens_m).min())
        self.reflectance = min(max(0.5, 1.1 * figures["min_reflectance"]), 1)
        if figures["response"] == RATED:
            rated_m = rated_range_m(figures.detector, self.reflectance) / region_range_ratios(figures.detector).max()
            far_m = min(far_m, max(rated_m, 2 * near_m))
        elif figures["intensity_processing"] != "normalization":  # the threshold rises past the reference range too
            far_m = min(far_m, max(figures["min_reflectance_range_m"], 2 * near_m))
        self.outer_m = min(max(_USUAL_RANGE_M, 4 * near_m), near_m + 0.85 * (far_m - near_m))
        self.inner_m = near_m + 0.4 * (self.outer_m - near_m)
        self._growth_m_s = 0.1 * (self.outer_m - near_m) / CLOCK_S
        growing_m = {0.0: self.inner_m, 4 * CLOCK_S: self.inner_m + 4 * CLOCK_S * self._growth_m_s}
        self._domes = [
            Scene(with_dome(stage, radii_m, self.reflectance)) for radii_m in (growing_m, {0.0: self.outer_m})
        ]
        self._inner, self._outer = (self._scanner(dome) for dome in self._domes)
        self._clouds: dict[tuple[Scanner, int], Cloud] = {}
        footprint_deg = max(figures["horizontal_divergence_deg"], figures["vertical_divergence_deg"])
        is_beam = figures["ray_type"] != "idealized"
        self._half_width = np.radians(max(_NARROW_DEG, footprint_deg) if is_beam else _NARROW_DEG)

    def _scanner(self, scene: Scene, noise: bool = False) -> Scanner:
        # The range noise is judged alone. RTX has no irregularities, and their offsets would count as a bias.
        profile = replace(self._profile, detector=replace(self._profile.detector, **REGULAR))
        return Scanner(scene, LIDAR, noise=noise, profile=profile, frame="sensor", compensated=False)

    def _cloud(self, scanner: Scanner, scan: int) -> Cloud:
        if (scanner, scan) not in self._clouds:
            self._clouds[scanner, scan] = scanner.scan(scan)
        return self._clouds[scanner, scan]

    def trace(self, scan: int) -> TracedRays:
        inner, outer = self._cloud(self._inner, scan), self._cloud(self._outer, scan)
        near, far = _same_rays(inner, outer)
        point_m, ray = outer.xyz[far].astype(float), outer.ray[far]
        direction = point_m - inner.xyz[near]
        direction /= np.sqrt(np.einsum("ij,ij->i", direction, direction))[:, None]
        stamps = (outer.time_ns[far], outer.channel[far], outer.rays.emitter[ray])
        return TracedRays(outer.ray_count, ray, point_m, outer.range_m[far].astype(float), direction, *stamps)

    def start_s(self, scan: int) -> float:
        """When a scan started, by the growing dome."""
        cloud = self._cloud(self._inner, scan)
        some = slice(None, None, len(cloud) // 200 + 1)
        met_s = (dome_radius_m(cloud.xyz[some].astype(float)) - self.inner_m) / self._growth_m_s
        return float(np.mean(met_s - cloud.time_ns[some] * 1e-9)) if len(cloud) else np.nan

    def range_errors_m(self) -> list[tuple[float, Floats]]:
        """The noisy ranges less the exact ones, on the inner dome and on the outer one, each with its mean radius."""
        errors_m = []
        domes = ((self._inner, self.inner_m, self._growth_m_s), (self._outer, self.outer_m, 0))
        for scene, (clean, radius_m, growth_m_s) in zip(self._domes, domes, strict=True):
            noisy, found = self._scanner(scene, noise=True), np.zeros(0)
            for scan in range(_MOST_NOISE_SCANS):
                pair = noisy.scan(scan), self._cloud(clean, scan)
                ours, true = _same_rays(*pair)
                found = np.append(found, pair[0].range_m[ours] - pair[1].range_m[true])
                if len(found) >= _NOISE_SAMPLES:
                    break
            errors_m.append((radius_m + growth_m_s * (scan + 1) / 2 / noisy.profile.rate_hz, found))
        return errors_m

    def hits_targets(self, shots: ExpectedShots, chosen: Sequence[int]) -> list[bool]:
        """Whether each of these shots finds a narrow target that stands where the spec sends it."""
        centres_m = shots.lens_m[chosen] + self.outer_m * shots.direction[chosen]
        half_m = self.outer_m * self._half_width
        lines = zip(centres_m, shots.direction[chosen], strict=True)
        cloud = self._shoot([(Plate(self.outer_m), *line, half_m) for line in lines])
        return [
            bool((np.linalg.norm(cloud.xyz[cloud.ray == shot] - centre_m, axis=1) < 2 * half_m).any())
            for shot, centre_m in zip(chosen, centres_m, strict=True)
        ]

    def echoes(
        self, traced: TracedRays, usable: np.ndarray, lanes: Sequence[Sequence[Plate]]
    ) -> list[list[MeasuredEcho]]:
        """Each lane's plates stand on a ray of their own, as it was traced. Returns each lane's echoes."""
        probes, found = _spread(traced.direction, usable, len(lanes), 8 * self._half_width), []
        for start in range(0, len(lanes), len(probes)):
            batch = list(zip(probes, lanes[start:], strict=False))
            placed = [
                (
                    plate,
                    traced.point_m[probe] + (plate.range_m - traced.range_m[probe]) * traced.direction[probe],
                    traced.direction[probe],
                    plate.range_m * self._half_width,
                )
                for probe, lane in batch
                for plate in lane
            ]
            cloud = self._shoot(placed)
            for probe, _ in batch:
                own = cloud.ray == traced.ray[probe]
                found.append(list(map(MeasuredEcho, cloud.range_m[own].tolist(), cloud.intensity[own].tolist())))
        return found

    def _shoot(self, placed: list[Any]) -> Cloud:
        return self._scanner(Scene(with_plates(self._stage, placed))).scan(0)


def _same_rays(one: Cloud, other: Cloud) -> tuple[Any, Any]:
    """Indices of the points that the same rays gave in both."""
    if np.array_equal(one.ray, other.ray):
        return slice(None), slice(None)
    return np.intersect1d(one.ray, other.ray, return_indices=True)[1:]


def _spread(direction: Floats, usable: np.ndarray, count: int, least_gap: float) -> list[int]:
    """Up to `count` of the usable rays, as far apart as may be."""
    candidates = usable[np.linspace(0, len(usable) - 1, min(len(usable), 997)).astype(int)]
    chosen: list[int] = []
    gap = np.full(len(candidates), np.inf)
    while len(chosen) < count and gap.max() > least_gap:
        chosen.append(int(candidates[gap.argmax()]))
        gap = np.minimum(gap, np.linalg.norm(direction[candidates] - direction[chosen[-1]], axis=1))
    return chosen
