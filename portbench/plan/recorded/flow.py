"""Follows each byte from the dispatch that stored it to the steps that use it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from portbench import wgsl
from portbench.model.job import Clear, Copy, Indirect, Pass, Range, Step, Write, range_of
from portbench.model.resources import Resource
from portbench.recording.spans import Span, Spans
from portbench.wgsl import tree, types

_TO_F16 = {"pack2x16float", "quantizeToF16"}


@dataclass(eq=False)
class Node:
    """A step, with those that it depends on and with what lies on the way to it."""

    step: Step | None  # none, if it cannot be replayed
    parents: list["Node"] = field(default_factory=list)
    stores: list["Store"] = field(default_factory=list)
    doubt: str | None = None
    roundings: int = 0  # the most dispatches in a row that compute with floats
    has_f16: bool = False
    has_atomics: bool = False

    def follow(self, parents: Iterable["Node"]) -> "Node":
        self.parents = list(dict.fromkeys(parents))
        self.doubt = self.doubt or next((x.doubt for x in self.parents if x.doubt), None)
        self.roundings += max((x.roundings for x in self.parents), default=0)
        self.has_f16 |= any(x.has_f16 for x in self.parents)
        self.has_atomics |= any(x.has_atomics for x in self.parents)
        return self


@dataclass(eq=False)
class Store:
    """What one dispatch may have written through one variable. It need not write all of it."""

    node: Node
    variable: tree.Variable
    part: Range
    beneath: list["Store"]  # which may show through
    is_used: bool = False
    may_be_used: bool = False
    feeds_gap: bool = False  # whether a dispatch that cannot be replayed binds it

    def use(self) -> None:
        self.is_used, waiting = True, [self]
        while waiting:
            if not (store := waiting.pop()).may_be_used:
                store.may_be_used = True
                waiting += store.beneath


class Writer(NamedTuple):
    """The step that wrote some bytes of a resource last."""

    node: Node
    store: Store | None = None  # even if they were copied since
    base: int = 0  # where the store's variable would start in this resource


class Flow:
    def __init__(self, resources: Mapping[str, Resource]) -> None:
        self.nodes: list[Node] = []
        self._resources = resources
        self._writers: defaultdict[str, Spans[Writer]] = defaultdict(Spans)
        self._arithmetic: dict[wgsl.EntryPoint, tuple[bool, bool, bool]] = {}

    def within(self, part: Range) -> list[Span[Writer]]:
        return self._writers[part.buffer].within(part.offset, part.offset + part.nbytes)

    def _writers_of(self, bound: str | Range) -> list[Writer]:
        return [each.value for each in self.within(range_of(bound, self._resources))]

    def _overwrite(self, bound: str | Range, node: Node, store: Store | None = None) -> None:
        part = range_of(bound, self._resources)
        end = part.offset + part.nbytes
        self._writers[part.buffer].set(part.offset, end, Writer(node, store, part.offset))

    def transfer(self, step: Copy | Write | Clear) -> None:
        if not isinstance(step, Copy):
            self.nodes.append(node := Node(step))
            self._overwrite(Range(step.buffer, step.offset, step.nbytes), node)
            return
        sources = self.within(Range(step.source, step.source_offset, step.nbytes))
        self.nodes.append(node := Node(step).follow(each.value.node for each in sources))
        target, shift = step.target_offset, step.target_offset - step.source_offset
        self._overwrite(Range(step.target, target, step.nbytes), node)
        for start, end, (_, store, base) in (each for each in sources if each.value.store):
            moved = Writer(node, store, base + shift)
            self._writers[step.target].set(start + shift, end + shift, moved)

    def dispatch(self, step: Pass, entry: wgsl.EntryPoint) -> Node:
        """The node has a `doubt` if it depends on a step that cannot be replayed."""
        parts = {x.variable: range_of(x.bound, self._resources) for x in step.bindings}  # type: ignore[arg-type]
        found = {variable: self._writers_of(part) for variable, part in parts.items()}
        read = [each for variable in parts.keys() & entry.reads for each in found[variable]]
        if isinstance(step.groups, Indirect):
            read += self._writers_of(Range(step.groups.buffer, step.groups.offset, 12))
        if entry not in self._arithmetic:
            self._arithmetic[entry] = arithmetic_of(entry)
        has_floats, has_f16, has_atomics = self._arithmetic[entry]
        node = Node(step, roundings=has_floats, has_f16=has_f16, has_atomics=has_atomics)
        node.follow(each.node for writers in (read, *found.values()) for each in writers)
        for store in () if node.doubt else filter(None, (each.store for each in read)):
            store.use()
        for variable in (each for each in entry.resources if each.name in entry.writes):
            beneath = [each.store for each in found[variable.name] if each.store]
            node.stores.append(store := Store(node, variable, parts[variable.name], beneath))
            self._overwrite(store.part, node, store)
        self.nodes += [] if node.doubt else [node]
        return node

    def spoil(self, written: Iterable[str | Range], doubt: str) -> None:
        for bound in written:
            self._overwrite(bound, Node(None, doubt=doubt))

    def feed_gap(self, bound: Iterable[str | Range]) -> None:
        for writer in (each for one in bound for each in self._writers_of(one)):
            if writer.store:
                writer.store.feeds_gap = True

    def reached_from(self, pipelines: Set[str]) -> set[Node]:
        """Their dispatches, and every step that depends on one."""
        reached: set[Node] = set()
        for node in self.nodes:
            is_own = isinstance(node.step, Pass) and node.step.label in pipelines
            if is_own or not reached.isdisjoint(node.parents):
                reached.add(node)
        return reached

    def is_last(self, store: Store) -> bool:
        """Whether its whole resource still holds it."""
        return [each.store for each in self._writers_of(store.part.buffer)] == [store]


def ancestors(nodes: Iterable[Node]) -> set[Node]:
    """With the nodes themselves."""
    found, waiting = set(), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.parents
    return found


def arithmetic_of(entry: wgsl.EntryPoint) -> tuple[bool, bool, bool]:
    """Whether it has floats, f16 and atomics. Drivers may differ in each."""
    nodes = (x for function in entry.functions for each in function.body for x in tree.walk(each))
    has_floats = not entry.functions or any(map(_may_round, nodes))
    has_f16 = "f16" in entry.features or calls_any(entry, _TO_F16)
    return has_floats, has_f16, any(holds_atomics(each.type) for each in entry.variables)


def calls_any(entry: wgsl.EntryPoint, functions: Set[str]) -> bool:
    pieces = (entry.module.pieces[name] for name in entry.module.reached(entry.name))
    return any(each.uses.names.keys() & functions for each in pieces)


def _may_round(node: object) -> bool:
    if not isinstance(node, tree.Expression) or isinstance(node, tree.Constant):
        return False
    scalar = types.scalar_of(node.type)
    return scalar is not None and scalar.kind == "float"


def holds_atomics(type_: types.Type) -> bool:
    if isinstance(type_, types.Struct):
        return any(holds_atomics(member.type) for member in type_.members)
    if isinstance(type_, types.Array):
        return holds_atomics(type_.element)
    return isinstance(type_, types.Atomic)
