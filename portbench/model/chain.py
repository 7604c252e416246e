"""What a kernel that was made of a recording knows beyond its job."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

from portbench.model.fields import Array, in_order
from portbench.model.job import Pass
from portbench.model.mismatch import mismatch
from portbench.model.reference import bounds_around
from portbench.model.resources import Memory
from portbench.model.tolerance import Tolerance

WIDEN_IT = "give a wider --tolerance, if so much rounding is fine"
SHORTEN_IT = "record a shorter run, or one on less data"

# Why an output is one: the program read it back; a dispatch left it, and nothing else of that
# dispatch was used; or no step used it, and only a changed shader has to leave the same.
Role = Literal["read back", "left", "aside"]


class End(NamedTuple):
    """One output of a chain: a copy of what a dispatch stored."""

    role: Role
    memory: Memory
    recorded: Array | None  # what the program read back, if that is a reference
    tolerance: Tolerance | None  # as the user gave it
    # What lies on the way to it:
    has_atomics: bool
    has_floats: bool
    has_f16: bool
    leeway: float  # how many times the usual tolerance of its floats the way to it needs
    upstream: Callable[[], Set[int]]  # the numbers of the dispatches that it may depend on

    @property
    def is_exact(self) -> bool:
        """Whether every GPU has to give the same bits."""
        return not (self.has_atomics or self.has_floats)

    def around(self, values: Array) -> tuple[Array, Array]:
        return bounds_around(
            values, self.memory, self.tolerance, as_f16=self.has_f16, leeway=self.leeway
        )

    def holds_the_same(self, expected: Array, values: Array) -> bool:
        """In whatever order."""
        return mismatch(in_order(values), *self.around(in_order(expected))) is None


class Gap(NamedTuple):
    """The dispatches of one pipeline that cannot be replayed, for one reason."""

    pipeline: str
    reason: str
    numbers: tuple[int, ...]

    def __str__(self) -> str:
        first, *others = self.numbers
        more = f" and {len(others):,} more" if others else ""
        return f"dispatch {first:,}{more} of `{self.pipeline}` cannot be replayed: {self.reason}"


@dataclass(frozen=True, eq=False)
class Chain:
    ends: Mapping[str, End]  # by the name of each output
    gaps: Sequence[Gap] = ()
    idle: Sequence[Pass] = ()  # one of each pipeline that can be compiled, and is in no job
    only: frozenset[str] = frozenset()  # the pipelines that were chosen, unless all are
    told_lanes: tuple[int, int] | None = None  # the least and the most, if they shaped a shader
    own_lanes: int | None = None  # the subgroup size that the program ran at, where that is known
    tolerance: Tolerance | None = None
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()  # what a conclusion has to say as well
    uncompared: str | None = None  # why a changed shader cannot be held to all that it affects
    left_out: str | None = None  # which read-backs are not compared
    is_unordered: Callable[[str], bool] = lambda _: False  # whether atomics set an output's order

    @property
    def has_reference(self) -> bool:
        return any(end.recorded is not None for end in self.ends.values())

    def bounds(self) -> dict[str, tuple[Array, Array]]:
        """Of the outputs that the program read back. The baseline is the others' reference."""
        return {n: x.around(x.recorded) for n, x in self.ends.items() if x.recorded is not None}


def spread_over(kinds: Sequence[Hashable]) -> Iterator[bool]:
    """Picks of each kind the first four, then the 8th, the 16th and so on, and the last."""
    totals, seen = Counter(kinds), Counter[Hashable]()
    for kind in kinds:
        seen[kind] += 1
        yield seen[kind] <= 4 or seen[kind].bit_count() == 1 or seen[kind] == totals[kind]
