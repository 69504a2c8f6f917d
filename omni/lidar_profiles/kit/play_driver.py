"""Runs the state driver from Play to Stop, while its setting is on. Untried on RTX."""

from importlib import import_module
from typing import Any

import carb
import carb.eventdispatcher
import carb.settings
import omni.kit.app
import omni.usd

from ..api.state_driver import StateDriver
from ..preflight.context import DRIVE_STATES
from . import settings


class PlayDriver:
    """It costs nothing a frame while the setting is off."""

    def __init__(self) -> None:
        self._driver: StateDriver | None = None
        self._observer: Any = None
        self._timeline: Any = None
        store = carb.settings.get_settings()
        self._subscription = store.subscribe_to_node_change_events(DRIVE_STATES, lambda *_: self._follow_setting())
        self._follow_setting()

    def destroy(self) -> None:
        carb.settings.get_settings().unsubscribe_to_change_events(self._subscription)
        self._observer = None
        self._stop()

    def _follow_setting(self) -> None:
        if not carb.settings.get_settings().get_as_bool(DRIVE_STATES):
            self._observer = None
            self._stop()
        elif self._observer is None:
            try:
                self._timeline = import_module("omni.timeline").get_timeline_interface()
            except ModuleNotFoundError:
                carb.log_warn(f"{DRIVE_STATES} needs the extension omni.timeline. Enable it, then set this again.")
                return
            self._observer = carb.eventdispatcher.get_eventdispatcher().observe_event(
                observer_name="omni.lidar_profiles.play_driver",
                event_name=omni.kit.app.GLOBAL_EVENT_UPDATE,
                on_event=lambda _: self._update(),
            )

    def _update(self) -> None:
        stage = None if self._timeline.is_stopped() else omni.usd.get_context().get_stage()
        if self._driver and self._driver.stage != stage:
            self._stop()
        if not stage:
            return
        if self._driver is None:
            self._driver = StateDriver(stage, target=settings.target())
            for note in self._driver.notes:
                carb.log_warn(note)
        self._driver.advance(self._timeline.get_current_time())

    def _stop(self) -> None:
        if self._driver:
            self._driver.stop()
            self._driver = None
