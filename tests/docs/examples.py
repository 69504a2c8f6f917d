"""Finds the manual's examples, and runs those of one page in their order, as a reader would.

A block is a file if the text before it ends with the file's name and a colon. Otherwise its language says what it is.
"""

import io
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[2]
FIGURE = "none"  # the language of a diagram or a formula
CANNOT_RUN = {  # by the reason, a pattern for the start of each example
    "It installs software.": r"pip install |python3 scripts/demo\.py|micromamba create |ln -s libcuda",
    "It runs these tests.": r"(OMNI_KIT_ACCEPT_EULA=yes )?(python3? scripts/test\.py|\S+ -m pytest )",
    "It needs a full Kit app.": r"\./isaac-sim\.sh |kit --enable ",
    "It opens a window on a desktop.": r"LD_LIBRARY_PATH=\S+ lidar-profiles panel",
    "It needs a ROS 1 workspace.": r"roslaunch |rosbag play ",
    "It needs Isaac Lab 3.1 and RTX.": r"from isaaclab_ov\.renderers ",
}


class Example(NamedTuple):
    kind: str  # sh for one command, python, text for lines that the example before it prints, or file
    text: str
    file: str = ""

    @property
    def can_run(self):
        return not any(re.match(start, self.text) for start in CANNOT_RUN.values())


def read_examples(page):
    text = (CHECKOUT / page).read_text(encoding="utf-8")
    examples = []
    for file, language, block in re.findall(r"(?:`([\w-]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```$", text, re.M | re.S):
        if language == "sh":
            examples += [Example("sh", line) for line in block.replace("\\\n", "").splitlines()]
        elif file and language != "python":
            examples.append(Example("file", block, file))
        elif language != FIGURE:
            examples.append(Example(language, block))
    return examples


def lay_out_checkout():
    """Makes the current folder look like the checkout. An example may write into the parts that are copies."""
    for name in ("data", "scripts"):
        shutil.copytree(CHECKOUT / name, name)
    for name in ("extension.toml", "README.md", "LICENSE", "THIRD_PARTY_NOTICES.md", "config", "docs", "omni"):
        Path(name).symlink_to(CHECKOUT / name)


def run_page(page, **variables):
    """Runs in the current folder. Returns the variables of the page's Python, and all that was printed."""
    printed = []
    for example in filter(lambda each: each.can_run, read_examples(page)):
        match example.kind:
            case "sh":
                printed.append(run_command(example.text))
            case "python":
                with redirect_stdout(io.StringIO()) as output:
                    exec(compile(example.text, f"an example of {page}", "exec"), variables)
                printed.append(output.getvalue())
            case "text":
                for line in example.text.splitlines():
                    assert _words(line) in _words(printed[-1]), f"{page} shows\n{line}\nbut it prints\n{printed[-1]}"
            case "file":
                with Path(example.file).open("a", encoding="utf-8") as file:
                    file.write(example.text)
            case _:
                raise AssertionError(f"Nothing runs this block of {page}:\n{example.text}")
    return variables, "".join(printed)


def run_command(line):
    """The status must be 0, unless the line's comment says otherwise."""
    program, *arguments = shlex.split(line, comments=True)
    expected = int("# exits with 1" in line)
    if "Ctrl-C" in line:
        expected, (status, printed) = 130, _run_until_ctrl_c(arguments)
    elif program == "lidar-profiles":
        status, printed = _run_in_this_process(arguments)
    else:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = os.environ | {"PATH": path, "HOME": str(Path.cwd())}
        child = subprocess.run(line, shell=True, env=environment, text=True, capture_output=True)
        status, printed = child.returncode, child.stdout + child.stderr
    assert status == expected, f"{line}\nexits with {status}:\n{printed}"
    assert "-o" not in arguments or Path(arguments[arguments.index("-o") + 1]).exists(), line
    return printed


def _run_in_this_process(arguments):
    from omni.lidar_profiles.cli import main

    with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
        return main(arguments), output.getvalue()


def _run_until_ctrl_c(arguments):
    def heed_ctrl_c():  # a background job ignores it
        signal.signal(signal.SIGINT, signal.default_int_handler)

    line = [sys.executable, "-m", "omni.lidar_profiles.cli", *arguments]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        first_line = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        return process.wait(120), first_line


def _words(text):
    return f" {' '.join(text.split())} "
