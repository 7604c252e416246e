"""Casts a declaration's values to a resource's type, and notices what that loses."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from portbench.errors import UsageError, unknown
from portbench.model.fields import Array, FieldPath, field_label, field_of, field_paths

log = logging.getLogger(__name__)


def numbers_in(values: Any, label: str) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "O" and all(isinstance(value, int) for value in array.flat):
        array = array.astype(np.float64)  # past 64 bits, so the cast will speak of it
    if array.dtype.kind not in "biuf":
        culprit = next(iter(array.flat), values) if array.dtype.kind != "O" else None
        raise UsageError(f"`{label}` takes numbers, not {culprit!r}")
    return array


def field_names(values: Any) -> list[str] | None:
    """Of a mapping or a structured array."""
    if isinstance(values, Mapping):
        return list(values)
    names = getattr(getattr(values, "dtype", None), "names", None)
    return list(names) if names else None


def by_field(values: Any, element: np.dtype[Any], name: str) -> dict[FieldPath, Any]:
    """What is given for each field. A plain value counts for all the fields below it."""
    names = field_names(values)
    if names is None:
        return dict.fromkeys(field_paths(element), values)
    known = element.base.names or ()
    found: dict[FieldPath, Any] = {}
    for field in names:
        if field not in known:
            raise unknown(f"field of `{name}`:", field, known or ["none, as it is no struct"])
        inner = by_field(values[field], element.base[field], f"{name}.{field}")
        found |= {(field, *path): value for path, value in inner.items()}
    return found


class Caster:
    """For the Given or the Expected values of one resource, which may come in many pieces."""

    def __init__(self, name: str, what: str, element: np.dtype[Any], audits: bool) -> None:
        self._name, self._what, self._element, self._audits = name, what, element, audits
        self._loss: str | None = None
        self._has_nonzero = False

    def cast(self, values: Any) -> Array:
        """Flat and contiguous. The fields of a struct that are not given are zero."""
        if self._element.names is None:
            return self._scalars(numbers_in(values, self._name), self._element).reshape(-1)
        if field_names(values) is None:
            raise UsageError(
                f"`{self._name}` holds structs, so it takes a structured array, or a mapping "
                f"from its fields: {', '.join(self._element.names)}"
            )
        fields = self._shaped(by_field(values, self._element, self._name))
        result = np.zeros(max(map(len, fields.values()), default=0), self._element)
        for path, given in fields.items():
            if len(given) not in (1, len(result)):
                raise UsageError(f"the fields of `{self._name}` have different lengths")
            field_of(result, path)[...] = self._scalars(given, field_of(result, path).dtype)
        return result

    def _shaped(self, fields: Mapping[FieldPath, Any]) -> dict[FieldPath, Array]:
        shaped = {}
        for path, given in fields.items():
            label = field_label(self._name, path)
            shape = field_of(np.zeros(0, self._element), path).shape[1:]
            array = numbers_in(given, label)
            if array.ndim and array.size % max(np.prod(shape, dtype=int), 1):
                raise UsageError(f"each `{label}` has the shape {shape}; {array.shape} is given")
            shaped[path] = array.reshape(-1, *shape) if array.ndim else np.full((1, *shape), array)
        return shaped

    def _scalars(self, values: Array, scalar: np.dtype[Any]) -> Array:
        with np.errstate(invalid="ignore", over="ignore"):
            cast = np.ascontiguousarray(values, scalar).reshape(values.shape)
        if not self._audits:
            return cast
        is_all_zero = not cast.any()
        self._has_nonzero |= not is_all_zero
        if self._loss is None and values.dtype != scalar:
            # Rounding is in the nature of a float. Leaving its range is not.
            is_rounded = scalar.kind == "f" and not is_all_zero
            lost = np.isinf(cast) & np.isfinite(values) if is_rounded else cast != values
            if lost.any():
                at = lost.argmax()
                self._loss = f"{values.flat[at]} becomes {cast.flat[at]} as {scalar}"
        return cast

    @property
    def void(self) -> str | None:
        """Says so if the cast has left nothing but zeros."""
        if not self._loss or self._has_nonzero:
            return None
        return (
            f"every {self._what} value of `{self._name}` becomes 0 in its type, which leaves "
            f"nothing to check: {self._loss}"
        )

    def warn_of_loss(self) -> None:
        """Released programs may wrap or truncate on purpose, so that alone is only a warning."""
        if self._loss:
            log.warning(
                "the %s values of `%s` do not fit its type: %s", self._what, self._name, self._loss
            )
