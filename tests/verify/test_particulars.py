"""A finding names who did it, tells one cause once, and says whose GPUs it is about."""

import random
import re
from pathlib import Path

import in_process
import msgspec
import pytest

import portbench as pb
from portbench.cli.tables import devices
from portbench.devices.emulated import emulated_adapter
from portbench.emulator.compiler import tracing
from portbench.emulator.compiler.program import compile_entry
from portbench.model import device_shares
from portbench.model.findings import Finding

# Two workgroups of 64. HELPERS is on line 5, and BODY starts on line 9.
FRAME = """@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> tile: array<u32, 64>; var<workgroup> other: array<u32, 64>;
var<workgroup> sums: array<u32, 16>; var<workgroup> few: array<u32, 8>;
HELPERS
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) me: u32, LANES
    @builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let i = id.x; _ = src[0];
    BODY
}
"""
LANES = (
    "@builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32, "
    "@builtin(subgroup_id) warp: u32,"
)
AT = "fn at(k: u32) -> u32 { return src[k]; }"
GIVEN = ("--buffer", "src=128", "--buffer", "dst=128", "--groups", "2")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(body, helpers=""):
    lanes = LANES if re.search(r"\b(lane|size|warp)\b", body) else ""
    text = FRAME.replace("BODY", body).replace("HELPERS", helpers).replace("LANES", lanes)
    Path("a.wgsl").write_text(text)
    return "a.wgsl"


def findings(path, *flags, size=32, code=1):
    arguments = ["--emulate-only", "--allow", "never-ran", "--subgroup-size", size, *flags]
    (row,) = in_process.cli_json("verify", path, *arguments, code=code)
    return row["findings"]


def told(path, *flags):
    arguments = ["--emulate-only", "--linear-lanes", "--allow", "never-ran", *flags]
    return in_process.cli("verify", path, *arguments).stdout


def lines_of(finding):
    return [finding["line"], *(each["line"] for each in finding["also"])]


def who(finding):
    return finding["workgroup"][0], finding["invocation"]


def test_it_names_the_read_whose_value_was_used_and_not_one_that_was_dropped():
    body = """let v = src[i + select(0u, 1000u, me % 5u == 2u)];
    tile[me] = select(0u, v, me % 5u != 2u || i == 81u);
    workgroupBarrier();
    dst[i] = tile[63u - me];"""
    (found,) = findings(written(body), *GIVEN)
    assert (found["dispatch"], found["pipeline"]) == (1, "main")
    assert (*who(found), found["index"]) == (1, 17, 1081)


def test_it_names_the_caller_that_lacks_the_guard():
    body = """let a = select(0u, at(i + 1u), i < 127u);
    let b = before(i);
    let c = select(0u, at(i + 2u), i < 126u);
    dst[i] = a + b + c;"""
    path = written(body, AT + " fn before(k: u32) -> u32 { return at(k - 1u); }")
    (found,) = findings(path, *GIVEN)
    calls = [(each["function"], each["line"]) for each in found["calls"]]
    assert (found["line"], calls, found["also"]) == (5, [("at", 5), ("before", 10)], [])
    assert "  called from a.wgsl:10: let b = before(i);\n" in told(path, *GIVEN)


def test_both_sides_of_a_race_have_their_calls():
    helpers = "fn put(k: u32) { tile[k] = k + 1u; } fn take(k: u32) -> u32 { return tile[k]; }"
    body = "if me == 40u { put(3u); }\nif me == 7u { dst[i] = take(3u); }"
    (found,) = findings(written(body, helpers), *GIVEN)
    other = found["other_invocation"]
    assert (who(found), who(other), found["element"]) == ((0, 7), (0, 40), "tile[3]")
    assert [each["calls"][0]["line"] for each in (found, other)] == [10, 9]


def test_a_waiver_on_a_call_covers_that_caller_alone():
    body = "let a = at(i + 1u); /* portbench: allow out-of-range */\ndst[i] = a + at(i - 1u);"
    (found,) = findings(written(body, AT), *GIVEN)
    assert (found["calls"][0]["line"], found["also"]) == (10, [])


@pytest.mark.parametrize(
    "body",
    [
        "dst[i] = at(i - 1u);\nif src[i] > 5u { dst[i] += at(src[i] % 4u); }",
        "dst[i] = src[i - 1u]; if src[i] > 5u { dst[i] += src[src[i] % 4u]; }",
        "dst[i] = src[i + 7000u] + src[i - 1u] + src[i + 9000u];",
    ],
)
def test_an_index_before_the_start_is_not_blamed_on_other_accesses(body):
    assert findings(written(body, AT))[0]["severity"] == "error"


def test_it_is_blamed_on_data_that_guards_its_own_call():
    body = "dst[i] = at(i);\nif src[i] / 2u > 0u { dst[i] += at(i - 1u); }"
    assert findings(written(body, AT), code=3)[0]["flags"] == ["--buffer src=FILE.npy"]


def test_an_output_that_differs_names_who_stored_it():
    body = "dst[i] = select(1u, size, i == 77u);"
    rows = in_process.cli_json(
        "verify", written(body), "--emulate-only", "--linear-lanes", *GIVEN, code=1
    )
    assert {who(row["findings"][0]) for row in rows} == {(1, 13)}


PLAYER = """struct Step { kind: u32, who: u32, place: u32, value: u32 }
struct Cell { a: u32, b: array<u32, 3> }
@group(0) @binding(0) var<storage, read> script: array<Step>;
@group(0) @binding(1) var<storage, read_write> seen: array<u32>;
@group(0) @binding(2) var<storage, read_write> places: array<Cell>;
fn put(s: Step) { places[s.place].b[1] = s.value; }
fn take(s: Step) -> u32 { return places[s.place].b[1]; }
@compute @workgroup_size(4, 2) fn main(@builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) me: u32) {
    let who = (group.y * 2u + group.x) * 8u + me;
STEPS
}"""
STEP = """if script[N].who == who { if script[N].kind == 0u { put(script[N]); } else {
    seen[N] = take(script[N]); } } if script[N].kind == 2u { storageBarrier(); }"""
STEPS, FIRST_LINE = 8, 11


def played(script):
    steps = "\n".join(STEP.replace("N", str(n)) for n in range(STEPS))
    buffers = {"script": pb.Input("u32", 4 * STEPS), "seen": pb.Output("u32", STEPS, "zero")}
    launch = pb.Launch(pb.Dispatch((2, 2)), scratch={"places": pb.Scratch("u32", 8, "zero")})
    kernel = pb.Kernel(
        name="test",
        sizes={},
        buffers=lambda p: buffers,
        data=lambda p, rng: [pb.Given("script", script)],
        work=lambda p: pb.Work(1),
        variants=[pb.Variant("only", PLAYER.replace("STEPS", steps), lambda p: launch)],
    )
    (row,) = pb.verify_kernel(kernel, emulate_only=True, subgroup_size=[4])
    return [x for each in row.findings for x in each.unfolded if x.kind == "race"]


def test_on_random_scripts_the_two_that_are_named_do_race():
    rng, gaps = random.Random(0), set()
    for _ in range(25):
        players = rng.sample([0, 1, 6, 9, 14, 23, 31], 3)
        kinds = rng.choices(range(3), [4, 3, 1], k=STEPS)
        script = [(x, rng.choice(players), rng.randrange(2), rng.randint(1, 3)) for x in kinds]
        for race in played([(x, 99 if x == 2 else y, *rest) for x, y, *rest in script]):
            numbers = []
            for side in (race, race.other_invocation):
                numbers.append((side.calls[0].line - FIRST_LINE) // 2)
                _, player, place, _ = script[numbers[-1]]
                x, y, _ = side.workgroup
                assert (y * 2 + x) * 8 + side.invocation == player, script
                assert race.element == f"places[{place}].b[1]", script
            first, last = sorted(numbers)
            is_apart = race.workgroup != race.other_invocation.workgroup
            assert script[first][1] != script[last][1] and 0 in (kinds[first], kinds[last]), script
            assert is_apart or 2 not in kinds[first:last], script
            assert not (is_apart and "put a barrier" in race.advice), script
            gaps.add(is_apart)
    assert gaps == {True, False}


def test_no_barrier_is_advised_where_workgroups_race_too():
    (found,) = findings(written("let a = dst[i ^ 65u] + dst[i ^ 1u];\ndst[i] = a + i;"), *GIVEN)
    assert "put a barrier" not in found["advice"]
    (found,) = findings(written("let a = dst[(i + 1u) % 128u];\ndst[i] = a + i + 1u;"), *GIVEN)
    assert found["workgroup"] == found["other_invocation"]["workgroup"]
    assert "put a barrier" not in found["advice"] and "workgroups race" in found["message"]
    (found,) = findings(written("let a = dst[i ^ 1u];\ndst[i] = a + i + 1u;"), *GIVEN)
    assert found["advice"] == "put a barrier between the two accesses: `storageBarrier`"


NARROW = """let count = 64u / size;
    let total = subgroupAdd(src[i]);
    if lane == size - 1u || lane == 63u { sums[warp] = total; }
    workgroupBarrier();
    dst[i] = min(sums[count - 1u], 0u);
    dst[i] += min(subgroupShuffle(total, size - 1u), 0u);
    if lane == 0u { tile[count - 1u] = 0u; }
"""


@pytest.mark.parametrize("sizes", [(), ("--subgroup-size", 128)])
def test_a_subgroup_wider_than_its_workgroup_is_one_cause_and_hides_no_other(sizes):
    body = NARROW.replace("if lane == 0u", "if me == 0u") + "if i == 5u { other[me + 60u] = 1u; }"
    text = told(written(body), *GIVEN, *sizes)
    assert re.findall(r"^a\.wgsl:(\d+):", text, re.MULTILINE) == ["13", "16"]
    assert "same cause: inactive-lane at a.wgsl:14\n" in text
    assert text.count("64 invocations leave a subgroup partly empty") == 1
    assert "Failed: 2 errors" in text


def test_an_unrolled_loop_is_one_cause_and_hides_no_other():
    copies = "".join(f"let a{k} = src[i + {k}u];\ndst[i] += a{k};\n" for k in range(1, 5))
    found = findings(written(copies + "dst[i] *= src[2u * i + 500u];"), *GIVEN)
    assert list(map(lines_of, found)) == [[9, 11, 13, 15], [17]]


def test_copies_that_fail_at_different_sizes_are_told_once():
    copies = "".join(f"v += subgroupShuffleXor(v, {k}u);\n" for k in (1, 2, 4, 8, 16))
    text = told(written(f"var v = src[i] + 0u * size;\n{copies}dst[i] = min(v, 0u);"), *GIVEN)
    assert text.count("[inactive-lane]") == 1 and "Failed: 1 error," in text
    assert (
        "GPUs at 4, 8 and 16 lanes: Mali, and Intel where it picks them; 35% of reported Android "
        "models and up to 13% of Windows ones"
    ) in text


def test_races_that_one_barrier_mends_are_one_cause():
    body = """tile[me] = src[i];
    other[me] = src[i] + 1u;
    let a = tile[63u - me];
    dst[i] = a + other[me ^ 1u];
    workgroupBarrier();
    if me < 8u { few[me] = a + 1u; }
    dst[i] += few[me % 8u];"""
    assert list(map(lines_of, findings(written(body), *GIVEN))) == [[11, 12], [15]]


def test_stores_that_meet_through_a_spoilt_index_are_told_with_what_spoilt_it():
    body = "let k = src[i + 200u];\ntile[k] = me;\ndst[0] = me;"
    assert list(map(lines_of, findings(written(body), *GIVEN))) == [[9, 10], [11]]


def test_so_are_those_whose_index_comes_from_memory_that_it_spoilt():
    body = """tile[me] = me / 2u; workgroupBarrier();
    if me == 0u { tile[src[200u + me]] = 0u; }
    workgroupBarrier(); if me > 1u { other[tile[me]] = me; }
    few[me % 8u] = me; dst[i] = 0u;"""
    assert list(map(lines_of, findings(written(body), *GIVEN))) == [[10, 11], [12]]


def test_an_array_that_is_too_small_is_one_cause_where_one_size_is_judged():
    body = "few[warp] = 0u;\ndst[i] = i;\nif lane == 0u { few[warp * 2u] = 0u; }"
    (found,) = findings(written(body), *GIVEN, size=4)
    assert (lines_of(found), "fit every size" in found["advice"]) == ([9, 11], True)


def test_a_line_that_is_out_of_range_at_both_ends_is_told_twice():
    text = told(written("dst[i] = src[i - 1u] + src[i + 1u];"), *GIVEN)
    assert "(-1 as an i32) is out of range" in text and "index 128 is out of range" in text


def test_a_race_round_a_loop_is_not_told_to_add_the_barrier_that_it_has():
    body = """for (var k = 0u; k < 2u; k++) {
        tile[me] = src[i] + k + 1u;
        workgroupBarrier();
        dst[i] += tile[63u - me];
    }"""
    (found,) = findings(written(body), *GIVEN)
    assert "In a loop, put another at its end" in found["advice"]


POSTS = "@group(0) @binding(2) var<storage, read_write> posts: array<atomic<u32>, 4>;"


def test_a_lost_update_names_both_invocations_and_its_call():
    helpers = f"{POSTS} fn reset() {{ atomicStore(&posts[2], 1u); }}"
    body = "if i == 67u { reset(); }\nif i == 9u { atomicMax(&posts[2], 5u); } dst[i] = i;"
    (found,) = findings(written(body, helpers), *GIVEN)
    assert (found["rule"], found["element"], found["calls"][0]["line"]) == (
        "lost-update",
        "posts[2]",
        9,
    )
    assert (who(found), who(found["other_invocation"])) == ((1, 3), (0, 9))
    assert "at a.wgsl:10" in found["message"]


@pytest.mark.parametrize(
    ("other", "rule"),
    [("dst[i] = src[i + 1u];", "read-out-of-range"), ("dst[0] = i;", "data-race")],
)
def test_a_lost_update_does_not_hide_behind_another_fault(other, rule):
    body = "if i == 67u { atomicStore(&posts[2], 1u); }\nif i == 9u { atomicMax(&posts[2], 5u); }"
    found = findings(written(f"{other}\n{body}", POSTS), *GIVEN)
    assert {each["rule"] for each in found} == {"lost-update", rule}


def test_reads_of_one_variable_that_was_not_cleared_are_one_cause():
    body = "dst[i] = tile[me];\ndst[i] += other[me];\ndst[i] *= 2u + tile[63u - me];"
    assert list(map(lines_of, findings(written(body), *GIVEN))) == [[9, 11], [10]]


def test_a_load_and_a_store_that_update_an_atomic_are_told_to_be_one_operation():
    body = "let v = atomicLoad(&posts[0]);\natomicStore(&posts[0], v + 1u); dst[i] = i;"
    (found,) = findings(written(body, POSTS), *GIVEN)
    assert "one atomic operation" in found["advice"]


def test_a_counter_that_is_cleared_while_it_is_read_names_that_read_and_its_reader():
    body = """if me == 0u { atomicStore(&a, 0u); atomicStore(&b, 0u); } workgroupBarrier();
    atomicAdd(&a, 1u); workgroupBarrier();
    if me == 5u || me == 9u { dst[i] = min(atomicLoad(&a), 1u); }
    _ = atomicLoad(&b);
    if me == 9u { atomicStore(&a, 7u); }"""
    helpers = "var<workgroup> a: atomic<u32>; var<workgroup> b: atomic<u32>;"
    (found,) = findings(written(body, helpers), *GIVEN)
    assert (found["line"], found["other"][1]) == (13, 11)
    assert (found["invocation"], found["other_invocation"]["invocation"]) == (9, 5)


def test_a_finding_of_the_first_release_opens_and_a_folded_one_comes_back_whole():
    old = b"""{"kind": "race", "severity": "error", "file": "a.wgsl", "line": 3, "message": "m",
        "other": ["a.wgsl", 2], "between_workgroups": true}"""
    finding = msgspec.json.decode(old, type=Finding)
    assert (finding.other, finding.invocation, finding.also) == (("a.wgsl", 2), None, ())
    path = written("dst[i] = at(i + 1u) +\nat(i + 2u);", AT)
    first = findings(path, *GIVEN, "--out", "rows.jsonl")
    assert first[0]["also"] and first == findings(path, *GIVEN, "--out", "rows.jsonl", "--resume")


def test_what_ran_at_one_size_alone_names_no_gpus():
    (found,) = findings(written("dst[i] = subgroupShuffle(src[i], 20u);"), *GIVEN, size=8)
    assert (found["index"], found["lanes"], found["gpus"]) == (20, [], "")


@pytest.mark.parametrize(
    ("limit", "need", "start"),
    [
        ("max-compute-invocations-per-workgroup", 512, "10% of reported Android models allow"),
        ("max-compute-invocations-per-workgroup", 1024, "39% of"),
        ("max-compute-workgroup-storage-size", 32768, "15% of"),
        ("max-compute-workgroup-storage-size", 32772, "100% of reported Android models and 44%"),
        ("max-storage-buffer-binding-size", 2**27 + 4, "36% of"),
    ],
)
def test_the_share_that_lacks_a_limit(limit, need, start):
    assert device_shares.of_limit(limit, need).startswith(start)


def test_a_wide_workgroup_is_one_warning_with_its_gpus():
    path = Path(written("dst[i] = src[i];"))
    path.write_text(path.read_text().replace("size(64)", "size(1024)"))
    (found,) = findings(path, "--allow", "out-of-range", code=0)
    assert found["gpus"].startswith("39% of reported Android models") and found["also"]


def test_the_manual_has_the_table_of_sizes():
    page = (Path(__file__).parents[2] / "docs/reference/subgroups.md").read_text(encoding="utf-8")
    for size, cells in device_shares.by_size().items():
        assert f"| {' | '.join([str(size), *cells.values()])} |".replace("  ", " ") in page
    assert sum(each.android for each in device_shares.FAMILIES) == pytest.approx(100)


def test_devices_shows_which_sizes_its_adapters_have():
    text = devices._sizes_elsewhere([(3, emulated_adapter(16))])
    assert re.search(r"^ +16 +3 +Mali +Intel +25% +up to 13%$", text, re.MULTILINE)
    assert re.search(r"^ +1 +PowerVR +6.8%", text, re.MULTILINE) and "not of users" in text


def test_chains_of_calls_that_multiply_share_their_sites():
    levels = "".join(
        f"fn f{n + 1}(k: u32) -> u32 {{ return f{n}(k) +\nf{n}(k + 1u); }}" for n in range(30)
    )
    path = written("dst[i] = f30(i);", AT.replace("at(", "f0(") + levels)
    program, _ = compile_entry(Path(path).read_text(), "main")
    assert len(program.sites) < tracing.MOST_COPIED_NODES


@pytest.mark.parametrize(
    "waiver",
    [
        "/* portbench: allow out-of-range */ LINE",
        "LINE /** Portbench: allow race */ /* portbench: allow out-of-range as it is dropped */",
        "/*\n * It is never there.\n * portbench: allow out-of-range\n */\nLINE",
    ],
)
def test_a_waiver_in_a_block_comment(waiver):
    body = waiver.replace("LINE", "dst[i] = src[i + 1u];") + "\ndst[i] += src[i * 2u];"
    (found,) = findings(written(body), *GIVEN)
    assert found["code"] == "dst[i] += src[i * 2u];"
