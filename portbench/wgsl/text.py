"""Assembles the WGSL of one configuration, and reads what a module binds and needs."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from portbench.errors import UsageError
from portbench.model.job import Binding
from portbench.wgsl.source import MAX_SHADER_BYTES
from portbench.wgsl.tokens import without_comments

if TYPE_CHECKING:
    import jinja2


# An editable install keeps a stale copy of the shaders in site-packages, so look beside this file.
_PACKAGE = Path(__file__).resolve().parents[1]
SHADERS = _PACKAGE / "shaders" if (_PACKAGE / "shaders").is_dir() else _PACKAGE.parent / "shaders"


# Names the variant whose bindings, passes and grid a shader has.
HEADER = re.compile(r"//[ \t]*portbench[ \t]*:[ \t]*([^/\n]+?)[ \t]*/[ \t]*(.+)", re.IGNORECASE)

_RESOURCE = re.compile(
    r"((?:@\s*\w+\s*\([^()]*\)\s*){2})var\s*<\s*(uniform|storage)\s*(?:,\s*(\w+)\s*)?,?\s*>\s*(\w+)"
)
_SUBGROUP_USE = re.compile(
    r"\b(?:subgroup[A-Z]\w*|quad(?:Broadcast|Swap\w+))\s*\("
    r"|@\s*builtin\s*\(\s*(?:subgroup_|num_subgroups)"
)


def read_shader(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SHADER_BYTES:
            raise UsageError(f"{path} is past the limit of {MAX_SHADER_BYTES >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(
            f"{path} is not UTF-8 text; save it as UTF-8 (Windows PowerShell's > writes UTF-16)"
        ) from None


def render(text: str, context: Mapping[str, object]) -> str:
    return _template(text).render(context)


@functools.lru_cache(maxsize=64)
def _template(text: str) -> "jinja2.Template":
    import jinja2

    return jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    ).from_string(text)


@functools.lru_cache(maxsize=8)
def resources(wgsl: str) -> list[Binding]:
    """Each uniform and storage variable, bound to the buffer of its own name."""
    found = []
    for attributes, space, access, name in _RESOURCE.findall(without_comments(wgsl)):
        numbers = dict(re.findall(r"(\w+)\s*\(\s*(\d+)[iu]?\s*,?\s*\)", attributes))
        if numbers.keys() != {"group", "binding"}:
            raise UsageError(f"`{name}` needs @group and @binding written as plain numbers")
        group, index = int(numbers["group"]), int(numbers["binding"])
        if space == "uniform":
            found.append(Binding(group, index, "uniform", name))
        elif access == "read_write":
            found.append(Binding(group, index, "storage", name))
        else:
            found.append(Binding(group, index, "read-only-storage", name))
    return found


def uses_subgroups(wgsl: str) -> bool:
    return _SUBGROUP_USE.search(without_comments(wgsl)) is not None


def uses_type(wgsl: str, name: str) -> bool:
    return re.search(rf"\b{name}\b", without_comments(wgsl)) is not None
