"""Each test starts the real Kit kernel in a child process, and plays one scenario in it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from tests.cli.test_real_robots import ROBOTS
from tests.docs.examples import read_examples
from tests.sweeps import sweep

HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]
MANIFEST = tomllib.loads((CHECKOUT / "extension.toml").read_text(encoding="utf-8"))
WITH_MOTION_BVH = f"--merge-config={CHECKOUT / 'config/motion_bvh.toml'}"
SITE_PACKAGES = Path(sysconfig.get_path("platlib"))


@pytest.fixture
def isaac_sim():
    return Path(os.environ["ISAAC_SIM_FILES"])


def folders_of(isaac_sim):
    return ["--ext-folder", isaac_sim / "exts", "--ext-folder", isaac_sim / "extsDeprecated"]


def required_by(manifest_file):
    dependencies = tomllib.loads(manifest_file.read_text(encoding="utf-8")).get("dependencies", {})
    # A platform's own dependencies lie under a filter.
    return {name for name, options in dependencies.items() if ":" not in name and not options.get("optional")}


def python_with_only(folder, *patterns):
    """An environment with Kit, USD and these packages. Like one that uv makes, it has no pip."""
    venv.create(folder, symlinks=True)
    (site_packages,) = folder.glob("lib/python3.*/site-packages")
    for pattern in ("omni", "omniverse_kit-*", "pxr", *patterns):
        for package in SITE_PACKAGES.glob(pattern):
            (site_packages / package.name).symlink_to(package)
    for part in Path(sys.prefix, "lib").glob("*usd*"):  # USD looks for its plugins beside Python
        (folder / "lib" / part.name).symlink_to(part)
    return folder / "bin/python"


@pytest.mark.nvidia
def test_it_starts_with_only_the_extensions_that_pip_installed_isaac_sim_has(play, isaac_sim, tmp_path):
    # Kit's own extensions are in other wheels. One is certain to be there if Isaac Sim's own require or import it.
    certain = set().union(*map(required_by, isaac_sim.glob("exts*/*/config/extension.toml")))
    for source in isaac_sim.glob("exts*/isaacsim.sensors.*/**/impl/*.py"):
        certain.update(re.findall(r"^import (omni\.\S+)$", source.read_text(encoding="utf-8"), re.MULTILINE))
    assert "omni.kit.pip_archive" not in certain
    for stand_in in (HERE / "stand_ins").iterdir():
        if stand_in.name in certain:
            shutil.copytree(stand_in, tmp_path / "certain" / stand_in.name)
    variables = {"KIT_STAND_INS": tmp_path / "certain", "ISAAC_PATH": isaac_sim}
    assert play("in_pip_installed_isaac_sim", *folders_of(isaac_sim), **variables) == []


@pytest.mark.nvidia
def test_it_starts_in_an_app_that_keeps_numpy_in_an_extension(play, tmp_path):
    archive = tmp_path / "exts/omni.kit.pip_archive"
    (archive / "pip_prebundle").mkdir(parents=True)
    (archive / "extension.toml").write_text('[package]\nversion = "0.0.0"\n[[python.module]]\npath = "pip_prebundle"\n')
    (archive / "pip_prebundle/numpy").symlink_to(SITE_PACKAGES / "numpy")
    assert play("numpy_in_the_pip_archive", python=python_with_only(tmp_path / "bare")) == []


@pytest.mark.nvidia
def test_each_install_button_brings_all_that_its_feature_needs(play, tmp_path):
    python = python_with_only(tmp_path / "bare", "numpy", "numpy-*")
    no_llvm = {"DRJIT_LIBLLVM_PATH": tmp_path / "missing.so"}  # Dr.Jit then looks nowhere else
    # PIP_COMPILE=0 leaves out the bytecode of the thousands of modules that are never imported.
    assert play("install_scenarios.install_and_use", python=python, PIP_COMPILE=0, **no_llvm) == []
    assert play("install_scenarios.after_a_restart", python=python, **no_llvm) == []


@pytest.mark.nvidia
def test_install_brings_llvm_where_there_is_none(tmp_path):
    script = (
        "import os, pathlib; from omni.lidar_profiles.install import Installer\n"
        "print(Installer(pathlib.Path.cwd()).install('scan'), os.environ['DRJIT_LIBLLVM_PATH'])\n"
        "from omni.lidar_profiles.cli import main; raise SystemExit(main(['verify', 'sick-tim781']))"
    )
    python = python_with_only(tmp_path / "bare", "numpy", "numpy-*")
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT), "DRJIT_LIBLLVM_PATH": "missing.so"}
    child = subprocess.run([python, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert child.returncode == 0, child.stdout + child.stderr
    assert re.search(f"LLVM in .* {tmp_path}/.*/libLLVM", child.stdout)


@pytest.mark.nvidia
@pytest.mark.parametrize("robot", sweep(ROBOTS, sample=["turtlebot3"]))
def test_mount_check_preview_save_elsewhere_and_edit(play, shared, robot):
    assert play("robot_scenarios.main_job", WITH_MOTION_BVH, SHARED=shared, ROBOT=robot) == []


@pytest.mark.nvidia
def test_the_manuals_examples_run_in_a_kernel_that_has_its_launch_flags(play):
    (launch,) = [each.text for each in read_examples("docs/reference/kit.md") if "raytracingMotion" in each.text]
    assert play("manual", *shlex.split(launch)[1:]) == []


@pytest.mark.nvidia
def test_end_to_end_then_restart_with_the_copied_flags(play, tmp_path):
    assert play("end_to_end") == []
    flags = (tmp_path / "launch_flags.txt").read_text()
    for split in (shlex.split, str.split):  # a POSIX shell strips the quotes; Windows passes them on
        assert play("launched_with_motion_bvh", *split(flags)) == []


@pytest.mark.nvidia
@pytest.mark.parametrize(
    "scenario",
    [
        "menus_and_export",
        "refusals_in_the_panel",
        "hot_reload",
        "kit_test_cases",
        "headless",
        "file_scenarios.browse_and_import",
        "file_scenarios.writing_harms_no_file",
        "robot_scenarios.scanning_during_play",
        "robot_scenarios.a_closed_stage_is_let_go",
    ],
)
def test_scenario_passes_with_no_error_logged(play, scenario):
    assert play(scenario) == []


@pytest.mark.nvidia
def test_preflight_knows_the_isaac_sim_version_and_fixes_are_one_undo_step(play, isaac_sim, tmp_path):
    (tmp_path / "VERSION").write_text("6.0.1-rc.3+release.1.gl")
    assert play("isaac_version_and_fixes", *folders_of(isaac_sim), ISAAC_PATH=tmp_path) == []


@pytest.mark.nvidia
def test_the_driver_runs_from_play_to_stop_once_ticked(play):
    assert play("play_driver") == []


@pytest.mark.nvidia
def test_a_setting_names_the_users_spec_folders(play, tmp_path):
    spec = (CHECKOUT / "omni/lidar_profiles/sensors/specs/custom.toml").read_text(encoding="utf-8")
    (tmp_path / "mine.toml").write_text(spec.replace('"custom"', '"mine"'), encoding="utf-8")
    (tmp_path / "broken.toml").write_text("[")
    assert play("spec_folders", f"--/exts/omni.lidar_profiles/specFolders/0={tmp_path}") == []


@pytest.mark.nvidia
def test_redo_on_a_locked_layer_is_logged_and_changes_nothing(play):
    complaints = play("redo_on_a_locked_layer")
    assert "Failed to execute a command: CreateLidarProfile" in complaints[0]
    assert not any("Failed to undo" in line for line in complaints)


@pytest.mark.nvidia
def test_launch_settings_turn_motion_bvh_on(play):
    assert play("launched_with_motion_bvh", WITH_MOTION_BVH) == []


@pytest.mark.nvidia
def test_app_starts_with_the_panel_open(play, tmp_path):
    for name in required_by(SITE_PACKAGES / "omni/apps/omni.app.editor.base.kit"):  # the renderer and the editor
        (tmp_path / "exts" / name).mkdir()
        (tmp_path / "exts" / name / "extension.toml").write_text('[package]\nversion = "0.0.0"\n')
    assert play("app", tmp_path / "exts/omni.lidar_profiles/config/lidar_profiles.kit") == []


def test_manifest_has_what_publishing_needs():
    package = MANIFEST["package"]
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert package["version"] == project["version"]
    for key in ("readme", "changelog", "icon", "preview_image"):
        assert (CHECKOUT / package[key]).is_file(), key
    assert package["version"] in (CHECKOUT / package["changelog"]).read_text(encoding="utf-8")
    assert not (CHECKOUT / "config/extension.toml").exists(), "Kit would prefer it to the real manifest"
    assert not (CHECKOUT / "omni/__init__.py").exists(), "it would hide every other extension's modules"
