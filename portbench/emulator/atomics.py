"""The atomic builtins. Lanes take their turns one by one."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from portbench.emulator.memory import Reference, WorkgroupMemory
from portbench.emulator.types import DTYPES, Numeric
from portbench.emulator.values import Data, Value, coerce, numeric, record

_ONE_WORD = np.zeros(1, np.int64)


def _addresses(place: Reference) -> Data:
    lanes = place.memory.lanes
    return lanes.spread(place.memory.addresses(place.offset, _ONE_WORD))[lanes.active]


def _pairs(place: Reference) -> list[tuple[int, int]]:
    lanes = place.memory.lanes
    return list(
        zip(lanes.index[lanes.active].tolist(), _addresses(place)[:, 0].tolist(), strict=True)
    )


def _apply(change: Callable[..., int], place: Reference, *operands: Value) -> Value:
    """Returns what each lane found there."""
    assert isinstance(place.type, Numeric)
    lanes, dtype = place.memory.lanes, DTYPES[place.type.scalar]
    cells = place.memory.words.view(dtype)
    lowest = int(np.iinfo(dtype).min)
    arguments = [lanes.spread(coerce(v, place.type).data)[lanes.active].tolist() for v in operands]
    found = np.zeros(lanes.count, dtype)
    for (lane, address), *values in zip(_pairs(place), *arguments, strict=True):
        found[lane] = old = int(cells[address])
        cells[address] = (change(old, *values) - lowest) % 2**32 + lowest
    return Value(place.type, found)


def _accumulate(change: Callable[[int, int], int], place: Reference, operand: Value) -> Value:
    if isinstance(memory := place.memory, WorkgroupMemory):
        memory.check_read(_addresses(place))  # as when a counter is cleared and used at once
        memory.updaters.update(_pairs(place))
        memory.counters[_addresses(place)] = True
        if not memory.written[_addresses(place)].all():
            memory.suspect_dirt()
    return _apply(change, place, operand)


def _publish(change: Callable[..., int], place: Reference, *operands: Value) -> Value:
    """Stores and exchanges signal other lanes, so those see them at once."""
    found = _apply(change, place, *operands)
    if isinstance(memory := place.memory, WorkgroupMemory):
        addresses = _addresses(place)
        memory.settled[addresses] = memory.words[addresses]
    return found


def _load(place: Reference) -> Value:
    """Until a barrier, a lane need not see what others have added. Here it does not."""
    type, found = _apply(lambda old: old, place)
    if isinstance(memory := place.memory, WorkgroupMemory):
        memory.note_read(_addresses(place))
        for lane, address in _pairs(place):
            settled = memory.settled[address].view(found.dtype)
            if (lane, address) not in memory.updaters and found[lane] != settled:
                memory.lanes.suspect(f"loads `{memory.name}` with no barrier after others' updates")
                found[lane] = settled
    return Value(type, found)


def _store(place: Reference, operand: Value) -> None:
    _publish(lambda old, new: new, place, operand)
    if isinstance(memory := place.memory, WorkgroupMemory):
        # Setting a flag that others poll is fine. Clearing a counter that they are reading is not.
        addresses = _addresses(place)
        memory.check_unread(addresses, memory.counters[addresses])
        memory.note_write(addresses)


def _compare_exchange(place: Reference, expected: Value, new: Value) -> Value:
    found = _publish(lambda old, wanted, new: new if old == wanted else old, place, expected, new)
    exchanged = found.data == coerce(expected, place.type).data
    return record(old_value=found, exchanged=numeric("bool", exchanged))


_CHANGES: dict[str, Callable[[int, int], int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Min": min,
    "Max": max,
    "And": operator.and_,
    "Or": operator.or_,
    "Xor": operator.xor,
}

ATOMICS: dict[str, Callable[..., Value | None]] = {
    **{
        f"atomic{name}": functools.partial(_accumulate, change) for name, change in _CHANGES.items()
    },
    "atomicLoad": _load,
    "atomicStore": _store,
    "atomicExchange": functools.partial(_publish, lambda old, new: new),
    "atomicCompareExchangeWeak": _compare_exchange,
}
