import numpy as np
import pytest
from pxr import Gf, Sdf, Usd, UsdGeom

from omni.lidar_profiles import LidarError, create_lidar, load_profile
from omni.lidar_profiles.api import move_lidar, read_mount


def urdf_rotation(rpy_deg):
    """Rz(yaw) Ry(pitch) Rx(roll), transposed: rows are the child's axes."""
    (cr, cp, cy), (sr, sp, sy) = np.cos(np.radians(rpy_deg)), np.sin(np.radians(rpy_deg))
    yaw, pitch = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]]), np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    return (yaw @ pitch @ [[1, 0, 0], [0, cr, -sr], [0, sr, cr]]).T


def world(prim):
    """From a plain Xform with the same ops: USD needs no lidar schema for that."""
    twin = prim.GetStage().DefinePrim(prim.GetPath().ReplaceName("Twin"), "Xform")
    for attribute in prim.GetAuthoredAttributes():
        if attribute.GetName().startswith("xformOp"):
            attribute.FlattenTo(twin)
    matrix = np.array(UsdGeom.Xformable(twin).ComputeLocalToWorldTransform(0))
    prim.GetStage().RemovePrim(twin.GetPath())
    return matrix


def turned(stage, path, rpy_deg, at=(0, 0, 0)):
    xform = UsdGeom.Xform.Define(stage, path)
    xform.AddTranslateOp().Set(Gf.Vec3d(*at))
    xform.AddRotateXYZOp(UsdGeom.XformOp.PrecisionDouble).Set(Gf.Vec3d(*rpy_deg))
    return xform


def puck(stage, path, **options):
    return create_lidar(stage, path, load_profile("velodyne-vlp16"), **options)


@pytest.mark.parametrize("link_deg", [(180, 13, 0), (90, 0, 0), (-90, 0, 30), (0, 90, 0), (12, -40, 170)])
def test_a_lidar_takes_its_links_frame_as_a_urdf_child_would(stage, link_deg):
    turned(stage, "/Robot", (0, 0, 0))
    turned(stage, "/Robot/link", link_deg, at=(1, 2, 3))
    prim = puck(stage, "/Robot/link/L", position_m=(0.1, 0.2, 0.3), rpy_deg=(20, -30, 40))
    link = urdf_rotation(link_deg)
    np.testing.assert_allclose(world(prim)[:3, :3], urdf_rotation((20, -30, 40)) @ link, atol=1e-9)
    np.testing.assert_allclose(world(prim)[3, :3], (1, 2, 3) + (0.1, 0.2, 0.3) @ link, atol=1e-9)


def test_upright_levels_it_and_keeps_the_heading(stage):
    turned(stage, "/Robot", (0, 0, 0))
    turned(stage, "/Robot/link", (180, 13, 25))
    prim = puck(stage, "/Robot/link/L", position_m=(0, 0, 1), upright=True)
    np.testing.assert_allclose(world(prim)[:3, :3], urdf_rotation((0, 0, 25)), atol=1e-9)
    np.testing.assert_allclose(world(prim)[3, :3], (0, 0, 1), atol=1e-9)


@pytest.mark.parametrize("referenced", [False, True])
@pytest.mark.parametrize("robot_up", "YZ")
@pytest.mark.parametrize("stage_up", "YZ")
def test_a_pitched_link_keeps_its_pitch_whichever_axis_is_up(stage, tmp_path, stage_up, robot_up, referenced):
    UsdGeom.SetStageUpAxis(stage, stage_up)
    robot = turned(stage, "/World/Robot", ({"YZ": -90, "ZY": 90}.get(stage_up + robot_up, 0), 0, 0))
    nose_down = (0, 13, 0) if robot_up == "Z" else (0, 0, -13)
    if referenced:
        asset = Usd.Stage.CreateNew(str(tmp_path / "robot.usda"))
        UsdGeom.SetStageUpAxis(asset, robot_up)
        turned(asset, "/Robot/link", nose_down)
        robot.GetPrim().GetReferences().AddReference(asset.GetRootLayer().identifier, "/Robot")
    else:
        turned(stage, "/World/Robot/link", nose_down)
    forward, _, up = world(puck(stage, "/World/Robot/link/L"))[:3, :3]
    rise, cos, sin = "XYZ".index(stage_up), np.cos(np.radians(13)), np.sin(np.radians(13))
    np.testing.assert_allclose([forward[0], forward[rise], up[0], up[rise]], [cos, -sin, sin, cos], atol=1e-9)


def test_a_link_that_references_a_mesh_saved_as_y_up_is_still_a_z_up_link(stage, tmp_path):
    mesh = Usd.Stage.CreateNew(str(tmp_path / "mesh.usda"))
    UsdGeom.SetStageUpAxis(mesh, "Y")
    mesh.SetDefaultPrim(mesh.DefinePrim("/Mesh", "Xform"))
    turned(stage, "/Robot/link", (0, 13, 0)).GetPrim().GetReferences().AddReference(mesh.GetRootLayer().identifier)
    np.testing.assert_allclose(world(puck(stage, "/Robot/link/L"))[:3, :3], urdf_rotation((0, 13, 0)), atol=1e-9)


@pytest.mark.parametrize("seed", range(24))
def test_a_mount_reads_back_and_moves_as_if_made_there(stage, seed):
    random = np.random.default_rng(seed)
    UsdGeom.SetStageUpAxis(stage, "YZ"[seed % 2])
    UsdGeom.SetStageMetersPerUnit(stage, [1, 0.01, 0.001][seed % 3])
    turned(stage, "/Robot/link", random.uniform(-180, 180, 3)).AddScaleOp().Set(Gf.Vec3f(random.uniform(0.1, 9)))
    profile, target = load_profile("sick-tim781"), ["kit110", "ovrtx"][seed // 12]
    position_m, rpy_deg = random.uniform(-1, 1, 3), random.uniform(-1, 1, 3) * (180, 90, 180)
    made = create_lidar(stage, "/Robot/link/A", profile, target=target, position_m=position_m, rpy_deg=rpy_deg)
    mount = read_mount(made)
    np.testing.assert_allclose([mount.position_m, mount.rpy_deg], [position_m, rpy_deg], atol=1e-5)
    moved = create_lidar(stage, "/Robot/link/B", profile)
    before = stage.GetRootLayer().ExportToString()
    edits = [move_lidar(moved, rpy_deg=rpy_deg), move_lidar(moved, position_m=position_m)]
    np.testing.assert_allclose(world(moved), world(made), atol=1e-5)
    for edit in reversed(edits):
        edit.undo()
    assert stage.GetRootLayer().ExportToString() == before


def test_a_lidar_that_looks_straight_down_keeps_its_turn_when_it_is_shifted(stage):
    prim = puck(stage, "/L", rpy_deg=(30, 90, 50))
    move_lidar(prim, position_m="0 0 2")
    np.testing.assert_allclose(world(prim)[:3, :3], urdf_rotation((30, 90, 50)), atol=1e-7)


def test_anyones_lidar_moves_and_keeps_no_stale_op(foreign_lidar):
    foreign_lidar.CreateAttribute("xformOp:rotateXYZ", Sdf.ValueTypeNames.Float3).Set((0, 0, 45))
    foreign_lidar.CreateAttribute("xformOpOrder", Sdf.ValueTypeNames.TokenArray).Set(["xformOp:rotateXYZ"])
    move_lidar(foreign_lidar, position_m=(1, 0, 0))
    np.testing.assert_allclose(world(foreign_lidar)[:3, :3], urdf_rotation((0, 0, 45)), atol=1e-7)
    assert not foreign_lidar.HasAttribute("xformOp:rotateXYZ")


def test_a_move_that_would_lose_keys_or_have_no_effect_is_refused(stage):
    prim = puck(stage, "/L")
    before = stage.GetRootLayer().ExportToString()
    with Usd.EditContext(stage, stage.GetSessionLayer()):
        prim.GetAttribute("xformOp:translate").Set((5, 5, 5))
    with pytest.raises(LidarError, match="stronger layer"):
        move_lidar(prim, position_m=(1, 0, 0))
    with Usd.EditContext(stage, stage.GetSessionLayer()):
        prim.GetAttribute("xformOp:translate").Set((5, 5, 5), 3)
    with pytest.raises(LidarError, match="animated"):
        move_lidar(prim, position_m=(1, 0, 0))
    assert stage.GetRootLayer().ExportToString() == before


@pytest.mark.parametrize("path", ["/Robot/base/lidar_lnik/L", "/Robot/lidar_link/L", "/robot/base/Lidar_Link/L"])
def test_a_mistyped_parent_is_refused_with_the_one_that_was_meant(stage, path):
    stage.DefinePrim("/Robot/base/lidar_link", "Xform")
    before = stage.GetRootLayer().ExportToString()
    with pytest.raises(LidarError, match=r"does not exist.*Did you mean /Robot/base/lidar_link\?"):
        puck(stage, path)
    assert stage.GetRootLayer().ExportToString() == before


@pytest.mark.parametrize(("target", "attribute"), [("kit107", "reportRateBaseHz"), ("ovrtx", "rotPatternFiringResDeg")])
def test_a_new_lidar_is_written_for_the_runtime_of_the_others(stage, target, attribute):
    puck(stage, "/A", target=target)
    assert puck(stage, "/B").GetAttribute(f"omni:sensor:Core:{attribute}").HasAuthoredValue()
    puck(stage, "/C", target="kit110")
    with pytest.raises(LidarError, match=f"/A is written for {target} and /C for kit110"):
        puck(stage, "/D")


def test_a_path_may_start_at_a_links_name(stage):
    for path in ("/Site/A/base/mast", "/Site/A/base/mast/mast", "/Site/B/base"):
        stage.DefinePrim(path, "Xform")
    stage.DefinePrim("/Site/A/Materials/mast", "Material")
    profile = load_profile("sick-tim781")
    assert create_lidar(stage, "mast/Lidar", profile).GetPath() == "/Site/A/base/mast/Lidar"
    assert create_lidar(stage, "B/base/Lidar", profile).GetPath() == "/Site/B/base/Lidar"
    with pytest.raises(LidarError, match="2 prims end in base"):
        create_lidar(stage, "base/Lidar", profile)
    with pytest.raises(LidarError, match=r"no prim at mats.*mast"):
        create_lidar(stage, "mats/Lidar", profile)
