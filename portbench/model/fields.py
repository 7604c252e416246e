"""The scalar fields of an element, so that plain and structured arrays are handled alike."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FieldPath = tuple[str, ...]  # empty for an element that is no struct


def field_paths(element: np.dtype[Any]) -> Iterator[FieldPath]:
    if element.base.names is None:
        yield ()
        return
    for name in element.base.names:
        for inner in field_paths(element.base[name]):
            yield (name, *inner)


def field_of(values: Array, path: FieldPath) -> Array:
    """A view, whose first axis is still the element."""
    for name in path:
        values = values[name]
    return values


def field_label(resource: str, path: FieldPath) -> str:
    return ".".join((resource, *path))


def bits_of(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def copy_of(values: Array) -> Array:
    """Unlike numpy's own copy, this keeps the bytes between a struct's fields."""
    return values.view(np.uint8).copy().view(values.dtype)
