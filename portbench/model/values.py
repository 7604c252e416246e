"""The values of parameters, and the work that a run does."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct

Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Value = Integer | str
FrozenParams = frozenset[tuple[str, Value]]


def frozen(values: Mapping[str, Value]) -> FrozenParams:
    """Parameters as a key, whatever their order."""
    return frozenset(values.items())


def show_params(values: Mapping[str, Value]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


class Work(Struct, frozen=True):
    """What one run does. Bytes, the default unit, mark the kernel as memory-bound."""

    amount: Annotated[int, Meta(gt=0, le=2**63 - 1)] | Annotated[float, Meta(gt=0, le=1e100)]
    unit: str = "bytes"


def rate_unit(work: Work) -> str:
    return "GB/s" if work.unit == "bytes" else f"{work.unit}/s"
