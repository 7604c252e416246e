"""Changes to a shader's text, its dialects, and the markers in it."""

import pytest

from portbench import wgsl


@pytest.mark.parametrize(
    "declaration, value, edited",
    [
        ("const N = 64u;", 128, "const N = 128u;"),
        ("const N = 64;", 128, "const N = 128;"),
        ("const N: i32 = 4 * /* ; */ 2;", -3, "const N: i32 = -3;"),
        ("const N = 0.5f;", 2, "const N = 2.0f;"),
        ("@id(3) override N: u32;", 8, "@id(3) override N: u32 = 8;"),
        ("override N = false;", 1, "override N = true;"),
        ("alias N = f32;", "f16", "alias N = f16;"),
        ("const n =\n  1u;", 2, "const n = 2u\n;"),
    ],
)
def test_a_constant_is_set_in_place_and_keeps_its_type(declaration, value, edited):
    rest = "\n// const N = 0;\nfn f() { const N = 1; }"
    assert wgsl.with_constants(declaration + rest, {"N": value, "M": 1}) == (edited + rest, {"N"})


@pytest.mark.parametrize(
    "parameters, size",
    [
        ("", "portbench_subgroup_size"),
        ("@builtin(global_invocation_id) id: vec3u,", "portbench_subgroup_size"),
        ("plain: Plain", "portbench_subgroup_size"),
        ("@builtin( subgroup_size, ) lanes: u32", "lanes"),
        ("plain: Plain, sized: Aliased", "sized.lanes"),
    ],
)
def test_any_entry_point_can_report_its_subgroup_size(parameters, size):
    text = f"""struct Plain {{ @builtin(local_invocation_index) index: u32 }}
        struct Sized {{ @builtin(subgroup_size) lanes: u32 }}
        alias Aliased = Sized;
        @group(0) @binding(2 + 2) var<storage, read_write> out: u32;
        @compute @workgroup_size(1) fn other() {{}}
        @compute @workgroup_size(1) fn main /* () {{ */ ({parameters}) {{
            out = 1;
        }} // no line feed ends this"""
    edited, binding = wgsl.with_record(text, "main", "report", 3, subgroup_size=True)
    module = wgsl.load(edited)
    assert f"report[3] = {size};" in edited
    assert binding == 5
    assert module.entry("main").writes == {"out", "report"}
    assert module.entry("other").writes == set()
    assert module.function("main").body[-1].line == 7


def test_dialects_keep_every_line():
    body = """
        @compute @workgroup_size(4) fn main(@builtin(subgroup_id) id: u32) {
            _ = subgroupBroadcast(max(id, 1), 0); // enable subgroups;
        }"""
    browser = wgsl.for_browser(f"enable f16;{body}", keep_lines=True)
    assert browser == f"enable subgroups; requires subgroup_id; enable f16;{body}"
    assert wgsl.for_browser(browser) == browser
    assert wgsl.for_wgpu(browser).strip() == "enable f16;" + body.replace(", 0)", ", 0u)")
    assert wgsl.for_wgpu("enable f16,\nsubgroups;") == "enable f16;\n"


def test_line_markers_lead_back_to_the_users_files():
    lines = ["a", '#line 10 "lib\\\\b.wgsl"', "b", "/*", "#line 3", "*/", '# 2 "a.wgsl" 2\r', "c"]
    text, origins = wgsl.without_line_markers("\n".join(lines), "a.wgsl")
    assert text.split("\n") == ["a", "", "b", "/*", "#line 3", "*/", "", "c"]
    assert origins == ((1, "a.wgsl", 1), (3, "lib\\b.wgsl", 10), (8, "a.wgsl", 2))


def test_a_waiver_is_for_its_line_or_the_next():
    text = """// portbench: copy/plain
        a = 1; // Portbench: allow RACE, float because it is meant
        // portbench: allow lane-order

        b = 2;
        c = 3;"""
    assert wgsl.waivers(text) == {2: ["race", "float"], 5: ["lane-order"]}
    assert wgsl.header(text) == ("copy", "plain")


@pytest.mark.parametrize(
    ("value", "edited"),
    [("A * 2", "3u"), ("A", "3u"), ("u32(4)", "3u"), ("f32(A)", "3.0f"), ("UNDECLARED * 2u", "3u")],
)
def test_a_constant_keeps_a_type_that_it_had_from_an_expression(value, edited):
    text, _ = wgsl.with_constants(f"const A = 2u; const X = {value};", {"X": 3})
    assert text == f"const A = 2u; const X = {edited};"
