"""Paths as people type them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from portbench.errors import UsageError


def typed(path: str | os.PathLike[str]) -> Path:
    """No shell expands `--out=~/x`. Unlike pathlib's, this call leaves a name like `~$x` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def absolute(path: str | os.PathLike[str]) -> Path:
    """With no `..` in it. A link keeps its own name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def relative(path: Path, folder: Path) -> str:
    """With `/` on every system. On Windows, no relative path leads to another drive."""
    path, folder = absolute(path), absolute(folder)
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def shown(path: Path) -> str:
    """From the working folder, unless the two share nothing but the root."""
    is_near = absolute(path).parts[:2] == Path.cwd().parts[:2]
    return relative(path, Path.cwd()) if is_near else absolute(path).as_posix()


@contextlib.contextmanager
def writing(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def refuse_existing(path: Path) -> None:
    if os.path.lexists(typed(path)):
        raise UsageError(f"{path} exists; remove it, or give another name")


def replace_file(path: Path, data: bytes) -> None:
    """All at once, so that a full disk or Ctrl-C leaves the old contents."""
    real = path.resolve()
    draft = real.with_name(f".{real.name}.{os.getpid()}")
    with writing(shown(path)):
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
