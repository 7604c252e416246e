"""What may be said of who is faster: nothing that a second run is likely to reverse."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import is_too_noisy, rate, speedup
from portbench.analysis.workloads import Contest
from portbench.report.content import Finding
from portbench.report.phrases import named, span
from portbench.results.estimates import TIE
from portbench.results.row import Ratio

Ratios = Mapping[Platform, Ratio | str]


class Leaders(NamedTuple):
    variants: list[str]  # the fastest, and those that are not clearly slower
    too_noisy: bool  # they are no tie: the times cannot tell them apart


def over(contest: Contest, variant: str, baseline: str, **tuning: int) -> Ratio | str:
    """The best of one variant over the best of another, or why that is not known."""
    rival, base = contest.best(variant, **tuning), contest.best(baseline, **tuning)
    if rival is None:
        return contest.absence(variant, **tuning)
    return speedup(rival, base) if base else "no baseline"


def is_firm(ratio: Ratio) -> bool:
    return ratio.interval is not None and not is_too_noisy(ratio)


def firm(ratios: Ratios) -> dict[Platform, Ratio]:
    return {p: ratio for p, ratio in ratios.items() if isinstance(ratio, Ratio) and is_firm(ratio)}


def figure_of(ratios: Mapping[Platform, Ratio]) -> str:
    return span(ratio.value for ratio in ratios.values())


def leaders(contest: Contest, among: Collection[str] = (), **tuning: int) -> Leaders:
    bests = [best for name in among or contest.variants if (best := contest.best(name, **tuning))]
    bests.sort(key=rate, reverse=True)
    variants, too_noisy = [best.case.variant for best in bests[:1]], False
    for other in bests[1:]:
        lead = speedup(bests[0], other)
        if lead.interval is None or lead.interval[0] <= 1 or lead.value <= TIE:
            variants.append(other.case.variant)
            too_noisy |= not is_firm(lead)
    return Leaders(variants, too_noisy)


def rankable(found: Mapping[Platform, Leaders]) -> dict[Platform, Leaders]:
    """One noisy adapter is no reason to say nothing of the others."""
    return {platform: each for platform, each in found.items() if not each.too_noisy}


def noise_note(noisy: Collection[Platform]) -> str:
    """To follow a sentence about the others."""
    return f" On {named(noisy)} the times are too noisy to tell." if noisy else ""


def common_leaders(found: Collection[Leaders]) -> list[str]:
    first = next(iter(found), Leaders([], False)).variants
    return [variant for variant in first if all(variant in each.variants for each in found)]


def findings(clauses: Mapping[str, Ratios]) -> Iterator[Finding]:
    """Each clause gets its ratios in place of `{}`. The adapters are named where they change."""
    named_last: set[Platform] = set()
    for clause, ratios in clauses.items():
        if not (known := firm(ratios)):
            continue
        before, _, after = clause.rpartition("{}")
        text, where = f"{before}{figure_of(known)}{after}.", named(known)
        text = text[0].upper() + text[1:] if set(known) == named_last else f"On {where}, {text}"
        named_last = set(known)
        text += noise_note(
            [p for p, r in ratios.items() if isinstance(r, Ratio) and p not in known]
        )
        yield Finding(next(iter(known)).kind, text, {p.label: r for p, r in known.items()})
