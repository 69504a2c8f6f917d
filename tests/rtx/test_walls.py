"""Through the real rclpy and tf2, live and from a bag, every point lies on the room's walls."""

import json
import os
import subprocess
import sys

import pytest

from omni.lidar_profiles.cli import main
from omni.lidar_profiles.sensors import catalog
from tests.docs.examples import CHECKOUT
from tests.rtx.ros import loopback_ros

pytestmark = pytest.mark.nvidia

SAMPLE = ("sick-tim781", "ydlidar-g4", "hesai-xt16")
# As each description states them.
ROBOTS = {
    "descriptions/mir100.urdf": {"/f_scan": "front_laser_link", "/b_scan": "back_laser_link"},
    "descriptions/jackal.urdf": {"/front/scan": "front_laser"},
    "turtlebot3/model.sdf": {"/scan": "base_scan"},
}


def heard(arguments, tmp_path):
    """For each argument, each topic's message type and frame."""
    environment = os.environ | loopback_ros(tmp_path, [str(CHECKOUT), os.environ["PYTHONPATH"]])
    command = [sys.executable, "-m", "tests.rtx.walls", *arguments]
    child = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1200)
    assert "RESULT" in child.stdout, child.stderr[-3000:]
    results, names = json.loads(child.stdout.partition("RESULT")[2]), {}
    for given, result in results.items():
        live, bag = ({topic: each[:2] for topic, each in result[way].items()} for way in ("live", "from_a_bag"))
        assert live and live == bag, given
        for _, _, points, distance_m in (*result["live"].values(), *result["from_a_bag"].values()):
            assert points > result["rays"] / 2 and distance_m < 1e-4, (given, result)
        names[given] = live
    assert list(names) == list(arguments)
    return names


def test_some_sensors_of_the_catalog(tmp_path):
    names = heard(SAMPLE, tmp_path)
    assert names["sick-tim781"] == {"/scan": ["LaserScan", "Lidar"]}


@pytest.mark.exhaustive
def test_the_other_sensors_of_the_catalog(tmp_path):
    for sensor, topics in heard([sensor for sensor in catalog() if sensor not in SAMPLE], tmp_path).items():
        assert ("/velodyne_points" in topics) == sensor.startswith("velodyne-")


def test_real_robots_have_their_descriptions_topics_and_frames(shared, tmp_path):
    stages = [str(tmp_path / f"robot{number}.usda") for number in range(len(ROBOTS))]
    for file, stage in zip(ROBOTS, stages, strict=True):
        assert main(["convert", str(shared / "real" / file), "-o", stage]) == 0
    expected = [{topic: ["LaserScan", frame] for topic, frame in frames.items()} for frames in ROBOTS.values()]
    assert list(heard(stages, tmp_path).values()) == expected
