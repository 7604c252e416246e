import getpass
import gzip
import random
import re
import socket
from pathlib import Path

import helpers
import pytest
from helpers import ANY_ADAPTER, linux_only, start_and_wait_for_a_round
from in_process import cli

import portbench as pb
from portbench import UsageError
from portbench.analysis.summary import summarize
from portbench.results import result_file

RUN = ["run", "copy", "--quick", "--variant", "vec4,api", *ANY_ADAPTER]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "new folder" / "copy.jsonl"
    assert cli(*RUN, "--out", path).returncode == 0
    return path.read_text()


def results_of(path, text):
    path.write_bytes(text.encode())
    return summarize(result_file.read([path]).measurements.values())


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\n \n"),
        lambda text: text + "\ufeff" + text,
        lambda text: text + '{"type":"round","ca',
        lambda text: text.rstrip() + text,
        lambda text: text[:-40] + text,
    ],
    ids=["crlf", "cr", "bom", "blank lines", "twice", "cut off", "glued", "cut and glued"],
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
    assert cli(*RUN, "--out", path, "--resume", "--starts", "1", "--no-ceiling").returncode == 0
    assert all(measurement.timed for measurement in result_file.read([path]).measurements.values())


def test_cases_of_different_invocations_get_no_paired_interval(tmp_path):
    options = {"quick": True, "adapters": "software:8", "ceiling": False, "out": tmp_path / "r"}
    options |= {"params": {"n": 4096}, "starts": 1}
    pb.run_kernel("copy", variants="scalar", **options)
    *_, api = pb.run_kernel("copy", variants="scalar,api", resume=True, **options)
    assert api.speedup.value > 0 and api.speedup.interval is None


def test_resume_retries_a_timeout(tmp_path):
    options = {"variants": "api", "quick": True, "adapters": "software:8", "out": tmp_path / "r"}
    options |= {"ceiling": False, "starts": 1}
    assert pb.run_kernel("copy", timeout=1e-6, **options)[0].status == "timeout"
    assert pb.run_kernel("copy", resume=True, **options)[0].status == "ok"
    assert pb.load_results(tmp_path / "r")[0].status == "ok"


def test_gzip_folders_and_the_same_file_twice(saved, tmp_path, caplog):
    clean = results_of(tmp_path / "clean.txt", saved)
    (tmp_path / "deep").mkdir()
    packed = gzip.compress(saved.encode())
    (tmp_path / "deep" / "A.JSONL.GZ").write_bytes(packed)
    (tmp_path / "deep" / "._A.jsonl").write_bytes(b"\0\5\x16\7")
    assert pb.load_results(tmp_path) == clean
    assert pb.load_results(tmp_path, tmp_path / "deep", tmp_path / "clean.txt") == clean
    assert not caplog.text

    (tmp_path / "cut.gz").write_bytes(packed + packed[:-200])
    assert pb.load_results(tmp_path / "cut.gz") == clean and "cut off" in caplog.text
    (tmp_path / "plain.gz").write_text(saved)
    with pytest.raises(UsageError, match="damaged gzip"):
        pb.load_results(tmp_path / "plain.gz")


def test_a_file_cut_anywhere_reads_with_its_whole_lines(saved, tmp_path):
    rng = random.Random(0)
    for length in [*range(1, 30), *rng.sample(range(len(saved)), 100)]:
        (tmp_path / "cut").write_text(saved[:length])
        measurements = result_file.read([tmp_path / "cut"]).measurements.values()
        whole = [x for x in re.finditer(r'(?m)^\{"type":"round".*$', saved) if x.end() <= length]
        assert sum(len(measurement.rounds) for measurement in measurements) == len(whole)


def test_the_size_limits_count_what_gzip_holds(saved, tmp_path, monkeypatch):
    (tmp_path / "long.gz").write_bytes(gzip.compress(b" " * result_file.MAX_LINE * 2))
    with pytest.raises(UsageError, match=r":1: .* the line is past the limit"):
        pb.load_results(tmp_path / "long.gz")
    (tmp_path / "big.gz").write_bytes(gzip.compress(saved.encode() * 3))
    monkeypatch.setattr(result_file, "MAX_TEXT", 2 * len(saved))
    with pytest.raises(UsageError, match="past the limit"):
        pb.load_results(tmp_path / "big.gz")


def test_a_version_1_file_opens_whole():
    results = pb.load_results(Path(__file__).parents[1] / "data" / "format-1.jsonl")
    assert [(r.variant, r.status, r.subgroup_size) for r in results] == [
        ("threadgroup", "ok", None),
        ("threadgroup", "ok", None),
        ("shuffle", "skipped", 8),
        ("shuffle", "ok", 8),
        ("broken.wgsl", "wrong", None),
    ]
    assert results[0].seconds == pytest.approx(0.006298105, rel=1e-9)


@linux_only
def test_a_full_disk_keeps_what_was_measured(tmp_path):
    import resource

    path, run = (
        tmp_path / "full.jsonl",
        [*RUN, "--set", "n=1K..8K", "--starts", "1", "--no-ceiling"],
    )
    process = start_and_wait_for_a_round(*run, out=path)
    process.rlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 1000,) * 2)
    _, errors = process.communicate()
    assert process.returncode == 2 and errors.startswith(f"portbench: cannot write {path}")
    kept = path.read_bytes()
    assert cli(*run, "--out", path, "--resume").returncode == 0
    assert path.read_bytes().startswith(kept) and len(pb.load_results(path)) == 4 * 4

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    for command in ("export", "recommend", "report"):
        env = {"PYTHONDONTWRITEBYTECODE": "1"}  # or Python would cache half a module
        done = helpers.cli(command, path, "--out", tmp_path / command, preexec_fn=no_room, env=env)
        assert done.returncode == 2 and "cannot write" in done.stderr
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [path]


@linux_only
@pytest.mark.parametrize("command", ["run", "report", "recommend", "export"])
def test_a_read_only_folder(saved, tmp_path, command):
    (tmp_path / "r").write_text(saved)
    arguments = RUN if command == "run" else [command, tmp_path / "r"]
    done = cli(*arguments, "--out", "/sys/portbench")  # which not even root can write to
    assert done.returncode == 2 and "cannot write /sys/portbench" in done.stderr


def test_broken_characters(saved, tmp_path, caplog):
    clean = results_of(tmp_path / "clean", saved)
    (tmp_path / "cut").write_bytes(saved.encode() + '{"type":"verdict","reason":"é'.encode()[:-1])
    assert pb.load_results(tmp_path / "cut") == clean and "cut off" in caplog.text
    (tmp_path / "bad").write_bytes(saved.encode().replace(b'"kernel":"', b'"kernel":"\xff', 1))
    with pytest.raises(UsageError, match=":3: damaged line"):
        pb.load_results(tmp_path / "bad")


def test_names_that_start_with_a_tilde(saved, tmp_path):
    (tmp_path / "~$old.jsonl").write_text(saved)
    home = dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path))
    done = cli("export", "~$old.jsonl", "--out=~/a.csv", cwd=tmp_path, env=home)
    assert done.returncode == 0 and (tmp_path / "a.csv").exists()
    assert "exists" in cli(*RUN, "--out=~/a.csv", cwd=tmp_path, env=home).stderr
