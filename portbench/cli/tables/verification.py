"""What `verify` prints."""

import textwrap
from collections.abc import Iterator, Sequence

from portbench.analysis.summary import grouped
from portbench.model.values import show_params
from portbench.report import formats
from portbench.results.records import FAILURES
from portbench.results.row import Result

_LEGEND = (
    "Columns of lanes are emulated. `ok N`: N cases were right and none wrong.\n"
    "`lane order`: right only while lanes follow local_invocation_index, as on most hardware."
)


def render(results: Sequence[Result], show_all: bool = False) -> str:
    if not results:
        return "Nothing was checked."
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
        for first, *_ in columns
        if not first.emulated
    ]
    blocks = [
        f"{results[0].kernel}: correctness by subgroup size",
        formats.table(rows, left=list(rows[0])),
        "\n".join([*adapters, _LEGEND]),
        "\n".join(explanations(results, show_all)),
    ]
    return formats.printable("\n\n".join(filter(None, blocks)))


def _lanes(result: Result) -> int:
    return int("".join(filter(str.isdigit, result.adapter))) if result.emulated else 0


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
    passed = sum(result.status == "ok" for result in results)
    return f"ok {passed}" if passed else "skipped" if results else "-"


def explanations(results: Sequence[Result], show_all: bool = False) -> Iterator[str]:
    """For each cell of the grid, its first failure, or why nothing in it ran."""
    telling: list[Result] = []
    for cell in grouped(results, lambda result: (result.variant, result.adapter_id)):
        failed = [result for result in cell if result.status in FAILURES]
        if show_all:
            telling += (result for result in cell if result.status != "ok")
        elif failed:
            telling.append(min(failed, key=lambda result: result.assumes_linear_lanes))
        elif unjudged := [result for result in cell if result.unjudged]:
            telling.append(unjudged[0])
        elif all(result.status == "skipped" for result in cell):
            telling.append(cell[0])
    for same in grouped(telling, lambda r: (r.variant, r.reason, str(r.params))):
        first = same[0]
        places = ", ".join(f"{_lanes(r)} lanes" if r.emulated else r.adapter for r in same)
        yield f"{first.status}: {first.variant} {show_params(first.params)} on {places}"
        yield textwrap.indent(first.reason or "", "  ")
