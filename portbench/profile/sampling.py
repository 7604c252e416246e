"""Chooses the workgroups of a dispatch that run, by the work that those so far took."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from portbench.profile.counts import Tallies
from portbench.results.profiled import Sampling

# Work is in statements and accesses of one invocation. A core does tens of millions a second.
WHOLE_WORK = 40_000_000  # up to here, a job is counted exactly
FEEDING_WORK = 200_000_000  # the same, for all the dispatches whose results steer later ones
SAMPLE_WORK = 1_500_000  # of a job that is larger
_LEAST_SAMPLE_WORK = 200_000  # of one dispatch
_GROWTH = 4  # of each batch of workgroups over all before it

Run = Callable[[Sequence[int]], Tallies]


class Budget(NamedTuple):
    whole: int
    sample: int

    @classmethod
    def shared_by(cls, dispatches: int, granted: int, whole: int) -> "Budget":
        """That of one of a job's dispatches, which may have been granted more to run whole."""
        sample = max(SAMPLE_WORK // dispatches, _LEAST_SAMPLE_WORK)
        return cls(max(whole // dispatches, granted, sample), sample)


class Sample(NamedTuple):
    tallies: Tallies  # scaled up to the whole grid
    workgroups: int
    sampling: Sampling


def sampled(run: Run, total: int, budget: Budget, in_order: bool) -> Sample:
    """Workgroups run in order while the whole looks affordable. A sample stands for the rest.

    So what they all share is counted once, and a first one that is unlike the others has no weight.
    """
    exact, done = run([0]), 1
    while done < total and exact.work * total <= budget.whole * done:
        batch = range(done, min(_GROWTH * done, total))
        exact, done = exact + run(batch), batch.stop
    if done == total:
        return Sample(exact, total, "whole")
    if done == 1 and exact.work > budget.whole:
        return Sample(exact.scaled(total), 1, "first")

    rest = iter(range(done, total)) if in_order else _spread(done, total)
    tallies, count = run([next(rest)]), 1
    while count < total - done and tallies.work < budget.sample:
        affordable = math.ceil(count * (budget.sample / tallies.work - 1))
        indices = list(itertools.islice(rest, min(affordable, _GROWTH * count)))
        tallies, count = tallies + run(indices), count + len(indices)
    sampling: Sampling = "whole" if done + count == total else "first" if in_order else "spread"
    return Sample(exact + tallies.scaled((total - done) / count), done + count, sampling)


def _spread(first: int, total: int) -> Iterator[int]:
    """Each index from `first` on, in such an order that those so far always cover the grid.

    Steps of the golden ratio do that, if they share no factor with the grid's sides.
    """
    step = round(total * (math.sqrt(5) - 1) / 2)
    while math.gcd(step, total) > 1:
        step += 1
    indices = ((total // 2 + turn * step) % total for turn in range(total))
    return (index for index in indices if index >= first)
