"""Keeps track of a stage's lidars through edits by anyone, searching only the parts that changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pxr import Sdf, Tf, Usd, UsdGeom

from ..usd.lookup import find_lidars

_ROOT = Sdf.Path.absoluteRootPath
_RENDER_SETTINGS = Sdf.Path("/Render")


class StageWatch:
    """Counts kinds of change. A robot that merely moves is only counted, so Play does not wake the panel."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.stage: Usd.Stage | None = None
        self.stage_number = 0  # views keep this, because holding a closed stage would keep its unsaved edits alive
        self.revision = 0  # changes that can matter to a lidar's profile
        self.restructures = 0  # those of them in which prims came or went
        self.lidar_moves = 0  # changes to a lidar's own transform
        self.scenery_edits = 0  # changes to anything but lidars and cameras
        self._on_change = on_change
        self._listener: Tf.Notice.Listener | None = None
        self._lidars: set[Sdf.Path] = set()
        self._unsearched: set[Sdf.Path] = set()
        self._sorted: list[str] = []
        self._is_ignoring = False

    @property
    def version(self) -> tuple[int, int]:
        """It changes with any edit to a lidar."""
        return self.revision, self.lidar_moves

    def follow(self, stage: Usd.Stage | None) -> None:
        if self._listener:
            self._listener.Revoke()
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._hear, stage) if stage else None
        self.stage, self._unsearched = stage, {_ROOT}
        self.stage_number += 1
        self.revision += 1
        self.restructures += 1
        self.scenery_edits += 1

    def lidar_paths(self) -> list[str]:
        if self._unsearched:
            roots, self._unsearched = self._unsearched, set()
            self._lidars = {path for path in self._lidars if roots.isdisjoint([_ROOT, *path.GetPrefixes()])}
            for root in Sdf.Path.RemoveDescendentPaths(list(roots)):
                if self.stage:
                    self._lidars.update(prim.GetPath() for prim in find_lidars(self.stage, root))
            self._sorted = sorted(map(str, self._lidars))
        return self._sorted

    @contextmanager
    def ignoring(self) -> Iterator[None]:
        """Around the panel's own edits that concern no lidar, such as the points of a preview."""
        self._is_ignoring = True
        try:
            yield
        finally:
            self._is_ignoring = False

    def _hear(self, notice: Usd.Notice.ObjectsChanged, _stage: Usd.Stage) -> None:
        resynced = notice.GetResyncedPaths()
        if self._is_ignoring:
            if not all(path.IsPropertyPath() for path in resynced):
                self.restructures += 1
            return
        changed = [*resynced, *notice.GetChangedInfoOnlyPaths()]
        if any(map(self._is_scenery, changed)):
            self.scenery_edits += 1
        if any(path.GetPrimPath() in self._lidars for path in changed if _is_transform(path)):
            self.lidar_moves += 1
            self._on_change()
        if prims := [path for path in resynced if not path.IsPropertyPath()]:
            # A prototype's instances may be anywhere.
            self._unsearched.update(_ROOT if Usd.Prim.IsPathInPrototype(path) else path for path in prims)
            self.restructures += 1
        elif not any(map(self._matters, changed)):
            return
        self.revision += 1
        self._on_change()

    def _is_scenery(self, path: Sdf.Path) -> bool:
        owner = path.GetPrimPath()
        if not self._lidars.isdisjoint(owner.GetPrefixes()) or owner.HasPrefix(_RENDER_SETTINGS):
            return False
        prim = self.stage.GetPrimAtPath(owner) if self.stage and path.IsPropertyPath() else None
        return not (
            prim and prim.IsA(UsdGeom.Camera) and not prim.GetChildren()
        )  # Kit edits one as the user looks round

    def _matters(self, path: Sdf.Path) -> bool:
        if _is_transform(path):
            return False
        # A lidar's render product lies below it.
        return path == _ROOT or Usd.Prim.IsPathInPrototype(path) or not self._lidars.isdisjoint(path.GetPrefixes())


def _is_transform(path: Sdf.Path) -> bool:
    return UsdGeom.Xformable.IsTransformationAffectedByAttrNamed(path.name)
