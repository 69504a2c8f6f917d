"""Long work as a generator of short steps, so that a panel can draw, or cancel, between them.

An edit in steps writes to the stage only in its last step. If the stage changes before then, start it again.
"""

from collections.abc import Callable, Generator
from typing import TypeVar

_Result = TypeVar("_Result")
Steps = Generator[None, None, _Result]


def finish(steps: Steps[_Result], before_each: Callable[[], None] = lambda: None) -> _Result:
    while True:
        before_each()
        try:
            next(steps)
        except StopIteration as end:
            return end.value
