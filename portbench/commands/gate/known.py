"""The list of known findings: its file, and which of today's findings it covers."""

import json
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from portbench.errors import UsageError
from portbench.model.findings import Severity
from portbench.model.paths import shown

FORMAT, VERSION = "portbench-known", 1
ON_ADAPTER = "adapter"  # in place of lanes, for what only a real adapter showed
_MAX_BYTES = 64 << 20


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Names a finding by its text, since lines move and messages hold numbers that change."""

    path: str  # of what was verified, from the list's own folder
    variant: str = ""
    pipeline: str = ""  # or the entry point
    file: str = ""  # if it is another than `path`
    function: str = ""
    rule: str
    severity: Severity
    variable: str = ""
    code: tuple[str, ...] = ()  # its line, or both of a race, without comments
    calls: tuple[str, ...] = ()  # the lines that led there
    why: str = ""  # of what was not judged, with no numbers; or what a failing case ran
    need: int = 0  # of the limit that it passes
    lanes: str = ""  # such as "4 8 16"
    count: int = 1  # of the places that read alike

    @property
    def key(self) -> "Entry":
        return replace(self, need=0, lanes="", count=1)

    def covers(self, found: "Entry") -> bool:
        """One more place, one more subgroup size or a greater need makes it new."""
        is_no_wider = {*found.lanes.split()} <= {*self.lanes.split()}
        return is_no_wider and found.count <= self.count and found.need <= self.need

    def joined(self, other: "Entry") -> "Entry":
        lanes = [*self.lanes.split(), *other.lanes.split()]
        need, count = max(self.need, other.need), max(self.count, other.count)
        return replace(self, need=need, lanes=spelt(lanes), count=count)


class _Heading(Struct):
    format: str
    version: int


class _Document(_Heading):
    findings: list[Entry]


Entries = dict[Entry, Entry]  # by their keys


def spelt(lanes: Iterable[str]) -> str:
    return " ".join(sorted(set(lanes), key=lambda text: (len(text), text)))


def by_key(entries: Iterable[Entry]) -> Entries:
    found: Entries = {}
    for entry in entries:
        found[entry.key] = found.get(entry.key, entry).joined(entry)
    return found


def read(path: Path) -> Entries:
    """A file that is empty or not there yet lists nothing."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{shown(path)} is no plain file, as a list of known findings is")
        if path.stat().st_size > _MAX_BYTES:
            raise UsageError(f"{shown(path)} is past the limit of {_MAX_BYTES >> 20} MiB")
        if not (text := path.read_text(encoding="utf-8-sig").strip()):
            return {}
        heading = msgspec.json.decode(text, type=_Heading)
        if heading.format != FORMAT:
            raise ValueError(f"its format is {heading.format!r}")
        if heading.version > VERSION:
            raise UsageError(f"{shown(path)} is from a later portbench; upgrade to read it")
        return by_key(msgspec.json.decode(text, type=_Document).findings)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UsageError(f"cannot read {shown(path)}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{shown(path)} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, msgspec.DecodeError) as error:
        cause = "a merge left its conflict markers in it" if "\n=======" in text else error
        raise UsageError(f"{shown(path)} is no list of known findings: {cause}") from None


def encoded(entries: Iterable[Entry]) -> bytes:
    """Sorted, with a line for each entry, so that a diff shows just what came and went."""
    lines = (
        f"\n    {json.dumps(msgspec.to_builtins(each))}"
        for each in sorted(entries, key=msgspec.structs.astuple)
    )
    heading = f'  "format": "{FORMAT}",\n  "version": {VERSION},\n'
    return f'{{\n{heading}  "findings": [{",".join(lines)}\n  ]\n}}\n'.encode()
