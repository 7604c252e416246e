"""The command that packs a page."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from portbench.cli import flags, output
from portbench.cli.shared import takes
from portbench.commands.settings import FLAGS, Settings, ShaderSettings, options_of
from portbench.errors import EXIT_INTERRUPTED, UsageError
from portbench.model.paths import refuse_existing, typed
from portbench.model.values import show_params

if TYPE_CHECKING:
    from portbench.commands.pack import Packed

_NOT_FOR_THE_STUDY = (*ShaderSettings.__annotations__, "tolerance", "cold")
_ADAPTER = dataclasses.replace(
    FLAGS["adapters"],
    help="Runs the baseline here, where its output is the reference. Default: the best one.",
)


@takes(
    ShaderSettings, "tolerance", "quick", "seed", "timeout", "cold", "download", adapters=_ADAPTER
)
def pack(
    kernel: Annotated[
        str, typer.Argument(metavar="KERNEL", help="What `run` takes, or `study` for the study.")
    ],
    settings: Settings,
    out: Annotated[
        Path, typer.Option("--out", metavar="FILE.html", help="The page. Never overwrites.")
    ],
    kernels: Annotated[
        list[str] | None,
        typer.Option("--kernel", metavar="KERNEL", help="Narrows the study, as for `study`."),
    ] = None,
    starts: flags.Starts = None,
    no_ceiling: flags.NoCeiling = False,
) -> None:
    """Writes one web page that checks and times a kernel on any device that opens it."""
    from portbench.commands.pack import pack_selection, pack_study
    from portbench.commands.request import selection_of
    from portbench.commands.study import study_kernels

    if typed(out).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out needs a name that ends in .html, or browsers will not open {out}")
    refuse_existing(out)
    options = options_of(settings).with_starts(starts, saved=True)
    options = dataclasses.replace(options, ceiling=not no_ceiling)
    notes = []
    with output.watching() as watch:
        if kernel.strip().lower() == "study":
            for name in (each for each in _NOT_FOR_THE_STUDY if each in settings):
                raise UsageError(f"{FLAGS[name].usage.split()[0]} is for one kernel, not the study")
            packed = pack_study(study_kernels(kernels or ()), options, watch.progress)
        elif kernels:
            raise UsageError("--kernel is for `pack study`")
        else:
            selection = selection_of(kernel, settings)
            packed = pack_selection(selection, options, watch.progress)
            notes = [selection.kernel.note, *(f"Left out: {gap}." for gap in selection.kernel.gaps)]
    if watch.interrupted:
        raise typer.Exit(EXIT_INTERRUPTED)
    output.save(out, packed.page)
    print(_render(packed, notes, out))


def _render(packed: "Packed", notes: list[str], out: Path) -> str:
    from portbench.report import formats

    lines = [*filter(None, notes), *_sizes(packed), *_failures(packed)]
    lines += [f"Answers will be compared with {source}." for source in packed.references]
    lines.append(
        f"Packed {out}, {len(packed.page) / 1e6:.1f} MB. Send it, or put it on an HTTPS host. "
        "It saves a file for `portbench report`."
    )
    return formats.fitted("\n".join(lines))


def _sizes(packed: "Packed") -> Iterator[str]:
    from portbench.report import formats

    devices: dict[str, list[str]] = {}
    for device, planned in packed.planned.items():
        asked = [x.problem for x in planned if x.lineups[0][0].case.purpose != "ceiling"]
        largest = max(asked, key=lambda problem: problem.footprint)
        which = f"{len(asked)} problems, of up to" if asked[1:] else show_params(largest.sizes)
        text = f"{which}{'' if asked[1:] else ','} {formats.byte_size(largest.footprint)}"
        devices.setdefault(text.removeprefix(", "), []).append(device)
    for text, titles in devices.items():
        yield f"On {' or '.join(titles) if len(devices) > 1 else 'any device'}: {text} of buffers."


def _failures(packed: "Packed") -> list[str]:
    """What cannot run anywhere. A skip is the declaration's own choice, so it is no news."""
    lineups = (x for planned in packed.planned.values() for each in planned for x in each.lineups)
    lines = (
        f"{each.case.variant} will not run: {each.failure}"
        for lineup in lineups
        for each in lineup
        if each.failure and (each.failure.status != "skipped" or each.failure.unjudged)
    )
    return list(dict.fromkeys(lines))
