"""What an output may replace: an earlier result or an asset, and with --force a scene."""

import re
import subprocess
from pathlib import Path

import pytest
from pxr import Usd

from omni.lidar_profiles import load_profile
from omni.lidar_profiles.ui.document import Document
from tests.cli.conftest import CLI, WRITERS, files, write


@pytest.mark.parametrize("writer", [name for name in WRITERS if WRITERS[name][1] == ".usda" and "generate" not in name])
def test_an_edited_stage_replaces_a_result_but_another_scene_only_with_force(run, inputs, writer):
    if "coverage" in writer:
        pytest.importorskip("mitsuba")
    line = f"{WRITERS[writer][0]} {writer.split()[1]}"
    write("room.usda", '{ def Cube "Wall" {}\n}')
    before = files()
    status, text = run(f"{line} room.usda")
    assert (status, files()) == (2, before) and text.endswith("or give --force.\n")
    run("add room.usda custom --path /A/Other -o result.usda")
    for output in ("room.usda --force", "room.usda", "result.usda"):
        assert "error:" not in run(f"{line} {output}")[1]
        assert "Wall" not in Path(output.split()[0]).read_text()


@pytest.mark.parametrize("suffix", ["usda", "usdc", "usd"])
def test_commands_that_edit_their_result_in_place_run_twice(run, suffix):
    write("room.usda")
    for _ in range(2):
        assert run(f"add room.usda custom --path /A/L -o mine.{suffix}")[0] == 0
        assert run(f"update mine.{suffix} --set far_m=9 -o mine.{suffix}")[0] == 0
    assert sorted(map(str, files())) == [f"mine.{suffix}", "room.usda"]
    assert load_profile(f"mine.{suffix}").detector.far_m == 9


def test_the_same_command_writes_the_same_bytes_in_every_process(run, monkeypatch):
    for seed in range(4):
        monkeypatch.setenv("PYTHONHASHSEED", str(seed))
        subprocess.run([*CLI, "generate", "mid360", "-o", f"{seed}.usdc"], capture_output=True, check=True)
    assert len({file.read_bytes() for file in files()}) == 1


def edit_in_usd(file):
    stage = Usd.Stage.Open(file)
    stage.DefinePrim("/Mine")
    stage.Save()


def edit_in_the_panel(file):
    document = Document(Path(file))
    document.stage.DefinePrim("/Mine")
    document.save(document.file)


@pytest.mark.parametrize(
    ("file", "edit"),
    [
        ("out.usda", lambda file: Path(file).write_text(Path(file).read_text().replace('"L"', '"M"'))),
        ("out.usda", lambda file: Path(file).write_text(Path(file).read_text() + 'def "Mine" {}\n')),
        ("out.usda", edit_in_usd),
        ("out.usdc", edit_in_usd),
        ("out.usda", edit_in_the_panel),
    ],
)
def test_a_result_that_the_user_edited_is_their_scene_for_good(run, file, edit):
    write("robot.usda")
    run(line := f"add robot.usda custom --path /A/L -o {file}")
    edit(file)
    for _ in ("as they left it", "after a command has edited it in place"):
        before = files()
        assert (run(line)[0], files()) == (2, before)
        assert run(f"update {file} --set far_m=9 -o {file}")[0] == 0


def test_a_scene_that_was_edited_in_place_is_no_result(run):
    write("robot.usda"), write("room.usda")
    assert run("add room.usda custom --path /A/L -o room.usda")[0] == 0
    assert run("add robot.usda tim781 --path /A/L -o room.usda")[0] == 2


def test_a_result_without_a_mark_is_kept_unless_it_comes_out_the_same(run):
    write("robot.usda")
    run(line := "add robot.usda custom --path /A/L -o out.usda")
    *text, mark = Path("out.usda").read_text().splitlines(keepends=True)
    assert re.fullmatch(r"# lidar-profiles result 1 \w{8}\n", mark)
    Path("out.usda").write_text("".join(text))
    assert "up to date" in run(line)[1]
    assert [run(f"{line} --at 1,0,0 {force}")[0] for force in ("", "--force")] == [2, 0]
    assert run(line)[0] == 0


def test_an_asset_replaces_an_asset_and_with_force_a_scene(run):
    write("scene.usda")
    for line in ("custom -o a.usda", "mid360 -o a.usda", "mid360 -o scene.usda --force"):
        assert run(f"generate {line}")[0] == 0
    assert load_profile("a.usda").name == load_profile("scene.usda").name == "Livox Mid-360"
