"""What a scan leaves out or simplifies, and the report of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

from ..core.errors import LidarError
from ..core.wording import some_named
from ..usd.missing import MAP_HINT

_MOST_NAMED, _MOST_MISSING_NAMED = 3, 10


class Cause(Enum):
    """Why a scan leaves a prim out or simplifies it, the worst first. Each value heads its line of the report."""

    MISSING_ASSET = "Missing from the scan"
    MISSING_TEXTURE = "Scanned without a texture"
    BROKEN = "Left out as broken"
    NOT_LOADED = "Left out as not loaded"
    UNSUPPORTED = "Left out as not supported"
    SHAPE = "Scanned with a simpler shape"
    SENSOR = "Not modelled in the sensor"
    MATERIAL = "Scanned with a simpler material"
    HIDDEN = "Left out as hidden"
    COLLISION = "Left out as a collision shape or a guide"


@dataclass(frozen=True)
class Skipped:
    """A prim that is left out, or something about it that is."""

    path: str
    reason: str
    cause: Cause = Cause.SENSOR

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"

    @property
    def is_missing(self) -> bool:
        return self.cause in (Cause.MISSING_ASSET, Cause.MISSING_TEXTURE)


class LeftOutError(LidarError):
    """A prim cannot be scanned, for another cause than being broken."""

    def __init__(self, reason: str, cause: Cause) -> None:
        super().__init__(reason)
        self.cause = cause


def worst_first(skipped: Iterable[Skipped]) -> tuple[Skipped, ...]:
    rank = {cause: number for number, cause in enumerate(Cause)}
    return tuple(sorted(dict.fromkeys(skipped), key=lambda note: rank[note.cause]))


def report_lines(skipped: Iterable[Skipped]) -> list[str]:
    """What a scan left out, as one line for each cause, the worst first. Collision shapes are normal, and get none."""
    by_cause: dict[Cause, list[Skipped]] = {}
    for note in worst_first(skipped):
        if note.cause is not Cause.COLLISION:
            by_cause.setdefault(note.cause, []).append(note)
    return [f"{cause.value}: {_listed(notes)}." for cause, notes in by_cause.items()]


def require_assets(skipped: Iterable[Skipped], how_to_go_on: str) -> None:
    if lines := report_lines(note for note in skipped if note.is_missing):
        raise LidarError(
            f"The stage needs an asset that cannot be read. {' '.join(lines)} {MAP_HINT} "
            f"To scan without it, {how_to_go_on}."
        )


def _listed(notes: Sequence[Skipped]) -> str:
    """Prims with the same reason stand together."""
    paths: dict[str, list[str]] = {}
    for note in notes:
        paths.setdefault(note.reason, []).append(note.path)
    most = _MOST_MISSING_NAMED if notes[0].is_missing else _MOST_NAMED
    groups = list(paths.items())
    named = [f"{some_named(group)} ({reason})" for reason, group in groups[:most]]
    if others := sum(len(group) for _, group in groups[most:]):
        named.append(f"and {others:,} more, which `Scanner.skipped` lists")
    return "; ".join(named)
