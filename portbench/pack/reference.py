"""Finds the reference of a problem. Where it is the baseline's output, the baseline runs here.

The page's own device must not supply it: a driver can get a baseline as wrong as a rewrite.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from portbench import wgsl
from portbench.errors import Shortage
from portbench.measure.read_backs import baseline_for
from portbench.measure.runner import Runner
from portbench.model.chain import Chain
from portbench.model.fields import Array
from portbench.model.job import Job
from portbench.model.reference import Piece
from portbench.pack.contents import Arrays, Known, arrays_of
from portbench.pack.planning import ANY_BROWSER
from portbench.plan.cases import baseline_job
from portbench.plan.needs import SHAPED, is_as_told
from portbench.plan.problem import Problem
from portbench.plan.recorded.flow import arithmetic_of

_MAY_EXPLAIN = ". Rounding, which --tolerance allows for, or the order of atomics may explain that"
_MAY_DIFFER = ". The program did not read it back, and it may well differ from one GPU to another"
_MAY_DEPEND = (
    ". Rounding, which --tolerance allows for, may explain that. So may a fault in the baseline, "
    "which `verify` looks for, or in a driver"
)


@dataclass
class Reference:
    arrays: Arrays  # the inputs and the bounds
    source: str = ""  # of the bounds, unless they are declared
    own_case: str | None = None  # the baseline's case, or a name for it if it is none
    spared: list[str] = field(default_factory=list)  # the outputs that that case is not held to
    doubts: dict[str, str] = field(default_factory=dict)  # what may excuse each inexact output

    def add(self, bounds: Mapping[str, tuple[Array, Array]]) -> None:
        for output, (low, high) in bounds.items():
            self.arrays |= {(output, "low"): Known(low), (output, "high"): Known(high)}


@dataclass(frozen=True, eq=False)
class _Filled(Problem):
    """A kernel's `data` need not repeat itself, and the baseline has to see what is packed."""

    arrays: Arrays = field(default_factory=dict)

    def pieces(self) -> Iterator[Piece]:
        return (Piece(name, part, 0, each.values) for (name, part), each in self.arrays.items())


def reference_of(
    problem: Problem,
    jobs: Mapping[str, Job],
    local_runner: Callable[[], Runner],
    timeout: float,
    is_timed: bool,
) -> Reference:
    """`jobs` are by their cases. Raises CaseFailure."""
    found = Reference(arrays_of(problem))
    if any(part == "low" for _, part in found.arrays):
        return found
    own = baseline_job(problem, ANY_BROWSER)
    found.own_case = next((case for case, job in jobs.items() if job.steps == own.steps), "own")
    if chain := problem.kernel.chain:
        if chain.uncompared and list(jobs) != [found.own_case]:
            raise Shortage(chain.uncompared)
        found.doubts = _doubts(chain)
        if chain.has_reference:
            found.source = "what the program read back"
            found.spared = [name for name, end in chain.ends.items() if end.recorded is None]
            if not found.spared or list(jobs) == [found.own_case]:
                found.add(chain.bounds())
                return found
    elif not (is_timed and _is_exact(own)):  # another draw may take it out of its bounds
        found.doubts = dict.fromkeys(problem.memories, _MAY_DEPEND)
    rewrites = [job for case, job in jobs.items() if case != found.own_case]
    _add_baseline(found, problem, rewrites[0] if found.spared else None, local_runner(), timeout)
    return found


def _is_exact(job: Job) -> bool:
    """Whether every GPU has to give the same bits."""
    entries = (wgsl.load(step.shader.wgsl).entry(step.entry) for step in job.passes)
    return not job.min_lanes and not any(any(arithmetic_of(entry)) for entry in entries)


def _doubts(chain: Chain) -> dict[str, str]:
    return {
        name: _MAY_DIFFER if end.recorded is None else _MAY_EXPLAIN
        for name, end in chain.ends.items()
        if end.recorded is None or not end.is_exact
    }


def _add_baseline(
    found: Reference, problem: Problem, rewrite: Job | None, runner: Runner, timeout: float
) -> None:
    sizes, inputs = problem.sizes, dict(found.arrays)
    filled = _Filled(problem.kernel, sizes, problem.max_binding_bytes, problem.seed, arrays=inputs)
    baseline = baseline_for(filled, runner.adapter)
    name = f"`{problem.kernel.variants[0].name}` on {runner.adapter.label}"
    if baseline.job is None or not is_as_told(baseline.job, runner.adapter):
        raise Shortage(f"{name} cannot run: {baseline.failure or SHAPED}")
    try:
        job = rewrite or baseline.job
        found.add(baseline.bounds_for(job, lambda x: runner.outputs(filled, x, timeout), True))
    finally:
        runner.unload()
    lanes = f", at {runner.adapter.subgroups.size} lanes" if baseline.job.min_lanes else ""
    found.source += f"{', or else ' if found.source else ''}the output of {name}{lanes}"
