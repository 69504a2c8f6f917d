"""A mesh or a built-in shape as parts of a world."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom

from ..core.errors import LidarError
from ..core.geometry import Geometry
from ..engine.parts import Part, Surface, check_triangle_count
from ..usd.gprims import read_triangles
from ..usd.meshes import TOPOLOGY, Extras
from ..usd.shapes import SIZES, PlacedShape, read_shape
from ..usd.skinning import Skin, Skins
from ..usd.uvs import uv_primvar
from .images import Images
from .instances import Instances, Labelling
from .links import Links, Placement, is_xformable
from .meshes import Deformer, Meshes
from .movers import Mover
from .skipped import Cause
from .surfaces import NO_MATERIAL, Material, Materials
from .walk import Drawn, Inherited, LabelledPrim, Walk, any_time, is_changing
from .xform_ops import OpStack, to_numpy

_MOST_EDITED_POINTS = 50_000  # a deforming mesh costs time in every scan, so an edited one with more stays rigid
_SMOOTHING = ("catmullClark", "loop")
_GLOBAL_REFINEMENT = "rtx:hydra:subdivision:refinementLevel"


class Gprim(NamedTuple):
    """A mesh or a built-in shape, as a walk meets it."""

    prim: Usd.Prim
    authored: list[str]  # its properties' names
    children: list[Usd.Prim]
    here: Inherited


class _Surveyed(NamedTuple):
    """A gprim, with all that is known of it apart from its triangles."""

    prim: Usd.Prim
    here: Inherited
    materials: list[Material]
    extras: Extras
    skin: Skin | None
    placement: Placement
    deformer: Deformer | None
    reshapes: bool  # whether it is read again for other times
    authored: list[str]
    pieces: Sequence[PlacedShape] | LidarError = ()  # or why they cannot be read


class GprimReader:
    """Adds each gprim that a walk meets, with its materials and its instance id: `survey`, `read`, and then `add`."""

    def __init__(self, stage: Usd.Stage, links: Links, instances: Instances) -> None:
        self._links, self._instances, self._start = links, instances, links.clock.start
        self._meshes, self.skins, self.materials = Meshes(self._start), Skins(), Materials(Images(self._start))
        self._posed: dict[Sdf.Path, Geometry] = {}  # skinned, and never moving
        self.skeletons: dict[Sdf.Path, Sdf.Path] = {}  # by the gprim that each places
        self.followed: dict[Sdf.Path, bool] = {}  # meshes and skeletal animations: whether deformers alone read them
        settings = stage.GetRootLayer().customLayerData.get("renderSettings")
        self._refinement = settings.get(_GLOBAL_REFINEMENT, 0) if isinstance(settings, dict) else 0

    def survey(self, walk: Walk, gprim: Gprim) -> _Surveyed:
        prim, authored, children, here = gprim
        path, is_mesh = prim.GetPath(), prim.GetTypeName() == "Mesh"
        walk.visited.append(path)
        subsets = [child for child in children if _is_material_subset(child)] if is_mesh else []
        walk.visited += [subset.GetPath() for subset in subsets]
        materials = self._materials(walk, prim, subsets, here)
        uvs = [_uv_primvar(prim, material) if is_mesh else None for material in materials]
        extras = Extras(subsets, "holeIndices" in authored, uvs)
        changing = list(filter(is_changing, _shaping(prim, authored, extras)))
        if changing:
            walk.watch(prim, here, [attribute.Get for attribute in changing], reshapes=True)

        skin = self.skins.of(prim, here.skel_root) if here.skel_root else None
        placement = self._skeleton_placement(walk, prim, skin, here) if skin else here.placement
        deformer, reshapes = None, bool(changing)
        if self._deforms(prim, skin):
            if not (reshapes or here.prototypes):
                deformer = self._deformer(walk, prim, extras, here, placement)
            if not deformer:
                walk.watch(prim, here, [any_time if skin else prim.GetAttribute("points").Get], reshapes=True)
                reshapes = True
        if skin and skin.animation:
            animation = skin.animation.GetPath()
            self.followed[animation] = self.followed.get(animation, True) and deformer is not None
        if deformer:
            self.followed[path] = True
        return _Surveyed(prim, here, materials, extras, skin, placement, deformer, reshapes, authored)

    def read(self, walk: Walk, gprim: _Surveyed) -> _Surveyed:
        try:
            gprim = gprim._replace(pieces=self._pieces(walk, gprim))
        except LidarError as error:  # `add` may still have to give it an id
            return gprim._replace(pieces=error)
        check_triangle_count(self._meshes.triangle_count)
        return gprim

    def add(self, walk: Walk, gprim: _Surveyed) -> None:
        prim, here, materials, extras, skin, placement, deformer, reshapes, authored, pieces = gprim
        path = prim.GetPath()
        # Ids must not depend on time, so what comes and goes has one from the start.
        instance = self._instance(walk, path, here) if reshapes else None
        if isinstance(pieces, LidarError):
            if reshapes and _is_empty(prim, walk.time_code):
                return
            raise pieces
        mover = Mover.of(placement, here.blinks, alone=path if reshapes or deformer else None)
        _require_drawable(pieces)
        instance = self._instance(walk, path, here) if instance is None else instance
        surfaces = _surfaces(walk, prim, materials, extras, pieces[0].geometry, here)
        self._note_simplifications(walk, prim, authored, skin)
        for geometry, matrix in pieces:
            here.drawn.append(
                Drawn(path, Part(geometry, surfaces, to_numpy([matrix]), instance), mover, None, deformer)
            )

    def _materials(self, walk: Walk, prim: Usd.Prim, subsets: list[Usd.Prim], here: Inherited) -> list[Material]:
        """Its own, and its subsets'."""
        materials = [
            self.materials.bound_to(bound, walk.time_code, walk.pause)
            if here.is_bound or bound is not prim
            else NO_MATERIAL
            for bound in (prim, *subsets)
        ]
        for material in materials:
            walk.skipped += material.notes
            if material.animated:
                walk.watch(prim, here, [attribute.Get for attribute in material.animated])
        return materials

    def _instance(self, walk: Walk, path: Sdf.Path, here: Inherited) -> Any:
        if here.prototypes:
            return np.zeros(1, int)
        owner = here.owner or LabelledPrim(str(path), Labelling())
        return np.array([self._instances.id_of(owner.path, [owner.labelling], walk.time_code)])

    def _skeleton_placement(self, walk: Walk, prim: Usd.Prim, skin: Skin, here: Inherited) -> Placement:
        """Joints put a gprim's points into the axes of their skeleton, and its own transform is then ignored."""
        walk.visited += skin.sources
        if not skin.has_joints:
            return here.placement
        self.skeletons[prim.GetPath()] = path = skin.skeleton.GetPath()
        top = here.prototypes[-1] if here.prototypes else Sdf.Path.absoluteRootPath
        placement = Placement(Gf.Matrix4d(1)) if here.prototypes else self._links.root
        for above in (prim.GetStage().GetPrimAtPath(prefix) for prefix in path.GetPrefixes() if prefix.HasPrefix(top)):
            if here.prototypes:
                placement = placed_in_prototype(walk, above, here, placement)
            else:
                placement = self._links.place(above, placement)
        return placement

    def _deforms(self, prim: Usd.Prim, skin: Skin | None) -> bool:
        """Whether it is animated, or has been edited as a simulation would."""
        edited = self._links.edited
        if skin and (skin.is_animated or (skin.animation and skin.animation.GetPath() in edited)):
            return True
        if prim.GetTypeName() != "Mesh":
            return False
        points = prim.GetAttribute("points")
        if edited and points.GetPath() in edited and len(points.Get(self._start) or ()) <= _MOST_EDITED_POINTS:
            return True
        return is_changing(points)

    def _deformer(
        self, walk: Walk, prim: Usd.Prim, extras: Extras, here: Inherited, placement: Placement
    ) -> Deformer | None:
        """None if its shape at the stage's start cannot stand for the others."""
        try:
            rest = self._unskinned(prim, extras, here, self._start, walk.pause, moves=True)
            deformer = Deformer(prim, rest, self.skins, here.skel_root)
            deformer.points(self._start)
        except LidarError:
            if not is_changing(prim.GetAttribute("points")):
                raise
            return None
        return deformer if placement.matrix.GetDeterminant() else None

    def _unskinned(
        self, prim: Usd.Prim, extras: Extras, here: Inherited, time_code: float, pause: Callable[[], None], moves: bool
    ) -> Geometry:
        if prim.GetTypeName() == "Mesh":
            return self._meshes.of(prim, extras, time_code, moves, pause)
        return read_triangles(prim, time_code, here.stretch * here.placement.stretch())

    def _pieces(self, walk: Walk, gprim: _Surveyed) -> list[PlacedShape]:
        prim, here, skin, placement, reshapes = gprim.prim, gprim.here, gprim.skin, gprim.placement, gprim.reshapes
        if gprim.deformer:
            return [PlacedShape(gprim.deformer.rest, placement.matrix)]
        time_code, path = walk.time_code if reshapes else self._start, prim.GetPath()
        if prim.GetTypeName() != "Mesh" and not skin:
            pieces = read_shape(prim, here.stretch * placement.stretch(), time_code)
            return [PlacedShape(geometry, sizing * placement.matrix) for geometry, sizing in pieces]
        moves = bool(placement.link or placement.given or here.blinks)
        geometry = self._unskinned(prim, gprim.extras, here, time_code, walk.pause, moves)
        if skin:
            if reshapes or path not in self._posed:
                points = Deformer(prim, geometry, self.skins, here.skel_root).points(time_code)
                self._posed[path] = replace(geometry, points=points)
            geometry = self._posed[path]
        return [PlacedShape(geometry, placement.matrix)]

    def _note_simplifications(self, walk: Walk, prim: Usd.Prim, authored: list[str], skin: Skin | None) -> None:
        if not skin and "primvars:skel:jointIndices" in authored:
            walk.skip(prim, "no SkelRoot binds it to a valid skeleton, so it is in its rest pose", Cause.SHAPE)
        level = self._refinement
        if "refinementEnableOverride" in authored and prim.GetAttribute("refinementEnableOverride").Get():
            level = prim.GetAttribute("refinementLevel").Get() if "refinementLevel" in authored else 0
        if level and prim.GetTypeName() == "Mesh" and prim.GetAttribute("subdivisionScheme").Get() in _SMOOTHING:
            walk.skip(prim, f"RTX subdivides it to level {level}, and this is its control mesh", Cause.SHAPE)


def placed_in_prototype(walk: Walk, prim: Usd.Prim, here: Inherited, parent: Placement) -> Placement:
    if not is_xformable(prim):
        return parent
    ops = OpStack(prim)
    if ops.is_animated:
        walk.watch(prim, here, [ops.at], reshapes=True)
    return Placement(ops.at(walk.time_code) if ops.resets else ops.at(walk.time_code) * parent.matrix)


def _shaping(prim: Usd.Prim, authored: list[str], extras: Extras) -> list[Usd.Attribute]:
    """The attributes that decide its triangles, apart from a mesh's points."""
    attributes = [prim.GetAttribute(name) for name in authored if name in TOPOLOGY or name in SIZES]
    attributes += [subset.GetAttribute("indices") for subset in extras.subsets]
    return attributes + [own for uvs in extras.uvs if uvs for own in (uvs.GetAttr(), uvs.GetIndicesAttr())]


def _uv_primvar(prim: Usd.Prim, material: Material) -> UsdGeom.Primvar | None:
    """A triangle has one set of texture coordinates, and opacity has the first claim on it."""
    textures = material.textures
    return uv_primvar(prim, textures[0].uvs) if textures and textures[0].uvs is not None else None


def _surfaces(
    walk: Walk, prim: Usd.Prim, materials: Sequence[Material], extras: Extras, geometry: Geometry, here: Inherited
) -> tuple[Surface, ...]:
    surfaces = []
    for material, primvar in zip(materials, extras.uvs, strict=True):
        mapped = []
        if primvar and geometry.uvs is not None:
            named = [texture for texture in material.textures if texture.uvs is not None]
            mapped = [texture for texture in named if _is_same(uv_primvar(prim, texture.uvs or ""), primvar)]
        if len(mapped) < len(material.textures):
            walk.skip(prim, "a texture has no usable coordinates here, so its average is used", Cause.MATERIAL)
        surfaces.append(material.surface(here.colour, here.opacity, mapped))
    return tuple(surfaces)


def _is_same(primvar: UsdGeom.Primvar | None, other: UsdGeom.Primvar) -> bool:
    return primvar is not None and primvar.GetName() == other.GetName()


def _is_empty(prim: Usd.Prim, time_code: float) -> bool:
    """As something that comes and goes may well be."""
    names = ("points", "faceVertexIndices") if prim.GetTypeName() == "Mesh" else SIZES
    return any(not attribute.Get(time_code) for name in names if (attribute := prim.GetAttribute(name)))


def _require_drawable(pieces: Sequence[PlacedShape]) -> None:
    for geometry, matrix in pieces:
        if not 0 < abs(matrix.GetDeterminant()) < np.inf and not _is_flattened(matrix):
            raise LidarError("its transform is not finite, or scales it to nothing")
        if not len(geometry.triangles):
            raise LidarError("it has no faces")


def _is_flattened(matrix: Any) -> bool:
    """Scaled to nothing along one axis alone, as a cube that serves as a floor may be."""
    return bool(np.isfinite(matrix).all() and np.linalg.matrix_rank(np.array(matrix)[:3, :3]) == 2)


def _is_material_subset(prim: Usd.Prim) -> bool:
    subset = UsdGeom.Subset(prim)
    if not subset or subset.GetElementTypeAttr().Get() != "face":
        return False
    return any(name.startswith("material:binding") for name in prim.GetAuthoredPropertyNames())
