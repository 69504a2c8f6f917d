"""The search that proves cells seen, or finds where they are not.

A cell is done if the rays that are sure to meet the object in all of its poses are enough. Otherwise it is cut in two.
A cell that is still open at the finest size counts as blind. Samples of that size are tried early, since one of them
may show that a large cell is blind. No place is called seen because of a sample.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.beams import Floats, Ints
from ..blockage import Mask
from .counting import Limits, PointCounter
from .obstacle import Obstacle
from .places import PoseCells
from .room import Room

# A cell's coarseness is how far the object's sides can be off in it, as a share of half of the object's width.
_COARSEST = 0.7  # in a coarser cell, too little of the object is left to try
# Beside a lidar, millimetres decide whether the object touches it or is in its near range. Cells may get finer there.
_BESIDE_M, _BESIDE_STEP_M = 0.1, 0.004
_SLANT = 6  # makes the finest far cell at most 1% of its distance long
_HARM = np.array([[1], [0.4], [1]])  # of each kind of coarseness to a proof; that of distances is counted generously
_CELLS_A_STEP, _FEW_CELLS, _CELLS_A_PROBE = 20_000, 2000, 8
_BUDGETS = 1_000_000, 250_000  # after each so many cells, without turns and with them, those may be twice as coarse
_MOST_DOUBLINGS = 10  # which makes every cell one of the finest

Needed = Callable[[PoseCells], Ints]  # the points that each cell must have; 0 if it is of no interest, or no longer
Missed = Callable[[PoseCells, Ints], None]  # is told of cells that have fewer, and how many they are sure to have


@dataclass(frozen=True, eq=False)
class Prover:
    """It counts the points of some lidars together, under the same limits."""

    counters: Sequence[PointCounter]
    room: Room
    limits: Limits

    @property
    def obstacle(self) -> Obstacle:
        return self.room.obstacle

    def count(self, cells: PoseCells, enough: Ints | int | None = None, is_thorough: Mask | bool = True) -> Ints:
        """The points that each cell is sure to have. The options are those of `PointCounter.count`."""
        points, patches = np.zeros(cells.size, int), cells.patches()
        thorough = np.broadcast_to(is_thorough, cells.size)
        for counter in self.counters:
            if enough is None:
                points += counter.count(patches, self.limits)
            elif len(going := np.flatnonzero(points < enough)):
                some = patches if len(going) == cells.size else patches.only(going)
                points[going] += counter.count(some, self.limits, (enough - points)[going], thorough[going])
        return points

    def estimate(self, poses: PoseCells) -> Ints:
        """About how many points the object gets in each pose, for pictures."""
        patches = poses.patches()
        return np.add.reduce([counter.estimate(patches, self.limits) for counter in self.counters])

    def try_poses(self, poses: PoseCells, wanted: Ints, missed: Missed) -> None:
        """Report those single poses in which the object is clear of the robot and has fewer points than wanted."""
        missed(*self._short_of(poses, wanted))

    def prove(self, cells: PoseCells, needed: Needed, missed: Missed, finest: float) -> None:
        """Afterwards, every pose in the cells has the points that `needed` then asks for, or touches the robot.

        Most cells are proved for every orientation at once, by the object's core. Only the rest are cut by turns.
        There are many more of those, so they stop at twice the `finest` coarseness. With each budget that a search
        spends, it stops sooner. After a few, a cell that fails its first try is not cut any more, and counts as missed.
        """
        whole, turned, spent = [cells], list[PoseCells](), [0, 0]
        while whole or turned:
            by_turns = not whole or sum(some.size for some in turned) > _FEW_CELLS
            cells = _pop_step(pending := turned if by_turns else whole)
            wanted, harm = needed(cells), self._coarseness(cells, by_turns) * _HARM
            is_coarse = harm.sum(axis=0) > _COARSEST
            if len(coarse := np.flatnonzero((wanted > 0) & is_coarse)):
                pending.append(cells.only(coarse).halves(harm[:, coarse].argmax(axis=0)))
            if len(tried := self._clear_of_robot(cells, (wanted > 0) & ~is_coarse)):
                spent[by_turns] += len(tried)
                limit = finest * 2 ** (by_turns + min(spent[by_turns] // _BUDGETS[by_turns], _MOST_DOUBLINGS))
                halves, needs_turns = self._try(cells.only(tried), wanted[tried], by_turns, limit, needed, missed)
                pending += [halves] if halves.size else []
                turned += [needs_turns] if needs_turns.size else []

    def _try(
        self, cells: PoseCells, wanted: Ints, by_turns: bool, finest: float, needed: Needed, missed: Missed
    ) -> tuple[PoseCells, PoseCells]:
        """What is still open after one try: the halves of cells, and the cells that the core cannot prove."""
        has_turns_left, is_beside = bool(self.obstacle.period) and not by_turns, self._is_beside_lidar(cells)
        beside = np.clip(_BESIDE_STEP_M / self.obstacle.inner_radius_m, finest / 4, finest)
        beside /= 1 if self.obstacle.period else 4  # without turns, there are few such cells
        coarseness, limit = self._coarseness(cells, by_turns), np.where(is_beside, beside, finest)
        is_finest = coarseness.max(axis=0) <= limit
        points = self.count(cells, wanted, is_finest & (not has_turns_left))
        failed = np.flatnonzero(points < wanted)
        if has_turns_left:
            needs_turns = is_finest | is_beside
            # Smaller cells are no help where the core fails even in the middle.
            doubted = failed[~needs_turns[failed]]
            cores = cells.middles()._replace(turn_spread=cells.turn_spread).only(doubted)
            needs_turns[doubted] = self.count(cores, wanted[doubted], False) < wanted[doubted]
            turned, failed = failed[needs_turns[failed]], failed[~needs_turns[failed]]
        else:
            last, turned, failed = failed[is_finest[failed]], failed[:0], failed[~is_finest[failed]]
            self._give_up(cells.only(last), points[last], needed, missed)
            halvings = np.ceil(np.log2(np.maximum(coarseness[:, failed] / limit[failed], 1)))
            self._probe(cells.only(failed), 2**halvings, needed, missed)
        sides = (coarseness * _HARM * (coarseness > limit))[:, failed].argmax(axis=0)
        return cells.only(failed).halves(sides), cells.only(turned)

    def _probe(self, cells: PoseCells, counts: Floats, needed: Needed, missed: Missed) -> None:
        """Try a few of the finest parts of each group. One that fails saves the whole way down to it."""
        if not cells.size:
            return
        firsts = np.flatnonzero(np.diff(cells.group, prepend=-1))
        chosen = np.concatenate([firsts, firsts, np.arange(1, cells.size, _CELLS_A_PROBE)])
        # Rings and ranges end across a cell, so many parts are taken from its edges.
        places, counts = np.random.default_rng(0).uniform(-0.25, 1.25, (3, len(chosen))), counts[:, chosen]
        probes = cells.only(chosen).parts(counts, np.floor(places * counts).clip(0, counts - 1))
        self._give_up(*self._short_of(probes, needed(probes)), needed, missed)

    def _give_up(self, cells: PoseCells, points: Ints, needed: Needed, missed: Missed) -> None:
        """Report cells that cannot be proved. A pose in which the object is missed says more, so that comes first."""
        if cells.size:
            middles = cells.middles()
            ends = [middles._replace(radius_m=cells.radius_m + end * cells.radius_spread_m) for end in (-1, 1, 0)]
            self.try_poses(poses := PoseCells.joined(ends), needed(poses), missed)
            is_open = points < needed(cells)
            missed(cells.only(is_open), points[is_open])

    def _short_of(self, cells: PoseCells, wanted: Ints) -> tuple[PoseCells, Ints]:
        """The cells that are not sure to have the points, and how many they are sure to have."""
        chosen = self._clear_of_robot(cells, wanted > 0)
        points = self.count(cells.only(chosen), wanted[chosen])
        is_short = points < wanted[chosen]
        return cells.only(chosen[is_short]), points[is_short]

    def _clear_of_robot(self, cells: PoseCells, among: Mask) -> Ints:
        """The indices of the cells in which the object may have room."""
        return np.flatnonzero(among)[~self.room.touches(cells.only(among))]

    def _coarseness(self, cells: PoseCells, by_turns: bool) -> Floats:
        """Three rows: what comes from the cells' bearings, from their distances and from their turns."""
        inner_m, outer_m = self.obstacle.inner_radius_m, self.obstacle.outer_radius_m
        # Far away, rays run along a cell, so its length matters little. They slant by the lidars' offsets and heights.
        lidars_m, flatness = self.room.lidars_m, inner_m / self.obstacle.half_size_m[2]
        offset_m = np.linalg.norm(lidars_m[:, :2], axis=1).max() + _SLANT * (inner_m + flatness * lidars_m[:, 2].max())
        slant = offset_m / np.maximum(cells.radius_m - cells.radius_spread_m, offset_m)
        sideways_m = (cells.radius_m + cells.radius_spread_m) * cells.bearing_spread
        return np.array([sideways_m, cells.radius_spread_m * slant, cells.turn_spread * outer_m * by_turns]) / inner_m

    def _is_beside_lidar(self, cells: PoseCells) -> Mask:
        is_beside = cells.radius_m < self.room.radius_m + (reach_m := self.obstacle.outer_radius_m + _BESIDE_M)
        offset_m = cells.only(is_beside).position_m[:, None] - self.room.lidars_m[:, :2]
        is_beside[is_beside] = np.linalg.norm(offset_m, axis=2).min(axis=1) < reach_m
        return is_beside


def _pop_step(pending: list[PoseCells]) -> PoseCells:
    """Take the cells for one step from the top of a stack."""
    taken, room = [], _CELLS_A_STEP
    while pending and room:
        cells = pending.pop()
        pending += [cells.only(slice(room, None))] if cells.size > room else []
        taken.append(cells.only(slice(room)))
        room -= taken[-1].size
    return PoseCells.joined(taken)
