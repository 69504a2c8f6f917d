"""The parts of glTF that trimesh passes over. The files are written here, after the standard."""

import base64
import json
import math

import numpy as np
import pytest
from pxr import UsdGeom

from omni.lidar_profiles import LidarError, open_stage
from omni.lidar_profiles.usd.mesh_files import mesh_notes

pytest.importorskip("trimesh")
Image = pytest.importorskip("PIL.Image")
RED, GREEN, BLUE, WHITE = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)


@pytest.fixture
def tree():
    """A triangle. Its first texture coordinates lie in the top left quarter, and its second in the top right one."""
    data = np.float32([0, 0, 0, 1, 0, 0, 0, 1, 0, *[0.25, 0.25] * 3, *[0.75, 0.25] * 3]).tobytes()
    accessor = {"bufferView": 0, "componentType": 5126, "count": 3}
    return {
        "asset": {"version": "2.0"},
        "buffers": [{"uri": f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"}],
        "bufferViews": [{"buffer": 0, "byteLength": len(data)}],
        "accessors": [
            accessor | {"type": kind, "byteOffset": at} for kind, at in (("VEC3", 0), ("VEC2", 36), ("VEC2", 60))
        ],
        "images": [{"uri": "four%20colours.png"}],
        "textures": [{"source": 0}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_0": 1, "TEXCOORD_1": 2}, "material": 0}]}],
        "nodes": [{"mesh": 0}],
        "scenes": [{"nodes": [0]}],
    }


@pytest.fixture
def opened(tmp_path):
    def open_tree(tree):
        Image.fromarray(255 * np.uint8([[RED, GREEN], [BLUE, WHITE]])).save(tmp_path / "four colours.png")
        (tmp_path / "scene.gltf").write_text(json.dumps(tree))
        return open_stage(tmp_path / "scene.gltf")

    return open_tree


def shown(stage, name):
    (mesh,) = (prim for prim in stage.TraverseAll() if prim.GetTypeName() == "Mesh")
    return mesh.GetAttribute(f"primvars:{name}").Get()[0]


@pytest.mark.parametrize(
    ("texture", "transform", "colour"),
    [
        ({}, {}, RED),
        ({"texCoord": 1}, {}, GREEN),
        ({}, {"texCoord": 1, "offset": [0, 0.5]}, WHITE),
        ({}, {"scale": [1, 3]}, BLUE),
        ({}, {"offset": [0, 1], "rotation": math.pi / 2, "scale": [0.5, 0.5]}, BLUE),  # the standard's own example
    ],
)
def test_a_texture_is_read_where_the_material_says(tree, opened, texture, transform, colour):
    use = tree["materials"][0]["pbrMetallicRoughness"]["baseColorTexture"]
    use |= texture | {"extensions": {"KHR_texture_transform": transform}}
    assert tuple(shown(opened(tree), "displayColor")) == pytest.approx(colour)


def test_a_texture_that_is_no_picture_is_reported(tree, opened):
    assert not mesh_notes(opened(tree))
    tree["images"] = [{"uri": "data:image/png;base64,AAAA"}]
    assert "texture 0, which cannot be read" in mesh_notes(opened(tree))[0]


def test_glass_lets_light_through(tree, opened):
    tree["materials"][0]["extensions"] = {"KHR_materials_transmission": {"transmissionFactor": 0.8}}
    assert shown(opened(tree), "displayOpacity") == pytest.approx(0.2, abs=0.005)


def test_a_node_with_a_camera_keeps_its_mesh_and_its_children(tree, opened):
    tree["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.1, "aspectRatio": 1}}]
    tree["nodes"] = [
        {"camera": 0, "mesh": 0, "translation": [5, 0, 0], "children": [1]},
        {"mesh": 0, "translation": [0, 0, 2]},
    ]
    stage = opened(tree)
    box = UsdGeom.BBoxCache(0, ["default"]).ComputeWorldBound(stage.GetDefaultPrim()).ComputeAlignedRange()
    assert [*box.min, *box.max] == pytest.approx([5, 0, 0, 6, 1, 2])


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        ((), {"extensionsRequired": ["EXT_meshopt_compression"]}, "compressed with EXT_meshopt.*gltf-transform"),
        ((), {"extensionsRequired": ["KHR_draco_mesh_compression"]}, "compressed with KHR_draco"),
        ((), {"extensionsRequired": ["KHR_texture_basisu"]}, "KTX2"),
        (("nodes", 0), {"extensions": {"EXT_mesh_gpu_instancing": {}}}, "a node for each copy"),
        (("accessors", 0), {"componentType": 5122, "normalized": True}, "quantized"),
        (("accessors", 1), {"componentType": 5123, "normalized": True}, "quantized"),
        (("accessors", 0), {"sparse": {"count": 1}}, "sparse"),
        (("meshes", 0, "primitives", 0), {"mode": 6}, "triangle fans"),
    ],
)
def test_what_would_be_misread_is_refused(tree, opened, place, change, message):
    part = tree
    for key in place:
        part = part[key]
    part |= change
    with pytest.raises(LidarError, match=message):
        opened(tree)
