"""Prims that were meant to be lidars, and what is layered over those that are."""

from collections.abc import Iterator
from operator import methodcaller

from pxr import Usd

from ...core.wording import some_named
from ...prims.attributes import OUTPUT
from ...prims.legacy import CAMERA_TYPE, PHYSX_TYPE
from ...prims.variant_lidars import is_any_lidar
from ...prims.wording import short_name, shown
from ...usd.edits import layer_name
from ...usd.lookup import LIDAR_TYPE
from ..findings import Repair
from ..rule import ERROR, NOTE, STAGE_RULES, Problem, rule
from ..subject import Subject
from ..survey import Survey


@rule("no-lidar", NOTE, STAGE_RULES)
def no_lidar(survey: Survey) -> Iterator[Problem]:
    """The stage has no active lidar of any kind, and all of it could be read."""
    if not (
        survey.lidars or survey.missing or any(map(is_any_lidar, survey.prims[PHYSX_TYPE] + survey.prims[CAMERA_TYPE]))
    ):
        yield Problem("", f"The stage has no active {LIDAR_TYPE} prim.", "Create one, or activate it.")


@rule("not-a-lidar-type", ERROR, STAGE_RULES)
def not_a_lidar_type(survey: Survey) -> Iterator[Problem]:
    """A prim has a lidar's attributes but another type, as when a `def Xform` references a lidar asset."""
    for prim in survey.mistyped:
        was_lidar = any(spec.typeName == LIDAR_TYPE for spec in prim.GetPrimStack())
        yield Problem(
            "",
            f"It has a lidar's attributes, but its type is {prim.GetTypeName() or 'empty'}, so it gives no points.",
            f"Make it an {LIDAR_TYPE}. Reference a lidar asset from an untyped prim, which keeps the asset's type.",
            Repair(f"set the type to {LIDAR_TYPE}", methodcaller("SetTypeName", LIDAR_TYPE)) if was_lidar else None,
            prim=prim,
        )


@rule("asset-override", NOTE)
def asset_override(lidar: Subject) -> Iterator[Problem]:
    """A stronger layer changes values of a referenced lidar. If the stock asset works, look here first."""
    if len(lidar.prim.GetPrimStack()) < 2 or lidar.is_declared(*(attribute.key for attribute in lidar.present)):
        return
    changes = []
    for attribute in lidar.present:
        stack = lidar.prim.GetAttribute(attribute.name).GetPropertyStack(Usd.TimeCode.Default())
        specs = [spec for spec in stack if spec.HasDefaultValue()]
        if len(specs) > 1 and attribute.group != OUTPUT and specs[0].default != specs[-1].default:
            change = f"{short_name(attribute.name)} from {shown(specs[-1].default)} to {shown(specs[0].default)}"
            changes.append((attribute, f"{layer_name(specs[0].layer)} changes {change}"))
    if changes:
        message = some_named([text for _, text in changes], 4, "; ") + "."
        yield Problem(changes[0][0], message, "Remove an override to get the asset's value back.")
