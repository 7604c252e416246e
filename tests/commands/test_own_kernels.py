"""A user's declarations and shaders, through the command line and the library."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SOFTWARE, linux_only
from in_process import cli, cli_json

import portbench as pb
from portbench import kernels

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = {"adapters": "software:8", "quick": True, "ceiling": False}


@pytest.mark.parametrize(
    ("name", "params"),
    [("histogram", {"n": 999}), ("prefix_sum", {"n": 9999}), ("softmax", {"rows": 9})],
)
def test_examples_are_portable_and_get_times(name, params):
    path = EXAMPLES / name / f"{name}.py"
    pb.assert_portable(path, adapters="software:4")
    results = pb.run_kernel(path, params=params, **QUICK)
    assert len(results) == 4 and all(result.seconds for result in results)
    assert {result.subgroup_size_source for result in results} == {None, "probe"}


@pytest.fixture
def histogram(tmp_path):
    return Path(shutil.copytree(EXAMPLES / "histogram", tmp_path / "my kernels, é"))


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8", newline="\n")


def ballots(folder):
    params = {"n": 300, "workgroup": 256}
    (result,) = pb.run_kernel(folder / "histogram.py", variants="ballots", params=params, **QUICK)
    return result


def test_files_as_browsers_and_windows_save_them(histogram):
    edit(
        histogram / "ballots.wgsl",
        "enable subgroups;",
        "/* größe /* 幅 */ */ enable subgroups;\nrequires subgroup_id;",
    )
    for path in histogram.glob("*.*"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert ballots(histogram).status == "ok"
    pb.assert_portable(histogram / "histogram.py", emulate_only=True, quick=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("value == bin", "value == bim", "ballots.wgsl:15:"),
        (
            "lane == 0u &&",
            "subgroupElect() &&",
            "ballots.wgsl:16: wgpu has no subgroupElect(): write",
        ),
    ],
)
def test_compile_errors_point_into_the_users_file(histogram, old, new, message):
    edit(histogram / "ballots.wgsl", old, new)
    result = ballots(histogram)
    assert result.status == "error" and message in result.reason


def test_a_shader_as_powershell_saves_it_gets_the_cause_named(histogram):
    path = histogram / "ballots.wgsl"
    path.write_text("// \u5e45\n" + path.read_text(), encoding="utf-16", newline="\r\n")
    with pytest.raises(pb.UsageError, match="writes UTF-16"):
        pb.assert_portable(histogram / "histogram.py", emulate_only=True, quick=True)


def test_too_much_workgroup_memory_is_skipped(histogram):
    edit(histogram / "ballots.wgsl", "    let value", "    huge[lane] = 0u;\n    let value")
    edit(
        histogram / "ballots.wgsl",
        "@compute",
        "var<workgroup> huge: array<u32, 64 * WORKGROUP>;\n@compute",
    )
    assert "workgroup-storage-size of 65,536" in ballots(histogram).reason


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy as np", "import numpy as", "histogram.py:5: SyntaxError"),
        ("0, 16, p.n", "0, 16, p.m", "histogram.py:11: AttributeError"),
        ('"ballots.wgsl"', '"balots.wgsl"', "balots.wgsl does not exist"),
        ('Input("u32"', 'Input("uint"', "histogram.py:23: unknown buffer type 'uint'"),
        ("minlength=16", "minlength=17", "more than its 16 elements"),
        ("return pb.Launch(pb.Dispatch", "return (pb.Dispatch", "must return a Launch"),
        ("pb.ceil_div(p.n, p.workgroup)", "p.n / p.workgroup", "histogram.py:17: TypeError"),
        (", uniforms=[p.n]", "", "the uniform `n` has 1 numbers, but the Dispatch gives 0"),
        ('"values"', '"numbers"', "the shader binds `values`"),
        ("kernel = pb.Kernel(", "dict(", "must set `kernel = "),
        ("    data=data,\n", "", "missing 1 required keyword-only argument: 'data'"),
    ],
)
def test_a_broken_declaration_says_what_and_where(histogram, old, new, message):
    edit(histogram / "histogram.py", old, new)
    with pytest.raises(pb.UsageError) as raised:
        pb.verify_kernel(histogram / "histogram.py", emulate_only=True)
    assert message in str(raised.value)


def test_verify_prints_a_grid_and_exits_1(histogram):
    edit(histogram / "ballots.wgsl", "vec4(1u)", "vec4(1u, 0u, 0u, 0u)")
    edit(
        histogram / "histogram.py",
        "import portbench as pb",
        "import portbench as pb\nprint('hello')",
    )
    done = cli("verify", histogram / "histogram.py", *SOFTWARE)
    (row,) = (line.split() for line in done.stdout.splitlines() if line.startswith("ballots "))
    assert done.returncode == 1 and row[1::2] == ["ok"] * 5 + ["WRONG"] * 2
    rows = cli_json("verify", histogram / "histogram.py", "--emulate-only", code=1)
    assert {row["subgroup_size"] for row in rows if row["status"] == "wrong"} == {64, 128}


def test_a_saved_shader_races_its_family(tmp_path):
    source = cli("source", "transpose", "--variant", "shuffle", "--browser", *SOFTWARE).stdout
    path = tmp_path / "my shader.wgsl"
    path.write_text(source.replace("const WORKGROUP = 128u", "const WORKGROUP = 96u"))
    params = {"repeats": 3, "block": [32, 8], "matrices": 50, "rows": 4}
    results = pb.run_kernel("transpose", variants=path, params=params, **QUICK)
    assert {result.variant for result in results} == {"threadgroup", "shuffle", path.name}
    fitting, other = (result for result in results if result.variant == path.name)
    assert fitting.speedup and fitting.tuning == {"workgroup": 96, "rows": 4}
    assert other.reason == (
        "my shader.wgsl has BLOCK = 32u, and this size needs 8u; "
        "give --set the sizes that it was printed for"
    )


@pytest.mark.parametrize("name", kernels.names())
def test_what_source_prints_is_valid_as_it_stands(tmp_path, name):
    variant = [v for v in kernels.builtin(name).variants if v.shaders][-2]
    path = tmp_path / "saved.wgsl"
    path.write_text(cli("source", name, "--variant", variant.name, *SOFTWARE).stdout)
    results = pb.verify_kernel(name, variants=path, emulate_only=True)
    assert "ok" in {result.status for result in results} <= {"ok", "skipped"}


def test_a_shader_without_a_header_is_refused(tmp_path):
    (tmp_path / "bare.wgsl").write_text("@compute @workgroup_size(1) fn main() {}")
    with pytest.raises(pb.UsageError, match="// portbench: copy/scalar"):
        pb.run_kernel("copy", variants=tmp_path / "bare.wgsl")


@linux_only
def test_a_script_with_no_main_guard_inside_an_event_loop(tmp_path):
    (tmp_path / "script.py").write_text("""
import asyncio
import portbench as pb
from portbench import kernels

async def cell():
    return pb.run_kernel("copy", variants="vec4", adapters="software:4", quick=True, out="r.jsonl")

assert asyncio.run(cell()) == pb.load_results("r.jsonl")
frame = pb.to_dataframe(pb.load_results("r.jsonl"))
print(frame["params.workgroup"].tolist(), (frame["rate"] > 0).all())
""")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "[128, 256, 512] True\n", done.stderr


def test_the_walk_through_in_the_docs(tmp_path):
    page = (EXAMPLES.parent / "docs/tasks/declarations.md").read_text(encoding="utf-8")
    shader, declaration = re.findall(r"```(?:wgsl|python)\n(.*?)```", page, re.DOTALL)
    (tmp_path / "count.wgsl").write_text(shader)
    (tmp_path / "count.py").write_text(declaration)
    results = pb.verify_kernel(tmp_path / "count.py", emulate_only=True)
    assert {result.subgroup_size for result in results if result.status == "wrong"} == {64, 128}
    edit(tmp_path / "count.wgsl", "countOneBits(votes.x)", "dot(countOneBits(votes), vec4(1u))")
    pb.assert_portable(tmp_path / "count.py", adapters="software:16")


def test_uniforms_are_laid_out_as_the_shader_declares_them(histogram):
    struct = "struct U { scale: f32, pair: vec2u }\n@group(0) @binding(0) var<uniform> u: U;"
    edit(histogram / "ballots.wgsl", "@group(0) @binding(0) var<uniform> n: u32;", struct)
    edit(histogram / "ballots.wgsl", "let value", "let n = u.pair.y / u32(u.scale); let value")
    edit(histogram / "histogram.py", "uniforms=[p.n]", "uniforms=[2, (7, 2 * p.n)]")
    assert ballots(histogram).status == "ok"


def test_a_kernel_judged_only_at_its_least_size_is_not_portable(histogram):
    endless = "var turn = 0u; while n > 1u && turn != 1u { turn += 2u; } let value"
    edit(histogram / "ballots.wgsl", "let value", endless)
    with pytest.raises(AssertionError, match="UNDECIDED"):
        pb.assert_portable(histogram / "histogram.py", emulate_only=True, quick=True, timeout=0.5)
