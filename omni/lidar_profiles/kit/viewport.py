"""A lidar's field of view over Kit's viewport. It is drawn with omni.ui, so no layer and no sensor has it."""

import sys
from typing import Any

import carb.eventdispatcher
import numpy as np
import omni.kit.app
from pxr import UsdGeom

from ..ui.host import FieldDrawing
from ..ui.view3d.scene_api import draw_lines, scene_api
from ..usd.physics import has_stale_poses
from ..usd.transforms import usd_matrix, world_transform

_FRAME = "omni.lidar_profiles.field"


def active_window() -> Any:
    """None in an app without a viewport."""
    utility = sys.modules.get("omni.kit.viewport.utility")  # Kit imports it if the app has it
    return utility.get_active_viewport_window() if utility else None


class FieldOverlay:
    def __init__(self) -> None:
        self._window: Any = None
        self._view: Any = None
        self._observer: Any = None

    def draw(self, drawing: FieldDrawing | None) -> None:
        if not drawing or (self._window and self._window != active_window()):
            self._remove()
        if not drawing or not (self._window or self._attach()):
            return
        self._drawing = drawing
        self._view.scene.clear()
        with self._view.scene, scene_api().Transform() as self._transform:
            draw_lines(drawing.lines)
        self._place()

    def _attach(self) -> bool:
        if not (window := active_window()):
            return False
        with window.get_frame(_FRAME):
            self._view = scene_api().SceneView()
        window.viewport_api.add_scene_view(self._view)  # from here on, it has the viewport's camera
        self._window = window
        self._observer = carb.eventdispatcher.get_eventdispatcher().observe_event(
            observer_name=_FRAME, event_name=omni.kit.app.GLOBAL_EVENT_UPDATE, on_event=lambda _: self._place()
        )
        return True

    def _remove(self) -> None:
        if self._window:
            self._view.scene.clear()
            if viewport := self._window.viewport_api:  # a closed window has none
                viewport.remove_scene_view(self._view)
                self._window.get_frame(_FRAME).clear()
        self._window = self._view = self._observer = None

    def _place(self) -> None:
        """In every frame, because the robot may move."""
        viewport, local = self._window.viewport_api, self._drawing.dragged_transform
        prim = viewport and viewport.stage and viewport.stage.GetPrimAtPath(self._drawing.path)
        self._transform.visible = bool(prim) and not has_stale_poses(prim.GetStage())
        if not self._transform.visible:
            return
        time = viewport.time
        transform = world_transform(prim, time) if local is None else world_transform(prim.GetParent(), time) @ local
        matrix = usd_matrix(transform, viewport.stage)
        scales = np.linalg.norm(matrix[:3, :3], axis=1, keepdims=True) * UsdGeom.GetStageMetersPerUnit(viewport.stage)
        matrix[:3, :3] /= np.maximum(scales, 1e-12)  # the lines are in metres, whatever the prim's scale
        self._transform.transform = matrix.ravel().tolist()
