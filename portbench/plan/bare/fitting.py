"""Fits the guessed sizes, numbers and contents to each other, so that a shader stays in range.

A buffer grows to a whole multiple of its length, or by as much as a changed number moves its
indices, or to hold a layout of several guessed strides. It never grows by a few elements
otherwise, since that would hide a missing guard.
"""

import bisect
import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from portbench.model.job import Grid
from portbench.plan.bare import strides
from portbench.plan.bare.contents import Fill
from portbench.plan.bare.guesses import Number
from portbench.plan.bare.resources import WIDEST_TEXTURE
from portbench.plan.bare.sketch.ranges import Ranges, Span, in_grid
from portbench.plan.bare.sketch.roles import Names, field_name
from portbench.plan.bare.sketch.terms import (
    COMPARISONS,
    LOCAL,
    Access,
    Sketch,
    length_name,
    names_in,
)
from portbench.plan.bare.varying import Change

_LONGEST = 2**28  # elements
_LONGEST_AFTER_A_CHANGE = 2**18  # unless it was nearly as long before
_LONGEST_LAID_OUT = 2**21
_MOST_TRIALS = 40, 8  # of one change at a time; for a large shader


@dataclass(frozen=True)
class Inputs:
    numbers: Mapping[str, Number]  # by path
    sizes: Mapping[str, tuple[int, ...]]
    fills: Mapping[str, Fill]  # by the name of the field

    def filled(self, name: str, fill: Fill) -> "Inputs":
        return dataclasses.replace(self, fills={**self.fills, name: fill})

    @functools.cached_property
    def spans(self) -> dict[str, Span]:
        spans = {name: fill.span for name, fill in self.fills.items() if fill.kind != "constant"}
        for path, value in self.numbers.items():
            least, most = spans.get(field := field_name(path), (value, value))
            spans[field] = Span(min(least, value), max(most, value))
            spans[path] = Span(value, value)
        for name, size in self.sizes.items():
            spans |= {length_name(name, axis): Span(side, side) for axis, side in enumerate(size)}
        return spans


class Fit:
    """How far each access that can happen goes past the ends of its array."""

    def __init__(
        self, sketch: Sketch, inputs: Inputs, grid: Grid, accesses: Iterable[Access]
    ) -> None:
        self.inputs, self.grid = inputs, grid
        self.reach: dict[Access, tuple[Span, float]] = {}  # its indices, and the length
        ranges = Ranges(inputs.spans | in_grid(sketch, grid))
        for access in accesses:
            if inside := ranges.under(access.guards):
                self.reach[access] = inside.of(access.index), inside.of(access.length).most

    def excess(self, access: Access) -> tuple[float, float]:
        """Before the start, and past the end."""
        (least, most), length = self.reach.get(access, ((0, 0), 1))
        return max(-least, 0), max(most + 1 - length, 0) if length < math.inf else 0

    @property
    def strays(self) -> set[Access]:
        return {each for each in self.reach if any(self.excess(each))}

    @property
    def stores(self) -> bool:
        return any(each.is_store and each.is_resource for each in self.reach)

    @property
    def multiples(self) -> list[int]:
        """For each resource's access that goes far past the end, how many times the length."""
        found = (_multiple(*reach) for each, reach in self.reach.items() if each.is_resource)
        return [each for each in found if each > 1]


def _multiple(indices: Span, length: float) -> int:
    """A few elements more are a halo or a missing guard, and do not count."""
    ratio = (indices.most + 1) / length if math.inf not in (indices.most, length) else 1
    return math.ceil(ratio - 1 / 8) if ratio >= 1.5 else 1


class Fitter:
    """`grid_for` takes the inputs, and the names of those sizes that are yet to grow."""

    def __init__(
        self,
        sketch: Sketch,
        guessed_sizes: Collection[str],
        grid_for: Callable[[Inputs, Collection[str]], Grid],
    ) -> None:
        self._sketch, self._guessed, self._grid_for = sketch, guessed_sizes, grid_for

    def _fit(self, inputs: Inputs, grid: Grid | None = None) -> Fit:
        return Fit(self._sketch, inputs, grid or self._grid_for(inputs, ()), self._sketch.accesses)

    def settled(
        self, inputs: Inputs, choices: Mapping[str, Sequence[Fill]], tests_guards: bool
    ) -> Fit:
        """With the contents that stay in range, and the buffers that the work needs.

        Unless it `tests_guards`, indices are also such that no guard turns their stores away.
        """
        fit = self._fit(inputs, self._grid_for(inputs, self._guessed))
        for name, fills in choices.items():
            fill = self._fill(fit, inputs, name, fills, unguarded=False)
            if len(fills) == 1 and not (tests_guards or self._sketch.is_large):
                fill = self._fill(fit, inputs, name, [fill], unguarded=True)
            inputs = inputs.filled(name, fill)
        fit = self._fit(inputs, fit.grid)
        plain = self._fit(fit.inputs)
        if (sizes := self._grown(fit)) == fit.inputs.sizes:
            return plain
        grown = self._fit(dataclasses.replace(fit.inputs, sizes=sizes))
        # More room can lead to a larger grid, whose reach then tells the right multiple.
        if grown.strays and (sizes := self._grown(self._fit(fit.inputs, grown.grid))):
            again = self._fit(dataclasses.replace(fit.inputs, sizes=sizes))
            grown = again if again.strays < grown.strays else grown
        return grown if len(grown.multiples) <= len(plain.multiples) else plain

    def _fill(
        self, fit: Fit, inputs: Inputs, name: str, fills: Sequence[Fill], unguarded: bool
    ) -> Fill:
        """The widest fill that stays in range, or that would with no guard on its values."""
        steered = [each for each in fit.reach if name in Names(each.index_names)]
        is_guarded = unguarded and any(name in Names(names_in(x.guards)) for x in steered)
        can_grow = all(x.axis is not None and x.variable in self._guessed for x in steered)
        if fills[0].kind == "distinct integers" and can_grow and not is_guarded:
            return fills[0]  # fewer values would recur, and their stores would race
        if unguarded:
            steered = [
                dataclasses.replace(
                    each, guards=tuple(x for x in each.guards if name not in Names(names_in([x])))
                )
                for each in steered
                if each.is_store
            ]

        def strays(fill: Fill) -> int:
            return len(Fit(self._sketch, inputs.filled(name, fill), fit.grid, steered).strays)

        if not (at_first := strays(fills[0])):
            return fills[0]
        last = fills[-1]
        if last.kind == "floats":
            chosen = min(fills, key=strays)
        elif (fewest := strays(last._replace(most=2))) < at_first:
            mosts: Sequence[int] = range(2, int(last.most) + 1)
            if self._sketch.is_large:
                mosts = [2**bits for bits in range(1, int(last.most).bit_length())] or [2]
            past = bisect.bisect(mosts, fewest, 1, key=lambda x: strays(last._replace(most=x)))
            chosen = last._replace(most=mosts[past - 1]) if mosts else last
        else:  # it is not these values that decide it, or not visibly
            unmasked = names_in((each.index for each in steered), ("&", "%", *COMPARISONS))
            chosen = last if name in Names(unmasked) else fills[0]
        return chosen

    def _grown(self, fit: Fit, before: Fit | None = None) -> dict[str, tuple[int, ...]]:
        sizes = {name: list(size) for name, size in fit.inputs.sizes.items()}
        for access, (indices, length) in fit.reach.items():
            name, axis = access.variable, access.axis
            if axis is None or name not in self._guessed or axis >= len(sizes[name]):
                continue
            longest = _LONGEST if len(sizes[name]) == 1 else WIDEST_TEXTURE
            if before and access in before.reach:
                needed = indices.most + 1 - before.excess(access)[1]
                longest = min(longest, max(_LONGEST_AFTER_A_CHANGE, int(length * 1.25)))
            else:
                needed = length * _multiple(indices, length)
            if needed <= longest and length_name(name, axis) not in access.names:
                sizes[name][axis] = int(max(sizes[name][axis], needed))
        return {name: tuple(size) for name, size in sizes.items()}

    def varied(self, fit: Fit, changes: Iterable[Sequence[Change]]) -> Fit:
        """With each change that takes no access out of range."""
        steering = Names(name for each in self._sketch.accesses for name in each.names)
        free: Change = {}
        risky = []
        for choices in changes:
            if any(path in steering for path in choices[0]):
                risky.append(choices)
            elif self._sketch.is_whole or isinstance(next(iter(choices[0].values())), float):
                free |= choices[0]
        inputs = dataclasses.replace(fit.inputs, numbers={**fit.inputs.numbers, **free})
        fit = self._fit(inputs, fit.grid)
        everything = {path: value for choices in risky for path, value in choices[0].items()}
        if changed := self._changed(fit, everything):
            return changed
        risky = risky[: _MOST_TRIALS[self._sketch.is_large]]
        # Finding a grid takes far longer than trying one, so at first that waits for the end.
        quick = self._one_at_a_time(fit, risky, fit.grid).inputs.numbers
        kept = {path: quick[path] for path in everything if quick[path] != fit.inputs.numbers[path]}
        return self._changed(fit, kept) or self._one_at_a_time(fit, risky[: _MOST_TRIALS[True]])

    def laid_out(self, fit: Fit, guessed: Sequence[str]) -> Fit:
        """With those of the `guessed` that are strides kept apart, and room for what they span."""
        ranges = Ranges(fit.inputs.spans | in_grid(self._sketch, fit.grid))
        change = strides.apart(self._sketch.stores, ranges, fit.inputs.numbers, guessed)
        inputs = dataclasses.replace(fit.inputs, numbers={**fit.inputs.numbers, **change})
        tried, sizes = self._fit(inputs, fit.grid) if change else fit, dict(inputs.sizes)
        for access in tried.strays:
            name, needed = access.variable, tried.reach[access][0].most + 1
            paths = strides.strides_in(access.index, guessed)[0].keys()
            if len(paths) < 2 or not self._guards_its_lanes(access):
                own = fit.excess(access)[1] - strides.field_of_record(access.index, guessed)
                needed -= max(own, 0)  # so that it strays as far as it did
            if access.axis == 0 and name in self._guessed and needed <= _LONGEST_LAID_OUT:
                sizes[name] = (max(sizes[name][0], int(needed)), *sizes[name][1:])
        if not change and sizes == inputs.sizes:
            return fit
        tried = self._fit(dataclasses.replace(inputs, sizes=sizes))
        return tried if tried.strays <= fit.strays else fit

    def _guards_its_lanes(self, access: Access) -> bool:
        lanes = {name for name, side in zip(LOCAL, self._sketch.workgroup, strict=True) if side > 1}
        return lanes & access.index_names <= names_in(access.guards)

    def _one_at_a_time(
        self, fit: Fit, changes: Iterable[Sequence[Change]], grid: Grid | None = None
    ) -> Fit:
        for choices in changes:
            fit = next(filter(None, (self._changed(fit, each, grid) for each in choices)), fit)
        return fit

    def _changed(self, before: Fit, change: Change, grid: Grid | None = None) -> Fit | None:
        inputs = dataclasses.replace(before.inputs, numbers={**before.inputs.numbers, **change})
        fit = self._fit(inputs, before.grid)
        for turn in range(2):  # more room can lead to a larger grid, which needs more room
            sizes = self._grown(fit, before)
            if sizes != fit.inputs.sizes or not (turn or grid):
                fit = self._fit(dataclasses.replace(fit.inputs, sizes=sizes), grid)
        were_zero = {
            x
            for path in change
            if not before.inputs.numbers[path]
            for x in (path, field_name(path))
        }
        for access in fit.reach:
            is_moved = not were_zero.isdisjoint(access.index_names)
            for old, new in zip(before.excess(access), fit.excess(access), strict=True):
                if (new > old and not old) or (is_moved and (new > old or new == math.inf)):
                    return None
        return fit if fit.stores or not before.stores else None
