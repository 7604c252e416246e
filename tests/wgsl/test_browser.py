"""The built-in shaders in Chromium: compiled by Tint, and run on SwiftShader."""

import base64
from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np
import pytest
from built_in_shaders import VARIANTS, awkward_problems, plain_adapter, sources, suitable_jobs
from helpers import variant_of
from tools import chromium, missing

from portbench import kernels
from portbench.model import reference
from portbench.model.job import NUMPY_TYPES, SUBGROUP_REPORT, pad_uniforms
from portbench.wgsl import for_browser

REDUCE = kernels.builtin("reduce")


@pytest.fixture(scope="module")
def page():
    with chromium("--enable-unsafe-webgpu") as browser:
        page = browser.new_page()
        page.goto((Path(__file__).parents[1] / "compilers" / "browser.html").as_uri())
        fallback = "navigator.gpu?.requestAdapter({forceFallbackAdapter: true})"
        if not page.evaluate(f"async () => (await {fallback})?.features.has('subgroups')"):
            missing("a Chromium whose software adapter has subgroups")
        assert page.evaluate("openDevice()") == 4
        yield page


def complaints(page, source):
    return page.evaluate("code => complaints(code)", source)


def faults(page, problem, job):
    """Runs a job in the browser, and describes each output that differs from the reference."""
    parts = defaultdict(list)
    for piece in problem.pieces():
        parts[piece.buffer, piece.part].append(piece.values)
    whole = {key: np.concatenate(values) for key, values in parts.items()}
    contents = {SUBGROUP_REPORT: bytes(16)}
    for name, buffer in (problem.buffers | job.scratch).items():
        start = reference.poison(buffer.dtype, buffer.padded_count)
        if buffer.start == "zero":
            start[: buffer.count] = 0
        contents[name] = whole.get((name, "data"), start).tobytes()
    outputs = [name for name, buffer in problem.buffers.items() if buffer.checked]
    steps = [msgspec.structs.replace(s, uniforms=pad_uniforms(s.uniforms)) for s in job.steps]
    request = {"code": for_browser(job.wgsl), "steps": steps, "contents": contents}
    request = msgspec.json.decode(msgspec.json.encode(request | {"outputs": outputs}))

    found = []
    for name, encoded in zip(outputs, page.evaluate("job => run(job)", request), strict=True):
        buffer, low = problem.buffers[name], whole[name, "low"]
        actual = np.frombuffer(base64.b64decode(encoded), NUMPY_TYPES[buffer.dtype])
        if mismatch := reference.mismatch(actual, low, whole.get((name, "high"), low)):
            found.append(mismatch.describe(name, buffer))
    return found


def ragged_jobs(kernel, variant):
    adapter = plain_adapter(4)
    return list(suitable_jobs(kernel, variant, adapter, awkward_problems(kernel, adapter)[1:]))


@pytest.mark.parametrize(("kernel", "variant"), VARIANTS)
def test_tint_compiles_it(page, kernel, variant):
    for source in sources(kernel, variant):
        assert "diagnostic" not in source  # which could switch the uniformity analysis off
        assert complaints(page, for_browser(source)) == [], source


@pytest.mark.parametrize(("kernel", "variant"), VARIANTS)
def test_it_matches_the_reference(page, kernel, variant):
    jobs = ragged_jobs(kernel, variant)
    assert jobs
    for problem, job in jobs:
        assert faults(page, problem, job) == [], problem.sizes


@pytest.mark.parametrize(
    ("variant", "old", "new", "message"),
    [
        ("tree", "workgroupBarrier();", "workgroupBarier();", "unresolved"),
        ("tree", "workgroupBarrier();", "if thread < 9u { workgroupBarrier(); }", "uniform"),
        ("subgroup-add", "if all(grid.group == vec3u())", "if thread < 2u", "uniform"),
        ("subgroup-add", "enable subgroups;", "", "subgroups"),
    ],
)
def test_tint_refuses_a_planted_fault(page, variant, old, new, message):
    source = for_browser(sources(REDUCE, variant_of(REDUCE, variant))[0])
    assert message in " ".join(complaints(page, source.replace(old, new)))


def test_a_planted_fault_differs_from_the_reference(page):
    problem, job = ragged_jobs(REDUCE, variant_of(REDUCE, "subgroup-add"))[0]
    faulty = msgspec.structs.replace(job, wgsl=job.wgsl.replace("subgroupAdd", "subgroupMax"))
    (fault,) = faults(page, problem, faulty)
    assert "differ" in fault
