"""Starts wgpu's workers as forks of a process that has imported wgpu and numpy already.

Those imports are half of a worker's start, and the tests start hundreds. Each worker is still a new
process with its own driver. A command that `helpers.cli` runs starts its workers as a user's does.
"""

import ctypes
import multiprocessing
import os
import runpy
import subprocess
import sys
import threading
from multiprocessing import connection, forkserver
from pathlib import Path

_WORKER = "portbench.devices.wgpu"
_LOCK = threading.Lock()  # multiprocessing reads each exit code once, in whichever thread asks


def install(patch):
    """`patch` is a MonkeyPatch."""
    from portbench.devices.wgpu.protocol import IMPLEMENTATION_VARIABLE

    real = subprocess.Popen

    def start(command, env, **options):
        is_plain = command[:4] == [sys.executable, "-P", "-m", _WORKER]
        if is_plain and env[IMPLEMENTATION_VARIABLE] == "wgpu" and not _moves_libraries(env):
            return _Forked(command, env, options["stderr"])
        return real(command, env=env, **options)

    with patch.context() as meanwhile:
        meanwhile.setenv("OPENBLAS_NUM_THREADS", "1")  # a fork would lose its threads
        forkserver.set_forkserver_preload(["msgspec", "numpy", "wgpu.backends.wgpu_native.extras"])
        forkserver.ensure_running()
    patch.setattr("portbench.devices.process.Popen", start)


def _moves_libraries(env, usual=os.environ.get("LD_LIBRARY_PATH")):  # noqa: B008
    """Only a new program can do that. Vulkan's loader replaces nothing, so it may load late."""
    preloaded = env.get("LD_PRELOAD", "").split()
    return env.get("LD_LIBRARY_PATH") != usual or any("libvulkan" not in x for x in preloaded)


class _Forked:
    """As much of Popen as `DriverProcess` uses."""

    def __init__(self, command, env, stderr):
        (requests, to_worker), (from_worker, replies) = os.pipe(), os.pipe()
        ends = [connection.Connection(fd) for fd in (requests, replies, os.dup(stderr.fileno()))]
        context = multiprocessing.get_context("forkserver")
        self._process = context.Process(target=_work, args=(command, env, ends), daemon=True)
        with _LOCK:
            self._process.start()
        for end in ends:
            end.close()
        self.stdin, self.stdout = os.fdopen(to_worker, "wb"), os.fdopen(from_worker, "rb")
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    @property
    def returncode(self):
        with _LOCK:
            return self._process.exitcode

    def wait(self, seconds=None):
        if not connection.wait([self._process.sentinel], seconds):
            raise subprocess.TimeoutExpired(_WORKER, seconds)
        return self.returncode


def _work(command, env, ends):
    os.setsid()
    for end, stream in zip(ends, (sys.stdin, sys.stdout, sys.stderr), strict=True):
        os.dup2(end.fileno(), stream.fileno())
        end.close()
    os.environ.clear()
    os.environ.update(env)
    sys.orig_argv, sys.argv = command, command[3:]
    for library in env.get("LD_PRELOAD", "").split():
        ctypes.CDLL(library)
    if "FAKE_DRIVER" in env:
        runpy.run_path(str(Path(__file__).with_name("fake_driver") / "sitecustomize.py"))
    runpy.run_module(_WORKER, run_name="__main__")
