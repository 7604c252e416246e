"""The sentence that closes each of `run`'s tables, and says what it means."""

from collections.abc import Sequence

from portbench.analysis.cautions import listed
from portbench.analysis.statistics import is_too_noisy
from portbench.model.values import show_params
from portbench.report.phrases import times
from portbench.results.estimates import TIE
from portbench.results.records import FAILURES
from portbench.results.row import Result


def conclusion(results: Sequence[Result], baseline: str, quick: bool) -> str:
    """Of one problem on one adapter. With several settings of the checks, of the first."""
    sentences = []
    if wrong := [result.variant for result in results if result.status == "wrong"]:
        sentences.append(f"A wrong answer gets no time: {listed(wrong)}.")
    timed = [r for r in results if r.seconds and r.checks == results[0].checks]
    bests = sorted((result for result in timed if result.best), key=_seconds)
    if bests and quick:
        right = [r.variant for r in bests if not _has_failed(r.variant, results)]
        checked = f"Right here: {listed(right)}. " if right else ""
        sentences.append(f"{checked}--quick is too short to rank anything.")
    elif len(bests) == 1:
        sentences.append(_alone(bests[0], timed))
    elif bests:
        sentences += [_ranking(bests, baseline), _at_equal_level(timed, baseline)]
    if bests and not quick and (share := bests[0].ceiling_share):
        sentences.append(f"{bests[0].variant} moves data at {share:.0%} of the speed of a copy.")
    return " ".join(filter(None, sentences))


def _seconds(result: Result) -> float:
    return result.seconds or 0


def _is_unsure(result: Result, fastest: Result) -> bool:
    return result.too_noisy or result.interval is None or fastest.interval is None


def _has_failed(variant: str, results: Sequence[Result]) -> bool:
    return any(result.variant == variant and result.status in FAILURES for result in results)


def _alone(best: Result, timed: Sequence[Result]) -> str:
    """Against the table's other row, or else against its own slowest configuration."""
    others = [result for result in timed if result is not best]
    if not others:
        return f"Only {best.variant} has a time."
    other = max(others, key=lambda result: (bool(result.level), _seconds(result)))
    ours, theirs = show_params(best.tuning), show_params(other.tuning)
    if _is_unsure(other, best):
        return f"{best.variant} with {ours} and with {theirs} are too noisy to rank."
    gain = times(_seconds(other) / _seconds(best))
    return f"{best.variant} is {gain} as fast with {ours} as with {theirs}."


def _ranking(bests: Sequence[Result], baseline: str) -> str:
    fastest, *others = bests
    if unsure := [r.variant for r in others if _is_unsure(r, fastest)]:
        verdict = f"{listed([fastest.variant, *unsure])} are too noisy to rank"
    elif tied := [r.variant for r in others if _seconds(r) <= TIE * _seconds(fastest)]:
        verdict = f"{listed([fastest.variant, *tied])} tie for fastest"
    else:
        verdict = f"{fastest.variant} is fastest"
    gain = fastest.speedup
    if gain and gain.interval and not is_too_noisy(gain) and gain.value > TIE:
        subject = f"; {fastest.variant} runs" if unsure else ","
        return f"{verdict}{subject} at {times(gain.value)} the speed of {baseline}."
    if fastest.variant == baseline and not (unsure or tied):
        lead = times(_seconds(others[0]) / _seconds(fastest))
        return f"{verdict}, at {lead} the speed of {others[0].variant}."
    return f"{verdict}."


def _at_equal_level(timed: Sequence[Result], baseline: str) -> str:
    level = [result for result in timed if result.level and result.variant != baseline]
    if not level or all(result.best for result in timed if result.level):
        return ""
    fastest = min(level, key=_seconds)
    gain = fastest.level_speedup
    if gain is None or gain.interval is None or is_too_noisy(gain):
        return ""
    return (
        f"With {fastest.level} for both, {fastest.variant} is {times(gain.value)} as fast as "
        f"{baseline}."
    )
