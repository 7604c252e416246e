"""`run`, `tune`, `source` and `inspect` on a recording, and how it is planned."""

import random
from unittest import mock

import numpy as np
import pytest
from chains import APPEND, Program, shader
from in_process import cli, cli_json
from replaying import store

from portbench.commands import inspect
from portbench.commands.request import selection_of
from portbench.model.job import Clear, Copy, Range, Write
from portbench.model.options import Options
from portbench.plan.anywhere import plan_anywhere
from portbench.plan.cases import plan_job
from portbench.plan.problem import Problem
from portbench.plan.recorded import chain

KEYS = np.arange(1024, dtype=np.uint32)
SPIN = "var x = src[i]; for (var k = 0u; k < TURNS; k++) { x = x * 3u + 1u; } dst[i] = x;"


def spun(values, turns):
    for _ in range(turns):
        values = values * np.uint32(3) + np.uint32(1)
    return values


def app(error=0, reads=True):
    program = Program()
    program.pipeline("add", shader("dst[i] = src[i] + 1u;"))
    head = "override TURNS: u32; const SIDE = 64u;"
    program.pipeline("spin", shader(SPIN, head=head, size="SIDE"), TURNS=3000.0)
    last = program.apply("add", program.apply("spin", program.apply("add", program.buffer(KEYS))))
    if reads:
        program.read(last, spun(KEYS + 1, 3000) + 1 + error)
    return program


def test_run_gives_each_pipelines_calls_time_and_share():
    with app().saved() as path:
        (row,) = cli_json("run", path, "--quick")
        (narrowed,) = cli_json("run", path, "--quick", "--only", "ADD")
        text = cli("run", path, "--quick").stdout
    calls = {each["pipeline"]: each["calls"] for each in row["pipelines"]}
    assert calls == {"spin": 1, "add": 2} and row["reference"] == "declared"
    assert sum(each["share"] for each in row["pipelines"]) == pytest.approx(1)
    assert [each["pipeline"] for each in narrowed["pipelines"]] == ["add"]
    assert "share" in text and "spin" in text


def test_the_wall_clock_gives_shares_too(runner):
    with app().saved() as path, mock.patch.object(runner._clock, "timer", "wall"):
        (row,) = cli_json("run", path, "--quick")
    assert row["timer"] == "wall" and len(row["pipelines"]) == 2


def test_a_replay_that_is_not_what_was_read_back_gets_no_time():
    with app(error=1).saved() as path:
        (row,) = cli_json("run", path, "--quick", code=1)
    assert (row["status"], row["seconds"], row["pipelines"]) == ("wrong", None, [])


@pytest.mark.parametrize(("index", "code"), [("ticket", 0), ("id.x + 0u * ticket", 3)])
def test_another_order_gets_a_time_only_if_atomics_set_it(index, code):
    program = Program()
    store = f"let ticket = atomicAdd(&count, 1u); dst[{index}]"
    program.pipeline("append", APPEND.replace("dst[atomicAdd(&count, 1u)]", store))
    dst = program.buffer(len(KEYS))
    program.dispatch("append", 16, src=program.buffer(KEYS), dst=dst, count=program.buffer(1))
    program.read(dst, np.roll(KEYS, 1))
    with program.saved() as path:
        (row,) = cli_json("run", path, "--quick", code=code)
    assert bool(row["seconds"]) == (code == 0)


@pytest.mark.parametrize("reads", [True, False])
def test_an_edit_of_what_source_wrote_is_timed_only_if_it_is_right(tmp_path, reads):
    with app(reads=reads).saved() as path:
        assert cli("source", path, "--out", tmp_path).returncode == 0
        assert "exists" in cli("source", path, "--out", tmp_path).stderr
        text = (edit := tmp_path / "spin.wgsl").read_text()
        assert text.startswith("// portbench: app.zip/spin\n") and "TURNS: u32 = 3000" in text
        edit.write_text(text.replace("x * 3u", "x + (x << 1u)"))
        assert [x["status"] for x in cli_json("run", path, "--quick", "--variant", edit)] == [
            "ok"
        ] * 2
        edit.write_text(text.replace("= 3000", "= 2999"))
        recorded, edited = cli_json("run", path, "--quick", "--variant", edit, code=1)
    assert recorded["seconds"] and (edited["status"], edited["seconds"]) == ("wrong", None)


def test_an_edit_is_also_held_to_what_the_program_did_not_read_back(tmp_path):
    program = app()
    program.pipeline("draw", shader("dst[i] = src[i];"))
    program.apply("draw", program.buffer(KEYS))
    (edit := tmp_path / "draw.wgsl").write_text(shader("dst[i] = src[i] | 1u;"))
    with program.saved() as path:
        rows = cli_json("run", path, "--quick", "--variant", edit, code=1)
    assert [row["status"] for row in rows] == ["ok", "wrong"]


def test_tune_searches_the_workgroup_and_keeps_the_count_of_invocations():
    with app().saved() as path:
        rows = cli_json("tune", path, "--only", "spin", "--set", "side=32,128")
        assert {(row["tuning"]["SIDE"], row["status"]) for row in rows} == {(32, "ok"), (128, "ok")}
        (variant,) = selection_of(path, {"only": "spin"}).variants
        assert variant.tuning["SIDE"].space == (64, 8, 16, 32, 128, 256, 512)
        assert "--only" in cli("tune", path).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--only", "sum"], "choose from: add, spin"),
        (["run", "--groups", "4"], "has its own grids"),
        (["run", "--buffer", "src=4"], "a recording has its own"),
        (["run", "--variant", "spin"], "--only chooses a pipeline"),
        (["run", "--set", "SIDE=32"], "name it with --only"),
        (["run", "--only", "spin", "--set", "SIZE=32"], "choose from: TURNS, SIDE"),
        (["source"], "give --out a folder"),
    ],
)
def test_a_flag_that_does_not_fit_is_refused(arguments, words):
    with app().saved() as path:
        done = cli(arguments[0], path, *arguments[1:])
    assert done.returncode == 2 and words in " ".join(done.stderr.split())


def test_past_the_limit_read_backs_are_thinned_out_evenly_and_it_is_said():
    program = Program()
    program.pipeline("add", shader("dst[i] = src[i] + 1u;"))
    for _ in range(30):
        program.read(program.apply("add", program.buffer(KEYS)), KEYS + 1)
    with program.saved() as path, mock.patch.object(chain, "_MOST_READ_BACKS", 3):
        kernel = selection_of(path, {}).kernel
    numbers = [int(name.split()[-1]) for name in kernel.chain.ends]
    assert numbers == [1, 2, 3, 4, 8, 11, 16, 21, 30] and "9 are compared" in kernel.note


def test_inspect_gets_each_pipeline_once_even_if_it_cannot_be_replayed():
    program = app()
    program.pipeline("late", shader("dst[i] = src[i];"))
    program.dispatch("late", 1, "it reads a video", src=program.buffer(64), dst=program.buffer(64))
    with program.saved() as path:
        selection = selection_of(path, {})
    (candidate,) = plan_anywhere(selection, Options())
    steps = inspect._pipelines(candidate, selection.kernel.chain)
    assert [step.compute_pass.label for step in steps] == ["add", "spin", "late"]


@pytest.mark.parametrize("seed", range(6))
def test_a_random_program_replays_as_numpy_does_in_fewer_buffers(runner, seed):
    rng, program, held = random.Random(seed), Program(), {}
    program.pipeline("add", shader("dst[i] += src[i] + 1u;"))
    for _ in range(60):
        while len(held) < 3:
            first = np.full(512, rng.randrange(3), np.uint32)
            held[program.buffer(first if first.any() else 512)] = first
        a, b = rng.sample(sorted(held), 2)
        at, to, words = 64 * rng.randrange(4), 64 * rng.randrange(4), rng.choice([64, 320])
        source, target = held[a][at : at + words], held[b][to : to + words]
        match rng.randrange(7):
            case 0:
                program.steps.append(Copy(a, b, 4 * words, 4 * at, 4 * to))
                target[:] = source
            case 1:
                program.steps.append(Clear(b, 4 * to, 4 * words))
                target[:] = 0
            case 2:
                target[:] = rng.randrange(99)
                program.steps.append(Write(b, 4 * to, target.tobytes()))
            case 3 | 4:
                program.read(a, held.pop(a))
            case _:
                parts = {"src": Range(a, 4 * at, 4 * words), "dst": Range(b, 4 * to, 4 * words)}
                program.dispatch("add", words // 64, **parts)
                target += source + 1
    with program.saved() as path:
        kernel = selection_of(path, {}).kernel
    problem = Problem(kernel, {}, 2**30)
    job = plan_job(problem, kernel.variants[0], {}, runner.adapter)
    outputs = runner.outputs(problem, job, 10)
    bounds = kernel.chain.bounds()
    assert bounds and all(np.array_equal(outputs[name], low) for name, (low, _) in bounds.items())
    assert sum(each.start == "zero" for each in problem.memories.values()) <= 4
    store(problem, job)
