"""A smooth curve through timed poses, which stands still where they do."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..core.arrays import unit_length
from ..core.beams import Floats
from ..core.errors import require

_KNOT_SPACING_S = 0.045  # closer poses are averaged, or their jitter would pass for acceleration
_LEAST_BREAK_S = 0.25
_GAP_FACTOR = 5  # by which a gap in the rows is longer than the step before or after it
_PARTS = (slice(0, 3), slice(3, 7))  # of a row: the position and the quaternion


def interpolate() -> Any:
    return require("scipy.interpolate", "datasets")


def without_flips(quaternions: Floats) -> Floats:
    """q and −q are one rotation, and files change between them."""
    signs = np.where(np.einsum("ni,ni->n", quaternions[1:], quaternions[:-1]) < 0, -1, 1)
    return unit_length(quaternions) * np.cumprod(np.append(1, signs))[:, None]


def path_spline(times_s: Floats, rows: Floats) -> Any:
    """A piecewise cubic function of time. Each row has a position and a quaternion.

    One spline through all rows would swing far out within a pause or a gap. So each run of rows between two such breaks
    has its own, and a break is bridged by one cubic.
    """
    times_s, rows, is_break = _with_breaks(times_s, rows)
    ends = [0, *(np.flatnonzero(is_break) + 1), len(times_s)]
    runs = [_fitted(times_s[first:end], rows[first:end]) for first, end in pairwise(ends)]
    sites_s, values, slopes = map(np.concatenate, zip(*runs, strict=True))
    bridges = np.cumsum([len(run[0]) for run in runs])[:-1] - 1
    for part in _PARTS:
        chords = (values[bridges + 1, part] - values[bridges, part]) / np.diff(sites_s)[bridges, None]
        # Where two bridges meet, the slower one comes last and decides.
        for bridge, chord in sorted(zip(bridges, chords, strict=True), key=lambda pair: -np.linalg.norm(pair[1])):
            for site in (bridge, bridge + 1):
                if not np.linalg.norm(slopes[site, part] - chord) < np.linalg.norm(chord):
                    slopes[site, part] = chord
    return interpolate().CubicHermiteSpline(sites_s, values, slopes)


def _with_breaks(times_s: Floats, rows: Floats) -> tuple[Floats, Floats, Any]:
    """The rows without those inside a pause, and for each step whether it is a pause or a gap."""
    is_still = np.abs(np.diff(rows, axis=0)).max(axis=1) < 1e-9
    firsts, lasts = np.flatnonzero(np.diff(is_still, prepend=False, append=False)).reshape(-1, 2).T
    is_kept, starts_pause = np.full(len(rows), True), np.full(len(rows), False)
    for first, last in zip(firsts, lasts, strict=True):
        if times_s[last] - times_s[first] >= _LEAST_BREAK_S:
            is_kept[first + 1 : last], starts_pause[first] = False, True
    steps_s = np.diff(times_s[is_kept])
    around_s = np.pad(steps_s, 1, constant_values=np.inf)
    is_gap = steps_s > np.maximum(_GAP_FACTOR * np.minimum(around_s[:-2], around_s[2:]), _LEAST_BREAK_S)
    return times_s[is_kept], rows[is_kept], is_gap | starts_pause[is_kept][:-1]


def _fitted(times_s: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Times, and a cubic spline's values and slopes there. A lone row has no slope.

    It passes through rows that are far enough apart, and is a least-squares fit to closer ones.
    """
    if len(times_s) == 1:
        return times_s, rows, np.full(rows.shape, np.nan)
    sites_s = [times_s[0]]
    for time_s in times_s.tolist():
        if time_s - sites_s[-1] >= _KNOT_SPACING_S:
            sites_s.append(time_s)
    sites_s[max(len(sites_s) - 1, 1) :] = [times_s[-1]]
    degree = min(3, len(times_s) - 1)
    # With no knot at the second site or the last but one, the ends keep the curve's own acceleration.
    knots_s = np.concatenate([[times_s[0]] * (degree + 1), sites_s[2:-2], [times_s[-1]] * (degree + 1)])
    # The normal equations are banded. SciPy's own fit takes a time that grows with the square of the rows.
    basis = interpolate().BSpline.design_matrix(times_s, knots_s, degree)
    solver = require("scipy.sparse.linalg", "datasets").splu((basis.T @ basis).tocsc(), permc_spec="NATURAL")
    spline = interpolate().BSpline(knots_s, solver.solve(basis.T @ (rows - rows[0])), degree)
    return np.array(sites_s), spline(sites_s) + rows[0], spline(sites_s, 1)
