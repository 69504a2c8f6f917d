"""A dataset of the chosen lidar's scans, or of the whole rig's, written in the background."""

from __future__ import annotations

import os.path
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import omni.ui as ui

from ...core.errors import LidarError
from ...prims.stage_copy import StageCopy
from .. import files, widgets
from ..install_offer import InstallOffer
from ..section import Section, SubView
from ..state import State
from ..style import SPACING
from ..task import Progress, Task

_FIELDS = {  # title, hint and tooltip
    "folder": ("Folder", "A new or empty folder", "Capturing into the same folder again resumes or extends it."),
    "frames": ("Frames", "1", "One frame a scan, from the stage's start."),
    "follow": (
        "Follow",
        "Optional: a file, or 0,0,1; 4,0,1",
        "A TUM, KITTI or EuRoC trajectory, or waypoints in metres with Z up. The stage is not edited.",
    ),
    "columns": (
        "Columns",
        "As its header says",
        "Of that file, such as t[ms],x,y,-,yaw[deg], where - passes over one.",
    ),
    "path_axes": (
        "Path axes",
        "body",
        "Give camera for KITTI, camera-z-up for TUM's RGB-D set, x-up for EuRoC, or ned for PX4 and AirSim. "
        "Give y-up if Z is forward and Y is up.",
    ),
    "gait": ("Gait", "level", "Through waypoints, a drone or a walker tilts and shakes."),
    "body": ("Body", "Found from the first lidar", "The robot's prim. It follows the path, with all below it."),
    "speed_m_s": ("Speed", "1 m/s", "Through waypoints, in m/s. A trajectory has its own times."),
    "imu_at": ("IMU at", "The lidar's own, or else the body", "The path of the prim where the IMU is."),
    "seed": ("Seed", "0", "The noise depends on the seed and the frame's number alone."),
    "camera": ("Cameras", "Optional: paths, with commas", "Each adds an image, an instance mask and a calibration."),
    "resolution": ("Resolution", "1280x720", "The image's width and height."),
}
_MOTIONS = {
    "off": ("Off", "Each sweep is taken from one pose."),
    "measured": ("Measured", "The sensor keeps the velocity that it had since the previous frame."),
    "stage": ("Stage", "Each ray follows the stage's animation, moving objects included."),
}
_SWITCHES = {  # title, text and tooltip
    "rig": ("", "Every lidar in the stage", "In one capture on one clock. The lidar above counts the frames."),
    "relative": ("", "Start where the body is", "Turns and shifts the path to start at the body's pose."),
    "imu": ("IMU", "Specific force and angular rate", "From the very path that skews the sweeps."),
    "allow_missing": ("Assets", "Scan without those that are missing", "Otherwise a missing asset is an error."),
    "noise": ("Noise", "The sensors' own noise", "Without it, points lie exactly on the surfaces."),
    "pcd": ("Also write", "PCD files", "Beside PLY, KITTI and SemanticKITTI labels."),
    "mcap": ("", "A ROS 2 bag", "MCAP with tf and the messages of the sensor's own driver."),
    "pcap": ("", "Packet captures", "Each lidar's own UDP packets, for the vendor's decoder or viewer."),
    "ros1": ("", "A ROS 1 bag", "The same messages. Each bag has configurations for odometry programs beside it."),
    "boxes": ("", "3D boxes", "Around the labelled objects, with track, class and velocity."),
    "semantickitti": ("", "A SemanticKITTI sequence", "As pykitti and SemanticKITTI's tools read it."),
    "kitti-object": ("", "A KITTI object set", "Clouds, images, calibrations and 3D labels."),
    "nuscenes": ("", "A nuScenes scene", "As nuscenes-devkit reads it."),
    "alone": ("", "Only those, with no frame files", "Keeps the bag and the layouts, and saves the frames' space."),
    "gate": ("Gate", "Every object in view needs a return", "Refuses frames in whose image an object got no return."),
}
_FOLDER_FORMATS = ("mcap", "ros1", "pcap", "semantickitti", "kitti-object", "nuscenes")
_FORMATS = ("pcd", "boxes", *_FOLDER_FORMATS)
_MOST_REFUSALS_SHOWN = 3


class CaptureSection(Section):
    title = "Capture"
    starts_collapsed = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._task = Task(state, "capture")
        self._install = InstallOffer(state, "capture")
        self._typed = dict.fromkeys(_FIELDS, "")
        self._switched = {name: name == "noise" for name in _SWITCHES}
        self._chosen_motion: str | None = None
        self._captured_lidar: str | None = None

    def key(self) -> object:
        return self._task.running

    def build(self) -> None:
        self._fields: dict[str, widgets.HintedField] = {}
        self._optional: list[tuple[ui.VStack, Callable[[], bool], Sequence[str]]] = []
        with ui.VStack(height=0, spacing=SPACING, enabled=not self._task.running):
            with widgets.row("Lidar", "The selected lidar, or else the stage's only one."):
                self._lidar_label = widgets.label("", identifier="capture:lidar")
            self._add_if(lambda: len(self.state.watch.lidar_paths()) > 1, "rig")
            self._add("folder", "frames", "follow")
            self._add_if(
                lambda: self._is_typed("follow"), "columns", "path_axes", "body", "speed_m_s", "gait", "relative"
            )
            self._add("imu")
            self._add_if(lambda: self._switched["imu"], "imu_at")
            # A view of its own: typing a path changes it, and a rebuilt field would lose the keyboard.
            self._motion_row = SubView(self.state, self._motion, self._build_motion)
            self._add("noise", "seed", "camera")
            self._add_if(lambda: self._is_typed("camera"), "resolution", "gate")
            self._add(*_FORMATS)
            self._add_if(self._can_drop_frames, "alone")
            self._add("allow_missing")
        self._action = SubView(self.state, lambda: self._install.key(self._feature()), self._build_action)

    def _build_motion(self) -> None:
        with widgets.row("Motion", "Whether sweeps are skewed, as those of a moving sensor are."):
            widgets.toggle("capture:motion", _MOTIONS, self._motion(), self._choose_motion)

    def _build_action(self) -> None:
        if self._task.running:
            self._task.build()
        elif self._install.is_needed(self._feature()):
            self._install.build(self._feature())
        else:
            tooltip = "Scan the stage as it is now, unsaved edits included. You can keep working meanwhile."
            widgets.button("Capture", "capture:start", partial(self.state.attempt, self._start), tooltip)

    def _add(self, *names: str) -> None:
        for name in names:
            title, text, tooltip = (_FIELDS | _SWITCHES)[name]
            with widgets.row(title, tooltip):
                if name in _FIELDS:
                    self._fields[name] = widgets.HintedField(f"capture:{name}", partial(self._type, name), tooltip)
                else:
                    switch = partial(self._switch, name)
                    widgets.check_box(self._switched[name], f"capture:{name}", switch, tooltip)
                    widgets.label(text, tooltip=widgets.tip(tooltip))

    def _add_if(self, applies: Callable[[], bool], *names: str) -> None:
        """Rows that show, and count, only while they apply."""
        with ui.VStack(height=0, spacing=SPACING) as rows:
            self._add(*names)
        self._optional.append((rows, applies, names))

    def update(self) -> None:
        self._action.refresh()
        self._motion_row.refresh()
        for name, field in self._fields.items():
            is_whole_path = name == "frames" and self._is_typed("follow")
            field.show(self._typed[name], "The whole path" if is_whole_path else _FIELDS[name][1])
        for rows, applies, _ in self._optional:
            rows.visible = applies()
        lidar = self._captured_lidar if self._task.running else self._lidar()
        self._lidar_label.text = lidar or "Select a lidar in the stage"

    def _lidar(self) -> str | None:
        paths = self.state.watch.lidar_paths()
        return self.state.selection.path or (paths[0] if len(paths) == 1 or (paths and self._switched["rig"]) else None)

    def _is_typed(self, name: str) -> bool:
        return bool(self._typed[name].strip())

    def _can_drop_frames(self) -> bool:
        chosen = {name for name in _FORMATS if self._switched[name]}
        return bool(chosen) and chosen <= set(_FOLDER_FORMATS)

    def _motion(self) -> str:
        """An IMU needs the true skew, and a path, a bag or packets suggest it."""
        if self._switched["imu"]:
            return "stage"
        is_skewed = self._is_typed("follow") or any(self._switched[name] for name in ("mcap", "ros1", "pcap"))
        return self._chosen_motion or ("stage" if is_skewed else "off")

    def _type(self, name: str, text: str) -> None:
        self._typed[name] = text
        self.state.changed()

    def _switch(self, name: str, wanted: bool) -> None:
        self._switched[name] = wanted
        self.state.changed()

    def _feature(self) -> str:
        needs_more = any(self._switched[name] for name in ("pcd", "mcap", "ros1", "pcap")) or self._is_typed("follow")
        return "datasets" if needs_more else "scan"

    def _choose_motion(self, motion: str) -> None:
        self._chosen_motion = motion
        self.state.changed()

    def _start(self) -> None:
        stage = self.state.require_stage()
        self.state.require_true_poses()
        folder = files.typed_path(self._typed["folder"].strip())
        if not os.path.isabs(folder):  # noqa: PTH117
            raise LidarError("Give the full path of the folder to capture into, such as ~/datasets/drive.")
        options, copy, self._captured_lidar = self._options(), StageCopy.of(stage), self._lidar()

        def work(progress: Progress) -> Any:
            from ...datasets import capture  # here, because the first import takes several frames

            return capture(copy.open(), folder, progress=progress, **options)

        self._task.start(work, _notes)

    def _options(self) -> dict[str, Any]:
        hidden = {"folder", *(name for _, applies, names in self._optional if not applies() for name in names)}
        options: dict[str, Any] = {
            name: text.strip() for name, text in self._typed.items() if text.strip() and name not in hidden
        }
        switched = {name: is_on and name not in hidden for name, is_on in self._switched.items()}
        if not (lidar := self._lidar()):
            raise LidarError("Select the lidar to capture. If the stage has several, you can also take them all.")
        others = [path for path in self.state.watch.lidar_paths() if path != lidar and switched["rig"]]
        if "camera" in options:
            options["camera"] = options["camera"].replace(",", " ").split()
        if "follow" in options:
            options["follow"] = files.typed_path(options["follow"])
        options |= {name: switched[name] for name in ("noise", "imu", "relative", "gate", "allow_missing")}
        options |= {"lidar": [lidar, *others], "motion": self._motion(), "frame_files": not switched["alone"]}
        return options | {"formats": [name for name in _FORMATS if switched[name]]}


def _notes(captured: Any) -> Sequence[str]:
    refusals = [f"Frame {frame}: {reason}" for frame, reason in captured.refused.items()]
    return [str(captured), *refusals[:_MOST_REFUSALS_SHOWN], *captured.notes]
