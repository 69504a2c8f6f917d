"""A spinning lidar's firings as the azimuths alone show them, for points whose times are absent or shared."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.beams import Floats, Ints
from ..core.rays import wrap_deg
from ..formats.recordings.scans import Scan
from . import limits
from .no_fit import NoFit, TooFew
from .rings import ring_means

_USUAL_ORIGIN_M = 0.05
_ECHO_STEPS = 0.05  # a smaller gap is between two echoes of one firing
_SAME_GAP = 0.08  # of a step
_RING_KEY_DEG = 1e4  # more than any ring's azimuths span


@dataclass(frozen=True, eq=False)
class Steps:
    step_deg: float
    left_m: Floats  # each ring's sideways origin, as far as it moves one return against the next


def neighbours(ring: Ints, angle_deg: Floats) -> tuple[Ints, Ints]:
    """Each point but a ring's last, and the next one along its ring."""
    order = np.argsort(ring * _RING_KEY_DEG + angle_deg)
    is_same_ring = np.diff(ring[order]) == 0
    return order[:-1][is_same_ring], order[1:][is_same_ring]


def without_origin_deg(azimuth_deg: Floats, level_m: Floats, left_m: Any) -> Floats:
    return azimuth_deg - np.degrees(np.arcsin(np.clip(left_m / level_m, -1, 1)))


def shortest_gap(gaps: Floats) -> float:
    """The middle of the lowest cluster. In a sparse ring, most gaps are several firings long."""
    usual = np.quantile(gaps, 0.1, method="lower")
    for _ in range(3):
        usual = np.quantile(gaps[np.abs(gaps / usual - 1) < 0.45], 0.5, method="higher")
    return float(usual)


def evens_out(steps: Floats) -> Any:
    """The gaps in runs of three that make three steps. Some decoders misplace one firing of each packet."""
    gaps = np.flatnonzero(steps > _ECHO_STEPS)
    starts = np.flatnonzero(np.abs(steps[gaps[:-2]] + steps[gaps[1:-1]] + steps[gaps[2:]] - 3) < limits.EVENS_OUT)
    is_in_run = np.zeros(len(steps), bool)
    is_in_run[gaps[starts[:, None] + np.arange(3)]] = True
    return is_in_run


def evened_gaps(gaps: Floats, least: float = 0) -> Floats:
    """One ring's gaps, with misplaced firings put back. Those show as short gaps that the next ones make up for.

    Gaps up to `least` may lie between two echoes, and do not count towards the usual gap.
    """
    ordered = np.sort(gaps[gaps > least])  # for one ring, this is several times quicker than np.median
    usual = float(ordered[len(ordered) // 2])
    is_short = (gaps > _ECHO_STEPS * usual) & (gaps < 0.8 * usual)
    if np.count_nonzero(is_short) < limits.FEWEST_GAPS:
        return gaps
    is_in_run = evens_out(gaps / usual)
    return np.where(is_in_run, usual, gaps) if is_in_run[is_short].mean() > limits.RING_SHARE else gaps


def measure_steps(scan: Scan, rings: int) -> Steps:
    azimuth_deg, level_m, _ = scan.polar()
    is_far = level_m > limits.NEAREST_M
    ring, azimuth_deg, level_m = scan.channel[is_far].astype(np.int64), azimuth_deg[is_far], level_m[is_far]
    left_m, step_deg = np.zeros(rings), 0.0
    for is_first in (True, False, False):
        aimed_deg = without_origin_deg(azimuth_deg, level_m, left_m[ring])
        this, following = neighbours(ring, aimed_deg)
        gaps_deg = aimed_deg[following] - aimed_deg[this]
        deg_per_m = np.degrees(1 / level_m[following] - 1 / level_m[this])
        if is_first:  # at a jump in range, an origin that is not yet known moves the azimuth
            doubt_deg = _USUAL_ORIGIN_M * np.abs(deg_per_m)
            is_clear = (gaps_deg > limits.SAME_FIRING_DEG) & (doubt_deg < gaps_deg / 2)
            step_deg = _finest_step_deg(ring[this][is_clear], gaps_deg[is_clear])
        steps = np.rint(gaps_deg / step_deg)
        miss_deg = gaps_deg - steps * step_deg
        is_used = (np.abs(miss_deg) < 1.5 * limits.OFF_STEP * step_deg) & (steps <= limits.LONGEST_GAP)
        is_used &= ~evens_out(gaps_deg / step_deg) | (np.abs(gaps_deg / step_deg - 1) < limits.EVENS_OUT)
        if is_first:
            is_used &= doubt_deg < step_deg
        if not steps[is_used].any():
            raise NoFit("its azimuths show no even step")
        # The slope between the ends of each unbroken run would be the same: the noise in between cancels.
        step_deg += _mean_miss_deg(miss_deg[is_used], steps[is_used], step_deg)
        weight = deg_per_m[is_used]
        moment, size = (np.bincount(ring[this][is_used], weight * term, rings) for term in (miss_deg[is_used], weight))
        left_m = left_m + moment / (size + (step_deg / _USUAL_ORIGIN_M) ** 2 / 25)
    return Steps(_unrounded_deg(gaps_deg) or float(step_deg), left_m)


def _unrounded_deg(gaps_deg: Floats) -> float | None:
    """The mean step, if an encoder's coarse counts have rounded the azimuths, as an HDL-64E's 0.09° do.

    Most gaps then have one size, and single gaps between them are one count shorter or longer.
    """
    gaps_deg = gaps_deg[gaps_deg > limits.SAME_FIRING_DEG]
    sizes = gaps_deg / np.median(gaps_deg)
    is_usual = np.abs(sizes - 1) < _SAME_GAP
    is_single = np.pad(is_usual[:-2] & ~is_usual[1:-1] & is_usual[2:], 1) & (np.abs(sizes - 1) < 0.5 + _SAME_GAP)
    if is_usual.mean() < 0.5 or is_single.mean() < limits.ROUNDED_SHARE:
        return None
    other = np.quantile(sizes[is_single], 0.5, method="lower")
    is_other = np.abs(sizes - other) < _SAME_GAP
    if abs(other - 1) < 2.5 * _SAME_GAP or is_other[is_single].mean() < limits.RING_SHARE:  # the tails of noise
        return None
    return float(gaps_deg[is_usual | is_other].mean())


def _mean_miss_deg(miss_deg: Floats, steps: Floats, step_deg: float) -> float:
    """By how much a step is too short, without the gaps beside a damaged packet's points."""
    limit_deg = max(5 * 1.48 * np.median(np.abs(miss_deg[steps > 0])), 0.15 * step_deg)
    is_good = (np.abs(miss_deg) < limit_deg) & (steps > 0)
    return float(miss_deg[is_good].sum() / steps[is_good].sum())


def _finest_step_deg(ring: Ints, gaps_deg: Floats) -> float:
    """Some lasers may sit out every other firing, so the step is the finest that several rings share."""
    by_ring = np.split(gaps_deg, np.flatnonzero(np.diff(ring)) + 1)
    steps_deg = []
    for ring_gaps_deg in (gaps for gaps in by_ring if len(gaps) >= limits.FEWEST_GAPS):
        ring_gaps_deg = evened_gaps(ring_gaps_deg)[:: len(ring_gaps_deg) // 300 + 1]
        step_deg = shortest_gap(ring_gaps_deg)
        steps = ring_gaps_deg / step_deg
        off_share = np.mean(np.abs(steps - np.rint(steps))[steps < limits.LONGEST_GAP] > limits.OFF_STEP)
        steps_deg.append((off_share, step_deg))
    if not steps_deg:
        raise TooFew(f"no ring has {limits.FEWEST_GAPS + 1} returns in a scan")
    even_deg = np.sort([step_deg for off_share, step_deg in steps_deg if off_share < limits.OFF_STEP_SHARE])
    if not even_deg.size:
        raise NoFit("its azimuths show no even step")
    finest_deg = even_deg[len(even_deg) // 10]
    return float(np.median(even_deg[np.abs(even_deg / finest_deg - 1) < 0.25]))


def shares_times(points: Scan) -> bool:
    """Whether one laser's points have the same time in several directions, as where a packet has one time."""
    azimuth_deg, level_m, _ = points.polar()
    order = np.lexsort((azimuth_deg, points.time_ns))
    # A second echo has its firing's time and, but for the laser's origin, its direction.
    doubt_deg = _USUAL_ORIGIN_M * np.abs(np.diff(np.degrees(1 / np.maximum(level_m[order], limits.NEAREST_M))))
    is_apart = np.diff(azimuth_deg[order]) > limits.SAME_FIRING_DEG + doubt_deg
    firings = np.count_nonzero(np.diff(azimuth_deg[order]))
    return bool(np.count_nonzero(is_apart & (np.diff(points.time_ns[order]) == 0)) > 0.15 * firings)


def packet_middles(scan: Scan, steps: Steps) -> Scan:
    """A point for each ring in each packet, half way between its first and its last firing there.

    That place moves with the packet's time as a single firing would. Packets that lack either firing give none.
    """
    scan = scan[np.lexsort((scan.time_ns, scan.channel))]
    scan = scan[scan.polar()[1] > limits.NEAREST_M]
    azimuth_deg, level_m, z_m = scan.polar()
    is_first = np.append(True, (np.diff(scan.time_ns) != 0) | (scan.channel[1:] != scan.channel[:-1]))
    starts, packet = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    aimed_deg = without_origin_deg(azimuth_deg, level_m, steps.left_m[scan.channel])
    aimed_deg = wrap_deg(aimed_deg - aimed_deg[starts][packet])
    order = np.argsort(packet * _RING_KEY_DEG + aimed_deg)
    first, last = order[starts], order[np.append(starts[1:], len(order)) - 1]
    width = (aimed_deg[last] - aimed_deg[first]) / steps.step_deg
    widths, packets = np.unique(np.rint(width), return_counts=True)
    is_whole = np.abs(width - widths[packets >= 0.25 * packets.max()].max()) < limits.OFF_STEP
    first, last = first[is_whole], last[is_whole]
    middle = np.radians(azimuth_deg[first] + wrap_deg(azimuth_deg[last] - azimuth_deg[first]) / 2)
    level_m = 2 / (1 / level_m[first] + 1 / level_m[last])
    return Scan(
        level_m * np.cos(middle), level_m * np.sin(middle), z_m[first], scan.time_ns[first], scan.channel[first]
    )


def ring_strides(ring: Ints, rings: int, steps: Floats) -> Ints:
    """The steps from one of a ring's firings to the next, as some sit out every other; 0 where its gaps do not show."""
    whole = np.rint(steps)
    is_short = (whole >= 1) & (whole <= 3 * limits.LONGEST_GAP)
    ring, whole = ring[is_short], whole[is_short].astype(np.int64)
    strides = np.ones(rings, np.int64)
    for stride in (2, 4, 8):
        (other_share,) = ring_means(ring, rings, whole % stride > 0)
        strides = np.select([other_share < 0.1, (other_share < 0.25) & (strides == stride // 2)], [stride, 0], strides)
    return np.where(np.bincount(ring, minlength=rings) < 2 * limits.FEWEST_GAPS, 0, strides)
