"""Dozens of files, of which some are noisy, quick or namesakes, still give a readable report."""

from made_up import adapter, case, write
from test_sections import NOISY, Composed, chained, race

from portbench.report.content import Commands, Figure
from portbench.report.evidence import Evidence
from portbench.results import result_file


def cpu(name, lanes, driver="Mesa 1 (LLVM 2)", **fields):
    return adapter(name, software=True, lanes=lanes, driver=driver, **fields)


def test_one_noisy_adapter_does_not_silence_the_others(tmp_path):
    for name, seconds in (("A", 0.5), ("B", NOISY)):
        cases = chained("threadgroup", 1.0), chained("shuffle", seconds)
        others = case("a", 1.0, baseline="a"), case("b", seconds, baseline="a")
        write(tmp_path / f"{name}.jsonl", adapter(name), *cases, *others)
    report, doubt = Composed(tmp_path), "On B the times are too noisy to tell."
    assert report.headlines[0].startswith("On A, subgroup shuffles beat workgroup memory by 2.0x")
    assert report.headlines[0].endswith(doubt)
    assert f"b is fastest on A, at 2.0x the speed of a. {doubt}" in report.text("kernels")


def test_a_quick_file_takes_no_advice_away(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("a", 2.0), case("b", 1.0))
    write(tmp_path / "b.jsonl", adapter("B"), case("a", 1.0), case("b", 9.0), quick=True)
    report = Composed(tmp_path)
    assert "ship b: that loses nothing" in report.text("what-to-ship")
    assert report.items("what-to-ship", Figure)[0].caption.endswith("on A.")


def test_a_pair_that_goes_by_the_adapter_names_no_problem(tmp_path):
    row, column = ({"sizes": {"layout": layout}} for layout in ("row", "column"))
    write(tmp_path / "a.jsonl", adapter("A"), case("a", 2.0, **row), case("b", 1.0, **row))
    both = [case(name, t, **each) for name, t in (("a", 1.0), ("b", 2.0)) for each in (row, column)]
    write(tmp_path / "b.jsonl", adapter("B"), *both)
    report = Composed(tmp_path)
    assert "each where it is the faster" in report.text("what-to-ship")
    assert len(report.items("what-to-ship", Commands)[0].lines) == 3


def test_a_call_of_the_api_has_no_source_to_print(tmp_path):
    cases = case("scalar", 2.0, kernel="copy"), case("api", 1.0, kernel="copy")
    write(tmp_path / "a.jsonl", adapter("A"), *cases)
    report = Composed(tmp_path)
    assert "ship api" in report.text("what-to-ship") and not report.items("what-to-ship", Commands)


def test_many_software_files_fill_no_vendor_s_row_and_crowd_out_no_size(tmp_path):
    times = {"threadgroup": 1.0, "shuffle": 0.5}
    (tmp_path / "contributed").mkdir()
    for number in range(24):
        race(tmp_path / "contributed", cpu(f"A PC {number}", 4, vendor="NVIDIA"), **times)
    for lanes in (4, 8, 16):
        race(tmp_path, cpu(f"llvmpipe ({lanes})", lanes), **times)
    race(tmp_path, cpu("llvmpipe (old)", 8, "Mesa 0 (LLVM 1)"), **times)
    report = Composed(tmp_path)
    assert {row["evidence"] for row in report.rows("vendors")} == {"published", "missing"}
    (grid,) = report.items("subgroup-sizes", Figure)[0].charts
    assert [list(row.value) for row in grid.rows] == [["4", "8", "16"]] * 2
    assert {p.name for p in Evidence(result_file.read([tmp_path])).drawn} >= {
        *("lavapipe (4 lanes)", "lavapipe (16 lanes)"),
        *("lavapipe (Mesa 0, 8 lanes)", "lavapipe (Mesa 1, 8 lanes)"),
    }
    assert "(1) is lavapipe" in report.items("portability", Figure)[0].caption


def test_a_vendor_s_gpus_that_are_not_drawn_are_counted_and_listed(tmp_path):
    for number in range(6):
        race(tmp_path, adapter(f"RX {number}", "AMD"), threadgroup=1.0, shuffle=0.5)
    report = Composed(tmp_path)
    assert report.items("vendors", Figure)[0].charts[0].remarks["AMD"] == "4 of 6 shown"
    assert len(report.table("vendors", "Every measured GPU")) == 6
