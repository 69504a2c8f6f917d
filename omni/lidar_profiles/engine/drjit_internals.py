"""All that we use of Dr.Jit and Mitsuba beyond their public interface. Check it against each new release of them."""

import ctypes
from contextlib import suppress
from typing import Any, NamedTuple


class EmbreeHandles(NamedTuple):
    """The Dr.Jit variables through which a kernel on the CPU calls Embree."""

    scene: Any
    intersect: Any  # this function and the next are the same for all scenes
    occluded: Any
    shapes: Any


def _core_library() -> ctypes.CDLL:
    import drjit

    return ctypes.CDLL(f"{drjit.__path__[0]}/libdrjit-core.so")


def wait_for_start() -> None:
    """Waits for the thread that starts Dr.Jit on import. This works on Linux alone.

    That thread needs Python's lock to print a warning. `drjit.has_backend` would keep the lock while it waits, and
    so hang for ever. A call through ctypes lets go of it.
    """
    import drjit

    _core_library()._Z15jit_has_backend10JitBackend(drjit.JitBackend.LLVM.value)


def start_cuda() -> None:
    """Starts CUDA in a Dr.Jit that was imported without it. This works on Linux alone."""
    import drjit

    _core_library()._Z8jit_initj(1 << drjit.JitBackend.CUDA.value)


def set_rays_per_task(count: int) -> bool:
    """Sets how many rays a thread takes at a time, for which Python has no call. Says whether that worked."""
    try:
        _core_library()._Z23jit_llvm_set_block_sizej(count)
    except (OSError, AttributeError):  # not Linux; only speed is lost
        return False
    return True


def embree_handles(scene: Any) -> EmbreeHandles:
    """A frozen function must be given these.

    Given the scene itself, Dr.Jit would walk every shape in the process on each call: 0.5 s for 5,000 instances.
    The handles come first in that walk.
    """
    import drjit
    import mitsuba

    handles = [mitsuba.UInt64(0), mitsuba.UInt64(0), mitsuba.UInt64(0), mitsuba.UInt32(0)]
    indices: list[int] = []

    def note(index: int, *_: Any) -> None:
        indices.append(index)
        if len(indices) == len(handles):
            raise StopIteration

    with drjit.scoped_set_flag(drjit.JitFlag.EnableObjectTraversal), suppress(StopIteration):
        scene._traverse_1_cb_ro(note)
    borrowed: Any = drjit.detail.update_indices(handles, indices)
    return EmbreeHandles(*borrowed)
