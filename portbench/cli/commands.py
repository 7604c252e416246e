"""The commands that describe or run kernels. `shared.settings` reads most of their flags."""

from pathlib import Path
from typing import Annotated

import typer

from portbench.cli import flags, output, shared
from portbench.model.version import VERSION

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": str.lower},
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
def devices(
    context: typer.Context,
    adapters: flags.Adapters = None,
    subgroup_size: flags.SubgroupSize = None,
    dxc: flags.Dxc = None,
    listen: flags.Listen = None,
    certificate: flags.Certificate = None,
    label: flags.Label = None,
    no_download: flags.NoDownload = False,
    as_json: flags.Json = False,
) -> None:
    """Shows adapters, their limits, and subgroups as measured."""
    from portbench.cli.tables.devices import render
    from portbench.commands.devices import inspect_adapters
    from portbench.commands.settings import options_of

    found = inspect_adapters(options_of(shared.settings(context)))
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
def run(
    context: typer.Context,
    kernel: flags.Kernel,
    variants: flags.Variants = None,
    params: flags.Settings = None,
    entry: flags.Entry = None,
    groups: flags.Groups = None,
    buffers: flags.Buffers = None,
    preprocess: flags.Preprocess = None,
    tolerance: flags.Tolerance = None,
    save_outputs: flags.SaveOutputs = None,
    adapters: flags.Adapters = None,
    subgroup_size: flags.SubgroupSize = None,
    dxc: flags.Dxc = None,
    listen: flags.Listen = None,
    certificate: flags.Certificate = None,
    label: flags.Label = None,
    no_download: flags.NoDownload = False,
    quick: flags.Quick = False,
    seed: flags.Seed = 0,
    timeout: flags.Timeout = None,
    out: flags.Out = None,
    resume: flags.Resume = False,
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
    from portbench.cli.tables.timings import render
    from portbench.commands.request import Request
    from portbench.commands.run import run_request

    with Request(kernel, shared.settings(context)) as request, output.watching() as watch:
        run_request(request, watch.progress, ceiling=not no_ceiling, starts=starts, tuned=tuned)
    results, measurements = request.results(peak_bandwidth), request.recorder.measurements
    found = request.selection.kernel
    output.finish(
        results, watch, as_json, lambda: render(results, found, show_all, measurements, quick)
    )


@app.command()
def verify(
    context: typer.Context,
    kernel: flags.Kernel,
    variants: flags.Variants = None,
    params: flags.Settings = None,
    entry: flags.Entry = None,
    groups: flags.Groups = None,
    buffers: flags.Buffers = None,
    preprocess: flags.Preprocess = None,
    tolerance: flags.Tolerance = None,
    save_outputs: flags.SaveOutputs = None,
    adapters: flags.Adapters = None,
    subgroup_size: flags.SubgroupSize = None,
    dxc: flags.Dxc = None,
    listen: flags.Listen = None,
    certificate: flags.Certificate = None,
    label: flags.Label = None,
    no_download: flags.NoDownload = False,
    quick: flags.Quick = False,
    seed: flags.Seed = 0,
    timeout: flags.Timeout = None,
    out: flags.Out = None,
    resume: flags.Resume = False,
    checks: flags.Checks = None,
    emulate_only: flags.EmulateOnly = False,
    linear_lanes: flags.LinearLanes = False,
    strict: flags.Strict = False,
    allow: flags.Allow = None,
    show_all: flags.All = False,
    as_json: flags.Json = False,
) -> None:
    """Finds what other GPUs would find in a shader, and names the line."""
    from portbench.analysis.verification import fails
    from portbench.cli.tables import verification as table
    from portbench.commands.request import Request
    from portbench.commands.verify import Verification

    with Request(kernel, shared.settings(context)) as request:
        verification = Verification(
            request, emulate_only=emulate_only, linear_lanes=linear_lanes, allow=allow or ()
        )
        with output.watching() as watch:
            verification.run(watch.progress)
    results, notes = verification.results, verification.notes
    output.remark([*(notes if as_json else ()), *table.annotations(results)])
    output.finish(
        table.for_json(results),
        watch,
        as_json,
        lambda: table.render(results, notes, show_all=show_all, strict=strict),
        has_failed=fails(results, strict),
    )


@app.command()
def tune(
    context: typer.Context,
    kernel: flags.Kernel,
    variants: flags.Variants = None,
    params: flags.Settings = None,
    entry: flags.Entry = None,
    groups: flags.Groups = None,
    buffers: flags.Buffers = None,
    preprocess: flags.Preprocess = None,
    tolerance: flags.Tolerance = None,
    save_outputs: flags.SaveOutputs = None,
    adapters: flags.Adapters = None,
    subgroup_size: flags.SubgroupSize = None,
    dxc: flags.Dxc = None,
    listen: flags.Listen = None,
    certificate: flags.Certificate = None,
    label: flags.Label = None,
    no_download: flags.NoDownload = False,
    quick: flags.Quick = False,
    seed: flags.Seed = 0,
    timeout: flags.Timeout = None,
    out: flags.Out = None,
    resume: flags.Resume = False,
    checks: flags.Checks = None,
    budget: flags.Budget = 60,
    cold: flags.Cold = False,
    peak_bandwidth: flags.PeakBandwidth = None,
    show_all: flags.All = False,
    as_json: flags.Json = False,
) -> None:
    """Searches a kernel's whole parameter space within a time budget."""
    from portbench.analysis.search import ranked
    from portbench.cli.tables.search import render
    from portbench.commands.request import Request
    from portbench.commands.tune import tune_request

    with Request(kernel, shared.settings(context)) as request, output.watching() as watch:
        tune_request(request, budget, watch.progress)
    results, note = ranked(request.results(peak_bandwidth)), request.selection.kernel.note
    output.finish(results, watch, as_json, lambda: render(results, show_all, note))


@app.command()
def study(
    context: typer.Context,
    adapters: flags.Adapters = None,
    subgroup_size: flags.SubgroupSize = None,
    dxc: flags.Dxc = None,
    listen: flags.Listen = None,
    certificate: flags.Certificate = None,
    label: flags.Label = None,
    no_download: flags.NoDownload = False,
    quick: flags.Quick = False,
    seed: flags.Seed = 0,
    timeout: flags.Timeout = None,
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
    from portbench.commands.settings import options_of
    from portbench.commands.study import run_study, study_kernels
    from portbench.results.recorder import Recorder

    chosen, options = study_kernels(kernels or ()), options_of(shared.settings(context))
    recorder = Recorder(out, resume, options.quick)
    with output.watching(in_logs=True) as watch:
        run_study(chosen, options.with_starts(starts, saved=True), recorder, watch.progress)
    results = summarize(recorder.measurements)
    output.finish(results, watch, as_json, lambda: render(results, out, watch.interrupted))


@app.command()
def source(
    context: typer.Context,
    kernel: flags.Kernel,
    variants: flags.Variants = None,
    params: flags.Settings = None,
    entry: flags.Entry = None,
    groups: flags.Groups = None,
    buffers: flags.Buffers = None,
    preprocess: flags.Preprocess = None,
    adapters: flags.Adapters = None,
    subgroup_size: flags.SubgroupSize = None,
    dxc: flags.Dxc = None,
    listen: flags.Listen = None,
    certificate: flags.Certificate = None,
    label: flags.Label = None,
    no_download: flags.NoDownload = False,
    browser: Annotated[
        bool, typer.Option("--browser", help="Adds the directives that browsers need.")
    ] = False,
    ship: Annotated[
        bool, typer.Option("--ship", help="Drops what only timing needs, and says how to run it.")
    ] = False,
    out: flags.OutOrStdout = None,
    as_json: flags.Json = False,
) -> None:
    """Prints the WGSL of one configuration that suits the adapter."""
    from portbench.commands.request import selection_of
    from portbench.commands.settings import options_of
    from portbench.commands.source import shader_source
    from portbench.wgsl import for_browser

    settings = shared.settings(context)
    text = shader_source(selection_of(kernel, settings), options_of(settings), ship)
    text = for_browser(text) if browser else text
    text = output.as_json({"wgsl": text}) + "\n" if as_json else text
    if out:
        output.save(out, text.encode())
    else:
        print(text, end="")


@app.command()
def init(
    context: typer.Context,
    shader: Annotated[str, typer.Argument(metavar="FILE.wgsl", help="The shader to declare.")],
    variants: flags.Variants = None,
    params: flags.Settings = None,
    entry: flags.Entry = None,
    groups: flags.Groups = None,
    buffers: flags.Buffers = None,
    preprocess: flags.Preprocess = None,
    tolerance: flags.Tolerance = None,
    out: flags.OutOrStdout = None,
) -> None:
    """Prints a Python declaration of a shader, which runs as it is."""
    from portbench.commands.init import declaration_of

    text = declaration_of(shader, shared.settings(context))
    if out:
        output.save(out, text.encode())
    else:
        print(text, end="")
