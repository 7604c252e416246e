"""Finds the least grid that does all of a shader's work.

Along each axis that the shader reads, that is the least grid after which no workgroup has anything
left to do. Indices that cannot be followed, such as hashes, get an invocation for each element.
"""

import bisect
import dataclasses
import functools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from portbench.model.job import Grid
from portbench.model.kernel import MAX_GROUPS_PER_DIMENSION, fold, three
from portbench.plan.bare.sketch.ranges import Ranges, Span, in_grid
from portbench.plan.bare.sketch.terms import (
    GROUP,
    GROUPS,
    LENGTH,
    Access,
    Sketch,
    names_in,
    parts_of,
)

_FAR = 2**26  # invocations along an axis; an access that goes on well past there has no end


class _End(NamedTuple):
    access: Access
    groups: float  # how many along the axis do anything with it
    is_guarded: bool  # if not, they run off the end of its array


def least_grid(
    sketch: Sketch, inputs: Mapping[str, Span], usual: Grid, growing: Collection[str] = ()
) -> Grid:
    """`usual` has an invocation for each element, and stands where the shader sets no end.

    The sizes in `growing` are yet to be fitted to the grid.
    """
    needed = {*sketch.names, *(name.rpartition(".")[0] for name in sketch.names)}
    needed.update(each.length.value for each in sketch.accesses)
    used = tuple((name, span) for name, span in inputs.items() if name in needed)
    return _least_grid(sketch, used, usual, tuple(growing))


@functools.lru_cache(maxsize=256)
def _least_grid(
    sketch: Sketch, used: tuple[tuple[str, Span], ...], usual: Grid, growing: tuple[str, ...]
) -> Grid:
    grid, inputs = [1, 1, 1], dict(used)
    for axis in range(3):
        if GROUP[axis] not in sketch.names:
            continue
        grid[axis] = _Axis(sketch, inputs, grid, axis, usual).count(growing)
        if GROUPS[axis] in sketch.names:  # it strides over the grid, or takes it in rows
            most = usual[axis] if axis == 0 else MAX_GROUPS_PER_DIMENSION
            grid[axis] = fold(min(grid[axis], most))[0]
    lengths = (span.most for name, span in used if name.startswith(LENGTH))
    if min(sorted(grid)[1:]) > 1 and math.prod(grid) > max(
        [math.prod(usual) * math.prod(sketch.workgroup), *lengths]
    ):
        return three(list(map(min, grid, usual)))  # each axis alone would cover it all
    return three(grid)


class _Axis:
    def __init__(
        self,
        sketch: Sketch,
        inputs: Mapping[str, Span],
        grid: Sequence[int],
        axis: int,
        usual: Grid,
    ) -> None:
        self._sketch, self._inputs, self._grid = sketch, inputs, tuple(grid)
        self._axis, self._usual = axis, usual[axis]
        self._across = {name: Span(0, count - 1) for name, count in zip(GROUP, usual, strict=True)}
        self._base = Ranges(inputs)
        self._ranges = functools.cache(self._in_workgroups)
        self._last = max(_FAR // sketch.workgroup[axis], self._usual)

    def count(self, growing: Collection[str]) -> int:
        place, usual = GROUP[self._axis], self._usual
        stores = self._ends(each for each in self._sketch.stores if place in each.names)
        is_endless = not stores or any(place not in each.names for each in self._sketch.stores)
        needed = max((each.groups for each in stores), default=math.inf)
        if is_endless and not any(place in each.access.index_names for each in stores):
            needed = math.inf
        is_open = not any(each.is_guarded for each in stores)
        may_grow = is_open and all(each.access.variable in growing for each in stores)
        if needed <= usual and not may_grow:
            return int(needed)
        loads = (each for each in self._sketch.accesses if each.is_resource and not each.is_store)
        reads = self._ends(each for each in loads if place in each.index_names)
        if may_grow:
            given = (x for x in reads if x.access.axis is not None and x.groups <= usual)
            needed = max([needed, *(x.groups for x in given if x.access.variable not in growing)])
        if needed <= usual:
            return int(needed)
        # As in a sum or a histogram, the work may be over when the input is, with room left.
        enough = [each.groups for each in reads if each.groups < math.inf]
        enough += (x.groups for x in stores if x.groups <= usual and place in x.access.index_names)
        if enough:
            return int(min(needed, max(enough)))
        return usual if needed == math.inf or (reads and is_open) else int(needed)

    def _ends(self, accesses: Iterable[Access]) -> list[_End]:
        return [each for each in map(self._end, accesses) if each.groups]

    def _in_workgroups(self, position: int, axis: int, is_first: bool) -> Ranges:
        """The last along an axis, and the first or all along the others."""
        grid, group = list(self._grid), [0, 0, 0]
        grid[axis], group[axis] = position + 1, position
        spans = in_grid(self._sketch, grid, group)
        if not is_first:
            spans |= self._across | {GROUP[axis]: spans[GROUP[axis]]}
        return Ranges({**self._inputs, **spans}, self._base)

    def _index(self, access: Access, position: int, first_along: int | None = None) -> Span | None:
        """None if no workgroup there makes the access."""
        axis = self._axis if first_along is None else first_along
        ranges = self._ranges(position, axis, first_along is not None).under(access.guards)
        return ranges.of(access.index) if ranges else None

    def _end(self, access: Access) -> _End:
        length = self._base.of(access.length).most

        def is_outside(position: int) -> bool:
            index = self._index(access, position)
            return index is None or index.least >= length or index.most < 0

        def reaches(position: int, end: float) -> bool:
            index = self._index(access, position - 1, self._axis) if position else None
            return index is not None and index.most >= end - 1

        guarded = self._first(lambda position: self._index(access, position) is None)
        groups = guarded if guarded < math.inf else self._first(is_outside)
        pitch = self._pitch(access) if 1 < groups < math.inf else math.inf
        if pitch < math.inf and (guarded == math.inf or reaches(int(groups), length)):
            # No guard ends a row.
            groups = min(groups, self._first(lambda at: reaches(at, min(pitch, length))))
        if GROUPS[self._axis] in access.index_names and 1 < groups < math.inf:
            groups = min(groups, self._end_of_strides(access, int(groups), length))
        return _End(access, groups, guarded < math.inf)

    def _end_of_strides(self, access: Access, groups: int, length: float) -> float:
        """If each invocation strides over the grid only so many times, a smaller one may do."""
        places = {GROUP[self._axis], GROUPS[self._axis]}
        guards = tuple(x for x in access.guards if places.isdisjoint(names_in([x])))
        unguarded = dataclasses.replace(access, guards=guards)

        def most(access: Access, position: int) -> float:
            index = self._index(access, position, self._axis)
            return index.most if index else math.inf

        end = min(most(access, groups - 1), length - 1)
        if math.inf in (end, most(unguarded, 0)):
            return math.inf
        return 1 + bisect.bisect_left(range(groups), end, key=lambda at: most(unguarded, at))

    def _pitch(self, access: Access) -> float:
        """Where the next row of workgroups starts, if this axis runs along the rows."""
        own = self._index(access, 1, self._axis)
        if GROUPS[self._axis] in access.names or not own:
            return math.inf
        across = (x for x in range(3) if x != self._axis and GROUP[x] in access.index_names)
        others = (self._index(access, 1, axis) for axis in across)
        return min((x.least for x in others if x and x.least > own.least), default=math.inf)

    def _first(self, is_past: Callable[[int], bool]) -> float:
        """The first workgroup from which on this holds."""
        low, high = 0, self._usual
        while not is_past(high):
            if high > self._last:
                return math.inf
            low, high = high + 1, high * 16
        if low == high or not is_past(high - 1):
            return high
        return bisect.bisect_left(range(high), True, low, key=is_past)


def written_share(sketch: Sketch, inputs: Mapping[str, Span], grid: Grid) -> dict[str, float]:
    """Of each array or texture that it stores to, the most that this grid can reach.

    It is empty if what a buffer holds decides where a store goes, since the grid is not to blame.
    """
    parts = parts_of((each.index for each in sketch.stores), stop=())
    if any(each.operator == "read" for each in parts):
        return {}
    ranges = Ranges({**inputs, **in_grid(sketch, grid)})
    invocations = math.prod(grid) * math.prod(sketch.workgroup)
    reached: dict[str, dict[int | None, list[float]]] = {}
    for store in sketch.stores:
        length = ranges.of(store.length).most
        if length > 1 and (inside := ranges.under(store.guards)):
            least, most = inside.of(store.index)
            count = min(most, length - 1) - max(least, 0) + 1
            count = count if store.is_in_loop else min(count, invocations)
            shares = reached.setdefault(store.variable, {}).setdefault(store.axis, [])
            shares.append(max(count, 0) / length)
    return {
        name: math.prod(min(sum(shares), 1) for shares in axes.values())
        for name, axes in reached.items()
    }
