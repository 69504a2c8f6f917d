"""A lidar's prim moved to another path, with everything that points at it."""

from collections.abc import Iterator

from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..prims.products import PRODUCT_INPUT
from ..usd.edits import KeepUndo, Plan, layer_name, prim_spec, require_editable, reversible
from ..usd.lookup import find_prim
from ..usd.missing import stage_prims


def plan_relink(lidar: Usd.Prim, path: Sdf.Path) -> Plan:
    """Work out the lidar at this free path, with the same local transform."""
    stage, old = lidar.GetStage(), lidar.GetPath()
    layer = require_editable(stage)
    if path.HasPrefix(old):
        raise LidarError(f"{path.GetParentPath()} is a part of the lidar itself; give one of the robot's links.")
    for spec in lidar.GetPrimStack():
        if not _comes_along(lidar, spec, layer):
            raise LidarError(
                f"{old} is written at {spec.path} in {layer_name(spec.layer)}, so it cannot leave its link here. "
                "Move it there, or add a new lidar."
            )
    pointers = list(_pointers(stage, old))

    def write(keep_undo: KeepUndo) -> list[str]:
        with reversible(stage, [old, path, *(pointer.GetPrimPath() for pointer in pointers)]) as undo:
            prim_spec(stage, path)
            Sdf.CopySpec(layer, old, layer, path)
            for pointer in pointers:
                if isinstance(pointer, Usd.Relationship):
                    pointer.SetTargets([target.ReplacePrefix(old, path) for target in pointer.GetTargets()])
                else:
                    pointer.Set(str(Sdf.Path(pointer.Get()).ReplacePrefix(old, path)))
            stage.RemovePrim(old)
            if not stage.GetPrimAtPath(path):
                raise LidarError(f"{path} would lie under an inactive or unloaded prim; choose another link.")
        keep_undo(undo)
        return []

    return Plan(stage, path, write=write)


def _comes_along(lidar: Usd.Prim, spec: Sdf.PrimSpec, layer: Sdf.Layer) -> bool:
    """Whether copying the prim within `layer` keeps this opinion: it is the prim's own, or its own reference's."""
    if spec.layer == layer and spec.path.GetPrimPath() == lidar.GetPath():
        return True
    is_referenced = lidar.HasAuthoredReferences() or lidar.HasAuthoredPayloads()
    own = layer.GetPrimAtPath(lidar.GetPath())
    is_own_arc = is_referenced and own and (own.hasReferences or own.hasPayloads)
    return bool(is_own_arc and spec.layer not in lidar.GetStage().GetLayerStack())


def _pointers(stage: Usd.Stage, old: Sdf.Path) -> Iterator[Usd.Property]:
    """The properties outside the lidar that name it, or its render product."""
    for prim in stage_prims(stage.GetPseudoRoot()):
        if prim.GetPath().HasPrefix(old) or prim.IsInstanceProxy():
            continue
        for relationship in prim.GetAuthoredRelationships():
            if any(target.HasPrefix(old) for target in relationship.GetTargets()):
                yield relationship
        product = prim.GetTypeName() == "OmniGraphNode" and find_prim(stage, prim.GetAttribute(PRODUCT_INPUT).Get())
        if product and product.GetPath().HasPrefix(old):
            yield prim.GetAttribute(PRODUCT_INPUT)
