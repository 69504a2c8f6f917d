"""Skeletons, blend shapes and animated points."""

import numpy as np
import pytest
from pxr import Gf, Sdf, Usd, UsdGeom, UsdSkel, Vt

from omni.lidar_profiles import create_lidar, load_profile
from omni.lidar_profiles.scan import Cause, LidarBatch, Scanner, Scene

SQUARE = [(2, -1, -1), (2, 1, -1), (2, 1, 1), (2, -1, 1)]
SECOND = 24  # in time codes


def ahead(scene, time_s=0.0, y=0.0, z=0.1):
    return float(scene.cast((0, y, z), (1, 0, 0), time_s).distance_m)


def walker(stage, path="/Person", metres_per_second=3):
    """A skeleton of one joint, which moves along +X for a second."""
    root, skeleton = UsdSkel.Root.Define(stage, path), UsdSkel.Skeleton.Define(stage, f"{path}/Skeleton")
    skeleton.CreateJointsAttr(["hip"])
    skeleton.CreateBindTransformsAttr([Gf.Matrix4d(1)])
    skeleton.CreateRestTransformsAttr([Gf.Matrix4d(1)])
    animation = UsdSkel.Animation.Define(stage, f"{path}/Walk")
    animation.CreateJointsAttr(["hip"])
    animation.CreateRotationsAttr([Gf.Quatf(1)])
    animation.CreateScalesAttr([Gf.Vec3h(1)])
    animation.CreateTranslationsAttr([(0, 0, 0)])
    for time_s in (0, 1) if metres_per_second else ():
        animation.GetTranslationsAttr().Set([(metres_per_second * time_s, 0, 0)], time_s * SECOND)
    UsdSkel.BindingAPI.Apply(skeleton.GetPrim()).CreateAnimationSourceRel().AddTarget(animation.GetPath())
    binding = UsdSkel.BindingAPI.Apply(root.GetPrim())
    binding.CreateSkeletonRel().AddTarget(skeleton.GetPath())
    binding.SetRigidJointInfluence(0)
    return animation


def test_rigid_skinning_is_inherited_from_the_root_by_meshes_and_shapes(build, stage):
    walker(stage)
    build.mesh("/Person/Body", SQUARE, [(0, 1, 2, 3)]).AddTranslateOp().Set((50, 0, 0))  # a joint overrules this
    head = UsdGeom.Cube.Define(stage, "/Person/Head")
    UsdSkel.BindingAPI.Apply(head.GetPrim()).CreateGeomBindTransformAttr(Gf.Matrix4d().SetTranslate((4, 9, 0)))
    UsdGeom.Xformable.Get(stage, "/Person/Skeleton").AddTranslateOp().Set((1, 0, 0))
    scene = Scene(stage)
    for time_s in (0, 0.5, 2):
        walked_m = 1 + 3 * min(time_s, 1)
        assert (ahead(scene, time_s), ahead(scene, time_s, y=9)) == pytest.approx(
            (2 + walked_m, 3 + walked_m), abs=1e-4
        )
    assert not scene.skipped


def test_blend_shapes_come_before_the_joints(build, stage):
    animation = walker(stage)
    binding = UsdSkel.BindingAPI.Apply(build.mesh("/Person/Body", SQUARE, [(0, 1, 2, 3)]).GetPrim())
    shape = UsdSkel.BlendShape.Define(stage, "/Person/Body/Lean")
    shape.CreatePointIndicesAttr([2, 3])
    shape.CreateOffsetsAttr([(2, 0, 0)] * 2)
    binding.CreateBlendShapesAttr(["lean"])
    binding.CreateBlendShapeTargetsRel().AddTarget(shape.GetPath())
    animation.CreateBlendShapesAttr(["other", "lean"])
    animation.CreateBlendShapeWeightsAttr().Set([1, 0], 0)
    animation.GetBlendShapeWeightsAttr().Set([0, 1], SECOND)
    scene = Scene(stage)
    assert [ahead(scene, time_s, z=0) for time_s in (0, 0.5, 1)] == pytest.approx([2, 4, 6], abs=1e-4)
    shape.GetOffsetsAttr().Set([(4, 0, 0)] * 2)
    assert ahead(scene, 1, z=0) == pytest.approx(7, abs=1e-4)


def test_a_shape_is_held_for_a_scan_while_its_prim_moves_on(build, stage):
    walker(stage)
    build.mesh("/Person/Body", SQUARE, [(0, 1, 2, 3)])
    build.animate("/Person", {0: (0, 0, 0), 1: (10, 0, 0)})
    scanner = build.scanner(build.pointer())
    assert scanner.scan(5).range_m == pytest.approx([2 + 1.5 + 5, 2 + 1.5 + 5.5], abs=1e-3)


def test_a_batch_sees_people_on_given_bodies_in_their_own_environment(build, stage):
    for number, speed in enumerate((2, 4)):
        walker(stage, f"/Person{number}", speed)
        build.mesh(f"/Person{number}/Body", SQUARE, [(0, 1, 2, 3)])
    scene = Scene(stage, bodies=["/Person0", "/Person1"], environments=[0, 1])
    poses = np.tile(np.eye(4), (2, 1, 1))
    lidars = LidarBatch(scene, build.pointer(), 2, noise=False, environments=[0, 1])
    scene.set_poses(poses + np.eye(4, k=3))
    assert lidars.scan(poses, index=5).range_m[:, 0] == pytest.approx([4, 5], abs=1e-3)


def test_a_skeleton_in_an_instance_and_in_an_instancers_prototype(build, stage):
    stage.CreateClassPrim("/Library")
    walker(stage, "/Library/Asset/Person")
    build.mesh("/Library/Asset/Person/Body", SQUARE, [(0, 1, 2, 3)])
    UsdGeom.Xform.Define(stage, "/Library/Asset")
    copy = UsdGeom.Xform.Define(stage, "/Copy").GetPrim()
    copy.GetReferences().AddInternalReference("/Library/Asset")
    copy.SetInstanceable(True)
    crowd = UsdGeom.PointInstancer.Define(stage, "/Crowd")
    crowd.CreatePrototypesRel().AddTarget("/Library/Asset")
    crowd.CreateProtoIndicesAttr([0, 0])
    crowd.CreatePositionsAttr([(1, 5, 0), (2, 10, 0)])
    scene = Scene(stage)
    for time_s in (0, 1, 0.5):
        assert [ahead(scene, time_s, y) for y in (0, 5, 10)] == pytest.approx(np.add([2, 3, 4], 3 * time_s), abs=1e-4)


def test_rays_meet_a_crumpled_sheet_where_they_meet_a_rigid_copy(build, stage):
    random, side = np.random.default_rng(0), 37
    y, z = np.meshgrid(*[np.linspace(-2, 2, side)] * 2)
    corner = np.arange(side * side).reshape(side, side)
    faces = np.stack([corner[:-1, :-1], corner[:-1, 1:], corner[1:, 1:], corner[1:, :-1]], -1).reshape(-1, 4)
    faces = faces[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    shapes = [np.stack([x + random.uniform(0, 0.3, y.shape), y, z], -1).reshape(-1, 3) for x in (3, 40)]
    points = build.mesh("/Sheet", shapes[0], faces).GetPointsAttr()
    for time_s, shape in enumerate(shapes):
        points.Set(Vt.Vec3fArray.FromNumpy(shape), time_s * SECOND)
    inner = shapes[1].astype(np.float32).reshape(side, side, 3)[1:-1, 1:-1].reshape(-1, 3)
    targets = np.concatenate([inner, random.uniform((40, -2.5, -2.5), (40, 2.5, 2.5), (5000, 3))])
    hits = Scene(stage).cast((0, 0, 0), targets, 1)
    points.Clear(), points.Set(Vt.Vec3fArray.FromNumpy(shapes[1]))
    rigid = Scene(stage).cast((0, 0, 0), targets)
    # None slips through at a corner. The rigid copy cannot show that, because Embree lets a few through there.
    assert np.allclose(hits.distance_m[: len(inner)], np.linalg.norm(inner, axis=1), atol=1e-3)
    assert np.allclose(hits.distance_m[len(inner) :], rigid.distance_m[len(inner) :], atol=1e-3)
    assert np.isclose(hits.normal, rigid.normal, atol=1e-3)[len(inner) :].mean() > 0.999


def test_only_the_shape_is_new_in_each_scan_and_after_a_simulators_edits(build, stage):
    animation = walker(stage, metres_per_second=0)
    build.mesh("/Person/Body", SQUARE, [(0, 1, 2, 3)])
    cloth = build.mesh("/Cloth", np.add(SQUARE, (0, 5, 0)), [(0, 1, 2, 3)])
    scene, worlds = Scene(stage), []
    for step in range(1, 4):
        animation.GetTranslationsAttr().Set([(step, 0, 0)])
        cloth.GetPointsAttr().Set(Vt.Vec3fArray.FromNumpy(np.add(SQUARE, (2.0 * step, 5, 0))))
        assert (ahead(scene), ahead(scene, y=5)) == pytest.approx((2 + step, 2 + 2 * step), abs=1e-4)
        worlds.append(scene.at(step).world)
    assert worlds[0] is worlds[1] is worlds[2]
    cloth.GetPointsAttr().Set(Vt.Vec3fArray.FromNumpy(np.add([*SQUARE, (0, 0, 0)], (1.0, 5, 0))))
    assert ahead(scene, y=5) == pytest.approx(3, abs=1e-4) and not scene.skipped


def move(path):
    return lambda stage: UsdGeom.Xformable.Get(stage, path).AddTranslateOp().Set((1, 0, 0))


@pytest.mark.parametrize(
    ("edit", "expected_m"),
    [
        (move("/Person"), 6),
        (move("/Person/Skeleton"), 6),
        (move("/Person/Body"), 5),
        (lambda stage: stage.RemovePrim("/Person/Walk"), 2),
        (lambda stage: stage.GetPrimAtPath("/Person/Skeleton").SetActive(False), 2),
        (lambda stage: stage.GetAttributeAtPath("/Person/Walk.translations").Set([(7, 0, 0)], SECOND), 9),
        (lambda stage: stage.GetAttributeAtPath("/Person/Walk.translations").Clear(), 2),
        (
            lambda stage: stage.GetAttributeAtPath("/Person/Skeleton.bindTransforms").Set(
                [Gf.Matrix4d().SetScale(0.5)]
            ),
            7,
        ),
    ],
)
def test_an_edit_of_a_person_shows_in_the_next_cast(build, stage, edit, expected_m):
    walker(stage)
    build.mesh("/Person/Body", SQUARE, [(0, 1, 2, 3)])
    scene = Scene(stage)
    assert ahead(scene, 1) == pytest.approx(5, abs=1e-4)
    edit(stage)
    assert ahead(scene, 1) == pytest.approx(expected_m, abs=1e-4)


def test_what_cannot_be_deformed_is_left_out_and_reported(build, stage):
    walker(stage)
    binding = UsdSkel.BindingAPI.Apply(build.mesh("/Person/Body", SQUARE, [(0, 1, 2, 3)]).GetPrim())
    binding.SetRigidJointInfluence(7)
    flag = build.mesh("/Flag", SQUARE, [(0, 1, 2, 3)]).GetPointsAttr()
    flag.Set(flag.Get(), 0), flag.Set(SQUARE[:2], SECOND)
    scene = Scene(stage)
    assert ahead(scene) == pytest.approx(2) and [note.path for note in scene.skipped] == ["/Person/Body"]
    assert ahead(scene, 1) == np.inf
    assert {(note.path, note.cause) for note in scene.skipped} == {
        ("/Person/Body", Cause.BROKEN),
        ("/Flag", Cause.BROKEN),
    }


def test_a_real_walker_matches_open3d_on_usds_baked_skinning(shared):
    open3d, _ = pytest.importorskip("open3d"), pytest.importorskip("mitsuba")
    stages = [Usd.Stage.Open(Sdf.Layer.CreateAnonymous()) for _ in range(2)]
    for stage in stages:
        stage.GetRootLayer().subLayerPaths.append(str(shared / "real" / "CesiumMan.usdz"))
        stage.SetMetadata("metersPerUnit", 1), stage.SetMetadata("upAxis", "Y"), stage.SetStartTimeCode(1)
    stage, baked = stages
    assert UsdSkel.BakeSkinning(baked.Traverse())
    mesh = next(UsdGeom.Mesh(prim) for prim in baked.Traverse() if prim.IsA(UsdGeom.Mesh))
    triangles = np.array(mesh.GetFaceVertexIndicesAttr().Get(), np.uint32).reshape(-1, 3)
    create_lidar(stage, "/Rig/Lidar", load_profile("ouster-os0-128"))
    UsdGeom.Xform.Define(stage, "/Rig").AddTranslateOp().Set((-1.2, 0.8, 1))
    scanner = Scanner(stage, noise=False)
    for key in range(1, 48, 5):
        to_world = np.array(mesh.ComputeLocalToWorldTransform(key))
        peer = open3d.t.geometry.RaycastingScene()
        points = np.array(mesh.GetPointsAttr().Get(key)) @ to_world[:3, :3] + to_world[3, :3]
        peer.add_triangles(points.astype(np.float32), triangles)
        fired, pose = scanner.scan(0).rays, scanner.pose()
        origins, directions = fired.origin_m @ pose[:3, :3].T + pose[:3, 3], fired.direction @ pose[:3, :3].T
        expected_m = peer.cast_rays(np.hstack([origins, directions]).astype(np.float32))["t_hit"].numpy()
        assert np.isfinite(expected_m).sum() > 1000
        stage.SetStartTimeCode(key)
        cloud, scanned_m = scanner.scan(0), np.full(len(expected_m), np.inf)
        scanned_m[cloud.ray] = cloud.range_m - fired.column("distance_correction_m")[cloud.ray]
        stage.SetStartTimeCode(1)
        cast_m = scanner.scene.cast(origins, directions, (key - 1) / 24).distance_m
        assert np.allclose(cast_m, expected_m, rtol=0, atol=1e-3)
        seen = np.isfinite(scanned_m)  # the detector misses a few dark and grazing hits
        assert seen.sum() > 0.98 * np.isfinite(expected_m).sum()
        assert np.allclose(scanned_m[seen], expected_m[seen], rtol=0, atol=1e-3)
    assert not scanner.skipped
