"""A fixed grid over a lidar's field of view, so that a pixel means the same direction in every scan."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import LidarError
from .parameter import Parameter
from .profile import Profile
from .rays import aims, angles_of

MOST_PIXELS = 200_000_000  # in the images of all lidars together
_ROWS, _COLUMNS = Parameter("rows", "Rows", int, "", 1), Parameter("columns", "Columns", int, "", 1)
_SCANS_FOR_FIELD = 10  # of a pattern that changes
_WIDEST_GAP_DEG = 10  # between azimuths, in a field that goes all the way round
_EDGE_DEG = 1e-3  # so that rounding does not decide the cell of a ray that lies on an edge


@dataclass(frozen=True)
class ImageField:
    """The angles that a range image spans, in the sensor frame. Rows run down, and columns from left to right."""

    left_deg: float  # an azimuth, counter-clockwise from +X
    width_deg: float
    top_deg: float
    height_deg: float

    @classmethod
    def of(cls, profile: Profile) -> "ImageField":
        """The field of a lidar's rays. If they go all the way round, the device's front is in the middle."""
        scans = _SCANS_FOR_FIELD if profile.model else 1 if profile.rotation else len(profile.states)
        directions = np.hstack([aims(profile, scan * profile.state_step).direction for scan in range(scans)])
        if not directions.size:
            raise LidarError(f"{profile.name} fires no ray inside its window; widen window_deg.")
        azimuth_deg, elevation_deg = angles_of(directions.T)
        top_deg, height_deg = float(elevation_deg.max()), float(np.ptp(elevation_deg))
        around_deg = np.sort(azimuth_deg)
        gaps_deg = np.diff(around_deg, append=around_deg[0] + 360)
        if gaps_deg.max() < _WIDEST_GAP_DEG or (profile.rotation and not profile.rotation.window_deg):
            return cls(profile.front_azimuth_deg + 180, 360, top_deg, height_deg)
        return cls(float(around_deg[gaps_deg.argmax()]), 360 - float(gaps_deg.max()), top_deg, height_deg)

    def cells(self, directions: NDArray[Any], rows: int, columns: int) -> NDArray[np.intp]:
        """The cell of each of … × 3 directions, counted row by row. One outside the field takes the nearest cell."""
        azimuth_deg, elevation_deg = angles_of(directions)
        margin_deg = (360 - self.width_deg) / 2
        across_deg = (self.left_deg - azimuth_deg + _EDGE_DEG + margin_deg) % 360 - margin_deg
        down_deg = self.top_deg - elevation_deg + _EDGE_DEG
        row = down_deg * (rows / self.height_deg if self.height_deg > _EDGE_DEG else 0)
        column = across_deg * (columns / max(self.width_deg, _EDGE_DEG))
        return row.astype(np.intp).clip(0, rows - 1) * columns + column.astype(np.intp).clip(0, columns - 1)


def checked_grid(rows: Any, columns: Any, lidars: int) -> tuple[int, int]:
    rows, columns = _ROWS.parse(rows), _COLUMNS.parse(columns)
    if lidars * rows * columns > MOST_PIXELS:
        raise LidarError(
            f"{lidars:,} images of {rows:,} × {columns:,} have over {MOST_PIXELS:,} cells, which is the limit; "
            "give fewer rows or columns."
        )
    return rows, columns
