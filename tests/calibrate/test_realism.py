"""Flat patches, the realism report and the fitted noise curve. Scenes are made here, with errors that are known."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from omni.lidar_profiles import load_profile
from omni.lidar_profiles.calibrate import compare_recording, fit_recording
from omni.lidar_profiles.calibrate.irregularities import measure_irregularities
from omni.lidar_profiles.calibrate.patches import find_patches
from omni.lidar_profiles.calibrate.realism import measure_realism
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.formats.recordings.scans import Scan
from omni.lidar_profiles.sensors import build_profile, catalog_spec
from tests.sweeps import sweep

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/realism.py"))
REAL = {Path(file).stem.partition("-U")[0]: (file, sensor) for file, sensor in BENCHMARK["RECORDINGS"].items()}
# The bands that miss a factor of 1.5, by where they start, and the factor that each keeps. docs/benchmarks.md says why.
POOR_BANDS = {
    "os1_128_street": {25: 2},
    "OS-0-128": {2: 2},
    "OS-2-32": {5: 2, 15: 2},
    "pandar40p": {5: 2},
    "pandar64_b": {60: 3},
    "ot128": {0: 2, 2: 2},
    "hdl32e": {25: 2},
    "vlp16_20hz": {10: 2},
}
HEIGHT_M = 1.8


def hall(sensor, noise_m, half_m=(30, 8), lost=0.0, index=0, intensity=20):
    """A scan of a floor and four walls. `noise_m` gives the standard deviation at each range."""
    fired, random = rays(load_profile(sensor), index), np.random.default_rng(index)
    limits_m = np.where(fired.direction > 0, (*half_m, 50), (-half_m[0], -half_m[1], -HEIGHT_M)) - fired.origin_m
    with np.errstate(divide="ignore"):
        range_m = np.abs(limits_m / fired.direction).min(axis=1)
    range_m = range_m + noise_m(range_m) * random.standard_normal(len(range_m))
    x, y, z = (fired.origin_m + range_m[:, None] * fired.direction).T
    scan = Scan(x, y, z, fired.time_ns, fired.channel, np.full(len(x), intensity))
    return scan[random.random(len(x)) >= lost]


def recorded(write, scans):
    names = ("x", "y", "z", "time_ns", "channel", "intensity")
    types = ("<f4", "<f4", "<f4", "<u4", "<u4", "<f4")
    columns = [
        {name: np.asarray(getattr(scan, name), kind) for name, kind in zip(names, types, strict=True)} for scan in scans
    ]
    return write.bag([(fields, number / 10) for number, fields in enumerate(columns)], "mcap")


@pytest.mark.parametrize("sensor", ["velodyne-vlp16", "ouster-os1-64", "sick-lms511", "livox-avia", "blickfeld-cube1"])
@pytest.mark.parametrize("noise_m", [0.004, 0.03])
def test_patches_show_the_noise_of_any_pattern(sensor, noise_m):
    patches = find_patches([hall(sensor, lambda _: noise_m, (12, 8), index=index) for index in range(3)]).flat
    assert len(patches) > 50
    assert np.median(patches.scatter_m) == pytest.approx(noise_m, rel=0.1)


def test_patches_show_incidence_ground_and_dropout():
    patches = find_patches([hall("ouster-os1-64", lambda _: 0.005, lost=0.08)]).flat
    ground = patches[patches.is_level]
    assert np.median(np.abs(ground.cosine * ground.range_m - HEIGHT_M)) < 0.1
    assert 0.2 < patches.is_level.mean() < 0.8
    assert patches.lost.sum() / patches.shots.sum() == pytest.approx(0.08, abs=0.006)


def test_laser_offsets_second_echoes_and_order_add_nothing():
    scan = hall("velodyne-vlp16", lambda _: 0.005)
    stretch = 1 + 0.03 * np.cos(scan.channel * 2.0) / np.sqrt(scan.x**2 + scan.y**2 + scan.z**2)
    scan = replace(scan, x=scan.x * stretch, y=scan.y * stretch, z=scan.z * stretch)
    patches = find_patches([scan[np.random.default_rng(0).permutation(np.tile(np.arange(len(scan)), 2))]])
    assert np.median(patches.scatter_m) == pytest.approx(0.005, rel=0.1)
    assert patches.lost.sum() < 0.002 * patches.shots.sum()


def test_several_turns_in_one_file_lose_no_shots(write):
    """A clock fires the lasers, so each turn's firings lie 0.41 of a step beside the last one's."""
    turns = [hall("velodyne-vlp16", lambda _: 0.005, (6, 4), index=number) for number in range(4)]
    flat = np.concatenate(
        [(scan.x + 1j * scan.y) * np.exp(-1j * np.radians(0.0816 * n)) for n, scan in enumerate(turns)]
    )
    time_ns = np.concatenate([scan.time_ns + n * (1e8 + 0.41 * 55_296) for n, scan in enumerate(turns)])
    others = {name: np.concatenate([getattr(scan, name) for scan in turns]) for name in ("z", "channel")}
    np.savez(path := write.folder / "turns.npz", x=flat.real, y=flat.imag, time_ns=time_ns, **others)
    detector = build_profile(fit_recording(path, "velodyne-vlp16").spec).detector
    assert detector.lost_share < 1 / 1808  # only where a turn's ends meet may a shot seem lost
    assert detector.range_noise_m == pytest.approx(0.005, rel=0.1)


@pytest.mark.parametrize("lost", [0, 0.02])
def test_coordinates_in_centimetres_lose_no_shots(lost):
    scan = hall("hesai-xt32", lambda _: 0.01, (6, 4), lost)
    patches = find_patches([replace(scan, x=scan.x.round(2), y=scan.y.round(2), z=scan.z.round(2))])
    assert measure_irregularities(patches).lost_share == pytest.approx(lost, abs=0.004)


def irregular_hall(index, offsets_m, gains):
    """With 10% of intensity scatter, ranges in steps of 4 mm, and 0.5% of the returns lost."""
    scan = hall("velodyne-vlp32c", lambda _: 0.006, (7, 5), lost=0.005, index=index)
    range_m = np.sqrt(scan.x**2 + scan.y**2 + scan.z**2)
    stretch = np.rint((range_m + offsets_m[scan.channel]) / 0.004) * 0.004 / range_m
    intensity = 40 * gains[scan.channel] * np.random.default_rng(9 + index).normal(1, 0.1, len(scan))
    return replace(scan, x=scan.x * stretch, y=scan.y * stretch, z=scan.z * stretch, intensity=intensity)


def test_fit_measures_the_irregularities_and_compare_reports_them(write):
    random = np.random.default_rng(0)
    offsets_m, gains = random.normal(0, 0.012, 32), np.exp(random.normal(0, 0.2, 32))
    path = recorded(write, [irregular_hall(index, offsets_m, gains) for index in range(3)])
    profile = build_profile(fit_recording(path, "velodyne-vlp32c").spec)
    found = profile.detector
    assert found.rounds_ranges and found.range_resolution_m == 0.004
    assert found.intensity_noise == pytest.approx(0.1, rel=0.05)
    assert found.lost_share == pytest.approx(0.005, rel=0.2)
    assert found.laser_offset_m == pytest.approx(offsets_m.std(), rel=0.3)
    assert found.laser_gain_spread == pytest.approx(np.log(gains).std(), rel=0.3)
    report = compare_recording(path, profile).realism
    assert "range step 4 mm (4 mm)" in report.summary
    assert report.as_json()["irregularities"]["intensity_noise"] == pytest.approx(0.1, rel=0.05)


def test_lasers_that_draw_no_rings_are_not_counted_twice(write):
    """Gains of 1 ± 0.1 and a scatter of 7% are the catalog's figures, and make 12.2% together."""
    scans, random = [hall("livox-mid360", lambda _: 0.02, (5, 4), index=n) for n in range(3)], np.random.default_rng(0)
    gains = np.array([0.9, 1.1, 0.9, 1.1])
    path = recorded(
        write, [replace(s, intensity=40 * gains[s.channel] * random.normal(1, 0.07, len(s))) for s in scans]
    )
    found = build_profile(fit_recording(path, "livox-mid360").spec).detector
    assert np.hypot(found.intensity_noise, found.laser_gain_spread) == pytest.approx(0.122, rel=0.07)
    assert found.laser_offset_m == 0 and found.range_noise_m == pytest.approx(0.02, rel=0.1)
    report = compare_recording(path, "livox-mid360").realism
    assert report.expected_irregularities.intensity_noise == pytest.approx(0.122, abs=0.001)


def test_what_a_recording_does_not_show_stays_as_it_was(write):
    """These ranges lie on no grid, and the intensity is one number."""
    path = recorded(write, [hall("velodyne-vlp16", lambda _: 0.005, (7, 5), index=index) for index in range(3)])
    fitted, before = fit_recording(path, "velodyne-vlp16"), load_profile("velodyne-vlp16").detector
    found = build_profile(fitted.spec).detector
    for name in ("range_resolution_m", "intensity_noise", "laser_gain_spread"):
        assert getattr(found, name) == getattr(before, name)
        assert any(line.startswith(f"{name} stays") for line in fitted.unseen)
    assert found.lost_share == 0


def test_a_lens_far_from_the_centre_hides_no_noise_in_a_small_room():
    """Seen from the centre, a Bpearl's rings then vary by degrees in elevation, and that follows the range exactly."""
    scan = hall("robosense-bpearl", lambda _: 0.004, (1.2, 0.5))
    patches = find_patches([scan[scan.z < 1.2]]).flat
    assert np.median(patches.scatter_m) == pytest.approx(0.004, rel=0.15) and patches.shots.all()


def test_foliage_and_tiny_scans_give_no_report():
    bushes = hall("velodyne-vlp16", lambda _: 0.4)
    for scans in ([bushes], [bushes[:5]], [bushes[::97]], []):
        assert "could not be compared" in measure_realism(find_patches(scans), load_profile("velodyne-vlp16")).summary


@pytest.mark.parametrize(("intensity", "expected"), [(20, 20), (0.2, 20), (9000, np.nan)])
def test_intensities_are_read_on_the_devices_scale_or_on_rtxs(intensity, expected):
    patches = find_patches([hall("velodyne-vlp16", lambda _: 0.005, intensity=intensity)])
    assert patches.reflectivity == pytest.approx(expected, nan_ok=True)
    assert ("was assumed" in measure_realism(patches, load_profile("velodyne-vlp16")).summary) == np.isnan(expected)


def test_fit_takes_the_noise_from_the_scene_and_compare_reports_it(write, capsys):
    scans = [hall("velodyne-vlp32c", lambda range_m: 0.003 + 6e-4 * range_m, (70, 12), index=n) for n in range(3)]
    path = recorded(write, scans)
    before = compare_recording(path, load_profile("velodyne-vlp32c"))
    assert before.accepted and not all(band.is_realistic for band in before.realism.bands)
    for band in before.realism.bands:
        assert 0.003 + 6e-4 * band.from_m < 1.1 * band.scatter_m < 1.2 * (0.003 + 6e-4 * band.to_m)

    fitted = fit_recording(path, catalog_spec("velodyne-vlp32c"))
    assert "flat patches" in fitted.spec.values["range_noise_m"].provenance.derivation
    after = compare_recording(path, build_profile(fitted.spec)).realism.bands
    assert len(after) >= 4
    assert all(1 / 1.5 < band.scatter_ratio < 1.5 for band in after)

    assert main(["compare", str(path), "velodyne-vlp32c"]) == 0
    assert "scatter_mm" in capsys.readouterr().out
    main(["compare", str(path), "velodyne-vlp32c", "--json"])
    assert json.loads(capsys.readouterr().out)["realism"]["bands"][0]["scatter_m"] > 0.003


def test_a_small_room_does_not_decide_the_far_noise(write):
    path = recorded(write, [hall("velodyne-vlp32c", lambda _: 0.005, (5, 4), index=n) for n in range(3)])
    fitted = fit_recording(path, catalog_spec("velodyne-vlp32c"))
    detector = build_profile(fitted.spec).detector
    assert (detector.range_noise_m, detector.far_range_noise_m) == pytest.approx((0.005, 0.015), rel=0.1)
    assert any(line.startswith("far_range_noise_m is not measured") for line in fitted.unseen)


@pytest.fixture
def libraries():
    for module in ("velodyne_decoder", "ouster.sdk", "pypcd4", "rosbags", "mitsuba"):
        pytest.importorskip(module)


def test_the_benchmark_has_every_recording(shared):
    files = [*shared.glob("real/recordings/*.pc*"), *shared.glob("captures/*/*.pcap")]
    assert {file.relative_to(shared).as_posix() for file in files} <= BENCHMARK["RECORDINGS"].keys()


@pytest.mark.parametrize("name", sweep(list(REAL), sample=["xt32", "qt64", "vlp16_dual", "ot128", "bpearl"]))
def test_half_of_a_real_recording_predicts_the_other_half(shared, libraries, name):
    file, sensor = REAL[name]
    bands = list(BENCHMARK["held_out_bands"](BENCHMARK["patches_of"](shared / file), load_profile(sensor)))
    assert len(bands) >= 2
    for band in bands:
        factor = POOR_BANDS.get(name, {}).get(band.from_m, 1.5)
        assert 1 / factor < band.expected_scatter_m / band.scatter_m < factor, band


@pytest.mark.parametrize("name", sweep(list(REAL), sample=["vlp32c", "os1_64_gen1", "bpearl"]))
def test_a_fitted_profiles_scans_are_as_irregular_as_the_recording(shared, libraries, name):
    file, sensor = REAL[name]
    recorded = measure_irregularities(BENCHMARK["patches_of"](shared / file))
    simulated = BENCHMARK["simulated_irregularities"](shared / file, sensor)
    assert recorded.range_step_m == pytest.approx(simulated.range_step_m, rel=0.01)
    for measure, real, ours in zip(recorded._fields, recorded, simulated, strict=True):
        assert np.isnan(real) or real / 2 <= ours <= 2 * real, (measure, real, ours)


@pytest.mark.parametrize(("name", "step_m"), {"vlp16_dual": 0.002, "xt32": 0.004, "lmdscandata_colab": 0.001}.items())
def test_the_range_step_is_that_of_the_packets(shared, libraries, name, step_m):
    patches = BENCHMARK["patches_of"](shared / REAL[name][0])
    assert measure_irregularities(patches).range_step_m == pytest.approx(step_m, rel=0.001)
