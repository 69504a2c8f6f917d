"""Write docs/reference/catalog.md and its pictures, and the figures that `list` shows, from the bundled specs."""

import argparse
import json
import os
import sys
from collections import Counter
from itertools import groupby
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT))

from omni.lidar_profiles.core.profile import Profile  # noqa: E402
from omni.lidar_profiles.core.provenance import Confidence  # noqa: E402
from omni.lidar_profiles.core.rays import rays  # noqa: E402
from omni.lidar_profiles.plots import pattern_chart, rasterize  # noqa: E402
from omni.lidar_profiles.sensors import Spec, build_profile, catalog  # noqa: E402
from omni.lidar_profiles.sensors.figures import BUNDLED_FIGURES, figures_of  # noqa: E402
from omni.lidar_profiles.sensors.library import FOLDERS_VARIABLE  # noqa: E402

PAGE = CHECKOUT / "docs/reference/catalog.md"
PICTURES = CHECKOUT / "docs/images/catalog"
PICTURE_SIZE = 480, 200

INTRODUCTION = """# Sensor catalog

<!-- Written by scripts/catalog_page.py. Change the specs, then run it. -->

The catalog has {count} sensors, and `custom` for any other spinning lidar. `lidar-profiles show ID` gives each value
with its confidence and derivation. [Specs](specs.md) explains the modes and how to describe your own sensor.

Figures and pictures are for the default mode. A picture shows one scan, from blue at its start to orange at its end:
seen from the sensor or, for a planar scanner, from above. A `nominal` table holds design values, `one unit` is a single
device's calibration, `derived` was calculated from other tables, and `evenly spread` stands in for unpublished angles.
A star marks an [estimate](specs.md#estimates): no source gives that figure. "At 10%" is the range on a dark target.

| Id | Form | Rays a scan | Rate (Hz) | Elevation (°) | Range (m) | At 10% (m) | Noise (mm) | Step (mm) | Table |
|---|---|--:|--:|---|---|--:|--:|--:|---|"""


def page_text(profiles: dict[Spec, Profile]) -> str:
    lines = [INTRODUCTION.format(count=len(profiles) - 1), *(_row(*each) for each in profiles.items())]
    for vendor, specs in groupby(profiles, key=lambda spec: spec.vendor):
        lines += ["", f"## {vendor}"]
        for spec in specs:
            lines += ["", *_entry(spec)]
    return "\n".join(lines) + "\n"


def _row(spec: Spec, profile: Profile) -> str:
    scan, figures = rays(profile), figures_of(spec)
    low, high = (round(float(each), 1) + 0 for each in (scan.elevation_deg.min(), scan.elevation_deg.max()))
    cells = (
        f"[{spec.id}](#{spec.id})",
        "non-repeating" if profile.model else profile.form,
        f"{len(scan):,}",
        f"{profile.rate_hz:g}",
        f"{low:g} to {high:g}" if high > low else "planar" if len(scan) > 1 else "one beam",
        f"{figures.marked('near_m')} to {figures.marked('far_m')}",
        figures.marked("dark_range_m"),
        figures.marked("range_noise_m", 1000),
        figures.marked("range_resolution_m", 1000),
        spec.table or ("evenly spread" if spec.kind == "raster" and len(scan) > 1 else ""),
    )
    return f"| {' | '.join(cells)} |".replace("*", r"\*")


def _entry(spec: Spec) -> list[str]:
    picture = f"![One scan of the {spec.name}](../images/catalog/{spec.id}.png)"
    lines = [f"### {spec.id}", "", f"**{spec.name}.** {spec.summary}", "", picture, ""]
    if spec.modes:
        lines += [f"Modes: {', '.join(f'`{mode}`' for mode in spec.modes)}.", ""]
    confidences = Counter(each.provenance.confidence for each in spec.values.values())
    counts = ", ".join(f"{confidences[each]} {each}" for each in Confidence if confidences[each])
    cited: dict[str, dict[str, None]] = {}
    for values in (spec.values, *spec.modes.values()):
        for name, each in values.items():
            cited.setdefault(each.provenance.source, {})[f"`{name}`"] = None
    sources = [f"- {source}: {', '.join(names)}" for source, names in cited.items()]
    return [*lines, f"Values: {counts}. Sources:", "", *sources]


def figures_text() -> str:
    rows = (json.dumps(vars(figures_of(spec)), ensure_ascii=False) for spec in catalog().values())
    return "[\n" + ",\n".join(rows) + "\n]\n"


def draw(profile: Profile, file: Path) -> None:
    from PIL import Image, ImageDraw

    chart = pattern_chart(rays(profile))
    raster = rasterize(chart, *PICTURE_SIZE)
    (width, height), left, ink = PICTURE_SIZE, 28, (200, 200, 200)
    image = Image.new("RGB", (width + left, height + 28), tuple(raster.rgba[0, 0, :3]))
    image.paste(Image.fromarray(raster.rgba), (left, 0))
    pen = ImageDraw.Draw(image)
    pen.fontmode = "1"  # smoothed text would use up the palette
    for value, pixel in raster.x_ticks:
        pen.text((left + pixel, height + 2), f"{value:g}", ink, anchor="mt")
    for value, pixel in raster.y_ticks:
        pen.text((left - 3, pixel), f"{value:g}", ink, anchor="rm")
    pen.text((left + width / 2, height + 15), f"{chart.y.label} against {chart.x.label}", ink, anchor="mt")
    image.quantize(32, Image.Quantize.FASTOCTREE).save(file, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if the page is out of date")
    os.environ.pop(FOLDERS_VARIABLE, None)
    specs = sorted(catalog().values(), key=lambda spec: (spec.id == "custom", spec.id))
    profiles = {spec: build_profile(spec) for spec in specs}
    pictures = {PICTURES / f"{spec.id}.png": profile for spec, profile in profiles.items()}
    texts = {PAGE: page_text(profiles), BUNDLED_FIGURES: figures_text()}
    if parser.parse_args().check:
        are_texts_current = all(file.read_text("utf-8") == text for file, text in texts.items())
        sys.exit(not are_texts_current or set(PICTURES.glob("*.png")) != pictures.keys())
    PICTURES.mkdir(parents=True, exist_ok=True)
    for stale in set(PICTURES.glob("*.png")) - pictures.keys():
        stale.unlink()
    for file, profile in pictures.items():
        draw(profile, file)
    for file, text in texts.items():
        file.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
