"""The bit transpose: which exchange wins, by how much, and under which conditions."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from portbench.analysis.cautions import listed
from portbench.analysis.platforms import Platform
from portbench.analysis.workloads import Contest, Workload
from portbench.report import panels, ranking
from portbench.report.content import Figure, Headline, Item, Part, part
from portbench.report.evidence import Contests, Evidence, count
from portbench.report.phrases import code, named, say
from portbench.report.ranking import figure_of, findings, firm, over
from portbench.results.records import Case

BASELINE = "threadgroup"
EXCHANGES = (BASELINE, "shuffle", "hybrid", "ballot")
CLASSIC = {"rows": 1}

_IN_WORDS = {
    BASELINE: "workgroup memory",
    "shuffle": "subgroup shuffles",
    "hybrid": "hybrids of shuffles and memory",
    "ballot": "ballots",
}
_SETTINGS = {"with one row in each lane (classic)": CLASSIC, "once both are tuned": {}}
_BANDWIDTH_BOUND = 0.9  # of the copy rate


def chained(evidence: Evidence, block: int = 32) -> list[Workload]:
    def is_chained(case: Case) -> bool:
        return count(case.sizes, "repeats") > 1 and count(case.sizes, "block") == block

    return evidence.leading("transpose", is_chained)


def speedups(contests: Contests, variant: str, **tuning: int) -> ranking.Ratios:
    return {p: over(contest, variant, BASELINE, **tuning) for p, contest in contests.items()}


def classic_and_tuned(contest: Contest) -> list[panels.BarGroup]:
    classic = [variant for variant in contest.variants if variant != "register"]
    groups: list[panels.BarGroup] = [("Tuned: each at its best", contest, contest.variants, {})]
    if contest.best(None, **CLASSIC):
        groups.insert(0, ("Classic: one row in each lane", contest, classic, CLASSIC))
    return groups


def picture(evidence: Evidence) -> Figure | None:
    """The report's first."""
    for platform, contest in evidence.contests(chained(evidence)).items():
        bars = panels.rate_bars(
            platform, classic_and_tuned(contest), "chained transposes of 32x32 bit matrices"
        )
        caption = say(
            "Lanes, the threads of a subgroup, trade rows through workgroup memory "
            "(`threadgroup`), by shuffles, by both (`hybrid`) or by ballots. In `register`, one "
            "lane holds all 32 rows. Each ratio is to the `threadgroup` of its own group. "
            "Chained transposes repeat inside the kernel; streaming ones come once from memory."
        )
        return Figure(caption, [bars], pinned=True)
    return None


def answer(evidence: Evidence) -> Iterator[Item]:
    contests = evidence.quotable(evidence.contests(chained(evidence)))
    if sentence := _verdict(contests):
        yield Headline(sentence)
    yield from findings(
        {
            _against("classic", variant): speedups(contests, variant, **CLASSIC)
            for variant in EXCHANGES[1:]
        }
        | {_against("tuned", v): speedups(contests, v) for v in ("shuffle", "register")}
    )


def _against(setting: str, variant: str) -> str:
    return f"{setting} {code(variant)} is {{}} as fast as {setting} {code(BASELINE)}"


def _verdict(everyone: Contests) -> str:
    """Of the adapters whose exchanges can be ranked, if there are any."""
    noisy = [
        platform
        for platform, contest in everyone.items()
        if any(ranking.leaders(contest, EXCHANGES, **t).too_noisy for t in _SETTINGS.values())
    ]
    contests = {p: contest for p, contest in everyone.items() if p not in noisy} or everyone
    races = {
        setting: race
        for setting, tuning in _SETTINGS.items()
        if (race := _race(contests, tuning)) is not None
    }
    if not races:
        return ""
    outcomes = {race.outcome for race in races.values()}
    raced = list(dict.fromkeys(platform for race in races.values() for platform in race.platforms))
    clauses = [
        " ".join(
            filter(
                None,
                [
                    race.outcome if number == 0 or len(outcomes) > 1 else "",
                    race.margin,
                    setting,
                    f"on {len(race.platforms)} of them" if len(race.platforms) < len(raced) else "",
                ],
            )
        )
        for number, (setting, race) in enumerate(races.items())
    ]
    text = f"On {named(raced)}, {' and '.join(clauses)}"
    contests = {platform: contests[platform] for platform in raced}
    fastest = ranking.common_leaders([ranking.leaders(contest) for contest in contests.values()])
    if fastest == ["register"] and (alone := firm(speedups(contests, "register"))):
        text += f"; holding a whole matrix in one lane is faster still ({figure_of(alone)})"
    return f"{text}.{ranking.noise_note([p for p in noisy if p not in raced])}"


class _Race(NamedTuple):
    platforms: list[Platform]
    outcome: str
    margin: str = ""


def _race(contests: Contests, tuning: Mapping[str, int]) -> _Race | None:
    """Among the exchanges, on the adapters where the baseline had a rival."""
    raced = {
        platform: contest
        for platform, contest in contests.items()
        if contest.best(BASELINE, **tuning)
        and any(contest.best(v, **tuning) for v in EXCHANGES[1:])
    }
    if not raced:
        return None
    found = [ranking.leaders(contest, EXCHANGES, **tuning) for contest in raced.values()]
    if any(leaders.too_noisy for leaders in found):
        return _Race(list(raced), "the exchanges are too noisy to rank")
    winners = ranking.common_leaders(found)
    if len(winners) > 1:
        return _Race(list(raced), f"{listed(_IN_WORDS[winner] for winner in winners)} tie")
    rival = next((winner for winner in winners if winner != BASELINE), "shuffle")
    gains = firm(speedups(raced, rival, **tuning))
    if winners == [rival]:
        margin = f"by {figure_of(gains)}" if gains else ""
        return _Race(list(raced), f"{_IN_WORDS[rival]} beat workgroup memory", margin)
    outcome = "workgroup memory wins" if winners else "the winner depends on the adapter"
    if not gains:
        return _Race(list(raced), outcome)
    against = "it" if winners else "workgroup memory"
    return _Race(list(raced), f"{outcome}, and against {against} shuffles reach", figure_of(gains))


def streaming(evidence: Evidence) -> Iterator[Part]:
    def streams(case: Case) -> bool:
        return count(case.sizes, "repeats") == 1 and count(case.sizes, "block") == 32

    contests = evidence.contests(evidence.leading("transpose", streams))
    quoted = evidence.quotable(contests)
    bound = [
        platform
        for platform, contest in quoted.items()
        if all(
            (best := contest.best(variant))
            and (panels.copy_share(platform, best) or 0) >= _BANDWIDTH_BOUND
            for variant in ("shuffle", BASELINE)
        )
    ]
    reason = (
        "On {where}, both are bandwidth-bound: they reach {share:.0%} of the speed of a copy, so "
        "no exchange can gain much."
    )
    yield from part(
        "Streaming",
        "Does the exchange matter when each matrix comes from memory?",
        [
            *findings(
                {f"{_against('tuned', 'shuffle')} when streaming": speedups(quoted, "shuffle")}
            ),
            _bars("Each matrix is read, transposed once and written back.", contests),
            reason.format(where=named(bound), share=_BANDWIDTH_BOUND) if bound else "",
        ],
    )


def small_blocks(evidence: Evidence) -> Iterator[Part]:
    contests = evidence.contests(chained(evidence, block=8))
    classic = speedups(evidence.quotable(contests), "shuffle", **CLASSIC)
    yield from part(
        "8x8 blocks",
        "Does a smaller block change the answer?",
        [
            *findings({f"{_against('classic', 'shuffle')} on 8x8 blocks": classic}),
            _bars("Each matrix is sixteen 8x8 blocks, which are transposed in place.", contests),
            "That takes three stages in place of five, and subgroups of only 8 lanes.",
        ],
        detail=True,
    )


def _bars(caption: str, contests: Contests) -> Figure:
    return Figure(caption, [panels.rate_bars(p, classic_and_tuned(f)) for p, f in contests.items()])
