"""The panel steps of docs/jobs, with real clicks. LIDAR_PROFILES_SCREENSHOTS names a folder for pictures of them."""

import os
import re
import shutil
from pathlib import Path

import pytest
from pxr import Usd

from omni.lidar_profiles import check_stage, read_frame, read_lidar

pytestmark = pytest.mark.nvidia

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(CHECKOUT / "data/examples", tmp_path / "examples")


def picture(user, name):
    if folder := os.environ.get("LIDAR_PROFILES_SCREENSHOTS"):
        user.screenshot(Path(folder, f"{name}.png"))


def test_mount_lidars(open_app, examples):
    user = open_app(examples / "room.usda")
    for sensor, name, position in (
        ("livox-mid360", "Mid360", "0.1, 0, 0.35"),
        ("sick-tim781", "TiM781", "0.33, 0, 0.1"),
    ):
        user.type("search", sensor)
        user.click(f"sensor:{sensor}")
        user.type("path", f"/World/Robot/{name}")
        user.type("position", position)
        user.click("create")
    for name in ("TiM781", "Mid360"):
        user.click(f"lidar:/World/Robot/{name}")
        user.run_job("preview", "preview")
        assert "/World/Robot blocks" in user.text("preview:blocked")
    picture(user, "mount")
    user.click("save")

    user = open_app(examples / "room.usda")
    user.click("lidar:/World/Robot/TiM781")
    user.type("parameter:rate_hz", "10")
    assert read_lidar(user.stage.GetPrimAtPath("/World/Robot/TiM781")).rate_hz == 10
    assert not user.stage.GetPrimAtPath("/LidarProfilesPreview")
    assert check_stage(user.stage, isaac="6.0.1").ok


def test_from_a_datasheet(user, tmp_path):
    page = (CHECKOUT / "docs/jobs/from-a-datasheet.md").read_text(encoding="utf-8")
    (tmp_path / "acme.toml").write_text(re.search("```toml\n(.*?)```", page, re.S)[1], encoding="utf-8")
    user.click("section:Import")
    user.type("import:files", str(tmp_path / "acme.toml"))
    user.click("import:read", "create", "preflight")
    assert user.text("preflight:summary") == "1 lidar: no problems"
    picture(user, "datasheet")
    user.click("export")
    user.type("dialog:file", str(tmp_path / "acme.usda"))
    user.click("dialog:save")
    asset = Usd.Stage.Open(str(tmp_path / "acme.usda"))
    assert read_lidar(asset.GetDefaultPrim()).provenance["far_m"].source == "Acme Eight datasheet, revision B"


def test_no_points(open_app, examples, monkeypatch):
    user = open_app(examples / "no_points.usda")
    monkeypatch.setattr(user.host, "target", lambda: "kit110")  # the page opens it in Isaac Sim 6
    user.click("lidar:/World/Lidar", "preflight", "fix")
    picture(user, "no-points")
    user.resize(360)
    picture(user, "no-points-narrow")
    user.click("message:offer")
    report = check_stage(user.stage, isaac="6.0.1")
    assert (report.errors, report.warnings) == ([], [])
    profile = read_lidar(user.stage.GetPrimAtPath("/World/Lidar"), target="kit110")
    assert (profile.rate_hz, profile.rotation.points_per_turn, profile.detector.far_m) == (20, 900, 60)


def test_a_sound_lidar_of_another_runtime_is_converted(user):
    from omni.lidar_profiles import create_lidar, load_profile

    create_lidar(user.stage, "/A", load_profile("custom"), target="kit110")
    create_lidar(user.stage, "/B", load_profile("custom"), target="ovrtx")
    user.click("preflight", "convert")
    assert ("from ovrtx to kit110" in user.text("message"), user.text("preflight:summary")) == (
        True,
        "2 lidars: no problems",
    )


def test_record_a_drive(open_app, examples, tmp_path):
    user = open_app(examples / "drive.usda")
    user.click("lidar:/World/Car/Lidar", "section:Capture")
    user.type("capture:folder", str(tmp_path / "drive"))
    user.type("capture:frames", "3")
    user.click("capture:mcap")
    user.run_job("capture:start", "capture")
    assert read_frame(tmp_path / "drive/frame_000002").record["motion"]["applied"]
    user.type("recording:file", str(tmp_path / "drive/bag"))
    user.run_job("recording:compare", "recording")
    assert user.text("recording:verdict").startswith("Accepted")
    picture(user, "drive")
    user.run_job("recording:fit", "recording")
    assert len(user.panel.state.selection.profile.states[0]) == 64


def test_get_points(user):
    from omni.ui import testing

    user.click("create", "snippet:6:python")
    assert f"Lidar('{user.text('selection')}'" in testing.get_clipboard_text()
    user.click("snippet:5.1:ros2")
    assert "ROS2RtxLidarHelper" in testing.get_clipboard_text()
