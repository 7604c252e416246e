"""Makes each case's verdict from its faults, and has those put into words."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from msgspec.structs import replace

from portbench.errors import Status, UnreadableShader
from portbench.measure.outcome import Outcome
from portbench.model.findings import Finding
from portbench.model.job import Job, Place, Shader
from portbench.plan.cases import Candidate
from portbench.plan.jobs import entry_point
from portbench.results.records import FAILURES, Verdict
from portbench.verify.examination import Examined
from portbench.verify.folding import by_cause
from portbench.verify.rule import Fault
from portbench.verify.rules.invalid_shader import InvalidShader
from portbench.verify.rules.not_judged import NotJudged
from portbench.verify.rules.wrote_nothing import WroteNothing
from portbench.verify.severity import Instance, gravest_first
from portbench.verify.waivers import is_waived
from portbench.verify.wording import worded


@dataclass(frozen=True)
class Verdicts:
    """Of one configuration. `everywhere` are its faults at every size, which need no run."""

    job: Job | None
    allowed: Set[str]
    everywhere: Sequence[Fault] = ()

    def of_unplanned(self, candidate: Candidate) -> Verdict:
        failure = candidate.failure
        if not isinstance(failure, UnreadableShader):
            return candidate.verdict
        fault = InvalidShader(failure.cause, place=Place(*failure.place))
        code = str(failure).partition("\n")[2].strip()
        finding = replace(worded([Instance(fault)], None), code=code)
        return replace(candidate.verdict, reason=finding.headline, findings=(finding,))

    def of_unstarted(self, candidate: Candidate) -> Verdict:
        """For a case that its variant promises, and that the emulator cannot start."""
        verdict = self.of_unplanned(candidate)
        if verdict.status != "skipped":
            return verdict
        advice = "check it on a real adapter, since it is past what the emulator does"
        fault = NotJudged(str(verdict.reason).strip(), advice, place=self._entry_point(candidate))
        return self._verdict(
            candidate, map(Instance, [*self.everywhere, fault]), "skipped", verdict.reason
        )

    def of_emulation(self, candidate: Candidate, examined: Examined, size: int) -> Verdict:
        instances, wrong, unjudged = list(map(Instance, self.everywhere)), None, None
        place = self._entry_point(candidate)
        for trial, result in examined.at(size):
            found = [examined.instance(trial, x, x is result.cause) for x in result.faults]
            grave = [x for x in found if x.severity != "warning" and not self._is_waived(x.fault)]
            instances += found
            # A wrong answer that a doubt or a waived fault explains is none of the shader's.
            is_own = not result.cause or any(
                x.gave_wrong_answer and x.severity == "error" for x in grave
            )
            if result.wrong and is_own and not wrong:
                wrong = (
                    f"with {trial.draw.name}: {result.wrong}"
                    if trial.draw.name
                    else str(result.wrong)
                )
            gap = None
            if result.shortage:
                gap = NotJudged(str(result.shortage), result.shortage.advice, place=place)
            elif result.is_stuck and not grave and not trial.draw.is_extreme:
                why = "no run came to an end, so no output was checked"
                gap = NotJudged(
                    why, "see to what keeps it from ending; more time would not help", place=place
                )
            if gap:
                instances += [] if self._is_refused(gap) else [Instance(gap, trial.draw)]
                unjudged = unjudged or (None if trial.draw.is_extreme else gap.why)
        has_ended = all(trial.emulated.outputs for trial in examined.ordinary)
        if candidate.case.reference == "baseline" and has_ended and not (examined.working or wrong):
            instances.append(Instance(idle := WroteNothing(place=place)))
            unjudged = unjudged or idle.message()
        status: Status = "wrong" if wrong else "skipped" if unjudged else "ok"
        return self._verdict(candidate, instances, status, wrong or unjudged)

    def of_adapter(
        self, candidate: Candidate, outcome: Outcome, emulated: Sequence[Verdict]
    ) -> Verdict:
        """`emulated` are the same configuration's verdicts on the emulator."""
        verdict = outcome.verdict(candidate.case.id)
        findings = {x.identity: x for each in emulated for x in each.findings}.values()
        doubts = tuple(
            x
            for x in findings
            if x.severity == "undecided" and x.rule not in (NotJudged.rule(), WroteNothing.rule())
        )
        if doubts and verdict.status in FAILURES and verdict.status != "error":
            reason = f"{verdict.status}, perhaps from what is undecided: {verdict.reason}"
            return replace(verdict, status="skipped", reason=reason, unjudged=True, findings=doubts)
        # The baseline agrees with itself on each adapter, which makes none of them right.
        if verdict.status == "ok" and candidate.case.reference == "baseline":
            for finding in (
                x for x in findings if x.kind == "size-dependent" and x.severity == "error"
            ):
                return replace(
                    verdict, status="wrong", reason=finding.headline, findings=(finding,)
                )
        if verdict.unjudged and (idle := [x for x in findings if x.rule == WroteNothing.rule()]):
            return replace(verdict, findings=tuple(idle))
        if verdict.unjudged:
            fault = NotJudged(
                verdict.reason or "", outcome.advice, place=self._entry_point(candidate)
            )
            return replace(verdict, findings=self._findings([Instance(fault)]))
        return verdict

    def _entry_point(self, candidate: Candidate) -> Place:
        """What is about the whole case stands there, so that a comment there can waive it."""
        if not (self.job and self.job.chosen):
            return Place(candidate.case.variant, 0)
        return entry_point(self.job.chosen[0])

    @property
    def _shaders(self) -> list[Shader]:
        return self.job.shaders if self.job else []

    def _is_waived(self, fault: Fault) -> bool:
        return is_waived(fault, self._shaders, self.allowed)

    def _is_refused(self, gap: NotJudged) -> bool:
        """Whether the emulator only stopped at a line that a compiler has refused too."""
        return any(
            isinstance(x, InvalidShader) and gap.why.startswith(f"{x.place}:")
            for x in self.everywhere
            if not self._is_waived(x)
        )

    def _findings(self, instances: Iterable[Instance]) -> tuple[Finding, ...]:
        """Each cause once, with each of its faults as the draw that makes it gravest shows it."""
        kept: dict[object, Instance] = {}
        for each in sorted(instances, key=lambda x: (gravest_first(x.severity), -x.fault.need)):
            if not self._is_waived(each.fault):
                kept.setdefault(each.fault.identity, each)
        return tuple(worded(same, self.job) for same in by_cause(kept.values(), self._shaders))

    def _verdict(
        self,
        candidate: Candidate,
        instances: Iterable[Instance],
        status: Status,
        reason: str | None,
    ) -> Verdict:
        findings = self._findings(instances)
        errors = [finding for finding in findings if finding.severity == "error"]
        doubts = [finding for finding in findings if finding.severity == "undecided"]
        kinds, unjudged = {finding.kind for finding in errors}, status == "skipped"
        if errors and status != "wrong":
            status, reason = "error" if kinds == {"rejected"} else "wrong", errors[0].headline
        elif doubts and status == "ok":
            status, reason, unjudged = "skipped", doubts[0].headline, True
        return Verdict(
            candidate.case.id,
            status,
            reason,
            assumes_linear_lanes=kinds == {"lane-order"},
            unjudged=unjudged,
            findings=findings,
        )
