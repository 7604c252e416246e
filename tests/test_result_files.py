import getpass
import re
import socket

import pytest
from helpers import SOFTWARE, cli

import portbench as pb
from portbench import UsageError, result_file
from portbench.analysis.summary import summarize

RUN = ["run", "copy", "--quick", "--variant", "vec4,api", *SOFTWARE]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "new folder" / "copy.jsonl"
    assert cli(*RUN, "--out", path).returncode == 0
    return path.read_text()


def results_of(path, text):
    path.write_bytes(text.encode())
    return summarize(result_file.read([path]).histories.values())


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\n \n"),
        lambda text: text + "\ufeff" + text,
        lambda text: text + '{"type":"round","ca',
    ],
    ids=["crlf", "bom", "blank lines", "twice", "cut off"],
)
def test_files_as_people_save_them(saved, tmp_path, change):
    clean = results_of(tmp_path / "clean", saved)
    assert len(clean) == 4
    assert results_of(tmp_path / "changed", change(saved)) == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"format":1', '"format":2'), ":1: format version 2 is newer"),
        (lambda text: "a,b\n1,2\n", ":1: not a portbench result file"),
        (lambda text: text.replace('{"type":"adapter"', "oops"), ":2: damaged line"),
        (lambda text: text.replace('"samples":[', '"samples":[-'), r":\d+: damaged line"),
    ],
)
def test_unreadable_files_name_the_line(saved, tmp_path, change, message):
    with pytest.raises(UsageError, match=message):
        results_of(tmp_path / "bad", change(saved))


def test_a_wrong_verdict_voids_the_times(saved, tmp_path):
    voided = re.sub(r'("type":"verdict".*)"ok"', r'\1"wrong"', saved)
    results = results_of(tmp_path / "wrong", voided)
    assert {(result.status, result.seconds, result.rate) for result in results} == {
        ("wrong", None, None)
    }


def test_nothing_names_the_user_or_the_machine(saved):
    for private in (f'"{getpass.getuser()}', f'"{socket.gethostname()}', "/"):
        assert private not in saved


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"driver":"', '"driver":"older ', "driver older"),
        ('"shader":"', '"shader":"0', "has changed"),
    ],
)
def test_resume_refuses_another_driver_or_shader(saved, tmp_path, old, new, message):
    path = tmp_path / "old.jsonl"
    path.write_text(saved.replace(old, new))
    done = cli(*RUN, "--out", path, "--resume")
    assert done.returncode == 2 and message in done.stderr


def test_resume_after_a_cut_off_line(saved, tmp_path):
    path = tmp_path / "cut.jsonl"
    path.write_text(saved[: saved.index('"samples"')])
    assert cli(*RUN, "--out", path, "--resume").returncode == 0
    assert all(history.timed for history in result_file.read([path]).histories.values())


def test_cases_of_different_invocations_get_no_paired_interval(tmp_path):
    options = {"quick": True, "adapters": "software:8", "ceiling": False, "out": tmp_path / "r"}
    pb.run_kernel("copy", variants="scalar", **options)
    *_, api = pb.run_kernel("copy", variants="scalar,api", resume=True, **options)
    assert api.speedup.value > 0 and api.speedup.interval is None


def test_resume_retries_a_timeout(tmp_path):
    options = {"variants": "api", "quick": True, "adapters": "software:8", "out": tmp_path / "r"}
    assert pb.run_kernel("copy", timeout=1e-6, **options)[0].status == "timeout"
    assert pb.run_kernel("copy", resume=True, **options)[0].status == "ok"
    assert pb.load_results(tmp_path / "r")[0].status == "ok"
