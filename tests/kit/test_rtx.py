import os
from pathlib import Path

import pytest

from tests.kit.test_kit import CHECKOUT, WITH_MOTION_BVH
from tests.rtx.ros import loopback_ros

pytestmark = pytest.mark.nvidia


def test_the_self_check_plays_its_own_stages_and_comes_back(play):
    assert play("rtx_scenarios.self_check", WITH_MOTION_BVH) == []


def test_the_self_check_reports_a_stage_that_did_not_open(play):
    assert play("rtx_scenarios.self_check_that_cannot_finish", WITH_MOTION_BVH) == []


def test_the_snippet_publishes_through_isaac_sims_rclpy(play, tmp_path):
    others = [path for path in os.environ["PYTHONPATH"].split(os.pathsep) if Path(path).resolve() != CHECKOUT]
    assert play("rtx_scenarios.live_ros", WITH_MOTION_BVH, **loopback_ros(tmp_path, others)) == []


def test_one_script_publishes_all_lidars_and_their_stamps_follow_the_clock(play, tmp_path):
    others = [path for path in os.environ["PYTHONPATH"].split(os.pathsep) if Path(path).resolve() != CHECKOUT]
    assert play("rtx_scenarios.whole_robot", WITH_MOTION_BVH, **loopback_ros(tmp_path, others)) == []


def test_a_request_for_motion_bvh_gives_no_point_times_before_the_restart(play):
    assert play("rtx_scenarios.motion_bvh_counts_as_it_was_at_launch") == []
