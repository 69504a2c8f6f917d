"""A dataset's folder. Everything is written under a draft name and then renamed, so it appears whole or not at all."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..core.errors import LidarError, require
from ..core.files import local_file
from ..core.version import __version__
from ..core.wording import some_named
from ..formats.writer import Files, json_bytes
from .checksums import Checksum, Checksums, replace_safely
from .description import FORMAT_VERSION, OLDER_FORMATS
from .frame_maker import EncodedFrame, FrameMaker, Sweep
from .outputs import Output
from .plan import SPOOL, UNKNOWN, Names, ResumePlan, make_plan
from .records import read_json

DESCRIPTION_FILE, DRAFTS, _LOCK = "capture.json", ".lidar-drafts", ".lidar-lock"
SCENES, SCENES_FILE = "scenes", "scenes.json"  # in a set of scenes
_ELSEWHERE = "Choose a new or empty folder."
_WITHOUT_CHECKSUMS = 1  # the first format


class OtherDatasetError(LidarError):
    """A folder holds a dataset of another stage, or with other options."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a folder for this run alone, with an empty folder for drafts in it. Disk errors become a LidarError."""
    filelock = require("filelock", "scan")
    with _naming_disk_errors(path):
        path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(path / _LOCK, timeout=0.2).acquire()  # the system lifts it when a process dies
        except filelock.Timeout:
            raise LidarError(
                f"Another run is writing to {path}. Wait for it to end, or choose another folder."
            ) from None
        with lock:
            shutil.rmtree(path / DRAFTS, ignore_errors=True)  # what a killed run left
            try:
                (path / DRAFTS).mkdir()
                yield
            finally:
                shutil.rmtree(path / DRAFTS, ignore_errors=True)


@contextmanager
def _naming_disk_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LidarError(
            f"Cannot write to {path}: {error.strerror or error}. Finished frames are kept: put that right and run "
            "again to resume, or choose another folder."
        ) from error


class Folder:
    """Write to it inside `claimed`, between `begin` and `finish`."""

    def __init__(
        self,
        path: str | Path,
        description: dict[str, Any],
        maker: FrameMaker,
        outputs: Sequence[Output],
        keep_edits: bool,
    ) -> None:
        self.path, self.names = local_file(path).absolute(), Names(maker)
        self.drafts, self.notes, self.restored = self.path / DRAFTS, list[str](), list[str]()
        self._maker, self._outputs, self._keep_edits = maker, outputs, keep_edits
        self._description = json.loads(json.dumps(description))  # as it reads back

    @contextmanager
    def claimed(self, frames: int, pause: Callable[[], None]) -> Iterator[ResumePlan]:
        """Hold the folder for this run alone. Disk errors inside become a LidarError."""
        with _naming_disk_errors(self.path):
            if self.path.is_dir():
                self._found(frames)  # so that a folder that is refused does not even get a lock file
        with locked(self.path):
            self._checksums = Checksums(self.path)
            self._plan = self._make_plan(frames, pause)
            try:
                yield self._plan
            finally:
                with suppress(OSError):  # the disk may be full; files without a row are made again
                    self._checksums.sync()

    def begin(self) -> None:
        plan, recorded = self._plan, self._checksums.of
        self._declare(complete=False)
        if not plan.was_whole:  # the outputs will differ, and a file without a row may be replaced
            outdated = {name for output in plan.outputs for name in output.names}
            for name in [name for name in recorded if name.partition("/")[0] in outdated]:
                if name in plan.short or name in plan.edited:
                    recorded[name] = UNKNOWN
                else:
                    del recorded[name]
                    plan.sound.discard(name)
        self._checksums.rewrite(self.drafts)

    def finish(self) -> None:
        self._checksums.sync()
        self._checksums.of = {
            name: checksum
            for name, checksum in self._checksums.of.items()
            if checksum != UNKNOWN and not name.startswith(SPOOL)
        }
        shutil.rmtree(self.path / SPOOL, ignore_errors=True)
        self._declare(complete=True, checksums=self._checksums.rewrite(self.drafts))

    def require_same_build(self, encoded: EncodedFrame) -> None:
        """A finished frame, made again, has to come out the same."""
        for name, parts in self._files(encoded).items():
            if self._checksums.of.get(name) != Checksum.of(parts):
                raise self.other_build(name)

    def add(self, encoded: EncodedFrame) -> EncodedFrame:
        (draft := self.drafts / "-".join(map(str, encoded.sweep))).mkdir()
        written = {}
        for name, parts in self._files(encoded).items():
            written[name] = Checksum.of(parts)
            self._require_as_recorded(name, written[name])
            with (draft / name.rpartition("/")[2]).open("wb") as file:
                file.writelines(parts)
        folder = (self.path / next(iter(written))).parent
        if folder.exists():  # a frame that lost a file gets only that file back
            for name, checksum in written.items():
                self._settle(draft / name.rpartition("/")[2], name, checksum)
            shutil.rmtree(draft)
            return encoded
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)
        for name, checksum in written.items():
            self._record(name, checksum)
        return encoded

    def add_output(self, write: Callable[[Path], Mapping[Path, Checksum] | None]) -> None:
        """`write` fills an empty folder, whose files then go to the same places in the dataset. Users' files stay."""
        self._checksums.sync()
        (draft := self.drafts / "output").mkdir()
        known = write(draft) or {}
        for file in sorted(path for path in draft.rglob("*") if path.is_file()):
            name, checksum = file.relative_to(draft).as_posix(), known.get(file) or Checksum.of_file(file)
            if not self._plan.edited:  # it may have been made from an edited frame
                self._require_as_recorded(name, checksum)
            self._settle(file, name, checksum)
        shutil.rmtree(draft)

    def frame(self, lidar: int, frame: int) -> Path:
        return self.path / self.names.frame(Sweep(lidar, frame))

    def _files(self, encoded: EncodedFrame) -> Files:
        """By their paths in the dataset."""
        if encoded.refusal:
            return {self.names.refusal(encoded.sweep.frame): [json_bytes(encoded.refusal)]}
        return {f"{self.names.frame(encoded.sweep)}/{name}": parts for name, parts in encoded.files.items()}

    def _settle(self, draft: Path, name: str, checksum: Checksum) -> None:
        plan, file = self._plan, self.path / name
        if name in plan.sound:
            return
        there = Checksum.of_file(file) if file.is_file() else None
        if there and name in plan.short and there != Checksum.of_file(draft, there.size):
            plan.edited.add(name)  # it is not merely cut off
            self._require_no_edits()
        if name in plan.edited or there == checksum:
            self._checksums.add(name, checksum)
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(file)
        self._record(name, checksum)

    def _record(self, name: str, checksum: Checksum) -> None:
        if name in self._checksums.of and not name.startswith(SPOOL):
            self.restored.append(name)
        self._checksums.add(name, checksum)

    def _declare(self, complete: bool, **more: Any) -> None:
        progress = {"format": FORMAT_VERSION, "frames": self._plan.frames, "complete": complete, **more}
        (draft := self.drafts / DESCRIPTION_FILE).write_bytes(json_bytes(progress | self._description))
        replace_safely(draft, self.path / DESCRIPTION_FILE)

    def _make_plan(self, frames: int, pause: Callable[[], None]) -> ResumePlan:
        found = self._found(frames)
        if found.get("format") == _WITHOUT_CHECKSUMS:
            self.notes.append(f"Format {found['format']} has no checksums, so the files' content was not checked.")
            return ResumePlan(found["frames"])
        self._plan = make_plan(self.path, found, frames, self._maker, self._outputs, self._checksums, pause)
        self._require_no_edits()
        if found.get("format") in OLDER_FORMATS and self._plan.has_work:
            raise self._older_format(found["format"])
        if found and self._plan.has_work and found.get("version") != __version__:
            raise LidarError(
                f"{self.path} was written by release {found.get('version')}, and this is {__version__}. "
                "Go on with that release, or capture into a new folder."
            )
        return self._plan

    def _require_no_edits(self) -> None:
        if self._plan.edited and not self._keep_edits:
            raise edits_error(self.path, sorted(self._plan.edited))

    def _require_as_recorded(self, name: str, checksum: Checksum) -> None:
        if self._checksums.of.get(name, UNKNOWN) not in (checksum, UNKNOWN):
            raise self.other_build(name)

    def other_build(self, name: str) -> LidarError:
        return LidarError(
            f"{name} comes out differently now than when {self.path} was begun: this is another build of "
            "omni.lidar_profiles or its libraries, or another kind of processor. Go on where the dataset was begun, or "
            "capture into a new folder."
        )

    def _older_format(self, version: int) -> LidarError:
        return LidarError(
            f"{self.path} holds a dataset of format {version}, from an earlier release. {OLDER_FORMATS[version]}, so "
            "new frames would not match the old ones. The dataset still reads as before. Capture into a new folder, or "
            "go on with the release that wrote it."
        )

    def _found(self, frames: int) -> dict[str, Any]:
        """The folder's capture.json; nothing for a new folder. Refuses one that holds anything but this dataset."""
        if not (file := self.path / DESCRIPTION_FILE).exists():
            require_empty(self.path)
            return {}
        found = read_json(file)
        is_known = found.get("format") in (FORMAT_VERSION, *OLDER_FORMATS) and isinstance(found.get("frames"), int)
        if not (is_known and isinstance(found.get("options"), dict)):
            raise LidarError(f"{file} is not in this release's format, {FORMAT_VERSION}, or an older one. {_ELSEWHERE}")
        changes = self._changes(found)
        is_cut_short = found["format"] == _WITHOUT_CHECKSUMS and not self._seems_whole(found, frames)
        if found["format"] in OLDER_FORMATS and (changes or is_cut_short):
            raise self._older_format(found["format"])
        if changes:
            raise OtherDatasetError(f"{self.path} holds another dataset: {'; '.join(changes)}. {_ELSEWHERE}")
        return found

    def _changes(self, found: dict[str, Any]) -> list[str]:
        theirs, ours = ({"seed": about.get("seed"), **about["options"]} for about in (found, self._description))
        if found["format"] in OLDER_FORMATS and self._maker.options.layout == "auto":
            ours["layout"] = theirs.get("layout")  # a sensor's default may be another by now
        changes = [
            f"{name} was {theirs.get(name)}, not {ours.get(name)}"
            for name in ours | theirs
            if theirs.get(name) != ours.get(name)
        ]
        parts = {"stage": "the stage has", "lidar": "the lidar has", "lidars": "the lidars have"}
        if found["format"] in OLDER_FORMATS:
            # The stage holds the lidar's prim. Both are described with more values by now.
            is_same = (found.get("stage") or {}).get("sha256") == self._description["stage"]["sha256"]
            return changes if is_same else [*changes, "the stage has changed"]
        return changes + [
            f"{who} changed" for key, who in parts.items() if found.get(key) != self._description.get(key)
        ]

    def _seems_whole(self, found: dict[str, Any], frames: int) -> bool:
        """For a format without checksums."""
        gated = set(self.names.refused(self.path))
        names = [name for frame in set(range(found["frames"])) - gated for name in self.names.files(Sweep(0, frame))]
        names += ["bag/bag_0.mcap", "bag/metadata.yaml"] if "mcap" in self._maker.formats else []
        return (
            bool(found.get("complete"))
            and frames <= found["frames"]
            and all(map(Path.is_file, map(self.path.joinpath, names)))
        )


def require_empty(path: Path) -> None:
    """For a folder with no capture.json. Hidden files may stay."""
    names = sorted(file.name for file in path.iterdir() if not file.name.startswith("."))
    if names and DESCRIPTION_FILE not in names:  # which another run may have written just now
        raise LidarError(f"{path} holds {names[0]} and no capture.json. {_ELSEWHERE}")


def read_refusals(path: Path) -> dict[int, str]:
    """By frame, why the gate refused it."""
    return {frame: read_json(path / Names.refusal(frame)).get("reason", "") for frame in Names.refused(path)}


def edits_error(path: Path, names: Sequence[str]) -> LidarError:
    return LidarError(
        f"In {path}, these files are damaged or were edited: {some_named(names)}. Move them away and run again to "
        "restore them, or give `keep_edits=True` to leave them as they are."
    )
