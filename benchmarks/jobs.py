"""The jobs that people wait for, each beside its baseline, by the clock: `python -m benchmarks.jobs [JOB]`."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import mean
from unittest.mock import Mock, patch

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade, Vt

from benchmarks.authoring import stage_with
from benchmarks.scan_stages import lump_mesh
from omni.lidar_profiles import LidarPublisher, Scanner, capture, create_lidar, load_profile, rays

CHECKOUT, SCRIPT = Path(__file__).parents[1], Path(__file__).with_name("plain_script.py")
SENSOR, CLI = "ouster-os1-128", ["-m", "omni.lidar_profiles.cli"]
FIRST_SCAN = "import sys; from omni.lidar_profiles import Scanner; Scanner(sys.argv[1]).scan(0)"
WITH_PEAK = "from omni.lidar_profiles.cli import main; assert not main(); print(open('/proc/self/status').read())"
CHECK = """
import sys, time
from pxr import Usd
from omni.lidar_profiles.preflight import check_stage
stage = Usd.Stage.Open(sys.argv[1])
start_s = time.perf_counter()
check_stage(stage)
print(time.perf_counter() - start_s)
"""


def write_hall(file, meshes, frames, sensor=SENSOR):
    """Crates of 400 triangles on shelves, each with its own points and one of 20 materials, and a robot that drives."""
    stage, random = Usd.Stage.CreateNew(str(file)), np.random.default_rng(0)
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    materials = [UsdShade.Material.Define(stage, f"/World/Looks/Paint{number}") for number in range(20)]
    for material in materials:
        shader = UsdShade.Shader.Define(stage, material.GetPath().AppendChild("Shader"))
        shader.CreateIdAttr("UsdPreviewSurface")
        shader.CreateInput("diffuseColor", Sdf.ValueTypeNames.Color3f).Set(Gf.Vec3f(*random.uniform(0.1, 0.9, 3)))
        material.CreateSurfaceOutput().ConnectToSource(shader.ConnectableAPI(), "surface")
    points, triangles = lump_mesh()
    half_m = max(meshes**0.5 / 2, 20)
    for number in range(meshes + 1):
        mesh = UsdGeom.Mesh.Define(stage, f"/World/Shelf{number // 30}/Crate{number}")
        is_hall = number == meshes
        size = (3 * half_m, 5 * half_m, 16) if is_hall else random.uniform(0.5, 1.2, 3)
        mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(points * size))
        mesh.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(triangles.ravel()))
        mesh.CreateFaceVertexCountsAttr([3] * len(triangles))
        place = random.uniform((-half_m, 2, 0.5), (half_m, half_m, 5)) * (1, random.choice([-1, 1]), 1)
        mesh.AddTranslateOp().Set((0, 0, 7) if is_hall else Gf.Vec3d(*place))
        UsdShade.MaterialBindingAPI.Apply(mesh.GetPrim()).Bind(materials[number % len(materials)])
    add_robot(stage, frames, sensor, 8)


def write_around(file, scene, frames):
    """The robot in the middle of a stage of your own, which must be in metres with Z up."""
    stage = Usd.Stage.CreateNew(str(file))
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    stage.DefinePrim("/World/Scene").GetReferences().AddReference(str(scene.resolve()))
    add_robot(stage, frames, SENSOR, 2)


def add_robot(stage, frames, sensor, half_way_m):
    drive = UsdGeom.Xform.Define(stage, "/World/Robot").AddTranslateOp()
    drive.Set((-half_way_m, 0, 1), 0)
    drive.Set((half_way_m, 0, 1), frames / 10 * stage.GetTimeCodesPerSecond())
    create_lidar(stage, "/World/Robot/Lidar", load_profile(sensor))
    stage.Save()


def call_s(function, *arguments):
    start_s = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_s


def process_s(arguments, output=None):
    command = [sys.executable, *map(str, arguments)]
    spent_s = call_s(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL))
    if output:
        shutil.rmtree(output, ignore_errors=True)
    return spent_s


def medians_s(sides, rounds):
    """The sides take turns, and each returns its own time. A first round fills the caches of files and kernels."""
    return np.median([[side() for side in sides] for _ in range(rounds + 1)][1:], axis=0)


def print_row(job, other, ours_s, other_s):
    print(f"| {job} | {ours_s * 1e3:,.1f} | {other} | {other_s * 1e3:,.1f} | {ours_s / other_s:.2f} |", flush=True)


def bag_command(stage, frames, output):
    return [*CLI, "scan", stage, "--frames", frames, "--format", "mcap", "--no-frame-files", "-o", output]


def time_bag(folder, args):
    """A stage to a bag, and to its first scan, beside plain_script.py. Each is a process of its own."""
    stage, beams, output = (folder / name for name in ("hall.usdc", "beams.npz", "out"))
    if args.scene:
        write_around(stage, args.scene, args.frames)
    else:
        write_hall(stage, args.meshes, args.frames)
    name = args.scene.name if args.scene else f"{args.meshes:,} meshes"
    fired = rays(load_profile(SENSOR))
    vectors = {"origin": fired.origin_m.astype("f4"), "direction": fired.direction.astype("f4")}
    np.savez(beams, **vectors, time_ns=fired.time_ns, ring=fired.channel)
    to_bag = bag_command(stage, args.frames, output)
    jobs = {
        f"{name} to a bag of {args.frames} scans": (to_bag, [stage, beams, args.frames, output]),
        "That stage to the first scan": (["-c", FIRST_SCAN, stage], [stage, beams, 1]),
    }
    for job, (ours, script_arguments) in jobs.items():
        sides = partial(process_s, ours, output), partial(process_s, [SCRIPT, *script_arguments], output)
        print_row(job, "the script", *medians_s(sides, args.rounds))


def time_growth(folder, args):
    """The bag of `time_bag`, once with ten times the meshes and once with ten times the scans."""

    def run(meshes, frames):
        write_hall(stage := folder / f"{meshes}-{frames}.usdc", meshes, frames)
        start_s, command = time.perf_counter(), bag_command(stage, frames, folder / "out")
        status = subprocess.check_output([sys.executable, "-c", WITH_PEAK, *map(str, command[len(CLI) :])], text=True)
        spent_s = time.perf_counter() - start_s
        shutil.rmtree(folder / "out")
        return spent_s, int(status.partition("VmHWM:")[2].split()[0]) / 1024

    usual_s, usual_mb = run(args.meshes, args.frames)
    for meshes, frames in ((10 * args.meshes, args.frames), (args.meshes, 10 * args.frames)):
        spent_s, peak_mb = run(meshes, frames)
        job, other = f"{meshes:,} meshes, {frames:,} scans: {peak_mb:,.0f} MB", f"a tenth: {usual_mb:,.0f} MB"
        print_row(job, other, spent_s, usual_s)


def time_frames(folder, args):
    """What one more frame adds to a bag, beside its scan alone. Reading the stage and starting up do not count."""

    def frame_s(stage):
        marks_s, output = [], Path(tempfile.mkdtemp(dir=folder))

        def mark(share):
            if share:
                marks_s.append(time.perf_counter())

        capture(stage, output, args.frames, formats=["mcap"], frame_files=False, progress=mark)
        spent_s = time.perf_counter() - marks_s[0]
        shutil.rmtree(output)
        return spent_s / (args.frames - 2)  # two are scanned before the first is written

    def scan_s(scanner):
        return mean(call_s(scanner.scan, index) for index in range(args.frames))

    for sensor in (SENSOR, "livox-mid360", "sick-tim781"):
        write_hall(file := folder / f"{sensor}.usdc", args.meshes, args.frames, sensor)
        stage = Usd.Stage.Open(str(file))
        sides = partial(frame_s, stage), partial(scan_s, Scanner(stage))
        print_row(f"A bag's frame, {sensor}", "its scan", *medians_s(sides, args.rounds))


def time_publishing(folder, args):
    """`LidarPublisher.publish` on the thread that calls it, at 10 Hz, with a node that drops the messages."""
    write_hall(file := folder / "hall.usdc", 100, args.frames)
    cloud, node = Scanner(file).scan(0), Mock()
    node.create_publisher.return_value.publish = len
    with patch.dict(sys.modules, {"sensor_msgs.msg": Mock()}):
        publisher = LidarPublisher(cloud.profile, node=node)

    def publish_s():
        spent_s = call_s(publisher.publish, cloud)
        time.sleep(0.1)
        return spent_s

    sides = publish_s, partial(call_s, publisher.encode, cloud)
    print_row(f"Publishing a scan, {SENSOR}", "encoding it", *medians_s(sides, 10 * args.rounds))


def time_catalog(folder, args):
    """`list` and `show`, each in a process of its own."""
    for command in (["list"], ["show", SENSOR]):
        sides = partial(process_s, [*CLI, *command]), partial(process_s, ["-c", "import numpy"])
        print_row(f"`{command[0]}`", "importing NumPy", *medians_s(sides, 3 * args.rounds))


def time_check(folder, args):
    """`check_stage` in this checkout, beside the one that --other names."""
    stage = stage_with(3, args.prims)
    stage.GetRootLayer().Export(file := str(folder / "large.usdc"))

    def check_s(checkout):
        return float(subprocess.check_output([sys.executable, "-c", CHECK, file], cwd=checkout))

    sides = partial(check_s, CHECKOUT), partial(check_s, args.other)
    print_row(f"`check` on {args.prims:,} prims", args.other.name, *medians_s(sides, args.rounds))


JOBS = {
    "bag": time_bag,
    "growth": time_growth,
    "frames": time_frames,
    "publishing": time_publishing,
    "catalog": time_catalog,
    "check": time_check,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=JOBS, help="by default, all of them")
    parser.add_argument("--meshes", type=int, default=3000, help="of the hall that is scanned")
    parser.add_argument("--scene", type=Path, help="a stage for `bag` to scan in place of the hall")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--prims", type=int, default=100_000, help="of the stage that is checked")
    parser.add_argument("--other", type=Path, default=CHECKOUT, help="a checkout of another release, for `check`")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| Job | ms | Beside | ms | Our time over that |\n|---|--:|---|--:|--:|")
    for job in [args.job] if args.job else JOBS:
        with tempfile.TemporaryDirectory() as folder:
            JOBS[job](Path(folder), args)


if __name__ == "__main__":
    main()
