"""Verifies and times CUDA peers the way a worker does shaders, against the same reference."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cupy

from cuda_peers import graphs
from cuda_peers.peer import Peer, Run
from cuda_peers.preparing import saved_pieces
from portbench import Params
from portbench.measure.outcome import Outcome
from portbench.model.adapter import Adapter
from portbench.model.reference import Piece
from portbench.model.resources import POISON
from portbench.plan.problem import Problem

_MOST_ITERATIONS, _MOST_COLD_ITERATIONS = 512, 16


@functools.cache
def cuda_adapter() -> Adapter:
    properties = cupy.cuda.runtime.getDeviceProperties(0)
    return Adapter(
        name=properties["name"].decode(),
        vendor="NVIDIA",
        backend="cuda",
        implementation="cuda",
        driver=f"CUDA {cupy.cuda.runtime.driverGetVersion()}, CuPy {cupy.__version__}",
        type="discrete",
        software=False,
        timer="timestamps",
    )


class Contender:
    """`fault` runs once more from poison, and checks the output."""

    def __init__(
        self, run: Run, fault: Callable[[], str | None], cold: bool = False, graphed: bool = True
    ) -> None:
        self._fault, self._cold = fault, cold
        run()  # a graph cannot capture what a first call sets up

        def batch(runs: int) -> Run:
            return (
                graphs.captured([run] * runs) if graphed else lambda: [run() for _ in range(runs)]
            )

        self._batch = functools.cache(batch)

    def trial(self, sample_seconds: float) -> Outcome:
        outcome = self.measure(4, 1)
        if outcome.status == "ok":
            most = _MOST_COLD_ITERATIONS if self._cold else _MOST_ITERATIONS
            outcome.iterations = min(most, math.ceil(sample_seconds / outcome.samples[0]))
        return outcome

    def measure(self, iterations: int, samples: int) -> Outcome:
        if self._cold:
            seconds = [graphs.cold_seconds(self._batch(1), iterations) for _ in range(samples)]
        else:
            seconds = [
                s / iterations for s in graphs.warm_seconds(self._batch(iterations), samples)
            ]
        if fault := self._fault():
            return Outcome(status="wrong", reason=fault)
        return Outcome(
            timer="timestamps", iterations=iterations, samples=tuple(seconds), worker="cuda"
        )


def memcpy_contender(words: int) -> Contender:
    """A device-to-device copy of random words, the ceiling for a kernel that moves as many."""
    source = cupy.random.default_rng(0).random(words, dtype="float32")
    target = cupy.empty_like(source)

    def run() -> None:
        target.data.copy_from_device_async(source.data, source.nbytes)

    def fault() -> str | None:
        target.fill(-1)
        run()
        return None if (target == source).all() else "the copy differs from its source"

    # In a graph, the driver may hand it to a slower copy engine.
    return Contender(run, fault, graphed=False)


class CudaBench:
    def __init__(self, problem: Problem) -> None:
        graphs.stream()
        cupy.get_default_memory_pool().free_all_blocks()
        self._buffers = problem.memories
        self._parts: dict[tuple[str, str], Any] = {}
        self._arrays = {
            name: self._part(name, "data")[: buffer.count] for name, buffer in self._buffers.items()
        }

    def upload(self, piece: Piece) -> None:
        self._part(piece.buffer, piece.part)[piece.offset :][: piece.values.size].set(piece.values)

    def _part(self, name: str, part: str) -> Any:
        if (name, part) not in self._parts:
            buffer = self._buffers[name]
            self._parts[name, part] = cupy.empty(buffer.padded_count, buffer.element)
        return self._parts[name, part]

    def contender(self, peer: Peer, params: Params, cold: bool) -> Contender:
        run = peer.prepare(params, self._arrays)
        return Contender(run, lambda: self._fault(peer, run), cold)

    def _fault(self, peer: Peer, run: Run) -> str | None:
        outputs = [name for name, buffer in self._buffers.items() if buffer.checked]
        for name in outputs:
            self._parts[name, "data"].view("uint32").fill(POISON)
        peer.reset(self._arrays)
        run()
        for name in outputs:
            actual, low = self._parts[name, "data"], self._parts[name, "low"]
            high = self._parts.get((name, "high"), low)
            bits = f"uint{8 * actual.itemsize}"
            right = (actual.view(bits) == low.view(bits)) | ((low <= actual) & (actual <= high))
            if differing := int(right.size - cupy.count_nonzero(right)):
                return f"{differing:,} elements of `{name}` differ"
        return None


@dataclass(frozen=True, kw_only=True, eq=False)
class SharedProblem(Problem):
    """Hands each piece to CUDA on its way to the worker, so the reference is computed once."""

    cuda: CudaBench
    saved: Path | None

    def pieces(self) -> Iterator[Piece]:
        for piece in saved_pieces(self.saved) if self.saved else super().pieces():
            self.cuda.upload(piece)
            yield piece
