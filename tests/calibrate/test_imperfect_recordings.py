"""Recordings that begin mid-scan or lose scans give the whole one's result, and damaged ones a clear error."""

import numpy as np
import pytest

from omni.lidar_profiles import LidarError, load_profile
from omni.lidar_profiles.calibrate import compare_recording, fit_recording
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.sensors import build_profile, catalog_spec


def only(fields, points):
    return {name: column[points] for name, column in fields.items()}


def ending(scan, share):
    """The end of a scan, stamped and timed from its first point."""
    fields, stamp_s = scan
    fields = only(fields, slice(-round(share * len(fields["x"])), None))
    return fields | {"time_ns": fields["time_ns"] - fields["time_ns"][0]}, stamp_s + fields["time_ns"][0] / 1e9


def assert_fits(path, sensor, truth):
    fitted = fit_recording(path, catalog_spec(sensor))
    profile = build_profile(fitted.spec)
    assert fitted.spec.kind == catalog_spec(sensor).kind and len(rays(profile)) == len(rays(truth))
    assert profile.rate_hz == pytest.approx(truth.rate_hz, rel=1e-4)
    assert compare_recording(path, truth).accepted and compare_recording(path, profile).accepted
    return profile


@pytest.mark.parametrize(
    ("sensor", "share"),
    [
        ("velodyne-vlp16", 0.002),
        ("sick-tim781", 0.002),
        ("livox-mid360", 0.002),
        ("livox-mid70", 0.7),
        ("livox-mid70", 0.995),
        ("blickfeld-cube1", 0.7),
    ],
)
def test_a_partial_first_scan(cast, write, sensor, share):
    truth = load_profile(sensor)
    first, *others = cast(truth, scans=4, first=1237)
    assert_fits(write.rtx([ending(first, share), *others]), sensor, truth)


def test_a_partial_first_scan_does_not_hide_the_start(cast, write):
    first, *others = cast(load_profile("velodyne-vlp16", start_azimuth_deg=40))
    fitted = fit_recording(write.rtx([ending(first, 0.7), *others]), catalog_spec("velodyne-vlp16"))
    assert fitted.spec.values["start_azimuth_deg"].value == pytest.approx(40, abs=0.01)
    assert any("first scan is partial" in note for note in fitted.notes)


@pytest.mark.parametrize(("sensor", "points"), [("velodyne-vlp16", 20), ("livox-mid70", 1)])
def test_sparse_scans(cast, write, sensor, points):
    truth = load_profile(sensor)
    scans = cast(truth, scans=5, first=1237)
    for number in (0, 4):
        fields, stamp_s = scans[number]
        scans[number] = only(fields, np.linspace(len(fields["x"]) - 1, 0, points, dtype=int)), stamp_s
    assert_fits(path := write.rtx(scans), sensor, truth)
    assert any(note.endswith("were left out: 1 of 5.") for note in fit_recording(path, sensor).notes)


def with_losses(cast, profile, numbers):
    return [(cast(profile, scans=1, first=1237 + index)[0][0], index / profile.rate_hz) for index in numbers]


@pytest.mark.parametrize(
    ("sensor", "numbers"),
    [
        ("livox-avia", (0, 2, 4, 6)),
        ("livox-mid360", (0, 3, 6, 9)),
        ("livox-mid360", (0, 2, 5, 7)),
        ("livox-mid70", (0, 200, 201, 202)),
        ("blickfeld-cube1", (0, 2, 4)),
    ],
)
def test_lost_scans(cast, write, sensor, numbers):
    truth = load_profile(sensor)
    assert_fits(write.rtx(with_losses(cast, truth, numbers)), sensor, truth)


@pytest.mark.parametrize(("recorded_hz", "expected_hz"), [(5, 10), (10, 5)])
def test_another_rate_is_not_taken_for_lost_scans(cast, write, recorded_hz, expected_hz):
    path = write.rtx(cast(load_profile("livox-mid70", rate_hz=recorded_hz), first=1237))
    assert fit_recording(path).spec.values["rate_hz"].value == recorded_hz
    assert compare_recording(path, load_profile("livox-mid70", rate_hz=expected_hz)).causes == ["wrong rate"]


def test_a_sensor_that_pauses_shows_even_losses_by_its_slowest_rate(cast, write):
    truth = load_profile("hesai-at128", horizontal_fov_deg=10)
    assert compare_recording(write.rtx(with_losses(cast, truth, (0, 2, 5))), truth).accepted
    halved = write.rtx(with_losses(cast, truth, (0, 2, 4)), name="halved")
    compared, fitted = compare_recording(halved, truth), fit_recording(halved, catalog_spec("hesai-at128"))
    assert compared.accepted and fitted.spec.values["rate_hz"].value == pytest.approx(10)
    assert all(any("1 scan in 2" in note for note in result.notes) for result in (compared, fitted))
    unaided = fit_recording(halved)  # a lidar that spun at this speed would make 1.33 turns from scan to scan
    assert unaided.spec.kind == "frames" and "If only every nth scan was recorded" in " ".join(unaided.notes)


@pytest.mark.parametrize(("sensor", "is_open"), [("hesai-pandar128", False), ("hesai-ot128", True)])
def test_a_mode_in_which_half_the_lasers_fire_twice_as_often(cast, write, sensor, is_open):
    truth = load_profile(sensor, mode="high-resolution", rate_hz=20)
    ((fields, stamp_s),) = cast(truth, scans=1)
    if is_open:  # the fast lasers look at the horizon, and find something only ahead
        shots = np.bincount(fields["channel"])
        fields = only(fields, (shots < shots.max())[fields["channel"]] | (fields["x"] > np.abs(fields["y"])))
    profile = assert_fits(write.rtx([(fields, stamp_s)]), sensor, truth)
    assert np.array_equal(np.bincount(rays(profile).channel), np.bincount(rays(truth).channel))


def test_a_spinning_lidar_whose_azimuth_sticks(write):
    """Four firings in a row repeat one point, and the next sixteen are lost."""
    firing = np.flatnonzero(np.arange(1800) % 20 < 4)
    azimuth = np.radians(firing // 20 * 4)
    fields = {"x": 5 * np.cos(azimuth), "y": 5 * np.sin(azimuth), "time_ns": firing * 55_000, "channel": 0 * firing}
    np.savez(path := write.folder / "stuck.npz", **fields)
    with pytest.raises(LidarError, match="azimuths stand still"):
        fit_recording(path, catalog_spec("sick-tim781"))
    with pytest.raises(LidarError, match="azimuths stand still"):
        compare_recording(path, load_profile("sick-tim781"))


def test_a_mirror_with_one_shot_a_line(cast, write):
    truth = load_profile("blickfeld-cube1", lines=200)
    ((fields, _),) = cast(truth, scans=1)
    pulses = len(fields["x"]) // 200
    path = write.ply(only(fields, np.arange(200) * pulses + np.random.default_rng(0).integers(5, pulses - 5, 200)))
    fitted = fit_recording(path, catalog_spec("blickfeld-cube1"))
    assert fitted.spec.kind == "frames" and "no line has two pulses" in fitted.notes[0]


def test_a_kind_without_a_fit_is_named_and_the_recording_is_not_blamed(cast, write):
    path = write.bag(cast(load_profile("livox-hap"), scans=2), "bag")
    with pytest.raises(LidarError, match="prisms-roi never repeats a scan, and no fit exists"):
        fit_recording(path, "livox-hap")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_clock_that_stands_still(cast, write):
    def stopped(sensor):
        ((fields, _),) = cast(load_profile(sensor), scans=1)
        fields["time_ns"][:-1] = 0
        return write.ply(fields)

    fitted = fit_recording(stopped("velodyne-vlp16"))
    assert len(rays(build_profile(fitted.spec))) == 28_928 and "show no steady turn" in fitted.notes[0]
    with pytest.raises(LidarError, match="No pattern fits"):
        fit_recording(path := stopped("livox-avia"))
    with pytest.raises(LidarError, match="many of its shots share each time"):
        compare_recording(path, load_profile("livox-avia"))


def test_without_times_a_few_returns_outside_the_window_need_three_scans(cast, write):
    narrow = load_profile("sick-tim781", window_deg=(-40, 220))
    scans = [
        ({axis: fields[axis] for axis in "xyz"}, 1 + stamp_s) for fields, stamp_s in cast(load_profile("sick-tim781"))
    ]
    with pytest.raises(LidarError, match="a damaged packet could explain"):
        compare_recording(write.ply(scans[0][0]), narrow)
    assert compare_recording(write.bag(scans, "mcap"), narrow).causes == ["wrong window"]


def test_a_drivers_crop_on_one_side_is_not_the_sensors_window(cast, write):
    """The driver's frame faces +X, and the profile's +Y."""
    truth = load_profile("sick-tim781")
    scans = [(fields | {"x": fields["y"], "y": -fields["x"]}, stamp_s) for fields, stamp_s in cast(truth)]
    assert_fits(
        write.bag([(only(fields, slice(400)), stamp_s) for fields, stamp_s in scans], "mcap"), "sick-tim781", truth
    )


def test_returns_in_a_third_of_each_scans_time_do_not_triple_the_rate(cast, write):
    truth = load_profile("unitree-l2")
    scans = [(only(fields, slice(len(fields["x"]) // 3)), stamp_s) for fields, stamp_s in cast(truth)]
    assert compare_recording(write.rtx(scans), truth).accepted


def test_a_channel_that_is_left_out_is_listed(cast, write):
    ((fields, _),) = cast(load_profile("velodyne-vlp16"), scans=1)
    path = write.ply(only(fields, (fields["channel"] != 5) | (fields["time_ns"] < 200_000)))
    assert any(line.startswith("Channel 5 is left out") for line in fit_recording(path).unseen)
