"""What all commands' options share."""

import pytest

from omni.lidar_profiles import __version__
from omni.lidar_profiles.cli import main
from tests.cli.conftest import CHECKOUT, files


@pytest.mark.parametrize(
    "options",
    ["-o b.usda", "--target ovrtx --target kit107", "--set far_m=9 --set far_m=8", "--as rotary --set form=x"],
)
def test_a_repeated_option_is_refused(run, capfd, options):
    try:
        status, text = run(f"generate custom -o a.usda {options}")
    except SystemExit as refusal:
        status, text = refusal.code, capfd.readouterr().err
    assert status == 2 and "given twice" in text and not files()


def test_the_version_is_the_same_everywhere(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"lidar-profiles {__version__}\n"
    assert f'version = "{__version__}"' in (CHECKOUT / "pyproject.toml").read_text()
