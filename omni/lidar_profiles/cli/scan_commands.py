"""Commands that try a lidar out by scanning with it."""

from argparse import Namespace
from typing import Any

from ..core.errors import LidarError
from .arguments import (
    add_body,
    add_command,
    add_mesh_reading,
    add_output,
    add_sensor,
    add_target,
    print_json,
    print_messages,
    print_notes,
    sensor_parameters,
    sensor_profile,
)


def register(commands: Any) -> None:
    parser = add_command(commands, "verify", verify)
    add_sensor(parser)
    add_target(parser)
    parser.add_argument("--against", metavar="SENSOR", help="whose figures to expect (default: its own spec's)")
    parser.add_argument("--json", action="store_true", help="print JSON")

    parser = add_command(commands, "preview", preview)
    add_sensor(parser)
    parser.add_argument(
        "--color", "--colour", default="range", metavar="range|intensity|channel|time|instance", help="the colours"
    )
    parser.add_argument("--lidar", metavar="PRIM", help="which lidar, if the stage has several")
    parser.add_argument("--sensor", dest="placed", metavar="SENSOR", help="scan a stage or a mesh file with this lidar")
    parser.add_argument("--at", metavar="X,Y,Z", help="where that lidar stands, in metres with Z up")
    add_mesh_reading(parser)
    add_body(parser)
    parser.add_argument("--scan", type=int, default=0, metavar="N", help="which scan, from 0")
    parser.add_argument("--as-rtx", action="store_true", help="the noise that RTX should give, not the real sensor's")
    add_output(parser, "X.png")


def verify(args: Namespace) -> int:
    """Scan the test range, and compare the points with the sensor's published figures."""
    from ..verify import verify_sensor

    parameters = sensor_parameters(args)
    if taken := parameters.keys() & {"against", "target"}:
        raise LidarError(f"{min(taken)} is no parameter of a sensor; use --{min(taken)}.")
    result = verify_sensor(args.sensor, against=args.against, target=args.target, **parameters)
    if args.json:
        print_json(result.as_json())
    else:
        print(f"{result.lidar} as a {result.target} prim, against {result.against or 'itself'}\n")
        for check in result.checks:
            was_measured = check.outcome in ("pass", "fail", "self")
            lines = [f"expected  {check.expected}"] if check.expected else []
            lines.append(f"measured  {check.measured}" if was_measured else check.measured)
            outcome = check.outcome.upper() if check.outcome == "fail" else check.outcome
            print(f"{outcome:<10}{check.name:<24}" + f"\n{'':34}".join(lines))
        print()
        print_notes(result.notes)
        print(f"{result.summary}.")
    return int(bool(result.failures))


def preview(args: Namespace) -> None:
    """Draw one scan: of a stage or a mesh file, or of a built-in yard by any other SENSOR."""
    from ..analysis import COLOURING, read_preview
    from ..analysis.yard import holds_geometry, yard_with
    from ..api.placing import with_sensor
    from ..api.resolve import is_usd_file, load_profile
    from ..plots.figure import check_picture
    from ..scan import report_lines
    from ..usd.lookup import find_lidars
    from ..usd.mesh_files import is_mesh_file, mesh_notes
    from ..usd.stages import open_stage

    colouring = COLOURING.parse(args.color)
    check_picture(args.output)
    if bool(args.placed) != bool(args.at) or (is_mesh_file(args.sensor) and not args.placed):
        raise LidarError("To scan a scene with a lidar that is not in it, give both --sensor SENSOR and --at X,Y,Z.")
    is_scene = args.placed or is_usd_file(args.sensor)
    stage, lidar = open_stage(args.sensor, units=args.units, up=args.up) if is_scene else None, args.lidar
    if stage and args.placed:
        print_notes(mesh_notes(stage))
        lidar = with_sensor(stage, load_profile(args.placed, **sensor_parameters(args)), args.at, copy=False)
    elif not (stage and (lidar or holds_geometry(stage))):
        stage, notes = yard_with(sensor_profile(args))
        print_notes([*notes, "The sensor comes with no scene, so it scans the built-in yard."])
    elif not lidar and not find_lidars(stage):
        raise LidarError(f"{args.sensor} has no lidar. Add one, or give both --sensor SENSOR and --at X,Y,Z.")
    elif sensor_parameters(args):
        raise LidarError(f"{args.sensor} is scanned as it is authored; leave out --set, --as and --like.")
    result = read_preview(stage, lidar, scan=args.scan, body=args.body, as_rtx=args.as_rtx)()
    result.save(args.output, colouring)
    print_notes(report_lines(result.skipped))
    reasons = result.losses.reasons if result.losses else ()
    print_messages([result.summary, *reasons, str(result.blockage)])
    print(f"Wrote {args.output}")
