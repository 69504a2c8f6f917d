"""The maps and figures of one lidar, of a rig and of one trial: all that the tables and the pictures show."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.profile import Profile
from ...robot.mount import Mount
from .maps import ViewMap, side_view, together
from .need import Need
from .objects import ObjectCoverage
from .reach import PointsAtDistance, SeenStretch
from .rig import PlacedLidar
from .sight import SightLines
from .site import Site
from .verdict import Verdict


@dataclass(frozen=True)
class Summary:
    """The figures of one lidar, or of several together. Those of the object follow the rated ranges."""

    ground_share: float  # of the floor within the need's distance, that which is in view
    object_share: float  # of the places within the need's distance and sector, those with enough points
    reach: SeenStretch | None  # at every bearing of the sector
    reach_ahead: SeenStretch | None
    geometric_reach: SeenStretch | None  # if the object were bright enough
    rests_on_estimate: bool  # whether the object's figures use a range for which there is no source

    @classmethod
    def of(cls, ground: ViewMap, objects: ObjectCoverage) -> "Summary":
        reaches = objects.reach, objects.reach_ahead
        furthest_m = max(objects.need.within_m or 0, *(reach.to_m if reach else 0 for reach in reaches))
        is_whole = objects.reach == (0, objects.furthest_m)
        geometric = objects.reach if is_whole else objects.geometric.reach
        return cls(ground.seen_share, objects.share, *reaches, geometric, objects.rests_on_estimate(furthest_m))

    def as_json(self) -> dict[str, Any]:
        return {
            "ground_share": self.ground_share,
            "object_share": self.object_share,
            "reach_m": self.reach and list(self.reach),
            "reach_ahead_m": self.reach_ahead and list(self.reach_ahead),
            "geometric_reach_m": self.geometric_reach and list(self.geometric_reach),
            "rests_on_estimate": self.rests_on_estimate,
        }


class DistanceFigures(NamedTuple):
    """The points on the object at one of the need's distances."""

    distance_m: float
    rated: PointsAtDistance
    geometric: PointsAtDistance  # if the object were bright enough
    rests_on_estimate: bool  # whether the rated points use a range for which there is no source

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"rated": self.rated._asdict(), "geometric": self.geometric._asdict()}


def distance_figures(objects: ObjectCoverage) -> tuple[DistanceFigures, ...]:
    distances_m = objects.need.distances_m
    estimates = map(objects.rests_on_estimate, distances_m)
    return tuple(map(DistanceFigures, distances_m, objects.at_distances, objects.geometric.at_distances, estimates))


@dataclass(frozen=True, eq=False)
class LidarCoverage:
    sight: SightLines
    ground: ViewMap
    objects: ObjectCoverage

    @property
    def summary(self) -> Summary:
        return Summary.of(self.ground, self.objects)

    def as_json(self, *, with_summary: bool) -> dict[str, Any]:
        sight = self.sight
        return {
            "prim": sight.lidar.path,
            "sensor": sight.lidar.profile.name,
            "height_m": sight.height_m,
            "tilt_deg": sight.tilt_deg,
            "rays": len(sight.direction),
            "blocked_share": sight.blocked_share,
            "blocked_by": [
                {
                    "prim": part.path,
                    "share": part.share,
                    "bearing_deg": list(part.bearing_deg),
                    "elevation_deg": list(part.elevation_deg),
                }
                for part in sight.parts
            ],
            "nearest_ground_m": sight.nearest_ground_m,
            **(self.summary.as_json() if with_summary else {}),
            "distances": [figures.as_json() for figures in distance_figures(self.objects)],
        }


@dataclass(frozen=True, eq=False)
class RigMaps:
    """The maps of a rig's lidars, each by itself and all together."""

    site: Site  # the robot on its floor
    need: Need  # with its distance filled in
    lidars: tuple[LidarCoverage, ...]  # each lidar's own coverage

    @cached_property
    def ground(self) -> ViewMap:
        """The map of the floor that is in view."""
        return together([lidar.ground for lidar in self.lidars])

    @cached_property
    def objects(self) -> ObjectCoverage:
        """Where the object gets its points."""
        first, *others = (lidar.objects for lidar in self.lidars)
        counters = [counter for objects in (first, *others) for counter in objects.prover.counters]
        return ObjectCoverage(replace(first.prover, counters=counters), self.need) if others else first

    @cached_property
    def verdict(self) -> Verdict | None:
        """None if the need has no field."""
        return None if self.need.field_m is None else Verdict(self.objects, self.need.field_m)

    @property
    def is_planar(self) -> bool:
        """Whether all lidars scan in planes that do not meet the floor on the map."""
        return all(lidar.sight.lidar.profile.is_planar for lidar in self.lidars) and not self.ground.lidars.any()

    @cached_property
    def side(self) -> ViewMap:
        """The upright slice through the first lidar. Its rays are cast when it is first asked for."""
        radius_m, obstacle, sights = self.ground.radius_m, self.need.obstacle, [lidar.sight for lidar in self.lidars]
        tallest_m = max(obstacle.size_m[2], *(sight.height_m for sight in sights))
        height_m = np.clip(0.6 * radius_m, 1.2 * tallest_m, 3 * tallest_m)
        left_m = sights[0].centre_m[1]
        return together([side_view(sight, radius_m, height_m, left_m, obstacle.reflectance) for sight in sights])

    @property
    def summary(self) -> Summary:
        """The shares and the reaches of all lidars together."""
        return Summary.of(self.ground, self.objects)


@dataclass(frozen=True, eq=False)
class Trial:
    """One sensor in one mount, and the figures that the rig has with it."""

    sensor: Profile | None  # None is the lidar's own
    mount: Mount  # in the link's levelled frame, as `upright=True` takes it
    lidar: PlacedLidar
    height_m: float
    tilt_deg: float
    blocked_share: float
    nearest_ground_m: float | None
    summary: Summary  # of the whole rig
    passed: bool | None  # the rig's verdict, if the need has a field
    sourced_merit: tuple[float, ...]  # the rig's share and reaches by the ranges that have a source
    distances: tuple[DistanceFigures, ...]  # of this lidar alone

    @property
    def name(self) -> str:
        """The sensor's name, with the parameters that it was tried with."""
        parameters = self.sensor.recipe.parameters if self.sensor and self.sensor.recipe else {}
        given = ", ".join(f"{name}={value}" for name, value in parameters.items())
        return f"{self.lidar.profile.name} ({given})" if given else self.lidar.profile.name

    @property
    def merit(self) -> tuple[float, ...]:
        """More is better. Ranges without a source only order the trials that are otherwise equal."""
        figures = self.summary
        shares = round(figures.ground_share, 3), -round(self.blocked_share, 3)
        rated = object_merit(figures.object_share, figures.reach, figures.reach_ahead)
        return bool(self.passed), *self.sourced_merit, *rated, *shares, -abs(self.tilt_deg), -self.height_m

    def as_json(self) -> dict[str, Any]:
        return {
            "sensor": self.name,
            "height_m": self.height_m,
            "tilt_deg": self.tilt_deg,
            "position_m": list(self.mount.position_m),
            "rpy_deg": list(self.mount.rpy_deg),
            "range_offset_m": self.lidar.profile.detector.range_offset_m,
            "blocked_share": self.blocked_share,
            "nearest_ground_m": self.nearest_ground_m,
            **self.summary.as_json(),
            "passed": self.passed,
            "distances": [figures.as_json() for figures in self.distances],
        }


def object_merit(share: float, *reaches: SeenStretch | None) -> tuple[float, ...]:
    """The share is rounded down as it is printed, so that a speck of floor does not outweigh the reach."""
    return math.floor(1000 * share), *(reach.to_m if reach else 0 for reach in reaches)
