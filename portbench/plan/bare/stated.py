"""All that is no guess about one entry point at one size: what the shader and the flags state."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from portbench import wgsl
from portbench.errors import Skip
from portbench.model.fields import field_of
from portbench.model.job import Grid
from portbench.model.kernel import ceil_div, three
from portbench.model.resources import Start
from portbench.model.settings import spelt_among
from portbench.plan.bare import guesses, resources
from portbench.plan.bare.contents import Leaf, leaves_of
from portbench.plan.bare.extent import USUAL_COUNT, Extent
from portbench.plan.bare.formula import Formula
from portbench.plan.bare.guesses import Guess, Number
from portbench.plan.bare.shader import ShaderFile, is_uniform, numbers_of
from portbench.plan.bare.sketch.roles import roles_of
from portbench.plan.bare.sketch.terms import GROUP, GROUPS, Sketch
from portbench.plan.bare.sketch.tracer import sketch_of
from portbench.plan.passes import require_bindable
from portbench.wgsl import tree, types


class Stated:
    """`values` is what `--set` gave, with the reference's tuning. The first file is the baseline,
    and `groups` has the grids that were given, by path. If it `compares` files or tuning values,
    the draws also seek what would tell them apart."""

    def __init__(
        self,
        shaders: Sequence[ShaderFile],
        values: Mapping[str, Number],
        buffers: Mapping[str, np.ndarray | Formula],
        groups: Mapping[object, Formula],
        seed: int,
        compares: bool,
    ) -> None:
        self.baseline = baseline = shaders[0]
        self.values, self.groups, self.seed, self.compares = values, groups, seed, compares
        self.entry = entry = baseline.configured(baseline.constants_in(values))
        self.entries = [each.configured(each.constants_in(values)) for each in shaders]
        self.sketch = sketch_of(entry)
        self.roles = roles_of(self.sketch)
        self.branches = dict(self.sketch.branches)
        for rival in self.entries[1:]:
            self.branches |= sketch_of(rival).branches
            self.roles = self.roles.heeding(roles_of(sketch_of(rival)), counterparts(rival, entry))
        self.fields = baseline.fields_in(values)
        self.variables = {each.name: each for each in entry.variables if is_bindable(each)}
        self.given: dict[str, resources.Given] = {
            name: given.values(self.names(entry)) if isinstance(given, Formula) else given
            for name, given in buffers.items()
            if name in self.variables
        }
        self.sizes = {
            name: resources.given_size(self.variables[name], given)
            for name, given in self.given.items()
        }
        # If it writes to none, those that it could write to show as much.
        self.written = entry.writes & self.variables.keys() or {
            name for name, each in self.variables.items() if each.access != "read"
        }
        self.uniforms = {
            name: numbers_of(each)
            for name, each in self.variables.items()
            if is_uniform(each) and name not in self.given
        }
        self.memories = {
            name: each
            for name, each in self.variables.items()
            if not isinstance(each.type, types.Sampler) and name not in self.uniforms
        }
        self.leaves: list[Leaf] = [
            leaf
            for name, each in self.memories.items()
            if self.is_made_up(name) and not isinstance(each.type, types.Texture)
            for leaf in leaves_of(each, name in self.written)
        ]
        self.fields |= self._numbers_in_arrays()
        self.scalars = self._guessed_scalars()
        self.dimensions = self._dimensions(self.sketch, entry)
        self.is_sized_by_grid = False  # so a size that it overshoots would fit the flags too
        self.size = self._size()

    def array(self, name: str) -> np.ndarray | None:
        given = self.given.get(name)
        return given if isinstance(given, np.ndarray) else None

    def start(self, name: str) -> Start:
        """What is only stored to stays poisoned, so that storing a zero shows."""
        is_input = name in self.entry.reads or name not in self.written
        return "data" if is_input or self.array(name) is not None else "poison"

    def is_made_up(self, name: str) -> bool:
        return self.start(name) == "data" and self.array(name) is None

    def names(self, entry: wgsl.EntryPoint) -> dict[str, Number]:
        """What a formula may use, apart from what depends on the extent."""
        constants = entry.module.constants.items()
        return {name: x.value for name, x in constants if isinstance(x.value, int)} | {
            **self.values
        }

    def _numbers_in_arrays(self) -> dict[str, Number]:
        """Those outside any array of the shader's, such as the fields of a uniform."""
        found: dict[str, Number] = {}
        for name, variable in self.memories.items():
            lone = [each for each in leaves_of(variable, False) if each.is_lone]
            if (
                lone
                and self.array(name) is not None
                and not isinstance(variable.type, types.Texture)
            ):
                planned = resources.plan_memory(
                    variable, self.sizes[name], self.array(name), "data", False
                )
                assert planned.array is not None
                for leaf in lone:
                    values = field_of(planned.array, leaf.path).ravel().tolist()
                    found |= dict(zip(leaf.numbers, values, strict=True))
        return {path: value for path, value in found.items() if math.isfinite(value)}

    def _guessed_scalars(self) -> dict[str, types.Scalar]:
        """By path: those of the uniforms, and those that a buffer holds outside any array."""
        found = {
            part.path: part.type
            for parts in self.uniforms.values()
            for part in parts
            if isinstance(part.type, types.Scalar) and part.path not in self.fields
        }
        lone = (x for x in self.leaves if x.is_lone and not isinstance(x.type, types.Atomic))
        return found | {path: leaf.scalar for leaf in lone for path in leaf.numbers}

    def guesses(self, extent: Extent) -> dict[str, Guess]:
        siblings: dict[str, set[str]] = {}
        for path in (*self.scalars, *self.fields):
            siblings.setdefault(path.partition(".")[0], set()).add(path.rpartition(".")[2])
        bounds = {
            path: extent.axes[axis] if self.dimensions > 1 and axis >= 0 else extent.count
            for path, axis in self.roles.bounded_axis.items()
        }
        return {
            path: guesses.guess(
                path, scalar, extent, siblings[path.partition(".")[0]], bounds.get(path)
            )
            for path, scalar in self.scalars.items()
        }

    def _dimensions(self, sketch: Sketch, entry: wgsl.EntryPoint) -> int:
        """Of the space that its grid covers."""
        read = [name in sketch.names for name in GROUP]
        if sketch.is_whole and GROUPS[0] not in sketch.names:
            return _last_axis(read)
        written = (each.type for each in entry.resources if each.name in entry.writes)
        textures = [each.axes for each in written if isinstance(each, types.Texture)]
        shaped = max([_last_axis([side > 1 for side in sketch.workgroup]), *textures])
        return min(shaped, _last_axis(read)) if sketch.is_whole else shaped

    def usual_grid(self, entry: wgsl.EntryPoint, extent: Extent) -> Grid:
        """With an invocation for each element."""
        workgroup = entry.workgroup_size
        dimensions = self._dimensions(sketch_of(entry), entry)
        if dimensions == 1:
            return three(ceil_div(extent.count, math.prod(workgroup)))
        return three(list(map(ceil_div, extent.axes[:dimensions], workgroup)))

    def axes_set(self) -> dict[int, int]:
        named = ((guesses.axis_named(path), value) for path, value in self.fields.items())
        return {axis: int(value) for axis, value in named if axis is not None and value >= 1}

    def _size(self) -> tuple[int, ...]:
        """From the largest resource that was given, or the uniforms, or the grid, in that order."""
        axes, sizes = self.axes_set(), list(self.sizes.values())
        if axes.keys() >= {0, 1}:
            sizes.append((axes[0], axes[1], axes.get(2, 1)))
        for given in self.given.values() if self.dimensions > 1 else ():
            if isinstance(given, np.ndarray) and given.ndim >= self.dimensions:
                shape = tuple(reversed(given.shape[: self.dimensions]))
                if (math.prod(shape),) in sizes:  # an image in a buffer
                    sizes.append(shape)
        if not any(sizes):
            is_bound = self.roles.bounded_axis.__contains__
            counts = (v for x, v in self.fields.items() if guesses.names_a_count(x) or is_bound(x))
            power = 2 if self.roles.is_square else 1
            sizes = [(int(count) ** power,) for count in counts if count >= 1 and not axes]
        names, groups = self.names(self.entry), self.groups.get(self.baseline.path)
        if not any(sizes) and groups and all(spelt_among(name, names) for name in groups.names):
            self.is_sized_by_grid = True
            grid = three(groups.values(names))
            covered = tuple(map(math.prod, zip(grid, self.entry.workgroup_size, strict=True)))
            is_flat = self.dimensions == 1 or covered[1:] == (1, 1)
            sizes = [(math.prod(covered),) if is_flat else covered]
        if not any(sizes) and self.dimensions == 1 and (fixed := self._fixed_length()):
            sizes = [(max(min(fixed, USUAL_COUNT), math.prod(self.entry.workgroup_size)),)]
        return max(filter(None, sizes), key=lambda each: (math.prod(each), len(each)), default=())

    def _fixed_length(self) -> int:
        """Of the longest array in its buffers, if the shader fixes the size of all; else 0."""
        held = [each.type for each in self.variables.values() if not is_uniform(each)]
        if any(isinstance(each, types.Texture) or types.runtime_tail(each) for each in held):
            return 0
        return max(map(_longest_array, held), default=0)

    @property
    def is_extent_free(self) -> bool:
        """A grid that was given is meant for one size alone."""
        return not (self.size or self.groups)


def counterparts(rival: wgsl.EntryPoint, baseline: wgsl.EntryPoint) -> dict[str, str]:
    """The baseline's variable of the same name, or else its spare one at the same binding."""
    ours, theirs = ([x for x in each.variables if is_bindable(x)] for each in (baseline, rival))
    taken = {each.name for each in rival.variables}
    spare = {(each.group, each.binding): each.name for each in ours if each.name not in taken}
    found = {x.name: spare[x.group, x.binding] for x in theirs if (x.group, x.binding) in spare}
    return found | {each.name: each.name for each in ours if each.name in taken}


def _longest_array(type_: types.Type) -> int:
    if isinstance(type_, types.Struct):
        return max(_longest_array(member.type) for member in type_.members)
    if isinstance(type_, types.Array):
        return max(type_.count or 0, _longest_array(type_.element))
    return 0


def _last_axis(counts: Sequence[bool]) -> int:
    return max((axis + 1 for axis, does in enumerate(counts) if does), default=1)


def is_bindable(variable: tree.Variable) -> bool:
    """Planning refuses the others by name."""
    try:
        require_bindable(variable)
    except Skip:
        return False
    return variable.space in ("uniform", "immediate", "storage", "handle")
