"""Changes to a module's text. Each keeps every line where it was."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from portbench.wgsl import syntax, values
from portbench.wgsl.errors import Invalid, ShaderError
from portbench.wgsl.module import Module, load
from portbench.wgsl.source import Piece, Source
from portbench.wgsl.statements import builtin_of
from portbench.wgsl.types import BOOL, Scalar, Struct

Constant = bool | int | float | str


class Edit(NamedTuple):
    start: int
    end: int
    new: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[done:start], new, "\n" * text.count("\n", start, end)]
        done = end
    return "".join(pieces) + text[done:]


def spelling(value: Constant) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value}u" if isinstance(value, int) and value >= 0 else str(value)


def declarations(constants: Mapping[str, Constant]) -> str:
    return "".join(
        f"{'alias' if isinstance(value, str) else 'const'} {name} = {spelling(value)};\n"
        for name, value in constants.items()
    )


def _settable(text: str) -> Iterator[tuple[Piece, syntax.Definition]]:
    """What does not parse is passed over here, and reported when the module is loaded."""
    for piece in Source(text).pieces():
        if piece.code.endswith(";"):
            with contextlib.suppress(Invalid):
                if isinstance(node := piece.node, syntax.Definition) and node.keyword != "var":
                    yield piece, node


def _spelt(piece: Piece, node: syntax.Definition) -> str:
    return piece.code[node.value_at + 1 : -1].strip()


def declared_constants(text: str) -> dict[str, str]:
    """Each `const`, `override` and `alias` of the module that has a value, as it is spelt."""
    return {node.name: _spelt(piece, node) for piece, node in _settable(text) if node.value}


def with_constants(text: str, constants: Mapping[str, Constant]) -> tuple[str, set[str]]:
    """Sets in place those that the text declares itself, in any letter case, and names them."""
    declared = list(_settable(text))
    exact = {node.name for _, node in declared} & constants.keys()
    loose = {name.lower(): name for name in constants if name not in exact}
    edits, found = [], set()
    for piece, node in declared:
        if name := node.name if node.name in exact else loose.get(node.name.lower()):
            found.add(name)
            if (new := _spelling_for(text, node, constants[name])) != _spelt(piece, node):
                start = piece.start + len(piece.code[: node.value_at].rstrip(" "))
                edits.append(Edit(start, piece.end - 1, f" = {new}"))
    return edited(text, edits), found


def _spelling_for(text: str, node: syntax.Definition, value: Constant) -> str:
    """A number takes the type that the declaration had."""
    if isinstance(value, bool | str):
        return spelling(value)
    had = _inferred_type(text, node) or _literal_type(node.value)
    if had is BOOL or (node.type and node.type.name == "bool"):
        return spelling(bool(value))
    if had is None or (had.is_integer and not isinstance(value, int)):
        return str(value)
    return f"{value if had.is_integer else float(value)}{values.SUFFIXES[had]}"


def _inferred_type(text: str, node: syntax.Definition) -> Scalar | None:
    """Of a declaration such as `const B = A * 2`, unless it rests on a constant yet to be added."""
    if node.type or isinstance(node.value, syntax.Literal):
        return None
    try:
        constant = load(text).constants.get(node.name)
    except ShaderError:
        return None
    return constant.type if constant and isinstance(constant.type, Scalar) else None


def _literal_type(node: syntax.Expression | None) -> Scalar | None:
    """That of the literals in an expression of operators, a suffix on any of them deciding."""
    match node:
        case syntax.Literal():
            with contextlib.suppress(Invalid):
                return values.literal(node.text)[0]
        case syntax.Unary():
            return _literal_type(node.operand)
        case syntax.Binary(operator=operator) if operator in values.COMPARISONS:
            return BOOL
        case syntax.Binary():
            left, right = _literal_type(node.left), _literal_type(node.right)
            return left if left and not left.is_abstract else right
    return None


def with_record(
    text: str, entry: str, variable: str, index: int, subgroup_size: bool
) -> tuple[str, int]:
    """Makes an entry point store its subgroup size, or else 1, in a new array<u32> of this name.

    Returns the text, and the variable's binding in group 0.
    """
    module = load(text)
    piece = module.pieces[module.entry(entry).name]
    function = piece.node
    assert isinstance(function, syntax.Function)
    edits = []
    value = _size_among(module, piece, function) if subgroup_size else "1u"
    if value is None:
        value, at = "portbench_subgroup_size", piece.start + function.parameters_at
        edits.append(Edit(at, at, f"@builtin(subgroup_size) {value}: u32, "))
    at = piece.start + function.body.at + 1
    edits.append(Edit(at, at, f" {variable}[{index}] = {value};"))
    binding = 1 + max((x.binding or 0 for x in module.resources if x.group == 0), default=-1)
    added = f"\n@group(0) @binding({binding}) var<storage, read_write> {variable}: array<u32>;\n"
    return edited(text, edits) + added, binding


def _size_among(module: Module, piece: Piece, function: syntax.Function) -> str | None:
    """An entry point may take each builtin only once, directly or within a struct."""
    with module.source.reading(piece):
        for parameter in function.parameters:
            if builtin_of(parameter) == "subgroup_size":
                return parameter.name
            if isinstance(type_ := module.checker(piece).type(parameter.type), Struct):
                for member in type_.members:
                    if member.builtin == "subgroup_size":
                        return f"{parameter.name}.{member.name}"
    return None
