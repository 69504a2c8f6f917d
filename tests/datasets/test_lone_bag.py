"""A bag that is a dataset's only output is stopped, damaged and resumed."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from omni.lidar_profiles import LidarError
from omni.lidar_profiles.datasets import capture
from omni.lidar_profiles.formats.bag_writer import whole_messages, write_bag
from omni.lidar_profiles.formats.ros_messages import POINT_CLOUD
from omni.lidar_profiles.scan import Scanner


class _StopError(Exception):
    pass


def stopped_at(share):
    def stop(done):
        if done > share:
            raise _StopError

    return stop


@pytest.fixture
def lone_bag(room, tmp_path):
    """Captures a rig of two rates, as a bag alone."""
    pytest.importorskip("mcap")
    room.add_lidar("Planar", "sick-tim781", (0.3, 0, -0.5))
    stage = room.drive(2).stage

    def run(name, frames=40, frame_files=False, **options):
        return capture(stage, tmp_path / name, frames, formats="mcap", imu=True, frame_files=frame_files, **options)

    return run


def test_a_stopped_lone_bag_resumes_to_the_same_bytes(lone_bag, tmp_path, contents):
    lone_bag("whole", frame_files=True)
    unfinished, random = tmp_path / "alone/.lidar-frames/bag_0.mcap", np.random.default_rng(0)

    def cut_off(data):
        return data[: len(data) // 2]

    def spoiled(data):
        return data[: len(data) // 2] + random.bytes(100) + data[len(data) // 2 + 100 :]

    def with_rubbish_after_it(data):
        return data + random.bytes(10**7)

    for damage, new in ((bytes, (8, 14)), (cut_off, (22, 30)), (spoiled, (22, 30)), (with_rubbish_after_it, (8, 14))):
        shutil.rmtree(tmp_path / "alone", ignore_errors=True)
        for share in (0.8, 0.1):  # the second, shorter run must not lose what the first has made
            with pytest.raises(_StopError):
                lone_bag("alone", progress=stopped_at(share))
        assert [path.name for path in unfinished.parent.iterdir()] == [unfinished.name]
        unfinished.write_bytes(damage(unfinished.read_bytes()))
        assert new[0] <= lone_bag("alone").new <= new[1], damage
        assert contents(tmp_path / "alone/bag") == contents(tmp_path / "whole/bag")
        assert lone_bag("alone").new == 0  # so every checksum is right


@pytest.mark.parametrize("frames", [7, 50])
def test_a_stopped_lone_bag_can_end_sooner_or_later(lone_bag, tmp_path, contents, frames):
    with pytest.raises(_StopError):
        lone_bag("changed", progress=stopped_at(0.9))
    assert lone_bag("changed", frames).new < lone_bag("whole", frames).new / 2
    assert contents(tmp_path / "changed") == contents(tmp_path / "whole")


def test_a_lone_bag_never_mixes_two_builds(lone_bag, tmp_path, monkeypatch):
    with pytest.raises(_StopError):
        lone_bag("alone", progress=stopped_at(0.5))
    scan = Scanner.scan
    monkeypatch.setattr(Scanner, "scan", lambda self, index, velocity: replace(scan(self, index + 1), index=index))
    with pytest.raises(LidarError, match=r"Frame 0 of /\S+ comes out differently"):
        lone_bag("alone")


def test_damage_anywhere_in_an_unfinished_bag_gives_only_true_messages(tmp_path):
    pytest.importorskip("mcap")
    random = np.random.default_rng(1)
    sent = [random.bytes(400_000) for _ in range(9)]
    write_bag(tmp_path, {"/a": POINT_CLOUD}, [("/a", stamp, data) for stamp, data in enumerate(sent)])
    whole = (file := tmp_path / "bag_0.mcap").read_bytes()
    assert list(whole_messages(file, "/a")) == sent
    second_chunk = whole.index(sent[2]) + len(sent[2])
    for place in (*range(0, 130, 3), *range(second_chunk, second_chunk + 150, 2)):  # the records' own headers
        file.write_bytes(whole[:place] + random.bytes(3) + whole[place + 3 :])
        read = list(whole_messages(file, "/a"))
        assert read == sent[: len(read)]
