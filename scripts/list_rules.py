"""Writes docs/reference/rules.md from the rules' own files."""

import difflib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from portbench.model.findings import Kind
from portbench.verify.rule import Fault
from portbench.verify.rules import all_rules

_HEAD = """\
# The rules of verify

Each [finding](../tasks/verify.md#findings) has a kind and a rule, and a waiver may name either.
Here the rules stand under their kinds. In the examples, `-` marks the faulty line and `+` the
mended one. `i` is the global invocation's index, and `me` is `local_invocation_index`.

<!-- scripts/list_rules.py writes this page from portbench/verify/rules/. -->"""


def _entry(rule: type[Fault]) -> str:
    lines = difflib.ndiff(rule.faulty.splitlines(), rule.mended.splitlines())
    example = "\n".join(line for line in lines if not line.startswith("?"))
    return f"**{rule.rule()}.** {inspect.getdoc(rule)}\n\n```diff\n{example}\n```"


def _blocks() -> Iterator[str]:
    yield _HEAD
    for kind in get_args(Kind):
        yield f"## {kind}"
        yield from (_entry(rule) for rule in all_rules() if rule.kind == kind)


def page() -> str:
    return "\n\n".join(_blocks()) + "\n"


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/reference/rules.md").write_text(page(), encoding="utf-8")
