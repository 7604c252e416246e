"""Finds which problems on different platforms are the same work, and who raced on them."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import harmonic_mean
from typing import NamedTuple

from portbench.analysis.platforms import RANKED_PURPOSES, Kind, Platform, has_outcome
from portbench.analysis.statistics import median_seconds
from portbench.analysis.summary import FEWEST_CHECKS_FIRST, grouped
from portbench.job import Checks
from portbench.records import FAILURES, Case, History, Value, show_params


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


class Field:
    """The rivals on one problem of one platform."""

    def __init__(self, histories: Sequence[History]) -> None:
        self.histories = histories
        self.case = histories[0].case
        self.fastest_first = sorted((h for h in histories if h.timed), key=median_seconds)

    def best(self, variant: str | None = None, **tuning: int) -> History | None:
        return next(iter(_matching(self.fastest_first, variant, tuning)), None)

    def absence(self, variant: str, **tuning: int) -> str:
        """Why there is no best."""
        return absence(_matching(self.histories, variant, tuning))

    @functools.cached_property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(history.case.variant for history in self.histories))

    @functools.cached_property
    def efficiencies(self) -> Efficiencies:
        least = median_seconds(self.fastest_first[0])
        return {
            Configuration.of(history.case): least / median_seconds(history) if history.timed else 0
            for history in self.histories
            if has_outcome(history)
        }


def _matching(
    histories: Iterable[History], variant: str | None, tuning: dict[str, int]
) -> list[History]:
    return [
        history
        for history in histories
        if variant in (None, history.case.variant) and tuning.items() <= history.case.tuning.items()
    ]


def absence(histories: Sequence[History]) -> str:
    """A word for cases of which none has a time."""
    statuses = {history.status for history in histories}
    for failure in FAILURES:
        if failure in statuses:
            return failure
    is_unsupported = statuses == {"skipped"} and all(map(has_outcome, histories))
    return "unsupported" if is_unsupported else "not run"


@dataclass(eq=False)
class Workload:
    """A kernel with the sizes that are the same everywhere. The others suit each platform."""

    kernel: str
    sizes: dict[str, Value]
    checks: Checks
    kind: Kind
    fields: dict[Platform, list[Field]]

    @property
    def title(self) -> str:
        checks = "" if self.checks == "all" else f"checks={self.checks}"
        return " ".join(filter(None, [self.kernel, show_params(self.sizes), checks]))

    @property
    def largest(self) -> dict[Platform, Field]:
        return {
            platform: max(fields, key=lambda field: field.case.footprint)
            for platform, fields in self.fields.items()
        }

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(v for field in self.largest.values() for v in field.variants))

    def efficiencies(self, platform: Platform) -> Efficiencies:
        first, *others = (field.efficiencies for field in self.fields[platform])
        found = {
            configuration: harmonic_mean([efficiency, *(other[configuration] for other in others)])
            if others
            else efficiency
            for configuration, efficiency in first.items()
            if all(configuration in other for other in others)
        }
        if distrusted := [c for c in found if (self.kernel, c.variant) in platform.distrusted]:
            found |= dict.fromkeys(distrusted, 0)
            best = max(found.values()) or 1
            return {configuration: efficiency / best for configuration, efficiency in found.items()}
        return found


def with_strictest_checks(histories: Sequence[History]) -> list[History]:
    strictest = max(
        (h.case.checks for h in histories), key=FEWEST_CHECKS_FIRST.index, default="all"
    )
    return [history for history in histories if history.case.checks == strictest]


def find_workloads(platforms: Iterable[Platform]) -> list[Workload]:
    """Of a platform's problems, those count that most platforms ran, and then the most rivals."""
    found: dict[tuple[str, str, str, str], Workload] = {}
    for platform in (platform for platform in platforms if platform.kind != "other"):
        for histories in platform.by_kernel.values():
            ranked = with_strictest_checks(
                [history for history in histories if history.case.purpose in RANKED_PURPOSES]
            )
            fields = [Field(rivals) for rivals in grouped(ranked, lambda h: str(h.case.sizes))]
            timed = [field for field in fields if field.fastest_first]
            for alike in grouped(timed, lambda field: str(_fixed_sizes(field.case))):
                case = alike[0].case
                fresh = Workload(case.kernel, _fixed_sizes(case), case.checks, platform.kind, {})
                key = fresh.kernel, str(fresh.sizes), fresh.checks, fresh.kind
                found.setdefault(key, fresh).fields[platform] = alike
    for workload in found.values():
        shared = Counter(str(f.case.sizes) for fields in workload.fields.values() for f in fields)
        for fields in workload.fields.values():
            ranks = {
                field: (shared[str(field.case.sizes)], len(field.histories)) for field in fields
            }
            top = max(ranks.values())
            fields[:] = (field for field, rank in ranks.items() if rank == top)
    return list(found.values())


def _fixed_sizes(case: Case) -> dict[str, Value]:
    return {name: value for name, value in case.sizes.items() if name not in case.scaled}
