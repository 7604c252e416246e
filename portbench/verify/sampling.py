"""Picks the workgroups that stand for a dispatch which is too large to emulate whole."""

import itertools
import math
import random
from dataclasses import dataclass

from portbench.model.job import Grid

FEWEST = 4  # the first two and the last two
MOST = 2048


@dataclass(frozen=True)
class Sampler:
    """Faults gather at a grid's edges, and between neighbours, so those come first."""

    count: int
    seed: int

    def __call__(self, grid: Grid) -> list[int]:
        total = math.prod(grid)
        if total <= self.count:
            return list(range(total))
        chosen = dict.fromkeys([0, 1, total - 2, total - 1])
        for picks in ((0, -1), (0, 1, -2, -1)):
            axes = [[pick % extent for pick in picks] for extent in grid]
            places = itertools.product(*axes)
            chosen |= dict.fromkeys(x + grid[0] * (y + grid[1] * z) for x, y, z in places)
        rng, strides = random.Random(self.seed), (0, 1, grid[0], grid[0] * grid[1])
        while len(chosen) < self.count:
            first = rng.randrange(total)
            chosen |= dict.fromkeys((first + stride) % total for stride in strides)
        return sorted(list(chosen)[: self.count])
