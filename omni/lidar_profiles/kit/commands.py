"""The extension's commands. docs/reference/kit.md says how to run them.

Each does its work in its constructor, and its first `do()` hands over the result. Kit lets what a constructor raises
reach the caller, whereas it logs an exception from `do()`, drops the reason and leaves the command on the redo stack.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import omni.kit.commands
import omni.usd
from pxr import Sdf, Usd

from .. import api, preflight
from ..analysis.coverage import Trial, apply_trial
from ..api.mount import Triple
from ..api.resolve import SensorArgument
from ..core.errors import LidarError
from ..core.files import local_file
from ..prims.detection import detect_runtime
from ..ui.placement import suggest_path
from ..usd.guard import protect_inputs
from ..usd.lookup import choose_lidar
from . import libraries, settings


@dataclass(frozen=True)
class Result:
    """The prim or file that a command wrote, if there is just one, and what the user should know about it."""

    path: str | None
    notes: tuple[str, ...] = ()


class _MadeEdit(omni.kit.commands.Command):
    """A command that changes no stage, and so takes no place on the undo stack."""

    _result: Any

    def do(self) -> Any:
        return self._result


class _Undoable(omni.kit.commands.Command):
    """One undo step. `apply` pushes onto the stack it is given whatever reverses its work."""

    def __init__(self, apply: Callable[[ExitStack], Result]) -> None:
        self._apply = apply
        self._applied: ExitStack | None = None
        self.do()

    def do(self) -> Result:
        if self._applied is None:
            with ExitStack() as undo_steps:
                self._result = self._apply(undo_steps)
                self._applied = undo_steps.pop_all()
        return self._result

    def undo(self) -> None:
        if self._applied is not None:
            self._applied.close()
            self._applied = None


class _StageEdit(_Undoable):
    """One edit of the open stage, which `make_edit` plans and applies."""

    def __init__(self, make_edit: Callable[[Usd.Stage], api.Edit]) -> None:
        super().__init__(_on_open_stage(make_edit))


class CreateLidarProfile(_Undoable):
    """Add a sensor to the open stage and select it. Without `path`, it goes where the panel would put it."""

    def __init__(
        self,
        sensor: SensorArgument,
        path: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        target: str | None = None,
        outputs: Sequence[str] | None = None,
        position_m: Triple = (0, 0, 0),
        rpy_deg: Triple = (0, 0, 0),
        upright: bool = False,
        frame: str = "",
        topic: str = "",
    ) -> None:
        profile = api.load_profile(sensor, **(parameters or {}))
        selection = omni.usd.get_context().get_selection()
        name = Path(sensor).stem if isinstance(sensor, str | os.PathLike) else getattr(sensor, "id", profile.name)
        add = _on_open_stage(
            partial(
                api.add_lidar,
                path=path or suggest_path(_open_stage(), selection.get_selected_prim_paths(), name),
                profile=profile,
                target=target or settings.target(),
                outputs=_list(outputs),
                position_m=position_m,
                rpy_deg=rpy_deg,
                upright=_switch("upright", upright),
                frame=frame,
                topic=topic,
            )
        )

        def apply(undo_steps: ExitStack) -> Result:
            result = add(undo_steps)
            undo_steps.callback(selection.set_selected_prim_paths, selection.get_selected_prim_paths(), True)
            selection.set_selected_prim_paths([result.path], True)
            return result

        super().__init__(apply)


class MoveLidar(_StageEdit):
    """Give a lidar another position, or another roll, pitch and yaw, on its link. `upright` levels it.

    Its range offset follows it into or out of a housing. `keep_offset` saves that search. `link` puts it on another
    link, and the result has its new path.
    """

    def __init__(
        self,
        path: str,
        position_m: Triple | None = None,
        rpy_deg: Triple | None = None,
        upright: bool = False,
        keep_offset: bool = False,
        link: str | None = None,
    ) -> None:
        options = _switches(upright=upright, keep_offset=keep_offset)
        if position_m is None and rpy_deg is None and link is None and not upright:
            raise LidarError("Give position_m, rpy_deg, link or upright=True.")
        super().__init__(
            lambda stage: api.move_lidar(
                path, position_m=position_m, rpy_deg=rpy_deg, link=link, stage=stage, **options
            )
        )


class ApplyLidarTrial(_StageEdit):
    """Give a lidar the sensor and the mount of a trial that `rank_mounts` has ranked."""

    def __init__(self, trial: Trial) -> None:
        if not isinstance(trial, Trial):
            raise LidarError(f"trial is {trial!r}; give one of a ranking's trials, such as rank_mounts(...).best.")
        super().__init__(partial(apply_trial, trial=trial))


class UpdateLidarProfile(_StageEdit):
    """Regenerate a lidar with some parameters changed. Edits made by hand stop it, unless `overwrite_edits`."""

    def __init__(
        self, path: str, parameters: Mapping[str, Any], overwrite_edits: bool = False, correct: bool = False
    ) -> None:
        changes, options = dict(parameters), _switches(overwrite_edits=overwrite_edits, correct=correct)
        super().__init__(lambda stage: api.update_lidar(path, changes, stage=stage, **options))


class SetLidarRepresentation(_StageEdit):
    """Convert a lidar in place to the form "rotary" or "solid-state"."""

    def __init__(self, path: str, form: str) -> None:
        super().__init__(lambda stage: api.set_representation(path, form, stage=stage))


class SetLidarRosNames(_StageEdit):
    """Give a lidar its frame and its topic in ROS. A name that is left out stays, and an empty one is the default."""

    def __init__(self, path: str, frame: str | None = None, topic: str | None = None) -> None:
        super().__init__(lambda stage: api.set_ros_names(path, frame=frame, topic=topic, stage=stage))


class FixLidar(_StageEdit):
    """Apply preflight's fixes: to every lidar and for every rule, or to those named."""

    def __init__(
        self, paths: Sequence[str] | None = None, rules: Sequence[str] | None = None, target: str | None = None
    ) -> None:
        options = settings.preflight_options(target)
        super().__init__(partial(preflight.fix_stage, paths=_list(paths), rules=_list(rules), **options))


class ConvertLidars(_StageEdit):
    """Make every lidar on the open stage an OmniLidar of a runtime, by default the running one."""

    def __init__(
        self,
        target: str | None = None,
        legacy_profiles: str | None = None,
        sensors_from: str | None = None,
        robot: str | None = None,
        replace_stock: bool = False,
        replace: Mapping[str, SensorArgument] | None = None,
        xacro_args: Mapping[str, object] | None = None,
        packages: Sequence[str] | None = None,
    ) -> None:
        convert = partial(
            api.convert_stage,
            target=target or settings.target() or detect_runtime(api.find_lidars(_open_stage())).id,
            legacy_profiles=legacy_profiles,
            sensors_from=sensors_from,
            robot=robot,
            xacro_args=dict(xacro_args or {}),
            packages=_list(packages) or (),
            replace_stock=_switch("replace_stock", replace_stock),
            replace=dict(replace or {}),
        )
        super().__init__(convert)


class SetLidarMotionBvh(_Undoable):
    """Switch the renderer's Motion BVH (`enabled`), a lidar's motion compensation (`path`, `compensated`), or both."""

    def __init__(self, enabled: bool | None = None, path: str | None = None, compensated: bool | None = None) -> None:
        if (path is None) != (compensated is None) or (enabled is None and path is None):
            raise LidarError("Give enabled for the renderer, or both path and compensated for a lidar, or all three.")
        for name, value in (("enabled", enabled), ("compensated", compensated)):
            if value is not None:
                _switch(name, value)
        compensate = path is not None and _on_open_stage(
            lambda stage: api.set_motion_compensation(path, bool(compensated), stage=stage)
        )

        def apply(undo_steps: ExitStack) -> Result:
            result = compensate(undo_steps) if compensate else Result(None)
            if enabled is not None:
                undo_steps.callback(settings.request_motion_bvh(enabled))
                if (state := settings.motion_bvh()).needs_restart:
                    restart = f"Motion BVH is read at launch. Restart the app with: {state.launch_flags}"
                    result = Result(result.path, (*result.notes, restart))
            return result

        super().__init__(apply)


class RunLidarPreflight(_MadeEdit):
    """Check every lidar on the open stage, or those named. The result is the preflight report."""

    def __init__(self, paths: Sequence[str] | None = None, target: str | None = None) -> None:
        self._result = preflight.check_stage(_open_stage(), paths=_list(paths), **settings.preflight_options(target))


class ExportLidarProfile(_MadeEdit):
    """Write a USD asset of a `sensor`, or of the lidar at `path`. No file that the open stage uses is replaced."""

    def __init__(
        self,
        file: str | os.PathLike[str],
        sensor: str | None = None,
        path: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        target: str | None = None,
        outputs: Sequence[str] | None = None,
        force: bool = False,
    ) -> None:
        prim = None
        if sensor is not None and path is None:
            profile = api.load_profile(sensor, **(parameters or {}))
        elif path is not None and sensor is None and not parameters:
            profile = api.read_lidar(prim := choose_lidar(_open_stage(), path))
        else:
            raise LidarError("Give either sensor, with any parameters, or the path of a lidar to export as it is.")
        # `export_lidar` itself guards the stage of a prim that it is given.
        inputs = [
            None if prim else omni.usd.get_context().get_stage(),
            sensor if isinstance(sensor, str | Path) else None,
        ]
        protect_inputs(local_file(os.fspath(file)), filter(None, inputs))
        options: dict[str, Any] = {"target": target or settings.target(), "outputs": _list(outputs)}
        notes = api.export_lidar(profile, os.fspath(file), settings_of=prim, force=_switch("force", force), **options)
        self._result = Result(os.fspath(file), tuple(notes))


class InstallLidarLibraries(_MadeEdit):
    """Download what a feature needs, as the panel's Install button does. The app waits until it is done."""

    def __init__(self, feature: str) -> None:
        self._result = Result(None, tuple(libraries.installer().install(feature)))


COMMANDS = (
    CreateLidarProfile,
    MoveLidar,
    ApplyLidarTrial,
    UpdateLidarProfile,
    SetLidarRepresentation,
    SetLidarRosNames,
    RunLidarPreflight,
    FixLidar,
    ConvertLidars,
    SetLidarMotionBvh,
    ExportLidarProfile,
    InstallLidarLibraries,
)


def _open_stage() -> Usd.Stage:
    stage = omni.usd.get_context().get_stage()
    if stage is None:
        raise LidarError("No stage is open. Create or open one from the File menu.")
    return stage


def _on_open_stage(make_edit: Callable[[Usd.Stage], api.Edit]) -> Callable[[ExitStack], Result]:
    """Bind an edit to the stage and the edit target of this moment, so that a redo returns to them."""
    stage = _open_stage()
    edit_target = stage.GetEditTarget()

    def apply(undo_steps: ExitStack) -> Result:
        with Usd.EditContext(stage, edit_target):
            edit = make_edit(stage)
        undo_steps.callback(edit.undo)
        return Result(str(edit.path) if edit.path.IsPrimPath() else None, edit.notes)

    return apply


def _switches(**values: object) -> dict[str, bool]:
    return {name: _switch(name, value) for name, value in values.items()}


def _switch(name: str, value: object) -> bool:
    """Text such as "false" would otherwise count as True."""
    if value not in (True, False):
        raise LidarError(f"{name} is {value!r}, but must be True or False.")
    return bool(value)


def _list(names: Sequence[str] | None) -> list[str] | None:
    """One name, or several, as a list."""
    if names is None:
        return None
    return [str(names)] if isinstance(names, str | Sdf.Path) else [str(name) for name in names]
