"""What `verify` prints."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from portbench.analysis.summary import grouped
from portbench.analysis.verification import Sighting, fails, sightings
from portbench.model.adapter import SUBGROUP_SIZES
from portbench.model.findings import ADVICE
from portbench.model.values import show_params
from portbench.report import formats
from portbench.report.phrases import counted
from portbench.results.records import FAILURES
from portbench.results.row import Result

_LEGEND = "Columns of lanes are emulated. `ok N`: N cases were right and none wrong."
_LEGENDS = {
    "warned": "`warned N`: N cases were right, with a warning.",
    "lane order": "`lane order`: right only while lanes follow local_invocation_index, "
    "as on most hardware.",
}
_NO_REFERENCE = (
    "The reference is a shader, the first: `ok` means that nothing was found, "
    "not that its answer is the one you want."
)
_LONGEST_LINE = 160


def render(
    results: Sequence[Result],
    notes: Sequence[str] = (),
    *,
    show_all: bool = False,
    strict: bool = False,
) -> str:
    if not results:
        return "Nothing was checked."
    blocks = [
        f"{results[0].kernel}: correctness by subgroup size",
        _grid(results),
        *map(_finding, sightings(results)),
        "\n".join(explanations(results, show_all)),
        "\n".join(notes),
        last_line(results, strict),
    ]
    return formats.fitted("\n\n".join(filter(None, blocks)))


def _grid(results: Sequence[Result]) -> str:
    columns = grouped(results, lambda result: result.adapter_id)
    columns.sort(key=lambda column: _lanes(column[0]))
    names = {
        column[0].adapter_id: _heading(column[0], number) for number, column in enumerate(columns)
    }
    rows = [
        {"variant": group[0].variant}
        | {name: _cell([r for r in group if r.adapter_id == key]) for key, name in names.items()}
        for group in grouped(results, lambda result: result.variant)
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
    if failed:
        return f"{failed[0].status.upper()} {len(failed)}"
    if unjudged := sum(result.unjudged for result in results):
        return f"UNJUDGED {unjudged}"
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


def _finding(sighting: Sighting) -> str:
    finding, rows = sighting
    lines = [finding.headline]
    if finding.code:
        lines.append(f"{finding.line:>6} | {finding.code[:_LONGEST_LINE]}")
    example = f"{rows[0].variant} {show_params(rows[0].params)}".strip()
    others = len(grouped(rows, lambda row: (row.variant, frozenset(row.params.items())))) - 1
    more = f" and {counted(others, 'more case')}" if others else ""
    lines.append(f"  {finding.severity} at {_places(rows)}, in {example}{more}")
    lines.append(f"  help: {finding.advice or ADVICE[finding.kind]}")
    return "\n".join(lines)


def explanations(results: Sequence[Result], show_all: bool = False) -> Iterator[str]:
    """For each cell of the grid, its first failure or why nothing ran, unless a finding says it."""
    telling: list[Result] = []
    for cell in grouped(results, lambda result: (result.variant, result.adapter_id)):
        failed = [result for result in cell if result.status in FAILURES and _is_untold(result)]
        if show_all:
            telling += (result for result in cell if result.status != "ok")
        elif failed:
            telling.append(min(failed, key=lambda result: result.assumes_linear_lanes))
        elif all(result.status == "skipped" for result in cell) and _is_untold(cell[0]):
            telling.append(cell[0])
    for same in grouped(telling, lambda r: (r.variant, r.reason, frozenset(r.params.items()))):
        first = same[0]
        case = f"{first.variant} {show_params(first.params)}".strip()
        yield f"{first.status}: {case} at {_places(same)}"
        yield textwrap.indent(first.reason or "", "  ")


def _is_untold(result: Result) -> bool:
    return all(finding.headline != result.reason for finding in result.findings)


def last_line(results: Sequence[Result], strict: bool) -> str:
    severities = [sighting.finding.severity for sighting in sightings(results)]
    counts = [counted(severities.count(each), each) for each in ("error", "warning")]
    if failed := sum(result.status in FAILURES for result in results):
        counts.append(f"{failed} of {counted(len(results), 'case')} failing")
    outcome = (
        "Passed" if any(r.status == "ok" and not r.unjudged for r in results) else "Not judged"
    )
    line = f"{'Failed' if fails(results, strict) else outcome}: {', '.join(counts)}."
    if unjudged := [result for result in results if result.unjudged]:
        line += f" Unjudged at {_places(unjudged)}."
    cells = grouped(results, lambda result: (result.variant, result.adapter_id))
    if skipped := [c[0] for c in cells if all(r.status == "skipped" and not r.unjudged for r in c)]:
        variants = ", ".join(dict.fromkeys(result.variant for result in skipped))
        line += f" Skipped {variants} at {_places(skipped)}."
    return line


def for_json(results: Sequence[Result]) -> list[Result]:
    return [replace(row, findings=[each.brief() for each in row.findings]) for row in results]


def annotations(results: Sequence[Result]) -> Iterator[str]:
    """Workflow commands, which GitHub Actions shows beside the lines of a pull request."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    for finding, rows in sightings(results):
        properties = {"file": finding.file, "line": finding.line, "title": finding.kind}
        listed = ",".join(
            f"{name}={_escaped(str(value), ':,')}" for name, value in properties.items() if value
        )
        advice = finding.advice or ADVICE[finding.kind]
        text = f"{finding.message}\nat {_places(rows)}\nhelp: {advice}"
        yield formats.printable(f"::{finding.severity} {listed}::{_escaped(text)}")


def _escaped(text: str, also: str = "") -> str:
    return text.translate({ord(each): f"%{ord(each):02X}" for each in f"%\r\n{also}"})
