"""A full disk, a signal, a closed pipe or another writer loses nothing."""

import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from pxr import Sdf

from omni.lidar_profiles import LidarError, create_lidar, load_profile
from omni.lidar_profiles.usd.stages import open_stage, save_stage
from tests.cli.conftest import CLI, files, write


@pytest.mark.parametrize("output", ["a.usda", "a.usdc", "a.npz", "a.csv", "a.png", "a.toml"])
def test_a_write_that_runs_out_of_room_gives_one_line_and_keeps_the_old_file(run, output):
    command = {".npz": "rays", ".csv": "rays", ".png": "plot", ".toml": "import"}.get(Path(output).suffix, "generate")
    if command == "plot":
        pytest.importorskip("matplotlib.font_manager")  # which writes its cache now, and not under the limit
    Path("t.csv").write_text("elevation_deg\n-1\n1\n")
    Path(output).touch()
    before = files()
    result = subprocess.run(
        [*CLI, command, *(["t.csv", "--like"] if command == "import" else []), "custom", "-o", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},  # or the limit would leave cut-off bytecode behind
        capture_output=True,
        text=True,
        check=False,
    )
    assert re.fullmatch(rf"error: Cannot write {output}: File too large\. [\w ]+\.\n", result.stderr)
    assert (result.returncode, files()) == (2, before) and len(list(Path().iterdir())) == 2


def test_an_edit_of_a_file_that_changed_meanwhile_is_refused(run):
    write("s.usda", "{ # mine\n}")
    stage = open_stage("s.usda")
    create_lidar(stage, "/A/First", load_profile("custom"))
    write("s.usda", '{ def Cube "Theirs" {}\n # theirs\n}')
    before = files()
    with pytest.raises(LidarError, match="Another program changed"):
        save_stage(stage, "s.usda")
    assert files() == before


def test_of_simultaneous_edits_none_is_lost(run):
    write("s.usda")
    lines = [f"add s.usda custom --path /A/L{number} -o s.usda".split() for number in range(4)]
    processes = [subprocess.Popen([*CLI, *line], stdout=subprocess.DEVNULL) for line in lines]
    statuses = [process.wait() for process in processes]
    layer = Sdf.Layer.OpenAsAnonymous("s.usda")
    saved = set(layer.GetPrimAtPath("/A").nameChildren.keys())
    assert saved == {f"L{number}" for number, status in enumerate(statuses) if status == 0} != set()
    assert set(statuses) <= {0, 2} and list(files()) == [Path("s.usda")]


def test_sigterm_leaves_no_draft(run):
    script = (
        "import os, signal, sys; from omni.lidar_profiles.cli import main; import numpy;"
        "numpy.savez = numpy.savez_compressed = lambda *_, **__: os.kill(os.getpid(), signal.SIGTERM);"
        "sys.exit(main('rays custom -o r.npz'.split()))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 128 + signal.SIGTERM
    assert not files()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(("line", "closed", "full"), [("check bad.usda", 1, 1), ("check a.usda", 0, 0), ("list", 0, 2)])
def test_a_closed_pipe_or_a_full_disk_does_not_replace_the_verdict(run, monkeypatch, unbuffered, line, closed, full):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    run("generate custom -o a.usda")
    Path("bad.usda").write_text(Path("a.usda").read_text().replace("scanRateBaseHz = 10", "scanRateBaseHz = 0"))
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, Path("/dev/full").open("w") as disk:
        for stream, status in ((pipe, closed), (disk, full)):
            result = subprocess.run([*CLI, *line.split()], stdout=stream, stderr=subprocess.PIPE, check=False)
            assert result.returncode == status and b"Traceback" not in result.stderr
