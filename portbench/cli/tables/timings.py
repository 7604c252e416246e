"""The tables that `run` prints."""

from collections.abc import Iterator, Sequence

from portbench.analysis.bandwidth import Bandwidth, bandwidth
from portbench.analysis.summary import grouped
from portbench.cli.tables.conclusion import conclusion
from portbench.model.adapter import WGPU, route
from portbench.model.kernel import Kernel, Params
from portbench.model.values import frozen, show_params
from portbench.report import formats
from portbench.report.phrases import counted
from portbench.results.records import FAILURES, Measurement
from portbench.results.row import Ratio, Result

_TEXT_COLUMNS = ("variant", "held to", "configuration", "checks", "status")
_MAX_REASONS, _MAX_SKIPS = 12, 6
_LEAST_SIZES_FOR_OVERVIEW = 4
LIMITS_NOTE = "* needs more than WebGPU's default limits"
_CHECKS_NOTE = (
    "Checks: `bounds` keeps wgpu's index clamps, `loops` its guard against endless loops, `all` "
    "both\nand `none` neither. The driver's robust buffer access stays on under every setting.\n"
    "Their price is the time over that of the same configuration with the fewest checks."
)


def render(
    results: Sequence[Result],
    kernel: Kernel,
    show_all: bool = False,
    measurements: Sequence[Measurement] = (),
    quick: bool = False,
) -> str:
    blocks: list[str] = []
    for on_adapter in grouped(results, lambda result: (result.adapter_id, result.cold)):
        blocks.append(heading(on_adapter[0]))
        problems = grouped(on_adapter, lambda result: frozen(result.sizes))
        blocks += ("\n".join(_problem(each, kernel, show_all, quick)) for each in problems)
        if len(problems) >= _LEAST_SIZES_FOR_OVERVIEW:
            blocks.append(_overview(problems))
        if memory := bandwidth(
            m for m in measurements if m.case.adapter == on_adapter[0].adapter_id
        ):
            blocks.append("\n".join(_memory_lines(memory)))
        blocks.append("\n".join(skips(on_adapter, show_all)))
    blocks.append("\n".join(_footnotes(results, kernel, show_all)))
    return formats.fitted("\n\n".join(filter(None, blocks)))


def heading(result: Result) -> str:
    kind = ", software: these are CPU figures" if result.software else ""
    way = route(result.backend, result.implementation)
    cache = ", with the cache emptied before each run" if result.cold else ""
    return f"{result.kernel} on {result.adapter} ({way}{kind}){cache}"


def _problem(
    results: Sequence[Result], kernel: Kernel, show_all: bool, quick: bool
) -> Iterator[str]:
    """Each variant at its best, and below them each at the same value of the kernel's `level`."""
    baseline = kernel.variants[0].name
    sizes = show_params(results[0].sizes) + (" (fits the cache)" if _cached(results) else "")
    shown = results if show_all else _best_of_each(results)
    level = [result for result in results if result.level]
    if show_all or all(result.best for result in level):
        level = []
    title = "every configuration" if show_all else "each variant at its best"
    yield ": ".join(filter(None, [sizes, title]))
    yield table(
        [*shown, *level],
        [*(result.speedup for result in shown), *(result.level_speedup for result in level)],
        baseline,
        [*("" for _ in shown), *(result.level or "" for result in level)],
    )
    yield from _pipelines([result for result in shown if result.pipelines])
    yield from failures(results, show_all)
    is_timed = any(result.seconds for result in results)
    caution = kernel.caution(Params(**results[0].sizes)) if kernel.caution and is_timed else ""
    verdict = "" if kernel.chain and not results[1:] else conclusion(results, baseline, quick)
    if sentence := f"{verdict} {caution}".strip():
        yield sentence


def _pipelines(results: Sequence[Result]) -> Iterator[str]:
    """Where a recording's time goes, with the time under each other variant beside it."""
    if not results:
        return
    first, *others = results
    rows = [
        {
            "pipeline": each.pipeline,
            "calls": f"{each.calls:,}",
            "time": formats.duration(each.seconds),
            "each call": formats.duration(each.seconds / each.calls),
            "share": formats.share(each.share),
        }
        | {
            f"with {_named(other, results)}": formats.duration(its.seconds)
            for other in others
            for its in other.pipelines
            if its.pipeline == each.pipeline
        }
        for each in first.pipelines
    ]
    yield f"\nEach pipeline in {_named(first, results)}, without uploads and copies"
    yield formats.table(rows, left=["pipeline"])


def _named(result: Result, among: Sequence[Result]) -> str:
    checks = result.checks if any(each.checks != result.checks for each in among) else ""
    return " ".join(filter(None, [result.variant, show_params(result.tuning), checks]))


def _cached(rivals: Sequence[Result]) -> bool:
    return any(result.fits_cache for result in rivals)


def _overview(problems: Sequence[Sequence[Result]]) -> str:
    first = problems[0][0]
    variants = list(dict.fromkeys(result.variant for rivals in problems for result in rivals))
    varying = [n for n, v in first.sizes.items() if any(p[0].sizes.get(n) != v for p in problems)]
    rows = []
    for rivals in problems:
        rates = {r.variant: formats.rate(r) for r in rivals if r.best and r.checks == first.checks}
        rows.append(
            {name: rivals[0].sizes.get(name, "") for name in varying}
            | {f"{variant} ": rates.get(variant, "") for variant in variants}
            | {"cache": "fits" if _cached(rivals) else ""}
        )
    return f"Each variant's best, size by size\n{formats.table(rows)}"


def _memory_lines(memory: Bandwidth) -> Iterator[str]:
    copy = memory.ceiling_copy.case
    yield (
        f"`of copy` is a share of this adapter's fastest copy, {memory.ceiling:,.1f} GB/s "
        f"(copy/{copy.variant} of {formats.byte_size(int(copy.work.amount) // 2)})."
    )
    if memory.launch_seconds:
        cache = f"holds {formats.byte_size(memory.cache_bytes)}" if memory.cache_bytes else None
        yield (
            f"From a sweep of copies: a launch takes {formats.duration(memory.launch_seconds)}, "
            f"and the cache {cache or 'size is unknown'}."
        )


def _best_of_each(rivals: Sequence[Result]) -> list[Result]:
    """Each variant's winner, or else the row that best explains why it has none."""
    return [
        min(group, key=lambda result: (not result.best, result.status not in FAILURES))
        for group in grouped(rivals, lambda result: (result.variant, result.checks))
    ]


def table(
    results: Sequence[Result],
    speedups: Sequence[Ratio | None],
    baseline: str,
    held: Sequence[str] = (),
) -> str:
    all_ok = all(result.status == "ok" for result in results)
    all_checked = all(result.checks == "all" for result in results)
    return formats.table(
        (
            {
                "variant": result.variant,
                "held to": level,
                "configuration": show_params(result.tuning)
                + (" *" if result.exceeds_default_limits else ""),
                "checks": "" if all_checked else result.checks,
                "status": "" if all_ok else result.status,
                "time": formats.duration(result.seconds) if result.seconds else "",
                results[0].unit: _rate(result),
                "95% interval": formats.interval(result),
                "of copy": formats.share(result.ceiling_share),
                "of peak": formats.share(result.peak_share),
                f"vs {baseline}": formats.ratio(speedup),
                "price of checks": formats.ratio(result.checks_cost, 3),
                "lanes": _subgroup(result),
            }
            for result, speedup, level in zip(
                results, speedups, held or [""] * len(results), strict=True
            )
        ),
        left=_TEXT_COLUMNS,
    )


def _rate(result: Result) -> str:
    """Without its unit, which heads the column. Runs a second would only repeat the time."""
    return "" if result.unit == "runs/s" else formats.rate(result).removesuffix(f" {result.unit}")


def _subgroup(result: Result) -> str:
    if result.subgroup_size is None or result.status == "skipped":
        return ""
    return f"{result.subgroup_size}{' (probe)' if result.subgroup_size_source == 'probe' else ''}"


def failures(results: Sequence[Result], show_all: bool) -> Iterator[str]:
    """Whether or not they are in the table."""
    failed = [result for result in results if result.status in FAILURES]
    listed = failed if show_all else failed[:_MAX_REASONS]
    for result in listed:
        name = f"{result.variant} {show_params(result.tuning)}".strip()
        yield f"{result.status}: {name}: {result.reason}"
    if len(listed) < len(failed):
        yield f"... and {len(failed) - len(listed)} more failures (--all lists them)"


def skips(results: Sequence[Result], show_all: bool) -> Iterator[str]:
    """First the reasons that leave a variant with no time at all."""
    timed = {result.variant for result in results if result.seconds}
    alike = grouped((r for r in results if r.status == "skipped"), lambda result: result.reason)
    alike.sort(key=lambda same: timed.issuperset(result.variant for result in same))
    for same in alike if show_all else alike[:_MAX_SKIPS]:
        variants = ", ".join(dict.fromkeys(result.variant for result in same))
        yield f"skipped: {variants}: {same[0].reason} ({counted(len(same), 'case')})"
    if not show_all and (rest := sum(map(len, alike[_MAX_SKIPS:]))):
        yield f"skipped: {rest} more, for other reasons"


def caveats(results: Sequence[Result]) -> Iterator[str]:
    if any(result.reference == "baseline" for result in results):
        yield (
            "The reference is the baseline shader's own output: `ok` means that a shader agrees "
            "with it, not that either is right."
        )
    if any(result.timer == "wall" for result in results):
        yield "Some times are by the wall clock: GPU timestamps were missing or disagreed with it."
    if not all(result.clock_held for result in results):
        yield "Some times were taken while the GPU's clock was down, so they may be too long."


def _footnotes(results: Sequence[Result], kernel: Kernel, show_all: bool) -> Iterator[str]:
    baseline = kernel.variants[0].name
    if results and all(result.variant != baseline for result in results):
        yield f"Add --variant {baseline} to compare with the baseline."
    refused = {r.variant for r in results if r.status == "error" and r.implementation == WGPU}
    if kernel.chain and baseline in refused:
        yield "wgpu refuses some WGSL that Chrome and Node take. Try `--adapter dawn`."
    for gap in kernel.gaps:
        yield f"Left out, since {gap}."
    if kernel.note:
        yield kernel.note
    if not show_all and any(result.level and not result.best for result in results):
        yield f"`held to` compares the variants at the fewest {kernel.level} that all can run."
    if any(r.exceeds_default_limits and (show_all or r.best or r.level) for r in results):
        yield LIMITS_NOTE
    if any(result.checks != "all" for result in results):
        yield _CHECKS_NOTE
    yield from caveats(results)
    if any(result.starts == 1 and result.interval for result in results):
        yield "Intervals are of one start of the worker; --starts 3 covers drift between starts."
    tally = formats.tally(result.status for result in results)
    yield f"Cases: {tally or 'none'}." + ("" if show_all else " --all shows each one.")
