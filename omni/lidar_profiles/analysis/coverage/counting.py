"""The points that a lidar is sure to get on the object, in each of many cells."""

import math
from collections.abc import Iterator
from enum import Flag, auto
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...core.beams import Ints
from ..blockage import Mask
from .hits import RayColumns, SureHits, sure_hits
from .obstacle import UPRIGHT, Obstacle
from .places import CellPatches
from .range_limit import furthest_m, sourced_range_m
from .sight import SightLines

_AZIMUTH_BINS = 8192
_NEAREST_BAND_M = 0.25
_PAIRS_A_STEP = 24_000  # of a ray and a cell; so few stay in the processor's cache
_INSET_SHARE = 0.7  # of a cell's width, by which a silhouette may shrink, however the object is turned
_SPARE_RAYS = 1.2  # so many times the points that are enough are tried first
_SAMPLE_RAYS, _FAIR_RAYS = 64, 24
_THOROUGH_RAYS = 128  # so many find a sliver of the object that is about 1% of it
_RANGE_TABLE_ERROR = 1e-3


class Limits(Flag):
    """What can keep a ray that points at the object from giving a point, besides the lidar's far range."""

    BLOCKING = auto()
    NEAR_RANGE = auto()
    RATING = auto()  # the object is too dark for its distance
    SOURCES = auto()  # no source says that the lidar sees it so far

    GEOMETRIC = BLOCKING | NEAR_RANGE
    RATED = GEOMETRIC | RATING
    SOURCED = RATED | SOURCES


class _Spans(NamedTuple):
    """For each cell, the stretch of a counter's sorted rays that may meet the object there."""

    first: Ints
    rays: Ints  # how many
    stride: Ints
    band_end: Ints  # a stretch that passes it goes on at the band's start
    band_size: Ints


class PointCounter:
    """One lidar's rays, sorted so that those near a place are quickly found.

    Each band of distance from the lidar lists, by azimuth, the rays that are low enough there to meet the object.
    """

    def __init__(self, sight: SightLines, obstacle: Obstacle, *, through_stops: bool = False) -> None:
        """With `through_stops`, it can also count as if nothing blocked the rays."""
        self.sight, self.obstacle = sight, obstacle
        self.sourced_range_m = sourced_range_m(sight.lidar.profile, obstacle.reflectance)
        self._centre_m = sight.pose[:2, 3].astype("f4")
        # A ray from above an object is low enough over a short way only, so narrow bands leave out many rays.
        self._bands_an_octave = 8 if sight.height_m > 1.5 * obstacle.size_m[2] else 2
        azimuth, level = np.radians(sight.bearing_deg), np.hypot(*sight.direction.T[:2])
        heading_x, heading_y, (x_m, y_m) = np.cos(azimuth), np.sin(azimuth), (sight.origin_m[:, :2] - self._centre_m).T
        self._offset_m = float(np.sqrt((x_m**2 + y_m**2).max(initial=0)))  # of the rays' origins
        self._aside_m = float(np.abs(x_m * heading_y - y_m * heading_x).max(initial=0))  # across the rays

        rise = np.copysign(np.maximum(np.abs(sight.direction[:, 2]), 1e-12), sight.direction[:, 2])
        passes_m = (np.array([[0], [obstacle.size_m[2]]]) - sight.origin_m[:, 2]) / rise
        from_m, to_m = passes_m.min(axis=0).clip(min=0), np.minimum(passes_m.max(axis=0), sight.far_m)
        stop_m = np.minimum(sight.stop_m, sight.far_m)
        to_m = to_m if through_stops else np.minimum(to_m, stop_m)
        reach_m = obstacle.outer_radius_m + self._offset_m
        first, last = self._band_of(from_m * level - reach_m), self._band_of(to_m * level + reach_m)

        # The tables keep the rays of a band near each other, which suits the processor's cache.
        low = np.flatnonzero(from_m <= to_m)
        self._in_sight = low = low[np.argsort(last[low].astype(np.int16), kind="stable")]
        columns = [*sight.origin_m.T, heading_x, heading_y, level, sight.direction[:, 2]]
        self._columns = np.array(columns, "f4").take(low, axis=1)
        limits = np.array([sight.far_m, stop_m, sight.near_m, sight.power], "f4").take(low, axis=1)
        (self._far_m, self._stop_m, self._near_m, self._power), self._region = limits, sight.region[low]

        bins = _bin_of(azimuth[low]) % _AZIMUTH_BINS
        order = np.argsort(bins.astype(np.int16), kind="stable")
        first, last = first[low[order]], last[low[order]]
        # The last band is empty, and stands for all that lies beyond.
        bands = [order[(first <= band) & (band <= last)] for band in range(last.max(initial=0) + 2)]
        self._rays = np.concatenate(bands)
        sizes = np.concatenate([np.bincount(bins[band], minlength=_AZIMUTH_BINS) for band in bands])
        self._starts, self._band_count = np.append(0, sizes.cumsum()), len(bands)

    def count(self, cells: CellPatches, limits: Limits, enough: Any = None, is_thorough: Any = True) -> Ints:
        """The points in each cell, or with `enough`, a quick lower bound on them.

        That tries more and more of the rays. It stops at enough points, or when a fair sample promises too few.
        """
        if Limits.SOURCES in limits and not self.sourced_range_m:
            return np.zeros(len(cells.x_m), int)
        spans = self._spans(cells)
        points, going, tried = np.zeros(len(cells.x_m), int), np.flatnonzero(spans.rays), 0
        if enough is None:
            enough, more, fair = spans.rays, _SAMPLE_RAYS, spans.rays
        else:
            more = int(np.max(enough, initial=0) * _SPARE_RAYS) + 1
            fair = np.maximum(max(4 * more, _FAIR_RAYS), _THOROUGH_RAYS * is_thorough)
        enough, fair = np.broadcast_to(enough, len(points)), np.broadcast_to(fair, len(points))
        while len(going):
            for some, _, is_point in self._sample(cells, spans, going, range(tried, tried + more), limits):
                points[some] += is_point.sum(axis=0)
            more = tried = tried + more
            rays, found, wanted = spans.rays[going], points[going], enough[going]
            is_promising = (found * rays >= wanted * tried) | (tried < fair[going])
            going = going[(tried < rays) & (found < wanted) & is_promising]
        return points

    def estimate(self, cells: CellPatches, limits: Limits) -> Ints:
        """About how many points each cell has, from a sample of the rays. Small counts are exact."""
        spans, points = self._spans(cells), np.zeros(len(cells.x_m), int)
        for some, _, is_point in self._sample(cells, spans, np.flatnonzero(spans.rays), range(_SAMPLE_RAYS), limits):
            points[some] = is_point.sum(axis=0) * np.maximum(spans.rays[some], _SAMPLE_RAYS) // _SAMPLE_RAYS
        return points

    def hits(self, cells: CellPatches, limits: Limits) -> Iterator[tuple[Ints, Ints]]:
        """Batches of the points: the index of each one's cell, and that of its ray in the sight."""
        spans, tried = self._spans(cells), 0
        while len(going := np.flatnonzero(spans.rays > tried)):
            steps = range(tried, tried := 2 * tried + _SAMPLE_RAYS)
            for some, ray, is_point in self._sample(cells, spans, going, steps, limits):
                yield some[is_point.nonzero()[1]], self._in_sight[ray[is_point]]

    def _spans(self, cells: CellPatches) -> _Spans:
        x_m, y_m = cells.x_m - self._centre_m[0], cells.y_m - self._centre_m[1]
        distance_m, azimuth = np.sqrt(x_m**2 + y_m**2), np.arctan2(y_m, x_m)
        first, last = (_bin_of(azimuth + side) for side in self._silhouette(cells, x_m, y_m, distance_m))
        last += 1
        band = np.minimum(self._band_of(distance_m), self._band_count - 1) * _AZIMUTH_BINS
        start = self._starts[band]
        size = self._starts[band + _AZIMUTH_BINS] - start
        first, last = (self._starts[band + end % _AZIMUTH_BINS] + end // _AZIMUTH_BINS * size for end in (first, last))
        rays = np.minimum(last - first, size)
        return _Spans(start + (first - start) % np.maximum(size, 1), rays, _stride(rays), start + size, size)

    def _band_of(self, distance_m: Any) -> Ints:
        return (np.log2(np.maximum(distance_m / _NEAREST_BAND_M, 1)) * self._bands_an_octave).astype(int)

    def _silhouette(self, cells: CellPatches, x_m: Any, y_m: Any, distance_m: Any) -> tuple[Any, Any]:
        """The azimuths between which a ray can meet the object in all of a cell, from that of the cell's middle."""
        # The cell's width narrows the silhouette. It widens because rays start a little off the lidar's middle.
        across_m = cells.extents_m(x_m, y_m)[1] / np.maximum(distance_m, _NEAREST_BAND_M)
        inset_m = across_m * _INSET_SHARE - self._aside_m
        if self.obstacle.shape == UPRIGHT or cells.has_every_turn:
            radius_m = self.obstacle.inner_radius_m
            half = np.arcsin(((radius_m - inset_m) / np.maximum(distance_m, radius_m)).clip(0, 1))
            half = np.where(distance_m > radius_m + self._offset_m, half, math.pi)
            return -half, half
        length_m, width_m, _ = self.obstacle.half_size_m
        along_m, aside_m = x_m * cells.axis_x + y_m * cells.axis_y, y_m * cells.axis_x - x_m * cells.axis_y
        is_over = (np.abs(along_m) <= length_m + self._offset_m) & (np.abs(aside_m) <= width_m + self._offset_m)
        length_m, width_m = (
            np.maximum(half_m - inset_m - cells.swept_m(half_m, other_m), 0)
            for half_m, other_m in ((length_m, width_m), (width_m, length_m))
        )
        corners = [
            np.arctan2(along_m * y - aside_m * x, along_m * (along_m + x) + aside_m * (aside_m + y))
            for x, y in product((-length_m, length_m), (-width_m, width_m))
        ]
        first, last = reduce(np.minimum, corners), reduce(np.maximum, corners)
        return np.where(is_over, -math.pi, first), np.where(is_over, math.pi, last)

    def _sample(
        self, cells: CellPatches, spans: _Spans, chosen: Ints, steps: range, limits: Limits
    ) -> Iterator[tuple[Ints, Ints, Mask]]:
        """Batches of the chosen cells. With each come its rays at these steps, and which of them give a point.

        Both arrays are steps × cells.
        """
        count = max(_PAIRS_A_STEP // len(steps), 1)
        for some in (chosen[low : low + count] for low in range(0, len(chosen), count)):
            first, rays, stride, band_end, band_size = (column[some] for column in spans)
            step = np.arange(steps.start, min(steps.stop, rays.max()))[:, None]
            place = first + step * stride % rays
            ray = self._rays.take(place - band_size * (place >= band_end))
            hits = sure_hits(RayColumns(*self._columns.take(ray, axis=1)), cells.only(some), self.obstacle)
            yield some, ray, (step < rays) & self._returns(ray, hits, limits)

    def _returns(self, ray: Ints, hits: SureHits, limits: Limits) -> Mask:
        sight, latest_m = self.sight, hits.latest_m
        end_m = self._stop_m if Limits.BLOCKING in limits else self._far_m
        returns = hits.is_hit & (latest_m > 0) & (latest_m <= end_m.take(ray))
        if Limits.NEAR_RANGE in limits:
            returns &= hits.earliest_m >= self._near_m.take(ray)
        if Limits.RATING in limits:
            signal = self.obstacle.reflectance * self._power.take(ray) * hits.cosine
            returns &= latest_m <= furthest_m(sight.detector, signal, self._region.take(ray)) * (1 - _RANGE_TABLE_ERROR)
        if Limits.SOURCES in limits:
            returns &= latest_m <= self.sourced_range_m
        return returns


def _stride(rays: Ints) -> Ints:
    """Steps of this size visit each ray once. They are near the golden section, so a few steps make a fair sample."""
    stride, going = (rays * 0.382).astype(int) | 1, np.flatnonzero(rays)
    while len(going := going[np.gcd(stride[going], rays[going]) > 1]):
        stride[going] += 2
    return stride


def _bin_of(azimuth: Any) -> Ints:
    return np.floor(azimuth * (_AZIMUTH_BINS / math.tau)).astype(int)
