"""Emulates a job on one set of inputs, and gives a result for each subgroup size."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from portbench.emulator.compiler.program import Program
from portbench.emulator.engine import compiled
from portbench.errors import Shortage
from portbench.measure.emulated_job import EmulatedJob
from portbench.model.adapter import from_usual
from portbench.model.fields import Array, field_of, field_paths, taken
from portbench.model.job import Job, Place
from portbench.model.reference import Piece
from portbench.model.resources import Memory, Resource
from portbench.model.tolerance import Tolerance
from portbench.verify.causes import Causes, SizeResult, WrongAnswer
from portbench.verify.comparison import Bounds, Comparison, OrderEffect, Outputs, Picked, Reference
from portbench.verify.gathering import Effort, Gathering, Sampled, Uses, stand_ins
from portbench.verify.rules.faulty_baseline import FaultyBaseline
from portbench.verify.runs import Runs
from portbench.verify.unfilled import with_unfilled_subgroups
from portbench.wgsl import ShaderError

_SMALLER = "give smaller sizes with --buffer or --set, or a longer --timeout"


@dataclass(frozen=True)
class Emulated:
    """`outputs` are those of a plain run, flat, at 32 lanes or the nearest size that finished."""

    sizes: Mapping[int, SizeResult]
    executable: frozenset[Place] = frozenset()
    executed: frozenset[Place] = frozenset()
    wrote: bool = False
    outputs: Outputs = field(default_factory=dict)
    order_effects: Mapping[str, OrderEffect] = field(default_factory=dict)
    # Where there is no reference, the outputs of each group of sizes that agree.
    groups: Mapping[tuple[int, ...], Outputs] = field(default_factory=dict)
    baseline_outputs: Outputs = field(default_factory=dict)  # if they were the reference
    sampled: Sampled | None = None
    picked: Picked = field(default_factory=dict)
    work: int = 0  # of that plain run

    @property
    def has_faults(self) -> bool:
        """Such as may have spoilt `outputs`."""
        faults = (fault for result in self.sizes.values() for fault in result.faults)
        return any(x.is_proven and x.kind not in ("lane-order", "driver-bug") for x in faults)


class Inputs(Protocol):
    """A problem, or one dispatch of a recording."""

    @property
    def buffers(self) -> Mapping[str, Resource]: ...

    @property
    def memories(self) -> Mapping[str, Memory]: ...

    @property
    def seed(self) -> int: ...

    def pieces(self) -> Iterator[Piece]: ...


class Emulation:
    """Holds one problem's inputs and reference."""

    def __init__(self, problem: Inputs) -> None:
        self._problem, self._memories = problem, problem.memories
        parts: dict[tuple[str, str], Array] = {}
        for name, part, offset, values in problem.pieces():
            if (name, part) not in parts:
                parts[name, part] = np.zeros(self._memories[name].padded_count, values.dtype)
            whole = parts[name, part][offset : offset + values.size]
            whole.view(np.uint8)[:] = values.view(np.uint8)
        self._inputs = [
            Piece(name, "data", 0, x) for (name, part), x in parts.items() if part == "data"
        ]
        self._bounds: dict[str, Bounds] = {
            name: (low, parts.get((name, "high"), low))
            for (name, part), low in parts.items()
            if part == "low"
        }

    def runs(self, job: Job) -> Runs:
        unchecked = {name: _unchecked(*bounds) for name, bounds in self._bounds.items()}
        return Runs(EmulatedJob(self._problem.buffers, self._inputs, job), job, unchecked)

    def run(
        self,
        job: Job,
        sizes: Iterable[int],
        effort: Effort = Effort(),  # noqa: B008
        tolerance: Tolerance | None = None,
        baseline: Emulated | None = None,
    ) -> Emulated:
        """The reference is the declared one, or `baseline`. With neither, runs judge each other."""
        sizes = sorted(sizes, key=from_usual)
        try:
            programs = _programs(job)
            uses = Uses.of(programs)
            ran_at = stand_ins(sizes, uses, effort)
            gathering = Gathering(
                self.runs,
                job,
                uses,
                effort,
                self._problem.seed,
                baseline.picked if baseline else {},
            )
            gathered = gathering.gather([*dict.fromkeys(ran_at.values())], self._written_bytes(job))
        except Shortage as shortage:
            return Emulated(dict.fromkeys(sorted(sizes), SizeResult(shortage=shortage)))

        runs, sampled = gathering.runs, gathering.sampled
        comparison = Comparison(self._memories, runs.picked, tolerance)
        unjudged = self._unjudged(job, gathering, baseline)
        reference = None if unjudged else self._reference(comparison, baseline)
        is_stated = bool(self._bounds) or tolerance is not None
        causes = Causes(runs, gathered, reference, comparison._replace(as_f16=uses.f16), is_stated)
        results = {size: causes.result(size) for size in gathered}
        results = {size: x._replace(shortage=x.shortage or unjudged) for size, x in results.items()}
        if baseline and baseline.has_faults:
            results = {size: _held_to_faulty_baseline(x, causes) for size, x in results.items()}
        if uses.subgroups and not effort.is_brief:
            results = with_unfilled_subgroups(results, programs, gathering.faults_at)
        plain = {size: each.finished[0].outputs for size, each in gathered.items() if each.finished}
        groups = causes.size_groups if reference is None else []
        return Emulated(
            sizes={size: results[ran_at[size]] for size in sorted(ran_at)},
            executable=frozenset(
                step.shader.locate(site.line)
                for step, program in zip(job.passes, programs, strict=True)
                for site in program.sites
                if not site.operation
            ),
            executed=frozenset(runs.executed),
            wrote=runs.wrote,
            outputs=next(iter(plain.values()), {}),
            order_effects=causes.order_effects,
            groups={group: plain[group[0]] for group in groups},
            baseline_outputs=baseline.outputs if baseline else {},
            sampled=sampled,
            picked=runs.picked,
            work=next(
                (each.finished[0].trace.work for each in gathered.values() if each.finished), 0
            ),
        )

    def _written_bytes(self, job: Job) -> int:
        resources = {**self._memories, **job.scratch}
        return sum(x.nbytes for x in map(resources.get, job.writes) if isinstance(x, Memory))

    def _unjudged(
        self, job: Job, gathering: Gathering, baseline: Emulated | None
    ) -> Shortage | None:
        """Why the outputs cannot be held to their reference, if that is so."""
        if gathering.sampled and job.passes[1:]:
            why = "it is too large to emulate whole, so only a sample of its first dispatch ran"
            return Shortage(why, _SMALLER)
        if baseline and not baseline.outputs:
            return Shortage(
                "the baseline did not finish, so there is no reference", "see to the baseline first"
            )
        if baseline and all(
            baseline.order_effects.get(x) == OrderEffect.CHANGES for x in baseline.outputs
        ):
            why = "every output of the baseline follows the order of atomic updates"
            return Shortage(f"{why}, so there is no reference", "verify each file by itself")
        is_partial = gathering.sampled or (baseline and baseline.sampled)
        is_comparable = not gathering.uses.atomics and any(map(len, gathering.runs.picked.values()))
        if (self._bounds or baseline) and is_partial and not is_comparable:
            why = "it is too large to emulate whole, and a sample of it cannot be compared"
            return Shortage(f"{why} with the reference", _SMALLER)
        return None

    def _reference(self, comparison: Comparison, baseline: Emulated | None) -> Reference | None:
        def narrowed(name: str, values: Array, held: Picked) -> Array:
            if (wanted := comparison.picked.get(name)) is None:
                return values
            return taken(values, np.searchsorted(held[name], wanted) if name in held else wanted)

        if self._bounds:
            bounds = {
                name: (narrowed(name, low, {}), narrowed(name, high, {}))
                for name, (low, high) in self._bounds.items()
            }
            return Reference(self._memories, comparison.picked, bounds)
        if baseline:
            outputs = {n: narrowed(n, x, baseline.picked) for n, x in baseline.outputs.items()}
            return comparison.reference(outputs, baseline.order_effects)
        return None


def _held_to_faulty_baseline(result: SizeResult, causes: Causes) -> SizeResult:
    if not isinstance(result.wrong, WrongAnswer) or result.cause:
        return result
    fault = causes.at_store(FaultyBaseline, *result.wrong)
    return result._replace(faults=[*result.faults, fault], cause=fault)


def _programs(job: Job) -> list[Program]:
    programs = []
    for step in job.passes:
        try:
            programs.append(compiled(step.shader.wgsl, step.entry).program)
        except ShaderError as error:
            advice = "mend that line; if it is valid WGSL, check it on a real adapter"
            raise Shortage(f"{step.shader.locate(error.line)}: {error.cause}", advice) from None
    return programs


def _unchecked(low: Array, high: Array) -> Array:
    """A mask of the elements that the reference lets be anything."""
    fields = ((field_of(low, path), field_of(high, path)) for path in field_paths(low.dtype))
    free = [(np.isneginf(a) & np.isposinf(b)).reshape(len(low), -1).all(axis=1) for a, b in fields]
    mask: Array = np.all(free, axis=0)
    return mask
