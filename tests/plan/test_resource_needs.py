"""What a texture or a uniform needs of an adapter is named, and never left to the driver."""

import pytest
from declaring import declare
from msgspec.structs import replace

import portbench as pb
from portbench.plan.cases import plan_candidates
from portbench.plan.problem import Problem
from portbench.plan.selection import select

TIER1, TIER2 = "texture-formats-tier1", "texture-formats-tier2"
NATIVE = "texture-adapter-specific-format-features"


def kernel_with(variable, scratch, binding=1):
    text = f"""@group(0) @binding(0) var<storage, read_write> dst: u32;
        @group(0) @binding({binding}) {variable};
        @compute @workgroup_size(1) fn main() {{ _ = extra; dst = 1u; }}"""
    launch = pb.Launch(pb.Dispatch(1), scratch={"extra": scratch})
    return declare(text, {"dst": pb.Output("u32", 1)}, [pb.Expected("dst", [1])], launch)


def failure_on(adapter, kernel):
    problem = Problem(kernel, {}, adapter.max_binding_bytes)
    (candidate,) = plan_candidates(select(kernel), problem, adapter)
    return candidate.failure


def uniform(nbytes, binding=1):
    variable = f"var<uniform> extra: array<vec4u, {nbytes // 16}>"
    return kernel_with(variable, pb.Scratch("u32", nbytes // 4), binding)


def texture(width):
    return kernel_with("var extra: texture_2d<u32>", pb.ScratchTexture("r32uint", (width, 1)))


@pytest.mark.parametrize(
    ("limit", "most", "within", "past"),
    [
        ("max-uniform-buffer-binding-size", 65_536, uniform(65_536), uniform(65_552)),
        ("max-texture-dimension-2d", 8192, texture(8192), texture(8193)),
        ("max-bindings-per-bind-group", 1000, uniform(16, 999), uniform(16, 1000)),
    ],
)
def test_a_limit_is_a_skip_on_an_adapter_and_a_finding_of_verify(runner, limit, most, within, past):
    adapter = replace(runner.adapter, limits=runner.adapter.limits | {limit: most})
    assert failure_on(adapter, within) is None
    failure = failure_on(adapter, past)
    assert failure.status == "skipped" and f"`extra` needs a {limit} of" in str(failure)
    assert not pb.verify_kernel(within, emulate_only=True)[0].findings
    (finding,) = pb.verify_kernel(past, emulate_only=True)[0].findings
    assert (finding.kind, finding.line) == ("limit", 2) and limit in finding.message


@pytest.mark.parametrize(
    ("format_", "access", "feature"),
    [
        ("rgba8unorm", "write", None),
        ("rg32float", "read", None),
        ("r32float", "read_write", None),
        ("r8unorm", "write", TIER1),
        ("rgba8unorm", "read_write", TIER2),
        ("rg32float", "read_write", NATIVE),
    ],
)
def test_a_storage_format_names_its_feature(runner, format_, access, feature):
    variable = f"var extra: texture_storage_2d<{format_}, {access}>"
    kernel = kernel_with(variable, pb.ScratchTexture(format_, (4, 4)))
    failure = failure_on(replace(runner.adapter, features=()), kernel)
    if feature is None:
        assert failure is None
    else:
        assert failure.status == "skipped" and feature in str(failure)
        for enough in (feature, NATIVE):
            assert failure_on(replace(runner.adapter, features=(enough,)), kernel) is None
