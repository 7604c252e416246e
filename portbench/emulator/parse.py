"""Parses WGSL into a lark tree."""

import functools
import re
from collections.abc import Iterator
from typing import Any, Protocol

import lark

from portbench.emulator.faults import Unsupported
from portbench.wgsl import without_comments


class Node(Protocol):
    """A lark tree. `data` is the grammar's rule, which fixes what the children are."""

    data: str
    children: list[Any]
    meta: Any


MAX_SOURCE_CHARACTERS = 2**18
MAX_NESTING = 64

_TOKEN = re.compile(r"(?P<opener>(?<![\w.])[^\W\d]\w*\s*<(?![<=]))|<<|<=|->|[=!]=|&&|\|\||\S")


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark.open("wgsl.lark", rel_to=__file__, parser="lalr", propagate_positions=True)


def parse(wgsl: str) -> Node:
    if len(wgsl) > MAX_SOURCE_CHARACTERS:
        raise Unsupported(f"a source of more than {MAX_SOURCE_CHARACTERS:,} characters")
    try:
        tree: Any = _parser().parse(_mark_templates(without_comments(wgsl)))
    except lark.UnexpectedInput as error:
        line = error.line if error.line > 0 else wgsl.count("\n") + 1
        text = wgsl.split("\n")[line - 1].strip()[:60]
        raise Unsupported(f"the syntax of `{text}`", line) from None
    root: Node = tree
    return root


def descendants(node: Any) -> Iterator[Node]:
    yield from node.iter_subtrees_topdown()


def _mark_templates(text: str) -> str:
    """Tells `array<u32, 4>` from `a < b`, by the specification's template list discovery."""
    characters = list(text)
    pending: list[tuple[int, int]] = []  # the position of a `<`, and the nesting there
    nesting = braces = consumed = 0
    for token in _TOKEN.finditer(text):
        symbol, position = token[0], token.end() - 1
        if token["opener"]:
            pending.append((position, nesting))
        elif symbol == ">" and pending and pending[-1][1] == nesting:
            characters[pending.pop()[0]] = "\u2039"
            characters[position] = "\u203a"
        elif symbol == ">":
            consumed = position + 1  # the `=` of `>=` is no assignment
        elif symbol in "([":
            nesting += 1
        elif symbol in (")", "]", "&&", "||"):
            while pending and pending[-1][1] >= nesting:
                pending.pop()
            nesting = max(0, nesting - (symbol in ")]"))
        elif symbol in ";{:" or (symbol == "=" and position != consumed):
            pending, nesting = [], 0
        braces += (symbol == "{") - (symbol == "}")
        if max(nesting, braces, len(pending)) > MAX_NESTING:
            line = text.count("\n", 0, position) + 1
            raise Unsupported(f"nesting deeper than {MAX_NESTING}", line)
    return "".join(characters)


def attributes(node: Node) -> dict[str, list[Node]]:
    return {str(item.children[0]): item.children[1:] for item in node.children}
