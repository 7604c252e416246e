"""What Metal, DX12 and GPUs of variable width do, faked at the wgpu boundary in a real worker."""

import struct
from pathlib import Path

import pytest
from built_in_shaders import VARIANTS, awkward_problems, suitable_jobs
from families import uses_subgroups
from helpers import linux_only, problem_on
from msgspec.structs import replace

import portbench as pb
from portbench.cli.tables import devices
from portbench.commands.devices import inspect_adapters
from portbench.devices import discovery
from portbench.devices.discovery import Machine
from portbench.devices.drivers import dxc, lavapipe
from portbench.devices.drivers.driver import Dxc
from portbench.model.options import Options
from portbench.plan.cases import plan_candidate

MISSING = 2**64 - 1  # Metal's MTLCounterErrorValue
GPU = {"adapter_type": "DiscreteGPU", "vendor": "", "description": ""}
GEFORCE = GPU | {"device": "NVIDIA GeForce RTX 4070", "vendor_id": 0x10DE}


@pytest.fixture(scope="module")
def real_driver():
    return Machine(Options()).software(8).driver


@pytest.fixture
def fake(monkeypatch, real_driver):
    """Takes calls from fake_driver/sitecustomize.py, and the backends of the faked system."""

    def install(calls, backends=("vulkan",)):
        monkeypatch.syspath_prepend(Path(__file__).parents[1] / "fake_driver")
        for name, value in {**real_driver.environment, "FAKE_DRIVER": calls}.items():
            monkeypatch.setenv(name, value)
        if real_driver.loader:
            monkeypatch.setenv("LD_PRELOAD", str(real_driver.loader))
        monkeypatch.setattr(lavapipe, "installed", lambda: None)
        monkeypatch.setattr(discovery, "NATIVE_BACKENDS", backends)

    return install


def run_copy(**params):
    params = {"n": 2**18, "workgroup": 128} | params
    return pb.run_kernel("copy", variants="scalar", params=params, quick=True, ceiling=False)


def inspected(**options):
    return [adapter for _, adapter in inspect_adapters(Options(download=False, **options))]


@pytest.mark.parametrize(
    ("calls", "timer"),
    [
        ("timestamps(lambda ticks: [round(t / 52.08) for t in ticks], 52.08)", "timestamps"),
        ("timestamps(lambda ticks: [round(t / 83.33) for t in ticks], 83.33)", "timestamps"),
        ("timestamps(lambda ticks: [round(t / 83.33) for t in ticks])", "wall"),
        ("timestamps(lambda ticks: [0] * len(ticks))", "wall"),
        ("timestamps(lambda ticks: ticks[::-1])", "wall"),
        (f"timestamps(lambda ticks: [*ticks[:-1], {MISSING}])", "wall"),
        ("adapters({}, lacking=['timestamp-query'])", "wall"),
    ],
    ids=["52.08", "83.33", "unstated period", "zero", "backward", "missing", "no feature"],
)
def test_timestamps_are_scaled_or_give_way_to_the_wall_clock(fake, calls, timer):
    fake(calls)
    (result,) = run_copy()
    assert (result.status, result.timer) == ("ok", timer) and result.seconds > 0


def test_a_metal_adapter_without_ids_or_f64(fake):
    names = ["Apple M2 Pro", "Intel(R) Iris(TM) Plus Graphics", "AMD Radeon Pro 5500M"]
    infos = [GPU | {"device": name, "vendor_id": 0, "device_id": 0} for name in names]
    fake(f"backend('Metal'); adapters(*{infos}, lacking=['shader-f64'])", ["metal"])
    listed = [target.adapter for target in Machine(Options()).targets]
    assert [adapter.vendor for adapter in listed] == ["Apple", "Intel", "AMD"]
    assert all(adapter.driver.startswith("macOS") and not adapter.software for adapter in listed)
    params = {"nx": 9, "ny": 9, "dtype": ["f32", "f64"], "wx": 32, "wy": 2}
    single, double = pb.verify_kernel("diffusion", variants="plain", params=params, adapters="m2")[
        :2
    ]
    assert (single.backend, single.status) == ("metal", "ok")
    assert (double.status, double.reason) == ("skipped", "the adapter has no f64")


@pytest.mark.parametrize("abort", [True, False])
def test_a_lost_device_costs_one_case(fake, abort):
    fake(f"lose_device('WORKGROUP = 128u', {abort})")
    params = {"n": 99, "workgroup": [128, 512]}
    results = pb.verify_kernel("copy", variants="scalar", params=params, adapters="llvmpipe")
    assert [result.status for result in results[:2]] == ["crashed", "ok"]
    assert "lost" in results[0].reason


def test_without_the_private_call_unchecked_rows_are_skipped(fake):
    fake("lack_unchecked_shaders()")
    params = {"n": 99, "workgroup": 128}
    checked, unchecked = pb.run_kernel(
        "copy", variants="scalar", params=params, checks=["all", "none"], quick=True, ceiling=False
    )
    assert (checked.status, unchecked.status) == ("ok", "skipped")
    assert "no call that switches runtime checks off" in unchecked.reason


@pytest.mark.parametrize("call", ["create_buffer", "write_buffer"])
def test_running_out_of_memory_skips_that_size_alone(fake, call):
    fake(f"run_out_of_memory({call!r}, 2**19)")
    large, small = run_copy(n=[2**18, 2**16])
    assert (large.status, small.status) == ("skipped", "ok")
    assert "Not enough memory" in large.reason and large.unjudged


@pytest.mark.parametrize(
    ("kernel", "variant"),
    [v for v in VARIANTS if uses_subgroups(v.values[1])],
)
def test_a_pipeline_of_another_size_than_the_probe_is_never_wrong(runner_at, kernel, variant):
    for probed, timed in ((16, 4), (4, 16)):
        adapter = runner_at(probed).adapter
        problems = awkward_problems(kernel, adapter)[1:]
        problem, job = next(suitable_jobs(kernel, variant, adapter, problems))
        outcome = runner_at(timed).verify(problem, job, 60)
        expected = ("skipped", None) if job.min_lanes > timed else ("ok", timed)
        assert (outcome.status, outcome.subgroup_size) == expected, outcome.reason


@pytest.mark.parametrize(
    "parameters",
    [
        "@builtin(local_invocation_index) i: u32",
        "@builtin(local_invocation_index) i: u32, @builtin(subgroup_size) size: u32,",
        "lanes: Lanes, /* { */ @builtin(local_invocation_index) i: u32",
    ],
)
def test_a_users_shader_that_got_too_few_lanes_is_skipped(runner_at, tmp_path, parameters):
    def outcome(lanes, reach):
        (tmp_path / "swap.wgsl").write_text(
            "struct Lanes { @builtin(subgroup_size) count: u32 }\n"
            "@group(0) @binding(0) var<storage, read_write> out: array<u32>;\n"
            f"@compute @workgroup_size(32) fn main({parameters}) {{\n"
            f"    out[i] = subgroupShuffleXor(i, {reach}u);\n}}"
        )
        launch = pb.Launch(pb.Dispatch(1), min_lanes=16)
        kernel = pb.Kernel(
            name="swap",
            sizes={},
            buffers=lambda p: {"out": pb.Output("u32", 32)},
            data=lambda p, rng: [pb.Expected("out", [i ^ 8 for i in range(32)])],
            work=lambda p: pb.Work(1, "runs"),
            variants=[pb.Variant("swap", tmp_path / "swap.wgsl", lambda p: launch)],
        )
        problem = problem_on(runner_at(16), kernel)
        job = plan_candidate(problem, kernel.variants[0], {}, runner_at(16).adapter).job
        return runner_at(lanes).verify(problem, job, 60)

    assert outcome(8, reach=8).reason == "needs 16 lanes; the driver compiled this shader for 8"
    assert outcome(8, reach=8).status == "skipped"
    assert (outcome(16, reach=8).status, outcome(16, reach=4).status) == ("ok", "wrong")


@linux_only
@pytest.mark.parametrize("size", [4, 16])
def test_lavapipe_honours_a_subgroup_size(caplog, size):
    options = {"adapters": "vulkan", "subgroup_size": size, "quick": True, "ceiling": False}
    results = pb.run_kernel("reduce", variants="subgroup-add", params={"n": 4096}, **options)
    assert {result.subgroup_size for result in results if result.software} == {size}
    assert not [message for message in caplog.messages if "llvmpipe" in message]


@pytest.mark.parametrize(
    ("vendor_id", "driver", "size", "switches", "why"),
    [
        (0x8086, "Mesa 25.0", 16, {}, "switch was set"),
        (0x8086, "Mesa 25.0", 8, {"INTEL_SIMD_DEBUG": "cs8"}, None),
        (0x10DE, "580.1", 64, {}, "only Mesa's Vulkan drivers"),
    ],
)
def test_a_gpus_switch_is_set_and_the_size_measured(
    fake, monkeypatch, caplog, vendor_id, driver, size, switches, why
):
    monkeypatch.setenv("RADV_PERFTEST", "cswave32,sam")
    fake(f"adapters({GPU | {'device': 'a GPU', 'vendor_id': vendor_id, 'description': driver}})")
    (adapter,) = inspected(subgroup_size=size)
    untouched = {"LP_NATIVE_VECTOR_WIDTH": "256", "RADV_PERFTEST": "cswave32,sam"}
    assert adapter.driver_switches == untouched | switches
    assert (adapter.asked_subgroup_size, adapter.subgroups.size) == (size, 8)
    shown = devices.render([(0, adapter)])
    if why:
        assert why in shown and f"--subgroup-size {size}: the probes measured 8" in caplog.text
    else:
        assert "8: honoured" in shown and not caplog.text
        assert adapter.limits["max-compute-invocations-per-workgroup"] == 256


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subgroup_size": 24}, "choose from: 4, 8, 16, 32, 64, 128"),
        ({"subgroup_size": 4, "adapters": ["software:8"]}, "disagree"),
    ],
)
def test_an_impossible_subgroup_size_is_refused(options, message):
    with pytest.raises(pb.UsageError, match=message):
        pb.run_kernel("copy", quick=True, **options)


def library(folder, version, beside=()):
    folder.mkdir(parents=True, exist_ok=True)
    major, minor, release, build = version
    resource = struct.pack("<2I4H", 0xFEEF04BD, 0x10000, minor, major, build, release)
    for name in (dxc.LIBRARY, *beside):
        (folder / name).write_bytes(b"MZ\n" + resource)
    return folder / dxc.LIBRARY


@pytest.fixture
def bare_windows(monkeypatch, tmp_path):
    for name in ("PATH", "PROGRAMFILES(X86)", "VULKAN_SDK"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setattr(dxc, "_ARCHITECTURE", "x64")


def test_dxc_is_sought_on_path_then_in_the_sdks(bare_windows, tmp_path):
    kits = tmp_path / "PROGRAMFILES(X86)/Windows Kits/10/bin"
    old = library(tmp_path / "PATH", (1, 7, 2212, 0), ["dxil.dll"])
    assert dxc.find(None) is None
    with pytest.raises(pb.UsageError, match=r"is DXC 1\.7\.2212\.0, and wgpu needs 1\.8\.2502"):
        dxc.find(old)
    for folder, version, beside in [
        (tmp_path / "VULKAN_SDK/Bin", (1, 9, 0, 4), ()),
        (kits / "10.0.22621.0/x64", (1, 8, 2502, 0), ["dxil.dll"]),
        (kits / "10.0.26100.0/x64", (1, 8, 2502, 11), ()),
        (tmp_path / "PATH", (1, 8, 2505, 32), ()),
    ]:
        path = library(folder, version, beside).resolve()
        assert dxc.find(None) == Dxc(str(path), "DXC {}.{}.{}.{}".format(*version))


def test_dxc_as_people_name_it(bare_windows, tmp_path):
    path = library(tmp_path / "my dxc/bin/x64", (1, 8, 2505, 32)).resolve()
    for given in (path, path.parent, path.with_name("dxc.exe"), f'{tmp_path / "my dxc"}"'):
        assert dxc.find(Path(given)).path == str(path)
    for given in (tmp_path, tmp_path / "absent.dll", "x" * 5000):
        with pytest.raises(pb.UsageError, match=r"--dxc takes dxcompiler\.dll or its folder"):
            dxc.find(Path(given))


@pytest.mark.parametrize(
    ("given", "loads", "compiler"),
    [(False, True, "FXC"), (True, True, "DXC 1.8.2505.32"), (True, False, "FXC")],
)
def test_dx12_records_its_compiler(fake, bare_windows, tmp_path, caplog, given, loads, compiler):
    fake(f"adapters({GEFORCE}); backend('DX12', {loads})", ["dx12"])
    (adapter,) = inspected(dxc=library(tmp_path, (1, 8, 2505, 32)) if given else None)
    assert adapter.compiler == compiler
    assert adapter.subgroups.reason == (dxc.NEEDED if compiler == "FXC" else None)
    assert ("does not load" in caplog.text) == (not loads)


def test_dx12_records_the_drivers_version(fake):
    fake(f"adapters({GEFORCE | {'vendor': '32.0.15.6094'}}); backend('DX12')", ["dx12"])
    (target,) = Machine(Options()).targets
    assert (target.adapter.vendor, target.adapter.driver) == ("NVIDIA", "32.0.15.6094")


def test_a_paravirtual_device_is_not_hardware(fake):
    virtual = GPU | {"device": "Apple Paravirtual device", "vendor_id": 0}
    fake(f"adapters({virtual}); backend('Metal')", ["metal"])
    (target,) = Machine(Options()).targets
    assert (target.adapter.vendor, target.adapter.software) == ("Apple", True)


def test_metal_is_polled_and_never_waited_for(fake):
    fake("backend('Metal'); never_wake()", ["metal"])
    (result,) = run_copy()
    assert (result.backend, result.status, result.timer) == ("metal", "ok", "timestamps")


def test_warp_is_software(fake):
    warp = {"device": "Microsoft Basic Render Driver", "vendor_id": 0x1414}
    fake(f"adapters({GPU | warp}); backend('DX12')", ["dx12"])
    (adapter,) = inspected()
    assert (adapter.software, adapter.type, adapter.vendor) == (True, "cpu", "Microsoft")


@pytest.mark.parametrize(
    ("cards", "line"), [(1, "same GPU as     1 (dx12)"), (2, "same model as   2 (dx12), 3 (dx12)")]
)
def test_one_gpu_under_two_apis_is_not_confused_with_twins(fake, cards, line):
    fake(f"adapters(*{[GEFORCE] * cards}); backend('DX12')", ["vulkan", "dx12"])
    targets = Machine(Options()).targets
    assert len({target.adapter.key for target in targets}) == 2 * cards
    unopened = [replace(target.adapter, error="not tried") for target in targets]
    shown = devices.render(list(enumerate(unopened)))
    assert line in shown and ("same GPU" in shown) == (cards == 1)
