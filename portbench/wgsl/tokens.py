"""Blanks comments, and cuts WGSL into tokens."""

import functools
import itertools
import re
from typing import NamedTuple

# Tokens for the `<` and `>` around a template's arguments, which no text can spell.
OPEN, CLOSE = "<template", "template>"
END = ""

_BREAKS = "\n\v\f\r\x85\u2028\u2029"
BLANKS = f" \t{_BREAKS}\u200e\u200f"

_COMMENT_START = re.compile(f"//[^{_BREAKS}]*|/\\*")
_COMMENT_EDGE = re.compile(r"/\*|\*/")
# Every character past ASCII may be part of a name here. The parser holds names to Unicode's rule.
_NOT_IN_A_NAME = rf"\x00-/:-@\[-^`{{-\x7f{BLANKS}"
_TOKEN = re.compile(
    rf"([^0-9{_NOT_IN_A_NAME}][^{_NOT_IN_A_NAME}]*"
    r"|[(){}\[\],;:@]"
    r"|0[xX][0-9a-fA-F]*\.?[0-9a-fA-F]*(?:[pP][-+]?[0-9]+)?\w*"
    r"|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\w*"
    r"|<<=?|>>=?|&&|\|\||\+\+|--|->|[-+*/%&|^<>=!]="
    rf"|[^{BLANKS}])"
)
_DECIDES_TEMPLATES = frozenset(("< > >> >= >>= ( ) [ ] = ; { : && ||").split())


class Tokens(NamedTuple):
    """Two lists in step, which end with END."""

    texts: list[str]
    offsets: list[int]


@functools.lru_cache(maxsize=32)
def without_comments(text: str) -> str:
    """Every offset and line number stays. A block comment that never ends is left as it is."""
    pieces = []
    position = 0
    while comment := _COMMENT_START.search(text, position):
        end = _block_end(text, comment.end()) if comment[0] == "/*" else comment.end()
        if end is None:
            break
        lines = text[comment.start() : end].split("\n")
        pieces += [text[position : comment.start()], "\n".join(" " * len(each) for each in lines)]
        position = end
    return "".join(pieces) + text[position:]


def _block_end(text: str, position: int) -> int | None:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, position):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    return None


def scan(code: str) -> Tokens:
    """Never fails: a character that WGSL has no use for is a token of its own."""
    parts = _TOKEN.split(code)
    offsets = list(itertools.accumulate(map(len, parts)))[::2]
    return Tokens([*parts[1::2], END], offsets)


def with_templates(tokens: Tokens) -> Tokens:
    """Tells a template's brackets from comparisons, by the specification's discovery algorithm."""
    texts, offsets = list(tokens.texts), tokens.offsets
    pending: list[tuple[int, int]] = []  # a `<` that may open a template, and its bracket depth
    split: dict[int, list[str]] = {}  # `>>` and the like, of which only a part closes one
    depth = 0
    for index, text in enumerate(texts):
        if text not in _DECIDES_TEMPLATES:
            continue
        if text in ("(", "["):
            depth += 1
        elif text == "<":
            if texts[index - 1].isidentifier():
                pending.append((index, depth))
        elif text[0] == ">":
            closers = []
            while text.startswith(">") and pending and pending[-1][1] == depth:
                texts[pending.pop()[0]] = OPEN
                closers.append(CLOSE)
                text = text[1:]
            if closers:
                split[index] = [*closers, text] if text else closers
            if text == "=":
                pending.clear()
        elif text in (")", "]", "&&", "||"):
            while pending and pending[-1][1] >= depth:
                pending.pop()
            if text in (")", "]"):
                depth = max(depth - 1, 0)
        else:
            depth = 0
            pending.clear()
    result = Tokens([], [])
    done = 0
    for index, parts in split.items():
        result.texts.extend(texts[done:index] + parts)
        result.offsets.extend(offsets[done:index])
        result.offsets.extend(range(offsets[index], offsets[index] + len(parts)))
        done = index + 1
    return Tokens(result.texts + texts[done:], result.offsets + offsets[done:])
