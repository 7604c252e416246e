"""Reads result files, and encodes their records: JSON Lines, one record a line."""

import codecs
import gzip
import logging
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from portbench.errors import UsageError
from portbench.model.paths import typed
from portbench.results import contributed
from portbench.results.migrations import name_groups, tell_sizes_apart, with_one_step
from portbench.results.records import FORMAT_VERSION, Case, Header, Record
from portbench.results.result_set import Inconsistent, ResultSet

MAX_TEXT = 512 * 2**20  # bytes in all the files of one command: some 300 studies
MAX_LINE = 2**22

# Share sheets and GitHub's attachments take .txt, and not .jsonl.
_ENDINGS = (".jsonl", ".jsonl.gz", ".jsonl.txt")
# Joining files glues a header to the line before, if that had no line break.
_BEFORE_HEADER = re.compile(codecs.BOM_UTF8 + rb'|\r|(?=\{"type":"portbench","format")')
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_DECODER = msgspec.json.Decoder(Record)

log = logging.getLogger(__name__)


class _Envelope(msgspec.Struct):
    """What the header of every format version has."""

    type: str = ""
    format: object = 0


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read(paths: Iterable[Path]) -> ResultSet:
    """A folder stands for the result files in it and below it."""
    result_set, reader = ResultSet(), _LineReader()
    try:
        files = {file.resolve(): file for path in paths for file in _files(typed(path))}
        reader.refuse_past_limit(sum(file.stat().st_size for file in files.values()))
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
    for file in files.values():
        result_set.begin_file(contributed=file.parent.name.lower() == contributed.FOLDER)
        for number, record in with_one_step(_records(file, reader.lines(file))):
            try:
                result_set.add(record)
            except Inconsistent as error:
                raise UsageError(f"{file}:{number}: {error}") from None
    name_groups(result_set.measurements.values())
    tell_sizes_apart([result_set])
    return result_set


def line_of(record: Record) -> bytes:
    """Refuses a record that could not be read back."""
    try:
        # On reading, a byte-order mark is taken for the start of a joined file.
        line = msgspec.json.encode(record).replace(codecs.BOM_UTF8, rb"\ufeff") + b"\n"
        if len(line) >= MAX_LINE:
            raise ValueError(f"it is past the limit of {MAX_LINE >> 20} MiB")
        for _, text in _pieces([(0, line)]):
            _DECODER.decode(text)
    except (msgspec.MsgspecError, TypeError, ValueError, OverflowError) as error:
        what = type(record).__name__.lower()
        if isinstance(record, Case):
            what += f" of {record.kernel}/{record.variant}"
        raise UsageError(f"cannot record a {what}: {error}") from None
    return line


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        # Archives from a Mac hold a hidden twin of each file.
        if file.name.lower().endswith(_ENDINGS) and not file.name.startswith(".") and file.is_file()
    ]
    if not found:
        raise UsageError(f"the folder {path} holds no .jsonl or .jsonl.gz file")
    return found


class _LineReader:
    """Counts what it reads, since a compressed file does not tell its size."""

    def __init__(self) -> None:
        self._total = 0

    def refuse_past_limit(self, size: int) -> None:
        if size > MAX_TEXT:
            raise UsageError(
                f"the result files are past the limit of {MAX_TEXT >> 20} MiB in all, uncompressed"
            )

    def lines(self, path: Path) -> Iterator[tuple[int, bytes]]:
        number = 0
        try:
            with (gzip.open if is_compressed(path) else open)(path, "rb") as file:
                while line := file.readline(MAX_LINE):
                    number += 1
                    self._total += len(line)
                    self.refuse_past_limit(self._total)
                    if len(line) == MAX_LINE:
                        raise UsageError(
                            f"{path}:{number}: not a result file: "
                            f"the line is past the limit of {MAX_LINE >> 20} MiB"
                        )
                    yield number, line
        except EOFError:
            log.warning("%s:%d: the file is cut off; reading the rest", path, number + 1)
        except (gzip.BadGzipFile, zlib.error) as error:
            raise UsageError(f"{path}:{number + 1}: damaged gzip file: {error}") from None
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None


def _records(path: Path, lines: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, Record]]:
    """A kill can cut the last line of a run short, so a broken line is forgiven only there."""
    opened = False
    cut_line = 0
    for number, text in _pieces(lines):
        record: Record | None = None
        try:
            record = _DECODER.decode(text)
        except _UNREADABLE as error:
            fault = str(error)
        envelope = _envelope(text) if record is None or isinstance(record, Header) else _Envelope()
        is_header = envelope is not None and envelope.type == "portbench"
        version = envelope.format if envelope and is_header else 0
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise UsageError(
                f"{path}:{number}: format version {version} is newer than this "
                f"portbench reads ({FORMAT_VERSION}); upgrade portbench"
            )
        is_cut_header = envelope is None and b'{"type":"portbench"'.startswith(text[:19])
        if not (opened or is_header or is_cut_header):
            raise UsageError(
                f"{path}:{number}: not a portbench result file, in UTF-8 or gzipped as .gz"
            )
        if cut_line and not (is_header or is_cut_header):
            raise UsageError(f"{path}:{cut_line}: damaged line: not a JSON record")
        if cut_line:
            log.warning("%s:%d: the last line of a run is cut off; reading on", path, cut_line)
        opened, cut_line = True, 0 if envelope else number
        if record is not None:
            yield number, record
        elif envelope:
            raise UsageError(f"{path}:{number}: damaged line: {fault}")
    if not opened:
        log.warning("%s is empty", path)
    if cut_line:
        log.warning("%s:%d: the last line is cut off; reading the rest", path, cut_line)


def _pieces(lines: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    for number, line in lines:
        is_joint = codecs.BOM_UTF8 in line or b'"portbench"' in line  # quicker than the pattern
        for piece in _BEFORE_HEADER.split(line) if is_joint else line.splitlines():
            if text := piece.strip():
                yield number, text


def _envelope(text: bytes) -> _Envelope | None:
    try:
        return msgspec.json.decode(text, type=_Envelope)
    except _UNREADABLE:
        return None
