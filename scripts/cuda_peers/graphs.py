"""Times CUDA work by replaying it from a graph, so that launches cost the host nothing."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import cupy

from cuda_peers.peer import Run, cuda_function

_EVICTED_BYTES = 2**28


@functools.cache
def stream() -> Any:
    """All peers work on this one, since the default stream cannot be captured."""
    return cupy.cuda.Stream().use()


def captured(runs: Sequence[Run]) -> Any:
    stream().begin_capture()
    try:
        for run in runs:
            run()
    finally:
        graph = stream().end_capture()
    return graph


def replay(graph: Any, samples: int) -> list[float]:
    """The seconds of each replay. One more goes first, and keeps the GPU busy while they queue."""
    events = [cupy.cuda.Event() for _ in range(samples + 1)]
    for event in events:
        graph.launch(stream())
        event.record(stream())
    events[-1].synchronize()
    return [cupy.cuda.get_elapsed_time(*pair) / 1e3 for pair in itertools.pairwise(events)]


@functools.cache
def eviction() -> Run:
    """Reads enough to empty the cache. It writes nothing that the next run would have to flush."""
    words = cupy.ones(_EVICTED_BYTES // 4, "uint32")
    function = cuda_function("evict.cu", "evict")
    return lambda: function((words.size // (4 * 256),), (256,), (words,))
