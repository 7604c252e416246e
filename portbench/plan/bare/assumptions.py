"""Tells what is made up in a draw, and how to give it instead."""

import math
import textwrap
from collections.abc import Iterator

from tabulate import tabulate

from portbench.model.kernel import MADE_UP_GRID, size_of
from portbench.model.resources import Texture
from portbench.model.words import first_few
from portbench.plan.bare.contents import shown
from portbench.plan.bare.grid import written_share
from portbench.plan.bare.setup import Setup, shortened

_MOST_LISTED = 8
_LITTLE = 0.3  # of an output; a guessed stride of 3 leaves a third written


def guessed_overrides(setup: Setup) -> dict[str, object]:
    baseline = setup.stated.baseline
    given = set(map(baseline.spelt, setup.stated.values))
    return {name: v for name, v in (baseline.unset | setup.overrides).items() if name not in given}


def made_up(setup: Setup) -> frozenset[str]:
    stated = setup.stated
    # A uniform's fields are told apart, since the user may have set some of them.
    names = {".".join(path.split(".")[:depth]) for path in stated.scalars for depth in (1, 2)}
    names |= {*setup.fills, *map(size_of, setup.guessed_sizes), *guessed_overrides(setup)}
    return frozenset(names if stated.baseline.path in stated.groups else names | {MADE_UP_GRID})


def caution(setup: Setup) -> str:
    """If the grid writes little of every output."""
    shares = written_share(setup.stated.sketch, setup.inputs.spans, setup.fit.grid)
    if not shares or max(shares.values()) >= _LITTLE:
        return ""
    name = max(shares, key=shares.__getitem__)
    return (
        f"The grid writes little of the output: at most {math.ceil(100 * shares[name])}% of "
        f"`{name}`. If it should write more, give --groups; if not, --buffer {name}=SIZE."
    )


def table(setup: Setup) -> str:
    # A flag stays on one line, so that it can be copied.
    rows = [
        (textwrap.fill(fact, 56, break_long_words=False, break_on_hyphens=False), flag)
        for fact, flag in _assumed(setup)
    ]
    return tabulate(rows, ["Assumed", "To change it"], disable_numparse=True) if rows else ""


def _assumed(setup: Setup) -> Iterator[tuple[str, str]]:
    """Each with the flag that changes it."""
    stated = setup.stated
    for name, value in guessed_overrides(setup).items():
        yield f"override {name} = {value}", f"--set {name}=VALUE"
    if stated.baseline.path not in stated.groups:
        grid = " x ".join(map(str, shortened(setup.fit.grid)))
        yield "1 workgroup" if grid == "1" else f"{grid} workgroups", "--groups X[,Y[,Z]]"
    for name, each in setup.memories.items():
        facts, forms = [], []
        if name in setup.guessed_sizes:
            is_texture = isinstance(each.memory, Texture)
            facts.append(
                " x ".join(map(str, each.size)) + (" texels" if is_texture else " elements")
            )
            forms.append("x".join("WHD"[: len(each.size)]) if is_texture else "COUNT")
        if name in setup.fills or each.memory.start == "zero":
            fills = dict.fromkeys(map(str, setup.fills.get(name, {}).values()))
            facts.append(first_few(list(fills) or ["zeros"], _MOST_LISTED))
            forms.append("FILE.npy")
        if facts:
            yield f"{name}: {', '.join(facts)}", f"--buffer {name}={'|'.join(forms)}"
    for name, parts in stated.uniforms.items():
        fields = [
            f"{part.path.partition('.')[2] or name}={shown(setup.inputs.numbers[part.path])}"
            for part in parts
            if part.path in stated.scalars
        ]
        if fields:
            yield (
                f"{name}: {first_few(fields, _MOST_LISTED)}",
                f"--set {fields[0].partition('=')[0]}=VALUE",
            )
