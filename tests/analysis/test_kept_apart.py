"""Cases that did different work, or went through different implementations, are never mixed."""

import pytest
from made_up import adapter, case, result_set, write

from portbench.analysis.cautions import cautions
from portbench.analysis.compare import compare
from portbench.analysis.platforms import gather
from portbench.analysis.recommend import Advisor
from portbench.analysis.summary import summarize
from portbench.analysis.workloads import find_workloads
from portbench.cli.tables import timings
from portbench.kernels import builtin
from portbench.results import result_file

WGPU, DAWN = adapter("GPU"), adapter("GPU", implementation="dawn")


def rendered(found):
    return timings.render(summarize(found.measurements.values()), builtin("copy"))


def test_one_gpu_under_two_implementations(tmp_path):
    old = result_set(tmp_path / "w.jsonl", WGPU, case("a", 1.0), case("b", 2.0))
    new = result_set(tmp_path / "d.jsonl", DAWN, case("a", 2.0), case("b", 1.0))
    platforms = gather(result_file.read([tmp_path]))
    assert [platform.label for platform in platforms] == ["GPU", "GPU (dawn)"]
    assert {row.verdict for row in compare(old, new, 0.02)} == {"new", "missing"}
    table = Advisor(find_workloads(platforms)).table()
    assert [next(table.rules_for("k", on, {})).variant for on in (WGPU, DAWN)] == ["a", "b"]
    assert "k on GPU (vulkan through dawn)" in rendered(new)
    assert adapter("4 lanes", backend="emulator").implementation == "emulator"


def test_cold_and_warm(tmp_path):
    warm = case("a", 1.0), case("b", 2.0)
    cold = case("a", 9.0, cold=True), case("b", 3.0, cold=True)
    both = result_set(tmp_path / "both", WGPU, *warm, *cold)
    assert [r.speedup.value for r in summarize(both.measurements.values())] == [1, 0.5, 1, 3]
    assert rendered(both).count("with the cache emptied") == 1
    advisor = Advisor(find_workloads(gather(both)))
    assert {r.cold: r.ship.variant for r in advisor.recommendations()} == {False: "a", True: "b"}
    assert {rule.variant for rule in advisor.table().kernels["k"]} == {"a"}
    sides = result_set(tmp_path / "warm", WGPU, *warm), result_set(tmp_path / "cold", WGPU, *cold)
    assert {row.verdict for row in compare(*sides, 0.02)} == {"new", "missing"}
    assert len({m.case.identity() for m in both.measurements.values()}) == 4


@pytest.mark.parametrize("unusual", [False, True])
def test_a_low_clock_and_a_baseline_as_the_reference_are_named(tmp_path, unusual):
    reference = "baseline" if unusual else "declared"
    path = write(tmp_path / "r", WGPU, case("a", 1.0, reference=reference))
    if unusual:
        path.write_text(path.read_text().replace('"clock_held":true', '"clock_held":false', 1))
    found = result_file.read([path])
    assert ("the baseline shader's own output" in rendered(found)) == unusual
    assert ("clock was down" in rendered(found)) == unusual
    assert ("clock was down" in " ".join(cautions(found, gather(found), []))) == unusual


def test_compare_names_a_changed_declaration(tmp_path):
    old = result_set(tmp_path / "old", WGPU, case("a", 1.0, launch="1"), case("b", 1.0))
    new = result_set(tmp_path / "new", WGPU, case("a", 1.0, launch="2"), case("b", 1.0, launch="2"))
    assert [row.changed for row in compare(old, new, 0.02)] == [["declaration"], []]
