"""What all vendors' packers share: a lidar's firings, counted through its scans and cut into packets."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.beams import Floats, Ints
from ...core.cloud import Cloud
from ...core.errors import LidarError
from ...core.profile import Profile
from ...core.rays import wrap_deg
from ..rows import Rows

LOOPBACK = "127.0.0.1"
POINTS, IMU, DEVICE = "points", "imu", "device"  # the kinds of packets; each goes to a port of its own

_SAME_ANGLE_DEG = 1e-3


class Datagrams(NamedTuple):
    """Packets of one kind, in order."""

    kind: str
    sent_ns: Ints  # when the device sends each, on its own clock
    rows: Rows

    @property
    def payloads(self) -> NDArray[np.uint8]:
        """Packets × bytes, sharing the rows' memory."""
        return self.rows.view(np.uint8).reshape(len(self.rows), self.rows.itemsize)


class Firings(NamedTuple):
    """A spinning lidar's ticks, or another lidar's shots. A packer gets each array as packets × firings."""

    number: Ints  # counted from the start of scan 0
    time_ns: Ints
    echoes: Rows

    def each(self, change: Callable[[Any], Any]) -> "Firings":
        return Firings(*map(change, self))


class ImuSamples(NamedTuple):
    """Readings of a lidar's own IMU, in the sensor frame."""

    time_ns: Ints
    angular_rad_s: Floats
    force_g: Floats


@dataclass(frozen=True)
class Unit:
    """One lidar, as far as its packets tell of it."""

    profile: Profile
    model: str  # the vendor's name for it
    imu_position_mm: tuple[float, float, float] = (0.0, 0.0, 0.0)


class Packer:
    """It turns one lidar's scans into its packets. As on the device, a packet may span two scans."""

    needs_files = True  # whether a live driver lacks something without `files`
    imu_rate_hz = 0  # of a lidar that sends IMU packets
    firings_per_scan: float
    firing_ns: float
    firings_per_packet: int
    echoes: np.dtype[Any]  # of one firing

    def __init__(self, unit: Unit, ports: Mapping[str, int]) -> None:
        self.profile = self._checked_profile = unit.profile
        self.address = "127.0.0.2"  # the device's own
        self.destinations = {kind: (LOOPBACK, port) for kind, port in ports.items()}
        self.source_ports: Mapping[str, int] = {}  # for the kinds that a driver knows by their source
        self.notes: list[str] = []
        self._held: Firings | None = None  # the last packet, if the next scan has to fill it
        self._next_index, self._next_start_ns = -1, 0

    @property
    def serial_number(self) -> int:
        """Twelve digits, which differ between the lidars of a rig."""
        return 990_000_000_000 + int(IPv4Address(self.address))

    def files(self) -> dict[str, str]:
        """What the vendor's decoder needs beside the packets: each file's text, by the end of its name."""
        return {}

    def pack(self, cloud: Cloud, start_ns: int, imu: ImuSamples | None = None) -> list[Datagrams]:
        """The packets that are complete at the end of this scan, which starts at `start_ns` on the device's clock."""
        self.require_own(cloud)
        size, start = self.firings_per_packet, cloud.index * self.firings_per_scan
        first, end = math.ceil(start - 1e-9), math.ceil((cloud.index + 1) * self.firings_per_scan - 1e-9)
        lead = first % size
        number = np.arange(first - lead, end + -end % size)
        time_ns = start_ns + np.rint((number - start) * self.firing_ns).astype(np.int64)
        firings = Firings(number, time_ns.clip(0), np.zeros(len(number), self.echoes))
        self._fill(firings.echoes[lead : lead + end - first], cloud, first - start)

        follows = cloud.index == self._next_index and abs(start_ns - self._next_start_ns) < self.profile.period_ns / 2
        if follows and self._held:
            firings.time_ns[:lead], firings.echoes[:lead] = self._held.time_ns[:lead], self._held.echoes[:lead]
        # A clock that has gone back belongs to another run, as when Play starts again.
        packed = [] if follows or start_ns < self._next_start_ns - self.profile.period_ns / 2 else self.finish()
        whole = len(number) - (size if end % size else 0)
        self._held = firings.each(lambda column: column[whole:].copy()) if end % size else None
        self._next_index, self._next_start_ns = cloud.index + 1, start_ns + round(self.profile.period_ns)
        packed += self._cut(firings.each(lambda column: column[:whole]))
        return packed + ([self._imu_packets(imu)] if imu and self.imu_rate_hz else [])

    def finish(self) -> list[Datagrams]:
        """The packet that the last scan left open, filled up with misses."""
        held, self._held, self._next_index = self._held, None, -1
        return self._cut(held) if held else []

    def _fill(self, echoes: Rows, cloud: Cloud, lag: float) -> None:
        """Put a scan's points into its firings. The first firing comes `lag` firings after the scan's start."""
        raise NotImplementedError

    def _packets(self, firings: Firings, sent_ns: Ints) -> list[Datagrams]:
        raise NotImplementedError

    def _imu_packets(self, imu: ImuSamples) -> Datagrams:
        raise NotImplementedError

    def _cut(self, firings: Firings) -> list[Datagrams]:
        cut = firings.each(lambda column: column.reshape(-1, self.firings_per_packet, *column.shape[1:]))
        return self._packets(cut, cut.time_ns[:, -1] + int(self.firing_ns)) if len(cut.number) else []

    def _refusal(self, what: str, fix: str) -> LidarError:
        return LidarError(f"{self.profile.name} {what}, which its packets cannot carry. {fix}")

    def _require_returns(self, most: int) -> None:
        if (returns := self.profile.detector.max_returns) > most:
            raise self._refusal(f"has {returns} returns for each ray", f"Set max_returns to {most}.")

    def require_own(self, cloud: Cloud) -> None:
        """Refuse a cloud that this lidar cannot have measured."""
        if not isinstance(cloud, Cloud):
            raise LidarError(f"The cloud is a {type(cloud).__name__}; give a Cloud, as `Scanner.scan` returns it.")
        if cloud.profile is not self._checked_profile and not _fire_alike(self.profile, cloud.profile):
            raise LidarError(
                f"The cloud's lidar, {cloud.profile.name}, has other beams or settings than the {self.profile.name} "
                "whose packets these are. Make the packets with the cloud's own sensor and parameters."
            )
        self._checked_profile = cloud.profile
        # A scanner's cloud in the world frame has its raw ranges too. RTX's ranges are worked out from its points.
        is_raw = cloud.frame == "sensor" and not (cloud.compensated and cloud.skewed)
        if not is_raw and (cloud.frame != "world" or cloud.slot is None):
            raise LidarError(
                "The cloud is compensated for motion, or is not in the sensor frame. Packets hold raw measurements; "
                "scan in the sensor frame and without motion compensation."
            )


def firing_times_ns(cloud: Cloud) -> Ints:
    """When each point's ray is due, which tells its place in the packets. An instant lidar's points have no times."""
    if cloud.time_ns.any() or not len(cloud):
        return cloud.time_ns
    if cloud.slot is None:
        raise LidarError("The cloud's points have no times, which packets need. Turn off the prim's instantLidar.")
    return cloud.rays.time_ns[cloud.ray]


def intensity_bytes(cloud: Cloud) -> NDArray[np.uint8]:
    return (cloud.unit_intensity * np.float32(255) + np.float32(0.5)).clip(0, 255).astype(np.uint8)


def _fire_alike(own: Profile, other: Profile) -> bool:
    def schedule(profile: Profile) -> list[float]:
        return [profile.tick_ns, profile.period_ns, len(profile.states[0]), profile.detector.max_returns]

    ours, theirs = own.states[0], other.states[0]
    return np.allclose(schedule(own), schedule(other)) and all(
        np.abs(wrap_deg(getattr(ours, name) - getattr(theirs, name))).max() < _SAME_ANGLE_DEG
        for name in ("elevation_deg", "azimuth_deg")
    )
