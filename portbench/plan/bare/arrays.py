"""Reads the arrays that `--buffer` names, and holds them to what the shader declares."""

import math
import os
import tokenize
from pathlib import Path
from typing import Any

import numpy as np

from portbench.errors import UsageError
from portbench.model.fields import Array, field_of, field_paths
from portbench.model.paths import typed
from portbench.model.resources import TEXTURE_FORMATS, Texture
from portbench.wgsl import types


def load_array(path: str | os.PathLike[str]) -> Array:
    """Mapped and never unpickled, so a file can neither fill the memory nor run code."""
    file = typed(Path(path))
    try:
        array: Array = np.lib.format.open_memmap(file, mode="r")
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    except (ValueError, EOFError, SyntaxError, OverflowError, tokenize.TokenError) as error:
        if "Python objects" in str(error):
            cause = "it holds pickled Python objects, which portbench does not load"
        elif "magic string" in str(error):
            cause = "it is no .npy file, as numpy.save writes one; pickles and .npz are not read"
        else:
            cause = f"it is empty, damaged or cut short ({error})"
        raise UsageError(f"cannot read {file}: {cause}") from None
    return array


def for_buffer(name: str, array: Array, element: np.dtype[Any], count: int | None) -> Array:
    """Flat. `element` is one element of the buffer's array, and `count` its length if fixed."""
    scalar = element.base
    if scalar.names == ("xyz",) and array.dtype.names is None:  # a vec3, which an array pads
        _require_type(name, array.dtype, scalar["xyz"].base)
        if array.ndim < 2 or array.shape[-1] != 3:
            raise UsageError(f"`{name}` takes rows of 3, and the array's shape is {array.shape}")
        padded = np.zeros(array.shape[:-1], scalar)
        padded["xyz"] = array
        array = padded
    elif scalar.names:
        _require_fields(name, array, scalar)
    else:
        _require_type(name, array.dtype, scalar)
    width = math.prod(element.shape)
    ends_well = (
        array.ndim <= 1 or not element.shape or array.shape[-1] in (element.shape[-1], width)
    )
    if (
        not array.size
        or array.size % width
        or not ends_well
        or count not in (None, array.size // width)
    ):
        each = f" of the shape {element.shape}" if element.shape else ""
        raise UsageError(
            f"`{name}` takes {f'{count:,}' if count else 'one or more'} elements{each}, "
            f"and the array's shape is {array.shape}"
        )
    return array.reshape(-1)


def _require_type(name: str, given: np.dtype[Any], wanted: np.dtype[Any]) -> None:
    if given.names or given.newbyteorder("=") != wanted:
        raise UsageError(
            f"`{name}` holds {wanted}, and the array holds {given}; "
            f"convert it with .astype('{wanted}')"
        )


def _require_fields(name: str, array: Array, struct: np.dtype[Any]) -> None:
    wanted = list(field_paths(struct))
    if sorted(field_paths(array.dtype)) != sorted(wanted):
        raise UsageError(
            f"`{name}` holds structs, so it takes a structured array with the fields "
            f"{', '.join(map('.'.join, wanted))}; this one holds {array.dtype}"
        )
    for path in wanted:
        given, field = field_of(array.reshape(-1), path), field_of(np.zeros(0, struct), path)
        label = ".".join((name, *path))
        _require_type(label, given.dtype, field.dtype)
        if given.shape[1:] != field.shape[1:]:
            raise UsageError(f"`{label}` has the shape {field.shape[1:]}, not {given.shape[1:]}")


def texture_axes(type_: types.Texture) -> int:
    """Of its array, apart from the channels."""
    is_layered = type_.is_arrayed or type_.dimension == "cube"
    return {"1d": 1, "3d": 3}.get(type_.dimension, 2) + is_layered


def texture_format(name: str, array: Array, type_: types.Texture) -> str:
    """The array's shape is ([layers or depth,] height, width[, channels])."""
    axes = texture_axes(type_)
    channels = array.shape[-1] if array.ndim == axes + 1 else 1
    if array.ndim not in (axes, axes + 1) or not array.size:
        raise UsageError(
            f"`{name}` is a {type_}, so it takes {axes} axes and then the channels; "
            f"the array's shape is {array.shape}"
        )
    endings = {"signed": ("sint",), "unsigned": ("uint",)}.get(
        type_.element.kind, ("norm", "float")
    )
    formats = (
        [type_.format] if type_.format else [f for f in TEXTURE_FORMATS if f.endswith(endings)]
    )
    choices = [Texture(each, [1]) for each in formats]
    for choice in choices:
        if (choice.channels, choice.element) == (channels, array.dtype.newbyteorder("=")):
            return choice.format
    scalars = " or ".join(dict.fromkeys(str(choice.element) for choice in choices))
    counts = " or ".join(dict.fromkeys(str(choice.channels) for choice in choices))
    raise UsageError(
        f"`{name}` is a {type_}, so it takes {counts} channels of {scalars}; "
        f"the array has {channels} of {array.dtype}"
    )
