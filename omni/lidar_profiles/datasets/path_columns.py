"""Which column of a path's table is which: by what the user says, by its header, or as a standard layout has it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

from ..core.errors import LidarError, suggest
from ..core.wording import brief
from ..formats.table import HEADER_WITHIN_ROWS, Table, heading, read_table
from ..formats.table_rows import Row, is_number, split_rows

QUATERNION, ANGLES = ("qx", "qy", "qz", "qw"), ("roll", "pitch", "yaw")
MATRIX = tuple(f"m{row}{column}" for row in range(3) for column in range(4))
_LAYOUTS = {
    "tum": ("t", "x", "y", "z", *QUATERNION),
    "euroc": ("t [ns]", "x", "y", "z", "qw", "qx", "qy", "qz", *"-" * 9),
    "kitti": MATRIX,
}
_BY_COUNT = {len(layout): layout for layout in (("x", "y"), ("x", "y", "z"), *_LAYOUTS.values())}
_SAY_WHICH = 'Name them with `columns=`, such as "t[s],x[m],y[m],-,yaw[deg]", where - passes over a column.'
_OTHER_UNITS = {"mm", "cm", "km", "ft", "ms"}
_COMMENT_MARK = re.compile(r'[\s"]*(#+|//|%)')  # a spreadsheet may put it in quotes


def _spellings(stems: Iterable[str], axis: str) -> list[str]:
    """As `heading` folds them. The scopes are those of ROS messages, as rostopic and others export them."""
    scopes = map("".join, product(("", "field"), ("", "pose", "posepose", "transform")))
    return [name for scope, stem in product(scopes, stems) for name in (scope + stem + axis, scope + axis + stem)]


_PLACES = ("", "t", "p", "pos", "position", "trans", "translation", "loc", "location", "prsr")  # the last is EuRoC's
_TURNS = ("q", "quat", "quaternion", "ori", "orient", "orientation", "rot", "rotation", "qrs")
_NAMES = {
    "t": ["t", "time", "timestamp", "stamp", "ts"],
    **{axis: _spellings(_PLACES, axis) for axis in "xyz"},
    **{name: _spellings(_TURNS, name[1]) for name in QUATERNION},
    "roll": ["roll"],
    "pitch": ["pitch"],
    "yaw": ["yaw", "heading", "theta"],
    **{name: [name] for name in MATRIX},
}
_KNOWN = {spelling for spellings in _NAMES.values() for spelling in spellings}
# These are not read, but they show that a comment is a header.
_UNREAD = {"lat", "latitude", "lon", "long", "longitude", "alt", "altitude", "east", "north", "up"}
_INDEXES = {"", "i", "n", "no", "nr", "id", "idx", "index", "unnamed0", "seq", "frame", "row", "waypoint", "wp"}


def read_columns(text: str, columns: str | Sequence[str] | None) -> Table:
    """The table, with a name for each column that may bear on the path."""
    lines = text.splitlines()
    # A comment after a row's numbers is no cell, and a tab after a comma is no separator.
    bare = (re.sub(r"(?<=\d)\s+#\s.*", "", line) if "#" in line[1:] else line for line in lines)
    rows = split_rows("\n".join(bare).replace(",\t", ", "))
    if not (numbered := [line for line, cells in rows[: 2 * HEADER_WITHIN_ROWS] if _is_data(cells)]):
        raise LidarError("it has 0 rows of numbers, and needs two or more. Write each number plainly, as in -1.5.")
    if columns is not None:
        return _named(rows, _given_headings(columns), "`columns=`")
    above = [line for line in lines[: numbered[0] - 1] if line.strip()]
    uncommented = [row for row in rows if not row[1][0].startswith("#")]
    table = read_table(uncommented, _NAMES)
    if not table.index or len(table.header) == 1:
        table = _without_header(table, uncommented, above)
    if not any(table.units.values()) and (
        units := {unit for line in above for unit in heading(line)[1]} & _OTHER_UNITS
    ):
        raise LidarError(f"the text above its rows speaks of {min(units)}, and no column has a unit. {_SAY_WHICH}")
    _require_all_named(table)
    return table


def _is_data(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) >= max(2, sum(map(bool, cells)) / 2) or all(map(is_number, cells))


def _without_header(table: Table, rows: list[Row], above: list[str]) -> Table:
    """A comment may name the columns. Otherwise only their number tells a standard layout."""
    for line in reversed(above):
        words = _comment_headings(line)
        if _COMMENT_MARK.match(line) and sum(heading(word)[0] in _KNOWN | _UNREAD for word in words) >= 2:
            # Some programs always name the covariances, also in a file that has none.
            pose = words[: len(_LAYOUTS["tum"])]
            if _width(rows) == len(_LAYOUTS["tum"]) and all(heading(word)[0] in _KNOWN for word in pose):
                words = pose
            return _named(rows, words, f"the comment '{brief(line, 80)}'")
    if table.header:
        raise LidarError(f"its columns are '{brief(', '.join(table.header), 80)}', which are not known. {_SAY_WHICH}")
    body = table.rows or [row for row in rows if _is_data(row[1])]
    numeric = _with_numbers(body, range(max(len(cells) for _, cells in body)))
    if not (layout := _BY_COUNT.get(len(numeric))):
        raise LidarError(
            f"it has {len(numeric)} columns and no header, so it is not TUM (8), KITTI (12), EuRoC (17) or waypoints "
            f"(2 or 3). {_SAY_WHICH}"
        )
    headings = dict(zip(numeric, layout, strict=True))
    named = _named(table.rows or rows, [headings.get(position, "-") for position in range(numeric[-1] + 1)], "line 1")
    return replace(named, notes=table.notes)


def _width(rows: list[Row]) -> int:
    return next(sum(map(bool, cells)) for _, cells in rows if _is_data(cells))


def _comment_headings(line: str) -> list[str]:
    """From a line such as "# format: t [s] x y z"."""
    text = _COMMENT_MARK.sub("", line, count=1).rpartition(":")[2].replace('"', "").strip()
    return re.split(r"\s*[,;|\t]\s*" if re.search(r"[,;|\t]", text) else r"\s+(?![\s(\[])(?![^[(]*[\])])", text)


def _given_headings(columns: str | Sequence[str]) -> Sequence[str]:
    if isinstance(columns, str) and columns.lower() in _LAYOUTS:
        return _LAYOUTS[columns.lower()]
    headings = _comment_headings(f"#{columns}") if isinstance(columns, str) else list(map(str, columns))
    for word in headings:
        if word != "-" and heading(word)[0] not in _KNOWN:
            raise LidarError(f"`columns=` names {word!r}. {suggest(word, ['-', *_LAYOUTS['tum'], *ANGLES, *_LAYOUTS])}")
    return headings


def _named(rows: list[Row], headings: Sequence[str], source: str) -> Table:
    """These headings take the place of the file's own, whose units still count where they give none."""
    start = next(number for number, (_, cells) in enumerate(rows) if _is_data(cells))
    line, first = rows[start]
    while start and len(above := rows[start - 1][1]) == len(first) and any(map(is_number, above)):
        start -= 1  # a row with a mistyped cell
    width = max(position + 1 for position, cell in enumerate(first) if is_number(cell) or position < len(headings))
    if width != len(headings):
        raise LidarError(f"{source} names {len(headings)} columns, and line {line} has {width}. {_SAY_WHICH}")
    own = [cells for _, cells in rows[:start] if len(cells) == len(first)]
    header = [
        word if word == "-" or heading(word)[1] else " ".join([word, *{u for row in own for u in heading(row[at])[1]}])
        for at, word in enumerate(headings)
    ]
    table = read_table([(line, [*header, *"-" * (len(first) - width)]), *rows[start:]], _NAMES)
    if not table.index:
        raise LidarError(f"{source} names no x and no y. {_SAY_WHICH}")
    return replace(table, notes=[note for note in table.notes if not note.startswith("Columns")])


def _require_all_named(table: Table) -> None:
    """An index and text are passed over, and so is all beside a whole pose. Other numbers may be a part of the pose."""
    is_whole = {"t", "x", "y", "z"} <= table.index.keys() and any(
        table.index.keys() >= set(names) for names in (QUATERNION, ANGLES)
    )
    others = [position for position in range(len(table.header)) if position not in table.index.values()]
    unknown = [at for at in _with_numbers(table.rows, others) if heading(table.header[at])[0] not in _INDEXES]
    if unknown and not is_whole:
        raise LidarError(f"its column '{table.title(unknown[0])}' is not known. {_SAY_WHICH}")


def _with_numbers(rows: list[Row], positions: Iterable[int]) -> list[int]:
    return [at for at in positions if any(is_number(cells[at]) for _, cells in rows[:1000] if at < len(cells))]
