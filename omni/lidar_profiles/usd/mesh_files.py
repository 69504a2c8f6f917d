"""An OBJ, glTF, STL or PLY file as a stage in memory."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pxr import Gf, Sdf, Tf, Usd, UsdGeom, Vt

from ..core.beams import Floats, Ints
from ..core.classes import gets_a_box
from ..core.errors import LidarError, require
from ..core.parameter import Parameter
from ..core.units import METRES_PER
from ..core.wording import brief
from .gltf_files import read_gltf
from .mesh_colours import coloured_parts
from .obj_files import read_obj

_GLTF_SUFFIXES = (".gltf", ".glb")
MESH_SUFFIXES = (".obj", *_GLTF_SUFFIXES, ".stl", ".ply")
_UNITS = Parameter("units", "Units", str, choices=("m", "cm", "mm", "in", "ft"))
_UP = Parameter("up", "Up axis", str, choices=("y", "z"))
_UNREAD = "lidarProfilesUnread"  # in the session layer, which is never saved
_FOLDED_RAD = 3.1
_COPY_NUMBER = re.compile(r"([._ -]\d+)+$")  # as in Car.001

logging.getLogger("trimesh").addHandler(logging.NullHandler())  # or it prints a traceback for a missing texture


class _MeshObject(NamedTuple):
    """What becomes one instance."""

    name: str  # empty if the file gives none
    matrix: Floats  # to the file's world
    geometries: list[tuple[str, Floats]]  # each by trimesh's name, with its matrix to the file's world


def is_mesh_file(file: str | Path) -> bool:
    return Path(file).suffix.lower() in MESH_SUFFIXES


def read_mesh_stage(file: Path, units: str | None, up: str | None) -> Usd.Stage:
    """glTF is in metres with Y up. The other formats state neither, so the user must say."""
    is_gltf = file.suffix.lower() in _GLTF_SUFFIXES
    unit, up_axis = _UNITS.parse(units or "m"), _UP.parse(up or "y").upper()
    scene, used, unread = _load(file)
    objects = list(_gltf_objects(scene) if is_gltf else _plain_objects(scene, file))
    if not objects:
        raise LidarError(f"{file} holds no triangles. Points and lines have no surface to scan; give a mesh.")
    if not is_gltf and not (units and up):
        size = " × ".join(f"{side:,.4g}" for side in scene.extents)
        raise LidarError(
            f"{file} states no units and no up axis. Along X, Y and Z it measures {size}. Give both `units=` "
            f"({', '.join(_UNITS.choices)}) and `up=` (y or z) to the command that scans it, or to open_stage."
        )
    stage = Usd.Stage.Open(_layer(scene, objects, is_gltf))
    # Named as assets, these files are guarded against outputs as a stage's textures are.
    stage.GetDefaultPrim().CreateAttribute("meshFiles", Sdf.ValueTypeNames.AssetArray).Set(used)
    UsdGeom.SetStageMetersPerUnit(stage, METRES_PER[unit])
    UsdGeom.SetStageUpAxis(stage, up_axis)
    stage.GetSessionLayer().customLayerData = {_UNREAD: Vt.StringArray(unread)}
    return stage


def mesh_notes(stage: Usd.Stage) -> list[str]:
    """A sentence for each material file or texture that is missing, if the stage was read from a mesh file."""
    session = stage.GetSessionLayer()
    return [
        f"The mesh uses {brief(name, 200)}, which cannot be read or lies outside its folder, so colours are missing."
        for name in (session.customLayerData.get(_UNREAD, ()) if session else ())
    ]


def _load(file: Path) -> tuple[Any, list[str], list[str]]:
    """trimesh's scene, the other files that it read, and those that it asked for in vain and passed over in silence."""
    trimesh, used, unread = require("trimesh", "scan"), list[str](), list[str]()

    class Resolver(trimesh.resolvers.FilePathResolver):  # type: ignore[name-defined]
        def __init__(self, source: str) -> None:
            super().__init__(source)
            self.unread = unread

        def get(self, name: str) -> bytes:
            try:
                content = super().get(name := name.replace("\\", "/"))
            except (OSError, ValueError):
                unread.append(name)
                raise
            used.append(str(file.absolute().parent / name.strip()))
            return content

    try:
        if file.suffix.lower() == ".obj":
            scene = trimesh.Scene()
            for number, (name, mesh) in enumerate(read_obj(file, Resolver(str(file)))):
                scene.add_geometry(mesh, geom_name=f"{name} {number}")
                mesh.metadata["object"] = name
        elif file.suffix.lower() in _GLTF_SUFFIXES:
            scene = read_gltf(file, Resolver(str(file)))
        else:
            scene = trimesh.load_scene(str(file), resolver=Resolver(str(file)), process=False)
    except LidarError:
        raise
    except Exception as error:  # its parsers raise whatever a damaged file leads to
        cause = f"{brief(unread[-1], 200)} cannot be read" if unread else f"{type(error).__name__}: {brief(error, 120)}"
        raise LidarError(f"{file} cannot be read as a mesh ({cause}). Export it again.") from error
    for name, mesh in list(scene.geometry.items()):
        if not len(getattr(mesh, "faces", ())):
            scene.delete_geometry(name)
        elif not (np.isfinite(mesh.vertices).all() and 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices)):
            raise LidarError(f"{file} is damaged: a corner of {brief(name)} is missing or not finite. Export it again.")
        elif not mesh.vertices.any():  # what trimesh gives for a compression that it cannot decode
            raise LidarError(f"{file} has all corners of {brief(name)} at zero. Export it without compression.")
        elif _has_folded_faces(mesh):
            raise LidarError(f"{file} has concave faces, which would be filled in. Export it with triangles.")
    return scene, used, list(dict.fromkeys(unread))


def _has_folded_faces(mesh: Any) -> bool:
    """trimesh makes a fan of each of a PLY file's polygons, and the fan of a concave one folds over."""
    polygons = mesh.metadata.get("_ply_raw", {}).get("face", {}).get("length", len(mesh.faces))
    return polygons < len(mesh.faces) and bool((mesh.face_adjacency_angles > _FOLDED_RAD).any())


def _gltf_objects(scene: Any) -> Iterator[_MeshObject]:
    """Each node with a mesh is an object. A node that is named as a car or the like holds all nodes below it."""
    graph, members = scene.graph, defaultdict(list)
    parents = graph.transforms.parents
    for node in graph.nodes_geometry:
        matrix, geometry = graph[node]
        if geometry not in scene.geometry:
            continue
        # trimesh gives each material of a mesh a node of its own.
        line = [parents[node] if scene.geometry[geometry].metadata.get("from_gltf_primitive") else node]
        while line[-1] in parents:
            line.append(parents[line[-1]])
        members[next((above for above in line if gets_a_box(_label(above))), line[0])].append((geometry, matrix))
    for node in sorted(members):
        yield _MeshObject("" if node.isdigit() else node, graph[node][0], members[node])  # trimesh numbers the unnamed


def _plain_objects(scene: Any, file: Path) -> Iterator[_MeshObject]:
    """Where the file gives a part no name, trimesh names it after the file."""
    members = defaultdict(list)
    for geometry, mesh in sorted(scene.geometry.items()):
        name = "" if geometry.startswith((file.name, "geometry")) else geometry
        members[mesh.metadata.get("object", name)].append((geometry, np.eye(4)))
    return (_MeshObject(name, np.eye(4), geometries) for name, geometries in members.items())


def _label(name: str) -> str:
    return _COPY_NUMBER.sub("", name)


def _layer(scene: Any, objects: list[_MeshObject], is_gltf: bool) -> Sdf.Layer:
    """Each geometry is stored once, however many nodes show it."""
    layer = Sdf.Layer.CreateAnonymous(".usdc")
    world = Sdf.PrimSpec(layer, "World", Sdf.SpecifierDef, "Xform")
    library = Sdf.PrimSpec(layer, "Geometries", Sdf.SpecifierClass)
    layer.defaultPrim = world.name
    stored: dict[str, Sdf.PrimSpec] = {}
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))  # for objects that are named alike
    for name, matrix, geometries in objects:
        prim_name = wish = Tf.MakeValidIdentifier(name or "Mesh")
        while prim_name in world.nameChildren:
            prim_name = f"{wish}_{next(numbers[wish])}"
        prim = _placed(world, prim_name, matrix)
        # A label makes the parts one instance, so an object with no name has the label that stands for no class.
        _set(prim, "semantics:labels:class", Sdf.ValueTypeNames.TokenArray, [_label(name) or "unlabeled"])
        for number, (geometry, to_world) in enumerate(geometries):
            if geometry not in stored:
                stored[geometry] = Sdf.PrimSpec(library, f"Geometry{len(stored)}", Sdf.SpecifierDef, "Xform")
                for part, (triangles, colour) in enumerate(coloured_parts(scene.geometry[geometry], is_gltf)):
                    mesh = Sdf.PrimSpec(stored[geometry], f"Colour{part}", Sdf.SpecifierDef, "Mesh")
                    _fill(mesh, np.asarray(scene.geometry[geometry].vertices), triangles, colour)
            shown = _placed(prim, f"Part{number}", np.linalg.pinv(matrix) @ to_world)
            shown.referenceList.Prepend(Sdf.Reference(primPath=stored[geometry].path))
            shown.instanceable = True
    return layer


def _fill(mesh: Sdf.PrimSpec, vertices: Floats, triangles: Ints, colour: Floats | None) -> None:
    used, corners = np.unique(triangles, return_inverse=True)
    # USD's points have 32 bits, which hold a surveyed mesh's coordinates only to half a metre.
    middle = np.round(vertices[used].mean(axis=0), -3)
    types = Sdf.ValueTypeNames
    _set(mesh, "xformOp:translate", types.Double3, Gf.Vec3d(*middle))
    _set(mesh, "xformOpOrder", types.TokenArray, ["xformOp:translate"])
    _set(mesh, "points", types.Point3fArray, Vt.Vec3fArray.FromNumpy((vertices[used] - middle).astype(np.float32)))
    _set(mesh, "faceVertexCounts", types.IntArray, Vt.IntArray.FromNumpy(np.full(len(triangles), 3, np.int32)))
    _set(mesh, "faceVertexIndices", types.IntArray, Vt.IntArray.FromNumpy(corners.ravel().astype(np.int32)))
    _set(mesh, "subdivisionScheme", types.Token, "none")
    if colour is not None:
        _set(mesh, "primvars:displayColor", types.Color3fArray, [Gf.Vec3f(*colour[:3].tolist())])
        _set(mesh, "primvars:displayOpacity", types.FloatArray, [float(colour[3])])


def _placed(parent: Sdf.PrimSpec, name: str, matrix: Floats) -> Sdf.PrimSpec:
    prim = Sdf.PrimSpec(parent, name, Sdf.SpecifierDef, "Xform")
    _set(prim, "xformOp:transform", Sdf.ValueTypeNames.Matrix4d, Gf.Matrix4d(matrix.T.tolist()))
    _set(prim, "xformOpOrder", Sdf.ValueTypeNames.TokenArray, ["xformOp:transform"])
    return prim


def _set(prim: Sdf.PrimSpec, name: str, kind: Sdf.ValueTypeName, value: Any) -> None:
    Sdf.AttributeSpec(prim, name, kind).default = value
