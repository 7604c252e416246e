"""Finds the exchanges that add up f32 values in the bits of an integer atomic.

WGSL has no float atomics, so shaders load the bits, add to them as a float, and exchange them in.
This follows each atomic's value through variables and calls, in whatever order they run.
It does not know pairs of f16 that are packed in one atomic.
"""

from collections import defaultdict
from typing import NamedTuple

from portbench.emulator.compiler.steering import Root, pointee_of
from portbench.wgsl import tree
from portbench.wgsl.types import F32, scalar_of

_EXCHANGES = ("atomicCompareExchangeWeak", "atomicExchange")
_SUMS = ("fma", "mix", "dot")


class _Source(NamedTuple):
    atomic: Root
    is_summed: bool  # whether float arithmetic has been done on its value


def float_sums(entry: tree.Function) -> set[tree.Node]:
    nodes = [(each, node) for each in tree.functions_from(entry) for node in tree.walk(each)]
    exchanges = [x for _, x in nodes if isinstance(x, tree.BuiltinCall) and x.name in _EXCHANGES]
    if not exchanges:
        return set()
    flow, count = _Flow(), -1
    while count < (count := sum(map(len, flow.held.values()))):
        for function, node in nodes:
            flow.follow(function, node)
    return {
        each
        for each in exchanges
        if _Source(pointee_of(each.arguments[0]), True) in flow.sources(each.arguments[-1])
    }


class _Flow:
    def __init__(self) -> None:
        self.held: dict[tree.Node, set[_Source]] = defaultdict(set)  # by names, and by functions

    def follow(self, function: tree.Function, node: tree.Node) -> None:
        match node:
            case tree.Let():
                self.held[node] |= self.sources(node.value)
            case tree.Declare(variable=variable) if variable.initialiser:
                self.held[variable] |= self.sources(variable.initialiser)
            case tree.Assign():
                self.held[pointee_of(node.target)] |= self.sources(node.value)
            case tree.Update():
                self.held[pointee_of(node.target)] |= self._summed(node.value, node.target)
            case tree.Return(value=value) if value:
                self.held[function] |= self.sources(value)
            case tree.Call():
                for parameter, given in zip(node.function.parameters, node.arguments, strict=True):
                    self.held[parameter] |= self.sources(given)

    def sources(self, node: tree.Expression) -> set[_Source]:
        """The atomics whose bits a value holds, as an integer or as an f32."""
        match node:
            case tree.VariableUse(variable=name) | tree.ValueUse(declaration=name):
                return self.held[name]
            case tree.Call():
                return self.held[node.function]
            case tree.BuiltinCall() if node.name.startswith("atomic"):
                return {_Source(pointee_of(node.arguments[0]), False)}
            case tree.BuiltinCall() if node.name in _SUMS:
                return self._summed(*node.arguments)
            case tree.Binary() if node.operator in "+-*/":
                return self._summed(node.left, node.right)
            case tree.BuiltinCall() if node.name == "select":
                return self._of(*node.arguments[:2])
            case tree.BuiltinCall() if _is_f32(node) and _is_f32(node.arguments[0]):
                return self._of(*node.arguments)
            case tree.Construct():
                return self._of(*node.parts)
            case tree.Unary(operand=inner) if _is_f32(node):
                return self.sources(inner)
            case (
                tree.Bitcast(operand=inner)
                | tree.Splat(operand=inner)
                | tree.Load(reference=inner)
                | tree.AddressOf(reference=inner)
                | tree.Dereference(pointer=inner)
                | tree.Index(base=inner)
                | tree.Field(base=inner)
                | tree.Swizzle(base=inner)
            ):
                return self.sources(inner)
        return set()

    def _of(self, *nodes: tree.Expression) -> set[_Source]:
        return set().union(*map(self.sources, nodes))

    def _summed(self, *terms: tree.Expression) -> set[_Source]:
        return {_Source(x.atomic, True) for x in self._of(*terms)} if _is_f32(terms[0]) else set()


def _is_f32(node: tree.Expression) -> bool:
    return scalar_of(node.type) is F32
