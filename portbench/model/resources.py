"""What a shader binds: buffers, textures and samplers, and the types of their elements."""

import math
import operator
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, force_setattr
from numpy.typing import NDArray

from portbench.errors import UsageError, unknown
from portbench.model.fields import StructType

DType = Literal["u32", "i32", "f32", "f64", "f16", "u64", "i64"]
if TYPE_CHECKING:
    ElementType = DType | StructType | np.dtype[Any]
else:  # msgspec reads this, and a Buffer never keeps numpy's type
    ElementType = DType | StructType
Start = Literal["poison", "zero", "data"]
Filter = Literal["nearest", "linear"]
Address = Literal["clamp-to-edge", "repeat", "mirror-repeat"]

NUMPY_TYPES: dict[str, str] = {
    "u32": "uint32",
    "i32": "int32",
    "f32": "float32",
    "f64": "float64",
    "f16": "float16",
    "u64": "uint64",
    "i64": "int64",
}

_CHANNEL_TYPES = {
    "8unorm": "uint8",
    "8snorm": "int8",
    "8uint": "uint8",
    "8sint": "int8",
    "16uint": "uint16",
    "16sint": "int16",
    "16float": "float16",
    "32uint": "uint32",
    "32sint": "int32",
    "32float": "float32",
}
TEXTURE_FORMATS = tuple(names + kind for names in ("r", "rg", "rgba") for kind in _CHANNEL_TYPES)

# Fills what a kernel has yet to write. It is a NaN as an f32 and, doubled, as an f64.
POISON = 0x7FF8DEAD
_F16_POISON = 0x7EAD7EAD  # two NaNs


def element_bytes(dtype: str) -> int:
    return np.dtype(NUMPY_TYPES[dtype]).itemsize


def poison_word(element: np.dtype[Any]) -> int:
    return _F16_POISON if element == np.float16 else POISON


def poison(element: np.dtype[Any], count: int, first: int = 0) -> NDArray[Any]:
    """Elements of a poisoned resource, from the `first` on."""
    skipped, nbytes = first * element.itemsize % 4, count * element.itemsize
    words = np.full((skipped + nbytes + 3) // 4, poison_word(element), np.uint32)
    return words.view(np.uint8)[skipped : skipped + nbytes].view(element)


def whole_number(what: str, value: Any, least: int) -> int:
    """Takes numpy's integers too."""
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{what} must be a whole number, not {value!r}") from None
    if number < least:
        raise UsageError(f"{what} must be at least {least}, not {number}")
    return number


def _refuse_unknown(what: str, given: object, choices: Iterable[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise unknown(what, given, choices)


class Buffer(Struct, frozen=True, tag=True):
    """`count` elements, padded to a multiple of `align` so that shaders can bind them as vectors.

    `dtype` is a scalar's name, or the numpy type of a struct from `layout`. The padding is poison,
    and an output's has to stay so.
    """

    dtype: ElementType
    count: int
    start: Start = "poison"
    align: int = 1
    checked: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.dtype, np.dtype) and self.dtype.names:
            force_setattr(self, "dtype", StructType.of(self.dtype))
        elif not isinstance(self.dtype, StructType):
            _refuse_unknown("buffer type", self.dtype, NUMPY_TYPES)
        _refuse_unknown("start", self.start, get_args(Start))
        force_setattr(self, "count", whole_number("a buffer's count of elements", self.count, 1))
        force_setattr(self, "align", whole_number("a buffer's `align`", self.align, 1))

    @property
    def element(self) -> np.dtype[Any]:
        return np.dtype(NUMPY_TYPES[self.dtype] if isinstance(self.dtype, str) else self.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count,)

    @property
    def padded_count(self) -> int:
        # A binding is a whole number of 4-byte words.
        multiple = math.lcm(self.align, 4 // math.gcd(self.element.itemsize, 4))
        return -(-self.count // multiple) * multiple

    @property
    def nbytes(self) -> int:
        return self.padded_count * self.element.itemsize


class Input(Buffer, frozen=True):
    """A buffer that the kernel's `data` fills."""

    start: Start = "data"


class Output(Buffer, frozen=True):
    """A buffer that is compared with the reference. It starts as poison, zero or data."""

    checked: bool = True


class Scratch(Buffer, frozen=True):
    """A buffer that one variant needs between its passes."""


class Carried(Buffer, frozen=True):
    """Scratch that each run leaves ready for the next, so nothing resets it between runs."""

    start: Start = "zero"


class Texture(Struct, frozen=True, tag=True):
    """`size` is (width,), (width, height) or (width, height, depth). There is one mip level.

    Its elements are the channels as they are stored, row by row with no padding.
    """

    format: str
    size: Sequence[int]
    start: Start = "poison"
    layers: int = 1  # of a 2-D array; a cube has 6
    checked: bool = False

    def __post_init__(self) -> None:
        _refuse_unknown("texture format", self.format, TEXTURE_FORMATS)
        _refuse_unknown("start", self.start, get_args(Start))
        given = self.size if isinstance(self.size, Iterable) else [self.size]
        size = tuple(whole_number("a texture's size", extent, 1) for extent in given)
        force_setattr(self, "size", size)
        force_setattr(self, "layers", whole_number("a texture's `layers`", self.layers, 1))
        if not 1 <= len(size) <= 3 or (self.layers > 1 and len(size) != 2):
            raise UsageError("a texture has one to three extents, and only a 2-D one has layers")

    @property
    def channels(self) -> int:
        return len(re.split(r"\d", self.format)[0])

    @property
    def element(self) -> np.dtype[Any]:
        return np.dtype(_CHANNEL_TYPES[self.format[self.channels :]])

    @property
    def extent(self) -> tuple[int, int, int]:
        """Width, height, and depth or layers."""
        width, height, depth = (*self.size, 1, 1)[:3]
        return width, height, depth * self.layers

    @property
    def shape(self) -> tuple[int, ...]:
        layers = [self.layers] if self.layers > 1 else []
        return (*layers, *reversed(self.size), self.channels)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def padded_count(self) -> int:
        return self.count

    @property
    def nbytes(self) -> int:
        return self.count * self.element.itemsize


class InputTexture(Texture, frozen=True):
    """A texture that the kernel's `data` fills."""

    start: Start = "data"


class OutputTexture(Texture, frozen=True):
    """A storage texture that is compared with the reference."""

    checked: bool = True


class ScratchTexture(Texture, frozen=True):
    """A texture that one variant needs between its passes."""


class Sampler(Struct, frozen=True, tag=True):
    filter: Filter = "linear"
    address: Address | tuple[Address, Address, Address] = "clamp-to-edge"  # or for u, v and w

    def __post_init__(self) -> None:
        _refuse_unknown("filter", self.filter, get_args(Filter))
        is_per_axis = isinstance(self.address, tuple) and len(self.address) == 3
        for mode in self.address if is_per_axis else [self.address]:
            _refuse_unknown("address mode", mode, get_args(Address))

    @property
    def modes(self) -> tuple[str, str, str]:
        return (self.address,) * 3 if isinstance(self.address, str) else self.address


Memory = Buffer | Texture
# msgspec decodes only the classes that a union lists.
_Buffers = Input | Output | Scratch | Carried
Resource = Memory | _Buffers | InputTexture | OutputTexture | ScratchTexture | Sampler


def describe(resource: Resource) -> str:
    """All that matters of it, the same in every version of Python and numpy."""
    return " ".join(map(str, astuple(resource)))
