"""Holds the results against their targets."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cuda_peers.advice import Advice
from cuda_peers.peer import Benchmark, Mean
from portbench.analysis.statistics import time_ratio
from portbench.analysis.summary import result_of
from portbench.kernels.diffusion import bytes_per_update
from portbench.report import formats
from portbench.results.estimates import median_seconds
from portbench.results.records import Case, Measurement
from portbench.results.row import Ratio

Row = dict[str, str]


class Race(NamedTuple):
    benchmark: Benchmark
    shaders: Sequence[Measurement]
    peers: Sequence[Measurement]


def _fastest(rivals: Iterable[Measurement], variant: str | None = None) -> Measurement | None:
    """`variant` may name several, with commas."""
    named = (
        x for x in rivals if x.timed and x.case.variant in (variant or x.case.variant).split(",")
    )
    return min(named, key=median_seconds, default=None)


def _single_step_bytes(case: Case) -> float:
    """Against a copy, several steps of diffusion count as that many single steps."""
    each = bytes_per_update(str(case.sizes["dtype"])) if case.work.unit == "updates" else 1
    return each * case.work.amount


def _rate_ratio(ours: Measurement | None, other: Measurement | None) -> Ratio | None:
    if not (ours and other):
        return None
    if ours.case.kernel == other.case.kernel:
        return time_ratio(other, ours)
    amounts = _single_step_bytes(ours.case) / other.case.work.amount
    return Ratio(amounts * median_seconds(other) / median_seconds(ours), None)


def _show(measurement: Measurement | None) -> str:
    if measurement is None:
        return "no result"
    return f"{measurement.case.variant} {formats.rate(result_of(measurement))}"


def _judged(ratio: Ratio | None, at_least: float | None) -> Row:
    is_met = ratio is not None and ratio.value >= (at_least or 0)
    return {
        "ratio": formats.ratio(ratio, digits=3),
        "target": f"{at_least:.2f}" if at_least else "",
        "verdict": "MISSED" if not is_met else "met" if at_least else "",
    }


def verdicts(
    races: Iterable[Race], ceiling: Measurement, card: str, advice: Advice
) -> Iterator[Row]:
    """`in limits` is the best rate within WebGPU's default limits, over the best of all."""
    means: dict[tuple[Mean, bool], list[tuple[Ratio | None, Ratio | None]]] = defaultdict(list)
    for benchmark, shaders, peers in races:
        portable = [each for each in shaders if not each.case.exceeds_default_limits]
        advised = [each for each in shaders if advice.has(each.case)]
        own = {"ceiling": ceiling, "best": _fastest(shaders)}
        for target in benchmark.targets:
            ours = _fastest(advised if target.advised else shaders, target.variant)
            peer = own.get(target.peer) or _fastest(peers, target.peer)
            ratio = _rate_ratio(ours, peer)
            share = _rate_ratio(
                ours if target.advised else _fastest(portable, target.variant), ours
            )
            if target.mean:
                means[target.mean, benchmark.cold].append((ratio, share))
            yield {
                "kernel": benchmark.title + (", advised" if target.advised else ""),
                "WGSL": _show(ours),
                "in limits": f"{share.value:.3f}" if share else "no result",
                "against": _show(peer),
                **_judged(ratio, target.on(card)),
            }
    for (mean, cold), pairs in means.items():
        ratio, share = map(_geometric_mean, zip(*pairs, strict=True))
        yield {
            "kernel": f"{mean.name}, {'cold' if cold else 'warm'}: geometric mean of {len(pairs)}",
            "WGSL": "",
            "in limits": f"{share.value:.3f}" if share else "no result",
            "against": "",
            **_judged(ratio, mean.at_least),
        }


def _geometric_mean(ratios: Sequence[Ratio | None]) -> Ratio | None:
    values = [ratio.value for ratio in ratios if ratio]
    return Ratio(statistics.geometric_mean(values), None) if len(values) == len(ratios) else None
