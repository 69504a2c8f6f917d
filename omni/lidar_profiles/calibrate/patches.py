"""Flat patches in a recording of any scene, and how the sensor's ranges scatter on them.

A patch is flat if its residuals look like noise and it lies in one plane with patches of two other rings. A planar
scanner's patch must lie on one line with two neighbours.

A patch is a run of shots along one ring, so that the lasers' different offsets add nothing to its scatter. A pattern
without rings is cut into strips of elevation instead. No test of flatness asks for a small scatter, short of
limits.MOST_SCATTER_M, because that would pick the patches on which the noise happened to be low.
"""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import unit_length
from ..core.beams import Floats, Ints
from ..core.detector import FULL_REFLECTIVITY
from ..core.profile import Profile
from ..formats.recordings.scans import MISS_M, Scan
from . import limits
from .bins import is_resampled
from .excerpt import Excerpt
from .firings import evened_gaps
from .no_fit import NoFit
from .ring_labels import label_rings
from .rings import draw_sample, fit_cones

SHOTS = 16  # in a patch
_FEWEST_RETURNS = 10
_TERMS = 3  # of the surface that is fitted to a patch
_MOST_POINTS = 250_000  # further scans would add time and no certainty
_ONE_TURN, _MOST_TURNS = 1.1, 8  # of a scan
_POINTS_A_RING = 60  # that show whether the lasers draw rings
_NEIGHBOUR_DEG = 0.7  # nearer rings would give a normal that is mostly noise
_SAME_PLANE = np.cos(np.radians(12))


@dataclass(frozen=True, eq=False)
class Patches:
    """An entry for each smooth patch. Those that are not known to be flat have no cosine."""

    range_m: Floats
    scatter_m: Floats  # the standard deviation of its ranges about the surface
    cosine: Floats  # of the angle of incidence; a planar scanner's walls are taken to be upright
    reflectivity: Floats  # the mean intensity, out of 255; NaN without any, or on an unknown scale
    shots: Floats  # between its first and its last return; 0 where the pattern does not show them
    lost: Floats  # of those shots
    lost_singly: Floats  # of those, the ones between two returns
    azimuth_deg: Floats
    elevation_deg: Floats
    is_level: Any  # ground or floor, if the sensor is upright
    intensity_scatter: Floats  # the standard deviation of its intensities about their trend, over their mean
    range_changes_m: Floats  # from each return to the next, and zeros where it has fewer: patches × (SHOTS - 1)
    row: Floats
    # Beside the rings above and below on the same surface; NaN where it has none.
    further_m: Floats  # by how much its range is longer
    brighter: Floats  # the logarithm of the factor by which its intensity is higher

    def __len__(self) -> int:
        return len(self.range_m)

    def __getitem__(self, chosen: Any) -> "Patches":
        return Patches(*(column[chosen] for column in vars(self).values()))

    @property
    def mix_lasers(self) -> bool:
        """Whether they are cut from a pattern without rings, so that the lasers' differences add to their scatter."""
        return bool(len(self)) and not self.shots.any()

    @property
    def flat(self) -> "Patches":
        return self[np.isfinite(self.cosine)]


class _Rows(NamedTuple):
    """A scan's returns, by row from the lowest and then by azimuth."""

    points: Floats  # N × 3
    intensity: Floats
    azimuth_deg: Floats
    elevation_deg: Floats
    row: Ints
    shot: Ints  # counts the lost shots too
    are_rings: bool


def recorded_patches(excerpt: Excerpt, profile: Profile) -> Patches:
    """An empty bin of a driver's is no lost shot, so a resampled recording shows none."""
    patches = find_patches([turn for scan in excerpt.kept.values() for turn in _turns(scan, profile)])
    none = np.zeros(len(patches))
    return replace(patches, shots=none, lost=none, lost_singly=none) if is_resampled(excerpt) else patches


def _turns(scan: Scan, profile: Profile) -> list[Scan]:
    """A file may hold several turns, whose firings would lie between each other and look like lost shots."""
    if not profile.rotation or scan.time_ns is None or np.ptp(scan.time_ns) < _ONE_TURN * profile.period_ns:
        return [scan]
    turn = (scan.time_ns - scan.time_ns.min()) // profile.period_ns
    return [scan[turn == number] for number in np.unique(turn)[:_MOST_TURNS]]


def find_patches(scans: Collection[Scan]) -> Patches:
    empty = {column.name: np.zeros(0, bool if column.name == "is_level" else float) for column in fields(Patches)}
    found, points = [replace(Patches(**empty), range_changes_m=np.zeros((0, SHOTS - 1)))], 0
    with np.errstate(all="ignore"):
        for scan in scans:
            if points >= _MOST_POINTS:
                break
            range_m = np.sqrt(np.square(scan.x, dtype=float) + np.square(scan.y) + np.square(scan.z))
            returns = scan[(range_m > limits.NEAREST_M) & (range_m < MISS_M / 2)]
            if len(returns) >= 3 * SHOTS:
                found.append(_patches(_rows(returns)))
                points += len(returns)
    patches = Patches(*map(np.concatenate, zip(*(vars(part).values() for part in found), strict=True)))
    return replace(patches, reflectivity=patches.reflectivity * _reflectivity_per_unit(scans))


def _reflectivity_per_unit(scans: Collection[Scan]) -> float:
    """Devices count to 255, and RTX to 2.55. Larger numbers are a signal strength, which tells no reflectance."""
    brightest = max((np.nanmax(scan.intensity) for scan in scans if scan.intensity is not None), default=np.nan)
    if brightest <= 1.001 * FULL_REFLECTIVITY / 100:
        return 100
    return 1 if brightest <= FULL_REFLECTIVITY else np.nan


def _rows(scan: Scan) -> _Rows:
    azimuth_deg, elevation_deg = scan.angles_deg()
    ring = _rings(scan, elevation_deg)
    row = _strips(azimuth_deg, elevation_deg) if ring is None else ring
    order = np.argsort(row * 720 + azimuth_deg)
    shot = np.arange(len(order))
    if ring is not None:
        shot = _shot_numbers(row[order], azimuth_deg[order])
        is_first_echo = np.diff(shot, prepend=-1) > 0
        order, shot = order[is_first_echo], shot[is_first_echo]
    points = np.column_stack([scan.x[order], scan.y[order], scan.z[order]]).astype(float)
    intensity = np.full(len(order), np.nan) if scan.intensity is None else scan.intensity[order].astype(float)
    return _Rows(points, intensity, azimuth_deg[order], elevation_deg[order], row[order], shot, ring is not None)


def _rings(scan: Scan, elevation_deg: Floats) -> Ints | None:
    """Each point's ring, from the lowest. None if the lasers draw no rings."""
    if np.ptp(scan.z) < 1e-3:
        return np.zeros(len(scan), np.int64)
    channel = scan.channel
    if channel is None or SHOTS * int(channel.max()) > len(scan):  # a solid-state profile numbers its shots
        try:
            channel = label_rings([scan], np.inf)[0].channel
        except NoFit:
            return None
    channel = channel.astype(np.int64)
    count = np.bincount(channel)
    mean_deg = np.bincount(channel, elevation_deg) / count
    # A lens is not at the centre, so in a small room a ring's elevations vary by degrees. Its points lie on a cone.
    sample = draw_sample([replace(scan, channel=channel)], len(count), _POINTS_A_RING * len(count))
    cones, residual_deg = fit_cones(sample, len(count))
    if not len(residual_deg) or np.median(np.abs(residual_deg)) > 5 * limits.MAX_RING_SPREAD_DEG:
        return None
    is_shown = np.isfinite(cones.origin_m)
    aim_deg = np.degrees(np.arctan(cones.given(np.median(cones.origin_m[is_shown]) if is_shown.any() else 0)[0]))
    return np.argsort(np.argsort(np.where(cones.nearness > 0, aim_deg, mean_deg)))[channel]


def _strips(azimuth_deg: Floats, elevation_deg: Floats) -> Ints:
    """Of such a height that a patch is about square."""
    height_deg = np.sqrt(np.ptp(azimuth_deg) * np.ptp(elevation_deg) * SHOTS / len(azimuth_deg))
    return ((elevation_deg - elevation_deg.min()) / max(height_deg, 1e-3)).astype(np.int64)


def _shot_numbers(ring: Ints, azimuth_deg: Floats) -> Ints:
    """They rise by one from each firing of a ring to the next, and by a patch's worth from ring to ring."""
    gaps_deg = np.diff(azimuth_deg, prepend=azimuth_deg[0])
    least_deg = 0.2 * np.quantile(gaps_deg, 0.75)  # a smaller gap is between two echoes of one shot
    steps = np.ones(len(ring))
    starts = np.flatnonzero(np.diff(ring)) + 1
    for own_deg, own_steps in zip(np.split(gaps_deg, starts), np.split(steps, starts), strict=True):
        if (own_deg > least_deg).any():
            own_deg = evened_gaps(own_deg, least_deg)
            between_deg = np.sort(own_deg[own_deg > least_deg])
            usual_deg = between_deg[int(0.3 * (len(between_deg) - 1))]
            own_steps[:] = own_deg / between_deg[between_deg < 1.5 * usual_deg].mean()
        own_steps[0] = SHOTS
    # Noise or rounding in an azimuth makes a long gap beside a short one, and no shot is lost there.
    gaps = np.flatnonzero(gaps_deg > least_deg)
    one, other = steps[gaps[:-1]], steps[gaps[1:]]
    pairs = np.flatnonzero((np.maximum(one, other) > 1.5) & (one + other < 2.5))
    steps[gaps[pairs]] = steps[gaps[pairs + 1]] = 1
    return np.cumsum(np.rint(steps).astype(np.int64))


def _patches(rows: _Rows) -> Patches:
    group = rows.row * (rows.shot[-1] + 1) + rows.shot // SHOTS
    _, first, count = np.unique(group, return_index=True, return_counts=True)
    first, count = first[count >= _FEWEST_RETURNS], count[count >= _FEWEST_RETURNS]
    last = first + count - 1
    member = np.minimum(first[:, None] + np.arange(SHOTS), last[:, None])  # patches × SHOTS
    is_member = np.arange(SHOTS) < count[:, None]

    def mean(values: Floats) -> Floats:
        return np.einsum("ps,ps...->p...", is_member / count[:, None], values)

    points, azimuths_deg, elevations_deg = rows.points[member], rows.azimuth_deg[member], rows.elevation_deg[member]
    ranges_m, azimuth_deg, elevation_deg = np.linalg.norm(points, axis=2), mean(azimuths_deg), mean(elevations_deg)
    across, up = azimuths_deg - azimuth_deg[:, None], elevations_deg - elevation_deg[:, None]
    residuals_m = _residuals_m(ranges_m, is_member, across, np.square(across) if rows.are_rings else up)
    squares = np.square(residuals_m).sum(axis=1)
    scatter_m = np.sqrt(squares / (count - _TERMS))
    is_exact = scatter_m < limits.LEAST_NOISE_M  # what is left is rounding, which need not look like noise
    is_noise = np.square(np.diff(residuals_m) * is_member[:, 1:]).sum(axis=1) > limits.STEP_LIKE * squares
    is_noise &= np.abs(residuals_m).max(axis=1, initial=0) < limits.OUTLIER * scatter_m
    is_smooth = (is_exact | is_noise) & (scatter_m < limits.MOST_SCATTER_M)

    centre = mean(points)
    along = unit_length(mean((points - centre[:, None]) * across[..., None]))
    place = _Places(rows.row[first], azimuth_deg, elevation_deg, centre, along, is_smooth)
    normal = _normals(place) if rows.row[-1] > rows.row[0] else _wall_normals(place)
    shots = (rows.shot[last] - rows.shot[first] - 1.0) if rows.are_rings else np.zeros(len(first))
    intensities = rows.intensity[member]
    intensity = mean(intensities)
    unevenness = intensities - intensity[:, None]
    unevenness -= across * (mean(unevenness * across) / mean(np.square(across)))[:, None]
    further_m, brighter = _beside_neighbours(place, intensity) if rows.are_rings else np.full((2, len(first)), np.nan)
    return Patches(
        range_m=mean(ranges_m),
        scatter_m=scatter_m,
        cosine=np.abs(_dot(normal, unit_length(centre))),
        reflectivity=intensity,
        shots=shots,
        lost=np.maximum(shots - (count - 2), 0),
        lost_singly=np.sum(np.diff(rows.shot[member]) == 2, axis=1, dtype=float),
        azimuth_deg=azimuth_deg,
        elevation_deg=elevation_deg,
        is_level=(np.abs(normal[:, 2]) > _SAME_PLANE) & (centre[:, 2] < 0),
        intensity_scatter=np.sqrt(mean(np.square(unevenness)) * count / (count - 2)) / intensity,
        range_changes_m=np.diff(ranges_m),
        row=place.row.astype(float),
        further_m=further_m,
        brighter=brighter,
    )[is_smooth]


def _residuals_m(ranges_m: Floats, is_member: Any, *terms: Floats) -> Floats:
    """On a plane, 1 / range is linear in the ray's direction."""
    design = np.stack([np.ones_like(ranges_m), *terms], axis=2) * is_member[..., None]
    normal_matrix = design.transpose(0, 2, 1) @ design + 1e-12 * np.eye(_TERMS)
    weights = np.linalg.solve(normal_matrix, design.transpose(0, 2, 1) @ (1 / ranges_m)[..., None])
    return np.where(is_member, ranges_m - 1 / (design @ weights)[..., 0], 0)


class _Places(NamedTuple):
    """Where the patches lie, by row and then by azimuth."""

    row: Ints
    azimuth_deg: Floats
    elevation_deg: Floats
    centre: Floats
    along: Floats  # the row's direction on the surface
    is_smooth: Any


def _normals(place: _Places) -> Floats:
    """NaN unless a patch lies in one plane with smooth patches of two other rows."""
    normal = np.full(place.centre.shape, np.nan)
    if not len(normal):
        return normal
    rows_per_deg = np.ptp(place.row) / max(np.ptp(place.elevation_deg), 1e-3)
    stride = max(round(_NEIGHBOUR_DEG * rows_per_deg), 1)
    towards = {rows: _normals_towards(place, rows * stride) for rows in (-2, -1, 1, 2)}
    for one, other in ((1, 2), (-1, -2), (-1, 1)):
        is_flat = _dot(towards[one], towards[other]) > _SAME_PLANE
        normal[is_flat] = unit_length(towards[one] + towards[other])[is_flat]
    return normal


def _normals_towards(place: _Places, rows: int) -> Floats:
    """Of the plane through each patch and the one so many rows above it; NaN if that is absent, rough or askew."""
    other, is_usable = _neighbours(place, rows)
    normal = unit_length(np.cross(place.along, place.centre[other] - place.centre)) * np.sign(rows)
    is_in_plane = np.square(_dot(normal, place.along[other])) < 1 - _SAME_PLANE**2
    return np.where((is_usable & is_in_plane)[:, None], normal, np.nan)


def _neighbours(place: _Places, rows: int) -> tuple[Ints, Any]:
    """The nearest patch so many rows above each one, and whether that is smooth and in the same direction."""
    key = place.row * 720 + place.azimuth_deg
    other = np.searchsorted((key[1:] + key[:-1]) / 2, key + rows * 720)
    is_beside = np.abs(key[other] - key - rows * 720) <= np.median(np.diff(key, append=key[-1]))
    return other, is_beside & place.is_smooth[other]


def _beside_neighbours(place: _Places, intensity: Floats) -> Any:
    """`Patches.further_m` and `brighter`. Flatness is not asked for, as lasers with large offsets would fail that."""
    if not len(intensity):
        return np.zeros((2, 0))
    sideways = unit_length(np.cross((0, 0, 1), place.centre))
    is_usable, ranges_m, elevations, log_intensities = np.True_, [], [], []
    for rows in (-1, 1):
        other, is_beside = _neighbours(place, rows)
        centre, along = place.centre[other], place.along[other]
        point = centre - along * (_dot(centre, sideways) / _dot(along, sideways))[:, None]  # at this patch's azimuth
        is_usable = is_usable & is_beside & (_dot(along, place.along) > _SAME_PLANE)
        ranges_m.append(np.linalg.norm(point, axis=1))
        elevations.append(np.arcsin(point[:, 2] / ranges_m[-1]))
        log_intensities.append(np.log(intensity[other]))
    range_m = np.linalg.norm(place.centre, axis=1)
    elevation = np.arcsin(place.centre[:, 2] / range_m)
    below, above = np.sin(elevation - elevations[0]), np.sin(elevations[1] - elevation)
    between_m = np.sin(elevations[1] - elevations[0]) / (above / ranges_m[0] + below / ranges_m[1])  # on their line
    # On a slant, a small error in a laser's angle would look like an offset.
    is_usable &= np.abs(ranges_m[1] - ranges_m[0]) < limits.MOST_OFFSET_M + range_m * (below + above)
    is_usable &= (np.abs(range_m - between_m) < limits.MOST_OFFSET_M) & (below > 0) & (above > 0)
    return np.where(is_usable, [range_m - between_m, np.log(intensity) - np.mean(log_intensities, axis=0)], np.nan)


def _wall_normals(place: _Places) -> Floats:
    """In a planar scan. NaN unless a patch lies on one line with the two that come before it, or after, or around."""
    centre, normal = place.centre, np.full(place.centre.shape, np.nan)
    steps = unit_length(np.diff(centre, axis=0))
    is_smooth = place.is_smooth[:-2] & place.is_smooth[1:-1] & place.is_smooth[2:]
    start = np.flatnonzero((_dot(steps[1:], steps[:-1]) > _SAME_PLANE) & is_smooth)
    for offset in (0, 2, 1):
        normal[start + offset] = unit_length(np.cross(centre[start + 2] - centre[start], (0, 0, 1)))
    return normal


def _dot(one: Floats, other: Floats) -> Floats:
    return np.einsum("ij,ij->i", one, other)
