"""A parsed module: its declarations by name, checked for anything that cannot be emulated."""

import functools
import re

from portbench.emulator.atomics import ATOMICS
from portbench.emulator.builtins import BUILTINS
from portbench.emulator.faults import Unsupported
from portbench.emulator.lanes import INPUTS
from portbench.emulator.parse import Node, descendants, parse
from portbench.emulator.subgroups import SUBGROUP_BUILTINS

SCALARS = ("bool", "i32", "u32", "f32", "f64")
SHAPED_TYPE = re.compile(r"(?:vec([234])|mat([234])x([234]))([iuf])?")
BARRIERS = ("workgroupBarrier", "storageBarrier")

_PREDECLARED = {
    *(*BUILTINS, *SUBGROUP_BUILTINS, *ATOMICS, *BARRIERS, *SCALARS, *INPUTS),
    *("array", "arrayLength", "atomic", "bitcast", "ptr", "workgroupUniformLoad", "true", "false"),
    *("function", "private", "workgroup", "uniform", "storage", "read", "read_write"),
}
# Which child of each kind of declaration is its name.
_NAME_AT = {"function": 1, "struct": 0, "alias": 0, "override": 1, "constant": 0}
_LOCAL_NAME_AT = {"var": 1, "let": 0, "constant": 0, "field": 1}


class Module:
    def __init__(self, wgsl: str) -> None:
        tree = parse(wgsl)
        self.declarations: dict[str, Node] = {}
        for node in tree.children:
            if node.data == "global_var":
                self.declarations[node.children[1].children[1]] = node.children[1]
            elif node.data in _NAME_AT:
                self.declarations[node.children[_NAME_AT[node.data]]] = node
        self._uses = {name: _names_in(node) for name, node in self.declarations.items()}

    def refuse_the_unknown(self, entry: str) -> None:
        """Looks at branches that never run too, so that no shader passes on a part of itself."""
        reachable = self.reachable(entry)
        used = (node for name, node in self.declarations.items() if name in reachable)
        nodes = [inner for node in used for inner in descendants(node)]
        known = _PREDECLARED | self.declarations.keys()
        known |= {n.children[_LOCAL_NAME_AT[n.data]] for n in nodes if n.data in _LOCAL_NAME_AT}
        for node in nodes:
            token = node.children[0] if node.children else None
            if node.data == "attribute" and token == "diagnostic":
                known |= _names_in(node)
            elif (
                node.data == "name" and token not in known and not SHAPED_TYPE.fullmatch(str(token))
            ):
                raise Unsupported(f"`{token}`, which is undeclared or not covered", node.meta.line)
            elif node.data == "number" and str(token).endswith("h"):
                raise Unsupported(f"the f16 literal `{token}`", node.meta.line)

    def reachable(self, entry: str) -> set[str]:
        """The declarations that an entry point uses, directly or not."""
        found, waiting = set(), [entry]
        while waiting:
            if (name := waiting.pop()) in self.declarations and name not in found:
                found.add(name)
                waiting += self._uses[name]
        return found


def _names_in(node: Node) -> set[str]:
    return {inner.children[0] for inner in descendants(node) if inner.data == "name"}


@functools.lru_cache(maxsize=32)  # `verify` plans each configuration once for each subgroup size
def load_module(wgsl: str) -> Module:
    return Module(wgsl)
