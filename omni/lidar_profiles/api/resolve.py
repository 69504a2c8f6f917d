"""The one place where a sensor argument becomes a profile or a spec."""

import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

from pxr import Usd

from ..core.errors import LidarError
from ..core.profile import Profile
from ..core.provenance import SET_BY_USER, Confidence, Provenance
from ..core.wording import brief
from ..prims.raw import RawLidar
from ..prims.read import read_profile, unread
from ..prims.variant_lidars import is_any_lidar
from ..sensors import (
    Spec,
    Value,
    build_profile,
    catalog_spec,
    merge_parameters,
    read_spec,
    spec_from_profile,
    spec_text,
    spec_values,
    write_spec,
)
from ..sensors.detector_values import followers
from ..sensors.library import names_a_file
from ..sensors.modes import choose_mode
from ..usd.guard import is_stage_file
from ..usd.lookup import choose_lidar, find_lidars
from ..usd.missing import MAP_HINT, missing_assets, stage_prims
from ..usd.stages import as_lidar, open_stage
from .inspection import recipe_spec

if TYPE_CHECKING:
    from ..importers import Imported

SensorArgument: TypeAlias = str | PathLike[str] | Spec | Profile | Usd.Prim

_ROBOT_SUFFIXES = (".urdf", ".sdf", ".xacro", ".world", ".gazebo")

_log = logging.getLogger("omni.lidar_profiles")


def load_profile(sensor: SensorArgument, /, **parameters: Any) -> Profile:
    """The sensor's profile, with `parameters` such as `rate_hz=15` or `form="solid-state"` applied.

    The sensor is a catalog id, a usual name such as "VLP-16", a file, a `Spec`, a `Profile` or a lidar prim.
    With a vendor file, `like` names the sensor that supplies what the file lacks, and the importer's notes are logged.
    With a USD, URDF or SDF file that has several lidars, `lidar` names one.
    """
    sensor, parameters = _read_if_authored(sensor, parameters)
    if isinstance(sensor, Profile) and not parameters:
        return sensor
    return build_profile(*resolve_sensor(sensor, parameters))


def resolve_sensor(
    sensor: SensorArgument, parameters: Mapping[str, Any] | None = None
) -> tuple[Spec, Mapping[str, Any]]:
    """The sensor's spec, and `parameters` on top of any that it was made with."""
    sensor, parameters = _read_if_authored(sensor, parameters or {})
    like = parameters.pop("like", None)
    made_with: Mapping[str, Any] = {}
    if isinstance(sensor, str | PathLike):
        file = os.fspath(sensor)
        if is_robot_description(file) and not like:
            return _logged(file, _robot_lidar(file, parameters.pop("lidar", None))), parameters
        if names_a_file(file) and not _is_spec(file):
            return _logged(file, import_sensor(file, like=like, lidar=parameters.pop("lidar", None))), parameters
        spec = read_spec(file) if _is_spec(file) else catalog_spec(file)
    else:
        spec, made_with = _spec_of(sensor)
    if like:
        raise LidarError(f"`like=` completes a vendor file, and {spec.name} is a whole sensor; leave it out.")
    return spec, merge_parameters(spec, made_with, parameters) if made_with else parameters


def _spec_of(sensor: object) -> tuple[Spec, Mapping[str, Any]]:
    if isinstance(sensor, Spec):
        return sensor, {}
    if not isinstance(sensor, Profile):
        raise LidarError(
            f"The sensor is {brief(repr(sensor))}; give a catalog id, a file, a Spec, a Profile or a lidar prim."
        )
    if sensor.recipe:
        return recipe_spec(sensor.recipe), sensor.recipe.parameters
    if sensor.model:  # a spec of its beams would repeat the first scan
        raise LidarError(
            f"This profile of {sensor.name} is a changed copy with a pattern that never repeats, so no spec generates "
            "it. Give the sensor that it came from, with the changes as parameters."
        )
    spec = spec_from_profile(sensor)
    return replace(spec, text=spec_text(spec)), {}  # without its text, a prim would take its id for the catalog's


def resolve_like(sensor: SensorArgument) -> Spec:
    """The sensor as a spec that needs no parameters: those that a prim was generated with become its defaults."""
    spec, parameters = resolve_sensor(sensor)
    if not parameters:
        return spec
    mode = choose_mode(spec, parameters) or ""
    used, values, in_mode = spec_values(spec, parameters), dict(spec.values), dict(spec.modes.get(mode, {}))
    names = set(parameters) | (followers(parameters) & used.keys())
    if "angle_noise_deg" in names:  # it overrides these two only while it is a parameter
        names |= {"azimuth_noise_deg", "elevation_noise_deg"}
    if "form" in names:
        used["form"] = Value(parameters["form"], Provenance(Confidence.DIRECT, SET_BY_USER, ""))
    for name in sorted(names - {"mode"}):
        section = in_mode if name in in_mode else values
        section[name] = replace(section.get(name, used[name]), value=used[name].value, provenance=used[name].provenance)
    other_modes = {name: other for name, other in spec.modes.items() if name != mode}
    spec = replace(spec, values=values, modes={mode: in_mode, **other_modes} if mode else {})
    return replace(spec, text=spec_text(spec))


def import_sensor(*files: str | Path, like: SensorArgument | None = None, lidar: str | None = None) -> "Imported":
    """Read one sensor's calibration files as a `spec`, with `notes` on what was assumed, repaired or left behind.

    What they lack comes from the sensor `like`, or else from the catalog model that they name or match.
    In a robot description, or a file of CARLA or Webots, `lidar` names one of several lidars.
    """
    from ..importers import Imported, import_files

    if len(files) == 1 and _is_spec(files[0]) and not like:
        return Imported(read_spec(files[0]), ())
    if len(files) == 1 and is_robot_description(files[0]):
        if like:
            raise LidarError(f"`like=` completes a vendor file, and {files[0]} describes whole sensors; leave it out.")
        return _robot_lidar(files[0], lidar)
    return import_files(*files, like=resolve_like(like) if like else None, lidar=lidar)


def save_spec(spec: Spec, file: str | Path) -> None:
    """Write a spec that can be edited, and used as a sensor."""
    if not isinstance(spec, Spec):
        raise LidarError(f"The spec is {brief(repr(spec))}; give a Spec, such as import_sensor(file).spec.")
    if not _is_spec(file):
        raise LidarError(f"Cannot write a spec to {file}; its name must end in .toml.")
    write_spec(spec, file)


def is_robot_description(file: str | Path) -> bool:
    """Whether it is a URDF or an SDF, by its name or else by its first element."""
    path = Path(file)
    if path.suffix.lower() == ".xml":
        with suppress(OSError), path.open("rb") as opened:
            return bool(re.search(rb"<(robot|sdf)[\s>]", opened.read(65_536)))
    return path.suffix.lower() in _ROBOT_SUFFIXES


def _robot_lidar(file: str | Path, name: str | None) -> "Imported":
    from ..importers import Imported
    from ..importers.robot import read_robot_lidars

    lidars, notes = read_robot_lidars(file)
    # Two sensors may share a name, so the link's name serves too.
    chosen = [lidar for lidar in lidars if name in (None, lidar.name, lidar.links[0].name)]
    if len(chosen) != 1:
        problem = f"{len(chosen)} lidars" + (f" named {name!r}" if name else "")
        names = ", ".join(f"{lidar.name} on {lidar.links[0].name}" for lidar in lidars[:10])
        raise LidarError(f"{file} has {problem}. Set the parameter lidar to a sensor's or its link's name: {names}.")
    spec, parameters = chosen[0].spec, chosen[0].parameters
    return Imported(resolve_like(build_profile(spec, parameters)) if parameters else spec, (*chosen[0].notes, *notes))


def _logged(file: str | Path, imported: "Imported") -> Spec:
    for note in imported.notes:
        _log.warning("%s: %s", Path(file).name, note)
    return imported.spec


def _is_spec(sensor: str | Path) -> bool:
    return Path(sensor).suffix.lower() == ".toml"


def is_usd_file(sensor: object) -> TypeGuard[str | Path]:
    return isinstance(sensor, str | PathLike) and is_stage_file(Path(sensor))


def _read_if_authored(sensor: SensorArgument, parameters: Mapping[str, Any]) -> tuple[SensorArgument, dict[str, Any]]:
    """A prim or a USD file becomes its lidar's profile, which uses up the parameter `lidar`. Other kinds stay."""
    parameters = dict(parameters)
    if is_usd_file(sensor):
        stage, name = open_stage(sensor), Path(sensor).name
        prim = lidar_in_file(stage, sensor, parameters.pop("lidar", None))
    elif isinstance(sensor, Usd.Prim):
        prim, name = as_lidar(sensor), str(sensor.GetPath())
    else:
        return sensor, parameters
    profile = read_profile(raw := RawLidar(prim))
    for note in unread(raw):
        _log.warning("%s: %s", name, note)
    return profile, parameters


def lidar_in_file(stage: Usd.Stage, file: str | Path, path: str | None) -> Usd.Prim:
    """The lidar that a USD file stands for as a sensor: the one whose path ends in `path`, or else its only one."""
    if path is not None:
        return choose_lidar(stage, path)
    prims = find_lidars(stage)
    if not prims and (missing := missing_assets(stage)):
        raise LidarError(f"{file} has no lidar that can be read, and {missing[0].asset} could not be read. {MAP_HINT}")
    if not prims and (other := next(filter(is_any_lidar, stage_prims(stage.GetPseudoRoot())), None)):
        raise LidarError(
            f"The lidar {other.GetPath()} in {file} is no OmniLidar; `lidar-profiles convert` makes it one."
        )
    if len(prims) != 1:
        found = ", ".join(str(prim.GetPath()) for prim in prims[:5]) or "none"
        choice = ", or set the parameter lidar to the end of one's path" if prims else ""
        raise LidarError(f"{file} has {len(prims)} lidars ({found}); give a file with exactly one{choice}.")
    return prims[0]
