"""What guards the CUDA path. No GPU is here, so all of it runs on the CPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("mitsuba")

from benchmarks import gpu
from omni.lidar_profiles import LidarError
from omni.lidar_profiles.engine import backend, self_test
from omni.lidar_profiles.engine.world import World

check = self_test.require_right_answers.__wrapped__


def test_the_self_test_passes_with_scenes_that_share_a_binding_table(monkeypatch):
    with backend.using("cpu"):
        from omni.lidar_profiles.engine import bvh

        host = bvh.host_scene.__wrapped__()
    monkeypatch.setattr(bvh, "_device_options", lambda: {"host": host})
    assert check("cpu") is None


def test_the_self_test_refuses_a_device_that_loses_moving_bodies(monkeypatch):
    cast = World.cast
    monkeypatch.setattr(World, "cast", lambda world, origins, rays, far_m, _: cast(world, origins, rays, far_m, None))
    with pytest.raises(LidarError, match="must meet a moving body at 5 m ended at inf m"):
        check("cpu")


def test_a_missing_optix_is_named(monkeypatch):
    def fail(*_):
        raise RuntimeError("Could not initialize OptiX!")

    monkeypatch.setattr(World, "cast", fail)
    with pytest.raises(LidarError, match=r"libnvoptix\.so\.1"):
        check("cpu")


def test_the_report_says_whether_the_devices_agree(tmp_path, monkeypatch):
    arguments = ["--device", "cpu", "--no-timing", "-o", str(tmp_path / "report.md")]
    assert gpu.main(arguments) == 0
    assert (tmp_path / "report.md").read_text().count("- ok: ") == 4
    ranges_m = iter([np.ones(100), np.r_[np.ones(99), 0]] * 4)
    monkeypatch.setattr(gpu, "first_ranges_m", lambda *_: next(ranges_m))
    assert gpu.main(arguments) == 1
    assert "FAILED: A moving scene: 1 of 100 points differ" in (tmp_path / "report.md").read_text()


def test_the_gpus_driver_is_looked_for_only_once_a_scene_asks_for_cuda():
    program = """
import sys
from omni.lidar_profiles import LidarError, Scene
Scene("data/examples/room.usda").require_backend()
print("asking for CUDA", file=sys.stderr, flush=True)
try:
    Scene("data/examples/room.usda", device="cuda").require_backend()
except LidarError:
    pass
"""
    loader_log = {**os.environ, "LD_DEBUG": "libs"}  # glibc then names each library that it looks for
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2], env=loader_log, capture_output=True, check=True
    )
    on_cpu, on_cuda = run.stderr.split(b"asking for CUDA")
    assert b"libcuda" not in on_cpu and b"jit_find_library" not in on_cpu
    assert b"find library=libcuda.so" in on_cuda


def test_loading_does_not_hang_while_the_start_up_thread_has_a_warning_to_print():
    # The start-up is run again, and this thread keeps Python's lock, so the warning is still waiting when we load.
    program = """
import ctypes, os, sys
import drjit, mitsuba
from omni.lidar_profiles.engine import backend

backend.prefer_loaded_llvm = lambda: None  # it reads a file, which would let the other thread run
os.environ["DRJIT_LIBCUDA_PATH"] = "/dev/null/missing"
sys.setswitchinterval(1000)
ctypes.PyDLL(f"{drjit.__path__[0]}/libdrjit-core.so")._Z14jit_init_asyncj(1 << drjit.JitBackend.CUDA.value)
backend.load("cpu")
"""
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2], capture_output=True, check=True, timeout=30
    )
    assert b"/dev/null/missing" in run.stderr
