"""What is written can be read, by one writer at a time, and means one thing."""

import itertools
import logging
import math
from pathlib import Path

import msgspec
import numpy as np
import pytest
from made_up import adapter
from msgspec.structs import replace

import portbench as pb
from portbench import UsageError, Work
from portbench.results import result_file
from portbench.results.recorder import Recorder
from portbench.results.records import Case, Round, Verdict

GPU = adapter("GPU")


def planned(**fields):
    usual = {"adapter": GPU.key, "kernel": "k", "variant": "v", "baseline": "v", "sizes": {"n": 1}}
    usual |= {"tuning": {}, "work": Work(8), "footprint": 8}
    case = Case(**usual | {"shader": "s", "problem": "p", "launch": "l"} | fields)
    return replace(case, id=case.identity())


CASE = planned()
ROUND = Round(case=CASE.id, round=0, worker="w", timer="wall", iterations=1, samples=(1.0,))


def record(path, case, *records, on=GPU):
    with Recorder(path, resume=True) as recorder:
        recorder.enter_adapter(on)
        recorder.enter(case)
        for each in records:
            recorder.add(each)
    return path


def verdict(status):
    return Verdict(CASE.id, status)


def only(*paths):
    (measurement,) = result_file.read(paths).measurements.values()
    return measurement


def appended(path, *records):
    path.write_bytes(path.read_bytes() + msgspec.json.Encoder().encode_lines(records))
    return path


def test_released_ids_are_unchanged():
    found = result_file.read([Path(__file__).parents[1] / "data" / "format-1.jsonl"])
    assert {m.case.identity() for m in found.measurements.values()} == {i for _, i in found.cases}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"shader": "t"}, "shader"),
        ({"problem": "q"}, "input or reference"),
        ({"problem": "q", "variant": "another"}, "input or reference"),
        ({"reference": "baseline"}, "input or reference"),
        ({"launch": "m"}, "launch"),
        ({"launch": None, "shader": None}, "launch"),
        ({"work": Work(9)}, "work"),
    ],
)
def test_resume_refuses_a_changed_declaration(tmp_path, change, named):
    path = record(tmp_path / "r", CASE, verdict("wrong"))
    before = path.read_bytes()
    with pytest.raises(UsageError, match=f"cannot resume .* the {named} of k/.* has changed"):
        record(path, planned(**change))
    assert path.read_bytes() == before


def test_resume_takes_other_problems_and_a_broken_adapter(tmp_path):
    path = record(tmp_path / "r", CASE, verdict("ok"))
    record(path, CASE)
    record(path, planned(launch=None, shader=None), on=replace(GPU, error="lost"))
    for other in ({"seed": 1}, {"sizes": {"n": 2}}):
        record(path, planned(problem="q", launch="m", **other))
    assert len(result_file.read([path]).measurements) == 3


def test_a_file_without_digests_resumes_with_a_warning(tmp_path, caplog):
    path = record(tmp_path / "r", planned(problem=None, launch=None), ROUND)
    with caplog.at_level(logging.WARNING):
        assert only(record(path, CASE, verdict("ok"))).timed
    assert "does not record its inputs" in caplog.text


def test_a_case_that_had_no_job_is_held_to_the_one_that_it_gets(tmp_path):
    path = record(tmp_path / "r", planned(shader=None, launch=None), verdict("skipped"))
    assert only(record(path, CASE, ROUND, verdict("ok"))).case == CASE
    with pytest.raises(UsageError, match="launch"):
        record(path, planned(launch="m"))


@pytest.mark.parametrize("exists", [False, True])
def test_one_writer_at_a_time(tmp_path, exists):
    path = record(tmp_path / "r", CASE) if exists else tmp_path / "r"
    with Recorder(path, resume=True) as first:
        first.enter_adapter(GPU)
        first.enter(CASE)
        with pytest.raises(UsageError, match="another run is writing"):
            Recorder(path, resume=True)
        first.add(ROUND)
        assert only(path).timed
    assert only(record(path, CASE, verdict("ok"))).verdict == verdict("ok")


def test_two_runs_that_both_found_no_file(tmp_path):
    with Recorder(tmp_path / "r", resume=True) as late:
        record(tmp_path / "r", CASE)
        late.enter_adapter(GPU)
        with pytest.raises(UsageError, match="exists"):
            late.enter(CASE)


@pytest.mark.parametrize("failure", ["wrong", "error", "crashed", "timeout"])
@pytest.mark.parametrize("other", ["ok", "skipped"])
def test_a_failure_is_never_outvoted(tmp_path, failure, other):
    start = record(tmp_path / "start", CASE, ROUND).read_bytes()
    for order in itertools.permutations([failure, other]):
        paths = [tmp_path / name for name in ("both", *order)]
        for path in paths:
            path.write_bytes(start)
        assert only(appended(paths[0], *map(verdict, order))).status == failure
        assert only(*(appended(p, verdict(p.name)) for p in paths[1:])).status == failure


@pytest.mark.parametrize(("failure", "final"), [("timeout", "ok"), ("wrong", "wrong")])
def test_only_a_retry_replaces_a_failure(tmp_path, failure, final):
    path = record(tmp_path / "r", CASE, verdict(failure))
    (copy := tmp_path / "copy").write_bytes(path.read_bytes())
    record(path, CASE, ROUND, verdict("ok"))
    assert only(path).status == only(path, copy).status == only(copy, path).status == final


def test_the_rounds_of_two_writers_both_count(tmp_path):
    path = appended(record(tmp_path / "r", CASE, ROUND), ROUND, replace(ROUND, worker="other"))
    assert len(only(path).rounds) == 2


@pytest.mark.parametrize(
    "change", [{"variant": "w"}, {"sizes": {"n": 2}}, {"shader": "t"}, {"problem": "q"}]
)
def test_two_cases_with_one_id_are_refused(tmp_path, change):
    path = appended(record(tmp_path / "r", CASE), CASE, replace(CASE, **change))
    with pytest.raises(UsageError, match=":5: two different cases"):
        result_file.read([path])


@pytest.mark.parametrize(
    "unreadable",
    [
        *(replace(CASE, work=Work(amount)) for amount in (0, -1.5, math.nan, math.inf, 2**70, "1")),
        replace(CASE, footprint=np.int64(1)),
        replace(CASE, tuning={"w": 1.5}),
        replace(ROUND, samples=(0.0,)),
        replace(ROUND, samples=()),
        Verdict(CASE.id, "error", "\ud800"),
        Verdict(CASE.id, "error", "x" * result_file.MAX_LINE),
    ],
)
def test_what_could_not_be_read_is_not_written(tmp_path, unreadable):
    with pytest.raises(UsageError, match="cannot record a"):
        record(tmp_path / "r", CASE, unreadable)
    assert only(tmp_path / "r").case == CASE


def test_any_text_comes_back(tmp_path):
    reason = '\ufeff"portbench"\r\n{"type":"portbench","format":2}\u2028'
    path = record(tmp_path / "r", CASE, Verdict(CASE.id, "error", reason))
    assert only(path).verdict.reason == reason


def test_a_fractional_work_gives_the_right_rate(tmp_path):
    path = record(
        tmp_path / "r", planned(work=Work(0.25, "frames")), replace(ROUND, samples=(0.5,))
    )
    assert pb.load_results(path)[0].rate == 0.5
