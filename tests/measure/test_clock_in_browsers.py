"""The clock against a simulated GPU, since only there is the true time of a run known."""

import math
import random

import pytest

from portbench.devices.interface import Call, Completed, Device, Times
from portbench.measure import warmer
from portbench.measure.clock import Clock, Schedule
from portbench.measure.warmer import ClockHistory
from portbench.measure.workspace import Workspace
from portbench.model.adapter import Adapter

CHROME_STEP_NS = 65_536
RUN, RESET = (Call(name, (), (1, 1, 1)) for name in ("run", "reset"))


class Simulated(Device):
    """A run takes `run_ns` times `slowness`. Waits end on a multiple of `poll_ns`."""

    open = create = destroy = write = close = lambda *_: None

    def __init__(self, run_ns, step_ns=1, poll_ns=1_000_000, seed=0):
        super().__init__()
        self.run_ns, self.step_ns, self.poll_ns = run_ns, step_ns, poll_ns
        self.slowness, self.hidden_batches, self.waits = 1.0, 0, 0
        self._random, self._now = random.Random(seed), 10**15

    def compile(self, pipelines):
        return {}

    def wait_until_shown(self):
        self.waits += 1

    def submit(self, batch):
        hidden, self.hidden_batches = self.hidden_batches > 0, max(self.hidden_batches - 1, 0)
        return Completed(
            [self._run(each, 9 if hidden else 1) for each in batch.submits], [], hidden
        )

    def _run(self, submit, penalty):
        self._now += self._random.randrange(10**6)
        started, ticks = self._now, []
        for span in submit:
            self._now += self._random.randrange(1000, 3000)
            begin = self._now
            self._now += round(sum(map(self._cost, span.commands)) * span.repeats * penalty)
            if span.timed:
                ticks.append(tuple(x - x % self.step_ns for x in (begin, self._now)))
        self._now += -self._now % self.poll_ns
        return Times((self._now - started) * 1e-9, ticks)

    def _cost(self, call):
        if call.pipeline.startswith("spin"):
            return (
                2000 + 7 * int.from_bytes(call.resources[0].contents[:4], "little")
            ) * self.slowness
        return (self.run_ns if call is RUN else 7000) * self.slowness


def clock_of(device, period_ns=1.0, history=None):
    adapter = Adapter(
        name="GPU", vendor="", backend="unknown", implementation="chrome", driver="",
        type="unknown", software=False, timestamp_period_ns=period_ns,
    )  # fmt: skip
    return Clock(Workspace(device), adapter, history)


def timing_of(clock, device, between=()):
    schedule = Schedule([], between, lambda runs: ([RUN], runs))
    wanted = math.ceil(clock.sample_seconds(0.0015, schedule) / (device.run_ns * 1e-9))
    return clock.sample(schedule, min(wanted, clock.most_iterations(schedule)), 1)


@pytest.mark.parametrize("step_ns", [1, 32, CHROME_STEP_NS, 100_000, 1_000_000])
def test_the_step_is_found_and_samples_outlast_it(step_ns):
    for seed in range(10):
        run_ns = round(10 ** random.Random(seed).uniform(4.5, 7.5))
        device = Simulated(run_ns, step_ns, seed=seed)
        clock = clock_of(device)
        assert clock.step_ns == (pytest.approx(step_ns) if step_ns > 32 else None)
        timing = timing_of(clock, device)
        assert (timing.timer, timing.clock_held) == ("timestamps", True)
        assert timing.samples[0] == pytest.approx(run_ns * 1e-9, rel=0.005)


@pytest.mark.parametrize("run_ns", [30_000, 100_000, 1_000_000])
def test_runs_that_are_timed_one_by_one_even_out(run_ns):
    device = Simulated(run_ns, CHROME_STEP_NS)
    timing = timing_of(clock_of(device), device, [RESET])
    assert timing.timer == "timestamps"
    assert timing.samples[0] == pytest.approx(run_ns * 1e-9, rel=0.03)


def test_a_wait_of_100_ms_does_not_discredit_the_timestamps():
    assert clock_of(Simulated(10**5, poll_ns=10**8)).timer == "timestamps"


def test_timestamps_in_the_wrong_unit_are_still_caught():
    assert clock_of(Simulated(10**5, poll_ns=10**8), period_ns=0.5).timer == "wall"


def test_without_timestamps_a_sample_outlasts_the_wait():
    device = Simulated(10**5, poll_ns=10**7)
    timing = timing_of(clock_of(device, period_ns=None), device)
    assert timing.timer == "wall"
    assert timing.samples[0] == pytest.approx(1e-4, rel=0.03)


def test_what_ran_hidden_is_taken_again():
    device = Simulated(10**5)
    clock = clock_of(device)
    device.hidden_batches = 2
    assert timing_of(clock, device).samples == [pytest.approx(1e-4)]
    assert device.waits == 2


@pytest.mark.parametrize(("step_ns", "period_ns"), [(1, 1.0), (CHROME_STEP_NS, 1.0), (1, None)])
def test_a_gpu_that_slows_is_noticed_also_in_a_later_start(step_ns, period_ns, monkeypatch, caplog):
    monkeypatch.setattr(warmer, "_PATIENCE_SECONDS", 0)
    device, history = Simulated(10**5, step_ns), ClockHistory()
    clock = clock_of(device, period_ns, history)
    assert timing_of(clock, device).clock_held
    assert not caplog.text
    device.slowness = 1.25
    assert not timing_of(clock, device).clock_held
    assert not timing_of(clock_of(device, period_ns, history), device).clock_held
    assert caplog.text.count("probably hot") == 1
    device.slowness = 1.0
    assert timing_of(clock, device).clock_held


class Idle(Simulated):
    """Its clock is down until it has had 0.2 s of work, as an idle H200's is."""

    worked_ns = 0

    def _cost(self, call):
        self.slowness = 5.7 if self.worked_ns < 2e8 else 1.0
        self.worked_ns += (cost := super()._cost(call))
        return cost


def test_a_gpu_that_is_idle_from_the_first_moment_of_a_start_is_woken():
    history = ClockHistory()
    for device in (Idle(10**5), Idle(10**5)):
        timing = timing_of(clock_of(device, history=history), device)
        assert timing.clock_held and timing.samples == [pytest.approx(1e-4)]
