"""The panel's `Host` inside Kit: every edit goes through a command."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import carb.eventdispatcher
import carb.settings
import omni.kit.app
import omni.kit.commands
import omni.usd
from pxr import Usd

from ..core.errors import LidarError
from ..install import Installer
from ..preflight.context import DRIVE_STATES
from ..ui.host import FileBrowser, MotionBvh
from ..usd import physics
from ..verify import Verification
from . import libraries, live, packets, settings
from .dialogs import Dialogs, optional_extension
from .self_check import run_self_check
from .viewport import FieldOverlay, active_window

if TYPE_CHECKING:
    from ..streaming import PacketStreamer

_ISAAC_RTX = "isaacsim.sensors.rtx"


class KitHost:
    save_dialog_confirms = False

    def __init__(self) -> None:
        self._context = omni.usd.get_context()
        self._due: deque[Callable[[], None]] = deque()
        self._frame_observer: Any = None  # only while something is due
        self._dialogs = Dialogs()
        self._installer = libraries.installer()
        self._field = FieldOverlay()
        self._rtx = KitRtx()

    def destroy(self) -> None:
        self._dialogs.destroy()
        self._field.draw(None)
        self._rtx.destroy()
        self._due.clear()
        self._frame_observer = None

    def stage(self) -> Usd.Stage | None:
        return self._context.get_stage()

    def target(self) -> str | None:
        return settings.target()

    def preflight_options(self) -> Mapping[str, Any]:
        return settings.preflight_options()

    def selected_paths(self) -> Sequence[str]:
        return self._context.get_selection().get_selected_prim_paths()

    def select(self, path: str) -> None:
        self._context.get_selection().set_selected_prim_paths([path], True)

    def subscribe(self, on_change: Callable[[], None]) -> Callable[[], None]:
        events = omni.usd.StageEventType
        observers = [
            carb.eventdispatcher.get_eventdispatcher().observe_event(
                observer_name="omni.lidar_profiles",
                event_name=self._context.stage_event_name(event),
                on_event=lambda _: on_change(),
            )
            for event in (events.OPENED, events.CLOSED, events.SELECTION_CHANGED)
        ]
        store = carb.settings.get_settings()
        subscriptions = [
            store.subscribe_to_node_change_events(path, lambda *_: on_change())
            for path in (*settings.MOTION_BVH_ON, settings.TARGET, DRIVE_STATES)
        ]

        def unsubscribe() -> None:
            observers.clear()
            while subscriptions:
                store.unsubscribe_to_change_events(subscriptions.pop())

        return unsubscribe

    def next_frame(self, callback: Callable[[], None]) -> None:
        # Not a task: one that a widget starts would see its first update a whole frame later.
        self._due.append(callback)
        self._frame_observer = self._frame_observer or carb.eventdispatcher.get_eventdispatcher().observe_event(
            observer_name="omni.lidar_profiles.panel",
            event_name=omni.kit.app.GLOBAL_EVENT_UPDATE,
            on_event=lambda _: self._run_due(),
        )

    def _run_due(self) -> None:
        for _ in range(len(self._due)):
            if self._due:  # a callback may have shut the extension down
                self._due.popleft()()
        if not self._due:
            self._frame_observer = None

    def execute(self, command: str, **arguments: Any) -> Sequence[str]:
        succeeded, result = omni.kit.commands.execute(command, **arguments)
        if not succeeded:
            raise LidarError(f"Kit could not run {command}. Its console gives the reason.")
        return result.notes

    def legacy_profiles(self) -> str | None:
        extensions = omni.kit.app.get_app().get_extension_manager().get_extensions()  # those not enabled too
        folders = (Path(entry["path"], "data/lidar_configs") for entry in extensions if entry["name"] == _ISAAC_RTX)
        return next((str(folder) for folder in folders if folder.is_dir()), None)

    def motion_bvh(self) -> MotionBvh:
        return settings.motion_bvh()

    def set_motion_bvh(self, enabled: bool) -> None:
        self.execute("SetLidarMotionBvh", enabled=enabled)

    def drives_states(self) -> bool:
        return carb.settings.get_settings().get_as_bool(DRIVE_STATES)

    def set_drives_states(self, enabled: bool) -> None:
        carb.settings.get_settings().set(DRIVE_STATES, enabled)

    def ask_save_file(self, title: str, suggested_name: str, on_chosen: Callable[[str], None]) -> None:
        self._dialogs.ask_save_file(title, suggested_name, on_chosen)

    def file_browser(self) -> FileBrowser:
        return self._dialogs.ask_open_files

    def viewport(self) -> FieldOverlay | None:
        return self._field if active_window() else None

    def rtx(self) -> "KitRtx":
        return self._rtx

    def is_playing(self) -> bool:
        return physics.is_playing()

    def installer(self) -> Installer:
        return self._installer

    def copy_text(self, text: str) -> None:
        optional_extension("omni.kit.clipboard").copy(text)


class KitRtx:
    """Whoever started them, all publishers and streamers end with their stage or with the extension."""

    def __init__(self) -> None:
        self._self_check: asyncio.Future[Any] | None = None
        self._observer = carb.eventdispatcher.get_eventdispatcher().observe_event(
            observer_name="omni.lidar_profiles.live",
            event_name=omni.usd.get_context().stage_event_name(omni.usd.StageEventType.CLOSING),
            on_event=lambda _: self._stop_all(),
        )

    def destroy(self) -> None:
        self._observer = None
        self._stop_all()
        if self._self_check:
            self._self_check.cancel()

    def _stop_all(self) -> None:
        live.stop_publishing()
        packets.stop_streaming()

    def streamer_of(self, path: str) -> "PacketStreamer | None":
        return packets.streamer_of(path)

    def start_streaming(self, lidar: Usd.Prim, to: str) -> "PacketStreamer":
        return packets.start_streaming(lidar, to=to)

    def stop_streaming(self, path: str) -> None:
        packets.stop_streaming(path)

    def published_topics(self) -> Mapping[str, str]:
        return live.published_topics()

    def start_robot(self, stage: Usd.Stage) -> Sequence[str]:
        return live.start_robot(stage)

    def stop_publishing(self) -> None:
        live.stop_publishing()

    def start_self_check(
        self, lidar: Usd.Prim, progress: Callable[[float], None]
    ) -> asyncio.Future[tuple[Verification, Path]]:
        self._self_check = asyncio.ensure_future(run_self_check(lidar, progress=progress))
        self._self_check.add_done_callback(self._forget_self_check)
        return self._self_check

    def _forget_self_check(self, _: object) -> None:
        self._self_check = None  # its error would keep the stage alive
