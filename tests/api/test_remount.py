"""The range offset follows a lidar into and out of a housing."""

import math
from dataclasses import replace

import pytest
from pxr import Usd, UsdGeom

from omni.lidar_profiles.api import (
    add_lidar,
    inspect_lidar,
    load_profile,
    read_lidar,
    read_mount,
    remount_lidar,
    update_lidar,
)
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.errors import LidarError

LIDAR = "/Robot/Lidar"
CORNER_M = math.hypot(0.05, 0.05)


@pytest.fixture
def lidar(stage):
    """In the middle of a 10 cm cube."""
    stage.DefinePrim("/Robot", "Xform")
    UsdGeom.Cube.Define(stage, "/Robot/Housing").CreateSizeAttr(0.1)
    return stage.GetPrimAtPath(add_lidar(stage, LIDAR, load_profile("rplidar-a1")).path)


def offset_m(stage):
    return read_lidar(stage.GetPrimAtPath(LIDAR)).detector.range_offset_m


def test_update_moves_a_lidar_out_of_its_housing_and_back(lidar, stage, tmp_path, capsys):
    file = str(tmp_path / "robot.usda")
    stage.Export(file)
    for at, expected_m, note in (("0,0,0.2", 0, "left its housing"), ("0,0,0", CORNER_M, "is inside /Robot/Housing")):
        assert main(["update", file, "--at", at, "-o", file]) == 0
        saved = Usd.Stage.Open(file)
        saved.Reload()
        assert offset_m(saved) == pytest.approx(expected_m, abs=0.002) and note in capsys.readouterr().out


def test_the_offset_grows_off_centre_and_undo_is_exact(lidar, stage):
    before = stage.GetRootLayer().ExportToString()
    edit = remount_lidar(lidar, position_m=(0.03, 0, 0))
    assert offset_m(stage) == pytest.approx(math.hypot(0.08, 0.05), abs=0.002)
    edit.undo()
    assert stage.GetRootLayer().ExportToString() == before


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_offset_of_the_users_own_stays(lidar, stage, by_hand):
    if by_hand:
        lidar.GetAttribute("omni:sensor:Core:rangeOffsetM").Set(0.125)
    else:
        update_lidar(lidar, {"range_offset_m": 0.125})
    remount_lidar(lidar, position_m=(0, 0, 0.2))
    assert offset_m(stage) == 0.125


def test_another_sensor_faces_the_same_way(lidar, stage):
    remount_lidar(lidar, position_m=(0, 0, 0.2), rpy_deg=(0, 5, 30))
    remount_lidar(lidar, load_profile("sick-tim781"))  # its front is at 90° in the sensor frame
    prim = stage.GetPrimAtPath(LIDAR)
    assert (read_lidar(prim).recipe.sensor, read_mount(prim).rpy_deg) == ("sick-tim781", (0, 5, 30))


def test_a_refused_mount_leaves_the_old_sensor(lidar, stage):
    before = stage.GetRootLayer().ExportToString()
    with pytest.raises(LidarError, match="roll, pitch and yaw"):
        remount_lidar(lidar, load_profile("sick-tim781"), rpy_deg=(1, 2))
    assert stage.GetRootLayer().ExportToString() == before


def test_a_lidar_that_does_not_work_can_still_be_moved(lidar, stage):
    lidar.GetAttribute("omni:sensor:Core:farRangeM").Set(0)
    remount_lidar(lidar, position_m=(0, 0, 0.2))
    assert read_mount(stage.GetPrimAtPath(LIDAR)).position_m == (0, 0, 0.2)


def test_a_new_sensor_gets_its_own_offset(lidar, stage):
    remount_lidar(lidar, load_profile("rplidar-a3"), position_m=(0.03, 0, 0))
    assert offset_m(stage) == pytest.approx(math.hypot(0.08, 0.05), abs=0.002)
    assert inspect_lidar(stage.GetPrimAtPath(LIDAR)).hand_edits == ()


def test_a_profile_without_a_recipe_is_followed_too(lidar, stage):
    stage.RemovePrim(LIDAR)
    add_lidar(stage, LIDAR, replace(load_profile("rplidar-a1"), name="Mine"))
    assert offset_m(stage) == pytest.approx(CORNER_M, abs=0.002)
    remount_lidar(stage.GetPrimAtPath(LIDAR), position_m=(0, 0, 0.2))
    assert offset_m(stage) == 0


def test_a_housing_below_the_lidar_is_where_usd_draws_it(lidar, stage):
    """It goes along only where the lidar's schema is registered."""
    stage.RemovePrim("/Robot/Housing")
    UsdGeom.Cube.Define(stage, f"{LIDAR}/Housing").CreateSizeAttr(0.1)
    remount_lidar(lidar, position_m=(2, 0, 0))
    cube = UsdGeom.XformCache().GetLocalToWorldTransform(stage.GetPrimAtPath(f"{LIDAR}/Housing"))
    assert offset_m(stage) == pytest.approx(CORNER_M if cube.ExtractTranslation()[0] else 0, abs=0.002)
