"""What the sections share: the selected sensor, the stage, and the last message."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from pxr import Sdf, Usd

from ..analysis.coverage import Rig, Verdict
from ..analysis.what_if import WhatIfScan
from ..api import HandEditError, Lidar, inspect_lidar
from ..core.errors import LidarError, MissingLibraryError
from ..core.profile import Profile
from ..core.wording import short_path
from ..plots.cloud import Shading
from ..prims.detection import detect_runtime
from ..prims.runtimes import Runtime, runtime_for
from ..robot.mount import Mount
from ..sensors import Spec, build_profile, catalog, catalog_spec, merge_parameters
from ..usd.physics import require_true_poses
from .host import Host
from .stage_watch import StageWatch

_PATH = re.compile(r"(?<![\w/.:])(?:/[A-Za-z_]\w*){3,}")
_Section = TypeVar("_Section")
FIRST_SENSOR = "blickfeld-cube1"
NO_STAGE = "No stage is open. Open or create one first."


@dataclass(frozen=True)
class Offer:
    """A button under a message."""

    text: str
    accept: Callable[[], object]
    tooltip: str = "You can undo this."


@dataclass(frozen=True)
class Message:
    tone: str  # "success", "note", "warning" or "error"
    text: str
    offer: Offer | None = None
    missing_feature: str = ""  # whose libraries would have to be installed


@dataclass(frozen=True, eq=False)
class Selection:
    """The sensor that the panel shows: a draft from the catalog, or a lidar in the stage."""

    spec: Spec | None  # None, like the profile, for a lidar that cannot be read
    profile: Profile | None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    path: str | None = None  # None for a draft
    lidar: Lidar | None = None
    problem: str = ""  # why there is no profile

    @cached_property
    def catalog_id(self) -> str | None:
        return self.spec.id if self.spec and self.spec is catalog().get(self.spec.id) else None

    @property
    def sensor(self) -> str | Spec | None:
        """What Create adds: a catalog id, or an imported spec, which its prims carry."""
        return self.catalog_id or (self.spec if self.spec and self.spec.text else None)


class State:
    """The state that several sections share. After any change, `on_change` runs once, before the next frame."""

    def __init__(self, host: Host, on_change: Callable[[], None]) -> None:
        self.host = host
        self.watch = StageWatch(self.changed)
        self.message: Message | None = None
        self.tab = ""
        self.window_width = self.column_width = 0.0
        self.running_tasks: set[str] = set()  # their identifiers
        self.sections: dict[type, Any] = {}  # by their classes
        self.scan: WhatIfScan | None = None  # the preview's, with the colours of its points
        self.shading: Shading | None = None
        self.rig: Rig | None = None  # the preview's, while it is up to date
        self.verdict: Verdict | None = None  # the Coverage section's, while it is up to date
        self.body = ""
        self.floor_m = ""  # with the last and the next, how the preview, Coverage and Mount Search read the stage
        self.with_surroundings = False
        self.installed_features: dict[str, bool] = {}  # as last looked up
        self.files_read: set[str] = set()  # by Import and Recording; nothing is written over them
        self.dragged_profile: Profile | None = None  # while a value is being dragged or typed
        self.dragged_mount: Mount | None = None  # the same for the mount
        self.rig_paths: tuple[object, list[str]] = (None, [])  # after the version that they were read at

        spec = catalog_spec(FIRST_SENSOR)
        self._draft = self.selection = Selection(spec, build_profile(spec, {}))
        self.selected_paths: list[str] = []
        self._selected: str | None = None  # the selection's lidar
        self._lidar_path: str | None = None  # the same, until the user picks a sensor to draft
        self._read_at = self._said_at = -1  # revisions of the stage
        self._detected: tuple[int, Runtime] | None = None  # with its revision
        self._on_change: Callable[[], None] | None = on_change
        self._pending = False
        self._unsubscribe = host.subscribe(self.changed)

    def destroy(self) -> None:
        self._on_change = None
        self._unsubscribe()
        self.watch.follow(None)

    @property
    def is_destroyed(self) -> bool:
        return self._on_change is None

    @property
    def has_changed(self) -> bool:
        """Whether the panel has yet to show a change."""
        return self._pending

    @property
    def is_dragging(self) -> bool:
        return self.dragged_profile is not None or self.dragged_mount is not None

    def section(self, kind: type[_Section]) -> _Section:
        """The panel's section of this class, for a view that needs what the user chose there."""
        return self.sections[kind]

    def show_tab(self, title: str) -> None:
        self.tab = title
        self.changed()

    def shortened(self, text: str) -> str:
        """With the stage's long prim paths cut short. A file's path, or a setting's, stays whole."""
        stage = self.watch.stage

        def shorten(found: re.Match[str]) -> str:
            return short_path(found[0]) if stage and stage.GetPrimAtPath(found[0]) else found[0]

        return _PATH.sub(shorten, text)

    def changed(self) -> None:
        if self._on_change and not self._pending:
            self._pending = True
            self.host.next_frame(self._announce)

    def _announce(self) -> None:
        self._pending = False
        if self._on_change:
            self._on_change()

    def catch_up(self) -> None:
        """Follow the host's stage and selection, and read the selected lidar again if it may have changed."""
        if (stage := self.host.stage()) != self.watch.stage:
            self.watch.follow(stage)
            self.selected_paths, self._lidar_path, self.message = [], None, None
            self.floor_m = self.body = ""
            for section in self.sections.values():
                section.forget_stage()
        lidars = self.watch.lidar_paths()
        paths = list(self.host.selected_paths()) if stage else []
        selected = _selected_lidar(paths, lidars)
        if (paths, selected) != (self.selected_paths, self._selected):
            self.selected_paths, self._selected, self._lidar_path = paths, selected, selected
        is_outdated = self.message and self.message.tone == "success" and self._said_at != self.watch.revision
        if is_outdated or (self.selection.path and self.selection.path not in lidars):  # as after an undo
            self.message = None
        if self._lidar_path is None:
            self._show(self._draft)
        elif (self._lidar_path, self.watch.revision) != (self.selection.path, self._read_at):
            self._read_at = self.watch.revision
            self._show(_read(self.require_stage(), self._lidar_path))

    def _show(self, selection: Selection) -> None:
        if selection is self.selection:
            return
        if self.message and self.message.offer:  # it was made for the lidar as it stood
            self.message = None
        self.selection, self.dragged_profile, self.dragged_mount = selection, None, None

    def require_stage(self) -> Usd.Stage:
        if not (stage := self.host.stage()):
            raise LidarError(NO_STAGE)
        return stage

    def require_true_poses(self) -> None:
        require_true_poses(self.require_stage())

    def runtime(self) -> Runtime:
        """The host's, or else that of the stage's lidars."""
        if (target := self.host.target()) or not self.watch.stage:
            return runtime_for(target)
        if self._detected is None or self._detected[0] != self.watch.revision:
            lidars = map(self.watch.stage.GetPrimAtPath, self.watch.lidar_paths())
            self._detected = self.watch.revision, detect_runtime(lidars)
        return self._detected[1]

    def say(self, message: Message | None) -> None:
        self.message, self._said_at = message, self.watch.revision
        self.changed()

    def attempt(self, action: Callable[[], Sequence[str] | None], done: str = "") -> None:
        """Run what the user asked for. Its notes, or the reason it was refused, become the message."""
        try:
            self.report(action() or (), done)
        except LidarError as error:
            self.say(_refusal(error))

    def edit(self, command: str, done: str = "", then: Callable[[], None] = lambda: None, **arguments: Any) -> None:
        """Run a command of the host as one undo step, and report as `attempt` does. `then` follows a success."""

        def execute() -> Sequence[str]:
            self.require_stage()
            notes = self.host.execute(command, **arguments)
            then()
            return notes

        self.attempt(execute, done)

    def report(self, notes: Sequence[str], done: str = "") -> None:
        text = "\n".join(filter(None, [done, *notes]))
        self.say(Message("note" if notes else "success", text) if text else None)

    def choose_sensor(self, spec: Spec, parameters: Mapping[str, Any] | None = None) -> None:
        def choose() -> None:
            if spec is not self._draft.spec or parameters is not None:
                self._draft = Selection(spec, build_profile(spec, parameters or {}), parameters or {})
            self._lidar_path = None

        self.attempt(choose)

    def choose_lidar(self, path: str) -> None:
        """Select a prim, and show its lidar even if it was selected already."""
        # A finding may be about a variant that is not selected. Then the prim with the variants is the one to show.
        self.host.select(path.partition("{")[0])
        self.selected_paths = []
        self.say(None)

    def preview_parameter(self, name: str, value: Any) -> None:
        """Plot a value without keeping it."""

        def preview() -> None:
            self.dragged_profile = self._with({name: value}).profile

        self.attempt(preview)

    def set_parameters(self, changes: Mapping[str, Any], overwrite_edits: bool = False) -> None:
        """Keep values, in the draft or as one undo step on the lidar. None resets one."""
        path, self.dragged_profile = self.selection.path, None
        try:
            if path:
                arguments = {"path": path, "parameters": changes, "overwrite_edits": overwrite_edits}
                self.report(self.host.execute("UpdateLidarProfile", **arguments))
            else:
                self._draft = self.selection = self._with(changes)
                self.say(None)
        except HandEditError:
            text = f"Nothing was changed: this would overwrite what was edited by hand on {path}."
            offer = Offer("Overwrite All Hand Edits", lambda: self.set_parameters(changes, overwrite_edits=True))
            self.say(Message("warning", text, offer))
        except LidarError as error:
            self.say(_refusal(error))

    def _with(self, changes: Mapping[str, Any]) -> Selection:
        spec = self.selection.spec
        if spec is None:
            raise LidarError(f"{self.selection.path} cannot be read, so it has no parameters to set.")
        parameters = merge_parameters(spec, self.selection.parameters, changes)
        return replace(self.selection, parameters=parameters, profile=build_profile(spec, parameters))


def _refusal(error: LidarError) -> Message:
    cause: BaseException | None = error
    while cause and not isinstance(cause, MissingLibraryError):  # a reader may have added its file's name
        cause = cause.__cause__
    return Message("error", str(error), missing_feature=cause.extra if isinstance(cause, MissingLibraryError) else "")


def _selected_lidar(selection: Sequence[str], lidars: Sequence[str]) -> str | None:
    """The last selected lidar; its render product counts as the lidar."""
    known = set(lidars)
    owners = (str(owner) for path in reversed(selection) for owner in Sdf.Path(path).GetAncestorsRange())
    return next((owner for owner in owners if owner in known), None)


def _read(stage: Usd.Stage, path: str) -> Selection:
    try:
        lidar = inspect_lidar(stage.GetPrimAtPath(path))
    except LidarError as error:
        return Selection(None, None, path=path, problem=str(error))
    return Selection(lidar.spec, lidar.profile, lidar.parameters, path, lidar)
