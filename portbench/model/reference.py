"""Turns a kernel's `data` into the exact contents of its buffers and the bounds on its outputs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from portbench.errors import UsageError, unknown
from portbench.model.job import NUMPY_TYPES, POISON, Buffer, DType, element_bytes
from portbench.model.kernel import Expected, Given
from portbench.model.streaming import keep_freed_memory

Array = NDArray[Any]


# A buffer's first contents, or a bound on what it must hold in the end. With no `high` part,
# the output has to equal `low`.
Part = Literal["data", "low", "high"]


class Piece(NamedTuple):
    buffer: str
    part: Part
    offset: int  # in elements
    values: Array  # flat, contiguous, and of the buffer's type


def poison(dtype: DType, count: int) -> Array:
    words = count * element_bytes(dtype) // 4
    return np.full(words, POISON, np.uint32).view(NUMPY_TYPES[dtype])


def pieces(buffers: Mapping[str, Buffer], data: Iterable[Given | Expected]) -> Iterator[Piece]:
    """Yields every element of every part once, padding included, or says what is missing."""
    keep_freed_memory()
    filled: Counter[tuple[str, Part]] = Counter()
    for item in data:
        if not isinstance(item, Given | Expected):
            raise UsageError(f"`data` must yield Given and Expected, not {type(item).__name__}")
        if item.buffer not in buffers:
            raise unknown("buffer", item.buffer, buffers)
        buffer = buffers[item.buffer]
        for part, values in _parts(item, buffer).items():
            offset = filled[item.buffer, part]
            filled[item.buffer, part] += values.size
            if offset + values.size > buffer.count:
                raise UsageError(
                    f"`data` gives `{item.buffer}` more than its {buffer.count} elements"
                )
            yield Piece(item.buffer, part, offset, values)

    for name, buffer in buffers.items():
        needed: dict[Part, bool] = {
            "data": buffer.start == "data",
            "low": buffer.checked,
            "high": filled[name, "high"] > 0,
        }
        for part in (part for part, is_needed in needed.items() if is_needed):
            if filled[name, part] != buffer.count:
                what = {"data": "Given values", "low": "Expected values", "high": "tolerances"}
                raise UsageError(
                    f"`data` yields {what[part]} for {filled[name, part]} of the "
                    f"{buffer.count} elements of `{name}`"
                )
            if padding := buffer.padded_count - buffer.count:
                yield Piece(name, part, buffer.count, poison(buffer.dtype, padding))


def _parts(item: Given | Expected, buffer: Buffer) -> dict[Part, Array]:
    def flat(values: Any) -> Array:
        return np.ascontiguousarray(values, NUMPY_TYPES[buffer.dtype]).reshape(-1)

    if isinstance(item, Given):
        if buffer.start != "data":
            raise UsageError(f"`{item.buffer}` is Given values, so it needs start='data'")
        return {"data": flat(item.values)}
    if not buffer.checked:
        raise UsageError(f"`{item.buffer}` has Expected values, so it must be an Output")

    is_float = buffer.dtype in ("f32", "f64")
    bounds: dict[Part, Array]
    if item.tolerance is None:
        bounds = {"low": flat(item.values)}
    elif is_float:
        values = np.asarray(item.values)
        bounds = {"low": flat(values - item.tolerance), "high": flat(values + item.tolerance)}
    else:
        raise UsageError(f"`{item.buffer}` holds integers, which must match exactly")
    if is_float and bounds["low"].size and np.isnan(bounds["low"].min()):
        raise UsageError(f"the reference for `{item.buffer}` holds NaN, which never passes")

    if item.untouched is not None:
        untouched = np.broadcast_to(item.untouched, np.shape(item.values)).reshape(-1)
        marker = poison(buffer.dtype, 1)
        if item.tolerance is None:
            bounds["low"] = bounds["low"].copy()  # may still be the kernel's own array
        for bound in bounds.values():
            np.copyto(bound, marker, where=untouched)
    return bounds


class Mismatch(NamedTuple):
    """How one output differs from its reference."""

    differing: int
    unwritten: int
    first: int
    actual: Array  # one element each, from here on
    low: Array
    high: Array

    def describe(self, name: str, buffer: Buffer) -> str:
        def show(value: Array) -> str:
            if (value.view(np.uint32) == POISON).all():
                return "nothing written"
            return f"0x{value[0]:08X}" if buffer.dtype == "u32" else str(value[0])

        expected = show(self.low)
        if self.low.tobytes() != self.high.tobytes():
            expected += f" to {show(self.high)}"
        unwritten = f" ({self.unwritten:,} never written)" if self.unwritten else ""
        return (
            f"{self.differing:,} of {buffer.count:,} elements of `{name}` differ{unwritten}; "
            f"the first is at index {self.first:,}: expected {expected}, got {show(self.actual)}"
        )


def mismatch(actual: Array, low: Array, high: Array) -> Mismatch | None:
    """The host's twin of compare.wgsl."""

    def is_poison(values: Array) -> Any:
        return np.all(values.view(np.uint32).reshape(len(values), -1) == POISON, axis=1)

    right = ((low <= actual) & (actual <= high)) | (is_poison(low) & is_poison(actual))
    if not (wrong := np.flatnonzero(~right)).size:
        return None
    first = slice(wrong[0], wrong[0] + 1)
    unwritten = int(is_poison(actual[wrong]).sum())
    return Mismatch(wrong.size, unwritten, first.start, actual[first], low[first], high[first])
