"""Checks a function's statements, and gives each name its scope."""

import contextlib
from collections.abc import Iterable, Iterator

from portbench.wgsl import operators, swizzles, syntax, tree
from portbench.wgsl.conversions import common_scalar, converted, materialised
from portbench.wgsl.errors import Invalid
from portbench.wgsl.expressions import Expressions, Meaning, on_atomic
from portbench.wgsl.types import BOOL, VOID, Atomic, Reference, Scalar, Type


def word(node: syntax.Expression) -> str:
    if not isinstance(node, syntax.Name):
        raise Invalid("expected a name", node.at)
    return node.name


def builtin_of(node: syntax.Typed) -> str | None:
    return next(map(word, node.attributes.get("builtin", ())), None)


class Statements(Expressions):
    result: Type = VOID
    enclosing: tuple[str, ...] = ()  # the loops and switches that a statement is in

    def function(self, node: syntax.Function) -> tree.Function:
        parameters = tuple(
            tree.Parameter(*self.place(each.at), each.name, self.type(each.type), builtin_of(each))
            for each in node.parameters
        )
        self.result = self.type(node.result) if node.result else VOID
        with self._scope():
            self.scopes[-1].update((each.name, each) for each in parameters)
            body = self._block(node.body)
        return tree.Function(*self.place(node.at), node.name, parameters, self.result, body)

    def initialiser(self, node: syntax.Definition) -> tree.Expression | None:
        """Only that of a `const` may stay abstract."""
        if node.value is None:
            return None
        value = self.value(node.value, self.type(node.type) if node.type else None)
        if node.keyword != "const":
            return materialised(value)
        if isinstance(value, tree.Constant) and value.is_override:
            raise Invalid(f"the const `{node.name}` cannot rest on an override")
        return value

    def held(self, node: syntax.Definition) -> tuple[Type, tree.Expression | None]:
        """A variable's type and initialiser."""
        if value := self.initialiser(node):
            return value.type, value
        assert node.type
        return self.type(node.type), None

    def assertion(self, node: syntax.Assertion) -> None:
        if self.const_expression(node.condition).value is not True:
            raise Invalid("this const_assert fails", node.at)

    @contextlib.contextmanager
    def _scope(self, *enclosing: str) -> Iterator[None]:
        outer = self.enclosing
        self.enclosing += enclosing
        self.scopes.append({})
        yield
        self.scopes.pop()
        self.enclosing = outer

    def _block(self, node: syntax.Block) -> tuple[tree.Statement, ...]:
        with self._scope():
            return self._all(node.body)

    def _all(self, nodes: Iterable[syntax.Statement | None]) -> tuple[tree.Statement, ...]:
        body = []
        for node in filter(None, nodes):
            try:
                body.append(self._statement(node))
            except Invalid as invalid:
                invalid.at = node.at if invalid.at is None else invalid.at
                raise
        return tuple(filter(None, body))

    def _statement(self, node: syntax.Statement) -> tree.Statement | None:
        place = self.place(node.at)
        match node:
            case syntax.Definition():
                return self._definition(place, node)
            case syntax.Assignment():
                return self._assignment(place, node)
            case syntax.Call():
                return tree.Evaluate(*place, materialised(self.expression(node)))
            case syntax.Block():
                return tree.Block(*place, self._block(node))
            case syntax.If():
                condition, then = self.value(node.condition, BOOL), self._block(node.then)
                if isinstance(node.otherwise, syntax.Block):
                    return tree.If(*place, condition, then, self._block(node.otherwise))
                return tree.If(*place, condition, then, self._all([node.otherwise]))
            case syntax.Switch():
                return self._switch(place, node)
            case syntax.For():
                with self._scope("loop"):
                    first, test = self._all([node.first]), self._test(node.condition)
                    body, update = self._block(node.body), self._all([node.update])
                loop = tree.Loop(*place, test, body, update, None)
                return tree.Block(*place, (*first, loop)) if first else loop
            case syntax.Loop():
                with self._scope("loop"):
                    body = self._all(node.body)
                    with self._scope():
                        continuing = self._all(node.continuing)
                        return tree.Loop(*place, None, body, continuing, self._test(node.break_if))
            case syntax.Jump():
                return self._jump(place, node)
            case syntax.Assertion():
                self.assertion(node)
                return None

    def _test(self, node: syntax.Expression | None) -> tree.Expression | None:
        return self.value(node, BOOL) if node else None

    def _definition(self, place: tree.Place, node: syntax.Definition) -> tree.Statement | None:
        if node.name in self.scopes[-1]:
            raise Invalid(f"`{node.name}` is declared twice")
        type_, value = self.held(node)
        meaning: Meaning
        statement: tree.Statement | None = None
        if node.keyword == "var":
            meaning = tree.Variable(*place, node.name, type_, "function", "read_write", value)
            statement = tree.Declare(*place, meaning)
        elif node.keyword == "let" and value:
            meaning = statement = tree.Let(*place, node.name, value)
        elif isinstance(value, tree.Constant):
            meaning = value
        else:
            raise Invalid(f"the const `{node.name}` needs a constant value")
        self.scopes[-1][node.name] = meaning
        return statement

    def _assignment(self, place: tree.Place, node: syntax.Assignment) -> tree.Statement:
        if node.target is None:
            return tree.Evaluate(*place, materialised(self.value(node.value)))
        written = self.expression(node.target)
        target, components = swizzles.target_of(written)
        if not isinstance(target.type, Reference):
            raise Invalid("only a `var`, or a part of one, can be set")
        if target.type.access == "read":
            raise Invalid(f"this is read-only {target.type.space} memory")
        store = written.type if components else target.type.store
        if node.operator is None and isinstance(store, Atomic):
            return tree.Evaluate(*place, on_atomic("atomicStore", target, self.value(node.value)))
        if node.operator is None:
            return tree.Assign(*place, target, self.value(node.value, store), components)
        if node.is_step and not (isinstance(store, Scalar) and store.is_integer):
            raise Invalid(f"`{node.operator * 2}` needs an integer, found {store}")
        old = tree.Load(*place, store, target)
        _, value, type_ = operators.sides(node.operator, old, self.value(node.value))
        if type_ != store:
            raise Invalid(f"expected {store}, found {type_}")
        return tree.Update(*place, target, node.operator, value, components)

    def _switch(self, place: tree.Place, node: syntax.Switch) -> tree.Statement:
        selector = self.value(node.selector)
        labels = [self.const_expression(each) for case in node.cases for each in case.selectors]
        scalar = common_scalar(each.type for each in (selector, *labels))
        if scalar is None or not scalar.is_integer:
            raise Invalid("a switch and its cases need one integer type")
        selector = materialised(converted(selector, scalar))
        cases = []
        for case in node.cases:
            numbers = tuple(map(self.integer, case.selectors))
            with self._scope("switch"):
                body = self._block(case.body)
            cases.append(tree.Case(*self.place(case.at), numbers, case.is_default, body))
        return tree.Switch(*place, selector, tuple(cases))

    def _jump(self, place: tree.Place, node: syntax.Jump) -> tree.Statement:
        if node.keyword == "return":
            if node.value is None and self.result is not VOID:
                raise Invalid(f"this function has to return {self.result}")
            return tree.Return(*place, self.value(node.value, self.result) if node.value else None)
        if node.keyword == "discard":
            return tree.Discard(*place)
        if node.keyword == "break" and self.enclosing:
            return tree.Break(*place)
        if node.keyword == "continue" and "loop" in self.enclosing:
            return tree.Continue(*place)
        raise Invalid(f"this `{node.keyword}` is in no loop")
