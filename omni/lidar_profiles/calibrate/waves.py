"""Finding frequencies in unevenly sampled signals."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.beams import Floats
from .survey import TooFew

_GRID = 2**14
_PADDING = 8


def strongest_hz(time_s: Floats, signal: Any) -> float:
    """The frequency of the signal's strongest wave, other than its mean; signed, if the signal is complex."""
    if not (cell_s := np.ptp(time_s) / (_GRID - 1)) > 0:
        raise TooFew("nearly all its points have the same time")
    cell, signal = ((time_s - time_s.min()) / cell_s).astype(np.int64), signal - signal.mean()
    binned = np.bincount(cell, signal.real, _GRID) + 1j * np.bincount(cell, signal.imag, _GRID)
    return float(np.fft.fftfreq(_GRID * _PADDING, cell_s)[np.abs(np.fft.fft(binned, _GRID * _PADDING)).argmax()])


def linear_fit(basis: Floats, signal: Floats) -> tuple[Any, Any]:
    """The coefficients of the basis' columns, and the residual."""
    normal = basis.T @ basis
    coefficients = np.linalg.solve(normal + np.diag(np.diag(normal) * 1e-10 + 1e-12), basis.T @ signal)
    return coefficients, signal - basis @ coefficients


def refine(basis_for: Callable[[Floats], Floats], signal: Floats, guess: Any, nudge: float, rounds: int = 4) -> Floats:
    """Gauss-Newton on the few parameters that the basis depends on; its coefficients follow linearly."""
    parameters = np.array(guess, dtype=np.float64)
    for _ in range(rounds):
        residual = linear_fit(basis_for(parameters), signal)[1].ravel()
        nudged = parameters + nudge * np.eye(len(parameters))
        slopes = np.column_stack([residual - linear_fit(basis_for(each), signal)[1].ravel() for each in nudged])
        step = linear_fit(slopes, residual)[0] * nudge
        parameters += step
        if np.abs(step).max() < nudge / 10:
            break
    return parameters
