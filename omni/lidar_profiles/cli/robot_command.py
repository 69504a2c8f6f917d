"""`lidar-profiles robot`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.wording import counted, rounded
from .arguments import add_body, add_command, print_notes, print_table

if TYPE_CHECKING:
    from ..robot import Robot, RobotSensor


def register(commands: Any) -> None:
    parser = add_command(commands, "robot", robot)
    parser.add_argument("stage", metavar="STAGE", type=Path, help="a USD file")
    add_body(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def robot(args: Namespace) -> None:
    """Show a stage's robots: their links, and each sensor's place, frame and topic."""
    from ..prims.graphs import graph_publishers
    from ..prims.variant_lidars import is_any_lidar
    from ..robot import read_robot, read_robots
    from ..usd.lookup import find_lidars
    from ..usd.missing import stage_prims
    from ..usd.stages import open_stage

    stage = open_stage(args.stage)
    robots = [read_robot(stage, body=args.body)] if args.body else read_robots(stage)
    if args.json:
        print(json.dumps({"robots": [each.as_json() for each in robots]}, indent=2))
        return
    if not robots:
        print("The stage has no OmniLidar, and nothing in it is plainly a robot. Name the robot with --body.")
    for number, each in enumerate(robots):
        print("\n" * bool(number) + _heading(each))
        sensors = [*each.lidars, *each.cameras, *each.imus]
        if sensors:
            print_table([("SENSOR", "FRAME", "TOPIC", "X, Y, Z (M)", "ROLL, PITCH, YAW (°)"), *map(_row, sensors)])
        print_notes(filter(None, [each.question, *(sensor.problem for sensor in sensors)]))
        print_notes(filter(None, map(_scan_plane_note, each.lidars)))
    print_notes(
        f"{each.node.GetPath()} publishes {each.lidar} on {each.topic or 'an unknown topic'}, in "
        f"{f'the frame {each.frame}' if each.frame else 'an unknown frame'}."
        for each in graph_publishers(stage)
    )
    print_notes(
        f"{prim.GetPath()} is a lidar, but no OmniLidar. `lidar-profiles check` says how to convert it."
        for prim in stage_prims(stage.GetPseudoRoot())
        if is_any_lidar(prim) and not find_lidars(stage, prim.GetPath())
    )


def _heading(robot: "Robot") -> str:
    if robot.prim is None:
        start = "The robot of these lidars is unknown" if robot.question else "No robot carries these lidars"
        return f"{start}. Their places are in the world, with Z up."
    outline_m = robot.outline_m
    size = "no visible geometry"
    if len(outline_m):
        length_m, width_m = outline_m.max(axis=0) - outline_m.min(axis=0)
        size = f"an outline {length_m:.3g} m long and {width_m:.3g} m wide"
    physics = {
        True: "Physics moves it",
        False: "A joint fixes it to the world" if robot.is_anchored else "Physics does not move its base link",
        None: "Whether physics moves it is in an asset that could not be read",
    }[robot.is_moved_by_physics]
    return (
        f"{robot.prim} has {counted(len(robot.links), 'link')}, and {size}. {physics}.\n"
        f"Its base link is {robot.base_link}, and its forward axis in the stage is ({_numbers(robot.forward, 3)})."
    )


def _scan_plane_note(lidar: "RobotSensor") -> str:
    if lidar.pose is None or lidar.frame_pose is None:
        return ""
    frame_m, prim_m = (_numbers(pose[:3, 3], 4) for pose in (lidar.frame_pose, lidar.pose))
    return "" if frame_m == prim_m else f"The frame {lidar.frame} lies in the lidar's scan plane, at ({frame_m})."


def _row(sensor: "RobotSensor") -> tuple[str, ...]:
    about = sensor.as_json()
    place = [_numbers(about[key], 4) if about[key] else "unknown" for key in ("position_m", "rpy_deg")]
    return sensor.prim, sensor.frame, sensor.topic or "unknown", *place


def _numbers(values: Any, digits: int) -> str:
    return ", ".join(rounded(value, digits) for value in values)
