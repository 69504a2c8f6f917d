"""A prim as the sensor that completes a file."""

import numpy as np
import pytest
from pxr import Usd

from omni.lidar_profiles import create_lidar, load_profile
from omni.lidar_profiles.api.resolve import import_sensor, resolve_like, save_spec
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.sensors import build_profile


@pytest.fixture
def saved(tmp_path):
    def saved(profile):
        stage = Usd.Stage.CreateInMemory()
        create_lidar(stage, "/Lidar", profile)
        stage.GetRootLayer().Export(str(tmp_path / "lidar.usda"))
        return tmp_path / "lidar.usda"

    return saved


@pytest.mark.parametrize("sensor", ["custom", "velodyne-vlp16", "ouster-os1-32"])
def test_an_import_keeps_the_prims_parameters(write, saved, tmp_path, sensor):
    like = saved(load_profile(sensor, rate_hz=20, far_m=42))
    save_spec(import_sensor(write("elevation\n-5\n5\n"), like=like).spec, tmp_path / "unit.toml")
    profile = load_profile(tmp_path / "unit.toml")
    assert (profile.rate_hz, profile.detector.far_m) == (20, 42)
    assert profile.states[0].elevation_deg.tolist() == [-5, 5]


@pytest.mark.parametrize(
    ("sensor", "parameters"),
    [
        ("custom", {"channels": 4, "points_per_turn": 90, "form": "solid-state", "near_m": 0.1}),
        ("ouster-os1-32", {"mode": "512x20"}),
        ("ouster-os1-32", {"points_per_turn": 2048, "angle_noise_deg": 0.5}),
        ("velodyne-vlp16", {"rate_hz": 5, "window_deg": (-30, 30)}),
    ],
)
def test_a_prims_spec_gives_its_profile_without_parameters(saved, sensor, parameters):
    generated = load_profile(sensor, **parameters)
    found = build_profile(resolve_like(saved(generated)))
    assert (found.form, found.rate_hz, found.detector) == (generated.form, generated.rate_hz, generated.detector)
    assert np.array_equal(rays(found).direction, rays(generated).direction)
