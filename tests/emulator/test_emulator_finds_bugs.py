"""Each classic subgroup bug is caught at just the sizes where it bites, and its repair passes."""

import numpy as np
import pytest

import portbench as pb

SIZES = {4, 8, 16, 32, 64, 128}

# Counts the odd values among 128. Line 9 is where each case's body goes.
SHADER = """@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<atomic<u32>>;
var<workgroup> sums: array<u32, 32>; var<workgroup> few: array<u32, 16>;
var<workgroup> count: atomic<u32>;
@compute @workgroup_size(128) fn main(@builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_size) size: u32, @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32) {
    let odd = src[thread] & 1u;
    BODY
}
"""
ADD = "if lane == 0u { atomicAdd(&dst[0], total); }"
BUTTERFLY = (
    "var total = odd; for (var d = WIDTH / 2u; d > 0u; d /= 2u) {"
    "total += subgroupShuffleXor(total, d); }"
)
POST = "let sum = subgroupAdd(odd); if lane == 0u { sums[subgroup] = sum; }"
GATHER = (
    "if subgroup == 0u { var total = 0u; for (var i = 0u; i < subgroups; i++) { total += sums[i]; }"
    + ADD
    + "}"
)
BARRIER = "workgroupBarrier();"
CLEAR = "if thread == 0u { atomicStore(&count, 0u); }"
COUNT = "atomicAdd(&count, odd);"
REPORT = "if thread == 0u { atomicAdd(&dst[0], atomicLoad(&count)); }"
BALLOT = "let total = dot(countOneBits(subgroupBallot(odd == 1u) & MASK), vec4(1u));" + ADD

BUGS = {
    "a hard-coded 32": (BUTTERFLY.replace("WIDTH", "32u") + ADD, SIZES - {32}, "inactive"),
    "a hard-coded 64": (BUTTERFLY.replace("WIDTH", "64u") + ADD, SIZES - {64}, "inactive"),
    "a ballot's x alone": (BALLOT.replace("MASK", "vec4(~0u, 0, 0, 0)"), {64, 128}, "expected"),
    "a mask by shifting": (
        BALLOT.replace("MASK", "vec4((1u << size) - 1u)"),
        {32, 64, 128},
        "expected",
    ),
    "scratch too small": (
        (POST + BARRIER + GATHER).replace("sums", "few"),
        {4},
        "9: index 16 is out of range for `few`",
    ),
    # In a single subgroup, the one lane whose read is used is the one that wrote.
    "no barrier": (POST + "\n" + GATHER, SIZES - {128}, "10: on `sums`"),
    "no barrier before reuse": (
        POST + BARRIER + GATHER + "sums[subgroup] = 0u;",
        SIZES,
        "on `sums`",
    ),
    "one place for all": ("sums[0] = thread;", SIZES, "write different values to one place"),
    "a divergent barrier": (
        "if thread > 99u { return; }" + BARRIER,
        SIZES,
        "9: workgroupBarrier in divergent flow: 100 of 128",
    ),
    "zeroed memory": (
        COUNT + BARRIER + REPORT,
        SIZES,
        "9: reads `count` before writing it",
    ),
    "no barrier after clearing": (CLEAR + COUNT + BARRIER + REPORT, SIZES, "on `count`"),
    "no barrier after counting": (
        CLEAR
        + BARRIER
        + "if thread > 0u {"
        + COUNT
        + "} else { atomicAdd(&dst[0], odd); }"
        + REPORT,
        SIZES,
        "no barrier after others' updates",
    ),
    "a counter cleared while read": (
        CLEAR + BARRIER + COUNT + BARRIER + "_ = atomicLoad(&count);" + REPORT + CLEAR,
        SIZES,
        "writes what another read",
    ),
    "a flag taken to start clear": (
        "if few[0] == 1u { return; }" + BALLOT.replace("MASK", "vec4(~0u)"),
        SIZES,
        "reads `few` before writing it",
    ),
    "an unsuffixed mask": (
        BALLOT.replace("MASK", "vec4(u32((1 << size) - 1))"),
        {32, 64, 128},
        "expected",
    ),
    "a guard by select that is one too wide": (
        "atomicAdd(&dst[0], select(0u, src[thread + 1u] & 1u, thread < 128u) | odd);",
        SIZES,
        "index 128 is out of range for `src`",
    ),
    "an inactive lane": (
        "if lane % 2u == 0u { atomicAdd(&dst[0], odd + subgroupShuffleXor(odd, 1u)); }",
        SIZES,
        "reads a lane that is inactive",
    ),
}
REPAIRS = [
    BUTTERFLY.replace("WIDTH", "size") + ADD,
    BALLOT.replace("MASK", "vec4(~0u)"),
    BALLOT.replace("MASK", "vec4(~0u >> (32u - min(size, 32u)))"),
    POST + BARRIER + GATHER,
    POST + BARRIER + GATHER + BARRIER + "sums[subgroup] = 0u;",
    CLEAR + BARRIER + COUNT + BARRIER + REPORT,
    "let total = subgroupAdd(odd); if subgroupElect() { atomicAdd(&dst[0], total); }",
    "if odd == 0u { return; } let total = subgroupAdd(1u);"
    "if subgroupElect() { atomicAdd(&dst[0], total); }",
    "loop { let old = atomicLoad(&dst[0]);"
    "if atomicCompareExchangeWeak(&dst[0], old, old + odd).exchanged { break; } }",
    "atomicAdd(&dst[0], odd + select(0u, src[thread + 1u] / 100u, thread < 127u));",
    "few[0] = 1u; atomicAdd(&dst[0], odd * few[0]);",
    "const FAR = 40u; atomicAdd(&dst[0], odd * ((1 << FAR) >> FAR));",
    "atomicAdd(&dst[0], odd); } @vertex fn draw(@builtin(vertex_index) i: u32) {",
]


def declare(folder, source):
    def data(p, rng):
        values = rng.integers(0, 100, 128)
        return [pb.Given("src", values), pb.Expected("dst", [np.sum(values & 1)])]

    (folder / "bug.wgsl").write_text(source)
    return pb.Kernel(
        name="odd",
        sizes={},
        buffers=lambda p: {"src": pb.Input("u32", 128), "dst": pb.Output("u32", 1, "zero")},
        data=data,
        work=lambda p: pb.Work(512),
        variants=[pb.Variant("bug", folder / "bug.wgsl", lambda p: pb.Launch(pb.Dispatch(1)))],
    )


def verify(folder, body, shader=SHADER, **options):
    kernel = declare(folder, shader.replace("BODY", body))
    # Tint refuses subgroup operations in divergent flow, which wgpu takes.
    results = pb.verify_kernel(kernel, emulate_only=True, **{"allow": ["rejected"]} | options)
    assert all(result.emulated and result.seconds is None for result in results)
    return {result.subgroup_size: result for result in results}


@pytest.mark.parametrize("bug", BUGS)
def test_bugs_are_caught(tmp_path, bug):
    body, sizes, message = BUGS[bug]
    results = verify(tmp_path, body)
    assert {size: r.status for size, r in results.items()} == {
        s: "wrong" if s in sizes else "ok" for s in SIZES
    }
    first = results[min(sizes)]
    assert message in " ".join([first.reason, *(f"{x.line}: {x.message}" for x in first.findings)])
    assert not any(result.assumes_linear_lanes for result in results.values())


@pytest.mark.parametrize("body", REPAIRS)
def test_repairs_pass(tmp_path, body):
    assert {(r.status, r.reason) for r in verify(tmp_path, body).values()} == {("ok", None)}


def test_an_assumed_lane_order_is_reported_apart(tmp_path):
    body = "let total = subgroupAdd(odd); if thread % size == 0u { atomicAdd(&dst[0], total); }"
    assert verify(tmp_path, body)[16].assumes_linear_lanes
    assert {r.status for r in verify(tmp_path, body, linear_lanes=True).values()} == {"ok"}


def test_a_last_subgroup_can_be_partly_filled(tmp_path):
    shader = SHADER.replace("size(128)", "size(96)").replace(
        "src[thread] & 1u",
        "(src[thread] & 1u) + select(0u, src[thread % 32u + 96u] & 1u, thread < 32u)",
    )
    results = verify(tmp_path, BUTTERFLY.replace("WIDTH", "size") + ADD, shader)
    assert {size for size, result in results.items() if result.status == "wrong"} == {64, 128}
    assert {r.status for r in verify(tmp_path, REPAIRS[6], shader).values()} == {"ok"}


DOUBLINGS = "".join(f"fn f{n}() {{ f{n + 1}(); f{n + 1}(); }}" for n in range(60)) + "fn f60() {"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("var big: array<u32, 100000000>;", "bug.wgsl:9: the emulator cannot run an invocation"),
        ("_ = dpdx(f32(odd));", "bug.wgsl:9: the emulator cannot run `dpdx`"),
        ("f0(); }" + DOUBLINGS, "no answer within 0.2 s on the emulator"),
    ],
    ids=["large", "derivative", "slow"],
)
def test_what_cannot_be_emulated_is_skipped_and_not_portable(tmp_path, body, message):
    kernel = declare(tmp_path, SHADER.replace("BODY", body))
    options = {"emulate_only": True, "timeout": 0.2, "allow": ["rejected"]}
    results = pb.verify_kernel(kernel, **options)
    assert {result.status for result in results} == {"skipped"}
    assert message in results[0].reason
    with pytest.raises(AssertionError, match="not shown to be portable"):
        pb.assert_portable(kernel, **options)


@pytest.mark.parametrize(
    "fact",
    [
        "all(round(vec3(0.5, 1.5, -2.5)) == vec3(0.0, 2.0, -2.0))",
        "u32(f32(thread) - 1e10) == 0u && i32(f32(thread) + 1e10) == 2147483520",
        "all(vec3(-7, 7, -7) % vec3(2, -2, i32(thread / 999u)) == vec3(-1, 1, 0))",
        "all(unpack2x16float(0xC0003C00u) == vec2(1.0, -2.0))",
        "0x1.8p1 == 3 && 0xFf == 255 && 1e1f == 10 && .5 == 0.5",
        "arrayLength(&src) == 128u && (thread >> 1u) >= 0u && array<vec2<u32>, 2>()[1].y < 1",
    ],
)
def test_results_that_the_specification_fixes(tmp_path, fact):
    body = f"if !({fact}) {{ return; }}" + REPAIRS[0]
    results = verify(tmp_path, body, allow=["rejected", "driver-bug"])
    assert {(r.status, r.reason) for r in results.values()} == {("ok", None)}
