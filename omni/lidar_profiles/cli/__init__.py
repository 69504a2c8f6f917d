"""`lidar-profiles`. Exit status: 0 done, 1 errors found or a check failed, 2 unusable input."""

import atexit
import gc
import logging
import sys
from argparse import Namespace
from collections.abc import Sequence

from ..core.errors import LidarError
from ..core.version import __version__
from . import (
    calibrate_commands,
    convert_command,
    coverage_command,
    dataset_commands,
    import_commands,
    robot_command,
    scan_commands,
    sensor_commands,
    stage_commands,
    stream_command,
)
from .arguments import Parser
from .console import Stream, guarded_streams, unwinding_on_signals
from .files import add_map, guarded_files
from .flags import Flags, naming, with_flags

# Each command imports what it needs when it runs, so that none pays for another's libraries.
_COMMAND_MODULES = (
    sensor_commands,
    import_commands,
    robot_command,
    stage_commands,
    convert_command,
    scan_commands,
    coverage_command,
    dataset_commands,
    stream_command,
    calibrate_commands,
)


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(_skip_last_collections)
    argv = sys.argv[1:] if argv is None else argv
    with guarded_streams() as output, unwinding_on_signals():
        handler = logging.StreamHandler()
        handler.setFormatter(_NoteFormatter())
        logging.basicConfig(handlers=[handler])
        parser, commands = make_parser()
        args = parser.parse_args(argv)
        with naming(Flags(commands, vars(args).pop("command"), argv)):
            try:
                return _run(args, output)
            except LidarError as error:
                print(f"error: {with_flags(error)}", file=sys.stderr)
                return 2
            except KeyboardInterrupt:
                return 130


def make_parser() -> tuple[Parser, dict[str, Parser]]:
    """The parser of the whole command line, and that of each command by its name."""
    parser = Parser(prog="lidar-profiles", description="Real lidars for Omniverse and Isaac Sim.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for module in _COMMAND_MODULES:
        module.register(commands)
    for command in commands.choices.values():
        add_map(command)
    return parser, commands.choices


def _skip_last_collections() -> None:
    """The collector's last passes over NumPy and USD take a tenth of a short command."""
    if "velodyne_decoder" not in sys.modules:  # which would print each of its objects as a leak
        gc.freeze()


class _NoteFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"note: {with_flags(super().format(record))}"


def _run(args: Namespace, output: Stream) -> int:
    with guarded_files(args):
        verdict = args.run(args)
    output.flush()
    if output.error and not isinstance(output.error, BrokenPipeError):  # a reader such as `head` has seen enough
        print(f"error: Cannot print the result: {output.error.strerror}.", file=sys.stderr)
        if verdict is None and not getattr(args, "output", None):  # printing was the whole job
            return 2
    return verdict or 0
