"""The commands that read result files. They need no GPU."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portbench.cli import flags, output
from portbench.errors import UsageError
from portbench.model.paths import typed

if TYPE_CHECKING:
    from portbench.results.result_set import ResultSet

app = typer.Typer()
log = logging.getLogger(__name__)


@app.command()
def report(
    files: flags.ResultFiles,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")],
    as_json: flags.Json = False,
) -> None:
    """Builds a page, Markdown and figures from result files."""
    from portbench.report.document import write_report

    summary, digest = write_report(_read(*files), typed(out))
    if as_json:
        output.print_json(summary)
    else:
        print(f"{digest}\n\nOpen {out / 'index.html'}")


@app.command()
def recommend(
    files: flags.ResultFiles,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="Saves a tuning table. Never overwrites."),
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="Advises on each size too.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Says what to ship: one configuration for all adapters, and a table by device."""
    from portbench.analysis.cautions import cautions
    from portbench.analysis.compiled import known_rows
    from portbench.analysis.platforms import gather
    from portbench.analysis.recommend import Advisor
    from portbench.analysis.workloads import advisable, find_workloads
    from portbench.model.words import printable
    from portbench.report.advice import render

    result_set = _read(*files)
    platforms = gather(result_set)
    workloads = find_workloads(platforms)
    for caution in cautions(result_set, platforms, workloads):
        log.warning("%s", printable(caution))
    compiled = known_rows(result_set)
    if not (recommendations := Advisor(advisable(workloads), compiled).recommendations()):
        raise UsageError("these files hold no time to rank from a shader that was never wrong")
    if out:
        table = Advisor(workloads, compiled).table()  # a device with only quick times gets its rule
        output.save(out, f"{output.as_json(table)}\n".encode())
    print(output.as_json(recommendations) if as_json else render(recommendations, show_all))


def _percentage(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = -1
    if not 0 <= value <= 1000:
        raise UsageError("--threshold must be a percentage from 0 to 1000, such as 2 or 2.5%")
    if 0 < value < 0.2 and "%" not in text:
        raise UsageError(f"--threshold is a percentage: write {value * 100:g}% or {value:g}%")
    return value / 100


@app.command()
def compare(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A result file or a folder.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The same, after the change.")],
    threshold: Annotated[
        str, typer.Option("--threshold", metavar="PERCENT", help="A change that does not matter.")
    ] = "2%",
    show_all: Annotated[bool, typer.Option("--all", help="Lists every case.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Says for each case whether it is faster, slower, the same or unclear."""
    from portbench.analysis import compare as analysis
    from portbench.cli.tables.comparison import render

    margin = _percentage(threshold)
    result_sets = _read(old), _read(new)
    rows = analysis.compare(*result_sets, margin)
    drivers = [analysis.drivers(result_set) for result_set in result_sets]
    print(output.as_json(rows) if as_json else render(rows, drivers, margin, show_all))
    if any(row.verdict in analysis.REGRESSIONS for row in rows):
        raise typer.Exit(1)
    if not any(row.old_status and row.new_status for row in rows):
        raise UsageError(
            f"{old} and {new} have no case in common: adapter, kernel, variant, sizes, tuning "
            "and checks all have to match"
        )


@app.command()
def export(
    files: flags.ResultFiles,
    out: flags.OutOrStdout = None,
    as_json: flags.Json = False,
) -> None:
    """Writes results as flat CSV, one row for each case."""
    from portbench.analysis.summary import summarize
    from portbench.report.export import as_csv

    result_set = _read(*files)
    text = (
        f"{output.as_json(summarize(result_set.measurements.values()))}\n"
        if as_json
        else as_csv(result_set)
    )
    if out:
        # Without a byte-order mark, Excel takes UTF-8 for the system's code page.
        output.save(out, text.encode("utf-8" if as_json or text.isascii() else "utf-8-sig"))
    else:
        sys.stdout.buffer.write(text.encode())


def _read(*paths: Path) -> "ResultSet":
    from portbench.results import result_file

    result_set = result_file.read(paths)
    if result_set.compiled and not result_set.measurements:
        raise UsageError(
            f"{', '.join(map(str, paths))} holds only compiled rows, which have no time; "
            "give it together with the results of `run`, `tune` or `study`"
        )
    if not result_set.measurements:
        raise UsageError(f"there are no results in {', '.join(map(str, paths))}")
    return result_set
