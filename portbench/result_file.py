"""Reads result files: JSON Lines, one record a line."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from portbench.adapter import Adapter
from portbench.errors import UsageError
from portbench.records import (
    FORMAT_VERSION,
    AdapterRecord,
    Case,
    Header,
    History,
    Record,
    Round,
    Verdict,
)

MAX_FILE_BYTES = 512 * 2**20

log = logging.getLogger(__name__)


class Ledger:
    """Gathers records into the history of each case."""

    def __init__(self) -> None:
        self.run = ""
        self.adapters: dict[tuple[str, str], Adapter] = {}
        self.histories: dict[tuple[str, str], History] = {}

    def add(self, record: Record) -> None:
        """Raises KeyError if the record refers to one that has not come."""
        match record:
            case Header():
                self.run = record.run
            case AdapterRecord():
                self.adapters[self.run, record.id] = record.adapter
            case Case():
                history = History(self.run, self.adapters[self.run, record.adapter], record)
                self.histories.setdefault((self.run, record.id), history)
            case Round():
                self.histories[self.run, record.case].rounds[record.round] = record
            case Verdict():
                self.histories[self.run, record.case].verdict = record


class _Envelope(msgspec.Struct):
    """What the header of every format version has."""

    type: str = ""
    format: int = 0


def read(paths: Iterable[Path]) -> Ledger:
    ledger = Ledger()
    for path in paths:
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise UsageError(f"{path} is past the limit of {MAX_FILE_BYTES >> 20} MiB")
            with path.open(encoding="utf-8-sig") as lines:
                for number, record in _records(path, lines):
                    try:
                        ledger.add(record)
                    except KeyError:
                        raise UsageError(
                            f"{path}:{number}: the adapter or case of this record is missing"
                        ) from None
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not a result file: it is not UTF-8 text") from None
    return ledger


def _records(path: Path, lines: Iterable[str]) -> Iterator[tuple[int, Record]]:
    """A kill can cut the last line of a run short, so a broken line is forgiven only there."""
    decoder = msgspec.json.Decoder(Record)
    opened = False
    cut_line = 0
    for number, raw_line in enumerate(lines, start=1):
        line = raw_line.strip().removeprefix("\ufeff")  # joined files keep their own marks
        if not line:
            continue
        envelope = _envelope(line)
        is_header = envelope is not None and envelope.type == "portbench"
        if not opened and not is_header:
            raise UsageError(f"{path}:{number}: not a portbench result file")
        if cut_line and not is_header:
            raise UsageError(f"{path}:{cut_line}: damaged line: not a JSON record")
        opened, cut_line = True, 0
        if envelope is None:
            cut_line = number
            continue
        if is_header and envelope.format > FORMAT_VERSION:
            raise UsageError(
                f"{path}:{number}: format version {envelope.format} is newer than this "
                f"portbench reads ({FORMAT_VERSION}); upgrade portbench"
            )
        try:
            yield number, decoder.decode(line)
        except msgspec.DecodeError as error:
            raise UsageError(f"{path}:{number}: damaged line: {error}") from None
    if not opened:
        log.warning("%s is empty", path)
    if cut_line:
        log.warning("%s:%d: the last line is cut off; reading the rest", path, cut_line)


def _envelope(line: str) -> _Envelope | None:
    try:
        return msgspec.json.decode(line, type=_Envelope)
    except (msgspec.DecodeError, RecursionError):
        return None
