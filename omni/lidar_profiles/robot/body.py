"""Which prim is the robot that carries a sensor. docs/concepts/robots.md gives the rules."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom

from ..usd.gprims import SEEN_PURPOSES
from ..usd.lookup import applied_schemas, nearest_prim
from ..usd.missing import ancestors, missing_for, stage_prims
from ..usd.transforms import key_times, up_axis, world_transform

BASE_NAMES = ("base_link", "base_footprint", "chassis_link")  # the likeliest first
_RIGID_BODY, _ARTICULATION, _ISAAC_ROBOT = "PhysicsRigidBodyAPI", "PhysicsArticulationRootAPI", "IsaacRobotAPI"
_WORLD_NAME = re.compile(r"world|root|scene|stage|environment|envs|env_\d+", re.IGNORECASE)
# The middle one of a box's three sides, which stays small for a long truck or a tall mast.
_ROBOT_WIDTH_M, _SCENE_WIDTH_M = 5.0, 30.0
_FLOOR_WIDTH_M, _FLOOR_THICKNESS_M = 2.0, 0.25
_HOUSING_SIZE_M = 0.25  # a smaller thing that holds a sensor is no robot of its own
_GAP_M = 0.1  # seen from above, between things that do not belong together
_TRAVEL_M = 0.01


class Body(NamedTuple):
    """A robot's prim, as far as the stage tells it."""

    path: Sdf.Path
    doubt: str = ""  # why the stage leaves it open whether this is the robot


class Linkage(NamedTuple):
    """Rigid bodies that joints hold together. A lone rigid body is a linkage too."""

    links: tuple[Sdf.Path, ...]  # the root first
    is_anchored: bool  # whether a fixed joint holds it to the world


class BodyFinder:
    """Finds robots in one stage, and keeps what it has read. It does not follow edits."""

    def __init__(self, stage: Usd.Stage) -> None:
        self.stage, self._metres = stage, UsdGeom.GetStageMetersPerUnit(stage)
        self._boxes = UsdGeom.BBoxCache(stage.GetStartTimeCode(), SEEN_PURPOSES)
        self._linkages: dict[Sdf.Path, dict[Sdf.Path, Linkage]] = {}  # by top-level prim, and then by link
        self._bodies: dict[Sdf.Path, Body | None] = {}
        self._linkage_bodies: dict[Sdf.Path, Body] = {}  # by root link
        self._footprints: dict[Sdf.Path, tuple[list[Sdf.Path], np.ndarray]] = {}

    def above(self, sensor: Sdf.Path) -> Body | None:
        """The robot that carries the prim at this path, which need not exist yet. None if no robot does."""
        return self.around(sensor.GetParentPath())

    def around(self, path: Sdf.Path) -> Body | None:
        """The robot that the prim at this path is, or is a part of."""
        if path not in self._bodies:
            chain = [prim for each in path.GetPrefixes() if (prim := self.stage.GetPrimAtPath(each))]
            body = self._by_physics(chain)
            # A keyed vehicle may carry a rigid body, such as a sensor's own model or an arm.
            carriers = [
                prim for prim in chain if not body or not (prim.GetPath().HasPrefix(body.path) or _is_world(prim))
            ]
            self._bodies[path] = self._by_travel(carriers) or body or self._by_shape(chain)
        return self._bodies[path]

    def linkages(self, robot: Sdf.Path) -> list[Linkage]:
        """Those with a link at or below this path."""
        by_link = self._linkages_beside(robot)
        links = (prim.GetPath() for prim in stage_prims(self.stage.GetPrimAtPath(robot)))
        return list(dict.fromkeys(by_link[link] for link in links if link in by_link))

    def is_all_of(self, link: Sdf.Path, robot: Sdf.Path) -> bool:
        """Whether the robot has nothing beside this link, such as a pole or a table, but sensors' housings."""
        others = (prim for prim in stage_prims(self.stage.GetPrimAtPath(robot)) if not prim.GetPath().HasPrefix(link))
        return self._sides_m(nearest_prim(self.stage, link))[2] > 0 and not any(
            is_unread(prim) or (prim.IsA(UsdGeom.Gprim) and self._sides_m(prim)[2] > _HOUSING_SIZE_M) for prim in others
        )

    def _by_physics(self, chain: list[Usd.Prim]) -> Body | None:
        for prim in chain:
            if is_rigid_body(prim):
                return self._holding(self._linkages_beside(prim.GetPath())[prim.GetPath()])
            if is_marked_robot(prim) and not _is_world(prim):
                return Body(prim.GetPath())
        return None

    def _holding(self, linkage: Linkage) -> Body:
        root = linkage.links[0]
        if root not in self._linkage_bodies:
            prim = nearest_prim(self.stage, _common_prefix(linkage.links))
            if _is_world(prim) and prim.GetPath() != root:
                doubt = f"{root} is joined to other links, and they share no prim but {prim.GetPath()}"
                return Body(nearest_prim(self.stage, root).GetPath(), doubt)
            is_whole = len(linkage.links) == 1 and not is_marked_robot(prim) and not _has_base_name(prim)
            # Importers nest the links, or put them into a scope. The robot is the prim around that.
            while not is_whole and _is_inner_part(prim) and self._is_only_content(prim):
                prim = prim.GetParent()
            self._linkage_bodies[root] = Body(prim.GetPath())
        return self._linkage_bodies[root]

    def _is_only_content(self, prim: Usd.Prim) -> bool:
        if _is_world(parent := prim.GetParent()):
            return False
        others = (each for child in _children(parent) if child != prim for each in stage_prims(child))
        return not any(each.IsA(UsdGeom.Gprim) or is_rigid_body(each) for each in others)

    def _by_travel(self, chain: list[Usd.Prim]) -> Body | None:
        """A keyed prim that only turns or rises may be a gimbal or a mast."""
        across = 1 - up_axis(self.stage)
        for prim in chain:
            places_m = [world_transform(prim, time)[:3, 3] * across for time in key_times(prim, most=16)]
            if places_m and np.ptp(places_m, axis=0).max() > _TRAVEL_M:
                return Body(prim.GetPath())
        return None

    def _by_shape(self, chain: list[Usd.Prim]) -> Body | None:
        """The topmost prim that is neither a scene nor a group of separate things."""
        candidates, doubtful = [prim for prim in chain if not _is_folder(prim)], None
        for prim, inner in zip(candidates, [*candidates[1:], None], strict=False):
            if doubt := _loose_link_doubt(prim):
                return Body(prim.GetPath(), doubt)
            if named_base_link(prim) or _has_base_name(prim):
                return Body(prim.GetPath())
            _, width_m, length_m = self._sides_m(prim)
            if width_m > _SCENE_WIDTH_M or (inner and self._stands_apart(inner, prim)):
                continue
            is_large = width_m > _ROBOT_WIDTH_M or length_m > _SCENE_WIDTH_M  # a corridor is long and narrow
            if is_large or (width_m >= _FLOOR_WIDTH_M and self._has_floor(prim)):
                size = f"{length_m:.3g} × {width_m:.3g} m"
                doubt = f"{prim.GetPath()} measures {size}, so it may be a large robot or a scene"
                doubtful = doubtful or Body(prim.GetPath(), doubt)
            elif not doubtful or (length_m > _HOUSING_SIZE_M and _is_thing_of_its_own(prim)):
                return Body(prim.GetPath())
        return doubtful

    def _sides_m(self, prim: Usd.Prim) -> list[float]:
        """Of its box along its own axes, the shortest first."""
        box = self._boxes.ComputeUntransformedBound(prim).ComputeAlignedRange()
        scale = np.linalg.norm(world_transform(prim)[:3, :3], axis=0)
        return [0.0] * 3 if box.IsEmpty() else sorted(np.array(box.GetSize()) * scale * self._metres)

    def _has_floor(self, prim: Usd.Prim) -> bool:
        """Whether its lowest part is a wide, thin slab. A vehicle's deck has wheels below it."""
        is_up = up_axis(self.stage) != 0
        parts = (self._box_m(each) for each in stage_prims(prim) if each.IsA(UsdGeom.Gprim))
        bottom_m = self._box_m(prim)[0, is_up].item()
        return any(
            (high_m - low_m)[~is_up].min() >= _FLOOR_WIDTH_M
            and np.isclose(low_m[is_up].item(), bottom_m, rtol=0, atol=0.01)
            and high_m[is_up].item() - bottom_m <= _FLOOR_THICKNESS_M
            for low_m, high_m in parts
        )

    def _stands_apart(self, inner: Usd.Prim, outer: Usd.Prim) -> bool:
        """Whether, seen from above, `inner` touches none of the other things in the prims between them."""
        if self._sides_m(inner)[2] <= _HOUSING_SIZE_M:
            return False
        low_m, high_m = self._footprint_m(inner)
        neighbours = 0
        for step in inner.GetPath().GetPrefixes()[outer.GetPath().pathElementCount :]:
            paths, boxes_m = self._footprints_below(step.GetParentPath())
            touching = ((boxes_m[:, 0] < high_m + _GAP_M) & (low_m - _GAP_M < boxes_m[:, 1])).all(axis=1)
            if any(paths[index] != step for index in np.flatnonzero(touching)):
                return False
            neighbours += len(paths) - 1
        return neighbours > 0

    def _footprints_below(self, path: Sdf.Path) -> tuple[list[Sdf.Path], np.ndarray]:
        if path not in self._footprints:
            boxes_m = {child.GetPath(): self._footprint_m(child) for child in _children(self.stage.GetPrimAtPath(path))}
            boxes_m = {child: box_m for child, box_m in boxes_m.items() if (box_m[0] <= box_m[1]).all()}
            self._footprints[path] = list(boxes_m), np.reshape(list(boxes_m.values()), (-1, 2, 2))
        return self._footprints[path]

    def _footprint_m(self, prim: Usd.Prim) -> np.ndarray:
        return self._box_m(prim)[:, up_axis(self.stage) == 0]

    def _box_m(self, prim: Usd.Prim) -> np.ndarray:
        """The lowest and the highest corner of its box in the world."""
        box = self._boxes.ComputeWorldBound(prim).ComputeAlignedRange() if prim.IsA(UsdGeom.Imageable) else Gf.Range3d()
        return np.array([box.GetMin(), box.GetMax()]) * self._metres

    def _linkages_beside(self, path: Sdf.Path) -> dict[Sdf.Path, Linkage]:
        """A joint may lie anywhere, so all of the top-level prim is read. Top-level links have theirs beside them."""
        top = self.stage.GetPrimAtPath(path.GetPrefixes()[0])
        top = self.stage.GetPseudoRoot() if is_rigid_body(top) else top
        if top.GetPath() not in self._linkages:
            found = _read_linkages(top)
            self._linkages[top.GetPath()] = {link: linkage for linkage in found for link in linkage.links}
        return self._linkages[top.GetPath()]


def is_rigid_body(prim: Usd.Prim) -> bool:
    return _RIGID_BODY in applied_schemas(prim)


def is_joint(prim: Usd.Prim) -> bool:
    """Whether it is a physics joint that is turned on."""
    return prim.GetTypeName().endswith("Joint") and prim.GetAttribute("physics:jointEnabled").Get() is not False


def is_unread(prim: Usd.Prim, path: Sdf.Path | None = None) -> bool:
    """Whether the prim, or a missing one at `path` below it, may be defined in an asset that could not be read."""
    return (not prim.GetTypeName() or path not in (None, prim.GetPath())) and bool(missing_for(prim))


def is_marked_robot(prim: Usd.Prim) -> bool:
    return not {_ARTICULATION, _ISAAC_ROBOT}.isdisjoint(applied_schemas(prim))


def is_named_link(prim: Usd.Prim) -> bool:
    """Importers name a link's meshes after it too."""
    is_frame = prim.GetTypeName() in ("Xform", "") and prim.GetName().lower().endswith("link")
    return is_frame and all(ancestor.GetName() != prim.GetName() for ancestor in ancestors(prim))


def mark_as_robot(prim: Usd.Prim) -> None:
    """For a partial copy of a stage, which lacks the joints or the geometry by which the robot was found."""
    prim.AddAppliedSchema(_ISAAC_ROBOT)


def named_base_link(robot: Usd.Prim) -> Usd.Prim | None:
    """The child with a base link's usual name. A deeper one may be that of a sensor's or an arm's own model."""
    found, pending = [], _children(robot)
    for prim in pending:
        found += [prim] if _has_base_name(prim) else []
        pending += _children(prim) if _has_base_name(prim) or prim.GetTypeName() == "Scope" else []
    return min(found, key=lambda prim: BASE_NAMES.index(prim.GetName()), default=None)


def _read_linkages(top: Usd.Prim) -> Iterator[Linkage]:
    links, joints = {}, []
    for prim in stage_prims(top):
        if is_rigid_body(prim):
            links[prim.GetPath()] = prim
        elif is_joint(prim):
            joints.append(prim)

    def link_at(joint: Usd.Prim, end: str) -> Sdf.Path | None:
        """None is the world. A joint may name a collider in place of its rigid body."""
        targets = relationship.GetTargets() if (relationship := joint.GetRelationship(end)) else []
        link = next((each for target in targets[:1] for each in target.GetAncestorsRange() if each in links), None)
        if targets and not link and is_unread(nearest := nearest_prim(top.GetStage(), targets[0]), targets[0]):
            link = targets[0]
            links[link] = nearest
        return link

    ends = [(link_at(joint, "physics:body0"), link_at(joint, "physics:body1")) for joint in joints]
    neighbours: dict[Sdf.Path, list[Sdf.Path]] = {link: [] for link in links}
    anchored, carried = set(), set()
    for joint, (parent, child) in zip(joints, ends, strict=True):
        if parent and child:
            neighbours[parent].append(child)
            neighbours[child].append(parent)
            carried.add(child)
        elif joint.GetTypeName() == "PhysicsFixedJoint":
            anchored.add(parent or child)
    for first in links:
        group = [first] if first in neighbours else []
        for link in group:
            group += [other for other in neighbours.pop(link, ()) if other in neighbours]
        group = sorted(set(group), key=lambda link: (not is_marked_robot(links[link]), link in carried, link))
        if group:
            yield Linkage(tuple(group), not anchored.isdisjoint(group))


def _common_prefix(paths: Iterable[Sdf.Path]) -> Sdf.Path:
    ordered = sorted(paths)
    return ordered[0].GetCommonPrefix(ordered[-1])


def _children(prim: Usd.Prim) -> list[Usd.Prim]:
    return list(prim.GetFilteredChildren(Usd.TraverseInstanceProxies(Usd.PrimIsActive)))


def _has_base_name(prim: Usd.Prim) -> bool:
    return prim.GetName() in BASE_NAMES


def _loose_link_doubt(prim: Usd.Prim) -> str:
    """Why a link whose fellows lie beside it, right in the world, is not the whole robot. Empty for any other prim."""
    if not (is_named_link(prim) and _is_world(parent := prim.GetParent())):
        return ""
    other = next((each for each in _children(parent) if each != prim and is_named_link(each)), None)
    return f"{prim.GetPath()} and {other.GetPath()} are links that share no prim of their own" if other else ""


def _is_inner_part(prim: Usd.Prim) -> bool:
    return is_rigid_body(prim) or _has_base_name(prim) or prim.GetTypeName() == "Scope"


def _is_thing_of_its_own(prim: Usd.Prim) -> bool:
    """Whether it is a model or an asset, or has keys, as a robot in a scene usually does."""
    is_model = prim.GetMetadata("kind") == "component" or prim.HasAuthoredReferences() or prim.HasAuthoredPayloads()
    return is_model or bool(key_times(prim, most=2))


def _is_world(prim: Usd.Prim) -> bool:
    return prim.IsPseudoRoot() or prim.GetMetadata("kind") == "group" or bool(_WORLD_NAME.fullmatch(prim.GetName()))


def _is_folder(prim: Usd.Prim) -> bool:
    return _is_world(prim) or prim.GetTypeName() == "Scope"
