"""Every lidar of a stage, of whatever kind and in every variant, to an OmniLidar of one form or runtime."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..core.profile import FORM
from ..core.wording import some_named
from ..prims.graphs import GraphPublisher, publisher_of
from ..prims.legacy import physx_reader_targets
from ..prims.products import targets, variables
from ..prims.raw import RawLidar
from ..prims.runtimes import runtime_for
from ..prims.variant_lidars import Place, Variants, is_any_lidar
from ..prims.variant_values import edit_in_turn
from ..usd.edits import Edit, KeepUndo, Plan, require_editable, reversible
from ..usd.lookup import find_lidars
from ..usd.missing import MAP_HINT, MissingAsset, missing_at, stage_prims
from ..usd.stages import StageArgument, as_stage, unloaded_lidars
from .conversion import Apply, ConvertOptions, LidarConversion, changes, plan_for
from .resolve import SensorArgument
from .robots import plan_mounts


def convert_stage(
    stage: StageArgument,
    *,
    form: str | None = None,
    target: str | None = None,
    source: str | None = None,
    legacy_profiles: str | Path | None = None,
    sensors_from: str | Path | None = None,
    robot: str | None = None,
    xacro_args: Mapping[str, object] | None = None,
    packages: Sequence[str | Path] = (),
    replace_stock: bool = False,
    replace: Mapping[str, SensorArgument] | None = None,
) -> Edit:
    """Convert all lidars on the edit target, or none. The notes list everything that changed or was lost.

    `source` overrides the runtime that each lidar appears to be written for. `legacy_profiles` is a folder of Isaac
    Sim JSON profiles, for Camera lidars. `sensors_from` is a URDF or SDF whose lidars are mounted on their links,
    below the prim `robot`. It may be a xacro file with `xacro_args`. `packages` are folders that hold the ROS packages
    and the models that it names. `replace_stock` replaces Isaac Sim's stock lidars with the catalog's, and `replace`
    gives the lidar at each path another sensor.
    """
    stage = as_stage(stage)
    require_editable(stage)
    form = form and FORM.parse(form)
    target, source = (name and runtime_for(name).id for name in (target, source))
    if robot and not sensors_from:
        raise LidarError("`robot=` says where the sensors of `sensors_from=` go; give that too.")
    if (xacro_args or packages) and not sensors_from:
        raise LidarError("`xacro_args=` and `packages=` are for the description in `sensors_from=`; give that too.")
    for path in unloaded_lidars(stage):
        raise LidarError(f"No lidar was converted, because {path} is in a payload that is not loaded. Load it.")
    mounts = []
    if sensors_from:
        mounts = plan_mounts(
            stage, sensors_from, robot=robot, target=target, form=form, xacro_args=xacro_args, packages=packages
        )
    converter = _Converter(stage)
    replacements = {converter.lidar_named(name): sensor for name, sensor in (replace or {}).items()}
    options = ConvertOptions(
        form, target, source, legacy_profiles, replace_stock, replacements, converter.aimed_at, converter.publishers
    )
    return converter.plan(options, mounts).apply()


class _Converter:
    """A stage's lidars in every variant, with the render products and graph nodes that read them."""

    def __init__(self, stage: Usd.Stage) -> None:
        self.aimed_at: list[Sdf.Path] = []  # by render products and graph nodes
        self.publishers: dict[Sdf.Path, GraphPublisher] = {}  # by lidar
        self._stage = stage
        self._lidars: list[Sdf.Path] = []
        self._products: dict[Sdf.Path, list[Sdf.Path]] = defaultdict(list)  # by the prim that they are aimed at
        self._readers: dict[Sdf.Path, list[Sdf.Path]] = defaultdict(list)  # of PhysX lidars, likewise
        self._missing: list[MissingAsset] = []
        owners = []
        for prim in stage_prims(stage.GetPseudoRoot()):
            self._gather(prim)
            if prim.HasVariantSets():
                owners.append(prim)
        outputs = [path for products in self._products.values() for path in _with_variables(stage, products)]
        # Whoever edits inside a variant means that variant alone.
        self._variants = Variants(stage, owners if stage.GetEditTarget().GetMapFunction().isIdentity else [], outputs)
        self._places: dict[Sdf.Path, list[Place]] = defaultdict(list)
        for place in self._variants.places():
            self._places[place.path].append(place)
        for path in self._lidars:
            if not any(place.shaping for place in self._places[path]):
                self._places[path] = [Place(path)]
            elif not any(place.is_selected(stage) for place in self._places[path]):
                raise LidarError(f"No lidar was converted: a variant set of {path} has no selection. Select one.")

    def lidar_named(self, name: str) -> Sdf.Path:
        """The path of a lidar of any kind, from its path or the end of it. It may be in an unselected variant."""
        named = [path for path in self._places if str(path) == str(name) or str(path).endswith(f"/{name}")]
        if len(named) != 1:
            problem = f"{len(named)} lidars end in {name}" if named else f"There is no lidar at {name} to replace"
            raise LidarError(f"{problem}; the stage has {some_named(list(self._places), 5) or 'none'}.")
        return named[0]

    def plan(self, options: ConvertOptions, mounts: Sequence[Plan]) -> Plan:
        """Work out every lidar's conversion. Those that `mounts` write need none."""
        lidars: list[dict[Place, LidarConversion]] = []
        mounted = {path for mount in mounts if mount.notes for path in (mount.path, mount.former_path)}
        # A lidar that references another goes first, while that one is still as it was.
        for path in sorted(self._places, key=lambda path: -self._depth(path)):
            if path not in mounted:
                lidars.append({})
                for place in self._places[path]:
                    with _blaming(place):
                        lidars[-1][place] = conversion = plan_for(self._prim(place), options)
                    options = dataclasses.replace(
                        options, earlier_runtime=conversion.new_runtime or options.earlier_runtime
                    )
        conversions = {place: conversion for lidar in lidars for place, conversion in lidar.items()}
        if not (mounts or any(conversion.apply for conversion in conversions.values())):
            _require_something_to_convert(options, conversions, self.missing_assets())
        return Plan(self._stage, Sdf.Path.absoluteRootPath, write=partial(self._write, mounts, lidars))

    def _write(
        self, mounts: Sequence[Plan], lidars: Sequence[Mapping[Place, LidarConversion]], keep_undo: KeepUndo
    ) -> list[str]:
        notes = [f"{mount.path}: {note}" for mount in mounts for note in (*mount.notes, *mount.write(keep_undo))]
        converted: list[RawLidar] = []
        for conversions in lidars:
            notes += self._write_lidar(conversions, keep_undo)
            first = next(iter(conversions))
            if not first.selections and conversions[first].apply:
                converted += map(RawLidar, find_lidars(self._stage, first.path)[:1])
        for after in converted:
            if any(changes(after, RawLidar(self._stage.GetPrimAtPath(after.path), after.runtime.id))):
                raise LidarError(f"No lidar was converted: {after.path} takes values from another. Give it its own.")
        return notes + [f"Could not be read, so any lidar in it was left: {asset}" for asset in self.missing_assets()]

    def missing_assets(self) -> list[str]:
        """Those that are still missing."""
        prims = map(self._stage.GetPrimAtPath, dict.fromkeys(asset.prim for asset in self._missing))
        return list(dict.fromkeys(asset.asset for prim in prims if prim for asset in missing_at(prim)))

    def _gather(self, prim: Usd.Prim) -> None:
        path, type_name = prim.GetPath(), prim.GetTypeName()
        self._missing += missing_at(prim)
        if type_name == "RenderProduct":
            for camera in targets(prim, "camera"):
                self._products[camera].append(path)
                self.aimed_at.append(camera)
        elif type_name == "OmniGraphNode":
            self.aimed_at += targets(prim, "inputs:cameraPrim")
            if publisher := publisher_of(prim):
                self.publishers.setdefault(publisher.lidar, publisher)
            for lidar in physx_reader_targets(prim):
                self._readers[lidar.GetPath()].append(path)
        elif is_any_lidar(prim):
            self._lidars.append(path)

    def _depth(self, path: Sdf.Path) -> int:
        return len(prim.GetPrimStack()) if (prim := self._stage.GetPrimAtPath(path)) else 0

    def _write_lidar(self, conversions: Mapping[Place, LidarConversion], keep_undo: KeepUndo) -> list[str]:
        """Convert one lidar in all its places, and return its notes."""
        path, notes = next(iter(conversions)).path, {place: list(own.notes) for place, own in conversions.items()}
        due = {place: own.apply for place, own in conversions.items() if own.apply}
        if not due:
            return _merged(path, notes)
        for place, more in self._apply(list(conversions), due, keep_undo).items():
            notes[place] += more
        if not (readers := self._readers[path]):
            return _merged(path, notes)
        lost = (
            f"{path}: Lost: {some_named(readers, 5)} can read only PhysX lidars. Aim an Isaac Create Render Product "
            "node at the lidar instead; `lidar-profiles snippet` shows how."
        )
        return [*_merged(path, notes), lost]

    def _prim(self, place: Place) -> Usd.Prim:
        return self._variants.select(place) if place.selections else self._stage.GetPrimAtPath(place.path)

    def _products_of(self, lidar: Usd.Prim) -> list[Usd.Prim]:
        stage, path = lidar.GetStage(), lidar.GetPath()
        outside = [product for aim, own in self._products.items() if aim.HasPrefix(path) for product in own]
        prims = dict.fromkeys([*filter(None, map(stage.GetPrimAtPath, outside)), *stage_prims(lidar)])
        products = (prim for prim in prims if prim.GetTypeName() == "RenderProduct")
        if lidar.GetTypeName() in ("", "Xform"):  # it only holds the lidar
            return [product for product in products if any(aim.HasPrefix(path) for aim in targets(product, "camera"))]
        return [product for product in products if path in targets(product, "camera")]

    def _apply(
        self, places: Sequence[Place], due: Mapping[Place, Apply], keep_undo: KeepUndo
    ) -> dict[Place, list[str]]:
        def apply(place: Place, prim: Usd.Prim, keep_undo: KeepUndo) -> list[str]:
            with _blaming(place):
                return due[place](prim, self._products_of(prim), keep_undo) if place in due else []

        first, layer = places[0], self._stage.GetEditTarget().GetLayer()
        if not first.selections:
            return {first: apply(first, self._prim(first), keep_undo)}
        # One undo takes back all that lies below the prim with the variants.
        outside = _with_variables(self._stage, self._products[first.path])
        with reversible(self._stage, [first.selections[0][0], *outside]) as undo:
            turns = edit_in_turn(layer, self._variants, places)
            notes = {place: apply(place, prim, lambda _: None) for place, prim in turns}
        keep_undo(undo)
        return notes


@contextmanager
def _blaming(place: Place) -> Iterator[None]:
    try:
        yield
    except LidarError as error:
        raise LidarError(f"No lidar was converted, because of {place.spec_path}: {error}") from error


def _with_variables(stage: Usd.Stage, products: Sequence[Sdf.Path]) -> list[Sdf.Path]:
    prims = map(stage.GetPrimAtPath, products)
    return [prim.GetPath() for product in prims if product for prim in (product, *variables(product))]


def _merged(path: Sdf.Path, notes: Mapping[Place, list[str]]) -> list[str]:
    """One lidar's notes. What holds for every variant is said once."""
    first, *others = notes.values()
    shared = [note for note in first if all(note in other for other in others)] if others else []
    own = [f"{place.spec_path}: {note}" for place, own in notes.items() for note in own if note not in shared]
    return [f"{path}, in all {len(notes)} variants: {note}" for note in shared] + own


def _require_something_to_convert(
    options: ConvertOptions, conversions: Mapping[Place, LidarConversion], missing: Sequence[str]
) -> None:
    """Where nothing is to change, that must be because the lidars are already as was asked."""
    has_sound_lidar = any(conversion.is_done for conversion in conversions.values())
    for place, conversion in conversions.items():
        if conversion.is_left and not (has_sound_lidar and (options.form or options.target)):
            raise LidarError(f"No lidar was converted. {place.spec_path}: {conversion.notes[0]}")
    if has_sound_lidar:
        return
    if missing:
        raise LidarError(f"No lidar was found, and {', '.join(missing[:3])} could not be read. {MAP_HINT}")
    if options.form or options.target or options.legacy_profiles or options.replace_stock or options.replace:
        raise LidarError("The stage has no OmniLidar to convert.")
    raise LidarError("There is nothing to convert to; give a form (`form=`), a runtime (`target=`) or both.")
