"""A folder with several scenes. Each is a whole dataset below scenes/, and their layouts are joined at the top."""

import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import pairwise
from os.path import isdir
from pathlib import Path
from typing import Any

from ..core.errors import LidarError
from ..core.wording import some_named
from ..formats.writer import json_bytes
from .checksums import CHECKSUMS_FILE, Checksum, Checksums
from .description import FORMAT_VERSION
from .folder import DESCRIPTION_FILE, DRAFTS, SCENES, SCENES_FILE, edits_error
from .layouts.joining import JOINS, MINI_SCENES, SceneFolder
from .records import read_json


def scene_descriptions(root: Path) -> dict[str, Any]:
    """Each scene's capture.json by its name, in the order of their numbers."""
    found = {file.parent.name: read_json(file) for file in root.glob(f"{SCENES}/*/{DESCRIPTION_FILE}")}
    return dict(sorted(found.items(), key=lambda item: scene_number(item[1])))


def scene_number(description: Mapping[str, Any]) -> int:
    return description.get("options", {}).get("scene", 0)


def is_scene_set(root: Path) -> bool:
    """A capture.json at the top is a dataset's, unless a run ended just after making that one the first scene."""
    if not isdir(root):  # noqa: PTH112 (Path's raises on too long a name)
        return False
    described = scene_descriptions(root)
    if (root / DESCRIPTION_FILE).exists():
        return bool(described) and read_json(root / DESCRIPTION_FILE) in described.values()
    return bool(described) or (root / SCENES_FILE).exists()


def make_first_scene(root: Path, name: str) -> None:
    """A finished dataset becomes the first scene of a set. Joining then removes its files from the top."""
    for file in (*Checksums(root).of, DESCRIPTION_FILE):
        _link(root / file, root / DRAFTS / name / file)
    shutil.copyfile(
        root / CHECKSUMS_FILE, root / DRAFTS / name / CHECKSUMS_FILE
    )  # rows are added to the top's in place
    (root / SCENES).mkdir(exist_ok=True)
    (root / DRAFTS / name).rename(root / SCENES / name)


def join_scenes(root: Path, keep_edits: bool, pause: Callable[[], None]) -> list[str]:
    """Bring the layouts and the list of scenes at the top up to date. Users' own files there stay. Returns notes."""
    described, draft = scene_descriptions(root), root / DRAFTS / "joined"
    scenes = [
        SceneFolder(scene_number(about), name, root / SCENES / name, Checksums(root / SCENES / name).of)
        for name, about in described.items()
        if about.get("complete")
    ]
    if twice := [one.name for one, other in pairwise(scenes) if one.number == other.number]:
        raise LidarError(f"Two scenes in {root} have the number of {twice[0]}. Remove the one that was copied there.")
    formats = described[scenes[0].name]["options"]["formats"]
    wanted: dict[str, tuple[Path, Checksum]] = {}
    draft.mkdir()
    for layout in filter(formats.__contains__, JOINS):
        (draft / layout).mkdir()
        links = JOINS[layout](scenes, draft / layout)
        wanted |= {name: (scene.folder / own, scene.files[own]) for name, scene, own in links}
    listed = [{"name": scene.name, "number": scene.number, "split": scene.split} for scene in scenes]
    (draft / SCENES_FILE).write_bytes(json_bytes({"format": FORMAT_VERSION, "scenes": listed}))
    for file in filter(Path.is_file, draft.rglob("*")):
        wanted[file.relative_to(draft).as_posix()] = (file, Checksum.of_file(file))

    notes = []
    if edited := _publish(root, wanted, keep_edits, pause):
        notes.append(f"These files are not as they were written, and are left so: {some_named(edited)}.")
    if unfinished := [name for name, about in described.items() if not about.get("complete")]:
        notes.append(f"These scenes are not finished, and are left out until they are: {some_named(unfinished)}.")
    if "nuscenes" in formats and scenes[-1].number >= MINI_SCENES:
        notes.append(f"nuScenes' v1.0-mini holds the first {MINI_SCENES} scenes, and v1.0-trainval holds all.")
    return notes


def _publish(
    root: Path, wanted: Mapping[str, tuple[Path, Checksum]], keep_edits: bool, pause: Callable[[], None]
) -> list[str]:
    """Give the top these files, and take away those that it had before. Returns those that a user has edited."""
    checksums, outdated, edited = Checksums(root), list[str](), list[str]()
    for name in sorted(wanted.keys() | checksums.of.keys()):
        pause()
        source, checksum = wanted.get(name, (None, None))
        if not (file := root / name).is_file():
            outdated.append(name)
        elif source and source.is_file() and file.samefile(source):
            continue
        elif (there := Checksum.of_file(file)) != checksum:
            (outdated if there == checksums.of.get(name) else edited).append(name)
    if edited and not keep_edits:
        raise edits_error(root, edited)
    for name in outdated:
        if name in wanted:
            _link(wanted[name][0], draft := root / DRAFTS / "file")
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(root / name)
            checksums.add(name, wanted[name][1])
        else:
            (root / name).unlink(missing_ok=True)
            with suppress(OSError):  # up to the first folder that is not empty
                os.removedirs((root / name).parent)
    checksums.sync()
    checksums.of = {name: checksum for name, (_, checksum) in wanted.items()}
    checksums.rewrite(root / DRAFTS)
    return edited


def _link(source: Path, file: Path) -> None:
    """A hard link takes no space. Some disks have none."""
    if not source.is_file():
        raise LidarError(f"{source} is missing. Run the capture of its scene again, to restore it.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    try:
        file.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, file)
