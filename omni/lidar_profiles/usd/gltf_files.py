"""A glTF file as trimesh's scene.

trimesh passes over parts of the standard in silence. Here each is rewritten to what it does read, or is refused.
"""

import json
import math
import struct
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from ..core.errors import LidarError, require

_Json = dict[str, Any]
_GLB_HEAD = struct.Struct("<4sIII4s")  # the mark, the version, the file's size, and the first chunk's size and kind
_COMPRESSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression"}
_FLOAT, _TRIANGLE_FAN = 5126, 6
_CONVERT = "glTF-Transform converts it: gltf-transform dequantize IN OUT.glb"


def read_gltf(file: Path, resolver: Any) -> Any:
    content, kind = file.read_bytes(), file.suffix.lower()[1:]
    if kind == "glb":
        mark, version, _, size, chunk_kind = _GLB_HEAD.unpack_from(content)
        content, buffers = content[_GLB_HEAD.size :][:size], content[_GLB_HEAD.size + size :]
    tree = json.loads(content)
    if problem := _problem(tree):
        raise LidarError(f"{file} {problem}")
    _rewrite(tree)
    content = json.dumps(tree).encode()
    if kind == "glb":
        content += b" " * (-len(content) % 4)
        whole_size = _GLB_HEAD.size + len(content) + len(buffers)
        content = _GLB_HEAD.pack(mark, version, whole_size, len(content), chunk_kind) + content + buffers
    scene = require("trimesh", "scan").load_scene(BytesIO(content), kind, resolver=resolver, process=False)
    for visual in (mesh.visual for mesh in scene.geometry.values() if getattr(mesh, "faces", None) is not None):
        if getattr(visual, "uv", None) is not None:
            visual.uv = _transformed(visual.uv, use := _texture_use(tree["materials"][int(visual.material.name)]))
            if use and visual.material.baseColorTexture is None and not resolver.unread:
                resolver.unread.append(f"its texture {use['index']}")  # it is there, but is no picture
    return scene


def _problem(tree: _Json) -> str | None:
    if compressions := _COMPRESSIONS.intersection(tree.get("extensionsRequired", ())):
        return f"is compressed with {min(compressions)}. Export it without compression. {_CONVERT}"
    if "KHR_texture_basisu" in tree.get("extensionsRequired", ()):
        return "has its textures as KTX2. Export it with PNG or JPEG textures."
    if any("EXT_mesh_gpu_instancing" in node.get("extensions", ()) for node in tree.get("nodes", ())):
        return "places its copies with EXT_mesh_gpu_instancing. Export it with a node for each copy."
    for primitive in _primitives(tree):
        accessors = {name: tree["accessors"][index] for name, index in primitive["attributes"].items()}
        points = accessors.get("POSITION", {})
        uvs = [accessor for name, accessor in accessors.items() if name.startswith("TEXCOORD")]
        if points.get("normalized") or any(uv["componentType"] != _FLOAT for uv in uvs):
            return f"has quantized points or texture coordinates. Export it without quantization. {_CONVERT}"
        if "sparse" in points:
            return "has its points in a sparse accessor. Export it without those."
        if primitive.get("mode") == _TRIANGLE_FAN:
            return "has triangle fans. Export it with plain triangles."
    return None


def _rewrite(tree: _Json) -> None:
    for source in (*tree.get("buffers", ()), *tree.get("images", ())):
        if "uri" in source:
            source["uri"] = unquote(source["uri"])  # a space in a file's name is written as %20
    for node in tree.get("nodes", ()):
        node.pop("camera", None)  # or the node is dropped, with its mesh and its children's place
    for number, material in enumerate(materials := tree.get("materials", [])):
        material["name"] = str(number)  # to find it again
        glass = material.get("extensions", {}).get("KHR_materials_transmission", {})
        if glass.get("transmissionFactor") and "transmissionTexture" not in glass:
            shading = material.setdefault("pbrMetallicRoughness", {})
            *colour, alpha = shading.get("baseColorFactor", (1, 1, 1, 1))
            alpha = alpha if material.get("alphaMode") == "BLEND" else 1
            shading["baseColorFactor"] = [*colour, alpha * (1.0 - glass["transmissionFactor"])]
            material["alphaMode"] = "BLEND"
    for primitive in (primitive for primitive in _primitives(tree) if "material" in primitive):
        attributes, used = primitive["attributes"], _texture_use(materials[primitive["material"]]).get("texCoord", 0)
        if f"TEXCOORD_{used}" in attributes:
            attributes["TEXCOORD_0"] = attributes[f"TEXCOORD_{used}"]


def _primitives(tree: _Json) -> list[_Json]:
    return [primitive for mesh in tree.get("meshes", ()) for primitive in mesh["primitives"]]


def _texture_use(material: _Json) -> _Json:
    """Which coordinates the colour's texture is read at, and their offset, rotation and scale."""
    texture = material.get("pbrMetallicRoughness", {}).get("baseColorTexture", {})
    return texture | texture.get("extensions", {}).get("KHR_texture_transform", {})


def _transformed(uv: Any, use: _Json) -> Any:
    """trimesh counts v from the image's bottom, and glTF from its top."""
    u, v = (np.column_stack([uv[:, 0], 1 - uv[:, 1]]) * use.get("scale", (1, 1))).T
    cosine, sine = math.cos(use.get("rotation", 0)), math.sin(use.get("rotation", 0))
    right, down = use.get("offset", (0, 0))
    return np.column_stack([cosine * u + sine * v + right, 1 - (cosine * v - sine * u + down)])
