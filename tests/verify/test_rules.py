"""Each rule has its cases in cases/: NAME.wgsl, NAME-mended.wgsl, and in NAME.txt what a user sees.

The first line of a shader is the command that checks it, with the file's own name left out. Each
entry point is a case. To write the snapshots again, set PORTBENCH_UPDATE_SNAPSHOTS=1.
"""

import importlib.util
import os
import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from portbench.cli import app
from portbench.verify.rules import all_rules

ROOT = Path(__file__).parents[2]
CASES = Path(__file__).parent / "cases"
EXIT_CODES = {"Passed": 0, "Failed": 1, "Undecided": 3}

needs_tint = pytest.mark.skipif(not importlib.util.find_spec("wgpudawn"), reason="needs Dawn")
each_rule = pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.rule())


def verified(name, *more):
    first_line = (CASES / f"{name}.wgsl").read_text().partition("\n")[0]
    command, *arguments = shlex.split(first_line.removeprefix("//"))
    kernel = [f"{name}.wgsl"] if arguments[0].startswith("--") else []
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(CASES)
        patch.delenv("GITHUB_ACTIONS", raising=False)
        done = CliRunner().invoke(
            app, [command, *kernel, *arguments, *more], catch_exceptions=False
        )
    assert done.exit_code == EXIT_CODES[done.stdout.splitlines()[-1].partition(":")[0]]
    return done


@needs_tint
@each_rule
def test_what_a_user_sees_of_a_fault(rule):
    told, snapshot = verified(rule.rule()).stdout, CASES / f"{rule.rule()}.txt"
    if os.environ.get("PORTBENCH_UPDATE_SNAPSHOTS"):
        snapshot.write_text(told)
    assert told == snapshot.read_text()
    entries = re.findall(r"@compute.*\s+fn (\w+)", (CASES / f"{rule.rule()}.wgsl").read_text())
    sightings = [line for line in told.splitlines() if line.endswith(f"[{rule.rule()}]")]
    assert sightings
    for entry in entries if entries[1:] else ():
        assert any(f"entry={entry} " in line for line in sightings), entry


@each_rule
def test_the_mended_twin_has_no_finding(rule):
    done = verified(f"{rule.rule()}-mended", "--strict")
    assert done.exit_code == 0, done.stdout


def test_what_only_looks_like_a_fault_has_no_finding():
    done = verified("harmless", "--strict")
    assert done.exit_code == 0, done.stdout


@each_rule
def test_the_examples_are_excerpts_of_the_cases(rule):
    for example, name in ((rule.faulty, rule.rule()), (rule.mended, f"{rule.rule()}-mended")):
        case = (CASES / f"{name}.wgsl").read_text()
        assert " ".join(example.split()) in " ".join(case.split())


def test_the_manual_lists_the_rules_as_they_are():
    page = runpy.run_path(str(ROOT / "scripts" / "list_rules.py"))["page"]()
    assert (ROOT / "docs/reference/rules.md").read_text(encoding="utf-8") == page
