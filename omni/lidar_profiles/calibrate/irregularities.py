"""A real unit's irregularities, measured on the patches near it: intensity scatter, range step, losses and lasers."""

import math
from statistics import median  # for a few dozen numbers, it is many times quicker than NumPy's

import numpy as np

from ..core.beams import Floats
from ..core.profile import Profile
from ..core.response import Irregularities
from . import limits
from .firings import shortest_gap
from .patches import Patches

CLOSE = f"from {limits.CLOSE_M[0]} to {limits.CLOSE_M[1]} m"
_NEIGHBOURS_VARIANCE = 1.5  # of a laser's difference from the mean of two others, over that of one laser
_MOST_PRODUCT = 12  # times the median; one in fifty squares of normal numbers is larger
_OFF_GRID = 0.1  # of a step


def measure_irregularities(patches: Patches) -> Irregularities:
    """NaN is a value that the patches do not show. `lost_share` counts single losses, whatever their cause."""
    close = close_patches(patches)
    flat = close.flat
    scatters = flat.intensity_scatter[np.isfinite(flat.intensity_scatter)]
    has_shots = np.count_nonzero(flat.shots) >= limits.FEWEST_PATCHES
    # A driver that has no intensities may send one number for all returns.
    has_intensity = len(scatters) >= limits.FEWEST_PATCHES and np.median(scatters) > limits.LEAST_SCATTER
    return Irregularities(
        intensity_noise=float(np.median(scatters)) if has_intensity else math.nan,
        range_step_m=_range_step_m(np.abs(close.range_changes_m).ravel()),
        lost_share=float(flat.lost_singly.sum() / flat.shots.sum()) if has_shots else math.nan,
        laser_offset_m=_laser_spread(close, close.further_m),
        laser_gain_spread=_laser_spread(close, close.brighter) if has_intensity else math.nan,
    )


def expected_irregularities(patches: Patches, profile: Profile) -> Irregularities:
    """What such patches would show of a profile."""
    own = Irregularities.of(profile)
    if not patches.mix_lasers:
        return own
    return own._replace(intensity_noise=math.hypot(own.intensity_noise, own.laser_gain_spread))


def close_patches(patches: Patches) -> Patches:
    return patches[(patches.range_m >= limits.CLOSE_M[0]) & (patches.range_m < limits.CLOSE_M[1])]


def _range_step_m(changes_m: Floats) -> float:
    """The step of which the changes are multiples. Unlike ranges, those do not depend on where a decoder puts zero."""
    changes_m = changes_m[changes_m > limits.LEAST_NOISE_M]
    if len(changes_m) < 10 * limits.FEWEST_PATCHES:
        return math.nan
    step_m = shortest_gap(np.sort(changes_m)[: len(changes_m) // 10])
    steps = changes_m[changes_m < 20.5 * step_m] / step_m  # over more, the first estimate's error adds up
    if np.mean(np.abs(steps - np.rint(steps)) < _OFF_GRID) < limits.ON_GRID_SHARE:
        return math.nan
    return float(step_m * np.median(steps / np.maximum(np.rint(steps), 1)))


def _laser_spread(patches: Patches, difference: Floats) -> float:
    """The lasers' standard deviation, from each patch's difference from the rings beside it.

    Each ring is cut into two parts of the scene. What the two have in common is the laser's doing, and not the scene's.
    """
    shown = np.flatnonzero(np.isfinite(difference))
    shown = shown[np.lexsort((patches.azimuth_deg[shown], patches.row[shown]))]
    rings = np.split(difference[shown], np.flatnonzero(np.diff(patches.row[shown])) + 1)
    products = [
        median(ring[: (len(ring) + 1) // 2]) * median(ring[(len(ring) + 1) // 2 :])
        for ring in map(np.ndarray.tolist, rings)
        if len(ring) >= limits.FEWEST_RING_PATCHES
    ]
    if len(products) < limits.FEWEST_RINGS:
        return math.nan
    # A ring that runs along the foot of a wall differs from its neighbours all the way round.
    most = _MOST_PRODUCT * np.median(np.abs(products))
    clipped = np.clip(products, -most, most)
    if not clipped.mean() > clipped.std() / math.sqrt(len(clipped)):
        return math.nan
    return math.sqrt(clipped.mean() / _NEIGHBOURS_VARIANCE)
