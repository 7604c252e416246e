"""What the files add up to, once the known findings are set aside."""

from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from portbench.commands.gate.check import Checked, hides_others, key_of, unfolded
from portbench.commands.gate.known import ON_ADAPTER, Entries, Entry, spelt
from portbench.model.findings import Finding
from portbench.results.row import Result
from portbench.verify.conclusion import Conclusion, Sighting, sightings


class Stale(NamedTuple):
    """A known finding that no longer occurs, or not as widely as it is listed."""

    entry: Entry
    is_gone: bool
    listed_in: Path
    is_strict: bool


def entries_of(checked: Checked, path: str) -> Entries:
    """Those that would cover all its findings that can be known."""
    places, lanes = defaultdict[Entry, set[object]](set), defaultdict[Entry, set[str]](set)
    needs = defaultdict[Entry, int](int)
    for row in checked.rows:
        for each in unfolded(row):
            if entry := checked.entries.get(key_of(row, each)):
                places[entry].add(each.identity)
                lanes[entry].add(str(row.emulated_lanes or ON_ADAPTER))
                needs[entry] = max(needs[entry], each.need)
    found = (
        replace(
            key,
            path=path,
            need=needs[key],
            lanes=spelt(lanes[key] - {ON_ADAPTER} or lanes[key]),
            count=len(places[key]),
        )
        for key in places
    )
    return {each.key: each for each in found}


class FileOutcome:
    """`covered` are the keys, with no path, of its findings that are known."""

    def __init__(self, checked: Checked, covered: Set[Entry]) -> None:
        self.checked, self._covered = checked, covered
        self.name, self.is_strict = (
            checked.target.name,
            checked.target.settings.get("strict", False),
        )
        self.new = self._sightings(known=False)
        self.known = self._sightings(known=True)

    def is_known(self, row: Result, finding: Finding) -> bool:
        return all(self._entry(row, each) in self._covered for each in finding.unfolded)

    def entry_of(self, sighting: Sighting) -> Entry | None:
        row, identity = sighting.rows[0], sighting.finding.identity
        return next((self._entry(row, x) for x in unfolded(row) if x.identity == identity), None)

    @property
    def can_all_be_known(self) -> bool:
        return all(self._entry(row, x) for row in self.checked.rows for x in unfolded(row))

    @property
    def has_error(self) -> bool:
        return any(each.finding.severity == "error" for each in self.new)

    @property
    def is_cut_short(self) -> bool:
        """Whether less of it ran than when its findings were listed."""
        found = ((row, each) for row in self.checked.rows for each in unfolded(row))
        return self.checked.is_interrupted or any(
            hides_others(each, row) and not self.is_known(row, each) for row, each in found
        )

    @property
    def conclusion(self) -> Conclusion:
        severities = {each.finding.severity for each in self.new}
        is_open = "undecided" in severities or self.checked.is_interrupted
        if self.has_error or (self.is_strict and (severities or is_open)):
            return Conclusion.Failed
        return Conclusion.Undecided if is_open else Conclusion.Passed

    def _entry(self, row: Result, finding: Finding) -> Entry | None:
        return self.checked.entries.get(key_of(row, finding))

    def _sightings(self, known: bool) -> list[Sighting]:
        def kept(row: Result) -> Iterator[Finding]:
            for finding in row.findings:
                if some := [x for x in finding.unfolded if self.is_known(row, x) == known]:
                    yield replace(some[0], also=tuple(some[1:]))

        return sightings([replace(row, findings=list(kept(row))) for row in self.checked.rows])


class Outcome(NamedTuple):
    files: list[FileOutcome]  # by name
    stale: list[Stale]
    settings_files: list[Path]
    unchecked: int  # files that Ctrl-C left
    excluded: int
    is_one_kernel: bool
    may_be_empty: bool  # as a commit that touches no compute shader is
    is_strict: bool

    @property
    def passed_over(self) -> list[str]:
        return [each.name for each in self.files if not each.checked.rows]

    @property
    def is_interrupted(self) -> bool:
        return self.unchecked > 0 or any(each.checked.is_interrupted for each in self.files)

    @property
    def is_empty(self) -> bool:
        return len(self.passed_over) == len(self.files)

    @property
    def conclusion(self) -> Conclusion:
        found = {each.conclusion for each in self.files}
        if self.unchecked or (self.is_empty and not self.may_be_empty):
            found.add(Conclusion.Failed if self.is_strict else Conclusion.Undecided)
        if Conclusion.Failed in found or any(each.is_strict for each in self.stale):
            return Conclusion.Failed
        return Conclusion.Undecided if Conclusion.Undecided in found else Conclusion.Passed
