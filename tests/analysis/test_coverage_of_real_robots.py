"""Coverage on robots that others made. The manual does the same job on the example robot."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from pxr import Usd

from omni.lidar_profiles.analysis import find_coverage, read_preview
from omni.lidar_profiles.api import add_lidar, load_profile
from omni.lidar_profiles.cli import main

TURTLEBOT = """lidar-profiles coverage turtlebot3_burger.usda
    --path /turtlebot3_burger/Geometry/base_footprint/base_link/base_scan/Lidar
    --try rplidar-a1 --try livox-mid360 --try hesai-xt16 --try hesai-qt64 --height 0.2,0.25,0.3
    --object obstacle --points 3 --within 2 -o choice.png --apply my_robot.usda"""
BEST_ROWS = [
    "1 Hesai QT64 0.2 m 0° 31.9% 0.18 m",
    "4 Hesai XT16 0.2 m 0° 0% 0.78 m",
    "7 Livox Mid-360 0.2 m 0° 0% 1.59 m",
    "10 Slamtec RPLIDAR A1M8 0.2 m 0° 0% none",
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    pytest.importorskip("mitsuba"), pytest.importorskip("matplotlib")
    monkeypatch.chdir(tmp_path)

    def run(line):
        assert main(shlex.split(line)[1:]) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.exhaustive
def test_the_job_on_the_turtlebot(shared, run):
    shutil.copytree(shared / "real/turtlebot3", ".", dirs_exist_ok=True)
    printed = [line.split() for line in run(TURTLEBOT).splitlines()]
    # The later columns move with each correction of a sensor's ratings.
    assert all(line.split() in [row[:9] for row in printed] for line in BEST_ROWS)
    assert sum(bool(line) and line[0].isdigit() for line in printed) == 12 and Path("choice.png").exists()
    (lidar,) = json.loads(run("lidar-profiles coverage my_robot.usda --object leg --within 1 --json"))["lidars"]
    assert lidar["sensor"] == "Hesai QT64"
    assert lidar["nearest_ground_m"] == pytest.approx(lidar["height_m"] / np.tan(np.radians(52)), abs=0.05)
    assert "0 errors, 0 warnings" in run("lidar-profiles check my_robot.usda")


def test_a_humanoids_shoulders_and_hands_block_an_upside_down_mid360(shared):
    pytest.importorskip("mitsuba")
    stage = Usd.Stage.Open(str(shared / "real/g1/g1_29dof_rev_1_0.usda"))
    stage.SetEditTarget(stage.GetSessionLayer())
    link = next(prim for prim in stage.Traverse() if prim.GetName() == "mid360_link")
    add_lidar(stage, f"{link.GetPath()}/Lidar", load_profile("mid360"), rpy_deg=(180, 0, 0))
    sight = find_coverage(stage).lidars[0].sight
    assert sight.blocked_share == pytest.approx(read_preview(stage, noise=False)().blockage.share, rel=0.01)
    assert all(re.search("shoulder|hand|wrist|torso", part.path.rpartition("/")[2]) for part in sight.parts)
    assert 1.2 < sight.height_m < 1.32  # the robot is 1.32 m tall, with its origin in its hips
    assert sight.nearest_ground_m == pytest.approx(sight.height_m / np.tan(np.radians(52)), rel=0.02)
