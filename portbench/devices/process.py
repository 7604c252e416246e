"""The parent's handle on a process that loads a driver, and so may crash or hang at any time."""

import contextlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from subprocess import Popen

from portbench.devices import pipes
from portbench.devices.drivers.driver import Driver
from portbench.errors import CaseFailure

_WINDOWS_EXCEPTIONS = 0x8000_0000  # exit codes from here on
_NOISE = ("XDG_RUNTIME_DIR", "RUST_BACKTRACE", "non-unwinding", "cannot unwind")
_FOLDERS = re.compile(r"""(?<![^\s"'(])[^\s"'(]*[/\\](.*[/\\])?""")  # which results must not hold


class DriverProcess:
    """Has one request in flight. `name` is what a failure calls it, such as "the worker".

    `tell` and `ask` raise TimeoutError, or CaseFailure if it died. It is then no longer `alive`.
    """

    def __init__(
        self, name: str, command: Sequence[str], environment: Mapping[str, str], pipesize: int = -1
    ) -> None:
        self.alive, self._name = True, name
        self._printed = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (`close` closes it)
        self._process = Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._printed,
            env={**os.environ, **environment},
            pipesize=pipesize,
            # These keep a terminal's Ctrl-C from it while it starts, on POSIX and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    @classmethod
    def of_module(
        cls, name: str, module: str, driver: Driver, pipesize: int = -1
    ) -> "DriverProcess":
        """Runs a module of portbench that starts with `pipes.connect_to_parent`."""
        loader = [str(driver.loader)] if driver.loader else []
        command = [*driver.launcher, sys.executable, "-P", "-m", module, *loader]
        # It must import this very copy of portbench, wherever the parent found it.
        folders = filter(None, [*sys.path, str(Path(__file__).parents[2])])
        python = {
            "PYTHONPATH": os.pathsep.join(folders),
            # It does no linear algebra, and numpy's idle threads would spin beside a CPU's driver.
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONIOENCODING": "utf-8",  # as its last words are read
        }
        return cls(name, command, {**driver.environment, **python}, pipesize)

    def tell(self, frames: Sequence[bytes | memoryview], seconds: float) -> None:
        with self._watched(seconds):
            for frame in frames:
                pipes.write_frame(self._requests, frame)

    def ask(self, request: bytes, seconds: float) -> bytes:
        with self._watched(seconds):
            pipes.write_frame(self._requests, request)
            return pipes.read_frame(self._replies)

    def printed(self) -> str:
        self._printed.seek(0)
        return self._printed.read().decode(errors="replace")

    def forget_printed(self) -> None:
        self._printed.truncate(0)
        self._printed.seek(0)  # the process shares this position, and would leave a gap of zeros

    def last_words(self) -> str:
        """To end a sentence with. Empty if it printed nothing of use."""
        lines = self.printed().splitlines()
        lead = ""
        if panics := [after for line, after in itertools.pairwise(lines) if "panicked at" in line]:
            lead, lines = ", after a panic in wgpu or its compiler", panics[:1]
        telling = [x.strip() for x in lines if x.strip() and not any(n in x for n in _NOISE)]
        return lead + (f": {_FOLDERS.sub('', telling[-1])[:300]}" if telling else "")

    def kill(self) -> None:
        """Any thread may call this, to end a call that another is waiting in."""
        self.alive = False
        self._process.kill()

    def terminate(self) -> None:
        """Lets it clean up, if it handles SIGTERM."""
        self.alive = False
        self._process.terminate()

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for stream in (self._requests, self._replies, self._printed):
            with contextlib.suppress(OSError):  # unsent bytes have nowhere to go
                stream.close()

    @contextlib.contextmanager
    def _watched(self, seconds: float) -> Iterator[None]:
        """Killing the process is what ends a blocked read or write, on every platform."""
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.kill()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (EOFError, OSError):
            self.wait(2)
            ending = _ending(self._process.returncode)
            self.kill()
            self._process.wait()
            if expired.is_set():
                raise TimeoutError from None
            raise CaseFailure("crashed", f"{self._name} {ending}{self.last_words()}") from None
        finally:
            timer.cancel()


def _ending(code: int | None) -> str:
    if code and code >= _WINDOWS_EXCEPTIONS:
        return f"ended with exception 0x{code:08X}"
    return f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
