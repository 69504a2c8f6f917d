"""How lidars are mounted, at the stage's start."""

from collections.abc import Iterator

import numpy as np
from pxr import UsdGeom

from ...core.beams import Floats
from ...core.rays import rays
from ...prims.wording import shown
from ...robot.body import BodyFinder
from ...robot.links import left_behind_message, links_that_leave, loose_link
from ...robot.poses import sensor_frame
from ...usd.transforms import up_axis, world_transform
from ..rule import ERROR, STAGE_RULES, WARNING, Problem, rule
from ..subject import Subject
from ..survey import Survey

_SIDEWAYS_DEG = 60  # and as far from upside down; smaller tilts are common on purpose


def sensor_axes(lidar: Subject) -> Floats:
    """The sensor frame's +X, +Y and +Z in the world, as rows that keep the prim's scale."""
    return (world_transform(lidar.prim) @ sensor_frame(lidar.runtime))[:3, :3].T


@rule("sideways", WARNING, STAGE_RULES)
def sideways(survey: Survey) -> Iterator[Problem]:
    """The sensor's up axis lies within 30° of level, as when camera and sensor axes are confused or a Z-up asset is
    dropped into a Y-up stage. A sensor that looks straight up or down is taken as meant, and a
    single ray has no scan plane."""
    up = up_axis(survey.stage)
    for lidar in survey.placed:
        axes = sensor_axes(lidar)
        forward_deg, _, tilt_deg = np.degrees(np.arccos(np.clip(axes @ up / np.linalg.norm(axes, axis=1), -1, 1)))
        aimed = not lidar.is_rotary and not lidar.is_planar and abs(forward_deg - 90) > _SIDEWAYS_DEG
        is_asset = lidar.prim == survey.stage.GetDefaultPrim() and np.allclose(axes, lidar.runtime.axes)
        if _SIDEWAYS_DEG < tilt_deg < 180 - _SIDEWAYS_DEG and not (aimed or (is_asset and up[2]) or _is_one_ray(lidar)):
            prim_up = "+Y" if lidar.runtime.axes[2] == (0, 1, 0) else "+Z"
            yield Problem(
                "xformOpOrder",
                f"The sensor's up axis is {tilt_deg:.0f}° from the stage's, so the scan plane stands upright.",
                f"Unless that is meant, turn the prim until its {prim_up} points up; "
                "`lidar-profiles update STAGE --upright -o OUT` does that.",
                prim=lidar.prim,
            )


def _is_one_ray(lidar: Subject) -> bool:
    return lidar["emitters"] == 1 and lidar.profile is not None and len(rays(lidar.profile)) == 1


@rule("left-behind", WARNING, STAGE_RULES)
def left_behind(survey: Survey) -> Iterator[Problem]:
    """The lidar is in a robot that physics moves, but on none of its links, so it stays behind as the robot drives.
    Or it is on a rigid body that no joint holds to the robot."""
    finder = BodyFinder(survey.stage)
    for lidar in survey.placed:
        if links := links_that_leave(finder, lidar.path):
            fix = f"Put it on one: `lidar-profiles update STAGE --lidar {lidar.path} --link {links[0]} -o OUT`."
            yield Problem("xformOpOrder", left_behind_message(lidar.path, links), fix, prim=lidar.prim)
        elif link := loose_link(finder, lidar.path):
            message = f"It is on {link}, a rigid body that no joint holds to the robot, so it may slide or fall off."
            yield Problem("xformOpOrder", message, "Join that body to a link with a fixed joint.", prim=lidar.prim)


@rule("scaled", ERROR, STAGE_RULES)
def scaled(survey: Survey) -> Iterator[Problem]:
    """The lidar or an ancestor is scaled or mirrored, which may distort rays and published frames: a warning, and an
    error if the transform is degenerate. The scale that converts metres to stage units is allowed."""
    metres = UsdGeom.GetStageMetersPerUnit(survey.stage)
    for lidar in survey.placed:
        axes = sensor_axes(lidar)
        volume = np.linalg.det(axes)
        if not np.isfinite(volume) or volume == 0:
            message = f"Its world scale is {shown(np.linalg.norm(axes, axis=1))}, so its rays have no direction."
            yield Problem("xformOpOrder", message, "Give it and its ancestors a finite scale above 0.", prim=lidar.prim)
        elif volume < 0 or not any(np.allclose(axes @ axes.T * unit**2, np.eye(3), atol=2e-3) for unit in (1, metres)):
            effect = "mirrored" if volume < 0 else "scaled or skewed"
            message = (
                f"Its world scale is {shown(np.linalg.norm(axes, axis=1).round(4))}, so the cloud may be {effect}."
            )
            fix = "Move it out from under the scaled prim, or give it the inverse scale."
            yield Problem("xformOpOrder", message, fix, severity=WARNING, prim=lidar.prim)
