"""Commands about one sensor, and the catalog."""

from argparse import Namespace
from typing import Any

from .arguments import (
    add_command,
    add_force,
    add_output,
    add_sensor,
    add_target,
    print_json,
    print_notes,
    print_table,
    sensor_parameters,
    sensor_profile,
)


def register(commands: Any) -> None:
    parser = add_command(commands, "list", list_sensors)
    parser.add_argument("words", nargs="*", metavar="WORD", help="words that the name or the summary must hold")
    parser.add_argument("--vendor", action="append", default=[], metavar="NAME", help="only this vendor; repeat it")
    parser.add_argument(
        "--type",
        action="append",
        default=[],
        metavar="1D|2D|spinning|dome|solid-state|non-repeating",
        help="only this type; repeat it",
    )
    parser.add_argument("--min-range", metavar="M", help="it sees at least this far")
    parser.add_argument("--max-near", metavar="M", help="it sees from this distance, or nearer")
    parser.add_argument("--min-hfov", metavar="DEG", help="the least horizontal field of view")
    parser.add_argument("--min-vfov", metavar="DEG", help="the least vertical field of view")
    parser.add_argument("--min-points", metavar="N", help="the least points a second")
    parser.add_argument("--sort", metavar="name|vendor|type|range|near|hfov|vfov|points", help="the best comes first")
    parser.add_argument("--reverse", action="store_true", help="turn the order round")
    parser.add_argument("--json", action="store_true", help="print JSON")

    add_sensor(add_command(commands, "show", show))

    parser = add_command(commands, "new", new)
    parser.add_argument("--kind", required=True, metavar="planar|spinning|raster", help="how the lidar scans")
    add_output(parser, "X.toml")
    parser.add_argument("--force", action="store_true", help="replace the file if it exists")

    parser = add_command(commands, "generate", generate)
    add_sensor(parser)
    add_target(parser)
    parser.add_argument(
        "--outputs", metavar="NAME,…", help="GenericModelOutput, PointCloud, or none (default: the runtime's)"
    )
    add_output(parser, "X.usda")
    add_force(parser)

    parser = add_command(commands, "rays", write_rays)
    add_sensor(parser)
    parser.add_argument("--scan", type=int, default=0, metavar="N", help="which scan, from 0")
    add_output(parser, "X.npz|X.csv")

    parser = add_command(commands, "plot", plot)
    add_sensor(parser)
    add_output(parser, "X.png")


def list_sensors(args: Namespace) -> None:
    """List the catalog, with each sensor's type, range, field of view and points a second."""
    from ..sensors.figures import ESTIMATE_MARK, ESTIMATE_NOTE, HEADINGS, catalog_figures, filter_figures, sort_figures

    sensors = filter_figures(
        catalog_figures(),
        words=" ".join(args.words),
        vendors=args.vendor,
        types=args.type,
        min_range_m=args.min_range,
        max_near_m=args.max_near,
        min_hfov_deg=args.min_hfov,
        min_vfov_deg=args.min_vfov,
        min_points_per_s=args.min_points,
    )
    if args.sort or args.reverse:
        sensors = sort_figures(sensors, args.sort or "name", reverse=args.reverse)
    if args.json:
        print_json([sensor.as_json() for sensor in sensors])
    elif sensors:
        headings = tuple(heading.upper() for heading in ("Id", *HEADINGS))
        print_table([headings, *((sensor.id, *sensor.cells) for sensor in sensors)])
        if any(ESTIMATE_MARK in cell for sensor in sensors for cell in sensor.cells):
            print(f"\n{ESTIMATE_NOTE}")
    else:
        print("No sensor passes these filters.")


def show(args: Namespace) -> None:
    """Show a sensor's values, with their confidence and sources."""
    from ..sensors.library import catalog_spec, names_a_file
    from .show import print_sensor

    parameters = sensor_parameters(args)
    if not names_a_file(args.sensor) and "like" not in parameters:
        print_sensor(catalog_spec(args.sensor), parameters)  # importing USD would take as long as all the rest
        return
    from ..api import resolve_sensor

    print_sensor(*resolve_sensor(args.sensor, parameters))


def new(args: Namespace) -> None:
    """Write a commented spec, to fill in from a datasheet."""
    from ..sensors.templates import write_template

    write_template(args.kind, args.output, force=args.force)
    print(f"Wrote {args.output}. Replace its example values, then check it with `lidar-profiles show`.")


def generate(args: Namespace) -> None:
    """Write an asset whose default prim is the lidar."""
    from ..api import export_lidar
    from ..api.resolve import is_usd_file, lidar_in_file
    from ..usd.stages import open_stage

    outputs = args.outputs and [name for name in args.outputs.split(",") if name.lower() != "none"]
    profile = sensor_profile(args)
    stage = open_stage(args.sensor) if is_usd_file(args.sensor) else None
    original = stage and lidar_in_file(stage, args.sensor, sensor_parameters(args).get("lidar"))
    print_notes(
        export_lidar(profile, args.output, target=args.target, outputs=outputs, settings_of=original, force=args.force)
    )
    print(f"Wrote {args.output}")


def write_rays(args: Namespace) -> None:
    """Write one scan's rays, in firing order."""
    from ..core.ray_files import save_rays
    from ..core.rays import rays

    scan = rays(sensor_profile(args), args.scan)
    save_rays(scan, args.output)
    print(f"Wrote {len(scan):,} rays to {args.output}")


def plot(args: Namespace) -> None:
    """Draw a sensor's pattern and timing."""
    from ..plots import save_plot

    save_plot(sensor_profile(args), args.output)
    print(f"Wrote {args.output}")
