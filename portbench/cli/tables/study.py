"""What `study` prints when it ends."""

from collections.abc import Sequence
from pathlib import Path

from portbench.analysis.summary import grouped
from portbench.cli.tables.timings import failures
from portbench.report import formats
from portbench.results.row import Result


def render(results: Sequence[Result], path: Path, interrupted: bool) -> str:
    blocks = []
    for on_adapter in grouped(results, lambda result: result.adapter_id):
        rows = [
            {"kernel": cases[0].kernel, "cases": formats.tally(sorted(r.status for r in cases))}
            for cases in grouped(on_adapter, lambda result: result.kernel)
        ]
        heading = f"{on_adapter[0].adapter} ({formats.backend(on_adapter[0])})"
        table = formats.table(rows, left=("kernel", "cases"))
        blocks.append("\n".join([heading, table, *failures(on_adapter, show_all=False)]))
    if interrupted:
        blocks.append("Run the same command with --resume to go on.")
    elif results:
        blocks.append(f"Saved in {path}. Give it to `portbench report` or `portbench recommend`.")
    return formats.fitted("\n\n".join(blocks))
