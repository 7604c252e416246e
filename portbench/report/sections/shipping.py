"""What to ship."""

from collections.abc import Iterator

import msgspec

from portbench.analysis.recommend import Advisor
from portbench.analysis.summary import grouped
from portbench.report import advice
from portbench.report.content import Data, Finding, Item, Table
from portbench.report.evidence import Evidence


def build(evidence: Evidence) -> Iterator[Item]:
    recommendations = Advisor(evidence.workloads).recommendations()
    recommendations.sort(key=lambda r: (r.basis, r.kernel != "transpose", r.kernel))
    yield Data("recommendations", [msgspec.structs.asdict(each) for each in recommendations])
    if not recommendations:
        return
    yield (
        "The configuration with the best harmonic mean of efficiencies, for all of a kernel's "
        "sizes and then for each. A loss is against the best on that adapter. A shader that was "
        "wrong anywhere is left out. For an application, portbench recommend saves a table."
    )
    for alike in grouped(recommendations, lambda recommendation: recommendation.basis):
        first = alike[0]
        needs = f" It needs {advice.needs(first.ship)}." if advice.needs(first.ship) else ""
        pair = f" The best two: {advice.pair(first)}." if first.pair else ""
        noise = f" It is {advice.noise(first)}." if first.too_noisy_against else ""
        yield Finding(
            first.basis,
            f"To ship one configuration of {advice.scope(first)} for all of these, take "
            f"{advice.configuration(first.ship)}. "
            f"Its worst loss: {advice.loss(first.ship)}.{needs}{noise}{pair}",
        )
        rows = [{"kernel": advice.scope(each)} | advice.facts(each) for each in advice.shown(alike)]
        caveat = ", which is no guide to GPUs" if first.basis == "software" else ""
        yield Table(f"Across the {first.basis}{caveat}", rows, evidence.is_secondary(first.basis))
