"""Layouts are those in the sources of velodyne_pointcloud, ouster_ros and livox_ros_driver2."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pxr import Gf, Usd

from omni.lidar_profiles import check_stage
from omni.lidar_profiles.datasets import capture, read_frame
from omni.lidar_profiles.sensors import catalog_spec, write_spec

pytest.importorskip("mcap")
highlevel = pytest.importorskip("rosbags.highlevel")

TYPES = {2: "u1", 4: "u2", 6: "u4", 7: "f4", 8: "f8"}
XYZ = [("x", 0, "f4"), ("y", 4, "f4"), ("z", 8, "f4")]
OUSTER = [*XYZ, ("intensity", 16, "f4"), ("t", 20, "u4"), ("reflectivity", 24, "u2"), ("ring", 26, "u2")]
OUSTER += [("ambient", 28, "u2"), ("range", 32, "u4")]


def bag_of(room, folder, frames=2, **options):
    capture(room.stage, folder, frames, formats="ply,mcap", noise=False, start_time_s=1, **options)
    topics = {}
    with highlevel.AnyReader([folder / "bag"]) as reader:
        for connection, _, data in reader.messages():
            topics.setdefault(connection.topic, []).append(reader.deserialize(data, connection.msgtype))
        assert {name: topic.msgcount for name, topic in reader.topics.items()} == {k: len(v) for k, v in topics.items()}
    return topics


def points_of(message, fields, step, height=1, is_dense=True):
    assert [(field.name, field.offset, TYPES[field.datatype]) for field in message.fields] == fields
    assert (message.point_step, message.height, message.is_dense) == (step, height, is_dense)
    names, offsets, formats = zip(*fields, strict=True)
    points = np.frombuffer(message.data, {"names": names, "formats": formats, "offsets": offsets, "itemsize": step})
    assert len(points) == message.width * height and message.row_step == step * message.width
    return points


def stamp_s(message):
    return message.header.stamp.sec + message.header.stamp.nanosec * 1e-9


def ring_elevations(points):
    slope = points["z"] / np.hypot(points["x"], points["y"])
    return [slope[points["ring"] == ring].mean() for ring in range(points["ring"].max() + 1)]


def pose_of(message):
    transform = message.transforms[0].transform
    turn, place = transform.rotation, transform.translation
    pose = Gf.Matrix4d(Gf.Rotation(Gf.Quatd(turn.w, turn.x, turn.y, turn.z)), Gf.Vec3d(place.x, place.y, place.z))
    return np.array(pose).T


def test_velodyne_rings_rise_and_time_is_in_seconds(make_room, tmp_path):
    room = make_room(min_reflectance=0)  # one laser grazes the floor
    message = bag_of(room, tmp_path)["/velodyne_points"][1]
    points = points_of(message, [*XYZ, ("intensity", 12, "f4"), ("ring", 16, "u2"), ("time", 18, "f4")], 22)
    assert np.degrees(np.arctan(ring_elevations(points))) == pytest.approx(range(-15, 16, 2), abs=0.2)
    assert (np.diff(points["time"]) >= 0).all() and points["time"][-1] == pytest.approx(0.1, abs=1e-4)
    assert points["intensity"].max() == pytest.approx(50, abs=1)
    assert stamp_s(message) == pytest.approx(1.1)
    assert np.array_equal(points["x"], read_frame(tmp_path / "frame_000001").points["x"])


def test_ouster_rings_fall_and_time_is_in_nanoseconds(make_room, tmp_path):
    message = bag_of(make_room("ouster-os1-32"), tmp_path, layout="ouster-dense")["/ouster/points"][0]
    points = points_of(message, OUSTER, 48)
    assert len(elevations := ring_elevations(points)) == 32 and (np.diff(elevations) < 0).all()
    assert points["t"].max() == pytest.approx(1e8 * 1023 / 1024, abs=10)
    assert points["range"][np.abs(points["x"] - 40) < 0.01].min() == pytest.approx(40_000, abs=20)


def test_livox_points_carry_absolute_nanoseconds(make_room, tmp_path):
    message = bag_of(make_room("livox-mid360", min_reflectance=0), tmp_path)["/livox/lidar"][1]
    fields = [("intensity", 12, "f4"), ("tag", 16, "u1"), ("line", 17, "u1"), ("timestamp", 18, "f8")]
    points = points_of(message, [*XYZ, *fields], 26)
    assert set(points["line"]) == {0, 1, 2, 3}
    assert points["timestamp"][[0, -1]] == pytest.approx([1.1e9, 1.2e9], abs=1e6)


@pytest.mark.parametrize("y_up_cm", [False, True])
def test_tf_follows_the_sensor_in_a_world_with_z_up(make_room, tmp_path, y_up_cm):
    messages = bag_of(make_room(y_up_cm=y_up_cm).drive(30, (0, 0, 90)), tmp_path, motion="stage", true_tf=True)["/tf"]
    times_s = [stamp_s(message.transforms[0]) - 1 for message in messages]
    assert times_s == pytest.approx(np.arange(21) / 100)
    for time_s, message in zip(times_s, messages, strict=True):
        cos, sin = np.cos(time_s * np.pi / 2), np.sin(time_s * np.pi / 2)
        expected = [[cos, -sin, 0, 30 * time_s], [sin, cos, 0, 0], [0, 0, 1, 0]]
        assert np.abs(pose_of(message)[:3] - expected).max() < 1e-5


@pytest.mark.parametrize(("sensor", "span_deg"), [("sick-tim781", 270), ("slamtec-rplidar-a2", 360)])
def test_a_laser_scan_counts_angles_from_the_devices_front(make_room, tmp_path, sensor, span_deg):
    room = make_room(sensor)
    room.box("Ahead", (3.5, 0, 0), (1, 1, 1))
    room.box("Left", (0, 2.5, 0), (1, 1, 1))
    topics = bag_of(room, tmp_path)
    scan = topics["/scan"][1]
    angle = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges))
    assert angle[-1] == pytest.approx(scan.angle_max, abs=1e-4)
    assert np.degrees(np.ptp(angle)) == pytest.approx(span_deg, abs=1)
    assert scan.time_increment / scan.scan_time == pytest.approx(abs(scan.angle_increment) / (2 * np.pi), rel=1e-3)
    ahead, left = (np.cos(angle - side) > 0.99 for side in (0, np.pi / 2))
    assert (scan.ranges * np.cos(angle))[ahead] == pytest.approx(3, abs=1e-3)
    assert (scan.ranges * np.sin(angle))[left] == pytest.approx(2, abs=1e-3)
    assert np.isposinf(scan.ranges[np.sin(angle) < -0.5]).all()  # the walls are out of range
    in_scan_plane = np.eye(4)
    in_scan_plane[2, 3] = 0.06246 if sensor == "sick-tim781" else 0  # SICK's drawing
    assert np.abs(pose_of(topics["/tf_static"][0]) - in_scan_plane).max() < 1e-6 and scan.angle_increment > 0


def test_the_reference_mcap_decoder_reads_the_bag(room, tmp_path):
    decoder = pytest.importorskip("mcap_ros2.decoder")
    from mcap.reader import make_reader

    capture(room.stage, tmp_path, 2, formats="mcap", layout="livox-custom", imu=True)
    with (tmp_path / "bag/bag_0.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[decoder.DecoderFactory()])
        messages = [decoded.decoded_message for decoded in reader.iter_decoded_messages()]
    clouds = [message for message in messages if hasattr(message, "point_num")]
    assert len(clouds) == 2 and messages[0].transforms[0].child_frame_id == clouds[0].header.frame_id
    points = read_frame(tmp_path / "frame_000000").points
    assert clouds[0].point_num == len(clouds[0].points) == len(points) and clouds[0].points[-1].x == points["x"][-1]


def test_kiss_icp_tracks_the_example_drive_better_with_deskewing(tmp_path):
    pytest.importorskip("kiss_icp")
    odometry = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/odometry.py"))
    capture(odometry["DRIVE"], tmp_path, odometry["FRAMES"], motion="stage", formats="ply,mcap")
    (length_m, last_m, rms_m), (_, plain_last_m, plain_rms_m) = (
        odometry["errors"](tmp_path, on) for on in (True, False)
    )
    assert length_m > 100 and last_m < 0.01 * length_m
    assert last_m < plain_last_m and rms_m < plain_rms_m


def test_a_step_has_a_stamp_for_each_side(room, tmp_path):
    room.stage.SetInterpolationType(Usd.InterpolationTypeHeld)
    room.key(0, (0, 0, 0))
    room.key(0.05, (2, 0, 0))
    messages = bag_of(room, tmp_path, 1, motion="stage", true_tf=True)["/tf"]
    times_s, x_m = (
        [stamp_s(message.transforms[0]) for message in messages],
        [pose_of(message)[0, 3] for message in messages],
    )
    assert (np.diff(times_s) > 0).all()
    assert np.interp([1.049999, 1.050001], times_s, x_m) == pytest.approx([0, 2])


@pytest.mark.parametrize(
    ("vendor", "model", "market_name", "topic"),
    [
        ("Ouster", "OS1", "Roof lidar", "/ouster/points"),
        ("LIVOX Tech.", "Eight", "", "/livox/lidar"),
        ("Acme", "Livox rival", "", "/points"),
        ("", "ouster_os1", "", "/ouster/points"),  # as in a spec that was made from a prim
        ("", "Boouster", "", "/points"),
    ],
)
def test_the_layout_is_that_of_the_specs_vendor(make_room, tmp_path, vendor, model, market_name, topic):
    spec = replace(catalog_spec("velodyne-vlp16"), id="own", vendor=vendor, model=model, market_name=market_name)
    write_spec(spec, tmp_path / "own.toml")
    assert topic in bag_of(make_room(tmp_path / "own.toml"), tmp_path / "dataset", 1)


def test_a_prim_keeps_its_layout_when_it_is_edited_by_hand_or_loses_its_record(make_room, tmp_path):
    room = make_room("ouster-os1-32")
    room.lidar.GetAttribute("omni:sensor:Core:farRangeM").Set(60)
    assert "/ouster/points" in bag_of(room, tmp_path / "edited", 1)
    room.lidar.ClearCustomData()
    assert "/ouster/points" in bag_of(room, tmp_path / "bare", 1)


def test_an_ouster_cloud_is_organised_with_one_azimuth_down_each_column(make_room, tmp_path):
    room = make_room("ouster-os1-32")
    room.stage.RemovePrim("/World/North")
    grid = points_of(bag_of(room, tmp_path)["/ouster/points"][0], OUSTER, 48, 32, False).reshape(32, 1024)
    is_hit, frame = np.isfinite(grid["x"]), read_frame(tmp_path / "frame_000000")
    assert (grid["ring"] == np.arange(32)[:, None]).all() and not grid["range"][~is_hit].any()
    assert 0 < (~is_hit).sum() == 32 * 1024 - len(frame.points)
    by_time = np.lexsort((grid["ring"][is_hit], grid["t"][is_hit]))
    assert np.array_equal(grid["x"][is_hit][by_time], frame.points["x"])
    # The beams are staggered by up to 5.6 degrees. Column 0 looks backwards, and columns count clockwise.
    off_deg = (np.degrees(np.arctan2(grid["y"], grid["x"])) + np.arange(1024) * 360 / 1024) % 360 - 180
    assert np.abs(off_deg[is_hit]).max() < 0.2
    assert np.sort(grid["t"]) == pytest.approx(np.tile(np.arange(1024) * 1e8 / 1024, (32, 1)), abs=10)


def test_hesai_points_carry_absolute_seconds(make_room, tmp_path):
    message = bag_of(make_room("hesai-xt16"), tmp_path)["/lidar_points"][1]
    points = points_of(message, [*XYZ, ("intensity", 12, "f4"), ("ring", 16, "u2"), ("timestamp", 18, "f8")], 26)
    assert (np.diff(ring_elevations(points)) < 0).all()  # Hesai's first channel is the highest
    assert points["timestamp"][[0, -1]] == pytest.approx([1.1, 1.2], abs=1e-3)


def test_a_livox_custom_message_has_what_fast_lio_reads(make_room, tmp_path):
    message = bag_of(make_room("livox-mid360"), tmp_path, layout="livox-custom")["/livox/lidar"][1]
    points = read_frame(tmp_path / "frame_000001").points
    assert message.__msgtype__ == "livox_ros_driver2/msg/CustomMsg"
    assert message.timebase == 1_100_000_000 and stamp_s(message) == pytest.approx(1.1)
    assert message.point_num == len(message.points) == len(points)
    assert [point.offset_time for point in message.points] == pytest.approx(points["time_us"] * 1e3, abs=10)
    assert [point.z for point in message.points] == points["z"].tolist()
    assert {(point.tag, point.line) for point in message.points} == {(0, line) for line in range(4)}


def test_the_true_path_leaves_tf_to_the_slam_node(room, tmp_path):
    topics = bag_of(room.drive(3, (0, 0, 90)), tmp_path, motion="stage")
    assert set(topics) == {"/velodyne_points", "/tf_static", "/ground_truth"}
    assert {link.header.frame_id for link in topics["/tf_static"][0].transforms} == {"base_link"}
    odometry = topics["/ground_truth"][10]
    assert (odometry.header.frame_id, odometry.child_frame_id) == ("world", "base_link")
    assert (stamp_s(odometry), odometry.pose.pose.position.x) == pytest.approx((1.1, 0.3))
    twist, heading = odometry.twist.twist, np.radians(9)
    assert (twist.linear.x, twist.linear.y) == pytest.approx((3 * np.cos(heading), -3 * np.sin(heading)))
    assert twist.angular.z == pytest.approx(np.pi / 2)


def test_tf_static_is_offered_as_transient_local(room, tmp_path):
    yaml = pytest.importorskip("yaml")
    capture(room.stage, tmp_path, formats="mcap")
    about = yaml.safe_load((tmp_path / "bag/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    topics = {topic["topic_metadata"]["name"]: topic["topic_metadata"] for topic in about["topics_with_message_count"]}
    assert yaml.safe_load(topics["/tf_static"]["offered_qos_profiles"])[0]["durability"] == 1


def test_images_come_with_camera_info_and_an_optical_frame(room, tmp_path):
    image = pytest.importorskip("PIL.Image")
    options = {"topics": {"camera": "front/rgb", "lidar": "/points"}, "frame_ids": {"base_link": "chassis"}}
    topics = bag_of(room.drive(), tmp_path, camera=room.CAMERA, resolution=(320, 200), **options)
    picture, info = topics["/front/rgb"][1], topics["/front/camera_info"][1]
    assert np.array_equal(picture.data.reshape(200, 320, 3), image.open(tmp_path / "frame_000001/image.png"))
    assert info.k.tolist() == [160, 0, 159.5, 0, 160, 99.5, 0, 0, 1] and info.p[2] == 159.5
    assert stamp_s(picture) == stamp_s(info) == stamp_s(topics["/points"][1]) and picture.encoding == "rgb8"
    (static,) = topics["/tf_static"]
    del static.transforms[0]
    assert (static.transforms[0].header.frame_id, static.transforms[0].child_frame_id) == ("chassis", "Camera_optical")
    assert info.header.frame_id == "Camera_optical"
    assert pose_of(static)[:3] == pytest.approx(
        np.array([[0, 0, 1, 0.05], [-1, 0, 0, 0.1], [0, -1, 0, -0.1]]), abs=1e-6
    )


@pytest.mark.parametrize(
    ("sensor", "topic", "count", "at_rest", "place_mm"),
    [
        ("livox-mid360", "/livox/imu", 41, 1, (11, 23.29, -44.12)),  # Livox's manual
        ("ouster-os1-32", "/ouster/imu", 21, 9.80665, (-2.441, -9.725, 7.533)),  # a Rev 7 unit's metadata
        ("velodyne-vlp16", "/imu/data", 41, 9.80665, (0, 0, 0)),
    ],
)
def test_an_imu_has_its_sensors_place_rate_and_unit(make_room, tmp_path, sensor, topic, count, at_rest, place_mm):
    topics = bag_of(make_room(sensor), tmp_path, imu=True)
    assert len(topics[topic]) == count and topics[topic][0].orientation_covariance[0] == -1
    assert topics[topic][5].linear_acceleration.z == pytest.approx(at_rest)
    (link,) = (link for link in topics["/tf_static"][0].transforms if link.child_frame_id == "imu")
    place = link.transform.translation
    assert (1e3 * place.x, 1e3 * place.y, 1e3 * place.z) == pytest.approx(place_mm)


def test_a_lidar_that_turns_on_the_body_is_on_tf(room, tmp_path):
    room.drive().lidar.GetAttribute("xformOp:orient").Set(Gf.Quatd(1), 0)
    room.lidar.GetAttribute("xformOp:orient").Set(Gf.Rotation((0, 1, 0), 60).GetQuat(), 60)
    topics = bag_of(room, tmp_path, motion="stage")
    assert not topics["/tf_static"][0].transforms
    assert {message.transforms[0].header.frame_id for message in topics["/tf"]} == {"base_link"}
    assert pose_of(topics["/tf"][10])[0, 2] == pytest.approx(np.sin(np.radians(6)))


@pytest.mark.parametrize("bag", ["mcap", "ros1"])
def test_a_moving_lidars_bag_is_skewed_by_default(room, tmp_path, bag):
    capture(room.drive(10).stage, tmp_path, 1, formats=bag, noise=False)
    frame = read_frame(tmp_path / "frame_000000")
    pose = np.array(frame.record["pose"])
    assert room.off_walls_m(frame.xyz, pose).max() > 0.4 and room.off_walls_m(frame.deskewed(), pose).max() < 1e-3


def test_the_example_drive_has_the_catalogs_present_lidar():
    findings = check_stage(Path(__file__).parents[2] / "data/examples/drive.usda").findings
    assert "catalog-corrected" not in {finding.rule for finding in findings}
