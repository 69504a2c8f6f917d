"""What the detector makes of an echo: noise, limits, threshold and intensity. Use it inside `backend.using`."""

import math
from typing import Any, NamedTuple

import drjit as dr
import mitsuba as mi
import numpy as np

from ..core.detector import FALL_WITH_RANGE, Detector
from .surfaces import RETROREFLECTANCE

_LIGHT_M_PER_NS = 0.299792458
_SLACK = 1e-5  # so that a target exactly on a limit is not lost to rounding


class Settings(NamedTuple):
    """A detector's numbers. They reach the kernel as data, so that one compiled kernel serves every sensor."""

    far_m: Any
    echo_gap_m: Any
    range_offset_m: Any
    single_return_below_m: Any
    transmitted_fraction: Any
    min_reflectance: Any
    per_anchor_m: Any
    fall: Any
    intensity_scale: Any
    range_noise_m: Any
    azimuth_noise: Any
    elevation_noise: Any
    azimuth_bias: Any
    elevation_bias: Any
    half_width: Any
    half_height: Any
    origin_noise_x: Any
    origin_noise_y: Any
    origin_noise_z: Any
    origin_bias_x: Any
    origin_bias_y: Any
    origin_bias_z: Any
    separation_m: Any
    max_returns: Any

    @classmethod
    def of(cls, detector: Detector) -> "Settings":
        d = detector
        angles_deg = (d.azimuth_noise_deg, d.elevation_noise_deg, -d.azimuth_bias_deg, d.elevation_bias_deg)
        return cls._make(
            [
                d.far_m * (1 + _SLACK),
                d.echo_gap_m * (1 - _SLACK),
                d.range_offset_m,
                d.single_return_below_m,
                d.transmitted_fraction,
                d.min_reflectance * (1 - 10 * _SLACK),
                1 / max(d.min_reflectance_range_m, 1e-3),
                FALL_WITH_RANGE[d.intensity_processing],
                d.intensity_scale_percent / 100,
                d.range_noise_m,
                *np.radians(angles_deg),
                *(each / 2 for each in _divergence(d)),
                *d.origin_noise_m,
                *d.origin_bias_m,
                max(d.echo_gap_m, _LIGHT_M_PER_NS * d.pulse_ns / 2),
                d.max_returns,
            ]
        )


def _divergence(d: Detector) -> list[float]:
    """Horizontal and vertical, in radians. Unless both are given, both follow from the waists."""
    if d.horizontal_divergence_deg and d.vertical_divergence_deg:
        return [math.radians(d.horizontal_divergence_deg), math.radians(d.vertical_divergence_deg)]
    spread_m = d.beam_quality * d.wavelength_nm * 1e-9 / math.pi
    return [spread_m / waist_m if waist_m else 0 for waist_m in (d.horizontal_waist_m, d.vertical_waist_m)]


def normal_pair(ray: Any, draw: Any, key: tuple[Any, ...]) -> tuple[Any, Any]:
    """Two standard normal numbers, which depend on nothing but the arguments."""
    first = _mixed(ray * (key[0] | 1) + key[1] + mi.UInt32(draw) * 0x9E3779B9)
    radius = dr.sqrt(-2 * dr.log(mi.Float(mi.Int32(first >> 8) + 1) * 2**-24))
    sine, cosine = dr.sincos(mi.Float(mi.Int32(_mixed(first) >> 8)) * (math.tau * 2**-24))
    return radius * cosine, radius * sine


def _mixed(bits: Any) -> Any:
    """MurmurHash3's finaliser."""
    bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
    bits = (bits ^ (bits >> 13)) * 0xC2B2AE35
    return bits ^ (bits >> 16)


def apparent_reflectance(reflectance: Any, normal: Any, direction: Any) -> Any:
    cosine = dr.abs(dr.dot(normal, direction)) * dr.rsqrt(dr.squared_norm(normal))
    return dr.select(reflectance >= RETROREFLECTANCE, reflectance, reflectance * cosine)


def is_detected(s: Settings, signal: Any, distance_m: Any, range_m: Any, near_m: Any, far_m: Any) -> Any:
    """Up to the anchor's range the threshold follows the inverse square law, and beyond it the intensity mode."""
    ratio = distance_m * s.per_anchor_m
    threshold = s.min_reflectance * dr.fmin(ratio * ratio, _power(ratio, s.fall))
    in_range = (range_m >= near_m * (1 - _SLACK)) & (range_m <= far_m * (1 + _SLACK))
    return in_range & (signal >= threshold) & (signal > 0)


def intensity(s: Settings, signal: Any, range_m: Any, encoding: Any, adds: bool) -> Any:
    value = dr.fmin(signal / _power(dr.fmax(range_m, 1), s.fall), 1)
    if encoding is not None:
        entry = dr.gather(mi.Float, encoding, mi.UInt32(value * (len(encoding) - 1)))
        value = value + entry if adds else entry
    return value * s.intensity_scale


def _power(base: Any, exponent: Any) -> Any:
    return dr.select(exponent > 0, base, 1) * dr.select(exponent > 1, base, 1)
