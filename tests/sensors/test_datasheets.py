"""From a datasheet to a sensor: the templates of `new`, and the kind raster."""

import re

import numpy as np
import pytest

from omni.lidar_profiles import LidarError, add_lidar, check_stage, create_lidar, load_profile
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.core.response import rated_range_m
from omni.lidar_profiles.sensors import parse_spec

RASTER = 'format = 1\nid = "grid"\nkind = "raster"\n[values]\nrate_hz = 10\n'
FIELD = "horizontal_fov_deg = 90\nvertical_fov_deg = 20\n"


def raster(values, **parameters):
    return rays(load_profile(parse_spec(RASTER + values), **parameters))


@pytest.mark.parametrize(("kind", "count"), [("planar", 541), ("spinning", 16 * 1800), ("raster", 240 * 50)])
def test_a_new_spec_works_at_once_and_follows_what_is_filled_in(stage, tmp_path, kind, count):
    file = tmp_path / "My Lidar.toml"
    assert main(["new", "--kind", kind, "-o", str(file)]) == 0
    profile = load_profile(file)
    assert (profile.recipe.sensor, len(rays(profile)), profile.has_sourced_dark_range) == ("my-lidar", count, False)
    file.write_text(re.sub(r"(?m)^# (\w+ = [\[\d])", r"\1", file.read_text("utf-8")), "utf-8")
    profile = load_profile(file)
    assert [rated_range_m(profile.detector, target) for target in (0.1, 0.9)] == pytest.approx([12, 30])
    assert profile.has_sourced_dark_range and profile.has_source("range_noise_m")
    create_lidar(stage, "/Lidar", profile)
    assert (report := check_stage(stage)).errors == report.warnings == []


@pytest.mark.parametrize(
    ("line", "dark_range_m", "is_said"),
    [
        ("", 80, True),
        ('response = "core"', 80, False),
        ('response = "rated"', 80 * (0.1 / 0.8) ** 0.5, False),
        ("min_reflectance_range_m = 45", 45, False),
    ],
)
def test_a_spec_without_a_rating_keeps_its_meaning_and_says_what_that_is(stage, line, dark_range_m, is_said):
    profile = load_profile(parse_spec(f"{RASTER}{FIELD}columns = 2\nrows = 2\nfar_m = 80\n{line}"))
    assert profile.detector.min_reflectance_range_m == pytest.approx(dark_range_m, abs=0.01)
    assert ("10% as far as 80 m" in " ".join(add_lidar(stage, "/Lidar", profile).notes)) == is_said


def test_new_replaces_no_spec_unasked_and_refuses_what_it_cannot_write(tmp_path, capsys):
    (file := tmp_path / "mine.toml").write_text("filled in")
    for kind, output, words in (
        ("planar", file, "exists already.*--force"),
        ("flash", tmp_path / "other.toml", "planar, spinning"),
        ("planar", tmp_path / "other.json", r"must end in \.toml"),
    ):
        assert main(["new", "--kind", kind, "-o", str(output)]) == 2 and re.search(words, capsys.readouterr().err)
    assert list(tmp_path.iterdir()) == [file] and file.read_text() == "filled in"
    assert main(["new", "--kind", "planar", "-o", str(file), "--force"]) == 0 and "rate_hz" in file.read_text("utf-8")


def test_a_count_and_a_resolution_that_disagree_are_refused():
    assert len(raster(FIELD + "columns = 144\nhorizontal_resolution_deg = 0.6\nrows = 1")) == 144
    with pytest.raises(LidarError, match=r"columns is 8, but .* give 180"):
        raster(FIELD + "columns = 8\nhorizontal_resolution_deg = 0.5\nrows = 1")


def test_a_raster_has_a_ray_through_the_centre_of_each_cell():
    scan = raster(FIELD + "horizontal_resolution_deg = 30\nrows = 2")
    assert scan.azimuth_deg == pytest.approx([30, 0, -30] * 2)
    assert scan.elevation_deg == pytest.approx([5] * 3 + [-5] * 3)
    assert scan.channel.tolist() == [0] * 3 + [1] * 3 and not scan.time_ns.any()


@pytest.mark.parametrize(
    ("firing", "azimuth_deg", "time_ms"),
    [("by-row", [22.5, -22.5, 22.5, -22.5], [0, 0, 50, 50]), ("by-column", [22.5, 22.5, -22.5, -22.5], [0, 0, 50, 50])],
)
def test_a_mirror_spreads_the_rows_or_columns_over_the_scan(firing, azimuth_deg, time_ms):
    scan = raster(FIELD + "columns = 2\nrows = 2", firing=firing)
    assert (scan.azimuth_deg, scan.time_ns / 1e6) == (pytest.approx(azimuth_deg), pytest.approx(time_ms))


def test_the_users_count_or_resolution_replaces_the_specs():
    assert len(raster(FIELD + "columns = 3\nrows = 1", horizontal_resolution_deg=10)) == 9
    assert len(raster(FIELD + "horizontal_resolution_deg = 10\nrows = 1", columns=4)) == 4


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (FIELD + "rows = 2", "neither columns nor horizontal_resolution_deg"),
        ("horizontal_fov_deg = 0\nvertical_fov_deg = 0\ncolumns = 2\nrows = 1", "coincide"),
        (FIELD + "columns = 100000\nrows = 10000", "1,000,000,000 beams"),
    ],
)
def test_an_impossible_raster_is_explained(values, words):
    with pytest.raises(LidarError, match=words):
        raster(values)


@pytest.mark.parametrize(
    ("sensor", "points_a_second"),
    [("TF-Luna", 100), ("VL53L5CX", 64 * 15), ("FT120", 192_000), ("RS-LiDAR-M1", 750_000), ("ATX", 1_740_000)],
)
def test_the_grids_have_the_vendors_point_rates(sensor, points_a_second):
    scan = rays(profile := load_profile(sensor))
    assert len(scan) * profile.rate_hz == points_a_second and np.median(scan.azimuth_deg) == pytest.approx(0, abs=1)
