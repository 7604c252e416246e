"""Times programs with GPU timestamps, for as long as they agree with the wall clock."""

import functools
import math
import struct
import time
from typing import Any

import numpy as np
import wgpu

from portbench import wgsl
from portbench.devices.wgpu import native
from portbench.devices.wgpu.arena import Arena
from portbench.devices.wgpu.device import Device, harness_shader
from portbench.devices.wgpu.program import Program
from portbench.devices.wgpu.warmer import ClockWarmer
from portbench.model.adapter import Timer
from portbench.model.job import Job, Pass, Scratch

_MAX_QUERIES = 4096
_YARDSTICK_STEPS = 8192
_LOAD_SECONDS = 0.02
_CROSS_CHECK_SECONDS = 0.02
_CROSS_CHECK_TRIES = 8  # a busy host stretches the wall clock now and then
_LEAST_SHARE_OF_WALL = 0.7
_MOST_SHARE_OF_WALL = 1.05


class Clock:
    def __init__(self, device: Device, software: bool) -> None:
        self._device = device
        self.period_ns: float | None = None
        self.fallback_reason: str | None = "the adapter has no timestamp queries"
        if "timestamp-query" in device.raw.features:
            self.period_ns = native.timestamp_period_ns(device.raw)
            self._queries = device.raw.create_query_set(type="timestamp", count=_MAX_QUERIES)
            self._resolved = device.raw.create_buffer(
                size=8 * _MAX_QUERIES,
                usage=wgpu.BufferUsage.QUERY_RESOLVE | wgpu.BufferUsage.COPY_SRC,
            )
            self.fallback_reason = self._cross_check()
        self._warmer = None if software or self.fallback_reason else self._start_warmer()

    @property
    def timer(self) -> Timer:
        return "wall" if self.fallback_reason else "timestamps"

    def sample(self, program: Program, iterations: int, count: int) -> tuple[Timer, list[float]]:
        """Takes `count` samples, each the mean seconds of `iterations` runs."""
        if self._warmer is None:
            return self._sample(program, iterations, count)
        self._warmer.restore()
        sampled = self._sample(program, iterations, count)
        if self._warmer.is_slowed():  # the clock fell meanwhile
            self._warmer.restore()
            sampled = self._sample(program, iterations, count)
        return sampled

    def _sample(self, program: Program, iterations: int, count: int) -> tuple[Timer, list[float]]:
        spans, runs = (count, iterations) if program.repeatable else (count * iterations, 1)
        timer = self.timer
        if timer == "timestamps":
            seconds, wall = self._by_timestamps(program, spans, runs)
            if min(seconds) <= 0 or sum(seconds) > wall * _MOST_SHARE_OF_WALL:
                timer = "wall"
        if timer == "wall":
            seconds = [self._by_wall(program, runs) for _ in range(spans)]
        return timer, (np.reshape(seconds, (count, -1)).sum(axis=1) / iterations).tolist()

    def wall_seconds(self, encoder: wgpu.GPUCommandEncoder) -> float:
        commands = [encoder.finish()]
        started = time.perf_counter()
        self._device.submit(commands)
        return time.perf_counter() - started

    def _by_wall(self, program: Program, runs: int) -> float:
        encoder = self._device.raw.create_command_encoder()
        program.rewind(encoder)
        self._device.finish(encoder)
        encoder = self._device.raw.create_command_encoder()
        program.encode(encoder, runs)
        return self.wall_seconds(encoder)

    def _by_timestamps(self, program: Program, spans: int, runs: int) -> tuple[list[float], float]:
        encoder = self._device.raw.create_command_encoder()
        for span in range(spans):
            program.rewind(encoder)
            program.encode(encoder, runs, functools.partial(self._writes, span))
        wall = self.wall_seconds(encoder)
        ticks = self._read_ticks(2 * spans)
        assert self.period_ns is not None
        return [
            (end - begin) * self.period_ns * 1e-9 if begin else 0.0
            for begin, end in zip(ticks[::2], ticks[1::2], strict=True)
        ], wall

    def _writes(self, span: int, first: bool, last: bool) -> dict[str, Any] | None:
        writes = {}
        if first:
            writes["beginning_of_pass_write_index"] = 2 * span
        if last:
            writes["end_of_pass_write_index"] = 2 * span + 1
        return {"query_set": self._queries, **writes} if writes else None

    def _read_ticks(self, count: int) -> tuple[int, ...]:
        # Some drivers stall on a query that was never written, or on one from the same submit.
        encoder = self._device.raw.create_command_encoder()
        encoder.resolve_query_set(self._queries, 0, count, self._resolved, 0)
        self._device.finish(encoder)
        return struct.unpack(f"<{count}Q", self._device.read(self._resolved, 0, 8 * count))

    def _cross_check(self) -> str | None:
        """Times a load that is long enough to hide the cost of a submit, with both clocks."""
        program = spin(self._device, _YARDSTICK_STEPS)
        self._by_wall(program, 1)  # the first run compiles
        runs, tries = 1, 0
        while tries < _CROSS_CHECK_TRIES:
            (seconds,), wall = self._by_timestamps(program, 1, runs)
            if wall < _CROSS_CHECK_SECONDS and runs < _MAX_QUERIES:
                runs *= 2
            elif _LEAST_SHARE_OF_WALL <= seconds / wall <= _MOST_SHARE_OF_WALL:
                return None
            else:
                tries += 1
        return f"timestamps gave {seconds * 1e3:.1f} ms where the wall clock gave {wall * 1e3:.1f}"

    def _start_warmer(self) -> ClockWarmer:
        short = spin(self._device, _YARDSTICK_STEPS)

        def yardstick() -> float:
            seconds = self._by_timestamps(short, 2, 1)[0][-1]  # the first run wakes the GPU
            return seconds if seconds > 0 else math.inf

        steps = _YARDSTICK_STEPS * _LOAD_SECONDS / yardstick()
        long = spin(self._device, int(steps))
        return ClockWarmer(yardstick, lambda: self._by_wall(long, 1))


def spin(device: Device, steps: int) -> Program:
    source = harness_shader("spin")
    bindings = tuple(wgsl.resources(source))
    step = Pass("main", (16, 1, 1), bindings, struct.pack("<I", steps))
    return Program(device, Arena(device, {}), Job(source, (step,), {"state": Scratch("u32", 1024)}))
