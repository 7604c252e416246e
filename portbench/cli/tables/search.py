"""What `tune` prints."""

from collections.abc import Iterator, Sequence

from portbench.analysis.search import is_final, searches
from portbench.cli.tables.timings import LIMITS_NOTE, caveats, failures, heading, skips, table
from portbench.model.values import show_params
from portbench.report import formats
from portbench.results.row import Result


def render(results: Sequence[Result], show_all: bool, note: str = "") -> str:
    blocks = ["\n".join(_lines(group, show_all)) for group in searches(results)]
    return formats.fitted("\n\n".join(filter(None, [*blocks, note])))


def _lines(rivals: Sequence[Result], show_all: bool) -> Iterator[str]:
    yield f"{heading(rivals[0])}\n{show_params(rivals[0].sizes)}".strip() + "\n"
    finalists = [result for result in rivals if is_final(result)]
    shown = rivals if show_all else finalists or rivals[:1]
    yield table(shown, [result.gain for result in shown], "default")
    if any(result.exceeds_default_limits for result in shown):
        yield LIMITS_NOTE
    yield from failures(rivals, show_all)
    yield from skips(shown, show_all)
    yield "\nCandidates: " + formats.tally(result.status for result in rivals)
    if winner := next((result for result in finalists if result.winner), None):
        yield f"Winner: {_flags(winner)}"
        yield f"Gain over the default: {formats.ratio(winner.gain) or 'no default was measured'}"
        tied = [result for result in finalists if result.tied and not result.too_noisy]
        yield f"Tied with it:{_listed(tied) or ' none'}"
        if noisy := [result for result in finalists if result.too_noisy]:
            yield f"Too noisy to rank against it:{_listed(noisy)}"
    elif rivals[0].seconds:
        yield f"No winner: the budget ended before the final. Fastest so far: {_flags(rivals[0])}"
    yield from caveats(rivals)


def _listed(results: Sequence[Result]) -> str:
    return "".join(f"\n  {_flags(result)}" for result in results)


def _flags(result: Result) -> str:
    settings = "".join(f" --set {name}={value}" for name, value in result.tuning.items())
    return f"--variant {result.variant}{settings}"
