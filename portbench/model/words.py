"""Lists as a sentence has them, and text that is safe to print."""

from collections.abc import Iterable, Sequence


def joined(items: Iterable[str], joint: str = "and") -> str:
    """Such as "a, b and c"."""
    *others, last = [*items] or [""]
    return f"{', '.join(others)} {joint} {last}" if others else last


def first_few(items: Sequence[str], most: int) -> str:
    """Such as "a, b and 3 more"."""
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def printable(text: str) -> str:
    """Drivers, shaders and programs supply names and errors, which must not steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def in_one_line(text: str) -> str:
    return printable(text).replace("\n", " ")
