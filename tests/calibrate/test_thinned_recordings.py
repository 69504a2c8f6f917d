"""A recording that keeps only every nth firing or scan gives the sensor's own step and rate."""

import numpy as np
import pytest

from omni.lidar_profiles import compare_recording, fit_recording, load_profile, rank_recording
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.sensors import build_profile

VLP16 = "velodyne-vlp16"


def saved(folder, scans, points=slice(None), has_times=True, has_stamps=True):
    for number, (fields, stamp_s) in enumerate(scans):
        columns = {name: column[points] for name, column in fields.items() if has_times or name != "time_ns"}
        stamp = {"timestampNs": round(1e12 + stamp_s * 1e9)} if has_stamps else {}
        np.savez(folder / f"scan_{number}.npz", **columns, **stamp)
    return folder


def assert_is(path, sensor, note):
    truth, fitted, compared = load_profile(sensor), fit_recording(path, sensor), compare_recording(path, sensor)
    profile = build_profile(fitted.spec)
    assert profile.rate_hz == pytest.approx(truth.rate_hz, rel=1e-3)
    assert len(rays(profile)) == pytest.approx(len(rays(truth)), rel=1e-3)
    assert compared.accepted and compare_recording(path, profile).accepted
    assert all(note in " ".join(result.notes) for result in (fitted, compared))
    assert sensor in [candidate.sensor for candidate in rank_recording(path).named]
    return profile


@pytest.mark.parametrize(
    ("every", "has_times", "has_stamps"), [(2, True, True), (2, False, True), (3, False, False), (5, True, False)]
)
def test_every_nth_firing(cast, tmp_path, every, has_times, has_stamps):
    truth = load_profile(VLP16)
    path = saved(tmp_path, cast(truth, 2), rays(truth).tick % every == 0, has_times, has_stamps)
    assert_is(path, VLP16, f"1 firing in {every}")


def test_every_third_point_keeps_the_firing_times(cast, tmp_path):
    """FAST-LIO thins a cloud in this way, so that each laser is kept in other firings."""
    profile = assert_is(saved(tmp_path, cast(load_profile(VLP16), 2), slice(None, None, 3)), VLP16, "1 firing in 3")
    assert profile.states[0].time_ns == pytest.approx(2304 * np.arange(16), abs=50)


@pytest.mark.parametrize(("sensor", "every"), [(VLP16, 2), (VLP16, 5), ("ouster-os1-32", 2), ("sick-tim781", 3)])
def test_every_nth_scan_without_the_points_times(cast, tmp_path, sensor, every):
    scans = [(fields, every * stamp_s) for fields, stamp_s in cast(load_profile(sensor))]
    assert_is(saved(tmp_path, scans, has_times=False), sensor, f"1 scan in {every}")


@pytest.mark.parametrize(("rate_hz", "has_stamps"), [(5, True), (20, True), (20, False)])
def test_another_rate_is_not_taken_for_thinning(cast, tmp_path, rate_hz, has_stamps):
    path = saved(tmp_path, cast(load_profile(VLP16, rate_hz=rate_hz), 2), has_times=False, has_stamps=has_stamps)
    assert build_profile(fit_recording(path, VLP16).spec).rate_hz == pytest.approx(rate_hz, rel=2e-3)
    assert not compare_recording(path, VLP16).accepted


def test_a_coarser_mode_is_not_taken_for_thinning(cast, tmp_path):
    path = saved(tmp_path, cast(load_profile("ouster-os1-32", mode="512x10"), 2))
    assert build_profile(fit_recording(path, "ouster-os1-32").spec).rotation.points_per_turn == 512
    assert compare_recording(path, "ouster-os1-32").causes == ["wrong step"]
