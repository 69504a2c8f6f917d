import json
import os
import resource
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest
from pxr import Sdf, Usd, UsdGeom

from omni.lidar_profiles import LidarError
from omni.lidar_profiles.cli import main
from omni.lidar_profiles.datasets import StageCopy, capture, read_frame
from omni.lidar_profiles.scan import Scanner

ROOT = Path(__file__).parents[2]


EVERY_FORMAT = "ply,kitti,labels,pcd,gmo,boxes,mcap,semantickitti,kitti-object,nuscenes"


@pytest.mark.parametrize(
    ("options", "killed_at"),
    [
        (["--format", EVERY_FORMAT], "planar/frame_000005"),
        pytest.param(["--format", EVERY_FORMAT], "kitti-object", marks=pytest.mark.exhaustive),  # among the layouts
        (["--format", "nuscenes,mcap", "--no-frame-files"], ".lidar-drafts/output/bag"),
    ],
)
def test_a_killed_rig_resumes_to_the_same_bytes(room, tmp_path, contents, options, killed_at):
    pytest.importorskip("mcap"), pytest.importorskip("pypcd4"), pytest.importorskip("scipy")
    room.box("Car", (8, 1, -1), (4, 2, 1.5), "car")
    room.add_lidar("Planar", "sick-tim781", (0.3, 0, -0.5))
    arguments = ["scan", room.save(tmp_path / "room.usda"), "--frames", "16", "--follow", "0,0; 4,1", "--imu"]
    arguments += ["--body", "/World/Cart", "--camera", room.CAMERA, "--resolution", "64x48", *options, "-o"]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    with subprocess.Popen([sys.executable, "-m", "omni.lidar_profiles.cli", *arguments, killed], cwd=ROOT) as run:
        deadline = time.monotonic() + 90
        while not (killed / killed_at).exists() and run.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)
        run.kill()
    finished = {file: file.stat().st_mtime_ns for file in killed.glob("[lp]*/frame_*/*")}
    assert not json.loads((killed / "capture.json").read_text())["complete"]
    assert all(read_frame(frame).record["rays"] for frame in killed.glob("[lp]*/frame_*"))
    assert main([*arguments, str(killed)]) == main([*arguments, str(whole)]) == 0
    assert contents(killed) == contents(whole)
    assert all(file.stat().st_mtime_ns == written for file, written in finished.items())


def test_a_deleted_file_comes_back_and_an_edited_one_stays(room, tmp_path, contents):
    pytest.importorskip("pypcd4")
    options = {"formats": "pcd", "camera": room.CAMERA, "resolution": (32, 24)}
    capture(room.stage, tmp_path, 2, **options)
    whole, files = contents(tmp_path), sorted((tmp_path / "frame_000001").iterdir())
    assert len(files) == 9
    for file in files:
        file.unlink()
        assert capture(room.stage, tmp_path, 1, **options).new == 1
        assert contents(tmp_path) == whole
    (tmp_path / "frame_000001/lidar.label").write_bytes(b"corrected")
    (tmp_path / "frame_000001/lidar.ply").unlink()
    for _ in range(2):
        with pytest.raises(LidarError, match=r"damaged or were edited: frame_000001/lidar\.label"):
            capture(room.stage, tmp_path, 2, **options)
    assert "left so: frame_000001/lidar.label" in capture(room.stage, tmp_path, 3, keep_edits=True, **options).notes[-1]
    assert (tmp_path / "frame_000001/lidar.label").read_bytes() == b"corrected"
    assert len(read_frame(tmp_path / "frame_000001").points)


def test_every_emptied_or_cut_off_file_is_restored(room, tmp_path, contents):
    pytest.importorskip("mcap"), pytest.importorskip("pypcd4")
    room.box("Car", (8, 1, -1), (4, 2, 1.5), "car")
    options = {"formats": EVERY_FORMAT, "camera": room.CAMERA, "resolution": (32, 24), "imu": True}
    capture(room.drive(2).stage, tmp_path, 2, **options)
    whole = contents(tmp_path)
    files = [tmp_path / name for name in whole if name not in ("capture.json", "checksums.csv", ".lidar-lock")]
    assert len(files) == len((tmp_path / "checksums.csv").read_text().splitlines()) - 1 > 60
    for damaged, share in ((files, 0), (files[::2], 0.5), ([*files[1::2], tmp_path / "checksums.csv"], 0.5)):
        for file in damaged:
            os.truncate(file, int(share * file.stat().st_size))
        assert "restored" in capture(room.stage, tmp_path, 2, **options).notes[-1]
        assert contents(tmp_path) == whole
    assert capture(room.stage, tmp_path, 2, **options).new == 0


@pytest.mark.parametrize("name", ["frame_000000/lidar.ply", "groundtruth.tum"])
@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_changed_file_is_neither_trusted_nor_lost(room, tmp_path, name, has_checksums):
    capture(room.stage, tmp_path, 2)
    (file := tmp_path / name).write_bytes(changed := file.read_bytes()[:-2] + b"xx")
    if not has_checksums:
        (tmp_path / "checksums.csv").unlink()
    for frames in (2, 3, 3):
        with pytest.raises(LidarError, match=f"damaged or were edited: {name}"):
            capture(room.stage, tmp_path, frames)
        assert file.read_bytes() == changed
    file.unlink()
    assert capture(room.stage, tmp_path, 3).frames == 3 and file.read_bytes() != changed


def test_frames_of_two_builds_never_mix(room, tmp_path, contents, monkeypatch):
    capture(room.stage, tmp_path, 2)
    before = contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("omni.lidar_profiles.datasets.folder.__version__", "9.9")
        with pytest.raises(LidarError, match=r"written by release .* this is 9\.9"):
            capture(room.stage, tmp_path, 3)
    other = Scanner(room.stage, seed=1)  # as a build whose noise differs
    monkeypatch.setattr(Scanner, "scan", lambda self, index, velocity: other.prepare(index).trace())
    with pytest.raises(LidarError, match="another build"):
        capture(room.stage, tmp_path, 3)
    assert contents(tmp_path) == before


def test_a_file_gets_its_checksum_only_once_it_is_synced(room, tmp_path, monkeypatch):
    synced, fsync = set(), os.fsync

    def watch(descriptor):
        listed = [row.split(",")[0] for file in tmp_path.glob("checksums.csv") for row in file.read_text().split()[1:]]
        assert {(tmp_path / name).stat().st_ino for name in listed} <= synced
        synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    capture(room.stage, tmp_path, 2)
    assert {path.stat().st_ino for path in tmp_path.rglob("[!.]*")} <= synced


def test_a_bag_alone_never_takes_twice_its_size(room, tmp_path, contents):
    pytest.importorskip("mcap")
    sizes, alone = [], tmp_path / "alone"

    def measure(share):
        if share > 0.61:  # while the bag is written
            sizes.append(sum(file.stat().st_size for file in alone.rglob("*") if file.is_file()))

    capture(room.stage, alone, 12, formats="mcap", frame_files=False, progress=measure)
    assert [path.name for path in sorted(alone.glob("[!.]*"))] == [
        "bag",
        "capture.json",
        "checksums.csv",
        "groundtruth.tum",
    ]
    assert max(sizes) < 1.45 * (alone / "bag/bag_0.mcap").stat().st_size and not (alone / ".lidar-frames").exists()
    assert capture(room.stage, alone, 12, formats="mcap", frame_files=False).new == 0
    capture(room.stage, tmp_path / "both", 12, formats="mcap")
    assert contents(alone / "bag") == contents(tmp_path / "both/bag")


def test_a_write_that_fails_loses_no_frame_and_leaves_no_part(room, tmp_path, contents):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(share):
        if share >= 0.5:
            resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))  # part of a PLY

    try:
        with pytest.raises(LidarError, match="Finished frames are kept"):
            capture(room.stage, tmp_path / "full", 4, progress=fill_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    names = sorted(path.name for path in (tmp_path / "full").iterdir())
    assert names == [".lidar-lock", "capture.json", "checksums.csv", "frame_000000", "frame_000001"]
    assert capture(room.stage, tmp_path / "full", 4).new == 2
    capture(room.stage, tmp_path / "whole", 4)
    assert contents(tmp_path / "full") == contents(tmp_path / "whole")


@pytest.mark.parametrize("cancel_at", [0.1, 0.9])  # among the frames, and in the bag
def test_more_frames_extend_a_capture_and_fewer_remove_nothing(room, tmp_path, contents, cancel_at):
    pytest.importorskip("mcap")

    def cancel(share):
        if share > cancel_at:
            raise KeyboardInterrupt

    options = {"formats": "mcap", "motion": "stage"}
    capture(room.drive().stage, tmp_path / "grown", 2, **options)
    with pytest.raises(KeyboardInterrupt):
        capture(room.stage, tmp_path / "grown", 5, progress=cancel, **options)
    capture(room.stage, tmp_path / "grown", 5, **options)
    assert capture(room.stage, tmp_path / "grown", 1, **options).frames == 5
    capture(room.stage, tmp_path / "whole", 5, **options)
    assert contents(tmp_path / "grown") == contents(tmp_path / "whole")


CHANGES = {
    "seed was 0, not 1": lambda room: {"seed": 1},
    "noise was True": lambda room: {"noise": False},
    "motion was off": lambda room: {"motion": "stage"},
    "formats was": lambda room: {"formats": "ply"},
    "stage has changed": lambda room: room.key(1, (30, 1e-9, 0)),
    "the stage has": lambda room: room.box("New", (5, 0, 0), (1, 1, 1)) and None,
    "lidar has changed": lambda room: room.lidar.GetAttribute("omni:sensor:Core:farRangeM").Set(50) and None,
}


@pytest.mark.parametrize("message", CHANGES)
def test_another_dataset_is_never_mixed_in(room, tmp_path, contents, message):
    capture(room.drive().stage, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(LidarError, match=f"another dataset.*{message}"):
        capture(room.stage, tmp_path, 2, **CHANGES[message](room) or {})
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text"), [("notes.txt", ""), ("capture.json", "{}"), ("capture.json", "[1"), ("frame_000000", "")]
)
def test_someone_elses_folder_is_left_alone(room, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(LidarError, match=r"capture\.json"):
        capture(room.stage, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    with pytest.raises(LidarError, match="Cannot write"):
        capture(room.stage, tmp_path / name)


def test_a_second_run_is_turned_away_while_the_first_writes(room, tmp_path, contents):
    file, rivals = room.save(tmp_path / "room.usda"), []

    def start_rivals(share):
        if share == 0.5:
            with pytest.raises(LidarError, match="Another run"):
                capture(file, tmp_path / "shared", 2)
            command = [sys.executable, "-m", "omni.lidar_profiles.cli", "scan", file, "-o", tmp_path / "shared"]
            rivals.append(subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60))

    capture(file, tmp_path / "shared", 2, progress=start_rivals)
    assert rivals[0].returncode == 2 and "Another run" in rivals[0].stderr
    capture(file, tmp_path / "alone", 2)
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")


def composed_stage(room, folder, size=2.0):
    """Sublayers, instances, a texture, a payload that is not loaded, and a session edit."""
    folder.mkdir()
    (folder / "crate.usda").write_text(f"""#usda 1.0
        (defaultPrim = "Crate")
        def Xform "Crate" {{
            def Cube "Body" {{
                double size = {size}
                rel material:binding = </Crate/Paint>
            }}
            def Material "Paint" {{
                asset inputs:file = @./paint.png@
            }}
        }}""")
    room.save(folder / "room.usdc")
    stage = Usd.Stage.CreateNew(str(folder / "top.usda"))
    stage.GetRootLayer().subLayerPaths.append("./room.usdc")
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    for number in range(3):
        crate = UsdGeom.Xform.Define(stage, f"/World/Crate{number}")
        crate.AddTranslateOp().Set((8, 4 * number, 0))
        crate.GetPrim().GetReferences().AddReference("./crate.usda")
        crate.GetPrim().SetInstanceable(True)
    room.box("Later", (-8, 0, 0), (1, 1, 1))
    later = UsdGeom.Cube.Define(stage, "/World/Later")
    later.AddTranslateOp().Set((-8, 0, 0))
    later.GetPrim().GetPayloads().AddPayload("./crate.usda")
    room.stage.RemovePrim("/World/Later")
    stage.Unload("/World/Later")
    with Usd.EditContext(stage, stage.GetSessionLayer()):
        stage.GetAttributeAtPath("/World/East.xformOp:translate").Set((21, 0, 0))
    return stage


def test_a_capture_is_the_same_from_a_moved_stage_or_a_copy(room, tmp_path, contents):
    import pickle

    first, moved = (composed_stage(room.drive(), tmp_path / name) for name in ("here", "there"))
    viewport = UsdGeom.Camera.Define(moved, "/OmniverseKit_Persp").GetPrim()
    viewport.CreateAttribute("omni:kit:centerOfInterest", Sdf.ValueTypeNames.Float).Set(3)
    stages = {"a": first, "b": moved, "c": pickle.loads(pickle.dumps(StageCopy.of(first))).open()}
    for name, stage in stages.items():
        capture(stage, tmp_path / name, 2, motion="stage", allow_missing=True)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert contents(tmp_path / "a")["checksums.csv"] == contents(tmp_path / "c")["checksums.csv"]
    assert [entry["prim"] for entry in json.loads((tmp_path / "a/capture.json").read_text())["left_out"]].count(
        "/World/Later"
    )
    assert read_frame(tmp_path / "c/frame_000000").points["x"].max() < 20.2
    assert tmp_path.name not in (tmp_path / "a/capture.json").read_text("utf-8")
    with pytest.raises(LidarError, match="stage has changed"):
        capture(
            composed_stage(room, tmp_path / "edited", size=2.5), tmp_path / "a", 2, motion="stage", allow_missing=True
        )


def test_an_edit_during_the_capture_stops_it_before_a_frame_shows_it(room, tmp_path, contents):
    def look_around(share):
        UsdGeom.Camera.Define(room.stage, "/OmniverseKit_Persp").CreateFocalLengthAttr(10 + share)

    def add_a_box(share):
        room.box("New", (5, 0, 0), (1, 1, 1))

    with pytest.raises(LidarError, match="edited during the capture"):
        capture(room.stage, tmp_path / "edited", 5, progress=add_a_box)
    room.stage.RemovePrim("/World/New")
    assert capture(room.stage, tmp_path / "edited", 5, progress=look_around).new >= 3
    capture(room.stage, tmp_path / "plain", 5)
    assert contents(tmp_path / "edited") == contents(tmp_path / "plain")


def test_a_driven_lidar_is_not_captured(make_room, tmp_path):
    from omni.lidar_profiles.api import StateDriver

    room = make_room("livox-mid70")
    driver = StateDriver(room.stage)
    with pytest.raises(LidarError, match="stop Play"):
        capture(room.stage, tmp_path)
    driver.stop()
    assert capture(room.stage, tmp_path).new == 1


def test_memory_does_not_grow_with_the_frames(room, tmp_path):
    pytest.importorskip("mcap")
    peaks = []
    for frames in (1, 4, 30):  # the first run loads the libraries
        if frames > 1:
            tracemalloc.start()
        capture(room.stage, tmp_path / str(frames), frames, formats="mcap,semantickitti,nuscenes", imu=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 1_000_000  # one frame has more


def test_the_command_reports_and_exits_with_the_right_status(room, tmp_path, capsys):
    pytest.importorskip("PIL")
    room.box("Drone", (10, 0, 5), (1, 1, 1))
    scan = ["scan", room.save(tmp_path / "room.usda"), "--no-noise", "-o"]
    assert main([*scan, str(tmp_path / "a"), "--frames", "2", "--motion", "measured"]) == 0
    printed = capsys.readouterr().out
    assert "Frame 0 has no skew" in printed and "not animated" in printed and "holds 2 frames." in printed
    assert main([*scan, str(tmp_path / "b"), "--camera", room.CAMERA, "--resolution", "64x48", "--gate"]) == 1
    assert "/World/Drone" in capsys.readouterr().out
    assert main([*scan, str(tmp_path / "a")]) == 2
    assert "motion was measured, not off" in capsys.readouterr().err


def test_writing_the_bag_again_keeps_the_users_files_in_it(room, tmp_path, contents):
    pytest.importorskip("mcap")
    capture(room.stage, tmp_path / "grown", 1, formats="mcap")
    (notes := tmp_path / "grown/bag/notes.txt").write_text("mine")
    capture(room.stage, tmp_path / "grown", 2, formats="mcap")
    (tmp_path / "grown/bag/bag_0.mcap").unlink()
    capture(room.stage, tmp_path / "grown", 2, formats="mcap")
    assert notes.read_text() == "mine"
    notes.unlink()
    capture(room.stage, tmp_path / "whole", 2, formats="mcap")
    assert contents(tmp_path / "grown") == contents(tmp_path / "whole")


def test_restoring_a_frames_file_leaves_the_bag_alone(room, tmp_path, contents):
    pytest.importorskip("mcap")
    capture(room.stage, tmp_path, 2, formats="mcap")
    whole, written, shares = contents(tmp_path), (tmp_path / "bag/bag_0.mcap").stat(), []
    (tmp_path / "frame_000001/lidar.label").unlink()
    capture(room.stage, tmp_path, 2, formats="mcap", progress=shares.append)
    assert contents(tmp_path) == whole and shares[-1] == 1
    assert (tmp_path / "bag/bag_0.mcap").stat().st_mtime_ns == written.st_mtime_ns


@pytest.mark.parametrize("lost", ["motion", "pose", "applied"])
def test_a_record_that_lost_a_key_is_named(room, tmp_path, lost):
    pytest.importorskip("mcap")
    capture(room.stage, tmp_path, formats="mcap")
    file = tmp_path / "frame_000000/lidar.json"
    file.write_text(file.read_text().replace(f'"{lost}"', '"other"'))
    with pytest.raises(LidarError, match=rf"lidar\.json in .*frame_000000.*{lost}.*Move that file"):
        capture(room.stage, tmp_path, 2, formats="mcap", keep_edits=True)
    file.unlink()
    assert capture(room.stage, tmp_path, 2, formats="mcap").new == 1
