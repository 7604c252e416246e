"""Lays out each dispatch in memory, runs it, and reads back a trace."""

import itertools
import math
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import psutil
import wasmtime
from numpy.typing import NDArray

from portbench.emulator import engine
from portbench.emulator.address_space import AddressSpace
from portbench.emulator.changes import Changes
from portbench.emulator.compiler.code import Site
from portbench.emulator.compiler.program import Program
from portbench.emulator.dispatched import Dispatched
from portbench.emulator.resources import Resource, Window
from portbench.emulator.runtime import cells, races, records, scheduler
from portbench.emulator.runtime.reasons import MOST_SITES, Category, Reason
from portbench.emulator.runtime.records import (
    Binding,
    Cell,
    Group,
    LateWrite,
    Occurrence,
    Order,
    Origin,
    Space,
    State,
    Subgroup,
)
from portbench.emulator.trace import Conditions, Event, Invoker, Mark, TooLarge, Trace
from portbench.emulator.translation import name_of
from portbench.errors import Shortage
from portbench.model.job import Grid
from portbench.model.work_clock import WorkClock
from portbench.wgsl import tree
from portbench.wgsl.types import F16, Array, Struct, Type, round_up, scalar_of

MOST_WORKGROUPS = (1 << (32 - records.GROUP_BITS)) - 1
# Cells may take a quarter of the computer's memory.
MOST_PAGES = min(records.MOST_PAGES, psutil.virtual_memory().total // 4 // records.PAGE_SIZE)
_OF_ELEMENTS = frozenset(
    [
        *(Reason.UNORDERED_ELSEWHERE, Reason.UNORDERED_GROUPS, Reason.UNORDERED),
        *(Reason.UNINITIALISED, Reason.READ_AFTER_WRITE, Reason.READ_BEFORE_WRITE),
        *(Reason.TWO_WRITES, Reason.COMPONENT_WRITES),
        *(Reason.COUNT_AFTER_STORE, Reason.STORE_AFTER_LOAD, Reason.OVERWROTE),
    ]
)
_WITH_RIVALS = _OF_ELEMENTS | {Reason.DIVERGENT_BARRIER}


class Machine:
    """A run lasts from `watch` to `finish`. Outside one, resources are not checked."""

    is_counting = False

    def __init__(self) -> None:
        store = self._store = wasmtime.Store(engine.engine())
        space = self._space = AddressSpace(store)
        table = wasmtime.TableType(wasmtime.ValType.funcref(), wasmtime.Limits(1, 1))
        self._table = wasmtime.Table(store, table, None)
        runtime = engine.runtime(self.is_counting)
        instance = wasmtime.Instance(store, runtime, [space.memory, self._table])
        self._linker = wasmtime.Linker(engine.engine())
        self._linker.allow_shadowing = True  # each shader has a first site of its own
        self._linker.define_instance(store, "runtime", instance)
        self._linker.define(store, "machine", "memory", space.memory)
        self._shaders: dict[Program, Any] = {}
        self._sites: list[tuple[str, Site]] = [("", Site(0))]
        self._state = space.record(State, records.state)
        self.changes = Changes(space)  # of the latest run
        self.conditions = Conditions()
        self._is_watching = self._is_halted = False
        self._late_writes = 0
        self._dispatches: list[Dispatched] = []
        self._arena = range(0)  # what one dispatch needs, and the next one takes over

    def compile(self, source: str, entry: str) -> engine.CompiledShader:
        """Raises ShaderError."""
        return engine.compiled(source, entry, self.is_counting)

    def create(self, nbytes: int, **fields: int) -> Resource:
        """Not during a run. The latest one can then no longer be undone."""
        assert not self._is_watching
        self._free_run()
        resource = self._space.new_resource(nbytes)
        resource.fields = fields
        return resource

    def destroy(self, resource: Resource) -> None:
        self._space.free(resource)

    def _free_run(self) -> None:
        self.changes.forget()
        self._space.free_run()
        self._arena = range(0)

    def watch(
        self, conditions: Conditions, known: Collection[Mark] = (), *, replay: bool = False
    ) -> None:
        """`known` marks have been reported, and are kept from hiding others.

        A replay repeats the last watched run, and marks the reads that its late writes raced.
        """
        space = self._space
        self._free_run()
        space.heap["most_pages"] = MOST_PAGES
        self.conditions, self._dispatches = conditions, []
        self._is_watching, self._is_halted = True, False
        if self._late_writes and not replay:
            space.bytes[records.LATE_WRITES :][: 2 * records.MOST_LATE_WRITES * LateWrite.SIZE] = 0
            self._late_writes = 0
        self._origins().fill(0)
        space.records(State, records.state, 1).fill(0)
        space.set(State, records.state, is_replay=replay, random=(conditions.seed % 2**30) << 32)
        sites = space.records(records.Site, records.SITES, len(self._sites))
        sites.fill(0)
        for reason, site in known:
            if reason.category in (Category.OPEN_FLOAT, Category.INDETERMINATE):
                sites["known"][site] |= 1 << reason

    def _origins(self) -> NDArray[Any]:
        return self._space.records(Origin, records.ORIGINS, self._state["origins"])

    def _events(self, sites: NDArray[Any]) -> Iterator[tuple[int, Event]]:
        """Each with its rank, but for those that were known."""
        origins = self._origins()
        origins = origins[np.lexsort([origins["reason"], origins["site"]])]
        origins = origins[sites["known"][origins["site"]] >> origins["reason"] & 1 == 0]
        table = self._space.records(Occurrence, records.OCCURRENCES, records.MOST_OCCURRENCES)
        occurrences = table[(origins["occurrence"] - records.OCCURRENCES) // Occurrence.SIZE]
        for origin, occurrence in zip(origins.tolist(), occurrences.tolist(), strict=True):
            reason, site, _, rank, used_at, *_, spans_workgroups = origin
            first, second, number, lane, rival, address = occurrence
            mark = Mark(Reason(reason), site)
            if mark.reason.is_placeholder:
                continue
            dispatch = self._dispatches[number]
            _, workgroup, index = dispatch.invoker(lane)
            event = Event(mark, first, second, used_at, number, workgroup, dispatch.grid, index)
            if rival and reason in _WITH_RIVALS:
                event = event._replace(rival=dispatch.invoker(rival))
            if reason in _OF_ELEMENTS:
                element, space = dispatch.element(self._sites[site][1].variable, address)
                event = event._replace(
                    element=element,
                    space=space,
                    spans_workgroups=bool(spans_workgroups),
                    misled_by=int(sites["misled_by"][site]),
                )
            yield rank, event

    def _end_run(self) -> None:
        self._late_writes += int(self._state["late_writes"]) if self._is_watching else 0
        self.conditions, self._is_watching, self._is_halted = Conditions(), False, False

    def undo(self) -> None:
        """Puts the resources back as the latest run found them, whether it finished or not."""
        self._end_run()
        self.changes.undo()

    def finish(self, wanted: Collection[Resource]) -> Trace:
        """The trace says who wrote the `wanted` resources."""
        state, is_halted = self._state, self._is_halted
        self._end_run()
        sites = self._space.records(records.Site, records.SITES, len(self._sites))
        events = list(self._events(sites))
        chosen = (x for x in self.changes.watched if x in wanted)
        written = {resource: self.changes.written(resource) for resource in chosen}
        return Trace(
            sites=self._sites,
            reports=[event for rank, event in sorted(events, key=lambda each: each[0]) if rank],
            raised={event.mark: event._replace(used_at=0) for _, event in events},
            executed=np.flatnonzero(sites["ran"]).tolist(),
            written={resource: each for resource, each in written.items() if len(each.offsets)},
            late_writes=self._late_writes,
            wrote=bool(state["wrote"]),
            is_halted=is_halted,
            work=int(state["work"]),
        )

    def storer(self, resource: Resource, offset: int) -> Invoker | None:
        """Who stored the scalar that starts there, in the latest run. Ask before `undo`."""
        cell = self.changes.cell(resource, offset)
        if cell["flags"] & races.COMPONENT:  # it remembers who stored beside it
            return None
        began = [each for each in self._dispatches if each.began <= cell["written_at"]]
        return began[-1].invoker(int(cell["writer"]))

    def copy(self, source: Window, target: Window) -> None:
        """The record of who wrote each scalar goes with it."""
        self._overwrite(target, source)

    def clear(self, target: Window) -> None:
        self._overwrite(target, None)

    def _overwrite(self, target: Window, source: Window | None) -> None:
        if self._is_watching:
            self.changes.save(target)
        target.data[:] = source.data if source else 0
        if not self._is_watching:
            return
        self._state["wrote"], watched, from_ = True, self.changes.watched, (0, 0)
        if source and source.resource in watched and target.resource.is_checked:
            watched[target.resource], from_ = None, (source.resource.table, source.address)
        if target.resource in watched:
            to = target.resource.table, target.address
            self._call(cells.copy_cells, *from_, *to, target.nbytes)

    def dispatch(
        self,
        shader: engine.CompiledShader,
        bound: Mapping[tree.Variable, Window | bytes],
        groups: Grid,
        seconds: float,
    ) -> None:
        """Does nothing once a dispatch has halted, which one that cannot end does."""
        program = shader.program
        number = self._state["dispatch"] = len(self._dispatches)
        dispatched = Dispatched(number, program, groups, began=int(self._state["now"]) + 1)
        self._dispatches.append(dispatched)
        if self._is_halted or 0 in groups:
            return
        sample = self.conditions.sample(groups) if self.conditions.sample else None
        dispatched.sample = sample
        count = math.prod(groups) if sample is None else len(sample)
        if count > MOST_WORKGROUPS:
            raise TooLarge(
                f"the emulator runs at most {MOST_WORKGROUPS:,} workgroups in a dispatch"
            )
        windows = {x: each for x, each in bound.items() if isinstance(each, Window)}
        contents = {x: each for x, each in bound.items() if isinstance(each, bytes)}
        self._space.records(Binding, records.BINDINGS, len(program.shared)).fill(0)
        self._bind_resources(program, windows, count * program.invocations)
        self._lay_out(program, contents, np.array(() if sample is None else sample, np.int64))
        self._space.set(
            State,
            records.state,
            **dict(zip(("groups_x", "groups_y", "groups_z"), groups, strict=True)),
            group_count=count,
            is_sampled=sample is not None,
            order=self.conditions.order,
            behaviours=self.conditions.behaviours,
        )
        self._table.set(self._store, 0, self._instance(*shader))
        self._run(seconds)

    def _bind(self, program: Program, variable: tree.Variable, **fields: int) -> None:
        self._dispatches[-1].bindings[variable] = fields
        spaces = {"workgroup": Space.WORKGROUP, "handle": Space.TEXTURE}
        address = records.BINDINGS + program.shared.index(variable) * Binding.SIZE
        self._space.set(Binding, address, space=spaces.get(variable.space, Space.STORAGE), **fields)

    def _bind_resources(
        self, program: Program, windows: Mapping[tree.Variable, Window], invocations: int
    ) -> None:
        writable = [window for variable, window in windows.items() if variable.access != "read"]
        if self._is_watching:
            # Nearly always, each invocation touches a word of its own, if there are so many.
            touched = min(4 * invocations, sum(window.nbytes for window in writable))
            if touched > MOST_PAGES * records.PAGE_BYTES:
                raise _too_much_to_check()
            for window in writable:
                if window.resource.is_checked:
                    self.changes.watched[window.resource] = None
                else:
                    self.changes.save(window)
        for variable, window in windows.items():
            self._bind(
                program,
                variable,
                address=window.address,
                nbytes=window.nbytes,
                cells=window.resource.table,
                is_watched=self._is_watching and window.resource in self.changes.watched,
                is_writable=any(window.resource is each.resource for each in writable),
                **window.resource.fields,
            )

    def _bind_workgroup_memory(self, program: Program) -> tuple[int, int]:
        """Gives the bytes of its variables, and of their cells."""
        nbytes = cell_bytes = 0
        for variable in program.shared:
            if variable.space == "workgroup":
                plane_bytes = -(-variable.type.size // 4) * Cell.SIZE
                self._bind(
                    program,
                    variable,
                    address=nbytes,
                    nbytes=variable.type.size,
                    cells=cell_bytes,
                    plane_bytes=plane_bytes,
                    is_watched=True,
                    is_writable=True,
                )
                nbytes += round_up(variable.type.size, 8)
                cell_bytes += _planes_of(variable.type) * plane_bytes
        return nbytes, cell_bytes

    def _lay_out(
        self, program: Program, contents: Mapping[tree.Variable, bytes], sample: NDArray[np.int64]
    ) -> None:
        """Of all that lasts for this dispatch alone."""
        space, conditions, invocations = self._space, self.conditions, program.invocations
        subgroup_size = program.subgroup_size or conditions.subgroup_size
        subgroups = -(-invocations // subgroup_size)
        indices = np.arange(invocations, dtype=np.uint32)
        if conditions.permutes_lanes:
            np.random.default_rng(conditions.seed).shuffle(indices)
        self._dispatches[-1].local_indices = indices.tolist()
        nbytes, cell_bytes = self._bind_workgroup_memory(program)
        parts = {
            "memory": nbytes,
            "cells": cell_bytes,
            "lanes": invocations * program.lane_bytes,
            "subgroups": subgroups * Subgroup.SIZE,
        }
        places = records.RESIDENT_GROUPS if conditions.order == Order.SHUFFLED else 1
        held = [*contents.values(), indices.tobytes(), program.constants, sample.tobytes()]
        addresses = iter(self._carve([*parts.values()] * places + [*map(len, held)]))

        def holding(data: bytes) -> int:
            address = next(addresses)
            space.bytes[address : address + len(data)] = np.frombuffer(data, np.uint8)
            return address

        for place in range(places):
            fields = {name: next(addresses) for name in parts}
            space.set(Group, records.GROUPS + place * Group.SIZE, number=0, **fields)
        *uniforms, local_indices, constants, sampled = map(holding, held)
        for (variable, data), address in zip(contents.items(), uniforms, strict=True):
            self._bind(program, variable, address=address, nbytes=len(data))
        space.set(
            State,
            records.state,
            subgroup_size=subgroup_size,
            invocations=invocations,
            subgroups=subgroups,
            lane_bytes=program.lane_bytes,
            workgroup_bytes=nbytes,
            workgroup_cell_bytes=cell_bytes,
            local_indices=local_indices,
            constants=constants,
            sample=sampled,
        )

    def _carve(self, sizes: list[int]) -> list[int]:
        *offsets, total = itertools.accumulate((round_up(x, 64) for x in sizes), initial=0)
        if total > len(self._arena):
            nbytes = max(total, 2 * len(self._arena))
            start = self._space.allocate(nbytes)
            self._arena = range(start, start + nbytes)
        return [self._arena.start + offset for offset in offsets]

    def _instance(self, program: Program, module: wasmtime.Module) -> Any:
        if program not in self._shaders:
            if len(self._sites) + len(program.sites) > MOST_SITES:
                raise Shortage(f"the emulator tells at most {MOST_SITES:,} operations apart")
            type_ = wasmtime.GlobalType(wasmtime.ValType.i64(), False)
            first_site = wasmtime.Global(self._store, type_, len(self._sites))
            self._linker.define(self._store, "machine", "first_site", first_site)
            instance = self._linker.instantiate(self._store, module)
            self._shaders[program] = instance.exports(self._store)["run"]
            self._sites += [(program.source, site) for site in program.sites]
        return self._shaders[program]

    def _run(self, seconds: float) -> None:
        """On a thread of its own, so that this one is free to see the time limit or a Ctrl-C."""
        errors: list[Exception] = []

        def run() -> None:
            try:
                self._call(scheduler.dispatch)
            except Exception as error:
                errors.append(error)

        self._state["must_stop"] = seconds <= 0
        thread = threading.Thread(target=run, name="emulator")
        worked = WorkClock()
        thread.start()
        try:
            while thread.is_alive() and (left := seconds - worked()) > 0:
                thread.join(min(left, threading.TIMEOUT_MAX))
        finally:
            self._state["must_stop"] = True
            thread.join()
        if errors:
            raise errors.pop()

    def _call(self, function: Callable[..., None], *arguments: int) -> None:
        exported: Any = self._linker.get(self._store, "runtime", name_of(function))
        try:
            exported(self._store, *arguments)
        except wasmtime.Trap as trap:
            trap.__traceback__ = None  # its frames form a cycle, which would keep all the memory
            if trap.trap_code == wasmtime.TrapCode.STACK_OVERFLOW:
                raise Shortage("the emulator cannot run calls this deep") from None
            if trap.trap_code != wasmtime.TrapCode.UNREACHABLE:
                raise
            self._is_halted = True
            if self._state["is_full"]:
                raise _too_much_to_check() from None


def _too_much_to_check() -> TooLarge:
    mebibytes = MOST_PAGES * records.PAGE_BYTES >> 20
    return TooLarge(f"one run of the emulator checks at most {mebibytes:,} MiB of writable memory")


def _planes_of(type_: Type) -> int:
    while isinstance(type_, Array):
        type_ = type_.element
    if isinstance(type_, Struct):
        return max(_planes_of(member.type) for member in type_.members)
    return 2 if scalar_of(type_) is F16 else 1
