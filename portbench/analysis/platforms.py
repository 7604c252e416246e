"""Sorts the cases of any number of runs by platform: an adapter with one driver
and one implementation of WebGPU."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from portbench.analysis.bandwidth import Bandwidth, bandwidth
from portbench.analysis.mended import without_mended
from portbench.analysis.summary import grouped
from portbench.model.adapter import EMULATOR, WGPU, Adapter
from portbench.model.values import frozen
from portbench.results.records import Case, Measurement, toolchain
from portbench.results.result_set import ResultSet

# Each kind is ranked on its own. `other` is not ranked: the emulator, Wine, or a peer like CUDA.
Kind = Literal["hardware", "software", "other"]
RANKED_KINDS: tuple[Kind, ...] = ("hardware", "software")
API_NAMES = {"vulkan": "Vulkan", "metal": "Metal", "dx12": "DX12", "gl": "OpenGL"}

CUDA = "cuda"
_LONGEST_NAME = 48
# Words that a reader does not need to know a GPU by.
_NEEDLESS_WORDS = re.compile(
    r"^(NVIDIA|AMD|Intel|Qualcomm) (GeForce )?| \d+GB\b.*| (Series|Device)$"
)


@dataclass(eq=False)
class Platform:
    adapter: Adapter
    by_kernel: dict[str, list[Measurement]]  # the latest word on each case
    runs: set[str]
    superseded: int  # cases that a later run measured again, or with a newer shader
    contributed: bool
    label: str = field(init=False)
    name: str = field(init=False)  # as short as will tell it from the others
    quick_runs: set[str] = field(init=False)
    distrusted: set[tuple[str, str]] = field(init=False)  # kernels and variants
    verified: "Verified" = field(init=False)  # on any platform

    @property
    def kind(self) -> Kind:
        # A browser need not say which API it uses.
        is_webgpu = self.adapter.backend in API_NAMES or self.implementation is not None
        if not is_webgpu or self.adapter.translation:
            return "other"
        return "software" if self.adapter.software else "hardware"

    @property
    def implementation(self) -> str | None:
        """Of WebGPU, unless it is the usual one."""
        name = self.adapter.implementation
        return None if name in (WGPU, EMULATOR, CUDA) else name

    @property
    def api(self) -> str:
        return API_NAMES.get(self.adapter.backend, self.adapter.backend)

    @property
    def device(self) -> str:
        """Such as H100. Mesa calls its software driver llvmpipe, and lavapipe under Vulkan."""
        name = _NEEDLESS_WORDS.sub("", _short_name(self))
        if "swiftshader" in name.casefold():  # a browser words it in its own way
            return "SwiftShader"
        return "lavapipe" if name == "llvmpipe" and self.adapter.backend == "vulkan" else name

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


class Verified:
    """The subgroup sizes at which each configuration of each shader gave the right answer."""

    def __init__(self, measurements: Sequence[Measurement]) -> None:
        self._sizes: defaultdict[tuple[object, ...], set[int]] = defaultdict(set)
        for measurement in measurements:
            if measurement.case.uses_subgroups and is_right(measurement):
                # A driver with several sizes may have taken any, so it vouches for no small one.
                size = measurement.subgroup_size or measurement.adapter.subgroups.largest_size
                self._sizes[self._key(measurement.case)].add(size)

    def sizes(self, case: Case) -> set[int]:
        return self._sizes.get(self._key(case), set()) - {0}

    @staticmethod
    def _key(case: Case) -> tuple[object, ...]:
        return case.kernel, case.variant, case.source, frozen(case.tuning)


def is_right(measurement: Measurement) -> bool:
    return measurement.status == "ok" and bool(measurement.rounds or measurement.verdict)


def gather(result_set: ResultSet) -> list[Platform]:
    """Hardware comes first. The order does not depend on that of the files."""
    oldest_first = without_mended(result_set.oldest_first())
    platforms = [
        _platform(measurements)
        for measurements in grouped(oldest_first, lambda m: (m.case.adapter, toolchain(m.adapter)))
    ]
    platforms.sort(key=_order)
    _label(platforms)
    _name(platforms)
    # One wrong configuration speaks against all of a shader, since few are tried everywhere.
    wrong = {_shader(m) for p in platforms for m in p.measurements if m.status == "wrong"}
    verified = Verified(oldest_first)
    for platform in platforms:
        platform.verified = verified
        platform.quick_runs = {run for run in platform.runs if result_set.headers[run].quick}
        platform.distrusted = {key[:2] for key in wrong & set(map(_shader, platform.measurements))}
    return platforms


def _shader(measurement: Measurement) -> tuple[str, str, str | None]:
    return measurement.case.kernel, measurement.case.variant, measurement.case.source


def has_outcome(measurement: Measurement) -> bool:
    """False for a case that was planned and never reached, or that was too large to try."""
    if measurement.is_unjudged:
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
    latest = [
        max(reversed(same), key=_standing) for same in grouped(current, lambda m: m.case.pooled_key)
    ]
    kept = {id(measurement) for measurement in latest}
    return Platform(
        measurements[-1].adapter,
        {cases[0].case.kernel: cases for cases in grouped(latest, lambda m: m.case.kernel)},
        {measurement.run for measurement in latest},
        sum(id(m) not in kept and m.case.purpose in ("run", "sweep", "shape") for m in reached),
        measurements[-1].contributed,
    )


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
        platform.implementation or "",
        toolchain(adapter),
        adapter.key,
    )


def _short_name(platform: Platform) -> str:
    name = " ".join(re.sub(r"(?<=\S)\s\(.*|\((R|TM)\)", "", platform.adapter.name).split())
    name += " under Wine" if platform.adapter.translation and "Wine" not in name else ""
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def _name(platforms: Sequence[Platform]) -> None:
    """Namesakes also get whichever of their API and their driver differ, and at last a number."""
    more: dict[Platform, list[str]] = {platform: [] for platform in platforms}

    def name(platform: Platform) -> str:
        if platform.adapter.backend == EMULATOR:
            return f"the emulator ({platform.lanes})"
        has_lanes = platform.kind == "software" and platform.adapter.subgroups.status == "ok"
        lanes = platform.lanes if has_lanes else ""
        browser = (platform.implementation or "").title()
        origin = "contributed" if platform.contributed else ""
        details = ", ".join(filter(None, [*more[platform], browser, lanes, origin]))
        return f"{platform.device} ({details})" if details else platform.device

    facts: list[Callable[[Platform], str]] = [
        lambda platform: platform.api,
        lambda platform: platform.lanes,
        lambda platform: re.sub(r" \(.*?\)", "", toolchain(platform.adapter))[:_LONGEST_NAME],
    ]
    for fact in facts:
        for namesakes in grouped(platforms, name):
            for platform in namesakes if len(set(map(fact, namesakes))) > 1 else ():
                more[platform].append(fact(platform))
    for namesakes in grouped(platforms, name):
        for number, platform in enumerate(namesakes, 1):
            platform.name = name(platform) + (f" #{number}" if number > 1 else "")


def _label(platforms: Sequence[Platform]) -> None:
    """Each label says as much as it takes to tell the platform from the others."""
    details: dict[Platform, list[str]] = {platform: [] for platform in platforms}
    for of_kind in grouped(platforms, lambda platform: platform.kind):
        if len({platform.api for platform in of_kind}) > 1:
            for platform in of_kind:
                is_named = platform.api in _short_name(platform)
                if platform.adapter.backend in API_NAMES.keys() | {CUDA} and not is_named:
                    details[platform].append(platform.api)
    for platform in platforms:
        if platform.implementation:
            details[platform].append(platform.implementation)
        if platform.kind == "software" and platform.adapter.subgroups.status == "ok":
            details[platform].append(platform.lanes)  # which is often the user's choice
        if platform.contributed:
            details[platform].append("contributed")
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
