"""A path is read as it is labelled, or refused. Expected values are the files' own numbers."""

import time
from pathlib import Path

import numpy as np
import pytest

from omni.lidar_profiles import LidarError
from omni.lidar_profiles.datasets.path_files import GivenPath, read_path
from omni.lidar_profiles.datasets.route import Route

Rotation = pytest.importorskip("scipy.spatial.transform").Rotation
PATHS = Path(__file__).with_name("paths")


def route_of(given, gait="level", speed_m_s=1, **options):
    return Route(read_path(given, **options), speed_m_s, np.eye(4), False, gait)


def written(tmp_path, text):
    (file := tmp_path / "path.csv").write_text(text, "utf-8")
    return file


def last_pose(route):
    """x, y, z, and roll, pitch and yaw in degrees."""
    pose = route.poses(np.array([route.duration_s]))[0]
    return [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", degrees=True)]


@pytest.mark.parametrize(
    ("name", "end", "duration_s"),
    [
        ("qw-comment.csv", [2, 0, 1, 0, 0, 0], 2),
        ("qw-spaces.csv", [2, 0, 1, 0, 0, 0], 2),
        ("qw-units-row.csv", [2, 0, 1, 0, 0, 0], 2),
        ("pandas.csv", [3, 3, 0, 0, 0, 90], None),
        ("heading.csv", [3, 0, 0, 0, 0, 90], 6),
        ("mm.csv", [3, 0, 1, 0, 0, 0], 6),
        ("ms.csv", [1, 0, 1, 0, 0, 0], 1),
        ("kitti-climb.txt", [0.58, 0, 2.45, 0, 0, 0], 2.9),
    ],
)
def test_a_file_is_read_as_it_is_labelled(name, end, duration_s):
    route = route_of(PATHS / name)
    assert last_pose(route) == pytest.approx(end, abs=1e-6)
    assert duration_s is None or route.duration_s == pytest.approx(duration_s)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("name,y (cm),x (cm),z (cm),yaw (rad)\nstart,0,0,100,0\nend,200,300,100,0.5235987756", {}),
        ("x,y,z,yaw,note\ncm,cm,m,deg,any text\n0,0,1,0,a\n300,200,1,30,b", {}),
        ("x,y,z,heading (deg cw)\n0,0,1,0\n3,2,1,-30", {}),
        ("time_ms x y z roll_deg pitch_deg yaw_deg speed\n0 0 0 1 0 0 0 7\n900 3 2 1 0 0 30 7", {}),
        ("# flight 2: t [s], x [m], y [m], z [m], yaw [deg]\n0 0 0 1 0\n1 3 2 1 30", {}),
        ("east [mm];north [mm];up [mm];v;dir\n0;0;1000;5;0\n3000;2000;1000;5;30", {"columns": "x,y,z,-,yaw[deg]"}),
        ("0 0 0 1 1 0 0 0\n1 3 2 1 0.9659258263 0 0 0.2588190451", {"columns": "t x y z qw qx qy qz"}),
        ("0 0 -1 0 0 0 0 1\n1 -2 -1 3 0 -0.2588190451 0 0.9659258263", {"axes": "camera"}),
        ("0 0 0 1 -.5 .5 -.5 .5\n1 3 2 1 -.6123724357 .3535533906 -.3535533906 .6123724357", {"axes": "camera-z-up"}),
        ("0 0 0 1 .707106781 0 .707106781 0\n1 3 2 1 .683012702 .183012702 .683012702 -.183012702", {"axes": "x-up"}),
        ("0 0 0 1 .5 .5 .5 .5\n1 3 2 1 .3535533906 .6123724357 .6123724357 .3535533906", {"axes": "y-up"}),
        ('"#t","x","y","z","qw","qx","qy","qz"\n0,0,0,1,1,0,0,0\n1,3,2,1,.9659258263,0,0,.2588190451', {}),
        ("t,x,y,z,yaw deg\n0,0,0,-1,90\n1,2,3,-1,60", {"axes": "ned"}),
        ("# t tx ty tz qx qy qz qw Pr11 Pr12\n0 0 0 1 0 0 0 1\n1 3 2 1 0 0 .2588190451 .9659258263", {}),
        ("x,y,z,yaw deg\n0,0,0,0\n0,0,30,0\n3,2,35,0\n6,4,30,0\n3,2,1,30", {}),
        (
            "%time,field.header.seq,field.header.frame_id,field.pose.position.x,field.pose.position.y,"
            "field.pose.position.z,field.pose.orientation.x,field.pose.orientation.y,field.pose.orientation.z,"
            "field.pose.orientation.w\n1403636579000000000,1,map,0,0,1,0,0,0,1\n"
            "1403636580000000000,2,map,3,2,1,0,0,0.2588190451,0.9659258263",
            {},
        ),
    ],
)
def test_names_units_and_stated_axes_are_honoured(tmp_path, text, options):
    assert last_pose(route_of(written(tmp_path, text), **options)) == pytest.approx([3, 2, 1, 0, 0, 30], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ((PATHS / "first-row.csv").read_text(), {}, "Line 2 has 4 cells"),
        ("a,b,c\n0,0,0\n3,0,90", {}, "its columns are 'a, b, c'.*`columns=`"),
        ("x,y,course\n0,0,0\n3,0,90", {}, "'course' is not known.*`columns=`"),
        ("# lat lon alt\n48.1 11.5 500\n48.2 11.5 500", {}, "`columns=`"),
        ("# t x y z q0 q1 q2 q3\n0 0 0 1 1 0 0 0\n1 1 0 1 1 0 0 0", {}, "'q0' is not known"),
        ("# all in mm\n0 0 1000\n3000 0 1000", {}, "speaks of mm"),
        ("x [mm],y,z\n0,0,0\n3,0,9", {}, "only some of x, y and z"),
        ("x [mm];y [mm]\n0;0\n3.000;0", {}, "decimals or thousands"),
        ("x,y,qz,qw\n0,0,0,1\n3,0,0,1", {}, "no column qx"),
        ("0,0,0,0\n3,0,1,90", {}, "4 columns and no header.*`columns=`"),
        ("0,0,0,0\n3,0,1,90", {"columns": "x,y,z"}, "names 3 columns, and line 1 has 4"),
        ("0,0,0\n3,0,1", {"columns": "x,y,yow"}, "Did you mean yaw"),
        ("x,y,yaw deg\n0,0,0\n3,0,0\n3,0,90", {}, "turn on the spot"),
        ("1 0 0 0 0 1 0 0 0 0 1 0\n1 0 0 0 0 1 0 0 0 0 1 50", {}, 'path_axes="camera"'),
        ("1 0 0 0 0 1 0 0 0 0 1 0\n1 0 0 0 0 1 0 0 0 0 1 2", {}, "either climbs or is a camera's"),
        ("0 0 0 1 -.5 .5 -.5 .5\n1 0 2 1 -.5 .5 -.5 .5", {}, "would not be upright.*camera-z-up"),
        ("0 0 0 1 .7071 0 .7071 0\n1 0 2 1 .7071 0 .7071 0", {}, "would not be upright.*x-up"),
        ("x,y,heading deg\n0,0,0\n0,5,90\n5,5,90", {}, "clockwise, as a compass does"),
        ("t,x,y\n0,0,0\n1,1,0\n1,2,0\n2,3,0", {}, "line 4 has the same time as the one above it, as 1 of its 4"),
        ("x,y,z,yaw deg cw\n0,0,0,90\n0,5,0,90", {"axes": "ned"}, "take cw out"),
        ("# x_m,y_m\nn/a,0\n1,0\n2,0", {}, "Line 2: x_m is 'n/a'"),
        ("0,O\n1,0\n2,0", {}, "Line 1: y is 'O'"),
        ("t,x,y\n0,0,0\n2,1,0\n1,2,0", {}, "line 4 is earlier"),
    ],
)
def test_what_is_not_clear_is_refused(tmp_path, text, options, message):
    with pytest.raises(LidarError, match=message):
        route_of(written(tmp_path, text), **options)


def test_only_axes_that_fit_are_offered_and_a_wrong_choice_is_noted():
    y_up = [(0, 0, 0, 1, 0.5, 0.5, 0.5, 0.5), (1, 1, 0, 1, 0.5, 0.5, 0.5, 0.5)]
    with pytest.raises(LidarError, match=r'Give `path_axes="y-up"`[^`]*`path_axes="body"`'):
        read_path(y_up)
    assert "y-up" in read_path(y_up, axes="x-up").notes[0] and not read_path(y_up, axes="y-up").notes


def test_waypoints_may_be_north_east_and_down():
    assert read_path("0,0,-1; 4,2,-3", axes="ned").positions_m.tolist() == [[0, 0, 1], [2, 4, 3]]


def test_inches_are_not_taken_for_metres(tmp_path):
    assert read_path(written(tmp_path, "x (in),y (in)\n0,0\n100,0")).positions_m[1] == pytest.approx([2.54, 0])


@pytest.mark.parametrize(
    ("given", "pause_s"),
    [(PATHS / "pause.tum", (3, 23)), ([(t, min(t, 3) + max(t - 5, 0), 0, 1, 0, 0, 0, 1) for t in range(7)], (3, 5))],
)
def test_a_pause_is_a_pause(given, pause_s):
    route = route_of(given)
    assert route.poses(np.linspace(*pause_s, 200))[:, 0, 3] == pytest.approx(3, abs=1e-9)
    steps_m = np.diff(route.poses(np.arange(0, route.duration_s, 0.005))[:, 0, 3])
    assert steps_m.min() > -1e-9 and np.abs(np.diff(steps_m)).max() < 0.005 * 0.25  # the speed does not jump


def test_a_gap_in_the_rows_is_crossed_without_swinging():
    rows = [(t, t, 0, 1, 0, 0, 0, 1) for t in (0, 0.1, 0.2)] + [(t, 0.3, t - 20, 1, 0, 0, 0, 1) for t in (20, 20.1)]
    positions_m = route_of(rows).poses(np.linspace(0.2, 20, 100))[:, :2, 3]
    assert positions_m.min(axis=0) == pytest.approx([0.2, 0]) and positions_m.max(axis=0) == pytest.approx([0.3, 0])


def test_timed_positions_face_where_they_go(tmp_path):
    assert last_pose(route_of(written(tmp_path, "t,x,y\n0,0,0\n1,1,1\n2,2,2"))) == pytest.approx([2, 2, 0, 0, 0, 45])


def test_jitter_at_a_halt_does_not_turn_the_body():
    times_s = np.arange(0, 6, 0.02)
    along_m = times_s.clip(1, 3) + times_s.clip(4, 6) - 5
    jitter_m = np.random.default_rng(0).normal(0, 0.001, (len(times_s), 2))
    route = route_of(np.column_stack([times_s, np.outer(along_m, (0, 1)) + jitter_m]), columns="t,x,y")
    yaws_deg = Rotation.from_matrix(route.poses(times_s)[:, :3, :3]).as_euler("xyz", degrees=True)[:, 2]
    assert yaws_deg == pytest.approx(90, abs=4)


def test_a_rare_repeated_time_is_left_out():
    rows = [(step / 10, step, 0, 1, 0, 0, 0, 1) for step in range(30)]
    route = route_of([*rows[:10], (0.9, 9.2, 0, 1, 0, 0, 0, 1), *rows[10:]])
    assert route.poses(np.array([0.9, 0.95]))[:, 0, 3] == pytest.approx([9, 9.5]) and "leaves out 1" in route.notes[0]


def test_the_cost_grows_with_the_rows_and_no_faster():
    def cost_s(count):
        times_s = np.arange(count) / 10
        path = GivenPath(np.sin(np.outer(times_s, [1, 2, 3])), np.eye(4)[[3] * count], (times_s * 1e9).astype(int))
        started = time.process_time()
        route = Route(path, 1, np.eye(4), False)
        for time_s in times_s[::200]:
            route.poses(np.array([time_s]))
        return time.process_time() - started

    assert min(cost_s(100_000) for _ in range(2)) < 20 * cost_s(10_000)


def test_a_drone_leans_into_its_acceleration_and_a_walker_bobs():
    times_s = np.arange(0, 11, 0.01)
    drone, walker = (route_of("0,0,1; 20,0,1", gait, 2).poses(times_s) for gait in ("drone", "walker"))
    for poses in (drone, walker):
        assert poses[:90] == pytest.approx(np.broadcast_to(poses[0], (90, 4, 4))) and poses[0, 2, 2] == pytest.approx(1)
    roll_deg, pitch_deg, _ = Rotation.from_matrix(drone[:, :3, :3]).as_euler("xyz", degrees=True).T
    # At 1.5 s it gains π m/s², and the air takes 0.3 m/s². A positive pitch is nose down.
    assert pitch_deg[150] == pytest.approx(np.degrees(np.arctan((np.pi + 0.3) / 9.81)), abs=2.1)
    assert 2 < np.ptp(roll_deg[300:]) < 4.1 and np.ptp(drone[:, 1:3, 3], axis=0) == pytest.approx(0, abs=1e-9)
    assert np.ptp(walker[300:, 1:3, 3], axis=0) == pytest.approx([0.04, 0.04], abs=0.002)
