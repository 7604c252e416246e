"""The conversions that WGSL makes unasked: from abstract numbers to the type that is wanted."""

import dataclasses
from collections.abc import Iterable

from portbench.wgsl import tree, values
from portbench.wgsl.errors import Invalid
from portbench.wgsl.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    F32,
    I32,
    Array,
    Matrix,
    Scalar,
    Struct,
    Type,
    Vector,
    scalar_of,
    struct_of,
)


def with_scalar(type_: Type, scalar: Scalar) -> Type:
    """The same shape, made of another scalar."""
    match type_:
        case Vector():
            return Vector(scalar, type_.count)
        case Matrix():
            return dataclasses.replace(type_, element=scalar)
        case Array():
            return Array(with_scalar(type_.element, scalar), type_.count)
    return scalar


def widens(source: Scalar, target: Scalar) -> bool:
    if source is ABSTRACT_INT:
        return target is not BOOL
    return source is target or (source is ABSTRACT_FLOAT and target.kind == "float")


def converts(source: Type, target: Type) -> bool:
    if source == target:
        return True
    have, want = scalar_of(source), scalar_of(target)
    if have is None or want is None or not have.is_abstract:
        return False
    return widens(have, want) and with_scalar(source, want) == target


def common_scalar(types: Iterable[Type]) -> Scalar | None:
    """The scalar that those of all these types convert to."""
    found = [scalar_of(type_) for type_ in types]
    for candidate in dict.fromkeys(found):
        if candidate and all(each and widens(each, candidate) for each in found):
            return candidate
    return None


def concrete(type_: Type) -> Type:
    if isinstance(type_, Struct) and type_.name.startswith("__"):  # what frexp or modf gave
        return struct_of(type_.name, {each.name: concrete(each.type) for each in type_.members})
    scalar = scalar_of(type_)
    if scalar is None or not scalar.is_abstract:
        return type_
    return with_scalar(type_, I32 if scalar is ABSTRACT_INT else F32)


def converted(node: tree.Expression, target: Type) -> tree.Expression:
    if node.type == target:
        return node
    if not isinstance(node, tree.Constant) or not (
        converts(node.type, target) or concrete(node.type) == target
    ):
        raise Invalid(f"expected {target}, found {node.type}")
    return tree.Constant(node.line, node.column, target, recast(node.value, node.type, target))


def recast(value: tree.Value, source: Type, target: Type) -> tree.Value:
    if isinstance(source, Struct) and isinstance(target, Struct) and isinstance(value, tuple):
        parts = zip(value, source.members, target.members, strict=True)
        return tuple(recast(part, old.type, new.type) for part, old, new in parts)
    have, want = scalar_of(source), scalar_of(target)
    assert have and want
    result: tree.Value = values.each(lambda scalar: values.convert(scalar, have, want), value)
    return result


def made_of(node: tree.Expression, scalar: Scalar) -> tree.Expression:
    return converted(node, with_scalar(node.type, scalar))


def materialised(node: tree.Expression) -> tree.Expression:
    return converted(node, concrete(node.type)) if isinstance(node, tree.Constant) else node


def constants(nodes: Iterable[tree.Expression]) -> list[tree.Value] | None:
    """Their values, if all of them are constant."""
    found = []
    for node in nodes:
        if not isinstance(node, tree.Constant):
            return None
        found.append(node.value)
    return found


def splat(node: tree.Expression, count: int) -> tree.Expression:
    """Leaves alone what is no scalar."""
    if not isinstance(node.type, Scalar):
        return node
    type_ = Vector(node.type, count)
    if isinstance(node, tree.Constant):
        return tree.Constant(node.line, node.column, type_, (node.value,) * count)
    return tree.Splat(node.line, node.column, type_, node)
