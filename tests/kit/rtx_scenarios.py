"""Live ROS 2 and the self-check, with a stand-in for Replicator."""

import json
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pytest

ROOM = '#usda 1.0\n(upAxis = "Z"; metersPerUnit = 1)\ndef Xform "Secret" {}\ndef Cube "Room" {\ndouble size = 8\n}\n'


def saved_room_with_lidar(kit):
    kit.enable("omni.replicator.core")
    kit.enable_with_menus()
    Path("room.usda").write_text(ROOM)
    stage, library = kit.open_stage(Path("room.usda").resolve()), import_module("omni.lidar_profiles")
    lidar = library.create_lidar(stage, "/Secret/Lidar", library.load_profile("velodyne-vlp16"))
    stage.Save()
    return stage, lidar


def self_check(kit):
    stage, lidar = saved_room_with_lidar(kit)
    run, context = import_module("omni.lidar_profiles.kit.self_check").run_self_check, import_module("omni.usd")
    saved = Path("room.usda").read_bytes()
    stage.DefinePrim("/Unsaved")
    with pytest.raises(import_module("omni.lidar_profiles").LidarError, match="unsaved work"):
        kit.wait(run(lidar, "."))
    assert context.get_context().get_stage().GetPrimAtPath("/Unsaved")
    stage.Reload()
    result, report = kit.wait(run(stage.GetPrimAtPath("/Secret/Lidar"), "."))
    assert not result.failures and sum(check.outcome == "pass" for check in result.checks) == 9
    assert json.loads(report.read_text())["motion_bvh"] is True
    assert "Secret" not in report.read_text() and str(Path.cwd()) not in report.read_text()
    assert context.get_context().get_stage().GetPrimAtPath("/Secret/Lidar")
    assert (
        Path("room.usda").read_bytes() == saved and import_module("omni.timeline").get_timeline_interface().is_stopped()
    )


def self_check_that_cannot_finish(kit):
    _, lidar = saved_room_with_lidar(kit)
    run, context = import_module("omni.lidar_profiles.kit.self_check").run_self_check, import_module("omni.usd")
    context, reports = context.get_context(), []
    open_stage = context.open_stage_async

    def lose_the_second_stage(url):
        reports.append(json.loads(Path("lidar-self-check.json").read_text()))  # what a crash would leave
        return open_stage(url.replace("range1", "gone"))

    context.open_stage_async = lose_the_second_stage
    result, report = kit.wait(run(lidar, "."))
    assert [check.name for check in result.failures] == ["Finished"] and reports[0]["failed"] == 1
    assert "'moving'. The application could not open it" in report.read_text() and "gone" not in report.read_text()
    assert context.get_stage().GetPrimAtPath("/Secret/Lidar")


def live_ros(kit):
    import rclpy
    from sensor_msgs.msg import PointCloud2

    stage, lidar = saved_room_with_lidar(kit)
    snippet = import_module("omni.lidar_profiles.api").isaac_snippet(lidar, "ros2-driver")
    live, timeline = import_module("omni.lidar_profiles.kit.live"), import_module("omni.timeline")
    exec(snippet, {})
    assert live.published_topic(lidar.GetPath()) == "/velodyne_points" and not stage.GetRootLayer().dirty
    rclpy.init()
    listener, received = rclpy.create_node("listener"), []
    listener.create_subscription(PointCloud2, "/velodyne_points", received.append, 10)
    timeline.get_timeline_interface().play()
    for _ in range(100):
        if len(received) < 2:
            kit.frames(1)
            rclpy.spin_once(listener, timeout_sec=0.1)
    first, second = (message.header.stamp.sec * 10**9 + message.header.stamp.nanosec for message in received[:2])
    assert first >= 300_000_000 and second - first == 100_000_000  # after the blank buffer and the warm-up
    assert (received[0].width, received[0].header.frame_id) == (28_928, "Lidar")
    live.stop_publishing()
    assert live.published_topic(lidar.GetPath()) is None and not stage.GetPrimAtPath("/Render/OmniverseKit")
    listener.destroy_node()
    rclpy.shutdown()


def whole_robot(kit):
    """The stage's clock is another program's, and runs on after Stop, as Isaac Sim 5.1's does."""
    import rclpy
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import LaserScan
    from tf2_msgs.msg import TFMessage

    kit.enable("omni.replicator.core")
    kit.enable_with_menus()
    Path("room.usda").write_text(ROOM)
    stage, library = kit.open_stage(Path("room.usda").resolve()), import_module("omni.lidar_profiles")
    for name, x_m in (("front", 1), ("rear", -1)):
        library.create_lidar(stage, f"/Secret/{name}", "robotis-lds03", position_m=(x_m, 0, 0), topic=f"{name}_scan")
    exec(import_module("omni.lidar_profiles.api").isaac_snippet(stage, "ros2-driver"), {})
    live, timeline = (
        import_module("omni.lidar_profiles.kit.live"),
        import_module("omni.timeline").get_timeline_interface(),
    )
    rclpy.init()
    listener, scans, clocks, transforms = rclpy.create_node("listener"), [], [], []

    def seconds(time):
        return time.sec + time.nanosec / 1e9

    for name in ("front", "rear"):
        listener.create_subscription(LaserScan, f"/{name}_scan", scans.append, 10)
    listener.create_subscription(Clock, "/clock", lambda message: clocks.append(seconds(message.clock)), 10)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    listener.create_subscription(
        TFMessage, "/tf_static", lambda message: transforms.extend(message.transforms), latched
    )

    def play(on_frame=lambda: None):
        """Until both lidars were heard twice. Returns how far the last stamp lies behind the clock."""
        scans.clear()
        timeline.play()
        for _ in range(200):
            if len(scans) < 4:
                on_frame()
                kit.frames(1)
                for _ in range(5):
                    rclpy.spin_once(listener, timeout_sec=0.005)
        timeline.stop()
        kit.frames(2)
        assert {scan.header.frame_id for scan in scans} == {"front", "rear"}
        return clocks[-1] - seconds(scans[-1].header.stamp)

    for _ in range(2):
        assert 0 <= play() < 0.3 and clocks[-1] < 2
    assert {(each.child_frame_id, each.transform.translation.x) for each in transforms} == {("front", 1), ("rear", -1)}
    other = listener.create_publisher(Clock, "/clock", 10)

    def publish_another_clock():
        message = Clock()
        message.clock.sec, message.clock.nanosec = divmod(round((50 + timeline.get_current_time()) * 1e9), 10**9)
        other.publish(message)

    assert 0 <= play(publish_another_clock) < 0.3 and min(clocks[-5:]) > 50
    names = listener.get_node_names_and_namespaces()
    assert len(set(names)) == len(names) == 2
    live.stop_publishing()
    assert not live.published_topics()
    listener.destroy_node()
    rclpy.shutdown()


def motion_bvh_counts_as_it_was_at_launch(kit):
    """A request takes effect only after a restart, so the scans of this run have no skew."""
    _, lidar = saved_room_with_lidar(kit)
    import_module("omni.kit.commands").execute("SetLidarMotionBvh", enabled=True)
    for starter, publisher in (
        ("live.start_publishing", "live.RobotPublisher"),
        ("packets.start_streaming", "streaming.rtx.BufferStreamer"),
    ):
        module, function = starter.split(".")
        with patch(f"omni.lidar_profiles.{publisher}") as made:
            getattr(import_module(f"omni.lidar_profiles.kit.{module}"), function)(lidar)
        assert [call.kwargs["motion_bvh"] for call in made.mock_calls if "motion_bvh" in call.kwargs] == [False]
