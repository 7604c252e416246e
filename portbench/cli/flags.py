"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value <= 1e6:
        raise BadParameter("must be above 0 and at most 1e6")
    return value


Kernel = Annotated[
    str, Argument(metavar="KERNEL", help="A name from `portbench list`, a .wgsl or a .py file.")
]
Variants = Annotated[
    list[str] | None,
    Option(
        "--variant",
        metavar="V",
        help="A name or a .wgsl file. Repeatable or comma-separated. Default: all.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=V1,V2",
        help="Sets a size, a tuning parameter, or a shader's const, override or uniform field: "
        "4096, 1e6, 64K, or 1K..1M for each doubling.",
    ),
]
Entry = Annotated[
    str | None, Option("--entry", metavar="NAME", help="A .wgsl kernel's entry point.")
]
Groups = Annotated[
    str | None,
    Option(
        "--groups",
        metavar="X[,Y[,Z]]",
        help="A .wgsl kernel's grid of workgroups, such as 64,64 or 1e6/WORKGROUP.",
    ),
]
Buffers = Annotated[
    list[str] | None,
    Option(
        "--buffer",
        metavar="NAME=COUNT|WxH|FILE.npy",
        help="The size or the contents of a .wgsl kernel's buffer or texture. Repeatable.",
    ),
]
Preprocess = Annotated[
    str | None,
    Option(
        "--preprocess",
        metavar="COMMAND",
        help="Gets each shader file's path, and prints its WGSL. No shell reads it.",
    ),
]
Tolerance = Annotated[
    str | None,
    Option(
        "--tolerance",
        metavar="REL[,ABS]",
        help="How far floats may lie from the baseline's, where that is the reference.",
    ),
]
SaveOutputs = Annotated[
    Path | None,
    Option("--save-outputs", metavar="DIR", help="Saves what each variant wrote, as .npy files."),
]
Adapters = Annotated[
    list[str] | None,
    Option(
        "--adapter",
        metavar="A",
        help="An index from `devices`, part of a name, vulkan, metal, dx12, gl, all, software:4, "
        "software:8, software:16, dawn, browser, or browser:chromium, firefox or PATH to start one "
        "headless. Repeatable. Default: the best hardware one.",
    ),
]
SubgroupSize = Annotated[
    int | None,
    Option(
        "--subgroup-size",
        metavar="N",
        help="Asks Dawn, a browser or a Mesa driver for this size, and measures what it gives.",
    ),
]
Dxc = Annotated[
    Path | None,
    Option("--dxc", metavar="PATH", help="dxcompiler.dll or its folder, for subgroups on DX12."),
]
Listen = Annotated[
    str | None,
    Option(
        "--listen",
        metavar="HOST[:PORT]",
        help="Lets another device's browser join, by a QR code. 0.0.0.0 is every network.",
    ),
]
Certificate = Annotated[
    Path | None,
    Option("--certificate", metavar="FILE", help="Your own certificate and key, for --listen."),
]
Label = Annotated[
    str | None,
    Option("--label", metavar="NAME", help="Names a browser's device, which may hide its model."),
]
Checks = Annotated[
    list[str] | None,
    Option(
        "--checks",
        metavar="all|bounds|loops|none",
        help="Which of wgpu's runtime checks stay on. Give several to compare them. Default: all.",
    ),
]
Out = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Saves the results. Never overwrites.")
]
OutOrStdout = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Never overwrites. Default: standard output.")
]
Resume = Annotated[bool, Option("--resume", help="Continues the file given with --out.")]
Starts = Annotated[
    int | None,
    Option(
        "--starts",
        metavar="N",
        help="Spreads the rounds over N starts of the worker. Default: 3 if saved, else 1.",
    ),
]
Tuned = Annotated[
    Path | None,
    Option("--tuned", metavar="FILE", help="Runs only what this table from `recommend` picks."),
]
ResultFiles = Annotated[
    list[Path], Argument(metavar="FILE...", help="Result files, plain or .gz, or folders of them.")
]
Quick = Annotated[bool, Option("--quick", help="Small sizes and few samples.")]
Cold = Annotated[
    bool, Option("--cold", help="Empties the GPU's cache before each run, outside the timing.")
]
Seed = Annotated[int, Option("--seed", metavar="N", help="Fixes the inputs.")]
Timeout = Annotated[
    float | None, Option("--timeout", metavar="SECONDS", help="Bounds one case. Default: 60.")
]
All = Annotated[bool, Option("--all", help="Shows every configuration, not only the best.")]
Json = Annotated[bool, Option("--json", help="Prints one JSON document.")]
NoDownload = Annotated[
    bool,
    Option(
        "--no-download", help="Never installs the software driver. Or: PORTBENCH_NO_DOWNLOAD=1."
    ),
]
EmulateOnly = Annotated[bool, Option("--emulate-only", help="Uses no adapter.")]
LinearLanes = Annotated[
    bool, Option("--linear-lanes", help="Lets lanes always follow local_invocation_index.")
]
Strict = Annotated[bool, Option("--strict", help="Fails on warnings too.")]
Allow = Annotated[
    list[str] | None,
    Option("--allow", metavar="KIND", help="Drops findings of a kind, such as limit. Repeatable."),
]
PeakBandwidth = Annotated[
    float | None,
    Option(
        "--peak-bandwidth",
        metavar="GB/s",
        callback=_positive,
        help="Adds each rate's share of this datasheet figure.",
    ),
]
NoCeiling = Annotated[
    bool, Option("--no-ceiling", help="Skips the copies that rates are held against.")
]
Budget = Annotated[
    float,
    Option("--budget", metavar="SECONDS", callback=_positive, help="The time that it may take."),
]
