"""What `compare` finds."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..core.wording import rounded
from ..plots.residuals import Pair, save_residuals
from .realism import Realism

COMPARISON_FORMAT = 1
_PLOTTED = {"elevation_deg": "Elevation (°)", "azimuth_deg": "Azimuth (°)", "time_ns": "Firing time (ns)"}


def residual_text(value: float, unit: str) -> str:
    return f"{round(value):,}{unit}" if unit == " ns" else f"{rounded(value, 4)}{unit}"


@dataclass(frozen=True)
class Criterion:
    name: str
    recorded: str
    expected: str
    passed: bool | None  # None: the recording cannot show it, or it is for information
    cause: str = ""  # a failure's likely cause, as a word or two for programs
    advice: str = ""

    @property
    def outcome(self) -> str:
        return {True: "ok", False: "FAIL", None: "-"}[self.passed]


@dataclass
class Comparison:
    """How a recording differs from a sensor: each check with its outcome, and each channel's residuals."""

    sensor: str  # its name
    recording: str  # its kind and its fingerprint
    checks: list[Criterion] = field(default_factory=list)  # the most telling first
    unit: str = "channel"  # what a row of `channels` is
    # `channel`, `points`, and for each measured value NAME, `expected_NAME` and `residual_NAME`. NaN is not known.
    channels: dict[str, Any] = field(default_factory=dict)  # columns of recorded and expected values, and residuals
    realism: Realism = field(default_factory=Realism)  # noise, dropout and intensity, which reject no profile
    notes: list[str] = field(default_factory=list)  # for the user
    path: str | Path = ""  # of the recording, none of whose files a plot replaces

    def check(self, name: str, recorded: str, expected: str, passed: Any, cause: str = "", advice: str = "") -> None:
        if passed is None or passed:
            self.checks.append(Criterion(name, recorded, expected, None if passed is None else True))
        else:
            self.checks.append(Criterion(name, recorded, expected, False, cause, advice))

    @property
    def accepted(self) -> bool:
        """Whether no check failed."""
        return not self.causes

    @property
    def causes(self) -> list[str]:
        """The likely cause of each failed check."""
        return list(dict.fromkeys(check.cause for check in self.checks if check.passed is False))

    @property
    def verdict(self) -> str:
        """The result in sentences, with advice for each cause."""
        if self.accepted:
            return f"Accepted: the recording matches {self.sensor}."
        advice = {check.cause: check.advice for check in reversed(self.checks) if check.passed is False}
        return " ".join([f"Rejected: {', '.join(self.causes)}.", *(advice[cause] for cause in self.causes)])

    def as_json(self) -> dict[str, Any]:
        rows = zip(*(np.asarray(column).tolist() for column in self.channels.values()), strict=True)
        return {
            "format": COMPARISON_FORMAT,
            "sensor": self.sensor,
            "recording": self.recording,
            "accepted": self.accepted,
            "causes": self.causes,
            "verdict": self.verdict,
            "checks": [asdict(check) for check in self.checks],
            "unit": self.unit,
            "channels": [
                {
                    name: round(cell, 6) if math.isfinite(cell) else None
                    for name, cell in zip(self.channels, row, strict=True)
                }
                for row in rows
            ],
            "realism": self.realism.as_json(),
            "notes": self.notes,
        }

    def pairs(self) -> list[Pair]:
        """The recorded values beside the expected ones, for each quantity that the recording shows."""
        columns, kinds = self.channels, ("", "expected_", "residual_")
        return [
            Pair(label, self.unit, columns["channel"], *(columns[kind + name] for kind in kinds))
            for name, label in _PLOTTED.items()
            if name in columns and np.isfinite(columns[name]).any()
        ]

    def save_plot(self, file: str | Path) -> None:
        """Draw each channel's residuals."""
        from ..usd.guard import protect_inputs  # comparing needs no USD

        protect_inputs(file, [self.path])
        save_residuals(
            f"{self.sensor} against {self.recording[:1].lower()}{self.recording[1:]}", self.verdict, self.pairs(), file
        )
