"""Weighs all that was found of one case into its verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from portbench import wgsl
from portbench.errors import Status, UnreadableShader
from portbench.measure.baseline import GIVE_IT_WORK
from portbench.measure.emulation import SizeVerdict
from portbench.measure.outcome import Outcome
from portbench.measure.verification import made_up, waivers
from portbench.model.findings import Finding, Kind
from portbench.model.job import Job
from portbench.plan.cases import Candidate
from portbench.results.records import Verdict

WROTE_NOTHING = "the shader wrote nothing, so this run says little of it"


@dataclass(frozen=True)
class Scales:
    """What decides the weight of a finding in one configuration."""

    job: Job | None
    allowed: frozenset[Kind]
    made_up: frozenset[str]
    by_size: Sequence[SizeVerdict] = ()

    def weighed(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        kept = waivers.kept(findings, self.job.shaders if self.job else [], self.allowed)
        kept = [self._advised(finding) for finding in kept]
        if self.job:
            kept = [made_up.softened(x, self.job, self.made_up, self._is_general(x)) for x in kept]
        return tuple({finding.identity: finding for finding in reversed(kept)}.values())[::-1]

    def _advised(self, finding: Finding) -> Finding:
        if finding.kind != "uninitialised" or self._is_general(finding):
            return finding
        advice = (
            "at other sizes a store gets here first, so the shader trusts a subgroup size or "
            "lock step: add a barrier, or go by subgroup_size"
        )
        return replace(finding, advice=advice)

    def _is_general(self, finding: Finding) -> bool:
        judged = (each.findings for each in self.by_size if not each.reason)
        return all(finding.identity in {x.identity for x in findings} for findings in judged)

    def unjudged(self, why: str, variant: str, advice: str = "") -> Finding:
        """It stands at the entry point, so that a comment there can waive it."""
        if not (self.job and self.job.passes):
            return Finding("unjudged", "warning", variant, None, why, advice)
        step = self.job.passes[0]
        place = step.shader.locate(wgsl.load(step.shader.wgsl).entry(step.entry).line)
        return Finding("unjudged", "warning", *place, why, advice)

    def of_unplanned(self, candidate: Candidate) -> Verdict:
        failure = candidate.failure
        if isinstance(failure, UnreadableShader):
            code = str(failure).partition("\n")[2].strip()
            finding = Finding("rejected", "error", *failure.place, failure.cause, code=code)
            return replace(candidate.verdict, reason=finding.headline, findings=(finding,))
        return candidate.verdict

    def of_failure(self, candidate: Candidate, read: Sequence[Finding]) -> Verdict:
        """For a case that its variant promises, and that the emulator cannot start."""
        verdict = self.of_unplanned(candidate)
        if verdict.status != "skipped":
            return verdict
        advice = "check it on a real adapter, or pass --allow unjudged"
        doubt = self.unjudged(str(verdict.reason).strip(), candidate.case.variant, advice)
        return _verdict(candidate, self.weighed([*read, doubt]), "skipped", verdict.reason)

    def of_emulation(
        self, candidate: Candidate, read: Sequence[Finding], ran: SizeVerdict, is_idle: bool
    ) -> Verdict:
        """`is_idle` is for a run that wrote nothing and had no reference to fail."""
        found, name = [*ran.findings, *read], candidate.case.variant
        cause = self.weighed([ran.explained_by] if ran.explained_by else [])
        is_excused = ran.explained_by is not None and all(x.severity != "error" for x in cause)
        if ran.is_stuck and all(x.severity != "error" for x in self.weighed(found)):
            ran = ran._replace(
                reason="no run came to an end, so no output was checked",
                advice="see to what keeps it from ending; more time would not help",
            )
        if ran.reason:
            found.append(self.unjudged(ran.reason, name, ran.advice))
        if ran.mismatch and not is_excused:
            return _verdict(candidate, self.weighed(found), "wrong", ran.mismatch)
        if ran.reason:
            return _verdict(candidate, self.weighed(found), "skipped", ran.reason)
        if is_idle:
            found.append(self.unjudged(WROTE_NOTHING, name, GIVE_IT_WORK))
        return _verdict(candidate, self.weighed(found), "ok", WROTE_NOTHING if is_idle else None)

    def of_adapter(
        self, candidate: Candidate, outcome: Outcome, emulated: Sequence[Verdict]
    ) -> Verdict:
        """`emulated` are the same case's verdicts, where its inputs are made up."""
        doubts = [x for each in emulated for x in each.findings if made_up.is_doubt(x)]
        ran, advice = outcome.verdict(candidate.case.id), outcome.advice
        if doubts and ran.status in ("wrong", "timeout", "crashed"):
            reason = f"{ran.status}, perhaps from the made-up inputs: {ran.reason}"
            ran = replace(ran, status="skipped", reason=reason, unjudged=True)
            advice = made_up.ADVICE
        if not ran.unjudged:
            return ran
        told = [x for each in emulated for x in each.findings if x.message == WROTE_NOTHING]
        own = self.unjudged(ran.reason or "", candidate.case.variant, advice)
        return replace(ran, findings=self.weighed([told[0] if told else own]))


def _verdict(
    candidate: Candidate, findings: tuple[Finding, ...], status: Status, reason: str | None
) -> Verdict:
    errors = [finding for finding in findings if finding.severity == "error"]
    kinds = {finding.kind for finding in errors}
    unjudged = status == "skipped" or reason == WROTE_NOTHING
    if errors and status != "wrong":
        status, reason = "error" if kinds == {"rejected"} else "wrong", errors[0].headline
    return Verdict(
        candidate.case.id,
        status,
        reason,
        assumes_linear_lanes=kinds == {"lane-order"},
        unjudged=unjudged,
        findings=findings,
    )
