import hashlib
import json
import signal
import subprocess
import sys

import psutil
import pytest
from helpers import (
    ANY_ADAPTER,
    SOFTWARE,
    linux_only,
    start_and_wait_for_a_round,
    worker_of,
)
from in_process import cli, cli_json

from portbench.results import result_file

ROW_KEYS = {
    *("kernel", "variant", "params", "adapter", "backend", "subgroup_size", "emulated"),
    *("status", "reason", "seconds", "rate", "unit"),
}
SHUFFLE = ["transpose", "--variant", "shuffle", "--quick", "--set", "workgroup=64"]
SLOW = ["run", "transpose", "--variant", "shuffle,register", *ANY_ADAPTER]
SLOW += [
    "--set",
    "rows=2,4",
    "--set",
    "repeats=1001",
    "--set",
    "workgroup=128",
    "--set",
    "matrices=64",
    "--no-ceiling",
]


def test_one_command_compares_subgroup_sizes():
    adapters = [f"--adapter=software:{size}" for size in (4, 8, 16)]
    rows = cli_json("run", *SHUFFLE, "--set", "rows=2,4,8", "--set", "repeats=1,11", *adapters)
    assert all(row.keys() >= ROW_KEYS for row in rows)
    assert all((row["status"] == "ok") == (row["seconds"] is not None) for row in rows)
    levels = {(row["subgroup_size"], row["level"]) for row in rows if row["level"]}
    assert levels == {(4, "rows=8"), (8, "rows=4"), (16, "rows=2")}
    timed = [row for row in rows if row["status"] == "ok"]
    assert {row["subgroup_size_source"] for row in timed} == {"pipeline"}
    for row in timed:
        matrices, repeats = row["params"]["matrices"], row["params"]["repeats"]
        work = 256e-9 * matrices if repeats == 1 else matrices * repeats
        assert row["rate"] == pytest.approx(work / row["seconds"])
        assert row["unit"] == ("GB/s" if repeats == 1 else "transposes/s")
        assert (row["ceiling_share"] is not None) == (repeats == 1)


def test_the_table_shows_ratios_levels_shares_and_the_price_of_checks():
    done = cli(
        *("run", *SHUFFLE, "--variant", "threadgroup", "--set", "rows=2,4", "--set", "repeats=1"),
        *("--checks", "all,none", "--peak-bandwidth", "50", *SOFTWARE),
    )
    assert done.returncode == 0
    for text in (
        *("software", "vs threadgroup", "95% interval", "of copy", "of peak"),
        *("price of checks", "robust buffer access stays on", "fastest copy"),
    ):
        assert text in done.stdout


def test_source_is_exactly_what_is_timed():
    arguments = ["transpose", "--variant", "shuffle", "--set", "workgroup=128", *SOFTWARE]
    source = cli("source", *arguments).stdout
    assert "const ROWS = 4u;" in source and "{%" not in source
    small = ["--set", "rows=4", "--set", "repeats=3", "--set", "matrices=64", "--no-ceiling"]
    (row,) = cli_json("run", *arguments, "--quick", *small)
    assert hashlib.sha256(source.encode()).hexdigest().startswith(row["shader"])
    browser = cli("source", *arguments, "--browser").stdout
    assert browser == "enable subgroups;\nrequires subgroup_id;\n" + source


def test_source_of_a_variant_without_wgsl_says_so():
    done = cli("source", "copy", "--variant", "api")
    assert done.returncode == 2 and "no WGSL" in done.stderr


def test_list():
    assert "dense-transpose" in cli("list").stdout
    assert "1,1001" in cli("list", "transpose").stdout
    (listed,) = cli_json("list", "transpose")
    assert listed["variants"][1]["tuning"]["rows"]["space"] == [1, 2, 4, 8, 16]


def test_the_parent_never_imports_wgpu():
    script = (
        "import sys, atexit; atexit.register(lambda: print('wgpu' in sys.modules))\n"
        "from portbench.cli import main; main()"
    )
    arguments = ["run", "copy", "--quick", "--variant", "api", *ANY_ADAPTER]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout.endswith("False\n")


def test_a_killed_worker_is_one_crashed_row(tmp_path):
    process = start_and_wait_for_a_round(*SLOW, out=tmp_path / "out.jsonl")
    worker = worker_of(process)
    worker.kill()
    stdout, _ = process.communicate()
    assert process.returncode == 1
    rows = json.loads(stdout)
    ran = [row["status"] for row in rows if row["status"] != "skipped"]
    assert sorted(ran) == ["crashed"] + ["ok"] * (len(ran) - 1) and len(ran) > 1


@pytest.mark.parametrize("how", ["kill", pytest.param("interrupt", marks=linux_only)])
def test_a_stopped_run_keeps_its_rounds_leaves_no_process_and_resumes(tmp_path, how):
    out = tmp_path / "out.jsonl"
    process = start_and_wait_for_a_round(*SLOW, out=out)
    worker = worker_of(process)
    if how == "kill":
        process.kill()
    else:
        process.send_signal(signal.SIGINT)
    stdout, stderr = process.communicate()
    if how == "interrupt":
        assert (
            process.returncode == 130 and '"status": "ok"' in stdout and "Traceback" not in stderr
        )
    _, alive = psutil.wait_procs([worker], timeout=10)
    assert not alive or worker.status() == psutil.STATUS_ZOMBIE

    before = out.read_bytes()
    assert cli(*SLOW, "--out", out).returncode == 2
    rows = cli_json(*SLOW, "--out", out, "--resume")
    assert out.read_bytes().startswith(before)
    assert all(row["rounds"] >= 6 for row in rows if row["status"] == "ok")
    measurements = result_file.read([out]).measurements.values()
    assert len(measurements) == len(rows) and all(
        measurement.verdict for measurement in measurements
    )


def test_tune_verifies_the_space_and_a_resume_measures_only_the_final_again(tmp_path):
    arguments = ["tune", "copy", "--variant", "scalar,vec4", "--quick", *SOFTWARE]
    arguments += ["--budget", "120", "--out", tmp_path / "tune.jsonl"]
    rows = cli_json(*arguments)
    assert len(rows) == 12 and all(row["status"] == "ok" for row in rows)
    assert [row["winner"] for row in rows] == [True] + [False] * 11
    assert rows[0]["purpose"] == "final" and rows[0]["rounds"] >= 6 and rows[0]["gain"]
    text = cli(*arguments, "--resume").stdout
    assert "Winner: portbench run copy --variant" in text and "Tied with it" in text
    cases = [m.case for m in result_file.read([tmp_path / "tune.jsonl"]).measurements.values()]
    assert sum(case.purpose == "screen" for case in cases) == 12
    assert {case.attempt for case in cases if case.purpose == "final"} == {0, 1}
    winner = text[text.index("Winner") :].splitlines()[0]
    assert winner in cli(*arguments, "--resume", "--budget", "0.1").stdout


def test_tune_stops_at_its_budget():
    done = cli("tune", "laplacian", "--budget", "4", "--quick", *SOFTWARE)
    assert "candidates untried" in done.stderr
