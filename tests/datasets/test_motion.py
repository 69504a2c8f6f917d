import json

import numpy as np
import pytest
from pxr import Usd

from omni.lidar_profiles import LidarError
from omni.lidar_profiles.datasets import capture, deskew, read_frame


def frames_of(room, folder, count, **options):
    capture(room.stage, folder, count, noise=False, **options)
    return [read_frame(each) for each in sorted(folder.glob("frame_*"))]


def deskewed(frame):
    return deskew(frame.xyz, frame.points["time_us"], frame.record)


@pytest.mark.parametrize("y_up_cm", [False, True])
@pytest.mark.parametrize("motion", ["measured", "stage"])
def test_a_wall_comes_nearer_by_speed_times_time(make_room, tmp_path, motion, y_up_cm):
    room = make_room("velodyne-vlp32c", y_up_cm).drive(30)
    still, moving = (frames_of(room, tmp_path / each, 2, motion=each)[1] for each in ("off", motion))
    wall_m = still.points["x"][still.points["instance"] == 1]
    assert wall_m == pytest.approx(37, abs=1e-3) and still.record["motion"] == {"mode": "off", "applied": False}

    ahead = moving.points[moving.points["instance"] == 1]
    nearer_m = wall_m.mean(dtype=float) - ahead["x"]
    assert np.abs(nearer_m - 30 * ahead["time_us"] * 1e-6).max() < 1e-3
    assert 0.02 < nearer_m[ahead["time_us"] < 1000].max() < 0.031
    assert nearer_m.max() == pytest.approx(3, abs=0.01)
    assert moving.record["pose"] == still.record["pose"]
    assert moving.record["motion"]["linear_m_s"] == pytest.approx([30, 0, 0], abs=1e-6)


@pytest.mark.parametrize("y_up_cm", [False, True])
@pytest.mark.parametrize("motion", ["measured", "stage"])
def test_deskewing_puts_every_wall_back_while_turning(make_room, tmp_path, motion, y_up_cm):
    room = make_room(y_up_cm=y_up_cm).drive(30, (10, -15, 90))
    frame = frames_of(room, tmp_path, 3, motion=motion)[2]
    assert set(frame.points["instance"]) == {1, 2, 3, 4, 5}
    assert room.off_walls_m(frame.xyz, frame.record["pose"]).max() > 2
    assert room.off_walls_m(deskewed(frame), frame.record["pose"]).max() < 1e-3


def test_the_written_numbers_undo_the_skew_without_our_code(room, tmp_path):
    frames_of(room.drive(30, (0, 0, 90)), tmp_path, 3, motion="measured")
    record = json.loads((tmp_path / "frame_000002/lidar.json").read_text())
    heading = np.radians(18)
    assert record["motion"]["linear_m_s"] == pytest.approx([30 * np.cos(heading), -30 * np.sin(heading), 0])
    assert record["motion"]["angular_rad_s"] == pytest.approx([0, 0, np.pi / 2])
    x, y, z, _ = np.fromfile(tmp_path / "frame_000002/lidar.bin", "<f4").reshape(-1, 4).T
    time_s = np.fromfile(tmp_path / "frame_000002/lidar.times.bin", "<f4") * 1e-6
    turned = (x + 1j * y) * np.exp(1j * record["motion"]["angular_rad_s"][2] * time_s)
    points = np.column_stack([turned.real, turned.imag, z]) + np.outer(time_s, record["motion"]["linear_m_s"])
    assert room.off_walls_m(points, record["pose"]).max() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_a_shaken_sensor_is_deskewed_from_its_trajectory(room, tmp_path, seed):
    random = np.random.default_rng(seed)
    for time_s in np.cumsum([0, *random.uniform(0.01, 0.06, 12)]):
        room.key(time_s, random.uniform(-0.5, 0.5, 3), random.uniform(-12, 12, 3))
    for frame in frames_of(room, tmp_path, 2, motion="stage"):
        assert room.off_walls_m(deskewed(frame), frame.record["pose"]).max() < 1e-3


@pytest.mark.parametrize("sensor", ["velodyne-vlp16", "ouster-os1-32", "livox-mid70"])
@pytest.mark.parametrize("keys_hz", [60, 80])  # at 80 Hz, many rays fire on a key
def test_a_sensor_that_steps_from_key_to_key_is_deskewed(make_room, tmp_path, sensor, keys_hz):
    room = make_room(sensor)
    room.stage.SetInterpolationType(Usd.InterpolationTypeHeld)
    for time_s in np.arange(14) / keys_hz:
        room.key(time_s, (30 * time_s, 0, 0), (0, 0, 90 * time_s))
    for frame in frames_of(room, tmp_path, 2, motion="stage"):
        assert room.off_walls_m(frame.xyz, frame.record["pose"]).max() > 0.5
        assert room.off_walls_m(deskewed(frame), frame.record["pose"]).max() < 1e-3


@pytest.mark.parametrize("turn_deg", [(0, 0, 200), (0, 0, -360), (0, 0, 700), (20, -30, 400)])
def test_more_than_half_a_turn_within_a_sweep_is_deskewed(room, tmp_path, turn_deg):
    (frame,) = frames_of(room.drive(10, 10 * np.array(turn_deg, float)), tmp_path, 1, motion="stage")
    assert room.off_walls_m(deskewed(frame), frame.record["pose"]).max() < 1e-3
    if not turn_deg[0]:
        assert np.degrees(frame.record["motion"]["angular_rad_s"]) == pytest.approx(10 * np.array(turn_deg), abs=1e-3)


def test_only_stage_motion_moves_objects_within_a_sweep(room, tmp_path):
    east = room.stage.GetAttributeAtPath("/World/East.xformOp:translate")
    east.Set((41, 0, 0), 0)
    east.Set((31, 0, 0), 60)
    for motion, speed_m_s in {"stage": 10, "measured": 0, "off": 0}.items():
        points = frames_of(room, tmp_path / motion, 2, motion=motion)[1].points
        points = points[points["instance"] == 1]
        assert np.abs(39 - speed_m_s * points["time_us"] * 1e-6 - points["x"]).max() < 1e-3


def refusals(frames):
    return {each.record["frame"]: why for each in frames if (why := each.record["motion"].get("refused"))}


@pytest.mark.parametrize(
    ("keys", "cuts"),
    [
        ([(0, 0, 0), (0.3, 3, 0), (0.4, -5, 0), (1, 1, 0)], [4]),
        ([(0, 0, 0), (0.1, 5, 0), (1, 6, 0)], [1]),
        ([(0, 0, 0), (0.38, 0, 0), (0.42, 6, 0)], [4, 5]),
        ([(0, 0, 0), (0.3, 0, 0), (0.4, 0, 45)], [4]),
        ([(0, 0, 0), (0.1, 30, 0)], [1]),
        ([(0, 0, 0), (0.1, 3, 0)], []),
        ([(0, 0, 0), (0.25, 7.5, 0)], []),
        ([(0, 0, 0), (0.3, 0, 0), (1, 21, 60)], []),
    ],
)
def test_first_frames_and_cuts_record_their_refusal(room, tmp_path, keys, cuts):
    for time_s, x, heading in keys:
        room.key(time_s, (x, 0, 0), (0, 0, heading))
    frames = frames_of(room, tmp_path, 7, motion="measured")
    assert refusals(frames) == {0: "first-frame"} | dict.fromkeys(cuts, "cut")
    for index in (0, *cuts):
        motion = frames[index].record["motion"]
        assert not motion["applied"] and "previous frame" in motion["reason"] and "linear_m_s" not in motion
        assert room.off_walls_m(frames[index].xyz, frames[index].record["pose"]).max() < 1e-3


def test_an_instant_lidar_does_not_pass_for_a_skewed_one(room, tmp_path):
    from pxr import Sdf

    room.drive().lidar.CreateAttribute("omni:sensor:Core:instantLidar", Sdf.ValueTypeNames.Bool).Set(True)
    (frame,) = frames_of(room, tmp_path, 1, motion="stage")
    assert refusals([frame]) == {0: "instant"}
    assert room.off_walls_m(deskewed(frame), frame.record["pose"]).max() < 1e-3


def test_the_prims_output_settings_do_not_change_the_convention(room, tmp_path):
    from omni.lidar_profiles.api import set_motion_compensation

    set_motion_compensation(room.drive().lidar, True)
    assert "not compensated" in capture(room.stage, tmp_path, motion="stage", noise=False).notes[0]
    frame = read_frame(tmp_path / "frame_000000")
    assert room.off_walls_m(deskewed(frame), frame.record["pose"]).max() < 1e-3


def test_deskew_names_bad_input():
    with pytest.raises(LidarError, match="N × 3"):
        deskew(np.zeros((3, 4)), np.zeros(3), {"motion": {"applied": False}})
    with pytest.raises(LidarError, match=r"lidar\.json"):
        deskew(np.zeros((3, 3)), np.zeros(3), {})
    with pytest.raises(LidarError, match="linear_m_s"):
        deskew(np.zeros((3, 3)), np.zeros(3), {"motion": {"applied": True}})
