"""The manual's links, and whether its reference is complete. test_examples.py runs its examples."""

import re

import pytest

import omni.lidar_profiles as root
from omni.lidar_profiles import isaac_lab
from omni.lidar_profiles.cli import make_parser
from omni.lidar_profiles.sensors import catalog
from scripts import reference_pages
from tests.docs.examples import CHECKOUT

DOCS = CHECKOUT / "docs"


def sections(page, level):
    """The text below each heading of a reference page."""
    parts = re.split(rf"^{level} (.*)", (DOCS / "reference" / page).read_text(encoding="utf-8"), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def source_of(package):
    files = (CHECKOUT / "omni/lidar_profiles" / package).rglob("*.py")
    return "".join(file.read_text(encoding="utf-8") for file in files)


@pytest.mark.parametrize("file", reference_pages.PAGES)
def test_the_generated_reference_is_current(file):
    """Run `python -m scripts.reference_pages`."""
    assert (DOCS / "reference" / file).read_text(encoding="utf-8") == reference_pages.PAGES[file]()


@pytest.mark.parametrize("file", reference_pages.PAGES)
def test_the_reference_explains_every_option_and_field(file):
    assert re.findall(r"^\| `.*` \|  \|$", reference_pages.PAGES[file](), re.M) == []


def test_the_reference_has_every_command_and_option():
    listed = sections("commands.md", "##")
    for name, parser in make_parser()[1].items():
        options = set(parser._option_string_actions) - {"-h", "--help"}
        assert options <= set(re.findall(r"-[\w-]+", "".join(re.findall(r"^\| `.*?` ", listed[name], re.M)))), name


def test_the_reference_has_every_exported_name():
    assert sections("python.md", "###").keys() == set(root.__all__)
    page = (DOCS / "reference/isaac-lab.md").read_text(encoding="utf-8")
    names = [*isaac_lab.__all__, *isaac_lab._HOMES]
    assert len(names) > 5 and [name for name in names if name not in root.__all__ and f"`{name}" not in page] == []


def test_the_reference_has_every_kit_command_and_setting():
    source, listed = source_of("kit") + source_of("preflight"), sections("kit-commands.md", "##")
    commands = re.findall(r"^class ([A-Z]\w+)\((?:_|omni\.kit\.commands)", source, re.M)
    assert len(commands) > 10 and set(commands) == set(re.findall(r"^### (.*)", listed["Commands"], re.M))
    setting = r"/exts/omni\.lidar_profiles/(\w+)"
    kept_by_the_extension = {"atLaunch"}
    assert set(re.findall(setting, source)) - kept_by_the_extension == set(re.findall(setting, listed["Settings"]))


def test_the_readme_names_every_page_and_counts_the_sensors():
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    unnamed = [page.name for page in DOCS.rglob("*.md") if page.relative_to(CHECKOUT).as_posix() not in readme]
    assert unnamed == ["Overview.md"]  # which Kit's extension window shows
    assert f"one of {len(catalog().keys() - {'custom'})} sensors" in readme


def test_every_link_leads_somewhere():
    for page in (CHECKOUT / "README.md", *DOCS.rglob("*.md")):
        for target, _, anchor in (
            each.partition("#") for each in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8"))
        ):
            file = page.parent / target if target else page
            assert file.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                    page,
                    anchor,
                )
