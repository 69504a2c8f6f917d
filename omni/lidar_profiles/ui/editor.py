"""The panel's edits, in the order in which they were asked for. Each reads over many frames, and writes in one."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple

from pxr import Usd

from ..api import Edit
from ..core.errors import LidarError
from ..core.steps import Steps, finish
from .edits import Request

if TYPE_CHECKING:
    from .state import State

JOB = "edit"  # among `State.running_jobs`
_SLOW_S = 0.5
_STARTS_IN_STEPS = 2

# It gets a function that returns the edit's notes, or raises the reason why the edit was refused.
OnEnd = Callable[[Callable[[], Sequence[str]]], None]


class _Waiting(NamedTuple):
    steps: Steps[Sequence[str]]
    on_end: OnEnd
    asked_at: float


class Editor:
    def __init__(self, state: State) -> None:
        self._state = state
        self._queue: deque[_Waiting] = deque()
        self._is_due = False
        self.is_slow = False  # enough so for the user to be told

    @property
    def is_busy(self) -> bool:
        return bool(self._queue)

    def run(self, request: Request, on_end: OnEnd) -> None:
        """A quick edit is over when this returns."""
        self._queue.append(_Waiting(self._steps(request, self._state.host.stage()), on_end, time.perf_counter()))
        self._state.running_jobs.add(JOB)
        if not self._is_due:
            self._advance()

    def cancel(self) -> None:
        """None of the waiting edits has written anything."""
        cancelled: Future[Sequence[str]] = Future()
        cancelled.set_exception(LidarError("Cancelled. Nothing was changed."))
        while self._queue:
            self._end(cancelled)

    def _advance(self) -> None:
        self._is_due, state = True, self._state
        outcome: Future[Sequence[str]] = Future()
        try:
            for _ in state.frame_time.steps_for(self):
                if state.is_destroyed or outcome.done() or not self._queue:
                    break
                try:
                    next(self._queue[0].steps)
                except StopIteration as end:
                    outcome.set_result(end.value)
                except Exception as error:
                    outcome.set_exception(error)
            if outcome.done():
                self._end(outcome)
        finally:
            self._is_due = self.is_busy and not self._state.is_destroyed
            if self._is_due:
                self._state.host.next_frame(self._advance)
                self._note_slowness()

    def _note_slowness(self) -> None:
        if not self.is_slow and time.perf_counter() - self._queue[0].asked_at > _SLOW_S:
            self.is_slow = True
            self._state.changed()

    def _end(self, outcome: Future[Sequence[str]]) -> None:
        ended = self._queue.popleft()
        if not self._queue:
            self.is_slow = False
            self._state.running_jobs.discard(JOB)
        self._state.changed()
        ended.on_end(outcome.result)

    def _steps(self, request: Request, stage: Usd.Stage | None) -> Steps[Sequence[str]]:
        edit = yield from self._on_a_steady_stage(request, stage)
        self._state.host.add_undo_step(request, edit)
        return edit.notes

    def _on_a_steady_stage(self, request: Request, stage: Usd.Stage | None) -> Steps[Edit]:
        """What was read holds only until the stage changes. While that keeps changing, as in Play, it is one step."""
        state = self._state
        for start in range(_STARTS_IN_STEPS + 1):
            if state.require_stage() != stage:
                raise LidarError("The stage was closed before the edit was made.")
            steps, version = request.steps(stage), self._version()
            if start == _STARTS_IN_STEPS or state.watch.stage != stage:  # a closed panel hears of no change
                break
            while self._version() == version:
                try:
                    next(steps)
                except StopIteration as end:
                    return end.value
                yield
        return finish(steps)

    def _version(self) -> object:
        watch, stage = self._state.watch, self._state.host.stage()
        return stage, stage and stage.GetEditTarget(), watch.version, watch.restructures, watch.scenery_edits
