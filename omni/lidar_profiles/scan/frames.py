"""Where prims are: a fixed matrix, in metres, from the nearest prim above that is animated.

USD's own cache will not do: without the schema it ignores an OmniLidar's transform, and it cannot tell which prims
move as one. Matrices act on row vectors.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom

from ..core.beams import Floats
from ..usd.attributes import LIDAR_TYPE


@dataclass(frozen=True)
class Clock:
    """Seconds from the stage's start, as time codes."""

    start: float
    codes_per_second: float

    @classmethod
    def of(cls, stage: Usd.Stage) -> "Clock":
        return cls(stage.GetStartTimeCode(), stage.GetTimeCodesPerSecond())

    def code(self, time_s: float) -> float:
        # Rounded, so that a scan which starts on a key does not start a hair before it.
        return round(self.start + time_s * self.codes_per_second, 9)

    def breaks_s(self, keys: Sequence[float], start_s: float, span_s: float) -> list[float]:
        """From `start_s`: 0, the keys within the span, and its end."""
        first, last = self.code(start_s + 1e-6), self.code(start_s + span_s - 1e-6)
        inside = keys[bisect_right(keys, first) : bisect_left(keys, last)]
        return [0.0, *((key - self.start) / self.codes_per_second - start_s for key in inside), span_s]


class Placement(NamedTuple):
    matrix: Gf.Matrix4d  # to `frame` or, without one, to the world
    frame: "Frame | None" = None

    def at(self, time_code: float) -> Gf.Matrix4d:
        return self.matrix * self.frame.at(time_code) if self.frame else self.matrix

    def stretch(self) -> float:
        """The most that it lengthens an axis, at any time."""
        return stretch_of(np.asarray(self.matrix) @ self.frame.at_some_keys if self.frame else np.asarray(self.matrix))

    @property
    def keys(self) -> list[float]:
        return self.frame.keys if self.frame else []

    @property
    def carrier(self) -> Sdf.Path | None:
        """The topmost prim whose animation moves this one, such as a vehicle."""
        return self.frame.carrier if self.frame else None


class Frame:
    """A prim whose transform is animated."""

    def __init__(self, xformable: UsdGeom.Xformable, ops: list[UsdGeom.XformOp], parent: Placement) -> None:
        self._xformable, self._ops, self._parent = xformable, ops, parent
        self.keys: list[float] = sorted({*parent.keys, *(key for op in ops for key in _keys(op.GetAttr()))})
        self.carrier: Sdf.Path = parent.carrier or xformable.GetPath()

    def at(self, time_code: float) -> Gf.Matrix4d:
        matrix = self._xformable.GetLocalTransformation(self._ops, time_code)
        matrix *= self._parent.at(time_code)  # Gf's * takes nine times as long
        return matrix

    @cached_property
    def at_some_keys(self) -> Floats:
        return self.at_each(some_of(self.keys, 64) or [0.0], {})

    def at_each(self, time_codes: list[float], known: dict["Frame", Floats]) -> Floats:
        """Times × 1 × 4 × 4. `known` collects the answers for these times, so a car is read once for all its wheels."""
        if self not in known:
            local, (to_parent, parent) = self._xformable.GetLocalTransformation, self._parent
            matrices = stacked([local(self._ops, each) for each in time_codes]) @ np.asarray(to_parent)
            known[self] = matrices @ parent.at_each(time_codes, known) if parent else matrices
        return known[self]


def _keys(attribute: Usd.Attribute) -> list[float]:
    has_spline = hasattr(attribute, "HasSpline") and attribute.HasSpline()  # USD 24.05 has no splines
    return attribute.GetTimeSamples() or (attribute.GetSpline().GetKnots().keys() if has_spline else [])


def some_of(keys: list[float], about: int) -> list[float]:
    """Evenly chosen, the ends included: enough to tell how large an animation makes things."""
    return sorted({*keys[:: len(keys) // about + 1], *keys[-1:]})


def stretch_of(matrices: Floats) -> float:
    """The most that any of these lengthens one of its axes."""
    return math.sqrt(np.fmax.reduce(np.square(matrices[..., :3, :3]).sum(axis=-1), axis=None, initial=0))


def stacked(matrices: list[Gf.Matrix4d]) -> Floats:
    """N × 1 × 4 × 4, many times sooner than np.array would give it."""
    return np.frombuffer(b"".join(matrices)).reshape(-1, 1, 4, 4)


def world(stage: Usd.Stage) -> Placement:
    return Placement(Gf.Matrix4d().SetScale(UsdGeom.GetStageMetersPerUnit(stage)))


def place(prim: Usd.Prim, parent: Placement, root: Placement, time_code: float) -> Placement:
    xformable = UsdGeom.Xformable(prim)
    if not (xformable or prim.GetTypeName() == LIDAR_TYPE):
        return parent
    ops = xformable.GetOrderedXformOps()
    parent = root if xformable.GetResetXformStack() else parent
    if xformable.TransformMightBeTimeVarying(ops):
        return Placement(Gf.Matrix4d(1), Frame(xformable, ops, parent))
    return Placement(xformable.GetLocalTransformation(ops, time_code) * parent.matrix, parent.frame)


def placement_of(prim: Usd.Prim) -> Placement:
    stage = prim.GetStage()
    placement = root = world(stage)
    for path in prim.GetPath().GetPrefixes():
        placement = place(stage.GetPrimAtPath(path), placement, root, stage.GetStartTimeCode())
    return placement
