"""One way that a chain may go, and what a walk has found along all of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from portbench.model.job import Copy, Pass, Place, Range, Step, Transfer
from portbench.verify.comparison import Difference
from portbench.verify.recorded.state import State
from portbench.verify.rule import Fault


@dataclass(frozen=True, eq=False)
class Suspect:
    """A dispatch whose outputs changed with the size or with the order of lanes."""

    step: Pass
    fault: Fault  # which it is if an output of the chain changes too
    sizes: Sequence[int]


@dataclass(eq=False)
class Branch:
    """One with no `sizes` is not judged, and only serves to be compared with."""

    sizes: list[int]
    steps: Sequence[Step]
    state: State
    permuted: Suspect | None = None  # its pipeline runs with the lanes in another order
    blame: dict[str, Suspect] = field(default_factory=dict)  # for what each resource holds

    def fork(self, sizes: Iterable[int]) -> "Branch":
        return replace(self, sizes=list(sizes), state=self.state.fork(), blame=dict(self.blame))

    def blamed_for(self, names: Iterable[str]) -> Suspect | None:
        suspects = filter(None, map(self.blame.get, names))
        return min(suspects, key=lambda each: each.step.number, default=None)

    def set_blame(self, part: Range, suspect: Suspect | None) -> None:
        if suspect:
            self.blame[part.buffer] = suspect
        elif part == self.state.part(part.buffer):
            self.blame.pop(part.buffer, None)

    def transfer(self, step: Transfer) -> None:
        self.state.transfer(step)
        if isinstance(step, Copy):
            part = Range(step.target, step.target_offset, step.nbytes)
        else:
            part = Range(step.buffer, step.offset, step.nbytes)
        self.set_blame(part, self.blamed_for(step.reads))


@dataclass
class Found:
    # By subgroup size:
    faults: defaultdict[int, dict[object, Fault]] = field(default_factory=lambda: defaultdict(dict))
    wrong: dict[int, str] = field(default_factory=dict)
    # Dispatches, by their numbers:
    thorough: set[int] = field(default_factory=set)  # which ran at every size and in every order
    sampled: set[int] = field(default_factory=set)  # of those
    on_adapter: set[int] = field(default_factory=set)
    faulty: set[int] = field(default_factory=set)
    unsteady: set[int] = field(default_factory=set)  # whose outputs follow the order of atomics
    edited: dict[int, tuple[Pass, Difference]] = field(default_factory=dict)
    # Outputs of the chain:
    matched: set[str] = field(default_factory=set)  # which are what the program read back
    spoilt: list[str] = field(default_factory=list)  # which are not, after a fault on the way
    free: set[str] = field(default_factory=set)  # which follow the order of atomics, or last bits

    convicted: set[str] = field(default_factory=set)  # pipelines that need no branch any more
    executable: set[Place] = field(default_factory=set)
    executed: set[Place] = field(default_factory=set)
    wrote: bool = False

    def add(self, fault: Fault, sizes: Iterable[int]) -> None:
        """A fault keeps the first dispatch in which it showed."""
        for size in sizes:
            self.faults[size].setdefault(fault.identity, fault)
