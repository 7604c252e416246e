"""The declaration of a kernel family: sizes, data, reference, variants and their tuning."""

from __future__ import annotations

import copy
import numbers
import operator
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from portbench.errors import UsageError
from portbench.model.job import Indirect, Range, Step
from portbench.model.resources import Resource, whole_number
from portbench.model.tolerance import Tolerance
from portbench.model.values import Value, Work

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from portbench.model.chain import Chain, Gap
    from portbench.model.experiments import Experiment, Study

    # For a buffer of structs, also a mapping from the names of fields.
    Elements = ArrayLike | Mapping[str, Any]

# Sizes and tuning values as attributes, with the adapter's `max_binding_bytes` beside them.
Params = SimpleNamespace

# A file, the WGSL itself, or a function that makes the WGSL of a configuration.
ShaderSource = Path | str | Callable[[Params], str]
Shaders = ShaderSource | Sequence[ShaderSource]

MAX_GROUPS_PER_DIMENSION = 65_535
MADE_UP_GRID = "@grid"
ENTRY = "entry"  # the size that tells apart the entry points of a bare shader


def size_of(variable: str) -> str:
    """Names the length or the extents of a resource, as against its contents."""
    return f"{variable}.size"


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
    shipped: Value | None = None  # for a size that only serves timing: its value in `source --ship`

    def __post_init__(self) -> None:
        if not all(isinstance(bound, numbers.Real) for bound in (self.minimum, self.maximum)):
            raise UsageError("the `minimum` and `maximum` of a Size must be numbers")
        _set(self, choices=as_values(self.choices))
        if callable(self.default):
            return
        values = as_values(self.default)
        if not values:
            raise UsageError("a Size needs a default")
        if not self.choices and all(isinstance(value, str) for value in values):
            _set(self, choices=values)


def as_values(given: Any) -> list[Value]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return list(dict.fromkeys(map(_as_value, values)))


def _as_value(value: Any) -> Value:
    return str(value) if isinstance(value, str) else whole_number("a size", value, -(2**63))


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
    """The next elements of a buffer or texture that starts as data."""

    buffer: str
    values: Elements


@dataclass(frozen=True)
class Expected:
    """The next elements of an output.

    An element may be off by `tolerance` plus `relative` times its own size. Each is for all
    elements, for each, or for each field of a struct. Where `untouched` is true, the kernel must
    leave the poison in place.
    """

    buffer: str
    values: Elements
    tolerance: Elements | None = None
    untouched: ArrayLike | None = None
    relative: Elements | None = None


@dataclass(frozen=True)
class Dispatch:
    """One pass. A variable gets the resource of its own name, unless `bind` names another.

    `uniforms` are the numbers of the uniform variable in order, or its fields by name with the
    rest zero. Several uniform variables go by their own names. With `shaders`, the pass has a
    module of its own in place of the variant's.
    """

    groups: int | Sequence[int] | Indirect
    uniforms: Sequence[Any] | Mapping[str, Any] = ()
    _: KW_ONLY
    entry: str = "main"
    bind: Mapping[str, str | Range] = field(default_factory=dict)
    shaders: Shaders = ()

    def __post_init__(self) -> None:
        if not isinstance(self.groups, Indirect):
            given = self.groups if isinstance(self.groups, Iterable) else [self.groups]
            _set(self, groups=(groups := tuple(map(operator.index, given))))
            if not 1 <= len(groups) <= 3 or min(groups) < 0:
                raise UsageError("a Dispatch takes one to three counts of workgroups")
        if not isinstance(self.uniforms, Iterable):
            _set(self, uniforms=[self.uniforms])
        elif not isinstance(self.uniforms, Mapping | str):
            _set(self, uniforms=list(self.uniforms))  # it may be a generator, or a dict's values
        if not isinstance(self.entry, str) or not _maps_names_to(self.bind, str | Range):
            raise UsageError("`entry` must be a name, and `bind` must map names to names or Ranges")
        _set(self, shaders=_listed_sources(self.shaders))


@dataclass(frozen=True)
class Launch:
    """How one configuration runs, and what it needs of the adapter.

    `constants` join the tuning values in the shader: numbers as `const`, strings as `alias`.
    A template sees both, and `context` too. What a pass needs is read from its shader; stating
    `workgroup` and `workgroup_bytes` only lets `tune` rule a configuration out sooner. `pilot`
    tries parts of the grid first, to foresee a dispatch that is too long; it does not suit a
    shader whose workgroups share out all the work.
    """

    steps: Dispatch | Step | Sequence[Dispatch | Step]  # a recording has passes that are ready
    _: KW_ONLY
    workgroup: int | Sequence[int] | None = None
    workgroup_bytes: int = 0
    min_lanes: int = 4
    pilot: bool = False
    constants: Mapping[str, bool | int | float | str] = field(default_factory=dict)
    context: Mapping[str, Any] = field(default_factory=dict)
    scratch: Mapping[str, Resource] = field(default_factory=dict)

    def __post_init__(self) -> None:
        steps = list(self.steps) if isinstance(self.steps, Iterable) else [self.steps]
        if not steps or not all(isinstance(step, Dispatch | Step) for step in steps):
            raise UsageError(
                "a Launch takes a Dispatch, or a list of Dispatch, Copy, Write and Clear"
            )
        _set(self, steps=steps, min_lanes=whole_number("`min_lanes`", self.min_lanes, 0))
        if self.workgroup is not None:
            for extent in np.atleast_1d(self.workgroup).tolist():
                whole_number("`workgroup`", extent, 0)
        if not isinstance(self.workgroup_bytes, numbers.Real):
            raise UsageError(f"`workgroup_bytes` must be a number, not {self.workgroup_bytes!r}")
        if not _maps_names_to(self.constants, numbers.Real | np.bool_ | str):
            raise UsageError("`constants` must map each name to a number, a bool or a type's name")
        _set(self, constants={n: _as_constant(n, v) for n, v in self.constants.items()})
        if not _maps_names_to(self.context, object):
            raise UsageError("`context` must map names to values")
        if not _maps_names_to(self.scratch, Resource):
            raise UsageError("`scratch` must map each name to a Scratch, such as Scratch('u32', n)")
        for name, resource in self.scratch.items():
            if getattr(resource, "start", None) == "data":
                raise UsageError(f"`{name}` starts as data, so it belongs in `buffers`")

    @property
    def step_list(self) -> Sequence[Dispatch | Step]:
        return [self.steps] if isinstance(self.steps, Dispatch | Step) else self.steps


def _as_constant(name: str, value: Any) -> Any:
    if isinstance(value, float | np.floating) and not np.isfinite(value):
        raise UsageError(f"the constant {name} is {value}, which WGSL cannot spell")
    return bool(value) if isinstance(value, np.bool_) else value


def _require_one_line(what: str, name: str) -> None:
    """It goes into the shader's header, and into result files."""
    if re.search(r"[\n\v\f\r\x85\u2028\u2029\ud800-\udfff]", name):
        raise UsageError(f"{what} needs a name of one line of UTF-8, not {name!a}")


def _maps_names_to(given: object, kind: Any) -> bool:
    return isinstance(given, Mapping) and all(
        isinstance(name, str) and isinstance(value, kind) for name, value in given.items()
    )


class Variant:
    """One way to compute a kernel. Its `shaders` are joined, in order, into one module.

    Paths are relative to the file that declares the variant. Each file goes through the command
    `preprocess`, and a `template` is rendered with jinja2. A plain list in `tuning` is both the
    space and the default.
    """

    def __init__(
        self,
        name: str,
        shaders: Shaders,
        launch: Callable[[Params], Launch],
        tuning: Mapping[str, Tuning | Iterable[int]] | None = None,
        doc: str = "",
        *,
        template: bool = False,
        preprocess: str | None = None,
    ) -> None:
        if not isinstance(name, str) or not callable(launch):
            raise UsageError("a Variant takes a name, its shaders, and a function that launches")
        _require_one_line("a variant", name)
        if not _maps_names_to(tuning or {}, Tuning | Iterable):
            raise UsageError("`tuning` must map each name to a Tuning or a list of integers")
        if not isinstance(preprocess, str | None):
            raise UsageError(f"`preprocess` takes a command as one string, not {preprocess!r}")
        self.folder = calling_folder()
        self.name, self.launch, self.doc = name, launch, doc
        self.template, self.preprocess = template, preprocess
        self.shaders = shader_sources(shaders, self.folder)
        self.tuning = {
            parameter: values if isinstance(values, Tuning) else Tuning(tuple(values))
            for parameter, values in (tuning or {}).items()
        }

    def is_default(self, tuning: Mapping[str, int]) -> bool:
        return all(value in self.tuning[name].default for name, value in tuning.items())

    def constants_for(self, tuning: Mapping[str, int]) -> dict[str, int]:
        return {name.upper(): value for name, value in tuning.items()}

    def preprocessed_by(self, command: str) -> Variant:
        variant = copy.copy(self)
        variant.preprocess = command
        return variant


def calling_folder() -> Path:
    """Of the file that called the function that calls this."""
    return Path(sys._getframe(2).f_globals.get("__file__", "notebook")).resolve().parent


def _listed_sources(shaders: Any) -> list[Any]:
    several = isinstance(shaders, Iterable) and not isinstance(shaders, str | bytes)
    sources = list(shaders) if several else [shaders]
    for source in sources:
        if not (isinstance(source, str | os.PathLike) or callable(source)):
            kind = type(source).__name__
            raise UsageError(f"a shader is a path, a string or a function, not {kind}")
    return sources


def shader_sources(shaders: Shaders, folder: Path) -> list[ShaderSource]:
    """Afterwards a string is always WGSL, and a path always exists."""
    sources = _listed_sources(shaders)
    for position, source in enumerate(sources):
        is_text = isinstance(source, str) and any(mark in source for mark in "\n;{")
        if callable(source) or (is_text and not source.lower().endswith(".wgsl")):
            continue
        sources[position] = path = folder / source
        if not path.is_file():
            raise UsageError(f"the shader {path} does not exist")
    return sources


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """A family of variants with one reference. The first variant is the baseline.

    If `data` yields no Expected, the baseline's output is the reference, within `tolerance`.
    """

    name: str
    sizes: Mapping[str, Size]  # a plain value or list serves as a Size with that default
    buffers: Callable[[Params], Mapping[str, Resource]]
    data: Callable[[Params, np.random.Generator], Iterable[Given | Expected]]
    work: Callable[[Params], Work]
    variants: Sequence[Variant]
    doc: str = ""
    note: str = ""  # printed under the table: how to read the rate
    level: str = ""  # a tuning parameter at whose lowest common value the variants are also shown
    awkward: Sequence[Mapping[str, Value]] = ()  # small, ragged sizes that test correctness
    tolerance: Tolerance | None = None
    experiments: Callable[[Study], Iterable[Experiment]] | None = None  # what `study` measures
    # What is guessed, so that a fault may be its own: the contents or the value of a variable or
    # an override, by its name; a `size_of` a resource; and MADE_UP_GRID.
    made_up: frozenset[str] = frozenset()
    draws: Callable[[Params], Sequence[Draw]] | None = None  # where inputs are made up
    caution: Callable[[Params], str] | None = None  # a sentence on what a time leaves out
    copies: Callable[[Params], Mapping[str, str]] | None = None  # inputs that repeat another
    chain: Chain | None = None  # of a recording

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) for text in (self.name, self.doc, self.note, self.level)):
            raise UsageError("a Kernel's `name`, `doc`, `note` and `level` must be strings")
        _require_one_line("a kernel", self.name)
        if not _maps_names_to(self.sizes, object):
            raise UsageError("`sizes` must map each name to a Size, a value or a list")
        _set(self, sizes={n: s if isinstance(s, Size) else Size(s) for n, s in self.sizes.items()})
        names = [v.name for v in self.variants if isinstance(v, Variant)]
        if not names or len(set(names)) != len(self.variants):
            raise UsageError("`variants` must be a list of Variant, each with a name of its own")
        for variant in self.variants:
            for name in variant.tuning.keys() & self.sizes.keys():
                raise UsageError(f"`{name}` is both a size and a tuning parameter")
        for sizes in self.awkward:
            if not isinstance(sizes, Mapping) or sizes.keys() != self.sizes.keys():
                raise UsageError(f"each of `awkward` must set just these: {', '.join(self.sizes)}")
        _set(self, awkward=[{n: _as_value(v) for n, v in each.items()} for each in self.awkward])
        if self.tolerance is not None:
            _set(self, tolerance=Tolerance.of(self.tolerance))

    def variant(self, name: str) -> Variant:
        (found,) = (each for each in self.variants if each.name == name)
        return found

    @property
    def gaps(self) -> Sequence[Gap]:
        """What a recording holds and no job does."""
        return self.chain.gaps if self.chain else ()

    @property
    def note_on_inputs(self) -> str:
        """What portbench made up or took from a recording. A declared note is about a rate."""
        return self.note if self.made_up or self.chain else ""

    @property
    def is_built_in(self) -> bool:
        return getattr(self.data, "__module__", "").startswith("portbench.kernels.")


@dataclass(frozen=True)
class Draw:
    """One set of made-up inputs. A problem's first draw is the one that is timed.

    `kernel` has the same sizes, variants and tuning as the kernel that it is drawn for, with
    resources, data and launches of its own. Its `made_up` and `note` are for this problem.
    """

    kernel: Kernel
    name: str = ""  # fits after "with", as in "with zeros in `src`"; the first draw has none
    is_extreme: bool = False  # real inputs may well never be like this


def _set(frozen: object, **fields: object) -> None:
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)


def three(extents: int | Sequence[int]) -> tuple[int, int, int]:
    x, y, z = (*map(int, extents if isinstance(extents, Iterable) else [extents]), 1, 1)[:3]
    return x, y, z


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def fold(groups: int) -> tuple[int, int]:
    """A 2-D grid of at least `groups` workgroups, for counts past the limit of one dimension."""
    height = ceil_div(groups, MAX_GROUPS_PER_DIMENSION)
    return ceil_div(groups, height), height
