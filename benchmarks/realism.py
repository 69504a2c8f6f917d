"""How like real recordings our scans are: `python benchmarks/realism.py ../shared`.

The first table is of the range scatter. A profile that is fitted on half of the flat patches predicts the other half.
The halves are alternate sectors of azimuth, so that no spot of the scene is in both. Figures are the prediction over
the recording's scatter.

The second table is of the irregularities. A profile that is fitted on the recording scans a simulated room, and those
scans are measured as the recording is. Each cell has the recording's figure, and the simulation's in brackets.
"""

import math
import sys
from pathlib import Path

from pxr import Gf, Usd, UsdGeom

from omni.lidar_profiles import Scanner, create_lidar, fit_recording, load_profile
from omni.lidar_profiles.calibrate.excerpt import open_with_catalog, read_excerpt
from omni.lidar_profiles.calibrate.irregularities import measure_irregularities
from omni.lidar_profiles.calibrate.noise_curve import best_curve
from omni.lidar_profiles.calibrate.patches import find_patches, recorded_patches
from omni.lidar_profiles.calibrate.realism import measure_realism
from omni.lidar_profiles.formats.recordings.scans import Scan

SECTOR_DEG = 5
RECORDINGS = {
    "real/recordings/os1_128_street.pcap": "ouster-os1-128",
    "captures/ouster_os0_128/OS-0-128-U1_v2.3.0_1024x10.pcap": "ouster-os0-128",
    "captures/ouster_os2_32/OS-2-32-U0_v2.0.0_1024x10.pcap": "ouster-os2-32",
    "real/recordings/os1_64_gen1.pcd": "ouster-os1-64-gen1",
    "captures/hesai_xt32/xt32.pcap": "hesai-xt32",
    "captures/hesai_pandar40p/pandar40p.pcap": "hesai-pandar40p",
    "real/recordings/pandar64.pcd": "hesai-pandar64",
    "real/recordings/pandar64_b.pcd": "hesai-pandar64",
    "real/recordings/qt64.pcd": "hesai-qt64",
    "real/recordings/qt64_b.pcd": "hesai-qt64",
    "real/recordings/qt128.pcd": "hesai-qt128",
    "real/recordings/ot128.pcd": "hesai-ot128",
    "captures/velodyne_hdl32e/hdl32e.pcap": "velodyne-hdl32e",
    "captures/velodyne_vlp16_dual/vlp16_dual.pcap": "velodyne-vlp16",
    "captures/velodyne_vlp16_2014/vlp16_20hz.pcap": "velodyne-vlp16",
    "captures/velodyne_vlp32c/vlp32c.pcap": "velodyne-vlp32c",
    "captures/velodyne_vls128/vls128.pcap": "velodyne-alpha-prime",
    "real/recordings/bpearl.pcd": "robosense-bpearl",
    "captures/sick_tim781s/lmdscandata_colab.bin": "sick-tim781",
    "captures/sick_lms1xx/lms1xx_ros1.bag": "sick-lms111",
}


def topic_of(file):
    return "/sick_lms_1xx/scan" if file.suffix == ".bag" else None


def patches_of(file):
    sensor = next(sensor for name, sensor in RECORDINGS.items() if file.match(name))
    return recorded_patches(read_excerpt(open_with_catalog(file, topic=topic_of(file))), load_profile(sensor))


def simulated_irregularities(file, sensor, scans=4):
    """Those of the profile that is fitted to a recording, in a grey room of 12 × 9 × 5 m."""
    profile = load_profile(fit_recording(file, sensor, topic=topic_of(file)).spec)
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageMetersPerUnit(stage, 1), UsdGeom.SetStageUpAxis(stage, "Z")
    room = UsdGeom.Cube.Define(stage, "/Room")
    room.CreateDisplayColorAttr([(0.4, 0.4, 0.4)])
    room.AddTranslateOp().Set(Gf.Vec3d(1, 0.5, 0.7)), room.AddScaleOp().Set(Gf.Vec3f(6, 4.5, 2.5))
    scanner = Scanner(stage, create_lidar(stage, "/Lidar", profile).GetPath(), profile=profile)
    clouds = map(scanner.scan, range(10 * scans if profile.is_planar else scans))
    return measure_irregularities(
        find_patches([Scan(*cloud.xyz.T, cloud.time_ns, cloud.channel, cloud.intensity) for cloud in clouds])
    )


def held_out_bands(patches, profile):
    is_even = patches.azimuth_deg // SECTOR_DEG % 2 == 0
    for is_fitted in (is_even, ~is_even):
        if curve := best_curve(patches[is_fitted], profile):
            yield from measure_realism(patches[~is_fitted], curve.applied_to(profile)).bands


def span(bands):
    ratios = [band.scatter_ratio for band in bands]
    return f"{min(ratios):.2f} to {max(ratios):.2f}"


def print_scatter(shared):
    print("| Recording | Range (m) | Scatter (mm) | Fitted | Outside a factor of 1.5 | Catalog |")
    print("|---|---|---|---|---|---|")
    for name, sensor in RECORDINGS.items():
        patches, profile = patches_of(shared / name), load_profile(sensor)
        held_out, catalog = list(held_out_bands(patches, profile)), measure_realism(patches, profile).bands
        missed = dict.fromkeys(f"{band.from_m} to {band.to_m} m" for band in held_out if not band.is_realistic)
        scatters_mm = [1000 * band.scatter_m for band in catalog]
        cells = (
            Path(name).stem,
            f"{min(band.from_m for band in held_out)} to {max(band.to_m for band in held_out)}",
            f"{min(scatters_mm):.0f} to {max(scatters_mm):.0f}",
            span(held_out),
            ", ".join(missed),
            span(catalog),
        )
        print(f"| {' | '.join(cells)} |")


def print_irregularities(shared):
    print("| Recording | Intensity scatter (%) | Range step (mm) | Single losses (%) | Offsets (mm) | Gains (%) |")
    print("|---|---|---|---|---|---|")
    for name, sensor in RECORDINGS.items():
        recorded = measure_irregularities(patches_of(shared / name))
        figures = zip(
            (100, 1000, 100, 1000, 100), recorded, simulated_irregularities(shared / name, sensor), strict=True
        )
        cells = [
            "-" if math.isnan(real) else f"{scale * real:.2g} ({scale * ours:.2g})" for scale, real, ours in figures
        ]
        print(f"| {Path(name).stem} | {' | '.join(cells)} |")


if __name__ == "__main__":
    print_scatter(Path(sys.argv[1]))
    print()
    print_irregularities(Path(sys.argv[1]))
