"""The panel's `Host` without Kit."""

from __future__ import annotations

import os.path
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import omni.ui as ui
from omni.ui import testing
from pxr import Usd

from .. import api
from ..analysis.coverage import apply_trial
from ..core.errors import LidarError
from ..preflight import fix_stage
from . import widgets
from .document import Document
from .host import MotionBvh
from .style import ROW_HEIGHT, SPACING, STYLE

# The library call that each of Kit's commands makes.
_COMMANDS: dict[str, Callable[..., api.Edit]] = {
    "CreateLidarProfile": lambda stage, sensor, parameters, **options: api.add_lidar(
        stage, profile=api.load_profile(sensor, **parameters), **options
    ),
    "MoveLidar": lambda stage, path, **options: api.move_lidar(path, stage=stage, **options),
    "UpdateLidarProfile": lambda stage, path, **options: api.update_lidar(path, stage=stage, **options),
    "SetLidarRepresentation": lambda stage, path, form: api.set_representation(path, form, stage=stage),
    "SetLidarMotionBvh": lambda stage, path, compensated: api.set_motion_compensation(path, compensated, stage=stage),
    "SetLidarRosNames": lambda stage, path, **names: api.set_ros_names(path, stage=stage, **names),
    "ApplyLidarTrial": apply_trial,
    "FixLidar": fix_stage,
    "ConvertLidars": api.convert_stage,
}


class StandaloneHost:
    """The host of a document. Whoever drives the frames calls `run_due` after each."""

    save_dialog_confirms = True

    def __init__(self, document: Document) -> None:
        self.document = document
        self.dialog: SaveDialog | None = None
        self._selection: list[str] = []
        self._listeners: list[Callable[[], None]] = []
        self._due: list[Callable[[], None]] = []

    def run_due(self) -> None:
        due, self._due = self._due, []
        for callback in due:
            callback()

    def notify(self) -> None:
        for listener in self._listeners:
            listener()

    def stage(self) -> Usd.Stage | None:
        return self.document.stage

    def target(self) -> str | None:
        return None

    def preflight_options(self) -> Mapping[str, Any]:
        return {"target": self.target()}

    def selected_paths(self) -> Sequence[str]:
        return self._selection

    def select(self, path: str) -> None:
        self._selection = [path]
        self.notify()

    def subscribe(self, on_change: Callable[[], None]) -> Callable[[], None]:
        self._listeners.append(on_change)
        return lambda: self._listeners.remove(on_change)

    def next_frame(self, callback: Callable[[], None]) -> None:
        self._due.append(callback)

    def execute(self, command: str, **arguments: Any) -> Sequence[str]:
        options = self.preflight_options() if command == "FixLidar" else {}
        return self.document.edit(partial(_COMMANDS[command], **arguments, **options)).notes

    def legacy_profiles(self) -> None:
        return None

    def motion_bvh(self) -> MotionBvh | None:
        return None

    def set_motion_bvh(self, enabled: bool) -> None:
        raise LidarError("Motion BVH is a setting of Kit's renderer. Switch it in the panel inside Kit.")

    def drives_states(self) -> bool | None:
        return None

    def set_drives_states(self, enabled: bool) -> None:
        raise LidarError("The state driver runs during Play. Switch it on in the panel inside Kit.")

    def ask_save_file(self, title: str, suggested_name: str, on_chosen: Callable[[str], None]) -> None:
        def show() -> None:
            self.close_dialog()
            self.dialog = SaveDialog(title, self.document.folder / suggested_name, on_chosen)

        self.next_frame(show)

    def file_browser(self) -> None:
        return None

    def close_dialog(self) -> None:
        if self.dialog:
            self.dialog.window.destroy()
            self.dialog = None

    def viewport(self) -> None:
        return None

    def rtx(self) -> None:
        return None

    def is_playing(self) -> bool:
        return False

    def installer(self) -> None:
        return None

    def copy_text(self, text: str) -> None:
        testing.set_clipboard_text(text)  # ovui's only public way to the clipboard


class SaveDialog:
    """A window that asks for a file name, because ovui has no file browser."""

    def __init__(self, title: str, suggested: Path, on_chosen: Callable[[str], None]) -> None:
        self._on_chosen, self._folder = on_chosen, suggested.parent
        flags = ui.WINDOW_FLAGS_MODAL | ui.WINDOW_FLAGS_NO_RESIZE | ui.WINDOW_FLAGS_NO_SCROLLBAR
        width = min(520, ui.Workspace.get_main_window_width() - 20)
        self.window = ui.Window(title, width=width, height=112, flags=flags, padding_x=8, padding_y=8)
        self.window.frame.set_style(STYLE)
        with self.window.frame, ui.VStack(height=0, spacing=SPACING):
            self._name = ui.StringField(identifier="dialog:file", height=ROW_HEIGHT).model
            self._warning = widgets.label("", "warning", height=16)
            with ui.HStack(spacing=SPACING):
                ui.Spacer()
                self._save = widgets.button("Save", "dialog:save", self._choose, "", name="primary", width=90)
                widgets.button("Cancel", "dialog:cancel", self._close, "", width=90)
        self._name.add_value_changed_fn(lambda _: self._look())
        self._name.set_value(str(suggested))

    def _file(self) -> Path:
        return self._folder / os.path.expanduser(self._name.as_string.strip())  # noqa: PTH111 (Path's can raise)

    def _chosen(self) -> str:
        typed = self._name.as_string.strip()
        return typed if "://" in typed else str(self._file())  # a URL is refused by its name, not made a folder

    def _look(self) -> None:
        self._replaces = os.path.isfile(self._file())  # noqa: PTH113 (Path's raises on too long a name)
        self._warning.text = f"{self._file().name} exists." if self._replaces else ""
        self._save.text = "Replace" if self._replaces else "Save"
        self._save.enabled = bool(self._name.as_string.strip())

    def _choose(self) -> None:
        warned = self._replaces
        self._look()
        if warned or not self._replaces:
            self._close()
            self._on_chosen(self._chosen())

    def _close(self) -> None:
        self.window.visible = False
