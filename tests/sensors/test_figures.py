"""The figures of the sensor browser, against datasheets and against the rays."""

import json

import numpy as np
import pytest

from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.errors import LidarError
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.sensors import build_profile, catalog, catalog_spec, figures
from omni.lidar_profiles.sensors.figures import catalog_figures, figures_of, filter_figures, sort_figures


def ids(sensors):
    return [sensor.spec.id for sensor in sensors]


@pytest.mark.parametrize(
    ("sensor", "type_", "horizontal_deg", "vertical_deg", "points_per_s"),
    [
        ("sick-tim781", "2D", 270, 0, 811 * 15),
        ("slamtec-rplidar-a1", "2D", 360, 0, 8000),
        ("hesai-xt32", "spinning", 360, 31, 640_000),
        ("robosense-bpearl", "dome", 360, 87.2, 576_000),
        ("livox-mid360", "non-repeating", 360, 59, 200_000),
        ("livox-mid70", "non-repeating", 70.4, 70.4, 100_000),
        ("livox-mid40", "non-repeating", 38.4, 38.4, 100_000),
        ("unitree-l1", "non-repeating", 360, 90, 21_600),
    ],
)
def test_figures_are_the_datasheets(sensor, type_, horizontal_deg, vertical_deg, points_per_s):
    found = figures_of(catalog_spec(sensor))
    assert (found.type, found.points_per_s) == (type_, pytest.approx(points_per_s, rel=1e-3))
    assert (found.horizontal_fov_deg, found.vertical_fov_deg) == pytest.approx((horizontal_deg, vertical_deg), abs=1)


def test_points_a_second_are_the_rays_that_each_sensor_fires():
    for sensor in catalog_figures():
        profile = build_profile(sensor.spec)
        assert sensor.points_per_s == pytest.approx(len(rays(profile)) * profile.rate_hz, rel=0.005), sensor.name


def test_the_bundled_figures_are_those_of_the_specs():
    worked_out = [vars(figures_of(spec)) for spec in catalog().values()]
    assert [vars(sensor) for sensor in catalog_figures()] == worked_out, "run python scripts/catalog_page.py"


def test_a_span_may_cross_the_back():
    assert figures.azimuth_span_deg(np.array([170.0, -175, 178])) == (170, 185)
    assert figures.azimuth_span_deg(np.arange(0.0, 360, 2)) == (-180, 180)


def test_filters_add_up_and_sorts_put_the_best_first():
    sensors = catalog_figures()
    chosen = ids(filter_figures(sensors, vendors=["SICK"], types=["2d"], min_range_m="25", min_hfov_deg=270))
    assert {"sick-tim781", "sick-lms151"} <= set(chosen)
    assert not {"sick-tim561", "sick-lms511", "hokuyo-utm30lx"} & set(chosen)
    assert ids(filter_figures(sensors, words="VLP-16 velodyne")) == ["velodyne-vlp16"]
    assert "velodyne-vlp16" not in ids(filter_figures(sensors, max_near_m=0.1))
    ranges_m = [sensor.far_m for sensor in sort_figures(sensors, "range")]
    assert ranges_m == sorted(ranges_m, reverse=True)
    assert sort_figures(sensors, "near")[0].near_m == min(sensor.near_m for sensor in sensors)
    assert sort_figures(sensors, "range", reverse=True)[0].far_m == ranges_m[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"vendors": ["oster"]}, "Did you mean ouster"), ({"types": ["prisms"]}, "2D"), ({"min_range_m": "5m"}, "unit")],
)
def test_a_mistaken_filter_is_refused(options, message):
    with pytest.raises(LidarError, match=message):
        filter_figures(catalog_figures(), **options)


def test_list_keeps_a_spec_that_gives_no_pattern_and_sorts_it_last(tmp_path, monkeypatch, capsys):
    (tmp_path / "draft.toml").write_text('format = 1\nid = "draft"\nkind = "rotary"\n')
    monkeypatch.setenv("LIDAR_PROFILES_SPECS", str(tmp_path))
    assert main(["list", "--json", "--sort", "range", "--reverse"]) == 0
    *known, draft = json.loads(capsys.readouterr().out)
    assert (draft["id"], draft["far_m"], draft["type"]) == ("draft", None, None)
    assert {"id", "vendor", "model", "kind", "table", "summary", "points_per_s"} <= known[0].keys()
