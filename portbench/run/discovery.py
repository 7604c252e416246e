"""Finds the adapters, and picks those that `--adapter` names."""

import functools
import logging
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import msgspec

from portbench import protocol
from portbench.adapter import Adapter
from portbench.errors import UnavailableError, unknown
from portbench.run import hidden_gpu, lavapipe
from portbench.run.selection import Options
from portbench.run.values import normal_name, split_list
from portbench.run.worker import Driver, Refused, Worker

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


def list_targets(driver: Driver, backend: str | None = None) -> list[Target]:
    with closing(Worker(driver)) as worker:
        try:
            adapters = worker.ask(protocol.ListAdapters(backend), list[Adapter])
        except Refused as refusal:
            log.warning("could not list the %s adapters: %s", backend or "system's", refusal)
            return []
    return [Target(adapter, driver) for adapter in adapters]


class Machine:
    def __init__(self, download: bool) -> None:
        self._download = download

    @functools.cached_property
    def _system(self) -> list[Target]:
        """A process for each backend, so that one driver's crash hides no other's adapters."""
        native = {"win32": ["vulkan", "dx12"], "darwin": ["metal", "vulkan"]}
        backends = [*native.get(sys.platform, ["vulkan"]), "gl"]
        with ThreadPoolExecutor() as pool:
            lists = pool.map(functools.partial(list_targets, Driver()), backends)
        return [target for targets in lists for target in targets]

    @functools.cached_property
    def hidden_gpu(self) -> str | None:
        seen = any(t.adapter.backend == "vulkan" and not t.adapter.software for t in self._system)
        return None if seen else hidden_gpu.diagnose()

    @functools.cached_property
    def targets(self) -> list[Target]:
        """Every adapter, the most fitting first. `devices` numbers them in this order."""
        driver = lavapipe.installed()
        usable = any(not t.adapter.software or t.adapter.claims_subgroups for t in self._system)
        if driver is None and not usable and sys.platform == "linux" and not self.hidden_gpu:
            try:
                why = "no hardware adapter, and no software one with subgroups"
                driver = lavapipe.install(why, self._download)
            except UnavailableError as error:
                if not self._system:
                    raise
                log.warning("%s", error)
        own = list_targets(driver, "vulkan") if driver else []
        # The system's lavapipe can be the same driver; results could not tell the two apart.
        keys = {target.adapter.key for target in own}
        found = own + [target for target in self._system if target.adapter.key not in keys]
        return sorted(found, key=_rank)

    def software(self, subgroup_size: int) -> Target:
        driver = lavapipe.installed()
        if driver is None:
            if any(map(_is_lavapipe, self._system)):
                driver = Driver()
            else:
                driver = lavapipe.install(
                    f"software:{subgroup_size} needs lavapipe", self._download
                )
        listed = list_targets(lavapipe.at_subgroup_size(driver, subgroup_size), "vulkan")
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

    def matching(self, given: str) -> list[Target]:
        name = normal_name(given)
        if (size := _SOFTWARE_NAMES.get(name.replace(" ", ""))) is not None:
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
            raise unknown("adapter", given, [*listed, *BACKENDS, "all", *_SOFTWARE_NAMES])
        return found

    def choose(self, names: Sequence[str]) -> list[Target]:
        # Names hold commas themselves, so only a list of single words is split.
        items = [
            item
            for name in names
            for item in (split_list([name]) if _KEYWORD_LIST.fullmatch(name) else [name])
        ]
        found = [target for item in items for target in self.matching(item)] or [self.default()]
        return list({target.adapter.key: target for target in found}.values())


def choose_targets(options: Options) -> list[Target]:
    targets = Machine(options.download).choose(options.adapters)
    return [_limited(target, options) for target in targets]


def _limited(target: Target, options: Options) -> Target:
    limits = {
        name: min(value, options.limits.get(name, value))
        for name, value in target.adapter.limits.items()
    }
    return Target(msgspec.structs.replace(target.adapter, limits=limits), target.driver)


def _is_lavapipe(target: Target) -> bool:
    return target.adapter.backend == "vulkan" and "llvmpipe" in target.adapter.name


def _rank(target: Target) -> tuple[int, ...]:
    adapter = target.adapter
    return (
        adapter.software,
        adapter.backend == "gl",
        _TYPE_RANKS.index(adapter.type),
        not adapter.claims_subgroups,
    )
