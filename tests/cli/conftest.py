"""Commands that run in a temporary folder, and files for them to read."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from omni.lidar_profiles.cli import main

CHECKOUT = Path(__file__).parents[2]


CLI = [sys.executable, "-m", "omni.lidar_profiles.cli"]


HEAD = '#usda 1.0\n(\n defaultPrim = "A"\n upAxis = "Z"\n metersPerUnit = 1\n{}\n)\n'


# A use of every output option: its line, the suffix that it writes, and the files that it reads.
QUICK_NEED = "--object upright:1,2 --points 50 --within 1"


WRITERS = {
    "generate --output": ("generate asset.usda", ".usda", ["asset.usda"]),
    "new --output": ("new --kind planar", ".toml", []),
    "rays --output": ("rays t.csv --like s.toml", ".csv", ["t.csv", "s.toml"]),
    "plot --output": ("plot s.toml", ".png", ["s.toml"]),
    "import --output": ("import t.csv --like s.toml", ".toml", ["t.csv", "s.toml"]),
    "add --output": ("add site.usda asset.usda --path /A/New", ".usda", ["part.usda", "wood.png", "asset.usda"]),
    "update --output": ("update site.usda --set far_m=9", ".usda", ["part.usda", "wood.png"]),
    "check --output": ("check site.usda --fix", ".usda", ["part.usda", "wood.png"]),
    "convert --output": ("convert site.usda --replace /A/L=asset.usda", ".usda", ["part.usda", "asset.usda"]),
    "preview --output": ("preview site.usda", ".png", ["site.usda", "part.usda", "wood.png"]),
    "coverage --output": (f"coverage site.usda {QUICK_NEED}", ".png", ["site.usda", "part.usda", "wood.png"]),
    "coverage --apply": (
        f"coverage site.usda {QUICK_NEED} --try asset.usda",
        ".usda",
        ["part.usda", "wood.png", "asset.usda"],
    ),
    "scan --output": ("scan site.usda", "", ["site.usda", "wood.png", "drive"]),
    "stream --output": ("stream site.usda", "", ["site.usda", "wood.png"]),
    "fit --output": ("fit drive --like s.toml --calibration t.csv", ".toml", ["s.toml", "t.csv", "drive/bag_0.mcap"]),
    "compare --plot": ("compare drive s.toml", ".png", ["s.toml", "drive/metadata.yaml", "drive/camera/0.png"]),
}


def write(name, body="", metadata=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(HEAD.format(metadata) + f'def Xform "A" {body or "{}"}\n')


def files():
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in Path().rglob("*") if file.is_file()}


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT), prepend=os.pathsep)

    def command(line):
        capfd.readouterr()
        status = main(line.split())
        return status, "".join(capfd.readouterr())

    return command


@pytest.fixture
def inputs(run):
    write("part.usda", '{ def Cube "Box" {}\n asset map = @./wood.png@\n}')
    write("site.usda", "(references = @./part.usda@) {}")
    shutil.copytree(CHECKOUT / "tests/released/9a5ce77/dataset/bag", "drive")
    Path("drive/camera").mkdir()
    for name in ("wood.png", "drive/camera/0.png"):
        Path(name).write_text("a photo")
    Path("t.csv").write_text("elevation_deg\n-1\n1\n")
    lines = (
        "generate tim781 -o asset.usda",
        "import t.csv --like custom -o s.toml",
        "add site.usda tim781 --path /A/L --at 0,0,2 -o site.usda",
    )
    assert [run(line)[0] for line in lines] == [0, 0, 0]
