"""Opening and saving stage files."""

from os.path import realpath
from pathlib import Path

from pxr import Sdf, Tf, Usd

from ..core.errors import LidarError
from ..core.files import replacing
from .anchoring import copy_for_folder
from .edits import require_stage, usd_message
from .raw import find_lidars

USD_SUFFIXES = (".usda", ".usdc", ".usd", ".usdz")
_WRITABLE_SUFFIXES = USD_SUFFIXES[:3]


def open_stage(file: str | Path) -> Usd.Stage:
    if not Path(file).is_file():
        raise LidarError(f"There is no file {file}; give the path of a USD stage.")
    if Path(file).suffix.lower() not in USD_SUFFIXES:
        raise LidarError(f"{file} is not a USD stage; its name must end in {', '.join(USD_SUFFIXES)}.")
    try:
        return Usd.Stage.Open(str(file))
    except Tf.ErrorException as error:
        raise LidarError(f"{file} cannot be read as USD: {usd_message(error)}") from error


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


def save_stage(stage: Usd.Stage, file: str | Path) -> None:
    """Replace `file` with the stage's root layer. Its relative asset paths keep pointing at the same files."""
    layer, suffix = stage.GetRootLayer(), Path(file).suffix.lower()
    if suffix not in _WRITABLE_SUFFIXES:
        raise LidarError(f"Cannot write {file}; its name must end in {', '.join(_WRITABLE_SUFFIXES)}.")
    used = (each.realPath for each in stage.GetUsedLayers() if each != layer and each.realPath)
    if (destination := realpath(file)) in map(realpath, used):
        raise LidarError(f"The stage is composed from {file}, which saving there would destroy. Choose another name.")
    # A .usd file may be text or binary; text stays text.
    arguments = {"format": "usda"} if suffix == ".usd" and _is_text(layer) else {}
    folder = Path(file).absolute().parent
    moves = layer.realPath and realpath(layer.realPath) != destination  # a link may name the same file elsewhere
    if moves and (Path(layer.realPath).parent != folder or layer.GetFileFormat().IsPackage()):
        layer = copy_for_folder(layer, folder)
    with replacing(file) as draft:
        try:
            if not layer.Export(str(draft), args=arguments):
                raise LidarError(f"USD could not write {file}.")
        except Tf.ErrorException as error:
            raise LidarError(f"Cannot write {file}: {usd_message(error)}") from error


def _is_text(layer: Sdf.Layer) -> bool:
    return bool(layer.realPath) and Sdf.FileFormat.FindById("usda").CanRead(layer.realPath)
