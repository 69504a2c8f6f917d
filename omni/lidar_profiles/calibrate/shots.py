"""Solid-state scans shot by shot: beside a profile's rays, or as a list of their own."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.arrays import nearest_index
from ..core.beams import Floats, Ints
from ..core.rays import Rays, wrap_deg
from ..formats.recordings.scans import Scan
from ..sensors import Spec
from ..sensors.kinds import KINDS, LISTED
from . import limits
from .draft import Draft
from .excerpt import Excerpt
from .no_fit import NoFit, NoTimes, OtherKind
from .ring_labels import label_rings
from .rings import has_laser_channels
from .spinning import measure_spinning

_CHANNELS_APART_NS = 1e10  # longer than any scan
_LONGEST_STRAY_RUN = 400  # more shots than a packet holds


@dataclass(frozen=True, eq=False)
class Residuals:
    """Recorded less expected, for each point and the ray that fires nearest to it in time."""

    ray: Ints
    azimuth_deg: Floats
    elevation_deg: Floats
    time_ns: Floats

    @property
    def rms_deg(self) -> float:
        """Without the few points of damaged packets."""
        return float(np.sqrt(np.mean((self.azimuth_deg**2 + self.elevation_deg**2)[self.is_sound])))

    @property
    def is_sound(self) -> Any:
        miss_deg = np.hypot(self.azimuth_deg, self.elevation_deg)
        is_sound = miss_deg < max(10 * np.median(miss_deg), limits.SAME_PATTERN_DEG)
        return is_sound if is_sound.mean() > 1 - limits.STRAY_SHARE / 2 else np.full(len(miss_deg), True)


def shot_residuals(scan: Scan, rays: Rays, time_ns: Floats, turn_deg: float = 0) -> Residuals:
    """`time_ns` is each point's time in the rays' scan. Rays that fire together are told apart by channel."""
    ray = nearest_index(rays.exact_time_ns, time_ns)
    if scan.channel is not None and (by_channel := _by_channel(rays)):
        order, keys = by_channel
        first_channel = 1 if scan.channel.max() > rays.channel.max() else 0
        channel = scan.channel.astype(np.int64) - first_channel
        ray = order[nearest_index(keys, _shot_keys(channel, time_ns))]
    azimuth_deg, level_m, z_m = scan.polar()
    left_m, up_m = (rays.column(name)[ray] for name in ("horizontal_offset_m", "vertical_offset_m"))
    azimuth_deg = azimuth_deg + turn_deg - np.degrees(np.arcsin(np.clip(left_m / level_m, -1, 1)))
    elevation_deg = np.degrees(np.arctan2(z_m - up_m, np.sqrt(np.maximum(level_m**2 - left_m**2, 0))))
    return Residuals(
        ray,
        wrap_deg(azimuth_deg - rays.azimuth_deg[ray]),
        elevation_deg - rays.elevation_deg[ray],
        time_ns - rays.exact_time_ns[ray],
    )


def _shot_keys(channel: Ints | None, time_ns: Floats) -> Floats:
    """They rise with the channel and then the time, so they tell apart shots that fire together."""
    return time_ns if channel is None else channel.astype(float) * _CHANNELS_APART_NS + time_ns


@lru_cache(maxsize=1)
def _by_channel(rays: Rays) -> tuple[Ints, Floats] | None:
    """The rays in the order of channel and then time, and a key that rises so. None if time alone tells them apart."""
    if len(rays) < 2 or np.mean(np.diff(rays.exact_time_ns) < limits.TOGETHER_NS) < 0.1:
        return None
    order = np.argsort(rays.channel, kind="stable")
    return order, _shot_keys(rays.channel, rays.exact_time_ns)[order]


def fullest_scan(excerpt: Excerpt) -> Scan:
    """The kept scan with the most points, in firing order, with one echo of each shot."""
    return one_echo(max(excerpt.kept.values(), key=len))


def one_echo(scan: Scan) -> Scan:
    """In firing order, without second echoes, repeated packets and damaged ones."""
    if scan.time_ns is None:
        raise NoTimes("its points have no times, which tell a solid-state sensor's shots apart")
    scan = scan[
        np.argsort(scan.time_ns, kind="stable") if scan.channel is None else np.lexsort((scan.channel, scan.time_ns))
    ]
    is_repeat = np.diff(scan.time_ns) == 0
    if scan.channel is not None:
        is_repeat &= scan.channel[1:] == scan.channel[:-1]
    if np.mean(is_repeat & (_turns_deg(scan) > limits.SAME_SHOT_DEG)) > limits.STRAY_SHARE:
        if scan.channel is None:  # lasers that fire together
            with suppress(NoFit):
                return one_echo(label_rings([scan])[0])
        raise NoTimes("many of its shots share each time, as where a packet has one")
    return _without_strays(scan[np.append(True, ~is_repeat)])


def _turns_deg(scan: Scan) -> Floats:
    """The angle from each point to the next."""
    points = np.array([scan.x, scan.y, scan.z], np.float64)
    return np.degrees(np.linalg.norm(np.diff(points / np.linalg.norm(points, axis=0)), axis=0))


def _without_strays(scan: Scan) -> Scan:
    """A beam moves smoothly, so a short run of shots between two leaps is a damaged packet's."""
    is_by_laser = has_laser_channels(scan)
    order = np.argsort(scan.channel, kind="stable") if is_by_laser else np.arange(len(scan))
    gaps_ns, turns_deg = np.diff(scan.time_ns[order]), _turns_deg(scan[order])
    if not (is_later := gaps_ns > 0).any():
        return scan
    fastest = np.quantile(turns_deg[is_later] / gaps_ns[is_later], 0.8)
    is_leap = is_later & (turns_deg > 3 * fastest * gaps_ns + limits.SAME_PATTERN_DEG)
    run = np.append(0, np.cumsum(is_leap | (gaps_ns < 0)))
    lasers = len(np.unique(scan.channel)) if is_by_laser else 1
    is_stray = np.bincount(run)[run] < _LONGEST_STRAY_RUN / lasers
    # A pattern may have many leaps of its own, as a raster has at each line's end.
    return scan[np.sort(order[~is_stray])] if is_leap.any() and is_stray.mean() < limits.STRAY_SHARE else scan


def fit_listed(excerpt: Excerpt, like: Spec | None) -> Draft:
    """List the fullest scan's shots as they are."""
    scan = fullest_scan(excerpt)
    azimuth_deg, elevation_deg = scan.angles_deg()
    if _sweeps_once(scan) and not _is_polygon(excerpt, like):
        raise NoFit("it sweeps like a spinning lidar, whose cloud was spoiled, deskewed or moved to another frame")
    repeatability = _repeatability(excerpt, scan)
    draft = Draft.start(LISTED.id, like, excerpt.source)
    span_ns = float(scan.time_ns[-1]) * (1 + 1 / len(scan))
    if excerpt.interval_s and excerpt.interval_s * 1e9 >= scan.time_ns[-1]:
        stamps = f"The mean interval between {len(excerpt.stamps_s):,} scans."
        draft.measure("rate_hz", float(np.floor(1e5 / excerpt.interval_s + 1e-3) / 1e5), stamps)
        draft.notes += excerpt.notes_on_pauses()
    else:
        why = "the scans have no stamps, so it is set by the time from first shot to last"
        draft.keep("rate_hz", why, round(1e9 / span_ns, 4))
    listing = f"The {len(scan):,} shots of the fullest scan, as recorded; {repeatability}."
    columns = {"time_ns": np.round(scan.time_ns), "azimuth_deg": azimuth_deg, "elevation_deg": elevation_deg}
    for name, column in (columns | ({} if scan.channel is None else {"channel": scan.channel})).items():
        draft.measure(name, np.round(column, 4), listing, f"{column.min():.6g} to {column.max():.6g}")
    if not excerpt.facts.lists_misses:
        draft.unseen.append("Shots without an echo are missing from the list: the recording does not list them.")
    draft.unseen.append("Origins are taken as zero: one point a shot cannot show them.")
    return draft


def _sweeps_once(scan: Scan) -> bool:
    """Whether its azimuth moves on in one direction, from the first shot to the last."""
    if has_laser_channels(scan):  # its lasers may point far apart
        scan = scan[scan.channel == np.bincount(scan.channel).argmax()]
    phasors = np.exp(1j * np.radians(scan.polar()[0]))
    parts = np.array([part.mean() for part in np.array_split(phasors, min(24, len(scan)))])
    turned_deg = wrap_deg(np.diff(np.angle(parts, deg=True)))
    return bool(abs(np.sign(turned_deg).sum()) > 0.7 * len(turned_deg) and abs(turned_deg.sum()) > 5)


def _is_polygon(excerpt: Excerpt, like: Spec | None) -> bool:
    """Whether the sweep is known to be a mirror's: by the model, or as it starts again too soon for a whole turn."""
    if like and not KINDS[like.kind].spins:
        return True
    try:
        measure_spinning(excerpt)
    except NoFit as error:
        return isinstance(error, OtherKind)
    return False


def _repeatability(excerpt: Excerpt, scan: Scan) -> str:
    fullest = max(excerpt.kept.values(), key=len)
    others = [one_echo(other) for other in list(excerpt.kept.values())[:2] if other is not fullest]
    if not others:
        return "no second scan gives a residual"
    keys, wanted = (_shot_keys(one.channel, one.time_ns) for one in (scan, others[0]))
    order = np.argsort(keys)
    nearest = order[nearest_index(keys[order], wanted)]
    apart_ns = np.abs(keys[nearest] - wanted)
    is_paired = apart_ns <= np.quantile(apart_ns, 0.3)  # either scan may lack shots that the other has
    apart_deg = wrap_deg(np.column_stack(others[0].angles_deg()) - np.column_stack(scan.angles_deg())[nearest])
    stray_deg = np.median(np.linalg.norm(apart_deg[is_paired], axis=1))
    if stray_deg > limits.SAME_PATTERN_DEG:
        raise NoFit(f"another scan's shots lie {stray_deg:.2g}° from this one's, and a list repeats one scan")
    return f"median residual {stray_deg:.2g}° against another scan"
