"""One GPU, reached in two ways: another implementation of WebGPU, or another API."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import speedup
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Contest
from portbench.model.adapter import DAWN, WGPU
from portbench.report import panels, phrases
from portbench.report.charts import Dots, Row
from portbench.report.content import Detail, Figure, Finding, Item, Part, part
from portbench.report.evidence import MOST_DRAWN, Evidence, title, unless_swept
from portbench.report.ranking import common_leaders, is_firm, leaders
from portbench.results.row import Ratio


class _Pair(NamedTuple):
    usual: Platform
    other: Platform
    contests: dict[str, tuple[Contest, Contest]]  # by workload, where the sizes were the same

    def way(self, platform: Platform) -> str:
        """Names only what differs."""
        implementation = (platform.implementation or "").title() or WGPU
        if self.usual.api == self.other.api:
            return implementation
        same_implementation = self.usual.implementation == self.other.implementation
        return platform.api if same_implementation else f"{implementation} on {platform.api}"


def build(evidence: Evidence) -> Iterator[Part]:
    pairs = [pair for pair in _pairs(evidence) if pair.contests][:MOST_DRAWN]
    items: list[Item] = [found for pair in pairs[:2] for found in _answer(pair)]
    caption = "The fastest variant under each, at the same sizes. They were timed in separate runs."
    items.append(Figure(caption, [_chart(pair) for pair in pairs]))
    if any(pair.other.implementation for pair in pairs):
        items.append(
            "Firefox uses wgpu and Chrome uses Dawn. Each translates WGSL for the driver, and adds "
            "its own safety checks."
        )
    if any(pair.other.implementation == DAWN for pair in pairs):
        items.append(
            Detail(
                "Dawn guards each shuffle against a lane that is not there. That costs most in a "
                "kernel that does little else, such as the classic transpose."
            )
        )
    if any(pair.usual.api != pair.other.api for pair in pairs):
        items.append("Each API has a driver of its own, so a gap between APIs may be the driver's.")
    yield from part("Implementations", "Is a shader as fast by another route to one GPU?", items)


def _device(platform: Platform) -> tuple[object, ...]:
    """A software adapter is its driver, so another version or API of it is another device."""
    adapter = platform.adapter
    if platform.kind == "software":
        return adapter.name, adapter.backend, adapter.subgroups.size
    return (adapter.gpu,)


def _pairs(evidence: Evidence) -> Iterator[_Pair]:
    for alike in grouped(evidence.ranked, _device):
        usual = min(alike, key=lambda p: (p.implementation is not None, p.api != "Vulkan"))
        for other in alike:
            # OpenGL and Metal give no device id, so only a differing id tells namesakes apart.
            ids = {usual.adapter.device_id, other.adapter.device_id} - {0}
            routes = {(p.api, p.implementation) for p in (usual, other)}
            if len(ids) < 2 and len(routes) == 2:
                yield _Pair(usual, other, dict(_shared(evidence, usual, other)))


def _shared(
    evidence: Evidence, usual: Platform, other: Platform
) -> Iterator[tuple[str, tuple[Contest, Contest]]]:
    shared = [w for w in evidence.workloads if usual in w.contests and other in w.contests]
    for kernel in evidence.timed_kernels:
        for workload in unless_swept([each for each in shared if each.kernel == kernel]):
            ours, theirs = workload.largest[usual], workload.largest[other]
            if ours.case.key.sizes == theirs.case.key.sizes:
                yield title(workload), (ours, theirs)


def _ratios(pair: _Pair) -> dict[str, Ratio]:
    return {
        name: speedup(theirs.fastest_first[0], ours.fastest_first[0])
        for name, (ours, theirs) in pair.contests.items()
    }


def _chart(pair: _Pair) -> Dots:
    way = pair.way(pair.other)
    rows: Sequence[Row[Mapping[str, Ratio | str]]] = [
        Row(name, {way: ratio}) for name, ratio in _ratios(pair).items()
    ]
    return Dots(
        title=f"{pair.usual.device}: {way} against {pair.way(pair.usual)}",
        subtitle=panels.caveat(pair.usual),
        adapter=pair.other.name,
        rows=rows,
        axis=f"speed over {pair.way(pair.usual)}'s",
    )


def _answer(pair: _Pair) -> Iterator[Finding]:
    full = {
        name: contests
        for name, contests in pair.contests.items()
        if not (contests[0].is_quick(pair.usual) or contests[1].is_quick(pair.other))
    }
    ratios = {name: r.value for name, r in _ratios(pair).items() if name in full and is_firm(r)}
    if not ratios:
        return
    text = (
        f"On {pair.usual.device}, the best variant of each problem runs under "
        f"{pair.way(pair.other)} at {phrases.span(ratios.values())} its speed under "
        f"{pair.way(pair.usual)}."
    )
    changed = [name for name in ratios if not common_leaders([leaders(f) for f in full[name]])]
    text += (
        f" The winner changes in {len(changed)} of {len(ratios)}: {listed(changed)}."
        if changed
        else " The same variants win under both."
    )
    yield Finding(pair.usual.kind, text)
    gaps = [
        (gap.value, variant, name)
        for name, (ours, theirs) in full.items()
        for variant in ours.variants
        if (best := ours.best(variant)) and (other := theirs.best(variant))
        if is_firm(gap := speedup(other, best))
    ]
    if gaps:
        value, variant, name = max(gaps, key=lambda gap: abs(math.log(gap[0])))
        most = f"The variant that changes most is {phrases.code(variant)} in {name}"
        yield Finding(pair.usual.kind, f"{most}, at {phrases.times(value)}.")
