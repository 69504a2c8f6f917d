"""Arguments that several commands share."""

import json
import re
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..core.errors import LidarError
from .flags import json_with_flags, with_flags

Run = Callable[[Namespace], int | None]


class Parser(ArgumentParser):
    """It refuses an option that is given twice with different values, where argparse keeps the last."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)


class _StoreOnce(Action):
    def __call__(self, parser: ArgumentParser, args: Namespace, value: Any, option: str | None = None) -> None:
        if (first := vars(self).setdefault("_first", value)) != value:
            raise ArgumentError(self, f"it is given twice, as {first} and as {value}; give it once")
        setattr(args, self.dest, value)


def add_command(commands: Any, name: str, run: Run) -> ArgumentParser:
    """A subcommand whose help is its function's docstring."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    parser._negative_number_matcher = re.compile(r"-\.?\d")  # so that -0.3,0,1 is a value, and not an option
    return parser


def add_sensor(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sensor",
        metavar="SENSOR",
        help="a catalog id, a spec, a vendor file, or a USD, URDF or SDF file with one lidar",
    )
    add_like(parser)
    add_form(parser)
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a parameter; `show` lists them"
    )


def add_like(parser: ArgumentParser) -> None:
    parser.add_argument("--like", metavar="ID", help="the sensor that supplies what a vendor file lacks")


def add_form(parser: ArgumentParser) -> None:
    parser.add_argument("--as", dest="form", metavar="rotary|solid-state", help="the form to give it")


def add_target(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--target", metavar="kit107|kit110|ovrtx", help="the runtime (default: that of the lidars, or kit110)"
    )


def add_body(parser: Any) -> None:
    parser.add_argument("--body", metavar="PRIM", help="the robot's prim (default: the one that `robot` shows)")


def add_mesh_reading(parser: Any) -> None:
    parser.add_argument("--units", metavar="m|cm|mm|in|ft", help="of an OBJ, STL or PLY file, which states none")
    parser.add_argument("--up", metavar="y|z", help="the up axis of such a file (glTF has y)")


def add_output(parser: ArgumentParser, metavar: str, *, required: bool = True) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar=metavar, required=required, help="where to write")


def add_force(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="replace a scene that is neither the input nor an earlier result"
    )


def sensor_parameters(args: Namespace) -> dict[str, Any]:
    named = [f"{name}={value}" for name in ("form", "like") if (value := getattr(args, name, None))]
    return settings([*named, *args.set])


def settings(given: Iterable[str]) -> dict[str, str]:
    return assignments(given, "--set", "NAME=VALUE, such as rate_hz=15")


def assignments(given: Iterable[str], option: str, form: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in given:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise LidarError(f"{option} {assignment} has no value; write {form}.")
        if values.setdefault(name, value) != value:
            raise LidarError(f"{name} is given twice, as {values[name]} and as {value}; give it once.")
    return values


def write_stage(stage: Any, args: Namespace) -> str:
    """Save the stage as the command's output, and say what was done."""
    from ..core.files import stamp
    from ..usd.stages import save_stage

    before = stamp(args.output)
    notes = [f"note: {with_flags(note)}" for note in save_stage(stage, args.output, force=args.force)]
    done = (
        f"{args.output} is up to date; nothing was written" if stamp(args.output) == before else f"Wrote {args.output}"
    )
    return "\n".join([*notes, done])


def sensor_profile(args: Namespace) -> Any:
    from ..api import load_profile

    return load_profile(args.sensor, **sensor_parameters(args))


def print_notes(notes: Iterable[str]) -> None:
    print_messages(f"note: {note}" for note in notes)


def print_messages(messages: Iterable[str]) -> None:
    """Print the library's sentences, one to a line."""
    for message in messages:
        print(with_flags(message))


def print_json(result: Any) -> None:
    print(json.dumps(json_with_flags(result), indent=2))


def print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
