"""Applying the fixes that have one right answer."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..prims.variants import editing_lidar
from ..robot.surroundings import Surroundings
from ..usd.edits import Edit, KeepUndo, Plan, layer_name, require_editable
from ..usd.missing import stage_prims
from ..usd.stages import StageArgument, as_stage, unloaded_lidars
from .check import SURFACE_RULES, check_rule_ids, lidar_findings, stage_findings
from .context import Context, make_context
from .findings import Finding, Report
from .rule import ERROR, NOTE
from .subject import Subject
from .survey import ContextFor, Paths, Pause, can_be_fixed, full_paths, no_pause, pausing, survey_stage

_MOST_TRIES = 3  # a later fix can bring a fault back, but must not do so for ever


def fix_stage(
    stage: StageArgument,
    *,
    target: str | None = None,
    paths: Paths = None,
    rules: Collection[str] | None = None,
    isaac: str | None = None,
    ovrtx: str | None = None,
    settings: Mapping[str, Any] | None = None,
    ignore: Collection[str] = (),
) -> Edit:
    """Fix every error and warning that has one right answer, on the stage's edit target.

    With `rules`, only the findings of those rules are fixed, also if they are notes. The other options are those of
    `check_stage`. The edit has a note for each change, and for each fix that was refused.
    """
    stage = as_stage(stage)
    require_editable(stage)
    context_for = partial(make_context, target, isaac, settings, ovrtx, must_agree=True)
    view = _fixable_view(stage, stage.GetSessionLayer(), pause=no_pause)
    view.SetEditTarget(stage.GetEditTarget())
    chosen, fixer = full_paths(stage, paths), _Fixer(view, rules, ignore, Surroundings(stage))

    def write(keep_undo: KeepUndo) -> list[str]:
        """Each fix is judged on what the last one left, so the fixes cannot be worked out ahead."""
        keep_undo(fixer.undo)
        fixer.run(chosen, context_for, pause=no_pause)
        return fixer.notes + _unloaded_notes(stage)

    return Plan(stage, Sdf.Path.absoluteRootPath, write=write).apply()


def preview_fixes(
    stage: StageArgument,
    *,
    target: str | None = None,
    paths: Paths = None,
    rules: Collection[str] | None = None,
    isaac: str | None = None,
    ovrtx: str | None = None,
    settings: Mapping[str, Any] | None = None,
    ignore: Collection[str] = (),
    pause: Pause = no_pause,
) -> tuple[str, ...]:
    """List the notes that `fix_stage` would give with these options, and change no layer."""
    stage = as_stage(stage)
    context_for = partial(make_context, target, isaac, settings, ovrtx, must_agree=True)
    fixer = _Fixer(_trial_stage(stage, pause), rules, ignore, Surroundings(stage))
    fixer.run(full_paths(stage, paths), context_for, pause)
    return (*fixer.notes, *_unloaded_notes(stage))


def with_fixes_tried(
    report: Report, stage: Usd.Stage, target: str | None, isaac: str | None, ovrtx: str | None, ignore: Collection[str]
) -> Report:
    """The stage's report, in which a fix that `fix_stage` would refuse is not offered."""
    if not any(finding.repair for finding in (*report.errors, *report.warnings)):
        return report
    fixer = _Fixer(_trial_stage(stage, no_pause), None, ignore, Surroundings(stage))
    context_for = partial(make_context, target, isaac, None, ovrtx)
    fixer.run(None, context_for, no_pause)

    def tried(finding: Finding) -> Finding:
        if reason := finding.repair and fixer.refusals.get((finding.prim, finding.rule, finding.attribute)):
            return replace(finding, fix=f"{finding.fix} It cannot be done for you: {reason}", repair=None)
        return finding

    return replace(report, findings=tuple(map(tried, report.findings)))


def _trial_stage(stage: Usd.Stage, pause: Pause) -> Usd.Stage:
    """A view of what can be fixed, whose edits go to a layer of its own."""
    scratch = Sdf.Layer.CreateAnonymous()
    scratch.TransferContent(stage.GetSessionLayer() or scratch)
    layer = scratch
    if stage.GetEditTarget().GetLayer() in stage.GetLayerStack(includeSessionLayers=False):
        layer = Sdf.Layer.CreateAnonymous(layer_name(stage.GetEditTarget().GetLayer()))
        scratch.subLayerPaths.append(layer.identifier)  # so that the session's opinions outweigh it too
    trial = _fixable_view(stage, scratch, pause)
    trial.SetEditTarget(layer)
    return trial


def _fixable_view(stage: Usd.Stage, session: Sdf.Layer | None, pause: Pause) -> Usd.Stage:
    """A second view of the prims that a fix may change, so that a large stage is not surveyed again for each round."""
    fixable = filter(can_be_fixed, pausing(stage_prims(stage.GetPseudoRoot()), pause))
    mask = Usd.StagePopulationMask([prim.GetPath() for prim in fixable])
    view = Usd.Stage.OpenMasked(stage.GetRootLayer(), session, stage.GetPathResolverContext(), mask, Usd.Stage.LoadNone)
    view.MuteAndUnmuteLayers(stage.GetMutedLayers(), [])
    view.SetLoadRules(stage.GetLoadRules())
    view.ExpandPopulationMask(lambda relationship: relationship.GetName() == "orderedVars", lambda _: False)
    return view


def _unloaded_notes(stage: Usd.Stage) -> list[str]:
    return [f"{path}: not fixed: it is in a payload that is not loaded." for path in unloaded_lidars(stage)]


class _Fixer:
    def __init__(
        self,
        stage: Usd.Stage,
        rules: Collection[str] | None,
        ignore: Collection[str],
        surroundings: Surroundings,
    ) -> None:
        """`stage` is a view without scenery, and `surroundings` are those of the whole stage."""
        check_rule_ids([*(rules or ()), *ignore])
        self.notes: list[str] = []
        self.refusals: dict[tuple[str, str, str], str] = {}  # the reasons, by prim, rule and attribute
        self._stage, self._rules, self._ignore, self._surroundings = stage, rules, ignore, surroundings
        self._undos: list[Callable[[], None]] = []
        self._tries: Counter[tuple[str, str, str]] = Counter()

    def run(self, paths: Paths, context_for: ContextFor, pause: Pause) -> None:
        # A prim that gets its lidar type back then has its own faults fixed, and only a sound lidar's housing is found.
        for _ in range(_MOST_TRIES):
            applied_before = len(self._undos)
            survey = survey_stage(self._stage.GetPseudoRoot(), paths, context_for, pause)
            survey.surroundings = self._surroundings
            for finding in stage_findings(survey, SURFACE_RULES):
                self._apply(finding)
            for lidar in survey.chosen:
                pause()
                self._fix_lidar(lidar.path, survey.context)
            if len(self._undos) == applied_before:
                return

    def _fix_lidar(self, path: Sdf.Path, context: Context) -> None:
        """One fix at a time, each judged on what the last one left."""

        def look() -> list[Finding]:
            return list(lidar_findings(Subject(self._stage.GetPrimAtPath(path), context)))

        def refuse_new_errors() -> None:
            known = {old.rule for old in findings if old.severity is ERROR}
            for new in look():
                if new.severity is ERROR and not new.repair and new.rule not in known:
                    raise LidarError(f"the fix would cause another error: {new.message}")

        while True:
            findings = look()
            if not any(self._apply(finding, refuse_new_errors) for finding in findings):
                return

    def _apply(self, finding: Finding, judge: Callable[[], None] = lambda: None) -> bool:
        """Apply a finding's fix, and say whether the stage changed. `judge` raises to have the fix undone."""
        wanted = finding.severity is not NOTE if self._rules is None else finding.rule in self._rules
        fault = finding.prim, finding.rule, finding.attribute
        if finding.repair is None or not wanted or finding.rule in self._ignore or self._tries[fault] >= _MOST_TRIES:
            return False
        self._tries[fault] += 1
        was_animated = self._is_animated(finding)
        try:
            with editing_lidar(self._stage.GetPrimAtPath(finding.prim)) as undo:
                finding.repair.apply(self._stage.GetPrimAtPath(finding.prim))
                judge()
        except LidarError as error:
            self._tries[fault], self.refusals[fault] = _MOST_TRIES, str(error)
            self.notes.append(f"{finding.prim}: not fixed ({finding.rule}): {error}")
            return False
        self._undos.append(undo)
        self.notes.append(f"{finding.prim}: {finding.repair.summary} ({finding.rule})")
        if was_animated and not self._is_animated(finding):
            self.notes.append(f"{finding.prim}: Lost: the time samples of {finding.attribute}.")
        return True

    def _is_animated(self, finding: Finding) -> bool:
        attribute = finding.attribute and self._stage.GetPrimAtPath(finding.prim).GetAttribute(finding.attribute)
        return bool(attribute and attribute.GetNumTimeSamples() > 1)

    def undo(self) -> None:
        for undo in reversed(self._undos):
            undo()
