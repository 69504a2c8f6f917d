"""Other sensors, heights and tilts for one lidar of a rig, ranked for a need."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Sdf, Usd

from ...api.remount import drop_housing_offset, level_mount, remount_lidar
from ...api.resolve import SensorArgument, load_profile
from ...core.errors import LidarError
from ...core.parameter import Parameter
from ...core.profile import Profile
from ...robot.body import mark_as_robot
from ...robot.housing import possible_housings
from ...robot.mount import Mount
from ...robot.robot import robot_of
from ...scan import Scene
from ...usd.edits import Edit
from ...usd.stages import StageArgument, as_stage
from .figures import Trial, distance_figures, object_merit
from .need import Need
from .picture import pictured_trials, ranking_sheet
from .report import save_result
from .result import Coverage, lidar_coverage, rig_coverage, with_distance
from .rig import PlacedLidar, Rig, placed_lidar, read_rig

MOST_TRIALS = 1000
HEIGHTS = Parameter("heights_m", "Heights", tuple, "m", 0.001, 1000, help="Of the lidar, above the floor.")
TILTS = Parameter("tilts_deg", "Tilts", tuple, "°", -90, 90, help="Of the lidar's front, below the horizon.")
_VALUES_IN_BOUNDS = 7
_MOST_KEPT_RAYS = 500_000  # the maps of a larger pattern take too much memory to keep several

Values = Sequence[float] | str  # text is a list such as "0.2,0.3", or bounds: "LOW:HIGH" or "LOW:HIGH:STEP"


@dataclass(frozen=True, eq=False)
class MountSearch:
    """The rig's first lidar is varied, on a copy of it and of what may house it. The user's stage is left alone."""

    rig: Rig
    robot: Usd.Stage
    sensors: tuple[Profile | None, ...]  # None is the lidar's own
    heights_m: tuple[float, ...]  # empty: as it is mounted
    tilts_deg: tuple[float, ...]

    def __len__(self) -> int:
        return len(self.sensors) * max(len(self.heights_m), 1) * max(len(self.tilts_deg), 1)


@dataclass(frozen=True, eq=False)
class Ranking:
    """The sensors and mounts that `rank_mounts` tried, the best first, and the coverage at present."""

    present: Coverage  # of the rig as it is
    trials: tuple[Trial, ...]  # the best first
    _kept: Mapping[Trial, Coverage] = field(default_factory=dict, repr=False)

    @property
    def best(self) -> Trial:
        """The first of the trials."""
        return self.trials[0]

    def coverage(self, trial: Trial) -> Coverage:
        """The rig's maps with this trial. A ranking keeps those of a few good trials, and works out others again."""
        return self._kept.get(trial) or _with_lidar(self.present, trial.lidar)

    @cached_property
    def with_best(self) -> Coverage:
        return self.coverage(self.best)

    def as_json(self) -> dict[str, Any]:
        """Its `field` is the verdict with the best trial."""
        verdict = self.with_best.verdict and self.with_best.verdict.as_json()
        return self.present.as_json() | {"field": verdict, "trials": [trial.as_json() for trial in self.trials]}

    def save(self, file: str | Path, *, command: str = "", notes: Sequence[str] = ()) -> None:
        """Draw the best trials side by side. An .html file is a report on the best, with the command and the notes."""
        sheet = partial(ranking_sheet, self.trials, lambda t: self.with_best if t is self.best else self.coverage(t))
        save_result(file, self.with_best, sheet, self.trials, command=command, notes=notes)


def rank_mounts(
    stage: StageArgument | Scene,
    lidars: Sequence[str] | str = (),
    need: Need | None = None,
    *,
    sensors: Sequence[SensorArgument] = (),
    heights_m: Values = (),
    tilts_deg: Values = (),
    **options: Any,
) -> Ranking:
    """Try the first of `lidars` as it is and as each of `sensors`, at each height and tilt. The others stay.

    `options` are those of `read_rig`.
    """
    stage = stage if isinstance(stage, Scene) else as_stage(stage)
    rig = read_rig(stage, lidars, **options)
    if not lidars:
        require_one_lidar(rig)
    usd_stage = stage.stage if isinstance(stage, Scene) else stage
    return rank_trials(read_search(usd_stage, rig, sensors, heights_m, tilts_deg), need)


def require_one_lidar(rig: Rig) -> None:
    """Where the user has named none, it must be clear which to vary."""
    if len(rig.lidars) > 1:
        paths = ", ".join(lidar.path for lidar in rig.lidars[:10])
        raise LidarError(
            f"The rig has {len(rig.lidars)} lidars: {paths}. With `lidars=`, name the one to vary, and then each "
            "that is to help it."
        )


def read_search(
    stage: StageArgument,
    rig: Rig,
    sensors: Sequence[SensorArgument] = (),
    heights_m: Values = (),
    tilts_deg: Values = (),
    *,
    pause: Callable[[], None] = lambda: None,
) -> MountSearch:
    """The part of `rank_mounts` that reads the stage. It calls `pause` where an application may draw a frame."""
    profiles = [load_profile(sensor) for sensor in (sensors if isinstance(sensors, list | tuple) else [sensors])]
    stage, path = as_stage(stage), Sdf.Path(rig.lidars[0].path)
    walls = possible_housings(stage.GetPrimAtPath(path), [rig.lidars[0].profile, *profiles])
    mask = Usd.StagePopulationMask([path, *walls])
    masked = Usd.Stage.OpenMasked(stage.GetRootLayer(), stage.GetSessionLayer(), stage.GetPathResolverContext(), mask)
    masked.MuteAndUnmuteLayers(stage.GetMutedLayers(), [])
    masked.SetLoadRules(stage.GetLoadRules())
    pause()
    flattened = masked.Flatten()
    pause()
    robot = Usd.Stage.Open(flattened)
    if body := robot_of(stage.GetPrimAtPath(path)).prim:
        mark_as_robot(robot.GetPrimAtPath(body))
    search = MountSearch(rig, robot, (None, *profiles), _values(HEIGHTS, heights_m), _values(TILTS, tilts_deg))
    if len(search) > MOST_TRIALS:
        raise LidarError(f"That is {len(search):,} trials, and the limit is {MOST_TRIALS:,}. Take larger steps.")
    return search


def rank_trials(
    search: MountSearch, need: Need | None = None, progress: Callable[[float], object] = lambda _: None
) -> Ranking:
    """Mount each trial on the search's copy of the robot, and rank them. It may run on any thread."""
    site, path = search.rig.site, search.rig.lidars[0].path
    heights_m = [site.height_of(lidar.pose) for lidar in search.rig.lidars]
    need = with_distance(need or Need(), site, max(*heights_m, *search.heights_m, 0))
    present = rig_coverage(search.rig, need)
    drop_housing_offset(search.robot.GetPrimAtPath(path))  # or else each trial would look for it again
    now = level_mount(search.robot.GetPrimAtPath(path))
    (ahead_m, left_m, up_m), (roll_deg, pitch_deg, yaw_deg) = now.position_m, now.rpy_deg
    trials: list[Trial] = []
    kept: dict[Trial, Coverage] = {}
    for sensor, height_m, tilt_deg in product(
        search.sensors, search.heights_m or heights_m[:1], search.tilts_deg or [pitch_deg]
    ):
        progress(len(trials) / len(search))
        mount = Mount((ahead_m, left_m, round(up_m + height_m - heights_m[0], 9)), (roll_deg, tilt_deg, yaw_deg))
        edit = _mount_trial(search.robot, path, sensor, mount)
        try:
            lidar = placed_lidar(search.robot.GetPrimAtPath(path))
        finally:
            edit.undo()
        is_present = sensor is None and _is_same(lidar, search.rig.lidars[0])
        coverage = present if is_present else _with_lidar(present, lidar)
        trials.append(_trial(sensor, mount, coverage, height_m, tilt_deg))
        if len(coverage.lidars[0].sight.direction) <= _MOST_KEPT_RAYS:
            kept[trials[-1]] = coverage
            kept = {trial: kept[trial] for trial in pictured_trials(_ranked(kept))}
    return Ranking(present, _ranked(trials), kept)


def apply_trial(stage: StageArgument, trial: Trial) -> Edit:
    """Give the lidar the trial's sensor and mount. It keeps its path and its output settings."""
    return _mount_trial(as_stage(stage), trial.lidar.path, trial.sensor, trial.mount)


def _mount_trial(stage: Usd.Stage, path: str, sensor: Profile | None, mount: Mount) -> Edit:
    return remount_lidar(path, sensor, position_m=mount.position_m, rpy_deg=mount.rpy_deg, upright=True, stage=stage)


def _ranked(trials: Iterable[Trial]) -> tuple[Trial, ...]:
    return tuple(sorted(trials, key=lambda trial: trial.merit, reverse=True))


def _is_same(tried: PlacedLidar, own: PlacedLidar) -> bool:
    """Whether mounting the lidar's own sensor again has changed neither its pose nor its range offset."""
    return tried.profile.detector == own.profile.detector and np.allclose(tried.pose, own.pose, rtol=0, atol=1e-7)


def _with_lidar(coverage: Coverage, first: PlacedLidar) -> Coverage:
    others = coverage.lidars[1:]
    room = coverage.objects.prover.room.carrying([first, *(other.sight.lidar for other in others)])
    return Coverage(coverage.site, coverage.need, (lidar_coverage(room, first, coverage.need), *others))


def _trial(sensor: Profile | None, mount: Mount, coverage: Coverage, height_m: float, tilt_deg: float) -> Trial:
    tried, summary = coverage.lidars[0], coverage.summary
    sourced = coverage.objects.sourced if summary.rests_on_estimate else coverage.objects
    return Trial(
        sensor,
        mount,
        tried.sight.lidar,
        height_m,
        tilt_deg,
        tried.sight.blocked_share,
        tried.sight.nearest_ground_m,
        summary,
        passed=coverage.verdict.passed if coverage.verdict else None,
        sourced_merit=object_merit(sourced.share, sourced.reach, sourced.reach_ahead),
        distances=distance_figures(tried.objects),
    )


def _values(parameter: Parameter, given: Values) -> tuple[float, ...]:
    if not (isinstance(given, str) and ":" in given):
        return tuple(dict.fromkeys(parameter.parse(given)))
    low_text, high_text, *step_text = given.split(":", 2)
    low, high = parameter.parse([low_text, high_text])
    if high <= low:
        raise LidarError(f"{parameter.name} is {given!r}; give the lower bound first, as in LOW:HIGH or LOW:HIGH:STEP.")
    if not step_text:
        return tuple(np.linspace(low, high, _VALUES_IN_BOUNDS).round(9).tolist())
    least = (high - low) / MOST_TRIALS
    step = Parameter(f"The step of {parameter.name}", "", float, parameter.unit, least).parse(step_text[0])
    return tuple((low + step * np.arange(math.floor((high - low) / step + 1e-9) + 1)).round(9).tolist())
