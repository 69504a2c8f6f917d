"""Livox scan tables, a row for each shot: Livox's CSV, and NumPy arrays of azimuth and elevation in radians."""

import gzip
import io
import zlib
from dataclasses import dataclass, replace
from tokenize import TokenError

import numpy as np

from ..core.beams import Floats
from ..core.errors import LidarError, check_size
from ..core.profile import Profile
from ..core.provenance import Confidence, Provenance
from ..core.rays import directions_at, rays, wrap_deg
from ..core.wording import counted
from ..formats.table import Table
from ..sensors import Spec, Value, build_profile, catalog
from ..sensors.kinds import LISTED, PRISMS, PRISMS_WITH_ROI, kind_parameters
from ..sensors.spec import FOURIER_COLUMNS
from .beam_table import DEGREES
from .source import MAX_FILE_BYTES

NPY_MAGIC, GZIP_MAGIC = b"\x93NUMPY", b"\x1f\x8b"
MAX_LISTED_SHOTS = 100_000  # about half of what a prim holds; more make the spec slow to read
WORST_FIT_DEG = 0.2

_SOURCE = "Imported Livox scan table"
_FITTED_SHOTS = 3000  # for each laser, and as many again to measure the error
_COMPARED_SHOTS, _SLIPPED_SHOTS = 1000, 300
# The lowest and highest elevation tell the models apart.
_FIELDS_DEG = {
    "livox-mid360": (-7.2, 52.2),
    "livox-avia": (-38.6, 38.6),
    "livox-mid70": (-35.2, 35.2),
    "livox-mid40": (-19.2, 19.2),
    "livox-horizon": (-14.1, 14.1),
    "livox-hap": (-13.2, 13.2),
    "livox-tele15": (-8.1, 8.1),
}


@dataclass(frozen=True)
class ShotTable:
    """The direction of each shot of a recorded pattern, in firing order."""

    azimuth_deg: Floats  # counter-clockwise
    elevation_deg: Floats
    shot_rate_hz: float | None = None

    def __post_init__(self) -> None:
        if not (sound := (np.abs(self.azimuth_deg) <= 720) & (np.abs(self.elevation_deg) <= 90)).all():
            row = sound.argmin()
            raise LidarError(
                f"Shot {row + 1} has azimuth {self.azimuth_deg[row]:g}° and elevation {self.elevation_deg[row]:g}°. "
                "A Livox CSV holds degrees and zenith angles; an array holds radians."
            )


def read_livox_csv(table: Table) -> ShotTable:
    if "azimuth" not in table.index:
        raise LidarError("It has zenith angles but no azimuths; Livox's header is Time/s,Azimuth/deg,Zenith/deg.")
    angles_deg = table.scaled("azimuth", DEGREES, "deg"), 90 - table.scaled("zenith", DEGREES, "deg")
    if "time" not in table.index or (np.diff(time_s := table.column("time")) == 1).all():
        return ShotTable(*angles_deg)  # Livox's own files hold a row number there
    time_s = table.scaled("time", {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9})
    step_s = (time_s[-1] - time_s[0]) / (len(time_s) - 1)
    if (uneven := np.abs(np.diff(time_s) - step_s) >= step_s / 2).any():
        raise table.error(int(uneven.argmax()) + 1, table.index["time"], "give every shot, in order and evenly timed")
    if not 1e-8 <= step_s <= 1:
        raise LidarError(f"Its shots are {step_s:g} s apart; a lidar's are 10 ns to 1 s. Check the time column's unit.")
    return ShotTable(*angles_deg, shot_rate_hz=float(f"{1 / step_s:.6g}"))


def read_livox_array(data: bytes) -> ShotTable:
    try:
        if data.startswith(GZIP_MAGIC):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise LidarError(f"This gzip file is damaged: {error}.") from error
    check_size(len(data), MAX_FILE_BYTES, "an unpacked file")
    if not data.startswith(NPY_MAGIC):
        raise LidarError("It is a gzip file of something other than a NumPy array; unpack it first.")
    stream = io.BytesIO(data)
    try:  # np.load would allocate whatever size the header claims
        is_first_version = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, by_column, dtype = read_header(stream)
        if len(shape) != 2 or shape[1] != 2 or shape[0] < 1 or dtype.kind != "f":
            raise ValueError(f"it is {' × '.join(map(str, shape))} of {dtype}")
        array = np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape, order="F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, TokenError, RecursionError) as error:
        raise LidarError(f"Not a whole array of N × 2 floats, azimuth and elevation in radians: {error}.") from error
    with np.errstate(all="ignore"):
        return ShotTable(*np.degrees(array.astype(np.float64)).T)


def livox_spec(shots: ShotTable, like: Spec | None, notes: list[str]) -> Spec:
    """A short table is listed shot by shot. A long one is fitted with Fourier terms, and then never repeats."""
    model = like or _identify(shots)
    if model is None or not (shots.shot_rate_hz or "shot_rate_hz" in model.values):
        raise LidarError(
            f"It gives {len(shots.azimuth_deg):,} shots but no point rate or range, and its field is no known Livox "
            "model's. Name a Livox sensor with `like=`."
        )
    notes.append(f"What the file lacks comes from {model.id}, {'as asked' if like else 'whose field it matches'}.")
    shot_rate_hz = shots.shot_rate_hz or model.values["shot_rate_hz"].value
    named = replace(model, id=f"{model.id}-imported", summary=f"{_SOURCE}, completed from {model.id}.", text="")
    lasers = int(np.max(model.values["laser"].value)) + 1 if "laser" in model.values else 1
    if len(shots.azimuth_deg) > MAX_LISTED_SHOTS and model.kind == PRISMS.id:
        terms, error_deg = _fit(shots, shot_rate_hz, lasers, np.unique(model.values["frequency_hz"].value))
        if error_deg <= WORST_FIT_DEG:
            notes.append(
                f"Its {len(shots.azimuth_deg):,} shots were fitted with that model's Fourier terms, "
                f"to {error_deg:.3f}° rms."
            )
            fitted = Provenance(Confidence.APPROXIMATION, _SOURCE, notes[-1])
            values = {name: Value(column, fitted) for name, column in zip(FOURIER_COLUMNS, terms.T, strict=True)}
            if shots.shot_rate_hz:
                values["shot_rate_hz"] = _value(shot_rate_hz, "The table's times.")
            return replace(named, values={**model.values, **values}, table="derived")
        notes.append(f"That model's Fourier terms miss it by {error_deg:.2f}° rms, so it is listed shot by shot.")
    if len(shots.azimuth_deg) > MAX_LISTED_SHOTS and model.kind == PRISMS_WITH_ROI.id and not shots.shot_rate_hz:
        if (error_deg := _miss_deg(shots, build_profile(model))) <= WORST_FIT_DEG:
            notes.append(
                f"Its shots follow that model's own pattern, to {error_deg:.3f}° rms, so that pattern is used."
            )
            return named
        notes.append(f"That model's pattern misses it by {error_deg:.2f}° rms, so it is listed shot by shot.")
    figures = {name: entry for name, entry in model.values.items() if name in kind_parameters(LISTED.id)}
    rate = figures.get("rate_hz") or _value(10.0, "Livox's drivers publish ten scans a second by default.")
    # Another rate would stretch the listed times, where the real unit keeps its point rate.
    figures["rate_hz"] = Value(rate.value, rate.provenance, choices=(rate.value,))
    columns = _listed(shots, shot_rate_hz, lasers, rate.value, notes)
    return replace(named, kind=LISTED.id, values=figures | columns, modes={}, table="nominal")


def _identify(shots: ShotTable) -> Spec | None:
    field_deg = shots.elevation_deg.min(), shots.elevation_deg.max()
    apart_deg = {name: np.abs(np.subtract(field_deg, model_deg)).max() for name, model_deg in _FIELDS_DEG.items()}
    nearest = min(apart_deg, key=lambda name: apart_deg[name])
    return catalog()[nearest] if apart_deg[nearest] <= 1 else None


def _fit(shots: ShotTable, shot_rate_hz: float, lasers: int, frequency_hz: Floats) -> tuple[Floats, float]:
    """The rows of a table of Fourier terms, and their rms error on shots that the fit did not see."""
    random = np.random.default_rng(0)  # an even stride could beat with a term
    rows, errors = [], []
    for laser in range(lasers):
        shot = laser + lasers * random.integers(len(shots.azimuth_deg) // lasers, size=2 * _FITTED_SHOTS)
        direction = directions_at(shots.azimuth_deg[shot], shots.elevation_deg[shot])
        phase = 2 * np.pi * np.outer(shot / shot_rate_hz, frequency_hz)
        basis = np.hstack([np.cos(phase), np.sin(phase)])
        amplitude = np.linalg.lstsq(basis[::2], direction[::2], rcond=1e-5)[0].round(7)
        fitted = basis[1::2] @ amplitude
        sine = np.linalg.norm(np.cross(fitted, direction[1::2]), axis=1)
        errors.append(np.arctan2(sine, (fitted * direction[1::2]).sum(axis=1)))
        rows.append(np.column_stack([np.full(len(frequency_hz), laser), frequency_hz, *np.split(amplitude, 2)]))
    return np.vstack(rows), float(np.degrees(np.sqrt(np.mean(np.concatenate(errors) ** 2))))


def _miss_deg(shots: ShotTable, profile: Profile) -> float:
    """The rms angle from a profile's shots to the table's, in the first scan and in one near the end.

    Where two clocks fire, the scans share or skip a few shots, so each is compared with the nearest of several rows.
    """
    per_scan, misses_deg = len(rays(profile)), []
    for scan in (0, max(len(shots.azimuth_deg) // per_scan - 2, 0)):
        fired, shot = rays(profile, scan), np.arange(0, per_scan, per_scan // _COMPARED_SHOTS + 1)
        rows = scan * per_scan + shot[:, None] + np.arange(-_SLIPPED_SHOTS, _SLIPPED_SHOTS + 1)
        aside_deg = wrap_deg(shots.azimuth_deg.take(rows, mode="clip") - fired.azimuth_deg[shot, None])
        above_deg = shots.elevation_deg.take(rows, mode="clip") - fired.elevation_deg[shot, None]
        misses_deg.append(np.hypot(aside_deg, above_deg).min(axis=1))
    return float(np.sqrt(np.mean(np.square(misses_deg))))


def _listed(shots: ShotTable, shot_rate_hz: float, lasers: int, rate_hz: float, notes: list[str]) -> dict[str, Value]:
    given, per_scan = len(shots.azimuth_deg), int(shot_rate_hz / rate_hz + 1e-6)
    if not 1 <= per_scan <= given:
        raise LidarError(
            f"It has {given:,} shots, and one scan at {shot_rate_hz:g} shots a second and {rate_hz:g} Hz takes "
            f"{shot_rate_hz / rate_hz:,.0f}; give at least a whole scan."
        )
    scans = max(min(given, MAX_LISTED_SHOTS) // per_scan, 1)
    shot = np.arange(scans * per_scan)
    notes.append(
        f"{len(shot):,} of its {given:,} shots are listed, as {counted(scans, 'scan')} at {rate_hz:g} Hz. "
        "The listed pattern repeats, which a real unit's does not."
    )
    columns = {
        "channel": _value(shot % lasers, "The lasers take turns."),
        "time_ns": _value(np.round(shot % per_scan * (1e9 / shot_rate_hz)), "Shots fire evenly."),
        "azimuth_deg": _value(shots.azimuth_deg[shot].round(4), "The table's azimuths."),
        "elevation_deg": _value(shots.elevation_deg[shot].round(4), "The table's elevations."),
    }
    return columns | ({"state": _value(shot // per_scan, notes[-1])} if scans > 1 else {})


def _value(value: float | np.ndarray, derivation: str) -> Value:
    return Value(value, Provenance(Confidence.DERIVED, _SOURCE, derivation))
