"""The command that sends a rig's packets to the vendors' drivers."""

import sys
from argparse import SUPPRESS, Namespace
from pathlib import Path
from typing import Any

from .arguments import add_command, add_output, print_messages
from .dataset_commands import add_imu_settings, add_lidars, add_path, add_scanning


def register(commands: Any) -> None:
    parser = add_command(commands, "stream", stream)
    parser.argument_default = SUPPRESS  # the library has the defaults
    parser.add_argument("stage", metavar="STAGE", type=Path, help="a stage or a mesh file")
    parser.add_argument("--frames", metavar="N", help="of the first lidar (default: all of a path, or until Ctrl-C)")
    add_scanning(parser)
    add_lidars(rig := parser.add_argument_group("the rig"))
    add_imu_settings(rig)
    add_path(parser.add_argument_group("its path"))
    add = parser.add_argument_group("the network").add_argument
    add("--to", metavar="HOST", help="the computer that gets the packets (default: 127.0.0.1)")
    add("--port", action="append", metavar="[NAME=]PORT", help="for the points (default: the vendor's)")
    add("--address", action="append", metavar="[NAME=]ADDRESS", help="the lidar's own, which this computer must have")
    add("--control-port", action="append", metavar="[NAME=]PORT", help="for an Ouster's HTTP or a Hesai's PTC")
    add_output(parser, "DIR", required=False)
    parser.add_argument("--force", action="store_true", help="replace files in DIR that describe another lidar")


def stream(args: Namespace) -> int:
    """Send each lidar's own packets in real time, for its real driver."""
    from .. import streaming

    def tell(line: str) -> None:
        print_messages([line])
        sys.stdout.flush()  # a script may wait for these lines before it starts a driver

    streamed = streaming.stream(**{name: value for name, value in vars(args).items() if name != "run"}, tell=tell)
    print(streamed)
    return 1 if streamed.unsent else 0
