"""Every example of the manual, run as it is written."""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from omni.lidar_profiles import check_stage, create_lidar, load_profile
from omni.lidar_profiles.preflight.rule import LIDAR_RULES
from scripts import reference_pages
from tests.docs import readers_files
from tests.docs.examples import CANNOT_RUN, CHECKOUT, lay_out_checkout, read_examples, run_page
from tests.rtx.ros import loopback_ros
from tests.sweeps import sweep

GENERATED = {f"docs/reference/{name}" for name in reference_pages.PAGES}  # their blocks are signatures
PAGES = sorted({"README.md", *(each.relative_to(CHECKOUT).as_posix() for each in CHECKOUT.glob("docs/**/*.md"))})
EXAMPLES = {page: read_examples(page) for page in PAGES if page not in GENERATED}
WITH_A_TEST_OF_THEIR_OWN = {
    "docs/architecture.md": "tests/docs/test_examples.py",
    "docs/jobs/fly-a-lidar.md": "tests/datasets/test_odometry.py",
    "docs/jobs/isaac-lab.md": "tests/isaac_lab/simulator/test_manual.py",
    "docs/jobs/live-ros.md": "tests/docs/test_examples.py",
    "docs/jobs/run-the-driver.md": "tests/docs/test_examples.py",
    "docs/reference/batch.md": "tests/docs/test_examples.py",
    "docs/reference/kit.md": "tests/kit/scenarios.py",
    "docs/reference/list.md": "tests/docs/test_examples.py",
    "docs/reference/packets.md": "tests/docs/test_examples.py",
    "docs/reference/preflight.md": "tests/docs/test_examples.py",
    "docs/reference/scan.md": "tests/docs/test_examples.py",
    "docs/tutorial.md": "tests/docs/test_examples.py",
}
OTHER_PAGES = [page for page, examples in EXAMPLES.items() if examples and page not in WITH_A_TEST_OF_THEIR_OWN]
SLOW = ["choose-a-lidar", "calibrate", "coverage", "datasets", "labels", "livox", "meshes", "rigs", "slam", "verify"]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for library in ("mitsuba", "matplotlib", "mcap", "rosbags"):
        pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    lay_out_checkout()


def run_page_in_a_new_process(page, **variables):
    script = f"from tests.docs.examples import run_page; run_page({page!r})"
    python_path = os.pathsep.join([str(CHECKOUT), os.environ.get("PYTHONPATH", "")])
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": python_path} | variables, check=True)


@pytest.mark.parametrize("page", sweep(OTHER_PAGES, sample=[p for p in OTHER_PAGES if Path(p).stem not in SLOW]))
def test_a_pages_examples_run(page, checkout):
    if "kiss_icp" in str(EXAMPLES[page]):
        pytest.importorskip("kiss_icp")
    run_page(page, **readers_files.FOR_PAGE.get(page, dict)() or {})


def test_the_tutorial_finds_what_it_says(checkout):
    variables, printed = run_page("docs/tutorial.md")
    assert "0.6 m long and 0.4 m wide" in printed and "0 errors" in printed
    assert len(variables["cloud"]) > 0.9 * variables["cloud"].ray_count  # the room is closed


def test_the_pages_on_scanning_and_finding_get_results(checkout):
    assert len(run_page("docs/reference/scan.md")[0]["cloud"]) > 50
    assert len(run_page("docs/reference/batch.md")[0]["scans"].cloud(3)) > 50
    assert "velodyne-puck-hires  spinning" in run_page("docs/reference/list.md")[1]


def test_the_contributors_rule_finds_its_fault(stage):
    built_in = list(LIDAR_RULES)
    try:
        run_page("docs/architecture.md", __package__="omni.lidar_profiles.preflight.rules")
        create_lidar(stage, "/Lidar", load_profile("sick-tim781")).GetAttribute("omni:sensor:Core:farRangeM").Set(25e3)
        assert "far-too-far" in [finding.rule for finding in check_stage(stage).findings]
    finally:
        LIDAR_RULES[:] = built_in


def test_preflights_page_runs(checkout):
    run_page_in_a_new_process("docs/reference/preflight.md")  # USD cannot forget a validator


@pytest.mark.nvidia
def test_the_live_page_runs_on_isaac_sims_own_rclpy(checkout, tmp_path):
    ros = loopback_ros(tmp_path, [str(CHECKOUT), os.environ["PYTHONPATH"]])
    run_page_in_a_new_process("docs/jobs/live-ros.md", **ros)


@pytest.fixture
def receivers():
    """They have the vendors' ports on loopback. If another program has one, the test fails and nothing is sent."""
    with ExitStack() as stack:
        by_port = {port: stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for port in (2368, 7502, 7503)}
        for port, receiver in by_port.items():
            receiver.bind(("127.0.0.1", port))
            receiver.settimeout(10)
        yield by_port


@pytest.mark.exhaustive
def test_the_pages_that_stream_reach_their_receivers(checkout, receivers, tmp_path, monkeypatch):
    """They are one test, because they use the same port."""
    pytest.importorskip("ouster.sdk")
    from tests.packets.conftest import room_with
    from tests.packets.test_stream import command, send_http_to

    with command(tmp_path, room_with("ouster-os1-32"), "--control-port", 0) as ouster:
        try:
            send_http_to(ouster, monkeypatch)
            variables, _ = run_page("docs/jobs/run-the-driver.md")
        finally:
            ouster.terminate()
    assert variables["frame"].field("RANGE").max() > 1000
    run_page("docs/reference/packets.md")
    assert len(receivers[2368].recv(2000)) == 1080  # the XT32's manual gives this size


@pytest.mark.parametrize("page", EXAMPLES)
def test_no_block_is_left_unrun(page):
    """Write sh, python, text for printed lines, or none for a figure. examples.py says how a block becomes a file."""
    text = (CHECKOUT / page).read_text(encoding="utf-8")
    prose = re.sub(r"^```\w*\n.*?^```$", "", text, flags=re.M | re.S)
    assert re.findall(r"\n\n {4}.*|.*(?:```|~~~).*", prose) == [], "Put each block between fences at the margin."
    assert "lidar-profiles " not in "".join(re.findall(r"^```none\n(.*?)^```", text, re.M | re.S))
    for number, example in enumerate(EXAMPLES[page]):
        assert example.kind in ("sh", "python", "text", "file"), example
        if example.kind == "text":
            assert number > 0 and EXAMPLES[page][number - 1].can_run, example
        if example.kind == "file":
            assert any(example.file in later.text for later in EXAMPLES[page][number + 1 :]), example
    if page in WITH_A_TEST_OF_THEIR_OWN:
        test = (CHECKOUT / WITH_A_TEST_OF_THEIR_OWN[page]).read_text(encoding="utf-8")
        assert re.search(rf'run_page\w*\("{page}"', test)


def test_each_reason_not_to_run_is_still_needed():
    for start in CANNOT_RUN.values():
        assert any(re.match(start, example.text) for examples in EXAMPLES.values() for example in examples), start
