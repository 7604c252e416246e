"""Finds the adapters, and picks those that `--adapter` names."""

import functools
import itertools
import logging
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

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


class Machine:
    """Within a `with` block, the workers that listed adapters stay for `take_worker`."""

    def __init__(self, options: Options) -> None:
        self._download = options.download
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
            if target in targets and self._spares:
                self._spares.remove((worker, targets))
                return worker
        return None

    def _list(self, driver: Driver, backend: str) -> list[Target]:
        worker = Worker(driver)
        targets: list[Target] = []
        if (spares := self._spares) is not None:
            spares.append((worker, targets))
        try:
            adapters = worker.ask(protocol.ListAdapters(backend), list[Adapter])
            targets += (Target(adapter, driver) for adapter in adapters)
        except Refused as refusal:
            log.warning("could not list the %s adapters: %s", backend, refusal)
        finally:
            if spares is None:
                worker.close()
        return targets

    @functools.cached_property
    def _listed(self) -> list[Target]:
        """A process for each backend, so that one driver's crash hides no other's adapters."""
        native = {"win32": ["vulkan", "dx12"], "darwin": ["metal", "vulkan"]}
        sources = [(Driver(), backend) for backend in [*native.get(sys.platform, ["vulkan"]), "gl"]]
        if own := lavapipe.installed():
            sources.insert(0, (own, "vulkan"))
        with ThreadPoolExecutor() as pool:
            lists = pool.map(lambda source: self._list(*source), sources)
        # The system's lavapipe can be the same as ours, and results could not tell the two apart.
        unique: dict[str, Target] = {}
        for target in itertools.chain(*lists):
            unique.setdefault(target.adapter.key, target)
        return list(unique.values())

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
        listed = self._list(lavapipe.at_subgroup_size(driver, subgroup_size), "vulkan")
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
    targets = Machine(options).choose(options.adapters)
    return [limited(target, options) for target in targets]


def limited(target: Target, options: Options) -> Target:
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
