"""Races the built-in kernels against CUDA on one card, and checks the speed targets.

    pip install ".[cuda]"
    python scripts/peers.py [KERNEL ...] [--out FILE]

Shaders and peers get the same inputs and reference, and share their shuffled rounds.
CUB needs nvcc. The exit code is 1 if a result is wrong or a target is missed.
"""

import argparse
import functools
import logging
import math
import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from portbench import PortbenchError, UnavailableError
from portbench.analysis.bandwidth import bandwidth
from portbench.analysis.summary import summarize
from portbench.cli.tables import timings
from portbench.devices.discovery import choose_targets
from portbench.errors import unknown
from portbench.kernels import builtin
from portbench.measure.ceiling import measure_ceiling
from portbench.measure.rounds import Pace, TimedCase, close, enter, no_progress, run_rounds
from portbench.measure.runner import Runner
from portbench.model.adapter import Adapter
from portbench.model.options import Options
from portbench.plan.cases import Candidate, plan_candidates
from portbench.plan.problem import Problem
from portbench.plan.selection import select
from portbench.report import formats
from portbench.results.recorder import Recorder
from portbench.results.records import FAILURES, Case, Measurement

try:
    from cuda_peers import gemv, memory, stencils, transpose
    from cuda_peers.bench import Contender, CudaBench, SharedProblem, cuda_adapter, memcpy_contender
    from cuda_peers.peer import Benchmark
    from cuda_peers.verdicts import Race, verdicts
except ImportError as missing:
    sys.exit(f'peers.py needs CuPy ({missing}): pip install ".[cuda]"')

BENCHMARKS = [*transpose.BENCHMARKS, *memory.BENCHMARKS, *gemv.BENCHMARKS, *stencils.BENCHMARKS]
PACE = Pace(sample_seconds=0.002, samples=2, max_rounds=10, seconds_per_case=0.05)
_CEILING = Problem(builtin("copy"), {"n": 2**28}, 2**30)
_OPTIONS = Options(timeout=60)
_SCREENING_SECONDS = 0.0005

log = logging.getLogger("peers")


def plan(number: int, adapter: Adapter) -> list[Candidate]:
    """The configurations of a default `run` that the adapter can take."""
    benchmark = BENCHMARKS[number]
    kernel = builtin(benchmark.kernel)
    problem = Problem(kernel, benchmark.sizes, adapter.max_binding_bytes, cold=benchmark.cold)
    candidates = plan_candidates(select(kernel), problem, adapter)
    for candidate in candidates:
        if candidate.failure and candidate.failure.status in FAILURES:
            raise UnavailableError(f"{kernel.name}/{candidate.case.variant}: {candidate.failure}")
    return [candidate for candidate in candidates if candidate.job]


def screened(
    candidates: Sequence[Candidate], count: int, runner: Runner, problem: Problem
) -> list[Candidate]:
    """Verifies and briefly times them all. The fastest stay, and so does any that failed."""

    def seconds(candidate: Candidate) -> float:
        assert candidate.job
        outcome = runner.trial(problem, candidate.job, _OPTIONS.case_timeout, _SCREENING_SECONDS)
        if outcome.status != "ok":
            return 0 if outcome.status in FAILURES else math.inf
        return outcome.samples[0]

    ranked = sorted(candidates, key=seconds)
    portable = [each for each in ranked if not each.case.exceeds_default_limits]
    return list({each.case.id: each for each in ranked[:count] + portable[:2]}.values())


def peer_cases(
    benchmark: Benchmark, problem: SharedProblem, recorder: Recorder
) -> Iterator[TimedCase]:
    def timed_case(variant: str, tuning: dict[str, int], rival: Contender) -> TimedCase:
        case = Case(
            adapter=cuda_adapter().key,
            kernel=benchmark.kernel,
            variant=variant,
            baseline="",
            sizes=dict(problem.sizes),
            tuning=tuning,
            work=problem.work,
            footprint=problem.footprint,
            cold=problem.cold,
        )
        measurement = recorder.enter(msgspec.structs.replace(case, id=case.identity()))
        return TimedCase(measurement, rival.trial, rival.measure)

    for peer in benchmark.peers:
        rival = problem.cuda.contender(peer, problem.params(**peer.tuning), problem.cold)
        yield timed_case(peer.name, dict(peer.tuning), rival)
    if any(target.peer == "memcpy" for target in benchmark.targets):
        yield timed_case("memcpy", {}, memcpy_contender(int(problem.work.amount) // 8))


def race(
    benchmark: Benchmark, candidates: Sequence[Candidate], runner: Runner, recorder: Recorder
) -> Race:
    planned = Problem(builtin(benchmark.kernel), benchmark.sizes, runner.adapter.max_binding_bytes)
    problem = SharedProblem(
        planned.kernel,
        planned.sizes,
        planned.max_binding_bytes,
        cold=benchmark.cold,
        cuda=CudaBench(planned),
    )
    runner.precompile([each.job for each in candidates if each.job], _OPTIONS.case_timeout)
    runner.load(problem)
    if benchmark.finalists:
        candidates = screened(candidates, benchmark.finalists, runner, problem)
    shaders = enter(candidates, runner, problem, _OPTIONS, recorder)
    peers = list(peer_cases(benchmark, problem, recorder))
    run_rounds(shaders + peers, recorder, PACE)
    close(shaders + peers, recorder)
    runner.unload()  # or its buffers would still be there while the next benchmark's are made
    return Race(benchmark, *([each.measurement for each in side] for side in (shaders, peers)))


def copy_ceiling(runner: Runner, recorder: Recorder) -> Measurement:
    measure_ceiling([_CEILING], runner, Options(), recorder, no_progress)
    figures = bandwidth(m for m in recorder.measurements if m.case.adapter == runner.adapter.key)
    assert figures is not None
    return figures.ceiling_copy


def run_benchmarks(kernels: Sequence[str], out: Path | None) -> bool:
    known = list(dict.fromkeys(benchmark.kernel for benchmark in BENCHMARKS))
    for name in set(kernels) - set(known):
        raise unknown("kernel", name, known)
    numbers = [n for name in kernels or known for n, b in enumerate(BENCHMARKS) if b.kernel == name]
    # Planning reads thousands of shaders, so other processes do it while the GPU works.
    with multiprocessing.Pool() as planners:
        recorder, cuda = Recorder(out), cuda_adapter()
        targets = choose_targets(Options(adapters=["vulkan"], download=False))
        same_card = [target for target in targets if target.adapter.name == cuda.name]
        if not same_card:
            raise UnavailableError(f"Vulkan does not list {cuda.name}, the card that CUDA uses")
        with Runner(same_card[0]) as runner:
            recorder.enter_adapter(runner.adapter)
            recorder.enter_adapter(cuda)
            plans = planners.imap(functools.partial(plan, adapter=runner.adapter), numbers)
            ceiling, races = copy_ceiling(runner, recorder), []
            for number, candidates in zip(numbers, plans, strict=True):
                benchmark = BENCHMARKS[number]
                log.info("%s %s", benchmark.kernel, benchmark.sizes)
                races.append(raced := race(benchmark, candidates, runner, recorder))
                if not benchmark.finalists:
                    rows = summarize([*raced.shaders, *raced.peers])
                    print(timings.render(rows, builtin(benchmark.kernel)), end="\n\n")
    table = list(verdicts(races, ceiling, cuda.name))
    print(formats.table(table, left=("kernel", "WGSL", "against", "verdict")))
    failures = [each for each in recorder.measurements if each.status in FAILURES]
    for failure in failures:
        case = failure.case
        print(f"{failure.status}: {case.kernel}/{case.variant} {case.sizes} {case.tuning}")
    return not failures and all(row["verdict"] != "MISSED" for row in table)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kernels", nargs="*", metavar="KERNEL")
    parser.add_argument("--out", type=Path, metavar="FILE", help="saves the results")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    try:
        return 0 if run_benchmarks(arguments.kernels, arguments.out) else 1
    except PortbenchError as error:
        print(f"peers.py: {error}", file=sys.stderr)
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main())
