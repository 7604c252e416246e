"""A problem: one kernel at one size. All its rivals share its inputs and its reference."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import psutil

from portbench.errors import UsageError
from portbench.model import reference
from portbench.model.adapter import Adapter
from portbench.model.declaration import users_code
from portbench.model.job import Buffer
from portbench.model.kernel import Kernel, Params
from portbench.model.values import Value, Work, show_params

# A discrete GPU needs arrays well past its cache. The others would take too long over those.
_ARRAY_BYTES = {"discrete": 2**28, "unknown": 2**26, "integrated": 2**26, "cpu": 2**22}
_QUICK_ARRAY_BYTES = 2**22, 2**18  # on hardware, on software


def array_bytes(adapter: Adapter, quick: bool) -> int:
    """The size of one array in a default problem."""
    suited = _QUICK_ARRAY_BYTES[adapter.software] if quick else _ARRAY_BYTES[adapter.type]
    return min(suited, 1 << adapter.max_binding_bytes.bit_length() - 1)


@dataclass(frozen=True)
class Problem:
    kernel: Kernel
    sizes: Mapping[str, Value]
    max_binding_bytes: int
    seed: int = 0
    # Read when it is planned. Later on, its own buffers would count against it.
    host_bytes: int = field(default_factory=lambda: psutil.virtual_memory().available)

    def params(self, **tuning: int) -> Params:
        return Params(**self.sizes, **tuning, max_binding_bytes=self.max_binding_bytes)

    @functools.cached_property
    def buffers(self) -> dict[str, Buffer]:
        with users_code(self.kernel.name):
            buffers = dict(self.kernel.buffers(self.params()))
            if not all(isinstance(buffer, Buffer) for buffer in buffers.values()):
                raise UsageError("`buffers` must map each name to an Input or an Output")
            if not any(buffer.checked for buffer in buffers.values()):
                raise UsageError("`buffers` has no Output, so there is nothing to verify")
        return buffers

    @property
    def work(self) -> Work:
        with users_code(self.kernel.name):
            work = self.kernel.work(self.params())
            if not isinstance(work, Work) or work.amount <= 0:
                raise UsageError("`work` must return a Work with an amount above 0")
            return Work(int(work.amount), work.unit)

    @property
    def footprint(self) -> int:
        return sum(buffer.nbytes for buffer in self.buffers.values())

    def pieces(self) -> Iterator[reference.Piece]:
        # Stepped by hand, so that stdout is diverted only while the kernel's code runs.
        with users_code(self.kernel.name):
            data = self.kernel.data(self.params(), np.random.default_rng(self.seed))
        pieces = reference.pieces(self.buffers, data)
        while True:
            with users_code(self.kernel.name):
                piece = next(pieces, None)
            if piece is None:
                return
            yield piece

    def excess(self, adapter: Adapter) -> str | None:
        """Names the limit that this problem passes, if any."""
        buffers = self.buffers
        for name, buffer in buffers.items():
            if buffer.nbytes > adapter.max_binding_bytes:
                return (
                    f"{show_params(self.sizes)} needs {buffer.nbytes:,} bytes for `{name}`; "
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
                f"{show_params(self.sizes)} needs {needed:,} bytes of host memory; "
                f"the limit is the {self.host_bytes:,} available"
            )
        return None
