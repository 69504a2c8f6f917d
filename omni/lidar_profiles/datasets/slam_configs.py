"""Configurations with which odometry programs read a bag as it is. Their keys are those in the programs' sources."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.beams import Floats
from ..core.cloud import Cloud
from ..core.poses import inverse, places_of
from ..core.profile import Profile
from .imu import GRAVITY_M_S2, NOISE_NAMES, ImuModel

SLAM_FOLDER = "slam"
_REACH_FRAMES = 16
_VELODYNE_FIELDS = ("velodyne", "generic")
# By layout: FAST-LIO's lidar_type and its timestamp_unit, where 0 is seconds and 3 is nanoseconds.
_FAST_LIO_TYPES = {"livox-custom": (1, 3), "ouster": (3, 3), "ouster-dense": (3, 3)}
_FAST_LIO_TYPES |= dict.fromkeys(_VELODYNE_FIELDS, (2, 0))
# By layout: the seconds in a unit of the points' times, and whether those are absolute.
_POINT_TIMES = {"ouster": (1e-9, False), "ouster-dense": (1e-9, False), "livox": (1e-9, True), "hesai": (1.0, True)}
_POINT_TIMES |= dict.fromkeys(_VELODYNE_FIELDS, (1.0, False))
_LEAST_RANGE_M = 0.5
_VOXELS_IN_REACH, _VOXEL_LIMITS_M = 40, (0.25, 1.0)  # the programs' own default of 1 m suits a street


@dataclass(frozen=True)
class SlamSensors:
    """One lidar and the IMU, as a bag has them."""

    is_ros1: bool
    profile: Profile
    layout: str
    is_skewed: bool
    topic: str
    frame_id: str
    base_frame_id: str
    imu: ImuModel | None  # None also if it is not fixed to the lidar
    imu_topic: str
    lidar_to_imu: Floats  # from the frame of the lidar's messages

    @property
    def laser_count(self) -> int:
        return len(np.unique(np.concatenate([state.channel for state in self.profile.states])))


class Reach:
    """How near and how far a lidar's points lie, which decides the programs' least range and their voxels."""

    def __init__(self, lidar: int, frames: int) -> None:
        """It looks at a few frames of one lidar, spread over the run."""
        self.least_range_m, self._far_m = _LEAST_RANGE_M, list[float]()
        self._wanted = {(lidar, part * frames // _REACH_FRAMES) for part in range(_REACH_FRAMES) if frames}

    def wants(self, lidar: int, frame: int) -> bool:
        return (lidar, frame) in self._wanted

    def add(self, cloud: Cloud, own: Sequence[int]) -> None:
        """`own` has the ids of the vehicle's parts."""
        ranges_m, is_own = np.sqrt(np.einsum("ij,ij->i", cloud.xyz, cloud.xyz)), np.isin(cloud.instance, own)
        # Points on the vehicle would tell the odometry that it stands still.
        self.least_range_m = max(self.least_range_m, math.ceil(10 * ranges_m[is_own].max(initial=0)) / 10)
        self._far_m += [] if is_own.all() else [float(np.quantile(ranges_m[~is_own], 0.9))]

    @property
    def voxel_m(self) -> float:
        far_m = np.median(self._far_m or [0])
        return float(np.clip(np.floor(20 * far_m / _VOXELS_IN_REACH) / 20, *_VOXEL_LIMITS_M))


class _Program(NamedTuple):
    name: str
    needs: Callable[[SlamSensors], Mapping[str, bool]]  # what to give, and whether the bag has it
    files: Callable[[SlamSensors, Reach], dict[str, str]]


def write_configs(bag_folder: Path, sensors: SlamSensors, reach: Reach) -> None:
    """For each program that can read the bag."""
    for program in _PROGRAMS:
        for name, text in program.files(sensors, reach).items() if all(program.needs(sensors).values()) else ():
            (bag_folder / SLAM_FOLDER).mkdir(exist_ok=True)
            (bag_folder / SLAM_FOLDER / name).write_bytes(text.encode())


def config_note(bag_folder: str, sensors: SlamSensors) -> str:
    """Which programs have a configuration, and what the others would need."""
    lacking = {each.name: [what for what, has in each.needs(sensors).items() if not has] for each in _PROGRAMS}
    ready = ", ".join(name for name, needs in lacking.items() if not needs) or "no program"
    others = (f"{name} needs {' and '.join(needs)}." for name, needs in lacking.items() if needs)
    return " ".join([f"{bag_folder}/{SLAM_FOLDER} has a configuration for {ready}.", *others])


def _needs_imu(sensors: SlamSensors) -> dict[str, bool]:
    return {"an IMU that is fixed to the lidar": sensors.imu is not None}


def _needs_point_cloud(sensors: SlamSensors) -> dict[str, bool]:
    return {'`layout="livox"`': sensors.layout in _POINT_TIMES}


def _fast_lio_needs(sensors: SlamSensors) -> dict[str, bool]:
    layout = "livox-custom" if sensors.layout == "livox" else "velodyne"
    return _needs_imu(sensors) | {f'`layout="{layout}"`': sensors.layout in _FAST_LIO_TYPES}


def _fast_lio(sensors: SlamSensors, reach: Reach) -> dict[str, str]:
    (lidar_type, time_unit), profile = _FAST_LIO_TYPES[sensors.layout], sensors.profile
    settings = {
        # It keeps every nth point. A step that shares a factor with the lasers would keep only some of those.
        "point_filter_num": next(step for step in count(3) if math.gcd(step, sensors.laser_count) == 1),
        "feature_extract_enable": False,
        "max_iteration": 3,
        "filter_size_surf": min(reach.voxel_m, 0.5),
        "filter_size_map": min(reach.voxel_m, 0.5),
        "cube_side_length": max(1000.0, 4.0 * profile.detector.far_m),
        "common": {"lid_topic": sensors.topic, "imu_topic": sensors.imu_topic, "time_sync_en": False},
        "preprocess": {
            "lidar_type": lidar_type,
            "scan_line": min(sensors.laser_count, 128),
            "scan_rate": round(profile.rate_hz),
            "timestamp_unit": time_unit,
            "blind": reach.least_range_m,
        },
        "mapping": {
            "det_range": float(profile.detector.far_m),
            "extrinsic_est_en": False,
            "extrinsic_T": sensors.lidar_to_imu[:3, 3],
            "extrinsic_R": sensors.lidar_to_imu[:3, :3],
        },
    }
    if not sensors.is_ros1:
        how = "# ros2 launch fast_lio mapping.launch.py config_path:=THIS_FOLDER config_file:=fast_lio.yaml"
        return {"fast_lio.yaml": _yaml(how, {"/**": {"ros__parameters": settings}})}
    node = '<node pkg="fast_lio" type="fastlio_mapping" name="laserMapping" output="screen"/>'
    return _with_launch_file("fast_lio", settings, node)


def _lio_sam_needs(sensors: SlamSensors) -> dict[str, bool]:
    """It declares an Ouster's ring with 8 bits, where the driver has 16, and it takes accelerations in m/s² alone."""
    return _needs_imu(sensors) | {
        '`layout="velodyne"`': sensors.layout in _VELODYNE_FIELDS,
        '`imu_settings={"orientation": True}`': bool(sensors.imu and sensors.imu.orientation),
        '`imu_settings={"unit": "m/s2"}`': not sensors.imu or sensors.imu.unit != "g",
    }


def _lio_sam(sensors: SlamSensors, reach: Reach) -> dict[str, str]:
    profile, imu_to_lidar = sensors.profile, inverse(sensors.lidar_to_imu)
    # Its factor graph cannot take an IMU with no noise at all.
    noise = (float(getattr(sensors.imu, name) or getattr(ImuModel(), name)) for name in NOISE_NAMES)
    rays_a_laser = math.ceil(len(profile.states[0]) / sensors.laser_count)
    settings = {
        "pointCloudTopic": sensors.topic,
        "imuTopic": sensors.imu_topic,
        "lidarFrame": sensors.frame_id,
        "baselinkFrame": sensors.base_frame_id,
        "sensor": "velodyne" if profile.rotation else "livox",  # which fills each row in the order of the points
        "N_SCAN": sensors.laser_count,
        "Horizon_SCAN": round(profile.rotation.points_per_turn) if profile.rotation else rays_a_laser,
        "lidarMinRange": reach.least_range_m,
        "lidarMaxRange": float(profile.detector.far_m),
        **dict(zip(("imuGyrNoise", "imuGyrBiasN", "imuAccNoise", "imuAccBiasN"), noise, strict=True)),
        "imuGravity": GRAVITY_M_S2,
        "extrinsicTrans": imu_to_lidar[:3, 3],
        "extrinsicRot": imu_to_lidar[:3, :3],
        "extrinsicRPY": (imu_to_lidar if sensors.is_ros1 else sensors.lidar_to_imu)[:3, :3],  # only ROS 1's inverts it
        "edgeThreshold": 1.0,
        "odometrySurfLeafSize": min(reach.voxel_m, 0.4),
        "mappingSurfLeafSize": min(reach.voxel_m, 0.4),
        "mappingCornerLeafSize": min(reach.voxel_m, 0.4) / 2,
    }
    if not sensors.is_ros1:
        how = "# ros2 launch lio_sam run.launch.py params_file:=THIS_FILE"
        return {"lio_sam.yaml": _yaml(how, {"/**": {"ros__parameters": settings}})}
    nodes = '<include file="$(find lio_sam)/launch/include/module_loam.launch"/>'
    return _with_launch_file("lio_sam", {"lio_sam": settings}, nodes)


def _rko_lio(sensors: SlamSensors, reach: Reach) -> dict[str, str]:
    """The IMU is its base, so that its poses are those of groundtruth.tum."""
    unit_s, is_absolute = _POINT_TIMES[sensors.layout]
    settings = {
        "lio": {"voxel_size": reach.voxel_m, **_ranges(sensors, reach)},
        "lidar_timestamps": {
            "multiplier_to_seconds": unit_s,
            f"force_{'absolute' if is_absolute else 'relative'}": True,
        },
        "extrinsic_imu2base_quat_xyzw_xyz": np.roll(places_of(np.eye(4)), -3),
        "extrinsic_lidar2base_quat_xyzw_xyz": np.roll(places_of(sensors.lidar_to_imu), -3),
    }
    how = f"# rko_lio BAG_FOLDER --config THIS_FILE --lidar {sensors.topic} --imu {sensors.imu_topic}"
    return {"rko_lio.yaml": _yaml(how, settings)}


def _kiss_icp(sensors: SlamSensors, reach: Reach) -> dict[str, str]:
    settings = {"data": _ranges(sensors, reach), "mapping": {"voxel_size": reach.voxel_m}}
    how = f"# kiss_icp_pipeline BAG_FOLDER --dataloader rosbag --config THIS_FILE --topic {sensors.topic}"
    return {"kiss_icp.yaml": _yaml(how, settings)}


def _ranges(sensors: SlamSensors, reach: Reach) -> dict[str, Any]:
    far_m = float(sensors.profile.detector.far_m)
    return {"min_range": reach.least_range_m, "max_range": far_m, "deskew": sensors.is_skewed}


def _with_launch_file(name: str, settings: Mapping[str, Any], nodes: str) -> dict[str, str]:
    """The programs' own launch files would load their own settings over these."""
    load = f'<rosparam command="load" file="$(dirname)/{name}.yaml"/>'
    launch = f"<launch>\n  {load}\n  {nodes}\n</launch>\n"
    return {f"{name}.yaml": _yaml(f"# roslaunch THIS_FOLDER/{name}.launch", settings), f"{name}.launch": launch}


def _yaml(comment: str, settings: Mapping[str, Any]) -> str:
    return "\n".join([comment, *_lines(settings), ""])


def _lines(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield f"{key}:"
            yield from (f"  {line}" for line in _lines(value))
        else:
            yield f"{key}: {_spelt(value)}"


def _spelt(value: Any) -> str:
    """ROS wants a decimal point in every float, and YAML 1.1 reads 1e-09 as text."""
    if isinstance(value, np.ndarray):
        return f"[{', '.join(map(_spelt, value.ravel().tolist()))}]"
    return np.format_float_positional(round(value, 12) + 0, trim="0") if isinstance(value, float) else json.dumps(value)


_PROGRAMS = (
    _Program("FAST-LIO2", _fast_lio_needs, _fast_lio),
    _Program("LIO-SAM", _lio_sam_needs, _lio_sam),
    _Program("RKO-LIO", lambda sensors: _needs_imu(sensors) | _needs_point_cloud(sensors), _rko_lio),
    _Program("KISS-ICP", _needs_point_cloud, _kiss_icp),
)
