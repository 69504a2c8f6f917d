import os
import subprocess
import sys
import threading
import tracemalloc
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pxr import Sdf

from omni.lidar_profiles import LidarError, create_lidar, load_profile
from omni.lidar_profiles.datasets import capture
from omni.lidar_profiles.formats.bag_writer import write_bag
from omni.lidar_profiles.formats.gmo import read_buffer
from omni.lidar_profiles.formats.ros_messages import point_cloud_fields, typestore
from omni.lidar_profiles.live import BufferPublisher, LidarPublisher
from omni.lidar_profiles.scan import LidarBatch, Scanner, Scene
from tests.datasets.test_odometry import tracking_error_m
from tests.docs.examples import CHECKOUT
from tests.rtx.renderer import as_bytes, in_frames, room_with, whole_buffer
from tests.rtx.ros import loopback_ros

TIME_FIELDS = {"velodyne-vlp16": "time", "ouster-os1-32": "t", "hesai-xt32": "timestamp", "livox-mid360": "timestamp"}


class Node:
    """Keeps what is published. The test on the real rclpy is below."""

    def __init__(self):
        self.sent = []

    def create_publisher(self, type_name, topic, _depth):
        self.type_name, self.topic = type_name, topic
        return SimpleNamespace(publish=self.sent.append)

    def destroy_publisher(self, _publisher):
        pass

    @property
    def messages(self):
        return [typestore().deserialize_cdr(data, self.type_name) for data in self.sent]


@pytest.fixture
def node(monkeypatch):
    names = {name: f"sensor_msgs/msg/{name}" for name in ("PointCloud2", "LaserScan")}
    monkeypatch.setitem(sys.modules, "sensor_msgs.msg", SimpleNamespace(**names))
    return Node()


def stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


@pytest.mark.parametrize("sensor", [*TIME_FIELDS, "sick-tim781"])
def test_buffers_give_the_messages_of_our_bag(stage, node, tmp_path, sensor):
    from mcap.reader import make_reader

    prim = room_with(stage, sensor, 1.0)
    prim.GetAttribute("omni:sensor:Core:elementsCoordsType").Set("CARTESIAN")
    capture(stage, tmp_path / "out", frames=4, motion="stage", formats="mcap,gmo")
    publisher = BufferPublisher(prim, motion_bvh=True, node=node)
    for file in sorted(tmp_path.glob("out/frame_*/lidar.gmo")):
        publisher.add(file.read_bytes())
    publisher.close()
    with next(tmp_path.glob("out/bag/*.mcap")).open("rb") as file:
        stored = [record.data for _, _, record in make_reader(file).iter_messages(topics=[node.topic])]
    bagged = [typestore().deserialize_cdr(data, node.type_name) for data in stored[2:]]  # after the warm-up
    assert len(node.sent) == len(bagged) == 2
    clock_ns = stamp_ns(bagged[0]) - stamp_ns(node.messages[0])  # a bag's clock may start later than the simulation's
    for live, kept in zip(node.messages, bagged, strict=True):
        assert stamp_ns(live) + clock_ns == pytest.approx(stamp_ns(kept), abs=1)
        if sensor == "sick-tim781":
            np.testing.assert_array_equal(live.ranges, kept.ranges)
            assert live.time_increment == kept.time_increment > 0
            continue
        assert (live.fields, live.height, live.width) == (kept.fields, kept.height, kept.width)
        for name, column in point_cloud_fields(live).items():
            shift = {"hesai-xt32": clock_ns / 1e9, "livox-mid360": clock_ns}[sensor] if name == "timestamp" else 0
            # A range is rounded to millimetres, and a bag's times have been through lidar.ply's 32-bit microseconds.
            slack = {"range": 1, "timestamp": 1e-6, "time": 1e-8, "t": 8}.get(name, 0)
            np.testing.assert_allclose(
                column.astype(float) + shift, point_cloud_fields(kept)[name], 0, slack, err_msg=name
            )


@pytest.mark.parametrize("sensor", TIME_FIELDS)
def test_without_motion_bvh_points_have_no_times_of_their_own(stage, node, sensor):
    prim = room_with(stage, sensor, 1.0)
    scanner, publisher = Scanner(stage), BufferPublisher(prim, motion_bvh=False, warm_up_scans=0, node=node)
    publisher.add(as_bytes(whole_buffer(scanner, 3)))
    publisher.close()
    (message,) = node.messages
    assert np.ptp(point_cloud_fields(message)[TIME_FIELDS[sensor]]) == 0
    assert stamp_ns(message) == 400_000_000  # the frame's end, from whose pose all its rays leave


def test_partial_outputs_give_whole_scans_and_each_play_warms_up(stage, node):
    prim = room_with(stage, "velodyne-vlp16")
    wholes = [whole_buffer(Scanner(stage, noise=False), index) for index in range(4)]
    publisher = BufferPublisher(prim, motion_bvh=True, node=node)
    for part in [*in_frames(wholes, 20_000_000)] * 2:
        publisher.add(as_bytes(part))
    found = [(stamp_ns(message), message.width, message.header.frame_id) for message in node.messages]
    assert found == [(200_000_000, 28_928, "Lidar"), (300_000_000, 28_928, "Lidar")] * 2


def test_scanners_and_batches_get_times_only_where_they_are_skewed(stage, node):
    room_with(stage, "velodyne-vlp16", 1.0)
    batch, poses = LidarBatch(Scene(stage), profile := load_profile("velodyne-vlp16"), count=1), np.eye(4)[None]
    clouds = [
        (Scanner(stage).scan(1), True),
        (Scanner(stage, motion="off").scan(1), False),
        (Scanner(stage, compensated=True).scan(1), False),
        (Scanner(stage, frame="world").scan(1), False),
        (batch.scan(poses).cloud(0), False),
        (batch.scan(poses, previous=poses).cloud(0), True),
    ]
    publisher = LidarPublisher(profile, node=node)
    for cloud, _ in clouds:
        publisher.publish(cloud)
    fields = [point_cloud_fields(message) for message in node.messages]
    assert [bool(own["time"].any()) for own in fields] == [is_timed for _, is_timed in clouds]
    np.testing.assert_allclose(fields[3]["x"], fields[2]["x"], atol=1e-4)


def test_a_large_cloud_is_sent_as_it_was_while_the_caller_goes_on(stage, node):
    scanner = Scanner(stage, room_with(stage, "ouster-os1-64").GetPath())
    publisher, may_encode = LidarPublisher(scanner.profile, node=node), threading.Event()
    encode, clouds = publisher.encode, [scanner.scan(index) for index in range(3)]
    expected = [encode(cloud) for cloud in clouds]
    publisher.encode = lambda *arguments: may_encode.wait(10) and encode(*arguments)
    for cloud in clouds:
        publisher.publish(cloud)
        assert cloud.index or not node.sent
        for values in (cloud.xyz, cloud.intensity, cloud.time_ns, cloud.channel, cloud.range_m):
            values[:] = 0
        may_encode.set()
    publisher.close()
    assert node.sent == expected


def test_an_error_in_sending_a_large_cloud_is_not_lost(stage, node):
    cloud = Scanner(stage, room_with(stage, "ouster-os1-64").GetPath()).scan(0)
    node.create_publisher = lambda *_: SimpleNamespace(publish=lambda _: 1 / 0)
    publisher = LidarPublisher(cloud.profile, node=node)
    for then in (lambda: publisher.publish(cloud), publisher.close):
        publisher.publish(cloud)
        with pytest.raises(ZeroDivisionError):
            then()


@pytest.mark.parametrize("layout", ["velodyne", "ouster", "hesai", "livox"])
def test_encoding_holds_at_most_three_copies_of_the_points(stage, node, layout):
    cloud = Scanner(stage, room_with(stage, "ouster-os1-128", mode="2048x10").GetPath(), noise=False).scan(0)
    publisher = LidarPublisher(cloud.profile, layout=layout, node=node)
    publisher.encode(cloud)
    tracemalloc.start()
    try:
        size_bytes, peak_bytes = len(publisher.encode(cloud)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(cloud) == 262_144 and peak_bytes <= 3 * size_bytes


def test_a_bad_topic_or_a_missing_ros_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "sensor_msgs.msg", None)
    with pytest.raises(LidarError, match="such as /lidar/points"):
        LidarPublisher(load_profile("velodyne-vlp16"), topic="my lidar")
    with pytest.raises(LidarError, match=r"isaacsim\.ros2\.bridge"):
        LidarPublisher(load_profile("velodyne-vlp16"))


RECEIVE = """
import numpy as np, rclpy
from pxr import Usd, UsdGeom
from sensor_msgs.msg import PointCloud2
from omni.lidar_profiles.live import LidarPublisher
from omni.lidar_profiles.scan import Scanner
from tests.datasets.test_odometry import tracking_error_m
from tests.docs.examples import CHECKOUT
from tests.rtx.renderer import room_with

stage = Usd.Stage.CreateInMemory()
UsdGeom.SetStageUpAxis(stage, "Z"), UsdGeom.SetStageMetersPerUnit(stage, 1)
cloud = Scanner(stage, room_with(stage, "velodyne-vlp16").GetPath()).scan(12)
rclpy.init()
listener, received, publisher = rclpy.create_node("listener"), [], LidarPublisher(cloud.profile)
listener.create_subscription(PointCloud2, "/velodyne_points", received.append, 1)
for _ in range(100):
    if not received:
        publisher.publish(cloud)
        rclpy.spin_once(listener, timeout_sec=0.1)
publisher.close()
message = received[0]
assert (message.header.stamp.sec, message.header.stamp.nanosec, message.width) == (1, 200_000_000, len(cloud))
assert [field.name for field in message.fields] == ["x", "y", "z", "intensity", "ring", "time"]
assert (np.ndarray(len(cloud), "<f4", message.data, 0, message.point_step) == cloud.xyz[:, 0]).all()
print("received")
"""


@pytest.mark.nvidia
def test_isaac_sims_own_rclpy_delivers_the_cloud(tmp_path):
    environment = os.environ | loopback_ros(tmp_path, [str(CHECKOUT), os.environ["PYTHONPATH"]])
    child = subprocess.run(
        [sys.executable, "-c", RECEIVE], env=environment, capture_output=True, text=True, timeout=120
    )
    assert "received" in child.stdout, child.stderr


def test_rko_lio_tracks_what_is_published(stage, node, tmp_path, monkeypatch):
    pytest.importorskip("rko_lio")
    from mcap.reader import make_reader

    monkeypatch.chdir(tmp_path)
    room, waypoints = CHECKOUT / "data/examples/room.usda", [(-3, -2, 1), (1, -2, 1.3), (1, 1.5, 1), (-2, 1.5, 1)]
    capture(room, "flight", sensor="livox-mid360", follow=waypoints, imu=True, formats="ply,mcap,gmo")
    with Path("flight/bag/bag_0.mcap").open("rb") as file:
        stored = list(make_reader(file).iter_messages())
    types = {channel.topic: schema.name for schema, channel, _ in stored}
    (first, *_) = [record for _, channel, record in stored if channel.topic == "/livox/lidar"]
    scan = typestore().deserialize_cdr(first.data, types["/livox/lidar"])
    clock_ns, prim = stamp_ns(scan), create_lidar(stage, "/Lidar", load_profile("livox-mid360"))
    publisher = BufferPublisher(prim, motion_bvh=True, node=node, frame_id=scan.header.frame_id)
    for file in sorted(Path("flight").glob("frame_*/lidar.gmo")):
        buffer = read_buffer(file.read_bytes())
        start_ns, end_ns = (time_ns + clock_ns for time_ns in buffer.pose_times_ns)
        publisher.add(as_bytes(replace(buffer, time_ns=start_ns, pose_times_ns=(start_ns, end_ns))))
    messages = [(own.topic, record.log_time, record.data) for _, own, record in stored if own.topic != node.topic]
    messages += [
        (node.topic, stamp_ns(live) + 10**8, data) for live, data in zip(node.messages, node.sent, strict=True)
    ]
    Path("live").mkdir()
    write_bag(Path("live"), types, sorted(messages, key=lambda message: message[1]))
    options = ["--config", CHECKOUT / "data/examples/indoors.yaml", "--base_frame", "imu", "--run_name", "flight"]
    subprocess.run([Path(sys.executable).with_name("rko_lio"), "live", *options], check=True, capture_output=True)
    assert tracking_error_m() < 0.05  # over 11 m; the bag itself gives 2 to 3 cm in this bare room


def test_buffers_in_a_custom_frame_are_published_in_the_sensors(stage, node):
    prim = room_with(stage, "velodyne-vlp16")
    true = Scanner(stage).scan(0)
    for name, kind, value in (
        ("outputFrameOfReference", Sdf.ValueTypeNames.Token, "CUSTOM"),
        ("customFrameOfReferenceTrafo", Sdf.ValueTypeNames.FloatArray, [1, -2, 0.5, 0.3, -0.2, 1.1]),
    ):
        prim.CreateAttribute(f"omni:sensor:Core:{name}", kind).Set(value)
    buffer = whole_buffer(Scanner(stage), 0)
    BufferPublisher(prim, motion_bvh=True, warm_up_scans=0, node=node).add(as_bytes(buffer))
    fields = point_cloud_fields(node.messages[0])
    assert buffer.frame == "custom"
    np.testing.assert_allclose(np.column_stack([fields[axis].ravel() for axis in "xyz"]), true.xyz, atol=1e-4)
