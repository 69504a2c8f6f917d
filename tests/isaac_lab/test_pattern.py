import re
from pathlib import Path

import numpy as np
import pytest
from pxr import Gf, Sdf, UsdGeom

from omni.lidar_profiles import check_stage, create_lidar, load_profile, read_lidar
from omni.lidar_profiles.api import isaac_snippet
from omni.lidar_profiles.core.geometry import Geometry
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.engine.parts import Part, Surface
from omni.lidar_profiles.isaac_lab import ray_pattern, rtx_lidar_options
from omni.lidar_profiles.isaac_lab.meshes import JoinedMeshes
from omni.lidar_profiles.isaac_lab.pattern import StoredScans
from omni.lidar_profiles.isaac_lab.rtx import CAMERA_ROTATION


def furthest_gap_deg(directions, kept):
    """From any ray of the whole scan to the nearest that was kept."""
    some = directions[np.random.default_rng(0).permutation(len(directions))[:3000]].astype(float)
    return np.degrees(np.arccos((some @ kept.T).max(axis=1).clip(-1, 1))).max()


def test_a_pattern_faces_forward_and_turns_as_a_urdf_joint():
    _, directions = ray_pattern(load_profile("sick-tim781"))
    np.testing.assert_allclose(
        directions[[0, 405, -1], :2], [(-(0.5**0.5), -(0.5**0.5)), (1, 0), (-(0.5**0.5), 0.5**0.5)], atol=1e-6
    )
    starts, directions = ray_pattern(load_profile("velodyne-alpha-prime", mode="tutorial"), rpy_deg=(180, 0, 90))
    np.testing.assert_allclose(starts, np.broadcast_to((0, 0, -0.06611), starts.shape), atol=1e-7)
    assert directions[:, 2].max() == pytest.approx(np.sin(np.radians(25)), abs=1e-6)


@pytest.mark.parametrize(
    ("sensor", "field_deg2"), [("livox-mid360", 360 * 59), ("blickfeld-cube1", 70 * 30), ("ouster-os1-128", 360 * 45)]
)
def test_thinning_leaves_no_hole_in_the_field(sensor, field_deg2):
    profile = load_profile(sensor)
    kept = ray_pattern(profile, max_rays=1000)[1]
    assert len(np.unique(kept, axis=0)) == 1000
    assert furthest_gap_deg(ray_pattern(profile)[1], kept) < 2 * np.sqrt(field_deg2 / 1000)


def test_thinning_keeps_every_ring_all_round():
    directions = ray_pattern(load_profile("velodyne-vlp16"), max_rays=1600)[1]
    elevation_deg = np.degrees(np.arcsin(directions[:, 2])).round()
    for ring_deg in range(-15, 16, 2):
        azimuth_deg = np.sort(np.degrees(np.arctan2(*directions[elevation_deg == ring_deg, 1::-1].T)))
        assert len(azimuth_deg) == 100 and np.diff(azimuth_deg).max() < 3.6 + 0.2


def test_every_scan_has_as_many_rays_and_a_livoxs_differ():
    fractional = load_profile("custom", points_per_turn=100.5)
    assert len({len(ray_pattern(fractional, scan)[1]) for scan in range(4)}) == 1
    first, later = (ray_pattern(load_profile("livox-mid360"), scan, max_rays=500)[1] for scan in (0, 25))
    assert first.shape == later.shape and not np.allclose(first, later, atol=0.01)


@pytest.mark.parametrize("sensor", ["velodyne-vlp16", "sick-tim781", "hesai-xt32", "ouster-os1-32", "livox-mid360"])
def test_the_rtx_options_give_the_same_rays_on_the_prim_that_isaac_lab_authors(stage, sensor):
    options, kinds = rtx_lidar_options(profile := load_profile(sensor)), Sdf.ValueTypeNames
    prim = stage.DefinePrim("/Lidar", "OmniLidar")
    schemas = ["OmniSensorGenericLidarWpmAPI", "OmniSensorGenericLidarWpmFiringPatternAPI:p001"]
    prim.SetMetadata("apiSchemas", Sdf.TokenListOp.Create(prependedItems=schemas))
    prim.CreateAttribute("omni:sensor:modelName", kinds.String).Set("LidarWpm")
    prim.CreateAttribute("omni:sensor:frameRate", kinds.Double2).Set((10, 1))
    assert options["scan_type"] == ("rotary" if profile.rotation else "solidState")
    for name, kind, value in [
        ("scanType", kinds.Token, options.pop("scan_type")),
        ("maxReturns", kinds.UInt, options.pop("max_returns")),
        ("farRangeM", kinds.Float, options.pop("far_range_m")),
        ("rotPatternFiringResDeg", kinds.Float, options.pop("rot_pattern_firing_res_deg", 0.1)),
        ("validStartAzimuthDeg", kinds.Float, options.pop("valid_start_azimuth_deg", 0)),
        ("validEndAzimuthDeg", kinds.Float, options.pop("valid_end_azimuth_deg", 360)),
        ("firingPattern:p001:azimuthDeg", kinds.FloatArray, options.pop("azimuth_deg")),
        ("firingPattern:p001:elevationDeg", kinds.FloatArray, options.pop("elevation_deg")),
        ("firingPattern:p001:fireTimeNs", kinds.UIntArray, options.pop("fire_time_ns")),
        ("firingPattern:p001:channelId", kinds.UIntArray, options.pop("channel_id")),
    ]:
        prim.CreateAttribute(f"omni:sensor:LidarWpm:{name}", kind).Set(value)
    assert options == {}  # Isaac Lab 3.1's class would refuse any other keyword
    authored, expected = read_lidar(prim), ray_pattern(profile)[1]
    assert (authored.detector.far_m, authored.detector.max_returns) == (
        profile.detector.far_m,
        profile.detector.max_returns,
    )
    order = -1 if profile.rotation and not profile.rotation.clockwise else 1  # that lidar always turns clockwise
    np.testing.assert_allclose(rays(authored).direction, expected[::order], atol=1e-5)
    x, y, z, w = CAMERA_ROTATION
    documented = Gf.Rotation(Gf.Vec3d.XAxis(), 90) * Gf.Rotation(Gf.Vec3d.ZAxis(), -90)
    np.testing.assert_allclose(Gf.Matrix3d(Gf.Quatd(w, x, y, z)), Gf.Matrix3d(documented), atol=1e-12)


@pytest.mark.parametrize("way", ["copy", "inherit", "instance"])
def test_a_lidar_and_its_product_survive_cloning(stage, way):
    """Isaac Lab copies specs, Isaac Sim's cloner inherits, and robots are often instances."""
    UsdGeom.Xform.Define(stage, source := "/World/envs/env_0/Robot")
    create_lidar(stage, f"{source}/Lidar", load_profile("velodyne-vlp16"))
    for number in range(1, 64):
        clone = stage.DefinePrim(f"/World/envs/env_{number}/Robot")
        if way == "copy":
            Sdf.CopySpec(stage.GetRootLayer(), source, stage.GetRootLayer(), clone.GetPath())
        else:
            clone.GetInherits().AddInherit(source)
            clone.SetInstanceable(way == "instance")
    report = check_stage(stage)
    assert (len(report.lidars), report.errors, report.warnings) == (64, [], [])
    for lidar in report.lidars:
        assert stage.GetPrimAtPath(f"{lidar}/RenderedOutputs").GetRelationship("camera").GetTargets() == [lidar]


def test_the_snippet_names_the_lidar_prim_in_each_environments_robot(stage):
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/Rover").GetPrim())
    UsdGeom.Xform.Define(stage, "/Rover/head")
    snippet = isaac_snippet(create_lidar(stage, "/Rover/head/Lidar", "sick-tim781"), "isaaclab")
    assert "ProfileLidarCfg(prim_path='{ENV_REGEX_NS}/Robot/head/Lidar')" in snippet


@pytest.mark.parametrize(("sensor", "scans"), [("velodyne-vlp16", 1), ("livox-mid360", 5)])
def test_the_stored_scans_are_the_sensors_own_rays(sensor, scans):
    stored = StoredScans.of(profile := load_profile(sensor), 300, 5)
    assert stored.direction.shape == (scans, 300, 3)
    for scan, (ray, direction, beam) in enumerate(zip(stored.ray, stored.direction, stored.beam, strict=True)):
        fired = rays(profile, scan)
        np.testing.assert_allclose(direction, fired.direction[ray], atol=1e-5)
        np.testing.assert_allclose(stored.beams["up_m"][beam], fired.origin_m[ray, 2], atol=1e-7)


def test_a_huge_plane_is_cut_into_small_triangles_near_the_origin_and_keeps_its_area():
    plane = Geometry(np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]) * 1e6, np.array([(0, 1, 2), (0, 2, 3)]))
    joined = JoinedMeshes(0)
    mesh = joined.meshes[joined.add([Part(plane, (Surface(0.5, 0, (1, 1, 1)),), np.eye(4)[None], [1])], np.zeros(3))]
    a, b, c = mesh.points_m[mesh.triangles].swapaxes(0, 1)
    areas_m2 = np.cross(b - a, c - a)[:, 2] / 2
    assert areas_m2.sum() == pytest.approx(4e12) and len(areas_m2) == len(mesh.surface) < 1000
    assert areas_m2[np.linalg.norm(a + b + c, axis=1) < 3 * 500].max() < 500**2 / 2


def test_the_job_pages_code_is_the_examples():
    checkout = Path(__file__).parents[2]
    example = (checkout / "data/examples/isaac_lab_lidars.py").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", (checkout / "docs/jobs/isaac-lab.md").read_text(encoding="utf-8"), re.S)
    shown = {line.strip() for line in "".join(blocks).splitlines() if not line.startswith("from isaaclab")}
    assert len(blocks) == 3 and shown <= set(map(str.strip, example.splitlines()))
