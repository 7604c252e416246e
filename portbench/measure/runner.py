"""One adapter with its device, which is started and loaded again whenever it dies."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from portbench.devices.discovery import Target
from portbench.devices.drivers import dxc, subgroup_switch
from portbench.devices.interface import Device
from portbench.errors import CaseFailure, Skip
from portbench.measure import probe
from portbench.measure.baseline import Baseline
from portbench.measure.blame import explain_wrong
from portbench.measure.checker import check_the_checker
from portbench.measure.clock import Clock
from portbench.measure.other_draws import OtherDraws
from portbench.measure.outcome import Outcome
from portbench.measure.read_backs import baseline_for
from portbench.measure.replay import replay
from portbench.measure.trial import LoadedProblem
from portbench.measure.warmer import ClockHistory
from portbench.measure.workspace import (
    KEPT_PIPELINES,
    KEPT_PIPELINES_IN_SOFTWARE,
    Workspace,
    pipeline_of,
)
from portbench.model.adapter import FXC, Adapter, Subgroups
from portbench.model.fields import Array
from portbench.model.job import Job
from portbench.model.reference import Piece
from portbench.model.stored_job import StoredJob
from portbench.plan.problem import Problem

_COMPILE_BATCH = 24

log = logging.getLogger(__name__)


class OutOfTime(Exception):
    """The runner's deadline has come. The case in flight is not to blame."""


class Runner:
    """`timeout` bounds one call of a job. Starting the device and loading it do not count."""

    _workspace: Workspace
    _clock: Clock

    def __init__(self, target: Target, started: Device | None = None) -> None:
        self._target = target
        self.adapter = target.adapter
        self.deadline = math.inf  # on the monotonic clock
        # Software drivers compile at the first dispatch, and GL has one context for all threads.
        compiles_ahead = not target.adapter.software and target.adapter.backend != "gl"
        self.compile_batch = _COMPILE_BATCH if compiles_ahead else 1
        self.kept_pipelines = (
            KEPT_PIPELINES_IN_SOFTWARE if self.adapter.software else KEPT_PIPELINES
        )
        self._device = started
        self._history = ClockHistory()
        self._loaded: LoadedProblem | None = None
        self._unloadable: tuple[Problem, CaseFailure] | None = None  # not tried again for each case
        self._baselines: dict[Problem, Baseline] = {}
        self._other_draws: dict[Problem, OtherDraws] = {}
        self._probed_sizes: dict[int, int | None] = {}

    def __enter__(self) -> Self:
        try:
            self.adapter = self._at_asked_size(self._inspect())
        except BaseException:
            self.stop()
            raise
        self._probed_sizes = {each.workgroup: each.size for each in self.adapter.subgroups.probes}
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._device:
            self._device.close()

    def _inspect(self) -> Adapter:
        try:
            adapter = self._start()
        except CaseFailure as failure:
            return replace(self._target.adapter, error=" ".join(str(failure).split()))
        try:
            subgroups = probe.probe_subgroups(self._workspace, adapter)
        except CaseFailure as failure:
            subgroups = Subgroups("broken", f"the probe failed: {failure}")
        if adapter.compiler == FXC:
            subgroups = Subgroups("unsupported", dxc.NEEDED)
        asked = self._target.adapter.asked_subgroup_size
        return replace(adapter, subgroups=subgroups, asked_subgroup_size=asked)

    def _at_asked_size(self, adapter: Adapter) -> Adapter:
        """A switch that moves only some pipelines would give rivals different sizes, so it goes."""
        asked = adapter.asked_subgroup_size
        if asked is None or subgroup_switch.is_honoured(adapter, asked):
            return adapter
        why = subgroup_switch.shortfall(adapter)
        if plain := self._target.unswitched:
            self.stop()
            self._target, why = plain, f"{why}; going on without it"
            adapter = self._inspect()
        log.warning("%s did not honour --subgroup-size %d: %s", adapter.label, asked, why)
        return adapter

    def _start(self) -> Adapter:
        if self._device is None or not self._device.alive:
            self._device = self._target.start()
        self._loaded = None
        try:
            adapter = self._device.open()
            self._workspace = Workspace(self._device, self.kept_pipelines)
            check_the_checker(self._workspace)
            self._clock = Clock(self._workspace, adapter, self._history)
        except CaseFailure:
            self.stop()
            raise
        clock = self._clock
        return replace(
            adapter,
            timer=clock.timer,
            timer_note=clock.fallback_reason,
            timestamp_step_ns=clock.step_ns,
        )

    def load(self, problem: Problem) -> LoadedProblem:
        """Raises CaseFailure."""
        if self._unloadable and self._unloadable[0] is problem:
            raise self._unloadable[1]
        if not (self._device and self._device.alive):
            self._start()
        if self._loaded is None or self._loaded.problem is not problem:
            self.unload()
            try:
                pieces = self._while_in_time(problem.pieces())
                self._loaded = LoadedProblem(self._workspace, self.adapter, problem, pieces)
            except Skip as skip:
                self._unloadable = problem, skip
                raise
        return self._loaded

    def unload(self) -> None:
        loaded, self._loaded = self._loaded, None
        if loaded:
            with contextlib.suppress(CaseFailure):
                loaded.resources.destroy()

    def forget_problems(self) -> None:
        self.unload()
        self._unloadable = None
        self._baselines.clear()
        self._other_draws.clear()

    def _while_in_time(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            self._seconds_left()
            yield piece

    def _seconds_left(self) -> float:
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutOfTime
        return left

    def _within(self, timeout: float) -> contextlib.AbstractContextManager[None]:
        return self._workspace.device.time_limit(min(timeout, self._seconds_left()))

    def precompile(self, jobs: Sequence[Job], timeout: float) -> None:
        """Only saves time. If it kills the device, the trials find out which job does that."""
        if self.compile_batch > 1 and self._device and self._device.alive:
            pipelines = [pipeline_of(step, job.checks) for job in jobs for step in job.passes]
            with contextlib.suppress(CaseFailure), self._within(timeout):
                self._workspace.compile(list(dict.fromkeys(pipelines))[: self.kept_pipelines])

    def outputs(self, problem: Problem, job: Job, timeout: float) -> dict[str, Array]:
        """What one run leaves, right or wrong. Raises CaseFailure."""
        loaded = self.load(problem)
        with self._within(timeout):
            return loaded.outputs(job)

    def replay(self, stored: StoredJob, timeout: float) -> dict[str, Array]:
        """What one run leaves in the resources that it writes. Raises CaseFailure."""
        if not (self._device and self._device.alive):
            self._start()
        with self._within(timeout):
            return replay(stored, self._workspace, self.adapter, stored.job.writes)

    def verify(self, problem: Problem, job: Job, timeout: float) -> Outcome:
        return self._attempt(problem, job, timeout, lambda loaded: loaded.verify(job), timed=False)

    def trial(
        self,
        problem: Problem,
        job: Job,
        timeout: float,
        sample_seconds: float,
        longest_run: float | None = None,
    ) -> Outcome:
        def work(loaded: LoadedProblem) -> Outcome:
            return loaded.trial(job, self._clock, sample_seconds, longest_run)

        if (outcome := self._on_every_draw(problem, job, timeout)).status != "ok":
            return outcome
        return self._attempt(problem, job, timeout, work)

    def _on_every_draw(self, problem: Problem, job: Job, timeout: float) -> Outcome:
        def verify(drawn: Problem, its_job: Job) -> Outcome:
            if drawn is not problem:
                self._baseline_of(drawn).is_vetted = True
            return self._attempt(drawn, its_job, timeout, lambda loaded: loaded.verify(its_job))

        if not problem.kernel.draws:
            return Outcome()
        if problem not in self._other_draws:
            reference = self._baseline_of(problem).job
            self._other_draws[problem] = OtherDraws(problem, self.adapter, reference)
        others = self._other_draws[problem]
        if not others.is_due(job):
            return Outcome()
        if (outcome := verify(problem, job)).status != "ok":
            return outcome
        return others.outcome(job, verify, self._baseline_of)

    def measure(
        self, problem: Problem, job: Job, timeout: float, iterations: int, samples: int
    ) -> Outcome:
        def work(loaded: LoadedProblem) -> Outcome:
            return loaded.measure(job, self._clock, iterations, samples)

        return self._attempt(problem, job, timeout, work)

    def _attempt(
        self,
        problem: Problem,
        job: Job,
        timeout: float,
        work: Callable[[LoadedProblem], Outcome],
        timed: bool = True,
    ) -> Outcome:
        try:
            loaded = self.load(problem)
            if not self._has_reference(loaded, job):
                self._take_reference(loaded, job, timeout, timed)
            with self._within(timeout):
                outcome = work(loaded)
                if job.fixed_lanes:
                    outcome.subgroup_size = outcome.subgroup_size or min(job.fixed_lanes)
                elif job.min_lanes and outcome.subgroup_size is None:
                    outcome.probed_size = self._probed_size(job)
            outcome.worker = self._workspace.device.id
            if outcome.status == "wrong":
                self._confirm_reference(loaded, job, outcome, timeout, timed)
                with self._within(timeout):
                    explain_wrong(outcome, job, loaded, self.adapter)
            elif outcome.status == "ok" and not loaded.checker.has_reference:
                outcome.status = "skipped"
                outcome.reason = (
                    f"it ran, but was not compared: {self._baseline_of(problem).failure}"
                )
        except CaseFailure as failure:
            self._seconds_left()
            return Outcome.of(failure)
        return outcome

    def _baseline_of(self, problem: Problem) -> Baseline:
        if problem not in self._baselines:
            self._baselines[problem] = baseline_for(problem, self.adapter)
        return self._baselines[problem]

    def _has_reference(self, loaded: LoadedProblem, job: Job) -> bool:
        baseline = self._baselines.get(loaded.problem)
        return baseline.covers(job, loaded.checker) if baseline else loaded.checker.has_reference

    def _take_reference(self, loaded: LoadedProblem, job: Job, timeout: float, timed: bool) -> None:
        problem = loaded.problem

        def run(model: Job) -> dict[str, Array]:
            try:
                return self.outputs(problem, model, timeout)
            finally:
                self._seconds_left()  # the deadline is not the baseline's fault

        baseline = self._baseline_of(problem)
        loaded.checker.set_bounds(baseline.bounds_for(job, run, timed), baseline.excuses)

    def _confirm_reference(
        self, loaded: LoadedProblem, job: Job, wrong: Outcome, timeout: float, timed: bool
    ) -> None:
        def verify(model: Job) -> Outcome:
            with self._within(timeout):
                return loaded.verify(model)

        baseline = self._baselines.get(loaded.problem)
        if baseline and (timed or baseline.confirms_untimed):
            baseline.confirm(job, wrong, verify)

    def _probed_size(self, job: Job) -> int | None:
        workgroups = {math.prod(step.workgroup) for step in job.passes}
        for workgroup in workgroups - self._probed_sizes.keys():
            self._probed_sizes[workgroup] = probe.size_at(self._workspace, workgroup)
        return min(filter(None, map(self._probed_sizes.get, workgroups)), default=None)
