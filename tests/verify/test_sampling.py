"""A dispatch that is too large to emulate whole gets its verdict from a sample of workgroups."""

import math
import random

import numpy as np
import pytest
from in_process import cli
from verifying import shader, written

import portbench as pb
from portbench.verify.sampling import FEWEST, Sampler

# With the fixture below, 4,096 workgroups are too many.
LARGE = ["--emulate-only", "--buffer", "src=256K", "--buffer", "dst=256K", "--groups", 4096]


@pytest.fixture(autouse=True)
def _slow_machine(monkeypatch):
    monkeypatch.setattr("portbench.verify.gathering.WORK_PER_SECOND", 2000)


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_has_the_first_the_last_and_their_neighbours(seed):
    rng = random.Random(seed)
    grid = tuple(rng.choice([1, 2, 3, 50, 4000]) for _ in range(3))
    total, count = math.prod(grid), rng.choice([FEWEST, 9, 300])
    chosen = Sampler(count, seed)(grid)
    assert chosen == sorted(set(chosen)) == Sampler(count, seed)(grid)
    assert len(chosen) == min(count, total)
    assert {0, 1 % total, (total - 2) % total, total - 1} <= set(chosen)
    assert (chosen[0], chosen[-1]) == (0, total - 1)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("dst[i] = src[i];", 0),
        ("dst[i] = src[i + 1];", 1),
        ("tile[me] = src[i]; dst[i] = tile[me ^ 1];", 1),
        ("dst[i] = src[i]; storageBarrier(); if group.x > 0 { dst[i] += dst[i - 64]; }", 1),
    ],
)
def test_a_sample_gives_a_verdict_and_says_so(tmp_path, body, code):
    done = cli("verify", written(tmp_path, body), *LARGE)
    assert done.returncode == code and "of its 4,096 workgroups" in " ".join(done.stdout.split())
    assert done.stdout.endswith("Only a sample of the workgroups ran.\n")


def test_a_grid_past_webgpus_limit_gets_a_verdict_too(tmp_path):
    path = written(tmp_path, "tile[me] = i; dst[me] = tile[0];")
    rows = pb.verify_kernel(path, emulate_only=True, groups=5_000_000, buffers={"dst": 64})
    assert {each.rule for each in rows[0].findings} == {"data-race", "default-limit"}


def test_a_sample_of_a_rewrite_is_held_to_the_baselines(tmp_path):
    right = written(tmp_path, "dst[i] = src[i] + 0;", name="right")
    wrong = written(tmp_path, "dst[i] = src[i] + u32(i == 262143);", name="wrong")
    rivals = ["--variant", right, "--variant", wrong]
    told = cli("verify", written(tmp_path, "dst[i] = src[i];"), *rivals, *LARGE).stdout
    assert "wrong: wrong.wgsl" in told and "at index 262,143" in told and "wrong: right" not in told


@pytest.mark.parametrize(
    ("added", "dispatches", "status"), [(0, 1, "ok"), (1, 1, "wrong"), (0, 2, "skipped")]
)
def test_a_sample_is_held_to_a_reference_unless_later_dispatches_need_the_rest(
    monkeypatch, added, dispatches, status
):
    monkeypatch.setattr("portbench.verify.gathering._MOST_BYTES", 1000)
    values = np.arange(64 * 300)
    launch = pb.Launch([pb.Dispatch(300)] * dispatches)
    kernel = pb.Kernel(
        name="copies",
        sizes={},
        buffers=lambda p: {
            "src": pb.Input("u32", len(values)),
            "dst": pb.Output("u32", len(values)),
        },
        data=lambda p, rng: [pb.Given("src", values), pb.Expected("dst", values)],
        work=lambda p: pb.Work(1),
        variants=[pb.Variant("only", shader(f"dst[i] = src[i] + {added};"), lambda p: launch)],
    )
    assert {row.status for row in pb.verify_kernel(kernel, emulate_only=True)} == {status}
