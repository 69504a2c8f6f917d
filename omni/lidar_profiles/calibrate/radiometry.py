"""Range error, dropout and intensity, from recordings of flat targets. No angle or time is changed here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core import response
from ..core.beams import Floats, Ints
from ..core.detector import CORE, FALL_WITH_RANGE, MATCHED, RATED, Detector
from ..core.errors import LidarError, blaming
from ..core.parameter import Parameter
from ..core.profile import Profile
from ..core.rays import rays
from ..core.wording import counted
from ..formats.recordings import Recording
from ..formats.recordings.scans import RecordingFacts
from ..sensors import build_profile
from ..sensors.kinds import KINDS
from . import limits
from .draft import Draft
from .least_squares import linear_fit

_RANGE = Parameter("A flat target's range", "", float, "m", 0.01, 10_000)
_REFLECTANCE = Parameter("A flat target's reflectance, as a fraction,", "", float, "", 0.001, 1)
_HALF_ANGLE = Parameter("A flat target's half angle", "", float, "°", 0.1, 30)

_LENS_HEIGHT_M = 0.1  # a level beam leaves up to this far above the centre
_PAST_ROUND_DEG = 0.007  # rays often lie on round angles, where rounding would decide whether they count
_MOST_POINTS = 200_000
_TABLE_ENTRIES = 256


@dataclass(frozen=True)
class Flat:
    """A recording of a flat target, square to the sensor's front, that fills `half_angle_deg` around it."""

    path: str | Path  # of the recording
    range_m: float  # from the sensor's axis to the target's plane
    reflectance: float  # a fraction
    half_angle_deg: float = 3.0  # how far the target reaches to each side, up and down

    def __post_init__(self) -> None:
        for name, parameter in (("range_m", _RANGE), ("reflectance", _REFLECTANCE), ("half_angle_deg", _HALF_ANGLE)):
            object.__setattr__(self, name, parameter.parse(getattr(self, name)))


@dataclass(frozen=True)
class FlatResult:
    """NaN where too few shots returned."""

    range_m: float
    reflectance: float
    shots: int
    returns: int
    bias_m: float
    spread_m: float
    intensity: float

    @property
    def dropout(self) -> float:
        return max(1 - self.returns / self.shots, 0)


def measure_flat(flat: Flat, recording: Recording, profile: Profile) -> FlatResult:
    tallies: dict[float, _Tally] = {}
    scans = 0
    for scan in recording:
        scans += 1
        tallies = tallies or {front_deg: _Tally(flat, front_deg) for front_deg in _fronts_deg(scan.facts, profile)}
        for tally in tallies.values():
            tally.add(scan.x, scan.y, scan.z, scan.intensity, scan.channel)
    shots = 0.0
    for number in range(sampled := min(scans, 8)):
        fired = rays(profile, number)
        ahead = np.radians(profile.front_azimuth_deg)
        reach_m = flat.range_m / np.maximum(fired.direction @ (math.cos(ahead), math.sin(ahead), 0), 1e-9)
        aimed = _Tally(flat, profile.front_azimuth_deg)
        x, y, z = (fired.origin_m + reach_m[:, None] * fired.direction).T
        aimed.add(x, y, z, None, None)
        shots += aimed.returns * scans / sampled
    if not shots:
        with blaming(flat.path):
            raise LidarError(
                f"No ray lies within {flat.half_angle_deg:g}° of the front; widen the target's half angle."
            )
    tally = max(tallies.values(), key=lambda tally: tally.returns)
    return FlatResult(flat.range_m, flat.reflectance, round(shots), tally.returns, *tally.statistics())


def _fronts_deg(facts: RecordingFacts, profile: Profile) -> list[float]:
    """A cloud may be in the profile's frame or face +X; the target lies in only one of the two directions."""
    if facts.front_deg is not None:
        return [facts.front_deg]
    return [profile.front_azimuth_deg] if facts.in_profile_frame else [profile.front_azimuth_deg, 0.0]


class _Tally:
    """The points on one target: all are counted, and the first are kept."""

    def __init__(self, flat: Flat, front_deg: float) -> None:
        self._flat, self._front = flat, math.radians(front_deg)
        self._kept: list[Floats] = []
        self.returns = 0

    def add(self, x: Floats, y: Floats, z: Floats, intensity: Floats | None, channel: Ints | None) -> None:
        cosine, sine = math.cos(self._front), math.sin(self._front)
        ahead_m, left_m = x * cosine + y * sine, y * cosine - x * sine
        reach_m = ahead_m * math.tan(math.radians(self._flat.half_angle_deg + _PAST_ROUND_DEG))
        on = np.abs(ahead_m - self._flat.range_m) < limits.ON_TARGET_M
        on &= (np.abs(left_m) < reach_m) & (np.abs(z) < np.maximum(reach_m, _LENS_HEIGHT_M))
        if self.returns < _MOST_POINTS:
            brightness = np.full(np.count_nonzero(on), np.nan) if intensity is None else intensity[on]
            laser = np.zeros(len(brightness)) if channel is None else channel[on]
            self._kept.append(np.column_stack([ahead_m[on], left_m[on], z[on], brightness, laser]))
        self.returns += int(np.count_nonzero(on))

    def statistics(self) -> tuple[float, float, float]:
        """Bias and spread about a fitted plane, so that a target slightly askew adds to neither; and intensity."""
        if self.returns < limits.FEWEST_TARGET_POINTS:
            return math.nan, math.nan, math.nan
        ahead_m, left_m, z_m, intensity, channel = np.concatenate(self._kept).astype(np.float64).T
        # Across the target by angle, which range noise does not change.
        across = [side_m / ahead_m - (side_m / ahead_m).mean() for side_m in (left_m, z_m)]
        across = [slope for slope in across if np.ptp(slope) > 0.005]
        (mean_m, *_), residual_m = linear_fit(np.column_stack([np.ones(len(ahead_m)), *across]), ahead_m)
        _, laser, returns = np.unique(channel, return_inverse=True, return_counts=True)
        if np.median(returns) >= limits.FEWEST_TARGET_POINTS:  # the lasers' offsets are no part of the range noise
            residual_m = residual_m - (np.bincount(laser, residual_m) / returns)[laser]
        return float(mean_m - self._flat.range_m), float(residual_m.std()), float(intensity.mean())


def fit_radiometry(results: Sequence[FlatResult], draft: Draft) -> Draft:
    seen = [result for result in results if not math.isnan(result.bias_m)]
    if not seen:
        raise LidarError(
            f"No flat target has {limits.FEWEST_TARGET_POINTS} returns within {limits.ON_TARGET_M} m of its "
            "range, straight ahead. Check the ranges, which are in metres, and give `front_deg=` if the recording's "
            "front is elsewhere."
        )
    draft, profile = draft.copy(), build_profile(draft.spec())
    count = sum(result.returns for result in seen)
    draft.source = f"Recordings of {counted(len(results), 'flat target')}"
    biases_m, used = np.array([result.bias_m for result in seen]), f"From {count:,} returns"
    bias_m, before = round(float(biases_m.mean()), 5), draft.values.get("distance_correction_m")
    derivation = f"{used}: a range bias of {bias_m:+g} m, added to any correction; residual {biases_m.std():.2g} m rms."
    draft.measure("distance_correction_m", (before.value if before else 0) + bias_m, derivation, f"{bias_m:+g}")
    if not KINDS[draft.kind].takes_beam_columns:
        del draft.values["distance_correction_m"], draft.measured[-1]
        draft.unseen.append(f"The range bias of {bias_m:+g} m has no place in a {draft.kind} spec.")
    _threshold(results, draft, profile.detector)
    _noise(seen, draft, build_profile(draft.spec()).detector, used)
    _intensity_table([result for result in seen if not math.isnan(result.intensity)], draft, profile)
    return draft


def _weakness(results: Sequence[FlatResult], detector: Detector) -> Floats:
    """Each target's range, as a share of the furthest at which the detector is rated to see it."""
    reflectance, range_m = np.array([(result.reflectance, result.range_m) for result in results]).T
    if detector.response == RATED:
        return response.weakness(response.Law.of(detector), reflectance, range_m)
    return range_m * np.sqrt(detector.min_reflectance / reflectance) / max(detector.min_reflectance_range_m, 1e-3)


def _noise(results: Sequence[FlatResult], draft: Draft, detector: Detector, used: str) -> None:
    spreads_m = np.array([result.spread_m for result in results])
    derivation = f"{used}; the targets' spreads run from {spreads_m.min():.2g} to {spreads_m.max():.2g} m."
    near_m = far_m = float(np.sqrt(np.mean(spreads_m**2)))
    if detector.response == RATED:
        growth = np.minimum(_weakness(results, detector), 1) ** detector.range_noise_exponent
        if np.ptp(growth) < limits.LEAST_GROWTH:
            ratio = max(detector.far_range_noise_m / (detector.range_noise_m or math.inf), 1)
            near_m /= 1 + (ratio - 1) * float(growth.mean())
            why = "the targets' echoes are about equally strong, so it keeps its proportion to the near noise"
            draft.assume("far_range_noise_m", round(ratio * near_m, 5), why)
        else:
            rise_m, start_m = np.polyfit(growth, spreads_m, 1).tolist()
            if rise_m > 0:
                near_m, far_m = max(start_m, spreads_m.min() / 2), start_m + rise_m
            draft.measure("far_range_noise_m", round(far_m, 5), derivation)
    draft.measure("range_noise_m", round(near_m, 5), derivation)
    if detector.rtx_noise != MATCHED:
        draft.measure("rtx_noise", MATCHED, "So that RTX has the measured noise.")


def _threshold(results: Sequence[FlatResult], draft: Draft, detector: Detector) -> None:
    """All rated ranges change by one factor, so that they lie where half the shots are lost."""
    if not detector.min_reflectance:
        return draft.keep("min_reflectance_range_m", "min_reflectance is 0, so every target is seen")
    weakness = _weakness(results, detector)
    order = np.argsort(-weakness)
    weakness, dropout = weakness[order], np.array([result.dropout for result in results])[order]
    if not (lost := np.flatnonzero(dropout > 0.5)).size or lost[-1] == len(results) - 1:
        if lost.size or weakness[0] <= 1:
            why = "the strongest target lost most of its shots" if lost.size else "no target lost half of its shots"
            return draft.keep("min_reflectance_range_m", why)
        factor, how = float(weakness[0]), "A lower bound: even the faintest target was seen"
    else:
        pair = [lost[-1] + 1, lost[-1]]
        factor = math.exp(np.interp(0.5, dropout[pair], np.log(weakness[pair])))
        how = "Where half the shots are lost, between two targets"
        if detector.response == RATED:
            draft.measure("rated_probability", 0.5, "The ranges are those at which half the shots are lost.")
    if detector.response == CORE:  # a spec with a rating would otherwise get the rated response
        draft.assume("response", CORE, "the targets were judged by the core's threshold")
    derivation = (
        f"{how}; from {sum(result.shots for result in results):,} shots, for a {detector.min_reflectance:.0%} target."
    )
    if detector.rated_reflectances and "rated_reflectances" not in draft.values:
        draft.assume("rated_reflectances", detector.rated_reflectances, "the far range stood for this target")
    for name in ("rated_ranges_m", "region_rated_range_m"):
        if ranges_m := getattr(detector, name):
            scaled_m = tuple(round(factor * range_m, 2) for range_m in ranges_m)
            draft.measure(name, scaled_m, "In proportion to min_reflectance_range_m.")
    return draft.measure("min_reflectance_range_m", round(factor * detector.min_reflectance_range_m, 2), derivation)


def _intensity_table(results: Sequence[FlatResult], draft: Draft, profile: Profile) -> None:
    detector = profile.detector
    fall = FALL_WITH_RANGE[detector.intensity_processing]
    signal = np.array([result.reflectance / max(result.range_m, 1) ** fall for result in results])
    levels, level = np.unique(signal, return_inverse=True)
    if len(levels) < 2:
        return draft.keep("intensity_encoding", "it needs intensities from targets of two reflectances or more")
    intensity = np.array([result.intensity for result in results])
    # Hardware counts in percent, as 0 to 255; RTX gives the same as 0 to 2.55.
    scale = max(detector.intensity_scale_percent, 1)
    full = scale / 100 if intensity.max() <= scale / 100 * 1.001 else max(scale, intensity.max())
    means = np.maximum.accumulate(np.bincount(level, intensity) / np.bincount(level))
    entries = max(_TABLE_ENTRIES, math.ceil(scale))  # with fewer, the core adds the table to the signal
    # The core rounds a signal down to its entry, so each entry stands for the middle of its step.
    table = np.interp((np.arange(entries) + 0.5) / (entries - 1), np.append(0, levels), np.append(0, means / full))
    derivation = (
        f"Mean intensity at {len(levels)} signal levels, from {sum(result.returns for result in results):,} returns, "
        f"joined by straight lines and level above {levels[-1]:.3g}; "
        f"residual {np.std(intensity - means[level]):.2g} of {full:g}."
    )
    draft.measure("intensity_encoding", tuple(np.round(table, 5).tolist()), derivation, f"{entries} entries")
    return draft.measure("intensity_mapping", "nonlinear-encoding-only", "So that the table applies.")
