"""Start-up, authoring and preflight, each beside its baseline in the same run. Prints a Markdown table.

Run `python -m benchmarks.authoring` on an idle machine.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from pxr import Sdf, Usd, UsdGeom, Vt

from omni.lidar_profiles import check_stage, create_lidar, load_profile
from omni.lidar_profiles.core.beams import Beams
from omni.lidar_profiles.core.profile import Profile

Job = Callable[[], object]


def compare(title: str, ours: Job, baseline_title: str, baseline: Job, runs: int = 9) -> None:
    """Alternate the two jobs, so that a change in the machine's speed hits both."""
    seconds: tuple[list[float], list[float]] = [], []
    for _ in range(runs):
        for job, times in zip((ours, baseline), seconds, strict=True):
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
    own, other = map(median, seconds)
    print(f"| {title} | {own * 1e3:,.1f} | {baseline_title} | {other * 1e3:,.1f} | {own / other:.2f} |")


def python(*arguments: str) -> Job:
    # With bytecode, as an installed package has it.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment)


def start_up() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder, "lidar.usda"))
        for command in (["list"], ["generate", "sick-tim781", "-o", file], ["check", file]):
            ours = python("-m", "omni.lidar_profiles.cli", *command)
            bare = python("-c", "import numpy; from pxr import Usd")
            compare(f"`lidar-profiles {command[0]}`", ours, "importing numpy and USD", bare, runs=15)


def authoring(emitters: int = 200_000) -> None:
    random = np.random.default_rng(0)
    angles_deg = random.uniform(-30, 30, (2, emitters))

    def generate() -> Profile:
        beams = Beams(azimuth_deg=angles_deg[0], elevation_deg=angles_deg[1], time_ns=np.arange(emitters) * 400.0)
        return Profile("Frame", 10, (beams,))

    profile = generate()
    columns = profile.states[0].columns()

    def set_arrays() -> None:
        stage = Usd.Stage.CreateInMemory()
        prim = stage.DefinePrim("/Lidar", "OmniLidar")
        for name in ("azimuth_deg", "elevation_deg"):
            array = Vt.FloatArray.FromNumpy(columns[name].astype(np.float32))
            prim.CreateAttribute(name, Sdf.ValueTypeNames.FloatArray).Set(array)
        for name in ("time_ns", "channel", "line", "region"):
            array = Vt.UIntArray.FromNumpy(columns[name].astype(np.uint32))
            prim.CreateAttribute(name, Sdf.ValueTypeNames.UIntArray).Set(array)

    def create() -> None:
        create_lidar(Usd.Stage.CreateInMemory(), "/Lidar", profile)

    def generate_spinning() -> Profile:
        return load_profile("custom", channels=100, points_per_turn=emitters // 100, form="solid-state")

    compare(f"`create_lidar`, {emitters:,} emitters", create, "setting its six arrays", set_arrays, runs=31)
    compare(f"generating {emitters:,} emitters", generate_spinning, "setting its six arrays", set_arrays, runs=31)


def stage_with(lidars: int, other_prims: int = 0) -> Usd.Stage:
    """Lidars of three kinds, and groups of nine small meshes spread over 200 m."""
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    profiles = [load_profile(sensor) for sensor in ("velodyne-vlp32c", "velodyne-alpha-prime", "blickfeld-cube1")]
    for index in range(lidars):
        UsdGeom.Xform.Define(stage, f"/Robots/Robot{index}")
        create_lidar(stage, f"/Robots/Robot{index}/Lidar", profiles[index % 3])
    group = UsdGeom.Xform.Define(stage, "/World/Group0")
    group.AddTranslateOp().Set((0, 0, 0))
    for index in range(9):
        UsdGeom.Mesh.Define(stage, f"/World/Group0/Mesh{index}").CreateExtentAttr([(0, 0, 0), (1, 1, index)])
    layer = stage.GetRootLayer()
    with Sdf.ChangeBlock():
        for index in range(1, other_prims // 10):
            Sdf.CopySpec(layer, "/World/Group0", layer, f"/World/Group{index}")
            layer.GetAttributeAtPath(f"/World/Group{index}.xformOp:translate").default = (
                index % 100 * 2,
                index / 50,
                0,
            )
    return stage


def preflight() -> None:
    hundred, thousand = stage_with(100), stage_with(1000)
    compare(
        "`check_stage`, 1,000 lidars",
        lambda: check_stage(thousand),
        "100 lidars",
        lambda: check_stage(hundred),
        runs=3,
    )
    large = stage_with(3, 100_000)

    def traverse() -> None:
        for prim in large.Traverse():
            prim.GetTypeName()

    def bound() -> None:
        UsdGeom.BBoxCache(0, ["default", "render"]).ComputeWorldBound(large.GetPseudoRoot())

    def allowance() -> None:
        for job in (traverse, traverse, traverse, bound, bound):
            job()

    title = "`check_stage`, 100,000 prims"
    without_surfaces = partial(check_stage, large, ignore=["no-sensor-material"])
    compare(f"{title}, without the surface rule", without_surfaces, "reading each prim's type", traverse, runs=5)
    compare(title, lambda: check_stage(large), "3 such traversals and 2 bounding-box passes", allowance, runs=5)


if __name__ == "__main__":
    print("| Job | ms | Baseline | ms | Ratio |\n|---|--:|---|--:|--:|")
    for part in (start_up, authoring, preflight):
        part()
