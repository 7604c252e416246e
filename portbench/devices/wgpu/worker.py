"""The parent's handle on a worker process. A crash or a hang becomes a failure with a status."""

import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from portbench import wgsl
from portbench.devices import dialects
from portbench.devices.drivers.driver import Driver
from portbench.devices.interface import Pipeline, failure
from portbench.devices.remote import SETUP_TIMEOUT, Destroy, RemoteDevice, Write
from portbench.devices.wgpu import protocol
from portbench.errors import CaseFailure
from portbench.model.adapter import DAWN, Adapter

_WINDOWS_EXCEPTIONS = 0x8000_0000  # exit codes from here on


class Worker(RemoteDevice):
    """It can list a backend's adapters, and then open one of them as `adapter`."""

    def __init__(self, driver: Driver, adapter: Adapter | None = None) -> None:
        super().__init__()
        self.adapter, self._driver = adapter, driver
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        python = [*driver.launcher, sys.executable, "-P"]
        self._process = subprocess.Popen(
            [*python, "-m", "portbench.devices.wgpu", *filter(None, [driver.loader])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env={**os.environ, **driver.environment, **_python_environment(driver)},
            pipesize=2**20,
            # These keep a terminal's Ctrl-C from it while it starts, on POSIX and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def list_adapters(self, backend: str) -> list[Adapter]:
        request = protocol.ListAdapters(backend, self._driver.dxc)
        adapters: list[Adapter] = self.ask(request, list[Adapter])
        return adapters

    def open(self) -> Adapter:
        listed = self.adapter
        assert listed is not None
        request = protocol.Open(listed.backend, listed.ordinal, listed.limits, self._driver.dxc)
        opened: Adapter = self.ask(request, Adapter)
        return msgspec.structs.replace(opened, driver_switches=listed.driver_switches)

    def compile(self, pipelines: Mapping[str, Pipeline]) -> dict[str, str]:
        return super().compile({name: self._adapted(each) for name, each in pipelines.items()})

    def _adapted(self, pipeline: Pipeline) -> Pipeline:
        if self._driver.implementation == DAWN:
            assert self.adapter is not None
            return dialects.for_webgpu(pipeline, self.adapter)
        return msgspec.structs.replace(pipeline, wgsl=wgsl.for_wgpu(pipeline.wgsl))

    def tell(self, message: Write | Destroy, data: memoryview | None = None) -> None:
        with self._watched():
            protocol.write_message(self._requests, message)
            if data is not None:
                protocol.write_frame(self._requests, data)

    def ask(self, request: Struct, reply_type: Any) -> Any:
        with self._watched():
            protocol.write_message(self._requests, request)
            reply = msgspec.msgpack.decode(protocol.read_frame(self._replies), type=protocol.Reply)
        if troubled := reply.troubled:
            if troubled.trouble == "lost":
                self.close()
            raise failure(troubled.trouble, troubled.message)
        return msgspec.msgpack.decode(reply.value, type=reply_type)

    def close(self) -> None:
        self.alive = False
        self._process.kill()
        self._process.wait()
        for stream in (self._requests, self._replies, self._stderr):
            with contextlib.suppress(OSError):  # unsent bytes have nowhere to go
                stream.close()

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        """Killing the worker is what ends a blocked read or write, on every platform."""
        if not self.alive:  # its last answer came just as its time ran out
            raise self.timed_out(SETUP_TIMEOUT)
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(self.seconds_left(SETUP_TIMEOUT), expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (EOFError, OSError):
            cause = self._cause_of_death()
            self.close()
            if expired.is_set():
                raise self.timed_out(SETUP_TIMEOUT) from None
            raise CaseFailure("crashed", cause) from None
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


def _python_environment(driver: Driver) -> dict[str, str]:
    return {
        # The worker must import this very copy of portbench, wherever the parent found it.
        "PYTHONPATH": os.pathsep.join(filter(None, [*sys.path, str(Path(__file__).parents[3])])),
        # It does no linear algebra, and numpy's idle threads would spin beside a software driver.
        "OPENBLAS_NUM_THREADS": "1",
        protocol.IMPLEMENTATION_VARIABLE: driver.implementation,
        "PYTHONIOENCODING": "utf-8",  # as its last words are read
    }
