"""A stage file being edited without Kit: its undo history, and saving it safely."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pxr import Usd, UsdGeom

from .. import api
from ..core.errors import LidarError
from ..core.files import stamp
from ..usd.stages import empty_stage, open_stage, save_stage


@dataclass(eq=False)
class _Step:
    make_edit: Callable[[Usd.Stage], api.Edit]
    edit: api.Edit


class Document:
    """Without a file, it starts as an empty Z-up stage in metres. All edits go to the root layer."""

    def __init__(self, file: Path | None) -> None:
        self.file = file.absolute() if file else None
        self._untitled = Path("untitled.usda").absolute()
        self.stage = open_stage(file) if file else _empty_world()
        self._done: list[_Step] = []
        self._undone: list[_Step] = []
        self._saved: list[_Step] = []
        self._on_disk = stamp(file) if file else ()

    @property
    def folder(self) -> Path:
        return (self.file or self._untitled).parent

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def is_unsaved(self) -> bool:
        return self._done != self._saved

    def edit(self, make_edit: Callable[[Usd.Stage], api.Edit]) -> api.Edit:
        """Make an edit as one undo step. A redo calls `make_edit` again."""
        self._done.append(_Step(make_edit, make_edit(self.stage)))
        self._undone.clear()
        return self._done[-1].edit

    def undo(self) -> None:
        self._done[-1].edit.undo()
        self._undone.append(self._done.pop())

    def redo(self) -> None:
        self._undone[-1].edit = self._undone[-1].make_edit(self.stage)
        self._done.append(self._undone.pop())

    def save(self, file: Path, *, force: bool = False) -> Sequence[str]:
        # `save_stage` watches only the file that was opened, and after Save As this is another.
        if file == self.file and stamp(file) not in (self._on_disk, ()):
            raise LidarError(f"Another program changed {file} after it was opened. Use Save As to keep both versions.")
        notes = save_stage(self.stage, file, force=force or file == self.file, as_result=False)
        self.file, self._on_disk, self._saved = file, stamp(file), list(self._done)
        return notes

    def rescue(self) -> Path:
        """Save under a name that is not taken, beside the stage or in the working folder."""
        file = self.file or self._untitled
        suffix = ".usda" if file.suffix.lower() == ".usdz" else file.suffix
        names = (file.with_name(f"{file.stem}.unsaved{number or ''}{suffix}") for number in count())
        self.save(copy := next(name for name in names if not name.exists()))
        return copy


def _empty_world() -> Usd.Stage:
    stage = empty_stage()
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/World").GetPrim())
    return stage
