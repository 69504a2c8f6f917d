"""A profile measured against a recording."""

from pathlib import Path

import numpy as np

from ..core.errors import LidarError
from ..core.forms import in_form
from ..core.parameter import Parameter
from ..core.profile import ROTARY, Profile
from ..core.rays import rays
from ..importers.source import blaming
from .compare_head import compare_head
from .compare_shots import compare_prisms, compare_shots
from .comparison import Comparison
from .head import measure_head
from .recording import Progress, Recording
from .survey import NoFit, Survey, TooFew, survey

TOLERANCE_DEG = 0.1
_TOLERANCE = Parameter("tolerance", "", float, "°", 1e-4, 10)


def compare_recording(
    capture: str | Path,
    profile: Profile,
    *,
    tolerance_deg: float = TOLERANCE_DEG,
    topic: str | None = None,
    calibration: str | Path | None = None,
    front_deg: float | None = None,
    progress: Progress = lambda share: None,
) -> Comparison:
    """`tolerance_deg` is the most by which a channel's angle may differ."""
    tolerance_deg = _TOLERANCE.parse(tolerance_deg)
    found = survey(Recording(capture, topic, calibration, front_deg, progress))
    result = Comparison(profile.name, found.source)
    with blaming(capture), np.errstate(all="ignore"):
        _compare_pattern(found, _as_head(profile), tolerance_deg, result)
    _compare_scans(found, profile, result)
    if table := found.recording.decoded_with:
        found.recording.note(f"The packets were decoded with {table}, so the angles and firing times are that table's.")
    result.notes = found.recording.notes
    return result


def _as_head(profile: Profile) -> Profile:
    """A head's scan is the same in either form."""
    if profile.rotation or profile.model:
        return profile
    try:
        return in_form(profile, ROTARY)[0]
    except LidarError:
        return profile


def _compare_pattern(found: Survey, profile: Profile, tolerance_deg: float, result: Comparison) -> None:
    try:
        if profile.rotation:
            compare_head(measure_head(found), found, profile, tolerance_deg, result)
        else:
            (compare_prisms if profile.model else compare_shots)(found, profile, tolerance_deg, result)
    except TooFew as error:
        raise LidarError(f"It shows too little to compare: {error}. Record with more surfaces in range.") from error
    except (NoFit, np.linalg.LinAlgError) as error:
        if not profile.rotation and any(each.time_ns is None for each in found.kept.values()):
            raise LidarError("Its points have no times, which pair them with a solid-state sensor's shots.") from error
        kind = "a turning head" if profile.rotation else "this pattern"
        advice = f"The recording is not of {kind}, or was deskewed or moved out of the sensor frame: {error}."
        result.check("pattern", str(error), kind, False, "wrong model", advice)


def _compare_scans(found: Survey, profile: Profile, result: Comparison) -> None:
    first = found.first
    # A table without scan numbers may hold many turns.
    turns = 1 if first.time_ns is None else max(round(np.ptp(first.time_ns) / profile.period_ns + 0.2), 1)
    count = len(rays(profile)) * turns
    recorded = f"{np.median(found.returns):,.0f} returns"
    if found.recording.lists_misses and turns == 1:
        shots = int(np.median([len(each) for each in found.kept.values()]))
        advice = f"Each scan has {shots:,} shots, and the profile fires {count:,}."
        passed = abs(shots - count) <= (profile.rotation is not None and profile.rotation.points_per_turn % 1 > 0)
        result.check(
            "points per scan", f"{shots:,} shots, {recorded}", f"{count:,} rays", passed, "wrong point count", advice
        )
    else:
        is_within = found.returns.max() <= 1.05 * count * profile.detector.max_returns  # packets end a turn late
        result.check("points per scan", recorded, f"{count:,} rays", is_within or None)
    if interval_s := found.interval_s:
        steps = found.steps_s / interval_s
        lost = int(np.maximum(np.rint(steps) - 1, 0).sum())
        jitter_ms = np.std(steps - np.rint(steps)) * interval_s * 1e3
        recorded = f"{interval_s * 1e3:.3f} ± {jitter_ms:.3f} ms" + f", {lost:,} lost" * (lost > 0)
        # A driver may publish parts of a turn, so another cadence is no fault of the profile's.
        result.check(
            "cadence", recorded, f"{1e3 / profile.rate_hz:.3f} ms", abs(interval_s * profile.rate_hz - 1) < 0.01 or None
        )
    else:
        result.check("cadence", "no stamps, or one scan", f"{1e3 / profile.rate_hz:.3f} ms", None)
