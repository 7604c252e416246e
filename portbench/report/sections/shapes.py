"""The study's other shapes: odd, skinny, and small enough for the cache."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import rate
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Configuration, Contest, Workload
from portbench.model.values import rate_unit, show_params
from portbench.report import formats, panels
from portbench.report.charts import Dots, Row
from portbench.report.content import Detail, Figure, Finding, Item, Part, Table, part
from portbench.report.evidence import Evidence, setting, title
from portbench.report.phrases import code, percent
from portbench.results.row import Ratio


class _Shape(NamedTuple):
    """Of one problem, on one adapter."""

    workload: Workload
    platform: Platform
    contest: Contest
    round_best: Configuration

    @property
    def sizes(self) -> str:
        case = self.contest.case
        return show_params({name: x for name, x in case.sizes.items() if name in case.scaled})

    @property
    def loss(self) -> float | None:
        """That of the round shape's best, if it has a time here."""
        efficiency = self.contest.efficiencies.get(self.round_best)
        return 1 - efficiency if efficiency else None


def build(evidence: Evidence) -> Iterator[Part]:
    shapes = [
        _Shape(workload, platform, contest, Configuration.of(main.fastest_first[0].case))
        for kernel in evidence.timed_kernels
        for workload in evidence.workloads
        if workload.kernel == kernel
        for platform, main in workload.largest.items()
        if platform in workload.other_shapes
        for contest in (main, *workload.other_shapes[platform])
    ]
    quoted = evidence.quotable_platforms(dict.fromkeys(shape.platform for shape in shapes))
    losing = [shape for shape in shapes if shape.platform in quoted and shape.loss is not None]
    items: list[Item] = [
        *_answer(losing),
        "The other figures are of one round shape. The advice also rests on odd, skinny and "
        "cache-sized ones, which the page lists.",
        Detail(_figure(losing)),
    ]
    for same in grouped(shapes, lambda shape: shape.workload.kernel):
        heading = f"Every shape of {same[0].workload.kernel}"
        items.append(Table(heading, list(map(_row, same)), folded=True))
    yield from part("Other shapes", "Does the winner at one shape hold at others?", items)


def _worst(shapes: Sequence[_Shape]) -> _Shape:
    return max(shapes, key=lambda shape: shape.loss or 0)


def _answer(shapes: Sequence[_Shape]) -> Iterator[Finding]:
    if shapes and (worst := _worst(shapes)).loss:
        yield Finding(
            worst.platform.kind,
            f"The round shape's best loses up to {percent(worst.loss or 0)}: "
            f"{code(worst.round_best.variant)} in {title(worst.workload)}, at {worst.sizes} on "
            f"{worst.platform.name}.",
        )


def _figure(shapes: Sequence[_Shape]) -> Figure:
    def worst_loss(same: Sequence[_Shape]) -> Mapping[str, Ratio | str]:
        is_tried = len(same) > len({shape.platform for shape in same})
        loss = Ratio(_worst(same).loss or 0, None) if is_tried else "not timed at the others"
        return {"loss": loss}

    rows = [
        Row(title(same[0].workload), worst_loss(same))
        for same in grouped(shapes, lambda shape: shape.workload)
    ]
    chart = Dots(
        title="The price of tuning on one shape",
        rows=rows,
        axis="worst loss of speed",
        percentages=True,
    )
    caption = "What the round shape's best configuration loses against each other shape's best."
    return Figure(caption, [chart] if rows else [], pinned=True)


def _row(shape: _Shape) -> dict[str, str]:
    best = shape.contest.fastest_first[0]
    absence = shape.contest.absence(shape.round_best.variant, **dict(shape.round_best.tuning))
    return {
        "shape": shape.sizes + ("" if best.case.purpose == "shape" else " (round)"),
        "problem": setting(shape.workload),
        "adapter": shape.platform.name,
        "fastest": code(Configuration.of(best.case)),
        "rate": formats.rate_of(rate(best), rate_unit(best.case.work)),
        "share of the copy rate": formats.share(panels.copy_share(shape.platform, best)),
        "the round shape's best loses": absence if shape.loss is None else percent(shape.loss),
    }
