"""The angles are those in the sources of the vendors' ROS drivers, which docs/reference/ros.md names."""

import numpy as np
import pytest
from pxr import UsdGeom

from omni.lidar_profiles import Scanner, create_lidar, load_profile
from omni.lidar_profiles.core.rays import rays, wrap_deg
from omni.lidar_profiles.formats.laser_scan import scan_slots
from omni.lidar_profiles.formats.ros_layouts import LAYOUTS
from omni.lidar_profiles.sensors import catalog


@pytest.mark.parametrize(
    ("sensor", "first_deg", "count"),
    [
        ("slamtec-rplidar-a2", -180, 800),
        ("ydlidar-g4", -180, 1286),
        ("ldrobot-ld19", 0, 450),
        ("robotis-lds01", 0, 360),
        ("sick-tim781", -135, 811),
        ("hokuyo-ust10lx", -135, 1081),
    ],
)
def test_a_scan_begins_at_its_drivers_angle(sensor, first_deg, count):
    slots = scan_slots(load_profile(sensor))
    assert slots.first_deg == pytest.approx(first_deg, abs=0.3 if sensor == "ydlidar-g4" else 1e-6)
    assert len(slots.is_fired) == count


def test_every_planar_sensor_has_rising_slots_of_one_count_that_hold_its_rays():
    planar = [
        spec.id for spec in catalog().values() if np.size(getattr(spec.values.get("elevation_deg"), "value", ())) == 1
    ]
    profiles = [profile for profile in map(load_profile, planar) if profile.is_planar]
    assert len(profiles) >= 36
    for profile in profiles:
        counts = set()
        for scan in range(4):
            slots, azimuth_deg = scan_slots(profile, scan), rays(profile, scan).azimuth_deg - profile.front_azimuth_deg
            placed_deg = slots.first_deg + slots.step_deg * slots.nearest(azimuth_deg)
            assert slots.step_deg > 0 and slots.step_ns > 0 and slots.is_fired.sum() == len(azimuth_deg), profile.name
            assert np.abs(wrap_deg(placed_deg - azimuth_deg)).max() < 1e-3, profile.name
            counts.add(len(slots.is_fired))
        assert len(counts) == 1, profile.name


@pytest.mark.parametrize("form", ["rotary", "solid-state"])
@pytest.mark.parametrize("clockwise", [False, True])
@pytest.mark.parametrize("start_deg", [0, -135, 135, 180, 100])
def test_a_window_is_never_split(start_deg, clockwise, form):
    values = {"channels": 1, "points_per_turn": 720, "window_deg": (-135, 135), "clockwise": clockwise, "form": form}
    slots = scan_slots(load_profile("custom", start_azimuth_deg=start_deg, **values))
    assert (slots.first_deg, slots.step_deg) == pytest.approx((-135, 0.5))
    assert len(slots.is_fired) == slots.is_fired.sum() == 541


@pytest.mark.parametrize("sensor", ["ydlidar-x2", "ydlidar-x4", "ydlidar-tmini-plus", "ydlidar-g4"])
def test_every_ydlidar_lists_its_ranges_from_behind(stage, sensor):
    UsdGeom.SetStageUpAxis(stage, "Z"), UsdGeom.SetStageMetersPerUnit(stage, 1)
    room = UsdGeom.Sphere.Define(stage, "/Room")
    room.CreateRadiusAttr(2), room.AddTranslateOp().Set((0.6, 0.8, 0))
    scanner = Scanner(stage, create_lidar(stage, "/Lidar", sensor), noise=False)
    scan = LAYOUTS["laserscan"](scanner.profile, "laser").publish(scanner.scan(1), 0).message
    assert scan.angle_min == pytest.approx(-np.pi, abs=scan.angle_increment * 1.001)
    angle = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    along_m = 0.6 * np.cos(angle) + 0.8 * np.sin(angle)
    np.testing.assert_allclose(scan.ranges, along_m + np.sqrt(along_m**2 + 3), atol=0.02)
