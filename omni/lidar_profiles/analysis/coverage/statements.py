"""What a coverage says in sentences and rows about its verdict, its ratings and its limits."""

from collections.abc import Sequence

from ...core.profile import Profile
from ...core.response import ratings
from ...core.wording import counted, rounded
from .figures import RigMaps, Trial
from .object_map import ObjectMap
from .range_limit import sourced_range_m
from .room import LIDAR_RADIUS_M
from .site import Site
from .tables import Rows, best_of_each_sensor, part_name
from .verdict import DISCLAIMER, BlindSpot, Verdict

_MOST_CAUSES = 2  # of one blind spot; the nearest lidars say the most

LIMITS = (
    DISCLAIMER,
    "Everything stands still, as at the stage's start, on a level floor. Only the first scans of a pattern are judged.",
    "Noise is left out, and each beam is a thin ray. At its rated range, a real lidar already loses some points.",
    "The object is matt. Fog, dust, dirty windows, sunlight and other lidars are left out.",
    "Places at which the object would touch the robot are left out. Each lidar counts as a part of the robot that is "
    f"{200 * LIDAR_RADIUS_M:g} cm wide and high.",
    "A cell of the map is blind if the object can be missed anywhere in it, so blind areas are on the large side.",
)


def verdict_text(verdict: Verdict) -> str:
    name, field = verdict.objects.need.obstacle.name, f"within {verdict.field_m:g} m of the robot's outline"
    if verdict.passed:
        return f"PASSED: the {name} gets its points at every place {field}."
    unsourced_m2 = verdict.is_unsourced.sum() * verdict.map.cell_m**2
    unsourced = f"On {_square_metres(unsourced_m2)}, it is seen only by a range that has no source."
    if not verdict.rated.is_blind.any():
        return f"FAILED: the {name} is not sure to be seen {field}. {unsourced}"
    spots = counted(len(verdict.blind_spots) - bool(unsourced_m2), "blind spot")
    missed = f"FAILED: the {name} can be missed {field}, in {spots} of {_area(verdict.rated)}."
    return f"{missed} {unsourced}" if unsourced_m2 else missed


def bases_text(verdict: Verdict) -> str:
    """The geometric answer beside the rated one."""
    geometric, rated = (_area(found) for found in (verdict.geometric, verdict.rated))
    return f"By geometry alone, {geometric} is blind. By the rated ranges, {rated} is blind."


def spot_rows(site: Site, spots: Sequence[BlindSpot]) -> Rows:
    """It is empty if there are none."""
    rows: Rows = [
        (
            str(number),
            "{}, {} m".format(*(rounded(at_m, 2) for at_m in spot.position_m)),
            "{:.2f} to {:.2f} m".format(*spot.distance_m),
            "{:.2f} × {:.2f} m".format(*spot.size_m),
            _square_metres(spot.area_m2),
            cause_text(site, spot),
        )
        for number, spot in enumerate(spots, 1)
    ]
    return [("Spot", "Ahead, left", "From outline", "Size", "Area", "Cause"), *rows] if rows else []


def cause_text(site: Site, spot: BlindSpot) -> str:
    # A lidar that lacks only a source explains a spot that the others cannot see.
    causes = sorted(spot.causes, key=lambda cause: cause.kind != "no source")[:_MOST_CAUSES]
    return "; ".join(cause.text(part_name(site, cause.lidar), part_name(site, cause.prim or "")) for cause in causes)


def rating_notes(coverage: RigMaps, trials: Sequence[Trial] = ()) -> list[str]:
    """Which ranges of the rig's sensors, and of those that were tried, have no source."""
    reflectance, notes = coverage.need.obstacle.reflectance, []
    for profile in _profiles(coverage, trials):
        range_m, detector = sourced_range_m(profile, reflectance), profile.detector
        if not range_m:
            notes.append(
                f"No source says how far the {profile.name} sees a dark target, so its rated figures are estimates. "
                "They pass no verdict and win no ranking. If you know that range, set the parameters min_reflectance "
                "and min_reflectance_range_m."
            )
        elif range_m < detector.far_m:
            notes.append(
                f"The {profile.name} is rated only down to {100 * ratings(detector)[0][0]:.3g}% reflectance. On this "
                f"darker object, verdicts and rankings trust it up to {range_m:.3g} m, by the inverse square law."
            )
        if "near_m" in profile.provenance and not profile.has_source("near_m"):
            notes.append(f"No source gives the near range of the {profile.name}. It is taken as {detector.near_m:g} m.")
    return list(dict.fromkeys(notes))


def rating_rows(coverage: RigMaps, trials: Sequence[Trial] = ()) -> Rows:
    """The ranges that the figures rest on, with their sources."""
    rows: Rows = [("Sensor", "Value", "Figure", "Confidence", "Source")]
    for profile in _profiles(coverage, trials):
        detector = profile.detector
        dark = f"{detector.min_reflectance_range_m:g} m at {100 * detector.min_reflectance:.3g}%"
        further = zip(detector.rated_ranges_m, detector.rated_reflectances, strict=True)
        values = {
            "near_m": ("Near range", f"{detector.near_m:.4g} m"),
            "far_m": ("Far range", f"{detector.far_m:.4g} m"),
            "min_reflectance_range_m": ("Range on a dark target", dark if detector.min_reflectance else "no limit"),
            "rated_ranges_m": ("Further ratings", ", ".join(f"{m:g} m at {100 * share:.3g}%" for m, share in further)),
        }
        for name, (title, figure) in values.items():
            given = profile.provenance.get(name)
            confidence = "estimate" if not profile.has_source(name) else given.confidence if given else "given"
            source = f"{given.source}. {given.derivation}".strip() if given else "None is recorded."
            rows += [(profile.name, title, figure, str(confidence), source)] * bool(figure)
    return list(dict.fromkeys(rows))


def _profiles(coverage: RigMaps, trials: Sequence[Trial]) -> list[Profile]:
    lidars = [*(lidar.sight.lidar for lidar in coverage.lidars), *(t.lidar for t in best_of_each_sensor(trials))]
    return [lidar.profile for lidar in lidars]


def _area(found: ObjectMap) -> str:
    return _square_metres(found.blind_area_m2) if found.is_blind.any() else "nothing"


def _square_metres(area_m2: float) -> str:
    return f"{area_m2:,.0f} m²" if area_m2 >= 100 else f"{area_m2:.3g} m²"
