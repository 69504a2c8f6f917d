"""Recordings of a lidar, in any of the formats that are read. `open_recording` tells them apart by content."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import getitem
from pathlib import Path

from ...core.errors import LidarError, blaming
from ...core.files import local_file
from ...core.profile import FRONT, Profile
from ...core.wording import brief
from ..bag_reader import MAGICS as BAG_MAGICS
from ..gmo import MAGIC as GMO_MAGIC
from ..kitti import TIMES_SUFFIX
from .acquisitions import read_acquisitions
from .bags import read_bags
from .clouds import SUFFIXES, is_cloud, is_kitti, read_clouds
from .gmo import read_gmo
from .pcap import MAGICS as PCAP_MAGICS
from .pcap import read_pcap
from .scans import PacketSender, Progress, ReadingNotes, RecordingSource, Scans, with_facts
from .sick import read_telegrams

FORMATS = "a ROS bag, MCAP, PCD, PLY, NPZ, LAS, .bin, pcap, SICK telegrams, a CSV, or a folder of scans"
_OLD_BAG_MAGICS = (b"#ROSRECORD V1", b"#ROSLOG V1")
_FRONT = replace(FRONT, name="front_deg")


@dataclass(frozen=True)
class Recording:
    """The scans that hold a point, to be iterated once. Any failure is a LidarError that names the file."""

    outlines: Scans  # the same scans, some of which get their points only from `Scan.decoded`
    notes: list[str]  # complete once the last scan has been read

    def __iter__(self) -> Scans:
        return (scan.decoded() for scan in self.outlines)


def open_recording(
    path: str | Path,
    profile_of: Callable[[PacketSender], Profile | None],
    *,
    topic: str | None = None,
    calibration: str | Path | None = None,
    front_deg: float | None = None,
    progress: Progress = lambda share: None,
) -> Recording:
    """Packets hold no beam table, so `profile_of` is asked for their sender's. `front_deg` overrules the format's."""
    for name, file in (("recording", path), ("calibration", calibration or "")):
        if not isinstance(file, str | os.PathLike):
            raise LidarError(f"The {name} is {brief(repr(file))}; give its path.")
    table = local_file(calibration) if calibration else None
    source, notes = RecordingSource(local_file(path), topic, table, profile_of, progress), ReadingNotes()
    scans = _whole_scans(source, notes)
    return Recording(scans if front_deg is None else with_facts(scans, front_deg=_FRONT.parse(front_deg)), notes.lines)


def _whole_scans(source: RecordingSource, notes: ReadingNotes) -> Scans:
    with blaming(source.path):
        count = 0
        try:
            for scan in filter(len, _read(source, notes)):
                count += 1
                yield scan
        except (LidarError, OSError):
            raise
        except Exception as error:  # the formats' libraries raise whatever damaged bytes lead them to
            if not count:
                raise LidarError(f"It is damaged before its first whole scan ({brief(error, 200)}).") from error
            notes.cut_off()
        if not count:
            raise LidarError(" ".join(["It holds no whole scan with a point in it.", *notes.lines]))


def _read(source: RecordingSource, notes: ReadingNotes) -> Scans:
    if (path := source.path).is_dir():
        return _read_folder(source, notes)
    if path.stat() and not path.is_file():
        raise LidarError(f"It is not a file; give {FORMATS}.")
    with path.open("rb") as file:
        start = file.read(65_536)
    if start.startswith(BAG_MAGICS):
        return read_bags(source, notes, [path])
    if start.startswith(_OLD_BAG_MAGICS):
        raise LidarError("It is a ROS bag in a format older than 2.0; update it with `rosbag fix`.")
    if start.startswith(PCAP_MAGICS):
        return read_pcap(source, notes)
    if start.startswith(GMO_MAGIC) or path.suffix.lower() == ".gmo":  # RTX's first buffers may lack it
        return read_gmo(source, notes, [path])
    if is_cloud(start):
        return read_clouds(source, notes, [(path, None)])
    if b"LMDscandata " in start:
        return read_telegrams(source, notes)
    if start and is_kitti(path):
        return read_clouds(source, notes, [(path, None)])
    if path.name in ("metadata.yaml", "capture.json"):
        return _read_folder(source, notes)
    if not start.strip() or b"\0" in start:
        raise LidarError(f"It is {'in no known format' if start.strip() else 'empty'}; give {FORMATS}.")
    return with_facts(read_acquisitions(source, notes), description="a table of acquisitions")


def _read_folder(source: RecordingSource, notes: ReadingNotes) -> Scans:
    """One of our datasets, a ROS 2 bag, or clouds with one scan a file."""
    folder = source.path if source.path.is_dir() else source.path.parent
    if frames := sorted(folder.glob("frame_*/lidar.ply")) or sorted(folder.glob("frame_*/lidar.pcd")):
        scans = read_clouds(
            source, notes, [(file, _number_in(file.with_name("lidar.json"), "time_s")) for file in frames]
        )
        front_deg = _number_in(folder / "capture.json", "lidar", "front_azimuth_deg")
        return with_facts(
            scans, description="a simulated dataset", in_profile_frame=True, simulated_front_deg=front_deg
        )
    files = sorted((file for file in folder.iterdir() if file.is_file() and file.name[0] != "."), key=_counting)
    files = [file for file in files if not file.name.endswith(TIMES_SUFFIX)]
    if bags := [file for file in files if file.suffix.lower() in (".db3", ".mcap", ".bag")]:
        return read_bags(source, notes, bags)
    if buffers := [file for file in files if file.suffix.lower() == ".gmo"]:
        return read_gmo(source, notes, buffers)
    for suffix in SUFFIXES:
        if clouds := [(file, None) for file in files if file.suffix.lower() == suffix]:
            return read_clouds(source, notes, clouds)
    if any(file.suffix == ".zstd" for file in files):
        raise LidarError("Its bag files are compressed as a whole; unpack them with `zstd -d` first.")
    if bags := sorted(folder.glob("*/*.mcap")):
        return read_bags(source, notes, bags)
    raise LidarError(
        "The folder holds no dataset, bag, or PCD, PLY, NPZ, LAS or .bin file; give the recording's own file."
    )


def _counting(file: Path) -> list[str | int]:
    """So that scan_10 follows scan_9."""
    return [int(part) if number % 2 else part for number, part in enumerate(re.split(r"([0-9]+)", file.name))]


def _number_in(file: Path, *keys: str) -> float | None:
    try:
        return float(reduce(getitem, keys, json.loads(file.read_bytes())))
    except (OSError, ValueError, KeyError, TypeError):
        return None
