"""What test_kit.py plays inside Kit: `scenarios.py [MODULE.]NAME [KIT ARGUMENTS]`.

Modules that belong to an extension exist only while it is enabled, so each scenario imports them as it goes.
"""

import sys
import time
from contextlib import chdir
from importlib import import_module
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path

from pxr import Sdf, Usd, UsdGeom
from session import EXTENSION, Session, ui

TITLE = "Lidar Profiles"
MOTION_BVH = "/renderer/raytracingMotion"


def setting(path):
    return import_module("carb.settings").get_settings().get(path)


def execute(command, **arguments):
    succeeded, result = import_module("omni.kit.commands").execute(command, **arguments)
    assert succeeded
    return result


def lidars(stage):
    return [prim for prim in stage.Traverse() if prim.GetTypeName() == "OmniLidar"]


def lidar_value(stage, name):
    (prim,) = lidars(stage)
    return prim.GetAttribute(f"omni:sensor:Core:{name}").Get()


def assert_nothing_is_left(kit):
    assert not any(kit.menu.menus.values())
    assert not import_module("omni.kit.actions.core").get_action_registry().actions
    assert not import_module("omni.kit.commands")._classes
    assert not [window for window in ui.Workspace.get_windows() if window.title == TITLE and window.visible]
    assert not [name for name in sys.modules if name.startswith(EXTENSION)]


def end_to_end(kit):
    kit.enable_with_menus()
    assert Path(sys.modules[EXTENSION].__file__).is_relative_to(kit.folder)
    assert not {"matplotlib", "PIL", "mitsuba", "drjit"} & set(sys.modules)
    stage = kit.new_stage()
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/World").GetPrim())
    before = stage.GetRootLayer().ExportToString()

    kit.open_panel()
    kit.section("PreflightSection").checks_after_edits = False
    kit.finish("preflight:after_edit")
    kit.section("PreflightSection").report = None
    kit.type_into("search", "tim781")
    kit.click("sensor:sick-tim781")
    kit.click("create")
    assert lidar_value(stage, "scanType") == "ROTARY"
    assert lidar_value(stage, "scanRateBaseHz") == 15

    kit.click("form:solid-state")
    assert lidar_value(stage, "scanType") == "SOLID_STATE"
    assert len(lidar_value(stage, "emitterState:s001:fireTimeNs")) == 811

    assert kit.text("preflight:summary") == "Not run yet"
    kit.run_job("preflight")
    assert "ran on 1 of 1" in kit.text("preflight:checker")
    assert "error" not in kit.text("preflight:summary")
    assert "sensor_checker" in sys.modules

    kit.click("motion_bvh")
    assert setting(f"{MOTION_BVH}/enabled") is True
    kit.click("motion_bvh:copy")
    Path("launch_flags.txt").write_text(import_module("omni.kit.clipboard").paste())
    kit.click("compensation:COMPENSATED")
    assert lidar_value(stage, "outputMotionCompensationState") == "COMPENSATED"
    kit.screenshot("end_to_end.png")

    undo = import_module("omni.kit.undo")
    for _ in ("compensation", "Motion BVH", "toggle", "create"):
        assert undo.undo()
        kit.frames()
    assert not undo.can_undo()
    assert stage.GetRootLayer().ExportToString() == before
    assert setting(f"{MOTION_BVH}/enabled") is None

    kit.disable()
    assert_nothing_is_left(kit)
    UsdGeom.Xform.Define(stage, "/World/Later")  # must reach no listener of the dead panel
    kit.new_stage()


def menus_and_export(kit):
    kit.enable_with_menus()
    stage = kit.new_stage()
    kit.click_menu("Create", TITLE, "SICK", "TiM781")
    assert lidar_value(stage, "farRangeM") == 25

    kit.open_panel()
    assert kit.menu.widgets[f"Window/{TITLE}"].checked
    kit.click("sensor:blickfeld-cube1")
    kit.click("export")
    file = Path("cube.usda").resolve()
    import_module("omni.kit.window.file_exporter").get_file_exporter().click_save(file)
    kit.frames()
    assert len(lidar_value(Usd.Stage.Open(str(file)), "emitterState:s001:fireTimeNs")) == 5850

    kit.click_menu("Window", TITLE)
    assert not kit.panel().visible
    assert not kit.menu.widgets[f"Window/{TITLE}"].checked
    ui.Workspace.show_window(TITLE, True)  # as when Kit restores a layout
    kit.frames()
    assert kit.panel().visible


def refusals_in_the_panel(kit):
    kit.enable_with_menus()
    kit.open_panel()
    kit.click("sensor:blickfeld-cube1")
    kit.click("create")
    assert "No stage" in kit.text("message")

    stage = kit.new_stage()
    stage.GetRootLayer().SetPermissionToEdit(False)
    kit.click("create")
    assert "locked" in kit.text("message")
    undo = import_module("omni.kit.undo")
    assert not lidars(stage) and not undo.can_undo() and not undo.redo()

    stage.GetRootLayer().SetPermissionToEdit(True)
    kit.click("create")
    created = stage.GetRootLayer().ExportToString()
    kit.click("form:rotary")
    assert "rotary" in kit.text("message")
    assert stage.GetRootLayer().ExportToString() == created
    assert undo.undo() and not lidars(stage) and not undo.can_undo()


def hot_reload(kit):
    kit.enable_with_menus()
    stage = kit.new_stage()
    kit.open_panel()
    execute("SetLidarMotionBvh", enabled=True)
    execute("CreateLidarProfile", sensor="sick-tim781")

    source = kit.folder / "omni/lidar_profiles/core/errors.py"
    source.write_text(source.read_text() + "\nRELOADED = True\n")
    deadline = time.monotonic() + 15
    while not hasattr(sys.modules.get(f"{EXTENSION}.core.errors"), "RELOADED"):
        assert time.monotonic() < deadline, "Kit did not reload the extension"
        kit.frames(1)
    kit.frames()

    assert [len(items) for items in kit.menu.menus.values()] == [1, 1]
    assert kit.panel().visible
    state = import_module(f"{EXTENSION}.kit.settings").motion_bvh()
    assert state.enabled and not state.enabled_at_launch
    kit.click("form:solid-state")
    assert lidar_value(stage, "scanType") == "SOLID_STATE"
    for _ in ("toggle", "create, by the code from before the reload"):
        import_module("omni.kit.undo").undo()
    assert not lidars(stage)
    kit.disable()
    assert_nothing_is_left(kit)


def kit_test_cases(kit):
    kit.enable_with_menus()
    kit.enable("omni.kit.test")
    runner = import_module("omni.kit.test")
    cases = runner.find_tests(f"{EXTENSION}.kit")
    sources = (kit.folder / "omni/lidar_profiles/kit/tests").glob("test_*.py")
    assert len(cases) == sum(source.read_text().count("def test_") for source in sources) > 0
    for case in cases:
        print(case.id(), flush=True)
        kit.wait(runner.run_test(case))


def headless(kit):
    """An app with none of the optional extensions, and no library but numpy and USD."""
    sys.modules["omni.kit.menu.utils"] = None
    for module, distributions in packages_distributions().items():
        if module not in sys.modules and not {"numpy", "omniverse-kit", "ovui"} & set(distributions):
            sys.modules[module] = None
    kit.enable()
    stage = kit.new_stage()
    execute("CreateLidarProfile", sensor="velodyne-vlp32c")
    assert lidar_value(stage, "numberOfEmitters") == 32
    assert execute("RunLidarPreflight").ok
    ui.Workspace.show_window(TITLE, True)
    kit.frames()
    assert kit.panel().visible
    kit.disable()


def redo_on_a_locked_layer(kit):
    kit.enable()
    stage = kit.new_stage()
    execute("CreateLidarProfile", sensor="sick-tim781")
    undo = import_module("omni.kit.undo")
    undo.undo()
    stage.GetRootLayer().SetPermissionToEdit(False)
    assert not undo.redo() and not lidars(stage)
    stage.GetRootLayer().SetPermissionToEdit(True)
    assert undo.redo() and lidars(stage)


def launched_with_motion_bvh(kit):
    kit.enable()
    state = import_module(f"{EXTENSION}.kit.settings").motion_bvh()
    assert state.enabled_at_launch and not state.needs_restart
    assert setting(f"{MOTION_BVH}/enabledForHydraEngines") == "0,1,2,3,4"
    assert "Restart" in execute("SetLidarMotionBvh", enabled=False).notes[0]
    assert not execute("SetLidarMotionBvh", enabled=True).notes


def manual(kit):
    sys.path.append(str(Path(__file__).parents[1] / "docs"))  # not the checkout, which has the extension's code too
    examples = import_module("examples")
    launched_with_motion_bvh(kit)
    stage = kit.new_stage()
    Path("checkout").mkdir()
    with chdir("checkout"):
        examples.lay_out_checkout()
        examples.run_page("docs/reference/kit.md")
    assert Path("checkout/kit-exts", EXTENSION, "extension.toml").exists()
    assert lidar_value(stage, "scanType") == "SOLID_STATE" and lidar_value(stage, "farRangeM") == 20


def isaac_version_and_fixes(kit):
    kit.enable("isaacsim.core.version")
    kit.enable_with_menus()
    stage = kit.new_stage()
    spinning = execute("CreateLidarProfile", sensor="velodyne-vlp32c", parameters={"rate_hz": 20})
    kit.open_panel()
    kit.click("sensor:blickfeld-cube1")
    kit.click("create")
    assert "6.0.1 crashes with two scan rates" in kit.text("message")
    assert {finding.rule for finding in execute("RunLidarPreflight").errors} == {"mixed-scan-rates"}
    assert execute("RunLidarPreflight", target="kit107").target == "kit107"

    tick_rate = stage.GetPrimAtPath(spinning.path).GetAttribute("omni:sensor:tickRate")
    tick_rate.Set(60)
    broken = stage.GetRootLayer().ExportToString()
    kit.run_job("preflight")
    kit.click("fix")
    kit.run_job("message:offer", "preflight")
    assert tick_rate.Get() == 20
    assert import_module("omni.kit.undo").undo()
    assert stage.GetRootLayer().ExportToString() == broken
    assert "from kit110 to ovrtx" in execute("ConvertLidars", target="ovrtx").notes[0]
    assert import_module("omni.kit.undo").undo()
    assert stage.GetRootLayer().ExportToString() == broken


def play_driver(kit):
    kit.enable("omni.timeline")
    kit.enable_with_menus()
    stage = kit.new_stage()
    kit.open_panel()
    execute("CreateLidarProfile", sensor="livox-mid70", parameters={"stored_scans": 2})
    timeline, before = import_module("omni.timeline").get_timeline_interface(), stage.GetRootLayer().ExportToString()

    def elevations(seconds):
        timeline.set_current_time(seconds)
        kit.frames()
        return tuple(lidar_value(stage, "emitterState:s001:elevationDeg"))

    first = elevations(0)
    timeline.play()
    assert elevations(0.1) == first  # it is opt-in
    kit.click("scans:drive")
    assert elevations(0.1) == tuple(lidar_value(stage, "emitterState:s002:elevationDeg"))
    assert len({elevations(scan / 10) for scan in range(5)}) == 5
    assert "The driver is writing" in kit.text("scans:delivered")
    timeline.stop()
    assert elevations(0.1) == first and not stage.GetSessionLayer().subLayerPaths
    timeline.play()
    assert elevations(0.3) != first
    kit.disable()
    assert elevations(0.3) == first and stage.GetRootLayer().ExportToString() == before


def spec_folders(kit):
    kit.enable_with_menus()
    stage = kit.new_stage()
    execute("CreateLidarProfile", sensor="mine")
    assert len(lidars(stage)) == 1
    kit.open_panel()
    assert "broken.toml" in kit.text("catalog:problem")


def in_pip_installed_isaac_sim(kit):
    manager = import_module("omni.kit.app").get_app().get_extension_manager()
    assert "omni.kit.pip_archive" not in {extension["name"] for extension in manager.get_extensions()}
    kit.enable("isaacsim.core.version")
    kit.enable()
    assert import_module(f"{EXTENSION}.kit.settings").preflight_options()["isaac"] == "6.2.0"
    stage = kit.new_stage()
    execute("CreateLidarProfile", sensor="sick-tim781")
    assert execute("RunLidarPreflight").checked_by_nvidia == ("/sick_tim781",)
    ui.Workspace.show_window(TITLE, True)
    kit.frames()
    kit.click("export")
    assert "Enable it in Window > Extensions" in kit.text("message")

    # Isaac Sim's own folder of profiles is found, though its extension is not enabled.
    camera = UsdGeom.Camera.Define(stage, "/Old").GetPrim()
    camera.CreateAttribute("cameraSensorType", Sdf.ValueTypeNames.Token).Set("lidar")
    camera.CreateAttribute("sensorModelConfig", Sdf.ValueTypeNames.String).Set("ZVISION_ML30S")
    kit.run_job("preflight")
    kit.run_job("convert", "preflight")
    assert stage.GetPrimAtPath("/Old").GetTypeName() == "OmniLidar", kit.text("message")


def numpy_in_the_pip_archive(kit):
    assert find_spec("numpy") is None
    kit.enable()
    assert "omni.kit.pip_archive" in sys.modules["numpy"].__file__


def app(kit):
    kit.frames()
    assert setting("/app/window/title") == TITLE
    assert setting("/app/hangDetector/timeout") == 120  # from Kit's own base editor
    assert kit.panel().visible
    launched_with_motion_bvh(kit)


if __name__ == "__main__":
    name, *kit_arguments = sys.argv[1:]
    session = Session(kit_arguments)
    try:
        module, _, function = name.rpartition(".")
        getattr(import_module(module or __name__), function)(session)
        session.frames()
    finally:
        status = session.shutdown()
    print(f"{name} passed", flush=True)
    sys.exit(status)
