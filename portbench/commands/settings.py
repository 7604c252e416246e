"""The settings that commands share. Each is declared once, as a keyword with its flag.

A line in one of the classes below gives the library a keyword, and gives a flag to each command
that takes that class. A setting reaches `Options` if that has a field of the same name.
"""

import dataclasses
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict, get_type_hints

from portbench.model.options import Options, refuse_several_sizes
from portbench.model.settings import (
    parse_buffers,
    parse_groups,
    parse_settings,
    parse_subgroup_sizes,
)

PathLike = str | os.PathLike[str]
_Groups = int | str | Sequence[int | str]


@dataclasses.dataclass(frozen=True)
class Flag:
    usage: str  # its name, and after a space what it takes
    help: str
    kind: Any = str  # of what is typed: `bool` is a switch, and `list[str]` is repeatable
    read: Callable[[Any], Any] = lambda typed: typed  # makes the keyword's value of what is typed

    @property
    def name(self) -> str:
        """Without its dashes, which makes it a key of the settings file."""
        return self.usage.split()[0].partition("/")[0].removeprefix("--")


def _one_subgroup_size(texts: list[str]) -> int:
    sizes = parse_subgroup_sizes(texts)
    refuse_several_sizes(sizes)
    return sizes[0]


class ShaderSettings(TypedDict, total=False):
    """Which shaders and configurations. `entry`, `groups` and `buffers` are for a .wgsl file."""

    variants: Annotated[
        PathLike | Sequence[PathLike],
        Flag(
            "--variant V",
            "A name or a .wgsl file. Repeatable or comma-separated. Default: all.",
            list[str],
        ),
    ]
    params: Annotated[
        Mapping[str, Any],
        Flag(
            "--set NAME=V1,V2",
            "Sets a size, a tuning parameter, or a shader's const, override or uniform field: "
            "4096, 1e6, 64K, or 1K..1M for each doubling.",
            list[str],
            parse_settings,
        ),
    ]
    only: Annotated[
        str | Sequence[str],
        Flag("--only PIPELINE", "Only these dispatches of a recording. Repeatable.", list[str]),
    ]
    entry: Annotated[str, Flag("--entry NAME", "A .wgsl kernel's entry point.")]
    groups: Annotated[
        _Groups | Mapping[str, _Groups],  # by variant, with "" for all the others
        Flag(
            "--groups [VARIANT=]X[,Y[,Z]]",
            "The grid of workgroups for a .wgsl file, such as 64,64 or 1e6/WORKGROUP. "
            "Repeatable, to give a variant a grid of its own.",
            list[str],
            parse_groups,
        ),
    ]
    buffers: Annotated[
        Mapping[str, Any],  # a count, a texture's size, a .npy file or an array
        Flag(
            "--buffer NAME=COUNT|WxH|FILE.npy",
            "The size or the contents of a .wgsl kernel's buffer or texture. Repeatable.",
            list[str],
            parse_buffers,
        ),
    ]
    preprocess: Annotated[
        str,
        Flag(
            "--preprocess COMMAND",
            "Gets each shader file's path, and prints its WGSL. No shell reads it.",
        ),
    ]


class AdapterSettings(TypedDict, total=False):
    """Which adapters, and how to reach them."""

    adapters: Annotated[
        str | int | Sequence[str | int],
        Flag(
            "--adapter A",
            "An index from `devices`, part of a name, vulkan, metal, dx12, gl, all, software:4, "
            "software:8, software:16, dawn, browser, or browser:chromium, firefox or PATH to start "
            "one headless. Repeatable. Default: the best hardware one.",
            list[str],
        ),
    ]
    subgroup_size: Annotated[
        int | Sequence[int],  # only `verify` takes several
        Flag(
            "--subgroup-size N",
            "Asks Dawn, a browser or a Mesa driver for this size, and measures what it gives.",
            list[str],
            _one_subgroup_size,
        ),
    ]
    dxc: Annotated[
        PathLike, Flag("--dxc PATH", "dxcompiler.dll or its folder, for subgroups on DX12.", Path)
    ]
    listen: Annotated[
        str,
        Flag(
            "--listen HOST[:PORT]",
            "Lets another device's browser join, by a QR code. 0.0.0.0 is every network.",
        ),
    ]
    certificate: Annotated[
        PathLike, Flag("--certificate FILE", "Your own certificate and key, for --listen.", Path)
    ]
    label: Annotated[
        str, Flag("--label NAME", "Names a browser's device, which may hide its model.")
    ]
    download: Annotated[
        bool,
        Flag(
            "--no-download",
            "Never installs the software driver. Or: PORTBENCH_NO_DOWNLOAD=1.",
            bool,
            operator.not_,
        ),
    ]


class Settings(ShaderSettings, AdapterSettings, total=False):
    """The command line's options, under the same names. A list may be a single value."""

    tolerance: Annotated[
        float | str | Sequence[float],
        Flag(
            "--tolerance REL[,ABS]",
            "How far floats may lie from the baseline's, where that is the reference.",
        ),
    ]
    save_outputs: Annotated[
        PathLike, Flag("--save-outputs DIR", "Saves what each variant wrote, as .npy files.", Path)
    ]
    quick: Annotated[bool, Flag("--quick", "Small sizes and few samples.", bool)]
    seed: Annotated[int, Flag("--seed N", "Fixes the inputs. Default: 0.", int)]
    timeout: Annotated[float, Flag("--timeout SECONDS", "Bounds one case. Default: 60.", float)]
    out: Annotated[PathLike, Flag("--out FILE", "Saves the results. Never overwrites.", Path)]
    resume: Annotated[bool, Flag("--resume", "Continues the file given with --out.", bool)]
    checks: Annotated[
        str | Sequence[str],
        Flag(
            "--checks all|bounds|loops|none",
            "Which of wgpu's runtime checks stay on. Give several to compare them. Default: all.",
            list[str],
        ),
    ]
    cold: Annotated[
        bool, Flag("--cold", "Empties the GPU's cache before each run, outside the timing.", bool)
    ]


class GateSettings(TypedDict, total=False):
    """What only `verify` takes."""

    emulate_only: Annotated[
        bool, Flag("--emulate-only/--no-emulate-only", "Uses no adapter.", bool)
    ]
    linear_lanes: Annotated[
        bool,
        Flag(
            "--linear-lanes/--no-linear-lanes",
            "Lets lanes always follow local_invocation_index.",
            bool,
        ),
    ]
    strict: Annotated[
        bool, Flag("--strict/--no-strict", "Fails on warnings, and on what is undecided.", bool)
    ]
    allow: Annotated[
        str | Sequence[str],
        Flag(
            "--allow KIND",
            "Drops findings of a kind or a rule, such as limit. Repeatable.",
            list[str],
        ),
    ]
    known: Annotated[PathLike, Flag("--known FILE", "A list of findings that do not fail.", Path)]
    sarif: Annotated[PathLike, Flag("--sarif FILE", "Also saves the findings as SARIF.", Path)]
    jobs: Annotated[
        int, Flag("--jobs N", "Verifies N files at a time. Default: one for each core.", int)
    ]


FLAGS: dict[str, Flag] = {
    name: hint.__metadata__[0]
    for each in (Settings, GateSettings)
    for name, hint in get_type_hints(each, include_extras=True).items()
}


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def options_of(settings: Settings) -> Options:
    fields = {field.name for field in dataclasses.fields(Options)}
    given: dict[str, Any] = {name: value for name, value in settings.items() if name in fields}
    given |= {name: Path(value) for name, value in given.items() if FLAGS[name].kind is Path}
    adapters = [str(name) for name in listed(given.get("adapters", ()))]
    given["adapters"] = (adapters or ["browser"]) if "listen" in given else adapters
    sizes = parse_subgroup_sizes(listed(given.get("subgroup_size", ())))
    given["subgroup_size"] = sizes[0] if len(sizes) == 1 else None
    checks = listed(given.pop("checks", ()))
    return Options(**given, subgroup_sizes=sizes).with_checks(checks)
