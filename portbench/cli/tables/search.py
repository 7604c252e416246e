"""What `tune` prints."""

import shlex
from collections.abc import Callable, Iterator, Sequence

from portbench.analysis.search import is_final, searches
from portbench.cli.tables.timings import LIMITS_NOTE, caveats, failures, heading, skips, table
from portbench.model.values import show_params
from portbench.report import formats
from portbench.results.row import Result


def render(
    results: Sequence[Result],
    show_all: bool,
    note: str = "",
    command: Callable[[Result], str] | None = None,
) -> str:
    """`command` writes what runs a result again. Without it, the winner is named by its flags."""
    blocks = [
        "\n".join(
            [
                formats.fitted("\n".join(_table(group, show_all))),
                *_outcome(group, command or _flags),
            ]
        )
        for group in searches(results)
    ]
    return "\n\n".join(filter(None, [*blocks, formats.fitted(note)]))


def _table(rivals: Sequence[Result], show_all: bool) -> Iterator[str]:
    yield f"{heading(rivals[0])}\n{show_params(rivals[0].sizes)}".strip() + "\n"
    finalists = [result for result in rivals if is_final(result)]
    shown = rivals if show_all else finalists or rivals[:1]
    yield table(shown, [result.gain for result in shown], "default")
    if any(result.exceeds_default_limits for result in shown):
        yield LIMITS_NOTE
    yield from failures(rivals, show_all)
    yield from skips(shown, show_all)
    yield "\nCandidates: " + formats.tally(result.status for result in rivals)


def _outcome(rivals: Sequence[Result], command: Callable[[Result], str]) -> Iterator[str]:
    """A line with flags is not wrapped, so that it can be pasted."""
    finalists = [result for result in rivals if is_final(result)]
    if winner := next((result for result in finalists if result.winner), None):
        yield f"Winner: {formats.printable(command(winner))}"
        yield f"Gain over the default: {formats.ratio(winner.gain) or 'no default was measured'}"
        tied = [result for result in finalists if result.tied and not result.too_noisy]
        yield f"Tied with it:{_listed(tied) or ' none'}"
        if noisy := [result for result in finalists if result.too_noisy]:
            yield f"Too noisy to rank against it:{_listed(noisy)}"
    elif rivals[0].seconds:
        yield "No winner: the budget ended before the final."
        yield f"Fastest so far: {formats.printable(command(rivals[0]))}"
    yield from map(formats.fitted, caveats(rivals))


def _listed(results: Sequence[Result]) -> str:
    return "".join(f"\n  {_flags(result)}" for result in results)


def _flags(result: Result) -> str:
    settings = formats.set_flags(result.tuning)
    return formats.printable(shlex.join(["--variant", result.variant, *settings]))
