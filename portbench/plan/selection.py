"""What the user asked for, checked against the kernel before any adapter is touched."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from portbench.errors import UsageError, unknown
from portbench.model.declaration import users_code
from portbench.model.kernel import Kernel, Params, Size, Variant, as_values
from portbench.model.paths import typed
from portbench.model.settings import normal_name, parse_integers, spelt_among, split_list
from portbench.model.values import Value
from portbench.plan.shader_file import variant_from_file
from portbench.results.tuning_table import TuningTable, read_table

MAX_SIZE_COMBINATIONS = 10_000


@dataclass(frozen=True)
class Selection:
    kernel: Kernel
    variants: Sequence[Variant]
    sizes: Mapping[str, Sequence[Value]]
    tuning: Mapping[str, Sequence[int]]
    bases: Sequence[Mapping[str, Value]] = ({},)  # sizes that stand in for the defaults
    rivals: Sequence[Variant] = ()  # for `run` to race against, when only files were named
    tuned: TuningTable | None = None  # picks one configuration for each adapter and size

    def tuned_by(self, path: Path | None) -> "Selection":
        if path is None:
            return self
        table = read_table(typed(path))
        if self.tuning:
            raise UsageError(f"--tuned chooses {' and '.join(self.tuning)}; --set only the sizes")
        if self.kernel.name not in table.kernels:
            held = ", ".join(table.kernels) or "no kernel"
            raise UsageError(f"{path} has no rules for {self.kernel.name}; it has them for {held}")
        return dataclasses.replace(self, tuned=table)

    def at_awkward_sizes(self) -> "Selection":
        return dataclasses.replace(self, bases=self.kernel.awkward or _ragged(self.kernel))

    def with_rivals(self) -> "Selection":
        return dataclasses.replace(self, variants=[*self.rivals, *self.variants], rivals=())

    def size_combinations(
        self, array_bytes: int, first_defaults: bool = False
    ) -> list[dict[str, Value]]:
        """The sizes that were set, with the kernel's defaults for the others."""
        chosen = [
            {**base, **dict(zip(self.sizes, values, strict=True))}
            for base in self.bases
            for values in itertools.product(*self.sizes.values())
        ]
        for name, size in self.kernel.sizes.items():
            if name not in chosen[0]:
                chosen = [
                    sizes | {name: value}
                    for sizes in chosen
                    for value in defaults(size, sizes, array_bytes)[: 1 if first_defaults else None]
                ]
        unique = dict.fromkeys(tuple(sizes[name] for name in self.kernel.sizes) for sizes in chosen)
        return [dict(zip(self.kernel.sizes, values, strict=True)) for values in unique]

    def configurations(
        self, variant: Variant, whole_space: bool = False
    ) -> Iterator[dict[str, int]]:
        lists = [
            self.tuning.get(name) or (tuning.space if whole_space else tuning.default)
            for name, tuning in variant.tuning.items()
        ]
        for values in itertools.product(*lists):
            yield dict(zip(variant.tuning, values, strict=True))


def defaults(size: Size, chosen: Mapping[str, Value], array_bytes: int) -> list[Value]:
    with users_code("the default of a size"):
        default = (
            size.default(Params(**chosen), array_bytes) if callable(size.default) else size.default
        )
        if not (values := as_values(default)):
            raise UsageError("its function returns no value")
        return values


def _ragged(kernel: Kernel) -> list[dict[str, Value]]:
    """For a kernel that names no awkward sizes: the least of each, then two sets of primes."""
    counts = [name for name, size in kernel.sizes.items() if not size.choices]
    primes = ((67,), (4099,)) if len(counts) == 1 else ((7, 67, 5), (37, 263, 3))
    return [
        {
            name: size.choices[turn % len(size.choices)]
            if size.choices
            else min(max(values[counts.index(name) % len(values)], size.minimum), size.maximum)
            for name, size in kernel.sizes.items()
        }
        for turn, values in enumerate(((1,), *primes))
    ]


def select(
    kernel: Kernel,
    variant_names: Iterable[str] = (),
    params: Mapping[str, Iterable[object]] | None = None,
    preprocess: str | None = None,
) -> Selection:
    variants, rivals = _variants(kernel, list(variant_names), preprocess)
    tuning_names = [name for variant in variants for name in variant.tuning]
    names = dict.fromkeys([*kernel.sizes, *tuning_names])
    merged: dict[str, list[object]] = {}
    for given, some in (params or {}).items():
        if not (meant := spelt_among(given, names)):
            raise unknown("parameter", given, names)
        merged.setdefault(meant[-1], []).extend(some)
    sizes, tuning = {}, {}
    for name, values in merged.items():
        if name in kernel.sizes:
            sizes[name] = _size_values(name, kernel.sizes[name], values)
        else:
            tuning[name] = _tuning_values(name, variants, values)
    if math.prod(map(len, sizes.values())) > MAX_SIZE_COMBINATIONS:
        raise UsageError(f"the sizes make more than {MAX_SIZE_COMBINATIONS:,} combinations")
    return Selection(kernel, variants, sizes, tuning, rivals=rivals)


def _variants(
    kernel: Kernel, given: Sequence[str], preprocess: str | None
) -> tuple[list[Variant], list[Variant]]:
    """Those asked for and, if all are files, their rivals: the baseline and their models."""
    names = split_variants(given)
    if given and not names:
        raise unknown("variant", "", (variant.name for variant in kernel.variants))
    paths = [typed(name) for name in names if name.lower().endswith(".wgsl")]
    files = [variant_from_file(kernel, path, preprocess) for path in dict.fromkeys(paths)]
    if len({variant.name for variant, _ in files}) < len(files):
        raise UsageError("two shader files have the same name; rename one, to tell them apart")
    named = [_variant(kernel, name) for name in names if not name.lower().endswith(".wgsl")]
    variants = [*dict.fromkeys(named), *(variant for variant, _ in files)] or list(kernel.variants)
    rivals = [kernel.variants[0], *(model for _, model in files)] if files and not named else []
    return variants, list(dict.fromkeys(rivals))


def split_variants(given: Sequence[str]) -> list[str]:
    """A file's name can hold a comma."""
    return [n for text in given for n in ([text] if _is_shader_file(text) else split_list([text]))]


def _is_shader_file(text: str) -> bool:
    return text.lower().endswith(".wgsl") and Path(text).is_file()


def _variant(kernel: Kernel, name: str) -> Variant:
    for variant in kernel.variants:
        if normal_name(variant.name) == normal_name(name).replace("_", "-") or variant.name == name:
            return variant
    raise unknown("variant", name, (variant.name for variant in kernel.variants))


def _size_values(name: str, size: Size, given: Iterable[object]) -> list[Value]:
    words = {normal_name(choice): choice for choice in size.choices if isinstance(choice, str)}
    values: list[Value] = []
    for text in map(str, given):
        if not words:
            values += parse_integers(name, text)
        else:
            values.append(words.get(normal_name(text), text))
    for value in values:
        if size.choices:
            if value not in size.choices:
                raise unknown(name, value, size.choices)
        elif not size.minimum <= int(value) <= size.maximum:
            shown = f"{value:,}" if abs(int(value)) < 10**20 else "that"
            raise UsageError(
                f"{name} must be from {size.minimum:,} to {size.maximum:,}, not {shown}"
            )
    return list(dict.fromkeys(values))


def _tuning_values(name: str, variants: Sequence[Variant], given: Iterable[object]) -> list[int]:
    space = {value for v in variants if name in v.tuning for value in v.tuning[name].space}
    values = [value for text in given for value in parse_integers(name, text)]
    for value in values:
        if value not in space:
            raise unknown(name, value, sorted(space))
    return list(dict.fromkeys(values))
