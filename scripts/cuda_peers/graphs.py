"""Times CUDA work by replaying it from a graph, so that launches cost the host nothing."""

import functools
import itertools
import statistics
from collections.abc import Sequence
from typing import Any

import cupy

from cuda_peers.peer import Run, cuda_function

_EVICTED_BYTES = 2**28  # as many as `--cold` reads


@functools.cache
def stream() -> Any:
    """All peers work on this one, since the default stream cannot be captured."""
    return cupy.cuda.Stream().use()


def captured(runs: Sequence[Run]) -> Run:
    stream().begin_capture()
    try:
        for run in runs:
            run()
    finally:
        graph = stream().end_capture()
    return lambda: graph.launch(stream())


def warm_seconds(batch: Run, samples: int) -> list[float]:
    """One more batch goes first, and keeps the GPU busy while the others queue."""
    events = [cupy.cuda.Event() for _ in range(samples + 1)]
    for event in events:
        batch()
        event.record(stream())
    events[-1].synchronize()
    return [_seconds(*pair) for pair in itertools.pairwise(events)]


def cold_seconds(run: Run, iterations: int) -> float:
    """As for a shader, the cache is emptied, and then one run lies between two timestamps."""
    spans = [(cupy.cuda.Event(), cupy.cuda.Event()) for _ in range(iterations)]
    for _ in range(4):  # a start on the GPU for the host, so that no span waits for a launch
        _eviction()()
    for begin, end in spans:
        _eviction()()
        begin.record(stream())
        run()
        end.record(stream())
    stream().synchronize()
    return statistics.fmean(_seconds(*span) for span in spans)


def _seconds(begin: Any, end: Any) -> float:
    return float(cupy.cuda.get_elapsed_time(begin, end)) / 1e3


@functools.cache
def _eviction() -> Run:
    """Reads enough to empty the cache. It writes nothing that the next run would have to flush."""
    words = cupy.ones(_EVICTED_BYTES // 4, "uint32")
    function = cuda_function("evict.cu", "evict")
    return lambda: function((words.size // (4 * 256),), (256,), (words,))
