"""An OBJ file as trimesh's meshes.

trimesh's own reader misplaces faces with relative indices, fills concave faces, and passes over indented lines and over
materials that it cannot read, all in silence.
"""

import re
from array import array
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import LidarError, require
from .meshes import face_triangles

_TEXTURE_OPTIONS = re.compile(r"^(-[a-z]+(\s+(on|off|[-\d.]+)(?=\s))+\s+)+")  # before the file's name


def read_obj(file: Path, resolver: Any) -> Iterator[tuple[str, Any]]:
    """A mesh for each material of each object, with the object's name. Raises ValueError for a damaged file."""
    trimesh, lists = require("trimesh", "scan"), _Lists()
    text = file.read_text("utf-8-sig", "replace").replace("\\\n", " ")
    if re.search(r"^[ \t]*surf[ \t]", text, re.MULTILINE):
        raise LidarError(f"{file} has free-form surfaces, which are not read. Export it with polygons.")
    naming = "o" if re.search(r"^[ \t]*o[ \t]", text, re.MULTILINE) else "g"
    for line in text.splitlines():
        try:
            lists.add(line.split(), naming)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"the line '{line.strip()}' is not valid") from error
    if not lists.counts:
        return
    points, colours = np.reshape(lists.points, (-1, 3)), np.reshape(lists.colours, (-1, 3))
    corners, places = np.array(lists.corners).reshape(-1, 2), np.reshape(lists.uvs, (-1, 2))
    if corners.min() < 0 or corners[:, 0].min() < 1 or (corners.max(axis=0) > (len(points), len(places))).any():
        raise ValueError("a face uses a point or a texture coordinate that the file does not have")
    # A point that has several texture coordinates becomes several points.
    _, firsts, indices = np.unique(corners @ (len(places) + 1, 1), return_index=True, return_inverse=True)
    point_of, uv_of = (corners[firsts] - 1).T
    counts, part_of = np.array(lists.counts), np.array(lists.part_of)
    triangles, part_of = face_triangles(points[point_of], counts, indices.astype(np.int32), part_of)
    materials = _read_materials(lists.libraries, resolver)
    groups = np.split(triangles[np.argsort(part_of, kind="stable")], np.cumsum(np.bincount(part_of))[:-1])
    for (name, material), group in zip(lists.parts, groups, strict=True):
        used, faces = np.unique(group, return_inverse=True)
        mesh = trimesh.Trimesh(points[point_of[used]], faces.reshape(-1, 3), process=False)
        if material in materials:
            uv = places[uv_of[used]] if uv_of[used].min() >= 0 else None
            shown = materials[material] | ({"image": None} if uv is None else {})
            mesh.visual = trimesh.visual.TextureVisuals(uv, trimesh.visual.material.SimpleMaterial(**shown))
        elif len(colours) == len(points):
            mesh.visual.vertex_colors = colours[point_of[used]] / (255 if colours.max() > 1 else 1)
        yield name, mesh


class _Lists:
    """What the lines of an OBJ file have said so far."""

    def __init__(self) -> None:
        self.points, self.colours, self.uvs = array("d"), array("d"), array("d")
        self.corners = array("q")  # a point and a texture coordinate for each, from 1; 0 stands for none
        self.counts, self.part_of = array("i"), array("i")  # for each face
        self.parts: dict[tuple[str, str], int] = {}  # by the object's name and the material's
        self.libraries: list[str] = []
        self._name = self._material = ""

    def add(self, words: list[str], naming: str) -> None:
        """`naming` is the keyword that starts an object."""
        if not words:
            return
        keyword = words.pop(0)
        if keyword in ("v", "vt", "f") and "#" in "".join(words):
            words = " ".join(words).partition("#")[0].split()
        if keyword == "v":
            x, y, z, *more = map(float, words)
            self.points.extend((x, y, z))
            self.colours.extend(more[:3] if len(more) >= 3 else ())
        elif keyword == "vt":
            u, v, *_ = *map(float, words), 0.0
            self.uvs.extend((u, v))
        elif keyword == "f" and len(words) >= 3:
            self._add_face(words)
        elif keyword == naming:
            self._name = " ".join(words)
        elif keyword == "usemtl":
            self._material = " ".join(words)
        elif keyword == "mtllib":  # it may name several files, and a name may have spaces
            self.libraries += re.split(r"(?i)(?<=\.mtl) ", " ".join(words))

    def _add_face(self, words: list[str]) -> None:
        """A negative index counts back from the last point so far."""
        for word in words:
            point, uv, *_ = f"{word}/".split("/")
            place, texel = int(point), int(uv or 0)
            self.corners.append(place if place >= 0 else place + len(self.points) // 3 + 1)
            self.corners.append(texel if texel >= 0 else texel + len(self.uvs) // 2 + 1)
        self.counts.append(len(words))
        self.part_of.append(self.parts.setdefault((self._name, self._material), len(self.parts)))


def _read_materials(libraries: list[str], resolver: Any) -> dict[str, dict[str, Any]]:
    """By name, the arguments of trimesh's SimpleMaterial."""
    materials: dict[str, dict[str, Any]] = {}
    for library in dict.fromkeys(filter(None, libraries)):
        try:
            lines = resolver.get(library).decode("utf-8-sig", "replace").splitlines()
        except (OSError, ValueError):  # the resolver lists the files that it cannot read
            continue
        material: dict[str, Any] = {}
        for line in filter(str.strip, lines):
            keyword, _, rest = line.strip().replace("\t", " ").partition(" ")
            try:
                if keyword.lower() == "newmtl":
                    material = materials[" ".join(rest.split())] = {}
                elif rest:
                    material |= _material_values(keyword.lower(), rest.strip(), resolver)
            except (ValueError, IndexError) as error:
                raise ValueError(f"the line '{line.strip()}' of {library} is not valid") from error
    return materials


def _material_values(keyword: str, rest: str, resolver: Any) -> dict[str, Any]:
    """Tr is not read, because some programs write 1 there for opaque and others for clear."""
    words = rest.partition("#")[0].split()
    if keyword == "kd":  # one number is a grey
        return {"diffuse": np.resize([float(word) for word in words], 3).clip(0, 1)}
    if keyword == "d":
        return {"d": float(words[-1])}
    if keyword == "map_kd":
        name = _TEXTURE_OPTIONS.sub("", rest)
        try:
            return {"image": require("PIL.Image", "scan").open(BytesIO(resolver.get(name))).convert("RGBA")}
        except (OSError, ValueError):
            resolver.unread.append(name.replace("\\", "/"))
    return {}
