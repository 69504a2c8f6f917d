"""What the panel needs from the application around it. Kit and the standalone window each implement `Host`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import asyncio
    from pathlib import Path

    from pxr import Usd

    from ..core.beams import Floats
    from ..install import Installer
    from ..streaming import PacketStreamer
    from ..verify import Verification

# Called with a title, what to do with the chosen files, and whether several may be chosen. Cancelling calls nothing.
FileBrowser = Callable[[str, Callable[[Sequence[str]], None], bool], None]

MOTION_BVH_ENABLED = "/renderer/raytracingMotion/enabled"


@dataclass(frozen=True, eq=False)
class Line:
    """A line through some points, to draw in the 3D view or in the viewport."""

    points: Floats
    colour: int
    thickness: float = 1.0


@dataclass(frozen=True)
class MotionBvh:
    """The renderer's Motion BVH settings by full path, as they are now and as they were at launch."""

    requested: Mapping[str, bool | str]
    at_launch: Mapping[str, bool | str]

    @property
    def enabled(self) -> bool:
        return bool(self.requested[MOTION_BVH_ENABLED])

    @property
    def enabled_at_launch(self) -> bool:
        return bool(self.at_launch[MOTION_BVH_ENABLED])

    @property
    def needs_restart(self) -> bool:
        # The other settings mean nothing while the feature is off.
        return (self.enabled or self.enabled_at_launch) and self.requested != self.at_launch

    @property
    def launch_flags(self) -> str:
        """Command-line flags that put the requested settings into effect."""
        return " ".join(f"--{path}={flag_value(value)}" for path, value in self.requested.items())


def flag_value(value: bool | str) -> str:
    """A setting as Kit's command line spells it. Quotes keep a list of engines a string."""
    return str(value).lower() if isinstance(value, bool) else f"'{value}'"


@dataclass(frozen=True, eq=False)
class FieldDrawing:
    path: str  # the lidar's
    lines: Sequence[Line]  # along its prim's own axes, in metres
    dragged_transform: Floats | None  # in place of the prim's local one


class Viewport(Protocol):
    def draw(self, drawing: FieldDrawing | None) -> None:
        """In place of the last one. It follows the prim by itself."""


class Rtx(Protocol):
    """As the functions of `kit.live`, `kit.packets` and `kit.self_check`."""

    def published_topics(self) -> Mapping[str, str]: ...

    def start_robot(self, stage: Usd.Stage) -> Sequence[str]: ...

    def stop_publishing(self) -> None: ...

    def streamer_of(self, path: str) -> PacketStreamer | None: ...

    def start_streaming(self, lidar: Usd.Prim, to: str) -> PacketStreamer: ...

    def stop_streaming(self, path: str) -> None: ...

    def start_self_check(
        self, lidar: Usd.Prim, progress: Callable[[float], None]
    ) -> asyncio.Future[tuple[Verification, Path]]: ...


class Host(Protocol):
    save_dialog_confirms: bool  # whether `ask_save_file` asks before it gives the name of an existing file

    def stage(self) -> Usd.Stage | None: ...

    def target(self) -> str | None:
        """The runtime to write and check for; None leaves it to the stage's lidars."""

    def preflight_options(self) -> Mapping[str, Any]:
        """What `check_stage` should know of this application: its target, Isaac Sim version and settings."""

    def selected_paths(self) -> Sequence[str]: ...

    def select(self, path: str) -> None: ...

    def subscribe(self, on_change: Callable[[], None]) -> Callable[[], None]:
        """Report another stage (or none), another selection or other Motion BVH settings; returns the unsubscriber.

        The panel listens to edits inside the stage itself.
        """

    def next_frame(self, callback: Callable[[], None]) -> None:
        """Call back once, on the UI thread, outside omni.ui's drawing."""

    def execute(self, command: str, **arguments: Any) -> Sequence[str]:
        """Make an edit as one undo step, and return its notes. The commands are those of kit/commands.py."""

    def legacy_profiles(self) -> str | None:
        """The application's own folder of JSON profiles for Camera lidars."""

    def motion_bvh(self) -> MotionBvh | None:
        """None where there is no renderer."""

    def set_motion_bvh(self, enabled: bool) -> None: ...

    def drives_states(self) -> bool | None:
        """Whether the state driver runs during Play; None where nothing plays."""

    def set_drives_states(self, enabled: bool) -> None: ...

    def ask_save_file(self, title: str, suggested_name: str, on_chosen: Callable[[str], None]) -> None:
        """Ask for a USD or TOML file to write. Cancelling calls nothing."""

    def file_browser(self) -> FileBrowser | None:
        """None where paths can only be typed."""

    def viewport(self) -> Viewport | None: ...

    def rtx(self) -> Rtx | None: ...

    def is_playing(self) -> bool:
        """From Play to Stop."""

    def installer(self) -> Installer | None:
        """None where users run pip themselves."""

    def copy_text(self, text: str) -> None: ...
