"""Lets a shader template name the files that it is made of."""

import re
from pathlib import Path

from portbench.errors import UsageError
from portbench.wgsl.source import MAX_SHADER_BYTES
from portbench.wgsl.text import read_shader

_INCLUDE = re.compile(r'^[ \t]*#include[ \t]+"([^"\n]+)"[ \t]*$\n?', re.MULTILINE)


def read_template(path: Path) -> str:
    """The text, with each `#include "FILE"` line replaced by that file, which lies beside it."""
    return _expanded(path.resolve(), ())


def _expanded(path: Path, including: tuple[Path, ...]) -> str:
    if path in including:
        raise UsageError(f"{path} includes itself")
    text, *rest = _INCLUDE.split(read_shader(path))
    for name, following in zip(rest[::2], rest[1::2], strict=True):
        included = _expanded((path.parent / name).resolve(), (*including, path))
        text += included.removesuffix("\n") + "\n" + following
        if len(text) > MAX_SHADER_BYTES:
            raise UsageError(f"{path} and what it includes pass {MAX_SHADER_BYTES >> 20} MiB")
    return text
