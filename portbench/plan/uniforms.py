"""Lays a dispatch's uniform values out in bytes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from portbench.errors import UsageError
from portbench.model.job import NUMPY_TYPES


def _scalars(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple | np.ndarray):
            yield from _scalars(value)
        else:
            yield value


def pack_by_type(values: Iterable[Any]) -> bytes:
    """For a shader that is not parsed: each scalar by its own type, aligned to its own size."""
    packed = b""
    for value in _scalars(values):
        if isinstance(value, np.generic) and not isinstance(value, np.int64):
            field = value.tobytes()
        elif isinstance(value, float):
            field = np.float32(value).tobytes()
        else:
            field = int(value).to_bytes(4, "little", signed=bool(value < 0))
        packed += bytes(-len(packed) % len(field)) + field
    return packed


def pack_by_layout(name: str, values: Iterable[Any], layout: Sequence[tuple[int, Any]]) -> bytes:
    """`layout` has the offset and type of each scalar in the shader's variable."""
    scalars = list(_scalars(values))
    if len(scalars) < len(layout):
        raise UsageError(
            f"the uniform `{name}` has {len(layout)} numbers, but the Dispatch gives {len(scalars)}"
        )
    packed = b""
    for value, (offset, dtype) in zip(scalars, layout, strict=False):
        if dtype[0] != "f" and value != int(value):
            raise UsageError(f"the uniform `{name}` has a field of {dtype} for the value {value}")
        field = np.array(float(value) if dtype[0] == "f" else int(value), NUMPY_TYPES[dtype])
        packed = packed.ljust(offset, b"\0") + field.tobytes()
    return packed
