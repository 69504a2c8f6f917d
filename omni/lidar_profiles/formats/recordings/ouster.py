"""Ouster's packets, through ouster-sdk, which needs the unit's metadata."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.errors import LidarError, blaming, check_size, require
from .scans import PacketSender, ReadingNotes, RecordingFacts, RecordingSource, Scan, Scans

_MAX_METADATA_BYTES = 64 * 2**20
_OPEN_FRAMES = 3  # a late packet still finds its frame, though a damaged frame number came between
_PACKET_KEY_BYTES = 64  # they hold the first column's time and number, in every profile
_WHOLE_ENOUGH = 0.7  # of a frame's columns
_LONGEST_FRAME_NS = 2.5e8


def facts_from_metadata_file(source: RecordingSource) -> RecordingFacts | None:
    """By the given file, or the one that Ouster's recorder writes beside the recording."""
    beside = (source.path.with_name(source.path.stem + ending) for ending in (".json", "_0.json"))
    if not (file := source.calibration or next((file for file in beside if file.is_file()), None)):
        return None
    with blaming(file):
        check_size(file.stat().st_size, _MAX_METADATA_BYTES, "an Ouster's metadata")
        if not file.is_file():
            raise LidarError("It is not a file; give the metadata JSON itself.")
        return ouster_facts(source, file.read_bytes().decode("utf-8-sig", "replace"))


def ouster_facts(source: RecordingSource, metadata: str) -> RecordingFacts:
    if not (profile := source.profile_of(sender := PacketSender("Ouster", metadata=metadata))):
        raise LidarError("It is not an Ouster's metadata, and the recording has no other packets that we read.")
    return RecordingFacts(f"{profile.name} packets", sender, "the unit's metadata", front_deg=0, device_clock=True)


def read_ouster_pcap(source: RecordingSource, notes: ReadingNotes, facts: RecordingFacts) -> Scans:
    sensor, size = _sensor_info(facts), source.path.stat().st_size
    pcap = require("ouster.sdk.pcap", "calibrate").PcapPacketSource(str(source.path), sensor_info=[sensor])

    def packets() -> Iterator[Any]:
        lidar_packet = require("ouster.sdk.core", "calibrate").LidarPacket
        for number, packet in enumerate(packet for _, packet in pcap if isinstance(packet, lidar_packet)):
            if not number % 256:
                source.progress(min(number * len(packet.buf) / size, 1))
            yield packet

    try:
        yield from _outlines(notes, facts, sensor, packets())
    finally:
        pcap.close()


def _sensor_info(facts: RecordingFacts) -> Any:
    core = require("ouster.sdk.core", "calibrate")
    core.init_logger("off")  # it would write to the terminal; what matters becomes a note or an error
    assert facts.sender
    return core.SensorInfo(facts.sender.metadata)


def read_ouster_packets(notes: ReadingNotes, facts: RecordingFacts, payloads: Iterator[bytes]) -> Scans:
    core, sensor = require("ouster.sdk.core", "calibrate"), _sensor_info(facts)
    layout = core.PacketFormat(sensor)

    def packets() -> Iterator[Any]:
        for data in payloads:
            if len(data) - layout.lidar_packet_size in (0, 1):  # an old ROS driver adds a byte
                packet = core.LidarPacket(layout)
                packet.buf[:] = np.frombuffer(data, np.uint8, layout.lidar_packet_size)
                yield packet

    return _outlines(notes, facts, sensor, packets())


def _frames(notes: ReadingNotes, packets: Iterator[Any]) -> Iterator[list[Any]]:
    """Each frame's packets. The SDK counts them, so each must reach it once and with its own frame's."""
    pending: dict[int, dict[bytes, Any]] = {}
    done: deque[int] = deque(maxlen=2 * _OPEN_FRAMES)

    def close() -> list[Any]:
        done.append(number := next(iter(pending)))
        return list(pending.pop(number).values())

    for packet in packets:
        if (number := packet.frame_id()) in done:
            continue
        packet.host_timestamp = 1  # the SDK takes 0 for a packet that it has not had
        if (start := packet.buf[:_PACKET_KEY_BYTES].tobytes()) in pending.setdefault(number, {}):
            notes.add("Some packets are in the recording twice; each was read once.")
        pending[number][start] = packet
        if len(pending) > _OPEN_FRAMES:
            yield close()
    while pending:
        yield close()


def _outlines(notes: ReadingNotes, facts: RecordingFacts, sensor: Any, packets: Iterator[Any]) -> Scans:
    """Each frame as an outline, because most of a long recording's frames are only counted and timed."""
    core = require("ouster.sdk.core", "calibrate")
    to_points, fields = core.XYZLutFloat(sensor, use_extrinsics=False), core.get_field_types(sensor)

    def batched(frame_packets: list[Any], name: str) -> Any:
        """A frame with only this field, as the others would take longer to unpack than it does."""
        frame = core.LidarFrame(sensor, [field for field in fields if field.name == name])
        batch = core.FrameBatcher(sensor).batch
        for packet in frame_packets:
            batch(packet, frame)
        return frame

    def decode(frame_packets: list[Any], ranges: Any, times_ns: Any, stamp_s: float) -> Scan:
        hit, frame = np.flatnonzero(ranges), batched(frame_packets, "REFLECTIVITY")
        x, y, z = to_points(ranges).reshape(-1, 3).take(hit, axis=0).T
        time_ns = np.tile(times_ns.astype(np.float64), len(ranges))[hit]
        channel = np.repeat(np.arange(len(ranges)), np.count_nonzero(ranges, axis=1))
        intensity = frame.field("REFLECTIVITY").ravel()[hit] if frame.has_field("REFLECTIVITY") else None
        return Scan(x, y, z, time_ns, channel, intensity, stamp_s)

    first, last = sensor.format.column_window
    columns, is_read = (last - first) % sensor.w + 1, False
    for frame_packets in _frames(notes, packets):
        frame = batched(frame_packets, "RANGE")
        times_ns, is_valid = frame.timestamp.astype(np.int64), frame.status & 1 > 0
        if len(valid_ns := np.sort(times_ns[is_valid])):
            is_valid &= np.abs(times_ns - valid_ns[len(valid_ns) // 2]) < _LONGEST_FRAME_NS
        if is_valid.sum() < _WHOLE_ENOUGH * columns:
            notes.cut_off()
            continue
        ranges, is_read = frame.field("RANGE") * is_valid, True
        first_ns, nowhere = times_ns[is_valid].min(), np.broadcast_to(np.nan, int(np.count_nonzero(ranges)))
        stamp_s, own_facts = int(first_ns) / 1e9, replace(facts, shows_start=bool(is_valid[0]))
        points = partial(decode, frame_packets, ranges, times_ns - first_ns, stamp_s)
        yield Scan(nowhere, nowhere, nowhere, stamp_s=stamp_s, facts=own_facts, decode=points)
    if not is_read:
        raise LidarError("It holds no whole frame of the Ouster that the metadata describes; check that they match.")
