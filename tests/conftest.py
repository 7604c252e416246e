import contextlib
import functools
import os
import sys

import forked_workers
import pytest

from portbench.devices.discovery import Machine
from portbench.devices.drivers import lavapipe
from portbench.errors import UnavailableError
from portbench.measure.runner import Runner
from portbench.model.options import Options

# pytest's workers get a width, to which the commands would wrap what they print.
os.environ.pop("COLUMNS", None)


@pytest.fixture(scope="session", autouse=True)
def _forked_workers():
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            forked_workers.install(patch)
        yield


@pytest.fixture(scope="session")
def runner_at():
    """Opens lavapipe at a subgroup size, once for all tests."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(
            lambda size: stack.enter_context(Runner(Machine(Options()).software(size)))
        )


@pytest.fixture(scope="session")
def runner(runner_at):
    return runner_at(8)


@pytest.fixture(
    scope="session", params=os.environ.get("PORTBENCH_TEST_ADAPTERS", "4,8,16").split(",")
)
def driver(request, runner_at):
    """What the emulator is checked against. Set the variable to `vulkan` to use a real GPU."""
    if request.param.isdigit():
        yield runner_at(int(request.param))
    else:
        with Runner(Machine(Options(download=False)).choose([request.param])[0]) as runner:
            yield runner


@pytest.fixture(scope="session")
def any_runner(runner_at):
    """For tests that hold on any adapter. Off Linux, it is one of the system's own API."""
    if sys.platform == "linux":
        yield runner_at(8)
    else:
        backend = "dx12" if sys.platform == "win32" else "metal"
        with Runner(Machine(Options()).choose([backend])[0]) as runner:
            yield runner


@pytest.fixture(scope="session", autouse=True)
def _lavapipe():
    """Installs it on Linux. Elsewhere, a test is skipped once it asks for it.

    A distribution's own may be too old for Dawn, whose tests would then install ours halfway
    through, and change the driver under the others.
    """
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform != "linux":
            patch.setattr(lavapipe, "install", lambda *_, **__: pytest.skip("needs lavapipe"))
        elif "PORTBENCH_TEST_ADAPTERS" not in os.environ and not lavapipe.installed():
            with contextlib.suppress(UnavailableError):  # the distribution's is then the next best
                lavapipe.install("the tests need lavapipe", download=True)
        yield
