"""The panel's `Host` without Kit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from omni.ui import testing
from pxr import Usd

from ..api import Edit
from ..core.errors import LidarError
from ..core.steps import finish
from .document import Document
from .edits import Request
from .host import MotionBvh
from .save_dialog import SaveDialog


class StandaloneHost:
    """Whoever drives the frames calls `run_due` after each."""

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

    def add_undo_step(self, request: Request, edit: Edit) -> None:
        self.document.add(edit, lambda: finish(request.steps(self.document.stage)))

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

    def has_stale_poses(self) -> bool:
        return False

    def installer(self) -> None:
        return None

    def copy_text(self, text: str) -> None:
        testing.set_clipboard_text(text)  # ovui's only public way to the clipboard
