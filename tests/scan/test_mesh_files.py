"""OBJ, glTF, STL and PLY files as scenes. The room is 10 × 8 × 3 m, and its floor is at zero."""

import json

import numpy as np
import pytest

from omni.lidar_profiles import LidarError, Scene, capture, open_stage, read_frame
from omni.lidar_profiles.cli import main

trimesh = pytest.importorskip("trimesh")
pytest.importorskip("mitsuba")
move = trimesh.transformations.translation_matrix
Y_UP = trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0))
SQUARE = "v {x} -1 0\nv {x} 1 0\nv {x} 1 2\nv {x} -1 2\n"
AS_IT_IS = ["--units", "m", "--up", "z"]


def opened(file):
    return open_stage(file, units="m", up="z")


def room():
    return trimesh.creation.box((10, 8, 3), move((0, 0, 1.5)))


def colours_of(stage):
    meshes = (prim for prim in stage.TraverseAll() if prim.GetTypeName() == "Mesh")
    return sorted(tuple(prim.GetAttribute("primvars:displayColor").Get()[0]) for prim in meshes)


@pytest.mark.parametrize(
    ("name", "transform", "options"),
    [
        ("room.obj", Y_UP, ["--units", "m", "--up", "y"]),
        ("room.PLY", np.eye(4), AS_IT_IS),
        ("room.glb", Y_UP, []),
        ("room.stl", Y_UP @ np.diag([1000, 1000, 1000, 1]), ["--units", "mm", "--up", "Y"]),
    ],
)
def test_a_lidar_finds_the_walls_of_a_mesh(tmp_path, name, transform, options):
    room().apply_transform(transform).export(file := tmp_path / name)
    command = ["scan", str(file), "--sensor", "sick-tim781", "--at", "1,2,0.5", "--no-noise", *options]
    assert main([*command, "-o", str(tmp_path / "out")]) == 0
    frame = read_frame(tmp_path / "out/frame_000000")
    assert len(frame.xyz) == 811 and np.loadtxt(tmp_path / "out/groundtruth.tum")[0, 1:4] == pytest.approx([1, 2, 0.5])
    assert np.linalg.norm(frame.xyz, axis=1).min() == pytest.approx(2, abs=1e-3)
    assert np.linalg.norm(frame.xyz, axis=1).max() == pytest.approx(np.hypot(6, 6), abs=0.06)


@pytest.mark.parametrize(("name", "options"), [("a.obj", []), ("a.stl", ["--up", "z"]), ("a.ply", ["--units", "m"])])
def test_units_and_the_up_axis_are_never_guessed(tmp_path, capsys, name, options):
    room().export(file := tmp_path / name)
    command = ["scan", str(file), "--sensor", "sick-tim781", "--at", "1,2,0.5", *options, "-o", str(tmp_path / "out")]
    assert main(command) == 2 and not (tmp_path / "out").exists()
    assert "it measures 10 × 8 × 3. Give both --units (m, cm, mm, in, ft) and --up" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("place", "message"),
    [({"follow": "0,0; 1,0"}, "takes its height"), ({"follow": "0,0,1; 1,0,1", "position_m": (0, 0, 2)}, "says where")],
)
def test_an_added_sensor_is_placed_in_exactly_one_way(tmp_path, place, message):
    room().export(file := tmp_path / "room.glb")
    with pytest.raises(LidarError, match=message):
        capture(file, tmp_path / "out", sensor="vlp16", **place)


def test_a_mesh_is_previewed(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    room().export(file := tmp_path / "room.stl")
    command = ["preview", str(file), *AS_IT_IS, "-o", str(tmp_path / "room.png")]
    assert main(command) == 2 and "--sensor" in capsys.readouterr().err
    assert (
        main(["scan", str(file), *AS_IT_IS, "-o", str(tmp_path / "out")]) == 2 and "--sensor" in capsys.readouterr().err
    )
    assert main([*command, "--sensor", "sick-tim781", "--at", "0,0,1"]) == 0
    assert "811 points from 811 rays" in capsys.readouterr().out


def test_a_preview_does_not_replace_the_meshs_texture(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    pytest.importorskip("PIL.Image").new("RGB", (4, 4)).save(texture := tmp_path / "wall.png")
    (tmp_path / "wall.mtl").write_text("newmtl paint\nmap_Kd wall.png\n")
    (file := tmp_path / "wall.obj").write_text(f"mtllib wall.mtl\n{SQUARE.format(x=3)}usemtl paint\nf 1 2 3 4\n")
    before = texture.read_bytes()
    command = ["preview", str(file), *AS_IT_IS, "--sensor", "sick-tim781", "--at", "0,0,1", "-o", str(texture)]
    assert main(command) == 2 and "wall.png" in capsys.readouterr().err
    assert texture.read_bytes() == before


def test_gltf_nodes_are_labelled_objects_and_a_car_holds_its_wheels(tmp_path):
    scene, cube = trimesh.Scene(), trimesh.creation.box((1, 1, 1))
    scene.add_geometry(cube, node_name="Crate", geom_name="cube", transform=move((0, 0, 9)))
    scene.graph.update("Traffic")
    for name, x in (("Car.001", 5), ("Car.002", -5)):
        scene.graph.update(name, "Traffic", matrix=move((x, 0, 0)))
        scene.graph.update(f"Wheel{x}", name, geometry="cube")
        scene.graph.update(f"Roof{x}", name, geometry="cube", matrix=move((0, 2, 0)))
    scene.export(file := tmp_path / "street.glb")
    read = Scene(file)
    hits = read.cast([(0, 0, 0), (0, 2, 0), (0, 0, 0), (0, 0, 0)], [(1, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 0, 1)])
    assert hits.distance_m == pytest.approx([4.5, 4.5, 4.5, 8.5])
    met = [read.instances[instance] for instance in hits.instance]
    assert [thing.path for thing in met] == ["/World/Car_001", "/World/Car_001", "/World/Car_002", "/World/Crate"]
    assert [thing.labels["class"] for thing in met] == [("Car",)] * 3 + [("Crate",)]


@pytest.mark.parametrize("keyword", ["o", "g"])
def test_an_objs_objects_keep_their_names_and_materials(tmp_path, keyword):
    squares = "".join(SQUARE.format(x=x) for x in (3, -3, 6))
    faces = (
        f"{keyword} wall\nusemtl dark\nf 1 2 3 4\nusemtl red\nf 5 6 7 8\n{keyword} car_2\nusemtl red\nf 9 10 11 12\n"
    )
    (file := tmp_path / "yard.obj").write_text(f"mtllib yard.mtl\n{squares}{faces}")
    options = {"sensor": "sick-tim781", "position_m": (0, 0, 1), "units": "m", "up": "z"}
    with pytest.raises(LidarError, match=r"yard\.mtl, which cannot be read.*allow_missing"):
        capture(file, tmp_path / "grey", **options)
    notes = capture(file, tmp_path / "grey", allow_missing=True, **options).notes
    assert any("yard.mtl, which cannot be read" in note for note in notes)
    (tmp_path / "yard.mtl").write_text("newmtl dark\nKd 0.2 0.2 0.2\nnewmtl red\nKd 0.8 0 0\nd 1.0\n")
    assert [thing.labels["class"] for thing in Scene(opened(file)).instances.values()] == [("car",), ("wall",)]
    assert np.array(colours_of(opened(file))) == pytest.approx(np.array([[0.2] * 3, [0.8, 0, 0], [0.8, 0, 0]]))


def test_colours_of_faces_and_textures_become_reflectances(tmp_path):
    painted = room()
    painted.visual.face_colors = np.where(painted.face_normals[:, :1] > 0.5, [255] * 4, [128, 128, 128, 255])
    painted.export(tmp_path / "room.ply")
    middle_grey = 0.2159  # sRGB's 128, in linear light
    assert np.array(colours_of(opened(tmp_path / "room.ply")))[:, 0] == pytest.approx([middle_grey, 1], abs=1e-3)

    image = pytest.importorskip("PIL.Image").fromarray(np.uint8([[[255, 0, 0]], [[0, 128, 0]]]))  # red above green
    uv = [(0, 0.6), (1, 0.6), (0, 1), (0, 0), (1, 0), (0, 0.4)]
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=image, baseColorFactor=[0.2, 1.0, 1.0, 1.0])
    visual = trimesh.visual.TextureVisuals(uv, material)
    corners = np.vstack([np.eye(3), 2 * np.eye(3)])
    trimesh.Trimesh(corners, [(0, 1, 2), (3, 4, 5)], visual=visual).export(tmp_path / "flag.glb")
    expected = np.array([[0, middle_grey, 0], [0.2, 0, 0]])
    assert np.array(colours_of(open_stage(tmp_path / "flag.glb"))) == pytest.approx(expected, abs=1e-3)


def test_a_surveyed_mesh_keeps_its_millimetres(tmp_path):
    (file := tmp_path / "site.obj").write_text(SQUARE.format(x=5_400_003.123) + "f 1 2 3 4\n")
    assert Scene(opened(file)).cast((5_400_000, 0, 1), [(1, 0, 0)]).distance_m == pytest.approx([3.123], abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "{near}f -4 -3 -2 -1\n{far}f -4 -3 -2 -1\n",
        "{near}vt 0 0\nf -4/-1 -3/-1 -2/-1 -1/-1\n{far}vt 1\nf 5/2/1 6/2/1 7/2/1 8/2/1\n",
        "{near}{far}  f 1 2 3 4 # near\nf\t5//1 6//1 \\\n7//1 8//1\n",
    ],
)
@pytest.mark.parametrize("indent", ["", " \t"])
def test_an_objs_faces_may_be_written_in_any_way(tmp_path, text, indent):
    text = text.format(near=SQUARE.format(x=3).replace("v ", f"{indent}v "), far=SQUARE.format(x=-5))
    (file := tmp_path / "walls.obj").write_text(text, "utf-8-sig", newline="\r\n")
    origins_m = [(0, y, z) for y, z in ((0.9, 0.2), (-0.9, 1.8)) for _ in range(2)]
    assert Scene(opened(file)).cast(origins_m, [(1, 0, 0), (-1, 0, 0)] * 2).distance_m == pytest.approx([3, 5, 3, 5])


def test_a_door_in_a_concave_wall_stays_open(tmp_path):
    outline = [(-2, 0), (-0.5, 0), (-0.5, 2), (0.5, 2), (0.5, 0), (2, 0), (2, 3), (-2, 3)]
    points = [f"3 {y} {z}\n" for y, z in outline]
    (file := tmp_path / "wall.obj").write_text("".join(f"v {point}" for point in points) + "f 1 2 3 4 5 6 7 8\n")
    hits = Scene(opened(file)).cast([(0, 0, 1), (0, 0, 2.5), (0, 1, 1), (0, -1, 1)], (1, 0, 0))
    assert hits.distance_m == pytest.approx([np.inf, 3, 3, 3])
    header = "ply\nformat ascii 1.0\nelement vertex 8\nproperty float x\nproperty float y\nproperty float z\n"
    header += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    (file := tmp_path / "wall.ply").write_text(f"{header}{''.join(points)}4 0 5 6 7\n")
    assert Scene(opened(file)).cast((0, 0, 1), [(1, 0, 0)]).distance_m == pytest.approx([3])
    file.write_text(f"{header}{''.join(points)}8 0 1 2 3 4 5 6 7\n")
    with pytest.raises(LidarError, match="concave faces"):
        opened(file)


def test_an_obj_has_the_colours_of_all_its_libraries_and_points(tmp_path):
    (tmp_path / "maps").mkdir()
    image = pytest.importorskip("PIL.Image").fromarray(np.uint8([[[255, 0, 0]], [[0, 0, 255]]]))  # red above blue
    image.save(tmp_path / "maps/flag.png")
    (tmp_path / "my cars.mtl").write_text("newmtl car\nKd 0.4\n")
    (tmp_path / "flags.mtl").write_text("newmtl flag\nmap_Kd -clamp on -s 1 1 1 maps\\flag.png\n")
    (file := tmp_path / "yard.obj").write_text(
        "mtllib my cars.mtl flags.mtl\nv 0 0 0 0 1 0\nv 1 0 0 0 1 0\nv 0 1 0 0 1 0\nvt 0.5 0.25\nvt 0.5 0.75\n"
        "o tree\nf 1 2 3\no car\nusemtl car\nf 1 2 3\no flag\nusemtl flag\nf 1/1 2/1 3/1\nf 1/2 2/2 3/2\n"
    )
    assert np.array(colours_of(opened(file))) == pytest.approx(np.array([[0, 0, 1], [0, 1, 0], [0.4] * 3, [1, 0, 0]]))
    labels = [thing.labels["class"] for thing in Scene(opened(file)).instances.values()]
    assert labels == [("car",), ("flag",), ("tree",)]


def painted_triangle(tmp_path, library, name=b"red"):
    (tmp_path / "a.mtl").write_bytes(library)
    (tmp_path / "a.obj").write_bytes(b"mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl " + name + b"\nf 1 2 3")
    return tmp_path / "a.obj"


@pytest.mark.parametrize(
    ("library", "name"),
    [
        (b"\xef\xbb\xbfnewmtl red\r\n\tKd 1 0 0\r\n", b"red"),
        (b"newmtl red\nKd 1 0 0 # as a brick", b"red"),
        (b"newmtl r\xf6d\nKd 1 0 0", b"r\xf6d"),
        (b"newmtl red\nKd 1 0 0\nmap_Kd white.png", b"red"),  # the face has no place in the texture
    ],
)
def test_an_objs_material_may_be_written_in_any_way(tmp_path, library, name):
    pytest.importorskip("PIL.Image").new("RGB", (4, 4), "white").save(tmp_path / "white.png")
    assert colours_of(opened(painted_triangle(tmp_path, library, name))) == [(1, 0, 0)]


def test_a_damaged_material_or_texture_is_named(tmp_path):
    with pytest.raises(LidarError, match=r"'Kd 0,5 0 0' of a\.mtl is not valid"):
        opened(painted_triangle(tmp_path, b"newmtl red\nKd 0,5 0 0"))
    (tmp_path / "red.png").write_text("no picture")
    file = painted_triangle(tmp_path, b"newmtl red\nmap_Kd red.png")
    with pytest.raises(LidarError, match=r"red\.png, which cannot be read"):
        capture(file, tmp_path / "out", sensor="vlp16", position_m=(0, 0, 1), units="m", up="z")


@pytest.mark.parametrize(("mode", "expected"), [("OPAQUE", [1]), ("BLEND", [0.2, 0.8]), ("MASK", [0, 1])])
def test_a_gltf_textures_alpha_gives_the_opacity(tmp_path, mode, expected):
    image = pytest.importorskip("PIL.Image").fromarray(np.uint8([[[255, 255, 255, 51]], [[255, 255, 255, 204]]]))
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=image, alphaMode=mode)
    visual = trimesh.visual.TextureVisuals([(0, 0.6), (1, 0.6), (0, 1), (0, 0), (1, 0), (0, 0.4)], material)
    corners = np.vstack([np.eye(3), 2 * np.eye(3)])
    trimesh.Trimesh(corners, [(0, 1, 2), (3, 4, 5)], visual=visual).export(tmp_path / "fence.glb")
    stage = open_stage(tmp_path / "fence.glb")
    meshes = [prim for prim in stage.TraverseAll() if prim.GetTypeName() == "Mesh"]
    assert sorted(mesh.GetAttribute("primvars:displayOpacity").Get()[0] for mesh in meshes) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.stl", "", "no triangles"),
        ("cloud.obj", SQUARE.format(x=1), "no triangles"),
        ("short.obj", "v 0 0 0\nf 1 2 3", "cannot be read as a mesh"),
        ("before.obj", "v 0 0 0\nv 1 0 0\nf -1 -2 -3\nv 0 1 0", "a point or a texture coordinate that the file does"),
        ("commas.obj", "v 0,5 0 0", "the line 'v 0,5 0 0' is not valid"),
        ("nurbs.obj", SQUARE.format(x=1) + "f 1 2 3\nsurf 0 1 0 1 1 2 3 4", "free-form surfaces"),
        ("nan.obj", SQUARE.format(x="nan") + "f 1 2 3", "not finite"),
        ("text.glb", "hello, world", "cannot be read as a mesh"),
        ("alone.gltf", json.dumps({"asset": {"version": "2.0"}, "buffers": [{"uri": "a.bin"}]}), "a.bin cannot be"),
    ],
)
def test_a_file_with_no_usable_mesh_is_refused(tmp_path, name, content, message):
    (file := tmp_path / name).write_text(content)
    with pytest.raises(LidarError, match=message):
        Scene(file)


def test_a_scan_that_meets_nothing_names_the_missing_units(tmp_path):
    (file := tmp_path / "room.usda").write_text('#usda 1.0\ndef Cube "Room" {\ndouble size = 10\n}\n')
    captured = capture(file, tmp_path / "out", sensor="sick-tim781", position_m=(0, 0, 1))
    assert "measures 0.1 × 0.1 × 0.1 m, and the lidar is 0.95 m outside it" in captured.notes[0]
    assert "USD took centimetres and Y up" in captured.notes[0]
    with pytest.raises(LidarError, match="set metersPerUnit"):
        open_stage(file, units="m")


def test_a_preview_of_a_stage_without_a_lidar_says_how_to_give_one(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    (file := tmp_path / "room.usda").write_text('#usda 1.0\ndef Cube "Room" {}\n')
    assert main(["preview", str(file), "-o", str(tmp_path / "a.png")]) == 2 and "--sensor" in capsys.readouterr().err
