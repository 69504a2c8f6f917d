"""Each ray at its own time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom

from omni.lidar_profiles import LidarError, load_profile
from omni.lidar_profiles.scan import Scanner, Velocity


def seconds(cloud):
    return cloud.start_s + cloud.time_ns * 1e-9


def turned(points, angle_rad):
    """About Z."""
    flat = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * angle_rad)
    return np.column_stack([flat.real, flat.imag, points[:, 2]])


def outside_m(points, half_m):
    return (np.abs(points) - half_m).max(axis=1)


def box_distance_m(origins, directions, half_m):
    """To a box around the origin, from outside it; infinite for a miss."""
    with np.errstate(divide="ignore", invalid="ignore"):
        planes = np.array([(side * np.asarray(half_m) - origins) / directions for side in (-1, 1)])
    enters, leaves = planes.min(axis=0).max(axis=1), planes.max(axis=0).min(axis=1)
    return np.where((enters > 0) & (enters < leaves), enters, np.inf)


def test_a_box_crossing_at_30_m_s_is_hit_where_it_was(build):
    build.animate("/Cart", {0: (6, -6, 0), 1: (6, 24, 0)})
    build.box("/Cart/Box", (0, 0, 0), 2)
    scanner = build.scanner(build.head(3600, elevations=(-3, 0, 4)))
    for index in range(4):
        cloud = scanner.scan(index)
        fired = cloud.rays
        centre = np.outer(index / 10 + fired.time_ns * 1e-9, (0, 30, 0)) - (-6, 6, 0)
        expected_m = box_distance_m(-centre, fired.direction, 1)
        assert len(cloud) > 200
        assert np.array_equal(cloud.ray, np.flatnonzero(np.isfinite(expected_m)))
        assert np.abs(cloud.range_m - expected_m[cloud.ray]).max() < 1e-3


def test_many_spinning_boxes_hide_each_other_from_a_moving_sensor(build, stage):
    random = np.random.default_rng(0)
    starts, speeds = random.uniform(-25, 25, (2, 40, 3)) * (1, 1, 0.02)
    spins_deg = random.uniform(-2000, 2000, 40)
    for number in range(40):
        build.animate(f"/Box{number}", {0: Gf.Vec3d(*starts[number]), 1: Gf.Vec3d(*starts[number] + speeds[number])})
        build.animate(f"/Box{number}", {0: 0, 1: spins_deg[number]}, "RotateZ")
        build.box(f"/Box{number}/Shape", (0.5, 0, 0), (3, 1, 2))
    build.box("/Still", (0, 9, 0), (3, 1, 2))
    build.animate("/Rig", {0: (0, 0, 0), 1: (20, 0, 0)})
    cloud = build.scanner(build.head(1800, elevations=(-1, 1), near_m=0, echo_gap_m=0)).scan(1)
    time_s, direction = 0.1 + cloud.rays.time_ns * 1e-9, cloud.rays.direction
    origin, distances_m = np.outer(time_s, (20, 0, 0)), []
    for start, speed, spin in zip(starts, speeds, np.radians(spins_deg), strict=True):
        local = turned(origin - start - np.outer(time_s, speed), -spin * time_s) - (0.5, 0, 0)
        distances_m.append(box_distance_m(local, turned(direction, -spin * time_s), (1.5, 0.5, 1)))
    distances_m = np.array([*distances_m, box_distance_m(origin - (0, 9, 0), direction, (1.5, 0.5, 1))])
    assert np.array_equal(cloud.ray, np.flatnonzero(np.isfinite(distances_m.min(axis=0))))
    assert np.array_equal(cloud.instance, distances_m.argmin(axis=0)[cloud.ray] + 1)
    assert np.quantile(np.abs(cloud.range_m - distances_m.min(axis=0)[cloud.ray]), 0.99) < 1e-3


def test_keys_within_a_scan_are_followed(build, stage):
    stage.SetStartTimeCode(100), stage.SetTimeCodesPerSecond(60)
    keys = {0: 0, 0.013: 0.4, 0.05: -1, 0.051: 2, 0.17: 0}
    build.animate("/Rig", {time_s: (x, 0, 0) for time_s, x in keys.items()})
    build.animate("/Door", {0.02: (0, 0, 0), 0.07: (1.5, 0, 0)})
    build.wall("/Door/Wall", 10)
    scanner = build.scanner(build.pointer(1000))
    for cloud in map(scanner.scan, range(3)):
        sensor_m = np.interp(seconds(cloud), list(keys), list(keys.values()))
        assert len(cloud) == 1000
        assert np.abs(cloud.range_m - 10 - np.interp(seconds(cloud), (0.02, 0.07), (0, 1.5)) + sensor_m).max() < 1e-3
    assert Scanner(scanner.scene, motion="off", noise=False).scan(0).range_m == pytest.approx(10)


def test_each_frame_is_relative_to_what_it_says(build, stage):
    build.box("/Room", (0, 0, 0), 120)
    build.animate("/Rig", {0: (0, 0, 0), 1: (30, 0, 0)})
    build.animate("/Rig", {0: 0, 1: 180}, "RotateZ")
    scanner = build.scanner(build.head())
    assert scanner.pose(0.5) @ (1, 0, 0, 1) == pytest.approx((15, 1, 0, 1))
    raw = scanner.scan(2)
    world = turned(raw.xyz, np.pi * seconds(raw)) + np.outer(seconds(raw), (30, 0, 0))
    assert len(raw) == 1080
    assert np.abs(outside_m(world, 60)).max() < 1e-3
    assert np.abs(Scanner(stage, noise=False, frame="world").scan(2).xyz - world).max() < 1e-3
    stage.GetAttributeAtPath("/Rig/Lidar.omni:sensor:Core:outputMotionCompensationState").Set("COMPENSATED")
    assert np.abs(Scanner(stage, noise=False).scan(2).xyz - turned(world - (6, 0, 0), -0.2 * np.pi)).max() < 1e-3
    assert np.array_equal(Scanner(stage, noise=False, compensated=False).scan(2).xyz, raw.xyz)


def test_a_given_velocity_skews_the_scan_and_takes_the_vehicle_along(build, stage):
    build.box("/Room", (0, 0, 0), 80)
    build.animate("/Rig", {0: (0, 0, 0), 1: (1, 0, 0)})
    build.animate("/Rig", {0: 90, 1: 90}, "RotateZ")
    build.box("/Rig/Mast", (1, 0, 0), 0.2)
    build.animate("/Cart", {0: (0, 0, 0), 1: (0, 0, 100)})
    build.box("/Cart/Box", (9, 0, 0), 2)
    scanner = build.scanner(build.head(elevations=(0, 2)))
    still, cloud = (
        Scanner(stage, motion="off", noise=False).scan(),
        scanner.scan(velocity=Velocity((30, 0, 0), (0, 0, 1))),
    )
    world = turned(turned(cloud.xyz, seconds(cloud)) + np.outer(seconds(cloud), (30, 0, 0)), np.pi / 2)
    assert np.abs(outside_m(world[cloud.instance == 1], 40)).max() < 1e-3
    assert np.abs(outside_m(world[cloud.instance == 3] - (9, 0, 0), 1)).max() < 1e-3
    assert cloud.xyz[cloud.instance == 2] == pytest.approx(still.xyz[still.instance == 2], abs=1e-3)
    assert np.count_nonzero(cloud.instance == 2) == 26


@pytest.mark.parametrize("seed", range(5))
def test_a_velocity_is_recovered_from_two_poses(seed):
    random = np.random.default_rng(seed)
    velocity = Velocity(random.normal(size=3) * 20, random.normal(size=3) * 3)
    later = np.array(Gf.Matrix4d(Gf.Rotation(Gf.Vec3d(1, 2, 3), 50 * seed), Gf.Vec3d(4, 5, 6))).T
    found = Velocity.between(later @ velocity.poses(-0.1), later, 0.1)
    assert (*found.linear_m_s, *found.angular_rad_s) == pytest.approx((*velocity.linear_m_s, *velocity.angular_rad_s))
    with pytest.raises(LidarError, match="three finite"):
        Velocity((1, np.nan, 0))


def test_a_prepared_scan_is_traced_on_any_thread_without_the_stage(build, stage):
    build.animate("/Door", {0: (0, 0, 0), 1: (10, 0, 0)})
    build.wall("/Door/Wall", 10)
    scanner = build.scanner(build.pointer())
    prepared = [scanner.prepare(index) for index in range(8)]
    stage.GetRootLayer().Clear()
    with ThreadPoolExecutor(3) as threads:
        clouds = list(threads.map(lambda each: each.trace(), prepared))
    assert np.concatenate([each.range_m for each in clouds]) == pytest.approx(10 + np.arange(16) / 2)


@pytest.mark.parametrize("sensor", ["livox-mid360", "sick-tim781"])
def test_later_scans_replay_the_first_and_equal_a_fresh_scanner(build, stage, foreign_lidar, sensor):
    import drjit

    random = np.random.default_rng(0)
    turn = UsdGeom.Xformable(foreign_lidar).AddRotateZOp()
    for time_code in random.uniform(4, 30, 12):
        turn.Set(random.uniform(0, 90), time_code)
    build.box("/Landmark", (0, 0, 900), 1)
    for number in range(3):  # they come into range and leave again, so some scans are empty
        build.animate(f"/Cart{number}", {0: (4 + number, -150, 0), 1: (4 + number, 100 + 50 * number, 0)})
        build.box(f"/Cart{number}/Box", (0, 0, 0), (0.5, 30, 4))
    scanner = Scanner(stage, profile=load_profile(sensor))
    clouds, compiled = [scanner.scan(0)], drjit.detail.launch_stats()[1:]
    clouds += [scanner.scan(index) for index in range(1, 16)]
    assert drjit.detail.launch_stats()[1:] == compiled
    assert scanner._launcher._frozen.n_recordings == 1
    assert (len(clouds[0]), max(map(len, clouds)) > 100) == (0, True)
    for cloud in clouds[::3]:
        fresh = Scanner(scanner.scene, profile=scanner.profile).scan(cloud.index)
        assert all(np.array_equal(getattr(cloud, name), getattr(fresh, name)) for name in ("xyz", "instance", "ray"))


@pytest.mark.parametrize("ray_type", ["idealized", "gaussian-beam"])
@pytest.mark.parametrize("rays", [4, 360])
def test_a_replay_traces_every_ray_however_its_tables_grow_and_shrink(build, stage, ray_type, rays):
    build.box("/Room", (0, 0, 0), 30)
    birds = UsdGeom.PointInstancer.Define(stage, "/Birds")
    birds.CreatePrototypesRel().AddTarget(build.box("/Birds/Bird", (0, 0, 0), 0.1).GetPath())
    birds.CreateProtoIndicesAttr([0] * 144)
    keys_s = (0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, *np.linspace(0.31, 0.39, 15))
    for time_s in keys_s:
        birds.CreatePositionsAttr().Set([(number / 10, time_s, 5) for number in range(144)], time_s * 24)
    build.animate("/Rig", {time_s: (0, 0, time_s) for time_s in keys_s})
    scanner = build.scanner(build.head(rays, (0,), ray_type=ray_type))
    for cloud in map(scanner.scan, range(5)):
        assert cloud.range_m == pytest.approx(15 / np.abs(cloud.rays.direction).max(axis=1), abs=0.02)


@pytest.mark.parametrize(("path", "sign"), [("/Door", 1), ("/Rig", -1)])
def test_a_held_pose_lasts_until_the_next_key(build, stage, path, sign):
    stage.SetInterpolationType(Usd.InterpolationTypeHeld)
    build.animate(path, {key / 60: (key / 2, 0, 0) for key in range(20)})
    build.wall("/Door/Wall", 20)
    cloud = build.scanner(build.pointer(19_997)).scan(0)
    assert cloud.range_m == pytest.approx(20 + sign * (seconds(cloud) * 60 // 1) / 2, abs=1e-3)


@pytest.mark.skipif(not hasattr(Usd.Attribute, "HasSpline"), reason="this USD has no splines")
def test_a_spline_is_followed_through_its_knots(build, stage):
    from pxr import Ts

    knots, spline = {0: 0.0, 0.6: 0.0, 0.8: 1.0, 1: 0.0, 24: 0.0}, Ts.Spline("double")
    for time_code, x in knots.items():
        spline.SetKnot(Ts.Knot(typeName="double", time=time_code, value=x, nextInterp=Ts.InterpLinear))
    door = UsdGeom.Xform.Define(stage, "/Door")
    door.AddTranslateXOp(UsdGeom.XformOp.PrecisionDouble).GetAttr().SetSpline(spline)
    build.wall("/Door/Wall", 20)
    cloud = build.scanner(build.pointer(2000)).scan(0)
    assert cloud.range_m == pytest.approx(
        20 + np.interp(seconds(cloud) * 24, *zip(*knots.items(), strict=True)), abs=1e-3
    )


def test_16_bit_orientations_are_followed_without_chasing_their_rounding(build, stage):
    doors = UsdGeom.PointInstancer.Define(stage, "/Doors")
    doors.CreatePrototypesRel().AddTarget(build.box("/Doors/Door", (0, 0, 0), 2).GetPath())
    doors.CreateProtoIndicesAttr([0]), doors.CreatePositionsAttr([(10, 0, 0)])
    for key in range(6):  # 3 rad/s
        doors.CreateOrientationsAttr().Set([Gf.Quath(np.cos(key / 16), 0, 0, np.sin(key / 16))], key)
    job = build.scanner(build.pointer(500)).prepare(0)
    cloud = job.trace()
    assert cloud.range_m == pytest.approx(10 - 1 / np.cos(3 * seconds(cloud)), abs=5e-3)
    assert len(job.moving.pieces) == 3  # one between each two keys


def test_a_head_whose_ticks_drift_needs_one_kernel(build):
    build.box("/Room", (0, 0, 0), 20)
    head = build.head(360.37)
    scanner = build.scanner(replace(head, rotation=replace(head.rotation, window_deg=(10, 100.5))), target="ovrtx")
    clouds = [scanner.scan(index) for index in range(8)]
    assert {len(each) for each in clouds} == {each.ray_count for each in clouds} == {270, 273}
    assert scanner._launcher._frozen.n_recordings == 1


def test_the_kernel_also_runs_as_it_would_on_cuda_without_replay(build):
    import mitsuba

    build.animate("/Door", {0: (0, 0, 0), 1: (10, 0, 0)})
    build.wall("/Door/Wall", 10, opacity=0.5)
    scanner = build.scanner(build.pointer())
    scanner.scan(0)
    scanner._launcher._frozen.enabled = False
    with mitsuba.variant_context("scalar_rgb"):  # an application's own choice
        assert scanner.scan(3).range_m == pytest.approx([13, 13.5])
        assert mitsuba.variant() == "scalar_rgb"
