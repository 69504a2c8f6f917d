"""A stage that a command saves composes as before, wherever its files lie."""

import os
import random
from pathlib import Path

import pytest
from pxr import Sdf, Usd

from omni.lidar_profiles import create_lidar, load_profile, read_lidar
from omni.lidar_profiles.usd.stages import open_stage
from tests.cli.conftest import files, write
from tests.sweeps import sweep

NOT_FILES = ["https://assets.invalid/a/b.usd", "omniverse://nucleus.invalid/x/../y.usd", "s3://bucket.invalid/c.usda"]


def random_stage(dice):
    """site/in.usda, with one lidar to fix, among files in other folders. Returns the files that it uses."""
    used = []

    def asset(suffix, origin="site", depth=0):
        if dice.random() < 0.3:
            return dice.choice(NOT_FILES)
        name = Path(dice.choice(["site", "site/parts", "library", "my things"]), f"f{len(used)}{suffix}")
        used.append(name)
        if dice.random() < 0.8 and suffix == ".usda":
            inner = f"(references = @{asset(suffix, name.parent, 1)}@)" if not depth else ""
            write(
                name, f'{inner} {{\n def Cube "Part{len(used)}" {{}}\n asset map = @{asset(".png", name.parent)}@\n}}'
            )
        elif dice.random() < 0.8 and suffix == ".png":
            name.parent.mkdir(parents=True, exist_ok=True)
            name.write_bytes(b"texture")
        return dice.choice(["./", ""]) + os.path.relpath(name, origin) if dice.random() < 0.9 else name.absolute()

    body = f"""(customData = {{ dictionary deep = {{ asset note = @{asset(".png")}@ }} }}) {{
        def "R" (references = @{asset(".usda")}@ (customData = {{ asset a = @../remark.png@ }})) {{}}
        def "P" (payload = @{asset(".usda")}@) {{}}
        def "V" (variants = {{ string v = "on" }}; variantSets = "v") {{
            variantSet "v" = {{
                "on" (references = @{asset(".usda")}@) {{}}
                "off" (references = @{asset(".usda")}@) {{}}
            }}
        }}
        asset look = @OmniPBR.mdl@ (customData = {{ asset thumbnail = @{asset(".png")}@ }})
        asset[] maps = [@{asset(".png")}@, @{asset(".png")}@]
    }}"""
    metadata = f"subLayers = [@{asset('.usda')}@]\ncustomLayerData = {{ asset cover = @{asset('.png')}@ }}"
    write("site/in.usda", body, metadata)
    stage = Usd.Stage.Open("site/in.usda")
    create_lidar(stage, "/A/L", load_profile("sick-tim781")).GetAttribute("omni:sensor:tickRate").Set(60)
    stage.GetRootLayer().Save()
    return used


def composed(file):
    """All but the lidars, in both variants, with each asset path as the file or URL that it names."""
    stage, found = Usd.Stage.Open(str(file)), []
    stage.SetEditTarget(stage.GetSessionLayer())

    def named(value, layer):
        if isinstance(value, dict):
            return {key: named(item, layer) for key, item in value.items()}
        if isinstance(value, Sdf.AssetPathArray):
            return [named(item, layer) for item in value]
        if isinstance(value, Sdf.Reference):
            return named(Sdf.AssetPath(value.assetPath), layer), named(value.customData, layer)
        if not isinstance(value, Sdf.AssetPath) or value.path in (*NOT_FILES, "OmniPBR.mdl"):
            return getattr(value, "path", value)
        return os.path.realpath(os.path.normpath(Path(layer.realPath).parent / value.path))

    root = stage.GetRootLayer()
    found += [named(root.customLayerData, root), named(Sdf.AssetPathArray(list(root.subLayerPaths)), root)]
    for variant in ("on", "off"):
        stage.GetPrimAtPath("/A/V").GetVariantSet("v").SetVariantSelection(variant)
        for prim in stage.Traverse():
            if not str(prim.GetPath()).startswith(("/A/L", "/A/New")):
                found.append((prim.GetPath(), prim.GetTypeName()))
                for spec in prim.GetPrimStack():
                    arcs = [*spec.referenceList.GetAddedOrExplicitItems(), *spec.payloadList.GetAddedOrExplicitItems()]
                    arcs = [arc if isinstance(arc, Sdf.Reference) else Sdf.AssetPath(arc.assetPath) for arc in arcs]
                    held = [value for a in spec.attributes for value in (a.default, a.GetInfo("customData"))]
                    found += [named(value, spec.layer) for value in (spec.GetInfo("customData"), *arcs, *held)]
    return found


STAGE_COMMANDS = [
    "add site/in.usda VLP-16 --path /A/New --at 0,0,5",
    "update site/in.usda --set far_m=9 --rpy 0,10,0",
    "check site/in.usda --fix",
    "convert site/in.usda --target ovrtx",
]


@pytest.mark.parametrize("seed", sweep(range(12), sample=range(4)))
@pytest.mark.parametrize("command", STAGE_COMMANDS)
def test_a_saved_stage_composes_as_before_and_no_other_file_changes(run, command, seed):
    dice = random.Random(f"{command}{seed}")
    random_stage(dice)
    Path("far/away/deep").mkdir(parents=True)
    Path("link").symlink_to("far/away/deep")
    output = Path(["site/in.usda", "site/out.usdc", "out/new/x.usda", "link/x.usd"][seed % 4])
    expected, before = composed("site/in.usda"), files()
    status, text = run(f"{command} -o {output}")
    assert status == 0 and "Warning" not in text, text
    assert composed(output) == expected == composed(output.resolve())
    changed = {file.resolve() for file, state in files().items() if before.get(file) != state}
    assert changed == {output.resolve()} and before.keys() <= files().keys()
    if output.name != "in.usda":
        assert run(f"{command} -o {output}")[0] == 0


@pytest.mark.parametrize("seed", range(6))
def test_no_command_writes_over_what_its_input_uses(run, seed):
    used = [file for file in random_stage(random.Random(seed)) if " " not in str(file)]
    before = files()
    commands = {
        ".usda": [
            *(f"{command} --force" for command in STAGE_COMMANDS),
            "generate site/in.usda --force",
            "add ../other.usda site/in.usda --path /A/L",
        ],
        ".png": ["plot site/in.usda", "preview site/in.usda"],
    }
    for file in used:
        for command in commands[file.suffix] if file.exists() else ():
            write("../other.usda")
            status, text = run(f"{command} -o {file}")
            assert status == 2 and "would destroy" in text, (command, file, text)
    assert files() == before


@pytest.mark.parametrize("suffix", ["usda", "usdc"])
@pytest.mark.parametrize(
    "line", ["check {} --fix", "convert {} --target kit107", "update {} --set rate_hz=20", "update {} --at 0,0,0"]
)
def test_a_healthy_isaac_5_lidar_is_left_alone(run, line, suffix):
    run(f"generate VLP-16 --set rate_hz=20 --target kit107 -o {(file := f'a.{suffix}')}")
    if suffix == "usda":
        Path(file).write_text(Path(file).read_text() + "\n\n# mine\n")
    before = files()
    status, text = run(f"{line.format(file)} -o {file}")
    assert (status, files()) == (0, before) and "nothing was written" in text


def test_comments_that_a_rewrite_drops_are_kept_beside_the_file(run):
    write("plain.usda", '{ string s = "# no" \n asset a = @https://a.invalid/#no@\n string t = """\n# no\n"""\n}')
    write("noted.usda", "{ # measured on the bench\n}")
    original = Path("noted.usda").read_text()
    for name in ("plain", "noted"):
        text = run(f"add {name}.usda custom --path /A/L -o {name}.usda")[1]
    assert "noted.usda.orig" in text and Path("noted.usda.orig").read_text() == original
    Path("noted.usda").write_text(Path("noted.usda").read_text() + "// later\n")
    run("update noted.usda --at 1,0,0 -o noted.usda")
    assert sorted(map(str, files())) == ["noted.usda", "noted.usda.orig", "noted.usda.orig2", "plain.usda"]
    assert Path("noted.usda.orig").read_text() == original


def test_map_reads_a_url_from_a_folder_and_leaves_the_url_in_the_stage(run):
    run("generate VLP-16 -o copy/sensors/core.usda")
    Path("copy/puck.usda").write_text('#usda 1.0\n(defaultPrim = "P")\ndef "P" (references = @./sensors/core.usda@) {}')
    write("s.usda", '{ def "L" (references = @https://assets.invalid/Isaac/puck.usda@) {}\n}')
    assert run("update s.usda --lidar /A/L --set far_m=50 -o out/s.usda")[0] == 2
    mapping = "--map https://assets.invalid/Isaac/=copy --map https://assets.invalid=."
    assert run(f"update s.usda --set far_m=50 -o out/s.usda {mapping}")[0] == 0
    assert "@https://assets.invalid/Isaac/puck.usda@" in Path("out/s.usda").read_text()
    assert "1 lidar, 0 errors, 0 warnings" in run(f"check out/s.usda {mapping}")[1]
    assert run(f"generate out/s.usda -o a.usda {mapping}")[0] == 0
    assert read_lidar((asset := open_stage("a.usda")).GetDefaultPrim()).detector.far_m == 50, asset
    assert "would destroy" in run(f"generate s.usda -o copy/sensors/core.usda {mapping}")[1]
    assert "does not exist" in run("check s.usda --map https://assets.invalid=nowhere")[1]
