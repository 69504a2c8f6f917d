"""Finding prims: the one at a path that a user gave, and a stage's lidars."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeAlias

from pxr import Sdf, Usd

from ..core.errors import LidarError
from .missing import stage_prims

LIDAR_TYPE = "OmniLidar"
PrimArgument: TypeAlias = str | Sdf.Path | Usd.Prim


def path_text(given: object) -> str:
    """A prim's path as text, or the text that a user gave in its place."""
    return str(given.GetPath() if isinstance(given, Usd.Prim) else given)


def find_prim(stage: Usd.Stage, path: PrimArgument) -> Usd.Prim | None:
    """The prim at a full path. None if there is none, or if the text is no such path."""
    text = path_text(path)
    return (text.startswith("/") and Sdf.Path.IsValidPathString(text) and stage.GetPrimAtPath(text)) or None


def prim_at(stage: Usd.Stage, path: PrimArgument, purpose: str) -> Usd.Prim:
    """The prim at a full path, or the one prim whose path ends so. `purpose` says what it is, for the error."""
    if (prim := find_prim(stage, path)) and not prim.IsPseudoRoot():
        return prim
    hint = ""
    if not str(path).startswith("/"):
        # Importers often name a link's own meshes and its material after it; those do not count.
        paths = [prim.GetPath() for prim in stage_prims(stage.GetPseudoRoot()) if prim.GetTypeName() != "Material"]
        if match := _only(Sdf.Path.RemoveDescendentPaths(_ending_in(paths, path)), path):
            return stage.GetPrimAtPath(match)
        if meant := get_close_matches(str(path).rpartition("/")[2], {each.name for each in paths}):
            hint = f" Did you mean {' or '.join(meant)}?"
    raise LidarError(f"There is no prim at {path}; give the path of {purpose}.{hint}")


def paths_of(stage: Usd.Stage, given: Iterable[PrimArgument] | PrimArgument, purpose: str) -> list[Sdf.Path]:
    """The full paths of one prim or several, each named as for `prim_at`. Here "/" stands for the whole stage."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [(find_prim(stage, each) or prim_at(stage, each, purpose)).GetPath() for each in several]


def nearest_prim(stage: Usd.Stage, path: Sdf.Path) -> Usd.Prim:
    """The prim at `path`, or else its closest ancestor that exists."""
    return next(prim for each in (*path.GetAncestorsRange(), "/") if (prim := stage.GetPrimAtPath(each)))


def find_lidars(stage: Usd.Stage, below: Sdf.Path = Sdf.Path.absoluteRootPath) -> list[Usd.Prim]:
    """Every active OmniLidar, also inside references, loaded payloads and instances."""
    root = stage.GetPrimAtPath(below)
    return [prim for prim in stage_prims(root) if prim.GetTypeName() == LIDAR_TYPE] if root else []


def choose_lidar(stage: Usd.Stage, path: PrimArgument | None) -> Usd.Prim:
    """The prim at a full path, the one lidar whose path ends so, or without a path the stage's only lidar."""
    if path is not None and (prim := find_prim(stage, path)):
        return prim
    lidars = [lidar.GetPath() for lidar in find_lidars(stage)]
    if path is None and len(lidars) == 1:
        return stage.GetPrimAtPath(lidars[0])
    if path is not None and (match := _only(_ending_in(lidars, path), path)):
        return stage.GetPrimAtPath(match)
    problem = f"The stage has {len(lidars)} lidars" if path is None else f"There is no prim at {path}"
    choices = ", ".join(map(str, lidars[:10]))
    raise LidarError(f"{problem}; choose from: {choices}." if lidars else f"{problem}; add an OmniLidar prim.")


def applied_schemas(prim: Usd.Prim) -> list[str]:
    """The prim's API schemas, registered or not."""
    return list(prim.GetPrimTypeInfo().GetAppliedAPISchemas())


def _ending_in(paths: list[Sdf.Path], ending: PrimArgument) -> list[Sdf.Path]:
    return [path for path in paths if str(path).endswith(f"/{ending}")]


def _only(matches: list[Sdf.Path], ending: PrimArgument) -> Sdf.Path | None:
    if len(matches) > 1:
        raise LidarError(
            f"{len(matches)} prims end in {ending}, such as {matches[0]} and {matches[1]}; give more of the path."
        )
    return matches[0] if matches else None
