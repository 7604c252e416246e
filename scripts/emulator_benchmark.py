"""Times the emulator with all its checks on, and holds it to its speed targets.

    npm install --prefix /tmp/peer wgsl_reflect
    python scripts/emulator_benchmark.py --peer /tmp/peer

Without --peer, the race against wgsl_reflect is left out. The exit code is 1 if a target is missed.
Work is measured in CPU time, so that a busy machine does not spoil it; giving up, by the clock.
"""

import argparse
import functools
import itertools
import json
import multiprocessing
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

import portbench as pb
from portbench.devices.emulated import MAX_FOOTPRINT, emulated_adapter
from portbench.emulator import engine
from portbench.kernels import builtin, names
from portbench.measure.emulation import Emulation, Judgement
from portbench.model.adapter import SUBGROUP_SIZES
from portbench.model.job import Job
from portbench.plan.cases import plan_candidate, until_one_runs
from portbench.plan.problem import Problem
from portbench.plan.selection import select

WORKLOADS = Path(__file__).parent / "emulator_workloads"
REPEATS = 7
SRC = np.random.default_rng(0).integers(0, 1000, 4096, dtype=np.uint32)
SORTED_KEYS = 20_000


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    is_met: bool = True


def planned(kernel: pb.Kernel) -> tuple[Emulation, Job]:
    problem = Problem(kernel, {}, MAX_FOOTPRINT)
    job = plan_candidate(problem, kernel.variants[0], {}, emulated_adapter(32)).job
    assert job
    return Emulation(problem), job


def one_dispatch(shader: Path | str, groups: int, expected: Any) -> pb.Kernel:
    return pb.Kernel(
        name="workload",
        sizes={},
        buffers=lambda p: {
            "src": pb.Input("u32", len(SRC)),
            "dst": pb.Output("u32", len(expected)),
        },
        data=lambda p, rng: [pb.Given("src", SRC), pb.Expected("dst", expected)],
        work=lambda p: pb.Work(1),
        variants=[pb.Variant("only", shader, lambda p: pb.Launch(pb.Dispatch(groups)))],
    )


def long_answer() -> list[int]:
    x = int(SRC[0])
    for turn in range(20_000):
        x = (x * 5 + turn) & 0xFFFF
    return [x]


def wide_answer() -> list[int]:
    answer: list[int] = (
        (np.roll(SRC.reshape(-1, 64), -20, axis=1) + sum(range(20))).ravel().tolist()
    )
    return answer


def radix_sort(count: int) -> pb.Kernel:
    tiles = pb.ceil_div(count, 256)
    buffers = ["keys", "spare", "sorted", "spare", "sorted"]
    steps = [
        pb.Dispatch(groups, [count, 8 * at, tiles], entry=entry, bind={"src": src, "dst": dst})
        for at, (src, dst) in enumerate(itertools.pairwise(buffers))
        for entry, groups in (("count", tiles), ("scan", 1), ("scatter", tiles))
    ]
    scratch = {"spare": pb.Scratch("u32", count), "starts": pb.Scratch("u32", 256 * tiles)}
    keys = np.random.default_rng(0).integers(0, 2**32, count, dtype=np.uint32)
    launch = pb.Launch(steps, scratch=scratch)
    return pb.Kernel(
        name="sort",
        sizes={},
        buffers=lambda p: {"keys": pb.Input("u32", count), "sorted": pb.Output("u32", count)},
        data=lambda p, rng: [pb.Given("keys", keys), pb.Expected("sorted", np.sort(keys))],
        work=lambda p: pb.Work(count),
        variants=[pb.Variant("radix", WORKLOADS / "radix_sort.wgsl", lambda p: launch)],
    )


def timed(
    call: Callable[[], Any], clock: Callable[[], float] = time.process_time
) -> tuple[float, Any]:
    started = clock()
    result = call()
    return clock() - started, result


def seconds_to_pass(emulation: Emulation, job: Job) -> float:
    seconds, judgement = timed(lambda: emulation.judge(job, SUBGROUP_SIZES, timeout=600))
    if any(any(verdict) for verdict in judgement.sizes.values()):
        sys.exit(f"a correct workload did not pass: {judgement.sizes}")
    return seconds


def peer_seconds(peer: Path, shader: Path, groups: int, answer: list[int]) -> float:
    module = peer.resolve() / "node_modules/wgsl_reflect/wgsl_reflect.module.js"
    job = {"module": module.as_uri(), "shader": shader.read_text(), "groups": groups}
    request = json.dumps(job | {"src": SRC.tolist(), "outputs": len(answer), "repeats": REPEATS})
    command = ["node", str(WORKLOADS / "detect_races.mjs")]
    reply = json.loads(subprocess.check_output(command, input=request, text=True))
    if reply["dst"] != answer or reply["races"] or reply["errors"]:
        sys.exit(f"wgsl_reflect did not run {shader.name} rightly: {reply['errors']}")
    return float(statistics.median(reply["seconds"]))


def against_the_peer(peer: Path | None) -> Iterator[Row]:
    for name, groups, answer, lead in (
        ("long", 1, long_answer(), 2),
        ("wide", 64, wide_answer(), 30),
    ):
        shader = WORKLOADS / f"{name}.wgsl"
        emulation, job = planned(one_dispatch(shader, groups, answer))
        ours = statistics.median(seconds_to_pass(emulation, job) for _ in range(REPEATS))
        yield Row(shader.name, f"{1000 * ours:.1f} ms")
        if peer:
            theirs = peer_seconds(peer, shader, groups, answer)
            measured = f"{1000 * theirs:.0f} ms, {theirs / ours:.0f}x ours"
            yield Row(f"{shader.name} in wgsl_reflect", measured, f"{lead}x", theirs >= lead * ours)


def compiling() -> Iterator[Row]:
    yield Row("compiling the runtime, once", f"{timed(engine.runtime)[0]:.2f} s")
    times = {}
    for kernel in map(builtin, names()):
        selection = select(kernel)
        for sizes in kernel.awkward:
            problem = Problem(kernel, sizes, MAX_FOOTPRINT)
            for variant in kernel.variants:
                found = until_one_runs(
                    selection, problem, variant, emulated_adapter(32), "all", "verify"
                )
                for step in (step for each in found if each.job for step in each.job.passes):
                    if (key := (step.shader.wgsl, step.entry)) not in times:
                        times[key], _ = timed(functools.partial(engine.compiled, *key))
    slowest, usual = max(times.values()), statistics.median(times.values())
    measured = f"median {usual:.2f} s, most {slowest:.2f} s"
    yield Row(f"compiling {len(times)} built-in shaders", measured, "1 s each", slowest < 1)


def sort_once(count: int) -> tuple[float, float]:
    """Its seconds, and the most megabytes that its process held."""
    seconds = seconds_to_pass(*planned(radix_sort(count)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def sorting() -> Iterator[Row]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        (seconds, size), (more_seconds, more_size) = pool.map(
            sort_once, [SORTED_KEYS, 10 * SORTED_KEYS]
        )
    what, measured = (
        f"radix sort of {SORTED_KEYS:,} keys, six sizes",
        f"{seconds:.1f} s, {size:.0f} MB",
    )
    yield Row(what, measured, "60 s, 1,000 MB", seconds <= 60 and size <= 1000)
    growth = max(more_seconds / seconds, more_size / size)
    measured = f"{more_seconds:.1f} s, {more_size:.0f} MB"
    yield Row("ten times as many", measured, "at most 12x those", growth <= 12)


def giving_up() -> Iterator[Row]:
    def judged(step: str, timeout: float) -> tuple[float, Judgement]:
        shader = (WORKLOADS / "long.wgsl").read_text().replace("turn < 20000u; turn++", step)
        emulation, job = planned(one_dispatch(shader, 1, [0]))
        return timed(lambda: emulation.judge(job, SUBGROUP_SIZES, timeout=timeout), time.monotonic)

    seconds, judgement = judged("turn < 20000u;", 60)
    is_found = [each.kind for each in judgement.sizes[32].findings] == ["no-progress"]
    yield Row("finding an endless loop", f"{seconds:.2f} s", "1 s", is_found and seconds < 1)
    seconds, judgement = judged("turn != 1u; turn += 2u", 2)
    is_held = bool(judgement.sizes[32].reason) and seconds < 2.5
    yield Row("a long loop, with a timeout of 2 s", f"{seconds:.2f} s", "2.5 s", is_held)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--peer", type=Path, help="the folder whose node_modules has wgsl_reflect")
    peer = parser.parse_args().peer
    # Sorting comes first, since a child's peak memory starts from its parent's.
    rows = [*sorting(), *compiling(), *against_the_peer(peer), *giving_up()]
    table = [(*row[:3], "" if row.is_met else "MISSED") for row in rows]
    print(tabulate(table, ["", "measured", "target", ""]))
    return 0 if all(row.is_met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
