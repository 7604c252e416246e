"""What the rows of `verify` add up to."""

from collections.abc import Sequence
from typing import NamedTuple

from portbench.analysis.summary import grouped
from portbench.model.findings import Finding
from portbench.results.records import FAILURES
from portbench.results.row import Result


class Sighting(NamedTuple):
    """One finding, with every row that has it. The first row has it in these very words."""

    finding: Finding
    rows: list[Result]


def sightings(results: Sequence[Result]) -> list[Sighting]:
    """Each finding once: errors first, then by file and line."""
    pairs = [(finding, result) for result in results for finding in result.findings]
    pairs.sort(key=lambda pair: (pair[0].severity, pair[0].file, pair[0].line or 0))
    return [
        Sighting(same[0][0], [result for _, result in same])
        for same in grouped(pairs, lambda pair: pair[0].identity)
    ]


def fails(results: Sequence[Result], strict: bool) -> bool:
    return any(result.status in FAILURES or (strict and result.findings) for result in results)


def is_portable(results: Sequence[Result], strict: bool) -> bool:
    """Beyond not failing, every variant has to have been shown right at every subgroup size."""
    cells = {(result.variant, result.adapter_id) for result in results if result.emulated}
    shown = {(r.variant, r.adapter_id) for r in results if r.status == "ok" or r.unjudged}
    unjudged = any(finding.kind == "unjudged" for r in results for finding in r.findings)
    return not (fails(results, strict) or unjudged or cells - shown)
