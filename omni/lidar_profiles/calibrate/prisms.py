"""Prisms that spin at two unrelated rates, as the Fourier terms of the `prisms` generator.

Each laser's direction is a sum of terms at m·f1 + n·f2, for small whole m and n.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import some_at_random, unit_length
from ..core.beams import Floats, Ints
from ..formats.recordings.scans import Scan
from ..sensors import Spec
from ..sensors.prisms import MAX_LASERS, PRISMS
from ..sensors.spec import FOURIER_COLUMNS
from . import limits
from .draft import Draft
from .excerpt import FIRST_SCANS, Excerpt, once_an_excerpt
from .firings import shortest_gap
from .least_squares import linear_fit, refine, strongest_hz
from .no_fit import NoFit, NoTimes, TooFew
from .rings import inliers
from .shots import one_echo

_ORDER = 3
_MULTIPLES = np.array([(m, n) for m in range(_ORDER + 1) for n in range(-_ORDER, _ORDER + 1) if (m, n) >= (0, 0)])
_FITTED_POINTS = 3000  # a laser
_MOST_UNNUMBERED = 8  # lasers
_TOO_LITTLE = "its returns cover too little of the field, or of the time, to show two prisms' whole pattern"
_REACH_S = 1.5  # across a longer gap, the prisms' turns cannot be counted


@dataclass(frozen=True, eq=False)
class Prisms:
    spin_hz: Floats
    shot_rate_hz: float
    terms: Floats  # rows of FOURIER_COLUMNS
    points: int
    residual_deg: float
    doubt_deg: float  # by how much a direction may be off where the recording has no returns
    is_whole: bool  # false if a laser has few returns, or the times leave room for one that has none

    @property
    def lasers(self) -> int:
        return int(self.terms[-1, 0]) + 1

    @property
    def strongest_hz(self) -> Floats:
        """The first laser's two strongest terms, which do not depend on how the spins were chosen."""
        terms = self.terms[(self.terms[:, 0] == 0) & (self.terms[:, 1] > 0)]
        return np.sort(terms[np.argsort(-(terms[:, 2:] ** 2).sum(axis=1))[:2], 1])


@once_an_excerpt
def measure_prisms(excerpt: Excerpt) -> Prisms:
    scans = near_scans(excerpt)
    time_s, laser, direction = _shots(scans)
    if laser.max() >= MAX_LASERS:
        raise NoFit("it has too many channels")
    if (count := np.bincount(laser)).max() < limits.FEWEST_PRISM_SHOTS:
        raise TooFew(f"no channel has {limits.FEWEST_PRISM_SHOTS} points")
    shot_gaps_s = np.diff(time_s)
    is_full = count[laser] >= max(limits.FEWEST_PRISM_SHOTS, count.max() / 4)
    time_s, laser, direction = time_s[is_full], np.unique(laser[is_full], return_inverse=True)[1], direction[is_full]
    first = np.flatnonzero(laser == 0)
    gaps_s = np.diff(time_s[first])
    round_s = shortest_gap(gaps_s[gaps_s > 0])
    rounds = np.rint(gaps_s / gaps_s[np.abs(gaps_s / round_s - 1) < 0.3].mean())
    is_near = rounds < 50
    shot_rate_hz = (laser.max() + 1) * rounds[is_near].sum() / gaps_s[is_near].sum()
    if np.median(np.abs(gaps_s * shot_rate_hz / (laser.max() + 1) - rounds)) > 0.1:
        raise NoFit("its shots are not evenly timed")
    if np.mean(shot_gaps_s == 0) > 0.25:  # a column has one time, but the generator fires its lasers in turn
        time_s = time_s + laser / shot_rate_hz
    if _is_cone(direction[_some(first)]):  # so many terms would fit that too
        raise NoFit("its first laser draws a cone, as that of a tilted spinning lidar does")

    # Lost scans put false peaks beside each term, so the spins are found in an unbroken run, and then sharpened.
    run = max(np.split(first, np.flatnonzero(gaps_s > 0.9 * excerpt.span_s) + 1), key=len)
    some = _some(run)
    spin_hz = _spins_hz(time_s[some], direction[some])
    if len(run) < len(first):
        some = _some(first)
        spin_hz = refine(lambda spin_hz: _basis(time_s[some], spin_hz), direction[some], spin_hz)
    # A few points of a damaged packet pull the spins aside.
    if not (is_good := _is_sound(linear_fit(_basis(time_s[some], spin_hz), direction[some])[1])).all():
        some = some[is_good]
        spin_hz = refine(lambda spin_hz: _basis(time_s[some], spin_hz), direction[some], spin_hz)
    rows, misses, doubts_deg = [], [], []
    for number in range(laser.max() + 1):
        some = _some(np.flatnonzero(laser == number))
        basis = _basis(time_s[some], spin_hz)
        coefficients, residual = linear_fit(basis, direction[some])
        is_good = _is_sound(residual)
        if 0.95 < is_good.mean() < 1:
            coefficients, residual = linear_fit(basis[is_good], direction[some][is_good])
        doubts_deg.append(_doubt_deg(basis, residual, spin_hz))
        frequency_hz, (cosines, sines) = _MULTIPLES @ spin_hz, np.split(coefficients, 2)
        columns = [np.full(len(cosines), number), np.abs(frequency_hz), cosines, sines * np.sign(frequency_hz)[:, None]]
        rows.append(np.column_stack(columns))
        misses.append((residual**2).sum(axis=1))
    residual_deg = float(np.degrees(np.sqrt(np.concatenate(misses).mean())))
    if not residual_deg < limits.PRISM_MISS_DEG or np.abs(np.concatenate(rows)[:, 2:]).max() > 2:
        raise NoFit(f"two spinning prisms miss it by {residual_deg:.2g}° rms, or need a longer recording")
    if max(doubts_deg) > limits.PRISM_UNUSABLE_DEG:
        raise NoFit(_TOO_LITTLE)
    is_whole = bool(is_full.all() and shortest_gap(shot_gaps_s[shot_gaps_s > 0]) * shot_rate_hz > 0.92)
    terms, points = np.concatenate(rows), sum(map(len, misses))
    return Prisms(spin_hz, float(shot_rate_hz), terms, points, residual_deg, max(doubts_deg), is_whole)


def _is_sound(residual: Floats) -> Any:
    return inliers(np.degrees(np.linalg.norm(residual, axis=1)))


def _doubt_deg(basis: Floats, residual: Floats, spin_hz: Floats) -> float:
    """The residual, times how much less the recording holds the terms at the worst time than on average."""
    everywhere = _basis(np.linspace(0, 2 * _REACH_S, 997), spin_hz)
    leverage = np.einsum("ij,ij->i", everywhere @ np.linalg.pinv(basis.T @ basis, 1e-10, hermitian=True), everywhere)
    return float(np.degrees(np.sqrt((residual**2).sum() * leverage.max() / basis.shape[1])))


def near_scans(excerpt: Excerpt) -> list[Scan]:
    """The first of the largest groups of scans that follow each other closely."""
    scans = list(excerpt.kept.values())
    if any(scan.time_ns is None for scan in scans):
        raise NoTimes("its points have no times, which tell a solid-state sensor's shots apart")
    if not excerpt.interval_s:
        return scans[:1]
    stamps_s, reach_s = np.array([scan.stamp_s for scan in scans], float), max(_REACH_S, FIRST_SCANS * excerpt.span_s)
    groups = [
        np.flatnonzero((stamps_s >= first_s) & (stamps_s < first_s + reach_s))[:FIRST_SCANS] for first_s in stamps_s
    ]
    return [scans[index] for index in max(groups, key=len)] or scans[:1]


def _shots(scans: list[Scan]) -> tuple[Floats, Ints, Floats]:
    """The scans as one stream: each shot's time, laser and unit vector."""
    scans = [one_echo(scan) for scan in scans]
    time_s = np.concatenate([(scan.stamp_s or 0) - (scans[0].stamp_s or 0) + scan.time_ns / 1e9 for scan in scans])
    points = np.concatenate([np.column_stack([scan.x, scan.y, scan.z]) for scan in scans]).astype(np.float64)
    direction = unit_length(points)
    if any(scan.channel is None for scan in scans):
        return time_s, _lasers_by_turn(time_s, direction), direction
    return time_s, np.unique(np.concatenate([scan.channel for scan in scans]), return_inverse=True)[1], direction


def _lasers_by_turn(time_s: Floats, direction: Floats) -> Ints:
    """Without channels: lasers fire in turn, and only each one's own shots lie on a smooth path."""
    gaps_s = np.diff(time_s)
    if np.count_nonzero(gaps_s > 0) < limits.FEWEST_PRISM_SHOTS:
        raise TooFew(f"it has fewer than {limits.FEWEST_PRISM_SHOTS} shots")
    is_next = np.abs(gaps_s / shortest_gap(gaps_s[gaps_s > 0]) - 1) < 0.4
    # A damaged packet's times fall between the others. Its gaps would bias the mean, and so miscount a long gap.
    is_in_run = np.convolve(is_next, np.ones(5), "same") == 5
    gap_s = gaps_s[is_in_run if is_in_run.sum() >= limits.FEWEST_PRISM_SHOTS else is_next].mean()
    shot = np.append(0, np.cumsum(np.rint(gaps_s / gap_s))).astype(np.int64)
    # The generator fires its first laser at the scan's start, and the shots before the first return count too.
    shot += round(np.median((time_s / gap_s - shot)[: limits.FEWEST_PRISM_SHOTS]))
    bends = []
    for lasers in range(1, _MOST_UNNUMBERED + 1):
        before, after = (np.minimum(np.searchsorted(shot, shot + way * lasers), len(shot) - 1) for way in (-1, 1))
        is_between = shot[after] - shot[before] == 2 * lasers
        bend = np.linalg.norm((direction[before] + direction[after] - 2 * direction)[is_between], axis=1)
        bends.append(np.quantile(bend, 0.9) if len(bend) else np.inf)  # lasers in a row bend only at its end
    return shot % (1 + int(np.argmax(bends <= 1.5 * np.min(bends))))


def _is_cone(direction: Floats) -> bool:
    axis = np.linalg.eigh(np.cov(direction.T))[1][:, 0]
    return bool(np.degrees(np.arccos(np.clip(direction @ axis, -1, 1))).std() < limits.PRISM_MISS_DEG)


def _some(points: Ints) -> Ints:
    return some_at_random(points, _FITTED_POINTS)


def _basis(time_s: Floats, spin_hz: Floats, multiples: Ints = _MULTIPLES) -> Floats:
    first, second = (_powers(np.exp(2j * np.pi * one_hz * time_s)) for one_hz in spin_hz)
    terms = np.array([first[m] * second[n] for m, n in multiples])
    return np.vstack([terms.real, terms.imag]).T


def _powers(phasor: Any) -> dict[int, Any]:
    powers = {0: np.ones(len(phasor))}
    for order in range(1, _ORDER + 1):
        powers[order] = powers[order - 1] * phasor
        powers[-order] = powers[order].conj()
    return powers


def _spins_hz(time_s: Floats, direction: Floats) -> Floats:
    """The strongest term is one spin. The next is the other, or else its sum with or difference from the first."""

    def strongest(residual: Floats) -> float:
        return abs(strongest_hz(time_s, residual[:, residual.var(axis=0).argmax()]))

    first_hz = strongest(direction)
    once = np.array([(0, 0), (1, 0), (0, 1)])
    second_hz = strongest(linear_fit(_basis(time_s, np.array([first_hz, 0]), once[:2]), direction)[1])
    first_hz, second_hz = refine(lambda spin_hz: _basis(time_s, spin_hz, once), direction, [first_hz, second_hz])
    guesses = [np.array([first_hz, other_hz]) for other_hz in (second_hz, abs(second_hz - first_hz))]
    guess = min(guesses, key=lambda spins_hz: linear_fit(_basis(time_s, spins_hz), direction)[1].std())
    return refine(lambda spin_hz: _basis(time_s, spin_hz), direction, guess)


def fit_prisms(excerpt: Excerpt, like: Spec | None) -> Draft:
    prisms = measure_prisms(excerpt)
    known = np.max(like.values["laser"].value) + 1 if like and "laser" in like.values else 0
    if prisms.lasers < known or not prisms.is_whole:
        raise NoFit(f"only {prisms.lasers} of its lasers have enough returns")
    terms = dict(zip(FOURIER_COLUMNS, prisms.terms.T, strict=True))
    if np.hypot(terms["z_cos"], terms["z_sin"])[terms["frequency_hz"] > 0].max() > 0.9:
        raise NoFit("its beam circles over the zenith, and prisms would fire where its mirror is dark")
    if prisms.doubt_deg > limits.PRISM_DOUBT_DEG:
        raise NoFit(_TOO_LITTLE)
    draft = Draft.start(PRISMS.id, like, excerpt.source)
    used = f"From {prisms.points:,} shots; residual {prisms.residual_deg:.2g}° rms."
    if rate_hz := excerpt.rate_hz(is_continuous=True):
        stamps = f"The mean interval between {len(excerpt.stamps_s):,} scans, allowing for lost ones."
        draft.measure("rate_hz", round(rate_hz, 3), stamps)
    else:
        draft.keep("rate_hz", "the scans have no stamps", 10.0)
    draft.measure("shot_rate_hz", float(f"{prisms.shot_rate_hz:.5g}"), f"The time from shot to shot. {used}")
    spins = " and ".join(f"{spin_hz:.4f}" for spin_hz in prisms.spin_hz)
    for name, column in zip(FOURIER_COLUMNS, np.round(prisms.terms, 7).T, strict=True):
        draft.measure(name, column + 0.0, f"Fourier terms of two prisms, at {spins} Hz. {used}")
        draft.measured.pop()
    draft.measured.append(("Fourier terms", f"{prisms.lasers} × {len(_MULTIPLES)}", f"Prisms at {spins} Hz. {used}"))
    return draft
