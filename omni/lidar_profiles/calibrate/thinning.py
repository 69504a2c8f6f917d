"""Recordings that keep only every nth scan or firing. Only a known model shows that, by a pace that it cannot have."""

from dataclasses import replace

from ..core.profile import Profile
from ..sensors import Value
from . import limits
from .excerpt import Excerpt
from .lasers import lasers_of, pair_rings, strides_of
from .spinning import MeasuredLidar


def can_run_at(rate_hz: float, rate: Value) -> bool:
    """`rate` is a spec's `rate_hz`, with the limits of its motor."""
    if rate.choices:
        return any(abs(rate_hz / choice_hz - 1) < limits.MOTOR_TOLERANCE for choice_hz in rate.choices)
    slowest_hz = rate.minimum or rate.value / limits.OTHER_RATE
    fastest_hz = rate.maximum or rate.value * limits.OTHER_RATE
    return (1 - limits.MOTOR_TOLERANCE) * slowest_hz < rate_hz < (1 + limits.MOTOR_TOLERANCE) * fastest_hz


def scans_a_stamp(excerpt: Excerpt, rate: Value) -> int:
    """The model's scans from one stamp to the next. It is 1 unless the model cannot run as slowly as they come."""
    if not excerpt.interval_s or can_run_at(1 / excerpt.interval_s, rate):
        return 1
    fits_a_scan = excerpt.span_s * rate.value < 1 + limits.MOTOR_TOLERANCE
    return _multiple(excerpt.interval_s * rate.value, limits.MOTOR_TOLERANCE) if fits_a_scan else 1


def with_all_scans(excerpt: Excerpt, rate: Value | None) -> Excerpt:
    """The excerpt, with the scans that the model must have made between the recorded ones counted as lost."""
    if rate is None or (scans := scans_a_stamp(excerpt, rate)) == 1:
        return excerpt
    note = f"The model cannot scan as slowly as the stamps come, so the recording is taken to keep 1 scan in {scans}."
    return replace(excerpt, scans_a_stamp=scans, notes=(*excerpt.notes, note))


def with_slowest_rate(fitted: Value, model: Value) -> Value:
    """A fitted rate with the model's lower limit, so that `compare` reads the recording as the fit did."""
    slowest_hz = min(model.choices, default=model.minimum)
    return replace(fitted, minimum=slowest_hz and min(slowest_hz, fitted.value))


def with_all_firings(lidar: MeasuredLidar, profile: Profile, rate: Value) -> MeasuredLidar:
    """The lidar at the pace of the profile's clock, if it has the profile's rings and a whole fraction of that pace.

    Where an encoder fires the lasers, the step is a setting, and one laser does not show which model it is.
    """
    cycle_ns = profile.rotation.cycle_ns if profile.rotation else None
    if not cycle_ns or lidar.is_seen.sum() < 2:
        return lidar
    stepped_hz = lidar.step_deg / 360e-9 / cycle_ns  # at which the clock gives this step
    if lidar.cycle_ns:
        count = _multiple(lidar.cycle_ns / cycle_ns, limits.STEP_TOLERANCE)
    elif lidar.rate_hz or not can_run_at(stepped_hz, rate):
        count = _multiple(stepped_hz / (lidar.rate_hz or profile.rate_hz), limits.RATE_TOLERANCE)
    else:
        count = 1
    if count == 1 or (strides_of(profile) != 1).any() or pair_rings(lidar, lasers_of(profile)) is None:
        return lidar
    why = f"The model's clock fires {count} times as often as the recording shows, so that is taken to keep"
    # Without the points' times, lost scans look like lost firings, so the model's own rate decides.
    if lidar.rate_hz and not lidar.cycle_ns and stepped_hz * lidar.rate_hz < profile.rate_hz**2:
        return replace(lidar, rate_hz=lidar.rate_hz * count).noting(f"{why} 1 scan in {count}.")
    lidar = replace(lidar, step_deg=lidar.step_deg / count, cycle_ns=lidar.cycle_ns and lidar.cycle_ns / count)
    return lidar.noting(f"{why} 1 firing in {count}.")


def _multiple(ratio: float, tolerance: float) -> int:
    """The whole number that the ratio is, or else 1."""
    return round(ratio) if ratio > 1.5 and abs(ratio / round(ratio) - 1) < tolerance else 1
