"""What users should hear about a run."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..analysis import Losses, find_losses
from ..core.classes import is_own
from ..core.wording import some_named
from ..prims.raw import RawLidar
from ..scan import report_lines
from ..scan.outlines import Outlines
from .frame_maker import EncodedFrame, FrameMaker, Sweep
from .rig import RigLidar

_FEW_POINTS = "few points"
_WHY_NO_SKEW = {
    "first-frame": "there is no previous frame to measure a velocity from",
    "cut": "the sensor teleports there",
    "instant": "the prim is an instant lidar",
}


class Notes:
    def __init__(self, maker: FrameMaker) -> None:
        self._maker, self._rig = maker, maker.rig
        self.new_frames = 0  # of the first lidar
        self._counts: Counter[tuple[int, str]] = Counter()  # by lidar and cause
        self._first_frame: dict[tuple[int, str], int] = {}

    def add(self, encoded: EncodedFrame) -> None:
        (lidar, frame), causes = encoded.sweep, []
        self.new_frames += lidar == 0
        if encoded.has_few_points:
            causes.append(_FEW_POINTS)
        if not encoded.refusal and "refused" in encoded.record["motion"]:
            causes.append(encoded.record["motion"]["refused"])
        for cause in causes:
            self._counts[lidar, cause] += 1
            self._first_frame[lidar, cause] = min(frame, self._first_frame.get((lidar, cause), frame))

    def losses(self) -> dict[int, Losses]:
        """By lidar, of its first frame with few points or none."""
        return {
            lidar: find_losses(self._rig.lidars[lidar].scanner, self._maker.scan(Sweep(lidar, frame)).cloud)
            for (lidar, cause), frame in sorted(self._first_frame.items())
            if cause == _FEW_POINTS
        }

    def lines(self, frames: int, losses: dict[int, Losses]) -> Iterator[str]:
        rig, duration_s = self._rig, self._rig.duration_s(frames)
        for number, lidar in enumerate(rig.lidars):
            lines = [*self._about_frames(number, losses.get(number)), *self._about_lidar(lidar, duration_s)]
            yield from (f"{lidar.name}: {line}" if lidar.folder else line for line in lines)
        yield from self._about_animation(duration_s)
        yield from self._about_rig()
        yield from self._maker.notes
        yield from self._about_labels()
        yield from report_lines(rig.skipped)

    def _about_frames(self, lidar: int, losses: Losses | None) -> Iterator[str]:
        def frames_have(cause: str) -> str:
            first, others = self._first_frame[lidar, cause], self._counts[lidar, cause] - 1
            return f"Frame {first} and {others:,} more have" if others else f"Frame {first} has"

        if losses:
            yield f"{frames_have(_FEW_POINTS)} {'few' if losses.returned else 'no'} points. {losses}"
        for cause, why in _WHY_NO_SKEW.items():
            if self._counts[lidar, cause]:
                yield f"{frames_have(cause)} no skew, as {why}."

    def _about_lidar(self, lidar: RigLidar, duration_s: float) -> Iterator[str]:
        scanner, keys_s, motion = lidar.scanner, lidar.mounted.key_times_s, self._maker.options.motion
        raw = RawLidar(self._maker.stage.GetPrimAtPath(scanner.path))
        if (raw["output_frame"], raw["motion_compensation"]) != ("SENSOR", "NONCOMPENSATED"):
            yield "Points are in the sensor frame and not compensated, whatever the prim's output settings say."
        if not (keys_s or self._rig.route) and motion != "off":
            yield f"{scanner.path} is not animated, so its own motion adds no skew."
        if motion == "off" and np.ptp(lidar.mounted.poses(np.linspace(0, duration_s, 24)), axis=0).max() > 1e-6:
            yield 'The lidar moves, but each sweep is taken from one pose. For a real skew, give `motion="stage"`.'
        if keys_s and not self._rig.route and 0 < keys_s[-1] < duration_s - 1 / lidar.profile.rate_hz - 1e-6:
            yield f"The lidar's animation ends after {keys_s[-1]:g} s; it stands still in later frames."

    def _about_animation(self, duration_s: float) -> Iterator[str]:
        of_lidars = sorted(key_s for lidar in self._rig.lidars for key_s in lidar.mounted.key_times_s)
        of_objects = Outlines(self._rig.scene, self._rig.scene.source.contents).key_times_s()
        for whose, keys_s in (("lidar's", of_lidars), ("stage's", of_objects)):
            if len(set(keys_s)) > 1 and (keys_s[-1] <= 0 or keys_s[0] >= duration_s):
                first, last, start, end = map(self._rig.scene.clock.code, (keys_s[0], keys_s[-1], 0, duration_s))
                yield (
                    f"The {whose} animation, at time codes {first:g} to {last:g}, lies outside the scanned time, "
                    f"{start:g} to {end:g}. Scans count from the stage's startTimeCode; set that, or add frames."
                )
                return

    def _about_rig(self) -> Iterator[str]:
        rig = self._rig
        if rig.robot.question:
            yield f"base_link is the first lidar's frame, because {rig.robot.question}"
        yield from rig.route.notes if rig.route else ()
        if loose := [sensor.name for sensor in rig.sensors if sensor.fixed_pose is None]:
            yield f"These move against {rig.base.path}, so they have no fixed extrinsics: {some_named(loose)}."
        if rig.imu and rig.imu.mounted.key_times_s:
            yield "The IMU feels the animation as USD plays it: where the velocity jumps at a key, it reads a spike."
        if rig.imu and rig.imu.model.unit == "g" and self._maker.options.has_bag:
            yield (
                "The bag's accelerations are in g, as from Livox's driver. "
                'For m/s², give `imu_settings={"unit": "m/s2"}`.'
            )
        if rig.cameras and not self._maker.options.camera:
            yield "KITTI's object set needs a camera, so one with KITTI's lens looks along the lidar's +X."

    def _about_labels(self) -> Iterator[str]:
        maker = self._maker
        if "boxes" in maker.formats and not any(known.kitti for known in maker.classes.values()):
            yield "No object has a semantic label such as car, so there are no boxes."
        if maker.box_maker:
            things, own_parts = self._rig.scene.instances, maker.vehicles[0].instances
            if doubted := [things[number].path for number in maker.box_maker.in_doubt if number not in own_parts]:
                yield (
                    "An object's front is taken as its +X, or along a vehicle's longer side. These travel another way, "
                    f"or are wider than long: {some_named(doubted)}. If their front differs, state it with `forward=`."
                )
        own = [label for label, known in maker.classes.items() if is_own(known)]
        if own and {"semantickitti", "kitti-object", "nuscenes"}.intersection(maker.formats):
            yield f"The layouts have no class for these labels: {some_named(own)}. Choose one with `classes=`."
