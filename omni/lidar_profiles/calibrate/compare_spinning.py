"""A measured lidar against a rotary profile."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.beams import Floats
from ..core.profile import Profile
from ..core.rays import rays, wrap_deg
from ..core.wording import rounded
from ..importers.models import by_channel
from ..sensors import Value, catalog
from . import limits
from .bins import RESAMPLED
from .comparison import Comparison, residual_text
from .excerpt import Excerpt
from .field import beside_window
from .lasers import (
    MEASURED,
    Lasers,
    Matched,
    edge_slack_deg,
    facing,
    lasers_of,
    listed,
    match,
    pair_rings,
    shown_strides,
)
from .least_squares import linear_fit
from .no_fit import TooFew
from .rings import NO_RETURNS
from .spinning import MeasuredLidar, measure_spinning
from .thinning import with_all_firings

_REFIT = "Fit the recording to get its values."


def compare_spinning(excerpt: Excerpt, profile: Profile, rate: Value, tolerance_deg: float) -> Comparison:
    lidar, known = with_all_firings(measure_spinning(excerpt), profile, rate), lasers_of(profile)
    matched = facing(match(lidar, known, within_deg=np.inf), excerpt.facts, profile)
    result = Comparison(profile.name, excerpt.source, notes=[*lidar.notes, *matched.notes])
    lasers, is_paired = matched.lasers, matched.is_same_model
    result.channels = {"channel": lasers.channel, "points": np.where(matched.ring >= 0, lidar.points[matched.ring], 0)}
    for name in MEASURED:
        recorded, expected = getattr(lasers, name), getattr(known, name) if is_paired else np.full(len(lasers), np.nan)
        result.channels |= {name: recorded, f"expected_{name}": expected, f"residual_{name}": recorded - expected}
    if is_paired and (silent := known.channel[matched.ring < 0]).size:
        result.notes.append(f"Channel {listed(silent)} has {NO_RETURNS}, and was not compared.")

    rings = int(lidar.is_seen.sum())
    is_model = is_paired and np.nanmean(np.abs(result.channels["residual_elevation_deg"])) <= known.unit_stray_deg
    # A scene can hide some rings, but hardly all of a spinning lidar's upper or lower half.
    if not is_paired or (2 * rings <= len(known) and not (is_model and rings > 1)):
        result.check("channels", str(rings), str(len(known)), False, "wrong model", _other_model(lidar))
    else:
        result.check("channels", str(rings), str(len(known)), True)
        _beams(lidar, lasers, known, tolerance_deg, result)
    _turn(lidar, matched, profile, excerpt.facts.may_be_resampled, result)
    _field(lidar, matched, excerpt, profile, result)
    return result


def _beams(lidar: MeasuredLidar, lasers: Lasers, known: Lasers, tolerance_deg: float, result: Comparison) -> None:
    def check(label: str, name: str, limit: float, unit: str, cause: str, advice: str, informs: bool = False) -> bool:
        residual = result.channels[f"residual_{name}"]
        if np.isnan(residual).all():
            result.check(label, "not shown", "", None)
            return True
        # Near the zenith, a degree of azimuth hardly moves a ray.
        size = np.abs(residual) * (np.cos(np.radians(known.elevation_deg)) if name == "azimuth_deg" else 1)
        worst = int(np.nanargmax(size))
        rms, most = residual_text(np.nanmean(residual**2) ** 0.5, unit), residual_text(residual[worst], unit)
        shown = (
            f"{rms} rms" if most == residual_text(0, unit) else f"{rms} rms, {most} on channel {known.channel[worst]}"
        )
        passed = size[worst] <= limit
        result.check(label, shown, f"within {limit:g}{unit}", passed or (None if informs else False), cause, advice)
        return bool(passed)

    is_off = _stray(lasers.elevation_deg - known.elevation_deg) > tolerance_deg
    blame = _blame_elevations(lidar, lasers, known, tolerance_deg) if is_off else None
    unit = ("another unit", f"The beams differ as two units of one model do. {_REFIT}")
    check("elevation", "elevation_deg", tolerance_deg, "°", *(blame or unit))
    if blame is None:
        apart_deg, flipped_deg = (_stray(_centred(lasers.azimuth_deg - sign * known.azimuth_deg)) for sign in (1, -1))
        if flipped_deg < apart_deg / 3:
            blame = (
                "mirrored",
                "The azimuth offsets have the opposite sign: negate the profile's, or try its other modes.",
            )
        elif apart_deg > 2 * limits.SAME_MODEL_DEG:
            blame = ("wrong azimuth offsets", f"The elevations fit, but the lasers point to other sides. {_REFIT}")
    check("azimuth offset", "azimuth_deg", tolerance_deg, "°", *(blame or unit))
    timing = (
        blame if is_off and blame else ("wrong firing order", f"The lasers fire at other times in the cycle. {_REFIT}")
    )
    check("firing time", "time_ns", limits.TIME_TOLERANCE_NS, " ns", *timing)
    order = np.lexsort((lasers.time_ns, known.time_ns))
    in_order_ns = lasers.time_ns[order][np.isfinite((lasers.time_ns - known.time_ns)[order])]
    if len(in_order_ns) > 1:
        early = int(np.count_nonzero(np.diff(in_order_ns) < -limits.TIME_TOLERANCE_NS))
        result.check("firing order", f"{early} lasers out of order", "0", not early, *timing)
    # Decoders differ in the origins that they apply, so these do not decide.
    check("origin, up", "vertical_offset_m", limits.ORIGIN_TOLERANCE_M, " m", "", "", informs=True)
    check("origin, left", "horizontal_offset_m", limits.ORIGIN_TOLERANCE_M, " m", "", "", informs=True)


def _blame_elevations(
    lidar: MeasuredLidar, lasers: Lasers, known: Lasers, tolerance_deg: float
) -> tuple[str, str] | None:
    """The fault that explains the elevations clearly better than another unit does, if there is one."""
    is_other_model = np.nanmean(np.abs(lasers.elevation_deg - known.elevation_deg)) > known.unit_stray_deg
    within_deg = tolerance_deg if is_other_model else _beyond_a_unit_deg(lasers, known) / limits.CLEARLY_BETTER
    flipped = replace(known, elevation_deg=-known.elevation_deg)
    if pair_rings(lidar, flipped, min(within_deg, tolerance_deg)) is not None:
        return "mirrored", "The elevations are upside down: negate the profile's."
    if len(known) > 2 and np.ptp(np.diff(np.sort(known.elevation_deg))) < 1e-3:
        gaps_deg = np.diff(lasers.elevation_deg[np.argsort(known.elevation_deg)])
        gaps_deg = np.abs(gaps_deg[np.isfinite(gaps_deg)])  # the gap at a ring without returns is no uneven spacing
        if len(gaps_deg) > 1 and np.quantile(gaps_deg, 0.9) > 1.5 * np.quantile(gaps_deg, 0.1):
            gaps = f"{gaps_deg.min():.2g}° to {gaps_deg.max():.2g}°"
            return (
                "even ladder",
                f"The profile's beams are evenly spread, but the rings lie {gaps} apart. {_nearest(lidar)}",
            )
    return ("wrong model", _other_model(lidar)) if is_other_model else None


def _beyond_a_unit_deg(lasers: Lasers, known: Lasers) -> float:
    """The mean stray that is left after a shift and a stretch of all elevations, by which units of one model differ."""
    is_seen = np.isfinite(lasers.elevation_deg)
    design = np.column_stack([np.ones(is_seen.sum()), known.elevation_deg[is_seen]])
    return float(np.abs(linear_fit(design, lasers.elevation_deg[is_seen])[1]).mean())


def _other_model(lidar: MeasuredLidar) -> str:
    return f"The rings are not this sensor's. {_nearest(lidar)}"


def _nearest(lidar: MeasuredLidar) -> str:
    """The catalog's model with these rings, and the fewest others."""
    tables = {spec.id: by_channel(spec, "elevation_deg") for spec in catalog().values()}
    fitting = [
        (within_deg, len(table), name)
        for name, table in tables.items()
        for within_deg in (0.02, 0.1, 0.5)
        if 1 < len(table) < 2 * lidar.is_seen.sum()
        and pair_rings(lidar, Lasers(np.arange(len(table)), table, *np.zeros((4, len(table)))), within_deg) is not None
    ]
    return f"They look like those of {min(fitting)[2]}." if fitting else _REFIT


def _turn(lidar: MeasuredLidar, matched: Matched, profile: Profile, may_be_resampled: bool, result: Comparison) -> None:
    rotation = profile.rotation
    assert rotation
    names = {True: "clockwise", False: "counter-clockwise", None: "not shown"}
    same = None if lidar.clockwise is None else lidar.clockwise == rotation.clockwise
    if same is False and may_be_resampled:
        same = None
        result.notes.append("Drivers list a whole turn counter-clockwise, whichever way the sensor turns.")
    advice = "The lidar turns the other way: the profile's direction is wrong, or the cloud is flipped."
    result.check("direction", names[lidar.clockwise], names[rotation.clockwise], same, "mirrored", advice)
    check_rate(lidar.rate_hz, profile, result)
    stride, other_turns = shown_strides(lidar, matched, profile)
    step_deg = stride * abs(rotation.step_deg)
    # Where a clock fires the lasers, the step follows the rate, and must not count a wrong rate again.
    is_clocked = rotation.cycle_ns and lidar.cycle_ns
    ratio = (lidar.cycle_ns or 0) / stride / (rotation.cycle_ns or 1) if is_clocked else lidar.step_deg / step_deg
    limit = limits.STEP_TOLERANCE if lidar.time_ns is not None else limits.RATE_TOLERANCE
    advice = f"The sensor fires {360 / lidar.step_deg:,.1f} times a turn, not {rotation.points_per_turn:,g}."
    if rotation.cycle_ns and not is_clocked:
        advice += f" This model does so at {1e9 / 360 * lidar.step_deg / rotation.cycle_ns:.4g} Hz; set rate_hz."
    elif not rotation.cycle_ns and abs(np.log2(ratio)) > 0.5:
        advice += " Try its other modes, or check whether the driver skips firings."
    passed = None if lidar.is_resampled else bool(abs(ratio - 1) <= limit)
    if passed is False and may_be_resampled:
        passed = None
        result.notes.append(f"The step is not the profile's. Either the sensor differs, or {RESAMPLED}.")
    result.check("angular step", f"{lidar.step_deg:.5g}°", f"{step_deg:.5g}°", passed, "wrong step", advice)
    if other_turns > limits.OTHER_TURNS_SHARE and result.accepted:
        advice = "Other lasers sit out every second firing than in the profile; try its other modes."
        result.check("lasers that take turns", f"{other_turns:.0%} differ", "the same", False, "wrong step", advice)


def check_rate(rate_hz: float | None, profile: Profile, result: Comparison) -> None:
    if rate_hz is None:
        return result.check("rate", "not shown", f"{profile.rate_hz:g} Hz", None)
    advice = f"The sensor runs at {rate_hz:.4g} Hz, not {profile.rate_hz:.4g}; set rate_hz."
    passed = abs(rate_hz / profile.rate_hz - 1) <= limits.RATE_TOLERANCE
    return result.check("rate", f"{rate_hz:.4f} Hz", f"{profile.rate_hz:g} Hz", passed, "wrong rate", advice)


def _field(lidar: MeasuredLidar, matched: Matched, excerpt: Excerpt, profile: Profile, result: Comparison) -> None:
    assert profile.rotation
    window_deg, seen_deg, step_deg = profile.rotation.window_deg, matched.seen_deg, abs(profile.rotation.step_deg)
    share = matched.field.outside_share(window_deg) if window_deg else 0
    if result.accepted and limits.NO_SHARE < share <= matched.field.stray_share:
        raise TooFew(f"{share:.0%} of its returns lie outside the window, which a damaged packet could explain too")
    passed: Any = window_deg is None
    if window_deg:  # the outermost rays, which need not lie on its edges
        centre_deg = sum(window_deg) / 2
        fired_deg = wrap_deg(rays(profile).azimuth_deg - centre_deg) + centre_deg
        window_deg = (fired_deg.min(), fired_deg.max()) if len(fired_deg) else window_deg
    if seen_deg:
        short_deg = np.full(2, np.inf)
        if window_deg:
            seen_deg = beside_window(seen_deg, window_deg)
            short_deg = np.subtract(seen_deg, window_deg) * (1, -1)
        slack_deg = edge_slack_deg(matched, step_deg)
        passed = (short_deg > -slack_deg).all()
        if passed and (short_deg > slack_deg).any():
            passed = False if excerpt.facts.lists_misses else None
            if passed is None:
                result.notes.append("Returns fill only part of the field: the scene or a crop hides the rest.")
    advice = (
        f"The shots run {_span(seen_deg)}, and the profile's {_span(window_deg)}; check window_deg, or give "
        "`front_deg=`."
    )
    result.check("boundary samples", _span(seen_deg), _span(window_deg), passed, "wrong window", advice)
    recorded = _blind(seen_deg, lidar.rate_hz) if lidar.rate_hz else "not shown"
    keeps_rate = abs((lidar.rate_hz or 0) / profile.rate_hz - 1) <= limits.RATE_TOLERANCE
    result.check("blind interval", recorded, _blind(window_deg, profile.rate_hz), (passed and keeps_rate) or None)


def _span(window_deg: Any) -> str:
    return f"{rounded(window_deg[0], 2)}° to {rounded(window_deg[1], 2)}°" if window_deg else "all round"


def _blind(window_deg: Any, rate_hz: float) -> str:
    return f"{(1 - np.ptp(window_deg) / 360) * 1e3 / rate_hz:.3f} ms" if window_deg else "none"


def _centred(angle_deg: Floats) -> Floats:
    return angle_deg - np.nanmean(angle_deg) if np.isfinite(angle_deg).any() else angle_deg


def _stray(residual: Floats) -> float:
    return float(np.nanmax(np.abs(residual))) if np.isfinite(residual).any() else np.nan
