"""A bare shader as a kernel. It is the baseline, and the reference for the other files."""

import functools
import math
import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from portbench.errors import UsageError, unknown
from portbench.model.kernel import Kernel, Launch, Params, Size, Tuning, Variant
from portbench.model.paths import typed
from portbench.model.settings import MAYBE_THOUSANDS, normal_name, parse_integers, spelt_among
from portbench.model.tolerance import Tolerance
from portbench.model.values import Value, Work
from portbench.plan.bare.arrays import load_array
from portbench.plan.bare.formula import Formula
from portbench.plan.bare.setup import Setup
from portbench.plan.bare.shader import ShaderFile
from portbench.plan.bare.uniforms import Number
from portbench.plan.selection import MAX_SIZE_COMBINATIONS, Selection, split_variants
from portbench.wgsl import types

# All but the first are refused by name.
_ARRAY_FILES = (".npy", ".npz", ".pkl", ".pickle", ".bin", ".csv", ".txt", ".png")

SHADER_SUFFIXES = (".wgsl", ".wesl")


class _BareVariant(Variant):
    def constants_for(self, tuning: Mapping[str, int]) -> dict[str, int]:
        """Its launch sets them, under the file's own names."""
        return {}


class BareShader:
    """An integer `const` or `override` is tuned, so it must not change the answer. Whatever else
    is set is a size: a uniform's field, a float, and a name that sizes a buffer."""

    def __init__(
        self,
        path: Path,
        *,
        rivals: Sequence[str],
        params: Mapping[str, Sequence[object]],
        entry: str | None,
        groups: str | None,
        buffers: Mapping[str, Any],
        preprocess: str | None,
        tolerance: Tolerance | None,
    ) -> None:
        self.preprocess, self.tolerance, self._is_entry_given = preprocess, tolerance, bool(entry)
        self.baseline = ShaderFile(path, preprocess, entry)
        self.shaders = [self.baseline, *self._rivals(rivals)]
        self.groups = None if groups is None else Formula("--groups ", groups)
        self.files: dict[str, Path] = {}
        self._buffers = self._read_buffers(buffers)
        self.sizes: dict[str, list[Value]] = {}
        self.tuning: dict[str, list[int]] = {}
        merged: dict[str, list[object]] = {}
        for name, values in params.items():
            merged.setdefault(self._spelt(name), []).extend(values)
        for name, values in merged.items():
            self._set(name, values)
        counts = [len(values) for each in (self.sizes, self.tuning) for values in each.values()]
        if math.prod(counts) > MAX_SIZE_COMBINATIONS:
            raise UsageError(f"--set makes more than {MAX_SIZE_COMBINATIONS:,} combinations")
        self._setup_at = functools.lru_cache(maxsize=4)(self._new_setup)

    def _rivals(self, given: Sequence[str]) -> Iterable[ShaderFile]:
        paths = {typed(name).resolve(): typed(name) for name in split_variants(given)}
        paths.pop(self.baseline.path.resolve(), None)
        for path in paths.values():
            if path.suffix.lower() not in SHADER_SUFFIXES:
                raise UsageError(f"with a .wgsl kernel, --variant takes .wgsl files, not {path}")
            yield ShaderFile(path, self.preprocess, self.baseline.entry, is_required=False)

    def _read_buffers(self, given: Mapping[str, Any]) -> dict[str, np.ndarray | Formula]:
        names = [each.name for each in self.baseline.configured({}).resources]
        buffers: dict[str, np.ndarray | Formula] = {}
        for key, value in given.items():
            if len(meant := spelt_among(key, names)) != 1:
                raise unknown(f"buffer of `{self.baseline.entry}`:", key, names or ["none"])
            if (name := meant[0]) in buffers:
                raise UsageError(f"--buffer gives `{name}` twice")
            if isinstance(value, np.ndarray):
                buffers[name] = value
            elif _names_a_file(value):
                buffers[name], self.files[name] = load_array(value), typed(Path(value))
            elif isinstance(value, str) and MAYBE_THOUSANDS.fullmatch(value.strip()):
                raise UsageError(
                    f"--buffer {name}={value}: write {value.replace(',', '_')} for a count, "
                    f"or {value.replace(',', 'x')} for a width and a height"
                )
            else:
                text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
                buffers[name] = Formula(f"--buffer {name}=", text)
        return buffers

    def _spelt(self, name: str) -> str:
        """As the first file that has it spells it. A formula's own names are in lower case."""
        return next(filter(None, (each.spelt(name) for each in self.shaders)), normal_name(name))

    def _names_in(self, *formulas: object) -> set[str]:
        return {
            self._spelt(n) for each in formulas if isinstance(each, Formula) for n in each.names
        }

    def _set(self, name: str, given: Sequence[object]) -> None:
        constant = next(filter(None, (shader.constant(name) for shader in self.shaders)), None)
        field = next((part for shader in self.shaders for part in shader.parts(name)), None)
        if field and (owner := field.path.partition(".")[0]) in self._buffers:
            raise UsageError(f"--buffer gives all of `{owner}`, so --set {name} has no effect")
        sizes_a_buffer = name in self._names_in(*self._buffers.values())
        if not (field or sizes_a_buffer or name in self._names_in(self.groups)):
            self._require_use(name, is_constant=constant is not None)
        type_ = field.type if field else constant.type if constant else types.U32
        if not isinstance(type_, types.Scalar):
            raise UsageError(f"`{name}` is a {type_}, and --set takes numbers")
        values = list(dict.fromkeys(v for each in given for v in _parsed(name, each, type_)))
        if not values:
            raise UsageError(f"`{name}` is set to no value")
        if field or sizes_a_buffer or type_.kind == "float" or self.baseline.is_shaped_by(name):
            self.sizes[name] = values
        else:
            self.tuning[name] = list(map(int, values))

    def _require_use(self, name: str, is_constant: bool) -> None:
        if not is_constant:
            settable = [each for shader in self.shaders for each in shader.constants]
            settable += (p.path for s in self.shaders for parts in s.fields.values() for p in parts)
            choices = ", ".join(list(dict.fromkeys(settable))[:40]) or "nothing"
            raise UsageError(
                f"neither the shader nor the grid uses `{name}`; --set takes {choices}"
            )
        if not any(shader.uses(name) for shader in self.shaders):
            raise UsageError(f"`{self.baseline.entry}` never uses {name}, so --set has no effect")

    def usual(self, shader: ShaderFile, name: str) -> int:
        """The value in the file, if that is among those to try."""
        constant, values = shader.constant(name), self.tuning[name]
        return next((value for value in values if constant and value == constant.value), values[0])

    def tuned_in(self, shader: ShaderFile) -> list[str]:
        in_grid = self._names_in(self.groups)
        return [name for name in self.tuning if shader.constant(name) or name in in_grid]

    def setup(self, p: Params | None = None) -> Setup:
        sizes = (getattr(p, name) if p else values[0] for name, values in self.sizes.items())
        return self._setup_at(tuple(sizes))

    def _new_setup(self, sizes: tuple[Value, ...]) -> Setup:
        values: dict[str, Number] = {
            name: float(value) if isinstance(value, str) else value
            for name, value in zip(self.sizes, sizes, strict=True)
        }
        values |= {name: self.usual(self.baseline, name) for name in self.tuning}
        return Setup(self.baseline, values, self._buffers, self.groups)

    def names(self) -> list[str]:
        """Of the variants: the files' names, or their paths if two names are alike."""
        names = [shader.path.name for shader in self.shaders]
        if len(set(names)) == len(names):
            return names
        paths = [shader.path.resolve() for shader in self.shaders]
        common = os.path.commonpath(paths)
        return [path.relative_to(common).as_posix() for path in paths]

    def _variant(self, name: str, shader: ShaderFile) -> Variant:
        tuned = self.tuned_in(shader)

        def launch(p: Params) -> Launch:
            return self.setup(p).launch(shader, {each: getattr(p, each) for each in tuned})

        tuning = {each: Tuning(self.tuning[each], [self.usual(shader, each)]) for each in tuned}
        return _BareVariant(name, shader.path.resolve(), launch, tuning, preprocess=self.preprocess)

    def selection(self) -> Selection:
        first = self.setup()
        for shader in self.shaders:
            first.launch(shader, {})  # a mistake in the flags is told before any driver starts
        kernel = Kernel(
            name=self.baseline.path.stem,
            sizes={name: Size(values, choices=values) for name, values in self.sizes.items()},
            buffers=lambda p: self.setup(p).resources,
            data=lambda p, rng: self.setup(p).data(rng),
            work=lambda p: Work(1, "runs"),
            variants=list(map(self._variant, self.names(), self.shaders)),
            awkward=[{name: values[0] for name, values in self.sizes.items()}],
            note=self._assumed(first),
            tolerance=self.tolerance,
            made_up=first.made_up(),
        )
        return Selection(kernel, kernel.variants, self.sizes, self.tuning)

    def _assumed(self, setup: Setup) -> str:
        rows = list(setup.assumptions())
        if len(entries := self.baseline.entries) > 1 and not self._is_entry_given:
            rows.insert(
                0, (f"the entry point {self.baseline.entry}", f"--entry {'|'.join(entries)}")
            )
        # A flag stays on one line, so that it can be copied.
        wrapped = [
            (textwrap.fill(fact, 56, break_long_words=False, break_on_hyphens=False), flag)
            for fact, flag in rows
        ]
        table = tabulate(wrapped, ["Assumed", "To change it"], disable_numparse=True)
        return table if rows else ""


def _names_a_file(value: object) -> bool:
    if isinstance(value, os.PathLike):
        return True
    return isinstance(value, str) and value.strip().lower().endswith(_ARRAY_FILES)


def _parsed(name: str, given: object, type_: types.Scalar) -> Sequence[Value]:
    """A result file holds integers and words, so a float goes as its text."""
    text = normal_name(str(given))
    if text in ("true", "false"):
        return [int(text == "true")]
    if type_.kind != "float":
        values = parse_integers(name, text.removesuffix("u"))
        for value in values:
            if not (0 if type_.kind == "unsigned" else -(2**63)) <= value < 2**63:
                raise UsageError(f"{name}={given} does not fit its type, {type_}")
        return values
    try:
        number = float(text.removesuffix("f"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UsageError(f"{name}={given} is not a number such as 2, 0.5 or 1e-3")
    return [repr(number)]
