"""A lidar, described without any runtime's names."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from .beams import Beams, is_planar
from .detector import Detector
from .errors import LidarError
from .parameter import Parameter
from .provenance import Provenance

ROTARY = "rotary"
SOLID_STATE = "solid-state"
MAX_STATES = 999
MAX_RAYS_PER_SCAN = 20_000_000

# Slower scans overflow the 32-bit nanosecond offsets that points carry.
RATE = Parameter("rate_hz", "Scan rate", float, "Hz", 0.466, 100_000, help="Whole scans per second.")
FORM = Parameter("form", "Form", str, choices=(ROTARY, SOLID_STATE), help="How the runtime schedules the rays.")
POINTS_PER_TURN = Parameter(
    "points_per_turn", "Points per turn", float, "", 1, MAX_RAYS_PER_SCAN, help="Firings of each laser in 360°."
)
FRONT = Parameter("front_azimuth_deg", "Front", float, "°", -360, 360, help="Where the device's front points.")
START = Parameter("start_azimuth_deg", "Start", float, "°", -720, 720, help="Where the rotor points as a scan starts.")
STATE_STEP = Parameter("state_step", "State step", int, "", 1, 2**32 - 1, help="Ticks or scans that a state lasts.")
_WINDOW = Parameter("window_deg", "Window", tuple, "°", -1080, 1080)


@dataclass(frozen=True)
class Rotation:
    """A spinning lidar, which fires its beams once a tick."""

    points_per_turn: float  # ticks; a fraction carries over into the next turn
    clockwise: bool = True  # seen from above
    start_azimuth_deg: float = 0.0
    # Only rays from the first azimuth counter-clockwise to the second are fired, both ends included.
    window_deg: tuple[float, ...] | None = None
    # Set where a clock fires the lasers, not an encoder: another rate then gives other points per turn.
    cycle_ns: float | None = None

    def __post_init__(self) -> None:
        POINTS_PER_TURN.parse(self.points_per_turn)
        START.parse(self.start_azimuth_deg)
        if self.window_deg is None:
            return
        window = _WINDOW.parse(self.window_deg)
        if len(window) != 2 or not 0 <= window[1] - window[0] <= 360:
            raise LidarError(
                f"window_deg is {list(window)}; give a start and an end up to 360° further counter-clockwise, "
                "such as [-60, 60]."
            )
        object.__setattr__(self, "window_deg", None if window[1] - window[0] == 360 else window)

    @property
    def step_deg(self) -> float:
        """The turn from one tick to the next, counter-clockwise positive."""
        return (-360 if self.clockwise else 360) / self.points_per_turn


class ScanModel(Protocol):
    """A solid-state pattern that gives every scan rays of its own. It must be immutable and picklable."""

    @property
    def stored_scans(self) -> int:
        """The most scans that a prim is to hold."""

    def beams(self, scan: int, rate_hz: float) -> Beams:
        """The shots from `scan / rate_hz` seconds on; as many for every scan."""


@dataclass(frozen=True)
class Recipe:
    """What a profile was generated from. A prim stores it, to be generated again with other parameters."""

    sensor: str
    parameters: Mapping[str, Any]
    spec_text: str = ""  # the whole spec, unless it ships with the catalog
    revision: int = 1  # of the bundled catalog's entry, or else of the defaults that complete `spec_text`
    # Its prim was made when rangeAccuracyM was always the sensor's near noise, and scans had no irregularities.
    predates_realistic_noise: bool = False


@dataclass(frozen=True, eq=False)
class Profile:
    """A lidar's pattern, timing and detector, immutable and validated.

    `load_profile` makes one, and `dataclasses.replace` makes a changed copy.
    """

    name: str  # the sensor's name
    rate_hz: float  # scans a second
    states: tuple[Beams, ...]  # they take turns, each for `state_step` ticks (rotary) or scans (solid state)
    rotation: Rotation | None = None  # None: solid state
    detector: Detector = field(default_factory=Detector)  # the range limits, noise, optics and intensity
    state_step: int = 1  # how long each state lasts
    front_azimuth_deg: float = 0.0  # where the device's front is in the sensor frame
    provenance: Mapping[str, Provenance] = field(default_factory=dict)  # by the value's or beam column's name
    # With a model, rays come from it and `states` holds its first scan alone: to set other states, drop the model.
    model: ScanModel | None = None  # the formula of a pattern that never repeats
    # Not an argument, so a changed copy loses it: the recipe would no longer generate that copy.
    recipe: Recipe | None = field(default=None, init=False)  # the spec and the parameters that it was made from

    def __post_init__(self) -> None:
        for parameter in (RATE, STATE_STEP, FRONT):
            object.__setattr__(self, parameter.name, parameter.parse(getattr(self, parameter.name)))
        if not 1 <= len(self.states) <= MAX_STATES:
            raise LidarError(f"The pattern has {len(self.states):,} states; it must have 1 to {MAX_STATES}.")
        if len(counts := {len(state) for state in self.states}) > 1:
            raise LidarError(f"States have {min(counts):,} to {max(counts):,} beams; give each the same number.")
        regions = max(len(self.detector.region_near_m), 1)
        if (region := max(state.region.max() for state in self.states)) >= regions:
            raise LidarError(f"A beam uses range region {region}, but regions run from 0 to {regions - 1}.")
        self._check_timing()

    @property
    def form(self) -> str:
        """Either "rotary" or "solid-state"."""
        return ROTARY if self.rotation else SOLID_STATE

    @property
    def is_planar(self) -> bool:
        """Whether it scans one plane."""
        return is_planar(np.concatenate([state.elevation_deg for state in self.states]))

    @property
    def period_ns(self) -> float:
        """The time from one scan to the next."""
        return 1e9 / self.rate_hz

    @property
    def tick_ns(self) -> float:
        """The time that one state's beams have to fire in: a spinning lidar's tick, or a whole solid-state scan."""
        return self.period_ns / (self.rotation.points_per_turn if self.rotation else 1)

    @property
    def last_firing_ns(self) -> float:
        return max(float(state.time_ns[-1]) for state in self.states)

    @property
    def has_sourced_dark_range(self) -> bool:
        """Whether a source says how far the lidar sees a dark target. If not, that range is our own estimate."""
        return self.has_source("min_reflectance_range_m" if self.detector.min_reflectance else "min_reflectance")

    def has_source(self, name: str) -> bool:
        """Whether this value was published, measured or given by the user. If not, it is our own estimate."""
        if name in self.provenance:
            return self.provenance[name].has_source
        return getattr(self.detector, name, None) != getattr(Detector, name, None)  # as a program gave it

    def shots(self, scan: int) -> Beams:
        """Every shot of a solid-state scan."""
        turn = scan // self.state_step
        return self.model.beams(turn, self.rate_hz) if self.model and turn else self.states[turn % len(self.states)]

    def with_recipe(self, recipe: Recipe | None) -> "Profile":
        profile = copy.copy(self)
        object.__setattr__(profile, "recipe", recipe)
        return profile

    def noting(self, **provenance: Provenance) -> "Profile":
        """A copy in which these values have another provenance."""
        return replace(self, provenance={**self.provenance, **provenance})

    def _check_timing(self) -> None:
        last_ns = self.last_firing_ns
        if self.rotation is None:
            if last_ns > self.period_ns + 1:
                raise LidarError(
                    f"The last beam fires at {last_ns:,.0f} ns, after the {self.period_ns:,.0f} ns of a scan at "
                    f"{self.rate_hz:g} Hz. Lower rate_hz or shorten the firing times."
                )
            return
        points = self.rotation.points_per_turn
        if last_ns > self.tick_ns + 1e-6:
            raise LidarError(
                f"{points:g} points per turn at {self.rate_hz:g} Hz leave {self.tick_ns:,.0f} ns a tick, but the "
                f"firing sequence takes {last_ns:,.0f} ns. Use at most {int(self.period_ns / last_ns)} points per "
                "turn, or a lower rate."
            )
        if (count := points * len(self.states[0])) > MAX_RAYS_PER_SCAN:
            raise LidarError(
                f"A scan would have {count:,.0f} rays; the limit is {MAX_RAYS_PER_SCAN:,}. Lower points_per_turn."
            )
