"""Emulates one problem's jobs. Where nothing else is the reference, the baseline is."""

import functools

from portbench.devices.emulated import emulated_adapter
from portbench.measure.emulation import Emulation, Judgement
from portbench.model.adapter import SUBGROUP_SIZES
from portbench.model.job import Job
from portbench.plan.cases import baseline_candidate
from portbench.plan.problem import Problem


class Judge:
    def __init__(self, problem: Problem, linear_lanes: bool, timeout: float) -> None:
        self.problem, self._linear_lanes, self._timeout = problem, linear_lanes, timeout

    @functools.cached_property
    def _emulation(self) -> Emulation:
        return Emulation(self.problem)

    @functools.cached_property
    def _baseline(self) -> tuple[Job, Judgement] | None:
        if self.problem.survey.reference != "baseline":
            return None
        for size in reversed(SUBGROUP_SIZES):
            if job := baseline_candidate(self.problem, emulated_adapter(size)).job:
                return job, self._judged(job, tuple(filter(job.suits, SUBGROUP_SIZES)), None)
        return None

    def of(self, job: Job, sizes: tuple[int, ...]) -> Judgement:
        if self._baseline is None:
            return self._judged(job, sizes, None)
        baseline, judgement = self._baseline
        return judgement if job == baseline else self._judged(job, sizes, judgement)

    def _judged(self, job: Job, sizes: tuple[int, ...], baseline: Judgement | None) -> Judgement:
        return self._emulation.judge(
            job,
            sizes,
            linear_lanes=self._linear_lanes,
            timeout=self._timeout,
            tolerance=self.problem.kernel.tolerance,
            baseline=baseline,
        )
