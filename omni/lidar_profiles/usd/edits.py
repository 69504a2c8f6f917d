"""Edits on a stage's current edit target that apply whole or not at all, and can be undone exactly."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from pxr import Sdf, Tf, Usd, Vt

from ..core.errors import LidarError
from ..core.wording import brief
from .lookup import nearest_prim

_UNIFORM = ("xformOpOrder", "resolution", "sourceName")
_NUMERIC_ARRAYS = {"float[]": (Vt.FloatArray, np.float32), "uint[]": (Vt.UIntArray, np.uint32)}


KeepUndo = Callable[[Callable[[], None]], object]  # takes the function that undoes one write


@dataclass(frozen=True)
class Edit:
    """An edit that has been made. If its stage was given as a path, `save_stage(edit.stage, file)` saves it."""

    stage: Usd.Stage  # the stage that was edited
    path: Sdf.Path  # of the lidar, or the root for an edit of the whole stage
    notes: tuple[str, ...]  # for the user: what had to change, or was kept
    undo: Callable[[], None]  # restores the layer exactly


@dataclass(frozen=True)
class Plan:
    """An edit that has been worked out by reading the stage. Apply it before anything else changes the stage."""

    stage: Usd.Stage
    path: Sdf.Path
    notes: Sequence[str] = ()
    write: Callable[[KeepUndo], Sequence[str]] = lambda _: ()  # returns the notes that only writing can give
    former_path: Sdf.Path | None = None  # where the prim is now, if the edit moves it to `path`

    def apply(self) -> Edit:
        """Write all of it, or raise and leave the layer as it was."""
        with ExitStack() as undos:
            notes = (*self.notes, *self.write(undos.callback))
            return Edit(self.stage, self.path, notes, undos.pop_all().close)


@contextmanager
def reversible(stage: Usd.Stage, paths: Iterable[Sdf.Path]) -> Iterator[Callable[[], None]]:
    """Yield the function that undoes what the block does at and below `paths`. An exception undoes it at once."""
    layer = require_editable(stage)
    spec_paths = [_spec_path(stage, path) for path in paths]
    before = Sdf.Layer.CreateAnonymous()
    existing = [path for path in spec_paths if layer.GetObjectAtPath(path)]
    for path in existing:
        Sdf.CreatePrimInLayer(before, path)
        Sdf.CopySpec(layer, path, before, path)
    missing = {prefix for path in spec_paths for prefix in path.GetPrefixes() if not layer.GetObjectAtPath(prefix)}

    def undo() -> None:
        with Sdf.ChangeBlock():
            for path in sorted(missing, reverse=True):  # children first
                # An ancestor that we made stays if something else has since been put under it.
                if (spec := layer.GetPrimAtPath(path)) and (path in spec_paths or not spec.nameChildren):
                    _remove(layer, path)
            for path in existing:
                Sdf.CreatePrimInLayer(layer, path)
                Sdf.CopySpec(before, path, layer, path)

    try:
        yield undo
    except BaseException as error:
        undo()
        if isinstance(error, Tf.ErrorException):
            raise LidarError(f"USD refused the edit, and nothing was changed: {usd_message(error)}") from error
        raise


def require_stage(stage: object) -> None:
    if isinstance(stage, str | PathLike):
        raise LidarError(f"{str(stage)!r} is a path; give an open stage, from open_stage.")
    if stage is None or (isinstance(stage, Usd.Stage) and not stage):
        raise LidarError("There is no stage, or it has been closed; open or create one first.")
    if not isinstance(stage, Usd.Stage):
        raise LidarError(f"The stage is {brief(repr(stage))}; give an open stage, or the path of a USD file.")


def require_editable(stage: Usd.Stage) -> Sdf.Layer:
    """The layer that edits go to."""
    require_stage(stage)
    layer = stage.GetEditTarget().GetLayer()
    if not layer or not layer.permissionToEdit or stage.IsLayerMuted(layer.identifier):
        name = layer_name(layer) if layer else "to edit"
        raise LidarError(f"The layer {name} is locked or muted. Unlock it, or author in another layer.")
    return layer


def prim_spec(stage: Usd.Stage, path: Sdf.Path) -> Sdf.PrimSpec:
    """The edit target's spec for the prim at `path`, made as an `over` if it is missing."""
    target = stage.GetEditTarget()
    return Sdf.CreatePrimInLayer(target.GetLayer(), target.MapToSpecPath(path))


def set_value(spec: Sdf.PrimSpec, name: str, type_name: str, value: Any) -> None:
    value_type = Sdf.ValueTypeNames.Find(type_name)
    attribute = spec.attributes.get(name)
    if attribute is None:
        attribute = Sdf.AttributeSpec(
            spec, name, value_type, Sdf.VariabilityUniform if name in _UNIFORM else Sdf.VariabilityVarying
        )
    else:
        attribute.ClearInfo("timeSamples")
        attribute.SetInfo("typeName", type_name)
    if type_name in _NUMERIC_ARRAYS and not isinstance(value, Sdf.ValueBlock):
        array_type, element_type = _NUMERIC_ARRAYS[type_name]
        value = array_type.FromNumpy(np.ascontiguousarray(value, dtype=element_type))
    elif isinstance(value, tuple | list):
        value = value_type.type.pythonClass(value)
    attribute.default = value


def layer_name(layer: Sdf.Layer) -> str:
    return layer.GetDisplayName() or "(unsaved)"


def usd_message(error: Tf.ErrorException) -> str:
    """USD's own words, without its source locations."""
    return " ".join(getattr(each, "commentary", str(each)).strip() for each in error.args)


def _spec_path(stage: Usd.Stage, path: Sdf.Path) -> Sdf.Path:
    nearest = nearest_prim(stage, path)
    if nearest.IsInstanceProxy() or nearest.IsInPrototype() or (nearest.IsInstance() and nearest.GetPath() != path):
        raise LidarError(
            f"{path} is inside an instance, which cannot be edited. Open the asset that it comes from, or turn off "
            "Instanceable on its ancestor."
        )
    spec_path = stage.GetEditTarget().MapToSpecPath(path)
    if spec_path.isEmpty:
        raise LidarError(f"The current edit target does not reach {path}; author in a layer of the stage itself.")
    return spec_path


def _remove(layer: Sdf.Layer, path: Sdf.Path) -> None:
    parent = layer.GetPrimAtPath(path.GetParentPath())
    if not path.IsPrimVariantSelectionPath():
        del parent.nameChildren[path.name]
        return
    set_name, variant = path.GetVariantSelection()
    variants = parent.variantSets[set_name]
    variants.RemoveVariant(variants.variants[variant])
    if not variants.variants:
        del parent.variantSets[set_name]
        parent.variantSetNameList.Erase(set_name)
