"""All that a description says of a lidar: its ROS names, its plugin's values, and the files that it includes."""

from pathlib import Path

import numpy as np
import pytest
from pxr import Sdf, UsdGeom

from omni.lidar_profiles import LidarError, check_stage, load_profile, open_stage, read_lidar, read_robot, read_robots
from omni.lidar_profiles.api import convert_stage, find_lidars, isaac_snippet, set_ros_names
from omni.lidar_profiles.api.robots import robot_stage
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.rays import rays
from tests.api.test_snippets import graph_of
from tests.migration.test_robots import axis, joint, on, sdf, sensor, urdf

CASES = Path(__file__).parent / "cases/robots"
ROWS = axis("horizontal", 90, -1, 1) + axis("vertical", 4, -0.1, 0.1)
XACRO = '<robot name="robot" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'


def plugin(file, body):
    return f'<plugin name="ctl" filename="lib{file}.so">{body}</plugin>'


def published(stage):
    lidars = [lidar for robot in read_robots(stage) for lidar in robot.lidars]
    return [(lidar.topic, lidar.frame, lidar.message_type.rpartition("/")[2]) for lidar in lidars]


def positions_m(stage):
    robots = read_robots(stage)
    return np.array([(robot.pose @ lidar.frame_pose)[:3, 3] for robot in robots for lidar in robot.lidars])


TO_SCAN = "<remapping>~/out:=scan</remapping>"
SCAN = "<output_type>sensor_msgs/LaserScan</output_type>"


@pytest.mark.parametrize(
    ("scan", "more", "expected"),
    [
        (
            None,
            plugin("gazebo_ros_laser", "<topicName>front/scan</topicName><frameName>/eye</frameName>"),
            ("/front/scan", "eye", "LaserScan"),
        ),
        (
            None,
            plugin("gazebo_ros_gpu_laser", "<robotNamespace>r1</robotNamespace><topicName>s</topicName>"),
            ("/r1/s", "head", "LaserScan"),
        ),
        (
            None,
            plugin("gazebo_ros_laser", "<robotNamespace>r1</robotNamespace><topicName>/s</topicName>"),
            ("/s", "head", "LaserScan"),
        ),
        (None, plugin("gazebo_ros_ray_sensor", SCAN), ("/ctl/out", "head", "LaserScan")),
        (None, plugin("gazebo_ros_ray_sensor", "<topicName>unused</topicName>"), ("/ctl/out", "head", "PointCloud2")),
        (
            None,
            plugin("gazebo_ros_ray_sensor", f"<ros><namespace>r1</namespace>{TO_SCAN}</ros>{SCAN}"),
            ("/r1/scan", "head", "LaserScan"),
        ),
        (
            None,
            plugin("gazebo_ros_ray_sensor", f"<ros><argument>--ros-args -r /ctl/out:=~/a</argument></ros>{SCAN}"),
            ("/ctl/a", "head", "LaserScan"),
        ),
        (
            ROWS,
            plugin("gazebo_ros_velodyne_laser", "<ros><remapping>~/out:=/p</remapping></ros><tf_prefix>r1</tf_prefix>"),
            ("/p", "r1/head", "PointCloud2"),
        ),
        (None, "<topic>scan</topic><gz_frame_id>eye</gz_frame_id>", ("/scan", "eye", "LaserScan")),
        (ROWS, "<topic>/top</topic><ignition_frame_id>eye</ignition_frame_id>", ("/top/points", "eye", "PointCloud2")),
        (ROWS, "<pose>0 0 0.1 0 0 0</pose>", ("/points", "laser", "PointCloud2")),
        (None, "<topic>my scan</topic><gz_frame_id>base_link</gz_frame_id>", ("/scan", "laser", "LaserScan")),
    ],
)
def test_topics_frames_and_types_are_those_that_gazebo_publishes(save, scan, more, expected):
    body = joint("base_link", "head", "0 0 1") + on("head", sensor(scan, more=more))
    assert published(robot_stage(save(urdf(body)))[0]) == [expected]


def test_a_descriptions_lidar_can_become_a_real_sensor_at_once(save, tmp_path):
    file, output = save(urdf(joint("base_link", "head", "0 0 1") + on("head", sensor()))), tmp_path / "real.usda"
    assert main(["convert", str(file), "--replace", "laser=sick-tim781", "-o", str(output)]) == 0
    stage = open_stage(output)
    assert read_lidar(find_lidars(stage)[0]).recipe.sensor == "sick-tim781"
    assert published(stage) == [("/scan", "head", "LaserScan")]
    np.testing.assert_allclose(positions_m(stage), [(0, 0, 1)], atol=1e-6)


def test_what_is_not_carried_over_is_listed(save):
    more = plugin("gazebo_ros_range", "<min_intensity>100</min_intensity>") + plugin("blink", "")
    _, notes = robot_stage(save(urdf(on("a", sensor(more=more) + '<sensor name="c" type="camera"/>'))))
    for lost in ("min_intensity = 100", "libblink.so", "sensor_msgs/Range", "1 sensor of type camera"):
        assert any("Not carried over" in note and lost in note for note in notes), lost


def test_a_plugins_ranges_and_noise_win():
    detector = load_profile(CASES / "plugin-limits.urdf").detector
    assert (detector.near_m, detector.far_m, detector.range_noise_m) == (1, 60, 0.01)


@pytest.mark.parametrize(
    ("file", "real", "far_m"),
    [
        ("livox-plugin.urdf", "livox-mid360", 70),
        ("isaac-tag.urdf", "velodyne-alpha-prime", None),
        ("rgl.sdf", "velodyne-alpha-prime", 80),
    ],
)
def test_a_named_real_sensor_is_the_catalogs(file, real, far_m):
    own, catalogs = load_profile(CASES / file), load_profile(real)
    assert np.array_equal(rays(own).elevation_deg, rays(catalogs).elevation_deg)
    assert own.detector.far_m == (far_m or catalogs.detector.far_m)


def test_a_pattern_that_the_catalog_lacks_is_refused(save):
    with pytest.raises(LidarError, match="pattern homemade, which the catalog does not have"):
        load_profile(save((CASES / "livox-plugin.urdf").read_text().replace("mid360", "homemade")))


def test_a_sensor_on_an_unknown_link_is_refused():
    with pytest.raises(LidarError, match=r"'lazer', which the robot does not have\. Did you mean laser"):
        robot_stage(CASES / "unknown-link.urdf")


def test_one_ray_that_points_down_is_clean():
    stage, _ = robot_stage(CASES / "down-ranger.sdf")
    assert "sideways" not in {finding.rule for finding in check_stage(stage).findings}


@pytest.mark.parametrize("prim_name", [None, "a_2d_lidar", "_d_lidar", "tn__2d_lidar_x"])
def test_a_link_that_usd_must_rename_keeps_its_frame(stage, prim_name):
    if prim_name is None:
        stage, _ = robot_stage(CASES / "digit-link.urdf")
    else:
        stage.DefinePrim("/Robot/base_link", "Xform")
        link = stage.DefinePrim(f"/Robot/{prim_name}", "Xform")
        link.SetMetadata("displayName", "2d_lidar" * prim_name.startswith("tn"))
        convert_stage(stage, sensors_from=CASES / "digit-link.urdf")
        assert find_lidars(stage)[0].GetParent() == link
    assert published(stage) == [("/scan", "2d_lidar", "LaserScan")]


@pytest.mark.parametrize(("file", "x_m"), [("nested.sdf", [1.2, -0.8]), ("two-robots.sdf", [5.2, -5.2])])
def test_each_lidar_is_on_its_own_models_link(stage, file, x_m):
    made, _ = robot_stage(CASES / file)
    assert positions_m(made)[:, 0] == pytest.approx(x_m, abs=1e-3)
    assert [frame for _, frame, _ in published(made)] == ["a/laser", "b/laser"]
    stage.DefinePrim("/World/a/laser", "Xform")
    with pytest.raises(LidarError, match="would be both"):
        convert_stage(stage, sensors_from=CASES / file)
    stage.DefinePrim("/World/b/laser", "Xform")
    convert_stage(stage, sensors_from=CASES / file)
    assert [lidar.GetPath() for lidar in find_lidars(stage)] == ["/World/a/laser/scan", "/World/b/laser/scan"]


def test_a_merged_include_that_is_missing_still_mounts_the_lidar():
    stage = open_stage(CASES / "merged-include.usda")
    edit = convert_stage(stage, sensors_from=CASES / "merged-include.sdf")
    assert read_robot(stage).lidars[0].link == "/World/Robot/ranger_link" and "model://quad" in str(edit.notes)
    edit.undo()


@pytest.mark.parametrize(("merge", "link"), [("true", "head"), ("false", "top::head")])
def test_local_includes_are_followed(tmp_path, merge, link):
    (model := tmp_path / "models/puck").mkdir(parents=True)
    (model / "model.config").write_text(
        '<model><sdf version="1.6">old.sdf</sdf><sdf version="1.10">new.sdf</sdf></model>'
    )
    foot = '<frame name="foot"><pose>0 0 -0.1 0 0 0</pose></frame>'
    (model / "new.sdf").write_text(sdf(f'{foot}<link name="head"><pose>0 0 0.05 0 0 0</pose>{sensor()}</link>'))
    placed = '<name>top</name><placement_frame>foot</placement_frame><pose relative_to="base_link">1 0 0 0 0 0</pose>'
    fixed = f'<joint name="j" type="fixed"><parent>base_link</parent><child>{link}</child></joint>'
    include = f'<include merge="{merge}"><uri>model://puck</uri>{placed}</include>'
    (file := tmp_path / "robot.sdf").write_text(
        sdf(f'<link name="base_link"><pose>0 0 2 0 0 0</pose></link>{include}{fixed}')
    )
    np.testing.assert_allclose(positions_m(robot_stage(file)[0]), [(1, 0, 2.15)], atol=1e-6)


def test_a_model_that_includes_itself_is_refused(save):
    with pytest.raises(LidarError, match="includes itself"):
        robot_stage(save(sdf("<include><uri>loop.sdf</uri></include>"), "loop.sdf"))


def test_xacro_takes_arguments_and_finds_packages(run, tmp_path):
    for folder, name in (("ws/src/body", "my_robot"), ("elsewhere/git/parts", "my_parts")):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "package.xml").write_text(f"<package><name>{name}</name></package>")
    macro = joint("base_link", "head", "0 0 ${2 * height}") + on("head", sensor(more="<topic>$(arg topic)</topic>"))
    (tmp_path / "elsewhere/git/parts/a.xacro").write_text(
        XACRO.format(f'<xacro:macro name="lidar" params="height">{macro}</xacro:macro>')
    )
    mesh = '<link name="base_link"><mesh filename="$(find meshes_only)/a.stl"/></link>'
    body = '<xacro:arg name="topic" default="scan"/>'
    body += '<xacro:include filename="$(find my_parts)/a.xacro"/><xacro:lidar height="0.2"/>'
    (file := tmp_path / "ws/src/body/robot.urdf.xacro").write_text(XACRO.format(mesh + body))
    status, printed = run("convert", file, "-o", "out.usda")
    assert status == 2 and "package my_parts" in printed and "--packages" in printed
    words = ["convert", file, "-o", "out.usda", "--packages", "elsewhere", "--xacro-arg"]
    status, printed = run(*words, "topik=a")
    assert status == 2 and "Its arguments are topic" in printed
    assert run(*words, "topic:=front")[0] == 0
    stage = open_stage(tmp_path / "out.usda")
    assert published(stage) == [("/front", "head", "LaserScan")] and positions_m(stage)[0, 2] == pytest.approx(0.4)


def test_converting_again_follows_a_moved_lidar(stage):
    stage.DefinePrim("/r/base_link", "Xform")
    for file, place_m in (("moved-before.urdf", (0.2, 0, 0.3)), ("moved-after.urdf", (-0.4, 0, 0.9))):
        convert_stage(stage, sensors_from=CASES / file)
        np.testing.assert_allclose(positions_m(stage), [place_m], atol=1e-9)
        assert published(stage)[0][0] == ("/mine" if "after" in file else "/scan")
        set_ros_names("scan", topic="mine", stage=stage)


def test_converting_again_follows_another_link_topic_and_range(stage, save):
    for link in ("base_link", "mast"):
        stage.DefinePrim(f"/r/{link}", "Xform")
    links = joint("base_link", "mast")
    convert_stage(stage, sensors_from=save(urdf(links + on("base_link", sensor() + sensor(name="old")))))
    camera = stage.DefinePrim("/Graph/Product", "OmniGraphNode").CreateRelationship("inputs:cameraPrim")
    camera.SetTargets(["/r/base_link/laser"])
    before = stage.GetRootLayer().ExportToString()
    changed = sensor(more="<topic>new</topic>").replace("<max>30", "<max>12")
    edit = convert_stage(stage, sensors_from=save(urdf(links + on("mast", changed))))
    assert [lidar.GetPath() for lidar in find_lidars(stage)] == ["/r/base_link/old", "/r/mast/laser"]
    assert published(stage)[1] == ("/new", "mast", "LaserScan") and camera.GetTargets() == [Sdf.Path("/r/mast/laser")]
    assert read_lidar(find_lidars(stage)[1]).detector.far_m == 12 and "no sensor for /r/base_link/old" in str(
        edit.notes
    )
    edit.undo()
    assert sorted(stage.GetRootLayer().ExportToString().splitlines()) == sorted(before.splitlines())


def test_a_real_sensors_scan_plane_lies_in_the_described_frame(stage, save):
    UsdGeom.Xform.Define(stage, "/r/base_link")
    convert_stage(
        stage, sensors_from=save(urdf(joint("base_link", "head", "0 0 1", "0.5 0.3 1") + on("head", sensor())))
    )
    described = read_robot(stage).lidars[0].frame_pose
    for real in ("sick-tim781", "hokuyo-ust10lx"):
        convert_stage(stage, replace={"laser": real})
        np.testing.assert_allclose(read_robot(stage).lidars[0].frame_pose, described, atol=1e-6)
    convert_stage(
        stage, sensors_from=save((CASES / "isaac-tag.urdf").read_text().replace("Velodyne_VLS128", "SICK_TIM781"))
    )
    np.testing.assert_allclose(read_robot(stage).lidars[1].frame_pose[:3], np.c_[np.eye(3), (0.2, 0, 0.6)], atol=1e-6)


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("descriptions/mir100.urdf", [("/f_scan", "front_laser_link"), ("/b_scan", "back_laser_link")]),
        ("descriptions/jackal.urdf", [("/front/scan", "front_laser")]),
        ("turtlebot3/model.sdf", [("/scan", "base_scan")]),
    ],
)
def test_a_real_robots_graph_has_its_descriptions_names(shared, file, expected):
    graph = graph_of(isaac_snippet(robot_stage(shared / "real" / file)[0], "ros2"))
    helpers = [node for node, kind in graph.nodes.items() if kind.endswith("LidarHelper")]
    found = [
        tuple(graph.values[f"{node}.inputs:{key}"] for key in ("topicName", "frameId", "type")) for node in helpers
    ]
    assert found == [(*names, "laser_scan") for names in expected] and "Clock" in graph.nodes


def test_a_xacro_without_a_lidar_names_its_arguments(run, tmp_path):
    lidar = f'<xacro:if value="$(arg has_lidar)">{on("base_link", sensor())}</xacro:if>'
    body = f'<xacro:arg name="has_lidar" default="false"/><link name="base_link"/>{lidar}'
    (tmp_path / "robot.xacro").write_text(XACRO.format(body))
    status, printed = run("convert", "robot.xacro", "-o", "out.usda")
    assert status == 2 and "has_lidar" in printed and "--xacro-arg" in printed
    assert run("convert", "robot.xacro", "--xacro-arg", "has_lidar=true", "-o", "out.usda")[0] == 0


def test_every_command_that_brings_a_second_scan_rate_says_so(run, save):
    body = "".join(joint("base_link", name, "0 0 1") + on(name, sensor()) for name in ("front", "rear"))
    status, printed = run("convert", save(urdf(body)), "-o", "same.usda")
    assert status == 0 and "two scan rates" not in printed
    for words in (
        ["convert", "same.usda", "--replace", "front/laser=sick-tim781"],
        ["update", "same.usda", "--lidar", "front/laser", "--set", "rate_hz=7"],
    ):
        status, printed = run(*words, "-o", f"{words[0]}.usda")
        assert status == 0 and "two scan rates" in printed
