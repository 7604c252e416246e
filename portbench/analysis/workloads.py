"""Finds which problems on different platforms are the same work, and the rivals on them."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import harmonic_mean
from typing import NamedTuple

from portbench.analysis.platforms import Kind, Platform, has_outcome
from portbench.analysis.summary import FEWEST_CHECKS_FIRST, grouped
from portbench.model.job import Checks
from portbench.model.values import Value, frozen, show_params
from portbench.results.estimates import median_seconds
from portbench.results.records import FAILURES, RANKED_PURPOSES, Case, Measurement


class Configuration(NamedTuple):
    variant: str
    tuning: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, case: Case) -> "Configuration":
        return cls(case.variant, tuple(case.tuning.items()))

    def __str__(self) -> str:
        return f"{self.variant} {show_params(dict(self.tuning))}".strip()


# Speed over the best on the platform. 0 if it cannot run or is distrusted, absent if not run.
Efficiencies = dict[Configuration, float]


class Contest:
    """The rivals on one problem of one platform."""

    def __init__(self, measurements: Sequence[Measurement], baseline: str | None = None) -> None:
        self.measurements = measurements
        self.case = measurements[0].case
        self.baseline = baseline or self.case.baseline
        self.fastest_first = sorted((m for m in measurements if m.timed), key=median_seconds)

    def best(self, variant: str | None = None, **tuning: int) -> Measurement | None:
        return next(iter(_matching(self.fastest_first, variant, tuning)), None)

    def is_quick(self, platform: Platform) -> bool:
        return any(measurement.run in platform.quick_runs for measurement in self.fastest_first)

    def absence(self, variant: str, **tuning: int) -> str:
        """Why there is no best."""
        return absence(_matching(self.measurements, variant, tuning))

    @functools.cached_property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(measurement.case.variant for measurement in self.measurements))

    @functools.cached_property
    def efficiencies(self) -> Efficiencies:
        least = median_seconds(self.fastest_first[0])
        return {
            Configuration.of(measurement.case): least / median_seconds(measurement)
            if measurement.timed
            else 0
            for measurement in self.measurements
            if has_outcome(measurement)
        }


def _matching(
    measurements: Iterable[Measurement], variant: str | None, tuning: dict[str, int]
) -> list[Measurement]:
    return [
        measurement
        for measurement in measurements
        if variant in (None, measurement.case.variant)
        and tuning.items() <= measurement.case.tuning.items()
    ]


def absence(measurements: Sequence[Measurement]) -> str:
    """A word for cases of which none has a time."""
    statuses = {measurement.status for measurement in measurements}
    for failure in FAILURES:
        if failure in statuses:
            return failure
    is_unsupported = statuses == {"skipped"} and all(map(has_outcome, measurements))
    return "unsupported" if is_unsupported else "not run"


@dataclass(eq=False)
class Workload:
    """A kernel with the sizes that are the same everywhere. The others suit each platform."""

    kernel: str
    sizes: dict[str, Value]
    checks: Checks
    kind: Kind
    contests: dict[Platform, list[Contest]]
    cold: bool = False
    other_shapes: dict[Platform, list[Contest]] = field(default_factory=dict)  # for advice alone

    @property
    def title(self) -> str:
        return (
            f"{self.kernel} {show_params(self.sizes | conditions(self.checks, self.cold))}".strip()
        )

    @property
    def largest(self) -> dict[Platform, Contest]:
        return {
            platform: max(contests, key=lambda contest: contest.case.footprint)
            for platform, contests in self.contests.items()
        }

    def shapes(self, platform: Platform) -> list[Contest]:
        return [*self.contests[platform], *self.other_shapes.get(platform, ())]

    @property
    def sizes_differ(self) -> bool:
        return len({contest.case.key.sizes for contest in self.largest.values()}) > 1

    @property
    def quick(self) -> bool:
        """Whether some time is from `--quick`, which checks a machine and does not rank it."""
        return any(contest.is_quick(platform) for platform, contest in self.largest.items())

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(v for contest in self.largest.values() for v in contest.variants))

    def efficiencies(self, platform: Platform) -> Efficiencies:
        first, *others = (contest.efficiencies for contest in self.contests[platform])
        found = {
            configuration: harmonic_mean([efficiency, *(other[configuration] for other in others)])
            if others
            else efficiency
            for configuration, efficiency in first.items()
            if all(configuration in other for other in others)
        }
        return self.among_trusted(found, platform)

    def among_trusted(self, found: Efficiencies, platform: Platform) -> Efficiencies:
        if distrusted := [c for c in found if (self.kernel, c.variant) in platform.distrusted]:
            found = found | dict.fromkeys(distrusted, 0)
            best = max(found.values()) or 1
            return {configuration: efficiency / best for configuration, efficiency in found.items()}
        return found


def conditions(checks: Checks, cold: bool) -> dict[str, Value]:
    """Those that are not the usual ones, to show beside the parameters."""
    found: dict[str, Value] = {} if checks == "all" else {"checks": checks}
    return found | {"cache": "cold"} if cold else found


def with_strictest_checks(measurements: Sequence[Measurement]) -> list[Measurement]:
    strictest = max(
        (m.case.checks for m in measurements), key=FEWEST_CHECKS_FIRST.index, default="all"
    )
    return [measurement for measurement in measurements if measurement.case.checks == strictest]


def find_workloads(platforms: Iterable[Platform]) -> list[Workload]:
    """Of a platform's problems, those count that most platforms ran, and then the most rivals."""
    found: dict[tuple[object, ...], Workload] = {}

    def key(case: Case, platform: Platform) -> tuple[object, ...]:
        return case.kernel, frozen(_fixed_sizes(case)), case.checks, case.cold, platform.kind

    for platform in (platform for platform in platforms if platform.kind != "other"):
        for contests in _timed_contests(platform, RANKED_PURPOSES):
            case = contests[0].case
            sizes = _fixed_sizes(case)
            fresh = Workload(case.kernel, sizes, case.checks, platform.kind, {}, case.cold)
            found.setdefault(key(case, platform), fresh).contests[platform] = contests
        for contests in _timed_contests(platform, ["shape"]):
            if workload := found.get(key(contests[0].case, platform)):
                workload.other_shapes[platform] = contests
    for workload in found.values():
        shared = Counter(
            f.case.key.sizes for contests in workload.contests.values() for f in contests
        )
        for contests in workload.contests.values():
            ranks = {f: (shared[f.case.key.sizes], len(f.measurements)) for f in contests}
            top = max(ranks.values())
            contests[:] = (contest for contest, rank in ranks.items() if rank == top)
    return list(found.values())


def advisable(workloads: Sequence[Workload]) -> list[Workload]:
    """Less their times from `--quick`, unless a kernel has no others."""
    full = []
    for workload in workloads:
        kept = (p for p, contest in workload.largest.items() if not contest.is_quick(p))
        if contests := {platform: workload.contests[platform] for platform in kept}:
            full.append(replace(workload, contests=contests))
    covered = {(workload.kernel, workload.kind) for workload in full}
    return full + [each for each in workloads if (each.kernel, each.kind) not in covered]


def _timed_contests(platform: Platform, purposes: Sequence[str]) -> Iterator[list[Contest]]:
    """Those of each workload."""
    ranked = [m for m in platform.measurements if m.case.purpose in purposes]
    for of_kernel in grouped(ranked, lambda m: (m.case.kernel, m.case.cold)):
        problems = grouped(with_strictest_checks(of_kernel), lambda m: m.case.key.sizes)
        timed = [contest for contest in map(Contest, problems) if contest.fastest_first]
        yield from grouped(timed, lambda contest: frozen(_fixed_sizes(contest.case)))


def _fixed_sizes(case: Case) -> dict[str, Value]:
    return {name: value for name, value in case.sizes.items() if name not in case.scaled}
