"""Rotary ↔ solid state, with the same rays."""

from dataclasses import replace
from typing import Any

import numpy as np

from .beams import Beams, Floats, Ints, check_emitter_count
from .errors import LidarError
from .profile import FORM, MAX_RAYS_PER_SCAN, SOLID_STATE, Profile, Rotation
from .rays import covering_arc_deg, rays, wrap_deg

# What 32-bit angles and whole nanoseconds can differ by and still be the same ray.
_SAME_ANGLE_DEG = 2e-4
_SAME_TIME_NS = 2

_LASER_COLUMNS = (
    "elevation_deg",
    "horizontal_offset_m",
    "vertical_offset_m",
    "distance_correction_m",
    "emitter_power_w",
    "region",
)


def in_form(profile: Profile, form: str) -> tuple[Profile, list[str]]:
    """The profile as "rotary" or "solid-state", and notes on all that had to change."""
    form = FORM.parse(form)
    if form == profile.form:
        return profile, []
    return _to_solid_state(profile) if form == SOLID_STATE else _to_rotary(profile)


def _to_solid_state(profile: Profile) -> tuple[Profile, list[str]]:
    assert profile.rotation
    notes = []
    scan = rays(profile)
    check_emitter_count(len(scan))
    columns: dict[str, Any] = scan.columns() | {"line": 0}
    if not float(profile.rotation.points_per_turn).is_integer():
        notes.append(
            f"With {profile.rotation.points_per_turn:g} points per turn each turn starts at another phase; "
            "the solid-state form repeats the first turn."
        )
    if (late := columns["time_ns"] > profile.period_ns).any():
        columns["time_ns"] = np.minimum(columns["time_ns"], profile.period_ns)
        notes.append(f"{late.sum()} rays of the last tick fired after the scan's end and now fire at its end.")
    if unused := len(profile.states) - len(np.unique(scan.state)):
        notes.append(f"{unused} emitter states never fire within one turn and were dropped.")
    if not scan.channel.any():
        columns["channel"] = np.arange(len(scan))  # one laser has no rings to keep, so channels number the shots
    return replace(profile, states=(Beams(**columns),), rotation=None, state_step=1), notes


def _to_rotary(profile: Profile) -> tuple[Profile, list[str]]:
    refusal = f"{profile.name} has no rotary form"
    if profile.model:
        raise LidarError(
            f"{refusal}: each scan has other rays, and a spinning lidar repeats its turn. Keep it solid state."
        )
    if len(profile.states) > 1:
        raise LidarError(
            f"{refusal}: its {len(profile.states)} states give each scan other rays, and a spinning lidar repeats "
            "its turn. Keep it solid state."
        )
    shots = profile.states[0]
    notes = []
    # Shots one nanosecond apart fire together, and were spread for a runtime that needs distinct times.
    spread = np.diff(shots.time_ns, prepend=-np.inf) == 1
    if spread.any():
        shots = shots.replace(time_ns=np.maximum.accumulate(np.where(spread, 0, shots.time_ns)))
        notes.append(f"{spread.sum():,} rays that fired 1 ns after their neighbour now fire together with it.")
    if (lines := len(np.unique(shots.line))) > 1:
        notes.append(f"A spinning lidar has no scan lines, so the {lines} line numbers were dropped.")
    if fits := [fit for clockwise in (True, False) if (fit := _fit_rotation(profile, shots, clockwise))]:
        return min(fits, key=lambda fit: len(fit.states[0])), notes
    raise LidarError(
        f"{refusal}: a spinning lidar repeats one firing sequence at even steps, turning once a scan, and these "
        f"{len(shots):,} rays do not. Lissajous, prism and mirror patterns must stay solid state."
    )


def _fit_rotation(profile: Profile, shots: Beams, clockwise: bool) -> Profile | None:
    """The spinning lidar that fires exactly the rays of `shots`, if there is one."""
    turn_deg = -360 if clockwise else 360
    # Seen from the rotor, each laser keeps one direction.
    laser = _lasers(shots, shots.azimuth_deg - turn_deg * shots.time_ns / profile.period_ns)
    _, first, firings = np.unique(laser, return_index=True, return_counts=True)
    steps_ns = np.diff(shots.time_ns[laser == firings.argmax()])
    if firings.mean() < 3 or steps_ns.min() < 1:  # any scan fits if each laser fires only once or twice
        return None
    points = round(profile.period_ns / steps_ns[steps_ns < 1.5 * steps_ns.min()].mean())
    if points * len(first) > MAX_RAYS_PER_SCAN:
        return None

    tick_ns = profile.period_ns / points
    tick = np.floor((shots.time_ns + 1) / tick_ns)  # a time may have been rounded down from its tick
    delay_ns = shots.time_ns - tick * tick_ns
    azimuth_deg = shots.azimuth_deg - tick * turn_deg / points
    if (
        tick.max() >= points
        or np.abs(delay_ns - delay_ns[first][laser]).max() > _SAME_TIME_NS
        or np.abs(wrap_deg(azimuth_deg - azimuth_deg[first][laser])).max() > _SAME_ANGLE_DEG
        or len(np.unique(tick * len(first) + laser)) < len(shots)
    ):
        return None

    start_deg = round(float(np.angle(np.exp(1j * np.radians(azimuth_deg[first])).sum(), deg=True)))
    columns: dict[str, Any] = {name: getattr(shots, name)[first] for name in _LASER_COLUMNS}
    columns["time_ns"] = np.clip(np.rint(np.bincount(laser, delay_ns) / firings), 0, int(tick_ns))
    columns["azimuth_deg"] = np.round(wrap_deg(azimuth_deg[first] - start_deg), 5)
    if _channels_name_lasers(shots):
        columns["channel"] = shots.channel[first]
    order = np.lexsort((shots.channel[first], columns["time_ns"]))
    beams = Beams(**{name: column[order] for name, column in columns.items()})
    window_deg = None
    if len(shots) < points * len(first):
        rotor_deg = start_deg + tick * turn_deg / points
        window_deg = covering_arc_deg(rotor_deg + columns["azimuth_deg"][laser])
    rotary = replace(profile, states=(beams,), rotation=Rotation(points, clockwise, start_deg, window_deg))
    # Each ray of the scan is one of the spinning lidar's, so equal counts mean that it adds none.
    return rotary if len(rays(rotary)) == len(shots) else None


def _channels_name_lasers(shots: Beams) -> bool:
    return len(np.unique(shots.channel)) < len(shots)  # otherwise they number the shots


def _lasers(shots: Beams, heading_deg: Floats) -> Ints:
    """For each ray, a number that it shares with the rays of the same laser."""
    heading_deg = (heading_deg - covering_arc_deg(heading_deg)[0] + _SAME_ANGLE_DEG) % 360
    keys = [getattr(shots, name) for name in _LASER_COLUMNS]
    if _channels_name_lasers(shots):
        keys.append(shots.channel)
    order = np.lexsort([heading_deg, *keys])
    changed = np.diff(heading_deg[order]) > _SAME_ANGLE_DEG
    for key in keys:
        changed |= np.diff(key[order]) != 0
    laser = np.zeros(len(shots), np.int64)
    laser[order[1:]] = np.cumsum(changed)
    return laser
