import sys
from pathlib import Path

import msgspec
import pytest
from helpers import check, linux_only, problem_on
from in_process import cli, cli_json
from tools import missing

from portbench import UnavailableError
from portbench.commands.devices import inspect_adapters
from portbench.devices import discovery
from portbench.devices.discovery import Machine, Target
from portbench.devices.drivers import hidden_gpu, lavapipe
from portbench.devices.emulated import emulated_adapter
from portbench.kernels.transpose import kernel
from portbench.measure.runner import Runner
from portbench.model.options import Options

NO_DRIVERS = {"VK_DRIVER_FILES": "/nonexistent", "__EGL_VENDOR_LIBRARY_FILENAMES": "/nonexistent"}


@pytest.mark.parametrize("size", [4, 8, 16])
def test_subgroups_are_measured(runner_at, size):
    subgroups = runner_at(size).adapter.subgroups
    assert (subgroups.status, subgroups.size) == ("ok", size)
    assert {probe.active_lanes for probe in subgroups.probes} == {size}
    assert subgroups.operations == dict.fromkeys(["shuffle", "ballot", "vote", "arithmetic"], True)


@linux_only
def test_a_lying_driver_is_broken_and_runs_only_what_needs_no_subgroups():
    lying = {"LP_NATIVE_VECTOR_WIDTH": "1024"}
    adapter, *_ = cli_json("devices", "--adapter", "vulkan", env=lying)
    assert adapter["software"] is True
    assert adapter["subgroups"]["status"] == "broken"
    assert "reports 32 lanes but runs 16" in adapter["subgroups"]["reason"]
    run = ["run", "transpose", "--quick", "--adapter", "vulkan", "--variant", "shuffle"]
    rows = cli_json(*run, env=lying, code=3)
    assert {row["status"] for row in rows} == {"skipped"}
    assert "subgroups are broken" in rows[0]["reason"]


def test_the_baseline_runs_without_the_subgroup_feature():
    gl = [
        target
        for target in Machine(Options(download=False)).targets
        if not target.adapter.claims_subgroups
    ]
    if not gl:
        pytest.skip("this machine has no adapter without subgroups")
    with Runner(gl[0]) as runner:
        if runner.adapter.error:
            pytest.skip(runner.adapter.error)
        assert runner.adapter.subgroups.status == "unsupported"
        problem = problem_on(runner, kernel, matrices=9, block=32, repeats=3)
        assert (
            check(runner, problem, kernel.variants[0], workgroup=64, rows=1, dims=2).status == "ok"
        )


def test_an_adapter_that_cannot_open_does_not_stop_the_rest(monkeypatch):
    good = Machine(Options(download=False)).software(4)
    limits = good.adapter.limits | {"max-bind-groups": 10**6}
    bad = Target(msgspec.structs.replace(good.adapter, name="greedy", limits=limits), good.driver)
    monkeypatch.setattr(Machine, "targets", [bad, good])
    (_, first), (_, second) = inspect_adapters(Options(download=False))
    assert "max_bind_groups" in first.error
    assert second.error is None and second.subgroups.size == 4


@pytest.mark.parametrize(
    ("flags", "env"), [(["--no-download"], {}), ([], {"PORTBENCH_NO_DOWNLOAD": "1"})]
)
def test_with_downloads_off_the_error_names_the_package(tmp_path, flags, env):
    env = NO_DRIVERS | env | {"PORTBENCH_CACHE": str(tmp_path)}
    done = cli("run", "transpose", "--adapter", "software:8", *flags, env=env)
    assert done.returncode == 3 and "mesa-vulkan-drivers" in done.stderr
    assert list(tmp_path.iterdir()) == []


@linux_only
def test_a_distributions_lavapipe_needs_no_download(tmp_path):
    if not any(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")):
        missing("mesa-vulkan-drivers")
    (adapter,) = cli_json(
        "devices", "--adapter", "software:4", env={"PORTBENCH_CACHE": str(tmp_path)}
    )
    assert (adapter["subgroups"]["status"], adapter["subgroups"]["size"]) == ("ok", 4)
    assert list(tmp_path.iterdir()) == []


def test_an_interrupted_install_is_done_again_and_concurrent_ones_once(tmp_path, monkeypatch):
    from concurrent.futures import ThreadPoolExecutor

    fetched = []

    async def fetch(prefix, downloads):
        prefix.mkdir()
        fetched.append(prefix)
        (prefix / f"attempt{len(fetched)}").touch()
        if len(fetched) == 1:
            raise KeyboardInterrupt

    monkeypatch.setenv("PORTBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(lavapipe, "_fetch", fetch)
    with pytest.raises(KeyboardInterrupt):
        lavapipe.install("test", download=True)
    assert lavapipe.installed() is None
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lavapipe.install, "abcd", [True] * 4))
    assert sorted(path.name for path in fetched[0].iterdir()) == ["attempt2", "complete"]


@pytest.mark.parametrize(
    "names",
    [
        ["NVIDIA GeForce RTX 3080", "NVIDIA GeForce RTX 3080/PCIe/SSE2"],
        ["AMD Radeon RX 6800 (RADV NAVI21)", "AMD Radeon RX 6800 (radeonsi, navi21, LLVM 15.0.7)"],
        ["Intel(R) UHD Graphics 620", "Mesa Intel(R) UHD Graphics 620 (KBL GT2)"],
    ],
)
def test_a_gpu_is_recognised_by_the_names_that_apis_give_it(names):
    named = [*names, "NVIDIA GeForce RTX 3080 Ti"]
    first, second, other = (msgspec.structs.replace(emulated_adapter(4), name=n).gpu for n in named)
    assert first == second != other


def test_a_gpu_is_noticed_by_its_device_nodes(tmp_path):
    vendor = tmp_path / "sys/class/drm/renderD128/device/vendor"
    vendor.parent.mkdir(parents=True)
    vendor.write_text("0x1002\n")
    assert hidden_gpu.vendor_present(tmp_path) is None
    assert hidden_gpu.is_surely_absent(tmp_path) == (sys.platform == "linux")
    (tmp_path / "dev/dri").mkdir(parents=True)
    (tmp_path / "dev/dri/renderD128").touch()
    assert hidden_gpu.vendor_present(tmp_path) == "AMD"
    assert not hidden_gpu.is_surely_absent(tmp_path)
    (tmp_path / "dev/nvidia0").touch()
    assert hidden_gpu.vendor_present(tmp_path) == "NVIDIA"


@linux_only
def test_a_hidden_gpu_is_never_replaced_by_the_cpu(monkeypatch):
    monkeypatch.setattr(hidden_gpu, "vendor_present", lambda: "NVIDIA")
    monkeypatch.setattr(hidden_gpu.ctypes.util, "find_library", lambda name: None)
    monkeypatch.setattr(discovery.Machine, "_listed", [])
    with pytest.raises(UnavailableError, match=r"NVIDIA GPU that Vulkan cannot see.*libvulkan1"):
        Machine(Options(download=False)).default()
