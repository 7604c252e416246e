"""Fused steps and other shapes have parts of their own, and change no figure of the round shape."""

import pytest
from made_up import adapter, case, write
from test_sections import NOISY, Composed

from portbench.model.values import Work
from portbench.report.content import Commands, Figure
from portbench.report.document import write_report
from portbench.results import result_file

POINTS = 10**9
COPY = case("vec4", 1.0, kernel="copy", purpose="ceiling", work=Work(12 * POINTS))


def diffusion(variant, seconds, steps):
    work = Work(steps * POINTS, "updates") if steps > 1 else Work(12 * POINTS)
    sizes = {"n": 1, "dtype": "f32", "steps": steps}
    return case(variant, seconds, kernel="diffusion", baseline="plain", sizes=sizes, work=work)


SINGLE = diffusion("plain", 2.0, 1), diffusion("shuffle", 1.25, 1)
FUSED = [
    diffusion(variant, seconds, 8)
    for variant, seconds in {
        "plain": 16.0,
        "rows": 12.0,
        "fused-memory": 3.0,
        "fused-shuffle": 2.0,
    }.items()
]


def first_finding_and_figure(folder, *cases):
    write(folder / "a.jsonl", adapter("A"), *cases)
    report = Composed(folder)
    return report.headlines[0], report.items("kernels", Figure)[0]


def test_fused_steps_get_no_bandwidth_and_leave_single_steps_alone(tmp_path):
    alone = first_finding_and_figure(tmp_path, *SINGLE, COPY)
    assert first_finding_and_figure(tmp_path, *SINGLE, *FUSED, COPY) == alone
    report = Composed(tmp_path)
    assert (
        "On A, 8 fused steps are 5.0x as fast as the best 8 single ones. "
        "fused-shuffle is 1.50x as fast as fused-memory. "
        "To keep up, single steps would need 4.0x the copy rate."
    ) in report.text("kernels")
    (bars,) = report.items("kernels", Figure)[-1].charts
    assert bars.axis == "billion updates/s"
    assert bars.mark == ("limit of single steps", pytest.approx(1))
    shares = {row["sizes"]["steps"] for row in report.summary["best"] if row["ceiling_share"]}
    assert shares == {1}


def test_a_file_of_fused_steps_alone_opens_with_them(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), *FUSED)
    _, digest = write_report(result_file.read([tmp_path]), tmp_path / "site")
    assert digest.startswith("- On A, 8 fused steps are 6.0x")
    assert "GB/s" not in (tmp_path / "site/index.html").read_text(encoding="utf-8")


def test_a_noisy_gain_is_not_left_out_in_silence(tmp_path):
    cases = diffusion("plain", 1.0, 8), diffusion("fused-memory", NOISY, 8)
    write(tmp_path / "a.jsonl", adapter("A"), *cases)
    assert Composed(tmp_path).headlines[0] == "On A what fused steps gain is too noisy to tell."


@pytest.mark.parametrize("follows_shape", [True, False])
def test_other_shapes_are_listed_and_displace_nothing(tmp_path, follows_shape):
    main = case("square", 1.0), case("fitted", 1.25)
    other = {"sizes": {"n": 7}, "purpose": "shape", "footprint": 999}
    odd = case("square", 4.0, **other), case("fitted", 1.0, **other, shader="ab"[follows_shape])
    assert first_finding_and_figure(tmp_path, *main) == first_finding_and_figure(
        tmp_path, *main, *odd
    )
    report = Composed(tmp_path)
    assert "best loses up to 75%: square in k, at n=7 on A" in report.text("kernels")
    assert report.table("kernels", "Every shape of k") == [
        ["n=1 (round)", "A", "square", "1.000e3 items/s", "0%"],
        ["n=7", "A", "fitted", "1.000e3 items/s", "75%"],
    ]
    assert "2 shapes" in report.table("what-to-ship", "What to ship")[0]
    (command,) = report.items("what-to-ship", Commands)[0].lines
    told = "Set your own sizes for k" in report.text("what-to-ship")
    assert told == ("--set n=1" in command) == follows_shape
