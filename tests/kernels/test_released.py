"""What releases saved: each variant's shader as `source` printed it, and its tuning space."""

import gzip
import json
from pathlib import Path

import pytest
from helpers import check, problem_on

from portbench import kernels
from portbench.devices.emulated import emulated_adapter
from portbench.plan.from_table import plan_tuned
from portbench.plan.problem import Problem
from portbench.plan.selection import select
from portbench.plan.shader_file import variant_from_file

SAVED = [
    saved
    for file in sorted((Path(__file__).parents[1] / "data").glob("shaders-of-*.json.gz"))
    for saved in json.loads(gzip.decompress(file.read_bytes()))
]


def sizes_of(saved):
    """The kernel may have more by now."""
    return {**kernels.builtin(saved["kernel"]).awkward[0], **saved.get("sizes", {})}


@pytest.mark.parametrize("saved", SAVED, ids="{0[kernel]}/{0[variant]}".format)
def test_a_saved_tuning_table_still_picks_a_case_that_can_run(tmp_path, saved):
    kernel, spaces = kernels.builtin(saved["kernel"]), saved["spaces"]
    selection, adapter = select(kernel, [saved["variant"]]), emulated_adapter(32)
    assert all(
        set(spaces[name]) <= set(selection.variants[0].tuning[name].space) for name in spaces
    )

    # The rule has the parameters of that release, and the variant may have more by now.
    usual = (
        {name: each[name] for name in spaces}
        for each in select(kernel).configurations(selection.variants[0])
    )
    rules = [{"variant": saved["variant"], "tuning": tuning} for tuning in usual]
    table = {"type": "portbench-tuning", "format": 1, "kernels": {kernel.name: rules}}
    (path := tmp_path / "table.json").write_text(json.dumps(table))
    problem = Problem(kernel, sizes_of(saved), adapter.max_binding_bytes)
    (picked,) = plan_tuned(selection.tuned_by(path), problem, adapter, ["all"])
    assert picked.job, picked.failure
    assert {name: picked.case.tuning[name] for name in spaces} in [rule["tuning"] for rule in rules]


@pytest.mark.parametrize(
    "saved", [each for each in SAVED if "wgsl" in each], ids="{0[kernel]}/{0[variant]}".format
)
def test_a_saved_shader_still_races(runner, tmp_path, saved):
    kernel, path = kernels.builtin(saved["kernel"]), tmp_path / "saved.wgsl"
    path.write_text(saved["wgsl"])
    variant, _ = variant_from_file(kernel, path, None)
    (tuning,) = select(kernel).configurations(variant)
    outcome = check(runner, problem_on(runner, kernel, **sizes_of(saved)), variant, **tuning)
    assert outcome.status == "ok", outcome.reason
