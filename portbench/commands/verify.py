"""Checks correctness alone: at awkward sizes, on adapters, and on emulated subgroups."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

import msgspec

from portbench.commands.request import Request
from portbench.commands.run import open_runners
from portbench.emulator.judge import MAX_FOOTPRINT, Emulator
from portbench.errors import UnavailableError
from portbench.measure.outcome import Outcome
from portbench.measure.rounds import Progress, no_progress
from portbench.measure.runner import Runner
from portbench.model.adapter import (
    EMULATOR,
    SUBGROUP_SIZES,
    WEBGPU_DEFAULT_LIMITS,
    Adapter,
    Subgroups,
)
from portbench.model.job import Job
from portbench.model.options import Options
from portbench.model.values import show_params
from portbench.plan.cases import Candidate, plan_candidate, until_one_runs
from portbench.plan.problem import Problem
from portbench.plan.selection import Selection
from portbench.results.recorder import Recorder

log = logging.getLogger(__name__)


def emulated_adapter(subgroup_size: int) -> Adapter:
    return Adapter(
        name=f"emulated, {subgroup_size} lanes",
        vendor="portbench",
        backend=EMULATOR,
        driver="",
        type="cpu",
        software=True,
        limits=WEBGPU_DEFAULT_LIMITS
        | {f"max-compute-workgroup-size-{axis}": 1024 for axis in "xy"}
        | {
            "max-compute-invocations-per-workgroup": 1024,
            "max-compute-workgroup-storage-size": 2**16,
            "max-storage-buffer-binding-size": MAX_FOOTPRINT,
            "max-buffer-size": MAX_FOOTPRINT,
        },
        f16=True,  # so that the emulator gets to name the line that it cannot run
        f64=True,
        subgroups=Subgroups("ok", size=subgroup_size),
    )


def verify_request(
    request: Request,
    progress: Progress = no_progress,
    *,
    emulate_only: bool = False,
    linear_lanes: bool = False,
) -> None:
    selection = request.selection.at_awkward_sizes()
    options, recorder = request.options, request.recorder
    if not emulate_only:
        try:
            with closing(open_runners(selection, options, recorder)) as opened:
                for runner, _ in opened:
                    _verify_on(runner, selection, options, recorder, progress)
        except UnavailableError as error:
            if options.adapters:
                raise
            log.warning("%s. Going on with the emulator alone", error)
    _emulate(selection, options, recorder, progress, linear_lanes)
    request.save_outputs()


def _problems(selection: Selection, adapter: Adapter, options: Options) -> Iterator[Problem]:
    for sizes in selection.size_combinations(0):
        yield Problem(selection.kernel, sizes, adapter.max_binding_bytes, options.seed)


def _candidates(
    selection: Selection, problem: Problem, adapter: Adapter, options: Options
) -> Iterator[Candidate]:
    """With `quick`, each variant stops at its first configuration that can run."""
    for variant in selection.variants:
        for checks in options.checks:
            if options.quick:
                yield from until_one_runs(selection, problem, variant, adapter, checks, "verify")
                continue
            for tuning in selection.configurations(variant):
                yield plan_candidate(problem, variant, tuning, adapter, checks, "verify")


def _record(candidate: Candidate, recorder: Recorder, check: Callable[[Job], Outcome]) -> None:
    if recorder.enter(candidate.case).verdict is None:
        job = candidate.job
        recorder.add(check(job).verdict(candidate.case.id) if job else candidate.verdict)


def _verify_on(
    runner: Runner, selection: Selection, options: Options, recorder: Recorder, progress: Progress
) -> None:
    def trial(problem: Problem, job: Job) -> Outcome:
        return runner.verify(problem, job, timeout)

    timeout = options.case_timeout
    for problem in _problems(selection, runner.adapter, options):
        candidates = list(_candidates(selection, problem, runner.adapter, options))
        runner.precompile([candidate.job for candidate in candidates if candidate.job], timeout)
        for done, candidate in enumerate(candidates):
            progress(
                f"{show_params(problem.sizes)} on {runner.adapter.name}", done / len(candidates)
            )
            _record(candidate, recorder, functools.partial(trial, problem))


def _emulate(
    selection: Selection,
    options: Options,
    recorder: Recorder,
    progress: Progress,
    linear_lanes: bool,
) -> None:
    adapters = [emulated_adapter(size) for size in SUBGROUP_SIZES]
    for adapter in adapters:
        recorder.enter_adapter(adapter)
    options = dataclasses.replace(options, checks=("all",))
    for problem in _problems(selection, adapters[0], options):
        judge = _Judge(problem, linear_lanes)
        planned: Sequence[tuple[Candidate, int]] = sorted(
            (
                (candidate, size)
                for adapter, size in zip(adapters, SUBGROUP_SIZES, strict=True)
                for candidate in _candidates(selection, problem, adapter, options)
            ),
            key=lambda pair: _order(selection, pair[0]),  # so that each shader is parsed once
        )
        for done, (candidate, size) in enumerate(planned):
            progress(f"{show_params(problem.sizes)} on emulated subgroups", done / len(planned))
            _record(candidate, recorder, functools.partial(judge.outcome, size))


def _order(selection: Selection, candidate: Candidate) -> tuple[int, list[int]]:
    names = [variant.name for variant in selection.variants]
    return names.index(candidate.case.variant), list(candidate.case.tuning.values())


class _Judge:
    def __init__(self, problem: Problem, linear_lanes: bool) -> None:
        self._problem, self._linear_lanes = problem, linear_lanes
        self._at_every_size: tuple[Job, Outcome] | None = None

    @functools.cached_property
    def _emulator(self) -> Emulator:
        return Emulator(self._problem.buffers, self._problem.pieces())

    def outcome(self, size: int, job: Job) -> Outcome:
        if self._problem.footprint > MAX_FOOTPRINT:
            return Outcome(
                status="skipped",
                reason=f"the emulator holds {MAX_FOOTPRINT:,} bytes",
                unjudged=True,
            )
        if self._at_every_size and self._at_every_size[0] == job:
            return self._at_every_size[1]
        outcome = Outcome(**self._emulator.judge(job, size))
        # Without subgroups a shader cannot tell their size. An endless one is not tried six times.
        if not job.min_lanes or outcome.unjudged:
            self._at_every_size = job, outcome
        elif outcome.status == "ok" and not self._linear_lanes:
            outcome = Outcome(**self._emulator.judge(job, size, permuted=True))
            if outcome.status == "wrong":
                reason = f"right only while lanes follow local_invocation_index: {outcome.reason}"
                return msgspec.structs.replace(outcome, reason=reason, assumes_linear_lanes=True)
        return outcome
