"""An interval holds the truth as often as it says, and a ratio agrees with the rates beside it."""

import random
from pathlib import Path
from statistics import fmean, median

import pytest
from made_up import adapter, case, result_set

from portbench.analysis.statistics import NOISY, is_too_noisy, time_ratio
from portbench.analysis.summary import summarize
from portbench.cli.tables import search, timings
from portbench.kernels import builtin
from portbench.model.values import Work
from portbench.results import result_file
from portbench.results.estimates import time_interval
from portbench.results.records import Case, Measurement, Round
from portbench.results.row import Ratio

GPU = adapter("GPU")
ROOT = Path(__file__).parents[2]
CASE = Case(
    adapter="a",
    kernel="k",
    variant="v",
    baseline="v",
    sizes={},
    tuning={},
    work=Work(1),
    footprint=1,
)


def measured(starts, group="g"):
    measurement = Measurement("run", GPU, CASE)
    for worker, times in enumerate(starts):
        for seconds in times:
            number = len(measurement.rounds)
            measurement.rounds[str(worker), number] = Round(
                case="",
                round=number,
                worker=str(worker),
                group=group,
                timer="timestamps",
                iterations=1,
                samples=(seconds,),
            )
    return measurement


def luck(rng, rounds, between, within):
    levels = [rng.lognormvariate(0, between) for _ in rounds]
    return [
        [level * rng.lognormvariate(0, within) for _ in range(count)]
        for level, count in zip(levels, rounds, strict=True)
    ]


def scaled(seconds, own, shared):
    starts = zip(own, shared, strict=True)
    return [[seconds * a * b for a, b in zip(*start, strict=True)] for start in starts]


@pytest.mark.parametrize("rounds", [(3, 3), (2, 2, 2), (10, 2, 2), (10, 10, 10), (1,) * 8])
@pytest.mark.parametrize("between", [0, 0.01, 0.05])
def test_coverage_with_noise_between_starts(rounds, between):
    rng = random.Random(f"{rounds} {between}")
    hits = {"time": [], "paired": [], "unpaired": []}
    for _ in range(1000):
        drift, slow, fast = (luck(rng, rounds, between, 0.01) for _ in range(3))
        a, b = scaled(3, slow, drift), scaled(2, fast, drift)
        apart = scaled(2, fast, luck(rng, rounds, between, 0.01))
        for name, truth, (low, high) in (
            ("time", 3, time_interval(measured(a))),
            ("paired", 1.5, time_ratio(measured(a), measured(b)).interval),
            ("unpaired", 1.5, time_ratio(measured(a), measured(apart, "other")).interval),
        ):
            hits[name].append(low <= truth <= high)
    coverage = {name: fmean(found) for name, found in hits.items()}
    assert min(coverage.values()) >= 0.93, coverage


def test_an_interval_by_hand():
    # Logarithms of 0 and +-0.0953: a standard error of 0.0550, times Student's 4.303.
    low, high = time_interval(measured([[1 / 1.1] * 2, [1.0] * 2, [1.1] * 2]))
    assert (low, high) == pytest.approx((1 / 1.2671, 1.2671), rel=1e-4)


def reaches_in(study, other_shapes):
    """Half the relative width of each interval, sorted: of the times, and then of the speedups."""
    results = summarize(result_file.read([ROOT / study]).measurements.values())
    results = [r for r in results if (r.purpose == "shape") == other_shapes]
    times = [Ratio(r.seconds, r.interval) for r in results if r.seconds]
    for estimates in (times, [r.speedup for r in results if r.speedup]):
        yield sorted((e.interval[1] - e.interval[0]) / 2 / e.value for e in estimates)


@pytest.mark.parametrize(
    "study",
    [
        "tests/data/h100-format-1.jsonl.gz",
        *(f"reports/studies/{name}.jsonl.gz" for name in ("h100", "h100-dawn", "h200")),
    ],
)
@pytest.mark.parametrize("of", ["times", "speedups"])
def test_intervals_stay_narrow_on_a_gpu(study, of, request):
    if (study, of) == ("reports/studies/h100.jsonl.gz", "times"):
        drift = "a miss: its chained transposes ran 0.75% faster in the first start"
        request.applymarker(pytest.mark.xfail(reason=drift, strict=True))
    times, speedups = reaches_in(study, other_shapes=False)
    reaches = times if of == "times" else speedups
    assert median(reaches) < 0.002 and reaches[len(reaches) * 9 // 10] < 0.01


def test_other_shapes_are_timed_well_enough_to_rank():
    """They get one sample a round, and many take only microseconds."""
    for reaches in reaches_in("reports/studies/h100.jsonl.gz", other_shapes=True):
        assert median(reaches) < 0.01 and 1 + reaches[len(reaches) * 9 // 10] < NOISY


DRIFT = [1.0, 1.2, 1.4, 1.6, 1.8, 2.0]


def test_only_rounds_of_one_group_are_paired():
    doubled = measured([[2 * seconds for seconds in DRIFT]])
    assert time_ratio(doubled, measured([DRIFT])).interval == pytest.approx((2, 2))
    assert time_ratio(doubled, measured([DRIFT], "other")) == Ratio(2, None)


@pytest.mark.parametrize(
    ("software", "rivals", "paired"),
    [(False, 128, True), (False, 129, False), (True, 52, True), (True, 53, False)],
)
def test_a_file_without_groups_is_paired_only_if_it_had_one(tmp_path, software, rivals, paired):
    cases = (case(str(n), [[(n + 1) * seconds for seconds in DRIFT]]) for n in range(rivals))
    found = result_set(tmp_path / "r", adapter("A", software=software), *cases)
    speedup = summarize(found.measurements.values())[1].speedup
    assert speedup.value == 0.5 and (speedup.interval is not None) == paired


@pytest.mark.parametrize("seed", range(30))
def test_a_ratio_is_the_quotient_of_the_rates_on_a_busy_machine(tmp_path, seed):
    rng = random.Random(seed)
    rounds = rng.choice([(6,), (7,), (2, 2, 2)])
    cases = (case(name, luck(rng, rounds, 0.3, 0.8)) for name in "abc")
    results = summarize(result_set(tmp_path / "r", GPU, *cases).measurements.values())
    for result in results:
        low, high = result.speedup.interval
        assert result.speedup.value == pytest.approx(result.rate / results[0].rate)
        assert low <= result.speedup.value <= high
        assert result.interval[0] <= result.seconds <= result.interval[1]


@pytest.mark.parametrize(
    ("interval", "noisy"),
    [((0.99, 1.02), False), ((1.1, 3.0), False), ((0.9, 1.01), True), ((0.99, 1.3), True)],
)
def test_noise_is_neither_a_tie_nor_a_lead(interval, noisy):
    assert is_too_noisy(Ratio(fmean(interval), interval)) == noisy


def test_tables_say_what_is_too_noisy_to_rank(tmp_path):
    times = {"base": 1.0, "close": 1.001, "slow": 2.0, "wild": [[0.7] * 2, [1.1] * 2, [1.9] * 2]}

    def results(**fields):
        cases = (case(name, seconds, **fields) for name, seconds in times.items())
        return summarize(result_set(tmp_path / "r", GPU, *cases).measurements.values())

    assert [result.too_noisy for result in results()] == [False, False, False, True]
    assert "wild are too noisy to rank" in timings.render(results(), builtin("copy"))
    assert (
        "Tied with it:\n  --variant close\nToo noisy to rank against it:\n  --variant wild"
        in search.render(results(purpose="final"), False)
    )
