"""A capture's folder. Everything is written under a draft name and then renamed, so it appears whole or not at all."""

import json
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import LidarError
from ..core.files import local_file
from .cloud_files import read_ply
from .frames import Made, json_bytes
from .skew import missing_motion_key

_DRAFTS, _LOCK, _REFUSED = ".lidar-drafts", ".lidar-lock", "refused"
_ELSEWHERE = "Choose a new or empty folder."
_RESTORE = "Delete that file and run the same capture again to restore it."


class Folder:
    """Use it inside `claimed`."""

    def __init__(self, path: Path, description: dict[str, Any]) -> None:
        self.path, self._drafts = path, path / _DRAFTS
        self._description = json.loads(json.dumps(description))  # as it reads back

    def frame(self, index: int) -> Path:
        return self.path / f"frame_{index:06d}"

    def begun(self) -> dict[int, set[str] | None]:
        """By frame, the names in its folder, or None if it was refused."""
        written = {each: self._names(each) for each in _numbers(self.path, r"frame_(\d{6})")}
        return written | dict.fromkeys(self.refusals())

    def _names(self, index: int) -> set[str]:
        return {each.name for each in self.frame(index).iterdir()} if self.frame(index).exists() else set()

    def refusals(self) -> dict[int, str]:
        numbers = sorted(_numbers(self.path / _REFUSED, r"frame_(\d{6})\.json"))
        return {each: read_json(self._refusal(each))["reason"] for each in numbers}

    def _refusal(self, index: int) -> Path:
        return self.path / _REFUSED / f"frame_{index:06d}.json"

    def add(self, made: Made) -> Made:
        if made.files is None:
            (self.path / _REFUSED).mkdir(exist_ok=True)
            self._write_json(self._refusal(made.index), made.record)
            return made
        # A frame that lost a file gets only that file back, as users may have edited the others.
        with self.drafting(self.frame(made.index)) as draft:
            for name in made.files.keys() - self._names(made.index):
                with (draft / name).open("wb") as file:
                    file.writelines(made.files[name])
        return made

    @contextmanager
    def drafting(self, destination: Path) -> Iterator[Path]:
        """An empty folder, which becomes `destination` on success. Files that users put there stay."""
        (draft := self._drafts / destination.name).mkdir()
        yield draft
        if not destination.exists():
            draft.rename(destination)
            return
        for file in sorted(draft.iterdir()):  # capture.json says "incomplete" until the last is in place
            file.replace(destination / file.name)

    def declare(self, frames: int, complete: bool) -> None:
        progress = {"format": self._description["format"], "frames": frames, "complete": complete}
        self._write_json(self.path / "capture.json", progress | self._description)

    def _write_json(self, file: Path, document: Any) -> None:
        (draft := self._drafts / file.name).write_bytes(json_bytes(document))
        draft.replace(file)

    def check(self) -> dict[str, Any]:
        """Refuse a folder that holds anything but this capture. Returns its capture.json, if it has one."""
        if not (file := self.path / "capture.json").exists():
            names = sorted(each.name for each in self.path.iterdir() if not each.name.startswith("."))
            if names and names != ["capture.json"]:  # which another run may have written just now
                raise LidarError(f"{self.path} holds {names[0]} and no capture.json. {_ELSEWHERE}")
            return {}
        found = read_json(file)
        if found.get("format") != self._description["format"] or not isinstance(found.get("options"), dict):
            raise LidarError(f"{file} is not in this release's format, {self._description['format']}. {_ELSEWHERE}")
        theirs, ours = ({"seed": each.get("seed"), **each["options"]} for each in (found, self._description))
        changes = [
            f"{name} was {theirs.get(name)}, not {ours[name]}" for name in ours if theirs.get(name) != ours[name]
        ]
        changes += [
            f"the {name} has changed" for name in ("stage", "lidar") if found.get(name) != self._description[name]
        ]
        if changes:
            raise LidarError(f"{self.path} holds another capture: {'; '.join(changes)}. {_ELSEWHERE}")
        return found


@contextmanager
def claimed(path: str | Path, description: dict[str, Any]) -> Iterator[Folder]:
    """The folder, for this run alone. Disk errors inside become a LidarError."""
    folder = Folder(local_file(path).absolute(), description)
    drafts = folder.path / _DRAFTS
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        if not (folder.path / _LOCK).exists():
            folder.check()  # so that someone else's folder does not even get a lock file
        with _locked(folder.path):
            shutil.rmtree(drafts, ignore_errors=True)  # what a killed run left
            drafts.mkdir()
            try:
                yield folder
            finally:
                shutil.rmtree(drafts, ignore_errors=True)
    except OSError as error:
        raise LidarError(
            f"Cannot write to {path}: {error.strerror or error}. Finished frames are kept: put that right and run "
            "again to resume, or choose another folder."
        ) from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """SQLite has the standard library's one portable file lock. The system lifts it when a process dies."""
    if not (folder / _LOCK).exists():  # closing the file would lift a lock that another thread holds
        (folder / _LOCK).touch()
    with closing(sqlite3.connect(folder / _LOCK, timeout=0.2)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise OSError(f"it cannot be locked ({error})") from error
            raise LidarError(
                f"Another run is writing to {folder}. Wait for it to end, or choose another folder."
            ) from None
        yield


def _numbers(folder: Path, pattern: str) -> Iterator[int]:
    return (int(match[1]) for each in folder.glob("frame_*") if (match := re.fullmatch(pattern, each.name)))


def read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise LidarError(f"{file} cannot be read as a capture's record: {error}") from error


@dataclass(frozen=True, eq=False)
class Frame:
    points: NDArray[np.void]  # with the fields of lidar.ply
    record: dict[str, Any]  # lidar.json
    calibration: dict[str, Any] | None  # camera.json

    @property
    def xyz(self) -> NDArray[np.float32]:
        return np.column_stack([self.points[axis] for axis in "xyz"])


def read_frame(folder: str | Path) -> Frame:
    """One frame of a capture, such as "drive/frame_000003"."""
    record, camera = read_json(Path(folder, "lidar.json")), Path(folder, "camera.json")
    lacking = [key for key in ("frame", "time_s", "pose", "points") if key not in record]
    if key := lacking[0] if lacking else missing_motion_key(record):
        raise LidarError(f"lidar.json in {folder} has no `{key}`. {_RESTORE}")
    try:
        points = read_ply(Path(folder, "lidar.ply"))
        if len(points) != record["points"]:
            raise ValueError(f"it has {len(points):,} points, and lidar.json says {record['points']}")
    except (OSError, ValueError) as error:
        raise LidarError(f"lidar.ply in {folder} is damaged or was saved again: {error}. {_RESTORE}") from error
    return Frame(points, record, read_json(camera) if camera.exists() else None)
