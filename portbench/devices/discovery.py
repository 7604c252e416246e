"""Finds the adapters, and picks those that `--adapter` names."""

import functools
import importlib.util
import itertools
import logging
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from portbench.devices.drivers import dxc, hidden_gpu, lavapipe, subgroup_switch
from portbench.devices.drivers.driver import NATIVE_BACKENDS, Driver
from portbench.devices.interface import Device
from portbench.devices.wgpu.worker import Worker
from portbench.errors import CaseFailure, Skip, UnavailableError, UsageError, unknown
from portbench.model.adapter import DAWN, FXC, WGPU, Adapter
from portbench.model.options import Options
from portbench.model.paths import typed
from portbench.model.settings import normal_name, split_list

if TYPE_CHECKING:
    from portbench.devices.browser.host import Host

BROWSER = "browser"
BACKENDS = ("vulkan", "metal", "dx12", "gl")
_TYPE_RANKS = ("discrete", "integrated", "unknown", "cpu")
_SOFTWARE_NAMES = {f"software:{size}": size for size in lavapipe.SUBGROUP_SIZES}
_KEYWORD_LIST = re.compile(r"\s*[\w:]+\s*(,\s*[\w:]+\s*)+")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Target:
    """An adapter as it is listed, with the driver that shows it."""

    adapter: Adapter
    driver: Driver
    unswitched: "Target | None" = None  # to go back to, if `--subgroup-size` is not honoured
    host: "Host | None" = None  # of the page, if it is a browser

    def start(self) -> Device:
        if self.host:
            from portbench.devices.browser.device import BrowserDevice

            return BrowserDevice(self.host, self.adapter)
        return Worker(self.driver, self.adapter)


class Machine:
    """Within a `with` block, the workers that listed adapters stay for `take_worker`."""

    def __init__(self, options: Options, implementation: str = WGPU) -> None:
        self._options, self._implementation = options, implementation
        self._download = options.download
        self._subgroup_size = options.subgroup_size
        has_dxc = "dx12" in NATIVE_BACKENDS and implementation == WGPU
        self._dxc = dxc.find(options.dxc) if has_dxc else None
        if options.dxc and not self._dxc and implementation == WGPU:
            log.warning("--dxc has no effect: only Windows has DX12")
        self._spares: list[tuple[Worker, list[Target]]] | None = None

    def __enter__(self) -> Self:
        self._spares = []
        return self

    def __exit__(self, *_: object) -> None:
        for worker, _targets in self._spares or ():
            worker.close()
        self._spares = None

    def take_worker(self, target: Target) -> Worker | None:
        """The worker that listed this adapter, which has already spent a second on starting."""
        for worker, targets in self._spares or ():
            listed = [(each.adapter.key, each.driver) for each in targets]
            if (target.adapter.key, target.driver) in listed and self._spares:
                self._spares.remove((worker, targets))
                worker.adapter = target.adapter
                return worker
        return None

    def _list(self, driver: Driver, backend: str) -> list[Target]:
        driver = replace(driver, implementation=self._implementation)
        worker = Worker(driver)
        targets: list[Target] = []
        if (spares := self._spares) is not None:
            spares.append((worker, targets))
        try:
            adapters = worker.list_adapters(backend)
            targets += (Target(adapter, driver) for adapter in adapters)
        except CaseFailure as failure:
            log.warning("could not list the %s adapters: %s", backend, failure)
        finally:
            if spares is None:
                worker.close()
        return targets

    @functools.cached_property
    def _listed(self) -> list[Target]:
        """A process for each backend, so that one driver's crash hides no other's adapters."""
        sources = [(Driver(), backend) for backend in NATIVE_BACKENDS]
        if self._implementation == DAWN:
            sources.remove((Driver(), "gl"))  # it is built without
        if self._dxc:
            # DXC looks for a dxil.dll on PATH.
            path = os.pathsep.join([str(Path(self._dxc.path).parent), *os.get_exec_path()])
            sources.append((Driver({"PATH": path}, dxc=self._dxc), "dx12"))
        if own := lavapipe.installed():
            sources.insert(0, (own, "vulkan"))
        with ThreadPoolExecutor() as pool:
            lists = pool.map(lambda source: self._list(*source), sources)
        # The system's lavapipe can be the same as ours, and results could not tell the two apart.
        unique: dict[str, Target] = {}
        for target in self._preferring_dxc(list(itertools.chain(*lists))):
            unique.setdefault(target.adapter.key, target)
        return list(unique.values())

    def _preferring_dxc(self, targets: list[Target]) -> list[Target]:
        """With DXC, wgpu hides the adapters that lack shader model 6. Those keep FXC."""
        modern = {target.adapter.name for target in targets if target.driver.dxc}
        kept = [t for t in targets if t.adapter.compiler != FXC or t.adapter.name not in modern]
        for target in kept:
            if self._dxc and target.adapter.compiler == FXC:
                log.warning(
                    "%s uses FXC: either it lacks shader model 6, or %s does not load",
                    target.adapter.label,
                    self._dxc.path,
                )
        return kept

    @functools.cached_property
    def hidden_gpu(self) -> str | None:
        seen = any(t.adapter.backend == "vulkan" and not t.adapter.software for t in self._listed)
        return None if seen else hidden_gpu.diagnose()

    @functools.cached_property
    def targets(self) -> list[Target]:
        """Every adapter, the most fitting first. `devices` numbers them in this order."""
        found = list(self._listed)
        usable = any(not t.adapter.software or t.adapter.claims_subgroups for t in found)
        if not usable and sys.platform == "linux" and not self.hidden_gpu:
            try:
                why = "no hardware adapter, and no software one with subgroups"
                found += self._list(lavapipe.install(why, self._download), "vulkan")
            except UnavailableError as error:
                if not found:
                    raise
                log.warning("%s", error)
        return sorted(found, key=_rank)

    def software(self, subgroup_size: int) -> Target:
        driver = lavapipe.installed()
        if driver is None:
            if any(map(_is_lavapipe, self._listed)):
                driver = Driver()
            else:
                driver = lavapipe.install(
                    f"software:{subgroup_size} needs lavapipe", self._download
                )
        driver = driver.with_environment(lavapipe.switches(driver, subgroup_size))
        listed = self._list(driver, "vulkan")
        if (target := next(filter(_is_lavapipe, listed), None)) is None:
            raise UnavailableError("lavapipe is installed, but Vulkan does not list it")
        return target

    def default(self) -> Target:
        best = self.targets[0] if self.targets else None
        if self.hidden_gpu and (best is None or best.adapter.software):
            raise UnavailableError(
                f"{self.hidden_gpu}. To measure the CPU instead, pass --adapter software:8"
            )
        if best is None:
            raise UnavailableError("no adapter found; install a driver for your GPU")
        if self.hidden_gpu:
            log.warning("%s", self.hidden_gpu)
        return best

    def index_of(self, target: Target) -> int | None:
        """It starts no listing, since a target that came from none is in none."""
        return self.targets.index(target) if target in vars(self).get("targets", ()) else None

    @functools.cached_property
    def _through_dawn(self) -> "Machine":
        if importlib.util.find_spec("wgpudawn") is None:
            raise UnavailableError(
                'Dawn is not installed; in portbench\'s folder, run: pip install ".[dawn]"'
            )
        machine = Machine(self._options, DAWN)
        machine._spares = self._spares
        return machine

    def _browser(self, program: str) -> Target:
        from portbench.devices.browser import headless, host

        options = self._options
        found = headless.find_program(program) if program else None
        certificate = options.certificate and typed(options.certificate)
        joined = host.shared_host(found, options.listen, certificate)
        return Target(joined.adapter(options.label), Driver(), host=joined)

    def matching(self, given: str) -> list[Target]:
        name = normal_name(given)
        kind, detail = _split_kind(given)
        if kind == BROWSER:
            return [self._browser(detail)]
        if kind == DAWN:
            return self._through_dawn.matching(detail) if detail else [self._through_dawn.default()]
        if (size := _SOFTWARE_NAMES.get(name.replace(" ", ""))) is not None:
            if self._subgroup_size not in (None, size):
                raise UsageError(f"{name} and --subgroup-size {self._subgroup_size} disagree")
            return [self.software(size)]
        if name.startswith("software:"):
            raise unknown("adapter", given, _SOFTWARE_NAMES)
        targets = self.targets
        if self.hidden_gpu:
            log.warning("%s", self.hidden_gpu)
        indexed = {str(index): target for index, target in enumerate(targets)}
        if name in indexed:
            return [indexed[name]]
        if name in (*BACKENDS, "all"):
            found = [target for target in targets if name in (target.adapter.backend, "all")]
            if not found:
                raise UnavailableError(f"this machine has no adapter for --adapter {name}")
            return found
        # One character would match almost any name; a digit is more likely a mistaken index.
        found = [t for t in targets if name in t.adapter.name.lower() and len(name) > 1]
        if not found:
            listed = [f"{index} ({target.adapter.label})" for index, target in indexed.items()]
            raise unknown(
                "adapter", given, [*listed, *BACKENDS, "all", *_SOFTWARE_NAMES, DAWN, BROWSER]
            )
        return found

    def named(self, names: Sequence[str]) -> list[Target]:
        # Names hold commas themselves, so only a list of single words is split.
        items = [
            item
            for name in names
            for item in (split_list([name]) if _KEYWORD_LIST.fullmatch(name) else [name])
        ]
        options = self._options
        has_browser = any(_split_kind(item)[0] == BROWSER for item in items)
        if (options.listen is not None or options.label) and not has_browser:
            raise UsageError("--listen and --label are for a browser; add --adapter browser")
        found = [target for item in items for target in self.matching(item)] or [self.default()]
        return _distinct(found)

    def at_asked_size(self, target: Target) -> Target:
        """The adapter as it is listed once its driver has been asked for `--subgroup-size`."""
        if (size := self._subgroup_size) is None:
            return target
        plain = _with_adapter(target, asked_subgroup_size=size)
        switched = plain
        if not subgroup_switch.is_selectable(target.adapter, size):
            switched = self._by_drivers_switch(plain, size)
        if subgroup_switch.is_selectable(switched.adapter, size):
            switches = switched.adapter.driver_switches | {
                subgroup_switch.SIZE_ATTRIBUTE: str(size)
            }
            switched = _with_adapter(switched, driver_switches=switches)
        return plain if switched is plain else replace(switched, unswitched=plain)

    def _by_drivers_switch(self, plain: Target, size: int) -> Target:
        adapter = plain.adapter
        try:
            switch = subgroup_switch.for_size(adapter, plain.driver, size)
        except Skip:  # the probes will tell whether it needed a switch
            return plain
        machine = self._through_dawn if adapter.implementation == DAWN else self
        listed = machine._list(plain.driver.with_environment(switch.environment), adapter.backend)
        if adapter.ordinal >= len(listed):
            return plain
        switched = limited(listed[adapter.ordinal], switch.limits)
        return _with_adapter(switched, asked_subgroup_size=size)

    def choose(self, names: Sequence[str]) -> list[Target]:
        return _distinct(map(self.at_asked_size, self.named(names)))


def choose_targets(options: Options) -> list[Target]:
    targets = Machine(options).choose(options.adapters)
    return [limited(target, options.limits) for target in targets]


def _distinct(targets: Iterable[Target]) -> list[Target]:
    return list({target.adapter.key: target for target in targets}.values())


def limited(target: Target, most: Mapping[str, int]) -> Target:
    limits = {
        name: min(value, most.get(name, value)) for name, value in target.adapter.limits.items()
    }
    unswitched = target.unswitched and limited(target.unswitched, most)
    return replace(_with_adapter(target, limits=limits), unswitched=unswitched)


def _with_adapter(target: Target, **changes: object) -> Target:
    return replace(target, adapter=msgspec.structs.replace(target.adapter, **changes))


def _split_kind(given: str) -> tuple[str, str]:
    """What follows the colon may be a path, so it keeps its case."""
    kind, _, detail = given.partition(":")
    return normal_name(kind), detail.strip()


def _is_lavapipe(target: Target) -> bool:
    return lavapipe.drives(target.adapter)


def _rank(target: Target) -> tuple[int, ...]:
    adapter = target.adapter
    return (
        adapter.software,
        adapter.backend == "gl",
        _TYPE_RANKS.index(adapter.type),
        not adapter.claims_subgroups,
    )
