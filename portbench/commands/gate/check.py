"""Verifies one file. Whatever fails it or leaves it undecided ends up as a finding."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from portbench import wgsl
from portbench.analysis.summary import grouped
from portbench.commands.gate.fingerprints import Fingerprints
from portbench.commands.gate.known import Entry
from portbench.commands.gate.targets import Target
from portbench.commands.request import Request, is_shader_file
from portbench.commands.settings import GateSettings, Settings, listed
from portbench.commands.verify import Verification
from portbench.errors import PortbenchError, UnreadableShader, UsageError
from portbench.measure.rounds import Progress, no_progress
from portbench.model.findings import Finding, Kind, Severity
from portbench.model.paths import absolute
from portbench.model.values import frozen
from portbench.plan.assembly import read_file, short_name
from portbench.plan.preprocess import CommandInFolder
from portbench.results.records import FAILURES
from portbench.results.row import Result
from portbench.verify.conclusion import subject
from portbench.verify.notes import Notes
from portbench.verify.rules.endless_loop import EndlessLoop

NOT_CHECKED, WRONG_ANSWER = "not-checked", "wrong-answer"  # rules of the gate's own

# Either will do, so that a misspelt @compute is an error and no file to pass over.
_COMPUTE = re.compile(r"@\s*(compute|workgroup_size)\b", re.IGNORECASE)


@dataclasses.dataclass
class Checked:
    """It has no rows if the file has no compute entry point."""

    target: Target
    results: list[Result] = dataclasses.field(default_factory=list)  # as `Verification` gave them
    notes: Notes = dataclasses.field(default_factory=lambda: Notes(has_whole_coverage=False))
    rows: list[Result] = dataclasses.field(default_factory=list)  # with the gate's own findings
    # By `key_of`. A finding that is missing here cannot be listed as known.
    entries: dict[object, Entry] = dataclasses.field(default_factory=dict)
    files: dict[str, Path] = dataclasses.field(default_factory=dict)  # by their names in findings
    entry_points: int = 0  # that were judged
    is_interrupted: bool = False
    warnings: list[str] = dataclasses.field(default_factory=list)  # that its process logged


class Check:
    """`checked` can be read after an interrupted `run` too."""

    def __init__(self, target: Target) -> None:
        self.checked = Checked(target, is_interrupted=True)

    def run(self, progress: Progress = no_progress) -> None:
        given = self.checked.target.settings
        settings = {k: v for k, v in given.items() if k not in GateSettings.__annotations__}
        with Request(self.checked.target.name, cast(Settings, settings)) as request:
            verification = Verification(
                request,
                emulate_only=given.get("emulate_only", False),
                linear_lanes=given.get("linear_lanes", False),
                allow=listed(given.get("allow", ())),
            )
            try:
                verification.run(progress)
                self.checked.is_interrupted = False
            finally:
                self._take(verification, request)

    def _take(self, verification: Verification, request: Request) -> None:
        checked, target = self.checked, self.checked.target
        checked.results, checked.notes = verification.results, verification.notes
        if not (checked.results or checked.is_interrupted):
            checked.rows = not_checked(target, "it has no case to check").rows
        names = {origin.place.file for each in verification.shaders for origin in each.origins}
        sources = [x for each in request.selection.variants for x in each.shaders]
        checked.files = _real_files(target, names, [x for x in sources if isinstance(x, Path)])
        is_recorded = request.selection.kernel.chain is not None
        prints = Fingerprints(target.path, verification.shaders, checked.files, is_recorded)
        for rows in grouped(checked.results, subject):
            is_judged = any(map(_is_judged, rows))
            checked.entry_points += is_judged * (len(verification.shaders) if is_recorded else 1)
            for row in _with_own_findings(target, rows, is_judged):
                checked.rows.append(row)
                for each in unfolded(row):
                    if _can_be_known(each, row, is_judged):
                        entry = prints.of(each, row.variant)
                        if each.kind in FAILURES:
                            why = prints.of_failure(row, verification.job_of(row))
                            entry = replace(entry, why=why)
                        checked.entries[key_of(row, each)] = entry


def checked_among_others(target: Target) -> Checked:
    """Bad input stops only this file."""
    try:
        if target.path and not target.path.is_file():
            raise UsageError(f"cannot read {target.name}: there is no such file")
        if target.path and is_shader_file(target.path):
            text = read_file(Path(target.name), target.settings.get("preprocess"))
            if not _COMPUTE.search(wgsl.without_comments(text)):
                return Checked(target)
    except UsageError as error:
        return not_checked(target, str(error), "error")
    try:
        check = Check(target)
        check.run()
        return check.checked
    except PortbenchError as error:
        if isinstance(cause := error.__context__, UnreadableShader):
            is_own = target.path and cause.place[0] == short_name(str(target.path.resolve()))
            if is_own:
                return not_checked(target, cause.cause, "error", cause.place[1])
            return not_checked(target, str(error), "error")
        # A declaration or a recording that is refused is broken. A shader may only lack a setting.
        severity: Severity = "undecided" if is_shader_file(target.name) else "error"
        return not_checked(target, str(error), severity)


def not_checked(
    target: Target, why: str, severity: Severity = "undecided", line: int | None = None
) -> Checked:
    finding = _not_checked(target.name, why, severity, line)
    row = Result(
        kernel=target.name,
        variant="",
        params={},
        sizes={},
        tuning={},
        adapter="",
        adapter_id="",
        backend="",
        software=False,
        checks="all",
        purpose="verify",
        status="error" if severity == "error" else "skipped",
        reason=why,
        unjudged=severity != "error",
        findings=[finding],
        unit="",
    )
    files = {target.name: target.path} if target.path else {}
    return Checked(target, rows=[row], files=files)


def _not_checked(file: str, why: str, severity: Severity, line: int | None = None) -> Finding:
    kind: Kind = "rejected" if severity == "error" else "unjudged"
    return Finding(kind, severity, file, line, why, rule=NOT_CHECKED)


def _real_files(target: Target, names: set[str], sources: Sequence[Path]) -> dict[str, Path]:
    """A finding names a file outside the working folder without its own."""
    found: dict[str, Path] = {}
    if isinstance(command := target.settings.get("preprocess"), str):
        start = command.folder if isinstance(command, CommandInFolder) else Path.cwd()
        for folder in (target.path.parent if target.path else start, Path.cwd(), start):
            found |= {x: absolute(folder / x) for x in names if (folder / x).is_file()}
    found |= {short_name(str(each)): absolute(each) for each in sources}
    if target.path and is_shader_file(target.path):
        found[short_name(str(target.path.resolve()))] = target.path
    return found | ({target.name: target.path} if target.path else {})


def _is_judged(row: Result) -> bool:
    """Whether it ran to its end, so that a new fault would have shown.

    A row that was skipped only for an undecided finding has that finding as its reason.
    """
    has_verdict = not row.unjudged
    if row.status == "skipped":
        has_verdict = any(row.reason == each.headline for each in unfolded(row))
    is_endless = any(x.rule == EndlessLoop.rule() and hides_others(x, row) for x in unfolded(row))
    return has_verdict and not (is_endless or _is_unreadable(row))


def _is_unreadable(row: Result) -> bool:
    return row.status == "error" and row.shader is None


def unfolded(row: Result) -> Iterator[Finding]:
    return (each for finding in row.findings for each in finding.unfolded)


def key_of(row: Result, finding: Finding) -> object:
    """A failure that is a finding of the gate's own belongs to its one case."""
    case = (frozen(row.params), row.adapter_id) if finding.kind in FAILURES else None
    return row.variant, finding, case


def hides_others(finding: Finding, row: Result) -> bool:
    """Whether it kept something from running."""
    return finding.severity != "warning" and (
        finding.kind == "unjudged" or finding.rule == EndlessLoop.rule() or _is_unreadable(row)
    )


def _can_be_known(finding: Finding, row: Result, is_judged: bool) -> bool:
    if finding.rule == WRONG_ANSWER:  # only together with a finding that may explain it
        return any(x.severity == "error" and x.rule != WRONG_ANSWER for x in row.findings)
    return finding.rule != NOT_CHECKED and (is_judged or not hides_others(finding, row))


def _is_explained(row: Result, rows: Sequence[Result]) -> bool:
    """What a fault does on an adapter goes by chance, so it is enough that the emulator told of it.

    Only a shader that is invalid explains a compiler's refusal.
    """
    emulated = [each for each in rows if each.emulated and each.params == row.params]
    alike = [each for each in emulated if each.emulated_lanes == row.subgroup_size] or emulated
    causes = ("error",) if row.status == "error" else FAILURES
    return not row.emulated and any(each.status in causes for each in alike)


def _with_own_findings(target: Target, rows: Sequence[Result], is_judged: bool) -> Iterator[Result]:
    """The rows of one variant or entry point."""
    has_cause = any(hides_others(each, row) for row in rows for each in unfolded(row))
    for row in rows:
        own = []
        if not (is_judged or has_cause):
            why = f"no case of {subject(row)} was judged: {rows[0].reason}"
            own.append(replace(_not_checked(target.name, why, "undecided"), variable=subject(row)))
        errors = [each for each in row.findings if each.severity == "error"]
        is_told = any(row.reason in (x.headline, x.message) for e in errors for x in e.unfolded)
        if row.status in FAILURES and not (is_told or _is_explained(row, rows)):
            rule = WRONG_ANSWER if row.status == "wrong" else row.status
            finding = Finding(cast(Kind, row.status), "error", target.name, None, str(row.reason))
            own.append(replace(finding, rule=rule, variable=subject(row)))
        yield replace(row, findings=[*row.findings, *own])
