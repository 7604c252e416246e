"""Sets the times of shaders that differ in one thing beside their counts and compiled code."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from portbench.analysis.compiled import CompiledIndex
from portbench.analysis.platforms import Platform
from portbench.analysis.statistics import speedup
from portbench.analysis.workloads import Contest
from portbench.errors import CaseFailure
from portbench.model.adapter import SUBGROUP_SIZES
from portbench.model.values import Value
from portbench.report import formats, panels
from portbench.report.content import Commands, Detail, Finding, Item, Table
from portbench.report.counts import counted_lines
from portbench.report.evidence import Contests, Evidence, declaration
from portbench.report.phrases import code, named
from portbench.report.ranking import figure_of, firm
from portbench.results.compiled import Compiled
from portbench.results.profiled import ProfiledLine
from portbench.results.records import Measurement

_DIFFERENT = 1.1  # two counts or two times that are closer than this are alike
_MOST_ADAPTERS = 3
_USUAL_LANES = 32

_COUNTS: Mapping[str, Callable[[ProfiledLine], int]] = {
    "sectors": lambda line: line.load_sectors + line.store_sectors,
    "bank passes": lambda line: line.bank_passes,
    "barriers": lambda line: line.barriers,
    "subgroup operations": lambda line: line.subgroup_operations,
}


class Shader(NamedTuple):
    variant: str
    tuning: Mapping[str, int] = {}


@dataclass(frozen=True)
class Question:
    kernel: str
    shaders: Mapping[str, Shader]  # by the name that the text gives each
    pairs: Sequence[tuple[str, str, str]]  # a suspect, its twin, and the count that should tell
    counts: Sequence[str]  # those in the table
    each: str  # what a count is for
    how_many: Callable[[Mapping[str, Value]], float]  # of those, in a problem of these sizes
    fixed: Mapping[str, Value] = field(default_factory=dict)  # sizes that pick the problem
    counted_at: Mapping[str, Value] = field(default_factory=dict)  # smaller, with equal counts


class _Facts(NamedTuple):
    """Of one shader."""

    timed: dict[Platform, Measurement]
    counts: dict[str, float]
    compiled: Compiled | None


def compared(evidence: Evidence, question: Question, contests: Contests) -> Iterator[Item]:
    """Of GPUs alone, since sectors and banks say nothing of a CPU."""
    gpus = {p: each for p, each in evidence.quotable(contests).items() if p.kind == "hardware"}
    gpus = {platform: each for platform, each in gpus.items() if declaration(each.case)}
    failure = None
    for first in list(gpus)[:_MOST_ADAPTERS]:
        alike = [first, *(p for p in gpus if p is not first and _lanes(p) == _lanes(first))]
        try:
            facts = _gather(evidence, question, {p: gpus[p] for p in alike[:_MOST_ADAPTERS]})
        except CaseFailure as error:
            failure = error
            continue
        if facts:
            yield from _findings(question, facts)
            yield from map(Detail, _numbers(question, facts, first))
            return
    if failure:
        yield Finding("hardware", f"There are no counts of {question.kernel}: {failure}.")


def _lanes(platform: Platform) -> int:
    size = platform.adapter.subgroups.size
    return size if size in SUBGROUP_SIZES else _USUAL_LANES


def _gather(evidence: Evidence, question: Question, contests: Contests) -> dict[str, _Facts]:
    """Of the shaders that the first adapter timed, if a pair is among them."""
    first, contest = next(iter(contests.items()))
    found = {name: m for name, each in question.shaders.items() if (m := _timed(contest, each))}
    if not any(suspect in found and twin in found for suspect, twin, _ in question.pairs):
        return {}
    index = CompiledIndex(r for r in evidence.compiled if r.vendor == first.adapter.vendor)
    facts = {}
    for name, measurement in found.items():
        case = measurement.case
        sizes = {**case.sizes, **question.counted_at}
        lines = counted_lines(case, sizes, _lanes(first))
        each = question.how_many(sizes)
        compiled = (
            row
            for row in index.rows_for(case, case.sizes)
            if row.instructions and row.shader == case.shader and row.subgroup_size == _lanes(first)
        )
        facts[name] = _Facts(
            {
                platform: same
                for platform, other in contests.items()
                if (same := other.best(case.variant, **case.tuning))
                and same.case.shader == case.shader
            },
            {what: sum(map(_COUNTS[what], lines)) / each for what in question.counts},
            next(compiled, None),
        )
    if len({each.compiled and each.compiled.gpu for each in facts.values()}) > 1:
        return {name: each._replace(compiled=None) for name, each in facts.items()}
    return facts


def _timed(contest: Contest, shader: Shader) -> Measurement | None:
    """Its fastest default, since only those come compiled."""
    wanted = shader.tuning.items()
    found = [
        measurement
        for measurement in contest.fastest_first
        if measurement.case.variant == shader.variant and wanted <= measurement.case.tuning.items()
    ]
    return min(found, key=lambda measurement: not measurement.case.is_default, default=None)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}"


def _direction(first: float, second: float) -> int:
    return (first > _DIFFERENT * second) - (second > _DIFFERENT * first)


def _findings(question: Question, facts: Mapping[str, _Facts]) -> Iterator[Finding]:
    """Each says so if its count and its time do not go the same way."""
    named_last: set[Platform] = set()
    pairs = [pair for pair in question.pairs if pair[0] in facts and pair[1] in facts]
    for number, (name, twin_name, what) in enumerate(pairs):
        suspect, twin = facts[name], facts[twin_name]
        times = firm(
            {p: speedup(twin.timed[p], m) for p, m in suspect.timed.items() if p in twin.timed}
        )
        counts = suspect.counts[what], twin.counts[what]
        if times:
            where = "" if set(times) == named_last else f" on {named(times)}"
            text = f"{code(name)} takes {figure_of(times)} the time of {code(twin_name)}{where}"
            named_last = set(times)
        else:
            text = f"{code(name)} is too noisy to rank against {code(twin_name)}"
        text += f", with {_rounded(counts[0])} {what} against {_rounded(counts[1])}"
        text += " (counted)" if number else f" per {question.each} (counted)"
        if not number and suspect.compiled and twin.compiled:
            ours, theirs = suspect.compiled.instructions, twin.compiled.instructions
            text += f" and {ours:,} instructions against {theirs:,} (compiled)"
        if odd := [p for p, t in times.items() if _direction(t.value, 1) != _direction(*counts)]:
            text += ". The count does not explain this time"
            text += "" if len(odd) == len(times) else f" on {named(odd)}"
        yield Finding("hardware", f"{text}.", {p.label: ratio for p, ratio in times.items()})


def _numbers(question: Question, facts: Mapping[str, _Facts], first: Platform) -> Iterator[Item]:
    """The table behind the sentences, and the command that counts the first suspect again."""
    scale = panels.Scale([each.timed[first] for each in facts.values()])
    rows = {
        f"{scale.unit}, timed on {platform.name}": {
            name: formats.significant(scale.of(each.timed[platform]).value)
            for name, each in facts.items()
            if platform in each.timed
        }
        for platform in dict.fromkeys(p for each in facts.values() for p in each.timed)
    }
    for what in question.counts:
        rows[f"{what}, counted"] = {n: _rounded(each.counts[what]) for n, each in facts.items()}
    method = f"Counted per {question.each} at {_lanes(first)} lanes"
    if compiled := {name: each.compiled for name, each in facts.items() if each.compiled}:
        rows["instructions, compiled"] = {n: f"{c.instructions:,}" for n, c in compiled.items()}
        rows["registers, compiled"] = {n: str(c.registers or "") for n, c in compiled.items()}
        example = next(iter(compiled.values()))
        method += f", and compiled for {example.gpu} by {example.compiler}"
    table = [{"shader": title} | cells for title, cells in rows.items()]
    yield Table("Times, counts and compiled code", table, narrow=True)
    yield f"{method}. This shows the counts line by line:"
    case = next(facts[name] for name, *_ in question.pairs if name in facts).timed[first].case
    words = ["portbench", "profile", case.kernel, "--variant", case.variant]
    words += formats.set_flags(case.sizes | case.tuning)
    lanes = [] if _lanes(first) == _USUAL_LANES else ["--subgroup-size", str(_lanes(first))]
    yield Commands([shlex.join([*words, *lanes])])
