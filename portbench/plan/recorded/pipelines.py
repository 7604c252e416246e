"""The module of each recorded pipeline, and the passes that it makes."""

import contextlib
import functools
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from portbench import wgsl
from portbench.errors import CaseFailure, UsageError, unknown
from portbench.model.job import Grid, Indirect, Origin, Pass, Place, Range, Shader, name_of
from portbench.model.kernel import Dispatch
from portbench.model.recording import Pipeline, Recording
from portbench.model.resources import Resource
from portbench.model.settings import spelt_among, split_list
from portbench.model.step_checks import checked_step
from portbench.plan.jobs import reading
from portbench.plan.needs import WGPU_FEATURES, refuse_never_run
from portbench.plan.passes import build_pass, compute_entry


class Module:
    """A shader at one entry point, under the name of the pipeline whose place it takes."""

    def __init__(self, label: str, shader: Shader, entry: str) -> None:
        self.label, self.shader, self.entry_name = label, shader, entry

    @classmethod
    def of(cls, pipeline: Pipeline) -> "Module":
        """Its lines are those of the program's own text."""
        shader = Shader(pipeline.wgsl, (Origin(1, Place(pipeline.name, 1)),))
        return cls(pipeline.name, shader, pipeline.entry).with_overrides(pipeline.constants)

    def with_overrides(self, values: Mapping[str, float]) -> "Module":
        """One that only another entry point uses needs no value in WebGPU, and gets 1 here."""
        unused: dict[str, float] = {}
        with contextlib.suppress(wgsl.ShaderError, KeyError):  # `entry` will say what is amiss
            module = wgsl.load(self.shader.wgsl)
            used = module.reached(self.entry_name)
            declared = module.definitions("override")
            unused = {name: 1 for name, x in declared.items() if not (x.value or name in used)}
        return self.with_constants({**unused, **values})

    def with_constants(self, values: Mapping[str, float]) -> "Module":
        whole = {
            name: int(x) if x == int(x) and abs(x) < 2**63 else x for name, x in values.items()
        }
        text, _ = wgsl.with_constants(self.shader.wgsl, whole)
        return Module(self.label, replace(self.shader, wgsl=text), self.entry_name)

    @functools.cached_property
    def entry(self) -> wgsl.EntryPoint:
        """Raises CaseFailure."""
        with reading(self.shader):
            entry = compute_entry(wgsl.load(self.shader.wgsl), self.entry_name)
            _ = entry.workgroup_size, entry.resources, entry.writes, entry.features
            refuse_never_run({WGPU_FEATURES.get(name, name) for name in entry.module.features})
        return entry

    @functools.cached_property
    def is_readable(self) -> bool:
        try:
            return bool(self.entry)
        except (CaseFailure, UsageError):
            return False

    @functools.cached_property
    def variables(self) -> dict[str, wgsl.tree.Variable]:
        return {each.name: each for each in self.entry.resources}

    def binds_for_writing(self, variable: str) -> bool:
        """One that cannot be read may write anything."""
        declared = self.variables.get(variable) if self.is_readable else None
        return declared is None or declared.access != "read"

    def dispatched(
        self,
        number: int,
        groups: Grid | Indirect,
        bind: Mapping[str, str | Range],
        immediates: bytes,
        known: Mapping[str, Resource],
    ) -> Pass:
        """Raises CaseFailure."""
        try:
            for name in self.variables.keys() - bind.keys():
                raise UsageError(f"nothing is bound to `{name}`")
            own = {name: known[name] for name in map(name_of, bind.values())}
            with reading(self.shader):
                dispatch = Dispatch(groups, {}, entry=self.entry.name, bind=bind)
                built = checked_step(build_pass(self.shader, dispatch, own), known)
        except UsageError as error:
            raise CaseFailure("error", str(error)) from None
        assert isinstance(built, Pass)
        held = immediates.ljust(len(built.immediates), b"\0")[: len(built.immediates)]
        return replace(built, label=self.label, number=number, immediates=held)


def pipelines_named(recording: Recording, given: Iterable[str]) -> frozenset[str]:
    """A label stands for every pipeline that has it."""
    pipelines, found = recording.pipelines, set()

    def meant(name: str) -> list[str]:
        labels = spelt_among(name, (each.label or each.entry for each in pipelines.values()))
        by_label = [n for n, each in pipelines.items() if (each.label or each.entry) in labels]
        by_stem = [n for n in pipelines if spelt_among(name, [n.rpartition("_")[0]]) and name]
        return spelt_among(name, pipelines) or by_label or by_stem

    for text in given:
        for name in [text] if meant(text) else split_list([text]) or [text]:
            if not meant(name):
                raise unknown("pipeline", name, pipelines)
            found.update(meant(name))
    return frozenset(found)
