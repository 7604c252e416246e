"""Every built-in family gets these tests by being declared."""

import dataclasses
import random
from types import SimpleNamespace

import pytest
from families import VARIANTS, runnable, uses_subgroups
from helpers import check, problem_on

import portbench as pb
from portbench import kernels, wgsl
from portbench.devices.discovery import choose_targets
from portbench.devices.emulated import emulated_adapter
from portbench.measure.runner import Runner
from portbench.model.adapter import WEBGPU_DEFAULT_LIMITS
from portbench.model.options import Options
from portbench.plan.cases import plan_candidate
from portbench.plan.jobs import plan_launch
from portbench.plan.needs import job_needs, stated_needs
from portbench.plan.selection import select
from portbench.verify.emulation import Emulation


@pytest.mark.parametrize(("kernel", "variant"), VARIANTS)
def test_random_configurations_are_right_at_awkward_sizes(any_runner, kernel, variant):
    subgroups = any_runner.adapter.subgroups
    if subgroups.status == "unsupported" and uses_subgroups(variant):
        pytest.skip(subgroups.reason)
    rng = random.Random(f"{kernel.name}/{variant.name}")
    checked = 0
    for sizes in kernel.awkward:
        problem = problem_on(any_runner, kernel, **sizes)
        if (tuning := next(runnable(any_runner, problem, variant, rng, True), None)) is not None:
            outcome = check(any_runner, problem, variant, **tuning)
            assert outcome.status == "ok", (sizes, tuning, outcome.reason)
            checked += 1
    assert checked >= 2


@pytest.fixture(scope="module")
def at_default_limits():
    limits = WEBGPU_DEFAULT_LIMITS | {
        "max-bind-groups": 4,
        "max-buffer-size": 2**28,
        "max-storage-buffer-binding-size": 2**27,
        "max-storage-buffers-per-shader-stage": 8,
        "max-uniform-buffer-binding-size": 2**16,
        "max-uniform-buffers-per-shader-stage": 12,
    }
    (target,) = choose_targets(Options(adapters=["software:8"], limits=limits))
    with Runner(target) as runner:
        assert runner.adapter.limits.items() >= limits.items()
        yield runner


@pytest.mark.parametrize(("kernel", "variant"), VARIANTS)
def test_a_default_configuration_runs_within_webgpus_limits(at_default_limits, kernel, variant):
    runner, selection = at_default_limits, select(kernel, [variant.name])

    def fitting(array_bytes):
        for sizes in selection.size_combinations(array_bytes):
            problem = dataclasses.replace(problem_on(runner, kernel, **sizes), host_bytes=2**40)
            is_made_for_it = False
            for tuning in selection.configurations(variant):
                candidate = plan_candidate(problem, variant, tuning, runner.adapter)
                if candidate.job:
                    yield problem, candidate.job
                    break
                is_made_for_it |= candidate.case.shader is not None
            else:
                assert not is_made_for_it, (sizes, candidate.failure)

    assert list(fitting(2**27))  # a GPU's sizes are only planned, as they would take minutes here
    problem, job = next(fitting(2**18))
    outcome = runner.verify(problem, job, 120)
    assert outcome.status == "ok", outcome.reason


@pytest.mark.parametrize("size", [4, 16])
@pytest.mark.parametrize(
    ("kernel", "variant"),
    [v for v in VARIANTS if uses_subgroups(v.values[1])],
)
def test_subgroup_variants_have_right_defaults_at_other_sizes(runner_at, kernel, variant, size):
    runner = runner_at(size)
    problem = problem_on(runner, kernel, **kernel.awkward[1])
    tuning = next(runnable(runner, problem, variant, random.Random(size), False))
    outcome = check(runner, problem, variant, **tuning)
    assert (outcome.status, outcome.subgroup_size) == ("ok", size), (tuning, outcome.reason)


@pytest.mark.parametrize(
    ("name", "variant", "sizes", "tuning"),
    [
        (
            "transpose",
            0,
            {"matrices": 65_537, "block": 32, "repeats": 1},
            {"workgroup": 32, "rows": 1, "dims": 2},
        ),
        ("copy", 0, {"n": 32 * 65_536 + 5}, {"workgroup": 32}),
        ("stride", 0, {"n": 32 * 65_536 + 5, "stride": 1}, {"workgroup": 32}),
        ("reduce", 0, {"n": 64 * 65_536 + 5}, {"workgroup": 32}),
        (
            "dense-transpose",
            0,
            {"height": 1, "width": 8 * 65_536 + 5},
            {"wx": 8, "wy": 4, "down": 1},
        ),
        (
            "gemv",
            3,
            {"m": 65_537, "n": 3, "layout": "row"},
            {"workgroup": 32, "rows": 1, "loads": 1, "width": 4},
        ),
        ("diffusion", 0, {"nx": 3, "ny": 65_539, "dtype": "f32", "steps": 1}, {"wx": 32, "wy": 1}),
    ],
)
def test_more_than_65535_workgroups(any_runner, name, variant, sizes, tuning):
    kernel = kernels.builtin(name)
    outcome = check(
        any_runner, problem_on(any_runner, kernel, **sizes), kernel.variants[variant], **tuning
    )
    assert outcome.status == "ok", outcome.reason


@pytest.mark.parametrize("name", kernels.names())
def test_every_variant_is_clean_at_every_emulated_size(name):
    pb.assert_portable(name, emulate_only=True, quick=True, strict=True, allow="limit")


@pytest.mark.parametrize(("kernel", "variant"), VARIANTS)
def test_random_configurations_are_right_when_emulated_and_declare_their_needs(kernel, variant):
    rng = random.Random(variant.name)
    sizes = [4, 64, 128] if uses_subgroups(variant) else [32]
    for size in sizes:
        on = SimpleNamespace(adapter=emulated_adapter(size))
        problems = [problem_on(on, kernel, **sizes) for sizes in kernel.awkward[1:]]
        rng.shuffle(problems)
        problem, tuning = next(
            (p, t) for p in problems for t in runnable(on, p, variant, rng, True)
        )
        job = plan_candidate(problem, variant, tuning, on.adapter).job
        verdict = Emulation(problem).run(job, [size]).sizes[size]
        waived = wgsl.waivers(job.shaders[0].wgsl) if job.shaders else {}
        findings = [
            each for each in verdict.faults if each.kind not in waived.get(each.place.line, ())
        ]
        assert not (findings or verdict.wrong or verdict.shortage), (size, problem.sizes, tuning)
        if (launch := plan_launch(problem, variant, tuning)).workgroup:
            stated, read = stated_needs(launch), job_needs(job)
            invocations = "max-compute-invocations-per-workgroup"
            assert stated[invocations] == read[invocations]
            # WebGPU rounds each variable up to 16 bytes.
            memory = "max-compute-workgroup-storage-size"
            assert 0 <= read[memory] - stated[memory] < 64
