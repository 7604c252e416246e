import io
from pathlib import Path

import pandas
import pytest
from in_process import cli, cli_json
from made_up import HOSTILE

REPORTS = Path(__file__).parents[2] / "reports"


def test_names_stay_text_in_csv(hostile, tmp_path):
    assert cli("export", hostile, "--out", tmp_path / "a.csv").returncode == 0
    for source in (tmp_path / "a.csv", io.StringIO(cli("export", hostile).stdout)):
        frame = pandas.read_csv(source)
        assert list(frame.variant[:4]) == ["_a", f"'{HOSTILE[:-2]}", "$x^$", "'-b"]
        assert frame.seconds[0] == 3.0 and frame.seconds.isna()[3]
    assert cli("export", hostile, "--out", tmp_path / "a.csv").returncode == 2


def test_csv_agrees_with_the_json_rows():
    study = REPORTS / "studies/h100.jsonl.gz"
    frame = pandas.read_csv(io.StringIO(cli("export", study).stdout))
    rows = cli_json("export", study)
    assert frame.rate.fillna(0).tolist() == pytest.approx([row["rate"] or 0 for row in rows])
    assert frame.best.dtype == bool and frame["params.workgroup"].max() == 1024


def test_findings_are_words_in_csv():
    study = REPORTS / "studies/emulated.jsonl.gz"
    cells = pandas.read_csv(io.StringIO(cli("export", study).stdout)).findings.dropna()
    assert len(cells) == sum(bool(row["findings"]) for row in cli_json("export", study))
    assert cells.str.match(r"warning: \S+: limit: needs a ").all()
