"""From NumPy through the kernel and back. Use it inside `backend.using`.

On the CPU the kernel is traced once and then replayed: tracing takes several times as long as a small sensor's scan.
"""

import gc
from typing import Any

import drjit as dr
import numpy as np
from numpy.typing import NDArray

from ..core.detector import Detector
from .detection import Settings
from .kernel import Kernel
from .motion import START
from .pattern import Pattern
from .shots import BREAKS, FIRST_PIECE, LAST_PIECE, NOISE_KEY, SETTINGS, SPARE_POINTS, START_POSE, Inputs
from .tables import upload
from .tracer import Tracer


class Launcher:
    def __init__(self, tracer: Tracer, detector: Detector, noise: bool, compensated: bool, replays: bool) -> None:
        self.kernel = Kernel(tracer, detector, noise, compensated)
        self._scene_arrays = tracer.arrays if replays else None
        self._values = np.zeros(FIRST_PIECE.stop, np.float32)
        self._values[SETTINGS] = Settings.of(detector)
        fixed = (self._values, self.kernel.encoding, *(self._scene_arrays or ()))
        self._fixed_sizes = {len(each) for each in fixed if each is not None}
        self._frozen = dr.freeze(_run, limit=16, warn_after=2**30, auto_opaque=False, enabled=replays)

    def scan(self, pattern: Pattern, start: NDArray[Any], key: Any, track: NDArray[Any], moving: Any) -> list[Any]:
        """The fields of `Kernel.points`."""
        if not pattern.uploaded:
            pattern.uploaded.extend(map(upload, (pattern.rays, pattern.traced, pattern.order, pattern.beams)))
        values, whole = self._values, self._values.view(np.uint32)
        values[START_POSE], values[FIRST_PIECE], values[BREAKS] = start, track[0], np.inf
        whole[NOISE_KEY], whole[LAST_PIECE] = key, len(track) - 1
        breaks_s = track[1 : 1 + len(values[BREAKS]), START]
        values[BREAKS][: len(breaks_s)] = breaks_s
        taken = {*self._fixed_sizes, pattern.rays.size, pattern.order.size, pattern.beams.size}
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
