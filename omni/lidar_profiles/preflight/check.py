"""Running the rules, and then NVIDIA's checker."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pxr import Usd

from ..core.errors import LidarError, suggest
from ..prims.author import strongest_opinion
from ..prims.variant_lidars import unselected_lidars
from ..usd.edits import layer_name
from ..usd.stages import StageArgument, as_stage, fully_loaded
from .context import Context, make_context
from .findings import Finding, Report, Severity
from .nvidia import NVIDIA_RULE, Referee
from .rule import ERROR, NOTE, WARNING, Problem, Rule
from .rules import LIDAR_RULES, SCENE_RULES, STAGE_RULES, VARIANT_RULES
from .subject import Subject, UnknownValueError
from .survey import ContextFor, Paths, Pause, Survey, full_paths, no_pause, survey_stage

SURFACE_RULES = tuple(rule.id for rule in SCENE_RULES)  # about the scene, not a lidar


def check_stage(
    stage: StageArgument,
    *,
    target: str | None = None,
    paths: Paths = None,
    isaac: str | None = None,
    ovrtx: str | None = None,
    settings: Mapping[str, Any] | None = None,
    ignore: Collection[str] = (),
    pause: Pause = no_pause,
) -> Report:
    """Check every lidar, or those at or below `paths`, and change nothing.

    The runtime is `target`, or the one that a version implies, or else the one that the lidars were written for.
    `isaac` and `ovrtx` are versions, and `settings` are Kit settings by path, where they are known. `ignore` names
    rules to leave out of the report. An application's `pause` is called often; it may wait, or raise to cancel.
    """
    check_rule_ids(ignore)
    context_for = partial(make_context, target, isaac, settings, ovrtx)
    loaded = fully_loaded(as_stage(stage))  # its prims live only as long as it does
    survey = survey_stage(loaded.GetPseudoRoot(), full_paths(loaded, paths), context_for, pause)
    lidars, referee, found = survey.chosen, Referee(survey.context), []
    for lidar in lidars:
        pause()
        found += (own := list(lidar_findings(lidar)))
        found += referee.judge(lidar, own)
    found += stage_findings(survey, ignore)
    in_variants, variant_count = _variant_findings(survey, context_for)
    found = [finding for finding in found + in_variants if finding.rule not in ignore]
    found.sort(key=lambda finding: list(Severity).index(finding.severity))
    checked = tuple(str(lidar.path) for lidar in lidars)
    return Report(tuple(found), survey.context.runtime.id, checked, referee.summary, referee.judged, variant_count)


def cautions(stage: Usd.Stage, path: str | None = None, *, ignore: Collection[str] = (), **options: Any) -> list[str]:
    """What someone who has just added or changed a lidar should hear: its errors and warnings, and what may crash.

    Without a path, they are those of the whole stage, and each names its prim.
    """
    findings = check_stage(stage, paths=[path] if path else None, ignore=[*SURFACE_RULES, *ignore], **options).findings
    urgent = (finding for finding in findings if finding.severity is not NOTE or finding.rule == "mixed-scan-rates")
    return [f"{'' if path else f'{finding.prim}: '}{finding.message} {finding.fix}" for finding in urgent]


def check_rule_ids(rule_ids: Collection[str]) -> None:
    known = {NVIDIA_RULE, *(rule.id for rule in (*LIDAR_RULES, *STAGE_RULES))}
    for rule_id in set(rule_ids) - known:
        raise LidarError(f"There is no rule {rule_id!r}. {suggest(rule_id, known)}")


def require_sound(prim: Usd.Prim, target: str) -> None:
    """Raise if our rules find an error in this lidar."""
    for finding in lidar_findings(Subject(prim, make_context(target, None, None))):
        if finding.severity is ERROR:
            raise LidarError(f"The lidar would not work: {finding.message} {finding.fix}")


def lidar_findings(lidar: Subject) -> Iterator[Finding]:
    """Where the runtime is a guess, what another guess would not warn of is only a note."""
    views = [Subject(lidar.prim, Context(other, None, lidar.context.settings)) for other in lidar.context.others]
    warned = [{finding.rule for finding in _own_findings(view) if finding.severity is not NOTE} for view in views]
    for finding in _own_findings(lidar):
        if finding.severity is WARNING and not all(finding.rule in rules for rules in warned):
            doubt = f"That holds on {lidar.runtime.id}, but nothing here names a runtime; give `target=`."
            finding = replace(finding, severity=NOTE, message=f"{finding.message} {doubt}")
        yield finding


def _own_findings(lidar: Subject) -> Iterator[Finding]:
    for rule in LIDAR_RULES:
        if (lidar.is_foreign or not lidar.is_core) and rule.id != "wrong-runtime":
            continue
        problems = []
        # Values may be anything. A rule stops at the first one that could not be read.
        with np.errstate(all="ignore"), suppress(UnknownValueError):
            for problem in rule.check(lidar):
                problems.append(replace(problem, repair=None) if lidar.missing else problem)
        if rule.confirmed_by and not lidar.context.has(rule.confirmed_by):
            doubt = f"That is known of other runtimes, and unconfirmed on {lidar.runtime.id}."
            problems = [
                replace(problem, severity=WARNING, message=f"{problem.message} {doubt}") for problem in problems
            ]
        yield from (_finding(rule, problem, lidar.prim) for problem in problems)


def stage_findings(survey: Survey, ignore: Collection[str], rules: Sequence[Rule] = STAGE_RULES) -> list[Finding]:
    root, found = survey.stage.GetPseudoRoot(), []
    foreign = {path for path, lidar in survey.lidars.items() if lidar.is_foreign}
    for rule in (rule for rule in rules if rule.id not in ignore):
        survey.pause()
        with np.errstate(all="ignore"):  # values may be anything
            problems = list(rule.check(survey))
        for problem in problems:
            path = (problem.prim or root).GetPath()
            if survey.is_chosen(path) and foreign.isdisjoint(path.GetPrefixes()):
                found.append(_finding(rule, problem, root))
    return found


def _variant_findings(survey: Survey, context_for: ContextFor) -> tuple[list[Finding], int]:
    """Those of the lidars in variants that are not selected, and how many such lidars there are."""
    found, count, reported = [], 0, {asset.asset for asset in survey.missing}
    try:
        for place, prim in unselected_lidars(survey.stage, survey.with_variants):
            if not survey.is_chosen(prim.GetPath()):
                continue
            inside = survey_stage(
                prim, None, lambda own: survey.context if survey.lidars else context_for(own), survey.pause
            )
            inside.missing = [asset for asset in inside.missing if asset.asset not in reported]
            reported |= {asset.asset for asset in inside.missing}
            own = stage_findings(inside, (), VARIANT_RULES)
            for lidar in inside.lidars.values():
                findings = list(lidar_findings(lidar))
                findings += Referee(inside.context).judge(lidar, findings)
                own += [finding for finding in findings if finding.severity is not NOTE]  # or each variant repeats them
            found += [_in_variant(finding, place) for finding in own]
            count += 1
    except LidarError as error:
        found.append(Finding("missing-asset", NOTE, "/", "", "Some variants were not checked.", str(error)))
    return found, count


def _in_variant(finding: Finding, place: str) -> Finding:
    fix = f"{finding.fix} Select that variant first." if finding.repair else finding.fix
    message = f"This variant is not selected. {finding.message}"
    return replace(finding, prim=place, message=message, fix=fix, repair=None)


def _finding(rule: Rule, problem: Problem, subject: Usd.Prim) -> Finding:
    prim = problem.prim or subject
    name = problem.attribute if isinstance(problem.attribute, str) else problem.attribute.name
    specs = [strongest_opinion(prim, name)] if name else prim.GetPrimStack()
    if name and (relationship := prim.GetRelationship(name)):
        specs = relationship.GetPropertyStack(Usd.TimeCode.Default())
    layer = layer_name(specs[0].layer) if specs and specs[0] and not prim.IsPseudoRoot() else ""
    severity = problem.severity or rule.severity
    fix, repair = problem.fix, problem.repair
    if repair and prim.IsInstanceProxy():
        fix, repair = f"{fix} It is inside an instance, so fix the asset that it comes from.", None
    return Finding(rule.id, severity, str(prim.GetPath()), name, problem.message, fix, layer, repair, rule.evidence)
