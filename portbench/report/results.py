"""The tables that `run` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from portbench.analysis.summary import grouped
from portbench.kernel import Kernel
from portbench.records import FAILURES
from portbench.report import formats
from portbench.result import Ratio, Result

_TEXT_COLUMNS = ("variant", "configuration", "checks", "status")
_MAX_REASONS = 12


def render(results: Sequence[Result], kernel: Kernel, show_all: bool = False) -> str:
    blocks: list[str] = []
    for on_adapter in grouped(results, lambda result: result.adapter_id):
        blocks.append(heading(on_adapter[0]))
        for rivals in grouped(on_adapter, lambda result: str(result.sizes)):
            blocks += _problem_blocks(rivals, kernel, show_all)
    blocks.append("\n".join(_footnotes(results, kernel, show_all)))
    return formats.printable("\n\n".join(filter(None, blocks)))


def heading(result: Result) -> str:
    kind = ", software: these are CPU figures" if result.software else ""
    return f"{result.kernel} on {result.adapter} ({result.backend}{kind})"


def _problem_blocks(rivals: Sequence[Result], kernel: Kernel, show_all: bool) -> Iterator[str]:
    baseline = kernel.variants[0].name
    sizes = formats.params(rivals[0].sizes)
    shown = rivals if show_all else _best_of_each(rivals)
    title = f"{sizes}: {'every configuration' if show_all else 'each variant at its best'}"
    yield f"{title}\n{table(shown, [result.speedup for result in shown], baseline)}"
    if (level := [result for result in rivals if result.level]) and not show_all:
        title = f"{sizes}: at equal {level[0].level}, the fewest that all can run here"
        yield f"{title}\n{table(level, [result.level_speedup for result in level], baseline)}"
    yield "\n".join(reasons(rivals, shown, show_all))


def _best_of_each(rivals: Sequence[Result]) -> list[Result]:
    """Each variant's winner, or else the row that best explains why it has none."""
    return [
        min(group, key=lambda result: (not result.best, result.status not in FAILURES))
        for group in grouped(rivals, lambda result: (result.variant, result.checks))
    ]


def table(results: Sequence[Result], speedups: Sequence[Ratio | None], baseline: str) -> str:
    all_ok = all(result.status == "ok" for result in results)
    all_checked = all(result.checks == "all" for result in results)
    return formats.table(
        (
            {
                "variant": result.variant,
                "configuration": formats.params(result.tuning)
                + (" *" if result.exceeds_default_limits else ""),
                "checks": "" if all_checked else result.checks,
                "status": "" if all_ok else result.status,
                "time": formats.duration(result.seconds) if result.seconds else "",
                "rate": formats.rate(result),
                "95% interval": formats.interval(result),
                f"vs {baseline}": formats.ratio(speedup),
                "subgroup": _subgroup(result),
            }
            for result, speedup in zip(results, speedups, strict=True)
        ),
        left=_TEXT_COLUMNS,
    )


def _subgroup(result: Result) -> str:
    if result.subgroup_size is None or result.status == "skipped":
        return ""
    return f"{result.subgroup_size}{' (probe)' if result.subgroup_size_source == 'probe' else ''}"


def reasons(results: Sequence[Result], shown: Sequence[Result], show_all: bool) -> Iterator[str]:
    """Every failure, shown in the table or not, and the reason for each skip that is shown."""
    failed = [result for result in results if result.status in FAILURES]
    listed = failed if show_all else failed[:_MAX_REASONS]
    for result in listed:
        yield f"{result.status}: {result.variant} {formats.params(result.tuning)}: {result.reason}"
    if len(listed) < len(failed):
        yield f"... and {len(failed) - len(listed)} more failures (--all lists them)"
    skips = Counter((r.variant, r.reason) for r in shown if r.status == "skipped")
    for variant, reason in skips:
        yield f"skipped: {variant}: {reason}"


def _footnotes(results: Sequence[Result], kernel: Kernel, show_all: bool) -> Iterator[str]:
    if kernel.note:
        yield kernel.note
    if any(r.exceeds_default_limits and (show_all or r.best or r.level) for r in results):
        yield "* needs more than WebGPU's default limits"
    if any(result.timer == "wall" for result in results):
        yield "Some times are by the wall clock: GPU timestamps were missing or disagreed with it."
    counts = Counter(result.status for result in results)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    yield f"Cases: {tally or 'none'}." + ("" if show_all else " --all shows each one.")
