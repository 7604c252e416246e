"""Packed pages in real Chromium: what they check, and what they survive."""

import itertools

import numpy as np
import pytest
from in_process import cli
from packing import SMALL, packed, visiting
from recorded.chains import Program, shader

from portbench.model.recording import ReadBack

NASTY = "</script><img src=x>"

DOUBLING = '''
import numpy as np
import portbench as pb

def shader(mark, value, workgroup=64, lanes=0):
    text = f"""// mark: {mark} </script><!--
        @group(0) @binding(0) var<storage, read> src: array<u32>;
        @group(0) @binding(1) var<storage, read_write> dst: array<u32>;
        @compute @workgroup_size({workgroup})
        fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = id.x;
            dst[i] = {value};
        }}"""
    return text, lambda p: pb.Launch(pb.Dispatch(p.n // workgroup), min_lanes=lanes)

def data(p, rng):
    values = rng.integers(0, 2**31, p.n)
    yield pb.Given("src", values)
    yield pb.Expected("dst", 2 * values)

kernel = pb.Kernel(
    name="</script><img src=x>",
    sizes={"n": pb.Size(1024)},
    buffers=lambda p: {"src": pb.Input("u32", p.n), "dst": pb.Output("u32", p.n)},
    data=data,
    work=lambda p: pb.Work(8 * p.n),
    variants=[
        pb.Variant("early", *shader("early", "2u * src[select(i, 7u, i == 20000u)]")),
        pb.Variant("add", *shader("add", "src[i] + src[i]")),
        pb.Variant("shift", *shader("shift", "src[i] << 1u")),
        pb.Variant("late", *shader("late", "2u * src[select(i, i - 1024u, i == 30000u)]")),
        pb.Variant("lanes", *shader("lanes", "2u * src[i] + subgroupAdd(0u)", lanes=4)),
        pb.Variant("wide", *shader("wide", "2u * src[i] + subgroupAdd(0u)", lanes=128)),
        pb.Variant("huge", *shader("huge", "2u * src[i]", workgroup=2048)),
    ],
)
'''


def declared(folder, text, *arguments):
    (folder / "kernel.py").write_text(text)
    return packed(folder, folder / "kernel.py", *arguments)


SEEDS = itertools.count(1)


@pytest.fixture
def pair(tmp_path):
    return declared(tmp_path, DOUBLING, "--variant", "add,shift", "--seed", next(SEEDS), *SMALL)


def statuses(rows):
    return {variant: row.status for variant, row in rows.items()}


def on_run(mark, count, action):
    """Does this at a submit of that shader, after so many others."""
    return f"""
        let seen = 0;
        window.onSubmit = (marks, device) => {{
          if (marks.includes("{mark}") && seen++ === {count}) {{ {action} }}
        }};"""


HOLD = "window.isHeld = true; return new Promise(() => {});"
RECORD_BAR = """
    window.bar = [];
    setInterval(() => document.getElementById("done") && bar.push(done.value), 5);
"""


def test_right_shaders_are_timed_and_wrong_ones_are_not(tab, tmp_path):
    page = declared(tmp_path, DOUBLING, "--set", "n=32768", "--no-ceiling")
    assert max(map(len, page.read_text().splitlines())) < 4 * 32768  # so neither array is in it
    with visiting(tab, page, RECORD_BAR) as visitor:
        visitor.open()
        visitor.page.get_by_label("Device name").fill(NASTY)
        visitor.press("Start")
        visitor.wait_for("Finished")
        rows, shown = visitor.saved(), visitor.page.inner_text("main")
        bar = visitor.page.evaluate("bar")
        assert visitor.page.locator("main img").count() == 0
        assert visitor.page.evaluate("document.documentElement.scrollWidth") <= 390
    assert statuses(rows) == {
        **dict.fromkeys(["add", "shift", "lanes"], "ok"),
        **dict.fromkeys(["early", "late"], "wrong"),
        **dict.fromkeys(["wide", "huge"], "skipped"),
    }
    assert (rows["add"].starts, rows["lanes"].subgroup_size) == (3, 4) and rows["add"].rounds >= 6
    assert visitor.rounds_of("early") == visitor.rounds_of("late") == []
    # The first is found by its digest, and the second by comparing with a right one.
    assert "differs from the reference's digests" in rows["early"].reason
    assert (
        "1 of 32,768 elements of `dst` differ; the first is at index 30,000" in rows["late"].reason
    )
    assert rows["wide"].reason == "needs 128 lanes; this adapter's subgroups have 4"
    assert rows["add"].adapter.startswith(NASTY)
    assert all(text in shown for text in ("3 right", "late gave a wrong answer", "4 lanes", NASTY))
    assert bar == sorted(bar) and bar[-1] > 0.9

    file = visitor.file
    assert cli("report", file, "--out", tmp_path / "site").returncode == 0
    assert "contributed" in (tmp_path / "site" / "README.md").read_text("utf-8").lower()
    assert "shift" in cli("export", file).stdout
    assert "shift" in cli("compare", file, file, "--json").stdout
    assert any(name in cli("recommend", file).stdout for name in ("add", "shift", "lanes"))


def test_a_shader_that_fails_only_in_a_later_round_gets_no_time(tab, pair):
    """From then on its dispatches are dropped, so the output of earlier runs must not serve."""
    script = on_run("shift", 6, 'window.drops = (mark) => mark === "shift";')
    with visiting(tab, pair, script) as visitor:
        rows = visitor.run()
    assert statuses(rows) == {"add": "ok", "shift": "wrong"}
    assert visitor.rounds_of("shift") and rows["shift"].seconds is None
    assert "1,024 never written" in rows["shift"].reason


SHARE_SHEET = """() => {
    navigator.canShare = () => true;
    navigator.share = async ({ files: [file] }) => (window.shared = [file.name, await file.text()]);
}"""


def test_a_reload_resumes_and_a_phone_shares_the_file(tab, pair):
    script = on_run("shift", 6, f"if (!sessionStorage.held) {{ sessionStorage.held = 1; {HOLD} }}")
    with visiting(tab, pair, script, has_touch=True) as visitor:
        visitor.open()
        visitor.press("Start")
        visitor.page.wait_for_function("window.isHeld")
        visitor.page.reload()
        visitor.wait_for("Finished")
        rows = visitor.saved()
        visitor.page.reload()
        visitor.page.evaluate(SHARE_SHEET)
        visitor.press("Save results")
        name, text = visitor.page.wait_for_function("window.shared").json_value()
    assert (name, text) == (f"{visitor.file.name}.txt", visitor.file.read_text("utf-8"))
    assert statuses(rows) == {"add": "ok", "shift": "ok"}
    assert rows["add"].starts == 2  # so the rounds before the reload were kept


def test_a_case_that_kills_the_tab_is_tried_twice(tab, pair):
    silent = 'addEventListener("pagehide", (event) => event.stopImmediatePropagation());'
    silent += 'addEventListener("visibilitychange", (x) => x.stopImmediatePropagation(), true);'
    with visiting(tab, pair, silent + on_run("shift", 0, HOLD)) as visitor:
        for _ in range(2):
            visitor.open()
            visitor.press("Start")
            visitor.page.wait_for_function("window.isHeld")
            visitor.page.goto("about:blank")
        rows = visitor.run()
    assert statuses(rows) == {"add": "ok", "shift": "crashed"}
    assert rows["shift"].reason == "the tab ended twice while it ran"


def test_trouble_with_the_device_costs_at_most_its_own_row(tab, tmp_path):
    page = declared(tmp_path, DOUBLING, "--variant", "add,shift,lanes", *SMALL)
    script = """
        let seen = 0;
        window.onSubmit = (marks, device) => {
          if (marks.includes("shift") || (marks.includes("add") && seen++ === 5)) device.destroy();
          if (!marks.includes("lanes")) return;
          setTimeout(skipMinutes, 0, 2);
          return new Promise(() => {});
        };"""
    with visiting(tab, page, script) as visitor:
        rows = visitor.run()
    assert statuses(rows) == {"add": "ok", "shift": "crashed", "lanes": "timeout"}
    assert rows["add"].starts == 2


def test_with_no_subgroups_or_timestamps_a_hidden_tab_spoils_no_time(tab, tmp_path):
    page = declared(tmp_path, DOUBLING, "--variant", "add,lanes", *SMALL)
    bare = """Object.defineProperty(GPUAdapter.prototype, "features", { value: new Set() });"""
    # Once it is timing, one submit takes longer than the timeout, with the tab hidden.
    hide = """
        window.onSubmit = async (marks) => {
          if (window.hid || !marks.includes("add") || !doing.textContent.includes("Timing")) return;
          if ((window.seen = (window.seen ?? 0) + 1) < 2) return;
          setHidden((window.hid = true));
          skipMinutes(5);
          await new Promise((resolve) => setTimeout(resolve, 300));
          setHidden(false);
        };"""
    with visiting(tab, page, bare + hide) as visitor:
        rows = visitor.run()
        assert visitor.page.evaluate("window.hid")
    assert (rows["add"].status, rows["add"].timer, rows["add"].rounds) == ("ok", "wall", 6)
    assert rows["lanes"].reason.startswith("subgroups are unsupported")
    assert all(x["samples"][0] * x["iterations"] < 60 for x in visitor.rounds_of("add"))


BARE = """
struct Body { position: vec3f, hits: u32 }
struct Params { mode: u32 }
@group(0) @binding(0) var<storage, read> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;
@group(0) @binding(2) var<storage, read_write> bodies: array<Body>;
@group(0) @binding(3) var image: texture_storage_1d<rgba16float, write>;
@group(0) @binding(4) var<uniform> params: Params;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let x = src[id.x];
    dst[id.x] = x * 3.0;
    bodies[id.x].position += vec3(x);
    bodies[id.x].hits = id.x;
    textureStore(image, id.x, vec4(x));
    if params.mode == 77u { dst[id.x] = 1.0; }
}
"""
REWRITES = {
    "near": ("x * 3.0", "x * 3.00001", None),
    "far": ("x * 3.0", "x * 3.001", "`dst` differ"),
    "field": ("hits = id.x", "hits = max(id.x, 1u)", "at index 0, in `bodies.hits`"),
    "texel": ("vec4(x))", "vec4(x, x, x, -x))", "`image` differ"),
    "branch": ("= 1.0", "= 2.0", "with `params.mode` = 77: "),
}


def test_rewrites_are_held_to_a_baseline_that_ran_here(tab, tmp_path):
    (tmp_path / "old.wgsl").write_text(BARE)
    for name, (old, new, _) in REWRITES.items():
        (tmp_path / f"{name}.wgsl").write_text(BARE.replace(old, new))
    variants = itertools.chain(*(["--variant", tmp_path / f"{name}.wgsl"] for name in REWRITES))
    page = packed(tmp_path, tmp_path / "old.wgsl", *variants, "--adapter", "software:8", *SMALL)
    with visiting(tab, page) as visitor:
        rows = {name.removesuffix(".wgsl"): row for name, row in visitor.run().items()}
    assert rows["old"].status == rows["near"].status == "ok"
    for name, (_, _, reason) in REWRITES.items():
        assert reason is None or (rows[name].status == "wrong" and reason in rows[name].reason)
    assert "The reference is the output of `old.wgsl` on llvmpipe" in rows["far"].reason


# WGSL lets a sine be off by 2 ** -11, and SwiftShader's is further off than lavapipe's.
SINE = shader("dst[i] = sin(3.0 * src[i]) + 1.0;", "f32")


def test_another_drivers_rounding_is_not_called_wrong(tab, tmp_path):
    for name, text in {"old": SINE, "new": SINE.replace("3.0 * src[i]", "src[i] * 3.0")}.items():
        (tmp_path / f"{name}.wgsl").write_text(text)
    arguments = ["--variant", tmp_path / "new.wgsl", "--adapter", "software:8", *SMALL]
    with visiting(tab, packed(tmp_path, tmp_path / "old.wgsl", *arguments)) as visitor:
        rows = visitor.run()
    assert [(x.status, x.unjudged, x.seconds) for x in rows.values()] == [
        ("skipped", True, None)
    ] * 2
    assert "the baseline differs from it too" in rows["new.wgsl"].reason


def test_a_recording_is_held_to_its_read_backs_and_timed_by_pipeline(tab, tmp_path):
    keys, program = np.arange(256, dtype=np.uint32), Program()
    program.pipeline("add", shader("dst[i] = src[i] + 1u;"))
    program.pipeline("halve", shader("dst[i] = src[i] / 2.0;", "f32"))
    program.read(program.apply("add", program.apply("add", program.buffer(keys))), keys + 2)
    program.read(program.apply("halve", program.buffer(np.float32(keys))), np.float32(keys / 2))
    (tmp_path / "more.wgsl").write_text(shader("dst[i] = src[i] + 2u;"))
    with program.saved() as path:
        page = packed(tmp_path, path, "--only", "add", "--variant", tmp_path / "more.wgsl", *SMALL)
        program.steps[-1] = ReadBack(program.steps[-1].resource, 0, np.float32(keys / 3).tobytes())
        other_gpu = packed(tmp_path / "other", path, *SMALL)
    with visiting(tab, page) as visitor:
        rows = visitor.run()
    assert statuses(rows) == {"recorded": "ok", "more.wgsl": "wrong"}
    for timed in visitor.rounds_of("recorded"):
        assert timed["parts"] == {"add": pytest.approx(timed["samples"][0], rel=1e-4)}
    # Floats that the recorded shaders do not give again may be another GPU's rounding.
    with visiting(tab, other_gpu) as visitor:
        row = visitor.run()["recorded"]
        assert visitor.page.inner_text("#tally") == "1 not judged"
    assert (row.status, row.unjudged, row.seconds) == ("skipped", True, None)


def test_a_study_stops_when_its_time_is_up_and_can_go_on(tab, tmp_path):
    page = packed(tmp_path, "study", "--kernel", "stride", "--quick", "--starts", "1")
    late = """window.onSubmit = () => {
        if (!doing.textContent.includes("stride=2")) return;
        skipMinutes(4);
        onSubmit = null;
    };"""
    with visiting(tab, page, late) as visitor:
        assert statuses(visitor.run()) == {"single": "ok", "batched": "ok"}
        shown = visitor.page.inner_text("main")
        assert "15 of 17 cases were not reached" in shown and "H100" in shown
        visitor.press("Run the rest")
        visitor.page.get_by_text("Timing").wait_for(timeout=300_000)
        visitor.press("Pause")
        visitor.wait_for("Paused")


CARRYING = """
from dataclasses import replace
from portbench.model.resources import Carried

def carrying(name, condition):
    text, launch = shader(name, "kept[i]")
    text = text.replace("dst[i] =", f"if {condition} {{ kept[i] = 2u * src[i]; }} dst[i] =")
    text += "@group(0) @binding(2) var<storage, read_write> kept: array<u32>;"
    scratch = {"kept": Carried("u32", 1024)}
    return pb.Variant(name, text, lambda p: replace(launch(p), scratch=scratch))

kernel = replace(kernel, variants=[carrying("fresh", "true"), carrying("stale", "kept[i] == 0u")])
"""


def test_a_shader_that_trusts_what_the_last_run_left_gets_no_time(tab, tmp_path):
    with visiting(tab, declared(tmp_path, DOUBLING + CARRYING, *SMALL)) as visitor:
        assert statuses(visitor.run()) == {"fresh": "ok", "stale": "wrong"}
