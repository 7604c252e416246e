"""The declaration of a kernel family: sizes, data, reference, variants and their tuning."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from portbench.job import Buffer, Copy
from portbench.records import Value, Work

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

# Sizes and tuning values as attributes, with the adapter's `max_binding_bytes` beside them.
Params = SimpleNamespace

MAX_GROUPS_PER_DIMENSION = 65_535


@dataclass(frozen=True)
class Size:
    """A parameter that changes the answer.

    `default` is one value, several, or a function of the sizes chosen so far and of the bytes
    per array that suit the adapter.
    """

    default: Value | Sequence[Value] | Callable[[Params, int], Value | Sequence[Value]]
    doc: str = ""
    _: KW_ONLY
    minimum: int = 1
    maximum: int = 2**30
    choices: Sequence[Value] = ()


@dataclass(frozen=True)
class Tuning:
    """A parameter that must not change the answer. `run` sweeps `default`, `tune` the `space`."""

    space: Sequence[int]
    default: Sequence[int] = ()
    doc: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "default", self.default or self.space)


@dataclass(frozen=True)
class Given:
    """The next elements of a buffer that starts as data."""

    buffer: str
    values: ArrayLike


@dataclass(frozen=True)
class Expected:
    """The next elements of an output.

    `tolerance` is absolute, for all elements or for each. Where `untouched` is true, the kernel
    must leave the poison in place.
    """

    buffer: str
    values: ArrayLike
    tolerance: ArrayLike | None = None
    untouched: ArrayLike | None = None


@dataclass(frozen=True)
class Dispatch:
    """One pass. A variable gets the buffer of its own name, unless `bind` names another.

    `uniforms` are the fields of the uniform struct in order: an int is a u32 (i32 if negative),
    a float an f32, and a numpy scalar keeps its type.
    """

    groups: int | Sequence[int]
    uniforms: Sequence[Any] = ()
    _: KW_ONLY
    entry: str = "main"
    bind: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Launch:
    """How one configuration runs, and what it needs of the adapter.

    `constants` join the tuning values in the shader: numbers as `const`, strings as `alias`.
    A template sees both, and `context` too.
    """

    steps: Dispatch | Sequence[Dispatch | Copy]
    _: KW_ONLY
    workgroup: int | Sequence[int] = 1
    workgroup_bytes: int = 0
    min_lanes: int = 4
    constants: Mapping[str, bool | int | float | str] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    scratch: Mapping[str, Buffer] = field(default_factory=dict)


@dataclass(frozen=True)
class Variant:
    """One way to compute a kernel. Its `shaders` are joined, in order, into one module."""

    name: str
    shaders: Sequence[Path]
    launch: Callable[[Params], Launch]
    tuning: Mapping[str, Tuning] = field(default_factory=dict)
    doc: str = ""
    _: KW_ONLY
    template: bool = False  # render the shaders with jinja2, to unroll loops

    def is_default(self, tuning: Mapping[str, int]) -> bool:
        return all(value in self.tuning[name].default for name, value in tuning.items())


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """A family of rival variants with one reference. The first variant is the baseline."""

    name: str
    sizes: Mapping[str, Size]
    buffers: Callable[[Params], Mapping[str, Buffer]]
    data: Callable[[Params, np.random.Generator], Iterable[Given | Expected]]
    work: Callable[[Params], Work]
    variants: Sequence[Variant]
    doc: str = ""
    note: str = ""  # printed under the table: how to read the rate
    level: str = ""  # a tuning parameter at whose lowest common value the variants are also shown
    awkward: Sequence[Mapping[str, Value]] = ()  # small, ragged sizes that test correctness


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def fold(groups: int) -> tuple[int, int]:
    """A 2-D grid of at least `groups` workgroups, for counts past the limit of one dimension."""
    height = ceil_div(groups, MAX_GROUPS_PER_DIMENSION)
    return ceil_div(groups, height), height
