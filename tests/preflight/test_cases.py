"""Stages on which users were let down, each with its right outcome."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pxr import Sdf, Usd, UsdGeom

from omni.lidar_profiles import LidarError, check_stage, create_lidar, load_profile, read_lidar
from omni.lidar_profiles.api import convert_stage, export_lidar, update_lidar
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.preflight import fix_stage
from omni.lidar_profiles.prims.products import define_product
from omni.lidar_profiles.prims.runtimes import RUNTIMES

CASES = Path(__file__).parent / "cases"


def case(name):
    return Usd.Stage.Open(Sdf.Layer.OpenAsAnonymous(str(CASES / f"{name}.usda")))


@pytest.mark.parametrize(
    ("name", "options", "rule", "severity", "words"),
    [
        ("unreachable-stock-lidar", {"isaac": "5.1"}, "missing-asset", "note", "asset could not be read"),
        ("channel-zero-isaac5", {"isaac": "5.1"}, "channel-ids", "error", "holds 0"),
        ("channel-zero-isaac5", {"isaac": "5.0"}, "channel-ids", "warning", "unconfirmed"),
        ("product-as-model-name", {"isaac": "5.1"}, "model-identity", "note", "Acme_R4"),
        ("unapplied-state", {"isaac": "5.1"}, "state-not-applied", "warning", "s002"),
        ("equal-window-bounds", {}, "window-empty", "warning", "0° wide"),
        ("near-limit-hides-scene", {}, "scene-inside-near-range", "warning", "inside the near range"),
        ("point-instancer", {"isaac": "5.0"}, "point-instancer", "note", "no returns"),
        ("unmapped-material", {"isaac": "5.0"}, "unmapped-materials", "note", "1 of 1 surface"),
        ("ros-slices", {"isaac": "5.1"}, "ros-slices", "warning", "same sector"),
        ("ros-frame-sibling", {"isaac": "6.0.1"}, "ros-frame", "warning", "180°"),
        ("ovrtx-second-echo", {"ovrtx": "0.4"}, "second-echo", "note", "unreliable"),
        ("all-defaults", {}, "no-pattern", "warning", "No pattern is authored"),
    ],
)
def test_a_case_gets_its_finding_and_no_false_one(name, options, rule, severity, words):
    findings = check_stage(case(name), **options).findings
    (finding,) = (finding for finding in findings if finding.rule == rule)
    assert finding.severity == severity and words in finding.message
    others = {finding.rule for finding in findings if finding.severity != "note" or finding.rule == "other-runtime"}
    assert others <= {rule, "partial-scans"} if "ovrtx" in options else others <= {rule}


def test_a_fault_of_one_version_is_not_laid_on_another(found):
    assert "second-echo" not in found(case("ovrtx-second-echo"), ovrtx="0.7")
    assert found(case("ovrtx-second-echo"), ovrtx="0.4.1")["partial-scans"] == "warning"
    assert "point-instancer" not in found(case("point-instancer"), isaac="5.1")


def test_a_lidar_that_names_no_runtime_is_not_warned_of_one_runtimes_needs(found):
    stage = case("all-defaults")
    assert [found(stage, target=target)["partial-scans"] for target in (None, "kit110")] == ["note", "warning"]
    assert fix_stage(stage).notes == ()


def test_of_an_unread_lidar_only_the_authored_values_are_judged_and_none_is_fixed(author, found):
    stage = case("unreachable-stock-lidar")
    assert found(stage) == {"missing-asset": "note"}
    author(stage.GetPrimAtPath("/World/Lidar"), "float C:nearRangeM = 300", 'token C:scanType = "rotary"')
    before = stage.GetRootLayer().ExportToString()
    assert found(stage) == {"missing-asset": "note", "unknown-token": "error"}
    assert (fix_stage(stage).notes, stage.GetRootLayer().ExportToString()) == ((), before)


def test_one_missing_file_is_one_finding_and_usd_says_nothing(stage, tmp_path, capfd):
    for number in range(3):
        stage.DefinePrim(f"/Shelf{number}").GetReferences().AddReference("./shelf.usda")
    stage.GetRootLayer().Export(file := str(tmp_path / "site.usda"))
    capfd.readouterr()
    assert main(["check", file]) == 0
    printed = capfd.readouterr()
    assert (printed.out.count("shelf.usda"), "3 times" in printed.out, printed.err) == (1, True, "")


@pytest.mark.parametrize(("step_deg", "severity"), [(0.4, "warning"), (0.2, "note")])
def test_another_runtimes_attribute_is_a_warning_if_it_contradicts(stage, foreign_lidar, author, step_deg, severity):
    author(foreign_lidar, f"float C:rotPatternFiringResDeg = {step_deg}")
    (finding,) = check_stage(stage).findings
    assert (finding.rule, finding.severity, finding.repair is None) == ("other-runtime", severity, step_deg == 0.4)


def test_a_region_count_needs_its_arrays(stage, foreign_lidar, author, found):
    author(foreign_lidar, "uint C:rangeCount = 2")
    assert found(stage) == {"range-regions": "error"}


def test_forty_scans_can_be_stored_for_isaac_6_2(tmp_path, found):
    notes = export_lidar(load_profile("livox-mid360", stored_scans=40), file := tmp_path / "forty.usdc")
    stage = Usd.Stage.Open(str(file))
    stored = read_lidar(stage.GetDefaultPrim())
    assert len(stored.states) == 40 and "Isaac Sim 6.2" in notes[0]
    np.testing.assert_allclose(rays(stored, 39).direction, rays(load_profile("livox-mid360"), 39).direction, atol=1e-5)
    assert found(stage, isaac="6.2.0") == {}
    assert [found(stage, isaac=version)["emitter-budget"] for version in ("6.0.1", None)] == ["error", "warning"]
    with pytest.raises(LidarError, match="MiB"):
        convert_stage(stage, target="kit107")
    update_lidar(stage.GetDefaultPrim(), {"stored_scans": None})
    assert "emitter-budget" not in found(stage, isaac="6.0.1")


@pytest.mark.parametrize("isaac", ["5.1", "6.0.1"])
def test_the_product_that_isaac_makes_at_run_time_is_healthy(stage, author, isaac):
    create_lidar(stage, "/Lidar", load_profile("velodyne-vlp16"), target="kit107" if isaac == "5.1" else "kit110")
    ids = stage.DefinePrim("/Lidar/RenderedOutputs/Ids", "RenderVar")
    author(ids, 'string sourceName = "StableIdMap"')
    stage.GetRelationshipAtPath("/Lidar/RenderedOutputs.orderedVars").AddTarget(ids.GetPath())
    with Usd.EditContext(stage, stage.GetSessionLayer()):
        stage.DefinePrim("/Render/Replicator", "RenderProduct").CreateRelationship("camera").SetTargets(["/Lidar"])
    report = check_stage(stage, isaac=isaac)
    assert (report.errors, report.warnings) == ([], [])


def test_isaac_6_2_adopts_a_product_of_any_size(stage, foreign_lidar, found):
    define_product(stage, foreign_lidar.GetPath(), ["PointCloud"], RUNTIMES["kit110"])
    assert [found(stage, isaac=isaac).get("product-outputs") for isaac in ("6.0.1", "6.2")] == [None, "warning"]


def test_a_lidar_in_a_variant_that_is_not_selected_is_checked(stage, author):
    variants = UsdGeom.Xform.Define(stage, "/Robot").GetPrim().GetVariantSets().AddVariantSet("kit")
    for name in ("Broken", "Sound"):
        variants.AddVariant(name), variants.SetVariantSelection(name)
        with variants.GetVariantEditContext():
            prim = create_lidar(stage, "/Robot/Lidar", load_profile("velodyne-vlp16"))
            if name == "Broken":
                prim.GetAttribute("omni:sensor:tickRate").Set(60)
    report = check_stage(stage)
    (finding,) = report.warnings
    assert (finding.rule, finding.prim, report.unselected_lidars) == ("tick-rate", "/Robot{kit=Broken}Lidar", 1)
    assert finding.repair is None and variants.GetVariantSelection() == "Sound"


def test_a_fix_is_refused_where_the_lidars_disagree_on_the_runtime(stage):
    for target in ("kit107", "kit110"):
        create_lidar(stage, f"/{target}", load_profile("velodyne-vlp16"), target=target)
    with pytest.raises(LidarError, match="`target=`"):
        fix_stage(stage)


def test_a_large_stage_is_checked_with_many_pauses(stage, foreign_lidar):
    with Sdf.ChangeBlock():
        for number in range(20_000):
            Sdf.PrimSpec(stage.GetRootLayer(), f"P{number}", Sdf.SpecifierDef, "Cube")
    pauses = []
    check_stage(stage, pause=lambda: pauses.append(None))
    assert len(pauses) > 20_000 / 500 * 2


@pytest.mark.parametrize("name", ["andino.usda", "andino_base.usda", "physx_moving_cube.usd"])
@pytest.mark.parametrize("version", [[], ["--isaac", "5.1"]])
def test_a_real_isaac_stage_gets_no_false_finding_and_no_fix(shared, tmp_path, name, version):
    file = shutil.copytree(shared / "real/isaac-stages", tmp_path / "copy", copy_function=shutil.copyfile) / name
    before = file.read_bytes()
    assert main(["check", str(file), *version, "--fix", "-o", str(file)]) == 0
    assert file.read_bytes() == before
    report = check_stage(Usd.Stage.Open(str(file)), isaac=version[1] if version else None)
    assert {finding.rule for finding in report.warnings} <= {"missing-asset"}  # the robot's mesh file is absent


@pytest.mark.parametrize("options", [{}, {"pause": lambda: None}])
def test_a_large_surface_in_a_crowded_branch_is_found_with_pauses_or_without(stage, foreign_lidar, options):
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    for number in range(600):
        UsdGeom.Cube.Define(stage, f"/Yard/Shelf{number // 100}/Box{number}")
    UsdGeom.Cube.Define(stage, "/Yard/Shelf3/Ground").AddScaleOp().Set((6, 6, 0.1))
    findings = check_stage(stage, **options).findings
    assert [each.prim for each in findings if each.rule == "no-sensor-material"] == ["/Yard/Shelf3/Ground"]
