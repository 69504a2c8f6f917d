"""Whether a ray is sure to meet the object, wherever in its cell the object stands.

The object is what lies inside some surfaces: pairs of parallel faces, and tubes. A ray meets it if the ray is inside
all of them at once. A cell leaves the object's pose open, so each surface is moved inwards by the most that it could
be off. A ray that meets this smaller object meets the real one. Each surface is also moved outwards, which tells how
early the ray could meet it, and on which faces. For a cell that is a single pose, the answer is exact.

In a cell with every orientation, the smaller object is the core: the cylinder or ball that the object always holds.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .obstacle import BOX, LYING, UPRIGHT, Obstacle
from .places import CellPatches

_TINY = np.float32(1e-9)  # in place of a zero that is divided by
_ROUNDING_M = 1e-4


class RayColumns(NamedTuple):
    """Rays in the floor frame, in single precision."""

    x_m: Any
    y_m: Any
    z_m: Any
    heading_x: Any  # the unit vector of its direction, seen from above
    heading_y: Any
    level: Any  # the cosine of its elevation
    rise: Any  # the sine


class SureHits(NamedTuple):
    """Which rays meet the object in every pose of their cells, and the worst that can happen to each of those."""

    is_hit: Any
    earliest_m: Any
    latest_m: Any
    cosine: Any  # of the most oblique incidence


class _Margins(NamedTuple):
    """How far the object can be from its cell's middle, as each ray sees it."""

    along_m: Any
    across_m: Any
    up_m: Any


class _Passage(NamedTuple):
    """The distances along rays at which they pass one surface."""

    may_enter_m: Any
    has_entered_m: Any
    may_leave_m: Any
    cosine: Any


def sure_hits(rays: RayColumns, cells: CellPatches, obstacle: Obstacle) -> SureHits:
    """Each column of the rays is tested against one cell."""
    along_m, across_m = cells.extents_m(rays.heading_x, rays.heading_y)
    # If the object slides along a flat ray, only the distance and the height of the hit change. So cells can be long.
    slide_m = (rays.level > np.abs(rays.rise)) * along_m / np.maximum(rays.level, _TINY)
    margins = _Margins(np.abs(along_m - slide_m * rays.level), across_m, slide_m * np.abs(rays.rise))
    half_height_m = obstacle.half_size_m[2]
    rays = rays._replace(x_m=rays.x_m - cells.x_m, y_m=rays.y_m - cells.y_m, z_m=rays.z_m - half_height_m)
    is_round = obstacle.shape == UPRIGHT or cells.has_every_turn
    sides = [_core(rays, margins, obstacle)] if is_round else _sides(rays, margins, cells, obstacle)
    inside_m = reduce(np.maximum, (side.has_entered_m for side in sides))
    outside_m = reduce(np.minimum, (side.may_leave_m for side in sides))
    is_hit = inside_m <= outside_m
    if obstacle.shape != LYING:
        top = _faces(rays.z_m, rays.rise, half_height_m, margins.up_m, np.abs(rays.rise))
        is_hit &= (inside_m <= top.may_leave_m) & (top.has_entered_m <= outside_m)
        sides.append(top)

    earliest_m = reduce(np.maximum, (side.may_enter_m for side in sides))
    latest_m = reduce(np.maximum, (side.has_entered_m for side in sides))
    # A surface that the ray has passed before it can reach the object is not the one that it meets.
    cosines = (np.maximum(side.cosine, side.has_entered_m < earliest_m - _ROUNDING_M) for side in sides)
    return SureHits(is_hit, earliest_m - slide_m, latest_m + slide_m, reduce(np.minimum, cosines))


def _core(rays: RayColumns, margins: _Margins, obstacle: Obstacle) -> _Passage:
    """The object's sides, however it is turned. Rays count from its middle."""
    inner_m, outer_m, per_level = obstacle.inner_radius_m, obstacle.outer_radius_m, 1 / np.maximum(rays.level, _TINY)
    middle_m = -(rays.x_m * rays.heading_x + rays.y_m * rays.heading_y) * per_level
    miss_m, margin_m = np.abs(rays.x_m * rays.heading_y - rays.y_m * rays.heading_x), _norm(*margins[:2])
    may_enter_m = middle_m - _leg(outer_m + margin_m, miss_m) * per_level
    chord_m, miss_m = _leg(inner_m - margin_m, miss_m) * per_level, miss_m + margin_m
    # A point of the ray that is so deep inside, and no further than this from the hit, limits how oblique that is.
    if obstacle.shape == LYING:
        miss_m, chord_m = _norm(miss_m, np.abs(rays.z_m + middle_m * rays.rise) + margins.up_m), 0
        cosine = (inner_m - miss_m) / (outer_m + miss_m)
    elif obstacle.shape == BOX:
        cosine = rays.level * (inner_m - miss_m) / (outer_m + margin_m)
    else:
        cosine = rays.level * _leg(inner_m, miss_m) / inner_m
    return _Passage(may_enter_m, middle_m - chord_m, np.where(miss_m < inner_m, middle_m + chord_m, -np.inf), cosine)


def _sides(rays: RayColumns, margins: _Margins, cells: CellPatches, obstacle: Obstacle) -> list[_Passage]:
    """The object's ends and its sides, at about the cell's turn. Rays count from its middle."""
    half_length_m, half_width_m, _ = obstacle.half_size_m
    forward = rays.heading_x * cells.axis_x + rays.heading_y * cells.axis_y
    sideways = rays.heading_y * cells.axis_x - rays.heading_x * cells.axis_y
    length = rays.x_m * cells.axis_x + rays.y_m * cells.axis_y, forward * rays.level
    width = rays.y_m * cells.axis_x - rays.x_m * cells.axis_y, sideways * rays.level

    def doubts(towards: Any, aside: Any, half_m: float, other_half_m: float) -> tuple[Any, Any]:
        """For an upright face: how far it can be off, and the least cosine of incidence on it."""
        towards, aside = np.abs(towards), np.abs(aside)
        margin_m = margins.across_m * aside + margins.along_m * towards + cells.swept_m(half_m, other_half_m)
        return margin_m, rays.level * np.maximum(towards * cells.turn_cosine - aside * cells.turn_sine, 0)

    ends = _faces(*length, half_length_m, *doubts(forward, sideways, half_length_m, half_width_m))
    margin_m, cosine = doubts(sideways, forward, half_width_m, half_length_m)
    if obstacle.shape == BOX:
        return [ends, _faces(*width, half_width_m, margin_m, cosine)]
    return [ends, _tube(rays, cells, width, half_width_m, (margin_m, margins.up_m), cosine, ends)]


def _faces(start_m: Any, step: Any, half_m: float, margin_m: Any, cosine: Any) -> _Passage:
    """Two faces at ±`half_m` of a coordinate, which changes by `step` with each metre of a ray."""
    per_step = 1 / np.copysign(np.maximum(np.abs(step), _TINY), step)
    middle_m, per_step = -start_m * per_step, np.abs(per_step)
    inner_m = (half_m - margin_m) * per_step
    return _Passage(middle_m - (half_m + margin_m) * per_step, middle_m - inner_m, middle_m + inner_m, cosine)


def _tube(
    rays: RayColumns, cells: CellPatches, width: Any, radius_m: float, margins_m: Any, cosine: Any, ends: _Passage
) -> _Passage:
    """The side of a lying cylinder, from the width's coordinate, and the doubts of a flat side in its place."""
    (aside_m, step), margin_m, cosine = width, _norm(*margins_m), _norm(cosine, rays.rise)
    step = np.copysign(np.maximum(np.abs(step), _TINY), step)
    per_step = 1 / _norm(step, rays.rise)
    middle_m = -(aside_m * step + rays.z_m * rays.rise) * per_step**2
    miss_m = np.abs(aside_m * rays.rise - rays.z_m * step) * per_step
    inner_m, outer_m = (_leg(radius_m + change_m, miss_m) * per_step for change_m in (-margin_m, margin_m))
    leaves_m = np.where(miss_m + margin_m < radius_m, middle_m + inner_m, -np.inf)
    # A ray may pass nearest to the axis beyond the ends, where the turn moves the axis further.
    beyond_m = np.abs(middle_m - np.minimum(np.maximum(middle_m, ends.has_entered_m), ends.may_leave_m))
    cosine = cosine * _leg(radius_m, miss_m + margin_m + beyond_m * cells.turn_sine) / radius_m
    return _Passage(middle_m - outer_m, middle_m - inner_m, leaves_m, cosine)


def _norm(first: Any, second: Any) -> Any:
    """As np.hypot, which is many times slower."""
    return np.sqrt(first * first + second * second)


def _leg(hypotenuse: Any, other: Any) -> Any:
    """Of a right triangle, or 0 if there is none."""
    return np.sqrt(np.maximum(hypotenuse * hypotenuse - other * other, 0))
