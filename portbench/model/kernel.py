"""The declaration of a kernel family: sizes, data, reference, variants and their tuning."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from portbench.errors import UsageError
from portbench.model.job import Buffer, Copy
from portbench.model.values import Value, Work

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

    def __post_init__(self) -> None:
        if callable(self.default):
            return
        values = as_values(self.default)
        if not self.choices and all(isinstance(value, str) for value in values):
            _set(self, choices=values)


def as_values(given: Any) -> list[Value]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return list(dict.fromkeys(v if isinstance(v, str) else operator.index(v) for v in values))


@dataclass(frozen=True)
class Tuning:
    """A parameter that must not change the answer. `run` sweeps `default`, `tune` the `space`."""

    space: Sequence[int]
    default: Sequence[int] = ()
    doc: str = ""

    def __post_init__(self) -> None:
        _set(self, space=tuple(map(operator.index, self.space)))
        _set(self, default=tuple(map(operator.index, self.default)) or self.space)
        if not self.space or not set(self.default) <= set(self.space):
            raise UsageError("a Tuning needs values, and defaults from among them")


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

    `uniforms` are the fields of the uniform struct in order. If the launch states `workgroup`,
    the shader is not read: an int is then a u32, a float an f32, and a numpy scalar keeps its type.
    """

    groups: int | Sequence[int]
    uniforms: Sequence[Any] = ()
    _: KW_ONLY
    entry: str = "main"
    bind: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = self.groups if isinstance(self.groups, Iterable) else [self.groups]
        _set(self, groups=(groups := tuple(map(operator.index, given))))
        if not 1 <= len(groups) <= 3 or min(groups) < 0:
            raise UsageError("a Dispatch takes one to three counts of workgroups")
        if not isinstance(self.uniforms, Iterable):
            _set(self, uniforms=[self.uniforms])


@dataclass(frozen=True)
class Launch:
    """How one configuration runs, and what it needs of the adapter.

    `constants` join the tuning values in the shader: numbers as `const`, strings as `alias`.
    A template sees both, and `context` too. Without `workgroup`, it and `workgroup_bytes` are
    read from the shader, which takes longer. `pilot` tries parts of the grid first, to foresee a
    dispatch that is too long; it does not suit a shader whose workgroups share out all the work.
    """

    steps: Dispatch | Copy | Sequence[Dispatch | Copy]
    _: KW_ONLY
    workgroup: int | Sequence[int] | None = None
    workgroup_bytes: int = 0
    min_lanes: int = 4
    pilot: bool = False
    constants: Mapping[str, bool | int | float | str] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    scratch: Mapping[str, Buffer] = field(default_factory=dict)

    def __post_init__(self) -> None:
        steps = list(self.steps) if isinstance(self.steps, Iterable) else [self.steps]
        if not steps or not all(isinstance(step, Dispatch | Copy) for step in steps):
            raise UsageError("a Launch takes a Dispatch, or a list of Dispatch and Copy steps")
        _set(self, steps=steps)


class Variant:
    """One way to compute a kernel. Its `shaders` are joined, in order, into one module.

    Their paths are relative to the file that declares the variant. A `template` is rendered with
    jinja2, to unroll loops. A plain list in `tuning` is both the space and the default.
    """

    def __init__(
        self,
        name: str,
        shaders: str | Path | Sequence[str | Path],
        launch: Callable[[Params], Launch],
        tuning: Mapping[str, Tuning | Iterable[int]] | None = None,
        doc: str = "",
        *,
        template: bool = False,
    ) -> None:
        folder = Path(sys._getframe(1).f_globals.get("__file__", "notebook")).resolve().parent
        paths = [shaders] if isinstance(shaders, str | Path) else shaders
        self.name, self.launch, self.doc, self.template = name, launch, doc, template
        self.shaders = [folder / path for path in paths]
        self.tuning = {
            parameter: values if isinstance(values, Tuning) else Tuning(tuple(values))
            for parameter, values in (tuning or {}).items()
        }
        for path in self.shaders:
            if not path.is_file():
                raise UsageError(f"the shader {path} does not exist")

    def is_default(self, tuning: Mapping[str, int]) -> bool:
        return all(value in self.tuning[name].default for name, value in tuning.items())


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """A family of rival variants with one reference. The first variant is the baseline."""

    name: str
    sizes: Mapping[str, Size]  # a plain value or list serves as a Size with that default
    buffers: Callable[[Params], Mapping[str, Buffer]]
    data: Callable[[Params, np.random.Generator], Iterable[Given | Expected]]
    work: Callable[[Params], Work]
    variants: Sequence[Variant]
    doc: str = ""
    note: str = ""  # printed under the table: how to read the rate
    level: str = ""  # a tuning parameter at whose lowest common value the variants are also shown
    awkward: Sequence[Mapping[str, Value]] = ()  # small, ragged sizes that test correctness

    def __post_init__(self) -> None:
        _set(self, sizes={n: s if isinstance(s, Size) else Size(s) for n, s in self.sizes.items()})
        names = [v.name for v in self.variants if isinstance(v, Variant)]
        if not names or len(set(names)) != len(self.variants):
            raise UsageError("`variants` must be a list of Variant, each with a name of its own")
        for variant in self.variants:
            for name in variant.tuning.keys() & self.sizes.keys():
                raise UsageError(f"`{name}` is both a size and a tuning parameter")
        for sizes in self.awkward:
            if sizes.keys() != self.sizes.keys():
                raise UsageError(f"each of `awkward` must set just these: {', '.join(self.sizes)}")


def _set(frozen: object, **fields: object) -> None:
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def fold(groups: int) -> tuple[int, int]:
    """A 2-D grid of at least `groups` workgroups, for counts past the limit of one dimension."""
    height = ceil_div(groups, MAX_GROUPS_PER_DIMENSION)
    return ceil_div(groups, height), height
