"""Sorts the cases of any number of runs by platform: an adapter with one driver."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from portbench.analysis.bandwidth import Bandwidth, bandwidth
from portbench.analysis.summary import grouped
from portbench.model.adapter import EMULATOR, Adapter
from portbench.results.records import Measurement, toolchain
from portbench.results.result_set import ResultSet

# Each kind is ranked on its own. `other` is not ranked: the emulator, Wine, or a peer like CUDA.
Kind = Literal["hardware", "software", "other"]
RANKED_KINDS: tuple[Kind, ...] = ("hardware", "software")
RANKED_PURPOSES = ("run", "screen", "final")
API_NAMES = {"vulkan": "Vulkan", "metal": "Metal", "dx12": "DX12", "gl": "OpenGL"}

_LONGEST_NAME = 48


@dataclass(eq=False)
class Platform:
    adapter: Adapter
    by_kernel: dict[str, list[Measurement]]  # the latest word on each case
    runs: set[str]
    superseded: int  # cases that a later run measured again, or with a newer shader
    label: str = field(init=False)
    distrusted: set[tuple[str, str]] = field(init=False)  # kernels and variants

    @property
    def kind(self) -> Kind:
        if self.adapter.backend not in API_NAMES or self.adapter.translation:
            return "other"
        return "software" if self.adapter.software else "hardware"

    @property
    def api(self) -> str:
        return API_NAMES.get(self.adapter.backend, self.adapter.backend)

    @property
    def lanes(self) -> str:
        subgroups = self.adapter.subgroups
        if subgroups.status != "ok":
            return "no subgroups"
        low, high = subgroups.size, subgroups.largest_size
        return f"{low} lanes" if low == high else f"{low} to {high} lanes"

    @property
    def measurements(self) -> Iterator[Measurement]:
        for measurements in self.by_kernel.values():
            yield from measurements

    @functools.cached_property
    def memory(self) -> Bandwidth | None:
        return bandwidth(self.by_kernel.get("copy", ()))


def gather(result_set: ResultSet) -> list[Platform]:
    """Hardware comes first. The order does not depend on that of the files."""
    oldest_first = sorted(
        result_set.measurements.values(), key=lambda m: (result_set.headers[m.run].started, m.run)
    )
    platforms = [
        _platform(measurements)
        for measurements in grouped(oldest_first, lambda m: (m.case.adapter, toolchain(m.adapter)))
    ]
    platforms.sort(key=_order)
    _label(platforms)
    # One wrong configuration speaks against all of a shader, since few are tried everywhere.
    wrong = {_shader(m) for p in platforms for m in p.measurements if m.status == "wrong"}
    for platform in platforms:
        platform.distrusted = {key[:2] for key in wrong & set(map(_shader, platform.measurements))}
    return platforms


def _shader(measurement: Measurement) -> tuple[str, str, str | None]:
    return measurement.case.kernel, measurement.case.variant, measurement.case.source


def has_outcome(measurement: Measurement) -> bool:
    """False for a case that was planned and never reached, or that was too large to try."""
    if measurement.verdict and measurement.verdict.unjudged:
        return False
    return bool(measurement.rounds) or measurement.status != "ok"


def _platform(measurements: Sequence[Measurement]) -> Platform:
    reached = list(filter(has_outcome, measurements))
    versions = {(m.case.kernel, m.case.variant): m.case.source for m in reached if m.case.source}
    current = [
        measurement
        for measurement in measurements
        if versions.get((measurement.case.kernel, measurement.case.variant))
        in (None, measurement.case.source)
    ]
    latest = [max(reversed(same), key=_standing) for same in grouped(current, _what_ran)]
    kept = {id(measurement) for measurement in latest}
    return Platform(
        measurements[-1].adapter,
        {cases[0].case.kernel: cases for cases in grouped(latest, lambda m: m.case.kernel)},
        {measurement.run for measurement in latest},
        sum(id(m) not in kept and m.case.purpose in ("run", "sweep") for m in reached),
    )


def _what_ran(measurement: Measurement) -> Hashable:
    case = measurement.case
    purpose = "run" if case.purpose in RANKED_PURPOSES else case.purpose
    return case.kernel, case.variant, str(case.sizes), str(case.tuning), case.checks, purpose


def _standing(measurement: Measurement) -> tuple[bool, ...]:
    """A shader that was wrong once stays wrong, however often it is right later.

    And a rerun that was cut short does not displace a whole one.
    """
    is_screening = measurement.case.purpose == "screen"
    return (
        measurement.status == "wrong",
        has_outcome(measurement),
        bool(measurement.verdict),
        not is_screening,
    )


def _order(platform: Platform) -> tuple[object, ...]:
    adapter = platform.adapter
    return (
        (*RANKED_KINDS, "other").index(platform.kind),
        adapter.translation is not None,
        adapter.backend == "gl",
        adapter.vendor,
        [part.zfill(12) for part in re.split(r"(\d+)", _short_name(platform))],
        adapter.subgroups.size or 0,
        adapter.backend,
        toolchain(adapter),
        adapter.key,
    )


def _short_name(platform: Platform) -> str:
    name = " ".join(re.sub(r"(?<=\S)\s\(.*|\((R|TM)\)", "", platform.adapter.name).split())
    name += " under Wine" if platform.adapter.translation and "Wine" not in name else ""
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def _label(platforms: Sequence[Platform]) -> None:
    """Each label says as much as it takes to tell the platform from the others."""
    details: dict[Platform, list[str]] = {platform: [] for platform in platforms}
    for of_kind in grouped(platforms, lambda platform: platform.kind):
        if len({platform.api for platform in of_kind}) > 1:
            for platform in of_kind:
                if platform.adapter.backend != EMULATOR and platform.api not in _short_name(
                    platform
                ):
                    details[platform].append(platform.api)
    for platform in platforms:
        if platform.kind == "software" and platform.adapter.subgroups.status == "ok":
            details[platform].append(platform.lanes)  # which is often the user's choice
    facts: list[Callable[[Platform], str]] = [
        lambda platform: platform.lanes,
        lambda platform: toolchain(platform.adapter)[:_LONGEST_NAME],
    ]
    for fact in facts:
        for alike in grouped(platforms, lambda p: (_short_name(p), *details[p])):
            if len(set(map(fact, alike))) > 1:
                for platform in alike:
                    details[platform].append(fact(platform))
    seen: Counter[str] = Counter()
    for platform in platforms:
        label = f"{_short_name(platform)} ({', '.join(details[platform])})".removesuffix(" ()")
        seen[label] += 1
        platform.label = label if seen[label] == 1 else f"{label} #{seen[label]}"
