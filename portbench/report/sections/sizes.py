"""Each variant of a kernel that uses subgroups, from 4 lanes to 128."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform, is_right
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import absence
from portbench.model import device_shares
from portbench.model.adapter import EMULATOR, SUBGROUP_SIZES
from portbench.report import formats, phrases
from portbench.report.charts import Cell, Grid, Row
from portbench.report.content import Detail, Figure, Finding, Headline, Item, Part, Table, part
from portbench.report.evidence import Contests, Evidence, title
from portbench.report.phrases import code, say, times
from portbench.report.ranking import (
    common_leaders,
    figure_of,
    firm,
    is_firm,
    leaders,
    over,
    rankable,
)
from portbench.report.sections.fused import is_fused
from portbench.report.sections.transpose import chained
from portbench.results.compiled import Compiled
from portbench.results.records import FAILURES, Measurement, toolchain
from portbench.results.row import Ratio

_COLUMNS = [str(size) for size in SUBGROUP_SIZES]
_FULL_SHADE = 6  # a ratio, or its inverse
_MOST_VARIANTS, _MOST_OTHER_PANELS = 12, 12
_MOST_BLOCKS = 4  # of rows, for one kind of adapter
_LONGEST_HEADING = 40
_FASTER_PATH = 2  # how much better 8 lanes do than other sizes, where lavapipe's is at work

_LAVAPIPE = (
    "lavapipe runs a subgroup as one vector of the CPU, and has a one-instruction shuffle only for "
    "eight 32-bit values: AVX2's `vpermd`. Hiding AVX2 from it "
    "(`GALLIUM_OVERRIDE_CPU_CAPS=sse4.1`) takes the lead away."
)

Cells = Mapping[str, Cell]


def build(evidence: Evidence) -> Iterator[Part]:
    views = [view for kernel in evidence.variants if (view := _View(evidence, kernel)).has_range]
    if not views:
        return
    first, *others = views
    caption = say(
        "Each variant's best speed over tuned {baseline}'s on the same adapter: blue is faster and "
        "orange slower. Outlined cells have no time.",
        baseline=code(first.baseline),
    )
    grids = [grid for view in (first, *others) for grid in view.grids()]
    more = Figure(
        "The same view, of more adapters and of each other kernel that uses subgroups.",
        grids[1:][:_MOST_OTHER_PANELS],
        pinned=True,
    )
    yield from part(
        "Subgroup sizes",
        "Does a variant stay right, and stay fast, from 4 lanes to 128?",
        [
            *first.answer(),
            Figure(caption, grids[:1], pinned=True),
            *first.reasons(),
            *(_how_common() if evidence.compares_vendors else ()),
            *part("More by subgroup size", "", [more], detail=True),
        ],
    )


def _how_common() -> Iterator[Item]:
    rows = [{"lanes": str(size)} | row for size, row in device_shares.by_size().items()]
    yield "These GPUs have each size, with their share of the models on Android and on Windows:"
    yield Table("How common each size is", rows, narrow=True)
    yield device_shares.CREDIT


class _View:
    """Of one kernel."""

    def __init__(self, evidence: Evidence, kernel: str) -> None:
        self._evidence, self._kernel = evidence, kernel
        repeated = kernel == "transpose" and chained(evidence)
        leading = repeated or evidence.leading(kernel, lambda case: not is_fused(case))
        problem = title(leading[0]) if leading else kernel
        self._problem = "chained transposes" if repeated else problem
        self._contests: Contests = evidence.contests(leading)
        self._emulated = [p for p in evidence.platforms if p.adapter.backend == EMULATOR]
        self._compiled = [r for r in evidence.result_set.compiled if r.kernel == kernel]
        cases = [m.case for p in evidence.platforms for m in p.by_kernel.get(kernel, ())]
        self.baseline = cases[0].baseline
        using = {case.variant for case in cases if case.uses_subgroups}
        self._variants = evidence.variants[kernel][:_MOST_VARIANTS]
        self._with_subgroups = [name for name in evidence.variants[kernel] if name in using]
        sized = [p for p in self._contests if self._lanes(p) in SUBGROUP_SIZES]
        by_kind = [
            sorted(blocks, key=len, reverse=True)
            for blocks in grouped(self._blocks(sized), lambda block: block[0].kind)
        ]
        self._shown = {platform for blocks in by_kind for platform in blocks[0]}
        self._rows = [
            *(row for blocks in by_kind for row in self._timed_rows(blocks[0])),
            *self._untimed_rows(),
        ]
        self._more_rows = [
            row
            for blocks in by_kind
            for block in blocks[1:_MOST_BLOCKS]
            for row in self._timed_rows(block)
        ]

    @property
    def has_range(self) -> bool:
        sizes = {size for row in self._rows for size in row.value}
        return bool(self._with_subgroups) and len(sizes) > 1

    def grids(self) -> list[Grid]:
        """The first has one adapter of each kind and size, and the second the others."""
        return [
            Grid(
                title=heading,
                subtitle=f"speed over tuned {self.baseline}'s",
                rows=rows,
                columns=_COLUMNS,
                axis="lanes",
            )
            for heading, rows in (
                (f"{self._problem}, by subgroup size", self._rows),
                (f"{self._problem}, on other adapters", self._more_rows),
            )
            if rows
        ]

    def _winners(self) -> str:
        """A sentence on the fastest variant at each timed size, on adapters that can tell."""
        everyone = [p for p in self._contests if self._lanes(p) in SUBGROUP_SIZES]
        quoted = [
            platform
            for alike in grouped(everyone, lambda platform: platform.kind)
            for platform in self._evidence.quotable_platforms(alike)
        ]
        found = {p: leaders(self._contests[p]) for p in quoted if not self._is_quick(p)}
        known = rankable(found)
        if not known:
            return ""
        if common := common_leaders(known.values()):
            needs = "" if common[0] in self._with_subgroups else ", which needs no subgroups,"
            which = "timed size" if len(known) == len(found) else "size that can be ranked"
            ranked = set(map(self._lanes, known))
            sizes = _sizes(ranked, noisy=set(map(self._lanes, found)) - ranked)
            tied = " or tied" if any(len(each.variants) > 1 for each in known.values()) else ""
            winner = f"{code(common[0])}{needs}"
            return f"For {self._problem}, {winner} is fastest{tied} at every {which} ({sizes})."
        alike = grouped(known, lambda platform: known[platform].variants[0])
        alike.sort(key=len, reverse=True)
        winners = listed(
            f"{code(known[same[0]].variants[0])} on {phrases.named(same)}" for same in alike
        )
        return f"For {self._problem}, the fastest is {winners}."

    def answer(self) -> Iterator[Item]:
        variant = self._with_subgroups[0]
        timed = {
            platform: ratio
            for platform, ratio in self._ratios(variant).items()
            if isinstance(ratio, Ratio) and not self._is_quick(platform)
        }
        ratios, clauses = firm(timed), []
        for alike in grouped(timed, lambda platform: platform.kind):
            quoted = self._evidence.quotable_platforms(alike)
            known = {platform: ratios[platform] for platform in quoted if platform in ratios}
            sizes = {self._lanes(platform, variant) for platform in known}
            noisy = {self._lanes(platform, variant) for platform in quoted} - sizes
            place = "on GPUs" if alike[0].kind == "hardware" else "on software drivers"
            if known:
                clauses.append(f"{figure_of(known)} {place} ({_sizes(sizes, noisy)})")
        facts = [f"runs at {' and '.join(clauses)}"] if clauses else []
        emulated = self._emulated_cells(variant)
        if failed := [size for size, cell in emulated.items() if cell.shade]:
            facts.append(f"fails in the emulator at {', '.join(failed)} lanes")
        elif right := [size for size, cell in emulated.items() if cell.text == "right"]:
            sizes_right = "every size from 4 to 128" if right == _COLUMNS else ", ".join(right)
            facts.append(f"is right at {sizes_right} lanes in the emulator")
        if facts:
            against = f"Against tuned {code(self.baseline)}, tuned " if clauses else ""
            text = f"{against}{code(variant)} {', and '.join(facts)}."
            winners = self._winners()
            text = f"{winners} {text}".strip()
            yield Headline(
                winners or (text if self._kernel == "transpose" else f"{self._kernel}: {text}")
            )
            yield Finding(self._evidence.kind, text, {p.label: r for p, r in ratios.items()})

    def reasons(self) -> Iterator[Item]:
        if self._kernel != "transpose":
            return
        yield say(
            "Classic `shuffle` needs 32 lanes, and is silently wrong on fewer. With more rows in "
            "each lane it needs fewer lanes, so a tuned one can run at any size."
        )
        gains = {
            platform.adapter.subgroups.size: ratio.value
            for platform, ratio in firm(self._ratios("shuffle")).items()
            if platform.device == "lavapipe" and platform in self._shown
        }
        at_eight = gains.pop(8, 0)
        if gains and at_eight > _FASTER_PATH * max(gains.values()):
            yield "The leap at 8 lanes is lavapipe's own, and says nothing of GPUs."
            yield Detail(say(_LAVAPIPE))
        on_gpus = {self._lanes(p, "shuffle") for p in self._contests if p.kind == "hardware"}
        if len(on_gpus) == 1:
            yield "The GPUs here all have one size, so what another does to a GPU is not known."

    def _is_quick(self, platform: Platform) -> bool:
        return self._contests[platform].is_quick(platform)

    def _ratios(self, variant: str) -> dict[Platform, Ratio | str]:
        return {
            platform: over(contest, variant, self.baseline)
            for platform, contest in self._contests.items()
            if self._lanes(platform, variant) in SUBGROUP_SIZES
        }

    def _lanes(self, platform: Platform, variant: str | None = None) -> int:
        """As the timed pipeline reported it, since some drivers choose for each."""
        best = variant and self._contests[platform].best(variant)
        return (best.subgroup_size if best else 0) or platform.adapter.subgroups.size or 0

    def _blocks(self, platforms: Sequence[Platform]) -> list[list[Platform]]:
        """GPUs share rows while their sizes differ, and so do the sizes of one software driver.

        No cell holds two adapters.
        """

        def family(platform: Platform) -> object:
            driver = platform.device, toolchain(platform.adapter), platform.implementation
            return platform.kind == "hardware" or (driver, platform.contributed)

        return [
            sorted(filter(None, block), key=self._lanes)
            for alike in grouped(platforms, family)
            for block in itertools.zip_longest(*grouped(alike, self._lanes))
        ]

    def _timed_rows(self, block: Sequence[Platform]) -> Iterator[Row[Cells]]:
        planned = {variant for platform in block for variant in self._contests[platform].variants}
        for variant in (variant for variant in self._variants if variant in planned):
            cells = {
                str(self._lanes(platform, variant)): self._timed_cell(platform, variant)
                for platform in block
            }
            yield Row(variant, cells, _heading(block))

    def _timed_cell(self, platform: Platform, variant: str) -> Cell:
        ratio = over(self._contests[platform], variant, self.baseline)
        is_baseline = variant == self.baseline and isinstance(ratio, Ratio)
        cell = Cell(0, "1x", "1x") if is_baseline else _ratio_cell(ratio, self._is_quick(platform))
        return cell._replace(detail=f"{cell.detail} on {platform.name}")

    def _untimed_rows(self) -> Iterator[Row[Cells]]:
        for variant in self._variants:
            if cells := self._emulated_cells(variant):
                yield Row(variant, cells, "Emulated, not timed")
        for variant in self._variants:
            compiled = [r for r in self._compiled if r.variant == variant and r.subgroup_size]
            by_size = grouped(compiled, lambda record: record.subgroup_size)
            if cells := {str(same[0].subgroup_size): _compiled_cell(same) for same in by_size}:
                yield Row(variant, cells, "Compiled, not timed")

    def _emulated_cells(self, variant: str) -> dict[str, Cell]:
        found = {
            str(platform.adapter.subgroups.size): _emulated_cell(cases)
            for platform in self._emulated
            if (
                cases := [
                    m for m in platform.by_kernel.get(self._kernel, ()) if m.case.variant == variant
                ]
            )
        }
        return {size: found[size] for size in _COLUMNS if size in found}


def _sizes(known: set[int], noisy: set[int]) -> str:
    """A range alone would seem to hold the noisy sizes too."""
    doubt = f"; too noisy at {', '.join(map(str, sorted(noisy)))}" if noisy else ""
    return f"{phrases.lanes(known)}{doubt}"


def _heading(block: Sequence[Platform]) -> str:
    """The columns tell the lanes."""
    names = (
        p.name.replace(f", {p.lanes}", "").replace(f"{p.lanes}, ", "").replace(f" ({p.lanes})", "")
        for p in block
    )
    if block[0].kind == "software":  # which are of one driver
        return f"Software: {next(names)}"
    text = ", ".join(dict.fromkeys(names))
    is_long = len(block) > 1 and len(text) > _LONGEST_HEADING
    return f"{len(block)} GPUs, such as {block[0].device}" if is_long else f"GPU: {text}"


def _ratio_cell(ratio: Ratio | str, is_quick: bool) -> Cell:
    if isinstance(ratio, str):
        return Cell(-1 if ratio in FAILURES else None, ratio.replace("unsupported", "n/a"), ratio)
    if is_quick or not is_firm(ratio):
        return Cell(0, "quick" if is_quick else "noisy", formats.ratio(ratio))
    return Cell(math.log(ratio.value, _FULL_SHADE), times(ratio.value), formats.ratio(ratio))


def _emulated_cell(cases: Sequence[Measurement]) -> Cell:
    right = sum(map(is_right, cases))
    if failed := [measurement for measurement in cases if measurement.status in FAILURES]:
        return Cell(-1, absence(failed), f"{len(failed)} {absence(failed)}, {right} right")
    if any(measurement.is_unjudged for measurement in cases):
        return Cell(None, "partly" if right else "not run", f"{right} right, and some not judged")
    if right:
        return Cell(None, "right", f"right in {phrases.counted(right, 'case')}")
    return Cell(None, "n/a", absence(cases))


def _compiled_cell(records: Sequence[Compiled]) -> Cell:
    gpus = ", ".join(dict.fromkeys(record.gpu for record in records))
    built = [record for record in records if record.status == "ok"]
    if not built:
        return Cell(None, "n/a", f"no configuration can run on {gpus}")
    if all(record.memory_trouble for record in built):
        return Cell(None, "spills", f"spills on {gpus}")
    gpus = ", ".join(dict.fromkeys(record.gpu for record in built))
    return Cell(None, "builds", f"builds for {gpus}")
