"""What all the rays of a scan share, on its way into the kernel. Use it inside `backend.using`."""

from functools import partial
from typing import Any, NamedTuple

import drjit as dr
import mitsuba as mi
import numpy as np

from ..core.beams import Floats
from .detection import Settings
from .motion import PIECE_FLOATS, START
from .tables import as_integer, row
from .tracer import evaluated, pose_at

_MANY_RAYS = 10_000
_BREAK_COUNT = 8

_START_POSE, _NOISE_KEY, _LAST_PIECE = slice(0, 12), slice(12, 14), 14
_BREAKS = slice(16, 16 + _BREAK_COUNT)  # when the sensor's second and next pieces start
_SETTINGS = slice(24, 48)
_OUTPUT, _OUTPUT_REMAINDER = slice(48, 60), slice(60, 63)  # to the output frame, and what float32 drops of its shift
_FIRST_PIECE = slice(64, 64 + PIECE_FLOATS)


class Inputs(NamedTuple):
    rays: Any  # this and the next three are a `Pattern`'s
    traced: Any
    order: Any
    beams: Any
    values: Any  # from `packed`
    track: Any  # the sensor's pieces, from its pose at the start
    moving: Any
    encoding: Any


def packed(settings: Any, start: Floats, track: Any, key: tuple[int, ...], output: Floats | None) -> Any:
    """The numbers that `Sweep` reads. `start`, the sensor's first pose, and `output` are 4 × 3."""
    values = np.zeros(_FIRST_PIECE.stop, np.float32)
    values[_SETTINGS], values[_START_POSE], values[_FIRST_PIECE] = settings, start.ravel(), track[0]
    values.view(np.uint32)[_NOISE_KEY], values.view(np.uint32)[_LAST_PIECE] = key, len(track) - 1
    breaks_s = track[1 : 1 + _BREAK_COUNT, START]
    values[_BREAKS] = np.inf
    values[_BREAKS][: len(breaks_s)] = breaks_s
    if output is not None:
        values[_OUTPUT], values[_OUTPUT_REMAINDER] = output.ravel(), output[3] - output[3].astype(np.float32)
    return values


class Sweep:
    def __init__(self, inputs: Inputs, count: int) -> None:
        self.inputs, self.count = inputs, count
        values = [each for part in range(len(inputs.values) // 8) for each in row(inputs.values, mi.UInt32(part), 8)]
        if count > _MANY_RAYS:  # one more launch then costs less than looking these up for every packet
            dr.eval(values)
        self.start, self.settings = values[_START_POSE], Settings._make(values[_SETTINGS])
        self.output = values[_OUTPUT] + values[_OUTPUT_REMAINDER]
        self.key = tuple(map(as_integer, values[_NOISE_KEY]))
        self._first_piece, self._last_piece = values[_FIRST_PIECE], as_integer(values[_LAST_PIECE])
        self._breaks_s = values[_BREAKS]

    def pose(self, time_s: Any) -> list[Any]:
        """From the sensor at each time to the sensor at the start."""
        is_one_piece = (self._last_piece == 0) & (time_s >= 0)  # the second term only makes it one entry a ray
        return dr.if_stmt((time_s,), is_one_piece, partial(evaluated, self._first_piece), self._pose_among_pieces)

    def _pose_among_pieces(self, time_s: Any) -> list[Any]:
        # Comparing with the first few breaks is several times quicker than searching for them.
        piece: Any = sum(mi.UInt32(time_s >= each) for each in self._breaks_s)
        last = dr.select(piece < _BREAK_COUNT, piece, self._last_piece)
        return pose_at(self.inputs.track, piece, last, time_s)
