"""Whether USD knows where things are while Kit plays. It uses only those of Kit's modules that are loaded."""

import sys

from pxr import Usd

from ..core.errors import LidarError

UPDATE_TO_USD = "/physics/updateToUsd"


def is_playing() -> bool:
    """From Play to Stop, so also while paused."""
    timeline = sys.modules.get("omni.timeline")
    return bool(timeline and not timeline.get_timeline_interface().is_stopped())


def has_stale_poses(stage: Usd.Stage) -> bool:
    """Whether physics is moving this stage's things in Fabric alone, while USD keeps their poses from before Play."""
    kit = sys.modules
    if not (is_playing() and "omni.usd" in kit and kit["omni.usd"].get_context().get_stage() == stage):
        return False
    newton = kit.get("isaacsim.physics.newton")  # it never writes to USD, whatever the setting says
    return (
        kit["carb.settings"].get_settings().get(UPDATE_TO_USD) in (False, 0)
        or kit["omni.kit.app"].get_app().get_extension_manager().is_extension_enabled("omni.physx.fabric")
        or bool(newton and newton.get_active_physics_engine().lower() == "newton")
    )


def require_true_poses(stage: Usd.Stage) -> None:
    """Raise if a scan of this stage would show things where they were before Play."""
    if has_stale_poses(stage):
        raise LidarError(
            "During Play, physics keeps its poses in Fabric, and USD still has those from before Play. A scan would "
            "show things where they no longer are. Press Stop first."
        )
