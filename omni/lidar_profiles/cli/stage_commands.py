"""Commands about the lidars of a stage."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from ..core.errors import LidarError
from ..core.wording import counted
from .arguments import (
    add_command,
    add_force,
    add_output,
    add_sensor,
    add_target,
    print_json,
    print_messages,
    print_notes,
    sensor_profile,
    settings,
    write_stage,
)


def register(commands: Any) -> None:
    parser = add_command(commands, "add", add)
    parser.add_argument("stage", metavar="STAGE", type=Path, help="a USD file")
    add_sensor(parser)
    parser.add_argument("--path", metavar="PRIM", required=True, help="the new lidar's path, or LINK/NAME")
    _add_mount(parser)
    _add_ros_names(parser)
    add_target(parser)
    add_output(parser, "OUT")
    add_force(parser)

    parser = add_command(commands, "update", update)
    parser.add_argument("stage", metavar="STAGE", type=Path, help="a USD file")
    parser.add_argument("--lidar", metavar="PRIM", help="the lidar's path, if there are several")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a parameter to change")
    _add_mount(parser)
    _add_ros_names(parser)
    parser.add_argument("--link", metavar="PRIM", help="another link to put the lidar on")
    parser.add_argument("--correct", action="store_true", help="take up the catalog's corrections of this sensor")
    parser.add_argument("--overwrite-edits", action="store_true", help="also replace what was edited by hand")
    add_output(parser, "OUT")
    add_force(parser)

    parser = add_command(commands, "check", check)
    parser.add_argument("stage", metavar="STAGE", type=Path, help="a USD file")
    add_target(parser)
    parser.add_argument(
        "--isaac", metavar="VERSION", help="the Isaac Sim version, such as 6.0.1; it implies the target"
    )
    parser.add_argument("--ovrtx", metavar="VERSION", help="the ovrtx version, such as 0.7; it implies the target")
    parser.add_argument("--motion-bvh", choices=("on", "off"), help="how the renderer will be launched")
    parser.add_argument("--ignore", action="append", default=[], metavar="RULE", help="a rule to leave out")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--fix", action="store_true", help="apply the fixes with one right answer; without -o, preview them"
    )
    add_output(parser, "OUT", required=False)
    add_force(parser)

    parser = add_command(commands, "snippet", snippet)
    parser.add_argument("stage", metavar="STAGE", type=Path, help="a USD file")
    parser.add_argument("--lidar", metavar="PRIM", help="one lidar; without it, the scripts for ROS 2 publish all")
    parser.add_argument(
        "--for",
        dest="use",
        default="python",
        metavar="python|ros2|ros2-driver|isaaclab|self-check",
        help="what it does",
    )
    parser.add_argument("--isaac", metavar="VERSION", help="such as 5.1 or 6.0 (default: the lidar's own)")

    add_command(commands, "panel", panel).add_argument(
        "stage", metavar="STAGE", type=Path, nargs="?", help="a USD file"
    )


def _add_mount(parser: ArgumentParser) -> None:
    parser.add_argument("--at", metavar="X,Y,Z", help="metres from the parent link's origin: ahead, left and up")
    parser.add_argument("--rpy", metavar="R,P,Y", help="roll, pitch and yaw from the link's frame, in degrees")
    parser.add_argument("--upright", action="store_true", help="level the lidar, however the link is tilted")


def _add_ros_names(parser: ArgumentParser) -> None:
    parser.add_argument("--frame", metavar="NAME", help="the frame of the lidar's ROS messages")
    parser.add_argument("--topic", metavar="NAME", help="the lidar's ROS topic")


def _ros_names(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("frame", "topic") if getattr(args, name) is not None}


def _mount(args: Namespace) -> dict[str, Any]:
    given = {"position_m": args.at, "rpy_deg": args.rpy, "upright": args.upright or None}
    return {name: value for name, value in given.items() if value is not None}


def add(args: Namespace) -> None:
    """Mount a sensor in a stage, in its parent link's frame."""
    from ..api import add_lidar
    from ..preflight import cautions
    from ..usd.stages import open_stage

    stage = open_stage(args.stage)
    edit = add_lidar(stage, args.path, sensor_profile(args), target=args.target, **_mount(args), **_ros_names(args))
    done = write_stage(stage, args)
    print_notes([*edit.notes, *cautions(stage, str(edit.path), target=args.target)])
    print(f"Added {edit.path}. {done}")


def update(args: Namespace) -> None:
    """Change the parameters, the mount or the ROS names of a stage's lidar, keeping what was edited by hand."""
    from ..api import move_lidar, set_ros_names, update_lidar
    from ..preflight import cautions
    from ..usd.lookup import choose_lidar
    from ..usd.stages import open_stage

    if not (args.set or args.correct or args.link or _mount(args) or _ros_names(args)):
        raise LidarError(
            "There is nothing to change; give --set, --at, --rpy, --upright, --link, --frame, --topic or --correct."
        )
    stage = open_stage(args.stage)
    lidar = choose_lidar(stage, args.lidar)
    notes: list[str] = []
    path = str(lidar.GetPath())
    if args.set or args.correct:
        options = {"overwrite_edits": args.overwrite_edits, "correct": args.correct}
        notes += update_lidar(lidar, settings(args.set), **options).notes
    if _mount(args) or args.link:
        moved = move_lidar(path, link=args.link, stage=stage, **_mount(args))
        path = str(moved.path)
        notes += moved.notes
    if args.set or args.correct or args.link or _mount(args):
        notes += cautions(stage, path)
    if _ros_names(args):
        notes += set_ros_names(path, stage=stage, **_ros_names(args)).notes
    done = write_stage(stage, args)
    print_notes(notes)
    print(done)


def check(args: Namespace) -> int:
    """Find out why a stage's lidars will give no points, or wrong ones."""
    from ..api.robots import is_robot_description, robot_stage
    from ..preflight import check_stage, fix_stage, preview_fixes
    from ..preflight.context import MOTION_BVH, make_context
    from ..preflight.fix import with_fixes_tried
    from ..usd.stages import open_stage

    if args.output and not args.fix:
        raise LidarError("-o writes the fixed stage; add --fix.")
    if is_robot_description(args.stage):
        stage, notes = robot_stage(args.stage, make_context(args.target, args.isaac, None, args.ovrtx).runtime.id)
        if not args.json:
            print_notes([f"{args.stage} is checked as `convert` would bring its lidars along.", *notes])
    else:
        stage = open_stage(args.stage)
    options = {"target": args.target, "isaac": args.isaac, "ovrtx": args.ovrtx, "ignore": args.ignore}
    fixes: tuple[str, ...] = ()
    done = "Nothing was written; add -o OUT to apply these"
    if args.output:
        fixes = fix_stage(stage, **options).notes
        done = write_stage(stage, args)
    elif args.fix:
        fixes = preview_fixes(stage, **options)
    settings = {MOTION_BVH: args.motion_bvh == "on"} if args.motion_bvh else {}
    report = with_fixes_tried(check_stage(stage, settings=settings, **options), stage, **options)
    if args.json:
        print_json(report.as_json() | ({"fixes": fixes} if args.fix else {}))
    else:
        _print_report(report)
        if args.fix:
            print(f"\n{done}.")
            print_messages(f"  {fix}" for fix in fixes or ["There was nothing to fix."])
    return 0 if report.ok else 1


def snippet(args: Namespace) -> None:
    """Print a script for Isaac Sim or Isaac Lab that gets a lidar's points, or checks it on RTX."""
    from ..api import isaac_snippet
    from ..usd.lookup import choose_lidar
    from ..usd.stages import open_stage

    stage = open_stage(args.stage)
    print(isaac_snippet(choose_lidar(stage, args.lidar) if args.lidar else stage, args.use, args.isaac), end="")


def panel(args: Namespace) -> None:
    """Open the panel in a window of its own, without Kit."""
    from ..ui.standalone import run_panel

    run_panel(args.stage)


def _print_report(report: Any) -> None:
    from ..preflight.findings import other_prims

    for finding, *others in report.grouped():
        layer = f" (in {finding.layer})" if finding.layer else ""
        automatic = " [--fix does this]" if finding.repair and finding.severity != "note" else ""
        print(f"{finding.severity}: {finding.prim}{layer} [{finding.rule}] ({finding.evidence})")
        also = [f"  The same holds for {other_prims(others)}."] if others else []
        print_messages([f"  {finding.message}", *also, f"  Fix: {finding.fix}{automatic}"])
    counts = Counter(finding.severity for finding in report.findings)
    lidars = counted(len(report.lidars), "lidar")
    if report.unselected_lidars:
        lidars += f" and {report.unselected_lidars:,} in other variants"
    print(
        f"{report.target}: {lidars}, {', '.join(counted(counts[name], name) for name in ('error', 'warning', 'note'))}."
    )
    print(report.checker)
