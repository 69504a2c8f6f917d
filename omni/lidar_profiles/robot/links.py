"""Which link a sensor rides on, and which links are fixed to each other."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

from pxr import Sdf, Usd

from ..core.wording import some_named
from ..usd.lookup import nearest_prim
from ..usd.missing import ancestors, stage_prims
from ..usd.transforms import key_times
from .body import BodyFinder, Linkage, is_joint, is_marked_robot, is_rigid_body, is_unread, named_base_link

_LIDAR_WORDS = re.compile(
    r"lidar|laser|scan|velodyne|ouster|livox|hesai|hokuyo|sick|mid_?\d\d|vlp|(?<![a-z])(lds|os\d?)(?![a-z])", re.I
)


def likeliest_first(links: Iterable[str]) -> list[str]:
    """The paths of links, with those first whose names speak of a lidar. A longer one is often its bracket."""
    names = {link: link.rpartition("/")[2] for link in links}
    return sorted(names, key=lambda link: len(names[link]) if _LIDAR_WORDS.search(names[link]) else math.inf)


def links_that_leave(finder: BodyFinder, sensor: Sdf.Path) -> list[str]:
    """The links that physics would drive away without the sensor at this path, which need not exist yet.

    There are none if it rides on a link, if no robot carries it, or if its robot is fixed to the world.
    """
    parent = nearest_prim(finder.stage, sensor.GetParentPath())
    if any(is_rigid_body(prim) or is_unread(prim) for prim in (parent, *ancestors(parent))):
        return []
    if not (body := finder.above(sensor)) or body.doubt:
        return []
    base = named_base_link(finder.stage.GetPrimAtPath(body.path))
    linkages = finder.linkages(body.path)
    for linkage in linkages:
        root = nearest_prim(finder.stage, linkage.links[0])
        # A loose box beside a pole is a rigid body too, and a whole robot may stand beside one.
        is_machine = len(linkage.links) > 1 or is_marked_robot(root)
        is_own = (base and base.GetPath() in linkage.links) or (is_machine and finder.around(root.GetPath()) == body)
        is_own = is_own or (len(linkages) == 1 and finder.is_all_of(root.GetPath(), body.path))
        if is_own and _is_free(finder, linkage):
            return likeliest_first(map(str, linkage.links))
    return []


def loose_link(finder: BodyFinder, sensor: Sdf.Path) -> Sdf.Path | None:
    """The rigid body that carries this sensor, if it lies in a robot that drives and no joint holds it."""
    carriers = list(filter(is_rigid_body, ancestors(finder.stage.GetPrimAtPath(sensor))))
    if len(carriers) != 1 or is_marked_robot(carriers[0]) or not (body := finder.above(sensor)):
        return None
    link = carriers[0].GetPath()
    free = [linkage.links for linkage in finder.linkages(body.path) if _is_free(finder, linkage)]
    return link if (link,) in free and any(links[1:] for links in free) else None


def left_behind_message(sensor: Sdf.Path, links: list[str]) -> str:
    """What is wrong with a lidar beside these links."""
    names = some_named([link.rpartition("/")[2] for link in links], 6)
    return (
        f"{sensor} is on none of the robot's links. Physics moves only those, so the lidar would stay behind when the "
        f"robot drives. The links are {names}."
    )


def is_dynamic(link: Usd.Prim) -> bool:
    is_enabled = link.GetAttribute("physics:rigidBodyEnabled").Get() is not False
    return is_enabled and not link.GetAttribute("physics:kinematicEnabled").Get()


def _is_free(finder: BodyFinder, linkage: Linkage) -> bool:
    root = nearest_prim(finder.stage, linkage.links[0])
    return is_rigid_body(root) and is_dynamic(root) and not linkage.is_anchored


def rigid_root(prim: Usd.Prim, robot: Usd.Prim) -> Usd.Prim:
    """The first of the robot's prims that this one cannot move against, by its parents and by fixed joints.

    All prims that are fixed to each other have the same one, whichever way round their joints name them.
    """
    fixed_to, jointed, carried = defaultdict(list), set(), set()
    for joint in filter(is_joint, stage_prims(robot)):
        bodies = map(joint.GetRelationship, ("physics:body0", "physics:body1"))
        ends: list[list[Sdf.Path]] = [body.GetTargets() if body else [] for body in bodies]
        if all(ends) and all(end[0].HasPrefix(robot.GetPath()) for end in ends):
            parent, child = (_moving_ancestor(nearest_prim(robot.GetStage(), end[0]), robot) for end in ends)
            if joint.GetTypeName() == "PhysicsFixedJoint":
                fixed_to[parent].append(child)
                fixed_to[child].append(parent)
                carried.add(child)
            else:
                jointed.add(child)
    group = [_moving_ancestor(prim, robot)]
    for link in group:
        group += fixed_to.pop(link, [])
    return min(group, key=lambda link: (link != robot, link not in jointed, link in carried, link.GetPath()))


def _moving_ancestor(prim: Usd.Prim, robot: Usd.Prim) -> Usd.Prim:
    """The nearest prim at or above this one that physics or keys can move, or else the robot."""
    chain = (prim, *ancestors(prim))
    return next(each for each in chain if each == robot or each.IsPseudoRoot() or _can_move(each))


def _can_move(prim: Usd.Prim) -> bool:
    return is_rigid_body(prim) or len(key_times(prim, most=2)) > 1
