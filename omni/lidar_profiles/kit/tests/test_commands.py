import tempfile
from pathlib import Path

import omni.kit.commands
import omni.kit.undo
from pxr import Gf, Usd, UsdGeom

from ...core.errors import LidarError
from ...core.files import ProtectedFileError
from ...usd.transforms import world_matrix
from .case import LIDAR, StageTestCase


class TestCommands(StageTestCase):
    def errors(self) -> list[str]:
        report = self.execute("RunLidarPreflight")
        return [finding.message for finding in report.findings if finding.severity == "error"]

    async def test_create_takes_a_free_path_under_the_default_prim(self) -> None:
        paths = [self.assert_one_exact_step("CreateLidarProfile", sensor="sick-tim781").path for _ in range(2)]
        self.assertNotEqual(*paths)
        for path in paths:
            self.assertEqual(self.stage.GetPrimAtPath(path).GetTypeName(), "OmniLidar")
            self.assertEqual(self.stage.GetPrimAtPath(path).GetParent().GetPath(), "/World")

    async def test_create_mounts_on_the_selected_xform(self) -> None:
        self.stage.DefinePrim("/World/Robot", "Xform")
        self.context.get_selection().set_selected_prim_paths(["/World/Robot"], True)
        self.assertEqual(self.execute("CreateLidarProfile", sensor="custom").path, "/World/Robot/custom")

    async def test_undoing_create_restores_the_selection(self) -> None:
        selection = self.context.get_selection()
        selection.set_selected_prim_paths(["/World"], True)
        self.assert_one_exact_step("CreateLidarProfile", sensor="blickfeld-cube1", path="/World/Lidar")
        self.assertEqual(selection.get_selected_prim_paths(), ["/World/Lidar"])
        omni.kit.undo.undo()
        self.assertEqual(selection.get_selected_prim_paths(), ["/World"])

    async def test_undo_and_redo_keep_to_the_first_edit_target(self) -> None:
        self.stage.SetEditTarget(self.stage.GetSessionLayer())
        before = self.layers()
        self.execute("CreateLidarProfile", sensor="sick-tim781", path=LIDAR)
        after = self.layers()
        self.stage.SetEditTarget(self.stage.GetRootLayer())
        omni.kit.undo.undo()
        self.assertEqual(self.layers(), before)
        omni.kit.undo.redo()
        self.assertEqual(self.layers(), after)
        self.assertFalse(self.stage.GetRootLayer().GetPrimAtPath(LIDAR))
        self.assertEqual(self.stage.GetEditTarget().GetLayer(), self.stage.GetRootLayer())

    def assert_axes(self, forward: tuple[float, ...], up: tuple[float, ...]) -> None:
        matrix = world_matrix(self.stage.GetPrimAtPath("/World/Link/Lidar"))
        self.assertTrue(Gf.IsClose(Gf.Vec3d(*matrix[0, :3]), forward, 1e-6), matrix)
        self.assertTrue(Gf.IsClose(Gf.Vec3d(*matrix[2, :3]), up, 1e-6), matrix)

    async def test_a_lidar_takes_its_links_frame_and_is_moved_in_one_step(self) -> None:
        UsdGeom.SetStageUpAxis(self.stage, "Z")
        UsdGeom.SetStageMetersPerUnit(self.stage, 1)
        UsdGeom.Xform.Define(self.stage, "/World/Link").AddRotateXOp().Set(180)
        lidar = "/World/Link/Lidar"
        self.execute("CreateLidarProfile", sensor="custom", path=lidar, rpy_deg=(0, 0, 90))
        self.assert_axes(forward=(0, -1, 0), up=(0, 0, -1))
        self.assert_one_exact_step("MoveLidar", path=lidar, position_m=(1, 2, 3))
        self.assertEqual(world_matrix(self.stage.GetPrimAtPath(lidar))[3, :3].round(6).tolist(), [1, -2, -3])
        self.assert_axes(forward=(0, -1, 0), up=(0, 0, -1))
        self.assert_one_exact_step("MoveLidar", path=lidar, upright=True)
        self.assert_axes(forward=(0, -1, 0), up=(0, 0, 1))
        self.assert_one_exact_step("MoveLidar", path=lidar, rpy_deg="0, 0, 0")
        self.assert_axes(forward=(1, 0, 0), up=(0, 0, -1))
        self.assert_one_exact_step("SetLidarRosNames", path=lidar, topic="front/scan")
        self.assertEqual(self.stage.GetPrimAtPath(lidar).GetAttribute("lidarProfiles:ros:topic").Get(), "/front/scan")

        self.stage.RemovePrim(lidar)
        self.execute("CreateLidarProfile", sensor="custom", path=lidar, upright=True)
        self.assert_axes(forward=(1, 0, 0), up=(0, 0, 1))

    async def test_export_replaces_no_file_of_the_stage_and_no_scene_unless_forced(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            used, scene = Path(folder, "used.usda"), Path(folder, "scene.usda")
            for file in (used, scene):
                file.write_text('#usda 1.0\ndef Xform "Robot" {}\n')
            self.stage.DefinePrim("/World/Robot").GetReferences().AddReference(str(used), "/Robot")
            self.assert_refused("composed from", "ExportLidarProfile", file=used, sensor="custom", force=True)
            with self.assertRaisesRegex(ProtectedFileError, "force=True"):
                self.execute("ExportLidarProfile", file=scene, sensor="custom")
            self.assertEqual(scene.read_text(), used.read_text())
            self.execute("ExportLidarProfile", file=scene, sensor="custom", force=True)
            self.assertIn("OmniLidar", scene.read_text())
            self.assert_refused("also the input", "ExportLidarProfile", file=scene, sensor=str(scene))

    async def test_convert_replaces_a_lidar_with_another_sensor(self) -> None:
        self.create()
        self.assert_one_exact_step("ConvertLidars", replace={LIDAR: "velodyne-vlp16"})
        self.assertEqual(self.attribute("numberOfEmitters").Get(), 16)

    async def test_update(self) -> None:
        self.create("velodyne-vlp32c")
        self.assert_one_exact_step("UpdateLidarProfile", path=LIDAR, parameters={"rate_hz": 20})
        self.assertEqual(self.attribute("scanRateBaseHz").Get(), 20)

    async def test_update_overwrites_an_edit_made_by_hand_only_when_told_to(self) -> None:
        self.create()
        self.attribute("farRangeM").Set(7.0)
        self.assert_refused("farRangeM", "UpdateLidarProfile", path=LIDAR, parameters={"far_m": 20})
        self.assert_one_exact_step("UpdateLidarProfile", path=LIDAR, parameters={"far_m": 20}, overwrite_edits=True)
        self.assertEqual(self.attribute("farRangeM").Get(), 20)

    async def test_set_representation(self) -> None:
        self.create()
        for form, scan_type in (("solid-state", "SOLID_STATE"), ("rotary", "ROTARY")):
            self.assert_one_exact_step("SetLidarRepresentation", path=LIDAR, form=form)
            self.assertEqual(self.attribute("scanType").Get(), scan_type)

    async def test_preflight_finds_a_fault_and_takes_no_undo_step(self) -> None:
        self.create()
        self.assertEqual(self.errors(), [])
        self.attribute("patternFiringRateHz").Set(0)
        self.assertTrue(self.errors())
        self.assertFalse(omni.kit.undo.can_undo())

    async def test_fix(self) -> None:
        self.create()
        tick_rate = self.stage.GetPrimAtPath(LIDAR).GetAttribute("omni:sensor:tickRate")
        tick_rate.Set(60.0)
        self.assert_one_exact_step("FixLidar", paths=LIDAR)
        self.assertEqual(self.stage.GetPrimAtPath(LIDAR).GetAttribute("omni:sensor:tickRate").Get(), 15)

    async def test_export_of_a_sensor_and_of_a_prim(self) -> None:
        self.create(far_m=20)
        with tempfile.TemporaryDirectory() as folder:
            for far_m, source in ((25, {"sensor": "sick-tim781"}), (20, {"path": LIDAR})):
                file = str(Path(folder, f"lidar_{far_m}.usda"))
                self.assertEqual(self.execute("ExportLidarProfile", file=file, **source).path, file)
                asset = Usd.Stage.Open(file)
                self.assertEqual(asset.GetDefaultPrim().GetAttribute("omni:sensor:Core:farRangeM").Get(), far_m)
        self.assertFalse(omni.kit.undo.can_undo())

    async def test_bad_arguments_are_refused_with_their_reason(self) -> None:
        self.create("blickfeld-cube1")
        self.assert_refused("sick-tim781", "CreateLidarProfile", sensor="sick-tim871")
        self.assert_refused("rate_hz", "CreateLidarProfile", sensor="sick-tim781", parameters={"rate_hz": -1})
        self.assert_refused("prim path", "CreateLidarProfile", sensor="sick-tim781", path="my lidar")
        self.assert_refused(LIDAR, "CreateLidarProfile", sensor="sick-tim781", path=LIDAR)
        self.assert_refused("no prim at /Nothing", "UpdateLidarProfile", path="/Nothing", parameters={})
        self.assert_refused("/World", "SetLidarRepresentation", path="/World", form="rotary")
        self.assert_refused("rotary", "SetLidarRepresentation", path=LIDAR, form="rotary")
        self.assert_refused("Did you mean /World", "CreateLidarProfile", sensor="custom", path="/Wrold/Lidar")
        self.assert_refused("roll, pitch and yaw", "MoveLidar", path=LIDAR, rpy_deg=(0, 90))
        self.assert_refused("Give position_m", "MoveLidar", path=LIDAR)
        self.assert_refused("True or False", "MoveLidar", path=LIDAR, upright="false")
        self.assert_refused("Did you mean scan", "InstallLidarLibraries", feature="scans")
        self.assert_refused("either sensor", "ExportLidarProfile", file="lidar.usda")
        self.assert_refused("URL", "ExportLidarProfile", file="omniverse://localhost/lidar.usda", path=LIDAR)

    async def test_a_locked_layer_is_refused(self) -> None:
        self.create()
        self.stage.GetRootLayer().SetPermissionToEdit(False)
        self.assert_refused("locked", "CreateLidarProfile", sensor="sick-tim781")
        self.assert_refused("locked", "SetLidarRepresentation", path=LIDAR, form="solid-state")

    async def test_a_refusal_keeps_what_can_be_redone(self) -> None:
        self.execute("CreateLidarProfile", sensor="sick-tim781", path=LIDAR)
        omni.kit.undo.undo()
        with self.assertRaises(LidarError):
            omni.kit.commands.execute("SetLidarRepresentation", path=LIDAR, form="solid-state")
        omni.kit.undo.redo()
        self.assertTrue(self.stage.GetPrimAtPath(LIDAR))

    async def test_no_stage_is_refused(self) -> None:
        await self.context.close_stage_async()
        self.assert_refused("No stage", "CreateLidarProfile", sensor="sick-tim781")
        self.assert_refused("No stage", "RunLidarPreflight")
