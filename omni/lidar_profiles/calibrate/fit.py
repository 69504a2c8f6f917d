"""From a recording to a spec."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import LidarError, blaming
from ..formats.recordings.scans import Progress
from ..sensors import Spec, build_profile, catalog_spec, spec_text
from ..sensors.kinds import KINDS, LISSAJOUS, LISTED, PRISMS, PRISMS_WITH_ROI, RASTER, SPINNING, SWEEP
from . import limits
from .draft import Draft, default_values
from .excerpt import Excerpt, open_with_catalog, read_excerpt
from .grid import compare_grid, fit_raster, measure_grid
from .lissajous import fit_lissajous
from .no_fit import AS_GIVEN, NoFit
from .noise_curve import fit_irregularities, fit_noise
from .patches import recorded_patches
from .prisms import fit_prisms
from .radiometry import Flat, FlatResult, fit_radiometry, measure_flat
from .ranking import rank_excerpt
from .shots import fit_listed
from .spinning import measure_spinning
from .spinning_spec import fit_spinning
from .sweeps import fit_sweep
from .thinning import with_all_scans, with_slowest_rate

if TYPE_CHECKING:
    from ..api.resolve import SensorArgument

_FITS: dict[str, tuple[str, Callable[[Excerpt, Spec | None], Draft]]] = {
    SPINNING.id: ("a spinning lidar", fit_spinning),
    LISSAJOUS.id: ("a Lissajous pattern", fit_lissajous),
    SWEEP.id: ("a sweep over the zenith", fit_sweep),
    PRISMS.id: ("spinning prisms", fit_prisms),
    RASTER.id: ("an even grid", fit_raster),
    LISTED.id: ("a list of shots", fit_listed),
}
_GRID_OR_TURN = (
    "Its points lie on an even grid and have no usable times, so they may be a flash or MEMS lidar's, or a part of a "
    "spinning lidar's turn. Say which with `like=`: give a sensor of the kind raster, or custom for a spinning lidar."
)


@dataclass(frozen=True)
class Fitted:
    spec: Spec
    measured: tuple[tuple[str, str, str], ...]  # each value's name, the value, and its sample count and residual
    unseen: tuple[str, ...]  # what the recording cannot show, and what stands in for it
    notes: tuple[str, ...]
    flats: tuple[FlatResult, ...] = ()


def fit_recording(
    path: str | Path | None,
    like: "SensorArgument | None" = None,
    *,
    flats: Sequence[Flat] = (),
    topic: str | None = None,
    calibration: str | Path | None = None,
    front_deg: float | None = None,
    progress: Progress = lambda share: None,
) -> Fitted:
    """Fit a spec: geometry, timing and range noise from `path`, radiometry from `flats`, and the rest from `like`.

    `like` is any sensor, and by default the model that the packets name. With it and `flats`, `path` may be None.
    """
    if like is not None:
        from ..api.resolve import resolve_like  # it loads USD, which takes longer than a short fit

        like = resolve_like(like)
    paths = [*([path] if path else []), *(flat.path for flat in flats)]
    if not path and not (flats and like):
        raise LidarError("Give a recording to fit or, for radiometry alone, flat targets and `like=`.")

    reading = partial(open_with_catalog, topic=topic, calibration=calibration, front_deg=front_deg)
    recordings = [reading(file, progress=partial(_share, progress, n, len(paths))) for n, file in enumerate(paths)]
    if path:
        excerpt = read_excerpt(recordings.pop(0))
        like = like or excerpt.model
        excerpt = with_all_scans(excerpt, default_values(like).get("rate_hz"))
        with blaming(path):
            draft = _fit_geometry(excerpt, like)
        if excerpt.scans_a_stamp > 1 and "rate_hz" in draft.values:
            draft.values["rate_hz"] = with_slowest_rate(draft.values["rate_hz"], default_values(like)["rate_hz"])
        patches = recorded_patches(excerpt, build_profile(draft.spec()))
        draft = fit_irregularities(patches, draft if flats else fit_noise(patches, draft))
    else:
        assert like
        draft = Draft(like, "Recordings of flat targets", like.kind, default_values(like))
    summary = draft.spec().summary
    results: tuple[FlatResult, ...] = ()
    if flats:
        profile = build_profile(draft.spec())
        results = tuple(measure_flat(*pair, profile) for pair in zip(flats, recordings, strict=True))
        draft = fit_radiometry(results, draft)
    elif draft.like:
        draft.keep("The detector (ranges, intensity)", "it is fitted from flat targets only")
    else:
        draft.unseen.append("The detector (ranges, intensity) has generic values: give `like=`, or flat targets.")
    spec = replace(draft.spec(), summary=summary)
    notes = tuple(dict.fromkeys([*draft.notes, *(note for recording in recordings for note in recording.notes)]))
    return Fitted(replace(spec, text=spec_text(spec)), tuple(draft.measured), tuple(draft.unseen), notes, results)


def _share(progress: Progress, number: int, count: int, share: float) -> None:
    progress((number + share) / count)


def _fitted_kind(like: Spec) -> str:
    if KINDS[like.kind].spins:
        return SPINNING.id
    return like.kind if like.kind in _FITS else LISTED.id


def _fit_geometry(excerpt: Excerpt, like: Spec | None) -> Draft:
    """Try `like`'s kind of pattern first, and the list of shots last."""
    expected = _fitted_kind(like) if like else ""
    reasons, is_dense_grid = {}, not like and _is_dense_grid(excerpt)
    for kind in sorted(_FITS, key=lambda kind: kind != expected):
        if kind == LISTED.id and expected in (SPINNING.id, PRISMS.id, SWEEP.id):
            break  # such a lidar's cloud that fits none is spoiled or too short, and listing it would hide that
        if kind == SPINNING.id and expected not in ("", kind) and not _is_all_round(excerpt):
            continue  # a mirror's one sweep looks like a part of a turn
        if is_dense_grid and kind != RASTER.id:
            continue
        if kind == RASTER.id and expected != kind and (expected or _is_all_round(excerpt)):
            continue  # a spinning lidar's even ladder draws a grid too
        name, fit = _FITS[kind]
        try:
            with np.errstate(all="ignore"):
                draft = fit(excerpt, like)
            build_profile(draft.spec())
        except (NoFit, LidarError, np.linalg.LinAlgError) as error:
            reasons[kind] = str(error).rstrip(".")
            continue
        if kind != expected and (expected or kind == LISTED.id):
            why = _in_words({expected: reasons[expected]} if expected else reasons)
            draft.notes.append(f"{why} It was fitted as {name}.")
        # With no `like` to give a frame, the spec stays in the recording's, and mounting needs to know its front.
        front_deg = excerpt.facts.simulated_front_deg if excerpt.facts.front_deg is None else excerpt.facts.front_deg
        if front_deg and not like:
            draft.measure("front_azimuth_deg", float(front_deg), "The recording's own front.")
        return replace(draft, notes=[*excerpt.notes, *draft.notes])
    if like and like.kind == PRISMS_WITH_ROI.id:
        raise LidarError(f"No pattern fits it. The kind {like.kind} never repeats a scan, and no fit exists for it.")
    raise LidarError(f"No pattern fits it. {_in_words(reasons)} {AS_GIVEN}")


def _in_words(reasons: dict[str, str]) -> str:
    """Why each kind does not fit, with one sentence for the kinds that share a reason."""
    names: dict[str, list[str]] = {}
    for kind, reason in reasons.items():
        names.setdefault(reason, []).append(_FITS[kind][0])
    return " ".join(f"Not {' or '.join(kinds)}: {reason}." for reason, kinds in names.items())


def _is_dense_grid(excerpt: Excerpt) -> bool:
    """Whether what looks like a part of a turn is a flash lidar's grid. Without times, only the catalog can tell."""
    if _is_all_round(excerpt):
        return False
    try:
        with np.errstate(all="ignore"):
            if measure_spinning(excerpt).clockwise is not None or not measure_grid(excerpt).rows.step_deg:
                return False
            named = [catalog_spec(candidate.sensor) for candidate in rank_excerpt(excerpt).named]
            is_grid = any(spec.kind == RASTER.id and _has_grid_of(excerpt, spec) for spec in named)
    except (NoFit, np.linalg.LinAlgError):
        return False
    if is_grid == any(KINDS[spec.kind].spins for spec in named):
        raise LidarError(_GRID_OR_TURN)
    return is_grid


def _has_grid_of(excerpt: Excerpt, raster: Spec) -> bool:
    return compare_grid(excerpt, build_profile(raster), limits.TOLERANCE_DEG).causes in ([], ["wrong rate"])


def _is_all_round(excerpt: Excerpt) -> bool:
    azimuth_deg = excerpt.first[:: len(excerpt.first) // 2000 + 1].polar()[0]
    return bool(np.histogram(azimuth_deg, 12, (-180, 180))[0].min() > len(azimuth_deg) / 100)
