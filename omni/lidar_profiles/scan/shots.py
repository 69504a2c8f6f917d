"""The kernel's tables: what it reads about each ray, and where it writes echoes. Use it inside `backend.using`."""

from typing import Any

import drjit as dr
import mitsuba as mi

from .detection import normal_pair
from .pattern import BEAM_FLOATS, RAY_FLOATS
from .sweep import Sweep
from .tables import as_integer, row

# Always kept, and dropped on the way out: a replay could not follow a scan that had no point, or one.
SPARE_POINTS = 2


class Shot:
    """Some rays, given by their rows in one of a pattern's tables."""

    def __init__(self, sweep: Sweep, table: Any, index: Any, active: Any = True) -> None:
        self.sweep, self.settings, self._index = sweep, sweep.settings, index
        self.azimuth, self.elevation, time_ns, beam_row = row(table, index, RAY_FLOATS, active)
        self.time_ns = as_integer(time_ns)
        self.time_s = mi.Float(self.time_ns) * 1e-9
        beam = row(sweep.inputs.beams, as_integer(beam_row), BEAM_FLOATS)
        self._left_m, self._up_m, self.correction_m, self.near_m, self.far_m, self.power, self.channel, _ = beam

    @classmethod
    def traced(cls, sweep: Sweep, sub_rays: int = 1) -> "Shot":
        """Every ray, in tracing order."""
        return cls(sweep, sweep.inputs.traced, dr.arange(mi.UInt32, sweep.count * sub_rays) // sub_rays)

    def aimed(self, azimuth: Any, elevation: Any) -> tuple[Any, Any]:
        """The origin and direction in the sensor frame."""
        (sine, cosine), (rise, level) = dr.sincos(azimuth), dr.sincos(elevation)
        origin = mi.Vector3f(-self._left_m * sine, self._left_m * cosine, self._up_m)
        return origin, mi.Vector3f(level * cosine, level * sine, rise)

    def normal_pair(self, draw: Any) -> tuple[Any, Any]:
        return normal_pair(self._index, draw, self.sweep.key)


class Echoes:
    """A slot for each echo that each ray may have, in firing order."""

    def __init__(self, sweep: Sweep, slots: int) -> None:
        self._sweep, self._slots, self._size = sweep, slots, sweep.count * slots
        self._table = dr.empty(mi.Float, 4 * (self._size + SPARE_POINTS))
        self._filled = dr.arange(mi.UInt32, self._size + SPARE_POINTS) >= self._size
        dr.eval(self._filled)

    def write(self, echo: Any, range_m: Any, signal: Any, instance: Any, active: Any) -> None:
        """Each argument has an entry for every ray, in tracing order."""
        slot = self._sweep.inputs.order * self._slots + echo
        dr.scatter(self._table, mi.Vector4f(range_m, signal, dr.reinterpret_array(mi.Float, instance), 0), slot, active)
        dr.scatter(self._filled, True, slot, active)

    def read(self) -> tuple[Shot, Any, Any, Any, Any]:
        """The shot, slot, range, signal and instance of each echo in firing order, then of the spare points."""
        slot: Any = dr.compress(self._filled)
        is_real = slot < self._size
        range_m, signal, instance, _ = row(self._table, slot, 4, is_real)
        return Shot(self._sweep, self._sweep.inputs.rays, slot // self._slots, is_real), slot, range_m, signal, instance
