"""Reading the open stage from a job, a few milliseconds a frame."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from pxr import Tf, Usd

from ..core.errors import LidarError
from .state import State

_SHORTEST_TURN_S = 0.006
_WAKE_S = 0.1
Result = TypeVar("Result")


class Turns:
    """The job's thread reads only while the UI thread waits for it, so no edit can come in the middle of a read.

    Make it on the UI thread, and call `take` once from the job.
    """

    def __init__(self, state: State) -> None:
        self._state, self._stage = state, state.require_stage()
        state.require_true_poses()
        # Things move between frames during Play, and a robot read over several of them would come apart.
        self._needs_one_turn = state.host.is_playing()
        self._granted, self._returned = threading.Semaphore(0), threading.Semaphore(0)
        self._is_wanted = self._is_over = self._was_edited = False
        self._problem = ""
        self._ends_at = 0.0
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._hear, self._stage)
        state.host.next_frame(self._grant)

    def __enter__(self) -> None:
        """Around work that may fail before it comes to `take`."""

    def __exit__(self, *_: object) -> None:
        self._is_over = True

    def take(self, read: Callable[[Usd.Stage, Callable[[], None]], Result], check_in: Callable[[], None]) -> Result:
        """`read` gets the stage, and a pause to call often. `check_in` is called between turns, and may raise."""

        def pause() -> None:
            if time.perf_counter() > self._ends_at and not self._needs_one_turn:
                self._returned.release()
                self._wait(check_in)

        try:
            self._wait(check_in)
            return read(self._stage, pause)
        except Exception as error:
            if self._was_edited and not isinstance(error, LidarError):  # a prim that it had come to is gone
                raise LidarError("The stage was edited while it was being read. Try again.") from error
            raise
        finally:
            self._is_over = True
            self._returned.release()

    def _wait(self, check_in: Callable[[], None]) -> None:
        self._is_wanted = True
        while not self._granted.acquire(timeout=_WAKE_S):
            check_in()
        check_in()
        if self._problem:
            raise LidarError(self._problem)

    def _grant(self) -> None:
        if self._is_over or self._state.is_destroyed:
            self._listener.Revoke()
            return
        if self._is_wanted:
            if self._state.host.stage() != self._stage:
                self._problem = "The stage was closed while it was being read."
            elif self._state.host.is_playing() and not self._needs_one_turn:
                self._problem = "Play began while the stage was being read. Try again."
            self._ends_at = max(self._state.frame_time.start(), time.perf_counter() + _SHORTEST_TURN_S)
            self._granted.release()
            self._returned.acquire()
        self._state.host.next_frame(self._grant)

    def _hear(self, _notice: Usd.Notice.ObjectsChanged, _stage: Usd.Stage) -> None:
        self._was_edited = True
