"""Schemas and attribute names."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from operator import methodcaller

from ...core.errors import LidarError
from ...usd.attributes import CORE_API, FIRST_STATE, OVRTX, REQUIRED_COLUMNS, SENSOR, STATE, STATE_API, Attribute
from ...usd.raw import applied_schemas
from ...usd.runtimes import RUNTIMES, Runtime
from ...usd.translate import translated
from ...usd.wording import short_name, shown
from ..findings import Repair
from ..rule import ERROR, NOTE, WARNING, Problem, change, rule
from ..subject import Subject, cast

# Legacy JSON keys whose nearest spelling is another attribute than the one that they mean.
_JSON_NAMES = {
    "minreflectancerange": "minreflectionrangem",
    "startazimuthdeg": "validstartazimuthdeg",
    "endazimuthdeg": "validendazimuthdeg",
    "upelevationdeg": "",
    "downelevationdeg": "",
    "emitterstatecount": "",
}
_UNITS = "m|[numck]m|ft|in|deg|m?rad|s|[num]s|sec|[km]?hz|rpm|[mk]?w|percent|pct"
_UNIT = re.compile(rf"(?:(?<=_)|(?<=[a-z])(?=[A-Z]))(?i:{_UNITS})$|(?:[ckm]m|rad|rpm)$")  # as a name's last word
_OTHER_MODELS = (SENSOR + "LidarWpm:",)


@rule("wrong-runtime", ERROR)
def wrong_runtime(lidar: Subject) -> Iterator[Problem]:
    """The lidar is written for ovrtx and checked for Kit, or the reverse. Its rates, channels, outputs and axes all
    differ, so no other rule is applied to it."""
    if lidar.is_foreign:
        own, runtime = lidar.written_for(lidar.runtime).id, lidar.runtime.id
        message = f"It is written for {own}; {runtime} ignores its rates, and reads its axes and channels differently."
        yield Problem("", message, f"Check it with --target {own}, or convert it with --target {runtime}.")


@rule("missing-schema", ERROR)
def missing_schema(lidar: Subject) -> Iterator[Problem]:
    """The prim lacks OmniSensorGenericLidarCoreAPI, without which Isaac Sim 5.1 and 6.0 refuse it."""
    if CORE_API not in applied_schemas(lidar.prim):
        message = f"{CORE_API} is not applied, so Isaac Sim does not take the prim for a lidar."
        yield Problem("", message, f"Apply {CORE_API}.", _applying(CORE_API))


@rule("state-not-applied", WARNING)
def state_not_applied(lidar: Subject) -> Iterator[Problem]:
    """An emitter state has attributes but its API schema is not applied, so it never fires."""
    named = {_state_of(name): name for name in lidar.authored if name.startswith(STATE)}
    for state in sorted(named.keys() - set(lidar.states)):
        schema = f"{STATE_API}:{state}"
        # Unless both it and s001 are whole, it is more likely a misspelling of s001 than a second state.
        is_whole = all(lidar.is_authored(key, each) for key in REQUIRED_COLUMNS for each in (state, FIRST_STATE))
        repair = _applying(schema) if is_whole else None
        message = f"State {state} has attributes but no {schema}, so they are ignored."
        yield Problem(named[state], message, f"Apply {schema}. The built-in first state is {FIRST_STATE}.", repair)


@rule("other-runtime", WARNING)
def other_runtime(lidar: Subject) -> Iterator[Problem]:
    """An attribute belongs to another runtime and is ignored here. Beside this runtime's own, it is only a note."""
    for name in _unknown(lidar):
        owners = _owners(name)
        if not owners:
            continue
        source = RUNTIMES[owners[0].runtimes[0]]
        meant = translated(lidar, owners[0])
        missing = {each: value for each, value in meant.items() if each.name not in lidar.authored}
        found = (
            f"{short_name(name)} = {shown(lidar.authored[name])} belongs to {source.id}; {lidar.runtime.id} ignores it"
        )
        if not missing:
            yield Problem(name, f"{found}.", "Nothing is lost by removing it.", change({}, [name]), NOTE)
            continue
        defaults = " and ".join(f"{short_name(each.name)} = {shown(each.default)}" for each in missing)
        # Between Kit and ovrtx the axes and channel numbers differ too, which only a conversion puts right.
        repair = change(missing, [name]) if OVRTX not in (source.id, lidar.runtime.id) else None
        fix = f"Author {' and '.join(short_name(each.name) for each in missing)}, or convert it to {lidar.runtime.id}."
        yield Problem(name, f"{found} and uses the default {defaults}.", fix, repair)


@rule("unknown-attribute", WARNING)
def unknown_attribute(lidar: Subject) -> Iterator[Problem]:
    """An attribute is misspelt or in the wrong namespace. It is ignored without a word, and the default applies."""
    for name in _unknown(lidar):
        state = _state_of(name) if name.startswith(STATE) else FIRST_STATE
        if _owners(name) or state not in lidar.states or name.startswith(_OTHER_MODELS):
            continue
        known = _by_short_name(lidar.runtime, state)
        leaf = short_name(name).lower()
        if "sensor:" not in name.lower() and (leaf not in known or leaf in ("roi", "bank", "params")):
            continue  # the user's own
        ignored = f"{name} = {shown(lidar.authored[name])} is no {lidar.runtime.id} attribute and is ignored"
        leaf = _JSON_NAMES.get(leaf, leaf)
        close = [leaf] if leaf in known else get_close_matches(leaf, known, n=2, cutoff=0.8)
        if not close:
            yield Problem(name, f"{ignored}.", "Remove it, or move it out of the omni:sensor namespace.")
            continue
        meant = known[close[0]]
        value = cast(lidar.authored[name], meant)
        free = meant.name not in lidar.authored
        renames = free and not _has_other_unit(name, meant.name)
        repair = change({meant: value}, [name]) if renames and value is not None and len(close) == 1 else None
        by_hand = f"Put the value that you mean in {meant.name}, in that attribute's unit, and remove this."
        fix = f"Rename it to {meant.name}." if renames else by_hand
        message = f"{ignored}; {short_name(meant.name)} is meant, which is {shown(lidar.value(meant))}."
        yield Problem(name, message, fix, repair)


def _has_other_unit(name: str, meant: str) -> bool:
    given, wanted = (_UNIT.search(each) for each in (name, meant))
    # Angles whose names have no unit are in degrees.
    return bool(given and given[0].lower() != (wanted[0].lower() if wanted else "deg"))


@rule("model-identity", ERROR)
def model_identity(lidar: Subject) -> Iterator[Problem]:
    """modelName does not select the generic core, or modelVersion is dotted on ovrtx, which rejects that."""
    name, version = lidar.attribute("model_name"), lidar.attribute("model_version")
    if lidar["model_name"] != name.default:
        message = f"modelName is {lidar['model_name']!r}, so the generic lidar core may not be the model that runs."
        yield Problem(name, message, f'Set it to "{name.default}"; a product goes in marketName.', severity=WARNING)
    if lidar.runtime.id == OVRTX and not (lidar["model_version"] == "latest" or lidar["model_version"].isdigit()):
        message = f"modelVersion is {lidar['model_version']!r}; ovrtx rejects the sensor unless it is whole or latest."
        yield Problem(version, message, 'Set it to "latest".', change({version: version.default}))


@rule("unreadable-record", WARNING)
def unreadable_record(lidar: Subject) -> Iterator[Problem]:
    """The record of the prim's sensor and parameters is damaged, or comes from a newer release."""
    if isinstance(lidar.record, LidarError):
        message = "The lidar runs, but its sensor and parameters cannot be read or edited."
        yield Problem("", message, str(lidar.record))


def _applying(schema: str) -> Repair:
    return Repair(f"apply {schema}", methodcaller("AddAppliedSchema", schema))


def _state_of(name: str) -> str:
    return name.removeprefix(STATE).rpartition(":")[0] or FIRST_STATE


def _unknown(lidar: Subject) -> list[str]:
    return sorted(lidar.authored.keys() - {each.name for each in lidar.present})


@cache
def _by_short_name(runtime: Runtime, state: str) -> dict[str, Attribute]:
    attributes = (*runtime.attributes.values(), *runtime.state_attributes(state).values())
    return {short_name(each.name).lower(): each for each in attributes}


def _owners(name: str) -> list[Attribute]:
    """The attributes of that name in any runtime."""
    if not name.startswith(SENSOR):
        return []
    state = _state_of(name)
    tables = (each.state_attributes(state) if name.startswith(STATE) else each.attributes for each in RUNTIMES.values())
    return [each for table in tables for each in table.values() if each.name == name]
