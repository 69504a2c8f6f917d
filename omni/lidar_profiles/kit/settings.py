"""The extension's own settings, and the renderer's Motion BVH."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import carb.settings

from ..preflight.context import DRIVE_STATES, GPU_BUFFERS, MULTI_GPU, STABLE_IDS, target_of
from ..prims.runtimes import running_runtime, runtime_for
from ..ui.host import MOTION_BVH_ENABLED, MotionBvh

SHOW_WINDOW = "/exts/omni.lidar_profiles/showWindow"
TARGET = "/exts/omni.lidar_profiles/target"
SPEC_FOLDERS = "/exts/omni.lidar_profiles/specFolders"
# Kept in Kit's settings because a hot reload discards this module's state.
_AT_LAUNCH = "/exts/omni.lidar_profiles/atLaunch"

MOTION_BVH_ON: dict[str, bool | str] = {
    MOTION_BVH_ENABLED: True,
    "/renderer/raytracingMotion/enableHydraEngineMasking": True,
    "/renderer/raytracingMotion/enabledForHydraEngines": "0,1,2,3,4",
}


def target() -> str | None:
    """The runtime of the setting, or else the running one. None leaves it to the stage's lidars."""
    if chosen := carb.settings.get_settings().get_as_string(TARGET):
        return chosen
    if running := running_runtime():
        return running.id
    return target_of(isaac) if (isaac := _isaac_version()) else None


def preflight_options(named_target: str | None = None) -> dict[str, Any]:
    """What preflight should know of this app. Motion BVH counts as it was at launch."""
    paths = (STABLE_IDS, GPU_BUFFERS, MULTI_GPU, DRIVE_STATES)
    current = {path: carb.settings.get_settings().get(path) for path in paths}
    isaac, chosen = _isaac_version(), named_target or target()
    if isaac and chosen and runtime_for(chosen).id != target_of(isaac):
        isaac = None  # the stage is meant for another application
    return {"target": chosen, "isaac": isaac, "settings": {**current, **motion_bvh().at_launch}}


def _isaac_version() -> str | None:
    try:
        version = import_module("isaacsim.core.version").get_version()[0]
    except ModuleNotFoundError:  # another Kit app
        return None
    return version or None  # empty without a VERSION file


def remember_launch_settings() -> None:
    """Record Motion BVH as the extension first finds it in this process."""
    settings = carb.settings.get_settings()
    if settings.get(_AT_LAUNCH) is None:
        for path, value in _read_motion_bvh().items():
            settings.set(_AT_LAUNCH + path, value)


def motion_bvh() -> MotionBvh:
    remember_launch_settings()  # a script may publish without enabling the extension
    return MotionBvh(requested=_read_motion_bvh(), at_launch=_read_motion_bvh(_AT_LAUNCH))


def request_motion_bvh(enabled: bool) -> Callable[[], None]:
    """Change the renderer's settings; the function returned puts them back exactly, unset ones included."""
    state = motion_bvh()
    if not enabled:
        values: dict[str, bool | str] = {MOTION_BVH_ENABLED: False}
    elif state.enabled_at_launch:
        values = dict(state.at_launch)  # the app's own choice of engines needs no restart
    else:
        values = MOTION_BVH_ON
    settings = carb.settings.get_settings()
    before = {path: settings.get(path) for path in values}
    for path, value in values.items():
        settings.set(path, value)

    def restore() -> None:
        for path, value in before.items():
            if value is None:
                settings.destroy_item(path)
            else:
                settings.set(path, value)

    return restore


def _read_motion_bvh(prefix: str = "") -> dict[str, bool | str]:
    settings = carb.settings.get_settings()
    return {
        path: settings.get_as_bool(prefix + path) if isinstance(on, bool) else settings.get_as_string(prefix + path)
        for path, on in MOTION_BVH_ON.items()
    }
