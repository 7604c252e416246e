import re

import pytest
from made_up import adapter, case, result_set

from portbench.analysis.summary import summarize
from portbench.cli.tables import timings
from portbench.kernels import builtin

NOISY = [[0.5, 0.6], [1.1, 1.0], [1.9, 2.0]]


@pytest.fixture
def printed(tmp_path, monkeypatch):
    def of(*cases, columns=200, quick=False):
        monkeypatch.setenv("COLUMNS", str(columns))
        found = result_set(tmp_path / "a.jsonl", adapter("GPU"), *cases)
        results = summarize(found.measurements.values())
        return timings.render(results, builtin("transpose"), quick=quick)

    return of


def at(variant, rows, outcome):
    return case(variant, outcome, tuning={"rows": rows}, level="rows")


RACE = (
    at("threadgroup", 1, 6.0),
    at("threadgroup", 8, 1.5),
    at("shuffle", 1, 2.0),
    at("shuffle", 8, 1.0),
)


def test_one_table_and_a_sentence_for_a_problem(printed):
    text = printed(*RACE, at("shuffle", 2, "skipped"), at("shuffle", 4, "skipped"))
    assert len(re.findall(r"(?m)^---", text)) == 1
    assert (
        "shuffle is fastest, at 1.50x the speed of threadgroup. "
        "With rows=1 for both, shuffle is 3.0x as fast as threadgroup."
    ) in text
    assert "skipped: shuffle: skipped on purpose (2 cases)" in text


def test_one_variant_is_set_against_itself(printed):
    text = printed(*RACE[2:])
    assert "shuffle is 2.0x as fast with rows=8 as with rows=1." in text
    assert "Add --variant threadgroup" in text and "Add --variant" not in printed(*RACE)


@pytest.mark.parametrize(
    ("outcome", "sentence"),
    [
        (2.0, "threadgroup is fastest, at 2.0x the speed of shuffle."),
        (1.005, "threadgroup and shuffle tie for fastest."),
        (NOISY, "threadgroup and shuffle are too noisy to rank."),
        ([[0.5]], "shuffle and threadgroup are too noisy to rank."),
        ("wrong", "A wrong answer gets no time: shuffle. Only threadgroup has a time."),
    ],
)
def test_the_sentence_claims_what_the_times_show(printed, outcome, sentence):
    assert sentence in printed(at("threadgroup", 1, 1.0), at("shuffle", 1, outcome))


def test_a_quick_run_is_not_ranked(printed):
    assert "fastest" not in printed(*RACE, quick=True)


@pytest.mark.parametrize("columns", [40, 60, 80])
def test_a_narrow_terminal_splits_no_number(printed, columns):
    def numbers(text):
        return sorted(re.findall(r"\d\.\d+x \[.*?\]|[\d.]+ s\b|\S*\d\S*", text))

    narrow = printed(*RACE, columns=columns)
    assert max(map(len, narrow.splitlines())) <= columns
    assert numbers(narrow) == numbers(printed(*RACE))
