"""One scan, in Dr.Jit: rays to echoes, and echoes to points. Use it inside `backend.using`.

The same source serves the CPU and CUDA.
"""

import math
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from ..core.detector import Detector
from .detection import Settings, apparent_reflectance, intensity, is_detected
from .shots import SPARE_POINTS, Echoes, Shot
from .sweep import Inputs, Sweep
from .tables import as_integer, combine, placed, row, upload
from .tracer import LEAD_M, Tracer

MOST_ECHOES, MOST_BEAM_ECHOES = 16, 4
MOST_SURFACES = 64  # on one ray
SUB_RAYS = 8  # a beam's centre, and a ring around it
_RING_RADIUS = 0.75  # of the footprint's
_SAME_FACE_M = 1e-3
_ANGLE_DRAW, _ORIGIN_DRAW, _RANGE_DRAW = 0, 1, 3


class Kernel:
    def __init__(self, tracer: Tracer, detector: Detector, noise: bool, compensated: bool, frame: str) -> None:
        self.tracer, self._compensated, self._frame = tracer, compensated, frame
        d, self.settings = detector, np.array(Settings.of(detector), np.float32)
        self._range_noise = noise and d.range_noise_m > 0
        self._angle_noise = noise and any(
            (d.azimuth_noise_deg, d.elevation_noise_deg, d.azimuth_bias_deg, d.elevation_bias_deg)
        )
        self._origin_noise = noise and any((*d.origin_noise_m, *d.origin_bias_m))
        self._is_beam = d.ray_type != "idealized"
        self._ring_weight = math.exp(-2 * _RING_RADIUS**2) if d.ray_type == "gaussian-beam" else 1
        most = MOST_BEAM_ECHOES if self._is_beam else 1 if tracer.is_opaque else MOST_ECHOES
        self.slots = min(d.max_returns, most)
        self._depth = 1 if tracer.is_opaque else MOST_BEAM_ECHOES  # surfaces kept from each sub-ray
        encodes = d.intensity_mapping in ("nonlinear", "nonlinear-encoding-only") and d.intensity_encoding
        self.encoding = upload(np.array(d.intensity_encoding, np.float32)) if encodes else None
        self._encoding_adds = len(d.intensity_encoding) < d.intensity_scale_percent

    def points(self, count: int, inputs: Inputs) -> tuple[Any, ...]:
        """Each point's xyz, intensity, time, channel, instance, range and slot, for `count` rays."""
        sweep = Sweep(inputs, count)
        echoes = Echoes(sweep, self.slots)
        (self._trace_beams if self._is_beam else self._trace_rays)(sweep, echoes)
        shot, slot, range_m, signal, instance = echoes.read()
        point = self._point(shot, range_m)
        strength = intensity(shot.settings, signal, range_m, inputs.encoding, self._encoding_adds)
        whole = (dr.reinterpret_array(mi.Int32, each) for each in (shot.channel, instance))
        xyz = dr.empty(type(point.x), 3 * (count * self.slots + SPARE_POINTS))  # a replay keeps the recorded size
        dr.scatter(xyz, point, dr.arange(mi.UInt32, dr.width(slot)))
        fields = (xyz, strength, mi.Int64(shot.time_ns), *whole, range_m, slot)
        dr.eval(fields)
        return fields

    def _point(self, shot: Shot, range_m: Any) -> Any:
        """Where the sensor believes the echo to be, in the output frame."""
        origin, direction = shot.aimed(shot.azimuth, shot.elevation)
        point, output = dr.fma(direction, range_m - shot.correction_m, origin), shot.sweep.output
        if self._compensated:
            point = placed(point, shot.sweep.pose(shot.time_s))
        if self._frame == "world":  # doubles, as a stage may lie thousands of kilometres from its origin
            return sum(mi.Vector3d(*each) for each in (combine(point, output), output[9:12], output[12:15]))
        return placed(point, output) if self._frame == "custom" else point

    def _fire(self, shot: Shot, sideways: Any = 0, upwards: Any = 0) -> tuple[Any, Any]:
        """Where the ray really goes, in the world."""
        s, azimuth, elevation = shot.settings, shot.azimuth + sideways, shot.elevation + upwards
        if self._angle_noise:
            across, up = shot.normal_pair(_ANGLE_DRAW)
            azimuth += dr.fma(across, s.azimuth_noise, s.azimuth_bias)
            elevation += dr.fma(up, s.elevation_noise, s.elevation_bias)
        origin, direction = shot.aimed(azimuth, elevation)
        if self._origin_noise:
            draws = mi.Vector3f(*shot.normal_pair(_ORIGIN_DRAW), shot.normal_pair(_ORIGIN_DRAW + 1)[0])
            origin += draws * mi.Vector3f(s.origin_noise_x, s.origin_noise_y, s.origin_noise_z)
            origin += mi.Vector3f(s.origin_bias_x, s.origin_bias_y, s.origin_bias_z)
        pose, start = shot.sweep.pose(shot.time_s), shot.sweep.start
        return placed(placed(origin, pose), start), combine(combine(direction, pose), start)

    def _follow(self, shot: Shot, origin: Any, direction: Any, state: tuple[Any, ...], meet: Any) -> None:
        """Calls `meet(distance, signal, instance, found, *state)` for each surface, through transparent ones.

        It returns whether to go on, and the next state.
        """
        s, tracer = shot.settings, self.tracer

        def step(going: Any, surfaces: Any, from_m: Any, power: Any, last_normal: Any, *state: Any) -> Any:
            start = dr.fma(direction, from_m, origin)
            hit = tracer.nearest(start, direction, s.far_m - from_m, shot.time_s, shot.sweep.inputs.moving, going)
            instance, reflectance, transmittance = tracer.material(hit)
            distance_m = from_m + hit.distance
            # A first hit within the echo gap blinds the detector to everything behind it.
            found = (hit.distance < dr.inf) & (distance_m >= s.echo_gap_m)
            normal = dr.normalize(hit.normal)
            is_new = tracer.is_opaque or (transmittance == 0) | ~_is_same_face(hit, normal, last_normal, direction)
            signal = power * apparent_reflectance(reflectance, hit.normal, direction)
            going, *after = meet(distance_m, signal, instance, found & is_new, *state)
            power = power * dr.select(is_new, dr.square(transmittance) * s.transmitted_fraction, 1)  # out and back
            going = going & found & (power > 0) & (surfaces < MOST_SURFACES)
            return going, surfaces + 1, distance_m + _clearance_m(start, hit, direction), power, normal, *after

        offset_m, no_normal = s.range_offset_m + LEAD_M, mi.Vector3f(0)
        first: Any = (mi.Bool(True), mi.UInt32(1), offset_m, mi.Float(shot.power), no_normal, *state)
        if tracer.is_opaque:
            step(*first)
        else:
            dr.while_loop(first, lambda going, *_: going, step)

    def _report(self, shot: Shot, echoes: Echoes, echo: Any, hit: tuple[Any, ...], wanted: Any) -> Any:
        """Writes the echo if the detector sees it, and says whether it did."""
        distance_m, signal, instance = hit
        range_m = distance_m + shot.correction_m
        if self._range_noise:
            range_m += shot.normal_pair(_RANGE_DRAW + echo)[0] * shot.settings.range_noise_m
        seen = wanted & is_detected(shot.settings, signal, distance_m, range_m, shot.near_m, shot.far_m)
        echoes.write(echo, range_m, signal, instance, seen)
        return seen

    def _trace_rays(self, sweep: Sweep, echoes: Echoes) -> None:
        shot = Shot.traced(sweep)
        s = shot.settings

        def meet(distance_m: Any, signal: Any, instance: Any, found: Any, echo: Any, deaf_to_m: Any) -> Any:
            wanted = found & (distance_m >= deaf_to_m)
            seen = self._report(shot, echoes, echo, (distance_m, signal, instance), wanted)
            echo = dr.select(seen, echo + 1, echo)
            next_m = dr.fmax(distance_m + s.echo_gap_m, s.single_return_below_m)
            return echo < self.slots, echo, dr.select(seen, next_m, deaf_to_m)

        self._follow(shot, *self._fire(shot), (mi.UInt32(0), mi.Float(0)), meet)

    def _trace_beams(self, sweep: Sweep, echoes: Echoes) -> None:
        shot = Shot.traced(sweep, SUB_RAYS)
        s, count, depth = shot.settings, sweep.count, self._depth
        lane = dr.arange(mi.UInt32, count * SUB_RAYS)
        dr.eval(lane)  # a replay takes its width from an input, and would otherwise scale it with some table's length
        sub_ray = lane % SUB_RAYS
        up, across = dr.sincos(mi.Float(sub_ray) * (math.tau / (SUB_RAYS - 1)))
        radius = dr.select(sub_ray > 0, mi.Float(_RING_RADIUS), 0)
        sideways = radius * across * s.half_width / dr.fmax(dr.cos(shot.elevation), 1e-3)
        weight = dr.select(sub_ray > 0, mi.Float(self._ring_weight), 1) / (1 + (SUB_RAYS - 1) * self._ring_weight)
        hits = dr.zeros(mi.Float, 4 * count * SUB_RAYS * depth)

        def meet(distance_m: Any, signal: Any, instance: Any, found: Any, layer: Any) -> Any:
            record = mi.Vector4f(distance_m, signal * weight, dr.reinterpret_array(mi.Float, instance), 0)
            dr.scatter(hits, record, lane * depth + layer, found)
            layer = dr.select(found, layer + 1, layer)
            return layer < depth, layer

        self._follow(shot, *self._fire(shot, sideways, radius * up * s.half_height), (mi.UInt32(0),), meet)
        dr.eval(hits)

        shot = Shot.traced(sweep)
        first_hit = dr.arange(mi.UInt32, count) * (SUB_RAYS * depth)
        each_hit = [row(hits, first_hit + each, 4)[:3] for each in range(SUB_RAYS * depth)]
        echo, has_near = mi.UInt32(0), mi.Bool(False)
        for merged in _merged(each_hit, shot.settings.separation_m, MOST_BEAM_ECHOES):
            is_near = merged[0] < shot.settings.single_return_below_m
            wanted = (echo < self.slots) & ~(is_near & has_near)
            seen = self._report(shot, echoes, echo, merged, wanted)
            echo, has_near = dr.select(seen, echo + 1, echo), has_near | (seen & is_near)


def _clearance_m(start: Any, hit: Any, direction: Any) -> Any:
    """How far beyond a surface a ray must start again, for rounding not to put it back in front."""
    cosine = dr.abs(dr.dot(dr.normalize(hit.normal), direction))
    return (2e-5 + 1e-6 * (dr.norm(start) + hit.distance)) / dr.fmax(cosine, 0.01)


def _is_same_face(hit: Any, normal: Any, last_normal: Any, direction: Any) -> Any:
    """Rounding grows with a triangle's size, so the clearance may not get a ray past a very large one."""
    return (dr.dot(normal, last_normal) > 0.999) & (hit.distance * dr.abs(dr.dot(normal, direction)) < _SAME_FACE_M)


def _merged(hits: list[list[Any]], separation_m: Any, count: int) -> list[tuple[Any, ...]]:
    """The distance, signal and instance of `count` echoes, strongest first, from sub-rays' hits of the same."""
    echoes: list[tuple[Any, ...]] = []
    for _ in range(count):
        peak = hits[0]
        for hit in hits[1:]:
            peak = [dr.select(hit[1] > peak[1], *pair) for pair in zip(hit, peak, strict=True)]
        shares = [dr.select(dr.abs(distance_m - peak[0]) <= separation_m, signal, 0) for distance_m, signal, _ in hits]
        total: Any = sum(shares)
        shift_m: Any = sum(share * (hit[0] - peak[0]) for share, hit in zip(shares, hits, strict=True))
        hits = [[hit[0], hit[1] - share, hit[2]] for share, hit in zip(shares, hits, strict=True)]
        echo = (peak[0] + shift_m / dr.fmax(total, 1e-30), total, as_integer(peak[2]))
        for rank, other in enumerate(echoes):
            pairs, is_stronger = list(zip(echo, other, strict=True)), echo[1] > other[1]
            echoes[rank] = tuple(dr.select(is_stronger, new, old) for new, old in pairs)
            echo = tuple(dr.select(is_stronger, old, new) for new, old in pairs)
        echoes.append(echo)
    return echoes
