"""Compares a job's runs with the reference and with each other, and says why they differ."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from portbench.emulator.runtime.records import Liberty, Reason
from portbench.measure.emulation.liberties import culprits, float_culprits, roundings, suspects
from portbench.measure.emulation.runs import Faults, Run
from portbench.measure.emulation.standards import Difference, Freedom, Likeness, Standard
from portbench.model.findings import Finding, Kind

_UNORDERED = (Reason.UNORDERED, Reason.UNORDERED_GROUPS)


class SizeVerdict(NamedTuple):
    findings: tuple[Finding, ...] = ()
    mismatch: str | None = None  # with the reference
    explained_by: Finding | None = None  # the cause of the mismatch, where one is known
    reason: str | None = None  # why the size is not judged, or not wholly
    is_stuck: bool = False  # whether a wait or an endless loop kept every run from its end
    advice: str = ""  # about `reason`, where more time would not help


@dataclass
class Evidence:
    """The runs at one size."""

    orders: list[Run] = field(default_factory=list)  # the plain run is the first
    permuted: Run | None = None
    liberties: dict[Liberty, Run] = field(default_factory=dict)
    reason: str | None = None
    advice: str = ""
    early_faults: Faults = field(default_factory=dict)  # of a run that did not finish

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.orders if run.outputs]

    @property
    def faults(self) -> Faults:
        found = dict(self.early_faults)
        for run in reversed(self.orders):
            found |= run.faults
        return found


class Causes:
    def __init__(
        self,
        sizes: Mapping[int, Evidence],
        reference: Standard | None,
        likeness: Likeness,
        is_tolerance_stated: bool,
    ) -> None:
        """The first of the sizes that finished is the usual one, which the others are held to."""
        self._sizes, self._reference = sizes, reference
        self._likeness, self._is_tolerance_stated = likeness, is_tolerance_stated
        self._freedoms_at = {
            size: likeness.freedoms_among([run.outputs for run in each.finished])
            for size, each in sizes.items()
        }
        self.freedoms = {
            name: max(each.get(name, Freedom.NONE) for each in self._freedoms_at.values())
            for name in set().union(*self._freedoms_at.values())
        }
        self._usual = next((each for each in sizes.values() if each.finished), None)
        self.outputs = self._usual.finished[0].outputs if self._usual else {}
        self._wrong = {
            size: [(run, found) for run in each.finished if (found := self._errors(run))]
            for size, each in sizes.items()
        }

    def _errors(self, run: Run) -> list[Difference]:
        return self._reference.differences(run.outputs) if self._reference else []

    def _worsening(self, size: int, run: Run, freedoms: Mapping[str, Freedom]) -> list[Difference]:
        """What is amiss in another kind of run, and was not in the plain one."""
        plain = self._sizes[size].orders[0]
        if self._reference and not self._errors(plain):
            return self._errors(run)
        return self._likeness.changes(plain.outputs, run.outputs, freedoms)

    def verdict(self, size: int) -> SizeVerdict:
        evidence, mismatch, cause = self._sizes[size], None, None
        findings = list(evidence.faults.values())
        if upset := self._upset_by_order(size):
            cause, findings = upset
        if self._wrong[size]:
            run, differences = self._wrong[size][0]
            mismatch = _described(run, differences[0])
            cause = cause or self._cause(size, run, differences)
            findings += () if cause else map(run.finding, roundings(run, differences))
        elif self._reference is None and not upset:
            findings += [*self._unordered_loads(size), *self._size_dependence(size)]
        has_failed = cause or mismatch or any(x.kind == "size-dependent" for x in findings)
        if evidence.permuted and not has_failed:
            mismatch, cause = self._lane_order(size, evidence.permuted)
        if cause:  # which is known to give a wrong answer, whatever else it is
            findings.insert(0, cause := replace(cause, severity="error"))
        for liberty, run in evidence.liberties.items():
            findings += self._of_liberty(size, liberty, run)
        is_stuck = not (evidence.finished or evidence.reason)
        return SizeVerdict(
            _distinct(findings), mismatch, cause, evidence.reason, is_stuck, evidence.advice
        )

    def _upset_by_order(self, size: int) -> tuple[Finding, list[Finding]] | None:
        """A shader that trusts lock step goes on to fail in many places, all from one cause.

        Gives that cause, and the faults that also show at a size where lock step holds.
        """
        evidence = self._sizes[size]
        is_steady = len({frozenset(run.faults) for run in evidence.orders}) == 1
        if is_steady and not self._freedoms_at[size]:
            return None
        for run in evidence.orders:
            for mark in (x.mark for x in run.trace.reports if x.mark.reason == Reason.UNORDERED):
                for calm in self._sizes.values():
                    if not calm.finished or any(mark in each.trace.raised for each in calm.orders):
                        continue
                    kept = [x for key, x in evidence.faults.items() if key in calm.faults]
                    if len(kept) < len(evidence.faults):
                        cause = run.finding(mark)
                        message = f"{cause.message}; the faults that follow from it are left out"
                        return replace(cause, message=message), kept
        return None

    def _cause(self, size: int, run: Run, errors: Sequence[Difference]) -> Finding | None:
        evidence = self._sizes[size]
        faults = evidence.faults
        at_site = {mark.site: finding for mark, finding in faults.items()}
        for mark in (x for error in errors for x in run.marks_on(error.output, error.elements)):
            if mark.reason >= Reason.KNOWN_FLOAT and mark.site in at_site:
                return at_site[mark.site]
        right = [x for at, x in self._sizes.items() if x.finished and not self._wrong[at]]
        is_right_in_some_order = len(self._wrong[size]) < len(evidence.finished)
        own = [x for mark, x in faults.items() if not any(mark in other.faults for other in right)]
        own = [each for each in own if each.severity == "error" and each.kind != "no-progress"]
        # What is wrong in every run may be plainly wrong, whatever faults it has besides.
        if own and (right or is_right_in_some_order):
            return own[0]
        if is_right_in_some_order or errors[0].output in self._freedoms_at[size]:
            sound = [each for each in evidence.finished if not self._errors(each)]
            return _with_own_path(_order_race([run, *evidence.finished], errors), run, sound)
        if right:
            return _at_store(run, errors[0], "size-dependent", "is right at other subgroup sizes")
        return None

    def _unordered_loads(self, size: int) -> Iterator[Finding]:
        """An output may follow the order of atomic updates. One that follows a load's is a race."""
        runs = self._sizes[size].finished
        freedoms = [self._freedoms_at[at] for at, each in self._sizes.items() if each.finished]
        for first, other in itertools.pairwise(runs):
            for change in self._likeness.changes(first.outputs, other.outputs, {}):
                is_lost = self._freedoms_at[size].get(change.output) == Freedom.VALUES
                is_steady_elsewhere = any(change.output not in each for each in freedoms)
                for run in (first, other):
                    marks = suspects(run, [change], _UNORDERED)
                    steering = marks.steering if is_lost and is_steady_elsewhere else []
                    yield from map(run.finding, marks.on_outputs or steering)

    def _size_dependence(self, size: int) -> Iterator[Finding]:
        evidence, usual = self._sizes[size], self._usual
        if not (evidence.finished and usual):
            return
        if _errors_in(evidence.faults) != _errors_in(usual.faults):  # which explain a change
            return
        run, other = evidence.finished[0], usual.finished[0]
        for change in self._likeness.changes(other.outputs, run.outputs, self.freedoms):
            if all(
                mark.reason < Reason.KNOWN for mark in run.marks_on(change.output, change.elements)
            ):
                is_stored = run.stored_at(change.output, change.first, change.byte)
                what = "changes with the subgroup size"
                yield _at_store(run if is_stored else other, change, "size-dependent", what)

    def _lane_order(self, size: int, run: Run) -> tuple[str | None, Finding | None]:
        known, text = self._sizes[size].faults, "only while lanes follow local_invocation_index"
        for mark, fault in run.faults.items():
            if mark not in known and fault.severity == "error" and not _errors_in(known):
                message = f"this is sound {text}; in another order: {fault.message}"
                return None, replace(fault, kind="lane-order", message=message, advice="")
        if not _errors_in(known):
            for each in self._worsening(size, run, self.freedoms):
                finding = _at_store(run, each, "lane-order", f"holds {text}")
                mismatch = f"right {text}: {_described(run, each)}" if self._reference else None
                return mismatch, finding
        return None, None

    def _of_liberty(self, size: int, liberty: Liberty, run: Run) -> Iterable[Finding]:
        if liberty == Liberty.LOOSE_FLOATS:
            return self._of_loose_floats(size, run)
        # Only a failed exchange changes the order of a run, and so of a free output.
        freedoms = self.freedoms if liberty == Liberty.FAILING_EXCHANGES else {}
        changes = self._worsening(size, run, freedoms)
        if changes or _errors_in(run.faults) - _errors_in(self._sizes[size].faults):
            return map(run.finding, culprits(liberty, run, changes))
        return ()

    def _of_loose_floats(self, size: int, run: Run) -> Iterable[Finding]:
        """A tolerance that is only a guess is taken wide, and then last bits are not blamed."""
        plain = self._sizes[size].orders[0]
        if self._is_tolerance_stated:
            changes = self._worsening(size, run, {})
        else:
            changes = self._likeness._replace(as_f16=True).changes(plain.outputs, run.outputs, {})
        is_strict = self._is_tolerance_stated and not self._errors(plain)
        return map(run.finding, float_culprits(plain, run, changes, is_strict) if changes else ())


def _order_race(runs: Sequence[Run], errors: Sequence[Difference]) -> Finding:
    reasons = [*_UNORDERED, Reason.UNORDERED_ELSEWHERE]
    found = [suspects(run, errors, reasons) for run in runs]
    for circle in zip(*found, strict=True):
        for run, marks in zip(runs, circle, strict=True):
            if marks:
                return run.finding(marks[0])
    return _at_store(runs[0], errors[0], "race", "depends on the order in which invocations run")


def _with_own_path(finding: Finding, wrong: Run, sound: Sequence[Run]) -> Finding:
    """Lines that only the failing order reaches, such as a fallback, are where to look."""
    own = set(wrong.trace.executed).difference(*(each.trace.executed for each in sound))
    if not (sound and own):
        return finding
    places = sorted(map(wrong.wording.place, own))
    lines = f"{places[0]} to {places[-1]}" if len(places) > 1 else places[0]
    advice = f"look at {lines}, which ran only in the order that gave a wrong answer"
    return replace(finding, advice=advice)


def _errors_in(faults: Faults) -> set[int]:
    return {mark.site for mark, finding in faults.items() if finding.severity == "error"}


def _described(run: Run, difference: Difference) -> str:
    place = run.stored_at(difference.output, difference.first, difference.byte)
    return f"{difference.text}, stored at {place}" if place else difference.text


def _at_store(run: Run, difference: Difference, kind: Kind, what: str) -> Finding:
    """At the line that stored the first such element, or else at any that writes the output."""
    name = difference.output
    place = run.stored_at(name, difference.first, difference.byte) or run.writer_of(name)
    return Finding(kind, "error", *place, f"`{name}` {what}: {difference.text}", variable=name)


def _distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """A race between two lines is one finding, whichever of them met it."""
    kept: dict[object, Finding] = {}
    for each in findings:
        lines = frozenset(filter(None, [(each.file, each.line), each.other]))
        kept.setdefault((each.kind, lines, each.variable), each)
    return tuple(kept.values())
