"""Successive scans of a solid-state lidar, for runtimes whose emitter states repeat or do not advance."""

import math
from dataclasses import dataclass, replace

import numpy as np
from pxr import Sdf, Usd

from ..core.errors import LidarError
from ..core.profile import Profile
from ..prims.attributes import PATTERN
from ..prims.author import set_values
from ..prims.encode import authored_columns, by_attribute, encode_state
from ..prims.raw import RawLidar
from ..prims.read import read_profile
from ..prims.record import hand_edits, new_driver_layer, read_record
from ..sensors import build_profile
from ..usd.lookup import PrimArgument, find_lidars
from ..usd.stages import StageArgument, as_lidar, as_stage
from .inspection import recipe_spec

_SAME_ANGLE_DEG = 1e-4  # above the rounding of 32-bit angles
_NEVER = 2**31 - 1  # scans until the runtime would leave the first state


def endless_profile(prim: PrimArgument, *, target: str | None = None, stage: StageArgument | None = None) -> Profile:
    """A lidar's profile, in which a non-repeating sensor has its true scans where the prim's states would repeat.

    A pattern that was edited by hand, or that its recipe no longer gives, stays as it is authored.
    """
    prim = as_lidar(prim, stage)
    raw = RawLidar(prim, target)
    authored, record = read_profile(raw), read_record(prim)
    if authored.rotation or not (record and record.recipe):
        return authored
    is_edited = authored.recipe is None
    if is_edited and any(each.group == PATTERN for each in hand_edits(raw, record)):
        return authored
    try:
        model = build_profile(recipe_spec(record.recipe), record.recipe.parameters).model
    except LidarError:  # made by a release with another catalog
        return authored
    if model is None:
        return authored
    stored, modelled = authored.states[0], model.beams(0, authored.rate_hz)
    if len(stored) != len(modelled) or np.abs(stored.elevation_deg - modelled.elevation_deg).max() > _SAME_ANGLE_DEG:
        return authored
    return replace(authored, states=(stored,), model=model).with_recipe(authored.recipe)


@dataclass
class _Driven:
    raw: RawLidar
    profile: Profile
    columns: list[str]
    scan: int = -1


class StateDriver:
    """Writes each scan into its lidar's first emitter state, until `stop`. Untried on RTX.

    It drives the solid-state lidars whose scans differ, as the stage has them now. Its edits go to an anonymous
    layer under the session layer, which no save writes. `notes` say which lidars it cannot drive.
    """

    def __init__(self, stage: StageArgument, *, target: str | None = None) -> None:
        self.stage = stage = as_stage(stage)
        self.notes: list[str] = []
        self._layer = new_driver_layer()
        self._driven: dict[Sdf.Path, _Driven] = {}
        for prim in find_lidars(stage):
            try:
                self._take(prim, target)
            except LidarError as error:
                self.notes.append(f"{prim.GetPath()} is not driven: {error}")
        if self._driven:
            self.advance(0)
            stage.GetSessionLayer().subLayerPaths.insert(0, self._layer.identifier)

    @property
    def paths(self) -> list[Sdf.Path]:
        """The lidars that it drives."""
        return list(self._driven)

    def advance(self, seconds: float) -> None:
        """Give each lidar the scan that is under way at this time."""
        for path, driven in list(self._driven.items()):
            scan = math.floor(max(seconds, 0) * driven.profile.rate_hz + 1e-6)
            if not ((prim := self.stage.GetPrimAtPath(path)) and prim.IsDefined()):
                self._release(path)
            elif scan != driven.scan:
                self._write(path, driven, scan)

    def stop(self) -> None:
        """Leave the stage as it was."""
        self._driven.clear()
        if self._layer.identifier in (sublayers := self.stage.GetSessionLayer().subLayerPaths):
            sublayers.remove(self._layer.identifier)

    def _take(self, prim: Usd.Prim, target: str | None) -> None:
        raw = RawLidar(prim, target)
        if raw["form"] != "SOLID_STATE":
            return
        profile = endless_profile(prim, target=target)
        if profile.model is None and len(profile.states) == 1:
            return
        if prim.IsInstanceProxy():
            raise LidarError("it is inside an instance. Turn off Instanceable on its ancestor.")
        session = self.stage.GetSessionLayer()
        if not session:
            raise LidarError("the stage has no session layer. Open it with one.")
        own = session.GetPrimAtPath(prim.GetPath())
        if own and any(each.group == PATTERN and each.name in own.attributes for each in raw.attributes()):
            raise LidarError("its pattern is set in the session layer, which no layer overrides. Move it to another.")
        self._driven[prim.GetPath()] = _Driven(raw, profile, authored_columns(profile, raw.runtime))

    def _write(self, path: Sdf.Path, driven: _Driven, scan: int) -> None:
        profile, runtime = driven.profile, driven.raw.runtime
        values = encode_state(profile.shots(scan), driven.raw.states[0], driven.columns, profile.tick_ns, runtime)
        if driven.scan < 0:  # a runtime whose states do advance would otherwise move on to the stored scans
            values |= by_attribute({"state_step": _NEVER}, runtime)
        with Sdf.ChangeBlock():
            set_values(Sdf.CreatePrimInLayer(self._layer, path), values)
        driven.scan = scan

    def _release(self, path: Sdf.Path) -> None:
        """Stop overriding a lidar that was deleted or moved, so that nothing of it lingers."""
        del self._driven[path]
        if spec := self._layer.GetPrimAtPath(path):
            del self._layer.GetPrimAtPath(path.GetParentPath()).nameChildren[spec.name]
