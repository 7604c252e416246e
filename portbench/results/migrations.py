"""Brings what earlier releases wrote up to date as it is read. The files stay as they are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from portbench.results.compiled import Compiled
from portbench.results.records import Case, Measurement, Record, Round, Verdict
from portbench.results.result_set import ResultSet

# The first release timed up to this many rivals together, and split more into several groups.
_MOST_IN_A_GROUP, _MOST_IN_SOFTWARE = 128, 52


def with_one_step(records: Iterable[tuple[int, Record]]) -> Iterator[tuple[int, Record]]:
    """Diffusion took one step before it had the size `steps`. The records come with their lines.

    A case gets the id that it would have today, so that its run can be resumed.
    """
    ids: dict[str, str] = {}
    for number, record in records:
        match record:
            case Case() | Compiled() if _lacks_steps(record):
                record = replace(record, sizes={**record.sizes, "steps": 1})
                if isinstance(record, Case):
                    record = replace(record, id=ids.setdefault(record.id, record.identity()))
            case Round() | Verdict() if record.case in ids:
                record = replace(record, case=ids[record.case])
        yield number, record


def _lacks_steps(record: Case | Compiled) -> bool:
    return record.kernel == "diffusion" and record.sizes.keys() == {"nx", "ny", "dtype"}


def name_groups(measurements: Iterable[Measurement]) -> None:
    """Gives a group to the rounds that name none, if their rivals were too few to be split."""
    benchmarks = defaultdict(list)
    for measurement in measurements:
        benchmarks[measurement.run, measurement.case.benchmark].append(measurement)
    for number, rivals in enumerate(benchmarks.values()):
        count = sum(bool(rival.case.shader) or rival.status != "skipped" for rival in rivals)
        if count > (_MOST_IN_SOFTWARE if rivals[0].adapter.software else _MOST_IN_A_GROUP):
            continue
        for rival in rivals:
            for key, record in rival.rounds.items():
                if not record.group:
                    rival.rounds[key] = replace(record, group=f"{number} {record.worker}")


def tell_sizes_apart(result_sets: Iterable[ResultSet]) -> None:
    """Version 0.1.0 did not name the sizes of a bare shader's buffers, so its problems look alike.

    Where such cases differ in their footprint, that becomes the size `bytes`.
    """
    alike = defaultdict(list)
    for result_set in result_sets:
        for each in result_set.measurements.values():
            if each.case.reference == "baseline" and not each.case.scaled:
                is_old = result_set.headers[each.run].portbench == "0.1.0"
                sizes = frozenset(x for x in each.case.sizes.items() if x[0] != "bytes")
                alike[each.case.kernel, sizes].append((each, is_old))
    for same in alike.values():
        if any(is_old for _, is_old in same) and len({x.case.footprint for x, _ in same}) > 1:
            for each, _ in same:
                sizes_named = {**each.case.sizes, "bytes": each.case.footprint}
                each.case = replace(each.case, sizes=sizes_named)
