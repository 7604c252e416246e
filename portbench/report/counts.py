"""What `profile` counts of a timed case. It is counted afresh, and only of the very same WGSL."""

import functools
from collections.abc import Mapping

from portbench import kernels
from portbench.errors import CaseFailure, UsageError, require
from portbench.model.options import Options
from portbench.model.values import FrozenParams, Value, frozen
from portbench.plan.anywhere import ANY_GPU
from portbench.plan.cases import plan_job, plan_problems
from portbench.plan.jobs import shader_hash
from portbench.plan.selection import select
from portbench.profile.rows import listings_of
from portbench.profile.running import count_job
from portbench.profile.sampling import SAMPLE_WORK
from portbench.results.profiled import ProfiledLine
from portbench.results.records import Case

_SECONDS = 20
_OTHER_VERSION = "another version of the shader was timed than this portbench has"


def counted_lines(case: Case, sizes: Mapping[str, Value], lanes: int) -> list[ProfiledLine]:
    """Of a built-in kernel, at these sizes. Raises CaseFailure, which says why there are none."""
    params = frozen({**sizes, **case.tuning})
    try:
        return _count(case.kernel, case.variant, params, case.shader, lanes)
    except UsageError:  # the installed kernel does not take these parameters
        raise CaseFailure("skipped", _OTHER_VERSION) from None


@functools.lru_cache(maxsize=64)
def _count(
    name: str, variant_name: str, params: FrozenParams, shader: str | None, lanes: int
) -> list[ProfiledLine]:
    selection = select(kernels.builtin(name), [variant_name], {k: [v] for k, v in params})
    problem = plan_problems(selection, ANY_GPU, Options())[0]
    (variant,) = selection.variants
    tuning = next(selection.configurations(variant))
    require(frozen({**problem.sizes, **tuning}) == params, _OTHER_VERSION)
    job = plan_job(problem, variant, tuning, ANY_GPU)
    require(shader_hash(job) == shader, _OTHER_VERSION)
    # Inputs change no count of ours, and a sample of the workgroups keeps a report quick.
    dispatches, _ = count_job(problem.buffers, (), job, lanes, _SECONDS, whole_work=SAMPLE_WORK)
    head = ProfiledLine(kernel=name, variant=variant_name, params=dict(params), subgroup_size=lanes)
    listings = listings_of(head, dispatches, frozenset())
    return [row for listing in listings for row in listing.rows.values()]
