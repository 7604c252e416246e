"""What `verify` prints."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from portbench.analysis.summary import grouped
from portbench.cli.tables.particulars import LONGEST_LINE, particulars
from portbench.model.adapter import SUBGROUP_SIZES
from portbench.model.findings import Finding
from portbench.model.values import show_params
from portbench.report import formats
from portbench.report.phrases import counted
from portbench.results.records import FAILURES
from portbench.results.row import Result
from portbench.verify.conclusion import (
    Conclusion,
    Sighting,
    conclusion,
    left_out,
    never_judged,
    sightings,
    subject,
)
from portbench.verify.merging import whose_gpus
from portbench.verify.notes import Notes

_LEGEND = "Columns of lanes are emulated. `ok N`: N cases were right and none wrong."
_LEGENDS = {
    "warned": "`warned N`: N cases were right, with a warning.",
    "lane order": "`lane order`: right only while lanes follow local_invocation_index, "
    "as on most hardware.",
    "DIFFERS": "`DIFFERS N`: the output changes with the size, and no size is known to be right.",
    "UNDECIDED": "`UNDECIDED N`: N cases were not judged, or real inputs might cure their fault.",
}
_NO_REFERENCE = (
    "The reference is a shader, the first: `ok` means that nothing was found, "
    "not that its answer is the one you want."
)
_MOST_FLAGS = 6


def render(
    results: Sequence[Result],
    notes: Notes,
    *,
    show_all: bool = False,
    strict: bool = False,
    at_every_size: bool = False,
) -> str:
    if not results:
        return "Undecided: nothing was checked."
    blocks = [
        f"{results[0].kernel}: correctness by subgroup size",
        _grid(results),
        *(_finding(each, results) for each in sightings(results)),
        "\n".join(explanations(results, show_all)),
        "\n".join(notes.lines),
        " ".join([_last_line(results, strict, at_every_size, notes.is_finished), *notes.caveats]),
    ]
    return formats.fitted("\n\n".join(filter(None, blocks)))


def _grid(results: Sequence[Result]) -> str:
    columns = grouped(results, lambda result: result.adapter_id)
    columns.sort(key=lambda column: _lanes(column[0]))
    names = {
        column[0].adapter_id: _heading(column[0], number) for number, column in enumerate(columns)
    }
    rows = [
        {"variant": subject(group[0])}
        | {name: _cell([r for r in group if r.adapter_id == key]) for key, name in names.items()}
        for group in grouped(results, subject)
    ]
    adapters = [
        f"{names[first.adapter_id]}: {first.adapter} ({formats.backend(first)})"
        + (f", {first.subgroup_size} lanes" if first.subgroup_size else "")
        for first, *_ in columns
        if not first.emulated
    ]
    cells = {row[name].rstrip(" 0123456789") for row in rows for name in names.values()}
    legends = [legend for word, legend in _LEGENDS.items() if word in cells]
    if results[0].reference == "baseline":
        legends.append(_NO_REFERENCE)
    table = formats.table(rows, left=list(rows[0]))
    return "\n".join([table, "", *adapters, _LEGEND, *legends])


def _lanes(result: Result) -> int:
    return result.emulated_lanes or 0


def _heading(result: Result, number: int) -> str:
    return f"{_lanes(result)} lanes" if result.emulated else f"adapter {chr(ord('A') + number)}"


def _cell(results: Sequence[Result]) -> str:
    failed = [result for result in results if result.status in FAILURES]
    if failed and all(result.assumes_linear_lanes for result in failed):
        return "lane order"
    kinds = {each.kind for result in failed for each in result.findings if each.severity == "error"}
    if kinds == {"size-dependent"} and not any(map(_is_untold, failed)):
        return f"DIFFERS {len(failed)}"
    if failed:
        return f"{failed[0].status.upper()} {len(failed)}"
    if unjudged := sum(result.unjudged for result in results):
        return f"UNDECIDED {unjudged}"
    if warned := sum(bool(result.findings) for result in results):
        return f"warned {warned}"
    passed = sum(result.status == "ok" for result in results)
    return f"ok {passed}" if passed else "skipped" if results else "-"


def _places(results: Iterable[Result]) -> str:
    results = list(results)
    lanes = sorted({_lanes(result) for result in results if result.emulated})
    places = list(dict.fromkeys(result.adapter for result in results if not result.emulated))
    if tuple(lanes) == SUBGROUP_SIZES:
        places.append("every subgroup size")
    elif lanes:
        places.append(f"{', '.join(map(str, lanes))} lanes")
    return "; ".join(places)


def _varied(results: Sequence[Result]) -> set[str]:
    """The parameters that tell these cases apart."""
    names = {name for result in results for name in result.params}
    return {
        name for name in names if len({x.params[name] for x in results if name in x.params}) > 1
    }


def _case(result: Result, varied: set[str]) -> str:
    shown = {
        name: x for name, x in result.params.items() if name in varied or name in result.tuning
    }
    return f"{result.variant} {show_params(shown)}".strip()


def _finding(sighting: Sighting, results: Sequence[Result]) -> str:
    finding = sighting.finding
    details = (f"  {each}" for each in described(sighting, results))
    return "\n".join(filter(None, [finding.headline, code_line(finding), *details]))


def code_line(finding: Finding) -> str:
    return f"{finding.line:>6} | {finding.code[:LONGEST_LINE]}" if finding.code else ""


def described(sighting: Sighting, results: Sequence[Result]) -> list[str]:
    """The lines that follow a finding's headline and its code. `results` are all the rows."""
    finding, rows = sighting
    example = _case(rows[0], _varied(results))
    others = len(grouped(rows, lambda row: (row.variant, frozenset(row.params.items())))) - 1
    more = f" and {counted(others, 'more case')}" if others else ""
    rule = f" [{finding.rule}]" if finding.rule else ""
    gpus = whose_gpus(finding, rows)
    return [
        f"{finding.severity} at {_places(rows)}, in {example}{more}{rule}",
        *particulars(finding),
        *([f"GPUs {gpus}" if finding.lanes else f"GPUs: {gpus}"] if gpus else []),
        *([f"help: {finding.advice}"] if finding.advice else []),
    ]


def explanations(results: Sequence[Result], show_all: bool = False) -> Iterator[str]:
    """For each cell of the grid, its first failure or why nothing ran, unless a finding says it."""
    telling: list[Result] = []
    varied = _varied(results)
    for cell in grouped(results, lambda result: (subject(result), result.adapter_id)):
        failed = [result for result in cell if result.status in FAILURES and _is_untold(result)]
        if show_all:
            telling += (result for result in cell if result.status != "ok")
        elif failed:
            telling.append(min(failed, key=lambda result: result.assumes_linear_lanes))
        elif all(result.status == "skipped" for result in cell) and _is_untold(cell[0]):
            telling.append(cell[0])
    for same in grouped(telling, lambda r: (r.variant, r.reason, frozenset(r.params.items()))):
        first = same[0]
        yield f"{first.status}: {_case(first, varied)} at {_places(same)}"
        yield textwrap.indent(first.reason or "", "  ")


def _is_untold(result: Result) -> bool:
    return all(result.reason not in (each.headline, each.message) for each in result.findings)


def counts_of(severities: Sequence[str]) -> list[str]:
    counts = [counted(severities.count(each), each) for each in ("error", "warning")]
    if doubts := severities.count("undecided"):
        counts.insert(1, f"{doubts:,} undecided")
    return counts


def _last_line(
    results: Sequence[Result], strict: bool, at_every_size: bool, is_finished: bool
) -> str:
    found = conclusion(results, strict, at_every_size, is_finished)
    counts = counts_of([sighting.finding.severity for sighting in sightings(results)])
    if failed := sum(result.status in FAILURES for result in results):
        counts.append(f"{failed} of {counted(len(results), 'case')} failing")
    sentences = [f"{found.name}: {', '.join(counts)}."]
    unjudged = [x for x in results if x.unjudged and x.status not in FAILURES]
    if 0 < len(unjudged) < len(results) and not failed:
        sentences.append(f"No verdict at {_places(unjudged)}.")
    if skipped := left_out(results):
        sentences.append(
            f"Skipped {', '.join(dict.fromkeys(map(subject, skipped)))} at {_places(skipped)}."
        )
    if not is_finished:
        sentences.append("It was interrupted before all cases were checked.")
    elif found == Conclusion.Undecided:
        sentences.append(_what_would_decide(results))
    return " ".join(sentences)


def _what_would_decide(results: Sequence[Result]) -> str:
    doubts = [each.finding for each in sightings(results) if each.finding.severity == "undecided"]
    if doubts:
        flags = dict.fromkeys(flag for finding in doubts for flag in finding.flags)
        more = " and the others above" if len(flags) > _MOST_FLAGS else ""
        rules = ",".join(dict.fromkeys(finding.rule for finding in doubts))
        ways = f"give {' '.join([*flags][:_MOST_FLAGS])}{more}" if flags else doubts[0].advice
        # A waiver passes nothing where no run was judged at all.
        can_waive = any(each.kind != "unjudged" for each in doubts) or not never_judged(results)
        return f"To decide it, {ways}" + (
            f"; to waive it, pass --allow {rules}." if can_waive else "."
        )
    if never := never_judged(results):
        return f"No case of {', '.join(never)} was judged, and no waiver can pass it."
    return "To leave those sizes out, name the others with --subgroup-size."
