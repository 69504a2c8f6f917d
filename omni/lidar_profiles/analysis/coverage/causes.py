"""Why each lidar misses the object in a pose."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ...core.wording import counted
from .counting import Limits, PointCounter
from .places import PoseCells
from .proof import Prover

# The limits in the order in which they take a ray's point away.
_LOSSES = {
    "hidden": Limits.BLOCKING,
    "too near": Limits.GEOMETRIC,
    "too dark": Limits.RATED,
    "no source": Limits.SOURCED,
}
_SENTENCES = {
    "hidden": "cannot see it behind {prim}",
    "too near": "has it inside the near range",
    "too dark": "is not rated to see so dark an object there",
    "no source": "has no source for its range on so dark an object",
    "too far": "has it beyond the far range",
    "out of view": "has it outside the field of view",
    "between rays": "has too few rays there, and gets {points}",
}


class MissCause(NamedTuple):
    """Why one lidar does not give the object its points."""

    lidar: str
    kind: str  # "hidden", "too near", "too dark", "no source", "too far", "out of view" or "between rays"
    prim: str | None  # what hides the object
    points: int  # that this lidar gets there

    def text(self, lidar: str, prim: str) -> str:
        """As a clause, with these names for the lidar and the prim."""
        return f"{lidar} {_SENTENCES[self.kind].format(prim=prim, points=counted(self.points, 'point'))}"


def find_causes(prover: Prover, cells: PoseCells) -> list[list[MissCause]]:
    """For each cell, the cause of each lidar, with the nearest lidar first."""
    by_lidar = [_causes(counter, cells) for counter in prover.counters]
    lidars_m = np.array([counter.sight.pose[:2, 3] for counter in prover.counters])
    order = np.linalg.norm(cells.position_m[:, None] - lidars_m, axis=2).argsort(axis=1)
    return [[by_lidar[lidar][cell] for lidar in nearest_first] for cell, nearest_first in enumerate(order)]


def _causes(counter: PointCounter, cells: PoseCells) -> list[MissCause]:
    sight, patches = counter.sight, cells.patches()
    counter = PointCounter(sight, counter.obstacle, through_stops=True)
    left = np.array([counter.count(patches, limits) for limits in (Limits(0), *_LOSSES.values())])
    lost, blocked = -np.diff(left, axis=0), Counter[tuple[int, int]]()
    for limits, sign in ((Limits(0), 1), (Limits.BLOCKING, -1)):
        for cell, ray in counter.hits(patches, limits):
            pairs, counts = np.unique([cell, sight.instance[ray]], axis=1, return_counts=True)
            blocked.update(dict(zip(map(tuple, pairs.T.tolist()), (sign * counts).tolist(), strict=True)))
    blockers = {cell: instance for (cell, instance), _ in reversed(blocked.most_common())}

    bottom_m, top_m = (np.insert(cells.position_m, 2, z_m, axis=1) for z_m in (0, counter.obstacle.size_m[2]))
    offsets_m = np.array([bottom_m, top_m]) - sight.centre_m
    distance_m = np.linalg.norm(offsets_m, axis=-1, keepdims=True)
    is_faced = sight.field.holds(*(offsets_m / np.maximum(distance_m, 1e-9) @ sight.pose[:3, :3]))
    is_far = distance_m.max(axis=(0, 2)) > sight.detector.far_m
    kinds = np.select(
        [lost.any(axis=0), ~is_faced, is_far],
        [np.array(list(_LOSSES))[lost.argmax(axis=0)], "out of view", "too far"],
        "between rays",
    )
    return [
        MissCause(
            sight.lidar.path, kind, sight.site.instances[blockers[cell]].path if kind == "hidden" else None, points
        )
        for cell, (kind, points) in enumerate(zip(kinds.tolist(), left[-1].tolist(), strict=True))
    ]
