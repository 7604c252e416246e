"""What shows without running a job: the rules that read its text, and what compilers refuse."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from portbench import wgsl
from portbench.devices import front_ends
from portbench.devices.front_ends import Refusal
from portbench.model import device_shares
from portbench.model.job import Job, Shader
from portbench.model.resources import Resource
from portbench.plan.needs import binding_needs, pass_needs
from portbench.verify.notes import Notes
from portbench.verify.rule import Fault, Reading
from portbench.verify.rules import all_rules
from portbench.verify.rules.invalid_shader import InvalidShader
from portbench.verify.rules.missing_feature import MissingFeature
from portbench.verify.rules.native_only import NativeOnly

TINT, NAGA = "Tint", "naga"


class Reader:
    """Asks each compiler about each shader once."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._refusals: dict[Shader, dict[str, list[Refusal]]] = {}
        self._pending: list[tuple[list[Shader], front_ends.Pending]] = []

    @property
    def shaders(self) -> list[Shader]:
        return list(self._refusals)

    def prepare(self, jobs: Iterable[Job]) -> None:
        """Lets the compilers work while the emulator does."""
        shaders = dict.fromkeys(shader for job in jobs for shader in job.shaders)
        if new := [each for each in shaders if each not in self._refusals]:
            self._refusals |= {each: {} for each in new}
            self._pending.append((new, front_ends.ask([each.wgsl for each in new])))

    def close(self) -> None:
        while self._pending:
            self._pending.pop()[1].close()

    def _collect(self) -> None:
        for shaders, pending in self._pending:
            for compiler, answer in ((TINT, pending.tint), (NAGA, pending.naga)):
                try:
                    for shader, refusals in zip(shaders, answer(), strict=True):
                        self._refusals[shader][compiler] = refusals
                except front_ends.Unavailable as why:
                    self._notes.lacks_a_compiler = True
                    risk = "so a browser may yet refuse this shader"
                    self._notes.add(
                        f"{compiler} did not run, {risk}: {why}.", f"{compiler} did not run."
                    )
            unread = pending.unread_by_naga() if NAGA in self._refusals[shaders[0]] else {}
            for index, (line, cause) in unread.items():
                self._notes.add(f"naga stopped at {shaders[index].locate(line or 1)}: {cause}")
        self.close()

    def faults(self, job: Job, buffers: Mapping[str, Resource]) -> Iterator[Fault]:
        self.prepare([job])
        self._collect()
        resources, seen = {**buffers, **job.scratch}, set()
        for number, step in enumerate(job.passes):
            # A recording repeats its dispatches, and no rule reads more of one than its needs.
            needs = [pass_needs(step), *(binding_needs(x, resources) for x in step.bindings)]
            key = step.shader, step.entry, repr(needs)
            if not job.is_chosen(step) or (step.label and key in seen):
                continue
            seen.add(key)
            entry = wgsl.load(step.shader.wgsl).entry(step.entry)
            reading = Reading(step, entry, resources)
            found: list[Fault] = []
            for rule in all_rules():
                with contextlib.suppress(wgsl.ShaderError):  # which the emulator reports
                    found += rule.read(reading)
            found += self._refused(reading, any(isinstance(x, NativeOnly) for x in found))
            yield from (replace(each, step=number) for each in found)
            if "f16" in entry.features:
                self._notes.add(f"It needs f16, and {device_shares.of_f16()}.")

    def _refused(self, reading: Reading, is_native_only: bool) -> Iterator[Fault]:
        """Tint would stop at the first of wgpu's extensions, so it has no say in those shaders."""
        refusals = self._refusals[reading.step.shader]
        by_tint = None if is_native_only else refusals.get(TINT)
        if any(name.startswith(("wgpu_", "chromium_")) for name in reading.entry.module.directives):
            return  # which of those a compiler knows goes by its version, and none is emulated
        compiler = TINT if by_tint else NAGA
        for (line, cause), notes in by_tint or refusals.get(NAGA) or []:
            place = reading.place(line or 1)
            if by_tint == [] or (by_tint is None and MissingFeature.is_likely_in(reading)):
                yield MissingFeature(cause, place=place)
            else:
                remarks = tuple((reading.place(note.line or 1), note.text) for note in notes)
                yield InvalidShader(cause, compiler, remarks, place=place)
