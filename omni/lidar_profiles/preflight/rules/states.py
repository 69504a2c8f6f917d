"""Emitter states."""

import math
import re
from collections.abc import Iterator

from ...prims.read import points_per_turn
from ...prims.versions import CYCLES_TEN_STATES, HOLDS_FORTY_SCANS, STATES_STICK
from ..context import DRIVE_STATES, Context
from ..findings import Evidence
from ..rule import NOTE, WARNING, Problem, rule
from ..subject import Subject

_ROI_OFF_DEG = 400
_NON_REPEATING = re.compile(r"livox|mid[-_ ]?(360|70|40)|avia|unitree", re.IGNORECASE)


@rule("state-order", WARNING)
def state_order(lidar: Subject) -> Iterator[Problem]:
    """States take turns in the alphabetical order of their names, which here is not the order of their numbers."""
    if lidar.states != sorted(lidar.states, key=lambda name: int(re.sub("[^0-9]", "", name) or 0)):
        message = f"The states fire in the order {', '.join(lidar.states[:12])}."
        yield Problem("", message, "Pad the numbers to one width: s001, s002 and so on.")


@rule("unreached-states", WARNING, evidence=Evidence.REPORTED)
def unreached_states(lidar: Subject) -> Iterator[Problem]:
    """A rotary lidar's states last longer than a turn. On Isaac Sim 6.0.1 they restart with each turn, so later ones
    never fire."""
    if lidar.is_rotary and len(lidar.states) > 1 and lidar["state_step"] and (points := points_per_turn(lidar)) >= 1:
        reached = math.ceil(min(points / lidar["state_step"], len(lidar.states)))
        if reached < len(lidar.states):
            yield Problem(
                lidar.attribute("state_step"),
                f"At {lidar['state_step']} ticks a state, a turn of {points:g} ticks reaches {reached} of the "
                f"{len(lidar.states)} states. On Isaac Sim 6.0.1 those from {lidar.states[reached]} on never fire.",
                "Shorten stateResolutionStep, or use one solid-state state for each scan.",
            )


@rule("states-stuck", WARNING, evidence=Evidence.NVIDIA)
def states_stuck(lidar: Subject) -> Iterator[Problem]:
    """Solid-state states do not advance on Isaac Sim 6.0.1 (reproduced by NVIDIA), and Isaac Sim 5.0 cycled only about
    ten. It is a note on other versions but 6.2, and while the Play driver is on. For a catalog sensor, it is a warning
    only on 6.0.1."""
    count, context = len(lidar.states), lidar.context
    if not lidar.is_rotary and count > 1 and not context.has(HOLDS_FORTY_SCANS):
        fix = "Check that two successive scans differ. For a catalog sensor, the panel's Drive in Play is a way round."
        is_stuck = context.has(STATES_STICK) if lidar.is_declared() else _sticks(count, context)
        severity = WARNING if is_stuck and not context.settings.get(DRIVE_STATES) else NOTE
        yield Problem("", states_delivered(count, lidar["state_step"], context), fix, severity=severity)


def states_delivered(count: int, step: int, context: Context) -> str:
    """What the runtime will really make of a solid-state lidar's states."""
    at_best = f"The pattern has {count} states, so it repeats after {count * step} scans at best."
    if context.may_have(STATES_STICK):
        return f"{at_best} Isaac Sim 6.0.1 repeats the first state for ever: every scan has the same rays."
    if context.has(HOLDS_FORTY_SCANS):
        return f"{at_best} Isaac Sim 6.2 was seen to cycle 40."
    if _sticks(count, context):
        return f"{at_best} Isaac Sim 5.0 was seen to cycle only about ten."
    return f"{at_best} States do not advance on Isaac Sim 6.0.1; that they do here is unconfirmed."


def _sticks(count: int, context: Context) -> bool:
    return context.may_have(STATES_STICK) or (count > 10 and context.may_have(CYCLES_TEN_STATES))


@rule("partial-roi", WARNING)
def partial_roi(lidar: Subject) -> Iterator[Problem]:
    """A region of interest needs both bounds below 400 and a state with isROIState. It never narrows the cloud."""
    parts = {
        "minAzimuthROI": lidar["roi_start_deg"] < _ROI_OFF_DEG,
        "maxAzimuthROI": lidar["roi_end_deg"] < _ROI_OFF_DEG,
        "a state with isROIState": any(lidar.column("is_roi_state", state) for state in lidar.states),
    }
    if any(parts.values()) and (missing := [name for name, given in parts.items() if not given]):
        message = f"The region of interest lacks {' and '.join(missing)}, so it has no effect."
        fix = "To narrow the field, use validStartAzimuthDeg and validEndAzimuthDeg."
        yield Problem(lidar.attribute("roi_start_deg"), message, fix)


@rule("rotary-stand-in", NOTE)
def rotary_stand_in(lidar: Subject) -> Iterator[Problem]:
    """A lidar named after a non-repeating scanner is modelled as a spinning one with fixed rings."""
    if lidar.is_rotary and (named := _NON_REPEATING.search(f"{lidar['name']} {lidar.prim.GetName()}")):
        message = f"It is named {named[0]!r} but has fixed rings, which that hardware does not draw."
        yield Problem(lidar.attribute("form"), message, "Create it from the catalog, or fit a recording.")
