"""Keeps the records of a run, and appends each to the result file as it comes."""

import logging
import platform
import uuid
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Self

from portbench.errors import UsageError
from portbench.model.adapter import Adapter
from portbench.model.paths import typed, writing
from portbench.model.version import VERSION
from portbench.results import result_file
from portbench.results.locked_file import LockedFile
from portbench.results.records import (
    AdapterRecord,
    Case,
    Header,
    Measurement,
    Record,
    differ,
    toolchain,
)
from portbench.results.result_set import ResultSet

log = logging.getLogger(__name__)


class Recorder:
    """Nothing is written until there is a case to record, so a refusal leaves a file as it was.

    It keeps other runs from the file until its `with` block ends.
    """

    def __init__(self, path: Path | None = None, resume: bool = False, quick: bool = False) -> None:
        path = path and typed(path)
        if path is not None and result_file.is_compressed(path):
            raise UsageError(f"{path}: results are written as plain text; compress them afterwards")
        if resume and path is None:
            raise UsageError("--resume needs --out FILE, the result file to continue")
        self.path = path
        self._file = _continued(path, resume) if path else None
        # A kill may have left the last line unfinished.
        self._line_break = b"\n" if self._file else b""
        try:
            self._result_set = result_file.read([path]) if path and self._file else ResultSet()
            self._open_run(quick)
        except BaseException:
            self.close()
            raise

    def _open_run(self, quick: bool) -> None:
        self._run = self._result_set.run or uuid.uuid4().hex[:12]
        self.inherited = [m for m in self._result_set.measurements.values() if m.run == self._run]
        numbers = (record.round for m in self.inherited for record in m.rounds.values())
        self.first_round = 1 + max(numbers, default=-1)
        self._entered: dict[str, Measurement] = {}
        self._adapters: dict[str, Adapter] = {}
        self._earlier_adapters = list({m.case.adapter: m.adapter for m in self.inherited}.values())
        cases = [measurement.case for measurement in self.inherited]
        self._earlier_sources = {(case.kernel, case.variant): case.source for case in cases}
        self._earlier_problems = {case.inputs: case.problem for case in cases if case.problem}
        self._earlier_baselines = {c.inputs: c.baseline_job for c in cases if c.baseline_job}
        self._warned_of_digests = False
        header = Header(
            run=self._run,
            started=datetime.now(UTC).isoformat(timespec="milliseconds"),
            portbench=VERSION,
            wgpu=metadata.version("wgpu"),
            python=platform.python_version(),
            os=f"{platform.system()} {platform.machine()}",
            quick=quick,
        )
        self._unwritten: list[Record] = [header]
        self.resumed = self._result_set.headers.get(self._run)
        if self.resumed and self.resumed.wgpu != header.wgpu:
            raise self.refusal(f"it was measured with wgpu {self.resumed.wgpu}, not {header.wgpu}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()

    @property
    def measurements(self) -> list[Measurement]:
        """The cases that this run asked for, with what earlier runs in the file measured."""
        return list(self._entered.values())

    def refusal(self, why: str) -> UsageError:
        return UsageError(f"cannot resume {self.path}: {why}")

    def enter_adapter(self, adapter: Adapter) -> None:
        for earlier in self._earlier_adapters:
            if earlier.identity == adapter.identity and toolchain(earlier) != toolchain(adapter):
                raise self.refusal(
                    f"it was measured with driver {toolchain(earlier)}, "
                    f"and {adapter.name} now has {toolchain(adapter)}"
                )
        self._adapters[adapter.key] = adapter
        self._unwritten.append(AdapterRecord(adapter.key, adapter))

    def refuse_changed(self, case: Case) -> None:
        """What the file holds has to be of the same shader and the same declaration."""
        if change := self.change_in(case):
            raise self.refusal(
                f"the {change} of {case.kernel}/{case.variant} has changed since it was measured; "
                "give --out another name"
            )

    def change_in(self, case: Case) -> str | None:
        """Names what differs from the run that is being resumed."""
        if differ(self._earlier_sources.get((case.kernel, case.variant)), case.source):
            return "shader"
        if differ(self._earlier_problems.get(case.inputs), case.problem):
            return "input or reference"
        if (earlier := self._result_set.cases.get((self._run, case.id))) is None:
            baseline_job = self._earlier_baselines.get(case.inputs)
            return "baseline" if differ(baseline_job, case.baseline_job) else None
        if earlier.is_ruled_out_by(case, self._adapters[case.adapter]):
            return "launch"
        if case.problem and not earlier.case.problem and not self._warned_of_digests:
            self._warned_of_digests = True
            log.warning(
                "%s does not record its inputs, so a change to the declaration would go unnoticed",
                self.path,
            )
        return earlier.case.changed_in(case)

    def enter(self, case: Case) -> Measurement:
        self.refuse_changed(case)
        earlier = self._result_set.cases.get((self._run, case.id))
        # A case that had no job to run is written again once it has one.
        if earlier is None or (
            earlier.status == "skipped" and case.is_planned and not earlier.case.is_planned
        ):
            self.add(case)
        self._entered[case.id] = self._result_set.cases[self._run, case.id]
        return self._entered[case.id]

    def add(self, record: Record) -> None:
        records = [*self._unwritten, record]
        lines = self._line_break + b"".join(map(result_file.line_of, records))
        if self.path is not None:
            self._file = self._file or LockedFile(self.path, create=True)
            self._file.append(lines)
        self._line_break, self._unwritten = b"", []
        for each in records:
            self._result_set.add(each)


def _continued(path: Path, resume: bool) -> LockedFile | None:
    with writing(path):
        if not path.exists():
            return None
    if path.is_dir():
        raise UsageError(f"{path} is a folder; --out takes the name of a file")
    if not resume:
        raise UsageError(f"{path} exists; pass --resume to continue it, or another name")
    return LockedFile(path, create=False)
