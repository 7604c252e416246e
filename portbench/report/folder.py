"""Puts a report into its folder, and replaces nothing there but an earlier report."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from portbench.errors import UsageError

FIGURES = "figures"

_MARKS = {
    "index.html": b"Written by portbench report",
    "README.md": b"Written by portbench report",
    "summary.json": b'"portbench-report"',
}
_LINKED_FIGURE = re.compile(rf"\]\(({FIGURES}/[\w-]+\.svg)\)$", re.MULTILINE)


def refuse_foreign_files(folder: Path) -> None:
    for name, mark in _MARKS.items():
        if (path := folder / name).exists():
            with path.open("rb") as file:
                if mark not in file.read(200):
                    raise _foreign(path)


def _foreign(path: Path) -> UsageError:
    return UsageError(f"{path} is not from a report; give --out another folder")


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    """A full disk leaves the earlier report whole, since nothing moves until all is written."""
    markdown = folder / "README.md"
    earlier = (
        _LINKED_FIGURE.findall(markdown.read_text("utf-8", "replace")) if markdown.exists() else []
    )
    for name in sorted(files.keys() - {*earlier, *_MARKS}):
        if (path := folder / name).exists() and path.read_bytes() != files[name]:
            raise _foreign(path)
    (folder / FIGURES).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
        staged = {name: Path(staging, str(number)) for number, name in enumerate(files)}
        for name, path in staged.items():
            path.write_bytes(files[name])
        for name, path in staged.items():
            path.replace(folder / name)
    for name in set(earlier) - files.keys():
        (folder / name).unlink(missing_ok=True)
