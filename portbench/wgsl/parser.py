"""Parses one top-level declaration by recursive descent.

Where operators mix without the parentheses that WGSL demands, they bind as in C. That is how wgpu
reads them, and whether a browser would refuse is for Tint to say.
"""

from collections.abc import Callable
from typing import NoReturn, TypeVar

from portbench.wgsl import syntax
from portbench.wgsl.errors import Invalid
from portbench.wgsl.tokens import CLOSE, END, OPEN, scan, with_templates

T = TypeVar("T")

# Of blocks, brackets, operators and `else if` together. Tint allows an expression as many.
MAX_DEPTH = 512

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ - --", "* / %")
_PRECEDENCE = {each: level for level, names in enumerate(_LEVELS, 1) for each in names.split()}
_UNARY = frozenset("-!~*&")
_COMPOUND = frozenset(f"{each}=" for each in ("+ - * / % & | ^ << >>").split())
_KEYWORDS = frozenset(
    (
        "alias break case const const_assert continue continuing default diagnostic "
        "discard else enable false fn for if let loop override requires return struct "
        "switch true var while _"
    ).split()
)
_SHOWN = {OPEN: "`<`", CLOSE: "`>`", END: "the end of the text"}


def parse(code: str) -> syntax.Declaration:
    """`code` has no comments. Raises Invalid."""
    parser = _Parser(code)
    declaration = parser.declaration()
    parser.expect(END)
    return declaration


class _Parser:
    def __init__(self, code: str) -> None:
        self.texts, self.offsets = with_templates(scan(code))
        self.index = 0
        self.depth = 0

    @property
    def at(self) -> int:
        return self.offsets[self.index]

    def peek(self) -> str:
        return self.texts[self.index]

    def accept(self, text: str) -> bool:
        if self.texts[self.index] != text:
            return False
        self.index += 1
        return True

    def expect(self, text: str) -> None:
        if self.texts[self.index] != text:
            # What is missing belongs with the token before, which may be a line earlier.
            self.fail(_SHOWN.get(text, f"`{text}`"), self.offsets[max(self.index - 1, 0)])
        self.index += 1

    def fail(self, wanted: str, at: int | None = None) -> NoReturn:
        found = self.peek()
        if odd := [each for each in found if not each.isascii() and not f"a{each}".isidentifier()]:
            raise Invalid(f"WGSL has no use for the character U+{ord(odd[0]):04X}", self.at)
        shown = _SHOWN.get(found, f"`{found[:40]}`" if found.isprintable() else ascii(found[:40]))
        raise Invalid(f"expected {wanted}, found {shown}", self.at if at is None else at)

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Invalid(f"this is nested past the limit of {MAX_DEPTH} levels", self.at)

    def identifier(self, wanted: str = "a name") -> str:
        text = self.texts[self.index]
        if not text.isidentifier() or text in _KEYWORDS:
            self.fail(wanted)
        self.index += 1
        return text

    def listed(self, item: Callable[[], T], closer: str) -> tuple[T, ...]:
        items = []
        while self.texts[self.index] != closer:
            items.append(item())
            if not self.accept(","):
                break
        self.expect(closer)
        return tuple(items)

    # Declarations

    def declaration(self) -> syntax.Declaration:
        attributes = self.attributes()
        at, keyword = self.at, self.peek()
        if keyword in ("var", "const", "override", "alias", "const_assert"):
            result = self.assertion() if keyword == "const_assert" else self.definition(attributes)
            self.expect(";")
            return result
        if self.accept("fn"):
            return self.function(at, attributes)
        if self.accept("struct"):
            name = self.identifier()
            self.expect("{")
            if not (members := self.listed(self.typed, "}")):
                raise Invalid(f"the struct `{name}` has no members", at)
            return syntax.Struct(at, name, members)
        if self.accept("enable") or self.accept("requires"):
            return syntax.Directive(at, keyword, self.listed(self.identifier, ";"))
        if self.accept("diagnostic"):
            self.expect("(")
            self.listed(self.expression, ")")
            self.expect(";")
            return syntax.Directive(at, keyword, ())
        self.fail("a declaration")

    def attributes(self) -> syntax.Attributes:
        found: syntax.Attributes = {}
        while self.accept("@"):
            name = "diagnostic" if self.accept("diagnostic") else self.identifier("an attribute")
            found[name] = self.listed(self.expression, ")") if self.accept("(") else ()
        return found

    def definition(self, attributes: syntax.Attributes) -> syntax.Definition:
        at, keyword = self.at, self.peek()
        self.index += 1
        template = self.template() if keyword == "var" else ()
        name = self.identifier()
        type_ = self.name("a type") if keyword != "alias" and self.accept(":") else None
        value_at, value = self.at, None
        if self.peek() == "=" or type_ is None or keyword in ("let", "const"):
            self.expect("=")
            value = self.expression()
        return syntax.Definition(at, keyword, name, attributes, template, type_, value, value_at)

    def assertion(self) -> syntax.Assertion:
        at = self.at
        self.expect("const_assert")
        return syntax.Assertion(at, self.expression())

    def typed(self) -> syntax.Typed:
        attributes = self.attributes()
        at, name = self.at, self.identifier()
        self.expect(":")
        return syntax.Typed(at, name, attributes, self.name("a type"))

    def function(self, at: int, attributes: syntax.Attributes) -> syntax.Function:
        name = self.identifier()
        parameters_at = self.at + 1
        self.expect("(")
        parameters = self.listed(self.typed, ")")
        result = None
        if self.accept("->"):
            self.attributes()
            result = self.name("a type")
        body = self.block()
        return syntax.Function(at, name, attributes, parameters_at, parameters, result, body)

    # Statements

    def block(self) -> syntax.Block:
        at = self.open_block()
        body = self.statements()
        self.expect("}")
        return syntax.Block(at, body)

    def open_block(self) -> int:
        self.attributes()
        at = self.at
        self.expect("{")
        return at

    def statements(self) -> tuple[syntax.Statement, ...]:
        self.descend()
        body = []
        while (text := self.peek()) not in ("}", "continuing", END):
            if text == "break" and self.texts[self.index + 1] == "if":
                break
            if not self.accept(";"):
                body.append(self.statement())
        self.depth -= 1
        return tuple(body)

    def statement(self) -> syntax.Statement:
        self.attributes()
        at, keyword = self.at, self.peek()
        result: syntax.Statement
        match keyword:
            case "{":
                return self.block()
            case "if":
                return self.if_statement()
            case "switch":
                return self.switch()
            case "loop":
                return self.loop()
            case "for":
                return self.for_statement()
            case "while":
                self.index += 1
                return syntax.For(at, None, self.expression(), None, self.block())
            case "return" | "break" | "continue" | "discard":
                self.index += 1
                has_value = keyword == "return" and self.peek() != ";"
                result = syntax.Jump(at, keyword, self.expression() if has_value else None)
            case "const_assert":
                result = self.assertion()
            case _:
                result = self.simple_statement()
        self.expect(";")
        return result

    def simple_statement(self) -> syntax.Statement:
        """One that may stand in the head of a `for`."""
        at = self.at
        if self.peek() in ("var", "let", "const"):
            return self.definition({})
        if self.accept("_"):
            self.expect("=")
            return syntax.Assignment(at, None, None, self.expression())
        target = self.operand()
        if isinstance(target, syntax.Call):
            return target
        operator = self.peek()
        if self.accept("++") or self.accept("--"):
            return syntax.Assignment(at, target, operator[0], syntax.Literal(at, "1"), is_step=True)
        self.expect(operator if operator in _COMPOUND else "=")
        return syntax.Assignment(at, target, operator[:-1] or None, self.expression())

    def if_statement(self) -> syntax.If:
        at = self.at
        self.expect("if")
        self.descend()
        result = syntax.If(at, self.expression(), self.block(), None)
        if self.accept("else"):
            result.otherwise = self.if_statement() if self.peek() == "if" else self.block()
        self.depth -= 1
        return result

    def switch(self) -> syntax.Switch:
        at = self.at
        self.expect("switch")
        selector = self.expression()
        self.open_block()
        cases = []
        while not self.accept("}"):
            cases.append(self.case())
        if sum(case.is_default for case in cases) != 1:
            raise Invalid("a switch needs exactly one `default`", at)
        return syntax.Switch(at, selector, tuple(cases))

    def case(self) -> syntax.Case:
        at, selectors = self.at, []
        is_default = self.accept("default")
        if not is_default:
            self.expect("case")
            while self.peek() not in (":", "{", "@"):
                if self.accept("default"):
                    is_default = True
                else:
                    selectors.append(self.expression())
                if not self.accept(","):
                    break
        self.accept(":")
        return syntax.Case(at, tuple(selectors), is_default, self.block())

    def loop(self) -> syntax.Loop:
        at = self.at
        self.expect("loop")
        self.open_block()
        result = syntax.Loop(at, self.statements(), (), None)
        if self.accept("continuing"):
            self.open_block()
            result.continuing = self.statements()
            if self.accept("break"):
                self.expect("if")
                result.break_if = self.expression()
                self.expect(";")
            self.expect("}")
        self.expect("}")
        return result

    def for_statement(self) -> syntax.For:
        at = self.at
        self.expect("for")
        self.expect("(")
        first = None if self.peek() == ";" else self.simple_statement()
        self.expect(";")
        condition = None if self.peek() == ";" else self.expression()
        self.expect(";")
        update = None if self.peek() == ")" else self.simple_statement()
        self.expect(")")
        return syntax.For(at, first, condition, update, self.block())

    # Expressions

    def expression(self, above: int = 0) -> syntax.Expression:
        depth = self.depth
        left = self.operand()
        while (level := _PRECEDENCE.get(operator := self.texts[self.index], 0)) > above:
            self.descend()
            at = self.offsets[self.index]
            if operator == "--":  # `a--b` subtracts a negation
                operator = self.texts[self.index] = "-"
            else:
                self.index += 1
            left = syntax.Binary(at, operator, left, self.expression(level))
        self.depth = depth
        return left

    def operand(self) -> syntax.Expression:
        depth = self.depth
        self.descend()
        at, text = self.offsets[self.index], self.texts[self.index]
        result: syntax.Expression
        if text in _UNARY:
            self.index += 1
            result = syntax.Unary(at, text, self.operand())
        elif text == "(":
            self.index += 1
            result = self.expression()
            self.expect(")")
        elif text.lstrip(".")[:1].isdigit() or text in ("true", "false"):
            self.index += 1
            result = syntax.Literal(at, text)
        else:
            result = self.name("an expression")
            if self.accept("("):
                result = syntax.Call(at, result, self.listed(self.expression, ")"))
        while (text := self.texts[self.index]) in ("[", "."):
            self.index += 1
            self.descend()
            if text == ".":
                result = syntax.Dot(at, result, self.identifier("a member's name"))
            else:
                result = syntax.Index(at, result, self.expression())
                self.expect("]")
        self.depth = depth
        return result

    def name(self, wanted: str) -> syntax.Name:
        return syntax.Name(self.offsets[self.index], self.identifier(wanted), self.template())

    def template(self) -> tuple[syntax.Expression, ...]:
        return self.listed(self.expression, CLOSE) if self.accept(OPEN) else ()
