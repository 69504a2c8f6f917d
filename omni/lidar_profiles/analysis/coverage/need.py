"""What the lidars are asked to see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.errors import LidarError
from ...core.parameter import Parameter
from ...core.wording import counted
from .obstacle import REFLECTANCE, Obstacle, as_obstacle

MOST_DISTANCE_M = 1000
_MOST_DISTANCES = 20

POINTS = Parameter("points", "Points", int, "", 1, 1_000_000, help="The least that count as seeing the object.")
WITHIN = Parameter("within_m", "Within", float, "m", 0.1, MOST_DISTANCE_M, help="How far from the outline to map.")
FIELD = Parameter(
    "field_m", "Field", float, "m", 0.1, MOST_DISTANCE_M, help="A verdict covers this distance from the outline."
)
DISTANCES = Parameter("distances_m", "Distances", tuple, "m", 0.1, MOST_DISTANCE_M)
SECTOR = Parameter("sector_deg", "Sector", tuple, "°", -360, 360, help="Two bearings, counter-clockwise from ahead.")
TIME = Parameter("time_s", "Time", float, "s", 0.001, 60, help="How long a non-repeating pattern collects points.")


@dataclass(frozen=True, init=False)
class Need:
    """What the lidars have to see: an object, the points on it that count as seeing it, and where.

    Distances run from the robot's outline to the middle of the object.
    """

    obstacle: Obstacle  # the object's shape, size and reflectance
    points: int  # the fewest that count as seeing it
    within_m: float | None  # of the maps and shares; None: the field, or else by the robot's size
    field_m: float | None  # of the verdict; None: there is no verdict
    distances_m: tuple[float, ...]  # at which to count the points
    sector_deg: tuple[float, ...] | None  # None: all round
    time_s: float | None  # None: one scan

    def __init__(
        self,
        obstacle: Obstacle | Sequence[float] | str = "person",
        *,
        reflectance: float | str | None = None,
        points: int | str = 5,
        within_m: float | str | None = None,
        field_m: float | str | None = None,
        distances_m: Sequence[float] | str = (),
        sector_deg: Sequence[float] | str | None = None,
        time_s: float | str | None = None,
    ) -> None:
        """`obstacle` is a name such as "leg", a box's length, width and height, or a cylinder such as "upright:0.1,1".

        Any number may be given as text.
        """
        found = as_obstacle(obstacle)
        values = {
            "obstacle": found if reflectance is None else replace(found, reflectance=REFLECTANCE.parse(reflectance)),
            "points": POINTS.parse(points),
            "within_m": None if within_m is None else WITHIN.parse(within_m),
            "field_m": None if field_m is None else FIELD.parse(field_m),
            "distances_m": _distances_m(distances_m),
            "sector_deg": None if sector_deg is None else _sector_deg(sector_deg),
            "time_s": None if time_s is None else TIME.parse(time_s),
        }
        vars(self).update(values)

    @property
    def directions(self) -> str:
        return "all round" if self.sector_deg is None else "from {:g}° to {:g}°".format(*self.sector_deg)

    def __str__(self) -> str:
        article = "an" if self.obstacle.name[:1] in "aeiou" else "a"
        time = "in one scan" if self.time_s is None else f"in {self.time_s:g} s"
        within = "" if self.within_m is None else f" within {self.within_m:g} m of the outline"
        return f"{counted(self.points, 'point')} {time} on {article} {self.obstacle}, {self.directions}{within}"

    def as_json(self) -> dict[str, Any]:
        return {
            "object": self.obstacle.name,
            "shape": self.obstacle.shape,
            "size_m": list(self.obstacle.size_m),
            "reflectance": self.obstacle.reflectance,
            "points": self.points,
            "within_m": self.within_m,
            "sector_deg": self.sector_deg and list(self.sector_deg),
            "time_s": self.time_s,
        }


def _distances_m(given: Sequence[float] | str) -> tuple[float, ...]:
    if len(distances_m := sorted(set(DISTANCES.parse(given)))) > _MOST_DISTANCES:
        raise LidarError(f"`distances_m=` has {len(distances_m):,} distances; give at most {_MOST_DISTANCES}.")
    return tuple(distances_m)


def _sector_deg(given: Sequence[float] | str) -> tuple[float, ...]:
    sector_deg = SECTOR.parse(given)
    if len(sector_deg) != 2 or not 1 <= sector_deg[1] - sector_deg[0] <= 360:
        raise LidarError(
            f"sector_deg is {given!r}; give a bearing and one that is 1° to 360° further counter-clockwise, such as "
            "-60,60 for the front or 120,240 for the back."
        )
    return sector_deg
