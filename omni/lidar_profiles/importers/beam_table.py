"""Tables with a row for each laser: Hesai's angle files, RoboSense's angle.csv, and those typed from a datasheet."""

import re

import numpy as np

from ..core.beams import Floats, Ints
from ..core.errors import LidarError
from ..core.units import METRES_PER, NS_PER
from ..formats.table import Table, heading
from .calibration import Calibration, Firetimes, FiringSequence, channel_order, check_channel_count

HEADINGS = {
    "channel": ("channel", "laserid", "laser", "ch", "id", "ring", "beam", "channelid", "beamid", "channelno"),
    "elevation": (
        *("elevation", "elevationangle", "elev", "el", "altitude", "altitudeangle", "beamaltitudeangles"),
        *("vertical", "verticalangle", "vertangle", "verticalangleelevation"),
    ),
    "azimuth": (
        *("azimuth", "azimuthangle", "azimuthoffset", "azim", "az", "beamazimuthangles", "horizontal"),
        *("horizontalangle", "horizangle", "horizontalangleoffset", "horizontalangleoffsetazimuth"),
    ),
    "time": ("time", "firetime", "firingtime", "firetimes", "timeoffset", "firingtimeoffset", "firingoffset", "delay"),
    "vertical offset": ("verticaloffset", "vertoffset", "verticalcorrection"),
    "horizontal offset": ("horizontaloffset", "horizoffset", "horoffset"),
}
DEGREES = {"deg": 1.0, "rad": 180 / np.pi, "mrad": 0.18 / np.pi}
_NANOSECONDS = {unit: NS_PER[unit] for unit in ("us", "ns", "ms", "s")}  # a message suggests the first
_METRES = {unit: METRES_PER[unit] for unit in ("mm", "cm", "m")}
_OTHER_AZIMUTH = re.compile("(^az|azim|horiz|yaw|rotcorr)(?!.*(res|step|fov|field|diverg))")
_NAMES = "Name the columns in a header, such as: elevation_deg, azimuth_deg, time_us."


def read_beam_table(table: Table) -> Calibration | Firetimes:
    if not table.index:
        return _robosense(table)
    if "elevation" not in table.index and table.index.keys() != {"channel", "time"}:
        raise LidarError(f"It has no column of elevations. {_NAMES}")
    check_channel_count(len(table.rows))
    order = _order(table)
    if "elevation" not in table.index:
        channel = np.arange(len(order))
        return Firetimes("Imported firing times", (FiringSequence(0 * channel, channel, _times(table)[order]),))

    found = Calibration("Imported beam table", azimuth_sign_known=False)
    if table.index.keys() == {"channel", "elevation", "azimuth"} and not table.units["azimuth"]:
        found.source, found.vendors = "Imported angle table", ("Hesai", "RoboSense")
    found.add("elevation_deg", _elevations(table)[order], "The table's elevations.")
    if "azimuth" in table.index:
        azimuth_deg = _within(table, table.index["azimuth"], table.scaled("azimuth", DEGREES, "deg"), 360)[order]
        stated = table.units["azimuth"] & {"cw", "ccw"}
        found.azimuth_sign_known = bool(stated)
        sense = "clockwise" if "cw" in stated else "counter-clockwise"
        found.add("azimuth_deg", 0 - azimuth_deg if "cw" in stated else azimuth_deg, f"The table's offsets, {sense}.")
    else:
        _check_no_azimuths(table)
    if "time" in table.index:
        found.add("time_ns", _times(table)[order], "The table's firing times.")
    for name in ("vertical offset", "horizontal offset"):
        if name in table.index:
            found.add(f"{name.replace(' ', '_')}_m", table.scaled(name, _METRES)[order], f"The table's {name}s.")
    return found


def _robosense(table: Table) -> Calibration:
    """No header: elevation, then perhaps azimuth and ring, in channel order."""
    if not table.rows or table.header:
        raise LidarError(
            "It is no Velodyne, Ouster, Hesai, RoboSense, Livox or Isaac Sim file, and no table with a column of "
            f"elevations. {_NAMES}"
        )
    check_channel_count(len(table.rows))
    columns = [
        table.numbers(position) for position, cell in enumerate(table.rows[0][1][:4]) if cell.strip() or not position
    ]
    counts = len(columns) > 1 and len(table.rows) > 1 and (np.diff(columns[0]) == 1).all() and columns[0][0] in (0, 1)
    has_rings = len(columns) == 3 and (np.diff(np.sort(columns[2])) == 1).all()
    split_decimals = (
        len(columns) == 2 and not (np.array(columns) % 1).any() and 0 <= columns[1].min() < columns[1].max()
    )
    if counts or split_decimals or len(columns) > (3 if has_rings else 2):
        raise LidarError(f"It has no header, and its columns are not RoboSense's elevation and azimuth. {_NAMES}")
    found = Calibration("Imported RoboSense angle table", vendors=("RoboSense",), azimuth_sign_known=False)
    found.add("elevation_deg", _within(table, 0, columns[0], 90), "The table's first column.")
    if len(columns) > 1:
        found.add("azimuth_deg", _within(table, 1, columns[1], 360), "The table's second column.")
    return found


def _check_no_azimuths(table: Table) -> None:
    """Passing over a unit's azimuths would put the model's in their place."""
    for position, cell in enumerate(table.header):
        if position not in table.index.values() and _OTHER_AZIMUTH.search(heading(cell)[0]):
            raise LidarError(
                f"The column '{table.title(position)}' may hold azimuth offsets. Name it azimuth_cw (as Hesai, Ouster "
                "and RoboSense count) or azimuth_ccw, or delete it."
            )


def _order(table: Table) -> Ints:
    if "channel" not in table.index:
        return np.arange(len(table.rows))
    return channel_order(table.column("channel"), table.title(table.index["channel"]))


def _elevations(table: Table) -> Floats:
    elevation_deg = table.scaled("elevation", DEGREES, "deg")
    if not table.units["elevation"] and len(elevation_deg) >= 8 and 0 < np.abs(elevation_deg).max() < np.pi / 2:
        raise LidarError(
            f"Its elevations stay within {np.abs(elevation_deg).max():g}, so they may be radians; "
            "name the column elevation_deg or elevation_rad."
        )
    return _within(table, table.index["elevation"], elevation_deg, 90)


def _times(table: Table) -> Floats:
    time_ns = table.scaled("time", _NANOSECONDS)
    if np.abs(time_ns).max() < 1000 and (fractions := np.abs(time_ns - np.rint(time_ns)) > 1e-6).any():
        raise table.error(int(fractions.argmax()), table.index["time"], "check its unit, and drop thousands separators")
    return np.round(time_ns, 3)


def _within(table: Table, position: int, angle_deg: Floats, limit_deg: float) -> Floats:
    if (beyond := np.abs(angle_deg) > limit_deg).any():
        raise table.error(int(beyond.argmax()), position, f"it must lie within ±{limit_deg}°")
    return angle_deg
