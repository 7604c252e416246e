import contextlib
import functools

import pytest

from portbench.run.bench import Bench
from portbench.run.discovery import Machine


@pytest.fixture(scope="session")
def bench_at():
    """Opens lavapipe at a subgroup size, once for all tests."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda size: stack.enter_context(Bench(Machine(True).software(size))))


@pytest.fixture(scope="session")
def bench(bench_at):
    return bench_at(8)


@pytest.fixture(scope="session", autouse=True)
def _lavapipe():
    Machine(download=True).software(8)
