"""The range noise and the irregularities of a spec, fitted to the patches of a recording."""

import math
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..core.beams import Floats, Ints
from ..core.detector import DETECTOR_PARAMETERS, MATCHED, RATED
from ..core.profile import Profile
from ..core.response import has_several_lasers
from ..sensors import build_profile
from . import limits
from .draft import Draft
from .irregularities import CLOSE, close_patches, measure_irregularities
from .patches import Patches
from .realism import Prediction, distance_bands, measure_bands

_MOST_PATCHES = 200  # of each band
_NEAR_NOISES_M = np.geomspace(limits.LEAST_NOISE_M, limits.MOST_SCATTER_M, 16)
_REFINEMENTS = np.geomspace(1 / 1.5, 1.5, 21)
_GROWTHS = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6.5, 8, 10, 13, 16)  # the far noise over the near
_POINTING_SHARES = (1, 0.5, 0.25, 0)
_CHANGE_COST = 0.002  # so that what the recording cannot decide stays as it was
_IRREGULARITIES = {
    "intensity_noise": "The scatter of the intensity along a ring, texture included",
    "range_resolution_m": "The step of which changes in range are multiples",
    "lost_share": "The shots that are lost between two returns, beyond those that the ratings lose",
    "laser_offset_m": "From each ring's range beside the rings above and below",
    "laser_gain_spread": "From each ring's intensity beside the rings above and below",
}
_PART_OF = {"laser_offset_m": "range_noise_m", "laser_gain_spread": "intensity_noise"}


class NoiseCurve(NamedTuple):
    near_m: float
    far_m: float
    exponent: int
    pointing_share: float  # of the profile's angle noise
    weakest: float  # how far the patches reach, as a share of the rated range

    def values(self, profile: Profile) -> dict[str, Any]:
        values = {"range_noise_m": self.near_m, "far_range_noise_m": self.far_m, "range_noise_exponent": self.exponent}
        if self.pointing_share < 1:
            for name in ("azimuth_noise_deg", "elevation_noise_deg"):
                values[name] = self.pointing_share * getattr(profile.detector, name)
        return values

    def applied_to(self, profile: Profile) -> Profile:
        detector = replace(profile.detector, response=RATED, rtx_noise=MATCHED, **self.values(profile))
        return replace(profile, detector=detector)


def fit_noise(patches: Patches, draft: Draft) -> Draft:
    draft, profile, patches = draft.copy(), build_profile(draft.spec()), patches.flat
    if (curve := best_curve(patches, profile)) is None or curve.near_m <= limits.LEAST_NOISE_M:
        why = f"no band of distance has {limits.FEWEST_PATCHES} flat patches"
        if curve:
            is_exact = np.mean(patches.scatter_m < limits.LEAST_NOISE_M) > limits.EXPLAINED_SHARE
            why = "the recording's ranges are free of noise" if is_exact else "only some of the flat patches show noise"
        draft.keep("range_noise_m", why)
        return draft
    ratios = [band.scatter_ratio for band in measure_bands(Prediction(patches, curve.applied_to(profile)))]
    used = f"{len(patches):,} flat patches from {patches.range_m.min():.3g} to {patches.range_m.max():.3g} m"
    reach = f"the patches reach {min(curve.weakest, 1):.0%} of the rated range"
    derivations = {
        "range_noise_m": f"From {used}; by distance, {min(ratios):.2g} to {max(ratios):.2g} times their scatter.",
        "far_range_noise_m": f"The same curve at the rated range; {reach}.",
        "range_noise_exponent": "The one that fits the patches better.",
    }
    values = curve.values(profile)
    if curve.weakest < limits.WEAK_ENOUGH:
        why = f"{reach}, so it keeps its proportion to the near noise"
        draft.assume("far_range_noise_m", values.pop("far_range_noise_m"), why)
        draft.unseen.append(f"far_range_noise_m is not measured: {why}.")
        del values["range_noise_exponent"]
    for name, value in values.items():
        draft.measure(name, value, derivations.get(name, "Lowered, as slanted patches scatter less than it allows."))
    if profile.detector.response != RATED:
        draft.measure("response", RATED, "So that the noise curve applies.")
    if profile.detector.rtx_noise != MATCHED:
        draft.measure("rtx_noise", MATCHED, "So that RTX has the measured noise.")
    return draft


def fit_irregularities(patches: Patches, draft: Draft) -> Draft:
    """Only the rated response has them, and a draft has that once its range noise is measured."""
    draft, profile = draft.copy(), build_profile(draft.spec())
    if profile.detector.response != RATED:
        return draft
    close, found = close_patches(patches), measure_irregularities(patches)._asdict()
    found["range_resolution_m"] = found.pop("range_step_m")
    if (shots := (flat := close.flat).shots).any():  # the ratings already lose the weak echoes
        weak = Prediction(flat, replace(profile, detector=replace(profile.detector, lost_share=0))).dropout
        found["lost_share"] = max(found["lost_share"] - float(np.average(weak * (1 - weak) ** 2, weights=shots)), 0)
    measured = {row[0] for row in draft.measured} | {name for name, value in found.items() if not math.isnan(value)}
    for name, value in found.items():
        if name.startswith("laser_") and not has_several_lasers(profile):
            continue
        if patches.mix_lasers and (whole := _PART_OF.get(name)) in measured:
            why = f"the lasers draw no rings, so their differences count in {whole}"
            draft.assume(name, 0.0, why)
            draft.unseen.append(f"{name} is taken as zero: {why}.")
        elif math.isnan(value):
            where = f"as in {draft.like.id}" if draft.like and name in draft.values else "generic"
            draft.unseen.append(f"{name} stays {where}: the patches {CLOSE} do not show it.")
        else:
            value = min(float(f"{value:.3g}"), DETECTOR_PARAMETERS[name].maximum or math.inf)
            draft.measure(name, value, f"{_IRREGULARITIES[name]}, on {len(close):,} patches {CLOSE}.")
    if not math.isnan(found["range_resolution_m"]):
        draft.measure("rounds_ranges", True, "The ranges lie on that grid.")
    return draft


def best_curve(patches: Patches, profile: Profile) -> NoiseCurve | None:
    """Errors count by their ratio and not its square, so that rough patches do little harm."""
    if not any(distance_bands(patches := patches.flat)):
        return None
    chosen, weights = _balanced(patches)
    detector = replace(profile.detector, response=RATED)
    predicted = Prediction(patches[chosen], replace(profile, detector=detector))
    log_scatter = np.log(np.maximum(patches.scatter_m[chosen], limits.LEAST_NOISE_M))
    weakest = float(np.sort(predicted.weakness)[-min(limits.FEWEST_PATCHES, len(chosen))])
    own_growth = max(detector.far_range_noise_m / detector.range_noise_m, 1) if detector.range_noise_m else 1

    def best_with(growth: float, exponent: int, share: float) -> tuple[float, NoiseCurve]:
        def best_of(noises_m: Floats) -> tuple[float, float]:
            near_m: Any = noises_m[:, None]  # a row of predictions for each
            law = predicted.law._replace(
                range_noise_m=near_m, noise_growth_m=near_m * (growth - 1), noise_exponent=exponent
            )
            costs = np.abs(np.log(predicted.scatter_m(law, share)) - log_scatter) @ weights
            return float(costs.min()), float(noises_m[costs.argmin()])

        cost, best_m = best_of(best_of(_NEAR_NOISES_M)[1] * _REFINEMENTS)
        changes = abs(np.log(growth / own_growth)) + (exponent != detector.range_noise_exponent) + 4 * (1 - share)
        curve = NoiseCurve(round(best_m, 5), round(best_m * growth, 5), exponent, share, weakest)
        return cost + _CHANGE_COST * changes, curve

    shapes = [(own_growth, detector.range_noise_exponent)]
    if weakest >= limits.WEAK_ENOUGH:
        shapes += product(_GROWTHS, (1, 2))
    shares = _POINTING_SHARES if predicted.pointing_scatter_m.any() else (1,)
    return min(best_with(*shape, share) for shape, share in product(shapes, shares))[1]


def _balanced(patches: Patches) -> tuple[Ints, Floats]:
    """Some patches, with weights by which each band of distance counts alike, unless it has very few."""
    bands = [np.flatnonzero(is_inside) for _, _, is_inside in distance_bands(patches, fewest=1)]
    bands = [band[:: len(band) // _MOST_PATCHES + 1] for band in bands]
    weights = np.concatenate([np.full(len(band), 1 / max(len(band), limits.FEWEST_PATCHES)) for band in bands])
    return np.concatenate(bands), weights / weights.sum()
