"""Each map of a coverage on Matplotlib axes. From above, the robot faces up."""

from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm, ListedColormap, to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon, Rectangle
from matplotlib.patheffects import withStroke

from ...core.arrays import some_at_random
from ...core.wording import brief, percent
from .figures import RigMaps
from .maps import ViewMap
from .places import PoseCells
from .range_limit import furthest_m
from .sight import SightLines
from .site import Mask, Silhouette
from .tables import part_name

# Those of Okabe and Ito, lightened: people with colour blindness can tell them apart.
BLIND, SHADOW, SEEN, OVERLAP, ROBOT, INK = "#f6d9c4", "#d55e00", "#a9d3ee", "#3f8fc4", "#3a3a3a", "#0b3c5d"
PART_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#e69f00", "#0072b2", "#3a3a3a")
_SPOT, _UNSOURCED, _OVERHANG = "#c1121f", "#e6b800", "#b5b5b5"
_PLANE_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#7f7f7f")
_POINT_COLOURS = (BLIND, "#eda66f", "#cfe6f5", "#8cc2e6", OVERLAP, INK)
_MOST_DOTS, _MOST_SIDE_RAYS, _MOST_NUMBERS = 60_000, 48, 12
_SLICE_DEG = 0.6  # rays this close to the side view's plane are drawn in it


def draw_ground(axes: Any, coverage: RigMaps) -> list[Any]:
    """Returns the legend."""
    ground, within_m = coverage.ground, coverage.need.within_m or 0
    shown = axes.imshow(_colours(ground), origin="lower", extent=(-ground.radius_m, ground.radius_m) * 2)
    shown.set_clip_path(Polygon(coverage.site.outline.around_at(within_m)[:, ::-1], transform=axes.transData))
    points_m = np.concatenate([lidar.sight.ground_points_m for lidar in coverage.lidars])
    ahead_m, left_m = some(points_m[coverage.site.outline.distance_m(*points_m.T) < within_m]).T
    dots(axes, left_m, ahead_m, INK, 1.0 if len(ahead_m) > 5000 else 1.6, alpha=0.45)
    _finish_from_above(axes, coverage, within_m)
    colours = {"In view": SEEN, "In view of several": OVERLAP, "Out of view": BLIND, "In shadow": SHADOW}
    if len(coverage.lidars) == 1:
        del colours["In view of several"]
    return [Patch(color=colour, label=label) for label, colour in colours.items()]


def draw_planes(axes: Any, coverage: RigMaps) -> list[Any]:
    """The area that each planar lidar sweeps, and the blind places. Returns the legend."""
    verdict = coverage.verdict
    legend: list[Any] = []
    for index, lidar in enumerate(coverage.lidars):
        sight, colour = lidar.sight, _PLANE_COLOURS[index % len(_PLANE_COLOURS)]
        axes.fill(*_swept(sight, coverage.need.obstacle.reflectance).T[::-1], color=colour, alpha=0.18, linewidth=0)
        blocked = f", {percent(sight.blocked_share)} blocked" * bool(sight.blocked_share)
        label = f"{part_name(coverage.site, sight.lidar.path)}: {brief(sight.lidar.profile.name, 24)}{blocked}"
        legend.append(Patch(color=colour, alpha=0.3, label=label))
    found = verdict.rated if verdict else coverage.objects.map
    _cells(axes, found.is_blind, found.extent_m, _SPOT)
    legend += [Patch(color=_SPOT, label="Blind"), Line2D([], [], color=ROBOT, linewidth=1, label="Outline")]
    if verdict:
        _cells(axes, verdict.is_unsourced, found.extent_m, _UNSOURCED, alpha=0.35)
        if verdict.is_unsourced.any():
            legend.append(Patch(color=_UNSOURCED, alpha=0.5, label="Seen by a range without a source"))
        legend += [Line2D([], [], color=INK, linestyle="--", label=f"Field of {verdict.field_m:g} m")]
        _mark_verdict(axes, coverage)
    if (coverage.site.from_above.is_robot != coverage.site.below(coverage.need.obstacle.size_m[2]).is_robot).any():
        legend.append(Patch(color=_OVERHANG, label="Robot above the object"))
    _finish_from_above(axes, coverage, max(coverage.need.within_m or 0, coverage.need.field_m or 0))
    return legend


def draw_objects(axes: Any, coverage: RigMaps) -> Any:
    """Returns the image, for a colour bar."""
    objects, needed = coverage.objects, coverage.need.points
    found, points = objects.map, np.zeros(objects.map.is_judged.shape, int)
    ahead_m, left_m = found.places_m[found.is_judged.ravel()].T
    bearing = np.arctan2(left_m, ahead_m)
    points[found.is_judged] = objects.prover.estimate(PoseCells.of(bearing, np.hypot(ahead_m, left_m), bearing))
    # The proof decides on which side of the need a cell lies, and the sample only shades it.
    points = np.where(found.is_blind, np.minimum(points, needed - 1), np.maximum(points, needed))
    levels, colours = [0, 1, needed, 4 * needed, 20 * needed, 100 * needed], list(_POINT_COLOURS)
    if needed == 1:
        del levels[1], colours[0]
    image = axes.imshow(
        np.ma.masked_where(~found.is_judged, points),
        origin="lower",
        extent=(*found.extent_m[2:], *found.extent_m[:2]),
        cmap=ListedColormap(colours),
        norm=BoundaryNorm(levels, len(colours), extend="max"),
        interpolation="nearest",
    )
    _mark_verdict(axes, coverage)
    _finish_from_above(axes, coverage, coverage.need.within_m or 0)
    return image


def draw_side(axes: Any, coverage: RigMaps) -> None:
    side, radius_m = coverage.side, coverage.ground.radius_m
    height_m = side.across_m[0] + side.across_m[-1]
    axes.imshow(_colours(side).swapaxes(0, 1), origin="lower", extent=(-radius_m, radius_m, 0, height_m))
    for lidar in coverage.lidars:
        sight, most_rays = lidar.sight, _MOST_SIDE_RAYS // len(coverage.lidars) + 8
        ahead_m, up_m = _rays_from_side(sight, coverage.lidars[0].sight.centre_m[1], radius_m, most_rays)
        axes.plot(ahead_m, up_m, color=INK, linewidth=0.9 if sight.lidar.profile.is_planar else 0.3, alpha=0.7)
        _lidar_mark(axes, *sight.centre_m[::2])
    _silhouette(axes, coverage.site.from_side, ROBOT)
    length_m, _, top_m = coverage.need.obstacle.size_m
    axes.add_patch(Rectangle((0.6 * radius_m, 0), length_m, top_m, fill=False, edgecolor=ROBOT, linewidth=1.2))
    axes.set(xlim=(-radius_m, radius_m), ylim=(0, height_m), xlabel="Ahead (m)", ylabel="Up (m)", aspect="auto")


def dots(axes: Any, x: Any, y: Any, colour: str, size: float, alpha: float = 1) -> None:
    axes.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=True)


def some(rows: Any) -> Any:
    """As many of the rows as can be drawn."""
    return some_at_random(rows, _MOST_DOTS)


def _colours(view: ViewMap) -> Any:
    kinds = np.select([view.lidars > 1, view.lidars > 0, view.is_shadow], [0, 1, 2], 3)
    return np.array([to_rgb(colour) for colour in (OVERLAP, SEEN, SHADOW, BLIND)])[kinds]


def _swept(sight: SightLines, reflectance: float) -> Any:
    """N × 2: the polygon between the near ends and the far ends of a planar lidar's rays."""
    own = sight.direction @ sight.pose[:3, :3]
    first = np.radians(sight.field.azimuth_deg[0] - 1e-3)
    order = np.argsort((np.arctan2(own[:, 1], own[:, 0]) - first) % (2 * np.pi))
    if np.ptp(sight.field.azimuth_deg) >= 360:
        order = np.append(order, order[0])
    rated_m = furthest_m(sight.detector, reflectance * sight.power, sight.region)
    end_m = np.minimum.reduce([sight.stop_m, sight.floor_m, sight.far_m, rated_m])
    near_m, far_m = (
        (sight.origin_m + along_m[:, None] * sight.direction)[order, :2]
        for along_m in (np.minimum(sight.near_m, end_m), end_m)
    )
    return np.concatenate([far_m, near_m[::-1]])


def _rays_from_side(sight: SightLines, left_m: float, radius_m: float, most_rays: int) -> tuple[Any, Any]:
    """Some of those that stay close to the slice, as lines with NaN between them."""
    start_m, direction, most_m = sight.origin_m, sight.direction, 2 * radius_m
    off_slice = np.abs(direction[:, 1] + (start_m[:, 1] - left_m) / most_m)
    rays = np.flatnonzero(off_slice < np.radians(_SLICE_DEG))
    # Of rays that would be drawn on top of each other, one is kept. At long range, those are the steep ones.
    stretch = max(radius_m / (10 * sight.height_m), 1)
    angle = np.arctan2(stretch * direction[rays, 2], direction[rays, 0])
    rays = rays[np.unique(np.rint(angle * most_rays), return_index=True)[1]]
    end_m = np.minimum.reduce([sight.stop_m[rays], sight.floor_m[rays], sight.far_m[rays]]).clip(max=most_m)
    along_m = np.column_stack([np.minimum(sight.near_m[rays], end_m), end_m, np.full(len(rays), np.nan)])
    lines_m = start_m[rays, None] + along_m[..., None] * direction[rays, None]
    return lines_m[..., 0].ravel(), lines_m[..., 2].ravel()


def _mark_verdict(axes: Any, coverage: RigMaps) -> None:
    """The field's edge, and the numbers that the largest blind spots have in the table."""
    if not (verdict := coverage.verdict):
        return
    axes.plot(*coverage.site.outline.around_at(verdict.field_m).T[::-1], "--", color=INK, linewidth=1)
    style = {"color": _SPOT, "weight": "bold", "zorder": 5, "path_effects": [withStroke(linewidth=3, foreground="w")]}
    for number, spot in enumerate(verdict.blind_spots[:_MOST_NUMBERS], 1):
        pointer = {"arrowstyle": "-", "color": _SPOT, "shrinkA": 0, "shrinkB": 0}
        axes.annotate(number, spot.position_m[::-1], (12, 12), textcoords="offset points", arrowprops=pointer, **style)


def _finish_from_above(axes: Any, coverage: RigMaps, within_m: float) -> None:
    site = coverage.site
    for part, colour, alpha in (
        (site.from_above, _OVERHANG, 0.4),
        (site.below(coverage.need.obstacle.size_m[2]), ROBOT, 1),
    ):
        _cells(axes, part.is_robot, part.extent_m, colour, alpha)
    axes.add_patch(Polygon(site.outline.corners_m[:, ::-1], fill=False, edgecolor=ROBOT, linewidth=0.8, zorder=3))
    for bearing in np.radians(coverage.need.sector_deg or []):
        end_m = site.outline.radius_at(bearing, within_m)
        axes.plot([0, end_m * np.sin(bearing)], [0, end_m * np.cos(bearing)], ":", color=ROBOT, linewidth=1)
    for lidar in coverage.lidars:
        _lidar_mark(axes, *lidar.sight.centre_m[1::-1])
    low_m, high_m = site.outline.corners_m.min(axis=0), site.outline.corners_m.max(axis=0)
    (ahead_m, left_m), half_m = (low_m + high_m) / 2, 1.03 * ((high_m - low_m).max() / 2 + within_m)
    axes.set(xlim=(left_m + half_m, left_m - half_m), ylim=(ahead_m - half_m, ahead_m + half_m))
    axes.set(xlabel="Left (m)", ylabel="Ahead (m)")
    axes.spines[["top", "right"]].set_visible(False)


def _cells(axes: Any, is_set: Mask, extent_m: tuple[float, ...], colour: str, alpha: float = 1) -> None:
    """Those of a map of ahead × left."""
    _silhouette(axes, Silhouette(is_set.T, (*extent_m[2:], *extent_m[:2])), colour, alpha)


def _silhouette(axes: Any, shape: Silhouette, colour: str, alpha: float = 1) -> None:
    rgba = np.where(shape.is_robot.T[..., None], (*to_rgb(colour), alpha), (*to_rgb(colour), 0))
    axes.imshow(rgba, origin="lower", extent=shape.extent_m, zorder=3, interpolation="nearest")


def _lidar_mark(axes: Any, x: float, y: float) -> None:
    axes.plot(x, y, "o", color="white", markeredgecolor=INK, markersize=3, markeredgewidth=0.6, zorder=4)
