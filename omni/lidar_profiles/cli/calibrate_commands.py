"""Fitting a spec to a recording, and measuring a sensor against one."""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from ..core.errors import LidarError
from .arguments import (
    add_command,
    add_output,
    add_sensor,
    print_json,
    print_messages,
    print_notes,
    print_table,
    sensor_parameters,
    sensor_profile,
)

_RECORDING = "a ROS bag, MCAP, PCD, PLY, NPZ, LAS, .bin, pcap, SICK telegrams, a CSV, or a folder of scans"
_RUNNERS_UP = 4
_RESIDUALS = {"elevation_deg": 4, "azimuth_deg": 4, "time_ns": 0, "vertical_offset_m": 4, "horizontal_offset_m": 4}


def register(commands: Any) -> None:
    parser = add_command(commands, "fit", fit)
    parser.add_argument("capture", nargs="?", type=Path, metavar="RECORDING", help=_RECORDING)
    parser.add_argument("--like", metavar="ID", help="the sensor that supplies what the recording cannot show")
    parser.add_argument(
        "--flat",
        nargs=3,
        action="append",
        default=[],
        metavar=("FILE", "RANGE_M", "REFLECTANCE"),
        help="a recording of a flat target straight ahead, to fit range error, dropout and intensity; repeat it",
    )
    parser.add_argument(
        "--flat-angle", default=3, metavar="DEG", help="how far targets reach to each side (default: 3)"
    )
    _add_reading(parser)
    add_output(parser, "X.toml")

    parser = add_command(commands, "compare", compare)
    parser.add_argument("capture", type=Path, metavar="RECORDING", help=_RECORDING)
    add_sensor(parser)
    # With nargs="?", argparse would refuse a SENSOR that follows an option.
    sensor = next(action for action in parser._actions if action.dest == "sensor")
    sensor.required, sensor.metavar = False, "[SENSOR]"
    _add_reading(parser)
    parser.add_argument("--tolerance", default=0.1, metavar="DEG", help="for each channel's angles (default: 0.1)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--plot", type=Path, metavar="X.png", help="also draw each channel's values and residuals")


def _add_reading(parser: ArgumentParser) -> None:
    parser.add_argument("--topic", help="which of a bag's topics, or of a pcap's senders, to read")
    parser.add_argument("--calibration", type=Path, metavar="FILE", help="the unit's own table, to decode packets with")
    parser.add_argument("--front", metavar="DEG", help="the azimuth of the device's front in the recording")


def _reading(args: Namespace) -> dict[str, Any]:
    return {"topic": args.topic, "calibration": args.calibration, "front_deg": args.front}


def fit(args: Namespace) -> None:
    """Measure a lidar's pattern, timing and range noise from a recording, and write them as a spec."""
    from ..api.resolve import save_spec
    from ..calibrate import Flat, fit_recording

    if args.output.suffix.lower() != ".toml":  # before a long recording is read
        raise LidarError(f"Cannot write a spec to {args.output}; its name must end in .toml.")
    flats = [Flat(file, range_m, reflectance, args.flat_angle) for file, range_m, reflectance in args.flat]
    fitted = fit_recording(args.capture, args.like, flats=flats, **_reading(args))
    save_spec(fitted.spec, args.output)
    if fitted.flats:
        rows = [_flat_row(flat) for flat in fitted.flats]
        print_table([("range_m", "reflectance", "returns", "dropout", "bias_m", "spread_m", "intensity"), *rows])
        print()
    print_table(list(fitted.measured))
    print_notes(fitted.notes)
    print_messages(f"not shown: {line}" for line in fitted.unseen)
    print(f"Wrote {args.output}: {fitted.spec.name}")


def compare(args: Namespace) -> int:
    """Measure a sensor against a recording, and exit with 1 if they differ; with no SENSOR, rank the catalog."""
    from ..calibrate import compare_recording

    if args.sensor is None:
        return _rank(args)
    result = compare_recording(args.capture, sensor_profile(args), tolerance_deg=args.tolerance, **_reading(args))
    if args.plot:
        result.save_plot(args.plot)
    if args.json:
        print_json(result.as_json())
        return int(not result.accepted)
    columns = result.channels
    shown = {
        name: decimals
        for name, decimals in _RESIDUALS.items()
        if any(map(math.isfinite, columns.get(f"residual_{name}", ())))
    }
    if shown:
        print("Residuals, recording less profile:")
        cells = [[_cell(value, decimals) for value in columns[f"residual_{name}"]] for name, decimals in shown.items()]
        rows = zip(map(str, columns["channel"]), map(str, columns["points"]), *cells, strict=True)
        print_table([(result.unit, "points", *shown), *rows])
        print()
    checks = [(check.name, check.recorded, check.expected, check.outcome) for check in result.checks]
    print_table([("check", "recording", "profile", ""), *checks])
    print()
    if result.realism.bands:
        print("Flat patches by distance, each figure beside the profile's; ground is its reflectivity out of 255:")
        print_table(result.realism.table())
    print(result.realism.summary)
    print_notes(result.notes)
    print_messages([result.verdict])
    return int(not result.accepted)


def _rank(args: Namespace) -> int:
    from ..calibrate import rank_recording

    if sensor_parameters(args) or args.plot:
        raise LidarError("--set, --like, --as and --plot apply to one sensor; name it, or leave them out.")
    ranking = rank_recording(args.capture, **_reading(args))
    if args.json:
        print_json(ranking.as_json())
        return int(not ranking.named)
    rows = [
        (rival.label, "-" if rival.stray_deg is None else f"{rival.stray_deg:.3f}°", rival.objection or "fits")
        for rival in ranking.candidates[: len(ranking.named) + _RUNNERS_UP]
        if not rival.objection or rival.stray_deg is not None  # the others follow in the catalog's order
    ]
    if rows:
        print_table([("sensor", "elevation rms", ""), *rows])
    print_notes(ranking.notes)
    print(ranking.verdict)
    return int(not ranking.named)


def _flat_row(flat: Any) -> tuple[str, ...]:
    measured = (_cell(value, 4) for value in (flat.bias_m, flat.spread_m, flat.intensity))
    return f"{flat.range_m:g}", f"{flat.reflectance:g}", f"{flat.returns:,}", f"{flat.dropout:.1%}", *measured


def _cell(value: float, decimals: int) -> str:
    return f"{round(value, decimals) + 0.0:.{decimals}f}" if math.isfinite(value) else "-"
