"""What scanning and casting give back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .beams import Floats, Ints
from .errors import LidarError
from .profile import Profile
from .rays import Rays, rays


@dataclass(frozen=True, eq=False, repr=False)
class Cloud:
    """One scan's returns in firing order, a ray's echoes side by side. Misses are left out."""

    xyz: NDArray[np.floating]  # N × 3, in metres, in `frame`; float32, but float64 in the world frame
    intensity: NDArray[np.float32]  # from 0 to the profile's intensity_scale_percent / 100
    time_ns: Ints  # when the ray was fired, from the start of the scan
    channel: NDArray[np.int32]  # from 0
    instance: NDArray[np.int32]  # a key of the scene's `instances`
    range_m: NDArray[np.float32]  # as the sensor reports it: from the emitter, with noise and distance correction
    profile: Profile  # the lidar that made it
    index: int  # the scan's number
    ray_count: int  # fired, misses included
    pose: Floats  # 4 × 4, sensor to world at the start of the scan: world = pose @ (x, y, z, 1)
    frame: str  # "sensor", "world" or "custom"
    compensated: bool  # whether the sensor's own motion is taken out
    slot: NDArray[np.int32] | None = None  # ray × slots_per_ray + echo; None for a cloud that was read from a file
    slots_per_ray: int = 1  # the most echoes that a ray could have had
    skewed: bool = False  # whether each ray was cast at its own time, and not all at one instant

    def __len__(self) -> int:
        return len(self.xyz)

    def __repr__(self) -> str:
        return f"<Cloud: scan {self.index} of {self.profile.name}, {len(self):,} points from {self.ray_count:,} rays>"

    @property
    def start_s(self) -> float:
        """When the scan starts, in seconds from the start of the stage."""
        return self.index / self.profile.rate_hz

    @cached_property
    def ray(self) -> NDArray[np.int32]:
        """Each point's index into `rays`."""
        return self._known_slot() // self.slots_per_ray

    @cached_property
    def echo(self) -> NDArray[np.int32]:
        """Each point's place in its ray, from 0: nearest first or, for the beam ray types, strongest first."""
        return self._known_slot() % self.slots_per_ray

    @cached_property
    def rays(self) -> Rays:
        """Every ray that was fired; `cloud.rays.emitter[cloud.ray]` is each point's emitter."""
        return rays(self.profile, self.index)

    @property
    def unit_intensity(self) -> NDArray[np.float32]:
        """Each point's intensity, from 0 to 1."""
        return self.intensity / np.float32(self.profile.detector.intensity_scale_percent / 100 or 1)

    def _known_slot(self) -> NDArray[np.int32]:
        if self.slot is None:
            raise LidarError("This cloud was read from a file, which does not say which ray gave each point.")
        return self.slot


@dataclass(frozen=True, eq=False)
class Hits:
    """The first surface, transparent or not, on each of some rays."""

    distance_m: NDArray[np.float32]  # infinite for a miss
    instance: NDArray[np.int32]  # 0 for a miss
    normal: NDArray[np.float32]  # unit vectors in the world's axes, turned towards the ray's origin; 0 for a miss
    colour: NDArray[np.float32]  # linear RGB, unlit; 0 for a miss
    transmittance: NDArray[np.float32]  # one way; 0 for a miss
