"""Every lidar of a stage to another form or runtime."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..core.profile import FORM, ROTARY
from ..sensors import build_profile
from ..usd.edits import Edit, require_editable, reversible
from ..usd.legacy import find_legacy_cameras, legacy_config, replace_camera
from ..usd.migrate import migrate
from ..usd.products import targets, variables
from ..usd.raw import RawLidar, find_lidars
from ..usd.runtimes import Runtime, runtime_for
from ..usd.stages import unloaded_lidars
from ..usd.variants import editing_lidar, own_variant
from ..usd.wording import short_name, shown
from .resolve import import_sensor
from .update import set_representation


def convert_stage(
    stage: Usd.Stage,
    *,
    form: str | None = None,
    target: str | None = None,
    source: str | None = None,
    legacy_profiles: str | Path | None = None,
) -> Edit:
    """Convert all lidars on the edit target, or none. The notes list everything that changed or was lost.

    `source` overrides the runtime that each lidar appears to be written for. With `legacy_profiles`, a folder of
    Isaac Sim JSON profiles, legacy Camera lidars become OmniLidars too.
    """
    require_editable(stage)
    if not (form or target or legacy_profiles):
        raise LidarError("There is nothing to convert to; give a form (--as), a runtime (--target) or both.")
    form = form and FORM.parse(form)
    for path in unloaded_lidars(stage):
        raise LidarError(f"No lidar was converted, because {path} is in a payload that is not loaded. Load it.")
    notes: list[str] = []
    with ExitStack() as undo_steps:
        for camera in find_legacy_cameras(stage):
            path = camera.GetPath()
            own = ["This legacy Camera lidar was left; give the folder of its JSON profile (--legacy-profiles)."]
            if legacy_profiles:
                imported = import_sensor(_legacy_file(camera, Path(legacy_profiles)))
                with reversible(stage, [path]) as undo:
                    own = [*replace_camera(camera, build_profile(imported.spec), runtime_for(target)), *imported.notes]
                undo_steps.callback(undo)
            notes += [f"{path}: {note}" for note in own]
        # A lidar that references another goes first, while that one is still as it was.
        lidars = sorted(find_lidars(stage), key=lambda prim: -len(prim.GetPrimStack()))
        if not lidars:
            raise LidarError(" ".join(["The stage has no OmniLidar to convert.", *notes[:1]]))
        products = _products(stage, [prim.GetPath() for prim in lidars])
        converted = []
        for path, own_products in products.items():
            before = RawLidar(stage.GetPrimAtPath(path), source)
            runtime = runtime_for(target) if target else before.runtime
            try:
                own = _convert(before, form, runtime, own_products, undo_steps)
            except LidarError as error:
                raise LidarError(f"No lidar was converted, because of {path}: {error}") from error
            converted.append(after := RawLidar(stage.GetPrimAtPath(path), runtime.id))
            own += _changes(before, after)
            if own and (variant := own_variant(after.prim)):
                own.append(f"Only the selected variant, {variant}, was converted.")
            notes += [f"{path}: {note}" for note in own or [f"It is already for {runtime.id}."]]
        for after in converted:
            if any(_changes(after, RawLidar(stage.GetPrimAtPath(after.path), after.runtime.id))):
                raise LidarError(f"No lidar was converted: {after.path} takes values from another. Give it its own.")
        return Edit(Sdf.Path.absoluteRootPath, tuple(notes), undo_steps.pop_all().close)


def _convert(
    before: RawLidar, form: str | None, runtime: Runtime, products: list[Usd.Prim], undo_steps: ExitStack
) -> list[str]:
    stage, notes = before.prim.GetStage(), []

    def set_form(form: str, current: Runtime) -> list[str]:
        edit = set_representation(stage.GetPrimAtPath(before.path), form, target=current.id)
        undo_steps.callback(edit.undo)
        return list(edit.notes)

    # The move is made in the rotary form where possible: it is small, and needs no distinct times.
    if form == ROTARY:
        notes += set_form(form, before.runtime)
    if runtime is not before.runtime:
        outputs = [each.GetPath() for product in products for each in (product, *variables(product))]
        with editing_lidar(prim := stage.GetPrimAtPath(before.path), outputs) as undo:
            notes += [
                f"{before.runtime.id} → {runtime.id}",
                *migrate(RawLidar(prim, before.runtime.id), runtime, products),
            ]
        undo_steps.callback(undo)
    if form and form != ROTARY:
        notes += set_form(form, runtime)
    return notes


def _changes(before: RawLidar, after: RawLidar) -> Iterator[str]:
    with_state = len(before.states) > 1
    old = {each.name: before.authored.get(each.name, each.default) for each in before.attributes()}
    for name in sorted(before.authored.keys() & old.keys() - after.authored.keys()):
        yield f"removed {short_name(name, with_state=with_state)} = {shown(old[name])}"
    for name in sorted(after.authored.keys() & {each.name for each in after.attributes()}):
        value, label = after.authored[name], short_name(name, with_state=with_state)
        if name not in old:
            yield f"added {label} = {shown(value)}"
        elif shown(old[name]) != shown(value) or (name in before.authored and not np.array_equal(old[name], value)):
            yield f"changed {label} from {shown(old[name])} to {shown(value)}"


def _products(stage: Usd.Stage, lidars: list[Sdf.Path]) -> dict[Sdf.Path, list[Usd.Prim]]:
    products: dict[Sdf.Path, list[Usd.Prim]] = {path: [] for path in lidars}
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        if prim.GetTypeName() == "RenderProduct":
            for path in products.keys() & targets(prim, "camera"):
                products[path].append(prim)
    return products


def _legacy_file(camera: Usd.Prim, folder: Path) -> Path:
    wanted = Path(legacy_config(camera) or "").name.removesuffix(".json")
    files = [file for file in folder.rglob("*.json") if file.stem == wanted]
    if len(files) != 1:
        raise LidarError(
            f"{camera.GetPath()} uses the profile {wanted!r}, and {folder} has {len(files)} files named {wanted}.json; "
            "give a folder with exactly one, such as Isaac Sim's data/lidar_configs."
        )
    return files[0]
