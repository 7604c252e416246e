"""Races and indeterminate values: each fault gets its finding, and its correct twin gets none."""

import numpy as np
import pytest
from emulating import SRC, assert_clean, declared, findings, framed, judged, kinds_by_line, twins

import portbench as pb

W, S = "workgroupBarrier();", "storageBarrier();"

# Twin bodies, whose first line is 10, and the two lines that race.
RACES = {
    "read after write": (f"tile[me] = x; «{W}»\n dst[i] = tile[(me + 63u) % 64u];", 11, 10),
    "write after read": (
        f"tile[me] = x; {W}\n let y = tile[min(me + 1u, 63u)]; «{W}»\n tile[me] = 0u; dst[i] = y;",
        11,
        12,
    ),
    "a scan in place": (
        f"tile[me] = x; for (var d = 1u; d < 64u; d *= 2u) {{ {W}\n"
        f"let y = select(0u, tile[me - d], me >= d); «{W}»\n tile[me] += y; }} dst[i] = tile[me];",
        11,
        12,
    ),
    "two writes": ("«if me == 0u» { flag = x; }\n dst[i] = x;", 10, 10),
    "storage, with the wrong barrier": (
        f"spare[i] = x; {W} «{S}»\n dst[i] = spare[i ^ 1u];",
        11,
        10,
    ),
    "a tile, with the wrong barrier": (
        f"tile[me] = x; {S} «{W}»\n dst[i] = tile[me ^ 1u];",
        11,
        10,
    ),
    "between workgroups": (f"spare[i] = x; {S}\n dst[i] = spare[i ^ 64u «^ 65u»];", 11, 10),
    "a plain counter": ("spare[«i *» 1u] += x;\n dst[i] = x;", 10, 10),
    "components": ("«if me % 2u == 0u» { pairs[me / 2u][me % 2u] = x; } dst[i] = x;", 10, 10),
    "named components": (
        f"if me == 0u {{ pairs[0].x = x; }} «{W}»\n if me == 9u {{ pairs[0].y = x; }} dst[i] = x;",
        11,
        10,
    ),
    "a flag that some set": (
        f"flag = 0u; {W} if me > 7u {{ flag = 1u; }} «{W}»\n dst[i] = flag;",
        11,
        10,
    ),
    "through a pointer": (
        f"let p = &tile[me]; *p = x; «{W}»\n let q = &tile; dst[i] = q[me ^ 1u];",
        11,
        10,
    ),
    "a whole array": (f"tile[me] = x; «{W}»\n var all = tile; dst[i] = all[x % 64u];", 11, 10),
    "a posted result": (
        f"if me == 0u {{ spare[group.x] = x; }} {S} if me == 0u {{ atomicAdd(&posts[0], 1u); }}\n"
        "if me == 1u && atomicLoad(&posts[0]) == 2u { "
        "spare[9u + group.x] = spare[0u «+ group.x»]; }"
        "dst[i] = x;",
        11,
        10,
    ),
}
UNDEFINED = {
    "stored": ("dst[i] = «select(0u,» src[i + 1u] «, i < 127u)»;", "out-of-range"),
    "branched on": ("if src[i + 1u] > 5u «&& i < 127u» { dst[i] = 1u; }", "out-of-range"),
    "an index": ("let k = src[i - 1u]; «if i > 0u» { dst[i] = src[k % 128u]; }", "out-of-range"),
    "masked": ("dst[i] = src[i + 1u] «* u32(i < 127u)» + 1u;", "out-of-range"),
    "through a tile": (
        f"tile[me] = src[i + 1u]; {W} «if me > 0u» {{ dst[i] = tile[63u - me]; }}",
        "out-of-range",
    ),
    "through a call": (
        "dst[i] = pick(src[i + 1u], true «&& i < 127u»);\n"
        "--fn pick(v: u32, on: bool) -> u32 { if on { return v; } return 0u; }",
        "out-of-range",
    ),
    "a store": ("«if i > 0u» { dst[i32(i) - 1] = x; }", "out-of-range"),
    "an atomic": ("atomicAdd(&posts[(x * 3u) «% 256u»], 1u); dst[i] = x;", "out-of-range"),
    "its own array": ("var a: array<u32, 4>; a[me «% 4u»] = x; dst[i] = a[0];", "out-of-range"),
    "an inner array": ("var a: array<vec2u, 4>; dst[i] = a[0][me % 3u «% 2u»];", "out-of-range"),
    "a constant table": ("const T = array(1u, 2u); dst[i] = T[me «% 2u»];", "out-of-range"),
    "half a tile": (
        f"if me < 32u «|| true» {{ tile[me] = x; }} {W} dst[i] = tile[63u - me];",
        "uninitialised",
    ),
    "a counter": (
        f"«if me == 0u {{ atomicStore(&count, 0u); }} {W}» let k = atomicAdd(&count, x); {W}"
        "dst[i] = atomicLoad(&count);",
        "uninitialised",
    ),
    "a lane below the first": (
        "let y = subgroupShuffleUp(1u, 1u); dst[i] = subgroupMax(«select(1u,» y «, lane > 0u)»);",
        "inactive-lane",
    ),
    "an uneven distance": (
        "let y = subgroupShuffleDown(1u, (lane % 2u) «* 0u»); dst[i] = select(1u, y, lane == 0u);",
        "indeterminate",
    ),
}
HARMLESS = {
    "a dropped read that races": "tile[me] = x; dst[i] = select(x, tile[me ^ 1u], x == 0u);",
    "a read clamped onto another's element": (
        "let k = min(i, 99u); let y = dst[k]; if i < 100u { dst[k] = y + x; }"
    ),
    "one value from all": "flag = 7u; dst[i] = flag + subgroupMax(flag);",
    "one value from some": f"flag = 0u; {W} if x > 9u {{ flag = 1u; }} {W} dst[i] = flag;",
    "one value from all workgroups": "dst[0] = 1u;",
    "a uniform load": "if me == 3u { flag = x; } let y = workgroupUniformLoad(&flag);"
    "if me == 5u { flag = y + 1u; } dst[i] = y;",
    "its own vector": "if me < 32u { pairs[me].x = x; pairs[me].y = 1u; dst[i] = pairs[me].x; }",
}


@pytest.mark.parametrize("name", RACES)
def test_a_race_names_both_lines(name):
    body, *lines = RACES[name]
    bad, good = twins(body)
    found = findings(judged(framed(bad)))
    assert {each.kind for each in found} == {"race"}
    assert set(lines) in [{each.line, each.other[1]} for each in found]
    assert_clean(judged(framed(good)))


@pytest.mark.parametrize("name", UNDEFINED)
def test_an_indeterminate_value_fails_only_when_it_is_used(name):
    body, kind = UNDEFINED[name]
    bad, good = twins(body)
    assert kinds_by_line(judged(framed(bad))) == {(kind, 10)}
    assert_clean(judged(framed(good)))


@pytest.mark.parametrize("name", HARMLESS)
def test_what_only_looks_like_a_race_passes(name):
    assert_clean(judged(framed(HARMLESS[name]), sizes=(4, 64)))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("read after write", "with no barrier between"),
        ("storage, with the wrong barrier", "wrong kind of barrier"),
        ("a tile, with the wrong barrier", "wrong kind of barrier"),
        ("between workgroups", "from different workgroups"),
        ("components", "components of one vector"),
    ],
)
def test_a_race_says_what_is_missing(name, words):
    for each in findings(judged(framed(twins(RACES[name][0])[0]))):
        assert words in each.message
        assert each.between_workgroups == (name == "between workgroups")


def test_a_subgroup_barrier_orders_only_its_own_subgroup():
    body = "tile[me] = x; subgroupBarrier(); let y = tile[me ^ 7u]; subgroupBarrier();"
    judgement = judged(framed(body + "tile[me] = y; dst[i] = y;"), (4, 8), linear_lanes=True)
    assert {each.kind for each in judgement.sizes[4].findings} == {"race"}
    assert not any(judgement.sizes[8])


def test_one_finding_does_not_hide_the_next():
    lines = [
        "let a = src[i - 1u];",
        "let b = flag;",
        "tile[me] = x; let c = tile[me ^ 1u];",
        "dst[i + 1u] = a + b + c;",
        f"if me < 9u {{ {W} }}",
    ]
    kinds = ["out-of-range", "uninitialised", "race", "out-of-range", "divergent-barrier"]
    found = kinds_by_line(judged(framed("\n".join(lines))))
    assert found == {(kind, line) for line, kind in enumerate(kinds, 10)}


def test_a_wrong_element_names_the_line_that_stored_it():
    verdict = judged(framed("dst[i] = x;\n if i == 70u {\n dst[i] = 0u; }", SRC)).sizes[32]
    assert "index 70" in verdict.mismatch
    assert verdict.mismatch.endswith(":12")
    assert verdict.findings == ()


def test_lines_that_nothing_executed_are_known():
    judgement = judged(framed("if x > 999u {\n dst[0] = 1u;\n } else {\n _ = x; }"))
    assert {place.line for place in judgement.executable - judgement.executed} == {11}
    assert not judgement.wrote


IMAGE = """@group(0) @binding(0) var image: texture_storage_2d<r32uint, read_write>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
    textureStore(image, id.xy, vec4(id.x + 1u)); textureStore(image, id.xy + 99u, vec4(5u));
    BARRIER
    dst[id.x] = textureLoad(image, vec2(id.x ^ PARTNER, 0u)).x;
}"""


@pytest.mark.parametrize(
    ("barrier", "partner", "kind"),
    [
        ("textureBarrier();", 1, None),
        (S, 1, "race"),
        ("textureBarrier();", 8, "race"),
        ("textureBarrier();", 16, "out-of-range"),
    ],
)
def test_storage_textures(barrier, partner, kind):
    source = IMAGE.replace("BARRIER", barrier).replace("PARTNER", f"{partner}u")
    buffers = {"image": pb.OutputTexture("r32uint", (16, 1)), "dst": pb.Output("u32", 16)}
    judgement = judged(declared(source, buffers, [], pb.Dispatch(2)))
    assert kinds_by_line(judgement) == ({(kind, 6)} if kind else set())


def test_neighbouring_halves_of_a_word_do_not_race():
    source = """enable f16;
    @group(0) @binding(0) var<storage, read_write> dst: array<f16>;
    @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
        dst[i / DIVISOR] = f16(i);
    }"""
    buffers, data = {"dst": pb.Output("f16", 8)}, [pb.Expected("dst", np.arange(8))]
    good, bad = (
        judged(declared(source.replace("DIVISOR", each), buffers, data, pb.Dispatch(1)))
        for each in ("1u", "2u")
    )
    assert_clean(good)
    assert kinds_by_line(bad) == {("race", 4)}
