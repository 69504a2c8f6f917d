"""What one lidar needs, to become what a conversion asks for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..core.profile import ROTARY
from ..prims.axes import needs_turn_for_scene, turn_for_scene
from ..prims.detection import stage_runtime
from ..prims.graphs import GraphPublisher
from ..prims.legacy import CAMERA_TYPE, PHYSX_TYPE, legacy_config
from ..prims.migrate import Translation, migrate, translate
from ..prims.models import WPM_MODEL
from ..prims.products import variables
from ..prims.raw import RawLidar, unread_error
from ..prims.read import read_profile
from ..prims.record import read_record
from ..prims.runtimes import Runtime, runtime_for
from ..prims.stock import StockLidar, stock_lidar
from ..prims.variants import editing_lidar
from ..prims.versions import isaac_runtime
from ..prims.wording import short_name, shown
from ..usd.edits import KeepUndo, reversible
from ..usd.lookup import LIDAR_TYPE, find_lidars
from ..usd.missing import ancestors, missing_at
from .foreign import Replacement, from_camera, from_physx, from_sensor, from_wpm, names_in_graph
from .resolve import SensorArgument
from .update import set_representation

# It takes the prim and the render products that are aimed at it, and returns notes.
Apply = Callable[[Usd.Prim, Sequence[Usd.Prim], KeepUndo], list[str]]


@dataclass(frozen=True)
class ConvertOptions:
    """The options of `convert_stage`."""

    form: str | None
    target: str | None
    source: str | None
    legacy_profiles: str | Path | None
    replace_stock: bool
    replace: Mapping[Sdf.Path, SensorArgument]
    aimed_at: Sequence[Sdf.Path]  # the targets of the stage's render products and graph nodes
    publishers: Mapping[Sdf.Path, GraphPublisher]  # the first graph node that publishes each lidar
    earlier_runtime: Runtime | None = None  # of the last lidar that is to be replaced


@dataclass(frozen=True)
class LidarConversion:
    """What is to be done with one lidar."""

    notes: Sequence[str] = ()
    apply: Apply | None = None
    is_done: bool = False  # it is as was asked already
    is_left: bool = False  # it cannot be converted, and the note says why
    new_runtime: Runtime | None = None  # if it is replaced


def plan_for(prim: Usd.Prim, options: ConvertOptions) -> LidarConversion:
    """Work out what this lidar needs."""
    kind = prim.GetTypeName()
    stocks = {holder.GetPath(): stock for holder in (prim, *ancestors(prim)) if (stock := stock_lidar(holder))}
    stock = next(iter(stocks.values()), None)
    is_unread_stock = stock and any(asset.asset == stock.asset for asset in missing_at(prim))
    if not (kind in (LIDAR_TYPE, PHYSX_TYPE, CAMERA_TYPE) or is_unread_stock):
        return LidarConversion()  # it only holds a stock lidar, which is converted in its own right
    sensor: SensorArgument | StockLidar | None
    sensor = next((options.replace[path] for path in (prim.GetPath(), *stocks) if path in options.replace), None)
    if not sensor and options.replace_stock and stock and stock.sensor and not _is_ours(prim):
        sensor = stock
    if sensor or kind == PHYSX_TYPE:
        runtime, form = _runtime_for_new(prim, stock, options), options.form
        replacement = from_sensor(prim, sensor, runtime, form, options.aimed_at) if sensor else from_physx(prim, form)
        if kind == PHYSX_TYPE and (publisher := options.publishers.get(prim.GetPath())):
            replacement = replace(replacement, names=names_in_graph(prim, publisher))
        return _replacing(replacement, runtime)
    if kind == CAMERA_TYPE:
        return _plan_for_camera(prim, stock, options)
    missing = RawLidar(prim).missing if kind == LIDAR_TYPE else missing_at(prim)
    if not missing:
        return _plan_for_lidar(RawLidar(prim, options.source), options)
    offer = f"`replace_stock=True`, for our {stock.ours}" if stock and stock.sensor else _replace_argument(prim)
    problem = f"{unread_error(prim.GetPath(), missing[0])} Or replace it: {offer}."
    if options.form or options.target:
        raise LidarError(problem)
    return LidarConversion([problem], is_left=True)


def changes(before: RawLidar, after: RawLidar) -> Iterator[str]:
    """A line for each attribute that was removed, added or changed."""
    with_state = len(before.states) > 1
    old = {attribute.name: before.authored.get(attribute.name, attribute.default) for attribute in before.attributes()}
    for name in sorted(before.authored.keys() & old.keys() - after.authored.keys()):
        yield f"removed {short_name(name, with_state=with_state)} = {shown(old[name])}"
    for name in sorted(after.authored.keys() & {attribute.name for attribute in after.attributes()}):
        value, label = after.authored[name], short_name(name, with_state=with_state)
        if name not in old:
            yield f"added {label} = {shown(value)}"
        elif shown(old[name]) != shown(value) or (name in before.authored and not np.array_equal(old[name], value)):
            yield f"changed {label} from {shown(old[name])} to {shown(value)}"


def _is_ours(prim: Usd.Prim) -> bool:
    return prim.GetTypeName() == LIDAR_TYPE and read_record(prim) is not None


def _runtime_for_new(prim: Usd.Prim, stock: StockLidar | None, options: ConvertOptions) -> Runtime:
    if options.target:
        return runtime_for(options.target)
    if prim.GetTypeName() == LIDAR_TYPE and not (raw := RawLidar(prim, options.source)).missing:
        return raw.runtime
    if stock and stock.isaac:
        return runtime_for(isaac_runtime(stock.isaac))
    if options.earlier_runtime and not find_lidars(prim.GetStage()):
        return options.earlier_runtime
    return stage_runtime(prim.GetStage(), None)


def _plan_for_camera(camera: Usd.Prim, stock: StockLidar | None, options: ConvertOptions) -> LidarConversion:
    if replacement := from_camera(camera, options.legacy_profiles, options.form):
        return _replacing(replacement, _runtime_for_new(camera, stock, options))
    fix = f"a sensor with {_replace_argument(camera)}"
    if config := legacy_config(camera):
        fix = f"the folder of its JSON profile {config!r} with `legacy_profiles=`, or {fix}"
    return LidarConversion([f"This legacy Camera lidar was left; give {fix}."], is_left=True)


def _plan_for_lidar(raw: RawLidar, options: ConvertOptions) -> LidarConversion:
    runtime = runtime_for(options.target) if options.target else raw.runtime
    if raw.model == WPM_MODEL:
        raw = RawLidar(raw.prim)  # only one runtime has this model, whatever the source
        if options.form or (options.target and runtime is not raw.runtime):
            return _replacing(from_wpm(raw, runtime, options.form), runtime)
        return LidarConversion([f"It is already for {raw.runtime.id}, and keeps the {WPM_MODEL} model."], is_done=True)
    if not raw.is_core:
        return LidarConversion(
            [f"It was left alone: this release does not know its lidar model, {raw.model}."], is_left=True
        )
    if runtime is not raw.runtime or (options.form and options.form != read_profile(raw).form):
        # A lidar that first becomes rotary can be translated only after that.
        translation = translate(raw, runtime) if runtime is not raw.runtime and options.form != ROTARY else None
        return LidarConversion(
            apply=partial(
                _convert_core, source=raw.runtime, runtime=runtime, form=options.form, translation=translation
            )
        )
    if options.target and needs_turn_for_scene(raw.prim, runtime):
        return LidarConversion(apply=partial(_turn_upright, runtime=runtime))
    return LidarConversion(
        [f"It is already {options.form + ' and ' if options.form else ''}for {runtime.id}."], is_done=True
    )


def _replacing(replacement: Replacement, runtime: Runtime) -> LidarConversion:
    def apply(prim: Usd.Prim, products: Sequence[Usd.Prim], keep_undo: KeepUndo) -> list[str]:
        with reversible(prim.GetStage(), [prim.GetPath(), *_outputs(products)]) as undo:
            notes = replacement.apply(prim, runtime, products)
        keep_undo(undo)
        return [*notes, f"It is written for {runtime.id}."]

    return LidarConversion(apply=apply, new_runtime=runtime)


def _turn_upright(prim: Usd.Prim, _: Sequence[Usd.Prim], keep_undo: KeepUndo, *, runtime: Runtime) -> list[str]:
    with reversible(prim.GetStage(), [prim.GetPath()]) as undo:
        notes = turn_for_scene(prim, runtime)
    keep_undo(undo)
    return notes


def _convert_core(
    prim: Usd.Prim,
    products: Sequence[Usd.Prim],
    keep_undo: KeepUndo,
    *,
    source: Runtime,
    runtime: Runtime,
    form: str | None,
    translation: Translation | None,
) -> list[str]:
    stage, path, before, notes = prim.GetStage(), prim.GetPath(), RawLidar(prim, source.id), []

    def set_form(form: str, current: Runtime) -> list[str]:
        edit = set_representation(stage.GetPrimAtPath(path), form, target=current.id)
        keep_undo(edit.undo)
        return list(edit.notes)

    # The move is made in the rotary form where possible: it is small, and needs no distinct times.
    if form == ROTARY:
        notes += set_form(form, source)
    if runtime is not source:
        with editing_lidar(prim := stage.GetPrimAtPath(path), _outputs(products)) as undo:
            raw = RawLidar(prim, source.id) if form == ROTARY else before
            notes.append(f"Moved from {source.id} to {runtime.id}.")
            notes += migrate(raw, runtime, translation or translate(raw, runtime), products)
        keep_undo(undo)
    if form and form != ROTARY:
        notes += set_form(form, runtime)
    return [*notes, *changes(before, RawLidar(stage.GetPrimAtPath(path), runtime.id))]


def _outputs(products: Sequence[Usd.Prim]) -> list[Sdf.Path]:
    return [prim.GetPath() for product in products for prim in (product, *variables(product))]


def _replace_argument(prim: Usd.Prim) -> str:
    return f'`replace={{"{prim.GetPath()}": SENSOR}}`'
