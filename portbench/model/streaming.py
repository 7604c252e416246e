"""Helps gigabytes of data through Python a piece at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Task = TypeVar("Task")
T = TypeVar("T")

_THREADS = min(os.cpu_count() or 1, 8)


def ahead(work: Callable[[Task], T], tasks: Iterable[Task]) -> Iterator[T]:
    """`map`, with the next few results under way on other threads."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[T]] = deque()
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def keep_freed_memory() -> None:
    """glibc hands freed pieces back to the system, and faulting them in again is slow.

    Once a large block has been freed, it keeps as much for reuse.
    """
    np.empty(2**24, np.uint8)
