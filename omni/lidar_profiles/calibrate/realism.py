"""Range scatter, dropout and intensity by distance: a recording's flat patches beside a profile's prediction."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..core import response
from ..core.beams import Floats
from ..core.detector import FALL_WITH_RANGE, FULL_REFLECTIVITY, NATIVE, RATED
from ..core.profile import Profile
from ..core.response import Irregularities, Law
from ..core.rtx_noise import scanned_noise_m
from . import limits
from .irregularities import CLOSE, expected_irregularities, measure_irregularities
from .patches import Patches

ASSUMED_REFLECTANCE = 0.3
_LEAST_COSINE = 0.02  # a smaller one is mostly the error of the normal
BAND_EDGES_M = (0, 2, 5, 10, 15, 25, 40, 60, 100, 200, 500)
_GRAZING_COSINE = 0.2
_HEADINGS = ("range_m", "patches", "grazing", "scatter_mm", "profile", "dropout", "profile", "ground", "profile")
_NOT_SHOWN = Irregularities(*[math.nan] * len(Irregularities._fields))
_IRREGULARITIES = (  # each one's name, and the unit in which it is shown
    ("intensity scatter", 100, "%"),
    ("range step", 1000, " mm"),
    ("single lost returns", 100, "%"),
    ("laser offsets", 1000, " mm"),
    ("laser gains", 100, "%"),
)


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a profile's detector would make of a recording's flat patches, with an entry for each."""

    patches: Patches
    profile: Profile

    @cached_property
    def law(self) -> Law:
        return Law.of(self.profile.detector)

    @cached_property
    def cosine(self) -> Floats:
        return np.maximum(self.patches.cosine, _LEAST_COSINE)

    @property
    def knows_reflectance(self) -> bool:
        """Whether the recording's intensities are reflectivities, on the scale of a linear profile."""
        reflectivity = self.patches.reflectivity
        return not self.profile.detector.encodes and bool(np.isfinite(reflectivity).all() and reflectivity.any())

    @cached_property
    def white_reflectivity(self) -> Floats:
        """What a white surface would report in each patch's place, out of 255."""
        fall = np.maximum(self.patches.range_m, 1) ** FALL_WITH_RANGE[self.profile.detector.intensity_processing]
        return FULL_REFLECTIVITY * self.cosine * response.reported_gain(self.law, self.cosine) / fall

    @cached_property
    def reflectance(self) -> Floats:
        if not self.knows_reflectance:
            return np.full(len(self.patches), ASSUMED_REFLECTANCE)
        # Sensors round down, and what they saw was not black.
        return np.maximum(self.patches.reflectivity, 0.5) / self.white_reflectivity

    @cached_property
    def weakness(self) -> Floats:
        beams = self.profile.states[0]
        order = np.argsort(beams.elevation_deg)
        between_deg = (beams.elevation_deg[order][1:] + beams.elevation_deg[order][:-1]) / 2
        region = beams.region[order][np.searchsorted(between_deg, self.patches.elevation_deg)]
        distance_m = self.patches.range_m * response.region_range_ratios(self.profile.detector)[region]
        return response.weakness(self.law, self.reflectance * self.cosine, distance_m)

    @cached_property
    def pointing_scatter_m(self) -> Floats:
        """A ray that strays meets a slanted surface at another range."""
        detector = self.profile.detector
        stray_deg = np.where(self.patches.is_level, detector.elevation_noise_deg, detector.azimuth_noise_deg)
        return self.patches.range_m * np.radians(stray_deg) * np.sqrt(np.maximum(self.cosine**-2 - 1, 0))

    def scatter_m(self, law: Any = None, pointing_share: float = 1) -> Floats:
        """With the profile's law and pointing noise, or with others."""
        noise_m = response.range_noise_m(law or self.law, self.weakness)
        if law is None and self.profile.detector.rtx_noise == NATIVE:
            noise_m = scanned_noise_m(self.profile.detector, self.patches.range_m)
        return np.sqrt(np.square(noise_m) + np.square(pointing_share * self.pointing_scatter_m))

    @property
    def dropout(self) -> Floats:
        detector, range_m = self.profile.detector, self.patches.range_m
        if detector.response == RATED:
            odds = response.miss_odds(self.law, self.weakness)
            lost = (odds + Irregularities.of(self.profile).lost_share) / (1 + odds)
        else:
            ratio = range_m / max(detector.min_reflectance_range_m, 1e-3)
            fall = FALL_WITH_RANGE[detector.intensity_processing]
            lost = self.reflectance * self.cosine < response.core_threshold(detector.min_reflectance, ratio, fall)
        return np.where((range_m < detector.blind_m) | (range_m > detector.far_m), 1.0, lost)


@dataclass(frozen=True)
class Band:
    """Medians over the patches within these distances. NaN is not known."""

    from_m: float
    to_m: float
    patches: int
    grazing: float  # the share of them that are met at more than 78°, where a rough surface adds much scatter
    scatter_m: float
    expected_scatter_m: float
    dropout: float  # the share of all their shots
    expected_dropout: float
    ground_reflectivity: float  # out of 255
    expected_ground_reflectivity: float  # if all the ground had its median reflectance

    @property
    def scatter_ratio(self) -> float:
        """The prediction over the recording."""
        return max(self.expected_scatter_m, limits.LEAST_NOISE_M) / max(self.scatter_m, limits.LEAST_NOISE_M)

    @property
    def is_realistic(self) -> bool:
        return 1 / limits.REALISTIC <= self.scatter_ratio <= limits.REALISTIC

    def row(self) -> tuple[str, ...]:
        cells = (
            (self.grazing, ".0%"),
            (1000 * self.scatter_m, ".1f"),
            (1000 * self.expected_scatter_m, ".1f"),
            (self.dropout, ".1%"),
            (self.expected_dropout, ".1%"),
            (self.ground_reflectivity, ".1f"),
            (self.expected_ground_reflectivity, ".1f"),
        )
        figures = ("-" if math.isnan(value) else format(value, style) for value, style in cells)
        return f"{self.from_m:g} to {self.to_m:g}", f"{self.patches:,}", *figures


@dataclass(frozen=True)
class Realism:
    """It informs, and rejects no profile: a rough scene would look like a noisy sensor."""

    bands: tuple[Band, ...] = ()
    knows_reflectance: bool = True
    irregularities: Irregularities = _NOT_SHOWN  # the recording's; NaN is not shown
    expected_irregularities: Irregularities = _NOT_SHOWN

    @property
    def summary(self) -> str:
        if not self.bands:
            why = f"No band of distance has {limits.FEWEST_PATCHES} flat patches"
            return f"{why}, so the range noise could not be compared."
        ratios = [band.scatter_ratio for band in self.bands]
        text = f"The profile's range scatter is {min(ratios):.2g} to {max(ratios):.2g} times the recording's."
        if not all(band.is_realistic for band in self.bands):
            text += " `lidar-profiles fit` takes the noise from the recording."
        if not self.knows_reflectance:
            text += f" The intensities give no reflectance, so {ASSUMED_REFLECTANCE:.0%} was assumed."
        pairs = zip(_IRREGULARITIES, self.irregularities, self.expected_irregularities, strict=True)
        shown = [
            f"{name} {scale * recorded:.2g}{unit} ({scale * expected:.2g}{unit})"
            for (name, scale, unit), recorded, expected in pairs
            if not math.isnan(recorded)
        ]
        return f"{text} Measured {CLOSE}, with the profile's in brackets: {', '.join(shown)}." if shown else text

    def table(self) -> list[tuple[str, ...]]:
        return [_HEADINGS, *(band.row() for band in self.bands)]

    def as_json(self) -> dict[str, Any]:
        def known(values: dict[str, float]) -> dict[str, float | None]:
            return {name: None if math.isnan(value) else round(value, 6) for name, value in values.items()}

        return {
            "summary": self.summary,
            "bands": [known(asdict(band)) for band in self.bands],
            "irregularities": known(self.irregularities._asdict()),
            "expected_irregularities": known(self.expected_irregularities._asdict()),
        }


def distance_bands(patches: Patches, fewest: int = limits.FEWEST_PATCHES) -> Iterator[tuple[float, float, Any]]:
    """The limits of each band that has enough patches, and which those are."""
    for from_m, to_m in pairwise(BAND_EDGES_M):
        if (is_inside := (patches.range_m >= from_m) & (patches.range_m < to_m)).sum() >= fewest:
            yield from_m, to_m, is_inside


def measure_realism(patches: Patches, profile: Profile) -> Realism:
    predicted = Prediction(patches.flat, profile)
    irregularities = measure_irregularities(patches), expected_irregularities(patches, profile)
    return Realism(measure_bands(predicted), predicted.knows_reflectance, *irregularities)


def measure_bands(predicted: Prediction) -> tuple[Band, ...]:
    patches, bands = predicted.patches, []
    scatter_m, lost = predicted.scatter_m(), predicted.dropout * patches.shots
    for from_m, to_m, is_inside in distance_bands(patches):
        shots, is_ground = patches.shots[is_inside].sum() or math.nan, is_inside & patches.is_level
        ground = expected_ground = math.nan
        if predicted.knows_reflectance and is_ground.sum() >= limits.FEWEST_PATCHES:
            ground = float(np.median(patches.reflectivity[is_ground]))
            usual_reflectance = np.median(predicted.reflectance[patches.is_level])
            expected_ground = float(usual_reflectance * np.median(predicted.white_reflectivity[is_ground]))
        bands.append(
            Band(
                from_m,
                to_m,
                patches=int(is_inside.sum()),
                grazing=float(np.mean(patches.cosine[is_inside] < _GRAZING_COSINE)),
                scatter_m=float(np.median(patches.scatter_m[is_inside])),
                expected_scatter_m=float(np.median(scatter_m[is_inside])),
                dropout=float(patches.lost[is_inside].sum() / shots),
                expected_dropout=float(lost[is_inside].sum() / shots),
                ground_reflectivity=ground,
                expected_ground_reflectivity=expected_ground,
            )
        )
    return tuple(bands)
