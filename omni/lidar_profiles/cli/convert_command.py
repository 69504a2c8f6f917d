"""The command that makes a stage's lidars OmniLidars of one form or runtime."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..core.errors import LidarError
from .arguments import add_command, add_force, add_form, add_output, assignments, print_messages, write_stage


def register(commands: Any) -> None:
    parser = add_command(commands, "convert", convert)
    parser.add_argument("stage", metavar="STAGE", type=Path, help="a USD stage, or a URDF or SDF for a new one")
    add_form(parser)
    parser.add_argument("--target", metavar="kit107|kit110|ovrtx", help="the runtime to move to (default: stay)")
    parser.add_argument(
        "--from", dest="source", metavar="TARGET", help="the runtime it was written for (default: detect)"
    )
    parser.add_argument("--legacy-profiles", metavar="FOLDER", help="Isaac Sim's JSON profiles, for Camera lidars")
    parser.add_argument("--sensors-from", metavar="URDF|SDF", help="mount this description's lidars on their links")
    parser.add_argument("--robot", metavar="PRIM", help="the robot that gets them, if the stage has several")
    parser.add_argument(
        "--xacro-arg", dest="xacro_args", action="append", default=[], metavar="NAME=VALUE", help="repeat it"
    )
    parser.add_argument(
        "--packages",
        action="append",
        default=[],
        metavar="FOLDER",
        help="where the description's packages and models are",
    )
    parser.add_argument(
        "--replace-stock", action="store_true", help="replace Isaac Sim's stock lidars with the catalog's"
    )
    parser.add_argument(
        "--replace", action="append", default=[], metavar="PRIM=SENSOR", help="replace a lidar in place; repeat it"
    )
    add_output(parser, "OUT")
    add_force(parser)


def convert(args: Namespace) -> None:
    """Make every lidar of a stage an OmniLidar of one form or runtime, and report what changed or was lost."""
    from ..api import convert_stage
    from ..api.robots import is_robot_description, robot_stage
    from ..preflight import cautions
    from ..usd.stages import open_stage

    replace = assignments(args.replace, "--replace", "PRIM=SENSOR, such as /Robot/Lidar=velodyne-vlp16")
    options = {name: getattr(args, name) for name in ("source", "legacy_profiles", "sensors_from", "robot")}
    options |= {"replace_stock": args.replace_stock}
    xacro_args = assignments([word.replace(":=", "=", 1) for word in args.xacro_args], "--xacro-arg", "NAME=VALUE")
    if not is_robot_description(args.stage):
        stage = open_stage(args.stage)
        notes = list(
            convert_stage(
                stage,
                form=args.form,
                target=args.target,
                xacro_args=xacro_args,
                packages=args.packages,
                replace=replace,
                **options,
            ).notes
        )
    elif any(options.values()):
        raise LidarError(
            f"{args.stage} is a robot description, which takes only --as, --target, --replace, --xacro-arg and "
            "--packages; give a USD stage."
        )
    else:
        stage, notes = robot_stage(args.stage, args.target, args.form, xacro_args, args.packages)
        if replace:
            notes += convert_stage(stage, form=args.form, replace=replace).notes
    done = write_stage(stage, args)
    notes += cautions(stage, target=args.target, ignore=["physx-reader"])  # the conversion names those nodes
    print_messages(notes)
    print(done)
