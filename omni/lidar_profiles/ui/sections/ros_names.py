"""The selected lidar's frame and topic in ROS."""

from __future__ import annotations

from functools import partial

from ...prims.ros_names import read_ros_names
from .. import widgets
from ..section import Section

# Each field's title, hint and tooltip.
_FIELDS = {
    "frame": ("Frame", "By default the prim's name", "The frame id of the lidar's messages."),
    "topic": ("Topic", "By default as its driver's", "The topic of the lidar's messages, such as /front/scan."),
}
_APPLY_HELP = "Keeps the names on the lidar, for live output, the scripts and bags. An empty name means the default."


class RosNamesSection(Section):
    title = "Frame and Topic"

    def _kept(self) -> dict[str, str] | None:
        stage, path = self.state.watch.stage, self.state.selection.path
        if not (lidar := stage and path and stage.GetPrimAtPath(path)):
            return None
        names = read_ros_names(lidar)
        return {"frame": names.frame, "topic": names.topic}

    def key(self) -> object:
        return self.state.selection.path, self._kept()

    def build(self) -> None:
        self._typed, self._fields = self._kept() or {}, {}
        if not self._typed:
            widgets.paragraph("Select a lidar in the stage.", "dim")
            return
        for name, (title, _, tooltip) in _FIELDS.items():
            with widgets.row(title, tooltip):
                self._fields[name] = widgets.HintedField(f"names:{name}", partial(self._type, name), tooltip)
        with widgets.row("", _APPLY_HELP):
            self._apply_button = widgets.button("Apply", "names:apply", self._apply, _APPLY_HELP)

    def update(self) -> None:
        for name, field in self._fields.items():
            field.show(self._typed[name], _FIELDS[name][1])
        if self._fields:
            self._apply_button.enabled = self._typed != self._kept()

    def _type(self, name: str, text: str) -> None:
        self._typed[name] = text
        self.state.changed()

    def _apply(self) -> None:
        frame, topic = (self._typed[name].strip() for name in _FIELDS)
        done = "The names apply from the next time that you start publishing or copy a script."
        self.state.edit("SetLidarRosNames", done, path=self.state.selection.path, frame=frame, topic=topic)
