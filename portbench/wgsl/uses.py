"""What one declaration names outside itself, and what it does to memory. No types are needed."""

import enum
from dataclasses import dataclass, field

from portbench.wgsl import syntax

# What memory is reached through: a name of the module, or the position of a parameter.
Root = str | int


class Effect(enum.Flag):
    NONE = 0
    READ = enum.auto()
    WRITE = enum.auto()
    SAMPLE = enum.auto()


@dataclass
class Uses:
    names: dict[str, None] = field(default_factory=dict)  # in order; predeclared ones too
    read: set[Root] = field(default_factory=set)
    written: set[Root] = field(default_factory=set)
    # A pointer or texture handed to a function: its name, the argument's position, and the root.
    passed: set[tuple[str, int, Root]] = field(default_factory=set)
    builtin_values: set[str] = field(default_factory=set)
    literals: set[str] = field(default_factory=set)
    atomics: list[syntax.Name] = field(default_factory=list)


_ONLY_MEASURES = (
    "arrayLength",
    "textureDimensions",
    "textureNumLayers",
    "textureNumLevels",
    "textureNumSamples",
)


def builtin_effect(name: str, position: int) -> Effect:
    """What a predeclared function does to the memory behind one of its arguments."""
    if name.startswith(("textureSample", "textureGather")):
        return Effect.READ | Effect.SAMPLE
    if name.startswith(("subgroupMatrixStore", "coopStore", "rayQuery")):
        return Effect.READ | Effect.WRITE
    if position > 0 or name == "atomicLoad":
        return Effect.READ
    if name in _ONLY_MEASURES:
        return Effect.NONE
    if name in ("atomicStore", "textureStore"):
        return Effect.WRITE
    if name.startswith(("atomic", "textureAtomic")):
        return Effect.READ | Effect.WRITE
    return Effect.READ


def uses_of(declaration: syntax.Declaration) -> Uses:
    walk = _Walk()
    match declaration:
        case syntax.Function():
            walk.attributes(declaration.attributes)
            walk.typed(declaration.parameters)
            walk.value(declaration.result)
            parameters = {each.name: index for index, each in enumerate(declaration.parameters)}
            walk.scopes.append(dict(parameters))
            walk.statement(declaration.body)
        case syntax.Struct():
            walk.typed(declaration.members)
        case syntax.Definition() | syntax.Assertion():
            walk.statement(declaration)
    return walk.uses


class _Walk:
    def __init__(self) -> None:
        self.uses = Uses()
        self.scopes: list[dict[str, Root | None]] = [{}]

    def attributes(self, attributes: syntax.Attributes) -> None:
        for name, arguments in attributes.items():
            for argument in arguments:
                if name == "builtin" and isinstance(argument, syntax.Name):
                    self.uses.builtin_values.add(argument.name)
                elif name not in ("interpolate", "diagnostic"):
                    self.value(argument)

    def typed(self, items: tuple[syntax.Typed, ...]) -> None:
        for item in items:
            self.attributes(item.attributes)
            self.value(item.type)

    def statement(self, node: syntax.Statement | None) -> None:
        match node:
            case syntax.Definition():
                self.attributes(node.attributes)
                self.value(node.type)
                root = None
                if node.keyword == "let" and node.value is not None:
                    root = self.handed(node.value)
                else:
                    self.value(node.value)
                self.scopes[-1][node.name] = root
            case syntax.Assignment(target=None):
                self.handed(node.value)
            case syntax.Assignment():
                if node.target is not None and (root := self.root(node.target)) is not None:
                    self.uses.written.add(root)
                    if node.operator:
                        self.uses.read.add(root)
                self.value(node.value)
            case syntax.Call():
                self.value(node)
            case syntax.Block():
                self.scoped(node.body)
            case syntax.If():
                self.value(node.condition)
                self.statement(node.then)
                self.statement(node.otherwise)
            case syntax.Switch():
                self.value(node.selector)
                for case in node.cases:
                    for selector in case.selectors:
                        self.value(selector)
                    self.statement(case.body)
            case syntax.For():
                self.scoped((node.first, node.update, node.body), node.condition)
            case syntax.Loop():
                self.scoped(node.body + node.continuing, node.break_if)
            case syntax.Jump():
                self.value(node.value)
            case syntax.Assertion():
                self.value(node.condition)

    def scoped(
        self, body: tuple[syntax.Statement | None, ...], last: syntax.Expression | None = None
    ) -> None:
        self.scopes.append({})
        for statement in body:
            self.statement(statement)
        self.value(last)
        self.scopes.pop()

    def value(self, node: syntax.Expression | None) -> None:
        if node is not None and (root := self.root(node)) is not None:
            self.uses.read.add(root)

    def handed(self, node: syntax.Expression) -> Root | None:
        """An expression that may be a pointer or a texture is not read until its taker reads it."""
        if isinstance(node, syntax.Name) or (
            isinstance(node, syntax.Unary) and node.operator == "&"
        ):
            return self.root(node)
        self.value(node)
        return None

    def root(self, node: syntax.Expression) -> Root | None:
        """The memory that an expression names, if any. All else in it is noted as read."""
        if isinstance(node, syntax.Name):
            for scope in reversed(self.scopes):
                if node.name in scope:
                    return scope[node.name]
            self.uses.names[node.name] = None
            if node.name == "atomic" and node.template:
                self.uses.atomics.append(node)
            for argument in node.template:
                self.value(argument)
            return node.name
        if isinstance(node, syntax.Binary):
            self.value(node.left)
            self.value(node.right)
        elif isinstance(node, syntax.Literal):
            self.uses.literals.add(node.text)
        elif isinstance(node, syntax.Index):
            self.value(node.index)
            return self.root(node.base)
        elif isinstance(node, syntax.Dot):
            return self.root(node.base)
        elif isinstance(node, syntax.Call):
            self.root(node.callee)
            for position, argument in enumerate(node.arguments):
                if (root := self.handed(argument)) is not None:
                    self.uses.passed.add((node.callee.name, position, root))
        elif node.operator in "&*":
            return self.root(node.operand)
        else:
            self.value(node.operand)
        return None
