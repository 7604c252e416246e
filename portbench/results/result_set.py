"""Gathers records into the measurement of each case."""

from typing import TypeVar

from msgspec.structs import replace

from portbench.model.adapter import Adapter
from portbench.results.records import (
    AdapterRecord,
    Case,
    Header,
    Measurement,
    Record,
    Round,
    Verdict,
)

T = TypeVar("T")


class ResultSet:
    """A record that comes twice, as from two copies of a file, counts once."""

    def __init__(self) -> None:
        self.run = ""
        self.headers: dict[str, Header] = {}
        self.measurements: dict[tuple[str, str, str], Measurement] = {}
        # By run and id, as later records refer to them.
        self.cases: dict[tuple[str, str], Measurement] = {}
        self._adapters: dict[tuple[str, str], tuple[str, Adapter]] = {}
        self._orders: dict[frozenset[str], tuple[str, ...]] = {}

    def add(self, record: Record) -> None:
        """Raises KeyError if the record refers to one that has not come."""
        match record:
            case Round():
                self.cases[self.run, record.case].rounds[record.round] = record
            case Verdict():
                self.cases[self.run, record.case].verdict = record
            case Case():
                # An id means something only within its file, so adapters go by what they are.
                key, adapter = self._adapters[self.run, record.adapter]
                sizes, tuning = self._in_order(record.sizes), self._in_order(record.tuning)
                case = replace(record, adapter=key, sizes=sizes, tuning=tuning)
                measurement = Measurement(self.run, adapter, case)
                measurement = self.measurements.setdefault((self.run, key, record.id), measurement)
                self.cases[self.run, record.id] = measurement
            case AdapterRecord():
                self._adapters[self.run, record.id] = record.adapter.key, record.adapter
            case Header():
                self.run = record.run
                first = self.headers.get(record.run, record)
                self.headers[record.run] = replace(first, quick=first.quick or record.quick)

    def _in_order(self, values: dict[str, T]) -> dict[str, T]:
        """As these names first came, since a tool that has been through a file may sort them."""
        order = self._orders.setdefault(frozenset(values), tuple(values))
        return {name: values[name] for name in order}
