"""The Place tab, on a VLP-16 that stands 1 m above a floor. Its lowest ring is 15° down."""

import math

import numpy as np
import pytest
from pxr import UsdGeom

from omni.lidar_profiles import create_lidar, load_profile
from omni.lidar_profiles.api import read_mount

pytestmark = pytest.mark.nvidia

LIDAR = "/World/Robot/Lidar"


def blind_radius_m(tilt_deg=0, height_m=1):
    return pytest.approx(height_m / math.tan(math.radians(15 + tilt_deg)), rel=0.02)


def add_box(stage, path, centre_m, size_m):
    box = UsdGeom.Cube.Define(stage, path)
    box.AddTranslateOp().Set(centre_m)
    box.AddScaleOp().Set(tuple(side_m / 2 for side_m in size_m))
    return box


@pytest.fixture
def placed(user):
    user.check_only_on_request()
    user.resize(900, 700)
    add_box(user.stage, "/World/Floor", (0, 0, -0.5), (100, 100, 1))
    UsdGeom.Xform.Define(user.stage, "/World/Robot")
    add_box(user.stage, "/World/Robot/Body", (0, 0, 0.25), (0.6, 0.4, 0.5))
    create_lidar(user.stage, LIDAR, load_profile("velodyne-vlp16"), position_m=(0, 0, 1))
    user.host.select(LIDAR)
    user.settle()
    return user


@pytest.fixture
def previewed(placed):
    placed.run_job("preview", "preview")
    return placed


def nearest_point_m(user):
    return np.linalg.norm(user.panel.state.scan.points_m[:, :2], axis=1).min()


def test_the_view_follows_a_drag_and_the_stage_changes_only_at_its_end(previewed):
    state, before, tilts = previewed.panel.state, previewed.layer_text(), []
    assert nearest_point_m(previewed) == blind_radius_m()

    def look():
        previewed.wait_until(lambda: state.scan.sight.tilt_deg > max(tilts, default=0) + 1)
        tilts.append(previewed.find("mount:pitch").model.as_float)
        assert state.scan.sight.nearest_ground_m == blind_radius_m(tilts[-1])
        assert f"{state.scan.sight.nearest_ground_m:.2f} m" in previewed.text("view:hint")
        assert previewed.layer_text() == before

    previewed.drag("mount:pitch", (50, 100), look)
    assert read_mount(previewed.stage.GetPrimAtPath(LIDAR)).rpy_deg[1] == pytest.approx(tilts[-1])
    previewed.click("undo")
    previewed.wait_until(lambda: nearest_point_m(previewed) == blind_radius_m())

    state.preview_parameter("far_m", 5)  # the rings 15° and 13° down are nearer than this, and that at 11° is not
    previewed.wait_until(lambda: len(set(state.scan.cloud.channel)) == 2)
    assert previewed.layer_text() == before


def test_the_view_reads_the_stage_again_after_other_edits_but_not_for_a_camera(previewed):
    state = previewed.panel.state
    place = UsdGeom.Camera.Define(previewed.stage, "/Camera").AddTranslateOp()
    add_box(previewed.stage, "/World/Wall", (2.5, 0, 1), (1, 4, 2))
    previewed.wait_until(lambda: nearest_point_m(previewed) == pytest.approx(2, abs=0.15))
    look = state.scan
    place.Set((1, 2, 3))
    previewed.settle()
    assert state.scan is look and not previewed.sees("preview:stale")


@pytest.mark.pixels
def test_nothing_of_the_picture_is_drawn_outside_it(previewed, tmp_path):
    from omni.ui import testing
    from PIL import Image

    def rest_of_the_panel():
        previewed.perform(testing.mouse_move(0, 0))
        previewed.screenshot(tmp_path / "view.png")
        pixels = np.array(Image.open(tmp_path / "view.png").convert("RGB"))
        left, top = int(picture.screen_position_x), int(picture.screen_position_y)
        pixels[top : top + int(picture.computed_height) + 2, left : left + int(picture.computed_width) + 2] = 0
        return pixels

    previewed.click("view:above")
    centre, picture = previewed.centre("preview:picture"), previewed.find("preview:picture")
    whole_floor = rest_of_the_panel()
    previewed.perform(testing.mouse_scroll(*centre, 0, 10))  # the blind zone now reaches past every edge
    assert np.array_equal(rest_of_the_panel(), whole_floor)


@pytest.mark.pixels
def test_the_picture_has_the_robot_and_the_blind_zone_and_the_mouse_moves_it(previewed, tmp_path):
    from omni.ui import testing
    from PIL import Image

    previewed.click("view:above")
    x, y = map(int, previewed.centre("preview:picture"))
    picture = previewed.find("preview:picture")
    pixels_a_metre = (
        min(picture.computed_width, picture.computed_height) / 2 / (1.05 * (6 + 1 / 2))
    )  # and half the robot

    def colours():
        previewed.perform(testing.mouse_move(0, 0))
        previewed.screenshot(tmp_path / "view.png")
        return np.array(Image.open(tmp_path / "view.png").convert("RGB"), int)

    def blind_span_px():
        red, green, blue = colours()[y + 25, : 2 * x].T
        columns = np.flatnonzero((red > green + 25) & (np.abs(green - blue) < 12))
        return columns.min(), columns.max()

    assert np.median(colours()[y + 3 : y + 8, x - 4 : x + 4].min(axis=-1)) > 120  # the robot's grey top
    left, right = blind_span_px()
    assert (right - left) / 2 / pixels_a_metre == pytest.approx(math.sqrt(3.73**2 - (25 / pixels_a_metre) ** 2), 0.05)
    previewed.drag("preview:picture", (20, 40), button=1)
    assert blind_span_px() == pytest.approx((left + 40, right + 40), abs=3)
    previewed.perform(testing.mouse_scroll(x, y, 0, -2))
    assert np.ptp(blind_span_px()) / (right - left) == pytest.approx(0.85**2, abs=0.04)
    before = colours()
    previewed.drag("preview:picture", (50,))
    assert (colours() != before).any(axis=-1).mean() > 0.02


def test_a_verdict_lists_its_blind_spots_and_the_view_marks_them_until_something_changes(previewed):
    previewed.click("coverage:object:leg", "coverage:options")
    previewed.type("coverage:field_m", "3")
    previewed.type("coverage:points", "1")
    previewed.type("coverage:body", "Nothing")
    previewed.wait_until(lambda: previewed.sees("preview:problem"))  # that line moves the buttons below it
    previewed.run_job("coverage", "coverage")
    assert "Nothing" in previewed.text("message")
    previewed.type("coverage:body", "Robot")
    previewed.wait_until(lambda: not (previewed.sees("preview:problem") or previewed.sees("preview:stale")))
    previewed.run_job("coverage", "coverage")
    assert previewed.text("coverage:verdict").startswith("FAILED") and "field of view" in previewed.text(
        "coverage:spot:1"
    )
    # The lowest ring comes down to the leg's top at this distance.
    spot, *_ = previewed.panel.state.verdict.blind_spots
    assert spot.size_m[0] / 2 == pytest.approx(0.5 / math.tan(math.radians(15)), rel=0.05)
    previewed.wait_until(lambda: "blind spot" in previewed.text("view:hint"))
    previewed.type("coverage:field_m", "2")
    assert "blind spot" not in previewed.text("view:hint")


def test_coverage_and_the_best_mount_applied_as_one_undo_step(placed):
    before = placed.layer_text()
    placed.click("coverage:object:obstacle", "coverage:options")
    placed.type("coverage:points", "none")
    placed.click("coverage")
    assert "points" in placed.text("message")
    placed.type("coverage:points", "1")
    placed.run_job("coverage", "coverage")
    assert float(placed.text("coverage:0:Nearest ground").split()[0]) == blind_radius_m()
    assert placed.text("coverage:0:Blocked") == "0%" and "1 point in one scan" in placed.text("coverage:need")

    placed.click("section:Mount Search")
    placed.type("mounts:heights", "0.6, 2")  # from 2 m, the nearest ring lies 7.5 m away
    placed.type("coverage:within_m", "5")
    placed.run_job("mounts", "mounts")
    assert placed.layer_text() == before and "at 0.6 m" in placed.text("mounts:0")
    placed.click("mounts:0:apply")
    assert read_mount(placed.stage.GetPrimAtPath(LIDAR)).position_m == pytest.approx((0, 0, 0.6))
    assert placed.sees("coverage:stale") and placed.sees("mounts:stale")
    placed.click("undo")
    assert placed.layer_text() == before


def test_a_long_note_folds_to_one_line(placed):
    for number in range(20):
        placed.stage.DefinePrim(f"/World/Shelf{number}").GetReferences().AddReference(f"missing/shelf{number}.usd")
    placed.run_job("preview", "preview")
    assert placed.find("preview:skipped:line").computed_height < 30 and not placed.sees("preview:skipped")
    placed.click("preview:skipped:more")
    assert "shelf1.usd" in placed.text("preview:skipped") and not placed.sees("preview:skipped:line")


def test_the_first_view_of_a_planar_scan_has_points_in_it(placed):
    from omni.lidar_profiles.ui.view3d.view import View3D

    add_box(placed.stage, "/World/Wall", (8, 0, 1), (1, 6, 2))
    create_lidar(placed.stage, "/World/Robot/Planar", "sick-tim781", position_m=(0, 0, 0.6))
    placed.host.select("/World/Robot/Planar")
    placed.settle()
    placed.run_job("preview", "preview")
    (view,) = (each for each in placed.panel._all_views() if isinstance(each, View3D))
    assert view.camera.sees(placed.panel.state.scan.points_m, (1, 1)).mean() > 0.5
