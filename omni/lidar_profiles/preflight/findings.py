"""What preflight reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pxr import Usd

from ..core.wording import some_named


class Severity(StrEnum):
    ERROR = "error"  # the runtime rejects the lidar, crashes, or gives no points
    WARNING = "warning"  # it runs, but not as meant
    NOTE = "note"  # worth knowing; nothing need be wrong


class Evidence(StrEnum):
    """How well a rule's cause is confirmed. We have reproduced none on RTX."""

    CHECKER = "measured with NVIDIA's checker"
    NVIDIA = "confirmed by NVIDIA"
    SOURCE = "from NVIDIA's documentation or source"
    REPORTED = "reported by users"
    REASONED = "reasoned from the stage"


@dataclass(frozen=True)
class Repair:
    """A fix with one right answer."""

    summary: str
    apply: Callable[[Usd.Prim], Any]  # edits the finding's prim, and nothing outside it


@dataclass(frozen=True)
class Finding:
    """One problem that a rule found on a prim, and how to put it right."""

    rule: str
    severity: Severity
    prim: str
    attribute: str  # empty if the finding is about the prim as a whole
    message: str  # the value, and what the user will see happen
    fix: str
    layer: str = ""  # holds the opinion; empty for a schema default
    repair: Repair | None = None
    evidence: Evidence = Evidence.REASONED

    def as_json(self) -> dict[str, Any]:
        texts = {name: str(value) for name, value in vars(self).items() if name != "repair"}
        return texts | {"fixable": self.repair is not None}


@dataclass(frozen=True)
class Report:
    """What `check_stage` found. It is `ok` if no finding is an error."""

    findings: tuple[Finding, ...]  # the worst first
    target: str  # the runtime that the stage was checked for
    lidars: tuple[str, ...]  # the paths that were checked
    checker: str  # a sentence on whether NVIDIA's checker ran
    checked_by_nvidia: tuple[str, ...] = ()  # the lidars that NVIDIA's checker was given
    unselected_lidars: int = 0  # those checked in variants that are not selected

    @property
    def errors(self) -> list[Finding]:
        """The findings that are errors."""
        return [finding for finding in self.findings if finding.severity is Severity.ERROR]

    @property
    def warnings(self) -> list[Finding]:
        """The findings that are warnings."""
        return [finding for finding in self.findings if finding.severity is Severity.WARNING]

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return not self.errors

    def grouped(self, keeps_apart: Callable[[Finding], bool] = lambda _: False) -> list[list[Finding]]:
        """The findings in their order, with the same note on several prims in one group."""
        groups: dict[object, list[Finding]] = {}
        for number, finding in enumerate(self.findings):
            is_alone = finding.severity is not Severity.NOTE or keeps_apart(finding)
            text = f"{finding.message} {finding.fix}".replace(finding.prim, "")
            groups.setdefault(number if is_alone else (finding.rule, text), []).append(finding)
        return list(groups.values())

    def as_json(self) -> dict[str, Any]:
        return {
            "findings": [finding.as_json() for finding in self.findings],
            "target": self.target,
            "lidars": list(self.lidars),
            "unselected_lidars": self.unselected_lidars,
            "nvidia_checker": {"ran": bool(self.checked_by_nvidia), "message": self.checker},
        }


def other_prims(findings: Sequence[Finding]) -> str:
    """The prims of these findings, or the first few of them, for a sentence."""
    return some_named([finding.prim for finding in findings], 5)
