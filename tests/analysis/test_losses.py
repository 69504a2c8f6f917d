"""An empty cloud always has a reason. The lidar is one level ring of 3,600 rays, so shares follow from angles."""

import math
from pathlib import Path

import pytest
from pxr import Gf, UsdGeom

from omni.lidar_profiles import create_lidar, load_profile
from omni.lidar_profiles.analysis import find_losses, read_preview
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.datasets import capture
from omni.lidar_profiles.scan import Scanner

pytest.importorskip("mitsuba")

CASES = Path(__file__).parent / "cases"
RING = {"channels": 1, "points_per_turn": 3600, "near_m": 1, "far_m": 50, "angle_noise_deg": 0}


def box(stage, path, centre, size, grey=0.5):
    cube = UsdGeom.Cube.Define(stage, path)
    cube.CreateSizeAttr(size)
    cube.AddTranslateOp().Set(Gf.Vec3d(*centre))
    cube.CreateDisplayColorAttr([(grey,) * 3])


def losses(stage, path="/World/Lidar", **parameters):
    create_lidar(stage, path, load_profile("custom", **RING | parameters))
    return read_preview(stage)().losses


def lost(found):
    return {cause: count for cause, count in found.rays.items() if count}


def rays_within(half_width_m, distance_m):
    return pytest.approx(3600 * math.atan(half_width_m / distance_m) / math.pi, abs=1.5)


@pytest.mark.parametrize("parent", ["/World", "/World/Robot"])
def test_a_housing_is_named(stage, parent):
    create_lidar(stage, f"{parent}/Lidar", load_profile("custom", **RING))
    box(stage, "/World/Room", (0, 0, 0), 10)
    box(stage, f"{parent}/Case", (0, 0, 0), 0.1)
    found = read_preview(stage)().losses
    assert lost(found) == {"housing": 3600} and found.returned == 0
    assert f"All rays end in the housing: {parent}/Case, 0.05 to 0.0707 m away" in str(found)


def test_a_wall_that_is_merely_close_is_no_housing(stage):
    box(stage, "/World/Wall", (0.6, 0, 0), 1)
    found = losses(stage)
    assert lost(found).keys() == {"near range", "nothing there"} and found.rays["near range"] == rays_within(0.5, 0.1)
    assert "inside the near range of 1 m: /World/Wall" in found.reasons[0] and "nearRangeM" in found.reasons[0]


def test_the_echo_gap_is_named_where_it_is_the_near_limit(stage):
    box(stage, "/World/Room", (0, 0, 0), 1)
    assert "range of 2 m" in (text := str(losses(stage, echo_gap_m=2))) and "minDistBetweenEchosM" in text


def test_a_scene_in_the_wrong_unit_is_beyond_range(stage):
    box(stage, "/World/Room", (0, 0, 0), 4000)
    found = losses(stage)
    assert lost(found) == {"beyond range": 3600}
    assert "beyond the range of 50 m: /World/Room, 2,000 to 2,830 m away" in str(found)


def test_a_black_room_is_too_dark(stage):
    box(stage, "/World/Room", (0, 0, 0), 60, grey=0.0001)
    found = losses(stage, min_reflectance=0.1, min_reflectance_range_m=50)
    assert lost(found) == {"too dark": 3600} and "10% reflectance at 50 m" in str(found)


def test_a_crate_that_leaves_before_the_rays_reach_it_is_not_too_dark(stage):
    box(stage, "/World/Crate", (-6, 0, 0), 2)
    stage.SetTimeCodesPerSecond(100)
    (place,) = UsdGeom.Xformable.Get(stage, "/World/Crate").GetOrderedXformOps()
    place.Set((-6, 0, 0), 0)
    place.Set((-6, 0, 30), 10)  # half a turn later it is 15 m up
    found = losses(stage, rate_hz=10)
    assert lost(found).keys() == {"motion or noise", "nothing there"}
    assert found.rays["motion or noise"] == rays_within(1, 5) and "They would see /World/Crate" in found.reasons[0]


def test_returns_that_are_lost_by_chance_are_not_too_dark(stage):
    box(stage, "/World/Room", (0, 0, 0), 10)
    create_lidar(stage, "/World/Lidar", load_profile("custom", **RING, lost_share=0.1))
    scanner = Scanner(stage)
    assert lost(find_losses(scanner, scanner.scan())) == {"motion or noise": pytest.approx(360, abs=72)}


def test_a_window_that_faces_away_from_the_scene(stage):
    box(stage, "/World/Crate", (-6, 0, 0), 2)
    found = losses(stage, window_deg=(-45, 45))
    assert lost(found) == {"window": 3600 - 901, "nothing there": 901}
    assert "90° wide, so 2,699 of 3,600 rays are not fired, and 227 of those would meet a surface" in found.reasons[0]


def test_a_sensors_own_window_is_no_reason(stage):
    assert str(losses(stage, window_deg=(-135, 135))).startswith("All rays meet nothing")


def test_a_full_cloud_needs_no_reason_but_can_be_asked(stage):
    box(stage, "/World/Crate", (3, 0, 0), 2)
    assert losses(stage) is None
    scanner = Scanner(stage)
    found = find_losses(scanner, scanner.scan())
    assert found.returned == rays_within(1, 2)
    assert sum(found.rays.values()) + found.returned == found.fired == 3600


def test_a_dataset_explains_its_first_empty_frame(stage, tmp_path):
    box(stage, "/World/Room", (0, 0, 0), 10)
    stage.SetTimeCodesPerSecond(10)
    scale = UsdGeom.Xformable.Get(stage, "/World/Room").AddScaleOp()
    scale.Set((1, 1, 1), 1)
    scale.Set((100, 100, 100), 2)
    create_lidar(stage, "/World/Lidar", load_profile("custom", **RING, rate_hz=10))
    captured = capture(stage, tmp_path, 4)
    assert lost(captured.losses) == {"beyond range": 3600}
    assert captured.notes[0].startswith("Frame 2 and 1 more have no points. All rays end beyond the range")


@pytest.mark.parametrize("command", ["preview", "scan"])
@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("near-limit-hides-scene", "inside the near range of 1 m: /World/Crate, 0.5 to 0.538 m away"),
        ("equal-window-bounds", "The window is 0° wide, so 3,596 of 3,600 rays are not fired"),
        ("housing", "All rays end in the housing: /Robot/lidar/housing"),
    ],
)
def test_the_commands_say_where_the_rays_went(tmp_path, capsys, command, case, reason):
    pytest.importorskip("matplotlib")
    output = tmp_path / ("scan.png" if command == "preview" else "dataset")
    assert main([command, str(CASES / f"{case}.usda"), "-o", str(output)]) == 0
    assert reason in capsys.readouterr().out
