"""Opening and saving stage files."""

import re
from itertools import count
from os import PathLike
from os.path import abspath, isfile, realpath
from pathlib import Path
from typing import TypeAlias
from weakref import WeakKeyDictionary

from pxr import Ar, Sdf, Tf, Usd, UsdGeom

from ..core.errors import LidarError
from ..core.files import Stamp, is_same_file, replacing, stamp
from .anchoring import copy_for_file
from .edits import require_stage, usd_message
from .guard import (
    USD_SUFFIXES,
    is_lone_lidar,
    is_result,
    is_stage_file,
    mark_as_result,
    protect_assets,
    protect_scene,
    without_mark,
)
from .lookup import PrimArgument, choose_lidar, find_lidars
from .mesh_files import MESH_SUFFIXES, is_mesh_file, read_mesh_stage
from .urls import resolver_context

__all__ = ["USD_SUFFIXES", "fully_loaded", "open_stage", "save_stage", "unloaded_lidars"]

StageArgument: TypeAlias = Usd.Stage | str | PathLike[str]
_WRITABLE_SUFFIXES = USD_SUFFIXES[:3]
# A comment, or else the text and asset paths in which # and // mean nothing.
_COMMENT_OR_QUOTED = re.compile(
    rb"(#|//|/\*)|@@@.*?@@@|@[^@\n]*@"
    rb"|\"\"\"(?:[^\\]|\\.)*?\"\"\"|'''(?:[^\\]|\\.)*?'''|\"(?:[^\"\\\n]|\\.)*\"|'(?:[^'\\\n]|\\.)*'",
    re.DOTALL,
)
_stamps: WeakKeyDictionary[Usd.Stage, Stamp] = WeakKeyDictionary()  # of each stage's file, as it was read


def open_stage(file: str | Path, *, units: str | None = None, up: str | None = None) -> Usd.Stage:
    """The stage in a USD file, or a stage in memory that shows an OBJ, glTF, STL or PLY file.

    `units` and `up`, such as "mm" and "y", say how to read a mesh file. `save_stage` refuses to replace a USD file if
    another program changes it meanwhile.
    """
    if not (isinstance(file, str | PathLike) and isfile(file)):  # noqa: PTH113 (Path raises on a long name)
        raise LidarError(f"There is no file {file}; give the path of a USD stage.")
    if is_mesh_file(file):
        return read_mesh_stage(Path(file), units, up)
    if not is_stage_file(file):
        suffixes = ", ".join((*USD_SUFFIXES, *MESH_SUFFIXES))
        raise LidarError(f"{file} is not a USD stage or a mesh; its name must end in {suffixes}.")
    if units or up:
        raise LidarError(f"`units=` and `up=` are for mesh files. In {file}, set metersPerUnit and upAxis.")
    as_read = stamp(file)
    try:
        stage = Usd.Stage.Open(str(file), resolver_context(file))
    except Tf.ErrorException as error:
        raise LidarError(f"{file} cannot be read as USD: {usd_message(error)}") from error
    _stamps[stage] = as_read
    return stage


def empty_stage() -> Usd.Stage:
    """A new stage in memory, with Z up and in metres."""
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    return stage


def as_stage(stage: StageArgument) -> Usd.Stage:
    """The open stage that a user gave, or the one in the file that they named."""
    if isinstance(stage, str | PathLike):
        return open_stage(Path(stage))
    require_stage(stage)
    return stage


def as_lidar(lidar: PrimArgument | None, stage: StageArgument | None = None) -> Usd.Prim:
    """The prim that a user gave, or the lidar of `stage` that they named by its path or by the end of its path."""
    if stage is not None:
        stage = as_stage(stage)
        return keeping_its_stage(choose_lidar(stage, lidar))
    if isinstance(lidar, Usd.Prim) and lidar:
        return lidar
    raise LidarError(f"The lidar is {lidar!r}; give a prim of an open stage, or a lidar's path together with `stage=`.")


def keeping_its_stage(prim: Usd.Prim) -> Usd.Prim:
    """The same prim, whose stage now stays open for as long as the caller holds the prim."""
    prim._open_stage = prim.GetStage()  # USD's own reference from a prim to its stage is weak
    return prim


def fully_loaded(stage: Usd.Stage) -> Usd.Stage:
    """The stage itself, or a second view of its layers with every payload loaded."""
    require_stage(stage)
    if stage.GetLoadRules().IsLoadedWithAllDescendants(Sdf.Path.absoluteRootPath):
        return stage
    loaded = Usd.Stage.Open(stage.GetRootLayer(), stage.GetSessionLayer(), stage.GetPathResolverContext())
    loaded.MuteAndUnmuteLayers(stage.GetMutedLayers(), [])
    return loaded


def unloaded_lidars(stage: Usd.Stage) -> list[Sdf.Path]:
    """Those in payloads that are not loaded, where they cannot be edited."""
    loaded = fully_loaded(stage)
    paths = (prim.GetPath() for prim in find_lidars(loaded)) if loaded is not stage else ()
    return [path for path in paths if not ((prim := stage.GetPrimAtPath(path)) and prim.IsLoaded())]


def save_stage(stage: StageArgument, file: str | Path, *, force: bool = False, as_result: bool = True) -> list[str]:
    """Write the stage's root layer to `file`, so that its asset paths keep their meaning. Returns notes.

    It replaces the stage's own file or an earlier result, and a lone lidar replaces a lone lidar. Any other file needs
    `force`, and a file that the stage uses is never replaced. Turn `as_result` off for work that cannot be made again,
    so that no later save takes it for a result.
    """
    layer = (stage := as_stage(stage)).GetRootLayer()
    if Path(file).suffix.lower() not in _WRITABLE_SUFFIXES:
        raise LidarError(f"Cannot write {file}; its name must end in {', '.join(_WRITABLE_SUFFIXES)}.")
    if layer.realPath and realpath(layer.realPath) == realpath(file):
        return _save_in_place(stage, file, as_result)
    protect_assets(file, stage)
    if layer.realPath and (layer.GetFileFormat().IsPackage() or not _stays_in_folder(layer, file)):
        with Ar.ResolverContextBinder(stage.GetPathResolverContext()):
            layer = copy_for_file(layer, file)
    with replacing(file) as draft:
        _export(layer, draft, file, as_text=_is_text(stage.GetRootLayer()))
        if not force:
            if Path(file).is_file() and Path(file).read_bytes() == draft.read_bytes():
                return []  # such as an unmarked result of the same command
            protect_scene(file, from_asset=is_lone_lidar(layer))
        if as_result and not is_lone_lidar(layer):
            mark_as_result(draft)
    return []


def _save_in_place(stage: Usd.Stage, file: str | Path, as_result: bool) -> list[str]:
    layer, is_text = stage.GetRootLayer(), _is_text(stage.GetRootLayer())
    as_read = _stamps.get(stage, stamp(file))
    if not layer.dirty and as_read == stamp(file):
        return []
    original, copy = Path(file).read_bytes() if Path(file).is_file() else b"", None
    text = without_mark(original) if is_text else b""
    has_comments = any(match[1] for match in _COMMENT_OR_QUOTED.finditer(text, 1))  # after the # of #usda
    if has_comments and Sdf.Layer.OpenAsAnonymous(str(file)).ExportToString() == layer.ExportToString():
        return []
    try:
        with replacing(file, as_of=as_read) as draft:
            _export(layer, draft, file, as_text=is_text)
            if as_result and is_result(original):  # a user's own scene never becomes a result
                mark_as_result(draft)
            if has_comments:
                names = (Path(f"{realpath(file)}.orig{number if number > 1 else ''}") for number in count(1))
                with replacing(copy := next(name for name in names if not name.exists())) as copy_draft:
                    copy_draft.write_bytes(original)
    except LidarError:
        if copy:
            copy.unlink(missing_ok=True)
        raise
    _stamps[stage] = stamp(file)
    return [f"USD does not keep comments, so the original is kept as {copy}."] if copy else []


def _stays_in_folder(layer: Sdf.Layer, file: str | Path) -> bool:
    folder = Path(layer.realPath).parent
    return Path(abspath(file)).parent == folder and is_same_file(Path(realpath(file)).parent, folder)  # noqa: PTH100


def _export(layer: Sdf.Layer, draft: Path, file: str | Path, *, as_text: bool) -> None:
    # A .usd file may be text or binary; text stays text.
    arguments = {"format": "usda"} if as_text and draft.suffix.lower() == ".usd" else {}
    try:
        if not layer.Export(str(draft), args=arguments):
            raise LidarError(f"USD could not write {file}.")
    except Tf.ErrorException as error:
        # The first error ends with the system's reason. Dozens more follow from it.
        cause = usd_message(Tf.ErrorException(*error.args[:1])).rpartition(": ")[2]
        raise LidarError(f"Cannot write {file}: {cause}. Choose another path.") from error


def _is_text(layer: Sdf.Layer) -> bool:
    return bool(layer.realPath) and Sdf.FileFormat.FindById("usda").CanRead(layer.realPath)
