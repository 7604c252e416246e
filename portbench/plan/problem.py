"""A problem: one kernel at one size. All its rivals share its inputs and its reference."""

import functools
import hashlib
import numbers
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import psutil

from portbench.errors import UsageError
from portbench.model import reference
from portbench.model.adapter import Adapter
from portbench.model.declaration import users_code
from portbench.model.fields import copy_of
from portbench.model.job import Checks, Job
from portbench.model.kernel import Draw, Kernel, Params
from portbench.model.reference import Piece
from portbench.model.resources import Buffer, Memory, Resource, Texture, describe
from portbench.model.values import Value, Work, show_params
from portbench.plan.assembly import Assembler
from portbench.plan.needs import texture_needs
from portbench.results.records import Reference

# A discrete GPU needs arrays well past its cache. The others would take too long over those.
_ARRAY_BYTES = {"discrete": 2**28, "unknown": 2**26, "integrated": 2**26, "cpu": 2**22}
_BROWSER_ARRAY_BYTES = 2**25  # past a phone's cache, and a few seconds of its Wi-Fi
_QUICK_ARRAY_BYTES = 2**22, 2**18  # on hardware, on software
_MOST_KEPT_BYTES = 2**29
_MOST_WORK = 1e100
_OWN_TOLERANCES = (
    "{} has Expected values, each with its own tolerance; --tolerance and a Kernel's `tolerance` "
    "are for when the baseline is the reference"
)


def array_bytes(adapter: Adapter, quick: bool) -> int:
    """The size of one array in a default problem."""
    suited = _QUICK_ARRAY_BYTES[adapter.software] if quick else _ARRAY_BYTES[adapter.type]
    if adapter.in_browser:
        suited = min(suited, _BROWSER_ARRAY_BYTES)
    return min(suited, 1 << adapter.max_binding_bytes.bit_length() - 1)


class Survey(NamedTuple):
    digest: str  # of the resources, their contents and the reference
    reference: Reference


class JobKey(NamedTuple):
    """What a job was planned from, so that it can be planned again on another draw."""

    variant: str
    tuning: tuple[tuple[str, int], ...]
    checks: Checks


# The data of the problem that was last surveyed, which is usually the next to be loaded.
_kept: dict["Problem", list[Piece]] = {}


@dataclass(frozen=True, eq=False)
class Problem:
    kernel: Kernel
    sizes: Mapping[str, Value]
    max_binding_bytes: int
    seed: int = 0
    cold: bool = False  # whether the GPU's cache is emptied before each timed run
    # Read when it is planned. Later on, its own buffers would count against it.
    host_bytes: int = field(default_factory=lambda: psutil.virtual_memory().available)

    def params(self, **tuning: int) -> Params:
        return Params(**self.sizes, **tuning, max_binding_bytes=self.max_binding_bytes)

    @functools.cached_property
    def assembler(self) -> Assembler:
        return Assembler(self.kernel.name)

    @functools.cached_property
    def draws(self) -> list[tuple[Draw, "Problem"]]:
        """The first has this problem's own inputs. A kernel that makes none up has no other."""
        first, *others = (
            self.kernel.draws(self.params()) if self.kernel.draws else [Draw(self.kernel)]
        )
        return [(first, self), *((each, replace(self, kernel=each.kernel)) for each in others)]

    @functools.cached_property
    def planned(self) -> dict[int, tuple[Job, JobKey]]:
        """If it has draws: what each job was planned from, by the job's `id`."""
        return {}

    @functools.cached_property
    def buffers(self) -> dict[str, Resource]:
        with users_code(self.kernel.name):
            buffers = dict(self.kernel.buffers(self.params()))
            if not all(isinstance(n, str) and isinstance(b, Resource) for n, b in buffers.items()):
                raise UsageError("`buffers` must map each name to an Input or an Output")
            if not any(getattr(buffer, "checked", False) for buffer in buffers.values()):
                raise UsageError("`buffers` has no Output, so there is nothing to verify")
        return buffers

    @property
    def memories(self) -> dict[str, Memory]:
        return {name: each for name, each in self.buffers.items() if isinstance(each, Memory)}

    @property
    def work(self) -> Work:
        with users_code(self.kernel.name):
            work = self.kernel.work(self.params())
            amount = work.amount if isinstance(work, Work) else None
            if not (isinstance(amount, numbers.Real) and 0 < float(amount) <= _MOST_WORK):
                raise UsageError("`work` must return a Work with a finite amount above 0")
            if not isinstance(work.unit, str):
                raise UsageError(f"the unit of a Work must be a string, not {work.unit!r}")
        is_whole = work.amount == int(work.amount) < 2**63
        return Work(int(work.amount) if is_whole else float(work.amount), work.unit)

    @property
    def footprint(self) -> int:
        return sum(memory.nbytes for memory in self.memories.values())

    @functools.cached_property
    def survey(self) -> Survey:
        """Goes through a user's data once, and objects to a reference that cannot fail."""
        described = [(name, describe(each)) for name, each in self.buffers.items()]
        digest = hashlib.sha256(repr((described, self.kernel.tolerance)).encode())
        if self.kernel.is_built_in and self.kernel.tolerance is None:
            # Its data is gigabytes, and changes only with portbench.
            return Survey(digest.hexdigest()[:12], "declared")
        _kept.clear()
        keeps, kept = 3 * self.footprint <= _MOST_KEPT_BYTES, []
        # Each part apart, so that the digest does not depend on how `data` splits its values.
        parts: dict[tuple[str, str], hashlib._Hash] = {}
        for piece in self._generate(audits=True):
            part = parts.setdefault((piece.buffer, piece.part), hashlib.sha256())
            part.update(piece.values.view(np.uint8).data)
            if keeps:
                kept.append(piece._replace(values=copy_of(piece.values)))
        if keeps:
            _kept[self] = kept
        for key in sorted(parts):
            digest.update(repr(key).encode() + parts[key].digest())
        if chain := self.kernel.chain:
            for name, end in chain.ends.items():
                digest.update(repr((name, end.tolerance)).encode())
                digest.update(b"" if end.recorded is None else end.recorded.view(np.uint8).data)
            return Survey(
                digest.hexdigest()[:12], "declared" if chain.has_reference else "baseline"
            )
        is_declared = any(part == "low" for _, part in parts)
        if is_declared and self.kernel.tolerance is not None:
            raise UsageError(_OWN_TOLERANCES.format(self.kernel.name))
        return Survey(digest.hexdigest()[:12], "declared" if is_declared else "baseline")

    def pieces(self) -> Iterator[Piece]:
        return iter(_kept[self]) if self in _kept else self._generate(audits=False)

    def _generate(self, audits: bool) -> Iterator[Piece]:
        # Stepped by hand, so that stdout is diverted only while the kernel's code runs.
        with users_code(self.kernel.name):
            data = self.kernel.data(self.params(), np.random.default_rng(self.seed))
        pieces = reference.pieces(self.memories, data, audits)
        while True:
            with users_code(self.kernel.name):
                piece = next(pieces, None)
            if piece is None:
                return
            yield piece

    def excess(self, adapter: Adapter) -> str | None:
        """Names the limit that this problem passes, if any."""
        buffers, what = self.memories, show_params(self.sizes) or self.kernel.name
        for name, buffer in buffers.items():
            if isinstance(buffer, Texture) and (excess := _texture_excess(name, buffer, adapter)):
                return excess
            if isinstance(buffer, Buffer) and buffer.nbytes > adapter.max_binding_bytes:
                return (
                    f"{what} needs {buffer.nbytes:,} bytes for `{name}`; "
                    f"the limit of one binding on {adapter.name} is {adapter.max_binding_bytes:,}"
                )
        # Without memory of its own, a device keeps the buffers and both bounds on the host.
        outputs = sum(buffer.nbytes for buffer in buffers.values() if buffer.checked)
        if adapter.type == "discrete":
            needed = max(buffer.nbytes for buffer in buffers.values())
        else:
            needed = self.footprint + 2 * outputs
        if needed > self.host_bytes:
            return (
                f"{what} needs {needed:,} bytes of host memory; "
                f"the limit is the {self.host_bytes:,} available"
            )
        return None


def _texture_excess(name: str, texture: Texture, adapter: Adapter) -> str | None:
    for limit, need in texture_needs(texture).items():
        if need > (most := adapter.limits.get(limit, need)):
            return f"`{name}` needs a {limit} of {need:,}; {adapter.name} has {most:,}"
    return None
