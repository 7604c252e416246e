"""The built-in variants, and their configurations that can run."""

import pytest

from portbench import kernels
from portbench.plan.cases import plan_candidate
from portbench.plan.selection import select
from portbench.wgsl import read_template

VARIANTS = [
    pytest.param(kernel, variant, id=f"{kernel.name}/{variant.name}")
    for kernel in map(kernels.builtin, kernels.names())
    for variant in kernel.variants
]


def runnable(runner, problem, variant, rng, whole_space):
    configurations = list(select(problem.kernel).configurations(variant, whole_space))
    rng.shuffle(configurations)
    return (c for c in configurations if plan_candidate(problem, variant, c, runner.adapter).job)


def uses_subgroups(variant):
    return any("subgroup_size" in read_template(path) for path in variant.shaders)
