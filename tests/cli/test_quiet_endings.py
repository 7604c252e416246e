"""Ctrl-C and a closed stdout end with no message, and never with the code of a wrong answer."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, linux_only

import portbench

RESULTS = Path(__file__).parents[1] / "data" / "format-1.jsonl"
COMMANDS = [["--help"], ["recommend", RESULTS], ["export", RESULTS, "--json"]]

INTERRUPTING = """
import runpy, signal, sys

class Interrupting:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {error}

sys.meta_path.insert(0, Interrupting())
runpy.run_module("portbench", run_name="__main__")
"""


def ending(command, **options):
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=60, **options)
    return done.returncode, done.stderr


@pytest.mark.parametrize("module", ["msgspec", "typer", "numpy"])
@pytest.mark.parametrize("error", ["", "ImportError"])  # as numpy's extension makes of it
def test_ctrl_c_during_imports(module, error):
    program = INTERRUPTING.format(module=module, error=error)
    assert ending([sys.executable, "-c", program, "recommend", RESULTS]) == (130, "")


@linux_only
@pytest.mark.parametrize("arguments", COMMANDS)
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_has_gone(arguments, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with os.fdopen(writing) as pipe:
        code, errors = ending([*COMMAND, *arguments], stdout=pipe, env=env)
    assert code == 141 and "Broken" not in errors


@linux_only
def test_a_stdout_that_was_never_open_and_a_full_one():
    export = [*COMMAND, "export", RESULTS]
    assert ending(export, preexec_fn=lambda: os.close(1)) == (0, "")
    with Path("/dev/full").open("w") as full:
        code, errors = ending(export, stdout=full)
    assert code == 2 and errors.count("No space left") == 1


def test_every_export_loads():
    assert all(getattr(portbench, name) for name in portbench.__all__)
    assert set(portbench.__all__) <= set(dir(portbench))
    assert not hasattr(portbench, "Path")
