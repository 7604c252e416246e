"""Compares a job's runs with the reference and with each other, and says why they differ."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from portbench.emulator.runtime.records import Liberty, Reason
from portbench.measure.emulation.liberties import culprits, roundings, suspects
from portbench.measure.emulation.runs import Faults, Run
from portbench.measure.emulation.standards import Difference, Freedom, Standard, freedoms_among
from portbench.model.findings import Finding, Kind
from portbench.model.resources import Memory
from portbench.model.tolerance import Tolerance


class SizeVerdict(NamedTuple):
    findings: tuple[Finding, ...] = ()
    mismatch: str | None = None  # with the reference
    explained_by: Finding | None = None  # the cause of the mismatch, where one is known
    reason: str | None = None  # why the size is not judged, or not wholly


@dataclass
class Evidence:
    """The runs at one size."""

    orders: list[Run] = field(default_factory=list)  # the plain run is the first
    permuted: Run | None = None
    liberties: dict[Liberty, Run] = field(default_factory=dict)
    reason: str | None = None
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
        memories: Mapping[str, Memory],
        tolerance: Tolerance | None,
    ) -> None:
        """The first of the sizes that finished is the usual one, which the others are held to."""
        self._sizes, self._reference = sizes, reference
        self._memories, self._tolerance = memories, tolerance
        self._freedoms_at = {
            size: freedoms_among((run.outputs for run in each.orders), memories, tolerance)
            for size, each in sizes.items()
        }
        self.freedoms = {
            name: max(each.get(name, Freedom.NONE) for each in self._freedoms_at.values())
            for name in set().union(*self._freedoms_at.values())
        }
        self._usual = next((each for each in sizes.values() if each.finished), None)
        self.usual = self._usual.finished[0] if self._usual else None
        self._wrong = {
            size: [(run, found) for run in each.finished if (found := self._errors(run))]
            for size, each in sizes.items()
        }

    def _errors(self, run: Run) -> list[Difference]:
        return self._reference.differences(run.outputs) if self._reference else []

    def _changes(
        self, before: Run, after: Run, freedoms: Mapping[str, Freedom]
    ) -> list[Difference]:
        changed = {
            name: values
            for name, values in before.outputs.items()
            if name in after.outputs and values.tobytes() != after.outputs[name].tobytes()
        }
        standard = Standard.like(changed, self._memories, self._tolerance, freedoms)
        return standard.differences(after.outputs)

    def _worsening(self, size: int, run: Run, freedoms: Mapping[str, Freedom]) -> list[Difference]:
        """What is amiss in another kind of run, and was not in the plain one."""
        plain = self._sizes[size].orders[0]
        if self._reference and not self._errors(plain):
            return self._errors(run)
        return self._changes(plain, run, freedoms)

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
            findings += self._unreferenced(size)
        if evidence.permuted and not (
            cause or mismatch or any(x.kind == "size-dependent" for x in findings)
        ):
            mismatch, cause = self._lane_order(size, evidence.permuted)
        if cause:  # which is known to give a wrong answer, whatever else it is
            findings.insert(0, cause := replace(cause, severity="error"))
        for liberty, run in evidence.liberties.items():
            findings += self._of_liberty(size, liberty, run)
        return SizeVerdict(_distinct(findings), mismatch, cause, evidence.reason)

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

    def _cause(self, size: int, run: Run, differences: Sequence[Difference]) -> Finding | None:
        evidence = self._sizes[size]
        faults = evidence.faults
        for each in differences:
            for mark in run.marks_on(each.output, each.elements):
                for fault in faults if mark.reason > Reason.VARIABLE_IN_LOOP else ():
                    if fault.site == mark.site:
                        return faults[fault]
        right = [x for at, x in self._sizes.items() if x.finished and not self._wrong[at]]
        own = [x for mark, x in faults.items() if not any(mark in other.faults for other in right)]
        own = [each for each in own if each.severity == "error" and each.kind != "no-progress"]
        # What is wrong in every run may be plainly wrong, whatever faults it has besides.
        if own and (right or len(self._wrong[size]) < len(evidence.finished)):
            return own[0]
        if len(self._wrong[size]) < len(evidence.finished) or self._freedoms_at[size]:
            for wrong_run, found in self._wrong[size]:
                if any(marks := suspects(wrong_run, found, _UNORDERED)[:2]):
                    return wrong_run.finding((marks[0] or marks[1])[0])
            for other in evidence.finished:
                if any(marks := suspects(other, differences, _UNORDERED)):
                    return other.finding(next(filter(None, marks))[0])
            return _at_store(
                run, differences[0], "race", "depends on the order in which invocations run"
            )
        if right:
            return _at_store(
                run, differences[0], "size-dependent", "is right at other subgroup sizes"
            )
        return None

    def _unreferenced(self, size: int) -> Iterator[Finding]:
        """An output may follow the order of atomic updates. One that follows a load's is a race."""
        evidence = self._sizes[size]
        if not (evidence.finished and self.usual and self._usual):
            return
        first, *others = evidence.finished
        settled = [self._freedoms_at[at] for at, each in self._sizes.items() if each.finished]
        for other in others:
            for change in self._changes(first, other, dict.fromkeys(first.outputs, Freedom.ORDER)):
                is_settled_elsewhere = any(change.output not in each for each in settled)
                for run in (first, other):
                    on_outputs, steering, _ = suspects(run, [change], [Reason.UNORDERED])
                    for mark in on_outputs or (steering if is_settled_elsewhere else []):
                        yield run.finding(mark)
        if _errors_in(evidence.faults) == _errors_in(self._usual.faults):
            for change in self._changes(self.usual, first, self.freedoms):
                marks = first.marks_on(change.output, change.elements)
                if not any(mark.reason >= Reason.KNOWN for mark in marks):
                    run = (
                        first
                        if first.stored_at(change.output, change.first, change.byte)
                        else self.usual
                    )
                    yield _at_store(run, change, "size-dependent", "changes with the subgroup size")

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

    def _of_liberty(self, size: int, liberty: Liberty, run: Run) -> Iterator[Finding]:
        """Only a failed exchange changes the order of a run, and so of a free output."""
        is_exchange, plain = liberty == Liberty.FAILING_EXCHANGES, self._sizes[size].orders[0]
        differences = self._worsening(size, run, self.freedoms if is_exchange else {})
        has_new_faults = bool(_errors_in(run.faults) - _errors_in(self._sizes[size].faults))
        if differences or (has_new_faults and liberty != Liberty.LOOSE_FLOATS):
            has_reference = self._reference is not None and not self._errors(plain)
            yield from map(run.finding, culprits(liberty, run, differences, has_reference))


_UNORDERED = (Reason.UNORDERED, Reason.UNORDERED_ELSEWHERE)


def _errors_in(faults: Faults) -> set[int]:
    return {mark.site for mark, finding in faults.items() if finding.severity == "error"}


def _described(run: Run, difference: Difference) -> str:
    place = run.stored_at(difference.output, difference.first, difference.byte)
    return f"{difference.text}, stored at {place}" if place else difference.text


def _at_store(run: Run, difference: Difference, kind: Kind, what: str) -> Finding:
    """At the line that stored the first such element, or else at any that writes the output."""
    place = run.stored_at(difference.output, difference.first, difference.byte)
    message = f"`{difference.output}` {what}: {difference.text}"
    return Finding(
        kind,
        "error",
        *(place or run.writer_of(difference.output)),
        message,
        variable=difference.output,
    )


def _distinct(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """A race between two lines is one finding, whichever of them met it."""
    kept: dict[object, Finding] = {}
    for each in findings:
        lines = frozenset(filter(None, [(each.file, each.line), each.other]))
        kept.setdefault((each.kind, lines, each.variable), each)
    return tuple(kept.values())
