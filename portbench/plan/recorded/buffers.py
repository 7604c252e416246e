"""Gives a recording's resources their places in a job.

A library may make a new buffer for every result, and destroy it soon after. A job's buffers all
last, so one that is no longer needed is cleared and used again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from portbench.model.job import Clear, Copy, Indirect, Write, name_of
from portbench.model.recording import (
    Dispatched,
    ReadBack,
    RecordedDevice,
    RecordedStep,
    resources_of,
)
from portbench.model.resources import Buffer, Input, Resource, Scratch
from portbench.plan.recorded.pipelines import Module

# A job's writes are uploaded for each round, and its inputs only once.
_MOST_IN_A_WRITE = 1024


class Buffers:
    """Of all the devices, which run one after another."""

    def __init__(self, modules: Mapping[str, Module]) -> None:
        self.resources: dict[str, Resource] = {}
        self.contents: dict[str, bytes] = {}
        self._modules = modules
        self._inputs: dict[bytes, str] = {}
        self._free: defaultdict[int, list[str]] = defaultdict(list)  # by size

    def steps_of(self, device: RecordedDevice) -> Iterator[RecordedStep]:
        """Its steps, under the job's names."""
        steps = list(_with_first_contents(device))
        last_uses = {name: at for at, step in enumerate(steps) for name in resources_of(step)}
        writers = Counter(name for step in steps for name in self._written_by(step))
        names: dict[str, str] = {}
        for at, step in enumerate(steps):
            used = dict.fromkeys(resources_of(step))
            for name in (each for each in used if each not in names):
                resource = device.resources[name]
                if not isinstance(resource, Buffer):
                    names[name] = self._new(resource, device.contents.get(name))
                elif _fills(step, resource) and writers[name] == 1:
                    assert isinstance(step, Write)
                    names[name] = self._input(step.contents)
                elif free := self._free[resource.nbytes]:
                    names[name] = free.pop()
                    if not _fills(step, resource):
                        yield Clear(names[name], 0, resource.nbytes)
                else:
                    names[name] = self._new(Scratch("u32", resource.nbytes // 4, start="zero"))
            yield from self._placed(step, names)
            for name in (names[each] for each in used if last_uses[each] == at):
                if isinstance(resource := self.resources[name], Scratch):
                    self._free[resource.nbytes].append(name)

    def _new(self, resource: Resource, contents: bytes | None = None) -> str:
        name = f"{'buffer' if isinstance(resource, Buffer) else 'image'} {len(self.resources) + 1}"
        self.resources[name] = resource
        if contents is not None:
            self.contents[name] = contents
        return name

    def _input(self, contents: bytes) -> str:
        if contents not in self._inputs:
            self._inputs[contents] = self._new(Input("u32", len(contents) // 4), contents)
        return self._inputs[contents]

    def _written_by(self, step: RecordedStep) -> Iterator[str]:
        if isinstance(step, Dispatched):
            module = self._modules[step.pipeline]
            yield from (name_of(x) for v, x in step.bind.items() if module.binds_for_writing(v))
        elif isinstance(step, Copy | Write | Clear):
            yield from step.writes

    def _placed(self, step: RecordedStep, names: Mapping[str, str]) -> Iterator[RecordedStep]:
        match step:
            case Dispatched(groups=groups):
                bind = {
                    variable: names[x] if isinstance(x, str) else replace(x, buffer=names[x.buffer])
                    for variable, x in step.bind.items()
                }
                if isinstance(groups, Indirect):
                    groups = replace(groups, buffer=names[groups.buffer])
                yield replace(step, bind=bind, groups=groups)
            case Write() if names[step.buffer] in self.contents:
                pass  # it starts so
            case Write() if step.nbytes > _MOST_IN_A_WRITE:
                source = self._input(step.contents)
                yield Copy(source, names[step.buffer], step.nbytes, 0, step.offset)
            case Write() | Clear() if step.nbytes:
                yield replace(step, buffer=names[step.buffer])
            case Copy() if step.nbytes:
                yield replace(step, source=names[step.source], target=names[step.target])
            case ReadBack():
                yield replace(step, resource=names[step.resource])
            case Write() | Clear() | Copy():
                pass
            case _:
                yield step


def _fills(step: RecordedStep, buffer: Buffer) -> bool:
    return isinstance(step, Write) and step.nbytes == buffer.nbytes


def _with_first_contents(device: RecordedDevice) -> Iterator[RecordedStep]:
    """A buffer that starts as data is written just before its first use."""
    waiting = {n: x for n, x in device.contents.items() if isinstance(device.resources[n], Buffer)}
    for step in device.steps:
        yield from (Write(n, 0, waiting.pop(n)) for n in resources_of(step) if n in waiting)
        yield step
