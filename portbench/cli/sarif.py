"""The findings of `verify` as SARIF 2.1.0, which code scanning and editors read."""

import inspect
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from portbench.cli.tables.gate import STALE, Item
from portbench.commands.gate.check import NOT_CHECKED, WRONG_ANSWER
from portbench.errors import UsageError
from portbench.model.adapter import digest
from portbench.model.paths import absolute, replace_file, shown
from portbench.model.version import VERSION
from portbench.model.words import printable
from portbench.verify.conclusion import Conclusion
from portbench.verify.rules import all_rules

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_OWN_RULES = {
    NOT_CHECKED: "A file or an entry point could not be checked.",
    WRONG_ANSWER: "An output differs from its reference.",
    STALE: "A finding that is listed as known no longer occurs.",
}
_LINK = re.compile(r"\[([^][]*)\]\([^)]*\)")


def refuse_to_overwrite(path: Path) -> None:
    """Only an earlier log of ours is replaced."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1000)
        if not start or (b"sarif-schema" in start and b'"portbench"' in start):
            return
    raise UsageError(f"{shown(path)} exists, and is no SARIF of portbench's; give another name")


def save(path: Path, items: Sequence[Item], conclusion: Conclusion, is_finished: bool) -> None:
    root = next((x for x in (Path.cwd(), *Path.cwd().parents) if (x / ".git").exists()), Path.cwd())
    rules = sorted({each.rule for each in items})
    run = {
        "tool": {
            "driver": {"name": "portbench", "version": VERSION, "rules": [*map(_rule, rules)]}
        },
        "invocations": [{"executionSuccessful": is_finished}],
        "properties": {"conclusion": conclusion.name},
        "results": [_result(each, rules.index(each.rule), root) for each in items],
    }
    document = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    replace_file(path, f"{json.dumps(document, indent=2)}\n".encode())


def _rule(name: str) -> dict[str, Any]:
    docs = {each.rule(): inspect.getdoc(each) for each in all_rules()} | _OWN_RULES
    text = {"text": _plain(_LINK.sub(r"\1", " ".join((docs.get(name) or name).split())))}
    return {"id": name, "shortDescription": {"text": name}, "fullDescription": text, "help": text}


def _result(item: Item, rule_index: int, root: Path) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": item.rule,
        "ruleIndex": rule_index,
        "level": "error" if item.severity == "error" else "warning",
        "message": {"text": _plain(item.text)},
        "locations": [
            _location(item.path, item.line, root)
            if item.path
            else {"logicalLocations": [{"name": item.place}]}
        ],
        "relatedLocations": [
            _location(path, line, root) | {"id": number, "message": {"text": _plain(part)}}
            for number, (path, line, part) in enumerate(item.related)
        ],
        "properties": {"severity": item.severity},
    }
    if item.entry:
        name = _location(item.path, None, root) if item.path else None
        result["partialFingerprints"] = {"portbench/v1": digest(name, item.entry)}
    return result


def _location(path: Path, line: int | None, root: Path) -> dict[str, Any]:
    """From the repository's root. GitHub wants a line even for a whole file."""
    path = absolute(path)
    is_inside = path.is_relative_to(root)
    inside = path.relative_to(root).as_posix() if is_inside else ""
    artifact = {"uri": quote(inside, errors="surrogateescape") or path.as_uri()}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line or 1}}}


def _plain(text: str) -> str:
    """In SARIF's plain text, braces make a placeholder, and `[a](b)` a link."""
    return printable(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")
