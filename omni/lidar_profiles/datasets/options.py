"""The choices that decide a dataset's bytes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..core.classes import parse_class
from ..core.errors import LidarError
from ..core.parameter import Parameter
from ..formats.ros_layouts import LAYOUTS
from ..scan.arguments import SEED
from ..usd.lookup import PrimArgument, path_text
from .gaits import GAITS
from .headings import parse_axis
from .imu import parse_imu_settings
from .path_files import LAST_START_S, read_path

DEFAULT_FORMATS = ("ply", "kitti", "labels")
LABELLED_LAYOUTS = ("semantickitti", "kitti-object", "nuscenes")
BAG_FORMATS = ("mcap", "ros1")
# Their readers deskew by the points' times, and nothing in these formats could tell them that there is no skew.
_SKEWED_FORMATS = (*BAG_FORMATS, "pcap")
FOLDER_FORMATS = (*BAG_FORMATS, "pcap", *LABELLED_LAYOUTS)  # each is made from all frames, in a folder of its own
FORMAT = Parameter("format", "Format", str, choices=(*DEFAULT_FORMATS, "pcd", "gmo", "boxes", *FOLDER_FORMATS))
MOTION = Parameter("motion", "Motion", str, choices=("off", "measured", "stage"))
LAYOUT = Parameter("layout", "Layout", str, choices=("auto", *LAYOUTS))
FRAMES = Parameter("frames", "Frames", int, "", 1, 999_999)  # folders have six digits
_SWITCHES = [
    Parameter(name, "", bool) for name in ("noise", "as_rtx", "gate", "relative", "imu", "true_tf", "frame_files")
]
_OF_A_PATH = ("relative", "columns", "path_axes")
_SPEED = Parameter("speed_m_s", "Speed", float, "m/s", 0.001, 300)
_GAIT = Parameter("gait", "Gait", str, choices=GAITS)
_START = Parameter("start_time_s", "Start time", float, "s", 0, LAST_START_S)
_GATE_PIXELS = Parameter("gate_pixels", "Gate pixels", int, "", 1)
_SIDE = Parameter("resolution", "Resolution", int, "pixels a side", 1, 4096)

# One value or several; each may be given as NAME=VALUE.
Named: TypeAlias = PrimArgument | Sequence[PrimArgument] | Mapping[str, Any]


@dataclass(frozen=True)
class Options:
    """The arguments of `capture` that decide a dataset's bytes, checked and in one spelling."""

    lidar: Named | None = None  # by default, all that the stage has
    motion: str | None = None  # by default "stage" with a path to follow, an IMU, a bag or packets, and else "off"
    noise: bool = True
    as_rtx: bool = False  # the noise and the detector that RTX should give, and not the real sensor's
    seed: int = 0
    # PLY is always written. Naming none of the default formats adds to them.
    formats: Sequence[str] = ()
    layout: Named = "auto"  # whose ROS driver the bag imitates, for all lidars or by name
    camera: Named | None = None
    resolution: Sequence[int] = (1280, 720)
    gate: bool = False  # refuse a frame in whose image an object has no return
    gate_pixels: int = 1  # objects with fewer pixels pass the gate
    body: str | None = None  # the robot's prim; by default that of the robot which carries the first lidar
    follow: Any = None  # a trajectory file, or waypoints, for the body
    columns: str | Sequence[str] | None = None  # of that file, in place of its header
    path_axes: str | None = None  # how its axes lie: "body", "camera", "camera-z-up", "x-up", "y-up" or "ned"
    speed_m_s: float | None = None  # through waypoints; 1 by default
    gait: str = "level"  # through waypoints; a "drone" or a "walker" tilts and shakes
    start_time_s: float | None = None  # of the dataset's clock
    relative: bool = False  # start the path where the stage has the body
    imu: bool = False
    imu_at: str | None = None  # by default the first built-in IMU, or else the body
    imu_settings: Mapping[str, Any] = field(default_factory=dict)  # fields of `ImuModel`
    topics: Mapping[str, str] = field(default_factory=dict)  # by a sensor's name, "imu" or "ground_truth"
    frame_ids: Mapping[str, str] = field(default_factory=dict)  # by a sensor's name, "imu", "base_link" or "world"
    true_tf: bool = False  # put the true path on /tf too
    classes: Mapping[str, str] = field(default_factory=dict)  # by label
    forward: Mapping[str, str] = field(default_factory=dict)  # objects' front axes, by a prim, a label or a class
    scene: int = 0  # its number in a set of scenes, which `capture` finds by itself
    frame_files: bool = True  # without them, only the bag and the layouts stay

    def __post_init__(self) -> None:
        parsed = {
            parameter.name: parameter.parse(getattr(self, parameter.name))
            for parameter in (*_SWITCHES, SEED, _GATE_PIXELS, _GAIT)
        }
        parsed |= {name: path_text(path) for name in ("body", "imu_at") if (path := getattr(self, name)) is not None}
        parsed |= {name: _texts(getattr(self, name)) or None for name in ("lidar", "camera")}
        parsed |= {name: _by_name(name, getattr(self, name)) for name in ("topics", "frame_ids")}
        parsed |= {
            "formats": _formats(self.formats),
            "resolution": _size(self.resolution),
            "layout": _texts(f"{name}={LAYOUT.parse(layout)}".lstrip("=") for name, layout in named(self.layout)),
            "follow": None if self.follow is None else read_path(self.follow, self.columns, self.path_axes),
            "start_time_s": None if self.start_time_s is None else _START.parse(self.start_time_s),
            "speed_m_s": None if self.speed_m_s is None else _SPEED.parse(self.speed_m_s),
            "imu_settings": parse_imu_settings(_by_name("imu_settings", self.imu_settings)),
            "forward": {name: parse_axis(axis) for name, axis in _by_name("forward", self.forward).items()},
            "classes": {label: parse_class(name) for label, name in _by_name("classes", self.classes).items()},
        }
        parsed["imu"] |= bool(self.imu_at or parsed["imu_settings"])
        is_timed = parsed["follow"] or parsed["imu"] or any(name in _SKEWED_FORMATS for name in parsed["formats"])
        parsed["motion"] = MOTION.parse(self.motion or ("stage" if is_timed else "off"))
        for name, value in parsed.items():
            object.__setattr__(self, name, value)
        if problem := self._contradiction():
            raise LidarError(problem)

    @property
    def has_bag(self) -> bool:
        return any(name in self.formats for name in BAG_FORMATS)

    def _contradiction(self) -> str | None:
        if self.gate and self.camera is None:
            return "The gate compares the cloud with an image; give `camera=` too."
        if self.gate_pixels > 1 and not self.gate:
            return f"`gate_pixels=` is {self.gate_pixels}, but the gate is off; give `gate=True` too."
        if self.layout not in ("auto", ()) and not self.has_bag:
            return f"The {named(self.layout)[0][1]} layout is for a ROS bag; add the format mcap or ros1."
        if (self.topics or self.frame_ids or self.true_tf) and not self.has_bag:
            return "Topics, frame ids and tf are for a ROS bag; add the format mcap or ros1."
        if (self.speed_m_s or self.gait != "level") and not (self.follow and self.follow.kind == "waypoints"):
            return "A speed and a gait are for waypoints to follow; a trajectory has its own times and poses."
        if not self.follow and (given := [name for name in _OF_A_PATH if getattr(self, name)]):
            return f"`{given[0]}=` is for a path to follow; give `follow=` too."
        if self.forward and not {"boxes", *LABELLED_LAYOUTS}.intersection(self.formats):
            return "`forward=` is for boxes; add the format boxes."
        if self.imu and self.motion != "stage":
            return f"With motion {self.motion}, the sweeps would not show the path that the IMU feels; choose stage."
        if self.follow and self.motion == "measured":
            return "A path to follow gives the true skew, so none need be measured; choose the motion stage or off."
        if not self.frame_files and not (self.formats and set(self.formats) <= set(FOLDER_FORMATS)):
            return f"Without frame files, name only formats that have a folder: {', '.join(FOLDER_FORMATS)}."
        return None


def named(given: Named | None) -> list[tuple[str, str]]:
    """Names and values. The name is empty where none was given."""
    texts = _texts(given)
    parts = (text.rpartition("=") for text in ([texts] if isinstance(texts, str) else texts))
    return [(name.strip(), value.strip()) for name, _, value in parts]


def _texts(given: Any) -> str | tuple[str, ...]:
    """One text stands by itself."""
    if isinstance(given, Mapping):
        given = [f"{name}={path_text(value)}" for name, value in given.items()]
    elif isinstance(given, str) or not isinstance(given, Iterable):
        given = [] if given is None else [given]
    texts = tuple(map(path_text, given))
    return texts[0] if len(texts) == 1 else texts


def _by_name(option: str, given: Named) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, value in named(given):
        if not name:
            raise LidarError(f"`{option}=` holds {value!r}; write NAME=VALUE.")
        if values.setdefault(name, value) != value:
            raise LidarError(f"`{option}=` gives {name} twice, as {values[name]} and as {value}; give it once.")
    return dict(sorted(values.items()))


def _formats(given: str | Sequence[str]) -> tuple[str, ...]:
    names = {FORMAT.parse(name) for name in (re.findall(r"[^,;\s]+", given) if isinstance(given, str) else given)}
    return tuple(name for name in FORMAT.choices if name in names)


def _size(given: str | Sequence[int]) -> tuple[int, ...]:
    sides = re.split("[xX×,]", given) if isinstance(given, str) else given
    if not isinstance(sides, Sequence) or len(sides) != 2:
        raise LidarError(f"The resolution is {given!r}; give a width and a height, such as 1280x720.")
    return tuple(_SIDE.parse(side) for side in sides)
