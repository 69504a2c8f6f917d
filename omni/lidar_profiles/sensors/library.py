"""The catalog: the bundled specs, each named after its id, and those in the user's own folders."""

import logging
import os
import tomllib
from collections.abc import Iterable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ..core.corrections import newest_revision, revision_in_0_2
from ..core.detector import RATED
from ..core.errors import LidarError, suggest
from ..core.profile import Profile
from ..core.provenance import Confidence
from .detector_values import GENERIC_SOURCE
from .spec import EVENLY_SPREAD, Spec
from .spec_reader import parse_values, read_spec

FOLDERS_VARIABLE = "LIDAR_PROFILES_SPECS"

_BUNDLED = Path(__file__).parent / "specs"
_chosen_folders: list[str] = []
_OTHER_NAMES = {
    "hesai-qt64": ("PandarQT",),
    "hesai-xt16": ("PandarXT-16",),
    "hesai-xt32": ("PandarXT-32",),
    "ldrobot-stl19p": ("D500",),
    "livox-tele15": ("Tele",),
    "ouster-os1-16-gen1": ("OS1-16",),
    "robosense-airy": ("RSAIRY",),
    "robosense-helios-16": ("Helios 16P", "RS-Helios-16P"),
    "robosense-helios-1615": ("RS-Helios-1615",),
    "robosense-helios-5515": ("RS-Helios-5515",),
    "robosense-m1": ("RS-LiDAR-M1",),
    "robotis-lds01": ("HLS-LFCD2",),
    "robotis-lds02": ("LD08",),
    "sick-lms4000": ("LMS4111R", "LMS4121R"),
    "sick-lrs4000": ("LRS4581R",),
    "sick-mrs1104": ("MRS1000", "MRS1104C"),
    "slamtec-rplidar-a1": ("A1M8",),
    "slamtec-rplidar-a2": ("A2M8",),
    "slamtec-rplidar-a2m12": ("A2M12",),
    "slamtec-rplidar-a3": ("A3M1",),
    "slamtec-rplidar-c1": ("C1M1",),
    "unitree-l1": ("4D LiDAR L1",),
    "unitree-l2": ("4D LiDAR L2",),
    "velodyne-alpha-prime": ("VLS-128",),
    "velodyne-hdl32e": ("HDL-32",),
    "velodyne-hdl64e": ("HDL-64",),
    "velodyne-vlp16": ("Puck",),
    "velodyne-vlp32c": ("Ultra Puck", "VLP-32"),
    "ydlidar-x2": ("X2L",),
}


def catalog() -> dict[str, Spec]:
    """Every sensor by id. What is wrong in the user's folders is left out, and logged once."""
    return {sensor_id: _bundled_spec(sensor_id) for sensor_id in _bundled_ids()} | user_specs()


def user_specs() -> dict[str, Spec]:
    """The catalog's sensors that come from the user's own folders, by id."""
    return _user_specs()[0]


def spec_with_id(sensor_id: str) -> Spec | None:
    """The catalog's sensor with exactly this id, if it has one. The other bundled specs are not read."""
    return _bundled_spec(sensor_id) if sensor_id in _bundled_ids() else user_specs().get(sensor_id)


def catalog_spec(name: str) -> Spec:
    """The sensor with this id, or the only one with this usual name, such as VLP-16 or mid360."""
    key, (own, problems) = name.lower(), _user_specs()
    if key in _bundled_ids():
        return _bundled_spec(key)
    if key in own:
        return own[key]
    wanted, specs = _folded(name), catalog().values()
    if len(named := [spec for spec in specs if wanted in _usual_names(spec)]) == 1:
        return named[0]
    # A part of a name is not enough: a Puck is no Puck Hi-Res.
    similar = named or [spec for spec in specs if wanted and any(wanted in known for known in _usual_names(spec))]
    hint = f"Did you mean {' or '.join(spec.id for spec in similar)}?" if similar else suggest(name, catalog())
    raise LidarError(" ".join([f"{name!r} is neither a sensor in the catalog nor a file.", hint, *problems[:3]]))


def names_a_file(sensor: str | Path) -> bool:
    """An id has neither a suffix nor a folder, so a missing file is not mistaken for a misspelt id."""
    return bool(Path(sensor).suffix) or Path(sensor).name != str(sensor) or os.path.isfile(sensor)  # noqa: PTH113


def catalog_revision(sensor_id: str, revision: int) -> Spec:
    """A bundled sensor as it was when a prim was made from it."""
    newest = newest_revision(sensor_id)
    if sensor_id not in _bundled_ids() or not 1 <= revision <= newest:
        raise LidarError(
            f"This release's catalog has no revision {revision} of {sensor_id!r}. Upgrade omni.lidar_profiles."
        )
    return _bundled_spec(sensor_id) if revision == newest else _earlier_spec(sensor_id, revision)


def spec_cautions(profile: Profile) -> list[str]:
    """What to say on creating a sensor whose spec leaves something important open."""
    return [*_rating_cautions(profile), *_table_cautions(profile)]


def _rating_cautions(profile: Profile) -> list[str]:
    detector, rating = profile.detector, profile.provenance.get("min_reflectance_range_m")
    is_unrated = rating and rating.source == GENERIC_SOURCE and detector.response != RATED and detector.min_reflectance
    if not (is_unrated and profile.recipe and profile.recipe.spec_text and "response" not in profile.provenance):
        return []
    return [
        f"The spec of {profile.name} has no range rating, so it sees a target of {detector.min_reflectance:.0%} as far "
        f"as {detector.min_reflectance_range_m:g} m, which few real lidars do. Give min_reflectance_range_m in the "
        'spec, or add response = "rated" to it for a cautious estimate.'
    ]


def _table_cautions(profile: Profile) -> list[str]:
    """For a catalog sensor whose beams only stand in for its real ones."""
    recipe, angles = profile.recipe, profile.provenance.get("elevation_deg")
    if not (recipe and angles) or recipe.spec_text or recipe.sensor not in _bundled_ids():
        return []
    is_even = catalog_revision(recipe.sensor, recipe.revision).table == EVENLY_SPREAD
    if not is_even or angles.confidence != Confidence.APPROXIMATION:  # a mode may have a real table
        return []
    return [f"The beam angles of {profile.name} are an approximation. {angles.derivation}"]


def catalog_problems() -> list[str]:
    """Why each of the user's folders or specs that is missing from the catalog was left out."""
    return _user_specs()[1]


def user_spec_files(name: str) -> list[Path]:
    """The files in the user's folders that this id or usual name may stand for."""
    files = {} if name.lower() in _bundled_ids() else _user_files()[0]
    specs = {file: _user_spec(file, version) for file, version in files.items()}
    return [file for file, spec in specs.items() if isinstance(spec, Spec) and _folded(name) in _usual_names(spec)]


def set_spec_folders(folders: str | Path | Iterable[str | Path]) -> None:
    """Look for specs in these folders, in place of any set before, and then in those of LIDAR_PROFILES_SPECS."""
    _chosen_folders[:] = map(str, [folders] if isinstance(folders, str | Path) else folders)


@cache
def _bundled_ids() -> tuple[str, ...]:
    return tuple(sorted(file.stem for file in _BUNDLED.glob("*.toml") if "@" not in file.stem))


@cache
def _bundled_spec(sensor_id: str) -> Spec:
    return _as_revision(read_spec(_BUNDLED / f"{sensor_id}.toml"), newest_revision(sensor_id))


@cache
def _earlier_spec(sensor_id: str, revision: int) -> Spec:
    if (whole := _BUNDLED / f"{sensor_id}@{revision}.toml").exists():
        return _as_revision(read_spec(whole), revision)
    later, differences = catalog_revision(sensor_id, revision + 1), dict(_differences(revision)[sensor_id])
    lacked = differences.pop("without")
    values = {name: entry for name, entry in later.values.items() if name not in lacked}
    return _as_revision(replace(later, values=values | parse_values(differences, later.kind)), revision)


def _as_revision(spec: Spec, revision: int) -> Spec:
    return replace(spec, text="", revision=revision, has_first_defaults=revision <= revision_in_0_2(spec.id))


@cache
def _differences(revision: int) -> dict[str, Any]:
    return tomllib.loads((_BUNDLED / f"differences@{revision}.toml").read_text(encoding="utf-8"))


def _usual_names(spec: Spec) -> set[str]:
    models = (spec.model, spec.id.partition("-")[2], *_OTHER_NAMES.get(spec.id, ()))
    return {_folded(name) for name in (spec.id, spec.name, *models, *(spec.vendor + model for model in models))} - {""}


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def _user_specs() -> tuple[dict[str, Spec], list[str]]:
    specs: dict[str, Spec] = {}
    files, problems = _user_files()
    # A prim names a bundled sensor by id alone, so replacing one would change what others' prims mean.
    owners = dict.fromkeys(_bundled_ids(), "a bundled sensor")
    for file, version in files.items():
        spec = _user_spec(file, version)
        if isinstance(spec, str):
            problems.append(f"Left out of the catalog: {spec}")
        elif (key := spec.id.lower()) in owners:
            problems.append(
                f"Left out of the catalog: {file}: its id {spec.id!r} belongs to {owners[key]}. Give it another id."
            )
        else:
            specs[key], owners[key] = spec, str(file)
    for problem in problems:
        _log_once(problem)
    return specs, problems


def _user_files() -> tuple[dict[Path, tuple[int, int]], list[str]]:
    """Each spec file with its time and size, and the folders and links that cannot be read."""
    files, problems = {}, []
    named = [*_chosen_folders, *os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep)]
    for folder in filter(None, named):
        try:
            found = sorted(Path(folder).expanduser().resolve().iterdir())
        except (OSError, RuntimeError) as error:  # the latter: an unknown ~user, or a loop of links
            problems.append(f"Cannot read the spec folder {folder}: {getattr(error, 'strerror', error)}.")
            continue
        for file in (each for each in found if each.suffix.lower() == ".toml" and each.name[0] != "."):
            try:
                files[file] = ((status := file.stat()).st_mtime_ns, status.st_size)
            except OSError as error:
                problems.append(f"Left out of the catalog: {file}: {error.strerror}.")
    return files, problems


@lru_cache(maxsize=4096)
def _user_spec(file: Path, version: tuple[int, int]) -> Spec | str:
    """The spec, or why it cannot be read. `version` makes an edited file be read again."""
    try:
        spec = read_spec(file)
    except LidarError as error:
        return str(error)
    return replace(spec, id=spec.id.lower())


@cache
def _log_once(problem: str) -> None:
    logging.getLogger("omni.lidar_profiles").warning(problem)
