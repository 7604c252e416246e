"""The freedom that WGSL gives floats, and two driver bugs that only values can show."""

import numpy as np
import pytest
from emulating import assert_clean, declared, findings, framed, judged, kinds_by_line, twins

import portbench as pb

# BODY starts on line 6.
SHADER = """enable f16;
@group(0) @binding(0) var<storage, read> src: array<TYPE>;
@group(0) @binding(1) var<storage, read_write> dst: array<TYPE>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
    let x = src[id.x]; var y = x;
    BODY
    dst[id.x] = y;
}"""


def judged_on(body, values, expected=None, tolerance=None, dtype="f32"):
    buffers = {"src": pb.Input(dtype, len(values)), "dst": pb.Output(dtype, len(values))}
    data = [pb.Given("src", np.array(values))]
    if expected is not None:
        data.append(pb.Expected("dst", np.array(expected, float), tolerance))
    source = SHADER.replace("TYPE", dtype).replace("BODY", body)
    return judged(declared(source, buffers, data, pb.Dispatch(len(values))))


OPEN = [
    ("y = sqrt(«abs»(x));", -1.0, "`sqrt` is outside its domain"),
    ("y = log(x «+ 1e-9»);", 0.0, "`log` is outside"),
    ("y = inverseSqrt(x «+ 1e-9»);", 0.0, "`inverseSqrt` is outside"),
    ("y = acos(«min»(x «, 1.0»));", 1.0000001, "`acos` is outside"),
    ("y = atanh(x «* 0.5»);", 1.0, "`atanh` is outside"),
    ("y = atan2(x, x «+ 1.0»);", 0.0, "`atan2` is outside"),
    ("y = normalize(vec2(x, x «+ 1.0»)).x;", 0.0, "`normalize` is outside"),
    ("y = smoothstep(x, x «+ 1.0», 0.5);", 1.0, "`smoothstep` is outside"),
    ("y = «select(0.0,» 1.0 / x «, x != 0.0)»;", 0.0, "`/` is outside"),
    ("y = clamp(x, 2.0, 1.0 «+ 2.0»);", 5.0, "`clamp` is outside"),
    ("y = pow(«abs»(x), 3.0);", -2.0, "negative base"),
    ("y = pow(x, x «+ 1.0»);", 0.0, "`pow` is outside"),
    ("y = tanh(«min»(x «, 15.0»));", 50.0, "`tanh` may be built"),
    ("y = 1.0 / cosh(«min»(x «, 80.0»));", 89.0, "`cosh` may be built"),
    ("y = 1.0 / (1.0 + exp(«min»(x «, 80.0»)));", 100.0, "`exp` overflows f32"),
    ("y = length(vec2(x «/ 1e20»));", 1e20, "`length` overflows f32"),
    ("y = f32(f16(x «/ 2.0»));", 70000.0, "`f16()` overflows f16"),
    ("y = unpack2x16float(pack2x16float(vec2(x «/ 2.0»))).x;", 70000.0, "`pack2x16float` over"),
    ("y = f32(abs(«bitcast<i32>»(x)) > 2139095039);", np.inf, "takes an infinity or a NaN"),
    ("if !(«bitcast<i32>»(x) < 0) { y = 1.0; }", np.nan, "compares a NaN"),
    ("«if bitcast<u32>(x) < 0x7F800000u» { y = max(x, 0.0); }", np.nan, "`max` takes an"),
    ("y = f32(i32(«bitcast<i32>»(x)));", np.nan, "`i32()` takes an"),
    ("y = ((x «* 1.5») + 12582912.0) - 12582912.0 «* x»;", 0.25, "cancel its terms"),
    ("y = x * 1e30 * 1e8 «* 0.0»;", 1e-39, "flushed to zero"),
    ("y = fract(sin(x «% 2.0») * 43758.5 «/ 1e5»);", 1000.25, "accurate only from -pi to pi"),
]


@pytest.mark.parametrize(("body", "value", "words"), OPEN, ids=[each[2] for each in OPEN])
def test_the_operation_whose_result_reached_an_output_is_named(body, value, words):
    bad, good = twins(body)
    (finding,) = findings(judged_on(bad, [value]))
    assert (finding.kind, finding.line) == ("float", 6)
    assert words in finding.message
    assert_clean(judged_on(good, [value]))


def test_what_reaches_no_output_is_no_finding():
    assert_clean(judged_on("let unused = sqrt(x); y = x;", [-1.0, np.nan, np.inf]))
    assert_clean(judged_on("y = sqrt(x);", [-0.0, 4.0], [0, 2], [np.inf, 0]))


def test_with_no_tolerance_only_a_gross_change_counts():
    assert_clean(judged_on("y = 0.01 + f32(f16(x) * 1h);", [5e-5]))
    assert_clean(judged_on("y = floor(x / 41.0);", [41.0]))
    assert kinds_by_line(judged_on("y = f32(1h / (f16(x) * 1h));", [5e-5])) == {("float", 6)}


def test_poison_is_not_taken_for_the_users_own_nan():
    assert kinds_by_line(judged_on("y = dst[id.x] + x;", [1.0])) == {("uninitialised", 6)}


def test_only_the_first_of_a_chain_is_named_and_each_of_two_causes():
    assert kinds_by_line(judged_on("y = log(x);\n y = sqrt(y) * 2.0;", [0.0])) == {("float", 6)}
    both = judged_on("let a = log(x);\n y = a + sqrt(x);", [-1.0])
    assert kinds_by_line(both) == {("float", 6), ("float", 7)}


def test_a_cause_is_followed_through_scratch_and_copies():
    source = """@group(0) @binding(0) var<storage, read_write> dst: array<f32>;
    @group(0) @binding(1) var<storage, read_write> first: array<f32>;
    @group(0) @binding(2) var<storage, read> second: array<f32>;
    @compute @workgroup_size(1) fn start() { first[1] = pow(first[0] - 2.0, 2.0); }
    @compute @workgroup_size(1) fn main() { dst[0] = second[WHICH] + 1.0; }"""
    steps = [pb.Dispatch(1, entry="start"), pb.Copy("first", "second", 8), pb.Dispatch(1)]
    scratch = {name: pb.Scratch("f32", 2, "zero") for name in ("first", "second")}
    for which, found in (("0", set()), ("1", {("float", 4)})):
        text = source.replace("WHICH", which)
        kernel = declared(text, {"dst": pb.Output("f32", 1)}, [], steps, scratch=scratch)
        assert kinds_by_line(judged(kernel)) == found


TERMS = np.array([1e8, *[1.0] * 199], np.float32)
KAHAN = """y = 0.0; var lost = 0.0; for (var k = 0; k < 200; k++) {
    let term = src[k] - lost; let next = y + term; lost = (next - y) - term; y = next; }"""
THIRD = float(np.float32(1 / 3))


@pytest.mark.parametrize(
    ("body", "values", "answer", "tight", "wide", "words"),
    [
        (KAHAN, TERMS, 1e8 + 199, 16, 256, "cancel its terms"),
        ("y = src[0] + src[1] + src[2];", [1e8, -1e8, 1], 1, 0.5, 8, "reassociate"),
        ("y = x * 3.0 - 1.0;", [THIRD], 0, 1e-9, 1e-7, "fused"),
        ("y = fma(x, 3.0, -1.0);", [THIRD], 3 * THIRD - 1, 1e-9, 1e-7, "fused"),
        ("y = floor(x / 41.0);", [41.0], 1, 0.5, 1, "reciprocal"),
        ("y = f32(f16(x));", [2049.5], 2050, 0.5, 2, "round to f16"),
        ("y = f32(u32(log2(x)));", [8.0], 3, 0.5, 1, "short of a whole number"),
        ("y = floor(pow(x, 2.0));", [10.0], 100, 0.5, 1, "short of a whole number"),
        ("y = trunc(sqrt(x));", [49.0], 7, 0.5, 1, "short of a whole number"),
    ],
    ids=["kahan", "regrouped", "fused", "unfused", "reciprocal", "f16", "log2", "pow", "sqrt"],
)
def test_rounding_counts_only_past_the_tolerance(body, values, answer, tight, wide, words):
    expected = [answer] * len(values)
    verdict = judged_on(body, values, expected, tight).sizes[32]
    assert verdict.mismatch is None
    assert [words in each.message for each in verdict.findings] == [True]
    assert_clean(judged_on(body, values, expected, wide))


@pytest.mark.parametrize(
    ("body", "answer", "words"),
    [
        ("var s = 0h; for (var k = 0; k < 5000; k++) { s += f16(x); } y = f32(s);", 5000, "away"),
        ("y = f32(f16(x + 2048.0));", 2049, "rounds to f16"),
        ("y = f32(f16(x + 0.1));", 7, None),
    ],
)
def test_f16_rounding_is_named_where_it_could_explain_a_wrong_output(body, answer, words):
    verdict = judged_on(body, [1.0], [answer], 0.5).sizes[32]
    assert verdict.mismatch
    assert verdict.explained_by is None
    assert [words in each.message for each in verdict.findings] == ([True] if words else [])


def test_a_doubt_that_gave_a_wrong_answer_is_an_error():
    body = "y = exp(x) / (exp(x) + 1.0);"
    assert [each.severity for each in findings(judged_on(body, [100.0]))] == ["warning"]
    verdict = judged_on(body, [100.0], [1.0], 1e-3).sizes[32]
    assert verdict.mismatch
    assert verdict.findings == (verdict.explained_by,)
    assert verdict.explained_by.severity == "error"


FUNCTIONS = {
    **dict.fromkeys(["sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh"], (-3, 3)),
    **dict.fromkeys(["asin", "acos", "atanh"], (-0.999, 0.999)),
    **dict.fromkeys(["exp", "exp2"], (-9, 9)),
    **dict.fromkeys(["log", "log2", "sqrt", "acosh"], (1.001, 200)),
}


@pytest.mark.parametrize(("dtype", "relative"), [("f16", 2**-10), ("f32", 2**-23), ("f64", 1e-13)])
def test_elementary_functions_agree_with_numpy(dtype, relative):
    rng, count = np.random.default_rng(0), 60
    cases = [f"case {at}u {{ y = {name}(x); }}" for at, name in enumerate(FUNCTIONS)]
    body = f"switch id.x / {count}u {{ {' '.join(cases)} default {{}} }}"
    inputs = [rng.uniform(*ends, count).astype(f"float{dtype[1:]}") for ends in FUNCTIONS.values()]
    exact = [getattr(np, name)(x.astype(float)) for name, x in zip(FUNCTIONS, inputs, strict=True)]
    found = judged_on(body, np.concatenate(inputs), dtype=dtype).outputs["dst"]
    np.testing.assert_allclose(found, np.concatenate(exact), rtol=relative)


def test_every_f16_survives_and_ties_round_to_even():
    halves = np.arange(0, 0x7BFF, 7, dtype=np.uint16)
    low, high = (each.view(np.float16).astype(np.float32) for each in (halves, halves + 1))
    values = np.concatenate([low, -(low + high) / 2, np.nextafter((low + high) / 2, high)])
    found = judged_on("y = f32(f16(x));", values).outputs["dst"]
    np.testing.assert_array_equal(found, values.astype(np.float16))


@pytest.mark.parametrize(
    "body",
    [
        "let a = i32(x) - 60; dst[i] = u32((a «+ 70») % 7);",
        "dst[i] = u32((i32(x) - 60) % 2 == 1 «|| true»);",
        "for (var k = 0u; k < 3u; k++) { var n: u32 «= 0u»; n += x; dst[i] += n; }",
        (
            "for (var k = 0u; k < 2u; k++) { var a: array<u32, 2>; "
            "«a[1u - k] = 0u;» a[k] = x; dst[i] += a[0] + a[1]; }"
        ),
    ],
)
def test_a_driver_bug_counts_only_if_it_changes_an_output(body):
    bad, good = twins(body)
    assert kinds_by_line(judged(framed(bad))) == {("driver-bug", 10)}
    assert_clean(judged(framed(good)))
