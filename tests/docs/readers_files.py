"""What a page's examples take from the reader. Each function writes it into the current folder, or returns it."""

from pathlib import Path

import numpy as np
import pytest
from pxr import Usd, UsdGeom

from omni.lidar_profiles import Scanner, capture, load_profile
from omni.lidar_profiles.formats.packets import make_packer


def calibrations():
    for sensor, names in {
        "ouster-os1-32": {".json": "metadata.json"},
        "hesai-xt32": {".csv": "angles.csv", "_firetimes.csv": "firetimes.csv"},
        "velodyne-vlp16": {".yaml": "VLP16db.yaml"},
    }.items():
        for end, text in make_packer(load_profile(sensor), "", sensor).files().items():
            Path(names[end]).write_text(text, encoding="utf-8")


def meshes():
    trimesh = pytest.importorskip("trimesh")
    trimesh.creation.box((10, 8, 5)).export("room.obj")
    trimesh.creation.box((20_000, 8000, 5000)).export("site.stl")


def recordings():
    """Bags of flat targets, and the channels of one of RTX's scans."""
    for name, distance_m, reflectance in (("grey", 10, 0.1), ("white", 10, 0.9), ("far", 80, 0.1)):
        stage = Usd.Stage.CreateInMemory()
        UsdGeom.SetStageUpAxis(stage, "Z")
        UsdGeom.SetStageMetersPerUnit(stage, 1)
        target = UsdGeom.Cube.Define(stage, "/Target")
        target.CreateSizeAttr(distance_m)
        target.AddTranslateOp().Set((1.5 * distance_m, 0, 0))
        target.CreateDisplayColorAttr([(reflectance,) * 3])
        capture(stage, name, frames=3, sensor="velodyne-vlp32c", position_m=(0, 0, 0), formats="ros1")
        Path(name, "ros1/bag_0.bag").rename(f"{name}.bag")
    cloud = Scanner("data/examples/drive.usda").scan(0)
    Path("rtx").mkdir()
    channels = {"coordinates": cloud.xyz, "time_ns": cloud.time_ns, "channel": cloud.channel + 1}
    return channels | {"n": 0, "stamp_ns": 0, "flags": np.full(len(cloud), 64, np.uint8)}


FOR_PAGE = {
    "docs/reference/calibrate.md": recordings,
    "docs/reference/import.md": calibrations,
    "docs/reference/meshes.md": meshes,
}
