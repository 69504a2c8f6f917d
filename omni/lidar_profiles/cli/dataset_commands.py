"""The command that writes datasets."""

import sys
from argparse import SUPPRESS, Namespace
from typing import Any

from .arguments import add_body, add_command, add_mesh_reading, add_output, print_notes

_MOST_REFUSALS_SHOWN = 10


def register(commands: Any) -> None:
    parser = add_command(commands, "scan", scan)
    parser.argument_default = SUPPRESS  # the library has the defaults
    parser.add_argument("stage", nargs="+", metavar="[NAME=]STAGE", help="a stage or a mesh file; each is a scene")
    parser.add_argument("--frames", metavar="N", help="of the first lidar (default: 1, or all of a path to follow)")
    parser.add_argument(
        "--motion",
        metavar="off|measured|stage",
        help="how sweeps are skewed (default: stage with a path, an IMU, a bag or pcap)",
    )
    add_scanning(parser)
    parser.add_argument("--as-rtx", action="store_true", help="the noise that RTX should give, not the real sensor's")
    parser.add_argument(
        "--start-time", dest="start_time_s", metavar="S", help="of the clock (default: 1700000000, or a path's own)"
    )
    _add_rig(parser.add_argument_group("the rig"))
    add_path(parser.add_argument_group("its path"))
    _add_files(parser.add_argument_group("the files"))
    _add_bag(parser.add_argument_group("the ROS bag"))
    parser.add_argument("--workers", metavar="N", help="spread frames over N local processes")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="spread frames over a Dask cluster")
    add_output(parser, "DIR")


def add_scanning(parser: Any) -> None:
    parser.add_argument("--no-noise", dest="noise", action="store_false", help="exact ranges, angles and IMU readings")
    parser.add_argument("--seed", metavar="N", help="for the noise (default: 0)")
    parser.add_argument("--allow-missing", action="store_true", help="scan although an asset cannot be read")
    add_mesh_reading(parser)


def add_lidars(group: Any) -> None:
    add = group.add_argument
    add("--lidar", action="append", metavar="[NAME=]PRIM", help="repeat it for several (default: all in the stage)")
    add("--sensor", metavar="SENSOR", help="a lidar that is not in the stage; it follows the path, or stands at --at")
    add("--at", dest="position_m", metavar="X,Y,Z", help="where that lidar stands, in metres with Z up")


def _add_rig(group: Any) -> None:
    add_lidars(group)
    add = group.add_argument
    add("--camera", action="append", metavar="[NAME=]PRIM", help="write its image, mask and calibration; repeat it")
    add("--resolution", metavar="WxH", help="of the images (default: 1280x720)")
    add("--gate", action="store_true", help="refuse frames in whose image an object got no return")
    add("--gate-pixels", metavar="N", help="objects with fewer pixels pass the gate (default: 1)")
    add("--imu", action="store_true", help="add an IMU: the first lidar's own, or else one at the body")
    add("--imu-at", metavar="PRIM", help="where the IMU is")
    add_imu_settings(group)


def add_imu_settings(group: Any) -> None:
    group.add_argument(
        "--imu-set",
        dest="imu_settings",
        action="append",
        metavar="NAME=VALUE",
        help="rate_hz, unit, orientation, or one of Kalibr's four noise figures; repeat it",
    )


def add_path(group: Any) -> None:
    add = group.add_argument
    add("--follow", metavar="FILE", help='a TUM, KITTI or EuRoC trajectory, or waypoints such as "0,0,1; 4,0,1"')
    add("--columns", metavar="NAMES", help="of that file, such as t[ms],x,y,-,yaw[deg], or tum, euroc or kitti")
    add(
        "--path-axes",
        metavar="body|camera|camera-z-up|x-up|y-up|ned",
        help="how its poses' axes lie (default: body, if upright)",
    )
    add_body(group)
    add("--gait", metavar="level|drone|walker", help="how the body tilts and shakes through waypoints (default: level)")
    add("--speed", dest="speed_m_s", metavar="M/S", help="through waypoints (default: 1)")
    add("--relative", action="store_true", help="turn and shift the path to start where the stage has the body")


def _add_files(group: Any) -> None:
    add = group.add_argument
    add(
        "--format",
        dest="formats",
        action="append",
        metavar="F,...",
        help="ply, kitti, labels (the default three); pcd, gmo, boxes, mcap, ros1, pcap, semantickitti, kitti-object "
        "and nuscenes, which alone add to the default",
    )
    add("--no-frame-files", dest="frame_files", action="store_false", help="keep only the bag and the layouts")
    add("--class", dest="classes", action="append", metavar="LABEL=CLASS", help="such as agv=truck; repeat it")
    add("--forward", action="append", metavar="CLASS|PRIM=AXIS", help="objects' front, such as car=-y (default: +x)")
    add("--keep-edits", action="store_true", help="resume although files have changed, and leave those as they are")


def _add_bag(group: Any) -> None:
    add = group.add_argument
    add(
        "--layout",
        action="append",
        metavar="[NAME=]LAYOUT",
        help="generic, velodyne, ouster, ouster-dense, livox, livox-custom, hesai or laserscan (default: the sensor's)",
    )
    add("--topic", dest="topics", action="append", metavar="NAME=TOPIC", help="of a sensor, imu or ground_truth")
    add("--frame-id", dest="frame_ids", action="append", metavar="NAME=ID", help="of a sensor, imu, base_link or world")
    add("--true-tf", action="store_true", help="put the true path on /tf, where a SLAM node would put its own")


def scan(args: Namespace) -> int:
    """Write a dataset of the scans of one stage or several. Run it again to resume or extend it."""
    from ..datasets import capture

    options = {name: value for name, value in vars(args).items() if name not in ("run", "stage", "output")}
    options["formats"] = ",".join(options.get("formats", ()))
    try:
        captured = capture(args.stage, args.output, progress=lambda share: _show(f"{share:4.0%}"), **options)
    finally:
        _show("    ")
    print_notes(captured.notes)
    for frame, reason in list(captured.refused.items())[:_MOST_REFUSALS_SHOWN]:
        print(f"refused: frame {frame}: {reason}")
    print(captured)
    return 1 if captured.refused else 0


def _show(text: str) -> None:
    if sys.stderr.isatty():
        print(text, end="\r", file=sys.stderr, flush=True)
