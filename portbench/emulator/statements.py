"""Runs statements in lock step. Control flow only changes which lanes are active."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from portbench.emulator import operators, values
from portbench.emulator.expressions import Constant, Evaluator, Pointer
from portbench.emulator.faults import Unsupported
from portbench.emulator.lanes import Lanes
from portbench.emulator.module import Module
from portbench.emulator.parse import Node, attributes
from portbench.emulator.values import Data, Value, coerce, concrete, numeric

MAX_STEPS = 250_000
LANES_PER_STEP = 4096  # a statement on more lanes counts as more steps

_ONE = numeric("abstract-int", np.array([1]))


@dataclass
class Steps:
    """Counts statements across all the passes of a job."""

    taken: float = 0


@dataclass
class _Frame:
    """A running function. `breaks` and `continues` gather lanes for each enclosing construct."""

    return_type: Any
    result: Value | None = None
    breaks: list[Data] = field(default_factory=list)
    continues: list[Data] = field(default_factory=list)


class Interpreter(Evaluator):
    def __init__(
        self, module: Module, lanes: Lanes, buffers: Mapping[str, Data], steps: Steps
    ) -> None:
        super().__init__(module, lanes, buffers)
        self._steps = steps
        self._step_cost = 1 + lanes.count / LANES_PER_STEP
        self._nobody = np.zeros(lanes.count, bool)
        self._frame = _Frame(None)
        self._statements: dict[str, Callable[..., object]] = {
            "block": self._block,
            "attributed": lambda _, statement: self._run(statement),
            "var": self._var,
            "let": self._let,
            "constant": self._constant,
            "const_assert": lambda _: None,  # the compiler's to check
            "assign": lambda target, source: self.evaluate(target).store(self.value(source)),
            "update": lambda target, op, source: self._update(target, op[:-1], source),
            "step": lambda target, op: self._update(target, op[0], None),
            "phony": self.evaluate,
            "evaluate": self.evaluate,
            "branch": self._branch,
            "switch": self._switch,
            "loop": self._loop,
            "for_loop": self._for,
            "while_loop": lambda condition, body: self._for(None, condition, None, body),
            "leave": lambda _: self._divert(self._frame.breaks, self.lanes.active),
            "skip": lambda _: self._divert(self._frame.continues, self.lanes.active),
            "break_if": lambda condition: self._divert(self._frame.breaks, self._where(condition)),
            "give": self._return,
        }

    def run_entry(self, function: Node) -> None:
        self.call_function(function, [self._input(field) for field in function.children[2:-2]])

    def _input(self, field: Node) -> Value:
        attribute_list, _, type = field.children
        if builtin := attributes(attribute_list).get("builtin"):
            return self.lanes.builtin(builtin[0].children[0])
        struct = self.module.declarations[type.children[0]]
        return values.construct(self.evaluate(type), [self._input(f) for f in struct.children[1:]])

    def call_function(self, function: Node, arguments: list[Any]) -> Value | None:
        _, _, *parameters, returns, body = function.children
        caller = self.scope, self._frame, self.lanes.active, self.lanes.line
        self.scope = {}
        self._frame = frame = _Frame(returns and self.evaluate(returns.children[1]))
        self.scope = {
            parameter.children[1]: argument
            if isinstance(argument, Pointer)
            else coerce(argument, self.evaluate(parameter.children[2]))
            for parameter, argument in zip(parameters, arguments, strict=True)
        }
        self._sequence(body.children)
        self.scope, self._frame, self.lanes.active, self.lanes.line = caller
        return frame.result

    def _run(self, statement: Node) -> None:
        self.lanes.line = getattr(statement.meta, "line", self.lanes.line)
        self._count_step()
        self._statements[statement.data](*statement.children)

    def _count_step(self) -> None:
        self._steps.taken += self._step_cost
        if self._steps.taken > MAX_STEPS:
            raise Unsupported(f"more than {MAX_STEPS:,} steps (smaller sizes may do)")

    def _sequence(self, statements: Iterable[Node | None]) -> None:
        checked = None
        for statement in filter(None, statements):
            if self.lanes.active is not checked and not (checked := self.lanes.active).any():
                return
            self._run(statement)

    def _block(self, *statements: Node | None) -> None:
        outer, self.scope = self.scope, dict(self.scope)
        self._sequence(statements)
        self.scope = outer

    def _var(
        self, _space: Node | None, name: str, type: Node | None, initialiser: Node | None
    ) -> None:
        self.scope[name] = self.private_variable(name, type, initialiser)

    def _let(self, name: str, type: Node | None, initialiser: Node) -> None:
        value = self.initial(type, initialiser)
        self.scope[name] = value if isinstance(value, Pointer) else concrete(value)

    def _constant(self, name: str, type: Node | None, initialiser: Node) -> None:
        self.scope[name] = Constant(self.initial(type, initialiser))

    def _update(self, target: Node, operator: str, source: Node | None) -> None:
        place = self.evaluate(target)
        place.store(
            operators.binary(operator, place.load(), self.value(source) if source else _ONE)
        )

    def _where(self, condition: Node) -> Data:
        chosen: Data = self.value(condition).data & self.lanes.active
        return chosen

    def _divert(self, gathered: list[Data], leaving: Data) -> None:
        gathered[-1] = gathered[-1] | leaving
        self.lanes.active = self.lanes.active & ~leaving

    def _alternatives(self, arms: Iterable[tuple[Data, Node | None]]) -> None:
        """Runs each arm on its own lanes, and goes on with those that reach an end."""
        arrived = self._nobody
        for lanes, statement in arms:
            self.lanes.active = lanes
            self._sequence([statement])
            arrived = arrived | self.lanes.active
        self.lanes.active = arrived

    def _branch(self, condition: Node, then: Node, otherwise: Node | None) -> None:
        chosen = self._where(condition)
        self._alternatives([(chosen, then), (self.lanes.active & ~chosen, otherwise)])

    def _switch(self, selector_node: Node, *clauses: Node) -> None:
        selector = self.value(selector_node).data
        matches = [
            np.isin(
                selector, [self.integer(n) for n in clause.children[:-1] if n.data != "default"]
            )
            for clause in clauses
        ]
        unmatched = ~np.any(matches, axis=0)
        arms = [
            (
                self.lanes.active
                & (match | unmatched & any(n.data == "default" for n in clause.children)),
                clause.children[-1],
            )
            for match, clause in zip(matches, clauses, strict=True)
        ]
        self._frame.breaks.append(self._nobody)
        self._alternatives(arms)
        self.lanes.active = self.lanes.active | self._frame.breaks.pop()

    def _loop(self, *children: Any) -> None:
        *body, continuing = children
        self._repeat(None, body, continuing.children if continuing else [])

    def _for(
        self, start: Node | None, condition: Node | None, step: Node | None, body: Node
    ) -> None:
        outer, self.scope = self.scope, dict(self.scope)
        self._sequence([start])
        self._repeat(condition, [body], [step])
        self.scope = outer

    def _repeat(
        self, condition: Node | None, body: list[Node], continuing: list[Node | None]
    ) -> None:
        frame, outer, line = self._frame, self.scope, self.lanes.line
        frame.breaks.append(self._nobody)
        while self.lanes.active.any():
            self.scope, self.lanes.line = dict(outer), line
            self._count_step()
            if condition is not None:
                self._divert(frame.breaks, ~self._where(condition) & self.lanes.active)
            frame.continues.append(self._nobody)
            self._sequence(body)
            self.lanes.active = self.lanes.active | frame.continues.pop()
            self._sequence(continuing)
        self.scope, self.lanes.active = outer, frame.breaks.pop()

    def _return(self, _keyword: str, source: Node | None) -> None:
        frame = self._frame
        if source is not None:
            type, data = coerce(self.value(source), frame.return_type)
            if frame.result is not None:
                mask = self.lanes.active.reshape(-1, *[1] * (data.ndim - 1))
                data = np.where(mask, data, frame.result.data)
            frame.result = Value(type, data)
        self.lanes.active = self._nobody
