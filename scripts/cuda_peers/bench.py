"""Verifies and times CUDA peers the way a worker does shaders, against the same reference."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cupy

from cuda_peers.peer import Peer, Run
from portbench import Params
from portbench.measure.outcome import Outcome
from portbench.model.adapter import Adapter
from portbench.model.reference import Piece
from portbench.model.resources import POISON
from portbench.plan.problem import Problem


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


@dataclass(frozen=True)
class Contender:
    run: Run
    fault: Callable[[], str | None]  # runs once more from poison, and checks the output

    def trial(self, sample_seconds: float) -> Outcome:
        outcome = self.measure(1, 1)
        if outcome.status == "ok":
            outcome.iterations = min(128, math.ceil(sample_seconds / outcome.samples[0]))
        return outcome

    def measure(self, iterations: int, samples: int) -> Outcome:
        events = [cupy.cuda.Event() for _ in range(samples + 1)]
        # These runs keep the GPU busy while Python queues the rest, so no launch gap is timed.
        self.run()
        self.run()
        events[0].record()
        for event in events[1:]:
            for _ in range(iterations):
                self.run()
            event.record()
        events[-1].synchronize()
        if fault := self.fault():
            return Outcome(status="wrong", reason=fault)
        seconds = tuple(
            cupy.cuda.get_elapsed_time(begin, end) / 1e3 / iterations
            for begin, end in itertools.pairwise(events)
        )
        return Outcome(timer="timestamps", iterations=iterations, samples=seconds, worker="cuda")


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

    return Contender(run, fault)


class CudaBench:
    def __init__(self, problem: Problem) -> None:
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

    def contender(self, peer: Peer, params: Params) -> Contender:
        run = peer.prepare(params, self._arrays)
        return Contender(run, lambda: self._fault(peer, run))

    def _fault(self, peer: Peer, run: Run) -> str | None:
        outputs = [name for name, buffer in self._buffers.items() if buffer.checked]
        for name in outputs:
            self._parts[name, "data"].view("uint32").fill(POISON)
        peer.reset(self._arrays)
        if (returned := run()) is not None:
            self._arrays[outputs[0]][...] = returned
        for name in outputs:
            actual, low = self._parts[name, "data"], self._parts[name, "low"]
            high = self._parts.get((name, "high"), low)
            bits = f"uint{8 * actual.itemsize}"
            right = (actual.view(bits) == low.view(bits)) | ((low <= actual) & (actual <= high))
            if differing := int(right.size - cupy.count_nonzero(right)):
                return f"{differing:,} elements of `{name}` differ"
        return None


@dataclass(frozen=True, kw_only=True)
class SharedProblem(Problem):
    """Hands each piece to CUDA on its way to the worker, so the reference is computed once."""

    cuda: CudaBench

    def pieces(self) -> Iterator[Piece]:
        for piece in super().pieces():
            self.cuda.upload(piece)
            yield piece
