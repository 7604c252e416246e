"""The subgroup and quad builtins."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from portbench.emulator import types
from portbench.emulator.lanes import Lanes
from portbench.emulator.values import Data, Value, concrete, decode, numeric


def _by_subgroup(lanes: Lanes, data: Data) -> Data:
    return lanes.spread(data).reshape(-1, lanes.subgroup_size, *data.shape[1:])


def _to_all(lanes: Lanes, per_subgroup: Data) -> Data:
    return np.repeat(per_subgroup, lanes.subgroup_size, axis=0)


def _where(mask: Data, yes: Data, no: Any) -> Data:
    return np.where(mask.reshape(mask.shape + (1,) * (yes.ndim - 1)), yes, no)


def _identity(operation: np.ufunc, dtype: Any) -> Data:
    if operation.identity is not None:
        return np.array(operation.identity).astype(dtype)
    low, high = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return np.array(high if operation is np.minimum else low, dtype)


def _combine(operation: np.ufunc, extent: str, lanes: Lanes, operand: Value) -> Value:
    type, data = concrete(operand)
    identity = _identity(operation, data.dtype)
    terms = _by_subgroup(lanes, _where(lanes.active, data, identity))
    running = operation.accumulate(terms, axis=1, dtype=data.dtype)
    if extent == "all":
        return Value(type, _to_all(lanes, running[:, -1]))
    if extent == "exclusive":
        running = np.roll(running, 1, axis=1)
        running[:, 0] = identity
    return Value(type, running.reshape(lanes.count, *type.shape))


def _shuffle(source_of: Callable[..., Any], lanes: Lanes, operand: Value, *by: Value) -> Value:
    type, data = concrete(operand)
    lane = lanes.slot % lanes.subgroup_size
    source = lanes.spread(source_of(lane, *(value.data.astype(np.int64) for value in by)))
    exists = (source >= 0) & (source < lanes.subgroup_size)
    index = np.where(exists, lanes.index - lane + source, 0)
    valid = exists & lanes.active[index]
    if (lanes.active & ~valid).any():
        lanes.suspect("reads a lane that is inactive or outside the subgroup")
    poison = decode(type, np.full((1, types.size(type)), lanes.dirt, np.uint32))
    return Value(type, _where(valid, lanes.spread(data)[index], poison.data))


def _first_active(lanes: Lanes) -> Data:
    return _to_all(lanes, _by_subgroup(lanes, lanes.active).argmax(axis=1))


def _ballot(lanes: Lanes, predicate: Value | None = None) -> Value:
    votes = np.zeros((lanes.count // lanes.subgroup_size, 128), bool)
    cast = lanes.active if predicate is None else lanes.active & predicate.data
    votes[:, : lanes.subgroup_size] = _by_subgroup(lanes, cast)
    words = np.packbits(votes, axis=1, bitorder="little").view(np.uint32)
    return numeric("u32", _to_all(lanes, words))


_REDUCTIONS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Mul": np.multiply,
    "Min": np.minimum,
    "Max": np.maximum,
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
    "Xor": np.bitwise_xor,
    "All": np.logical_and,
    "Any": np.logical_or,
}
_SOURCES: dict[str, Callable[..., Any]] = {
    "subgroupBroadcast": lambda lane, source: source,
    "subgroupShuffle": lambda lane, source: source,
    "subgroupShuffleXor": lambda lane, mask: lane ^ mask,
    "subgroupShuffleUp": lambda lane, delta: lane - delta,
    "subgroupShuffleDown": lambda lane, delta: lane + delta,
    "quadBroadcast": lambda lane, source: np.where(source < 4, lane // 4 * 4 + source, -1),
    "quadSwapX": lambda lane: lane ^ 1,
    "quadSwapY": lambda lane: lane ^ 2,
    "quadSwapDiagonal": lambda lane: lane ^ 3,
}

SUBGROUP_BUILTINS: dict[str, Callable[..., Value]] = {
    **{
        f"subgroup{name}": functools.partial(_combine, op, "all")
        for name, op in _REDUCTIONS.items()
    },
    **{
        f"subgroup{extent.title()}{name}": functools.partial(_combine, _REDUCTIONS[name], extent)
        for extent in ("inclusive", "exclusive")
        for name in ("Add", "Mul")
    },
    **{name: functools.partial(_shuffle, source) for name, source in _SOURCES.items()},
    "subgroupBallot": _ballot,
    "subgroupBroadcastFirst": lambda lanes, x: _shuffle(lambda _: _first_active(lanes), lanes, x),
    "subgroupElect": lambda lanes: numeric(
        "bool", lanes.slot % lanes.subgroup_size == _first_active(lanes)
    ),
}
