"""The colours of a mesh file's faces, as trimesh reads them, in linear light."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.beams import Floats, Ints
from ..core.colours import linear_from_srgb

_LEVELS = 16  # of each channel. Faces that share them are one part of the mesh, with their mean colour.
# Where a face's texture is read, as weights of its corners: the middles of the six lower triangles of a grid.
_SAMPLED_AT = (np.array([(2, 0, 0), (0, 2, 0), (0, 0, 2), (1, 1, 0), (1, 0, 1), (0, 1, 1)]) + 1 / 3) / 3


def coloured_parts(mesh: Any, is_gltf: bool) -> list[tuple[Ints, Floats | None]]:
    """The mesh's triangles in groups of one colour: red, green, blue and opacity. None if the file gives no colour."""
    triangles = np.asarray(mesh.faces)
    if (colours := _face_colours(mesh.visual, triangles, is_gltf)) is None:
        return [(triangles, None)]
    levels = np.rint(np.sqrt(colours.clip(0, 1)) * (_LEVELS - 1)).astype(int) @ _LEVELS ** np.arange(4)
    order = np.argsort(levels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(levels[order])) + 1)
    return [(triangles[group], colours[group].mean(axis=0)) for group in groups]


def _face_colours(visual: Any, triangles: Ints, is_gltf: bool) -> Floats | None:
    """glTF's vertex colours are linear. Those of the other formats are a screen's, which is sRGB."""
    if visual.kind in ("face", "vertex"):
        colours = (visual.face_colors if visual.kind == "face" else visual.vertex_colors) / 255
        colours[:, :3], colours[:, 3] = colours[:, :3] if is_gltf else linear_from_srgb(colours[:, :3]), 1
        return colours if visual.kind == "face" else colours[triangles].mean(axis=1)
    if visual.kind != "texture":
        return None
    material = visual.material
    if is_gltf:
        image = material.baseColorTexture
        factor = np.ones(4) if material.baseColorFactor is None else material.baseColorFactor / 255
    elif material.name == "material_0" and material.image and material.image.size == (2, 2):
        return None  # trimesh's stand-in, for a mesh with texture coordinates and no material
    else:  # writers of OBJ leave Kd at any value beside a texture, which replaces it
        image = material.image
        factor = np.append([1, 1, 1] if image else material.diffuse[:3] / 255, _dissolve(material))
    colours = np.zeros((len(triangles), 4))
    for texels in _texture_samples(image, visual.uv, triangles):
        sample = factor * texels
        if is_gltf and material.alphaMode == "MASK":
            sample[..., 3] = sample[..., 3] >= (0.5 if material.alphaCutoff is None else material.alphaCutoff)
        colours += sample / len(_SAMPLED_AT)
    if not is_gltf or material.alphaMode not in ("BLEND", "MASK"):  # the texture's alpha has no meaning
        colours[:, 3] = 1 if is_gltf else factor[3]
    if (painted := visual.vertex_attributes.data.get("color")) is not None:
        white = np.iinfo(painted.dtype).max if painted.dtype.kind == "u" else 1
        colours[:, :3] *= np.asarray(painted)[triangles, :3].mean(axis=1) / white
    return colours


def _dissolve(material: Any) -> float:
    """The opacity of an OBJ's material."""
    return float(np.ravel(material.kwargs.get("d", 1))[-1])


def _texture_samples(image: Any, uv: Any, triangles: Ints) -> Iterator[Floats]:
    """Every face's colour and alpha, for each sampled place. The texture repeats, and v counts from its bottom."""
    if image is None or uv is None:
        yield from np.ones((len(_SAMPLED_AT), 4))
        return
    texels, corners_uv = np.asarray(image.convert("RGBA"))[::-1], np.asarray(uv)[triangles]
    levels = np.arange(256) / 255
    linear = np.column_stack([*[linear_from_srgb(levels)] * 3, levels])
    for weights in _SAMPLED_AT:
        columns, rows = (np.floor(np.nan_to_num(weights @ corners_uv) * image.size).astype(int) % image.size).T
        yield linear[texels[rows, columns], np.arange(4)]
