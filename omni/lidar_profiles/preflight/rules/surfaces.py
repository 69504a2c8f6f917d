"""What the lidars will look at."""

from collections.abc import Iterator
from itertools import islice

from pxr import Sdf, Usd, UsdGeom

from ...core.errors import suggest
from ...core.wording import counted
from ...prims.non_visual_names import NON_VISUAL_NAMES
from ...prims.versions import MISSES_POINT_INSTANCES, ONE_MATERIAL_ID, SOLID_WATER
from ...usd.gprims import has_triangles, is_seen
from ..findings import Evidence
from ..rule import NOTE, STAGE_RULES, WARNING, Problem, rule
from ..survey import Survey, no_pause, pausing

_LARGE_M = 10
_MOST_LISTED = 10
_MOST_MEASURED = 500  # prims of a branch, between two pauses
_BIND = 'Bind a material that has omni:simready:nonvisual:base, such as "asphalt" or "concrete".'


@rule("no-sensor-material", NOTE, STAGE_RULES, evidence=Evidence.REPORTED)
def no_sensor_material(survey: Survey) -> Iterator[Problem]:
    """A surface over 10 × 10 m has no non-visual material. On Isaac Sim 6.0.1, such a ground gave returns to 9 m, and
    to 115 m as asphalt. The first ten are listed."""
    if not survey.lidars:
        return
    for surface, (length_m, width_m) in _large_bare_surfaces(survey):
        message = (
            f"This {length_m:.0f} × {width_m:.0f} m surface has no sensor material; at grazing angles its returns "
            "may end after a few metres (seen on Isaac Sim 6.0.1)."
        )
        yield Problem("", message, _BIND, prim=surface)


@rule("unmapped-materials", NOTE, STAGE_RULES, evidence=Evidence.REPORTED)
def unmapped_materials(survey: Survey) -> Iterator[Problem]:
    """Surfaces have no non-visual material. On Isaac Sim 5.0 they all got one material id, whatever their names."""
    if not (survey.lidars and survey.context.may_have(ONE_MATERIAL_ID)):
        return
    surfaces, bare, first = 0, 0, None
    for prim in survey.all_prims():
        if has_triangles(prim) and is_seen(prim):
            surfaces += 1
            if not _has_sensor_material(prim):
                bare, first = bare + 1, first or prim
    if bare:
        message = (
            f"No sensor material is bound to {bare:,} of {counted(surfaces, 'surface')}, such as this one. "
            "On Isaac Sim 5.0 their points all got one material id."
        )
        yield Problem("", message, _BIND, prim=first)


@rule("point-instancer", NOTE, STAGE_RULES, evidence=Evidence.REPORTED)
def point_instancer(survey: Survey) -> Iterator[Problem]:
    """The stage has point instances, from which one user of Isaac Sim 5.0 got no returns."""
    instancers = survey.prims["PointInstancer"]
    if survey.lidars and instancers and survey.context.may_have(MISSES_POINT_INSTANCES):
        message = (
            f"The stage has {counted(len(instancers), 'point instancer')}. On Isaac Sim 5.0, one user got no returns "
            "from point instances."
        )
        yield Problem("", message, "If they are missing from the cloud, use instanceable prims.", prim=instancers[0])


@rule("sensor-material-names", WARNING, STAGE_RULES)
def sensor_material_names(survey: Survey) -> Iterator[Problem]:
    """A material's non-visual base, coating or attribute is not one of NVIDIA's names, or its attributes are a single
    token. Isaac Sim 5.1 and 6.0 write strings, and 6.2 writes a token array."""
    for material, key, attribute, words in _non_visual_words(survey):
        for word in words:
            if word.lower() not in (known := NON_VISUAL_NAMES[key]):
                message = f"Its non-visual {key} is {word!r}, which is none of NVIDIA's names, so it may be ignored."
                yield Problem(attribute.GetName(), message, suggest(word.lower(), known), prim=material)
        if key == "attributes" and attribute.GetTypeName() == Sdf.ValueTypeNames.Token:
            message = "Its non-visual attributes are a token and not a token array, so they may be ignored."
            yield Problem(attribute.GetName(), message, "Author them as token[].", prim=material)


@rule("water", NOTE, STAGE_RULES, evidence=Evidence.REPORTED)
def water(survey: Survey) -> Iterator[Problem]:
    """A material is water, which on Isaac Sim 5.1 was reported to return like a solid."""
    for material, key, attribute, words in _non_visual_words(survey) if survey.context.may_have(SOLID_WATER) else ():
        if key == "base" and {"water", "salt_water"} & set(words):
            message = "On Isaac Sim 5.1, water was reported to return like a solid. Real water gives few returns."
            fix = "If that matters, drop the points that have this material's id."
            yield Problem(attribute.GetName(), message, fix, prim=material)


def _non_visual_words(survey: Survey) -> Iterator[tuple[Usd.Prim, str, Usd.Attribute, list[str]]]:
    """Each material's non-visual attributes, with their keys and the words that they hold."""
    for material in pausing(survey.prims["Material"] if survey.lidars else (), survey.pause):
        for name in material.GetAuthoredPropertyNames(lambda name: "nonvisual:" in name):
            key, attribute = name.rpartition(":")[2], material.GetAttribute(name)
            if key in NON_VISUAL_NAMES and attribute and (value := attribute.Get(Usd.TimeCode.EarliestTime())):
                texts = value if attribute.GetTypeName().isArray else [value]
                yield material, key, attribute, " ".join(map(str, texts)).replace(",", " ").split()


def _large_bare_surfaces(survey: Survey) -> list[tuple[Usd.Prim, tuple[float, float]]]:
    """Each with its two longest sides in metres. Branches that are small as a whole are not entered."""
    found = []
    prims = iter(survey.stage.Traverse(Usd.TraverseInstanceProxies()))
    for prim in prims:
        survey.pause()
        # USD measures a whole branch on all cores, but it cannot pause meanwhile.
        if survey.pause is no_pause or _has_few_prims(prim):
            size_m = survey.surroundings.bounds_m(prim).GetSize()
            _, width_m, length_m = sorted((size_m[0], size_m[1], size_m[2]))  # iterating over it is slow
            if width_m < _LARGE_M:
                prims.PruneChildren()
            elif prim.IsA(UsdGeom.Gprim) and is_seen(prim) and not _has_sensor_material(prim):
                found.append((prim, (length_m, width_m)))
        if len(found) == _MOST_LISTED:
            break
    return found


def _has_few_prims(branch: Usd.Prim) -> bool:
    prims = Usd.PrimRange(branch, Usd.TraverseInstanceProxies())
    return branch.IsA(UsdGeom.Gprim) or len(list(islice(prims, _MOST_MEASURED))) < _MOST_MEASURED


def _has_sensor_material(surface: Usd.Prim) -> bool:
    from pxr import UsdShade  # slow to import, and not needed for a lidar's own asset

    parts = [surface, *(child for child in surface.GetChildren() if child.IsA(UsdGeom.Subset))]
    materials = filter(None, (UsdShade.MaterialBindingAPI(part).ComputeBoundMaterial()[0].GetPrim() for part in parts))
    # The names' prefix is a setting.
    return any(
        name.endswith("nonvisual:base") for material in materials for name in material.GetAuthoredPropertyNames()
    )
