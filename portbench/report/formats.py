"""How numbers, parameters and tables are written."""

import math
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from tabulate import tabulate

from portbench.model.adapter import route
from portbench.model.words import printable as printable
from portbench.results.row import Ratio, Result


def _terminal_width() -> int:
    """A file or a pipe has no width, unless COLUMNS gives one."""
    return shutil.get_terminal_size((sys.maxsize, 0)).columns


def fitted(text: str) -> str:
    """Breaks long lines at spaces, since the terminal would break them anywhere."""
    wrapper = textwrap.TextWrapper(
        _terminal_width(), subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(
        wrapper.fill(line) if len(line) > wrapper.width else line
        for line in printable(text).split("\n")
    )


def table(rows: Iterable[Mapping[str, object]], left: Sequence[str] = ()) -> str:
    """Drops the columns that are empty throughout. Those not named in `left` align right.

    Too wide for the terminal, it goes on below, with its first column repeated.
    """
    cells = [{name: printable(str(value)) for name, value in row.items()} for row in rows]
    if not cells:
        return ""

    def drawn(names: Sequence[str]) -> str:
        return tabulate(
            [[row[name] for name in names] for row in cells],
            names,
            disable_numparse=True,
            colalign=["left" if name in left else "right" for name in names],
        )

    def fits(text: str) -> bool:
        return max(map(len, text.split("\n"))) <= _terminal_width()

    names = [name for name in cells[0] if any(row[name] for row in cells)]
    if len(names) < 3 or fits(drawn(names)):
        return drawn(names)
    bands = [names[:2]]
    for name in names[2:]:
        if fits(drawn([*bands[-1], name])):
            bands[-1].append(name)
        else:
            bands.append([names[0], name])
    return "\n\n".join(map(drawn, bands))


def set_flags(values: Mapping[str, object]) -> list[str]:
    """The words of a command that give these parameters."""
    return [word for name, value in values.items() for word in ("--set", f"{name}={value}")]


def tally(statuses: Iterable[str]) -> str:
    return ", ".join(f"{count} {status}" for status, count in Counter(statuses).items())


def backend(result: Result) -> str:
    way = route(result.backend, result.implementation)
    return f"{way}, software" if result.software else way


def significant(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:#.4g}".rstrip(".")


def duration(seconds: float) -> str:
    unit, scale = next(
        (pair for pair in (("s", 1.0), ("ms", 1e-3)) if seconds >= pair[1]), ("us", 1e-6)
    )
    return f"{significant(seconds / scale)} {unit}"


def rate(result: Result) -> str:
    return "" if result.rate is None else rate_of(result.rate, result.unit)


def rate_of(value: float, unit: str) -> str:
    if unit == "GB/s":
        return f"{significant(value)} GB/s"
    exponent = next((e for e in (12, 9, 6, 3) if value >= 10**e), 0)
    return f"{significant(value / 10**exponent)}{f'e{exponent}' if exponent else ''} {unit}"


def interval(result: Result) -> str:
    if result.interval is None or result.seconds is None:
        return ""
    low, high = (bound / result.seconds - 1 for bound in result.interval)
    return f"-{abs(low):.1%} +{high:.1%}"


def ratio(value: Ratio | None, digits: int = 2) -> str:
    if value is None:
        return ""
    if value.interval is None or value.interval == (1, 1):
        return f"{value.value:.{digits}f}x"
    low, high = value.interval
    if round(low, digits) == round(high, digits):  # then outwards, or it would look exact
        scale = 10**digits
        low, high = math.floor(low * scale) / scale, math.ceil(high * scale) / scale
    return f"{value.value:.{digits}f}x [{low:.{digits}f}, {high:.{digits}f}]"


def estimate(value: Ratio | None) -> str:
    if value is None:
        return ""
    bounds = f" [{', '.join(map(significant, value.interval))}]" if value.interval else ""
    return significant(value.value) + bounds


def compact(number: int) -> str:
    """As `--set` takes it, where K is 1024."""
    shift, unit = next((p for p in ((30, "G"), (20, "M"), (10, "K")) if number >> p[0]), (0, ""))
    return f"{number / 2**shift:.4g}{unit}"


def share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def byte_size(nbytes: int) -> str:
    shift, unit = next(
        (pair for pair in ((30, "GiB"), (20, "MiB"), (10, "KiB")) if nbytes >> pair[0]), (0, "B")
    )
    return f"{nbytes / 2**shift:.4g} {unit}"
