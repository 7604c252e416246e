"""A .wgsl file as the kernel, with nothing else."""

import pickle
import runpy

import numpy as np
import pytest
from helpers import SOFTWARE, linux_only
from in_process import cli, cli_json
from jupyter_client.manager import start_new_kernel

import portbench as pb
from portbench.commands.init import declaration_of
from portbench.commands.outputs import save_outputs
from portbench.commands.request import selection_of
from portbench.model.options import Options
from portbench.plan.bare.formula import Formula
from portbench.plan.cases import plan_candidates, plan_problems
from portbench.plan.selection import select
from portbench.results.recorder import Recorder

SCALE = """struct Params { n: u32, scale: f32 }
@group(0) @binding(0) var<storage, read> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;
const WORKGROUP = 64u;
const UNUSED = 1u;
override offset: f32 = 0.0;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.n { dst[id.x] = src[id.x] * params.scale + offset; }
}
"""
SCENE = """enable f16;
struct Body { position: vec3f, kind: u32, spin: mat3x3f }
struct Tally { hits: atomic<u32>, sums: array<vec2h> }
struct View { transform: mat4x4f, width: u32, height: u32 }
@group(0) @binding(0) var<storage, read> bodies: array<Body>;
@group(0) @binding(1) var<storage, read> normals: array<vec3f>;
@group(0) @binding(2) var<storage, read_write> tally: Tally;
@group(1) @binding(0) var<uniform> view: View;
@group(1) @binding(1) var albedo: texture_2d<f32>;
@group(1) @binding(2) var lens: sampler;
@group(1) @binding(3) var picture: texture_storage_2d<rgba8unorm, write>;
override SIDE: u32;

@compute @workgroup_size(8, 8)
fn shade(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= view.width || id.y >= view.height { return; }
    let i = id.y * view.width + id.x;
    let lit = view.transform * vec4(bodies[i].position * normals[i], f32(SIDE));
    textureStore(picture, id.xy, lit * textureSampleLevel(albedo, lens, lit.xy, 0));
    tally.sums[i] = vec2h(lit.xy);
    atomicAdd(&tally.hits, 1u);
}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.wgsl").write_text(SCALE)
    (tmp_path / "scene.wgsl").write_text(SCENE)
    return tmp_path


def cases(runner, selection):
    for problem in plan_problems(selection, runner.adapter, Options()):
        for candidate in plan_candidates(selection, problem, runner.adapter):
            assert candidate.job, candidate.failure
            yield problem, candidate.job


def statuses(runner, path, **settings):
    selection = selection_of(path, settings)
    return [runner.verify(problem, job, 60).status for problem, job in cases(runner, selection)]


def outputs(runner, path, **settings):
    return runner.outputs(*next(cases(runner, selection_of(path, settings))), 60)


def test_the_everyday_job(folder):
    rewritten = SCALE.replace("64u", "128u").replace("src", "input").replace("params", "p")
    (folder / "new.wgsl").write_bytes(("\ufeff" + rewritten).replace("\n", "\r\n").encode())
    (folder / "bad.wgsl").write_text(SCALE.replace("id.x < params.n", "id.x + 1u < params.n"))
    np.save("data.npy", data := np.random.default_rng(0).random(1001, np.float32))
    flags = ["--variant", "new.wgsl,bad.wgsl", "--buffer", " SRC = data.npy", "--set", "Scale=2"]
    done = cli("run", "scale.wgsl", *flags, *SOFTWARE, "--quick", "--save-outputs", "saved")
    assert done.returncode == 1
    assert "The reference is the baseline shader's own output" in done.stdout
    assert "1 of 1,001 elements of `dst` differ (1 never written)" in done.stdout
    assert "--groups" in done.stdout and "--buffer dst=COUNT" in done.stdout
    assert np.array_equal(np.load("saved/dst.npy"), data * 2)
    assert np.array_equal(np.load("saved/new.wgsl/dst.npy"), data * 2)
    assert np.isnan(np.load("saved/bad.wgsl/dst.npy")[-1])
    again = cli("run", "scale.wgsl", "--save-outputs", "saved")
    assert again.returncode == 2 and "dst.npy exists" in again.stderr


def test_a_constant_is_tuned_and_the_grid_follows_it():
    flags = ["--set", "workgroup=32,64,128", "--set", "n=1000", "--groups", "n / WORKGROUP"]
    rows = cli_json("tune", "scale.wgsl", *flags, *SOFTWARE, "--budget", "300")
    assert {(row["params"]["WORKGROUP"], row["status"]) for row in rows} == {
        (32, "ok"),
        (64, "ok"),
        (128, "ok"),
    }


@pytest.mark.parametrize(("workgroup", "is_past_limits"), [(256, False), (512, True)])
def test_tune_explains_its_mark_for_raised_limits(workgroup, is_past_limits):
    text = cli("tune", "scale.wgsl", "--set", f"workgroup={workgroup}", *SOFTWARE).stdout
    assert (f"WORKGROUP={workgroup} *" in text) == is_past_limits
    assert ("* needs more than WebGPU's default limits" in text) == is_past_limits


def test_a_grid_that_does_not_follow_a_constant_makes_it_wrong(runner):
    settings = {"params": {"WORKGROUP": [32, 64], "n": 128}, "groups": 2}
    assert statuses(runner, "scale.wgsl", **settings) == ["wrong", "ok"]


def test_python_gets_the_arrays():
    given = {"src": np.float32([1, 2, 3])}
    found = pb.kernel_outputs(
        "scale.wgsl",
        buffers=given,
        params={"params.scale": -0.5, "offset": 1},
        adapters="software:8",
    )
    assert found["dst"].tolist() == [0.5, 0, -0.5]


def test_inputs_are_made_up_from_the_seed_and_all_that_is_assumed_is_told(runner):
    first, again = (outputs(runner, "scene.wgsl") for _ in range(2))
    assert first["tally"]["hits"] == 1024 and first["picture"].any()
    assert all(first[name].tobytes() == again[name].tobytes() for name in first)
    kernel = selection_of("scene.wgsl", {}).kernel
    assert kernel.made_up >= {"bodies", "albedo", "view", "SIDE", "@grid"}
    for flag in ("--groups", "--set SIDE=", "--buffer albedo=WxH", "--buffer bodies=COUNT"):
        assert flag in kernel.note


def test_what_is_assumed_keeps_its_flags_and_numbers_whole(tmp_path):
    name = "particle_positions_of_the_previous_frame"
    (path := tmp_path / "long.wgsl").write_text(SCALE.replace("src", name))
    note = selection_of(path, {"buffers": {"dst": 4_194_304}}).kernel.note
    assert f"--buffer {name}=COUNT|FILE.npy" in note and "n=4194304" in note


def test_one_given_size_sets_the_others(runner):
    found = outputs(runner, "scene.wgsl", buffers={"picture": "20x10"})
    assert found["tally"]["hits"] == 200 and found["tally"]["sums"].shape == (1, 200, 2)


def test_arrays_of_structs_vectors_and_texels_are_taken(runner):
    bodies = np.zeros(6, [("kind", "u4"), ("position", "3f4"), ("spin", [("xyz", "3f4")], 3)])
    bodies["position"] = 2
    given = {
        "bodies": bodies,
        "normals": np.full((6, 3), 0.25, ">f4"),
        "albedo": np.full((2, 3, 4), 255, np.uint8),
    }
    matrix = {f"transform.{i}.{row}": int(i == j) for i in range(4) for j, row in enumerate("xy")}
    found = outputs(runner, "scene.wgsl", buffers=given, params={"side": 1, **matrix})
    assert found["tally"]["sums"].tolist() == [[[0.5, 0.5]] * 6]


@pytest.mark.parametrize("name", ["scale", "scene"])
def test_init_prints_a_declaration_that_runs_as_it_is(runner, folder, name):
    (folder / "elsewhere").mkdir()
    path = folder / "elsewhere/case.py"
    path.write_text(declaration_of(f"{name}.wgsl", {}, path.parent))
    ((problem, job),) = cases(runner, select(runpy.run_path(str(path))["kernel"]))
    declared, bare = runner.outputs(problem, job, 60), outputs(runner, f"{name}.wgsl")
    assert declared.keys() == bare.keys()
    assert all(declared[key].tobytes() == bare[key].tobytes() for key in bare)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"buffers": {"scr": 4}}, "unknown buffer of `main`: 'scr'; choose from: src, dst, params"),
        ({"buffers": {"src": "doubles.npy"}}, "`src` holds float32, and the array holds float64"),
        ({"buffers": {"src": "objects.npy"}}, "pickled Python objects"),
        ({"buffers": {"src": "pickle.npy"}}, "no .npy file"),
        ({"buffers": {"src": "short.npy"}}, "cut short"),
        ({"buffers": {"src": "garbled.npy"}}, "damaged"),
        ({"buffers": {"src": "absent.npy"}}, "No such file"),
        ({"buffers": {"src": "0"}}, "must be from 1"),
        ({"buffers": {"params": 1}, "params": {"n": 4}}, "--buffer gives all of `params`"),
        ({"variants": "stored.wgsl"}, "`params` is a uniform in scale.wgsl and not in stored.wgsl"),
        ({"entry": "start"}, "entry point 'start'; choose from: main"),
        ({"params": {"tile": 4}}, "neither the shader nor the grid uses `tile`"),
        ({"params": {"unused": 4}}, "never uses UNUSED"),
        ({"params": {"n": -1}}, "does not fit its type, u32"),
        ({"params": {"scale": "big"}}, "not a number"),
        ({"groups": "n/TILE"}, "unknown name in --groups n/TILE: 'TILE'"),
        ({"buffers": {"src": "65,536"}}, "write 65_536 for a count, or 65x536"),
        ({"buffers": {"src": "1K..8K"}}, "for a range, give a name"),
        ({"buffers": {"src": 4, "SRC": 8}}, "gives `src` twice"),
        ({"tolerance": "-1"}, "a tolerance is REL or REL,ABS"),
        ({"variants": "shuffle"}, "--variant takes .wgsl files"),
    ],
)
def test_bad_input_is_told_with_its_cause(folder, settings, cause):
    (folder / "stored.wgsl").write_text(SCALE.replace("<uniform>", "<storage>"))
    np.save("doubles.npy", np.zeros(4))
    np.save("objects.npy", np.array([{}], object))
    (folder / "pickle.npy").write_bytes(pickle.dumps(np.zeros(4, np.float32)))
    garbled = (folder / "doubles.npy").read_bytes().replace(b"'shape'", b"(shape'")
    (folder / "garbled.npy").write_bytes(garbled)
    (folder / "short.npy").write_bytes((folder / "doubles.npy").read_bytes()[:-9])
    with pytest.raises(pb.UsageError, match=cause):
        selection_of("scale.wgsl", settings)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"normals": np.zeros((4, 4), np.float32)}, "takes rows of 3"),
        ({"bodies": np.zeros(4, np.float32)}, "structured array with the fields"),
        ({"albedo": np.zeros((4, 4, 3), np.uint8)}, "1 or 2 or 4 channels"),
        ({"picture": 16}, "--buffer takes picture=WxH"),
    ],
)
def test_an_array_of_the_wrong_shape_is_refused(given, cause):
    with pytest.raises(pb.UsageError, match=cause):
        selection_of("scene.wgsl", {"buffers": given})


def test_the_flags_of_a_bare_shader_are_refused_for_a_kernel():
    with pytest.raises(pb.UsageError, match=r"--groups is for a \.wgsl file"):
        selection_of("copy", {"groups": 4})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("64K", (65536,)),
        (" 8 x 4 ", (8, 4)),
        ("2KX4", (2048, 4)),
        ("1e+3+MIN(1, 2)", (1001,)),
        ("1e3/N, 2", (16, 2)),
        ("1000//n", (15,)),
        ("(N+1)*2-1,min(n, 3),ceil(n/5)", (129, 3, 13)),
        ("p.size.x/lambda", (2,)),
    ],
)
def test_a_formula(text, values):
    assert Formula("--groups ", text).values({"n": 64, "p.size.x": 6, "lambda": 3}) == values


@pytest.mark.parametrize(
    "text",
    ["", "n**9", "1,2,3,4", "n/0", "n-n", "1,024", "1.5", "open(n)", "n.real", "'a'", "(" * 999],
)
def test_a_formula_that_is_no_grid_is_refused(text):
    with pytest.raises(pb.UsageError, match="--groups"):
        Formula("--groups ", text).values({"n": 64})


def test_a_notebook_shows_results_as_the_table_and_the_grid(folder):
    manager, client = start_new_kernel(cwd=str(folder))

    def shown(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]
        return next(m["content"]["data"] for m in messages if m["msg_type"] == "execute_result")

    (folder / "R&D.wgsl").write_text(SCALE)
    try:
        table = shown("import portbench as pb; pb.run_kernel('R&D.wgsl', quick=True)")
        grid = shown("pb.verify_kernel('scale.wgsl', emulate_only=True)")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "95% interval" in table["text/plain"] and "R&amp;D.wgsl" in table["text/html"]
    assert "128 lanes" in grid["text/html"]


ALIKE = """struct Params { n: u32, size: u32 }
@group(0) @binding(0) var<storage, read_write> dst: array<u32, COUNT>;
@group(0) @binding(1) var<uniform> params: Params;
const COUNT = 7; const N = 1u; const Tile = 2u; const tile = 3u; const size = 4u;
@compute @workgroup_size(1) fn main(@builtin(num_workgroups) grid: vec3u) {
    var all = array(N, Tile, tile, size, params.n, params.size, grid.x);
    for (var i = 0; i < COUNT; i++) { dst[i] = all[i % 7]; }
}"""


@pytest.mark.parametrize(
    ("params", "groups", "wanted"),
    [
        ({"n": 9, "params.size": 8}, "n", [1, 2, 3, 4, 9, 8, 9]),
        ({"n": 9, "N": 5, "tile": 6, "size": 7, "PARAMS.size": 8}, "N", [5, 2, 6, 7, 9, 8, 5]),
        ({"n": 9, "Tile": 6, "params.size": 8}, "tile", [1, 6, 3, 4, 9, 8, 3]),
    ],
)
def test_names_that_differ_only_in_letter_case_are_set_apart(
    runner, folder, params, groups, wanted
):
    (folder / "alike.wgsl").write_text(ALIKE)
    assert outputs(runner, "alike.wgsl", params=params, groups=groups)["dst"].tolist() == wanted


@pytest.mark.parametrize("settings", [{"params": {"TILE": 1}}, {"groups": "TILE"}])
def test_a_name_that_may_mean_either_of_two_is_refused(folder, settings):
    (folder / "alike.wgsl").write_text(ALIKE)
    with pytest.raises(pb.UsageError, match=r"Tile (and|or) tile"):
        selection_of("alike.wgsl", settings)


def test_a_constant_in_the_type_of_a_buffer_is_a_size(runner, folder):
    (folder / "alike.wgsl").write_text(ALIKE)
    assert statuses(runner, "alike.wgsl", params={"count": [7], "Count": [9]}) == ["ok", "ok"]


def test_the_reference_is_the_first_value_that_can_run(runner):
    selection = selection_of("scale.wgsl", {"params": {"WORKGROUP": [4096, 32]}})
    (problem,) = plan_problems(selection, runner.adapter, Options())
    too_large, small = plan_candidates(selection, problem, runner.adapter)
    assert too_large.failure.status == "skipped"
    assert runner.verify(problem, small.job, 60).status == "ok"


def test_init_drops_no_value_in_silence():
    with pytest.raises(pb.UsageError, match="give WORKGROUP one value"):
        declaration_of("scale.wgsl", {"params": {"workgroup": [32, 64]}})


@linux_only
def test_outputs_are_saved_from_a_lavapipe_that_verify_added_itself(runner_at, folder):
    (folder / "size.wgsl").write_text(
        """@group(0) @binding(0) var<storage, read_write> dst: u32;
        @compute @workgroup_size(1) fn main(@builtin(subgroup_size) size: u32) { dst = size; }"""
    )
    selection, runner, recorder = selection_of("size.wgsl", {}), runner_at(4), Recorder()
    recorder.enter_adapter(runner.adapter)
    (problem,) = plan_problems(selection, runner.adapter, Options())
    recorder.enter(plan_candidates(selection, problem, runner.adapter)[0].case)
    save_outputs(folder, selection, Options(adapters=["software:8"]), recorder.measurements, {})
    assert np.load("dst.npy").tolist() == [4]


@pytest.mark.parametrize("dtype", [(np.float32, 3), [("xyz", np.float32, 3)]])
def test_init_takes_vectors_as_rows_or_as_they_are_saved(runner, folder, dtype):
    np.save("normals.npy", np.ones(64, dtype))
    text = declaration_of("scene.wgsl", {"buffers": {"normals": "normals.npy"}})
    (folder / "scene.py").write_text(text)
    assert statuses(runner, "scene.py") == ["ok"]


def test_ray_queries_are_refused_where_they_are_used_and_not_where_only_enabled(runner, folder):
    text = f"enable wgpu_ray_query, wgpu_binding_array, wgpu_cooperative_matrix;\n{SCALE}"
    (folder / "enabled.wgsl").write_text(text)
    assert statuses(runner, "enabled.wgsl") == ["ok"]
    (folder / "used.wgsl").write_text(text + "fn trace() { var query: ray_query; }")
    (row,) = pb.run_kernel("used.wgsl", adapters="software:8", quick=True)
    assert row.status == "skipped" and "ray-query" in row.reason


@pytest.mark.parametrize(
    ("held", "read", "least", "most"),
    [
        ("vec4u", "f32(p.w)", 2, 16),
        ("Sides", "f32(p.w)", 64, 64),
        ("Cloud", "p.particleCountF", 1024, 1024),
        ("Cloud", "p.cellSize", 0.3, 0.9),
        ("Cloud", "p.box_min.y", -1.3, -1),
        ("Cloud", "p.box_max.y", 1, 1.3),
        ("Cloud", "p.min_radius", 0.3, 0.9),
    ],
)
def test_a_uniform_is_guessed_from_its_name(runner, folder, held, read, least, most):
    (folder / "guess.wgsl").write_text(f"""struct Sides {{ w: u32, h: u32 }}
        struct Cloud {{
            particleCountF: f32, cellSize: f32, min_radius: f32, box_min: vec3f, box_max: vec3f
        }}
        @group(0) @binding(0) var<uniform> p: {held};
        @group(0) @binding(1) var<storage, read_write> dst: array<f32>;
        @compute @workgroup_size(1) fn main() {{ dst[0] = {read}; }}""")
    assert least <= outputs(runner, "guess.wgsl")["dst"][0] <= most


@pytest.mark.parametrize(
    ("body", "start", "result"),
    [("atomicStore(&total, 0u);", "1 workgroup", 0), ("atomicAdd(&total, 1u);", "zeros", 1024)],
)
def test_a_counter_starts_at_zero_unless_it_is_only_stored_to(runner, folder, body, start, result):
    (folder / "counter.wgsl").write_text(f"""
        @group(0) @binding(0) var<storage, read_write> total: atomic<u32>;
        @compute @workgroup_size(1) fn main() {{ {body} }}""")
    assert start in selection_of("counter.wgsl", {}).kernel.note
    assert statuses(runner, "counter.wgsl") == ["ok"]
    assert outputs(runner, "counter.wgsl")["total"].tolist() == [result]


@pytest.mark.parametrize(("index", "kinds"), [("id.x", set()), ("id.x + 1", {"out-of-range"})])
def test_the_grid_fits_an_array_of_fixed_length(folder, index, kinds):
    (folder / "fixed.wgsl").write_text(f"""struct Line {{ steps: array<array<u32, 256>, 2> }}
        @group(0) @binding(0) var<storage, read_write> line: Line;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
            line.steps[1][{index}] = id.x;
        }}""")
    rows = pb.verify_kernel("fixed.wgsl", emulate_only=True)
    assert {each.kind for row in rows for each in row.findings} == kinds
