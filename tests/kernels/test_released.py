"""What version 0.1 saved: each variant's shader as `source` printed it, and its tuning space."""

import gzip
import json
from pathlib import Path

import pytest
from helpers import check, problem_on, variant_of

from portbench import kernels
from portbench.plan.selection import select
from portbench.plan.shader_file import variant_from_file

SAVED = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "data" / "shaders-of-0.1.json.gz").read_bytes())
)


def test_every_rule_of_a_saved_tuning_table_can_still_run():
    for saved in SAVED:
        tuning = variant_of(kernels.builtin(saved["kernel"]), saved["variant"]).tuning
        assert tuning.keys() == saved["spaces"].keys(), saved["variant"]
        assert all(set(saved["spaces"][name]) <= set(each.space) for name, each in tuning.items())


@pytest.mark.parametrize(
    "saved", [each for each in SAVED if "wgsl" in each], ids="{0[kernel]}/{0[variant]}".format
)
def test_a_saved_shader_still_races(runner, tmp_path, saved):
    kernel, path = kernels.builtin(saved["kernel"]), tmp_path / "saved.wgsl"
    path.write_text(saved["wgsl"])
    variant, _ = variant_from_file(kernel, path, None)
    (tuning,) = select(kernel).configurations(variant)
    outcome = check(runner, problem_on(runner, kernel, **saved["sizes"]), variant, **tuning)
    assert outcome.status == "ok", outcome.reason
