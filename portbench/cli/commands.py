"""The commands that describe or run kernels."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portbench.cli import flags, output, shared
from portbench.version import VERSION

if TYPE_CHECKING:
    from portbench.run.journal import Journal
    from portbench.run.selection import Options, Selection

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": str.lower},
)

_measuring = shared.expanding(
    selection=shared.selection, options=shared.run_options, journal=shared.journal
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"portbench {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Prints the version.")
    ] = False,
) -> None:
    """Checks and times WGSL compute kernels across GPUs, APIs and subgroup sizes."""


@app.command()
@shared.expanding(options=shared.adapter_options)
def devices(options: "Options", as_json: flags.Json = False) -> None:
    """Shows adapters, their limits, and subgroups as measured."""
    from portbench.report.devices import render
    from portbench.run.bench import inspect_adapters

    found = inspect_adapters(options)
    if as_json:
        output.print_json([adapter for _, adapter in found])
    else:
        print(render(found))


@app.command("list")
def list_kernels(
    kernel: Annotated[str | None, typer.Argument(metavar="[KERNEL]")] = None,
    as_json: flags.Json = False,
) -> None:
    """Shows kernels, variants, parameters and their defaults."""
    from portbench import kernels
    from portbench.report import catalogue

    found = [kernels.find_kernel(name) for name in ([kernel] if kernel else kernels.names())]
    if as_json:
        output.print_json([catalogue.describe(each) for each in found])
    else:
        print(catalogue.details(found[0]) if kernel else catalogue.overview(found))


@app.command()
@_measuring
def run(
    selection: "Selection",
    options: "Options",
    journal: "Journal",
    checks: flags.Checks = None,
    starts: flags.Starts = None,
    tuned: flags.Tuned = None,
    peak_bandwidth: flags.PeakBandwidth = None,
    no_ceiling: flags.NoCeiling = False,
    show_all: flags.All = False,
    as_json: flags.Json = False,
) -> None:
    """Verifies and times a kernel's variants."""
    from portbench.analysis.summary import summarize
    from portbench.report.results import render
    from portbench.run.runner import run_selection

    options = options.with_checks(checks or ()).with_starts(starts, saved=journal.path is not None)
    options = replace(options, ceiling=not no_ceiling)
    with output.watching() as watch:
        run_selection(selection.tuned_by(tuned), options, journal, watch.progress)
    results = summarize(journal.histories, peak_bandwidth)
    output.finish(
        results,
        watch,
        as_json,
        lambda: render(results, selection.kernel, show_all, journal.histories),
    )


@app.command()
@_measuring
def verify(
    selection: "Selection",
    options: "Options",
    journal: "Journal",
    checks: flags.Checks = None,
    emulate_only: flags.EmulateOnly = False,
    linear_lanes: flags.LinearLanes = False,
    show_all: flags.All = False,
    as_json: flags.Json = False,
) -> None:
    """Checks correctness at awkward sizes and at every subgroup size."""
    from portbench.analysis.summary import summarize
    from portbench.report.verification import render
    from portbench.run.verify import verify_selection

    with output.watching() as watch:
        verify_selection(
            selection,
            options.with_checks(checks or ()),
            journal,
            watch.progress,
            emulate_only=emulate_only,
            linear_lanes=linear_lanes,
        )
    results = summarize(journal.histories)
    output.finish(results, watch, as_json, lambda: render(results, show_all))


@app.command()
@_measuring
def tune(
    selection: "Selection",
    options: "Options",
    journal: "Journal",
    checks: flags.Checks = None,
    budget: flags.Budget = 60,
    peak_bandwidth: flags.PeakBandwidth = None,
    show_all: flags.All = False,
    as_json: flags.Json = False,
) -> None:
    """Searches a kernel's whole parameter space within a time budget."""
    from portbench.analysis.summary import summarize
    from portbench.report.tuning import ranked, render
    from portbench.run.tune import tune_selection

    with output.watching() as watch:
        tune_selection(
            selection, options.with_checks(checks or ()), journal, budget, watch.progress
        )
    results = ranked(summarize(journal.histories, peak_bandwidth))
    output.finish(results, watch, as_json, lambda: render(results, show_all))


@app.command()
@shared.expanding(options=shared.run_options)
def study(
    options: "Options",
    kernels: Annotated[
        list[str] | None,
        typer.Option(
            "--kernel",
            metavar="KERNEL",
            help="A name, a .py file, or all. Repeatable. Default: all the built-in ones.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="Saves the results. Never overwrites.")
    ] = Path("study.jsonl"),
    resume: flags.Resume = False,
    starts: flags.Starts = None,
    as_json: flags.Json = False,
) -> None:
    """Runs every experiment on the chosen adapters, into one result file."""
    from portbench.analysis.summary import summarize
    from portbench.report.study import render
    from portbench.run.journal import Journal
    from portbench.run.study import run_study, study_kernels

    chosen = study_kernels(kernels or ())
    journal = Journal(out, resume, options.quick)
    with output.watching(in_logs=True) as watch:
        run_study(chosen, options.with_starts(starts, saved=True), journal, watch.progress)
    results = summarize(journal.histories)
    output.finish(results, watch, as_json, lambda: render(results, out, watch.interrupted))


@app.command()
@shared.expanding(selection=shared.selection, options=shared.adapter_options)
def source(
    selection: "Selection",
    options: "Options",
    browser: Annotated[
        bool, typer.Option("--browser", help="Adds the directives that browsers need.")
    ] = False,
    out: flags.OutOrStdout = None,
    as_json: flags.Json = False,
) -> None:
    """Prints the WGSL of one configuration that suits the adapter."""
    from portbench.run.source import shader_source
    from portbench.wgsl import for_browser

    text = shader_source(selection, options)
    text = for_browser(text) if browser else text
    text = output.as_json({"wgsl": text}) + "\n" if as_json else text
    if out:
        output.save(out, text.encode())
    else:
        print(text, end="")
