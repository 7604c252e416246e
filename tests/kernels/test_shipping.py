"""`source --ship`, and the order in which the built-in shaders read."""

import os
import pickle
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from built_in_shaders import VARIANTS
from helpers import SOFTWARE, linux_only
from in_process import cli

from portbench import UnavailableError
from portbench.commands.source import suitable_candidate
from portbench.devices import front_ends
from portbench.devices.drivers import lavapipe
from portbench.devices.emulated import emulated_adapter
from portbench.plan.problem import Problem
from portbench.plan.selection import select
from portbench.plan.shipping import shipped

ADAPTER = emulated_adapter(8)


def last_awkward_case(kernel, variant):
    """The later awkward sizes are the ones that take several passes."""
    for sizes in reversed(kernel.awkward):
        fixed = {n: size.shipped for n, size in kernel.sizes.items() if size.shipped is not None}
        problem = Problem(kernel, sizes | fixed, 2**27)
        try:
            candidate = suitable_candidate(select(kernel, [variant.name]), problem, ADAPTER)
        except UnavailableError:
            continue
        return problem, candidate, shipped(problem, variant, candidate.case.tuning)
    raise AssertionError


@pytest.fixture(scope="module")
def cases():
    return {each.id: last_awkward_case(*each.values) for each in VARIANTS}


def parts_of(problem):
    parts = defaultdict(list)
    for piece in problem.pieces():
        parts[piece.buffer, piece.part].append(piece.values.copy())
    return {key: np.concatenate(pieces) for key, pieces in parts.items()}


@linux_only
def test_following_each_header_with_plain_wgpu_gives_the_reference(cases):
    parts = {name: parts_of(problem) for name, (problem, _, _) in cases.items()}
    tasks = [
        (text, {buffer: v.tobytes() for (buffer, part), v in parts[name].items() if part == "data"})
        for name, (_, _, text) in cases.items()
    ]
    driver = lavapipe.installed()
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("follow_header.py"), driver.loader],
        input=pickle.dumps(tasks),
        capture_output=True,
        env={**os.environ, **driver.environment, **lavapipe.switches(driver, 8)},
        timeout=300,
    )
    assert done.returncode == 0, done.stderr.decode()
    for (name, (problem, _, _)), outputs in zip(
        cases.items(), pickle.loads(done.stdout), strict=True
    ):
        assert outputs.keys() == {n for n, each in problem.buffers.items() if each.checked}, name
        for buffer, contents in outputs.items():
            count, low = problem.buffers[buffer].count, parts[name][buffer, "low"]
            low, high = low[:count], parts[name].get((buffer, "high"), low)[:count]
            actual = np.frombuffer(contents, low.dtype)[:count]
            # A border that is left alone keeps the zeros of a new buffer.
            right = np.where(np.isnan(low), actual == 0, (low <= actual) & (actual <= high))
            assert right.all(), name


def test_tint_takes_every_shipped_shader(cases):
    pytest.importorskip("wgpudawn")
    texts = {name: text for name, (_, _, text) in cases.items() if "Real = f64" not in text}
    with closing(front_ends.ask(list(texts.values()))) as pending:
        refusals = pending.tint()
    assert not {name: each for name, each in zip(texts, refusals, strict=True) if each}


def test_no_scaffolding_is_shipped(cases):
    for name, (_, _, text) in cases.items():
        assert not re.findall(r"repeats|salt|_report|portbench:|Only the launch", text), name
    assert "repeats" in cases["transpose/shuffle"][1].job.shaders[0].wgsl


def test_the_header_says_which_buffers_start_as_copies(cases):
    lines = re.findall(r"make (t\w+): .*? f32, (.*)", cases["diffusion/fused-shuffle"][2])
    assert lines[:2] == [("t0", "input"), ("t_ping0", "scratch, which starts as a copy of t0")]


def test_every_shader_reads_top_down(cases):
    """What it does, its bindings, its constants, its helpers, and last its `main`."""
    for name, (_, candidate, ship) in cases.items():
        for text in (candidate.job.shaders[0].wgsl, ship):
            assert text.startswith("//") and re.findall(r"(?m)^fn (\w+)", text)[-1] == "main", name
            assert text.rindex("@binding") < text.index("\nconst ") < text.index("\nfn "), name
            assert text.endswith("}\n"), name


def test_a_transpose_fits_two_screens_whatever_its_repeats():
    settings = ["--set", "repeats=1001", "--set", "matrices=100", "--set", "rows=1"]
    done = cli("source", "transpose", "--variant", "shuffle", "--ship", *settings, *SOFTWARE)
    assert done.returncode == 0, done.stderr
    text = done.stdout
    assert "with at least 32 lanes" in text  # more than this adapter has
    assert "params.total_rows: u32 = 3200" in text and "on 25 x 1 x 1 workgroups" in text
    assert len(text.splitlines()) <= 120
