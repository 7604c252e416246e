"""Finds DXC, the HLSL compiler that subgroups need on DX12. wgpu's Windows wheel lacks it."""

import os
import re
import struct
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from portbench.devices.drivers.driver import Dxc
from portbench.errors import UsageError
from portbench.model.paths import typed

LIBRARY = "dxcompiler.dll"
NEEDED = (
    f"on DX12 they need the DXC compiler, whatever the GPU. Pass --dxc with the {LIBRARY} of a "
    "release of Microsoft's DirectXShaderCompiler, or install the Windows SDK or the Vulkan SDK"
)

_ARCHITECTURE = "arm64" if sysconfig.get_platform() == "win-arm64" else "x64"
_LEAST_VERSION = (1, 8, 2502)  # that wgpu takes, with or without dxil.dll
_VERSION_RESOURCE = re.compile(rb"\xbd\x04\xef\xfe\x00\x00\x01\x00(.{8})", re.DOTALL)


def find(given: Path | None) -> Dxc | None:
    library = _named(given) if given else next(filter(_is_recent, _installed()), None)
    if library is None:
        return None
    try:
        numbers = _version(library)
    except OSError as error:
        raise UsageError(f"cannot read {library}: {error.strerror}") from None
    version = ".".join(map(str, numbers))
    if numbers and numbers < _LEAST_VERSION:
        least = ".".join(map(str, _LEAST_VERSION))
        raise UsageError(f"{library} is DXC {version}, and wgpu needs {least} or later")
    return Dxc(str(library.resolve()), f"DXC {version}".strip())


def _named(given: Path) -> Path:
    """Takes the library, dxc.exe, their folder, or the top folder of a release or an SDK."""
    path = typed(str(given).strip(" \"'"))  # cmd.exe leaves the quote of "C:\dxc\"
    folder = path.parent if path.name.lower() == "dxc.exe" else path
    if path.suffix.lower() == ".dll" and os.path.isfile(path):  # noqa: PTH113 (never raises)
        return path
    for inner in ("", "Bin", _ARCHITECTURE, f"bin/{_ARCHITECTURE}"):
        if os.path.isfile(library := folder / inner / LIBRARY):  # noqa: PTH113
            return library
    raise UsageError(f"--dxc takes {LIBRARY} or its folder, and there is none at {path}")


def _installed() -> Iterator[Path]:
    folders = [Path(entry.strip('"')) for entry in os.get_exec_path() if entry]
    if programs := os.environ.get("PROGRAMFILES(X86)"):
        kits = Path(programs).glob(f"Windows Kits/10/bin/10.*/{_ARCHITECTURE}")
        folders += sorted(kits, reverse=True)
    if vulkan := os.environ.get("VULKAN_SDK"):
        folders.append(Path(vulkan, "Bin"))
    return (folder / LIBRARY for folder in folders)


def _is_recent(library: Path) -> bool:
    try:
        return _version(library) >= _LEAST_VERSION
    except OSError:
        return False


def _version(library: Path) -> tuple[int, ...]:
    """From VS_FIXEDFILEINFO, since loading the library could crash the parent."""
    if not (found := _VERSION_RESOURCE.findall(library.read_bytes())):
        return ()
    minor, major, build, release = struct.unpack("<4H", found[-1])
    return major, minor, release, build
