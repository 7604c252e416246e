"""The types that WGSL names itself, and those that it makes from a template's arguments."""

from collections.abc import Sequence
from typing import Any, cast, get_args

from portbench.wgsl.errors import Invalid, Unsupported
from portbench.wgsl.types import (
    F16,
    F32,
    I32,
    SCALARS,
    U32,
    U64,
    Access,
    Array,
    Atomic,
    Matrix,
    Opaque,
    Pointer,
    Sampler,
    Scalar,
    Space,
    Texture,
    Type,
    Vector,
    runtime_tail,
)

MAX_TYPE_BYTES = 2**32

VECTORS = {f"vec{count}": count for count in (2, 3, 4)}
MATRICES = {f"mat{columns}x{rows}": (columns, rows) for columns in (2, 3, 4) for rows in (2, 3, 4)}
_SUFFIXES = {"i": I32, "u": U32, "f": F32, "h": F16}
_DIMENSIONS = ("1d", "2d", "2d_array", "3d", "cube", "cube_array")
_TEXTURES: dict[str, tuple[Any, Any]] = {
    **{f"texture_{each}": ("sampled", each) for each in _DIMENSIONS},
    **{f"texture_storage_{each}": ("storage", each) for each in _DIMENSIONS[:4]},
    **{f"texture_depth_{each}": ("depth", each) for each in _DIMENSIONS if each[0] in "2c"},
    "texture_multisampled_2d": ("multisampled", "2d"),
    "texture_depth_multisampled_2d": ("depth_multisampled", "2d"),
    "texture_external": ("external", "2d"),
}

PLAIN: dict[str, Type] = {
    **SCALARS,
    **{
        name + suffix: Vector(element, count)
        for name, count in VECTORS.items()
        for suffix, element in _SUFFIXES.items()
    },
    **{
        name + suffix: Matrix(_SUFFIXES[suffix], *shape)
        for name, shape in MATRICES.items()
        for suffix in "fh"
    },
    **{
        name: Texture(name, kind, dimension, F32)
        for name, (kind, dimension) in _TEXTURES.items()
        if kind in ("depth", "depth_multisampled", "external")
    },
    "sampler": Sampler(),
    "sampler_comparison": Sampler(is_comparison=True),
}
GENERATORS = frozenset({*VECTORS, *MATRICES, *_TEXTURES, "array", "atomic", "ptr"}) - PLAIN.keys()

# Extensions whose types and functions are known only by how their names start.
_EXTENSIONS = {
    "subgroup_matrix": ("subgroup_matrix_", "subgroupMatrix", "coop_mat", "coopLoad", "coopStore",
                        "coopMultiplyAdd"),
    "binding_array": ("binding_array",),
    "ray_query": ("ray_query", "rayQuery", "acceleration_structure", "RayDesc", "RayIntersection",
                  "RAY_FLAG_", "RAY_QUERY_"),
}  # fmt: skip


def extension_of(name: str) -> str | None:
    return next((each for each, starts in _EXTENSIONS.items() if name.startswith(starts)), None)


def address_space(words: Sequence[object]) -> tuple[Space, Access]:
    """From what `var<...>` or `ptr<...>` gives: a space, and perhaps an access mode."""
    space = "immediate" if words[0] == "push_constant" else words[0]
    if space not in get_args(Space) or len(words) > 2:
        raise Invalid(f"`{space}` is not an address space")
    default = "read" if space in ("uniform", "storage", "immediate", "handle") else "read_write"
    return cast(Space, space), _access(words[1] if len(words) > 1 else default)


def _access(word: object) -> Access:
    word = "read_write" if word == "atomic" else word  # wgpu's, for a texture
    if word not in get_args(Access):
        raise Invalid(f"`{word}` is not an access mode")
    return cast(Access, word)


def generate(name: str, arguments: Sequence[Type | int | str]) -> Type:
    """A template's argument is a type, a count, or a word such as `storage`."""
    match name, *arguments:
        case _, Scalar() as element if name in VECTORS:
            return Vector(element, VECTORS[name])
        case _, Scalar(kind="float") as element if name in MATRICES:
            return Matrix(element, *MATRICES[name])
        case "atomic", Scalar() as element:
            return Atomic(element)
        case "atomic", pair if pair == PLAIN["vec2u"]:
            raise Unsupported("`atomic<vec2u>` is a 64-bit atomic, which is not supported")
        case "array", Type() as item:
            return array_of(item, None)
        case "array", Type() as item, int(count):
            return array_of(item, count)
        case "ptr", str(word), Type() as store, *rest:
            space, access = address_space([word, *rest])
            return Pointer(space, store, access)
        case _, str(format_), str(word) if name.startswith("texture_storage"):
            return Texture(name, *_TEXTURES[name], _texel(format_), format_, _access(word))
        case _, Scalar() as element if name in _TEXTURES and "storage" not in name:
            return Texture(name, *_TEXTURES[name], element)
    if unknown := [each for each in arguments if isinstance(each, str)][name == "ptr" :]:
        raise Invalid(f"`{unknown[0]}` is not declared")
    raise Invalid(f"`{name}<{', '.join(map(str, arguments))}>` is not a type")


def array_of(element: Type, count: int | None) -> Array:
    if count is not None and count < 1:
        raise Invalid(f"an array needs at least one element, not {count}")
    innermost = element
    while isinstance(innermost, Array):
        innermost = innermost.element
    if runtime_tail(element) or not (element.size or isinstance(innermost, Opaque)):
        raise Invalid(f"an array cannot hold {element}")
    array = Array(element, count)
    if array.size > MAX_TYPE_BYTES:
        raise Invalid(f"{array} is past the limit of {MAX_TYPE_BYTES >> 30} GiB")
    return array


def _texel(format_: str) -> Scalar:
    if format_.endswith("uint"):
        return U64 if format_ == "r64uint" else U32
    if format_.endswith("sint"):
        return I32
    if format_.endswith(("norm", "float")):
        return F32
    raise Invalid(f"`{format_}` is not a texel format")
