"""The 3D view's widget: the picture, the mouse, and the figures and legend round it."""

from __future__ import annotations

from functools import partial

import numpy as np
import omni.ui as ui

from ...analysis.coverage import Verdict
from ...analysis.coverage.tables import seen_text
from ...analysis.what_if import WhatIfScan
from ...core.wording import percent
from ...plots.charts import RAMP
from ...plots.cloud import Shading
from .. import widgets
from ..section import View
from ..state import State
from ..style import ROW_HEIGHT, SPACING
from .camera import OrbitCamera
from .painting import (
    OUT_OF_VIEW,
    OVERLAP,
    SHADOW,
    paint_field,
    paint_floor,
    paint_scan,
    paint_verdict_lines,
    robot_size_m,
)
from .scene_api import scene_api
from .shapes import ring_step_m

_LEFT_BUTTON = 0
_SHIFT = 1  # among the modifiers
_LINE = 16
_MOUSE_HELP = "Drag to orbit. Drag with the right or middle button, or with Shift, to pan. Scroll to zoom."
_VIEWPOINTS = {
    "robot": ("Robot", "Look at the robot."),
    "cloud": ("Cloud", "Look at the whole cloud."),
    "above": ("Above", "Look down on the floor, with the robot facing up."),
}
_GROUND_KINDS = {
    "Blind": (OUT_OF_VIEW, "Floor outside the field of view, or out of range."),
    "Shadow": (SHADOW, "Floor in the field of view, but hidden."),
    "Overlap": (OVERLAP, "Floor that two lidars or more have in view."),
}
_FIELD_ALONE = OrbitCamera.showing((0, 0, 0), 1.6)


class View3D(View):
    """It shows `state.scan`. Without one, it shows the field of view of the selected sensor."""

    fills_its_frame = True

    def __init__(self, state: State, frame: ui.Frame) -> None:
        super().__init__(state, frame)
        self.camera = _FIELD_ALONE
        self.painted: object = None  # what the picture shows
        self._framed: object = None  # the robot that the camera was last set for
        self._mouse: tuple[float, float] | None = None  # during a drag
        self._pans = False

    def build(self) -> None:
        api = scene_api()
        stretch = api.AspectRatioPolicy.STRETCH
        with ui.HStack(height=ROW_HEIGHT, spacing=1):
            for name, (text, tooltip) in _VIEWPOINTS.items():
                widgets.button(text, f"view:{name}", partial(self._look_at, name), f"{tooltip} {_MOUSE_HELP}", width=52)
            ui.Spacer(width=SPACING)
            self._figures = widgets.label("", "small", identifier="view:figures", alignment=ui.Alignment.RIGHT_CENTER)
            ui.Spacer(width=SPACING)
        # Without the frame, faces that reach past the picture would be drawn over the rest of the panel.
        with ui.Frame(horizontal_clipping=True, vertical_clipping=True), ui.ZStack() as self._picture:
            ui.Rectangle(name="view")
            # Within one scene, faces would be drawn over points.
            self._floor, self._above_floor = (api.SceneView(aspect_ratio_policy=stretch) for _ in range(2))
        self._picture.set_mouse_pressed_fn(self._press)
        self._picture.set_mouse_moved_fn(self._drag)
        self._picture.set_mouse_released_fn(self._release_mouse)
        self._picture.set_mouse_wheel_fn(lambda _, notches, __: self._move(self.camera.zoomed(notches)))
        self._picture.set_computed_content_size_changed_fn(self.state.changed)
        self._legend = _Legend()
        self._hint = widgets.label("", "small", identifier="view:hint", height=_LINE)
        self.painted = None

    def update(self) -> None:
        state, scan, size = self.state, self.state.scan, self._size()
        if (framed := scan and (scan.body or scan.path)) != self._framed:
            self._framed, self.camera = framed, self._first_viewpoint()
        profile = None if scan else state.dragged_profile or state.selection.profile
        if (wanted := (scan, state.verdict, state.shading, profile, self.camera, size)) == self.painted:
            return
        self.painted = wanted
        for view in (self._floor, self._above_floor):
            view.model.set_floats("view", self.camera.view_matrix())
            view.model.set_floats("projection", self.camera.projection_matrix(size))
            view.scene.clear()
        if scan:
            with self._floor.scene:
                paint_floor(scan, state.verdict, self.camera)
        with self._above_floor.scene:
            if scan and state.shading:
                paint_scan(scan, state.shading.rgb, self.camera, size)
                if state.verdict:
                    paint_verdict_lines(state.verdict)
            elif profile:
                paint_field(profile, np.eye(4), 1)
        self._picture.identifier = "preview:picture" if scan else "view:field"
        self._hint.text = _hint(scan, state.verdict)
        self._figures.text = _figures(scan)
        self._legend.show(state.shading if scan else None, has_floor=not state.verdict)

    def _size(self) -> tuple[float, float]:
        return max(self._picture.computed_width, 1), max(self._picture.computed_height, 1)

    def _first_viewpoint(self) -> OrbitCamera:
        """The robot, unless that would show no point, as with a planar lidar in a hall."""
        camera, scan = self._viewpoint("robot"), self.state.scan
        return self._viewpoint("cloud") if scan and not camera.sees(scan.points_m, self._size()).any() else camera

    def _viewpoint(self, name: str) -> OrbitCamera:
        if not (scan := self.state.scan):
            return (
                OrbitCamera.showing((0, 0, 0), 1.6, bearing_deg=180, elevation_deg=90)
                if name == "above"
                else _FIELD_ALONE
            )
        if name == "above":
            verdict = self.state.verdict
            radius_m = (verdict.field_m if verdict else scan.radius_m) + robot_size_m(scan) / 2
            return OrbitCamera.showing((0, 0, 0), 1.05 * radius_m, bearing_deg=180, elevation_deg=90)
        ranges_m = scan.cloud.range_m
        if name == "cloud" and len(ranges_m):
            return OrbitCamera.showing((0, 0, 0), 1.1 * float(np.percentile(ranges_m, 98)), elevation_deg=40)
        return OrbitCamera.showing(tuple((scan.pose[:3, 3] / 2).tolist()), 1.6 * robot_size_m(scan))

    def _look_at(self, name: str) -> None:
        self._move(self._viewpoint(name))

    def _move(self, camera: OrbitCamera) -> None:
        self.camera = camera
        self.state.changed()

    def _press(self, x: float, y: float, button: int, modifiers: int) -> None:
        self._mouse, self._pans = (x, y), button != _LEFT_BUTTON or bool(modifiers & _SHIFT)

    def _drag(self, x: float, y: float, *_: object) -> None:
        if self._mouse:
            shift, self._mouse = (x - self._mouse[0], y - self._mouse[1]), (x, y)
            self._move(self.camera.panned(*shift, self._size()) if self._pans else self.camera.orbited(*shift))

    def _release_mouse(self, *_: object) -> None:
        self._mouse = None


class _Legend:
    """Its widgets are kept, because it changes in every frame of a drag."""

    def __init__(self) -> None:
        self._ramp = ui.ByteImageProvider()
        self._ramp.set_data_array(np.insert(RAMP, 3, 255, axis=1)[None], [len(RAMP), 1])
        with ui.HStack(height=_LINE, spacing=SPACING) as self._row:
            self._title = ui.Label("", name="small", width=0, identifier="preview:legend")
            with ui.HStack(spacing=SPACING) as self._scale:
                self._low = ui.Label("", name="small", width=0)
                ui.ImageWithProvider(self._ramp, name="ramp", fill_policy=ui.IwpFillPolicy.IWP_STRETCH)
                self._high = ui.Label("", name="small", width=0)
            with ui.HStack(width=0, spacing=SPACING) as self._floor:
                for text, (colour, tooltip) in _GROUND_KINDS.items():
                    ui.Rectangle(width=8, style={"background_color": ui.color(*colour[:3], 0.7), "margin_height": 4})
                    ui.Label(text, name="small", width=0, tooltip=tooltip)
            ui.Spacer(width=1)

    def show(self, shading: Shading | None, *, has_floor: bool) -> None:
        self._row.visible, self._floor.visible = shading is not None, has_floor
        if shading:
            self._title.text, self._scale.visible = shading.label, shading.limits is not None
            self._low.text, self._high.text = (f"{float(f'{limit:.3g}'):g}" for limit in shading.limits or (0, 0))


def _hint(scan: WhatIfScan | None, verdict: Verdict | None) -> str:
    if scan is None:
        return "Preview Scan adds the robot, the points and the blind zones."
    if verdict:
        unsourced = " Yellow: no source for the range." if verdict.is_unsourced.any() else ""
        return f"White: the field of {verdict.field_m:g} m. Pink: blind spots.{unsourced}"
    if scan.sight is None:
        return "No blind zones: a lidar is not above the floor."
    nearest_m = scan.sight.nearest_ground_m
    nearest = "No ray meets the floor" if nearest_m is None else f"Nearest floor point: {nearest_m:.2f} m"
    return f"{nearest}. Rings: every {ring_step_m(scan.radius_m):g} m."


def _figures(scan: WhatIfScan | None) -> str:
    if scan is None:
        return "Field of view; red is the front"
    if not (scan.sight and scan.ground):
        return ""
    blocked = percent(scan.sight.blocked_share) if scan.sight.blocked_share else "0%"
    return f"{blocked} blocked, {seen_text(scan.ground.seen_share)} of floor seen"
