"""Streams to receivers on free ports of loopback. Nothing here depends on how fast the machine is."""

import inspect
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pxr import Sdf

from omni.lidar_profiles import (
    LidarError,
    PacketStreamer,
    Scanner,
    catalog_spec,
    load_profile,
    set_motion_compensation,
    stream,
)
from omni.lidar_profiles.cli import make_parser
from omni.lidar_profiles.engine import replay
from omni.lidar_profiles.formats.packets.layouts import HELIOS_DEVICE_PACKET, VELODYNE_PACKET, XT16_PACKET
from omni.lidar_profiles.streaming import rig
from omni.lidar_profiles.streaming.pacer import Schedule
from omni.lidar_profiles.streaming.rtx import BufferStreamer
from tests.packets.conftest import made_up_scan, room_with, scans_of
from tests.packets.test_packing import packed
from tests.rtx.renderer import as_bytes, in_frames, whole_buffer

MS = 10**6


def port_of(each):
    return each.getsockname()[1]


def collecting(pool, listener, count):
    return pool.submit(lambda: [listener.recvfrom(65536) for _ in range(count)])


def rows_of(received, layout):
    return np.frombuffer(b"".join(data for data, _ in received), layout)


def own_address():
    """For a lidar with fixed ports, so that test processes do not meet."""
    return "127.{}.{}.{}".format(*(1 + os.getpid() // 200**power % 200 for power in (2, 1, 0)))


def command(tmp_path, stage, *arguments):
    stage.Export(str(tmp_path / "room.usda"))
    line = [sys.executable, "-m", "omni.lidar_profiles.cli", "stream", tmp_path / "room.usda", *map(str, arguments)]
    heeding = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731 (a background job ignores it)
    return subprocess.Popen(line, stdout=subprocess.PIPE, text=True, preexec_fn=heeding)


def send_http_to(process, monkeypatch):
    """Ouster's client knows only port 80, which a test may not be allowed to have. So it takes ours for a proxy."""
    port = re.search(r"control port (\d+)", process.stdout.readline())[1]
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)


def test_packets_are_never_early_and_a_stall_brings_no_burst():
    schedule = Schedule()
    schedule.start_at(5000 * MS, 0)
    assert [schedule.due_ns((5000 + step) * MS, 0, True) for step in (0, 1, 2)] == [0, MS, 2 * MS]
    calm = [schedule.due_ns((5003 + step) * MS, 500 * MS, False) for step in range(50)]
    assert set(np.diff(calm)) == {MS} and sum(due <= 500 * MS for due in calm) < 5 and schedule.late_ns == 497 * MS
    hurried = [schedule.due_ns((5053 + step) * MS, 500 * MS, True) for step in range(1000)]
    assert min(np.diff(hurried)) == MS // 3 and hurried[-1] == 1052 * MS  # on time again
    assert schedule.due_ns(0, 2000 * MS, False) == 2000 * MS  # Play has started again


def test_a_rig_sends_each_lidars_scans_with_true_times_although_scanning_is_slow(receiver, tmp_path, monkeypatch):
    puck, xt, lines, real_clouds = receiver(), receiver(), [], rig._clouds

    def slowly(*arguments):
        for number, each in enumerate(real_clouds(*arguments)):
            time.sleep(0.7 * (number == 4))
            yield each

    monkeypatch.setattr(rig, "_clouds", slowly)
    stage, names = room_with("velodyne-vlp16", "hesai-xt16", max_returns=1), {"puck": "Lidar0", "xt": "Lidar1"}
    with ThreadPoolExecutor() as pool:
        # Nine turns of 1,808 ticks in packets of 24, and of 2,000 in packets of 8.
        pending, before_s = [collecting(pool, puck, 678), collecting(pool, xt, 2250)], time.time()
        ports = {"puck": port_of(puck), "xt": port_of(xt)}
        streamed = stream(
            stage,
            9,
            lidar=names,
            noise=False,
            port=ports,
            control_port="xt=0",
            output=tmp_path / "new",
            tell=lines.append,
        )
        from_puck, from_xt = (each.result() for each in pending)
    assert (streamed.packets, streamed.unsent) == (678 + 2250, 0) and time.time() - before_s > 0.9
    assert streamed.late_s > 0.3 and any("cannot keep up" in line for line in lines)
    assert [{source[0] for _, source in each} for each in (from_puck, from_xt)] == [{"127.0.0.1"}, {"127.0.0.2"}]
    assert sorted(file.name for file in (tmp_path / "new").iterdir()) == ["puck.yaml", "xt.csv", "xt_firetimes.csv"]
    rows, expected = rows_of(from_puck, VELODYNE_PACKET), packed(scans_of("velodyne-vlp16", max_returns=1))
    assert (rows["blocks"][:226] == expected["blocks"]).all()
    assert set(np.diff(rows["time_us"].astype(int)) % (3600 * 10**6)) == {1327, 1328}
    assert (rows["time_us"][0] / 1e6 - before_s) % 3600 < time.time() - before_s
    assert rows_of(from_xt, XT16_PACKET)["sequence"].tolist() == list(range(2250))


def test_stream_takes_each_kind_of_stage_lidar_and_sensor_and_needs_no_receiver(receiver, tmp_path):
    stage, nobody = room_with("velodyne-vlp16", max_returns=1), receiver()
    options, prim = {"frames": 1, "port": port_of(nobody)}, stage.GetPrimAtPath("/Robot/Lidar0")
    stage.Export(str(file := tmp_path / "room.usda"))
    for given, lidar in ((stage, prim), (file, Sdf.Path("/Robot/Lidar0")), (str(file), "Lidar0")):
        assert stream(given, lidar=[lidar], **options).packets == 76  # the receiver reads nothing
    for sensor in ("VLP-16", catalog_spec("velodyne-vlp16")):
        assert stream(stage, sensor=sensor, position_m=(0, 0, 1), **options).packets == 151
    for junk in ({"stage": 3}, {"lidar": "no-such-thing"}, {"sensor": 3, "follow": "0,0,0; 1,0,0"}, {"port": "a=5"}):
        with pytest.raises(LidarError):
            stream(**{"stage": stage} | options | junk)


def test_a_helios_describes_itself_once_a_second(receiver):
    profile, listener = load_profile("robosense-helios-5515", max_returns=1), receiver()
    with PacketStreamer(profile, port=port_of(receiver())) as streamer:
        streamer.packer.destinations["device"] = listener.getsockname()
        for index in range(11):
            streamer.send(made_up_scan(profile, index))
    rows = rows_of([listener.recvfrom(2000) for _ in range(2)], HELIOS_DEVICE_PACKET)
    assert (
        np.diff(rows["seconds"] + rows["time_us"] / 1e6) == pytest.approx(1, abs=1e-3) and streamer.sent == 11 * 150 + 2
    )


@pytest.mark.parametrize(
    ("sensor", "options", "reason"),
    [
        ("velodyne-vlp16", {"to": "0.0.0.0"}, "not one computer"),
        ("velodyne-vlp16", {"to": None}, "give an IPv4 address"),
        ("velodyne-vlp16", {"address": "0.0.0.0"}, "not one computer"),
        ("velodyne-vlp16", {"port": 70_000}, "65,?534"),
        ("velodyne-vlp16", {"control_port": 0}, "for an Ouster or a Hesai"),
        ("livox-hap", {"address": "127.0.0.1"}, "ignores packets from its own address"),
    ],
)
def test_an_unusable_address_is_refused_and_leaves_no_thread(sensor, options, reason):
    with pytest.raises(LidarError, match=reason):
        PacketStreamer(sensor, **options)
    assert not [thread for thread in threading.enumerate() if thread.name.endswith(("packets", "control"))]


def test_lidars_beside_each_other_get_their_own_addresses_and_ports():
    with PacketStreamer("ouster-os1-32", control_port=0) as first:
        with PacketStreamer("ouster-os0-32", control_port=0, beside=[first]) as second:
            assert "at 127.0.0.2 sends points to 127.0.0.1:7504, imu to 127.0.0.1:7505" in str(second)
        with pytest.raises(LidarError, match=f"cannot have 127.0.0.1:{first.control_port}"):
            PacketStreamer("hesai-xt16", control_port=first.control_port)


def test_a_livox_sends_from_its_own_ports_and_ctrl_c_frees_them(receiver, tmp_path):
    listener, address = receiver(), own_address()
    with command(tmp_path, room_with("livox-mid360"), "--address", address, "--port", port_of(listener)) as process:
        try:
            assert f"at {address} sends points" in process.stdout.readline()
            data, source = listener.recvfrom(2000)
            assert (len(data), source) == (1380, (address, 56300))
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    for port in (56000, 56100, 56300, 56400):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind((address, port))


def test_ousters_live_client_connects_redirects_and_streams(receiver, tmp_path, monkeypatch):
    ouster = pytest.importorskip("ouster.sdk")
    from tests.packets.test_decoders import assert_same_points, points_of_ouster

    arguments = ("--no-noise", "--control-port", 0, "--port", port_of(receiver()))
    with command(tmp_path, room_with("ouster-os1-32"), *arguments) as process:
        try:
            send_http_to(process, monkeypatch)
            source = ouster.open_source("127.0.0.1", lidar_port=0, imu_port=0, timeout=60)
            info, frame = source.sensor_info[0], next(frame for (frame,) in source if frame.complete())
            source.close()
        finally:
            process.terminate()
    assert info.prod_line == "OS-1-32"
    points = points_of_ouster([frame], info, int(frame.timestamp[0]))
    assert_same_points(scans_of("ouster-os1-32")[:1], *points, 0.001, 0, 0.01)


def test_rtxs_buffers_become_the_scanners_packets_after_the_warm_up(receiver):
    stage, listener = room_with("velodyne-vlp16", max_returns=1), receiver()
    prim, scanner = stage.GetPrimAtPath("/Robot/Lidar0"), Scanner(stage, noise=False)
    buffers = BufferStreamer(prim, motion_bvh=True, port=port_of(listener))
    with ThreadPoolExecutor() as pool:
        pending = collecting(pool, listener, 76)
        for buffer in in_frames([whole_buffer(scanner, index) for index in range(3)], 25 * MS):
            buffers.add(as_bytes(buffer))
        buffers.streamer.close()
        rows = rows_of(pending.result(), VELODYNE_PACKET)
    ours, scanned = (each["blocks"]["echoes"]["range"].astype(int) for each in (rows, packed([scanner.scan(2)])))
    assert np.abs(ours - scanned).max() <= 1 and rows["time_us"][0] == pytest.approx(200_000, abs=1328)
    set_motion_compensation(prim, True)
    with pytest.raises(LidarError, match="turn off the motion compensation"):
        BufferStreamer(prim, motion_bvh=True)


def test_the_function_takes_every_option_that_the_command_shares_with_scan():
    options = {action.dest for action in make_parser()[1]["stream"]._actions} - {"help", "map"}
    assert options <= inspect.signature(stream).parameters.keys()


def test_ctrl_c_within_the_kernels_replay_stays_an_interrupt():
    def replay_as_drjit_fails(*_):
        raise RuntimeError("error encountered while processing an argument") from KeyboardInterrupt()

    with pytest.raises(KeyboardInterrupt):
        replay.run(replay_as_drjit_fails, None, (), ())


def test_a_real_units_file_in_the_drivers_folder_is_kept(tmp_path, receiver):
    (own := tmp_path / "lidar_firetimes.csv").write_text("a real unit's")
    options = {"port": port_of(receiver()), "control_port": 0, "output": tmp_path}
    with pytest.raises(LidarError, match=r"lidar_firetimes\.csv .* `force=True`"):
        stream(stage := room_with("hesai-xt16"), 1, **options)
    assert list(tmp_path.iterdir()) == [own] and own.read_text() == "a real unit's"
    stream(stage, 1, force=True, **options)
    assert own.read_text().startswith("Channel,fire time")
    assert stream(stage, 1, **options).packets  # the same command runs again
