"""Other sensors and mounts: how they are ranked, and that applying one gives what was promised."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from pxr import Usd, UsdGeom

from omni.lidar_profiles import load_profile
from omni.lidar_profiles.analysis import Need, apply_trial, find_coverage, rank_mounts
from omni.lidar_profiles.api import add_lidar, read_lidar, read_mount, set_motion_compensation
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.errors import LidarError
from omni.lidar_profiles.preflight import check_stage

EXAMPLES = Path(__file__).parents[2] / "data/examples"
LIDAR = "/World/Robot/Lidar"
POST = Need("upright:0.5,1", field_m=2)  # quickly judged, where the need does not matter


def test_a_plane_must_be_lower_than_the_obstacle(workshop):
    workshop.mount(workshop.spinning([0], 1800), (0, 0, 0.3))
    before = workshop.stage.GetRootLayer().ExportToString()
    ranking = rank_mounts(workshop.stage, need=Need("upright:0.1,0.1"), heights_m="0.08:0.24:0.08", tilts_deg=[-5, 0])
    assert len(ranking.trials) == 6 and (ranking.best.height_m, ranking.best.tilt_deg) == (0.08, 0)
    assert ranking.best.summary.object_share > 0.995 and ranking.present.summary.object_share == 0
    assert workshop.stage.GetRootLayer().ExportToString() == before


def test_the_best_tilt_puts_a_narrow_field_on_the_floor_that_matters(workshop):
    # From 1 m up, the floor from 1 m to 2 m away lies 45° to 26.6° down.
    workshop.mount(workshop.spinning(np.arange(-10.0, 11), 720, (-40, 40)), (0, 0, 1))
    need = Need("upright:0.05,0.01", points=1, within_m=2, sector_deg=(-5, 5))
    assert rank_mounts(workshop.stage, need=need, tilts_deg="12:60:12").best.tilt_deg == 36


def test_heights_and_tilts_are_the_worlds_on_a_tilted_link(workshop):
    link = UsdGeom.Xform.Define(workshop.stage, "/World/Robot/Link")
    link.AddTranslateOp().Set((0.2, 0, 0.5)), link.AddRotateYOp().Set(25)
    workshop.mount(load_profile("hesai-xt16"), (0, 0, 0), (180, 0, 0), name="Link/Lidar")
    best = rank_mounts(workshop.stage, need=POST, heights_m=[1.1], tilts_deg=[10]).best
    apply_trial(workshop.stage, best)
    sight = find_coverage(workshop.stage).lidars[0].sight
    assert (*sight.pose[:3, 3], sight.tilt_deg) == pytest.approx((0.2, 0, 1.1, 10), abs=1e-4)
    assert sight.pose[2, 2] == pytest.approx(-math.cos(math.radians(10)))


def test_a_housing_is_cleared_in_each_trial_as_add_would(workshop):
    workshop.box("/World/Robot/Housing", (0, 0, 0.5), (0.1, 0.1, 0.2))
    workshop.mount(load_profile("rplidar-a1"), (0, 0, 0.5))
    sensors = [load_profile("mid360"), load_profile("sick-tim781")]
    trials = rank_mounts(workshop.stage, need=POST, sensors=sensors, heights_m=[0.5, 0.7]).trials
    assert len(trials) == 6
    for trial in trials:
        sensor = trial.sensor or load_profile("rplidar-a1")
        edit = add_lidar(workshop.stage, "/World/Robot/Added", sensor, position_m=(0, 0, trial.height_m))
        added_m = read_lidar(workshop.stage.GetPrimAtPath(edit.path)).detector.range_offset_m
        edit.undo()
        assert trial.lidar.profile.detector.range_offset_m == added_m
        assert (added_m > 0.05, trial.blocked_share) == (trial.height_m == 0.5, 0)


def test_a_range_offset_of_the_users_own_stays(workshop):
    workshop.mount(load_profile("rplidar-a1", range_offset_m=0.2), (0, 0, 0.5))
    assert rank_mounts(
        workshop.stage, need=POST, heights_m=[0.3]
    ).best.lidar.profile.detector.range_offset_m == pytest.approx(0.2)


def test_applying_gives_the_ranked_figures_keeps_the_settings_and_can_be_undone(workshop):
    workshop.box("/World/Robot/Mast", (-0.2, 0, 0.5), (0.05, 0.05, 1))
    set_motion_compensation(workshop.mount(load_profile("mid360"), (0.1, 0, 0.9), (0, 0, 30)), True)
    before = workshop.stage.GetRootLayer().ExportToString()
    need = Need("upright:0.1,0.1", within_m=3)
    best = rank_mounts(workshop.stage, need=need, sensors=[load_profile("hesai-xt16")], heights_m=[0.2, 0.6]).best
    edit = apply_trial(workshop.stage, best)
    prim = workshop.stage.GetPrimAtPath(LIDAR)
    assert (read_lidar(prim).recipe.sensor, len(read_lidar(prim).states)) == ("hesai-xt16", 1)
    assert read_mount(prim).rpy_deg == (0, 0, 30) and read_mount(prim).position_m == pytest.approx((0.1, 0, 0.2))
    assert prim.GetAttribute("omni:sensor:Core:outputMotionCompensationState").Get() == "COMPENSATED"
    assert find_coverage(workshop.stage, need=need).summary == best.summary
    assert not check_stage(workshop.stage).errors
    edit.undo()
    assert workshop.stage.GetRootLayer().ExportToString() == before


def test_the_other_lidars_of_the_rig_help(workshop):
    workshop.mount(workshop.spinning([0], window_deg=(-95, 95)), (0, 0, 0.3))
    workshop.mount(workshop.spinning([0], window_deg=(-95, 95)), (0, 0, 0.3), (0, 0, 180), name="Back")
    with pytest.raises(LidarError, match="the one to vary"):
        rank_mounts(workshop.stage, heights_m=[0.2])
    alone, helped = (
        rank_mounts(workshop.stage, paths, POST, heights_m=[0.2]) for paths in (LIDAR, [LIDAR, "/World/Robot/Back"])
    )
    assert alone.best.summary.object_share < 0.6 and helped.best.summary.object_share == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"heights_m": "0.4:0.2"}, "lower bound first"),
        ({"heights_m": "0.2:0.4:0"}, "The step of heights_m"),
        ({"heights_m": "0,0.2"}, "0.001 to 1000 m"),
        ({"tilts_deg": "0:120"}, "-90 to 90"),
        ({"heights_m": "0.1:2:0.01", "tilts_deg": "0:60:1"}, "11,651 trials"),
        ({"sensors": [3]}, "sensor is 3"),
    ],
)
def test_mistaken_bounds_are_refused(workshop, options, message):
    workshop.mount(workshop.spinning([0]), (0, 0, 0.3))
    with pytest.raises(LidarError, match=message):
        rank_mounts(workshop.stage, **options)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    pytest.importorskip("mitsuba")
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line):
        capsys.readouterr()
        return main(line.split()), "".join(capsys.readouterr())

    assert run("add room.usda vlp16 --path /World/Robot/Lidar --at 0.1,0,0.5 -o site.usda")[0] == 0
    return run


def test_the_command_prints_a_table_or_json_and_draws(run):
    pytest.importorskip("matplotlib")
    status, text = run("coverage site.usda --object 0.2,0.2,0.2 --sector -60,60 -o map.svg")
    assert status == 0 and "Mast" in text and "from -60° to 60°" in text and Path("map.svg").stat().st_size
    (lidar,) = json.loads(run("coverage site.usda --object leg --json")[1])["lidars"]
    assert lidar["prim"] == LIDAR and lidar["blocked_by"][0]["prim"] == "/World/Robot/Mast"
    assert lidar["blocked_share"] == pytest.approx(math.atan(0.03 / 0.27) / math.pi, rel=0.01)


def test_the_command_applies_the_best_in_place(run):
    status, text = run(
        "coverage site.usda --object upright:0.1,0.1 --height 0.35,0.8 --try tim781 --apply site.usda --json"
    )
    best = json.loads(text)["trials"][0]
    assert (status, best["sensor"], best["height_m"]) == (0, "Velodyne VLP-16", 0.35)
    stage = Usd.Stage.Open("site.usda")
    stage.Reload()
    assert read_mount(stage.GetPrimAtPath(LIDAR)).position_m == pytest.approx((0.1, 0, 0.35), abs=1e-4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("robot.usda", "has no lidar"),
        ("site.usda --apply out.usda", "nothing to apply"),
        ("site.usda --height 0.4 --apply out.png", "writes a stage"),
        ("site.usda --height 0.4 --apply robot.usda", "would destroy"),
        ("site.usda -o site.usda", "Cannot plot"),
        ("site.usda --path /World/Robot/New", "--try"),
        ("site.usda --at 0,0,1", "--path"),
        ("site.usda --lidar /World/Floor", "/World/Floor"),
        ("site.usda --try vlp17", "neither a sensor"),
    ],
)
def test_the_command_refuses_and_writes_nothing(run, line, message):
    before = {file: file.read_bytes() for file in Path().glob("*.*")}
    status, text = run(f"coverage {line}")
    assert status == 2 and message in text
    assert {file: file.read_bytes() for file in Path().glob("*.*")} == before


def test_each_trials_maps_are_its_own_whether_kept_or_worked_out_again(workshop):
    workshop.mount(workshop.spinning([-20, -10], 720), (0, 0, 0.3))
    ranking = rank_mounts(workshop.stage, need=POST, heights_m="0.2:0.7:0.1")
    for trial in ranking.trials:
        coverage = ranking.coverage(trial)
        assert coverage.lidars[0].sight.height_m == pytest.approx(trial.height_m)
        assert coverage.summary == trial.summary
