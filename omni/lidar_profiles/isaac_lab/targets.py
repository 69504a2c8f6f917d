"""What the lidars of a simulation can hit, read as our scanner reads a stage: one mesh for each rigid body."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from pxr import Gf, Sdf, Usd

from ..core.beams import Floats
from ..core.errors import LidarError
from ..core.wording import some_named
from ..engine.parts import Part
from ..scan.links import Links, Placement
from ..scan.reader import StageReader
from ..scan.skipped import Cause, Skipped, report_lines
from ..scan.walk import Drawn
from ..scan.xform_ops import to_numpy
from ..usd.missing import ancestors
from .environments import Environment, nearest_among
from .meshes import JoinedMeshes

_NONE = Sdf.Path.emptyPath  # as the source of what all environments share, and as the body of what stands still
_MARKERS = (Sdf.Path("/Visuals"), Sdf.Path("/World/Visuals"))  # where Isaac Lab draws its arrows and dots
_ZERO = np.zeros(3)


class MeshCopy(NamedTuple):
    """One copy of a mesh, on a rigid body or standing still."""

    mesh: int
    body: int  # its row among the poses that physics gives, or -1 if it stands still
    position_m: Floats  # if it stands still


class Targets(NamedTuple):
    """The meshes of a simulation, and their copies: first those that all share, and then each environment's own."""

    joined: JoinedMeshes
    copies: list[MeshCopy]
    ends: list[int]  # of the shared copies, and of each environment's
    notes: list[str]


def read_targets(
    stage: Usd.Stage,
    environments: Sequence[Environment],
    rows: Mapping[Sdf.Path, int],
    wanted: Sequence[str] | None,
    markers: Collection[Sdf.Path],
    least_reflectance: float,
) -> Targets:
    """`rows` has each rigid body's row, in that order. `wanted` are patterns of the only paths to see."""
    sources = {source for each in environments for source in each.sources.values()}
    needed = {above for source in sources for above in source.GetPrefixes()}
    clones = {asset for each in environments for asset in each.sources} - needed
    links, bodies = Links(stage, list(rows), set()), list(rows)
    walk = StageReader(stage, links, None, False, {*clones, *_MARKERS, *markers}).first
    visible = [item for item in walk.drawn if _can_be_traced(stage, item, walk.skipped)]
    if not (seen := _chosen(visible, wanted)):
        raise LidarError(" ".join(["The lidar has nothing to see; add a visible mesh.", *report_lines(walk.skipped)]))

    parts: dict[tuple[Sdf.Path, Sdf.Path], list[Part]] = defaultdict(list)
    for item in seen:
        body = _NONE if item.mover is None or item.mover.given is None else bodies[item.mover.given]
        parts[nearest_among(sources, item.path), body].append(_at_start(item, links))
    joined, origins_m = JoinedMeshes(least_reflectance), {each.path: each.origin_m for each in environments}
    meshes: dict[Sdf.Path, dict[Sdf.Path, int]] = defaultdict(dict)  # by source and by body
    for (source, body), own in parts.items():
        origin_m = origins_m.get(nearest_among(origins_m, source), _ZERO)
        meshes[source][body] = joined.add(own, _ZERO if body else origin_m)

    copies = [MeshCopy(mesh, rows.get(body, -1), _ZERO) for body, mesh in meshes[_NONE].items()]
    ends = [len(copies)]
    for each in environments:
        for asset, source in each.sources.items():
            for body, mesh in meshes[source].items():
                copies.append(MeshCopy(mesh, _row(each.copy_of(body, asset), rows) if body else -1, each.origin_m))
        ends.append(len(copies))

    def assets(paths: Iterable[Sdf.Path]) -> set[str]:
        return {str(nearest_among(sources, path) or path.GetPrefixes()[:2][-1]) for path in paths}

    colliders = assets(Sdf.Path(note.path) for note in walk.skipped if note.cause is Cause.COLLISION)
    drawn, standing = (
        assets(item.path for item in visible),
        [item for item in seen if not nearest_among(rows, item.path)],
    )
    surprises = {
        "Not seen, because it has a collider but nothing visible": colliders - drawn,
        "Not seen, because `mesh_prim_paths=` leaves it out": drawn - assets(item.path for item in seen),
        "Seen where it starts, because keys animate it and physics does not": assets(
            item.path for item in seen if item.mover and item.mover.link
        ),
        "Seen where it starts, because physics gives no pose for its rigid body": assets(
            item.path for item in standing if "PhysicsRigidBodyAPI" in _schemas(stage, item.path)
        ),
        f"Given a reflectance of {least_reflectance:g}, because it is darker than `least_reflectance=`": assets(
            item.path for item in seen if any(map(joined.is_too_dark, item.part.surfaces))
        ),
    }
    notes = [f"{reason}: {some_named(sorted(paths))}." for reason, paths in surprises.items() if paths]
    return Targets(joined, copies, ends, report_lines(walk.skipped) + notes)


def _row(body: Sdf.Path, rows: Mapping[Sdf.Path, int]) -> int:
    if body not in rows:
        raise LidarError(f"Physics has the source of {body}, but not that copy; clone the asset with its physics.")
    return rows[body]


def _can_be_traced(stage: Usd.Stage, item: Drawn, skipped: list[Skipped]) -> bool:
    """What changes its shape would be seen where it no longer is, so it is left out, with a note in `skipped`."""
    if item.deformer or (item.mover and item.mover.points) or "Deformable" in _schemas(stage, item.path):
        skipped.append(Skipped(str(item.path), "it does not move as one rigid body", Cause.UNSUPPORTED))
        return False
    if any(surface.texturing and surface.texturing.opacity for surface in item.part.surfaces):
        skipped.append(Skipped(str(item.path), "its opacity texture is not used", Cause.MATERIAL))
    return not all(surface.is_hole for surface in item.part.surfaces)


def _schemas(stage: Usd.Stage, path: Sdf.Path) -> str:
    """The schemas that are applied to a prim or above it, including those that only Kit knows."""
    prim = stage.GetPrimAtPath(path)
    return " ".join(name for each in (prim, *ancestors(prim)) for name in each.GetPrimTypeInfo().GetAppliedAPISchemas())


def _chosen(drawn: list[Drawn], wanted: Sequence[str] | None) -> list[Drawn]:
    if wanted is None:
        return drawn
    paths: set[Sdf.Path] = set()
    for pattern in wanted:
        try:
            is_at_or_below = re.compile(f"(?:{pattern})(?:/|$)").match
        except re.error as error:
            raise LidarError(f"`mesh_prim_paths=` has {pattern}, which is no regular expression: {error}.") from error
        if not (matched := {item.path for item in drawn if is_at_or_below(str(item.path))}):
            raise LidarError(f"`mesh_prim_paths=` has {pattern}, but nothing visible is there; correct the path.")
        paths |= matched
    return [item for item in drawn if item.path in paths]


def _at_start(item: Drawn, links: Links) -> Part:
    if not (item.mover and (link := item.mover.link)):
        return item.part
    to_body = to_numpy([Placement(Gf.Matrix4d(1), link).at(links.clock.start)])
    return item.part._replace(matrices=to_body @ item.part.matrices)
