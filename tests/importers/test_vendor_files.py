"""The vendors' real files."""

import gzip

import numpy as np
import pytest

from omni.lidar_profiles import LidarError, check_stage, create_lidar, load_profile
from omni.lidar_profiles.api.resolve import import_sensor
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.sensors import build_profile

# Despite its name, this holds the top half of a Helios-5515, from 15° to -8°. No model has those beams.
LIKE = {"RobosenseHelios16P.csv": "robosense-helios-5515"}
FIRETIMES = {
    "AT128E2X": ("AT128E2X", "at128"),
    "JT128": ("JT128", "jt128"),
    "OT128": ("OT128", "ot128"),
    "Pandar128E3X": ("Pandar128E3X", "pandar128"),
    "Pandar40P": ("Pandar40P", "pandar40p"),
    "Pandar64": ("Pandar64", "pandar64"),
    "PandarQT": ("PandarQT", "qt64"),
    "PandarXT-16": ("PandarXT-16", "xt16"),
    "PandarXT-32M2X": ("XT32M2X", "xt32m2x"),
    "PandarXT-32": ("PandarXT", "xt32"),
    "PandarXT": ("PandarXT", "xt32"),
    "QT128C2X": ("QT128C2X", "qt128"),
}


def angle_files(shared):
    files = [
        file for vendor in ("velodyne", "ouster", "hesai", "robosense") for file in shared.glob(f"vendor/{vendor}/*/*")
    ]
    return [file for file in sorted(files) if "Firetime" not in file.name and "Cofig" not in file.name]


def test_every_angle_file_imports_and_passes_preflight(shared, stage):
    pytest.importorskip("yaml", reason="needs PyYAML")
    files = angle_files(shared)
    assert len(files) == 62
    for number, file in enumerate(files):
        if file.name in LIKE:
            with pytest.raises(LidarError, match="model in the catalog has these beams"):
                import_sensor(file)
        create_lidar(stage, f"/Lidar{number}", load_profile(file, like=LIKE.get(file.name)))
    assert not [finding for finding in check_stage(stage).findings if finding.severity == "error" and finding.attribute]


@pytest.mark.nvidia
def test_nvidias_checker_accepts_the_imports(shared, stage):
    from omni.lidar_profiles.preflight.nvidia import find_checker

    files = [file for file in angle_files(shared) if file.suffix not in (".yaml", ".yml")]  # their XML twins stand in
    for file in (*files, *shared.glob("vendor/isaac-json/*"), *shared.glob("vendor/livox/*.csv")):
        prim = create_lidar(stage, "/Lidar", load_profile(file, like=LIKE.get(file.name)))
        assert find_checker("kit110").validate(prim, "Imported") is None, file.name
        stage.RemovePrim("/Lidar")


@pytest.mark.parametrize(
    ("file", "sensor"),
    [
        ("hesai/angle_correction/JT16_Angle_Correction_File.csv", "hesai-jt16"),
        ("hesai/angle_correction/PandarXT-16_Angle_Correction_File.csv", "hesai-xt16"),
        ("robosense/airy_angle.csv", "robosense-airy"),
        ("ouster/legacy/OS-1-32-G_v2.1.1_1024x10.json", "ouster-os1-32-gradient"),
        ("ouster/current/OS-1-64-AH_v2.5.2.json", "ouster-os1-64-above-horizon"),
        ("livox/mid40.npy.gz", "livox-mid40"),
        ("livox/horizon_first_1500ms.npy.gz", "livox-horizon"),
        ("livox/tele_first_1500ms.npy.gz", "livox-tele15"),
    ],
)
def test_a_files_beams_name_its_model(shared, file, sensor):
    assert f"comes from {sensor}," in " ".join(import_sensor(shared / "vendor" / file).notes)


@pytest.mark.parametrize(
    ("header", "offset_deg", "sensor"),
    [
        (False, 0, "robosense-helios-16"),
        (False, 4, "robosense-helios-16"),
        (True, 4, "robosense-helios-16"),
        (True, 0.1, "hesai-xt16"),
    ],
)
def test_a_helios_16_is_told_from_an_xt16_by_its_format_or_its_offsets(tmp_path, header, offset_deg, sensor):
    rows = [f"{laser + 1}," * header + f"{15.03 - 2 * laser:.2f},{offset_deg * (-1) ** laser}" for laser in range(16)]
    (tmp_path / "angles.csv").write_text("\n".join(["Laser id,Elevation,Azimuth"] * header + rows))
    assert import_sensor(tmp_path / "angles.csv").spec.id == f"{sensor}-imported"


@pytest.mark.parametrize("name", FIRETIMES)
def test_firetime_files_give_the_catalogs_times_in_every_mode(shared, name):
    angles, model = FIRETIMES[name][0], f"hesai-{FIRETIMES[name][1]}"
    times = shared / f"vendor/hesai/firetime_correction/{name}_Firetime_Correction_File.csv"
    paired = import_sensor(times, *shared.glob(f"vendor/hesai/angle_correction/{angles}_Angle*")).spec
    assert paired.id == f"{model}-imported"
    for spec in (paired, import_sensor(times, like=model).spec):
        for mode in spec.modes or [None]:
            ours, theirs = build_profile(spec, {"mode": mode}), load_profile(model, mode=mode)
            assert ours.provenance["time_ns"].source.count("Imported")
            for state, expected in zip(ours.states, theirs.states, strict=True):
                assert np.array_equal(state.channel, expected.channel)
                assert np.abs(state.time_ns - expected.time_ns).max() < 1


def test_a_channel_selection_thins_each_loop(shared):
    files = sorted(shared.glob("vendor/hesai/*/QT128C2X*"))
    assert len(files) == 3
    first, second = build_profile(import_sensor(*files).spec).states
    assert (len(first), len(second), first.channel.min(), second.channel.min()) == (80, 80, 48, 16)


def test_the_at128s_dat_and_csv_agree_in_sign(shared):
    files = "angle_correction/AT128E2X_Angle_Correction_File.dat", "nebula/PandarAT128.csv"
    dat, csv = (import_sensor(shared / "vendor/hesai" / file).spec.values["azimuth_deg"].value for file in files)
    assert np.abs(dat - csv).max() < 0.2 < np.abs(csv).min()


def test_the_haps_table_comes_back_beyond_the_shots_that_could_be_listed(shared):
    file = shared / "vendor/livox/HAP_first_1s.npy.gz"
    scan = rays(load_profile(file), 7)
    with gzip.open(file) as stream:
        table_deg = np.degrees(np.load(stream)[7 * len(scan) - 300 : 8 * len(scan) + 300])
    # Its two clocks make a scan a few shots longer or shorter, so each ray is looked for in all of these rows.
    rays_deg = np.column_stack([scan.azimuth_deg, scan.elevation_deg])[::500]
    assert np.abs(rays_deg[:, None] - table_deg).max(axis=2).min(axis=1).max() < 0.02


@pytest.mark.parametrize(("name", "within_deg"), [("mid360", 0.12), ("avia", 0.02), ("mid70", 0.02)])
def test_livox_tables_come_back_from_their_import(shared, name, within_deg):
    file = shared / f"vendor/livox/{name}.npy.gz"
    number = 37
    scan = rays(load_profile(file), number)
    with gzip.open(file) as stream:
        azimuth, elevation = np.load(stream)[number * len(scan) :][: len(scan)].astype(float).T
    level = np.cos(elevation)
    table = np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    assert np.degrees(np.sqrt(((scan.direction - table) ** 2).sum(axis=1).mean())) < within_deg
