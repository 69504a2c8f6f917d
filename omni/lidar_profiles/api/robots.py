"""The lidars of a URDF or SDF, mounted on the links of a stage."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pxr import Sdf, Tf, Usd

from ..core.beams import Floats
from ..core.errors import LidarError
from ..core.poses import inverse, is_same_pose
from ..core.profile import Profile
from ..formats.laser_scan import scan_plane_m
from ..preflight import require_sound
from ..prims.detection import stage_runtime
from ..prims.record import read_record
from ..prims.replace import former_attributes
from ..prims.ros_names import NAME_OVERRIDE, read_ros_names
from ..prims.runtimes import Runtime
from ..prims.variant_lidars import is_any_lidar
from ..robot import Mount
from ..robot.body import BASE_NAMES, BodyFinder
from ..sensors import build_profile
from ..usd.edits import KeepUndo, Plan, prim_spec, reversible
from ..usd.lookup import LIDAR_TYPE, find_lidars, prim_at
from ..usd.stages import empty_stage
from ..usd.transforms import set_transform, world_transform
from .create import plan_add
from .foreign import Replacement
from .links_in_stage import LinkFinder, name_key
from .mount import moved_transform, read_mount, write_transform
from .relink import plan_relink
from .remount import plan_move
from .resolve import is_robot_description
from .ros_names import plan_ros_names

if TYPE_CHECKING:
    from ..importers.robot import RobotLidar

__all__ = ["is_robot_description", "plan_mounts", "robot_stage"]


def plan_mounts(
    stage: Usd.Stage,
    file: str | Path,
    *,
    robot: str | None = None,
    target: str | None = None,
    form: str | None = None,
    xacro_args: Mapping[str, object] | None = None,
    packages: Sequence[str | Path] = (),
) -> list[Plan]:
    """Work out each lidar of the description on the prim of its link's name.

    `robot` is the prim to look under, where the stage has several with these links. In a description of several
    robots, it also chooses the one of its name.
    """
    from ..importers.robot import read_robot_lidars

    lidars, notes = read_robot_lidars(file, xacro_args, packages)
    root = stage.GetPseudoRoot()
    if robot not in (None, "", "/"):
        root = prim_at(stage, robot, "the robot's prim as `robot=`")
        lidars = [lidar for lidar in lidars if name_key(lidar.robot) == name_key(root.GetName())] or lidars
    finder = LinkFinder(root, lidars)
    places, described_links = [], dict[Usd.Prim, str]()
    for lidar in lidars:
        link, chain = finder.carrier(lidar)
        described = "::".join([lidar.robot, *chain[0].models, chain[0].name])
        if (other := described_links.setdefault(link, described)) != described:
            raise LidarError(
                f"{link.GetPath()} would be both {other} and {described}. Give each model a prim of its name, or name "
                "one such prim with `robot=`."
            )
        merged = f", which holds the fixed link {lidar.links[0].name}" if chain[0] is not lidar.links[0] else ""
        pose = inverse(finder.frame_of(link, chain, lidar.robot)) @ lidar.pose
        places.append((link, pose, f"{link.GetName()}{merged}"))
    return _plans(lidars, places, stage_runtime(stage, target), form, notes)


def robot_stage(
    file: str | Path,
    target: str | None = None,
    form: str | None = None,
    xacro_args: Mapping[str, object] | None = None,
    packages: Sequence[str | Path] = (),
) -> tuple[Usd.Stage, list[str]]:
    """A new stage with a description's lidars, each on its link, and notes on them."""
    from ..importers.robot import read_robot_lidars

    lidars, notes = read_robot_lidars(file, xacro_args, packages)
    stage = empty_stage()
    robots = list(dict.fromkeys(lidar.robot for lidar in lidars))
    stage.SetDefaultPrim(top := stage.DefinePrim("/World" if robots[1:] else "/Robot", "Xform"))
    links: dict[RobotLidar, Usd.Prim] = {}
    for name in robots:
        own = [lidar for lidar in lidars if lidar.robot == name]
        links |= _define_links(_define_frame(top, name, own[0].robot_pose) if robots[1:] else top, own)
    places = [(links[each], inverse(each.links[0].pose) @ each.pose, each.links[0].name) for each in lidars]
    edits = [plan.apply() for plan in _plans(lidars, places, stage_runtime(stage, target), form, notes)]
    return stage, [f"{edit.path}: {note}" for edit in edits for note in edit.notes]


def _define_links(robot: Usd.Prim, lidars: Sequence["RobotLidar"]) -> dict["RobotLidar", Usd.Prim]:
    """Define the lidars' links and the base link below the robot. Returns each lidar's link."""
    chain = [link for lidar in lidars for link in lidar.links if link.name != "world"]
    bases = [link for name in BASE_NAMES for link in chain if link.name == name and not link.models]
    roots = {
        (root.models, root.name): root
        for lidar in lidars
        for root in [each for each in lidar.links if each in chain][-1:]
    }
    prims: dict[tuple[str, ...], Usd.Prim] = {(): robot}
    stage, to_robot = robot.GetStage(), np.eye(4)
    if not bases and len(roots) == 1:  # the robot's own prim is then the base link, so it stands for the root link
        (root,) = roots.values()
        robot.CreateAttribute(NAME_OVERRIDE, Sdf.ValueTypeNames.String).Set(root.name)
        to_robot = inverse(root.pose)
        set_transform(stage, prim_spec(stage, robot.GetPath()), world_transform(robot) @ root.pose)
    for link in (*bases[:1], *(lidar.links[0] for lidar in lidars)):
        names = (*link.models, link.name)
        for depth in range(1, len(names) + 1):
            if names[:depth] not in prims:
                pose = to_robot @ link.pose if depth == len(names) else np.eye(4)
                prims[names[:depth]] = _define_frame(prims[names[: depth - 1]], names[depth - 1], pose)
    return {lidar: prims[*lidar.links[0].models, lidar.links[0].name] for lidar in lidars}


def _define_frame(parent: Usd.Prim, name: str, pose: Floats) -> Usd.Prim:
    stage, path = parent.GetStage(), parent.GetPath().AppendChild(_prim_name(name))
    while stage.GetPrimAtPath(path):
        path = path.ReplaceName(f"{path.name}_")
    prim = stage.DefinePrim(path, "Xform")
    set_transform(stage, prim_spec(stage, path), pose)
    if path.name != name:
        prim.CreateAttribute(NAME_OVERRIDE, Sdf.ValueTypeNames.String).Set(name)
    return prim


def _prim_name(name: str) -> str:
    return Tf.MakeValidIdentifier(f"_{name}" if name[:1].isdigit() else name)


def _plans(
    lidars: Sequence["RobotLidar"],
    places: Sequence[tuple[Usd.Prim, Floats, str]],
    runtime: Runtime,
    form: str | None,
    last_notes: Sequence[str],
) -> list[Plan]:
    """Each place has the lidar's link, its pose on that link, and the link's name for the report."""
    stage, paths = places[0][0].GetStage(), list[Sdf.Path]()
    for lidar, (link, _, _) in zip(lidars, places, strict=True):
        path = link.GetPath().AppendChild(_prim_name(lidar.name))
        while path in paths or ((there := stage.GetPrimAtPath(path)) and not is_any_lidar(there)):
            path = path.ReplaceName(f"{path.name}_lidar")
        paths.append(path)
    finder = BodyFinder(stage)
    robots = {path: body.path if (body := finder.above(path)) else path.GetParentPath() for path in paths}
    earlier = [prim for prim in find_lidars(stage) if read_ros_names(prim).source and prim.GetPath() not in paths]
    plans = []
    for lidar, (_, pose, link_name), path in zip(lidars, places, paths, strict=True):
        there = stage.GetPrimAtPath(path)
        namesakes = [prim for prim in earlier if read_ros_names(prim).source == lidar.name]
        if not there and (moved := [prim for prim in namesakes if prim.GetPath().HasPrefix(robots[path])]):
            earlier.remove(there := moved[0])
        plan = _plan_mount(lidar, path, there or None, stage, pose, runtime, form)
        notes = [f"The sensor {lidar.name} was mounted on {link_name}.", *lidar.notes, *_names_notes(lidar)]
        notes += [] if there else _neighbour_notes(stage, path, paths)
        plans.append(replace(plan, notes=[*notes, *plan.notes]) if plan else Plan(stage, path))
    gone = [prim.GetPath() for prim in earlier if any(map(prim.GetPath().HasPrefix, robots.values()))]
    stale = [
        f"The description has no sensor for {path}, which came from one. Remove it if it is gone." for path in gone
    ]
    return [_checked(plan, runtime, [*last_notes, *stale] if plan is plans[-1] else ()) for plan in plans]


def _names_notes(lidar: "RobotLidar") -> list[str]:
    frame, topic = lidar.ros_names[:2]
    topic = f"its topic is {topic}" if topic else "the description gives it no topic"
    return [f"Its frame is {frame}, and {topic}.", *lidar.ros_notes]


def _neighbour_notes(stage: Usd.Stage, path: Sdf.Path, planned: Sequence[Sdf.Path]) -> list[str]:
    children = stage.GetPrimAtPath(path.GetParentPath()).GetChildren()
    others = [child.GetName() for child in children if is_any_lidar(child) and child.GetPath() not in planned]
    return [f"That link had a lidar already: {name}. Remove one if they are the same." for name in others]


def _checked(plan: Plan, runtime: Runtime, last_notes: Sequence[str]) -> Plan:
    """The same plan, which is refused if preflight finds an error in the lidar that it wrote."""

    def write(keep_undo: KeepUndo) -> list[str]:
        notes = plan.write(keep_undo)
        require_sound(plan.stage.GetPrimAtPath(plan.path), runtime.id)
        return [*notes, *last_notes]

    return replace(plan, write=write)


def _plan_mount(
    lidar: "RobotLidar",
    path: Sdf.Path,
    there: Usd.Prim | None,
    stage: Usd.Stage,
    frame_pose: Floats,
    runtime: Runtime,
    form: str | None,
) -> Plan | None:
    """`there` is the lidar that stood for this sensor so far. Returns None if that one is as it should be."""
    profile = build_profile(lidar.spec, {**lidar.parameters, "form": form})
    mount = Mount.of(frame_pose).lowered(scan_plane_m(profile))
    if there is None:
        return plan_add(stage, path, profile, mount, runtime.id, names=lidar.ros_names)
    old_path, is_same = there.GetPath(), _is_made_from(there, profile)
    is_in_place = old_path == path and is_same and is_same_pose(read_mount(there).pose, mount.pose, tolerance=1e-7)
    old_names = read_ros_names(there)
    names = lidar.ros_names._replace(topic=lidar.ros_names.topic or old_names.topic)
    if is_in_place and old_names == names:
        return None
    replacement = Replacement(profile, ["It replaces the lidar of that name."], former_attributes(there), runtime.axes)

    def write(keep_undo: KeepUndo) -> list[str]:
        notes = [] if old_path == path else [f"It was at {old_path}.", *plan_relink(there, path).write(keep_undo)]
        if is_same:
            prim = stage.GetPrimAtPath(path)
            move = plan_move(prim, moved_transform(prim, mount.position_m, mount.rpy_deg, upright=False), False)
            notes += [*move.notes, *move.write(keep_undo)]
        else:
            with reversible(stage, [path]) as undo:
                notes += replacement.apply(stage.GetPrimAtPath(path), runtime, ())
                prim = stage.GetPrimAtPath(path)
                write_transform(prim, moved_transform(prim, mount.position_m, mount.rpy_deg, upright=False))
            keep_undo(undo)
        return [*notes, *plan_ros_names(stage.GetPrimAtPath(path), names).write(keep_undo)]

    changes = zip(("frame", "topic"), old_names, names, strict=False)
    notes = [f"Its {what} was {old}." for what, old, new in changes if old and old != new]
    return Plan(stage, path, notes, write, old_path)


def _is_made_from(prim: Usd.Prim, profile: Profile) -> bool:
    """A range offset that clears a housing, or another form, does not make it another sensor."""
    record = read_record(prim) if prim.GetTypeName() == LIDAR_TYPE else None
    if not (record and record.recipe and profile.recipe):
        return False
    old, new = record.recipe, profile.recipe
    changed = {
        name for name in {*old.parameters, *new.parameters} if old.parameters.get(name) != new.parameters.get(name)
    }
    ignored = {"range_offset_m", "form"} - new.parameters.keys()
    # What the user has set on a description's own fan stays, for as long as that fan does.
    return (old.sensor, old.spec_text) == (new.sensor, new.spec_text) and (
        changed <= ignored or bool(new.spec_text and not changed & new.parameters.keys())
    )
