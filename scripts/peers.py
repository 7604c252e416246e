"""Races the built-in kernels against CUDA on one card, and checks the speed targets.

    pip install ".[cuda]"
    python scripts/peers.py [KERNEL ...] [--only TEXT] [--out FILE] [--advice FILE ...]

Shaders and peers get the same inputs and reference, and share their shuffled rounds.
CUB needs nvcc. The exit code is 1 if a result is wrong or a target is missed.
"""

import argparse
import dataclasses
import logging
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from multiprocessing.pool import Pool
from pathlib import Path

import msgspec

from portbench import PortbenchError, UnavailableError, UsageError
from portbench.analysis.bandwidth import bandwidth
from portbench.analysis.summary import summarize
from portbench.cli.tables import timings
from portbench.devices.discovery import choose_targets
from portbench.errors import unknown
from portbench.kernels import builtin
from portbench.measure.ceiling import measure_ceiling
from portbench.measure.rounds import Pace, TimedCase, close, enter, no_progress, run_rounds
from portbench.measure.runner import Runner
from portbench.model.options import Options
from portbench.plan.problem import Problem
from portbench.report import formats
from portbench.results.recorder import Recorder
from portbench.results.records import FAILURES, Case, Measurement

try:
    from cuda_peers import gemv, memory, stencils, transpose
    from cuda_peers.advice import STUDIES, Advice
    from cuda_peers.bench import Contender, CudaBench, SharedProblem, cuda_adapter, memcpy_contender
    from cuda_peers.peer import Benchmark
    from cuda_peers.preparing import Prepared, prepare
    from cuda_peers.screening import finalists
    from cuda_peers.verdicts import Race, verdicts
except ImportError as missing:
    sys.exit(f'peers.py needs CuPy ({missing}): pip install ".[cuda]"')

BENCHMARKS = [*transpose.BENCHMARKS, *memory.BENCHMARKS, *gemv.BENCHMARKS, *stencils.BENCHMARKS]
PACE = Pace(sample_seconds=0.0015, samples=1, max_rounds=8, seconds_per_case=0.02)
_CEILING = Problem(builtin("copy"), {"n": 2**28}, 2**30)
_OPTIONS = Options(timeout=60)
_PREPARED_AHEAD = 6

log = logging.getLogger("peers")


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


def races_of(
    benchmarks: Sequence[Benchmark],
    prepared: Prepared,
    runner: Runner,
    recorder: Recorder,
    advice: Advice,
) -> Iterator[Race]:
    """These differ only in whether they run cold, so their data is loaded once."""
    first = benchmarks[0]
    planned = Problem(builtin(first.kernel), first.sizes, runner.adapter.max_binding_bytes)
    warm = SharedProblem(
        planned.kernel,
        planned.sizes,
        planned.max_binding_bytes,
        cuda=CudaBench(planned),
        saved=prepared.data,
    )
    runner.precompile([each.job for each in prepared.candidates[False] if each.job], 60)
    loaded = runner.load(warm)
    for benchmark in benchmarks:
        problem = loaded.problem = dataclasses.replace(warm, cold=benchmark.cold)
        candidates = prepared.candidates[benchmark.cold]
        if benchmark.finalists:
            candidates = finalists(candidates, benchmark.finalists, loaded, advice)
        shaders = enter(candidates, runner, problem, _OPTIONS, recorder)
        peers = list(peer_cases(benchmark, problem, recorder))
        run_rounds(shaders + peers, recorder, PACE)
        close(shaders + peers, recorder)
        yield Race(benchmark, *([each.measurement for each in side] for side in (shaders, peers)))
    runner.unload()  # or its buffers would still be there while the next benchmark's are made


def all_races(
    benchmarks: Sequence[Benchmark],
    planners: Pool,
    runner: Runner,
    recorder: Recorder,
    advice: Advice,
) -> Iterator[Race]:
    problems = [list(same) for _, same in groupby(benchmarks, lambda b: (b.kernel, b.sizes))]
    with tempfile.TemporaryDirectory() as folder:
        started = (
            planners.apply_async(prepare, (b.kernel, b.sizes, runner.adapter, Path(folder, str(n))))
            for n, (b, *_) in enumerate(problems)
        )
        coming = deque(islice(started, _PREPARED_AHEAD))
        for same in problems:
            prepared = coming.popleft().get()
            coming.extend(islice(started, 1))
            log.info(same[0].title)
            yield from races_of(same, prepared, runner, recorder, advice)
            if prepared.data:
                prepared.data.unlink()


def copy_ceiling(runner: Runner, recorder: Recorder) -> Measurement:
    measure_ceiling([_CEILING], runner, Options(), recorder, no_progress)
    figures = bandwidth(m for m in recorder.measurements if m.case.adapter == runner.adapter.key)
    assert figures is not None
    return figures.ceiling_copy


def run_benchmarks(
    kernels: Sequence[str], only: Sequence[str], out: Path | None, advice: Advice
) -> bool:
    known = list(dict.fromkeys(benchmark.kernel for benchmark in BENCHMARKS))
    for name in set(kernels) - set(known):
        raise unknown("kernel", name, known)
    chosen = [each for name in kernels or known for each in BENCHMARKS if each.kernel == name]
    if only:
        chosen = [each for each in chosen if any(text in each.title for text in only)]
    if not chosen:
        raise UsageError(f"no benchmark's title has {' or '.join(only)}")
    with Pool(_PREPARED_AHEAD) as planners:
        recorder, cuda = Recorder(out), cuda_adapter()
        targets = choose_targets(Options(adapters=["vulkan"], download=False))
        same_card = [target for target in targets if target.adapter.name == cuda.name]
        if not same_card:
            raise UnavailableError(f"Vulkan does not list {cuda.name}, the card that CUDA uses")
        with Runner(same_card[0]) as runner:
            recorder.enter_adapter(runner.adapter)
            recorder.enter_adapter(cuda)
            ceiling = copy_ceiling(runner, recorder)
            races = list(all_races(chosen, planners, runner, recorder, advice))
    for benchmark, shaders, peers in races:
        if not benchmark.finalists:
            print(timings.render(summarize([*shaders, *peers]), builtin(benchmark.kernel)), "\n")
    table = list(verdicts(races, ceiling, cuda.name, advice))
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
    parser.add_argument(
        "--only", action="append", default=[], metavar="TEXT", help="in the title, as m=4096"
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="saves the results")
    parser.add_argument(
        "--advice", type=Path, nargs="+", default=[STUDIES], help="the studies that it comes from"
    )
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")
    try:
        advice = Advice(arguments.advice)
        return 0 if run_benchmarks(arguments.kernels, arguments.only, arguments.out, advice) else 1
    except PortbenchError as error:
        print(f"peers.py: {error}", file=sys.stderr)
        return error.exit_code


if __name__ == "__main__":
    sys.exit(main())
