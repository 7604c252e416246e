"""A changed shader gets a time or passes only if all that it affects was compared."""

from unittest import mock

import numpy as np
import pytest
from chains import APPEND, Program, Verified, shader
from in_process import cli_json
from msgspec.structs import replace

from portbench.model.resources import Texture
from portbench.plan.recorded import chain

N = 256
KEYS = np.arange(N, dtype=np.uint32) * 7 % 101
FLOATS = np.random.default_rng(0).uniform(0.1, 0.9, N).astype(np.float32)
TURN = "@group(0) @binding(2) var<uniform> turn: u32;"
RIGHT = shader("dst[i] = turn + src[i];", head=TURN)
WRONG_ONCE = shader("dst[i] = src[i] + turn + u32(turn == 7u && i == 9u);", head=TURN)


def frames(reads, wgsl=None):
    """Twelve dispatches store to one buffer, which is read back after those in `reads`."""
    program = Program()
    program.pipeline("step", wgsl or shader("dst[i] = src[i] + turn;", head=TURN))
    src, dst = program.buffer(KEYS), program.buffer(N)
    for turn in range(1, 13):
        program.dispatch("step", 4, src=src, dst=dst, turn=program.buffer(np.uint32([turn])))
        if turn in reads:
            program.read(dst, KEYS + turn)
    return program


@pytest.fixture
def edit(tmp_path):
    def saved(wgsl):
        """As an editor on Windows may save it."""
        (path := tmp_path / "edit.wgsl").write_text(wgsl, "utf-8-sig", newline="\r\n")
        return path

    return saved


def timed(program, *flags, code=0):
    with program.saved() as path:
        return cli_json("run", path, "--quick", *flags, code=code)[-1]


@pytest.mark.parametrize("reads", [(), (12,)])
def test_an_edit_is_held_to_what_was_overwritten_unread(edit, reads):
    assert timed(frames(reads), "--variant", edit(RIGHT))["seconds"]
    assert timed(frames(reads), "--variant", edit(WRONG_ONCE), code=1)["status"] == "wrong"
    (finding,) = Verified(frames(reads), variants=edit(WRONG_ONCE)).findings
    assert (finding.kind, finding.pipeline, finding.dispatch) == ("changed-output", "step", 7)


def test_an_edit_is_held_to_an_overwritten_output_at_every_size(edit):
    wgsl = shader("dst[i] = src[i] + turn + u32(turn == 2u && lanes != 8u);", head=TURN)
    (finding,) = Verified(frames((12,)), variants=edit(wgsl)).findings
    assert (finding.kind, finding.dispatch) == ("size-dependent", 2)


@pytest.mark.parametrize(("more", "conclusion"), [("", "Failed"), ("atomicLoad(&n);", "Passed")])
def test_an_edit_keeps_an_unread_count_but_not_a_flag_that_is_polled(edit, more, conclusion):
    head = "@group(0) @binding(2) var<storage, read_write> n: atomic<u32>;"
    program = Program()
    program.pipeline("copy", shader(f"dst[i] = src[i]; atomicAdd(&n, 1u); {more}", head=head))
    dst = program.buffer(N)
    program.dispatch("copy", 4, src=program.buffer(KEYS), dst=dst, n=program.buffer(1))
    program.read(dst, KEYS)
    assert Verified(program, variants=edit(shader("dst[i] = src[i];"))).conclusion == conclusion


def test_an_edit_is_held_to_what_a_dispatch_that_cannot_be_replayed_got(edit):
    program = Program()
    program.pipeline("copy", shader("dst[i] = src[i];"))
    program.pipeline("halve", shader("dst[i] = src[i] >> 1u;"))
    copied = program.apply("copy", program.buffer(KEYS))
    program.read(program.apply("halve", copied), KEYS >> 1)
    odd = edit(shader("dst[i] = src[i] | 1u;"))
    assert Verified(program, only="copy", variants=odd).conclusion == "Passed"
    program.dispatch("halve", 4, "it reads a video", src=copied, dst=program.buffer(N))
    assert Verified(program, only="copy", variants=odd).conclusion == "Failed"


def test_a_change_with_more_outputs_than_are_compared_is_undecided(edit):
    program = frames(range(13), shader("dst[i] = src[i] + turn * K;", head=f"{TURN} const K = 1u;"))
    with mock.patch.object(chain, "_MOST_READ_BACKS", 3):
        assert timed(program)["seconds"]
        for row in (
            timed(program, "--variant", edit(WRONG_ONCE)),
            timed(program, "--set", "K=2", code=3),
        ):
            assert row["seconds"] is None and "all that it affects" in row["reason"]
        assert Verified(program, variants=edit(WRONG_ONCE)).conclusion == "Undecided"


@pytest.mark.parametrize(("room", "conclusion"), [(3, "Undecided"), (12, "Passed")])
def test_a_read_back_that_is_not_compared_is_undecided(room, conclusion):
    with mock.patch.object(chain, "_MOST_READ_BACKS", room):
        own = Verified(frames(range(13)))
    assert own.conclusion == conclusion
    assert ("of 12 read-backs are not compared" in own.text) == (conclusion == "Undecided")


@pytest.mark.parametrize(("only", "conclusion"), [("step", "Undecided"), ("copy", "Passed")])
def test_a_pipeline_answers_only_for_the_read_backs_that_it_reaches(only, conclusion):
    program = frames(range(13))
    program.pipeline("copy", shader("dst[i] = src[i];"))
    program.read(program.apply("copy", program.buffer(KEYS)), KEYS)
    with mock.patch.object(chain, "_MOST_READ_BACKS", 3):
        assert Verified(program, only=only).conclusion == conclusion


@pytest.mark.parametrize(("turns", "conclusion"), [(1, "Passed"), (2, "Undecided")])
def test_an_edit_of_a_texture_that_is_overwritten_is_undecided(edit, turns, conclusion):
    wgsl = """@group(0) @binding(0) var image: texture_storage_2d<r32uint, write>;
        @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
          textureStore(image, id.xy, vec4u(id.x * 2u));
        }"""
    program = Program()
    program.pipeline("paint", wgsl)
    program.resources["image"] = Texture("r32uint", (8, 8), start="zero")
    for _ in range(turns):
        program.dispatch("paint", 1, image="image")
    assert Verified(program, variants=edit(wgsl.replace("* 2u", "<< 1u"))).conclusion == conclusion


def test_an_edit_may_not_store_to_an_input(edit):
    wgsl = shader("dst[i] = src[i] + turn; if turn == 12u { src[i] = 0u; }", head=TURN)
    row = timed(frames((12,)), "--variant", edit(wgsl.replace("read>", "read_write>")), code=1)
    assert row["seconds"] is None and "stores to `src`" in row["reason"]


@pytest.mark.parametrize("reads", [True, False])
def test_an_edit_may_append_in_another_order_but_nothing_else(edit, reads):
    program = Program()
    program.pipeline("append", APPEND)
    dst, count = program.buffer(N), program.buffer(1)
    program.dispatch("append", 4, src=program.buffer(KEYS), dst=dst, count=count)
    if reads:
        program.read(count, np.uint32(N))
    backward = edit(APPEND.replace("src[id.x]", f"src[{N - 1}u - id.x]"))
    assert timed(program, "--variant", backward)["seconds"]
    assert Verified(program, variants=backward).conclusion == "Passed"
    doubled = edit(APPEND.replace("src[id.x]", "src[id.x | 1u]"))
    assert timed(program, "--variant", doubled, code=1)["seconds"] is None


def test_an_edit_of_a_chaotic_chain_is_held_to_the_recorded_shaders(edit):
    program = Program()
    program.pipeline("logistic", wgsl := shader("dst[i] = 3.99 * src[i] * (1.0 - src[i]);", "f32"))
    name, values = program.buffer(FLOATS), FLOATS.astype(np.float64)
    for _ in range(30):
        name, values = program.apply("logistic", name), 3.99 * values * (1 - values)
    program.read(name, values.astype(np.float32))
    wrong = edit(wgsl.replace("3.99", "3.98"))
    assert Verified(program, variants=wrong).conclusion != "Passed"
    assert timed(program, "--variant", wrong, code=3)["seconds"] is None


def test_a_late_repeat_that_comes_to_a_new_line_gets_every_size():
    body = "dst[i] = src[i] + turn;\nif turn == 7u {\ndst[i] += lanes - 32u;\n}"
    program = frames(range(13), shader(body, head=TURN))
    program._device["real_lanes"] = 32, 32
    with mock.patch("portbench.verify.recorded.effort._MOST_WITH_NEW_PARAMETERS", 0):
        found = Verified(program)
    assert [(x.kind, x.dispatch) for x in found.findings] == [("size-dependent", 7)]


def test_the_last_line_says_what_a_pass_does_not_cover():
    program = frames(())
    short = replace(program.recording, cut_short="it crashed")
    with mock.patch.object(Program, "recording", short):
        last_line = Verified(program).text.partition("Passed:")[2]
    assert "The recording ends early" in last_line and "No read-back" in last_line
