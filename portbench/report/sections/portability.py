"""How well one variant, or one configuration, travels between adapters."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from portbench.analysis.platforms import Platform
from portbench.analysis.portability import pennycook, transfers, variant_efficiencies
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Workload
from portbench.report import panels
from portbench.report.charts import Cell, Grid, Row
from portbench.report.content import Detail, Figure, Finding, Item, Part, Table, part
from portbench.report.evidence import Evidence, title, unless_swept
from portbench.report.phrases import code, percent

_MOST_COLUMNS, _LONGEST_HEADING = 5, 14
_COSTLY = 0.5  # a loss at which a cell is darkest

Metrics = Mapping[Workload, Mapping[str, float | None]]


def metrics(evidence: Evidence) -> Metrics:
    """Pennycook's, for each variant of each workload that several adapters ran."""
    shared = [workload for workload in evidence.advisable if len(workload.contests) > 1]
    shared.sort(key=lambda workload: (workload.kind, workload.kernel != "transpose"))
    return {
        workload: {v: pennycook(e.values()) for v, e in variant_efficiencies(workload).items()}
        for workload in shared
    }


def as_data(found: Metrics) -> list[dict[str, object]]:
    return [
        {"kernel": w.kernel, "sizes": w.sizes, "kind": w.kind, "pennycook": by_variant}
        | {"adapters": [platform.label for platform in w.contests]}
        for w, by_variant in found.items()
    ]


def build(evidence: Evidence, found: Metrics) -> Iterator[Part]:
    full = [workload for workload in found if not workload.quick]
    items: list[Item] = []
    charts, keys = [], []
    for alike in grouped(full, lambda workload: workload.kind):
        platforms = [p for p in evidence.drawn if any(p in w.contests for w in alike)][
            :_MOST_COLUMNS
        ]
        losses = {
            title(workload): _losses(workload, platforms)
            for same in grouped(alike, lambda workload: workload.kernel)
            for workload in unless_swept(same)
        }
        if losses := {name: by_platform for name, by_platform in losses.items() if by_platform}:
            charts.append(_grid(platforms, losses))
            headings = _columns(platforms).items()
            keys.append("".join(f" {text} is {p.name}." for p, text in headings if text != p.name))
            if alike[0].kind == evidence.kind:
                is_some = len({p for w in alike for p in w.contests}) > len(platforms)
                items.append(_answer(losses, is_some))
    rows = [
        {
            "problem": title(w),
            "adapters": f"{len(w.contests)}, {w.kind}",
            "metric": _in_order(found[w]),
        }
        for w in full
    ]
    items += [
        Figure(
            "The most speed that is lost on each adapter by using another one's best "
            f"configuration.{''.join(keys[:1])}",
            charts[:1],
            pinned=True,
        ),
        "A small loss between adapters of one design promises nothing of other designs.",
        Detail(
            "The table gives Pennycook, Sewall and Lee's metric: the harmonic mean over adapters "
            "of a tuned variant's share of the best speed, or 0 if it fails on any."
        ),
        Table("Pennycook's metric for each variant", rows, folded=True),
    ]
    yield from part("Portability", "Does tuning on one adapter hold on another?", items)


def _losses(workload: Workload, platforms: Sequence[Platform]) -> dict[Platform, float]:
    """1 where another adapter's best cannot run."""
    contests = {
        platform: workload.contests[platform]
        for platform in platforms
        if platform in workload.contests
    }
    moved = transfers(dataclasses.replace(workload, contests=contests))
    kept = {
        target: [
            e
            for source, row in moved.items()
            if source is not target and (e := row[target]) is not None
        ]
        for target in contests
    }
    return {target: 1 - min(efficiencies) for target, efficiencies in kept.items() if efficiencies}


def _columns(platforms: Sequence[Platform]) -> dict[Platform, str]:
    """Numbers stand for names that would not fit over a column."""
    fit = all(len(platform.name) <= _LONGEST_HEADING for platform in platforms)
    return {p: p.name if fit else f"({number})" for number, p in enumerate(platforms, 1)}


def _grid(platforms: Sequence[Platform], losses: Mapping[str, Mapping[Platform, float]]) -> Grid:
    def cell(loss: float) -> Cell:
        return Cell(-loss / _COSTLY, "can't run" if loss == 1 else f"{loss:.0%}", percent(loss))

    columns = _columns(platforms)
    rows: list[Row[Mapping[str, Cell]]] = [
        Row(name, {columns[platform]: cell(loss) for platform, loss in found.items()})
        for name, found in losses.items()
    ]
    subtitle = panels.caveat(platforms[0])
    return Grid(
        title="Speed lost by tuning elsewhere",
        subtitle=subtitle,
        rows=rows,
        columns=list(columns.values()),
    )


def _answer(losses: Mapping[str, Mapping[Platform, float]], is_of_some: bool) -> Finding:
    places = [(loss, name, p) for name, found in losses.items() for p, loss in found.items()]
    loss, name, platform = max(places, key=lambda place: place[0])
    if loss == 1:
        text = f"Another adapter's best configuration of {name} cannot run on {platform.name}."
    elif loss:
        text = f"The worst loss is {percent(loss)}: {name} on {platform.name}."
    else:
        text = "One configuration is the best on each of these adapters."
    scope = " That leaves out the adapters that are not drawn." if is_of_some else ""
    return Finding(platform.kind, text + scope)


def _in_order(by_variant: Mapping[str, float | None]) -> str:
    def shown(value: float | None) -> str:
        return "not run everywhere" if value is None else f"{value:.2f}"

    ranked = sorted(by_variant, key=lambda variant: -(by_variant[variant] or 0))
    return ", ".join(f"{code(variant)} {shown(by_variant[variant])}" for variant in ranked)
