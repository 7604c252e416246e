"""The overloads of WGSL's functions on textures."""

from collections.abc import Sequence

from portbench.wgsl import tree
from portbench.wgsl.conversions import converted, materialised, with_scalar
from portbench.wgsl.errors import Invalid
from portbench.wgsl.types import (
    F32,
    I32,
    U32,
    VOID,
    Sampler,
    Scalar,
    Texture,
    Type,
    Vector,
    scalar_of,
)

# The arguments after the texture. Those that a texture has no use for are left out of a call.
_SAMPLED = "sampler coords array_index"
_PARAMETERS = {
    "textureDimensions": "level",
    "textureNumLayers": "",
    "textureNumLevels": "",
    "textureNumSamples": "",
    "textureLoad": "coords array_index level sample_index",
    "textureStore": "coords array_index value",
    "textureGather": f"{_SAMPLED} offset",
    "textureGatherCompare": f"{_SAMPLED} depth_ref offset",
    "textureSample": f"{_SAMPLED} offset",
    "textureSampleBaseClampToEdge": "sampler coords",
    "textureSampleBias": f"{_SAMPLED} bias offset",
    "textureSampleCompare": f"{_SAMPLED} depth_ref offset",
    "textureSampleCompareLevel": f"{_SAMPLED} depth_ref offset",
    "textureSampleGrad": f"{_SAMPLED} ddx ddy offset",
    "textureSampleLevel": f"{_SAMPLED} level offset",
    **{
        f"textureAtomic{each}": "coords array_index value"
        for each in ("Add And Max Min Or Xor").split()
    },
}
NAMES = frozenset(_PARAMETERS)


def call(place: tree.Place, name: str, arguments: Sequence[tree.Expression]) -> tree.Expression:
    mismatch = Invalid(f"there is no `{name}` for ({', '.join(str(a.type) for a in arguments)})")
    names = ["texture"]
    if name == "textureGather" and arguments and isinstance(arguments[0].type, Scalar):
        names.insert(0, "component")
    if len(arguments) < len(names):
        raise mismatch
    if not isinstance(texture := arguments[len(names) - 1].type, Texture):
        raise mismatch
    names += [each for each in _PARAMETERS[name].split() if _applies(each, texture)]
    if len(arguments) == len(names) - 1 and (names[-1] == "offset" or name == "textureDimensions"):
        names.pop()
    if len(arguments) != len(names):
        raise mismatch
    if (name == "textureStore" and texture.access == "read") or (
        name == "textureLoad" and texture.access == "write"
    ):
        raise mismatch
    typed = {
        key: _argument(name, key, argument, texture)
        for key, argument in zip(names, arguments, strict=True)
    }
    return tree.TextureCall(*place, _result(name, texture), name, typed)


def _applies(parameter: str, texture: Texture) -> bool:
    return {
        "array_index": texture.is_arrayed,
        "level": texture.kind in ("sampled", "depth"),
        "sample_index": texture.kind.endswith("multisampled"),
    }.get(parameter, True)


def _shape(scalar: Scalar, count: int) -> Type:
    return scalar if count == 1 else Vector(scalar, count)


def _argument(name: str, key: str, node: tree.Expression, texture: Texture) -> tree.Expression:
    samples = "sampler" in _PARAMETERS[name]
    if key == "texture":
        return node
    if key == "sampler":
        return converted(node, Sampler(is_comparison="Compare" in name))
    if key == "value":
        return converted(node, _shape(texture.element, 4 if name == "textureStore" else 1))
    if key == "offset":
        return converted(node, _shape(I32, texture.axes))
    shape = _shape(F32, texture.axes if key in ("coords", "ddx", "ddy") else 1)
    is_whole = key in ("component", "array_index") or (key == "level" and texture.kind == "depth")
    if samples and not is_whole:
        return converted(node, shape)
    node = materialised(node)
    return converted(node, with_scalar(shape, U32 if scalar_of(node.type) is U32 else I32))


def _result(name: str, texture: Texture) -> Type:
    if name == "textureDimensions":
        return _shape(U32, 2 if texture.dimension.startswith("cube") else texture.axes)
    if name.startswith("textureNum"):
        return U32
    if name.startswith(("textureStore", "textureAtomic")):
        return VOID
    is_depth = texture.kind.startswith("depth") and "Gather" not in name
    return _shape(texture.element, 1 if is_depth else 4)
