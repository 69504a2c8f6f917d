"""The rig's true path and the IMU's readings, as text files."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..core.arrays import rounded_list
from ..core.beams import Floats, Ints
from ..core.poses import places_of
from .imu import NOISE_NAMES, ticks
from .outputs import Finished, Output
from .rig import CaptureRig

TRUTH_RATE_HZ = 100
_PATH, _READINGS, _MODEL = "groundtruth.tum", "imu.csv", "imu.yaml"
_EUROC_HEADER = ",".join(
    [
        "#timestamp [ns]",
        *(f"w_RS_S_{axis} [rad s^-1]" for axis in "xyz"),
        *(f"a_RS_S_{axis} [m s^-2]" for axis in "xyz"),
    ]
)


class GroundTruth(Output):
    reads_frames = False

    def __init__(self, rig: CaptureRig, imu_topic: str | None) -> None:
        self._rig, self._imu_topic = rig, imu_topic
        self.names = (_PATH, _READINGS, _MODEL) if rig.imu else (_PATH,)

    def write(self, root: Path, finished: Finished) -> None:
        rig, imu = self._rig, self._rig.imu
        frame, rate_hz = (imu.mounted, imu.model.rate_hz) if imu else (rig.base, TRUTH_RATE_HZ)
        with (root / _PATH).open("w", newline="\n") as file:
            file.write(f"# {'imu' if imu else 'base_link'} in the world, Z up\n# timestamp tx ty tz qx qy qz qw\n")
            for times_s, _ in ticks(rate_hz, rig.duration_s(finished.count)):
                seconds = (f"{stamp // 10**9}.{stamp % 10**9:09d}" for stamp in rig.stamps_ns(times_s).tolist())
                file.writelines(_lines(seconds, places_of(frame.poses(times_s)), " "))
        if not imu:
            return
        with (root / _READINGS).open("w", newline="\n") as file:
            file.write(f"{_EUROC_HEADER}\n")
            for times_s, *values in rig.imu_readings(finished.count):
                file.writelines(_lines(rig.stamps_ns(times_s), np.hstack(values), ","))
        model = asdict(imu.model)
        lines = [f"rostopic: {self._imu_topic or imu.topic}", f"update_rate: {imu.model.rate_hz:g}"]
        lines += [f"{name}: {model[name]:.6e}" for name in NOISE_NAMES]
        (root / _MODEL).write_text("\n".join([*lines, ""]), newline="\n")


def _lines(stamps: Iterable[str] | Ints, rows: Floats, separator: str) -> Iterable[str]:
    line = separator.join(["%s", *["%.9f"] * rows.shape[1]]) + "\n"
    return (line % (stamp, *row) for stamp, row in zip(stamps, rounded_list(rows), strict=True))
