"""Work that follows a drag: it runs on a thread, and only the newest request waits its turn."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from .state import State

# The UI thread waits for it in each frame. omni.ui holds Python's lock while it draws, and would starve the work.
_DRAG_PATIENCE_S = 0.025
_MOST_FRAMES_WAITED = 5


class Follower:
    def __init__(self, state: State, on_result: Callable[[Future[Any]], None]) -> None:
        self._state, self._on_result = state, on_result
        self._thread = ThreadPoolExecutor(1, "lidar-profiles follower")
        self._running: Future[Any] | None = None
        self._waiting: Callable[[], Any] | None = None
        self._frames_waited = 0

    def ask(self, work: Callable[[], Any]) -> None:
        """During a drag it starts at once, and may be over when this returns."""
        is_idle, self._waiting = not (self._running or self._waiting), work
        if is_idle and self._state.is_dragging:
            self._start()
        elif is_idle:
            self._state.host.next_frame(self._start)

    def forget(self) -> None:
        """What was asked for so far gives no result."""
        self._running = self._waiting = None

    def close(self) -> None:
        self.forget()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _start(self) -> None:
        if self._state.has_changed and not self._state.is_dragging and self._frames_waited < _MOST_FRAMES_WAITED:
            self._frames_waited += 1  # the panel takes several times as long to rebuild beside a busy thread
            self._state.host.next_frame(self._start)
        elif self._waiting and not self._running:
            self._frames_waited = 0
            self._running, self._waiting = self._thread.submit(self._waiting), None
            self._poll(self._running)

    def _poll(self, running: Future[Any]) -> None:
        if running is not self._running:
            return
        if wait([running], _DRAG_PATIENCE_S if self._state.is_dragging else self._state.frame_time.left_s()).not_done:
            self._state.host.next_frame(lambda: self._poll(running))
            return
        self._running = None
        self._on_result(running)
        if self._waiting:
            self._state.host.next_frame(self._start)
