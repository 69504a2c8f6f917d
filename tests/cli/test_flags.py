"""The library's messages name Python's arguments, and the command line shows them as flags."""

import ast
import json
import re
from pathlib import Path

import pytest

import omni.lidar_profiles as root
from omni.lidar_profiles.cli import main, make_parser
from omni.lidar_profiles.cli.flags import Flags, json_with_flags, naming, with_flags
from omni.lidar_profiles.core.wording import in_plain_words, reword_arguments

SOURCE = Path(root.__file__).parent
COMMANDS = make_parser()[1]
FLAGS = {flag for command in COMMANDS.values() for action in command._actions for flag in action.option_strings}


def library_texts():
    """Each string outside the command line, with X for whatever an f-string puts in. Docstrings are no messages."""
    for file in sorted(SOURCE.rglob("*.py")):
        if file.parent.name in ("cli", "install"):  # the installer's flags are pip's
            continue
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
        commands = dict(re.findall(r'^(\w+) = "(lidar-profiles .*)"', file.read_text(encoding="utf-8"), re.M))
        skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        skipped |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in (node for node in nodes if id(node) not in skipped):
            if isinstance(node, ast.JoinedStr):
                text = "".join(
                    part.value if isinstance(part, ast.Constant) else commands.get(ast.unparse(part.value), "X")
                    for part in node.values
                )
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                text = node.value
            else:
                continue
            yield f"{file.relative_to(SOURCE)}:{node.lineno}", text


@pytest.fixture(scope="module")
def texts():
    return list(library_texts())


def test_no_library_message_names_a_flag(texts):
    whole_command = r"`lidar-profiles [^`]+`|^#.* lidar-profiles .*"  # quoted, or in a script's comment
    whole_command += r"|^# (rko_lio|kiss_icp_pipeline) .*"  # another program's, at the top of its configuration
    words = ((place, re.findall(r"(?<![\w-])--[a-z-]+", re.sub(whole_command, "", text))) for place, text in texts)
    assert [(place, flag) for place, found in words for flag in found if flag in FLAGS] == []


def test_some_command_has_a_flag_for_each_argument_that_a_message_names(texts):
    named, flags = [], Flags(COMMANDS, "list")
    for place, text in texts:
        if not place.startswith(("kit", "isaac_lab", "scan/batch.py")):  # no command reaches those
            reword_arguments(text, lambda name, _value, place=place: named.append((place, name)))
    assert len(named) > 20
    assert [(place, name) for place, name in named if not flags.flag(name)] == []


@pytest.mark.parametrize(
    ("command", "message", "shown"),
    [
        ("fit", "Give `like=` or `front_deg=`.", "Give --like or --front."),
        ("add", "Give `position_m=`, or `force=True`.", "Give --at, or --force."),
        ("scan", 'Give `noise=False` and `motion="stage"`.', "Give --no-noise and --motion stage."),
        ("scan", 'Give `imu_settings={"unit": "m/s2"}`.', "Give --imu-set unit=m/s2."),
        ("convert", "Give `source=` or `form=`.", "Give --from or --as."),
        ("check", "Use `mapped_urls(folders={URL: FOLDER})`.", "Use --map URL=FOLDER."),
        ("check", "`replace_stock=True` does that.", "`convert --replace-stock` does that."),
        ("fit", "The sensor's `like=` and the lidars' `topic=`.", "The sensor's --like and the lidars' --topic."),
        ("fit", "There is no topic 'a `like=`'; give `topic=`.", "There is no topic 'a `like=`'; give --topic."),
        ("fit", "`no_such=` and like= stay.", "`no_such=` and like= stay."),
    ],
)
def test_an_argument_becomes_the_flag_of_the_command(command, message, shown):
    with naming(Flags(COMMANDS, command)):
        assert with_flags(message) == shown
        result = {"name": message, "findings": [{"prim": message, "fix": message}], "notes": [message]}
        assert json_with_flags(result) == result | {"findings": [{"prim": message, "fix": shown}], "notes": [shown]}


def test_the_panel_shows_an_argument_in_words():
    message = "Give `replace_stock=True`, `floor_m=`, or `target=\"kit107\"` for 'a `like=`'."
    assert in_plain_words("Use `mapped_urls(folders={URL: FOLDER})`.") == "Use mapped_urls in a script."
    assert in_plain_words(message) == """Give "replace stock", "floor", or "target kit107" for 'a `like=`'."""


def test_errors_name_flags_and_keep_what_the_user_typed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["show", "vlp16", "--like", "custom"]) == 2
    assert capsys.readouterr().err.startswith("error: --like completes a vendor file")
    assert main(["check", "my `target=` stage.usda"]) == 2
    assert "There is no file my `target=` stage.usda" in capsys.readouterr().err
    assert main(["scan", "a.usda", "--speed", "0", "-o", "out"]) == 2
    assert capsys.readouterr().err.startswith("error: --speed is 0")
    assert main(["show", "vlp16", "--set", "rate_hz=0"]) == 2
    assert capsys.readouterr().err.startswith("error: rate_hz is 0")


def test_findings_name_flags_in_text_and_in_json(tmp_path, capsys):
    main(["generate", "custom", "--target", "ovrtx", "-o", asset := str(tmp_path / "a.usda")])
    finding = root.check_stage(asset, target="kit110").errors[0]
    assert '`target="ovrtx"`' in finding.fix
    main(["check", asset, "--target", "kit110"])
    assert "Check it with --target ovrtx," in capsys.readouterr().out
    main(["check", asset, "--target", "kit110", "--json"])
    assert "Check it with --target ovrtx," in json.loads(capsys.readouterr().out)["findings"][0]["fix"]
