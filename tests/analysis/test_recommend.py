import itertools
import json
import random
from pathlib import Path

import pytest
from helpers import SOFTWARE
from in_process import cli, cli_json
from made_up import adapter, case, write
from msgspec.structs import replace

from portbench.analysis.platforms import gather
from portbench.analysis.portability import pennycook, transfers, variant_efficiencies
from portbench.analysis.recommend import Advisor
from portbench.analysis.sweeps import knee
from portbench.analysis.workloads import find_workloads
from portbench.model.adapter import SubgroupProbe, Subgroups
from portbench.report.advice import render
from portbench.results import result_file
from portbench.results.migrations import tell_sizes_apart
from portbench.results.tuning_table import read_table

TABLE_1 = Path(__file__).parents[1] / "data" / "tuning-table-1.json"
TUNED = ["run", "transpose", "--quick", "--no-ceiling", "--set", "repeats=1"]


def advisor(folder):
    return Advisor(find_workloads(gather(result_file.read([folder]))))


@pytest.fixture
def fleet(tmp_path):
    """`wide` wins on A and `narrow` on B. `even` wins nowhere and loses least."""
    wide = {"min_lanes": 32, "uses_subgroups": True, "exceeds_default_limits": True}
    for name, vendor, times in (("A", "X", (1.0, 4.0, 1.25)), ("B", "Y", (4.0, 1.0, 1.5))):
        cases = case("wide", times[0], **wide), case("narrow", times[1]), case("even", times[2])
        write(tmp_path / f"{name}.jsonl", adapter(name, vendor), *cases)
    return tmp_path


def test_a_gap_names_a_problem_that_has_no_sizes(tmp_path):
    sized = (case("new", 1.0, sizes={"n": n}, scaled=()) for n in (1, 2))
    write(tmp_path / "a.jsonl", adapter("A"), case("old", 2.0, sizes={}), *sized)
    gaps = [each.ship.gaps for each in advisor(tmp_path).recommendations() if each.ship.gaps]
    assert gaps == [{"A at the default sizes": "not run"}]


def test_pennycooks_worked_example(tmp_path):
    for n, (own, best) in enumerate(zip((25, 12.5, 25, 5, 5), (25, 10, 12.5, 5, 1), strict=True)):
        write(tmp_path / f"{n}.jsonl", adapter(str(n)), case("own", own), case("best", best))
    (workload,) = find_workloads(gather(result_file.read([tmp_path])))
    assert pennycook(variant_efficiencies(workload)["own"].values()) == pytest.approx(20 / 41)
    assert pennycook([1, 0, None]) == 0 and pennycook([1, None]) is None


def test_what_one_adapters_best_loses_on_another(fleet):
    (workload,) = find_workloads(gather(result_file.read([fleet])))
    assert [list(row.values()) for row in transfers(workload).values()] == [[1, 0.25], [0.25, 1]]


def test_the_knee():
    assert knee({1: 1, 2: 2, 4: 4, 8: 7, 16: 8, 32: 8}) == 8
    assert knee({1: 1, 2: 2, 4: 4}) is None and knee({1: 8, 2: 8, 4: 8}) is None


def test_the_best_across_adapters_its_loss_and_a_second(fleet):
    (advice,) = cli_json("recommend", fleet)
    ship, second = advice["ship"], advice["second"]
    assert (ship["variant"], ship["worst_on"]) == ("even", "B")
    assert ship["worst_loss"] == pytest.approx(1 / 3)
    assert ship["efficiency"] == pytest.approx(2 / 2.75)
    assert (second["variant"], second["worst_loss"]) == ("narrow", pytest.approx(0.2))


def test_software_is_ranked_apart(fleet):
    write(fleet / "cpu.jsonl", adapter("CPU", software=True), case("even", 90.0), case("wide", 1.0))
    found = {each.basis: each.ship.variant for each in advisor(fleet).recommendations()}
    assert found == {"hardware": "even", "software": "wide"}
    assert advisor(fleet).table().kernels["k"][-1].variant == "even"


def test_what_was_wrong_anywhere_is_never_advised(fleet):
    write(fleet / "cpu.jsonl", adapter("CPU", software=True), case("even", "wrong"))
    write(fleet / "later.jsonl", adapter("CPU", software=True), case("even", 1.0), started="2027")
    assert "even" not in {rule.variant for rule in advisor(fleet).table().kernels["k"]}


def test_one_wrong_configuration_rules_out_the_shader_until_it_changes(tmp_path):
    rivals = case("fast", 1.0, tuning={"w": 128}, source="1"), case("slow", 2.0)
    write(tmp_path / "a.jsonl", adapter("A"), *rivals)
    for source, variant in (("1", "slow"), ("0", "fast")):
        wrong = case("fast", "wrong", tuning={"w": 32}, source=source, purpose="verify")
        write(tmp_path / "v.jsonl", adapter("4 lanes", backend="emulator", lanes=4), wrong)
        (advice,) = advisor(tmp_path).recommendations()
        assert (advice.ship.variant, advice.ship.worst_loss) == (variant, 0)
    assert (
        "k/fast, for wrong answers on the emulator (4 lanes)" in cli("recommend", tmp_path).stderr
    )


def test_an_adapter_on_which_everything_failed_is_named(fleet):
    write(fleet / "C.jsonl", adapter("C"), case("even", "crashed"))
    assert "do not cover C, where k failed" in cli("recommend", fleet).stderr


def test_a_size_that_adapters_share_comes_first(fleet):
    others = (case(name, 1.0, sizes={"n": 9}) for name in "abcd")
    write(fleet / "more.jsonl", adapter("A", "X"), *others)
    (workload,) = find_workloads(gather(result_file.read([fleet])))
    assert [field.case.sizes for field in workload.largest.values()] == [{"n": 1}] * 2


def test_a_gap_is_named(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("one", 1.0), case("two", "skipped"))
    write(tmp_path / "b.jsonl", adapter("B"), case("two", 1.0), case("one", None))
    (advice,) = advisor(tmp_path).recommendations()
    assert (advice.ship.gaps, advice.ship.efficiency) == ({"B": "not run"}, 0)
    assert (advice.second.variant, advice.second.gaps) == ("two", {})


def test_the_table_falls_back_from_device_to_vendor_to_default(fleet):
    write(fleet / "A2.jsonl", adapter("A2", "X"), case("wide", 1.0), case("narrow", 0.9))
    assert "default limits" in cli("recommend", fleet / "A.jsonl").stdout
    assert cli("recommend", fleet, "--out", fleet / "table.json").returncode == 0
    assert cli("recommend", fleet, "--out", fleet / "table.json").returncode == 2
    table = read_table(fleet / "table.json")

    def chosen(*names, **facts):
        return next(table.rules_for("k", adapter(*names, **facts), {"n": 5})).variant

    assert chosen("A2", "X") == "narrow"
    assert chosen("A3", "X") == "wide"
    assert chosen("A3", "X", lanes=16) == chosen("C", "Z", lanes=0) == "narrow"


@pytest.mark.parametrize("seed", range(20))
def test_no_configuration_beats_the_advice(tmp_path, seed):
    rng = random.Random(seed)
    times = [[rng.uniform(1, 5) for _ in range(4)] for _ in range(rng.randint(1, 5))]
    for n, row in enumerate(times):
        write(tmp_path / f"{n}.jsonl", adapter(str(n)), *map(case, "abcd", row))
    slowdowns = [sum(row[variant] / min(row) for row in times) for variant in range(4)]
    (advice,) = advisor(tmp_path).recommendations()
    assert advice.ship.variant == "abcd"[slowdowns.index(min(slowdowns))]


@pytest.mark.parametrize(("lanes", "variant"), [(8, "shuffle"), (4, "threadgroup")])
def test_run_takes_the_first_rule_of_a_version_1_table_that_fits(lanes, variant, tmp_path):
    saved = tmp_path / "table.json"
    saved.write_bytes(b"\xef\xbb\xbf" + TABLE_1.read_bytes().replace(b"\n", b"\r\n"))
    (row,) = cli_json(*TUNED, "--tuned", saved, "--adapter", f"software:{lanes}")
    assert (row["variant"], row["tuning"]["rows"], row["status"]) == (variant, 4, "ok")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table | {"format": 2}, "format version 2 is newer"),
        (lambda table: table | {"kernels": {"copy": []}}, "no rules for transpose"),
        (lambda table: [table], "not a tuning table"),
        (
            lambda table: (
                table | {"kernels": {"transpose": [{"variant": "hybrid", "tuning": {"gone": 1}}]}}
            ),
            "make the table again",
        ),
    ],
)
def test_bad_tables(tmp_path, change, message):
    (tmp_path / "t.json").write_text(json.dumps(change(json.loads(TABLE_1.read_text()))))
    done = cli(*TUNED, "--tuned", tmp_path / "t.json", *SOFTWARE)
    assert done.returncode == 2 and message in done.stderr


def test_the_best_pair_need_not_hold_the_best_one(tmp_path):
    for name, times in (("A", (1.0, 4.0, 1.25)), ("B", (4.0, 1.0, 1.5))):
        cases = map(case, ("wide", "narrow", "even"), times)
        write(tmp_path / f"{name}.jsonl", adapter(name), *cases)
    (advice,) = advisor(tmp_path).recommendations()
    assert advice.ship.variant == "even" and advice.past_limits is None
    assert [(c.variant, c.worst_loss) for c in advice.pair] == [("wide", 0), ("narrow", 0)]


def test_what_passes_the_default_limits_comes_second_with_its_gain(fleet):
    (advice,) = advisor(fleet).recommendations()
    assert {choice.variant for choice in advice.pair} == {"narrow", "even"}
    assert advice.past_limits.choice.variant == "wide"
    assert advice.past_limits.gain == pytest.approx(0.25)
    assert "wide is 25.0% faster where it wins" in " ".join(render([advice], False).split())


@pytest.mark.parametrize("other_exceeds, shipped", [(False, "slow"), (True, "fast")])
def test_the_first_advice_keeps_within_the_default_limits_if_any_does(
    tmp_path, other_exceeds, shipped
):
    slow = case("slow", 2.0, exceeds_default_limits=other_exceeds)
    write(tmp_path / "a.jsonl", adapter("A"), slow, case("fast", 1.0, exceeds_default_limits=True))
    (advice,) = advisor(tmp_path).recommendations()
    assert advice.ship.variant == shipped and bool(advice.past_limits) != other_exceeds


def test_the_worst_loss_is_that_of_the_worst_shape(tmp_path):
    times = {10: (1.0, 3.0), 20: (1.0, 3.0), 30: (2.0, 1.0)}
    cases = [case(v, t, sizes={"n": n}) for n in times for v, t in zip("ab", times[n], strict=True)]
    write(tmp_path / "a.jsonl", adapter("A"), *cases)
    (advice,) = advisor(tmp_path).recommendations()
    assert (advice.ship.variant, advice.ship.worst_on) == ("a", "A at n=30")
    assert advice.ship.worst_loss == pytest.approx(0.5)
    assert "3 shapes: n=10, n=20 and n=30" in render([advice], False)


def test_advice_from_one_shape_claims_nothing_of_others(fleet):
    assert "one shape for each problem (n=1)" in render(advisor(fleet).recommendations(), False)


@pytest.mark.parametrize("seed", range(10))
def test_no_two_configurations_beat_the_pair(tmp_path, seed):
    rng = random.Random(seed)
    times = [{name: rng.uniform(1, 5) for name in "abcdef"} for _ in range(5)]
    for n, row in enumerate(times):
        write(tmp_path / f"{n}.jsonl", adapter(str(n)), *map(case, row, row.values()))

    def slowdown(pair):
        return sum(min(row[name] for name in pair) / min(row.values()) for row in times)

    (advice,) = advisor(tmp_path).recommendations()
    advised = slowdown([choice.variant for choice in advice.pair])
    assert advised == min(map(slowdown, itertools.combinations("abcdef", 2)))


@pytest.mark.parametrize(
    ("rival", "noisy"), [([[0.7], [1.1], [1.9]], "b"), (1.001, None), (2.0, None)]
)
def test_advice_says_when_it_is_too_noisy_to_rank(tmp_path, rival, noisy):
    write(tmp_path / "a.jsonl", adapter("A"), case("a", 1.0), case("b", rival))
    (advice,) = advisor(tmp_path).recommendations()
    assert advice.too_noisy_against == noisy
    assert ("too noisy to rank against b" in render([advice], False)) == bool(noisy)


@pytest.mark.parametrize(
    ("evidence", "least"),
    [({}, 8), ({"source": "older"}, 32), ({"tuning": {"w": 64}}, 32), ({"outcome": "skipped"}, 32)],
)
def test_the_least_subgroup_size_is_one_that_was_verified(tmp_path, evidence, least):
    shader = {"uses_subgroups": True, "min_lanes": 4, "source": "1"}
    write(tmp_path / "a.jsonl", adapter("A"), case("v", 1.0, **shader))
    checked = case("v", **{"outcome": "ok", "purpose": "verify"} | shader | evidence)
    write(tmp_path / "v.jsonl", adapter("8 lanes", backend="emulator", lanes=8), checked)
    (advice,) = advisor(tmp_path).recommendations()
    assert advice.ship.min_subgroup_size == advice.ship.verified_subgroup_sizes[0] == least
    assert {rule.min_subgroup_size for rule in advisor(tmp_path).table().kernels["k"]} == {least}


def test_a_driver_with_several_sizes_vouches_for_no_small_one(tmp_path):
    probes = tuple(SubgroupProbe(size, size, size, True) for size in (8, 32))
    on = replace(adapter("A"), subgroups=Subgroups("ok", size=8, probes=probes))
    write(tmp_path / "a.jsonl", on, case("v", 1.0, uses_subgroups=True))
    rules = advisor(tmp_path).table().kernels["k"]
    assert [(rule.device, rule.min_subgroup_size) for rule in rules[:2]] == [("A", 8), (None, 32)]


@pytest.mark.parametrize(
    ("later", "forgiven"),
    [
        ({"problem": "2"}, True),
        ({"launch": "2"}, True),
        ({"outcome": "skipped", "min_lanes": 8}, True),
        ({"outcome": "skipped", "launch": None, "shader": None}, True),
        ({}, False),
        ({"problem": None}, False),
        ({"problem": "2", "outcome": "wrong"}, False),
        ({"problem": "2", "outcome": "unjudged"}, False),
        ({"problem": "2", "seed": 1}, False),
        ({"problem": "2", "sizes": {"n": 2}}, False),
        ({"problem": "2", "tuning": {"w": 2}}, False),
        ({"problem": "2", "reference": "baseline"}, False),
    ],
)
def test_a_mended_declaration_lifts_the_ban(tmp_path, later, forgiven):
    write(tmp_path / "a.jsonl", adapter("A"), case("fast", 1.0), case("slow", 2.0))
    emulator = adapter("4 lanes", backend="emulator")
    declared = {"problem": "1", "launch": "1", "purpose": "verify"}
    write(tmp_path / "v.jsonl", emulator, case("fast", "wrong", **declared))
    again = case("fast", **{"outcome": "ok"} | declared | later)
    write(tmp_path / "again.jsonl", emulator, again, started="2027")
    (advice,) = advisor(tmp_path).recommendations()
    assert advice.ship.variant == ("fast" if forgiven else "slow")


@pytest.mark.parametrize("is_old", [False, True])
def test_a_bare_shader_is_not_ranked_against_itself_at_another_size(tmp_path, is_old):
    for variant, count in (("small", 1024), ("large", 32768)):
        sizes = {} if is_old else {"src.size": count}
        facts = {"sizes": sizes, "scaled": (), "footprint": 8 * count, "reference": "baseline"}
        path = write(tmp_path / f"{variant}.jsonl", adapter("GPU"), case(variant, count, **facts))
        path.write_text(path.read_text().replace('"portbench":"0"', '"portbench":"0.1.0"', is_old))
    found = result_file.read([tmp_path])
    tell_sizes_apart([found])
    overall, *by_size = Advisor(find_workloads(gather(found))).recommendations()
    assert {each.ship.variant for each in by_size} == {"small", "large"}
    assert overall.ship.gaps


def at_two_shapes(tmp_path, **times):
    """The second shape is a study's other one, at which a variant with one time did not run."""
    cases = [case(name, each[0]) for name, each in times.items()]
    other = {"sizes": {"n": 7}, "purpose": "shape"}
    cases += [case(name, each[1], **other) for name, each in times.items() if each[1:]]
    write(tmp_path / "a.jsonl", adapter("A"), *cases)
    return advisor(tmp_path).recommendations()[0]


def test_other_shapes_change_the_advice_and_not_the_ranking(tmp_path):
    advice = at_two_shapes(tmp_path, square=(1.0, 4.0), fitted=(1.1, 1.0), untried=(1.05,))
    assert (advice.ship.variant, advice.shape_count) == ("fitted", 2)
    assert advice.ship.worst_loss == pytest.approx(1 - 1 / 1.1)
    (workload,) = find_workloads(gather(result_file.read([tmp_path])))
    assert [x.best().case.variant for (x,) in workload.contests.values()] == ["square"]


def test_a_pair_is_not_advised_where_no_rule_would_choose_between_them(tmp_path):
    advice = at_two_shapes(tmp_path, square=(1.0, 4.0), skinny=(3.0, 1.0))
    assert (advice.ship.variant, advice.pair, advice.second) == ("skinny", None, None)


def test_quick_times_do_not_outvote_full_ones(tmp_path):
    write(tmp_path / "a.jsonl", adapter("A"), case("good", 1.0), case("poor", 1.5))
    write(tmp_path / "b.jsonl", adapter("B"), case("poor", 1.0), quick=True)
    (advice,) = cli_json("recommend", tmp_path)
    assert (advice["ship"]["variant"], advice["quick"]) == ("good", False)


@pytest.mark.parametrize(
    ("there", "slowdown", "shipped"),
    [(None, 10, "new"), (None, 1.5, "old"), ("skipped", 10, "old")],
)
def test_a_file_without_a_variant_does_not_rule_it_out(tmp_path, there, slowdown, shipped):
    write(tmp_path / "a.jsonl", adapter("A"), case("old", slowdown), case("new", 1.0))
    write(tmp_path / "b.jsonl", adapter("B"), case("old", 1.0), case("new", there))
    (advice,) = advisor(tmp_path).recommendations()
    assert advice.ship.variant == shipped
    assert advice.ship.gaps == ({"B": "not run"} if shipped == "new" else {})
