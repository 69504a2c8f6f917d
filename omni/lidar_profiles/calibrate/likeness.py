"""How well a known lidar explains a measured one.

A cost is a negative log-likelihood: each ring adds the logarithm of how far the rings stray. A table of many lasers
holds some near any ring, so the number of ways to choose those lasers counts against it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.profile import Profile
from ..core.rays import rays
from ..importers.calibration import MAX_CHANNELS
from ..sensors import Value
from . import limits
from .excerpt import Excerpt
from .lasers import Lasers, Matched, facing, lasers_of, match, shown_strides, spread_deg, strides_of
from .spinning import MeasuredLidar
from .thinning import can_run_at, scans_a_stamp, with_all_firings

_NOISE_DEG = 0.02
_NO_RINGS_COST = 1e4


@dataclass(frozen=True)
class Likeness:
    objection: str  # empty if the recording may be of this lidar
    cost: float = _NO_RINGS_COST
    stray_deg: float | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    unusual: float = 0.0  # orders those that tie, and rules none out


def spinning_likeness(lidar: MeasuredLidar, excerpt: Excerpt, profile: Profile, rate: Value) -> Likeness:
    """`rate` holds the limits of the lidar's motor."""
    assert profile.rotation
    (known, strides), rings = _lasers(profile), int(lidar.is_seen.sum())
    if rings > len(known) or (rings == 1) != (len(known) == 1):
        return Likeness(f"it has {len(known)} {'laser' if len(known) == 1 else 'lasers'}, and the recording {rings}")
    recorded = lidar
    if lidar.rate_hz and math.isclose(lidar.rate_hz * (excerpt.interval_s or 0), 1) and lidar.clockwise is None:
        lidar = replace(lidar, rate_hz=lidar.rate_hz * scans_a_stamp(excerpt, rate))
    lidar = with_all_firings(lidar, profile, rate)
    is_thinned = (lidar.rate_hz, lidar.step_deg) != (recorded.rate_hz, recorded.step_deg)
    # Pairing rings takes longest, so first see whether any of the lasers could fire at this pace.
    paces = {stride: _pace(lidar, profile, rate, stride) for stride in strides}
    if all(pace.objection for pace in paces.values()):
        return paces[min(paces)]
    matched = facing(match(lidar, known, within_deg=np.inf), excerpt.facts, profile)
    stride, other_turns = shown_strides(lidar, matched, profile)
    likeness, pace = _rings(lidar, matched, known), paces.get(stride) or paces[min(paces)]
    objection = likeness.objection or pace.objection or _window(matched)
    if not objection and other_turns > limits.UNIT_TURNS_SHARE:
        objection = "other lasers of it sit out firings"
    is_reversed = lidar.clockwise not in (None, profile.rotation.clockwise)
    if not objection and is_reversed and rings > 1:  # a planar scanner's driver may list its beams either way
        objection = "it turns the other way"
    unusual = pace.unusual + is_reversed + is_thinned + _unfilled(matched)
    return replace(likeness, objection=objection, parameters=pace.parameters, unusual=unusual)


def ring_likeness(lidar: MeasuredLidar, known: Lasers) -> Likeness:
    if not 1 < (rings := lidar.is_seen.sum()) <= len(known):
        return Likeness(f"it has {len(known)} lasers, and the recording {rings}")
    return _rings(replace(lidar, offsets=None), match(replace(lidar, offsets=None), known, within_deg=np.inf), known)


@lru_cache(maxsize=256)
def ring_table(profile: Profile) -> Lasers | None:
    """A solid-state profile's lasers, if each keeps one elevation through many shots."""
    fired = rays(profile)
    channel, first, laser = np.unique(fired.channel, return_index=True, return_inverse=True)
    if not 1 < len(channel) <= min(MAX_CHANNELS, len(fired) / 16):
        return None
    if np.abs(fired.elevation_deg - fired.elevation_deg[first][laser]).max() > _NOISE_DEG:
        return None
    unknown, up_m = np.full(len(channel), np.nan), fired.column("vertical_offset_m")[first]
    return Lasers(channel, fired.elevation_deg[first], unknown, unknown, unknown, up_m)


@lru_cache(maxsize=1024)
def _lasers(profile: Profile) -> tuple[Lasers, set[float]]:
    """The table, and the strides that occur in it."""
    return lasers_of(profile), set(strides_of(profile).tolist())


def _rings(lidar: MeasuredLidar, matched: Matched, known: Lasers) -> Likeness:
    if not matched.is_same_model:
        return Likeness("its lasers are not numbered as the recording's rings are")
    is_paired = matched.ring >= 0
    above_deg, rings = (matched.lasers.elevation_deg - known.elevation_deg)[is_paired], int(is_paired.sum())
    stray_deg = round(float(np.sqrt(np.mean(above_deg**2))), 4)
    if len(known) == 1:
        objection = f"its beam lies {stray_deg:.2g}° away" if stray_deg > limits.PLANE_STRAY_DEG else ""
        return Likeness(objection, 0, stray_deg)
    uneven_deg = max(above_deg.std(), abs(above_deg.mean()) / 3, _NOISE_DEG)  # a unit's lasers stray together
    cost = rings * math.log(uneven_deg / _NOISE_DEG)
    upwards = np.argsort(known.elevation_deg)
    places = np.flatnonzero(is_paired[upwards])
    spanned = int(np.ptp(places)) + 1  # sky and ground hide the outer lasers together, but not those between
    cost += math.log(math.comb(spanned, rings) * (len(known) - spanned + 1)) * (0.2 if lidar.is_numbered else 1)
    limit_deg = max(limits.UNIT_STRAY_DEG, limits.UNIT_STRAY_SHARE * np.ptp(known.elevation_deg))
    is_unit = above_deg.std() <= limit_deg and abs(above_deg.mean()) <= known.unit_stray_deg
    objection = "" if is_unit else f"its elevations lie {stray_deg:.2g}° away"
    chance_deg = np.sqrt(np.mean(np.gradient(known.elevation_deg[upwards])[places] ** 2) / 12)
    if not lidar.is_numbered and spanned > rings and uneven_deg > max(chance_deg / 2, _NOISE_DEG):
        objection = objection or "its lasers lie no nearer to the rings than chance would put them"
    if np.isfinite(aside_deg := matched.lasers.azimuth_deg - known.azimuth_deg).any():
        cost += rings / 2 * math.log(max(spread_deg(aside_deg) / (2.5 * _NOISE_DEG), 1))
        if spread_deg(aside_deg) > limits.OFFSET_STRAY_DEG:
            objection = objection or f"its azimuth offsets lie {spread_deg(aside_deg):.2g}° away"
    return Likeness(objection, cost, stray_deg)


def _pace(lidar: MeasuredLidar, profile: Profile, rate: Value, stride: float) -> Likeness:
    """Whether the lidar can fire as the recording does, and at which rate."""
    rotation, step_deg = profile.rotation, lidar.step_deg / stride
    assert rotation
    tolerance = limits.RATE_TOLERANCE if lidar.time_ns is None else limits.PACE_TOLERANCE
    if lidar.is_seen.sum() == 1:
        tolerance = limits.PLANAR_PACE_TOLERANCE
    rate_hz = lidar.rate_hz or profile.rate_hz
    if lidar.is_resampled:  # drivers choose about as many bins as the sensor has samples, but no rule holds
        samples = 1e9 / rate_hz / rotation.cycle_ns if rotation.cycle_ns else rotation.points_per_turn
        miss = abs(math.log(samples * step_deg / 360)) / 30
    elif rotation.cycle_ns and lidar.rate_hz:
        cycle_ns = lidar.cycle_ns / stride if lidar.cycle_ns else step_deg / 360e-9 / rate_hz
        miss = min(abs(cycle_ns / known_ns - 1) for known_ns in (rotation.cycle_ns, profile.tick_ns))
        if miss > tolerance:
            return Likeness(f"it fires every {rotation.cycle_ns / 1e3:.4g} µs, and the recording {cycle_ns / 1e3:.4g}")
    elif rotation.cycle_ns:
        rate_hz, miss = step_deg / 360e-9 / rotation.cycle_ns, 0
    elif (miss := abs(step_deg / abs(rotation.step_deg) - 1)) > min(tolerance, limits.RATE_TOLERANCE):
        return Likeness(f"its step is {abs(rotation.step_deg):.4g}°, and the recording's {step_deg:.4g}°")
    if not can_run_at(rate_hz, rate):
        return Likeness(f"it would have to turn at {rate_hz:.4g} Hz")
    off_rate = abs(math.log(rate_hz / profile.rate_hz))
    setting_hz = min(rate.choices, key=lambda choice_hz: abs(choice_hz - rate_hz), default=round(rate_hz, 2))
    setting_hz = float(np.clip(setting_hz, rate.minimum or 0, rate.maximum or np.inf))
    parameters = {"rate_hz": setting_hz} if abs(setting_hz / profile.rate_hz - 1) > limits.RATE_TOLERANCE else {}
    return Likeness("", parameters=parameters, unusual=min(30 * off_rate, 1 + off_rate / 5) + 30 * miss)


def _window(matched: Matched) -> str:
    """A driver may crop the field, so only returns outside it count."""
    if matched.window_deg and (share := matched.field.outside_share(matched.window_deg)) > matched.field.stray_share:
        return f"{share:.0%} of the returns lie outside its window"
    return ""


def _unfilled(matched: Matched) -> float:
    seen_deg, window_deg = matched.seen_deg or (0, 360), matched.window_deg or (0, 360)
    return float(abs(np.ptp(window_deg) - np.ptp(seen_deg)) / 180)
