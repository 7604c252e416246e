"""All that the result files say, with the look-ups that sections share."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from portbench import kernels
from portbench.analysis.compiled import known_rows
from portbench.analysis.platforms import RANKED_KINDS, Kind, Platform, gather
from portbench.analysis.summary import grouped
from portbench.analysis.workloads import Contest, Workload, advisable, conditions, find_workloads
from portbench.model.kernel import Kernel
from portbench.model.values import show_params
from portbench.report import phrases
from portbench.results.compiled import Compiled, chip
from portbench.results.records import Case
from portbench.results.result_set import ResultSet

MOST_DRAWN = 8  # adapters; the tables hold all of them
_MOST_DRAWN_IN_SOFTWARE = 4
MOST_WORKLOADS = 4  # of one kernel and kind; more make a sweep, for which one stands

Contests = dict[Platform, Contest]


class Evidence:
    def __init__(self, result_set: ResultSet) -> None:
        self.result_set = result_set
        self.platforms = gather(result_set)
        self.workloads = find_workloads(self.platforms)

    @functools.cached_property
    def ranked(self) -> list[Platform]:
        """Those with a time. GPUs take turns by vendor and software by subgroup size, so that the
        first few show them all. Contributed and quick runs come last in each."""

        def family(platform: Platform) -> object:
            is_gpu = platform.kind == "hardware"
            return is_gpu, platform.adapter.vendor if is_gpu else platform.lanes

        timed = {platform for workload in self.workloads for platform in workload.contests}
        found = [platform for platform in self.platforms if platform in timed]
        found.sort(key=lambda p: (is_quick(p), p.contributed, p.implementation is not None))
        turns = {p: turn for group in grouped(found, family) for turn, p in enumerate(group)}
        return sorted(found, key=lambda p: (RANKED_KINDS.index(p.kind), turns[p]))

    @functools.cached_property
    def advisable(self) -> list[Workload]:
        return advisable(self.workloads)

    @functools.cached_property
    def drawn(self) -> list[Platform]:
        software = [platform for platform in self.ranked if platform.kind == "software"]
        hardware = [platform for platform in self.ranked if platform.kind == "hardware"]
        most = _MOST_DRAWN_IN_SOFTWARE if hardware else MOST_DRAWN
        return hardware[:MOST_DRAWN] + software[:most]

    @functools.cached_property
    def chosen(self) -> list[Platform]:
        """Those that the page starts with."""
        return _leading(self.ranked, self.ranked)

    @functools.cached_property
    def compiled(self) -> list[Compiled]:
        """The files' own rows, and those that portbench comes with for the shaders that ran."""
        return known_rows(self.result_set)

    @property
    def compares_vendors(self) -> bool:
        """If not, the files are one user's results, and those come before the 2020 study."""
        timed = {platform.adapter.vendor for platform in self.ranked if platform.kind == "hardware"}
        return len(timed | {record.vendor for record in self.result_set.compiled}) > 1

    @property
    def kind(self) -> Kind:
        """That of the adapters which the sentences are about."""
        return self.ranked[0].kind if self.ranked else "other"

    @functools.cached_property
    def variants(self) -> dict[str, list[str]]:
        """Of each kernel, the bit transpose first. Controls are no kernels."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for platform in self.platforms:
            cases = (m.case for m in platform.measurements if m.case.purpose != "control")
            for case in sorted(cases, key=lambda case: case.variant != case.baseline):
                found[case.kernel][case.variant] = None
        order = sorted(found, key=lambda name: (name != "transpose", name))
        return {name: list(found[name]) for name in order}

    @property
    def timed_kernels(self) -> list[str]:
        timed = {workload.kernel for workload in self.workloads}
        return [kernel for kernel in self.variants if kernel in timed]

    def leading(
        self, kernel: str, wanted: Callable[[Case], bool] = lambda _: True
    ) -> list[Workload]:
        """For each kind of platform, the kernel's workload with the most evidence."""

        def weight(workload: Workload) -> tuple[int, int]:
            return len(workload.contests), sum(
                len(f.measurements) for f in workload.largest.values()
            )

        found = [w for w in self.workloads if w.kernel == kernel and wanted(sample_case(w))]
        return [max(alike, key=weight) for alike in grouped(found, lambda w: w.kind)]

    def contests(self, workloads: Iterable[Workload]) -> Contests:
        found = {p: contest for workload in workloads for p, contest in workload.largest.items()}
        return {platform: found[platform] for platform in self.ranked if platform in found}

    def quotable(self, contests: Contests) -> Contests:
        """Those that a sentence may rank: not from `--quick`, and each GPU once."""
        kept = {p: contest for p, contest in contests.items() if not contest.is_quick(p)}
        return {platform: kept[platform] for platform in _leading(kept, contests)}

    def quotable_platforms(self, platforms: Iterable[Platform]) -> list[Platform]:
        everyone = list(platforms)
        return _leading([p for p in everyone if not is_quick(p)], everyone)


def _leading(platforms: Iterable[Platform], everyone: Iterable[Platform]) -> list[Platform]:
    """Software speaks only for want of hardware, and another implementation for want of wgpu."""
    has_hardware = any(platform.kind == "hardware" for platform in everyone)
    kept = [p for p in platforms if p.kind == "hardware" or not has_hardware]
    under_wgpu = {platform.adapter.gpu for platform in kept if not platform.implementation}
    return [p for p in kept if not (p.implementation and p.adapter.gpu in under_wgpu)]


def is_quick(platform: Platform) -> bool:
    runs = platform.quick_runs
    return bool(runs) and any(m.run in runs and m.timed for m in platform.measurements)


def unless_swept(of_kernel: list[Workload]) -> list[Workload]:
    """All of them, or the first of a sweep."""
    return of_kernel if len(of_kernel) <= MOST_WORKLOADS else of_kernel[:1]


def sample_case(workload: Workload) -> Case:
    return next(iter(workload.contests.values()))[0].case


def setting(workload: Workload) -> str:
    """What tells it from the other workloads of its kernel."""
    unusual = show_params(conditions(workload.checks, workload.cold))
    return f"{phrases.problem(workload.kernel, workload.sizes)} {unusual}".strip()


def title(workload: Workload) -> str:
    return f"{workload.kernel} {setting(workload)}".strip()


def declaration(case: Case) -> Kernel | None:
    """The built-in kernel that the case is of. A user's own may have the same name."""
    kernel = kernels.builtin(case.kernel) if case.kernel in kernels.names() else None
    return kernel if kernel and kernel.variants[0].name == case.baseline else None


def gpus_of(records: Iterable[Compiled]) -> list[str]:
    return list(dict.fromkeys(chip(record.gpu) for record in records))


def count(values: Mapping[str, Any], name: str, default: int = 0) -> int:
    """A user's kernel may have a built-in's name, and other parameters or kinds of value."""
    value = values.get(name)
    return value if isinstance(value, int) and value > 0 else default
