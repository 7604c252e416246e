"""The commands that describe or run kernels."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portbench.cli import flags, output, shared
from portbench.model.version import VERSION

if TYPE_CHECKING:
    from portbench.model.options import Options
    from portbench.plan.selection import Selection
    from portbench.results.recorder import Recorder

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": str.lower},
)

_measuring = shared.expanding(
    selection=shared.selection, options=shared.run_options, recorder=shared.recorder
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
    from portbench.cli.tables.devices import render
    from portbench.measure.runner import inspect_adapters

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
    from portbench.cli.tables import catalogue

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
    recorder: "Recorder",
    checks: flags.Checks = None,
    starts: flags.Starts = None,
    tuned: flags.Tuned = None,
    peak_bandwidth: flags.PeakBandwidth = None,
    no_ceiling: flags.NoCeiling = False,
    cold: flags.Cold = False,
    show_all: flags.All = False,
    as_json: flags.Json = False,
) -> None:
    """Verifies and times a kernel's variants."""
    from portbench.analysis.summary import summarize
    from portbench.cli.tables.timings import render
    from portbench.commands.run import run_selection

    options = options.with_checks(checks or ()).with_starts(starts, saved=recorder.path is not None)
    options = replace(options, ceiling=not no_ceiling, cold=cold)
    with output.watching() as watch:
        run_selection(selection.tuned_by(tuned), options, recorder, watch.progress)
    results = summarize(recorder.measurements, peak_bandwidth)
    output.finish(
        results,
        watch,
        as_json,
        lambda: render(results, selection.kernel, show_all, recorder.measurements),
    )


@app.command()
@_measuring
def verify(
    selection: "Selection",
    options: "Options",
    recorder: "Recorder",
    checks: flags.Checks = None,
    emulate_only: flags.EmulateOnly = False,
    linear_lanes: flags.LinearLanes = False,
    show_all: flags.All = False,
    as_json: flags.Json = False,
) -> None:
    """Checks correctness at awkward sizes and at every subgroup size."""
    from portbench.analysis.summary import summarize
    from portbench.cli.tables.verification import render
    from portbench.commands.verify import verify_selection

    with output.watching() as watch:
        verify_selection(
            selection,
            options.with_checks(checks or ()),
            recorder,
            watch.progress,
            emulate_only=emulate_only,
            linear_lanes=linear_lanes,
        )
    results = summarize(recorder.measurements)
    output.finish(results, watch, as_json, lambda: render(results, show_all))


@app.command()
@_measuring
def tune(
    selection: "Selection",
    options: "Options",
    recorder: "Recorder",
    checks: flags.Checks = None,
    budget: flags.Budget = 60,
    peak_bandwidth: flags.PeakBandwidth = None,
    show_all: flags.All = False,
    as_json: flags.Json = False,
) -> None:
    """Searches a kernel's whole parameter space within a time budget."""
    from portbench.analysis.summary import summarize
    from portbench.cli.tables.search import ranked, render
    from portbench.commands.tune import tune_selection

    with output.watching() as watch:
        tune_selection(
            selection, options.with_checks(checks or ()), recorder, budget, watch.progress
        )
    results = ranked(summarize(recorder.measurements, peak_bandwidth))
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
    from portbench.cli.tables.study import render
    from portbench.commands.study import run_study, study_kernels
    from portbench.results.recorder import Recorder

    chosen = study_kernels(kernels or ())
    recorder = Recorder(out, resume, options.quick)
    with output.watching(in_logs=True) as watch:
        run_study(chosen, options.with_starts(starts, saved=True), recorder, watch.progress)
    results = summarize(recorder.measurements)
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
    from portbench.commands.source import shader_source
    from portbench.wgsl import for_browser

    text = shader_source(selection, options)
    text = for_browser(text) if browser else text
    text = output.as_json({"wgsl": text}) + "\n" if as_json else text
    if out:
        output.save(out, text.encode())
    else:
        print(text, end="")
