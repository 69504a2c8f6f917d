"""Loading Mitsuba, and taking turns with it.

With LLVM 15, Dr.Jit's `minimum` and `maximum` abort the process, and so does whatever is built on them (`clip`, `min`,
`max`, `atan2`). Kernels use `fmin` and `fmax`.
"""

import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from functools import cache
from typing import Any

from ..core.errors import LidarError, require
from ..core.llvm import prefer_loaded_llvm
from ..core.parameter import Parameter
from . import drjit_internals

_VARIANTS = {"cpu": "llvm_ad_mono", "cuda": "cuda_ad_mono"}
_RAYS_PER_TASK = 2048  # with Dr.Jit's own 16,384, a small sensor would use one core
_DRIVER_VARIABLE, _NO_DRIVER = "DRJIT_LIBCUDA_PATH", "/dev/null/no-driver"
DEVICE = Parameter("device", "Device", str, choices=tuple(_VARIANTS))

_MISSING = {
    "cpu": "Scanning needs the LLVM library, version 15 or newer, and none was found. On Debian or Ubuntu, run: "
    "sudo apt install libllvm15. Elsewhere, install LLVM and set DRJIT_LIBLLVM_PATH to its libLLVM or LLVM-C.dll. "
    "Then start the program again.",
    "cuda": 'No NVIDIA GPU with a working driver was found; use device="cpu".',
}

# One scan fills every core, so threads lose nothing by taking turns.
LOCK = threading.RLock()


@cache
def load(device: str) -> Any:
    """Mitsuba, once it is known to work on this device."""
    prefer_loaded_llvm()
    if device == "cpu":
        _import_without_cuda()
    drjit, mitsuba = _started_drjit(), require("mitsuba", "scan")
    if device == "cuda" and sys.platform == "linux" and not drjit.has_backend(drjit.JitBackend.CUDA):
        drjit_internals.start_cuda()
    if not drjit.has_backend(drjit.JitBackend.CUDA if device == "cuda" else drjit.JitBackend.LLVM):
        raise LidarError(_MISSING[device])
    if mitsuba.variant() is None:
        mitsuba.set_variant(_VARIANTS[device])
    drjit_internals.set_rays_per_task(_RAYS_PER_TASK)
    return mitsuba


def _started_drjit() -> Any:
    drjit = require("drjit", "scan")
    if sys.platform == "linux":
        drjit_internals.wait_for_start()
    return drjit


def _import_without_cuda() -> None:
    """On import, Dr.Jit opens every GPU, and keeps memory on each. It cannot if it is told of no driver."""
    if "drjit" in sys.modules or _DRIVER_VARIABLE in os.environ or sys.platform != "linux":
        return
    os.environ[_DRIVER_VARIABLE] = _NO_DRIVER
    try:
        with redirect_stderr(io.StringIO()) as printed:
            _started_drjit()
    finally:
        del os.environ[_DRIVER_VARIABLE]
    for line in printed.getvalue().splitlines():
        if _NO_DRIVER not in line:
            print(line, file=sys.stderr)


@contextmanager
def using(device: str) -> Iterator[None]:
    """Mitsuba's types are those of this device inside. A variant that the application chose is put back."""
    mitsuba = load(device)
    with LOCK:
        if mitsuba.variant() == _VARIANTS[device]:
            yield
        else:
            with mitsuba.variant_context(_VARIANTS[device]):
                yield
