"""One fault at a time on a sound four-laser head. `C:` is the core namespace and `S:` the first state's."""

import numpy as np
import pytest
from pxr import Sdf, Usd, Vt

from omni.lidar_profiles import check_stage, create_lidar, load_profile, read_lidar
from omni.lidar_profiles.api import convert_stage
from omni.lidar_profiles.preflight import fix_stage
from omni.lidar_profiles.prims.runtimes import RUNTIMES
from scripts.rule_reference import PAGE, page_text

CORE = "omni:sensor:Core:"
STATE_API = "OmniSensorGenericLidarCoreEmitterStateAPI"
SOLID = (
    'token C:scanType = "SOLID_STATE"',
    "uint C:patternFiringRateHz = 10",
    "uint C:numLines = 1",
    "uint[] C:numRaysPerLine = [4]",
)
PLANAR = ("float[] S:elevationDeg = [0, 0, 0, 0]", "float[] S:azimuthDeg = [0, 0, 0, 0]", "float C:azimuthErrorStd = 0")


def state(name):
    arrays = ("float[] {}azimuthDeg = [0, 0, 0, 0]", "float[] {}elevationDeg = [1, 2, 3, 4]")
    arrays += ("uint[] {}fireTimeNs = [0, 1, 2, 3]", "uint[] {}channelId = [1, 2, 3, 4]")
    return [each.format(f"C:emitterState:{name}:") for each in arrays]


# rule, severity, what is authored, and what the fix must leave (None: no fix)
CASES = [
    ("wrong-type", "error", ["double C:farRangeM = 50"], {"farRangeM": 50}),
    ("wrong-type", "error", ["int[] S:channelId = [4, 3, 2, 1]"], {"emitterState:s001:channelId": [4, 3, 2, 1]}),
    ("wrong-type", "error", ["float C:pulseTimeNs = 1.2"], None),
    ("wrong-type", "error", ['string C:numberOfEmitters = "four"'], None),
    ("wrong-type", "error", ["float S:azimuthDeg = 0"], None),
    ("unknown-token", "error", ['token C:rotationDirection = "ccw"'], {"rotationDirection": "CCW"}),
    ("unknown-token", "error", ['token C:rayType = "LASER"'], None),
    ("not-finite", "error", ["float C:farRangeM = inf"], None),
    ("not-finite", "error", ["float[] S:vertOffsetM = [0, nan, 0, 0]"], None),
    ("not-finite", "error", ["float C:validEndAzimuthDeg = nan"], None),
    ("out-of-range", "error", ["float[] S:elevationDeg = [0, 0, 95, 0]"], None),
    ("out-of-range", "error", ["float C:rangeAccuracyM = -1"], None),
    ("out-of-range", "error", ["uint C:maxReturns = 0"], None),
    ("out-of-range", "error", ["uint C:stateResolutionStep = 0"], None),
    ("animated-attribute", "warning", ["float C:farRangeM.timeSamples = {0: 50, 1: 60}"], None),
    ("states-file", "warning", ['string C:emitterStatesFile = "a.json"'], None),
    (
        "frame-in-degrees",
        "warning",
        ['token C:outputFrameOfReference = "CUSTOM"', "float[] C:customFrameOfReferenceTrafo = [0, 0, 0, 0, 0, 90]"],
        None,
    ),
    ("model-identity", "note", ['string omni:sensor:modelName = "VLP-16"'], None),
    ("unknown-attribute", "warning", ["float C:farRange = 30"], {"farRangeM": 30, "farRange": None}),
    ("unknown-attribute", "warning", ["double omni:sensor:farRangeM = 30"], {"farRangeM": 30}),
    ("unknown-attribute", "warning", ["float farRangeM = 30"], {"farRangeM": 30}),
    ("unknown-attribute", "warning", ["float C:wavelengthNm = 850"], {"waveLengthNm": 850}),
    (
        "unknown-attribute",
        "warning",
        ["float[] C:vertOffsetM = [1, 1, 1, 1]"],
        {"emitterState:s001:vertOffsetM": [1] * 4},
    ),
    ("unknown-attribute", "warning", ["float C:nearRange = 5"], None),
    ("unknown-attribute", "warning", ["float C:farRangeCm = 3000"], None),
    ("unknown-attribute", "warning", ["float C:startAzimuthOffsetRad = 1.57"], None),
    ("unknown-attribute", "warning", ["float C:azimuthErrorStdRad = 0.001"], None),
    ("unknown-attribute", "warning", ["float C:minReflectanceRange = 30"], {"minReflectionRangeM": 30}),
    ("blind-zone", "note", ["float C:nearRangeM = 0.3"], None),
    ("blind-zone", "note", ["float C:rangeOffsetM = 5"], None),
    ("state-not-applied", "warning", ["float[] C:emitterState:s1:vertOffsetM = [1, 1, 1, 1]"], None),
    ("unknown-attribute", "warning", ["float C:colour = 5"], None),
    ("other-runtime", "note", ["uint C:reportRateBaseHz = 18000"], None),
    ("other-runtime", "warning", ["bool C:includeInvalidPoints = true"], None),
    ("other-runtime", "warning", ["double2 omni:sensor:frameRate = (20, 1)"], None),
    ("state-not-applied", "warning", state("s002"), {}),
    ("array-length", "error", ["uint C:numberOfEmitters = 3"], {"numberOfEmitters": 4}),
    ("array-length", "error", ["float[] S:horOffsetM = [0]"], None),
    ("array-length", "error", ["float[] S:azimuthDeg"], None),
    ("blocked-attribute", "error", ["uint C:numberOfChannels = None"], None),
    ("array-length", "error", ["float[] C:originErrorStd = [0]"], None),
    ("channel-ids", "error", ["uint[] S:channelId = [3, 2, 1, 0]"], {"emitterState:s001:channelId": [4, 3, 2, 1]}),
    ("channel-ids", "error", ["uint[] S:channelId = [1, 2, 3, 9]"], {"numberOfChannels": 9}),
    ("solid-state-capacity", "error", [*SOLID, "uint C:numberOfChannels = 1", "uint[] S:channelId = [1, 1, 1, 1]"], {}),
    ("bank", "error", ["uint[] S:bank = [0, 0, 0, 0]"], {"emitterState:s001:bank": None}),
    ("bank", "error", [*SOLID, "uint[] S:bank = [0, 0, 7, 7]"], None),
    ("line-layout", "error", SOLID[:2], {"numLines": 1, "numRaysPerLine": [4]}),
    (
        "line-layout",
        "warning",
        [*SOLID[:2], "uint C:numLines = 2", "uint[] C:numRaysPerLine = [2, 2]", "uint[] S:bank = [0, 1, 1, 1]"],
        {"numRaysPerLine": [1, 3]},
    ),
    ("scan-rate", "error", ["uint C:scanRateBaseHz = 0"], None),
    ("firing-rate", "error", ["uint C:patternFiringRateHz = 9"], None),
    ("firing-rate", "error", [SOLID[0], *SOLID[2:], "uint C:patternFiringRateHz = 0"], {"patternFiringRateHz": 10}),
    ("solid-state-firing-rate", "warning", [SOLID[0], *SOLID[2:]], {"patternFiringRateHz": 10}),
    ("fractional-ticks", "warning", ["uint C:patternFiringRateHz = 18761"], {"patternFiringRateHz": 18760}),
    ("tick-rate", "warning", ["uint C:scanRateBaseHz = 20"], {}),
    (
        "fire-time-order",
        "error",
        ["uint[] S:fireTimeNs = [3, 2, 1, 0]"],
        {"emitterState:s001:elevationDeg": [6, -2, 2, -6], "emitterState:s001:channelId": [4, 3, 2, 1]},
    ),
    ("fire-time-past-tick", "error", ["uint[] S:fireTimeNs = [0, 0, 0, 55556]"], None),
    ("fire-time-past-tick", "error", [*SOLID, "uint[] S:fireTimeNs = [0, 1, 2, 100000001]"], None),
    (
        "equal-fire-times",
        "warning",
        [*SOLID, "uint[] S:fireTimeNs = [0, 0, 9, 9]"],
        {"emitterState:s001:fireTimeNs": [0, 1, 9, 10]},
    ),
    (
        "window-bounds",
        "warning",
        ["float C:validStartAzimuthDeg = -60.5", "float C:validEndAzimuthDeg = 60"],
        {"validStartAzimuthDeg": 299.5, "validEndAzimuthDeg": 60},
    ),
    (
        "window-bounds",
        "warning",
        ["float C:validStartAzimuthDeg = -180", "float C:validEndAzimuthDeg = 180"],
        {"validStartAzimuthDeg": 0, "validEndAzimuthDeg": 360},
    ),
    ("window-empty", "error", ["float C:validStartAzimuthDeg = 10.05", "float C:validEndAzimuthDeg = 10.1"], None),
    ("window-on-ticks", "warning", ["float C:validEndAzimuthDeg = 270"], {"validEndAzimuthDeg": 270.0001}),
    ("window-ignored", "note", [*SOLID, "float C:validEndAzimuthDeg = 90"], None),
    ("masked-sweep", "note", ["float C:validEndAzimuthDeg = 120.1"], None),
    ("no-valid-range", "error", ["float C:nearRangeM = 300"], None),
    ("no-valid-range", "error", ["float C:rangeOffsetM = 300"], None),
    ("range-regions", "error", ["float[] C:rangesMinM = [1]", "float[] C:rangesMaxM = [200]"], {"rangeCount": 1}),
    ("range-regions", "error", ["uint[] S:rangeId = [0, 0, 0, 1]"], None),
    (
        "range-overridden",
        "warning",
        [
            "uint C:rangeCount = 1",
            "float[] C:rangesMinM = [1]",
            "float[] C:rangesMaxM = [20]",
            "float C:farRangeM = 50",
        ],
        None,
    ),
    ("blind-zone", "warning", ["float C:nearRangeM = 0.1"], {"minDistBetweenEchosM": 0.1}),
    ("blind-zone", "warning", ["float C:minDistBetweenEchosM = 2", "uint C:maxReturns = 2"], None),
    ("reflectance-in-percent", "warning", ["float C:minReflectance = 80"], {"minReflectance": 0.8}),
    ("short-anchor", "warning", ['token C:intensityProcessing = "RAW"', "float C:minReflectionRangeM = 5"], None),
    ("saturated-intensity", "warning", ["float C:calibrationGain = 4000"], None),
    ("half-a-divergence", "warning", ["float C:divergenceVerDeg = 0.1"], None),
    ("intensity-table", "warning", ['token C:intensityMappingType = "NONLINEAR"'], None),
    ("partial-roi", "warning", ["float C:minAzimuthROI = 10", "float C:maxAzimuthROI = 50"], None),
    ("rotary-stand-in", "note", ['string omni:sensor:marketName = "Livox Mid-360"'], None),
    ("partial-scans", "warning", ["bool C:accumulateOutputs"], {"accumulateOutputs": True}),
    ("partial-scans", "note", ["bool C:accumulateOutputs = false"], None),
    ("invalid-points", "warning", [*PLANAR, "bool C:skipDroppingInvalidPoints = true"], {}),
    ("coordinates", "note", ["token C:elementsCoordsType"], None),
    ("tilted-plane", "warning", ["float[] S:elevationDeg = [-2, -2, -2, -2]"], None),
    ("bin-edges", "warning", [*PLANAR[:2], "float C:azimuthErrorStd = 0.015"], None),
    ("lopsided-laser-scan", "note", [*SOLID, PLANAR[0], "float[] S:azimuthDeg = [45, 0, -90, -135]"], None),
    ("beam-ray-crash", "warning", ['token C:rayType = "UNIFORM_BEAM"'], None),
]


def test_the_sound_lidar_has_no_finding_at_all(foreign_lidar, author, found):
    author(foreign_lidar, 'string myNote = "mine"', "float omni:sensor:LidarWpm:gain = 1")
    assert found(foreign_lidar.GetStage()) == {}


@pytest.mark.parametrize(("rule", "severity", "lines", "fixed"), CASES, ids=[case[0] for case in CASES])
def test_a_fault_is_found_and_fixed_if_it_has_one_answer(
    stage, foreign_lidar, author, found, assert_fixed, rule, severity, lines, fixed
):
    author(foreign_lidar, *lines)
    assert found(stage).get(rule) == severity
    if fixed is None:
        assert not any(rule in note for note in fix_stage(stage).notes)
    elif rule == "state-not-applied":
        assert_fixed(stage)
        assert len(read_lidar(foreign_lidar).states) == 2
    else:
        assert_fixed(stage)
        for name, expected in fixed.items():
            actual = foreign_lidar.GetAttribute(CORE + name)
            if expected is None:
                assert not (actual and actual.HasAuthoredValue())
            else:
                assert (list(actual.Get()) if isinstance(expected, list) else actual.Get()) == pytest.approx(expected)


def test_a_missing_schema_is_applied(stage, foreign_lidar, found, assert_fixed):
    foreign_lidar.ClearMetadata("apiSchemas")
    assert found(stage) == {"missing-schema": "error"}
    assert_fixed(stage)


def test_a_kit107_firing_rate_moves_to_its_kit110_name(stage, foreign_lidar, author, assert_fixed):
    author(foreign_lidar, "uint C:reportRateBaseHz = 9000")
    foreign_lidar.RemoveProperty(CORE + "patternFiringRateHz")
    assert_fixed(stage)
    assert read_lidar(foreign_lidar).rotation.points_per_turn == 900


def test_a_tilted_plane_says_where_it_meets_the_floor(stage, foreign_lidar, author):
    mount = ("double3 xformOp:translate = (0, 0, 0.2)", 'uniform token[] xformOpOrder = ["xformOp:translate"]')
    author(foreign_lidar, "float[] S:elevationDeg = [-2, -2, -2, -2]", *mount)
    assert f"{0.2 / np.tan(np.radians(2)):.3g} m away" in check_stage(stage).warnings[0].message


def test_state_rules(stage, foreign_lidar, author, found):
    for name in ("s2", "s10"):
        author(foreign_lidar, *state(name))
        foreign_lidar.AddAppliedSchema(f"{STATE_API}:{name}")
    assert found(stage) == {"state-order": "warning"}
    author(foreign_lidar, "uint C:stateResolutionStep = 900")
    assert found(stage)["unreached-states"] == "warning"
    author(foreign_lidar, *SOLID)
    stuck = {version: found(stage, isaac=version)["states-stuck"] for version in (None, "6.0.1", "6.1")}
    assert stuck == {None: "warning", "6.0.1": "warning", "6.1": "note"}


def test_a_livox_that_would_repeat_its_first_scan_is_a_warning_until_the_driver_is_on(stage, found):
    create_lidar(stage, "/Livox", load_profile("livox-mid70", stored_scans=2))
    driven = {"/exts/omni.lidar_profiles/driveStates": True}
    assert found(stage, isaac="6.0.1")["states-stuck"] == "warning"
    assert found(stage, isaac="6.0.1", settings=driven)["states-stuck"] == found(stage)["states-stuck"] == "note"


def test_arrays_over_the_budget_are_an_error(stage, foreign_lidar, found):
    count = 330_000  # four arrays of four bytes: 5.04 MiB
    foreign_lidar.GetAttribute(CORE + "numberOfEmitters").Set(count)
    for attribute in foreign_lidar.GetAuthoredPropertiesInNamespace(CORE + "emitterState"):
        attribute.Set((Vt.FloatArray if "Deg" in attribute.GetName() else Vt.UIntArray)(count, (1,)))
    assert found(stage)["emitter-budget"] == "error"


def test_a_copied_profile_that_spins_too_fast_is_noticed(stage, found):
    prim = create_lidar(stage, "/L1", load_profile("custom", channels=128, rate_hz=100, points_per_turn=100))
    assert found(stage) == {}
    prim.ClearCustomDataByKey("lidarProfiles")
    assert found(stage) == {"implausible-rate": "warning"}
    prim.SetCustomDataByKey("lidarProfiles", "junk")
    assert found(stage)["unreadable-record"] == "warning"


@pytest.mark.parametrize(
    ("line", "isaac", "rule", "severity"),
    [
        ('token C:rayType = "GAUSSIAN_BEAM"', "6.0.1", "beam-ray-crash", "error"),
        ('token C:rayType = "GAUSSIAN_BEAM"', "6.0", "beam-ray-crash", "error"),
        ('token C:rayType = "GAUSSIAN_BEAM"', "6.1.0-rc.26", "beam-ray-crash", "note"),
        ('token C:rotationDirection = "CCW"', "6.0.0", "spin-direction-ignored", "warning"),
        ('token C:rotationDirection = "CCW"', "6.0.1", "spin-direction-ignored", None),
        ("uint C:maxReturns = 2", "6.0.1", "second-echo", "note"),
        ('token C:auxOutputType = "FULL"', "5.0.0", "object-ids", "warning"),
        ('token C:elementsCoordsType = "CARTESIAN"', "5.1", "coordinates", "warning"),
        ("bool C:skipDroppingInvalidPoints = false", "5.1", "invalid-points", "warning"),
        ("uint[] S:bank = [0, 0, 0, 0]", "5.1", "bank", "warning"),  # unconfirmed there, so never an error
    ],
)
def test_severity_follows_the_isaac_sim_version(stage, foreign_lidar, author, found, line, isaac, rule, severity):
    author(foreign_lidar, line)
    assert found(stage, isaac=isaac).get(rule) == severity


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ('string omni:sensor:modelVersion = "0.0.0"', "model-identity"),
        ("double2 omni:sensor:frameRate = (1, 3)", "scan-rate"),
        ("float C:rotPatternFiringResDeg = 0", "firing-rate"),
        ("float C:rotPatternFiringResDeg = 0.01", "fire-time-past-tick"),
        ("uint C:numberOfChannels = 3", "channel-ids"),
        ("uint[] S:channelId = [0, 70, 900, 70000]", None),
        ("double2 omni:sensor:frameRate = (0, 1)", None),
    ],
)
def test_ovrtx_has_rules_of_its_own(stage, foreign_lidar, author, line, rule):
    convert_stage(stage, target="ovrtx")
    author(foreign_lidar, line)
    assert [each.rule for each in check_stage(stage, target="ovrtx").findings] == [rule] * bool(rule)


def test_a_finding_names_the_layer_with_the_bad_opinion(stage, foreign_lidar, author, tmp_path):
    stage.GetRootLayer().Export(str(tmp_path / "asset.usda"))
    shot = Usd.Stage.Open(Sdf.Layer.CreateNew(str(tmp_path / "shot.usda")))
    shot.SetMetadata("upAxis", "Z")
    prim = shot.DefinePrim("/Lidar")
    prim.GetReferences().AddReference("./asset.usda", "/Lidar")
    author(prim, "float C:nearRangeM = 900")
    findings = {each.rule: each for each in check_stage(shot).findings}
    assert findings["no-valid-range"].layer == "shot.usda"
    assert findings["asset-override"].message == "shot.usda changes nearRangeM from 1 to 900."
    author(prim, "uint C:numberOfEmitters = 4", "uint C:patternFiringRateHz = 900000")
    assert {each.rule: each.layer for each in check_stage(shot).errors}["fire-time-past-tick"] == "asset.usda"


@pytest.mark.parametrize("target", RUNTIMES)
@pytest.mark.parametrize("sensor", ["blickfeld-cube1", "sick-tim781", "velodyne-alpha-prime", "custom"])
def test_our_own_prims_get_only_notes_on_every_runtime(stage, sensor, target):
    create_lidar(stage, "/World/Lidar", load_profile(sensor), target=target, outputs=["PointCloud"])
    create_lidar(stage, "/World/Other", load_profile("velodyne-vlp32c", angle_noise_deg=0.1), target=target)
    report = check_stage(stage, target=target)
    assert (len(report.lidars), report.errors, report.warnings) == (2, [], [])


def test_the_rule_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == page_text(), "run: python -m scripts.rule_reference"
