"""Runs the command line in the tests' own process, which saves starting Python and numpy.

`helpers.cli` starts a real process, for signals, limits, pipes, and what a process keeps between
commands, such as its browser.
"""

import contextlib
import io
import json
import logging
import os
import sys
from subprocess import CompletedProcess
from unittest import mock

import pytest

from portbench.cli import main


def cli(*arguments, cwd=".", env=()):
    argv = ["portbench", *map(str, arguments)]
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, env),
        contextlib.redirect_stdout(streams[0]),
        contextlib.redirect_stderr(streams[1]),
        mock.patch.object(sys, "argv", argv),
        mock.patch.object(logging.getLogger("portbench"), "handlers", []),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    for stream in streams:
        stream.seek(0)
    return CompletedProcess(argv, ending.value.code, *(stream.read() for stream in streams))


def cli_json(*arguments, code=0, **options):
    done = cli(*arguments, "--json", **options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)
