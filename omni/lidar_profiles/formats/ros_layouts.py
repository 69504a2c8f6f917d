"""A cloud as the ROS driver of a real sensor publishes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.beams import Floats, Ints
from ..core.cloud import Cloud
from ..core.errors import LidarError
from ..core.poses import turn_about_z
from ..core.profile import Profile
from .laser_scan import ScanSlots, scan_plane_m, scan_slots
from .ros_messages import LASER_SCAN, LIVOX_SCAN, POINT_CLOUD, Published, header, message, point_cloud, serialised
from .rows import Rows, reported_ranges_m

_FULL_INTENSITY = 255
_BLOCK = 16_384


@dataclass
class DriverLayout:
    """One driver's messages, for one lidar."""

    topic: ClassVar[str]
    message_type: ClassVar[str]

    profile: Profile
    frame_id: str

    @property
    def frame_pose(self) -> Floats:
        """From the messages' frame to the sensor frame. That is the device frame; a LaserScan's is in its plane."""
        pose = turn_about_z(self.profile.front_azimuth_deg)
        pose[2, 3] = self.frame_height_m
        return pose

    @property
    def frame_height_m(self) -> float:
        return 0.0

    def publish(self, cloud: Cloud, start_ns: int, timed: bool = True) -> Published:
        """`start_ns` is the sweep's start on the bag's clock. Unless `timed`, every point has the stamp's own time."""
        raise NotImplementedError


def _point(size: int, **fields: tuple[str, int]) -> np.dtype[np.void]:
    fields = {"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8), **fields}
    formats, offsets = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})


class _Points(NamedTuple):
    """Some of a cloud's points, in the device frame."""

    xyz: NDArray[Any]
    intensity: NDArray[Any]  # from 0 to 255
    time_ns: Ints
    channel: NDArray[Any]


def _blocks(cloud: Cloud, timed: bool, front_deg: float) -> Iterator[tuple[slice, _Points]]:
    """Small enough to stay in the processor's cache, and to need no memory beside the message's."""
    intensity, axes = cloud.unit_intensity, turn_about_z(front_deg)[:3, :3].round(15)
    for start in range(0, len(cloud), _BLOCK):
        block = slice(start, start + _BLOCK)
        time_ns = cloud.time_ns[block].astype(np.int64) if timed else np.zeros(len(intensity[block]), np.int64)
        scaled = _FULL_INTENSITY * intensity[block]
        xyz = cloud.xyz[block] @ axes if front_deg else cloud.xyz[block]
        yield block, _Points(xyz, scaled, time_ns, cloud.channel[block])


def _places(channel: NDArray[Any], channels: Ints) -> Ints:
    """Where each channel stands among the rising `channels`. Most lidars number theirs from 0 without a gap."""
    return channel if (channels[0], channels[-1]) == (0, len(channels) - 1) else np.searchsorted(channels, channel)


class _PointCloudLayout(DriverLayout):
    message_type = POINT_CLOUD
    point: ClassVar[np.dtype[np.void]]
    rings_count_from_top = False

    def publish(self, cloud: Cloud, start_ns: int, timed: bool = True) -> Published:
        rows = self.rows(cloud, start_ns, timed)
        return Published(self.topic, start_ns, point_cloud(rows, start_ns, self.frame_id))

    def rows(self, cloud: Cloud, start_ns: int, timed: bool) -> Rows:
        rows = np.zeros(len(cloud), self.point)
        for block, points in _blocks(cloud, timed, self.profile.front_azimuth_deg):
            for name, column in self.fields(points, start_ns).items():
                rows[name][block] = column
        return rows

    def fields(self, points: _Points, start_ns: int) -> dict[str, Any]:
        return dict(zip("xyz", points.xyz.T, strict=True)) | self.own_fields(points, start_ns)

    def own_fields(self, points: _Points, start_ns: int) -> dict[str, Any]:
        raise NotImplementedError

    def ring(self, channel: NDArray[Any]) -> Ints:
        """Drivers number rings by elevation, not by laser."""
        channels, rings = self._rings
        return rings.take(_places(channel, channels))

    @cached_property
    def _rings(self) -> tuple[Ints, Ints]:
        states = self.profile.states
        channels, laser = np.unique(np.concatenate([state.channel for state in states]), return_inverse=True)
        height = np.bincount(laser, np.concatenate([state.elevation_deg for state in states])) / np.bincount(laser)
        rank = np.argsort(np.argsort(-height if self.rings_count_from_top else height, kind="stable"))
        return channels, rank * min(len(rank), 2**16) // len(rank)  # more channels than 16 bits hold share rings


class _Velodyne(_PointCloudLayout):
    """velodyne_pointcloud's PointcloudXYZIRT."""

    topic = "/velodyne_points"
    point = _point(22, intensity=("f4", 12), ring=("u2", 16), time=("f4", 18))

    def own_fields(self, points: _Points, start_ns: int) -> dict[str, Any]:
        return {"intensity": points.intensity, "ring": self.ring(points.channel), "time": points.time_ns * 1e-9}


class _Generic(_Velodyne):
    """For a lidar whose driver has no layout here. Velodyne's fields are those that most programs read."""

    topic = "/points"


class _Hesai(_PointCloudLayout):
    """HesaiLidar_ROS_2.0's, whose ring is the laser's channel."""

    topic = "/lidar_points"
    point = _point(26, intensity=("f4", 12), ring=("u2", 16), timestamp=("f8", 18))

    def own_fields(self, points: _Points, start_ns: int) -> dict[str, Any]:
        return {"intensity": points.intensity, "ring": points.channel, "timestamp": (start_ns + points.time_ns) / 1e9}


class _DenseOuster(_PointCloudLayout):
    """ouster_ros::Point, which PCL aligns to 16 bytes. LIO-SAM stops at a cloud that is not dense."""

    topic = "/ouster/points"
    point = _point(
        48, intensity=("f4", 16), t=("u4", 20), reflectivity=("u2", 24), ring=("u2", 26), ambient=("u2", 28),
        range=("u4", 32),
    )  # fmt: skip
    rings_count_from_top = True

    def own_fields(self, points: _Points, start_ns: int) -> dict[str, Any]:
        return {
            "intensity": points.intensity,
            "t": points.time_ns,
            "reflectivity": np.rint(points.intensity),
            "ring": self.ring(points.channel),
            "range": np.rint(1e3 * self._range_m(points)),
        }

    def _range_m(self, points: _Points) -> Floats:
        """As the sensor reports it, from its beam's origin. A cloud from a file has only the points."""
        channels, firsts = self._first_beams
        beam = firsts.take(_places(points.channel, channels), mode="clip")
        return reported_ranges_m(points.xyz, self.profile.states[0].columns(), beam)

    @cached_property
    def _first_beams(self) -> tuple[Ints, Ints]:
        """The channels, and the first beam of each."""
        return np.unique(self.profile.states[0].channel, return_index=True)


class _Ouster(_DenseOuster):
    """Organised and destaggered, as the driver's default: a row for each laser, and one azimuth down each column.

    It holds each ray's first echo, and a miss is not a number.
    """

    def publish(self, cloud: Cloud, start_ns: int, timed: bool = True) -> Published:
        # A point's time tells its column, and an instant lidar's points have none.
        if not (grid := self._grid) or (len(cloud) and not cloud.time_ns.any()):
            return super().publish(cloud, start_ns, timed)
        width, shift, delay_ns = grid
        rows, tick_ns = np.zeros(len(shift) * width, self.point), self.profile.tick_ns
        time_ns, channel = cloud.time_ns, cloud.channel
        is_later_echo = np.append(False, (time_ns[1:] == time_ns[:-1]) & (channel[1:] == channel[:-1]))
        # Neighbouring points lie in different rows, far apart. So each is put together first, and is moved as a whole.
        joined, whole = np.zeros(_BLOCK, self.point), f"V{self.point.itemsize}"
        is_miss = np.ones(len(rows), bool)
        for block, points in _blocks(cloud, timed, self.profile.front_azimuth_deg):
            fields = self.fields(points, start_ns)
            rings = fields["ring"]
            for name, values in fields.items():
                joined[name][: len(rings)] = values
            column = np.rint((time_ns[block] - delay_ns.take(rings)) / tick_ns).astype(int) + shift.take(rings)
            cells = (rings - column // width) * width + column  # NumPy's // is several times as fast as its %
            kept = np.flatnonzero(~is_later_echo[block]) if is_later_echo[block].any() else slice(len(rings))
            rows.view(whole).put(cells[kept], joined.view(whole)[kept])
            is_miss[cells] = False
        for start in range(0, len(rows), _BLOCK):
            cells = start + np.flatnonzero(is_miss[start : start + _BLOCK])
            rings, misses = cells // width, np.zeros(len(cells), self.point)
            misses["x"] = misses["y"] = misses["z"] = np.nan
            misses["ring"] = rings
            misses["t"] = np.rint((cells - shift[rings]) % width * tick_ns + delay_ns[rings]) if timed else 0
            rows.view(whole).put(cells, misses.view(whole))
        is_dense = not is_miss.any()
        return Published(self.topic, start_ns, point_cloud(rows, start_ns, self.frame_id, len(shift), is_dense))

    @cached_property
    def _grid(self) -> tuple[int, Ints, Floats] | None:
        """The columns, and by ring its shift in columns and its delay in a tick. None if the rays form no grid."""
        rotation, (beams, *others) = self.profile.rotation, self.profile.states
        if not rotation or others or rotation.points_per_turn % 1 or len(np.unique(beams.channel)) < len(beams):
            return None
        by_ring = np.argsort(self.ring(beams.channel))
        shift = np.rint(beams.azimuth_deg[by_ring] / rotation.step_deg).astype(int)
        return int(rotation.points_per_turn), shift, beams.time_ns[by_ring]


class _Livox(_PointCloudLayout):
    """livox_ros_driver2's LivoxPointXyzrtlt."""

    topic = "/livox/lidar"
    point = _point(26, intensity=("f4", 12), tag=("u1", 16), line=("u1", 17), timestamp=("f8", 18))

    def own_fields(self, points: _Points, start_ns: int) -> dict[str, Any]:
        return {"intensity": points.intensity, "line": points.channel % 256, "timestamp": start_ns + points.time_ns}


class _LivoxCustom(_PointCloudLayout):
    """livox_ros_driver2's CustomMsg. Its points are laid out here as CDR has them: rosbags wants an object for each."""

    topic, message_type = "/livox/lidar", LIVOX_SCAN
    point = np.dtype(
        [
            ("offset_time", "<u4"),
            *((axis, "<f4") for axis in "xyz"),
            ("reflectivity", "u1"),
            ("tag", "u1"),
            ("line", "u1"),
        ],
        align=True,
    )

    def own_fields(self, points: _Points, start_ns: int) -> dict[str, Any]:
        return {"offset_time": points.time_ns, "reflectivity": np.rint(points.intensity), "line": points.channel % 256}

    def publish(self, cloud: Cloud, start_ns: int, timed: bool = True) -> Published:
        count = len(cloud)
        empty = message(LIVOX_SCAN, header(start_ns, self.frame_id), start_ns, count, 0, np.zeros(3, np.uint8), [])
        before_count = bytes(serialised(empty, LIVOX_SCAN))[:-4]
        points = self.rows(cloud, start_ns, timed).view(np.uint8)[:-1]  # the last point has no padding
        return Published(self.topic, start_ns, b"".join([before_count, count.to_bytes(4, "little"), points.data]))


class _LaserScan(DriverLayout):
    """Each ray's first echo, by rising angle from the device's front.

    As in the drivers of clockwise lidars, the stamp is the first ray's and the time increment is positive, although
    the ranges stand in the opposite order.
    """

    topic, message_type = "/scan", LASER_SCAN

    @property
    def frame_height_m(self) -> float:
        return scan_plane_m(self.profile)

    def publish(self, cloud: Cloud, start_ns: int, timed: bool = True) -> Published:
        profile = self.profile
        if (slots := self._constant_slots or self._slots(cloud.index)) is None:
            raise LidarError(
                f"Scan {cloud.index} of {profile.name} is not an evenly spaced fan; choose the layout generic."
            )
        x, y = cloud.xyz[:, :2].astype(float).T
        azimuth_deg = np.degrees(np.arctan2(y, x)) - profile.front_azimuth_deg
        slot, first_echo = np.unique(slots.nearest(azimuth_deg), return_index=True)
        # REP 117: infinite where nothing came back, and not a number where nothing was measured.
        ranges = np.where(slots.is_fired, np.inf, np.nan).astype(np.float32)
        intensities = np.zeros(len(ranges), np.float32)
        ranges[slot] = np.hypot(x, y)[first_echo]
        intensities[slot] = _FULL_INTENSITY * cloud.unit_intensity[first_echo]
        stamp_ns = start_ns + slots.first_ns
        scan = message(
            LASER_SCAN,
            header=header(stamp_ns, self.frame_id),
            angle_min=np.radians(slots.first_deg),
            angle_max=np.radians(slots.last_deg),
            angle_increment=np.radians(slots.step_deg),
            time_increment=slots.step_ns * 1e-9 if timed else 0.0,
            scan_time=1 / profile.rate_hz,
            range_min=profile.detector.blind_m,
            range_max=profile.detector.far_m,
            ranges=ranges,
            intensities=intensities,
        )
        return Published(self.topic, stamp_ns, scan)

    @cached_property
    def _constant_slots(self) -> ScanSlots | None:
        """With a whole number of points in a turn, all scans have the same rays."""
        rotation = self.profile.rotation
        return self._slots(0) if rotation and not rotation.points_per_turn % 1 else None

    def _slots(self, scan: int) -> ScanSlots | None:
        # YDLIDAR's driver lists the ranges of every model from -180°.
        return scan_slots(self.profile, scan, from_behind="ydlidar" in self.profile.name.lower())


LAYOUTS: dict[str, type[DriverLayout]] = {
    "generic": _Generic,
    "velodyne": _Velodyne,
    "ouster": _Ouster,
    "ouster-dense": _DenseOuster,
    "livox": _Livox,
    "livox-custom": _LivoxCustom,
    "hesai": _Hesai,
    "laserscan": _LaserScan,
}


def choose_layout(profile: Profile, wanted: str, vendor: str) -> str:
    """For "auto": a LaserScan where the rays fit one, else the layout of `vendor`'s driver, else the generic one."""
    if wanted not in ("auto", "laserscan"):
        return wanted
    if scan_slots(profile) is not None:
        return "laserscan"
    if wanted == "laserscan":
        raise LidarError(
            f"{profile.name} is not one level, evenly spaced fan of rays, which a LaserScan needs; "
            "choose the layout velodyne, ouster or livox."
        )
    return vendor.lower() if vendor.lower() in LAYOUTS else "generic"
