"""`verify` as its users meet it: faults with their correct twins, and how findings are told."""

import importlib.util
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, cli_json, linux_only

import portbench as pb
from portbench.measure.runner import Runner

EXAMPLES = Path(__file__).parents[2] / "examples"
SIZES = {4, 8, 16, 32, 64, 128}
needs_tint = pytest.mark.skipif(not importlib.util.find_spec("wgpudawn"), reason="needs Dawn")

SHADER = """\
@group(0) @binding(0) var<storage, read> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> tile: array<u32, 64>;
var<workgroup> count: atomic<u32>;
DECLARATIONS
@compute @workgroup_size(64)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) me: u32,
    @builtin(workgroup_id) group: vec3u,
    LANES
) {
    let i = id.x;
BODY
}
"""
LANES = "@builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32,"
DECLARATION = """\
from pathlib import Path
import numpy as np
import portbench as pb

def data(p, rng):
    src = rng.integers(1, 1000, 128)
    return [pb.Given("src", src), pb.Expected("dst", src)]

def launch(p):
    return pb.Launch(pb.Dispatch(2), scratch={"flags": pb.Scratch("u32", 2, start="zero")})

kernel = pb.Kernel(
    name="copies",
    sizes={},
    buffers=lambda p: {"src": pb.Input("u32", 128), "dst": pb.Output("u32", 128)},
    data=data,
    work=lambda p: pb.Work(1024),
    variants=[pb.Variant(f.stem, f, launch) for f in sorted(Path(__file__).parent.glob("*.wgsl"))],
)
"""
FLAGS = "@group(0) @binding(2) var<storage, read_write> flags: array<atomic<u32>>;"

# Each copies src to dst. `<<bad|good>>` is where the twins differ, and `// here` gets the finding.
PAIRS = {
    "no-barrier": (
        "race",
        """tile[63 - me] = src[group.x * 64 + 63 - me];
        <<|workgroupBarrier();>>
        dst[i] = tile[me]; // here""",
    ),
    "wrong-barrier": (
        "race",
        """dst[i ^ 63] = 0;
        <<workgroupBarrier|storageBarrier>>();
        dst[i] = src[i]; // here""",
    ),
    "across-workgroups": (
        "race",
        """dst[i ^ <<64|1>>] = 0;
        storageBarrier();
        dst[i] = src[i]; // here""",
    ),
    "read-past-the-end": (
        "out-of-range",
        """let next = <<src[i + 1]|select(0, src[i + 1], i < 127)>>; // here
        if next < 5000 { dst[i] = src[i]; } else { dst[i] = src[i]; }""",
    ),
    "unzeroed": (
        "uninitialised",
        """<<|tile[me] = 0;>>
        dst[i] = src[i] + tile[me]; // here""",
    ),
    "spin": (
        "no-progress",
        """if me == 0 {
            atomicStore(&flags[group.x], 1);
            for (var n = 0; <<true|n < 4>>; n++) { // here
                if atomicLoad(&flags[0]) == 1 { break; }
            }
        }
        dst[i] = src[i];""",
        FLAGS,
    ),
    "thirty-two-lanes": (
        "size-dependent",
        "dst[i] = src[i] * subgroupAdd(1u) / <<32|min(size, 64)>>; // here",
    ),
    "tanh": (
        "float",
        """let one = tanh(<<f32(src[i]) + 100|min(f32(src[i]) + 100, 9)>>); // here
        dst[i] = src[i] * u32(round(one));""",
    ),
    "remainder": (
        "driver-bug",
        """let x = -i32(src[i]);
        dst[i] = u32(-(<<x % 1001|x - x / 1001 * 1001>>)); // here""",
    ),
    "variable-in-loop": (
        "driver-bug",
        """for (var turn = 0; turn < 2; turn++) {
            var sum<<: u32| = 0u>>; // here
            sum += src[i];
            dst[i] = sum;
        }""",
    ),
    "much-workgroup-memory": (
        "limit",
        "large[me] = src[i]; atomicStore(&count, 0); dst[i] = large[me];",
        "var<workgroup> large: array<u32, <<4095|4092>>>; // here",
    ),
    "not-uniform": (
        "rejected",
        """if me == 0 { tile[0] = 1; }
        workgroupBarrier();
        if <<tile[0]|workgroupUniformLoad(&tile[0])>> == 1 {
            workgroupBarrier(); // here
        }
        dst[i] = src[i];""",
    ),
    "native-only": ("rejected", "dst[i] = u32(Wide(src[i]));", "alias Wide = <<u64|u32>>; // here"),
    "unreadable": ("rejected", "dst[i] = src[i]<<|;>> // here"),
}


def twin(text, is_bad):
    while "<<" in text:
        before, _, rest = text.partition("<<")
        choice, _, after = rest.partition(">>")
        text = before + choice.split("|")[0 if is_bad else 1] + after
    return text


def shader(body, declarations=""):
    text = SHADER.replace("LANES", LANES if "subgroup" in body else "")
    return text.replace("DECLARATIONS", declarations).replace("BODY", body)


def bad(name):
    return twin(shader(*PAIRS[name][1:]), True)


def line_with(text, marker="// here"):
    return text[: text.index(marker)].count("\n") + 1


def declare(folder, **shaders):
    for name, text in shaders.items():
        (folder / f"{name}.wgsl").write_text(text)
    (folder / "case.py").write_text(DECLARATION)
    return folder / "case.py"


@pytest.fixture(scope="module")
def rows_of_pairs(tmp_path_factory):
    shaders = {
        f"{name}-{'bad' if is_bad else 'good'}": twin(shader(*pair[1:]), is_bad)
        for name, pair in PAIRS.items()
        for is_bad in (True, False)
    }
    path = declare(tmp_path_factory.mktemp("pairs"), **shaders)
    return cli_json("verify", path, "--strict", "--emulate-only", code=1)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=needs_tint) if x == "not-uniform" else x for x in PAIRS]
)
def test_a_fault_is_named_at_its_line_and_its_twin_passes(rows_of_pairs, name):
    good = [row for row in rows_of_pairs if row["variant"] == f"{name}-good"]
    assert [(row["status"], row["findings"]) for row in good] == [("ok", [])] * len(SIZES)
    found = [x for row in rows_of_pairs if row["variant"] == f"{name}-bad" for x in row["findings"]]
    assert {each["kind"] for each in found} == {PAIRS[name][0]}
    assert list(found[0]) == ["kind", "severity", "file", "line", "message"]
    place = f"{name}-bad.wgsl:{line_with(bad(name))}"
    assert any(place in "{file}:{line}: {message}".format(**each) for each in found)


def test_each_finding_is_told_once_with_its_line_sizes_and_advice(tmp_path):
    text = shader(
        "tile[me] = src[i];\n"
        "dst[i] = src[i] + tile[me ^ 1] - src[i ^ 1]; // race\n"
        "if i == 5 { dst[128] = 0; } // range\n"
        "if src[i] == 0 {\n dst[i] = 1; // never\n}"
    )
    declare(tmp_path, two=text)
    done = cli("verify", "case.py", "--emulate-only", cwd=tmp_path, env={"GITHUB_ACTIONS": "true"})
    lines = done.stdout.splitlines()
    at = line_with(text, "// range")
    (first,) = (n for n, x in enumerate(lines) if x.startswith(f"two.wgsl:{at}: out-of-range: "))
    assert lines[first + 1] == f"    {at} | if i == 5 {{ dst[128] = 0; }} // range"
    assert lines[first + 2] == "  error at every subgroup size, in two"
    assert lines[first + 3].startswith("  help: ")
    assert done.stdout.count(": race: ") == 1
    assert f"Never executed, so not checked: two.wgsl:{line_with(text, '// never')}" in lines
    assert (done.returncode, lines[-1]) == (
        1,
        "Failed: 2 errors, 0 warnings, 6 of 6 cases failing.",
    )
    assert f"::error file=two.wgsl,line={at},title=out-of-range::" in done.stderr


def test_a_warning_fails_only_when_strict_and_not_allowed(tmp_path):
    path = declare(tmp_path, large=bad("much-workgroup-memory"))
    done = cli("verify", path, "--emulate-only")
    assert done.returncode == 0 and "warned 1" in done.stdout
    assert "max-compute-workgroup-storage-size of 16,400, and WebGPU promises 16,384" in done.stdout
    assert cli("verify", path, "--emulate-only", "--strict").returncode == 1
    with pytest.raises(AssertionError, match=r"large\.wgsl:5: limit: "):
        pb.assert_portable(path, emulate_only=True, strict=True)
    pb.assert_portable(path, emulate_only=True, strict=True, allow=" Limit,lane_order")
    with pytest.raises(pb.UsageError, match="unknown kind of finding 'races'; choose from: race"):
        pb.verify_kernel(path, allow="races")


def test_a_comment_waives_one_kind_on_one_line_and_never_a_wrong_answer(tmp_path):
    stray = "if i == 5 { tile[me + 64] = 0; }"
    waived = f"{stray} // portbench: allow out-of-range as it is meant\n"
    path = declare(
        tmp_path,
        beside=shader(f"{waived}dst[i] = src[i];"),
        above=shader(f"// portbench: allow out-of-range\n{stray}\ndst[i] = src[i];"),
        other_line=shader(f"{waived}{stray}\ndst[i] = src[i];"),
        other_kind=shader(f"{stray} // portbench: allow race\ndst[i] = src[i];"),
        wrong=shader(f"{waived}dst[i] = src[i] + 1; // here"),
    )
    rows = {row.variant: row for row in pb.verify_kernel(path, emulate_only=True)}
    assert {name: (row.status, len(row.findings)) for name, row in rows.items()} == {
        "beside": ("ok", 0),
        "above": ("ok", 0),
        "other_line": ("wrong", 1),
        "other_kind": ("wrong", 1),
        "wrong": ("wrong", 0),
    }
    assert "wrong.wgsl:15" in rows["wrong"].reason


def test_a_misspelt_waiver_is_refused_with_its_line(tmp_path):
    path = declare(tmp_path, typo=shader("dst[i] = src[i]; // portbench: allow rase"))
    with pytest.raises(pb.UsageError, match=r"typo\.wgsl:14: unknown kind of finding 'rase'"):
        pb.verify_kernel(path, emulate_only=True)


def test_unjudged_sizes_are_in_the_last_line_and_fail_strict(tmp_path):
    endless = "var n = 0u; while size == 8 && n != 1 { n += 2; } dst[i] = subgroupMax(n) + src[i];"
    path = declare(tmp_path, endless=shader(endless))
    done = cli("verify", path, "--emulate-only", "--strict", "--timeout", 0.5)
    assert done.returncode == 1
    last = done.stdout.splitlines()[-1]
    assert last.startswith("Failed: 0 errors, 1 warning. Unjudged at 4, 8") and "32" not in last


def test_without_tint_it_says_so(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['wgpudawn'] = None")
    path = declare(tmp_path, barrier=bad("not-uniform"))
    hidden = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = cli("verify", path, "--emulate-only", env=hidden)
    assert done.returncode == 0 and "Tint did not run" in done.stdout


def test_findings_survive_a_result_file(tmp_path):
    path, out = declare(tmp_path, race=bad("no-barrier")), tmp_path / "found.jsonl"
    results = pb.verify_kernel(path, emulate_only=True, out=out)
    assert results[0].findings
    assert results == pb.load_results(out)
    assert results == pb.verify_kernel(path, emulate_only=True, out=out, resume=True)


@linux_only
def test_lavapipe_runs_at_each_of_its_sizes(tmp_path):
    path = declare(tmp_path, eight=shader("dst[i] = src[i] * subgroupAdd(1u) / 8;"))
    rows = [row for row in pb.verify_kernel(path) if row.software and not row.emulated]
    found = sorted((row.subgroup_size, row.status) for row in rows)
    assert found == [(4, "wrong"), (8, "ok"), (16, "wrong")]


@linux_only
def test_textures_work_at_each_of_lavapipes_sizes_in_turn(tmp_path):
    (tmp_path / "copy.wgsl").write_text(
        """@group(0) @binding(0) var src: texture_2d<f32>;
        @group(0) @binding(1) var dst: texture_storage_2d<rgba8unorm, write>;
        @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(dst, id.xy, textureLoad(src, id.xy, 0));
        }"""
    )
    rows = pb.verify_kernel(tmp_path / "copy.wgsl")
    assert [row.status for row in rows if row.software and not row.emulated] == ["ok"] * 3


@linux_only
def test_wgpu_does_misplace_a_nested_struct(tmp_path):
    layout = """struct Inner { @align(16) x: u32 }
        struct Outer { first: u32, <<|@align(16)>> inner: Inner, rest: array<u32> }
        @group(0) @binding(2) var<storage> nested: Outer;"""
    text = shader("dst[i] = src[i] + nested.inner.x - src[4];", layout)
    path = declare(tmp_path, bad=twin(text, True), good=twin(text, False))
    path.write_text(DECLARATION.replace("Dispatch(2)", "Dispatch(2, bind={'nested': 'src'})"))
    rows = pb.verify_kernel(path, adapters="software:8")
    assert {(x.variant, x.emulated, x.status, *(f.kind for f in x.findings)) for x in rows} == {
        ("bad", False, "wrong"),
        ("bad", True, "wrong", "driver-bug"),
        ("good", False, "ok"),
        ("good", True, "ok"),
    }


# With nothing but the shader given: the kind that each gets, and whether inputs may be to blame.
BARE = {
    "gather": ("dst[i] = src[src[i] * 2];", "out-of-range", True),
    "no guard": ("dst[i] = src[i + 1];", "out-of-range", True),
    "loop": ("for (var k = 0u; k < src[0]; k++) { tile[k] = 1; }", "out-of-range", True),
    "scatter": ("dst[src[i]] = i;", "race", True),
    "endless": ("while src[i] != 2000 { dst[i] = 1; }", "no-progress", True),
    "past a tile": ("if src[i] > 0 { tile[me + 1] = 1; } dst[i] = 1;", "out-of-range", False),
    "no barrier": ("tile[me] = src[i]; dst[i] = tile[63 - me];", "race", False),
    "one total": ("if src[i] > 0 { dst[0] += src[i]; }", "race", False),
    "lock step": (
        "atomicStore(&posted[me], src[i]); dst[i] = atomicLoad(&posted[me ^ 31]);",
        "uninitialised",
        False,
    ),
}  # fmt: skip


def bare(folder, body, **settings):
    (folder / "bare.wgsl").write_text(
        shader(body, "var<workgroup> posted: array<atomic<u32>, 64>;")
    )
    return pb.verify_kernel(folder / "bare.wgsl", **{"emulate_only": True, **settings})


@pytest.mark.parametrize("name", BARE)
def test_only_what_made_up_inputs_may_have_caused_is_softened(tmp_path, name):
    body, kind, is_doubtful = BARE[name]
    found = [x for row in bare(tmp_path, body) for x in row.findings if x.kind == kind]
    assert {(each.severity, "made-up" in each.message) for each in found} == {
        ("warning", True) if is_doubtful else ("error", False)
    }


def test_with_real_inputs_the_same_fault_is_an_error(tmp_path):
    buffers = {"src": np.full(64, 40, np.uint32), "dst": 64}
    rows = bare(tmp_path, BARE["gather"][0], buffers=buffers, groups=1)
    assert {(x.kind, x.severity) for row in rows for x in row.findings} == {
        ("out-of-range", "error")
    }


def test_a_shader_that_ignores_its_place_in_the_grid_gets_one_workgroup(tmp_path):
    (tmp_path / "one.wgsl").write_text(shader("dst[me] = src[me];").replace("let i = id.x;", ""))
    pb.assert_portable(tmp_path / "one.wgsl", emulate_only=True, strict=True, save_outputs=tmp_path)
    assert np.count_nonzero(np.load(tmp_path / "dst.npy") < 1024) == 64


@linux_only
def test_a_run_that_wrote_nothing_is_unjudged_everywhere(tmp_path):
    rows = bare(tmp_path, "if i > 5000 { dst[i] = 1; }", emulate_only=False, adapters="software:8")
    assert len(rows) == 7
    for row in rows:
        assert row.unjudged and ["wrote nothing" in each.message for each in row.findings] == [True]


# Why each is not judged, and a word of the advice that fits.
UNJUDGED = {
    "undeclared": ("dst[i] = nowhere(i);", "is not declared", "mend that line"),
    "endless": (BARE["endless"][0], "no run came to an end", "keeps it from ending"),
    "endless past the end": (
        "var n = 0u; while src[i + 5000] == 0 { n = 0u; } dst[i] = n;",
        "after a read out of range",
        "`out-of-range` finding",
    ),
    "stores what was there": ("dst[i] = max(dst[i], src[i] / 5000);", "changed no", "work to do"),
}


@linux_only
@pytest.mark.parametrize("name", UNJUDGED)
def test_more_time_is_not_advised_where_it_cannot_help(tmp_path, name):
    body, why, advice = UNJUDGED[name]
    (path := tmp_path / "bare.wgsl").write_text(shader(body))
    told = " ".join(cli("verify", path, "--adapter", "software:8").stdout.split())
    assert why in told and advice in told and "--timeout" not in told


@linux_only
def test_what_did_not_end_in_the_emulator_is_kept_from_a_real_driver(tmp_path):
    first, *_ = bare(tmp_path, BARE["endless"][0], emulate_only=False, adapters="software:8")
    assert (first.emulated, first.status) == (False, "skipped") and "could hang" in first.reason


@linux_only
@pytest.mark.parametrize(
    ("place", "status"), [("atomicAdd(&count, 1u)", "skipped"), ("i", "wrong")]
)
def test_a_driver_may_append_in_another_order(tmp_path, monkeypatch, place, status):
    real = Runner.outputs

    def in_another_order(*arguments):
        """A software driver keeps one order within a workgroup."""
        return {name: values[::-1].copy() for name, values in real(*arguments).items()}

    monkeypatch.setattr(Runner, "outputs", in_another_order)
    body = f"if me == 0 {{ atomicStore(&count, 0u); }} workgroupBarrier(); dst[{place}] = i;"
    settings = {"buffers": {"dst": 64}, "groups": 1, "adapters": "software:8"}
    first, *emulated = bare(tmp_path, body, emulate_only=False, **settings)
    assert (first.status, first.unjudged) == (status, False)
    assert {row.status for row in emulated} == {"ok"}


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*/*.py")), ids=lambda path: path.stem)
def test_an_example_passes_strict(example):
    rows = pb.verify_kernel(example, emulate_only=True, quick=True)
    assert "ok" in {row.status for row in rows} <= {"ok", "skipped"}
    assert [each.headline for row in rows for each in row.findings] == []


@linux_only
def test_what_is_too_large_to_emulate_still_runs_on_an_adapter(tmp_path):
    settings = {"buffers": {"src": 64, "dst": 2**24 + 64}, "groups": 1, "adapters": "software:8"}
    rows = bare(tmp_path, "dst[i] = src[i];", emulate_only=False, **settings)
    assert {(row.emulated, row.status, row.unjudged) for row in rows} == {
        (False, "ok", False),
        (True, "skipped", True),
    }
