"""Picks the few shaders that are worth a race, so that a hundred problems take minutes."""

import contextlib
from collections.abc import Sequence

from cuda_peers.advice import Advice
from portbench.devices.interface import Batch, Span
from portbench.measure.bound_job import BoundJob
from portbench.measure.trial import LoadedProblem
from portbench.plan.cases import Candidate

_CONTENDING = 1.5  # times the fastest first run
_RUNS, _SPANS = 16, 3


def finalists(
    candidates: Sequence[Candidate], count: int, loaded: LoadedProblem, advice: Advice
) -> list[Candidate]:
    """The fastest, the fastest within WebGPU's default limits, and the advised one.

    The race checks their output.
    """
    with contextlib.ExitStack() as stack:
        bound = {
            each.case.id: stack.enter_context(BoundJob(loaded.resources, each.job))
            for each in candidates
            if each.job
        }

        def ticks(rivals: Sequence[Candidate], runs: int, spans: int) -> dict[str, int]:
            def submit(job: BoundJob) -> list[Span]:
                if loaded.problem.cold:
                    return [Span(loaded.eviction), Span(*job.timeable(1), timed=True)] * spans
                return [Span(*job.timeable(runs), timed=True)] * spans

            batch = Batch([submit(bound[each.case.id]) for each in rivals])
            times = loaded.resources.workspace.device.submit(batch).times
            return {
                rival.case.id: min(end - begin for begin, end in each.ticks)
                for rival, each in zip(rivals, times, strict=True)
            }

        first = ticks(candidates, 1, 1)
        portable = [each for each in candidates if not each.case.exceeds_default_limits]
        bar = _CONTENDING * min(first[each.case.id] for each in portable)
        close = [each for each in candidates if first[each.case.id] <= bar]
        second = ticks(close, _RUNS, _SPANS)
    ranked = sorted(close, key=lambda each: second[each.case.id])
    best_portable = next(each for each in ranked if not each.case.exceeds_default_limits)
    advised = (each for each in candidates if advice.has(each.case))
    return list({x.case.id: x for x in (*ranked[:count], best_portable, *advised)}.values())
