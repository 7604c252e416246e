"""The policy above a device, seen in the batches that it sends to a real one.

What only other drivers do is faked there: a dropped dispatch, a coarse or a wrong clock.
"""

import contextlib
import itertools
import math
import types

import pytest
from declaring import declare, planned, timed, verified
from msgspec.structs import replace

import portbench as pb
from portbench.devices.discovery import Machine
from portbench.devices.drivers import subgroup_switch
from portbench.devices.interface import MOST_PASSES, Batch, Call, NewBuffer, Pipeline, Times
from portbench.devices.wgpu.worker import Worker
from portbench.errors import CaseFailure, Skip
from portbench.measure.calibration import Calibration
from portbench.measure.checker import check_the_checker
from portbench.measure.clock import Clock, Schedule
from portbench.measure.runner import Runner
from portbench.measure.warmer import ClockHistory, ClockWarmer
from portbench.measure.workspace import Workspace
from portbench.model.adapter import SubgroupProbe, Subgroups
from portbench.model.options import Options

HEAD = """
@group(0) @binding(0) var<storage, read_write> state: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(WIDTH) fn main(@builtin(local_invocation_index) i: u32) {
"""


def shader(body, width=4):
    return HEAD.replace("WIDTH", str(width)) + body + "}"


def sevens(shaders, state=None, **more):
    buffers = {"state": state or pb.Input("u32", 4), "out": pb.Output("u32", 4)}
    given = [pb.Given("state", [0] * 4)] if buffers["state"].start == "data" else []
    return declare(shaders, buffers, [*given, pb.Expected("out", [7] * 4)], **more)


class Meddled(Worker):
    """A real device, whose batches and times pass through a test's hands."""

    def __init__(self, target, **claims):
        """`claims` replace what its adapter says of itself."""
        super().__init__(target.driver, target.adapter)
        self.claims, self.texts = claims, {}
        self.behave()

    def open(self):
        return replace(super().open(), **self.claims)

    def destroy(self, names):
        super().destroy(names)
        self.texts = {name: text for name, text in self.texts.items() if name not in names}

    def behave(self):
        self.batches = []
        self.on_text = self.on_times = lambda same: same
        self.drops = lambda text: False

    def compile(self, pipelines):
        self.texts |= {name: each.wgsl for name, each in pipelines.items()}
        changed = {n: replace(each, wgsl=self.on_text(each.wgsl)) for n, each in pipelines.items()}
        return super().compile(changed)

    def submit(self, batch):
        def kept(command):
            is_dropped = isinstance(command, Call) and self.drops(self.texts[command.pipeline])
            return replace(command, groups=(0, 1, 1)) if is_dropped else command

        self.batches.append(batch)
        submits = [
            [replace(span, commands=list(map(kept, span.commands))) for span in submit]
            for submit in batch.submits
        ]
        completed = super().submit(Batch(submits, batch.reads))
        return replace(completed, times=list(map(self.on_times, completed.times)))

    def is_users(self, command):
        return isinstance(command, Call) and "// portbench: test/" in self.texts[command.pipeline]


@contextlib.contextmanager
def opened(**claims):
    target = Machine(Options()).software(8)
    device = Meddled(target, **claims)
    with Runner(target, device) as runner:
        yield runner, device


@pytest.fixture(scope="module")
def by_timer():
    with opened() as timestamps, opened(timestamp_period_ns=None) as wall:
        yield {"timestamps": timestamps, "wall": wall}


@pytest.fixture
def meddled(by_timer, request):
    """A runner and its device. A test may choose the timer, as an indirect parameter."""
    timer = getattr(request, "param", "timestamps")
    runner, device = by_timer[timer]
    adapter = runner.adapter
    assert adapter.timer == timer
    device.behave()
    yield runner, device
    runner.adapter = adapter


either_timer = pytest.mark.parametrize("meddled", ["timestamps", "wall"], indirect=True)


@pytest.fixture(scope="module")
def spare():
    with contextlib.closing(Meddled(Machine(Options()).software(8))) as device:
        yield device, device.open()


@pytest.fixture
def bare(spare):
    """A device that no runner holds, with its adapter."""
    yield spare
    spare[0].behave()


def measured_batch(runner, device, kernel, iterations=5, samples=3, cold=False):
    problem, (candidate,) = planned(runner, kernel, cold)
    outcome = runner.measure(problem, candidate.job, 60, iterations, samples)
    assert outcome.status == "ok", outcome.reason
    return device.batches[-1]


def commands_of(spans):
    return [command for span in spans for command in list(span.commands) * span.repeats]


# Each is right the first time, and would skip its work or go wrong after that.
STATEFUL = {
    "a queue in an input": ("if state[i] == 0u { out[i] = 7u; } state[i]++;", None),
    "a flag in scratch": (
        "if state[i] != 1u { out[i] = 7u; } state[i] = 1u;",
        pb.Scratch("u32", 4),
    ),
    "a flag in the output": ("if out[i] == 7u { out[i] = 0u; } else { out[i] = 7u; }", None),
}


@either_timer
@pytest.mark.parametrize("name", STATEFUL)
def test_every_timed_run_starts_as_the_verified_one_did(meddled, name):
    runner, device = meddled
    body, state = STATEFUL[name]
    batch = measured_batch(runner, device, sevens(shader(body), state), iterations=4)
    spans = [span for submit in batch.submits for span in submit]
    runs = [device.is_users(command) for command in commands_of(spans)]
    assert sum(runs) == 1 + 4 * 3
    assert not any(earlier and later for earlier, later in itertools.pairwise(runs))
    assert all(map(device.is_users, commands_of(span for span in spans if span.timed)))


def test_runs_follow_each_other_only_where_that_cannot_matter(meddled):
    runner, device = meddled
    batch = measured_batch(runner, device, sevens(shader("out[i] = state[i] + 7u;")))
    spans = [span for submit in batch.submits for span in submit if span.timed]
    assert [span.repeats for span in spans] == [5, 5, 5]


def test_the_checked_output_is_the_timed_runs_own(meddled):
    runner, device = meddled
    problem, (candidate,) = planned(runner, sevens(shader("out[i] = 7u;")))
    real = device.submit

    def without_timed_work(batch):
        def idle(span):
            nothing = [replace(call, groups=(0, 1, 1)) for call in span.commands if span.timed]
            return replace(span, commands=nothing or span.commands)

        return real(Batch([list(map(idle, submit)) for submit in batch.submits], batch.reads))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(device, "submit", without_timed_work)
        outcome = runner.measure(problem, candidate.job, 60, 2, 1)
    assert (outcome.status, outcome.samples) == ("wrong", ())
    assert "4 never written" in outcome.reason


def test_a_cold_run_reads_the_ballast_before_each_run_and_outside_the_timing(meddled):
    runner, device = meddled
    batch = measured_batch(runner, device, sevens(shader("out[i] = 7u;")), 2, 1, cold=True)
    spans = [span for submit in batch.submits for span in submit]
    order = [
        "run" if span.timed else "evict"
        for span in spans
        if span.timed or "ballast" in device.texts[span.commands[-1].pipeline]
    ]
    assert order == ["evict", "run", "evict", "run"]


@either_timer
def test_a_submit_stays_under_metals_limit_of_passes(meddled):
    runner, device = meddled
    steps = [pb.Dispatch(1), pb.Copy("state", "spare", 16)] * 3
    launch = pb.Launch(steps, scratch={"spare": pb.Scratch("u32", 4)})
    kernel = sevens(shader("out[i] = 7u; state[i]++;"), launch=launch)
    problem, (candidate,) = planned(runner, kernel)
    outcome = runner.trial(problem, candidate.job, 60, sample_seconds=1.0)
    assert runner.measure(problem, candidate.job, 60, outcome.iterations, 3).status == "ok"
    passes = [
        sum(len(list(itertools.groupby(commands_of([span]), type))) for span in submit)
        for batch in device.batches
        for submit in batch.submits
    ]
    assert MOST_PASSES / 2 < max(passes) <= MOST_PASSES


@pytest.mark.parametrize("meddled", ["wall"], indirect=True)
@pytest.mark.parametrize("body", ["out[i] = 7u;", "out[i] = 7u; state[i]++;"])
def test_a_wall_clock_of_whole_milliseconds_times_a_short_kernel(meddled, monkeypatch, body):
    runner, device = meddled
    real = device.submit

    def on_metal(batch):
        """A run takes 12 us and a reset 5, and a wait ends at the next whole millisecond."""
        times = []
        for submit in batch.submits:
            seconds = sum(12e-6 if device.is_users(c) else 5e-6 for c in commands_of(submit))
            times.append(Times(math.ceil(seconds * 1e3) / 1e3 + 2e-4, []))
        once = [[replace(span, repeats=1) for span in submit] for submit in batch.submits]
        return replace(real(Batch(once, batch.reads)), times=times)

    monkeypatch.setattr(device, "submit", on_metal)
    (result,) = timed(runner, sevens(shader(body))).values()
    assert result.timer == "wall" and result.seconds == pytest.approx(12e-6, rel=0.03)


def test_a_dispatch_that_metal_drops_is_skipped_and_a_wrong_one_is_wrong(meddled):
    runner, device = meddled
    shaders = {"wide": shader("out[i % 4u] = 7u;", 1024), "bad": shader("out[i] = 6u;")}
    device.drops = lambda text: "workgroup_size(1024)" in text
    assert [each.status for each in verified(runner, sevens(shaders))] == ["wrong", "wrong"]
    runner.adapter = replace(runner.adapter, backend="metal")
    wide, bad = verified(runner, sevens(shaders))
    assert (wide.status, bad.status) == ("skipped", "wrong")
    assert "1024 invocations pass this pipeline's own thread limit" in wide.reason


def test_a_users_shader_is_labelled_by_a_probe_of_its_own_workgroup(meddled):
    runner, device = meddled
    # As RADV does, this driver picks the size by the workgroup.
    device.on_text = lambda text: (
        text.replace("        size,\n", "        64u,\n") if "WORKGROUP = 192u" in text else text
    )
    body = "out[i % 4u] = subgroupMax(7u);"
    results = timed(runner, sevens({"narrow": shader(body, 32), "wide": shader(body, 192)}))
    assert [(r.subgroup_size, r.subgroup_size_source) for r in results.values()] == [
        (8, "probe"),
        (64, "probe"),
    ]


def test_a_switch_that_moves_only_some_workgroups_is_not_honoured(runner):
    def probed(*sizes):
        pairs = zip((32, 64, 256), sizes, strict=True)
        probes = tuple(SubgroupProbe(workgroup, size, size, True) for workgroup, size in pairs)
        return replace(runner.adapter, subgroups=Subgroups("ok", probes=probes))

    assert not subgroup_switch.is_honoured(probed(32, 64, 64), 32)
    assert subgroup_switch.is_honoured(probed(32, 32, 32), 32)
    assert subgroup_switch.is_honoured(probed(32, 64, 64), 64)


def spinner(workspace, adapter):
    """Takes two samples of a short load with a clock."""
    load = Calibration(workspace, adapter).spin(1000)
    return lambda clock: clock.sample(Schedule([], [], lambda runs: (load, runs)), 2, 2)


def scaled(factor):
    return lambda times: replace(
        times, ticks=[(int(start * factor), int(end * factor)) for start, end in times.ticks]
    )


@pytest.mark.parametrize("factor", [1 / 52, 3], ids=["slow", "fast"])
def test_timestamps_that_disagree_with_the_wall_clock_are_not_used(bare, factor):
    device, adapter = bare
    spin = spinner(workspace := Workspace(device), adapter)
    device.on_times = scaled(factor)
    clock = Clock(workspace, adapter)
    assert "wall clock gave" in clock.fallback_reason
    assert spin(clock).timer == "wall" and min(spin(clock).samples) > 0


def test_timestamps_that_fail_later_fall_back_for_that_sample(meddled):
    runner, device = meddled
    problem, (candidate,) = planned(runner, sevens(shader("out[i] = 7u;")))
    for factor, timer in ((0, "wall"), (1, "timestamps")):
        device.on_times = scaled(factor)
        assert runner.measure(problem, candidate.job, 60, 2, 2).timer == timer


def lasting(nanoseconds):
    return lambda times: replace(times, ticks=[(1, 1 + nanoseconds) for _ in times.ticks])


@pytest.fixture
def hasty(monkeypatch):
    """A second passes whenever the warmer looks, so that it soon gives up."""
    seconds = types.SimpleNamespace(monotonic=itertools.count().__next__)
    monkeypatch.setattr("portbench.measure.warmer.time", seconds)


def test_a_clock_that_stays_low_is_recorded(hasty, caplog):
    kernel = sevens(shader("out[i] = 7u;"))
    with opened(software=False) as (runner, device):
        problem, (candidate,) = planned(runner, kernel)
        for nanoseconds, is_held in ((101, True), (202, False)):
            device.on_times = lasting(nanoseconds)
            assert runner.measure(problem, candidate.job, 60, 1, 1).clock_held == is_held
        assert timed(runner, kernel)["only"].clock_held is False
    assert "slowed to 50% of its best speed" in caplog.text


@pytest.mark.parametrize(("later", "is_held"), [(101, True), (202, False)])
def test_a_later_start_is_held_against_the_best_clock_of_the_first(hasty, later, is_held):
    class Paced(Meddled):
        def submit(self, batch):
            """The cross-check of the timestamps, which has one submit, is left alone."""
            self.on_times = lasting(self.pace) if len(batch.submits) > 1 else lambda same: same
            return super().submit(batch)

    plain = Machine(Options()).software(8)
    paces = iter([101, later])

    def start():
        device = Paced(plain, software=False)
        device.pace = next(paces)
        return device

    kernel = sevens(shader("out[i] = 7u;"))
    with Runner(types.SimpleNamespace(adapter=plain.adapter, start=start)) as runner:
        assert timed(runner, kernel)["only"].clock_held
        runner.stop()
        assert timed(runner, kernel)["only"].clock_held == is_held


@pytest.mark.parametrize(("reading", "tries_again"), [(1.0, True), (2.0, False)])
def test_only_a_gpu_that_has_recovered_is_loaded_again_in_the_next_start(reading, tries_again):
    readings = [reading, 1.0]
    history = ClockHistory(best=1.0, failures=3, is_woken=True)
    warmer = ClockWarmer(2.0, lambda: readings.pop(0), history=history)
    warmer.begin()
    assert warmer.restore() == tries_again


def test_a_slowed_clock_is_loaded_until_it_is_back():
    readings = [2.0, 1.5, 1.01, 9.0]
    warmer = ClockWarmer(1.0, lambda: readings.pop(0))
    assert warmer.is_held(1.02) and not warmer.is_held(1.0, 2.0)
    assert warmer.restore() and readings == [9.0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("differing > 0u", "false", "missed a planted fault"),
        ("tally.finished = 1u", "tally.finished = 0u", "did not run the shader that compares"),
    ],
)
def test_a_comparing_shader_that_passes_everything_is_caught(bare, old, new, message):
    device, _ = bare
    check_the_checker(Workspace(device))
    device.on_text = lambda text: text.replace(old, new)
    with pytest.raises(CaseFailure, match=message):
        check_the_checker(Workspace(device))


def test_a_failed_allocation_is_a_skip(meddled):
    with pytest.raises(Skip, match="could not allocate 35,184,372,088,832 bytes"):
        meddled[1].create({"huge": NewBuffer(2**45)})


def test_the_least_recently_used_pipeline_makes_room_for_a_new_one(bare):
    device, _ = bare
    workspace = Workspace(device, kept_pipelines=2)
    texts = {name: f"@compute @workgroup_size(1) fn main() {{}} // {name}" for name in "abc"}
    for name, held in zip("abacb", ["a", "ab", "ab", "ac", "bc"], strict=True):
        pipeline = Pipeline(texts[name], "main", ())
        assert workspace.compile([pipeline]) == {}
        workspace.run([Call(workspace.name_of(pipeline), (), (1, 1, 1))])
        assert "".join(n for n, text in texts.items() if text in device.texts.values()) == held
