"""A table with one acquisition a row: line, azimuth, elevation, time, range and intensity, or x, y and z."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ...core.errors import LidarError
from ...core.units import NS_PER
from ..table import HEADER_WITHIN_ROWS, Table, read_table
from ..table_rows import is_number, split_rows
from .fields import HEADINGS, channel_numbers, scan_from_fields, timed, unit_for
from .scans import ReadingNotes, RecordingFacts, RecordingSource, Scan, Scans, from_angles

_ROWS_AT_ONCE = 20_000
_MAX_LINE_CHARACTERS = 10_000
_MAX_SCAN_ROWS = 1_000_000
_SHORTEST_SHOT_NS = 200  # and the longest is a thousand times that, so one unit fits
_NAMES = {**HEADINGS, "scan": ("scan", "frame", "scanid", "frameid")}
_DEG_PER = {"deg": 1, "rad": 180 / math.pi, "mrad": 0.18 / math.pi}
_M_PER = {"m": 1, "cm": 0.01, "mm": 0.001}
_FACTORS = {"azimuth": _DEG_PER, "elevation": _DEG_PER, "range": _M_PER, "x": _M_PER, "y": _M_PER, "z": _M_PER}

Columns = dict[str, Any]


def read_acquisitions(source: RecordingSource, notes: ReadingNotes) -> Scans:
    pending: Columns = {}
    unit_ns = 0.0
    for table in _tables(source, notes):
        if not unit_ns:
            _check_headings(table)
            unit_ns = _time_unit_ns(notes, table)
        columns = _columns(table)
        pending = {name: np.concatenate([pending.get(name, []), column]) for name, column in columns.items()}
        starts = _scan_starts(pending)
        *scans, pending = [
            dict(zip(pending, parts, strict=True))
            for parts in zip(*(np.split(column, starts) for column in pending.values()), strict=True)
        ]
        yield from (_scan(notes, scan_columns, unit_ns) for scan_columns in scans)
    if pending and not notes.is_cut_off:
        yield _scan(notes, pending, unit_ns)


def _tables(source: RecordingSource, notes: ReadingNotes) -> Iterator[Table]:
    """The file in parts, each read below the lines that end with its header."""
    size = source.path.stat().st_size
    with source.path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = iter(lambda: file.readline(_MAX_LINE_CHARACTERS), "")
        top: list[str] = []
        skipped = done_bytes = 0
        while part := list(islice(lines, _ROWS_AT_ONCE)):
            source.progress(done_bytes / size)
            done_bytes += sum(map(len, part))
            rows = split_rows("".join(top + part))
            if len(rows) > 2 and not part[-1].endswith("\n") and _is_cut_off(rows[-1][1], rows[-2][1]):
                rows.pop()
                notes.cut_off()
            if top and (not rows or rows[-1][0] <= len(top)):
                continue
            table = read_table([(line + skipped if line > len(top) else line, cells) for line, cells in rows], _NAMES)
            yield table
            skipped += len(part)
            if not top:
                top = part[: min(table.rows[0][0] - 1, 10 * HEADER_WITHIN_ROWS)]
                skipped -= len(top)


def _is_cut_off(last: list[str], before: list[str]) -> bool:
    return is_number(last[0]) and sum(map(is_number, last)) < sum(map(is_number, before))


def _check_headings(table: Table) -> None:
    if not ({"azimuth", "range"} <= table.index.keys() or {"x", "y"} <= table.index.keys()):
        raise LidarError(
            "It is not a recording in a known format. A table needs a header with azimuth and range, or x and y, "
            "and may add elevation or z, line, time, intensity and scan."
        )
    if "azimuth" in table.index and not table.units["azimuth"] and np.abs(table.column("azimuth")).max() < 6.3:
        raise LidarError("Its azimuths could be degrees or radians; head them 'azimuth (deg)' or 'azimuth (rad)'.")
    if "range" in table.index and not table.units["range"] and np.median(table.column("range")) > 500:
        raise LidarError("Its ranges are too long to be metres; give their unit, as in 'range (mm)'.")


def _time_unit_ns(notes: ReadingNotes, table: Table) -> float:
    if "time" not in table.index:
        return 1
    if units := table.units["time"] & NS_PER.keys():
        return NS_PER[units.pop()]
    steps = np.diff(table.column("time"))
    unit_ns = unit_for(float(np.maximum(steps, 0).mean()) if len(steps) else 0, _SHORTEST_SHOT_NS)
    name = next(name for name, length_ns in NS_PER.items() if length_ns == unit_ns)
    notes.add(f"The time column has no unit; by the pace of the shots it is in {name}.")
    return unit_ns


def _columns(table: Table) -> Columns:
    columns = {}
    for name, position in table.index.items():
        if name in ("range", "intensity"):  # a miss is often left blank, or not a number
            for _, cells in table.rows:
                if position < len(cells) and cells[position].strip().lower() in ("", "nan", "inf"):
                    cells[position] = "0"
        factors = _FACTORS.get(name)
        columns[name] = table.scaled(name, factors, next(iter(factors))) if factors else table.column(name)
    if "cw" in table.units.get("azimuth", ()):
        columns["azimuth"] = -columns["azimuth"]
    return columns


def _scan_starts(columns: Columns) -> Any:
    """Where the scan number changes or, without one, where time or the scan lines start again."""
    count = len(next(iter(columns.values())))
    is_start = np.zeros(count - 1, bool)
    if "scan" in columns:
        is_start = np.diff(columns["scan"]) != 0
    else:
        if "time" in columns:
            is_start = np.diff(columns["time"]) < -np.ptp(columns["time"]) / 2
        if "channel" in columns and 0 < np.count_nonzero(steps := np.diff(columns["channel"])) < count / 5:
            is_start = steps < -np.ptp(columns["channel"]) / 2  # each line is a run of rows
    starts = np.flatnonzero(is_start) + 1
    return starts if len(starts) or count <= _MAX_SCAN_ROWS else [_MAX_SCAN_ROWS]


def _scan(notes: ReadingNotes, columns: Columns, unit_ns: float) -> Scan:
    if "x" in columns and "y" in columns:
        name = "TimeOffsetNs" if "flags" in columns else "time_ns"
        fields = {
            name if key == "time" else key: column * unit_ns if key == "time" else column
            for key, column in columns.items()
        }
        return scan_from_fields(notes, fields, None)
    time_ns, stamp_s = timed(columns.get("time"), unit_ns, None)
    elevation_deg = columns.get("elevation", np.zeros(len(columns["range"])))
    scan = from_angles(columns["azimuth"], elevation_deg, columns["range"], time_ns=time_ns, stamp_s=stamp_s)
    scan = replace(scan, channel=channel_numbers(columns.get("channel")), intensity=columns.get("intensity"))
    is_blank = (columns["range"] == 0) & (columns["azimuth"] == 0) & (elevation_deg == 0)
    if np.count_nonzero(is_blank) > 1:  # a miss without its direction
        return replace(scan[columns["range"] > 0], misses=0)
    return replace(scan, facts=RecordingFacts(lists_misses=scan.misses > 0))
