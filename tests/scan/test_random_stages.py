"""Seeded stages that mix every kind of motion and instancing, against Open3D on USD's own transforms."""

from dataclasses import replace

import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom, Vt

from omni.lidar_profiles import create_lidar
from omni.lidar_profiles.core.beams import Beams
from omni.lidar_profiles.scan import Scanner

RIG = "/World/Rig"


def place(random, build, path, reach_m, moves):
    """Gives the prim a pose, or keys at some rate that tumble it along at up to some 50 m/s."""
    position_m, angles_deg = random.normal(size=3) * reach_m, random.uniform(-180, 180, 3)
    m_s, deg_s = (random.normal(size=3) * random.choice(each) for each in ([2, 17], [10, 200]))
    times_s = np.arange(0, 0.5, random.choice([0.013, 0.04, 0.3])) if moves else [0]
    units = UsdGeom.GetStageMetersPerUnit(build.stage)
    build.animate(path, {each: Gf.Vec3d(*(position_m + m_s * (each - 0.15) * moves) / units) for each in times_s})
    build.animate(path, {each: Gf.Vec3d(*angles_deg + deg_s * each) for each in times_s}, "RotateXYZ")
    if path != RIG:
        build.animate(path, {0: Gf.Vec3d(*random.uniform(0.5, 2, 3) * random.choice([1, 1, -1], 3))}, "Scale")


def fill(random, build):
    stage, units = build.stage, UsdGeom.GetStageMetersPerUnit(build.stage)

    def shards(path):
        count = random.choice([10, 1100])  # copied, or kept as an instance
        points_m = random.normal(size=(count, 1, 3)) + random.normal(size=(count, 3, 3)) * 3 / count**0.5
        return build.mesh(path, points_m.reshape(-1, 3) / units, np.arange(3 * count).reshape(-1, 3)).GetPath()

    build.animate("/World", {0: Gf.Vec3d(*random.normal(size=3) * random.choice([0, 4e6]) / units)})
    place(random, build, RIG, 1, random.random() < 0.7)
    stage.CreateClassPrim("/Asset")
    shards("/Asset/Mesh")
    for group in (f"/World/Group{number}" for number in range(4)):
        place(random, build, group, 5, random.random() < 0.6)
        place(random, build, shards(f"{group}/Mesh"), 2, random.random() < 0.5)
        place(random, build, f"{group}/Instance", 2, random.random() < 0.3)
        stage.GetPrimAtPath(f"{group}/Instance").GetReferences().AddInternalReference("/Asset")
        stage.GetPrimAtPath(f"{group}/Instance").SetInstanceable(True)
        points = UsdGeom.PointInstancer.Define(stage, f"{group}/Points")
        points.CreatePrototypesRel().AddTarget(shards(f"{group}/Points/Mesh"))
        points.CreateProtoIndicesAttr([0, 0])
        for time_code in (0, 3.5, 12)[: random.choice([1, 3])]:
            points.CreatePositionsAttr().Set(Vt.Vec3fArray.FromNumpy(random.normal(size=(2, 3)) * 2 / units), time_code)


def as_the_rig_sees_it(open3d, stage, time_code):
    scene, transforms = open3d.t.geometry.RaycastingScene(), UsdGeom.XformCache(time_code)
    to_rig = transforms.GetLocalToWorldTransform(stage.GetPrimAtPath(RIG)).GetInverse()
    for prim in (prims := iter(stage.Traverse(Usd.TraverseInstanceProxies()))):
        mesh, matrices = UsdGeom.Mesh(prim), np.eye(4)[None]
        if points := UsdGeom.PointInstancer(prim):
            mesh = UsdGeom.Mesh(prim.GetChild("Mesh"))
            matrices = np.array(points.ComputeInstanceTransformsAtTime(time_code, time_code))
            prims.PruneChildren()
        for matrix in matrices @ (transforms.GetLocalToWorldTransform(prim) * to_rig) if mesh else ():
            corners = np.array(mesh.GetPointsAttr().Get()) @ matrix[:3, :3] + matrix[3, :3]
            corners_m = (corners * UsdGeom.GetStageMetersPerUnit(stage)).astype(np.float32)
            scene.add_triangles(corners_m, np.arange(len(corners), dtype=np.uint32).reshape(-1, 3))
    return scene


@pytest.mark.parametrize("seed", range(6))
def test_each_ray_meets_the_stage_as_it_is_at_that_rays_time(build, stage, seed):
    open3d, random = pytest.importorskip("open3d", exc_type=ImportError), np.random.default_rng(seed)
    UsdGeom.SetStageMetersPerUnit(stage, (1, 0.01, 0.3048)[seed % 3])
    beams = Beams(elevation_deg=np.linspace(-80, 80, 128))  # which fire together, so a tick needs one Open3D scene
    head = replace(build.head(13, near_m=0, echo_gap_m=0), states=(beams,))
    create_lidar(stage, f"{RIG}/Lidar", head)  # while the rig is level, so that they share their axes
    fill(random, build)
    cloud = Scanner(stage, noise=False).scan(1)
    fired, found_m = cloud.rays, np.full(cloud.ray_count, np.inf)
    found_m[cloud.ray] = cloud.range_m
    assert len(cloud) > 50
    for time_ns in np.unique(fired.time_ns):
        tick, time_code = fired.time_ns == time_ns, (0.1 + time_ns * 1e-9) * stage.GetTimeCodesPerSecond()
        rays = np.hstack([fired.origin_m[tick], fired.direction[tick]]).astype(np.float32)
        hits = as_the_rig_sees_it(open3d, stage, time_code).cast_rays(rays)
        cosine = np.abs((hits["primitive_normals"].numpy() * rays[:, 3:]).sum(axis=1))
        is_grazing = (cosine > 0) & (cosine < 0.2)  # where 0.1 mm across is over half a millimetre along
        assert found_m[tick][~is_grazing] == pytest.approx(hits["t_hit"].numpy()[~is_grazing], abs=1e-3)
