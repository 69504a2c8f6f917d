import pytest

from omni.lidar_profiles import LidarError
from omni.lidar_profiles.core.files import replacing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    file = tmp_path / "a.txt"
    file.write_text("old")
    with pytest.raises(LidarError, match="No space"), replacing(file) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_link_and_the_file_mode_survive(tmp_path):
    file, link = tmp_path / "a.txt", tmp_path / "link.txt"
    file.touch(mode=0o600)
    link.symlink_to(file)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_a_read_only_file_is_not_replaced(tmp_path):
    (file := tmp_path / "a.txt").write_text("old")
    file.chmod(0o444)
    with pytest.raises(LidarError, match="read-only"), replacing(file) as draft:
        draft.write_text("new")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_folder_is_not_replaced(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(LidarError, match="Cannot write"), replacing(tmp_path / "folder"):
        pass
    assert [each.name for each in tmp_path.iterdir()] == ["folder"]
