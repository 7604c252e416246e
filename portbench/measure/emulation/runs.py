"""Runs a job once under given conditions, and gathers the faults that it shows by itself."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from portbench.devices.emulated import EmulatedDevice
from portbench.emulator.runtime.records import MOST_LATE_WRITES, Reason
from portbench.emulator.trace import Conditions, Event, Mark, Trace, Written
from portbench.emulator.wording import Wording
from portbench.errors import Shortage
from portbench.measure.bound_job import BoundJob
from portbench.measure.resources import Resources
from portbench.measure.workspace import Workspace
from portbench.model.fields import Array
from portbench.model.findings import Finding
from portbench.model.job import SUBGROUP_REPORT, Job, Place
from portbench.model.reference import Piece
from portbench.model.resources import Resource

_MOST_REPEATS = 8  # to uncover faults whose marks others have hidden

Faults = dict[Mark, Finding]


@dataclass
class Run:
    trace: Trace
    wording: Wording
    outputs: dict[str, Array]  # none if it halted
    written: dict[str, Written]
    faults: Faults = field(default_factory=dict)

    def marks_on(self, output: str, elements: Array) -> list[Mark]:
        """Of the elements that a mask picks. The weightiest comes first."""
        if output not in self.written:
            return []
        offsets, marks = self.written[output].marked()
        picked = elements[offsets // self.outputs[output].itemsize]
        return [Mark.of(bits) for bits in np.unique(marks[picked])[::-1]]

    def finding(self, mark: Mark, output: str | None = None) -> Finding:
        return self.wording.finding(self.trace.raised[mark], output)

    def stored_at(self, output: str, element: int, byte: int = 0) -> Place | None:
        offset = element * self.outputs[output].itemsize + byte
        site = self.written[output].site_at(offset) if output in self.written else 0
        return self.wording.place(site) if site else None

    def writer_of(self, output: str) -> Place:
        """A line that wrote to it. If none did, the last of those that ran."""
        site = int(self.written[output].sites.max()) if output in self.written else 0
        return self.wording.place(site or self.trace.executed[-1])


class Runs:
    """One job on a device of its own. `watched` masks the elements of each output that matter."""

    def __init__(
        self,
        declared: Mapping[str, Resource],
        inputs: Iterable[Piece],
        job: Job,
        watched: Mapping[str, Array],
    ) -> None:
        self.device = EmulatedDevice()
        self._workspace, self._watched = Workspace(self.device), watched
        self._resources = Resources(self._workspace, declared)
        for piece in inputs:
            self._resources.give(piece)
        self._job = BoundJob(self._resources, job)
        self._shaders = {shader.wgsl: shader for shader in job.shaders}
        if report := self._job.scratch.names.get(SUBGROUP_REPORT):
            self.device.resources[report].is_checked = False
        self.executed: set[Place] = set()
        self.wrote = False
        self._firsts: dict[tuple[str, str], Array] = {}

    def run(self, conditions: Conditions) -> Run:
        """A run that is out of time raises Unfinished."""
        run = self._once(conditions)
        if replay := run.trace.late_writes > 0:
            try:
                run = self._once(conditions, replay=True)
            except Unfinished as unfinished:
                unfinished.faults |= run.faults
                raise
        for _ in range(_MOST_REPEATS):
            faults = run.faults
            if not (faults and _hidden(run)):
                break
            again = self._once(conditions, faults, replay=replay)
            if again.faults.keys() <= faults.keys():
                break
            run.faults = again.faults | faults
        if run.trace.late_writes >= MOST_LATE_WRITES and not run.faults:
            raise Unfinished(f"more than {MOST_LATE_WRITES:,} writes race with an earlier read", {})
        return run

    def _once(
        self, conditions: Conditions, known: Iterable[Mark] = (), *, replay: bool = False
    ) -> Run:
        machine = self.device.machine
        self._workspace.run(self._job.reset())
        machine.watch(
            conditions, [x for x in known if x.reason <= Reason.OUT_OF_RANGE], replay=replay
        )
        try:
            self._workspace.run(self._job.run)
        finally:
            trace = machine.finish()
        run = Run(trace._replace(written={}), Wording(trace, self._shaders), {}, {})
        for name in () if trace.is_halted else self._watched:
            resource = self.device.resources[self._resources.names[name]]
            element = self._resources.memories[name].element
            run.outputs[name] = self._kept(name, "data", resource.data.copy()).view(element)
            if resource in trace.written:
                sites, marks = trace.written[resource]
                kept = self._kept(name, "sites", sites), self._kept(name, "marks", marks)
                run.written[name] = Written(*kept)
        run.faults = dict(self._faults(run))
        self.executed.update(map(run.wording.place, trace.executed))
        self.wrote |= trace.wrote
        self._require_an_end(run)
        return run

    def _kept(self, output: str, part: str, values: Array) -> Array:
        """Most runs of a job leave the same as its first, and so share that one's arrays."""
        first = self._firsts.setdefault((output, part), values)
        return first if np.array_equal(first, values) else values

    def _require_an_end(self, run: Run) -> None:
        faults = {mark: x for mark, x in run.faults.items() if x.kind != "no-progress"}
        last = {event.mark.reason: event.mark.site for event in run.trace.reports}
        if Reason.OUT_OF_TIME in last:
            site = last[Reason.OUT_OF_TIME]
            where = f", at {run.wording.place(site)}" if site else ""
            raise Unfinished(f"{self.device.timed_out(0)} on the emulator{where}", faults)
        # The zero that stands in for such a read may be all that keeps the loop going.
        if Reason.ENDLESS in last and Reason.OUT_OF_RANGE in last:
            place = run.wording.place(last[Reason.ENDLESS])
            reason = f"after a read out of range, the loop at {place} did not end"
            raise Unfinished(reason, faults, "see to the `out-of-range` finding first")

    def _faults(self, run: Run) -> Iterator[tuple[Mark, Finding]]:
        for name in run.outputs:
            for mark in run.marks_on(name, self._watched[name]):
                if Reason.KNOWN_FLOAT < mark.reason < Reason.KNOWN:
                    yield mark, run.finding(mark, name)
        for event in run.trace.reports:
            if _is_fault(event.mark) and not _is_late(event):
                yield event.mark, run.wording.finding(event)


class Unfinished(Shortage):
    def __init__(self, reason: str, faults: Faults, advice: str = "") -> None:
        super().__init__(reason, advice)
        self.faults = faults


def _is_fault(mark: Mark) -> bool:
    return mark.reason > Reason.KNOWN_FLOAT and mark.reason != Reason.KNOWN


def _is_late(event: Event) -> bool:
    return event.mark.reason == Reason.OUT_OF_TIME


def _hidden(run: Run) -> bool:
    """Whether a mark was made and not reported. It was dropped, or a weightier one replaced it."""
    return any(_is_fault(mark) and mark not in run.faults for mark in run.trace.raised)
