"""The emulator's output becomes the reference that a real driver has to match.

Two cases are avoided, in which a driver departs from the specification. NVIDIA's gives another
result for `%` on a negative i32, and lavapipe at 16 lanes rounds 0.5 up on a CPU without AVX-512.
"""

import os
import random

import numpy as np
import pytest
import shader_generator as generated
from emulating import declared
from families import VARIANTS, runnable, uses_subgroups
from helpers import problem_on

import portbench as pb
from portbench.emulator.trace import Conditions
from portbench.measure.emulated_job import EmulatedJob
from portbench.model.mismatch import mismatch
from portbench.model.reference import bounds_around
from portbench.model.tolerance import Tolerance
from portbench.plan.cases import plan_candidate

EXACT = Tolerance(0)

# For shaders that cannot tell the subgroup size.
on_one_driver = pytest.mark.parametrize(
    "driver", os.environ.get("PORTBENCH_TEST_ADAPTERS", "8").split(","), indirect=True
)


def assert_same_output(runner, problem, variant, tuning, tolerance=EXACT):
    candidate = plan_candidate(problem, variant, tuning, runner.adapter)
    if candidate.job is None and "adapter" in str(candidate.failure):
        pytest.skip(str(candidate.failure))
    assert candidate.job, candidate.failure
    inputs = (piece for piece in problem.pieces() if piece.part == "data")
    run = EmulatedJob(problem.buffers, inputs, candidate.job).run(
        Conditions(runner.adapter.subgroups.size)
    )
    assert run.trace.wrote
    for name, values in runner.outputs(problem, candidate.job, 120).items():
        memory = problem.memories[name]
        found = mismatch(values, *bounds_around(run.outputs[name], memory, tolerance))
        assert not found, f"{found.describe(name, memory)}\n{candidate.job.shaders[0].wgsl}"


def assert_kernel_agrees(runner, kernel, tolerance=EXACT):
    assert_same_output(runner, problem_on(runner, kernel), kernel.variants[0], {}, tolerance)


def assert_agreement(runner, source, dtype="u32", tolerance=EXACT):
    rng = np.random.default_rng(0)
    edges = rng.choice([0, 1, 31, 32, 2**31 - 1, 2**31, 2**32 - 1], 192)
    data = [pb.Given("src", np.where(rng.random(192) < 0.3, edges, rng.integers(0, 2**32, 192)))]
    buffers = {"src": pb.Input("u32", 192), "dst": pb.Output(dtype, 64 * generated.OUTPUTS)}
    assert_kernel_agrees(runner, declared(source, buffers, data, pb.Dispatch(1)), tolerance)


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
def test_expressions(driver, first):
    rng = random.Random(f"{first} {driver.adapter.subgroups.size}")
    assert_agreement(driver, generated.expressions(rng, EVERY_FORM[first : first + 12]))


@pytest.mark.parametrize("seed", range(5))
def test_control_flow(driver, seed):
    rng = random.Random(f"{seed} {driver.adapter.subgroups.size}")
    assert_agreement(driver, generated.control_flow(rng))


def test_subgroup_operations(driver):
    rng = random.Random(0)
    for forms in (generated.SUBGROUP_FORMS, generated.SHUFFLE_FORMS):
        assert_agreement(driver, generated.expressions(rng, forms))
    assert_agreement(driver, generated.divergent_subgroups(rng))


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
@on_one_driver
def test_inexact_builtins(driver, calls):
    lines = ["let x = f32(a % 97u) / 64 - 0.75; let y = f32(b % 90u) / 64 + 0.25;"]
    lines.append("let v = vec3(x, y, 0.5); let w = vec3(y, 0.25, x);")
    lines += (f"dst[out + {k}u] = {call};" for k, call in enumerate(calls.split()))
    source = generated.shader(lines).replace("dst: array<u32>", "dst: array<f32>")
    # WGSL allows the least accurate of these an absolute error of 2^-11, and f16 has 11 bits.
    assert_agreement(driver, source, "f32", Tolerance(0, 2**-10))


def assert_variant_agrees(driver, kernel, variant):
    rng = random.Random(driver.adapter.subgroups.size)
    problems = [problem_on(driver, kernel, **sizes) for sizes in kernel.awkward[1:]]
    problem, tuning = next(
        (problem, tuning)
        for problem in problems
        for tuning in runnable(driver, problem, variant, rng, False)
    )
    assert_same_output(driver, problem, variant, tuning, tolerance=None)


WITH_SUBGROUPS = [each for each in VARIANTS if uses_subgroups(each.values[1])]


@pytest.mark.parametrize(("kernel", "variant"), WITH_SUBGROUPS)
def test_built_in_shaders_with_subgroups(driver, kernel, variant):
    assert_variant_agrees(driver, kernel, variant)


@on_one_driver
@pytest.mark.parametrize(("kernel", "variant"), [x for x in VARIANTS if x not in WITH_SUBGROUPS])
def test_other_built_in_shaders(driver, kernel, variant):
    assert_variant_agrees(driver, kernel, variant)


def of_forms(prelude, forms, enable=""):
    lines = [prelude, *(f"dst[out + {k}u] = {form};" for k, form in enumerate(forms.split(";")))]
    return enable + generated.shader(lines)


@on_one_driver
def test_f16(driver):
    prelude = (
        "let x = f16(a % 200u) / 8 - 12; let y = f16(b % 4000u + 1u) / 64; let v = vec3(x, y, 2);"
    )
    exact = "x + y; x * y; x - y; abs(x); min(x, y); floor(x); fract(y); f16(f32(c % 999u) / 4)"
    exact += (
        "; select(x, y, x < y - 9); f16(i32(x) + 20); (mat2x2h(1, 0, 0, 2) * v.xy).y; -x; sign(x)"
    )
    forms = ";".join(f"pack2x16float(vec2(f32({form}), 1)) " for form in exact.split(";"))
    assert_agreement(driver, of_forms(prelude, forms, "enable f16;"))
    inexact = "x / y; sqrt(y); exp(x / 8); dot(v, v); length(v); tanh(x / 4); mix(y, 70, 0.25)"
    source = of_forms(prelude, inexact, "enable f16;").replace("dst: array<u32>", "dst: array<f16>")
    assert_agreement(driver, source, "f16", Tolerance(2**-8, 2**-9))


@on_one_driver
def test_64_bit_integers(driver):
    prelude = (
        "let x = (u64(a) << 32u) | u64(b); let y = u64(c) * 977lu + 1lu; let s = bitcast<i64>(x);"
    )
    forms = "x + y; x * y; x / y; x % y; x >> (c % 64u); y << (a % 64u); min(x, y); u64(x < y); ~x"
    forms += "; u64(s >> 7u); u64(s / 1000li); u64(abs(s)); u64(i64(bitcast<i32>(a))); u64(u32(x))"
    forms += "; u64(f32(y >> 20u)); u64(max(s, -5li)); u64(-s); x - y"
    source = of_forms(prelude, forms).replace("dst: array<u32>", "dst: array<u64>")
    assert_agreement(driver, source, "u64")


STRUCTS = """enable f16;
struct Inner { turn: mat3x2f, half: vec3h, weights: array<f16, 3> }
struct Item { position: vec3f, id: u32, inner: Inner, many: array<vec2i, 20> }
struct Items { count: atomic<u32>, items: array<Item> }
struct Push { scale: f32, shift: i32 }
var<immediate> push: Push;
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(1) @binding(3) var<storage, read_write> made: Items;
@group(2) @binding(0) var<storage, read_write> dst: array<Item>;
@group(0) @binding(1) var<storage, read_write> grid: array<u32>;
@group(0) @binding(2) var<storage, read_write> total: atomic<f32>;
var<workgroup> held: array<Item, 4>;

fn item(x: u32) -> Item {
    var many: array<vec2i, 20>;
    many[x % 20u] = vec2(i32(x), push.shift);
    let f = f32(x) * push.scale;
    let inner = Inner(mat3x2f(1, 2, f, 4, 5, 6), vec3(f16(f)), array(1h, 2h, 3h));
    return Item(vec3(f, 1, 2), x, inner, many);
}

@compute @workgroup_size(4) fn make(@builtin(global_invocation_id) id: vec3u) {
    made.items[id.x] = item(src[id.x]);
    atomicAdd(&made.count, 1u);
    atomicAdd(&total, f32(src[id.x]));
    if id.x == 0u { grid[0] = arrayLength(&made.items) / 4u; grid[1] = 1u; grid[2] = 1u; }
}

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) me: u32) {
    held[me] = made.items[id.x];
    workgroupBarrier();
    var next = held[3u - me];
    next.inner.turn[me % 3u].y += next.position.x;
    next.id += atomicLoad(&made.count);
    dst[id.x] = next;
}
"""


@on_one_driver
def test_structs_immediates_bind_groups_and_an_indirect_dispatch(driver):
    item = pb.layout(STRUCTS, "Item")
    buffers = {
        "src": pb.Input("u32", 8),
        "dst": pb.Output(item, 8),
        "total": pb.Output("f32", 1, "zero"),
    }
    scratch = {
        "made": pb.Scratch("u32", 4 + 2 * item.itemsize, "zero"),
        "grid": pb.Scratch("u32", 3),
    }
    steps = [
        pb.Dispatch(2, {"scale": 0.5, "shift": -3}, entry="make"),
        pb.Dispatch(pb.Indirect("grid")),
    ]
    data = [pb.Given("src", np.arange(8) * 7)]
    assert_kernel_agrees(driver, declared(STRUCTS, buffers, data, steps, scratch=scratch))


TEXTURE = """@group(0) @binding(0) var image: KIND;
@group(0) @binding(1) var by: sampler;
@group(0) @binding(2) var result: texture_storage_2d<FORMAT, write>;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
    let uvw = vec3f(vec3(id.xy, id.x ^ id.y)) * 0.31 - 0.613;
    let at = vec3(id.xy, id.x + id.y) % vec3(5u, 3u, 2u);
    textureStore(result, id.xy, READ);
}"""
SAMPLE = "textureSampleLevel(image, by, uvw.xy, 0.0)"
LOAD = "textureLoad(image, at.xy, 0)"


@pytest.mark.parametrize(
    ("kind", "read", "formats", "shape", "sampler"),
    [
        ("2d<f32>", LOAD, "rgba8unorm rgba16float", {}, ()),
        ("2d<f32>", LOAD + " * 1.5", "rg8snorm rgba8snorm", {}, ()),
        ("2d<f32>", LOAD + " - 0.3", "r16float rgba8unorm", {}, ()),
        ("2d<u32>", LOAD + " + textureDimensions(image).y", "rgba8uint rgba16uint", {}, ()),
        ("2d<i32>", LOAD, "rg16sint rgba32sint", {}, ()),
        ("1d<f32>", "textureLoad(image, at.x, 0)", "r32float rg32float", {"size": 5}, ()),
        ("3d<f32>", "textureLoad(image, at, 0)", "rgba32float r32float", {"size": (5, 3, 2)}, ()),
        ("2d<f32>", SAMPLE, "rgba16float rgba32float", {}, ("linear", "clamp-to-edge")),
        ("2d<f32>", SAMPLE, "rgba16float rgba32float", {}, ("nearest", "repeat")),
        (
            "2d<f32>",
            "textureSampleLevel(image, by, uvw.xy, 0.0, vec2(1, -2))",
            "rgba8unorm rgba32float",
            {},
            ("linear", "mirror-repeat"),
        ),
        ("2d<f32>", "textureGather(1, image, by, uvw.xy)", "rg16float rgba32float", {}, ()),
        (
            "2d_array<f32>",
            "textureSampleLevel(image, by, uvw.xy, at.z + textureNumLayers(image) - 3u, 0.0)",
            "rgba16float rgba32float",
            {"layers": 3},
            ("linear", "repeat"),
        ),
        (
            "3d<f32>",
            "textureSampleLevel(image, by, uvw, 0.0)",
            "rgba16float rgba32float",
            {"size": (5, 3, 2)},
            ("linear", ("repeat", "clamp-to-edge", "mirror-repeat")),
        ),
        (
            "cube<f32>",
            "textureSampleLevel(image, by, uvw * vec3(1, 1.1, 0.7) - 0.3, 0.0)",
            "rgba16float rgba32float",
            {"size": (4, 4), "layers": 6},
            ("nearest",),
        ),
    ],
)
@on_one_driver
def test_textures(driver, kind, read, formats, shape, sampler):
    given, stored = formats.split()
    image = pb.InputTexture(given, **{"size": (5, 3)} | shape)
    rng = np.random.default_rng(0)
    values = rng.random(image.count)
    if image.element.kind != "f":
        values = rng.integers(np.iinfo(image.element).min, np.iinfo(image.element).max, image.count)
    source = TEXTURE.replace("KIND", f"texture_{kind}").replace("FORMAT", stored)
    buffers = {
        "image": image,
        "by": pb.Sampler(*sampler),
        "result": pb.OutputTexture(stored, (7, 8)),
    }
    kernel = declared(
        source.replace("READ", read), buffers, [pb.Given("image", values)], pb.Dispatch(1)
    )
    # A driver may weigh the texels that it blends with only eight bits.
    assert_kernel_agrees(driver, kernel, Tolerance(0, 2**-7 if "Sample" in read else 2**-10))
