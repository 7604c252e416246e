"""The worker's parts, each with one fault faked around a real device."""

import pytest
from helpers import in_worker
from portbench.devices.wgpu.warmer import ClockWarmer

CLOCK = """
import json
from portbench.devices.wgpu.clock import Clock
from portbench.devices.wgpu.clock import spin

real_ticks = Clock._read_ticks
def fake_ticks(change):
    Clock._read_ticks = lambda self, count: change(real_ticks(self, count))

def report(clock):
    timer, samples = clock.sample(spin(device, 1000), 2, 2)
    note = clock.fallback_reason
    print(json.dumps({"clock": clock.timer, "note": note, "timer": timer, "least": min(samples)}))
"""


@pytest.mark.parametrize(
    "change",
    ["[tick // 52 for tick in ticks]", "[tick * 3 for tick in ticks]"],
    ids=["slow", "fast"],
)
def test_timestamps_that_disagree_with_the_wall_clock_are_not_used(change):
    seen = in_worker(f"{CLOCK}fake_ticks(lambda ticks: {change})\nreport(Clock(device, True))")
    assert (seen["clock"], seen["timer"]) == ("wall", "wall")
    assert "wall clock gave" in seen["note"] and seen["least"] > 0


def test_timestamps_that_fail_later_fall_back_for_that_sample():
    seen = in_worker(
        f"{CLOCK}clock = Clock(device, True)\n"
        "fake_ticks(lambda ticks: [0, *ticks[1:]])\nreport(clock)"
    )
    assert (seen["clock"], seen["timer"]) == ("timestamps", "wall")


def test_a_comparing_shader_that_passes_everything_is_caught():
    message = in_worker("""
import json
from portbench.devices.wgpu import arena
real = arena.harness_shader
arena.harness_shader = lambda name: real(name).replace("differing > 0u", "false")
try:
    arena.check_the_checker(device)
except RuntimeError as error:
    print(json.dumps(str(error)))
""")
    assert "missed a planted fault" in message


def test_without_the_private_call_unchecked_rows_are_skipped():
    message = in_worker("""
import json
from portbench.errors import Skip
native._api.libf = object()
try:
    native.shader_module(device.raw, "", "none")
except Skip as skip:
    print(json.dumps(str(skip)))
""")
    assert "no call that switches runtime checks off" in message


def test_a_failed_allocation_is_a_skip():
    message = in_worker("""
import json
from portbench.errors import Skip
try:
    device.buffer(2**45)
except Skip as skip:
    print(json.dumps(str(skip)))
""")
    assert "could not allocate 35,184,372,088,832 bytes" in message


def test_the_type_shortcut_agrees_with_cffi():
    assert in_worker("""
import json
from cffi.cparser import Parser
parser = native.ffi._parser
spellings = ["WGPULimits *", "WGPUAdapter[]", "WGPUStringView", "uint8_t *", "WGPUChainedStruct * "]
print(json.dumps(all(parser.parse_type(s) == Parser.parse_type(parser, s) for s in spellings)))
""")


def test_a_real_device_can_be_governed():
    seen = in_worker(f"{CLOCK}report(Clock(device, software=False))")
    assert seen["timer"] == "timestamps" and seen["least"] > 0


def test_a_slowed_clock_is_loaded_until_it_is_back():
    readings, loads = iter([1.0, 1.01, 2.0, 2.0, 1.5, 1.0]), []
    warmer = ClockWarmer(lambda: next(readings), lambda: loads.append(1))
    warmer.restore()
    assert not loads
    warmer.restore()
    assert len(loads) == 3


def test_a_clock_that_never_recovers_is_accepted(monkeypatch):
    monkeypatch.setattr("portbench.devices.wgpu.warmer._PATIENCE_SECONDS", 0)
    readings = iter([1.0])
    warmer = ClockWarmer(lambda: next(readings, 2.0), lambda: None)
    assert warmer.is_slowed()
    warmer.restore()
    assert not warmer.is_slowed()
