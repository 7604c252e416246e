"""What a run's outputs are held to: a declared reference, or the outputs of another run."""

import math
from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from portbench.model.fields import Array, copy_of, field_of, field_paths
from portbench.model.mismatch import Mismatch, mismatch, wrong_elements
from portbench.model.reference import bounds_around
from portbench.model.resources import Memory
from portbench.model.tolerance import USUAL_RELATIVE, Tolerance

Bounds = tuple[Array, Array]
Outputs = Mapping[str, Array]


class Freedom(IntEnum):
    """How far an output follows the order in which invocations run."""

    NONE = 0
    ORDER = 1  # it holds the same values, as an append by atomics does
    VALUES = 2


class Difference(NamedTuple):
    output: str
    elements: Array  # a mask
    first: int
    byte: int  # within that element
    text: str
    is_slight: bool  # whether the first is off by no more than f16 could explain
    is_last_bits: bool  # or by no more than the last bits of an f32


class Standard:
    def __init__(
        self,
        memories: Mapping[str, Memory],
        bounds: Mapping[str, Bounds],
        sorted_bounds: Mapping[str, Bounds] | None = None,
    ) -> None:
        """An output with `sorted_bounds` may hold its values in any order."""
        self._memories, self._bounds, self._sorted = memories, bounds, sorted_bounds or {}

    def differences(self, outputs: Outputs) -> list[Difference]:
        found = (self._difference(name, outputs[name]) for name in self._bounds if name in outputs)
        return list(filter(None, found))

    def _difference(self, name: str, values: Array) -> Difference | None:
        wrong = wrong_elements(values, *self._bounds[name])
        if not wrong.any():
            return None
        if name in self._sorted and not wrong_elements(_sorted(values), *self._sorted[name]).any():
            return None
        found = mismatch(values, *self._bounds[name])
        assert found
        text = found.describe(name, self._memories[name])
        if name in self._sorted:
            text = f"`{name}` holds other values, in whatever order they are taken"
        is_slight, is_last_bits = _is_within(found, USUAL_RELATIVE[2]), _is_within(found, 1e-5)
        return Difference(name, wrong, found.first, found.byte, text, is_slight, is_last_bits)


def _is_within(found: Mismatch, relative: float) -> bool:
    actual, low, high = (float(each[0]) for each in (found.actual, found.low, found.high))
    return max(low - actual, actual - high) <= relative * abs(actual) < math.inf


class Likeness(NamedTuple):
    """How near two runs' outputs have to be to count as the same."""

    memories: Mapping[str, Memory]
    tolerance: Tolerance | None
    as_f16: bool = False

    def standard(self, outputs: Outputs, freedoms: Mapping[str, Freedom]) -> Standard:
        def around(name: str, values: Array) -> Bounds:
            return bounds_around(values, self.memories[name], self.tolerance, as_f16=self.as_f16)

        bounds, sorted_bounds = {}, {}
        for name, values in outputs.items():
            if (freedom := freedoms.get(name, Freedom.NONE)) < Freedom.VALUES:
                bounds[name] = around(name, values)
            if freedom == Freedom.ORDER:
                sorted_bounds[name] = around(name, _sorted(values))
        return Standard(self.memories, bounds, sorted_bounds)

    def changes(
        self, before: Outputs, after: Outputs, freedoms: Mapping[str, Freedom]
    ) -> list[Difference]:
        changed = {
            name: values
            for name, values in before.items()
            if name in after
            and not np.array_equal(values.view(np.uint8), after[name].view(np.uint8))
        }
        return self.standard(changed, freedoms).differences(after)

    def freedoms_among(self, runs: Sequence[Outputs]) -> dict[str, Freedom]:
        """Of each output that differs between runs which differ only in their order."""
        freedoms: dict[str, Freedom] = {}
        for outputs in runs[1:]:
            while changes := self.changes(runs[0], outputs, freedoms):
                for name in (change.output for change in changes):
                    freedoms[name] = Freedom(freedoms.get(name, Freedom.NONE) + 1)
        return freedoms


def _sorted(values: Array) -> Array:
    """Each field by itself."""
    result = copy_of(values)
    for path in field_paths(values.dtype):
        field_of(result, path).sort(axis=0)
    return result
