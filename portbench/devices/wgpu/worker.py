"""The parent's handle on a worker process. A crash or a hang becomes an exception with a status."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from portbench.devices.drivers.driver import Driver
from portbench.devices.wgpu import protocol
from portbench.model.reference import Piece
from portbench.results.records import Status

# For starting, opening and uploading, which `--timeout` does not cover.
SETUP_TIMEOUT = 120.0
_UPLOAD_BYTES = 2**24
_WINDOWS_EXCEPTIONS = 0x8000_0000  # exit codes from here on


class Refused(Exception):
    def __init__(self, status: Status, reason: str, unjudged: bool = False) -> None:
        super().__init__(reason)
        self.status, self.unjudged = status, unjudged


class Worker:
    def __init__(self, driver: Driver) -> None:
        self.id = uuid.uuid4().hex[:8]
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "portbench.devices.wgpu", *filter(None, [driver.loader])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env={**os.environ, **driver.environment, **_python_environment()},
            pipesize=2**20,
            # These keep a terminal's Ctrl-C from it while it starts, on POSIX and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    def ask(self, request: protocol.Request, kind: Any, timeout: float = SETUP_TIMEOUT) -> Any:
        with self._deadline(timeout):
            protocol.write_message(self._requests, request)
            reply = msgspec.msgpack.decode(protocol.read_frame(self._replies), type=protocol.Reply)
        if reply.refusal:
            if reply.refusal.status == "crashed":
                self.close()
            raise Refused(reply.refusal.status, reply.refusal.reason, reply.refusal.unjudged)
        return msgspec.msgpack.decode(reply.value, type=kind)

    def upload(self, piece: Piece) -> None:
        data = piece.values.view("uint8").data
        for start in range(0, len(data), _UPLOAD_BYTES):
            offset = piece.offset * piece.values.itemsize + start
            with self._deadline(SETUP_TIMEOUT):
                protocol.write_message(
                    self._requests, protocol.Write(piece.buffer, piece.part, offset)
                )
                protocol.write_frame(self._requests, data[start : start + _UPLOAD_BYTES])

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._requests, self._replies, self._stderr):
            with contextlib.suppress(OSError):  # unsent bytes have nowhere to go
                stream.close()

    @contextlib.contextmanager
    def _deadline(self, seconds: float) -> Iterator[None]:
        """Killing the worker is what ends a blocked read or write, on every platform."""
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (EOFError, OSError):
            cause = self._cause_of_death()
            self.close()
            if expired.is_set():
                raise Refused("timeout", f"no answer within {seconds:g} s") from None
            raise Refused("crashed", cause) from None
        finally:
            timer.cancel()
        if expired.is_set():  # the answer came just in time, but the worker is gone
            self.close()

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=2)
        how = _ending(self._process.returncode)
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").splitlines()
        if panics := [after for line, after in itertools.pairwise(lines) if "panicked at" in line]:
            return f"the worker {how}, after a panic in wgpu or its compiler: {panics[0][:300]}"
        # Stack frames and Rust's notes say little, and they hold paths, which results must not.
        telling = [
            line.strip()
            for line in lines
            if line.strip() and not any(noise in line for noise in _NOISE)
        ]
        return f"the worker {how}" + (f": {telling[-1][:300]}" if telling else "")


_NOISE = ("XDG_RUNTIME_DIR", "RUST_BACKTRACE", "/", "\\", "non-unwinding", "cannot unwind")


def _ending(code: int | None) -> str:
    if code and code >= _WINDOWS_EXCEPTIONS:
        return f"ended with exception 0x{code:08X}"
    return f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"


def _python_environment() -> dict[str, str]:
    return {
        # The worker must import this very copy of portbench, wherever the parent found it.
        "PYTHONPATH": os.pathsep.join(filter(None, [*sys.path, str(Path(__file__).parents[3])])),
        # It does no linear algebra, and numpy's idle threads would spin beside a software driver.
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONIOENCODING": "utf-8",  # as its last words are read
    }
