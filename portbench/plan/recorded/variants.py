"""The recorded shaders as a variant, and a variant for each file that takes a pipeline's place."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from portbench import wgsl
from portbench.errors import CaseFailure, Shortage, UsageError, unknown
from portbench.model.job import Grid, Indirect, Pass, Range, Shader, Step
from portbench.model.kernel import Launch, Params, Tuning, Variant, ceil_div, three
from portbench.model.recording import Recording
from portbench.model.resources import Buffer, Resource
from portbench.model.settings import spelt_among
from portbench.plan.assembly import read_file, unmarked
from portbench.plan.bare.formula import Formula
from portbench.plan.jobs import reading_input
from portbench.plan.recorded.chain import ChainBuilder
from portbench.plan.recorded.pipelines import Module
from portbench.wgsl import types

RECORDED = "recorded"

_WORKGROUP_SIDES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_MOST_FACTOR = 8  # by which `tune` changes a workgroup's side unasked


@dataclass(frozen=True)
class Change:
    """What takes the place of one pipeline."""

    module: Module
    grid: Formula | None = None
    tuning: Mapping[str, Tuning] = field(default_factory=dict)
    path: Path | None = None  # none, for the recorded shader itself

    @property
    def constants(self) -> dict[str, int]:
        """Those that are whole numbers, and that its entry point uses."""
        entry = self.module.entry
        used = set(entry.module.reached(entry.name))
        return {
            name: int(each.value)  # type: ignore[arg-type]
            for name, each in entry.module.constants.items()
            if name in used and each.value is not None and isinstance(each.type, types.Scalar)
            if each.type.kind != "float"
        }

    def tuned(self, given: Mapping[str, Sequence[int]]) -> "Change":
        """Over the values that were given, or else over the constants that size its workgroup."""
        constants = self.constants
        spaces = {n: values for key, values in given.items() for n in spelt_among(key, constants)}
        if not given:
            sides = (name for name, x in constants.items() if self._sizes_workgroup(name, x))
            spaces = {name: _sides_near(constants[name]) for name in sides}
        tuning = {
            name: Tuning(list(dict.fromkeys([constants[name], *values])), [constants[name]])
            for name, values in spaces.items()
        }
        return replace(self, tuning=tuning)

    def _sizes_workgroup(self, name: str, value: int) -> bool:
        if not wgsl.declared_constants(self.module.shader.wgsl)[name].rstrip("iu").isdigit():
            return False  # it follows another
        try:
            doubled = self.module.with_constants({name: 2 * value}).entry.workgroup_size
        except CaseFailure:
            return False
        return doubled != self.module.entry.workgroup_size

    def steps(
        self, recorded: Sequence[Step], values: Mapping[str, int], known: Mapping[str, Resource]
    ) -> list[Step]:
        """Raises CaseFailure."""
        values = {name: x for name, x in values.items() if x != self.constants.get(name)}
        if not (values or self.path):
            return list(recorded)
        module = self.module.with_constants(values)
        return [
            self._pass(each, module, known)
            if isinstance(each, Pass) and each.label == module.label
            else each
            for each in recorded
        ]

    def _pass(self, recorded: Pass, module: Module, known: Mapping[str, Resource]) -> Pass:
        given = {(x.layout.group, x.layout.binding): x.bound for x in recorded.bindings}
        before = wgsl.load(recorded.shader.wgsl).entry(recorded.entry)
        written = {(x.group, x.binding) for x in before.resources if x.name in before.writes}
        bind: dict[str, str | Range] = {}
        for name, each in module.variables.items():
            if not isinstance(bound := given.get((each.group, each.binding)), str | Range):  # type: ignore[arg-type]
                raise CaseFailure(
                    "error",
                    f"{module.shader.locate(each.line)}: `{name}` is at @group({each.group}) "
                    f"@binding({each.binding}), which the recorded `{module.label}` does not use",
                )
            if name in module.entry.writes and (each.group, each.binding) not in written:
                raise CaseFailure(
                    "error",
                    f"{module.shader.locate(each.line)}: it stores to `{name}`, which the "
                    f"recorded `{module.label}` leaves as it is",
                )
            bind[name] = bound
        groups = self._groups(recorded, module, bind, known)
        return module.dispatched(recorded.number, groups, bind, recorded.immediates, known)

    def _groups(
        self,
        recorded: Pass,
        module: Module,
        bind: Mapping[str, str | Range],
        known: Mapping[str, Resource],
    ) -> Grid | Indirect:
        groups = recorded.groups
        if self.grid:
            names = dict(_lengths(module, bind, known)) | Change(module).constants
            if not isinstance(groups, Indirect):
                names |= {f"groups.{axis}": n for axis, n in zip("xyz", groups, strict=True)}
            return three(self.grid.values(names))
        if isinstance(groups, Indirect) or not _goes_by_invocation(module):
            return groups
        sides = zip(
            groups, self.module.entry.workgroup_size, module.entry.workgroup_size, strict=True
        )
        return three([ceil_div(count * before, after) for count, before, after in sides])


def _sides_near(side: int) -> list[int]:
    return [x for x in _WORKGROUP_SIDES if side <= x * _MOST_FACTOR and x <= side * _MOST_FACTOR]


def _goes_by_invocation(module: Module) -> bool:
    """Then a tuned workgroup keeps the count of invocations. Else it keeps that of workgroups."""
    pieces, entry = module.entry.module.pieces, module.entry
    used = {
        x for name in entry.module.reached(entry.name) for x in pieces[name].uses.builtin_values
    }
    return "global_invocation_id" in used


def _lengths(
    module: Module, bind: Mapping[str, str | Range], known: Mapping[str, Resource]
) -> dict[str, int]:
    """Of each runtime-sized array."""
    sizes = {name: x if isinstance(x, Range) else known[x] for name, x in bind.items()}
    return {
        name: length
        for name, each in sizes.items()
        if isinstance(each, Range | Buffer)
        if (length := wgsl.length_in(module.variables[name].type, each.nbytes))
    }


def change_from(
    path: Path, recording: Recording, only: frozenset[str], preprocess: str | None
) -> Change:
    """A file with no header goes by its name, and gets the program's overrides as the program's
    own shader did. `source` has set those in a file that it wrote."""
    header = wgsl.header(wgsl.read_shader(path))
    names = spelt_among(header[1] if header else path.stem, recording.pipelines)
    if header and not names:
        raise unknown(f"pipeline in the header of {path}:", header[1], recording.pipelines)
    if not names and len(only or recording.pipelines) != 1:
        example = f"// portbench: app.zip/{next(iter(recording.pipelines))}"
        raise UsageError(
            f"{path} needs a comment such as `{example}`, to name the pipeline whose place it "
            "takes; `portbench source` writes one"
        )
    pipeline = recording.pipelines[next(iter(names or only or recording.pipelines))]
    if only and pipeline.name not in only:
        raise UsageError(f"{path} takes the place of `{pipeline.name}`, which --only leaves out")
    shader = unmarked(read_file(path, preprocess), str(path.resolve()))
    stated = wgsl.declared_constants(shader.wgsl) if header else {}
    module = Module(pipeline.name, shader, _entry_in(shader, pipeline.entry))
    overrides = {name: x for name, x in pipeline.constants.items() if name not in stated}
    return Change(module.with_overrides(overrides), path=path)


def _entry_in(shader: Shader, recorded: str) -> str:
    with reading_input(shader):
        entries = [n for n, x in wgsl.load(shader.wgsl).entries.items() if x.stage == "compute"]
    if recorded not in entries and len(entries) != 1:
        raise UsageError(f"{shader.locate(1).file} has no @compute entry point `{recorded}`")
    return recorded if recorded in entries else entries[0]


def variant_of(name: str, change: Change | None, built: ChainBuilder) -> Variant:
    tuning, steps, known = change.tuning if change else {}, built.steps, built.resources

    @functools.lru_cache(maxsize=4)
    def launch_at(values: tuple[int, ...]) -> Launch:
        if not any(isinstance(step, Pass) for step in steps):
            raise Shortage(str(built.chain.gaps[0]))
        chosen = dict(zip(tuning, values, strict=True))
        return Launch(change.steps(steps, chosen, known) if change else steps)

    def launch(p: Params) -> Launch:
        return launch_at(tuple(getattr(p, each) for each in tuning))

    texts = dict.fromkeys(step.shader.wgsl for step in steps if isinstance(step, Pass))
    shaders = change.path.resolve() if change and change.path else list(texts)
    return Variant(name, shaders, launch, tuning)
