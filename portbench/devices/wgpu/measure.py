"""Verifies and times one program. No time leaves here unless the output was right."""

import math

from portbench.devices.wgpu.clock import Clock
from portbench.devices.wgpu.device import Device
from portbench.devices.wgpu.program import Program
from portbench.devices.wgpu.protocol import Measure, Outcome, Trial
from portbench.errors import Shortage

_MAX_ITERATIONS = 128
_WALL_SAMPLE_SECONDS = 0.02  # long enough to hide the cost of a submit
_PILOT_DIVISORS = (512, 64, 8)


def trial(device: Device, clock: Clock, program: Program, request: Trial) -> Outcome:
    if request.job.pilot and request.longest_run is not None:
        _pilot(device, clock, program, request.longest_run)
    program.reset()
    _run_once(device, program)
    outcome = _verify(program)
    if outcome.status != "ok" or request.sample_seconds is None:
        return outcome

    target = request.sample_seconds
    if clock.timer == "wall":
        target = max(target, _WALL_SAMPLE_SECONDS)
    iterations = 1
    while True:
        timer, (seconds,) = clock.sample(program, iterations, 1)
        wanted = min(math.ceil(target / seconds), _MAX_ITERATIONS)
        if wanted <= iterations * 8:
            break
        iterations *= 8
    outcome = _verify(program)
    if outcome.status == "ok":
        outcome.timer, outcome.iterations, outcome.samples = timer, wanted, (seconds,)
    return outcome


def measure(device: Device, clock: Clock, program: Program, request: Measure) -> Outcome:
    program.reset()
    _run_once(device, program)  # warms the caches, and the pipeline if it is new
    timer, samples = clock.sample(program, request.iterations, request.samples)
    outcome = _verify(program)
    if outcome.status == "ok":
        outcome.timer, outcome.samples = timer, tuple(samples)
        outcome.iterations = request.iterations
    return outcome


def _run_once(device: Device, program: Program) -> None:
    encoder = device.raw.create_command_encoder()
    program.encode(encoder)
    device.finish(encoder)


def _verify(program: Program) -> Outcome:
    subgroup_size = program.reported_subgroup_size()
    fault = program.fault()
    return Outcome(status="wrong" if fault else "ok", reason=fault, subgroup_size=subgroup_size)


def _pilot(device: Device, clock: Clock, program: Program, longest_run: float) -> None:
    """Works up from a small part of the grid, since a long dispatch can reset a desktop's GPU."""

    def seconds_for(divisor: int) -> float:
        encoder = device.raw.create_command_encoder()
        program.rewind(encoder)
        program.encode_fraction(encoder, divisor)
        return clock.wall_seconds(encoder)

    program.reset()
    seconds_for(2**31)  # the first dispatch compiles
    earlier = seconds_for(2**31)
    for divisor in _PILOT_DIVISORS:
        seconds = seconds_for(divisor)
        if (seconds - earlier) * divisor > longest_run:
            seconds = min(seconds, seconds_for(divisor))  # one stall of the host is no evidence
        if (estimate := (seconds - earlier) * divisor) > longest_run:
            raise Shortage(
                f"one run would take about {estimate:.1f} s, after which some systems reset the "
                "GPU; lower the sizes, or pass --timeout to run it anyway"
            )
        earlier = seconds
