"""Small operations on NumPy arrays that several packages need."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .beams import Floats, Ints


def unit_length(vectors: Floats) -> Floats:
    """Each row, scaled to the length 1."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def rounded_list(values: ArrayLike, places: int = 9) -> Any:
    """The values as plain numbers for a file or a script, without rounding errors and without -0."""
    return (np.round(np.asarray(values), places) + 0).tolist()


def nearest_index(ascending: Any, values: Any) -> Ints:
    """For each value, the place of the nearest entry of `ascending`."""
    return np.searchsorted((ascending[1:] + ascending[:-1]) / 2, values)


def some_at_random(rows: Any, most: int) -> Any:
    """The same choice each time. Every nth row could be a few lasers alone, or could beat with the pattern."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)
