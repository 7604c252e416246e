"""Runs that each take one liberty, and which operation to blame if an output then changes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from portbench.emulator.runtime.records import Liberty, Reason
from portbench.emulator.trace import Mark
from portbench.measure.emulation.runs import Run
from portbench.measure.emulation.standards import Difference

_REASONS = {
    Liberty.FAILING_EXCHANGES: Reason.FAILED_EXCHANGE,
    Liberty.UNSIGNED_REMAINDERS: Reason.SIGNED_REMAINDER,
    Liberty.STALE_VARIABLES: Reason.VARIABLE_IN_LOOP,
}


def liberties_shown_by(plain: Run, has_floats: bool) -> Iterator[Liberty]:
    """Those that could make a difference. A plain run notes each chance to take one."""
    chances = {mark.reason for mark in plain.trace.raised}
    yield from (liberty for liberty, reason in _REASONS.items() if reason in chances)
    if has_floats:
        yield Liberty.LOOSE_FLOATS


class Suspects(NamedTuple):
    """Marks, from the likeliest circle to the least. In each, the weightiest comes first."""

    on_outputs: list[Mark]  # on the elements that differ
    steering: list[Mark]
    made: list[Mark]


def suspects(run: Run, differences: Sequence[Difference], reasons: Sequence[Reason]) -> Suspects:
    on_outputs = [mark for each in differences for mark in run.marks_on(each.output, each.elements)]
    circles = on_outputs, [event.mark for event in run.trace.reports], list(run.trace.raised)
    return Suspects(
        *(sorted({x for x in marks if x.reason in reasons}, reverse=True) for marks in circles)
    )


def culprits(liberty: Liberty, run: Run, changes: Sequence[Difference]) -> list[Mark]:
    marks = suspects(run, changes, [_REASONS[liberty]])
    return marks.on_outputs or marks.steering or marks.made[-1:]


def float_culprits(
    plain: Run, run: Run, changes: Sequence[Difference], is_strict: bool
) -> list[Mark]:
    """Any threshold magnifies a last bit, so those count only against a stated tolerance."""
    least = Reason.REGROUPED if is_strict else Reason.FLUSHED
    marks = suspects(run, changes, [x for x in Reason if least <= x <= Reason.CANCELLED])
    cancelled = [mark for mark in marks.on_outputs if mark.reason == Reason.CANCELLED]
    # A fault, such as dividing by a flushed number, puts its own mark over that of its cause.
    made = marks.made if is_strict or run.faults.keys() - plain.faults.keys() else []
    blamed = cancelled or (marks.on_outputs or marks.steering or made)[:1]
    if all(change.is_last_bits for change in changes):  # it was not truncated
        return [mark for mark in blamed if mark.reason != Reason.FELL_SHORT]
    return blamed


def roundings(run: Run, errors: Sequence[Difference]) -> list[Mark]:
    """Rounding to f16 that may be why an output is wrong. That is a lead, and no proof."""
    reasons = [Reason.ABSORBED, Reason.ROUNDED] if errors[0].is_slight else [Reason.ABSORBED]
    return suspects(run, errors, reasons).on_outputs[:1]
