"""How a run is to go, and what the machine saw during it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from portbench.emulator.compiler.code import Site
from portbench.emulator.resources import Resource
from portbench.emulator.runtime.reasons import MOST_TAGS, Reason, reason_of, site_of
from portbench.emulator.runtime.records import Behaviour, Order
from portbench.errors import Shortage

WRITE = np.dtype([("site", np.uint32), ("mark", np.uint32), ("nbytes", np.uint8)])

# Picks from a grid the workgroups that run, each by its index with x changing fastest.
Sample = Callable[[tuple[int, int, int]], Sequence[int]]


class TooLarge(Shortage):
    """A run needs more memory or more workgroups than the emulator has. A sample may still run."""


class Conditions(NamedTuple):
    """The choices that WGSL leaves to a driver."""

    subgroup_size: int = 32
    order: Order = Order.FORWARD
    behaviours: Behaviour = Behaviour.NONE
    permutes_lanes: bool = False
    seed: int = 0
    sample: Sample | None = None


class Mark(NamedTuple):
    """Of two marks that meet, the greater stays."""

    reason: Reason
    site: int

    @classmethod
    def of(cls, bits: int) -> "Mark":
        return cls(Reason(reason_of(int(bits))), site_of(int(bits)))


class Invoker(NamedTuple):
    """One invocation of a run."""

    dispatch: int  # among those of the run, from 0
    workgroup: tuple[int, int, int]
    invocation: int  # its local_invocation_index


class Event(NamedTuple):
    """A mark, and where it was raised. `Reason` says what `first` and `second` hold.

    If several invocations raised it, this is the one whose value first had an effect. For a
    variation, it is the last before then.
    """

    mark: Mark
    first: int
    second: int
    used_at: int = 0  # the site where a marked value had its effect
    dispatch: int = 0  # among those of the run, from 0
    workgroup: tuple[int, int, int] = (0, 0, 0)
    grid: tuple[int, int, int] = (0, 0, 0)
    invocation: int = 0  # its local_invocation_index
    rival: Invoker | None = None  # the other of a race, or one that misses a barrier
    element: str = ""  # of shared memory that it is about, such as `tile[3].x`
    space: str = ""  # of that memory: "workgroup", "storage" or "handle"
    spans_workgroups: bool = False  # whether the same two accesses also race between workgroups
    misled_by: int = 0  # for two stores that met, the site that made the index indeterminate

    @property
    def invoker(self) -> Invoker:
        return Invoker(self.dispatch, self.workgroup, self.invocation)


class Written(NamedTuple):
    """The scalars of one resource that hold what a shader stored, there or before a copy."""

    offsets: NDArray[np.uint32]  # the byte at which each starts, in rising order
    writes: NDArray[Any]  # a WRITE for each: the last store's site, its value's mark and its size

    def store_at(self, byte: int) -> tuple[int, int]:
        """The first byte and the site of the store that covers this byte, or zeros."""
        at = int(np.searchsorted(self.offsets, np.uint32(byte), "right")) - 1
        is_covered = at >= 0 and byte < self.offsets[at] + self.writes["nbytes"][at]
        return (int(self.offsets[at]), int(self.writes["site"][at])) if is_covered else (0, 0)

    def any_site(self) -> int:
        """That of some store, or 0 if there was none."""
        return int(self.writes["site"].max(initial=0))

    def marked(self) -> tuple[NDArray[np.intp], NDArray[np.uint32]]:
        """The byte at which each marked scalar starts, and its mark without the tag."""
        at = np.flatnonzero(self.writes["mark"])
        return self.offsets[at].astype(np.intp), self.writes["mark"][at] & ~np.uint32(MOST_TAGS)

    def elements(self, itemsize: int) -> NDArray[np.intp]:
        """In rising order, the elements of this size that were written, in whole or in part."""
        first = self.offsets.astype(np.intp) // itemsize
        more = (self.offsets + self.writes["nbytes"] - 1) // itemsize - first
        if widest := int(more.max(initial=0)):
            first = np.sort(np.concatenate([first[more >= x] + x for x in range(widest + 1)]))
        return first[np.diff(first, prepend=-1) > 0]


class Trace(NamedTuple):
    sites: Sequence[tuple[str, Site]]  # each with its shader's text
    reports: list[Event]  # faults, and marked values that had an effect
    raised: dict[Mark, Event]  # every mark that was made
    executed: list[int]  # the sites of statements
    written: Mapping[Resource, Written]  # for those in which a shader stored something
    late_writes: int
    wrote: bool
    is_halted: bool
    work: int = 0  # counts each invocation's start, each pause and each turn of a loop
