"""A result file that one run alone appends to."""

import contextlib
import logging
import sys
from pathlib import Path

from portbench.errors import UsageError
from portbench.model.paths import writing

log = logging.getLogger(__name__)


class LockedFile:
    """The system drops the lock when the process ends, so a killed run leaves none behind."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self._path = path
        with writing(path), contextlib.ExitStack() as held:
            if create:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._file = held.enter_context(path.open("xb" if create else "ab", buffering=0))
            if not self._lock(held):
                raise UsageError(
                    f"another run is writing {path}; wait for it to end, or give another name"
                )
            self._held = held.pop_all()

    def _lock(self, held: contextlib.ExitStack) -> bool:
        import filelock

        try:
            if sys.platform == "win32":  # where a lock on the file itself would shut out readers
                held.enter_context(filelock.FileLock(f"{self._path.resolve()}.lock", timeout=0))
                return True
            return filelock.lock_descriptor(self._file.fileno(), blocking=False)
        except filelock.Timeout:
            return False
        except OSError as error:  # as on some clusters' file systems
            log.warning(
                "cannot lock %s (%s): let no other run write it", self._path, error.strerror
            )
            return True

    def append(self, lines: bytes) -> None:
        with writing(self._path):
            while lines:
                lines = lines[self._file.write(lines) :]

    def close(self) -> None:
        self._held.close()
