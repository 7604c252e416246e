"""Plans each configuration at all the emulated subgroup sizes together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from portbench.errors import CaseFailure, Skip
from portbench.model.adapter import Adapter
from portbench.model.job import Checks, Job
from portbench.model.kernel import Variant
from portbench.plan.cases import Candidate, plan_candidate
from portbench.plan.jobs import build_job, plan_launch
from portbench.plan.problem import Problem
from portbench.plan.selection import Selection


@dataclass(frozen=True)
class PlannedConfiguration:
    variant: Variant
    tuning: Mapping[str, int]
    candidates: dict[int, Candidate]  # by subgroup size
    job: Job | None  # even if the emulator cannot run it
    is_ruled_out: bool  # by the variant's own constraints

    def is_promised_at(self, size: int) -> bool:
        return not self.is_ruled_out and (self.job is None or self.job.suits(size))


def plan_configurations(
    selection: Selection, problem: Problem, adapters: Mapping[int, Adapter], quick: bool
) -> Iterator[PlannedConfiguration]:
    """With `quick`, each variant stops at each size's first configuration that can run."""
    for variant in selection.variants:
        waiting = dict(adapters)
        for tuning in selection.configurations(variant):
            candidates = {
                size: plan_candidate(problem, variant, tuning, adapter, purpose="verify")
                for size, adapter in waiting.items()
            }
            yield PlannedConfiguration(variant, tuning, candidates, *_job(problem, variant, tuning))
            if quick:
                waiting = {size: x for size, x in waiting.items() if not candidates[size].job}
            if not waiting:
                break


def job_on(
    drawn: Problem, variant: str, tuning: Mapping[str, int], checks: Checks = "all"
) -> Job | None:
    """A configuration's job on another draw of its problem's inputs."""
    job, _ = _job(drawn, drawn.kernel.variant(variant), tuning)
    return job and replace(job, checks=checks)


def _job(problem: Problem, variant: Variant, tuning: Mapping[str, int]) -> tuple[Job | None, bool]:
    """The job if it has one, and whether the variant's own constraints rule it out."""
    try:
        launch = plan_launch(problem, variant, tuning)
    except Skip:
        return None, True
    try:
        return build_job(problem, variant, tuning, launch), False
    except CaseFailure:  # which each candidate has too
        return None, False
