"""One draw of a bare shader's inputs: its resources, its uniforms and its grids."""

import copy
import dataclasses
import functools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from portbench import wgsl
from portbench.errors import UsageError
from portbench.model.job import Grid
from portbench.model.kernel import Dispatch, Given, Launch, three
from portbench.model.resources import Buffer, Output, Resource, Sampler, Texture
from portbench.plan.bare import branches, contents, guesses, sizing, varying
from portbench.plan.bare.contents import Fill
from portbench.plan.bare.extent import Extent
from portbench.plan.bare.fitting import Fit, Fitter, Inputs
from portbench.plan.bare.grid import least_grid
from portbench.plan.bare.guesses import Number
from portbench.plan.bare.resources import Planned, plan_memory, usual_size
from portbench.plan.bare.shader import ShaderFile, is_uniform, numbers_of, spellings
from portbench.plan.bare.sketch.roles import interleaved
from portbench.plan.bare.sketch.terms import GROUP
from portbench.plan.bare.sketch.tracer import sketch_of
from portbench.plan.bare.stated import Stated, counterparts, is_bindable
from portbench.wgsl import tree, types
from portbench.wgsl.uniforms import Part

_T = TypeVar("_T")

NOTHING = "(nothing)"  # the output of a shader that can write to none

_USUAL_GROWTH = 64  # times; past that, a number that was taken for a count is more likely a side


class Setup:
    """`draw` counts the ordinary draws from 0. The `pinned` numbers are not guessed."""

    def __init__(
        self,
        stated: Stated,
        draw: int = 0,
        extent: Extent | None = None,
        pinned: Mapping[str, Number] | None = None,
    ) -> None:
        self.stated, self.draw = stated, draw
        self.extent = extent or sizing.extent_of(stated, draw)
        self.pinned = {**(pinned or {})}
        self.guessed_sizes = [
            name
            for name, each in stated.memories.items()
            if name not in stated.given and usual_size(each, self.extent)
        ]
        self.overrides: dict[str, Number] = {}
        self.extent, fit = self._best_reading()
        mild = {p: x for p, x in stated.guesses(self.extent).items() if p not in self.pinned}
        fitter = self._fitter(self.extent)
        fit = fitter.varied(fit, varying.changes(stated, mild, draw))
        self.fit = fitter.laid_out(
            fit, [p for p, x in mild.items() if x.kind in ("plain", "stride")]
        )
        self.inputs = self.fit.inputs
        self.memories = {name: self._planned(name) for name in stated.memories}

    def _best_reading(self) -> tuple[Extent, Fit]:
        """The extent with which the least goes far out of range, and the least has to grow."""

        def misfit(reading: tuple[Extent, Fit]) -> tuple[int, bool]:
            extent, fit = reading
            longest = max((math.prod(fit.inputs.sizes[x]) for x in self.guessed_sizes), default=0)
            return len(fit.multiples), longest > _USUAL_GROWTH * extent.count

        usual = self.extent
        readings = [(usual, first := self._settled(usual))]
        if any(misfit(readings[0])):
            side = usual.side
            axes = (side, side, 1) if self.stated.is_extent_free else usual.axes
            others = [Extent(usual.count, axes, is_square=True)]
            if first.multiples and (count := usual.count // max(first.multiples)):
                others.append(Extent.of(count, usual.layout, self.draw))
            readings += ((each, self._settled(each)) for each in others)
        return min(readings, key=misfit)

    def _fitter(self, extent: Extent) -> Fitter:
        stated = self.stated

        def grid_for(inputs: Inputs, growing: Collection[str]) -> Grid:
            return self._grid(stated.baseline, stated.entry, stated.values, inputs, extent, growing)

        return Fitter(stated.sketch, self.guessed_sizes, grid_for)

    def _settled(self, extent: Extent) -> Fit:
        """With the mild guesses, or with those that let it store anything at all."""
        stated, stores = self.stated, self.stated.sketch.stores
        mild = {path: guess.value for path, guess in stated.guesses(extent).items()}
        numbers = {**mild, **stated.fields, **self.pinned}
        ranges = branches.ranges_of(numbers)
        if not (self.pinned or any(ranges.under(each.guards) for each in stores)):
            found = (branches.values_for(each.guards, numbers, stated.scalars) for each in stores)
            self.pinned = next(filter(None, found), {})
        sizes = {name: usual_size(stated.memories[name], extent) for name in self.guessed_sizes}
        choices = {
            leaf.name: contents.fills_for(leaf, stated.roles, extent.count, self.draw)
            for leaf in stated.leaves
            if leaf.numbers[0] not in stated.scalars
        }
        fills = {name: each[0] for name, each in choices.items()}
        inputs = Inputs(numbers | self.pinned, sizes | stated.sizes, fills)
        return self._fitter(extent).settled(inputs, choices, tests_guards=self.draw == 1)

    def _planned(self, name: str) -> Planned:
        stated = self.stated
        start, is_written = stated.start(name), name in stated.written
        leaves = [each for each in stated.leaves if each.variable == name]
        if is_written and leaves and all(isinstance(x.type, types.Atomic) for x in leaves):
            start = "zero"
        size = self.inputs.sizes.get(name, ())
        planned = plan_memory(stated.memories[name], size, stated.array(name), start, is_written)
        memory, components = planned.memory, interleaved(stated.sketch, name)
        if isinstance(memory, Buffer) and memory.align == 1 and memory.count % components == 0:
            return dataclasses.replace(planned, memory=replace(memory, align=components))
        return planned

    @functools.cached_property
    def fills(self) -> dict[str, dict[str, Fill]]:
        """Of each resource whose contents are made up, by the name of each field."""
        stated, inputs = self.stated, self.inputs
        found: dict[str, dict[str, Fill]] = {}
        for name, planned in self.memories.items():
            if isinstance(planned.memory, Texture) and stated.is_made_up(name):
                fill = contents.texture_fill(name, planned.memory, stated.roles, self.draw)
                found[name] = {name: fill}
        for leaf in stated.leaves:
            if leaf.name in inputs.fills:
                fill = inputs.fills[leaf.name]
                fill = contents.with_tested_values(
                    fill, leaf, stated.roles, self.draw, stated.compares
                )
            else:
                values = tuple(inputs.numbers[path] for path in leaf.numbers)
                fill = Fill(leaf.path, "constant", listed=values)
            if self.memories[leaf.variable].memory.start == "data":
                found.setdefault(leaf.variable, {})[leaf.name] = fill
        return found

    def but(
        self,
        *,
        fills: Mapping[str, dict[str, Fill]] | None = None,
        numbers: Mapping[str, Number] | None = None,
        overrides: Mapping[str, Number] | None = None,
    ) -> "Setup":
        """The same in all else, with no new fitting."""
        other = copy.copy(self)
        vars(other).pop("fills", None)
        other.inputs = dataclasses.replace(
            self.inputs, numbers={**self.inputs.numbers, **(numbers or {})}
        )
        other.overrides = {**self.overrides, **(overrides or {})}
        other.fills.update(fills or {})
        return other

    @property
    def resources(self) -> dict[str, Resource]:
        found: dict[str, Resource] = {name: each.memory for name, each in self.memories.items()}
        sampled = (found[name] for name in self.stated.entry.sampled & found.keys())
        has_integers = any(isinstance(t, Texture) and t.format.endswith("int") for t in sampled)
        for name, variable in self.stated.variables.items():
            if isinstance(variable.type, types.Sampler):
                found[name] = Sampler("nearest" if has_integers else "linear")
        if not any(each.memory.checked for each in self.memories.values()):
            found[NOTHING] = Output("u32", 1)
        return found

    def data(self, rng: np.random.Generator) -> Iterator[Given]:
        rng = rng.spawn(self.draw)[-1] if self.draw else rng
        for name, each in self.memories.items():
            if each.array is not None:
                yield Given(name, each.array)
            elif name in self.fills:
                fills = list(self.fills[name].values())
                yield from (Given(name, x) for x in contents.made_up(each.memory, fills, rng))

    def launch(self, shader: ShaderFile, tuning: Mapping[str, int]) -> Launch:
        stated = self.stated
        values = {**self.overrides, **stated.values, **tuning}
        constants, fields = shader.constants_in(values), shader.fields_in(values)
        entry = shader.configured(constants)
        bind, scratch, models = {}, {}, counterparts(entry, stated.entry)
        numbers: dict[str, dict[str, Number]] = {}
        for variable in filter(is_bindable, entry.variables):
            name, model = variable.name, models.get(variable.name)
            if is_uniform(variable) and model not in self.memories:
                numbers[name] = self._numbers(variable, model, fields)
            elif model in stated.uniforms:
                raise UsageError(
                    f"`{name}` is a uniform in {stated.baseline.path} and not in {shader.path}; "
                    f"give both its contents with --buffer {model}=FILE.npy"
                )
            elif model is not None:
                bind[name] = model
            elif name in entry.writes:
                planned = plan_memory(
                    variable, usual_size(variable, self.extent), None, "zero", True
                )
                scratch[name] = replace(planned.memory, checked=False)
            else:
                raise UsageError(
                    f"{shader.path} reads `{name}`, and {stated.baseline.path} has no resource of "
                    "that name or at that binding"
                )
        is_given = shader.path in stated.groups  # a formula goes by the baseline's names
        inputs = self.inputs if is_given else self._as_seen(entry, bind, numbers)
        grid = self._grid(shader, entry, values, inputs, self.extent)
        listed = {name: list(each.values()) for name, each in numbers.items()}
        dispatch = Dispatch(shortened(grid), listed, entry=shader.entry, bind=bind)
        return Launch(dispatch, constants=constants, scratch=scratch)

    def _numbers(
        self, variable: tree.Variable, model: str | None, fields: Mapping[str, Number]
    ) -> dict[str, Number]:
        """A rival takes the baseline's number of the same name, or else at the same byte."""
        models = {x: self.inputs.numbers[x.path] for x in self.stated.uniforms.get(model or "", ())}
        by_name = {part.path.partition(".")[2]: value for part, value in models.items()}
        by_place = {(part.offset, part.type): value for part, value in models.items()}
        parts = numbers_of(variable)
        siblings = {part.path.rpartition(".")[2] for part in parts}

        def value_of(part: Part) -> Number:
            assert isinstance(part.type, types.Scalar)
            followed = by_name.get(
                part.path.partition(".")[2], by_place.get((part.offset, part.type))
            )
            if (value := fields.get(part.path, followed)) is not None:
                return value
            return guesses.guess(part.path, part.type, self.extent, siblings).value

        return {part.path: value_of(part) for part in parts}

    def _as_seen(
        self,
        entry: wgsl.EntryPoint,
        bind: Mapping[str, str],
        numbers: Mapping[str, Mapping[str, Number]],
    ) -> Inputs:
        """Under another file's names, and with lengths in its own types."""
        sizes, own = dict(self.inputs.sizes), dict(self.inputs.numbers)
        fills = dict(self.inputs.fills)
        for variable in entry.resources:
            if (model := bind.get(name := variable.name, "")) in self.memories:
                planned = self.memories[model]
                length = wgsl.length_in(variable.type, planned.memory.nbytes)
                is_same = length is None or variable.type == planned.variable.type
                sizes[name] = planned.size if is_same else (length or 0,)
                own |= _renamed(self.inputs.numbers, model, name)
                fills |= _renamed(self.inputs.fills, model, name)
        for each in numbers.values():
            own |= each
        return Inputs(own, sizes, fills)

    def _grid(
        self,
        shader: ShaderFile,
        entry: wgsl.EntryPoint,
        values: Mapping[str, Number],
        inputs: Inputs,
        extent: Extent,
        growing: Collection[str] = (),
    ) -> Grid:
        if formula := self.stated.groups.get(shader.path):
            sizes = {name: math.prod(inputs.sizes.get(name, ())) for name in self.stated.memories}
            fields = {
                spelling: value
                for path, value in inputs.numbers.items()
                for spelling in spellings(path)
            }
            return three(formula.values(sizes | fields | self.stated.names(entry) | {**values}))
        sketch, usual = sketch_of(entry), self.stated.usual_grid(entry, extent)
        if not sketch.is_whole or (sketch.counts and sketch.names.isdisjoint(GROUP)):
            return usual
        return least_grid(sketch, inputs.spans, usual, growing)


def _renamed(values: Mapping[str, _T], old: str, new: str) -> dict[str, _T]:
    own = (path for path in values if path.partition(".")[0] == old)
    return {new + path.removeprefix(old): values[path] for path in own}


def shortened(grid: Grid) -> tuple[int, ...]:
    """Without the axes of 1 at its end."""
    return grid[: max((axis + 1 for axis, count in enumerate(grid) if count > 1), default=1)]
