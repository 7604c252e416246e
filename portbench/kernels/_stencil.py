"""What the stencils share: slabs with halos, and random fields that are made a piece at a time."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from portbench.errors import UsageError
from portbench.kernels._shared import PIECE_ELEMENTS
from portbench.model.kernel import Expected, Given, Params, Size
from portbench.model.recipes import (
    DataWithRecipes,
    Drawn,
    Formula,
    Recipes,
    Stencil,
    Stream,
    with_spikes,
)
from portbench.model.resources import NUMPY_TYPES, Buffer, DType, Input, Output, element_bytes
from portbench.model.streaming import ahead
from portbench.model.tolerance import Tolerance

Floats = NDArray[np.float64]

# The values of a field at an offset from each point of a piece, given as (axis, distance).
# Axis 0 is x.
Shifted = Callable[[int, int], Floats]

DTYPE = Size(("f32", "f64"), "f64 needs an adapter that has it", choices=("f32", "f64"))
MAX_ARRAY_BYTES = 2**37
_BLOCK_ELEMENTS = 2**16  # of one step of a piece, whose temporaries then stay in cache


@dataclass(frozen=True)
class RandomValues:
    """Uniform random values in [0, 1). Any run of them can be made without those before it."""

    seed: int
    dtype: DType
    spikes: tuple[float, float] | None = None

    def values(self, start: int, count: int) -> Floats:
        values = np.random.Generator(np.random.PCG64(self.seed).advance(start)).random(count)
        values = with_spikes(values, self.spikes)
        return values.astype(NUMPY_TYPES[self.dtype], copy=False).astype(np.float64, copy=False)


@dataclass(frozen=True)
class Grid:
    """A grid, cut along its last axis into slabs that each fit one binding.

    Slabs overlap by their halos. To a shader, each is a whole grid with a border to leave alone.
    A stencil that takes several `steps` holds that border fixed. At a cut this spoils one more
    layer with each step, so the halos are that much deeper.
    """

    extents: Sequence[int]  # x first
    radius: int
    dtype: DType
    max_binding_bytes: int
    steps: int = 1

    def __post_init__(self) -> None:
        for axis, extent in zip("xyz", self.extents, strict=False):
            if extent <= 2 * self.radius:
                raise UsageError(
                    f"n{axis}={extent} is too small for the stencil; "
                    f"it must be at least {2 * self.radius + 1}"
                )
        if (nbytes := math.prod(self.extents) * element_bytes(self.dtype)) > MAX_ARRAY_BYTES:
            raise UsageError(f"the grid needs {nbytes:,} bytes; the limit is {MAX_ARRAY_BYTES:,}")

    @property
    def layer(self) -> int:
        """The points in one step along the last axis."""
        return math.prod(self.extents[:-1])

    @property
    def slabs(self) -> list[range]:
        """The layers of each slab. If even the thinnest is too large, the harness refuses it."""
        halo = 2 * self.radius * self.steps
        fitting = (self.max_binding_bytes // element_bytes(self.dtype) // 4 * 4) // self.layer
        interior = self.extents[-1] - halo
        if self.extents[-1] <= fitting or interior <= 0:
            return [range(self.extents[-1])]
        count = math.ceil(interior / max(1, fitting - halo))
        cuts = [interior * slab // count for slab in range(count + 1)]
        return [range(start, end + halo) for start, end in itertools.pairwise(cuts)]

    def buffers(self, inputs: Sequence[str], output: str) -> dict[str, Buffer]:
        buffers: dict[str, Buffer] = {}
        for number, slab in enumerate(self.slabs):
            count = len(slab) * self.layer
            buffers |= {f"{name}{number}": Input(self.dtype, count, align=4) for name in inputs}
            buffers[f"{output}{number}"] = Output(self.dtype, count, align=4)
        return buffers

    def data(
        self,
        rng: np.random.Generator,
        inputs: Sequence[str],
        output: str,
        stencil: Callable[..., Floats],
        tolerance: Tolerance,
        copies: Sequence[str] = (),
        spikes: tuple[float, float] | None = None,
    ) -> DataWithRecipes:
        """`stencil` gets the first input as `Shifted`, and the others as plain values.

        The first input gets the `spikes`, and `copies` are further inputs with its values.
        """
        fields = {name: RandomValues(int(rng.integers(2**63)), self.dtype) for name in inputs}
        fields[inputs[0]] = replace(fields[inputs[0]], spikes=spikes)
        return DataWithRecipes(
            self._items(fields, copies, output, stencil, tolerance),
            lambda: self._recipes(fields, copies, output, stencil, tolerance),
        )

    def _recipes(
        self,
        inputs: Mapping[str, RandomValues],
        copies: Sequence[str],
        output: str,
        stencil: Callable[..., Any],
        tolerance: Tolerance,
    ) -> Recipes:
        def shifted(axis: int, distance: int) -> Formula:
            return Formula.element(0, distance * math.prod(self.extents[:axis]))

        value = stencil(shifted, *map(Formula.element, range(1, len(inputs))))
        relative, absolute = tolerance
        recipes: Recipes = {}
        for number, slab in enumerate(self.slabs if self.dtype == "f32" else ()):
            start, count = slab.start * self.layer, len(slab) * self.layer
            for name, field in inputs.items():
                stream = Stream.of(np.random.PCG64(field.seed).advance(start))
                recipes[f"{name}{number}", "data"] = Drawn(
                    stream, count, bits=64, spikes=field.spikes
                )
            names = tuple(f"{name}{number}" for name in inputs)
            recipes |= {(f"{name}{number}", "data"): recipes[names[0], "data"] for name in copies}
            result = names, (*self.extents[:-1], len(slab)), self.radius, value.text, self.steps
            recipes[f"{output}{number}", "low"] = Stencil(*result, -absolute, -relative)
            recipes[f"{output}{number}", "high"] = Stencil(*result, absolute, relative)
        return recipes

    def _items(
        self,
        inputs: Mapping[str, RandomValues],
        copies: Sequence[str],
        output: str,
        stencil: Callable[..., Floats],
        tolerance: Tolerance,
    ) -> Iterator[Given | Expected]:
        first, *others = inputs.values()
        nx = self.extents[0]
        rows_per_layer = self.layer // nx
        # With several steps, a piece is tall enough that little of its work goes into its halos.
        step = max(1, PIECE_ELEMENTS // nx, 8 * (self.steps - 1))

        def piece(task: tuple[int, range, range]) -> list[Given | Expected]:
            number, slab, rows = task
            start, count = rows.start * nx, len(rows) * nx
            if self.steps > 1:
                *fields, expected = self._stepped(inputs.values(), stencil, slab, rows)
            else:
                shifted = self._shifted(first, start, count)
                fields = [shifted(0, 0), *(field.values(start, count) for field in others)]
                expected = stencil(shifted, *fields[1:]).reshape(-1, nx)
            return [
                *(Given(f"{name}{number}", v) for name, v in zip(inputs, fields, strict=True)),
                *(Given(f"{name}{number}", fields[0]) for name in copies),
                Expected(
                    f"{output}{number}",
                    expected,
                    tolerance.absolute,
                    self._border(slab, rows),
                    tolerance.relative or None,
                ),
            ]

        tasks = (
            (number, slab, range(row, min(row + step, slab.stop * rows_per_layer)))
            for number, slab in enumerate(self.slabs)
            for row in range(slab.start * rows_per_layer, slab.stop * rows_per_layer, step)
        )
        for items in ahead(piece, tasks):
            yield from items

    def _stepped(
        self,
        inputs: Iterable[RandomValues],
        stencil: Callable[..., Floats],
        slab: range,
        rows: range,
    ) -> list[Floats]:
        """These rows of each input of a 2-D grid, and then of the first after all the steps."""
        (nx, _), radius = self.extents, self.radius

        def reaching(steps: int, border: int) -> range:
            """The rows that matter with so many steps to go."""
            start = max(rows.start - steps * radius, slab.start + border)
            return range(start, min(rows.stop + steps * radius, slab.stop - border))

        held = reaching(self.steps, 0)
        fields = [each.values(held.start * nx, len(held) * nx) for each in inputs]
        now, later = fields[0].copy(), fields[0].copy()
        block = max(1, _BLOCK_ELEMENTS // nx)
        for to_go in reversed(range(self.steps)):
            needed = reaching(to_go, radius)
            for top in needed[::block]:
                start, count = (top - held.start) * nx, min(block, needed.stop - top) * nx
                others = (field[start:][:count] for field in fields[1:])
                values = stencil(_cut_from(now, start, count, nx), *others).reshape(-1, nx)
                inner = np.s_[:, radius:-radius]
                later[start:][:count].reshape(-1, nx)[inner] = values[inner]
            now, later = later, now
        own = slice(rows.start - held.start, rows.stop - held.start)
        return [field.reshape(-1, nx)[own] for field in (*fields, now)]

    def _shifted(self, field: RandomValues, start: int, count: int) -> Shifted:
        """Near neighbours are cut from one longer run of the field. Far ones are made afresh."""
        strides = [math.prod(self.extents[:axis]) for axis in range(len(self.extents))]
        reach = self.radius * max(stride for stride in strides if stride <= max(1, count // 2))
        run = field.values(start - reach, count + 2 * reach)

        def shifted(axis: int, distance: int) -> Floats:
            offset = distance * strides[axis]
            if abs(offset) <= reach:
                return run[reach + offset :][:count]
            return field.values(start + offset, count)

        return shifted

    def _border(self, slab: range, rows: range) -> NDArray[np.bool_]:
        def outside(coordinates: NDArray[Any], extent: int) -> NDArray[np.bool_]:
            return (coordinates < self.radius) | (coordinates >= extent - self.radius)

        nx = self.extents[0]
        layers, rows_in_layer = np.divmod(np.array(rows), self.layer // nx)
        border_rows = outside(layers - slab.start, len(slab))
        if len(self.extents) == 3:
            border_rows |= outside(rows_in_layer, self.extents[1])
        return border_rows[:, None] | outside(np.arange(nx), nx)


def _cut_from(field: Floats, start: int, count: int, nx: int) -> Shifted:
    return lambda axis, distance: field[start + distance * (1, nx)[axis] :][:count]


def real(p: Params, value: float) -> np.generic:
    """A uniform of the kernel's own precision."""
    scalar: np.generic = np.dtype(NUMPY_TYPES[p.dtype]).type(value)
    return scalar


def rounding_bound(dtype: DType, operations: int, magnitude: float) -> float:
    """The most that a sum of terms of this total magnitude can be off, in any order.

    Each operation can lose half an epsilon, on the device and again in an f64 reference.
    """
    return (
        operations * magnitude * float(np.finfo(NUMPY_TYPES[dtype]).eps + np.finfo(float).eps) / 2
    )
