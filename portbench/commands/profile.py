"""Counts, for each variant of a selection, what every line asks of the hardware."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from portbench.commands.request import is_shader_file
from portbench.errors import CaseFailure, Skip, require
from portbench.measure.rounds import Progress, no_progress
from portbench.model.adapter import USUAL_LANES
from portbench.model.job import Job
from portbench.model.kernel import Variant
from portbench.model.options import Options, refuse_several_sizes
from portbench.model.values import frozen
from portbench.plan.anywhere import ANY_GPU
from portbench.plan.cases import plan_job, plan_problems
from portbench.plan.problem import Problem
from portbench.plan.selection import Selection
from portbench.profile.rows import Listing, listings_of
from portbench.profile.running import count_job
from portbench.results.profiled import ProfiledLine


class Profile(NamedTuple):
    """Of one configuration, which `head` names."""

    head: ProfiledLine
    listings: list[Listing]
    uncounted: list[ProfiledLine]  # each with its reason

    @property
    def rows(self) -> list[ProfiledLine]:
        return [*(row for each in self.listings for row in each.rows.values()), *self.uncounted]


def profile_selection(
    selection: Selection, options: Options, progress: Progress = no_progress
) -> Iterator[Profile]:
    """Of the sizes and tuning values that were not set, it takes the first default that can run."""
    refuse_several_sizes(options.subgroup_sizes)
    selection, lanes = selection.with_rivals(), options.subgroup_size or USUAL_LANES
    planned = [
        (problem, variant, *each)
        for problem in plan_problems(selection, ANY_GPU, options, first_defaults=True)
        for variant in selection.variants
        for each in _configurations(selection, problem, variant, lanes)
    ]
    for done, (problem, variant, tuning, job) in enumerate(planned):
        progress(f"{problem.kernel.name}/{variant.name}", done / len(planned))
        head = ProfiledLine(
            kernel=problem.kernel.name,
            variant=variant.name,
            params={**problem.sizes, **tuning},
            subgroup_size=lanes,
        )
        try:
            if isinstance(job, CaseFailure):
                raise job
            yield _profile(head, problem, job, options.case_timeout)
        except CaseFailure as failure:
            yield Profile(head, [], [replace(head, status=failure.status, reason=str(failure))])


def _profile(head: ProfiledLine, problem: Problem, job: Job, seconds: float) -> Profile:
    kernel, lanes = problem.kernel, head.subgroup_size
    require(job.passes, "it is a call of the API, and has no WGSL")
    # The inputs of our own variants are large, and change no count.
    inputs = () if kernel.is_built_in and not is_shader_file(head.variant) else problem.pieces()
    dispatches, left_out = count_job(problem.buffers, inputs, job, lanes, seconds)
    require(dispatches or left_out, "its grid has no workgroups")
    listings = listings_of(head, dispatches, kernel.made_up)
    if listings and job.told_lanes and not job.suits(lanes):
        entry = next(row for row in listings[0].rows.values() if row.dispatches)
        told = " to ".join(map(str, dict.fromkeys(job.told_lanes)))
        entry.cautions.append(
            f"The program shaped its shaders for {told} lanes, and may write others "
            f"for {lanes}. Record it with --subgroup-size {lanes}."
        )
    reasons = [(gap.pipeline, str(gap)) for gap in kernel.gaps]
    for name, count in left_out.items():
        why = "steered by what a sampled dispatch wrote only in part"
        reasons.append((name, f"{count:,} of the dispatches of `{name}`, {why}"))
    skipped = [replace(head, status="skipped", pipeline=x, reason=why) for x, why in reasons]
    return Profile(head, listings, skipped)


def _configurations(
    selection: Selection, problem: Problem, variant: Variant, lanes: int
) -> list[tuple[Mapping[str, int], Job | CaseFailure]]:
    """One for each combination of the tuning values that were set."""
    found: dict[object, tuple[Mapping[str, int], Job | CaseFailure]] = {}
    for tuning in selection.configurations(variant):
        asked = frozen({name: x for name, x in tuning.items() if name in selection.tuning})
        if asked not in found or isinstance(found[asked][1], Skip):
            try:
                job = plan_job(problem, variant, tuning, ANY_GPU)
                require(
                    job.fixed_lanes or lanes >= job.min_lanes, f"it needs {job.min_lanes} lanes"
                )
                found[asked] = tuning, job
            except CaseFailure as failure:
                found.setdefault(asked, (tuning, failure))
    return list(found.values())
