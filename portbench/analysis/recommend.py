"""What to ship: of the configurations within WebGPU's default limits, the one with the best
harmonic mean of efficiencies over all the adapters and shapes that were timed."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import harmonic_mean
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct

from portbench.analysis.compiled import CompiledIndex, is_hazard, troubles
from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import is_too_noisy, time_ratio
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Configuration, Contest, Efficiencies, Workload
from portbench.model.adapter import SUBGROUP_SIZES
from portbench.model.job import Checks
from portbench.model.values import Value, frozen, show_params
from portbench.results.compiled import Compiled
from portbench.results.estimates import time_interval
from portbench.results.records import Case, Measurement
from portbench.results.row import Ratio
from portbench.results.tuning_table import TABLE_VERSION, Rule, TuningTable

_WORTH_A_SECOND = 1.005
_GOOD_ENOUGH = 0.15  # a worst loss for which nobody would keep a second shader
_WORTH_TWO = 0.05  # of the worst loss, that a second shader has to take away
_UNTRIED = 0.25  # the efficiency that a configuration is ranked with where it was not run
_GAP = 1e6  # as a slowdown, more than any that was timed


class Choice(Struct, kw_only=True):
    variant: str
    tuning: dict[str, int]
    min_subgroup_size: int  # the least at which it was verified; 0 if it needs no subgroups
    verified_subgroup_sizes: list[int]
    exceeds_default_limits: bool
    raised_limits: dict[str, int]  # what it needs of each of those, if the files say
    used_at: list[dict[str, Value]]  # the sizes at which it is the one to use, on some adapter
    shapes: list[dict[str, Value]]  # its times there are of these values of the other sizes
    efficiency: float  # Pennycook's metric, so 0 if there are gaps
    worst_loss: float  # of speed, against the best there
    worst_on: str
    own_worst_loss: float  # the same, but of a pair only where this is the one to use
    gaps: dict[str, str]  # where it has no time, and why
    compiled_for: list[str]  # the GPUs that the files have compiled rows of it for
    compiled_troubles: dict[str, str]  # on which of those it spills or cannot run


class PastLimits(Struct):
    """The best addition to the advice, of those that need more than WebGPU's default limits."""

    choice: Choice
    gain: float | None  # of speed, where it is the one to use; None if it fills a gap


class Recommendation(Struct, kw_only=True):
    kernel: str
    sizes: dict[str, Value]  # empty if it is for all the sizes that were measured
    checks: Checks
    cold: bool
    basis: Literal["hardware", "software"]
    adapters: list[str]
    shape_count: int  # the most shapes at which one adapter ran one problem
    ship: Choice
    second: Choice | None  # its figures are those of the two together, each used where it wins
    fallback: Choice | None  # if `ship` needs subgroups or raised limits: the best that does not
    pair: tuple[Choice, Choice] | None  # the best two, which need not include `ship`; as `second`
    past_limits: PastLimits | None
    too_noisy_against: str | None  # the runner-up, if the times cannot rank `ship` against it
    quick: bool  # whether some times are from `--quick`, so that a full run may reverse this
    avoided: Choice | None  # what would be `ship`, but that it spills or fails on some compiler
    has_compiled_rows: bool  # whether the files hold any, of whatever shader

    @property
    def shipped(self) -> Sequence[Choice]:
        """The pair if it fills a gap or takes much of a large loss away, and otherwise the one."""
        one, pair = self.ship, self.pair
        if pair is None:
            return [one]
        gains = one.worst_loss > max(_GOOD_ENOUGH, pair[0].worst_loss + _WORTH_TWO)
        return pair if gains or len(pair[0].gaps) < len(one.gaps) else [one]


class _Cell(NamedTuple):
    """One shape of one problem on one platform."""

    platform: Platform
    workload: Workload
    contest: Contest
    efficiencies: Efficiencies
    timed: dict[Configuration, Measurement]
    compiled: dict[Configuration, list[Compiled]]

    @property
    def shape(self) -> dict[str, Value]:
        case = self.contest.case
        return {name: value for name, value in case.sizes.items() if name in case.scaled}


class Advisor:
    """A shader that gave a wrong answer anywhere has no efficiency, and so is never advised."""

    def __init__(self, workloads: Sequence[Workload], compiled: Iterable[Compiled] = ()) -> None:
        self._index = CompiledIndex(compiled)
        self._cells = [
            self._cell(platform, workload, contest)
            for workload in workloads
            for platform in workload.contests
            for contest in workload.shapes(platform)
        ]

    def _cell(self, platform: Platform, workload: Workload, contest: Contest) -> _Cell:
        timed = {Configuration.of(each.case): each for each in contest.fastest_first}
        compiled = {c: self._index.rows_for(m.case, workload.sizes) for c, m in timed.items()}
        efficiencies = workload.among_trusted(contest.efficiencies, platform)
        return _Cell(platform, workload, contest, efficiencies, timed, compiled)

    def recommendations(self) -> list[Recommendation]:
        found = []
        for cells in grouped(self._cells, lambda cell: cell.workload.kernel):
            for alike in grouped(cells, _conditions):
                *by_size, overall = _scopes(alike)
                found += [self._recommend(*scope) for scope in (overall, *by_size)]
        return [recommendation for recommendation in found if recommendation]

    def table(self) -> TuningTable:
        kernels = grouped(self._cells, lambda cell: cell.workload.kernel)
        rules = {cells[0].workload.kernel: list(self._rules(cells)) for cells in kernels}
        return TuningTable(format=TABLE_VERSION, kernels=rules)

    def _recommend(self, sizes: dict[str, Value], cells: list[_Cell]) -> Recommendation | None:
        hazards, trusted = _hazards(cells), _trusted(cells)
        demanding = {each for each in trusted if _needs(cells, each)[1]}
        if len(demanding) == len(trusted):
            demanding = set()
        if (ship := self._best(cells, excluding=demanding, wary_of=hazards)) is None:
            return None
        fastest = self._best(cells, excluding=demanding) or ship
        shunned = (hazards | demanding) - {ship}
        second = self._best(cells, beside=ship, excluding=shunned)
        first, other = _best_pair(cells, excluding=shunned)
        runner_up = self._best(cells, excluding=[ship, *shunned])
        is_noisy = runner_up is not None and is_too_noisy(_overall_ratio(cells, runner_up, ship))
        fallback = self._best(cells, plain=True, wary_of=hazards)
        covered, alone = _score(cells, [ship])

        def gains(*shipped: Configuration) -> bool:
            return _score(cells, shipped) > (covered, alone * _WORTH_A_SECOND)

        return Recommendation(
            kernel=cells[0].workload.kernel,
            sizes=sizes,
            checks=cells[0].workload.checks,
            cold=cells[0].workload.cold,
            basis=_basis(cells),
            adapters=list(dict.fromkeys(cell.platform.label for cell in cells)),
            shape_count=max(len(cell.workload.shapes(cell.platform)) for cell in cells),
            ship=_choice(cells, ship),
            second=_choice(cells, second, ship) if second and gains(ship, second) else None,
            fallback=_choice(cells, fallback) if fallback and fallback != ship else None,
            pair=(_choice(cells, first, other), _choice(cells, other, first))
            if gains(first, other)
            else None,
            past_limits=_past_limits(
                cells,
                [each for each in trusted if each in demanding - hazards],
                advised=(first, other) if gains(first, other) else (ship,),
            ),
            too_noisy_against=str(runner_up) if is_noisy else None,
            quick=any(workload.quick for workload in {cell.workload for cell in cells}),
            avoided=_choice(cells, fastest) if fastest != ship else None,
            has_compiled_rows=bool(self._index),
        )

    def _rules(self, of_kernel: list[_Cell]) -> Iterator[Rule]:
        """From device to vendor to default. Software sets a default only for want of hardware."""
        # A rule cannot tell the state of the cache, so cold times count only for want of warm.
        of_kernel = [cell for cell in of_kernel if not cell.workload.cold] or of_kernel
        for sizes, cells in _scopes(of_kernel):
            hardware = [cell for cell in cells if cell.platform.kind == "hardware"]
            tiers: list[tuple[dict[str, Any], list[_Cell], bool]] = []
            for same in grouped(cells, _device):
                adapter = same[0].platform.adapter
                device = {"device": adapter.name, "backend": adapter.backend}
                tiers.append((device | {"implementation": adapter.implementation}, same, False))
            for same in grouped(hardware, lambda cell: cell.platform.adapter.vendor):
                tiers.append(({"vendor": same[0].platform.adapter.vendor}, same, False))
            if hardware or _basis(of_kernel) == "software":
                tiers += [({}, hardware or cells, False), ({}, hardware or cells, True)]
            previous = None
            for conditions, evidence, plain in tiers:
                # A device's own times outweigh any compiler's figures.
                hazards = () if "device" in conditions else _hazards(evidence, **conditions)
                best = self._best(evidence, plain=plain, wary_of=hazards)
                if best and not (plain and best == previous):
                    yield Rule(
                        **conditions,
                        sizes=sizes,
                        **_facts(evidence, best, one_device="device" in conditions),
                        source=_cases(evidence, best)[-1].source,
                        basis=_basis(evidence),
                    )
                previous = best

    def _best(
        self,
        cells: list[_Cell],
        *,
        plain: bool = False,
        beside: Configuration | None = None,
        excluding: Collection[Configuration] = (),
        wary_of: Collection[Configuration] = (),
    ) -> Configuration | None:
        """Running in the most places comes first, and speed last. `plain` runs on any device."""

        def merit(configuration: Configuration) -> tuple[int, bool, float]:
            covered, efficiency = _score(cells, [configuration, beside or configuration])
            return covered, configuration not in wary_of, efficiency

        allowed = [
            c
            for c in _trusted(cells)
            if c not in excluding and not (plain and any(_needs(cells, c)))
        ]
        return max(allowed, key=merit, default=None)


def _trusted(cells: Iterable[_Cell]) -> list[Configuration]:
    return list(dict.fromkeys(c for cell in cells for c, e in cell.efficiencies.items() if e))


def _hazards(cells: Iterable[_Cell], vendor: str | None = None) -> set[Configuration]:
    """Those that spill or fail to compile on some GPU, or on some GPU of this vendor."""
    return {
        configuration
        for cell in cells
        for configuration, rows in cell.compiled.items()
        if any(is_hazard(row) and vendor in (None, row.vendor) for row in rows)
    }


def _best_pair(
    cells: list[_Cell], excluding: Collection[Configuration]
) -> tuple[Configuration, Configuration]:
    """The two with the best `_score`. The best single one is often a compromise, and in no pair."""
    candidates = [c for c in _trusted(cells) if c not in excluding]
    costs = np.array([[_cost(shapes, c) for shapes in _by_problem(cells)] for c in candidates])

    def best_partner(first: int) -> tuple[Configuration, Configuration]:
        best = np.minimum(costs[first], costs[first:]).sum(axis=1).argmin()
        return candidates[first], candidates[first + best]

    return max(map(best_partner, range(len(candidates))), key=lambda pair: _score(cells, pair))


def _past_limits(
    cells: list[_Cell], candidates: Sequence[Configuration], advised: Sequence[Configuration]
) -> PastLimits | None:
    best = max(candidates, key=lambda each: _score(cells, [each, *advised]), default=None)
    covered, without = _score(cells, advised)
    if best is None or _score(cells, [best, *advised]) <= (covered, without * _WORTH_A_SECOND):
        return None
    wins = [cell for cell, used in _uses(cells, [*advised, best]) if used == best]
    fills_gap = _score(wins, advised)[0] < _score(wins, [best])[0]
    gain = None if fills_gap else _score(wins, [best])[1] / _score(wins, advised)[1] - 1
    return PastLimits(_choice(cells, best, *advised), gain)


def _overall_ratio(cells: list[_Cell], rival: Configuration, ship: Configuration) -> Ratio | None:
    """The rival's slowdowns over those of `ship`, with every interval at one end and the other."""
    weights, ratios = [], []
    for cell in (cell for cell in cells if cell.efficiencies.get(ship)):
        if not cell.efficiencies.get(rival):
            return None  # running in more places is no matter of noise
        ratio = time_ratio(cell.timed[rival], cell.timed[ship])
        # With too few rounds of the winner, the ratio could be anything.
        unknown = (ratio.value, ratio.value) if time_interval(cell.timed[ship]) else (0, math.inf)
        ratios.append((ratio.value, *(ratio.interval or unknown)))
        weights.append(1 / cell.efficiencies[ship])
    value, low, high = np.average(ratios, axis=0, weights=weights).tolist()
    return Ratio(value, (low, high))


def _cases(cells: Iterable[_Cell], configuration: Configuration) -> list[Case]:
    return [cell.timed[configuration].case for cell in cells if configuration in cell.timed]


def _needs(cells: Iterable[_Cell], configuration: Configuration) -> tuple[int, bool]:
    """The least subgroup size that it declares, and whether it exceeds WebGPU's default limits."""
    cases = _cases(cells, configuration)
    lanes = max(max(case.min_lanes, SUBGROUP_SIZES[0] * case.uses_subgroups) for case in cases)
    return lanes, any(case.exceeds_default_limits for case in cases)


def _verified_sizes(cells: list[_Cell], configuration: Configuration) -> list[int]:
    """Those at which every version of its shader that was timed here gave the right answer."""
    declared, _ = _needs(cells, configuration)
    verified = cells[0].platform.verified
    sizes = set.intersection(*map(verified.sizes, _cases(cells, configuration)))
    return sorted(size for size in sizes if size >= declared)


def _facts(
    cells: list[_Cell], configuration: Configuration, one_device: bool = False
) -> dict[str, Any]:
    lanes, exceeds = _needs(cells, configuration)
    if lanes:
        least = min(_verified_sizes(cells, configuration), default=SUBGROUP_SIZES[-1])
        if one_device:  # it was right there, whichever of its sizes the driver took
            ran_on = (cell.platform.adapter for cell in cells if configuration in cell.timed)
            least = min(least, *(adapter.subgroups.size or least for adapter in ran_on))
        lanes = max(lanes, least)
    return {
        "variant": configuration.variant,
        "tuning": dict(configuration.tuning),
        "min_subgroup_size": lanes,
        "exceeds_default_limits": exceeds,
    }


def _choice(cells: list[_Cell], *shipped: Configuration) -> Choice:
    several = len({cell.workload for cell in cells}) > 1

    def place(cell: _Cell) -> str:
        if cell.workload.shapes(cell.platform)[1:]:
            return f"{cell.platform.label} at {show_params(cell.contest.case.sizes)}"
        sizes = show_params(cell.workload.sizes) or "the default sizes"
        return cell.platform.label + (f" at {sizes}" if several else "")

    uses = list(_uses(cells, shipped))
    cells = [cell for cell, _ in uses]
    reached = [cell.efficiencies.get(used, 0) for cell, used in uses]
    own = [
        (cell, efficiency)
        for (cell, used), efficiency in zip(uses, reached, strict=True)
        if efficiency and used == shipped[0]
    ]
    used = {cell.workload: cell.workload.sizes for cell, _ in own}
    needs = [need for case in _cases(cells, shipped[0]) for need in case.raised_limits.items()]
    compiled = [row for cell in cells for row in cell.compiled.get(shipped[0], ())]
    return Choice(
        **_facts(cells, shipped[0]),
        verified_subgroup_sizes=_verified_sizes(cells, shipped[0]),
        raised_limits=dict(sorted(needs)),  # the largest of each comes last
        used_at=list(used.values()),
        shapes=list({frozen(cell.shape): cell.shape for cell, _ in own if cell.shape}.values()),
        efficiency=harmonic_mean(reached),
        worst_loss=1 - min(reached),
        worst_on=place(cells[reached.index(min(reached))]),
        own_worst_loss=1 - min((efficiency for _, efficiency in own), default=1),
        gaps={
            place(cell): cell.contest.absence(shipped[0].variant, **dict(shipped[0].tuning))
            for cell, efficiency in zip(cells, reached, strict=True)
            if not efficiency
        },
        compiled_for=list(dict.fromkeys(row.gpu for row in compiled)),
        compiled_troubles=troubles(compiled),
    )


def _conditions(cell: _Cell) -> tuple[str, Checks, bool]:
    return cell.workload.kind, cell.workload.checks, cell.workload.cold


def _device(cell: _Cell) -> tuple[str, str, str]:
    adapter = cell.platform.adapter
    return adapter.model, adapter.backend, adapter.implementation


def _basis(cells: Iterable[_Cell]) -> Literal["hardware", "software"]:
    return "hardware" if any(cell.platform.kind == "hardware" for cell in cells) else "software"


def _scopes(cells: list[_Cell]) -> list[tuple[dict[str, Value], list[_Cell]]]:
    """Each set of sizes if there are several, and then all of them together."""
    by_size = grouped(cells, lambda cell: frozen(cell.workload.sizes))
    sized = [(same[0].workload.sizes, same) for same in by_size if same[0].workload.sizes]
    return [*(sized if len(by_size) > 1 else ()), ({}, cells)]


def _by_problem(cells: Iterable[_Cell]) -> list[list[_Cell]]:
    """The shapes of each problem on each platform."""
    return grouped(cells, lambda cell: (cell.workload, cell.platform))


def _cost(shapes: Iterable[_Cell], configuration: Configuration) -> float:
    efficiencies = (cell.efficiencies.get(configuration, _UNTRIED) for cell in shapes)
    return sum(1 / efficiency if efficiency else _GAP for efficiency in efficiencies)


def _uses(
    cells: Iterable[_Cell], shipped: Sequence[Configuration]
) -> Iterator[tuple[_Cell, Configuration]]:
    """One serves all of a problem's shapes, since nothing would tell a user where to switch."""
    for shapes in _by_problem(cells):
        _, used = min((_cost(shapes, each), place) for place, each in enumerate(shipped))
        yield from ((cell, shipped[used]) for cell in shapes)


def _score(cells: Iterable[_Cell], shipped: Sequence[Configuration]) -> tuple[int, float]:
    """Where it was not run, it counts as slow. Were that a gap, one partial file would leave only
    the baseline to advise."""
    uses = _uses(cells, shipped)
    reached = [x for cell, used in uses if (x := cell.efficiencies.get(used, _UNTRIED))]
    return len(reached), len(reached) / (sum(1 / efficiency for efficiency in reached) or 1)
