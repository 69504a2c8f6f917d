"""Whole scans from the buffers that RTX gives one after another: as columns, or as a `Cloud` each."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import nearest_index
from ..core.beams import Floats, Ints
from ..core.cloud import Cloud
from ..core.errors import LidarError
from ..core.poses import Velocity
from ..core.profile import Profile
from ..core.rays import rays
from ..core.wording import counted
from .gmo import Buffer, read_buffer

Columns = dict[str, NDArray[Any]]

_MOST_UNREADABLE = 50  # buffers in a row; NVIDIA's own tests allow four in the first ten
_log = logging.getLogger("omni.lidar_profiles")


@dataclass(frozen=True, eq=False)
class RtxScan:
    cloud: Cloud  # in the sensor frame, unless the buffer's frame was a custom one whose pose was not given
    start_ns: int  # in simulation time
    rendered_ns: int  # the end of the frame that finished it
    velocity: Velocity  # the sensor's, in its axes at the scan's start

    @property
    def motion(self) -> Velocity | None:
        """What skewed the points, as `deskew` takes it. It is None if they are not skewed."""
        return self.velocity if self.cloud.skewed and not self.cloud.compensated else None

    record = motion  # so that `deskew` is called alike for a dataset's frame and for a scan


def read_scans(buffers: Iterable[Any], profile: Profile, *, motion_bvh: bool, **options: Any) -> Iterator[RtxScan]:
    """The whole scans among buffers as bytes or NumPy arrays. What is left out is logged at the end.

    The options are `ScanAssembler`'s.
    """
    assembler = ScanAssembler(profile, motion_bvh=motion_bvh, **options)
    for buffer in buffers:
        yield from assembler.add(buffer)
    assembler.require_a_buffer()
    for note in assembler.notes:
        _log.warning(note)


class ScanTiming(NamedTuple):
    """When a lidar fires, from the start of a scan."""

    period_ns: float
    first_ns: float
    last_ns: float
    slack_ns: float  # by how much RTX's times may be off
    fired_ns: Callable[[Columns], Ints | None]  # each point's time by its ids, or None if they do not tell


ONE_SCAN_EACH = ScanTiming(np.inf, 0, 0, 0, lambda points: None)  # for buffers that are known to be whole scans


class BufferJoiner:
    """It joins buffers into whole scans. It drops a repeated buffer, and a scan of which a part never came."""

    def __init__(self, timing: ScanTiming) -> None:
        self._timing = timing
        self._latest: Buffer | None = None
        self._since_ns = 0  # no buffer is missing from here on
        self._pending: Columns | None = None  # points of scans that have not ended
        self._given_ns: int | None = None  # the start of the latest whole scan
        self._lost_points = 0

    @property
    def notes(self) -> list[str]:
        """What has been left out so far, with a scan that has not ended."""
        count = self._lost_points + self._pending_points
        why = "a part of their scan is missing, as after a lost frame or at either end of a run"
        return [f"Left out {counted(count, 'point')}, because {why}."] if count else []

    @property
    def _pending_points(self) -> int:
        return len(self._pending["xyz"]) if self._pending else 0

    def add(self, buffer: Buffer) -> list[tuple[int, Columns]]:
        """Each scan that this buffer finishes: its start, and its `xyz` and `time_ns` beside NVIDIA's columns."""
        timing, latest, end_ns = self._timing, self._latest, buffer.pose_times_ns[1]
        is_whole = not end_ns or end_ns - buffer.time_ns >= max(timing.last_ns, 0.9 * timing.period_ns)
        is_whole |= timing is ONE_SCAN_EACH
        if latest is not None and (buffer.time_ns, end_ns) == (latest.time_ns, latest.pose_times_ns[1]):
            return []
        if is_whole and not len(buffer):  # the frames between whole scans
            return []
        if latest is None or buffer.pose_times_ns[0] != latest.pose_times_ns[1]:
            self._lost_points += self._pending_points
            self._pending, self._since_ns = None, buffer.time_ns
        self._since_ns = min(self._since_ns, buffer.time_ns)  # a whole scan starts before the empty frames in it
        self._latest = replace(buffer, columns={})
        points = points_of(buffer)
        points["start_ns"] = self._starts_ns(points, buffer, is_whole)
        if self._pending and not len(buffer):  # it has no ids, which must not cost the other parts theirs
            points = self._pending
        elif self._pending:
            shared = points.keys() & self._pending.keys()
            points = {name: np.concatenate([self._pending[name], points[name]]) for name in shared}
        # A ray that fires just as a frame ends belongs to the next frame.
        return list(self._finished(points, (end_ns or np.inf) if is_whole else end_ns - 1))

    def _starts_ns(self, points: Columns, buffer: Buffer, is_whole: bool) -> Ints:
        """When each point's scan started. Its first rays may have missed, so no point need have that time."""
        period_ns, time_ns, fired_ns = self._timing.period_ns, points["time_ns"], self._timing.fired_ns(points)
        is_one_scan = fired_ns is None or not len(time_ns) or np.ptp(time_ns - fired_ns) < period_ns / 2
        is_whole = is_whole and buffer.is_complete and bool((time_ns - buffer.time_ns <= period_ns).all())
        if self._timing is ONE_SCAN_EACH or (is_whole and is_one_scan):
            return np.full(len(time_ns), buffer.time_ns)
        if fired_ns is not None:
            return time_ns - fired_ns
        return np.rint((time_ns + 1) // period_ns * period_ns).astype(int)  # scans follow each other from time 0

    def _finished(self, points: Columns, end_ns: float) -> Iterator[tuple[int, Columns]]:
        timing = self._timing
        while len(points["start_ns"]):
            start_ns = int(points["start_ns"].min())
            if start_ns + timing.last_ns > end_ns:
                break
            is_own = points["start_ns"] < start_ns + timing.period_ns / 2
            own = points if is_own.all() else {name: column[is_own] for name, column in points.items()}
            points = {name: column[~is_own] for name, column in points.items()}
            if start_ns + timing.first_ns + timing.slack_ns < self._since_ns:
                self._lost_points += len(own["xyz"])
            elif start_ns != self._given_ns:  # a whole scan may come again in a later frame
                self._given_ns = start_ns
                yield start_ns, own
        self._pending = points if len(points["xyz"]) else None


def points_of(buffer: Buffer) -> Columns:
    """A copy of the valid points, with the columns that a scan needs."""
    xyz, columns = buffer.points_in_sensor_frame()
    points = {"xyz": xyz, "time_ns": buffer.time_ns + columns["timeOffsetNs"].astype(np.int64)}
    points |= {name: columns[name] for name in ("scalar", "objId", "echoId", "channelId") if name in columns}
    if {"tickId", "emitterId"} <= columns.keys():
        emitter = columns["emitterId"]
        points |= {"tickId": _true_ticks(columns["tickId"], emitter, columns["timeOffsetNs"]), "emitterId": emitter}
    return points


def _true_ticks(given: NDArray[Any], emitter: NDArray[Any], time_ns: NDArray[Any]) -> Ints:
    """Isaac Sim 6.0 gives emitter 0 far later ticks at a scan's start. The points' times tell the true ones."""
    tick = given.astype(np.int64)
    if (np.diff(tick) >= 0).all():
        return tick
    order = np.lexsort((tick, time_ns))
    drops = np.flatnonzero(np.diff(tick[order]) < -1)  # a tick's last ray may share its time with the next one's first
    early, sound = np.split(order, [drops[-1] + 1 if len(drops) else 0])
    emitters, counts = np.unique(emitter[sound], return_counts=True)
    steady = sound[emitter[sound] == emitters[np.argmax(counts > 2)]]  # emitter 0 itself, if it has enough points
    if not np.ptp(tick[steady]):
        return tick
    early = early[emitter[early] == 0]
    by_time = np.rint(np.polyval(np.polyfit(time_ns[steady].astype(float), tick[steady], 1), time_ns[early]))
    is_wrong = (by_time >= 0) & (tick[early] > by_time + 1)  # before tick 0 lies the real end of the scan before
    tick[early[is_wrong]] = by_time[is_wrong]
    return tick


class ScanAssembler:
    """Makes a `Cloud` of each whole scan of a known lidar, from buffers that arrive one at a time.

    No buffer says whether it was rendered with Motion BVH. `custom_pose` is a custom frame's, in the sensor frame.
    """

    def __init__(self, profile: Profile, *, motion_bvh: bool, custom_pose: Floats | None = None) -> None:
        self._profile, self._motion_bvh, self._custom_pose = profile, motion_bvh, custom_pose
        self._rays = rays(profile)
        self._ray_at = np.full((self._rays.tick.max(initial=0) + 1, len(profile.states[0])), -1, np.int32)
        self._ray_at[self._rays.tick, self._rays.emitter] = np.arange(len(self._rays))
        last_ns, slack_ns = int(self._rays.time_ns.max(initial=0)), profile.tick_ns if profile.rotation else 1000
        first_ns = int(self._rays.time_ns.min(initial=last_ns))
        self._joiner = BufferJoiner(ScanTiming(profile.period_ns, first_ns, last_ns, slack_ns, self._fired_ns))
        self._readable = self._unreadable = self._unreadable_in_a_row = 0
        self._reason = ""  # why the latest unreadable buffer was

    @property
    def notes(self) -> list[str]:
        """What has been left out so far."""
        unread = f"Left out {counted(self._unreadable, 'unreadable buffer')}; RTX gives a few as it starts."
        return [unread] * bool(self._unreadable) + self._joiner.notes

    def add(self, data: Any) -> list[RtxScan]:
        """The scans that this buffer finishes. Nothing of `data` is kept, so RTX may reuse it.

        A buffer that cannot be read is left out, unless many come in a row.
        """
        try:
            buffer = data if isinstance(data, Buffer) else read_buffer(data)
        except LidarError as error:
            self._leave_out(data, error)
            return []
        self._readable, self._unreadable_in_a_row = self._readable + 1, 0
        return [self._scan(points, start_ns, buffer) for start_ns, points in self._joiner.add(buffer)]

    def require_a_buffer(self) -> None:
        """Raise if buffers came, and none of them could be read."""
        if self._unreadable and not self._readable:
            raise LidarError(self._reason)

    def _leave_out(self, data: Any, error: LidarError) -> None:
        if np.frombuffer(data, np.uint8).any():  # an empty or blank one holds no point
            self._unreadable, self._unreadable_in_a_row = self._unreadable + 1, self._unreadable_in_a_row + 1
            self._reason = str(error)
        if self._unreadable_in_a_row > _MOST_UNREADABLE:
            raise LidarError(f"{self._unreadable_in_a_row:,} buffers in a row could not be read. {error}") from error

    def _fired_ns(self, points: Columns) -> Ints | None:
        return None if (ray := self._rays_of(points)) is None else self._rays.time_ns[ray]

    def _rays_of(self, columns: Columns) -> Ints | None:
        """None unless the ids name rays of the profile."""
        if "tickId" not in columns:
            return None
        tick, emitter = columns["tickId"], columns["emitterId"]
        if (tick >= self._ray_at.shape[0]).any() or (emitter >= self._ray_at.shape[1]).any():
            return None
        ray = self._ray_at[tick, emitter]
        return ray if (ray >= 0).all() else None

    def _scan(self, points: Columns, start_ns: int, buffer: Buffer) -> RtxScan:
        profile, ray, echo = self._profile, self._rays_of(points), points.get("echoId", np.uint8(0))
        slots = max(profile.detector.max_returns, int(echo.max()) + 1)
        order_by = points["time_ns"] if ray is None else ray * slots + echo
        if (np.diff(order_by) < 0).any():
            order = np.argsort(order_by, kind="stable")
            points, order_by = {name: column[order] for name, column in points.items()}, order_by[order]
            ray = None if ray is None else ray[order]
        if ray is not None and not np.diff(order_by).all():  # Isaac Sim 6.0 gives every echo of a ray the id 0
            echo = np.arange(len(ray)) - np.searchsorted(ray, ray)
            slots = max(slots, int(echo.max()) + 1)
            order_by = ray * slots + echo
        xyz, time_ns = points["xyz"], points["time_ns"] - start_ns
        if buffer.frame == "custom" and self._custom_pose is not None:
            xyz = (xyz @ self._custom_pose[:3, :3].T + self._custom_pose[:3, 3]).astype(np.float32)
        index = round(start_ns / profile.period_ns)
        channel = points["channelId"] if "channelId" in points else self._channels_of(xyz, time_ns, index)
        if ray is not None:
            from_emitter_m = xyz - self._rays.origin_m[ray]
            range_m = np.linalg.norm(from_emitter_m, axis=1) + self._rays.column("distance_correction_m")[ray]
        else:
            range_m = np.linalg.norm(xyz, axis=1)
        is_in_sensor_frame = buffer.frame in ("sensor", "world") or (
            buffer.frame == "custom" and self._custom_pose is not None
        )
        pose = buffer.poses_at(start_ns)
        cloud = Cloud(
            xyz=xyz,
            intensity=points["scalar"],
            time_ns=time_ns,
            channel=channel.astype(np.int32),
            instance=points["objId"][:, 0].astype(np.int32) if "objId" in points else np.zeros(len(xyz), np.int32),
            range_m=range_m.astype(np.float32),
            profile=profile,
            index=index,
            ray_count=len(self._rays),
            pose=pose,
            frame="sensor" if is_in_sensor_frame else "custom",
            compensated=buffer.compensated and buffer.frame != "world",
            slot=None if ray is None else order_by.astype(np.int32),
            slots_per_ray=slots,
            skewed=self._motion_bvh or buffer.frame == "world",
        )
        turn, velocity = pose[:3, :3].T @ buffer.poses[1, :3, :3], buffer.velocity
        at_start = Velocity(tuple(turn @ velocity.linear_m_s), velocity.angular_rad_s)
        return RtxScan(cloud, start_ns, buffer.pose_times_ns[1] or round(start_ns + profile.period_ns), at_start)

    def _channels_of(self, xyz: NDArray[np.floating], time_ns: Ints, index: int) -> Ints:
        """For a buffer without ids: a spinning lidar's by elevation, and any other's by time."""
        if not self._profile.rotation:
            fired = rays(self._profile, index)
            return fired.channel[nearest_index(fired.time_ns, time_ns)]
        beams = self._profile.states[0]
        height_m = xyz[:, 2] - beams.vertical_offset_m.mean()
        order = np.argsort(beams.elevation_deg)
        elevation_deg = np.degrees(np.arctan2(height_m, np.hypot(xyz[:, 0], xyz[:, 1])))
        return beams.channel[order[nearest_index(beams.elevation_deg[order], elevation_deg)]]
