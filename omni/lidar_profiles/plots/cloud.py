"""A point cloud's colours, and its picture in NumPy alone."""

import colorsys
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.beams import Floats
from .charts import RAMP

BACKGROUND, _RING, _SENSOR = (24, 26, 29), (62, 66, 72), (255, 255, 255)
# The golden angle keeps neighbouring ids far apart in hue.
_DISTINCT = np.array([colorsys.hsv_to_rgb(0.618034 * number % 1, 0.65, 245) for number in range(256)]).astype(np.uint8)
_FITTED_PERCENT = 0.1  # of the points may lie beyond each edge, so that a few far ones do not shrink the rest
_MOST_SAMPLED = 20_000


@dataclass(frozen=True, eq=False)
class Shading:
    """A colour for each point of a cloud, and what the colours mean."""

    rgb: NDArray[np.uint8]  # N × 3
    label: str
    limits: tuple[float, float] | None  # the values at the ramp's ends; None where colours only tell things apart


@dataclass(frozen=True)
class Viewpoint:
    """Where a picture is taken from: `pitch_deg` down from behind the sensor, turned by `yaw_deg`."""

    yaw_deg: float
    pitch_deg: float


FROM_BEHIND, FROM_ABOVE = Viewpoint(20, 36), Viewpoint(0, 90)


def ramp_shading(values: Any, label: str) -> Shading:
    low, high = np.percentile(_sample(values), [0, 99.5]).tolist() if len(values) else (0, 0)
    high = high if high > low else low + 1
    return Shading(
        RAMP.take(((values - low) * (255 / (high - low))).astype(np.intp), 0, mode="clip"), label, (low, high)
    )


def distinct_shading(ids: Any, label: str) -> Shading:
    return Shading(_DISTINCT[ids % len(_DISTINCT)], label, None)


def draw_cloud(
    points_m: Floats, shading: Shading, view: Viewpoint, width: int, height: int
) -> tuple[NDArray[np.uint8], float]:
    """Points have the sensor at the origin and Z up. Returns RGBA pixels, and the metres between the ground's rings."""
    yaw, pitch = math.radians(view.yaw_deg), math.radians(view.pitch_deg)
    ahead, up = np.array([math.cos(yaw), math.sin(yaw), 0]), np.array([0, 0, 1])
    down = -(ahead * math.sin(pitch) + up * math.cos(pitch))
    axes = np.column_stack([np.cross(ahead, up), down, ahead * math.cos(pitch) - up * math.sin(pitch)])
    sample_m = _sample(points_m) if len(points_m) else np.array([[-1.0, -1, 0], [1, 1, 0]])
    low, high = np.percentile(sample_m @ axes[:, :2], [_FITTED_PERCENT, 100 - _FITTED_PERCENT], axis=0)
    low, high = np.minimum(low, 0), np.maximum(high, 0)
    size = np.array([width, height])
    pixels_per_m = 0.92 * (size / np.maximum(high - low, 1e-3)).min()
    canvas = np.empty((height, width, 4), np.uint8)
    canvas[:] = (*BACKGROUND, 255)

    def put(seen_m: Floats, rgb: Any, dot: int) -> None:
        x, y = np.floor((seen_m[:, :2] - (low + high) / 2) * pixels_per_m + (size - dot) / 2).T
        inside = (x >= 0) & (x <= width - dot) & (y >= 0) & (y <= height - dot)
        x, y, rgb = x[inside].astype(np.intp), y[inside].astype(np.intp), np.broadcast_to(rgb, (len(x), 3))[inside]
        for row, column in np.ndindex(dot, dot):
            canvas[y + row, x + column, :3] = rgb

    least_step_m = max(size) / pixels_per_m / 16
    decade_m = 10.0 ** math.floor(math.log10(least_step_m))
    ring_m = next(decade_m * factor for factor in (1, 2, 5, 10) if decade_m * factor >= least_step_m)
    floor_m = min(np.percentile(sample_m[:, 2], 2), 0)
    for ring in range(1, 9):
        angle = np.linspace(0, math.tau, int(7 * ring * ring_m * pixels_per_m))
        on_floor = np.column_stack([np.cos(angle), np.sin(angle), np.zeros(len(angle))]) * ring * ring_m
        put((on_floor + floor_m * up) @ axes, _RING, 1)
    seen_m = points_m @ axes
    far_first = np.argsort(-seen_m[:, 2])
    dot = int(np.clip(round(math.sqrt(width * height / (len(points_m) + 1)) / 3), 1, max(width // 400, 2)))
    put(seen_m[far_first], shading.rgb[far_first], dot)
    put(np.zeros((1, 3)), _SENSOR, max(width // 160, 4))
    return canvas, ring_m


def _sample(values: Any) -> Any:
    # An odd step does not keep to the same few lasers.
    return values[:: len(values) // _MOST_SAMPLED | 1]
