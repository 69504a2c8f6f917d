"""Streaming all lidars of a rig, from a stage and a path."""

import heapq
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..api.mount import Triple
from ..api.resolve import SensorArgument
from ..core.cloud import Cloud
from ..core.errors import LidarError, suggest
from ..core.wording import counted
from ..datasets.options import FRAMES, Named, Options, named
from ..datasets.packets import PacketImu, rig_packer
from ..datasets.rig import CaptureRig
from ..datasets.run import frames_asked, open_scene
from ..formats.packets.packer import LOOPBACK
from ..scan import report_lines
from ..usd.lookup import PrimArgument
from ..usd.stages import StageArgument
from .streamer import PacketStreamer

_MOST_SCANS = 2**31 - 1  # of a stream without an end
_WARM_UP_SCANS = 2  # the first scans compile the kernel, so they are made before the clock starts
_LEAD_NS = 50 * 10**6
_NOTABLY_LATE_S = 0.1


@dataclass(frozen=True)
class Streamed:
    """What a call of `stream` sent."""

    frames: int  # of the first lidar
    packets: int
    unsent: int  # packets that the system refused, because the network was down or too slow
    late_s: float  # the most by which a packet left after its time

    def __str__(self) -> str:
        unsent = f" {self.unsent:,} more could not be sent." if self.unsent else ""
        sent = f"Sent {counted(self.frames, 'frame')} in {counted(self.packets, 'packet')}"
        return f"{sent}, at most {1000 * self.late_s:,.0f} ms late.{unsent}"


def stream(
    stage: StageArgument,
    frames: int | None = None,
    *,
    to: str = LOOPBACK,
    port: Named | int | None = None,
    address: Named | None = None,
    control_port: Named | int | None = None,
    output: str | Path | None = None,
    force: bool = False,
    lidar: Named | None = None,
    sensor: SensorArgument | None = None,
    position_m: Triple | None = None,
    units: str | None = None,
    up: str | None = None,
    noise: bool = True,
    seed: int = 0,
    body: PrimArgument | None = None,
    follow: Any = None,
    columns: str | Sequence[str] | None = None,
    path_axes: str | None = None,
    speed_m_s: float | None = None,
    gait: str = "level",
    relative: bool = False,
    imu_settings: Named | None = None,
    allow_missing: bool = False,
    tell: Callable[[str], None] = lambda line: None,
) -> Streamed:
    """Send each lidar's own packets in real time: for `frames` scans, to the end of a path, or else until interrupted.

    `to`, `port`, `address` and `control_port` are `PacketStreamer`'s. The last three may be given by a lidar's name.
    `output` is a folder for the files that the drivers need, and `force` replaces other files of those names. `tell`
    gets a line for each lidar, and each note. The other options are `capture`'s.
    """
    given: dict[str, Any] = locals() | {"motion": "stage"}
    options = Options(**{option.name: given[option.name] for option in fields(Options) if option.name in given})
    frames = None if frames is None else FRAMES.parse(frames)
    stage, options, notes = open_scene(stage, options, sensor, position_m, units, up, allow_missing)
    rig = CaptureRig(stage, options)
    if not allow_missing:
        rig.scene.require_assets("give `allow_missing=True`")
    frames = frames_asked(frames, rig) if frames or rig.route else _MOST_SCANS
    notes = [
        *notes,
        *report_lines(rig.skipped),
        *(note for each in rig.lidars for note in rig_packer(each, options).notes),
    ]
    places = {option: _by_lidar(option, given[option], rig) for option in ("port", "address", "control_port")}

    clouds = _clouds(rig, frames)
    clouds = chain(list(islice(clouds, _WARM_UP_SCANS * len(rig.lidars))), clouds)
    with ExitStack() as stack:
        streamers: list[PacketStreamer] = []
        for each in rig.lidars:
            own = {option: values.get(each.name, values.get("")) for option, values in places.items()}
            streamers.append(stack.enter_context(PacketStreamer(each.profile, to=to, beside=streamers, **own)))
            notes += streamers[-1].notes
        imus = {
            number: PacketImu(rig, each, options, rate_hz, rig.duration_s(frames))
            for number, each in enumerate(rig.lidars)
            if (rate_hz := streamers[number].packer.imu_rate_hz)
        }
        for each, streamer in zip(rig.lidars, streamers, strict=True):
            files = streamer.save_files(output, each.name, force=force) if output else []
            tell(f"{each.name}: {streamer}." + (f" Its driver's files: {', '.join(map(str, files))}" if files else ""))
        if not output and any(streamer.packer.needs_files for streamer in streamers):
            notes.append("Give `output=` to get the files that each driver needs, such as the unit's calibration.")
        for note in dict.fromkeys(notes):
            tell(f"note: {note}")
        _send(rig, clouds, streamers, imus, tell)
    return Streamed(
        frames,
        sum(streamer.sent for streamer in streamers),
        sum(streamer.unsent for streamer in streamers),
        max(streamer.late_s for streamer in streamers),
    )


def _by_lidar(option: str, given: Named | int | None, rig: CaptureRig) -> dict[str, Any]:
    """A value under the empty name is for all lidars."""
    pairs, names = named(str(given) if isinstance(given, int) else given), [lidar.name for lidar in rig.lidars]
    if len(values := dict(pairs)) < len(set(pairs)):
        raise LidarError(f"`{option}=` gives a lidar two values; write NAME=VALUE, once for each lidar.")
    if unknown := values.keys() - {"", *names}:
        raise LidarError(f"`{option}=` names {min(unknown)!r}, which is no lidar. {suggest(min(unknown), names)}")
    return values


def _clouds(rig: CaptureRig, frames: int) -> Iterator[tuple[int, Cloud]]:
    """Each lidar's place in the rig and its scans, in the order of their starts."""

    def starts(number: int, count: int) -> Iterator[tuple[float, int, int]]:
        return ((index / rig.lidars[number].profile.rate_hz, number, index) for index in range(count))

    for _, number, index in heapq.merge(*map(starts, range(len(rig.lidars)), rig.frame_counts(frames))):
        yield number, rig.lidars[number].scanner.scan(index)


def _send(
    rig: CaptureRig,
    clouds: Iterator[tuple[int, Cloud]],
    streamers: list[PacketStreamer],
    imus: dict[int, PacketImu],
    tell: Callable[[str], None],
) -> None:
    rig.start_ns, told_s = time.time_ns() + _LEAD_NS, _NOTABLY_LATE_S / 10
    for streamer in streamers:
        streamer.start_clock(rig.start_ns)
    for number, cloud in clouds:
        streamer = streamers[number]
        streamer.send(cloud, rig.stamp_ns(cloud.start_s), imus[number].until_end_of(cloud) if number in imus else None)
        if streamer.late_s > 10 * told_s:
            told_s = streamer.late_s
            tell(
                f"note: Scanning cannot keep up, and packets leave {told_s:.1f} s late. None is left out, and they "
                "keep their true times, so let the driver use the sensor's clock."
            )
