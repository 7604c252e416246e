"""Finds what can decide when a loop ends. If all that repeats, the loop is endless."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from portbench.wgsl import tree
from portbench.wgsl.dependence import root_of
from portbench.wgsl.types import Pointer

Root = tree.Variable | tree.Parameter | tree.Let


class Steering(NamedTuple):
    roots: list[tree.Variable | tree.Parameter]  # a lane's own variables, or pointers to them
    has_calls: bool  # so any private variable may count
    reads_memory: bool  # that invocations share and write


def pointee_of(node: tree.Expression) -> Root:
    """What a reference or a pointer is into, through any pointers that `let` has named."""
    while isinstance(root := root_of(node), tree.Let):
        node = root.value
    assert isinstance(root, tree.Variable | tree.Parameter)
    return root


def _used(node: tree.Node | None) -> Iterator[Root]:
    for each in tree.walk(node) if node else ():
        if isinstance(each, tree.VariableUse):
            yield each.variable
        elif isinstance(each, tree.ValueUse):
            yield each.declaration
            if isinstance(each.type, Pointer):
                yield pointee_of(each)


def _is_own(root: Root) -> bool:
    if isinstance(root, tree.Parameter):
        return isinstance(root.type, Pointer) and root.type.space in ("function", "private")
    return isinstance(root, tree.Variable) and root.space in ("function", "private")


def steering_of(loop: tree.Loop) -> Steering:
    sources: dict[Root | None, list[Root]] = defaultdict(list)  # None stands for shared memory
    inside: set[Root] = set()
    waiting: list[Root] = []
    has_calls = reads_memory = False
    for node in tree.walk(loop):
        match node:
            case tree.Let():
                sources[node] += _used(node.value)
            case tree.Declare():
                inside.add(node.variable)
                sources[node.variable] += _used(node.variable.initialiser)
            case tree.Assign() | tree.Update():
                root = pointee_of(node.target)
                sources[root if _is_own(root) else None] += _used(node)
            case (
                tree.If(condition=test) | tree.Switch(selector=test) | tree.ShortCircuit(left=test)
            ):
                waiting += _used(test)
            case tree.Loop():
                waiting += [*_used(node.condition), *_used(node.break_if)]
            case tree.Call() | tree.TextureCall() | tree.BuiltinCall() if _has_effects(node):
                waiting += _used(node)
                has_calls |= isinstance(node, tree.Call)
                reads_memory = True

    found: dict[Root, None] = {}
    while waiting or (reads_memory and (waiting := sources.pop(None, []))):
        if (root := waiting.pop()) not in found:
            found[root] = None
            waiting += sources[root]
            reads_memory |= _is_written_by_all(root)
    roots = [x for x in found if not isinstance(x, tree.Let) and _is_own(x) and x not in inside]
    return Steering(roots, has_calls, reads_memory)


def _has_effects(node: tree.Call | tree.TextureCall | tree.BuiltinCall) -> bool:
    if isinstance(node, tree.BuiltinCall):
        return node.name.startswith(("atomic", "workgroupUniformLoad"))
    return isinstance(node, tree.Call) or node.name == "textureStore"


def _is_written_by_all(root: Root) -> bool:
    if isinstance(root, tree.Let) or _is_own(root):
        return False
    access = (
        root.access if isinstance(root, tree.Variable) else getattr(root.type, "access", "read")
    )
    return access != "read"
