"""Rings for points that have no channel."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np

from ..core.beams import Floats, Ints
from ..core.rays import wrap_deg
from ..formats.recordings.scans import Scan
from ..importers.calibration import MAX_CHANNELS
from . import limits
from .no_fit import NoFit, TooFew
from .rings import Sample, draw_sample, fit_cones, ring_means

_SEARCH_POINTS = 2500
_LENS_UNIT_M = 0.02 / 256
_HISTOGRAM_BINS = 24


def label_rings(scans: list[Scan], within_deg: float = limits.SAME_ELEVATION_DEG) -> list[Scan]:
    """Give each point its ring, counted upwards. Points further than `within_deg` from any are left out."""
    fullest = max(scans, key=len)
    if np.count_nonzero(fullest.polar()[1] > limits.NEAREST_M) < 2 * limits.FEWEST_RING_POINTS:
        raise TooFew("it has too few points")
    try:
        return _by_elevation(scans, fullest, within_deg)
    except NoFit:
        by_order = [labelled for scan in scans if (labelled := _by_order(scan))]
        if len(by_order) < len(scans) or len({scan.channel.max() for scan in by_order}) > 1:
            raise
        return by_order


def _by_elevation(scans: list[Scan], fullest: Scan, within_deg: float) -> list[Scan]:
    ahead_m, up_m = _lens_m(fullest)
    polars = [scan.polar() for scan in scans]
    elevations = [np.degrees(np.arctan2(z_m - up_m, level_m - ahead_m)) for _, level_m, z_m in polars]
    azimuth_deg, level_m, _ = polars[scans.index(fullest)]
    is_far = level_m > limits.NEAREST_M
    bands_deg, ring_of_band = _bands(elevations[scans.index(fullest)][is_far], azimuth_deg[is_far], level_m[is_far])
    labelled = []
    for scan, elevation_deg in zip(scans, elevations, strict=True):
        band = np.searchsorted((bands_deg[1:, 0] + bands_deg[:-1, 1]) / 2, elevation_deg)
        beyond_deg = np.maximum(bands_deg[band, 0] - elevation_deg, elevation_deg - bands_deg[band, 1])
        labelled.append(replace(scan, channel=ring_of_band[band])[beyond_deg < within_deg])
    # Seen from the wrong place, one laser's near and far returns would count as several rings.
    rings = int(ring_of_band.max()) + 1
    if not _share_a_lens(draw_sample([labelled[scans.index(fullest)]], rings, 60 * rings), rings, ahead_m, up_m):
        raise NoFit("its points have no channel, and its lasers share no lens from which their rings would show")
    return labelled


def _share_a_lens(sample: Sample, rings: int, ahead_m: float, up_m: float) -> bool:
    cones, _ = fit_cones(sample, rings)
    lens_m = up_m - ahead_m * cones.mean
    # A piece of a ring is too short to settle its origin, but it is much sharper from there than from a wrong lens.
    seen_deg = np.degrees(np.arctan2(sample.z_m - up_m, sample.level_m - ahead_m))
    (mean_deg,) = ring_means(sample.ring, rings, seen_deg)
    blur_deg = np.sqrt(ring_means(sample.ring, rings, (seen_deg - mean_deg[sample.ring]) ** 2)[0])
    is_piece = (np.abs(cones.likely_m - lens_m) > limits.OFF_LENS_M) & (cones.likely_m != 0)
    is_piece &= blur_deg > limits.CLEARLY_BETTER * cones.residual + limits.ANGLE_ERROR_DEG
    return bool(np.mean((np.abs(cones.origin_m - lens_m) > limits.ONE_LENS_M) | is_piece) <= 0.1)


def _by_order(scan: Scan) -> Scan | None:
    """The rings of a file that lists one whole turn after another, as KITTI's do. Their lasers may lie far apart."""
    azimuth_deg, elevation_deg = scan.angles_deg()
    steps_deg = wrap_deg(np.diff(azimuth_deg))
    if not np.median(np.abs(np.diff(elevation_deg))) < abs(np.median(steps_deg)) / 2 < 0.5:
        return None
    sign = np.sign(np.median(steps_deg))
    # A step far backwards is a long stretch without returns, and a short one comes from the laser's origin.
    turned_deg = sign * azimuth_deg[0] + np.append(0, np.cumsum((sign * steps_deg + 20) % 360 - 20))
    turns = [np.floor((turned_deg - seam_deg) / 360).astype(np.int64) for seam_deg in (0, 180)]
    turns = [turn - turn.min() for turn in turns]
    if max(turn.max() for turn in turns) >= MAX_CHANNELS:
        return None
    turn = min(turns, key=lambda turn: _cone_miss_deg(replace(scan, channel=turn)))
    count = np.bincount(turn)
    if len(count) < 3 or count.min() < limits.FEWEST_RING_POINTS:
        return None
    middles_deg = np.array([np.median(elevation_deg[turn == number]) for number in range(len(count))])
    if np.median(np.diff(np.sort(middles_deg))) < limits.RING_GAP_DEG:  # one laser's turns
        return None
    return replace(scan, channel=np.argsort(np.argsort(middles_deg))[turn])


def _cone_miss_deg(scan: Scan) -> float:
    """With the wrong seam, each ring holds a half of two lasers' turns, and lies on no cone."""
    rings = int(scan.channel.max()) + 1
    return float(fit_cones(draw_sample([scan], rings, 60 * rings), rings)[0].residual.mean())


def _lens_m(scan: Scan) -> tuple[float, float]:
    """The beams leave one lens, so seen from there each ring has one elevation. This searches for that place."""
    random = np.random.default_rng(0)
    _, level_m, z_m = scan[random.integers(len(scan), size=8 * _SEARCH_POINTS)].polar()
    level_m, z_m = np.unique(np.array([level_m, z_m])[:, level_m > limits.NEAREST_M], axis=1)
    # Only rings with near and far points show the place, so each range gets its share of the sample.
    band = np.floor(2 * np.log2(level_m / limits.NEAREST_M)).astype(np.int64)
    chosen = np.argsort(random.random(len(band)) * np.bincount(band)[band])[:_SEARCH_POINTS]
    level_m, z_m = level_m[chosen].astype(np.float32), z_m[chosen].astype(np.float32)
    if len(z_m) < limits.FEWEST_RING_POINTS:
        return 0.0, 0.0

    @cache
    def blur(lens: tuple[int, int]) -> float:
        elevation = np.sort(np.arctan2(z_m - lens[1] * _LENS_UNIT_M, level_m - lens[0] * _LENS_UNIT_M))
        return float(np.log(elevation[4:] - elevation[:-4] + 1e-6).mean())

    lens, step = (0, 0), round(0.02 / _LENS_UNIT_M)
    if blur(lens) > np.log(2e-6):  # not yet sharp
        lens = min(((ahead * step, up * step // 2) for ahead in range(4) for up in range(-10, 31)), key=blur)
        while step:
            around = [(lens[0] + i * step, lens[1] + j * step) for i in (0, -1, 1) for j in (0, -1, 1)]
            around = [place for place in around if max(map(abs, place)) * _LENS_UNIT_M < limits.MAX_ORIGIN_M]
            step = step // 2 if min(around, key=blur) == lens else step
            lens = min(around, key=blur)
    return lens[0] * _LENS_UNIT_M, lens[1] * _LENS_UNIT_M


def _bands(elevation_deg: Floats, azimuth_deg: Floats, level_m: Floats) -> tuple[Floats, Ints]:
    """The lowest and highest elevation of each band in which points crowd, and the ring that it belongs to."""
    order = np.argsort(elevation_deg)
    ordered_deg = elevation_deg[order]
    # Stray points must not join two rings, so only those with close neighbours count.
    is_crowded = np.convolve(ordered_deg[3:] - ordered_deg[:-3] < limits.RING_GAP_DEG / 4, np.ones(4)) > 0
    order, ordered_deg = order[is_crowded], ordered_deg[is_crowded]
    runs = np.split(order, np.flatnonzero(np.diff(ordered_deg) > limits.RING_GAP_DEG) + 1)
    bands = [
        band for run in runs if len(run) >= limits.FEWEST_RING_POINTS for band in _split_at_valleys(run, elevation_deg)
    ]
    bands = [band for band in bands if elevation_deg[band].std() < limits.MAX_RING_SPREAD_DEG / 3]
    is_labelled = sum(map(len, bands)) > limits.LABELLED_SHARE * len(elevation_deg)
    if not is_labelled or len(bands) > min(MAX_CHANNELS, len(elevation_deg) / 30):
        raise NoFit("its points have no channel and form no separate rings")
    is_new = [not _is_one_ring(*pair, elevation_deg, azimuth_deg, level_m) for pair in pairwise(bands)]
    return elevation_deg[np.array([band[[0, -1]] for band in bands])], np.cumsum([0, *is_new])


def _split_at_valleys(points: Ints, elevation_deg: Floats) -> list[Ints]:
    """Noise joins rings that lie close together, but leaves few points between them. `points` rise in elevation."""
    ordered_deg = elevation_deg[points]
    if np.ptp(ordered_deg) < 2 * limits.SAME_ELEVATION_DEG:
        return [points]
    bins = max(_HISTOGRAM_BINS, int(np.ptp(ordered_deg) / limits.SAME_ELEVATION_DEG))
    count, edges_deg = np.histogram(ordered_deg, bins)
    lower_peak = np.minimum(np.maximum.accumulate(count), np.maximum.accumulate(count[::-1])[::-1])
    depth = np.where(lower_peak >= limits.FEWEST_RING_POINTS, (count + 1) / (lower_peak + 1), 1)
    is_sure = lower_peak - count > 4 * np.sqrt(lower_peak + count)
    if not (valleys := np.flatnonzero((depth < 0.3) & is_sure)).size:
        return [points]
    valley = valleys[depth[valleys].argmin()]
    parts = np.split(points, [np.searchsorted(ordered_deg, edges_deg[valley : valley + 2].mean())])
    return [band for part in parts for band in _split_at_valleys(part, elevation_deg)]


def _is_one_ring(lower: Ints, upper: Ints, elevation_deg: Floats, azimuth_deg: Floats, level_m: Floats) -> bool:
    """Whether two bands are one laser's near and far returns: they lie on one cone, and not in the same directions."""
    apart = np.radians(elevation_deg[upper].mean() - elevation_deg[lower].mean())
    if apart > limits.OFF_LENS_M * abs((1 / level_m[upper]).mean() - (1 / level_m[lower]).mean()):
        return False
    sectors = [set(np.floor(azimuth_deg[band]).tolist()) for band in (lower, upper)]
    return len(sectors[0] & sectors[1]) < 0.7 * min(map(len, sectors))
