"""Ouster's lidar packets in the default data profile, its IMU packets, and its metadata."""

import json
from typing import Any

import numpy as np

from ...core.arrays import rounded_list
from ...core.beams import Ints
from ...core.errors import require
from ...core.poses import pose_from, turn_about_z
from .layouts import OUSTER_COLUMNS_PER_PACKET, OUSTER_IMU_PACKET, ouster_packet
from .packer import IMU, POINTS, Datagrams, Firings, ImuSamples, Unit
from .spinning import SpinningPacker

MODELS = ("OS0", "OS1", "OS2")
FIRMWARE = "ousteros-image-prod-aries-v2.5.3+20240111055903"  # a client chooses its requests by this

_LASER_COUNTS = (16, 32, 64, 128)
_MODES = ("512x10", "512x20", "1024x10", "1024x20", "2048x10", "4096x5")
_PROFILES = {"udp_profile_lidar": "RNG19_RFL8_SIG16_NIR16", "udp_profile_imu": "LEGACY"}
_INITIALISATION = 1


class OusterPacker(SpinningPacker):
    needs_files, imu_rate_hz = False, 100

    def __init__(self, unit: Unit) -> None:
        count = min(_LASER_COUNTS, key=lambda lasers: abs(lasers - len(unit.profile.states[0])))
        super().__init__(unit, {POINTS: 7502, IMU: 7503}, ouster_packet(count), count, 0.001, most_returns=1)
        self._unit, self._crc64 = unit, require("fastcrc", "packets").crc64.xz
        self._mode = f"{self.firings_per_scan:g}x{self.profile.rate_hz:g}"
        if self._mode not in _MODES:
            raise self._refusal(f"has the mode {self._mode}", f"Choose from {', '.join(_MODES)}.")
        self._limit_range(2**19 - 1)
        self.timestamp_mode = "TIME_FROM_PTP_1588"
        if self.profile.detector.max_returns > 1:
            self.notes.append(f"The default data profile of {self.profile.name} holds only each ray's first echo.")
        self._laser_deg = self._offsets_deg(0)
        self._forward_m, self._height_m = self._lens_m()
        self._require_lens((self._forward_m, 0, self._height_m), self._laser_deg, self._forward_m)

    def files(self) -> dict[str, str]:
        return {".json": json.dumps(self.metadata(), indent=1) + "\n"}

    def metadata(self) -> dict[str, Any]:
        """As the unit's HTTP server gives it."""
        columns, count, forward_mm = int(self.firings_per_scan), len(self._laser_deg), 1000 * self._forward_m
        turn = turn_about_z(self.rotation.start_azimuth_deg - self.profile.front_azimuth_deg)
        return {
            "sensor_info": {
                "build_date": "2024-01-11T05:59:03Z",
                "build_rev": "v2.5.3",
                "image_rev": FIRMWARE,
                "initialization_id": _INITIALISATION,
                "prod_line": f"OS-{self._unit.model[-1]}-{count}",
                "prod_pn": "simulated",
                "prod_sn": str(self.serial_number),
                "status": "RUNNING",
            },
            "beam_intrinsics": {
                "beam_altitude_angles": _numbers(self.lasers["elevation_deg"]),
                "beam_azimuth_angles": _numbers(-self._laser_deg),
                "beam_to_lidar_transform": _numbers(pose_from(np.eye(3), [forward_mm, 0, 0])),
                "lidar_origin_to_beam_origin_mm": round(forward_mm, 4),
            },
            "imu_intrinsics": {"imu_to_sensor_transform": _numbers(pose_from(np.eye(3), self._unit.imu_position_mm))},
            "lidar_intrinsics": {
                "lidar_to_sensor_transform": _numbers(pose_from(turn[:3, :3], [0, 0, 1000 * self._height_m]), 7)
            },
            "lidar_data_format": {
                "column_window": [0, columns - 1],
                "columns_per_frame": columns,
                "columns_per_packet": OUSTER_COLUMNS_PER_PACKET,
                "pixel_shift_by_row": np.rint(self._laser_deg / self.rotation.step_deg).astype(int).tolist(),
                "pixels_per_column": count,
                **_PROFILES,
            },
            "calibration_status": {"reflectivity": {"timestamp": "2024-01-11T05:59:03", "valid": True}},
            "config_params": self.configuration(),
        }

    def configuration(self) -> dict[str, Any]:
        return {
            "azimuth_window": [0, 360000],
            "columns_per_packet": OUSTER_COLUMNS_PER_PACKET,
            "lidar_mode": self._mode,
            "multipurpose_io_mode": "OFF",
            "operating_mode": "NORMAL",
            "phase_lock_enable": False,
            "phase_lock_offset": 0,
            "signal_multiplier": 1,
            "timestamp_mode": self.timestamp_mode,
            "udp_dest": self.destinations[POINTS][0],
            "udp_port_imu": self.destinations[IMU][1],
            "udp_port_lidar": self.destinations[POINTS][1],
            **_PROFILES,
        }

    def _lens_m(self) -> tuple[float, float]:
        """How far the beams' origin is ahead of the axis and above the base, as the beams' offsets show it."""
        azimuth, slope = np.radians(self._laser_deg), np.tan(np.radians(self.lasers["elevation_deg"]))
        sideways = np.column_stack([-np.sin(azimuth), np.zeros(len(slope))])
        upwards = np.column_stack([-np.cos(azimuth) * slope, np.ones(len(slope))])
        offsets_m = np.append(self.lasers["horizontal_offset_m"], self.lasers["vertical_offset_m"])
        forward_m, height_m = np.linalg.lstsq(np.vstack([sideways, upwards]), offsets_m, rcond=None)[0].round(6) + 0
        return float(forward_m), float(height_m)

    def _packets(self, firings: Firings, sent_ns: Ints) -> list[Datagrams]:
        rows = np.zeros(len(sent_ns), self.layout)
        frame, column = np.divmod(firings.number, int(self.firings_per_scan))
        rows["type"], rows["frame"], rows["ids"] = 1, frame[:, 0] % 2**16, self.serial_number << 24 | _INITIALISATION
        blocks = rows["blocks"]
        blocks["time_ns"], blocks["number"], blocks["status"] = firings.time_ns, column, 1
        pixels, echoes = blocks["echoes"], firings.echoes[:, :, 0]
        pixels["range"], pixels["intensity"], pixels["signal"] = echoes["range"], *[echoes["intensity"]] * 2
        packets = Datagrams(POINTS, sent_ns, rows)
        rows["crc"] = np.array([self._crc64(payload[:-8].tobytes()) for payload in packets.payloads], np.uint64)
        return [packets]

    def _imu_packets(self, imu: ImuSamples) -> Datagrams:
        rows = np.zeros(len(imu.time_ns), OUSTER_IMU_PACKET)
        rows["times_ns"], rows["force_g"] = imu.time_ns[:, None], imu.force_g
        rows["angular_deg_s"] = np.degrees(imu.angular_rad_s)
        return Datagrams(IMU, imu.time_ns, rows)


def _numbers(values: Any, decimals: int = 4) -> list[float]:
    return rounded_list(np.ravel(values), decimals)
