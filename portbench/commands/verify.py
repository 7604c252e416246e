"""Checks correctness alone: at awkward sizes, on emulated subgroups, and on adapters."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from portbench.commands.outputs import EmulatedOutputs, emulated_outputs
from portbench.commands.request import Request
from portbench.commands.verify_adapters import Adapters
from portbench.devices.emulated import emulated_adapter
from portbench.measure.outcome import Outcome
from portbench.measure.rounds import Progress, no_progress, part_of
from portbench.measure.runner import Runner
from portbench.model.adapter import SUBGROUP_SIZES, WGPU, Adapter, digest
from portbench.model.chain import Chain
from portbench.model.job import Job, Shader
from portbench.model.values import FrozenParams, frozen, show_params
from portbench.model.version import VERSION
from portbench.plan.cases import Candidate, plan_candidate, refuse_misshapen, until_one_runs
from portbench.plan.problem import Problem
from portbench.results.records import Case, Measurement, Verdict
from portbench.results.row import Result
from portbench.verify.configurations import PlannedConfiguration, job_on, plan_configurations
from portbench.verify.coverage import lines_worth_running, never_ran
from portbench.verify.examination import Examined, Examiner
from portbench.verify.gathering import Effort
from portbench.verify.notes import Notes
from portbench.verify.reading import Reader
from portbench.verify.recorded.examiner import ChainExaminer
from portbench.verify.rules.missing_feature import MissingFeature
from portbench.verify.verdicts import Verdicts
from portbench.verify.waivers import comments_in, kinds_and_rules

# Made-up problems are small, so one that takes longer than this is likely never to end.
_MADE_UP_SECONDS = 10.0


@dataclasses.dataclass
class _Lessons:
    """What the emulator found out about one configuration, for the adapters that follow."""

    job: Job | None = None
    verdicts: list[Verdict] = dataclasses.field(default_factory=list)
    may_hang: bool = False
    order_dependent: set[str] = dataclasses.field(default_factory=set)  # outputs
    draw: int = 0  # the first on which it writes

    def take(self, examined: Examined) -> None:
        self.may_hang = examined.may_hang
        self.order_dependent = {
            x for each in examined.ordinary for x in each.emulated.order_effects
        }
        self.draw = examined.working.number if examined.working else 0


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
        self._sizes = sorted(self._options.subgroup_sizes) or list(SUBGROUP_SIZES)
        self._allowed = kinds_and_rules(allow)
        self._emulate_only = emulate_only
        permutes_lanes = not (linear_lanes or "lane-order" in self._allowed)
        self._effort = Effort(self._options.case_timeout, permutes_lanes=permutes_lanes)
        self.notes = Notes(has_whole_coverage=not self._recorder.inherited)
        self._reader = Reader(self.notes)
        self._verified_as = digest(VERSION, sorted(self._allowed), self._sizes, permutes_lanes)
        self._lessons: dict[tuple[str, FrozenParams, FrozenParams], _Lessons] = {}
        self._outputs: dict[str, EmulatedOutputs] = {}

    @property
    def results(self) -> list[Result]:
        return sorted(self._request.results(), key=lambda result: result.emulated)

    @property
    def shaders(self) -> list[Shader]:
        return self._reader.shaders

    def job_of(self, row: Result) -> Job | None:
        return self._lessons_of(row).job

    def run(self, progress: Progress = no_progress) -> None:
        """The emulator goes first, since made-up inputs can keep a loop going for ever."""
        refuse_misshapen(self._selection)
        emulated = {size: emulated_adapter(size) for size in self._sizes}
        planned = {
            problem: [*plan_configurations(self._selection, problem, emulated, self._options.quick)]
            for problem in self._problems(emulated[min(emulated)])
        }
        jobs = [
            each.job for configurations in planned.values() for each in configurations if each.job
        ]
        told = [x for x in self._sizes if all(job.suits(x) for job in jobs if job.told_lanes)]
        adapters = Adapters(self._options, told, self.notes)
        with closing(self._reader), closing(adapters):
            self._reader.prepare(jobs)
            if not self._emulate_only:
                adapters.start(uses_subgroups=any(job.min_lanes for job in jobs))
            for adapter in emulated.values():
                self._recorder.enter_adapter(adapter)
            for problem, configurations in planned.items():
                self._emulate(problem, configurations, adapters, progress)
            for runner in adapters.runners():
                self._recorder.enter_adapter(runner.adapter)
                problems = list(self._problems(runner.adapter))
                for position, problem in enumerate(problems):
                    self._on_one(runner, problem, part_of(progress, position, len(problems)))
        self.notes.is_finished = True
        self._request.save_outputs(self._outputs)

    def _problems(self, adapter: Adapter) -> Iterator[Problem]:
        kernel = self._selection.kernel
        for sizes in self._selection.size_combinations(0):
            yield Problem(kernel, sizes, adapter.max_binding_bytes, self._options.seed)

    def _enter(self, case: Case) -> Measurement:
        measurement = self._recorder.enter(case)
        if measurement.verdict and measurement.verdict.verified_as != self._verified_as:
            raise self._recorder.refusal(
                "it was verified by another version, or with another --allow, --linear-lanes or "
                "--subgroup-size; give --out another name"
            )
        return measurement

    def _record(self, verdict: Verdict) -> None:
        self._recorder.add(replace(verdict, verified_as=self._verified_as))

    def _lessons_of(self, case: Case | Result) -> _Lessons:
        key = case.variant, frozen(case.sizes), frozen(case.tuning)
        return self._lessons.setdefault(key, _Lessons())

    # On emulated subgroups

    def _emulate(
        self,
        problem: Problem,
        planned: Sequence[PlannedConfiguration],
        adapters: Adapters,
        progress: Progress,
    ) -> None:
        kernel = problem.draws[0][0].kernel
        if kernel.note_on_inputs:
            self.notes.add(kernel.note_on_inputs)
        examiner: Examiner | ChainExaminer = (
            ChainExaminer(problem, self._effort, adapters.first, self.notes, progress)
            if kernel.chain
            else Examiner(problem, self._sizes, self._effort)
        )
        for done, configuration in enumerate(planned):
            progress(f"{show_params(problem.sizes)} on emulated subgroups", done / len(planned))
            self._emulate_one(configuration, problem, examiner)

    def _emulate_one(
        self, planned: PlannedConfiguration, problem: Problem, examiner: Examiner | ChainExaminer
    ) -> None:
        cases = {size: self._enter(each.case) for size, each in planned.candidates.items()}
        lessons = self._lessons_of(next(iter(cases.values())).case)
        lessons.job = planned.job
        if waiting := [size for size, each in cases.items() if each.verdict is None]:
            examined, verdicts = self._examine(planned, problem, examiner)
            lessons.take(examined)
            for size in waiting:
                if (candidate := planned.candidates[size]).job:
                    self._record(verdicts.of_emulation(candidate, examined, size))
                elif planned.is_promised_at(size):
                    self._record(verdicts.of_unstarted(candidate))
                else:
                    self._record(candidate.verdict)
        lessons.verdicts += (each.verdict for each in cases.values() if each.verdict)
        findings = (x for each in lessons.verdicts for told in each.findings for x in told.unfolded)
        lessons.may_hang |= any(
            x.kind == "no-progress" and x.severity != "warning" for x in findings
        )

    def _examine(
        self, planned: PlannedConfiguration, problem: Problem, examiner: Examiner | ChainExaminer
    ) -> tuple[Examined, Verdicts]:
        if (job := planned.job) is None:
            return Examined([]), Verdicts(None, self._allowed)
        for shader in job.shaders:
            comments_in(shader)  # a misspelt waiver is refused even where it has no fault
        sizes = [size for size, candidate in planned.candidates.items() if candidate.job]
        examined = examiner.examine(planned, sizes) if sizes else Examined([])
        # With the user's own inputs, a line that never ran is only noted.
        worth_running = (
            examined.executable & lines_worth_running(job)
            if examined.is_made_up and examined.executable
            else set()
        )
        faults = [
            *self._reader.faults(job, problem.buffers),
            *never_ran(worth_running, examined.executed),
        ]
        case = next(iter(planned.candidates.values())).case
        self.notes.add_examined(examined, case, worth_running - examined.executed)
        if self._request.saves_outputs:
            for outputs in map(emulated_outputs, examined.ordinary):
                kept = self._outputs.get(case.variant)
                if outputs.arrays and (kept is None or (outputs.is_wrong and not kept.is_wrong)):
                    self._outputs[case.variant] = outputs
        return examined, Verdicts(job, self._allowed, faults)

    # On adapters

    def _on_one(self, runner: Runner, problem: Problem, progress: Progress) -> None:
        candidates = list(self._candidates(problem, runner.adapter))
        jobs = [candidate.job for candidate in candidates if candidate.job]
        runner.precompile(jobs, self._options.case_timeout)
        for done, candidate in enumerate(candidates):
            text = f"{show_params(problem.sizes)} on {runner.adapter.name}"
            progress(text, done / len(candidates))
            if self._enter(candidate.case).verdict is None:
                self._record(self._adapter_verdict(runner, problem, candidate))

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
        case, job = candidate.case, candidate.job
        verdicts, lessons = Verdicts(job, self._allowed), self._lessons_of(case)
        lessons.job = lessons.job or job
        if job is None:
            return verdicts.of_unplanned(candidate)
        if reason := self._reason_to_skip(runner.adapter, problem, job, case):
            return Verdict(case.id, "skipped", reason)
        if lessons.draw:
            problem = problem.draws[lessons.draw][1]
            job = job_on(problem, case.variant, case.tuning, case.checks) or job
        outcome = replace(runner.verify(problem, job, self._options.case_timeout), referral="")
        if chain := problem.kernel.chain:
            outcome = _of_recording(outcome, chain, lessons)
        # A driver may repeat such an output a few times by chance, and then give another.
        if case.reference == "baseline" and outcome.output in lessons.order_dependent:
            reason = f"it ran, but `{outcome.output}` follows the order of atomic updates"
            return Verdict(case.id, "skipped", f"{reason}, so only the emulator judges it")
        return verdicts.of_adapter(candidate, outcome, lessons.verdicts)

    def _reason_to_skip(
        self, adapter: Adapter, problem: Problem, job: Job, case: Case
    ) -> str | None:
        lanes = adapter.subgroups.size
        follows_adapter = job.min_lanes and not job.fixed_lanes
        if follows_adapter and self._options.subgroup_sizes and lanes not in self._sizes:
            return f"its subgroups have {lanes} lanes, which --subgroup-size leaves out"
        related = (
            x
            for (variant, sizes, _), x in self._lessons.items()
            if variant in (case.variant, case.baseline) and sizes == frozen(case.sizes)
        )
        if problem.draws[0][0].kernel.made_up and any(each.may_hang for each in related):
            return "made-up inputs could hang a real driver: a run did not end in the emulator"
        if adapter.implementation in (WGPU, "firefox"):
            for fault in self._reader.faults(job, problem.buffers):
                if isinstance(fault, MissingFeature):
                    return f"naga lacks a part of WGSL that {fault.place} needs"
        return None


def _of_recording(outcome: Outcome, chain: Chain, lessons: _Lessons) -> Outcome:
    """The emulator may know why an adapter did not give what the program read back."""
    if (end := chain.ends.get(outcome.output or "")) is None:
        return outcome
    findings = (x for each in lessons.verdicts for x in each.findings)
    is_spoilt = end.upstream() & {each.dispatch for each in findings if each.severity == "error"}
    if outcome.output in lessons.order_dependent and not is_spoilt:
        reason = f"it ran, but `{outcome.output}` need not be what the program read back"
        return Outcome(status="skipped", reason=reason)
    if is_spoilt or not end.has_floats:
        return replace(outcome, status="wrong", unjudged=False)
    return outcome
