"""Changes to a lidar in place, ours or not."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pxr import Usd

from ..core.corrections import corrections_since
from ..core.errors import LidarError
from ..core.forms import in_form
from ..core.profile import FORM, Profile, Recipe
from ..core.wording import some_named
from ..prims.attributes import PATTERN, Attribute
from ..prims.author import change_values
from ..prims.encode import AttributeValues, by_attribute
from ..prims.raw import RawLidar
from ..prims.read import read_profile, unread
from ..prims.record import Record, fingerprints, hand_edits, read_record, record_of
from ..prims.variants import editing_lidar
from ..prims.wording import short_name
from ..prims.write import encode_onto, rewrite, unit_of, write_record
from ..sensors import Spec, build_profile, catalog_spec, merge_parameters, spec_from_profile
from ..usd.edits import Edit, KeepUndo, Plan
from ..usd.lookup import PrimArgument
from ..usd.stages import StageArgument, as_lidar
from .inspection import recipe_spec


class HandEditError(LidarError):
    """The change would overwrite attributes that were edited by hand."""


def update_lidar(
    prim: PrimArgument,
    parameters: Mapping[str, Any],
    *,
    overwrite_edits: bool = False,
    correct: bool = False,
    stage: StageArgument | None = None,
) -> Edit:
    """Generate the lidar again with these parameters changed; None resets one. Nothing else changes.

    Attributes edited by hand are kept. If the change needs them it is refused, unless `overwrite_edits` is set,
    which restores them all. `correct` also takes up the corrections that the catalog has had since.
    """
    return plan_update(as_lidar(prim, stage), parameters, overwrite_edits=overwrite_edits, correct=correct).apply()


def plan_update(
    prim: Usd.Prim, parameters: Mapping[str, Any], *, overwrite_edits: bool = False, correct: bool = False
) -> Plan:
    """Work out which attributes the changed parameters give other values."""
    raw = RawLidar(prim)
    record = read_record(prim)
    if record is None or record.recipe is None:
        return _plan_as_found(raw, record, parameters)
    recipe = record.recipe
    spec = _corrected_spec(recipe) if correct else recipe_spec(recipe)
    profile = build_profile(spec, merge_parameters(spec, recipe.parameters, parameters))
    playable, values, notes = encode_onto(raw, profile, raw.runtime)
    units = _changed_units(raw, record.written, values)
    if units and not correct:  # another release may have written the same recipe a little differently
        _, unchanged, _ = encode_onto(raw, build_profile(spec, recipe.parameters), raw.runtime)
        units &= _changed_units(raw, fingerprints(unchanged), values)
    edited = hand_edits(raw, record)
    # A value that is asked for must arrive, even where the recipe has it already.
    asked = (attribute for attribute in edited if any(f"_{attribute.key}".endswith(f"_{name}") for name in parameters))
    units |= set(map(unit_of, edited if overwrite_edits else asked))
    if not overwrite_edits and (conflicts := [attribute for attribute in edited if unit_of(attribute) in units]):
        raise HandEditError(
            f"This change would overwrite what was edited by hand on {prim.GetPath()}: {_listed(conflicts)}. "
            "Nothing was changed. Allow it with `overwrite_edits=True`, or edit those attributes yourself."
        )
    if edited:
        notes.append(f"Hand edits {'overwritten' if overwrite_edits else 'kept'}: {_listed(edited)}.")
    if correct:
        notes += corrections_since(recipe) or ["The catalog has no correction for it."]
    written = _written(raw, record.written, values, units)
    record = record_of(playable, profile.recipe, written, raw.runtime)
    return _plan_rewrite(raw, values, units, record, notes, is_all_ours=not edited)


def set_representation(
    prim: PrimArgument, form: str, *, target: str | None = None, stage: StageArgument | None = None
) -> Edit:
    """Make the lidar "rotary" or "solid-state", with the same rays."""
    return plan_representation(as_lidar(prim, stage), form, target).apply()


def plan_representation(prim: Usd.Prim, form: str, target: str | None) -> Plan:
    """Work out the pattern's attributes in the other form."""
    raw, form = RawLidar(prim, target), FORM.parse(form)
    record, profile = read_record(prim), read_profile(raw)
    if form == profile.form:
        return Plan(prim.GetStage(), prim.GetPath(), [f"It is already {form}."])
    # Its recipe gives the other form exactly, where the prim's rounded values give it only nearly.
    source = _regenerated(raw, record)
    converted, notes = in_form(source or profile, form)
    playable, values, forced = encode_onto(raw, converted, raw.runtime)
    if record:
        recipe = record.recipe and replace(record.recipe, parameters={**record.recipe.parameters, "form": form})
        written = dict(record.written)
        if source or recipe is None or not _has_edited_pattern(raw, record):  # hand edits must go on counting as such
            written = _written(raw, written, values, {PATTERN})
        record = replace(record, recipe=recipe, written=written, provenance=playable.provenance)
    return _plan_rewrite(raw, values, {PATTERN}, record, [*unread(raw), *notes, *forced])


def set_motion_compensation(prim: PrimArgument, compensated: bool, *, stage: StageArgument | None = None) -> Edit:
    """Choose between points with the sensor's motion removed, and raw points as hardware gives them."""
    lidar, state = as_lidar(prim, stage), "COMPENSATED" if compensated else "NONCOMPENSATED"
    values = by_attribute({"motion_compensation": state}, RawLidar(lidar).runtime)

    def write(keep_undo: KeepUndo) -> list[str]:
        with editing_lidar(lidar) as undo:
            change_values(lidar, values)
        keep_undo(undo)
        return []

    return Plan(lidar.GetStage(), lidar.GetPath(), write=write).apply()


def _corrected_spec(recipe: Recipe) -> Spec:
    if recipe.spec_text:
        return recipe_spec(replace(recipe, predates_realistic_noise=False))
    return catalog_spec(recipe.sensor)


def _plan_as_found(raw: RawLidar, record: Record | None, parameters: Mapping[str, Any]) -> Plan:
    """Without a recipe, the prim's own values are the spec, and only what the parameters change is written."""
    found = read_profile(raw)
    spec = spec_from_profile(found)
    _, unchanged, _ = encode_onto(raw, build_profile(spec), raw.runtime)
    playable, values, notes = encode_onto(raw, build_profile(spec, parameters), raw.runtime)
    units = _changed_units(raw, fingerprints(unchanged), values)
    record = record and record_of(playable, None, fingerprints(values), raw.runtime)
    return _plan_rewrite(raw, values, units, record, [*unread(raw), *notes] if PATTERN in units else [])


def _regenerated(raw: RawLidar, record: Record | None) -> Profile | None:
    """The recipe's profile in its native form, if the recipe still gives exactly this prim's pattern."""
    if record is None or record.recipe is None or _has_edited_pattern(raw, record):
        return None
    spec, parameters = recipe_spec(record.recipe), record.recipe.parameters
    _, values, _ = encode_onto(raw, build_profile(spec, parameters), raw.runtime)
    if PATTERN in _changed_units(raw, record.written, values):
        return None
    return build_profile(spec, {**parameters, "form": None})


def _has_edited_pattern(raw: RawLidar, record: Record) -> bool:
    return any(attribute.group == PATTERN for attribute in hand_edits(raw, record))


def _changed_units(raw: RawLidar, before: Mapping[str, str], values: AttributeValues) -> set[str]:
    after = fingerprints(values)
    return {
        unit_of(attribute)
        for attribute in (*raw.attributes(), *values)
        if before.get(attribute.name) != after.get(attribute.name)
    }


def _written(raw: RawLidar, before: Mapping[str, str], values: AttributeValues, units: set[str]) -> dict[str, str]:
    """The fingerprints of what we have written, once `units` have these values."""
    replaced = {attribute.name for attribute in raw.attributes() if unit_of(attribute) in units}
    after = fingerprints({attribute: value for attribute, value in values.items() if unit_of(attribute) in units})
    return {name: mark for name, mark in before.items() if name in after or name not in replaced} | after


def _plan_rewrite(
    raw: RawLidar,
    values: AttributeValues,
    units: set[str],
    record: Record | None,
    notes: list[str],
    *,
    is_all_ours: bool = False,
) -> Plan:
    stage, path = raw.prim.GetStage(), raw.prim.GetPath()
    if not units and record == read_record(raw.prim):
        raw.require_known()
        return Plan(stage, path, notes)

    def write(keep_undo: KeepUndo) -> list[str]:
        with editing_lidar(raw.prim) as undo:
            more_notes = rewrite(raw, values, units)
            if record:
                write_record(stage.GetPrimAtPath(path), record)
            if not is_all_ours:  # values that were kept may clash with the change
                read_profile(RawLidar(stage.GetPrimAtPath(path), raw.runtime.id))
        keep_undo(undo)
        return more_notes

    return Plan(stage, path, notes, write)


def _listed(attributes: list[Attribute]) -> str:
    return some_named([short_name(attribute.name) for attribute in attributes], 6)
