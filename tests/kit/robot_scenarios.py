"""The main job on robots that others made, and scanning while a simulation runs."""

import gc
import os
import runpy
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pxr import Sdf, Usd, UsdGeom

POINTS = "/LidarProfilesPreview"


def main_job(kit):
    kit.enable_with_menus()
    real = SimpleNamespace(**runpy.run_path(f"{os.environ['CHECKOUT']}/tests/cli/test_real_robots.py"))
    asset, link_name, sensor, height_m, roll_deg = real.ROBOTS[os.environ["ROBOT"]]
    site = Usd.Stage.CreateNew("site.usda")
    UsdGeom.SetStageUpAxis(site, "Z"), UsdGeom.SetStageMetersPerUnit(site, 1)
    for name, file in (("Warehouse", "warehouse/warehouse.usda"), ("Robot", asset)):
        prim = site.DefinePrim(f"/World/{name}")
        prim.GetReferences().AddReference(os.path.relpath(Path(os.environ["SHARED"], "real", file)))
    UsdGeom.Xformable(prim).AddTranslateOp().Set((0.5, -1, height_m + 0.04))
    UsdGeom.Xformable(prim).AddRotateZOp().Set(40)
    site.Save()
    link = next(prim.GetPath() for prim in site.Traverse() if prim.GetName() == link_name)

    stage = kit.open_stage("site.usda")
    kit.open_panel()
    kit.panel().window.width, kit.panel().window.height = 1100, 1150
    kit.panel().window.position_x, kit.panel().window.position_y = 20, 30
    kit.select(link)
    kit.type_into("search", sensor)
    kit.click(f"sensor:{import_module('omni.lidar_profiles.api').load_profile(sensor).recipe.sensor}")
    kit.type_into("rpy", f"{roll_deg}, 0, 0")
    kit.click("create")
    assert "rangeOffsetM" in kit.text("message")
    lidar = kit.text("selection")
    assert lidar.startswith(f"{link}/")
    kit.screenshot(f"{os.environ['ROBOT']}-created.png")
    check_and_preview(kit)
    kit.screenshot(f"{os.environ['ROBOT']}-previewed.png")

    # Kit's File > Save As does not run here. tests/ui clicks the standalone window's.
    import_module("omni.lidar_profiles.usd.stages").save_stage(stage, "elsewhere/site.usda")
    stage = kit.open_stage("elsewhere/site.usda")
    assert not stage.GetPrimAtPath(POINTS)
    kit.click(f"lidar:{lidar}")
    kit.type_into("parameter:far_m", "11")
    kit.type_into("mount:yaw", "30")
    assert stage.GetPrimAtPath(lidar).GetAttribute("omni:sensor:Core:farRangeM").Get() == 11
    check_and_preview(kit)
    kit.screenshot(f"{os.environ['ROBOT']}-edited.png")

    kit.click("section:Capture")
    kit.type_into("capture:folder", str(Path("scan").resolve()))
    kit.click("capture:noise")
    kit.run_job("capture:start", "capture")
    (file,) = Path("scan").rglob("lidar.bin")
    in_sensor_m = np.fromfile(file, np.float32).reshape(-1, 4)[:, :3]
    in_sensor_m = in_sensor_m[np.linalg.norm(in_sensor_m, axis=1) > 0.6]  # nearer ones are on the robot
    cos, sin, turn = np.cos(np.radians(30)), np.sin(np.radians(30)), np.cos(np.radians(roll_deg))
    in_link_m = in_sensor_m * (1, turn, turn) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    link_to_world = np.array(UsdGeom.Xformable(stage.GetPrimAtPath(link)).ComputeLocalToWorldTransform(0))
    points_m = in_link_m @ link_to_world[:3, :3] + link_to_world[3, :3]
    misses_m = real.distances_to_warehouse_m(stage, link_to_world[3, :3], points_m)
    print(f"{len(points_m)} points, at most {misses_m.max() * 1e3:.3f} mm from the warehouse")
    assert len(points_m) > 0.7 * len(
        import_module("omni.lidar_profiles.core.rays").rays(kit.panel().state.selection.profile)
    )
    assert misses_m.max() < 0.001


def check_and_preview(kit):
    kit.run_job("preflight")
    assert "ran on 1 of 1" in kit.text("preflight:checker")
    assert not any(word in kit.text("preflight:summary") for word in ("error", "warning"))
    kit.run_job("preview")
    assert kit.sees("preview:picture") and not kit.sees("preview:losses") and not kit.sees("preflight:stale")


def scanning_during_play(kit):
    kit.enable("omni.timeline")
    kit.enable_with_menus()
    kit.open_panel()
    stage = kit.new_stage()
    UsdGeom.Cube.Define(stage, "/Room").CreateSizeAttr(1000)
    kit.click("create")
    kit.click("section:Capture")
    kit.type_into("capture:folder", str(Path("scan").resolve()))
    timeline = import_module("omni.timeline").get_timeline_interface()
    settings = import_module("carb.settings").get_settings()

    library = import_module("omni.lidar_profiles")
    scanner, of_a_copy = library.Scanner(stage), library.Scanner(Usd.Stage.Open(stage.Flatten()))

    def is_refused():
        kit.run_job("preview")
        if not kit.sees("message"):
            assert kit.sees("preview:picture") and scanner.prepare()
            return False
        with pytest.raises(library.LidarError, match="Press Stop"):
            scanner.scan()
        assert of_a_copy.prepare()
        assert "Press Stop" in kit.text("message")
        kit.click("message:close")
        kit.run_job("capture:start", "capture")
        assert "Press Stop" in kit.text("message") and not Path("scan").exists()
        return True

    settings.set("/physics/updateToUsd", False)
    assert not is_refused() and stage.GetPrimAtPath(POINTS)
    timeline.play()
    assert is_refused() and not stage.GetPrimAtPath(POINTS)
    settings.set("/physics/updateToUsd", True)
    assert not is_refused()

    for engine, is_stale in (("Newton", True), ("PhysX", False)):
        sys.modules["isaacsim.physics.newton"] = SimpleNamespace(get_active_physics_engine=engine.__str__)
        assert is_refused() == is_stale
    kit.enable("omni.physx.fabric")
    assert is_refused()
    timeline.stop()
    assert not is_refused()


def a_closed_stage_is_let_go(kit):
    """USD would otherwise open the file again with the edits that the user discarded."""
    gc.disable()  # a collection may not come before the file is opened again
    kit.enable_with_menus()
    room = str(kit.folder / "data/examples/room.usda")
    kit.open_stage(room)
    kit.open_panel()
    kit.select("/World/Robot")
    kit.click("create")
    kit.run_job("preview")
    kit.run_job("self_check")
    assert "unsaved work" in kit.text("message")
    kit.click("tab:Data")
    kit.new_stage()
    import_module("omni.kit.undo").clear_stack()  # the undo steps belong to the application
    kit.frames()
    assert not Sdf.Layer.Find(room)
