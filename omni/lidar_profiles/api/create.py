"""New lidars: in a stage, or as an asset file."""

import logging
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from pxr import Sdf, Tf, Usd

from ..core.beams import Floats
from ..core.errors import LidarError
from ..core.profile import Profile
from ..formats.laser_scan import scan_plane_m
from ..preflight import require_sound
from ..prims.author import set_values
from ..prims.detection import stage_runtime
from ..prims.migrate import carried_settings
from ..prims.products import define
from ..prims.raw import RawLidar
from ..prims.ros_names import RosNames, frame_name, write_ros_names
from ..prims.runtimes import runtime_for
from ..prims.write import define_lidar
from ..robot.body import BodyFinder
from ..robot.housing import LidarPlace
from ..robot.links import left_behind_message, links_that_leave
from ..robot.mount import Mount, mounted_transform
from ..robot.surroundings import Surroundings
from ..sensors.library import spec_cautions
from ..usd.edits import Edit, KeepUndo, Plan, prim_spec, require_editable, reversible
from ..usd.guard import protect_inputs
from ..usd.lookup import nearest_prim, prim_at
from ..usd.missing import MAP_HINT, missing_for
from ..usd.stages import StageArgument, as_lidar, as_stage, empty_stage, keeping_its_stage, save_stage
from ..usd.transforms import set_transform, world_transform
from .mount import Triple, parse_mount
from .range_offset import cleared
from .resolve import SensorArgument, load_profile
from .ros_names import with_names

_log = logging.getLogger("omni.lidar_profiles")
_NO_NAMES = RosNames()


def create_lidar(
    stage: StageArgument,
    path: str | Sdf.Path,
    profile: SensorArgument,
    *,
    target: str | None = None,
    outputs: Sequence[str] | None = None,
    position_m: Triple = (0, 0, 0),
    rpy_deg: Triple = (0, 0, 0),
    upright: bool = False,
    frame: str = "",
    topic: str = "",
) -> Usd.Prim:
    """Add an OmniLidar in its parent link's frame, with the device's front along +X, and return its prim.

    `position_m` and `rpy_deg` are those of a URDF joint's origin. `upright` levels the link's frame first.
    `frame` and `topic` are its names in ROS. If the frame is the link's own, a scan plane goes through its origin.
    Whatever had to change is logged. If the stage was given as a path,
    `save_stage(prim.GetStage(), file)` saves it.
    """
    edit = add_lidar(
        stage,
        path,
        profile,
        target=target,
        outputs=outputs,
        position_m=position_m,
        rpy_deg=rpy_deg,
        upright=upright,
        frame=frame,
        topic=topic,
    )
    for note in edit.notes:
        _log.warning("%s: %s", edit.path, note)
    return keeping_its_stage(edit.stage.GetPrimAtPath(edit.path))


def add_lidar(
    stage: StageArgument,
    path: str | Sdf.Path,
    profile: SensorArgument,
    *,
    target: str | None = None,
    outputs: Sequence[str] | None = None,
    position_m: Triple = (0, 0, 0),
    rpy_deg: Triple = (0, 0, 0),
    upright: bool = False,
    frame: str = "",
    topic: str = "",
) -> Edit:
    """Add a lidar as `create_lidar` does, and return the edit, which has its notes and its undo."""
    mount, names = parse_mount(position_m, rpy_deg), with_names(_NO_NAMES, frame, topic)
    stage, profile = as_stage(stage), load_profile(profile)
    if names.frame and names.frame == frame_name(nearest_prim(stage, _free_path(stage, path))):
        mount = mount.lowered(scan_plane_m(profile))
    return plan_add(stage, path, profile, mount, target, outputs, upright, names).apply()


def plan_add(
    stage: Usd.Stage,
    path: str | Sdf.Path,
    profile: Profile,
    mount: Mount,
    target: str | None,
    outputs: Sequence[str] | None = None,
    upright: bool = False,
    names: RosNames = _NO_NAMES,
) -> Plan:
    """Work out a new lidar, with the range offset that its housing needs."""
    path = _free_path(stage, path)
    _require_parent(stage, path.GetParentPath())
    require_riding(stage, path)
    runtime = stage_runtime(stage, target)
    undefined = [step for step in path.GetPrefixes() if not ((prim := stage.GetPrimAtPath(step)) and prim.IsDefined())]

    def transform_on(link: Usd.Prim) -> Floats:
        return mounted_transform(link, mount, runtime, profile.front_azimuth_deg, upright=upright)

    link = nearest_prim(stage, path)  # any prims that are missing between them will have no transform
    place = LidarPlace(path, world_transform(link) @ transform_on(link), runtime)
    profile, housing_notes = cleared(place, profile, Surroundings(stage))

    def write(keep_undo: KeepUndo) -> list[str]:
        with reversible(stage, undefined[:1]) as undo:
            for ancestor in undefined[:-1]:
                define(stage, ancestor, "Xform")
            notes = define_lidar(stage, path, profile, runtime, outputs)
            if not stage.GetPrimAtPath(path):
                raise LidarError(f"{path} would lie under an inactive or unloaded prim; choose another parent.")
            set_transform(stage, prim_spec(stage, path), transform_on(stage.GetPrimAtPath(path.GetParentPath())))
            write_ros_names(stage.GetPrimAtPath(path), names)
        keep_undo(undo)
        return notes + housing_notes

    return Plan(stage, path, spec_cautions(profile), write)


def export_lidar(
    profile: SensorArgument,
    file: str | Path,
    *,
    target: str | None = None,
    outputs: Sequence[str] | None = None,
    settings_of: Usd.Prim | None = None,
    force: bool = False,
) -> tuple[str, ...]:
    """Replace `file` with an asset whose default prim is the lidar, once it has passed preflight. Returns notes.

    `settings_of` is a lidar whose settings beside the profile, such as its output frame, the asset is to have. No file
    of that lidar's stage is replaced, and without `force` no file but a lone lidar.
    """
    profile, runtime = load_profile(profile), runtime_for(target)
    stage = empty_stage()
    path = Sdf.Path.absoluteRootPath.AppendChild(prim_name(profile))
    notes = define_lidar(stage, path, profile, runtime, outputs)
    if settings_of is not None:
        protect_inputs(file, [as_lidar(settings_of).GetStage()])
        set_values(prim_spec(stage, path), carried_settings(RawLidar(settings_of), runtime))
    stage.SetDefaultPrim(stage.GetPrimAtPath(path))
    require_sound(stage.GetDefaultPrim(), runtime.id)
    save_stage(stage, file, force=force)
    return (*spec_cautions(profile), *notes)


def prim_name(profile: Profile) -> str:
    return Tf.MakeValidIdentifier(profile.name)


def require_riding(stage: Usd.Stage, path: Sdf.Path) -> None:
    """Raise if physics would drive the robot away from a lidar at this path."""
    if links := links_that_leave(BodyFinder(stage), path):
        raise LidarError(f"{left_behind_message(path, links)} Put it on one, as in {links[0]}/{path.name}.")


def _free_path(stage: Usd.Stage, path: str | Sdf.Path) -> Sdf.Path:
    require_editable(stage)
    checked = Sdf.Path(path) if Sdf.Path.IsValidPathString(str(path)) else Sdf.Path.emptyPath
    if checked.IsPrimPath() and not checked.IsAbsolutePath() and checked.pathElementCount > 1:
        checked = prim_at(stage, checked.GetParentPath(), "the lidar's parent").GetPath().AppendChild(checked.name)
    if not (checked.IsAbsolutePath() and checked.IsPrimPath()) or checked.ContainsPrimVariantSelection():
        raise LidarError(
            f"{str(path)!r} is not a prim path; give one such as /World/Lidar or base_link/Lidar, of letters, digits "
            "and _."
        )
    if stage.GetPrimAtPath(checked):
        raise LidarError(f"{checked} already exists; choose a free path, or update that lidar.")
    return checked


def _require_parent(stage: Usd.Stage, parent: Sdf.Path) -> None:
    """A missing parent is a typing mistake, unless a script is starting a new branch of a stage of its own."""
    if stage.GetPrimAtPath(parent) or not stage.GetPseudoRoot().GetAllChildren():
        return
    missing = next(step for step in parent.GetPrefixes() if not stage.GetPrimAtPath(step))
    found = stage.GetPrimAtPath(missing.GetParentPath())
    if not (found.IsActive() and found.IsLoaded()):
        raise LidarError(f"{parent} would lie under an inactive or unloaded prim; choose another parent.")
    # People know a link's name more often than its whole path.
    namesakes = [prim.GetPath() for prim in stage.Traverse() if prim.GetName().lower() == parent.name.lower()]
    siblings = {child.GetName().lower(): child.GetPath() for child in found.GetAllChildren()}
    meant = namesakes or [siblings[name] for name in get_close_matches(missing.name.lower(), siblings)]
    if found.IsPseudoRoot() and stage.GetRootLayer().anonymous and not (meant or stage.HasDefaultPrim()):
        return
    hint = f"Did you mean {' or '.join(map(str, meant[:3]))}?" if meant else "Give a prim that exists."
    if unread := missing_for(found):
        hint = f"It may be in {unread[0].asset}, which could not be read. {MAP_HINT}"
    raise LidarError(f"The lidar's parent does not exist: there is no prim {missing}. {hint}")
