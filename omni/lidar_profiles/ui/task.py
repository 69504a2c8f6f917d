"""The panel's one way to run long work: on a thread, with a progress bar and a Cancel button."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import omni.ui as ui
from pxr import Usd

from ..core.errors import LidarError
from . import widgets
from .state import Message, State
from .style import ROW_HEIGHT, SPACING

Finish = Callable[[Any], Sequence[str] | None]  # takes the work's result, and may return notes for the message
_Outcome = Future[Any] | asyncio.Future[Any]
_Result = TypeVar("_Result")

_TURN_S = 0.025  # how long the UI thread waits for the work in each frame
_DRAG_TURN_S = 0.08  # long enough for a quick scan, so that the same frame shows it
_QUIET_S = 0.4
_MOST_READS = 5


class _Cancelled(BaseException):
    """It ends the work. It is not an Exception, so that the work's own error handling lets it through."""


class _PrimsChanged(BaseException):
    """It starts a read again, because the read may hold a prim that is gone."""


class Task:
    """One piece of long work at a time. Put `running` in the view's key, and call `build` while it is true."""

    def __init__(self, state: State, identifier: str, on_error: Callable[[LidarError], None] | None = None) -> None:
        """With `on_error`, it is work that the user did not ask for, and it never touches the message."""
        self._state, self._identifier, self._on_error = state, identifier, on_error
        self._progress: Progress | None = None
        self._bar: ui.ProgressBar | None = None
        self._waits_for_quiet = False

    @property
    def running(self) -> bool:
        return self._progress is not None

    def cancel(self) -> None:
        if self._progress:
            self._progress.is_cancelled = True

    def start(self, work: Callable[[Progress], Any], finish: Finish, *, keeps_message: bool = False) -> None:
        """Run `work` on a thread, and then `finish` on the UI thread. Its notes or the error become the message.

        `work` may touch the open stage only inside `Progress.read_stage`, because the user goes on editing it.
        """
        if self.running:
            return
        progress, outcome = Progress(self._state), Future[Any]()

        def run() -> None:
            try:
                outcome.set_result(work(progress))
            except BaseException as error:
                outcome.set_exception(error)

        def give_time() -> None:
            if thread.ident is None:  # only now, because the panel is slow to rebuild beside a busy thread
                thread.start()
            # omni.ui holds Python's lock while it draws. Without a wait, the thread would get one NumPy call a frame.
            ends_at = time.perf_counter() + (_DRAG_TURN_S if self._state.is_dragging else _TURN_S)
            progress.give_turn(ends_at)
            wait([outcome], max(ends_at - time.perf_counter(), 0))

        thread = threading.Thread(target=run, name=f"lidar-profiles {self._identifier}", daemon=True)
        self._follow(progress, outcome, finish, give_time, keeps_message)

    def start_in_app(self, start: Callable[[Progress], _Outcome], finish: Finish) -> None:
        """Follow work that the application's own event loop runs, as `start` follows a thread."""
        if not self.running:
            progress = Progress(self._state)
            self._follow(progress, start(progress), finish, lambda: None, keeps_message=False)

    def when_quiet(self, version: Callable[[], object], start: Callable[[], None]) -> None:
        """Call `start` once, when `version` has stayed the same for a moment, and nothing plays or is dragged."""
        state = self._state

        def poll(seen: object, since: float) -> None:
            if state.is_destroyed or not state.watch.stage:
                self._waits_for_quiet = False
            elif version() != seen or state.host.is_playing() or state.is_dragging:
                state.host.next_frame(lambda: poll(version(), time.monotonic()))
            elif time.monotonic() - since < _QUIET_S:
                state.host.next_frame(lambda: poll(seen, since))
            else:
                self._waits_for_quiet = False
                start()

        if not self._waits_for_quiet:
            self._waits_for_quiet = True
            poll(version(), time.monotonic())

    def build(self) -> None:
        with ui.HStack(height=ROW_HEIGHT, spacing=SPACING):
            self._bar = ui.ProgressBar(identifier=f"{self._identifier}:progress")
            widgets.button("Cancel", f"{self._identifier}:cancel", self.cancel, "Stop this work.", width=70)

    def _follow(
        self, progress: Progress, outcome: _Outcome, finish: Finish, give_time: Callable[[], None], keeps_message: bool
    ) -> None:
        state, poll = self._state, partial(self._poll, progress, outcome, finish, give_time, keeps_message)
        self._progress = progress
        state.running_tasks.add(self._identifier)
        state.changed()
        if state.is_dragging:  # the picture follows the hand a frame sooner
            poll()
        else:
            state.host.next_frame(poll)

    def _poll(
        self, progress: Progress, outcome: _Outcome, finish: Finish, give_time: Callable[[], None], keeps_message: bool
    ) -> None:
        """A closure that named itself would be a cycle, and keep a closed stage alive until Python collects it."""
        state = self._state
        if state.is_destroyed:
            return
        give_time()
        if not outcome.done():
            if self._bar:
                self._bar.model.set_value(progress.done_share)
            state.host.next_frame(partial(self._poll, progress, outcome, finish, give_time, keeps_message))
            return
        self._progress = self._bar = None
        state.running_tasks.discard(self._identifier)
        state.changed()
        error = outcome.exception()
        if progress.is_cancelled:
            if not self._on_error:
                state.say(Message("note", "Cancelled."))
        elif self._on_error and isinstance(error, LidarError):
            self._on_error(error)
        elif self._on_error or (keeps_message and not error):
            finish(outcome.result())
        else:
            state.attempt(lambda: finish(outcome.result()))
        if error:
            error.__traceback__ = None  # its frames hold the stage and the app's objects, in a cycle


class Progress:
    """What the work is given. It calls this with the share that is done; after Cancel, that call ends the work."""

    def __init__(self, state: State) -> None:
        self.done_share = 0.0
        self.is_cancelled = False
        self._state, self._stage = state, state.host.stage()
        self._read_share = 0.0  # the part of the bar that reading has filled
        self._turn_given, self._turn_ended = threading.Semaphore(0), threading.Semaphore(0)
        self._wants_turn = self._has_turn = self._is_playing = False
        self._turn_ends_at = 0.0

    def __call__(self, done_share: float) -> None:
        if self.is_cancelled or self._state.is_destroyed:
            raise _Cancelled
        self.done_share = self._read_share + (1 - self._read_share) * done_share

    def read_stage(
        self, read: Callable[[Usd.Stage, Callable[[], None]], _Result], *, needs_poses: bool = False
    ) -> _Result:
        """Call `read` with the open stage and a `pause` function, which it must call often.

        It runs only while the UI thread waits for it, so the app draws and edits only during a pause. If prims come
        or go meanwhile, it starts again. With `needs_poses` it never pauses during Play, when things move each frame.
        """

        def pause() -> None:
            if time.perf_counter() > self._turn_ends_at and not (needs_poses and self._is_playing):
                restructures = self._state.watch.restructures
                self._end_turn()
                self._take_turn()
                if needs_poses and self._is_playing:
                    raise LidarError("Play began while the stage was being read. Try again.")
                if self._state.watch.restructures != restructures:
                    raise _PrimsChanged

        try:
            self._take_turn()
            for _ in range(_MOST_READS):
                with suppress(_PrimsChanged):
                    return read(self._stage, pause)
            raise LidarError("Prims keep being added to the stage or removed from it. Try again when that has ended.")
        finally:
            self._end_turn()

    def give_turn(self, ends_at: float) -> None:
        """On the UI thread: if the work waits to read the stage, let it read until its first pause after `ends_at`."""
        if self._wants_turn:
            state, self._wants_turn = self._state, False
            if not (self._stage and self._stage == state.host.stage() == state.watch.stage):
                self.is_cancelled = True  # the stage was closed, or the panel was
            self._turn_ends_at, self._is_playing = ends_at, state.host.is_playing()
            self._turn_given.release()
            self._turn_ended.acquire()

    def _take_turn(self) -> None:
        self._wants_turn = True
        while not self._turn_given.acquire(timeout=0.1):
            if self._state.is_destroyed:
                raise _Cancelled
        self._has_turn = True
        self._read_share += 0.02 * (1 - self._read_share)  # the turns cannot be counted ahead
        self(0)

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._turn_ended.release()
