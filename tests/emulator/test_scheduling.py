"""Orders, stalls, endless waits, and outputs with no reference."""

import numpy as np
import pytest
from emulating import SIZES, SRC, assert_clean, findings, framed, judged, kinds_by_line, twins

import portbench as pb

W = "workgroupBarrier();"
POST = "if me == 0u { atomicStore(&posts[group.x], 1u); }"
TICKET = "if me == 0u { flag = atomicAdd(&posts[9], 1u); } let t = workgroupUniformLoad(&flag);"

WAITS = {
    "for the one before": f"{POST}\n"
    "var tries = 0u; "
    "while group.x > 0u && atomicLoad(&posts[0]) == 0u «&& tries < 500u» { tries++; }",
    "for the one after": f"{POST}\n"
    "for (var n = 0; atomicLoad(&posts[1]) == 0u; n++) { «if n > 300 { break; }» }",
    "by ticket": f"{TICKET} if me == 0u {{ atomicStore(&posts[t], 1u); }}\n"
    "var n = 0; while me == 0u && t > 0u && atomicOr(&posts[0], 0u) == 0u «&& n < 200» { n++; }",
    "at a barrier for the grid": "if me == 0u { atomicAdd(&posts[0], 1u); }\n"
    "var n = 0; if me == 0u { while atomicLoad(&posts[0]) < 2u «&& n < 9» { n++; } }" + W,
    "with the whole workgroup": f"{POST} var n = 0;\n"
    "loop { if me == 0u { flag = 0u; n++; flag = 2u + atomicLoad(&posts[0]) «+ u32(n > 400)»; }"
    "if workgroupUniformLoad(&flag) > 2u { break; } }",
    "with a whole subgroup": f"{POST} var n = 0;\n"
    "loop { n++; if subgroupAll(atomicLoad(&posts[0]) > 0u) «|| n > 300» { break; } }",
    "in a function": f"{POST} var n = 0;\n while me == 0u && !ready(&n) {{}}\n"
    "--fn ready(n: ptr<function, i32>) -> bool { "
    "«*n += 1;» return atomicLoad(&posts[0]) > 0u || *n > 300; }",
    "for a lock": "var n = 0;\n"
    "while me == 0u «&& n < 200» { n++; if atomicExchange(&posts[0], 1u) == 0u {"
    "atomicStore(&posts[0], 0u); break; } }",
    "for its own lane": f"if me == 0u {{ atomicStore(&count, 0u); }} {W} var n = 0;\n"
    "while atomicExchange(&count, 1u) == 1u «&& n < 200» { n++; } atomicExchange(&count, 0u);",
    "with no step": "var sum = 0u;\n for (var k = 0u; k < x; «k++») { sum += k; spare[i] = sum; }",
    "in a cycle": "var k = 0u;\n while k != 7u { k = (k + 2u «- 1u») % 12u; }",
    "around a barrier": f"var k = 0u;\n while k < 300u {{ {W} «k++;» }}",
}


@pytest.mark.parametrize("name", WAITS)
def test_an_endless_wait_is_found_and_a_bounded_one_is_not(name):
    bad, good = twins("dst[i] = x;" + WAITS[name])
    judgement = judged(framed(bad, SRC), sizes=(8, 64))
    assert [(x.kind, x.line) for x in findings(judgement)] == [("no-progress", 11)] * 2
    is_local = name in ("for its own lane", "with no step", "in a cycle", "around a barrier")
    assert {each.between_workgroups for each in findings(judgement)} == {not is_local}
    assert_clean(judged(framed(good, SRC), sizes=(8, 64)))


def test_a_wait_whose_state_never_repeats_is_found_too():
    body = (
        f"{POST} var n = 0u;\n while me == 0u && atomicLoad(&posts[1]) == 0u {{ "
        f"if n % 8u == 0u {{ _ = x; }} n++; }}"
    )
    (finding,) = findings(judged(framed(body)))
    assert (finding.kind, finding.severity, finding.line) == ("no-progress", "warning", 11)


def test_a_waived_wait_that_no_run_gets_past_is_not_ok():
    kernel = framed("dst[i] = x;" + twins(WAITS["in a cycle"])[0], SRC)
    for allowed, status in (([], "wrong"), (["no-progress"], "skipped")):
        rows = pb.verify_kernel(kernel, emulate_only=True, allow=allowed)
        assert {row.status for row in rows} == {status}


def test_a_loop_that_a_read_out_of_range_keeps_going_is_not_called_endless():
    verdict = judged(framed("while src[i + 1u] == 0u {}")).sizes[32]
    assert [each.kind for each in verdict.findings] == ["out-of-range"]
    assert "did not end" in verdict.reason


def test_a_subgroup_may_wait_for_another():
    body = (
        f"if me == 0u {{ atomicStore(&count, 0u); }} {W} if me == 63u {{ "
        f"atomicStore(&count, 1u); }}"
    )
    body += "while atomicLoad(&count) == 0u {} dst[i] = x;"
    assert_clean(judged(framed(body, SRC), sizes=(4, 64)))


def test_a_fault_in_a_fallback_path_is_caught():
    body = f"""{TICKET} if me == 0u {{ atomicStore(&posts[t], src[t]); var before = 0u;
        if t == 1u {{
        for (var n = 0; n < 64 && before == 0u; n++) {{ before = atomicLoad(&posts[0]); }}
        if before == 0u {{
        before = src[1u «- 1u»]; }}
        dst[0] = before; }} }}"""
    bad, good = (judged(framed(each, [SRC[0], *[0] * 127])) for each in twins(body))
    assert bad.sizes[32].mismatch
    assert ":14, which ran only" in bad.sizes[32].explained_by.advice
    assert good.executed == good.executable
    assert_clean(good)


ORDERS = {
    "trusting lock step": (
        f"atomicStore(&slots[me], 0u); {W} atomicStore(&slots[me], x); «{W}»\n"
        "dst[i] = atomicLoad(&slots[me ^ 15u]);",
        SRC[np.arange(128) ^ 15],
        {4, 8},
    ),
    "the same in storage": (
        "atomicStore(&posts[i], x); «storageBarrier();»\n dst[i] = atomicLoad(&posts[i ^ 15u]);",
        SRC[np.arange(128) ^ 15],
        {4, 8},
    ),
    "a barrier taken for the grid's": (
        "atomicAdd(&posts[0u «+ group.x»], 1u); storageBarrier();\n"
        "dst[i] = atomicLoad(&posts[0u «+ group.x»]) «+ 64u»;",
        [128],
        set(SIZES),
    ),
    "reading a count early": (
        f"if me == 0u {{ atomicStore(&count, 0u); }} {W} atomicAdd(&count, 1u); «{W}»\n"
        "dst[i] = atomicLoad(&count);",
        [64],
        {4, 8, 16, 32},
    ),
}


@pytest.mark.parametrize("has_reference", [True, False])
@pytest.mark.parametrize("name", ORDERS)
def test_only_a_subgroup_runs_in_lock_step(name, has_reference):
    body, expected, sizes = ORDERS[name]
    bad, good = (judged(framed(x, expected if has_reference else None), SIZES) for x in twins(body))
    assert kinds_by_line(bad) == {("race", 11)}
    assert {size for size, verdict in bad.sizes.items() if verdict.findings} == sizes
    assert_clean(good)


def test_what_follows_from_trusting_lock_step_is_left_out():
    body = """atomicStore(&slots[me], x); var rank = 0u; let first = me / 16u * 16u;
        for (var k = first; k < first + 16u; k++) { if atomicLoad(&slots[k]) < x { rank++; } }
        tile[first + rank] = x; workgroupBarrier(); dst[i] = tile[me];
        spare[i + 129u] = x;"""
    judgement = judged(framed(body), (4, 16))
    assert [(x.kind, x.line) for x in judgement.sizes[4].findings] == [
        ("race", 11),
        ("out-of-range", 13),
    ]
    assert [(x.kind, x.line) for x in judgement.sizes[16].findings] == [("out-of-range", 13)]


@pytest.mark.parametrize(
    "body",
    [
        (
            "if me == 0u { atomicStore(&posts[0], atomicLoad(&posts[0]) + 1u); "
            "} dst[i] = atomicLoad(&posts[0]);"
        ),
        "if i == 0u { atomicStore(&posts[0], 2u); } dst[i] = atomicLoad(&posts[0]);",
        "if i == 0u { atomicStore(&posts[0], 0u); } atomicAdd(&posts[0], x); dst[i] = 2u;",
    ],
)
def test_workgroups_run_in_any_order(body):
    assert kinds_by_line(judged(framed(body, [2]))) == {("race", 10)}


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_weak_exchange_sometimes_fails(has_reference):
    body = "var done = false; for (var n = 0; !done && (n < 1 «|| true»); n++) {\n"
    body += "done = atomicCompareExchangeWeak(&posts[i], 0u, x).exchanged; }"
    body += "dst[i] = atomicLoad(&posts[i]);"
    bad, good = (judged(framed(each, SRC if has_reference else None)) for each in twins(body))
    assert [(x.kind, x.severity, x.line) for x in findings(bad)] == [
        ("indeterminate", "warning", 11)
    ]
    assert_clean(good)


def test_an_old_value_does_not_show_that_an_exchange_happened():
    body = "while atomicCompareExchangeWeak(&posts[i], 0u, x).old_value != 0u {}"
    found = kinds_by_line(judged(framed(body + "dst[i] = atomicLoad(&posts[i]);")))
    assert found == {("indeterminate", 10)}


FREE = {
    "an append": "if x % 3u == 0u { dst[atomicAdd(&posts[0], 1u)] = x; }",
    "an append by subgroups": "let n = subgroupExclusiveAdd(1u); let all = subgroupAdd(1u);"
    "var at = 0u; if n == 0u { at = atomicAdd(&posts[0], all); }"
    "dst[subgroupBroadcastFirst(at) + n] = x;",
    "tickets": "dst[i] = atomicAdd(&posts[0], x);",
    "a winner": "if atomicExchange(&posts[0], 1u) == 0u { dst[0] = i; }",
    "a maximum that peeks": f"if me == 0u {{ atomicStore(&count, 0u); }} {W}"
    f"if x > atomicLoad(&count) {{ atomicMax(&count, x); }} {W} dst[i] = atomicLoad(&count);",
    "a sum by exchanges": f"if me == 0u {{ atomicStore(&count, 0u); "
    f"}} {W} var old = atomicLoad(&count);"
    "loop { let r = atomicCompareExchangeWeak(&count, old, old + x); if r.exchanged { break; }"
    f"old = r.old_value; }} {W} dst[i] = atomicLoad(&count);",
}


@pytest.mark.parametrize("name", FREE)
def test_an_output_may_follow_the_order_of_atomics(name):
    assert_clean(judged(framed(FREE[name]), SIZES))


@pytest.mark.parametrize(
    "body",
    [
        "dst[i] = subgroupAdd(1u) «/ min(size, 64u)»;",
        (
            "let all = subgroupAdd(1u); "
            "dst[atomicAdd(&posts[0], 1u)] = x * 32u / all «* all / 32u * 0u + x»;"
        ),
    ],
)
def test_an_output_may_not_follow_the_size(body):
    bad, good = (judged(framed(each), SIZES) for each in twins(body))
    assert kinds_by_line(bad) == {("size-dependent", 10)}
    assert_clean(good)


def test_a_baseline_is_the_reference_in_any_order_that_it_allows():
    baseline = judged(framed(FREE["an append"]))
    same = framed("let y = src[127u - i]; if y % 3u == 0u { dst[atomicAdd(&posts[0], 1u)] = y; }")
    assert_clean(judged(same, baseline=baseline))
    other = framed(FREE["an append"].replace("3u", "4u"))
    assert "other values" in judged(other, baseline=baseline).sizes[32].mismatch


def test_lanes_reconverge_after_branches_loops_and_calls():
    body = """var y = 0u; if x % 2u == 0u { y = present(); } else { y = present(); }
        for (var k = 0u; k < x % 4u; k++) { if k == 1u { continue; } y += 100u * present(); }
        dst[i] = y + 100000u * present();\n--fn present() -> u32 { return subgroupAdd(1u); }"""
    groups = SRC.reshape(-1, 8)

    def among(mask):
        return mask * mask.sum(axis=1, keepdims=True)

    expected = among(groups % 2 == 0) + among(groups % 2 == 1) + 800_000
    expected += 100 * (among(groups % 4 > 0) + among(groups % 4 > 2))
    assert_clean(judged(framed(body, expected), [8], linear_lanes=True))


@pytest.mark.parametrize(
    "body",
    [
        "if me > 9u { return; }" + W,
        f"if me > 9u {{ {W} }} else {{ {W} }}",
        f"for (var k = 0u; k < me; k++) {{ {W} }}",
    ],
)
def test_a_barrier_needs_the_whole_workgroup(body):
    assert kinds_by_line(judged(framed(body))) == {("divergent-barrier", 10)}


def test_the_timeout_holds_and_keeps_what_was_found():
    body = (
        "dst[i + 1u] = x; if i == 127u {\n for (var k = 0u; k != 1u; "
        "k += 2u) { for (var j = 0u; j < k; j++) {} } }"
    )
    judgement = judged(framed(body + "atomicAdd(&posts[0], 1u);"), SIZES, timeout=0.2)
    assert all("no answer within 0.2 s" in each.reason for each in judgement.sizes.values())
    assert judgement.sizes[32].reason.endswith(":11")
    assert [(each.kind, each.line) for each in findings(judgement)] == [("out-of-range", 10)]
