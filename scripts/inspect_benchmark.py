"""Times `inspect` of one variant on every GPU but Mali. The target is 20 s on two cores."""

import json
import resource
import statistics
import subprocess
import sys
import time

from portbench.devices.drivers.mesa import GPUS

TARGET_SECONDS = 20
_RUNS = 3
_GPUS = ",".join(name for name, gpu in GPUS.items() if not gpu.family.arm64_only)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    selection = sys.argv[1:] or ["transpose", "--variant", "shuffle"]
    command = [sys.executable, "-m", "portbench", "inspect", *selection, "--gpu", _GPUS, "--json"]
    walls = []
    for _ in range(_RUNS):
        started = time.perf_counter()
        rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        walls.append(time.perf_counter() - started)
    wall = statistics.median(walls)
    print(f"{len(rows)} rows in {wall:.1f} s, the median of {_RUNS} runs")
    print(f"{cpu_seconds() / _RUNS:.1f} s of CPU time each; the target is {TARGET_SECONDS} s")
    sys.exit(1 if wall > TARGET_SECONDS else 0)


if __name__ == "__main__":
    main()
