"""Binds the variables of a dispatch's entry point to resources and to uniform values."""

from collections.abc import Mapping, Sequence
from typing import Any

from portbench import wgsl
from portbench.errors import CaseFailure, Skip, UsageError, unknown
from portbench.model.job import (
    SUBGROUP_REPORT,
    Binding,
    Indirect,
    Layout,
    Pass,
    Range,
    Shader,
    Uniform,
    name_of,
)
from portbench.model.kernel import Dispatch, three
from portbench.model.resources import TEXTURE_FORMATS, Buffer, Resource, Sampler, Scratch, Texture
from portbench.model.step_checks import checked_range
from portbench.wgsl import tree, types

REPORT_BUFFER = Scratch("u32", 4, start="zero")
_UNIFORM_ALIGNMENT = 16
_ACCESS = {"read": "read-only", "write": "write-only", "read_write": "read-write"}
_SAMPLE_TYPES = {"signed": "sint", "unsigned": "uint", "float": "unfilterable-float"}


def build_pass(shader: Shader, dispatch: Dispatch, known: Mapping[str, Resource]) -> Pass:
    entry = compute_entry(wgsl.load(shader.wgsl), dispatch.entry)
    given: dict[str, str | Range] = {
        each.name: dispatch.bind.get(each.name, each.name) for each in entry.resources
    }
    ranges = {v: checked_range(v, to, known) for v, to in given.items() if isinstance(to, Range)}
    names = {v: name_of(to) for v, to in given.items()}
    known = {**known, SUBGROUP_REPORT: REPORT_BUFFER}
    filled = [
        each
        for each in entry.variables
        if each.space == "immediate" or (each.space == "uniform" and names[each.name] not in known)
    ]
    packed = _packed(entry.module, filled, dispatch.uniforms)
    bound = {
        each.name: _resource_for(each, names[each.name], known, ranges.get(each.name))
        for each in entry.resources
        if each.name not in packed
    }
    filters = any(isinstance(each, Sampler) and each.filter == "linear" for each in bound.values())
    bindings = tuple(
        Binding(
            each.name,
            layout_of(each, filters and each.name in entry.sampled),
            Uniform(padded(packed[each.name]))
            if each.name in packed
            else ranges.get(each.name, names[each.name]),
        )
        for each in entry.resources
    )

    def resources_of(variables: frozenset[str]) -> frozenset[str]:
        return frozenset(names[name] for name in variables & bound.keys()) - {SUBGROUP_REPORT}

    groups, reads = dispatch.groups, resources_of(entry.reads)
    if isinstance(groups, Indirect):
        reads |= {groups.buffer}
    return Pass(
        shader=shader,
        entry=entry.name,
        groups=groups if isinstance(groups, Indirect) else three(groups),
        bindings=bindings,
        immediates=b"".join(packed[each.name] for each in filled if each.space == "immediate"),
        reads=reads,
        writes=resources_of(entry.writes),
        workgroup=entry.workgroup_size,
        workgroup_bytes=entry.workgroup_bytes,
        subgroup_size=entry.subgroup_size,
    )


def compute_entry(module: wgsl.Module, name: str) -> wgsl.EntryPoint:
    entries = {key: each for key, each in module.entries.items() if each.stage == "compute"}
    if name not in entries:
        raise unknown("compute entry point", name, entries or ["none, as the shader has none"])
    return entries[name]


def padded(uniform: bytes) -> bytes:
    return uniform + bytes(-len(uniform) % _UNIFORM_ALIGNMENT)


def layout_of(variable: tree.Variable, is_filtered: bool = False) -> Layout:
    assert variable.group is not None and variable.binding is not None
    place, type_ = (variable.group, variable.binding), variable.type
    if isinstance(type_, types.Sampler):
        return Layout(*place, "sampler", "filtering" if is_filtered else "non-filtering")
    if isinstance(type_, types.Texture):
        dimension = type_.dimension.replace("_", "-")
        if type_.kind == "storage":
            return Layout(*place, "storageTexture", _ACCESS[type_.access], dimension, type_.format)
        is_float = is_filtered and type_.element.kind == "float"
        sample_type = "float" if is_float else _SAMPLE_TYPES[type_.element.kind]
        return Layout(*place, "texture", sample_type, dimension)
    if variable.space == "uniform":
        return Layout(*place, "buffer", "uniform")
    return Layout(*place, "buffer", "read-only-storage" if variable.access == "read" else "storage")


def require_bindable(variable: tree.Variable) -> None:
    type_ = variable.type
    if isinstance(type_, types.Sampler):
        is_bindable = not type_.is_comparison
    elif isinstance(type_, types.Texture):
        is_bindable = type_.kind in ("sampled", "storage") and type_.format in (
            None,
            *TEXTURE_FORMATS,
        )
    else:
        is_bindable = variable.space != "handle" and not isinstance(type_, types.Opaque)
    if not is_bindable:
        raise Skip(f"`{variable.name}` is a {type_}, which portbench cannot bind")


def _resource_for(
    variable: tree.Variable, name: str, known: Mapping[str, Resource], part: Range | None
) -> Resource:
    require_bindable(variable)
    if name not in known:
        raise UsageError(
            f"the shader binds `{name}`, which is none of the kernel's buffers: "
            + ", ".join(sorted(known.keys() - {SUBGROUP_REPORT}))
        )
    resource, type_ = known[name], variable.type
    kinds: dict[type, type] = {types.Texture: Texture, types.Sampler: Sampler}
    if not isinstance(resource, wanted := kinds.get(type(type_), Buffer)):
        raise UsageError(
            f"`{variable.name}` takes a {wanted.__name__.lower()}, and `{name}` is declared as "
            f"{type(resource).__name__}"
        )
    if isinstance(resource, Texture) and isinstance(type_, types.Texture):
        _refuse_misfit(name, resource, type_)
    elif isinstance(resource, Buffer):
        what, nbytes = f"`{name}`", resource.nbytes
        if part:
            what, nbytes = f"the Range of {what}", part.nbytes
        if nbytes < (least := wgsl.size_of(type_)):
            raise CaseFailure("error", f"{what} has {nbytes:,} bytes, and {type_} needs {least:,}")
    return resource


def _refuse_misfit(name: str, texture: Texture, type_: types.Texture) -> None:
    kind = {"uint": "unsigned", "sint": "signed"}.get(texture.format[-4:], "float")
    fits = (
        type_.format in (None, texture.format)
        and type_.element.kind == kind
        and len(texture.size) == {"1d": 1, "3d": 3}.get(type_.dimension, 2)
        and (type_.is_arrayed or texture.layers == (6 if type_.dimension == "cube" else 1))
    )
    if not fits:
        size = "x".join(map(str, texture.size))
        layers = f" with {texture.layers} layers" if texture.layers > 1 else ""
        raise UsageError(f"`{name}` is {size} of {texture.format}{layers}, which is no {type_}")


def _packed(
    module: wgsl.Module,
    variables: Sequence[tree.Variable],
    given: Sequence[Any] | Mapping[str, Any],
) -> dict[str, bytes]:
    if isinstance(given, Mapping):
        declared = [
            each
            for each in module.variables(module.definitions("var"))
            if each.space in ("uniform", "immediate")
        ]
        shares: dict[str, dict[str, Any]] = {each.name: {} for each in declared}
        for key, value in given.items():
            shares[_owner(str(key), variables, declared)][key] = value
        return {v.name: wgsl.pack(v.name, v.type, shares[v.name]) for v in variables}
    if len(variables) > 1:
        names = [each.name for each in variables]
        raise UsageError(
            f"a list of numbers fills one uniform, and the shader has {' and '.join(names)}; "
            f"give them by name, as in {{'{names[0]}': ...}}"
        )
    return {each.name: wgsl.pack(each.name, each.type, given) for each in variables}


def _owner(key: str, used: Sequence[tree.Variable], declared: Sequence[tree.Variable]) -> str:
    """The uniform that a key names, or names a field of."""
    first = key.partition(".")[0]
    for variables in (used, declared):
        owners = [each.name for each in variables if each.name == first] or [
            each.name
            for each in variables
            if any(member.name == first for member in getattr(each.type, "members", ()))
        ]
        if len(owners) > 1:
            raise UsageError(f"`{first}` is in {' and '.join(owners)}; write `{owners[0]}.{key}`")
        if owners:
            return owners[0]
    if len(used) == 1:
        return used[0].name  # whose packing lists its fields
    raise unknown("uniform", first, [each.name for each in declared] or ["none, as there is none"])
