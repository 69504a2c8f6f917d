"""What a driver or another unit does to a recording is not taken for a fault of the profile."""

from dataclasses import replace

import numpy as np
import pytest

from omni.lidar_profiles import LidarError, compare_recording, fit_recording, load_profile, rank_recording
from omni.lidar_profiles.calibrate.excerpt import open_with_catalog
from omni.lidar_profiles.sensors import build_profile

A2 = "slamtec-rplidar-a2"


def ros1_bag(path, messages):
    """`messages` takes the message types, and yields each message's topic, stamp and content."""
    typesys, rosbag1 = pytest.importorskip("rosbags.typesys"), pytest.importorskip("rosbags.rosbag1")
    store, connections = typesys.get_typestore(typesys.Stores.ROS1_NOETIC), {}
    store.register(typesys.get_types_from_msg("uint8[] buf", "ouster_ros/msg/PacketMsg"))
    with rosbag1.Writer(path) as writer:
        for topic, stamp_s, message in messages(store.types):
            kind = message.__msgtype__
            connections[topic] = connections.get(topic) or writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], round(stamp_s * 1e9), store.serialize_ros1(message, kind))
    return path


def laser_scan(types, stamp_s, ranges_m, scan_time_s):
    stamp = types["builtin_interfaces/msg/Time"](*divmod(round(stamp_s * 1e9), 10**9))
    step, none = 2 * np.pi / len(ranges_m), np.zeros(0, "f4")
    angles, times = (step - np.pi, np.pi, step), (scan_time_s / len(ranges_m), scan_time_s)
    header = types["std_msgs/msg/Header"](0, stamp, "laser")
    return types["sensor_msgs/msg/LaserScan"](header, *angles, *times, 0.15, 12, ranges_m.astype("f4"), none)


def hobby_bag(path, bins, scan_time_s, every=1):
    """A clockwise scanner that takes 8,000 samples a second at 10 Hz. Its driver lists the bins counter-clockwise."""

    def messages(types):
        random = np.random.default_rng(0)
        for number in range(0, 40 * every, every):
            azimuth = -(np.arange(800) + random.random()) * 2 * np.pi / 800 % (2 * np.pi)
            ranges_m = np.full(count := bins(random), np.inf)
            wall_m = 3 / np.maximum(np.abs(np.cos(azimuth)), np.abs(np.sin(azimuth)))
            ranges_m[(azimuth / 2 / np.pi * count).astype(int)] = wall_m + random.normal(0, 0.005, 800)
            stamp_s = 100 + number / 10 + random.uniform(0, 0.008)
            yield "/scan", stamp_s, laser_scan(types, stamp_s, ranges_m, scan_time_s(random))

    return ros1_bag(path, messages)


DRIVERS = {
    "times by the computer's clock": (lambda _: 1080, lambda random: random.uniform(0.085, 0.1)),
    "times in the wrong unit": (lambda _: 360, lambda random: random.uniform(0.09, 0.1) / 1000),
    "one wrong time": (lambda _: 720, lambda _: 0.0108),
    "no times": (lambda _: 720, lambda _: 0),
    "bins that vary": (lambda random: random.integers(690, 700), lambda random: random.uniform(0.098, 0.102)),
    "every third scan": (lambda _: 720, lambda random: random.uniform(0.098, 0.102), 3),
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_drivers_bins_order_and_times_are_not_the_sensors(tmp_path, driver):
    bag = hobby_bag(tmp_path / "scan.bag", *DRIVERS[driver])
    assert compare_recording(bag, A2).accepted
    assert compare_recording(bag, load_profile(A2, rate_hz=7)).causes == ["wrong rate"]
    assert A2 in [candidate.sensor for candidate in rank_recording(bag).named]
    for like in (None, A2):
        fitted = fit_recording(bag, like)
        profile = build_profile(fitted.spec)
        assert profile.rate_hz == pytest.approx(10, rel=0.005)
        assert not {"points_per_turn", "cycle_ns", "clockwise", "lost_share"} & {row[0] for row in fitted.measured}
    assert profile.rotation.clockwise and profile.rotation.cycle_ns == 125_000


def test_bins_with_steady_times_reject_no_profile_either(tmp_path):
    bag = hobby_bag(tmp_path / "scan.bag", lambda _: 720, lambda _: 0.1)
    result = compare_recording(bag, A2)
    assert result.accepted and any("bins" in note for note in result.notes)
    assert build_profile(fit_recording(bag, A2).spec).rotation.clockwise


@pytest.mark.parametrize("order", [1, -1])
def test_packets_that_cannot_be_decoded_leave_the_other_topic(tmp_path, order):
    def messages(types, with_scans=True):
        for stamp_s in (1.0, 1.1, 1.2):
            packet = ("/os/lidar_packets", stamp_s, types["ouster_ros/msg/PacketMsg"](np.zeros(100, "u1")))
            scan = ("/scan", stamp_s, laser_scan(types, stamp_s, np.full(360, 3), 0.1))
            yield from [packet, scan][::order] if with_scans else [packet]

    recording = open_with_catalog(ros1_bag(tmp_path / "both.bag", messages))
    assert [len(scan) for scan in recording] == [360] * 3
    assert any("/os/lidar_packets were left out" in note and "metadata" in note for note in recording.notes)
    with pytest.raises(LidarError, match="not its metadata topic"):
        list(open_with_catalog(ros1_bag(tmp_path / "packets.bag", lambda types: messages(types, False))))


def with_elevations(profile, change):
    states = tuple(replace(state, elevation_deg=change(state.elevation_deg)) for state in profile.states)
    return replace(profile, states=states)


@pytest.mark.parametrize(
    ("sensor", "shift_deg"), [("ouster-os1-64", 0.67), ("ouster-os1-64", -0.95), ("ouster-os0-32", 1.3)]
)
def test_a_unit_whose_lasers_stray_together_is_named(cast, write, sensor, shift_deg):
    path = write.rtx(cast(with_elevations(load_profile(sensor), lambda angles: angles + shift_deg), 2))
    assert sensor in [candidate.sensor for candidate in rank_recording(path).named]
    assert compare_recording(path, sensor).causes == ["another unit"]


def test_a_shift_that_negating_would_also_give_is_another_unit(cast, write):
    """These lasers are evenly spread about 0.15°, so those of a unit that is 0.3° lower are their mirror image."""
    model = with_elevations(load_profile("hesai-xt16"), lambda angles: angles + 0.15)
    path = write.rtx(cast(with_elevations(model, lambda angles: angles - 0.3), 2))
    assert compare_recording(path, model).causes == ["another unit"]


def test_rings_without_returns_are_no_uneven_spacing(cast, write):
    unit = with_elevations(load_profile("hesai-xt32"), lambda angles: angles + 0.2)
    scans = [
        ({name: column[fields["channel"] % 4 != 1] for name, column in fields.items()}, stamp_s)
        for fields, stamp_s in cast(unit, 2)
    ]
    assert compare_recording(write.rtx(scans), "hesai-xt32").causes == ["another unit"]


@pytest.mark.parametrize("firings", [3, 12])
def test_a_decoder_that_misplaces_one_firing_of_each_packet_hides_no_step(write, firings):
    """The later a laser fires, the further it is misplaced: by up to 0.17° of a step of 0.2°."""
    firing, laser = np.divmod(np.arange(1800 * 16), 16)
    azimuth = np.radians(0.2 * firing - 0.17 * laser / 15 * (firing % firings == 0))
    range_m = 11 + 9 * np.sin(7 * azimuth + laser)
    points = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(np.radians(2 * laser - 15))]) * range_m
    path = write.ply(dict(zip("xyz", points.astype("<f4"), strict=True)))
    assert build_profile(fit_recording(path).spec).rotation.points_per_turn == pytest.approx(1800, rel=0.003)


def cropped_hdl64e(rate_hz):
    """As KITTI's scans are once they are cut to the camera's view: two blocks of lasers, ring after ring from +X."""
    counts = np.rint(np.arange(round(1e9 / 48_000 / rate_hz)) * 360e-9 * 48_000 * rate_hz / 0.09)
    azimuth = np.radians(0.09 * counts)
    azimuth = azimuth[np.cos(azimuth) > np.cos(np.radians(40))]
    slope = np.tan(np.radians(np.append(np.linspace(2, -8.5, 32), np.linspace(-9, -15.5, 14))))[:, None]
    up_m = np.repeat([0.2, 0.12], [32, 14])[:, None]
    wall_m = np.array([4, 30, 6, 14, 4.4, 50])[(np.degrees(azimuth) // 7).astype(int) % 6] * (1 + np.sin(azimuth) / 9)
    level_m = np.minimum(wall_m, np.where(slope < 0, (1.73 + up_m) / -slope, np.inf))
    points = np.array([level_m * np.cos(azimuth), level_m * np.sin(azimuth), up_m + level_m * slope]).reshape(3, -1)
    return dict(zip("xyz", points.round(3).astype("<f4"), strict=True))


@pytest.mark.parametrize("rate_hz", [9.65, 20])
def test_two_blocks_of_lasers_and_a_coarse_encoder(write, rate_hz):
    profile = build_profile(fit_recording(write.ply(cropped_hdl64e(rate_hz))).spec)
    assert len(profile.states[0]) == 46
    assert profile.rotation.points_per_turn == pytest.approx(1e9 / 48_000 / rate_hz, rel=0.005)


def test_noise_in_the_azimuths_is_no_coarse_encoder(write):
    azimuth = np.radians(0.1 * np.arange(-1300, 1300) + np.random.default_rng(0).normal(0, 0.005, 2600))
    azimuth = azimuth[np.random.default_rng(1).random(2600) > 0.2]
    path = write.ply({"x": 5 * np.cos(azimuth), "y": 5 * np.sin(azimuth), "z": 0 * azimuth})
    assert build_profile(fit_recording(path).spec).rotation.points_per_turn == pytest.approx(3600, rel=0.002)


def test_another_units_table_does_not_choose_the_rate(cast, write):
    """An S2 whose lasers happen to lie nearer to those of the catalog's S3. The S3's clock would mean 8.3 Hz."""
    s2, s3 = (load_profile("velodyne-hdl64e", mode=mode) for mode in ("s2", "s3-unit"))
    elevation_deg = np.zeros(64)
    elevation_deg[s3.states[0].channel] = s3.states[0].elevation_deg + 0.15
    unit = replace(s2, states=(s2.states[0].replace(elevation_deg=elevation_deg[s2.states[0].channel]),))
    ((fields, _),) = cast(unit, 1)
    path = write.ply({name: column for name, column in fields.items() if name != "time_ns"})
    assert build_profile(fit_recording(path, "velodyne-hdl64e").spec).rate_hz == pytest.approx(10, rel=0.002)
    (named,) = rank_recording(path).named
    assert named.sensor == "velodyne-hdl64e" and "rate_hz" not in named.parameters


def test_two_blocks_of_lasers_in_no_order_are_not_split_into_more_rings(write):
    fields = cropped_hdl64e(10)
    order = np.random.default_rng(0).permutation(len(fields["x"]))
    with pytest.raises(LidarError, match="share no lens"):
        fit_recording(write.ply({name: column[order] for name, column in fields.items()}))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "  "),
        lambda text: text.replace("\n", " \r\n"),
        lambda text: text.replace("\n", "\n ") + "\n\n",
        lambda text: "\ufeff" + text,
        lambda text: "\ufeff" + text.partition("\n")[2],
    ],
    ids=["tabs", "doubled", "trailing", "leading", "byte-order mark", "mark and no comment"],
)
def test_an_ascii_pcd_is_read_however_it_was_saved(tmp_path, saved):
    pytest.importorskip("pypcd4")
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z ring\nSIZE 4 4 4 2\nTYPE F F F U\nCOUNT 1 1 1 1\nWIDTH 2\nHEIGHT 1\n"
    )
    text = f"{header}VIEWPOINT 0 0 0 1 0 0 0\nPOINTS 2\nDATA ascii\n1 2 3 0\n-4.5 5 6 7\n"
    (file := tmp_path / "cloud.pcd").write_bytes(saved(text).encode())
    (scan,) = open_with_catalog(file)
    assert np.array([scan.x, scan.y, scan.z, scan.channel]).T.tolist() == [[1, 2, 3, 0], [-4.5, 5, 6, 7]]
