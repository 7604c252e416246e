"""What a study measures of a kernel: some problems, and the configurations to time on each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from portbench.model.adapter import Adapter
from portbench.model.job import Checks
from portbench.model.kernel import Kernel
from portbench.model.values import Value


@dataclass(frozen=True)
class Lineup:
    """Some variants, each with its default configurations narrowed or widened by `tuning`."""

    variants: str
    tuning: Mapping[str, Sequence[int]]
    first_only: bool  # each variant stops at its first configuration that can run
    checks: Sequence[Checks]


def every(variants: str = "", **tuning: Sequence[int]) -> Lineup:
    return Lineup(variants, tuning, False, ("all",))


def first(
    variants: str = "", checks: Sequence[Checks] = ("all",), **tuning: Sequence[int]
) -> Lineup:
    return Lineup(variants, tuning, True, checks)


@dataclass(frozen=True)
class Experiment:
    sizes: Mapping[str, Value]
    lineups: Sequence[Lineup]
    purpose: Literal["run", "sweep", "control", "shape"] = "run"
    kernel: Kernel | None = None  # in place of the one that is studied


@dataclass(frozen=True)
class Study:
    """What a kernel's `experiments` are told of the study."""

    adapter: Adapter
    quick: bool  # whether to try few configurations: for --quick, software and browsers
    array_bytes: int  # of one array in a default problem
    sizes: Callable[..., list[dict[str, Value]]]  # the defaults, given any that are fixed by name

    @property
    def defaults(self) -> Lineup:
        return first() if self.quick else every()

    @property
    def all_checks(self) -> Sequence[Checks]:
        return ("all", "none") if self.quick else get_args(Checks)

    def doublings(self, lowest: int, highest: Value) -> list[int]:
        """Down from the highest, so that a quick study's wider steps still reach it."""
        count = (int(highest) // lowest).bit_length()
        return [int(highest) >> step for step in range(0, count, 2 if self.quick else 1)][::-1]
