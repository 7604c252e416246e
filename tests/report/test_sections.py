"""What the report says follows the data. Little is drawn here, since drawing is slow."""

import gzip
import json
import random
import shlex
from pathlib import Path

import pytest
from made_up import adapter, case, write

from portbench.model.findings import Finding as Doubt
from portbench.model.values import Work
from portbench.report.colours import styles
from portbench.report.content import Commands, Figure, Finding, Table
from portbench.report.document import compose, write_report
from portbench.report.evidence import Evidence
from portbench.report.phrases import plain
from portbench.report.sections import published
from portbench.results import result_file
from portbench.results.compiled import Compiled
from portbench.results.records import Verdict

REPORTS = Path(__file__).parents[2] / "reports"
NOISY = [[0.5, 0.6], [1.1, 1.0], [1.9, 2.0]]


class Composed:
    def __init__(self, folder):
        self.document, self.summary = compose(Evidence(result_file.read([folder])))
        self.headlines = [plain(text) for text, _ in self.document.headlines]
        self.sections = {section.anchor: section for section in self.document.sections}

    def items(self, anchor, kind):
        return [item for _, item in self.sections[anchor].walk() if isinstance(item, kind)]

    def text(self, anchor):
        texts = self.items(anchor, str | Finding)
        return " ".join(plain(getattr(item, "text", item)) for item in texts)

    def rows(self, anchor):
        return self.items(anchor, Figure)[0].table.rows

    def table(self, anchor, title):
        (found,) = (table for table in self.items(anchor, Table) if table.title == title)
        return [[plain(row[name]) for name in found.columns] for row in found.rows]


def chained(variant, outcome, rows=1, **fields):
    sizes = {"repeats": 1001, "block": 32, "matrices": fields.pop("matrices", 64)}
    usual = {"kernel": "transpose", "sizes": sizes, "scaled": ("matrices",)}
    return case(variant, outcome, tuning={"rows": rows}, **usual | fields)


def race(folder, on, quick=False, **times):
    cases = (chained(v, t, uses_subgroups=v != "threadgroup") for v, t in times.items())
    write(folder / f"{on.key}.jsonl", on, *cases, quick=quick)


def test_the_first_screen_follows_the_data(tmp_path):
    classic = chained("threadgroup", 6.0), chained("shuffle", 2.0), chained("hybrid", 12.0)
    tuned = chained("threadgroup", 1.25, rows=8), chained("shuffle", 1.0, rows=8)
    for name in ("NVIDIA A1 80GB HBM3", "NVIDIA A2"):
        write(tmp_path / f"{name}.jsonl", adapter(name, "NVIDIA"), *classic, *tuned)
    race(tmp_path, adapter("CPU", software=True, lanes=8), threadgroup=9.0, shuffle=1.0)
    report = Composed(tmp_path)
    assert report.headlines[0] == (
        "On A1 and A2, subgroup shuffles beat workgroup memory by 3.0x with one row in each lane "
        "(classic) and by 1.25x once both are tuned."
    )
    assert len(report.headlines) == 4 and not any("[" in text for text in report.headlines)
    assert "Classic hybrid is 0.50x as fast as classic threadgroup" in report.text(
        "the-bit-transpose"
    )
    assert "CPU" not in report.text("the-bit-transpose")


@pytest.mark.parametrize(
    ("shuffles", "verdict"),
    [
        ([2.0], "workgroup memory wins, and against it shuffles reach 0.50x"),
        ([1.0], "workgroup memory and subgroup shuffles tie"),
        ([0.5, 2.0], "on the adapter, and against workgroup memory shuffles reach 0.50x to 2.0x"),
        ([NOISY], "too noisy to rank"),
    ],
)
def test_other_verdicts(tmp_path, shuffles, verdict):
    for number, seconds in enumerate(shuffles):
        race(tmp_path, adapter(f"GPU {number}"), threadgroup=1.0, shuffle=seconds)
    assert verdict in Composed(tmp_path).headlines[0]


@pytest.mark.parametrize(
    ("quick", "seconds"), [(True, 0.5), (False, NOISY), (False, [[0.5]]), (False, 0.5)]
)
def test_quick_or_noisy_times_get_no_ranking_and_no_advice(tmp_path, quick, seconds):
    write(tmp_path / "a.jsonl", adapter("A"), case("a", 1.0), case("b", seconds), quick=quick)
    report = Composed(tmp_path)
    is_firm = seconds == 0.5 and not quick
    said = " ".join([*report.headlines, *(f.text for f in report.summary["findings"])])
    assert ("is fastest" in said) == ("ship b" in said) == is_firm
    commands = report.items("what-to-ship", Commands) if "what-to-ship" in report.sections else []
    assert bool(commands) == is_firm


def test_a_wrong_answer_comes_first_and_a_slow_cpu_does_not(tmp_path):
    write(
        tmp_path / "a.jsonl", adapter("A"), case("a", 1.0), case("b", "timeout"), case("c", "wrong")
    )
    write(tmp_path / "b.jsonl", adapter("CPU", software=True, lanes=0), case("a", "timeout"))
    report = Composed(tmp_path)
    assert list(map(plain, report.document.alerts)) == [
        "k/c gave a wrong answer on A, in 1 case.",
        "k/b timed out on A, in 1 case.",
    ]
    assert "wrong answer" in report.summary["findings"][0].text
    assert "k/a timed out on CPU" in report.text("evidence")


def test_what_verify_found_is_listed_once(tmp_path):
    found = Doubt("lane-order", "warning", "a.wgsl", 7, "it depends on the order")
    path = write(tmp_path / "a.jsonl", adapter("A"), case("a", 1.0), case("b", 2.0))
    with path.open("ab") as file:
        file.writelines(result_file.line_of(Verdict(n, "ok", findings=(found,))) for n in "01")
    report = Composed(tmp_path)
    assert report.table("evidence", "What verify found") == [
        ["warning", "lane-order", "a.wgsl:7", "k/a and k/b", "it depends on the order"]
    ]
    assert "1 warning, of the kind lane-order" in report.text("evidence")


@pytest.mark.parametrize("source", ["1", "2"])
def test_compiled_rows_of_another_shader_are_named(tmp_path, source):
    facts = {"gpu": "m1", "vendor": "Apple", "compiler": "Mesa", "status": "ok", "source": source}
    record = Compiled(kernel="k", variant="a", sizes={}, tuning={}, **facts)
    write(tmp_path / "a.jsonl", adapter("A"), case("a", 1.0, source="1"), compiled=[record])
    assert len(Composed(tmp_path).summary["cautions"]) == (source != "1")


def test_a_section_with_no_data_is_left_out(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("a", 2.0), case("b", 1.0))
    assert list(Composed(tmp_path).sections) == ["kernels", "what-to-ship", "evidence"]


def test_a_kernel_takes_no_section_s_anchor(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("a", 2.0, kernel="Evidence"))
    report = Composed(tmp_path)
    assert report.document.headlines[0][1].anchor == "evidence-1" and "evidence" in report.sections


def test_each_vendor_s_evidence_is_marked_by_kind(tmp_path):
    def compiled(variant, instructions):
        sizes = {"repeats": 1001, "block": 32}
        facts = {"gpu": "g610", "vendor": "Arm", "compiler": "Mesa 1", "status": "ok"}
        facts |= {"subgroup_size": 16, "instructions": instructions}
        return Compiled(kernel="transpose", variant=variant, sizes=sizes, tuning={}, **facts)

    cases = chained("threadgroup", 3.0), chained("shuffle", 2.0)
    records = compiled("threadgroup", 100), compiled("shuffle", 150)
    write(tmp_path / "a.jsonl", adapter("RX 1", "AMD"), *cases, compiled=records)
    race(tmp_path, adapter("M1", "Apple"), threadgroup=4.0, shuffle=1.0)
    report = Composed(tmp_path)
    assert {(row["group"], row["evidence"]) for row in report.rows("vendors")} == {
        *(("NVIDIA", "published"), ("AMD", "measured"), ("AMD", "published")),
        *(
            ("Intel", "published"),
            ("Apple", "measured"),
            ("Adreno", "missing"),
            ("Mali", "compiled"),
        ),
    }
    assert "1.50x on AMD and 4.0x on Apple" in report.headlines[1]
    assert "threadgroup's is 1.50x for Mali" in report.text("vendors")


def test_subgroup_sizes_show_a_winner_that_needs_no_subgroups(tmp_path):
    for lanes in (16, 32):
        cases = chained("threadgroup", 2.0), chained("shuffle", 1.5, uses_subgroups=True)
        on = adapter(f"G{lanes}", lanes=lanes)
        write(tmp_path / f"{lanes}.jsonl", on, *cases, chained("register", 1.0))
    report = Composed(tmp_path)
    (grid,) = report.items("subgroup-sizes", Figure)[0].charts
    assert [(row.group, row.label, len(row.value)) for row in grid.rows] == [
        ("GPU: G16, G32", variant, 2) for variant in ("threadgroup", "shuffle", "register")
    ]
    assert (
        "For chained transposes, register, which needs no subgroups, is fastest at every timed "
        "size (16 to 32 lanes)."
    ) in report.headlines


@pytest.mark.parametrize(
    "at_16, claim",
    [
        (1.005, "is fastest or tied at every timed size (8 to 32 lanes)."),
        (
            [[0.5] * 2, [0.95] * 2, [1.5] * 2],
            "is fastest at every size that can be ranked (8 to 32 lanes; too noisy at 16).",
        ),
    ],
)
def test_a_winner_is_not_given_a_size_at_which_it_did_not_win(tmp_path, at_16, claim):
    for lanes, seconds in {8: 1.5, 16: at_16, 32: 1.5}.items():
        cases = chained("threadgroup", 4.0), chained("shuffle", seconds, uses_subgroups=True)
        on = adapter(f"G{lanes}", lanes=lanes)
        write(tmp_path / f"{lanes}.jsonl", on, *cases, chained("register", 1.0))
    assert f"needs no subgroups, {claim}" in Composed(tmp_path).text("subgroup-sizes")


@pytest.mark.parametrize("outcome, is_right", [(1.0, True), ("wrong", False)])
def test_one_s_own_files_open_with_their_results(tmp_path, outcome, is_right):
    race(tmp_path, adapter("Mine"), threadgroup=2.0, shuffle=1.5, hybrid=outcome)
    report = Composed(tmp_path)
    assert next(iter(report.sections)) == "the-bit-transpose"
    assert "On Mine" in report.headlines[0] and "2020" not in " ".join(report.headlines)
    assert ("Every answer was right" in report.headlines[1]) == is_right
    assert bool(report.document.alerts) != is_right


def test_what_was_not_judged_is_not_called_right(tmp_path):
    race(tmp_path, adapter("Mine"), threadgroup=2.0, shuffle=1.5, hybrid="unjudged")
    scope = Composed(tmp_path).headlines[1]
    assert scope.endswith("1 case could not be judged.") and "right" not in scope


@pytest.mark.parametrize(("at_eight", "is_explained"), [(0.2, True), (2.0, False)])
def test_subgroup_sizes_pool_no_adapters(tmp_path, at_eight, is_explained):
    for name, seconds in (("A", 0.5), ("B", 2.0)):
        race(tmp_path, adapter(name), threadgroup=1.0, shuffle=seconds)
    for lanes, seconds in ((4, 2.0), (8, at_eight)):
        cpu = adapter(f"llvmpipe ({lanes})", software=True, lanes=lanes)
        race(tmp_path, cpu, threadgroup=1.0, shuffle=seconds)
    for lanes, status in ((64, "ok"), (128, "wrong")):
        emulator = adapter(f"emulated, {lanes}", backend="emulator", software=True, lanes=lanes)
        race(tmp_path, emulator, shuffle=status)
    report = Composed(tmp_path)
    (grid,) = report.items("subgroup-sizes", Figure)[0].charts
    (others,) = report.items("subgroup-sizes", Figure)[1].charts
    rows = [row for row in (*grid.rows, *others.rows) if row.label == "shuffle"]
    assert {row.group: {n: cell.text for n, cell in row.value.items()} for row in rows} == {
        "GPU: A": {"32": "2.0x"},
        "GPU: B": {"32": "0.50x"},
        "Software: lavapipe": {"4": "0.50x", "8": "5.0x" if is_explained else "0.50x"},
        "Emulated, not timed": {"64": "right", "128": "wrong"},
    }
    assert " shuffle on A" in report.text("subgroup-sizes")
    assert "fails in the emulator at 128 lanes" in report.text("subgroup-sizes")
    assert ("AVX2" in report.text("subgroup-sizes")) == is_explained


@pytest.mark.parametrize(
    ("first", "second", "title"),
    [
        ({}, {"implementation": "dawn"}, "A: Dawn against wgpu"),
        (
            {"name": "Intel(R) A (DG2)"},
            {"name": "Intel(R) A", "backend": "dx12"},
            "A: DX12 against Vulkan",
        ),
        ({}, {"driver": "2.0"}, None),
        ({"device_id": 1}, {"device_id": 2, "backend": "dx12"}, None),
        ({"software": True}, {"software": True, "backend": "gl", "driver": "2.0"}, None),
    ],
)
def test_only_one_gpu_is_compared_between_implementations(tmp_path, first, second, title):
    write(tmp_path / "a.jsonl", adapter(**{"name": "A"} | first), case("v", 1.0), case("w", 3.0))
    write(tmp_path / "b.jsonl", adapter(**{"name": "A"} | second), case("v", 3.0), case("w", 2.0))
    report = Composed(tmp_path)
    if title is None:
        assert "implementations" not in report.sections
    else:
        assert report.items("implementations", Figure)[0].charts[0].title == title
        assert "at 0.50x its speed" in report.text("implementations")
        assert "The winner changes" in report.text("implementations")
        assert "is v in k, at 0.33x" in report.text("implementations")


def advice_on_layouts(folder, **columns):
    cases = []
    for layout, times in {"row": (2.0, 1.0, 9.0), "column": (2.0, 9.0, 1.0)}.items():
        problem = {"kernel": "gemv", "sizes": {"layout": layout}}
        cases += [case("either", times[0], **problem), case("rows", times[1], **problem)]
        cases.append(case("columns", times[2], **problem, tuning={"workgroup": 1024}, **columns))
    write(folder / "a.jsonl", adapter("A"), *cases)
    return Composed(folder)


def test_advice_for_all_has_each_command_and_what_passes_the_limits_comes_second(tmp_path):
    limit = {"max-compute-invocations-per-workgroup": 1024}
    report = advice_on_layouts(tmp_path, exceeds_default_limits=True, raised_limits=limit)
    assert "For gemv, ship either" in report.headlines[2]
    lines = report.items("what-to-ship", Commands)[0].lines
    assert [shlex.split(line)[-2] for line in lines] == ["layout=row", "layout=column"]
    assert (
        "columns workgroup=1024 is 100.0% faster where it wins, but needs a "
        "max-compute-invocations-per-workgroup of 1,024 (default 256)"
    ) in report.text("what-to-ship")


def test_each_of_a_pair_has_its_own_loss(tmp_path):
    for name, tuned in {"A": (9.0, 0.9), "B": (9.0, 2.0)}.items():
        times = {"rows": (1.0, 9.0), "columns": (9.0, 1.0), "tuned": tuned}
        cases = [
            case(variant, seconds, kernel="gemv", sizes={"layout": layout})
            for variant, pair in times.items()
            for layout, seconds in zip(("row", "column"), pair, strict=True)
        ]
        write(tmp_path / f"{name}.jsonl", adapter(name), *cases)
    rows = Composed(tmp_path).table("what-to-ship", "What to ship")
    assert {row[1]: row[3] for row in rows} == {"rows": "0%", "columns": "10%"}


def test_a_pair_is_advised_as_a_pair_with_its_commands(tmp_path):
    report = advice_on_layouts(tmp_path)
    assert "ship rows for layout=row and columns for layout=column" in report.headlines[2]
    assert "one shader would lose 50%" in report.headlines[2]
    assert shlex.split(report.items("what-to-ship", Commands)[0].lines[1]) == [
        *("portbench", "source", "gemv", "--variant", "columns"),
        *("--set", "layout=column", "--set", "workgroup=1024", "--ship"),
    ]


def test_a_shader_that_the_reader_has_needs_no_command(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("a.wgsl", 2.0), case("b.wgsl", 1.0))
    report = Composed(tmp_path)
    assert "ship b.wgsl" in report.headlines[2] and not report.items("what-to-ship", Commands)


def test_what_tuning_elsewhere_loses(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("v", 1.0), case("w", 2.0))
    write(tmp_path / "b.jsonl", adapter("B"), case("v", 1.25), case("w", 1.0))
    (row,) = Composed(tmp_path).rows("portability")
    assert (row["A "], row["B "]) == ("50%", "20%")


@pytest.mark.parametrize(("seconds", "is_bound"), [(1.05, True), (1.5, False)])
def test_bandwidth_bound_means_both_are_near_the_copy_rate(tmp_path, seconds, is_bound):
    streaming = {"kernel": "transpose", "sizes": {"repeats": 1, "block": 32}, "work": Work(1000)}
    ceiling = case("vec4", 1.0, kernel="copy", purpose="ceiling", work=Work(1000))
    rivals = case("threadgroup", seconds, **streaming), case("shuffle", 1.0, **streaming)
    write(tmp_path / "a.jsonl", adapter("A"), *rivals, ceiling)
    assert ("both are bandwidth-bound" in Composed(tmp_path).text("the-bit-transpose")) == is_bound


def test_wrong_unsupported_and_not_run_differ(tmp_path):
    outcomes = {"a": 1.0, "b": "wrong", "c": "skipped", "d": None, "e": "unjudged"}
    write(tmp_path / "a.jsonl", adapter("A"), *map(case, outcomes, outcomes.values()))
    report = Composed(tmp_path)
    assert report.table("evidence", "Cases of k") == [
        ["A", "1 right", "1 WRONG, 0 right", "unsupported", "not run", "not run"]
    ]
    assert "skipped on purpose" in str(report.table("evidence", "Why cases failed or were skipped"))
    assert [row["rate"] for row in report.summary["best"]] == [1000, None, None, None, None]


@pytest.mark.parametrize(
    ("other", "caution"),
    [
        ({"sizes": {"n": 2}}, "different sizes"),
        ({"checks": "none"}, "with checks=none"),
        ({"shader": "b"}, "Different shader versions of k/v are compared: A against B"),
        ({"reference": "baseline"}, "agrees with the baseline"),
        ({}, None),
    ],
)
def test_nothing_unlike_is_compared_silently(tmp_path, other, caution):
    write(tmp_path / "a.jsonl", adapter("A"), case("v", 1.0))
    write(tmp_path / "b.jsonl", adapter("B"), case("v", 1.0, **other))
    cautions = Composed(tmp_path).summary["cautions"]
    assert [caution in text for text in cautions] == [True] * bool(caution)


def test_runs_on_one_adapter_merge_and_the_latest_shader_counts(tmp_path):
    gpu = adapter("A")
    write(tmp_path / "z.jsonl", gpu, case("v", "wrong", source="1"), case("w", 4.0))
    write(tmp_path / "a.jsonl", gpu, case("v", 2.0, source="2"), started="2027")
    write(tmp_path / "m.jsonl", adapter("A", driver="2.0"), case("v", 1.0, source="2"))
    summary = Composed(tmp_path).summary
    rates = {
        (row["adapter"], row["variant"]): row["rate"] for row in summary["best"] if row["rate"]
    }
    assert rates == {("A (1.0)", "v"): 500, ("A (1.0)", "w"): 250, ("A (2.0)", "v"): 1000}


def test_too_few_rounds_give_no_verdict_and_displace_no_whole_run(tmp_path):
    cut = tmp_path / "cut.jsonl"
    cases = chained("threadgroup", [[1.0]]), chained("ballot", [[5.0]])
    lines = write(cut, adapter("A"), *cases, started="3").read_text().splitlines()
    cut.write_text("\n".join(line for line in lines if '"verdict"' not in line))
    assert "too noisy to rank" in Composed(tmp_path).headlines[0]
    race(tmp_path, adapter("A"), threadgroup=1.0, ballot=4.0)
    assert "ballot is 0.25x as fast" in Composed(tmp_path).text("the-bit-transpose")


def test_the_published_ratios():
    def shuffle(block, name):
        return next(d for d in published.devices(block) if d.name == name).ratios["shuffle"].value

    assert shuffle(32, "RX 570") == pytest.approx(2.514 / 2.147)
    assert shuffle(8, "GTX 1060") == pytest.approx(38.78 / 8.82)


def test_the_variants_of_a_family_all_differ_in_colour():
    families = Evidence(result_file.read([REPORTS / "studies/h100.jsonl.gz"])).variants.values()
    looks = styles(families)
    assert all(len({looks[name].colour for name in names}) == len(names) for names in families)


@pytest.mark.parametrize("seed", range(9))
def test_odd_values_and_missing_cases_still_give_a_report(tmp_path, seed):
    rng = random.Random(seed)
    for name in ("h100", "h200"):
        lines = gzip.decompress((REPORTS / f"studies/{name}.jsonl.gz").read_bytes()).splitlines()
        records = list(map(json.loads, lines))
        cases = [record for record in records if record["type"] == "case"]
        kept = {c["id"] for c in cases if rng.random() < (0.03, 0.3, 0.9)[seed % 3]}
        for record in rng.sample(cases, 150):
            values = record[rng.choice(["sizes", "tuning"])]
            odd = [0, -1, 2**62, *["text"] * (values is record["sizes"])]
            if values and (key := rng.choice(list(values))):
                values.update({key: rng.choice(odd)}) if rng.random() < 0.7 else values.pop(key)
        for record in (c for c in cases if c["kernel"] == "diffusion"):
            record["sizes"].setdefault("steps", 1)  # or two that come out alike would get one id
        records = [r for r in records if r["type"] not in ("round", "verdict") or r["case"] in kept]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert Composed(tmp_path).headlines
    if seed == 1:  # drawing takes most of the time, so one seed does it for all
        write_report(result_file.read([tmp_path]), tmp_path / "site")


def test_a_report_of_verdicts_alone(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("v", "ok", purpose="verify"))
    summary, _ = write_report(result_file.read([tmp_path]), tmp_path / "site")
    assert "| A | 1 of 1 |" in (tmp_path / "site/README.md").read_text(encoding="utf-8")
    assert summary["best"] == summary["recommendations"] == []


def test_a_size_that_is_too_noisy_is_not_left_out_in_silence(tmp_path):
    for lanes, seconds in ((4, 0.5), (16, NOISY)):
        race(tmp_path, adapter(f"GPU {lanes}", lanes=lanes), threadgroup=1.0, shuffle=seconds)
    assert "2.0x on GPUs (4 lanes; too noisy at 16)" in Composed(tmp_path).text("subgroup-sizes")


def test_advice_that_avoids_a_spill_says_so(tmp_path):
    facts = {"gpu": "m1", "vendor": "Apple", "compiler": "Mesa", "status": "ok", "spills": 3}
    record = Compiled(kernel="k", variant="b", sizes={"n": 1}, tuning={}, **facts)
    write(tmp_path / "a.jsonl", adapter("A"), case("a", 2.0), case("b", 1.0), compiled=[record])
    text = Composed(tmp_path).text("what-to-ship")
    assert "ship a" in text and "b would lose only 0%" in text and "to memory on m1" in text


def test_the_variants_that_are_explained_are_those_that_the_finding_names(tmp_path):
    for name, times in {"A": (1.0, 1.002, 2.0), "B": (2.0, 1.002, 1.0)}.items():
        rivals = {"naive": 4.0} | dict(zip(("staged", "fitted", "rows"), times, strict=True))
        cases = (case(v, t, kernel="dense-transpose", baseline="naive") for v, t in rivals.items())
        write(tmp_path / f"{name}.jsonl", adapter(name), *cases)
    report = Composed(tmp_path)
    assert "fitted is fastest on A and B" in report.text("kernels")
    (ahead,) = (text for text in report.items("kernels", str) if text.startswith("Ahead"))
    assert "fitted" in ahead and "staged" not in ahead and "rows" not in ahead
