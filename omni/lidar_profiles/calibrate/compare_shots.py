"""A recording against a solid-state profile: shot by shot or, if the pattern never repeats, by its motion."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..core.beams import Floats
from ..core.profile import Profile
from ..core.rays import Rays, rays, wrap_deg
from ..formats.recordings.scans import RecordingFacts, Scan, from_angles
from ..sensors.sweep import SweepModel
from . import limits
from .compare_spinning import check_rate
from .comparison import Comparison, residual_text
from .excerpt import FIRST_SCANS, Excerpt
from .lasers import front_turn_deg
from .no_fit import NoFit, NoTimes, TooFew
from .prisms import measure_prisms, near_scans
from .rings import ring_means
from .shots import Residuals, fullest_scan, one_echo, shot_residuals
from .sweeps import measure_sweep

_MOST_ROWS = 512
_TRIAL_POINTS = 4000
_ALIKE_RAYS = 3
_OTHER_PATTERN = "The shots follow another pattern: check the model and its settings, or fit the recording."


def compare_shots(excerpt: Excerpt, profile: Profile, tolerance_deg: float) -> Comparison:
    result = Comparison(profile.name, excerpt.source)
    scan = fullest_scan(excerpt)
    is_numbered = excerpt.first.channel is not None
    some = slice(None, None, len(scan) // _TRIAL_POINTS + 1)
    stored_scans = [rays(profile, state * profile.state_step) for state in range(min(len(profile.states), 32))]
    _require_shots(scan, stored_scans[0])
    if _moments(scan.time_ns) < 0.6 < _moments(stored_scans[0].exact_time_ns):
        raise NoTimes("many of its shots share each time, as where a packet has one")
    rate_hz = _rate_hz(
        excerpt, profile, is_continuous=float(np.ptp(stored_scans[0].exact_time_ns)) > 0.95 * profile.period_ns
    )
    if len(excerpt.returns) == 1 and (scans := np.ptp(scan.time_ns) / profile.period_ns) > 1.5:
        result.notes.append(
            f"It was read as one scan, {scans:.1f} times as long as the profile's. If it holds several, tell them "
            "apart: a file for each, or a `scan` column in a table."
        )
    turn_deg = front_turn_deg(
        excerpt.facts,
        profile.front_azimuth_deg,
        _middle_deg(scan.angles_deg()[0]),
        _middle_deg(stored_scans[0].azimuth_deg),
    )

    def best(points: Scan) -> tuple[float, Rays, float, float]:
        timings = [(stored, *timing) for stored in stored_scans for timing in _timings(scan, stored, rate_hz)]
        misses = [
            shot_residuals(points, stored, points.time_ns * pace + shift_ns, turn_deg).rms_deg
            for stored, pace, shift_ns in timings
        ]
        first_good = next(number for number, miss in enumerate(misses) if not miss > 1.05 * min(misses) + 1e-4)
        return misses[first_good], *timings[first_good]

    miss_deg, fired, pace, shift_ns = best(scan[some])
    numberings = [scan, *(_renumbered(scan, stored_scans[0], is_numbered) if miss_deg > tolerance_deg else [])]
    for other in numberings[1:]:
        if (tried := best(other[some]))[0] < miss_deg:
            scan, (miss_deg, fired, pace, shift_ns) = other, tried
    blame = ("wrong model", _OTHER_PATTERN)
    for axis, way in (("y", "left for right"), ("z", "upside down")):
        flipped = (replace(numbered, **{axis: -getattr(numbered, axis)})[some] for numbered in numberings)
        if miss_deg > tolerance_deg and any(best(mirrored)[0] < miss_deg / 3 for mirrored in flipped):
            blame = ("mirrored", f"The pattern is the profile's, {way}.")
    scan = scan[shot_residuals(scan, fired, scan.time_ns * pace + shift_ns, turn_deg).is_sound]
    residuals = shot_residuals(scan, fired, scan.time_ns * pace + shift_ns, turn_deg)
    _check_shots(scan, fired, residuals, tolerance_deg, blame, result)
    check_rate(rate_hz or (profile.rate_hz * pace if pace != 1 else None), profile, result)
    if result.causes == ["wrong rate"]:
        result.notes += excerpt.notes_on_pauses()
    if abs(pace - 1) > limits.RATE_TOLERANCE and result.accepted:
        advice = f"The pattern is drawn {pace:.4g} times as fast as the profile's."
        result.check("pace", f"{pace:.4g}", "1", False, "wrong rate", advice)
    edges = [
        f"{azimuth_deg[0]:.2f}° to {azimuth_deg[-1]:.2f}°"
        for azimuth_deg in (wrap_deg(scan.angles_deg()[0] + turn_deg), fired.azimuth_deg)
    ]
    is_whole = residuals.ray.min() == 0 and residuals.ray.max() == len(fired) - 1
    result.check("boundary samples", edges[0], edges[1], (is_whole and result.accepted) or None)
    period_ns = 1e9 / rate_hz if rate_hz else profile.period_ns / pace
    blind = [
        f"{max(period - np.ptp(times), 0) / 1e6:.3f} ms"
        for period, times in ((period_ns, scan.time_ns), (profile.period_ns, fired.exact_time_ns))
    ]
    result.check("blind interval", blind[0], blind[1], (is_whole and result.accepted) or None)
    return result


def _rate_hz(excerpt: Excerpt, profile: Profile, is_continuous: bool) -> float | None:
    """Returns may fill only a part of each scan's time, so stamps that keep the profile's pace are believed."""
    keeps_pace = abs((excerpt.interval_s or 0) * profile.rate_hz - 1) <= limits.RATE_TOLERANCE
    return excerpt.rate_hz(is_continuous and not keeps_pace)


def _require_shots(scan: Scan, fired: Rays) -> None:
    """A handful of points lies on almost any pattern."""
    if len(scan) < min(limits.FEWEST_SHOTS, len(fired) / 2):
        raise TooFew(f"a scan has only {len(scan)} shots")


def _moments(time_ns: Floats) -> float:
    """The share of the shots that are later than the one before."""
    return np.count_nonzero(np.diff(time_ns)) / len(time_ns)


def _renumbered(scan: Scan, fired: Rays, is_numbered: bool) -> list[Scan]:
    """The scan with the profile's channels, if its own are rings: from the bottom or the top, from 0 or 1."""
    channels, laser = np.unique(fired.channel, return_inverse=True)
    if scan.channel is None or not 1 < len(channels) < len(fired):
        return []
    (lasers_deg,) = ring_means(laser, len(channels), fired.elevation_deg)
    upwards = channels[np.argsort(lasers_deg, kind="stable")]
    if not is_numbered:  # its rings were found by their elevation, and empty ones have no number
        ring = scan.channel.astype(np.int64)
        (rings_deg,) = ring_means(ring, int(ring.max()) + 1, scan.angles_deg()[1])
        return [replace(scan, channel=channels[np.abs(rings_deg[:, None] - lasers_deg).argmin(axis=1)][ring])]
    rings = [scan.channel.astype(np.int64) - base for base in (0, 1)]
    rings = [ring for ring in rings if ring.min() >= 0 and ring.max() < len(channels)]
    return [replace(scan, channel=order[ring]) for ring in rings for order in (upwards, upwards[::-1])]


def _timings(scan: Scan, fired: Rays, rate_hz: float | None) -> list[tuple[float, float]]:
    """Ways in which the recording's clock may map to the profile's, as a factor and a shift; the plainest first."""
    mine_ns, theirs_ns = scan.time_ns, fired.exact_time_ns
    paces = [1.0, np.ptp(theirs_ns) / np.ptp(mine_ns), *([rate_hz / fired.profile.rate_hz] if rate_hz else [])]
    timings = [
        (pace, shift)
        for pace in paces
        for shift in (0, theirs_ns[0] - pace * mine_ns[0], theirs_ns[-1] - pace * mine_ns[-1])
    ]
    # A cropped scan may be timed from its first return. Rays that point as one of its shots does give the shift.
    shot = len(scan) // 2
    alike = np.argsort(-fired.direction @ [scan.x[shot], scan.y[shot], scan.z[shot]])[:_ALIKE_RAYS]
    return timings + [(1.0, shift) for shift in theirs_ns[alike] - mine_ns[shot]]


def _check_shots(
    scan: Scan, fired: Rays, residuals: Residuals, tolerance_deg: float, blame: tuple[str, str], result: Comparison
) -> None:
    """Residuals by scan line or channel, averaged so that the points' noise does not count."""
    line = fired.column("line")
    result.unit = "line" if line.any() else "channel" if fired.channel.max() < _MOST_ROWS else "part"
    groups = {"line": line, "channel": fired.channel, "part": np.arange(len(fired)) * 32 // len(fired)}[result.unit]
    group, size = groups[residuals.ray], int(groups.max()) + 1
    count = np.bincount(group, minlength=size)
    result.channels = {"channel": np.arange(size), "points": count}
    for name, label, limit, unit in (
        ("elevation_deg", "elevation", tolerance_deg, "°"),
        ("azimuth_deg", "azimuth", tolerance_deg, "°"),
        ("time_ns", "firing time", limits.TIME_TOLERANCE_NS, " ns"),
    ):
        residual = getattr(residuals, name)
        expected, mean = (
            np.where(count, means, np.nan)
            for means in ring_means(group, size, getattr(fired, name)[residuals.ray], residual)
        )
        result.channels |= {name: expected + mean, f"expected_{name}": expected, f"residual_{name}": mean}
        # Noise changes from one shot to the next, and an error in the pattern does not.
        ordered = residual[np.argsort(group, kind="stable")]
        pattern = np.sqrt(max(np.mean(ordered[1:] * ordered[:-1]), 0)) if len(ordered) > 1 else abs(ordered[0])
        rms = np.sqrt(np.mean(residual**2))
        if name == "time_ns" and _moments(scan.time_ns) < 0.6 * _moments(np.sort(fired.exact_time_ns[residuals.ray])):
            result.check(label, "one for each column", "", None)
            continue
        shown = f"{residual_text(rms, unit)} rms, {residual_text(pattern, unit)} without noise"
        result.check(label, shown, f"within {limit:g}{unit}", pattern <= limit and rms <= 5 * limit, *blame)
    shared = len(scan) - len(np.unique(residuals.ray))
    result.check(
        "firing order", f"{shared:,} shots without a ray of their own", "0", shared <= 0.01 * len(scan), *blame
    )


def compare_prisms(excerpt: Excerpt, profile: Profile, tolerance_deg: float) -> Comparison:
    result = Comparison(profile.name, excerpt.source)
    first = near_scans(excerpt)[0]
    _require_shots(max(excerpt.kept.values(), key=len), rays(profile))
    scan = one_echo(first)
    for number in {0, round((first.stamp_s or 0) * profile.rate_hz)}:
        if (
            0 <= number < 2**31
            and _moments(scan.time_ns) > 0.9
            and (residuals := shot_residuals(scan, fired := rays(profile, number), scan.time_ns)).rms_deg < 1
        ):
            scan = scan[residuals.is_sound]
            residuals = shot_residuals(scan, fired, scan.time_ns)
            _check_shots(scan, fired, residuals, tolerance_deg, ("wrong model", _OTHER_PATTERN), result)
            check_rate(_rate_hz(excerpt, profile, is_continuous=True), profile, result)
            return result

    result.notes.append(
        "A real unit's prisms or mirrors start at any angle, so their motion was compared, not single shots."
    )
    simulated = _simulated(profile)
    if isinstance(profile.model, SweepModel):
        _compare_sweep(excerpt, profile, profile.model, result)
        return result
    try:
        expected = measure_prisms(simulated)
    except NoFit as error:
        raise NoFit(
            "only its first scans can be compared with this profile, whose pattern is not of two prisms"
        ) from error
    recorded, blame = measure_prisms(excerpt), ("wrong model", _OTHER_PATTERN)
    # A laser may have no returns, so the rate that counts is each laser's own.
    result.check("channels", str(recorded.lasers), str(expected.lasers), recorded.lasers <= expected.lasers, *blame)
    rates_hz = [prisms.shot_rate_hz / prisms.lasers for prisms in (recorded, expected)]
    passed = abs(rates_hz[0] / rates_hz[1] - 1) <= limits.RATE_TOLERANCE
    result.check("shot rate", f"{rates_hz[0]:,.0f} Hz a laser", f"{rates_hz[1]:,.0f} Hz", passed, *blame)
    terms = [" and ".join(f"{hz:.2f}" for hz in prisms.strongest_hz) + " Hz" for prisms in (recorded, expected)]
    passed = np.allclose(recorded.strongest_hz, expected.strongest_hz, limits.SPIN_TOLERANCE)
    result.check("strongest waves", terms[0], terms[1], passed, *blame)
    (low, high), (lowest, highest) = _elevations_deg(excerpt, 0.03), _elevations_deg(simulated, 0)
    fills = lowest - 1 < low and high < highest + 1 and ((high - low > 0.75 * (highest - lowest)) or None)
    result.check(
        "boundary samples", f"{low:.1f}° to {high:.1f}° up", f"{lowest:.1f}° to {highest:.1f}° up", fills, *blame
    )
    check_rate(_rate_hz(excerpt, profile, is_continuous=True), profile, result)
    return result


def _compare_sweep(excerpt: Excerpt, profile: Profile, model: SweepModel, result: Comparison) -> None:
    sweep = measure_sweep(excerpt)
    for name, recorded, expected, unit, tolerance in (
        ("sweep rate", sweep.sweep_rate_hz, model.sweep_rate_hz, " Hz", limits.SPIN_TOLERANCE),
        ("turn rate", sweep.turn_rate_hz, model.turn_deg_per_s / 360, " Hz", limits.SPIN_TOLERANCE),
        ("angular step", sweep.step_deg, model.sweep_deg / model.shots_per_sweep, "°", limits.RATE_TOLERANCE),
    ):
        passed = abs(recorded - expected) <= tolerance * abs(expected)
        result.check(name, f"{recorded:.4g}{unit}", f"{expected:.4g}{unit}", passed, "wrong model", _OTHER_PATTERN)
    beyond_deg = sweep.arc_deg - model.sweep_deg
    fills = beyond_deg < 2 * sweep.step_deg and (beyond_deg > -2 * sweep.step_deg or None)
    advice = "The sweep reaches lower than the profile's; try its other modes."
    result.check("boundary samples", f"{sweep.arc_deg:.1f}°", f"{model.sweep_deg:g}°", fills, "wrong window", advice)
    check_rate(excerpt.rate_hz(is_continuous=False), profile, result)


@lru_cache(maxsize=32)
def _simulated(profile: Profile) -> Excerpt:
    """The profile's first scans, as a recording would hold them."""
    stamps_s = np.arange(FIRST_SCANS) / profile.rate_hz
    scans = {}
    for number, stamp_s in enumerate(stamps_s):
        fired = rays(profile, number)
        columns = {"time_ns": fired.exact_time_ns, "channel": fired.channel, "stamp_s": stamp_s}
        scans[number] = from_angles(fired.azimuth_deg, fired.elevation_deg, np.ones(len(fired)), **columns)
    return Excerpt(RecordingFacts(), scans, stamps_s, np.zeros(FIRST_SCANS))


def _elevations_deg(excerpt: Excerpt, strays: float) -> Floats:
    return np.quantile(np.concatenate([scan.angles_deg()[1] for scan in excerpt.kept.values()]), [strays, 1 - strays])


def _middle_deg(azimuth_deg: Floats) -> float:
    return float(np.angle(np.exp(1j * np.radians(azimuth_deg)).sum(), deg=True))
