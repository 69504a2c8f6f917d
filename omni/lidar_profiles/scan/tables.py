"""NumPy tables as Dr.Jit arrays, and their rows in a kernel. Use it inside `backend.using`."""

from collections.abc import Sequence
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray


def upload(array: NDArray[Any], size: int = 0) -> Any:
    """4-byte numbers as a flat array, lengthened to `size`."""
    # Dr.Jit maps NumPy's memory, and would compile again for each alignment.
    size = size or array.size
    padded = np.empty(size + 16, array.dtype)
    aligned = padded[-padded.ctypes.data % 64 // 4 :][:size]
    aligned[: array.size] = array.ravel()
    return (mi.UInt32 if array.dtype == np.uint32 else mi.Float)(aligned)


def row(table: Any, index: Any, size: int, active: Any = True) -> list[Any]:
    """One row of a table whose rows have `size` floats."""
    return list(dr.gather(type(columns([])), table, index, active, shape=(size, dr.width(index, active))))


def columns(arrays: list[Any]) -> Any:
    """Any number of float arrays as one, which `dr.ravel` turns into a table."""
    kind: Any = dr.replace_shape_t(mi.Float, (dr.Dynamic, dr.Dynamic), "array")
    return kind(*arrays)


def as_integer(value: Any) -> Any:
    """Tables keep whole numbers bit for bit among their floats."""
    return dr.reinterpret_array(mi.UInt32, value)


def combine(weights: Any, rows: Sequence[Any]) -> Any:
    """A row vector times the 3 × 3 matrix whose entries `rows` starts with."""
    x, y, z = (mi.Vector3f(*rows[start : start + 3]) for start in (0, 3, 6))
    return dr.fma(x, weights.x, dr.fma(y, weights.y, z * weights.z))


def placed(point: Any, rows: Sequence[Any]) -> Any:
    """A point under the 4 × 3 matrix whose entries `rows` starts with."""
    return combine(point, rows) + mi.Vector3f(*rows[9:12])
