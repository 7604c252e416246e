"""What a reader has to know before comparing the figures of several runs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from portbench.analysis.platforms import RANKED_PURPOSES, Platform, has_outcome
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Workload
from portbench.ledger import Ledger
from portbench.records import FAILURES, History

_MOST_NAMED = 4


def listed(names: Iterable[str], joint: str = "and") -> str:
    """Keeps a sentence short, however many there are."""
    *others, last = unique = list(dict.fromkeys(names))
    if len(unique) > _MOST_NAMED:
        others, last = unique[: _MOST_NAMED - 1], f"{len(unique) - _MOST_NAMED + 1} more"
    return f"{', '.join(others)} {joint} {last}" if others else last


def cautions(
    ledger: Ledger, platforms: Sequence[Platform], workloads: Sequence[Workload]
) -> Iterator[str]:
    def any_case(test: Callable[[History], bool]) -> Callable[[Platform], bool]:
        return lambda platform: any(map(test, platform.histories))

    tests: dict[str, Callable[[Platform], bool]] = {
        "The study is partial on {}: some cases were not run, or not finished.": any_case(
            lambda history: history.verdict is None
        ),
        "Figures for {} come from --quick, whose sizes may fit the cache and may not fill the "
        "GPU.": any_case(lambda history: history.timed and ledger.headers[history.run].quick),
        "Some times on {} are by the wall clock, and include the cost of a submit.": any_case(
            lambda history: any(record.timer == "wall" for record in history.rounds.values())
        ),
        "Cases on {} were measured more than once. The latest run and the latest shader count.": (
            lambda platform: platform.superseded > 0
        ),
    }
    for text, test in tests.items():
        if labels := [platform.label for platform in platforms if test(platform)]:
            yield text.format(listed(labels))
    yield from _left_out(platforms, workloads)
    yield from _shader_versions(platforms)
    uneven = [
        workload.kernel
        for workload in workloads
        if len({str(field.case.sizes) for field in workload.largest.values()}) > 1
    ]
    if uneven:
        yield (
            f"Adapters ran {listed(uneven)} at different sizes. That moves rates, and may move "
            "ratios; the report's tables give each size."
        )
    for setting in grouped((w for w in workloads if w.checks != "all"), lambda w: w.checks):
        yield (
            f"{listed(p.label for workload in setting for p in workload.fields)} ran "
            f"{listed(workload.kernel for workload in setting)} with checks={setting[0].checks}, "
            "which is ranked apart from other settings."
        )


def _left_out(platforms: Sequence[Platform], workloads: Sequence[Workload]) -> Iterator[str]:
    failed = [(p, h) for p in platforms for h in p.histories if h.status in FAILURES]
    if wrong := [(p, h.case) for p, h in failed if h.status == "wrong"]:
        yield (
            f"Advice and portability leave out every configuration of "
            f"{listed(f'{case.kernel}/{case.variant}' for _, case in wrong)}, for wrong answers on "
            f"{listed(platform.label for platform, _ in wrong)}."
        )
    ranked = {(p, workload.kernel) for workload in workloads for p in workload.fields}
    timeless = [
        (platform, history.case.kernel)
        for platform, history in failed
        if platform.kind != "other"
        and history.case.purpose in RANKED_PURPOSES
        and (platform, history.case.kernel) not in ranked
    ]
    if timeless:
        yield (
            f"Advice and portability do not cover {listed(p.label for p, _ in timeless)}, where "
            f"{listed(kernel for _, kernel in timeless)} failed and has no time at all."
        )


def _shader_versions(platforms: Sequence[Platform]) -> Iterator[str]:
    hashes: dict[tuple[str, Hashable], dict[str, list[Platform]]] = defaultdict(dict)
    for platform in platforms:
        for case in (history.case for history in platform.histories if has_outcome(history)):
            name = f"{case.kernel}/{case.variant}"
            for scope, found in ((None, case.source), (f"{case.sizes}{case.tuning}", case.shader)):
                if found:
                    hashes[name, scope].setdefault(found, []).append(platform)
    splits = {
        name: " against ".join(listed(p.label for p in group) for group in versions.values())
        for (name, _), versions in reversed(hashes.items())
        if len(versions) > 1
    }
    for names in grouped(reversed(splits), splits.__getitem__):
        yield f"Different shader versions of {listed(names)} are compared: {splits[names[0]]}."
