"""A scan's rays as the kernel's tables."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.beams import Beams, Ints
from ..core.detector import Detector
from ..core.profile import Profile
from ..core.rays import Rays, rays

RAY_FLOATS = 4  # azimuth and elevation in radians, time in nanoseconds, and the beam's row
BEAM_FLOATS = 8  # left and up offsets, distance correction, near and far limits, power, channel, and padding
_PACKET_RAYS = 16
_KEPT_RAYS = 4_000_000
_RADIANS = math.pi / 180  # np.radians takes five times as long


@dataclass(frozen=True, eq=False)
class Pattern:
    count: int  # of rays; any further rows are padding
    rays: NDArray[np.float32]  # in firing order
    traced: NDArray[np.float32]  # the same in tracing order, where neighbours point alike
    order: NDArray[np.uint32]  # each of those rays' place in firing order
    beams: NDArray[np.float32]
    reach_m: float  # no emitter is further from the sensor's origin
    uploaded: list[Any] = field(default_factory=list)  # the kernel's copies


class Patterns:
    """Keeps the patterns that will come again, and pads the others to one length so that one kernel serves them."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._kept: dict[int, Pattern] = {}
        self._drifts = bool(profile.rotation and profile.rotation.points_per_turn % 1)
        # From turn to turn, a drifting head's emitter may fire once more or less at each end of its window.
        self._length = len(rays(profile)) + 2 * len(profile.states[0]) if self._drifts else 1

    def __getitem__(self, scan: int) -> Pattern:
        profile = self._profile
        if profile.model or self._drifts:
            return _pattern(rays(profile, scan), self._length)
        key = 0 if profile.rotation else scan // profile.state_step % len(profile.states)
        if (pattern := self._kept.get(key)) is None:
            pattern = _pattern(rays(profile, scan), self._length)
            if len(self._kept) * pattern.count <= _KEPT_RAYS:
                self._kept[key] = pattern
        return pattern


def _pattern(fired: Rays, length: int) -> Pattern:
    count, (beams, beam_row) = len(fired), _beam_table(fired)
    table = np.zeros((max(count, length), RAY_FLOATS), np.float32)
    whole = table.view(np.uint32)
    azimuth, elevation = ((each * _RADIANS).astype(np.float32) for each in (fired.azimuth_deg, fired.elevation_deg))
    table[:count, 0], table[:count, 1], whole[:count, 2], whole[:count, 3] = azimuth, elevation, fired.time_ns, beam_row
    whole[count:, 3] = len(beams) - 1
    order = np.arange(len(table))
    if count:
        order[:count] = _tracing_order(azimuth, elevation)
    reach_m = math.hypot(np.abs(beams[:, 0]).max(), np.abs(beams[:, 1]).max())
    return Pattern(count, table, table.take(order, axis=0), order.astype(np.uint32), beams, reach_m)


def _beam_table(fired: Rays) -> tuple[NDArray[np.float32], Ints]:
    """The table, which ends in a beam without power for the padding, and each ray's row in it."""
    frame, detector, states = fired.frame, fired.profile.detector, fired.profile.states
    if frame is None:
        rows, beam_row = [_beam_rows(each, detector) for each in states], fired.emitter + fired.state * len(states[0])
    elif _differs_only_by_channel(frame) and (channels := frame.channel.max() + 1) < len(frame):
        rows, beam_row = [_beam_rows(frame, detector, 1).repeat(channels, axis=0)], frame.channel
        rows[0].view(np.uint32)[:, 6] = np.arange(channels)
    else:
        rows, beam_row = [_beam_rows(frame, detector)], fired.emitter
    return np.concatenate([*rows, np.zeros((1, BEAM_FLOATS), np.float32)]), beam_row


def _differs_only_by_channel(beams: Beams) -> bool:
    """A column that was given as one number has no stride."""
    offsets = (beams.horizontal_offset_m, beams.vertical_offset_m, beams.distance_correction_m)
    return not any(each.strides[0] for each in (*offsets, beams.region, beams.emitter_power_w))


def _beam_rows(beams: Beams, detector: Detector, count: int | None = None) -> NDArray[np.float32]:
    region, power_w = beams.region[:count], beams.emitter_power_w[:count]
    rows = np.zeros((len(region), BEAM_FLOATS), np.float32)
    rows[:, 0], rows[:, 1] = beams.horizontal_offset_m[:count], beams.vertical_offset_m[:count]
    rows[:, 2] = beams.distance_correction_m[:count]
    rows[:, 3] = np.take(detector.region_near_m, region) if detector.region_near_m else detector.near_m
    rows[:, 4] = np.take(detector.region_far_m, region) if detector.region_far_m else detector.far_m
    rows[:, 5] = np.where(power_w > 1e-5, power_w / (detector.peak_power_w or 1), 1)
    rows.view(np.uint32)[:, 6] = beams.channel[:count]
    return rows


def _tracing_order(azimuth: NDArray[np.float32], elevation: NDArray[np.float32]) -> NDArray[np.intp]:
    """Each packet of rays gets a small, nearly square patch: a run of azimuths within a band of elevations."""
    count = len(azimuth)
    left, low = azimuth.min(), elevation.min()
    width, height = azimuth.max() - left + 1e-6, elevation.max() - low + 1e-6
    # A power of two, so that a head's rings are shared out evenly.
    bands = 2 ** min(max(math.ceil(math.log2(count / _PACKET_RAYS * height / width) / 2 - 0.25), 0), 8)
    level = ((elevation - low) * (4095 / height)).astype(np.intp)
    counts = np.bincount(level)
    band = ((np.cumsum(counts) - counts) * bands // count).astype(np.uint8).take(level)
    # NumPy sorts keys of up to 16 bits in linear time.
    return np.lexsort((((azimuth - left) * (65535 / width)).astype(np.uint16), band))
