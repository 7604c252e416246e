"""Cuts a module into its top-level declarations, each of which is parsed once for all modules.

The configurations of a kernel differ in a few constants, so nearly all of each is parsed already.
"""

import bisect
import contextlib
import functools
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from portbench.wgsl import syntax
from portbench.wgsl.errors import Invalid, ShaderError, Unsupported, UnsupportedShader
from portbench.wgsl.parser import MAX_DEPTH, parse
from portbench.wgsl.tokens import BLANKS, without_comments
from portbench.wgsl.uses import Uses, uses_of

MAX_SHADER_BYTES = 2**22

# Enough for any walk over a tree of MAX_DEPTH levels, at several calls a level.
_STACK_FRAMES = 16 * MAX_DEPTH
_BOUNDARY = re.compile(r"[{};]")
# No WGSL holds any of these. An import and @if are WESL's; ${} and {% %} are other templates'.
_FOREIGN = re.compile(r"#[ \t]*[\w{}]*|\$\{?\w*\}?|\{%|::|@\s*if\b|/\*")
_IMPORT = re.compile(r"^[ \t]*import\b(?=\s+[\w{])", re.MULTILINE)


@dataclass(frozen=True)
class Piece:
    """One top-level declaration, without comments. Its offsets count from `start`."""

    start: int
    code: str

    @property
    def end(self) -> int:
        return self.start + len(self.code)

    @property
    def node(self) -> syntax.Declaration:
        return _parsed(self.code)[0]

    @property
    def uses(self) -> Uses:
        return _parsed(self.code)[1]


@functools.lru_cache(maxsize=4096)
def _parsed(code: str) -> tuple[syntax.Declaration, Uses]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _STACK_FRAMES))
    node = parse(code)
    return node, uses_of(node)


class Source:
    """A module's text. Lines end at line feeds, as an editor and wgpu count them."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.code = without_comments(text)

    @functools.cached_property
    def _line_starts(self) -> list[int]:
        return list(itertools.accumulate((len(x) + 1 for x in self.text.split("\n")), initial=0))

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def pieces(self) -> Iterator[Piece]:
        """Never fails. Whatever is wrong shows when a piece is parsed."""
        start = depth = 0
        for boundary in _BOUNDARY.finditer(self.code):
            if boundary[0] != ";":
                depth += 1 if boundary[0] == "{" else -1
            if depth <= 0:
                yield from self._piece(start, boundary.end())
                start, depth = boundary.end(), 0
        yield from self._piece(start, len(self.code.rstrip(BLANKS)))

    def _piece(self, start: int, end: int) -> Iterator[Piece]:
        code = self.code[start:end].lstrip(BLANKS)
        if code not in ("", ";"):
            yield Piece(end - len(code), code)

    def parsed(self) -> list[tuple[Piece, syntax.Declaration]]:
        """Raises ShaderError."""
        if len(self.text) > MAX_SHADER_BYTES:
            raise ShaderError(1, 1, f"the shader is past the limit of {MAX_SHADER_BYTES >> 20} MiB")
        found = []
        for piece in self.pieces():
            try:
                found.append((piece, piece.node))
            except Invalid as invalid:
                raise self._foreign_text() or self.error(piece, invalid) from None
        return found

    def _foreign_text(self) -> ShaderError | None:
        if not (found := _IMPORT.search(self.code) or _FOREIGN.search(self.code)):
            return None
        cause = (
            f"`{found[0].strip()}` is for a preprocessor, and is not WGSL: "
            "give --preprocess a command that prints the finished shader"
        )
        if found[0] == "/*":
            cause = "this comment never ends; block comments nest, so each `/*` needs its `*/`"
        return ShaderError(*self.position(found.start()), cause)

    def error(self, piece: Piece, invalid: Invalid) -> ShaderError:
        kind = UnsupportedShader if isinstance(invalid, Unsupported) else ShaderError
        at = piece.node.at if invalid.at is None else invalid.at
        return kind(*self.position(piece.start + at), invalid.cause)

    @contextlib.contextmanager
    def reading(self, piece: Piece) -> Iterator[None]:
        """Gives what goes wrong within a declaration its place in the module."""
        try:
            yield
        except Invalid as invalid:
            raise self.error(piece, invalid) from None
        except RecursionError:
            cause = "this rests on too long a chain of other declarations"
            raise self.error(piece, Invalid(cause)) from None
