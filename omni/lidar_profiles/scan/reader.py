"""One walk over a stage, which finds everything that a ray can hit."""

from collections.abc import Callable, Collection
from typing import Any

from pxr import Sdf, Usd, UsdGeom

from ..core.errors import LidarError
from ..engine.parts import TooLargeError
from ..usd.gprims import NO_SHADOWS, stops_no_ray
from ..usd.lookup import LIDAR_TYPE
from ..usd.missing import ancestors, may_miss_assets, missing_at
from ..usd.shapes import SHAPES
from .gprim_reader import Gprim, GprimReader, placed_in_prototype
from .instancer_reader import IN_PROTOTYPE, InstancerReader
from .instances import Instances, Labelling
from .links import Links
from .shaders import shares_of
from .skipped import Cause, LeftOutError
from .walk import Inherited, LabelledPrim, Walk

_DRAWN = Usd.TraverseInstanceProxies(Usd.PrimIsActive & Usd.PrimHasDefiningSpecifier & ~Usd.PrimIsAbstract)
_OVERS = Usd.TraverseInstanceProxies(Usd.PrimIsActive & ~Usd.PrimHasDefiningSpecifier & ~Usd.PrimIsAbstract)
_SHADING = {"Material", "Shader", "NodeGraph"}
_NEVER_GEOMETRY = {*_SHADING, "GeomSubset", "RenderProduct", "OmniGraph"}
_BATCH = 64  # gprims
_NOT_RENDERED = ("guide", "proxy")


class StageReader:
    """Walks a stage, and finds everything that a ray can hit."""

    def __init__(
        self,
        stage: Usd.Stage,
        links: Links,
        between_prims: Callable[[], None] | None,
        groups_by_label: bool,
        left_out: Collection[Sdf.Path] = (),
    ) -> None:
        """Nothing at or below the paths `left_out` is read."""
        self._stage, self._links, self._groups_by_label, self._left_out = stage, links, groups_by_label, left_out
        self.instances = Instances()
        self.gprims, self.instancers = GprimReader(stage, links, self.instances), InstancerReader(links, self.instances)
        self.first = Walk(links.clock.start, between_prims or _go_on, may_miss_assets=may_miss_assets(stage))
        _note_missing(self.first, stage.GetPseudoRoot(), Cause.MISSING_ASSET)
        self._descend(self.first, stage.GetPseudoRoot(), Inherited(links.root, self.first.drawn))
        self.first.pause = _go_on

    def read_again(self, roots: list[Sdf.Path], time_code: float) -> Walk:
        """What lies at and below these prims. Ids stay as they were read, and so does all that is not animated."""
        above, walk = Walk(time_code, _go_on), Walk(time_code, _go_on)
        inherited = {Sdf.Path.absoluteRootPath: Inherited(self._links.root, walk.drawn)}
        for path in {prefix: None for root in roots for prefix in root.GetParentPath().GetPrefixes()}:
            prim = self._stage.GetPrimAtPath(path)
            inherited[path] = self._inherit(
                above, prim, prim.GetAuthoredPropertyNames(), inherited[path.GetParentPath()]
            )
        for root in roots:
            self._descend(walk, self._stage.GetPrimAtPath(root), inherited[root.GetParentPath()])
        return walk

    def _descend(self, walk: Walk, top: Usd.Prim, inherited: Inherited) -> None:
        pending, gprims = [(top, inherited)], list[Gprim]()
        while pending:
            walk.pause()
            prim, above = pending.pop()
            if len(gprims) == _BATCH:
                self._add(walk, gprims)
            if self._left_out and prim.GetPath() in self._left_out:
                continue
            if (kind := prim.GetTypeName()) in _NEVER_GEOMETRY:
                if walk.may_miss_assets and kind in _SHADING and _has_arcs(prim):
                    _note_missing(walk, prim, Cause.MISSING_ASSET)
                continue
            authored = prim.GetAuthoredPropertyNames()
            try:
                here = self._inherit(walk, prim, authored, above)
                if walk.may_miss_assets and _has_arcs(prim):
                    _note_missing(walk, prim, _cause_if_missing(here))
                if here.prototypes and here.blinks:  # no body stands for it alone, so it is read again
                    (visibility,), here.blinks = here.blinks, ()
                    walk.watch(prim, here, [visibility.Get], reshapes=True)
                    if visibility.Get(walk.time_code) == "invisible":
                        continue
                if kind == "PointInstancer":
                    _require_rendered(prim, here)
                    self._add(walk, gprims)  # ids count in the stage's order
                    self.instancers.add(walk, prim, here, self._descend)
                    continue
                children = prim.GetFilteredChildren(IN_PROTOTYPE if here.prototypes else _DRAWN)
                pending += [(child, here) for child in reversed(children)]
                if kind == "Mesh" or kind in SHAPES:
                    _require_rendered(prim, here)
                    gprims.append(Gprim(prim, authored, children, here))
                elif kind == LIDAR_TYPE and not here.prototypes:
                    walk.lidars.append(prim.GetPath())
                elif prim.IsA(UsdGeom.Gprim):
                    _require_rendered(prim, here)
                    raise LeftOutError(f"{kind} prims are not scanned", Cause.UNSUPPORTED)
                elif walk.may_miss_assets:
                    for over in filter(_has_arcs, prim.GetFilteredChildren(_OVERS)):  # its asset would define it
                        _note_missing(walk, over, _cause_if_missing(here))
            except LidarError as error:
                _leave_out(walk, prim, error)
        self._add(walk, gprims)

    def _add(self, walk: Walk, gprims: list[Gprim]) -> None:
        """Empties the list. Each step is taken for all gprims before the next, which saves a third of the time: the
        processor's cache holds the code of one step, but not of all.
        """
        taken: list[Any] = gprims
        steps: tuple[Callable[..., Any], ...] = (self.gprims.survey, self.gprims.read, self.gprims.add)
        for step in steps:
            given, taken = taken, []
            for gprim in given:
                walk.pause()
                try:
                    taken.append(step(walk, gprim))
                except LidarError as error:
                    _leave_out(walk, gprim.prim, error)
        gprims.clear()

    def _inherit(self, walk: Walk, prim: Usd.Prim, authored: list[str], above: Inherited) -> Inherited:
        if prim.HasAuthoredPayloads() and not prim.IsLoaded():
            raise LeftOutError("its payload is not loaded", Cause.NOT_LOADED)
        is_given = bool(self._links.given_numbers) and prim.GetPath() in self._links.given_numbers
        is_skel_root = prim.GetTypeName() == "SkelRoot"
        if not (authored or is_given or is_skel_root):
            return above
        here = Inherited(**vars(above))
        if is_skel_root:
            here.skel_root = above.skel_root or prim
        if ("visibility" in authored or "purpose" in authored) and _is_imageable(prim):
            _inherit_rendering(walk, prim, here)
        if "xformOpOrder" in authored or is_given:
            if here.prototypes:
                here.placement = placed_in_prototype(walk, prim, here, above.placement)
            else:
                here.placement = self._links.place(prim, above.placement)
        if "primvars:displayColor" in authored:
            here.colour = _display_primvar(walk, prim, here, "displayColor", 3) or here.colour
        if "primvars:displayOpacity" in authored:
            here.opacity = (_display_primvar(walk, prim, here, "displayOpacity", 1) or [here.opacity])[0]
        here.may_cast_no_shadow |= NO_SHADOWS in authored
        names = " ".join(authored)
        here.is_bound |= "material:binding" in names
        if self._groups_by_label and "semantic" in names and any((own := Labelling.of(prim, authored)).states):
            here.owner = LabelledPrim(
                str(prim.GetPath()), above.owner.labelling.overridden(own) if above.owner else own
            )
            if own.changes:
                walk.watch(prim, here, [own.at])
        return here


def _leave_out(walk: Walk, prim: Usd.Prim, error: LidarError) -> None:
    if isinstance(error, TooLargeError):
        raise error
    if not prim.IsLoaded() or any(map(is_geometry, Usd.PrimRange(prim, IN_PROTOTYPE))):
        walk.skip(prim, str(error), error.cause if isinstance(error, LeftOutError) else Cause.BROKEN)


def _go_on() -> None:
    pass


def is_geometry(prim: Usd.Prim) -> bool:
    return prim.IsA(UsdGeom.Gprim) or prim.IsA(UsdGeom.PointInstancer)


def _has_arcs(prim: Usd.Prim) -> bool:
    return prim.HasAuthoredReferences() or prim.HasAuthoredPayloads()


def _note_missing(walk: Walk, prim: Usd.Prim, cause: Cause) -> None:
    missing = missing_at(prim)
    for asset in missing:
        walk.skip(prim, f"its {asset.arc} {asset.asset} cannot be read", cause)
    if not missing and _has_arcs(prim) and prim.GetPrimIndex().localErrors:
        walk.skip(prim, "its reference or payload cannot be composed; check the prim that it names", cause)


def _cause_if_missing(here: Inherited) -> Cause:
    return Cause.COLLISION if here.purpose == "guide" else Cause.MISSING_ASSET


def _is_imageable(prim: Usd.Prim) -> bool:
    """USD ignores the visibility and the purpose of any other prim. A type may be one that only Kit knows."""
    is_unknown = bool(prim.GetTypeName()) and not prim.IsA(Usd.Typed)
    return is_unknown or prim.IsA(UsdGeom.Imageable)


def _inherit_rendering(walk: Walk, prim: Usd.Prim, here: Inherited) -> None:
    if (purpose := prim.GetAttribute("purpose")) and purpose.HasAuthoredValue():
        here.purpose = purpose.Get()
    if not (visibility := prim.GetAttribute("visibility")):
        return
    if visibility.ValueMightBeTimeVarying():
        here.blinks += (visibility,)
    elif visibility.Get(walk.time_code) == "invisible":
        raise LeftOutError("it is invisible", _why_hidden(prim, here))


def _display_primvar(walk: Walk, prim: Usd.Prim, here: Inherited, name: str, size: int) -> tuple[float, ...] | None:
    if not (attribute := prim.GetAttribute(f"primvars:{name}")):
        return None
    if attribute.ValueMightBeTimeVarying():
        walk.watch(prim, here, [attribute.Get])
    return shares_of(attribute.Get(walk.time_code), size)


def _require_rendered(prim: Usd.Prim, here: Inherited) -> None:
    if here.purpose in _NOT_RENDERED:
        raise LeftOutError(f"its purpose is {here.purpose}", _why_hidden(prim, here))
    if here.may_cast_no_shadow and stops_no_ray(prim):
        raise LeftOutError("it has both hideForCamera and doNotCastShadows", Cause.HIDDEN)


def _why_hidden(prim: Usd.Prim, here: Inherited) -> Cause:
    if here.purpose == "guide" or any(map(_is_collider, (prim, *ancestors(prim)))):
        return Cause.COLLISION
    below = iter(Usd.PrimRange(prim, IN_PROTOTYPE))
    for other in below:
        if _is_collider(other) or ((purpose := other.GetAttribute("purpose")) and purpose.Get() == "guide"):
            below.PruneChildren()
        elif is_geometry(other):
            return Cause.HIDDEN
    return Cause.COLLISION


def _is_collider(prim: Usd.Prim) -> bool:
    return "PhysicsCollisionAPI" in prim.GetAppliedSchemas()
