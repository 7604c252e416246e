"""What `verify` concludes of a chain."""

from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from chains import APPEND, Program, Verified, shader

import portbench
from portbench.model.job import Copy, Indirect, Range
from portbench.model.recording import Unreplayable
from portbench.verify.recorded.effort import Budget

N = 256
KEYS = np.arange(N, dtype=np.uint32) * 7 % 101
FLOATS = np.random.default_rng(0).uniform(0.1, 0.9, N).astype(np.float32)
ADD_ONE = shader("dst[i] = src[i] + 1u;")
TILE = "var<workgroup> tile: array<u32, 64>;"


def between_sound_ones(wgsl, expected, **device):
    """Its pipeline is called `middle`, and makes dispatch 2 of 3."""
    program = Program(**device)
    program.pipeline("add", ADD_ONE)
    program.pipeline("middle", wgsl)
    last = program.apply("add", program.apply("middle", program.apply("add", program.buffer(KEYS))))
    program.read(last, (expected(KEYS + 1) + 1).astype(np.uint32))
    return program


def reversed_tiles(values):
    return values.reshape(-1, 64)[:, ::-1].ravel()


def test_a_race_names_its_pipeline_and_dispatch_and_its_twin_passes(runner):
    def verified(barrier):
        body = f"tile[me] = src[i]; {barrier} dst[i] = tile[63u - me];"
        return Verified(between_sound_ones(shader(body, head=TILE), reversed_tiles), runner)

    (finding,) = verified("").findings
    assert (finding.kind, finding.file, finding.line) == ("race", "middle", 8)
    assert (finding.pipeline, finding.dispatch) == ("middle", 2)
    sound = verified("workgroupBarrier();")
    assert sound.conclusion == "Passed" and all(row.status == "ok" for row in sound.rows)


def test_an_answer_that_follows_the_size_is_blamed_on_the_first_dispatch_that_went_wrong():
    program = between_sound_ones(shader("dst[i] = src[i] * lanes / 8u;"), lambda x: x)
    found = Verified(program)
    (finding,) = found.findings
    assert (finding.kind, finding.pipeline, finding.dispatch) == ("size-dependent", "middle", 2)
    assert found.wrong_at == [4, 16, 32, 64, 128]
    assert Verified(program, subgroup_size=64).findings[0].kind == "size-dependent"


def test_partial_sums_may_differ_by_size_and_by_lane_order_if_their_total_does_not():
    def verified(count):
        program = Program()
        program.pipeline(
            "parts", shader("let s = subgroupAdd(src[i]); if lane == 0u { dst[i] = s; }")
        )
        total = (
            f"if i == 0u {{ for (var k = 0u; k < {N}u; k += {count}u) {{ dst[0] += src[k]; }} }}"
        )
        program.pipeline("total", shader(total))
        last = program.apply("total", program.apply("parts", program.buffer(KEYS)))
        program.read(last, KEYS.sum(dtype=np.uint32))
        return Verified(program)

    assert verified(1).conclusion == "Passed"
    assert [(x.kind, x.pipeline) for x in verified(8).findings] == [("size-dependent", "parts")]


def test_an_answer_that_follows_the_order_of_lanes_is_found():
    wgsl = shader("dst[i] = src[i] + (lane ^ me) % 4u;")
    (finding,) = Verified(between_sound_ones(wgsl, lambda x: x)).findings
    assert (finding.kind, finding.dispatch) == ("lane-order", 2)


def test_a_fault_at_one_size_does_not_spread_to_later_dispatches():
    program = Program()
    program.pipeline("index", shader("dst[i] = src[i] * 0u + i + subgroupShuffle(lane, 7u) - 7u;"))
    program.pipeline("gather", shader("dst[i] = src[src[i]];"))
    program.read(
        program.apply("gather", program.apply("index", program.buffer(KEYS), 4)),
        np.arange(N, dtype=np.uint32),
    )
    found = Verified(program)
    assert [(x.kind, x.pipeline) for x in found.findings] == [("inactive-lane", "index")]
    assert found.wrong_at == [4]


def test_integers_that_are_not_what_was_read_back_fail_and_floats_are_undecided():
    assert Verified(between_sound_ones(ADD_ONE, lambda x: x + 2)).conclusion == "Failed"

    def halved(factor, **settings):
        program = Program()
        program.pipeline("half", shader("dst[i] = src[i] * 0.5;", "f32"))
        program.read(program.apply("half", program.buffer(FLOATS)), FLOATS * np.float32(factor))
        return Verified(program, **settings)

    assert halved(0.500001).conclusion == "Passed"
    assert halved(0.502).conclusion == "Undecided" and "--tolerance" in halved(0.502).text
    assert halved(0.502, tolerance=0.01).conclusion == "Passed"


def test_a_chaotic_chain_that_misses_its_read_back_is_undecided(runner):
    program = Program()
    program.pipeline("logistic", shader("dst[i] = 3.99 * src[i] * (1.0 - src[i]);", "f32"))
    name, values = program.buffer(FLOATS), FLOATS.astype(np.float64)
    for _ in range(40):
        name, values = program.apply("logistic", name), 3.99 * values * (1 - values)
    program.read(name, values.astype(np.float32))
    found = Verified(program)
    assert found.conclusion == "Undecided" and "changes with last bits of floats" in found.text
    assert "Of 40 dispatches" in found.text
    with mock.patch.object(Budget, "affords_whole", lambda *_: False):
        heavy = Verified(program, runner)
    assert heavy.conclusion == "Undecided"
    assert all("That may be chance" in row.reason for row in heavy.rows if row.emulated)
    with program.saved(runner) as path:
        portbench.assert_portable(path, allow="not-judged")


def test_a_warning_on_the_way_excuses_no_read_back():
    def verified(factor):
        program = Program()
        program.pipeline("root", shader("dst[i] = sqrt(src[i] * f32(i) - f32(i == 0u));", "f32"))
        roots = np.sqrt(FLOATS * np.arange(N, dtype=np.float32)) * np.float32(factor)
        program.read(program.apply("root", program.buffer(FLOATS)), roots[1:], 4)
        return Verified(program)

    right = verified(1)
    assert right.conclusion == "Passed" and [x.rule for x in right.findings] == ["outside-domain"]
    assert verified(2).conclusion == "Undecided"


def test_an_append_may_come_in_any_order(runner):
    program = Program()
    program.pipeline("append", APPEND)
    dst = program.buffer(N)
    program.dispatch("append", 4, src=program.buffer(KEYS), dst=dst, count=program.buffer(1))
    program.read(dst, KEYS[::-1])
    assert Verified(program, runner).conclusion == "Passed"


def test_a_count_by_atomics_is_held_to_its_read_back(runner):
    program = Program()
    program.pipeline("append", APPEND)
    count = program.buffer(1)
    program.dispatch("append", 4, src=program.buffer(KEYS), dst=program.buffer(N), count=count)
    program.read(count, np.uint32(N - 1))
    assert not any(row.status == "ok" for row in Verified(program, runner).rows)
    assert Verified(program, runner).conclusion == "Failed"


def test_an_output_keeps_its_order_if_only_scratch_follows_that_of_atomics():
    program = Program()
    program.pipeline("append", APPEND)
    program.pipeline("turn", shader("dst[i ^ u32(lanes != 8u)] = i + src[0] * 0u;"))
    dst = program.buffer(N)
    program.dispatch("append", 4, src=program.buffer(KEYS), dst=dst, count=program.buffer(1))
    program.read(program.apply("turn", dst), np.arange(N, dtype=np.uint32))
    assert Verified(program).findings[0].kind == "size-dependent"


def test_a_late_repeat_with_a_bad_uniform_is_found():
    head = "@group(0) @binding(2) var<uniform> shift: u32;"
    program = Program()
    program.pipeline("shift", shader("dst[i + shift] = src[i];", head=head))
    src, dst = program.buffer(KEYS), program.buffer(N)
    for turn in range(1, 31):
        shift = program.buffer(np.array([turn == 27], np.uint32))
        program.dispatch("shift", 4, src=src, dst=dst, shift=shift)
    (finding,) = Verified(program).findings
    assert (finding.kind, finding.dispatch) == ("out-of-range", 27)


def heavy(body):
    program = Program()
    program.pipeline(
        "spin", shader(f"var x = src[i]; for (var k = 0u; k < 400u; k++) {{ x += k; }} {body}")
    )
    name, values = program.buffer(np.tile(KEYS, 16)), np.tile(KEYS, 16)
    for _ in range(20):
        name, values = program.apply("spin", name), values + np.uint32(399 * 200)
    program.read(name, values)
    return program


def test_an_adapter_runs_what_is_too_heavy_and_a_sample_still_finds_faults(runner):
    found = Verified(heavy("dst[i] = x;"), runner, timeout=1)
    assert found.conclusion == "Passed" and "20 were heavy" in found.text
    assert Verified(heavy("dst[i + 1u] = x;"), runner, timeout=1).findings[0].kind == "out-of-range"


def test_a_chain_that_time_cuts_short_is_undecided():
    found = Verified(heavy("dst[i] = x;"), timeout=0.002)
    assert found.conclusion == "Undecided" and "--timeout" in found.text


def test_only_the_sizes_that_the_program_was_told_are_judged():
    wgsl = shader("dst[i] = src[i] * lanes / 8u;")
    program = between_sound_ones(wgsl, lambda x: x, told_lanes=(8, 8))
    found = Verified(program)
    assert [row.emulated_lanes for row in found.rows if row.status == "ok"] == [8]
    assert found.conclusion == "Passed" and "record --subgroup-size N" in found.text
    assert Verified(program, subgroup_size=32).conclusion == "Undecided"


def test_read_backs_from_a_size_that_was_feigned_are_no_reference(runner):
    wgsl = shader("dst[i] = src[i] * lanes / 32u;")
    program = between_sound_ones(
        wgsl, lambda x: x // 4, told_lanes=(32, 32), no_reference="feigned"
    )
    found = Verified(program, runner)
    assert found.conclusion == "Passed" and "no reference: feigned" in found.text
    assert [(x.emulated_lanes, x.reference) for x in found.rows if x.status == "ok"] == [
        (32, "baseline")
    ]


def test_with_nothing_read_back_the_sizes_judge_each_other():
    program = Program()
    program.pipeline("lanes", shader("dst[i] = src[i] + lanes;"))
    program.apply("lanes", program.buffer(KEYS))
    found = Verified(program)
    assert found.findings[0].kind == "size-dependent" and len(found.wrong_at) == 6


def test_what_cannot_be_replayed_is_undecided_and_the_rest_is_judged():
    program = between_sound_ones(ADD_ONE, lambda x: x + 1)
    program.pipeline("depth", "")
    program.steps.append(Unreplayable(9, "depth", "it binds a depth texture"))
    found = Verified(program)
    assert found.conclusion == "Undecided" and "depth texture" in found.findings[0].message
    assert Verified(program, only="middle").conclusion == "Passed"
    del program.steps[:-1]
    assert Verified(program).conclusion == "Undecided"


def test_only_leaves_out_the_faults_of_other_pipelines():
    racy = shader("tile[me] = src[i]; dst[i] = tile[63u - me];", head=TILE)
    program = between_sound_ones(racy, reversed_tiles)
    program.read(program.apply("add", program.buffer(KEYS)), KEYS + 1)
    assert Verified(program, only="middle").conclusion == "Failed"
    assert {x.kind for x in Verified(program, only="add").findings} <= {"unjudged"}


def test_ranges_copies_indirect_grids_and_structs(runner):
    program = Program()
    program.pipeline("add", ADD_ONE)
    body = "dst[i] = Body(src[i].at * 2.0, src[i].tag + 1u);"
    program.pipeline("move", shader(body, "Body", "struct Body { at: vec3f, tag: u32 }"))
    pool, grid = program.buffer(2 * N), program.buffer(np.array([0, 1, 1, 1], np.uint32))
    program.dispatch("add", Indirect(grid, 4), src=program.buffer(KEYS), dst=Range(pool, 256, 256))
    program.steps.append(Copy(pool, moved := program.buffer(N), 128, 256 + 64, 4))
    program.read(moved, np.array([0, *(KEYS[16:48] + 1)], np.uint32))
    bodies = np.zeros(64, [("at", "f4", 3), ("tag", "u4")])
    bodies["at"], bodies["tag"] = FLOATS[:192].reshape(64, 3), 5
    program.dispatch("move", 1, src=program.buffer(bodies), dst=pool)
    bodies["at"], bodies["tag"] = bodies["at"] * np.float32(2.00001), 6
    program.read(pool, bodies.view(np.uint32)[1:-2], 4)
    found = Verified(program, runner)
    assert found.conclusion == "Passed" and all(row.status == "ok" for row in found.rows)
    bodies["tag"][7] = 7
    program.read(pool, bodies)
    assert Verified(program).conclusion != "Passed"


@pytest.mark.parametrize("reads", [True, False])
def test_an_edit_is_held_to_the_whole_chain(tmp_path, reads):
    program = between_sound_ones(shader("dst[i] = src[i] * 2u;"), lambda x: x * 2)
    program.steps = program.steps if reads else program.steps[:-1]

    def edited(body, size=64, **settings):
        (path := tmp_path / "middle.wgsl").write_text(shader(body, size=size))
        return Verified(program, variants=path, **settings)

    assert edited("dst[i] = src[i] << 1u;").conclusion == "Passed"
    wrong = edited("dst[i] = src[i] * 2u + u32(i == 200u);")
    assert (
        wrong.conclusion == "Failed" and "first to differ is dispatch 2, of `middle`" in wrong.text
    )
    assert edited("dst[i] = src[i] << 1u;", 32).conclusion == "Failed"
    assert edited("dst[i] = src[i] << 1u;", 32, groups="dst/32").conclusion == "Passed"
    assert (
        edited("dst[i] = src[i] << 1u;", 32, groups={"middle": "groups.x*2"}).conclusion == "Passed"
    )


def test_an_edit_of_floats_fails_even_if_one_element_hangs_on_a_last_bit(tmp_path):
    program = Program()
    program.pipeline("third", shader("dst[i] = src[i] * 0.3;", "f32"))
    body = "dst[i] = select(src[i], f32(bitcast<u32>(src[i]) & 1u), i == 0u);"
    program.pipeline("last_bit", shader(body, "f32"))
    values = FLOATS * np.float32(0.3)
    values[0] = values.view(np.uint32)[0] & 1
    program.read(program.apply("last_bit", program.apply("third", program.buffer(FLOATS))), values)
    for body in ("dst[i] = src[i] * 0.31;", ""):
        (path := tmp_path / "third.wgsl").write_text(shader(body, "f32"))
        assert Verified(program, variants=path).conclusion == "Failed"


def test_a_stored_recording_is_judged_but_for_what_it_could_not_hold():
    path = Path(__file__).parents[1] / "data" / "recording-1.zip"
    rows = portbench.verify_kernel(path, emulate_only=True, subgroup_size=8)
    assert [(x.file, "mip levels" in x.message) for x in rows[0].findings] == [
        ("gather", True),
        ("scale", True),
    ]


def test_assert_portable_takes_a_recording():
    with between_sound_ones(ADD_ONE, lambda x: x + 1).saved() as path:
        portbench.assert_portable(path, emulate_only=True)
    with between_sound_ones(ADD_ONE, lambda x: x).saved() as path, pytest.raises(AssertionError):
        portbench.assert_portable(path, emulate_only=True)
