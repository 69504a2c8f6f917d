"""The tabs, the sensor browser, the preflight that runs by itself, and how text is laid out."""

import re

import numpy as np
import pytest
from pxr import Usd

from omni.lidar_profiles import create_lidar, load_profile, read_robot
from omni.lidar_profiles.api.snippets import USE
from omni.lidar_profiles.ui.wrapping import SOFT_BREAK

pytestmark = pytest.mark.nvidia


def on_show(user, prefix=""):
    from omni.lidar_profiles.ui.panel import _walk

    widgets = (widget for widget, _ in _walk(user.panel.window.frame, ()))
    return [widget for widget in widgets if widget.identifier and widget.identifier.startswith(prefix)]


def listed(user):
    return [widget.identifier.removeprefix("sensor:") for widget in on_show(user, "sensor:")]


def pick(user, menu, text):
    model = user.find(menu).model
    texts = [model.get_item_value_model(item).as_string for item in model.get_item_children()]
    model.get_item_value_model().set_value(texts.index(text))
    user.settle()


def test_the_main_controls_are_one_click_away_in_a_small_window(user):
    user.resize(360, 500)

    def within_reach():
        return {widget.identifier for widget in on_show(user) if widget.screen_position_y < 480}

    for tab in ("Place", "Data", "Choose", "Check"):
        user.click(f"tab:{tab}")
        assert {"create", "form:rotary", "form:solid-state", "tab:Check"} <= within_reach()
    assert {"preflight", "motion_bvh:status"} <= within_reach()
    assert not (user.sees("ros:publish") or user.sees("self_check") or user.sees("mount:viewport"))  # Kit's alone


def test_the_browser_filters_and_sorts(user):
    pick(user, "filter:vendor", "Velodyne")
    assert listed(user) and all(sensor.startswith("velodyne-") for sensor in listed(user))
    user.type("filter:min_range_m", "150")
    assert "velodyne-vlp32c" in listed(user) and "velodyne-vlp16" not in listed(user)  # 200 m and 100 m
    pick(user, "filter:sort", "Most points")
    assert listed(user)[0] == "velodyne-alpha-prime"
    pick(user, "filter:type", "2D")
    assert user.sees("search:empty")
    user.type("filter:min_range_m", "far")
    assert "min_range_m" in user.text("problem")


def test_preflight_follows_edits_and_each_lidar_shows_its_state(user):
    good, bad = (create_lidar(user.stage, path, load_profile("velodyne-vlp32c")) for path in ("/Good", "/Bad"))
    user.wait_until(lambda: user.preflight.is_current)
    assert user.text("status:/Bad") == "no problems"
    bad.GetAttribute("omni:sensor:Core:patternFiringRateHz").Set(0)
    while user.panel.is_busy:  # without drawing, so that the pause before preflight does not pass
        user.host.run_due()
    assert user.text("status:/Bad") == "not checked"
    user.wait_until(lambda: user.preflight.is_current)
    assert (user.text(f"status:{good.GetPath()}"), user.text("status:/Bad")) == ("no problems", "1 error")
    assert user.panel.state.tab == "Choose" and not user.sees("message")


@pytest.mark.parametrize("reason", ["play", "payloads"])
def test_preflight_does_not_run_by_itself_where_that_would_disturb(user, monkeypatch, reason):
    monkeypatch.setattr("omni.lidar_profiles.ui.task._QUIET_S", 0)
    if reason == "play":
        monkeypatch.setattr(user.host, "is_playing", lambda: True)
    else:
        user.stage.SetLoadRules(Usd.StageLoadRules.LoadNone())
    create_lidar(user.stage, "/Lidar", load_profile("sick-tim781"))
    for _ in range(3):
        user.settle()
    assert user.text("status:/Lidar") == "not checked" and not user.panel.state.running_tasks


def test_long_prim_paths_are_shortened_and_no_line_ends_within_a_number(user):
    link = "/World/" + "/".join(f"a_link_of_the_robot_{number}" for number in range(5))
    user.stage.DefinePrim(link, "Xform")
    user.resize(360, 600)
    user.host.select(link)
    user.click("create")
    assert user.text("selection") == "…/blickfeld_cube1" and link in user.find("selection").tooltip.replace("\n", "")
    assert user.text("message").startswith("Created …/a_link_of_the_robot_4/blickfeld_cube1.")

    text = " ".join(f"{'x' * (number % 7)} 1,234.5 m" for number in range(1, 20, 2)).replace("  ", " ")
    user.panel.state.report([text])
    user.settle()
    user.settle()
    label = user.find("message")
    lines = label.text.split(SOFT_BREAK)
    assert len(lines) > 1 and len(re.findall("1,234.5\N{NO-BREAK SPACE}m", label.text)) == 10
    assert label.computed_height < 16.5 * (len(lines) + 0.5)  # omni.ui has added no break of its own


@pytest.mark.parametrize("width", [820, 900])
@pytest.mark.pixels
def test_a_paragraph_is_drawn_within_its_own_lines(user, tmp_path, width):
    from PIL import Image

    user.click("sensor:livox-mid360")
    user.resize(width)
    user.centre("scans:delivered")
    user.screenshot(tmp_path / "panel.png")
    label = user.find("scans:delivered")
    assert label.screen_position_x + label.computed_width < width
    left, bottom = int(label.screen_position_x), int(label.screen_position_y + label.computed_height)
    below = np.array(Image.open(tmp_path / "panel.png").convert("RGB"), int)[bottom + 2 : bottom + 14, left : left + 99]
    assert (below[..., 0] - below[..., 2]).max() < 20  # its text is yellow, and all else there is grey


def test_every_snippet_has_a_button(user):
    from omni.ui import testing

    user.click("create", "snippet:isaaclab")
    assert "ProfileLidarCfg" in testing.get_clipboard_text()
    assert {widget.identifier.rpartition(":")[2] for widget in on_show(user, "snippet:")} == set(USE.choices)


def test_a_lidar_gets_its_frame_and_topic_in_one_step(user):
    create_lidar(user.stage, "/Lidar", "sick-tim781")
    user.host.select("/Lidar")
    user.settle()
    before = user.layer_text()
    user.type("names:frame", "front_laser")
    user.type("names:topic", "front scan")
    user.click("names:apply")
    assert "'front scan'" in user.text("message") and user.layer_text() == before
    user.type("names:topic", "front/scan")
    user.click("names:apply")
    assert [(each.frame, each.topic) for each in read_robot(user.stage).lidars] == [("front_laser", "/front/scan")]
    user.click("undo")
    assert user.layer_text() == before and not user.find("names:topic").model.as_string
