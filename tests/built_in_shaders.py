"""The built-in shaders as `portbench source` picks them, for other compilers to judge."""

import contextlib
import functools

import msgspec
import pytest

from portbench import UnavailableError, kernels, wgsl
from portbench.commands.source import suitable_candidate
from portbench.devices.emulated import emulated_adapter
from portbench.model.adapter import WEBGPU_DEFAULT_LIMITS
from portbench.model.options import Options
from portbench.plan.cases import plan_problems
from portbench.plan.problem import Problem
from portbench.plan.selection import select

VARIANTS = [
    pytest.param(kernel, variant, id=f"{kernel.name}/{variant.name}")
    for kernel in map(kernels.builtin, kernels.names())
    for variant in kernel.variants
    if variant.shaders
]


def plain_adapter(subgroup_size):
    """One with WebGPU's default limits and no f64."""
    adapter = emulated_adapter(subgroup_size)
    sizes = dict.fromkeys(["max-storage-buffer-binding-size", "max-buffer-size"], 2**27)
    return msgspec.structs.replace(adapter, limits=WEBGPU_DEFAULT_LIMITS | sizes, f64=False)


def suitable_jobs(kernel, variant, adapter, problems):
    for problem in problems:
        with contextlib.suppress(UnavailableError):
            yield problem, suitable_candidate(select(kernel, [variant.name]), problem, adapter).job


def awkward_problems(kernel, adapter):
    return [Problem(kernel, sizes, adapter.max_binding_bytes) for sizes in kernel.awkward]


def sources(kernel, variant):
    """Each text that it has at the default and the awkward sizes, for 4 and 32 lanes."""
    return _sources(kernel.name, variant.name)


@functools.cache
def _sources(name, variant_name):
    kernel, texts = kernels.builtin(name), set()
    variant = kernel.variant(variant_name)
    for adapter in map(plain_adapter, (4, 32)):
        problems = plan_problems(select(kernel), adapter, Options())
        problems += awkward_problems(kernel, adapter)
        texts |= {
            wgsl.for_wgpu(job.shaders[0].wgsl)
            for _, job in suitable_jobs(kernel, variant, adapter, problems)
        }
    assert texts
    return sorted(texts)


def harness_sources():
    constants = wgsl.declarations({"WORKGROUP": 64})
    return [
        wgsl.read_shader(path) + constants * (path.stem == "probe")
        for path in sorted((wgsl.SHADERS / "harness").glob("*.wgsl"))
    ]
