import gzip
import io
import json
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas
import pytest
from helpers import cli, cli_json
from made_up import adapter, case, write
from markdown_it import MarkdownIt
from tools import chromium

from portbench import UsageError
from portbench.analysis.platforms import gather
from portbench.model.values import Work
from portbench.report import document as site
from portbench.report.colours import styles
from portbench.report.sections.published import ratios
from portbench.report.sections.support import variants_of
from portbench.results import result_file

REPORTS = Path(__file__).parents[2] / "reports"
HOSTILE = "=1+1 <script>x()</script> [a](http://b) ![c](d) *e* `f` | $\\g^$ _h_ www.i.jk 日本 \x1b"


def text_of(path):
    return path.read_text(encoding="utf-8")


def built(folder):
    report = site.write_report(result_file.read([folder]), folder / "site")
    return report.summary, text_of(folder / "site/README.md")


def chained(variant, outcome, rows=1, **fields):
    sizes = {"repeats": 1001, "block": 32, "matrices": fields.pop("matrices", 64)}
    usual = {"kernel": "transpose", "sizes": sizes, "scaled": ("matrices",)}
    return case(variant, outcome, tuning={"rows": rows}, **usual | fields)


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    out = tmp_path_factory.mktemp("site")
    assert cli("report", REPORTS / "studies", "--out", out).returncode == 0
    return out


def test_the_shipped_report_is_current_and_small(shipped):
    assert text_of(shipped / "README.md") == text_of(REPORTS / "README.md")
    figures = {path.name for path in (REPORTS / "figures").iterdir()}
    assert figures == {path.name for path in (shipped / "figures").iterdir()}
    assert sum(path.stat().st_size for path in REPORTS.rglob("*")) < 15e6


def test_axes_have_units(shipped):
    for name, labels in {
        "bandwidth-size-1": ["rate, GB/s", "size of the array"],
        "transpose-threads-1": ["rate, 10⁹ transposes/s", "threads dispatched"],
        "exchange-stages-1": ["time, ms", "stages through workgroup memory"],
    }.items():
        texts = set(ElementTree.parse(shipped / f"figures/{name}.svg").getroot().itertext())
        assert texts >= set(labels)


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page_in_a_browser(shipped, width):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": width, "height": 800})
        seen = []
        page.on("request", lambda request: seen.append(request.url))
        page.on("console", lambda message: seen.append(message.text))
        page.goto(url := (shipped / "index.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert [each for each in seen if not each.startswith("data:")] == [url]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        scales = page.evaluate("[...document.images].map(i => i.width / i.naturalWidth)")
        assert len(scales) > 50 and all(0.6 < scale < 1.1 for scale in scales)
        assert "threadgroup on NVIDIA H100" in page.locator("details li").first.inner_text()


def test_findings_follow_the_data(tmp_path):
    times = {"threadgroup": 2.0, "shuffle": [[1.5, 1.6], [1.7, 1.6], [1.6, 1.6]], "hybrid": 4.0}
    write(tmp_path / "a.jsonl", adapter("A"), *map(chained, times, times.values()))
    cpu = adapter("CPU", software=True, lanes=8)
    write(tmp_path / "b.jsonl", cpu, chained("threadgroup", 9.0), chained("shuffle", 1.0))
    summary, _ = built(tmp_path)
    hardware = " ".join(f.text for f in summary["findings"] if f.kind == "hardware")
    assert "shuffle is 1.25x [1.16, 1.35] threadgroup on A." in hardware
    assert "hybrid loses: it is 0.50x [0.50, 0.50] threadgroup" in hardware
    assert "CPU" not in hardware


@pytest.mark.parametrize(("seconds", "is_bound"), [(1.05, True), (1.5, False)])
def test_bandwidth_bound_means_both_are_near_the_ceiling(tmp_path, seconds, is_bound):
    streaming = {"kernel": "transpose", "sizes": {"repeats": 1, "block": 32}, "work": Work(1000)}
    ceiling = case("vec4", 1.0, kernel="copy", purpose="ceiling", work=Work(1000))
    rivals = case("threadgroup", seconds, **streaming), case("shuffle", 1.0, **streaming)
    write(tmp_path / "a.jsonl", adapter("A"), *rivals, ceiling)
    assert ("both are bandwidth-bound" in built(tmp_path)[1]) == is_bound


def test_wrong_unsupported_and_not_run_differ(tmp_path):
    outcomes = {"a": 1.0, "b": "wrong", "c": "skipped", "d": None, "e": "unjudged"}
    write(tmp_path / "a.jsonl", adapter("A"), *map(case, outcomes, outcomes.values()))
    summary, markdown = built(tmp_path)
    assert "| A | 1 right | 1 WRONG, 0 right | unsupported | not run | not run |" in markdown
    assert "wrong answer" in summary["findings"][0].text and "skipped on purpose" in markdown
    assert [row["rate"] for row in summary["best"]] == [1000, None, None, None, None]


@pytest.mark.parametrize(
    ("other", "caution"),
    [
        ({"sizes": {"n": 2}}, "different sizes"),
        ({"checks": "none"}, "with checks=none"),
        ({"shader": "b"}, "Different shader versions of k/v are compared: A against B"),
        ({}, None),
    ],
)
def test_nothing_unlike_is_compared_silently(tmp_path, other, caution):
    write(tmp_path / "a.jsonl", adapter("A"), case("v", 1.0))
    write(tmp_path / "b.jsonl", adapter("B"), case("v", 1.0, **other))
    cautions = built(tmp_path)[0]["cautions"]
    assert [caution in text for text in cautions] == [True] * bool(caution)


def test_runs_on_one_adapter_merge_and_the_latest_shader_counts(tmp_path):
    gpu = adapter("A")
    write(tmp_path / "z.jsonl", gpu, case("v", "wrong", source="1"), case("w", 4.0))
    write(tmp_path / "a.jsonl", gpu, case("v", 2.0, source="2"), started="2027")
    write(tmp_path / "m.jsonl", adapter("A", driver="2.0"), case("v", 1.0, source="2"))
    summary, _ = built(tmp_path)
    rates = {
        (row["adapter"], row["variant"]): row["rate"] for row in summary["best"] if row["rate"]
    }
    assert rates == {("A (1.0)", "v"): 500, ("A (1.0)", "w"): 250, ("A (2.0)", "v"): 1000}


def test_too_few_rounds_give_no_verdict_and_displace_no_whole_run(tmp_path):
    cut = tmp_path / "cut.jsonl"
    write(
        cut, adapter("A"), chained("threadgroup", [[1.0]]), chained("ballot", [[5.0]]), started="3"
    )
    cut.write_text(re.sub(r'.*"verdict".*\n', "", cut.read_text()))
    assert "ballot has too little evidence" in built(tmp_path)[1]
    write(
        tmp_path / "whole.jsonl", adapter("A"), chained("threadgroup", 1.0), chained("ballot", 4.0)
    )
    assert "ballot loses: it is 0.25x" in built(tmp_path)[1]


def test_one_gpu_under_several_apis(tmp_path):
    names = {"vulkan": "Intel(R) Arc(tm) A770 (DG2)", "dx12": "Intel(R) Arc(TM) A770"}
    for seconds, (backend, name) in enumerate(names.items(), start=1):
        write(tmp_path / f"{backend}.jsonl", adapter(name, backend=backend), case("v", seconds))
    write(tmp_path / "other.jsonl", adapter("Other", backend="metal"), case("v", 0.1))
    apis = built(tmp_path)[1].split("One device under several APIs", 1)[1]
    assert "| k | v: 0.50x [0.50, 0.50] | v: 1.00x |" in apis


def test_the_published_ratios():
    assert ratios(32)["AMD Radeon RX 570 Series"]["shuffle"].value == pytest.approx(2.514 / 2.147)
    assert ratios(8)["NVIDIA GeForce GTX 1060"]["shuffle"].value == pytest.approx(38.78 / 8.82)


def test_the_variants_of_a_family_all_differ_in_colour():
    families = variants_of(gather(result_file.read([REPORTS / "studies/h100.jsonl.gz"]))).values()
    looks = styles(families)
    assert all(len({looks[name].colour for name in names}) == len(names) for names in families)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    for number in range(2):
        on = adapter(f"{HOSTILE}{number}"[::-1] if number else HOSTILE, HOSTILE, driver=HOSTILE)
        fields = {"kernel": f"# {HOSTILE}", "sizes": {HOSTILE: HOSTILE}, "work": Work(5, HOSTILE)}
        cases = [case(name, 1.0 + len(name), **fields) for name in ("_a", HOSTILE, "$x^$")]
        write(folder / f"{number}.jsonl", on, *cases, case("-b", "wrong", **fields))
    assert cli("report", folder, "--out", folder / "site").returncode == 0
    return folder


def test_names_stay_text_in_markdown_and_figures(hostile):
    markdown = text_of(hostile / "site/README.md")
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type for token in inline} <= {
        *("text", "image", "softbreak", "strong_open", "strong_close")
    }
    assert all(t.attrs["src"].startswith("figures/") for t in inline if t.type == "image")
    assert any(HOSTILE[:-2] == token.content for token in inline)
    assert not re.search(r"(?<!\\)\$|http://|www\.", markdown)
    figures = [ElementTree.parse(path).getroot() for path in (hostile / "site/figures").iterdir()]
    assert any("$x^$" in text for figure in figures for text in figure.itertext())


def test_names_stay_text_in_the_page(hostile):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 375, "height": 800})
        page.goto((hostile / "site/index.html").as_uri())
        assert page.locator("script, a[href^=http]").count() == 0
        assert HOSTILE[:-2] in page.inner_text("body")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_names_stay_text_in_csv(hostile, tmp_path):
    assert cli("export", hostile, "--out", tmp_path / "a.csv").returncode == 0
    for source in (tmp_path / "a.csv", io.StringIO(cli("export", hostile).stdout)):
        frame = pandas.read_csv(source)
        assert list(frame.variant[:4]) == ["_a", f"'{HOSTILE[:-2]}", "$x^$", "'-b"]
        assert frame.seconds[0] == 3.0 and frame.seconds.isna()[3]
    assert cli("export", hostile, "--out", tmp_path / "a.csv").returncode == 2


def test_csv_agrees_with_the_json_rows():
    study = REPORTS / "studies/h100.jsonl.gz"
    frame = pandas.read_csv(io.StringIO(cli("export", study).stdout))
    rows = cli_json("export", study)
    assert frame.rate.fillna(0).tolist() == pytest.approx([row["rate"] or 0 for row in rows])
    assert frame.best.dtype == bool and frame["params.workgroup"].max() == 1024


def test_only_an_earlier_report_is_replaced(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("v", 1.0), case("v", 1.0, kernel="second"))
    built(tmp_path)
    (mine := tmp_path / "site/figures/mine.svg").write_text("mine")
    write(tmp_path / "a.jsonl", adapter("A"), case("v", 1.0))
    built(tmp_path)
    assert mine.exists() and not (tmp_path / "site/figures/kernel-2-1.svg").exists()

    (tmp_path / "README.md").write_text("my project")
    done = cli("report", tmp_path, "--out", tmp_path)
    assert done.returncode == 2 and text_of(tmp_path / "README.md") == "my project"


@pytest.mark.parametrize("seed", range(12))
def test_odd_values_and_missing_cases_still_give_a_report(tmp_path, seed, monkeypatch):
    rng = random.Random(seed)
    if seed:  # drawing takes most of the time, so one seed does it for all
        monkeypatch.setattr(site, "draw", lambda *_: site.Image(b"", 1, 1))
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
        records = [r for r in records if r["type"] not in ("round", "verdict") or r["case"] in kept]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert built(tmp_path)[0]["findings"]


def test_a_report_of_verdicts_alone(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("v", "ok", purpose="verify"))
    summary, markdown = built(tmp_path)
    assert "| A | 1 right |" in markdown and summary["best"] == summary["recommendations"] == []


def test_files_with_no_results(tmp_path):
    (tmp_path / "empty.jsonl").touch()
    for command in (["report", "--out", tmp_path / "site"], ["recommend"], ["export"]):
        done = cli(*command, tmp_path / "empty.jsonl")
        assert done.returncode == 2 and "no results" in done.stderr
    with pytest.raises(UsageError, match="holds no"):
        result_file.read([Path(__file__).parents[2] / "shaders"])
