"""Keeps the records of a run, and appends each to the result file as it comes."""

import platform
import uuid
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Self

import msgspec

from portbench.errors import UsageError
from portbench.model.adapter import Adapter
from portbench.model.paths import typed
from portbench.model.version import VERSION
from portbench.results import result_file
from portbench.results.records import AdapterRecord, Case, Header, Measurement, Record, toolchain
from portbench.results.result_set import ResultSet


class Recorder:
    """Nothing is written until there is a case to record, so a refusal leaves a file as it was."""

    def __init__(self, path: Path | None = None, resume: bool = False, quick: bool = False) -> None:
        path = path and typed(path)
        if path is not None and result_file.is_compressed(path):
            raise UsageError(f"{path}: results are written as plain text; compress them afterwards")
        if resume and path is None:
            raise UsageError("--resume needs --out FILE, the result file to continue")
        self.path = path
        self._result_set = ResultSet()
        self._started = False
        try:
            self._continues = path is not None and path.exists()
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        if path is not None and self._continues:
            if path.is_dir():
                raise UsageError(f"{path} is a folder; --out takes the name of a file")
            if not resume:
                raise UsageError(f"{path} exists; pass --resume to continue it, or another name")
            self._result_set = result_file.read([path])
        self._run = self._result_set.run or uuid.uuid4().hex[:12]
        self.inherited = [m for m in self._result_set.measurements.values() if m.run == self._run]
        # Rounds of one number are taken to be interleaved, so a resumed run numbers afresh.
        self.first_round = 1 + max((n for m in self.inherited for n in m.rounds), default=-1)
        self._entered: dict[str, Measurement] = {}
        self._earlier_adapters = list({m.case.adapter: m.adapter for m in self.inherited}.values())
        self._earlier_sources = {
            (measurement.case.kernel, measurement.case.variant): measurement.case.source
            for measurement in self.inherited
        }
        header = Header(
            run=self._run,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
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
        """Lets another run have the file."""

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
        self._unwritten.append(AdapterRecord(adapter.key, adapter))

    def refuse_changed_shader(self, case: Case) -> None:
        earlier = self._result_set.cases.get((self._run, case.id))
        pairs = [
            (self._earlier_sources.get((case.kernel, case.variant)), case.source),
            (earlier.case.shader if earlier else None, case.shader),
        ]
        if any(old and new and old != new for old, new in pairs):
            raise self.refusal(
                f"the shader of {case.kernel}/{case.variant} has changed since it was measured"
            )

    def enter(self, case: Case) -> Measurement:
        self.refuse_changed_shader(case)
        key = self._run, case.id
        if key not in self._result_set.cases:
            self.add(case)
        self._entered[case.id] = self._result_set.cases[key]
        return self._entered[case.id]

    def add(self, record: Record) -> None:
        records = [*self._unwritten, record]
        if self.path is not None:
            self._append(self.path, b"".join(msgspec.json.encode(r) + b"\n" for r in records))
        self._started, self._unwritten = True, []
        for each in records:
            self._result_set.add(each)

    def _append(self, path: Path, lines: bytes) -> None:
        is_new = not (self._started or self._continues)
        if self._continues and not self._started:
            lines = b"\n" + lines  # a kill may have left the last line unfinished
        try:
            if is_new:
                path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb" if is_new else "ab") as file:
                file.write(lines)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
