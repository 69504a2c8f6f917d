"""Each format gives the same sensor; damage gives whole scans or a clear error."""

import struct
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from omni.lidar_profiles import load_profile
from omni.lidar_profiles.calibrate import compare_recording, fit_recording
from omni.lidar_profiles.calibrate.excerpt import open_with_catalog
from omni.lidar_profiles.core.errors import LidarError
from omni.lidar_profiles.core.rays import rays
from omni.lidar_profiles.sensors import build_profile, catalog_spec

SPINNING = load_profile("velodyne-vlp16", rate_hz=20, points_per_turn=300)
EPOCH_S = 1_700_000_000
# Each driver's name for the time, and that field from the time since the stamp.
LAYOUTS = {
    "velodyne": ("time", lambda ns, stamp_s: (ns / 1e9).astype("<f4")),
    "velodyne, stamped at the end": ("time", lambda ns, stamp_s: (ns / 1e9 - 0.05).astype("<f4")),
    "ouster": ("t", lambda ns, stamp_s: ns),
    "hesai and robosense": ("timestamp", lambda ns, stamp_s: stamp_s + ns / 1e9),
    "livox": ("timestamp", lambda ns, stamp_s: stamp_s * 1e9 + ns),
    "autoware": ("time_stamp", lambda ns, stamp_s: ns),
    "milliseconds": ("time", lambda ns, stamp_s: (ns / 1e6).astype("<f4")),
}


def read(path, **options):
    recording = open_with_catalog(path, **options)
    return list(recording), recording


def assert_is_the_spinning_lidar(path, **options):
    profile = build_profile(fit_recording(path, **options).spec)
    found, truth = rays(profile), rays(SPINNING)
    assert len(found) == len(truth) and profile.rate_hz == pytest.approx(20, rel=1e-4)
    assert np.abs(found.elevation_deg - truth.elevation_deg).max() < 0.002
    assert np.abs(found.time_ns - truth.time_ns).max() < 500
    assert compare_recording(path, SPINNING, **options).accepted


@pytest.mark.parametrize(("layout", "container"), list(zip(LAYOUTS, ["bag", "db3", "mcap"] * 3, strict=False)))
def test_point_cloud_layouts(cast, write, layout, container):
    name, field = LAYOUTS[layout]
    scans = []
    for fields, stamp_s in cast(SPINNING):
        time_ns, ring = fields.pop("time_ns"), fields.pop("channel").astype("<u2")
        fields["x"][::97] = np.nan
        scans.append((fields | {name: field(time_ns, EPOCH_S + stamp_s), "ring": ring}, EPOCH_S + stamp_s))
    assert_is_the_spinning_lidar(write.bag(scans, container))


@pytest.mark.parametrize("compression", ["BZ2", "LZ4"])
def test_compressed_bags(cast, write, compression):
    assert_is_the_spinning_lidar(write.bag(cast(SPINNING), "bag", compression=compression))


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply(cast, write, encoding):
    assert_is_the_spinning_lidar(write.ply(cast(SPINNING)[0][0], encoding))


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd(cast, tmp_path, encoding):
    pypcd4 = pytest.importorskip("pypcd4")
    fields = cast(SPINNING)[0][0]
    cloud = pypcd4.PointCloud.from_points(
        list(fields.values()), list(fields), [column.dtype for column in fields.values()]
    )
    cloud.save(tmp_path / "scan.pcd", pypcd4.Encoding(encoding))
    assert_is_the_spinning_lidar(tmp_path / "scan.pcd")


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("sensor", ["sick-tim781", "blickfeld-cube1", "robosense-rs16"])
def test_rtx_clouds_in_either_coordinates(cast, write, sensor, spherical):
    scans = cast(load_profile(sensor), scans=1)
    (scan,), _ = read(write.rtx(scans, spherical))
    assert np.allclose([scan.x, scan.y, scan.z], [scans[0][0][axis] for axis in "xyz"], atol=1e-4)


def test_times_that_are_the_same_for_a_whole_column(cast, write):
    scans = [
        (columns | {"time_ns": columns["time_ns"][::16].repeat(16)}, stamp_s) for columns, stamp_s in cast(SPINNING)
    ]
    path = write.bag(scans, "mcap")
    fitted = fit_recording(path, catalog_spec("velodyne-vlp16"))
    assert np.abs(fitted.spec.values["azimuth_deg"].value).max() < 0.005
    assert (
        any(line.startswith("time_ns stays") for line in fitted.unseen) and compare_recording(path, SPINNING).accepted
    )


def test_a_drivers_frame_faces_forward(cast, write):
    """The TiM781's profile faces +Y."""
    profile = load_profile("sick-tim781")
    scans = [(columns | {"x": columns["y"], "y": -columns["x"]}, stamp_s) for columns, stamp_s in cast(profile)]
    path = write.bag(scans, "mcap")
    assert compare_recording(path, profile).accepted and compare_recording(path, profile, front_deg=0).accepted
    assert compare_recording(path, profile, front_deg=90).causes == ["wrong window"]
    assert np.allclose(fit_recording(path, catalog_spec("sick-tim781")).spec.values["window_deg"].value, (-45, 225))


@pytest.mark.parametrize(
    ("header", "separator"),
    [
        ("line,azimuth,elevation,time,range,intensity", ","),
        ("Bench 2\nRing;Azimuth (°);Elevation (°);Time (s);Distance (m);RSSI", ";"),
    ],
)
def test_a_table_of_a_spinning_lidar(cast, write, header, separator):
    path = write.table(cast(SPINNING, scans=5), header, separator)  # longer than the part that is read at once
    assert sum(map(len, read(path)[0])) == 5 * 4800
    assert_is_the_spinning_lidar(path)


def test_a_table_of_scan_lines_is_split_into_frames(cast, write):
    profile = load_profile("blickfeld-cube1")
    path = write.table(cast(profile, scans=4), line=rays(profile).column("line"))
    assert [len(scan) for scan in read(path)[0]] == [len(rays(profile))] * 4
    assert fit_recording(path).spec.values["mirror_frequency_hz"].value == pytest.approx(250, abs=0.001)
    assert compare_recording(path, profile).accepted

    lines = path.read_text().splitlines()
    lines[22_000] = lines[22_000].replace(",", ",x", 1)
    path.write_text("\n".join(lines))
    with pytest.raises(LidarError, match="Line 22001: azimuth is 'x"):
        read(path)


def test_an_ambiguous_table_names_the_cause(tmp_path):
    for text, cause in {
        "azimuth,range\n0.1,5\n0.2,5\n": "degrees or radians",
        "azimuth,range\n10,5000\n20,5000\n": "too long to be metres",
        "a,b\n1,2\n": "needs a header",
        "": "empty",
    }.items():
        (path := tmp_path / "table.csv").write_text(text)
        with pytest.raises(LidarError, match=cause):
            read(path)


def telegram(number, is_binary):
    """A TiM's: 91 beams from 45°, a degree apart, at 15 Hz."""
    opening = (
        "HHIBBHHIIBBBBHIIHH",
        1,
        1,
        123456,
        0,
        0,
        number,
        number,
        (2**32 - 10**5 + number * 66_667) % 2**32,
        0,
        *[0] * 5,
        1500,
        54,
        0,
        1,
    )
    channel = ("IIIHH91HH", 0x3F800000, 0, 450_000, 10_000, 91, *range(1000, 1090), 0, 0)
    if not is_binary:
        words = [*(f"{number:X}" for number in opening[1:]), "DIST1", *(f"{number:X}" for number in channel[1:])]
        return b"\x02sSN LMDscandata " + " ".join(words).encode() + b"\x03"
    payload = (
        b"sSN LMDscandata "
        + struct.pack(">" + opening[0], *opening[1:])
        + b"DIST1"
        + struct.pack(">" + channel[0], *channel[1:])
    )
    return b"\x02" * 4 + struct.pack(">I", len(payload)) + payload + bytes([np.bitwise_xor.reduce(list(payload))])


@pytest.fixture
def recordings(cast, write, vlp16_packets, tmp_path):
    """Each format's file, and the scans in it."""

    def make(name):
        if name in ("cola-a", "cola-b"):
            (path := tmp_path / name).write_bytes(b"".join(telegram(step, name == "cola-b") for step in range(8)))
            return path, 8
        if name == "pcap":
            return write.pcap(vlp16_packets(4.3, 20)), 4
        if name == "csv":
            profile = load_profile("blickfeld-cube1", lines=12)
            return write.table(cast(profile, scans=4), line=rays(profile).column("line")), 4
        if name in ("ply", "npz"):
            return write.ply(cast(SPINNING)[0][0]) if name == "ply" else write.rtx(cast(SPINNING)) / "scan_0.npz", 1
        return write.bag(cast(SPINNING, scans=6), name), 6

    return make


@pytest.mark.parametrize("name", ["cola-a", "cola-b"])
def test_telegrams_across_the_clocks_wrap(recordings, name):
    fitted = fit_recording(recordings(name)[0])
    values = {key: entry.value for key, entry in fitted.spec.values.items()}
    assert values["window_deg"] == [45, 135] and values["points_per_turn"] == 360 and not values["clockwise"]
    assert values["rate_hz"] == pytest.approx(1e6 / 66_667, rel=1e-6) and "123456" not in fitted.spec.text


@pytest.mark.parametrize("name", ["bag", "db3", "mcap", "pcap", "cola-a", "cola-b", "csv"])
def test_a_cut_off_file_gives_its_whole_scans(recordings, name):
    path, count = recordings(name)
    whole, recording = read(path)
    assert len(whole) == count and not any("cut off" in note for note in recording.notes)
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"\n", int(len(data) * 0.7)) + 9 if name == "csv" else int(len(data) * 0.7)])
    scans, recording = read(path)
    assert count // 2 <= len(scans) < count and any("cut off" in note for note in recording.notes)
    assert all(np.array_equal(part.x, full.x) for part, full in zip(scans, whole, strict=False))


def test_a_folder_passes_over_a_cut_off_cloud(cast, write):
    folder = write.rtx(cast(SPINNING))
    (folder / "scan_2.npz").write_bytes((folder / "scan_2.npz").read_bytes()[:5000])
    scans, recording = read(folder)
    assert len(scans) == 2 and "cut off" in recording.notes[0]


@pytest.mark.parametrize("name", ["bag", "db3", "mcap", "pcap", "cola-a", "cola-b", "csv", "ply", "npz"])
def test_damage_never_gives_a_traceback(recordings, name):
    path, _ = recordings(name)
    data, random = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(7)
    for trial in range(6):
        damaged = data[: random.integers(len(data) // 2, len(data))].copy() if trial % 2 else data.copy()
        places = random.integers(0, min(len(damaged), 300 * 10**trial), 2 + 4 * trial)
        damaged[places] = random.integers(0, 256, len(places))
        path.write_bytes(damaged.tobytes())
        try:
            assert build_profile(fit_recording(path).spec).rate_hz > 0
            assert compare_recording(path, SPINNING).verdict
        except LidarError as error:
            assert str(error).startswith(str(path))


@pytest.mark.parametrize("container", ["bag", "db3", "mcap"])
def test_several_topics_are_listed(cast, write, container):
    path = write.bag(cast(SPINNING), container, topics=("/front", "/rear"))
    with pytest.raises(LidarError, match=r"/front \(PointCloud2\), /rear \(PointCloud2\)\. Choose one with `topic=`"):
        read(path)
    with pytest.raises(LidarError, match=r"no lidar topic /side\. Choose from: /front"):
        read(path, topic="/side")
    assert len(read(path, topic="rear")[0]) == 3


def test_several_senders_are_listed(write, vlp16_packets):
    path = write.pcap(vlp16_packets(), senders=(1, 2))
    with pytest.raises(LidarError, match=r"192\.0\.2\.1:2368, 192\.0\.2\.2:2368"):
        read(path)
    text = fit_recording(path, topic="192.0.2.2:2368").spec.text
    assert "192.0" not in text and str(path.parent) not in text and "drive" not in text.replace("driver", "")


def test_timing_overrules_a_wrong_product_byte(write, vlp16_packets):
    fitted = fit_recording(write.pcap(vlp16_packets(rate_hz=11.3, product=0x21)))
    assert fitted.spec.id == "velodyne-vlp16-fitted" and "VLP-16's pace" in fitted.notes[0]
    assert fitted.spec.values["rate_hz"].value == pytest.approx(11.3, rel=1e-4)


def test_livox_custom_messages(cast, tmp_path):
    from omni.lidar_profiles.formats.ros_messages import typestore

    rosbag1 = pytest.importorskip("rosbags.rosbag1")
    store, kind = typestore(True), "livox_ros_driver2/msg/CustomMsg"
    fields = {name: column[:500] for name, column in cast(load_profile("livox-avia"), scans=1)[0][0].items()}
    rows = zip(*(fields[name].tolist() for name in ("time_ns", "x", "y", "z", "channel")), strict=True)
    points = [store.types["livox_ros_driver2/msg/CustomPoint"](*row[:4], 9, 0, row[4]) for row in rows]
    header = store.types["std_msgs/msg/Header"](0, store.types["builtin_interfaces/msg/Time"](5, 0), "")
    message = store.types[kind](header, 5 * 10**9, 500, 0, np.zeros(3, np.uint8), points)
    with rosbag1.Writer(tmp_path / "livox.bag") as writer:
        writer.write(
            writer.add_connection("/livox/lidar", kind, typestore=store), 1, store.serialize_ros1(message, kind)
        )
    (scan,), _ = read(tmp_path / "livox.bag")
    assert np.array_equal(scan.time_ns, fields["time_ns"]) and np.array_equal(scan.channel, fields["channel"])


def test_a_long_recording_needs_no_more_memory(write, vlp16_packets):
    peaks = []
    for turns in (1, 12, 60):  # the first loads the libraries
        path = write.pcap(vlp16_packets(turns + 0.5, 20))
        tracemalloc.start()
        fit_recording(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_kitti_scans_as_a_file_or_a_folder(cast, tmp_path):
    for number, (fields, _) in enumerate(cast(SPINNING)):
        columns = [*(fields[axis] for axis in "xyz"), np.full(len(fields["x"]), 0.5)]
        np.column_stack(columns).astype("<f4").tofile(tmp_path / f"{number:06d}.bin")
    for path in (tmp_path / "000000.bin", tmp_path):
        result = compare_recording(path, SPINNING)
        assert result.accepted and "KITTI" in result.recording and len(result.channels["channel"]) == 16


def test_an_ousters_reflectivity_is_read_and_not_its_photon_count(cast, write):
    ((fields, _),) = cast(SPINNING, 1)
    ones = np.ones(len(fields["x"]), "<f4")
    (scan,), _ = read(write.ply(fields | {"intensity": 900 * ones, "reflectivity": 40 * ones}))
    assert (scan.intensity == 40).all()


def test_limits_and_paths(tmp_path):
    (path := tmp_path / "map.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 9000000000\nproperty float x\nend_header\n"
    )
    (old := tmp_path / "old.bag").write_bytes(b"#ROSRECORD V1.2\n\0\0")
    for bad, cause in {
        path: "the limit is",
        old: "rosbag fix",
        tmp_path / "none.bag": "No such file",
        "omniverse://a/b.bag": "URL",
    }.items():
        with pytest.raises(LidarError, match=cause):
            fit_recording(bad)


def test_another_models_calibration_is_refused(write, vlp16_packets):
    import velodyne_decoder

    tables, path = Path(velodyne_decoder.__file__).parent / "calibrations", write.pcap(vlp16_packets())
    assert "the given calibration" in fit_recording(path, calibration=tables / "VLP-16.yml").spec.text
    with pytest.raises(LidarError, match="another number of lasers"):
        fit_recording(path, calibration=tables / "VLP-32C.yml")


def test_nuscenes_has_five_numbers_a_point(cast, tmp_path):
    ((fields, _),) = cast(SPINNING, scans=1)
    columns = [*(fields[axis] for axis in "xyz"), np.full(4800, 12), fields["channel"]]
    np.column_stack(columns).astype("<f4").tofile(path := tmp_path / "n015__LIDAR_TOP__1532402927647951.pcd.bin")
    (scan,), _ = read(path)
    assert np.array_equal(scan.channel, fields["channel"]) and scan.facts.description == "nuScenes clouds"
    assert compare_recording(path, SPINNING).accepted


def test_kitti_lists_ring_after_ring_and_its_lasers_share_no_lens(cast, tmp_path):
    nominal = load_profile("custom", channels=32, vertical_fov_deg=12, points_per_turn=600, clockwise=False)
    truth = replace(nominal, states=(nominal.states[0].replace(vertical_offset_m=np.repeat([0.12, 0.2], 16)),))
    ((fields, _),) = cast(truth, scans=1)
    rows = np.column_stack([*(fields[axis] for axis in "xyz"), np.full(len(fields["x"]), 0.5)])
    rows[np.argsort(31 - fields["channel"], kind="stable")].astype("<f4").tofile(path := tmp_path / "000000.bin")
    beams = build_profile(fit_recording(path).spec).states[0]
    assert np.allclose(beams.elevation_deg, truth.states[0].elevation_deg, atol=0.001)
    assert np.allclose(beams.vertical_offset_m, truth.states[0].vertical_offset_m, atol=0.001)


@pytest.mark.parametrize(("name", "has_rings", "scans"), [("scan.las", False, 1), ("drive.LAZ", True, 30)])
def test_las(cast, tmp_path, name, has_rings, scans):
    laspy = pytest.importorskip("laspy")
    recorded, cloud = cast(SPINNING, scans), laspy.create(point_format=1)
    cloud.header.scales = [0.001] * 3
    cloud.x, cloud.y, cloud.z = (np.concatenate([fields[axis] for fields, _ in recorded]) for axis in "xyz")
    cloud.gps_time = np.concatenate([3e5 + stamp_s + fields["time_ns"] / 1e9 for fields, stamp_s in recorded])
    if has_rings:
        cloud.add_extra_dim(laspy.ExtraBytesParams("laser_id", "u1"))
        cloud.laser_id = np.concatenate([fields["channel"] for fields, _ in recorded])
    cloud.write(path := tmp_path / name)
    profile = build_profile(fit_recording(path).spec)
    assert len(rays(profile)) == 4800 and profile.rate_hz == pytest.approx(20, rel=1e-4)
    assert compare_recording(path, SPINNING).accepted
    cloud.x = cloud.x + 500_000
    cloud.write(path)
    with pytest.raises(LidarError, match="a map's coordinates"):
        read(path)


def test_a_bag_with_each_message_twice(cast, write):
    scans = [(fields, EPOCH_S + stamp_s) for fields, stamp_s in cast(SPINNING, 4) for _ in range(2)]
    path = write.bag([({axis: fields[axis] for axis in "xyz"}, stamp_s) for fields, stamp_s in scans], "mcap")
    assert fit_recording(path).spec.values["rate_hz"].value == pytest.approx(20, rel=1e-4)


def test_a_damaged_time_does_not_change_the_unit(cast, tmp_path):
    ((fields, _),) = cast(load_profile("sick-tim781", rate_hz=15), scans=1)
    time_ms = fields.pop("time_ns") / 1e6 * 3
    time_ms[100:110] = 2100  # over 2,000, the span alone would make them microseconds
    np.savez(tmp_path / "scan.npz", time=time_ms, **fields)
    assert fit_recording(tmp_path / "scan.npz").spec.values["rate_hz"].value == pytest.approx(5, rel=1e-4)
