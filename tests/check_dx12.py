"""What scripts/check-dx12 runs under Wine. Result files go to the working directory."""

import getpass
import gzip
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import cli, cli_json, start_and_wait_for_a_round, worker_of

import portbench
from portbench import kernels, wgsl
from portbench.model.options import Options
from portbench.plan.anywhere import plan_anywhere
from portbench.plan.selection import select

DX12 = ["--adapter", "dx12"]
DXC_FOLDER = Path("/tools/npm/node_modules/webgpu/dist/win32-x64")
SLOW = ["run", "transpose", "--variant", "register", "--set", "repeats=101", *DX12]


def variants(name, with_subgroups):
    planned = plan_anywhere(select(kernels.builtin(name)), Options())
    return {each.case.variant for each in planned if each.case.uses_subgroups == with_subgroups}


def assert_right(rows, names):
    assert {row["variant"] for row in rows if row["status"] == "ok"} >= names
    assert [row for row in rows if row["status"] not in ("ok", "skipped")] == []


def test_the_installed_program_lists_translated_software():
    assert "site-packages" in Path(portbench.__file__).parts
    program = Path(sys.prefix, "Scripts", "portbench.exe")
    printed = subprocess.run([program, "devices", "--json"], capture_output=True, check=True).stdout
    adapters = {adapter["backend"]: adapter for adapter in json.loads(printed)}
    assert b"nvidia" not in printed.lower() and b"geforce" not in printed.lower()
    for adapter in adapters.values():
        assert adapter["translation"].startswith("Wine 10") and adapter["error"] is None
        assert (adapter["software"], adapter["type"], adapter["vendor_id"]) == (True, "cpu", 0)
    assert adapters["dx12"]["compiler"] == "FXC"
    assert "need the DXC compiler" in adapters["dx12"]["subgroups"]["reason"]
    assert adapters["vulkan"]["subgroups"]["status"] == "ok"


def test_an_adapter_without_shader_model_6_stays_listed_when_dxc_is_given():
    done = cli("devices", *DX12, "--dxc", DXC_FOLDER)
    assert "compiler        FXC" in done.stdout and "lacks shader model 6" in done.stderr


@pytest.mark.parametrize("name", kernels.names())
def test_every_variant_without_subgroups_is_timed_on_dx12(name):
    rows = cli_json("run", name, "--quick", "--no-ceiling", *DX12, "--out", f"dx12-{name}.jsonl")
    assert_right(rows, variants(name, False))
    assert all(row["seconds"] for row in rows if row["status"] == "ok")
    assert {row["variant"] for row in rows if "DXC" in str(row["reason"])} == variants(name, True)


@pytest.mark.parametrize("name", [name for name in kernels.names() if variants(name, True)])
def test_every_subgroup_variant_is_timed_on_vulkan(name):
    chosen = ["--variant", ",".join(sorted(variants(name, True))), "--adapter", "vulkan"]
    out = f"vulkan-{name}.jsonl"
    rows = cli_json("run", name, "--quick", "--no-ceiling", *chosen, "--out", out)
    assert_right(rows, variants(name, True))


@pytest.mark.parametrize("name", kernels.names())
def test_verify(name):
    rows = cli_json("verify", name, "--quick", *DX12, "--out", f"verify-{name}.jsonl")
    assert_right([row for row in rows if row["backend"] == "dx12"], variants(name, False))
    assert_right([row for row in rows if row["emulated"]], variants(name, True))


def test_a_users_files_in_a_console_that_is_not_utf8(tmp_path):
    folder = tmp_path / "größe 幅"
    shutil.copytree(Path(__file__).parents[1] / "examples" / "histogram", folder)
    arguments = ["run", folder / "histogram.py", "--variant", "atomics", "--quick", *DX12]
    assert cli(*arguments, "--out", folder / "幅.jsonl").returncode == 0
    shader = folder / "atomics.wgsl"
    shader.write_text(wgsl.read_shader(shader) + "const a = 幅;", encoding="utf-8-sig")
    done = cli(*arguments, env={"PYTHONIOENCODING": "cp437"})
    assert done.returncode == 1 and "atomics.wgsl:27" in done.stdout


def test_a_wrong_shader_is_wrong(tmp_path):
    source = cli("source", "copy", "--variant", "scalar", *DX12).stdout
    (tmp_path / "off.wgsl").write_text(source.replace("+ thread)", "+ thread + 1u)"))
    rows = cli_json("run", "copy", "--variant", tmp_path / "off.wgsl", "--quick", *DX12, code=1)
    assert {row["status"] for row in rows if row["variant"] == "off.wgsl"} == {"wrong"}


def test_a_killed_worker_is_one_crashed_row(tmp_path):
    process = start_and_wait_for_a_round(*SLOW, out=tmp_path / "out.jsonl")
    worker_of(process).kill()
    statuses = [row["status"] for row in json.loads(process.communicate()[0])]
    assert process.returncode == 1 and statuses.count("crashed") == 1 and "ok" in statuses


def test_a_killed_parent_leaves_no_worker_and_resumes(tmp_path):
    process = start_and_wait_for_a_round(*SLOW, out=tmp_path / "out.jsonl")
    worker = worker_of(process)
    process.kill()
    assert psutil.wait_procs([worker], timeout=30)[1] == []
    assert_right(cli_json(*SLOW, "--out", tmp_path / "out.jsonl", "--resume"), {"register"})


def test_a_timeout_is_a_row_and_the_run_goes_on():
    arguments = ["transpose", "--variant", "register", "--set", "workgroup=64", "--timeout", "10"]
    sizes = ["--set", "matrices=64K", "--set", "repeats=1000000,1", "--no-ceiling"]
    rows = cli_json("run", *arguments, *sizes, *DX12, code=1)
    assert {row["params"]["repeats"]: row["status"] for row in rows} == {10**6: "timeout", 1: "ok"}


def test_the_results_are_anonymous_and_make_a_report():
    timed = [*sorted(Path().glob("dx12-*.jsonl")), *sorted(Path().glob("vulkan-*.jsonl"))]
    joined = b"".join(path.read_bytes() for path in timed)
    for private in ("NVIDIA", "/", "\\\\", f'"{getpass.getuser()}', f'"{socket.gethostname()}'):
        assert private.lower() not in joined.decode().lower()
    Path("wine-dx12.jsonl.gz").write_bytes(gzip.compress(joined, mtime=0))
    done = cli("report", "wine-dx12.jsonl.gz", *Path().glob("verify-*.jsonl"), "--out", "report")
    assert done.returncode == 0, done.stderr
    for page in ("index.html", "README.md"):
        assert "DX12 under Wine" in Path("report", page).read_text(encoding="utf-8")
