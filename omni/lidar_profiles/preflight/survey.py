"""One pass over a stage that gathers what the rules look at."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pxr import Sdf, Usd

from ..prims.attributes import CORE
from ..robot.housing import Housing, LidarPlace, find_obstruction
from ..robot.surroundings import Surroundings
from ..usd.gprims import NO_SHADOWS
from ..usd.lookup import LIDAR_TYPE, paths_of
from ..usd.missing import MissingAsset, may_miss_assets, missing_at, missing_for, stage_prims
from .context import Context
from .subject import Subject

Paths = Collection[str | Sdf.Path] | None
Pause = Callable[[], object]  # called often during long work; it may wait, or raise to cancel
ContextFor = Callable[[Sequence[Usd.Prim]], Context]  # from the stage's lidars

_GATHERED = {LIDAR_TYPE, "Lidar", "Camera", "RenderProduct", "OmniGraphNode", "PointInstancer"}
SPLAT_TYPES = ("ParticleField3DGaussianSplat", "ParticleField", "Volume")  # NuRec scenes are volumes
_GATHERED |= {"Material", "PhysicsScene", *SPLAT_TYPES}
_STAND_INS = {"Xform", "Scope", "", "Camera"}  # types that people give a prim which references a lidar
_LIDAR_MARK = CORE + "scanType"
_PRIMS_A_PAUSE = 200


def no_pause() -> None:
    """The pause of a caller that has no frames to draw."""


@dataclass
class Survey:
    stage: Usd.Stage
    context: Context
    paths: Paths  # only findings at or below these are wanted
    prims: defaultdict[str, list[Usd.Prim]]  # the gathered types
    mistyped: list[Usd.Prim]  # they have a lidar's attributes, but not its type
    missing: list[MissingAsset]
    with_variants: list[Usd.Prim]
    shadowless: list[Usd.Prim]  # they have the attribute that says so
    pause: Pause
    lidars: dict[Sdf.Path, Subject] = field(default_factory=dict)

    def is_chosen(self, path: Sdf.Path) -> bool:
        return self.paths is None or any(path.HasPrefix(chosen) for chosen in self.paths)

    @cached_property
    def chosen(self) -> list[Subject]:
        return [lidar for path, lidar in self.lidars.items() if self.is_chosen(path)]

    def all_prims(self) -> Iterator[Usd.Prim]:
        """They are not kept, because a hundred thousand of them make Python's garbage collector hold up a frame."""
        return pausing(stage_prims(self.stage.GetPseudoRoot()), self.pause)

    @cached_property
    def known(self) -> list[Subject]:
        """The lidars whose values could all be read, and mean what the generic core's do."""
        return [lidar for lidar in self.lidars.values() if lidar.is_core and not (lidar.missing or lidar.is_foreign)]

    @cached_property
    def placed(self) -> list[Subject]:
        """The chosen ones of those whose pose is known too."""
        chosen = (lidar for lidar in self.known if self.is_chosen(lidar.path))
        return [lidar for lidar in chosen if not (self.missing and missing_for(lidar.prim))]

    @cached_property
    def obstructions(self) -> list[tuple[Subject, Housing]]:
        """The placed lidars whose view is blocked from close by, each with what blocks it."""
        found = []
        for lidar in self.placed:
            self.pause()
            place = LidarPlace.of(lidar.prim, lidar.runtime)
            if lidar.profile and (obstruction := find_obstruction(place, lidar.profile, self.surroundings)):
                found.append((lidar, obstruction))
        return found

    def robot_path(self, lidar: Subject) -> Sdf.Path:
        """The robot that carries the lidar, or the lidar itself if none does."""
        body = self.surroundings.bodies.above(lidar.path)
        return body.path if body else lidar.path

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.stage)


def survey_stage(root: Usd.Prim, paths: Paths, context_for: ContextFor, pause: Pause) -> Survey:
    """Gather the prims from `root` down."""
    stage = root.GetStage()
    prims, mistyped, missing, with_variants, shadowless = defaultdict(list), [], [], [], []
    may_miss = not root.IsPseudoRoot() or may_miss_assets(stage)  # for one branch, asking its prims is quicker
    for prim in pausing(stage_prims(root) if may_miss else Usd.PrimRange(root, Usd.TraverseInstanceProxies()), pause):
        if may_miss:
            missing += missing_at(prim)
        if (type_name := prim.GetTypeName()) in _GATHERED:
            prims[type_name].append(prim)
        if _is_mistyped(prim, type_name):
            mistyped.append(prim)
        if prim.HasVariantSets():
            with_variants.append(prim)
        if not prim.IsPseudoRoot() and prim.HasAttribute(NO_SHADOWS):
            shadowless.append(prim)
    context = context_for(prims[LIDAR_TYPE])
    survey = Survey(stage, context, paths, prims, mistyped, missing, with_variants, shadowless, pause)
    for prim in prims[LIDAR_TYPE]:
        pause()
        survey.lidars[prim.GetPath()] = Subject(prim, survey.context)
    return survey


def pausing(prims: Iterable[Usd.Prim], pause: Pause) -> Iterator[Usd.Prim]:
    """The same prims, with a pause now and then."""
    for count, prim in enumerate(prims, 1):
        yield prim
        if count % _PRIMS_A_PAUSE == 0:
            pause()


def full_paths(stage: Usd.Stage, paths: Paths) -> Paths:
    """The full path of each prim that a user named."""
    return None if paths is None else paths_of(stage, paths, "a lidar or of its ancestor")


def can_be_fixed(prim: Usd.Prim) -> bool:
    """Whether it is of a kind that some fix changes."""
    return (type_name := prim.GetTypeName()) in (LIDAR_TYPE, "RenderProduct") or _is_mistyped(prim, type_name)


def _is_mistyped(prim: Usd.Prim, type_name: str) -> bool:
    return type_name in _STAND_INS and prim.HasAttribute(_LIDAR_MARK)
