"""The visible surfaces close to a lidar, found without reading the rest of the stage."""

from itertools import islice

from pxr import Gf, Sdf, Usd, UsdGeom

from ..core.beams import Floats
from ..usd.gprims import SEEN_PURPOSES, has_triangles, is_in_instancer, is_seen, stops_no_ray
from ..usd.lookup import nearest_prim
from .body import BodyFinder

_MOST_PRIMS = 5_000  # a branch with more is a scene, not a robot

Bounded = list[tuple[Usd.Prim, Gf.Range3d]]


class Surroundings:
    """Shared by the lidars of one stage, at its start. It does not follow edits."""

    def __init__(self, stage: Usd.Stage) -> None:
        self.stage, self._time = stage, stage.GetStartTimeCode()
        self.bodies, self._metres = BodyFinder(stage), UsdGeom.GetStageMetersPerUnit(stage)
        self._transforms = UsdGeom.XformCache(self._time)
        self._branch_bounds = UsdGeom.BBoxCache(self._time, SEEN_PURPOSES)
        self._gprims: dict[Sdf.Path, Bounded | None] = {}

    def bounds_m(self, prim: Usd.Prim) -> Gf.Range3d:
        """In the world. Those of a branch leave out what is not seen; a gprim's do not."""
        bounds = self._bounds(prim)
        return bounds if bounds.IsEmpty() else bounds * self._metres

    def _bounds(self, prim: Usd.Prim) -> Gf.Range3d:
        if not (boundable := UsdGeom.Gprim(prim)) or prim.GetAllChildren():
            return self._branch_bounds.ComputeWorldBound(prim).ComputeAlignedRange()
        # A bounds cache takes five times as long over a single gprim.
        extent = boundable.ComputeExtent(self._time)
        if not extent or len(extent) != 2:
            return Gf.Range3d()
        matrix = boundable.GetLocalTransformation(self._time)
        if not boundable.GetResetXformStack():
            matrix *= self._transforms.GetParentToWorldTransform(prim)
        return Gf.BBox3d(Gf.Range3d(Gf.Vec3d(extent[0]), Gf.Vec3d(extent[1])), matrix).ComputeAlignedRange()

    def near(self, lidar: Sdf.Path, point_m: Floats, distance_m: float) -> Bounded:
        """The gprims within `distance_m` of a point of the world, each with its bounds."""
        gprims: Bounded = []
        branch, point = nearest_prim(self.stage, lidar), Gf.Vec3d(*point_m)
        while branch and (wider := self._below(branch)) is not None:
            gprims, branch = wider, branch.GetParent()
        close = ((prim, box) for prim, box in gprims if box.GetDistanceSquared(point) <= distance_m**2)
        return [
            (prim, box) for prim, box in close if is_seen(prim) and not (is_in_instancer(prim) or stops_no_ray(prim))
        ]

    def _below(self, branch: Usd.Prim) -> Bounded | None:
        if (path := branch.GetPath()) not in self._gprims:
            prims = list(islice(Usd.PrimRange(branch, Usd.TraverseInstanceProxies()), _MOST_PRIMS + 1))
            gprims = ((prim, self.bounds_m(prim)) for prim in prims if has_triangles(prim))
            self._gprims[path] = list(gprims) if len(prims) <= _MOST_PRIMS else None
        return self._gprims[path]
