"""Runs every experiment on each adapter. Each start of the worker goes through all of them."""

import functools
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from portbench import kernels
from portbench.commands.run import open_runners
from portbench.errors import UsageError
from portbench.measure.benchmark import Benchmark
from portbench.measure.ceiling import plan_ceiling
from portbench.measure.forecast import Forecast
from portbench.measure.rounds import QUICK_PACE, Pace, Progress, no_progress
from portbench.measure.runner import Runner
from portbench.model.kernel import Kernel
from portbench.model.options import Options
from portbench.model.settings import split_list
from portbench.plan.cases import Candidate
from portbench.plan.experiments import plan_experiments
from portbench.results.estimates import MIN_ROUNDS
from portbench.results.recorder import Recorder

STUDY_PACE = Pace(max_rounds=9, seconds_per_case=0.09)
# Other shapes have as many cases as all the rest, and only have to tell a loss of some percent.
SHAPE_PACE = Pace(samples=1, max_rounds=MIN_ROUNDS)


def study_kernels(given: Sequence[str]) -> list[Kernel]:
    """By default all the built-in ones, the bit transpose first."""
    everything = sorted(kernels.names(), key=lambda name: name != "transpose")
    # A file's name can hold a comma.
    items = [i for text in given for i in ([text] if text.endswith(".py") else split_list([text]))]
    found: dict[str, Kernel] = {}
    for item in items or ["all"]:
        for kernel in map(kernels.find_kernel, everything if item.lower() == "all" else [item]):
            if found.setdefault(kernel.name, kernel) is not kernel:
                raise UsageError(f"two of the kernels are called {kernel.name}")
    return list(found.values())


def run_study(
    chosen: Sequence[Kernel], options: Options, recorder: Recorder, progress: Progress = no_progress
) -> None:
    if recorder.resumed and recorder.resumed.quick != options.quick:
        raise recorder.refusal(f"it was started {'without' if options.quick else 'with'} --quick")
    for seed in {measurement.case.seed for measurement in recorder.inherited} - {options.seed}:
        raise recorder.refusal(f"it was started with --seed {seed}")
    with closing(open_runners(None, options, recorder)) as opened:
        for runner, left in opened:
            others = f", with {left - 1} more to come" if left > 1 else ""
            progress(f"planning for {runner.adapter.label}{others}", 0)
            _run_benchmarks(
                _benchmarks(chosen, runner, options, recorder), runner, options.starts, progress
            )


def _benchmarks(
    chosen: Sequence[Kernel], runner: Runner, options: Options, recorder: Recorder
) -> list[Benchmark]:
    """All cases are recorded up front, so that a partial study shows what it did not reach."""
    adapter = runner.adapter
    # SwiftShader is ten to fifty times slower than Mesa's software drivers.
    is_slow = adapter.software and adapter.vendor.casefold() != "mesa"
    sizing = replace(options, quick=options.quick or is_slow)
    planned = list(plan_experiments(chosen, adapter, sizing))
    problems = [problem for problem, _ in planned]
    planned[:0] = plan_ceiling(problems, adapter, sizing, may_sweep=False)
    for _, candidates in planned:
        for candidate in candidates:
            recorder.refuse_changed(candidate.case)

    def pace(rivals: Sequence[Candidate]) -> Pace:
        if any(each.case.purpose == "shape" for each in rivals):
            return SHAPE_PACE
        return QUICK_PACE if options.quick else STUDY_PACE

    return [
        Benchmark(rivals, runner, problem, options, recorder, pace(rivals))
        for problem, rivals in planned
    ]


def _run_benchmarks(
    benchmarks: Sequence[Benchmark], runner: Runner, starts: int, progress: Progress
) -> None:
    all_starts = range(1, starts + 1)
    forecast = Forecast(
        [[len(benchmark.due(start, starts)) for benchmark in benchmarks] for start in all_starts]
    )

    def report(start: int, began: float, text: str, _done: float) -> None:
        in_current = time.monotonic() - began
        spent, left = forecast.spent + in_current, forecast.seconds_left(in_current)
        done = 0 if left is None else spent / (spent + left or 1)
        progress(f"{_time_left(left)}; pass {start} of {starts}: {text}", done)

    for start in all_starts:
        for benchmark in benchmarks:
            began = time.monotonic()
            benchmark.run(functools.partial(report, start, began), start, starts)
            forecast.finished(time.monotonic() - began)
        runner.stop()


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return "time left unknown"
    return f"about {seconds / 60:.0f} min left" if seconds > 100 else f"about {seconds:.0f} s left"
