"""Coverage as rows of text, for the command line, the pictures and the panel. The first row has the headings."""

import math
from collections.abc import Sequence
from itertools import groupby

from ...core.wording import percent, rounded, short_path
from .figures import DistanceFigures, RigMaps, Summary, Trial, distance_figures
from .sight import SightLines
from .site import Site

Rows = list[tuple[str, ...]]

_PATH_LETTERS = 36
_MOST_PARTS = 5  # of each lidar
_LIDAR_HEADINGS = ("Sensor", "Height", "Tilt", "Blocked", "Nearest ground")
_SUMMARY_HEADINGS = ("Ground seen", "Object seen", "Always seen", "Straight ahead", "By geometry")
_ESTIMATE_MARK = "*"

TRIAL_VERDICTS = {None: "", True: "; passed", False: "; failed"}
MOUNTS_TEXT = (
    "Positions are ahead of and left of the robot's centre, and above the floor. The angles turn the device from level "
    "and facing ahead."
)


def site_text(site: Site) -> str:
    height_m, source = site.floor
    floor = {"given": "the given floor", "stage": "the stage's floor", "implied": "an implied floor"}[source]
    who = f"{short_path(site.body)} stands on" if site.body else "No robot carries the lidars. They are above"
    rest = "The rest of the stage blocks rays too." if site.has_surroundings else "Only the robot blocks rays."
    return f"{who} {floor}, at a height of {rounded(height_m, 3)} m in the stage. {rest}"


def lidar_rows(coverage: RigMaps) -> Rows:
    rows: Rows = [("Lidar", *_LIDAR_HEADINGS, *_SUMMARY_HEADINGS)]
    for lidar in coverage.lidars:
        sight = lidar.sight
        path = short_path(sight.lidar.path, _PATH_LETTERS)
        rows.append((path, *_lidar_cells(sight.lidar.profile.name, sight), *_summary_cells(lidar.summary)))
    if len(coverage.lidars) > 1:
        rows.append(("Together", *[""] * len(_LIDAR_HEADINGS), *_summary_cells(coverage.summary)))
    return rows


def part_rows(coverage: RigMaps) -> Rows:
    """What blocks each lidar. It is empty if nothing does."""
    rows: Rows = []
    for lidar in coverage.lidars:
        name, parts = short_path(lidar.sight.lidar.path, _PATH_LETTERS), lidar.sight.parts
        for part in parts[:_MOST_PARTS]:
            bearings = "all round" if part.bearing_deg == (-180, 180) else _span(part.bearing_deg)
            rows.append(
                (name, part_name(coverage.site, part.path), percent(part.share), bearings, _span(part.elevation_deg))
            )
        if rest := parts[_MOST_PARTS:]:
            rows.append((name, f"{len(rest):,} more", percent(sum(part.share for part in rest)), "", ""))
    return [("Lidar", "Blocked by", "Rays", "Bearing", "Elevation"), *rows] if rows else []


def mount_rows(coverage: RigMaps) -> Rows:
    rows: Rows = [("Lidar", "Sensor", "Ahead, left, up", "Roll, pitch, yaw", "Blocked")]
    for lidar in coverage.lidars:
        sight = lidar.sight
        position = ", ".join(rounded(at_m, 3) for at_m in sight.pose[:3, 3])
        angles = ", ".join(f"{rounded(angle_deg, 1)}°" for angle_deg in sight.rpy_deg)
        rows.append((sight.lidar.path, sight.lidar.profile.name, f"{position} m", angles, _share(sight.blocked_share)))
    return rows


def trial_rows(trials: Sequence[Trial]) -> Rows:
    has_verdict = trials[0].passed is not None
    rows: Rows = [("Rank", *_LIDAR_HEADINGS, *_SUMMARY_HEADINGS, *["Verdict"] * has_verdict)]
    for rank, trial in enumerate(trials, 1):
        verdict = ["passed" if trial.passed else "failed"] * has_verdict
        rows.append((str(rank), *_lidar_cells(trial.name, trial), *_summary_cells(trial.summary), *verdict))
    return rows


def legend_text(rows: Rows) -> str:
    """What the figures of the object mean in a table of lidars or trials."""
    text = "Distances run from the robot's outline. By geometry is Always seen, if the object were bright enough."
    return text + _mark_text(rows)


def distances_text(rows: Rows) -> str:
    """What the entries of a table of distances mean."""
    text = "Each entry has the points that the object is sure to get there, and in brackets its typical points."
    return text + _mark_text(rows) if rows else ""


def lidar_distances(coverage: RigMaps) -> list[tuple[str, Sequence[DistanceFigures]]]:
    """Each lidar's name, with its points at the need's distances."""
    named = [(part_name(coverage.site, lidar.sight.lidar.path), lidar.objects) for lidar in coverage.lidars]
    named += [("Together", coverage.objects)] * (len(named) > 1)
    return [(name, distance_figures(objects)) for name, objects in named]


def trial_distances(trials: Sequence[Trial]) -> list[tuple[str, Sequence[DistanceFigures]]]:
    """Each sensor's name, with its points at the need's distances from its best mount."""
    return [(trial.name, trial.distances) for trial in best_of_each_sensor(trials)]


def distance_rows(named: Sequence[tuple[str, Sequence[DistanceFigures]]]) -> Rows:
    """It is empty if the need has no distances."""
    rows: Rows = [("Points of", "By", *(f"{figures.distance_m:g} m" for figures in named[0][1]))]
    for name, distances in named:
        rated = ("{:,} ({:,})".format(*at.rated) + _ESTIMATE_MARK * at.rests_on_estimate for at in distances)
        rows += [(name, "rating", *rated), ("", "geometry", *("{:,} ({:,})".format(*at.geometric) for at in distances))]
    return rows if named[0][1] else []


def best_of_each_sensor(trials: Sequence[Trial]) -> list[Trial]:
    """In the order of their ranks."""
    return sorted({trial.sensor: trial for trial in reversed(trials)}.values(), key=trials.index)


def trial_text(trial: Trial) -> str:
    height, tilt = rounded(trial.height_m, 3), rounded(trial.tilt_deg, 1)
    return f"{trial.name} at {height} m, " + ("level" if tilt == "0" else f"tilted {tilt}°")


def ground_text(coverage: RigMaps) -> str:
    ground, within = coverage.ground, f"Within {coverage.need.within_m:g} m of the outline"
    overlap = f", and {seen_text(ground.overlap_share)} is seen twice or more" if len(coverage.lidars) > 1 else ""
    return f"{within}, {ground.blind_area_m2:,.1f} m² of the floor is blind{overlap}."


def object_text(summary: Summary) -> str:
    always = f"always {summary.reach}" if summary.reach else "nowhere always"
    return f"{seen_text(summary.object_share)} seen; {always}" + " (estimate)" * summary.rests_on_estimate


def seen_text(share: float) -> str:
    """A share that is seen is rounded down."""
    return _share(math.floor(1000 * share + 1e-9) / 1000 or share)


def part_name(site: Site, path: str) -> str:
    """Converters often give a link's mesh the link's own name, which need not be said twice."""
    names = (name for name, _ in groupby(path.removeprefix(f"{site.body}/").split("/")))
    return short_path("/".join(names), _PATH_LETTERS)


def _mark_text(rows: Rows) -> str:
    has_mark = any(cell.endswith(_ESTIMATE_MARK) for row in rows for cell in row)
    return f" A figure with {_ESTIMATE_MARK} rests on a range that has no source." * has_mark


def _lidar_cells(sensor: str, figures: SightLines | Trial) -> tuple[str, ...]:
    nearest_m = figures.nearest_ground_m
    height, tilt = f"{rounded(figures.height_m, 3)} m", f"{rounded(figures.tilt_deg, 1)}°"
    return sensor, height, tilt, _share(figures.blocked_share), "none" if nearest_m is None else f"{nearest_m:.2f} m"


def _summary_cells(summary: Summary) -> tuple[str, ...]:
    *reaches, geometric = (str(r or "nowhere") for r in (summary.reach, summary.reach_ahead, summary.geometric_reach))
    rated = (cell + _ESTIMATE_MARK * summary.rests_on_estimate for cell in (seen_text(summary.object_share), *reaches))
    return seen_text(summary.ground_share), *rated, geometric


def _share(share: float) -> str:
    return percent(share) if share else "0%"


def _span(ends_deg: tuple[float, float]) -> str:
    return " to ".join(dict.fromkeys(f"{round(end_deg)}°" for end_deg in ends_deg))
