"""Stages that are large in one way or another."""

import numpy as np
import pytest
from pxr import Gf, Sdf, UsdGeom

from omni.lidar_profiles import LidarError, create_lidar, load_profile
from omni.lidar_profiles.scan import Scanner, Scene
from omni.lidar_profiles.usd.shapes import read_shape


def test_capsules_of_differing_heights_share_their_triangles(build, stage):
    heights = 1 + np.arange(300) / 300
    for number, height in enumerate(heights):
        capsule = UsdGeom.Capsule.Define(stage, f"/Capsule{number}")
        capsule.CreateHeightAttr(height), capsule.AddTranslateOp().Set((2 * number, 0, 0))
    pieces = [piece for prim in stage.Traverse() for piece in read_shape(prim, 1, 0)]
    assert len({piece.geometry for piece in pieces}) == 2
    hits = Scene(stage).cast([(2 * number + 0.3, 0, 5) for number in range(300)], (0, 0, -1))
    assert hits.distance_m == pytest.approx(5 - heights / 2 - 0.4, abs=3e-4)


@pytest.mark.parametrize(("bottom", "top", "height"), [(1, 1, 3), (1, 0.4, 2), (0.3, 1, 0.9), (1, 0, 2), (1, 1, 0)])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_capsule_is_closed_and_true_at_its_seams(build, stage, bottom, top, height, copies):
    for number in range(copies):
        capsule = stage.DefinePrim(f"/Capsule{number}", "Capsule_1")
        for name, value in {"radiusBottom": bottom, "radiusTop": top, "height": height}.items():
            capsule.GetAttribute(name).Set(value)
        UsdGeom.Xformable(capsule).AddTranslateOp().Set((9 * number, 0, 0))
    seam = np.arcsin((bottom - top) / height) if height else 0
    ends = [(bottom, -height / 2), (top, height / 2)]
    around, random = np.arange(500) * 0.77, np.random.default_rng(0)
    on_seams = [
        np.column_stack([np.cos(around), np.sin(around), 0 * around]) * radius * np.cos(seam)
        + (0, 0, centre + radius * np.sin(seam))
        for radius, centre in ends
    ]
    directions = np.concatenate([*on_seams, random.normal(size=(3000, 3))])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = directions * Scene(stage).cast((0, 0, 0), directions).distance_m[:, None]
    # A capsule is all the balls between its two ends.
    share = np.linspace(0, 1, 1001)
    to_centres = np.linalg.norm(points[:, None] - np.outer(share - 0.5, (0, 0, height)), axis=2)
    assert np.abs((to_centres - (bottom + share * (top - bottom))).min(axis=1)).max() < 3e-4


def test_a_thousand_nested_animated_transforms_add_up(build, stage):
    depth, path = 1100, Sdf.Path.absoluteRootPath
    with Sdf.ChangeBlock():
        for _ in range(depth):
            spec = Sdf.CreatePrimInLayer(stage.GetRootLayer(), path := path.AppendChild("A"))
            spec.specifier, spec.typeName = Sdf.SpecifierDef, "Xform"
            move = Sdf.AttributeSpec(spec, "xformOp:translate", Sdf.ValueTypeNames.Double3)
            for time_code in (0, 24):
                stage.GetRootLayer().SetTimeSample(move.path, time_code, Gf.Vec3d(time_code / 2400, 0, 0))
            Sdf.AttributeSpec(spec, "xformOpOrder", Sdf.ValueTypeNames.TokenArray).default = ["xformOp:translate"]
    build.box(f"{path}/Box", (5, 0, 0), 2)
    assert build.scanner(build.pointer()).scan(1).range_m == pytest.approx([4 + 1.1, 4 + 1.65], abs=1e-3)
    assert build.scanner(build.pointer(), f"{path}/Lidar").scan(1).range_m == pytest.approx(4, abs=1e-3)


def nest_instancers(build, depth, count):
    inner = build.box("/Kit/Level0", (0, 0, 0), 1).GetPath()
    build.stage.GetPrimAtPath("/Kit").SetSpecifier(Sdf.SpecifierClass)
    for level in range(1, depth + 1):
        points = UsdGeom.PointInstancer.Define(build.stage, "/Top" if level == depth else f"/Kit/Level{level}")
        points.CreatePrototypesRel().AddTarget(inner)
        points.CreateProtoIndicesAttr([0] * count), points.CreatePositionsAttr([(0, 0, 0)] * count)
        inner = points.GetPath()


def test_nested_instancers_are_refused_before_they_fill_the_memory(build, stage):
    nest_instancers(build, 3, 1000)
    with pytest.raises(LidarError, match="the limit is 200,000,000"):
        Scene(stage)


def test_instancers_nested_past_all_use_are_reported(build, stage):
    nest_instancers(build, 400, 1)
    assert any("32 other point instancers" in note.reason for note in Scene(stage).skipped)


def test_a_livox_prim_gives_its_true_scans_past_those_that_it_stores(build, stage):
    build.box("/Room", (0, 0, 0), 20)
    create_lidar(stage, "/Lidar", profile := load_profile("livox-mid360"))
    cloud = Scanner(stage, noise=False).scan(10)
    true = profile.shots(10)
    assert np.degrees(np.arcsin(cloud.xyz[:, 2] / cloud.range_m)) == pytest.approx(true.elevation_deg, abs=1e-3)
    assert np.abs(true.elevation_deg - profile.shots(0).elevation_deg).max() > 0.1


def test_a_rough_sheet_stops_all_rays_at_its_edges_and_nearly_all_at_its_vertices(build, stage):
    random, side = np.random.default_rng(0), 150
    y, z = np.meshgrid(*[np.linspace(-8, 8, side)] * 2)
    grid = np.stack([40 + random.uniform(0, 0.1, y.shape), y, z], -1).astype(np.float32).astype(float)
    corner = np.arange(side * side).reshape(side, side)
    faces = np.stack([corner[:-1, :-1], corner[:-1, 1:], corner[1:, 1:], corner[1:, :-1]], -1).reshape(-1, 4)
    build.mesh("/Sheet", grid.reshape(-1, 3), faces)
    vertices, neighbours, scene = grid[1:-1, 1:-1].reshape(-1, 3), grid[2:, 1:-1].reshape(-1, 3), Scene(stage)

    def share_lost(targets):
        return np.isinf(scene.cast((0, 0, 0), targets).distance_m).mean()

    assert share_lost(0.6 * vertices + 0.4 * neighbours) == 0
    assert share_lost(vertices) < 0.02
    assert share_lost(np.add(vertices, (0, 1e-5, 2e-5))) < 1e-3  # 0.00003° beside them
