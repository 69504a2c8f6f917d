"""`fit` and `compare` on the command line, and the causes that `compare` names."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from omni.lidar_profiles import LidarError, create_lidar, load_profile
from omni.lidar_profiles.calibrate import compare_recording, fit_recording, rank_recording
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.sensors import catalog_spec


def test_fit_writes_a_spec_that_other_commands_take(write, vlp16_packets, tmp_path, capsys):
    recording, spec = str(write.pcap(vlp16_packets(rate_hz=12))), str(tmp_path / "unit.toml")
    assert main(["fit", recording, "-o", spec]) == 0
    assert "not shown: start_azimuth_deg stays as in velodyne-vlp16" in capsys.readouterr().out
    rate = load_profile(spec).provenance["rate_hz"]
    assert "VLP-16 packets, 3 scans" in rate.source and "points; residual" in rate.derivation

    asset = str(tmp_path / "unit.usda")
    assert main(["generate", spec, "-o", asset]) == main(["check", asset]) == main(["compare", recording, asset]) == 0
    assert "Accepted" in capsys.readouterr().out
    assert main(["compare", recording, "velodyne-vlp16", "--set", "rate_hz=12"]) == 0


def test_the_decoder_reports_no_leaks_at_the_exit(write, vlp16_packets, tmp_path):
    command = ["fit", write.pcap(vlp16_packets()), "-o", tmp_path / "unit.toml"]
    done = subprocess.run([sys.executable, "-m", "omni.lidar_profiles.cli", *command], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_fit_like_a_prim_keeps_that_prims_parameters(write, vlp16_packets, tmp_path):
    recording, asset, spec = str(write.pcap(vlp16_packets())), str(tmp_path / "mine.usda"), str(tmp_path / "unit.toml")
    assert main(["generate", "velodyne-vlp16", "--set", "far_m=42", "-o", asset]) == 0
    assert main(["fit", recording, "--like", asset, "-o", spec]) == 0
    assert load_profile(spec).detector.far_m == 42


def test_compare_rejects_with_status_1_json_and_a_plot(write, vlp16_packets, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    recording, plot = str(write.pcap(vlp16_packets(rate_hz=12.5))), tmp_path / "residuals.png"
    assert main(["compare", recording, "velodyne-vlp16", "--json", "--plot", str(plot)]) == 1
    result = json.loads(capsys.readouterr().out)
    assert result["causes"] == ["wrong rate"] and "12.5 Hz" in result["verdict"] and plot.stat().st_size > 10_000
    assert [row["expected_elevation_deg"] for row in result["channels"][:2]] == [-15, 1]
    assert {"firing order", "boundary samples", "points per scan", "cadence", "blind interval"} <= {
        check["name"] for check in result["checks"]
    }


def test_unusable_input_is_status_2_and_writes_nothing(tmp_path, capsys):
    (junk := tmp_path / "junk.bag").write_bytes(bytes(100))
    (spec := tmp_path / "unit.toml").write_text("mine")
    assert main(["fit", str(junk), "-o", str(spec)]) == main(["compare", str(junk), "custom"]) == 2
    assert "no known format" in capsys.readouterr().err and spec.read_text() == "mine"


@pytest.mark.parametrize(
    ("recorded", "profile", "cause"),
    [
        (("velodyne-vlp32c", {}), ("custom", {"lowest_elevation_deg": -25}), "even ladder"),
        (("velodyne-vlp16", {}), ("velodyne-vlp16", {"clockwise": False}), "mirrored"),
        (("velodyne-vlp16", {}), ("velodyne-hdl32e", {}), "wrong model"),
        (("velodyne-vlp16", {}), ("blickfeld-cube1", {}), "wrong model"),
        (("blickfeld-cube1", {}), ("velodyne-vlp16", {}), "wrong model"),
        (("sick-tim781", {}), ("velodyne-vlp16", {}), "wrong model"),
        (("blickfeld-cube1", {"rate_hz": 12}), ("blickfeld-cube1", {}), "wrong rate"),
        (("sick-tim781", {"points_per_turn": 720}), ("sick-tim781", {}), "wrong step"),
    ],
)
def test_causes(cast, write, recorded, profile, cause):
    path = write.rtx(cast(load_profile(recorded[0], **recorded[1]), scans=2))
    assert compare_recording(path, load_profile(profile[0], **profile[1])).causes[0] == cause


def test_a_mirrored_lissajous_pattern(cast, write):
    profile = load_profile("blickfeld-cube1")
    mirrored = replace(profile, states=(profile.states[0].replace(azimuth_deg=-profile.states[0].azimuth_deg),))
    assert compare_recording(write.rtx(cast(mirrored)), profile).causes == ["mirrored"]


def test_a_sensor_is_given_in_any_way(cast, write, stage):
    profile = load_profile("velodyne-vlp16")
    path = write.rtx(cast(profile, scans=1))
    for sensor in ("vlp16", catalog_spec("velodyne-vlp16"), profile, create_lidar(stage, "/Lidar", profile)):
        assert compare_recording(path, sensor).accepted
        assert fit_recording(path, sensor).spec.id == "velodyne-vlp16-fitted"
    for ask in (compare_recording, fit_recording):
        with pytest.raises(LidarError, match="The sensor is 16; give a catalog id"):
            ask(path, 16)
    with pytest.raises(LidarError, match="The recording is 16; give its path"):
        rank_recording(16)


def test_messages_name_pythons_arguments_and_the_commands_flags(write, vlp16_packets, capsys):
    path = write.pcap(vlp16_packets(turns=0.1), senders=(1, 2))
    for options, flags, in_python, in_command in (
        ({}, [], "Choose one with `topic=`", "Choose one with --topic"),
        ({"front_deg": 400}, ["--front", "400"], "^front_deg is 400", "--front is 400"),
        ({"tolerance_deg": 99}, ["--tolerance", "99"], "^tolerance_deg is 99", "--tolerance is 99"),
    ):
        with pytest.raises(LidarError, match=in_python):
            compare_recording(path, "vlp16", **options)
        assert main(["compare", str(path), "vlp16", *flags]) == 2 and in_command in capsys.readouterr().err
