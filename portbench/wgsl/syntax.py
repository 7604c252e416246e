"""What the parser makes of one top-level declaration, before names and types are known.

`at` is an offset within that declaration, so that a parsed one serves every module that has it.
"""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(slots=True)
class Node:
    at: int


@dataclass(slots=True)
class Literal(Node):
    text: str


@dataclass(slots=True)
class Name(Node):
    """A value, a type or an enumerant."""

    name: str
    template: "tuple[Expression, ...]" = ()


@dataclass(slots=True)
class Call(Node):
    callee: Name
    arguments: "tuple[Expression, ...]"


@dataclass(slots=True)
class Unary(Node):
    operator: str
    operand: "Expression"


@dataclass(slots=True)
class Binary(Node):
    operator: str
    left: "Expression"
    right: "Expression"


@dataclass(slots=True)
class Index(Node):
    base: "Expression"
    index: "Expression"


@dataclass(slots=True)
class Dot(Node):
    base: "Expression"
    name: str


Expression: TypeAlias = Literal | Name | Call | Unary | Binary | Index | Dot
Attributes: TypeAlias = dict[str, tuple[Expression, ...]]


@dataclass(slots=True)
class Definition(Node):
    """A var, let, const, override or alias. `value_at` is where its `=` is, or would be."""

    keyword: str
    name: str
    attributes: Attributes
    template: tuple[Expression, ...]
    type: Name | None
    value: Expression | None
    value_at: int


@dataclass(slots=True)
class Assignment(Node):
    target: Expression | None  # None for `_`
    operator: str | None  # of a compound assignment
    value: Expression
    is_step: bool = False  # written as `++` or `--`


@dataclass(slots=True)
class Assertion(Node):
    condition: Expression


@dataclass(slots=True)
class Block(Node):
    body: "tuple[Statement, ...]"


@dataclass(slots=True)
class If(Node):
    condition: Expression
    then: Block
    otherwise: "Block | If | None"


@dataclass(slots=True)
class Case(Node):
    selectors: tuple[Expression, ...]
    is_default: bool
    body: Block


@dataclass(slots=True)
class Switch(Node):
    selector: Expression
    cases: tuple[Case, ...]


@dataclass(slots=True)
class For(Node):
    """Also a `while`."""

    first: "Statement | None"
    condition: Expression | None
    update: "Statement | None"
    body: Block


@dataclass(slots=True)
class Loop(Node):
    body: "tuple[Statement, ...]"
    continuing: "tuple[Statement, ...]"
    break_if: Expression | None


@dataclass(slots=True)
class Jump(Node):
    keyword: str  # return, break, continue or discard
    value: Expression | None = None


Statement: TypeAlias = (
    Definition | Assignment | Call | Assertion | Block | If | Switch | For | Loop | Jump
)


@dataclass(slots=True)
class Typed(Node):
    """A function's parameter or a struct's member."""

    name: str
    attributes: Attributes
    type: Name


@dataclass(slots=True)
class Struct(Node):
    name: str
    members: tuple[Typed, ...]


@dataclass(slots=True)
class Function(Node):
    name: str
    attributes: Attributes
    parameters_at: int  # just past the opening parenthesis
    parameters: tuple[Typed, ...]
    result: Name | None
    body: Block


@dataclass(slots=True)
class Directive(Node):
    keyword: str  # enable, requires or diagnostic
    names: tuple[str, ...]


Declaration: TypeAlias = Definition | Assertion | Struct | Function | Directive
