"""Turns a recording into the steps of one job, and chooses its outputs."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from portbench.errors import CaseFailure
from portbench.model.adapter import SUBGROUP_SIZES
from portbench.model.chain import Chain, End, Gap, Role, spread_over
from portbench.model.job import Copy, Pass, Range, Step
from portbench.model.recording import (
    Dispatched,
    ReadBack,
    RecordedDevice,
    Recording,
    Unreplayable,
)
from portbench.model.resources import Memory, Output, Texture
from portbench.model.tolerance import Tolerance
from portbench.plan.recorded import elements
from portbench.plan.recorded.buffers import Buffers
from portbench.plan.recorded.flow import Flow, Node, Store, ancestors, calls_any, holds_atomics
from portbench.plan.recorded.pipelines import Module

# Each output takes three buffers on a device. Past these, read-backs that repeat are thinned out.
_MOST_READ_BACKS, _MOST_READ_BYTES = 1024, 2**28
# The usual tolerance covers this many dispatches of floats. Errors then grow as a random walk does.
_ROUNDINGS_COVERED = 16
_POLLS = {"atomicLoad", "atomicCompareExchangeWeak"}


class _Reading(NamedTuple):
    """What an output is a copy of."""

    role: Role
    store: Store
    node: Node  # that put it where it is
    after: int  # this many of the flow's nodes come before the copy
    resource: str
    offset: int
    memory: Memory
    recorded: bytes | None = None


class ChainBuilder:
    """The `changed` pipelines may get other shaders, so all that they leave behind is an output."""

    def __init__(
        self,
        recording: Recording,
        modules: Mapping[str, Module],
        only: frozenset[str],
        tolerance: Tolerance | None,
        changed: Set[str],
    ) -> None:
        self._modules, self._only, self._tolerance = modules, only, tolerance
        buffers = Buffers(modules)
        self.resources, self.contents = buffers.resources, buffers.contents
        self._flow = Flow(self.resources)
        self._gaps: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._idle: dict[str, Pass] = {}
        self._read_backs: list[_Reading] = []
        self._notes: list[str] = []
        self._caveats: list[str] = []
        self._uncompared: str | None = None
        self._left_out: str | None = None
        self._told: tuple[int, int] | None = None
        sizes = {size for each in recording.devices for size in each.real_lanes or ()}
        self._own_lanes = min(sizes) if len(sizes) == 1 and sizes <= set(SUBGROUP_SIZES) else None
        if recording.cut_short:
            self._notes.append(f"The recording ends early: {recording.cut_short}.")
            self._caveats.append("The recording ends early.")
        for device in recording.devices:
            self._add_device(device, buffers)
        read_backs = {(x.store, x.resource, x.offset, x.memory): x for x in self._read_backs}
        readings = self._chosen_outputs([*read_backs.values()], changed)
        nodes, readings = self._narrowed(readings)
        self._ends: dict[str, End] = {}
        self.steps = list(self._with_outputs(nodes, readings))
        if not self._ends:  # a problem needs an output, even if nothing is stored in it
            self.resources["nothing"] = Output("u32", 1)
        if only:
            used = {name for step in self.steps for name in _names_in(step)}
            self.resources = {
                name: each
                for name, each in self.resources.items()
                if name in used or getattr(each, "checked", False)
            }

    @functools.cached_property
    def chain(self) -> Chain:
        running = {step.label for step in self.steps if isinstance(step, Pass)}
        gaps = (Gap(*key, tuple(numbers)) for key, numbers in self._gaps.items())
        return Chain(
            ends=self._ends,
            gaps=[gap for gap in gaps if self._is_chosen(gap.pipeline)],
            idle=[x for n, x in self._idle.items() if n not in running and self._is_chosen(n)],
            only=self._only,
            told_lanes=self._told,
            own_lanes=self._own_lanes,
            tolerance=self._tolerance,
            notes=list(dict.fromkeys(self._notes)),
            caveats=self._caveats,
            uncompared=self._uncompared,
            left_out=self._left_out,
        )

    def _is_chosen(self, pipeline: str) -> bool:
        return not self._only or pipeline in self._only

    # Following the program

    def _add_device(self, device: RecordedDevice, buffers: Buffers) -> None:
        first = len(self._flow.nodes)
        for step in buffers.steps_of(device):
            if isinstance(step, Dispatched):
                self._add_dispatch(step)
            elif isinstance(step, Unreplayable):
                self._gaps[step.pipeline, step.reason].append(step.number)
            elif not isinstance(step, ReadBack):
                self._flow.transfer(step)
            elif not step.doubt:
                self._add_read_back(step, is_reference=not device.no_reference)
        if device.no_reference:
            self._notes.append(
                f"What the program read back is no reference: {device.no_reference}."
            )
        if device.told_lanes:
            passes = (x.step for x in self._flow.nodes[first:] if isinstance(x.step, Pass))
            self._note_lanes(device.told_lanes, {step.label for step in passes})

    def _note_lanes(self, told: tuple[int, int], pipelines: set[str]) -> None:
        """A shader with no subgroup operation cannot tell the size, whatever shaped it."""
        least, most = told
        lanes = f"{least} to {most}" if least < most else str(least)
        is_shaped = any("subgroups" in self._modules[x].entry.features for x in pipelines)
        if is_shaped:
            before = self._told or told
            self._told = max(least, before[0]), min(most, before[1])
        self._notes.append(
            f"The program asked for the subgroup size and was told {lanes}, so "
            f"{'no other size is judged' if is_shaped else 'it may use other shaders at others'}. "
            "To cover another, make a recording with `portbench record --subgroup-size N`."
        )

    def _add_dispatch(self, step: Dispatched) -> None:
        module, doubt = self._modules[step.pipeline], step.doubt
        try:
            built = module.dispatched(
                step.number, step.groups, step.bind, step.immediates, self.resources
            )
            self._idle.setdefault(step.pipeline, built)
            doubt = doubt or self._flow.dispatch(built, module.entry).doubt
        except CaseFailure as failure:
            doubt = str(failure).partition("\n")[0]
            self._flow.feed_gap(step.bind.values())  # before they are spoilt
            written = (x for name, x in step.bind.items() if module.binds_for_writing(name))
            self._flow.spoil(written, f"it depends on dispatch {step.number:,}, which cannot")
        if doubt:
            self._flow.feed_gap(step.bind.values())
            self._gaps[step.pipeline, doubt].append(step.number)

    def _add_read_back(self, step: ReadBack, is_reference: bool) -> None:
        after, resource = len(self._flow.nodes), self.resources[step.resource]
        whole = Range(step.resource, step.offset, len(step.contents))
        for start, end, (node, store, base) in self._flow.within(whole):
            if store is None or node.doubt:
                continue
            store.use()
            for offset, memory in self._typed(store, resource, base, start, end):
                at = offset - step.offset
                recorded = step.contents[at : at + memory.nbytes] if is_reference else None
                place = after, step.resource, offset
                self._read_backs.append(
                    _Reading("read back", store, node, *place, memory, recorded)
                )

    @staticmethod
    def _typed(
        store: Store, resource: object, base: int, start: int, end: int
    ) -> Iterator[tuple[int, Memory]]:
        if isinstance(resource, Texture):
            return iter([(0, replace(resource, checked=True))])
        return elements.parts(store.variable.type, base, start, end - end % 4)

    # Choosing the outputs

    def _can_keep(self, reading: _Reading) -> bool:
        """No step copies a texture, so only its last contents can be an output."""
        return not isinstance(reading.memory, Texture) or self._flow.is_last(reading.store)

    def _chosen_outputs(self, read_backs: list[_Reading], changed: Set[str]) -> list[_Reading]:
        reached = self._flow.reached_from(changed)
        unused = list(self._unused())
        last = {_kind_of(x): x.store for x in unused if x.role == "left"}
        kept = self._thinned(read_backs) + [
            x for x in unused if last.get(_kind_of(x)) is x.store and self._can_keep(x)
        ]
        affected = [each for each in (*read_backs, *unused) if each.node in reached]
        self._uncompared = self._why_not_all(affected)
        held = set(map(id, kept))
        if not self._uncompared:
            more = (each for each in affected if id(each) not in held)
            kept += (x._replace(role="aside") if x.role == "left" else x for x in more)
        self._note_left_out(read_backs, kept)
        return kept

    def _note_left_out(self, read_backs: Sequence[_Reading], kept: Sequence[_Reading]) -> None:
        total = len(self._reached(read_backs))
        if (count := sum(each.role == "read back" for each in self._reached(kept))) < total:
            self._notes.append(
                f"Of {total:,} read-backs, {count:,} are compared, with the last of each kind."
            )
            self._left_out = (
                f"{total - count:,} of {total:,} read-backs are not compared: there is room for "
                f"{_MOST_READ_BACKS:,} or {_MOST_READ_BYTES // 2**20} MiB, and for a texture's "
                "last contents"
            )

    def _why_not_all(self, affected: Sequence[_Reading]) -> str | None:
        start = "a changed shader cannot be held to all that it affects"
        for lost in (each for each in affected if not self._can_keep(each)):
            return (
                f"{start}: dispatch {_pass_of(lost.store).number:,} stores to the texture "
                f"`{lost.store.variable.name}`, of which only the last contents can be compared"
            )
        if _excess(affected) <= 1:
            return None
        return (
            f"{start}: that is {len(affected):,} outputs of "
            f"{sum(each.memory.nbytes for each in affected) / 2**20:,.0f} MiB in all, and at most "
            f"{_MOST_READ_BACKS:,} or {_MOST_READ_BYTES // 2**20} MiB are compared"
        )

    def _thinned(self, read_backs: Sequence[_Reading]) -> list[_Reading]:
        kept = list(filter(self._can_keep, read_backs))
        stride = math.ceil(_excess(kept))
        picks = spread_over([(_pass_of(each.store).label, each.memory) for each in kept])
        return [x for at, x in enumerate(kept) if next(picks) or at % stride == 0]

    def _unused(self) -> Iterator[_Reading]:
        """What no step used, as a program leaves what it goes on to draw."""
        for after, node in enumerate(self._flow.nodes, 1):
            role: Role = "aside" if any(each.may_be_used for each in node.stores) else "left"
            for store in node.stores:
                is_spared = store.is_used or (role == "aside" and self._is_scratch(store))
                if is_spared and not store.feeds_gap:
                    continue
                name, start = store.part.buffer, store.part.offset
                end = start + store.part.nbytes
                for at, memory in self._typed(store, self.resources[name], start, start, end):
                    yield _Reading(role, store, node, after, name, at, memory)

    def _is_scratch(self, store: Store) -> bool:
        """Such as the flags of a scan, which another way to do the same work need not match."""
        if store.may_be_used or not holds_atomics(store.variable.type):
            return False
        return calls_any(self._modules[_pass_of(store).label].entry, _POLLS)

    @functools.cached_property
    def _downstream(self) -> Set[Node]:
        return self._flow.reached_from(self._only)

    def _reached(self, readings: Sequence[_Reading]) -> list[_Reading]:
        """Those that the chosen pipelines may affect."""
        return [each for each in readings if not self._only or each.node in self._downstream]

    def _narrowed(self, readings: list[_Reading]) -> tuple[set[Node], list[_Reading]]:
        """To the chosen dispatches, the outputs that they reach, and all that those depend on."""
        if not self._only:
            return set(self._flow.nodes), readings
        reached, kept = self._downstream, self._reached(readings)
        chosen = (x for x in reached if isinstance(x.step, Pass) and x.step.label in self._only)
        return ancestors([*chosen, *(each.node for each in kept)]), kept

    def _with_outputs(self, nodes: set[Node], readings: Sequence[_Reading]) -> Iterator[Step]:
        due = defaultdict(list)
        for reading in readings:
            due[reading.after].append(reading)
        for done, node in enumerate(self._flow.nodes, 1):
            if node in nodes and node.step and not node.doubt:
                yield node.step
            for reading in due[done]:
                name = self._add_output(reading)
                if name != reading.resource:
                    yield Copy(reading.resource, name, reading.memory.nbytes, reading.offset)

    def _add_output(self, reading: _Reading) -> str:
        node, memory, step = reading.node, reading.memory, _pass_of(reading.store)
        name = f"{reading.store.variable.name} after {step.label}, dispatch {step.number}"
        if isinstance(memory, Texture):
            name = reading.resource
        elif name in self._ends:
            name = f"{name}, part {len(self._ends) + 1}"
        self.resources[name] = memory
        self._ends[name] = End(
            reading.role,
            memory,
            None if reading.recorded is None else np.frombuffer(reading.recorded, memory.element),
            has_floats=node.roundings > 0,
            tolerance=self._tolerance,
            has_atomics=node.has_atomics,
            has_f16=node.has_f16,
            leeway=math.sqrt(max(node.roundings / _ROUNDINGS_COVERED, 1)),
            upstream=lambda: {x.step.number for x in ancestors([node]) if isinstance(x.step, Pass)},
        )
        return name


def _names_in(step: Step) -> set[str | bytes]:
    bound = (each.resource for each in step.bindings) if isinstance(step, Pass) else ()
    return {*bound, *step.reads, *step.writes}


def _pass_of(store: Store) -> Pass:
    assert isinstance(store.node.step, Pass)
    return store.node.step


def _kind_of(reading: _Reading) -> object:
    store = reading.store
    return _pass_of(store).label, store.variable.name, store.part.nbytes


def _excess(readings: Sequence[_Reading]) -> float:
    """As a multiple of the limits."""
    nbytes = sum(each.memory.nbytes for each in readings)
    return max(len(readings) / _MOST_READ_BACKS, nbytes / _MOST_READ_BYTES)
