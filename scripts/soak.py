"""Wears portbench in: many cases in one worker, then kills at random moments."""

import argparse
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from portbench.model.options import MIN_STARTS
from portbench.results import result_file
from portbench.results.estimates import MIN_ROUNDS

MOST_GROWTH = 1.05

_COMMAND = [sys.executable, "-m", "portbench"]
_RIVALS = ["copy", "--variant=scalar,vec4,api", "--set=workgroup=128,256", "--quick"]
_CASES_PER_SIZE = 5


def start(*arguments: str) -> psutil.Popen:
    quiet = subprocess.DEVNULL
    return psutil.Popen([*_COMMAND, *arguments], stdout=quiet, stderr=quiet)


def sizes(cases: int) -> str:
    return "--set=n=" + ",".join(str(4096 + 4 * n) for n in range(cases // _CASES_PER_SIZE))


def many_cases(cases: int, out: Path, options: list[str]) -> bool:
    run = start(
        "run", *_RIVALS, sizes(cases), "--starts=1", "--no-ceiling", f"--out={out}", *options
    )
    memory = []
    while run.poll() is None:
        with contextlib.suppress(psutil.Error, FileNotFoundError, ValueError):
            out.stat()
            memory.append(max(worker.memory_info().rss for worker in run.children()))
        time.sleep(0.2)
    measurements = result_file.read([out]).measurements.values()
    workers = {
        record.worker for measurement in measurements for record in measurement.rounds.values()
    }
    tenth = len(memory) // 10 or 1
    early, late = median(memory[tenth : 2 * tenth]), median(memory[-tenth:])
    timed = sum(measurement.timed for measurement in measurements)
    print(
        f"{timed} cases in {len(workers)} worker: its memory went from {early / 1e6:.0f} MB "
        f"to {late / 1e6:.0f} MB"
    )
    return timed == cases and len(workers) == 1 and late <= MOST_GROWTH * early


def kill_once(command: list[str], out: Path, rng: random.Random) -> list[str]:
    """Kills the parent, or a worker and soon after the parent. Returns what went wrong."""
    parent, seen = start(*command), set()

    def wait(seconds: float) -> None:
        end = time.monotonic() + seconds
        while parent.poll() is None and time.monotonic() < end:
            with contextlib.suppress(psutil.Error):
                seen.update(parent.children(recursive=True))
            time.sleep(0.01)

    wait(rng.uniform(0.2, 5))
    if rng.random() < 0.5:
        with contextlib.suppress(psutil.Error, IndexError):
            rng.choice(parent.children()).kill()
        wait(rng.uniform(0, 2))
    written = out.read_bytes() if out.exists() else b""
    faults = [f"exit code {code}" for code in [parent.poll()] if code not in (None, 0, 1, 3)]
    with contextlib.suppress(psutil.Error):
        parent.kill()
    parent.wait()
    _, left = psutil.wait_procs(seen, timeout=20)
    faults += [f"process {each.pid} was left" for each in left if _is_running(each)]
    if written and not out.read_bytes().startswith(written):
        faults.append("finished rows were lost")
    return faults


def _is_running(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def kills(count: int, out: Path, options: list[str], seed: int) -> bool:
    command = ["run", *_RIVALS, sizes(count * 25), f"--out={out}", "--resume", *options]
    rng, faults, kept = random.Random(seed), [], b""
    for _ in range(count):
        faults += kill_once(command, out, rng)
        now = out.read_bytes() if out.exists() else b""
        faults += ["resuming lost rows"] * (not now.startswith(kept))
        kept = now
    if code := start(*command).wait():
        faults.append(f"the last run ended with exit code {code}")
    cases = [m for m in result_file.read([out]).measurements.values() if m.case.purpose == "run"]
    whole = sum(m.timed and len(m.rounds) >= MIN_ROUNDS and m.starts >= MIN_STARTS for m in cases)
    print(
        f"{count} kills: {whole} of {count * 25} cases are whole;", "; ".join(faults) or "no fault"
    )
    return whole == count * 25 and not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--adapter", help="as for portbench")
    given = parser.parse_args()
    options = ["--adapter", given.adapter] if given.adapter else []
    with tempfile.TemporaryDirectory() as folder:
        flat = not given.cases or many_cases(given.cases, Path(folder, "many.jsonl"), options)
        safe = not given.kills or kills(
            given.kills, Path(folder, "kills.jsonl"), options, given.seed
        )
    return int(not (flat and safe))


if __name__ == "__main__":
    sys.exit(main())
