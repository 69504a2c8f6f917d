"""Bags. rosbags serialises the messages; mcap stores those of ROS 2, and rosbags those of ROS 1."""

import struct
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.errors import require
from .ros_messages import STATIC_TF_TOPIC, Published, serialised, serialised_for_ros1, typestore
from .writer import json_bytes

MCAP_FILE, _METADATA, _ROS1_FILE = "bag_0.mcap", "metadata.yaml", "bag_0.bag"
_BATCH_BYTES = 2**20  # handing over each small message alone would cost more than storing it
_FOR_EVER = "{sec: 9223372036, nsec: 854775807}"
# Keep last, reliable and transient local. tf's listeners take /tf_static from no other publisher.
_LATCHED = (
    f"- {{history: 1, depth: 1, reliability: 1, durability: 1, deadline: {_FOR_EVER}, lifespan: {_FOR_EVER}, "
    f"liveliness: 1, liveliness_lease_duration: {_FOR_EVER}, avoid_ros_namespace_conventions: false}}"
)


def require_bag_libraries() -> None:
    for library in ("mcap", "rosbags"):
        require(library, "datasets")


def write_bag(folder: Path, types: Mapping[str, str], messages: Iterable[Published], file: Any = None) -> None:
    """`types` has each topic's message type. The messages come in the order of time.

    `file` is an open file to write and close in place of the folder's MCAP file.
    """
    store, mcap = typestore(), require("mcap.writer", "datasets")
    counts: Counter[str] = Counter()
    first_ns = last_ns = 0
    with file or (folder / MCAP_FILE).open("wb") as stream:
        writer = mcap.Writer(stream, compression=mcap.CompressionType.NONE)
        writer.start("ros2", "omni.lidar_profiles")
        channels = {}
        for topic, name in types.items():
            schema = writer.register_schema(name, "ros2msg", store.generate_msgdef(name, ros_version=2)[0].encode())
            channels[topic] = writer.register_channel(topic, "cdr", schema, _qos(topic))

        def add(topic: str, stamp_ns: int, data: Any) -> None:
            nonlocal first_ns, last_ns
            writer.add_message(channels[topic], stamp_ns, data, stamp_ns, counts[topic])
            first_ns, last_ns = first_ns if counts else stamp_ns, stamp_ns
            counts[topic] += 1

        _add_in_background(add, messages, types, serialised)
        writer.finish()
    (folder / _METADATA).write_bytes(json_bytes(_metadata(types, counts, first_ns, last_ns)))


def whole_messages(file: Path, topic: str) -> Generator[bytes]:
    """A topic's messages in an MCAP file that `write_bag` did not finish, up to the first that is damaged or lost."""
    mcap = require("mcap.stream_reader", "datasets")
    # Damaged bytes can be anything, such as a length that no memory could hold.
    damage = (require("mcap.exceptions", "datasets").McapError, ValueError, struct.error, MemoryError, OverflowError)
    channel, count = None, 0
    with suppress(FileNotFoundError, *damage), file.open("rb") as stream:
        for chunk in mcap.StreamReader(stream, emit_chunks=True).records:
            for record in mcap.breakup_chunk(chunk, validate_crc=True) if isinstance(chunk, mcap.Chunk) else ():
                if isinstance(record, mcap.Channel) and record.topic == topic:
                    channel = record.id
                elif isinstance(record, mcap.Message) and record.channel_id == channel:
                    if record.sequence != count:
                        return
                    count += 1
                    yield record.data


def write_ros1_bag(folder: Path, types: Mapping[str, str], messages: Iterable[Published]) -> None:
    """As `write_bag`, in ROS 1's format."""
    with require("rosbags.rosbag1", "datasets").Writer(folder / _ROS1_FILE) as writer:
        connections = {
            topic: writer.add_connection(topic, name, typestore=typestore(True), latching=int(topic == STATIC_TF_TOPIC))
            for topic, name in types.items()
        }

        def add(topic: str, stamp_ns: int, data: Any) -> None:
            writer.write(connections[topic], stamp_ns, data)

        _add_in_background(add, messages, types, serialised_for_ros1)


def _add_in_background(
    add: Callable[[str, int, Any], None],
    messages: Iterable[Published],
    types: Mapping[str, str],
    serialise: Callable[[Any, str], Any],
) -> None:
    """Give `add` each message's topic, stamp and bytes in order, on another thread, while the next ones are made."""

    def add_all(batch: list[tuple[str, int, Any]]) -> None:
        for entry in batch:
            add(*entry)

    with ThreadPoolExecutor(1, "lidar-profiles bag") as thread:
        adding, batch, size = thread.submit(add_all, []), [], 0
        for topic, stamp_ns, message in messages:
            batch.append((topic, stamp_ns, data := serialise(message, types[topic])))
            if (size := size + len(data)) >= _BATCH_BYTES:
                adding.result()
                adding, batch, size = thread.submit(add_all, batch), [], 0
        adding.result()
    add_all(batch)


def _qos(topic: str) -> dict[str, str]:
    return {"offered_qos_profiles": _LATCHED if topic == STATIC_TF_TOPIC else ""}


def _metadata(types: Mapping[str, str], counts: Counter[str], first_ns: int, last_ns: int) -> dict[str, Any]:
    """Version 5, which Humble writes and later releases read. JSON is valid YAML."""
    span = {
        "starting_time": {"nanoseconds_since_epoch": first_ns},
        "duration": {"nanoseconds": last_ns - first_ns},
        "message_count": counts.total(),
    }
    topics = [
        {
            "topic_metadata": {"name": topic, "type": name, "serialization_format": "cdr", **_qos(topic)},
            "message_count": counts[topic],
        }
        for topic, name in types.items()
    ]
    storage = {"version": 5, "storage_identifier": "mcap", "compression_format": "", "compression_mode": ""}
    files = {"relative_file_paths": [MCAP_FILE], "files": [{"path": MCAP_FILE, **span}]}
    return {"rosbag2_bagfile_information": {**storage, **span, "topics_with_message_count": topics, **files}}
