"""What `verify` prints for several files, or with known findings."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from portbench.cli.tables import verification
from portbench.commands.gate.check import NOT_CHECKED
from portbench.commands.gate.known import Entry
from portbench.commands.gate.outcome import FileOutcome, Outcome, Stale
from portbench.model.findings import Finding, Severity
from portbench.model.paths import shown
from portbench.model.words import first_few, in_one_line
from portbench.report import formats
from portbench.report.phrases import counted
from portbench.verify.conclusion import Conclusion, Sighting, left_out
from portbench.verify.severity import gravest_first

STALE = "stale-known"
_MOST_NAMED = 8


class Item(NamedTuple):
    """A finding as the terminal, GitHub and SARIF all tell it."""

    severity: Severity
    rule: str
    title: str
    path: Path | None  # of the file that has its line, or else of what was verified
    line: int | None  # only if it is one of that file
    place: str
    message: str
    code: str = ""
    details: tuple[str, ...] = ()
    related: tuple[tuple[Path, int, str], ...] = ()  # other lines, each with its part in this
    entry: Entry | None = None

    @property
    def text(self) -> str:
        """With its place, where `path` and `line` do not give that."""
        first = self.message if self.line or not self.code else f"{self.place}: {self.message}"
        return "\n".join([first, *self.details])


def items(outcome: Outcome) -> list[Item]:
    """Those that are not known, the gravest first."""
    found = [_item(file, each) for file in outcome.files for each in file.new]
    return sorted(
        [*found, *map(_stale_item, outcome.stale)], key=lambda x: gravest_first(x.severity)
    )


def _item(file: FileOutcome, sighting: Sighting) -> Item:
    finding, checked = sighting.finding, file.checked
    real = checked.files.get(finding.file)
    is_own = real == checked.target.path if real else finding.file == file.name
    place = file.name if is_own else f"{file.name}: {shown(real) if real else finding.file}"
    if finding.rule == NOT_CHECKED:
        details = [f"{finding.severity}: this was not checked [{NOT_CHECKED}]"]
    else:
        details = verification.described(sighting, checked.rows)
    return Item(
        finding.severity,
        finding.rule or finding.kind,
        finding.kind,
        real or checked.target.path,
        finding.line if real else None,
        in_one_line(place) + (f":{finding.line}" if finding.line else ""),
        finding.message,
        verification.code_line(finding),
        tuple(details),
        tuple(
            (checked.files[name], line, part)
            for name, line, part in _related(finding)
            if name in checked.files and line
        ),
        file.entry_of(sighting),
    )


def _related(finding: Finding) -> Iterator[tuple[str, int | None, str]]:
    if finding.other:
        yield *finding.other, "the other access"
    yield from ((each.file, each.line, f"calls `{each.function}`") for each in finding.calls)
    yield from ((each.file, each.line, "has the same cause") for each in finding.also)


def _stale_item(stale: Stale) -> Item:
    entry = stale.entry
    where = ", ".join(filter(None, [entry.path, entry.file or entry.pipeline]))
    how = "no longer occurs" if stale.is_gone else "is listed for more than still occurs"
    return Item(
        "warning",
        STALE,
        "known",
        stale.listed_in,
        None,
        in_one_line(shown(stale.listed_in)),
        in_one_line(f"the {entry.rule} in {where} {how}"),
        details=(*entry.code, "help: pass --update-known, so that it cannot come back unseen"),
    )


def render(outcome: Outcome, show_all: bool = False) -> str:
    """With `show_all`, also what is known, what each file assumed, and the files passed over."""
    blocks: list[str] = []
    for file in outcome.files:
        blocks += (_block(_item(file, each)) for each in file.new)
        if show_all:
            blocks += (f"known: {_block(_item(file, each))}" for each in file.known)
        skipped = [each for each in left_out(file.checked.results) if each.emulated]
        notes = [*verification.explanations(skipped), *file.checked.notes.lines]
        if notes and (show_all or outcome.is_one_kernel):
            blocks.append("\n".join([f"{in_one_line(file.name)}:", *notes]))
    blocks += stale_lines(outcome)
    if show_all and outcome.passed_over:
        blocks.append("\n  ".join(["No compute entry point:", *outcome.passed_over]))
    return formats.fitted("\n\n".join([*blocks, "\n".join(summary(outcome))]))


def stale_lines(outcome: Outcome) -> list[str]:
    return [formats.printable(_block(_stale_item(each))) for each in outcome.stale]


def _block(item: Item) -> str:
    first, *more = item.message.split("\n")
    code = [item.code] if item.code else []
    indented = (textwrap.indent(each, "  ") for each in (*more, *item.details))
    return "\n".join([f"{item.place}: {item.title}: {first}", *code, *indented])


def origins(outcome: Outcome) -> list[str]:
    return [f"Settings are from {in_one_line(shown(each))}." for each in outcome.settings_files]


def summary(outcome: Outcome) -> list[str]:
    """The last of its lines starts with the conclusion."""
    files = [each for each in outcome.files if each.checked.rows]
    conclusions = Counter(each.conclusion for each in files)
    scope = [
        f"{conclusions[each]:,} {each.name.lower()}" for each in Conclusion if conclusions[each]
    ]
    if outcome.passed_over:
        scope.append(f"{len(outcome.passed_over):,} with no compute entry point")
    if outcome.excluded:
        scope.append(f"{outcome.excluded:,} excluded")
    if outcome.unchecked:
        scope.append(f"{outcome.unchecked:,} not reached")
    total = len(outcome.files) + outcome.excluded + outcome.unchecked
    lines = origins(outcome)
    lines += [f"{counted(total, 'file')}: {', '.join(scope)}."] if total else []
    if blocked := [x.name for x in files if not x.can_all_be_known]:
        lines.append(
            "No list of known findings can pass these, so mend them, give them settings or "
            f"`exclude` them: {first_few([*map(json.dumps, blocked)], _MOST_NAMED)}"
        )
    return [*lines, _last_line(outcome, files)]


def _last_line(outcome: Outcome, files: list[FileOutcome]) -> str:
    severities = [each.finding.severity for file in files for each in file.new]
    counts = verification.counts_of([*severities, *("warning" for _ in outcome.stale)])
    if known := sum(len(each.known) for each in files):
        counts.append(f"{known:,} known")
    judged = counted(sum(each.checked.entry_points for each in files), "entry point")
    sentences = [f"{outcome.conclusion.name}: {', '.join(counts)}, in {judged}."]
    if outcome.is_interrupted:
        sentences.append("It was interrupted before all files were checked.")
    elif outcome.is_empty and outcome.may_be_empty:
        sentences.append("No compute shader of the gate's has changed.")
    elif outcome.is_empty:
        sentences.append("Nothing was checked; name files that have a compute entry point.")
    elif outcome.conclusion == Conclusion.Undecided:
        sentences.append("To decide it, follow the help above, as flags or as settings.")
    if partial := sum(any(x.emulated for x in left_out(each.checked.results)) for each in files):
        sentences.append(f"Some subgroup sizes were skipped in {counted(partial, 'file')}.")
    caveats = (caveat for each in files for caveat in each.checked.notes.caveats)
    return " ".join([*sentences, *dict.fromkeys(caveats)])


def json_rows(outcome: Outcome) -> Iterator[dict[str, Any]]:
    """Each row has its file's `path`, and each finding says whether it is `known`."""
    for file in outcome.files:
        for row in file.checked.rows:
            findings = [
                msgspec.to_builtins(each) | {"known": file.is_known(row, each)}
                for each in row.findings
            ]
            yield {"path": file.name, **msgspec.to_builtins(row), "findings": findings}
