"""What `tune` prints."""

from collections.abc import Iterator, Sequence

from portbench.analysis.summary import grouped
from portbench.cli.tables.timings import heading, reasons, table
from portbench.model.values import show_params
from portbench.report import formats
from portbench.results.row import Result


def ranked(results: Sequence[Result]) -> list[Result]:
    """One row for each configuration, the finalists first. A final replaces its screening."""
    rows = []
    for rivals in grouped(results, lambda result: (result.adapter_id, str(result.sizes))):
        latest = {(r.variant, str(r.tuning)): r for r in sorted(rivals, key=_is_final)}
        rows += sorted(
            latest.values(), key=lambda r: (r.seconds is None, not _is_final(r), r.seconds or 0)
        )
    return rows


def _is_final(result: Result) -> bool:
    return result.purpose == "final"


def render(results: Sequence[Result], show_all: bool) -> str:
    groups = grouped(results, lambda result: (result.adapter_id, str(result.sizes)))
    return formats.printable("\n\n".join("\n".join(_lines(group, show_all)) for group in groups))


def _lines(rivals: Sequence[Result], show_all: bool) -> Iterator[str]:
    yield f"{heading(rivals[0])}\n{show_params(rivals[0].sizes)}\n"
    finalists = [result for result in rivals if _is_final(result)]
    shown = rivals if show_all else finalists or rivals[:1]
    yield table(shown, [result.gain for result in shown], "default")
    yield from reasons(rivals, shown, show_all)
    yield "\nCandidates: " + formats.tally(result.status for result in rivals)
    if winner := next((result for result in finalists if result.winner), None):
        yield f"Winner: {_flags(winner)}"
        yield f"Gain over the default: {formats.ratio(winner.gain) or 'no default was measured'}"
        tied = [_flags(result) for result in finalists if result.tied]
        yield "Tied with it:" + ("".join(f"\n  {flags}" for flags in tied) or " none")
    elif rivals[0].seconds:
        yield f"No winner: the budget ended before the final. Fastest so far: {_flags(rivals[0])}"


def _flags(result: Result) -> str:
    settings = "".join(f" --set {name}={value}" for name, value in result.tuning.items())
    return f"--variant {result.variant}{settings}"
