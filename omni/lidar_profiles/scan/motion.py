"""Motion within one scan, as short quadratic pieces that the kernel evaluates at each ray's own time.

Matrices here act on row vectors, as in USD, except for `Velocity`'s, which are public poses.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pxr import Gf

from ..core.beams import Floats
from ..core.errors import LidarError

TOLERANCE_M = 1e-4
PIECE_FLOATS = 40  # three 4 × 3 coefficients, the start in seconds, 1 / duration, and padding
START, RATE = 36, 37
_MOST_ROUNDS, _MOST_PARTS = 4, 4  # no split helps at a jump, so it is cornered in small steps
_AFTER_KEY_S, _BEFORE_KEY_S = 1e-8, 2e-6  # beyond the rounding of `Clock.code`, and the margin of `Clock.breaks_s`

Sampler = Callable[[list[float]], Floats]  # from seconds into the scan to times × bodies × 4 × 4

# A piece passes through the first three samples. The fourth lies where such a fit strays most.
_SAMPLED_AT = (0, 0.5, 1, 0.5 - 12**-0.5)
_TO_COEFFICIENTS_AND_ERROR = np.linalg.inv(np.column_stack([np.vander(_SAMPLED_AT, 3, True), [0, 0, 0, 1]]))


@dataclass(frozen=True)
class Velocity:
    """A constant motion, in the axes that the sensor has at the start of the scan.

    After t seconds the sensor has moved `linear_m_s` × t in a straight line, and has turned about its own origin by
    the rotation vector `angular_rad_s` × t.
    """

    linear_m_s: Sequence[float] = (0.0, 0.0, 0.0)
    angular_rad_s: Sequence[float] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        for name in ("linear_m_s", "angular_rad_s"):
            object.__setattr__(self, name, _vector(name, getattr(self, name)))

    @classmethod
    def between(cls, earlier: Floats, later: Floats, interval_s: float) -> "Velocity":
        """What took the sensor from one pose to the next, in the axes of the later one."""
        axes = later[:3, :3]
        turn = Gf.Matrix3d(np.ascontiguousarray(axes.T @ earlier[:3, :3])).ExtractRotation()
        angle_rad = np.radians((turn.angle + 180) % 360 - 180)
        linear = (later[:3, 3] - earlier[:3, 3]) @ axes / interval_s
        return cls(tuple(linear), tuple(np.array(turn.axis) * angle_rad / interval_s))

    def poses(self, time_s: ArrayLike) -> Floats:
        """… × 4 × 4: from the sensor at each time to the sensor at time 0, for column vectors."""
        time_s = np.asarray(time_s, float)[..., None, None]
        speed = np.linalg.norm(self.angular_rad_s)
        x, y, z = np.divide(self.angular_rad_s, speed or 1)
        turn, move = np.zeros((2, 4, 4))
        turn[:3, :3], move[:3, 3] = [[0, -z, y], [z, 0, -x], [-y, x, 0]], self.linear_m_s
        angle = speed * time_s
        return np.eye(4) + np.sin(angle) * turn + (1 - np.cos(angle)) * (turn @ turn) + time_s * move


def _vector(name: str, given: Any) -> tuple[float, ...]:
    try:
        vector = np.array(given, float).reshape(3)
    except (TypeError, ValueError):
        vector = np.full(3, np.nan)
    if not (np.abs(vector) < 1e9).all():
        raise LidarError(f"{name} is {given!r}; give three finite numbers, for x, y and z.")
    return tuple(vector.tolist())


class Tolerance(NamedTuple):
    reach_m: float = 1  # a point this far from a body's origin may stray by TOLERANCE_M
    rounding: float = 0  # and further by this share of the body's size, where the samples are no better


class Draft(NamedTuple):
    """A piece for each body and each span, however well it fits."""

    spans_s: Sequence[tuple[float, float]]
    pieces: NDArray[np.float32]  # bodies × spans × PIECE_FLOATS
    excess: Floats  # bodies × spans: how far each piece strays, in tolerances


def fit(sample: Sampler, breaks_s: Sequence[float], tolerance: Tolerance) -> NDArray[np.float32]:
    """Bodies × pieces × PIECE_FLOATS.

    Pieces end at the breaks, and are split until they are within the tolerance.
    """
    return refined(sample, drafted(sample, list(pairwise(breaks_s)), tolerance), tolerance)


def drafted(sample: Sampler, spans_s: Sequence[tuple[float, float]], tolerance: Tolerance) -> Draft:
    places: dict[float, int] = {}  # neighbours share their ends
    times_s = (start * (1 - each) + end * each for start, end in spans_s for each in _SAMPLED_AT)
    chosen = [places.setdefault(each, len(places)) for each in times_s]
    matrices = sample(list(places)).take(chosen, axis=0)[..., :3]
    terms = _TO_COEFFICIENTS_AND_ERROR @ matrices.reshape(len(spans_s), 4, -1, 12).transpose(2, 0, 1, 3)
    pieces = np.zeros((*terms.shape[:2], PIECE_FLOATS), np.float32)
    pieces[..., :START] = terms.reshape(*terms.shape[:2], -1)[..., :START]
    pieces[..., START : RATE + 1] = [(start, 1 / max(end - start, 1e-12)) for start, end in spans_s]
    allowed = _by_entry(tolerance.reach_m)
    if tolerance.rounding:
        allowed = allowed + tolerance.rounding * np.abs(terms[:, :, 0, :9]).max(axis=2, keepdims=True)
    return Draft(spans_s, pieces, np.abs(terms[:, :, 3] / allowed).max(axis=2))


def refined(sample: Sampler, draft: Draft, tolerance: Tolerance) -> NDArray[np.float32]:
    done = []
    for _ in range(_MOST_ROUNDS):
        excess = draft.excess.max(axis=0)
        if not (strays := excess > 1).any():
            break
        done.append(draft.pieces[:, ~strays])
        parts = np.minimum(np.ceil(np.cbrt(excess[strays])), _MOST_PARTS)  # a quadratic's error goes with length cubed
        spans_s = [each for pair in zip(compress(draft.spans_s, strays), parts, strict=True) for each in _split(*pair)]
        draft = drafted(sample, spans_s, tolerance)
    if not done:
        return draft.pieces
    pieces = np.concatenate([*done, draft.pieces], axis=1)
    return pieces[:, np.argsort(pieces[0, :, START])]


def _split(span_s: tuple[float, float], parts: float) -> Iterator[tuple[float, float]]:
    """A held value jumps at a key, so the parts keep clear of the span's ends."""
    start, end = span_s
    lag_s, lead_s = (min(each, (end - start) / 4) for each in (_AFTER_KEY_S, _BEFORE_KEY_S))
    return pairwise(np.linspace(start + lag_s, end - lead_s, int(parts) + 1).tolist())


@cache
def _by_entry(reach_m: float) -> Floats:
    return TOLERANCE_M / np.array([reach_m] * 9 + [1] * 3)


def held(matrices: Floats) -> NDArray[np.float32]:
    """As `fit`, for bodies that stand still."""
    pieces = np.zeros((len(matrices), 1, PIECE_FLOATS), np.float32)
    pieces[:, 0, :12] = matrices[..., :3].reshape(-1, 12)
    return pieces


def swept_spheres(pieces: NDArray[np.float32], first: Any, half_extent: Any) -> tuple[Floats, Floats]:
    """Centres and radii that hold each body's box throughout. `first` is each body's first row of `pieces`."""
    constant, linear, square = pieces[:, :START].reshape(-1, 3, 4, 3).transpose(1, 0, 2, 3)
    hull = np.stack([constant, constant + linear / 2, constant + linear + square])  # Bézier control points
    low = np.minimum.reduceat(hull[:, :, 3].min(axis=0), first)
    high = np.maximum.reduceat(hull[:, :, 3].max(axis=0), first)
    half = np.repeat(half_extent, np.diff(first, append=len(pieces)), axis=0)
    corners = (half[:, None] * [[1, 1, 1], [1, 1, -1], [1, -1, 1], [-1, 1, 1]]) @ hull[:, :, :3]
    size = np.maximum.reduceat(np.sqrt(np.square(corners).sum(axis=-1).max(axis=(0, 2))), first)
    return (low + high) / 2, np.linalg.norm(high - low, axis=1) / 2 + size
