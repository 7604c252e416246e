"""Runs a selection on each chosen adapter, one adapter at a time."""

from collections.abc import Generator
from contextlib import closing

from portbench.errors import UnavailableError
from portbench.run.bench import Bench
from portbench.run.ceiling import measure_ceiling
from portbench.run.discovery import Machine, limited
from portbench.run.heat import Heat
from portbench.run.journal import Journal
from portbench.run.plan import plan_candidates, plan_problems, refuse_misshapen, refuse_oversized
from portbench.run.race import Progress, no_progress
from portbench.run.selection import Options, Selection
from portbench.run.tuned import plan_tuned


def benches(
    selection: Selection | None, options: Options, journal: Journal
) -> Generator[tuple[Bench, int], None, None]:
    """Opens the chosen adapters in turn, each with the count of those not yet done.

    Close the generator to be sure that the last worker stops.
    """
    if selection:
        refuse_misshapen(selection)
    with Machine(options) as machine:
        listed = machine.choose(options.adapters)
        targets = [limited(target, options.limits) for target in listed]
        if selection:
            refuse_oversized(selection, [target.adapter for target in targets], options)
        started = machine.take_worker(listed[0])
    for done, target in enumerate(targets):
        with Bench(target, started if done == 0 else None) as bench:
            if bench.adapter.error and len(targets) == 1:
                raise UnavailableError(f"cannot open {bench.adapter.label}: {bench.adapter.error}")
            journal.enter_adapter(bench.adapter)
            yield bench, len(targets) - done


def run_selection(
    selection: Selection, options: Options, journal: Journal, progress: Progress = no_progress
) -> None:
    selection = selection.with_rivals()
    with closing(benches(selection, options, journal)) as opened:
        for bench, _ in opened:
            heats = []
            for problem in plan_problems(selection, bench.adapter, options):
                plan = plan_tuned if selection.tuned else plan_candidates
                candidates = plan(selection, problem, bench.adapter, options.checks)
                heats.append(Heat(candidates, bench, problem, options, journal))
                heats[-1].run(progress, 1, options.starts)
            for start in range(2, options.starts + 1):
                bench.stop()
                for heat in heats:
                    heat.run(progress, start, options.starts)
            if options.ceiling:
                timed = [heat.problem for heat in heats if heat.timed]
                measure_ceiling(timed, bench, options, journal, progress)
