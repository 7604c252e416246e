"""Measures the copies that memory-bound results are held against."""

from collections.abc import Sequence

from portbench.kernels import builtin
from portbench.records import History
from portbench.run.bench import Bench
from portbench.run.journal import Journal
from portbench.run.plan import plan_candidates
from portbench.run.problem import Problem, array_bytes
from portbench.run.race import QUICK_PACE, Progress, contest
from portbench.run.selection import Options, select

_LARGEST_ARRAY = 2**30
_SWEEP_ARRAYS = (2**10, *(2**power for power in range(17, 30)))


def measure_ceiling(bench: Bench, options: Options, journal: Journal, progress: Progress) -> None:
    adapter = bench.adapter
    bound = [h for h in journal.histories if h.case.adapter == adapter.key and _memory_bound(h)]
    if not bound:
        return
    suited = array_bytes(adapter, options.quick)
    # A longer copy spreads its launch further, so the ceiling's is as long as the longest kernel.
    largest = min(
        max(h.case.work.amount for h in bound) // 2, _LARGEST_ARRAY, adapter.max_binding_bytes
    )
    top = max(suited, 1 << largest.bit_length() >> 1)
    # Default sizes are chosen to outgrow the cache, so only smaller ones call for the sweep.
    may_fit = not options.quick and min(h.case.footprint for h in bound) < suited
    sweep: Sequence[int] = [size for size in _SWEEP_ARRAYS if size < top] if may_fit else []

    copy = builtin("copy")
    selection = select(copy, ["vec4", "api"], {"workgroup": [128, 256]})
    for nbytes in (top, *sweep):
        problem = Problem(copy, {"n": nbytes // 4}, adapter.max_binding_bytes, options.seed)
        candidates = plan_candidates(selection, problem, adapter, purpose="ceiling")
        contest(candidates, bench, problem, options, journal, progress, QUICK_PACE)


def _memory_bound(history: History) -> bool:
    return history.timed and history.case.work.unit == "bytes"
