"""Runs a whole job on emulated subgroups, and compares its outputs with the reference."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from portbench.emulator.dispatch import Driver, run_pass
from portbench.emulator.faults import Fault, Stop, Unsupported
from portbench.emulator.lanes import DIRT
from portbench.emulator.statements import Steps
from portbench.emulator.values import Data
from portbench.model.job import SUBGROUP_REPORT, Copy, Job
from portbench.model.mismatch import mismatch
from portbench.model.reference import Piece
from portbench.model.resources import poison

MAX_FOOTPRINT = 2**26


class Emulator:
    """Holds one problem's inputs and reference."""

    def __init__(self, buffers: Mapping[str, Any], pieces: Iterable[Piece]) -> None:
        self._buffers = buffers
        self._parts: dict[tuple[str, str], Data] = {}
        for name, part, offset, values in pieces:
            if (name, part) not in self._parts:
                self._parts[name, part] = np.empty(buffers[name].padded_count, values.dtype)
            self._parts[name, part][offset : offset + values.size] = values

    def run(self, job: Job, driver: Driver) -> tuple[dict[str, Data], dict[str, int]]:
        """Returns each buffer's final words, and what looked suspicious. Raises Stop."""
        specs = {**self._buffers, **job.scratch}
        memory = {name: self._start(name, spec).view(np.uint32) for name, spec in specs.items()}
        memory[SUBGROUP_REPORT] = np.zeros(4, np.uint32)
        steps = Steps()
        suspicions: dict[str, int] = {}
        for step in job.steps:
            if isinstance(step, Copy):
                memory[step.target][: step.nbytes // 4] = memory[step.source][: step.nbytes // 4]
            else:
                suspicions |= run_pass(step.shader.wgsl, step, memory, driver, steps)
        return memory, suspicions

    def _start(self, name: str, spec: Any) -> Data:
        if spec.start == "data":
            return self._parts[name, "data"].copy()
        values = poison(spec.element, spec.padded_count)
        if spec.start == "zero":
            values[: spec.count] = 0
        return values

    def judge(self, job: Job, subgroup_size: int, permuted: bool = False) -> dict[str, Any]:
        try:
            for dirt in DIRT:
                memory, suspicions = self.run(job, Driver(subgroup_size, permuted, dirt))
                if difference := self._difference(memory):
                    hints = [
                        f"{job.shaders[0].locate(line)} {what}" for what, line in suspicions.items()
                    ]
                    return {"status": "wrong", "reason": ". ".join([difference, *hints])}
                if not suspicions:  # nothing undefined was read, so other dirt changes nothing
                    break
        except Unsupported as stop:
            reason = f"{_place(job, stop)}the emulator cannot run {stop}"
            return {"status": "skipped", "reason": reason, "unjudged": True}
        except Fault as fault:
            other = f" at {job.shaders[0].locate(fault.other_line)}" if fault.other_line else ""
            return {"status": "wrong", "reason": f"{_place(job, fault)}{fault}{other}"}
        return {}

    def _difference(self, memory: Mapping[str, Data]) -> str | None:
        for name, spec in self._buffers.items():
            if spec.checked:
                low = self._parts[name, "low"]
                actual = memory[name].view(spec.element)
                if found := mismatch(actual, low, self._parts.get((name, "high"), low)):
                    return found.describe(name, spec)
        return None


def _place(job: Job, stop: Stop) -> str:
    return f"{job.shaders[0].locate(stop.line)}: " if stop.line else ""
