"""`inspect`, on Mesa's real compilers."""

import dataclasses
import json
import re
import signal

import psutil
import pytest
from helpers import SOFTWARE, linux_only
from in_process import cli
from tools import shim

import portbench as pb
from portbench.analysis.compiled import is_hazard
from portbench.cli.tables.inspection import render
from portbench.commands.inspect import inspect_selection
from portbench.devices.compilers import figures
from portbench.devices.compilers.targets import choose_compilers
from portbench.devices.drivers import mesa
from portbench.devices.interface import Pipeline
from portbench.devices.wgpu.worker import Worker
from portbench.model.job import Layout
from portbench.model.options import Options
from portbench.plan.selection import select
from portbench.results import result_file

pytestmark = linux_only

GPUS = ["gcn", "rdna3", "rdna3-wave32", "gen12", "adreno-750", "m1"]
SHUFFLE = "tile[i] = data[i]; workgroupBarrier(); data[i] = subgroupShuffleXor(tile[i ^ 64], 1u);"


def shader(body, tile=128):
    """The bindings have gaps, and are out of order."""
    return (
        "@group(1) @binding(5) var<storage, read_write> data: array<f32>;\n"
        "@group(1) @binding(2) var<uniform> turns: u32;\n"
        f"var<workgroup> tile: array<f32, {tile}>;\n"
        "@compute @workgroup_size(128) fn main(@builtin(local_invocation_index) i: u32) {\n"
        f"data[i + 128] = f32(turns);\n{body}\n}}\n"
    )


def holding(count):
    """That many values are live throughout a loop."""
    names = range(count)
    return (
        "".join(f"var v{n} = data[i + {128 * n}];" for n in names)
        + "for (var turn = 0u; turn < turns; turn++) {"
        + "".join(f"v{n} *= v{(n + 1) % count};" for n in names)
        + "}"
        + "".join(f"data[i + {128 * n}] = v{n};" for n in names)
    )


SHADERS = {
    "shuffle": shader(SHUFFLE),
    "wide": shader(SHUFFLE),
    "few": shader(holding(8)),
    "many": shader(holding(270)),
    "crowded": shader(holding(70) + SHUFFLE),
    "indexed": shader("var own: array<f32, 300>; own[turns] = data[0]; data[i] = own[i];"),
    "double": shader("data[i] = f32(f64(data[i]) * 0.1);"),
    "large": shader(SHUFFLE, tile=10_000),
    "refused": shader("data[i] = select(0.0, 1.0, subgroupElect());"),
}
MIN_LANES = {"wide": 64, "crowded": 16}


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    shim("rdna3")
    folder = tmp_path_factory.mktemp("shaders")

    def variant(name):
        (folder / f"{name}.wgsl").write_text(SHADERS[name])
        launch = pb.Launch(pb.Dispatch(1, uniforms=[3]), min_lanes=MIN_LANES.get(name, 0))
        return pb.Variant(name, folder / f"{name}.wgsl", lambda p: launch)

    return pb.Kernel(
        name="probe",
        sizes={},
        buffers=lambda p: {"data": pb.Output("f32", 2**16)},
        data=lambda p, rng: pytest.fail("compiling takes no data"),
        work=lambda p: pb.Work(1, "runs"),
        variants=list(map(variant, SHADERS)),
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return tmp_path_factory.mktemp("results") / "compiled.jsonl"


@pytest.fixture(scope="module")
def rows(kernel, saved):
    found = pb.inspect_kernel(kernel, gpus=GPUS, asm=True, out=saved)
    return {(row.variant, row.gpu): row for row in found}


@pytest.mark.parametrize("gpu", GPUS)
def test_a_shader_built_to_spill_does_and_its_small_twin_does_not(rows, gpu):
    few, many, indexed = (rows[variant, gpu] for variant in ("few", "many", "indexed"))
    assert (few.status, few.spills, few.uses_scratch, few.warnings) == ("ok", 0, False, [])
    assert many.status == "ok" and many.spills > 0
    assert "spills registers to memory" in many.warnings
    assert many.registers > few.registers > 0 and many.instructions > few.instructions > 0
    if gpu == "gen12":  # it reports no occupancy, and takes fewer lanes for more registers
        assert (many.occupancy, many.subgroup_size, few.subgroup_size) == (None, 8, 16)
    else:
        assert many.occupancy < 0.5 < few.occupancy <= 1
    assert ("low occupancy" in many.warnings) == (gpu not in ("m1", "rdna3-wave32", "gen12"))
    assert indexed.uses_scratch and "memory" in indexed.warnings[0]


@pytest.mark.parametrize(
    ("gpu", "vendor", "lanes", "instruction"),
    [
        ("gcn", "AMD", 64, "quad_perm:[1,0,3,2]"),
        ("rdna3", "AMD", 64, "quad_perm:[1,0,3,2]"),
        ("rdna3-wave32", "AMD", 32, "quad_perm:[1,0,3,2]"),
        ("gen12", "Intel", 16, "g[a0"),
        ("adreno-750", "Qualcomm", 128, "shfl.xor"),
        ("m1", "Apple", 32, "shuffle"),
    ],
)
def test_lanes_workgroup_memory_and_machine_code(rows, gpu, vendor, lanes, instruction):
    row = rows["shuffle", gpu]
    assert (row.vendor, row.subgroup_size, row.workgroup_bytes) == (vendor, lanes, 512)
    assert instruction in row.assembly and instruction not in rows["few", gpu].assembly
    assert rows["few", gpu].workgroup_bytes == 0
    assert re.fullmatch(r"\w+, Mesa [\d.]+", row.compiler)


@pytest.mark.parametrize(
    ("variant", "runs_on", "reason"),
    [
        ("wide", {"gcn", "rdna3", "adreno-750"}, "needs 64 lanes"),
        ("double", {"gcn", "rdna3", "rdna3-wave32"}, "no f64"),
        (
            "large",
            {"gcn", "rdna3", "rdna3-wave32", "gen12"},
            "size of 40,000; the adapter has 32,768",
        ),
    ],
)
def test_what_a_gpu_cannot_run_is_named(rows, variant, runs_on, reason):
    for gpu in GPUS:
        row = rows[variant, gpu]
        assert row.status == ("ok" if gpu in runs_on else "skipped")
        assert gpu in runs_on or reason in row.warnings[0]


def test_fewer_lanes_than_a_probe_gets_are_a_hazard(rows):
    crowded, wide = rows["crowded", "gen12"], rows["wide", "gen12"]
    assert (crowded.subgroup_size, crowded.usual_subgroup_size, wide.subgroup_size) == (8, 16, 16)
    assert crowded.status == wide.status == "skipped"
    assert is_hazard(crowded) and not is_hazard(wide) and not is_hazard(rows["crowded", "gcn"])


def test_a_failed_compile_has_no_figures(rows):
    for gpu in GPUS:
        row = rows["refused", gpu]
        assert (row.status, row.registers, row.spills) == ("error", None, None)
        assert "refused.wgsl:6:" in row.reason


def test_the_table_says_what_matters_and_whose_compilers_they_are(rows):
    shown = render(list(rows.values()), False, False)
    for words in ("not run", "spills registers", "cannot run: ", "ERROR", "not Metal's", "Units"):
        assert words in shown
    assert "shfl.xor" not in shown and "VGPRs" not in shown
    detailed = render([rows["shuffle", "adreno-750"], rows["shuffle", "gcn"]], True, True)
    assert "shfl.xor" in detailed and "VGPRs" in detailed


def test_saved_rows_have_no_time_and_are_never_overwritten(rows, kernel, saved):
    read = result_file.read([saved])
    assert [(r.variant, r.gpu, r.spills) for r in read.compiled] == [
        (r.variant, r.gpu, r.spills) for r in rows.values()
    ]
    assert pb.load_results(saved) == []
    with pytest.raises(pb.UsageError, match="exists"):
        pb.inspect_kernel(kernel, gpus="m1", out=saved)


@pytest.mark.parametrize(
    ("gpu", "switch", "instruction"),
    [
        ("rdna3", {"RADV_DEBUG": "cs,asm"}, r"(?m); ((?:[0-9a-f]{8} ?)+)$"),
        ("m1", figures.PRINTING_ASSEMBLY, r"(?m)^ *[0-9a-f]+: ([0-9a-f]+) "),
    ],
)
def test_the_code_is_that_of_wgpus_own_pipeline(rows, gpu, switch, instruction):
    layouts = Layout(1, 5, "buffer", "storage"), Layout(1, 2, "buffer", "uniform")
    worker = Worker(shim(gpu).driver.with_environment(switch))
    try:
        (worker.adapter,) = worker.list_adapters("vulkan")
        worker.open()
        worker.process.forget_printed()
        assert not worker.compile({"own": Pipeline(SHADERS["shuffle"], "main", layouts)})
        printed = worker.process.printed()
    finally:
        worker.close()
    ours = re.findall(instruction, rows["shuffle", gpu].assembly)
    assert len(ours) > 10 and ours == re.findall(instruction, printed)


def test_the_other_gpus(kernel):
    others = {name: shim(name) for name in mesa.GPUS if name not in GPUS}
    rows = pb.inspect_kernel(kernel, variants="shuffle", gpus=list(others), asm=True)
    assert all(row.status == "ok" and row.instructions and row.assembly for row in rows)
    assert {row.gpu: row.subgroup_size for row in rows} == {
        "rdna2": 64,
        "rdna2-wave32": 32,
        "rdna4": 64,
        "rdna4-wave32": 32,
        "gen9": 16,
        "dg2": 16,
        "xe2": 32,
        "adreno-660": 128,
        "adreno-830": 64,
        "mali-g610": 16,
        "ampere": 32,
    }


def compiler_process():
    children = psutil.Process().children()
    (process,) = (child for child in children if "vulkan_worker" in "".join(child.cmdline()))
    return process


def test_a_crash_a_hang_or_an_unknown_figure_costs_one_row(kernel, monkeypatch):
    selection = select(kernel, ["shuffle", "few", "indexed", "double", "large", "wide"])
    rows = inspect_selection(selection, Options(timeout=2), ["gcn"])
    assert next(rows).status == "ok"
    compiler_process().send_signal(signal.SIGSEGV)
    assert (next(rows).status, next(rows).status) == ("crashed", "ok")
    compiler_process().suspend()
    assert next(rows).status == "timeout"
    with monkeypatch.context() as patch:
        patch.setitem(figures._VOCABULARIES, "radv", figures.Vocabulary("RADV", spills="Lost"))
        unread = next(rows)
    assert (unread.status, unread.spills) == ("error", None) and "`Lost`" in unread.reason
    rows.close()
    with pytest.raises(ValueError, match="not enough values"):
        compiler_process()


def test_a_gpu_that_this_mesa_does_not_know_stops_only_who_names_it(kernel, monkeypatch, caplog):
    future = dataclasses.replace(mesa.GPUS["rdna3"], name="rdna9", chip="navi99")
    monkeypatch.setattr(mesa, "GPUS", {"rdna3": mesa.GPUS["rdna3"], "rdna9": future})
    assert [row.gpu for row in pb.inspect_kernel(kernel, variants="few")] == ["rdna3"]
    assert "cannot compile for rdna9" in caplog.text
    with pytest.raises(pb.UnavailableError, match="navi99"):
        pb.inspect_kernel(kernel, variants="few", gpus="rdna9")


def test_a_sweep_of_a_bare_shader_shows_where_it_starts_to_spill(tmp_path):
    shim("m1")
    (tmp_path / "tile.wgsl").write_text(
        "@group(0) @binding(0) var<storage, read_write> data: array<f32>;\n"
        "const TILE = 1u; override WIDTH: u32;\n"
        "@compute @workgroup_size(WIDTH) fn sum(@builtin(local_invocation_index) i: u32) {\n"
        "    var tile: array<f32, TILE>;\n"
        "    for (var k = 0u; k < TILE; k++) { tile[k] = data[i + k]; }\n"
        "    data[i] = tile[u32(data[0])];\n"
        "}"
    )
    arguments = "--set", "tile=2,512", "--gpu", "Apple M1", "--json"
    done = cli("inspect", tmp_path / "tile.wgsl", *arguments)
    small, large = json.loads(done.stdout)
    assert (small["gpu"], small["entry"], small["params"]) == ("m1", "sum", {"TILE": 2})
    assert (small["spills"], large["spills"] > 0, done.returncode) == (0, True, 0)
    assert "seconds" not in small and "--set WIDTH=VALUE" in done.stderr


def test_source_prints_what_no_local_adapter_can_run():
    done = cli("source", "transpose", "--variant", "shuffle", "--set", "rows=1", *SOFTWARE)
    assert done.returncode == 0 and "subgroupShuffleXor" in done.stdout
    assert "needs 32 lanes" in done.stderr


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["RDNA 3", "amd_rdna3 "], ["rdna3"]),
        (["Adreno 7xx,Mali", "nvk"], ["adreno-750", "mali-g610", "ampere"]),
        (["Intel"], ["gen9", "gen12", "dg2", "xe2"]),
        (["Iris Xe", "intel-Gen 9", "Arc B580"], ["gen12", "gen9", "xe2"]),
        (["GeForce", "Radeon RX Vega 64"], ["ampere", "gcn"]),
        (["QUALCOMM"], ["adreno-660", "adreno-750", "adreno-830"]),
        (["rdna4 Wave32", "apple"], ["rdna4-wave32", "m1"]),
    ],
)
def test_gpus_as_people_name_them(given, names):
    assert [gpu.name for gpu in mesa.named(given)] == names


@pytest.mark.parametrize(
    ("gpus", "code", "words"),
    [
        (["m9"], 2, "choose from: gcn"),
        ([" "], 2, "--gpu takes"),
        (["Intel Arc"], 3, "for dg2, xe2 are not installed"),
        ([], 3, "`portbench install-compilers` unpacks"),
        (["mali"], 3, "for mali-g610 are not installed"),
    ],
)
def test_what_cannot_be_had_is_explained(tmp_path, monkeypatch, gpus, code, words):
    monkeypatch.setenv("PORTBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(mesa, "_SYSTEM_ROOT", tmp_path)
    with pytest.raises(pb.PortbenchError, match=words) as raised:
        choose_compilers(gpus, Options())
    assert raised.value.exit_code == code


@pytest.mark.parametrize("adapter", ["Dawn:software:8", "0, browser"])
def test_only_wgpus_adapters_are_taken(adapter):
    with pytest.raises(pb.UsageError, match="wgpu's SPIR-V"):
        choose_compilers([], Options(adapters=[adapter]))


def test_off_linux_it_says_what_to_do(monkeypatch):
    monkeypatch.setattr(mesa.sys, "platform", "darwin")
    with pytest.raises(pb.UnavailableError, match="need Linux"):
        choose_compilers([], Options())


def test_an_adapter_whose_driver_reports_nothing():
    shim("rdna3")
    done = cli("inspect", "copy", "--variant", "scalar", "--adapter", "software:8")
    assert done.returncode == 3 and "lacks VK_KHR_pipeline_executable_properties" in done.stderr
