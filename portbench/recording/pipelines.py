"""The distinct pipelines of a recording, with what each one binds, reads and writes."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from portbench import wgsl
from portbench.errors import UsageError
from portbench.model.recording import Pipeline
from portbench.model.words import in_one_line
from portbench.recording.names import stem
from portbench.wgsl import tree

_UNTELLING = "main"  # so common that the next recording would have a second of this name


class Described(NamedTuple):
    """A pipeline as its program described it."""

    label: str
    text: str | None  # None for a shader that is not WGSL
    entry: str | None
    constants: tuple[tuple[str, float], ...]


class Reflected(NamedTuple):
    pipeline: Pipeline
    variables: tuple[tree.Variable, ...] = ()
    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    immediate_bytes: int = 0
    keeps_to_level_0: bool = False  # of every texture, so that further mip levels do not matter
    unreadable: str | None = None  # why none of the above is known


def reflect_all(described: Iterable[Described]) -> dict[Described, Reflected]:
    """Names do not rest on the order of the pipelines, so that they hold in the next recording."""
    found = {each: _reflect(each) for each in set(described)}
    uses = Counter(each.pipeline.name.lower() for each in found.values())
    for key, each in found.items():
        name = each.pipeline.name
        if uses[name.lower()] > 1 or (name == _UNTELLING and not key.label):
            digest = hashlib.sha256(ascii(tuple(key)).encode()).hexdigest()[:8]
            found[key] = each._replace(pipeline=replace(each.pipeline, name=f"{name}_{digest}"))
    return found


def _reflect(described: Described) -> Reflected:
    label, text = in_one_line(described.label), described.text
    entry, constants = described.entry or "", dict(described.constants)

    def pipeline() -> Pipeline:
        return Pipeline(stem(label, entry), label, text or "", entry, constants)

    if text is None:
        return Reflected(pipeline(), unreadable="its shader is not WGSL")
    try:
        module = wgsl.load(text)
        computing = (name for name, each in module.entries.items() if each.stage == "compute")
        entry = entry or next(computing, "")
        by_id = _overrides_by_id(module)
        constants = {by_id.get(key, key): value for key, value in constants.items()}
        found = _with_overrides(module, constants).entry(entry)
        immediates = sum(each.type.size for each in found.variables if each.space == "immediate")
        effects = found.reads, found.writes
    except UsageError as error:
        return Reflected(pipeline(), unreadable=f"portbench cannot read its shader: {error}")
    return Reflected(pipeline(), found.resources, *effects, immediates, _keeps_to_level_0(found))


def _overrides_by_id(module: wgsl.Module) -> dict[str, str]:
    found = {}
    for name, node in module.definitions("override").items():
        with module.source.reading(piece := module.pieces[name]):
            for number in node.attributes.get("id", ()):
                found[str(module.checker(piece).integer(number))] = name
    return found


def _keeps_to_level_0(entry: wgsl.EntryPoint) -> bool:
    if not any(each.space == "handle" for each in entry.resources) or not entry.functions:
        return False
    for node in (node for function in entry.functions for node in tree.walk(function)):
        if isinstance(node, tree.TextureCall):
            level = node.arguments.get("level")
            is_zero = level is None or (isinstance(level, tree.Constant) and level.value == 0)
            if not is_zero or node.name in ("textureNumLevels", "textureSampleGrad"):
                return False
    return True


def _with_overrides(module: wgsl.Module, constants: Mapping[str, float]) -> wgsl.Module:
    """An override may size a workgroup's array, which then has no type until it is set."""
    if not constants:
        return module
    numbers = {name: int(x) if x.is_integer() else x for name, x in constants.items()}
    return wgsl.load(wgsl.with_constants(module.text, numbers)[0])
