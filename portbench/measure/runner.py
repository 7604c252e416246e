"""One adapter with its worker, which is started and loaded again whenever it dies."""

import contextlib
import logging
import math
import time
from typing import Self

import msgspec

from portbench.devices.discovery import Machine, Target
from portbench.devices.drivers import dxc, subgroup_switch
from portbench.devices.wgpu import protocol
from portbench.devices.wgpu.protocol import Outcome
from portbench.devices.wgpu.worker import Refused, Worker
from portbench.measure.compile_errors import explain
from portbench.measure.size_report import with_size_report
from portbench.model.adapter import FXC, SUBGROUP_SIZES, Adapter, Subgroups
from portbench.model.job import Job
from portbench.model.options import Options
from portbench.plan.problem import Problem

_COMPILE_BATCH = 24
_MOST_PRECOMPILED = 128  # fewer than a worker keeps

log = logging.getLogger(__name__)


class OutOfTime(Exception):
    """The runner's deadline has come. The case in flight is not to blame."""


class Runner:
    def __init__(self, target: Target, started: Worker | None = None) -> None:
        self._target = target
        self.adapter = target.adapter
        self.deadline = math.inf  # on the monotonic clock
        # Software drivers compile at the first dispatch, and GL has one context for all threads.
        compiles_ahead = not target.adapter.software and target.adapter.backend != "gl"
        self.compile_batch = _COMPILE_BATCH if compiles_ahead else 1
        self._worker = started
        self._loaded: Problem | None = None
        self._unloadable: tuple[Problem, Refused] | None = None

    def __enter__(self) -> Self:
        try:
            self.adapter = self._inspect()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._worker:
            self._worker.close()

    def _inspect(self) -> Adapter:
        try:
            worker, adapter = self._start()
        except Refused as refusal:
            return msgspec.structs.replace(self.adapter, error=" ".join(str(refusal).split()))
        try:
            subgroups = worker.ask(protocol.ProbeSubgroups(), Subgroups)
        except Refused as refusal:
            subgroups = Subgroups("broken", f"the probe failed: {refusal}")
        if adapter.compiler == FXC:
            subgroups = Subgroups("unsupported", dxc.NEEDED)
        asked = self.adapter.asked_subgroup_size
        adapter = msgspec.structs.replace(adapter, subgroups=subgroups, asked_subgroup_size=asked)
        if shortfall := subgroup_switch.shortfall(adapter):
            log.warning("%s did not honour --subgroup-size %d: %s", adapter.label, asked, shortfall)
        return adapter

    def _start(self) -> tuple[Worker, Adapter]:
        listed, driver = self._target.adapter, self._target.driver
        if self._worker is None or not self._worker.alive:
            self._worker = Worker(driver)
        self._loaded = None
        try:
            request = protocol.Open(listed.backend, listed.ordinal, listed.limits, driver.dxc)
            return self._worker, self._worker.ask(request, Adapter)
        except Refused:
            self.stop()
            raise

    def load(self, problem: Problem) -> Worker:
        """Raises Refused. A problem that failed to load is not tried again for each rival."""
        if self._unloadable and self._unloadable[0] is problem:
            raise self._unloadable[1]
        worker = self._worker if self._worker and self._worker.alive else self._start()[0]
        if self._loaded is not problem:
            self._loaded = None
            try:
                worker.ask(protocol.Allocate(problem.buffers), None)
                for piece in problem.pieces():
                    self._seconds_left()
                    worker.upload(piece)
                worker.ask(protocol.Seal(), None)
            except Refused as refusal:
                if refusal.status == "skipped":
                    self._unloadable = problem, refusal
                raise
            self._loaded = problem
        return worker

    def unload(self) -> None:
        self._loaded = None
        if self._worker and self._worker.alive:
            with contextlib.suppress(Refused):
                self._worker.ask(protocol.Allocate({}), None)

    def precompile(self, jobs: list[Job], timeout: float) -> None:
        """Only saves time. If it kills the worker, the trials find out which job does that."""
        if self.compile_batch > 1 and self._worker and self._worker.alive:
            with contextlib.suppress(Refused):
                self._worker.ask(
                    protocol.Precompile(jobs[:_MOST_PRECOMPILED]),
                    None,
                    min(timeout, self._seconds_left()),
                )

    def _seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return left

    def run(
        self, problem: Problem, request: protocol.Trial | protocol.Measure, timeout: float
    ) -> Outcome:
        outcome, job = self._run(problem, request, timeout), request.job
        # A shader that does not report its size may have had fewer lanes than it says it needs.
        is_demanding = job.min_lanes > min(SUBGROUP_SIZES)
        if outcome.status == "wrong" and is_demanding and outcome.subgroup_size is None:
            reporting = protocol.Trial(with_size_report(job), None)
            size = self._run(problem, reporting, timeout).subgroup_size
            if size and size < job.min_lanes:
                reason = f"needs {job.min_lanes} lanes; the driver compiled this shader for {size}"
                return Outcome(status="skipped", reason=reason)
        return outcome

    def _run(
        self, problem: Problem, request: protocol.Trial | protocol.Measure, timeout: float
    ) -> Outcome:
        try:
            worker = self.load(problem)
            outcome: Outcome = worker.ask(request, Outcome, min(timeout, self._seconds_left()))
        except Refused as refusal:
            self._seconds_left()
            reason = (
                explain(str(refusal), request.job) if refusal.status == "error" else str(refusal)
            )
            return Outcome(status=refusal.status, reason=reason, unjudged=refusal.unjudged)
        outcome.worker = worker.id
        if outcome.status == "wrong" and self.adapter.software and "Mesa 22" in self.adapter.driver:
            outcome.reason = f"{outcome.reason}. Mesa 22 ends loops after 65,535 iterations in all"
        return outcome


def inspect_adapters(options: Options) -> list[tuple[int | None, Adapter]]:
    """Opens and probes each adapter. Each comes with its index, if `--adapter` knows it by one."""
    machine = Machine(options)
    found = []
    for target in machine.named(options.adapters or ["all"]):
        with Runner(machine.at_asked_size(target)) as runner:
            listed = target in machine.targets
            found.append((machine.targets.index(target) if listed else None, runner.adapter))
    return found
