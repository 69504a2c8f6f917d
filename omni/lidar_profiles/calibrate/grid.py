"""An even grid of rays, as the `raster` kind has. Its shots may fire together, so their directions tell them apart."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import nearest_index
from ..core.beams import Floats, Ints
from ..core.profile import Profile
from ..core.rays import Rays, rays
from ..formats.recordings.scans import Scan
from ..sensors import Spec, build_profile
from ..sensors.raster import RASTER, TOGETHER
from . import limits
from .compare_spinning import check_rate
from .comparison import Comparison, residual_text
from .draft import Draft
from .excerpt import Excerpt, once_an_excerpt
from .firings import shortest_gap
from .lasers import front_turn_deg
from .no_fit import NoFit, TooFew
from .rings import ring_means

_NO_GRID = "its points lie on no even grid, and such a grid only stands in for most real flash and MEMS patterns"
_OTHER_GRID = "The shots lie on another grid: check the model and its settings, or fit the recording."
_SPARSE_LINE = 0.2  # of the usual line's points; a damaged packet's strays are fewer


@dataclass(frozen=True, eq=False)
class GridLines:
    """The columns or the rows that have returns."""

    centres_deg: Floats  # rising
    step_deg: float  # 0 for a single line


@dataclass(frozen=True, eq=False)
class MeasuredGrid:
    columns: GridLines
    rows: GridLines
    scan: Scan  # the fullest scan's points that lie on it
    shots: int  # its crossings that have a return


@once_an_excerpt
def measure_grid(excerpt: Excerpt) -> MeasuredGrid:
    scan = max(excerpt.kept.values(), key=len)
    (columns, column), (rows, row) = map(_lines, scan.angles_deg())
    is_on_grid = (column >= 0) & (row >= 0)
    if is_on_grid.mean() < limits.EXPLAINED_SHARE:
        raise NoFit(_NO_GRID)
    shots = len(np.unique((column * len(rows.centres_deg) + row)[is_on_grid]))
    scan = scan[is_on_grid]
    if np.unique([scan.x, scan.y, scan.z], axis=1).shape[1] > limits.MOST_ECHOES * shots:
        raise NoFit(f"its directions have more than {limits.MOST_ECHOES} returns each, as a list of objects may")
    return MeasuredGrid(columns, rows, scan, shots)


def _lines(angle_deg: Floats) -> tuple[GridLines, Ints]:
    """The evenly spaced angles at which the points crowd, and each point's line, or -1."""
    ordered_deg, reach_deg = np.sort(angle_deg), limits.ON_RAY_DEG / 2
    if len(angle_deg) >= limits.FEWEST_SHOTS:  # among fewer points, a line may have only one
        first, last = np.searchsorted(ordered_deg, [ordered_deg - reach_deg, ordered_deg + reach_deg])
        ordered_deg = ordered_deg[last - first >= _SPARSE_LINE * np.median(last - first)]
    runs = np.split(ordered_deg, np.flatnonzero(np.diff(ordered_deg) > reach_deg) + 1)
    centres_deg, step_deg = np.array([run[len(run) // 2] for run in runs]), 0.0
    if len(runs) > 1:
        gaps_deg = np.diff(centres_deg)
        number = np.append(0, np.cumsum(np.rint(gaps_deg / shortest_gap(gaps_deg))))
        step_deg, first_deg = np.polyfit(number, centres_deg, 1)
        # In a finer grid, points at random would seem to lie on the lines.
        if step_deg < 4 * reach_deg or np.abs(first_deg + step_deg * number - centres_deg).max() > reach_deg:
            raise NoFit(_NO_GRID)
        centres_deg = first_deg + step_deg * number
    line = nearest_index(centres_deg, angle_deg)
    return GridLines(centres_deg, float(step_deg)), np.where(abs(angle_deg - centres_deg[line]) < reach_deg, line, -1)


def _lines_of(fired: Rays) -> list[Floats]:
    return [np.unique(np.round(angle_deg, 4)) for angle_deg in (fired.azimuth_deg, fired.elevation_deg)]


def is_grid(profile: Profile) -> bool:
    """Whether each scan has one ray from the centre through each crossing of evenly spaced columns and rows."""
    fired = rays(profile)
    columns_deg, rows_deg = _lines_of(fired)
    is_even = all(np.allclose(np.diff(lines_deg, 2), 0, atol=1e-3) for lines_deg in (columns_deg, rows_deg))
    is_whole = len(columns_deg) * len(rows_deg) == len(fired)
    return is_even and is_whole and len(profile.states) == 1 and not fired.origin_m.any()


def compare_grid(excerpt: Excerpt, profile: Profile, tolerance_deg: float) -> Comparison:
    grid, fired = measure_grid(excerpt), rays(profile)
    if grid.shots < min(limits.FEWEST_SHOTS, len(fired) / 4):
        raise TooFew(f"a scan has only {grid.shots} shots")
    result = Comparison(profile.name, excerpt.source, unit="row")
    turn_deg = front_turn_deg(excerpt.facts, profile.front_azimuth_deg, None, None)
    columns_deg, rows_deg = _lines_of(fired)
    _check_lines("elevation", grid.rows.centres_deg, grid.rows.step_deg, rows_deg, tolerance_deg, result)
    seen_deg = grid.columns.centres_deg + turn_deg
    _check_lines("azimuth", seen_deg, grid.columns.step_deg, columns_deg, tolerance_deg, result)

    def cells(azimuth_deg: Floats, elevation_deg: Floats) -> Ints:
        return nearest_index(rows_deg, elevation_deg) * len(columns_deg) + nearest_index(columns_deg, azimuth_deg)

    azimuth_deg, elevation_deg = grid.scan.angles_deg()
    angles_deg = {"elevation_deg": elevation_deg, "azimuth_deg": azimuth_deg + turn_deg}
    ray = np.argsort(cells(fired.azimuth_deg, fired.elevation_deg))[cells(azimuth_deg + turn_deg, elevation_deg)]
    row = len(rows_deg) - 1 - nearest_index(rows_deg, elevation_deg)  # from the top, as a raster's channels count
    count = np.bincount(row, minlength=len(rows_deg))
    result.channels = {"channel": np.arange(len(count)), "points": count}
    for name, angle_deg in angles_deg.items():
        seen, expected = np.where(count, ring_means(row, len(count), angle_deg, getattr(fired, name)[ray]), np.nan)
        result.channels |= {name: seen, f"expected_{name}": expected, f"residual_{name}": seen - expected}
    if result.accepted:
        _check_times(grid.scan.time_ns, fired.exact_time_ns[ray], profile.period_ns, result)
    check_rate(excerpt.rate_hz(is_continuous=False), profile, result)
    if result.causes == ["wrong rate"]:
        result.notes.append("If only every nth scan was recorded, the sensor's rate is n times the one found here.")
    seen_size, size = (len(seen_deg), len(grid.rows.centres_deg)), (len(columns_deg), len(rows_deg))
    sizes = [f"{columns} × {rows} lines" for columns, rows in (seen_size, size)]
    result.check("boundary samples", sizes[0], sizes[1], (seen_size == size and result.accepted) or None)
    return result


def _check_lines(
    label: str, seen_deg: Floats, seen_step_deg: float, lines_deg: Floats, tolerance_deg: float, result: Comparison
) -> None:
    step_deg = np.ptp(lines_deg) / max(len(lines_deg) - 1, 1)
    limit_deg = min(tolerance_deg, step_deg / 4 or np.inf)  # any angle lies within half a step of some line
    miss_deg = np.abs(seen_deg - lines_deg[nearest_index(lines_deg, seen_deg)]).max()
    shown = f"{residual_text(miss_deg, '°')} at most"
    result.check(label, shown, f"within {limit_deg:.3g}°", miss_deg <= limit_deg, "wrong model", _OTHER_GRID)
    if step_deg and seen_step_deg:
        # Where only a few lines have returns, those between them may be empty by chance.
        is_same = abs(seen_step_deg / step_deg - 1) <= limits.RATE_TOLERANCE
        passed = is_same or (False if len(seen_deg) > limits.FEWEST_GAPS else None)
        result.check(f"{label} step", f"{seen_step_deg:.4g}°", f"{step_deg:.4g}°", passed, "wrong step", _OTHER_GRID)


def _check_times(time_ns: Floats | None, expected_ns: Floats, period_ns: float, result: Comparison) -> None:
    """A packet may give all its shots one time, so only a larger difference shows another order."""
    if time_ns is None or len(moments_ns := np.unique(time_ns)) == 1:
        return result.check("firing time", "not shown", "", None)
    lag_ns = time_ns - expected_ns
    miss_ns = np.quantile(np.abs(lag_ns - np.median(lag_ns)), limits.EXPLAINED_SHARE)
    doubt_ns = max(limits.OTHER_ORDER_SHARE * period_ns, np.median(np.diff(moments_ns)) * expected_ns.any())
    passed = miss_ns <= limits.TIME_TOLERANCE_NS or (False if miss_ns > doubt_ns else None)
    advice = "The rays are the profile's, but they fire in another order; set `firing`, or fit the recording."
    shown, limit = residual_text(miss_ns, " ns"), f"within {limits.TIME_TOLERANCE_NS} ns"
    return result.check("firing time", shown, limit, passed, "wrong firing order", advice)


def fit_raster(excerpt: Excerpt, like: Spec | None) -> Draft:
    """`like`, if there is one, is a raster too. It gives the parts of the field that have no returns."""
    grid = measure_grid(excerpt)
    if not like:
        is_full = grid.shots == len(grid.columns.centres_deg) * len(grid.rows.centres_deg)
        if grid.shots < limits.FEWEST_SHOTS and not (is_full and len(excerpt.kept) > 1):
            raise TooFew(f"a scan has only {grid.shots} of its shots; record more scans, or give `like=`")
        if grid.columns.step_deg and not grid.rows.step_deg:
            raise NoFit("its one row may be a planar scanner's")
    draft = Draft.start(RASTER.id, like, excerpt.source, like)
    for direction, count, lines in (("horizontal", "columns", grid.columns), ("vertical", "rows", grid.rows)):
        _fit_field(direction, count, lines, draft)
    if rate_hz := excerpt.rate_hz(is_continuous=False):
        draft.measure("rate_hz", round(rate_hz, 3), f"The mean interval between {len(excerpt.stamps_s):,} scans.")
    else:
        draft.keep("rate_hz", "the scans have no stamps", 10.0)
    draft.keep("firing", "the order of a grid's shots is not fitted", TOGETHER)
    if not (result := compare_grid(excerpt, build_profile(draft.spec()), limits.ON_RAY_DEG)).accepted:
        raise NoFit(f"a grid that is centred on +X does not explain it ({', '.join(result.causes)})")
    return draft


def _fit_field(direction: str, count: str, lines: GridLines, draft: Draft) -> None:
    field, step_deg = f"{direction}_fov_deg", lines.step_deg
    known_deg = draft.values[field].value if field in draft.values else 0
    if not step_deg and known_deg:
        raise TooFew(f"only one of its {count} has returns")
    first, last = np.rint(2 * lines.centres_deg[[0, -1]] / (step_deg or np.inf))  # in half steps
    cells = int(max(-first, last)) + 1
    known_cells = known_deg / (step_deg or np.inf)
    if known_cells > cells + 1 and abs(known_cells - round(known_cells)) < limits.OFF_STEP:
        cells = round(known_cells)
        draft.keep(field, f"the outer {count} have no returns")
    elif first != -last and round(known_cells) != cells:
        raise NoFit(f"its {count} do not reach equally far to both sides; give `like=` for the field")
    else:
        draft.measure(field, round(cells * step_deg, 3), f"The {count} with returns, from edge to edge.")
        if not draft.like:
            draft.unseen.append(f"A wider {field}: the scene or a driver's crop may be hiding more {count}.")
    draft.values.pop(f"{direction}_resolution_deg", None)
    draft.measure(count, cells, f"{len(lines.centres_deg)} of them have returns, in steps of {step_deg:.4g}°.")
