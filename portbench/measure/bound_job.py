"""A job bound to the resources of a problem, with scratch of its own."""

import itertools
import struct
from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec.structs import replace

from portbench.devices.interface import Call, Command, Read
from portbench.errors import CaseFailure, Skip
from portbench.measure.compile_errors import explain
from portbench.measure.resources import Resources, Writer, fill
from portbench.measure.workspace import pipeline_of
from portbench.model.job import (
    SUBGROUP_REPORT,
    Bound,
    Clear,
    Copy,
    Indirect,
    Job,
    Pass,
    Range,
    Step,
    Write,
)
from portbench.model.kernel import ceil_div, three
from portbench.model.resources import Input
from portbench.plan.passes import REPORT_BUFFER


class BoundJob:
    """`run` is the commands of one run."""

    def __init__(self, resources: Resources, job: Job) -> None:
        self.job, self._shared, self._workspace = job, resources, resources.workspace
        refused = self._workspace.compile(pipeline_of(step, job.checks) for step in job.passes)
        for step in job.passes:
            if message := refused.get(pipeline_of(step, job.checks)):
                raise CaseFailure("error", explain(message, step.shader))
        resources.keep_originals(job.writes - job.scratch.keys())
        self._reports = any(
            binding.resource == SUBGROUP_REPORT for step in job.passes for binding in step.bindings
        )
        report = {SUBGROUP_REPORT: REPORT_BUFFER} if self._reports else {}
        self.scratch = Resources(self._workspace, job.scratch | report)
        self._names = resources.names | self.scratch.names
        self._staged = self._stage_writes()
        self.run: list[Command] = [self._bind(step) for step in job.steps]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.scratch.destroy()

    def _stage_writes(self) -> dict[bytes, Range]:
        """Uploads once what the job writes, so that each Write can be a copy.

        A write to the queue would overtake the commands before it in the same submit.
        """
        parts = dict.fromkeys(step.contents for step in self.job.steps if isinstance(step, Write))
        if not parts:
            return {}
        words = np.frombuffer(b"".join(parts), np.uint32)
        buffer = Input("u32", len(words))
        name = self.scratch.companion(buffer)
        Writer(self._workspace, name, buffer).add(words)
        offsets = itertools.accumulate(map(len, parts), initial=0)
        return {part: Range(name, at, len(part)) for part, at in zip(parts, offsets, strict=False)}

    def _renamed(self, bound: Bound) -> Bound:
        if isinstance(bound, Range):
            return replace(bound, buffer=self._names[bound.buffer])
        return self._names[bound] if isinstance(bound, str) else bound

    def _bind(self, step: Step) -> Command:
        names = self._names
        if isinstance(step, Copy):
            return replace(step, source=names[step.source], target=names[step.target])
        if isinstance(step, Clear):
            return replace(step, buffer=names[step.buffer])
        if isinstance(step, Write):
            staged = self._staged[step.contents]
            return Copy(staged.buffer, names[step.buffer], step.nbytes, staged.offset, step.offset)
        groups = step.groups
        return Call(
            self._workspace.name_of(pipeline_of(step, self.job.checks)),
            tuple(self._renamed(binding.bound) for binding in step.bindings),
            Indirect(names[groups.buffer], groups.offset)
            if isinstance(groups, Indirect)
            else groups,
            step.immediates,
        )

    def reset(self) -> list[Command]:
        """Undoes whatever this job or a rival has done."""
        return self._shared.reset() + self.scratch.reset()

    def rewind(self) -> list[Command]:
        """Undoes a run of this job."""
        written = self.job.writes - self.job.carried
        return self._shared.reset(written) + self.scratch.reset(written)

    def priming(self) -> list[Command]:
        """If it carries scratch from run to run: a run on other inputs.

        A job that trusts what is left from that one then gives a wrong answer. On the same inputs
        it would be right, and would seem fast.
        """
        if not self.job.carried:
            return []
        stand_ins: dict[Bound, Bound] = {}
        fills = []
        for name, buffer in self._shared.memories.items():
            if isinstance(buffer, Input):
                stand_ins[self._names[name]] = other = self.scratch.companion(buffer)
                fills.append(fill(self._workspace, other, buffer))
        run = (
            replace(call, resources=tuple(stand_ins.get(x, x) for x in call.resources))
            for call in self.run
            if isinstance(call, Call)
        )
        return [*fills, *run, *self.rewind()]

    def timeable(self, runs: int) -> tuple[Sequence[Command], int]:
        """Commands and their repeats. Only passes take timestamps, so a copy or a clear at either
        end gets a dispatch that does nothing, and has to wait for it."""
        before, after = (self._marker(self.run[end]) for end in (0, -1))
        return ([*before, *self.run * runs, *after], 1) if before or after else (self.run, runs)

    def parts(self) -> list[tuple[str, list[Command]]]:
        """One run of a recording, cut where the pipeline changes. What is not timed has no name."""
        labels = (
            x.label if isinstance(x, Pass) and self.job.is_chosen(x) else "" for x in self.job.steps
        )
        stretches = itertools.groupby(zip(labels, self.run, strict=True), lambda pair: pair[0])
        parts = [(label, [command for _, command in pairs]) for label, pairs in stretches]
        return parts if any(label for label, _ in parts) else []

    def _marker(self, command: Command) -> list[Command]:
        if isinstance(command, Copy | Clear):
            (target,) = command.writes
            return [self._workspace.call("fill", [1], [0, 0, 0, 0], words=target)]
        return []

    def fraction(self, divisor: int) -> list[Command]:
        """One run with each grid cut short along its longest side, and no indirect ones."""
        calls: list[Command] = []
        for call in self.run:
            if not isinstance(call, Call):  # it may set how long a shader loops
                calls.append(call)
            elif not isinstance(call.groups, Indirect):
                groups = list(call.groups)
                groups[groups.index(max(groups))] = ceil_div(max(groups), divisor)
                calls.append(replace(call, groups=three(groups)))
        return calls

    def reads(self) -> list[Read]:
        return [self.scratch.read(SUBGROUP_REPORT)] if self._reports else []

    def subgroup_size(self, contents: Sequence[bytes]) -> int | None:
        """What the pipeline saw, from what `reads` gave. Skips a job that cannot be right there."""
        size, active_lanes = struct.unpack_from("<2I", contents[0]) if contents else (0, 0)
        if size and min(size, active_lanes) < self.job.min_lanes:
            raise Skip(
                f"needs {self.job.min_lanes} lanes; the driver compiled this pipeline for "
                f"{size}, with {active_lanes} active"
            )
        return int(size) or None
