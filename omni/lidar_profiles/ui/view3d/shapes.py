"""The lines and faces of the 3D view, as arrays."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from ...analysis.coverage.field import field_of_view
from ...core.beams import Floats
from ...core.profile import Profile
from ...core.rays import directions_at
from ..host import Line

# Colours are 0xAABBGGRR.
FIELD_COLOUR, FRONT_COLOUR, RING_COLOUR = 0xE0FFE08C, 0xFF5A5AFF, 0xFF4A4440
_RIB_COLOUR = 0x70FFE08C
_RIBS, _RIB_POINTS, _RING_POINTS = 8, 10, 73
_MOST_RINGS = 8
_ARROW = np.array([[0, 0, 0], [1.25, 0, 0], [1.1, 0.06, 0], [1.1, -0.06, 0], [1.25, 0, 0]])


@lru_cache(maxsize=2)
def field_lines(profile: Profile) -> tuple[Line, ...]:
    """In the sensor frame: the field of view on a sphere of radius 1, and an arrow to the device's front."""
    field = field_of_view(profile)
    lines = [Line(edge, FIELD_COLOUR, 1.5) for edge in field.edges]
    is_all_round = np.ptp(field.azimuth_deg) >= 360
    ribs = np.linspace(0, len(field.azimuth_deg) - 1, _RIBS + 1 if is_all_round else 2).round().astype(int)
    for rib in ribs[:-1] if is_all_round else ribs:
        arc = directions_at(field.azimuth_deg[rib], np.linspace(field.low_deg[rib], field.high_deg[rib], _RIB_POINTS))
        lines.append(Line(np.pad(arc, ((1, 1), (0, 0))), _RIB_COLOUR if is_all_round else FIELD_COLOUR))
    ahead, left = directions_at(profile.front_azimuth_deg + np.array([0, 90]), 0)
    return (*lines, Line(_ARROW[:, :2] @ np.array([ahead, left]), FRONT_COLOUR, 2.0))


def ring_step_m(radius_m: float) -> float:
    decade_m = 10.0 ** math.floor(math.log10(radius_m / _MOST_RINGS))
    return next(decade_m * factor for factor in (1, 2, 5, 10) if decade_m * factor * _MOST_RINGS >= radius_m)


def ring_lines(radius_m: float) -> list[Line]:
    circle, step_m = directions_at(np.linspace(0, 360, _RING_POINTS), 0), ring_step_m(radius_m)
    return [Line(circle * step_m * ring, RING_COLOUR) for ring in range(1, int(radius_m / step_m + 1e-6) + 1)]


def cell_quads(is_set: np.ndarray, ahead_m: Floats, across_m: Floats) -> Floats:
    """N × 4 × 3: one rectangle on the floor for each run of square cells in a map's row."""
    changes = np.diff(is_set, axis=1, prepend=False, append=False)
    rows, columns = np.nonzero(changes)
    cell_m = ahead_m[1] - ahead_m[0]
    back_m = ahead_m[0] + (rows[::2] - 0.5) * cell_m
    right_m, left_m = (across_m[0] + (cells - 0.5) * cell_m for cells in (columns[::2], columns[1::2]))
    front_m, floor_m = back_m + cell_m, np.zeros(len(back_m))
    corners = (back_m, right_m), (front_m, right_m), (front_m, left_m), (back_m, left_m)
    return np.stack([np.column_stack([*corner, floor_m]) for corner in corners], axis=1)
