"""Names each finding in a way that outlasts edits elsewhere in its file, and a new recording."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from portbench import wgsl
from portbench.commands.gate.known import Entry
from portbench.model.adapter import digest
from portbench.model.findings import Finding
from portbench.model.job import Job, Place, Shader
from portbench.model.paths import relative
from portbench.plan.cases import launch_hash
from portbench.results.row import Result
from portbench.verify.rules.never_ran import NeverRan
from portbench.verify.rules.not_judged import NotJudged
from portbench.wgsl.source import Source

_LONGEST_CODE = 200
# The hash that ends a recorded pipeline's name, and the counters in generated names.
_SERIAL = re.compile(r"(?<=\w)_([0-9a-f]{8}|\d+)\b")
_RANGE = re.compile(r"(\d+)(?:-(\d+))?")
_NUMBERS = re.compile(r"\b\d+([.,]\d+)*\b")
_FUNCTION = re.compile(r"\bfn\s+(\w+)")


class Fingerprints:
    """`files` has the real path of each file that a finding may name."""

    def __init__(
        self,
        path: Path | None,
        shaders: Sequence[Shader],
        files: Mapping[str, Path],
        is_recorded: bool,
    ) -> None:
        self._path, self._shaders, self._files = path, shaders, files
        self._is_recorded = is_recorded
        self._lines = functools.cache(_lines_of)

    def of(self, finding: Finding, variant: str) -> Entry:
        """Its path, need, lanes and count are left open."""
        lines = self._lines_around(finding)
        function, code = lines.get(Place(finding.file, finding.line or 0), ("", finding.code))
        ends = {(function, code)}
        if finding.other and (other := lines.get(Place(*finding.other))):
            ends.add(other)
        calls = finding.calls + (finding.other_invocation.calls if finding.other_invocation else ())
        return Entry(
            path="",
            variant="" if self._path and variant == self._path.name else variant,
            pipeline=self._steady(finding.pipeline),
            file=self._steady(self._file(finding)),
            function=", ".join(sorted({name for name, _ in ends if name})),
            rule=finding.rule or finding.kind,
            severity=finding.severity,
            variable=self._steady(finding.variable or ""),
            code=(*sorted(self._steady(_plain(x)) for _, x in ends if x), *_unrun(finding, lines)),
            calls=tuple(sorted({self._steady(_plain(call.code)) for call in calls})),
            why=self._why(finding),
        )

    def of_failure(self, row: Result, job: Job | None) -> str:
        """A case that is wrong already, or that crashes, would hide any further fault. So it is
        known only as long as its code and its launch stay the same."""
        entries = dict.fromkeys((x.shader.wgsl, x.entry) for x in (job.passes if job else ()))
        code = [self._steady(x) for each in entries for x in _code_reached(*each)]
        launch = launch_hash(job) if job and not self._is_recorded else None  # which has its data
        cause = "" if row.status == "wrong" else str(row.reason).partition("\n")[0]
        adapter = "" if row.emulated else row.adapter
        words = (_NUMBERS.sub("N", self._steady(each)) for each in (adapter, cause) if each)
        return ": ".join([*words, digest(code, launch, row.params)])

    def _why(self, finding: Finding) -> str:
        """Whatever stops a run has one rule, and one known cause must not cover the next."""
        is_open = finding.rule == NotJudged.rule()
        return _NUMBERS.sub("N", self._steady(finding.message)) if is_open else ""

    def _steady(self, text: str) -> str:
        return _SERIAL.sub("_*", text) if self._is_recorded else text

    def _file(self, finding: Finding) -> str:
        if (real := self._files.get(finding.file)) is None or self._path is None:
            return "" if finding.file == finding.pipeline else Path(finding.file).name
        return "" if real == self._path else relative(real, self._path.parent)

    def _lines_around(self, finding: Finding) -> dict[Place, tuple[str, str]]:
        """Of the module that has its line. Those that templates made all have the same places."""
        place, code = Place(finding.file, finding.line or 0), _plain(finding.code)
        having = [x for x in map(self._lines, self._shaders) if place in x]
        return next((x for x in having if _plain(x[place][1]) == code), having[0] if having else {})


def _lines_of(shader: Shader) -> dict[Place, tuple[str, str]]:
    """The function that each line is in, and its code."""
    source = Source(shader.wgsl)
    functions: dict[int, str] = {}
    for piece in source.pieces():
        if name := _FUNCTION.search(piece.code):
            first, last = source.position(piece.start)[0], source.position(piece.end)[0]
            functions |= dict.fromkeys(range(first, last + 1), name[1])
    return {
        shader.locate(number): (functions.get(number, ""), code)
        for number, code in enumerate(source.code.split("\n"), 1)
        if code.strip()
    }


def _code_reached(text: str, entry: str) -> list[str]:
    module = wgsl.load(text)
    return ["".join(module.pieces[name].code.split()) for name in module.reached(entry)]


def _unrun(finding: Finding, lines: Mapping[Place, tuple[str, str]]) -> Iterator[str]:
    """One finding stands for all the lines that never ran, so one more has to change its name."""
    if finding.rule == NeverRan.rule():
        named, _, rest = finding.message.rpartition(":")[2].partition(" and ")
        ranges = _RANGE.findall(named)
        numbers = (n for first, last in ranges for n in range(int(first), int(last or first) + 1))
        places = (Place(finding.file, number) for number in numbers)
        code = [_plain(lines[x][1]) for x in places if x in lines]
        yield f"and the others: {digest(code)} {rest}".strip()


def _plain(code: str) -> str:
    code = " ".join(wgsl.without_comments(code).split())
    return code if len(code) <= _LONGEST_CODE else f"{code[:_LONGEST_CODE]}... {digest(code)}"
