"""Long work that does not hold up the frames, with a progress bar and a Cancel button."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any

import omni.ui as ui

from ..core.errors import LidarError
from ..core.steps import Steps
from . import widgets
from .state import Message, State
from .style import ROW_HEIGHT, SPACING

# The work calls it now and then with the share that is done. After Cancel, it raises to end the work.
Progress = Callable[[float], None]
Finish = Callable[[Any], Sequence[str] | None]
Outcome = Future[Any] | asyncio.Future[Any]

_MOST_STARTS = 5


class _Cancelled(BaseException):
    """Not an Exception, so that the work's own error handling lets it through."""


class Job:
    """One piece of work at a time. Put `running` in the section's key, and call `build` while it is true."""

    def __init__(self, state: State, identifier: str, on_error: Callable[[LidarError], None] | None = None) -> None:
        """With `on_error`, it is work that the user did not ask for, and it never touches the message."""
        self._state, self._on_error = state, on_error
        self._identifier = identifier
        self._outcome: Outcome | None = None
        self._cancelled = threading.Event()
        self._done_share = 0.0
        self._bar: ui.ProgressBar | None = None

    @property
    def running(self) -> bool:
        return self._outcome is not None

    def cancel(self) -> None:
        self._cancelled.set()

    def start(self, work: Callable[[Progress], Any], finish: Finish) -> None:
        """Run `work` on a thread, then `finish` with its result on the UI thread; notes and errors become the message.

        `work` must not touch the open stage, which the user may edit meanwhile: read what it needs beforehand.
        """
        if self.running:
            return
        outcome: Future[Any] = Future()

        def run() -> None:
            try:
                outcome.set_result(work(self._progress))
            except BaseException as error:
                outcome.set_exception(error)

        def give_it_time() -> None:
            # It starts once the panel has been rebuilt, which takes several times as long beside a busy thread.
            if thread.ident is None:
                thread.start()
            # omni.ui holds Python's lock while it draws. Without a wait, the thread would get one NumPy call a frame.
            wait([outcome], self._state.frame_time.left_s())

        thread = threading.Thread(target=run, name=f"lidar-profiles {self._identifier}", daemon=True)
        self._follow(outcome, finish, give_it_time)

    def start_steps(self, make_steps: Callable[[], Steps[Any]], finish: Finish, *, quiet: bool = False) -> None:
        """As `start`, for work that reads the open stage: it runs on the UI thread, a few milliseconds a frame.

        With `quiet`, success leaves the message as it is.
        """
        if self.running:
            return
        steps = self._on_a_steady_stage(make_steps)

        def advance() -> None:
            try:
                self._progress(self._done_share + 0.02 * (1 - self._done_share))  # the steps are not counted ahead
                for _ in self._state.frame_time.steps_for(self):
                    next(steps)
            except StopIteration as end:
                outcome.set_result(end.value)
            except (Exception, _Cancelled) as error:
                outcome.set_exception(error)

        outcome: Future[Any] = Future()
        self._follow(outcome, finish, advance, quiet)

    def start_task(self, start: Callable[[Progress], Outcome], finish: Finish) -> None:
        """As `start`, for work that the application's own event loop runs."""
        if not self.running:
            self._follow(start(self._progress), finish)

    def _on_a_steady_stage(self, make_steps: Callable[[], Steps[Any]]) -> Steps[Any]:
        """Starts again when prims come or go, because the work may hold one that is gone."""
        watch, stage = self._state.watch, self._state.host.stage()
        for _ in range(_MOST_STARTS):
            steps, restructures = make_steps(), watch.restructures
            while watch.restructures == restructures:
                try:
                    next(steps)
                except StopIteration as end:
                    return end.value
                yield
            if watch.stage != stage:  # it was closed, or the panel was
                self._cancelled.set()
                raise _Cancelled
        raise LidarError("Prims keep being added to the stage or removed from it. Try again when that has ended.")

    def _follow(
        self, outcome: Outcome, finish: Finish, each_frame: Callable[[], object] = lambda: None, quiet: bool = False
    ) -> None:
        self._outcome = outcome
        self._state.running_jobs.add(self._identifier)
        self._cancelled.clear()
        self._done_share = 0.0

        def poll() -> None:
            if self._state.is_destroyed:
                return
            each_frame()
            if not outcome.done():
                if self._bar:
                    self._bar.model.set_value(self._done_share)
                self._state.host.next_frame(poll)
                return
            self._outcome = self._bar = None
            self._state.running_jobs.discard(self._identifier)
            self._state.changed()
            error = outcome.exception()
            if self._on_error:
                if self._cancelled.is_set():
                    return
                if isinstance(error, LidarError):
                    self._on_error(error)
                else:
                    finish(outcome.result())
            elif self._cancelled.is_set():
                self._state.say(Message("note", "Cancelled."))
            elif quiet and not error:
                finish(outcome.result())
            else:
                self._state.attempt(lambda: finish(outcome.result()))

        self._state.changed()
        self._state.host.next_frame(poll)

    def build(self) -> None:
        with ui.HStack(height=ROW_HEIGHT, spacing=SPACING):
            self._bar = ui.ProgressBar(identifier=f"{self._identifier}:progress")
            widgets.button("Cancel", f"{self._identifier}:cancel", self.cancel, "Stop this work.", width=70)

    def _progress(self, done_share: float) -> None:
        if self._cancelled.is_set() or self._state.is_destroyed:
            raise _Cancelled
        self._done_share = done_share
