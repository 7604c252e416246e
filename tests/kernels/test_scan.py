import itertools
from dataclasses import replace

import numpy as np
import pytest
from helpers import check, edited, problem_on, variant_of

from portbench import Dispatch, Scratch, Variant, Write
from portbench.devices.emulated import emulated_adapter
from portbench.kernels._shared import PIECE_ELEMENTS
from portbench.kernels.scan import kernel
from portbench.plan.cases import plan_candidate
from portbench.plan.problem import Problem
from portbench.verify.emulation import Emulation

LOOK_BACK = variant_of(kernel, "look-back")
SMALL = {"workgroup": 32, "loads": 1}  # a tile of 128 elements


def tuning_of(variant):
    return SMALL | ({"patience": 8} if variant is LOOK_BACK else {})


def test_the_reference_carries_its_sum_from_piece_to_piece():
    pieces = list(Problem(kernel, {"n": PIECE_ELEMENTS + 8}, 2**27).pieces())
    src, dst = (np.concatenate([p.values for p in pieces if p.buffer == b]) for b in ("src", "dst"))
    assert dst.tolist() == [total % 2**32 for total in itertools.accumulate(src.tolist())]


@pytest.mark.parametrize("variant", kernel.variants, ids=lambda variant: variant.name)
def test_lengths_around_each_tile_and_level(runner, variant):
    for n in (2, 3, 127, 128, 129, 128**2, 128**2 + 1, 128 * 65_536 + 5):
        outcome = check(runner, problem_on(runner, kernel, n=n), variant, **tuning_of(variant))
        assert outcome.status == "ok", (n, outcome.reason)


def emulated(variant, sizes):
    problem = Problem(kernel, {"n": 128 * 40 + 3}, 2**27)  # more tiles than one window
    job = plan_candidate(problem, variant, tuning_of(LOOK_BACK), emulated_adapter(4)).job
    return job, Emulation(problem).run(job, sizes)


def test_look_back_does_the_work_of_a_stalled_workgroup():
    job, judgement = emulated(LOOK_BACK, [4, 8, 16, 32, 64, 128])
    assert not any(any(verdict) for verdict in judgement.sizes.values())
    lines = job.shaders[0].wgsl.splitlines()
    assert any("gather_late(end" in lines[place.line - 1] for place in judgement.executed)


def test_one_scratch_serves_runs_of_other_lengths_and_inputs(runner):
    def launch(p):
        usual = LOOK_BACK.launch(p)
        earlier = [
            Dispatch(tiles, (128 * tiles, tiles), bind={"src": "noise", "dst": "unused"})
            for tiles in (3, 41, 7)
        ]
        arrays = {name: Scratch("u32", 128 * 41) for name in ("noise", "unused")}
        first = Write("noise", 0, np.arange(128 * 41, dtype=np.uint32).tobytes())
        steps = [first, *earlier, *usual.step_list]
        return replace(usual, steps=steps, scratch=usual.scratch | arrays)

    repeated = Variant("again", LOOK_BACK.shaders, launch, LOOK_BACK.tuning, template=True)
    problem = problem_on(runner, kernel, n=128 * 40 + 3)
    assert check(runner, problem, repeated, **tuning_of(LOOK_BACK)).status == "ok"
    assert not any(emulated(repeated, [8])[1].sizes[8])


def test_the_epoch_wraps_round(runner):
    def launch(p):
        usual = LOOK_BACK.launch(p)
        late = np.full(usual.scratch["published"].count, 0xFFFE_1234, np.uint32)
        return replace(usual, steps=[Write("published", 0, late.tobytes()), *usual.step_list * 2])

    aged = Variant("aged", LOOK_BACK.shaders, launch, LOOK_BACK.tuning, template=True)
    problem = problem_on(runner, kernel, n=128 * 40 + 3)
    assert check(runner, problem, aged, **tuning_of(LOOK_BACK)).status == "ok"


def test_a_scan_that_trusts_the_last_run_gets_no_time(runner, tmp_path):
    forgetful = edited(LOOK_BACK, tmp_path, "epoch = epoch_of(own_word);", "epoch = 0u;")
    stale = edited(forgetful, tmp_path, "atomicExchange(&published", "atomicMax(&published")
    problem = problem_on(runner, kernel, n=4099)
    for variant, status in ((LOOK_BACK, "ok"), (stale, "wrong")):
        job = plan_candidate(problem, variant, tuning_of(LOOK_BACK), runner.adapter).job
        assert job.is_repeatable
        assert runner.trial(problem, job, 120, 0.001).status == status


def test_without_its_bound_the_wait_is_found_to_hang(tmp_path):
    _, judgement = emulated(edited(LOOK_BACK, tmp_path, "i < PATIENCE; i++", "; "), [32])
    assert "no-progress" in [finding.kind for finding in judgement.sizes[32].faults]


def test_a_fault_in_the_fallback_is_found(tmp_path):
    faulty = edited(LOOK_BACK, tmp_path, "atomicAdd(&gathered, total);", "")
    assert emulated(faulty, [32])[1].sizes[32].wrong
