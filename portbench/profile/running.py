"""Runs a job on a counting emulator: small dispatches whole, and a sample of each large one."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from portbench.devices.emulated import EmulatedDevice
from portbench.devices.interface import Call
from portbench.emulator.compiler.program import Program
from portbench.emulator.counting_machine import CountingMachine
from portbench.emulator.runtime.reasons import Reason
from portbench.emulator.trace import Conditions
from portbench.errors import CaseFailure
from portbench.measure.bound_job import BoundJob
from portbench.measure.resources import Resources, UnrestoredResources
from portbench.measure.workspace import Workspace
from portbench.model.job import Job, Pass, Range, Step
from portbench.model.reference import Piece
from portbench.model.resources import Resource
from portbench.profile import sampling
from portbench.profile.counts import DispatchCounts, Tallies
from portbench.profile.dependence import steering_resources

# A workgroup that uses these on storage may be waiting for an earlier one.
_POLLING = ("atomicLoad", "atomicExchange", "atomicCompareExchangeWeak")


class JobCounts(NamedTuple):
    dispatches: list[DispatchCounts]
    left_out: Counter[str]  # by pipeline: those that follow what a sample left unfinished


def count_job(
    declared: Mapping[str, Resource],
    inputs: Iterable[Piece],
    job: Job,
    lanes: int,
    seconds: float,
    whole_work: int | None = None,
) -> JobCounts:
    """Of the chosen dispatches. It takes no more of `inputs` than it needs. Raises CaseFailure."""
    run = _Run(declared, inputs, job, lanes, whole_work or sampling.WHOLE_WORK)
    with run.device.time_limit(seconds):
        return run.counts()


class _Run:
    """Buffers start as zeros, which take no memory, unless their contents can change a count."""

    def __init__(
        self,
        declared: Mapping[str, Resource],
        inputs: Iterable[Piece],
        job: Job,
        lanes: int,
        whole_work: int,
    ) -> None:
        self.device = EmulatedDevice(is_counting=True)
        assert isinstance(self.device.machine, CountingMachine)
        self._machine, self._job, self._lanes = self.device.machine, job, lanes
        self._workspace = Workspace(self.device)
        resources = UnrestoredResources(self._workspace, declared)
        self._commands = BoundJob(resources, job).run
        self._declared, self._chosen = {**declared, **job.scratch}, len(job.chosen)
        self._feeding, needed = self._feeding_steps()
        self._whole_work = whole_work
        self._feeding_work = sampling.FEEDING_WORK  # that is left
        self._give(inputs, resources, needed)

    def _feeding_steps(self) -> tuple[set[int], set[str]]:
        """The places of the steps that a later count can depend on, and the inputs that it can."""
        feeding, needed = set(), set[str]()
        for at, step in reversed(list(enumerate(self._job.steps))):
            if step.writes & needed:
                feeding.add(at)
                needed = (needed - self._overwritten_by(step)) | step.reads
            if isinstance(step, Pass) and (self._job.is_chosen(step) or at in feeding):
                needed |= steering_resources(step).keys()
        return feeding, needed

    def _overwritten_by(self, step: Step) -> set[str]:
        """A recording clears a buffer to use it again for something else."""
        if isinstance(step, Pass):
            return set()
        return {x for x in step.writes if getattr(self._declared[x], "nbytes", 0) == step.nbytes}

    def _give(self, inputs: Iterable[Piece], resources: Resources, needed: set[str]) -> None:
        """It stops at the last input, before a reference that comes after is computed."""
        memories = resources.memories
        missing = {n: x.count for n, x in memories.items() if n in needed and x.start == "data"}
        for name, part, offset, values in inputs if missing else ():
            if part == "data" and name in missing:
                data = self.device.resources[resources.names[name]].data
                data[offset * values.itemsize :][: values.nbytes] = values.view(np.uint8)
                if offset + values.size >= missing[name]:
                    del missing[name]
            if not missing:
                break

    def counts(self) -> JobCounts:
        found, numbers = JobCounts([], Counter()), itertools.count(1)
        unfinished: set[str] = set()  # resources that do not hold what a whole run would leave
        sound: set[str] = set()  # pipelines with a dispatch that no such resource steered
        for at, (step, command) in enumerate(zip(self._job.steps, self._commands, strict=True)):
            is_whole, feeds = not step.reads & unfinished, at in self._feeding
            if isinstance(step, Pass) and isinstance(command, Call):
                name, number = step.label or step.entry, next(numbers)
                doubts = tuple(
                    x for key, x in steering_resources(step).items() if key in unfinished
                )
                is_chosen, counts = self._job.is_chosen(step), None
                if (is_chosen and not (doubts and name in sound)) or (feeds and not doubts):
                    counts = self._dispatch(step, command, number, feeds and is_whole, doubts)
                if is_chosen and counts:
                    found.dispatches.append(counts)
                    sound.update(() if doubts else [name])
                elif is_chosen and doubts:
                    found.left_out[name] += 1
                is_whole &= not doubts and (counts is None or counts.sampling == "whole")
            elif feeds:
                self._workspace.run([command])
            unfinished = (
                unfinished - self._overwritten_by(step) if is_whole else unfinished | step.writes
            )
        return found

    def _dispatch(
        self, step: Pass, call: Call, number: int, feeds: bool, unfinished: tuple[str, ...]
    ) -> DispatchCounts | None:
        """None if its grid is empty, or if it does not end with what a sample has left it."""
        program = self._machine.compile(step.shader.wgsl, step.entry).program
        grid = self.device.groups_of(call)
        if 0 in grid:
            return None
        self._machine.start_counting(program)
        granted = self._feeding_work if feeds else 0
        budget = sampling.Budget.shared_by(self._chosen, granted, self._whole_work)
        run = functools.partial(self._run, step, call)
        try:
            sample = sampling.sampled(run, math.prod(grid), budget, in_order=_may_wait(program))
        except CaseFailure as failure:
            if unfinished and failure.status == "error":
                return None
            raise
        if feeds and sample.sampling == "whole":
            self._feeding_work -= int(sample.tallies.work)
        return DispatchCounts(
            step=step,
            number=step.number or number,
            program=program,
            grid=grid,
            lanes=program.subgroup_size or self._lanes,
            tallies=sample.tallies,
            counted_workgroups=sample.workgroups,
            sampling=sample.sampling,
            bound_bytes=self._bound_bytes(step, call),
            unfinished=unfinished,
            divergent_barrier=self._machine.divergent_barrier(program),
        )

    def _bound_bytes(self, step: Pass, call: Call) -> dict[str, int]:
        return {
            binding.variable: x.nbytes
            if isinstance(x, Range)
            else len(self.device.resources[x].data)
            for binding, x in zip(step.bindings, call.resources, strict=True)
            if isinstance(x, str | Range)
        }

    def _run(self, step: Pass, call: Call, workgroups: Sequence[int]) -> Tallies:
        self._machine.conditions = Conditions(self._lanes, sample=lambda grid: workgroups)
        self._workspace.run([call])
        if not self._machine.is_halted:
            return Tallies.of(self._machine.take_tallies())
        trace = self._machine.finish([])
        reason, site = trace.reports[-1].mark
        where = f", at {step.shader.locate(trace.sites[site][1].line)}" if site else ""
        if reason == Reason.OUT_OF_TIME:
            timeout = self.device.timed_out(0)
            advice = "give smaller sizes, or a longer --timeout"
            raise CaseFailure("timeout", f"{timeout} on the emulator{where}; {advice}")
        raise CaseFailure("error", f"it does not end{where}; `portbench verify` says why")


def _may_wait(program: Program) -> bool:
    in_storage = {each.name for each in program.shared if each.space == "storage"}
    return any(x.operation in _POLLING and x.variable in in_storage for x in program.sites)
