"""A job on an emulated device of its own, to be run under any conditions."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from portbench.devices.emulated import EmulatedDevice
from portbench.emulator import resources as emulated
from portbench.emulator.trace import Conditions, Invoker, Mark, Trace, Written
from portbench.measure.bound_job import BoundJob
from portbench.measure.resources import UnrestoredResources
from portbench.measure.workspace import Workspace
from portbench.model.fields import Array, is_identical, taken
from portbench.model.job import SUBGROUP_REPORT, Job
from portbench.model.reference import Piece
from portbench.model.resources import Memory, Resource, poison_word


class Execution(NamedTuple):
    """What one run left. A run that halted has no outputs. Runs share these arrays: change none."""

    trace: Trace
    outputs: dict[str, Array]  # flat, with any padding
    written: dict[str, Written]  # for the outputs in which a shader stored something


class _Left(NamedTuple):
    """An output as some run left it."""

    values: Array
    pages: NDArray[np.uint8]  # the same bytes, as in `emulated.Resource`
    changed: NDArray[np.intp]  # the rows of those that may differ from how it starts


class EmulatedJob:
    """Making one takes time in step with its resources, and a run in step with what it touches."""

    def __init__(
        self,
        declared: Mapping[str, Resource],
        inputs: Iterable[Piece],
        job: Job,
    ) -> None:
        self.device = EmulatedDevice()
        self._workspace = Workspace(self.device)
        shared = UnrestoredResources(self._workspace, declared)
        for piece in inputs:
            shared.give(piece)
        self._job = BoundJob(shared, job)
        for resources in (shared, self._job.scratch):
            for name, memory in resources.memories.items():
                _fill(self.device.resources[resources.names[name]].data, memory)
        if report := self._job.scratch.names.get(SUBGROUP_REPORT):
            self.device.resources[report].is_checked = False
        self._outputs = {
            name: (memory, self.device.resources[shared.names[name]])
            for name, memory in shared.memories.items()
            if memory.checked
        }
        self._left: dict[str, list[_Left]] = {name: [] for name in self._outputs}
        self._first_written: dict[str, Written] = {}

    def run(
        self,
        conditions: Conditions,
        known: Collection[Mark] = (),
        *,
        replay: bool = False,
        whole: bool = True,
    ) -> Execution:
        """Each run starts from the inputs. `device.time_limit` bounds it. It may raise TooLarge.

        A `whole` output is a copy of all of it. If the first run, or the latest that differed,
        left the same bytes, it is that run's very array. Without `whole`, which suits a sample,
        `outputs[name]` has only the values at `written[name].elements(itemsize)`, and is empty if
        no shader wrote any.
        """
        machine = self.device.machine
        machine.watch(conditions, known, replay=replay)
        try:
            self._workspace.run(self._job.run)
            trace = machine.finish([resource for _, resource in self._outputs.values()])
            return self._execution(trace, whole)
        finally:
            machine.undo()

    def storer(self, conditions: Conditions, output: str, byte: int) -> Invoker | None:
        """Who stores the scalar that starts at this byte. A run keeps no list of that."""
        machine = self.device.machine
        machine.watch(conditions)
        try:
            self._workspace.run(self._job.run)
            return machine.storer(self._outputs[output][1], byte)
        finally:
            machine.undo()

    def _execution(self, trace: Trace, whole: bool) -> Execution:
        execution = Execution(trace._replace(written={}), {}, {})
        for name, (memory, resource) in () if trace.is_halted else self._outputs.items():
            if written := trace.written.get(resource):
                first = self._first_written.setdefault(name, written)
                is_same = all(map(is_identical, first, written))
                execution.written[name] = first if is_same else written
            if whole:
                execution.outputs[name] = self._whole(name, memory, resource)
            else:
                elements = written.elements(memory.element.itemsize) if written else np.arange(0)
                execution.outputs[name] = taken(resource.data.view(memory.element), elements)
        return execution

    def _whole(self, name: str, memory: Memory, resource: emulated.Resource) -> Array:
        changed, earlier = self.device.machine.changes.pages_of(resource), self._left[name]
        for each in earlier:
            is_alike = np.array_equal(changed, each.changed)
            rows = changed if is_alike else np.concatenate([changed, each.changed])
            if is_identical(each.pages[rows], resource.pages[rows]):
                return each.values
        pages = resource.pages.copy()
        pages.flags.writeable = False
        values = pages.ravel()[: memory.nbytes].view(memory.element)
        earlier[1:] = [_Left(values, pages, changed)]
        return values


def _fill(data: NDArray[np.uint8], memory: Memory) -> None:
    """With zeros or with poison, as it starts. Its padding is always poison."""
    if memory.start != "data":
        word = np.array([poison_word(memory.element)], np.uint32)
        zeros = memory.count * memory.element.itemsize if memory.start == "zero" else 0
        start, end = zeros // 4 * 4, len(data) // 4 * 4
        data[start:end].view(np.uint32)[:] = word
        data[end:] = word.view(np.uint8)[: len(data) - end]
        data[start:zeros] = 0
