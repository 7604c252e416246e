"""The figures' colours, on a light page and a dark one. A variant keeps its colour throughout."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

INK, MUTED, RULE, PAPER = "#1c2128", "#59636e", "#dfe3e8", "#ffffff"
GOOD, BAD = "#0072b2", "#d55e00"

# A grey for baselines, Okabe and Ito's palette for colour-blind readers, and three of Paul Tol's.
_SERIES = {
    "#7d8794": "#8e98a5",
    GOOD: "#3d9be0",
    "#e69f00": "#e6a91f",
    BAD: "#f0762b",
    "#009e73": "#20b88b",
    "#cc79a7": "#dd8fbb",
    "#8cc5e8": "#3a6c8f",
    "#882255": "#c2558c",
    "#999933": "#b8b84a",
    "#332288": "#9184e8",
}
IN_THE_DARK = {INK: "#e6e9ed", MUTED: "#a0a9b4", RULE: "#333a44", PAPER: "#14171c", **_SERIES}

BASELINE, LEADER, OTHER = 0, 1, 6  # numbers of styles

_MARKERS = "soD^vPX<>h*"
_TRANSPOSE = ("threadgroup", "shuffle", "hybrid", "ballot", "register")  # the same in every report


class Style(NamedTuple):
    colour: str
    marker: str


def variable(colour: str) -> str:
    """The CSS variable that stands for it in the page."""
    names = {INK: "ink", MUTED: "muted", RULE: "rule", PAPER: "paper", GOOD: "good", BAD: "bad"}
    return f"--{names.get(colour) or colour.replace('#', 'c')}"


def style(number: int) -> Style:
    return Style(list(_SERIES)[number % len(_SERIES)], _MARKERS[number % len(_MARKERS)])


def styles(families: Iterable[Sequence[str]]) -> dict[str, Style]:
    """Variants of one family all differ. A name that several families have keeps its style."""
    everyone = [_TRANSPOSE, *families]
    numbers: dict[str, int] = {}
    for name in itertools.chain(*everyone):
        if name not in numbers:
            taken = {
                numbers.get(rival) for family in everyone if name in family for rival in family
            }
            is_baseline = any(name in family[:1] for family in everyone)
            free = itertools.count(BASELINE if is_baseline else BASELINE + 1)
            numbers[name] = next(number for number in free if number not in taken)
    return {name: style(number) for name, number in numbers.items()}
