"""The emulator's output becomes the reference that a real driver has to match."""

import dataclasses
import random

import numpy as np
import pytest
import shader_generator as generated
from families import VARIANTS, runnable
from helpers import check, problem_on

import portbench as pb
from portbench.emulator.dispatch import Driver
from portbench.emulator.judge import Emulator
from portbench.model.resources import NUMPY_TYPES, POISON
from portbench.plan.cases import plan_candidate


def assert_same_output(runner, problem, variant, tuning, tolerance=None):
    job = plan_candidate(problem, variant, tuning, runner.adapter).job
    emulator = Emulator(problem.buffers, problem.pieces())
    memory, _ = emulator.run(job, Driver(runner.adapter.subgroups.size))

    def data(p, rng):
        items = list(problem.kernel.data(p, rng))
        yield from (item for item in items if isinstance(item, pb.Given))
        for item in {item.buffer: item for item in items if isinstance(item, pb.Expected)}.values():
            spec = problem.buffers[item.buffer]
            values = memory[item.buffer].view(NUMPY_TYPES[spec.dtype])[: spec.count]
            unwritten = (values.view(np.uint32).reshape(spec.count, -1) == POISON).all(axis=1)
            values = np.where(unwritten, 0, values)
            yield pb.Expected(item.buffer, values, tolerance or item.tolerance, unwritten)

    mirrored = dataclasses.replace(problem, kernel=dataclasses.replace(problem.kernel, data=data))
    outcome = check(runner, mirrored, variant, **tuning)
    assert outcome.status == "ok", f"{outcome.reason}\n{job.wgsl}"


def assert_agreement(runner, folder, source, dtype="u32", tolerance=None):
    def data(p, rng):
        edges = rng.choice([0, 1, 31, 32, 2**31 - 1, 2**31, 2**32 - 1], 192)
        yield pb.Given("src", np.where(rng.random(192) < 0.3, edges, rng.integers(0, 2**32, 192)))
        yield pb.Expected("dst", np.zeros(64 * generated.OUTPUTS))

    (folder / "random.wgsl").write_text(source)
    variant = pb.Variant("random", folder / "random.wgsl", lambda p: pb.Launch(pb.Dispatch(1)))
    kernel = pb.Kernel(
        name="random",
        sizes={},
        buffers=lambda p: {
            "src": pb.Input("u32", 192),
            "dst": pb.Output(dtype, 64 * generated.OUTPUTS),
        },
        data=data,
        work=lambda p: pb.Work(1),
        variants=[variant],
    )
    assert_same_output(runner, problem_on(runner, kernel), variant, {}, tolerance)


AS_WORD = {
    "u": "{}",
    "i": "u32({})",
    "f": "u32(i32({} * 4))",
    "b": "u32({})",
    "v": "dot({}, vec4u(1, 3, 5, 7))",
}
EVERY_FORM = [
    AS_WORD[kind].format(form) for kind, forms in generated.FORMS.items() for form in forms
]


@pytest.mark.parametrize("first", range(0, len(EVERY_FORM), 12))
def test_expressions(driver, tmp_path, first):
    rng = random.Random(f"{first} {driver.adapter.subgroups.size}")
    assert_agreement(driver, tmp_path, generated.expressions(rng, EVERY_FORM[first : first + 12]))


@pytest.mark.parametrize("seed", range(5))
def test_control_flow(driver, tmp_path, seed):
    rng = random.Random(f"{seed} {driver.adapter.subgroups.size}")
    assert_agreement(driver, tmp_path, generated.control_flow(rng))


def test_subgroup_operations(driver, tmp_path):
    rng = random.Random(0)
    for forms in (generated.SUBGROUP_FORMS, generated.SHUFFLE_FORMS):
        assert_agreement(driver, tmp_path, generated.expressions(rng, forms))
    assert_agreement(driver, tmp_path, generated.divergent_subgroups(rng))


@pytest.mark.parametrize(
    "calls",
    [
        "sin(x) cos(x) tan(x) asin(x) acos(x) atan(x) atan2(x,y) sinh(x) cosh(x) tanh(x) asinh(x) "
        "acosh(y+1) atanh(x) exp(x) exp2(x) log(y) log2(y) pow(y,x) sqrt(y) inverseSqrt(y) y/(x+2)",
        "degrees(x)/50 radians(x) smoothstep(-1.0,y,x) length(v) distance(v,w) normalize(v).y "
        "reflect(v,w).x refract(v,w,0.5).z faceForward(v,w,v).x quantizeToF16(x) (y+4)%3 "
        "determinant(mat3x3(v,w,v.zxy)) unpack2x16snorm(a).y unpack4x8snorm(b).x "
        "unpack2x16unorm(pack2x16unorm(v.xy)).x unpack4x8snorm(pack4x8snorm(vec4(v,1.0))).y",
    ],
    ids=["elementary", "geometric"],
)
def test_inexact_builtins(driver, tmp_path, calls):
    lines = ["let x = f32(a % 97u) / 64 - 0.75; let y = f32(b % 90u) / 64 + 0.25;"]
    lines.append("let v = vec3(x, y, 0.5); let w = vec3(y, 0.25, x);")
    lines += (f"dst[out + {k}u] = {call};" for k, call in enumerate(calls.split()))
    source = generated.shader(lines).replace("dst: array<u32>", "dst: array<f32>")
    # WGSL allows the least accurate of these an absolute error of 2^-11, and f16 has 11 bits.
    assert_agreement(driver, tmp_path, source, "f32", tolerance=2**-10)


@pytest.mark.parametrize(("kernel", "variant"), VARIANTS)
def test_built_in_shaders(driver, kernel, variant):
    rng = random.Random(driver.adapter.subgroups.size)
    problems = [problem_on(driver, kernel, **sizes) for sizes in kernel.awkward[1:]]
    problem, tuning = next(
        (problem, tuning)
        for problem in problems
        for tuning in runnable(driver, problem, variant, rng, False)
    )
    assert_same_output(driver, problem, variant, tuning)
