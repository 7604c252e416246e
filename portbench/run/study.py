"""Runs every experiment on each adapter. Each start of the worker goes through all of them."""

import functools
import time
from collections.abc import Sequence
from contextlib import closing

from portbench import kernels
from portbench.errors import UsageError
from portbench.kernel import Kernel
from portbench.run.bench import Bench
from portbench.run.ceiling import plan_ceiling
from portbench.run.experiments import plan_experiments
from portbench.run.forecast import Forecast
from portbench.run.heat import Heat
from portbench.run.journal import Journal
from portbench.run.race import QUICK_PACE, Pace, Progress, no_progress
from portbench.run.runner import benches
from portbench.run.selection import Options
from portbench.run.values import split_list

_PACE = Pace(max_rounds=9, seconds_per_case=0.09)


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
    chosen: Sequence[Kernel], options: Options, journal: Journal, progress: Progress = no_progress
) -> None:
    if journal.resumed and journal.resumed.quick != options.quick:
        raise journal.refusal(f"it was started {'without' if options.quick else 'with'} --quick")
    for seed in {history.case.seed for history in journal.inherited} - {options.seed}:
        raise journal.refusal(f"it was started with --seed {seed}")
    with closing(benches(None, options, journal)) as opened:
        for bench, left in opened:
            others = f", with {left - 1} more to come" if left > 1 else ""
            progress(f"planning for {bench.adapter.label}{others}", 0)
            _run_heats(_heats(chosen, bench, options, journal), bench, options.starts, progress)


def _heats(
    chosen: Sequence[Kernel], bench: Bench, options: Options, journal: Journal
) -> list[Heat]:
    """All cases are recorded up front, so that a partial study shows what it did not reach."""
    planned = list(plan_experiments(chosen, bench.adapter, options))
    problems = [problem for problem, _ in planned]
    planned[:0] = plan_ceiling(problems, bench.adapter, options, may_sweep=False)
    for _, candidates in planned:
        for candidate in candidates:
            journal.refuse_changed_shader(candidate.case)
    pace = QUICK_PACE if options.quick else _PACE
    return [Heat(rivals, bench, problem, options, journal, pace) for problem, rivals in planned]


def _run_heats(heats: Sequence[Heat], bench: Bench, starts: int, progress: Progress) -> None:
    all_starts = range(1, starts + 1)
    forecast = Forecast([[len(heat.due(start, starts)) for heat in heats] for start in all_starts])

    def report(start: int, began: float, text: str, _done: float) -> None:
        in_current = time.monotonic() - began
        spent, left = forecast.spent + in_current, forecast.seconds_left(in_current)
        done = 0 if left is None else spent / (spent + left or 1)
        progress(f"{_time_left(left)}; pass {start} of {starts}: {text}", done)

    for start in all_starts:
        for heat in heats:
            began = time.monotonic()
            heat.run(functools.partial(report, start, began), start, starts)
            forecast.finished(time.monotonic() - began)
        bench.stop()


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return "time left unknown"
    return f"about {seconds / 60:.0f} min left" if seconds > 100 else f"about {seconds:.0f} s left"
