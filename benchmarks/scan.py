"""Scanner beside Open3D; prints the tables of docs/benchmarks.md.

python benchmarks/scan.py [scans] [ceiling] [loading] [memory]
"""

import logging
import multiprocessing
import os
import platform
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import scan_stages
from pxr import UsdGeom
from threadpoolctl import threadpool_limits

from omni.lidar_profiles import create_lidar, load_profile
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.scan import Scanner

LIDAR = "/Car/Lidar"
OS1 = ("ouster-os1-128", {"mode": "2048x10"})
SMALL = [("sick-tim781", {}), ("livox-mid360", {})]
CASES = {
    "town": [OS1, ("velodyne-alpha-prime", {}), ("velodyne-vlp16", {}), ("blickfeld-cube1", {}), *SMALL],
    "warehouse": [OS1, ("hesai-xt32", {}), *SMALL],
    "forest": [OS1, ("livox-avia", {}), *SMALL],
    "tunnel": [OS1, *SMALL],
    "plant": [OS1, *SMALL],
    "traffic": [OS1],
    "convoy": [OS1],
}
STILL = ("town", "warehouse", "forest", "tunnel", "plant")
ROUNDS, SCANS_PER_ROUND = 5, 12
_SETTLE_S = 0.2  # the last contender's idle threads spin for a while, and would take a core from the next

logging.disable()  # notes on what a prim can hold do not concern a scan with profile=


class Open3dScene:
    """The shortest way from these stages to Open3D. It has no instances and no motion, so both are baked."""

    def __init__(self, stage):
        import open3d

        self._tensor = open3d.core.Tensor.from_numpy
        self._scene = open3d.t.geometry.RaycastingScene()
        transforms, reflectance, prims = UsdGeom.XformCache(0), [], iter(stage.Traverse())
        for prim in prims:
            if instancer := UsdGeom.PointInstancer(prim):
                mesh = UsdGeom.Mesh.Get(stage, instancer.GetPrototypesRel().GetTargets()[0])
                matrices = np.asarray(instancer.ComputeInstanceTransformsAtTime(0, 0), np.float32)
                prims.PruneChildren()
            elif mesh := UsdGeom.Mesh(prim):
                matrices = [np.asarray(transforms.GetLocalToWorldTransform(prim), np.float32)]
            else:
                continue
            points = np.asarray(mesh.GetPointsAttr().Get())
            triangles = self._tensor(np.array(mesh.GetFaceVertexIndicesAttr().Get(), np.uint32).reshape(-1, 3))
            reflectance += [mesh.GetDisplayColorAttr().Get()[0][0]] * len(matrices)
            for matrix in matrices:
                self._scene.add_triangles(self._tensor(points @ matrix[:3, :3] + matrix[3, :3]), triangles)
        self.reflectance = np.array(reflectance, np.float32)
        self.cast(np.ones((1, 6), np.float32))  # builds the BVH

    def cast(self, origins_and_directions):
        return self._scene.cast_rays(self._tensor(origins_and_directions))


class Open3dScanner:
    """The same outputs from NumPy, in float32, with all that does not change between scans computed once."""

    def __init__(self, scene, stage, profile):
        self._scene, self._profile, self._prim = scene, profile, stage.GetPrimAtPath(LIDAR)
        self._mount = np.array(UsdGeom.Xformable(self._prim).GetLocalTransformation(), np.float32)
        self._car = UsdGeom.Xformable(self._prim.GetParent())
        self._aim(0)

    def _aim(self, index):
        fired = rays(self._profile, index)
        azimuth, elevation = (np.radians(each, dtype=np.float32) for each in (fired.azimuth_deg, fired.elevation_deg))
        level = np.cos(elevation)
        self._local = np.empty((7, len(fired)), np.float32)  # origin, 1, direction
        self._local[:3], self._local[3] = fired.origin_m.T, 1
        self._local[4:] = level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)
        self._time_ns, self._channel = fired.time_ns, fired.channel.astype(np.int32)
        self._correction_m = fired.column("distance_correction_m").astype(np.float32)
        self._along = (self._time_ns / self._profile.period_ns).astype(np.float32)
        self.rays = np.empty((len(fired), 6), np.float32)

    def _to_world(self, index):
        pose = self._mount @ np.asarray(self._car.GetLocalTransformation(24 * index / self._profile.rate_hz))
        both = np.zeros((6, 7), np.float32)
        both[:3, :4], both[3:, 4:] = pose[:, :3].T, pose[:3, :3].T
        return both

    def scan(self, index):
        if self._profile.model:
            self._aim(index)
        detector, start = self._profile.detector, self._to_world(index)
        world = (self._to_world(index + 1) - start) @ self._local
        world *= self._along
        world += start @ self._local
        self.rays[:] = world.T
        hits = self._scene.cast(self.rays)
        distance_m = hits["t_hit"].numpy()
        kept = np.flatnonzero((distance_m >= detector.blind_m) & (distance_m <= detector.far_m))
        instance = hits["geometry_ids"].numpy().take(kept)
        cosine = np.abs(np.einsum("ij,ji->i", hits["primitive_normals"].numpy(), world[3:]).take(kept))
        noise_m = np.random.default_rng(index).standard_normal(len(kept), np.float32) * detector.range_noise_m
        distance_m, local = distance_m.take(kept) + noise_m, self._local.take(kept, axis=1)
        return {
            "xyz": (local[:3] + local[4:] * distance_m).T,
            "range_m": distance_m + self._correction_m.take(kept),
            "intensity": self._scene.reflectance.take(instance) * cosine * (detector.intensity_scale_percent / 100),
            "time_ns": self._time_ns.take(kept),
            "channel": self._channel.take(kept),
            "instance": instance,
        }


def mounted(stage, sensor, parameters):
    stage.RemovePrim(LIDAR)
    create_lidar(stage, LIDAR, profile := load_profile(sensor, **parameters))
    return profile


def medians_s(jobs, rounds, repeats):
    """The jobs take turns, so that the machine's other work falls on all alike. Each is given a number that grows."""
    times = [[] for _ in jobs]
    for turn in range(rounds + 1):
        for job, taken in zip(jobs, times, strict=True):
            time.sleep(_SETTLE_S)
            for index in range(turn * repeats, (turn + 1) * repeats):
                start = time.perf_counter()
                job(index)
                taken.append(time.perf_counter() - start)
    return [median(each[repeats:]) for each in times]


def scans():
    print("| Stage | Sensor | Rays | Scanner, ms | Open3D + NumPy, ms | Ratio | Bare cast, ms | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, sensors in CASES.items():
        stage = getattr(scan_stages, name)()
        scene, peer_scene = stage, Open3dScene(stage)
        for sensor, parameters in sensors:
            profile = mounted(stage, sensor, parameters)
            scanner, peer = Scanner(scene, LIDAR, profile=profile), Open3dScanner(peer_scene, stage, profile)
            scene = scanner.scene
            jobs = [scanner.scan, peer.scan, lambda _, peer=peer: peer._scene.cast(peer.rays)]
            ours, whole, bare = (1e3 * each for each in medians_s(jobs, ROUNDS, SCANS_PER_ROUND))
            print(
                f"| {name} | `{sensor}` | {len(peer.rays):,} | {ours:.2f} | {whole:.2f} | {whole / ours:.1f} "
                f"| {bare:.2f} | {bare / ours:.1f} |"
            )


def _cast_alone(scanner, origins_and_directions):
    """Mitsuba's cast of ready rays in the Scanner's own order and BVH, with nothing before or after it."""
    import drjit
    import mitsuba

    ordered = (origins_and_directions - (*scanner.scene.origin_m, 0, 0, 0))[scanner._patterns[0].order]
    columns = [mitsuba.Float(each) for each in ordered.T.astype(np.float32, order="C")]
    ray = mitsuba.Ray3f(mitsuba.Point3f(*columns[:3]), mitsuba.Vector3f(*columns[3:]))
    scene = scanner.scene.tracer()._still._scene

    def cast(_):
        drjit.eval(scene.ray_intersect_preliminary(ray, coherent=True).t)
        drjit.sync_thread()

    return cast


def ceiling():
    print("| Stage | Scanner, ms | Its cast alone, ms | Allowed by the targets, ms |\n|---|--:|--:|--:|")
    for name in STILL:
        stage = getattr(scan_stages, name)()
        profile = mounted(stage, *OS1)
        scanner, peer = Scanner(stage, profile=profile), Open3dScanner(Open3dScene(stage), stage, profile)
        scanner.scan(6), peer.scan(6)  # all stay at this scan, in the middle of the road
        jobs = [lambda _, each=each: each.scan(6) for each in (scanner, peer)]
        jobs += [_cast_alone(scanner, peer.rays), lambda _, peer=peer: peer._scene.cast(peer.rays)]
        ours, whole, alone, bare = (1e3 * each for each in medians_s(jobs, ROUNDS, SCANS_PER_ROUND))
        print(f"| {name} | {ours:.1f} | {alone:.1f} | {min(whole / 4, bare / 2.5):.1f} |")


def loading():
    print("| Stage | Triangles | Scanner, s | Open3D, s | Time against Open3D's |\n|---|--:|--:|--:|--:|")
    for name in CASES:
        stage = getattr(scan_stages, name)()
        mounted(stage, *SMALL[0])
        jobs = [lambda _, stage=stage: Scanner(stage).scan(0), lambda _, stage=stage: Open3dScene(stage)]
        ours, peer = medians_s(jobs, 3, 1)
        print(f"| {name} | {Scanner(stage).scene.triangle_count:,} | {ours:.2f} | {peer:.2f} | {ours / peer:.1f} |")


def _resident_mb(field):
    line = next(each for each in Path("/proc/self/status").read_text().splitlines() if each.startswith(field))
    return int(line.split()[1]) / 1024


def _long_run(name, sensor, parameters):
    import drjit

    stage = getattr(scan_stages, name)()
    scanner = Scanner(stage, profile=mounted(stage, sensor, parameters))
    for index in range(20):
        scanner.scan(index)
    before_mb, (_, *compiled) = _resident_mb("VmRSS"), drjit.detail.launch_stats()
    for index in range(20, 1020):
        scanner.scan(index)
    return (
        f"| 1,000 scans of {name} with `{sensor}` | {before_mb:,.0f} MB before, {_resident_mb('VmRSS'):,.0f} MB "
        f"after; {sum(drjit.detail.launch_stats()[1:]) - sum(compiled)} kernels compiled |"
    )


def _large_stage():
    stage = scan_stages.town(10)
    mounted(stage, *OS1)
    start = time.perf_counter()
    (scanner := Scanner(stage)).scan(0)
    return (
        f"| Loading and scanning {scanner.scene.triangle_count:,} triangles | {_resident_mb('VmHWM'):,.0f} MB at the "
        f"peak, the stage included; {time.perf_counter() - start:.1f} s |"
    )


def memory():
    print("| Job | Resident memory of a fresh process |\n|---|---|")
    for job in [(_long_run, "traffic", *OS1), (_long_run, "town", *SMALL[1]), (_large_stage,)]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(*job).result())


if __name__ == "__main__":
    threadpool_limits(1, "blas")  # the peer's best: BLAS's spinning threads would slow Open3D's cast
    cpu = next(each for each in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in each)
    print(f"{cpu.partition(': ')[2]}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for table in (scans, ceiling, loading, memory):
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            print()
            table()
