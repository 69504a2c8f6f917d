"""Flash lidars and rangers, whose shots no time tells apart, are compared and fitted by their directions."""

import numpy as np
import pytest

from omni.lidar_profiles import LidarError, load_profile
from omni.lidar_profiles.calibrate import compare_recording, fit_recording, rank_recording


def grid(columns, rows, step_deg):
    """The azimuth and elevation of each cell's centre, row by row from the top left."""
    lines_deg = [step_deg * ((count - 1) / 2 - np.arange(count)) for count in (columns, rows)]
    return [angle_deg.ravel() for angle_deg in np.meshgrid(*lines_deg)]


def record(folder, azimuth_deg, elevation_deg, rate_hz=10, **columns):
    """Two scans of a sphere around the sensor."""
    azimuth, elevation = np.radians(azimuth_deg), np.radians(elevation_deg)
    x, y, z = 3 * np.array(
        [np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)]
    )
    for number in range(2):
        stamp_ns = round(1e12 + number * 1e9 / rate_hz)
        np.savez(folder / f"scan_{number}.npz", x=x, y=y, z=z, timestampNs=stamp_ns, **columns)
    return folder


def size(fitted):
    names = ("columns", "rows", "horizontal_fov_deg", "vertical_fov_deg", "rate_hz")
    return pytest.approx([fitted.spec.values[name].value for name in names], abs=0.01)


def test_a_cropped_flash_cloud_is_accepted_and_keeps_its_field(tmp_path):
    azimuth_deg, elevation_deg = grid(160, 120, 0.625)
    is_kept = (azimuth_deg < 20) & (np.abs(elevation_deg) < 15)
    path = record(tmp_path, azimuth_deg[is_kept], elevation_deg[is_kept])
    assert compare_recording(path, "hesai-ft120").accepted
    fitted = fit_recording(path, "hesai-ft120")
    assert size(fitted) == [160, 120, 100, 75, 10]
    assert any(line.startswith("vertical_fov_deg stays") for line in fitted.unseen)
    with pytest.raises(LidarError, match="give `like=` for the field"):
        fit_recording(path)


def test_a_dense_flash_cloud_is_no_part_of_a_turn(tmp_path):
    assert size(fit_recording(record(tmp_path, *grid(160, 120, 0.625)))) == [160, 120, 100, 75, 10]


def test_a_known_spinning_lidars_crop_is_no_flash_cloud(tmp_path):
    azimuth_deg, elevation_deg = np.meshgrid(0.18 * np.arange(-300, 301), np.arange(-16, 16))  # an XT32's
    fitted = fit_recording(record(tmp_path, azimuth_deg.ravel(), elevation_deg.ravel()))
    assert fitted.spec.kind == "rotary" and fitted.spec.values["points_per_turn"].value == 2000


def test_an_unknown_dense_grid_needs_to_be_told_its_kind(tmp_path):
    path = record(tmp_path, *grid(90, 50, 0.83))
    with pytest.raises(LidarError, match=r"flash or MEMS .* Say which with `like=`"):
        fit_recording(path)
    assert fit_recording(path, "custom").spec.kind == "rotary"
    assert size(fit_recording(path, "hesai-ft120")) == [90, 50, 74.7, 41.5, 10]


@pytest.mark.parametrize(
    ("cells", "shift_deg", "rate_hz", "cause"),
    [
        ((100, 50, 0.2), 0.08, 10, "wrong model"),  # within the tolerance, but nearly half a step
        ((100, 31, 0.6), 0, 10, "wrong step"),  # each third line
        ((100, 151, 0.2), 0, 10, "wrong model"),  # beyond the field
        ((100, 51, 0.2), 0, 20, "wrong rate"),
    ],
)
def test_another_grid_is_rejected(tmp_path, cells, shift_deg, rate_hz, cause):
    azimuth_deg, elevation_deg = grid(*cells)
    elevation_deg += 0.1 * (cells[1] % 2 == 0)  # the M1 has a level row
    path = record(tmp_path, azimuth_deg + shift_deg, elevation_deg, rate_hz)
    assert compare_recording(path, "robosense-m1").causes == [cause]


def test_the_firing_order_is_judged_where_there_are_times(tmp_path):
    row = np.arange(64) // 8
    path = record(tmp_path, *grid(8, 8, 45 / 8), 15, time=row / 8 / 15)
    assert compare_recording(path, load_profile("st-vl53l5cx", firing="by-row")).accepted
    assert compare_recording(path, "st-vl53l5cx").causes == ["wrong firing order"]


def test_a_multizone_ranger_is_named_and_fitted_in_another_mode(tmp_path):
    path = record(tmp_path, *grid(4, 4, 45 / 4), 30)
    assert [candidate.sensor for candidate in rank_recording(path).named] == ["st-vl53l5cx"]
    assert not compare_recording(path, "st-vl53l5cx").accepted
    assert size(fit_recording(path, "st-vl53l5cx")) == [4, 4, 45, 45, 30]


def test_a_single_beam_gives_its_rate(tmp_path):
    path = record(tmp_path, *grid(1, 1, 0), 250)
    assert size(fit_recording(path)) == [1, 1, 0, 0, 250]
    assert compare_recording(path, "benewake-tf-luna").causes == ["wrong rate"]
    with pytest.raises(LidarError, match="too little"):
        compare_recording(path, "hesai-ft120")


def test_a_list_of_objects_straight_ahead_is_no_ranger(tmp_path):
    for number in range(2):
        np.savez(tmp_path / f"scan_{number}.npz", x=np.arange(1.0, 7), y=np.zeros(6), z=np.zeros(6))
    with pytest.raises(LidarError, match="returns each"):
        fit_recording(tmp_path)


def test_points_on_no_grid_get_no_answer_and_the_reason(tmp_path):
    path = record(tmp_path, *np.random.default_rng(0).uniform(-12, 12, (2, 20_000)))
    for ask in (compare_recording, fit_recording):
        with pytest.raises(LidarError, match="no even grid"):
            ask(path, "robosense-m1")
