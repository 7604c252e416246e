"""Runs that each take one liberty, and which operation to blame if an output then changes."""

from collections.abc import Iterator, Sequence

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


def suspects(
    run: Run, differences: Sequence[Difference], reasons: Sequence[Reason]
) -> list[list[Mark]]:
    """The marks on the elements that differ, those that steered, and all that were made."""
    on_outputs = [mark for each in differences for mark in run.marks_on(each.output, each.elements)]
    circles = on_outputs, [event.mark for event in run.trace.reports], list(run.trace.raised)
    return [sorted({x for x in marks if x.reason in reasons}, reverse=True) for marks in circles]


def roundings(run: Run, errors: Sequence[Difference]) -> list[Mark]:
    """Rounding to f16 that may be why an output is wrong. That is a lead, and no proof."""
    reasons = [Reason.ABSORBED, Reason.ROUNDED] if errors[0].is_slight else [Reason.ABSORBED]
    return suspects(run, errors, reasons)[0][:1]


def culprits(
    liberty: Liberty, run: Run, differences: Sequence[Difference], has_reference: bool
) -> list[Mark]:
    if liberty in _REASONS:
        on_outputs, steering, made = suspects(run, differences, [_REASONS[liberty]])
        return on_outputs or steering or made[-1:]
    # With no reference, the tolerance is a guess, and any threshold magnifies a last bit.
    least = Reason.REGROUPED if has_reference else Reason.FLUSHED
    reasons = [reason for reason in Reason if least <= reason <= Reason.CANCELLED]
    on_outputs, steering, made = suspects(run, differences, reasons)
    marks = on_outputs or steering or (made if has_reference else [])
    return [x for x in marks if x.reason == Reason.CANCELLED and x in on_outputs] or marks[:1]
