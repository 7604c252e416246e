"""WGSL that wgpu refuses or that random shaders do not reach."""

import numpy as np
import pytest
from emulating import SRC, assert_clean, declared, framed, judged, kinds_by_line

import portbench as pb
from portbench.devices.emulated import EmulatedDevice, emulated_adapter
from portbench.devices.interface import Batch, NewBuffer, Pipeline, Span
from portbench.model.job import Copy

W = "workgroupBarrier();"
PARTNERS = SRC[np.arange(128) ^ 1]

CASES = {
    "pointers to shared memory": (
        f"put(&tile[me], x); {W} copy(&tile, &dst, me ^ 1u, i); copy(&tile, &spare, me, i);\n--"
        "fn put(p: ptr<workgroup, u32>, v: u32) { *p = v; }"
        "fn copy(a: ptr<workgroup, array<u32, 64>>, b: ptr<storage, array<u32>, read_write>,"
        "at: u32, to: u32) { if to < arrayLength(b) { b[to] = a[at]; } }",
        PARTNERS,
    ),
    "pointers to parts": (
        "var a: array<vec2u, 3>; let v = a[1].y; bump(&a[me % 1u + 1u], x); dst[i] = a[1].y + v;\n"
        "--fn bump(p: ptr<function, vec2u>, by: u32) { p.y += by; }",
        SRC,
    ),
    "values held across pauses in calls": (
        "dst[i] = (x + 1u) * 1000u + swap(swap(swap(x, me), me), me) - 1000u * (x + 1u);\n--"
        f"fn swap(v: u32, me: u32) -> u32 {{ {W} tile[me] = v; {W} return tile[me ^ 1u]; }}",
        PARTNERS,
    ),
    "large values are copied": (
        "var a: array<u32, 50>; a[me % 50u] = x; let b = a; a[me % 50u] = 0u;"
        "dst[i] = twice(twice(b))[me % 50u] + twice(a)[3] - 3u * b[me % 50u];\n--"
        "fn twice(v: array<u32, 50>) -> array<u32, 50> {"
        "var r = v; for (var k = 0; k < 50; k++) { r[k] += v[k]; } return r; }",
        SRC,
    ),
    "private variables start afresh": (
        "step(); step(); dst[i] = seen + zeros[me % 40u]; zeros[me % 40u] = x;\n--"
        "var<private> seen = 5u; var<private> zeros: array<u32, 40>; fn step() { seen *= 2u; }",
        [20],
    ),
    "a switch in a loop": (
        "for (var k = 0u; k < 4u; k++) { switch k { case 0u { continue; } case 1u, default {"
        f"{W} if k == 3u {{ break; }} dst[i] += 10u; }} }} dst[i] += 1u; }}",
        [23],
    ),
    "a uniform load of an array": (
        (
            "tile[me] = x; let all = workgroupUniformLoad(&tile); "
            "tile[me] = 0u; dst[i] = all[me ^ 1u];"
        ),
        PARTNERS,
    ),
    "a long straight line": (
        "var y = x;" + "y = (y + 3u) * 1u;" * 1500 + "dst[i] = y;",
        SRC + 4500,
    ),
    "a partly filled ballot": (
        "let b = subgroupBallot(true); dst[i] = dot(countOneBits(b), vec4(1u)) / min(size, 64u);",
        [1],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_answers(name):
    assert_clean(judged(framed(*CASES[name]), sizes=(4, 128)))


def test_a_texture_may_be_passed_and_a_missing_level_is_out_of_range():
    source = """@group(0) @binding(0) var a: texture_2d<u32>;
    @group(0) @binding(1) var b: texture_2d<u32>;
    @group(0) @binding(2) var<storage, read_write> dst: array<u32>;
    fn last(t: texture_2d<u32>) -> u32 { return textureLoad(t, textureDimensions(t) - 1, LEVEL).x; }
    @compute @workgroup_size(1) fn main() { dst[0] = 10u * last(a) + last(b); }"""
    buffers = {
        "a": pb.InputTexture("r8uint", (1, 2)),
        "b": pb.InputTexture("r32uint", (3, 1)),
        "dst": pb.Output("u32", 1),
    }
    data = [pb.Given("a", [1, 2]), pb.Given("b", [3, 4, 5]), pb.Expected("dst", [25])]
    good, bad = (
        judged(declared(source.replace("LEVEL", level), buffers, data, pb.Dispatch(1)))
        for level in "01"
    )
    assert_clean(good)
    assert kinds_by_line(bad) == {("out-of-range", 4)}


def test_each_pass_may_have_a_module_of_its_own():
    head = "@group(0) @binding(0) var<storage, read_write> dst: array<u32>;\n"
    main = "@compute @workgroup_size(1) fn main() {{ {} }}"
    first, second = (
        head + main.format("dst[0] = 4u;"),
        head + "\n" + main.format("dst[1] = dst[2];"),
    )
    steps = [pb.Dispatch(1), pb.Dispatch(1, shaders=second)]
    judgement = judged(declared(first, {"dst": pb.Output("u32", 2)}, [], steps))
    assert judgement.outputs["dst"].tolist() == [4, 0]
    assert kinds_by_line(judgement) == {("out-of-range", 3)}


@pytest.mark.parametrize("type_", ["texture_depth_2d", "texture_multisampled_2d<f32>"])
def test_the_device_refuses_by_name_what_it_cannot_run(type_):
    source = f"""@group(0) @binding(0) var image: {type_};
    @compute @workgroup_size(1) fn main() {{ _ = textureDimensions(image); }}"""
    refused = EmulatedDevice().compile({"one": Pipeline(source, "main", ())})
    assert f"cannot run `image`, a {type_.removesuffix('<f32>')}" in refused["one"]


def test_the_device_has_the_primitives_of_any_other():
    device = EmulatedDevice()
    assert device.open() == emulated_adapter(32)
    device.create({"a": NewBuffer(8), "b": NewBuffer(12)})
    device.write("a", 4, memoryview(b"word"))
    device.submit(Batch([[Span([Copy("a", "b", 8)])]]))
    assert device.read("b", 8, 4) == b"word" + bytes(4)
    device.destroy(["a", "b", "unknown"])
    assert not device.resources
