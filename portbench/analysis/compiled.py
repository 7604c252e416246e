"""Relates compiled rows to the cases that were timed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from portbench.model.values import Value, frozen
from portbench.results.compiled import Compiled
from portbench.results.records import FAILURES, Case, differ


class CompiledIndex:
    def __init__(self, rows: Iterable[Compiled]) -> None:
        self._rows: defaultdict[object, list[Compiled]] = defaultdict(list)
        for row in rows:
            self._rows[_configuration(row)].append(row)

    def __bool__(self) -> bool:
        return bool(self._rows)

    def rows_for(self, case: Case, sizes: Mapping[str, Value]) -> list[Compiled]:
        """Those of the very same WGSL, or of the same files at these of the case's sizes."""
        return [
            row
            for row in self._rows.get(_configuration(case), ())
            if (row.shader and row.shader == case.shader)
            or (not differ(row.source, case.source) and sizes.items() <= row.sizes.items())
        ]


def _configuration(of: Case | Compiled) -> object:
    return of.kernel, of.variant, frozen(of.tuning), of.checks


def is_hazard(row: Compiled) -> bool:
    """Whether it goes badly there unannounced. An application can test for limits and lanes."""
    return row.status in FAILURES or (row.status == "ok" and row.memory_trouble is not None)


def troubles(rows: Iterable[Compiled]) -> dict[str, str]:
    """For each GPU on which something is amiss, the first such thing."""
    found: dict[str, str] = {}
    for row in rows:
        if row.status in FAILURES:
            found.setdefault(row.gpu, "does not compile")
        elif row.status == "skipped":
            found.setdefault(row.gpu, f"cannot run ({row.reason})")
        elif row.memory_trouble:
            found.setdefault(row.gpu, row.memory_trouble)
    return found
