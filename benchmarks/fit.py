"""`fit` beside decoding alone, on real recordings and on each repeated to a few hundred scans.

    python benchmarks/fit.py ../shared/captures

Velodyne and Ouster packets are decoded by their libraries' own loops. The other formats have no such library, so
their baseline is our reader. The two sides take turns, and each figure is the least processor time of its runs.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RECORDINGS = {
    "HDL-32E": "velodyne_hdl32e/hdl32e.pcap",
    "VLP-16, 2014": "velodyne_vlp16_2014/vlp16_20hz.pcap",
    "VLP-16, dual": "velodyne_vlp16_dual/vlp16_dual.pcap",
    "VLP-32C": "velodyne_vlp32c/vlp32c.pcap",
    "VLS-128": "velodyne_vls128/vls128.pcap",
    "OS0-128": "ouster_os0_128/OS-0-128-U1_v2.3.0_1024x10.pcap",
    "OS2-32": "ouster_os2_32/OS-2-32-U0_v2.0.0_1024x10.pcap",
    "XT32": "hesai_xt32/xt32.pcap",
    "Pandar40P": "hesai_pandar40p/pandar40p.pcap",
    "TiM781S": "sick_tim781s/lmdscandata_colab.bin",
    "LMS1xx": "sick_lms1xx/lms1xx_ros1.bag",
}
TOPIC = "/sick_lms_1xx/scan"
PCAP_HEADER_BYTES, UDP_HEADERS_BYTES = 24, 42
VELODYNE_BYTES, HESAI_MINUTE_AT = 1206, {1080: 1069, 1262: 1260}


def decode(path):
    if "velodyne" in str(path):
        import velodyne_decoder

        return sum(len(points) for _, points in velodyne_decoder.read_pcap(path, as_pcl_structs=True))
    if "ouster" in str(path):
        from ouster.sdk import core, pcap

        source = pcap.PcapFrameSetSource(str(path))
        to_points = core.XYZLutFloat(source.sensor_info[0], use_extrinsics=False)
        return sum(to_points(frame.field("RANGE")).size for (frame,) in source)
    from omni.lidar_profiles.calibrate.excerpt import open_with_catalog

    return sum(map(len, open_with_catalog(path, topic=TOPIC if path.suffix == ".bag" else None)))


def fit(path):
    from omni.lidar_profiles.calibrate import fit_recording

    return fit_recording(path, topic=TOPIC if path.suffix == ".bag" else None)


def lengthen(path, folder, times):
    """The recording over and over, or None for a bag."""
    long = folder / f"{path.parent.name}{path.suffix}"
    if path.suffix == ".bag":
        return None
    if "ouster" in str(path):
        from ouster.sdk import core, pcap

        source = pcap.PcapFrameSetSource(str(path))
        (frame,), sensor = next(iter(source)), source.sensor_info[0]

        def packets():
            for number in range(4 * times):
                frame.frame_id = number
                frame.timestamp[:] += (frame.timestamp[-1] - frame.timestamp[0]) * frame.w // (frame.w - 1)
                yield from core.frame_to_packets(frame, core.PacketFormat(sensor), sensor.init_id, sensor.sn)

        ports = sensor.config
        pcap.record(packets(), str(long), lidar_port=ports.udp_port_lidar or 7502, imu_port=ports.udp_port_imu or 7503)
        long.with_suffix(".json").write_bytes(path.with_suffix(".json").read_bytes())
        return long
    data = path.read_bytes()
    if path.suffix == ".pcap":
        long.write_bytes(data[:PCAP_HEADER_BYTES] + b"".join(later(data, minutes) for minutes in range(times)))
    else:
        long.write_bytes(data * times)
    return long


def later(pcap, minutes):
    """A pcap's records with later clocks. Exact repeats would be read once, and so cost less."""
    records, at = bytearray(pcap[PCAP_HEADER_BYTES:]), 0
    while at < len(records):
        stamp_s, _, size = struct.unpack_from("<III", records, at)
        struct.pack_into("<I", records, at, stamp_s + 60 * minutes)
        payload, payload_bytes = at + 16 + UDP_HEADERS_BYTES, size - UDP_HEADERS_BYTES
        if payload_bytes == VELODYNE_BYTES:
            (clock_us,) = struct.unpack_from("<I", records, payload + 1200)
            struct.pack_into("<I", records, payload + 1200, (clock_us + 60 * 10**6 * minutes) % (3600 * 10**6))
        elif payload_bytes in HESAI_MINUTE_AT:
            minute = payload + HESAI_MINUTE_AT[payload_bytes]
            records[minute] = (records[minute] + minutes) % 60
        at += 16 + size
    return records


def in_new_process(side):
    return lambda path: subprocess.run([sys.executable, __file__, str(path), "--only", side], check=True)


def processor_s():
    """Of this process and those that it started, so that other work on the machine hardly counts."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def side_by_side(sides, path, runs):
    best_s = [float("inf")] * 2
    for _ in range(runs):
        for number, side in enumerate(sides):
            start = processor_s()
            side(path)
            best_s[number] = min(best_s[number], processor_s() - start)
    return f"{best_s[1] * 1e3:.0f} / {best_s[0] * 1e3:.0f} = {best_s[1] / best_s[0]:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", type=Path)
    parser.add_argument("--times", type=int, default=40, help="how often the long recording repeats the real one")
    parser.add_argument("--sensors", default="", help="only the rows whose names start with this, such as OS")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=("decode", "fit"), help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only:
        {"decode": decode, "fit": fit}[args.only](args.captures)
        return
    print(f"| Fit / decode, ms | Repeated {args.times} times | As recorded | As recorded, new process |")
    print("|---|---|---|---|")
    for name, file in RECORDINGS.items():
        if not name.startswith(args.sensors):
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = args.captures / file
            long = lengthen(path, Path(folder), args.times)
            cells = (
                side_by_side((decode, fit), long, args.runs) if long else "",
                side_by_side((decode, fit), path, 5 * args.runs),
                side_by_side((in_new_process("decode"), in_new_process("fit")), path, args.runs),
            )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
