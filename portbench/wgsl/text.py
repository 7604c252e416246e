"""Assembles the WGSL of one configuration, and reads what a module binds and needs."""

import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from portbench.errors import UsageError
from portbench.model.job import Binding

if TYPE_CHECKING:
    import jinja2

Constant = bool | int | float | str

# An editable install keeps a stale copy of the shaders in site-packages, so look beside this file.
_PACKAGE = Path(__file__).resolve().parents[1]
SHADERS = _PACKAGE / "shaders" if (_PACKAGE / "shaders").is_dir() else _PACKAGE.parent / "shaders"

MAX_SHADER_BYTES = 2**22

# Names the variant whose bindings, passes and grid a shader has.
HEADER = re.compile(r"//[ \t]*portbench[ \t]*:[ \t]*([^/\n]+?)[ \t]*/[ \t]*(.+)", re.IGNORECASE)

_CONSTANT = re.compile(
    r"\b(?:const|override|alias)\s+(?P<name>\w+)\s*(?::[^=;]+)?(?P<rest>(?:=(?P<value>[^;]+))?);"
)
_DIRECTIVE = re.compile(r"\b(enable|requires)\s+([\w\s,]+);")
_BROWSER_ONLY = ("subgroups", "subgroup_id", "subgroup_uniformity")
_COMMENT_TOKEN = re.compile(r"//|/\*|\*/|\n")
_RESOURCE = re.compile(
    r"((?:@\s*\w+\s*\([^()]*\)\s*){2})var\s*<\s*(uniform|storage)\s*(?:,\s*(\w+)\s*)?,?\s*>\s*(\w+)"
)
_SUBGROUP_USE = re.compile(
    r"\b(?:subgroup[A-Z]\w*|quad(?:Broadcast|Swap\w+))\s*\("
    r"|@\s*builtin\s*\(\s*(?:subgroup_|num_subgroups)"
)
_SUBGROUP_ID_USE = re.compile(r"@\s*builtin\s*\(\s*(?:subgroup_id|num_subgroups)\b")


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


def spelling(value: Constant) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value}u" if isinstance(value, int) and value >= 0 else str(value)


def declarations(constants: Mapping[str, Constant]) -> str:
    return "".join(
        f"{'alias' if isinstance(value, str) else 'const'} {name} = {spelling(value)};\n"
        for name, value in constants.items()
    )


def _module_constants(wgsl: str) -> Iterator[re.Match[str]]:
    code, depth, position = without_comments(wgsl), 0, 0
    for match in _CONSTANT.finditer(code):
        depth += code.count("{", position, match.start()) - code.count("}", position, match.start())
        position = match.start()
        if depth == 0:
            yield match


def declared_constants(wgsl: str) -> dict[str, str]:
    """Each `const`, `override` and `alias` of the module that has a value, as it is spelt."""
    return {m["name"]: m["value"].strip() for m in _module_constants(wgsl) if m["value"]}


def with_constants(wgsl: str, constants: Mapping[str, Constant]) -> tuple[str, set[str]]:
    """Sets in place those that the text declares itself, in any letter case, and names them."""
    names = {name.lower(): name for name in constants}
    exact = {match["name"] for match in _module_constants(wgsl)} & constants.keys()
    found = set()
    for match in reversed(list(_module_constants(wgsl))):
        name = match["name"] if match["name"] in exact else names.get(match["name"].lower())
        if name is None or (name in exact and name != match["name"]):
            continue
        found.add(name)
        value, old = constants[name], (match["value"] or "").strip()
        # A plain number takes the type that the declaration had.
        new = str(value) + "u" * old.endswith("u") if type(value) is int else spelling(value)
        if new != old:
            start = match.start("rest")
            line_breaks = "\n" * match["rest"].count("\n")
            wgsl = f"{wgsl[:start].rstrip(' ')} = {new}{line_breaks}{wgsl[match.end('rest') :]}"
    return wgsl, found


def for_wgpu(wgsl: str) -> str:
    """Drops the directives that browsers require and wgpu rejects. Line numbers stay."""
    for match in reversed(list(_DIRECTIVE.finditer(without_comments(wgsl)))):
        kept = [name for name in re.findall(r"\w+", match[2]) if name not in _BROWSER_ONLY]
        directive = f"{match[1]} {', '.join(kept)};" if kept else ""
        wgsl = wgsl[: match.start()] + directive + "\n" * match[0].count("\n") + wgsl[match.end() :]
    return wgsl


@functools.lru_cache(maxsize=32)
def without_comments(wgsl: str) -> str:
    """Blanks the comments, so that every offset and line number stays. Block comments nest."""
    pieces = []
    depth, in_line, start = 0, False, 0
    for token in _COMMENT_TOKEN.finditer(wgsl + "\n"):
        was_inside = in_line or depth > 0
        if in_line:
            in_line = token[0] != "\n"
        elif token[0] == "/*":
            depth += 1
        elif token[0] == "*/":
            depth = max(depth - 1, 0)
        elif token[0] == "//":
            in_line = depth == 0
        is_inside = in_line or depth > 0
        if is_inside and not was_inside:
            pieces.append(wgsl[start : token.start()])
            start = token.start()
        elif was_inside and not is_inside:
            pieces.append(re.sub(r"[^\n]", " ", wgsl[start : token.end()]))
            start = token.end()
    return "".join(pieces) + wgsl[start:]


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


def for_browser(wgsl: str) -> str:
    """Adds the directives that browsers require and wgpu rejects."""
    directives = "enable subgroups;\n" if uses_subgroups(wgsl) else ""
    if _SUBGROUP_ID_USE.search(without_comments(wgsl)):
        directives += "requires subgroup_id;\n"
    return directives + wgsl
