"""Gives each variant one colour and marker for the whole report."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Okabe and Ito's palette for colour-blind readers, less its yellow, then three of Paul Tol's.
_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"),
    *("#882255", "#999933", "#332288"),
)
_MARKERS = "osD^vPX<>h*"
# The same in every report.
_TRANSPOSE = ("threadgroup", "shuffle", "hybrid", "ballot", "register", "hybrid-adaptive")


class Style(NamedTuple):
    colour: str
    marker: str


def styles(families: Iterable[Sequence[str]]) -> dict[str, Style]:
    """Variants of one family all differ. A name that several families have keeps its style."""
    everyone = [_TRANSPOSE, *families]
    numbers: dict[str, int] = {}
    for name in itertools.chain(*everyone):
        if name not in numbers:
            taken = {
                numbers.get(rival) for family in everyone if name in family for rival in family
            }
            numbers[name] = next(number for number in itertools.count() if number not in taken)
    return {
        name: Style(_COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)])
        for name, number in numbers.items()
    }
