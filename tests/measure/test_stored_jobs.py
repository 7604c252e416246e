"""A job survives being stored, and its writes, clears, copies and ranges work on every device."""

import contextlib
import functools
import importlib.util

import msgspec
import numpy as np
import pytest
from declaring import declare, planned
from helpers import linux_only
from msgspec.structs import replace
from replaying import store
from tools import chromium_program, missing

import portbench as pb
from portbench.devices.browser import host
from portbench.devices.discovery import Machine
from portbench.devices.emulated import EmulatedDevice
from portbench.errors import Skip
from portbench.measure.replay import replay
from portbench.measure.workspace import Workspace
from portbench.model.job import Clear, Copy, Job, Range, Shader, Write
from portbench.model.options import Options
from portbench.model.resources import POISON, Buffer, describe
from portbench.model.stored_job import StoredJob
from portbench.plan.cases import launch_hash
from portbench.plan.needs import require_resources
from portbench.plan.passes import build_pass
from portbench.plan.problem import Problem

pytestmark = linux_only

WORDS = 256  # in each buffer: four places where a range may start
BUFFERS = {
    "given": pb.Input("u32", WORDS),
    "updated": pb.Output("u32", WORDS, "data"),
    "zeroed": pb.Output("u32", WORDS, "zero"),
    "poisoned": pb.Output("u32", WORDS),
}
MIX = Shader("""
    @group(0) @binding(0) var<storage> src: array<u32>;
    @group(0) @binding(1) var<storage, read_write> dst: array<u32>;
    @group(1) @binding(0) var<uniform> added: u32;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&dst) {
            dst[id.x] = 3u * src[id.x % arrayLength(&src)] + added + arrayLength(&dst);
        }
    }""")


def mix(src, dst, added, shader=MIX):
    """A pass whose variables get these ranges or names."""
    given = {"src": src, "dst": dst, "added": added}
    names = {variable: getattr(bound, "buffer", bound) for variable, bound in given.items()}
    step = build_pass(shader, pb.Dispatch(WORDS // 64, bind=names), BUFFERS)
    return replace(step, bindings=tuple(replace(x, bound=given[x.variable]) for x in step.bindings))


def stored(*steps):
    first = np.arange(WORDS, dtype="u4")
    contents = {"given": (first + 1000).tobytes(), "updated": (first * 7).tobytes()}
    return StoredJob(Job(steps), BUFFERS, contents)


def random_step(rng):
    one, other, third = map(str, rng.permutation(list(BUFFERS))[:3])

    def part(name, alignment=1):
        start = int(rng.integers(WORDS // alignment)) * alignment
        return Range(name, 4 * start, 4 * int(rng.integers(1, WORDS - start + 1)))

    target, source = part(one), part(other)
    match rng.integers(4):
        case 0:
            return Write(one, target.offset, rng.bytes(target.nbytes))
        case 1:
            return Clear(one, target.offset, target.nbytes)
        case 2:
            return Copy(other, one, min(source.nbytes, target.nbytes), source.offset, target.offset)
    return mix(part(other, 64), part(one, 64), part(third, 64))


def by_numpy(job, runs=1):
    starts = {"zeroed": np.zeros(WORDS, "u4"), "poisoned": np.full(WORDS, POISON, "u4")}
    arrays = starts | {name: np.frombuffer(x, "u4").copy() for name, x in job.contents.items()}

    def view(name, offset, nbytes):
        return arrays[name][offset // 4 : (offset + nbytes) // 4]

    for step in job.job.steps * runs:
        if isinstance(step, Copy):
            source = view(step.source, step.source_offset, step.nbytes)
            view(step.target, step.target_offset, step.nbytes)[:] = source
        elif isinstance(step, Write | Clear):
            values = np.frombuffer(step.contents, "u4") if isinstance(step, Write) else 0
            view(step.buffer, step.offset, step.nbytes)[:] = values
        else:
            seen = {x.variable: view(*msgspec.structs.astuple(x.bound)) for x in step.bindings}
            dst = seen["dst"]
            dst[:] = 3 * np.resize(seen["src"], len(dst)) + seen["added"][:1] + len(dst)
    return {name: array.tolist() for name, array in arrays.items()}


def through(codec, value):
    decoded = codec.decode(codec.encode(value), type=type(value))
    assert decoded == value
    return decoded


@pytest.fixture(scope="module", params=["wgpu", "dawn", "chromium", "emulator"])
def run(request):
    """Replays a stored job on each kind of device."""
    with contextlib.ExitStack() as stack:
        name = "dawn:software:8" if request.param == "dawn" else "software:8"
        if request.param == "dawn" and not importlib.util.find_spec("wgpudawn"):
            missing("the dawn extra")
        if request.param == "chromium":
            name = f"browser:{chromium_program()}"
            stack.callback(host.shared_host.cache_clear)
            stack.callback(lambda: host.shared_host(chromium_program(), None, None).close())
        is_emulated = request.param == "emulator"
        device = EmulatedDevice() if is_emulated else Machine(Options()).choose([name])[0].start()
        stack.callback(device.close)
        yield functools.partial(replay, workspace=Workspace(device), adapter=device.open())


def test_random_steps_leave_what_numpy_does(run):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        job = stored(*(random_step(rng) for _ in range(12)))
        left = run(through([msgspec.json, msgspec.msgpack][seed % 2], job))
        assert {name: each.tolist() for name, each in left.items()} == by_numpy(job), seed


def test_a_write_does_not_overtake_the_dispatch_before_it(run):
    steps = []
    for at, added in enumerate([5, 6, 5]):
        steps.append(Write("updated", 0, np.uint32(added).tobytes()))
        steps.append(mix(Range("given", 0, 4), Range("zeroed", 256 * at, 4), "updated"))
    assert run(stored(*steps))["zeroed"][::64].tolist() == [3006, 3007, 3006, 0]


EVERYTHING = """
    struct Motion { velocity: vec3f, turns: array<vec3f, 2> }
    struct Particle { id: u32, motion: Motion }
    @group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
    @group(0) @binding(1) var image: texture_2d<f32>;
    @group(0) @binding(2) var lens: sampler;
    @group(0) @binding(3) var copied: texture_storage_2d<r32float, write>;
    @group(0) @binding(4) var<uniform> gain: f32;
    @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
        let red = textureSampleLevel(image, lens, vec2(0.75, 0.5), 0).r;
        particles[id.x].motion.velocity.y += gain * red;
        textureStore(copied, id.xy, vec4(red));
    }"""


@pytest.mark.parametrize("codec", [msgspec.json, msgspec.msgpack], ids=["json", "msgpack"])
def test_a_declaration_is_stored_whole_and_runs_without_its_kernel(runner, run, codec):
    buffers = {
        "particles": pb.Output(pb.layout(EVERYTHING, "Particle"), 2, "data"),
        "image": pb.InputTexture("rgba8unorm", (2, 1)),
        "lens": pb.Sampler("nearest"),
        "copied": pb.OutputTexture("r32float", (2, 1)),
        "counts": pb.Input("u32", 3, align=4),
    }
    data = [
        pb.Given("particles", {"id": [7], "motion": {"velocity": [1, 2, 3]}}),
        pb.Given("particles", {"id": [8]}),
        pb.Given("image", [0] * 4 + [255] * 4),
        pb.Given("counts", [2, 1, 1]),
    ]
    steps = [pb.Copy("counts", "grid", 12, 0, 4), pb.Dispatch(pb.Indirect("grid", 4), [10])]
    scratch = {"grid": pb.Scratch("u32", 4), "unused": pb.ScratchTexture("r32uint", 3)}
    kernel = declare(EVERYTHING, buffers, data, pb.Launch(steps, scratch=scratch))
    problem, (candidate,) = planned(runner, kernel)
    assert through(codec, candidate.job).shaders[0].locate(3) == candidate.job.shaders[0].locate(3)
    left = run(through(codec, store(problem, candidate.job)))
    assert left["particles"]["id"].tolist() == [7, 8]
    assert left["particles"]["motion"]["velocity"].tolist() == [[1, 12, 3], [0, 10, 0]]
    assert left["copied"].tolist() == [1, 1]


@pytest.mark.parametrize(
    "dtype",
    [
        pb.layout(EVERYTHING, "Particle"),
        np.dtype([("a", "f2"), ("b", [("c", "u4", (2, 3))], 2)]),
        np.dtype([("a", "f2"), ("b", "u8")], align=True),
    ],
)
def test_a_struct_keeps_its_numpy_type_and_its_released_description(dtype):
    buffer = through(msgspec.json, Buffer(dtype, 2))
    assert buffer.element == dtype and describe(buffer) == f"{dtype} 2 poison 1 False"


def test_a_launch_that_uses_nothing_new_keeps_its_released_digest():
    step = build_pass(MIX, pb.Dispatch(4, [7], bind={"src": "given", "dst": "zeroed"}), BUFFERS)
    job = Job((step, Copy("zeroed", "spare", 16)), {"spare": pb.Scratch("u32", 4)})
    assert launch_hash(job) == "656ca98d0899"
    assert launch_hash(replace(job, steps=(step, Copy("zeroed", "spare", 16, 4)))) != "656ca98d0899"


@pytest.mark.parametrize("seed", range(8))
def test_random_steps_are_timed_only_when_right(runner, seed):
    """A rival goes first, and spoils the input and an output."""
    rng = np.random.default_rng(seed)
    job = stored(*(random_step(rng) for _ in range(2 + seed)))
    data = [pb.Given(name, np.frombuffer(each, "u4")) for name, each in job.contents.items()]
    data += [pb.Expected(name, each) for name, each in by_numpy(job).items() if name != "given"]
    problem = Problem(declare(MIX.wgsl, BUFFERS, data), {}, 2**20)
    spoil = Clear("given", 0, 4 * WORDS) if seed % 2 else Write("given", 0, b"junk" * WORDS)
    spoiled = Job((spoil, Write("zeroed", 8, b"junk")))
    wrong, right = (runner.measure(problem, each, 60, 3, 2) for each in (spoiled, job.job))
    assert (wrong.status, wrong.samples) == ("wrong", ())
    assert (right.status, right.timer, len(right.samples)) == ("ok", "timestamps", 2)


def test_a_job_too_long_for_one_submit_keeps_its_order(run):
    counting = [Write("zeroed", at % 1024, np.uint32(at).tobytes()) for at in range(0, 4400, 4)]
    job = stored(*counting)
    assert run(job)["zeroed"].tolist() == by_numpy(job)["zeroed"]


def test_a_job_that_is_called_repeatable_leaves_the_same_after_two_runs():
    rng = np.random.default_rng(0)
    jobs = [stored(*(random_step(rng) for _ in range(3))) for _ in range(100)]
    seen = {(job.job.is_repeatable, by_numpy(job) == by_numpy(job, runs=2)) for job in jobs}
    assert seen == {(True, True), (False, True), (False, False)}


BOTH_WRITABLE = Shader(MIX.wgsl.replace("<storage>", "<storage, read_write>"))
FIRST, SECOND = Range("zeroed", 0, 256), Range("zeroed", 256, 256)


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (Write("given", 2, bytes(4)), "a Write starts at byte 2 of `given`.*multiple of 4"),
        (Write("given", 0, bytes(6)), "a Write has 6 bytes of `given`.*multiple of 4"),
        (Write("given", 0, [1, 2, 3, 4]), "a Write takes bytes"),
        (Clear("given", 1020, 8), "needs 8 bytes from byte 1,020 of `given`, which has only 1,024"),
        (Clear("given", -4, 8), "the offset of a Clear must be at least 0"),
        (Clear("given", 0, 0), "the bytes of a Clear must be at least 4"),
        (Clear("gvien", 0, 4), "a Clear names 'gvien', and the buffers are: given, "),
        (Copy("given", "zeroed", 8, 1020), "the source of a Copy needs 8 bytes"),
        (Copy("given", "zeroed", 8, 0, 6), "the target of a Copy starts at byte 6"),
        (Copy("given", "given", 8, 0, 8), "cannot copy within one buffer"),
        (mix(Range("given", 64, 4), FIRST, "given"), "`src` starts at byte 64.*multiple of 256"),
        (mix("given", Range("zeroed", 768, 260), "given"), "`dst` needs 260 bytes from byte 768"),
        (mix(SECOND, FIRST, "given"), "writable `dst`.*for `src` too"),
        (mix(SECOND, Range("zeroed", 0, 260), "given", BOTH_WRITABLE), "overlapping parts"),
        (mix("zeroed", SECOND, "given", BOTH_WRITABLE), "overlapping parts"),
    ],
)
def test_a_step_that_webgpu_would_refuse_gets_its_cause(step, cause):
    with pytest.raises(pb.UsageError, match=cause):
        stored(step)


def test_writable_ranges_of_one_buffer_may_lie_side_by_side(run):
    job = stored(mix(SECOND, FIRST, Range("given", 256, 4), BOTH_WRITABLE))
    assert run(job)["zeroed"].tolist() == by_numpy(job)["zeroed"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda x: x["contents"].pop("given"), "`given` starts with 1,024 bytes of data, and 0"),
        (lambda x: x["contents"].update(zeroed=b"1234"), "`zeroed` starts with 0 bytes"),
        (lambda x: x["resources"].pop("poisoned"), "resource for `dst`: 'poisoned'"),
        (lambda x: x["job"]["scratch"].update(x["resources"]), "both a resource and"),
    ],
)
def test_a_damaged_job_is_refused_as_it_is_decoded(damage, cause):
    plain = msgspec.to_builtins(stored(mix("given", "poisoned", "given")))
    damage(plain)
    with pytest.raises(pb.UsageError, match=cause):
        msgspec.convert(plain, StoredJob)


def test_a_uniforms_limit_goes_by_its_range_and_a_buffers_by_its_whole(runner):
    def require(added, limits):
        adapter = replace(runner.adapter, limits=runner.adapter.limits | limits)
        require_resources(Job((mix(Range("given", 0, 4), FIRST, added),)), BUFFERS, adapter)

    small = {"max-uniform-buffer-binding-size": 512}
    require(Range("given", 256, 512), small)
    with pytest.raises(Skip, match="`added` needs a max-uniform-buffer-binding-size of 516"):
        require(Range("given", 256, 516), small)
    with pytest.raises(Skip, match="`given` is past the limit of one binding, 512 bytes"):
        require(Range("given", 0, 4), {"max-storage-buffer-binding-size": 512})


def test_a_declaration_takes_writes_clears_and_ranges(runner):
    def launch(offset):
        bind = {"src": pb.Range("given", offset, 8), "dst": "out"}
        steps = [pb.Write("added", 0, np.uint32(5).tobytes()), pb.Dispatch(1, bind=bind)]
        scratch = {"added": pb.Scratch("u32", 1)}
        return MIX.wgsl, pb.Launch([*steps, pb.Clear("out", 8, 4)], scratch=scratch)

    buffers = {"given": BUFFERS["given"], "out": pb.Output("u32", 3)}
    data = [pb.Given("given", np.arange(WORDS)), pb.Expected("out", [200, 203, 0])]
    kernel = declare({"right": launch(np.int64(256)), "wrong": launch(512)}, buffers, data)
    problem, candidates = planned(runner, kernel)
    assert [runner.verify(problem, each.job, 60).status for each in candidates] == ["ok", "wrong"]
    assert len({each.case.launch for each in candidates}) == 2
    with pytest.raises(pb.UsageError, match=r"`src` starts at byte 4 .*multiple of 256"):
        planned(runner, declare({"only": launch(4)}, buffers, data))
