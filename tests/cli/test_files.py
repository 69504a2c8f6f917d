"""No output replaces an input."""

import re
import shutil
from argparse import Namespace
from pathlib import Path

import pytest
from pxr import Usd

from omni.lidar_profiles import LidarError, load_profile
from omni.lidar_profiles.cli import make_parser
from omni.lidar_profiles.cli.files import OUTPUTS, guarded_files
from omni.lidar_profiles.core.files import replacing
from omni.lidar_profiles.usd.stages import open_stage
from tests.cli.conftest import CHECKOUT, WRITERS, files, write


@pytest.mark.parametrize(
    "line",
    [
        "generate a.usda -o a.usda",
        "add scene.usda a.usda --path /A/L -o a.usda",
        "rays t.csv --like custom -o t.csv",
        "import t.csv --like s.toml -o s.toml",
        "fit t.csv --like s.toml -o s.toml",
        "compare t.png custom --plot t.png",
        "generate custom -o scene.usda",
        "convert a.usda --target ovrtx -o scene.usda",
    ],
)
def test_an_input_or_a_scene_is_not_replaced(run, line):
    write("scene.usda")
    Path("t.png").write_text("not a picture")
    Path("t.csv").write_text("elevation_deg\n-1\n1\n")
    assert run("generate custom -o a.usda")[0] == run("import t.csv --like custom -o s.toml")[0] == 0
    before = files()
    status, text = run(line)
    assert (status, files()) == (2, before) and "another name" in text


def test_every_output_option_is_known_to_the_guard_and_tried_here():
    writing = {
        f"{name} {action.option_strings[-1]}": action.dest
        for name, command in make_parser()[1].items()
        for action in command._actions
        if action.dest in OUTPUTS or re.match(r"OUT$|DIR$|X\.", str(action.metavar))
    }
    assert writing.keys() == WRITERS.keys() and set(writing.values()) == set(OUTPUTS)


@pytest.mark.parametrize("writer", WRITERS)
def test_no_output_option_replaces_an_input_by_its_name_or_through_a_link(run, inputs, writer):
    line, suffix, read = WRITERS[writer]
    force = "--force" if suffix == ".usda" else ""
    for number, file in enumerate(map(Path, read)):
        (link := Path(f"link{number}{suffix}")).symlink_to(file)
        (through := Path(f"folder{number}")).symlink_to(file.parent)
        before = files()
        for output in (link, *((file, through / file.name) if file.suffix == suffix else ())):
            status, text = run(f"{line} {writer.split()[1]} {output} {force}")
            assert (status, files()) == (2, before) and re.search("would destroy|no capture.json", text), (output, text)


def test_a_file_that_no_option_declares_is_guarded_too(run, inputs):
    with guarded_files(Namespace(new_option=["site.usda"])):
        for file in ("site.usda", "wood.png"):
            with pytest.raises(LidarError, match="would destroy"), replacing(file):
                pass


def test_no_module_writes_a_users_file_but_through_replacing():
    """The exceptions write a dataset's drafts, the installer's own folder, or temporary files."""
    exceptions = r"datasets/|install/|kit/tests/|formats/bag_writer|preflight/nvidia|prims/stage_copy|kit/self_check"
    writes = r'\.(write_(text|bytes)|save(fig|z|txt)\w*|tofile|Export|Save|copyfile)\(|open\(.*"[wax]b?"'
    source = CHECKOUT / "omni/lidar_profiles"
    lines = (
        (file.relative_to(source).as_posix(), line)
        for file in source.rglob("*.py")
        for line in file.read_text(encoding="utf-8").splitlines()
    )
    found = [(name, line) for name, line in lines if re.search(writes, line) and not re.match(exceptions, name)]
    assert found and [each for each in found if not re.search("draft|stream", each[1])] == []


def test_a_spec_that_is_named_by_its_id_is_an_input(run, inputs, monkeypatch):
    Path("specs").mkdir()
    shutil.copy(CHECKOUT / "tests/released/9a5ce77/acme-fan.toml", "specs/mine.toml")
    monkeypatch.setenv("LIDAR_PROFILES_SPECS", "specs")
    before = files()
    for name in ("acme-fan", "AcmeFan"):
        assert "also the input" in run(f"import t.csv --like {name} -o specs/mine.toml")[1]
    assert files() == before


def test_a_plot_in_the_recordings_folder_is_drawn_twice(run, inputs):
    pytest.importorskip("matplotlib")
    shutil.copytree(CHECKOUT / "tests/released/9a5ce77/dataset/tim781", "scans")
    assert [run("compare scans tim781 --plot scans/residuals.png")[0] for _ in range(2)] == [0, 0]
    assert "is a part of" in run("compare drive/metadata.yaml tim781 --plot drive/camera/0.png")[1]


def test_the_librarys_pictures_replace_no_input(run, inputs):
    pytest.importorskip("mitsuba"), pytest.importorskip("matplotlib")
    from omni.lidar_profiles.analysis import Need, find_coverage, rank_mounts, read_preview
    from omni.lidar_profiles.calibrate import compare_recording

    shutil.copytree(CHECKOUT / "tests/released/9a5ce77/dataset/tim781", "scans")
    shutil.copy("wood.png", "scans/photo.png")
    unsaved = Usd.Stage.CreateInMemory()
    unsaved.GetRootLayer().subLayerPaths.append(str(Path("site.usda").absolute()))
    need, before = Need("upright:1,2", points=50, within_m=1), files()
    for save, file in (
        (read_preview(unsaved)().save, "wood.png"),
        (find_coverage(open_stage("site.usda"), need=need).save, "wood.png"),
        (rank_mounts(open_stage("site.usda"), need=need, heights_m=[3.5]).save, "wood.png"),
        (compare_recording("scans", load_profile("tim781")).save_plot, "scans/photo.png"),
    ):
        with pytest.raises(LidarError, match="would destroy"):
            save(file)
    assert files() == before
