"""The nearest surface on a ray, among still and moving geometry. Use it inside `backend.using`."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import drjit as dr
import mitsuba as mi
import numpy as np
from numpy.typing import NDArray

from .bodies import BODY_FLOATS, SECTORS
from .bvh import Bvh
from .motion import PIECE_FLOATS, RATE, START
from .reader import Part
from .tables import as_integer, combine, row, upload

_SURFACE_FLOATS = 8  # instance, then a `Surface`, and padding
_OVERLAP_M, _CELL_OVERLAP = 3e-5, 1e-6  # some five times the rounding at 50 m, and across a moving body's cell
LEAD_M = 1e-4  # rays start this far along, so that none meets the surface that its sensor stands on


class Hit(NamedTuple):
    distance: Any  # infinite for a miss
    normal: Any  # of any length
    surface: Any  # a row in the table of surfaces


class Tracer:
    def __init__(self, still: Sequence[Part], atlas: Sequence[Part], up: int) -> None:
        self._up = up
        parts = [*still, *atlas]
        ends = np.cumsum([1, *(len(part.surfaces) * len(part.instance) for part in parts)]).tolist()
        surfaces = np.zeros((ends[-1], _SURFACE_FLOATS), np.float32)
        first_surfaces = []
        for part, start, end in zip(parts, ends, ends[1:], strict=False):
            rows = surfaces[start:end].reshape(len(part.instance), len(part.surfaces), -1)
            rows.view(np.uint32)[..., 0], rows[..., 1:6] = part.instance[:, None], part.surfaces
            first_surfaces.append(np.arange(start, end, len(part.surfaces)))
        self.is_opaque = not surfaces[:, 2].any()
        self._surfaces = upload(surfaces)
        self._still = Bvh(still, first_surfaces[: len(still)], _OVERLAP_M) if still else None
        self._atlas = Bvh(atlas, first_surfaces[len(still) :], _CELL_OVERLAP) if atlas else None
        dr.sync_thread()  # another thread may be the next to use these

    @cached_property
    def arrays(self) -> list[Any]:
        groups = {key: group for each in (self._still, self._atlas) if each for key, group in each.arrays().items()}
        return [self._surfaces, *(array for group in groups.values() for array in group)]

    def material(self, hit: Hit) -> tuple[Any, Any, Any]:
        """The instance, reflectance and transmittance; all 0 for a miss."""
        instance, reflectance, transmittance, _ = row(self._surfaces, 2 * hit.surface, 4)
        return as_integer(instance), reflectance, transmittance

    def nearest(self, origin: Any, direction: Any, length: Any, time_s: Any, moving: Any, active: Any) -> Hit:
        """`moving` holds the pieces, bodies and sectors of a `Moving`, uploaded."""
        if self._still:
            hit = Hit(*self._still.intersect(origin, direction, length, active))
        else:
            hit = Hit(direction.x * 0 + dr.inf, mi.Vector3f(0), mi.UInt32(0))
        if not self._atlas:
            return hit
        pieces, bodies, sectors = moving
        x, y = direction[(self._up + 1) % 3], direction[(self._up + 2) % 3]
        azimuth: Any = dr.copysign(dr.acos(dr.fmin(dr.fmax(x / dr.sqrt(x * x + y * y), -1), 1)), y)
        sector: Any = dr.fmin(mi.UInt32(dr.fmax((azimuth + math.pi) * (SECTORS / math.tau), 0)), SECTORS - 1)
        first, end = (dr.gather(mi.UInt32, sectors, sector + step, active) for step in (0, 1))

        def try_body(at: Any, *best: Any) -> tuple[Any, ...]:
            number = dr.gather(mi.UInt32, sectors, at)
            *centre, radius = row(bodies, number * (BODY_FLOATS // 4), 4)
            reach = dr.fmin(best[0], length)
            to_centre = mi.Vector3f(*centre) - origin
            closest = dr.fmin(dr.fmax(dr.dot(to_centre, direction), 0), reach)

            def enter(*best: Any) -> tuple[Any, ...]:
                body = row(bodies, number, BODY_FLOATS)
                pose = pose_at(pieces, as_integer(body[7]), as_integer(body[11]), time_s)
                found = self._in_cell(body, pose, origin, direction, reach)
                return tuple(dr.select(found.distance < best[0], *pair) for pair in zip(found, best, strict=True))

            passes = dr.squared_norm(to_centre - closest * direction) <= dr.square(radius)
            return at + 1, *dr.if_stmt(best, passes, enter, lambda *best: best)

        return Hit(*dr.while_loop((first, *hit), lambda at, *_: at < end, try_body)[1:])

    def _in_cell(self, body: list[Any], pose: list[Any], origin: Any, direction: Any, reach: Any) -> Hit:
        assert self._atlas
        x, y, z, position = (mi.Vector3f(*pose[start : start + 3]) for start in (0, 3, 6, 9))
        volume = dr.dot(x, dr.cross(y, z))
        duals = [each / volume for each in (dr.cross(y, z), dr.cross(z, x), dr.cross(x, y))]
        # Not normalised, so that distances in the cell are the world's.
        start, heading = (mi.Vector3f(*(dr.dot(v, each) for each in duals)) for v in (origin - position, direction))
        enters: Any = mi.Float(0)
        leaves = reach
        for half, offset, rate in zip(body[4:7], start, heading, strict=True):
            rate = dr.copysign(dr.fmax(dr.abs(rate), 1e-20), rate)
            low, high = (-half - offset) / rate, (half - offset) / rate
            enters, leaves = dr.fmax(enters, dr.fmin(low, high)), dr.fmin(leaves, dr.fmax(low, high))
        entry = heading * enters + start + mi.Vector3f(*body[8:11])
        inside = (enters < leaves) & (dr.abs(volume) > 1e-30)
        distance, normal, surface = self._atlas.intersect(entry, heading, leaves - enters, inside)
        return Hit(distance + enters, combine(normal, [value for each in duals for value in each]), surface)

    def cast(self, origins: NDArray[Any], directions: NDArray[Any], length: float, moving: Any) -> list[NDArray[Any]]:
        """The fields of `Hits`."""
        origin, direction = (dr.unravel(mi.Vector3f, upload(each)) for each in (origins, directions))
        direction = dr.normalize(direction)
        moving = moving and [upload(each) for each in moving]
        start, reach = dr.fma(direction, LEAD_M, origin), dr.opaque(mi.Float, length) - LEAD_M
        hit = self.nearest(start, direction, reach, mi.Float(0), moving, mi.Bool(True))
        instance, _, _, *colour, _, _ = row(self._surfaces, hit.surface, _SURFACE_FLOATS)
        facing = dr.mulsign(dr.normalize(hit.normal), -dr.dot(hit.normal, direction))
        normal = dr.select(hit.distance < dr.inf, facing, 0)
        whole = dr.reinterpret_array(mi.Int32, instance)
        fields: list[Any] = [hit.distance + LEAD_M, whole, normal, mi.Vector3f(*colour)]
        dr.eval(fields)
        count = len(origins)  # a field that is the same for every ray has one entry
        return [np.broadcast_to(each.numpy().T, (count, *each.shape[:-1])).copy() for each in fields]


def pose_at(pieces: Any, first: Any, last: Any, time_s: Any) -> list[Any]:
    """The 4 × 3 entries of the pose that these rows of `motion.fit` give."""

    def halve(low: Any, high: Any) -> tuple[Any, Any]:
        middle = (low + high + 1) >> 1
        has_begun = dr.gather(mi.Float, pieces, middle * PIECE_FLOATS + START) <= time_s
        return dr.select(has_begun, middle, low), dr.select(has_begun, high, middle - 1)

    piece, _ = dr.while_loop((mi.UInt32(first), mi.UInt32(last)), lambda low, high: low < high, halve)
    terms = [each for part in range(PIECE_FLOATS // 8) for each in row(pieces, piece * (PIECE_FLOATS // 8) + part, 8)]
    return evaluated(terms, time_s)


def evaluated(terms: list[Any], time_s: Any) -> list[Any]:
    along = (time_s - terms[START]) * terms[RATE]
    return [dr.fma(dr.fma(terms[24 + entry], along, terms[12 + entry]), along, terms[entry]) for entry in range(12)]
