"""The lines that no case ran. `ok` says nothing of them."""

import itertools
from collections.abc import Iterator, Set

from portbench.model.job import Place

_MOST_RANGES = 20


class Coverage:
    def __init__(self) -> None:
        self._executable: set[Place] = set()
        self._executed: set[Place] = set()

    def add(self, executable: Set[Place], executed: Set[Place]) -> None:
        self._executable |= executable
        self._executed |= executed

    def notes(self) -> Iterator[str]:
        for file, places in itertools.groupby(sorted(self._executable), lambda each: each.file):
            runs = itertools.groupby(places, lambda place: place in self._executed)
            missed = [[place.line for place in run] for ran, run in runs if not ran]
            if not missed:
                continue
            ranges = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in missed]
            more = len(ranges) - _MOST_RANGES
            listed = ", ".join(ranges[:_MOST_RANGES]) + (f" and {more} more" if more > 0 else "")
            yield f"Never executed, so not checked: {file}:{listed}"
