"""Between the WGSL that browsers take and the WGSL that wgpu takes."""

import functools
import re
from collections.abc import Collection, Iterator

from portbench.wgsl.edits import Edit, edited
from portbench.wgsl.module import load
from portbench.wgsl.predeclared import extension_of
from portbench.wgsl.tokens import Tokens, scan, without_comments

# wgpu refuses these names, though it runs most of what they stand for.
_BROWSER_ONLY = (
    "subgroups subgroup_id subgroup_uniformity texture_and_sampler_let texture_formats_tier1 "
    "immediate_address_space fragment_depth linear_indexing swizzle_assignment "
    "uniform_buffer_standard_layout"
).split()
_NEVER_ASKED_FOR = {
    "wgpu_ray_query": "ray_query",
    "wgpu_binding_array": "binding_array",
    "wgpu_cooperative_matrix": "subgroup_matrix",
}
_TAKE_A_LANE = ("subgroupBroadcast", "subgroupShuffle", "quadBroadcast")
_REWRITES = {
    r"\bunrestricted_pointer_parameters\b": "wgpu passes only pointers to whole function and "
    "private variables: drop this directive, and pass an index in place of any other",
    r"\bsubgroupElect\b": "wgpu has no subgroupElect(): write "
    "`subgroupBroadcastFirst(lane) == lane`, where lane is the subgroup_invocation_id",
    r"\bbuiltin\s*\(\s*(global_invocation|workgroup)_index\b": "wgpu has no linear indexing: "
    "work the index out from the builtin that ends in `_id`, and num_workgroups",
    r"\bswizzle_assignment\b": "wgpu cannot assign to a swizzle: set each component",
    r"\buniform_buffer_standard_layout\b": "wgpu aligns a uniform's elements to 16 bytes: use "
    "an array of vec4, or a storage buffer",
}


@functools.lru_cache(maxsize=64)
def for_wgpu(text: str) -> str:
    """Drops the directives that wgpu rejects, and makes a shuffle's plain lane number a u32.

    Line numbers stay. It needs only tokens, so it also takes a part of a module, or a template.
    """
    tokens = scan(without_comments(text))
    return edited(text, [*_directives(tokens), *_lanes(tokens)])


def _directives(tokens: Tokens) -> Iterator[Edit]:
    texts, offsets = tokens
    dropped = {*_BROWSER_ONLY, *_idle_extensions(texts)}
    for first, keyword in enumerate(texts):
        if keyword not in ("enable", "requires"):
            continue
        last = first + 2
        while last < len(texts) and texts[last] == ",":
            last += 1 if texts[last + 1] == ";" else 2
        names = texts[first + 1 : last : 2]
        kept = [name for name in names if name not in dropped]
        if kept != names and texts[last] == ";":
            directive = f"{keyword} {', '.join(kept)};" if kept else ""
            yield Edit(offsets[first], offsets[last] + 1, directive)


def _idle_extensions(texts: Collection[str]) -> Iterator[str]:
    """wgpu refuses the directive on a device without the feature, even if nothing uses it."""
    for directive, extension in _NEVER_ASKED_FOR.items():
        if directive in texts and extension not in map(extension_of, set(texts)):
            yield directive


def _lanes(tokens: Tokens) -> Iterator[Edit]:
    texts, offsets = tokens
    callees = []
    for index, text in enumerate(texts):
        if text == "(":
            callees.append(texts[index - 1])
        elif text == ")" and callees and callees.pop().startswith(_TAKE_A_LANE):
            lane = index - 2 if texts[index - 1] == "," else index - 1
            number = texts[lane].removesuffix("i")
            is_plain = number.isdigit() or (number.startswith("0x") and not number.endswith("u"))
            if texts[lane - 1] == "," and is_plain:
                yield Edit(offsets[lane], offsets[lane] + len(texts[lane]), f"{number}u")


def for_browser(text: str, *, keep_lines: bool = False) -> str:
    """Adds the directives that browsers require and wgpu rejects, unless they are there."""
    module = load(text)
    needed = {"subgroups": "enable subgroups;", "subgroup_id": "requires subgroup_id;"}
    missing = [needed[x] for x in needed if x in module.features and x not in module.directives]
    return "".join(each + (" " if keep_lines else "\n") for each in missing) + text


def rewrite_hints(text: str) -> list[tuple[int, str]]:
    """The first line of each thing that browsers take and wgpu does not, with what to write."""
    code = without_comments(text)
    return [
        (code.count("\n", 0, found.start()) + 1, rewrite)
        for pattern, rewrite in _REWRITES.items()
        if (found := re.search(pattern, code))
    ]
