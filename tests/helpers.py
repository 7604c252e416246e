import json
import os
import subprocess
import sys
import time

import psutil
import pytest

from portbench import Variant
from portbench.measure.outcome import Outcome
from portbench.plan.cases import plan_candidate
from portbench.plan.problem import Problem
from portbench.wgsl import read_template

COMMAND = [sys.executable, "-m", "portbench"]
SOFTWARE = ["--adapter", "software:8"]
ANY_ADAPTER = SOFTWARE if sys.platform == "linux" else ["--adapter", "0"]

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def cli(*arguments, env=None, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, **(env or {})},
        timeout=900,  # FXC under Wine takes minutes over a family
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    if "can install lavapipe only on Linux" in done.stderr:
        pytest.skip("needs lavapipe")
    return done


def cli_json(*arguments, code=0, **options):
    done = cli(*arguments, "--json", **options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def worker_of(process):
    """On Windows, a virtual environment's python.exe only starts the real one."""
    (worker,) = (
        child
        for child in process.children(recursive=True)
        if "portbench.devices.wgpu" in child.cmdline() and not child.children()
    )
    return worker


def start_and_wait_for_a_round(*arguments, out):
    process = psutil.Popen(
        [*COMMAND, *arguments, "--out", str(out), "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    while not (out.exists() and b'"type":"round"' in out.read_bytes()):
        assert process.poll() is None
        time.sleep(0.01)
    return process


def variant_of(kernel, name):
    return next(variant for variant in kernel.variants if variant.name == name)


def edited(variant, folder, old, new):
    """The variant with one piece of its shader replaced."""
    text = "\n".join(map(read_template, variant.shaders))
    assert old in text
    path = folder / f"edited{len(list(folder.iterdir()))}.wgsl"
    path.write_text(text.replace(old, new))
    return Variant(variant.name, path, variant.launch, variant.tuning, template=variant.template)


def problem_on(runner, kernel, **sizes):
    return Problem(kernel, sizes, runner.adapter.max_binding_bytes)


def check(runner, problem, variant, checks="all", **tuning):
    """Verifies one configuration on a real driver."""
    candidate = plan_candidate(problem, variant, tuning, runner.adapter, checks)
    if candidate.job is None:
        return Outcome.of(candidate.failure)
    return runner.verify(problem, candidate.job, 120)
