"""The counts beside the times are of the real shaders. Only the times are made up."""

import shlex

import pytest
from in_process import cli
from made_up import adapter, case, write
from test_sections import Composed

from portbench import kernels
from portbench.model.options import Options
from portbench.plan.anywhere import plan_anywhere
from portbench.plan.selection import select
from portbench.report.content import Commands
from portbench.report.sections import why
from portbench.results.compiled import Compiled

WHY = "why-some-are-slower"
COPIED = ("kernel", "baseline", "sizes", "tuning", "shader", "source", "work", "is_default")


def timed(kernel, variant, seconds, params, **changes):
    """Today's shader, in its first configuration with these parameters."""
    lists = {name: [value] for name, value in params.items()}
    real = plan_anywhere(select(kernels.builtin(kernel), [variant], lists), Options())[0].case
    return case(variant, seconds, **{name: getattr(real, name) for name in COPIED} | changes)


def tiles(seconds=2.0, **changes):
    params = {"height": 64, "width": 64, "tile": 32, "down": 0}
    return [
        timed("dense-transpose", "tile", seconds, params, **changes),
        timed("dense-transpose", "padded", 1.0, params),
    ]


@pytest.mark.parametrize(("seconds", "explains"), [(2.0, True), (1.0, False), (0.5, False)])
def test_a_count_that_does_not_go_with_the_time_is_no_cause(tmp_path, seconds, explains):
    write(tmp_path / "a.jsonl", adapter("A"), *tiles(seconds))
    text = Composed(tmp_path).text(WHY)
    # A row of 32 words takes one pass. A column takes 32 unless the rows are padded.
    assert "the time of padded 32 on A, with 33 bank passes against 2 per 32 elements" in text
    assert ("does not explain" not in text) == explains


def test_compiled_code_is_of_the_same_shader_and_vendor_and_the_command_runs(tmp_path):
    def compiled(vendor, variant, instructions, **changes):
        *_, real = timed("dense-transpose", variant, 1.0, {"tile": 32, "down": 0})
        facts = {name: real[name] for name in ("kernel", "tuning", "shader", "source")}
        facts |= {"gpu": f"{vendor}1", "vendor": vendor, "compiler": "Mesa", "status": "ok"}
        facts |= {"sizes": {}, "subgroup_size": 32, "instructions": instructions}
        return Compiled(variant=variant, **facts | changes)

    rows = [compiled("Other", "tile", 1), compiled("Ours", "tile", 2, shader="old", step=1)]
    rows += [compiled("Ours", "tile", 70), compiled("Ours", "padded", 71)]
    write(tmp_path / "a.jsonl", adapter("A", "Ours"), *tiles(), compiled=rows)
    report = Composed(tmp_path)
    assert "70 instructions against 71 (compiled)" in report.text(WHY)
    assert ["sectors, counted", "8", "8"] in report.table(WHY, "Times, counts and compiled code")
    (line,) = report.items(WHY, Commands)[0].lines
    assert "(32x)" in cli(*shlex.split(line)[1:]).stdout


@pytest.mark.parametrize(
    "changes", [{"shader": "older"}, {"tuning": {"tile": 32, "down": 0, "x": 1}}]
)
def test_another_version_of_a_shader_gets_no_counts(tmp_path, changes):
    write(tmp_path / "a.jsonl", adapter("A"), *tiles(**changes))
    text = Composed(tmp_path).text(WHY)
    assert "no counts of dense-transpose: another version" in text and "passes against" not in text


@pytest.mark.parametrize(("software", "quick"), [(True, False), (False, True)])
def test_counts_explain_no_cpu_and_no_quick_run(tmp_path, software, quick):
    write(tmp_path / "a.jsonl", adapter("A", software=software), *tiles(), quick=quick)
    assert WHY not in Composed(tmp_path).sections


@pytest.mark.parametrize(
    ("question", "sizes", "counts"),
    [
        (
            why.EXCHANGES,
            {"repeats": 1001},
            ["32 subgroup operations against 5", "5 barriers against 1"],
        ),
        (why.COALESCING, {"n": 8192}, ["32 sectors against 8", "64 sectors against 8"]),
        (why.tiling(2), {"order": 2}, ["28 sectors against 28"]),
    ],
)
def test_each_question_counts_shaders_that_exist(tmp_path, question, sizes, counts):
    cases = (
        timed(question.kernel, variant, 1.0, {**sizes, **tuning})
        for variant, tuning in question.shaders.values()
    )
    write(tmp_path / "a.jsonl", adapter("A"), *cases)
    text = Composed(tmp_path).text(WHY)
    assert all(each in text for each in counts), text


@pytest.mark.parametrize("sizes", [{"nx": 5, "ny": 5, "nz": 5}, {}])
def test_sizes_that_the_kernel_does_not_take_get_no_counts(tmp_path, sizes):
    odd = {"sizes": sizes | {"order": 8, "dtype": "f32"}}
    cases = (timed("laplacian", f"tile-{a}", 1.0, {f"t{a}": 4, "order": 8}, **odd) for a in "xy")
    write(tmp_path / "a.jsonl", adapter("A"), *cases)
    assert "There are no counts of laplacian" in Composed(tmp_path).text(WHY)
