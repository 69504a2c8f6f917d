"""Each vendor's conventions, on files of our own."""

import io

import numpy as np
import pytest

from omni.lidar_profiles import LidarError, create_lidar, load_profile
from omni.lidar_profiles.api.resolve import import_sensor
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.core.rays import rays, wrap_deg
from omni.lidar_profiles.sensors import build_profile

XT16_TIMES = "Channel,fire time(us)\n" + "".join(f"{row + 1},{-3 * row}\n" for row in range(16))


@pytest.mark.parametrize("layout", ["yaml", "xml"])
def test_velodyne_offsets_count_counter_clockwise_and_the_catalog_adds_the_rest(write, samples, layout):
    if layout == "yaml":
        pytest.importorskip("yaml", reason="needs PyYAML")
    profile = load_profile(write(samples[layout]))
    beams = profile.states[0]
    assert profile.name == "Velodyne VLP-16" and np.allclose(beams.time_ns, 2304 * np.arange(16))
    assert np.allclose(beams.azimuth_deg, 0.5 - 3600e-9 * beams.time_ns)
    assert np.allclose(beams.vertical_offset_m, -0.0418 * np.tan(np.radians(beams.elevation_deg)), atol=1e-4)


def test_a_velodyne_files_empty_slots_are_no_lasers(write, samples):
    padded = samples["xml"].replace(b"<item>0</item>", b"<item>1</item>").replace(b">0.5<", b">0<")
    imported = import_sensor(write(padded))
    assert imported.spec.name == "Velodyne VLP-16" and len(load_profile(imported.spec).states[0]) == 16
    assert "last 2 lasers hold only zeros" in " ".join(imported.notes)


def test_velodyne_xml_offsets_are_centimetres_and_replace_the_catalogs(write, samples):
    offsets = b"<distCorrection_>120</distCorrection_><vertOffsetCorrection_>20</vertOffsetCorrection_>"
    offsets += b"<horizOffsetCorrection_>2.5</horizOffsetCorrection_></px>"
    beams = load_profile(write(samples["xml"].replace(b"</px>", offsets))).states[0]
    columns = beams.distance_correction_m, beams.vertical_offset_m, beams.horizontal_offset_m
    assert np.allclose(np.transpose(columns), [-1.2, 0.2, 0.025])


@pytest.mark.parametrize("sections", [False, True])
def test_ouster_points_follow_the_manuals_formula(write, ouster, sections):
    profile = load_profile(write(ouster(sections)))
    scan = rays(profile)
    encoder = 2 * np.pi * (1 - scan.tick / 512)
    azimuth = encoder - np.radians(np.array([4, -1.5] * 16))[scan.channel]
    elevation = np.radians(np.linspace(20, -20, 32))[scan.channel]
    level = -((5 - 0.015) * np.cos(elevation) * np.exp(1j * azimuth) + 0.015 * np.exp(1j * encoder))
    expected_m = np.column_stack([level.real, level.imag, (5 - 0.015) * np.sin(elevation) + 0.036])
    found_m = scan.origin_m + (5 - scan.column("distance_correction_m"))[:, None] * scan.direction
    assert np.abs(found_m - expected_m).max() < 1e-6
    assert (profile.name, profile.rate_hz, len(scan)) == ("Ouster OS1-32-U2", 20, 512 * 32)


@pytest.mark.parametrize("mode", ["512x10", "512x20", "1024x10", "1024x20", "2048x10", "4096x5"])
def test_every_ouster_mode_imports_and_the_others_stay_on_offer(write, ouster, mode):
    file = write(ouster() | {"lidar_mode": mode})
    for profile, expected in ((load_profile(file), mode), (load_profile(file, mode="2048x10"), "2048x10")):
        assert f"{profile.rotation.points_per_turn:g}x{profile.rate_hz:g}" == expected


def test_an_ouster_window_may_wrap(write, ouster):
    scan = rays(load_profile(write(ouster(column_window=[448, 63]))))
    assert np.bincount(scan.channel).tolist() == [128] * 32
    assert np.abs(wrap_deg(scan.azimuth_deg - 180)).max() < 45.5


def test_a_window_of_one_column_is_taken_for_a_placeholder(write, ouster):
    file = write(ouster(column_window=[0, 0]))
    (note,) = [note for note in import_sensor(file).notes if "likely a placeholder" in note]
    assert len(rays(load_profile(file))) == len(rays(load_profile(write(ouster()))))
    meant = load_profile(write(ouster(column_window=[0, 0])), window_deg=note.rpartition("=")[2].rstrip("."))
    assert np.bincount(rays(meant).channel).tolist() == [1] * 32


def test_an_ouster_that_the_catalog_lacks_still_imports(write, ouster):
    document = ouster() | {
        "prod_line": "OS-DOME-32",
        "beam_to_lidar_transform": [1, 0, 0, 9, 0, 1, 0, 0, 0, 0, 1, 20, 0, 0, 0, 1],
    }
    imported = import_sensor(write(document))
    assert imported.spec.values["beam_origin_m"].value == (0.009, 0, 0.02) and "generic" in " ".join(imported.notes)
    detector = load_profile(imported.spec).detector  # an echo fades with the square of the range
    assert detector.min_reflectance_range_m == pytest.approx(detector.far_m * (0.1 / 0.8) ** 0.5, abs=0.01)


def test_a_figure_that_no_spec_may_hold_is_refused(write, ouster):
    with pytest.raises(LidarError, match=r"beam_origin_m is 1\.5"):
        import_sensor(write(ouster() | {"lidar_origin_to_beam_origin_mm": 1500}))


def test_nothing_that_identifies_a_unit_is_copied(write, ouster, stage, tmp_path):
    file = write(ouster(sections=True), "os-992109000258.json")
    assert main(["import", str(file), "-o", str(tmp_path / "unit.toml")]) == 0
    create_lidar(stage, "/Lidar", load_profile(file))
    for text in ((tmp_path / "unit.toml").read_text(), stage.GetRootLayer().ExportToString()):
        assert "OS1-32-U2" in text
        assert not any(secret in text for secret in ("992109000258", "10.5.5.1", tmp_path.name))


def test_hesai_azimuths_count_clockwise_and_firetimes_set_the_order(write, samples):
    imported = import_sensor(write(XT16_TIMES, "times"), write(samples["hesai"]))
    beams = build_profile(imported.spec).states[0]
    assert beams.channel.tolist() == list(range(15, -1, -1)) and np.allclose(beams.time_ns, 3000 * np.arange(16))
    assert np.allclose(beams.elevation_deg, 15.1 - 2 * beams.channel)
    assert np.allclose(beams.azimuth_deg, -0.25 - 3600e-9 * beams.time_ns)
    assert (imported.spec.id, imported.spec.table) == ("hesai-xt16-imported", "one unit")


def test_firetimes_need_angles_of_the_same_model(write):
    file = write(XT16_TIMES)
    assert load_profile(file, like="hesai-xt16").states[0].channel[0] == 15
    with pytest.raises(LidarError, match="together with its angle file"):
        load_profile(file)
    with pytest.raises(LidarError, match="for 16 channels and the angles for 32"):
        load_profile(file, like="hesai-xt32")


def test_two_angle_files_are_refused(write, samples):
    with pytest.raises(LidarError, match="second: An earlier file gives beam angles too"):
        import_sensor(write(samples["hesai"]), write(samples["robosense"], "second"))


def test_a_robosense_table_is_known_by_its_beams(write, samples):
    profile = load_profile(write(samples["robosense"]))
    assert profile.recipe.sensor == "robosense-rs16-imported"
    assert np.allclose(profile.states[0].elevation_deg[[0, 8]], [-14.98, 15.02])
    two_columns = samples["robosense"].replace(b"\n", b",0.5\n")
    assert np.allclose(load_profile(write(two_columns), turns_while_firing=False).states[0].azimuth_deg, -0.5)


def test_an_at128_dat_is_scaled_adjusted_and_checked(write, samples):
    values = import_sensor(write(samples["dat"])).spec.values
    assert np.allclose(values["azimuth_deg"].value, -1.1)  # clockwise: minus -1°, plus 5 × 0.02°
    assert np.allclose(values["elevation_deg"].value, 13 - 0.2 * values["channel"].value, atol=1e-3)
    with pytest.raises(LidarError, match="checksum"):
        import_sensor(write(samples["dat"][:-40]))


@pytest.mark.parametrize("step_s", [1e-321, 1e-12, 10_000])
def test_livox_shots_at_no_lidars_pace_are_refused(write, step_s):
    rows = "".join(f"{row * step_s},{row},80\n" for row in range(3))
    with pytest.raises(LidarError, match="time column's unit"):
        import_sensor(write("Time/s,Azimuth/deg,Zenith/deg\n" + rows), like="livox-avia")


@pytest.mark.parametrize("time", ["{row}", "{seconds:.6f}"])
def test_a_short_livox_csv_is_listed_shot_by_shot(write, time):
    shot = np.arange(20_000)
    azimuth_deg, elevation_deg = (shot % 61 - 30.0), (shot % 353 / 5 - 35.2)
    rows = (f"{time.format(row=i + 1, seconds=i / 1e5)},{azimuth_deg[i]},{90 - elevation_deg[i]:.1f}\n" for i in shot)
    scan = rays(load_profile(write("Time/s,Azimuth/deg,Zenith/deg\n" + "".join(rows))), 1)
    assert np.allclose(scan.azimuth_deg, azimuth_deg[10_000:]) and np.allclose(
        scan.elevation_deg, elevation_deg[10_000:]
    )
    assert np.array_equal(scan.time_ns, 10_000 * shot[:10_000])


def test_a_long_livox_table_is_fitted_and_runs_on_past_its_end(write):
    model = load_profile("livox-mid70")
    scans = [rays(model, scan) for scan in range(40)]
    angles = np.radians(np.concatenate([np.column_stack([scan.azimuth_deg + 3, scan.elevation_deg]) for scan in scans]))
    np.save(stream := io.BytesIO(), angles.astype("f4"))
    ours, theirs = rays(load_profile(write(stream.getvalue())), 50), rays(model, 50)
    assert np.abs(ours.azimuth_deg - theirs.azimuth_deg - 3).max() < 0.01


@pytest.mark.parametrize(("sign", "kind"), [(1, "prisms-roi"), (-1, "frames")])
def test_a_long_hap_table_runs_on_past_its_end_only_if_it_is_the_models_pattern(write, sign, kind):
    scans = [rays(load_profile("livox-hap"), scan) for scan in range(3)]
    angles = np.concatenate([np.column_stack([sign * scan.azimuth_deg, scan.elevation_deg]) for scan in scans])
    np.save(stream := io.BytesIO(), np.radians(angles).astype("f4"))
    assert import_sensor(write(stream.getvalue()), like="livox-hap").spec.kind == kind


def test_every_format_gives_the_same_rays_through_its_spec(write, samples, tmp_path, assert_same_rays, capsys):
    for name in samples.keys() - {"yaml"}:
        file, spec = write(samples[name], "calibration"), tmp_path / "unit.toml"
        assert main(["import", str(file), "-o", str(spec)]) == 0
        assert_same_rays(load_profile(spec), load_profile(file))
    assert "note: What the file lacks comes from hesai-xt16" in capsys.readouterr().out


def test_commands_take_a_vendor_file_and_like(write, tmp_path, caplog):
    file, output = write("elevation\n-5\n5\n"), tmp_path / "rays.npz"
    assert main(["rays", str(file), "--like", "custom", "--set", "points_per_turn=100", "-o", str(output)]) == 0
    assert np.load(output)["elevation_deg"].tolist() == [-5, 5] * 100
    assert "comes from custom" in caplog.text


def test_a_failed_import_writes_nothing(write, samples, tmp_path, capsys):
    old = write("kept", "unit.toml")
    assert main(["import", str(tmp_path / "gone.csv"), "-o", str(old)]) == 2
    assert main(["import", str(file := write(samples["hesai"])), "-o", str(file)]) == 2
    assert old.read_text() == "kept" and file.read_bytes() == samples["hesai"]
    assert "gone.csv: No such file" in capsys.readouterr().err
