"""Packs problems and their jobs, by running the usual code of `measure` on a transcript."""

import itertools
import math
import sys
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from portbench.devices import dialects
from portbench.devices.interface import Call, NewBuffer
from portbench.measure import probe
from portbench.measure.bound_job import BoundJob
from portbench.measure.checker import Checker
from portbench.measure.resources import Resources
from portbench.measure.trial import PILOT_DIVISORS, LoadedProblem
from portbench.measure.workspace import Workspace, pipeline_of
from portbench.model import resources as declared
from portbench.model.adapter import Adapter
from portbench.model.fields import Array, bits_of, field_label, field_of, field_paths
from portbench.model.job import Job, Origin
from portbench.model.reference import Part, Piece
from portbench.model.resources import Buffer, poison_word
from portbench.pack.contents import Arrays, Blobs, Known
from portbench.pack.format import (
    Bound,
    Field,
    Harness,
    Needs,
    Output,
    PackedPipeline,
    PackedProblem,
    Program,
    Script,
    Upload,
)
from portbench.pack.reference import Reference
from portbench.pack.transcript import Transcript
from portbench.plan.needs import binding_needs, format_feature, job_needs
from portbench.plan.problem import Problem

WIDE_SPIN_GROUPS = 4096  # enough to fill any GPU

_MOST_STORED_OUTPUT = 2**16  # bytes. With its values at hand, a page can say what it expected
_PLANTED_COUNT = 1030  # over one workgroup's share of compare.wgsl


class ProblemPacker:
    def __init__(self, adapter: Adapter) -> None:
        self.blobs = Blobs()
        self._adapter = adapter
        self._transcript = Transcript(self.blobs)
        self._workspace = Workspace(self._transcript, kept_pipelines=sys.maxsize)
        self._origins: dict[str, tuple[Origin, ...]] = {}
        self._workgroups = set(probe.WORKGROUPS)

    def problem(
        self, problem: Problem, reference: Reference, jobs: Mapping[str, Job], name: str
    ) -> PackedProblem:
        loaded = LoadedProblem(self._workspace, self._adapter, problem, pieces=())
        resources, arrays = loaded.resources, reference.arrays
        create = self._transcript.take()
        # What the first job would make for all of them is made now, since that job may be skipped.
        resources.keep_originals(name for job in jobs.values() for name in job.writes)
        resources.reset()
        eviction = loaded.eviction if problem.cold else []
        outputs = [
            replace(each, doubt=reference.doubts.get(each.name, ""))
            for each in self._outputs(resources, arrays)
        ]
        setup = self._transcript.take([*eviction, *(x for each in outputs for x in each.compare)])
        programs = {
            case: self._program(loaded, job, reference.spared if case == reference.own_case else [])
            for case, job in jobs.items()
        }
        resources.destroy()
        inputs, teardown = self._inputs(resources, arrays), self._transcript.take().steps
        return PackedProblem(
            name,
            create,
            inputs,
            setup,
            teardown,
            outputs,
            programs,
            reference.source,
            reference.own_case,
        )

    def _inputs(self, resources: Resources, arrays: Arrays) -> dict[str, Upload]:
        return {
            name: Upload(resources.names[name], known.contents(self.blobs))
            for (name, part), known in arrays.items()
            if part == "data"
        }

    def _outputs(self, resources: Resources, arrays: Arrays) -> list[Output]:
        return [
            self._output(resources, name, known, arrays.get((name, "high")))
            for (name, part), known in arrays.items()
            if part == "low"
        ]

    def _output(self, resources: Resources, name: str, low: Known, high: Known | None) -> Output:
        memory, checker = resources.memories[name], Checker(resources)
        element = memory.element
        if high and np.array_equal(low.values.view(np.uint8), high.values.view(np.uint8)):
            high = None
        on_device = isinstance(memory, Buffer) and not element.names and not _holds_nan(low.values)

        def bound(part: Part, known: Known) -> Bound:
            if not on_device:
                return Bound(known.contents(self.blobs), None)
            checker.add(Piece(name, part, 0, known.values[:0]))  # makes room, and writes nothing
            is_bulky = not high and element.itemsize == 4 and memory.nbytes > _MOST_STORED_OUTPUT
            contents = known.digests_only() if is_bulky else known.contents(self.blobs)
            return Bound(contents, self._transcript.last_created)

        bounds = bound("low", low), bound("high", high) if high else None
        whole = resources.read(name)
        (read,) = checker.reads() or [whole]
        shape = memory.count, element.itemsize, _fields(name, element), poison_word(element)
        return Output(name, *shape, *bounds, whole, checker.commands(), read)

    def _program(self, loaded: LoadedProblem, job: Job, spared: list[str]) -> Program:
        with BoundJob(loaded.resources, job) as bound:
            reset = [*bound.reset(), *bound.priming()]
            schedule = loaded.schedule(bound, warms_up=True)
            marked = bound.timeable(1)[0]
            opening = marked[: not isinstance(bound.run[0], Call)]
            closing = marked[len(opening) + len(bound.run) :]
            divisors = (2**31, *PILOT_DIVISORS) if job.pilot else ()
            rewind = [] if job.is_repeatable else bound.rewind()
            pilot = [(each, [*rewind, *bound.fraction(each)]) for each in divisors]
            setup = self._transcript.take([*reset, *schedule.lead, *schedule.between, *marked])
        for step in job.passes:
            name = self._workspace.name_of(pipeline_of(step, job.checks))
            self._origins[name] = step.shader.origins
        workgroups = {math.prod(step.workgroup) for step in job.passes if job.min_lanes}
        self._workgroups |= workgroups
        return Program(
            setup=setup,
            teardown=self._transcript.take().steps,
            reset=reset,
            run=bound.run,
            lead=schedule.lead,
            between=schedule.between,
            opening=opening,
            closing=closing,
            parts=schedule.parts,
            reads=bound.reads(),
            spared=spared,
            pilot=pilot,
            needs=_needs(job, loaded.problem),
            workgroups=sorted(workgroups),
        )

    def harness(self) -> Harness:
        """Call it after the last problem."""
        state = self._workspace.new_name("spin")
        self._transcript.create({state: NewBuffer(4 * 64 * WIDE_SPIN_GROUPS)})
        spin = self._workspace.call("spin", [16], [0], state=state)
        setup = self._transcript.take([spin])
        probes = {each: self._probe(each) for each in sorted(self._workgroups)}
        return Harness(setup, spin, self._planted(), probes)

    def _probe(self, workgroup: int) -> Script:
        probe.size_at(self._workspace, workgroup)
        return self._transcript.take()

    def _planted(self) -> PackedProblem:
        dtypes: tuple[declared.DType, ...] = ("u32", "f32", "f16")
        buffers: dict[str, Buffer] = {
            each: declared.Output(each, _PLANTED_COUNT, start="data") for each in dtypes
        }
        arrays: Arrays = {}
        for name, buffer in buffers.items():
            right, wrong = (np.arange(buffer.count).astype(buffer.element) for _ in range(2))
            bits_of(wrong)[-1] ^= 1
            arrays |= {(name, "low"): Known(right), (name, "data"): Known(wrong)}
        resources = Resources(self._workspace, dict(buffers))
        create, outputs = self._transcript.take(), self._outputs(resources, arrays)
        setup = self._transcript.take(x for each in outputs for x in each.compare)
        resources.destroy()
        inputs, teardown = self._inputs(resources, arrays), self._transcript.take().steps
        return PackedProblem("", create, inputs, setup, teardown, outputs, {})

    def pipelines(self) -> dict[str, PackedPipeline]:
        return {
            name: PackedPipeline(
                dialects.for_webgpu(pipeline, self._adapter), self._origins.get(name, ())
            )
            for name, pipeline in self._transcript.pipelines.items()
        }


def _holds_nan(values: Array) -> bool:
    """Other than poison. Drivers differ in which NaN they make, and the device compares bits."""
    if values.dtype.kind != "f":
        return False
    blank = bits_of(declared.poison(values.dtype, 1))
    return bool((bits_of(values)[np.isnan(values)] != blank).any())


def _fields(name: str, element: np.dtype[np.generic]) -> list[Field]:
    one = np.empty(1, element)
    fields = []
    for path in field_paths(element):
        view = field_of(one, path)
        offset, label = view.ctypes.data - one.ctypes.data, field_label(name, path)
        fields.append(Field(label, view.dtype.str[1:], offset, view.shape[1:], view.strides[1:]))
    return fields


def _needs(job: Job, problem: Problem) -> Needs:
    resources = {**problem.buffers, **job.scratch}
    bindings = [binding for step in job.passes for binding in step.bindings]
    longest = max((x.nbytes for x in resources.values() if isinstance(x, Buffer)), default=0)
    limits = _largest(
        job_needs(job).items(),
        *(binding_needs(each, resources).items() for each in bindings),
        [("max-storage-buffer-binding-size", longest), ("max-buffer-size", longest)],
    )
    formats = filter(None, (format_feature(each.layout) for each in bindings))
    fixed = {step.subgroup_size for step in job.passes if step.subgroup_size}
    least = 1 if job.fixed_lanes else job.min_lanes
    features, insists = sorted({*job.features, *formats}), problem.survey.reference == "baseline"
    return Needs(limits, features, least, sorted(fixed), job.told_lanes, insists)


def _largest(*needs: Iterable[tuple[str, int]]) -> dict[str, int]:
    return dict(sorted(itertools.chain(*needs)))
