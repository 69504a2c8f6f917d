"""PhysX lidars, Camera lidars and ovrtx's second model."""

import numpy as np
import pytest
from pxr import Sdf, Usd, UsdGeom

from omni.lidar_profiles import LidarError, check_stage, read_lidar, read_robot
from omni.lidar_profiles.api import convert_stage, inspect_lidar, update_lidar
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.rays import rays, wrap_deg
from omni.lidar_profiles.preflight import fix_stage
from omni.lidar_profiles.prims.raw import RawLidar
from omni.lidar_profiles.usd.lookup import applied_schemas

TARGETS = ["kit107", "kit110", "ovrtx"]
WPM = "omni:sensor:LidarWpm:"


@pytest.fixture
def opened(case):
    def copy_of(name):
        return Usd.Stage.Open(Sdf.Layer.OpenAsAnonymous(str(case(name))))

    return copy_of


def found(stage, **options):
    return {finding.rule: finding.severity for finding in check_stage(stage, **options).findings}


def wpm_lidar(write, *lines, patterns=("p001",), schemas=""):
    arrays = "float[] {0}azimuthDeg = [10, 10]; float[] {0}elevationDeg = [{1}, -1]; uint[] {0}fireTimeNs = [7, 0]"
    body = [
        (arrays + "; uint[] {0}channelId = [5, 9]").format(f"{WPM}firingPattern:{name}:", index + 1)
        for index, name in enumerate(patterns)
    ]
    body += [line.replace(" ", f" {WPM}", 1) for line in lines]
    applied = f'prepend apiSchemas = ["OmniSensorGenericLidarWpmAPI"{schemas}]'
    return write(f'def OmniLidar "Lidar" ({applied}) {{ {"; ".join(body)} }}')


@pytest.mark.parametrize("target", TARGETS)
def test_a_physx_lidar_is_named_and_converted(opened, world_rays, target):
    stage = opened("physx-lidar")
    before = stage.GetRootLayer().ExportToString()
    assert found(stage) == {"physx-lidar": "note"}
    edit = convert_stage(stage, target=target)
    prim = stage.GetPrimAtPath("/World/Scanner")
    # 240 columns from -120°, and the schema's 30° of rows, 4° apart from the top.
    x, y, z = world_rays(prim, target).reshape(240, 8, 3).transpose(2, 0, 1)
    np.testing.assert_allclose(np.degrees(np.arctan2(y, x))[:, 0], np.arange(-120, 120), atol=1e-3)
    np.testing.assert_allclose(np.degrees(np.arcsin(z))[0], np.arange(15, -15, -4), atol=1e-3)
    profile = read_lidar(prim)
    assert (profile.rate_hz, profile.detector.blind_m, profile.detector.far_m) == (10, 0.2, 12)
    assert found(stage, target=target) == {} and not prim.HasAttribute("horizontalFov")
    update_lidar(prim, {"rate_hz": 20})
    assert len(rays(read_lidar(prim))) == 240 * 8
    edit.undo()
    assert stage.GetRootLayer().ExportToString() == before


def test_a_planar_physx_lidar_in_an_asset_with_its_reader(write):
    values = "bool highLod = 0; float yawOffset = 90; float rotationRate = 0; bool enabled = 0"
    write(f'def "Robot" {{ def Lidar "Lidar" {{ {values} }} }}', "robot.usda")
    stage = write(
        'def "Robot" (references = @./robot.usda@</Robot>) {} def OmniGraphNode "Read" { token node:type = '
        '"isaacsim.sensors.physx.IsaacReadLidarBeams"; custom rel inputs:lidarPrim = </Robot/Lidar> }'
    )
    notes = "\n".join(convert_stage(stage).notes)
    assert all(words in notes for words in ("Lost: /Read can read only PhysX", "not enabled", "at 10 Hz"))
    scan = rays(read_lidar(stage.GetPrimAtPath("/Robot/Lidar")))
    np.testing.assert_allclose(wrap_deg(scan.azimuth_deg - np.arange(900) * 0.4), -90, atol=1e-3)
    assert not scan.elevation_deg.any() and found(stage) == {"physx-reader": "warning"}


@pytest.mark.parametrize("replace", [None, {"Lidar": "hokuyo-ust10lx"}])
@pytest.mark.parametrize(("frame_id", "frame"), [("laser", "laser"), ("base_link", "Lidar")])
def test_a_physx_lidar_keeps_the_names_of_its_graph(write, frame_id, frame, replace, capsys):
    stage = write(f"""
        def Xform "Robot" {{ def Xform "base_link" {{ def Lidar "Lidar" {{ bool highLod = 0 }} }} }}
        def OmniGraphNode "Read" {{
            token node:type = "isaacsim.sensors.physx.IsaacReadLidarBeams"
            custom rel inputs:lidarPrim = </Robot/base_link/Lidar>
        }}
        def OmniGraphNode "Publish" {{
            token node:type = "isaacsim.ros2.bridge.ROS2PublishLaserScan"
            float[] inputs:linearDepthData.connect = </Read.outputs:linearDepthData>
            string inputs:frameId = "{frame_id}"
            string inputs:nodeNamespace = "front"
        }}""")
    assert main(["robot", stage.GetRootLayer().realPath]) == 0
    assert f"publishes /Robot/base_link/Lidar on /front/scan, in the frame {frame_id}." in capsys.readouterr().out
    before = stage.GetRootLayer().ExportToString()
    edit = convert_stage(stage, replace=replace)
    assert [(lidar.frame, lidar.topic) for lidar in read_robot(stage).lidars] == [(frame, "/front/scan")]
    edit.undo()
    assert stage.GetRootLayer().ExportToString() == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("float maxRange = 0.1", "far_m must exceed"),
        ("float horizontalFov = nan", "horizontalFov holds"),
        ("float verticalResolution = 0", "6,001 lasers"),
    ],
)
def test_a_physx_lidar_that_cannot_work_is_refused(write, line, message):
    stage = write(f'def Lidar "Lidar" {{ {line} }}')
    with pytest.raises(LidarError, match=f"because of /Lidar.*{message}"):
        convert_stage(stage)
    assert not stage.GetRootLayer().dirty


@pytest.mark.parametrize(("isaac", "severity"), [("4.5.0", "note"), ("5.1", "error"), ("6.0.1", "warning")])
def test_a_camera_lidar_gets_the_way_to_migrate(opened, isaac, severity):
    findings = check_stage(opened("legacy-camera-45"), isaac=isaac).findings
    [finding] = [finding for finding in findings if finding.rule != "runtime-quirk"]
    assert (finding.rule, finding.severity) == ("legacy-camera", severity)
    assert "crash at Play" in finding.message and "convert STAGE --legacy-profiles FOLDER" in finding.fix


def test_a_camera_lidar_is_converted_from_its_profile_and_keeps_its_graph(opened, tmp_path):
    stage = opened("legacy-camera-45")
    stage.GetAttributeAtPath("/World/Lidar.focalLength").Set(24)
    with pytest.raises(LidarError, match=r"'Acme_R4' with `legacy_profiles=`"):
        convert_stage(stage, target="kit110")
    (tmp_path / "Acme_R4.json").write_text(
        '{"class": "sensor", "type": "lidar", "name": "Acme", "profile": {"scanType": "rotary", "scanRateBaseHz": 10,'
        '"reportRateBaseHz": 3600, "numberOfEmitters": 2, "nearRangeM": 1, "farRangeM": 50, "emitterStates": ['
        '{"azimuthDeg": [0, 0], "elevationDeg": [-3, 3], "fireTimeNs": [0, 10]}]}}'
    )
    convert_stage(stage, legacy_profiles=tmp_path)
    prim = stage.GetPrimAtPath("/World/Lidar")
    assert len(rays(read_lidar(prim))) == 720 and not prim.HasAttribute("focalLength")
    assert stage.GetRelationshipAtPath("/World/Graph/Product.inputs:cameraPrim").GetTargets() == [prim.GetPath()]
    assert check_stage(stage, isaac="6.0.1").ok


def test_a_camera_lidar_with_a_stock_profile_needs_no_folder(opened):
    stage = opened("legacy-camera-45")
    stage.GetAttributeAtPath("/World/Lidar.sensorModelConfig").Set("OS1_REV6_32ch10hz512res")
    convert_stage(stage)
    lidar = inspect_lidar(stage.GetPrimAtPath("/World/Lidar"))
    assert (lidar.spec.id, len(rays(lidar.profile))) == ("ouster-os1-32", 32 * 512)


def test_a_rotary_wpm_lidar_has_both_ends_of_its_window(opened):
    stage = opened("wpm-model")
    scan = rays(read_lidar(stage.GetPrimAtPath("/World/Lidar")))
    # Its manual: a resolution of 1° gives 360 ticks, 360/359° apart.
    np.testing.assert_allclose(scan.unwrapped_azimuth_deg, np.repeat(np.arange(360) * -360 / 359, 2), atol=1e-9)
    assert (scan.elevation_deg[:2].tolist(), scan.channel[:2].tolist(), scan.time_ns[1]) == ([-4, 4], [1, 2], 500)


def test_a_wpm_lidar_never_gets_the_core_schema_beside_its_own(opened):
    stage = opened("wpm-model")
    before = stage.GetRootLayer().ExportToString()
    assert found(stage) == {"wpm-model": "note"}
    fix_stage(stage, target="ovrtx")
    convert_stage(stage, target="ovrtx")
    with pytest.raises(LidarError, match="Convert it to the generic core first"):
        update_lidar(stage.GetPrimAtPath("/World/Lidar"), {"far_m": 9})
    assert stage.GetRootLayer().ExportToString() == before


@pytest.mark.parametrize(("target", "form"), [("kit107", None), ("kit110", None), ("ovrtx", "solid-state")])
def test_a_wpm_lidar_becomes_the_core_with_the_same_rays(opened, world_rays, target, form):
    stage = opened("wpm-model")
    prim = stage.GetPrimAtPath("/World/Lidar")
    prim.CreateAttribute(WPM + "outputMotionCompensationState", Sdf.ValueTypeNames.Bool).Set(True)
    prim.CreateAttribute(WPM + "detectorNoiseVariance", Sdf.ValueTypeNames.Float).Set(0)
    directions = world_rays(prim, "ovrtx")
    notes = "\n".join(convert_stage(stage, target=target, form=form).notes)
    np.testing.assert_allclose(world_rays(prim, target), directions, atol=1e-5)
    assert applied_schemas(prim) == ["OmniSensorGenericLidarCoreAPI"] and "LidarWpm:" not in str(
        RawLidar(prim).authored
    )
    assert inspect_lidar(prim).compensated and "no counterpart of detectorNoiseVariance" in notes
    assert check_stage(stage, target=target).ok


def test_a_large_wpm_lidar_becomes_a_spinning_one(write):
    stage = wpm_lidar(write, "float rotPatternFiringResDeg = 0.002")
    convert_stage(stage, target="kit110")
    assert read_lidar(stage.GetPrimAtPath("/Lidar")).rotation.points_per_turn == 180_000


def test_wpm_patterns_take_turns_in_a_window_that_wraps(write):
    window = ("float validStartAzimuthDeg = 350", "float validEndAzimuthDeg = 10", "float rotPatternFiringResDeg = 4")
    second = ', "OmniSensorGenericLidarWpmFiringPatternAPI:p002"'
    stage = wpm_lidar(write, *window, "uint firingPatternDwellTicks = 2", patterns=("p001", "p002"), schemas=second)
    scan = rays(read_lidar(stage.GetPrimAtPath("/Lidar")))
    upper = scan.channel == 5
    np.testing.assert_allclose(scan.azimuth_deg[upper], [0, -5, -10, -15, -20], atol=1e-9)
    assert scan.elevation_deg[upper].tolist() == [1, 1, 2, 2, 1]


def test_a_solid_state_wpm_lidar_with_subsampling(write):
    stage = wpm_lidar(write, 'token scanType = "solidState"', "uint tiledSubSampling = 2", "float nearRangeM = 0.1")
    profile = read_lidar(stage.GetPrimAtPath("/Lidar"))
    assert (len(rays(profile)), profile.detector.blind_m) == (1, 0.1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('token scanType = "ROTARY"', "choose from rotary, solidState"),
        ("float rotPatternFiringResDeg = 0", "must be above 0"),
        ("float rotPatternFiringResDeg = 1e-9", "must have 1 to"),
        ("uint firingPatternDwellTicks = 0", "give 1 or more"),
        ("uint tiledSubSampling = 9999", "leaves none"),
        ('string farRangeM = "far"', "far_m is 'far'"),
    ],
)
def test_a_faulty_wpm_lidar_is_an_error(write, line, message):
    findings = check_stage(wpm_lidar(write, line), target="ovrtx").errors
    assert any(finding.rule == "wpm-model" and message in finding.message for finding in findings)


@pytest.mark.parametrize(
    "text",
    [
        'def OmniLidar "Lidar" (prepend apiSchemas = ["OmniSensorAcmeLidarAPI"]) {}',
        'def OmniLidar "Lidar" { string omni:sensor:modelName = "Acme"; float omni:sensor:Acme:range = 9 }',
    ],
)
def test_an_unknown_model_is_reported_and_left_alone(write, text):
    stage = write(text)
    before = stage.GetRootLayer().ExportToString()
    assert found(stage) == {"unknown-model": "warning"}
    fix_stage(stage)
    for use in (lambda: read_lidar(stage.GetPrimAtPath("/Lidar")), lambda: convert_stage(stage, target="kit107")):
        with pytest.raises(LidarError, match=r"not know.*Acme|Acme.*not know"):
            use()
    assert stage.GetRootLayer().ExportToString() == before


def test_wpm_patterns_of_unequal_length_scan_as_their_own_rays(write):
    scan = pytest.importorskip("omni.lidar_profiles.scan")
    second = ', "OmniSensorGenericLidarWpmFiringPatternAPI:p002"'
    stage = wpm_lidar(write, 'token scanType = "solidState"', patterns=("p001", "p002"), schemas=second)
    for name in ("azimuthDeg", "elevationDeg", "fireTimeNs", "channelId"):
        stage.GetAttributeAtPath(f"/Lidar.{WPM}firingPattern:p002:{name}").Set([0])
    UsdGeom.Cube.Define(stage, "/Room").CreateSizeAttr(10)
    for target in ("ovrtx", "kit110"):
        convert_stage(stage, target=target)
        scanner = scan.Scanner(stage, "/Lidar", noise=False)
        assert [len(scanner.scan(index)) for index in range(3)] == [2, 1, 2]


@pytest.mark.parametrize("channels", [[], ["Coordinates", "FiringPatternIndex"]])
def test_a_wpm_lidars_product_still_gives_points(opened, channels):
    stage = opened("wpm-model")
    product, variable = stage.DefinePrim("/Product", "RenderProduct"), stage.DefinePrim("/Points", "RenderVar")
    product.GetRelationship("camera").SetTargets(["/World/Lidar"])
    product.GetRelationship("orderedVars").SetTargets(["/Points"])
    variable.GetAttribute("sourceName").Set("PointCloud")
    variable.CreateAttribute("channels", Sdf.ValueTypeNames.TokenArray).Set(channels)
    convert_stage(stage, target="kit110")
    assert "Coordinates" in variable.GetAttribute("channels").Get() and found(stage) == {}


def test_a_converted_lidar_sees_out_of_a_housing_that_physx_ignored(write):
    stage = write(
        'def Xform "Robot" { def Sphere "Cover" { double radius = 0.06 } def Lidar "Lidar" { float minRange = 0.02 } }'
    )
    convert_stage(stage)
    assert 0.06 < read_lidar(stage.GetPrimAtPath("/Robot/Lidar")).detector.range_offset_m < 0.08


def test_robot_names_the_lidars_that_it_does_not_show(write, capsys):
    stage = write('def Xform "Robot" { def Lidar "Old" {} }')
    assert main(["robot", stage.GetRootLayer().realPath]) == 0
    assert "/Robot/Old is a lidar, but no OmniLidar" in capsys.readouterr().out
