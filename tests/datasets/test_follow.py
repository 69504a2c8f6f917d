"""Paths to follow, and the IMU that feels them. Expected values are those of a circle, or the files' own numbers."""

import json

import numpy as np
import pytest
from pxr import UsdGeom

from omni.lidar_profiles import LidarError
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.datasets import capture, read_frame
from omni.lidar_profiles.datasets.path_files import read_path

Rotation = pytest.importorskip("scipy.spatial.transform").Rotation
CART, EPOCH_NS, GRAVITY = "/World/Cart", 1_403_636_579_758_555_392, np.array([0, 0, 9.80665])


def circle(times_s):
    """5 m from its centre at 0.8 rad/s, nodding and bobbing."""
    angle = 0.8 * times_s
    positions = np.column_stack([5 * np.sin(angle), 5 - 5 * np.cos(angle), 0.3 * np.sin(2 * times_s)])
    return positions, Rotation.from_euler("ZY", np.column_stack([angle, 0.2 * np.sin(3 * times_s)]))


def tum_rows(times_s):
    positions, turns = circle(times_s)
    return np.column_stack([times_s, positions, turns.as_quat(canonical=True)])


def write_circle(file, kind, rate_hz=20, seconds=1):
    times_s = np.arange(seconds * rate_hz + 1) / rate_hz
    (positions, turns), stamps = circle(times_s), EPOCH_NS + np.rint(times_s * 1e9).astype(int)
    if kind == "kitti":  # of a camera, whose x is right, y down and z forward
        camera = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
        poses = np.concatenate([camera @ turns.as_matrix() @ camera.T, (positions @ camera.T)[..., None]], axis=2)
        np.savetxt(file, poses.reshape(-1, 12))
        np.savetxt(file.with_name("times.txt"), times_s)
        return file
    lines = []
    for stamp, place, turn in zip(stamps, positions, turns.as_quat(canonical=True), strict=True):
        if kind == "tum":
            lines.append(" ".join(map(str, [f"{stamp // 10**9}.{stamp % 10**9:09d}", *place, *turn])))
        else:
            lines.append(",".join(map(str, [stamp, *place, *np.roll(turn, 1), *[0] * 9])))
    file.write_text("\n".join(["# a recorded flight", *lines]))
    return file


@pytest.mark.parametrize(("kind", "y_up_cm"), [("tum", False), ("euroc", True), ("kitti", False)])
def test_the_body_follows_a_trajectory_with_true_skew_and_its_own_times(make_room, tmp_path, kind, y_up_cm):
    room = make_room(y_up_cm=y_up_cm).drive()  # the cart's own animation gives way
    before, file = room.stage.ExportToString(), write_circle(tmp_path / "path.txt", kind)
    captured = capture(
        room.stage,
        tmp_path / "out",
        follow=file,
        body=CART,
        noise=False,
        formats="ply",
        path_axes="camera" if kind == "kitti" else None,
    )
    assert captured.frames == 10 and room.stage.ExportToString() == before
    frame = read_frame(tmp_path / "out/frame_000007")
    assert frame.record["stamp_ns"] == (1_700_000_000 * 10**9 if kind == "kitti" else EPOCH_NS) + 700_000_000
    position, turn = circle(np.array([0.7]))
    pose = np.array(frame.record["pose"])
    assert room.to_stage_axes.T @ pose[:3] == pytest.approx(np.hstack([turn.as_matrix()[0], position.T]), abs=1e-6)
    assert room.off_walls_m(frame.xyz, pose).max() > 1 and room.off_walls_m(frame.deskewed(), pose).max() < 1e-3
    truth = np.loadtxt(tmp_path / "out/groundtruth.tum")
    assert truth[:, 1:] == pytest.approx(tum_rows(np.arange(101) / 100)[:, 1:], abs=1e-5)
    first_stamp = (tmp_path / "out/groundtruth.tum").read_text().splitlines()[2].split()[0]
    assert first_stamp == ("1700000000.000000000" if kind == "kitti" else "1403636579.758555392")


def integration_error_m(folder, seconds=5):
    """Trapezoids over imu.csv, from the first pose and velocity in groundtruth.tum."""
    truth, readings = np.loadtxt(folder / "groundtruth.tum"), np.loadtxt(folder / "imu.csv", delimiter=",")
    step_s = (readings[1, 0] - readings[0, 0]) / 1e9
    count = round(seconds / step_s)
    turn, position = Rotation.from_quat(truth[0, 4:]), truth[0, 1:4]
    velocity = (4 * truth[1, 1:4] - 3 * truth[0, 1:4] - truth[2, 1:4]) / (2 * step_s)
    acceleration, errors_m = turn.apply(readings[0, 4:]) - GRAVITY, []
    for now, then, true in zip(readings[:count], readings[1 : count + 1], truth[1 : count + 1], strict=True):
        turn = turn * Rotation.from_rotvec((now[1:4] + then[1:4]) / 2 * step_s)
        position = position + velocity * step_s + acceleration * step_s**2 / 2
        earlier, acceleration = acceleration, turn.apply(then[4:]) - GRAVITY
        velocity = velocity + (earlier + acceleration) / 2 * step_s
        errors_m.append(np.linalg.norm(position - true[1:4]))
    return max(errors_m)


def jittery_rows():
    rows = tum_rows(np.arange(1100) / 200)
    return rows + np.random.default_rng(0).normal(0, [0, *[1e-3] * 7], rows.shape)


@pytest.mark.parametrize(
    "path",
    [
        {"follow": tum_rows(np.arange(53) / 10)},
        {"follow": jittery_rows()},
        {"follow": "0,0,0; 2,0,0.5; 3,2,1; 0,3,0; 0,6,0", "speed_m_s": 2},
        {},  # the stage's animation, whose velocity jumps at each key
    ],
    ids=["sparse", "jittery", "waypoints", "animated"],
)
def test_integrating_the_imu_follows_the_ground_truth_with_a_lever_arm(make_room, tmp_path, path):
    room = make_room("sick-tim781", y_up_cm=True, rate_hz=15)
    for number, (x, y, _, heading) in enumerate([(0, 0, 0, 0), (2, 0, 0, 40), (3, 2, 0, 120), (1, 4, 0, 170)]):
        room.key(1.7 * number, (x, y, 0), (0, 0, heading))
    imu = UsdGeom.Xform.Define(room.stage, f"{CART}/Imu")
    imu.AddTranslateOp().Set((0.8, -0.5, 0.3))
    imu.AddRotateXYZOp().Set((180, 20, 90))
    capture(room.stage, tmp_path, 76, body=CART, imu_at=f"{CART}/Imu", noise=False, formats="ply", **path)
    assert integration_error_m(tmp_path) < 0.01


def test_the_readings_are_those_of_a_circle(make_room, tmp_path):
    room = make_room("sick-tim781")
    UsdGeom.Xform.Define(room.stage, f"{CART}/Imu").AddTranslateOp().Set((1, 2, 0))
    angle = 0.8 * (times_s := np.arange(21) / 20)
    zeros = np.zeros(21)
    rows = [
        times_s,
        5 * np.sin(angle),
        5 - 5 * np.cos(angle),
        zeros,
        zeros,
        zeros,
        np.sin(angle / 2),
        np.cos(angle / 2),
    ]
    capture(room.stage, tmp_path, follow=np.transpose(rows), body=CART, imu_at=f"{CART}/Imu", noise=False)
    readings = np.loadtxt(tmp_path / "imu.csv", delimiter=",")[:, 1:]
    # The centre is 1 m behind the IMU and 3 m to its left.
    assert np.abs(readings - [0, 0, 0.8, -0.64, 3 * 0.64, 9.80665]).max() < 0.015
    assert np.loadtxt(tmp_path / "groundtruth.tum")[0, 1:4] == pytest.approx([1, 2, 0])


def test_the_noise_has_kalibrs_units_and_depends_on_the_seed():
    from omni.lidar_profiles.datasets.imu import ImuModel, readings

    def errors(seed, **noise):
        model = ImuModel(400, "m/s2", **dict.fromkeys(list(vars(ImuModel()))[2:], 0) | noise)
        blocks = readings(lambda times_s: np.tile(np.eye(4), (len(times_s), 1, 1)), model, 50, seed)
        return np.vstack([np.hstack([block.angular_rad_s, block.force_m_s2 - GRAVITY]) for block in blocks])

    white = errors(1, gyroscope_noise_density=1e-3, accelerometer_noise_density=2e-2)
    assert white.std(axis=0) == pytest.approx([0.02] * 3 + [0.4] * 3, rel=0.02)  # density × √rate
    steps = np.diff(errors(1, gyroscope_random_walk=1e-3, accelerometer_random_walk=2e-2), axis=0)
    assert steps.std(axis=0) == pytest.approx([5e-5] * 3 + [1e-3] * 3, rel=0.02)  # walk ÷ √rate
    assert np.abs(steps[:, 3:]).max() < 6e-3  # so the bias does not start again with a block
    first, again, other = (errors(seed, gyroscope_noise_density=1e-3) for seed in (1, 1, -1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("seed", range(4))
def test_waypoints_are_passed_at_the_speed_from_rest_to_rest(seed):
    from omni.lidar_profiles.datasets.route import Route

    random = np.random.default_rng(seed)
    headings, lengths = np.cumsum(random.uniform(-2, 2, 6)), random.uniform(2, 30, 6)
    legs = np.column_stack([lengths * np.cos(headings), lengths * np.sin(headings), random.uniform(-0.5, 0.5, 6)])
    waypoints = np.cumsum(legs, axis=0)
    route = Route(read_path(waypoints), 1.5, np.eye(4), False)
    poses = route.poses(np.arange(0, route.duration_s, 0.005))
    positions = poses[:, :3, 3]
    assert np.linalg.norm(positions[:, None] - waypoints, axis=2).min(axis=0).max() < 0.005
    velocities = np.gradient(positions, 0.005, axis=0)
    speeds = np.linalg.norm(velocities, axis=1)
    assert max(speeds[:150].max(), speeds[-150:].max()) < 1e-3 and speeds[450:-450] == pytest.approx(1.5, abs=0.01)
    assert np.abs(np.einsum("ni,ni->n", velocities, poses[:, :3, 1])).max() < 0.01 and poses[:, 2, 2] == pytest.approx(
        1
    )
    shares = np.einsum("nli,li->nl", positions[:, None] - waypoints[:-1], legs[1:]) / np.square(legs[1:]).sum(axis=1)
    nearest = waypoints[:-1] + shares.clip(0, 1)[..., None] * legs[1:]
    assert np.linalg.norm(nearest - positions[:, None], axis=2).min(axis=1).max() < 0.9


def test_a_relative_path_starts_where_the_stage_has_the_body(make_room, tmp_path):
    room = make_room("sick-tim781")
    room.key(0, (10, 20, 1), (0, 0, 90))
    capture(room.stage, tmp_path, follow="100,0; 101,0", body=CART, relative=True, formats="ply")
    assert np.loadtxt(tmp_path / "groundtruth.tum")[[0, -1], 1:4] == pytest.approx(np.array([[10, 20, 1], [10, 21, 1]]))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFlight 3\r\n\r\nTime;X;Y;Z;QX;QY;QZ;QW\r\n1,5;1;2;3;0;0;0,6;0,8\r\n;;;\r\n2;2;2;3;0;0;0;1\r\n",
        "1.5\t1\t2\t3\t0\t0\t0.6\t0.8\n\n2\t2\t2\t3\t0\t0\t0\t1 # landed",
        '"t","x","y","z","qw","qx","qy","qz"\n1.5, 1, 2, 3, 0.8, 0, 0, 0.6\n2, 2, 2, 3, 1, 0, 0, 0',
        "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z []\n"
        "1500000000,1,2,3,0.8,0,0,0.6\n2000000000,2,2,3,1,0,0,0",
    ],
)
def test_a_trajectory_as_people_save_it_is_the_same_path(tmp_path, text):
    (file := tmp_path / "path.csv").write_text(text, "utf-8")
    path = read_path(file)
    assert path.stamps_ns.tolist() == [1_500_000_000, 2_000_000_000]
    assert path.positions_m.tolist() == [[1, 2, 3], [2, 2, 3]]
    assert path.quaternions.tolist() == [[0, 0, 0.6, 0.8], [0, 0, 0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "0 rows"),
        ("0 0 0 0 0\n1 1 1 1 1", "5 columns"),
        ("0 0 0\n1 1", "Line 2 fills 2 of"),
        ("0 0 0\n1 one 1", "Line 2: y is 'one'"),
        ("0 0 0\n1 nan 1", "Line 2: y is 'nan'; give a finite"),
        ("x y yaw\n0 0 0\n1 1 90", "needs one of the units deg, rad"),
        ("1 0 0 0 0 0 0 1\n1 1 0 0 0 0 0 1", "line 2 has the same time"),
        ("1 0 0 0 0 0 0 1\n2 1 0 0 0 0 90 1", "line 2 has no unit quaternion"),
        ("1403636579758555392,0,0,0,1,0,0,0\n1403636579858555392,1,0,0,1,0,0,0", "state the unit"),
        ("1 0 0 0 0 1 0 0 0 0 1 0\n2 0 0 0 0 1 0 0 0 0 1 0", "line 2 is not a pose"),
        ("1 1\n1 1", "all lie in one place"),
        ("0 0\n5 0\n0 0", "turns by 180°"),
        ("0 0\n1e7 0", "over a day"),
    ],
)
def test_a_path_that_cannot_be_followed_is_refused_with_the_cause(room, tmp_path, text, message):
    (file := tmp_path / "path.txt").write_text(text)
    with pytest.raises(LidarError, match=message):
        capture(room.stage, tmp_path / "out", follow=file, body=CART)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"body": "/World/East"}, "would stay behind"),
        ({"body": "/Nothing"}, "no prim at /Nothing"),
        ({"frames": 10_000}, "lasts for 80 frames"),
        ({"follow": "missing.tum"}, "no such file"),
        ({"follow": tum_rows(np.arange(3.0)), "speed_m_s": 2}, "its own times"),
        ({"imu": True, "motion": "off"}, "choose stage"),
        ({"imu_settings": ["rate=100"]}, "Did you mean rate_hz"),
        ({"sensor": "livox-avia"}, "its own lidar and body"),
    ],
)
def test_options_that_do_not_fit_the_path_are_refused(room, tmp_path, options, message):
    with pytest.raises(LidarError, match=message):
        capture(room.stage, tmp_path / "out", **{"follow": "0,0; 5,0", "body": CART} | options)
    assert not (tmp_path / "out").exists()


def test_a_sensor_flies_through_a_stage_that_lacks_it(make_room, tmp_path):
    room = make_room(y_up_cm=True)
    file = room.save(tmp_path / "room.usda")
    before = (tmp_path / "room.usda").read_bytes()
    command = ["scan", file, "--sensor", "sick-tim781", "--follow", "-30,0,1; -30,3,1", "--no-noise", "--frames", "2"]
    assert main([*command, "-o", str(tmp_path / "out")]) == 0
    frame = read_frame(tmp_path / "out/frame_000001")
    assert frame.xyz[:, 0] == pytest.approx(-10, abs=1e-3)  # the west wall is on its left, and its front is +Y
    assert json.loads((tmp_path / "out/capture.json").read_text())["lidar"]["sensor"] == "sick-tim781"
    assert (tmp_path / "room.usda").read_bytes() == before
    assert main([*command[:5], "-30,0,1; -30,4,1", *command[6:], "-o", str(tmp_path / "out")]) == 2


def test_motion_that_is_not_scanned_is_mentioned(make_room, tmp_path):
    room = make_room().drive(1)
    assert any("The lidar moves" in note for note in capture(room.stage, tmp_path / "still").notes)
    assert not capture(room.stage, tmp_path / "skewed", motion="stage").notes
    room.stage.SetStartTimeCode(-600)
    (note,) = capture(room.stage, tmp_path / "early").notes
    assert "time codes 0 to 60, lies outside the scanned time, -600 to -594" in note


@pytest.mark.parametrize("path", [{"follow": "0,0; 1,0"}, {"follow": "0,0,3; 1,0,3", "relative": True}])
def test_an_added_sensor_is_never_left_on_the_floor(room, tmp_path, path):
    with pytest.raises(LidarError, match="give `position_m=` too"):
        capture(room.stage, tmp_path, 1, sensor="sick-tim781", **path)
    capture(room.stage, tmp_path, 1, sensor="sick-tim781", position_m=(0, 0, 0.7), **path)
    assert np.loadtxt(tmp_path / "groundtruth.tum")[0, 1:4] == pytest.approx([0, 0, 0.7])
