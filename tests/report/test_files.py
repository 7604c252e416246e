"""What `report` writes, and where."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from in_process import cli
from made_up import HOSTILE, adapter, case, write
from markdown_it import MarkdownIt

from portbench import UsageError
from portbench.report.document import write_report
from portbench.report.folder import write as write_folder
from portbench.results import result_file

REPORTS = Path(__file__).parents[2] / "reports"


def text_of(path):
    return path.read_text(encoding="utf-8")


def built(folder):
    write_report(result_file.read([folder]), folder / "site")
    return folder / "site"


def contents(path):
    """Leaves out what differs between systems: a drawing's coordinates, and a float's last bits."""
    if path.suffix == ".json":
        return json.loads(text_of(path), parse_float=lambda text: pytest.approx(float(text)))
    drawn = re.sub(r"(?s)<svg.*?</svg>", lambda m: re.sub("<.*?>", "\n", m[0]), text_of(path))
    return list(filter(None, drawn.splitlines()))


def test_the_shipped_report_is_current_and_small(shipped):
    names = {path.relative_to(shipped) for path in shipped.rglob("*.*")}
    figures = {path.relative_to(REPORTS) for path in (REPORTS / "figures").iterdir()}
    assert names == figures | {Path("README.md"), Path("index.html"), Path("summary.json")}
    stale = [name for name in names if contents(shipped / name) != contents(REPORTS / name)]
    assert not stale, "run scripts/build-report"
    assert sum(path.stat().st_size for path in REPORTS.rglob("*")) < 15e6


def test_the_markdown_is_short_and_its_links_lead_somewhere(shipped):
    markdown = text_of(shipped / "README.md")
    assert sum(any(map(str.isalnum, word)) for word in markdown.split()) < 2700
    figures = re.findall(r"!\[.*\]\((.*)\)", markdown)
    assert len(figures) <= 20 and all((shipped / name).exists() for name in figures)
    headings = {text.lower().replace(" ", "-") for text in re.findall(r"(?m)^#+ (.*)", markdown)}
    assert headings >= set(re.findall(r"\]\(#(.*)\)", markdown)) > {"vendors"}


def test_the_summary_keeps_its_keys(shipped):
    summary = json.loads(text_of(shipped / "summary.json"))
    keys = {
        name: set(rows[0])
        for name, rows in summary.items()
        if name != "cautions" and isinstance(rows, list)
    }
    assert (summary["type"], summary["format"]) == ("portbench-report", 1) and "cautions" in summary
    assert keys["findings"] == {"kind", "text", "ratios"}
    assert keys["adapters"] == {"label", "kind", "contributed", "adapter"}
    assert keys["best"] >= {"adapter", "variant", "status", "rate", "ceiling_share", "speedup"}
    assert keys["portability"] == {"kernel", "sizes", "kind", "pennycook", "adapters"}
    assert keys["recommendations"] >= {"kernel", "basis", "adapters", "ship", "second", "fallback"}


def test_axes_have_units(shipped):
    for name, labels in {
        "memory": ["GB/s", "size of the array"],
        "summary": ["billion transposes/s"],
        "the-bit-transpose": ["billion transposes/s", "rows in each lane"],
    }.items():
        texts = set(ElementTree.parse(shipped / f"figures/{name}.svg").getroot().itertext())
        assert texts >= set(labels)


def test_many_adapters_add_rows_and_no_figures(tmp_path):
    def page(count):
        for number in range(count):
            cases = case("a", 2.0), case("b", 1.0 + number / 100)
            write(tmp_path / f"{number}.jsonl", adapter(f"GPU {number}"), *cases)
        return text_of(built(tmp_path) / "index.html")

    few, many = page(10), page(100)
    assert many.count("<svg") == few.count("<svg") and "<td>GPU 99</td>" in many
    assert len(many) - len(few) < 90 * 2000


def test_names_stay_text_in_markdown_and_figures(hostile):
    markdown = text_of(hostile / "site/README.md")
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert {token.type.partition("_")[0] for token in inline} <= {
        *("text", "image", "softbreak", "strong", "em", "code", "link")
    }
    targets = [t.attrs.get("src") or t.attrs["href"] for t in inline if t.attrs]
    assert all(target.startswith(("figures/", "#", "index.html")) for target in targets)
    assert any(HOSTILE[:-2] == token.content for token in inline)
    prose = re.sub(r"(?m)^    portbench source .*", "", markdown)
    assert not re.search(r"(?<!\\)\$|http://|www\.", prose)
    figures = [ElementTree.parse(path).getroot() for path in (hostile / "site/figures").iterdir()]
    assert any("$x^$" in text for figure in figures for text in figure.itertext())


def test_only_an_earlier_report_is_replaced(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("v", 1.0), case("v", 1.0, kernel="second"))
    built(tmp_path)
    assert (tmp_path / "site/figures/second.svg").exists()
    (mine := tmp_path / "site/figures/mine.svg").write_text("mine")
    write(tmp_path / "a.jsonl", adapter("A"), case("v", 1.0))
    built(tmp_path)
    assert mine.exists() and not (tmp_path / "site/figures/second.svg").exists()

    (tmp_path / "README.md").write_text("my project")
    done = cli("report", tmp_path, "--out", tmp_path)
    assert done.returncode == 2 and text_of(tmp_path / "README.md") == "my project"


def test_a_figure_of_one_s_own_is_not_replaced(tmp_path):
    (mine := tmp_path / "figures/summary.svg").parent.mkdir()
    mine.write_text("mine")
    with pytest.raises(UsageError, match=r"summary\.svg is not from a report"):
        write_folder(tmp_path, {"README.md": b"", "figures/summary.svg": b"new"})
    assert mine.read_text() == "mine" and not (tmp_path / "README.md").exists()


def test_files_with_no_results(tmp_path):
    (tmp_path / "empty.jsonl").touch()
    for command in (["report", "--out", tmp_path / "site"], ["recommend"], ["export"]):
        done = cli(*command, tmp_path / "empty.jsonl")
        assert done.returncode == 2 and "no results" in done.stderr
    with pytest.raises(UsageError, match="holds no"):
        result_file.read([Path(__file__).parents[2] / "shaders"])
