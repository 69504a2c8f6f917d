"""A measured lidar as the values of a rotary spec."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.beams import COLUMNS
from ..core.detector import REGION_NAMES
from ..core.profile import RATE, ROTARY, Profile, Rotation
from ..core.provenance import Confidence, Provenance
from ..core.wording import counted
from ..formats.recordings.scans import RecordingFacts
from ..sensors import Spec, Value, build_profile, spec_from_profile
from ..sensors.kinds import KINDS
from ..sensors.spinning import CYCLE, SPINNING
from . import limits
from .bins import RESAMPLED
from .draft import Draft, default_values
from .excerpt import Excerpt
from .field import beside_window
from .lasers import MEASURED, Matched, edge_slack_deg, facing, lasers_of, listed, match, shown_strides
from .no_fit import NoFit, TooFew
from .rings import NO_RETURNS
from .spinning import MeasuredLidar, is_whole_turn, measure_spinning
from .thinning import with_all_firings

_DECIMALS = {"elevation_deg": 4, "azimuth_deg": 4, "time_ns": 0, "horizontal_offset_m": 5, "vertical_offset_m": 5}
_NO_TIMES = "the points have no usable times"
_WHY_UNSEEN = {
    "elevation_deg": "",
    "azimuth_deg": _NO_TIMES,
    "time_ns": "the points' times show no fixed firing time for each laser",
    "horizontal_offset_m": "the points start at the centre, or their ranges vary too little to show an origin",
    "vertical_offset_m": "the points start at the centre, or their ranges vary too little to show an origin",
}


def fit_spinning(excerpt: Excerpt, like_spec: Spec | None) -> Draft:
    (lidar, like, matched), facts = _best_mode(measure_spinning(excerpt), excerpt, like_spec), excerpt.facts
    draft = Draft.start(SPINNING.id, like_spec, excerpt.source, spec_from_profile(like) if like else None)
    draft.notes += [*lidar.notes, *matched.notes]
    draft.values["turns_while_firing"] = Value(
        True, Provenance(Confidence.DERIVED, draft.source, "Each offset counts from the rotor as that laser fires.")
    )
    rotation = like.rotation if like else None
    if like and (stride := shown_strides(lidar, matched, like)[0]) != 1 and matched.is_same_model:
        lidar = replace(lidar, step_deg=lidar.step_deg / stride, cycle_ns=lidar.cycle_ns and lidar.cycle_ns / stride)
    step_deg = _timing(lidar, draft, like if matched.is_same_model else None, rotation, facts.may_be_resampled)
    if not like and len(excerpt.kept) == 1 and len(matched.lasers) > 1 and np.ptp(matched.seen_deg or (0, 360)) < 180:
        _doubt_the_rate(draft)
    _field(lidar, matched, draft, facts, rotation, step_deg)
    _beams(lidar, matched, draft, facts, like)
    if lidar.is_numbered and not matched.is_same_model:
        recorded = np.flatnonzero(np.bincount(excerpt.first.channel))
        if (lacking := np.setdiff1d(recorded, np.flatnonzero(lidar.is_seen))).size:
            draft.unseen.append(f"Channel {listed(lacking)} is left out: it has {NO_RETURNS}. Give `like=` to keep it.")
    share = f"{np.floor(1000 * lidar.explained_share) / 10:g}%"
    draft.measured.append(("explained", share, "Of one whole scan's returns, those that lie on a fitted ray."))
    return draft


def _best_mode(
    lidar: MeasuredLidar, excerpt: Excerpt, like: Spec | None
) -> tuple[MeasuredLidar, Profile | None, Matched]:
    """`like` in the mode whose pace and beams are nearest to the recording's, and the lidar with all its firings."""
    decoded = build_profile(excerpt.model) if excerpt.model else None
    zero_from = lasers_of(decoded) if decoded and decoded.rotation else None
    if like is None or not KINDS[like.kind].spins:
        matched = match(lidar, None, zero_from)
        return lidar, None, facing(matched, excerpt.facts, build_profile(like)) if like else matched
    if like is excerpt.model and decoded:
        profiles = [decoded]
    else:
        profiles = [build_profile(like, {"mode": mode or None, "form": ROTARY}) for mode in like.modes or [""]]
    tried = []
    for mode in profiles:
        whole = with_all_firings(lidar, mode, default_values(like)["rate_hz"])
        tried.append((whole, mode, facing(match(whole, lasers_of(mode), zero_from), excerpt.facts, mode)))
    return min(tried, key=lambda trial: _misfit(*trial))


def _misfit(lidar: MeasuredLidar, profile: Profile, matched: Matched) -> tuple[float, ...]:
    """How far a mode is from the recording, the most telling measure first."""
    known, (stride, other_turns) = lasers_of(profile), shown_strides(lidar, matched, profile)
    above_deg = aside_deg = np.inf
    if matched.is_same_model:
        above_deg = float(np.nanmean(np.abs(matched.lasers.elevation_deg - known.elevation_deg)))
        aside_deg = float(np.nansum(np.abs(matched.lasers.azimuth_deg - known.azimuth_deg))) / len(known)
    # A mode that fires twice as often has another table, though its lasers point the same way.
    cycle_ns = lidar.cycle_ns or lidar.step_deg / 360e-9 / (lidar.rate_hz or profile.rate_hz)
    octaves = abs(np.log2(cycle_ns / stride / profile.tick_ns))
    is_other_order = other_turns > limits.OTHER_TURNS_SHARE
    # Which of two other units' tables lies nearer is chance, so then the pace decides.
    is_other_unit = limits.TOLERANCE_DEG < above_deg < limits.UNIT_STRAY_DEG
    table_deg = limits.UNIT_STRAY_DEG if is_other_unit else np.round(above_deg, 1)
    return table_deg, is_other_order, np.rint(octaves), np.round(aside_deg, 2), round(octaves, 3), above_deg


def _timing(
    lidar: MeasuredLidar, draft: Draft, model: Profile | None, like: Rotation | None, is_listed_order: bool
) -> float:
    """The rate, the direction and the step, which is returned. `model` is the lidar, if its rings were recognised."""
    points = 360 / lidar.step_deg
    if lidar.clockwise is not None and lidar.rate_hz:
        residual = f"; residual {_rms(lidar.offsets.residual, lidar):.2g}° rms" if lidar.offsets else ""
        derivation = f"Azimuth against time, from {lidar.points.sum():,} points{residual}."
        draft.measure("rate_hz", RATE.parse(round(lidar.rate_hz, 5)), derivation)
        if is_listed_order:
            draft.keep(
                "clockwise", "drivers list a whole turn counter-clockwise, whichever way the sensor turns", False
            )
        else:
            draft.measure("clockwise", bool(lidar.clockwise), derivation)
    else:
        draft.keep("clockwise", RESAMPLED if lidar.is_resampled else _NO_TIMES, True)
        if lidar.rate_hz:
            draft.measure(
                "rate_hz", RATE.parse(round(lidar.rate_hz, 5)), "The mean interval between the scans' stamps."
            )
        elif model and like and like.cycle_ns and round(points) != like.points_per_turn and not lidar.is_resampled:
            rate_hz, why = RATE.parse(round(1e9 / like.cycle_ns / points, 3)), "without times, only the step shows"
            draft.assume("rate_hz", rate_hz, why)
            draft.unseen.append(f"rate_hz is {rate_hz:g}, at which the model's firing cycle gives this step: {why}.")
        else:
            draft.keep("rate_hz", "neither the points nor the scans have usable times", 10.0)
    if lidar.is_resampled:
        draft.keep("cycle_ns" if "cycle_ns" in draft.values else "points_per_turn", RESAMPLED, float(round(points)))
        return lidar.step_deg
    is_whole = is_whole_turn(lidar.step_deg)
    step = f"Steps of {lidar.step_deg:.5g}° along the rings"
    if not lidar.cycle_ns and model and like and like.cycle_ns:
        by_clock = 1e9 / like.cycle_ns / draft.values["rate_hz"].value
        if abs(by_clock / points - 1) < limits.STEP_TOLERANCE:
            draft.keep("cycle_ns", f"{_NO_TIMES}, and it agrees with their steps of {lidar.step_deg:.5g}°")
            return 360 / round(by_clock)
    draft.values.pop("cycle_ns", None)
    draft.values.pop("points_per_turn", None)
    if lidar.cycle_ns and (like.cycle_ns if like else not is_whole):
        basis = ", at the rotor's speed" if lidar.time_ns is None else f"; residual {lidar.cycle_miss_ns:.0f} ns rms"
        draft.measure("cycle_ns", CYCLE.parse(round(lidar.cycle_ns, 1)), f"{step}{basis}.")
        return 360 / round(points)
    points = float(round(points, 0 if is_whole or not lidar.cycle_ns else 2))
    draft.measure("points_per_turn", points, f"{step}: {360 / lidar.step_deg:.2f} a turn.")
    return 360 / points


def _doubt_the_rate(draft: Draft) -> None:
    """One sweep through less than half a turn does not show that the lidar turns at all."""
    if measured := [row for row in draft.measured if row[0] == "rate_hz"]:
        draft.measured.remove(measured[0])
        why = "it holds if the lidar spins, but one sweep of a polygon mirror looks the same; record two scans"
        draft.keep("rate_hz", why, draft.values.pop("rate_hz").value)


def _field(
    lidar: MeasuredLidar, matched: Matched, draft: Draft, facts: RecordingFacts, like: Rotation | None, step_deg: float
) -> None:
    seen_deg, window_deg = matched.seen_deg, like.window_deg if like else None
    if seen_deg and window_deg:
        seen_deg = beside_window(seen_deg, window_deg)
    if window_deg and limits.NO_SHARE < (share := matched.field.outside_share(window_deg)) <= matched.field.stray_share:
        raise TooFew(f"{share:.0%} of its returns lie outside the window, so it needs three scans to rule out damage")
    start_deg = matched.start_deg if facts.shows_start else None
    is_measured = start_deg is not None
    if start_deg is None:
        first_deg = seen_deg[1 if lidar.clockwise else 0] if seen_deg else 0.0
        start_deg = like.start_azimuth_deg if like else first_deg
    start_deg = round(start_deg, 2 if is_measured else 4)
    if seen_deg and len(matched.lasers) == 1 and not lidar.is_resampled:
        # One laser's edges are firings, so the start must lie a whole number of steps from them.
        first_deg = round(seen_deg[0], 2)
        seen_deg = (first_deg, first_deg + round((seen_deg[1] - seen_deg[0]) / step_deg) * step_deg)
        if facts.lists_misses or not window_deg:
            start_deg = first_deg + round((start_deg - first_deg) / step_deg) * step_deg
    if is_measured:
        draft.measure(
            "start_azimuth_deg", round(start_deg, 6) + 0.0, "Where the rotor points at each scan's time zero."
        )
    else:
        why = "the scans do not start at one direction that the sensor chose"
        draft.keep("start_azimuth_deg", why, round(start_deg, 6) + 0.0)
        if like and abs(start_deg - like.start_azimuth_deg) > 1e-4:
            draft.measure("start_azimuth_deg", round(start_deg, 6), "Moved to the nearest measured firing.")

    if not seen_deg:
        if draft.values.pop("window_deg", None):
            draft.measured.append(("window_deg", "all round", "The returns leave no gap."))
        return None
    extent = f"returns lie only from {seen_deg[0]:.1f}° to {seen_deg[1]:.1f}°"
    if window_deg and not facts.lists_misses:
        misses_deg = np.subtract(seen_deg, window_deg) * (1, -1)  # positive where the returns stop short
        slack_deg = edge_slack_deg(matched, step_deg)
        if (misses_deg > -slack_deg).all() and (misses_deg > slack_deg).any():
            return draft.keep("window_deg", f"{extent}, which may be the scene's doing or a driver's crop")
        edges = zip(seen_deg, window_deg, misses_deg, strict=True)
        seen_deg = tuple(known if miss > -slack_deg else seen for seen, known, miss in edges)  # type: ignore[assignment]
        if len(matched.lasers) == 1:  # noise must not move an edge inside its firing
            seen_deg = _on_firings(seen_deg, start_deg, step_deg)
    elif (like or len(matched.lasers) > 1) and not facts.lists_misses:
        return draft.keep("window_deg", f"{extent}, which may be the scene's doing or a driver's crop")
    assert seen_deg
    window = [round(edge_deg, 6) + 0.0 for edge_deg in seen_deg]
    if facts.may_be_resampled and not window_deg:
        return draft.keep("window_deg", f"{extent}, but the messages list a whole turn")
    if not (facts.lists_misses or window_deg):  # most planar scanners have a window, and this is the least
        return draft.keep("window_deg", f"{extent}, and the scene or a driver's crop may hide more", window)
    edge = "shot, with or without an echo" if facts.lists_misses else "return; the scene may hide more"
    directions = round((window[1] - window[0]) / step_deg) + 1
    draft.measure("window_deg", window, f"{directions:,} directions, from the first to the last {edge}.")
    return None


def _on_firings(window_deg: Any, start_deg: float, step_deg: float) -> Any:
    return tuple(start_deg + round((edge_deg - start_deg) / step_deg) * step_deg for edge_deg in window_deg)


def _beams(lidar: MeasuredLidar, matched: Matched, draft: Draft, facts: RecordingFacts, like: Profile | None) -> None:
    lasers = matched.lasers
    if like and matched.is_same_model:
        assert like.rotation
        rows = {name: np.concatenate([getattr(state, name) for state in like.states]) for name in COLUMNS}
        rows["azimuth_deg"] = rows["azimuth_deg"] - like.rotation.step_deg * rows["time_ns"] / like.tick_ns
        rows["vertical_offset_m"] = rows["vertical_offset_m"] + matched.height_m
        rows["state"] = np.repeat(np.arange(len(like.states)), len(like.states[0]))
        if (silent := lasers.channel[matched.ring < 0]).size:
            draft.keep(f"Channel {listed(silent)}", NO_RETURNS)
    else:
        if draft.like:
            draft.notes.append(
                f"The rings are not those of {draft.like.id}, so the beam table is the recording's alone."
            )
        for name in (*COLUMNS, "state", "state_step", *REGION_NAMES):
            draft.values.pop(name, None)
        rows = {"channel": lasers.channel, "state": np.zeros(len(lasers))} | {
            name: np.zeros(len(lasers)) for name in MEASURED
        }
        numbering = "as the recording has them" if lidar.is_numbered else "from the lowest ring up"
        draft.measure("channel", rows["channel"], f"Numbered {numbering}.", counted(len(lasers), "laser"))
    laser = np.searchsorted(lasers.channel, rows["channel"])
    for name in MEASURED:
        column = getattr(lasers, name)
        if name == "time_ns" and like and matched.is_same_model and len(like.states) > 1:
            column = np.full(len(lasers), np.nan)
        rows[name] = np.where(np.isnan(column[laser]), rows[name], np.round(column, _DECIMALS[name])[laser] + 0.0)
        _report(name, column, lidar, matched, draft, facts, is_known=like is not None and matched.is_same_model)
    if lidar.cycle_ns:
        rows["time_ns"] = _in_volleys(rows["time_ns"])
        rows["time_ns"] = np.minimum(rows["time_ns"], np.floor(0.999 * lidar.cycle_ns))
    if not (like and matched.is_same_model) and (lidar.strides[matched.ring] > 1).any():
        rows = _taking_turns(rows, lidar.strides[matched.ring], draft)
    order = np.lexsort((rows["time_ns"], rows["state"]))
    for name in rows.keys() & draft.values.keys():
        draft.values[name] = replace(draft.values[name], value=rows[name][order])


def _taking_turns(rows: dict[str, Any], strides: Any, draft: Draft) -> dict[str, Any]:
    """Two states, between which the lasers that sit out every other firing are shared."""
    if strides.max() > 2:
        raise NoFit(f"some lasers fire {strides.max()} times as often as others, so give the model with `like=`")
    shown = np.flatnonzero(strides)
    nearest = np.abs(rows["elevation_deg"][:, None] - rows["elevation_deg"][shown]).argmin(axis=1)
    slow = np.flatnonzero(strides[shown[nearest]] == 2)  # a sparse ring fires as its neighbour does
    unseen = f"Channel {listed(rows['channel'][slow])} fires at every other step, but not at which of them"
    if len(slow) % 2:
        unseen += f". States must be of one size, so channel {rows['channel'][slow[-1]]} was put in both"
        slow = slow[:-1]
    draft.unseen.append(f"{unseen}; give the model with `like=`.")
    lasers = [np.setdiff1d(np.arange(len(strides)), slow[state::2]) for state in (0, 1)]
    state = np.repeat([0, 1], len(lasers[0]))
    draft.assume("state", state, "the lasers that take turns were shared out alternately")
    return {name: column[np.concatenate(lasers)] for name, column in rows.items()} | {"state": state}


def _in_volleys(time_ns: Any) -> Any:
    """From zero, with one time for lasers that fire together but for the noise."""
    ordered_ns = np.sort(time_ns)
    volleys = np.split(ordered_ns, np.flatnonzero(np.diff(ordered_ns) > limits.TOGETHER_NS) + 1)
    middles_ns = np.array([volley[len(volley) // 2] for volley in volleys])
    return middles_ns[np.searchsorted([volley[-1] for volley in volleys], time_ns)] - middles_ns[0]


def _report(
    name: str, column: Any, lidar: MeasuredLidar, matched: Matched, draft: Draft, facts: RecordingFacts, is_known: bool
) -> None:
    is_measured, is_seen = np.isfinite(column), matched.ring >= 0
    why = _WHY_UNSEEN[name] if lidar.offsets or name == "vertical_offset_m" else _NO_TIMES
    if (unseen := matched.lasers.channel[is_seen & ~is_measured]).size:
        which = f"{name} of channel {listed(unseen)}" if is_measured.any() else name
        if is_known:
            draft.keep(which, why)
        else:
            draft.unseen.append(f"{which} is taken as zero: {why}.")
    if not is_measured.any():
        return
    if name == "time_ns":
        residual = f"{_rms(lidar.time_miss_ns, lidar):.0f} ns"
    else:
        line = lidar.cones if name in ("elevation_deg", "vertical_offset_m") else lidar.offsets
        assert line
        residual = f"{_rms(line.residual, lidar):.2g}°"
    derivation = f"From {lidar.points[matched.ring[is_measured]].sum():,} points; residual {residual} rms."
    if facts.decoded_with:
        derivation += f" Decoded with {facts.decoded_with}, so this recovers it and does not test it."
    if not is_measured.all() and draft.like and is_known:
        derivation += f" Channel {listed(matched.lasers.channel[~is_measured])} as in {draft.like.id}."
    column = column - np.nanmin(column) if name == "time_ns" else column
    low, high = (round(extreme(column), _DECIMALS[name]) + 0.0 for extreme in (np.nanmin, np.nanmax))
    draft.measure(name, column, derivation, f"{low:g}" if low == high else f"{low:g} to {high:g}")


def _rms(by_ring: Any, lidar: MeasuredLidar) -> float:
    return float(np.sqrt(np.average(np.nan_to_num(by_ring) ** 2, weights=lidar.points)))
