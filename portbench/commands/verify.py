"""Checks correctness alone: at awkward sizes, on adapters, and on emulated subgroups."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator
from contextlib import closing

from portbench.commands.outputs import shaped
from portbench.commands.request import Request
from portbench.commands.run import open_runners
from portbench.devices.drivers import lavapipe
from portbench.devices.emulated import emulated_adapter
from portbench.errors import UnavailableError
from portbench.measure.emulation import Emulation, Judgement
from portbench.measure.emulation.standards import Freedom
from portbench.measure.rounds import Progress, no_progress
from portbench.measure.runner import Runner
from portbench.measure.verification.configurations import Configuration, plan_configurations
from portbench.measure.verification.coverage import Coverage
from portbench.measure.verification.judging import Judge
from portbench.measure.verification.reading import Reader
from portbench.measure.verification.verdicts import Scales
from portbench.model.adapter import EMULATOR, SUBGROUP_SIZES, Adapter
from portbench.model.fields import Array
from portbench.model.findings import kinds_named
from portbench.model.job import Job
from portbench.model.options import Options
from portbench.model.values import show_params
from portbench.plan.cases import Candidate, plan_candidate, until_one_runs
from portbench.plan.problem import Problem
from portbench.results.records import Case, Verdict
from portbench.results.row import Result

# Made-up problems are small, so one that takes longer than this is likely never to end.
_MADE_UP_SECONDS = 10.0

log = logging.getLogger(__name__)


class Verification:
    """Its results and notes can be read after an interrupted `run` too."""

    def __init__(
        self,
        request: Request,
        *,
        emulate_only: bool = False,
        linear_lanes: bool = False,
        allow: Iterable[str] = (),
    ) -> None:
        self._selection = request.selection.at_awkward_sizes()
        self._request, self._options, self._recorder = request, request.options, request.recorder
        if self._selection.kernel.made_up:
            self._options = dataclasses.replace(self._options, default_timeout=_MADE_UP_SECONDS)
        self._allowed = kinds_named(allow)
        self._emulate_only = emulate_only
        self._linear_lanes = linear_lanes or "lane-order" in self._allowed
        self._reader, self._coverage = Reader(), Coverage()
        self._no_lavapipe = False
        self._outputs: dict[str, dict[str, Array]] = {}  # of each variant's first emulated case
        self._endless: set[str] = set()  # the variants that the emulator could not see to an end
        self._free_outputs: set[str] = set()

    @property
    def results(self) -> list[Result]:
        return sorted(self._request.results(), key=lambda result: result.emulated)

    @property
    def notes(self) -> list[str]:
        """What was assumed, and what was not checked."""
        kernel = self._selection.kernel
        notes = [kernel.note] if kernel.made_up and kernel.note else []
        if not self._recorder.inherited:  # which lines an earlier run executed is not recorded
            notes += self._coverage.notes()
        notes += (
            f"Not compared between runs, since it follows the order of atomic updates: `{name}`"
            for name in sorted(self._free_outputs)
        )
        if why := self._reader.no_tint:
            notes.append(f"Tint did not run, so a browser may yet refuse this shader: {why}.")
        if self._no_lavapipe:
            notes.append("lavapipe is not installed, so no real driver ran at 4, 8 and 16 lanes.")
        return notes

    def run(self, progress: Progress = no_progress) -> None:
        # Made-up inputs can keep a loop going for ever. The emulator meets that before a GPU does.
        stages = [self._on_adapters, self._emulate]
        for stage in reversed(stages) if self._selection.kernel.made_up else stages:
            stage(progress)
        self._request.save_outputs(self._outputs)

    def _problems(self, adapter: Adapter) -> Iterator[Problem]:
        kernel = self._selection.kernel
        for sizes in self._selection.size_combinations(0):
            yield Problem(kernel, sizes, adapter.max_binding_bytes, self._options.seed)

    def _scales(self, job: Job | None) -> Scales:
        return Scales(job, self._allowed, self._selection.kernel.made_up)

    # On emulated subgroups

    def _emulate(self, progress: Progress) -> None:
        adapters = {size: emulated_adapter(size) for size in SUBGROUP_SIZES}
        for adapter in adapters.values():
            self._recorder.enter_adapter(adapter)
        for problem in self._problems(adapters[min(adapters)]):
            planned = [
                *plan_configurations(self._selection, problem, adapters, self._options.quick)
            ]
            self._reader.prepare(each.job for each in planned if each.job)
            judge = Judge(problem, self._linear_lanes, self._options.case_timeout)
            for done, configuration in enumerate(planned):
                progress(f"{show_params(problem.sizes)} on emulated subgroups", done / len(planned))
                for verdict in self._emulated_verdicts(configuration, judge):
                    self._recorder.add(verdict)

    def _emulated_verdicts(self, planned: Configuration, judge: Judge) -> Iterator[Verdict]:
        candidates, job = planned.candidates, planned.job
        cases = {size: self._recorder.enter(each.case) for size, each in candidates.items()}
        if not (waiting := [size for size, case in cases.items() if case.verdict is None]):
            return
        scales = self._scales(job)
        read = list(self._reader.findings(job, judge.problem.buffers)) if job else []
        sizes = tuple(size for size, candidate in candidates.items() if candidate.job)
        if job and sizes:
            judgement = judge.of(job, sizes)
            scales = dataclasses.replace(scales, by_size=list(judgement.sizes.values()))
            self._take_note(judgement, judge.problem, candidates[sizes[0]].case.variant)
        for size in waiting:
            candidate = candidates[size]
            if candidate.job:
                is_idle = candidate.case.reference == "baseline" and not judgement.wrote
                yield scales.of_emulation(candidate, read, judgement.sizes[size], is_idle)
            elif planned.is_promised_at(size):
                yield scales.of_failure(candidate, read)
            else:
                yield candidate.verdict

    def _take_note(self, judgement: Judgement, problem: Problem, variant: str) -> None:
        kinds = {finding.kind for each in judgement.sizes.values() for finding in each.findings}
        if "no-progress" in kinds or (judgement.executed and not judgement.outputs):
            self._endless.add(variant)
        if judgement.outputs:
            self._coverage.add(judgement.executable, judgement.executed)
            self._outputs.setdefault(variant, shaped(problem, judgement.outputs))
        if problem.survey.reference == "baseline":
            self._free_outputs |= {
                x for x, how in judgement.freedoms.items() if how == Freedom.VALUES
            }

    # On adapters

    def _on_adapters(self, progress: Progress) -> None:
        if self._emulate_only:
            return
        options, used = self._options, []
        try:
            used = self._on_each(options, progress)
        except UnavailableError as error:
            if options.adapters:
                raise
            log.warning("%s. Going on without it", error)
        if options.adapters or options.subgroup_size:
            return
        done = {adapter.subgroups.size for adapter in used if lavapipe.drives(adapter)}
        names = [f"software:{size}" for size in lavapipe.SUBGROUP_SIZES if size not in done]
        try:
            self._on_each(dataclasses.replace(options, adapters=names, download=False), progress)
        except UnavailableError:
            self._no_lavapipe = True

    def _on_each(self, options: Options, progress: Progress) -> list[Adapter]:
        used = []
        with closing(open_runners(self._selection, options, self._recorder)) as opened:
            for runner, _ in opened:
                used.append(runner.adapter)
                for problem in self._problems(runner.adapter):
                    self._on_one(runner, problem, progress)
        return used

    def _on_one(self, runner: Runner, problem: Problem, progress: Progress) -> None:
        candidates = list(self._candidates(problem, runner.adapter))
        jobs = [candidate.job for candidate in candidates if candidate.job]
        runner.precompile(jobs, self._options.case_timeout)
        for done, candidate in enumerate(candidates):
            text = f"{show_params(problem.sizes)} on {runner.adapter.name}"
            progress(text, done / len(candidates))
            if self._recorder.enter(candidate.case).verdict is None:
                self._recorder.add(self._adapter_verdict(runner, problem, candidate))

    def _candidates(self, problem: Problem, adapter: Adapter) -> Iterator[Candidate]:
        selection = self._selection
        for variant in selection.variants:
            for checks in self._options.checks:
                if self._options.quick:
                    yield from until_one_runs(
                        selection, problem, variant, adapter, checks, "verify"
                    )
                    continue
                for tuning in selection.configurations(variant):
                    yield plan_candidate(problem, variant, tuning, adapter, checks, "verify")

    def _adapter_verdict(self, runner: Runner, problem: Problem, candidate: Candidate) -> Verdict:
        scales = self._scales(job := candidate.job)
        if job is None:
            return scales.of_unplanned(candidate)
        case = candidate.case
        if problem.kernel.made_up and self._endless & {case.variant, case.baseline}:
            reason = "made-up inputs could hang a real driver: a run did not end in the emulator"
            return Verdict(case.id, "skipped", reason)
        emulated = self._emulated(case) if problem.kernel.made_up else []
        outcome = runner.verify(problem, job, self._options.case_timeout)
        if outcome.status == "wrong" and case.reference == "baseline":
            for name in self._free_in_order(problem, job):
                if f"`{name}`" in (outcome.reason or ""):
                    reason = f"it ran, but `{name}` follows the order of atomic updates"
                    return Verdict(case.id, "skipped", f"{reason}, so only the emulator judges it")
        return scales.of_adapter(candidate, outcome, emulated)

    def _free_in_order(self, problem: Problem, job: Job) -> list[str]:
        """A driver may repeat such an output a few times by chance, and then give another."""
        judgement = Emulation(problem).judge(
            job, [max(job.min_lanes, 32)], linear_lanes=True, timeout=self._options.case_timeout
        )
        return [name for name, how in judgement.freedoms.items() if how != Freedom.NONE]

    def _emulated(self, case: Case) -> list[Verdict]:
        return [
            each.verdict
            for each in self._recorder.measurements
            if each.adapter.backend == EMULATOR
            and each.verdict
            and (each.case.variant, each.case.sizes) == (case.variant, case.sizes)
            and each.case.tuning == case.tuning
        ]
