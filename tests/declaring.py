"""Small kernels that tests declare from strings of WGSL, and running them on an open adapter."""

import portbench as pb
from portbench.analysis.summary import summarize
from portbench.measure.benchmark import Benchmark
from portbench.measure.outcome import Outcome
from portbench.model.options import Options
from portbench.plan.cases import plan_candidates
from portbench.plan.problem import Problem
from portbench.plan.selection import select
from portbench.results.recorder import Recorder

ONCE = pb.Launch(pb.Dispatch(1))


def declare(shaders, buffers, data=(), launch=ONCE, **more):
    """`shaders` is one variant's text, or a mapping from names to texts or to (text, launch)."""
    named = shaders if isinstance(shaders, dict) else {"only": shaders}
    pairs = {n: each if isinstance(each, tuple) else (each, launch) for n, each in named.items()}
    return pb.Kernel(
        **{
            "name": "test",
            "sizes": {},
            "buffers": lambda p: buffers,
            "data": lambda p, rng: data,
            "work": lambda p: pb.Work(1, "runs"),
            "variants": [
                pb.Variant(name, text, lambda p, own=own: own)
                for name, (text, own) in pairs.items()
            ],
        }
        | more
    )


def planned(runner, kernel, cold=False):
    problem = Problem(kernel, {}, runner.adapter.max_binding_bytes, cold=cold)
    return problem, plan_candidates(select(kernel), problem, runner.adapter)


def verified(runner, kernel):
    """An outcome for each variant."""
    problem, candidates = planned(runner, kernel)
    return [
        runner.verify(problem, each.job, 60) if each.job else Outcome.of(each.failure)
        for each in candidates
    ]


def timed(runner, kernel, cold=False):
    """A result for each variant, by its name."""
    recorder = Recorder()
    recorder.enter_adapter(runner.adapter)
    problem, candidates = planned(runner, kernel, cold)
    Benchmark(candidates, runner, problem, Options(quick=True), recorder).run()
    return {result.variant: result for result in summarize(recorder.measurements)}
