"""The time that the panel's work may take out of each frame. All kinds of work share it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from .host import Host

_WORK_A_FRAME_S = 0.008  # a step that has begun runs over
_MOST_FRAMES_SKIPPED = 4


class FrameTime:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._ends_at: float | None = None
        self._frames_skipped: WeakKeyDictionary[object, int] = WeakKeyDictionary()

    def start(self) -> float:
        """The first work in a frame starts the clock. Returns when the time ends."""
        if self._ends_at is None:
            self._ends_at = time.perf_counter() + _WORK_A_FRAME_S
            self._host.next_frame(self._reset)
        return self._ends_at

    def left_s(self) -> float:
        return max(self.start() - time.perf_counter(), 0)

    def steps_for(self, worker: object) -> Iterator[None]:
        """Goes on while there is time. A worker that has been passed over gets more, so that all get on."""
        skipped = self._frames_skipped.get(worker, 0)
        begins_at = time.perf_counter() if skipped >= _MOST_FRAMES_SKIPPED else self.start()
        ends_at = begins_at + (_WORK_A_FRAME_S if skipped else 0)
        self._frames_skipped[worker] = skipped + 1
        while time.perf_counter() < ends_at:
            self._frames_skipped[worker] = 0
            yield

    def _reset(self) -> None:
        self._ends_at = None
