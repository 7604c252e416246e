"""Several steps of diffusion, in a dispatch each or fused."""

import dataclasses
import random
from pathlib import Path

import msgspec
import numpy as np
import pytest
from families import runnable
from helpers import SOFTWARE, check, edited, problem_on, variant_of
from in_process import cli

from portbench import Params, Variant
from portbench.analysis.compare import compare
from portbench.devices.emulated import emulated_adapter
from portbench.kernels import diffusion
from portbench.model.experiments import Study
from portbench.plan.cases import plan_job
from portbench.plan.problem import Problem
from portbench.plan.selection import select
from portbench.results import result_file
from portbench.verify.emulation import Emulation

KERNEL = diffusion.kernel
MEMORY, SHUFFLE = (variant_of(KERNEL, name) for name in ("fused-memory", "fused-shuffle"))


def arrays(problem, buffer, part):
    pieces = [each for each in problem.pieces() if (each.buffer, each.part) == (buffer, part)]
    values = np.concatenate([each.values for each in pieces])[: problem.buffers[buffer].count]
    return values.reshape(-1, problem.sizes["nx"])


def first_default(variant):
    return {name: tuning.default[0] for name, tuning in variant.tuning.items()}


def test_the_streamed_reference_equals_plain_steps_on_the_whole_grid():
    sizes = {"nx": 9000, "ny": 75, "dtype": "f64", "steps": 5}  # three pieces
    problem = Problem(KERNEL, sizes, 2**30)
    t, ci = arrays(problem, "t0", "data"), arrays(problem, "ci0", "data")
    inner = np.s_[1:-1, 1:-1]
    for _ in range(5):
        along_x, along_y = np.diff(t, 2, axis=1)[1:-1], np.diff(t, 2, axis=0)[:, 1:-1]
        t[inner] += ci[inner] * (diffusion.WEIGHT_X * along_x + diffusion.WEIGHT_Y * along_y)
    low, high = (arrays(problem, "next0", part) for part in ("low", "high"))
    assert ((low < t) & (t < high))[inner].all()
    assert ((high - low) / t)[inner].max() < 1e-12
    assert np.isnan(low).sum() == t.size - t[inner].size


def test_slabs_overlap_by_the_steps_and_add_up_to_the_whole_grid(runner):
    sizes = {"nx": 20, "ny": 70, "dtype": "f32", "steps": 5}
    whole, cut = Problem(KERNEL, sizes, 2**20), Problem(KERNEL, sizes, 2400)
    count = len(diffusion.grid(cut.params()).slabs)
    assert count == 3
    joined = np.concatenate([arrays(cut, f"next{n}", "low")[5:-5] for n in range(count)])
    assert np.array_equal(joined, arrays(whole, "next0", "low")[5:-5], equal_nan=True)
    for variant in (KERNEL.variants[0], MEMORY):
        assert check(runner, cut, variant, **first_default(variant)).status == "ok"


@pytest.mark.parametrize(("variant", "lanes"), [(MEMORY, 8), (SHUFFLE, 4)])
def test_random_sizes_and_steps_are_right(runner_at, variant, lanes):
    runner, rng = runner_at(lanes), random.Random(lanes)
    for steps in (rng.randint(2, 8), rng.randint(9, 30)):
        sizes = {"nx": rng.randint(3, 700), "ny": rng.randint(3, 300), "steps": steps}
        problem = problem_on(runner, KERNEL, dtype="f32", **sizes)
        tuning = next(runnable(runner, problem, variant, rng, True))
        outcome = check(runner, problem, variant, **tuning)
        assert outcome.status == "ok", (sizes, tuning, outcome.reason)


@pytest.mark.parametrize("variant", [MEMORY, SHUFFLE], ids=lambda variant: variant.name)
def test_ci_on_the_border_is_never_used(runner, variant):
    def data(p, rng):
        for item in KERNEL.data(p, rng):
            if item.buffer == "ci0":
                item.values[[0, -1]] = item.values[:, [0, -1]] = np.inf
            yield item

    kernel = dataclasses.replace(KERNEL, data=data)
    problem = problem_on(runner, kernel, nx=20, ny=10, dtype="f32", steps=3)
    assert check(runner, problem, variant, **first_default(variant)).status == "ok"


@pytest.mark.parametrize("lanes", [16, 32])
def test_a_workgroup_of_32_is_right_as_one_subgroup_and_as_two(lanes):
    problem = Problem(KERNEL, {"nx": 98, "ny": 20, "dtype": "f32", "steps": 8}, 2**20)
    job = plan_job(problem, SHUFFLE, first_default(SHUFFLE), emulated_adapter(lanes))
    assert job.passes[0].workgroup == (32, 1, 1)
    verdict = Emulation(problem).run(job, [lanes]).sizes[lanes]
    assert not (verdict.faults or verdict.wrong or verdict.shortage)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("const HALO = (STEPS + WIDTH - 1u) / WIDTH * WIDTH;", "const HALO = STEPS - 1u;"),
        ("top - STEPS + {{ i }}u", "top - STEPS + max({{ i }}u, 1u)"),
        ("y > 0u && y <", "y <"),
    ],
    ids=["a column too few", "a row too few", "border not held"],
)
def test_faults_of_eight_steps_are_wrong(runner, tmp_path, old, new):
    problem = problem_on(runner, KERNEL, nx=460, ny=200, dtype="f32", steps=8)
    tuning = first_default(MEMORY)
    assert check(runner, problem, MEMORY, **tuning).status == "ok"
    assert check(runner, problem, edited(MEMORY, tmp_path, old, new), **tuning).status == "wrong"


@pytest.mark.parametrize("steps", [3, diffusion.STEPS_TOLD_APART])
def test_a_missing_step_is_wrong(runner, steps):
    def launch(p):
        return plain.launch(Params(**vars(p) | {"steps": p.steps - 1}))

    problem = problem_on(runner, KERNEL, nx=64, ny=64, dtype="f32", steps=steps)
    plain = KERNEL.variants[0]
    short = Variant("short", plain.shaders, launch, plain.tuning, template=True)
    assert check(runner, problem, plain, wx=32, wy=2).status == "ok"
    assert check(runner, problem, short, wx=32, wy=2).status == "wrong"
    assert not KERNEL.caution(problem.params())


def test_too_many_steps_to_tell_apart_get_a_caution():
    assert "missing step" in KERNEL.caution(Params(dtype="f32", steps=1000))


def test_a_grid_taller_than_65535_walks_continues_along_z():
    problem = Problem(KERNEL, {"nx": 3, "ny": 2**24, "dtype": "f32", "steps": 2}, 2**30)
    (dispatch,) = MEMORY.launch(problem.params(**first_default(MEMORY))).steps
    _, along_y, along_z = dispatch.groups
    assert along_y <= 65_535 and along_y * along_z * dispatch.uniforms[-1] >= 2**24 - 2


def test_several_steps_are_never_shown_as_bandwidth():
    run = ["run", "diffusion", "--quick", "--variant", "fused-memory", "--no-ceiling", *SOFTWARE]
    run += ["--set", "nx=20", "--set", "ny=10", "--set", "dtype=f32", "--set", "steps=2"]
    shown = cli(*run).stdout
    assert "updates/s" in shown and "not bandwidth" in shown
    assert "GB/s" not in shown and "of copy" not in shown


def test_a_file_from_before_there_were_steps_pairs_with_one_step_and_can_be_resumed(tmp_path):
    old, new = tmp_path / "old.jsonl", tmp_path / "new.jsonl"
    run = ["run", "diffusion", "--quick", "--variant", "vec4", "--no-ceiling", *SOFTWARE]
    run += [f"--set={x}" for x in ("nx=20", "ny=10", "dtype=f32", "workgroup=128", "width=4")]
    assert cli(*run, "--out", new).returncode == 0

    (case,) = (each.case for each in result_file.read([new]).measurements.values())
    before = msgspec.structs.replace(case, sizes={"nx": 20, "ny": 10, "dtype": "f32"})
    old.write_text(new.read_text().replace(',"steps":1', "").replace(case.id, before.identity()))
    assert "steps" not in old.read_text()

    (row,) = compare(result_file.read([old]), result_file.read([new]), 0.02)
    assert (row.old_status, row.new_status, row.changed) == ("ok", "ok", [])
    assert cli(*run, "--out", old, "--resume").returncode == 0
    assert old.read_text().count('"type":"case"') == 1


def test_the_first_release_timed_one_step():
    file = Path(__file__).parents[1] / "data" / "h100-format-1.jsonl.gz"
    timed = [m for m in result_file.read([file]).measurements.values() if m.timed]
    assert {m.case.sizes["steps"] for m in timed if m.case.kernel == "diffusion"} == {1}


def test_a_study_times_the_fused_variants_on_every_problem():
    """Or the advice for all sizes could only be `plain`."""
    sizes = {"nx": 8192, "ny": 8192, "dtype": "f32", "steps": 1}
    study = Study(emulated_adapter(32), False, 2**28, lambda **_: [sizes])
    experiments = list(diffusion.experiments(study))
    assert {each.sizes["steps"] for each in experiments if each.purpose == "shape"} == {1, 8}
    for each in experiments:
        named = (select(KERNEL, filter(None, [lineup.variants])) for lineup in each.lineups)
        timed = {variant.name for selection in named for variant in selection.variants}
        assert {MEMORY.name, SHUFFLE.name} <= timed, each.sizes
