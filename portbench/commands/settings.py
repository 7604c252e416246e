"""What the command line's flags and the library's keyword arguments both come down to."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from portbench.model.options import Options

PathLike = str | os.PathLike[str]


class Settings(TypedDict, total=False):
    """The command line's options, under the same names. A list may be a single value."""

    variants: PathLike | Sequence[PathLike]
    params: Mapping[str, Any]
    adapters: str | int | Sequence[str | int]
    subgroup_size: int
    dxc: PathLike
    listen: str
    certificate: PathLike
    label: str
    checks: str | Sequence[str]
    quick: bool
    cold: bool
    seed: int
    timeout: float
    download: bool
    out: PathLike
    resume: bool
    preprocess: str
    tolerance: float | str | Sequence[float]
    save_outputs: PathLike
    # For a .wgsl file as the kernel:
    entry: str
    groups: int | str | Sequence[int | str]
    buffers: Mapping[str, Any]  # a count, a texture's size, a .npy file or an array


def listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def options_of(settings: Settings) -> Options:
    adapters = [str(name) for name in listed(settings.get("adapters", ()))]
    return Options(
        adapters=(adapters or ["browser"]) if "listen" in settings else adapters,
        subgroup_size=settings.get("subgroup_size"),
        dxc=Path(settings["dxc"]) if "dxc" in settings else None,
        listen=settings.get("listen"),
        certificate=Path(settings["certificate"]) if "certificate" in settings else None,
        label=settings.get("label"),
        quick=settings.get("quick", False),
        cold=settings.get("cold", False),
        seed=settings.get("seed", 0),
        timeout=settings.get("timeout"),
        download=settings.get("download", True),
    ).with_checks(listed(settings.get("checks", ())))
