"""One pass over a recording: every scan's stamp and size, and a few scans whole."""

import hashlib
from array import array
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ..core.beams import Floats
from ..core.errors import LidarError
from ..core.profile import Profile
from ..core.wording import counted
from ..formats.recordings import Recording, open_recording
from ..formats.recordings.scans import PacketSender, RecordingFacts, Scan, Scans
from ..importers import import_files, read_content
from ..importers.calibration import Calibration
from ..importers.complete import complete
from ..importers.models import by_channel
from ..sensors import Spec, build_profile, catalog_spec
from . import limits
from .no_fit import NoFit

FIRST_SCANS = 4  # kept side by side, as a pattern that never repeats needs
_SPREAD_SCANS = 4

Measured = TypeVar("Measured")


@dataclass(frozen=True, eq=False)
class Excerpt:
    """All that the later stages know of a recording."""

    facts: RecordingFacts
    kept: dict[int, Scan]  # by their number: the first few, then a few spread evenly; none partial or sparse
    stamps_s: Floats  # of every scan; NaN where the format has none, or the scan's start is missing
    returns: Floats  # of every scan
    model: Spec | None = None  # the sensor that the packets name
    notes: tuple[str, ...] = ()
    scans_a_stamp: int = 1  # more, if a known model shows that only every nth scan was recorded

    @property
    def first(self) -> Scan:
        return next(iter(self.kept.values()))

    @cached_property
    def span_s(self) -> float:
        """The longest time from a scan's first point to its last; 0 without times."""
        return (
            max((float(np.ptp(scan.time_ns)) for scan in self.kept.values() if scan.time_ns is not None), default=0)
            / 1e9
        )

    @property
    def steps_s(self) -> Floats:
        return np.diff(np.unique(self.stamps_s[np.isfinite(self.stamps_s)]))

    @cached_property
    def interval_s(self) -> float | None:
        """The mean time from scan to scan, allowing for lost scans."""
        steps_s = self.steps_s
        if not len(steps_s) or not (usual_s := np.quantile(steps_s, 0.5, method="lower")) > 0:
            return None
        usual_s /= self._scans_in(usual_s)
        scans = np.rint(steps_s / usual_s)
        is_usual = (scans > 0) & (np.abs(steps_s / usual_s - scans) < 0.4)
        is_usual &= scans == scans[is_usual].min()  # jitter may miscount the longer ones
        if np.isfinite(self.stamps_s[0]) and is_usual[1:].any():
            is_usual[0] = False  # the recording may have begun a little way into its first scan
        return float((steps_s[is_usual] / scans[is_usual]).mean()) / self.scans_a_stamp

    def _scans_in(self, step_s: float) -> int:
        """Where many scans are lost, the usual step holds several, and the others are not multiples of it."""
        for count in (1, 2, 3, 4):
            scans = self.steps_s * count / step_s
            if np.mean(np.abs(scans - np.rint(scans)) < 0.05) > 0.9:
                return count if count == 1 or step_s / count > 0.9 * (self.span_s or self.steps_s.min()) else 1
        return 1

    def rate_hz(self, is_continuous: bool) -> float | None:
        """By the stamps. A sensor that fires without a pause shows by a scan's length if only every nth was kept."""
        if not self.interval_s:
            return None
        scans = self.interval_s / self.span_s if is_continuous and self.span_s else 1
        return (round(scans) if abs(round(scans) / scans - 1) < 0.05 else 1) / self.interval_s

    def notes_on_pauses(self) -> list[str]:
        if not (self.interval_s and 0 < self.span_s < 0.55 * self.interval_s):
            return []
        return [
            f"The shots take {self.span_s * 1e3:.4g} ms of the {self.interval_s * 1e3:.4g} ms from scan to scan. "
            "If only every nth scan was recorded, the sensor's rate is n times the one found here."
        ]

    @cached_property
    def source(self) -> str:
        """The recording as a spec may name it. A file's name can hold a serial number, so a fingerprint stands in."""
        fingerprint = hashlib.sha256(np.asarray(self.first.x[:4096], "<f4").tobytes()).hexdigest()[:8]
        return f"Recording {fingerprint}: {self.facts.description}, {counted(len(self.returns), 'scan')}"


def once_an_excerpt(measure: Callable[[Excerpt], Measured]) -> Callable[[Excerpt], Measured]:
    """A ranking asks for the same measurement with each sensor, so an excerpt keeps the result, or the failure."""
    results: WeakKeyDictionary[Excerpt, Measured | NoFit] = WeakKeyDictionary()

    @wraps(measure)
    def remembered(excerpt: Excerpt) -> Measured:
        if excerpt not in results:
            try:
                results[excerpt] = measure(excerpt)
            except NoFit as error:
                results[excerpt] = copy(error)  # without the traceback, which would keep the excerpt alive
        if isinstance(result := results[excerpt], NoFit):
            raise copy(result)
        return result

    return remembered


def open_with_catalog(path: str | Path, **options: Any) -> Recording:
    """`open_recording`, with the beam tables for packets from the catalog and the importers."""

    def profile_of(sender: PacketSender) -> Profile | None:
        return build_profile(model) if (model := _model_of(sender)) else None

    return open_recording(path, profile_of, **options)


def _model_of(sender: PacketSender) -> Spec | None:
    if sender.vendor == "Ouster":
        table = read_content(sender.metadata.encode(), [])
        if isinstance(table, Calibration) and sender.vendor in table.vendors:
            return complete(table, None, None, None, [])
        return None
    named = catalog_spec(sender.model) if sender.model else None
    if not sender.calibration:
        return named
    given = import_files(sender.calibration, like=named if sender.vendor == "Hesai" else None).spec
    if named and len(by_channel(named, "elevation_deg")) != len(by_channel(given, "elevation_deg")):
        raise LidarError(f"The packets are a {named.name}'s, and the calibration has another number of lasers.")
    return given


def read_excerpt(recording: Recording) -> Excerpt:
    kept: dict[int, Scan] = {}
    stamps_s, returns, points, stride, facts = array("d"), array("d"), array("d"), 1, set()
    for number, scan in enumerate(_without_repeats(recording.outlines)):
        stamps_s.append(np.nan if scan.stamp_s is None else scan.stamp_s)
        returns.append(len(scan) - scan.misses)
        points.append(len(scan))
        facts.add(scan.facts)
        if number < FIRST_SCANS or not number % stride:
            kept[number] = scan.decoded()
        if len(kept) > FIRST_SCANS + _SPREAD_SCANS:
            stride *= 2
            kept = {index: kept[index] for index in kept if index < FIRST_SCANS or not index % stride}
    first, enough = kept[0], limits.SPARSE_SCAN * max(map(len, kept.values()))
    kept = {number: scan for number, scan in kept.items() if len(scan) >= enough}
    if (later := next((scan for number, scan in kept.items() if number), None)) and _starts_late(first, later):
        kept.pop(0, None)
        stamps_s[0] = np.nan
    notes = [*recording.notes, *([] if 0 in kept else ["The first scan is partial or sparse, and was left out."])]
    if sparse := int(np.count_nonzero(np.array(points[1:]) < enough)):
        notes.append(
            f"Scans with less than {limits.SPARSE_SCAN:.0%} of a full scan's points were left out: "
            f"{sparse:,} of {len(points):,}."
        )
    shows_start, lists_misses = all(each.shows_start for each in facts), any(each.lists_misses for each in facts)
    overall = replace(first.facts, shows_start=shows_start, lists_misses=lists_misses)
    model = _model_of(overall.sender) if overall.sender else None
    return Excerpt(overall, kept, np.array(stamps_s), np.array(returns), model, tuple(notes))


def _without_repeats(scans: Scans) -> Scans:
    """A bag may hold each message twice."""
    last = None
    for scan in scans:
        if last is None or not scan.stamp_s or (scan.stamp_s, len(scan)) != last:
            yield scan
        last = (scan.stamp_s, len(scan))


def _starts_late(first: Scan, later: Scan) -> bool:
    """Whether its time zero is where the recording began, and not where the sensor starts a scan."""
    if first.time_ns is None or later.time_ns is None:
        return len(first) < 0.9 * len(later)
    return bool(first.time_ns.max() < limits.WHOLE_SCAN * later.time_ns.max())
