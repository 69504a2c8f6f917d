"""The render product that a lidar carries, with one render variable for each output."""

import re
from collections.abc import Sequence

from pxr import Sdf, Usd

from ..core.parameter import Parameter
from ..usd.edits import prim_spec, set_value
from .runtimes import GENERIC_MODEL_OUTPUT, METADATA, POINT_CLOUD, Runtime

PRODUCT_NAME = "RenderedOutputs"
PRODUCT_INPUT = "inputs:renderProductPath"  # a graph node keeps a product's path there, as text
# Isaac Sim 6 reads the output level from here when it makes a product of its own.
REPLICATOR_LEVEL = "_replicator:rendervar:GenericModelOutput:channels"
# Isaac Sim 6.0.1 takes over a product of this size instead of making its own, and needs GenericModelOutput in it.
ADOPTED_RESOLUTION = (1280, 720)
OUTPUT_LEVELS = ("NONE", "BASIC", "EXTRA", "FULL")
OUTPUT_LEVEL = "BASIC"  # the lowest that has channel and emitter ids

_OUTPUT = Parameter("output", "Output", str, choices=(GENERIC_MODEL_OUTPUT, POINT_CLOUD, METADATA))
_SCOPE_NAME = "SupportedOutputs"
_PRIM_NAMES = {GENERIC_MODEL_OUTPUT: "RtxSensorGmo"}
_CHANNELS = {
    GENERIC_MODEL_OUTPUT: [OUTPUT_LEVEL],
    POINT_CLOUD: ["Coordinates", "Intensity", "TimeOffsetNs", "EmitterId", "ChannelId", "EchoId"],
}
_MORE_CHANNELS = ("TickId", "TickState", "MaterialId", "ObjectId", "HitNormal", "Velocity", "Counts", "Flags")
_KNOWN_CHANNELS = {
    GENERIC_MODEL_OUTPUT: OUTPUT_LEVELS,
    POINT_CLOUD: (*_CHANNELS[POINT_CLOUD], *_MORE_CHANNELS),
}


def choose_outputs(outputs: Sequence[str] | None, runtime: Runtime) -> tuple[list[str], list[str]]:
    """Those of `outputs` that the runtime can fill, and a note on each that it cannot."""
    wanted = dict.fromkeys(map(_OUTPUT.parse, runtime.default_outputs if outputs is None else outputs))
    notes = [
        f"{runtime.id} has no {name} output, so it was left out." for name in wanted if name not in runtime.outputs
    ]
    return [name for name in wanted if name in runtime.outputs], notes


def define_product(stage: Usd.Stage, lidar: Sdf.Path, outputs: Sequence[str], runtime: Runtime) -> None:
    product_path = lidar.AppendChild(PRODUCT_NAME)
    product = define(stage, product_path, "RenderProduct")
    adoptable = GENERIC_MODEL_OUTPUT in outputs or GENERIC_MODEL_OUTPUT not in runtime.outputs
    set_value(product, "resolution", "int2", ADOPTED_RESOLUTION if adoptable else (128, 128))
    scope_path = product_path.AppendChild(_SCOPE_NAME)
    define(stage, scope_path, "Scope")
    _relate(stage, product, "camera", [lidar])
    _relate(stage, product, "orderedVars", [define_variable(stage, scope_path, name, runtime) for name in outputs])


def define_variable(stage: Usd.Stage, parent: Sdf.Path, output: str, runtime: Runtime) -> Sdf.Path:
    path = parent.AppendChild(_PRIM_NAMES.get(output, output))
    variable = define(stage, path, "RenderVar")
    set_value(variable, "sourceName", "string", output)
    if runtime.channels_type and output in _CHANNELS:
        set_value(variable, "channels", runtime.channels_type, _CHANNELS[output])
    return path


def define(stage: Usd.Stage, path: Sdf.Path, type_name: str) -> Sdf.PrimSpec:
    spec = prim_spec(stage, path)
    spec.specifier, spec.typeName = Sdf.SpecifierDef, type_name
    return spec


def _relate(stage: Usd.Stage, spec: Sdf.PrimSpec, name: str, targets: Sequence[Sdf.Path]) -> None:
    mapped = [stage.GetEditTarget().MapToSpecPath(path).StripAllVariantSelections() for path in targets]
    Sdf.RelationshipSpec(spec, name, custom=False).targetPathList.explicitItems = mapped


def targets(prim: Usd.Prim, name: str) -> list[Sdf.Path]:
    relationship = prim.GetRelationship(name)
    return list(relationship.GetTargets()) if relationship else []


def variables(product: Usd.Prim) -> list[Usd.Prim]:
    prims = map(product.GetStage().GetPrimAtPath, targets(product, "orderedVars"))
    return [prim for prim in prims if prim and prim.GetTypeName() == "RenderVar"]


def source_name(variable: Usd.Prim) -> str:
    return str(variable.GetAttribute("sourceName").Get())


def channel_faults(variable: Usd.Prim, runtime: Runtime) -> tuple[str, list[str]]:
    """The type of the variable's channels if it is wrong, and the names among them that its output lacks."""
    channels, known = variable.GetAttribute("channels"), _KNOWN_CHANNELS.get(source_name(variable))
    if not (runtime.channels_type and known and channels and channels.Get() is not None):
        return "", []
    type_name = str(channels.GetTypeName())
    return type_name * (type_name != runtime.channels_type), [name for name in _names(channels) if name not in known]


def retype_channels(variable: Usd.Prim, runtime: Runtime) -> None:
    names = _names(variable.GetAttribute("channels"))
    set_value(prim_spec(variable.GetStage(), variable.GetPath()), "channels", runtime.channels_type, names)


def highest_level(value: object) -> str:
    """The highest output level that an attribute's value names, or an empty text if it names none."""
    return next((level for level in reversed(OUTPUT_LEVELS) if level in re.findall(r"\w+", str(value))), "")


def set_output_level(lidar: Usd.Prim, level: str, runtime: Runtime) -> None:
    """Ask for this level where Isaac Sim 6 reads it: on the lidar, and on the render variables below it."""
    stage = lidar.GetStage()
    set_value(prim_spec(stage, lidar.GetPath()), REPLICATOR_LEVEL, "string[]", [level])
    for prim in list(Usd.PrimRange(lidar)):
        if prim.GetTypeName() == "RenderVar" and source_name(prim) == GENERIC_MODEL_OUTPUT:
            set_value(prim_spec(stage, prim.GetPath()), "channels", runtime.channels_type, [level])


def adapt_product(product: Usd.Prim, runtime: Runtime, outputs: Sequence[str]) -> list[str]:
    """List only variables that the runtime can fill, `outputs` among them. Returns what changed."""
    stage, notes = product.GetStage(), []
    kept = {each.GetPath(): source_name(each) for each in variables(product) if source_name(each) in runtime.outputs}
    for path in targets(product, "orderedVars"):
        if path not in kept:
            notes.append(f"The render variable {path.name} is no longer listed: {runtime.id} cannot fill it.")
    for needed in [name for name in outputs if name not in kept.values()]:
        scope_path = product.GetPath().AppendChild(_SCOPE_NAME)
        define(stage, scope_path, "Scope")
        kept[define_variable(stage, scope_path, needed, runtime)] = needed
        notes.append(f"A {needed} render variable was added.")
    if notes:
        product.CreateRelationship("orderedVars", custom=False).SetTargets(list(kept))
    return notes


def _names(channels: Usd.Attribute) -> list[str]:
    value = channels.Get()
    return list(map(str, value)) if channels.GetTypeName().isArray else [str(value)]
