"""Gathers records into the history of each case."""

from msgspec.structs import replace

from portbench.adapter import Adapter
from portbench.records import AdapterRecord, Case, Header, History, Record, Round, Verdict


class Ledger:
    """A record that comes twice, as from two copies of a file, counts once."""

    def __init__(self) -> None:
        self.run = ""
        self.headers: dict[str, Header] = {}
        self.histories: dict[tuple[str, str, str], History] = {}
        # By run and id, as later records refer to them.
        self.cases: dict[tuple[str, str], History] = {}
        self._adapters: dict[tuple[str, str], tuple[str, Adapter]] = {}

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
                history = History(self.run, adapter, replace(record, adapter=key))
                history = self.histories.setdefault((self.run, key, record.id), history)
                self.cases[self.run, record.id] = history
            case AdapterRecord():
                self._adapters[self.run, record.id] = record.adapter.key, record.adapter
            case Header():
                self.run = record.run
                self.headers.setdefault(record.run, record)
