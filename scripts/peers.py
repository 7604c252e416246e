"""Races the built-in kernels against CUDA on one card, and checks the speed targets.

    pip install ".[cuda]"
    python scripts/peers.py [KERNEL ...] [--out FILE]

Shaders and peers get the same inputs and reference, and share their shuffled rounds.
The exit code is 1 if a result is wrong or a target is missed.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from portbench import PortbenchError, UnavailableError, Work
from portbench.analysis.bandwidth import bandwidth
from portbench.analysis.statistics import time_ratio
from portbench.analysis.summary import result_of, summarize
from portbench.cli.tables import timings
from portbench.devices.discovery import choose_targets
from portbench.errors import unknown
from portbench.kernels import builtin
from portbench.measure.ceiling import measure_ceiling
from portbench.measure.rounds import (
    Pace,
    TimedCase,
    close,
    enter,
    no_progress,
    precompile,
    run_rounds,
)
from portbench.measure.runner import Runner
from portbench.model.adapter import Adapter
from portbench.model.options import Options
from portbench.model.values import show_params
from portbench.plan.cases import plan_candidates, plan_problems
from portbench.plan.problem import Problem
from portbench.plan.selection import select
from portbench.report import formats
from portbench.results.estimates import median_seconds
from portbench.results.recorder import Recorder
from portbench.results.records import FAILURES, Case, Measurement
from portbench.results.row import Ratio

try:
    from cuda_peers import memory, stencils, transpose
    from cuda_peers.bench import CudaBench, SharedProblem, cuda_adapter, memcpy_contender
    from cuda_peers.peer import Benchmark
except ImportError as missing:
    sys.exit(f'peers.py needs CuPy ({missing}): pip install ".[cuda]"')

BENCHMARKS = [*transpose.BENCHMARKS, *memory.BENCHMARKS, *stencils.BENCHMARKS]
_CEILING = Problem(builtin("copy"), {"n": 2**28}, 2**30)
PACE = Pace(sample_seconds=0.003, samples=2, max_rounds=12, seconds_per_case=0.05)


def peer_timed_cases(
    benchmark: Benchmark, problem: SharedProblem, cuda: Adapter, recorder: Recorder
) -> Iterator[TimedCase]:
    def entered(variant: str, tuning: dict[str, int], work: Work) -> Measurement:
        case = Case(
            adapter=cuda.key,
            kernel=benchmark.kernel,
            variant=variant,
            baseline="",
            sizes=dict(problem.sizes),
            tuning=tuning,
            work=work,
            footprint=problem.footprint,
        )
        return recorder.enter(msgspec.structs.replace(case, id=case.identity()))

    work = problem.work
    for peer in benchmark.peers:
        rival = problem.cuda.contender(peer, problem.params(**peer.tuning))
        yield TimedCase(entered(peer.name, dict(peer.tuning), work), rival.trial, rival.measure)
    if any(target.peer == "memcpy" for target in benchmark.targets):
        copy = memcpy_contender(int(work.amount) // 8)
        yield TimedCase(entered("memcpy", {}, work), copy.trial, copy.measure)


def race_benchmark(benchmark: Benchmark, runner: Runner, recorder: Recorder) -> list[Measurement]:
    options = Options(timeout=60)
    sizes = {name: [value] for name, value in benchmark.sizes.items()}
    selection = select(builtin(benchmark.kernel), params=sizes)
    (planned,) = plan_problems(selection, runner.adapter, options)
    problem = SharedProblem(
        planned.kernel, planned.sizes, planned.max_binding_bytes, cuda=CudaBench(planned)
    )
    candidates = plan_candidates(selection, problem, runner.adapter)
    timed_cases = enter(candidates, runner, problem, options, recorder)
    timed_cases += peer_timed_cases(benchmark, problem, cuda_adapter(), recorder)
    precompile(timed_cases, runner, options)
    run_rounds(timed_cases, recorder, PACE)
    close(timed_cases, recorder)
    runner.unload()  # or its buffers would still be there while the next benchmark's are made
    return [timed_case.measurement for timed_case in timed_cases]


def rate_ratio(ours: Measurement, peer: Measurement) -> Ratio:
    if peer.adapter.backend == "cuda":
        return time_ratio(peer, ours)
    amounts = ours.case.work.amount / peer.case.work.amount
    return Ratio(amounts * median_seconds(peer) / median_seconds(ours), None)


def verdicts(
    benchmark: Benchmark, measurements: Sequence[Measurement], ceiling: Measurement
) -> Iterator[dict[str, str]]:
    def fastest(on_cuda: bool, variant: str | None) -> Measurement | None:
        rivals = [
            measurement
            for measurement in measurements
            if measurement.timed
            and (measurement.adapter.backend == "cuda") == on_cuda
            and variant in (None, measurement.case.variant)
        ]
        return min(rivals, key=median_seconds, default=None)

    def show(measurement: Measurement | None) -> str:
        if measurement is None:
            return "no result"
        return f"{measurement.case.variant} {formats.rate(result_of(measurement))}"

    for target in benchmark.targets:
        ours = fastest(False, target.variant)
        peer = ceiling if target.peer == "ceiling" else fastest(True, target.peer)
        ratio = rate_ratio(ours, peer) if ours and peer else None
        met = ratio is not None and ratio.value >= (target.at_least or 0)
        yield {
            "kernel": f"{benchmark.kernel} {show_params(benchmark.sizes)}",
            "WGSL": show(ours),
            "against": show(peer),
            "ratio": formats.ratio(ratio, digits=3),
            "target": f"{target.at_least:.2f}" if target.at_least else "",
            "verdict": "MISSED" if not met else "met" if target.at_least else "",
        }


def run_benchmarks(kernels: Sequence[str], out: Path | None) -> bool:
    known = list(dict.fromkeys(benchmark.kernel for benchmark in BENCHMARKS))
    for name in set(kernels) - set(known):
        raise unknown("kernel", name, known)
    recorder, cuda = Recorder(out), cuda_adapter()
    targets = choose_targets(Options(adapters=["vulkan"], download=False))
    same_card = [target for target in targets if target.adapter.name == cuda.name]
    if not same_card:
        raise UnavailableError(f"Vulkan does not list {cuda.name}, the card that CUDA uses")
    raced = []
    with Runner(same_card[0]) as runner:
        recorder.enter_adapter(runner.adapter)
        recorder.enter_adapter(cuda)
        for benchmark in (each for each in BENCHMARKS if each.kernel in (kernels or known)):
            measurements = race_benchmark(benchmark, runner, recorder)
            print(timings.render(summarize(measurements), builtin(benchmark.kernel)), end="\n\n")
            raced.append((benchmark, measurements))
        measure_ceiling([_CEILING], runner, Options(), recorder, no_progress)
    memory_figures = bandwidth(
        m for m in recorder.measurements if m.case.adapter == runner.adapter.key
    )
    assert memory_figures is not None
    rows = [row for each in raced for row in verdicts(*each, memory_figures.ceiling_copy)]
    print(formats.table(rows, left=("kernel", "WGSL", "against", "verdict")))
    all_right = not any(measurement.status in FAILURES for measurement in recorder.measurements)
    return all_right and all(row["verdict"] != "MISSED" for row in rows)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("kernels", nargs="*", metavar="KERNEL")
    parser.add_argument("--out", type=Path, metavar="FILE", help="saves the results")
    arguments = parser.parse_args()
    try:
        return 0 if run_benchmarks(arguments.kernels, arguments.out) else 1
    except PortbenchError as error:
        print(f"peers.py: {error}", file=sys.stderr)
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main())
