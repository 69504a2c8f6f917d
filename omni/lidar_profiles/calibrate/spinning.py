"""A spinning lidar as a recording shows it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.beams import Ints
from ..core.rays import wrap_deg
from ..formats.recordings.scans import Scan
from ..importers.calibration import MAX_CHANNELS
from . import limits
from .bins import RESAMPLED, is_resampled, stamped_rate_hz
from .excerpt import Excerpt, once_an_excerpt
from .explained import Aimed, explain
from .field import RecordedField
from .firings import Steps, measure_steps, packet_middles, shares_times, without_origin_deg
from .no_fit import NoFit, OtherKind, TooFew
from .ring_labels import label_rings
from .rings import RingFit, Sample, draw_sample, fit_cones, has_laser_channels, inliers, on_cones
from .rotor import RotorFit, Track, firing_steps, firing_times_ns, fit_rotor, follow, steadied, trimmed

_QUICK_POINTS, _QUICK_POINTS_A_RING, _QUICK_SCANS = 2000, 48, 2
_FULL_POINTS = 400_000
_NOISY_DEG = 0.002


@dataclass(frozen=True, eq=False)
class MeasuredLidar:
    """Arrays have an entry for each ring, by the recording's numbers. What it does not show is None or NaN."""

    points: Ints  # that were used; a ring with none was not seen
    cones: RingFit
    step_deg: float
    field: RecordedField
    strides: Ints  # the steps from one of a laser's firings to the next; 0 if not shown
    explained_share: float  # of a whole scan's returns
    rate_hz: float | None = None
    clockwise: bool | None = None
    cycle_ns: float | None = None
    cycle_miss_ns: float = 0.0
    offsets: RingFit | None = None  # radians, from a direction that `start_deg` shares; NaN where not shown
    start_deg: float | None = None
    time_ns: Any = None  # from any one instant of the cycle
    time_miss_ns: Any = None
    is_numbered: bool = True  # false if the rings were found by their elevation
    is_resampled: bool = False  # then `step_deg` is the driver's
    notes: tuple[str, ...] = ()

    @property
    def is_seen(self) -> Any:
        return self.points > 0

    def noting(self, note: str) -> "MeasuredLidar":
        return replace(self, notes=(*self.notes, note))


@once_an_excerpt
def measure_spinning(excerpt: Excerpt) -> MeasuredLidar:
    """Raises NoFit unless the result explains the points."""
    scans = dict(excerpt.kept)
    is_numbered = all(map(has_laser_channels, scans.values()))
    if not is_numbered:
        scans = dict(zip(scans, label_rings(list(scans.values())), strict=True))
        scans = {number: scan for number, scan in scans.items() if len(scan)}
    rings = max(int(scan.channel.max()) for scan in scans.values()) + 1
    if rings > MAX_CHANNELS:
        raise NoFit(f"it has {rings:,} channels")
    numbers, points = list(scans), _QUICK_POINTS + _QUICK_POINTS_A_RING * rings
    quick = {
        numbers[place]: scans[numbers[place]] for place in np.linspace(0, len(numbers) - 1, _QUICK_SCANS, dtype=int)
    }
    sample = _sample(list(quick.values()), rings, points)
    is_noisy = np.median(fit_cones(sample, rings)[0].residual[sample.ring]) > _NOISY_DEG
    lidar = _measure(excerpt, scans, rings, _FULL_POINTS) if is_noisy else _measure(excerpt, quick, rings, points)
    if lidar.explained_share < 0.995:
        lidar = lidar.noting(f"{1 - lidar.explained_share:.1%} of the returns lie on no ray, and were left out.")
    return replace(lidar, is_numbered=is_numbered)


def _sample(scans: list[Scan], rings: int, points: int) -> Sample:
    sample = draw_sample(scans, rings, points)
    sample = sample[np.bincount(sample.ring, minlength=rings)[sample.ring] >= limits.FEWEST_RING_POINTS]
    if not len(sample.ring):
        raise TooFew("it has too few points")
    if len((sharp := on_cones(sample, rings)).ring):
        sample = sharp
    spread_deg = float(np.median(np.abs(fit_cones(sample, rings)[1])) * 1.48)
    if spread_deg > limits.MAX_RING_SPREAD_DEG or not len(sharp.ring):
        raise NoFit(f"its channels' elevations spread by {spread_deg:.3g}°")
    return sample


def _measure(excerpt: Excerpt, scans: dict[int, Scan], rings: int, points: int) -> MeasuredLidar:
    fullest = max(scans.values(), key=len)
    tracked = _fullest_ring(fullest)
    if is_resampled(excerpt):
        lidar = replace(_by_azimuths(excerpt, scans, rings, points)[0], rate_hz=stamped_rate_hz(excerpt))
        note = f"The messages' times are not a sensor's, so {RESAMPLED}. Those hide the sensor's step and direction."
        return replace(lidar, is_resampled=True).noting(note)
    if any(scan.time_ns is None for scan in scans.values()):
        return _by_azimuths(excerpt, scans, rings, points)[0]
    ring_points = fullest[fullest.channel == tracked]
    if _restarts(ring_points):
        note = "The points' times start again within a scan, so they were not used."
        return _by_azimuths(excerpt, scans, rings, points)[0].noting(note)
    if shares_times(ring_points):
        return _by_packets(excerpt, scans, rings, points)
    return _by_firings(excerpt, scans, rings, points, tracked)


def _by_firings(
    excerpt: Excerpt, numbered: dict[int, Scan], rings: int, points: int, tracked: int, may_retrack: bool = True
) -> MeasuredLidar:
    """From points that each have their firing's time, or their column's."""
    tracks = _tracks(numbered, tracked)
    scans = [numbered[number] for number in tracks]
    rotor, sample = _rotor(_sample(scans, rings, points), rings, tracks)
    # A sideways origin shortens near ranges a little. Where it was not seen, the other lasers' is the best guess.
    left_m = rotor.offsets.origin_m
    left_m = np.nan_to_num(left_m, nan=0 if np.isnan(left_m).all() else float(np.nanmedian(left_m)))
    cones, _ = fit_cones(sample, rings, left_m)

    tracks = {
        number: trimmed(track, rotor, scan, left_m[tracked]) for scan, (number, track) in enumerate(tracks.items())
    }
    cycle_ns, step_deg, cycle_miss_ns = firing_steps(list(tracks.values()))
    if not step_deg > abs(rotor.deg_per_ns) * cycle_ns / 10:
        raise NoFit("its azimuths stand still from one firing to the next")
    if not abs(step_deg / cycle_ns / abs(rotor.deg_per_ns) - 1) < limits.SAME_SPEED:
        raise NoFit("its speed from firing to firing is not its speed over the whole turn")
    time_ns, time_miss_ns = firing_times_ns(sample, rings, list(tracks.values()), cycle_ns)
    if may_retrack and time_miss_ns[sample.ring].max() > cycle_ns / 8:
        # Under an open sky, the fullest ring may be one that sits out every other firing. Others then fire
        # at two opposite places in its cycle.
        unsteady = np.flatnonzero(time_miss_ns > cycle_ns / 8)
        unsteady = unsteady[np.bincount(scans[0].channel, minlength=rings)[unsteady].argmax()]
        if _fires_twice(scans[0], unsteady, cycle_ns):
            return _by_firings(excerpt, numbered, rings, points, int(unsteady), may_retrack=False)
    rate_hz, start_deg = _rate_hz(excerpt, tracks, rotor), _start_deg(rotor, step_deg)
    _require_whole_turns(excerpt, rotor, rate_hz, step_deg)

    used = np.bincount(sample.ring, minlength=rings)
    checked = max(range(len(scans)), key=lambda number: len(scans[number]))
    aimed = _aimed(scans[checked], rotor, checked, step_deg / cycle_ns)
    explained = explain(scans[checked], cones, used >= limits.FEWEST_RING_POINTS, left_m, aimed, step_deg)
    azimuth_deg = explained.azimuth_deg
    if explained.is_ring.sum() == 1:  # the fitted turn places one laser's edges free of noise
        offset_deg = np.degrees(rotor.offsets.given(0)[0][tracked])
        fired_deg = [rotor.at(scan, track.time_ns) + offset_deg for scan, track in enumerate(tracks.values())]
        azimuth_deg = np.concatenate(fired_deg)
    if not is_whole_turn(step_deg):  # a clock fires the lasers, so the step follows the rotor's ripple; give its mean
        step_deg = 360e-9 * rate_hz * cycle_ns
    return MeasuredLidar(
        points=np.where(explained.is_ring, used, 0),
        cones=cones,
        step_deg=step_deg,
        field=RecordedField(azimuth_deg, _smallest_gap_deg(excerpt, step_deg)),
        strides=explained.strides,
        explained_share=explained.share,
        rate_hz=rate_hz,
        clockwise=rotor.deg_per_ns < 0,
        cycle_ns=cycle_ns,
        cycle_miss_ns=cycle_miss_ns,
        offsets=rotor.offsets,
        start_deg=start_deg,
        time_ns=time_ns,
        time_miss_ns=time_miss_ns,
    )


def _by_azimuths(excerpt: Excerpt, scans: dict[int, Scan], rings: int, points: int) -> tuple[MeasuredLidar, Steps]:
    """Without the points' times."""
    fullest, sample = max(scans.values(), key=len), _sample(list(scans.values()), rings, points)
    steps = measure_steps(fullest, rings)
    cones, used = fit_cones(sample, rings, steps.left_m)[0], np.bincount(sample.ring, minlength=rings)
    azimuth_deg, level_m, _ = fullest.polar()
    aimed = Aimed(without_origin_deg(azimuth_deg, level_m, steps.left_m[fullest.channel]))
    explained = explain(fullest, cones, used > 0, steps.left_m, aimed, steps.step_deg)
    scans_deg = tuple(scan[:: len(scan) // _QUICK_POINTS + 1].polar()[0] for scan in excerpt.kept.values())
    field = RecordedField(
        explained.azimuth_deg, _smallest_gap_deg(excerpt, steps.step_deg), rings=int(explained.is_ring.sum())
    )
    lidar = MeasuredLidar(
        points=np.where(explained.is_ring, used, 0),
        cones=cones,
        step_deg=steps.step_deg,
        field=field if excerpt.facts.lists_misses else replace(field, scans_deg=scans_deg),
        strides=explained.strides,
        explained_share=explained.share,
        rate_hz=1 / excerpt.interval_s if excerpt.interval_s else None,
    )
    return lidar, steps


def _by_packets(excerpt: Excerpt, scans: dict[int, Scan], rings: int, points: int) -> MeasuredLidar:
    """The azimuths give the step, and the packets' times the rotor's motion and the lasers' offsets from it."""
    lidar, steps = _by_azimuths(excerpt, scans, rings, points)
    middles = {number: packet_middles(scan, steps) for number, scan in scans.items()}
    try:
        tracks = _tracks(middles, _fullest_ring(max(middles.values(), key=len)))
        rotor, sample = _rotor(draw_sample([middles[number] for number in tracks], rings, points), rings, tracks)
    except NoFit:
        return lidar.noting("Many points share each time, and those times show no steady turn, so none was used.")
    lidar = lidar.noting("The points of a packet share one time, so the step comes from their azimuths.")
    rate_hz = _rate_hz(excerpt, tracks, rotor)
    _require_whole_turns(excerpt, rotor, rate_hz, steps.step_deg)
    is_shown = np.bincount(sample.ring, minlength=rings) >= limits.FEWEST_RING_POINTS
    is_shown &= (rotor.offsets.residual < steps.step_deg / 4) & (lidar.strides < 2) & lidar.is_seen
    shown = {name: np.where(is_shown, getattr(rotor.offsets, name), np.nan) for name in ("mean", "origin_m")}
    return replace(
        lidar,
        rate_hz=rate_hz,
        clockwise=rotor.deg_per_ns < 0,
        cycle_ns=steps.step_deg / abs(rotor.deg_per_ns),
        offsets=replace(rotor.offsets, **shown) if is_shown.any() else None,
    )


def _tracks(scans: dict[int, Scan], ring: int) -> dict[int, Track]:
    tracks = {number: follow(scan, ring) for number, scan in scans.items()}
    tracks = {
        number: steadied(track) for number, track in tracks.items() if len(track.time_ns) >= limits.FEWEST_FIRINGS
    }
    if not tracks:
        raise TooFew(f"no ring has {limits.FEWEST_FIRINGS} returns in a scan")
    return tracks


def _rotor(sample: Sample, rings: int, tracks: dict[int, Track]) -> tuple[RotorFit, Sample]:
    rotor, sample = fit_rotor(sample, rings, list(tracks.values()))
    if not (is_good := inliers(rotor.residual_deg)).all():
        rotor, sample = fit_rotor(sample[is_good], rings, list(tracks.values()), rotor.knots_ns.shape[1])
    return rotor, sample


def _aimed(scan: Scan, rotor: RotorFit, number: int, deg_per_ns: float) -> Aimed:
    azimuth_deg, level_m, _ = scan.polar()
    offsets, ring = rotor.offsets, scan.channel
    offset_deg = np.degrees(offsets.mean - offsets.likely_m * offsets.nearness)[ring]
    miss_deg = without_origin_deg(azimuth_deg, level_m, offsets.likely_m[ring]) - offset_deg
    return Aimed(scan.time_ns * deg_per_ns, wrap_deg(miss_deg - rotor.at(number, scan.time_ns)))


def _require_whole_turns(excerpt: Excerpt, rotor: RotorFit, rate_hz: float, step_deg: float) -> None:
    if len(rotor.azimuth_deg) < 2 or not excerpt.interval_s or _start_deg(rotor, step_deg) is None:
        return
    turns = excerpt.interval_s * excerpt.scans_a_stamp * rate_hz
    is_part_of_a_turn = excerpt.span_s * rate_hz < 0.5 and abs(turns - round(turns)) > limits.OFF_WHOLE_TURNS
    if turns < 0.9 or is_part_of_a_turn:
        raise OtherKind("each sweep starts again sooner than a spinning lidar could turn, as a polygon mirror's does")


def _smallest_gap_deg(excerpt: Excerpt, step_deg: float) -> float:
    return 2.5 * step_deg if excerpt.facts.lists_misses else limits.SMALLEST_GAP_DEG


def is_whole_turn(step_deg: float) -> bool:
    """Whether a whole number of steps makes a turn, as where an encoder fires the lasers."""
    return bool(abs(360 / step_deg - np.rint(360 / step_deg)) < 0.15)


def _fullest_ring(scan: Scan) -> int:
    """By the returns that show an azimuth well: not those near the axis."""
    some = scan[(np.arange(4096) * 0.6180339887 % 1 * len(scan)).astype(np.int64)]
    _, level_m, z_m = some.polar()
    return int(np.bincount(some.channel, level_m > np.maximum(limits.NEAREST_M, np.abs(z_m) / 3)).argmax())


def _fires_twice(scan: Scan, ring: int, cycle_ns: float) -> bool:
    time_ns = np.unique(scan.time_ns[scan.channel == ring])
    return bool(np.count_nonzero(time_ns[2:] - time_ns[:-2] < 1.25 * cycle_ns) >= limits.FEWEST_FIRINGS)


def _restarts(points: Scan) -> bool:
    """Whether a ring's times keep going back while its azimuth goes on, as where each packet has its own zero."""
    turns = np.sign(wrap_deg(np.diff(points.polar()[0])))
    if not abs(turns.sum()) > 0.8 * np.count_nonzero(turns):
        return False
    steps_ns = np.diff(points.time_ns)
    is_restart = (steps_ns < -np.ptp(points.time_ns) / 2) & (turns == np.sign(turns.sum()))
    return bool(np.count_nonzero(is_restart) > 16)


def _rate_hz(excerpt: Excerpt, tracks: dict[int, Track], rotor: RotorFit) -> float:
    """By the sensor's own clock, over the whole recording. A computer's stamps drift, so they are not used."""
    within_hz, interval_s = abs(rotor.deg_per_ns) * 1e9 / 360, excerpt.interval_s
    numbers = list(tracks)
    if len(numbers) < 2 or not excerpt.facts.device_clock or not interval_s:
        return within_hz
    across_s = excerpt.stamps_s[numbers[-1]] - excerpt.stamps_s[numbers[0]]
    fired_ns = tracks[numbers[-1]].time_ns  # in a blanked sector, no point holds the fit in place
    beyond_deg = wrap_deg(np.median(rotor.at(len(numbers) - 1, fired_ns) - rotor.at(0, fired_ns)))
    beyond = np.sign(rotor.deg_per_ns) * beyond_deg / 360
    across_hz = float((np.rint(across_s / interval_s - beyond) + beyond) / (across_s or np.nan))
    return across_hz if abs(across_hz / within_hz - 1) < 0.02 else within_hz


def _start_deg(rotor: RotorFit, step_deg: float) -> float | None:
    """Where the rotor points at each scan's time zero, if that is always the same."""
    starts_deg = np.array([rotor.at(scan, np.zeros(1))[0] for scan in range(len(rotor.azimuth_deg))])
    strays_deg = wrap_deg(starts_deg - starts_deg[0])
    return float(starts_deg[0] + strays_deg.mean()) if np.ptp(strays_deg) < step_deg else None
