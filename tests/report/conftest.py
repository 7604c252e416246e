from pathlib import Path

import pytest
from in_process import cli
from made_up import HOSTILE, adapter, case, write

from portbench.model.values import Work

REPORTS = Path(__file__).parents[2] / "reports"


@pytest.fixture(scope="session")
def shipped(tmp_path_factory):
    """The shipped report, built afresh."""
    out = tmp_path_factory.mktemp("site")
    folders = REPORTS / "studies", REPORTS / "compiled", *REPORTS.glob("contributed")
    assert cli("report", *folders, "--out", out).returncode == 0
    return out


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    for number in range(2):
        on = adapter(f"{HOSTILE}{number}"[::-1] if number else HOSTILE, HOSTILE, driver=HOSTILE)
        fields = {"kernel": f"# {HOSTILE}", "sizes": {HOSTILE: HOSTILE}, "work": Work(5, HOSTILE)}
        cases = [case(name, 1.0 + len(name), **fields) for name in ("_a", HOSTILE, "$x^$")]
        write(folder / f"{number}.jsonl", on, *cases, case("-b", "wrong", **fields))
    assert cli("report", folder, "--out", folder / "site").returncode == 0
    return folder
