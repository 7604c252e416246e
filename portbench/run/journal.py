"""Keeps the records of a run, and appends each to the result file as it comes."""

import platform
import uuid
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

import msgspec

from portbench import result_file
from portbench.adapter import Adapter
from portbench.errors import UsageError
from portbench.records import AdapterRecord, Case, Header, History, Record
from portbench.version import VERSION


class Journal:
    def __init__(self, path: Path | None = None, resume: bool = False) -> None:
        if resume and path is None:
            raise UsageError("--resume needs --out FILE, the result file to continue")
        self._path = path
        self._ledger = result_file.Ledger()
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
            self._ledger = result_file.read([path])
        self._run = self._ledger.run or uuid.uuid4().hex[:12]
        self.inherited = [h for h in self._ledger.histories.values() if h.run == self._run]
        # Rounds of one number are taken to be interleaved, so a resumed run numbers afresh.
        self.first_round = 1 + max((n for h in self.inherited for n in h.rounds), default=-1)
        self._entered: dict[str, History] = {}

    @property
    def histories(self) -> list[History]:
        """The cases that this run asked for, with what earlier runs in the file measured."""
        return list(self._entered.values())

    def enter_adapter(self, adapter: Adapter) -> None:
        earlier = self._ledger.adapters.get((self._run, adapter.key))
        if earlier and earlier.driver != adapter.driver:
            raise UsageError(
                f"cannot resume {self._path}: it was measured with driver {earlier.driver}, "
                f"and {adapter.name} now has {adapter.driver}"
            )
        self.add(AdapterRecord(adapter.key, adapter))

    def enter(self, case: Case) -> History:
        key = self._run, case.id
        if key not in self._ledger.histories:
            self.add(case)
        history = self._ledger.histories[key]
        if history.case.shader and case.shader and history.case.shader != case.shader:
            raise UsageError(
                f"cannot resume {self._path}: the shader of {case.kernel}/{case.variant} has "
                "changed since it was measured"
            )
        self._entered[case.id] = history
        return history

    def add(self, record: Record) -> None:
        records = [record] if self._started else [self._header(), record]
        if self._path is not None:
            self._append(self._path, b"".join(msgspec.json.encode(r) + b"\n" for r in records))
        self._started = True
        for each in records:
            self._ledger.add(each)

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

    def _header(self) -> Header:
        return Header(
            run=self._run,
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            portbench=VERSION,
            wgpu=metadata.version("wgpu"),
            python=platform.python_version(),
            os=f"{platform.system()} {platform.machine()}",
        )
