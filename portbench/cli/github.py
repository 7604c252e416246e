"""What `verify` tells GitHub Actions: annotations beside the lines, and the job's summary."""

import html
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from portbench.cli.tables.gate import Item
from portbench.errors import UsageError
from portbench.model.paths import relative
from portbench.model.words import printable

# GitHub's own limits: it drops the annotations past these, and a summary past 1 MiB.
_MOST_OF_A_LEVEL, _LONGEST_MESSAGE, _MOST_SUMMARY_BYTES = 10, 4000, 500_000
# The runner acts on these wherever a step prints them.
_COMMAND = re.compile(r"(?m)^(\s*:)(?=:)|(##)(?=\[)")


def is_running() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def defused(text: str) -> str:
    """So that no file's name and no line of a shader passes for a workflow command."""
    return _COMMAND.sub(r"\g<0> ", text) if is_running() else text


def defused_json(text: str) -> str:
    """It reads as the same JSON, in which no line can start with a colon."""
    return text.replace("##[", r"##\u005b") if is_running() else text


def annotations(items: Sequence[Item]) -> Iterator[str]:
    """The first of each level, since the items come with the gravest first."""
    if not is_running():
        return
    root = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    for level in ("error", "warning"):
        alike = [each for each in items if (each.severity == "error") == (level == "error")]
        for each in alike[:_MOST_OF_A_LEVEL]:
            file = each.path and relative(each.path, root)
            properties = {"file": file, "line": each.line, "title": each.title}
            listed = (f"{name}={_escaped(str(x), ':,')}" for name, x in properties.items() if x)
            yield f"::{level} {','.join(listed)}::{_escaped(each.text[:_LONGEST_MESSAGE])}"


def _escaped(text: str, also: str = "") -> str:
    return printable(text).translate({ord(each): f"%{ord(each):02X}" for each in f"%\n{also}"})


def add_summary(lines: Sequence[str], items: Sequence[Item]) -> None:
    """The last line is the conclusion."""
    if not (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(_summary(lines, items))
    except OSError as error:
        raise UsageError(f"cannot write the job's summary: {error.strerror}") from None


def _summary(lines: Sequence[str], items: Sequence[Item]) -> str:
    """It is all HTML blocks with no blank line inside, so GitHub reads no Markdown in them."""
    rows, size = [], 0
    for each in items:
        cells = each.severity, each.place, each.rule, "\n".join([each.message, *each.details])
        row = "".join(f"<td><code>{_html(x[:_LONGEST_MESSAGE])}</code></td>" for x in cells)
        if (size := size + len(row.encode())) > _MOST_SUMMARY_BYTES:
            break
        rows.append(f"<tr>{row}</tr>")
    parts = [f"<h3>portbench: {_html(lines[-1])}</h3>"]
    parts += (f"<p><code>{_html(each)}</code></p>" for each in lines[:-1])
    if rows:
        heading = "".join(f"<th>{each}</th>" for each in ("Severity", "Where", "Rule", "Finding"))
        parts += ["<table>", f"<tr>{heading}</tr>", *rows, "</table>"]
    if left_out := len(items) - len(rows):
        parts.append(f"<p>The log has {left_out:,} more.</p>")
    return "\n{}\n\n".format("\n".join(parts))


def _html(text: str) -> str:
    return html.escape(printable(text)).replace("\n", "<br>")
