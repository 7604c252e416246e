"""Evaluates names, types and expressions for all lanes at once."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from portbench.emulator import operators, types, values
from portbench.emulator.atomics import ATOMICS
from portbench.emulator.builtins import BUILTINS, bitcast
from portbench.emulator.faults import Fault, Unsupported
from portbench.emulator.lanes import Lanes
from portbench.emulator.memory import Memory, Offset, PrivateMemory, Reference, WorkgroupMemory
from portbench.emulator.module import BARRIERS, SCALARS, SHAPED_TYPE, Module
from portbench.emulator.parse import Node, attributes
from portbench.emulator.subgroups import SUBGROUP_BUILTINS
from portbench.emulator.types import Array, Numeric, Struct, Type
from portbench.emulator.values import Data, Value, coerce, concrete, numeric

MAX_VARIABLE_WORDS = 2**14
_BOTH_ARMS = "; select evaluates both of its arms, so clamp the index with min"
_SUFFIXES = {"i": "i32", "u": "u32", "f": "f32", "lf": "f64"}


class Pointer:
    """Keeps a reference from being loaded when it is passed around."""

    def __init__(self, target: Reference) -> None:
        self.target = target


class Constant(NamedTuple):
    value: Value


@functools.lru_cache(maxsize=4096)
def _literal(text: str) -> Value:
    is_hex = text[:2].lower() == "0x"
    is_float = any(mark in text.lower() for mark in (".p" if is_hex else ".e"))
    # In a hexadecimal number, `f` is a digit unless it follows the exponent.
    digits = text.rstrip("iu" if is_hex and "p" not in text.lower() else "iulf")
    suffix = text[len(digits) :]
    if is_float or "f" in suffix:
        number = float.fromhex(digits) if is_hex else float(digits)
        return numeric(_SUFFIXES.get(suffix, "abstract-float"), np.array([number]))
    return numeric(_SUFFIXES.get(suffix, "abstract-int"), np.array([int(digits, 0)]))


class Evaluator:
    def __init__(self, module: Module, lanes: Lanes, buffers: Mapping[str, Data]) -> None:
        self.module, self.lanes, self._buffers = module, lanes, buffers
        self.scope: dict[str, Any] = {}
        self._globals: dict[str, Any] = {
            "true": Constant(numeric("bool", np.array([True]))),
            "false": Constant(numeric("bool", np.array([False]))),
        }
        self._workgroup_memories: list[WorkgroupMemory] = []
        self._runtime_reads = 0
        self._selecting = False
        self._rules: dict[str, Callable[..., Any]] = {
            "number": lambda token: _literal(str(token)),
            "name": self._name,
            "call": self._call,
            "index": self._index,
            "member": self._member,
            "prefix": self._prefix,
            "binary": self._binary,
            "logical": self._logical,
        }

    def evaluate(self, node: Node) -> Any:
        """Gives a value, a reference, a pointer or a type."""
        return self._rules[node.data](*node.children)

    def value(self, node: Node) -> Any:
        result = self._rules[node.data](*node.children)
        return result.load() if isinstance(result, Reference) else result

    def integer(self, node: Node) -> int:
        return int(self.value(node).data[0])

    def initial(self, type: Node | None, initialiser: Node | None) -> Any:
        """The value of a declaration, which may lack its type or its initialiser."""
        if initialiser is None:
            assert type is not None
            return values.zero(self.bounded(self.evaluate(type)))
        value = self.value(initialiser)
        return (
            value
            if type is None or isinstance(value, Pointer)
            else coerce(value, self.evaluate(type))
        )

    def private_variable(self, name: str, type: Node | None, initialiser: Node | None) -> Reference:
        value = concrete(self.initial(type, initialiser))
        return Reference(PrivateMemory(name, self.lanes, value), value.type)

    def call_function(self, function: Node, arguments: list[Any]) -> Value | None:
        raise Unsupported("a call of a function outside any function")

    @staticmethod
    def bounded(type: Type) -> Type:
        if types.size(type) > MAX_VARIABLE_WORDS:
            raise Unsupported(f"a variable of more than {4 * MAX_VARIABLE_WORDS:,} bytes")
        return type

    def _name(self, name: str, template: Node | None) -> Any:
        found = self._look_up(name, template)
        if isinstance(found, Constant):
            return found.value
        self._runtime_reads += isinstance(found, Value | Reference | Pointer)
        return found

    def _look_up(self, name: str, template: Node | None) -> Any:
        if name in self.scope:
            return self.scope[name]
        if name not in self._globals:
            if name not in self.module.declarations:
                return self._predeclared_type(name, template)
            outer, self.scope = self.scope, {}
            self._globals[name] = self._declare(self.module.declarations[name])
            self.scope = outer
        return self._globals[name]

    def _declare(self, node: Node) -> Any:
        match str(node.data), node.children:
            case "constant", [_, type, initialiser]:
                return Constant(self.initial(type, initialiser))
            case "override", [_, name, type, initialiser]:
                if initialiser is None:
                    raise Unsupported(f"the override `{name}`, which has no value", node.meta.line)
                return concrete(self.initial(type, initialiser))
            case "alias", [_, type]:
                return self.evaluate(type)
            case "struct", [_, *fields]:
                return types.make_struct([self._field(*field.children) for field in fields])
            case "var", [template, name, type, initialiser]:
                space = template.children[0].children[0]
                if space == "private":
                    return self.private_variable(name, type, initialiser)
                return self._shared_variable(space, name, self.evaluate(type))
        raise Unsupported("a function used as a value")

    def _field(
        self, attribute_list: Node, name: str, type_node: Node
    ) -> tuple[str, Type, int, int]:
        type, given = self.evaluate(type_node), attributes(attribute_list)
        align = self.integer(given["align"][0]) // 4 if "align" in given else types.align(type)
        size = self.integer(given["size"][0]) // 4 if "size" in given else types.size(type)
        return str(name), type, align, size

    def _shared_variable(self, space: str, name: str, type: Type) -> Reference:
        if space == "workgroup":
            memory = WorkgroupMemory(name, self.lanes, types.size(self.bounded(type)))
            self._workgroup_memories.append(memory)
            return Reference(memory, type)
        words = self._buffers[name]
        if len(words) < types.size(type):
            raise Fault(f"`{name}` is bound to {4 * len(words)} bytes, fewer than its type needs")
        return Reference(Memory(name, self.lanes, words), type)

    def _predeclared_type(self, name: str, template: Node | None) -> Type | None:
        """None if the constructor's arguments have to complete it, and for pointer types."""
        if name in SCALARS:
            return Numeric(str(name))
        if name == "ptr":
            return None
        given = [self.value(node) for node in template.children] if template else []
        if shaped := SHAPED_TYPE.fullmatch(name):
            scalar = given[0].scalar if given else _SUFFIXES.get(shaped[4])
            return Numeric(scalar, _shape(name)) if scalar else None
        if name == "array":
            count = int(given[1].data[0]) if len(given) > 1 else None
            return Array(given[0], count) if given else None
        if name == "atomic":
            return Numeric(given[0].scalar)
        raise Unsupported(f"this use of `{name}`")

    def _call(self, callee: Node, *argument_nodes: Node) -> Any:
        name, template = callee.children
        outer, self._selecting = self._selecting, name == "select"
        arguments = [self.value(node) for node in argument_nodes]
        self._selecting = outer
        if declaration := self.module.declarations.get(name):
            if declaration.data == "function":
                self._runtime_reads += 1
                return self.call_function(declaration, arguments)
        elif name in BUILTINS:
            return BUILTINS[name](*arguments)
        elif name in SUBGROUP_BUILTINS:
            return SUBGROUP_BUILTINS[name](self.lanes, *arguments)
        elif name in ATOMICS:
            return ATOMICS[name](arguments[0].target, *arguments[1:])
        elif name in BARRIERS:
            return self._barrier(name)
        elif name == "workgroupUniformLoad":
            return self._uniform_load(arguments[0].target)
        elif name == "arrayLength":
            return numeric("u32", np.array([arguments[0].target.runtime_length()]))
        elif name == "bitcast":
            return bitcast(self.evaluate(template.children[0]), *arguments)
        type = self._name(name, template)
        if type is None:
            arguments = (
                values.unify(arguments, floating=name.startswith("mat")) if arguments else []
            )
            if name == "array":
                type = Array(arguments[0].type, len(arguments))
            else:
                type = Numeric(
                    arguments[0].type.scalar if arguments else "abstract-int", _shape(name)
                )
        return values.construct(type, arguments)

    def _barrier(self, name: str) -> None:
        arrived = self.lanes.active.reshape(self.lanes.group_count, -1).sum(axis=1)
        if partial := arrived[(arrived > 0) & (arrived < self.lanes.invocations)].tolist():
            raise Fault(
                f"{name} in divergent flow: {partial[0]} of {self.lanes.invocations} "
                "invocations reach it"
            )
        if name != "storageBarrier":
            for memory in self._workgroup_memories:
                memory.synchronise(arrived > 0)

    def _uniform_load(self, place: Reference) -> Value:
        self._barrier("workgroupUniformLoad")
        value = place.load()
        self._barrier("workgroupUniformLoad")
        return value

    def _index(self, base_node: Node, index_node: Node) -> Any:
        base = _through_pointer(self.evaluate(base_node))
        element, count = types.elements(base.type)
        name = f"`{base.memory.name}`" if isinstance(base, Reference) else "a value"
        index = self._in_range(self.value(index_node), count or base.runtime_length(), name)
        if isinstance(base, Reference):
            return Reference(base.memory, element, base.offset + index * types.stride(element))
        return values.element(base, index)

    def _in_range(self, index: Value, count: int, name: str) -> Offset:
        if len(index.data) == 1 and 0 <= (uniform := int(index.data[0])) < count:
            return uniform
        indices = self.lanes.spread(index.data.astype(np.int64))
        outside = (indices < 0) | (indices >= count)
        if (offending := indices[outside & self.lanes.active]).size:
            raise Fault(
                f"index {offending[0]} is out of range for {name}, of {count} elements"
                + _BOTH_ARMS * self._selecting
            )
        return np.where(outside, 0, indices)

    def _member(self, base_node: Node, name: str) -> Any:
        base = _through_pointer(self.evaluate(base_node))
        if not isinstance(base, Reference):
            return values.member(base, name)
        if isinstance(base.type, Struct):
            _, type, offset = base.type.member(name)
            return Reference(base.memory, type, base.offset + offset)
        if len(name) > 1:
            return values.member(base.load(), name)
        component, _ = types.elements(base.type)
        offset = values.component_indices(name)[0] * types.size(component)
        return Reference(base.memory, component, base.offset + offset)

    def _binary(self, left_node: Node, operator: str, right_node: Node) -> Value:
        left, reads = self.value(left_node), self._runtime_reads
        right = self.value(right_node)
        if operator in ("<<", ">>") and self._runtime_reads != reads:
            left = concrete(left)  # only a constant expression can stay abstract
        return operators.binary(operator, left, right)

    def _prefix(self, operator: str, operand: Node) -> Any:
        if operator == "&":
            return Pointer(self.evaluate(operand))
        if operator == "*":
            return self.evaluate(operand).target
        return operators.prefix(operator, self.value(operand))

    def _logical(self, left_node: Node, operator: str, right_node: Node) -> Value:
        """Only the lanes that the left side leaves undecided evaluate the right."""
        left, outer = self.value(left_node), self.lanes.active
        self.lanes.active = outer & (left.data if operator == "&&" else ~left.data)
        if self.lanes.active.any():
            left = operators.binary(operator[0], left, self.value(right_node))
        self.lanes.active = outer
        result: Value = left
        return result


def _shape(name: str) -> tuple[int, ...]:
    return tuple(int(digit) for digit in name if digit.isdigit())


def _through_pointer(base: Any) -> Any:
    return base.target if isinstance(base, Pointer) else base
