"""Ranges of buffers, undoing a run, and what a sample costs."""

import gc
import random
import weakref

import numpy as np
import pytest
from machine_runs import SRC, dispatch, emulated, faults

import portbench as pb
from portbench.emulator import machine
from portbench.emulator.runtime.reasons import Reason
from portbench.emulator.trace import Conditions, TooLarge
from portbench.model.job import Clear, Copy, Range, Write
from portbench.model.resources import poison

PLAIN = Conditions()
MORE = "@group(0) @binding(2) var<storage, read_write> more: array<u32>;"


def test_a_binding_ends_where_its_range_does():
    helpers = MORE.replace("read_write", "read") + MORE.replace("2", "3", 1).replace("more", "out")
    ranges = {"more": Range("src", 256, 40), "out": Range("dst", 256, 256)}
    step = dispatch("out[i] = arrayLength(&more) + more[i];", 1, helpers=helpers, **ranges)
    run = emulated(step).run(PLAIN)
    assert faults(run) == {(Reason.OUT_OF_RANGE, 9)}
    assert run.trace.reports[0][1:3] == (10, 10)
    assert run.outputs["dst"].tolist() == [0] * 64 + [*(SRC[64:74] + 10)] + [10] * 54
    assert run.written["dst"].elements(4).tolist() == list(range(64, 128))


@pytest.mark.parametrize(("offset", "expected"), [(0, set()), (256, {(Reason.TWO_WRITES, 9)})])
def test_ranges_race_only_where_they_overlap(offset, expected):
    body = "dst[64u + i] = 1u; more[63u - i] = 2u;"
    step = dispatch(body, 1, helpers=MORE, more=Range("dst", offset, 256))
    assert faults(emulated(step).run(PLAIN)) == expected


def test_a_read_only_binding_races_with_a_writable_one_of_the_same_buffer():
    helpers = MORE.replace("read_write", "read")
    step = dispatch("dst[i] = 1u + more[0];", 1, helpers=helpers, more="dst")
    assert (Reason.READ_AFTER_WRITE, 9) in faults(emulated(step).run(PLAIN))


@pytest.mark.parametrize("seed", range(4))
def test_random_steps_against_a_model(seed):
    """Each word holds its value and its writer, and every run starts afresh."""
    rng, words, steps = random.Random(seed), 300, []
    values = {name: poison(np.dtype("u4"), words) for name in ("dst", "other")}
    stored = {name: np.zeros(words, bool) for name in values}
    for turn in range(1, 14):
        target, source = rng.sample(list(values), 2)
        count = rng.randint(1, 128)
        to, from_ = (rng.randint(0, words - count) for _ in range(2))
        kind, at = rng.choice("sscwz"), slice(to, to + count)
        values[target][at], stored[target][at] = 0 if kind == "z" else turn, kind == "s"
        if kind == "s":
            body = f"if i < {count} {{ more[{to} + i] = {turn}; }}"
            steps.append(dispatch(body, helpers=MORE, more=target))
        elif kind == "c":
            steps.append(Copy(source, target, 4 * count, 4 * from_, 4 * to))
            for model in (values, stored):
                model[target][at] = model[source][from_ : from_ + count]
        elif kind == "w":
            steps.append(Write(target, 4 * to, values[target][at].tobytes()))
        else:
            steps.append(Clear(target, 4 * to, 4 * count))
    job = emulated(*steps, **{name: pb.Output("u32", words) for name in values})
    before = [each.data.copy() for each in job.device.resources.values()]
    run = job.run(PLAIN)
    assert not faults(run)
    for name in values:
        assert run.outputs[name].tolist() == values[name].tolist()
        found = run.written[name].elements(4) if name in run.written else []
        assert list(found) == np.flatnonzero(stored[name]).tolist()
    assert all(map(np.array_equal, before, (x.data for x in job.device.resources.values())))


def test_a_mark_goes_along_with_a_copy():
    step = dispatch("dst[i] = sqrt(f32(i) - 1.0);", 1, dst="f32")
    run = emulated(step, Copy("dst", "other", 8, 0, 260), other=pb.Output("f32", 80)).run(PLAIN)
    offsets, marks = run.written["other"].marked()
    assert offsets.tolist() == [260]
    assert marks.tolist() == run.written["dst"].marked()[1].tolist()


def test_halves_of_a_word_are_told_apart_and_undone():
    body = "if i % 3u == 0u { dst[i] += 1h; }\n if i == 1u { dst[i] += 2h; }"
    job = emulated(dispatch(body, 1, dst="f16"), dst=pb.Output("f16", 63 + 2, "zero"))
    for _ in range(2):
        run = job.run(PLAIN, whole=False)
        written = run.written["dst"]
        assert written.elements(2).tolist() == [0, 1, *range(3, 64, 3)]
        assert run.outputs["dst"].tolist() == [1, 2] + [1] * 21
        lines = [run.trace.sites[written.store_at(byte)[1]][1].line for byte in (0, 1, 2, 4, 6)]
        assert (lines, len(written.elements(1))) == ([9, 9, 10, 0, 9], 46)
    assert written.elements(1)[:6].tolist() == [0, 1, 2, 3, 6, 7]


@pytest.mark.parametrize("start", ["zero", "poison"])
def test_an_output_starts_as_on_any_device(start):
    job = emulated(dispatch("_ = src[0];"), dst=pb.Output("f16", 3, start, align=4))
    expected = poison(np.dtype("f2"), 4)
    expected[: 3 if start == "zero" else 0] = 0
    assert job.run(PLAIN).outputs["dst"].tobytes() == expected.tobytes()


def test_runs_share_an_output_only_if_they_left_the_same():
    job = emulated(dispatch("dst[i] = src[i];"))
    first, second = (Conditions(sample=lambda grid, at=at: [at]) for at in (0, 1))
    a, b, c, d = (job.run(each).outputs["dst"] for each in (first, second, first, second))
    assert a is c
    assert b is d
    assert (a + b).tolist() == SRC.tolist()


def test_a_sample_runs_where_the_whole_is_too_large(monkeypatch):
    monkeypatch.setattr(machine, "MOST_PAGES", 8)
    sample = Conditions(sample=lambda grid: [0, grid[0] - 1])
    foreseen = dispatch("dst[i] += i;", 64)
    strided = dispatch("for (var k = 0u; k < 32u; k++) { dst[32u * i + k] += i; }", 2)
    jobs = [emulated(each, dst=pb.Output("u32", 4096, "zero")) for each in (foreseen, strided)]
    for job in jobs:
        with pytest.raises(TooLarge):
            job.run(PLAIN)
        assert not any(each.data.any() for each in list(job.device.resources.values())[1:])
    run = jobs[0].run(sample, whole=False)
    assert run.outputs["dst"].tolist() == [*range(64), *range(4032, 4096)]
    assert run.trace.work == 128


def test_too_many_workgroups_are_too_large():
    with pytest.raises(TooLarge, match="workgroups"):
        emulated(dispatch("dst[0] = 1u;", [65535, 65])).run(PLAIN)


def test_work_counts_the_turns_of_loops():
    run = emulated(dispatch("for (var k = 0u; k < 10u; k++) { dst[i] += k; }")).run(PLAIN)
    assert run.trace.work == 128 * 11


def test_a_job_that_halted_frees_its_memory_with_no_wait_for_the_collector():
    job = emulated(dispatch("while src[0] > 0u {}"))
    held = weakref.ref(job.device.machine)
    gc.disable()
    try:
        assert job.run(PLAIN).trace.is_halted
        del job
        assert held() is None
    finally:
        gc.enable()
