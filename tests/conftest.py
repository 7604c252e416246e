import contextlib
import functools
import os
import sys

import pytest

from portbench.run import lavapipe
from portbench.run.bench import Bench
from portbench.run.discovery import Machine
from portbench.run.selection import Options


@pytest.fixture(scope="session")
def bench_at():
    """Opens lavapipe at a subgroup size, once for all tests."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda size: stack.enter_context(Bench(Machine(Options()).software(size)))
        )


@pytest.fixture(scope="session")
def bench(bench_at):
    return bench_at(8)


@pytest.fixture(
    scope="session", params=os.environ.get("PORTBENCH_TEST_ADAPTERS", "4,8,16").split(",")
)
def driver(request, bench_at):
    """What the emulator is checked against. Set the variable to `vulkan` to use a real GPU."""
    if request.param.isdigit():
        yield bench_at(int(request.param))
    else:
        with Bench(Machine(Options(download=False)).choose([request.param])[0]) as bench:
            yield bench


@pytest.fixture(scope="session")
def any_bench(bench_at):
    """For tests that hold on any adapter. Off Linux, it is one of the system's own API."""
    if sys.platform == "linux":
        yield bench_at(8)
    else:
        backend = "dx12" if sys.platform == "win32" else "metal"
        with Bench(Machine(Options()).choose([backend])[0]) as bench:
            yield bench


@pytest.fixture(scope="session", autouse=True)
def _lavapipe():
    """Installs it on Linux. Elsewhere, a test is skipped once it asks for it."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform != "linux":
            patch.setattr(lavapipe, "install", lambda *_, **__: pytest.skip("needs lavapipe"))
        elif "PORTBENCH_TEST_ADAPTERS" not in os.environ:
            Machine(Options()).software(8)
        yield
