import copy
import dataclasses

import numpy as np
import pytest
from helpers import check, edited, problem_on, variant_of

from portbench.kernels.transpose import SALT, kernel, transposed
from portbench.plan.cases import plan_candidate
from portbench.plan.problem import Problem

SHUFFLE = variant_of(kernel, "shuffle")
LOOP = "for (var i = 0u; i < params.repeats; i++)"


def bit_by_bit(matrix, block):
    result = [0] * 32
    for row in range(32):
        for column in range(32):
            new_row = row // block * block + column % block
            new_column = column // block * block + row % block
            result[new_row] |= (int(matrix[row]) >> column & 1) << new_column
    return result


@pytest.mark.parametrize("block", [32, 8])
def test_reference_moves_every_bit_to_its_mirror(block):
    matrices = np.random.default_rng(0).integers(0, 2**32, (5, 32), np.uint32)
    assert transposed(matrices, block).tolist() == [bit_by_bit(m, block) for m in matrices]


@pytest.mark.parametrize("block", [32, 8])
@pytest.mark.parametrize("repeats", [1, 2, 3, 8, 17])
def test_reference_equals_repeating_step_by_step(block, repeats):
    sizes = {"matrices": 1, "block": block, "repeats": repeats}
    matrix, expected = (piece.values.tolist() for piece in Problem(kernel, sizes, 2**20).pieces())
    for i in range(repeats):
        matrix[0] ^= i * SALT % 2**32
        matrix = bit_by_bit(matrix, block)
    assert matrix == expected


FAULTS = {
    "no-op": ("    store_rows(first_row);", ""),
    "identity": (LOOP, "for (var i = 0u; i < 0u; i++)"),
    "last repeat only": (LOOP, "for (var i = params.repeats - 1u; i < params.repeats; i++)"),
    "a stage missing": ("in (16, 8, 4, 2, 1) if ROWS <=", "in (16, 4, 2, 1) if ROWS <="),
    "last bit flipped": (
        "    store_rows(first_row);",
        "rows[ROWS - 1u] ^= u32(first_row + ROWS == params.total_rows) << 31u;"
        "store_rows(first_row);",
    ),
}


@pytest.mark.parametrize("repeats", [1, 1001])
@pytest.mark.parametrize("fault", FAULTS)
def test_planted_faults_are_wrong(runner, tmp_path, fault, repeats):
    problem = problem_on(runner, kernel, matrices=33, block=32, repeats=repeats)
    outcome = check(
        runner, problem, edited(SHUFFLE, tmp_path, *FAULTS[fault]), workgroup=64, rows=4
    )
    harmless = (fault, repeats) == ("last repeat only", 1)
    assert outcome.status == ("ok" if harmless else "wrong")
    if fault == "no-op":
        assert "1,056 of 1,056 elements of `dst` differ (1,056 never written)" in outcome.reason
    if fault == "last bit flipped":
        assert outcome.reason.startswith("1 of 1,056") and "index 1,055" in outcome.reason


def test_too_few_lanes_is_skipped_with_the_reason(runner):
    problem = problem_on(runner, kernel, matrices=3, block=32, repeats=1)
    outcome = check(runner, problem, SHUFFLE, workgroup=64, rows=1)
    assert outcome.status == "skipped"
    assert outcome.reason == "needs 32 lanes; this adapter's subgroups have 8"


def test_the_classic_kernel_really_is_wrong_on_8_lanes(runner):
    unguarded = copy.copy(SHUFFLE)
    unguarded.launch = lambda p: dataclasses.replace(SHUFFLE.launch(p), min_lanes=4)
    problem = problem_on(runner, kernel, matrices=3, block=32, repeats=1)
    assert check(runner, problem, unguarded, workgroup=64, rows=1).status == "wrong"


def test_a_pipeline_narrower_than_the_probe_is_skipped_not_wrong(runner_at):
    wide, narrow = runner_at(16), runner_at(8)
    problem = problem_on(narrow, kernel, matrices=3, block=32, repeats=1)
    job = plan_candidate(problem, SHUFFLE, {"workgroup": 64, "rows": 2}, wide.adapter).job
    outcome = narrow.trial(problem, job, 60, 0.001)
    assert outcome.status == "skipped"
    assert "compiled this pipeline for 8" in outcome.reason


@pytest.mark.parametrize("split", [0, 1, 2, 3, 4])
def test_each_hybrid_split(runner_at, split):
    runner = runner_at(16)
    problem = problem_on(runner, kernel, matrices=5, block=32, repeats=3)
    outcome = check(
        runner, problem, variant_of(kernel, "hybrid"), workgroup=64, rows=1, split=split
    )
    assert outcome.status == "ok", outcome.reason
