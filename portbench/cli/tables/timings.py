"""The tables that `run` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from portbench.analysis.bandwidth import Bandwidth, bandwidth
from portbench.analysis.statistics import is_too_noisy
from portbench.analysis.summary import grouped
from portbench.model.adapter import route
from portbench.model.kernel import Kernel
from portbench.model.values import frozen, show_params
from portbench.report import formats
from portbench.results.records import FAILURES, Measurement
from portbench.results.row import Ratio, Result

_TEXT_COLUMNS = ("variant", "configuration", "checks", "status")
_MAX_REASONS = 12
_LEAST_SIZES_FOR_OVERVIEW = 4
_CHECKS_NOTE = (
    "Checks: `bounds` keeps wgpu's index clamps, `loops` its guard against endless loops, `all` "
    "both\nand `none` neither. The driver's robust buffer access stays on under every setting."
)


def render(
    results: Sequence[Result],
    kernel: Kernel,
    show_all: bool = False,
    measurements: Sequence[Measurement] = (),
) -> str:
    blocks: list[str] = []
    for on_adapter in grouped(results, lambda result: (result.adapter_id, result.cold)):
        blocks.append(heading(on_adapter[0]))
        problems = grouped(on_adapter, lambda result: frozen(result.sizes))
        for rivals in problems:
            blocks += _problem_blocks(rivals, kernel, show_all)
        if len(problems) >= _LEAST_SIZES_FOR_OVERVIEW:
            blocks.append(_overview(problems))
        if memory := bandwidth(
            m for m in measurements if m.case.adapter == on_adapter[0].adapter_id
        ):
            blocks.append("\n".join(_memory_lines(memory)))
    blocks.append("\n".join(_footnotes(results, kernel, show_all)))
    return formats.printable("\n\n".join(filter(None, blocks)))


def heading(result: Result) -> str:
    kind = ", software: these are CPU figures" if result.software else ""
    way = route(result.backend, result.implementation)
    cache = ", with the cache emptied before each run" if result.cold else ""
    return f"{result.kernel} on {result.adapter} ({way}{kind}){cache}"


def _problem_blocks(rivals: Sequence[Result], kernel: Kernel, show_all: bool) -> Iterator[str]:
    baseline = kernel.variants[0].name
    sizes = show_params(rivals[0].sizes) + (" (fits the cache)" if _cached(rivals) else "")
    shown = rivals if show_all else _best_of_each(rivals)
    title = f"{sizes}: {'every configuration' if show_all else 'each variant at its best'}"
    yield f"{title}\n{table(shown, [result.speedup for result in shown], baseline)}"
    if (level := [result for result in rivals if result.level]) and not show_all:
        title = f"{sizes}: at equal {level[0].level}, the fewest at which all of these ran"
        yield f"{title}\n{table(level, [result.level_speedup for result in level], baseline)}"
    if prices := _prices(rivals):
        yield f"{sizes}: the price of checks, as time relative to the fewest\n{prices}"
    yield "\n".join([*_noise(rivals, baseline), *reasons(rivals, shown, show_all)])


def _noise(rivals: Sequence[Result], baseline: str) -> Iterator[str]:
    for bests in grouped((result for result in rivals if result.best), lambda r: r.checks):
        fastest = min(bests, key=lambda result: result.seconds or 0).variant
        unranked = {fastest: [result.variant for result in bests if result.too_noisy]}
        if fastest != baseline:
            unranked[baseline] = [
                r.variant for r in bests if is_too_noisy(r.speedup) and r.variant != fastest
            ]
        setting = "" if bests[0].checks == "all" else f" with checks={bests[0].checks}"
        for variant, others in unranked.items():
            if others:
                yield f"too noisy to rank{setting}: {', '.join(others)} against {variant}"


def _cached(rivals: Sequence[Result]) -> bool:
    return any(result.fits_cache for result in rivals)


def _prices(rivals: Sequence[Result]) -> str:
    """Holds the configuration still: each variant's best with the first setting."""
    settings = list(dict.fromkeys(result.checks for result in rivals))
    rows = []
    for group in grouped(rivals, lambda result: (result.variant, frozen(result.tuning))):
        if group[0].best and group[0].checks_cost:
            costs = {str(result.checks): formats.ratio(result.checks_cost, 3) for result in group}
            rows.append(
                {"variant": group[0].variant, "configuration": show_params(group[0].tuning)}
                | {setting: costs.get(setting, "") for setting in settings}
            )
    return formats.table(rows, left=_TEXT_COLUMNS)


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
        f"Copy ceiling: {memory.ceiling:,.1f} GB/s "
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


def table(results: Sequence[Result], speedups: Sequence[Ratio | None], baseline: str) -> str:
    all_ok = all(result.status == "ok" for result in results)
    all_checked = all(result.checks == "all" for result in results)
    return formats.table(
        (
            {
                "variant": result.variant,
                "configuration": show_params(result.tuning)
                + (" *" if result.exceeds_default_limits else ""),
                "checks": "" if all_checked else result.checks,
                "status": "" if all_ok else result.status,
                "time": formats.duration(result.seconds) if result.seconds else "",
                "rate": formats.rate(result),
                "95% interval": formats.interval(result),
                "of copy": formats.share(result.ceiling_share),
                "of peak": formats.share(result.peak_share),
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
        yield f"{result.status}: {result.variant} {show_params(result.tuning)}: {result.reason}"
    if len(listed) < len(failed):
        yield f"... and {len(failed) - len(listed)} more failures (--all lists them)"
    skips = Counter((r.variant, r.reason) for r in shown if r.status == "skipped")
    for variant, reason in skips:
        yield f"skipped: {variant}: {reason}"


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
    if kernel.note:
        yield kernel.note
    if any(r.exceeds_default_limits and (show_all or r.best or r.level) for r in results):
        yield "* needs more than WebGPU's default limits"
    if any(result.checks != "all" for result in results):
        yield _CHECKS_NOTE
    yield from caveats(results)
    if any(result.starts == 1 and result.interval for result in results):
        yield "Intervals are of one start of the worker; --starts 3 covers drift between starts."
    tally = formats.tally(result.status for result in results)
    yield f"Cases: {tally or 'none'}." + ("" if show_all else " --all shows each one.")
