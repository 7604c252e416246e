"""What was counted: tallies by site, for a dispatch and for a pipeline."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from portbench import wgsl
from portbench.emulator.compiler.program import Program
from portbench.emulator.runtime.tallies import Action, Tally
from portbench.model.job import Grid, Pass
from portbench.results.profiled import Sampling
from portbench.wgsl import tree
from portbench.wgsl.types import Array, runtime_tail

_COLUMNS = {name: column for column, name in enumerate(Tally.FIELDS)}
_DESCRIBING, _ADDING = slice(_COLUMNS["issues"]), slice(_COLUMNS["issues"], None)

# A desktop GPU has some dozens of cores. Each needs a workgroup, and other work while it waits.
FILLING_WORKGROUPS, FILLING_INVOCATIONS = 64, 16_384


@dataclass(frozen=True)
class Tallies:
    """A row for each site of a program, and a column for each field of a `Tally`."""

    table: NDArray[np.float64]

    @classmethod
    def of(cls, records: NDArray[Any]) -> "Tallies":
        return cls(records.view(np.int64).reshape(len(records), -1).astype(np.float64))

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return self.table[:, _COLUMNS[name]]

    @property
    def work(self) -> float:
        return float(self["lanes"].sum())

    def __add__(self, other: "Tallies") -> "Tallies":
        """Where strides differ, the one that more lanes had is kept."""
        leads = (self["strided"] > other["strided"]) | (other["issues"] == 0)
        total = Tallies(np.where(leads[:, None], self.table, other.table))
        strided = total["strided"].copy()
        total.table[:, _ADDING] = self.table[:, _ADDING] + other.table[:, _ADDING]
        np.copyto(total["strided"], strided, where=self["stride"] != other["stride"])
        return total

    def scaled(self, factor: float) -> "Tallies":
        return Tallies(np.hstack([self.table[:, _DESCRIBING], self.table[:, _ADDING] * factor]))


class SiteCounts(NamedTuple):
    """One line's statements, or one access, barrier or the like with its chain of calls."""

    line: int
    action: Action
    variable: tree.Variable | None
    tally: dict[str, float]
    calls: tuple[int, ...]  # their lines, the innermost first

    @property
    def name(self) -> str:
        return self.variable.name if self.variable else ""

    @property
    def space(self) -> str:
        return self.variable.space if self.variable else ""

    @property
    def stride(self) -> int | None:
        """The bytes between neighbouring lanes, if most of them agree."""
        is_regular = self.tally["strided"] > self.tally["neighbours"] / 2
        return int(self.tally["stride"]) if is_regular else None

    @property
    def arrays(self) -> list[Array]:
        """Those that the variable is made of, the outermost first."""
        type_, found = self.variable.type if self.variable else None, []
        if type_ and (tail := runtime_tail(type_)):
            type_ = tail[1]
        while isinstance(type_, Array):
            found.append(type_)
            type_ = type_.element
        return found

    @property
    def elements_apart(self) -> int | None:
        """The stride in the variable's elements, or if that is no whole number, in what is read."""
        if self.stride is None or self.space == "handle":
            return None
        is_whole = self.arrays and self.stride % self.arrays[-1].stride == 0
        return self.stride // (self.arrays[-1].stride if is_whole else int(self.tally["nbytes"]))


def sites_of(program: Program, tallies: Tallies) -> Iterator[SiteCounts]:
    variables = {each.name: each for each in program.shared}
    for index in np.flatnonzero(tallies["issues"]):
        site = program.sites[index]
        tally = dict(zip(_COLUMNS, tallies.table[index].tolist(), strict=True))
        action, variable = Action(int(tally["action"])), variables.get(site.variable or "")
        yield SiteCounts(site.line, action, variable, tally, tuple(line for _, line in site.calls))


@dataclass(frozen=True)
class DispatchCounts:
    """Its tallies stand for the whole grid, even if only some of the workgroups ran."""

    step: Pass
    number: int  # from 1
    program: Program
    grid: Grid
    lanes: int
    tallies: Tallies
    counted_workgroups: int
    sampling: Sampling
    bound_bytes: dict[str, int]  # by variable
    # Variables that decide its branches or addresses, and that a sample before it left unfinished
    unfinished: tuple[str, ...]
    divergent_barrier: int  # its line, or 0

    @property
    def workgroups(self) -> int:
        return math.prod(self.grid)

    @property
    def invocations(self) -> int:
        return self.workgroups * self.program.invocations

    @property
    def fills_gpu(self) -> bool:
        return self.workgroups >= FILLING_WORKGROUPS and self.invocations >= FILLING_INVOCATIONS

    @functools.cached_property
    def sites(self) -> list[SiteCounts]:
        return list(sites_of(self.program, self.tallies))


@dataclass(frozen=True)
class PipelineCounts:
    """The dispatches of one entry point, together."""

    dispatches: Sequence[DispatchCounts]

    @property
    def first(self) -> DispatchCounts:
        return self.dispatches[0]

    @property
    def name(self) -> str:
        return self.first.step.label or self.first.step.entry

    @property
    def is_sampled(self) -> bool:
        return any(each.sampling != "whole" for each in self.dispatches)

    @functools.cached_property
    def _tallies(self) -> Tallies:
        return functools.reduce(operator.add, (each.tallies for each in self.dispatches))

    @functools.cached_property
    def sites(self) -> list[SiteCounts]:
        return list(sites_of(self.first.program, self._tallies))

    @property
    def unreached_lines(self) -> list[int]:
        """Those with an access that no invocation made, by any chain of calls."""
        sites = self.first.program.sites
        accesses = {x._replace(calls=()) for x in sites if x.access}
        made = {sites[at]._replace(calls=()) for at in np.flatnonzero(self._tallies["issues"])}
        return sorted({each.line for each in accesses - made})

    @property
    def function(self) -> tree.Function:
        return wgsl.load(self.first.step.shader.wgsl).function(self.first.step.entry)

    @property
    def entry(self) -> SiteCounts:
        """The line of the entry point, which is counted once for each invocation."""
        line = self.function.line
        return next(x for x in self.sites if x.line == line and x.action == Action.STATEMENT)
