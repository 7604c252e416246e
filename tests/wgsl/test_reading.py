"""Parsing, typing, reflection, and what is said of a shader that cannot be read."""

import random

import pytest

from portbench import wgsl
from portbench.wgsl import tree
from portbench.wgsl.tokens import scan

SHADER = """\
enable f16;
diagnostic(off, derivative_uniformity);
const BASE = 1;
override ROWS: u32 = 2;
alias Cell = vec2h;
struct Ids { @builtin(local_invocation_index) index: u32, @builtin(subgroup_size) lanes: u32, }
struct Table { count: atomic<u32>, cells: array<Cell> }
@group(0) @binding(BASE) var<storage> src: array<vec4<f32>>;
@binding(BASE + 1) @group(0) var<storage, read_write> table: Table;
@group(0) @binding(3) var<storage, read_write> measured: array<u32>;
@group(1) @binding(0) var image: texture_2d<f32>;
@group(1) @binding(1) var linear: sampler;
@group(1) @binding(2) var<uniform> tint: vec4f;
var<workgroup> tile: array<array<u32, 3>, ROWS>;
var<workgroup> flag: u32;

fn put(cell: ptr<storage, Cell, read_write>, value: f32) { *cell = Cell(f16(value)); }

@compute @workgroup_size(8 << BASE, ROWS)
fn main(ids: Ids) {
    var sum = textureSampleLevel(image, linear, vec2(0.5), 0).x;
    for (var i = 0u; i < arrayLength(&measured); i++) {
        switch i % 3 { case 0, 1 { continue; } default { sum += src[i].y; } }
    }
    loop { flag++; continuing { break if flag > tile[1][ids.index]; } }
    put(&table.cells[ids.index], sum);
}

@fragment fn shade(@builtin(position) at: vec4f) -> @location(0) vec4f {
    if at.x < 0 { discard; }
    return tint * textureSample(image, linear, at.xy);
}
"""


def read_whole(text):
    module = wgsl.load(text)
    for name, entry in module.entries.items():
        assert entry.workgroup_size and entry.features <= module.features
        assert entry.writes <= {variable.name for variable in entry.variables}
        module.function(name)
    return module


def in_main(body, declarations=""):
    text = f"{declarations}\n@compute @workgroup_size(1) fn main() {{ {body} }}"
    return read_whole(text).function("main").body


def test_an_entry_point_reflects_only_what_it_uses():
    module = read_whole(SHADER)
    main, shade = module.entry("main"), module.entry("shade")
    assert [(each.name, each.group, each.binding) for each in main.resources] == [
        ("src", 0, 1),
        ("table", 0, 2),
        ("measured", 0, 3),
        ("image", 1, 0),
        ("linear", 1, 1),
    ]
    assert main.workgroup_size == (16, 2, 1)
    assert main.workgroup_bytes == 32 + 16
    assert main.reads == {"src", "image", "linear", "tile", "flag"}
    assert main.writes == {"table", "flag"}
    assert main.sampled == {"image", "linear"}
    assert main.features == {"f16", "subgroups"}
    assert (shade.stage, shade.features) == ("fragment", set())


def test_a_node_has_its_line_and_column():
    nodes = tree.walk(wgsl.load(SHADER).function("main"))
    (call,) = (node for node in nodes if isinstance(node, tree.Call))
    assert (call.line, call.column, call.function.name) == (26, 5, "put")


@pytest.mark.parametrize(
    "statement, type_",
    [
        ("let x = 2u*/* scale */one;", "u32"),
        ("let x = one; /* //* inner */ let x = 9; // */\n", "u32"),
        ("let गुलाबी = one; let x = गुलाबी;", "u32"),
        ("let x = array(0.29, 0.7)[one];", "f32"),
        ("let x = array(1, 2)[one];", "i32"),
        ("let x = 1 << one;", "i32"),
        ("let x = select(1, 2.5, one > 0);", "f32"),
        ("let x = vec2<u32>(one)>>vec2(1);", "vec2<u32>"),
        ("let x = (one < 2) == (3 > one);", "bool"),
        ("let x = one<2 || 3>one;", "bool"),
        ("var v:vec2<u32>=vec2(one); let x = v.gr;", "vec2<u32>"),
        ("let x = mat2x3f() * vec2(f32(one));", "vec3<f32>"),
        ("let x = frexp(vec2(f32(one))).exp;", "vec2<i32>"),
        ("let u32 = 1.5; let x = u32;", "f32"),
        ("var a = array(one, one); let p = &a; let x = p[1];", "u32"),
        ("let x = bitcast<vec2h>(one);", "vec2<f16>"),
        ("let x = u64(one) << 40;", "u64"),
        ("let m = mat2x3f(); let x = m.y;", "vec3<f32>"),
    ],
)
def test_an_expression_gets_its_concrete_type(statement, type_):
    assert str(in_main(f"let one = 1u; {statement}")[-1].value.type) == type_


def test_plain_access_to_an_atomic_is_read_as_wgpu_reads_it():
    (store,) = in_main("count = count + 1;", "var<workgroup> count: atomic<u32>;")
    calls = [node.name for node in tree.walk(store) if isinstance(node, tree.BuiltinCall)]
    assert calls == ["atomicStore", "atomicLoad"]


def test_a_texture_may_have_atomic_access():
    declaration = "@group(0) @binding(0) var depth: texture_storage_2d<r32uint, atomic>;"
    (call,) = in_main("textureAtomicMax(depth, vec2(0), 1u);", declaration)
    assert call.expression.name == "textureAtomicMax"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "line, cause",
    [
        ("let x = 1", "expected `;`"),
        ("let x = y;", "`y` is not declared"),
        ("let x: u32 = 1.5;", "expected u32, found abstract-float"),
        ("let x = 1u + 1i;", "no `+` for u32 and i32"),
        ("let x = max(1u);", "no `max` for (u32)"),
        ("let x = 4294967296u;", "does not fit in u32"),
        ("let x = 1 / 0;", "divides by zero"),
        ("let x = vec2(1, 2).z;", "no member `z`"),
        ("let x = 1; x = 2;", "only a `var`"),
        ("var x = 1.0; x++;", "`++` needs an integer, found f32"),
        ("var x = vec2u(); x--;", "`--` needs an integer, found vec2<u32>"),
        ("break;", "in no loop"),
        ("const_assert 1 > 2;", "const_assert fails"),
        ("let x = “1”;", "U+201C"),
        ("/* /* */", "never ends"),
        ("#ifdef FAST", "`#ifdef` is for a preprocessor"),
        ("let x = maths::PI;", "--preprocess"),
        (f"let x = {'(' * 600}1{')' * 600};", "past the limit of 512 levels"),
    ],
    ids=lambda value: value[:24],
)
def test_an_error_names_its_line_and_cause(line, cause, newline):
    lines = ["/* two", "lines */", "@compute @workgroup_size(1) fn main() {", line, "}"]
    with pytest.raises(wgsl.ShaderError) as raised:
        read_whole(newline.join(lines))
    assert raised.value.line == 4
    assert cause in raised.value.cause


@pytest.mark.parametrize(
    "declarations, body, error, cause",
    [
        ("const A = B; const B = A;", "_ = A;", wgsl.ShaderError, "depends on itself"),
        ("fn f() { f(); }", "f();", wgsl.ShaderError, "depends on itself"),
        ("override N: u32;", "_ = N;", wgsl.UnsetOverride, "--set N="),
        (
            "alias Tile = subgroup_matrix_result<f32, 8, 8>;",
            "var tiles: array<array<Tile, 2>, 2>; tiles[0][0] = Tile();",
            wgsl.UnsupportedShader,
            "subgroup_matrix extension",
        ),
    ],
)
def test_what_cannot_be_resolved_says_why(declarations, body, error, cause):
    with pytest.raises(error, match=cause):
        in_main(body, declarations)


def test_a_shader_past_the_limit_is_refused():
    with pytest.raises(wgsl.ShaderError, match="past the limit of 4 MiB"):
        wgsl.load(" " * (wgsl.MAX_SHADER_BYTES + 1))


def outline(module):
    functions = tree.functions_from(module.function("main"))
    nodes = (node for function in functions for node in tree.walk(function))
    return [(type(node), getattr(node, "type", 0), getattr(node, "name", 0)) for node in nodes]


@pytest.mark.parametrize("seed", range(10))
def test_blanks_and_comments_between_tokens_change_nothing(seed):
    rng = random.Random(seed)
    gaps = [" ", "\t", "\r\n", "\u2028", " /* ; /* } */ */ ", " // {\n"]
    spaced = "".join(token + rng.choice(gaps) for token in scan(SHADER).texts)
    assert outline(read_whole(spaced)) == outline(read_whole(SHADER))


def test_a_damaged_shader_is_read_or_refused_with_a_line():
    rng, tokens, refused = random.Random(0), scan(SHADER).texts, 0
    for _ in range(500):
        damaged = list(tokens)
        damaged[rng.randrange(len(tokens))] = rng.choice(["", rng.choice(tokens)])
        try:
            read_whole("\n".join(damaged))
        except wgsl.ShaderError as error:
            assert 1 <= error.line <= len(tokens)
            refused += 1
    assert 400 < refused < 500
