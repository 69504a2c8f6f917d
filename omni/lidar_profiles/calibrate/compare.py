"""A profile measured against a recording."""

import os.path
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import LidarError, blaming
from ..core.forms import in_form
from ..core.parameter import Parameter
from ..core.profile import ROTARY, Profile
from ..core.provenance import CORE_DEFAULT
from ..core.rays import rays
from ..formats.recordings.scans import Progress
from ..sensors import Value
from . import limits
from .compare_shots import compare_prisms, compare_shots
from .compare_spinning import compare_spinning
from .comparison import Comparison, Criterion
from .draft import default_values
from .excerpt import Excerpt, open_with_catalog, read_excerpt
from .grid import compare_grid, is_grid
from .lissajous import fit_lissajous
from .no_fit import AS_GIVEN, NoFit, NoTimes, OtherKind, TooFew
from .patches import recorded_patches
from .prisms import measure_prisms
from .realism import measure_realism
from .sweeps import measure_sweep
from .thinning import with_all_scans

if TYPE_CHECKING:
    from ..api.resolve import SensorArgument

_TOLERANCE = Parameter("tolerance_deg", "", float, "°", 1e-4, 10)


def compare_recording(
    path: str | Path,
    sensor: "SensorArgument",
    *,
    tolerance_deg: float = limits.TOLERANCE_DEG,
    topic: str | None = None,
    calibration: str | Path | None = None,
    front_deg: float | None = None,
    progress: Progress = lambda share: None,
) -> Comparison:
    """Measure any sensor against a recording. `tolerance_deg` is the most by which a channel's angle may differ."""
    from ..api.resolve import load_profile  # it loads USD, which `fit` and the ranking do without

    profile, tolerance_deg = load_profile(sensor), _TOLERANCE.parse(tolerance_deg)
    recording = open_with_catalog(path, topic=topic, calibration=calibration, front_deg=front_deg, progress=progress)
    rate = _rate_with_limits(profile)
    excerpt = with_all_scans(read_excerpt(recording), rate)
    with blaming(path), np.errstate(all="ignore"):
        pattern = compare_pattern(excerpt, profile, rate, tolerance_deg)
    notes = [*excerpt.notes, *pattern.notes]
    if table := excerpt.facts.decoded_with:
        notes.append(f"The packets were decoded with {table}, so the angles and firing times are that table's.")
    realism = measure_realism(recorded_patches(excerpt, profile), profile)
    checks = [*pattern.checks, *_scan_checks(excerpt, profile)]
    return replace(pattern, checks=checks, realism=realism, notes=notes, path=os.path.realpath(path))


def _rate_with_limits(profile: Profile) -> Value:
    """The profile's rate, with the limits of the lidar's motor if a spec gives them."""
    from ..api.inspection import recipe_spec

    stated = default_values(recipe_spec(profile.recipe) if profile.recipe else None).get("rate_hz")
    return replace(stated, value=profile.rate_hz) if stated else Value(profile.rate_hz, CORE_DEFAULT)


def _scan_checks(excerpt: Excerpt, profile: Profile) -> list[Criterion]:
    """How many points a scan has, and how often one comes."""
    result = Comparison(profile.name, excerpt.source)
    first = excerpt.first
    # A table without scan numbers may hold many turns.
    turns = 1 if first.time_ns is None else max(round(np.ptp(first.time_ns) / profile.period_ns + 0.2), 1)
    count = len(rays(profile)) * turns
    recorded = f"{np.median(excerpt.returns):,.0f} returns"
    if excerpt.facts.lists_misses and turns == 1:
        shots = int(np.median([len(scan) for scan in excerpt.kept.values()]))
        advice = f"Each scan has {shots:,} shots, and the profile fires {count:,}."
        passed = abs(shots - count) <= (profile.rotation is not None and profile.rotation.points_per_turn % 1 > 0)
        result.check(
            "points per scan", f"{shots:,} shots, {recorded}", f"{count:,} rays", passed, "wrong point count", advice
        )
    else:
        is_within = excerpt.returns.max() <= 1.05 * count * profile.detector.max_returns  # packets end a turn late
        result.check("points per scan", recorded, f"{count:,} rays", is_within or None)
    period = f"{1e3 / profile.rate_hz:.3f} ms"
    if interval_s := excerpt.interval_s:
        steps = excerpt.steps_s / interval_s
        lost = int(np.maximum(np.rint(steps) - 1, 0).sum())
        jitter_ms = np.std(steps - np.rint(steps)) * interval_s * 1e3
        recorded = f"{interval_s * 1e3:.3f} ± {jitter_ms:.3f} ms"
        if lost:
            recorded += f", {lost:,} lost"
        # A driver may publish parts of a turn, so another cadence is no fault of the profile's.
        result.check("cadence", recorded, period, abs(interval_s * profile.rate_hz - 1) < limits.RATE_TOLERANCE or None)
    else:
        result.check("cadence", "no stamps, or one scan", period, None)
    return result.checks


def compare_pattern(excerpt: Excerpt, profile: Profile, rate: Value, tolerance_deg: float) -> Comparison:
    """For any kind of pattern. Raises LidarError where the recording itself may be why the checks cannot be made.

    `rate` holds the limits of the lidar's motor.
    """
    profile = _as_rotary(profile)
    try:
        if profile.rotation:
            return compare_spinning(excerpt, profile, rate, tolerance_deg)
        return (compare_prisms if profile.model else _compare_repeating)(excerpt, profile, tolerance_deg)
    except TooFew as error:
        raise LidarError(
            f"It shows too little to compare: {error}. Record more scans, with surfaces in range."
        ) from error
    except (NoFit, np.linalg.LinAlgError) as error:
        kind = "a spinning lidar" if profile.rotation else "this pattern"
        if not (proof := str(error) if isinstance(error, OtherKind) else _proof_of_another_kind(excerpt, profile)):
            raise LidarError(f"It cannot be compared with {kind}: {error}. {AS_GIVEN}") from error
        failed = Criterion("pattern", proof, kind, False, "wrong model", f"The recording is not of {kind}: {proof}.")
        return Comparison(profile.name, excerpt.source, [failed])


def _compare_repeating(excerpt: Excerpt, profile: Profile, tolerance_deg: float) -> Comparison:
    """Shots are paired with rays by time and channel. Where those do not tell them apart, a grid's directions do."""
    if not is_grid(profile):
        return compare_shots(excerpt, profile, tolerance_deg)
    fired = rays(profile)
    if 1 < len(np.unique(fired.exact_time_ns + 1j * fired.channel)) == len(fired):
        with suppress(NoTimes):
            return compare_shots(excerpt, profile, tolerance_deg)
    return compare_grid(excerpt, profile, tolerance_deg)


def outside_field(excerpt: Excerpt, profile: Profile) -> str:
    """How the returns leave a solid-state profile's field, in whatever direction it faces; empty if they do not."""
    scan = excerpt.first
    azimuth_deg, elevation_deg = scan[:: len(scan) // 2000 + 1].angles_deg()
    lowest_deg, highest_deg, width_deg = _field_deg(profile)
    is_outside = np.maximum(lowest_deg - elevation_deg, elevation_deg - highest_deg) > limits.FIELD_MARGIN_DEG
    if is_outside.mean() > limits.OUTSIDE_SHARE:
        return f"{is_outside.mean():.0%} of its returns lie above or below the profile's field"
    ordered_deg, width_deg = np.sort(azimuth_deg), width_deg + 2 * limits.FIELD_MARGIN_DEG
    ends = np.searchsorted(np.append(ordered_deg, ordered_deg + 360), ordered_deg + width_deg)
    if (share := 1 - (ends - np.arange(len(ends))).max() / len(ends)) > limits.OUTSIDE_SHARE:
        return f"{share:.0%} of its returns lie beside the profile's field"
    return ""


@lru_cache(maxsize=64)
def _field_deg(profile: Profile) -> tuple[float, float, float]:
    """The lowest and the highest elevation, and the width."""
    fired = rays(profile)
    return fired.elevation_deg.min(), fired.elevation_deg.max(), np.ptp(fired.azimuth_deg)


def _as_rotary(profile: Profile) -> Profile:
    """A spinning lidar's scan is the same in either form."""
    if profile.rotation or profile.model:
        return profile
    try:
        return in_form(profile, ROTARY)[0]
    except LidarError:
        return profile


def _proof_of_another_kind(excerpt: Excerpt, profile: Profile) -> str:
    """A failed fit may be the fault of a tilted, deskewed or damaged cloud. Another pattern that fits is not."""
    if not profile.rotation:
        return outside_field(excerpt, profile)
    fits = {
        "it follows a Lissajous pattern": lambda: fit_lissajous(excerpt, None),
        "it sweeps over the zenith": lambda: measure_sweep(excerpt),
        "it follows spinning prisms": lambda: measure_prisms(excerpt),
    }
    for proof, fit in fits.items():
        try:
            fit()
        except (NoFit, LidarError, np.linalg.LinAlgError):
            continue
        return proof
    return ""
