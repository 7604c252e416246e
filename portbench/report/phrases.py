"""The words and rounded figures that the report's sentences are made of."""

import re
from collections.abc import Callable, Iterable, Mapping
from statistics import median

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform
from portbench.model.values import Value, show_params
from portbench.report import formats

# Control characters mark what is set as code, so that a backtick in a user's name stays a backtick.
_OPEN, _CLOSE = "\x02", "\x03"
_CODE = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_AGREEMENT = 1.02
_MOST_NAMED, _LONGEST_LIST = 4, 90  # adapters, and the characters of their names


def code(name: object) -> str:
    return f"{_OPEN}{formats.printable(str(name))}{_CLOSE}"


def say(template: str, **values: object) -> str:
    """Backticks in the template, and not in the values, mark code."""
    marked = re.sub("`([^`]*)`", rf"{_OPEN}\1{_CLOSE}", template)
    return marked.format(**values) if values else marked


def pieces(text: str) -> list[tuple[str, bool]]:
    """Each stretch of the text, on one line, and whether it is code."""
    return [
        (re.sub(r"\s+", " ", formats.printable(piece)), number % 2 == 1)
        for number, piece in enumerate(_CODE.split(text))
    ]


def plain(text: str) -> str:
    return "".join(piece for piece, _ in pieces(text)).strip()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def times(value: float) -> str:
    digits = 0 if value >= 9.95 else 1 if value >= 1.995 else 2
    return f"{value:,.{digits}f}x" if value >= 0.01 else f"{value:.1g}x"


def percent(value: float) -> str:
    return f"{value:.1%}" if 0.0005 <= value < 0.0995 else f"{value:.0%}"


def agree(values: Iterable[float]) -> bool:
    ordered = sorted(values)
    return ordered[-1] <= ordered[0] * _AGREEMENT


def span(values: Iterable[float], show: Callable[[float], str] = times) -> str:
    """One figure for values that agree, and otherwise the least and the greatest."""
    ordered = sorted(values)
    if agree(ordered):
        return show(median(ordered))
    return " to ".join(dict.fromkeys([show(ordered[0]), show(ordered[-1])]))


def lanes(sizes: Iterable[int]) -> str:
    return f"{span(sizes, '{:.0f}'.format)} lanes"


def named(platforms: Iterable[Platform]) -> str:
    names = list(dict.fromkeys(platform.name for platform in platforms))
    fits = len(names) <= 1 or (len(names) <= _MOST_NAMED and len(listed(names)) <= _LONGEST_LIST)
    return listed(names) if fits else f"{len(names):,} adapters"


def problem(kernel: str, sizes: Mapping[str, Value]) -> str:
    """A kernel's fixed sizes, in words where there are some."""
    if kernel == "transpose" and sizes.keys() == {"repeats", "block"}:
        kind = "streaming" if sizes["repeats"] == 1 else "chained"
        return kind if sizes["block"] == 32 else f"{kind} {sizes['block']}x{sizes['block']}"
    return show_params(sizes).replace("dtype=", "")
