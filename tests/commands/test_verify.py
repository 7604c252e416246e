"""`verify` as its users meet it: how findings are told and waived, and what adapters add."""

import os
import sys
from pathlib import Path

import in_process
import pytest
from helpers import cli, linux_only
from verifying import ENDLESS, bare, shader

import portbench as pb
from portbench.commands.verify import Verification
from portbench.measure.runner import Runner

EXAMPLES = Path(__file__).parents[2] / "examples"

DECLARATION = """\
from pathlib import Path
import numpy as np
import portbench as pb

def data(p, rng):
    src = rng.integers(1, 1000, 128)
    return [pb.Given("src", src), pb.Expected("dst", src)]

def launch(p):
    return pb.Launch(pb.Dispatch(2))

kernel = pb.Kernel(
    name="copies",
    sizes={},
    buffers=lambda p: {"src": pb.Input("u32", 128), "dst": pb.Output("u32", 128)},
    data=data,
    work=lambda p: pb.Work(1024),
    variants=[pb.Variant(f.stem, f, launch) for f in sorted(Path(__file__).parent.glob("*.wgsl"))],
)
"""
LARGE = shader(
    "large[me] = src[i]; atomicStore(&count, 0); dst[i] = large[me];",
    "var<workgroup> large: array<u32, 4095>;",
)
RACE = shader("tile[63 - me] = src[group.x * 64 + 63 - me];\ndst[i] = tile[me]; // here")
NOT_UNIFORM = shader(
    "if me == 0 { tile[0] = 1; } workgroupBarrier(); if tile[0] == 1 { workgroupBarrier(); }"
    "dst[i] = src[i];"
)


def line_with(text, marker="// here"):
    return text[: text.index(marker)].count("\n") + 1


def declare(folder, **shaders):
    for name, text in shaders.items():
        (folder / f"{name}.wgsl").write_text(text)
    (folder / "case.py").write_text(DECLARATION)
    return folder / "case.py"


def test_a_json_row_has_its_findings(tmp_path):
    unreadable = shader("dst[i] = src[i] // here")
    path = declare(tmp_path, race=RACE, unreadable=unreadable)
    rows = in_process.cli_json("verify", path, "--emulate-only", "--subgroup-size", 8, code=1)
    (race,), (refusal,) = (row["findings"] for row in rows)
    assert list(race)[:6] == ["kind", "severity", "file", "line", "message", "rule"]
    assert (race["rule"], race["file"], race["line"]) == ("data-race", "race.wgsl", line_with(RACE))
    assert (refusal["kind"], refusal["severity"]) == ("rejected", "error")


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
    assert lines[first + 2] == "  error at every subgroup size, in two [store-out-of-range]"
    assert lines[first + 4].startswith("  help: ")
    assert done.stdout.count(": race: ") == 1
    assert f"Never executed, so not checked: two.wgsl:{line_with(text, '// never')}" in lines
    assert (done.returncode, lines[-1]) == (
        1,
        "Failed: 2 errors, 0 warnings, 6 of 6 cases failing.",
    )
    assert f"::error file=two.wgsl,line={at},title=out-of-range::" in done.stderr


def test_a_warning_fails_only_when_strict_and_not_allowed(tmp_path):
    path = declare(tmp_path, large=LARGE)
    done = in_process.cli("verify", path, "--emulate-only")
    assert done.returncode == 0 and "warned 1" in done.stdout
    assert "max-compute-workgroup-storage-size of 16,400, and WebGPU promises 16,384" in done.stdout
    assert in_process.cli("verify", path, "--emulate-only", "--strict").returncode == 1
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
    done = in_process.cli("verify", path, "--emulate-only", "--strict", "--timeout", 0.5)
    assert done.returncode == 1
    last = done.stdout.splitlines()[-1]
    assert (
        last.startswith("Failed: 0 errors, 1 undecided, 0 warnings. No verdict at 4, 8")
        and "32" not in last
    )


def test_without_tint_it_says_so(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['wgpudawn'] = None")
    path = declare(tmp_path, barrier=NOT_UNIFORM)
    hidden = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = cli("verify", path, "--emulate-only", env=hidden)
    assert done.returncode == 0 and done.stdout.endswith(" Tint did not run.\n")


def test_findings_survive_a_result_file(tmp_path):
    path, out = declare(tmp_path, race=RACE), tmp_path / "found.jsonl"
    results = pb.verify_kernel(path, emulate_only=True, out=out)
    assert results[0].findings
    assert results == pb.load_results(out)
    assert results == pb.verify_kernel(path, emulate_only=True, out=out, resume=True)
    for other in ({"allow": "race"}, {"linear_lanes": True}, {"subgroup_size": 32}):
        with pytest.raises(pb.UsageError, match="with another --allow"):
            pb.verify_kernel(path, emulate_only=True, out=out, resume=True, **other)


def test_an_interrupted_run_has_not_passed(tmp_path, monkeypatch):
    real = Verification._emulate_one

    def interrupted(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Verification, "_emulate_one", interrupted)
    done = in_process.cli(
        "verify", declare(tmp_path, right=shader("dst[i] = src[i];")), "--emulate-only"
    )
    assert done.returncode == 130 and done.stdout.splitlines()[-1].startswith("Undecided")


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
            textureStore(dst, id.xy, textureLoad(src, id.xy, 0) * subgroupMax(1.0));
        }"""
    )
    rows = pb.verify_kernel(tmp_path / "copy.wgsl")
    assert [row.status for row in rows if row.software and not row.emulated] == ["ok"] * 3


@linux_only
def test_wgpu_does_misplace_a_nested_struct(tmp_path):
    layout = """struct Inner { @align(16) x: u32 }
        struct Outer { first: u32, MEND inner: Inner, rest: array<u32> }
        @group(0) @binding(2) var<storage> nested: Outer;"""
    text = shader("dst[i] = src[i] + nested.inner.x - src[4];", layout)
    path = declare(tmp_path, bad=text.replace("MEND", ""), good=text.replace("MEND", "@align(16)"))
    path.write_text(DECLARATION.replace("Dispatch(2)", "Dispatch(2, bind={'nested': 'src'})"))
    rows = pb.verify_kernel(path, adapters="software:8")
    assert {(x.variant, x.emulated, x.status, *(f.kind for f in x.findings)) for x in rows} == {
        ("bad", False, "wrong"),
        ("bad", True, "wrong", "driver-bug"),
        ("good", False, "ok"),
        ("good", True, "ok"),
    }


@linux_only
def test_a_run_that_wrote_nothing_is_unjudged_everywhere(tmp_path):
    rows = bare(tmp_path, "if i > 5000 { dst[i] = 1; }", emulate_only=False, adapters="software:8")
    assert len(rows) == 7
    for row in rows:
        assert row.unjudged and ["wrote nothing" in each.message for each in row.findings] == [True]


# Why each is not judged, and a word of the advice that fits.
UNJUDGED = {
    "undeclared": (
        "dst[i] = nowhere(i); // portbench: allow invalid-shader\n",
        "is not declared",
        "mend that line",
    ),
    "endless": (ENDLESS, "never ends", "--buffer src=FILE.npy"),
    "endless past the end": (
        "var n = 0u; while tile[me + 64] == 0 { n = 0u; } dst[i] = n;",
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
    told = " ".join(in_process.cli("verify", path, "--adapter", "software:8").stdout.split())
    assert why in told and advice in told and "--timeout" not in told


@linux_only
def test_a_line_that_a_compiler_refuses_is_not_undecided_too(tmp_path):
    for row in bare(tmp_path, "dst[i] = (i | vec2u(i)).x;"):
        assert (row.status, [each.rule for each in row.findings]) == ("error", ["invalid-shader"])


@linux_only
def test_what_did_not_end_in_the_emulator_is_kept_from_a_real_driver(tmp_path):
    first, *_ = bare(tmp_path, ENDLESS, emulate_only=False, adapters="software:8")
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


DECLARATIONS = sorted(x for x in EXAMPLES.glob("*/*.py") if x.stem == x.parent.name)


@pytest.mark.parametrize("example", DECLARATIONS, ids=lambda path: path.stem)
def test_an_example_passes_strict(example):
    rows = pb.verify_kernel(example, emulate_only=True, quick=True)
    assert "ok" in {row.status for row in rows} <= {"ok", "skipped"}
    assert [each.headline for row in rows for each in row.findings] == []


@linux_only
def test_an_adapter_is_skipped_for_a_feature_that_naga_lacks(tmp_path):
    tap = "fn tap(line: ptr<storage, array<u32>>, at: u32) -> u32 { return (*line)[at]; }"
    path = declare(tmp_path, pointer=shader("dst[i] = tap(&src, i);", tap))
    first, *emulated = pb.verify_kernel(path, adapters="software:8", allow="rejected")
    assert (first.status, first.unjudged) == ("skipped", False) and "naga lacks" in first.reason
    assert {row.status for row in emulated} == {"ok"}


@linux_only
def test_an_adapter_of_another_size_is_left_out_and_calls_no_size_right(tmp_path):
    body = "dst[i] = src[i] * subgroupAdd(1u);"
    rows = bare(tmp_path, body, emulate_only=False, adapters="software:8", subgroup_size=[16, 32])
    assert [row.status for row in rows] == ["skipped", "wrong", "wrong"]
    rows = bare(tmp_path, body, emulate_only=False, adapters="software:8", subgroup_size=[8, 32])
    assert [row.status for row in rows] == ["wrong"] * 3
