"""Compiles functions and their statements."""

from dataclasses import dataclass, field, replace

from portbench.emulator.compiler.code import LANE, Code, Operand, Site, Unit
from portbench.emulator.compiler.expressions import Expressions, Names, is_place
from portbench.emulator.compiler.operations import operations_in
from portbench.emulator.compiler.pauses import Pauses
from portbench.emulator.compiler.places import Place, Value
from portbench.emulator.compiler.steering import steering_of
from portbench.emulator.compiler.words import Word, slots
from portbench.emulator.runtime import hooks, loops, memory, records
from portbench.emulator.runtime.records import SITES, Loop, Pause, State, state
from portbench.emulator.runtime.tallies import Action
from portbench.wgsl import tree
from portbench.wgsl.types import U64, VOID


@dataclass
class Module:
    """A function is compiled once for each choice of the shared variables that it is passed."""

    unit: Unit
    variables: dict[tree.Node, Place] = field(default_factory=dict)
    functions: "dict[tuple[object, ...], Function]" = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)


class Function(Expressions):
    def __init__(self, module: Module, node: tree.Function, name: str, resume_at: int) -> None:
        code = Code(module.unit, is_traced=node in module.unit.traced)
        names: Names = dict(module.variables)
        super().__init__(code, Pauses(code, resume_at), names)
        self._module, self.name = module, name
        self.parameters: list[Place] = []
        self.result: Place | None = None
        self._breaks: list[int] = []
        self._continues: list[int] = []
        self._declared: dict[tree.Statement, int] = {}  # whether each has run in this call

    def compile(self, node: tree.Function) -> None:
        for loop in (each for each in tree.walk(node) if isinstance(each, tree.Loop)):
            for each in tree.walk(loop):
                if not isinstance(each, tree.Declare) or each.variable.initialiser:
                    continue
                if each not in self._declared:
                    self._declared[each] = self.code.unit.allocate(8)
                    self.code.store(LANE, self._declared[each], False)
        self._block(node.body)
        resume_at = self.pauses.resume_at if self.pauses.positions else None
        self._module.texts.append(self.code.finish(self.name, resume_at))

    def call(self, node: tree.Call) -> Value:
        places, parameters = self.places, node.function.parameters
        arguments = list(map(self.value, node.arguments))
        pointees = [
            x if isinstance(x, Place) and is_place(parameter.type) else None
            for x, parameter in zip(arguments, parameters, strict=True)
        ]
        callee = self._callee(node.function, pointees)
        for slot, value, pointee in zip(callee.parameters, arguments, pointees, strict=True):
            passed = [Word(places.address(pointee), pointee.mark)] if pointee else value
            places.store(slot, passed, node.line)
        sites = self.code.sites_of_call(callee.code, node.function.name, node.line)
        self.pauses.call(callee.name, callee.pauses, sites)
        if self.code.unit.is_counting and callee.pauses.positions and _returns_early(node.function):
            self.pauses.gather(node.line)
        return places.load(callee.result, node.line) if callee.result else []

    def _callee(self, node: tree.Function, pointees: list[Place | None]) -> "Function":
        module, key = self._module, (node, *(each and each.shared for each in pointees))
        if key in module.functions:
            return module.functions[key]
        name, line = f"function{len(module.functions)}", module.unit.line
        callee = module.functions[key] = Function(module, node, name, module.unit.allocate(8))
        if any(isinstance(each, tree.Call) for each in tree.walk(node)):  # calls can multiply
            callee.code.call(loops.check_time, callee.code.site(Site(node.line, "call")))
        for parameter, pointee in zip(node.parameters, pointees, strict=True):
            slot = callee.places.new(U64 if pointee else parameter.type, parameter.name)
            callee.parameters.append(slot)
            callee.names[parameter] = slot
            if pointee:
                (word,) = callee.places.words(slot, node.line)
                name = pointee.name if pointee.shared else parameter.name
                place = replace(pointee, name=name, base=word.value, offset=0, mark=word.mark)
                callee.names[parameter] = place
        if node.result is not VOID:
            callee.result = callee.places.new(node.result)
        callee.compile(node)
        module.unit.line = line
        return callee

    def initialise(self, variable: tree.Variable, place: Place) -> None:
        given = variable.initialiser
        if given is None:
            self.places.clear(place)
        else:
            self.places.store(place, self.value(given), variable.line)

    def _block(self, nodes: tuple[tree.Statement, ...]) -> None:
        for node in nodes:
            self.code.unit.line = node.line
            self._count(node.line)
            if not isinstance(node, tree.Block | tree.If | tree.Switch | tree.Loop):
                self.tally(node.line, node)
            self._statement(node)

    def tally(self, line: int, *evaluated: tree.Node) -> None:
        if self.code.unit.is_counting:
            site = self.code.site(Site(line))
            self.code.call(hooks.executing, Action.STATEMENT, *operations_in(evaluated), site)

    def _count(self, line: int) -> None:
        site = self.code.site(Site(line))
        address = f"(i64.mul {site} (i64.const {records.Site.SIZE}))"
        self.code.store(address, SITES + records.Site.FIELDS["ran"].offset, True)

    def _statement(self, node: tree.Statement) -> None:
        code, places = self.code, self.places
        match node:
            case tree.Let():
                value = self.value(node.value)
                if isinstance(value, Place) and not is_place(node.value.type):
                    value = replace(value, name=node.name)
                self.names[node] = value
            case tree.Declare():
                self._declare(node)
            case tree.Assign() | tree.Update() if node.components:
                self._set_components(node)
            case tree.Assign():
                places.store(self.place(node.target), self.value(node.value), node.line)
            case tree.Update():
                place = self.place(node.target)
                old = places.words(place, node.line)
                places.store(place, self.binary(node, old, place.type, node.value), node.line)
            case tree.Evaluate():
                self.value(node.expression)
            case tree.Block():
                self._block(node.body)
            case tree.If():
                self._if(node)
            case tree.Switch():
                self._switch(node)
            case tree.Loop():
                self._loop(node)
            case tree.Return():
                if node.value and self.result:
                    places.store(self.result, self.value(node.value), node.line)
                code.emit("(return (i64.const 0))")
            case tree.Break():
                code.emit(code.jump(self._breaks[-1]))
            case tree.Continue():
                code.emit(code.jump(self._continues[-1]))
            case _:
                raise code.unit.refusal("`discard`, which is not for compute shaders")

    def _set_components(self, node: tree.Assign | tree.Update) -> None:
        vector = self.place(node.target)
        parts = [self.places.part(vector, each) for each in node.components]
        if isinstance(node, tree.Update):
            old = [word for each in parts for word in self.places.words(each, node.line)]
            words = self.binary(node, old, vector.type, node.value)
        else:
            words = self.words(node.value)
        for each, word in zip(parts, words, strict=True):
            self.places.store(each, [word], node.line)

    def _declare(self, node: tree.Declare) -> None:
        code, variable = self.code, node.variable
        place = self.names[variable] = self.places.new(variable.type, variable.name)
        if node not in self._declared:
            self.initialise(variable, place)
            return
        address, site = self.places.address(place), self.places.site(place, node.line, "var")
        is_again = code.load(LANE, self._declared[node])
        code.call(memory.declare_in_loop, address, slots(place.type), is_again, site)
        code.store(LANE, self._declared[node], True)

    def _test(self, node: tree.Expression) -> Operand:
        self.tally(node.line, node)
        return self.steer(self.words(node)[0], node.line)

    def _if(self, node: tree.If) -> None:
        code, end = self.code, self.code.label()
        may_part = not isinstance(node.condition, tree.Constant)
        otherwise = code.label() if node.otherwise else end
        code.jump_if(code.test("eqz", self._test(node.condition)), otherwise)
        self._block(node.then)
        if node.otherwise:
            code.emit(code.jump(end))
            code.place(otherwise)
            if may_part:
                self.pauses.gather(node.line)
            self._block(node.otherwise)
        code.place(end)
        if may_part:
            self.pauses.gather(node.line)

    def _switch(self, node: tree.Switch) -> None:
        code, selector = self.code, self._test(node.selector)
        labels, end = {case: code.label() for case in node.cases}, code.label()
        for case, label in labels.items():
            for value in case.values:
                code.jump_if(code.test("eq", selector, value), label)
        code.emit(code.jump(next((x for case, x in labels.items() if case.is_default), end)))
        self._breaks.append(end)
        for case, label in labels.items():
            code.place(label)
            self.pauses.gather(node.line)
            self._block(case.body)
            code.emit(code.jump(end))
        code.place(self._breaks.pop())
        self.pauses.gather(node.line)

    def _loop(self, node: tree.Loop) -> None:
        code, pauses = self.code, self.pauses
        positions, barriers = pauses.positions, pauses.barriers
        record = code.plus(LANE, code.unit.allocate(Loop.SIZE))
        code.set(Loop, record, turns=0, next_check=loops.FIRST_CHECK)
        top, continuing, end = code.label(), code.label(), code.label()
        code.place(top)
        if node.condition:
            code.jump_if(code.test("eqz", self._test(node.condition)), end)
        self._breaks.append(end)
        self._continues.append(continuing)
        self._block(node.body)
        code.place(self._continues.pop())
        if code.unit.is_counting and any(isinstance(x, tree.Continue) for x in tree.walk(node)):
            pauses.gather(node.line)
        self._block(node.continuing)
        if node.break_if:
            code.jump_if(self._test(node.break_if), end)

        site = code.site(Site(node.line, "loop"))
        has_pauses = pauses.positions > positions or code.unit.is_counting
        turned = code.label() if has_pauses else top
        if has_pauses:
            code.set(records.Lane, LANE, operand=loops.Turn.UNCHECKED)
        code.jump_if(code.test("eqz", *code.call(loops.is_due, record, site)), turned)
        if has_pauses:
            (turn,) = code.call(loops.checked, record, self._digest(node))
            code.set(records.Lane, LANE, operand=turn)
            code.place(turned)
            pauses.pause(Pause.TURN, site, option=pauses.barriers > barriers)
        else:
            code.call(loops.check_alone, record, self._digest(node), site)
        code.emit(code.jump(top))
        code.place(self._breaks.pop())
        pauses.gather(node.line)

    def _digest(self, node: tree.Loop) -> Operand:
        code, steering = self.code, steering_of(node)
        steered_by = [self.names[root] for root in steering.roots]
        if steering.has_calls:
            steered_by += [place for place in self._module.variables.values() if not place.shared]
        digest: Operand = code.get(State, state, "memory_digest") if steering.reads_memory else 0
        for place in steered_by:
            assert isinstance(place, Place)
            address = self.places.address(place)
            (digest,) = code.call(loops.with_variable, digest, address, slots(place.type))
        return digest


def _returns_early(function: tree.Function) -> bool:
    returns = (each for each in tree.walk(function) if isinstance(each, tree.Return))
    return any(each is not function.body[-1] for each in returns)
