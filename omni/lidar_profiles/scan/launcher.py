"""From NumPy through the kernel and back. Use it inside `backend.using`.

On the CPU the kernel is traced once and then replayed: tracing takes several times as long as a small sensor's scan.
"""

import gc
from typing import Any

import drjit as dr
from numpy.typing import NDArray

from .kernel import Kernel
from .pattern import Pattern
from .shots import SPARE_POINTS
from .sweep import Inputs, packed
from .tables import upload


class Launcher:
    def __init__(self, kernel: Kernel, replays: bool) -> None:
        self.kernel = kernel
        self._scene_arrays = kernel.tracer.arrays if replays else None
        fixed = (kernel.encoding, *(self._scene_arrays or ()))
        self._fixed_sizes = {len(each) for each in fixed if each is not None}
        self._frozen = dr.freeze(_run, limit=16, warn_after=2**30, auto_opaque=False, enabled=replays)

    def scan(self, pattern: Pattern, start: Any, track: Any, key: Any, output: Any, moving: Any) -> list[Any]:
        """The fields of `Kernel.points`. `packed` explains the arguments in the middle."""
        values = packed(self.kernel.settings, start, track, key, output)
        if not pattern.uploaded:
            pattern.uploaded.extend(map(upload, (pattern.rays, pattern.traced, pattern.order, pattern.beams)))
        taken = {*self._fixed_sizes, values.size, pattern.rays.size, pattern.order.size, pattern.beams.size}
        moving = moving and [_sized_apart(each, taken) for each in moving]
        inputs = (*pattern.uploaded, upload(values), _sized_apart(track, taken), moving, self.kernel.encoding)
        # If the collector freed some other Mitsuba scene during a recording, Dr.Jit would abort the process.
        collects = gc.isenabled()
        gc.disable()
        try:
            xyz, *others = self._frozen(self.kernel.points, len(pattern.rays), inputs, self._scene_arrays)
        finally:
            if collects:
                gc.enable()
        count = len(others[0]) - SPARE_POINTS
        return [xyz.numpy()[: 3 * count].reshape(-1, 3), *(each.numpy()[:count] for each in others)]


def _sized_apart(array: NDArray[Any], taken: set[int]) -> Any:
    """Dr.Jit would trace again whenever this array came to be as long as another input."""
    size = array.size
    while size in taken:
        size += 16  # rows must still divide it
    taken.add(size)
    return upload(array, size)


def _run(points: Any, count: int, inputs: tuple[Any, ...], _scene_arrays: Any) -> Any:
    return points(count, Inputs(*inputs))
