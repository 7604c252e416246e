"""The variants whose launch follows the shape by rule, on shapes that no one tuned for."""

import math
import random

import pytest
from families import runnable
from helpers import check, problem_on, variant_of

from portbench import kernels
from portbench.plan.cases import plan_job
from portbench.plan.jobs import plan_launch
from portbench.plan.problem import Problem
from portbench.plan.shader_file import variant_from_file


def shape(rng, elements):
    """From a single row to a single column, with aligned extents as likely as ragged ones."""
    first = round(elements ** rng.random())
    extents = first, rng.randint(1, max(1, elements // first))
    return [rng.choice((extent, 4 * math.ceil(extent / 4))) for extent in extents]


def gemv_sizes(rng, elements=300_000):
    m, n = shape(rng, elements)
    return {"m": m, "n": n, "layout": rng.choice(("row", "column"))}


def transpose_sizes(rng):
    return dict(zip(("height", "width"), shape(rng, 50_000), strict=True))


def laplacian_sizes(rng):
    order = rng.choice((2, 8))
    extents = {axis: order + rng.choice((1, 2, 3, 4, 6, 11)) for axis in ("nx", "ny", "nz")}
    return extents | {"dtype": rng.choice(("f32", "f64")), "order": order}


@pytest.mark.parametrize(
    ("name", "variant", "sizes", "count"),
    [
        ("gemv", "fitted", gemv_sizes, 12),
        ("gemv-f16", "fitted", gemv_sizes, 8),
        ("dense-transpose", "fitted", transpose_sizes, 8),
        ("laplacian", "march", laplacian_sizes, 16),
    ],
)
def test_random_shapes_are_right(runner, name, variant, sizes, count):
    kernel, rng = kernels.builtin(name), random.Random(name)
    variant = variant_of(kernel, variant)
    for _ in range(count):
        problem = problem_on(runner, kernel, **sizes(rng))
        tuning = next(runnable(runner, problem, variant, rng, True))
        outcome = check(runner, problem, variant, **tuning)
        assert outcome.status == "ok", (problem.sizes, tuning, outcome.reason)


def test_a_large_gemv_of_any_shape_gets_enough_threads():
    kernel, rng = kernels.builtin("gemv"), random.Random(0)
    tuning = {"workgroup": 256, "groups": 512, "loads": 2}
    for _ in range(500):
        sizes = gemv_sizes(rng, 2**28)
        if sizes["m"] * sizes["n"] >= 2**25:
            problem = Problem(kernel, sizes, 2**31)
            launch = plan_launch(problem, variant_of(kernel, "fitted"), tuning)
            threads = launch.constants["TEAMS"] * launch.constants["LANES"]
            assert 128 <= threads <= 256, sizes
            assert math.prod(launch.step_list[0].groups) >= 256, sizes


@pytest.mark.parametrize(
    ("name", "variant", "tuning", "printed", "raced", "status"),
    [
        (
            "laplacian",
            "march",
            {"wx": 32, "wy": 8, "width": 2, "rows": 2, "depth": 2},
            {"nx": 128, "ny": 128, "nz": 9, "dtype": "f32", "order": 2},
            {"nz": 260},  # past the cache, where the rule takes the form by rows
            "ok",
        ),
        (
            "diffusion",
            "fused-memory",
            {"workgroup": 64, "columns": 64, "overlap": 2, "rows": 32},
            {"nx": 9, "ny": 9, "dtype": "f32", "steps": 2},
            {"steps": 3},  # which needs one more uniform
            "skipped",
        ),
    ],
)
def test_a_printed_shader_is_not_launched_as_another_form(
    runner, tmp_path, name, variant, tuning, printed, raced, status
):
    kernel, path = kernels.builtin(name), tmp_path / "saved.wgsl"
    problem = problem_on(runner, kernel, **printed)
    job = plan_job(problem, variant_of(kernel, variant), tuning, runner.adapter)
    path.write_text(job.shaders[0].wgsl)
    saved, _ = variant_from_file(kernel, path, None)
    outcome = check(runner, problem_on(runner, kernel, **printed | raced), saved, **tuning)
    assert outcome.status == status, outcome.reason
