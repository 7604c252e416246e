import itertools
import re
from pathlib import Path

import pytest
from helpers import ANY_ADAPTER, start_and_wait_for_a_round
from in_process import cli, cli_json
from made_up import adapter

from portbench import kernels
from portbench.measure.forecast import Forecast
from portbench.model.adapter import WEBGPU_DEFAULT_LIMITS
from portbench.model.options import MIN_STARTS, Options
from portbench.plan.experiments import experiments_of, plan_experiments
from portbench.plan.problem import Problem
from portbench.report.content import Figure
from portbench.report.document import compose
from portbench.report.evidence import Evidence
from portbench.report.phrases import plain
from portbench.results import result_file
from portbench.results.estimates import MIN_ROUNDS

STUDY = ["study", "--quick", "--kernel", "reduce, STRIDE", *ANY_ADAPTER]
SOFTMAX = Path(__file__).parents[2] / "examples" / "softmax" / "softmax.py"


def measurements(path):
    return list(result_file.read([path]).measurements.values())


ROOMY = {"max-buffer-size": 2**30, "max-storage-buffer-binding-size": 2**30}


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.jsonl"
    study = start_and_wait_for_a_round(*STUDY, out=path)
    study.kill()
    study.wait()
    return path.read_bytes()


def test_a_quick_study_feeds_every_figure(tmp_path):
    done = cli("study", "--quick", *ANY_ADAPTER, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert re.search(r"about \d+ (s|min) left", done.stderr)
    timed = [
        measurement for measurement in measurements(tmp_path / "study.jsonl") if measurement.timed
    ]
    assert all(m.starts >= MIN_STARTS and len(m.rounds) >= MIN_ROUNDS for m in timed)

    document, summary = compose(Evidence(result_file.read([tmp_path / "study.jsonl"])))
    assert "does not rank it" in plain(document.headlines[-1][0])
    if timed[0].adapter.subgroups.size == 8:
        items = [pair for section in document.sections for pair in section.walk()]
        assert {part.anchor for part, item in items if isinstance(item, Figure)} >= {
            *("the-bit-transpose", "streaming", "hybrid-and-ballot", "branches-in-ballot"),
            *("8x8-blocks", "workgroup-size", "threads", "folded-loops", "vendors"),
            *("memory", "stride", "tiling-factors", "outgrowing-the-cache", "runtime-checks"),
            *kernels.names(),
        } - {"transpose"}
    assert "foldable" not in str([summary["best"], summary["recommendations"]])


def test_resuming_keeps_every_round_and_still_pairs_them(killed, tmp_path):
    path = tmp_path / "study.jsonl"
    path.write_bytes(killed)
    assert not all(measurement.verdict for measurement in measurements(path))
    rows = cli_json(*STUDY, "--out", path, "--resume")
    assert path.read_bytes().startswith(killed)
    assert {row["kernel"] for row in rows} == {"reduce", "stride"}
    timed = [measurement for measurement in measurements(path) if measurement.timed]
    assert all(measurement.starts >= MIN_STARTS for measurement in timed)
    assert all(row["speedup"]["interval"] for row in rows if row["status"] == "ok")

    finished = path.read_bytes()
    assert cli_json(*STUDY, "--out", path, "--resume") == rows
    assert path.read_bytes() == finished


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        (b'"driver":"', b'"driver":"older ', [], "driver older"),
        (b'"source":"', b'"source":"0', [], "has changed"),
        (b'"wgpu":"', b'"wgpu":"0.', [], "with wgpu 0."),
        (b'"quick":true', b'"quick":false', [], "without --quick"),
        (b"", b"", ["--seed", "5"], "with --seed 0"),
    ],
)
def test_resuming_mixes_nothing_in(killed, tmp_path, old, new, options, message):
    path = tmp_path / "study.jsonl"
    path.write_bytes(changed := killed.replace(old, new))
    done = cli(*STUDY, *options, "--out", path, "--resume")
    assert done.returncode == 2 and message in done.stderr
    assert path.read_bytes() == changed


def test_a_partial_study_is_reported_as_such(killed, tmp_path):
    (tmp_path / "part.jsonl").write_bytes(killed)
    summary = cli_json("report", tmp_path / "part.jsonl", "--out", tmp_path / "site")
    assert any("partial" in caution for caution in summary["cautions"])
    markdown = (tmp_path / "site/README.md").read_text(encoding="utf-8")
    assert "Caution: The study is partial" in markdown
    assert (
        "Caution: The study is partial"
        in cli("report", tmp_path, "--out", tmp_path / "site").stdout
    )


def test_a_users_kernel_joins_the_study_and_the_report(tmp_path):
    out = tmp_path / "own.jsonl"
    assert cli("study", "--quick", "--kernel", SOFTMAX, *ANY_ADAPTER, "--out", out).returncode == 0
    summary = cli_json("report", out, "--out", tmp_path / "site")
    assert {row["kernel"] for row in summary["best"]} == {"softmax"}
    assert (tmp_path / "site/figures/softmax.svg").exists()
    assert "transpose" not in (tmp_path / "site/README.md").read_text(encoding="utf-8")


def test_the_forecast_learns_from_each_pass():
    forecast = Forecast([[10, 30], [10, 30], [10, 0]])
    assert forecast.seconds_left(0) is None
    forecast.finished(1.0)
    assert forecast.seconds_left(0) == pytest.approx(3 + 0.6 * 4 + 0.6)
    assert forecast.seconds_left(39.0) == pytest.approx(0.6 * 31 + 0.6)
    forecast.finished(9.0)
    forecast.finished(2.0)
    assert forecast.seconds_left(1.0) == pytest.approx(0.6 * 9 - 1 + 2)


def test_software_and_browsers_get_a_smaller_study():
    def planned(**fields):
        on = adapter("A", limits=WEBGPU_DEFAULT_LIMITS | ROOMY, **fields)
        problems = plan_experiments([kernels.builtin("copy")], on, Options())
        return [candidate.case for _, candidates in problems for candidate in candidates]

    def configurations(cases):
        return sum(case.purpose == "run" for case in cases)

    full, browser = planned(), planned(implementation="firefox")
    assert configurations(planned(implementation="dawn")) == configurations(full)
    assert configurations(planned(software=True)) == configurations(browser) < configurations(full)
    assert {case.purpose for case in full} - {case.purpose for case in browser} == {
        "sweep",
        "shape",
    }


@pytest.mark.parametrize("name", sorted(set(kernels.names()) - {"stride"}))
def test_a_gpu_is_given_odd_and_cached_shapes_of_each_kernel(name):
    kernel, options = kernels.builtin(name), Options()
    planned = experiments_of(kernel, adapter("A"), options, 2**28)
    problems = [Problem(kernel, x.sizes, 2**31) for x in planned if x.purpose == "shape"]
    scaled = [name for name, size in kernel.sizes.items() if callable(size.default)]
    assert any(all(p.sizes[name] % 2 for name in scaled) for p in problems if p.footprint > 2**25)
    assert min(p.footprint for p in problems) < 50 * 2**20
    for one, other in itertools.permutations(scaled[:: len(scaled) - 1 or 1], 2):
        assert any(p.sizes[one] > 20 * p.sizes[other] for p in problems)
