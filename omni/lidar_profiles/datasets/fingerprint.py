"""A digest of a composed stage, the same wherever its files lie and however it is split into layers."""

import hashlib
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any

from pxr import Sdf, Tf, Usd, UsdGeom

from ..core.errors import LidarError

# A viewport rewrites these as the user looks around.
_VIEW_TYPES = {"RenderProduct", "RenderSettings", "RenderVar"}
_ASSET_TYPES = (
    Sdf.ValueTypeNames.Asset,
    Sdf.ValueTypeNames.AssetArray,
)  # textures count by their bytes, not their paths
_BATCH = 32
_PRESENT = Usd.PrimIsActive & Usd.PrimIsLoaded


def fingerprint(stage: Usd.Stage, cameras: Container[str]) -> str:
    @cache
    def of_tree(top: Usd.Prim) -> bytes:
        digest, root, prims = hashlib.sha256(), top.GetPath(), _prims_below(top, cameras)
        # Reading some prims and then hashing them is quicker than changing between the two for each value.
        while batch := [(prim, list(_content(prim, root))) for prim in islice(prims, _BATCH)]:
            for prim, values in batch:
                for value in values:
                    digest.update(_as_bytes(value))
                    digest.update(b"\0")
                if prim.IsInstance():
                    digest.update(of_tree(prim.GetPrototype()))
        return digest.digest()

    settings = (
        UsdGeom.GetStageMetersPerUnit(stage),
        UsdGeom.GetStageUpAxis(stage),
        stage.GetStartTimeCode(),
        stage.GetTimeCodesPerSecond(),
        stage.GetInterpolationType() == Usd.InterpolationTypeHeld,
    )
    return hashlib.sha256(repr(settings).encode() + of_tree(stage.GetPseudoRoot())).hexdigest()


@contextmanager
def watching(stage: Usd.Stage, cameras: Container[str], expected: str) -> Iterator[Callable[[], None]]:
    """Gives a check that the stage still has this fingerprint. It costs nothing until the stage is edited."""
    edits: list[object] = []

    def require_unchanged() -> None:
        if edits and fingerprint(stage, cameras) != expected:
            raise LidarError(
                "The stage was edited during the capture, so later frames would not match the earlier ones. Finished "
                "frames are kept. To edit meanwhile, capture `StageCopy.of(stage).open()`."
            )
        edits.clear()

    listener = Tf.Notice.Register(Usd.Notice.StageContentsChanged, lambda _, sender: edits.append(sender), stage)
    try:
        yield require_unchanged
    finally:
        listener.Revoke()


def _prims_below(top: Usd.Prim, cameras: Container[str]) -> Iterator[Usd.Prim]:
    prims = iter(Usd.PrimRange(top, _PRESENT))
    next(prims)
    for prim in prims:
        if prim.GetName().startswith("Flattened_Prototype_") and not prim.IsDefined():
            prims.PruneChildren()  # it is reached through its instances
        elif not _is_view(prim, cameras):
            yield prim


def _is_view(prim: Usd.Prim, cameras: Container[str]) -> bool:
    kind = prim.GetTypeName()
    return kind in _VIEW_TYPES or (kind == "Camera" and str(prim.GetPath()) not in cameras and not prim.GetChildren())


def _content(prim: Usd.Prim, root: Sdf.Path) -> Iterator[Any]:
    def local(path: Sdf.Path) -> Sdf.Path:
        return path.MakeRelativePath(root) if path.HasPrefix(root) else path  # prototypes' names change between runs

    yield local(prim.GetPath()), prim.GetTypeName(), prim.IsDefined(), prim.IsAbstract()
    if prim.GetTypeName() == "PointInstancer":
        yield prim.GetMetadata("inactiveIds")
    for member in prim.GetAuthoredProperties():
        yield member.GetName()
        if isinstance(member, Usd.Relationship):
            yield [local(target) for target in member.GetTargets()], member.GetMetadata("bindMaterialAs")
        elif member.GetTypeName() not in _ASSET_TYPES:
            if member.HasAuthoredConnections():
                yield [local(source) for source in member.GetConnections()]
            if keys := member.GetTimeSamples():
                yield keys
                yield from map(member.Get, keys)
            else:
                yield member.GetMetadata("spline") if member.ValueMightBeTimeVarying() else member.Get()


def _as_bytes(value: Any) -> Any:
    if isinstance(value, str | float | tuple | list):
        return repr(value).encode()
    try:
        view = memoryview(value)
    except TypeError:
        return str(value).encode()
    return view if view.c_contiguous else view.tobytes()
