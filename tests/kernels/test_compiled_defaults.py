"""The shipped compiled rows. `python scripts/compile_defaults.py KERNEL` makes them again."""

from pathlib import Path

import pytest

from portbench import kernels
from portbench.analysis.compiled import is_hazard, known_rows
from portbench.analysis.platforms import gather
from portbench.analysis.recommend import Advisor
from portbench.analysis.workloads import find_workloads
from portbench.devices.drivers.mesa import GPUS
from portbench.model.options import Options
from portbench.plan.anywhere import plan_anywhere
from portbench.plan.selection import select
from portbench.results import result_file

FOLDER = Path(__file__).parents[2] / "reports" / "compiled"
# Some of their defaults spill, and stay for what those settings win. A workgroup of 1,024 leaves
# an invocation 8 or 12 registers on Adreno. A stencil's block outnumbers the registers of Mali and
# of some others.
MAY_SPILL = {
    "gemv": {"workgroup", "fitted"},
    "gemv-f16": {"fitted"},
    "laplacian": {"tile-y", "tile-yz", "subdomain", "window", "shared", "march"},
    "reduce": {"wide-tree", "shuffle", "subgroup-add"},
}


@pytest.mark.parametrize("name", kernels.names())
def test_they_are_current_and_only_the_known_defaults_spill(name):
    rows = result_file.read([FOLDER / f"{name}.jsonl.gz"]).compiled
    cases = [each.case for each in plan_anywhere(select(kernels.find_kernel(name)), Options())]
    wanted = {(case.shader, case.source, gpu) for case in cases if case.shader for gpu in GPUS}
    is_current = wanted <= {(row.shader, row.source, row.gpu) for row in rows}
    assert is_current, f"run: python scripts/compile_defaults.py {name}"
    assert {row.status for row in rows} <= {"ok", "skipped"}
    spilling = {row.shader: row.variant for row in rows if is_hazard(row)}
    assert set(spilling.values()) == MAY_SPILL.get(name, set())
    clean_sizes = {str(row.sizes) for row in rows if row.shader not in spilling}
    assert {str(row.sizes) for row in rows} == clean_sizes
    runnable = {(row.variant, row.gpu) for row in rows if row.status == "ok"}
    assert runnable == {(row.variant, row.gpu) for row in rows}


def test_advice_from_times_alone_avoids_a_default_that_spills():
    result_set = result_file.read([FOLDER.parent / "studies" / "h100.jsonl.gz"])
    assert not result_set.compiled
    advisor = Advisor(find_workloads(gather(result_set)), known_rows(result_set))
    shipped = {each.kernel: each.ship for each in advisor.recommendations()}
    assert shipped["laplacian"].compiled_for and not shipped["laplacian"].compiled_troubles
    assert not any("spill" in str(each.compiled_troubles) for each in shipped.values())
