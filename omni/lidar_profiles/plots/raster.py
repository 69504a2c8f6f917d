"""A chart as pixels, in NumPy alone and quickly enough to follow a dragged parameter."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.beams import Floats
from .charts import RAMP, Axis, Chart

_MARGIN = 0.05  # of the data's extent, on each side


def _packed(rgb: object) -> NDArray[np.uint32]:
    """Opaque RGBA pixels, each as one number."""
    colors = np.atleast_2d(np.asarray(rgb, np.uint8))
    return np.column_stack([colors, np.full(len(colors), 255, np.uint8)]).view(np.uint32).ravel()


_BACKGROUND, _GRID = _packed([(31, 33, 35), (54, 57, 60)])
_PALETTE = _packed(RAMP)


@dataclass(frozen=True, eq=False)
class Raster:
    """A chart as pixels.

    Ticks are (value, pixel), counting from the left and from the top. The caller writes their labels.
    """

    rgba: NDArray[np.uint8]  # height × width × 4
    x_ticks: list[tuple[float, int]]
    y_ticks: list[tuple[float, int]]


@dataclass(frozen=True)
class _Scale:
    centre: float
    pixels_per_unit: float  # negative where values fall along the pixels
    pixels: int

    def to_pixel(self, values: Floats) -> NDArray[np.intp]:
        return (values * self.pixels_per_unit + (self.pixels / 2 - self.centre * self.pixels_per_unit)).astype(np.intp)

    def ticks(self, least_gap: int) -> list[tuple[float, int]]:
        """Round values at least `least_gap` pixels apart."""
        least_step = least_gap / abs(self.pixels_per_unit)
        decade = 10.0 ** math.floor(math.log10(least_step))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least_step)
        reach = (self.pixels / 2 - 1) / abs(self.pixels_per_unit)
        first, last = math.ceil((self.centre - reach) / step), math.floor((self.centre + reach) / step)
        values = np.arange(first, last + 1, dtype=np.float64) * step
        return list(zip(values.tolist(), self.to_pixel(values).tolist(), strict=True))


def rasterize(chart: Chart, width: int, height: int, pixel_ratio: float = 1.0) -> Raster:
    """Draw a chart as pixels. `pixel_ratio` is the display's scaling, by which dots and the gaps between ticks grow."""
    dot = max(round(_dot_size(len(chart.phase), width * height / pixel_ratio**2) * pixel_ratio), 1)
    x, y = _fit(chart.x, width, chart.x.reversed), _fit(chart.y, height, not chart.y.reversed)
    if chart.same_scale:
        least = min(abs(x.pixels_per_unit), abs(y.pixels_per_unit))
        x, y = (_Scale(scale.centre, math.copysign(least, scale.pixels_per_unit), scale.pixels) for scale in (x, y))
    x_ticks, y_ticks = x.ticks(round(40 * pixel_ratio)), y.ticks(round(20 * pixel_ratio))

    canvas = np.full((height, width), _BACKGROUND)
    canvas[:, [pixel for _, pixel in x_ticks]] = _GRID
    canvas[[pixel for _, pixel in y_ticks]] = _GRID
    corners = (y.to_pixel(chart.y.values) - dot // 2) * width + x.to_pixel(chart.x.values) - dot // 2
    colors = _PALETTE.take((chart.phase * 255).astype(np.intp), mode="clip")
    for row in range(dot):
        for column in range(dot):
            canvas.put(corners + (row * width + column), colors, mode="clip")
    return Raster(canvas.view(np.uint8).reshape(height, width, 4), x_ticks, y_ticks)


def _dot_size(points: int, area: float) -> int:
    return 3 if points * 100 < area else 2 if points * 30 < area else 1


def _fit(axis: Axis, pixels: int, falling: bool) -> _Scale:
    low, high = (float(axis.values.min()), float(axis.values.max())) if len(axis.values) else (0.0, 0.0)
    extent = (high - low if high - low > 1e-6 else 2.0) * (1 + 2 * _MARGIN)
    return _Scale((low + high) / 2, (-pixels if falling else pixels) / extent, pixels)
