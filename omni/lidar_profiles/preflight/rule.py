"""What a rule is, and the pieces that rules are written from."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pxr import Usd

from ..core.wording import some_named
from ..prims.attributes import Attribute
from ..prims.author import change_values
from ..prims.versions import Fact
from ..prims.wording import short_name, shown
from .context import Context
from .findings import Evidence, Repair, Severity

ERROR, WARNING, NOTE = Severity


@dataclass(frozen=True)
class Problem:
    """A finding, before it has its rule and layer."""

    attribute: Attribute | str
    message: str
    fix: str
    repair: Repair | None = None
    severity: Severity | None = None  # by default the rule's
    prim: Usd.Prim | None = None  # by default the lidar


@dataclass(frozen=True)
class Rule:
    id: str
    severity: Severity  # the worst that it gives
    description: str
    check: Callable[[Any], Iterable[Problem]]
    confirmed_by: Fact | None  # where this is not known to hold, its errors are only warnings
    evidence: Evidence


LIDAR_RULES: list[Rule] = []  # each takes a Subject; fixes apply in this order
STAGE_RULES: list[Rule] = []  # each takes a Survey

_Check = TypeVar("_Check", bound=Callable[[Any], Iterable[Problem]])


def rule(
    rule_id: str,
    severity: Severity,
    rules: list[Rule] = LIDAR_RULES,
    *,
    confirmed_by: Fact | None = None,
    evidence: Evidence = Evidence.REASONED,
) -> Callable[[_Check], _Check]:
    """Register a check. Its docstring is its entry in the rule reference."""

    def register(check: _Check) -> _Check:
        description = " ".join((check.__doc__ or "").split())
        rules.append(Rule(rule_id, severity, description, check, confirmed_by, evidence))
        return check

    return register


def change(values: Mapping[Attribute, Any], remove: Iterable[str] = ()) -> Repair:
    """The repair that sets and removes attributes."""
    remove = tuple(remove)
    steps = [
        f"set {short_name(attribute.name, with_state=True)} to {shown(value)}" for attribute, value in values.items()
    ]
    steps += [f"remove {name}" for name in remove]
    return Repair(some_named(steps, 6, "; "), lambda prim: change_values(prim, values, remove))


def bug_severity(context: Context, bug: Fact, worst: Severity, *, declared: bool = False) -> Severity:
    """How much a bug matters here. `declared`: the values come from a spec."""
    if context.has(bug):
        return worst
    return WARNING if context.may_have(bug) and not declared and worst is not NOTE else NOTE
