"""Edits that take several frames."""

import math
import time

import pytest
from pxr import UsdGeom

from omni.lidar_profiles import create_lidar, load_profile, read_lidar
from omni.lidar_profiles.api import read_mount
from omni.lidar_profiles.ui import edits

pytestmark = pytest.mark.nvidia
LIDAR = "/World/Robot/Lidar"


@pytest.fixture
def housed(user, monkeypatch):
    """A lidar in the middle of a 10 cm cube, on a machine so slow that each frame takes a step or two."""
    user.stage.DefinePrim("/World/Robot", "Xform")
    UsdGeom.Cube.Define(user.stage, "/World/Robot/Housing").CreateSizeAttr(0.1)
    create_lidar(user.stage, LIDAR, load_profile("rplidar-a1"))
    user.check_only_on_request()
    user.settle()
    user.click(f"lidar:{LIDAR}", "tab:Place")
    monkeypatch.setattr("omni.lidar_profiles.ui.frame_time._WORK_A_FRAME_S", 1e-4)
    return user


def offset_m(user):
    return read_lidar(user.stage.GetPrimAtPath(LIDAR)).detector.range_offset_m


def start_move(user, x_m):
    before = user.layer_text()
    user.panel.state.edit(edits.move(LIDAR, position_m=(x_m, 0, 0)))
    user.frame()
    user.frame()
    assert user.panel.state.editor.is_busy and user.layer_text() == before
    return before


def test_a_move_takes_the_range_offset_along_as_one_undo_step(housed):
    before = housed.layer_text()
    housed.type("mount:x", "0.03")
    assert offset_m(housed) == pytest.approx(math.hypot(0.08, 0.05), abs=0.002)
    housed.type("mount:z", "0.2")
    assert offset_m(housed) == 0 and "left its housing" in housed.text("message")
    moved = housed.layer_text()
    housed.click("undo", "undo")
    assert housed.layer_text() == before
    housed.click("redo", "redo")
    assert housed.layer_text() == moved


def test_an_edit_is_made_on_a_stage_that_never_holds_still(housed):
    start_move(housed, 0.03)
    colour = UsdGeom.Cube.Get(housed.stage, "/World/Robot/Housing").CreateDisplayColorAttr()
    for frame in range(8):
        colour.Set([(frame / 8, 0, 0)])
        housed.frame()
    assert not housed.panel.state.editor.is_busy
    assert offset_m(housed) == pytest.approx(math.hypot(0.08, 0.05), abs=0.002)


def test_a_housing_that_is_removed_meanwhile_does_not_count(housed):
    housed.panel.state.edit(
        edits.create(
            "/World/Robot/New",
            "rplidar-a1",
            {},
            target=None,
            outputs=None,
            position_m=(0, 0, 0),
            rpy_deg=(0, 0, 0),
            upright=False,
        )
    )
    for _ in range(3):
        housed.frame()
    assert housed.panel.state.editor.is_busy
    housed.stage.RemovePrim("/World/Robot/Housing")
    housed.settle()
    assert read_lidar(housed.stage.GetPrimAtPath("/World/Robot/New")).detector.range_offset_m == 0


def test_edits_are_made_in_order_and_a_refused_one_stops_none(housed):
    start_move(housed, 0.03)
    housed.panel.state.set_parameters({"far_m": -1})
    housed.panel.state.edit(edits.move(LIDAR, position_m=(0.01, 0, 0)))
    housed.panel.state.set_parameters({"far_m": 5})
    housed.settle()
    prim = housed.stage.GetPrimAtPath(LIDAR)
    assert (read_mount(prim).position_m, read_lidar(prim).detector.far_m) == ((0.01, 0, 0), 5)


def test_a_slow_edit_can_be_cancelled(housed, monkeypatch):
    monkeypatch.setattr("omni.lidar_profiles.ui.editor._SLOW_S", 0)
    before = housed.layer_text()

    def endless(_stage):
        while True:
            time.sleep(0.002)  # each step takes all of a frame's time
            yield

    housed.panel.state.edit(edits.move(LIDAR, position_m=(0.03, 0, 0))._replace(steps=endless))
    housed.panel.state.set_parameters({"far_m": 5})
    for _ in range(60):
        housed.frame()
    housed.find("edit:cancel").call_clicked_fn()
    housed.settle()
    assert housed.layer_text() == before and not housed.host.document.can_undo
    assert "Nothing was changed" in housed.text("message")


def test_an_edit_ends_when_the_panel_is_closed(housed):
    start_move(housed, 0.03)
    housed.panel.visible = False
    housed.settle()
    assert offset_m(housed) == pytest.approx(math.hypot(0.08, 0.05), abs=0.002)


def test_a_drag_that_changes_nothing_ends_although_an_edit_is_under_way(housed):
    state, section = housed.panel.state, housed.panel._pages["Place"].views[1]
    start_move(housed, 0.03)
    section._drag()
    section._keep("rpy_deg", None)
    state.editor.cancel()
    housed.settle()
    assert not state.is_dragging
