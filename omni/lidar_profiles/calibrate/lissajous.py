"""Two resonant mirrors, as the parameters of the Lissajous generator.

The azimuth gives the mirrors' frequency and phase. With u the position in lines, the elevation is then
-sin(πu) times a ramp of two straight pieces, whose zeros are the frame's ends.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..core.beams import Floats
from ..core.rays import rays
from ..core.wording import rounded
from ..formats.recordings.scans import Scan
from ..sensors import Spec, build_profile
from ..sensors.kinds import LISSAJOUS
from . import limits
from .draft import Draft
from .excerpt import Excerpt
from .firings import shortest_gap
from .least_squares import linear_fit, refine, strongest_hz
from .no_fit import NoFit
from .shots import fullest_scan, shot_residuals

_FITTED_POINTS = 6000


@dataclass(frozen=True)
class Mirrors:
    frequency_hz: float
    start_ns: float  # the frame's start, from the scan's stamp
    lines: int
    horizontal_fov_deg: float
    vertical_fov_deg: float  # negative if the first line rises
    ramp_ratio: float
    spacing_deg: float
    is_interleaved: bool
    starts_left: bool
    lag_deg: float  # of the vertical mirror, beyond a quarter period
    origin_m: tuple[float, float]  # left and up
    noise_deg: float


def measure_mirrors(scan: Scan) -> Mirrors:
    if len(scan) < limits.FEWEST_SHOTS:
        raise NoFit("it has too few points")
    part = scan[:: len(scan) // _FITTED_POINTS + 1]
    time_s, (azimuth_deg, elevation_deg) = part.time_ns / 1e9, part.angles_deg()
    per_m_deg = np.degrees(1 / part.polar()[1])

    def swing(frequency_hz: Floats) -> Floats:
        phase = 2 * np.pi * frequency_hz[0] * time_s
        return np.column_stack([np.cos(phase), np.sin(phase), per_m_deg, np.ones(len(phase))])

    frequency_hz = refine(swing, azimuth_deg, [abs(strongest_hz(time_s, azimuth_deg))])
    (cosine, sine, left_m, _), residual_deg = linear_fit(swing(frequency_hz), azimuth_deg)
    half_deg, noise_deg = math.hypot(cosine, sine), float(residual_deg.std())
    if not noise_deg < 0.03 * half_deg or frequency_hz[0] * np.ptp(time_s) < 1:
        raise NoFit("its azimuth does not swing like a mirror's")
    lines_per_s, first_line = 2 * frequency_hz[0], -math.atan2(sine, cosine) / np.pi
    line = lines_per_s * time_s + first_line
    dip, lag = -np.sin(np.pi * line), np.cos(np.pi * line)

    def ramp(peak: Floats) -> Floats:
        rise, fall = np.minimum(line - peak[0], 0), np.maximum(line - peak[0], 0)
        return np.column_stack([dip, dip * rise, dip * fall, lag, lag * rise, lag * fall, per_m_deg * level, level])

    level = np.cos(np.radians(elevation_deg)) ** 2
    peaks = np.linspace(line.min(), line.max(), 12)[1:-1, None]
    peak = refine(ramp, elevation_deg, min(peaks, key=lambda guess: linear_fit(ramp(guess), elevation_deg)[1].std()))
    (top_deg, rise, fall, lagging, _, _, up_m, _), _ = linear_fit(ramp(peak), elevation_deg)
    start, end = np.rint(peak[0] - top_deg / np.array([rise, fall]))
    if not -np.inf < start < peak[0] < end < np.inf:
        raise NoFit("its elevation does not follow a ramp that rises and falls")

    line = lines_per_s * scan.time_ns / 1e9 + first_line
    spacing_deg, is_interleaved, has_middle = _pulse_grid(half_deg * np.cos(np.pi * line), np.floor(line))
    return Mirrors(
        frequency_hz=float(frequency_hz[0]),
        start_ns=float((start - first_line) / lines_per_s * 1e9),
        lines=int(end - start),
        horizontal_fov_deg=_field_deg(2 * half_deg, spacing_deg, is_interleaved, has_middle),
        vertical_fov_deg=float(2 * top_deg),
        ramp_ratio=float((peak[0] - start) / (end - peak[0])),
        spacing_deg=spacing_deg,
        is_interleaved=is_interleaved,
        starts_left=not start % 2,
        lag_deg=math.degrees(math.atan(lagging / top_deg)),
        origin_m=(float(left_m), float(up_m)),
        noise_deg=noise_deg,
    )


def _pulse_grid(azimuth_deg: Floats, line: Floats) -> tuple[float, bool, bool]:
    """The spacing, whether alternate lines are shifted, and whether a line has an odd number of pulses."""
    steps_deg = np.abs(np.diff(azimuth_deg))[np.diff(line) == 0]
    if not steps_deg.any():
        raise NoFit("no line has two pulses")
    usual_deg = shortest_gap(steps_deg[steps_deg > 0])
    spacing_deg = round(float(steps_deg[np.abs(steps_deg / usual_deg - 1) < 0.4].mean()), 4)
    if not spacing_deg > 0:
        raise NoFit("its pulses have no even spacing")
    phasors = np.exp(2j * np.pi * azimuth_deg / spacing_deg)
    even, odd = phasors[line % 2 == 0].mean(), phasors[line % 2 == 1].mean()
    is_interleaved = bool((even / odd).real < 0)
    return spacing_deg, is_interleaved, bool((even.imag if is_interleaved else even.real) > 0)


def _field_deg(field_deg: float, spacing_deg: float, is_interleaved: bool, has_middle: bool) -> float:
    """A field that holds a whole number of spacings is on the edge of one pulse more; the grid says which side."""
    field_deg, shift = round(field_deg, 3), 0.5 if is_interleaved else 0
    pulses = field_deg / spacing_deg - shift
    if math.ceil(pulses - 1e-9) % 2 != has_middle and abs(pulses - round(pulses)) < 0.1:
        over_edge = 0.001 if round(pulses) % 2 != has_middle else 0
        return round((round(pulses) + shift + over_edge) * spacing_deg, 6)
    return field_deg


def fit_lissajous(excerpt: Excerpt, like: Spec | None) -> Draft:
    scan = fullest_scan(excerpt)
    mirrors = measure_mirrors(scan)
    if not mirrors.starts_left or mirrors.vertical_fov_deg < 0:
        raise NoFit("its first line does not run left to right and dip, as the generator's does")
    figures = {
        "mirror_frequency_hz": round(mirrors.frequency_hz, 4),
        "lines": mirrors.lines,
        "horizontal_fov_deg": mirrors.horizontal_fov_deg,
        "vertical_fov_deg": round(mirrors.vertical_fov_deg, 3),
        "ramp_ratio": round(mirrors.ramp_ratio, 3),
        "spacing_deg": mirrors.spacing_deg,
        "pulse_mode": "interleaved" if mirrors.is_interleaved else "equal-angle",
    }
    origins = {
        name: round(origin_m, 4)
        for name, origin_m in zip(("horizontal_offset_m", "vertical_offset_m"), mirrors.origin_m, strict=True)
        if abs(origin_m) > 0.002 and _shows_origins(scan, mirrors)
    }
    draft = Draft.start(LISSAJOUS.id, like, excerpt.source)
    for name, value in (figures | origins).items():
        draft.measure(name, value, "")
    residual_deg = shot_residuals(scan, rays(build_profile(draft.spec())), scan.time_ns - mirrors.start_ns).rms_deg
    if residual_deg > limits.LISSAJOUS_MISS_DEG + 3 * mirrors.noise_deg:
        lag = f", with the vertical mirror {mirrors.lag_deg:.2g}° out of phase" if abs(mirrors.lag_deg) > 0.2 else ""
        raise NoFit(f"the nearest Lissajous pattern misses it by {residual_deg:.2g}° rms{lag}")
    draft.measured.clear()
    for name, value in (figures | origins).items():
        draft.measure(name, value, f"From {len(scan):,} shots; residual {residual_deg:.2g}° rms.")
    phase = (
        f"The frame starts {rounded(mirrors.start_ns / 1e3, 1)} µs after its stamp, and the vertical mirror is "
        f"{rounded(mirrors.lag_deg, 2)}° from a quarter period behind."
    )
    draft.measured.append(("phase", f"{rounded(mirrors.start_ns / 1e3, 1)} µs", phase))
    rate_hz = 2 * figures["mirror_frequency_hz"] / mirrors.lines  # type: ignore[operator]
    draft.measure("rate_hz", rate_hz, f"2 × mirror frequency / lines. {phase}")
    if excerpt.interval_s and abs(excerpt.interval_s * rate_hz - 1) > limits.RATE_TOLERANCE:
        draft.notes.append(
            f"Frames arrive at {1 / excerpt.interval_s:.4g} Hz, but take {1e3 / rate_hz:.4g} ms to draw."
        )
    return draft


def _shows_origins(scan: Scan, mirrors: Mirrors) -> bool:
    nearness = 1 / scan.polar()[1]
    return bool(np.radians(mirrors.noise_deg) < 3e-4 * nearness.std() * np.sqrt(min(len(scan), _FITTED_POINTS)))
