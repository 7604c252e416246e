"""Which inputs a value may depend on. It errs towards "may": it heeds no order."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from portbench.model.kernel import size_of
from portbench.wgsl import tree
from portbench.wgsl.module import load
from portbench.wgsl.types import Pointer, Reference, Struct

PLACES_IN_GRID = (
    "workgroup_id",
    "global_invocation_id",
    "workgroup_index",
    "global_invocation_index",
)

Guards = tuple[tree.Node, ...]  # the conditions and loops that decide whether something runs


class Use(NamedTuple):
    expression: tree.Expression
    guards: Guards


def root_of(node: tree.Expression) -> tree.Node | None:
    """The variable that a reference or a pointer is into, or the named pointer it goes through."""
    match node:
        case tree.VariableUse():
            return node.variable
        case tree.ValueUse():
            return node.declaration
        case tree.Index() | tree.Field():
            return root_of(node.base)
        case tree.AddressOf():
            return root_of(node.reference)
        case tree.Dereference():
            return root_of(node.pointer)
    return None


def grid_axes(entry: tree.Function) -> int:
    """Along how many axes, from x on, it can tell one workgroup from another."""
    axes = 0
    for function in tree.functions_from(entry):
        taken_apart = set()
        for node in tree.walk(function):  # which meets a whole before its parts
            if isinstance(node, tree.Index | tree.Swizzle) and _is_place_in_grid(node.base):
                taken_apart.add(node.base)
                axes = max(axes, 1 + _last_component(node))
            elif _is_place_in_grid(node) and node not in taken_apart:
                return 3
    return axes


def _last_component(node: tree.Index | tree.Swizzle) -> int:
    if isinstance(node, tree.Swizzle):
        return max(node.components)
    index = node.index.value if isinstance(node.index, tree.Constant) else None
    return index if isinstance(index, int) else 2


def _is_place_in_grid(node: tree.Node) -> bool:
    match node:
        case tree.ValueUse(declaration=tree.Parameter(builtin=builtin)):
            return builtin in PLACES_IN_GRID
        case tree.Field(base=tree.Expression(type=held), position=position):
            held = held.store if isinstance(held, Reference) else held
            return isinstance(held, Struct) and held.members[position].builtin in PLACES_IN_GRID
    return False


class Dependence:
    def __init__(self, entry: tree.Function) -> None:
        self.uses: list[Use] = []  # every expression, with its parts
        self.stores: list[Use] = []  # every target of an assignment or an atomic
        self._needs: defaultdict[tree.Node, set[tree.Node]] = defaultdict(set)
        self._declared_under: dict[tree.Node, Guards] = {}
        # A function stands for whether it is called, and one of these for what it returns.
        self._results = {each: tree.Node(0, 0) for each in tree.functions_from(entry)}
        for function in self._results:
            self._function = function
            self._block(function.body, (function,))

    def sources(self, nodes: Iterable[tree.Node], calls: Sequence[Use] = ()) -> set[str]:
        """The resources, their sizes and the built-in values behind these expressions or guards.

        If `calls` led to them, what other calls pass to the same functions does not count.
        """
        return {name for node in self._behind(nodes, calls) for name in _inputs(node)}

    def stores_behind(self, nodes: Iterable[tree.Node]) -> list[tree.Expression]:
        """The targets of the stores to workgroup memory that these may have their values from."""
        behind = self._behind(nodes, ())
        shared = {x for x in behind if isinstance(x, tree.Variable) and x.space == "workgroup"}
        return [target for target, _ in self.stores if root_of(target) in shared]

    def _behind(self, nodes: Iterable[tree.Node], calls: Sequence[Use]) -> set[tree.Node]:
        passed = _passed_by(calls)
        seen: set[tuple[tree.Node, bool]] = set()
        waiting = [(node, bool(calls)) for node in nodes]
        while waiting:
            if (step := waiting.pop()) in seen:
                continue
            seen.add(step)
            node, is_along = step  # whether it is still as those calls left it
            needs: Iterable[tree.Node]
            if isinstance(node, tree.Expression):
                needs = self._named_in(node)
            elif is_along and node in passed:
                needs = passed[node]
            else:
                needs, is_along = self._needs[node], is_along and _is_local(node)
            waiting += ((each, is_along) for each in needs)
        return {node for node, _ in seen}

    def _named_in(self, expression: tree.Node) -> Iterator[tree.Node]:
        narrowed: set[tree.Node] = set()
        for node in tree.walk(expression):  # which meets a whole before its parts
            if use := _measured_by(node):
                narrowed.add(use)
                yield _Part(node.line, node.column, size_of(use.variable.name))
            elif isinstance(node, tree.Field) and (fields := _uniform_fields(node.base)):
                narrowed.add(node.base)
                yield _Part(node.line, node.column, fields[node.position])
            elif isinstance(node, tree.VariableUse) and node not in narrowed:
                parts: list[tree.Node] = [
                    _Part(node.line, node.column, name) for name in _uniform_fields(node)
                ]
                yield from parts or [node.variable]
            elif isinstance(node, tree.ValueUse):
                yield node.declaration
            elif isinstance(node, tree.Call):
                yield self._results[node.function]

    def _block(self, body: Iterable[tree.Statement], guards: Guards) -> None:
        for statement in body:
            self._statement(statement, guards)
            guards += tuple(_exits(statement))

    def _statement(self, node: tree.Statement, guards: Guards) -> None:
        match node:
            case tree.Let():
                self._bind(node, node.value, guards)
            case tree.Declare(variable=variable):
                self._declared_under[variable] = guards
                self._bind(variable, variable.initialiser, guards)
            case tree.Assign() | tree.Update():
                self._evaluate(guards, node.target, node.value)
                self._store(node.target, [node.value], guards)
            case tree.Evaluate():
                self._evaluate(guards, node.expression)
            case tree.Return(value=tree.Expression() as value):
                self._evaluate(guards, value)
                self._needs[self._results[self._function]] |= {value, *guards[1:]}
            case tree.Block():
                self._block(node.body, guards)
            case tree.If():
                self._evaluate(guards, node.condition)
                self._block(node.then, (*guards, node.condition))
                self._block(node.otherwise, (*guards, node.condition))
            case tree.Switch():
                self._evaluate(guards, node.selector)
                for case in node.cases:
                    self._block(case.body, (*guards, node.selector))
            case tree.Loop():
                self._evaluate(guards, node.condition, node.break_if)
                self._needs[node].update(filter(None, [node.condition, node.break_if]))
                self._needs[node].update(x for each in node.body for x in _exits(each))
                self._block(node.body + node.continuing, (*guards, node))

    def _bind(self, name: tree.Node, value: tree.Expression | None, guards: Guards) -> None:
        self._evaluate(guards, value)
        if value:
            self._alias(name, value)

    def _alias(self, name: tree.Node, value: tree.Expression) -> None:
        self._needs[name].add(value)
        if isinstance(value.type, Pointer) and (root := root_of(value)):
            self._needs[root].add(name)  # what is stored through the pointer

    def _store(self, target: tree.Expression, values: Iterable[tree.Node], guards: Guards) -> None:
        self.stores.append(Use(target, guards))
        if root := root_of(target):
            since_declared = set(guards) - set(self._declared_under.get(root, ()))
            self._needs[root] |= {target, *values, *since_declared}

    def _evaluate(self, guards: Guards, *expressions: tree.Expression | None) -> None:
        for node in (part for each in filter(None, expressions) for part in tree.walk(each)):
            assert isinstance(node, tree.Expression)
            self.uses.append(Use(node, guards))
            if isinstance(node, tree.Call):
                self._needs[node.function].update(guards)
                for parameter, value in zip(node.function.parameters, node.arguments, strict=True):
                    self._alias(parameter, value)
            elif isinstance(node, tree.BuiltinCall) and node.name.startswith("atomic"):
                target, *operands = node.arguments
                if operands:
                    self._store(target, operands, guards)
            elif isinstance(node, tree.TextureCall) and node.name == "textureStore":
                texture = node.arguments["texture"]
                self._needs[root_of(texture) or texture].add(node.arguments["value"])


@dataclass(eq=False, slots=True)
class _Part(tree.Node):
    """The size of a resource, or one field of a uniform."""

    name: str


def _passed_by(calls: Iterable[Use]) -> dict[tree.Node, list[tree.Node]]:
    """For each function, the guards of its calls, and for each parameter its arguments."""
    passed: defaultdict[tree.Node, list[tree.Node]] = defaultdict(list)
    for call, guards in calls:
        assert isinstance(call, tree.Call)
        passed[call.function] += guards
        for parameter, value in zip(call.function.parameters, call.arguments, strict=True):
            if not isinstance(value.type, Pointer):  # through which any call may have stored
                passed[parameter].append(value)
    return passed


def _is_local(node: tree.Node) -> bool:
    """Whether it lasts no longer than one call of its function."""
    is_own_variable = isinstance(node, tree.Variable) and node.space == "function"
    return is_own_variable or isinstance(node, tree.Let | tree.Loop)


def _uniform_fields(node: tree.Node) -> list[str]:
    if isinstance(node, tree.VariableUse) and node.variable.space in ("uniform", "immediate"):
        members = node.variable.type.members if isinstance(node.variable.type, Struct) else ()
        return [f"{node.variable.name}.{member.name}" for member in members]
    return []


def _measured_by(node: tree.Node) -> tree.VariableUse | None:
    """The variable whose length or extent a call asks for, which reads none of its contents."""
    if isinstance(node, tree.BuiltinCall) and node.name == "arrayLength":
        parts = tree.walk(node)
    elif isinstance(node, tree.TextureCall) and node.name.startswith(("textureDim", "textureNum")):
        parts = tree.walk(node.arguments["texture"])
    else:
        return None
    return next((each for each in parts if isinstance(each, tree.VariableUse)), None)


def _inputs(node: tree.Node) -> list[str]:
    if isinstance(node, _Part):
        return [node.name]
    if isinstance(node, tree.Variable) and node.space not in ("function", "private", "workgroup"):
        return [node.name]
    if isinstance(node, tree.Parameter):
        members = node.type.members if isinstance(node.type, Struct) else ()
        return list(filter(None, [node.builtin, *(member.builtin for member in members)]))
    return []


def _exits(node: tree.Statement) -> list[tree.Expression]:
    """The conditions within a statement under which what follows it is left out."""
    found: list[tree.Expression] = []

    def may_leave(node: tree.Statement, jumps: frozenset[type]) -> bool:
        before, test = len(found), None
        match node:
            case tree.Block():
                inner = node.body
            case tree.If():
                inner, test = node.then + node.otherwise, node.condition
            case tree.Switch():
                inner = tuple(each for case in node.cases for each in case.body)
                jumps, test = jumps - {tree.Break}, node.selector
            case tree.Loop():
                inner, jumps = node.body, jumps - {tree.Break, tree.Continue}
            case _:
                return type(node) in jumps
        leaving = [each for each in inner if may_leave(each, jumps)]
        if leaving and test:
            found.insert(before, test)
        return bool(leaving)

    may_leave(node, frozenset([tree.Return, tree.Break, tree.Continue]))
    return found


@functools.lru_cache(maxsize=8)
def dependence_of(text: str, entry: str) -> Dependence:
    return Dependence(load(text).function(entry))
