"""A lidar's RTX scans as the device's own packets during Play."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pxr import Sdf, Usd

from . import settings
from .rtx import watch_buffers

if TYPE_CHECKING:
    from ..streaming import PacketStreamer
    from ..streaming.rtx import BufferStreamer

_running: dict[Sdf.Path, tuple["BufferStreamer", Callable[[], None]]] = {}


def start_streaming(lidar: Usd.Prim, *, motion_bvh: bool | None = None, **options: Any) -> "PacketStreamer":
    """Send the lidar's packets until `stop_streaming`.

    The options are `PacketStreamer`'s. `motion_bvh` says whether the application was launched with it, which by
    default the extension finds out.
    """
    from ..streaming.rtx import BufferStreamer

    stop_streaming(lidar.GetPath())
    if motion_bvh is None:
        motion_bvh = settings.motion_bvh().enabled_at_launch
    beside = [buffers.streamer for buffers, _ in _running.values()]
    buffers = BufferStreamer(lidar, motion_bvh=motion_bvh, beside=beside, **options)
    try:
        _running[lidar.GetPath()] = buffers, watch_buffers(lidar, buffers.add)
    except BaseException:
        buffers.close()
        raise
    return buffers.streamer


def streamer_of(path: str | Sdf.Path) -> "PacketStreamer | None":
    return _running[Sdf.Path(path)][0].streamer if Sdf.Path(path) in _running else None


def stop_streaming(path: str | Sdf.Path | None = None) -> None:
    """That lidar, or without a path all of them."""
    for stopped in [running for running in _running if path is None or running == Sdf.Path(path)]:
        buffers, stop_watching = _running.pop(stopped)
        buffers.close()
        stop_watching()
