import random

import msgspec
import numpy as np
import pytest
from families import runnable
from helpers import check, edited, problem_on, variant_of

from portbench import UsageError
from portbench.commands.run import run_selection
from portbench.kernels import diffusion, laplacian
from portbench.model.options import Options
from portbench.plan.cases import plan_candidate
from portbench.plan.problem import Problem
from portbench.plan.selection import select
from portbench.results.recorder import Recorder

POINTS = np.random.default_rng(0).random((3, 50))


def sampled(function, spacings):
    def shifted(axis, distance):
        points = POINTS.copy()
        points[axis] += distance * spacings[axis]
        return function(*points)

    return shifted


def wave(x, y, z):
    return np.sin(x) * np.sin(2 * y) * np.sin(3 * z)


@pytest.mark.parametrize("order", [2, 8])
def test_laplacian_reference_converges_at_its_order(order):
    def error(h):
        spacings = (h, 0.8 * h, 1.25 * h)
        computed = laplacian.laplacian(sampled(wave, spacings), order, spacings)
        return np.abs(computed + 14 * wave(*POINTS)).max()

    assert np.log2(error(0.08) / error(0.04)) == pytest.approx(order, abs=0.1)


def test_diffusion_reference_converges_at_order_2():
    def error(h):
        stepped = diffusion.step(sampled(wave, (h, 2 * h)), 0.5, h, 2 * h)
        return np.abs(stepped - wave(*POINTS) * (1 - 5 * 0.5 * diffusion.DT * diffusion.LAM)).max()

    assert np.log2(error(0.04) / error(0.02)) == pytest.approx(2, abs=0.05)


def test_bytes_model_reproduces_the_published_figure():
    # AMD's lab notes: 512^3 in f64 at 2.64172 ms is 808.148 GB/s.
    assert laplacian.bytes_moved((512,) * 3, 2, 8) / 2.64172e6 == pytest.approx(808.148, abs=0.002)


def test_streamed_reference_equals_the_stencil_on_the_whole_grid():
    nx, ny, nz = 600, 500, 5  # a plane is larger than a piece
    sizes = {"nx": nx, "ny": ny, "nz": nz, "dtype": "f64", "order": 2}
    pieces = list(Problem(laplacian.kernel, sizes, 2**30).pieces())
    u, low, high = (
        np.concatenate([p.values for p in pieces if p.part == part]).reshape(nz, ny, nx)
        for part in ("data", "low", "high")
    )
    expected = sum(
        (np.roll(u, 1, 2 - axis) - 2 * u + np.roll(u, -1, 2 - axis)) / h**2
        for axis, h in enumerate(laplacian.SPACINGS)
    )
    inside = (slice(1, -1),) * 3
    assert ((low < expected) & (expected < high))[inside].all()
    assert (high - low)[inside].max() < 1e-13
    assert np.isnan(low).sum() == u.size - u[inside].size


@pytest.mark.parametrize(
    ("module", "sizes", "limit"),
    [
        (diffusion, {"nx": 61, "ny": 50, "dtype": "f64", "steps": 1}, 6000),
        (laplacian, {"nx": 12, "ny": 11, "nz": 40, "dtype": "f32", "order": 8}, 9000),
    ],
)
def test_slabs_are_right_and_cover_the_interior_once(runner, module, sizes, limit):
    problem = Problem(module.kernel, sizes, limit)
    grid = module.grid(problem.params())
    assert len(grid.slabs) >= 4
    assert max(buffer.nbytes for buffer in problem.buffers.values()) <= limit
    written = [layer for slab in grid.slabs for layer in slab[grid.radius : -grid.radius]]
    assert written == list(range(grid.radius, grid.extents[-1] - grid.radius))
    for variant in module.kernel.variants:
        tuning = next(runnable(runner, problem, variant, random.Random(0), False))
        outcome = check(runner, problem, variant, **tuning)
        assert outcome.status == "ok", (variant.name, outcome.reason)


def test_slabs_hold_the_same_field_as_the_whole_grid():
    sizes = {"nx": 8, "ny": 30, "dtype": "f32", "steps": 1}

    def field(limit):
        pieces = Problem(diffusion.kernel, sizes, limit).pieces()
        return [p.values.reshape(-1, 8) for p in pieces if p.buffer[0] == "t"]

    (whole,), slabs = field(2**20), field(400)
    assert np.array_equal(np.concatenate([slab[1:-1] for slab in slabs]), whole[1:-1])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "params.weight_x * across + params.weight_y",
            "params.weight_y * across + params.weight_x",
        ),
        ("return centre + c *", "return Chunk(f32(centre) + f32(params.nx / 1000u)) + c *"),
        ("x > 0u && x <", "x <"),
    ],
    ids=["swapped axes", "single precision", "border written"],
)
def test_diffusion_faults_are_wrong(runner, tmp_path, old, new):
    problem = problem_on(runner, diffusion.kernel, nx=20, ny=20, dtype="f64", steps=1)
    faulty = edited(variant_of(diffusion.kernel, "plain"), tmp_path, old, new)
    assert check(runner, problem, faulty, wx=32, wy=2).status == "wrong"


def test_the_smallest_term_of_order_8_is_not_lost_in_the_tolerance(runner, tmp_path):
    problem = problem_on(runner, laplacian.kernel, nx=12, ny=11, nz=10, dtype="f32", order=8)
    old = "sum += params.weights[{{ d }}].z"
    faulty = edited(laplacian.kernel.variants[0], tmp_path, old, old + " * f32({{ d }} < 4)")
    assert check(runner, problem, faulty, wx=32, wy=2).status == "wrong"


def test_a_grid_too_small_for_its_stencil_is_refused():
    sizes = {"nx": 20, "ny": 8, "nz": 20, "dtype": "f32", "order": 8}
    with pytest.raises(UsageError, match=r"ny=8 is too small .* at least 9"):
        Problem(laplacian.kernel, sizes, 2**20).footprint  # noqa: B018


def test_a_device_with_a_lowered_limit_runs_in_slabs():
    options = Options(
        adapters=["software:4"],
        quick=True,
        ceiling=False,
        limits={"max-storage-buffer-binding-size": 2**16},
    )
    sizes = {"nx": [33], "ny": [31], "nz": [50], "dtype": ["f64"], "order": [2]}
    recorder = Recorder()
    run_selection(select(laplacian.kernel, ["untiled"], sizes), options, recorder)
    assert all(measurement.timed for measurement in recorder.measurements)
    assert recorder.measurements[0].adapter.max_binding_bytes == 2**16 < 33 * 31 * 50 * 8


def test_f64_is_skipped_where_the_adapter_lacks_it(runner):
    lacking = msgspec.structs.replace(runner.adapter, f64=False)
    for dtype, reason in (("f32", None), ("f64", "the adapter has no f64")):
        problem = problem_on(runner, diffusion.kernel, nx=9, ny=9, dtype=dtype, steps=1)
        plain = diffusion.kernel.variants[0]
        failure = plan_candidate(problem, plain, {"wx": 32, "wy": 2}, lacking).failure
        assert (failure and str(failure)) == reason
