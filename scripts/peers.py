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
from portbench.adapter import Adapter
from portbench.analysis.bandwidth import bandwidth
from portbench.analysis.statistics import median_seconds, time_ratio
from portbench.analysis.summary import result_of, summarize
from portbench.errors import unknown
from portbench.kernels import builtin
from portbench.records import FAILURES, Case, History, show_params
from portbench.report import formats, results
from portbench.result import Ratio
from portbench.run.bench import Bench
from portbench.run.ceiling import measure_ceiling
from portbench.run.discovery import choose_targets
from portbench.run.journal import Journal
from portbench.run.plan import plan_candidates, plan_problems
from portbench.run.problem import Problem
from portbench.run.race import Entrant, Pace, close, enter, no_progress, precompile, race
from portbench.run.selection import Options, select

try:
    from cuda_peers import memory, stencils, transpose
    from cuda_peers.bench import CudaBench, SharedProblem, cuda_adapter, memcpy_contender
    from cuda_peers.peer import Benchmark
except ImportError as missing:
    sys.exit(f'peers.py needs CuPy ({missing}): pip install ".[cuda]"')

BENCHMARKS = [*transpose.BENCHMARKS, *memory.BENCHMARKS, *stencils.BENCHMARKS]
_CEILING = Problem(builtin("copy"), {"n": 2**28}, 2**30)
PACE = Pace(sample_seconds=0.003, samples=2, max_rounds=12, seconds_per_case=0.05)


def peer_entrants(
    benchmark: Benchmark, problem: SharedProblem, cuda: Adapter, journal: Journal
) -> Iterator[Entrant]:
    def entered(variant: str, tuning: dict[str, int], work: Work) -> History:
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
        return journal.enter(msgspec.structs.replace(case, id=case.identity()))

    work = problem.work
    for peer in benchmark.peers:
        rival = problem.cuda.contender(peer, problem.params(**peer.tuning))
        yield Entrant(entered(peer.name, dict(peer.tuning), work), rival.trial, rival.measure)
    if any(target.peer == "memcpy" for target in benchmark.targets):
        copy = memcpy_contender(work.amount // 8)
        yield Entrant(entered("memcpy", {}, work), copy.trial, copy.measure)


def race_benchmark(benchmark: Benchmark, bench: Bench, journal: Journal) -> list[History]:
    options = Options(timeout=60)
    sizes = {name: [value] for name, value in benchmark.sizes.items()}
    selection = select(builtin(benchmark.kernel), params=sizes)
    (planned,) = plan_problems(selection, bench.adapter, options)
    problem = SharedProblem(
        planned.kernel, planned.sizes, planned.max_binding_bytes, cuda=CudaBench(planned)
    )
    candidates = plan_candidates(selection, problem, bench.adapter)
    entrants = enter(candidates, bench, problem, options, journal)
    entrants += peer_entrants(benchmark, problem, cuda_adapter(), journal)
    precompile(entrants, bench, options)
    race(entrants, journal, PACE)
    close(entrants, journal)
    bench.unload()  # or its buffers would still be there while the next benchmark's are made
    return [entrant.history for entrant in entrants]


def rate_ratio(ours: History, peer: History) -> Ratio:
    if peer.adapter.backend == "cuda":
        return time_ratio(peer, ours)
    amounts = ours.case.work.amount / peer.case.work.amount
    return Ratio(amounts * median_seconds(peer) / median_seconds(ours), None)


def verdicts(
    benchmark: Benchmark, histories: Sequence[History], ceiling: History
) -> Iterator[dict[str, str]]:
    def fastest(on_cuda: bool, variant: str | None) -> History | None:
        rivals = [
            history
            for history in histories
            if history.timed
            and (history.adapter.backend == "cuda") == on_cuda
            and variant in (None, history.case.variant)
        ]
        return min(rivals, key=median_seconds, default=None)

    def show(history: History | None) -> str:
        if history is None:
            return "no result"
        return f"{history.case.variant} {formats.rate(result_of(history))}"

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
    journal, cuda = Journal(out), cuda_adapter()
    targets = choose_targets(Options(adapters=["vulkan"], download=False))
    same_card = [target for target in targets if target.adapter.name == cuda.name]
    if not same_card:
        raise UnavailableError(f"Vulkan does not list {cuda.name}, the card that CUDA uses")
    raced = []
    with Bench(same_card[0]) as bench:
        journal.enter_adapter(bench.adapter)
        journal.enter_adapter(cuda)
        for benchmark in (each for each in BENCHMARKS if each.kernel in (kernels or known)):
            histories = race_benchmark(benchmark, bench, journal)
            print(results.render(summarize(histories), builtin(benchmark.kernel)), end="\n\n")
            raced.append((benchmark, histories))
        measure_ceiling([_CEILING], bench, Options(), journal, no_progress)
    memory_figures = bandwidth(h for h in journal.histories if h.case.adapter == bench.adapter.key)
    assert memory_figures is not None
    rows = [row for each in raced for row in verdicts(*each, memory_figures.ceiling_copy)]
    print(formats.table(rows, left=("kernel", "WGSL", "against", "verdict")))
    all_right = not any(history.status in FAILURES for history in journal.histories)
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
