"""Encoding one frame while the next is traced."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")


def overlapped(jobs: Iterable[Callable[[], _Result]]) -> Generator[_Result]:
    """The jobs' results, in order. Each job runs on another thread, while this one takes the next from `jobs`."""
    with ThreadPoolExecutor(1, "lidar-profiles writer") as thread:
        running = None
        for job in jobs:
            if running:
                yield running.result()
            running = thread.submit(job)
        if running:
            yield running.result()
