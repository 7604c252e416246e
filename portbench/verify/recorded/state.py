"""What a chain's resources hold between two steps, and one dispatch cut out of the chain."""

import copy
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from portbench import wgsl
from portbench.model.adapter import WEBGPU_DEFAULT_LIMITS
from portbench.model.fields import Array
from portbench.model.job import (
    Clear,
    Copy,
    Grid,
    Indirect,
    Pass,
    Range,
    Transfer,
    name_of,
    range_of,
)
from portbench.model.kernel import three
from portbench.model.reference import Piece
from portbench.model.resources import Input, Memory, Output, Resource, Texture
from portbench.model.stored_job import StoredJob
from portbench.plan.jobs import job_of
from portbench.plan.problem import Problem
from portbench.plan.recorded import elements

_MOST_GROUPS = WEBGPU_DEFAULT_LIMITS["max-compute-workgroups-per-dimension"]


class Alone(NamedTuple):
    """A dispatch whose resources have the names of its variables, and hold just what those bind."""

    stored: StoredJob
    places: dict[str, Range]  # where in the chain each that it writes belongs
    seed: int

    @property
    def buffers(self) -> dict[str, Resource]:
        return self.stored.resources

    def pieces(self) -> Iterator[Piece]:
        return self.stored.pieces()

    @property
    def step(self) -> Pass:
        return self.stored.job.passes[0]

    @property
    def workgroups(self) -> int:
        return math.prod(cast(tuple[int, ...], self.step.groups))

    @property
    def memories(self) -> dict[str, Memory]:
        return {n: x for n, x in self.stored.resources.items() if isinstance(x, Memory)}

    @property
    def parameters(self) -> int:
        """Much the same for two dispatches unless their grids or their uniforms differ."""
        uniforms = (x.resource for x in self.step.bindings if x.layout.type == "uniform")
        held = (bytes(self.stored.contents[str(name)]) for name in uniforms)
        return hash((self.step.groups, self.step.immediates, *held))

    def is_like(self, other: "Alone") -> bool:
        mine, theirs = self.stored.contents, other.stored.contents
        return self.step == other.step and all(
            np.array_equal(np.frombuffer(mine[name], np.uint8), np.frombuffer(data, np.uint8))
            for name, data in theirs.items()
        )


class State:
    """An array that cannot be written is shared with another state, and is copied when need be."""

    def __init__(self, problem: Problem) -> None:
        self._resources, self._seed = problem.buffers, problem.seed
        self._held: dict[str, Array] = {}
        for name, _, offset, values in problem.pieces():
            start = offset * values.itemsize
            self._writable(Range(name, start, values.nbytes))[:] = values.view(np.uint8)

    def fork(self) -> "State":
        for array in self._held.values():
            array.flags.writeable = False
        other = copy.copy(self)
        other._held = dict(self._held)
        return other

    def part(self, bound: str | Range) -> Range:
        return range_of(bound, self._resources)

    def read(self, bound: str | Range) -> Array:
        """A view, which a later step may change."""
        part = self.part(bound)
        if part.buffer not in self._held:
            self._held[part.buffer] = np.zeros(self.part(part.buffer).nbytes, np.uint8)
        return self._held[part.buffer][part.offset : part.offset + part.nbytes]

    def _writable(self, part: Range) -> Array:
        if not self.read(part).flags.writeable:
            self._held[part.buffer] = self._held[part.buffer].copy()
        return self.read(part)

    def transfer(self, step: Transfer) -> None:
        if isinstance(step, Copy):
            source = self.read(Range(step.source, step.source_offset, step.nbytes))
            self._writable(Range(step.target, step.target_offset, step.nbytes))[:] = source
        else:
            new = 0 if isinstance(step, Clear) else np.frombuffer(step.contents, np.uint8)
            self._writable(Range(step.buffer, step.offset, step.nbytes))[:] = new

    def take(self, alone: Alone, outputs: Mapping[str, Array]) -> None:
        for name, part in alone.places.items():
            self._writable(part)[:] = outputs[name].view(np.uint8)

    def alone(self, step: Pass) -> Alone:
        """It holds views of this state, so it lasts until the state changes."""
        entry = wgsl.load(step.shader.wgsl).entry(step.entry)
        types = {each.name: each.type for each in entry.resources}
        names: dict[object, str] = {}  # two variables may bind the same bytes
        for binding in sorted(step.bindings, key=lambda each: each.variable not in entry.writes):
            names.setdefault(binding.bound, binding.variable)
        resources: dict[str, Resource] = {}
        contents: dict[str, bytes] = {}
        places: dict[str, Range] = {}
        for bound, name in cast(dict[str | Range, str], names).items():
            resource = self._resources[name_of(bound)]
            if isinstance(resource, Memory):
                part, is_written = self.part(bound), name in entry.writes
                if isinstance(resource, Texture):
                    resource = replace(resource, start="data", checked=is_written)
                elif is_written:
                    resource = elements.whole(types[name], part.nbytes)
                else:
                    resource = Input("u32", part.nbytes // 4)
                part = replace(part, nbytes=resource.nbytes)
                contents[name] = cast(bytes, self.read(part).data)
                places |= {name: part} if is_written else {}
            resources[name] = resource
        own = replace(
            step,
            groups=self._groups(step),
            bindings=tuple(replace(each, bound=names[each.bound]) for each in step.bindings),
            reads=frozenset(names[x.bound] for x in step.bindings if x.variable in entry.reads),
            writes=frozenset(places),
        )
        if not places:  # a run that leaves no output is taken for one that halted
            resources["@nothing"] = Output("u32", 1)
        return Alone(StoredJob(job_of([own], resources), resources, contents), places, self._seed)

    def _groups(self, step: Pass) -> Grid:
        if not isinstance(step.groups, Indirect):
            return step.groups
        counts = self.read(Range(step.groups.buffer, step.groups.offset, 12)).view(np.uint32)
        # WebGPU skips an indirect dispatch that is past its limit.
        return three(counts.tolist()) if counts.max() <= _MOST_GROUPS else (0, 0, 0)
