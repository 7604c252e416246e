"""One size of a bare shader: its resources, its uniforms and its grid, and what was assumed."""

import functools
import math
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from portbench import wgsl
from portbench.errors import Skip, UsageError
from portbench.model.kernel import MADE_UP_GRID, Dispatch, Given, Launch, ceil_div, three
from portbench.model.resources import Output, Resource, Sampler, Texture
from portbench.model.settings import spelt_among
from portbench.plan.bare import guesses, resources, uniforms
from portbench.plan.bare.contents import made_up
from portbench.plan.bare.formula import Formula
from portbench.plan.bare.guesses import Extent
from portbench.plan.bare.resources import Planned, given_size, plan_memory
from portbench.plan.bare.shader import ShaderFile, is_uniform
from portbench.plan.bare.uniforms import Number
from portbench.plan.passes import require_bindable
from portbench.wgsl import tree, types
from portbench.wgsl.dependence import grid_axes

NOTHING = "(nothing)"  # the output of a shader that can write to none


class Setup:
    """`values` is what `--set` gave, with the reference's tuning."""

    def __init__(
        self,
        baseline: ShaderFile,
        values: Mapping[str, Number],
        buffers: Mapping[str, np.ndarray | Formula],
        groups: Formula | None,
    ) -> None:
        self._baseline, self._values, self._groups = baseline, values, groups
        self.entry = entry = baseline.configured(baseline.constants_in(values))
        self._fields = baseline.fields_in(values)
        self._variables = {each.name: each for each in entry.variables if _is_bindable(each)}
        self._given: dict[str, resources.Given] = {
            name: given.values(self._names(entry)) if isinstance(given, Formula) else given
            for name, given in buffers.items()
        }
        self.extent = self._extent()
        # If it writes to none, those that it could write to show as much.
        written = entry.writes & self._variables.keys() or {
            name for name, each in self._variables.items() if each.access != "read"
        }
        self.memories: dict[str, Planned] = {
            name: plan_memory(
                each, self._given.get(name), self.extent, name in entry.reads, name in written
            )
            for name, each in self._variables.items()
            if not isinstance(each.type, types.Sampler)
            and (name in buffers or not is_uniform(each))
        }
        self._uniforms = {
            name: uniforms.values_of(each, self._fields, self.extent)
            for name, each in self._variables.items()
            if is_uniform(each) and name not in buffers
        }

    def _names(self, entry: wgsl.EntryPoint) -> dict[str, Number]:
        """What a formula may use, apart from what depends on the extent."""
        constants = {
            name: each.value
            for name, each in entry.module.constants.items()
            if isinstance(each.value, int)
        }
        return {**constants, **self._values}

    def _extent(self) -> Extent:
        """From the largest resource that was given, or the uniforms, or the grid, in that order."""
        dimensions = max(_dimensions(self.entry.workgroup_size), self._texture_dimensions())
        axes = {guesses.axis_named(name): int(value) for name, value in self._fields.items()}
        sizes = [given_size(self._variables[name], given) for name, given in self._given.items()]
        if axes.keys() >= {0, 1} and min(axes[0], axes[1], axes.get(2, 1)) > 0:
            sizes.append((axes[0], axes[1], axes.get(2, 1)))
        for given in self._given.values() if dimensions > 1 else ():
            if isinstance(given, np.ndarray) and given.ndim >= dimensions:
                shape = tuple(reversed(given.shape[:dimensions]))
                if (math.prod(shape),) in sizes:  # an image in a buffer
                    sizes.append(shape)
        if not any(sizes):
            counts = (v for name, v in self._fields.items() if guesses.names_a_count(name))
            sizes = [(int(count),) for count in counts if count >= 1]
        names = self._names(self.entry)
        is_known = self._groups and all(spelt_among(name, names) for name in self._groups.names)
        if not any(sizes) and self._groups and is_known:
            grid = three(self._groups.values(names))
            covered = tuple(map(math.prod, zip(grid, self.entry.workgroup_size, strict=True)))
            sizes = [covered[: _dimensions(covered)]]
        size = max(filter(None, sizes), key=lambda each: (math.prod(each), len(each)), default=None)
        if size is None:
            usual = guesses.USUAL_COUNT
            if dimensions == 1:
                usual = min(usual, self._fixed_length() or usual)
            return Extent.of(max(usual, math.prod(self.entry.workgroup_size)), dimensions)
        if len(size) == 1:
            return Extent.of(size[0], dimensions)
        return Extent(math.prod(size), three(size))

    def _fixed_length(self) -> int:
        """Of the longest array in its buffers, if the shader fixes the size of all; else 0."""
        held = [each.type for each in self._variables.values() if not is_uniform(each)]
        if any(isinstance(each, types.Texture) or types.runtime_tail(each) for each in held):
            return 0
        return max(map(_longest_array, held), default=0)

    def _texture_dimensions(self) -> int:
        written = (
            self._variables[name].type for name in self.entry.writes & self._variables.keys()
        )
        axes = max((each.axes for each in written if isinstance(each, types.Texture)), default=1)
        return min(axes, _grid_axes(self.entry) or 1)

    @property
    def resources(self) -> dict[str, Resource]:
        found: dict[str, Resource] = {name: each.memory for name, each in self.memories.items()}
        sampled = (found[name] for name in self.entry.sampled & found.keys())
        has_integers = any(isinstance(t, Texture) and t.format.endswith("int") for t in sampled)
        for name, variable in self._variables.items():
            if isinstance(variable.type, types.Sampler):
                found[name] = Sampler("nearest" if has_integers else "linear")
        if not any(each.memory.checked for each in self.memories.values()):
            found[NOTHING] = Output("u32", 1)
        return found

    def data(self, rng: np.random.Generator) -> Iterator[Given]:
        for name, each in self.memories.items():
            if each.array is not None:
                yield Given(name, each.array)
            elif each.memory.start == "data":
                yield Given(name, made_up(each.memory, each.fills, rng))

    def launch(self, shader: ShaderFile, tuning: Mapping[str, int]) -> Launch:
        values = {**self._values, **tuning}
        constants, fields = shader.constants_in(values), shader.fields_in(values)
        entry = shader.configured(constants)
        bind, numbers, scratch = {}, {}, {}
        for variable in filter(_is_bindable, entry.variables):
            name, model = variable.name, self._counterpart(variable, entry)
            if is_uniform(variable) and model not in self.memories:
                own, guessed = uniforms.values_of(variable, fields, self.extent)
                models = self._uniforms[model][0] if model in self._uniforms else {}
                numbers[name] = list((own | uniforms.following(guessed, models)).values())
            elif model in self._uniforms:
                raise UsageError(
                    f"`{name}` is a uniform in {self._baseline.path} and not in {shader.path}; "
                    f"give both its contents with --buffer {model}=FILE.npy"
                )
            elif model is not None:
                bind[name] = model
            elif name in entry.writes:
                memory = plan_memory(variable, None, self.extent, False, True).memory
                scratch[name] = replace(memory, start="zero", checked=False)
            else:
                raise UsageError(
                    f"{shader.path} reads `{name}`, and {self._baseline.path} has no resource of "
                    "that name or at that binding"
                )
        dispatch = Dispatch(self.grid(entry, values), numbers, entry=shader.entry, bind=bind)
        return Launch(dispatch, constants=constants, scratch=scratch)

    def _counterpart(self, variable: tree.Variable, entry: wgsl.EntryPoint) -> str | None:
        """The baseline's variable of the same name, or else its spare one at the same binding."""
        if variable.name in self._variables:
            return variable.name
        taken = {each.name for each in entry.variables}
        place = variable.group, variable.binding
        spare = (each for each in self._variables.values() if each.name not in taken)
        return next((each.name for each in spare if (each.group, each.binding) == place), None)

    def grid(self, entry: wgsl.EntryPoint, values: Mapping[str, Number]) -> tuple[int, ...]:
        """Without `--groups`, there is an invocation for each element."""
        if self._groups is None and _is_one_workgroup(entry):
            return (1,)
        if self._groups is None:
            workgroup = entry.workgroup_size
            dimensions = max(_dimensions(workgroup), self._texture_dimensions())
            axes = self.extent.axes if dimensions > 1 else (self.extent.count, 1, 1)
            grid = tuple(map(ceil_div, axes, workgroup))
            return grid[: _dimensions(grid)]
        sizes = {name: math.prod(each.size) for name, each in self.memories.items()}
        fields = {
            spelling: value
            for numbers, _ in self._uniforms.values()
            for part, value in numbers.items()
            for spelling in uniforms.spellings(part.path)
        }
        return self._groups.values({**sizes, **fields, **self._names(entry), **values})

    def _guessed_overrides(self) -> dict[str, wgsl.Constant]:
        given = set(map(self._baseline.spelt, self._values))
        return {name: value for name, value in self._baseline.unset.items() if name not in given}

    def made_up(self) -> frozenset[str]:
        names = {name for name, (_, guessed) in self._uniforms.items() if guessed}
        names |= {
            name
            for name, each in self.memories.items()
            if each.fills or (each.size and name not in self._given)
        }
        names |= self._guessed_overrides().keys()
        return frozenset(names if self._groups else names | {MADE_UP_GRID})

    def assumptions(self) -> Iterator[tuple[str, str]]:
        """Each with the flag that changes it."""
        for name, value in self._guessed_overrides().items():
            yield f"override {name} = {value}", f"--set {name}=VALUE"
        if self._groups is None:
            grid = " x ".join(map(str, self.grid(self.entry, self._values)))
            assumed = f"{grid} workgroups, an invocation for each element"
            yield "1 workgroup" if grid == "1" else assumed, "--groups X[,Y[,Z]]"
        for name, each in self.memories.items():
            facts, forms = [], []
            if each.size and name not in self._given:
                is_texture = isinstance(each.memory, Texture)
                facts.append(
                    " x ".join(map(str, each.size)) + (" texels" if is_texture else " elements")
                )
                forms.append("x".join("WHD"[: len(each.size)]) if is_texture else "COUNT")
            if each.fills or each.memory.start == "zero":
                facts.append(_listed(list(dict.fromkeys(map(str, each.fills))) or ["zeros"]))
                forms.append("FILE.npy")
            if facts:
                yield f"{name}: {', '.join(facts)}", f"--buffer {name}={'|'.join(forms)}"
        for name, (_, guessed) in self._uniforms.items():
            fields = [
                f"{part.path.partition('.')[2] or name}={value:{'.0f' if value % 1 == 0 else 'g'}}"
                for part, value in guessed.items()
            ]
            if fields:
                yield f"{name}: {_listed(fields)}", f"--set {fields[0].partition('=')[0]}=VALUE"


@functools.lru_cache(maxsize=16)
def _grid_axes(entry: wgsl.EntryPoint) -> int:
    try:
        return grid_axes(entry.module.function(entry.name))
    except wgsl.ShaderError:  # which whatever compiles it will report
        return 3


def _is_one_workgroup(entry: wgsl.EntryPoint) -> bool:
    """More would all do the same, unless they share out the work through atomics."""
    read = (each for each in entry.resources if each.name in entry.reads)
    has_atomics = any(each.space == "storage" and _holds_atomics(each.type) for each in read)
    return not (has_atomics or _grid_axes(entry))


def _holds_atomics(type_: types.Type) -> bool:
    if isinstance(type_, types.Struct):
        return any(_holds_atomics(member.type) for member in type_.members)
    if isinstance(type_, types.Array):
        return _holds_atomics(type_.element)
    return isinstance(type_, types.Atomic)


def _longest_array(type_: types.Type) -> int:
    if isinstance(type_, types.Struct):
        return max(_longest_array(member.type) for member in type_.members)
    if isinstance(type_, types.Array):
        return max(type_.count or 0, _longest_array(type_.element))
    return 0


def _listed(items: list[str]) -> str:
    most = 8
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def _dimensions(extents: tuple[int, ...]) -> int:
    return max((axis + 1 for axis, extent in enumerate(extents) if extent > 1), default=1)


def _is_bindable(variable: tree.Variable) -> bool:
    """Planning refuses the others by name."""
    try:
        require_bindable(variable)
    except Skip:
        return False
    return variable.space in ("uniform", "immediate", "storage", "handle")
