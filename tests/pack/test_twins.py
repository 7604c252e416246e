"""What the page works out by itself has to be what Python works out."""

import json
import re
import subprocess
from pathlib import Path

import msgspec
import numpy as np
import pytest
from tools import program

import portbench as pb
from portbench import kernels
from portbench.devices.browser import identity, protocol
from portbench.measure.calibration import SPIN_STEPS
from portbench.model.adapter import Adapter
from portbench.pack.assembly import rules
from portbench.pack.contents import Blobs, arrays_of
from portbench.pack.document import page_code
from portbench.pack.format import Stored
from portbench.plan.problem import Problem
from portbench.plan.selection import select


def in_page(**asked):
    command = [program("node"), Path(__file__).with_name("twins.mjs")]
    given = msgspec.json.encode({"rules": rules(), **asked})
    return json.loads(subprocess.run(command, input=given, capture_output=True, check=True).stdout)


def made_in_page(problems):
    """What came of making each one's arrays, and the bytes of their inputs that were stored."""
    blobs, asked, stored = Blobs(), [], []
    for problem in problems:
        arrays = {key: {"contents": x.contents(blobs)} for key, x in arrays_of(problem).items()}
        inputs = {name: each for (name, part), each in arrays.items() if part == "data"}
        asked.append({"inputs": inputs, "bounds": list(arrays.values())})
        parts = (part for each in inputs.values() for part in each["contents"].parts)
        stored.append(sum(part.nbytes for part in parts if isinstance(part, Stored)))
    return in_page(problems=asked, blobs=blobs.compressed), stored


def problem_of(dtype, values, count, seed=0):
    kernel = pb.Kernel(
        name="drawn",
        sizes={},
        buffers=lambda p: {"src": pb.Input(dtype, count), "dst": pb.Output("u32", 1)},
        data=lambda p, rng: [pb.Given("src", values(rng, count))],
        work=lambda p: pb.Work(1),
        variants=kernels.builtin("copy").variants,
    )
    return Problem(kernel, {}, 2**27, seed)


def test_the_page_makes_the_inputs_that_run_uses_for_every_built_in_kernel():
    problems = [
        Problem(kernel, sizes, 2**16, seed=2**62 + 1)  # which cuts the grids into slabs
        for kernel in map(kernels.builtin, kernels.names())
        for sizes in select(kernel).size_combinations(2**17, first_defaults=True)
    ]
    laplacian = kernels.builtin("laplacian")
    problems.append(Problem(laplacian, laplacian.awkward[2], 2**27))
    several_steps = {"nx": 61, "ny": 90, "dtype": "f32", "steps": 5}
    problems.append(Problem(kernels.builtin("diffusion"), several_steps, 2**14))
    answers, stored = made_in_page(problems)
    assert answers == ["made"] * len(problems)
    assert max(stored) < 2048  # the vectors of gemv, and padding
    for problem in problems:
        for name, part, offset, values in problem.pieces():
            packed = arrays_of(problem)[name, part].values
            assert packed[offset:][: values.size].tobytes() == values.tobytes()


def after_an_odd_word(rng, n):
    rng.integers(0, 2**32, 3, np.uint32)
    return rng.integers(-5, 10**9, n)


DRAWS = [
    ("f32", lambda rng, n: rng.random(n)),
    ("f32", lambda rng, n: rng.random(n, np.float32)),
    ("f32", lambda rng, n: rng.uniform(-4, 4, n)),
    ("f32", lambda rng, n: rng.integers(-(2**31), 2**31, n)),
    ("f16", lambda rng, n: 2 * rng.integers(2, size=n) - 1),
    ("u32", lambda rng, n: rng.integers(0, 3 * 2**30, n)),  # a quarter of its draws are redone
    ("u32", lambda rng, n: rng.integers(0, 200, n, np.uint8)),
    ("i32", lambda rng, n: rng.integers(-30_000, 9000, n, np.int16, endpoint=True)),
    ("i32", after_an_odd_word),
]


def test_uniform_draws_take_no_room_and_others_are_stored():
    counts = np.random.default_rng(0).integers(512, 6000, (3, len(DRAWS))) * 2
    problems = [
        problem_of(*draw, int(count), seed)
        for seed, some in enumerate(counts)
        for draw, count in zip(DRAWS, some, strict=True)
    ]
    problems.append(problem_of("f32", lambda rng, n: rng.standard_normal(n), 2000))
    problems.append(problem_of("f32", lambda rng, n: np.append(rng.random(n)[1:], 0.5), 2000))
    problems.append(problem_of("f32", lambda rng, n: np.append(rng.random(n)[:-1], 0.5), 2000))
    answers, stored = made_in_page(problems)
    assert answers == ["made"] * len(problems)
    assert stored == [0] * counts.size + [8000] * 3


def test_the_page_gets_each_constant_that_it_reads():
    uses = re.findall(r"rules\.(\w+)|\{ ([A-Z_, ]+) \}(?! = GPU)", page_code())
    named = set(re.findall(r"[A-Z_]+", " ".join(map("".join, uses))))
    assert "MOST_PASSES" in named and named <= rules().keys()


def test_data_that_comes_out_otherwise_is_refused():
    (known,) = arrays_of(problem_of(*DRAWS[0], 2000)).values()
    known.values[-1] += 0.5
    asked = {"inputs": {}, "bounds": [{"contents": known.contents(Blobs())}]}
    assert in_page(problems=[asked]) == ["this browser did not make the data that was packed"]


MAC = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/26.0"
CHROME = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/143.0.0.0"


def test_the_live_page_and_a_packed_one_name_a_device_alike():
    gpu = {
        "limits": {"maxTextureDimension2D": 8192, "maxBufferSize": 2**28},
        "features": ["subgroups", "shader-f16", "depth-clip-control"],
        "language": [],
        "vendor": "apple",
        "architecture": "apple",
    }
    arm = gpu | {"vendor": "arm", "architecture": "valhall", "language": ["subgroup_id"]}
    brands = [{"brand": "Google Chrome", "version": "143.0.1.2"}]
    pages = [
        *({"agent": MAC, "model": model, "gpu": gpu} for model in ("Mac", "iPad", "iPhone")),
        {"agent": CHROME, "model": " Pixel\t8 ", "brands": brands, "gpu": arm},
        {
            "agent": "(Windows NT 10.0) Firefox/141.0",
            "gpu": gpu | {"vendor": "", "architecture": ""},
        },
        {"agent": "", "gpu": gpu | {"description": "SwiftShader", "backend": "Vulkan"}},
    ]
    live = [identity.describe(msgspec.convert(x, protocol.Introduction), None) for x in pages]
    assert msgspec.convert(in_page(pages=pages), list[Adapter]) == live
    assert len({adapter.key for adapter in live}) == len(pages)


def seen_by(lanes):
    values = np.random.default_rng(0).integers(0, 2**24, lanes).tolist()
    odd = sum((value & 1) << lane for lane, value in enumerate(values))
    words = lambda bits: [bits >> shift & 0xFFFF_FFFF for shift in (0, 32, 64, 96)]  # noqa: E731
    return [
        {
            **{"value": value, "size": lanes, "subgroup": 0, "lane": lane, "votes": 21},
            **{"present": words(2**lanes - 1), "ballot": words(odd), "first": values[0]},
            **{"reversed": values[-1 - lane], "neighbour": values[lane ^ 1]},
            **{"below": values[lane - 1], "above": values[(lane + 1) % lanes]},
            **{"sum": sum(values), "prefix": sum(values[:lane]), "largest": max(values)},
        }
        for lane, value in enumerate(values)
    ]


def test_the_probe_passes_wide_subgroups_and_finds_each_wrong_operation():
    faults = {"above": "shuffle", "prefix": "arithmetic", "votes": "vote", "size": "different"}
    broken = [seen_by(64) for _ in faults]
    for seen, field in zip(broken, faults, strict=True):
        seen[40][field] += 1
    right = in_page(probes=[seen_by(32), seen_by(64), seen_by(128)])
    assert [(each["status"], each["size"]) for each in right] == [
        ("ok", 32),
        ("ok", 64),
        ("ok", 128),
    ]
    for found, word in zip(in_page(probes=broken), faults.values(), strict=True):
        assert found["status"] == "broken" and word in found["reason"]


def race(*rival):
    """Against a variant whose every round takes one second."""
    case = {"kernel": "k", "sizes": {}, "tuning": {}, "work": {"amount": 1, "unit": "runs"}}
    return [
        case | {"rounds": [{"round": at, "samples": [each]} for at, each in enumerate(times)]}
        for times in ([1] * len(rival), rival)
    ]


def test_a_lead_that_chance_often_gives_names_no_winner():
    close = [race(*[1.1] * 5, 0.9), race(*[1.005] * 6), race(1.1, 1.1)]
    won = [race(*[1.1] * 6), race(*[1.1] * 8, 0.9), race(*[2] * 5, 0.9), race(2, 2)]
    assert in_page(races=close + won) == [True] * len(close) + [False] * len(won)


def test_the_page_wakes_an_idle_gpu_and_gives_one_that_has_cooled_another_chance():
    awake = (1999 + 7 * SPIN_STEPS) * 1e-9
    gave_up = {"timestamps": {"best": awake, "failures": 3}}
    starts = [(0.2, {}), (0, gave_up), (1000, gave_up)]
    heats = in_page(clocks=[{"asleep": asleep, "history": each} for asleep, each in starts])
    assert heats == [{"best": pytest.approx(awake), "failures": n} for n in (0, 0, 3)]
