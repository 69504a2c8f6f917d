"""checksums.csv: the size and the CRC-32 of every file that is safely on the disk."""

import os
import re
import time
import zlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

CHECKSUMS_FILE = "checksums.csv"
_HEADER = "file,bytes,crc32\n"
_SYNC_EVERY_S, _SYNC_LARGE_EVERY_S = 2, 0.1
_SYNCS_AT_ONCE = 16  # those that wait together share one flush of the disk
_READ_BYTES = 2**20


class Checksum(NamedTuple):
    size: int
    crc: int

    @classmethod
    def of(cls, parts: Iterable[Any]) -> "Checksum":
        size = crc = 0
        for part in parts:
            size, crc = size + memoryview(part).nbytes, zlib.crc32(part, crc)
        return cls(size, crc)

    @classmethod
    def of_file(cls, file: Path, most_bytes: int | None = None) -> "Checksum":
        with file.open("rb") as stream:

            def read() -> bytes:
                return stream.read(_READ_BYTES if most_bytes is None else min(_READ_BYTES, most_bytes - stream.tell()))

            return cls.of(iter(read, b""))


class Checksums:
    """During a run, rows are appended, and a later row for a file outdates an earlier one."""

    def __init__(self, root: Path) -> None:
        self._root, self.file = root, root / CHECKSUMS_FILE
        self.of: dict[str, Checksum] = {}  # by the path within the dataset
        self._unsynced: list[str] = []
        self._synced_at = time.monotonic()
        with suppress(FileNotFoundError), self.file.open(encoding="ascii", errors="replace") as lines:
            for row in filter(
                None, (re.fullmatch(r"(\.?\w[\w./-]*),(\d{1,19}),([0-9a-f]{8})\n", line) for line in lines)
            ):
                self.of[row[1]] = Checksum(int(row[2]), int(row[3], 16))

    def add(self, name: str, checksum: Checksum) -> None:
        self.of[name] = checksum
        self._unsynced.append(name)
        if time.monotonic() > self._synced_at + _SYNC_EVERY_S:
            self.sync()

    def sync(self) -> None:
        """A file gets its row only once it would outlast a power cut."""
        names, self._unsynced = self._unsynced, []
        files = [self._root / name for name in names]
        with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
            list(threads.map(sync, files))
            list(threads.map(sync_folder, {parent for file in files for parent in (file.parent, file.parent.parent)}))
        if names:
            with self.file.open("a", newline="\n") as rows:
                rows.writelines(map(self._row, names))
            sync(self.file)
        self._synced_at = time.monotonic()

    def rewrite(self, drafts: Path) -> Checksum:
        """Sorted, so that it is the same however the run went."""
        self.sync()
        with (draft := drafts / CHECKSUMS_FILE).open("w", newline="\n") as rows:
            rows.write(_HEADER)
            rows.writelines(map(self._row, sorted(self.of)))
        replace_safely(draft, self.file)
        return Checksum.of_file(self.file)

    def _row(self, name: str) -> str:
        return f"{name},{self.of[name].size},{self.of[name].crc:08x}\n"


class ChecksummedFile:
    """A large file that is checksummed and synced while it is written, so that neither has to wait for its end.

    What the file held before stays readable until it is written over.
    """

    def __init__(self, file: Path) -> None:
        file.touch()
        sync_folder(file.parent)
        self.checksum, self._stream = Checksum(0, 0), file.open("rb+")
        self._thread, self._synced_at = ThreadPoolExecutor(1, "lidar-profiles sync"), time.monotonic()
        self._syncing = self._thread.submit(lambda: None)

    def write(self, data: bytes) -> None:
        self._stream.write(data)
        self.checksum = Checksum(self.checksum.size + len(data), zlib.crc32(data, self.checksum.crc))
        if self._syncing.done() and time.monotonic() > self._synced_at + _SYNC_LARGE_EVERY_S:
            self._syncing.result()  # a disk reports its error to only one sync
            self._syncing, self._synced_at = self._thread.submit(os.fsync, self._stream.fileno()), time.monotonic()

    def tell(self) -> int:
        return self.checksum.size

    def __enter__(self) -> "ChecksummedFile":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._stream, self._thread:
            if not error_type:
                self._syncing.result()
                self._stream.truncate()


def replace_safely(draft: Path, file: Path) -> None:
    sync(draft)
    draft.replace(file)
    sync_folder(file.parent)


def sync(file: Path) -> None:
    with file.open("rb+" if os.name == "nt" else "rb") as stream:  # Windows syncs only what is open for writing
        os.fsync(stream.fileno())


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows, and some network disks, cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
