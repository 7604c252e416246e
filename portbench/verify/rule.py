"""What a rule is made of.

A rule is a subclass of `Fault` in a file of its own in `rules/`, and takes its name from that file.
Its fields are the facts of one fault. Its docstring, `faulty` and `mended` are its entry in
docs/reference/rules.md, which `scripts/list_rules.py` writes. The two examples are excerpts
from its cases, tests/verify/cases/NAME.wgsl and NAME-mended.wgsl.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from msgspec import Struct

from portbench import wgsl
from portbench.emulator.compiler.code import Site
from portbench.emulator.runtime.reasons import Reason
from portbench.emulator.trace import Event, Invoker
from portbench.model.findings import Call, Invocation, Kind, identity_of
from portbench.model.job import Pass, Place
from portbench.model.resources import Resource

if TYPE_CHECKING:
    from portbench.verify.guesses import Flow


class Reading(NamedTuple):
    """One dispatch, for the rules that need no run."""

    step: Pass
    entry: wgsl.EntryPoint
    resources: Mapping[str, Resource]

    def place(self, line: int) -> Place:
        return self.step.shader.locate(line)


class Spread(NamedTuple):
    """How widely a fault showed."""

    lanes: tuple[int, ...] = ()  # the sizes at which it did, if it did not at every one
    is_in_every_draw: bool = True  # of the ordinary ones
    recurrences: tuple["Fault", ...] = ()  # as each of those showed it
    may_follow_size: bool = False  # where only one was judged, and an index is made from it

    @property
    def is_at_every_size(self) -> bool:
        return not self.lanes


class Fault(Struct, kw_only=True):
    kind: ClassVar[Kind]
    faulty: ClassVar[str]
    mended: ClassVar[str]
    can_be_proven: ClassVar[bool] = True  # see `is_proven`
    needs_luck: ClassVar[bool] = False  # whether it shows only in some orders

    place: Place
    variable: str | None = None  # or whatever else tells two faults on one line apart
    other: Place | None = None  # of a race's other access
    column: int = 0  # of its access, if that is known
    step: int | None = None  # among the job's passes
    by: Invocation | None = None
    other_by: Invocation | None = None  # the other of a race, or one that misses a barrier
    element: str = ""  # of shared memory
    need: int = 0  # of the limit that it passes
    # The invocations of its workgroup, if it shows only where they leave a subgroup partly empty.
    unfilled_by: int = 0
    is_from_shuffling: bool = False  # whether it took a run in a random order to show it
    tried: tuple[int, ...] = ()  # in a recording, the sizes at which its dispatch was emulated
    spread: Spread = Spread()

    @classmethod
    def rule(cls) -> str:
        return cls.__module__.rpartition(".")[2].replace("_", "-")

    @classmethod
    def read(cls, reading: Reading) -> Iterator[Self]:
        """Those that show in the text of a dispatch."""
        return iter(())

    @property
    def identity(self) -> tuple[object, ...]:
        own, other = (self.place, self.calls), (self.other, self.other_calls)
        return *identity_of(self.kind, self.rule(), self.variable, own, other), self.column

    @property
    def calls(self) -> tuple[Call, ...]:
        return self.by.calls if self.by else ()

    @property
    def other_calls(self) -> tuple[Call, ...]:
        return self.other_by.calls if self.other_by else ()

    @property
    def lanes(self) -> tuple[int, ...]:
        """The subgroup sizes that it is bound to. A size that was only lucky clears nobody."""
        return () if self.needs_luck or self.is_from_shuffling else self.spread.lanes

    @property
    def lines_passed(self) -> list[Place]:
        """Its own, the other's of a race, and those of their calls."""
        calls = (Place(each.file, each.line) for each in (*self.calls, *self.other_calls))
        return [*filter(None, [self.place, self.other]), *calls]

    @property
    def asked_for(self) -> int | None:
        """The index or the lane that was not there."""
        return None

    @property
    def leaves_unjudged(self) -> bool:
        """Whether it says that something could not be checked, and not that it is wrong."""
        return False

    @property
    def is_proven(self) -> bool:
        """Whether a real driver is known to give a wrong answer, to hang or to refuse."""
        return self.can_be_proven

    def inputs_behind(self, flow: "Flow") -> set[str]:
        """The inputs with which the same lines might have been right."""
        return set()

    def message(self) -> str:
        """What happened, in one sentence."""
        raise NotImplementedError

    def help(self) -> str:
        raise NotImplementedError

    def gpus(self) -> str:
        """Those that it is about, whatever their subgroup size."""
        return ""


class Use(NamedTuple):
    """What became of a doubtful value."""

    how: str  # "branch", "index", "coordinate", "store" or "output"
    variable: str | None
    place: Place | None

    def __str__(self) -> str:
        if self.how == "output":
            return f"the value reaches `{self.variable}`"
        verbs = {
            "branch": "steers a branch",
            "index": "is an index",
            "coordinate": "is a coordinate",
        }
        return f"the value {verbs.get(self.how, f'is stored in `{self.variable}`')} at {self.place}"


class Observation(NamedTuple):
    """An event of the emulator's, with the lines that its sites stand for."""

    event: Event
    site: Site
    use: Use
    place_of: Callable[[int], Place]
    invocation_at: Callable[[Invoker, int], Invocation]  # with the calls that lead to a site
    operation_at: Callable[[int], str]


class ObservedFault(Fault, kw_only=True):
    """One that the emulator reports, for one of `reasons`."""

    reasons: ClassVar[tuple[Reason, ...]]

    reason: Reason
    operation: str  # the operator or the builtin
    use: Use

    @classmethod
    def of(cls, seen: Observation) -> Self:
        reason, site = seen.event.mark
        return cls(
            place=seen.place_of(site),
            variable=seen.site.variable,
            reason=reason,
            operation=seen.site.operation,
            use=seen.use,
            column=seen.site.column,
            step=seen.event.dispatch,
            by=seen.invocation_at(seen.event.invoker, site),
            element=seen.event.element,
            **cls.facts(seen),
        )

    @classmethod
    def facts(cls, seen: Observation) -> dict[str, Any]:
        """The values of the rule's own fields."""
        return {}


def distinct(faults: Iterable[Fault]) -> list[Fault]:
    """The first of each identity."""
    kept: dict[object, Fault] = {}
    for fault in faults:
        kept.setdefault(fault.identity, fault)
    return list(kept.values())
