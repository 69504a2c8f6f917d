"""A lidar rides on a link, and has a frame and a topic of its own."""

from pathlib import Path

import numpy as np
import pytest
from pxr import Sdf, UsdGeom, UsdPhysics

from omni.lidar_profiles import (
    LidarError,
    check_stage,
    create_lidar,
    move_lidar,
    read_lidar,
    read_robot,
    read_robots,
    set_ros_names,
)
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.robot.tf import lidar_transform

CASES = Path(__file__).parents[1] / "migration/cases/robots"
PLANAR = "robotis-lds01"


def load(stage, name):
    stage.GetRootLayer().ImportFromString((CASES / f"{name}.usda").read_text())
    return stage


def rules(stage):
    return {finding.rule for finding in check_stage(stage, isaac="5.1").findings}


def names(stage):
    return [(lidar.frame, lidar.topic) for robot in read_robots(stage) for lidar in robot.lidars]


def test_a_lidar_beside_the_links_is_refused(stage):
    with pytest.raises(LidarError, match=r"stay behind.*lidar_sensor_link, base_link.*lidar_sensor_link/Lidar"):
        create_lidar(load(stage, "physics-robot"), "Robot/Lidar", PLANAR)
    assert not stage.GetPrimAtPath("/World/Robot/Lidar")


@pytest.mark.parametrize("kind", ["pole", "pole in a cell", "fixed arm", "kinematic", "loose box"])
def test_a_lidar_on_a_pole_or_beside_a_fixed_arm_is_fine(stage, kind):
    path, base = "/World/Robot/Lidar", load(stage, "physics-robot").GetPrimAtPath("/World/Robot/base_link")
    if kind == "pole":
        path = "/World/Wall/Lidar"
    elif kind == "pole in a cell":
        Sdf.CopySpec(stage.GetRootLayer(), "/World", stage.GetRootLayer(), "/Cell")
        path = "/Cell/Lidar"
    elif kind == "fixed arm":
        UsdPhysics.FixedJoint.Define(stage, "/World/Robot/root").CreateBody1Rel().SetTargets([base.GetPath()])
    elif kind == "kinematic":
        UsdPhysics.RigidBodyAPI(base).CreateKinematicEnabledAttr(True)
    else:
        stage.DefinePrim("/World/Table", "Xform")
        UsdGeom.Cube.Define(stage, "/World/Table/Top").AddTranslateOp().Set((0, 0, -2))
        UsdPhysics.RigidBodyAPI.Apply(UsdGeom.Cube.Define(stage, "/World/Table/Box").GetPrim())
        path = "/World/Table/Lidar"
    create_lidar(stage, path, PLANAR, target="kit107")
    assert "left-behind" not in rules(stage)


@pytest.mark.parametrize("has_housing", [False, True])
def test_a_lidar_beside_a_robots_only_rigid_body_is_left_behind(stage, has_housing):
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    stage.DefinePrim("/World/Cart", "Xform")
    chassis = UsdGeom.Cube.Define(stage, "/World/Cart/Chassis").GetPrim()
    if has_housing:
        UsdGeom.Cube.Define(stage, "/World/Cart/Housing").CreateSizeAttr(0.1)
    create_lidar(stage, "/World/Cart/Lidar", PLANAR, target="kit107", position_m=(0, 0, 1.2))
    UsdPhysics.RigidBodyAPI.Apply(chassis)
    assert "left-behind" in rules(stage)
    with pytest.raises(LidarError, match=r"stay behind.*Chassis/Second"):
        create_lidar(stage, "/World/Cart/Second", PLANAR)


def test_preflight_warns_of_a_lidar_on_a_body_that_no_joint_holds(stage):
    UsdPhysics.ArticulationRootAPI.Apply(load(stage, "physics-robot").GetPrimAtPath("/World/Robot"))
    holder = stage.DefinePrim("/World/Robot/Holder", "Xform")
    UsdPhysics.RigidBodyAPI.Apply(holder)
    create_lidar(stage, "Holder/Lidar", PLANAR, target="kit107", position_m=(0, 0, 1))
    assert "left-behind" in rules(stage)
    fix_together(stage, "base_link", "Holder")
    assert "left-behind" not in rules(stage)


def fix_together(stage, *links):
    joint = UsdPhysics.FixedJoint.Define(stage, f"/World/Robot/{'_to_'.join(links)}")
    for end, link in zip((joint.CreateBody0Rel(), joint.CreateBody1Rel()), links, strict=True):
        end.SetTargets([f"/World/Robot/{link}"])


def test_preflight_warns_of_a_lidar_that_is_left_behind_until_it_is_on_a_link(stage):
    assert "left-behind" in rules(load(stage, "left-behind"))
    edit = move_lidar("Lidar", link="lidar_link", position_m=(0, 0, 0), stage=stage)
    assert edit.path == "/World/Robot/lidar_link/Lidar" and "left-behind" not in rules(stage)
    assert stage.GetPrimAtPath("/World/Graph/Product").GetRelationship("inputs:cameraPrim").GetTargets() == [edit.path]
    with pytest.raises(LidarError, match="stay behind"):
        move_lidar("Lidar", link="/World/Robot", stage=stage)


def test_a_lidar_from_another_layer_cannot_change_links(stage):
    create_lidar(load(stage, "physics-robot"), "base_link/Lidar", PLANAR)
    stage.SetEditTarget(stage.GetSessionLayer())
    with pytest.raises(LidarError, match="cannot leave its link here"):
        move_lidar("Lidar", link="lidar_sensor_link", stage=stage)


def test_names_are_kept_on_the_prim(tmp_path):
    file = str(tmp_path / "robot.usda")
    add = ["add", str(CASES / "physics-robot.usda"), "sick-tim781", "--path", "lidar_sensor_link/Lidar", "-o", file]
    assert main([*add, "--frame", "lidar_sensor_link", "--topic", "front/scan"]) == 0
    assert names(file) == [("lidar_sensor_link", "/front/scan")]
    np.testing.assert_allclose(read_robot(file).lidars[0].frame_pose[:3, 3], (0, 0, 0.3), atol=1e-6)  # the link's place
    assert main(["update", file, "--topic", "my scan", "-o", file]) == 2
    assert main(["update", file, "--topic", "", "--link", "base_link", "--set", "far_m=9", "-o", file]) == 0
    assert names(file) == [("base_link", "/scan")]


def test_two_lidars_never_share_a_topic_or_a_frame(stage):
    for link in ("base_link", "front", "rear"):
        stage.DefinePrim(f"/World/A/{link}", "Xform")
    front, rear = (create_lidar(stage, f"/World/A/{link}/Lidar", PLANAR) for link in ("front", "rear"))
    assert names(stage) == [("front/Lidar", "/front/Lidar/scan"), ("rear/Lidar", "/rear/Lidar/scan")]
    set_ros_names(front, frame="eye", topic="/rear/Lidar/scan")
    assert names(stage) == [("eye", "/rear/Lidar/scan"), ("rear/Lidar", "/rear/Lidar/scan_2")]
    set_ros_names(front, topic="scan"), set_ros_names(rear, topic="scan")
    assert [topic for _, topic in names(stage)] == ["/front/scan", "/rear/scan"]
    stage.RemovePrim(rear.GetPath())
    stage.DefinePrim("/World/B").GetReferences().AddInternalReference("/World/A")
    create_lidar(stage, "/World/Pole", PLANAR)
    assert names(stage) == [("A/eye", "/A/scan"), ("B/eye", "/B/scan"), ("Pole", "/Pole/scan")]
    assert [robot.base_frame for robot in read_robots(stage)] == ["A/base_link", "B/base_link", "world"]


@pytest.mark.parametrize(
    ("joint", "frame", "expected"),
    [
        ("Fixed", "eye", ("base_link", 0.4)),
        ("Revolute", "eye", ("lidar_sensor_link", 0.1)),
    ],
)
def test_a_static_transform_crosses_no_joint_that_moves(stage, joint, frame, expected):
    load(stage, "physics-robot").GetPrimAtPath("/World/Robot/j").SetTypeName(f"Physics{joint}Joint")
    lidar = create_lidar(stage, "lidar_sensor_link/Lidar", PLANAR, position_m=(0, 0, 0.1))
    robot = read_robot(stage)
    found = lidar_transform(robot, lidar, frame, robot.lidars[0].frame_pose)
    assert (found.parent, round(found.pose[2, 3], 6)) == expected


def transform_of(lidar, frame):
    robot = read_robot(lidar.GetStage())
    return lidar_transform(robot, lidar, frame, robot.sensor(lidar).frame_pose)


def test_a_lidar_takes_a_moving_links_frame_only_if_it_lies_in_it(stage):
    load(stage, "physics-robot").GetPrimAtPath("/World/Robot/j").SetTypeName("PhysicsRevoluteJoint")
    lidar = create_lidar(stage, "lidar_sensor_link/Lidar", PLANAR, frame="lidar_sensor_link")
    assert transform_of(lidar, "lidar_sensor_link") is None
    move_lidar(lidar, position_m=(0, 0, 0.1))
    with pytest.raises(LidarError, match="a frame of its own"):
        transform_of(lidar, "lidar_sensor_link")


def test_a_fixed_joint_holds_whichever_body_it_names_first(stage):
    load(stage, "physics-robot")
    for name, x_m in (("front", 1), ("rear", -1)):
        UsdPhysics.RigidBodyAPI.Apply(stage.DefinePrim(f"/World/Robot/{name}", "Xform"))
        fix_together(stage, name, "base_link")
        create_lidar(stage, f"{name}/Lidar", PLANAR, position_m=(x_m, 0, 0.5))
    found = [transform_of(lidar, "eye") for lidar in read_robot(stage).lidar_prims]
    assert [(each.parent, round(each.pose[0, 3], 6)) for each in found] == [("base_link", 1), ("base_link", -1)]


def test_taking_a_links_frame_says_where_the_lidar_must_lie(stage):
    lidar = create_lidar(load(stage, "physics-robot"), "lidar_sensor_link/Lidar", "sick-tim781")
    (note,) = set_ros_names(lidar, frame="lidar_sensor_link").notes
    assert "0, 0, -0.062" in note  # the TiM781 scans 62 mm above its base
    move_lidar(lidar, position_m=(0, 0, -read_lidar(lidar).states[0].vertical_offset_m.mean()))
    assert not set_ros_names(lidar, frame="lidar_sensor_link").notes


def test_robot_says_what_holds_a_robot_and_where_a_scans_frame_lies(stage, tmp_path, capsys):
    create_lidar(load(stage, "physics-robot"), "base_link/Lidar", "sick-tim781", position_m=(0.2, 0, 0.5))
    UsdPhysics.FixedJoint.Define(stage, "/World/Robot/root").CreateBody1Rel().SetTargets(["/World/Robot/base_link"])
    stage.Export(file := str(tmp_path / "fixed.usda"))
    assert main(["robot", file]) == 0
    printed = capsys.readouterr().out
    assert "A joint fixes it to the world" in printed and "scan plane, at (0.2, 0, 0.562" in printed
