"""Whether a lidar can see anything from where it is."""

from collections.abc import Iterator

import numpy as np
from pxr import Gf, Sdf

from ...usd.gprims import has_triangles, is_seen
from ...usd.transforms import world_transform
from ..findings import Evidence
from ..rule import STAGE_RULES, WARNING, Problem, change, rule
from ..survey import Survey

_MOST_SURFACES = 1000  # no stage with more fits inside a near range


@rule("housed", WARNING, STAGE_RULES, evidence=Evidence.REPORTED)
def housed(survey: Survey) -> Iterator[Problem]:
    """A mesh seals the lidar in, as the model of its own housing does on most robots. It is not an error, because one
    such asset was reported to see out on RTX. Or a part of up to 0.3 m, which holds the lidar or curves round it,
    stops a quarter of its rays or more."""
    for lidar, housing in survey.obstructions:
        if housing.is_prop:
            continue
        attribute = lidar.attribute("range_offset_m")
        message = f"It is sealed inside {housing.names}, so it will see nothing else."
        if housing.share < 1:
            lies, stops = ("lie", "stop") if housing.paths[1:] else ("lies", "stops")
            message = f"{housing.names} {lies} close around it and {stops} {housing.share:.0%} of its rays."
        if housing.offset_m is None:
            yield Problem("xformOpOrder", message, "Move it out of that part.", prim=lidar.prim)
        else:
            fix = f"Set rangeOffsetM to {housing.offset_m:g}, so that its rays start outside that housing."
            yield Problem(attribute, message, fix, change({attribute: housing.offset_m}), prim=lidar.prim)


@rule("inside-a-prop", WARNING, STAGE_RULES)
def inside_a_prop(survey: Survey) -> Iterator[Problem]:
    """A thing of up to 1.5 m that is no part of the robot encloses the lidar, as a forgotten stand-in does."""
    for lidar, prop in survey.obstructions:
        if prop.is_prop:
            message = f"It is inside {prop.names}, which is no part of its robot, so it will see nothing else."
            fix = "Deactivate or move that prim, or move the lidar out of it."
            yield Problem("xformOpOrder", message, fix, prim=lidar.prim)


@rule("scene-inside-near-range", WARNING, STAGE_RULES)
def scene_inside_near_range(survey: Survey) -> Iterator[Problem]:
    """Everything but the lidar's own robot lies inside its near range, as when a scene is in the wrong unit."""
    if not survey.placed or survey.missing or survey.prims["PointInstancer"]:
        return
    surfaces = _few_surfaces(survey)
    for lidar in survey.placed:
        robot = survey.robot_path(lidar)
        scene = [corners for path, corners in surfaces.items() if not path.HasPrefix(robot)]
        if not scene:
            continue
        furthest_m = np.linalg.norm(np.concatenate(scene) - world_transform(lidar.prim)[:3, 3], axis=1).max()
        key = max(("near_m", "echo_gap_m"), key=lidar.__getitem__)
        if furthest_m < lidar[key] < lidar["far_m"]:
            message = (
                f"Everything lies inside the near range: the scene ends {furthest_m:.2g} m away, and "
                f"{lidar.describe(key)} is {lidar[key]:g}, so there are no points."
            )
            fix = "Lower that limit, move the lidar, or check the stage's metersPerUnit."
            yield Problem(lidar.attribute(key), message, fix, prim=lidar.prim)


def _few_surfaces(survey: Survey) -> dict[Sdf.Path, np.ndarray]:
    """The corners of each visible surface's bounds. Empty if there are many, or the scene is plainly too large."""
    surfaces, scenery, robots = {}, Gf.Range3d(), {survey.robot_path(lidar) for lidar in survey.placed}
    near_m = max(max(lidar["near_m"], lidar["echo_gap_m"]) for lidar in survey.placed)
    widest_m = 2 * near_m
    for prim in survey.all_prims():
        if has_triangles(prim) and is_seen(prim) and max((box := survey.surroundings.bounds_m(prim)).GetSize()) > 0:
            surfaces[prim.GetPath()] = np.array([box.GetCorner(corner) for corner in range(8)])
            if robots.isdisjoint(prim.GetPath().GetPrefixes()):
                scenery.UnionWith(box)
        if len(surfaces) > _MOST_SURFACES or max(scenery.GetSize()) > widest_m:
            return {}
    return surfaces
