"""What a lidar prim is, and what it can be generated from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..core.detector import LITERAL
from ..core.profile import Profile, Recipe
from ..core.provenance import Confidence, Provenance
from ..prims.raw import RawLidar
from ..prims.read import read_profile
from ..prims.record import hand_edits, read_record
from ..sensors import Spec, Value, parse_spec, spec_from_profile
from ..sensors.library import catalog_revision
from ..usd.lookup import PrimArgument
from ..usd.stages import StageArgument, as_lidar

_AS_STORED = Value(LITERAL, Provenance(Confidence.APPROXIMATION, "The stored prim", "Kept until it is corrected."))


@dataclass(frozen=True)
class Lidar:
    """What a lidar prim is, and what it can be generated from.

    A prim of ours has the spec and parameters that it was made from. Any other has a spec of its own values.
    """

    spec: Spec  # the spec that it can be generated from
    parameters: Mapping[str, Any]  # the values that were set on top of the spec
    profile: Profile  # what the runtime will play, hand edits included
    hand_edits: tuple[str, ...]  # attribute names
    compensated: bool  # whether its output has the sensor's motion taken out
    target: str  # the runtime that it was written for


def read_lidar(prim: PrimArgument, *, target: str | None = None, stage: StageArgument | None = None) -> Profile:
    """The profile of any OmniLidar, read as `target`, or by default as the runtime that it was written for."""
    return read_profile(RawLidar(as_lidar(prim, stage), target))


def inspect_lidar(prim: PrimArgument, *, stage: StageArgument | None = None) -> Lidar:
    """A lidar's spec, the parameters that it was made with, and the attributes that were edited by hand."""
    prim = as_lidar(prim, stage)
    raw = RawLidar(prim)
    profile, record = read_profile(raw), read_record(prim)
    edits = tuple(each.name for each in hand_edits(raw, record)) if record else ()
    recipe = record and record.recipe
    spec = recipe_spec(recipe) if recipe else spec_from_profile(profile)
    parameters = recipe.parameters if recipe else {}
    return Lidar(spec, parameters, profile, edits, raw["motion_compensation"] == "COMPENSATED", raw.runtime.id)


def recipe_spec(recipe: Recipe) -> Spec:
    if recipe.spec_text:
        spec = replace(parse_spec(recipe.spec_text), has_first_defaults=recipe.revision == 1)
    else:
        spec = catalog_revision(recipe.sensor, recipe.revision)
    if not recipe.predates_realistic_noise:
        return spec
    return replace(spec, values={**spec.values, "rtx_noise": _AS_STORED}, predates_realistic_noise=True)
