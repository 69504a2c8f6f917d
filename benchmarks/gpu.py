"""Compare scans on CUDA with those on the CPU, time both, and write a report to send to us.

    python -m benchmarks.gpu [-o gpu-report.md]

It needs only numpy, USD and Mitsuba. It exits with 1 if the GPU gives other points than the CPU, or none.
"""

import argparse
import platform
import shutil
import statistics
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pxr import Gf, Usd, UsdGeom

from omni.lidar_profiles import LidarBatch, LidarError, Scanner, Scene, __version__, create_lidar, load_profile
from omni.lidar_profiles.engine import backend

CHECKOUT = Path(__file__).parents[1]
SCENES = {
    "still": CHECKOUT / "data/examples/room.usda",
    "moving": CHECKOUT / "data/examples/drive.usda",
    "skinned": CHECKOUT / "tests/scan/cases/skinned.usda",
    "cut-out": CHECKOUT / "tests/scan/cases/omnipbr-opacity.usda",
}
BATCHES = (("sick-tim781", 256), ("livox-mid360", 64), ("ouster-os1-128", 8))
SAME_RANGE_M, MOST_STRAY_SHARE = 1e-3, 1e-3  # the two tracers may differ on a ray that grazes an edge
ROUNDS = 7


def with_lidar(file):
    stage = Usd.Stage.Open(str(file))
    stage.SetEditTarget(stage.GetSessionLayer())
    if not any(prim.GetTypeName() == "OmniLidar" for prim in stage.Traverse()):
        create_lidar(stage, "/TestLidar", load_profile("velodyne-vlp16"), position_m=(0, 0, 0.7))
    return stage


def first_ranges_m(stage, device):
    cloud = Scanner(Scene(stage, device=device), noise=False).scan(3)
    ranges_m = np.zeros(cloud.ray_count)
    ranges_m[cloud.ray[::-1]] = cloud.range_m[::-1]
    return ranges_m


def compare(file, device):
    stage = with_lidar(file)
    expected_m, found_m = (first_ranges_m(stage, each) for each in ("cpu", device))
    points, strays = np.count_nonzero(expected_m), int((np.abs(found_m - expected_m) > SAME_RANGE_M).sum())
    return points > 0 and strays <= MOST_STRAY_SHARE * points, f"{strays:,} of {points:,} points differ"


def hall():
    """A floor with 900 balls on it."""
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdGeom.Cube.Define(stage, "/Floor").AddScaleOp().Set(Gf.Vec3f(60, 60, 0.01))
    for number, (x, y) in enumerate(np.random.default_rng(0).uniform(-50, 50, (900, 2))):
        UsdGeom.Sphere.Define(stage, f"/Ball{number}").AddTranslateOp().Set(Gf.Vec3d(x, y, 1))
    return stage


def batch_ms(scene, sensor, count):
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, 3] = np.random.default_rng(1).uniform((-40, -40, 0.5), (40, 40, 2.5), (count, 3))
    batch, times_s = LidarBatch(scene, sensor, count), []
    for index in range(ROUNDS + 2):
        start_s = time.perf_counter()
        np.asarray(batch.scan(poses, index=index).range_m)
        times_s.append(time.perf_counter() - start_s)
    return 1e3 * statistics.median(times_s[2:])  # the first ones compile the kernel


def timing(scenes, sensor, count):
    cpu_ms, gpu_ms = (batch_ms(scene, sensor, count) for scene in scenes())
    return True, f"{gpu_ms:.1f} ms, and {cpu_ms:.1f} ms on the CPU"


def machine():
    gpus = "no nvidia-smi"
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        gpus = subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("mitsuba", "drjit", "numpy"))
    return f"omni.lidar_profiles {__version__}, {libraries}, Python {platform.python_version()}, {gpus}"


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--device", default="cuda", help="cpu tries this script where there is no GPU")
    parser.add_argument("--no-timing", action="store_true")
    options = parser.parse_args(arguments)
    with suppress(LidarError):  # each check reports it
        backend.load(options.device)  # before the CPU, as in a program that uses only this device
    checks = [(f"A {name} scene", compare, file, options.device) for name, file in SCENES.items()]
    if not options.no_timing:
        stage = hall()
        scenes = cache(lambda: [Scene(stage, device=device) for device in ("cpu", options.device)])
        checks += [(f"{count} × {sensor}", timing, scenes, sensor, count) for sensor, count in BATCHES]
    lines, outcomes = [f"# Scans on {options.device}", "", machine(), ""], []
    for name, check, *values in checks:
        try:
            passed, result = check(*values)
        except Exception as error:  # the report is most needed when something breaks
            passed, result = False, traceback.format_exception_only(error)[-1].strip()
        outcomes.append(passed)
        lines.append(f"- {'ok' if passed else 'FAILED'}: {name}: {result}")
        print(lines[-1], flush=True)
        options.output.write_text("\n".join(lines) + "\n", encoding="utf-8")  # a later check may end the process
    print(f"Wrote {options.output}")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
