"""The harness's own guarantees, shown with small kernels declared here."""

import numpy as np
import pytest
from helpers import check, problem_on

import portbench as pb
from portbench.analysis.summary import summarize
from portbench.measure.benchmark import Benchmark
from portbench.model.options import Options
from portbench.model.resources import NUMPY_TYPES
from portbench.plan.cases import plan_candidates
from portbench.plan.selection import select
from portbench.results.recorder import Recorder

HEAD = """
@group(0) @binding(0) var<storage, read_write> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> pair: array<u32, 2>;
@compute @workgroup_size(1) fn main() {
"""
COPY = "for (var i = 0u; i < arrayLength(&src); i++) { dst[i] = src[i]; }"


def declare(folder, bodies, given, expected, dtype="u32", output=None, **expect):
    variants = []
    for name, body in bodies.items():
        (folder / f"{name}.wgsl").write_text(HEAD + body + "}")
        variants.append(
            pb.Variant(name, [folder / f"{name}.wgsl"], lambda p: pb.Launch(pb.Dispatch(1)))
        )

    def data(p, rng):
        yield pb.Given("src", given)
        if output and output.start == "data":
            yield pb.Given("dst", given)
        yield pb.Expected("dst", expected, **expect)

    return pb.Kernel(
        name="test",
        sizes={},
        buffers=lambda p: {
            "src": pb.Input(dtype, len(given)),
            "dst": output or pb.Output(dtype, len(given)),
        },
        data=data,
        work=lambda p: pb.Work(1, "runs"),
        variants=variants,
    )


def outcome_of(runner, kernel):
    return check(runner, problem_on(runner, kernel), kernel.variants[0])


def results_of(runner, kernel, timeout=None):
    recorder, problem = Recorder(), problem_on(runner, kernel)
    recorder.enter_adapter(runner.adapter)
    candidates = plan_candidates(select(kernel), problem, runner.adapter)
    Benchmark(candidates, runner, problem, Options(quick=True, timeout=timeout), recorder).run()
    return {result.variant: result for result in summarize(recorder.measurements)}


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_the_device_compares_floats_as_numpy_does(runner, tmp_path, dtype):
    rng = np.random.default_rng(1)
    real = NUMPY_TYPES[dtype]
    expected = np.concatenate([rng.normal(size=500), np.zeros(8)]).astype(real)
    low, high = expected - 0.25, expected + 0.25
    edges = [low, high, np.nextafter(low, -np.inf), np.nextafter(high, np.inf), -expected]
    actual = np.choose(rng.integers(len(edges), size=508), edges)
    actual[-8:] = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1e-40, -1e-40]
    outside = np.flatnonzero(~((low <= actual) & (actual <= high)))
    kernel = declare(tmp_path, {"copy": COPY}, actual, expected, dtype, tolerance=0.25)
    reason = outcome_of(runner, kernel).reason
    assert reason.startswith(f"{len(outside)} of 508") and f"index {outside[0]}:" in reason


def test_the_two_zeros_are_equal(any_runner, tmp_path):
    kernel = declare(tmp_path, {"copy": COPY}, [-0.0, 0.0], [0.0, -0.0], "f32")
    assert outcome_of(any_runner, kernel).status == "ok"


def test_a_nan_in_the_reference_is_refused(runner, tmp_path):
    with pytest.raises(pb.UsageError, match="NaN"):
        outcome_of(runner, declare(tmp_path, {"copy": COPY}, [np.nan], [np.nan], "f32"))


def test_a_reference_that_covers_only_part_of_an_output_is_refused(runner, tmp_path):
    with pytest.raises(pb.UsageError, match="2 of the 3 elements of `dst`"):
        outcome_of(runner, declare(tmp_path, {"copy": COPY}, [1, 2, 3], [1, 2]))


def test_a_write_into_the_padding_is_wrong(any_runner, tmp_path):
    output = pb.Output("u32", 3, align=4)
    kernel = declare(
        tmp_path, {"spill": COPY + "dst[3] = 0u;"}, [1, 2, 3], [1, 2, 3], output=output
    )
    assert "index 3: expected nothing written" in outcome_of(any_runner, kernel).reason


@pytest.mark.parametrize(("start", "expected"), [("zero", [5, 6]), ("data", [10, 12])])
def test_outputs_updated_in_place_are_reset_between_runs(any_runner, tmp_path, start, expected):
    body = "dst[0] += src[0]; dst[1] += src[1];"
    kernel = declare(tmp_path, {"add": body}, [5, 6], expected, output=pb.Output("u32", 2, start))
    assert results_of(any_runner, kernel)["add"].rounds >= 6


def test_a_shader_that_changes_its_input_is_right_each_time_and_harms_no_rival(
    any_runner, tmp_path
):
    kernel = declare(tmp_path, {"spoiler": COPY + "src[0]++;", "honest": COPY}, [1, 2], [1, 2])
    assert [r.status for r in results_of(any_runner, kernel).values()] == ["ok", "ok"]


def test_a_failed_compile_and_a_hang_are_rows_and_the_run_goes_on(runner, tmp_path):
    hang = "loop { src[1]++; if src[0] == 9u { break; } }"
    kernel = declare(
        tmp_path, {"typo": "dst[0] = nothing;", "hang": hang, "fine": COPY}, [1, 2], [1, 2]
    )
    results = results_of(runner, kernel, timeout=3)
    assert [r.status for r in results.values()] == ["error", "timeout", "ok"]
    assert "nothing" in results["typo"].reason
    assert results["hang"].seconds is None


def test_switching_bounds_checks_off_takes_effect(runner, tmp_path):
    # With checks on, naga clamps the index, and the stray write lands on the last element.
    body = "pair[1] = 7u; pair[src[0]] = 9u; dst[0] = pair[1];"
    kernel = declare(tmp_path, {"stray": body}, [2], [9])
    problem = problem_on(runner, kernel)
    statuses = {
        c: check(runner, problem, kernel.variants[0], c).status
        for c in ("all", "bounds", "loops", "none")
    }
    assert statuses == {"all": "ok", "bounds": "ok", "loops": "wrong", "none": "wrong"}


def test_a_run_heading_past_the_safe_length_is_skipped(runner):
    from portbench.kernels.transpose import kernel

    problem = problem_on(runner, kernel, matrices=2**16, block=32, repeats=10**6)
    selection = select(kernel, ["register"], {"workgroup": [32]})
    (candidate,) = plan_candidates(selection, problem, runner.adapter)
    outcome = runner.trial(problem, candidate.job, 120, 0.001, longest_run=1.5)
    assert outcome.status == "skipped" and "--timeout" in outcome.reason
