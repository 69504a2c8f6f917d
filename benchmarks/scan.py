"""Scanner beside Open3D; prints the tables of docs/benchmarks.md.

python -m benchmarks.scan [scans] [loading] [edits] [memory]
"""

import logging
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from pxr import UsdGeom

from omni.lidar_profiles import create_lidar, load_profile
from omni.lidar_profiles.scan import Scanner

from . import scan_stages
from .scan_peers import Open3dScanner, Open3dScene, cast_alone, generated_meshes, medians_ms, resident_mb, run_tables

LIDAR = "/Car/Lidar"
OS1 = ("ouster-os1-128", {"mode": "2048x10"})
HAP = ("livox-hap", {})
SMALL = [("sick-tim781", {}), ("livox-mid360", {})]
CASES = {
    "town": [OS1, ("velodyne-alpha-prime", {}), ("velodyne-vlp16", {}), ("blickfeld-cube1", {}), HAP, *SMALL],
    "warehouse": [OS1, ("hesai-xt32", {}), *SMALL],
    "forest": [OS1, ("livox-avia", {}), *SMALL],
    "tunnel": [OS1, *SMALL],
    "plant": [OS1, *SMALL],
    "traffic": [OS1],
    "convoy": [OS1],
}
_SCANS = 24  # once along the road and back
STILL = ("town", "warehouse", "forest", "tunnel", "plant")

logging.disable()  # notes on what a prim can hold do not concern a scan with profile=


def mounted(stage, sensor, parameters):
    stage.RemovePrim(LIDAR)
    create_lidar(stage, LIDAR, profile := load_profile(sensor, **parameters))
    return profile


def scans():
    print("| Stage | Sensor | Rays | Scanner, ms | Open3D + NumPy, ms | Ratio | Cast alone, ms | Scanner over it |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, sensors in CASES.items():
        stage = getattr(scan_stages, name)()
        peer_scene = Open3dScene(generated_meshes(stage))
        for sensor, parameters in sensors:
            profile = mounted(stage, sensor, parameters)
            scanner = Scanner(stage, LIDAR, profile=profile)
            peer = Open3dScanner(peer_scene, stage.GetPrimAtPath(LIDAR), profile)
            casts = [_cast_of(scanner, peer, index) for index in range(_SCANS)]
            jobs = [scanner.scan, peer.scan, lambda index, casts=casts: casts[index](index)]
            ours, theirs, alone = medians_ms([lambda index, job=job: job(index % _SCANS) for job in jobs], rounds=6)
            times = f"{ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} | {alone:.2f} | {ours / alone:.2f}"
            print(f"| {name} | `{sensor}` | {len(peer.rays):,} | {times} |")


def _cast_of(scanner, peer, index):
    scanner.scan(index), peer.scan(index)
    return cast_alone(scanner, peer.rays, index)


def loading():
    print("| Stage | Triangles | Scanner, ms | Open3D, ms |\n|---|--:|--:|--:|")
    for name in STILL:
        stage = getattr(scan_stages, name)()
        mounted(stage, *SMALL[0])
        jobs = [
            lambda _, stage=stage: Scanner(stage).scan(0),
            lambda _, stage=stage: Open3dScene(generated_meshes(stage)),
        ]
        ours, peer = medians_ms(jobs, 3, 1)
        print(f"| {name} | {Scanner(stage).scene.triangle_count:,} | {ours:,.0f} | {peer:,.0f} |")


def _ms(job, *arguments):
    start = time.perf_counter()
    job(*arguments)
    return 1e3 * (time.perf_counter() - start)


def _edit_times_ms(stage, path):
    mounted(stage, "velodyne-vlp16", {})
    scanner, move = Scanner(stage), stage.GetAttributeAtPath(f"{path}.xformOp:translate")

    def edit_and_scan(step):
        move.Set((5 + step / 100, 20, 0))
        scanner.scan(0)

    (unedited,) = medians_ms([lambda _: scanner.scan(0)], 1)
    first, (later,) = _ms(edit_and_scan, 0), medians_ms([edit_and_scan], 1)
    return _ms(lambda: Scanner(stage).scan(0)), unedited, first, later


def edits():
    print("| Stage | Triangles | New scanner, ms | No edit, ms | First move, ms | Later moves, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    _edit_times_ms(scan_stages.town(0.1), "/Town/B0")  # compiles the kernels
    for name, arguments, path in [
        ("town", [], "/Town/B0"),
        ("town", [10], "/Town/B0"),
        ("warehouse", [], "/Crates/C0"),
    ]:
        stage = getattr(scan_stages, name)(*arguments)
        new, unedited, first, later = _edit_times_ms(stage, path)
        triangles = Scanner(stage).scene.triangle_count
        print(f"| {name} | {triangles:,} | {new:,.0f} | {unedited:.1f} | {first:.0f} | {later:.1f} |")


def _long_run(name, sensor, parameters):
    stage = getattr(scan_stages, name)()
    scanner = Scanner(stage, profile=mounted(stage, sensor, parameters))
    for index in range(20):
        scanner.scan(index)
    before_mb = resident_mb()
    for index in range(20, 700):
        scanner.scan(index)
    return f"| 700 scans of the {name} with `{sensor}` | {before_mb:,.0f} MB before, {resident_mb():,.0f} MB after |"


def _peak(stage, what):
    mounted(stage, *OS1)
    seconds = _ms(lambda: Scanner(stage).scan(0)) / 1e3
    return f"| Loading and scanning {what} | {resident_mb('VmHWM'):,.0f} MB at the peak; {seconds:.1f} s |"


def _large_stage():
    return _peak(scan_stages.town(10), "10 million triangles")


def _capsules():
    stage, random = scan_stages.town(0.01), np.random.default_rng(0)
    for number in range(2000):
        capsule = UsdGeom.Capsule.Define(stage, f"/Crowd/C{number}")
        capsule.CreateHeightAttr(1 + number / 2000)
        capsule.AddTranslateOp().Set((*random.uniform(-50, 50, 2).tolist(), 1))
    return _peak(stage, "2,000 capsules of differing heights")


def memory():
    print("| Job | Resident memory of a fresh process, the stage included |\n|---|---|")
    for job in [(_long_run, "convoy", *OS1), (_large_stage,), (_capsules,)]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(*job).result())


if __name__ == "__main__":
    run_tables([scans, loading, edits, memory], sys.argv[1:])
